/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Turning a transfer's work into batches of operations: short runs, pieces of long ones, notices.
 */

#include <rte_bitops.h>

#include "efa_transfer.h"

#define MIN_PIECE (128u << 10)
#define PIECE_ALIGN 4096u

/* The caller has checked that the pool is not empty. */
static struct efa_batch *
efa_batch_alloc(struct rte_pmd_efa_rails *rails, struct efa_transfer *transfer,
		const struct efa_placement *place)
{
	struct efa_batch *batch = TAILQ_FIRST(&rails->unused_batches);

	if (batch != NULL)
		TAILQ_REMOVE(&rails->unused_batches, batch, link);
	else
		batch = &rails->batches[rails->batches_made++];
	rails->nb_batches++;
	*batch = (struct efa_batch){.transfer = transfer,
				    .lane = place->lane,
				    .posted_at = rails->now,
				    .target_qkey = place->target_qkey,
				    .life = place->rail->queue->life,
				    .was_alone = place->lane->nb_ops == 0};
	return batch;
}

void
efa_batch_free(struct rte_pmd_efa_rails *rails, struct efa_batch *batch)
{
	TAILQ_INSERT_HEAD(&rails->unused_batches, batch, link);
	rails->nb_batches--;
}

/* Its operations have been posted. */
static void
efa_batch_launch(struct efa_rail *rail, struct efa_batch *batch, uint32_t nb_ops, uint64_t bytes)
{
	struct efa_lane *lane = batch->lane;

	batch->nb_ops = (uint16_t)nb_ops;
	batch->op_load = 1 + (uint32_t)(bytes / EFA_PACKET_BYTES) / nb_ops;
	if (lane->nb_ops == 0)
		lane->moved_at = batch->posted_at;
	lane->nb_ops += nb_ops;
	rail->load += nb_ops * batch->op_load;
	if (batch->is_bulk) {
		lane->nb_bulk_ops += nb_ops;
		lane->bulk_load += nb_ops * batch->op_load;
	}
	TAILQ_INSERT_TAIL(&rail->batches, batch, link);
}

/*
 * The lane has room for it. Should the queue refuse it even so, as when a new table has just made
 * its peer's share smaller, it still ends in a completion.
 */
static void
efa_batch_post_op(const struct efa_rail *rail, uint16_t kind, const struct rte_pmd_efa_rdma_op *op)
{
	int ret;

	if (kind == RTE_PMD_EFA_RDMA_READ)
		ret = efa_rdma_read(rail->queue, op, 1);
	else if (kind == RTE_PMD_EFA_RDMA_WRITE)
		ret = efa_rdma_write(rail->queue, op, 1);
	else
		ret = efa_rdma_write_imm(rail->queue, op, 1);
	if (unlikely(ret != 1))
		efa_rdma_fail(rail->queue,
			      (struct rte_pmd_efa_rdma_completion){
				      .cookie = op->cookie,
				      .kind = RTE_MIN(kind, (uint16_t)RTE_PMD_EFA_RDMA_WRITE)},
			      -ENOTCONN);
}

/* An operation of no bytes shows whether a lane works again. It may outlast the transfer. */
static void
efa_batch_post_probe(struct rte_pmd_efa_rails *rails, const struct efa_transfer *transfer,
		     struct efa_rail *rail)
{
	struct rte_pmd_efa_rdma_op op = {.local = rail->notice_region,
					 .remote = efa_transfer_remote(transfer, rail)};
	struct efa_placement place;
	struct efa_batch *batch;

	if (efa_lane_find(rails, transfer, rail, &place) != 0 || place.max_ops == 0 ||
	    rails->nb_batches >= rails->nb_slots)
		return;
	batch = efa_batch_alloc(rails, NULL, &place);
	op.cookie = (uintptr_t)batch;
	op.target_queue = place.target_queue;
	efa_batch_post_op(rail, transfer->kind, &op);
	efa_batch_launch(rail, batch, 1, 0);
	place.lane->is_probing = true;
}

static void
efa_batch_post_notice(const struct efa_transfer *transfer, const struct efa_rail *rail,
		      struct rte_pmd_efa_rdma_op op)
{
	const struct efa_rdma_target *target = efa_rdma_target_of(rail->queue, op.remote);
	struct rte_pmd_efa_remote remote = *op.remote;

	if ((remote.access & RTE_PMD_EFA_ACCESS_REMOTE_WRITE) == 0 &&
	    transfer->kind == RTE_PMD_EFA_RDMA_READ && target->notice_iova != 0) {
		remote.access = RTE_PMD_EFA_ACCESS_REMOTE_WRITE;
		remote.opaque[EFA_REMOTE_IOVA] = target->notice_iova;
		remote.opaque[EFA_REMOTE_KEYS] =
			(uint64_t)target->peer_key << 32 | target->notice_rkey;
	}
	op.local = rail->notice_region;
	op.remote = &remote;
	op.imm = transfer->request.notice;
	efa_batch_post_op(rail, RTE_PMD_EFA_RDMA_IMM, &op);
}

/* Post the next short runs, as many as the lane takes. Returns how many operations. */
static uint32_t
efa_batch_post_runs(const struct rte_pmd_efa_rails *rails, struct efa_batch *batch,
		    const struct efa_placement *place, const struct rte_pmd_efa_rdma_op *op,
		    struct efa_work *work, uint64_t *bytes)
{
	const struct efa_lane *lane = place->lane;
	uint32_t load = EFA_BATCH_OPS, nb_ops;
	struct efa_rdma_ranges ranges;

	if (batch->is_bulk)
		load = RTE_MIN(load, RTE_MAX(lane->window, lane->bulk_load + 1) - lane->bulk_load);
	ranges = (struct efa_rdma_ranges){
		.next = work->next,
		.end = work->end,
		.max_ops = RTE_MIN(load, place->max_ops),
		.max_length = RTE_MIN(rails->max_piece, 2 * MIN_PIECE - 1),
		.enough_bytes = RTE_MIN(load * EFA_PACKET_BYTES, MIN_PIECE),
		.has_runs = batch->transfer->has_runs};
	nb_ops =
		efa_rdma_post_ranges(place->rail->queue, batch->transfer->kind, op, &ranges, bytes);
	batch->work.next = work->next;
	batch->work.end = ranges.next;
	work->next = ranges.next;
	return nb_ops;
}

/* The next piece of a long run. Every rail gets one, unless they would be too small. */
static struct rte_pmd_efa_range
efa_work_cut(struct efa_work *work, uint64_t max_piece, uint64_t nb_rails)
{
	struct rte_pmd_efa_range *rest = &work->rest, piece;
	uint64_t for_others;

	if (work->nb_pieces == 0) {
		*rest = *work->next++;
		while (work->next != work->end && efa_range_follows(work->next, rest))
			rest->length += work->next++->length;
		work->nb_pieces = RTE_MAX((rest->length + max_piece - 1) / max_piece,
					  RTE_MIN(rest->length / MIN_PIECE, nb_rails));
	}
	piece = *rest;
	piece.length /= work->nb_pieces;
	for_others = --work->nb_pieces * max_piece;
	if (piece.length > PIECE_ALIGN && work->nb_pieces != 0)
		piece.length = RTE_ALIGN_FLOOR(piece.length, PIECE_ALIGN);
	if (rest->length - piece.length > for_others)
		piece.length = rest->length - for_others;
	rest->local_offset += piece.length;
	rest->remote_offset += piece.length;
	rest->length -= piece.length;
	return piece;
}

static void
efa_batch_fill(const struct rte_pmd_efa_rails *rails, struct efa_batch *batch,
	       const struct efa_placement *place, struct efa_work *work)
{
	const struct efa_transfer *transfer = batch->transfer;
	struct efa_rail *rail = place->rail;
	struct rte_pmd_efa_rdma_op op = {.local = transfer->request.local[rail->port_index],
					 .remote = efa_transfer_remote(transfer, rail),
					 .cookie = (uintptr_t)batch,
					 .target_queue = place->target_queue};
	uint64_t bytes;
	uint32_t nb_ops;

	if (work->is_notice) {
		batch->work.is_notice = true;
		work->is_notice = false;
		efa_batch_post_notice(transfer, rail, op);
		efa_batch_launch(rail, batch, 1, 0);
		return;
	}
	nb_ops = work->nb_pieces == 0 ?
			 efa_batch_post_runs(rails, batch, place, &op, work, &bytes) :
			 0;
	if (nb_ops != 0) {
		efa_batch_launch(rail, batch, nb_ops, bytes);
		return;
	}
	batch->work.rest =
		efa_work_cut(work, rails->max_piece, __builtin_popcountll(transfer->rails));
	batch->work.nb_pieces = 1;
	op.local_offset = batch->work.rest.local_offset;
	op.remote_offset = batch->work.rest.remote_offset;
	op.length = (uint32_t)batch->work.rest.length;
	efa_batch_post_op(rail, transfer->kind, &op);
	efa_batch_launch(rail, batch, 1, op.length);
}

struct efa_failure
efa_batch_post(struct rte_pmd_efa_rails *rails, struct efa_transfer *transfer,
	       struct efa_work *work, uint16_t nb_failures)
{
	struct efa_placement place;
	int ret;

	/* New work leaves half the pool to repeats, which may have to be split. */
	if (unlikely(rails->nb_batches >= rails->nb_slots) && nb_failures == 0)
		return (struct efa_failure){.status = -EAGAIN};
	if (unlikely(rails->nb_batches == EFA_BATCHES_PER_SLOT * rails->nb_slots))
		return (struct efa_failure){.status = -ENOBUFS};
	ret = efa_lane_choose(rails, transfer, work->is_notice, &place);
	if (ret == 0) {
		struct efa_batch *batch = efa_batch_alloc(rails, transfer, &place);

		batch->is_bulk = !transfer->is_urgent;
		batch->nb_failures = nb_failures;
		efa_batch_fill(rails, batch, &place, work);
		transfer->nb_batches++;
	}
	for (uint64_t left = place.lanes_to_probe; unlikely(left != 0); left &= left - 1)
		efa_batch_post_probe(rails, transfer, &rails->rails[rte_bsf64(left)]);
	return (struct efa_failure){place.rail, ret};
}
