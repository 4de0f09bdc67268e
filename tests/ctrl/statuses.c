/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Every completion status, and queue pairs that fall into the error state. */

#include <stdio.h>

#include "faults.h"

#define FRAMES 100

static const struct status {
	unsigned int code;
	const char *xstat;
	bool is_final; /* the same send would only fail again */
} statuses[] = {
	{1, "tx_flushed_errors", true},		 {2, "tx_qp_internal_errors"},
	{3, "tx_unsupported_op_errors", true},	 {4, "tx_bad_ah_errors"},
	{5, "tx_bad_lkey_errors", true},	 {6, "tx_too_long_errors", true},
	{7, "tx_remote_bad_address_errors"},	 {8, "tx_remote_abort_errors"},
	{9, "tx_remote_bad_qpn_errors"},	 {10, "tx_remote_not_ready_errors"},
	{11, "tx_remote_too_long_errors", true}, {12, "tx_remote_bad_status_errors"},
	{13, "tx_unresponsive_errors"},		 {14, "tx_remote_unknown_peer_errors"},
	{15, "tx_unreachable_errors"},		 {18, "tx_feature_mismatch_errors", true},
	{200, "tx_other_status_errors"},
};

static unsigned int resets[RTE_MAX_ETHPORTS];

static unsigned int
resets_of(uint16_t port)
{
	return events_seen(&resets[port]);
}

static struct flow
watched_pair(uint16_t *a, uint16_t *b, const char *devargs)
{
	pair_start(a, b, devargs, NULL);
	for (int i = 0; i < 2; i++)
		TEST_ASSERT_SUCCESS(
			rte_eth_dev_callback_register(i == 0 ? *a : *b, RTE_ETH_EVENT_INTR_RESET,
						      count_event, &resets[i == 0 ? *a : *b]));
	return flow_with_losses(flow_between(*a, *b), ANY_LOSSES);
}

static void
fail_with_each_status(bool delivered)
{
	uint16_t a, b;
	struct flow flow = watched_pair(&a, &b, "pack=0");
	unsigned int sent = 0, lost = 0;

	for (const struct status *status = statuses; status < statuses + RTE_DIM(statuses);
	     status++) {
		sim_fault("inject=%u,device=0,imm=1,skip=3%s", status->code,
			  delivered ? ",delivered" : "");
		flow_pump(&flow, FRAMES);
		WAIT_FOR((flow_receive(&flow), flow.received == flow.next.seq));
		WAIT_FOR(port_xstat(a, status->xstat) == 1);
		sent += FRAMES;
		lost += status->is_final && !delivered;
		TEST_ASSERT(flow.delivered == sent - lost && flow.flagged == lost, "%s",
			    status->xstat);
	}
	if (!delivered)
		TEST_ASSERT_EQUAL(port_xstat(a, "tx_drop_failed_packets"), lost);
	TEST_ASSERT_EQUAL(port_xstat(a, "peer_down_events"), 0);
	TEST_ASSERT_EQUAL(resets_of(a) + resets_of(b), 0);
}

TEST_CASE(only_a_status_that_is_final_loses_a_frame)
{
	fail_with_each_status(false);
}

TEST_CASE(a_failed_frame_that_arrived_is_not_delivered_twice)
{
	fail_with_each_status(true);
}

TEST_CASE(peers_join_despite_each_status)
{
	uint16_t a = port_open(0, "");

	for (const struct status *status = statuses; status < statuses + RTE_DIM(statuses);
	     status++) {
		uint16_t b = port_open(1, "");

		sim_fault("inject=%u,device=0", status->code);
		sim_fault("inject=%u,device=1", status->code);
		port_introduce(a, b);
		TEST_ASSERT_EQUAL(port_xstat(b, "control_tx_errors"), 1);
		port_close(b);
		WAIT_FOR(port_count_peers(a, RTE_PMD_EFA_PEER_UP) == 0);
	}
}

static void
reset_and_resume(uint16_t port, unsigned int events, struct flow *flow)
{
	WAIT_FOR((flow_send(flow, 1), flow_receive(flow), resets_of(port) == events));
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(port));
	TEST_ASSERT_SUCCESS(rte_eth_dev_reset(port));
	port_start(port, NULL);
	wait_met(flow->tx_port, flow->rx_port);
	flow_resume(flow);
	flow_run(flow, 1000);
	TEST_ASSERT_EQUAL(resets_of(port), events);
}

/* Some devices may answer a local error by failing the whole queue pair. */
TEST_CASE(fatal_status_raises_the_reset_event)
{
	uint16_t a, b;
	struct flow flow = watched_pair(&a, &b, "");

	sim_fault("fatal-errors");
	for (unsigned int code = 2; code <= 6; code++) {
		sim_fault("inject=%u,device=0,imm=1", code);
		reset_and_resume(a, code - 1, &flow);
	}
	TEST_ASSERT_EQUAL(resets_of(b), 0);
}

static void
fail_queue_pairs(void)
{
	uint16_t a, b;
	struct flow flow = watched_pair(&a, &b, "");

	flow_pump(&flow, 100);
	sim_fault("qp-error=1,qpn=%u", rx_queue_qpn(b, 0));
	reset_and_resume(b, 1, &flow);

	sim_fault("qp-error=1,qpn=%u", address_qpn(port_address(b)));
	reset_and_resume(b, 2, &flow);

	flow_pump(&flow, 100);
	sim_fault("qp-error=0");
	reset_and_resume(a, 1, &flow);
}

TEST_CASE(failed_queue_pairs_raise_the_reset_event)
{
	fail_queue_pairs();
}

TEST_CASE(failed_queue_pairs_are_noticed_with_no_flush)
{
	sim_fault("no-flush");
	fail_queue_pairs();
}

TEST_CASE(failure_after_a_restart_raises_the_reset_event_again)
{
	uint16_t a, b;
	struct flow flow = watched_pair(&a, &b, "");

	for (unsigned int failures = 1; failures <= 2; failures++) {
		sim_fault("qp-error=1,qpn=%u", rx_queue_qpn(b, 0));
		WAIT_FOR(resets_of(b) == failures);
		TEST_ASSERT_SUCCESS(rte_eth_dev_stop(b));
		TEST_ASSERT_SUCCESS(rte_eth_dev_start(b));
		flow_resume(&flow);
	}
	TEST_ASSERT_EQUAL(resets_of(b), 2);
}

/* Only a was given an address, and the reset makes that one useless. */
TEST_CASE(late_reset_calls_the_peers_that_were_lost)
{
	uint16_t a, b;
	struct flow flow = watched_pair(&a, &b, SHORT_TIMEOUT);

	sim_fault("qp-error=1,qpn=%u", address_qpn(port_address(b)));
	WAIT_FOR(!is_up(a, b) && !is_up(b, a));
	reset_and_resume(b, 1, &flow);
}

static int
close_on_event(uint16_t port, enum rte_eth_event_type type, void *arg, void *result)
{
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(port));
	TEST_ASSERT_SUCCESS(rte_eth_dev_close(port));
	return count_event(port, type, arg, result);
}

TEST_CASE(port_is_closed_from_its_own_callback)
{
	uint16_t a, b;

	pair_start(&a, &b, "", NULL);
	TEST_ASSERT_SUCCESS(rte_eth_dev_callback_register(a, RTE_ETH_EVENT_INTR_RESET,
							  close_on_event, &resets[a]));
	TEST_ASSERT_SUCCESS(rte_eth_dev_callback_register(b, RTE_ETH_EVENT_INTR_RESET, count_event,
							  &resets[b]));
	sim_fault("qp-error=0,qpn=%u", address_qpn(port_address(a)));
	WAIT_FOR(resets_of(a) == 1);

	/* The thread that delivers events has survived. */
	sim_fault("qp-error=1");
	WAIT_FOR(resets_of(b) == 1);
	TEST_ASSERT(!rte_eth_dev_is_valid_port(a));
	TEST_ASSERT_EQUAL(sim_objects(0, "total"), 0);
}

TEST_CASE(stop_and_close_return_whatever_the_device_does)
{
	static const char *const faults[][2] = {
		{"rnr=1", "rnr=none"},
		{"pause=0", "resume=0"},
		{"partition=0", "partition=none"},
		{"qp-error=0", "no-flush=0"},
	};

	sim_fault("timeout-ms=3600000");
	sim_fault("no-flush");
	for (size_t i = 0; i < RTE_DIM(faults); i++) {
		struct flow flow;
		uint16_t a, b;

		pair_start(&a, &b, "", NULL);
		flow = flow_between(a, b);
		flow_run(&flow, 32);
		sim_fault("%s", faults[i][0]);
		for (int burst = 0; burst < 20; burst++)
			flow_send(&flow, 32);
		port_close(a);
		sim_fault("%s", faults[i][1]);
		port_close(b);
		TEST_ASSERT(rte_mempool_full(flow.pool), "after %s", faults[i][0]);
		TEST_ASSERT_EQUAL(fabric_objects("total"), 0);
	}
}
