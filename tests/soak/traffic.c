/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Random frames, and the checks on each that arrives. */

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_bitops.h>
#include <rte_random.h>

#include "soak.h"

#define BURST 32
#define MAX_LENGTH 1514
#define BROADCAST NB_STATIONS
#define PROBE_INTERVAL_MS 20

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
	return rte_rand_max(limit);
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
traffic_set_mix(bool broadcasts, bool large_frames)
{
	books->with_broadcasts = broadcasts;
	books->with_large_frames = large_frames;
}

static unsigned int
flow_of(unsigned int from, uint16_t queue)
{
	return NB_LIVES * (from * MAX_QUEUES + queue) + stations[from].lives % NB_LIVES;
}

static struct rte_mbuf *
make(unsigned int from, uint16_t queue, unsigned int to, uint64_t serial)
{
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
	return frame_make(stations[from].pool, &frame);
}

static unsigned int
transmit(unsigned int from, uint16_t queue, const unsigned int *to, unsigned int count)
{
	struct rte_mbuf *mbufs[BURST];
	unsigned int taken;

	/* Full rings, and frames that are held behind gaps, may have the whole pool for a while. */
	count = RTE_MIN(count, rte_mempool_avail_count(stations[from].pool));
	for (unsigned int i = 0; i < count; i++)
		mbufs[i] = make(from, queue, to[i], books->next_serial + i);
	taken = rte_eth_tx_burst(stations[from].port, queue, mbufs, count);
	TEST_ASSERT(taken <= count);
	for (unsigned int i = 0; i < taken; i++)
		books->ledger.broadcasts += to[i] == BROADCAST;
	for (unsigned int i = taken; i < count; i++) {
		books->due_at[(books->next_serial + i) % HISTORY] = 0;
		rte_pktmbuf_free(mbufs[i]);
	}
	books->next_serial += taken;
	books->ledger.taken += taken;
	return taken;
}

static unsigned int
transmit_at_random(unsigned int from, uint16_t queue)
{
	unsigned int to[BURST], count = pick(BURST + 1);

	for (unsigned int i = 0; i < count; i++) {
		if (books->with_broadcasts && pick(64) == 0)
			to[i] = BROADCAST;
		else if (i > 0 && pick(4) != 0 && to[i - 1] != BROADCAST)
			to[i] = to[i - 1];
		else
			to[i] = (from + 1 + pick(NB_STATIONS - 1)) % NB_STATIONS;
	}
	return transmit(from, queue, to, count);
}

/* Nothing follows such a flow's last frames, so only time releases those behind a gap. */
static bool
has_ended(unsigned int flow)
{
	unsigned int from = flow / NB_LIVES / MAX_QUEUES, queue = flow / NB_LIVES % MAX_QUEUES;

	return flow != flow_of(from, queue) || queue >= stations[from].conf.nb_txq;
}

static void
check_arrival(unsigned int index, uint16_t queue, struct frame frame)
{
	uint64_t serial = books->next_serial - (uint32_t)(books->next_serial - frame.seq);
	uint8_t *due = &books->due_at[serial % HISTORY];
	uint64_t *last;

	TEST_ASSERT(frame.flow < NB_FLOWS && books->next_serial - serial < HISTORY - BURST);
	TEST_ASSERT((*due & RTE_BIT32(index)) != 0,
		    "frame %" PRIu64 " of flow %u reached station %u twice, or is not for it",
		    serial, frame.flow, index);
	*due &= ~RTE_BIT32(index);
	last = &books->last_serial[index][queue][frame.flow];
	TEST_ASSERT(serial > *last,
		    "frame %" PRIu64 " of flow %u reached station %u after %" PRIu64, serial,
		    frame.flow, index, *last);
	*last = serial;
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
	struct rte_mbuf *mbufs[2 * BURST];
	unsigned int total = 0;

	for (uint16_t queue = 0; queue < station->conf.nb_rxq; queue++) {
		uint16_t count =
			rte_eth_rx_burst(station->port, queue, mbufs, 1 + pick(RTE_DIM(mbufs)));

		for (uint16_t i = 0; i < count; i++)
			check_arrival(index, queue, frame_consume(mbufs[i]));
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
traffic_drain(void)
{
	for (unsigned int i = 0; i < NB_STATIONS; i++) {
		for (uint16_t queue = 0; queue < stations[i].conf.nb_txq; queue++)
			transmit(i, queue, NULL, 0);
		while (receive(i) != 0)
			;
	}
}

static bool
has_passed(unsigned int flow, unsigned int to, uint64_t since)
{
	for (uint16_t queue = 0; queue < MAX_QUEUES; queue++) {
		if (books->last_serial[to][queue][flow] >= since)
			return true;
	}
	return false;
}

/* Send a frame on each path that has carried none since then. Returns how many there are. */
static unsigned int
probe_paths(uint64_t since, bool send)
{
	unsigned int open = 0;

	for (unsigned int path = 0; path < NB_STATIONS * MAX_QUEUES; path++) {
		unsigned int from = path / MAX_QUEUES, queue = path % MAX_QUEUES;

		for (unsigned int to = 0; to < NB_STATIONS; to++) {
			if (queue >= stations[from].conf.nb_txq || to == from ||
			    has_passed(flow_of(from, queue), to, since))
				continue;
			open++;
			if (send)
				transmit(from, queue, &to, 1);
		}
	}
	return open;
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
}
