/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * A transfer's life, from its post to its completion. Transfers post in the order in which they
 * came, each until its lanes are full, so those for one peer end one after another.
 */

#include <rte_bitops.h>
#include <rte_tailq.h>

#include "common/efa_time.h"
#include "efa_transfer.h"

/* A transfer up to this size passes the others, and the windows. */
#define SMALL_RANGES 8
#define SMALL_BYTES (64u << 10)
/*
 * A batch may fail once for each rail and this many times more. That ends a transfer whose work
 * fails although its probes succeed.
 */
#define MAX_EXTRA_FAILURES 4
/* How often a poll looks at deadlines and at rails that hang. */
#define WATCH_MS 5

/* Also finds out whether any ranges are adjacent. */
static int
efa_transfer_check_ranges(struct efa_transfer *transfer, uint64_t local_size, uint64_t remote_size)
{
	const struct rte_pmd_efa_range *range = transfer->request.ranges;
	uint64_t all = 0, local_end = UINT64_MAX, remote_end = UINT64_MAX;
	const size_t count = transfer->request.nb_ranges;

#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++, range++) {
		const uint64_t length = range->length;

		if (unlikely(range->remote_offset == remote_end) &&
		    range->local_offset == local_end)
			transfer->has_runs = true;
		local_end = range->local_offset + length;
		remote_end = range->remote_offset + length;
		if (unlikely(local_end > local_size) || unlikely(remote_end > remote_size))
			return -ERANGE;
		all |= range->local_offset | range->remote_offset | length;
	}
	/* Without the top bit, no sum has wrapped. */
	return (int64_t)all < 0 ? -ERANGE : 0;
}

/* Find every fault that can be known beforehand, so that a bad transfer moves no data. */
static int
efa_transfer_check(const struct rte_pmd_efa_rails *rails, struct efa_transfer *transfer)
{
	struct rte_pmd_efa_transfer *request = &transfer->request;
	uint64_t local_size = UINT64_MAX, remote_size = UINT64_MAX, node = 0;

	if (request->local == NULL || request->remote == NULL ||
	    (request->flags & ~RTE_PMD_EFA_TRANSFER_F_NOTICE) != 0 ||
	    (request->ranges == NULL && request->nb_ranges != 0) ||
	    (request->reserved[0] | request->reserved[1]) != 0)
		return -EINVAL;
	if (request->flags != 0 && !rails->can_post[RTE_PMD_EFA_RDMA_WRITE])
		return -ENOTSUP;
	if (request->local[0] != NULL && request->local[0]->parts != NULL) {
		if (request->local[0]->nb_parts != rails->nb_ports)
			return -EINVAL;
		request->local = request->local[0]->parts;
	}
	for (const struct efa_rail *rail = rails->rails; rail != rails->rails + rails->nb_rails;
	     rail++) {
		const struct rte_pmd_efa_region *local = request->local[rail->port_index];
		const struct rte_pmd_efa_remote *remote = efa_transfer_remote(transfer, rail);

		if (local == NULL || remote->length == 0)
			continue;
		if (local->adapter != rail->queue->adapter || remote->peer_id >= EFA_MAX_PEERS)
			return -EINVAL;
		if (transfer->rails != 0 && remote->opaque[EFA_REMOTE_NODE] != node)
			return -EXDEV;
		node = remote->opaque[EFA_REMOTE_NODE];
		transfer->rails |= RTE_BIT64(rail->index);
		local_size = RTE_MIN(local_size, local->length);
		remote_size = RTE_MIN(remote_size, remote->length);
	}
	return transfer->rails != 0 ? efa_transfer_check_ranges(transfer, local_size, remote_size) :
				      -EINVAL;
}

static bool
efa_transfer_is_small(const struct rte_pmd_efa_transfer *request)
{
	uint64_t bytes = 0;

	if (request->nb_ranges > SMALL_RANGES)
		return false;
	for (uint32_t i = 0; i < request->nb_ranges; i++)
		bytes += request->ranges[i].length;
	return bytes <= SMALL_BYTES;
}

/* It has work to post. Work that is repeated is older than any other, and goes first. */
static void
efa_transfer_enqueue(struct rte_pmd_efa_rails *rails, struct efa_transfer *transfer, bool is_repeat)
{
	if (transfer->queue != NULL)
		return;
	transfer->queue = transfer->is_urgent ? &rails->urgent : &rails->bulk;
	if (is_repeat)
		TAILQ_INSERT_HEAD(transfer->queue, transfer, link);
	else
		TAILQ_INSERT_TAIL(transfer->queue, transfer, link);
	rails->may_post = true;
}

static void
efa_transfer_dequeue(struct efa_transfer *transfer)
{
	if (transfer->queue != NULL)
		TAILQ_REMOVE(transfer->queue, transfer, link);
	transfer->queue = NULL;
}

/* With nothing to post and nothing in flight, it goes on to its notice, or ends. */
static void
efa_transfer_end_if_idle(struct rte_pmd_efa_rails *rails, struct efa_transfer *transfer)
{
	if (transfer->queue != NULL || transfer->nb_batches != 0)
		return;
	if (transfer->failure.status == 0 && transfer->owes_notice) {
		transfer->owes_notice = false;
		transfer->work.is_notice = true;
		transfer->is_urgent = true;
		efa_transfer_enqueue(rails, transfer, false);
		return;
	}
	TAILQ_REMOVE(&rails->running, transfer, running_link);
	TAILQ_INSERT_TAIL(&rails->done, transfer, link);
}

/* Post no more of it. It ends once nothing of it is in flight. The first failure counts. */
static void
efa_transfer_fail(struct rte_pmd_efa_rails *rails, struct efa_transfer *transfer,
		  struct efa_failure failure)
{
	struct efa_batch *batch;

	if (transfer->failure.status != 0)
		return;
	transfer->failure = failure;
	while ((batch = TAILQ_FIRST(&transfer->repeats)) != NULL) {
		TAILQ_REMOVE(&transfer->repeats, batch, link);
		efa_batch_free(rails, batch);
	}
	efa_transfer_dequeue(transfer);
	efa_transfer_end_if_idle(rails, transfer);
}

static void
efa_transfer_uncount(struct rte_pmd_efa_rails *rails, struct efa_transfer *transfer)
{
	rails->nb_counted -= transfer->is_counted;
	transfer->is_counted = false;
}

/* Post as much of it as its lanes take. */
static void
efa_transfer_advance(struct rte_pmd_efa_rails *rails, struct efa_transfer *transfer)
{
	for (;;) {
		struct efa_batch *repeat = TAILQ_FIRST(&transfer->repeats);
		struct efa_work *work = repeat != NULL ? &repeat->work : &transfer->work;
		const bool is_notice = work->is_notice;
		struct efa_failure result;

		while (work->next != work->end && work->next->length == 0)
			work->next++;
		if (efa_work_is_done(work)) {
			if (repeat == NULL)
				break;
			TAILQ_REMOVE(&transfer->repeats, repeat, link);
			efa_batch_free(rails, repeat);
			continue;
		}
		result = efa_batch_post(rails, transfer, work,
					repeat != NULL ? repeat->nb_failures : 0);
		if (result.status != 0) {
			if (result.status != -EAGAIN)
				efa_transfer_fail(rails, transfer, result);
			return;
		}
		if (is_notice)
			efa_transfer_uncount(rails, transfer);
	}
	efa_transfer_dequeue(transfer);
	efa_transfer_end_if_idle(rails, transfer);
}

static void
efa_transfers_advance(struct rte_pmd_efa_rails *rails)
{
	struct efa_transfer *transfer, *next;

	while (rails->may_post) {
		rails->may_post = false;
		RTE_TAILQ_FOREACH_SAFE(transfer, &rails->urgent, link, next)
			efa_transfer_advance(rails, transfer);
		RTE_TAILQ_FOREACH_SAFE(transfer, &rails->bulk, link, next)
			efa_transfer_advance(rails, transfer);
	}
}

static struct efa_transfer *
efa_transfer_alloc(struct rte_pmd_efa_rails *rails)
{
	struct efa_transfer *transfer = TAILQ_FIRST(&rails->unused);

	if (rails->nb_counted == rails->max_transfers)
		return NULL;
	if (transfer != NULL)
		TAILQ_REMOVE(&rails->unused, transfer, link);
	else if (rails->transfers_made < (uint64_t)rails->max_transfers + rails->nb_slots)
		transfer = &rails->transfers[rails->transfers_made++];
	rails->nb_counted += transfer != NULL;
	return transfer;
}

int
efa_transfer_post(struct rte_pmd_efa_rails *rails, enum rte_pmd_efa_rdma_kind kind,
		  const struct rte_pmd_efa_transfer *transfers, uint16_t nb_transfers)
{
	struct efa_transfer *transfer;
	int count = 0;

	if (unlikely(!rails->can_post[kind]))
		return -ENOTSUP;
	rails->now = rte_get_timer_cycles();
	for (; count < nb_transfers && (transfer = efa_transfer_alloc(rails)) != NULL; count++) {
		const struct rte_pmd_efa_transfer *request = &transfers[count];
		int ret;

		*transfer = (struct efa_transfer){.request = *request,
						  .kind = (uint8_t)kind,
						  .owes_notice = request->flags != 0,
						  .is_counted = true};
		TAILQ_INIT(&transfer->repeats);
		TAILQ_INSERT_TAIL(&rails->running, transfer, running_link);
		ret = efa_transfer_check(rails, transfer);
		if (ret != 0) {
			efa_transfer_fail(rails, transfer, (struct efa_failure){.status = ret});
			continue;
		}
		if (request->nb_ranges != 0) {
			transfer->work.next = request->ranges;
			transfer->work.end = request->ranges + request->nb_ranges;
		}
		if (request->timeout_ms != 0)
			transfer->deadline =
				rails->now + request->timeout_ms * rails->cycles_per_ms;
		transfer->is_urgent = efa_transfer_is_small(request);
		efa_transfer_enqueue(rails, transfer, false);
	}
	efa_transfers_advance(rails);
	return count;
}

int
efa_transfer_cancel(struct rte_pmd_efa_rails *rails, uint64_t cookie)
{
	struct efa_transfer *transfer, *next;
	int count = 0;

	RTE_TAILQ_FOREACH_SAFE(transfer, &rails->running, running_link, next) {
		if (transfer->request.cookie != cookie || transfer->failure.status != 0)
			continue;
		efa_transfer_fail(rails, transfer, (struct efa_failure){.status = -ECANCELED});
		count++;
	}
	return count != 0 ? count : -ENOENT;
}

/* A stop or a renewal has taken the batch off its rail. Say why that was needed. */
static int
efa_transfer_why_taken_off(const struct efa_rail *rail, const struct efa_transfer *transfer)
{
	const struct efa_rdmaq *queue = rail->queue;

	if (EFA_LOAD(&queue->is_removed))
		return -ENODEV;
	if (queue->targets != NULL &&
	    efa_rdma_target_of(queue, efa_transfer_remote(transfer, rail)) == NULL)
		return -ETIMEDOUT;
	return -ECANCELED;
}

/* Operations of a batch have failed. Leave their lane out, and repeat the batch if that is safe. */
static __rte_noinline void
efa_transfer_take_failure(struct rte_pmd_efa_rails *rails, struct efa_rail *rail,
			  struct efa_batch *batch, int status)
{
	/* These say that the operation did not leave, or that the peer's device turned it away. */
	const bool is_refused = status == -ENOTCONN || status == -ESTALE;
	const bool is_in_doubt = status == -ETIMEDOUT || status == -ECANCELED || status == -EIO;
	const bool is_taken_off = status == -ECANCELED && batch->life != rail->queue->life;
	struct efa_transfer *transfer = batch->transfer;

	if (status == -ECANCELED && !is_taken_off)
		rail->flushed_life = rail->queue->life + 1;
	if ((is_refused || is_in_doubt) && !is_taken_off)
		efa_lane_fail(rails, rail, batch, status);
	/* A probe that is refused for its region has still reached the peer. */
	if (status == -EACCES)
		batch->lane->is_down = false;
	if (transfer == NULL)
		return;
	if (is_taken_off)
		status = efa_transfer_why_taken_off(rail, transfer);
	batch->nb_failures += !batch->must_repeat;
	batch->must_repeat = true;
	transfer->last_failure = (struct efa_failure){rail, status};
	/*
	 * Do not repeat a write or notice that may have left. The first write might land after the
	 * transfer's notice, and a notice might come twice.
	 */
	if (batch->nb_failures > rails->nb_rails + MAX_EXTRA_FAILURES ||
	    !(is_refused ||
	      (is_in_doubt && transfer->kind == RTE_PMD_EFA_RDMA_READ && !batch->work.is_notice)))
		efa_transfer_fail(rails, transfer, transfer->last_failure);
}

static void
efa_transfer_end_batch(struct rte_pmd_efa_rails *rails, struct efa_rail *rail,
		       struct efa_batch *batch)
{
	struct efa_transfer *transfer = batch->transfer;

	TAILQ_REMOVE(&rail->batches, batch, link);
	if (unlikely(transfer == NULL)) {
		batch->lane->is_probing = false;
		efa_batch_free(rails, batch);
		return;
	}
	transfer->nb_batches--;
	if (unlikely(batch->must_repeat) && transfer->failure.status == 0) {
		TAILQ_INSERT_TAIL(&transfer->repeats, batch, link);
		efa_transfer_enqueue(rails, transfer, true);
		return;
	}
	/* The peer has the notice, so a cancel has come too late. */
	if (batch->work.is_notice && !batch->must_repeat)
		transfer->failure = (struct efa_failure){0};
	efa_batch_free(rails, batch);
	efa_transfer_end_if_idle(rails, transfer);
}

/* Account for count operations of a batch that have ended with one status. */
static void
efa_transfer_take_ends(struct rte_pmd_efa_rails *rails, struct efa_rail *rail,
		       struct efa_batch *batch, uint32_t count, int status)
{
	struct efa_lane *lane = batch->lane;

	if (likely(status == 0)) {
		if (batch->is_bulk && batch->posted_at != 0)
			efa_lane_adjust_window(rails, batch);
		/* Only an operation posted after the failure shows that the lane works. */
		if (unlikely(lane->is_down) && batch->posted_at >= lane->failed_at)
			lane->is_down = false;
	} else {
		efa_transfer_take_failure(rails, rail, batch, status);
	}
	batch->posted_at = 0;
	lane->moved_at = rails->now;
	lane->nb_ops -= count;
	rail->load -= count * batch->op_load;
	if (batch->is_bulk) {
		lane->nb_bulk_ops -= count;
		lane->bulk_load -= count * batch->op_load;
	}
	batch->nb_ops -= count;
	if (batch->nb_ops == 0)
		efa_transfer_end_batch(rails, rail, batch);
	rails->may_post = true;
}

static void
efa_transfer_poll_rail(struct rte_pmd_efa_rails *rails, struct efa_rail *rail)
{
	struct efa_rdma_group groups[2 * EFA_BATCH_OPS];
	uint32_t count;

	do {
		count = efa_rdma_poll_groups(rail->queue, groups, RTE_DIM(groups));
		for (const struct efa_rdma_group *group = groups; group != groups + count; group++)
			efa_transfer_take_ends(rails, rail,
					       (struct efa_batch *)(uintptr_t)group->cookie,
					       group->count, group->status);
	} while (count == RTE_DIM(groups));
}

static __rte_noinline void
efa_transfers_watch(struct rte_pmd_efa_rails *rails)
{
	struct efa_transfer *transfer, *next;

	rails->watch_at = rails->now + WATCH_MS * rails->cycles_per_ms;
	RTE_TAILQ_FOREACH_SAFE(transfer, &rails->running, running_link, next)
		if (transfer->deadline != 0 && rails->now >= transfer->deadline)
			efa_transfer_fail(rails, transfer, (struct efa_failure){.status = -ETIME});
	efa_rails_watch(rails);
	/* No completion tells that a peer has left, stalled or got a new queue. */
	rails->may_post = true;
}

static uint32_t
efa_transfer_take_done(struct rte_pmd_efa_rails *rails,
		       struct rte_pmd_efa_transfer_completion *completions, uint32_t size)
{
	struct efa_transfer *transfer;
	uint32_t count = 0;

	for (; count < size && (transfer = TAILQ_FIRST(&rails->done)) != NULL; count++) {
		const struct efa_rail *rail = transfer->failure.rail;

		completions[count] = (struct rte_pmd_efa_transfer_completion){
			.cookie = transfer->request.cookie,
			.status = (int16_t)transfer->failure.status,
			.kind = transfer->kind,
			.queue_id = rail != NULL ? (uint8_t)rail->queue_id : 0,
			.port_id = rail != NULL ? rail->port_id : RTE_MAX_ETHPORTS,
			.peer_id = rail != NULL ? efa_transfer_remote(transfer, rail)->peer_id :
						  RTE_PMD_EFA_NO_PEER};
		efa_transfer_uncount(rails, transfer);
		TAILQ_REMOVE(&rails->done, transfer, link);
		TAILQ_INSERT_HEAD(&rails->unused, transfer, link);
	}
	return count;
}

/*
 * Take one notice from each of these rails in turn. A sender sees that we are polling only when a
 * receive is posted again, so no rail may have to wait until the others are empty.
 */
static uint32_t
efa_transfer_take_notices(struct rte_pmd_efa_rails *rails, uint64_t with_notices,
			  struct rte_pmd_efa_transfer_completion *completions, uint32_t size)
{
	uint64_t taken_from = 0;
	uint32_t count = 0;

	for (; count < size && with_notices != 0; count++) {
		const uint64_t ahead = with_notices & ~(RTE_BIT64(rails->next_noticed) - 1);
		const struct efa_rail *rail =
			&rails->rails[rte_bsf64(ahead != 0 ? ahead : with_notices)];
		const struct efa_rdma_immediate imm = efa_rdma_take_kept_imm(rail->queue);

		completions[count] =
			(struct rte_pmd_efa_transfer_completion){.cookie = imm.value,
								 .kind = RTE_PMD_EFA_RDMA_IMM,
								 .port_id = rail->port_id,
								 .peer_id = imm.sender};
		rails->next_noticed = (rail->index + 1) % RTE_PMD_EFA_MAX_RAILS;
		taken_from |= RTE_BIT64(rail->index);
		if (rail->queue->nb_kept == rail->queue->nb_kept_ops)
			with_notices &= ~RTE_BIT64(rail->index);
	}
	for (; taken_from != 0; taken_from &= taken_from - 1)
		efa_rdma_post_recvs(rails->rails[rte_bsf64(taken_from)].queue);
	return count;
}

int
efa_transfer_poll(struct rte_pmd_efa_rails *rails,
		  struct rte_pmd_efa_transfer_completion *completions, uint16_t size)
{
	uint64_t with_notices = 0;
	uint32_t count = 0;

	rails->now = rte_get_timer_cycles();
	for (struct efa_rail *rail = rails->rails; rail != rails->rails + rails->nb_rails; rail++) {
		if (unlikely(!efa_rail_is_here(rail)))
			continue;
		efa_transfer_poll_rail(rails, rail);
		with_notices |= (uint64_t)(rail->queue->nb_kept != 0) << rail->index;
	}
	if (with_notices != 0) {
		/* Neither kind of completion may keep the other from a caller that takes few. */
		rails->notices_first = !rails->notices_first;
		if (!rails->notices_first)
			count = efa_transfer_take_done(rails, completions, size);
		count += efa_transfer_take_notices(rails, with_notices, completions + count,
						   size - count);
	}
	if (unlikely(rails->now >= rails->watch_at))
		efa_transfers_watch(rails);
	efa_transfers_advance(rails);
	return (int)(count + efa_transfer_take_done(rails, completions + count, size - count));
}

static int
efa_transfer_sleep(const struct rte_pmd_efa_rails *rails, uint64_t timeout_us)
{
	struct efa_rdmaq *queues[RTE_PMD_EFA_MAX_RAILS];
	unsigned int count = 0;

	for (uint16_t i = 0; i < rails->nb_rails; i++)
		if (rails->rails[i].state != EFA_RAIL_AWAY)
			queues[count++] = rails->rails[i].queue;
	if (!TAILQ_EMPTY(&rails->running) || count != rails->nb_rails)
		timeout_us = RTE_MIN(timeout_us, (uint64_t)WATCH_MS * (US_PER_S / MS_PER_S));
	return efa_rdma_sleep(queues, count, timeout_us);
}

int
efa_transfer_wait(struct rte_pmd_efa_rails *rails,
		  struct rte_pmd_efa_transfer_completion *completions, uint16_t size,
		  uint64_t timeout_us)
{
	const uint64_t start_us = efa_now_us();

	while (efa_guard_is_open(&rails->guard)) {
		const int count = efa_transfer_poll(rails, completions, size);
		const uint64_t waited_us = efa_now_us() - start_us;

		if (count != 0 || waited_us >= timeout_us)
			return count;
		if (!rails->can_sleep)
			rte_pause();
		else if (efa_transfer_sleep(rails, timeout_us - waited_us) != 0)
			return -EINTR;
	}
	return -ENODEV;
}
