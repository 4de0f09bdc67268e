/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Checking and posting reads and writes. */

#include "common/efa_log.h"
#include "efa_rdma.h"
#include "hw/efa_ring.h"

/* How to reach one queue of one peer, from one local region to one of its own. */
struct path {
	const struct rte_pmd_efa_region *local;
	const struct rte_pmd_efa_remote *remote;
	uint64_t local_size, remote_size, max_length;
	uint64_t local_iova, remote_iova;
	/* The parts of a send entry. */
	uint64_t ctrl, ah_word, qkey, lkey, rkey;
	uint16_t target_queue;
};

static __rte_noinline void
efa_rdma_refuse(struct efa_rdmaq *rdmaq, const struct rte_pmd_efa_rdma_op *op, uint16_t kind,
		int status)
{
	if (status == -EMSGSIZE && !rdmaq->size_reported) {
		rdmaq->size_reported = true;
		EFA_LOG(ERR, rdmaq->adapter->port_name,
			"an RDMA transfer of %u bytes is above the device's limit, %u; split it",
			op->length, rdmaq->max_length);
	}
	if (status != -EINVAL && status != -ESTALE) {
		efa_stat_add(&rdmaq->peers[op->remote->peer_id].ops, 1);
		efa_stat_add(&rdmaq->peers[op->remote->peer_id].errors, 1);
	}
	efa_stat_add(&rdmaq->stats->refused, 1);
	efa_rdma_fail(rdmaq,
		      (struct rte_pmd_efa_rdma_completion){
			      .cookie = op->cookie, .length = op->length, .kind = kind},
		      status);
}

static __rte_noinline void
efa_rdma_tune_path(const struct efa_rdmaq *rdmaq, const struct rte_pmd_efa_rdma_op *op,
		   struct path *path)
{
	path->ah_word |= rdmaq->write_hint;
	if (op->length == 0 || op->length > rdmaq->max_inline || op->local->addr == NULL)
		return;
	path->ctrl |= EFA_WQE_INLINE;
	path->local_iova = (uintptr_t)op->local->addr;
	path->max_length = RTE_MIN(path->max_length, (uint64_t)rdmaq->max_inline);
}

/* Check all that does not change while operations have the same regions and target queue. */
static __rte_always_inline int
efa_rdma_find_path(const struct efa_rdmaq *rdmaq, const struct rte_pmd_efa_rdma_op *op,
		   uint64_t opcode, struct path *path)
{
	const bool is_read = (opcode & EFA_WQE_OP_MASK) == EFA_WQE_READ;
	const struct rte_pmd_efa_remote *remote = op->remote;
	const struct efa_rdma_target *target;
	const struct efa_queue_addr *name;

	/* A bad local key might take the whole queue pair down, so none reaches the device. */
	if (unlikely(remote == NULL || op->local == NULL || op->local->adapter != rdmaq->adapter))
		return -EINVAL;
	target = efa_rdma_target_of(rdmaq, remote);
	if (unlikely(target == NULL))
		return -ESTALE;
	if (is_read ? (remote->access & RTE_PMD_EFA_ACCESS_REMOTE_READ) == 0 ||
			      (op->local->access & RTE_PMD_EFA_ACCESS_LOCAL_WRITE) == 0 :
		      (remote->access & RTE_PMD_EFA_ACCESS_REMOTE_WRITE) == 0)
		return -EACCES;
	if (unlikely(EFA_LOAD(&rdmaq->peers[remote->peer_id].health) == EFA_PEER_STALLED))
		return -ENOBUFS;
	if (unlikely(op->target_queue >= target->nb_queues))
		return -ENOTCONN;
	name = &target->queues[op->target_queue];
	*path = (struct path){
		.local = op->local,
		.remote = remote,
		.local_size = op->local->length,
		.remote_size = remote->length,
		.max_length = RTE_MIN(op->local->max_op_length, remote->length),
		.local_iova = op->local->iova,
		.remote_iova = remote->opaque[EFA_REMOTE_IOVA],
		.ctrl = efa_wqe_ctrl(opcode, name->qpn, 1) | efa_sq_phase(&rdmaq->qp.sq),
		.ah_word = target->ah_word,
		.qkey = name->qkey,
		.lkey = (uint64_t)op->local->mr.lkey << 32,
		.rkey = remote->opaque[EFA_REMOTE_KEYS] << 32,
		.target_queue = op->target_queue,
	};
	if (!is_read && unlikely(rdmaq->tunes_writes))
		efa_rdma_tune_path(rdmaq, op, path);
	return likely(name->qkey != 0) ? 0 : -ENOTCONN;
}

/* A run is checked and written in separate functions, so that each loop has all the registers. */

/* How many of the first operations take the path, are sound and have data. */
static __rte_noinline size_t
efa_rdma_check_run(const struct rte_pmd_efa_rdma_op *op, size_t max, const struct path *path)
{
	const struct rte_pmd_efa_region *local = path->local;
	const struct rte_pmd_efa_remote *remote = path->remote;
	const uint16_t target_queue = path->target_queue;
	size_t count = 0;

#pragma GCC unroll 8
	for (; count < max; count++, op++) {
		const uint64_t length = op->length;

		if (unlikely(op->local != local) || unlikely(op->remote != remote) ||
		    unlikely(op->target_queue != target_queue) ||
		    unlikely(length - 1 >= path->max_length))
			break;
		/* max_length is within both regions, so nothing wraps. */
		if (unlikely(op->local_offset > path->local_size - length) ||
		    unlikely(op->remote_offset > path->remote_size - length))
			break;
	}
	return count;
}

static __rte_always_inline void
efa_rdma_write_wqe(struct efa_wqe *wqe, const struct path *path, size_t id, uint32_t imm,
		   struct rte_pmd_efa_range range)
{
	efa_wqe_write(
		wqe, path->ctrl | id, path->ah_word | imm, path->qkey,
		(struct efa_sge){path->rkey | range.length,
				 path->remote_iova + range.remote_offset},
		(struct efa_sge){path->lkey | range.length, path->local_iova + range.local_offset});
}

static __rte_always_inline void
efa_rdma_fill_run(const struct efa_rdmaq *rdmaq, const struct rte_pmd_efa_rdma_op *op, size_t count,
		  const struct path *path, uint16_t kind, bool with_imm)
{
	struct efa_rdma_slot *slots = rdmaq->slots;
	const uint16_t *free_id = rdmaq->free_ids + rdmaq->nb_free;
	struct efa_wqe *wqe = efa_sq_next(&rdmaq->qp.sq);
	/* The rest of a slot: status, kind, peer id and has_imm. */
	const uint64_t rest = (uint64_t)kind << 16 | (uint64_t)path->remote->peer_id << 32 |
			      (uint64_t)with_imm << 48;

#pragma GCC unroll 8
	for (size_t i = 0; i < count; i++, op++, wqe++) {
		const size_t id = *--free_id;
		struct efa_rdma_slot *slot = efa_rdma_slot(slots, id);

		/* Cookie and length lie side by side in both. */
		memcpy(slot, RTE_PTR_ADD(op, offsetof(struct rte_pmd_efa_rdma_op, cookie)),
		       sizeof(slot->completion));
		memcpy(RTE_PTR_ADD(slot, offsetof(struct rte_pmd_efa_rdma_completion, status)),
		       &rest, sizeof(rest));
		efa_rdma_write_wqe(wqe, path, id, with_imm ? op->imm : 0,
				   (struct rte_pmd_efa_range){op->local_offset, op->remote_offset,
							      op->length});
	}
}

typedef void (*run_writer_t)(const struct efa_rdmaq *rdmaq, const struct rte_pmd_efa_rdma_op *op,
			     size_t count, const struct path *path);

#define RUN_WRITER(name, kind, with_imm)                                                           \
	static __rte_noinline void name(const struct efa_rdmaq *rdmaq,                             \
					const struct rte_pmd_efa_rdma_op *op, size_t count,        \
					const struct path *path)                                   \
	{                                                                                          \
		efa_rdma_fill_run(rdmaq, op, count, path, kind, with_imm);                         \
	}

RUN_WRITER(efa_rdma_fill_reads, RTE_PMD_EFA_RDMA_READ, false)
RUN_WRITER(efa_rdma_fill_writes, RTE_PMD_EFA_RDMA_WRITE, false)
RUN_WRITER(efa_rdma_fill_writes_imm, RTE_PMD_EFA_RDMA_WRITE, true)

/*
 * Write an operation of no bytes, if it is one and sound. The device checks its addresses all the
 * same, and a region's end is outside the region, so it gets their starts.
 */
static __rte_noinline bool
efa_rdma_fill_empty(const struct efa_rdmaq *rdmaq, const struct rte_pmd_efa_rdma_op *op,
		    const struct path *path, uint16_t kind)
{
	const bool has_imm = (path->ctrl & EFA_WQE_HAS_IMM) != 0;
	const size_t id = rdmaq->free_ids[rdmaq->nb_free - 1];

	if (op->length != 0 || op->local_offset > path->local_size ||
	    op->remote_offset > path->remote_size)
		return false;
	*efa_rdma_slot(rdmaq->slots, id) =
		(struct efa_rdma_slot){.completion = {.cookie = op->cookie, .kind = kind},
				       .peer_id = path->remote->peer_id,
				       .has_imm = has_imm};
	efa_rdma_write_wqe(efa_sq_next(&rdmaq->qp.sq), path, id, has_imm ? op->imm : 0,
			   (struct rte_pmd_efa_range){0});
	return true;
}

/* Account for the entries that have just been written. */
static __rte_always_inline void
efa_rdma_commit(struct efa_rdmaq *rdmaq, uint16_t peer_id, uint32_t count, bool with_imm)
{
	struct efa_rdma_peer *peer = &rdmaq->peers[peer_id];

	RTE_ASSERT(count <= rdmaq->nb_free);
	rdmaq->nb_free -= count;
	peer->in_flight += count;
	efa_stat_add(&peer->ops, count);
	if (with_imm) {
		EFA_STORE(&peer->imms_waiting, peer->imms_waiting + count);
		EFA_STORE(&rdmaq->nb_imms_waiting, rdmaq->nb_imms_waiting + count);
	}
	efa_sq_advance(&rdmaq->qp, count);
}

static __rte_always_inline int
efa_rdma_post(struct efa_rdmaq *rdmaq, const struct rte_pmd_efa_rdma_op *ops, uint32_t count,
	      uint16_t kind, uint64_t opcode, run_writer_t fill)
{
	uint32_t taken = 0;

	if (unlikely(!rdmaq->can_post[kind]))
		return -ENOTSUP;
	if (unlikely(EFA_LOAD(&rdmaq->pending_flag) != 0))
		efa_rdma_serve_pending(rdmaq);
	if (unlikely(rdmaq->targets == NULL))
		return -ENOTCONN;
	if (unlikely(ops == NULL && count != 0))
		return -EINVAL;

	efa_sq_begin();
	while (taken < count) {
		const struct rte_pmd_efa_rdma_op *op = &ops[taken];
		struct path path;
		int status = efa_rdma_find_path(rdmaq, op, opcode, &path);

		if (likely(status == 0)) {
			const uint16_t peer_id = op->remote->peer_id;
			uint32_t posted, room = efa_rdma_free_entries(rdmaq, peer_id);

			if (unlikely(room == 0))
				break;
			room = efa_sq_room(&rdmaq->qp.sq, RTE_MIN(room, count - taken));
			posted = (uint32_t)efa_rdma_check_run(op, room, &path);
			if (likely(posted != 0))
				fill(rdmaq, op, posted, &path);
			else
				posted = efa_rdma_fill_empty(rdmaq, op, &path, kind);
			if (likely(posted != 0)) {
				efa_rdma_commit(rdmaq, peer_id, posted,
						(opcode & EFA_WQE_HAS_IMM) != 0);
				taken += posted;
				continue;
			}
			status = op->length > rdmaq->max_length ? -EMSGSIZE : -ERANGE;
		} else if (rdmaq->nb_kept_ops >= RTE_MIN((uint32_t)rdmaq->depth, rdmaq->nb_free)) {
			break;
		}
		efa_rdma_refuse(rdmaq, op, kind, status);
		taken++;
	}
	efa_sq_end(&rdmaq->qp);
	if (unlikely(taken < count))
		efa_stat_add(&rdmaq->stats->short_bursts, 1);
	return (int)taken;
}

int
efa_rdma_read(struct efa_rdmaq *rdmaq, const struct rte_pmd_efa_rdma_op *ops, uint16_t nb_ops)
{
	return efa_rdma_post(rdmaq, ops, nb_ops, RTE_PMD_EFA_RDMA_READ, EFA_WQE_READ,
			     efa_rdma_fill_reads);
}

int
efa_rdma_write(struct efa_rdmaq *rdmaq, const struct rte_pmd_efa_rdma_op *ops, uint16_t nb_ops)
{
	return efa_rdma_post(rdmaq, ops, nb_ops, RTE_PMD_EFA_RDMA_WRITE, EFA_WQE_WRITE,
			     efa_rdma_fill_writes);
}

int
efa_rdma_write_imm(struct efa_rdmaq *rdmaq, const struct rte_pmd_efa_rdma_op *ops, uint16_t nb_ops)
{
	return efa_rdma_post(rdmaq, ops, nb_ops, RTE_PMD_EFA_RDMA_WRITE,
			     EFA_WQE_WRITE | EFA_WQE_HAS_IMM, efa_rdma_fill_writes_imm);
}

/* How many of the first ranges to post as they are, and their bytes. */
static __rte_noinline size_t
efa_rdma_count_ranges(const struct efa_rdma_ranges *ranges, size_t max, uint64_t max_length,
		      uint64_t *bytes)
{
	int64_t wanted = ranges->enough_bytes;
	size_t count = 0;

#pragma GCC unroll 4
	for (; count < max; count++) {
		const uint64_t length = ranges->next[count].length;

		if (unlikely(length - 1 >= max_length) || wanted <= 0)
			break;
		wanted -= (int64_t)length;
	}
	*bytes = (uint64_t)(ranges->enough_bytes - wanted);
	return count;
}

/* The same, but merge the adjacent ones into runs[], and move on past them. */
static __rte_noinline size_t
efa_rdma_merge_ranges(struct efa_rdma_ranges *ranges, size_t max, uint64_t max_length,
		      uint64_t *bytes, struct rte_pmd_efa_range *runs)
{
	size_t count = 0;

	for (*bytes = 0;
	     count < max && ranges->next != ranges->end && *bytes < ranges->enough_bytes; count++) {
		const struct rte_pmd_efa_range *next = ranges->next;
		struct rte_pmd_efa_range run = *next++;

		while (next != ranges->end && run.length <= max_length &&
		       efa_range_follows(next, &run))
			run.length += next++->length;
		if (run.length - 1 >= max_length)
			break;
		runs[count] = run;
		ranges->next = next;
		*bytes += run.length;
	}
	return count;
}

static __rte_noinline void
efa_rdma_fill_ranges(const struct efa_rdmaq *rdmaq, const struct rte_pmd_efa_range *range,
		     size_t count, const struct path *path, const struct efa_rdma_slot *pattern)
{
	const uint16_t *free_id = rdmaq->free_ids + rdmaq->nb_free;
	struct efa_wqe *wqe = efa_sq_next(&rdmaq->qp.sq);
	const struct efa_rdma_slot common = *pattern;
	struct efa_rdma_slot *slots = rdmaq->slots;

#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++, range++, wqe++) {
		const struct rte_pmd_efa_range copy = *range;
		const size_t id = *--free_id;
		struct efa_rdma_slot *slot = efa_rdma_slot(slots, id);

		memcpy(slot, &common, sizeof(common));
		slot->completion.length = (uint32_t)copy.length;
		efa_rdma_write_wqe(wqe, path, id, 0, copy);
	}
}

uint32_t
efa_rdma_post_ranges(struct efa_rdmaq *rdmaq, uint16_t kind,
		     const struct rte_pmd_efa_rdma_op *pattern, struct efa_rdma_ranges *ranges,
		     uint64_t *bytes)
{
	const struct efa_rdma_slot slot = {.completion = {.cookie = pattern->cookie, .kind = kind},
					   .peer_id = pattern->remote->peer_id};
	const struct rte_pmd_efa_range *chosen = ranges->next;
	struct rte_pmd_efa_range runs[EFA_BATCH_OPS];
	struct rte_pmd_efa_rdma_op first = *pattern;
	uint64_t max_length;
	struct path path;
	size_t count;

	first.length = (uint32_t)ranges->next->length;
	if (efa_rdma_find_path(rdmaq, &first,
			       kind == RTE_PMD_EFA_RDMA_READ ? EFA_WQE_READ : EFA_WQE_WRITE,
			       &path) != 0)
		return 0;
	max_length = RTE_MIN(path.max_length, (uint64_t)ranges->max_length);
	count = RTE_MIN((size_t)ranges->max_ops, (size_t)(ranges->end - ranges->next));
	count = efa_sq_room(&rdmaq->qp.sq, (uint32_t)count);
	if (ranges->has_runs) {
		count = efa_rdma_merge_ranges(ranges, count, max_length, bytes, runs);
		chosen = runs;
	} else {
		count = efa_rdma_count_ranges(ranges, count, max_length, bytes);
		ranges->next += count;
	}
	efa_sq_begin();
	efa_rdma_fill_ranges(rdmaq, chosen, count, &path, &slot);
	efa_rdma_commit(rdmaq, slot.peer_id, (uint32_t)count, false);
	efa_sq_end(&rdmaq->qp);
	return (uint32_t)count;
}
