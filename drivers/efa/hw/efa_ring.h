/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_RING_H
#define EFA_RING_H

/*
 * Driving the rings. The barriers and store widths are libefa's (efa_post_send, efa_post_recv,
 * cq_next_sub_cqe_get); the difference is that each barrier here serves a whole batch.
 */

#include <rte_atomic.h>
#include <rte_branch_prediction.h>
#include <rte_common.h>
#include <rte_debug.h>
#include <rte_io.h>
#ifdef RTE_ARCH_ARM64
#include <arm_neon.h>
#endif

#include "efa_qp.h"
#include "efa_shadow.h"

/* Order write-combined stores against every other store, in both directions. */
static __rte_always_inline void
efa_wc_barrier(void)
{
#ifdef RTE_ARCH_ARM64
	/* rte_wmb() is only a dmb there. */
	__asm__ volatile("dsb st" : : : "memory");
#else
	rte_wmb();
#endif
}

/*
 * Send ring: begin, then any number of room, write and advance, then end. It is write-combined
 * device memory, which must never be read. The caller keeps within the ring's depth.
 */

/*
 * Barrier S1: the payloads and the last doorbell come before the entries that follow. Entries may
 * pass each other, as the device reads none before the doorbell.
 */
static __rte_always_inline void
efa_sq_begin(void)
{
	efa_wc_barrier();
}

/* How many of the wanted entries can be written in a row, before a wrap or a doorbell. */
static __rte_always_inline uint32_t
efa_sq_room(const struct efa_sq *sq, uint32_t wanted)
{
	uint32_t before_wrap = sq->mask + 1 - (sq->produced & sq->mask);
	uint32_t room = RTE_MIN(before_wrap, sq->max_batch - sq->db_pending);

	return RTE_MIN(room, wanted);
}

static __rte_always_inline struct efa_wqe *
efa_sq_next(const struct efa_sq *sq)
{
	return &sq->ring[sq->produced & sq->mask];
}

/* The phase for the next entries' control words: 0 on the first lap. */
static __rte_always_inline uint64_t
efa_sq_phase(const struct efa_sq *sq)
{
	return (sq->produced & (sq->mask + 1)) != 0 ? EFA_WQE_PHASE : 0;
}

/* Write a whole entry in ascending order, so that it leaves the processor as one line. */
static __rte_always_inline void
efa_wqe_write(struct efa_wqe *wqe, uint64_t ctrl, uint64_t imm_ah, uint64_t qkey,
	      struct efa_sge first, struct efa_sge second)
{
#ifdef RTE_ARCH_ARM64
	/* One 64-byte store, which interleaves its four registers. */
	const uint64x2x4_t line = {{{ctrl, first.length_key},
				    {imm_ah, first.addr},
				    {qkey, second.length_key},
				    {0, second.addr}}};

	vst4q_u64((uint64_t *)wqe, line);
	rte_compiler_barrier();
#else
	volatile uint64_t *word = (volatile uint64_t *)wqe;

	word[0] = ctrl;
	word[1] = imm_ah;
	word[2] = qkey;
	word[3] = 0;
	word[4] = first.length_key;
	word[5] = first.addr;
	word[6] = second.length_key;
	word[7] = second.addr;
#endif
}

static __rte_always_inline void
efa_sq_end(struct efa_qp *qp)
{
	struct efa_sq *sq = &qp->sq;

	if (sq->db_pending == 0)
		return;
	if (likely(qp->shadow == NULL)) {
		/* Barrier S2: every entry of the batch is in the device before the doorbell. */
		efa_wc_barrier();
		rte_write32_relaxed((uint16_t)sq->produced, sq->doorbell);
	} else {
		efa_shadow_post_sends(qp);
	}
	sq->db_pending = 0;
}

static __rte_always_inline void
efa_sq_advance(struct efa_qp *qp, uint32_t written)
{
	RTE_ASSERT(written == efa_sq_room(&qp->sq, written));
	qp->sq.produced += written;
	qp->sq.db_pending += written;
	if (qp->sq.db_pending == qp->sq.max_batch) {
		efa_sq_end(qp);
		efa_sq_begin();
	}
}

/* Write one entry, between efa_sq_begin() and efa_sq_end(). */
static __rte_always_inline void
efa_sq_push(struct efa_qp *qp, uint64_t ctrl, uint64_t imm_ah, uint64_t qkey, struct efa_sge first,
	    struct efa_sge second)
{
	efa_wqe_write(efa_sq_next(&qp->sq), ctrl | efa_sq_phase(&qp->sq), imm_ah, qkey, first,
		      second);
	efa_sq_advance(qp, 1);
}

/* Receive ring: host memory. */

/* The next descriptors, to be filled in. In a ring that only ever takes pairs, none wraps. */
static __rte_always_inline struct efa_rx_desc *
efa_rq_take(struct efa_rq *rq, uint32_t count)
{
	struct efa_rx_desc *descs = &rq->ring[rq->produced & rq->mask];

	rq->produced += count;
	return descs;
}

static __rte_always_inline void
efa_rq_push(struct efa_rq *rq, uint64_t addr, uint64_t control)
{
	*efa_rq_take(rq, 1) = (struct efa_rx_desc){addr, control};
}

static __rte_always_inline void
efa_rq_ring_doorbell(struct efa_qp *qp)
{
	if (likely(qp->shadow == NULL)) {
		/* Barrier R: every descriptor is in memory before the doorbell. */
		rte_io_wmb();
		rte_write32_relaxed((uint16_t)qp->rq.produced, qp->rq.doorbell);
	} else {
		efa_shadow_post_recvs(qp);
	}
}

/* Completion ring: host memory, which the device writes. */

#define EFA_CQ_SCAN_GROUP 8

/* The entry's control word, with EFA_CQE_PHASE clear if the entry is new. */
static __rte_always_inline uint32_t
efa_cqe_peek(const struct efa_cqe *cqe, uint32_t phase)
{
	return *(const volatile uint32_t *)&cqe->ctrl ^ phase;
}

/* Whether the ring shows an entry. A shadow ring shows only what was polled into it. */
static __rte_always_inline bool
efa_cq_has_entry(const struct efa_cq *cq)
{
	return (efa_cqe_peek(cq->next, cq->phase) & EFA_CQE_PHASE) == 0;
}

/* The entry this far ahead, or NULL if it has not come. Only its control word may be read. */
static inline const struct efa_cqe *
efa_cq_entry_at(const struct efa_cq *cq, uint32_t distance)
{
	const struct efa_cqe *cqe = cq->next + distance;
	uint32_t phase = cq->phase;

	if (distance >= cq->end - cq->next) {
		if (distance >= cq->end - cq->ring)
			return NULL;
		cqe = cq->ring + (distance - (cq->end - cq->next));
		phase ^= EFA_CQE_PHASE;
	}
	return (efa_cqe_peek(cqe, phase) & EFA_CQE_PHASE) == 0 ? cqe : NULL;
}

static __rte_always_inline void
efa_cq_refresh(struct efa_qp *qp)
{
	if (unlikely(qp->shadow != NULL))
		efa_shadow_poll(qp);
}

/*
 * Count the new entries from cq->next on, up to max and the end of the ring; the caller has seen
 * that there is one. They may be read afterwards. *any gets the bits that at least one of their
 * control words has, once XORed with `flip`, so that one test admits the run to the fast path.
 */
static __rte_always_inline uint32_t
efa_cq_scan(const struct efa_cq *cq, size_t max, uint32_t flip, uint32_t *any)
{
	const struct efa_cqe *cqe = cq->next;
	size_t left = RTE_MIN(max, (size_t)(cq->end - cqe));
	const size_t limit = left;
	uint32_t expected = cq->phase ^ flip;
	uint32_t seen = 0;

	RTE_ASSERT(efa_cq_has_entry(cq));
	for (; left >= EFA_CQ_SCAN_GROUP; left -= EFA_CQ_SCAN_GROUP, cqe += EFA_CQ_SCAN_GROUP) {
		uint32_t ctrls = 0;

		for (unsigned int i = 0; i < EFA_CQ_SCAN_GROUP; i++)
			ctrls |= efa_cqe_peek(cqe + i, expected);
		if ((ctrls & EFA_CQE_PHASE) != 0)
			break;
		seen |= ctrls;
	}
	for (; left != 0; left--, cqe++) {
		uint32_t ctrl = efa_cqe_peek(cqe, expected);

		if ((ctrl & EFA_CQE_PHASE) != 0)
			break;
		seen |= ctrl;
	}
	if (any != NULL)
		*any = seen;
	/*
	 * Barrier C: the phase of each entry in the run was checked above, and the rest of them,
	 * and the data that they announce, is read below.
	 */
	rte_rmb();
	return (uint32_t)(limit - left);
}

/* The same for a ring that may be empty, and entries of any kind. */
static __rte_always_inline uint32_t
efa_cq_ready(const struct efa_cq *cq, uint32_t max)
{
	return efa_cq_has_entry(cq) ? efa_cq_scan(cq, max, 0, NULL) : 0;
}

static __rte_always_inline void
efa_cq_consume(struct efa_cq *cq, uint32_t count)
{
	RTE_ASSERT(count <= cq->end - cq->next);
	cq->next += count;
	cq->consumed += count;
	if (cq->next == cq->end) {
		cq->next = cq->ring;
		cq->phase ^= EFA_CQE_PHASE;
	}
	if (cq->doorbell != NULL)
		rte_write32_relaxed((uint16_t)cq->consumed | cq->event_bits, cq->doorbell);
}

#endif /* EFA_RING_H */
