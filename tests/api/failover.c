/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Streams of reads and of writes over four devices, one of which fails. */

#include "host.h"

#define NB_STREAMS 4
#define STREAM_PAGES 128
#define VICTIM 2

/* Each has one transfer in flight, on memory of its own. The even ones read. */
static struct stream {
	struct rte_pmd_efa_range pages[STREAM_PAGES];
	unsigned int successes, failures;
	bool is_busy;
} streams[NB_STREAMS];

static struct host a, b;
static struct path path;

static void
hosts_open(const char *devargs, uint16_t nb_queues)
{
	const struct rte_pmd_efa_rails_conf conf = {.nb_queues = nb_queues};

	a = host_open_set(0, 4, devargs, conf);
	b = host_open_set(4, 4, devargs, conf);
	path = path_open_set(&a, &b);
	for (uint64_t i = 0; i < NB_STREAMS; i++)
		scatter_pages(streams[i].pages, STREAM_PAGES, i * STREAM_PAGES * PAGE);
}

static void
stream_post(unsigned int index)
{
	static uint64_t stamp;
	struct stream *stream = &streams[index];
	struct rte_pmd_efa_transfer transfer = path_transfer(&path, stream->pages, STREAM_PAGES);
	const enum verb verb = index % 2 == 0 ? VERB_READ : VERB_WRITE;

	for (int i = 0; i < STREAM_PAGES; i++) {
		stamp++;
		memcpy((verb == VERB_READ ? b : a).memory + stream->pages[i].local_offset, &stamp,
		       sizeof(stamp));
	}
	transfer.cookie = index;
	transfer_post(&path, verb, &transfer);
	stream->is_busy = true;
}

/* Take what has ended, and post anew if asked to. Returns how many are in flight. */
static unsigned int
streams_step(bool go_on)
{
	struct rte_pmd_efa_transfer_completion end;
	unsigned int nb_busy = 0;

	while (rte_pmd_efa_transfer_poll(a.rails, &end, 1) == 1) {
		struct stream *stream = &streams[end.cookie];

		stream->is_busy = false;
		if (end.status == 0) {
			TEST_ASSERT(ranges_are_equal(&path, stream->pages, STREAM_PAGES));
			TEST_ASSERT_EQUAL(end.port_id, RTE_MAX_ETHPORTS);
			stream->successes++;
			continue;
		}
		TEST_ASSERT(end.kind == RTE_PMD_EFA_RDMA_WRITE, "a read has failed with %d",
			    end.status);
		TEST_ASSERT_EQUAL(end.port_id, a.ports[VICTIM]);
		TEST_ASSERT_EQUAL(end.peer_id, path.remotes[VICTIM].peer_id);
		stream->failures++;
	}
	for (unsigned int i = 0; i < NB_STREAMS; i++) {
		if (go_on && !streams[i].is_busy)
			stream_post(i);
		nb_busy += streams[i].is_busy;
	}
	return nb_busy;
}

/* Until each stream has had so many more successes. Returns how many transfers a second. */
static double
streams_run(unsigned int count)
{
	const uint64_t start_ms = test_now_ms();
	unsigned int before[NB_STREAMS], total = 0;

	for (int i = 0; i < NB_STREAMS; i++)
		before[i] = streams[i].successes;
	for (int i = 0; i < NB_STREAMS; i++)
		WAIT_FOR((streams_step(true), streams[i].successes >= before[i] + count));
	for (int i = 0; i < NB_STREAMS; i++)
		total += streams[i].successes - before[i];
	return 1000.0 * total / (double)(test_now_ms() - start_ms + 1);
}

/* Returns how many milliseconds that took. */
static uint64_t
wait_until_victim_is_used(void)
{
	const uint64_t before = port_moved(a.ports[VICTIM], "bytes"), start_ms = test_now_ms();

	WAIT_FOR((streams_step(true), port_moved(a.ports[VICTIM], "bytes") > before + 16 * PAGE));
	return test_now_ms() - start_ms;
}

static void
hosts_free(void)
{
	WAIT_FOR(streams_step(false) == 0);
	host_free(&a);
	host_free(&b);
}

/* The arguments are cut, paused, failed or removed, and local or remote. */
TEST_CASE(matrix_a_rail)
{
	const char *how = test_args[0];
	const bool is_local = strcmp(test_args[1], "local") == 0;
	const int device = VICTIM + (is_local ? 0 : 4);

	/* Nothing but the peer's silence tells of a pause. */
	hosts_open(strcmp(how, "paused") == 0 ? "peer_timeout_ms=1000" : "", 2);
	streams_run(2);
	if (strcmp(how, "cut") == 0)
		sim_fault("partition=%d", device);
	else if (strcmp(how, "paused") == 0)
		sim_fault("pause=%d", device);
	else if (strcmp(how, "failed") == 0)
		sim_fault("qp-error=%d", device);
	else
		sim_fault("unplug=%d,surprise", device);
	streams_run(10);
	/* A stream waits for its transfer, so only one of them can have met the fault unawares. */
	for (int i = 0; i < NB_STREAMS; i++)
		TEST_ASSERT(streams[i].failures <= 1, "%u", streams[i].failures);

	if (strcmp(how, "cut") == 0) {
		sim_fault("partition=none");
	} else if (strcmp(how, "paused") == 0) {
		sim_fault("resume=%d", device);
	} else if (strcmp(how, "failed") == 0) {
		/* Its control queue pair has failed too, so the port gets a new address. */
		WAIT_FOR(streams_step(false) == 0);
		TEST_ASSERT_SUCCESS(rte_eth_dev_reset((is_local ? a : b).ports[VICTIM]));
		WAIT_FOR(port_peer(a.ports[VICTIM], port_address(b.ports[VICTIM])).state ==
			 RTE_PMD_EFA_PEER_UP);
		WAIT_FOR(rte_pmd_efa_rails_lookup(a.rails, NULL, "memory", long_us(),
						  path.remotes) == 4 &&
			 path.remotes[VICTIM].peer_id ==
				 port_peer(a.ports[VICTIM], port_address(b.ports[VICTIM])).id);
	}
	if (strcmp(how, "removed") != 0)
		printf("used again after %" PRIu64 " ms\n", wait_until_victim_is_used());
	hosts_free();
}

static bool
cut_costs_little(void)
{
	double before, during;
	uint64_t healing_ms;

	streams_run(1);
	before = streams_run(4);
	sim_fault("partition=%d", VICTIM);
	streams_run(3);
	during = streams_run(4);
	sim_fault("partition=none");
	healing_ms = wait_until_victim_is_used();
	printf("%.0f%% of the rate; used again after %" PRIu64 " ms\n", 100 * during / before,
	       healing_ms);
	return during >= 0.7 * before && healing_ms < 1000;
}

/* A busy machine may spoil a try, so there are several. */
TEST_CASE(three_rails_of_four_keep_the_rate_and_the_fourth_is_soon_back)
{
	sim_fault("message-rate=2000");
	hosts_open("", 1);
	WAIT_FOR(cut_costs_little());
	hosts_free();
}
