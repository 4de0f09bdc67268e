/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Checking and posting reads and writes. */

#include "efa_rdma.h"
#include "efa_region.h"
#include "hw/efa_ring.h"

/* How to reach one queue of one peer, from one local region to one of its own. */
struct path {
	const struct rte_pmd_efa_region *local;
	const struct rte_pmd_efa_remote *remote;
	uint64_t local_size, remote_size, max_length;
	uint64_t local_iova, remote_iova;
	/* The parts of a send entry. */
	uint64_t head, ah_word, qkey, lkey, rkey;
	uint16_t target_queue;
};

static __rte_noinline void
refuse(struct efa_rdmaq *queue, const struct rte_pmd_efa_rdma_op *op, uint16_t kind, int status)
{
	if (status == -EMSGSIZE && !queue->size_reported) {
		queue->size_reported = true;
		EFA_LOG(ERR, queue->port->name,
			"an RDMA transfer of %u bytes is above the device's limit, %u; split it",
			op->length, queue->max_length);
	}
	efa_stat_add(&queue->stats->refused, 1);
	efa_rdma_fail(queue,
		      (struct rte_pmd_efa_rdma_completion){
			      .cookie = op->cookie, .length = op->length, .kind = kind},
		      status);
}

/* Check all that does not change while operations have the same regions and target queue. */
static __rte_always_inline int
find_path(const struct efa_rdmaq *queue, const struct rte_pmd_efa_rdma_op *op, uint64_t opcode,
	  struct path *path)
{
	const bool is_read = (opcode & EFA_WQE_OP_MASK) == EFA_WQE_READ;
	const struct rte_pmd_efa_remote *remote = op->remote;
	const struct efa_rdma_target *target;
	const struct efa_queue_name *name;

	/* A bad local key might take the whole queue pair down, so none reaches the device. */
	if (unlikely(remote == NULL || op->local == NULL || op->local->port != queue->port))
		return -EINVAL;
	if (unlikely(remote->peer_id >= queue->targets->count))
		return -ESTALE;
	target = &queue->targets->by_peer_id[remote->peer_id];
	if (unlikely(target->peer_key != remote->opaque[EFA_REMOTE_PEER_KEY]))
		return -ESTALE;
	if (is_read ? (remote->access & RTE_PMD_EFA_ACCESS_REMOTE_READ) == 0 ||
			      (op->local->access & RTE_PMD_EFA_ACCESS_LOCAL_WRITE) == 0 :
		      (remote->access & RTE_PMD_EFA_ACCESS_REMOTE_WRITE) == 0)
		return -EACCES;
	if (unlikely(op->target_queue >= target->nb_queues))
		return -ENOTCONN;
	name = &target->queues[op->target_queue];
	*path = (struct path){
		.local = op->local,
		.remote = remote,
		.local_size = op->local->length,
		.remote_size = remote->length,
		.max_length = queue->max_length,
		.local_iova = op->local->iova,
		.remote_iova = remote->opaque[EFA_REMOTE_IOVA],
		.head = efa_wqe_head(opcode, name->qpn, 1) | efa_sq_phase(&queue->qp.sq),
		.ah_word = target->ah_word,
		.qkey = name->qkey,
		.lkey = (uint64_t)op->local->mr.lkey << 32,
		.rkey = remote->opaque[EFA_REMOTE_RKEY] << 32,
		.target_queue = op->target_queue,
	};
	return likely(name->qkey != 0) ? 0 : -ENOTCONN;
}

/* Write operations while they take the path and are sound. Returns the first that is not. */
static __rte_always_inline const struct rte_pmd_efa_rdma_op *
write_run(const struct efa_rdmaq *queue, const struct rte_pmd_efa_rdma_op *op,
	  const struct rte_pmd_efa_rdma_op *end, const struct path *path, uint16_t kind,
	  bool with_imm)
{
	const struct rte_pmd_efa_region *local = path->local;
	const struct rte_pmd_efa_remote *remote = path->remote;
	struct rte_pmd_efa_rdma_completion *slots = queue->slots;
	const uint16_t *free_id = queue->free_ids + queue->nb_free;
	struct efa_wqe *wqe = efa_sq_next(&queue->qp.sq);
	const uint16_t target_queue = path->target_queue;
	const uint32_t status_and_kind = (uint32_t)kind << 16;

	for (; op != end; op++, wqe++) {
		uint64_t local_offset = op->local_offset, remote_offset = op->remote_offset;
		uint64_t length = op->length;
		struct rte_pmd_efa_rdma_completion *slot;
		size_t id;

		if (unlikely(op->local != local) || unlikely(op->remote != remote) ||
		    unlikely(op->target_queue != target_queue) ||
		    unlikely(length > path->max_length))
			break;
		/* Offsets without the top bit cannot overflow. */
		if (unlikely((int64_t)(local_offset | remote_offset) < 0) ||
		    unlikely(local_offset + length > path->local_size) ||
		    unlikely(remote_offset + length > path->remote_size))
			break;
		id = *--free_id;
		slot = efa_rdma_slot(slots, id);
		/* Cookie and length lie side by side in both. */
		memcpy(slot, RTE_PTR_ADD(op, offsetof(struct rte_pmd_efa_rdma_op, cookie)),
		       sizeof(*slot));
		memcpy(RTE_PTR_ADD(slot, offsetof(struct rte_pmd_efa_rdma_completion, status)),
		       &status_and_kind, sizeof(status_and_kind));
		efa_wqe_write(
			wqe, path->head | id, path->ah_word | (with_imm ? op->imm : 0), path->qkey,
			(struct efa_sge){path->rkey | length, path->remote_iova + remote_offset},
			(struct efa_sge){path->lkey | length, path->local_iova + local_offset});
	}
	return op;
}

/* The loops are functions of their own, so that each has all the registers. */
typedef const struct rte_pmd_efa_rdma_op *(*run_writer_t)(const struct efa_rdmaq *queue,
							  const struct rte_pmd_efa_rdma_op *op,
							  const struct rte_pmd_efa_rdma_op *end,
							  const struct path *path);

#define RUN_WRITER(name, kind, with_imm)                                                           \
	static __rte_noinline const struct rte_pmd_efa_rdma_op *name(                              \
		const struct efa_rdmaq *queue, const struct rte_pmd_efa_rdma_op *op,               \
		const struct rte_pmd_efa_rdma_op *end, const struct path *path)                    \
	{                                                                                          \
		return write_run(queue, op, end, path, kind, with_imm);                            \
	}

RUN_WRITER(write_reads, RTE_PMD_EFA_RDMA_READ, false)
RUN_WRITER(write_writes, RTE_PMD_EFA_RDMA_WRITE, false)
RUN_WRITER(write_writes_with_imm, RTE_PMD_EFA_RDMA_WRITE, true)

static __rte_always_inline int
post(uint16_t port_id, uint16_t queue_id, const struct rte_pmd_efa_rdma_op *ops, uint32_t count,
     uint16_t kind, uint64_t opcode, run_writer_t write_entries)
{
	struct efa_rdmaq *queue = efa_rdmaq_find(port_id, queue_id);

	if (unlikely(queue == NULL))
		return efa_rdmaq_missing(port_id);
	if (unlikely(!queue->can_post[kind]))
		return -ENOTSUP;
	if (unlikely(efa_mailbox_has_mail(&queue->mailbox)))
		queue->targets = efa_mailbox_take(&queue->mailbox);
	if (unlikely(queue->targets == NULL))
		return -ENOTCONN;
	if (unlikely(ops == NULL && count != 0))
		return -EINVAL;

	count = RTE_MIN(count, queue->nb_free - queue->nb_kept_ops);
	efa_sq_begin();
	for (uint32_t taken = 0; taken < count;) {
		const struct rte_pmd_efa_rdma_op *op = &ops[taken];
		uint32_t posted = 0;
		struct path path;
		int status = find_path(queue, op, opcode, &path);

		if (likely(status == 0)) {
			uint32_t room = efa_sq_room(&queue->qp.sq, count - taken);

			posted = (uint32_t)(write_entries(queue, op, op + room, &path) - op);
			queue->nb_free -= posted;
			efa_sq_advance(&queue->qp, posted);
		}
		taken += posted;
		if (likely(posted != 0))
			continue;
		if (status == 0)
			status = op->length > queue->max_length ? -EMSGSIZE : -ERANGE;
		refuse(queue, op, kind, status);
		taken++;
	}
	efa_sq_end(&queue->qp);
	return (int)count;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rdma_read)
int
rte_pmd_efa_rdma_read(uint16_t port_id, uint16_t queue_id, const struct rte_pmd_efa_rdma_op *ops,
		      uint16_t nb_ops)
{
	return post(port_id, queue_id, ops, nb_ops, RTE_PMD_EFA_RDMA_READ, EFA_WQE_READ,
		    write_reads);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rdma_write)
int
rte_pmd_efa_rdma_write(uint16_t port_id, uint16_t queue_id, const struct rte_pmd_efa_rdma_op *ops,
		       uint16_t nb_ops)
{
	return post(port_id, queue_id, ops, nb_ops, RTE_PMD_EFA_RDMA_WRITE, EFA_WQE_WRITE,
		    write_writes);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rdma_write_imm)
int
rte_pmd_efa_rdma_write_imm(uint16_t port_id, uint16_t queue_id,
			   const struct rte_pmd_efa_rdma_op *ops, uint16_t nb_ops)
{
	return post(port_id, queue_id, ops, nb_ops, RTE_PMD_EFA_RDMA_WRITE,
		    EFA_WQE_WRITE | EFA_WQE_HAS_IMM, write_writes_with_imm);
}
