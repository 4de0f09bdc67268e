/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The completions of an RDMA queue: taking, counting and keeping them, and waiting for them. */

#include "efa_rdma.h"
#include "hw/efa_ring.h"

#define DISCARD_BATCH 64

static void
efa_rdma_keep(struct efa_rdmaq *rdmaq, struct rte_pmd_efa_rdma_completion completion)
{
	RTE_ASSERT(rdmaq->nb_kept < efa_rdma_kept_size(rdmaq));
	rdmaq->kept[(rdmaq->first_kept + rdmaq->nb_kept++) % efa_rdma_kept_size(rdmaq)] =
		completion;
	rdmaq->nb_kept_ops += completion.kind != RTE_PMD_EFA_RDMA_IMM;
}

void
efa_rdma_fail(struct efa_rdmaq *rdmaq, struct rte_pmd_efa_rdma_completion completion, int status)
{
	completion.status = (int16_t)status;
	efa_rdma_keep(rdmaq, completion);
	efa_stat_add(&rdmaq->stats->by_kind[completion.kind].errors, 1);
	efa_counter_add(rdmaq->counters[completion.kind], 0, 1);
}

void
efa_rdma_post_recvs(struct efa_rdmaq *rdmaq)
{
	const struct efa_buffer *buffer = &rdmaq->recv_buffer;
	struct efa_rq *rq = &rdmaq->qp.rq;
	uint32_t waiting = rdmaq->nb_kept - rdmaq->nb_kept_ops;

	if (rdmaq->nb_recvs + waiting >= rdmaq->recv_depth)
		return;
	for (; rdmaq->nb_recvs + waiting < rdmaq->recv_depth; rdmaq->nb_recvs++)
		efa_rq_push(rq, (uintptr_t)buffer->data,
			    efa_rx_desc_control((uint16_t)(rq->produced & rq->mask),
						RTE_CACHE_LINE_SIZE, buffer->mr.lkey,
						EFA_RX_DESC_ONLY));
	efa_rq_ring_doorbell(&rdmaq->qp);
}

static __rte_always_inline void
efa_rdma_count_successes(struct efa_rdmaq *rdmaq, unsigned int kind, uint64_t ops, uint64_t bytes)
{
	if (ops == 0)
		return;
	efa_stat_add(&rdmaq->stats->by_kind[kind].ops, ops);
	efa_stat_add(&rdmaq->stats->by_kind[kind].bytes, bytes);
	if (rdmaq->software_counters[kind] != NULL)
		efa_counter_add(rdmaq->software_counters[kind], ops, 0);
}

static void
efa_rdma_count_failure(struct efa_rdmaq *rdmaq, unsigned int kind, enum efa_status status)
{
	efa_stat_add(&rdmaq->stats->by_kind[kind].errors, 1);
	efa_stat_add(&rdmaq->stats->failed[status], 1);
	if (rdmaq->software_counters[kind] != NULL)
		efa_counter_add(rdmaq->software_counters[kind], 0, 1);
}

static int16_t
efa_rdma_errno_of(enum efa_status status)
{
	switch (status) {
	case EFA_STATUS_FLUSHED:
		return -ECANCELED;
	case EFA_STATUS_TOO_LONG:
		return -EMSGSIZE;
	case EFA_STATUS_REMOTE_BAD_ADDRESS:
		return -EACCES;
	case EFA_STATUS_REMOTE_BAD_QPN:
	case EFA_STATUS_REMOTE_UNKNOWN_PEER:
		return -ENOTCONN;
	case EFA_STATUS_REMOTE_NOT_READY:
		return -ENOBUFS;
	case EFA_STATUS_UNRESPONSIVE:
	case EFA_STATUS_UNREACHABLE:
		return -ETIMEDOUT;
	default:
		return -EIO;
	}
}

static uint16_t
efa_rdma_sender_of(struct efa_rdmaq *rdmaq, const struct efa_cqe *cqe)
{
	const uint32_t source = efa_rdma_source(cqe->ah, cqe->src_qpn);
	const struct efa_rdma_sender *sender;

	/* The sender's queue may be newer than our table, and have the number of one in it. */
	if (efa_table_update_pending(&rdmaq->target_table))
		efa_rdma_attend(rdmaq);
	if (rdmaq->targets == NULL)
		return RTE_PMD_EFA_NO_PEER;
	sender = efa_rdma_find_sender(rdmaq->targets, source);
	return sender->source != 0 ? sender->peer_id : RTE_PMD_EFA_NO_PEER;
}

static void
efa_rdma_take_immediate(struct efa_rdmaq *rdmaq, const struct efa_cqe *cqe)
{
	enum efa_status status = efa_cqe_status(cqe->ctrl);
	uint32_t length = (uint32_t)cqe->length_high << 16 | cqe->length;

	/* A queue pair that has failed would flush a new receive straight back. */
	if (status == EFA_STATUS_FLUSHED)
		return;
	rdmaq->nb_recvs--;
	if (status != EFA_STATUS_OK || (cqe->ctrl & EFA_CQE_OP_MASK) != EFA_CQE_OP_WRITE) {
		efa_rdma_count_failure(rdmaq, RTE_PMD_EFA_RDMA_IMM,
				       status != EFA_STATUS_OK ? status :
								 EFA_STATUS_UNSUPPORTED_OP);
		if (efa_qp_is_live(&rdmaq->qp))
			efa_rdma_post_recvs(rdmaq);
		return;
	}
	efa_rdma_count_successes(rdmaq, RTE_PMD_EFA_RDMA_IMM, 1, length);
	rdmaq->kept_senders[(rdmaq->first_kept + rdmaq->nb_kept) % efa_rdma_kept_size(rdmaq)] =
		efa_rdma_sender_of(rdmaq, cqe);
	efa_rdma_keep(rdmaq, (struct rte_pmd_efa_rdma_completion){.cookie = cqe->imm,
								  .length = length,
								  .kind = RTE_PMD_EFA_RDMA_IMM});
}

/* Take completions of any kind on to the kept list. */
static __rte_noinline void
efa_rdma_take_slow(struct efa_rdmaq *rdmaq, const struct efa_cqe *cqes, uint32_t count,
		   bool keep_successes)
{
	for (const struct efa_cqe *cqe = cqes; cqe != cqes + count; cqe++) {
		enum efa_status status = efa_cqe_status(cqe->ctrl);
		struct rte_pmd_efa_rdma_completion completion;
		struct efa_rdma_slot *slot;

		if ((cqe->ctrl & EFA_CQE_SEND_QUEUE) == 0) {
			efa_rdma_take_immediate(rdmaq, cqe);
			continue;
		}
		slot = efa_rdma_slot(rdmaq->slots, (uint16_t)cqe->ctrl);
		completion = slot->completion;
		efa_rdma_stop_clock(rdmaq, slot);
		rdmaq->free_ids[rdmaq->nb_free++] = (uint16_t)cqe->ctrl;
		if (status == EFA_STATUS_OK) {
			efa_rdma_count_successes(rdmaq, completion.kind, 1, completion.length);
		} else {
			efa_rdma_count_failure(rdmaq, completion.kind, status);
			efa_stat_add(&rdmaq->peers[slot->peer_id].errors, 1);
			completion.status = efa_rdma_errno_of(status);
		}
		if (keep_successes || status != EFA_STATUS_OK)
			efa_rdma_keep(rdmaq, completion);
	}
}

/* Take a run of completions that are all of successful reads and writes. */
static __rte_always_inline void
efa_rdma_take_successes(struct efa_rdmaq *rdmaq, const struct efa_cqe *cqes, uint32_t count,
			struct rte_pmd_efa_rdma_completion *completions)
{
	struct efa_rdma_slot *slots = rdmaq->slots;
	uint16_t *free_ids = rdmaq->free_ids + rdmaq->nb_free;
	const unsigned int kind_shift = 48;
	uint64_t sums = 0, writes, bytes, write_bytes = 0;

	/* Length, status 0 and kind are one word, so one addition sums both bytes and writes. */
	RTE_BUILD_BUG_ON(RTE_PMD_EFA_RDMA_READ != 0 || RTE_PMD_EFA_RDMA_WRITE != 1);
#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++, cqes++) {
		size_t id = (uint16_t)cqes->ctrl;
		const struct rte_pmd_efa_rdma_completion *slot =
			&efa_rdma_slot(slots, id)->completion;
		uint64_t word;

		free_ids[i] = (uint16_t)id;
		completions[i] = *slot;
		memcpy(&word, RTE_PTR_ADD(slot, sizeof(slot->cookie)), sizeof(word));
		sums += word;
	}
	writes = sums >> kind_shift;
	bytes = sums - (writes << kind_shift);
	if (writes == count)
		write_bytes = bytes;
	else if (writes != 0)
		for (size_t i = 0; i < count; i++)
			write_bytes += (uint64_t)completions[i].kind * completions[i].length;
	for (size_t i = 0; unlikely(rdmaq->nb_clocked != 0) && i < count; i++)
		efa_rdma_stop_clock(rdmaq, efa_rdma_slot(slots, free_ids[i]));
	rdmaq->nb_free += count;
	efa_rdma_count_successes(rdmaq, RTE_PMD_EFA_RDMA_WRITE, writes, write_bytes);
	efa_rdma_count_successes(rdmaq, RTE_PMD_EFA_RDMA_READ, count - writes, bytes - write_bytes);
}

/* Take one run of the ring. Returns how many went to completions[], the rest being kept. */
static __rte_always_inline uint32_t
efa_rdma_take_run(struct efa_rdmaq *rdmaq, struct rte_pmd_efa_rdma_completion *completions,
		  uint32_t max, bool keep_successes)
{
	const struct efa_cqe *cqes = rdmaq->qp.cq.next;
	uint32_t any;
	uint32_t count = efa_cq_scan(&rdmaq->qp.cq, max, EFA_CQE_SEND_QUEUE, &any);
	bool all_succeeded = (any & (EFA_CQE_STATUS_MASK | EFA_CQE_SEND_QUEUE)) == 0;

	if (likely(all_succeeded))
		efa_rdma_take_successes(rdmaq, cqes, count, completions);
	else
		efa_rdma_take_slow(rdmaq, cqes, count, keep_successes);
	efa_cq_consume(&rdmaq->qp.cq, count);
	return all_succeeded ? count : 0;
}

static __rte_noinline uint32_t
efa_rdma_take_kept(struct efa_rdmaq *rdmaq, struct rte_pmd_efa_rdma_completion *completions,
		   uint16_t *peer_ids, uint32_t max)
{
	uint32_t count = RTE_MIN(max, rdmaq->nb_kept);

	for (uint32_t i = 0; i < count; i++) {
		completions[i] = rdmaq->kept[rdmaq->first_kept];
		if (peer_ids != NULL && completions[i].kind == RTE_PMD_EFA_RDMA_IMM)
			peer_ids[i] = rdmaq->kept_senders[rdmaq->first_kept];
		rdmaq->first_kept = (rdmaq->first_kept + 1) % efa_rdma_kept_size(rdmaq);
		rdmaq->nb_kept_ops -= completions[i].kind != RTE_PMD_EFA_RDMA_IMM;
	}
	rdmaq->nb_kept -= count;
	efa_rdma_post_recvs(rdmaq);
	return count;
}

static __rte_always_inline int
efa_rdma_take(struct efa_rdmaq *rdmaq, struct rte_pmd_efa_rdma_completion *completions,
	      uint16_t *peer_ids, uint16_t size)
{
	uint32_t taken = 0;

	if (unlikely(completions == NULL && size != 0))
		return -EINVAL;
	efa_cq_refresh(&rdmaq->qp);
	while (taken < size) {
		if (unlikely(rdmaq->nb_kept != 0))
			taken += efa_rdma_take_kept(rdmaq, completions + taken,
						    peer_ids != NULL ? peer_ids + taken : NULL,
						    size - taken);
		else if (efa_cq_has_entry(&rdmaq->qp.cq))
			taken += efa_rdma_take_run(rdmaq, completions + taken, size - taken, true);
		else
			break;
	}
	if (unlikely(EFA_LOAD(&rdmaq->attention) != 0))
		efa_rdma_attend(rdmaq);
	return (int)taken;
}

int
efa_rdma_poll(struct efa_rdmaq *rdmaq, struct rte_pmd_efa_rdma_completion *completions,
	      uint16_t size)
{
	return efa_rdma_take(rdmaq, completions, NULL, size);
}

int
efa_rdma_poll_senders(struct efa_rdmaq *rdmaq, struct rte_pmd_efa_rdma_completion *completions,
		      uint16_t *peer_ids, uint16_t size)
{
	return efa_rdma_take(rdmaq, completions, peer_ids, size);
}

void
efa_rdma_drain_ring(struct efa_rdmaq *rdmaq)
{
	struct efa_cq *cq = &rdmaq->qp.cq;
	uint32_t count;

	efa_cq_refresh(&rdmaq->qp);
	for (; (count = efa_cq_ready(cq, UINT32_MAX)) != 0; efa_cq_consume(cq, count))
		efa_rdma_take_slow(rdmaq, cq->next, count, true);
}

static void
efa_rdma_discard_successes(struct efa_rdmaq *rdmaq)
{
	struct rte_pmd_efa_rdma_completion discarded[DISCARD_BATCH];

	efa_cq_refresh(&rdmaq->qp);
	while (efa_cq_has_entry(&rdmaq->qp.cq))
		efa_rdma_take_run(rdmaq, discarded, RTE_DIM(discarded), false);
}

/*
 * A count may lead its completion. So this says whether the ring has caught up with the queue's own
 * counter: only then does the next burst find the room of all that was counted.
 */
static bool
efa_rdma_wait_progress(void *arg)
{
	struct efa_rdmaq *rdmaq = arg;
	uint32_t counted =
		(uint32_t)(efa_counter_device_total(rdmaq->own_counter) - rdmaq->counter_at_start);
	int32_t uncounted = (int32_t)(rdmaq->qp.sq.produced - counted);

	efa_rdma_discard_successes(rdmaq);
	if (unlikely(EFA_LOAD(&rdmaq->attention) != 0))
		efa_rdma_attend(rdmaq);
	return !rdmaq->own_counter_sees_all ||
	       (int32_t)(rdmaq->nb_slots - rdmaq->nb_free) <= RTE_MAX(uncounted, 0);
}

int
efa_rdma_wait(struct efa_rdmaq *rdmaq, struct efa_counter *counter, uint64_t threshold,
	      uint64_t errors, uint64_t timeout_us)
{
	return efa_counter_wait(counter, rdmaq->own_counter, threshold, errors, timeout_us,
				efa_rdma_wait_progress, rdmaq);
}
