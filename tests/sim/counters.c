/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Completion counters, and their faults. */

#include "pair.h"

#define ALL_OPS 0x3f

struct counter {
	struct ibv_comp_cntr *handle;
	volatile uint64_t *values; /* successes, errors */
};

static struct counter of_a, of_b;

static struct counter
create_counter(const struct end *end, bool shared)
{
	struct ibv_comp_cntr_init_attr attr = {0};
	struct efadv_comp_cntr_init_attr efa = {
		.flags = EFADV_COMP_CNTR_INIT_WITH_COMP_EXTERNAL_MEM |
			 EFADV_COMP_CNTR_INIT_WITH_ERR_EXTERNAL_MEM,
		.comp_cntr_ext_mem.type = EFADV_MEMORY_LOCATION_VA,
		.err_cntr_ext_mem.type = EFADV_MEMORY_LOCATION_VA,
	};
	uint64_t *values = (uint64_t *)map_memory(shared) + 100001;

	efa.comp_cntr_ext_mem.ptr = (uint8_t *)&values[0];
	efa.err_cntr_ext_mem.ptr = (uint8_t *)&values[1];
	return (struct counter){efadv_create_comp_cntr(end->context, &attr, &efa, sizeof(efa)),
				values};
}

static struct counter
start_counted(struct end *end, bool shared)
{
	struct ibv_qp_attach_comp_cntr_attr attr = {.op_mask = ALL_OPS};
	struct counter counter = create_counter(end, shared);

	CHECK(counter.handle != NULL);
	end->qp = create_qp(end, qp_attributes(end), 0);
	EQUAL(ibv_qp_attach_comp_cntr(end->qp, counter.handle, &attr), 0);
	start_qp(end->qp, -1);
	return counter;
}

static void
open_counted(void)
{
	open_ends();
	of_a = start_counted(&a, false);
	of_b = start_counted(&b, true);
}

static void
expect(const struct counter *counter, long long successes, long long errors)
{
	settle();
	EQUAL(counter->values[0], successes);
	EQUAL(counter->values[1], errors);
}

static void
every_operation_counts(void)
{
	open_counted();
	EQUAL(exchange(&a), 0);
	post_read(&a, 0, 8);
	post_write(&a, 0, 8);
	expect(&of_a, 3, 0);
	expect(&of_b, 3, 0);
	b.mr->rkey++;
	post_write(&a, 0, 8);
	post_recv(&b, 0, 1);
	post_send(&a, 0, 8);
	expect(&of_a, 3, 2);
	expect(&of_b, 3, 1);
	EQUAL(ibv_destroy_comp_cntr(of_a.handle), EBUSY);
}

static void
set_add_and_wrap(void)
{
	FAULT("counter-max=9");
	open_counted();
	EQUAL(ibv_set_comp_cntr(of_a.handle, 7), 0);
	EQUAL(ibv_inc_comp_cntr(of_a.handle, 2), 0);
	EQUAL(ibv_inc_err_comp_cntr(of_a.handle, 4), 0);
	expect(&of_a, 9, 4);
	EQUAL(exchange(&a), 0);
	expect(&of_a, 0, 4);
}

static void
few_counters(void)
{
	FAULT("max-counters=1");
	open_counted();
	CHECK(create_counter(&a, true).handle == NULL && errno == ENOMEM);
}

static void
stuck(void)
{
	FAULT("counter-stuck");
	open_counted();
	EQUAL(exchange(&a), 0);
	expect(&of_a, 0, 0);
}

static void
flushes(void)
{
	open_counted();
	post_recv(&a, 0, SLOT);
	FAULT("qp-error=0");
	expect(&of_a, 0, 1);
	FAULT("flush-uncounted");
	post_recv(&a, 0, SLOT);
	expect(&of_a, 0, 1);
}

static void
lag(void)
{
	double start;

	open_counted();
	start = seconds();
	FAULT("counter-lag=50000");
	EQUAL(exchange(&a), 0);
	EVENTUALLY(of_b.values[0] == 1);
	CHECK(seconds() - start >= 0.05);
}

/* Whether the target's count came before the completion, or the data. A busy host may miss it. */
static bool
count_came_first(bool data)
{
	uint64_t before = of_b.values[0];
	struct ibv_wc wc;
	bool first;

	a.buffer[0]++;
	post_recv(&b, 0, SLOT);
	post_send(&a, 0, 8);
	EVENTUALLY(of_b.values[0] != before);
	first = data ? b.buffer[0] != a.buffer[0] : ibv_poll_cq(b.recv_cq, 1, &wc) == 0;
	EQUAL(send_status(&a), 0);
	while (!is_quiet(b.recv_cq))
		;
	return first;
}

static void
lead(void)
{
	open_counted();
	for (int i = 0; i < 20; i++)
		CHECK(!count_came_first(false) && !count_came_first(true));
	FAULT("counter-lead=5000");
	EVENTUALLY(count_came_first(false));
	CHECK(!count_came_first(true));
	FAULT("counter-before-data=5000");
	EVENTUALLY(count_came_first(true));
}

/* Every byte of the two values differs, so any mixture shows. */
#define LOW UINT64_C(0x0101010101010101)
#define HIGH UINT64_C(0x0202020202020202)

static void *
flip(void *done)
{
	for (int i = 0; i < 2000; i++) {
		EQUAL(ibv_set_comp_cntr(of_a.handle, i % 2 == 0 ? HIGH : LOW), 0);
		EQUAL(ibv_set_comp_cntr(of_b.handle, i % 2 == 0 ? HIGH : LOW), 0);
	}
	__atomic_store_n((bool *)done, true, __ATOMIC_RELEASE);
	return NULL;
}

static void
never_torn(void)
{
	bool done = false;
	pthread_t writer;

	FAULT("counter-max=0xffffffffffffffff");
	open_counted();
	EQUAL(pthread_create(&writer, NULL, flip, &done), 0);
	while (!__atomic_load_n(&done, __ATOMIC_ACQUIRE)) {
		uint64_t private = of_a.values[0], shared = of_b.values[0];

		CHECK(private == 0 || private == LOW || private == HIGH);
		CHECK(shared == 0 || shared == LOW || shared == HIGH);
	}
	EQUAL(pthread_join(writer, NULL), 0);
	expect(&of_b, LOW, 0);
}

static void
unsolicited_write(void)
{
	open_pair();
	b.qp = create_qp(&b, qp_attributes(&b), EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV);
	start_qp(b.qp, -1);
	for (int agree = 0; agree < 2; agree++) {
		a.qp = create_qp(&a, qp_attributes(&a),
				 agree != 0 ? EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV : 0);
		start_qp(a.qp, -1);
		ibv_wr_rdma_write_imm(begin(&a, 0), b.mr->rkey, (uintptr_t)b.buffer, 77);
		finish(&a, a.buffer, 8);
		EQUAL(send_status(&a), agree != 0 ? 0 : 18);
	}
	EQUAL(next_completion(b.recv_cq).imm_data, 77);
}

const struct test_case cases[] = {
	CASE(every_operation_counts),
	CASE(set_add_and_wrap),
	CASE(few_counters),
	CASE(stuck),
	CASE(flushes),
	CASE(lag),
	CASE(lead),
	CASE(never_torn),
	CASE(unsolicited_write),
	{NULL, NULL},
};
