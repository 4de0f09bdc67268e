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
	RTE_ASSERT(rdmaq->nb_kept_ops < rdmaq->nb_slots);
	rdmaq->kept_ops[(rdmaq->first_kept_op + rdmaq->nb_kept_ops++) % rdmaq->nb_slots] =
		completion;
	rdmaq->nb_kept++;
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

static void
efa_rdma_take_immediate(struct efa_rdmaq *rdmaq, const struct efa_cqe *cqe)
{
	enum efa_status status = efa_cqe_status(cqe->ctrl);
	uint32_t length = (uint32_t)cqe->length_high << 16 | cqe->length;
	const uint32_t nb_kept_imms = rdmaq->nb_kept - rdmaq->nb_kept_ops;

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
	RTE_ASSERT(nb_kept_imms < rdmaq->depth);
	rdmaq->kept_imms[(rdmaq->first_kept_imm + nb_kept_imms) % rdmaq->depth] =
		(struct efa_rdma_immediate){cqe->imm, length, efa_rdma_sender_of(rdmaq, cqe)};
	rdmaq->nb_kept++;
}

static __rte_always_inline void
efa_rdma_consume(struct efa_rdmaq *rdmaq, uint32_t count)
{
	efa_cq_consume(&rdmaq->qp.cq, count);
	EFA_STORE(&rdmaq->read_position, rdmaq->qp.cq.consumed);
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
		efa_rdma_release_share(rdmaq, slot);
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

/* Length, status 0 and kind are one word, so one addition sums both bytes and writes. */
static __rte_always_inline uint64_t
efa_rdma_tally_of(const struct rte_pmd_efa_rdma_completion *completion)
{
	uint64_t word;

	RTE_BUILD_BUG_ON(RTE_PMD_EFA_RDMA_READ != 0 || RTE_PMD_EFA_RDMA_WRITE != 1);
	memcpy(&word, RTE_PTR_ADD(completion, sizeof(completion->cookie)), sizeof(word));
	return word;
}

/* Account for count successes, whose ids the caller has put on top of the stack of free ids. */
static __rte_always_inline void
efa_rdma_free_successes(struct efa_rdmaq *rdmaq, uint32_t count, uint64_t tally)
{
	struct efa_rdma_slot *slots = rdmaq->slots;
	const uint16_t *ids = rdmaq->free_ids + rdmaq->nb_free;
	struct efa_rdma_peer *peer = &rdmaq->peers[efa_rdma_slot(slots, ids[0])->peer_id];
	const unsigned int kind_shift = 48;
	const uint64_t writes = tally >> kind_shift, bytes = tally - (writes << kind_shift);
	uint64_t write_bytes = writes == count ? bytes : 0;

	for (size_t i = 0; unlikely(writes != count && writes != 0) && i < count; i++) {
		const struct efa_rdma_slot *slot = efa_rdma_slot(slots, ids[i]);

		write_bytes += (uint64_t)slot->completion.kind * slot->completion.length;
	}
	/* Often one peer has all that is in flight, and then no slot needs another look. */
	if (likely(peer->in_flight + rdmaq->nb_free == rdmaq->nb_slots &&
		   rdmaq->nb_imms_waiting == 0))
		peer->in_flight -= count;
	else
		for (size_t i = 0; i < count; i++)
			efa_rdma_release_share(rdmaq, efa_rdma_slot(slots, ids[i]));
	rdmaq->nb_free += count;
	efa_rdma_count_successes(rdmaq, RTE_PMD_EFA_RDMA_WRITE, writes, write_bytes);
	efa_rdma_count_successes(rdmaq, RTE_PMD_EFA_RDMA_READ, count - writes, bytes - write_bytes);
}

/* Take a run of completions that are all of successful reads and writes. */
static __rte_always_inline void
efa_rdma_take_successes(struct efa_rdmaq *rdmaq, const struct efa_cqe *cqes, uint32_t count,
			struct rte_pmd_efa_rdma_completion *completions)
{
	struct efa_rdma_slot *slots = rdmaq->slots;
	uint16_t *free_ids = rdmaq->free_ids + rdmaq->nb_free;
	uint64_t tally = 0;

#pragma GCC unroll 8
	for (size_t i = 0; i < count; i++, cqes++) {
		size_t id = (uint16_t)cqes->ctrl;
		const struct rte_pmd_efa_rdma_completion *slot =
			&efa_rdma_slot(slots, id)->completion;

		free_ids[i] = (uint16_t)id;
		tally += efa_rdma_tally_of(slot);
		completions[i] = *slot;
	}
	efa_rdma_free_successes(rdmaq, count, tally);
}

/* The same, but neighbours with one cookie become one group. Returns how many groups. */
static __rte_always_inline uint32_t
efa_rdma_group_successes(struct efa_rdmaq *rdmaq, const struct efa_cqe *cqes, uint32_t count,
			 struct efa_rdma_group *groups)
{
	struct efa_rdma_slot *slots = rdmaq->slots;
	uint16_t *free_ids = rdmaq->free_ids + rdmaq->nb_free;
	uint64_t cookie = efa_rdma_slot(slots, (uint16_t)cqes->ctrl)->completion.cookie, tally = 0;
	uint32_t nb_groups = 0;
	size_t first = 0;

#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++, cqes++) {
		size_t id = (uint16_t)cqes->ctrl;
		const struct rte_pmd_efa_rdma_completion *slot =
			&efa_rdma_slot(slots, id)->completion;

		free_ids[i] = (uint16_t)id;
		tally += efa_rdma_tally_of(slot);
		if (likely(slot->cookie == cookie))
			continue;
		groups[nb_groups++] = (struct efa_rdma_group){cookie, (uint32_t)(i - first), 0};
		cookie = slot->cookie;
		first = i;
	}
	groups[nb_groups++] = (struct efa_rdma_group){cookie, (uint32_t)(count - first), 0};
	efa_rdma_free_successes(rdmaq, count, tally);
	return nb_groups;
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
	efa_rdma_consume(rdmaq, count);
	return all_succeeded ? count : 0;
}

static __rte_noinline uint32_t
efa_rdma_take_kept_ops(struct efa_rdmaq *rdmaq, struct rte_pmd_efa_rdma_completion *completions,
		       uint32_t max)
{
	const uint32_t count = RTE_MIN(max, rdmaq->nb_kept_ops);

	for (uint32_t i = 0; i < count; i++) {
		completions[i] = rdmaq->kept_ops[rdmaq->first_kept_op];
		rdmaq->first_kept_op = (rdmaq->first_kept_op + 1) % rdmaq->nb_slots;
	}
	rdmaq->nb_kept_ops -= count;
	rdmaq->nb_kept -= count;
	return count;
}

struct efa_rdma_immediate
efa_rdma_take_kept_imm(struct efa_rdmaq *rdmaq)
{
	const struct efa_rdma_immediate imm = rdmaq->kept_imms[rdmaq->first_kept_imm];

	rdmaq->first_kept_imm = (rdmaq->first_kept_imm + 1) % rdmaq->depth;
	rdmaq->nb_kept--;
	return imm;
}

static __rte_noinline uint32_t
efa_rdma_take_kept(struct efa_rdmaq *rdmaq, struct rte_pmd_efa_rdma_completion *completions,
		   uint16_t *peer_ids, uint32_t max)
{
	uint32_t count = efa_rdma_take_kept_ops(rdmaq, completions, max);

	for (; count < max && rdmaq->nb_kept != 0; count++) {
		const struct efa_rdma_immediate imm = efa_rdma_take_kept_imm(rdmaq);

		completions[count] = (struct rte_pmd_efa_rdma_completion){
			.cookie = imm.value, .length = imm.length, .kind = RTE_PMD_EFA_RDMA_IMM};
		if (peer_ids != NULL)
			peer_ids[count] = imm.sender;
	}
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
	if (unlikely(EFA_LOAD(&rdmaq->pending_flag) != 0))
		efa_rdma_serve_pending(rdmaq);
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

uint32_t
efa_rdma_poll_groups(struct efa_rdmaq *rdmaq, struct efa_rdma_group *groups, uint32_t size)
{
	struct efa_cq *cq = &rdmaq->qp.cq;
	uint32_t taken = 0;

	efa_cq_refresh(&rdmaq->qp);
	while (taken < size) {
		struct rte_pmd_efa_rdma_completion kept;
		uint32_t count, any;

		if (unlikely(rdmaq->nb_kept_ops != 0)) {
			efa_rdma_take_kept_ops(rdmaq, &kept, 1);
			groups[taken++] = (struct efa_rdma_group){kept.cookie, 1, kept.status};
			continue;
		}
		if (!efa_cq_has_entry(cq))
			break;
		count = efa_cq_scan(cq, size - taken, EFA_CQE_SEND_QUEUE, &any);
		if (likely((any & (EFA_CQE_STATUS_MASK | EFA_CQE_SEND_QUEUE)) == 0))
			taken += efa_rdma_group_successes(rdmaq, cq->next, count, groups + taken);
		else
			efa_rdma_take_slow(rdmaq, cq->next, count, true);
		efa_rdma_consume(rdmaq, count);
	}
	if (unlikely(EFA_LOAD(&rdmaq->pending_flag) != 0))
		efa_rdma_serve_pending(rdmaq);
	return taken;
}

void
efa_rdma_drain_ring(struct efa_rdmaq *rdmaq)
{
	struct efa_cq *cq = &rdmaq->qp.cq;
	uint32_t count;

	efa_cq_refresh(&rdmaq->qp);
	for (; (count = efa_cq_ready(cq, UINT32_MAX)) != 0; efa_rdma_consume(rdmaq, count))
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
 * Drain the ring during a wait. A count may move before its completion appears, so this returns
 * whether the ring has caught up with the queue's own counter. Only then are the slots of all
 * counted operations free for the next burst.
 */
static bool
efa_rdma_wait_progress(void *arg)
{
	struct efa_rdmaq *rdmaq = arg;
	uint32_t counted =
		(uint32_t)(efa_counter_device_total(rdmaq->own_counter) - rdmaq->counter_at_start);
	int32_t uncounted = (int32_t)(rdmaq->qp.sq.produced - counted);

	efa_rdma_discard_successes(rdmaq);
	if (unlikely(EFA_LOAD(&rdmaq->pending_flag) != 0))
		efa_rdma_serve_pending(rdmaq);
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
