/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Posting reads and writes, and taking their completions. */

#include "efa_rdma.h"
#include "efa_region.h"
#include "hw/efa_ring.h"

#define DISCARD_BATCH 64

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

static __rte_always_inline struct efa_rdmaq *
find_queue(uint16_t port_id, uint16_t queue_id)
{
	if (unlikely(port_id >= RTE_MAX_ETHPORTS || queue_id >= EFA_MAX_RDMA_QUEUES))
		return NULL;
	return efa_rdma_queues[port_id][queue_id];
}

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

/* Write operations for as long as they take the path and are sound. Returns the first that is not.
 */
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
	struct efa_rdmaq *queue = find_queue(port_id, queue_id);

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
	struct efa_rdmaq *queue = find_queue(port_id, queue_id);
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
	struct efa_rdmaq *queue = find_queue(port_id, queue_id);
	struct efa_counter *waited;

	if (queue == NULL)
		return efa_rdmaq_missing(port_id);
	waited = counter != NULL ? efa_counter_of(counter) : queue->own_counter;
	return efa_counter_wait(waited, threshold, errors, timeout_us, drain, queue);
}
