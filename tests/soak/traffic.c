/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Random frames, and the checks on each that arrives. */

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_bitops.h>
#include <rte_random.h>

#include "soak.h"

#define BURST 32
#define PROBE_INTERVAL_MS 20
#define TRICKLE_INTERVAL_MS 10
#define RINGS_FULL_AFTER_MS 30

struct station stations[NB_STATIONS];
struct books *books;
int books_fd;

void
books_open(int fd)
{
	books_fd = fd >= 0 ? fd : memfd_create("books", MFD_CLOEXEC);
	TEST_ASSERT_SUCCESS(ftruncate(books_fd, sizeof(*books)));
	books = mmap(NULL, sizeof(*books), PROT_READ | PROT_WRITE, MAP_SHARED, books_fd, 0);
	TEST_ASSERT(books != MAP_FAILED);
	if (fd < 0)
		books->next_serial = 1;
}

void
traffic_seed(uint64_t seed)
{
	rte_srand(seed);
}

unsigned int
pick(unsigned int limit)
{
	/* Several for each frame, so the slight bias is worth the division that it saves. */
	return (rte_rand() & UINT32_MAX) * limit >> 32;
}

struct rte_ether_addr
station_mac(const struct station *station)
{
	return (struct rte_ether_addr){{0x02, 0, 0, 0, 0, 1 + (station - stations)}};
}

uint64_t
station_counted(const struct station *station)
{
	struct rte_eth_stats stats = port_stats(station->port);

	return station->counted_before + stats.oerrors + stats.ierrors + stats.imissed;
}

struct ledger
ledger_now(void)
{
	books->ledger.counted = 0;
	for (unsigned int i = 0; i < NB_STATIONS; i++)
		books->ledger.counted += station_counted(&stations[i]);
	return books->ledger;
}

void
traffic_set_mix(bool broadcasts, bool large_frames, unsigned int external_one_in)
{
	books->with_broadcasts = broadcasts;
	books->with_large_frames = large_frames;
	books->external_one_in = external_one_in;
}

static void
fill(struct rte_mbuf *mbuf, unsigned int from, uint16_t queue, struct target target,
     uint64_t serial)
{
	const bool external = books->external_one_in != 0 && pick(books->external_one_in) == 0;
	const unsigned int to = target.to;
	unsigned int longest = books->with_large_frames && pick(4) == 0 ? MAX_LENGTH : 128;
	struct frame frame = {
		.src = station_mac(&stations[from]),
		.flow = flow_of(from, queue),
		.seq = (uint32_t)serial,
		.length = FRAME_MIN_LENGTH + pick(longest - FRAME_MIN_LENGTH + 1),
	};

	if (to == BROADCAST) {
		memset(&frame.dst, 0xff, sizeof(frame.dst));
		books->due_at[serial % HISTORY] = (RTE_BIT32(NB_STATIONS) - 1) & ~RTE_BIT32(from);
	} else {
		frame.dst = station_mac(&stations[to]);
		books->due_at[serial % HISTORY] = RTE_BIT32(to);
	}
	shape_fill(mbuf, frame, target.tuple, external);
}

/* The pools are far larger than the caches. */
static void
prefetch_frames(struct rte_mbuf *const *mbufs, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		rte_prefetch0(rte_pktmbuf_mtod(mbufs[i], void *));
		rte_prefetch0(rte_pktmbuf_mtod_offset(mbufs[i], void *, RTE_CACHE_LINE_SIZE));
	}
}

static unsigned int
transmit(unsigned int from, uint16_t queue, const struct target *targets, unsigned int count)
{
	struct rte_mbuf *mbufs[BURST];
	unsigned int taken;

	/* Full rings and backlogs may have the whole pool for a while. */
	count = RTE_MIN(count, rte_mempool_avail_count(stations[from].pool));
	TEST_ASSERT(count == 0 || rte_pktmbuf_alloc_bulk(stations[from].pool, mbufs, count) == 0);
	prefetch_frames(mbufs, count);
	for (unsigned int i = 0; i < count; i++)
		fill(mbufs[i], from, queue, targets[i], books->next_serial + i);
	taken = rte_eth_tx_burst(stations[from].port, queue, mbufs, count);
	TEST_ASSERT(taken <= count);
	for (unsigned int i = 0; i < taken; i++) {
		streams_note_sent(books->next_serial + i, flow_of(from, queue), targets[i]);
		books->ledger.broadcasts += targets[i].to == BROADCAST;
	}
	for (unsigned int i = taken; i < count; i++)
		books->due_at[(books->next_serial + i) % HISTORY] = 0;
	rte_pktmbuf_free_bulk(mbufs + taken, count - taken);
	books->next_serial += taken;
	books->ledger.taken += taken;
	return taken;
}

static unsigned int
transmit_at_random(unsigned int from, uint16_t queue)
{
	struct station *station = &stations[from];
	unsigned int count = pick(BURST + 1), taken;
	struct target targets[BURST];

	/* Most of the time would go into frames that a full queue refuses. It is still kept full.
	 */
	if (station->was_refused[queue])
		count = RTE_MIN(count, 2 * station->last_taken[queue] + 2);
	for (unsigned int i = 0; i < count; i++) {
		targets[i].tuple = pick(4) == 0 ? NOT_IP : pick(NB_TUPLES);
		if (books->with_broadcasts && pick(64) == 0)
			targets[i].to = BROADCAST;
		else if (i > 0 && pick(4) != 0 && targets[i - 1].to != BROADCAST)
			targets[i].to = targets[i - 1].to;
		else
			targets[i].to = (from + 1 + pick(NB_STATIONS - 1)) % NB_STATIONS;
	}
	if (books->retries && station->was_refused[queue])
		targets[0] = station->refused[queue];
	if (books->retries)
		silence_wants(from, queue, &targets[station->was_refused[queue]]);
	taken = transmit(from, queue, targets, count);
	if (count != 0) {
		station->was_refused[queue] = taken < count;
		station->last_taken[queue] = taken;
	}
	if (taken < count)
		station->refused[queue] = targets[taken];
	return taken;
}

/* No later frame can show that all of such a flow's have come. */
static bool
has_ended(unsigned int flow)
{
	unsigned int from = flow_sender(flow), queue = flow_queue(flow);

	return flow != flow_of(from, queue) || queue >= stations[from].conf.nb_txq;
}

static void
check_arrival(unsigned int index, uint16_t queue, const struct rte_mbuf *mbuf)
{
	const bool flagged = streams_is_flagged(mbuf);
	const struct frame frame = shape_check(mbuf);
	uint64_t serial = books->next_serial - (uint32_t)(books->next_serial - frame.seq);
	uint8_t *due = &books->due_at[serial % HISTORY];
	uint64_t last;

	TEST_ASSERT(frame.flow < NB_FLOWS && books->next_serial - serial < HISTORY - BURST);
	TEST_ASSERT((*due & RTE_BIT32(index)) != 0,
		    "frame %" PRIu64 " of flow %u reached station %u twice, or is not for it",
		    serial, frame.flow, index);
	*due &= ~RTE_BIT32(index);
	last = books->streams[index][queue][frame.flow].last_serial;
	TEST_ASSERT(serial > last, "frame %" PRIu64 " of flow %u reached station %u after %" PRIu64,
		    serial, frame.flow, index, last);
	streams_note_arrival(index, queue, &frame, serial, flagged);
	if (serial < books->first_of_round) {
		TEST_ASSERT(has_ended(frame.flow), "frame %" PRIu64 " of flow %u came a round late",
			    serial, frame.flow);
		books->ledger.stragglers++;
	}
}

static unsigned int
receive(unsigned int index)
{
	const struct station *station = &stations[index];
	struct excuses *excuses = &books->excuses[index];
	const uint64_t now_ms = test_now_ms();
	struct rte_mbuf *mbufs[2 * BURST];
	unsigned int total = 0;

	/* By the wall clock, as for the driver: a busy machine or a call that blocks pauses it too.
	 */
	excuses->paused |= now_ms - excuses->read_at_ms > STALL_TIMEOUT_MS * 9 / 10;
	excuses->read_at_ms = now_ms;
	for (uint16_t queue = 0; queue < station->conf.nb_rxq; queue++) {
		uint16_t count =
			rte_eth_rx_burst(station->port, queue, mbufs, 1 + pick(RTE_DIM(mbufs)));

		prefetch_frames(mbufs, count);
		for (uint16_t i = 0; i < count; i++)
			check_arrival(index, queue, mbufs[i]);
		rte_pktmbuf_free_bulk(mbufs, count);
		total += count;
	}
	books->ledger.delivered += total;
	return total;
}

unsigned int
traffic_turn(unsigned int index)
{
	const struct station *station = &stations[index];
	unsigned int moved = 0;

	for (uint16_t queue = 0; station->sends && queue < station->conf.nb_txq; queue++)
		moved += transmit_at_random(index, queue);
	if (station->read_one_in != 0 && pick(station->read_one_in) == 0)
		moved += receive(index);
	return moved;
}

void
traffic_step(void)
{
	unsigned int moved = 0;

	for (unsigned int i = 0; i < NB_STATIONS; i++)
		moved += stations[i].has_stand_in ? stand_in_step() : traffic_turn(i);
	silence_check();
	if (moved == 0)
		test_pause(0);
}

void
traffic_run_frames(uint64_t frames)
{
	uint64_t end = books->ledger.taken + frames, deadline = test_deadline();

	while (books->ledger.taken < end) {
		uint64_t before = books->ledger.taken;

		traffic_step();
		if (books->ledger.taken == before)
			TEST_ASSERT(test_now_ms() < deadline, "no port takes a frame");
		else if (pick(1024) == 0)
			deadline = test_deadline();
	}
}

void
traffic_run_ms(unsigned int ms)
{
	for (uint64_t end = test_now_ms() + ms; test_now_ms() < end;)
		traffic_step();
}

void
traffic_run_for(unsigned int ms)
{
	for (uint64_t end = running_ms() + ms; running_ms() < end;)
		traffic_step();
}

void
traffic_drain(void)
{
	for (unsigned int i = 0; i < NB_STATIONS; i++) {
		for (uint16_t queue = 0; queue < stations[i].conf.nb_txq; queue++)
			transmit(i, queue, NULL, 0);
		while (receive(i) != 0)
			;
	}
}

static void
send_on(const struct path *path, unsigned int count)
{
	struct target targets[BURST];

	for (unsigned int i = 0; i < count; i++)
		targets[i] = (struct target){path->to, path->tuple};
	transmit(path->from, path->tx_queue, targets, count);
}

/* Send a frame on each path that is not flushed since then. Returns how many there are. */
static unsigned int
probe_paths(uint64_t since, bool send)
{
	struct path paths[MAX_PATHS];
	unsigned int count = streams_list(paths), open = 0;

	for (const struct path *path = paths; path < paths + count; path++) {
		if (stream_is_flushed(path->stream, since))
			continue;
		open++;
		if (send)
			send_on(path, 1);
	}
	return open;
}

void
traffic_trickle(unsigned int ms)
{
	for (uint64_t now = running_ms(), end = now + ms, send_at = 0; now < end;
	     now = running_ms()) {
		if (now >= send_at) {
			probe_paths(UINT64_MAX, true);
			send_at = now + TRICKLE_INTERVAL_MS;
		}
		traffic_drain();
		silence_check();
		test_pause(0);
	}
}

/* Messages that the device has put into the path's Rx ring. */
static long long
ring_arrivals(const struct path *path)
{
	char address[RTE_PMD_EFA_ADDR_SIZE], query[64];

	TEST_ASSERT_SUCCESS(
		rte_pmd_efa_rx_queue_address(stations[path->to].port, path->rx_queue, address));
	snprintf(query, sizeof(query), "activity,device=%u,qpn=%u", path->to, address_qpn(address));
	return efa_sim_query(query, "recvs_completed");
}

void
traffic_fill_hung(void)
{
	struct path paths[MAX_PATHS];
	unsigned int count = streams_list(paths);
	long long before = -1;

	for (uint64_t end = UINT64_MAX; running_ms() < end;) {
		bool seen[NB_STATIONS][MAX_QUEUES] = {0};
		long long arrivals = 0;

		for (const struct path *path = paths; path < paths + count; path++) {
			if (stations[path->to].read_one_in != 0)
				continue;
			send_on(path, BURST / 4);
			if (!seen[path->to][path->rx_queue])
				arrivals += ring_arrivals(path);
			seen[path->to][path->rx_queue] = true;
		}
		if (arrivals != before)
			end = running_ms() + RINGS_FULL_AFTER_MS;
		before = arrivals;
	}
}

void
traffic_flush(void)
{
	uint64_t since = books->next_serial, deadline = test_deadline(), probe_at = 0;

	while (probe_paths(since, false) != 0) {
		TEST_ASSERT(test_pause(deadline), "%u paths carry nothing",
			    probe_paths(since, false));
		traffic_drain();
		if (test_now_ms() >= probe_at) {
			probe_paths(since, true);
			probe_at = test_now_ms() + PROBE_INTERVAL_MS;
		}
	}
	streams_forget_unused(since);
}
