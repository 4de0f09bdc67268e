/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Several peers: forwarding, flooding, coming and going, and slow ones. */

#include <stdlib.h>
#include <string.h>

#include <rte_mbuf_dyn.h>
#include <rte_string_fns.h>

#include "traffic.h"

#define SPOKES 3

/* A hub that knows three ports, which do not know each other. */
struct star {
	uint16_t hub, spokes[SPOKES];
};

static struct star
star_start(const char *devargs, const struct port_conf *conf)
{
	struct star star = {.hub = port_open(0, devargs)};

	port_start(star.hub, conf);
	for (unsigned int i = 0; i < SPOKES; i++)
		star.spokes[i] = port_join(star.hub, i % 2, "", NULL);
	return star;
}

/* Floods count more frames, until the first nb_readers spokes have them all. */
static void
flood(struct flow *flow, const struct star *star, unsigned int nb_readers, unsigned int count)
{
	const uint64_t deadline = test_deadline();
	const uint32_t end = flow->next.seq + count;
	struct flow readers[SPOKES];

	for (unsigned int i = 0; i < nb_readers; i++) {
		readers[i] = *flow;
		readers[i].rx_port = star->spokes[i];
	}
	while (flow->received != end) {
		unsigned int moved = flow_send(flow, end - flow->next.seq);

		flow->received = end;
		for (unsigned int i = 0; i < nb_readers; i++) {
			moved += flow_receive(&readers[i]);
			flow->received = RTE_MIN(flow->received, readers[i].received);
		}
		TEST_ASSERT(moved != 0 || test_pause(deadline), "%u of %u", flow->received, end);
	}
}

static struct flow
flood_flow(const struct star *star, struct rte_ether_addr dst)
{
	struct flow flow = flow_between(star->hub, star->hub);

	flow.next.dst = dst;
	return flow;
}

static unsigned int peer_events[RTE_PMD_EFA_PEER_STALLED + 1];

static void
count_peer_event(uint16_t port __rte_unused, const struct rte_pmd_efa_peer_info *peer,
		 void *address)
{
	if (strcmp(peer->address, address) == 0)
		__atomic_add_fetch(&peer_events[peer->state], 1, __ATOMIC_RELEASE);
}

static void
watch_peer(uint16_t port, uint16_t peer)
{
	static char address[RTE_PMD_EFA_ADDR_SIZE];

	rte_strscpy(address, port_address(peer), sizeof(address));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_callback_set(port, count_peer_event, address));
}

TEST_CASE(unicast_reaches_only_its_peer)
{
	struct star star = star_start("", NULL);

	for (unsigned int i = 0; i < SPOKES; i++) {
		run_between(star.hub, star.spokes[i], 500 + i);
		run_between(star.spokes[i], star.hub, 100 + i);
	}
	for (unsigned int i = 0; i < SPOKES; i++) {
		struct rte_pmd_efa_peer_info peer =
			port_peer(star.hub, port_address(star.spokes[i]));

		/* Anything sent to the others would come first. */
		run_between(star.hub, star.spokes[i], 1);
		TEST_ASSERT_EQUAL(peer.tx_frames, 500 + i);
		TEST_ASSERT_EQUAL(peer.rx_frames, 100 + i);
		TEST_ASSERT_EQUAL(port_count_peers(star.spokes[i], RTE_PMD_EFA_PEER_UP), 1);
	}
}

static void
check_flooding(uint64_t offloads)
{
	const struct rte_ether_addr macs[] = {
		broadcast_mac, {{0x01, 0, 0x5e, 0, 0, 1}}, unknown_mac};
	struct star star = star_start("", &(struct port_conf){.eth.txmode.offloads = offloads});
	struct rte_mempool *pool = pool_create(511, 2048);

	for (size_t i = 0; i < RTE_DIM(macs); i++) {
		struct flow flow = flood_flow(&star, macs[i]);

		flow.pool = pool;
		flood(&flow, &star, SPOKES, 1000);
	}
	wait_tx_done(star.hub, pool);
	TEST_ASSERT_EQUAL(port_stats(star.hub).opackets, 3000);
	TEST_ASSERT_EQUAL(port_xstat(star.hub, "tx_flooded_packets"), 3000);
	TEST_ASSERT_EQUAL(port_xstat(star.hub, "tx_copied_packets"), 0);
}

TEST_CASE(flooding_reaches_every_peer_with_no_copy)
{
	check_flooding(0);
}

TEST_CASE(flooding_is_right_under_fast_free)
{
	check_flooding(RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE);
}

TEST_CASE(chains_are_flooded_too)
{
	const struct port_conf conf = {.eth.txmode.offloads = RTE_ETH_TX_OFFLOAD_MULTI_SEGS};
	struct star star = star_start("pack=0", &conf);
	struct flow flow = flood_flow(&star, broadcast_mac);

	flow.pool = pool_create(2047, 128);
	flow.next.length = 200;
	flood(&flow, &star, SPOKES, 500);
	TEST_ASSERT_EQUAL(port_xstat(star.hub, "tx_copied_packets"), 0);
	flow.next.length = 500;
	flood(&flow, &star, SPOKES, 500);
	TEST_ASSERT_EQUAL(port_xstat(star.hub, "tx_copied_packets"), 500);
	wait_tx_done(star.hub, flow.pool);
}

TEST_CASE(a_flooded_frame_is_taken_whole_or_not_at_all)
{
	struct star star = star_start("peer_timeout_ms=60000,pack=0", NULL);
	struct flow stuck = flow_between(star.hub, star.spokes[2]);
	struct flow flow = flood_flow(&star, broadcast_mac);
	char address[RTE_PMD_EFA_ADDR_SIZE];

	TEST_ASSERT_SUCCESS(rte_pmd_efa_rx_queue_address(stuck.rx_port, 0, address));
	sim_fault("rnr=0,qpn=%lu", strtoul(strchr(address, '/') + 1, NULL, 10));
	flow_fill(&stuck, 0);
	TEST_ASSERT(stuck.next.seq <= 256 / 2, "it holds %u of 256 descriptors", stuck.next.seq);
	TEST_ASSERT_EQUAL(flow_send(&flow, 32), 0);
	run_between(star.hub, star.spokes[0], 1000);
	sim_fault("rnr=none");
	flow_run(&stuck, 0);
	flood(&flow, &star, SPOKES, 100);
	TEST_ASSERT_EQUAL(port_stats(star.hub).oerrors, 0);
}

TEST_CASE(peers_may_differ_in_mtu_queues_and_devargs)
{
	const struct port_conf jumbo = {
		.nb_rxq = 3, .pool = pool_create(2047, 9216), .eth.rxmode.mtu = 8000};
	uint16_t hub = port_open(0, ""), large, small;

	port_start(hub, NULL);
	large = port_join(hub, 0, "datapath=verbs,slow_peer=drop,peer_timeout_ms=600000", &jumbo);
	small = port_join(hub, 1, "order=0,peer_timeout_ms=2000", NULL);
	send_frame(hub, 0, (struct frame){.dst = broadcast_mac, .length = 4000});
	send_frame(hub, 0, (struct frame){.dst = broadcast_mac, .length = 1000});
	TEST_ASSERT_EQUAL(frame_consume(receive_one(large, 0)).length, 4000);
	TEST_ASSERT_EQUAL(frame_consume(receive_one(large, 0)).length, 1000);
	TEST_ASSERT_EQUAL(frame_consume(receive_one(small, 0)).length, 1000);
	TEST_ASSERT_EQUAL(port_xstat(hub, "tx_drop_too_long_packets"), 1);
	run_between(large, hub, 1000);
	run_between(small, hub, 1000);
}

TEST_CASE(a_short_timeout_spares_a_peer_with_a_long_one)
{
	uint16_t a = port_open(0, "peer_timeout_ms=600"),
		 b = port_open(1, "peer_timeout_ms=600000");
	uint64_t until;

	watch_peer(a, b);
	port_introduce(a, b);
	until = test_now_ms() + 1500;
	WAIT_FOR(test_now_ms() > until);
	TEST_ASSERT_EQUAL(events_seen(&peer_events[RTE_PMD_EFA_PEER_UP]), 1);
	TEST_ASSERT_EQUAL(events_seen(&peer_events[RTE_PMD_EFA_PEER_DOWN]), 0);
}

TEST_CASE(each_mbuf_names_its_sender_for_those_who_ask)
{
	struct star star = star_start("", NULL);
	int offset;

	TEST_ASSERT_EQUAL(rte_pmd_efa_rx_peer_id_enable(star.hub), -EBUSY);
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(star.hub));
	offset = rte_pmd_efa_rx_peer_id_enable(star.hub);
	TEST_ASSERT(offset > 0, "%d", offset);
	TEST_ASSERT_SUCCESS(rte_eth_dev_start(star.hub));
	for (unsigned int i = 0; i < 96; i++)
		send_frame(star.spokes[i % SPOKES], 0, (struct frame){.flow = i % SPOKES});
	for (unsigned int i = 0; i < 96; i++) {
		struct rte_mbuf *mbuf = receive_one(star.hub, 0);
		uint16_t id = *RTE_MBUF_DYNFIELD(mbuf, offset, uint16_t *);
		uint16_t sender = star.spokes[frame_consume(mbuf).flow];

		TEST_ASSERT_EQUAL(id, port_peer(star.hub, port_address(sender)).id);
	}
}

TEST_CASE(peers_are_added_and_removed_while_running)
{
	struct star star = star_start("", NULL);
	const uint16_t leaver = star.spokes[2];
	struct flow flow = flood_flow(&star, broadcast_mac), lost = flow_between(star.hub, leaver);

	watch_peer(star.hub, leaver);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(star.hub, port_address(leaver)));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(star.hub, port_address(star.hub)));
	flood(&flow, &star, SPOKES, 100);
	TEST_ASSERT_EQUAL(rte_pmd_efa_peer_list(star.hub, NULL, 0), SPOKES);

	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_remove(star.hub, port_address(leaver)));
	WAIT_FOR(events_seen(&peer_events[RTE_PMD_EFA_PEER_DOWN]) == 1);
	WAIT_FOR(!port_link_up(leaver));
	TEST_ASSERT_EQUAL(flow_send(&lost, 10), 10);
	TEST_ASSERT_EQUAL(port_xstat(star.hub, "tx_drop_peer_departed_packets"), 10);
	flood(&flow, &star, SPOKES - 1, 1000);
	TEST_ASSERT_EQUAL(rte_pmd_efa_peer_remove(star.hub, "fe80::99/1/1"), -ENOENT);

	port_introduce(star.hub, leaver);
	WAIT_FOR(port_link_up(leaver));
	WAIT_FOR(events_seen(&peer_events[RTE_PMD_EFA_PEER_UP]) >= 2);
	flood(&flow, &star, SPOKES, 1000);
	run_between(leaver, star.hub, 100);
}

TEST_CASE(peers_join_up_to_the_address_handle_limit)
{
	uint16_t hub, ports[5];

	sim_fault("max-ah=4,device=0");
	hub = port_open(0, "");
	port_start(hub, NULL);
	for (unsigned int i = 0; i < 4; i++)
		ports[i] = port_join(hub, 1 + i, "", NULL);
	ports[4] = port_open(5, "");
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(ports[4], port_address(hub)));
	WAIT_FOR(log_count("no address handle left") > 0);
	TEST_ASSERT(port_xstat(hub, "peer_address_handle_errors") > 0);
	TEST_ASSERT_EQUAL(port_count_peers(hub, RTE_PMD_EFA_PEER_UP), 4);
	TEST_ASSERT_EQUAL(sim_objects(0, "ah"), 4);
	for (unsigned int i = 0; i < 4; i++)
		run_between(hub, ports[i], 100);

	/* It gets in by itself when another makes room. */
	port_close(ports[0]);
	WAIT_FOR(rte_eth_tx_done_cleanup(hub, 0, 0) >= 0 &&
		 port_peer(hub, port_address(ports[4])).state == RTE_PMD_EFA_PEER_UP);
}

TEST_CASE(a_peer_that_takes_nothing_stalls_and_recovers)
{
	struct star star = star_start("peer_timeout_ms=1000,pack=0", NULL);
	struct flow flow = flood_flow(&star, broadcast_mac);
	const uint16_t hung = star.spokes[2];
	struct rte_pmd_efa_peer_info peer;

	watch_peer(star.hub, hung);
	flood(&flow, &star, SPOKES - 1, 2000);
	WAIT_FOR(events_seen(&peer_events[RTE_PMD_EFA_PEER_STALLED]) == 1);
	peer = port_peer(star.hub, port_address(hung));
	TEST_ASSERT_EQUAL(peer.state, RTE_PMD_EFA_PEER_STALLED);
	TEST_ASSERT_EQUAL(peer.tx_frames + peer.tx_dropped, 2000);
	TEST_ASSERT_EQUAL(port_xstat(star.hub, "tx_drop_stalled_peer_packets"), peer.tx_dropped);

	for (uint32_t seq = 0; seq < peer.tx_frames; seq++)
		TEST_ASSERT_EQUAL(frame_consume(receive_one(hung, 0)).seq, seq);
	WAIT_FOR(rte_eth_tx_done_cleanup(star.hub, 0, 0) >= 0 &&
		 port_peer(star.hub, port_address(hung)).state == RTE_PMD_EFA_PEER_UP);
	WAIT_FOR(events_seen(&peer_events[RTE_PMD_EFA_PEER_UP]) >= 2);
	flood(&flow, &star, SPOKES, 1000);
}

TEST_CASE(a_gap_in_one_stream_delays_no_other)
{
	struct star star = star_start("peer_timeout_ms=60000", NULL);

	/* A silent loss, since the sender would report a failure. */
	sim_fault("inject=0,min-length=1234,max-length=1234");
	send_frame(star.spokes[0], 0, (struct frame){.length = 1234});
	for (int i = 0; i < 20; i++)
		send_frame(star.spokes[0], 0, (struct frame){0});
	run_between(star.spokes[1], star.hub, 2000);
	TEST_ASSERT(port_xstat(star.hub, "rx_reordered_packets") >= 20);
}
