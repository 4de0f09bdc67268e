/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The dev_* xstats, which come from the kernel. */

#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "snapshot.h"

static struct snapshot before, after;
static uint16_t a, b;

static uint64_t
read_number(const char *path)
{
	FILE *file = fopen(path, "r");
	char text[32];

	TEST_ASSERT(file != NULL && fgets(text, sizeof(text), file) != NULL, "%s", path);
	fclose(file);
	return strtoull(text, NULL, 10);
}

TEST_CASE(port_shows_every_file_of_the_kernel)
{
	const char *sysfs = getenv("SYSFS_PATH") != NULL ? getenv("SYSFS_PATH") : "/sys";
	char pattern[PATH_MAX], name[RTE_ETH_XSTATS_NAME_SIZE];
	uint64_t first[MAX_XSTATS];
	bool has_file[MAX_XSTATS] = {false};
	glob_t files;

	pair_start(&a, &b, "", NULL);
	run_between(a, b, 100);
	snprintf(pattern, sizeof(pattern), "%s/class/infiniband/%s/{,ports/1/}hw_counters/*", sysfs,
		 device_name(0));
	if (glob(pattern, GLOB_BRACE, NULL, &files) != 0)
		test_skip("this network namespace has no hw_counters");
	/* The kernel caches each folder apart, and an old one has a counter in both. */
	usleep(30000);
	for (size_t i = 0; i < files.gl_pathc; i++)
		first[i] = read_number(files.gl_pathv[i]);
	usleep(30000);
	snapshot_take(&after, a);
	usleep(30000);

	for (size_t i = 0; i < files.gl_pathc; i++) {
		uint64_t value;

		snprintf(name, sizeof(name), "dev_%s", strrchr(files.gl_pathv[i], '/') + 1);
		if (strcmp(name, "dev_lifespan") == 0)
			continue;
		value = snapshot_get(&after, name);
		TEST_ASSERT(first[i] <= value && value <= read_number(files.gl_pathv[i]), "%s",
			    name);
		has_file[snapshot_find(&after, name)] = true;
	}
	globfree(&files);
	for (int id = 0; id < after.count; id++)
		TEST_ASSERT(has_file[id] == (strncmp(after.names[id].name, "dev_", 4) == 0), "%s",
			    after.names[id].name);
	TEST_ASSERT(snapshot_get(&after, "dev_tx_pkts") >= snapshot_get(&after, "tx_messages"));
	TEST_ASSERT(snapshot_get(&after, "tx_messages") > 0);
	TEST_ASSERT_EQUAL(snapshot_get(&after, "kernel_stats_read_errors"), 0);
}

static bool
is_sum(const char *total, const char *data, const char *control, uint64_t rest)
{
	return snapshot_get(&after, total) ==
	       snapshot_get(&after, data) + snapshot_get(&after, control) + rest;
}

/* Between two heartbeats, on devices that nothing else has ever used. */
static bool
reconciles(uint16_t port, uint16_t peer)
{
	const uint64_t sent = port_xstat(port, "tx_header_bytes");
	const uint64_t received = port_xstat(peer, "tx_header_bytes");
	struct rte_mbuf *mbuf;
	uint64_t credits_sent, credits_received;

	/* Bursts take the completions of what has come lately. */
	TEST_ASSERT(rte_eth_tx_done_cleanup(port, 0, 0) >= 0);
	TEST_ASSERT_EQUAL(rte_eth_rx_burst(port, 0, &mbuf, 1), 0);
	snapshot_take(&after, port);
	credits_sent = snapshot_get(&after, "credit_tx_messages");
	credits_received = snapshot_get(&after, "credit_rx_messages");
	return is_sum("dev_send_wrs", "tx_messages", "control_tx_messages", credits_sent) &&
	       is_sum("dev_send_bytes", "tx_good_bytes", "control_tx_bytes",
		      sent + 8 * credits_sent) &&
	       is_sum("dev_recv_wrs", "rx_messages", "control_rx_messages", credits_received) &&
	       is_sum("dev_recv_bytes", "rx_good_bytes", "control_rx_bytes",
		      received + 8 * credits_received);
}

TEST_CASE(fresh_device_equals_frames_plus_control)
{
	pair_start(&a, &b, "", NULL);
	run_between(a, b, 1000);
	WAIT_FOR(reconciles(a, b));
	TEST_ASSERT(snapshot_get(&after, "control_tx_messages") > 0);
	TEST_ASSERT(snapshot_get(&after, "tx_header_bytes") > 0);
	WAIT_FOR(reconciles(b, a));
	TEST_ASSERT_EQUAL(snapshot_get(&after, "rx_good_packets"), 1000);
}

TEST_CASE(helper_print_names)
{
	uint16_t port = port_open(0, "");

	port_setup(port, NULL);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_setup(port, 0, 32, SOCKET_ID_ANY));
	snapshot_take(&after, port);
	for (int id = 0; id < after.count; id++)
		printf("xstat %s\n", after.names[id].name);
}

static void
check_no_step_back(uint16_t port)
{
	snapshot_take(&after, port);
	TEST_ASSERT_EQUAL(after.count, before.count);
	for (int id = 0; id < after.count; id++)
		TEST_ASSERT(after.values[id].value >= before.values[id].value, "%s",
			    after.names[id].name);
	before = after;
}

/* The arguments are a fault that breaks the reading of tx_pkts, and one that mends it. */
TEST_CASE(fault_failed_read_keeps_the_value)
{
	uint64_t last;

	pair_start(&a, &b, "pack=0", NULL);
	run_between(a, b, 100);
	WAIT_FOR(snapshot_get(snapshot_take(&before, a), "dev_tx_pkts") >= 100);
	sim_fault("%s", test_args[0]);
	last = snapshot_get(&before, "dev_tx_pkts");
	run_between(a, b, 500);
	for (uint64_t reads = 1; reads <= 3; reads++) {
		check_no_step_back(a);
		TEST_ASSERT_EQUAL(snapshot_get(&after, "dev_tx_pkts"), last);
		TEST_ASSERT_EQUAL(snapshot_get(&after, "tx_good_packets"), 600);
		TEST_ASSERT_EQUAL(snapshot_get(&after, "kernel_stats_read_errors"), reads);
	}
	sim_fault("%s", test_args[1]);
	WAIT_FOR(port_xstat(a, "dev_tx_pkts") >= 600);
	check_no_step_back(a);
	TEST_ASSERT_EQUAL(snapshot_get(&after, "kernel_stats_read_errors"), 3);
}

TEST_CASE(fault_folders_vanish)
{
	pair_start(&a, &b, "pack=0", NULL);
	snapshot_take(&before, a);
	sim_fault("hw-counters=hidden");
	run_between(a, b, 500);
	WAIT_FOR(port_xstat(a, "dev_tx_pkts") >= 500);
	check_no_step_back(a);
}

TEST_CASE(fault_no_source)
{
	pair_start(&a, &b, "", NULL);
	TEST_ASSERT_EQUAL(log_count("RDMA netlink fails"), 2);
	run_between(a, b, 10);
	TEST_ASSERT_SUCCESS(rte_eth_xstats_reset(a));
	TEST_ASSERT_EQUAL(snapshot_count(snapshot_take(&after, b), "dev_*"), 0);
	TEST_ASSERT_EQUAL(snapshot_get(&after, "rx_good_packets"), 10);
}

static unsigned int rounds;

static void *
keep_reading(void *arg __rte_unused)
{
	snapshot_take(&before, a);
	for (int i = 0; i < 30; i++) {
		check_no_step_back(a);
		__atomic_fetch_add(&rounds, 1, __ATOMIC_RELEASE);
	}
	return NULL;
}

TEST_CASE(port_read_under_traffic)
{
	pthread_t reader;
	struct flow flow;

	pair_start(&a, &b, "", NULL);
	flow = flow_between(a, b);
	/* The kernel may still have the probe's reading. */
	WAIT_FOR(port_xstat(a, "dev_tx_pkts") > 0);
	TEST_ASSERT_SUCCESS(pthread_create(&reader, NULL, keep_reading, NULL));
	while (__atomic_load_n(&rounds, __ATOMIC_ACQUIRE) < 30) {
		flow_run(&flow, 64);
		TEST_ASSERT(port_xstat(a, "dev_tx_pkts") > 0);
	}
	TEST_ASSERT_SUCCESS(pthread_join(reader, NULL));
	TEST_ASSERT_EQUAL(port_stats(b).ipackets, flow.received);
}
