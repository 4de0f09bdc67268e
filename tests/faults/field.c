/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Things that go wrong around the port: README.md lists the reports that they come from. */

#include <stdio.h>

#include <rte_dev.h>

#include "faults.h"
#include "usage.h"

/* "GID/" */
static const char *
gid_of(uint16_t port)
{
	static char gid[RTE_PMD_EFA_ADDR_SIZE];
	const char *address = port_address(port);

	snprintf(gid, sizeof(gid), "%.*s", (int)strcspn(address, "/"), address);
	return gid;
}

static void
exchange(uint16_t a, uint16_t b, unsigned int count)
{
	run_between(a, b, count);
	run_between(b, a, count);
}

/* TCP gets through, and EFA never has. */
TEST_CASE(security_group_blocks_efa_from_the_start)
{
	char listen[64], peer[64];
	uint16_t a, b;

	sim_fault("timeout-ms=20");
	sim_fault("partition=0");
	snprintf(listen, sizeof(listen), SHORT_TIMEOUT ",listen=127.0.0.1:%s", test_args[0]);
	snprintf(peer, sizeof(peer), SHORT_TIMEOUT ",peer=127.0.0.1:%s", test_args[0]);
	b = port_open(1, listen);
	a = port_open(0, peer);
	port_start(a, NULL);
	port_start(b, NULL);
	WAIT_FOR(port_xstat(a, "rendezvous_fetched_addresses") >= 3);
	TEST_ASSERT(port_xstat(a, "control_tx_errors") > 0);
	TEST_ASSERT_EQUAL(port_xstat(a, "peer_up_events"), 0);
	TEST_ASSERT(!port_link_up(a) && !port_link_up(b));
	TEST_ASSERT_EQUAL(log_count("security group"), 1);
	TEST_ASSERT(log_count(gid_of(b)) >= 1);

	sim_fault("partition=none");
	WAIT_FOR(port_link_up(a) && port_link_up(b));
	exchange(a, b, 100);
}

TEST_CASE(security_group_blocks_efa_later)
{
	struct flow flow;
	uint16_t a, b;

	sim_fault("timeout-ms=20");
	pair_start(&a, &b, SHORT_TIMEOUT, NULL);
	flow = flow_with_losses(flow_between(a, b), ANY_LOSSES);
	flow_resume(&flow);
	sim_fault("partition=0");
	WAIT_FOR((flow_send(&flow, 1), !port_link_up(a) && !port_link_up(b)));
	WAIT_FOR((flow_send(&flow, 0), port_xstat(a, "tx_unresponsive_errors") > 0));
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_unreachable_errors"), 0);
	/* One line from each side. */
	TEST_ASSERT_EQUAL(log_count("security group"), 2);

	sim_fault("partition=none");
	wait_met(a, b);
	flow_resume(&flow);
}

TEST_CASE(address_handle_is_refused)
{
	uint16_t a, b, far = port_open(2, "");
	char message[160];

	pair_start(&a, &b, "", NULL);
	sim_fault("ah-einval=2");
	rte_pmd_efa_peer_add(a, port_address(far));
	WAIT_FOR(port_xstat(a, "peer_address_handle_errors") > 0 &&
		 log_count("no address handle") > 0);
	snprintf(message, sizeof(message), "%s", gid_of(far));
	TEST_ASSERT_EQUAL(log_count("the GID is wrong, or it is in another availability zone"), 1);
	TEST_ASSERT(log_count(message) >= 1);
	exchange(a, b, 100);

	sim_fault("ah-einval=none");
	port_introduce(a, far);
}

/* Returns the first error of setting up and starting one queue of each kind. */
static int
try_start(uint16_t port, struct rte_mempool *pool)
{
	int ret = rte_eth_dev_configure(port, 1, 1, &(struct rte_eth_conf){0});

	if (ret == 0)
		ret = rte_eth_rx_queue_setup(port, 0, 256, SOCKET_ID_ANY, NULL, pool);
	if (ret == 0)
		ret = rte_eth_tx_queue_setup(port, 0, 256, SOCKET_ID_ANY, NULL);
	return ret != 0 ? ret : rte_eth_dev_start(port);
}

static void
pool_is_too_large(const char *limit, const char *lifted, const char *message)
{
	uint16_t a = port_open(0, ""), b;
	struct rte_mempool *pool = pool_default();

	sim_fault("%s", limit);
	TEST_ASSERT_EQUAL(try_start(a, pool), -ENOMEM);
	TEST_ASSERT_EQUAL(log_count(message), 1);
	TEST_ASSERT_EQUAL(log_count("KiB more pinned"), 1);
	TEST_ASSERT(rte_mempool_full(pool));

	sim_fault("%s", lifted);
	TEST_ASSERT_SUCCESS(try_start(a, pool));
	b = port_open(1, "");
	port_start(b, NULL);
	port_introduce(a, b);
	WAIT_FOR(port_link_up(a) && port_link_up(b));
	exchange(a, b, 100);
	port_close(a);
	port_close(b);
	TEST_ASSERT_EQUAL(fabric_objects("total"), 0);
}

TEST_CASE(memlock_is_too_low_for_the_pool)
{
	pool_is_too_large("memlock=8388608", "memlock=none", "the memlock limit is");
}

TEST_CASE(device_has_too_few_page_entries)
{
	pool_is_too_large("max-mr-pages=1000", "max-mr-pages=1000000", "use hugepages");
}

TEST_CASE(memlock_is_too_low_to_probe)
{
	sim_fault("memlock=65536");
	TEST_ASSERT(port_try_open(0, "") < 0);
	TEST_ASSERT_EQUAL(log_count("memlock"), 1);
	TEST_ASSERT_EQUAL(fabric_objects("total"), 0);
	sim_fault("memlock=none");
	port_open(0, "");
}

TEST_CASE(pool_is_registered_once)
{
	const struct port_conf many = {.nb_rxq = 4, .nb_txq = 4, .nb_rxd = 64, .nb_txd = 32};
	long long pool_bytes = (long long)pool_default()->size * RTE_MBUF_DEFAULT_BUF_SIZE;
	uint16_t a, b;

	pair_start(&a, &b, "pack=0", &many);
	for (int i = 0; i < 3; i++) {
		exchange(a, b, 100);
		TEST_ASSERT(efa_sim_query("objects,device=0", "pinned_bytes") > pool_bytes);
		TEST_ASSERT(efa_sim_query("objects,device=0", "pinned_bytes") < 2 * pool_bytes,
			    "%lld of %lld", efa_sim_query("objects,device=0", "pinned_bytes"),
			    pool_bytes);
		TEST_ASSERT_SUCCESS(rte_eth_dev_stop(a));
		port_start(a, &many);
		WAIT_FOR(port_link_up(a) && port_link_up(b));
	}
}

TEST_CASE(other_devices_may_not_be_opened)
{
	uint16_t a, b;

	sim_fault("node-denied=2");
	pair_start(&a, &b, "", NULL);
	exchange(a, b, 100);
	TEST_ASSERT(port_try_open(2, "") < 0);
	TEST_ASSERT_EQUAL(log_count("/dev/infiniband"), 1);
}

TEST_CASE(device_is_open_too_often)
{
	uint16_t port;

	sim_fault("max-uar=1");
	port = port_open(0, "");
	TEST_ASSERT(port_try_open(0, "") < 0);
	TEST_ASSERT_EQUAL(log_count("use fewer ports or stop other users"), 1);
	port_close(port);
	port_open(0, "");
}

TEST_CASE(other_ports_hold_all_queue_pairs)
{
	uint16_t port;

	/* The caller's process holds all of device 0's, and lets one go at each newline. */
	TEST_ASSERT(port_try_open(0, "") < 0);
	TEST_ASSERT(log_count("all programs on efa_0 share 4 of them") > 0);
	puts("probe refused");
	TEST_ASSERT_EQUAL(getchar(), '\n');
	port = port_open(0, "");

	for (int i = 0; i < 2; i++) {
		unsigned int errors = log_count("cannot create a queue pair");

		TEST_ASSERT(try_start(port, pool_default()) < 0);
		TEST_ASSERT_EQUAL(log_count("cannot create a queue pair"), errors + 1);
		TEST_ASSERT(rte_mempool_full(pool_default()));
		puts("start refused");
		TEST_ASSERT_EQUAL(getchar(), '\n');
	}
	TEST_ASSERT_SUCCESS(try_start(port, pool_default()));
}

static void
restart_with_the_same_numbers(void)
{
	const char *devargs = "mac=02:00:00:00:00:02";
	uint16_t a, b, qpn;

	sim_fault("reorder");
	a = port_open(0, "");
	port_start(a, NULL);
	b = port_open(1, devargs);
	qpn = address_qpn(port_address(b));
	for (int i = 0; i < 5; i++) {
		TEST_ASSERT_EQUAL(address_qpn(port_address(b)), qpn);
		port_start(b, NULL);
		port_introduce(b, a);
		WAIT_FOR(port_link_up(a) && port_link_up(b));
		exchange(a, b, 1000 + i);
		/* It dies with no goodbye, and is back before it is missed. */
		sim_fault("inject=13,device=1,count=1000000");
		port_close(b);
		sim_fault("inject=none");
		b = port_open(1, devargs);
	}
}

TEST_CASE(peer_restarts_with_the_same_queue_pair_numbers)
{
	restart_with_the_same_numbers();
}

TEST_CASE(peer_restarts_and_the_device_swallows_old_qkeys)
{
	sim_fault("qkey-status");
	restart_with_the_same_numbers();
}

TEST_CASE(completions_outlive_their_queue_pair)
{
	struct flow flow;
	uint16_t a, b;

	sim_fault("stale-cqes");
	sim_fault("reorder");
	pair_start(&a, &b, "", NULL);
	flow = flow_with_losses(flow_between(a, b), ANY_LOSSES);
	for (int i = 0; i < 20; i++) {
		uint16_t port = i % 2 == 0 ? a : b;

		for (int burst = 0; burst < 4; burst++)
			flow_send(&flow, 32);
		TEST_ASSERT_SUCCESS(rte_eth_dev_stop(port));
		TEST_ASSERT_SUCCESS(rte_eth_dev_start(port));
		flow_resume(&flow);
	}
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(a));
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(b));
	/* A second free would have put an mbuf in twice, and so pushed another out. */
	for (unsigned int i = 0; i < 2; i++) {
		static struct rte_mbuf *all[8191];

		TEST_ASSERT_SUCCESS(rte_pktmbuf_alloc_bulk(pool_default(), all, RTE_DIM(all)));
		for (size_t j = 0; j < RTE_DIM(all); j++)
			TEST_ASSERT(all[j]->data_len++ == 0, "an mbuf is in the pool twice");
		rte_pktmbuf_free_bulk(all, RTE_DIM(all));
	}
}

TEST_CASE(frames_arrive_with_no_address_handle)
{
	uint16_t a, b;

	sim_fault("unknown-ah");
	pair_start(&a, &b, "", NULL);
	exchange(a, b, 100);
	TEST_ASSERT_EQUAL(port_peer(b, port_address(a)).rx_frames, 100);
}

TEST_CASE(control_queue_is_full)
{
	uint16_t a = port_open(0, ""), b = port_open(1, "");

	sim_fault("rnr=1,qpn=%u", address_qpn(port_address(b)));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(a, port_address(b)));
	WAIT_FOR(port_xstat(a, "control_tx_errors") >= 2);
	TEST_ASSERT(!is_up(a, b));
	sim_fault("rnr=none");
	wait_met(a, b);
}

/* The simulator reports a doorbell that announces more than the limit. */
TEST_CASE(burst_exceeds_the_batch_limit)
{
	struct rte_mbuf *mbufs[200];
	long long doorbells;
	struct flow flow;
	uint16_t a, b;

	sim_fault("max-tx-batch=3");
#ifdef RTE_ARCH_X86_64
	sim_fault("trap");
#endif
	pair_start(&a, &b, "pack=0", NULL);
	flow = flow_between(a, b);
	for (size_t i = 0; i < RTE_DIM(mbufs); i++, flow.next.seq++)
		mbufs[i] = frame_make(flow.pool, &flow.next);
	doorbells = efa_sim_query("activity,device=0", "sq_doorbells");
	for (size_t sent = 0; sent < RTE_DIM(mbufs); flow_receive(&flow))
		sent += rte_eth_tx_burst(a, 0, mbufs + sent, RTE_DIM(mbufs) - sent);
	flow_run(&flow, 0);
#ifdef RTE_ARCH_X86_64
	doorbells += RTE_DIM(mbufs) / 3;
#endif
	TEST_ASSERT(efa_sim_query("activity,device=0", "sq_doorbells") >= doorbells);
}

TEST_CASE(open_and_close_a_thousand_times)
{
	const struct port_conf conf = {.nb_rxd = 32, .nb_txd = 32, .pool = pool_create(63, 2048)};
	struct usage before = {0};

	rte_log_set_global_level(RTE_LOG_WARNING);
	for (int i = 0; i < 1000; i++) {
		uint16_t port = port_open(0, "");

		if (i % 10 == 0)
			port_start(port, &conf);
		port_close(port);
		if (i == 10)
			before = usage_now();
	}
	usage_assert_flat(&before, USAGE_HEAP_SLACK);
	TEST_ASSERT_EQUAL(fabric_objects("total"), 0);
}
