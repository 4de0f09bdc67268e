/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "run.h"

#include <stdlib.h>

#define DEFAULT_WARMUP 1000
#define DEFAULT_WARMUP_MS 200
#define WATCH_MS 1
#define NEVER UINT64_MAX

/* A test has three: the first message, the warm-up and the measurement. */
struct phase {
	uint64_t count;
	uint64_t duration_ms; /* or NOT_GIVEN */
	double interval; /* ticks from message to message; 0 to send as soon as there is room */
	struct histogram *histogram;

	uint64_t start;
	uint64_t posted;
	unsigned int next_lane;
};

void
run_arrived(struct run *run, struct lane *lane, uint64_t seq, uint64_t now)
{
	run->last_arrival = now;
	if (seq >= lane->next || !tracker_add(&lane->tracker, seq, &run->tally))
		return;
	if (seq >= lane->oldest) {
		lane->in_flight--;
		run->in_flight--;
		while (tracker_has(&lane->tracker, lane->oldest))
			lane->oldest++;
	}
	if (run->test->latency && seq >= lane->phase_first && lane->next - seq <= TRACKER_SPAN) {
		uint64_t ns = (now - lane->flights[seq % TRACKER_SPAN].start) * run->ns_per_tick;

		histogram_add(run->histogram, ns);
		run->slowest_ns = RTE_MAX(run->slowest_ns, ns);
	}
}

/* Stop waiting for frames that were posted before a time. One that still comes is counted. */
static void
give_up(struct run *run, struct lane *lane, uint64_t before)
{
	while (lane->oldest < lane->next &&
	       lane->flights[lane->oldest % TRACKER_SPAN].posted < before) {
		lane->in_flight--;
		run->in_flight--;
		do
			lane->oldest++;
		while (tracker_has(&lane->tracker, lane->oldest));
	}
}

static uint64_t
room_in(const struct run *run, const struct lane *lane)
{
	/* A slot is free only when the message that last used it has arrived. */
	uint64_t span = run->test->latency && run->rdma.slots > 0 ? run->rdma.slots : TRACKER_SPAN;
	uint64_t room = RTE_MIN(run->test->depth - lane->in_flight, (uint32_t)BURST);

	return RTE_MIN(room, span - (lane->next - lane->oldest));
}

static int
post_on(struct run *run, struct phase *phase, struct lane *lane, unsigned int count)
{
	uint64_t now;
	int posted = run->transport->post(run, lane, count, &now);

	if (posted <= 0)
		return posted;
	for (int i = 0; i < posted; i++, phase->posted++) {
		struct flight *flight = &lane->flights[lane->next++ % TRACKER_SPAN];
		uint64_t due = phase->start + (uint64_t)(phase->posted * phase->interval);

		flight->posted = now;
		flight->start = phase->interval > 0 ? RTE_MIN(due, now) : now;
	}
	lane->in_flight += posted;
	run->in_flight += posted;
	run->result->sent += posted;
	return posted;
}

/* Returns the number of messages posted, or -1. */
static int
post_due(struct run *run, struct phase *phase, uint64_t now)
{
	uint64_t due = phase->count, before = phase->posted;

	if (phase->interval > 0)
		due = RTE_MIN(due, (uint64_t)((now - phase->start) / phase->interval) + 1);
	for (unsigned int i = 0; i < run->test->queues && phase->posted < due; i++) {
		struct lane *lane = &run->lanes[phase->next_lane];
		uint64_t room = room_in(run, lane);

		if (++phase->next_lane == run->test->queues)
			phase->next_lane = 0;
		if (room > 0 && post_on(run, phase, lane, RTE_MIN(room, due - phase->posted)) < 0)
			return -1;
	}
	return phase->posted - before;
}

static int
watch(struct run *run, const struct phase *phase, uint64_t now)
{
	uint64_t patience = ticks_from_ms(run->session->options->loss_timeout_ms);
	/* At a fixed rate no answer can be expected until the next message is due. */
	uint64_t expected = run->last_arrival + (uint64_t)phase->interval;

	progress_update(&run->progress, run->result->sent, run->tally.received, run->slowest_ns);
	run->slowest_ns = 0;
	/* An RDMA operation is never lost: it completes or fails. */
	if (run->test->op == OP_SEND && now > patience)
		for (unsigned int i = 0; i < run->test->queues; i++)
			give_up(run, &run->lanes[i], now - patience);
	return now > expected ? session_check_silence(run->session, now - expected) : 0;
}

/* Ask the server until it has everything, or has had nothing new for too long. */
static int
settle(struct run *run)
{
	uint64_t patience = ticks_from_ms(run->session->options->loss_timeout_ms);
	uint64_t received = NEVER, changed = 0;

	do {
		json_t *reply = session_call(run->session, "count", json_object());
		int ret = reply != NULL ? tally_from_json(&run->server_tally,
							  json_object_get(reply, "tally")) :
					  -1;

		json_decref(reply);
		if (ret < 0)
			return -1;
		if (run->server_tally.received != received)
			changed = rte_rdtsc();
		received = run->server_tally.received;
	} while (received < run->result->sent && rte_rdtsc() - changed < patience);
	run->last_arrival = changed;
	for (unsigned int i = 0; i < run->test->queues; i++)
		give_up(run, &run->lanes[i], NEVER);
	run->tally.received = received;
	return 0;
}

static int
run_phase(struct run *run, struct phase *phase)
{
	/* The last frames of a one-way stream may ask for no acknowledgement. */
	bool drains = run->test->echo || run->test->op != OP_SEND;
	uint64_t end = NEVER, next_watch = 0;

	for (unsigned int i = 0; i < run->test->queues; i++)
		run->lanes[i].phase_first = run->lanes[i].next;
	run->histogram = phase->histogram;
	run->last_arrival = phase->start = rte_rdtsc();
	if (phase->duration_ms != NOT_GIVEN)
		end = phase->start + ticks_from_ms(phase->duration_ms);
	for (;;) {
		uint64_t now = rte_rdtsc();
		int posted, polled;
		bool sending;

		/* Messages that are overdue at the end are the tail, so one more window goes. */
		if (now >= end) {
			uint64_t extra =
				phase->interval > 0 ? run->test->depth * run->test->queues : 0;

			phase->count = RTE_MIN(phase->count, phase->posted + extra);
			end = NEVER;
		}
		sending = phase->posted < phase->count && !stop_requested();
		if (!sending && (run->in_flight == 0 || !drains))
			break;
		posted = sending ? post_due(run, phase, now) : 0;
		polled = posted < 0 ? -1 : run->transport->poll(run);
		if (polled < 0)
			return -1;
		if (now >= next_watch) {
			if (watch(run, phase, now) < 0)
				return -1;
			next_watch = now + ticks_from_ms(WATCH_MS);
		}
		session_turn(run->session, posted + polled > 0);
	}
	return test_counted_by_server(run->test) ? settle(run) : 0;
}

/* Start or stop the server's own stream. The reply counts it from its start until its stop. */
static json_t *
call_reverse(struct run *run, bool on)
{
	return session_call(run->session, "reverse", json_pack("{sb}", "on", on));
}

static int
start_reverse(struct run *run)
{
	json_t *reply = call_reverse(run, true);
	int ret = reply != NULL ? 0 : -1;

	json_decref(reply);
	return ret;
}

static int
stop_reverse(struct run *run)
{
	uint64_t start = rte_rdtsc(), in_flight;

	do {
		json_t *reply = run->transport->poll(run) >= 0 ? call_reverse(run, false) : NULL;

		if (reply == NULL)
			return -1;
		run->result->reverse_messages = object_integer(reply, "messages");
		run->result->reverse_seconds = json_number_value(json_object_get(reply, "seconds"));
		in_flight = object_integer(reply, "in_flight");
		for (unsigned int i = 0; i < run->test->queues && test_writes(run->test); i++)
			run->lanes[i].reverse_writes = json_integer_value(
				json_array_get(json_object_get(reply, "completed"), i));
		json_decref(reply);
		if (in_flight > 0 &&
		    rte_rdtsc() - start > ticks_from_ms(run->session->options->timeout_ms))
			return fail("%" PRIu64 " of the server's operations never completed",
				    in_flight);
	} while (in_flight > 0);
	return 0;
}

static int
measure(struct run *run)
{
	const struct options *options = run->session->options;
	struct result *result = run->result;
	struct phase first = {1, NOT_GIVEN, 0, &result->first};
	struct phase warmup = {options->warmup, NOT_GIVEN, 0, &result->warmup};
	struct phase timed = {options->iters, options->duration_ms, 0, &result->measured};
	struct port_sent start, end;
	uint64_t before, due;
	int ret;

	if (options->warmup == NOT_GIVEN) {
		warmup.count = RTE_MIN(options->iters, (uint64_t)DEFAULT_WARMUP);
		warmup.duration_ms = DEFAULT_WARMUP_MS;
	}
	if (run->test->rate > 0) {
		timed.interval = (double)rte_get_tsc_hz() / run->test->rate;
		if (timed.duration_ms != NOT_GIVEN)
			timed.count =
				RTE_MIN(timed.count, (uint64_t)((double)run->test->rate *
								timed.duration_ms / MS_PER_S));
		timed.count = RTE_MAX(timed.count, UINT64_C(1));
	}
	due = timed.count;
	if (run_phase(run, &first) < 0 || run_phase(run, &warmup) < 0)
		return -1;
	if (test_has_reverse_stream(run->test) && start_reverse(run) < 0)
		return -1;
	before = run->tally.received;
	start = port_sent(run->session->port);
	ret = run_phase(run, &timed);
	end = port_sent(run->session->port);
	if (run->test->op == OP_SEND) {
		result->tx_frames = end.frames - start.frames;
		result->tx_messages = end.messages - start.messages;
	}
	result->messages = run->tally.received - before;
	result->seconds = seconds_from_ticks(run->last_arrival - timed.start);
	if (run->test->rate > 0)
		result->unsent = due - timed.count;
	if (run->test->both_ways && run->test->echo) {
		result->reverse_messages = result->messages;
		result->reverse_seconds = result->seconds;
	}
	return ret == 0 && test_has_reverse_stream(run->test) ? stop_reverse(run) : ret;
}

static int
begin_test(struct run *run, json_t *request)
{
	json_t *reply = session_begin(run->session, run->test, json_incref(request));
	int ret;

	if (reply == NULL) {
		run->result->refused = run->session->connected;
		return -1;
	}
	ret = run->transport->connect(run, reply);
	if (ret == 0)
		run->result->server = json_incref(json_object_get(reply, "server"));
	json_decref(reply);
	return ret;
}

static int
end_test(struct run *run)
{
	json_t *completed = json_array(), *reply;
	int ret;

	for (unsigned int i = 0; i < run->test->queues; i++)
		json_array_append_new(completed, json_integer(run->lanes[i].oldest));
	reply = session_call(run->session, "end", json_pack("{so}", "completed", completed));
	if (reply == NULL)
		return -1;
	ret = tally_from_json(&run->server_tally, json_object_get(reply, "tally"));
	run->result->allowed_drops = object_integer(reply, "allowed_drops");
	run->result->server_retransmits = json_incref(json_object_get(reply, "retransmits"));
	json_decref(reply);
	return ret;
}

static void
add_up(struct run *run, bool complete)
{
	struct tally *tally = &run->result->tally;

	*tally = test_counted_by_server(run->test) ? run->server_tally : run->tally;
	if (!complete)
		tally->received = run->tally.received;
	tally->verified = run->tally.verified + run->server_tally.verified;
	tally->corrupted = run->tally.corrupted + run->server_tally.corrupted;
}

static int
conduct(struct run *run)
{
	const struct port *port = run->session->port;
	json_t *retransmits = port_retransmits(port);
	uint64_t allowed_drops = port_allowed_drops(port);
	int ret;

	progress_start(&run->progress, run->test, run->session->options->progress_ms);
	ret = measure(run);
	progress_stop(&run->progress);
	run->result->interrupted = stop_requested();
	if (ret == 0)
		ret = end_test(run);
	port_settle_xstats(port);
	run->result->allowed_drops += port_allowed_drops(port) - allowed_drops;
	run->result->retransmits = port_retransmits_since(port, retransmits);
	return ret;
}

static struct run *
create(struct session *session, struct result *result)
{
	size_t size = sizeof(struct run) + result->test.queues * sizeof(struct lane);
	struct run *run = malloc(size);

	if (run == NULL)
		return NULL;
	/* Touch every page now, or its fault would land in a sample. */
	explicit_bzero(run, size);
	explicit_bzero(&result->measured, sizeof(result->measured));
	run->session = session;
	run->test = &result->test;
	run->transport = run->test->op == OP_SEND ? &send_transport : &rdma_transport;
	run->result = result;
	run->ns_per_tick = (double)NS_PER_S / rte_get_tsc_hz();
	for (unsigned int i = 0; i < run->test->queues; i++)
		run->lanes[i].queue = i;
	return run;
}

int
run_test(struct session *session, struct result *result)
{
	struct run *run = create(session, result);
	json_t *request = json_object();
	int ret = run != NULL ? port_use_for(session->port, run->test) : fail("out of memory");

	if (ret == 0)
		ret = run->transport->open(run, request);
	result->refused = ret < 0;
	if (ret == 0) {
		ret = begin_test(run, request);
		if (ret == 0)
			ret = conduct(run);
		run->transport->close(run, ret == 0);
		add_up(run, ret == 0);
	}
	port_use_for(session->port, NULL);
	json_decref(request);
	free(run);
	return ret;
}
