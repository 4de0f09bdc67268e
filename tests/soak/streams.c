/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Which stream each frame is on, and its place there. So a receiver knows how many frames are
 * missing before each one, and holds the gap flag and the statistics to that.
 */

#include <string.h>

#include <rte_mbuf_dyn.h>

#include "soak.h"

void
streams_forget(unsigned int index)
{
	for (unsigned int queue = 0; queue < MAX_QUEUES; queue++)
		for (unsigned int flow = 0; flow < NB_FLOWS; flow++) {
			books->streams[index][queue][flow].has_carried = false;
			for (unsigned int to = 0; flow_sender(flow) == index && to < NB_STATIONS;
			     to++)
				if (flow == flow_of(index, flow_queue(flow)))
					books->streams[to][queue][flow].has_carried = false;
		}
}

void
streams_steer(const struct station *station)
{
	const unsigned int index = station - stations;
	uint8_t steering[MAX_QUEUES][NB_TUPLES];

	for (unsigned int queue = 0; queue < MAX_QUEUES; queue++) {
		if (station->conf.eth.rxmode.mq_mode == RTE_ETH_MQ_RX_RSS)
			shape_rss_queues(station->port, steering[queue]);
		else
			memset(steering[queue], (int)(queue % station->conf.nb_rxq), NB_TUPLES);
	}
	if (memcmp(books->steering[index], steering, sizeof(steering)) == 0)
		return;
	memcpy(books->steering[index], steering, sizeof(steering));
	/* What was dropped for the stopped port belongs to no stream of the new layout. */
	for (unsigned int queue = 0; queue < MAX_QUEUES; queue++)
		for (unsigned int flow = 0; flow < NB_FLOWS; flow++)
			books->streams[index][queue][flow].has_carried = false;
}

unsigned int
streams_list(struct path paths[MAX_PATHS])
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < MAX_PATHS; i++) {
		struct path path = {.from = i % NB_STATIONS,
				    .to = i / NB_STATIONS % NB_STATIONS,
				    .tx_queue = i / NB_STATIONS / NB_STATIONS % MAX_QUEUES,
				    .rx_queue = i / NB_STATIONS / NB_STATIONS / MAX_QUEUES};
		const uint8_t *steering = books->steering[path.to][path.tx_queue];
		const uint8_t *found = memchr(steering, (int)path.rx_queue, NB_TUPLES);

		if (path.from == path.to || path.tx_queue >= stations[path.from].conf.nb_txq ||
		    found == NULL)
			continue;
		path.tuple = found - steering;
		path.stream =
			&books->streams[path.to][path.rx_queue][flow_of(path.from, path.tx_queue)];
		paths[count++] = path;
	}
	return count;
}

static struct place
next_place(unsigned int flow, unsigned int to, unsigned int tuple)
{
	unsigned int queue = books->steering[to][flow_queue(flow)][tuple];

	return (struct place){.queue = queue, .number = ++books->streams[to][queue][flow].sent};
}

void
streams_note_sent(uint64_t serial, unsigned int flow, struct target target)
{
	const unsigned int broadcast = books->ledger.broadcasts % BROADCAST_HISTORY;

	if (target.to != BROADCAST) {
		books->places[serial % HISTORY] = next_place(flow, target.to, target.tuple);
		return;
	}
	books->places[serial % HISTORY].number = broadcast;
	for (unsigned int to = 0; to < NB_STATIONS; to++)
		if (to != flow_sender(flow))
			books->broadcast_places[broadcast][to] = next_place(flow, to, target.tuple);
}

bool
streams_is_flagged(const struct rte_mbuf *mbuf)
{
	static uint64_t flag;

	if (flag == 0) {
		int bit = rte_mbuf_dynflag_lookup(RTE_PMD_EFA_DYNFLAG_GAP, NULL);

		TEST_ASSERT(bit >= 0);
		flag = RTE_BIT64(bit);
	}
	return (mbuf->ol_flags & flag) != 0;
}

/* Say why the sender thinks that it has dropped frames. */
static void
print_drops(uint16_t port)
{
	static const char *const names[] = {"tx_drop_stalled_peer_packets",
					    "tx_drop_slow_peer_packets",
					    "tx_drop_queue_stopped_packets", "tx_errors"};

	for (size_t i = 0; i < RTE_DIM(names); i++)
		fprintf(stderr, "%s %" PRIu64 "\n", names[i], port_xstat(port, names[i]));
}

static bool
may_lose(unsigned int from, unsigned int to)
{
	const struct excuses *sender = &books->excuses[from], *receiver = &books->excuses[to];

	return sender->disturbed || sender->drops || receiver->disturbed || receiver->paused;
}

void
streams_note_arrival(unsigned int to, uint16_t queue, const struct frame *frame, uint64_t serial,
		     bool flagged)
{
	struct stream *stream = &books->streams[to][queue][frame->flow];
	struct place place = books->places[serial % HISTORY];
	unsigned int missing;

	if (rte_is_broadcast_ether_addr(&frame->dst))
		place = books->broadcast_places[place.number][to];
	TEST_ASSERT(place.queue == queue,
		    "frame %" PRIu64 " reached queue %u of station %u, not %u", serial, queue, to,
		    place.queue);
	missing = (place.number - stream->arrived - 1) % RTE_BIT32(PLACE_BITS);
	if (stream->has_carried && missing != 0 && !may_lose(flow_sender(frame->flow), to))
		print_drops(stations[flow_sender(frame->flow)].port);
	if (stream->has_carried) {
		TEST_ASSERT(missing == 0 || may_lose(flow_sender(frame->flow), to),
			    "%u frames from %u.%u to %u.%u are lost, though both ports are well",
			    missing, flow_sender(frame->flow), flow_queue(frame->flow), to, queue);
		TEST_ASSERT(flagged || missing == 0,
			    "%u frames from %u.%u to %u.%u are lost, and the next has no flag",
			    missing, flow_sender(frame->flow), flow_queue(frame->flow), to, queue);
		TEST_ASSERT(!flagged || missing != 0 || stream->last_serial < books->certain_from,
			    "a frame from %u.%u to %u.%u has the flag, and none is lost",
			    flow_sender(frame->flow), flow_queue(frame->flow), to, queue);
		books->losses[to].missing += missing;
		books->ledger.gaps += missing != 0;
	}
	books->losses[to].flagged += flagged;
	stream->has_carried = true;
	stream->arrived = place.number;
	stream->last_serial = serial;
}

bool
stream_is_flushed(const struct stream *stream, uint64_t since)
{
	return stream->last_serial >= since &&
	       stream->arrived == stream->sent % RTE_BIT32(PLACE_BITS);
}

void
streams_forget_unused(uint64_t since)
{
	for (unsigned int to = 0; to < NB_STATIONS; to++)
		for (unsigned int queue = 0; queue < MAX_QUEUES; queue++)
			for (unsigned int flow = 0; flow < NB_FLOWS; flow++)
				if (books->streams[to][queue][flow].last_serial < since)
					books->streams[to][queue][flow].has_carried = false;
}

static struct losses
reported_losses(uint16_t port)
{
	return (struct losses){
		.missing = port_xstat(port, "rx_gap_packets") +
			   port_xstat(port, "rx_drop_stopped_packets") +
			   port_xstat(port, "rx_drop_unknown_sender_packets"),
		.flagged = port_xstat(port, "rx_gap_events"),
	};
}

static struct drops
reported_drops(uint16_t port)
{
	const struct rte_eth_stats stats = port_stats(port);
	struct drops drops = {.slow = port_xstat(port, "tx_drop_slow_peer_packets"),
			      .stalled = port_xstat(port, "tx_drop_stalled_peer_packets")};

	drops.other = stats.oerrors + stats.ierrors + stats.imissed - drops.slow - drops.stalled;
	return drops;
}

void
drops_check(const struct station *station)
{
	const struct drops *before = &station->drops_before;
	const struct drops now = reported_drops(station->port);
	bool a_peer_paused = false;

	for (unsigned int i = 0; i < NB_STATIONS; i++)
		a_peer_paused |= &stations[i] != station && books->excuses[i].paused;
	TEST_ASSERT(now.other == before->other,
		    "station %td counts %" PRId64 " lost frames that no slow peer explains",
		    station - stations, (int64_t)(now.other - before->other));
	TEST_ASSERT(now.slow == before->slow || !station->blocks,
		    "station %td blocks, and yet has dropped for a slow peer", station - stations);
	TEST_ASSERT(now.stalled == before->stalled || a_peer_paused,
		    "station %td has dropped for a stalled peer, though all kept reading",
		    station - stations);
}

void
losses_begin(struct station *station)
{
	books->losses[station - stations] = (struct losses){0};
	station->reported_before = reported_losses(station->port);
	station->drops_before = reported_drops(station->port);
}

void
losses_check(const struct station *station, bool exact, uint64_t uncertain,
	     uint64_t frames_per_count)
{
	const struct losses *seen = &books->losses[station - stations];
	const uint64_t deadline = test_deadline();

	for (;;) {
		struct losses now = reported_losses(station->port);
		uint64_t missing = now.missing - station->reported_before.missing;
		uint64_t flagged = now.flagged - station->reported_before.flagged;

		/* A broadcast has no copy for a peer that is down, and a stop frees flagged frames.
		 */
		if (exact ? missing >= seen->missing && flagged == seen->flagged :
			    missing * frames_per_count + uncertain >= seen->missing &&
				    flagged >= seen->flagged)
			return;
		TEST_ASSERT(test_pause(deadline),
			    "station %td missed %" PRIu64 " frames and saw %" PRIu64
			    " flags, but counts %" PRIu64 " and %" PRIu64,
			    station - stations, seen->missing, seen->flagged, missing, flagged);
		traffic_drain();
	}
}
