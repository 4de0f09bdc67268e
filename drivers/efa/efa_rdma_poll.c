/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The completions of an RDMA queue: taking, counting and keeping them, and waiting for them. */

#include "efa_rdma.h"
#include "hw/efa_ring.h"

#define DISCARD_BATCH 64

/* There is room for every operation and every immediate that can be outstanding. */
static void
keep(struct efa_rdmaq *queue, struct rte_pmd_efa_rdma_completion completion)
{
	queue->kept[(queue->first_kept + queue->nb_kept++) % (2u * queue->depth)] = completion;
	queue->nb_kept_ops += completion.kind != RTE_PMD_EFA_RDMA_IMM;
}

void
efa_rdma_fail(struct efa_rdmaq *queue, struct rte_pmd_efa_rdma_completion completion, int status)
{
	completion.status = (int16_t)status;
	keep(queue, completion);
	efa_stat_add(&queue->stats->by_kind[completion.kind].errors, 1);
	efa_counter_add(queue->counters[completion.kind], 0, 1);
}

void
efa_rdma_post_recvs(struct efa_rdmaq *queue)
{
	const struct efa_buffer *buffer = &queue->recv_buffer;
	struct efa_rq *rq = &queue->qp.rq;
	uint32_t waiting = queue->nb_kept - queue->nb_kept_ops;

	if (queue->nb_recvs + waiting >= queue->recv_depth)
		return;
	for (; queue->nb_recvs + waiting < queue->recv_depth; queue->nb_recvs++)
		efa_rq_push(rq, (uintptr_t)buffer->data,
			    efa_rx_desc_control((uint16_t)(rq->produced & rq->mask),
						RTE_CACHE_LINE_SIZE, buffer->mr.lkey,
						EFA_RX_DESC_ONLY));
	efa_rq_ring_doorbell(&queue->qp);
}

static __rte_always_inline void
count_successes(struct efa_rdmaq *queue, unsigned int kind, uint64_t ops, uint64_t bytes)
{
	if (ops == 0)
		return;
	efa_stat_add(&queue->stats->by_kind[kind].ops, ops);
	efa_stat_add(&queue->stats->by_kind[kind].bytes, bytes);
	if (queue->software_counters[kind] != NULL)
		efa_counter_add(queue->software_counters[kind], ops, 0);
}

static void
count_failure(struct efa_rdmaq *queue, unsigned int kind, enum efa_status status)
{
	efa_stat_add(&queue->stats->by_kind[kind].errors, 1);
	efa_stat_add(&queue->stats->failed[status], 1);
	if (queue->software_counters[kind] != NULL)
		efa_counter_add(queue->software_counters[kind], 0, 1);
}

static int16_t
errno_of(enum efa_status status)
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

static void
take_immediate(struct efa_rdmaq *queue, const struct efa_cqe *cqe)
{
	enum efa_status status = efa_cqe_status(cqe->head);
	uint32_t length = (uint32_t)cqe->length_high << 16 | cqe->length;

	/* A queue pair that has failed would flush a new receive straight back. */
	if (status == EFA_STATUS_FLUSHED)
		return;
	queue->nb_recvs--;
	if (status != EFA_STATUS_OK || (cqe->head & EFA_CQE_OP_MASK) != EFA_CQE_OP_WRITE) {
		count_failure(queue, RTE_PMD_EFA_RDMA_IMM,
			      status != EFA_STATUS_OK ? status : EFA_STATUS_UNSUPPORTED_OP);
		if (queue->qp.verbs != NULL)
			efa_rdma_post_recvs(queue);
		return;
	}
	count_successes(queue, RTE_PMD_EFA_RDMA_IMM, 1, length);
	keep(queue, (struct rte_pmd_efa_rdma_completion){
			    .cookie = cqe->imm, .length = length, .kind = RTE_PMD_EFA_RDMA_IMM});
}

/* Take completions of any kind on to the kept list. */
static __rte_noinline void
take_general(struct efa_rdmaq *queue, const struct efa_cqe *cqes, uint32_t count,
	     bool keep_successes)
{
	for (const struct efa_cqe *cqe = cqes; cqe != cqes + count; cqe++) {
		enum efa_status status = efa_cqe_status(cqe->head);
		struct rte_pmd_efa_rdma_completion completion;

		if ((cqe->head & EFA_CQE_SEND_QUEUE) == 0) {
			take_immediate(queue, cqe);
			continue;
		}
		completion = *efa_rdma_slot(queue->slots, (uint16_t)cqe->head);
		queue->free_ids[queue->nb_free++] = (uint16_t)cqe->head;
		if (status == EFA_STATUS_OK) {
			count_successes(queue, completion.kind, 1, completion.length);
		} else {
			count_failure(queue, completion.kind, status);
			completion.status = errno_of(status);
		}
		if (keep_successes || status != EFA_STATUS_OK)
			keep(queue, completion);
	}
}

/* They are all successful reads and writes. */
static __rte_always_inline void
take_successes(struct efa_rdmaq *queue, const struct efa_cqe *cqes, uint32_t count,
	       struct rte_pmd_efa_rdma_completion *completions)
{
	struct rte_pmd_efa_rdma_completion *slots = queue->slots;
	uint16_t *free_ids = queue->free_ids + queue->nb_free;
	const unsigned int kind_shift = 48;
	uint64_t sums = 0, writes, bytes, write_bytes = 0;

	/* Length, status 0 and kind are one word, so one addition sums both bytes and writes. */
	RTE_BUILD_BUG_ON(RTE_PMD_EFA_RDMA_READ != 0 || RTE_PMD_EFA_RDMA_WRITE != 1);
#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++, cqes++) {
		size_t id = (uint16_t)cqes->head;
		const struct rte_pmd_efa_rdma_completion *slot = efa_rdma_slot(slots, id);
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
	queue->nb_free += count;
	count_successes(queue, RTE_PMD_EFA_RDMA_WRITE, writes, write_bytes);
	count_successes(queue, RTE_PMD_EFA_RDMA_READ, count - writes, bytes - write_bytes);
}

/* Take one run of the ring. Returns how many went to completions[], the rest being kept. */
static __rte_always_inline uint32_t
take_run(struct efa_rdmaq *queue, struct rte_pmd_efa_rdma_completion *completions, uint32_t max,
	 bool keep_successes)
{
	const struct efa_cqe *cqes = queue->qp.cq.next;
	uint32_t any;
	uint32_t count = efa_cq_scan(&queue->qp.cq, max, EFA_CQE_SEND_QUEUE, &any);
	bool all_succeeded = (any & (EFA_CQE_STATUS_MASK | EFA_CQE_SEND_QUEUE)) == 0;

	if (likely(all_succeeded))
		take_successes(queue, cqes, count, completions);
	else
		take_general(queue, cqes, count, keep_successes);
	efa_cq_consume(&queue->qp.cq, count);
	return all_succeeded ? count : 0;
}

static __rte_noinline uint32_t
take_kept(struct efa_rdmaq *queue, struct rte_pmd_efa_rdma_completion *completions, uint32_t max)
{
	uint32_t count = RTE_MIN(max, queue->nb_kept);

	for (uint32_t i = 0; i < count; i++) {
		completions[i] = queue->kept[queue->first_kept];
		queue->first_kept = (queue->first_kept + 1) % (2u * queue->depth);
		queue->nb_kept_ops -= completions[i].kind != RTE_PMD_EFA_RDMA_IMM;
	}
	queue->nb_kept -= count;
	efa_rdma_post_recvs(queue);
	return count;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rdma_poll)
int
rte_pmd_efa_rdma_poll(uint16_t port_id, uint16_t queue_id,
		      struct rte_pmd_efa_rdma_completion *completions, uint16_t size)
{
	struct efa_rdmaq *queue = efa_rdmaq_find(port_id, queue_id);
	uint32_t taken = 0;

	if (unlikely(queue == NULL))
		return efa_rdmaq_missing(port_id);
	if (unlikely(completions == NULL && size != 0))
		return -EINVAL;
	efa_cq_refresh(&queue->qp);
	while (taken < size) {
		if (unlikely(queue->nb_kept != 0))
			taken += take_kept(queue, completions + taken, size - taken);
		else if (efa_cq_has_entry(&queue->qp.cq))
			taken += take_run(queue, completions + taken, size - taken, true);
		else
			break;
	}
	return (int)taken;
}

void
efa_rdma_keep_all(struct efa_rdmaq *queue)
{
	struct efa_cq *cq = &queue->qp.cq;
	uint32_t count;

	efa_cq_refresh(&queue->qp);
	for (; (count = efa_cq_ready(cq, UINT32_MAX)) != 0; efa_cq_consume(cq, count))
		take_general(queue, cq->next, count, true);
}

static void
discard_successes(struct efa_rdmaq *queue)
{
	struct rte_pmd_efa_rdma_completion discarded[DISCARD_BATCH];

	efa_cq_refresh(&queue->qp);
	while (efa_cq_has_entry(&queue->qp.cq))
		take_run(queue, discarded, RTE_DIM(discarded), false);
}

/*
 * A count may lead its completion. So this says whether the ring has caught up with the queue's own
 * counter: only then does the next burst find the room of all that was counted.
 */
static bool
drain(void *arg)
{
	struct efa_rdmaq *queue = arg;
	uint32_t counted =
		(uint32_t)(efa_counter_device_total(queue->own_counter) - queue->counter_at_start);
	int32_t uncounted = (int32_t)(queue->qp.sq.produced - counted);

	discard_successes(queue);
	return !queue->own_counter_sees_all ||
	       (int32_t)(queue->depth - queue->nb_free) <= RTE_MAX(uncounted, 0);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rdma_wait)
int
rte_pmd_efa_rdma_wait(uint16_t port_id, uint16_t queue_id, struct rte_pmd_efa_counter *counter,
		      uint64_t threshold, uint64_t errors, uint64_t timeout_us)
{
	struct efa_rdmaq *queue = efa_rdmaq_find(port_id, queue_id);
	struct efa_counter *waited;

	if (queue == NULL)
		return efa_rdmaq_missing(port_id);
	waited = counter != NULL ? efa_counter_of(counter) : queue->own_counter;
	return efa_counter_wait(waited, threshold, errors, timeout_us, drain, queue);
}
