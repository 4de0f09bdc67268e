/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "pinger.h"

#include <stdlib.h>

#include <rte_errno.h>
#include <rte_random.h>

#include "common/frame.h"
#include "common/result.h"

#define MAX_MS (UINT64_C(365) * 24 * 3600 * MS_PER_S)
/* The first round trips pay for cold caches and for the devices' first contact. */
#define WARMUP 3

struct pinger {
	struct port *port;
	const struct test *test;
	struct frame_header header;
	uint64_t iters;
	uint64_t duration; /* in ticks, as are the times below */
	uint64_t patience;

	bool joined;
	bool in_flight;
	bool done;
	const char *failure;
	uint64_t first_seq; /* random, so that the late echo of an earlier pinger is not taken */
	uint64_t start;
	uint64_t since; /* the last post or arrival */
	uint64_t sent;
	uint64_t lost;
	uint64_t corrupted;
	struct histogram histogram;
};

struct pinger *
pinger_create(struct port *port, const struct test *test, json_t *request)
{
	struct route route = {.mac = port->mac};
	json_int_t iters, duration_ms, patience_ms;
	const char *address, *mac;
	struct pinger *pinger;
	int ret;

	if (json_unpack(request, "{ss ss sI sI sI}", "address", &address, "mac", &mac, "iters",
			&iters, "duration_ms", &duration_ms, "loss_timeout_ms", &patience_ms) < 0 ||
	    rte_ether_unformat_addr(mac, &route.peer_mac) < 0 || iters < 0 ||
	    (uint64_t)duration_ms > MAX_MS || (uint64_t)patience_ms > MAX_MS ||
	    test->op != OP_SEND ||
	    /* Only a port's address: no client may have this host dial a name or read a file. */
	    address[0] == '@' || strchr(address, '/') == NULL) {
		failure_set("malformed ping");
		return NULL;
	}
	ret = rte_pmd_efa_peer_add(port->id, address);
	pinger = ret == 0 ? calloc(1, sizeof(*pinger)) : NULL;
	if (pinger == NULL) {
		failure_set("cannot add the peer %s: %s", address,
			    rte_strerror(ret < 0 ? -ret : ENOMEM));
		return NULL;
	}
	pinger->port = port;
	pinger->test = test;
	pinger->iters = iters != 0 ? (uint64_t)iters : UINT64_MAX;
	pinger->duration = duration_ms != 0 ? ticks_from_ms(duration_ms) : UINT64_MAX;
	pinger->patience = ticks_from_ms(patience_ms);
	pinger->first_seq = rte_rand();
	pinger->since = rte_rdtsc();
	frame_header_init(&pinger->header, &route, FRAME_DATA, 0, test->size);
	pinger->header.test_id = rte_cpu_to_be_32(test->id);
	return pinger;
}

void
pinger_destroy(struct pinger *pinger)
{
	free(pinger);
}

static void
give_up(struct pinger *pinger, const char *why)
{
	pinger->failure = why;
	pinger->done = true;
}

static void
await_peer(struct pinger *pinger, bool is_overdue)
{
	struct rte_pmd_efa_peer_info peer;

	pinger->joined = port_find_peer(pinger->port, &pinger->header.ether.dst_addr, &peer) &&
			 peer.state == RTE_PMD_EFA_PEER_UP;
	if (pinger->joined)
		pinger->start = pinger->since = rte_rdtsc();
	else if (is_overdue)
		give_up(pinger,
			"they do not reach each other over EFA: check their zones and security groups");
}

static void
post(struct pinger *pinger, bool is_overdue)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(pinger->port->pool);

	if (mbuf != NULL) {
		uint64_t now;

		frame_build(mbuf, &pinger->header, pinger->test, pinger->first_seq + pinger->sent);
		now = rte_rdtsc_precise();
		if (rte_eth_tx_burst(pinger->port->id, 0, &mbuf, 1) == 1) {
			pinger->since = now;
			pinger->in_flight = true;
			pinger->sent++;
			return;
		}
		rte_pktmbuf_free(mbuf);
	}
	if (is_overdue)
		give_up(pinger, "the sender's queue takes no frame for that peer");
}

void
pinger_poll(struct pinger *pinger)
{
	uint64_t now = rte_rdtsc();
	bool is_overdue = now > pinger->since + pinger->patience;

	if (pinger->done)
		return;
	if (!pinger->joined) {
		await_peer(pinger, is_overdue);
	} else if (pinger->in_flight && is_overdue) {
		pinger->in_flight = false;
		pinger->since = now;
		pinger->lost++;
		if (port_has_lost(pinger->port, &pinger->header.ether.dst_addr))
			give_up(pinger,
				"the target has gone: it has exited, or the network is cut");
	} else if (!pinger->in_flight) {
		pinger->done = pinger->sent > WARMUP && (pinger->sent - WARMUP >= pinger->iters ||
							 now - pinger->start >= pinger->duration);
		if (!pinger->done)
			post(pinger, is_overdue);
	}
}

void
pinger_take(struct pinger *pinger, const struct rte_mbuf *echo)
{
	const struct frame_header *header = rte_pktmbuf_mtod(echo, const struct frame_header *);
	uint64_t now = rte_rdtsc_precise();

	if (!pinger->in_flight ||
	    rte_be_to_cpu_64(header->seq) != pinger->first_seq + pinger->sent - 1)
		return;
	if (pinger->sent > WARMUP)
		histogram_add(&pinger->histogram,
			      seconds_from_ticks(now - pinger->since) * NS_PER_S);
	pinger->corrupted += !frame_intact(echo, pinger->test);
	pinger->in_flight = false;
	pinger->since = now;
}

json_t *
pinger_result(const struct pinger *pinger)
{
	json_t *json;

	if (!pinger->done)
		return json_pack("{sb}", "running", true);
	json = result_distribution(&pinger->histogram);
	object_merge(json, json_pack("{sI sI sI ss*}", "sent", (json_int_t)pinger->sent, "lost",
				     (json_int_t)pinger->lost, "corrupted",
				     (json_int_t)pinger->corrupted, "failure", pinger->failure));
	return json;
}
