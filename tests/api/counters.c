/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Completion counters on Ethernet queues. test_rdma.py explains the prefixes of the names. */

#include <pthread.h>
#include <unistd.h>

#include <rte_power_intrinsics.h>

#include "rig.h"

#define ANY RTE_PMD_EFA_COUNTER_ANY
#define HARDWARE RTE_PMD_EFA_COUNTER_HARDWARE
#define SOFTWARE RTE_PMD_EFA_COUNTER_SOFTWARE
#define RX RTE_PMD_EFA_QUEUE_RX
#define TX RTE_PMD_EFA_QUEUE_TX
#define SEND RTE_PMD_EFA_COUNT_SEND
#define RECV RTE_PMD_EFA_COUNT_RECV
#define BIG (UINT64_C(1) << 40)

static uint16_t a, b;

/* Leaves the ports stopped, so that counters can be attached. */
static void
pair_setup(const struct port_conf *conf, uint32_t caps)
{
	a = port_open(0, "");
	require(a, caps);
	b = port_open(1, "");
	port_introduce(a, b);
	port_setup(a, conf);
	port_setup(b, conf);
}

static void
pair_run(void)
{
	TEST_ASSERT_SUCCESS(rte_eth_dev_start(a));
	TEST_ASSERT_SUCCESS(rte_eth_dev_start(b));
	WAIT_FOR(port_link_up(a) && port_link_up(b));
}

static void
pair_stop(void)
{
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(a));
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(b));
}

static struct rte_pmd_efa_counter *
attached(uint16_t port, enum rte_pmd_efa_counter_kind kind, enum rte_pmd_efa_queue_type type)
{
	struct rte_pmd_efa_counter *counter = counter_create(port, kind);

	TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_attach(counter, type, 0, SEND | RECV));
	return counter;
}

static void
destroy(struct rte_pmd_efa_counter *counter)
{
	TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_destroy(counter));
}

/* A software counter of sends moves only when they are reaped. */
static uint64_t
sends(const struct rte_pmd_efa_counter *counter)
{
	for (uint16_t queue = 0; queue < dev_info(a).nb_tx_queues; queue++)
		TEST_ASSERT(rte_eth_tx_done_cleanup(a, queue, 0) >= 0);
	return rte_pmd_efa_counter_read(counter);
}

/* Returns once the frames lie in b's queue, which is not polled. */
static void
deliver(struct flow *flow, unsigned int count)
{
	flow_send_all(flow, count);
	WAIT_FOR(sends(own_counter(a, TX, flow->tx_queue)) == flow->next.seq);
}

/* Whether rte_power_monitor() would go to sleep. */
static bool
would_sleep(const struct rte_power_monitor_cond *cond)
{
	uint64_t value = 0;

	TEST_ASSERT(rte_is_power_of_2(cond->size) && cond->size <= sizeof(value));
	TEST_ASSERT((uintptr_t)cond->addr % cond->size == 0);
	for (unsigned int i = 0; i < cond->size; i++)
		value |= (uint64_t)((const volatile uint8_t *)cond->addr)[i] << (8 * i);
	return cond->fn(value, cond->opaque) == 0;
}

TEST_CASE(any_kinds)
{
	uint16_t port = port_open(0, "");
	bool hardware = has(port, RTE_PMD_EFA_CAP_HW_COUNTERS);
	struct rte_pmd_efa_counter *counter;

	for (enum rte_pmd_efa_counter_kind kind = ANY; kind <= SOFTWARE; kind++) {
		if (kind == HARDWARE && !hardware) {
			TEST_ASSERT_EQUAL(rte_pmd_efa_counter_create(port, kind, &counter),
					  -ENOTSUP);
			continue;
		}
		counter = counter_create(port, kind);
		TEST_ASSERT_EQUAL(rte_pmd_efa_counter_kind_get(counter),
				  kind != SOFTWARE && hardware ? HARDWARE : SOFTWARE);
		TEST_ASSERT_EQUAL(rte_pmd_efa_counter_read(counter), 0);
		TEST_ASSERT_EQUAL(rte_pmd_efa_counter_read_errors(counter), 0);
		TEST_ASSERT_EQUAL((uintptr_t)counter % 64, 0);
		TEST_ASSERT(rte_mem_virt2memseg_list(counter) != NULL);
		destroy(counter);
	}
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_create(port + 1, ANY, &counter), -ENODEV);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_create(port, SOFTWARE + 1, &counter), -EINVAL);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_create(port, ANY, NULL), -EINVAL);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_destroy(NULL), -EINVAL);
}

TEST_CASE(any_set_and_add)
{
	struct rte_pmd_efa_counter *counter;
	struct flow flow;

	pair_setup(NULL, 0);
	counter = attached(a, ANY, TX);
	pair_run();
	flow = flow_between(a, b);
	flow_run(&flow, 10);
	WAIT_FOR(sends(counter) == 10);

	rte_pmd_efa_counter_set_errors(counter, 3 * BIG);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_read(counter), 10);
	rte_pmd_efa_counter_set(counter, BIG - 5);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_read(counter), BIG - 5);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_read_errors(counter), 3 * BIG);
	flow_run(&flow, 20);
	WAIT_FOR(sends(counter) == BIG + 15);

	rte_pmd_efa_counter_add(counter, BIG);
	rte_pmd_efa_counter_add_errors(counter, 7);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_read(counter), 2 * BIG + 15);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_read_errors(counter), 3 * BIG + 7);

	rte_pmd_efa_counter_set(counter, 0);
	flow_run(&flow, 5);
	WAIT_FOR(sends(counter) == 5);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_read_errors(counter), 3 * BIG + 7);
	pair_stop();
	destroy(counter);
}

static void
check_own_counters(enum rte_pmd_efa_counter_kind kind)
{
	struct rte_pmd_efa_counter *sent = own_counter(a, TX, 0), *received = own_counter(b, RX, 0);
	struct flow flow = flow_between(a, b);

	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_kind_get(sent), kind);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_kind_get(received), kind);
	for (unsigned int round = 1; round <= 2; round++) {
		pair_run();
		flow_run(&flow, 700);
		WAIT_FOR(sends(sent) == round * 700);
		WAIT_FOR(rte_pmd_efa_counter_read(received) == round * 700);
		/* A stop may count the unused receive buffers as errors. */
		TEST_ASSERT(round > 1 || rte_pmd_efa_counter_read_errors(received) == 0);
		pair_stop();
	}
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_q0_counter_completions"), 1400);
	TEST_ASSERT_EQUAL(port_xstat(b, "rx_q0_counter_completions"), 1400);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_read_errors(sent), 0);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_read(own_counter(a, RX, 0)), 0);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_destroy(sent), -EINVAL);
}

TEST_CASE(any_queue_has_a_counter)
{
	pair_setup(NULL, 0);
	check_own_counters(has(a, RTE_PMD_EFA_CAP_HW_COUNTERS) ? HARDWARE : SOFTWARE);
}

TEST_CASE(any_attach_rules)
{
	struct rte_pmd_efa_counter *first, *second;
	struct flow flow;

	pair_setup(NULL, 0);
	first = attached(b, ANY, RX);
	second = counter_create(b, ANY);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_attach(second, RX, 0, RECV), -EEXIST);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_attach(second, RX, 1, RECV), -EINVAL);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_attach(second, RX, UINT16_MAX, RECV), -EINVAL);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_attach(second, TX, 0, 1u << 6), -EINVAL);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_detach(second, RX, 0), -ENOENT);
	pair_run();
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_attach(second, TX, 0, SEND), -EBUSY);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_detach(first, RX, 0), -EBUSY);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_destroy(first), -EBUSY);
	flow = flow_between(a, b);
	flow_run(&flow, 3);
	WAIT_FOR(rte_pmd_efa_counter_read(first) == 3);

	pair_stop();
	TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_detach(first, RX, 0));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_attach(second, RX, 0, RECV));
	pair_run();
	flow_run(&flow, 5);
	WAIT_FOR(rte_pmd_efa_counter_read(second) == 5);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_read(first), 3);
	destroy(first);

	/* Destroying it gives the queue its own counter back. */
	pair_stop();
	destroy(second);
	pair_run();
	flow_run(&flow, 7);
	WAIT_FOR(rte_pmd_efa_counter_read(own_counter(b, RX, 0)) == 7);
}

TEST_CASE(any_counter_serves_many_queues)
{
	const struct port_conf conf = {.nb_rxq = 4, .nb_txq = 4};
	struct rte_pmd_efa_counter *sent, *received;
	uint64_t total = 0;

	pair_setup(&conf, 0);
	sent = counter_create(a, ANY);
	received = counter_create(b, ANY);
	for (uint16_t queue = 0; queue < 4; queue++) {
		TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_attach(sent, TX, queue, SEND));
		TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_attach(received, RX, queue, RECV));
	}
	for (int round = 0; round < 2; round++) {
		pair_run();
		for (uint16_t queue = 0; queue < 4; queue++) {
			struct flow flow = flow_between(a, b);

			flow.tx_queue = flow.rx_queue = queue;
			flow_run(&flow, 10 + queue);
			total += 10 + queue;
			WAIT_FOR(sends(sent) == total);
			WAIT_FOR(rte_pmd_efa_counter_read(received) == total);
		}
		pair_stop();
	}
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_read(own_counter(b, RX, 3)), 0);
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_q2_packets"), 2 * 12);
	TEST_ASSERT_EQUAL(port_xstat(b, "rx_q3_packets"), 2 * 13);
	destroy(sent);
	destroy(received);
}

TEST_CASE(any_software_counter_moves_when_polled)
{
	struct rte_power_monitor_cond cond;
	struct rte_pmd_efa_counter *counter;
	struct flow flow;

	pair_setup(NULL, 0);
	counter = attached(b, SOFTWARE, RX);
	pair_run();
	flow = flow_between(a, b);
	deliver(&flow, 20);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_read(counter), 0);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_wait(counter, 20, 0, long_us()), -ENOTSUP);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_monitor(counter, 20, 0, &cond), -ENOTSUP);
	flow_run(&flow, 0);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_read(counter), 20);

	/* It outlives its port. */
	port_close(b);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_read(counter), 20);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_attach(counter, RX, 0, RECV), -ENODEV);
	destroy(counter);
}

TEST_CASE(any_rx_queue_count)
{
	struct flow flow;

	pair_start(&a, &b, "", NULL);
	flow = flow_between(a, b);
	TEST_ASSERT_EQUAL(rte_eth_rx_queue_count(b, 0), 0);
	deliver(&flow, 50);
	WAIT_FOR(rte_eth_rx_queue_count(b, 0) == 50);
	WAIT_FOR(flow_receive(&flow) > 0);
	TEST_ASSERT_EQUAL(rte_eth_rx_queue_count(b, 0), 50 - flow.received);
	flow_run(&flow, 0);
	TEST_ASSERT_EQUAL(rte_eth_rx_queue_count(b, 0), 0);
}

/* When frames arrive out of order, those taken one by one come from among the held ones. */
TEST_CASE(any_rx_monitor_never_sleeps_on_a_frame)
{
	struct rte_power_monitor_cond cond;
	struct flow flow;

	pair_start(&a, &b, "", NULL);
	if (!has(b, RTE_PMD_EFA_CAP_DIRECT)) {
		TEST_ASSERT_EQUAL(rte_eth_get_monitor_addr(b, 0, &cond), -ENOTSUP);
		return;
	}
	flow = flow_between(a, b);
	/* Enough to lap the ring. */
	for (int round = 0; round < 20; round++) {
		/* The burst takes the completions of credit. */
		WAIT_FOR(flow_receive(&flow) == 0 && rte_eth_get_monitor_addr(b, 0, &cond) == 0 &&
			 would_sleep(&cond));
		deliver(&flow, 32);
		WAIT_FOR(!would_sleep(&cond) && rte_eth_rx_queue_count(b, 0) == 32);
		while (flow.received < flow.next.seq) {
			TEST_ASSERT_SUCCESS(rte_eth_get_monitor_addr(b, 0, &cond));
			TEST_ASSERT(!would_sleep(&cond), "before frame %u", flow.received);
			TEST_ASSERT_EQUAL(frame_consume(receive_one(b, 0)).seq, flow.received++);
		}
	}
}

TEST_CASE(hw_counter_moves_with_no_polling)
{
	struct rte_power_monitor_cond cond;
	struct rte_pmd_efa_counter *counter;
	struct flow flow;

	pair_setup(NULL, RTE_PMD_EFA_CAP_HW_COUNTERS);
	counter = attached(b, HARDWARE, RX);
	pair_run();
	flow = flow_between(a, b);
	rte_pmd_efa_counter_set(counter, BIG);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_monitor(counter, BIG + 20, 0, &cond));
	TEST_ASSERT(would_sleep(&cond));

	TEST_ASSERT_EQUAL(flow_send(&flow, 20), 20);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_wait(counter, BIG + 20, 0, long_us()));
	TEST_ASSERT(!would_sleep(&cond));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_monitor(counter, BIG + 20, 0, &cond));
	TEST_ASSERT(!would_sleep(&cond));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_monitor(counter, BIG + 21, 0, &cond));
	TEST_ASSERT(would_sleep(&cond));
	rte_pmd_efa_counter_add_errors(counter, 1);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_monitor(counter, BIG + 21, 0, &cond));
	TEST_ASSERT(!would_sleep(&cond));
	flow_run(&flow, 0);
	pair_stop();
	destroy(counter);
}

struct waiter {
	pthread_t thread;
	struct rte_pmd_efa_counter *counter;
	uint64_t threshold, errors;
	int result;
};

static void *
wait_in_thread(void *arg)
{
	struct waiter *waiter = arg;

	waiter->result = rte_pmd_efa_counter_wait(waiter->counter, waiter->threshold,
						  waiter->errors, long_us());
	return NULL;
}

static void
waiter_start(struct waiter *waiter, uint64_t threshold, uint64_t errors)
{
	waiter->threshold = threshold;
	waiter->errors = errors;
	TEST_ASSERT_SUCCESS(pthread_create(&waiter->thread, NULL, wait_in_thread, waiter));
	/* The result is the same if the wait has not begun by then. */
	usleep(5000);
}

static int
waiter_result(struct waiter *waiter)
{
	TEST_ASSERT_SUCCESS(pthread_join(waiter->thread, NULL));
	return waiter->result;
}

TEST_CASE(hw_wait_ends)
{
	uint16_t port = port_open(0, "");
	struct waiter waiter;
	uint64_t start;

	require(port, RTE_PMD_EFA_CAP_HW_COUNTERS);
	waiter.counter = counter_create(port, HARDWARE);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_wait(waiter.counter, 0, 0, 0));
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_wait(waiter.counter, 1, 0, 0), -ETIMEDOUT);
	start = test_now_ms();
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_wait(waiter.counter, 1, 0, 30000), -ETIMEDOUT);
	TEST_ASSERT(test_now_ms() - start >= 25);

	waiter_start(&waiter, BIG, 0);
	rte_pmd_efa_counter_add(waiter.counter, BIG + 1);
	TEST_ASSERT_SUCCESS(waiter_result(&waiter));

	waiter_start(&waiter, 2 * BIG, 0);
	rte_pmd_efa_counter_add_errors(waiter.counter, 1);
	TEST_ASSERT_EQUAL(waiter_result(&waiter), -EIO);

	waiter_start(&waiter, 2 * BIG, 1);
	port_close(port);
	TEST_ASSERT_EQUAL(waiter_result(&waiter), -ENODEV);
	TEST_ASSERT_EQUAL(
		rte_pmd_efa_counter_wait(waiter.counter, 2 * BIG, 1, RTE_PMD_EFA_WAIT_FOREVER),
		-ENODEV);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_read(waiter.counter), BIG + 1);
	destroy(waiter.counter);
}

/* An upper bound for what the readers may see, or 0 to end them. */
static uint64_t reader_limit;

static void *
read_in_thread(void *counter)
{
	uint64_t last = 0;

	for (;;) {
		for (int i = 0; i < 1000; i++) {
			uint64_t value = rte_pmd_efa_counter_read(counter);
			uint64_t limit = __atomic_load_n(&reader_limit, __ATOMIC_SEQ_CST);

			if (limit == 0)
				return NULL;
			TEST_ASSERT(last <= value && value <= limit,
				    "%" PRIu64 " after %" PRIu64 ", of %" PRIu64, value, last,
				    limit);
			last = value;
		}
		usleep(100);
	}
}

static bool
is_followed(const struct rte_pmd_efa_counter *counter, uint64_t count)
{
	return counter->device_max == 0 ||
	       count - __atomic_load_n(&counter->successes.base, __ATOMIC_RELAXED) <=
		       counter->device_max / 2;
}

/* In steps that leave the control thread time to follow a counter with a small maximum. */
static void
run_slowly(struct flow *flow, unsigned int steps)
{
	while (steps-- > 0) {
		__atomic_fetch_add(&reader_limit, 256, __ATOMIC_SEQ_CST);
		flow_run(flow, 256);
		WAIT_FOR(is_followed(own_counter(a, TX, 0), flow->received) &&
			 is_followed(own_counter(b, RX, 0), flow->received));
	}
}

TEST_CASE(any_many_readers)
{
	struct rte_pmd_efa_counter *counter;
	pthread_t readers[4];
	struct flow flow;

	pair_start(&a, &b, "", NULL);
	counter = own_counter(b, RX, 0);
	flow = flow_between(a, b);
	reader_limit = BIG;
	rte_pmd_efa_counter_set(counter, BIG);
	for (size_t i = 0; i < RTE_DIM(readers); i++)
		TEST_ASSERT_SUCCESS(pthread_create(&readers[i], NULL, read_in_thread, counter));
	for (int i = 0; i < 20; i++) {
		run_slowly(&flow, 1);
		__atomic_fetch_add(&reader_limit, 1000, __ATOMIC_SEQ_CST);
		rte_pmd_efa_counter_add(counter, 1000);
	}
	WAIT_FOR(rte_pmd_efa_counter_read(counter) == reader_limit);
	__atomic_store_n(&reader_limit, 0, __ATOMIC_SEQ_CST);
	for (size_t i = 0; i < RTE_DIM(readers); i++)
		TEST_ASSERT_SUCCESS(pthread_join(readers[i], NULL));
}

TEST_CASE(fault_wraps_with_no_reader)
{
	struct flow flow;

	pair_start(&a, &b, "", NULL);
	require(a, RTE_PMD_EFA_CAP_HW_COUNTERS);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_kind_get(own_counter(b, RX, 0)), HARDWARE);
	flow = flow_between(a, b);
	run_slowly(&flow, 20);
	WAIT_FOR(rte_pmd_efa_counter_read(own_counter(b, RX, 0)) == flow.received);
	WAIT_FOR(rte_pmd_efa_counter_read(own_counter(a, TX, 0)) == flow.received);
}

TEST_CASE(fault_counters_run_out)
{
	struct rte_pmd_efa_counter *counters[2][16], *counter;
	unsigned int count[2] = {0};

	a = port_open(0, "");
	b = port_open(1, "");
	port_introduce(a, b);
	for (int i = 0; i < 2; i++) {
		int ret;

		while ((ret = rte_pmd_efa_counter_create(i == 0 ? a : b, HARDWARE, &counter)) ==
		       0) {
			TEST_ASSERT(count[i] < RTE_DIM(counters[i]));
			counters[i][count[i]++] = counter;
		}
		TEST_ASSERT_EQUAL(ret, -ENOSPC);
		TEST_ASSERT_EQUAL(count[i], port_info(a).max_hw_counters);
	}
	counter = counter_create(a, ANY);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_kind_get(counter), SOFTWARE);
	destroy(counter);
	port_setup(a, NULL);
	port_setup(b, NULL);
	check_own_counters(SOFTWARE);

	for (int i = 0; i < 2; i++)
		while (count[i] > 0)
			destroy(counters[i][--count[i]]);
	destroy(counter_create(a, HARDWARE));
}

TEST_CASE(fault_self_test_fails)
{
	pair_setup(NULL, 0);
	TEST_ASSERT(!has(a, RTE_PMD_EFA_CAP_HW_COUNTERS));
	check_own_counters(SOFTWARE);
}

/* The device fails five frames of this length, for good. */
TEST_CASE(fault_failed_sends_count_as_errors)
{
	const struct frame frame = {.length = 1234};
	struct rte_pmd_efa_counter *counter;

	pair_start(&a, &b, "", NULL);
	counter = own_counter(a, TX, 0);
	for (int i = 0; i < 12; i++)
		send_one(a, 0, frame_make(pool_default(), &frame));
	WAIT_FOR(sends(counter) == 7 && rte_pmd_efa_counter_read_errors(counter) == 5);
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_q0_counter_errors"), 5);
}
