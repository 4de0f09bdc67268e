/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* What a real device, or an old library, may do on the first day. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "faults.h"
#include "rig.h"

#define RX RTE_PMD_EFA_QUEUE_RX
#define TX RTE_PMD_EFA_QUEUE_TX
#define SOFTWARE RTE_PMD_EFA_COUNTER_SOFTWARE
#define REFUSE_ATTACH "fail-command=1,name=attach_counter,errno=EINVAL,count=100"
#define NB_FRAMES UINT64_C(8)

/* A receive completion, as rdma-core's efa_io_rx_cdesc_ex has it. */
struct completion {
	uint16_t request;
	uint8_t status;
	uint8_t flags;
	uint16_t qpn;
	uint16_t length;
	uint8_t rest[24];
};

#define COMPLETION_OP_SHIFT 4
#define OP_WRITE 2
#define MARKED_LENGTH 1237

static void
run_counted(struct flow *flow, uint64_t total)
{
	const struct rte_pmd_efa_counter *sent = own_counter(flow->tx_port, TX, 0);
	const struct rte_pmd_efa_counter *received = own_counter(flow->rx_port, RX, 0);

	flow_run(flow, NB_FRAMES);
	WAIT_FOR((rte_eth_tx_done_cleanup(flow->tx_port, 0, 0),
		  rte_pmd_efa_counter_read(sent) == total));
	WAIT_FOR(rte_pmd_efa_counter_read(received) == total);
}

TEST_CASE(refused_own_counters_go_on_in_software)
{
	struct flow flow;
	uint16_t a, b;

	pair_start(&a, &b, "", NULL);
	flow = flow_between(a, b);
	run_counted(&flow, NB_FRAMES);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_kind_get(own_counter(a, TX, 0)),
			  RTE_PMD_EFA_COUNTER_HARDWARE);

	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(a));
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(b));
	sim_fault(REFUSE_ATTACH);
	TEST_ASSERT_SUCCESS(rte_eth_dev_start(a));
	TEST_ASSERT_SUCCESS(rte_eth_dev_start(b));
	WAIT_FOR(port_link_up(a) && port_link_up(b));
	run_counted(&flow, 2 * NB_FRAMES);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_kind_get(own_counter(a, TX, 0)), SOFTWARE);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_kind_get(own_counter(b, RX, 0)), SOFTWARE);
	TEST_ASSERT_EQUAL(rte_eth_rx_queue_count(b, 0), 0);
	TEST_ASSERT_EQUAL(log_count("that queue counts in software"), 4);
	TEST_ASSERT_EQUAL(fabric_objects("counter"), 0);
}

TEST_CASE(a_refused_rdma_counter_goes_on_in_software)
{
	struct rig rig = rig_open("", 0);

	sim_fault(REFUSE_ATTACH);
	rig_start(&rig);
	rig_transfer(&rig, VERB_READ, 0, BLOCK);
	rig_transfer(&rig, VERB_WRITE, 0, BLOCK);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_kind_get(own_counter(rig.a.port, RDMA, 0)), SOFTWARE);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_read(own_counter(rig.a.port, RDMA, 0)), 2);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_wait(rig.a.port, 0, NULL, 2, 0, long_us()));
	rig_free(&rig);
}

TEST_CASE(a_refused_counter_of_the_application_fails_the_start)
{
	uint16_t port = port_open(0, "");
	struct rte_pmd_efa_counter *counter;

	port_setup(port, NULL);
	TEST_ASSERT_SUCCESS(
		rte_pmd_efa_counter_create(port, RTE_PMD_EFA_COUNTER_HARDWARE, &counter));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_attach(counter, TX, 0, RTE_PMD_EFA_COUNT_SEND));
	sim_fault(REFUSE_ATTACH);
	TEST_ASSERT_EQUAL(rte_eth_dev_start(port), -EINVAL);
	TEST_ASSERT_EQUAL(log_count("cannot attach a completion counter"), 1);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_destroy(counter));
}

TEST_CASE(software_counters_never_ask_the_device)
{
	struct rte_pmd_efa_counter *counter;
	struct flow flow;
	uint16_t a, b;

	sim_fault("fail-command=1,name=create_counter");
	pair_start(&a, &b, "counters=software", NULL);
	flow = flow_between(a, b);
	run_counted(&flow, NB_FRAMES);
	TEST_ASSERT_EQUAL(port_info(a).caps & RTE_PMD_EFA_CAP_HW_COUNTERS, 0);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_create(a, RTE_PMD_EFA_COUNTER_HARDWARE, &counter),
			  -ENOTSUP);
	TEST_ASSERT_EQUAL(efa_sim_query("status", "commands_failed"), 0);
}

/* Calls visit(), if it is given, for each mapping of the device with these rights. Counts them. */
static unsigned int
each_device_mapping(const char *rights, void (*visit)(void *start, size_t size))
{
	FILE *maps = fopen("/proc/self/maps", "r");
	unsigned int count = 0;
	char line[512], *end;

	TEST_ASSERT(maps != NULL);
	while (fgets(line, sizeof(line), maps) != NULL) {
		uintptr_t start = strtoull(line, &end, 16);

		if (strstr(line, "efa-sim rings") == NULL || strstr(line, rights) == NULL)
			continue;
		count++;
		if (visit != NULL)
			visit((void *)start, strtoull(end + 1, NULL, 16) - start);
	}
	fclose(maps);
	return count;
}

static unsigned int operation, nb_marked;

static void
mark_completions(void *ring, size_t size)
{
	struct completion *entries = ring;

	for (size_t i = 0; i < size / sizeof(*entries); i++) {
		if (entries[i].length != MARKED_LENGTH ||
		    entries[i].flags >> COMPLETION_OP_SHIFT != 0)
			continue;
		TEST_ASSERT_SUCCESS(mprotect(ring, size, PROT_READ | PROT_WRITE));
		entries[i].flags |= operation << COMPLETION_OP_SHIFT;
		TEST_ASSERT_SUCCESS(mprotect(ring, size, PROT_READ));
		nb_marked++;
	}
}

/* No fault of the simulator sets these bits, so the test does, before the driver polls. */
TEST_CASE(a_receive_with_an_unknown_operation_is_a_frame)
{
	struct flow flow;
	uint16_t a, b;

	pair_start(&a, &b, "pack=0,datapath=direct", NULL);
	flow = flow_between(a, b);
	flow.next.length = MARKED_LENGTH;
	for (operation = 1; operation < 8; operation++) {
		if (operation == OP_WRITE)
			continue;
		nb_marked = 0;
		WAIT_FOR(flow_send(&flow, 1) == 1);
		WAIT_FOR((each_device_mapping(" r--s ", mark_completions), nb_marked == 1));
		TEST_ASSERT_EQUAL(flow_receive(&flow), 1);
	}
}

/* A mapping keeps the device open. Here only a queue with a completion channel has a doorbell. */
TEST_CASE(a_closed_port_has_no_mapping_of_the_device)
{
	uint16_t a, b;

	sim_fault("cq-doorbell=0");
	pair_start(&a, &b, "", NULL);
	run_between(a, b, NB_FRAMES);
	TEST_ASSERT(each_device_mapping("", NULL) > 0);
	port_close(a);
	port_close(b);
	TEST_ASSERT_EQUAL(each_device_mapping("", NULL), 0);
	TEST_ASSERT_EQUAL(log_count("open until the process exits"), 0);
}

TEST_CASE(interrupts_warn_exactly_if_they_keep_the_device)
{
	uint16_t port;

	sim_fault("cq-doorbell=0");
	port = port_open(0, "datapath=verbs");
	TEST_ASSERT((port_info(port).caps & RTE_PMD_EFA_CAP_RX_INTR) != 0);
	port_start(port, &(struct port_conf){.nb_rxq = 2, .eth.intr_conf.rxq = 1});
	port_close(port);
	TEST_ASSERT_EQUAL(log_count("open until the process exits"),
			  each_device_mapping("", NULL) != 0);

	sim_fault("max-eq=0");
	TEST_ASSERT_EQUAL(port_info(port_open(0, "datapath=verbs")).caps & RTE_PMD_EFA_CAP_RX_INTR,
			  0);
}
