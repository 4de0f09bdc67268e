/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Queues: their limits, states, descriptors and interrupts. */

#include <stdlib.h>
#include <string.h>

#include <rte_interrupts.h>
#include <rte_power_intrinsics.h>
#include <rte_version.h>

#include "traffic.h"

static struct flow
queue_flow(uint16_t from, uint16_t tx_queue, uint16_t to, uint16_t rx_queue)
{
	struct flow flow = flow_between(from, to);

	flow.tx_queue = tx_queue;
	flow.rx_queue = rx_queue;
	return flow;
}

static void
run_on_queues(uint16_t from, uint16_t tx_queue, uint16_t to, uint16_t rx_queue, unsigned int count)
{
	struct flow flow = queue_flow(from, tx_queue, to, rx_queue);

	flow_run(&flow, count);
}

static struct rte_eth_rxq_info
rxq_info(uint16_t port, uint16_t queue)
{
	struct rte_eth_rxq_info info;

	TEST_ASSERT_SUCCESS(rte_eth_rx_queue_info_get(port, queue, &info));
	return info;
}

static struct rte_eth_txq_info
txq_info(uint16_t port, uint16_t queue)
{
	struct rte_eth_txq_info info;

	TEST_ASSERT_SUCCESS(rte_eth_tx_queue_info_get(port, queue, &info));
	return info;
}

static void
assert_queue_state(uint16_t port, uint16_t queue, uint8_t state)
{
	TEST_ASSERT_EQUAL(rxq_info(port, queue).queue_state, state);
	TEST_ASSERT_EQUAL(txq_info(port, queue).queue_state, state);
}

TEST_CASE(tx_queue_i_feeds_rx_queue_i_mod_n)
{
	uint16_t a = port_open(0, ""), b;

	port_start(a, &(struct port_conf){.nb_txq = 5});
	b = port_join(a, 1, "", &(struct port_conf){.nb_rxq = 3});
	for (uint16_t queue = 0; queue < 5; queue++)
		run_on_queues(a, queue, b, queue % 3, 100 + queue);

	TEST_ASSERT_EQUAL(port_xstat(a, "tx_q4_packets"), 104);
	TEST_ASSERT_EQUAL(port_xstat(b, "rx_q0_packets"), 100 + 103);
	TEST_ASSERT_EQUAL(port_xstat(b, "rx_q1_packets"), 101 + 104);
	TEST_ASSERT_EQUAL(port_xstat(b, "rx_q2_bytes"), 102 * 64);
}

TEST_CASE(the_most_queues_work_and_one_more_is_refused)
{
	uint16_t a = port_open(0, ""), b;
	const struct rte_eth_dev_info info = dev_info(a);
	const struct port_conf conf = {.nb_rxq = info.max_rx_queues,
				       .nb_txq = info.max_tx_queues,
				       .nb_rxd = info.rx_desc_lim.nb_min,
				       .nb_txd = info.tx_desc_lim.nb_min,
				       .pool = pool_create(16383, 2048)};

	TEST_ASSERT_EQUAL(rte_eth_dev_configure(a, conf.nb_rxq + 1, 1, &conf.eth), -EINVAL);
	TEST_ASSERT_EQUAL(rte_eth_dev_configure(a, 1, conf.nb_txq + 1, &conf.eth), -EINVAL);
	port_start(a, &conf);
	b = port_join(a, 1, "", &conf);
	for (uint16_t queue = 0; queue < conf.nb_txq; queue++)
		run_on_queues(a, queue, b, queue % conf.nb_rxq, 100);
}

TEST_CASE(the_largest_rings_work)
{
	uint16_t a = port_open(0, ""), b;
	const struct rte_eth_dev_info info = dev_info(a);
	const uint16_t nb_rxd = info.rx_desc_lim.nb_max, nb_txd = info.tx_desc_lim.nb_max;
	struct port_conf conf = {.nb_txd = nb_txd, .eth.rxmode.mtu = 128};

	port_start(a, &conf);
	conf.nb_rxd = nb_rxd;
	conf.pool = pool_create(2 * nb_rxd, 256);
	b = port_join(a, 1, "", &conf);
	TEST_ASSERT_EQUAL(txq_info(a, 0).nb_desc, nb_txd);
	TEST_ASSERT_EQUAL(rxq_info(b, 0).nb_desc, nb_rxd);
	/* Also past 16 bits of every index. */
	run_on_queues(a, 0, b, 0, 70000);
}

TEST_CASE(ring_sizes_need_not_be_powers_of_two)
{
	uint16_t a, b;

	pair_start(&a, &b, "", &(struct port_conf){.nb_rxd = 384, .nb_txd = 192});
	TEST_ASSERT(rxq_info(b, 0).nb_desc >= 384 && txq_info(a, 0).nb_desc >= 192);
	run_on_queues(a, 0, b, 0, 2000);
}

TEST_CASE(queue_states_follow_the_port)
{
	uint16_t port = port_open(0, "");

	port_setup(port, &(struct port_conf){.nb_rxq = 2, .nb_txq = 2});
	assert_queue_state(port, 1, RTE_ETH_QUEUE_STATE_STOPPED);
	TEST_ASSERT_SUCCESS(rte_eth_dev_start(port));
	assert_queue_state(port, 0, RTE_ETH_QUEUE_STATE_STARTED);
	assert_queue_state(port, 1, RTE_ETH_QUEUE_STATE_STARTED);
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(port));
	assert_queue_state(port, 0, RTE_ETH_QUEUE_STATE_STOPPED);
	assert_queue_state(port, 1, RTE_ETH_QUEUE_STATE_STOPPED);
}

TEST_CASE(deferred_queues_wait_for_their_own_start)
{
	const struct rte_eth_rxconf rx = {.rx_deferred_start = 1};
	const struct rte_eth_txconf tx = {.tx_deferred_start = 1};
	const struct port_conf conf = {.nb_rxq = 2, .nb_txq = 2};
	uint16_t a = port_open(0, ""), b;

	port_setup(a, &conf);
	TEST_ASSERT_SUCCESS(rte_eth_rx_queue_setup(a, 1, 256, SOCKET_ID_ANY, &rx, pool_default()));
	TEST_ASSERT_SUCCESS(rte_eth_tx_queue_setup(a, 1, 256, SOCKET_ID_ANY, &tx));
	TEST_ASSERT_SUCCESS(rte_eth_dev_start(a));
	b = port_join(a, 1, "", &conf);
	assert_queue_state(a, 0, RTE_ETH_QUEUE_STATE_STARTED);
	assert_queue_state(a, 1, RTE_ETH_QUEUE_STATE_STOPPED);
	TEST_ASSERT(rxq_info(a, 1).conf.rx_deferred_start && txq_info(a, 1).conf.tx_deferred_start);
	run_on_queues(a, 0, b, 0, 100);

	TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_start(a, 1));
	TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_start(a, 1));
	assert_queue_state(a, 1, RTE_ETH_QUEUE_STATE_STARTED);
	run_on_queues(a, 1, b, 1, 100);
	run_on_queues(b, 1, a, 1, 100);
}

TEST_CASE(frames_for_a_stopped_rx_queue_are_counted_at_the_sender)
{
	char before[RTE_PMD_EFA_ADDR_SIZE], after[RTE_PMD_EFA_ADDR_SIZE];
	struct flow flow;
	uint16_t a, b;

	pair_start(&a, &b, "", &(struct port_conf){.nb_rxq = 2, .nb_txq = 2});
	flow = queue_flow(a, 1, b, 1);
	flow_run(&flow, 100);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rx_queue_address(b, 1, before));
	TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_stop(b, 1));
	TEST_ASSERT_EQUAL(rte_pmd_efa_rx_queue_address(b, 1, after), -ENOTCONN);

	TEST_ASSERT_EQUAL(flow_send(&flow, 20), 20);
	TEST_ASSERT_EQUAL(flow_receive(&flow), 0);
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_drop_queue_stopped_packets"), 20);
	TEST_ASSERT_EQUAL(port_stats(a).oerrors, 20);
	run_on_queues(a, 0, b, 0, 100);

	TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_start(b, 1));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rx_queue_address(b, 1, after));
	TEST_ASSERT(strcmp(before, after) != 0);
	run_on_queues(a, 1, b, 1, 1000);
}

TEST_CASE(a_stopped_tx_queue_takes_nothing)
{
	struct flow flow;
	uint16_t a, b;

	pair_start(&a, &b, "", &(struct port_conf){.nb_txq = 2});
	flow = queue_flow(a, 1, b, 0);
	for (int round = 0; round < 20; round++) {
		flow_run(&flow, 50);
		TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_stop(a, 1));
		TEST_ASSERT_EQUAL(flow_send(&flow, 8), 0);
		run_on_queues(a, 0, b, 0, 50);
		TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_start(a, 1));
	}
	TEST_ASSERT_EQUAL(port_stats(a).oerrors, 0);
}

TEST_CASE(stopped_queues_are_set_up_while_the_port_runs)
{
	struct rte_mempool *pool = pool_create(1023, 2048);
	uint16_t a, b;

	pair_start(&a, &b, "", &(struct port_conf){.nb_rxq = 2, .nb_txq = 2});
	TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_stop(a, 1));
	TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_stop(b, 1));
	TEST_ASSERT_SUCCESS(rte_eth_tx_queue_setup(a, 1, 512, SOCKET_ID_ANY, NULL));
	TEST_ASSERT_SUCCESS(rte_eth_rx_queue_setup(b, 1, 128, SOCKET_ID_ANY, NULL, pool));
	run_on_queues(a, 0, b, 0, 100);
	TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_start(a, 1));
	TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_start(b, 1));
	TEST_ASSERT_EQUAL(txq_info(a, 1).nb_desc, 512);
	TEST_ASSERT_EQUAL(rxq_info(b, 1).nb_desc, 128);
	TEST_ASSERT(rxq_info(b, 1).mp == pool);
	run_on_queues(a, 1, b, 1, 1000);
}

TEST_CASE(a_peer_that_changes_its_queue_count_resumes)
{
	static const uint16_t counts[] = {4, 1, 3};
	uint16_t a, b;

	pair_start(&a, &b, "", &(struct port_conf){.nb_txq = 4});
	for (size_t i = 0; i < RTE_DIM(counts); i++) {
		TEST_ASSERT_SUCCESS(rte_eth_dev_stop(b));
		port_start(b, &(struct port_conf){.nb_rxq = counts[i], .nb_txq = counts[i]});
		WAIT_FOR(port_link_up(a) && port_link_up(b));
		TEST_ASSERT_EQUAL(port_peer(a, port_address(b)).nb_rx_queues, counts[i]);
		for (uint16_t queue = 0; queue < 4; queue++)
			run_on_queues(a, queue, b, queue % counts[i], 100);
		run_on_queues(b, counts[i] - 1, a, 0, 100);
	}
}

TEST_CASE(burst_mode_names_the_back_end)
{
	struct rte_eth_burst_mode rx, tx;
	const char *name;
	uint16_t a, b;

	pair_start(&a, &b, "", NULL);
	name = port_info(a).caps & RTE_PMD_EFA_CAP_DIRECT ? "direct" : "verbs";
	TEST_ASSERT_SUCCESS(rte_eth_rx_burst_mode_get(a, 0, &rx));
	TEST_ASSERT_SUCCESS(rte_eth_tx_burst_mode_get(a, 0, &tx));
	TEST_ASSERT(strcasestr(rx.info, name) != NULL, "%s", rx.info);
	TEST_ASSERT(strcasestr(tx.info, name) != NULL, "%s", tx.info);
}

TEST_CASE(fw_version_is_the_drivers_and_says_how_much_room_it_needs)
{
	static const char expected[] = "dpdk-efa " RTE_PMD_EFA_VERSION_STRING;
	uint16_t port = port_open(0, "");
	char text[sizeof(expected)];

	TEST_ASSERT_EQUAL(rte_eth_dev_fw_version_get(port, NULL, 0), sizeof(text));
	TEST_ASSERT_EQUAL(rte_eth_dev_fw_version_get(port, text, sizeof(text) - 1), sizeof(text));
	TEST_ASSERT_EQUAL(rte_eth_dev_fw_version_get(port, text, sizeof(text)), 0);
	TEST_ASSERT(strcmp(text, expected) == 0, "%s", text);
}

TEST_CASE(descriptors_show_waiting_frames)
{
	struct flow flow;
	uint16_t a, b;

	pair_start(&a, &b, "", NULL);
	flow = flow_between(a, b);
	TEST_ASSERT_EQUAL(rte_eth_rx_queue_count(b, 0), 0);
	TEST_ASSERT_EQUAL(rte_eth_rx_descriptor_status(b, 0, 0), RTE_ETH_RX_DESC_AVAIL);
	TEST_ASSERT_EQUAL(flow_send(&flow, 10), 10);
	WAIT_FOR(rte_eth_rx_queue_count(b, 0) == 10);
	TEST_ASSERT_EQUAL(rte_eth_rx_descriptor_status(b, 0, 9), RTE_ETH_RX_DESC_DONE);
	TEST_ASSERT_EQUAL(rte_eth_rx_descriptor_status(b, 0, 10), RTE_ETH_RX_DESC_AVAIL);
	TEST_ASSERT_EQUAL(rte_eth_rx_descriptor_status(b, 0, 256), -EINVAL);
	flow_run(&flow, 0);
	TEST_ASSERT_EQUAL(rte_eth_rx_queue_count(b, 0), 0);
}

TEST_CASE(descriptors_show_a_full_tx_ring)
{
	struct flow flow;
	uint16_t a, b;

	pair_start(&a, &b, "", NULL);
	flow = flow_between(a, b);
	TEST_ASSERT_EQUAL(rte_eth_tx_descriptor_status(a, 0, 255), RTE_ETH_TX_DESC_DONE);
	TEST_ASSERT_EQUAL(rte_eth_tx_descriptor_status(a, 0, 256), -EINVAL);
	flow_fill(&flow, 256);
	TEST_ASSERT_EQUAL(rte_eth_tx_descriptor_status(a, 0, 255), RTE_ETH_TX_DESC_FULL);
	flow_run(&flow, 0);
	WAIT_FOR(rte_eth_tx_done_cleanup(a, 0, 0) >= 0 &&
		 rte_eth_tx_descriptor_status(a, 0, 255) == RTE_ETH_TX_DESC_DONE);
}

TEST_CASE(tx_queue_count_is_the_descriptors_in_use)
{
#if RTE_VERSION >= RTE_VERSION_NUM(24, 3, 0, 0)
	struct flow flow;
	uint16_t a, b;

	pair_start(&a, &b, "pack=0", NULL);
	flow = flow_between(a, b);
	TEST_ASSERT_EQUAL(rte_eth_tx_queue_count(a, 0), 0);
	sim_fault("pause=0");
	TEST_ASSERT_EQUAL(flow_send(&flow, 5), 5);
	WAIT_FOR(rte_eth_tx_queue_count(a, 0) == 5);
	sim_fault("resume=0");
	flow_run(&flow, 0);
	WAIT_FOR(rte_eth_tx_queue_count(a, 0) == 0);
#else
	test_skip("rte_eth_tx_queue_count() needs DPDK 24.03");
#endif
}

/* Whether rte_power_monitor() would refuse to sleep. */
static bool
monitor_fires(const struct rte_power_monitor_cond *cond)
{
	uint64_t value = 0;

	for (unsigned int i = 0; i < cond->size; i++)
		value |= (uint64_t)((const volatile uint8_t *)cond->addr)[i] << 8 * i;
	return cond->fn(value, cond->opaque) != 0;
}

TEST_CASE(monitor_address_changes_when_a_frame_arrives)
{
	struct rte_power_monitor_cond cond;
	struct flow flow;
	uint16_t a, b;

	pair_start(&a, &b, "", &(struct port_conf){.nb_rxd = 64});
	if (!(port_info(b).caps & RTE_PMD_EFA_CAP_DIRECT)) {
		TEST_ASSERT_EQUAL(rte_eth_get_monitor_addr(b, 0, &cond), -ENOTSUP);
		return;
	}
	flow = flow_between(a, b);
	/* Several laps of the completion ring, whose phase flips with each. */
	for (int round = 0; round < 20; round++) {
		/* The burst takes the completions of credit. */
		WAIT_FOR(flow_receive(&flow) == 0 && rte_eth_get_monitor_addr(b, 0, &cond) == 0 &&
			 !monitor_fires(&cond));
		WAIT_FOR(flow_send(&flow, 1) == 1);
		WAIT_FOR(monitor_fires(&cond));
		flow_run(&flow, 36);
	}
}

/* Returns the queue that woke the thread, or -1. */
static int
wait_interrupt(int timeout_ms)
{
	struct rte_epoll_event event;

	if (rte_epoll_wait(RTE_EPOLL_PER_THREAD, &event, 1, timeout_ms) != 1)
		return -1;
	return (int)(uintptr_t)event.epdata.data;
}

static void
check_interrupts(bool arming_is_exact)
{
	/* The rings are too large for these few frames to need credit, which would wake too. */
	const struct port_conf conf = {
		.nb_rxq = 2, .nb_txq = 2, .nb_rxd = 1024, .eth.intr_conf.rxq = 1};
	uint16_t a = port_open(0, ""), b;

	if (!(port_info(a).caps & RTE_PMD_EFA_CAP_RX_INTR)) {
		TEST_ASSERT_EQUAL(rte_eth_dev_configure(a, 1, 1, &conf.eth), -ENOTSUP);
		return;
	}
	port_start(a, &conf);
	b = port_join(a, 1, "", &conf);
	for (uintptr_t queue = 0; queue < 2; queue++)
		TEST_ASSERT_SUCCESS(rte_eth_dev_rx_intr_ctl_q(b, queue, RTE_EPOLL_PER_THREAD,
							      RTE_INTR_EVENT_ADD, (void *)queue));
	for (int round = 0; round < 20; round++) {
		uint16_t queue = round / 2 % 2;
		struct flow flow = queue_flow(a, queue, b, queue);

		TEST_ASSERT_SUCCESS(rte_eth_dev_rx_intr_enable(b, queue));
		TEST_ASSERT_EQUAL(wait_interrupt(0), -1);
		WAIT_FOR(flow_send(&flow, 1) == 1);
		TEST_ASSERT_EQUAL(wait_interrupt(30000), queue);
		TEST_ASSERT_SUCCESS(rte_eth_dev_rx_intr_disable(b, queue));
		flow_run(&flow, 4);
		/* Once the simulator has answered, no extra event is still on its way. */
		if (getenv("EFA_SIM") != NULL)
			sim_objects(1, "cq");
		TEST_ASSERT(wait_interrupt(0) == -1 || !arming_is_exact);

		/* An application registers once, and may restart a queue later. */
		if (round == 10) {
			TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_stop(b, queue));
			TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_start(b, queue));
		}
	}
}

TEST_CASE(rx_interrupts_wake_the_right_queue)
{
	check_interrupts(false);
}

/* Only while it traps each doorbell does the simulator know for sure that a ring is not armed. */
TEST_CASE(disabled_rx_interrupts_stay_silent)
{
#ifndef RTE_ARCH_X86_64
	test_skip("the simulator traps doorbells only on x86-64");
#endif
	sim_fault("trap");
	check_interrupts(true);
}
