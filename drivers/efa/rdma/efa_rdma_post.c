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
	if (unlikely(remote->peer_id >= rdmaq->targets->count))
		return -ESTALE;
	target = &rdmaq->targets->by_peer_id[remote->peer_id];
	if (unlikely(target->peer_key != remote->opaque[EFA_REMOTE_PEER_KEY]))
		return -ESTALE;
	if (is_read ? (remote->access & RTE_PMD_EFA_ACCESS_REMOTE_READ) == 0 ||
			      (op->local->access & RTE_PMD_EFA_ACCESS_LOCAL_WRITE) == 0 :
		      (remote->access & RTE_PMD_EFA_ACCESS_REMOTE_WRITE) == 0)
		return -EACCES;
	if (unlikely(rdmaq->peers[remote->peer_id].nb_excused != 0))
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
		.rkey = remote->opaque[EFA_REMOTE_RKEY] << 32,
		.target_queue = op->target_queue,
	};
	if (!is_read && unlikely(rdmaq->tunes_writes))
		efa_rdma_tune_path(rdmaq, op, path);
	return likely(name->qkey != 0) ? 0 : -ENOTCONN;
}

/* Write operations while they take the path and are sound. Returns the first that is not. */
static __rte_always_inline const struct rte_pmd_efa_rdma_op *
efa_rdma_fill_run(const struct efa_rdmaq *rdmaq, const struct rte_pmd_efa_rdma_op *op,
		  const struct rte_pmd_efa_rdma_op *end, const struct path *path, uint16_t kind,
		  bool with_imm)
{
	const struct rte_pmd_efa_region *local = path->local;
	const struct rte_pmd_efa_remote *remote = path->remote;
	struct efa_rdma_slot *slots = rdmaq->slots;
	const uint16_t *free_id = rdmaq->free_ids + rdmaq->nb_free;
	struct efa_wqe *wqe = efa_sq_next(&rdmaq->qp.sq);
	const uint16_t target_queue = path->target_queue;
	/* The rest of a slot: status, kind, peer id and clock. */
	const uint64_t rest = (uint64_t)kind << 16 | (uint64_t)remote->peer_id << 32;

#pragma GCC unroll 4
	for (; op != end; op++, wqe++) {
		uint64_t local_offset = op->local_offset, remote_offset = op->remote_offset;
		uint64_t length = op->length;
		struct efa_rdma_slot *slot;
		size_t id;

		if (unlikely(op->local != local) || unlikely(op->remote != remote) ||
		    unlikely(op->target_queue != target_queue) ||
		    unlikely(length > path->max_length))
			break;
		/* max_length is within both regions, so nothing wraps. */
		if (unlikely(local_offset > path->local_size - length) ||
		    unlikely(remote_offset > path->remote_size - length))
			break;
		id = *--free_id;
		slot = efa_rdma_slot(slots, id);
		/* Cookie and length lie side by side in both. */
		memcpy(slot, RTE_PTR_ADD(op, offsetof(struct rte_pmd_efa_rdma_op, cookie)),
		       sizeof(slot->completion));
		memcpy(RTE_PTR_ADD(slot, offsetof(struct rte_pmd_efa_rdma_completion, status)),
		       &rest, sizeof(rest));
		efa_wqe_write(
			wqe, path->ctrl | id, path->ah_word | (with_imm ? op->imm : 0), path->qkey,
			(struct efa_sge){path->rkey | length, path->remote_iova + remote_offset},
			(struct efa_sge){path->lkey | length, path->local_iova + local_offset});
	}
	return op;
}

/* The loops are functions of their own, so that each has all the registers. */
typedef const struct rte_pmd_efa_rdma_op *(*run_writer_t)(const struct efa_rdmaq *rdmaq,
							  const struct rte_pmd_efa_rdma_op *op,
							  const struct rte_pmd_efa_rdma_op *end,
							  const struct path *path);

#define RUN_WRITER(name, kind, with_imm)                                                           \
	static __rte_noinline const struct rte_pmd_efa_rdma_op *name(                              \
		const struct efa_rdmaq *rdmaq, const struct rte_pmd_efa_rdma_op *op,               \
		const struct rte_pmd_efa_rdma_op *end, const struct path *path)                    \
	{                                                                                          \
		return efa_rdma_fill_run(rdmaq, op, end, path, kind, with_imm);                    \
	}

RUN_WRITER(efa_rdma_fill_reads, RTE_PMD_EFA_RDMA_READ, false)
RUN_WRITER(efa_rdma_fill_writes, RTE_PMD_EFA_RDMA_WRITE, false)
RUN_WRITER(efa_rdma_fill_writes_imm, RTE_PMD_EFA_RDMA_WRITE, true)

/* Nothing says that a device takes inline data of no bytes, so such a write ends the run. */
static __rte_noinline uint32_t
efa_rdma_count_with_data(const struct rte_pmd_efa_rdma_op *ops, uint32_t max)
{
	uint32_t count = 0;

	while (count < max && ops[count].length != 0)
		count++;
	return count;
}

static __rte_always_inline int
efa_rdma_post(struct efa_rdmaq *rdmaq, const struct rte_pmd_efa_rdma_op *ops, uint32_t count,
	      uint16_t kind, uint64_t opcode, run_writer_t fill)
{
	if (unlikely(!rdmaq->can_post[kind]))
		return -ENOTSUP;
	if (unlikely(EFA_LOAD(&rdmaq->attention) != 0))
		efa_rdma_attend(rdmaq);
	if (unlikely(rdmaq->targets == NULL))
		return -ENOTCONN;
	if (unlikely(ops == NULL && count != 0))
		return -EINVAL;

	if (unlikely(count > efa_rdma_room(rdmaq))) {
		count = efa_rdma_room(rdmaq);
		efa_stat_add(&rdmaq->stats->short_bursts, 1);
	}
	efa_sq_begin();
	for (uint32_t taken = 0; taken < count;) {
		const struct rte_pmd_efa_rdma_op *op = &ops[taken];
		uint32_t posted = 0;
		struct path path;
		int status = efa_rdma_find_path(rdmaq, op, opcode, &path);

		if (likely(status == 0)) {
			uint32_t room = efa_sq_room(&rdmaq->qp.sq, count - taken);

			if (unlikely((path.ctrl & EFA_WQE_INLINE) != 0))
				room = efa_rdma_count_with_data(op, room);
			posted = (uint32_t)(fill(rdmaq, op, op + room, &path) - op);
			RTE_ASSERT(posted <= rdmaq->nb_free);
			rdmaq->nb_free -= posted;
			efa_stat_add(&rdmaq->peers[path.remote->peer_id].ops, posted);
			if ((opcode & EFA_WQE_HAS_IMM) != 0)
				efa_rdma_start_clock(rdmaq, path.remote->peer_id,
						     rdmaq->free_ids + rdmaq->nb_free, posted);
			efa_sq_advance(&rdmaq->qp, posted);
		}
		taken += posted;
		if (likely(posted != 0))
			continue;
		if (status == 0)
			status = op->length > rdmaq->max_length ? -EMSGSIZE : -ERANGE;
		efa_rdma_refuse(rdmaq, op, kind, status);
		taken++;
	}
	efa_sq_end(&rdmaq->qp);
	return (int)count;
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

static __rte_noinline uint32_t
efa_rdma_fill_ranges(const struct efa_rdmaq *rdmaq, const struct efa_rdma_ranges *batch,
		     uint32_t count, const struct path *path, const struct efa_rdma_slot *pattern,
		     uint64_t *bytes)
{
	const uint64_t max_length = RTE_MIN(path->max_length, (uint64_t)batch->max_length);
	const struct rte_pmd_efa_range *range = batch->ranges, *end = range + count;
	const uint16_t *free_id = rdmaq->free_ids + rdmaq->nb_free;
	struct efa_wqe *wqe = efa_sq_next(&rdmaq->qp.sq);
	const struct efa_rdma_slot common = *pattern;
	struct efa_rdma_slot *slots = rdmaq->slots;
	int64_t wanted = batch->enough_bytes;

	for (; range != end && wanted > 0; range++, wqe++) {
		const uint64_t length = range->length;
		struct efa_rdma_slot *slot;
		size_t id;

		if (unlikely(length - 1 >= max_length))
			break;
		wanted -= (int64_t)length;
		id = *--free_id;
		slot = efa_rdma_slot(slots, id);
		memcpy(slot, &common, sizeof(common));
		slot->completion.length = (uint32_t)length;
		efa_wqe_write(wqe, path->ctrl | id, path->ah_word, path->qkey,
			      (struct efa_sge){path->rkey | length,
					       path->remote_iova + range->remote_offset},
			      (struct efa_sge){path->lkey | length,
					       path->local_iova + range->local_offset});
	}
	*bytes = (uint64_t)(batch->enough_bytes - wanted);
	return (uint32_t)(range - batch->ranges);
}

uint32_t
efa_rdma_post_ranges(struct efa_rdmaq *rdmaq, uint16_t kind,
		     const struct rte_pmd_efa_rdma_op *pattern, const struct efa_rdma_ranges *batch,
		     uint64_t *bytes)
{
	const struct efa_rdma_slot slot = {.completion = {.cookie = pattern->cookie, .kind = kind},
					   .peer_id = pattern->remote->peer_id};
	struct rte_pmd_efa_rdma_op first = *pattern;
	struct path path;
	uint32_t posted;

	first.length = (uint32_t)batch->ranges->length;
	if (unlikely(rdmaq->targets == NULL) ||
	    efa_rdma_find_path(rdmaq, &first,
			       kind == RTE_PMD_EFA_RDMA_READ ? EFA_WQE_READ : EFA_WQE_WRITE,
			       &path) != 0)
		return 0;
	efa_sq_begin();
	posted = efa_rdma_fill_ranges(rdmaq, batch, efa_sq_room(&rdmaq->qp.sq, batch->count), &path,
				      &slot, bytes);
	rdmaq->nb_free -= posted;
	efa_stat_add(&rdmaq->peers[slot.peer_id].ops, posted);
	efa_sq_advance(&rdmaq->qp, posted);
	efa_sq_end(&rdmaq->qp);
	return posted;
}
