/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Each case not named correct breaks one rule. The test that runs it knows the report. */

#include <sys/mman.h>
#include <sys/syscall.h>

#include "pair.h"

#define WQE_WORDS 8

static struct efadv_wq_attr sq, rq;
static struct efadv_cq_attr cq;
static union {
	uint8_t bytes[64];
	uint32_t words[16];
	uint64_t longs[WQE_WORDS];
} wqe;

/* Leaves a correct send from a to b in wqe. */
static void
open_rings(void)
{
	struct efadv_wq_attr unused;
	struct efadv_ah_attr ah;

	open_pair();
	EQUAL(efadv_query_qp_wqs(a.qp, &sq, &unused, sizeof(sq)), 0);
	EQUAL(efadv_query_qp_wqs(b.qp, &unused, &rq, sizeof(rq)), 0);
	EQUAL(efadv_query_cq(a.send_cq, &cq, sizeof(cq)), 0);
	EQUAL(efadv_query_ah(a.ah, &ah, sizeof(ah)), 0);
	wqe.words[0] = 0x1c800000;
	wqe.words[1] = b.qp->qp_num | 1 << 16;
	wqe.words[3] = ah.ahn;
	wqe.words[4] = QKEY;
	wqe.words[8] = 8;
	wqe.words[9] = a.mr->lkey;
	wqe.longs[5] = (uintptr_t)a.buffer;
}

static void
open_trapped(void)
{
#ifndef __x86_64__
	skip("traps need x86-64");
#endif
	FAULT("trap");
	FAULT("max-tx-batch=4");
	open_rings();
}

static void
write_entries(unsigned int first, unsigned int count)
{
	volatile uint64_t *ring = (uint64_t *)sq.buffer;

	for (unsigned int i = first * WQE_WORDS; i < (first + count) * WQE_WORDS; i++)
		ring[i] = wqe.longs[i % WQE_WORDS];
}

static void
ring(uint32_t *doorbell, uint32_t value)
{
	__atomic_store_n(doorbell, value, __ATOMIC_RELEASE);
	settle();
}

static void
send_expecting(int status)
{
	write_entries(0, 1);
	ring(sq.doorbell, 1);
	EQUAL(send_status(&a), status);
}

static void
correct(void)
{
	open_rings();
	post_recv(&b, 0, SLOT);
	send_expecting(0);
}

static void
correct_when_trapped(void)
{
	open_trapped();
	for (int i = 0; i < 8; i++)
		post_recv(&b, i, SLOT);
	write_entries(0, 4);
	ring(sq.doorbell, 4);
	write_entries(4, 4);
	ring(sq.doorbell, 8);
	EQUAL(efa_sim_query("activity", "sends_completed"), 8);
	EQUAL(efa_sim_query("activity", "sq_doorbells"), 2);
	EQUAL(efa_sim_query("activity", "rq_doorbells"), 8);
}

static void
map_anew(void *addr)
{
	CHECK(mmap(addr, SLOT, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1,
		   0) == addr);
}

#define SPOILED(name, change, status)                                                              \
	static void name(void)                                                                     \
	{                                                                                          \
		open_rings();                                                                      \
		post_recv(&b, 0, SLOT);                                                            \
		change;                                                                            \
		send_expecting(status);                                                            \
	}

SPOILED(wrong_phase, wqe.bytes[3] ^= 1, 2)
SPOILED(no_completion_wanted, wqe.bytes[3] &= ~0x10, 2)
SPOILED(reserved_flag, wqe.bytes[2] |= 0x40, 2)
SPOILED(reserved_bytes, wqe.bytes[21] = 1, 2)
SPOILED(unknown_operation, wqe.bytes[2] |= 7, 3)
SPOILED(too_many_buffers, wqe.bytes[6] = 3, 6)
SPOILED(too_long, wqe.words[8] = 8929, 6)
SPOILED(too_much_inline, (wqe.bytes[2] |= 0x20, wqe.bytes[6] = 33), 6)
SPOILED(unknown_ah, wqe.words[3] = 99, 4)
SPOILED(unknown_lkey, wqe.words[9]++, 5)
SPOILED(rkey_for_lkey, wqe.words[9] = a.mr->rkey, 5)
SPOILED(past_the_region, wqe.longs[5] += BUFFER_SIZE - 7, 5)
SPOILED(source_unmapped, munmap(a.buffer, BUFFER_SIZE), 5)
SPOILED(target_unmapped, munmap(b.buffer, BUFFER_SIZE), 9)
SPOILED(source_unmapped_unseen, syscall(SYS_munmap, a.buffer, BUFFER_SIZE), 5)
SPOILED(target_mapped_anew, map_anew(b.buffer), 9)
SPOILED(rest_of_the_page_mapped_anew, (wqe.longs[5] += SLOT, map_anew(a.buffer)), 5)
SPOILED(correct_beside_a_hole, map_anew(b.buffer + BUFFER_SIZE / 2), 0)
SPOILED(recv_region_gone, ibv_dereg_mr(b.mr), 8)

static void
recv_region_read_only(void)
{
	open_rings();
	b.mr = ibv_reg_mr(b.pd, b.buffer, SLOT, 0);
	EQUAL(exchange(&a), 8);
}

static void
entry_not_written(void)
{
	open_rings();
	ring(sq.doorbell, 1);
}

static void
entry_half_written(void)
{
	open_rings();
	for (int i = 0; i < DEPTH; i++)
		EQUAL(exchange(&a) + next_completion(b.recv_cq).status, 0);
	wqe.bytes[3] ^= 1;
	memcpy(sq.buffer, wqe.bytes, 16);
	ring(sq.doorbell, DEPTH + 1);
}

static void
send_overrun(void)
{
	open_rings();
	write_entries(0, DEPTH);
	ring(sq.doorbell, DEPTH);
	EQUAL(efa_sim_query("status", "violations"), 0);
	ring(sq.doorbell, DEPTH + 1);
}

static void
recv_overrun(void)
{
	open_rings();
	ring(rq.doorbell, DEPTH + 1);
}

static void
doorbell_before_ready(void)
{
	open_rings();
	EQUAL(efadv_query_qp_wqs(create_qp(&a, qp_attributes(&a), 0), &sq, &rq, sizeof(sq)), 0);
	ring(sq.doorbell, 1);
}

static void
recv_with_flags(uint32_t flags)
{
	uint32_t *desc;

	open_rings();
	desc = (uint32_t *)rq.buffer;
	memcpy(desc, &b.buffer, sizeof(b.buffer));
	desc[2] = SLOT << 16;
	desc[3] = b.mr->lkey | flags;
	ring(rq.doorbell, 1);
	send_expecting(9);
}

static void
recv_without_first(void)
{
	recv_with_flags(0x80000000);
}

static void
recv_without_last(void)
{
	recv_with_flags(0x40000000);
}

static void
recv_reserved_bit(void)
{
	recv_with_flags(0xc1000000);
}

static void
cq_overflow(void)
{
	open_rings();
	b.recv_cq = ibv_create_cq(b.context, 4, NULL, NULL, 0);
	b.qp = create_qp(&b, qp_attributes(&b), 0);
	start_qp(b.qp, -1);
	for (int i = 0; i < 5; i++) {
		EQUAL(efa_sim_query("status", "violations"), 0);
		EQUAL(exchange(&a), 0);
	}
}

static void
correct_with_no_cq_doorbell(void)
{
	open_rings();
	FAULT("inject=0,every=1");
	for (int lap = 0; lap < 3; lap++) {
		write_entries(0, DEPTH);
		ring(sq.doorbell, (lap + 1) * DEPTH);
		wqe.bytes[3] ^= 1;
	}
}

static void
cq_doorbell_ahead(void)
{
	open_rings();
	ring(cq.doorbell, 1);
	close_end(&a);
}

static void
closed_with_objects(void)
{
	struct ibv_context *context = open_device(0);

	CHECK(ibv_alloc_pd(context) != NULL);
	EQUAL(ibv_close_device(context), 0);
}

static void
batch_too_large(void)
{
	open_trapped();
	write_entries(0, 5);
	ring(sq.doorbell, 5);
}

static void
written_past_the_doorbell(void)
{
	open_trapped();
	write_entries(0, 5);
	ring(sq.doorbell, 4);
}

static void
send_ring_read(void)
{
	open_trapped();
	EQUAL(*(volatile uint8_t *)sq.buffer, 0);
}

static void
written_backwards(void)
{
	open_trapped();
	write_entries(2, 1);
	write_entries(1, 1);
}

const struct test_case cases[] = {
	CASE(correct),
	CASE(correct_when_trapped),
	CASE(wrong_phase),
	CASE(no_completion_wanted),
	CASE(reserved_flag),
	CASE(reserved_bytes),
	CASE(unknown_operation),
	CASE(too_many_buffers),
	CASE(too_long),
	CASE(too_much_inline),
	CASE(unknown_ah),
	CASE(unknown_lkey),
	CASE(rkey_for_lkey),
	CASE(past_the_region),
	CASE(source_unmapped),
	CASE(target_unmapped),
	CASE(source_unmapped_unseen),
	CASE(target_mapped_anew),
	CASE(rest_of_the_page_mapped_anew),
	CASE(correct_beside_a_hole),
	CASE(recv_region_gone),
	CASE(recv_region_read_only),
	CASE(entry_not_written),
	CASE(entry_half_written),
	CASE(send_overrun),
	CASE(recv_overrun),
	CASE(doorbell_before_ready),
	CASE(recv_without_first),
	CASE(recv_without_last),
	CASE(recv_reserved_bit),
	CASE(cq_overflow),
	CASE(correct_with_no_cq_doorbell),
	CASE(cq_doorbell_ahead),
	CASE(closed_with_objects),
	CASE(batch_too_large),
	CASE(written_past_the_doorbell),
	CASE(send_ring_read),
	CASE(written_backwards),
	{NULL, NULL},
};
