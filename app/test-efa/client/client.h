/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_CLIENT_H
#define TEST_EFA_CLIENT_H

/* A client of one server, which is another program or a second local port. */

#include <stdatomic.h>

#include "common/result.h"
#include "session.h"

struct client {
	const struct options *options;
	struct port *ports;
	unsigned int nb_ports;
	uint32_t largest_frame;
	json_t *peer; /* the server's name, if --peer gave one */
	struct session session;

	/* For a second local port. */
	struct server server;
	atomic_bool server_may_stop;
};

void client_init(struct client *client, const struct options *options, struct port *ports,
		 unsigned int nb_ports);

/* Introduce the server, and start the ports. */
int client_open(struct client *client, const struct port_shape *shape);

/* Also after a failure of client_open(). It leaves failure() alone. */
void client_close(struct client *client);

/* NULL if memory is short. Any other failure is in the result's error. */
struct result *client_run(struct client *client, const struct test *test);

#endif /* TEST_EFA_CLIENT_H */
