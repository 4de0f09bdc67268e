/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The requester's part: finds each request's target, and retries while there is hope. */

#include <stdlib.h>
#include <sys/param.h>

#include "deliver.h"

#define RETRY_NS NS_PER_MS
#define FIRST_BACKOFF_NS (100 * NS_PER_US)
#define LAST_BACKOFF_NS (10 * NS_PER_MS)
#define REORDER_WINDOW 32
/* How much lost time a queue pair makes up under message-rate. */
#define CATCH_UP_NS (20 * NS_PER_MS)
#define MESSAGE_CREDIT NS_PER_S

enum outcome {
	TAKEN, /* finished, in the batch, or on a timer */
	WAITS_FOR_NETWORK,
	WAITS_FOR_BUFFER,
};

static uint64_t
latency_ns(const struct sim_fabric *fabric)
{
	return fabric->faults.latency_us * NS_PER_US;
}

static void
put_on_wire(struct sim_ops *wire, struct sim_op *op)
{
	/* The round's time may be from before the doorbell, and would shorten the trip. */
	op->left_at = sim_clock();
	TAILQ_INSERT_TAIL(wire, op, link);
}

/* Returns the next request that has reached the wire's other end, or NULL. */
static struct sim_op *
take_from_wire(struct sim_fabric *fabric, struct sim_ops *wire)
{
	struct sim_op *op = TAILQ_FIRST(wire);

	if (op == NULL || !sim_is_due(fabric, op->left_at + latency_ns(fabric)))
		return NULL;
	TAILQ_REMOVE(wire, op, link);
	return op;
}

/* The waits of one list are mostly equal, so the search ends at once. */
static void
start_timer(struct sim_ops *timers, struct sim_op *op, uint64_t ns)
{
	struct sim_op *before = TAILQ_LAST(timers, sim_ops);

	op->deliver_at = sim_clock() + ns;
	while (before != NULL && before->deliver_at > op->deliver_at)
		before = TAILQ_PREV(before, sim_ops, link);
	if (before == NULL)
		TAILQ_INSERT_HEAD(timers, op, link);
	else
		TAILQ_INSERT_AFTER(timers, before, op, link);
}

static enum outcome
finish(struct sim_qp *qp, struct sim_op *op, uint8_t status)
{
	bool local = status <= RING_TOO_LONG;

	if (op->forced)
		status = op->status;
	else if (qp->params.type == SIM_QP_UD && !local)
		status = RING_OK; /* a datagram gets no answer */
	op->status = status;
	if (qp->dev->fabric->faults.latency_us != 0 && !op->is_copy)
		put_on_wire(&qp->inbound, op);
	else
		sim_finish_op(qp, op, status);
	return TAKEN;
}

static uint64_t
timeout_ns(const struct sim_fabric *fabric)
{
	return fabric->faults.timeout_ms * NS_PER_MS;
}

static uint8_t
silence_status(const struct sim_device *dev, const struct sim_device *peer)
{
	if (peer != NULL && (dev->links[peer->index] & SIM_LINK_HAS_ANSWERED) != 0)
		return RING_UNRESPONSIVE;
	return RING_UNREACHABLE;
}

/* The peer has the request, and sends its answer. */
static enum outcome
answer(struct sim_qp *qp, struct sim_op *op, struct sim_device *peer, uint8_t status)
{
	struct sim_device *dev = qp->dev;

	if ((peer->links[dev->index] & SIM_LINK_LOSES_REPLIES) == 0) {
		dev->links[peer->index] |= SIM_LINK_HAS_ANSWERED;
	} else if (qp->params.type == SIM_QP_SRD) {
		op->complete_at = dev->fabric->now + timeout_ns(dev->fabric);
		status = silence_status(dev, peer);
	}
	return finish(qp, op, status);
}

static enum outcome
refuse(struct sim_qp *qp, struct sim_op *op, struct sim_device *peer, uint8_t status)
{
	peer->stats.rx_drops++;
	return answer(qp, op, peer, status);
}

static bool
can_reach(const struct sim_device *dev, const struct sim_device *peer, const struct sim_op *op)
{
	if (peer == NULL || peer->dead || (dev->links[peer->index] & SIM_LINK_LOSES_REQUESTS) != 0)
		return false;
	return op->opcode != RING_OP_READ ||
	       (peer->links[dev->index] & SIM_LINK_LOSES_REPLIES) == 0;
}

static enum outcome
wait_for_network(struct sim_qp *qp, struct sim_op *op, const struct sim_device *peer)
{
	const struct sim_fabric *fabric = qp->dev->fabric;
	uint64_t since = MAX(op->waiting_since, fabric->faults.links_changed);

	if (qp->params.type == SIM_QP_SRD && fabric->now < since + timeout_ns(fabric))
		return WAITS_FOR_NETWORK;
	return finish(qp, op, silence_status(qp->dev, peer));
}

static void
count_retry(struct sim_device *dev, const struct sim_op *op)
{
	dev->stats.retrans_pkts++;
	dev->stats.retrans_bytes += MIN(op->length, dev->attr.mtu);
}

static enum outcome
back_off(struct sim_qp *qp, struct sim_op *op)
{
	unsigned int step = MIN(op->refusals, SIM_BACKOFF_STEPS) - 1;
	uint64_t wait = MIN(FIRST_BACKOFF_NS << step, LAST_BACKOFF_NS);

	count_retry(qp->dev, op);
	/* The refusal has to travel back, and the message out again. */
	start_timer(&qp->backoff[step], op, wait + 2 * latency_ns(qp->dev->fabric));
	return TAKEN;
}

static enum outcome
wait_for_buffer(struct sim_qp *qp, struct sim_op *op, struct sim_qp *target)
{
	const struct sim_fabric *fabric = qp->dev->fabric;
	bool backs_off = fabric->faults.rnr_backoff != 0;
	uint64_t retries = backs_off ? op->refusals : (fabric->now - op->waiting_since) / RETRY_NS;

	/* A flow is tried in every round, which stands for one retry in each RETRY_NS. */
	if (backs_off || op->refusals == 0 || fabric->now - op->refused_at >= RETRY_NS) {
		op->refused_at = fabric->now;
		op->refusals++;
		target->activity.refusals++;
	}
	if (qp->params.type != SIM_QP_SRD ||
	    (qp->attr.rnr_retry != SIM_RNR_FOREVER && retries >= qp->attr.rnr_retry))
		return refuse(qp, op, target->dev, RING_REMOTE_NOT_READY);
	return backs_off ? back_off(qp, op) : WAITS_FOR_BUFFER;
}

static bool
accepts(const struct sim_qp *target, const struct sim_qp *qp)
{
	return target != NULL && !target->lent && target->attr.state >= SIM_QP_RTR &&
	       target->attr.state != SIM_QP_ERR && target->params.type == qp->params.type;
}

static enum outcome
attempt(struct sim_batch *batch, struct sim_op *op)
{
	struct sim_qp *qp = batch->qp;
	const struct sim_ah *ah = sim_object(qp->dev, SIM_OBJ_AH, op->wqe.ah);
	struct sim_qp *target;
	uint8_t status;

	if (ah == NULL || ah->serial != op->ah_serial)
		return finish(qp, op, RING_BAD_AH);
	if (!can_reach(qp->dev, ah->peer, op))
		return wait_for_network(qp, op, ah->peer);
	if (ah->peer->paused || qp->dev->fabric->now < op->deliver_at)
		return WAITS_FOR_NETWORK;
	target = sim_find_qp(ah->peer, op->wqe.dest_qpn);
	if (!accepts(target, qp))
		return refuse(qp, op, ah->peer, RING_REMOTE_BAD_QPN);
	if (op->wqe.qkey != target->attr.qkey && qp->dev->fabric->faults.ignore_qkey == 0) {
		ah->peer->stats.qkey_viol++;
		return refuse(qp, op, ah->peer, qp->dev->fabric->faults.qkey_status);
	}
	status = sim_deliver(batch, op, target);
	if (status == RING_OK)
		return TAKEN;
	if (status == RING_REMOTE_NOT_READY)
		return wait_for_buffer(qp, op, target);
	return status == RING_BAD_LKEY ? finish(qp, op, status) : refuse(qp, op, ah->peer, status);
}

static struct sim_flow *
find_flow(struct sim_qp *qp, const struct sim_op *op)
{
	struct sim_flow *flow;

	LIST_FOREACH(flow, &qp->flows, link) {
		if (flow->ah == op->wqe.ah && flow->qpn == op->wqe.dest_qpn)
			break;
	}
	return flow;
}

static void
park(struct sim_qp *qp, struct sim_flow *flow, struct sim_op *op)
{
	if (flow == NULL) {
		flow = calloc(1, sizeof(*flow));
		if (flow == NULL) {
			finish(qp, op, RING_INTERNAL_ERROR);
			return;
		}
		TAILQ_INIT(&flow->ops);
		flow->ah = op->wqe.ah;
		flow->qpn = op->wqe.dest_qpn;
		flow->last_retry = qp->dev->fabric->now;
		LIST_INSERT_HEAD(&qp->flows, flow, link);
	}
	TAILQ_INSERT_TAIL(&flow->ops, op, link);
}

/* Tries a flow's requests in order, and returns what stopped it. */
static enum outcome
retry_flow(struct sim_batch *batch, struct sim_flow *flow)
{
	while (!TAILQ_EMPTY(&flow->ops) && batch->count < SIM_BATCH) {
		struct sim_op *op = TAILQ_FIRST(&flow->ops);
		enum outcome outcome;

		TAILQ_REMOVE(&flow->ops, op, link);
		outcome = attempt(batch, op);
		if (outcome == TAKEN)
			continue;
		TAILQ_INSERT_HEAD(&flow->ops, op, link);
		if (batch->qp->dev->fabric->now - flow->last_retry >= RETRY_NS) {
			flow->last_retry = batch->qp->dev->fabric->now;
			count_retry(batch->qp->dev, op);
		}
		return outcome;
	}
	return TAKEN;
}

/* Returns whether a flow still waits for a buffer. */
static bool
retry_flows(struct sim_batch *batch)
{
	struct sim_flow *next = LIST_FIRST(&batch->qp->flows);
	bool not_ready = false;

	while (next != NULL) {
		struct sim_flow *flow = next;

		next = LIST_NEXT(flow, link);
		not_ready |= retry_flow(batch, flow) == WAITS_FOR_BUFFER;
		if (TAILQ_EMPTY(&flow->ops)) {
			LIST_REMOVE(flow, link);
			free(flow);
		}
	}
	return not_ready;
}

/* Tries the requests whose timers have run out. */
static void
retry_timers(struct sim_batch *batch, struct sim_ops *timers)
{
	struct sim_qp *qp = batch->qp;

	while (!TAILQ_EMPTY(timers) && batch->count < SIM_BATCH) {
		struct sim_op *op = TAILQ_FIRST(timers);

		if (!sim_is_due(qp->dev->fabric, op->deliver_at))
			break;
		TAILQ_REMOVE(timers, op, link);
		op->waiting_since = qp->dev->fabric->now;
		if (attempt(batch, op) != TAKEN)
			park(qp, find_flow(qp, op), op);
	}
}

static bool
is_backing_off(const struct sim_qp *qp)
{
	for (unsigned int step = 0; step < SIM_BACKOFF_STEPS; step++) {
		if (!TAILQ_EMPTY(&qp->backoff[step]))
			return true;
	}
	return false;
}

/* The copy stays out of its flow, so that later requests pass it. */
static void
deliver_later(struct sim_qp *qp, const struct sim_op *op, uint64_t ns)
{
	struct sim_op *copy = malloc(sizeof(*copy));

	if (copy == NULL)
		return;
	*copy = *op;
	copy->is_copy = true;
	qp->copies++;
	/* The time runs from the completion, which has yet to travel. */
	start_timer(&qp->late, copy, ns + latency_ns(qp->dev->fabric));
}

void
sim_hand_over_waiting(const struct sim_qp *qp)
{
	for (uint32_t i = 0; i < qp->dev->objects[SIM_OBJ_QP].end; i++) {
		struct sim_qp *heir = sim_object(qp->dev, SIM_OBJ_QP, i);
		const struct sim_flow *flow;
		const struct sim_op *op;

		if (heir == NULL || heir == qp || heir->pd != qp->pd)
			continue;
		LIST_FOREACH(flow, &qp->flows, link) {
			TAILQ_FOREACH(op, &flow->ops, link)
				deliver_later(heir, op, 0);
		}
		return;
	}
}

/* Returns whether an injected status has finished the request. */
static bool
inject(struct sim_qp *qp, struct sim_op *op)
{
	const struct sim_ah *ah = sim_object(qp->dev, SIM_OBJ_AH, op->wqe.ah);
	const struct sim_injection *rule = sim_find_injection(qp, op, ah == NULL ? NULL : ah->peer);

	if (rule == NULL)
		return false;
	op->forced = true;
	op->status = rule->status;
	op->truncated = rule->truncated;
	op->unreported = rule->unreported;
	op->deliver_at = qp->dev->fabric->now + rule->late_us * NS_PER_US;
	if (!rule->delivered && rule->late_us != 0)
		deliver_later(qp, op, rule->late_us * NS_PER_US);
	if (!rule->delivered)
		finish(qp, op, rule->status);
	return !rule->delivered;
}

/* Returns whether the queue pair's later requests may follow. */
static bool
arrive(struct sim_batch *batch, struct sim_op *op)
{
	struct sim_qp *qp = batch->qp;
	struct sim_flow *flow = find_flow(qp, op);
	enum outcome outcome = WAITS_FOR_NETWORK;

	if (inject(qp, op))
		return true;
	op->waiting_since = qp->dev->fabric->now;
	if (flow == NULL || !sim_op_notifies(op))
		outcome = attempt(batch, op);
	if (outcome != TAKEN)
		park(qp, flow, op);
	return qp->dev->fabric->faults.head_of_line == 0 ||
	       (outcome != WAITS_FOR_BUFFER && !is_backing_off(qp));
}

/*
 * A queue pair with work earns credit for the time since the last look, so a late simulator costs
 * it nothing. One without work loses credit as fast, down to one message.
 */
void
sim_pace(struct sim_qp *qp)
{
	const struct sim_fabric *fabric = qp->dev->fabric;
	uint64_t rate = fabric->faults.message_rate;
	uint64_t earned = MIN(fabric->now - qp->credited_at, NS_PER_S) * rate;

	qp->credited_at = fabric->now;
	if (!TAILQ_EMPTY(&qp->ready))
		qp->credit = MIN(qp->credit + earned, MESSAGE_CREDIT + CATCH_UP_NS * rate);
	else if (qp->credit > MESSAGE_CREDIT + earned)
		qp->credit -= earned;
	else
		qp->credit = MIN(qp->credit + earned, MESSAGE_CREDIT);
}

static bool
start_ready(struct sim_batch *batch)
{
	struct sim_qp *qp = batch->qp;
	struct sim_fabric *fabric = qp->dev->fabric;
	unsigned int room = SIM_BATCH - batch->count;
	struct sim_op *ops[SIM_BATCH];
	unsigned int count;

	if (fabric->faults.reorder != 0)
		room = MIN(room, REORDER_WINDOW);
	if (fabric->faults.message_rate != 0)
		room = MIN(room, qp->credit / MESSAGE_CREDIT);
	count = sim_take_ops(fabric, &qp->ready, ops, room, false);
	for (unsigned int i = 0; i < count; i++) {
		qp->credit -= MIN(qp->credit, MESSAGE_CREDIT);
		if (fabric->faults.latency_us != 0) {
			put_on_wire(&qp->outbound, ops[i]);
			continue;
		}
		if (arrive(batch, ops[i]))
			continue;
		for (unsigned int rest = count - 1; rest > i; rest--)
			TAILQ_INSERT_HEAD(&qp->ready, ops[rest], link);
		break;
	}
	return count > 0;
}

/* Lets requests arrive from the wire, and then starts new ones. Returns whether there were any. */
static bool
advance(struct sim_batch *batch)
{
	struct sim_qp *qp = batch->qp;
	struct sim_fabric *fabric = qp->dev->fabric;
	bool moved = false;

	while (batch->count < SIM_BATCH) {
		struct sim_op *op = take_from_wire(fabric, &qp->outbound);

		if (op == NULL)
			break;
		moved = true;
		if (!arrive(batch, op))
			return true;
	}
	return start_ready(batch) || moved;
}

/* Returns whether any answer has come back. */
static bool
take_answers(struct sim_qp *qp)
{
	struct sim_op *op;
	bool moved = false;

	while ((op = take_from_wire(qp->dev->fabric, &qp->inbound)) != NULL) {
		sim_finish_op(qp, op, op->status);
		moved = true;
	}
	return moved;
}

bool
sim_transmit(struct sim_qp *qp)
{
	bool moved = take_answers(qp);
	struct sim_batch batch;
	bool not_ready;

	batch.qp = qp;
	batch.count = 0;
	not_ready = retry_flows(&batch);
	retry_timers(&batch, &qp->late);
	/* Those that have waited least go first: a device owes the others nothing. */
	for (unsigned int step = 0; step < SIM_BACKOFF_STEPS; step++)
		retry_timers(&batch, &qp->backoff[step]);
	if (qp->dev->fabric->faults.head_of_line == 0 || !(not_ready || is_backing_off(qp)))
		moved |= advance(&batch);
	if (batch.count == 0)
		return moved;
	sim_deliver_batch(&batch);
	for (unsigned int i = 0; i < batch.count; i++) {
		const struct sim_delivery *delivery = &batch.deliveries[i];

		answer(qp, delivery->op, delivery->target->dev, delivery->status);
	}
	return true;
}
