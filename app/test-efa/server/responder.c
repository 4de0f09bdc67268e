/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "responder.h"

#include <stdlib.h>

struct responder *
responder_create(struct port *port, const struct test *test)
{
	struct responder *responder = calloc(1, sizeof(*responder));

	if (responder == NULL) {
		failure_set("out of memory");
		return NULL;
	}
	responder->port = port;
	responder->test = *test;
	if (port_use_for(port, test) < 0 ||
	    (test->op != OP_SEND &&
	     rdma_open(&responder->rdma, port, &responder->test, false) < 0)) {
		responder_destroy(responder);
		return NULL;
	}
	return responder;
}

void
responder_destroy(struct responder *responder)
{
	if (responder == NULL)
		return;
	for (unsigned int i = 0; i < MAX_QUEUES; i++)
		rte_pktmbuf_free_bulk(responder->queues[i].frames, responder->queues[i].nb_frames);
	rdma_close(&responder->rdma);
	port_use_for(responder->port, NULL);
	free(responder);
}

/* Returns false for a frame whose sequence number cannot be believed. */
static bool
count_frame(struct responder *responder, const struct rte_mbuf *mbuf,
	    const struct frame_header *header)
{
	struct tracker *tracker = &responder->queues[header->queue].tracker;
	uint64_t seq = rte_be_to_cpu_64(header->seq);

	if (responder->test.verify) {
		bool intact = frame_intact(mbuf, &responder->test);

		tally_verdict(&responder->tally, intact);
		if (!intact && seq >= tracker->end + TRACKER_SPAN)
			return false;
	}
	tracker_add(tracker, seq, &responder->tally);
	return true;
}

void
responder_take(struct responder *responder, unsigned int queue, struct rte_mbuf *mbuf)
{
	struct frame_header *header = rte_pktmbuf_mtod(mbuf, struct frame_header *);
	struct responder_queue *answers = &responder->queues[queue];

	if (responder->test.echo) {
		frame_header_turn(header, &responder->port->mac, FRAME_ECHO);
	} else if (count_frame(responder, mbuf, header) && header->type == FRAME_DATA_WANTS_ACK) {
		frame_header_turn(header, &responder->port->mac, FRAME_ACK);
		frame_shorten(mbuf);
	} else {
		rte_pktmbuf_free(mbuf);
		return;
	}
	answers->frames[answers->nb_frames++] = mbuf;
}

bool
responder_flush(struct responder *responder, unsigned int queue)
{
	struct responder_queue *answers = &responder->queues[queue];
	uint16_t sent;

	if (answers->nb_frames == 0)
		return true;
	sent = rte_eth_tx_burst(responder->port->id, queue, answers->frames, answers->nb_frames);
	answers->nb_frames -= sent;
	memmove(answers->frames, answers->frames + sent,
		answers->nb_frames * sizeof(answers->frames[0]));
	return answers->nb_frames == 0;
}

static int
take_completions(struct responder *responder, unsigned int id)
{
	struct rte_pmd_efa_rdma_completion completions[BURST];
	struct responder_queue *queue = &responder->queues[id];
	int count = rdma_poll(&responder->rdma, id, completions);

	for (int i = 0; i < count; i++) {
		uint64_t seq;

		if (completions[i].kind != RTE_PMD_EFA_RDMA_IMM) {
			queue->completed++;
			responder->reverse.messages += responder->reverse.on;
			continue;
		}
		queue->arrivals++;
		seq = tracker_widen(&queue->tracker, completions[i].cookie);
		tracker_add(&queue->tracker, seq, &responder->tally);
		if (!responder->test.echo)
			continue;
		if (queue->nb_writes == RTE_DIM(queue->writes))
			return fail("the client has more writes in flight than it said");
		queue->writes[queue->nb_writes++] = seq;
	}
	return count;
}

static int
echo_writes(struct responder *responder, unsigned int id)
{
	struct responder_queue *queue = &responder->queues[id];
	int count = rdma_post(&responder->rdma, id, queue->writes,
			      RTE_MIN(queue->nb_writes, (unsigned int)BURST));

	if (count > 0) {
		queue->nb_writes -= count;
		memmove(queue->writes, queue->writes + count,
			queue->nb_writes * sizeof(queue->writes[0]));
	}
	return count;
}

static int
post_reverse(struct responder *responder, unsigned int id)
{
	struct responder_queue *queue = &responder->queues[id];
	uint64_t room = responder->test.depth - (queue->posted - queue->completed), seqs[BURST];
	int count;

	for (unsigned int i = 0; i < BURST; i++)
		seqs[i] = queue->posted + i;
	count = rdma_post(&responder->rdma, id, seqs, RTE_MIN(room, (uint64_t)BURST));
	queue->posted += RTE_MAX(count, 0);
	return count;
}

json_t *
responder_reverse(struct responder *responder, bool on)
{
	json_t *completed = json_array();
	json_int_t in_flight = 0;

	if (on && !responder->reverse.on)
		responder->reverse.start = rte_rdtsc();
	if (!on && responder->reverse.on)
		responder->reverse.ticks = rte_rdtsc() - responder->reverse.start;
	responder->reverse.on = on;
	for (unsigned int id = 0; id < responder->test.queues; id++) {
		const struct responder_queue *queue = &responder->queues[id];

		json_array_append_new(completed, json_integer(queue->completed));
		in_flight += queue->posted - queue->completed;
	}
	return json_pack("{sI sf sI so}", "messages", (json_int_t)responder->reverse.messages,
			 "seconds", seconds_from_ticks(responder->reverse.ticks), "in_flight",
			 in_flight, "completed", completed);
}

static int
poll_queue(struct responder *responder, unsigned int id)
{
	const struct rte_pmd_efa_counter *arrivals = responder->rdma.queues[id].arrivals;
	struct responder_queue *queue = &responder->queues[id];
	int taken, posted;

	if (arrivals != NULL && queue->nb_writes == 0) {
		if (rte_pmd_efa_counter_read(arrivals) <= queue->arrivals)
			return 0;
		if (responder->test.op == OP_WRITE) {
			queue->writes[queue->nb_writes++] = queue->arrivals++;
			/* The echo goes first: nothing waits for the completions. */
			if (echo_writes(responder, id) < 0)
				return -1;
			return take_completions(responder, id) < 0 ? -1 : 1;
		}
	}
	taken = take_completions(responder, id);
	if (taken < 0)
		return -1;
	posted = responder->reverse.on ? post_reverse(responder, id) : echo_writes(responder, id);
	return posted < 0 ? -1 : taken + posted;
}

int
responder_poll_rdma(struct responder *responder)
{
	int work = 0;

	if (responder->test.op != OP_WRITE_IMM && !test_reaches_client(&responder->test))
		return 0;
	for (unsigned int id = 0; id < responder->test.queues; id++) {
		int count = poll_queue(responder, id);

		if (count < 0)
			return -1;
		work += count;
	}
	return work;
}

void
responder_verify(struct responder *responder, const json_t *completed)
{
	if (responder->rdma.region == NULL || !responder->test.verify || responder->test.echo)
		return;
	for (unsigned int id = 0; id < responder->test.queues; id++)
		rdma_verify_slots(
			&responder->rdma, id,
			responder->test.op == OP_READ ?
				responder->queues[id].completed :
				(uint64_t)json_integer_value(json_array_get(completed, id)),
			&responder->tally);
}
