/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_SERVER_H
#define TEST_EFA_SERVER_H

/*
 * Serves one client at a time. A client sends each request until it has the reply:
 *
 *   begin    test, shape, timeout_ms, region  ->  server, region
 *   count                                     ->  tally
 *   reverse  on                               ->  see responder_reverse()
 *   ping     see pinger_create()
 *   pinged                                    ->  see pinger_result()
 *   end      completed                        ->  tally, retransmits, allowed_drops
 *   probe    see probe_target_serve()
 *   bye
 *
 * A reply may instead hold "error", or "wait" if the same request can succeed later.
 */

#include "pinger.h"
#include "probe_target.h"
#include "responder.h"

/* The error that every release gives for a request that it lacks. */
#define UNKNOWN_REQUEST "unknown request"

struct server {
	struct port *port;
	bool verbose;
	bool failed; /* the port could not be started again */
	unsigned int clients_served;

	bool has_client;
	struct rte_ether_addr client;
	uint64_t timeout; /* the client's, in ticks */
	bool heard;	  /* since the last watch */
	uint64_t last_heard;
	uint64_t next_watch;

	uint64_t last_request;
	json_t *last_reply;

	struct responder *responder; /* NULL between tests */
	json_t *retransmits;	     /* when the test began */
	uint64_t allowed_drops;	     /* likewise */
	json_t *error;		     /* why the test ended early */
	struct pinger *pinger;
	struct probe_target target;
};

/* The shape of a port that waits for a client. */
extern const struct port_shape server_idle_shape;

void server_init(struct server *server, struct port *port, bool verbose);
void server_fini(struct server *server);

/* Do what there is to do, and return whether there was anything. */
bool server_poll(struct server *server);

/* The same, and wait a little if there was nothing. */
void server_turn(struct server *server, enum idle how);

#endif /* TEST_EFA_SERVER_H */
