/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The statistics say which peer is slow. */

#include "faults.h"
#include "rig.h"

#define TX_RING 256
#define BLOCKED_MS 100

static struct rte_pmd_efa_peer_stats
stats_of(uint16_t port, uint16_t other)
{
	struct rte_pmd_efa_peer_info peer = port_peer(port, port_address(other));
	struct rte_pmd_efa_peer_stats stats;

	TEST_ASSERT_EQUAL(peer.state, RTE_PMD_EFA_PEER_UP);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_stats_get(port, peer.id, &stats));
	return stats;
}

/* Port 0 sends to three peers, and has been held up by the last, which still holds its frames. */
static unsigned int
block_on_one_of_three(struct flow flows[3])
{
	uint16_t hub = hub_start(NO_TIMEOUT ",pack=0", &(struct port_conf){.nb_txd = TX_RING});
	unsigned int held;

	for (int i = 0; i < 3; i++)
		flows[i] = flow_between(hub, spoke_start(hub, 1 + i, NO_TIMEOUT, NULL));
	for (int i = 0; i < 3; i++)
		flow_trickle(&flows[i], 4);
	WAIT_FOR((tx_idle(hub, 1), stats_of(hub, flows[2].rx_port).tx_in_flight == 0));
	TEST_ASSERT_SUCCESS(rte_eth_xstats_reset(hub));
	queue_hang(3, flows[2].rx_port, 0);
	held = flow_send_until_short(&flows[2]);
	for (int i = 0; i < BLOCKED_MS; i++, usleep(1000)) {
		TEST_ASSERT(!flow_send(&flows[2], 1));
		if (i % 25 == 0)
			flow_trickle(&flows[i % 2], 1);
	}
	for (int i = 0; i < 2; i++)
		WAIT_FOR((tx_idle(hub, 1), stats_of(hub, flows[i].rx_port).tx_in_flight == 0));
	return held;
}

TEST_CASE(the_slow_peer_stands_out)
{
	const uint64_t start = test_now_ms();
	struct rte_pmd_efa_peer_stats slow;
	struct flow flows[3];
	unsigned int held = block_on_one_of_three(flows);
	uint16_t hub = flows[0].tx_port;

	slow = stats_of(hub, flows[2].rx_port);
	TEST_ASSERT(strcmp(slow.name, port_address(flows[2].rx_port)) == 0, "%s", slow.name);
	TEST_ASSERT_EQUAL(slow.tx_in_flight, held);
	TEST_ASSERT_EQUAL(slow.tx_share, held);
	TEST_ASSERT(slow.tx_blocked_us <= (test_now_ms() - start) * 1000);
	for (int i = 0; i < 2; i++)
		TEST_ASSERT(stats_of(hub, flows[i].rx_port).tx_blocked_us < slow.tx_blocked_us);
	TEST_ASSERT_EQUAL(port_xstat(hub, "tx_short_bursts"), BLOCKED_MS + 1);
	TEST_ASSERT_EQUAL(port_xstat(hub, "tx_q0_short_bursts"), BLOCKED_MS + 1);
	TEST_ASSERT(slow.tx_blocked_us >= BLOCKED_MS * 1000 / 2, "%" PRIu64, slow.tx_blocked_us);

	sim_fault("rnr=none");
	flow_drain(&flows[2]);
	WAIT_FOR((tx_idle(hub, 1), stats_of(hub, flows[2].rx_port).tx_in_flight == 0));
	TEST_ASSERT(stats_of(hub, flows[2].rx_port).tx_blocked_us >= slow.tx_blocked_us);
}

TEST_CASE(helper_blocked)
{
	struct flow flows[3];

	printf("holds %u\n", block_on_one_of_three(flows));
	TEST_ASSERT_EQUAL(getchar(), EOF);
	sim_fault("rnr=none");
}

/* The argument is a free HOST:PORT. */
TEST_CASE(a_peer_has_the_name_that_was_dialled)
{
	uint16_t caller = port_open(0, ""), listener = port_open(1, "");
	struct rte_pmd_efa_peer_stats stats;

	TEST_ASSERT_EQUAL(rte_pmd_efa_peer_stats_get(caller, 0, &stats), -ENOENT);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_listen(listener, test_args[0]));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(caller, test_args[0]));
	wait_met(caller, listener);
	stats = stats_of(caller, listener);
	TEST_ASSERT(strcmp(stats.name, test_args[0]) == 0, "%s", stats.name);
	TEST_ASSERT_EQUAL(stats_of(listener, caller).name[0], '\0');

	TEST_ASSERT_EQUAL(rte_pmd_efa_peer_stats_get(caller, UINT16_MAX, &stats), -ENOENT);
	TEST_ASSERT_EQUAL(rte_pmd_efa_peer_stats_get(caller, 0, NULL), -EINVAL);
	TEST_ASSERT_EQUAL(rte_pmd_efa_peer_stats_get(RTE_MAX_ETHPORTS, 0, &stats), -ENODEV);
}

TEST_CASE(last_heard_grows_while_a_peer_is_silent)
{
	const char *nobody = "fe80::1/60000/1";
	uint16_t a = port_open(0, NO_TIMEOUT), b = port_open(1, NO_TIMEOUT);
	struct rte_pmd_efa_peer_stats stats;
	uint64_t start;

	port_introduce(a, b);
	WAIT_FOR((usleep(10000), stats_of(a, b).last_heard_ms >= 200));
	start = test_now_ms();
	port_start(b, NULL);
	WAIT_FOR(port_peer(a, port_address(b)).nb_rx_queues == 1);
	stats = stats_of(a, b);
	/* The driver's clock may be a coarse one. */
	TEST_ASSERT(stats.last_heard_ms <= test_now_ms() - start + 50);

	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(a, nobody));
	WAIT_FOR(port_peer(a, nobody).state == RTE_PMD_EFA_PEER_JOINING);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_stats_get(a, port_peer(a, nobody).id, &stats));
	TEST_ASSERT(stats.last_heard_ms == UINT64_MAX);
}

TEST_CASE(rdma_operations_and_short_bursts_are_counted)
{
	struct rig rig = rig_running(NO_TIMEOUT, 0);
	const struct rte_pmd_efa_rdma_op op = rig_op(&rig, 0, BLOCK);
	const uint16_t a = rig.a.port, b = rig.b.port;

	rig_post_blocks(&rig, VERB_READ, DEPTH);
	TEST_ASSERT_EQUAL(port_xstat(a, "rdma_short_bursts"), 0);
	TEST_ASSERT_EQUAL(post(a, 0, VERB_READ, &op, 1), 0);
	TEST_ASSERT_EQUAL(port_xstat(a, "rdma_short_bursts"), 1);
	TEST_ASSERT_EQUAL(port_xstat(a, "rdma_q0_short_bursts"), 1);
	poll_blocks(a, RTE_PMD_EFA_RDMA_READ, DEPTH);
	TEST_ASSERT_EQUAL(stats_of(a, b).rdma_errors, 0);

	sim_fault("inject=13,op=read");
	TEST_ASSERT_EQUAL(run_op(a, VERB_READ, op), -ETIMEDOUT);
	TEST_ASSERT_EQUAL(run_op(a, VERB_READ, rig_op(&rig, REGION_SIZE, BLOCK)), -ERANGE);
	TEST_ASSERT_EQUAL(stats_of(a, b).rdma_ops, DEPTH + 2);
	TEST_ASSERT_EQUAL(stats_of(a, b).rdma_errors, 2);
	TEST_ASSERT_EQUAL(stats_of(b, a).rdma_ops, 0);
	rig_free(&rig);
}
