/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Choosing the rail for a batch.
 *
 * What waits in a queue pair can be neither passed nor moved to another rail. So a lane has a
 * window, which grows while operations take less than twice as long as one that is alone, and
 * shrinks otherwise. That keeps a rail busy whatever its latency, with one round trip's worth of
 * work queued at most.
 */

#include <rte_bitops.h>

#include "efa_transfer.h"

#define FIRST_WINDOW 8u
#define MAX_WINDOW 8192u
/* A lane may always have this many, so that the device has the next operation when one ends. */
#define MIN_BULK_OPS 2
/* Polling adds this much to a measured delay, which does not mean that work is queued. */
#define JITTER_US 20
/* A lane with no completion for this long may be cut off. The device is slow to report that. */
#define LATE_MS 10
#define PROBE_INTERVAL_MS 100

/* A transfer uses only lanes of the best grade that it has, and waits if those are full. */
enum grade {
	GRADE_NONE,
	GRADE_DOWN,
	GRADE_SOON, /* one of its ends is being renewed */
	GRADE_LATE,
	GRADE_SUSPECT, /* another lane of its port is late */
	GRADE_GOOD,
};

/*
 * Choose the peer's queue for a rail: the peer's rail with the same id, so that matching sets stay
 * apart. If there is none, our ids are spread over its rails, or over all its queues if it has no
 * rails. Returns the id, -EAGAIN or -ENOTCONN.
 */
static int
efa_lane_target_queue(const struct efa_rail *rail, const struct efa_rdma_target *target)
{
	uint64_t queues = target->rails;
	unsigned int id = rail->queue_id;

	for (uint16_t i = 0; unlikely(target->rails == 0) && i < target->nb_queues; i++)
		queues |= (uint64_t)(target->queues[i].qkey != 0) << i;
	if (unlikely(queues == 0))
		return -ENOTCONN;
	if (unlikely((queues & RTE_BIT64(id)) == 0)) {
		for (id %= (unsigned int)__builtin_popcountll(queues); id != 0; id--)
			queues &= queues - 1;
		id = rte_bsf64(queues);
	}
	if (unlikely(id >= target->nb_queues))
		return -ENOTCONN;
	return likely(target->queues[id].qkey != 0) ? (int)id : -EAGAIN;
}

static __rte_always_inline int
efa_lane_open(struct rte_pmd_efa_rails *rails, const struct efa_transfer *transfer,
	      struct efa_rail *rail, struct efa_placement *place)
{
	const struct rte_pmd_efa_remote *remote = efa_transfer_remote(transfer, rail);
	struct efa_rdmaq *queue = rail->queue;
	const struct efa_rdma_target *target;
	struct efa_lane *lane;
	int ret;

	if (unlikely(EFA_LOAD(&queue->is_removed)))
		return -ENODEV;
	if (unlikely(rail->state != EFA_RAIL_WORKING))
		return -EAGAIN;
	if (unlikely(EFA_LOAD(&queue->pending_flag) != 0))
		efa_rdma_serve_pending(queue);
	if (unlikely(queue->targets == NULL))
		return -ENOTCONN;
	target = efa_rdma_target_of(queue, remote);
	if (unlikely(target == NULL))
		return -ESTALE;
	if (unlikely(EFA_LOAD(&queue->peers[remote->peer_id].health) != EFA_PEER_HEALTHY))
		return -ENOBUFS;
	ret = efa_lane_target_queue(rail, target);
	if (unlikely(ret < 0))
		return ret;

	lane = &rails->lanes[remote->peer_id * rails->nb_rails + rail->index];
	if (unlikely(lane->peer_key != target->peer_key)) {
		/* The counts stay, as batches for the last peer with this id may be in flight. */
		lane->peer_key = target->peer_key;
		lane->window = FIRST_WINDOW;
		lane->is_down = false;
		lane->is_probing = false;
	}
	place->rail = rail;
	place->lane = lane;
	place->target_queue = (uint16_t)ret;
	place->target_qkey = target->queues[ret].qkey;
	place->max_ops = efa_rdma_free_entries(queue, remote->peer_id);
	return 0;
}

int
efa_lane_find(struct rte_pmd_efa_rails *rails, const struct efa_transfer *transfer,
	      struct efa_rail *rail, struct efa_placement *place)
{
	return efa_lane_open(rails, transfer, rail, place);
}

static __rte_always_inline enum grade
efa_lane_grade(const struct rte_pmd_efa_rails *rails, const struct efa_transfer *transfer,
	       const struct efa_placement *place)
{
	const struct efa_lane *lane = place->lane;

	if (unlikely(lane->is_down))
		return (transfer->failed_rails & RTE_BIT64(place->rail->index)) != 0 ? GRADE_NONE :
										       GRADE_DOWN;
	if (lane->nb_ops != 0 && unlikely(rails->now - lane->moved_at >
					  LATE_MS * rails->cycles_per_ms + 4 * lane->base_delay))
		return GRADE_LATE;
	return GRADE_GOOD;
}

static __rte_always_inline bool
efa_lane_takes(const struct efa_transfer *transfer, const struct efa_placement *place,
	       bool is_notice)
{
	const struct efa_lane *lane = place->lane;

	if (place->max_ops == 0)
		return false;
	if (unlikely(is_notice))
		return efa_rdma_target_of(place->rail->queue,
					  efa_transfer_remote(transfer, place->rail))
			->knows_us;
	return lane->bulk_load < lane->window || lane->nb_bulk_ops < MIN_BULK_OPS ||
	       transfer->is_urgent;
}

/* The ports of late lanes are added to *late_ports, and count against the lanes that follow. */
static __rte_always_inline int
efa_lane_choose_once(struct rte_pmd_efa_rails *rails, const struct efa_transfer *transfer,
		     bool is_notice, struct efa_placement *place, uint64_t *late_ports)
{
	struct efa_failure reason = {0};
	enum grade best = GRADE_NONE;
	uint64_t lanes_to_probe = 0;

	place->rail = NULL;
	for (uint64_t left = transfer->rails; left != 0; left &= left - 1) {
		struct efa_rail *rail = &rails->rails[rte_bsf64(left)];
		struct efa_placement candidate;
		const int ret = efa_lane_open(rails, transfer, rail, &candidate);
		enum grade grade = GRADE_SOON;

		if (likely(ret == 0)) {
			const struct efa_lane *lane = candidate.lane;

			grade = efa_lane_grade(rails, transfer, &candidate);
			if (unlikely(grade == GRADE_LATE))
				*late_ports |= RTE_BIT64(rail->port_index);
			else if (unlikely(*late_ports != 0) && grade == GRADE_GOOD &&
				 (*late_ports & RTE_BIT64(rail->port_index)) != 0)
				grade = GRADE_SUSPECT;
			if (unlikely(lane->is_down) && !lane->is_probing &&
			    rails->now - lane->failed_at >=
				    PROBE_INTERVAL_MS * rails->cycles_per_ms)
				lanes_to_probe |= RTE_BIT64(rail->index);
		} else if (ret != -EAGAIN) {
			reason = reason.status != 0 ? reason : (struct efa_failure){rail, ret};
			continue;
		}
		if (grade < best || grade == GRADE_NONE)
			continue;
		if (grade > best)
			place->rail = NULL;
		best = grade;
		if (ret == 0 && efa_lane_takes(transfer, &candidate, is_notice) &&
		    (place->rail == NULL || rail->load < place->rail->load))
			*place = candidate;
	}
	/* With no better lane, the transfer itself tries those that are down. */
	place->lanes_to_probe = best > GRADE_DOWN ? lanes_to_probe : 0;
	if (likely(best != GRADE_NONE))
		return place->rail != NULL ? 0 : -EAGAIN;
	if (transfer->last_failure.status != 0)
		reason = transfer->last_failure;
	place->rail = reason.rail;
	return reason.status;
}

int
efa_lane_choose(struct rte_pmd_efa_rails *rails, const struct efa_transfer *transfer,
		bool is_notice, struct efa_placement *place)
{
	uint64_t late_ports = 0, known;
	int ret;

	/*
	 * A network fault hits a whole port, but only its busy lanes show it. So choose again
	 * whenever another port is found late.
	 */
	do {
		known = late_ports;
		ret = efa_lane_choose_once(rails, transfer, is_notice, place, &late_ports);
	} while (unlikely(late_ports != known));
	return ret;
}

void
efa_lane_adjust_window(const struct rte_pmd_efa_rails *rails, const struct efa_batch *batch)
{
	const uint64_t jitter = rails->cycles_per_ms * JITTER_US / (US_PER_S / MS_PER_S);
	const uint64_t delay = rails->now - batch->posted_at;
	const uint32_t load = batch->nb_ops * batch->op_load;
	struct efa_lane *lane = batch->lane;

	if (batch->was_alone || delay < lane->base_delay)
		lane->base_delay = delay;
	if (delay <= 2 * lane->base_delay + jitter) {
		/* Grow only a window that is at least half used. */
		if (2 * lane->bulk_load >= lane->window)
			lane->window = RTE_MIN(lane->window + load, MAX_WINDOW);
	} else if (lane->window > MIN_BULK_OPS) {
		lane->window -= RTE_MIN((load + 1) / 2, lane->window - MIN_BULK_OPS);
	} else {
		/* Hardly anything is queued, so the network's own latency must have risen. */
		lane->base_delay = delay * 2 / 3;
	}
}

void
efa_lane_fail(struct rte_pmd_efa_rails *rails, struct efa_rail *rail, const struct efa_batch *batch,
	      int status)
{
	struct efa_lane *lanes = batch->lane - rail->index;

	if (status == -ENOTCONN && batch->transfer != NULL) {
		struct efa_placement now;
		const int ret = efa_lane_find(rails, batch->transfer, rail, &now);

		/* It was sent to a queue pair that the peer has since replaced, or is replacing. */
		if (ret == -EAGAIN || (ret == 0 && now.target_qkey != batch->target_qkey))
			return;
	}
	/* A port's rails mostly fail together, and a probe soon brings back those that have not. */
	for (uint16_t i = 0; i < rails->nb_rails; i++) {
		if (rails->rails[i].port_index != rail->port_index)
			continue;
		lanes[i].is_down = true;
		lanes[i].failed_at = rails->now;
		/*
		 * After a timeout, the transfer avoids all rails of the port: each would take as
		 * long to time out.
		 */
		if (batch->transfer != NULL && (i == rail->index || status == -ETIMEDOUT))
			batch->transfer->failed_rails |= RTE_BIT64(i);
	}
}
