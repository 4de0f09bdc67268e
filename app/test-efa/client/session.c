/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "session.h"

#include <rte_random.h>

#define FIRST_RETRY_MS 10
#define LAST_RETRY_MS 200
#define BYE_TIMEOUT_MS 500
/* Asking the driver about the peer takes a lock, which a running test should not. */
#define SUSPICIOUS_SILENCE_MS 100

void
session_init(struct session *session, const struct options *options, struct port *port,
	     struct server *local_server)
{
	*session = (struct session){
		.options = options,
		.port = port,
		.route = options->route,
		.local_server = local_server,
		.request = rte_rand() << 32,
	};
	session->route.mac = port->mac;
}

static void
take_reply(struct session *session, const struct rte_mbuf *mbuf, const struct frame_header *header)
{
	if (session->reply != NULL || rte_be_to_cpu_64(header->seq) != session->request)
		return;
	session->reply = frame_to_json(mbuf);
	if (session->reply != NULL && !session->options->peer_mac_given)
		session->route.peer_mac = header->ether.src_addr;
}

int
session_receive(struct session *session)
{
	struct rte_mbuf *mbufs[BURST];
	int total = 0;

	for (unsigned int queue = 0; queue < session->port->nb_polled; queue++) {
		uint16_t count = port_receive(session->port, queue, mbufs);
		uint64_t now;

		if (count == 0)
			continue;
		now = rte_rdtsc_precise();
		for (unsigned int i = 0; i < count; i++) {
			const struct frame_header *header = frame_header_of(mbufs[i]);

			if (header == NULL)
				continue;
			if (header->type == FRAME_REPLY)
				take_reply(session, mbufs[i], header);
			else if (session->on_frame != NULL)
				session->on_frame(session->arg, mbufs[i], now);
		}
		rte_pktmbuf_free_bulk(mbufs, count);
		total += count;
	}
	return total;
}

const char *
session_why_unreachable(bool address_is_known)
{
	if (address_is_known)
		return "its address is known, but it does not answer over EFA. Both hosts must be in "
		       "one zone, in a security group that allows all traffic to and from itself";
	return "no peer was found. Is the server running, does --peer match its --listen and name "
	       "it only once, and is that TCP port open?";
}

static bool
has_refused_a_peer(const struct port *port)
{
	json_t *xstats = port_xstats(port);
	bool has_refused = object_integer(xstats, "peer_refused_events") > 0;

	json_decref(xstats);
	return has_refused;
}

static const char *
why_unreachable(const struct port *port)
{
	if (port_link_is_up(port))
		return port->is_efa ? "the peer is up, but is it running '" PROGRAM " -- server'?" :
				      "is it running? A network that routes, such as a VPC, needs "
				      "--peer-mac, --ip and --peer-ip";
	if (!port->is_efa)
		return "the link is down";
	if (has_refused_a_peer(port))
		return "its port and this one do not admit each other: see the messages above";
	return session_why_unreachable(rte_pmd_efa_peer_list(port->id, NULL, 0) > 0);
}

int
session_check_silence(struct session *session, uint64_t ticks)
{
	const struct port *port = session->port;
	bool was_connected = session->connected;

	if (ticks < ticks_from_ms(SUSPICIOUS_SILENCE_MS))
		return 0;
	if (was_connected && port_has_lost(port, &session->route.peer_mac)) {
		session->connected = false;
		return fail("the server has gone: it has exited, or the network is cut");
	}
	if (ticks < ticks_from_ms(session->options->timeout_ms))
		return 0;
	session->connected = false;
	if (was_connected)
		return fail("the server has not answered for %.1f s, though %s is up: it may be "
			    "stopped or starved of CPU (see --timeout)",
			    seconds_from_ticks(ticks), port->is_efa ? "its port" : "the link");
	return fail("no server answered in %.1f s: %s", seconds_from_ticks(ticks),
		    why_unreachable(port));
}

/* Send a request once, and wait a while for the reply. */
static json_t *
try_request(struct session *session, const json_t *request, uint64_t wait_ms)
{
	uint64_t end = rte_rdtsc() + ticks_from_ms(wait_ms);
	struct frame_header header;
	json_t *reply;

	if (port_link_is_up(session->port)) {
		frame_header_init(&header, &session->route, FRAME_REQUEST, 0, FRAME_MIN_SIZE);
		header.seq = rte_cpu_to_be_64(session->request);
		port_send_one(session->port,
			      frame_from_json(session->port->pool, &header, request));
	}
	do
		session_turn(session, session_receive(session) > 0);
	while ((session->reply == NULL || json_object_get(session->reply, "wait") != NULL) &&
	       rte_rdtsc() < end);
	reply = session->reply;
	session->reply = NULL;
	return reply;
}

static json_t *
new_request(struct session *session, const char *name, json_t *arguments)
{
	json_decref(session->reply); /* a second reply to the last one */
	session->reply = NULL;
	session->request++;
	object_set_integer(arguments, "version", PROTOCOL_VERSION);
	json_object_set_new(arguments, "request", json_string(name));
	return arguments;
}

/* Returns 0 if the reply is a success, 1 if the request should be repeated, or -1. */
static int
judge(struct session *session, const json_t *reply, uint64_t waited)
{
	const char *error = json_string_value(json_object_get(reply, "error"));
	const char *wait = json_string_value(json_object_get(reply, "wait"));

	if (reply != NULL && wait == NULL) {
		session->connected = true;
		if (error != NULL && strcmp(error, UNKNOWN_REQUEST) == 0)
			return fail("the server is of an older release, which cannot do this");
		return error != NULL ? fail("the server says: %s", error) : 0;
	}
	if (stop_requested() && !session->connected)
		return fail("interrupted before the server answered");
	if (wait != NULL && !session->said_why_waiting) {
		say("waiting for the server: %s", wait);
		session->said_why_waiting = true;
	}
	if (wait != NULL && waited >= ticks_from_ms(session->options->timeout_ms))
		return fail("the server cannot start the test: %s", wait);
	return reply == NULL && session_check_silence(session, waited) < 0 ? -1 : 1;
}

json_t *
session_call(struct session *session, const char *name, json_t *arguments)
{
	json_t *request = new_request(session, name, arguments), *reply = NULL;
	uint64_t start = rte_rdtsc(), wait_ms = FIRST_RETRY_MS;
	int ret;

	do {
		json_decref(reply);
		reply = try_request(session, request, wait_ms);
		ret = judge(session, reply, rte_rdtsc() - start);
		wait_ms = RTE_MIN(2 * wait_ms, (uint64_t)LAST_RETRY_MS);
	} while (ret > 0);
	json_decref(request);
	if (ret == 0)
		return reply;
	json_decref(reply);
	return NULL;
}

json_t *
session_begin(struct session *session, const struct test *test, json_t *arguments)
{
	const struct port_shape *shape = &session->port->shape;

	json_object_set_new(arguments, "test", test_to_json(test));
	json_object_set_new(arguments, "shape",
			    json_pack("[iii]", shape->queues, shape->depth, shape->frame_size));
	object_set_integer(arguments, "timeout_ms", session->options->timeout_ms);
	return session_call(session, "begin", arguments);
}

void
session_close(struct session *session)
{
	json_t *request = new_request(session, "bye", json_object());

	/* Once is enough: the server also notices a client that has gone. */
	if (session->connected)
		json_decref(try_request(session, request, BYE_TIMEOUT_MS));
	json_decref(request);
}
