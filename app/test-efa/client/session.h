/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_SESSION_H
#define TEST_EFA_SESSION_H

/* A client's conversation with its server. server.h lists the requests. */

#include "common/options.h"
#include "server/server.h"

struct session {
	const struct options *options;
	struct port *port;
	struct route route;
	struct server *local_server; /* one that this thread must run too, or NULL */
	bool connected;		     /* the server has answered, and has not been lost since */
	bool said_why_waiting;

	uint64_t request;
	json_t *reply;

	/* Sees echoes and acknowledgements, with the time of their arrival. */
	void (*on_frame)(void *arg, const struct rte_mbuf *mbuf, uint64_t now);
	void *arg;
};

void session_init(struct session *session, const struct options *options, struct port *port,
		  struct server *local_server);

/* Let the server go, for its next client. */
void session_close(struct session *session);

/* Takes over the reference to arguments. Returns the reply, or NULL on failure. */
json_t *session_call(struct session *session, const char *request, json_t *arguments);

/* The call that begins a test, with the shape of this port. */
json_t *session_begin(struct session *session, const struct test *test, json_t *arguments);

/* Read the Rx queues, and return the number of frames. */
int session_receive(struct session *session);

/* Fails, with a diagnosis, if a server that has been silent for so many ticks must be given up. */
int session_check_silence(struct session *session, uint64_t ticks);

/* The likely cause and the remedy, for an EFA peer that has not come up. */
const char *session_why_unreachable(bool address_is_known);

/* Every loop that waits for the server calls this once a turn. */
static inline void
session_turn(struct session *session, bool busy)
{
	if (session->local_server != NULL)
		busy |= server_poll(session->local_server);
	if (!busy)
		idle(session->options->idle);
}

#endif /* TEST_EFA_SESSION_H */
