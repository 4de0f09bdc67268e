/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Tests with frames, over any port. */

#include "run.h"

static void
on_frame(void *arg, const struct rte_mbuf *mbuf, uint64_t now)
{
	const struct frame_header *header = rte_pktmbuf_mtod(mbuf, const struct frame_header *);
	uint64_t seq = rte_be_to_cpu_64(header->seq);
	struct run *run = arg;
	struct lane *lane;

	if (!frame_belongs_to(header, run->test))
		return;
	lane = &run->lanes[header->queue];
	if (header->type == FRAME_ECHO) {
		run_arrived(run, lane, seq, now);
		if (run->test->verify)
			tally_verdict(&run->tally, frame_intact(mbuf, run->test));
	} else if (header->type == FRAME_ACK && seq < lane->next) {
		/* This opens the window. What has really arrived, the server says at the end. */
		for (uint64_t acked = lane->oldest; acked <= seq; acked++)
			run_arrived(run, lane, acked, now);
	}
}

static int
send_open(struct run *run, json_t *request __rte_unused)
{
	const struct port *port = run->session->port;
	struct rte_pmd_efa_counter *counter;

	/* A queue stops packing once its counter is asked for. */
	if (run->test->completion != COMPLETION_COUNTER)
		return 0;
	/* Counters are few, so the last queue is the first to go without. */
	if (rte_pmd_efa_queue_counter(port->id, RTE_PMD_EFA_QUEUE_RX, run->test->queues - 1,
				      &counter) == 0)
		run->result->counter = counter_kind_name(counter);
	return 0;
}

static int
send_connect(struct run *run, const json_t *reply __rte_unused)
{
	for (unsigned int i = 0; i < run->test->queues; i++) {
		struct frame_header *header = &run->lanes[i].header;

		frame_header_init(header, &run->session->route, FRAME_DATA, i, run->test->size);
		header->test_id = rte_cpu_to_be_32(run->test->id);
	}
	run->session->on_frame = on_frame;
	run->session->arg = run;
	return 0;
}

static int
send_post(struct run *run, struct lane *lane, unsigned int count, uint64_t *now)
{
	const struct port *port = run->session->port;
	const unsigned int burst = run->test->burst != 0 ? run->test->burst : BURST;
	unsigned int sent = 0, taken;

	if (count > lane->nb_staged &&
	    rte_pktmbuf_alloc_bulk(port->pool, lane->staged + lane->nb_staged,
				   count - lane->nb_staged) == 0)
		for (; lane->nb_staged < count; lane->nb_staged++)
			frame_build(lane->staged[lane->nb_staged], &lane->header, run->test,
				    lane->next + lane->nb_staged);
	count = RTE_MIN(count, lane->nb_staged);
	*now = rte_rdtsc_precise();
	do {
		taken = rte_eth_tx_burst(port->id, lane->queue, lane->staged + sent,
					 RTE_MIN(count - sent, burst));
		sent += taken;
	} while (taken == burst && sent < count);
	lane->nb_staged -= sent;
	memmove(lane->staged, lane->staged + sent, lane->nb_staged * sizeof(lane->staged[0]));
	return sent;
}

static int
send_poll(struct run *run)
{
	return session_receive(run->session);
}

static void
send_close(struct run *run, bool complete __rte_unused)
{
	run->session->on_frame = NULL;
	for (unsigned int i = 0; i < run->test->queues; i++)
		rte_pktmbuf_free_bulk(run->lanes[i].staged, run->lanes[i].nb_staged);
}

const struct transport send_transport = {
	.open = send_open,
	.connect = send_connect,
	.post = send_post,
	.poll = send_poll,
	.close = send_close,
};
