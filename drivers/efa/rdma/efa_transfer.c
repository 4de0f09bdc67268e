/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Running transfers. They take turns, and each turn puts one batch of operations on the rail that
 * has the fewest bytes in flight. An operation with data has its transfer as cookie. A notice has
 * no length, and the application's cookie: it may wait long for its target, and so keeps no
 * transfer.
 */

#include "efa_transfer.h"
#include "common/efa_time.h"

#define MIN_PIECE (128u << 10)
#define PIECE_ALIGN 4096u
/* What a transfer may have in flight on each rail: enough for 400 Gb/s and 40 us. */
#define BYTES_PER_RAIL (2u << 20)
/* A peer that does not answer keeps its entries, so it may have only so many times those left. */
#define PEER_FACTOR 3
/* No event tells that a stalled peer has given room back, or that a rail has failed in silence. */
#define MAX_SLEEP_US 100000
/* How long a failed rail gets to flush its operations. */
#define FLUSH_US 1000000

static int
efa_transfer_check_ranges(const struct rte_pmd_efa_transfer *request, uint64_t local_size,
			  uint64_t remote_size)
{
	const struct rte_pmd_efa_range *range = request->ranges;
	uint64_t all = 0;

#pragma GCC unroll 4
	for (size_t i = 0; i < request->nb_ranges; i++, range++) {
		const uint64_t length = range->length;

		if (unlikely(range->local_offset + length > local_size) ||
		    unlikely(range->remote_offset + length > remote_size))
			return -ERANGE;
		all |= range->local_offset | range->remote_offset | length;
	}
	/* Without the top bit, no sum has wrapped. */
	return (int64_t)all < 0 ? -ERANGE : 0;
}

/* See that nothing that can be known beforehand would end the transfer halfway. */
static int
efa_transfer_check(const struct rte_pmd_efa_rails *rails, struct efa_transfer *transfer)
{
	const struct rte_pmd_efa_transfer *request = &transfer->request;
	const uint32_t flags =
		transfer->kind == RTE_PMD_EFA_RDMA_WRITE ? RTE_PMD_EFA_TRANSFER_F_NOTICE : 0;
	uint64_t local_size = UINT64_MAX, remote_size = UINT64_MAX;

	if (request->local == NULL || request->remote == NULL || (request->flags & ~flags) != 0 ||
	    (request->ranges == NULL && request->nb_ranges != 0) ||
	    (request->reserved[0] | request->reserved[1] | request->reserved[2]) != 0)
		return -EINVAL;
	for (const struct efa_rail *rail = rails->rails; rail != rails->rails + rails->nb_rails;
	     rail++) {
		const struct rte_pmd_efa_region *local = request->local[rail->port_index];
		const struct rte_pmd_efa_remote *remote = &request->remote[rail->port_index];

		if (local == NULL)
			continue;
		if (local->adapter != rail->queue->adapter || remote->peer_id >= EFA_MAX_PEERS)
			return -EINVAL;
		if (transfer->nb_rails++ == 0)
			transfer->peer_ops = &rails->peer_ops[rail->port_index][remote->peer_id];
		local_size = RTE_MIN(local_size, local->length);
		remote_size = RTE_MIN(remote_size, remote->length);
	}
	return transfer->nb_rails != 0 ?
		       efa_transfer_check_ranges(request, local_size, remote_size) :
		       -EINVAL;
}

/* Once all of it has been posted and has ended, or it has failed and nothing is in flight. */
static void
efa_transfer_settle(struct rte_pmd_efa_rails *rails, struct efa_transfer *transfer)
{
	if (transfer->is_posting || transfer->nb_ops != 0)
		return;
	if (transfer->status == 0 && (transfer->request.flags & RTE_PMD_EFA_TRANSFER_F_NOTICE) != 0)
		STAILQ_INSERT_TAIL(&rails->noticing, transfer, link);
	else
		STAILQ_INSERT_TAIL(&rails->done, transfer, link);
}

/* Of the transfer's rails that have room, the least loaded; or NULL. *room is that of them all. */
static struct efa_rail *
efa_transfer_choose_rail(struct rte_pmd_efa_rails *rails, const struct efa_transfer *transfer,
			 uint32_t *room)
{
	struct efa_rail *chosen = NULL;

	*room = 0;
	for (struct efa_rail *rail = rails->rails; rail != rails->rails + rails->nb_rails; rail++) {
		const uint32_t rail_room = efa_rdma_room(rail->queue);

		if (rail_room == 0 || transfer->request.local[rail->port_index] == NULL)
			continue;
		*room += rail_room;
		if (chosen == NULL || rail->bytes < chosen->bytes)
			chosen = rail;
	}
	return chosen;
}

/* The peer's queue with the rail's id, so that its queues share the work; else its first. */
static uint16_t
efa_transfer_target_queue(const struct efa_rail *rail, const struct rte_pmd_efa_remote *remote)
{
	const struct efa_rdma_target *target;

	if (unlikely(EFA_LOAD(&rail->queue->attention) != 0))
		efa_rdma_attend(rail->queue);
	if (unlikely(rail->queue->targets == NULL ||
		     remote->peer_id >= rail->queue->targets->count))
		return 0;
	target = &rail->queue->targets->by_peer_id[remote->peer_id];
	if (likely(rail->queue_id < target->nb_queues && target->queues[rail->queue_id].qkey != 0))
		return rail->queue_id;
	for (uint16_t id = 0; id < target->nb_queues; id++)
		if (target->queues[id].qkey != 0)
			return id;
	return 0;
}

static __rte_always_inline struct rte_pmd_efa_rdma_op
efa_transfer_op(const struct efa_transfer *transfer, const struct efa_rail *rail)
{
	const struct rte_pmd_efa_remote *remote = &transfer->request.remote[rail->port_index];

	return (struct rte_pmd_efa_rdma_op){.local = transfer->request.local[rail->port_index],
					    .remote = remote,
					    .cookie = (uintptr_t)transfer,
					    .target_queue =
						    efa_transfer_target_queue(rail, remote)};
}

/* The next piece of a long range. Every rail gets one, unless they would be too small. */
static uint32_t
efa_transfer_cut(const struct rte_pmd_efa_rails *rails, struct efa_transfer *transfer,
		 struct rte_pmd_efa_rdma_op *op)
{
	const struct rte_pmd_efa_range *range = transfer->next;
	const uint64_t left = range->length - transfer->offset, max = rails->max_piece;
	uint64_t length, for_others;

	if (transfer->nb_pieces == 0)
		transfer->nb_pieces =
			RTE_MAX((left + max - 1) / max,
				RTE_MIN(left / MIN_PIECE, (uint64_t)transfer->nb_rails));
	length = left / transfer->nb_pieces;
	for_others = --transfer->nb_pieces * max;
	if (length > PIECE_ALIGN)
		length = RTE_ALIGN_FLOOR(length, PIECE_ALIGN);
	if (left - length > for_others)
		length = left - for_others;
	op->local_offset = range->local_offset + transfer->offset;
	op->remote_offset = range->remote_offset + transfer->offset;
	op->length = (uint32_t)length;
	transfer->offset = transfer->nb_pieces != 0 ? transfer->offset + length : 0;
	transfer->next += transfer->nb_pieces == 0;
	return op->length;
}

/* One turn of a transfer that has more to post. False if it must wait. */
static bool
efa_transfer_take_turn(struct rte_pmd_efa_rails *rails, struct efa_transfer *transfer)
{
	uint32_t *peer_ops = transfer->peer_ops;
	struct rte_pmd_efa_rdma_op op;
	uint32_t room, count = 0;
	struct efa_rail *rail;
	uint64_t bytes = 0;
	int ret;

	if (transfer->next->length == 0) {
		transfer->next++;
		return true;
	}
	if (transfer->bytes >= (uint64_t)transfer->nb_rails * BYTES_PER_RAIL)
		return false;
	rail = efa_transfer_choose_rail(rails, transfer, &room);
	if (rail == NULL || *peer_ops >= PEER_FACTOR * room)
		return false;
	op = efa_transfer_op(transfer, rail);
	room = RTE_MIN((PEER_FACTOR * room - *peer_ops + PEER_FACTOR) / (PEER_FACTOR + 1),
		       efa_rdma_room(rail->queue));
	if (transfer->offset == 0) {
		struct efa_rdma_ranges batch = {
			.ranges = transfer->next,
			.count = RTE_MIN((size_t)RTE_MIN(room, (uint32_t)EFA_TRANSFER_BATCH),
					 (size_t)(transfer->end - transfer->next)),
			.max_length = RTE_MIN(rails->max_piece, 2 * MIN_PIECE - 1),
			.enough_bytes = MIN_PIECE};

		count = efa_rdma_post_ranges(rail->queue, transfer->kind, &op, &batch, &bytes);
		transfer->next += count;
	}
	if (count == 0) {
		bytes = efa_transfer_cut(rails, transfer, &op);
		ret = (transfer->kind == RTE_PMD_EFA_RDMA_READ ? efa_rdma_read : efa_rdma_write)(
			rail->queue, &op, 1);
		if (unlikely(ret < 0)) {
			transfer->status = (int16_t)ret;
			return true;
		}
		RTE_ASSERT(ret == 1);
		count = 1;
	}
	rail->bytes += bytes;
	transfer->bytes += bytes;
	transfer->nb_ops += count;
	*peer_ops += count;
	return true;
}

/* False if no rail has room. */
static bool
efa_transfer_post_notice(struct rte_pmd_efa_rails *rails, struct efa_transfer *transfer)
{
	uint32_t room;
	const struct efa_rail *rail = efa_transfer_choose_rail(rails, transfer, &room);
	struct rte_pmd_efa_rdma_op op;
	int ret;

	if (rail == NULL)
		return false;
	op = efa_transfer_op(transfer, rail);
	op.cookie = transfer->request.cookie;
	op.imm = transfer->request.notice;
	ret = efa_rdma_write_imm(rail->queue, &op, 1);
	transfer->status = (int16_t)RTE_MIN(ret, 0);
	STAILQ_INSERT_TAIL(ret < 0 ? &rails->done : &rails->unused, transfer, link);
	return true;
}

/* Post all that there is room for. Notices go first, as their transfers are nearly over. */
static void
efa_transfer_push(struct rte_pmd_efa_rails *rails)
{
	struct efa_transfer_list waiting = STAILQ_HEAD_INITIALIZER(waiting);
	struct efa_transfer_list without_room = STAILQ_HEAD_INITIALIZER(without_room);
	struct efa_transfer *transfer;

	while ((transfer = STAILQ_FIRST(&rails->posting)) != NULL ||
	       !STAILQ_EMPTY(&rails->noticing)) {
		if (!STAILQ_EMPTY(&rails->noticing)) {
			transfer = STAILQ_FIRST(&rails->noticing);
			STAILQ_REMOVE_HEAD(&rails->noticing, link);
			if (!efa_transfer_post_notice(rails, transfer))
				STAILQ_INSERT_TAIL(&without_room, transfer, link);
			continue;
		}
		STAILQ_REMOVE_HEAD(&rails->posting, link);
		if (transfer->status != 0 || transfer->next == transfer->end) {
			transfer->is_posting = false;
			efa_transfer_settle(rails, transfer);
		} else if (efa_transfer_take_turn(rails, transfer)) {
			STAILQ_INSERT_TAIL(&rails->posting, transfer, link);
		} else {
			STAILQ_INSERT_TAIL(&waiting, transfer, link);
		}
	}
	STAILQ_CONCAT(&rails->posting, &waiting);
	STAILQ_CONCAT(&rails->noticing, &without_room);
}

int
efa_transfer_post(struct rte_pmd_efa_rails *rails, enum rte_pmd_efa_rdma_kind kind,
		  const struct rte_pmd_efa_transfer *transfers, uint16_t nb_transfers)
{
	struct efa_transfer *transfer;
	int count = 0;

	if (unlikely(!rails->can_post[kind]))
		return -ENOTSUP;
	for (; count < nb_transfers && (transfer = STAILQ_FIRST(&rails->unused)) != NULL; count++) {
		STAILQ_REMOVE_HEAD(&rails->unused, link);
		*transfer = (struct efa_transfer){
			.request = transfers[count], .kind = (uint16_t)kind, .is_posting = true};
		transfer->status = (int16_t)efa_transfer_check(rails, transfer);
		if (transfer->status == 0 && transfer->request.nb_ranges != 0) {
			transfer->next = transfer->request.ranges;
			transfer->end = transfer->next + transfer->request.nb_ranges;
		}
		STAILQ_INSERT_TAIL(&rails->posting, transfer, link);
	}
	efa_transfer_push(rails);
	return count;
}

/* Take the run of one transfer's operations that begins here. Returns the completion after it. */
static __rte_always_inline const struct rte_pmd_efa_rdma_completion *
efa_transfer_take_run(struct rte_pmd_efa_rails *rails, struct efa_rail *rail,
		      const struct rte_pmd_efa_rdma_completion *first,
		      const struct rte_pmd_efa_rdma_completion *end)
{
	struct efa_transfer *transfer = (struct efa_transfer *)(uintptr_t)first->cookie;
	const struct rte_pmd_efa_rdma_completion *next = first + 1;
	uint64_t bytes = first->length;
	uint32_t outcome, count;

	/* Status and kind are one word. */
	memcpy(&outcome, RTE_PTR_ADD(first, offsetof(struct rte_pmd_efa_rdma_completion, status)),
	       sizeof(outcome));
	for (; next != end && next->cookie == first->cookie && next->length != 0 &&
	       memcmp(RTE_PTR_ADD(next, offsetof(struct rte_pmd_efa_rdma_completion, status)),
		      &outcome, sizeof(outcome)) == 0;
	     next++)
		bytes += next->length;
	count = (uint32_t)(next - first);
	if (transfer->status == 0)
		transfer->status = first->status;
	rail->bytes -= bytes;
	transfer->bytes -= bytes;
	transfer->nb_ops -= count;
	*transfer->peer_ops -= count;
	efa_transfer_settle(rails, transfer);
	return next;
}

static void
efa_transfer_poll_rail(struct rte_pmd_efa_rails *rails, struct efa_rail *rail)
{
	struct rte_pmd_efa_rdma_completion ends[EFA_TRANSFER_BATCH];
	uint16_t senders[EFA_TRANSFER_BATCH];
	const int count = efa_rdma_poll_senders(rail->queue, ends, senders,
						(uint16_t)(RTE_DIM(ends) - rails->nb_notices));

	for (const struct rte_pmd_efa_rdma_completion *end = ends; end < ends + count;) {
		const bool is_theirs = end->kind == RTE_PMD_EFA_RDMA_IMM;

		if (likely(!is_theirs && end->length != 0)) {
			end = efa_transfer_take_run(rails, rail, end, ends + count);
			continue;
		}
		rails->notices[rails->nb_notices++] = (struct rte_pmd_efa_transfer_completion){
			.cookie = end->cookie,
			.status = end->status,
			.kind = end->kind,
			.port_id = is_theirs ? rail->port_id : RTE_MAX_ETHPORTS,
			.peer_id = is_theirs ? senders[end - ends] : RTE_PMD_EFA_NO_PEER};
		end++;
	}
}

int
efa_transfer_poll(struct rte_pmd_efa_rails *rails,
		  struct rte_pmd_efa_transfer_completion *completions, uint16_t size)
{
	struct efa_transfer *transfer;
	uint32_t count = 0, nb_notices;

	for (uint16_t i = 0; i < rails->nb_rails; i++)
		efa_transfer_poll_rail(rails,
				       &rails->rails[(rails->first_polled + i) % rails->nb_rails]);
	if (++rails->first_polled == rails->nb_rails)
		rails->first_polled = 0;
	efa_transfer_push(rails);
	for (; count < size && (transfer = STAILQ_FIRST(&rails->done)) != NULL; count++) {
		completions[count] =
			(struct rte_pmd_efa_transfer_completion){.cookie = transfer->request.cookie,
								 .status = transfer->status,
								 .kind = transfer->kind,
								 .port_id = RTE_MAX_ETHPORTS,
								 .peer_id = RTE_PMD_EFA_NO_PEER};
		STAILQ_REMOVE_HEAD(&rails->done, link);
		STAILQ_INSERT_HEAD(&rails->unused, transfer, link);
	}
	nb_notices = RTE_MIN(size - count, rails->nb_notices);
	if (nb_notices == 0)
		return (int)count;
	memcpy(completions + count, rails->notices, nb_notices * sizeof(*completions));
	rails->nb_notices -= nb_notices;
	memmove(rails->notices, rails->notices + nb_notices,
		rails->nb_notices * sizeof(*completions));
	return (int)(count + nb_notices);
}

int
efa_transfer_wait(struct rte_pmd_efa_rails *rails,
		  struct rte_pmd_efa_transfer_completion *completions, uint16_t size,
		  uint64_t timeout_us)
{
	const uint64_t start_us = efa_now_us();
	struct efa_rdmaq *queues[RTE_PMD_EFA_MAX_RAILS];

	for (uint16_t i = 0; i < rails->nb_rails; i++)
		queues[i] = rails->rails[i].queue;
	for (;;) {
		const int count = efa_transfer_poll(rails, completions, size);
		const uint64_t waited_us = efa_now_us() - start_us;
		uint64_t sleep_us = timeout_us - waited_us;
		bool is_busy = !STAILQ_EMPTY(&rails->posting) || !STAILQ_EMPTY(&rails->noticing);

		if (count != 0 || waited_us >= timeout_us)
			return count;
		for (const struct efa_rail *rail = rails->rails;
		     rail != rails->rails + rails->nb_rails; rail++) {
			if (rail->queue->nb_free == rail->queue->nb_slots)
				continue;
			if (waited_us >= FLUSH_US && EFA_LOAD(&rail->queue->qp.has_failed))
				return -EIO;
			is_busy = true;
		}
		if (is_busy)
			sleep_us = RTE_MIN(sleep_us, (uint64_t)MAX_SLEEP_US);
		if (!rails->can_sleep)
			rte_pause();
		else if (efa_rdma_sleep(queues, rails->nb_rails, sleep_us) == -EINTR)
			return -EINTR;
	}
}
