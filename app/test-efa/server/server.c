/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "server.h"

#include <unistd.h>

#define WATCH_MS 100
#define NAP_US 500
/* How long a client may be silent between tests, and in a probe if it has given no timeout. */
#define IDLE_TIMEOUT_MS (2 * MS_PER_S)
#define DEFAULT_TIMEOUT_MS (10 * MS_PER_S)
#define MAX_TIMEOUT_MS (3600 * MS_PER_S)

const struct port_shape server_idle_shape = {.queues = 1, .depth = 1};

void
server_init(struct server *server, struct port *port, bool verbose)
{
	*server = (struct server){.port = port, .verbose = verbose};
}

static void
end_test(struct server *server)
{
	pinger_destroy(server->pinger);
	probe_target_close(&server->target);
	responder_destroy(server->responder);
	json_decref(server->retransmits);
	json_decref(server->error);
	server->pinger = NULL;
	server->responder = NULL;
	server->retransmits = NULL;
	server->error = NULL;
}

void
server_fini(struct server *server)
{
	end_test(server);
	json_decref(server->last_reply);
}

static void
report(const struct server *server, const char *event)
{
	if (server->verbose)
		say("client " RTE_ETHER_ADDR_PRT_FMT ": %s",
		    RTE_ETHER_ADDR_BYTES((&server->client)), event);
}

static void
dismiss(struct server *server, const char *why)
{
	end_test(server);
	report(server, why);
	server->has_client = false;
	server->clients_served++;
}

/* An EFA port takes the client's shape, so that the server needs no options. */
static int
reshape(struct server *server, json_t *json, const struct test *test)
{
	struct port_shape shape;
	int queues, depth, frame_size;

	if (!server->port->is_efa)
		return 0;
	if (json_unpack(json, "[iii]", &queues, &depth, &frame_size) < 0 || queues < 1 ||
	    queues > MAX_QUEUES || depth < 1 || depth > MAX_DEPTH || frame_size < 0)
		return fail("malformed port shape");
	shape = (struct port_shape){RTE_MAX((uint32_t)queues, test->rss_queues), depth, frame_size,
				    test->rss_queues != 0};
	if (port_start(server->port, &shape) == 0)
		return 0;
	/* This leaves the reason alone unless it fails too. */
	if (!server->port->started)
		server->failed = port_start(server->port, &server_idle_shape) < 0;
	return -1;
}

static json_t *
on_begin(struct server *server, json_t *request)
{
	json_int_t timeout_ms = json_integer_value(json_object_get(request, "timeout_ms"));
	struct rdma_end *rdma;
	char event[128];
	struct test test;

	end_test(server);
	if (timeout_ms < 1 || timeout_ms > MAX_TIMEOUT_MS) {
		failure_set("the timeout is out of range");
		return NULL;
	}
	server->timeout = ticks_from_ms(timeout_ms);
	if (test_from_json(&test, json_object_get(request, "test")) < 0 ||
	    reshape(server, json_object_get(request, "shape"), &test) < 0)
		return NULL;
	server->responder = responder_create(server->port, &test);
	if (server->responder == NULL)
		return NULL;
	rdma = test.op != OP_SEND ? &server->responder->rdma : NULL;
	if (test_reaches_client(&test)) {
		if (!rdma_peer_is_ready(rdma, &server->client)) {
			end_test(server);
			return json_pack("{ss}", "wait",
					 "it has not heard of this end's RDMA queues");
		}
		if (rdma_connect(rdma, json_object_get(request, "region")) < 0) {
			end_test(server);
			return NULL;
		}
	}
	server->retransmits = port_retransmits(server->port);
	server->allowed_drops = port_allowed_drops(server->port);
	snprintf(event, sizeof(event), "%s %s, size %u, depth %u, queues %u",
		 test.latency ? "lat" : "bw", op_names[test.op], test.size, test.depth,
		 test.queues);
	report(server, event);
	return json_pack("{so so*}", "server", port_describe(server->port), "region",
			 rdma != NULL ? rdma_export(rdma) : NULL);
}

static int
check_running(const struct server *server)
{
	if (server->responder != NULL)
		return 0;
	return fail("%s", server->error != NULL ? json_string_value(server->error) :
						  "no test is running");
}

static json_t *
on_count(const struct server *server)
{
	if (check_running(server) < 0)
		return NULL;
	return json_pack("{so}", "tally", tally_to_json(&server->responder->tally));
}

static json_t *
on_reverse(struct server *server, const json_t *request)
{
	if (check_running(server) < 0)
		return NULL;
	if (test_has_reverse_stream(&server->responder->test))
		return responder_reverse(server->responder,
					 json_is_true(json_object_get(request, "on")));
	failure_set("the test goes one way");
	return NULL;
}

static json_t *
on_ping(struct server *server, json_t *request)
{
	if (check_running(server) < 0)
		return NULL;
	pinger_destroy(server->pinger);
	server->pinger = pinger_create(server->port, &server->responder->test, request);
	return server->pinger != NULL ? json_object() : NULL;
}

static json_t *
on_pinged(const struct server *server)
{
	if (server->pinger != NULL)
		return pinger_result(server->pinger);
	failure_set("no ping was asked for");
	return NULL;
}

static json_t *
on_end(struct server *server, const json_t *request)
{
	json_t *reply;

	if (server->responder != NULL)
		responder_verify(server->responder, json_object_get(request, "completed"));
	reply = on_count(server);
	if (reply != NULL) {
		port_settle_xstats(server->port);
		json_object_set_new(reply, "retransmits",
				    port_retransmits_since(server->port, server->retransmits));
		server->retransmits = NULL;
		object_set_integer(reply, "allowed_drops",
				   port_allowed_drops(server->port) - server->allowed_drops);
	}
	end_test(server);
	return reply;
}

/* Returns the reply, or NULL on failure. */
static json_t *
dispatch(struct server *server, json_t *request)
{
	const char *name;
	int version;

	if (json_unpack(request, "{si ss}", "version", &version, "request", &name) < 0)
		failure_set("malformed request");
	else if (version != PROTOCOL_VERSION)
		failure_set("it speaks version %d of the protocol, not %d: use the same release of "
			    "the program at both ends",
			    PROTOCOL_VERSION, version);
	else if (strcmp(name, "begin") == 0)
		return on_begin(server, request);
	else if (strcmp(name, "count") == 0)
		return on_count(server);
	else if (strcmp(name, "reverse") == 0)
		return on_reverse(server, request);
	else if (strcmp(name, "ping") == 0)
		return on_ping(server, request);
	else if (strcmp(name, "pinged") == 0)
		return on_pinged(server);
	else if (strcmp(name, "probe") == 0)
		return probe_target_serve(&server->target, server->port, request);
	else if (strcmp(name, "end") == 0)
		return on_end(server, request);
	else if (strcmp(name, "bye") == 0) {
		dismiss(server, "done");
		return json_object();
	} else
		failure_set(UNKNOWN_REQUEST);
	return NULL;
}

/* Whether the client has been silent for so long that another may have the server. */
static bool
client_is_overdue(const struct server *server)
{
	const struct responder *responder = server->responder;
	bool in_test = responder != NULL || server->target.end != NULL;

	/* Reads and writes pass the server by, so silence means nothing while they are tested. */
	if (server->heard || (responder != NULL && responder->test.op != OP_SEND &&
			      responder->test.op != OP_WRITE_IMM))
		return false;
	return rte_rdtsc() - server->last_heard >
	       (in_test ? server->timeout : ticks_from_ms(IDLE_TIMEOUT_MS));
}

static json_t *
answer(struct server *server, const struct frame_header *header, json_t *request)
{
	const struct rte_ether_addr mac = header->ether.src_addr;
	uint64_t number = rte_be_to_cpu_64(header->seq);
	const bool is_new = !server->has_client;
	json_t *reply;

	if (server->last_reply != NULL && number >> 32 == server->last_request >> 32 &&
	    number <= server->last_request)
		return number == server->last_request ? json_incref(server->last_reply) : NULL;
	if (server->has_client && !rte_is_same_ether_addr(&mac, &server->client)) {
		if (client_is_overdue(server))
			dismiss(server, "has fallen silent");
		return json_pack("{ss}", "wait", "it is busy with another client");
	}

	if (is_new)
		server->timeout = ticks_from_ms(DEFAULT_TIMEOUT_MS);
	server->has_client = true;
	server->client = mac;
	server->heard = true;
	reply = dispatch(server, request);
	if (reply == NULL) {
		report(server, failure());
		reply = json_pack("{ss}", "error", failure());
		/* Only a request that succeeds makes its sender the client. */
		if (is_new) {
			end_test(server);
			server->has_client = false;
		}
	}
	if (json_object_get(reply, "wait") == NULL) {
		json_decref(server->last_reply);
		server->last_reply = json_incref(reply);
		server->last_request = number;
	}
	return reply;
}

/* The request is a copy, as serving it may replace the pool that its frame came from. */
static void
serve(struct server *server, struct frame_header *header, json_t *request)
{
	json_t *reply = answer(server, header, request);
	struct port *port = server->port;

	/* A reply that cannot go now goes when the client asks again. */
	if (reply != NULL && port->started && port_link_is_up(port)) {
		frame_header_turn(header, &port->mac, FRAME_REPLY);
		port_send_one(port, frame_from_json(port->pool, header, reply));
	}
	json_decref(reply);
	json_decref(request);
}

static bool
poll_frames(struct server *server, unsigned int queue)
{
	struct responder *responder = server->responder;
	struct frame_header request_header;
	struct rte_mbuf *mbufs[BURST];
	json_t *request = NULL;
	uint16_t count;

	if (responder != NULL && !responder_flush(responder, queue))
		return false;
	count = port_receive(server->port, queue, mbufs);
	for (unsigned int i = 0; i < count; i++) {
		const struct frame_header *header = frame_header_of(mbufs[i]);

		if (header != NULL && responder != NULL &&
		    (header->type == FRAME_DATA || header->type == FRAME_DATA_WANTS_ACK) &&
		    frame_belongs_to(header, &responder->test)) {
			server->heard = true;
			responder_take(responder, queue, mbufs[i]);
			continue;
		}
		if (header != NULL && server->pinger != NULL && header->type == FRAME_ECHO) {
			server->heard = true;
			pinger_take(server->pinger, mbufs[i]);
		}
		/* Of several requests the last will do: the others' senders repeat them. */
		if (header != NULL && header->type == FRAME_REQUEST) {
			json_decref(request);
			request = frame_to_json(mbufs[i]);
			request_header = *header;
		}
		rte_pktmbuf_free(mbufs[i]);
	}
	if (responder != NULL)
		responder_flush(responder, queue);
	if (request != NULL)
		serve(server, &request_header, request);
	return count > 0;
}

static void
watch_client(struct server *server, uint64_t now)
{
	server->next_watch = now + ticks_from_ms(WATCH_MS);
	if (server->heard)
		server->last_heard = now;
	else if (port_has_lost(server->port, &server->client))
		dismiss(server, "has gone");
	/* Other drivers do not tell when a client has gone. */
	else if (!server->port->is_efa && now - server->last_heard > server->timeout)
		dismiss(server, "has fallen silent");
	server->heard = false;
}

bool
server_poll(struct server *server)
{
	bool busy = false;
	int work;

	work = server->responder != NULL ? responder_poll_rdma(server->responder) : 0;
	if (work < 0) {
		end_test(server);
		server->error = json_string(failure());
		report(server, failure());
	}
	server->heard |= work > 0;
	for (unsigned int queue = 0; queue < server->port->nb_polled; queue++)
		busy |= poll_frames(server, queue);
	if (server->pinger != NULL)
		pinger_poll(server->pinger);
	if (server->has_client && rte_rdtsc() >= server->next_watch)
		watch_client(server, rte_rdtsc());
	return busy || work > 0;
}

void
server_turn(struct server *server, enum idle how)
{
	if (server_poll(server))
		return;
	if (server->responder != NULL || server->target.end != NULL)
		idle(how);
	else
		usleep(NAP_US);
}
