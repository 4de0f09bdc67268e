/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * The checks that go past the driver. Each sends messages of a length of its own, so that a fault
 * in a test, or a trace on a device, can be tied to one check.
 */

#include "common/payload.h"
#include "selftest.h"

enum length {
	LENGTH_HEAD_OF_LINE = 2001,
	LENGTH_RING_SLOTS,
	LENGTH_CQ_SIZE,
	LENGTH_DELIVERED_ONCE,
	LENGTH_DELIVERED_SOON,
	LENGTH_TWO_BUFFER_RECEIVE,
	LENGTH_TWO_BUFFER_SEND,
	LENGTH_RETRY_FOREVER,
	LENGTH_ALL_SERVED,
	LENGTH_IMMEDIATE_SENDER,
	LENGTH_REFUSAL,
	LENGTH_DESTROY,
	LENGTH_QKEY,
	LENGTH_REGION_RANGE,
	LENGTH_LOOPBACK,
	LENGTH_POSTED_BUFFERS,
	LENGTH_FAILED_SEND,
};

#define NO_RNR_RETRY "a device always retries, which hides this"

/* Sends that go together. Three groups do not lap the ring, which only ring-slots tries. */
#define GROUP (PROBE_DEPTH / 4)
#define DELIVERY_MS 200
#define RETRY_MS 1500
#define WRITES 100
/* As the driver's FENCE_MS; and for how long a failed send is looked for after that. */
#define FENCE_MS 250
#define AFTER_FENCE_MS 1000

enum verdict
selftest_probe(struct selftest *selftest, enum verdict (*check)(struct probe *probe),
	       bool to_own_device)
{
	struct client *client = &selftest->client;
	bool is_local = to_own_device || client->nb_ports == 2;
	enum verdict verdict = NOT_OBSERVABLE;
	struct probe probe;
	json_t *finding;

	/* Between local ports a probe needs no frames, only devices that reach each other. */
	if (!to_own_device && selftest->no_contact != NULL &&
	    !(is_local && port_link_is_up(&client->ports[0])))
		return conclude(NOT_OBSERVABLE, "there is no other end");
	probe_open(&probe, &selftest->options, &client->ports[0],
		   is_local ? NULL : &client->session,
		   &client->ports[to_own_device ? 0 : client->nb_ports - 1]);
	if (!probe.has_failed)
		verdict = check(&probe);
	/* What a check makes of steps that were not done counts for nothing. */
	finding = probe.has_failed ? json_incref(probe.why_failed) : json_string(failure());
	verdict = probe.has_failed ? NOT_OBSERVABLE : verdict;
	probe_close(&probe);
	failure_set("%s", json_string_value(finding));
	json_decref(finding);
	return verdict;
}

static bool
await_all_arrivals(struct probe *probe, uint32_t count)
{
	return probe_await_arrivals(probe, count, probe->options->loss_timeout_ms);
}

/* Whether every request so far completes well, and arrives intact and once. */
static bool
all_is_delivered(struct probe *probe)
{
	bool completed = probe_await_completions(probe, probe->posted);
	bool arrived =
		await_all_arrivals(probe, completed && probe->errors == 0 ? probe->posted : 0);

	if (completed && arrived && probe->errors + probe_count(probe, "errors") == 0 &&
	    probe_count(probe, "duplicates") + probe_count(probe, "corrupted") == 0)
		return true;
	failure_set(
		"of %u messages of %u bytes, %u completed, %u with an error (last status %u); %u arrived, "
		"%u twice and %u damaged",
		probe->posted, probe->length, probe->completed, probe->errors, probe->last_error,
		probe_count(probe, "received"), probe_count(probe, "duplicates"),
		probe_count(probe, "corrupted"));
	return false;
}

/* Fill the rings so many times, and leave them for pause_ms before the first poll. */
static enum verdict
exchange(struct probe *probe, uint32_t length, unsigned int rounds, uint64_t pause_ms)
{
	probe->length = length;
	while (rounds-- > 0) {
		probe_post_receives(probe, OPEN, PROBE_DEPTH);
		probe_send(probe, 0, OPEN, PROBE_DEPTH);
		probe_pause(probe, pause_ms);
		if (!all_is_delivered(probe))
			return BROKEN;
	}
	return conclude(HELD, "%u messages of %u bytes: %u out of order, %u without their sender",
			probe->posted, length, probe_count(probe, "reordered"),
			probe_count(probe, "strangers"));
}

/* Returns whether messages pass those that wait for the full receiver. */
static bool
overtake(struct probe *probe, unsigned int nb_waiting, unsigned int rounds)
{
	probe_send(probe, 0, FULL, nb_waiting);
	probe_pause(probe, MOMENT_MS);
	while (rounds-- > 0) {
		probe_post_receives(probe, OPEN, GROUP);
		probe_send(probe, 0, OPEN, GROUP);
		if (!probe_await_completions(probe, probe->posted - nb_waiting) ||
		    probe->errors > 0 || !await_all_arrivals(probe, probe->posted - nb_waiting))
			return false;
	}
	return true;
}

/* Returns how many sends to the sender's own device succeed, or -1 if it cannot reach itself. */
static int
overtake_on_own_device(struct probe *probe)
{
	const uint32_t before = probe->completed;
	struct probe own;

	probe_open(&own, probe->options, probe->port, NULL, probe->port);
	own.length = probe->length;
	probe_post_receives(&own, OPEN, GROUP);
	probe_aim_at(probe, &own);
	probe_send(probe, 0, OPEN, own.has_failed ? 0 : GROUP);
	probe_await_completions(probe, probe->posted - GROUP);
	probe_close_other(probe, &own);
	return probe->errors > 0 ? -1 : (int)(probe->completed - before);
}

enum verdict
check_head_of_line(struct probe *probe)
{
	bool passed;
	int elsewhere;

	probe->length = LENGTH_HEAD_OF_LINE;
	passed = overtake(probe, GROUP, 1);
	if (probe->errors > 0)
		return conclude(NOT_OBSERVABLE, "sends failed with status %u", probe->last_error);
	if (!passed)
		return conclude(BROKEN, "%u of %u sends passed %u that waited for a full receiver",
				probe_count(probe, "received"), GROUP, GROUP);
	elsewhere = probe_spans_devices(probe) ? overtake_on_own_device(probe) : -1;
	if (elsewhere < 0)
		return conclude(HELD,
				"%u sends to its device passed %u that waited for a full receiver",
				GROUP, GROUP);
	return conclude(
		elsewhere == GROUP ? HELD : BROKEN,
		"%u sends to its device, and %d of %u to another, passed %u that waited for a full receiver",
		GROUP, elsewhere, GROUP, GROUP);
}

enum verdict
check_ring_slots(struct probe *probe)
{
	bool passed;

	probe->length = LENGTH_RING_SLOTS;
	passed = overtake(probe, 1, 32);
	if (probe->errors > 0)
		return conclude(NOT_OBSERVABLE, "sends failed with status %u", probe->last_error);
	if (probe->completed == 0)
		return conclude(NOT_OBSERVABLE, "no send passes one that waits");
	if (!passed)
		return conclude(BROKEN, "only %u sends passed one that waited, in a ring of %u",
				probe_count(probe, "received"), PROBE_DEPTH);
	probe_post_receives(probe, FULL, 1);
	if (!all_is_delivered(probe))
		return BROKEN;
	return conclude(HELD, "a waiting send outlasted %u others in a ring of %u",
			probe->posted - 1, PROBE_DEPTH);
}

enum verdict
check_write_complete(struct probe *probe)
{
	if (!probe_has(probe, RTE_PMD_EFA_CAP_RDMA_WRITE))
		return conclude(NOT_OBSERVABLE, NO_WRITE);
	probe->length = PROBE_REGION_SIZE;
	for (uint64_t key = 2; probe->posted < WRITES; key++) {
		payload_fill(probe->end->memory->region, PROBE_REGION_SIZE, key);
		probe_rdma(probe, OP_WRITE, 0);
		if (!probe_await_completions(probe, probe->posted) || probe->errors > 0)
			return conclude(BROKEN, "a write failed or never ended (status %u)",
					probe->last_error);
		if (!probe_target_holds(probe, key))
			return conclude(BROKEN,
					"write %u had completed, and its data was not there",
					probe->posted);
	}
	return conclude(HELD, "%u writes of %u bytes, each checked at its completion", WRITES,
			probe->length);
}

enum verdict
check_cq_size(struct probe *probe)
{
	return exchange(probe, LENGTH_CQ_SIZE, 4, MOMENT_MS / 2);
}

enum verdict
check_delivered_once(struct probe *probe)
{
	return exchange(probe, LENGTH_DELIVERED_ONCE, 32, 0);
}

enum verdict
check_delivered_soon(struct probe *probe)
{
	bool in_time;

	probe->length = LENGTH_DELIVERED_SOON;
	probe_post_receives(probe, OPEN, PROBE_DEPTH);
	probe_send(probe, 0, OPEN, PROBE_DEPTH);
	if (!probe_await_completions(probe, PROBE_DEPTH) || probe->errors > 0)
		return conclude(NOT_OBSERVABLE, "the sends did not succeed");
	in_time = probe_await_arrivals(probe, PROBE_DEPTH, DELIVERY_MS);
	return conclude(in_time ? HELD : BROKEN, "%u of %u had arrived",
			probe_count(probe, "received"), PROBE_DEPTH);
}

enum verdict
check_two_buffer_receive(struct probe *probe)
{
	if (object_integer(probe->target, "max_receive_buffers") < 2)
		return conclude(NOT_OBSERVABLE,
				"the device takes one buffer, so the driver posts one");
	probe->split_receives = true;
	return exchange(probe, LENGTH_TWO_BUFFER_RECEIVE, 3, 0);
}

enum verdict
check_two_buffer_send(struct probe *probe)
{
	if (probe->end->max_send_buffers < 2)
		return conclude(NOT_OBSERVABLE,
				"the device takes one buffer, so the driver posts one");
	probe->split_sends = true;
	return exchange(probe, LENGTH_TWO_BUFFER_SEND, 1, 0);
}

enum verdict
check_longest_message(struct probe *probe)
{
	return exchange(probe, probe->end->max_length, 1, 0);
}

static enum verdict
send_to_own_device(struct probe *probe)
{
	return exchange(probe, LENGTH_LOOPBACK, 1, 0);
}

enum verdict
check_loopback(struct selftest *selftest)
{
	return selftest_probe(selftest, send_to_own_device, true);
}

enum verdict
check_retry_forever(struct probe *probe)
{
	probe->length = LENGTH_RETRY_FOREVER;
	probe_send(probe, 0, FULL, 1);
	probe_pause(probe, RETRY_MS);
	if (probe->completed > 0)
		return conclude(BROKEN, "a send to a full receiver ended with status %u",
				probe->last_error);
	probe_post_receives(probe, FULL, 1);
	return all_is_delivered(probe) ?
		       conclude(HELD, "a send waited %u ms, and then arrived", RETRY_MS) :
		       BROKEN;
}

/* Who gets a scarce buffer first is not judged: credit shares a receiver among its senders. */
enum verdict
check_all_served(struct probe *probe)
{
	const bool has_two_devices = probe->session == NULL && probe_spans_devices(probe);
	uint32_t errors;
	struct probe other;

	/* With a server, the target's port stands for this end's own. */
	probe_open(&other, probe->options, probe->target_port, NULL, probe->target_port);
	probe_aim_at(&other, probe);
	other.length = probe->length = LENGTH_ALL_SERVED;
	probe_send(probe, 0, FULL, GROUP);
	other.posted = probe->posted;
	probe_send(&other, 0, FULL, GROUP);
	probe_pause(probe, MOMENT_MS);
	for (unsigned int given = 1; given <= 2 * GROUP; given++) {
		probe_post_receives(probe, FULL, 1);
		if (!await_all_arrivals(probe, given))
			break;
	}
	probe_pause(probe, 0);
	probe_pause(&other, 0);
	errors = probe->errors + other.errors;
	probe_close_other(probe, &other);
	if (errors > 0)
		return conclude(NOT_OBSERVABLE, "%u of the waiting sends failed", errors);
	return conclude(probe_count(probe, "received") == 2 * GROUP ? HELD : BROKEN,
			"%u of %u waiting sends, from two %s, took a buffer when it came",
			probe_count(probe, "received"), 2 * GROUP,
			has_two_devices ? "devices" : "queue pairs of one device");
}

enum verdict
check_posted_buffers(struct probe *probe)
{
	if (!probe_has(probe, RTE_PMD_EFA_CAP_RNR_RETRY))
		return conclude(NOT_OBSERVABLE, NO_RNR_RETRY);
	probe_stop_retrying(probe);
	if (exchange(probe, LENGTH_POSTED_BUFFERS, 8, 0) != HELD)
		return BROKEN;
	return conclude(HELD, "%u sends filled the ring to its last buffer, with no retry",
			probe->posted);
}

enum verdict
check_failed_send(struct probe *probe)
{
	if (!probe_has(probe, RTE_PMD_EFA_CAP_RNR_RETRY))
		return conclude(NOT_OBSERVABLE, NO_RNR_RETRY);
	probe_stop_retrying(probe);
	probe->length = LENGTH_FAILED_SEND;
	probe_send(probe, 0, FULL, 1);
	if (!probe_await_completions(probe, 1) || probe->errors == 0)
		return conclude(NOT_OBSERVABLE, "a send to a full receiver did not fail");
	probe_pause(probe, FENCE_MS);
	probe_post_receives(probe, FULL, 1);
	if (probe_await_arrivals(probe, 1, AFTER_FENCE_MS))
		return conclude(BROKEN,
				"a send arrived over %u ms after it had failed with status %u",
				FENCE_MS, probe->last_error);
	return conclude(HELD, "a send that failed with status %u took no buffer afterwards",
			probe->last_error);
}

enum verdict
check_inline_send(struct probe *probe)
{
	probe->inline_sends = true;
	return exchange(probe, probe->end->max_inline, 1, 0);
}

static bool
immediate_is_delivered(struct probe *probe, uint32_t length)
{
	probe->length = length;
	probe_post_receives(probe, 0, 1);
	probe_rdma(probe, OP_WRITE_IMM, 0);
	return all_is_delivered(probe);
}

enum verdict
check_empty_write(struct probe *probe)
{
	if (!probe_has(probe, RTE_PMD_EFA_CAP_RDMA_WRITE))
		return conclude(NOT_OBSERVABLE, NO_WRITE);
	return immediate_is_delivered(probe, 0) ? conclude(HELD, "it arrived") : BROKEN;
}

enum verdict
check_immediate_sender(struct probe *probe)
{
	if (!probe_has(probe, RTE_PMD_EFA_CAP_RDMA_WRITE))
		return conclude(NOT_OBSERVABLE, NO_WRITE);
	if (!immediate_is_delivered(probe, LENGTH_IMMEDIATE_SENDER))
		return NOT_OBSERVABLE;
	if (probe_count(probe, "strangers") > 0)
		return conclude(BROKEN, "its address handle or queue pair was not the sender's");
	return conclude(HELD, "it had both");
}

enum verdict
check_refusal(struct probe *probe)
{
	uint32_t status;

	probe->length = LENGTH_REFUSAL;
	probe_destroy_target(probe, FULL);
	probe_send(probe, 0, FULL, 1);
	if (!probe_await_completions(probe, 1) || probe->errors == 0)
		return conclude(NOT_OBSERVABLE, "a send to a destroyed queue pair was not refused");
	status = probe->last_error;
	probe_post_receives(probe, OPEN, 1);
	probe_send(probe, 0, OPEN, 1);
	if (!probe_await_completions(probe, 2) || probe->errors > 1 ||
	    !await_all_arrivals(probe, 1))
		return conclude(BROKEN,
				"after a refusal with status %u, the next send did not arrive",
				status);
	return conclude(HELD, "a send passed after a refusal with status %u", status);
}

enum verdict
check_destroy(struct probe *probe)
{
	probe->length = LENGTH_DESTROY;
	probe_send(probe, 0, FULL, 1);
	probe_pause(probe, MOMENT_MS);
	probe_destroy_sender(probe, 0);
	probe_pause(probe, MOMENT_MS);
	probe_post_receives(probe, FULL, 1);
	probe_post_receives(probe, OPEN, 1);
	probe_destroy_target(probe, OPEN);
	probe_send(probe, 1, OPEN, 1);
	if (probe_await_arrivals(probe, 1, DELIVERY_MS))
		return conclude(BROKEN, "a destroyed queue pair went on sending");
	if (json_is_true(json_object_get(probe->state, "touched")))
		return conclude(BROKEN, "the buffer of a destroyed queue pair was written");
	return conclude(HELD, "neither a waiting send nor a posted buffer was used afterwards");
}

enum verdict
check_qkey(struct probe *probe)
{
	probe->length = LENGTH_QKEY;
	probe_post_receives(probe, OPEN, 2);
	probe_send(probe, 0, OPEN, 1);
	if (!all_is_delivered(probe))
		return conclude(NOT_OBSERVABLE, "a message with the right qkey was not delivered");
	probe->qkey ^= 2;
	probe_send(probe, 0, OPEN, 1);
	probe_await_completions(probe, 2);
	if (probe_await_arrivals(probe, 2, DELIVERY_MS))
		return conclude(BROKEN, "it was delivered");
	if (probe->completed < 2)
		return conclude(HELD, "it was not delivered, and its send has not ended");
	return conclude(HELD, "it was not delivered, and its sender saw status %u",
			probe->last_error);
}

enum verdict
check_region_range(struct probe *probe)
{
	if (!probe_has(probe, RTE_PMD_EFA_CAP_RDMA_READ))
		return conclude(NOT_OBSERVABLE, "a device or its rdma-core has no RDMA");
	probe->length = LENGTH_REGION_RANGE;
	probe_rdma(probe, OP_READ, 0);
	if (!probe_await_completions(probe, 1) ||
	    !payload_intact(probe->end->memory->region, probe->length, 1))
		return conclude(
			BROKEN,
			"a read at the region's own address did not bring its data (status %u)",
			probe->last_error);
	probe_rdma(probe, OP_READ, PROBE_REGION_SIZE - probe->length + 1);
	if (!probe_await_completions(probe, 2) || probe->errors == 0)
		return conclude(BROKEN,
				"a read that ends one byte past the region was not refused");
	return conclude(HELD, "a read one byte past the end was refused with status %u",
			probe->last_error);
}
