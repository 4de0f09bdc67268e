/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Tests with reads and writes. */

#include "common/payload.h"
#include "run.h"

/* The counter that ends a round trip. */
static const struct rte_pmd_efa_counter *
counter_of(const struct run *run, unsigned int queue)
{
	const struct rdma_queue *counters = &run->rdma.queues[queue];

	return counters->arrivals != NULL ? counters->arrivals : counters->posted;
}

/* Whether each message's data lands here, in a slot of its own, and is to be checked. */
static bool
verifies_each(const struct test *test)
{
	return test->verify && test->latency && (test->echo || test->op == OP_READ);
}

static int
run_rdma_open(struct run *run, json_t *request)
{
	if (rdma_open(&run->rdma, run->session->port, run->test, true) < 0)
		return -1;
	if (test_reaches_client(run->test))
		json_object_set_new(request, "region", rdma_export(&run->rdma));
	if (run->test->op != OP_TRANSFER)
		run->result->counter = counter_kind_name(counter_of(run, run->test->queues - 1));
	return 0;
}

static int
run_rdma_connect(struct run *run, const json_t *reply)
{
	uint64_t start = rte_rdtsc();

	while (!rdma_peer_is_ready(&run->rdma, &run->session->route.peer_mac)) {
		if (session_check_silence(run->session, rte_rdtsc() - start) < 0)
			return -1;
		idle(IDLE_SLEEP);
	}
	return rdma_connect(&run->rdma, json_object_get(reply, "region"));
}

static void
prepare(struct run *run, unsigned int queue, uint64_t seq)
{
	uint8_t *slot = rdma_slot(&run->rdma, queue, seq);

	if (run->test->echo)
		payload_fill(slot + run->rdma.source_offset, run->test->size,
			     rdma_key(&run->rdma, queue, seq));
	else
		memset(slot, 0, run->test->size);
}

static int
run_rdma_post(struct run *run, struct lane *lane, unsigned int count, uint64_t *now)
{
	uint64_t seqs[BURST];

	for (unsigned int i = 0; i < count; i++)
		seqs[i] = lane->next + i;
	if (verifies_each(run->test))
		for (; lane->prepared < lane->next + count; lane->prepared++)
			prepare(run, lane->queue, lane->prepared);
	*now = rte_rdtsc_precise();
	return rdma_post(&run->rdma, lane->queue, seqs, count);
}

static void
arrived(struct run *run, struct lane *lane, uint64_t seq, uint64_t now)
{
	run_arrived(run, lane, seq, now);
	if (verifies_each(run->test))
		tally_verdict(&run->tally, payload_intact(rdma_slot(&run->rdma, lane->queue, seq),
							  run->test->size,
							  rdma_key(&run->rdma, lane->queue, seq)));
}

static int
poll_completions(struct run *run, struct lane *lane)
{
	bool ends_trip = !run->test->echo && run->test->completion == COMPLETION_QUEUE;
	struct rte_pmd_efa_rdma_completion completions[BURST];
	int count = rdma_poll(&run->rdma, lane->queue, completions);
	uint64_t now = count > 0 ? rte_rdtsc_precise() : 0;

	for (int i = 0; i < count; i++) {
		if (completions[i].kind == RTE_PMD_EFA_RDMA_IMM) {
			lane->immediates++;
			if (run->test->echo)
				arrived(run, lane,
					tracker_widen(&lane->tracker, completions[i].cookie), now);
			continue;
		}
		lane->completions++;
		if (ends_trip)
			arrived(run, lane, completions[i].cookie, now);
	}
	return count;
}

/*
 * A count never says which messages have finished, so latencies end only when it covers all that
 * were posted. For bandwidth the number is enough.
 */
static int
take_count(struct run *run, struct lane *lane, uint64_t count)
{
	uint64_t first = lane->oldest, now;

	count = RTE_MIN(count, lane->next);
	if (count <= first || (run->test->latency && count < lane->next))
		return 0;
	now = rte_rdtsc_precise();
	for (uint64_t seq = first; seq < count; seq++)
		arrived(run, lane, seq, now);
	return count - first;
}

/* Even a test that waits on a counter has its reasons to read the completion queue. */
static bool
must_poll(const struct run *run, const struct lane *lane, bool has_new_immediate)
{
	const struct rte_pmd_efa_counter *posted = run->rdma.queues[lane->queue].posted;
	bool has_failed = rte_pmd_efa_counter_read_errors(posted) > 0;
	bool needs_draining = lane->completions < lane->oldest;

	return has_new_immediate || run->test->both_ways || has_failed || needs_draining ||
	       rte_pmd_efa_counter_kind_get(posted) == RTE_PMD_EFA_COUNTER_SOFTWARE;
}

static int
poll_counter(struct run *run, struct lane *lane)
{
	const struct rte_pmd_efa_counter *counter = counter_of(run, lane->queue);
	bool has_immediates = run->test->echo && run->test->op == OP_WRITE_IMM;
	uint64_t count = rte_pmd_efa_counter_read(counter);
	int work = has_immediates ? 0 : take_count(run, lane, count), polled;

	if (!must_poll(run, lane, has_immediates && count > lane->immediates))
		return work;
	polled = poll_completions(run, lane);
	if (polled > 0 && !has_immediates)
		work += take_count(run, lane, rte_pmd_efa_counter_read(counter));
	return polled < 0 ? -1 : work + polled;
}

static int
run_rdma_poll(struct run *run)
{
	int work = 0;

	for (unsigned int i = 0; i < run->test->queues; i++) {
		int count = run->test->completion == COMPLETION_COUNTER ?
				    poll_counter(run, &run->lanes[i]) :
				    poll_completions(run, &run->lanes[i]);

		if (count < 0)
			return -1;
		work += count;
	}
	return work;
}

static void
run_rdma_close(struct run *run, bool complete)
{
	const struct test *test = run->test;

	if (complete && test->verify && test->op == OP_READ && !test->latency)
		for (unsigned int i = 0; i < test->queues; i++)
			rdma_verify_slots(&run->rdma, i, run->lanes[i].next, &run->tally);
	if (complete && test->verify)
		for (unsigned int i = 0; i < test->queues; i++)
			rdma_verify_slots(&run->rdma, i, run->lanes[i].reverse_writes, &run->tally);
	rdma_close(&run->rdma);
}

const struct transport rdma_transport = {
	.open = run_rdma_open,
	.connect = run_rdma_connect,
	.post = run_rdma_post,
	.poll = run_rdma_poll,
	.close = run_rdma_close,
};
