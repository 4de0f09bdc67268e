/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * The rules of credit and of ownership, under a device, programs and a control channel that act at
 * random. Each step is checked. A case runs its own seeds, or COUNT of them from FIRST on:
 *
 *	test-model CASE [FIRST [COUNT]]
 */

#include <sched.h>
#include <stdlib.h>

#include "fixture.h"
#include "rig.h"

#define MAX_PORTS 4
#define MAX_TXQ 12
#define MAX_FLIGHTS 32768
#define MAX_COPIES 64
#define MAX_BURST 32
#define US_PER_MS UINT64_C(1000)
/* A failed send may land until the sender's fence ends, which is later than this. */
#define MAX_LATE_US (200 * US_PER_MS)
#define MAX_SILENCE_US (50 * US_PER_MS)
#define MAX_SETTLING_US (UINT64_C(5) * US_PER_S)

#define CHECK(condition, ...)                                                                      \
	((condition) ? (void)0 :                                                                   \
		       (printf("seed %u, step %u\n", world.seed, world.step),                      \
			test_fail(__FILE__, __LINE__, #condition, " " __VA_ARGS__)))

struct scenario {
	uint32_t nb_seeds;
	uint32_t nb_steps;
	uint32_t step_us;
	bool is_sole;	 /* one stream, of single frames */
	bool is_counted; /* the receivers say so */
	bool restarts;
	bool stalls;
	bool fails_for_good; /* some sends */
};

struct header {
	struct rte_ether_hdr ether;
	uint8_t port;
	uint8_t tx;
	uint32_t number;
	uint32_t length;
};

/* The frames from one Tx queue to one port. */
struct flow_count {
	uint32_t sent;
	uint32_t next; /* that the receiver expects */
	uint32_t received;
};

struct flight {
	struct rig_send send;
	bool is_credit;
	bool has_landed;
};

/* What a failed send has left in the network. */
struct copy {
	struct rig_send send;
	uint64_t lands_at_us;
	bool is_passed; /* by its stream */
	uint32_t length;
	uint8_t bytes[EFA_MAX_MESSAGE];
};

static struct {
	const struct scenario *scenario;
	struct rig_conf conf;
	uint32_t seed;
	uint32_t step;
	uint16_t nb_ports;
	uint32_t failure_odds; /* one send in so many fails; 0 for none */
	struct rig_pool pool;
	struct rig_port *ports[MAX_PORTS];
	uint32_t paused_until[MAX_PORTS];
	struct flow_count flows[MAX_PORTS][MAX_TXQ][MAX_PORTS];
	struct efa_answer late_answers[MAX_PORTS][MAX_PORTS];
	uint32_t nb_flights;
	uint32_t nb_copies;
	uint64_t last_arrival_us;
} world;

static struct flight flights[MAX_FLIGHTS];
static struct copy copies[MAX_COPIES];
static uint8_t noise[EFA_MAX_FRAME + UINT8_MAX];
static __thread uint64_t random_state;

/* What all of a case's seeds have come to. */
static struct {
	uint64_t frames, lost, reordered, duplicates, notes, answers;
} totals;

static uint32_t
below(uint32_t limit)
{
	random_state = random_state * UINT64_C(6364136223846793005) + 1;
	return (uint32_t)((random_state >> 32) * limit >> 32);
}

static bool
one_in(uint32_t odds)
{
	return odds != 0 && below(odds) == 0;
}

#define ONE_OF(...)                                                                                \
	((const uint16_t[]){__VA_ARGS__}[below(RTE_DIM(((const uint16_t[]){__VA_ARGS__})))])

/* The programs. */

static struct rte_mbuf *
make_frame(uint32_t from, uint32_t tx, uint32_t to, uint32_t number, uint32_t max_length)
{
	const struct header header = {
		.ether.dst_addr = {{2, 0, 0, 0, 0, (uint8_t)to}},
		.port = (uint8_t)from,
		.tx = (uint8_t)tx,
		.number = number,
		.length = sizeof(header) + below(max_length - sizeof(header) + 1),
	};
	struct rte_mbuf *pkt = rte_pktmbuf_alloc(&world.pool.mempool);
	char *bytes = rte_pktmbuf_append(pkt, (uint16_t)header.length);

	memcpy(bytes, noise + (uint8_t)number, header.length);
	memcpy(bytes, &header, sizeof(header));
	return pkt;
}

static void
send_frames(uint32_t from, uint32_t tx, uint32_t to, uint32_t count)
{
	const uint32_t max_length =
		!world.scenario->is_sole && one_in(3) ? world.conf.mtu + RTE_ETHER_HDR_LEN : 100;
	struct flow_count *flow = &world.flows[from][tx][to];
	struct rte_mbuf *pkts[MAX_BURST];
	uint32_t taken;

	for (uint32_t i = 0; i < count; i++)
		pkts[i] = make_frame(from, tx, to, flow->sent + i, max_length);
	taken = rig_tx_burst(world.ports[from], (uint16_t)tx, pkts, (uint16_t)count);
	flow->sent += taken;
	rte_pktmbuf_free_bulk(pkts + taken, count - taken);
}

static void
check_frame(uint32_t to, const struct rte_mbuf *pkt)
{
	const struct scenario *scenario = world.scenario;
	const bool is_flagged = (pkt->ol_flags & RIG_GAP_FLAG) != 0;
	uint8_t copy[EFA_MAX_FRAME];
	const uint8_t *bytes = rte_pktmbuf_read(pkt, 0, pkt->pkt_len, copy);
	struct flow_count *flow;
	struct header header;

	memcpy(&header, bytes, sizeof(header));
	CHECK(header.length == pkt->pkt_len && header.ether.dst_addr.addr_bytes[5] == to);
	CHECK(memcmp(bytes + sizeof(header), noise + (uint8_t)header.number + sizeof(header),
		     header.length - sizeof(header)) == 0);
	flow = &world.flows[header.port][header.tx][to];
	CHECK(header.number >= flow->next, "frame %u after %u", header.number, flow->next - 1);
	if (scenario->restarts || scenario->stalls || scenario->fails_for_good)
		CHECK(header.number == flow->next || is_flagged || flow->received == 0,
		      "frame %u after %u", header.number, flow->next - 1);
	else
		CHECK(header.number == flow->next && !is_flagged);
	flow->next = header.number + 1;
	flow->received++;
	world.last_arrival_us = rig_now_us();
}

static void
receive_frames(uint32_t to, uint32_t max)
{
	struct rte_mbuf *pkts[MAX_BURST];
	const uint16_t count = rig_rx_burst(world.ports[to], pkts, (uint16_t)max);

	for (uint16_t i = 0; i < count; i++)
		check_frame(to, pkts[i]);
	rte_pktmbuf_free_bulk(pkts, count);
}

/* The device. */

/* The receiver's end of a message's stream, if it has one. */
static const struct efa_rx_stream *
stream_of(const struct rig_send *send)
{
	for (uint32_t id = 0; id < world.nb_ports; id++) {
		const struct efa_rxq *rxq = world.ports[id]->rxq;
		const struct efa_rx_stream *stream;

		if (rxq->qp.qkey != send->to.qkey)
			continue;
		stream = efa_rx_stream_of(rxq, send->imm);
		return stream->tag == (send->imm & EFA_TAG_MASK) ? stream : NULL;
	}
	return NULL;
}

static void
fetch_sends(const struct efa_qp *qp, bool is_credit)
{
	struct rig_send send;

	while (rig_fetch(qp, &send)) {
		const struct efa_rx_stream *stream = is_credit ? NULL : stream_of(&send);

		if (stream != NULL && !world.scenario->is_counted) {
			const uint32_t distance = efa_rx_distance(stream, send.imm);

			CHECK(distance >= EFA_SEQ_SPACE / 2 ||
				      (int32_t)distance < (int32_t)(stream->limit - stream->taken),
			      "a message is sent without credit");
		}
		CHECK(world.nb_flights < MAX_FLIGHTS);
		flights[world.nb_flights++] = (struct flight){send, is_credit, false};
	}
}

static void
fetch_all_sends(void)
{
	for (uint32_t id = 0; id < world.nb_ports; id++) {
		fetch_sends(&world.ports[id]->rxq->qp, true);
		for (uint32_t tx = 0; tx < world.conf.nb_txq; tx++)
			fetch_sends(&world.ports[id]->txqs[tx]->qp, false);
	}
}

static void
leave_copy(const struct rig_send *send)
{
	struct copy *copy = &copies[world.nb_copies++];

	copy->send = *send;
	copy->lands_at_us = rig_now_us() + below(one_in(2) ? MAX_LATE_US : 2 * US_PER_MS);
	copy->is_passed = false;
	copy->length = rig_read(send, copy->bytes);
}

/* A copy lands in its time, or sooner if its number has come round again. */
static void
land_copies(void)
{
	for (uint32_t i = world.nb_copies; i-- > 0;) {
		struct copy *copy = &copies[i];
		const struct efa_rx_stream *stream = stream_of(&copy->send);
		const uint32_t distance =
			stream != NULL ? efa_rx_distance(stream, copy->send.imm) : UINT32_MAX;

		copy->is_passed |= distance >= EFA_SEQ_SPACE / 2;
		if (rig_now_us() < copy->lands_at_us && !(copy->is_passed && distance < MAX_BURST))
			continue;
		rig_land(copy->send.to, copy->send.imm, copy->bytes, copy->length);
		if (i != --world.nb_copies)
			*copy = copies[world.nb_copies];
	}
}

/* Take a send one step further. Returns whether it is over. */
static bool
move_flight(struct flight *flight)
{
	const struct rig_send *send = &flight->send;
	enum efa_status status = EFA_STATUS_OK;
	uint8_t bytes[EFA_MAX_MESSAGE];

	if (!rig_is_live(send->from))
		return true;
	if (one_in(flight->is_credit ? RTE_MIN(world.failure_odds, 8u) : world.failure_odds)) {
		status = EFA_STATUS_UNRESPONSIVE;
		if (!flight->has_landed && world.scenario->fails_for_good && one_in(2))
			status = EFA_STATUS_BAD_LKEY;
		else if (!flight->has_landed && world.nb_copies < MAX_COPIES && one_in(2))
			leave_copy(send);
	} else if (!flight->has_landed) {
		status = rig_land(send->to, send->imm, bytes, rig_read(send, bytes));
		flight->has_landed = status == EFA_STATUS_OK;
		if (flight->has_landed || (status == EFA_STATUS_REMOTE_NOT_READY && !one_in(8)))
			return false;
	}
	rig_complete(send, status);
	return true;
}

static void
move_flights(uint32_t count)
{
	while (count-- > 0 && world.nb_flights != 0) {
		struct flight *flight = &flights[below(world.nb_flights)];

		if (move_flight(flight))
			*flight = flights[--world.nb_flights];
	}
}

/* The control threads. */

static void
tell_state(uint32_t from, uint32_t to)
{
	struct efa_port *sender = &world.ports[from]->port, *port = &world.ports[to]->port;
	struct efa_peer *peer = port->peers.table[from];
	struct efa_port_state state;
	struct efa_grants grants;

	efa_port_lock(sender);
	efa_grants_update(sender, sender->peers.table[to]);
	efa_grants_update_offers(sender);
	state = sender->peers.local;
	grants = sender->peers.table[to]->session->ours;
	efa_port_unlock(sender);
	if (world.scenario->is_counted)
		state.rx[0].flags |= EFA_RX_IS_COUNTED;

	efa_port_lock(port);
	peer->state = state;
	peer->session->theirs = grants;
	peer->route_stale = true;
	efa_grants_update(port, peer);
	TEST_ASSERT_SUCCESS(efa_routes_publish(port));
	efa_port_unlock(port);
}

/* An answer may be lost, or come again after later ones. */
static void
ask(uint32_t from, uint32_t to, uint8_t tx)
{
	struct efa_port *port = &world.ports[from]->port, *other = &world.ports[to]->port;
	struct efa_answer answer = {.tx_queue = tx}, *late = &world.late_answers[from][to];
	bool has_answer;

	efa_port_lock(other);
	has_answer = efa_reading_answer(other, other->peers.table[from], &answer);
	efa_port_unlock(other);
	if (!has_answer || (world.failure_odds != 0 && one_in(4)))
		return;
	efa_port_lock(port);
	efa_backlog_take_answer(port, port->peers.table[to],
				world.failure_odds != 0 && one_in(4) ? late : &answer);
	efa_port_unlock(port);
	*late = answer;
	totals.answers++;
}

static void
do_chores(uint32_t id)
{
	struct efa_port *port = &world.ports[id]->port;

	efa_port_lock(port);
	efa_backlogs_look(port, rig_now_us());
	efa_backlogs_ask(port);
	efa_reading_tick(port, rig_now_us() / US_PER_MS);
	efa_port_unlock(port);
	for (uint32_t to = 0; to < world.nb_ports; to++) {
		for (uint8_t tx = 0; tx < world.conf.nb_txq && to != id; tx++) {
			uint64_t *asks = &port->peers.table[to]->session->to_ask.rx_queues[tx];

			if (*asks != 0)
				ask(id, to, tx);
			*asks = 0;
		}
	}
}

static void
tell_all_states(void)
{
	for (uint32_t from = 0; from < world.nb_ports; from++)
		for (uint32_t to = 0; to < world.nb_ports; to++)
			if (from != to)
				tell_state(from, to);
}

/* The world. */

static void
check_queues(void)
{
	for (uint32_t id = 0; id < world.nb_ports; id++) {
		const struct rig_port *rig = world.ports[id];
		const struct efa_rxq *rxq = rig->rxq;

		if (!efa_qp_is_live(&rxq->qp))
			continue;
		CHECK(rig_audit(rig) == NULL, "%s", rig_audit(rig));
		/* No burst would do anything, and no message could land. */
		CHECK(rig_posted(&rxq->qp) != 0 || efa_cq_has_entry(&rxq->qp.cq) ||
			      efa_rx_has_other_work(rxq),
		      "the device has none of %u requests: %u are held", rxq->depth, rig_held(rxq));
	}
}

static void
begin(const struct scenario *scenario, uint32_t seed, bool has_threads)
{
	struct rig_conf *conf = &world.conf;

	memset(&world, 0, sizeof(world));
	world.scenario = scenario;
	world.seed = seed;
	random_state = seed * UINT64_C(0x9e3779b97f4a7c15);
	/* A seed begins at the same point of a millisecond, whatever has run before it. */
	rig_pass_time(US_PER_MS - rig_now_us() % US_PER_MS);
	for (size_t i = 0; i < sizeof(noise); i++)
		noise[i] = (uint8_t)below(UINT8_MAX + 1);
	world.nb_ports = scenario->is_sole || has_threads ? 2 : ONE_OF(2, 2, 3, MAX_PORTS);
	world.failure_odds = scenario->is_sole ? 20000 : ONE_OF(8, 30, 300);
	conf->nb_rxd = scenario->is_sole ? 1024 : ONE_OF(32, 32, 64, 256);
	conf->nb_txq = scenario->is_sole || has_threads ? 1 : ONE_OF(1, 1, 2, 5, MAX_TXQ);
	conf->nb_txd = scenario->is_sole ? 256 : ONE_OF(32, 64, 256);
	conf->buffer_size = ONE_OF(512, 2048);
	conf->max_message = ONE_OF(1024, 8928);
	conf->mtu = ONE_OF(RTE_ETHER_MTU, 3000, 9000);
	conf->nb_spare = (conf->mtu + RTE_ETHER_HDR_LEN) / conf->buffer_size;
	conf->nb_spare += ONE_OF(0, 8, 1000);
	conf->lacks_overflow = one_in(3);
	conf->is_direct = !has_threads;
	conf->pack = scenario->is_sole ? EFA_PACK_NEVER :
					 ONE_OF(EFA_PACK_AUTO, EFA_PACK_NEVER, EFA_PACK_ALWAYS);
	conf->stall_timeout_ms = scenario->stalls ? 20 : 0;

	rig_pool_init(&world.pool, UINT32_MAX, conf->mtu + RTE_ETHER_HDR_LEN);
	for (uint16_t id = 0; id < world.nb_ports; id++) {
		world.ports[id] = rig_open(id, conf);
		for (uint16_t other = 0; other < world.nb_ports; other++)
			if (other != id)
				rig_add_peer(world.ports[id], other);
		rig_start_rx(world.ports[id]);
	}
	tell_all_states();
}

static uint64_t
count_dropped(const struct rig_port *rig)
{
	const struct efa_rx_stats *rx = rig->rxq->stats;
	uint64_t count = rx->drop_unknown_sender + rx->drop_orphan + rx->drop_stopped;

	CHECK(rx->drop_malformed + rx->drop_bad_length == 0);
	for (uint32_t id = 0; id < world.conf.nb_txq; id++) {
		const struct efa_tx_stats *tx = rig->txqs[id]->stats;

		count += tx->drop_queue_stopped + tx->drop_stalled_peer + tx->drop_failed +
			 tx->drop_stopped;
	}
	return count;
}

static bool
has_work(const struct rig_port *rig)
{
	for (uint32_t tx = 0; tx < world.conf.nb_txq; tx++)
		if (rig->txqs[tx]->busy != NULL || efa_tx_has_backlog(rig->txqs[tx]))
			return true;
	return efa_cq_has_entry(&rig->rxq->qp.cq) || efa_rx_has_other_work(rig->rxq) ||
	       rig->rxq->nb_retired != 0;
}

/* With no further faults, and no Tx bursts, all comes to rest. */
static void
settle(void)
{
	const uint64_t deadline_us = rig_now_us() + MAX_SETTLING_US;

	world.failure_odds = 0;
	for (bool is_busy = true; is_busy; world.step++) {
		CHECK(rig_now_us() < deadline_us, "the queues do not come to rest");
		rig_pass_time(world.nb_flights != 0 ? 50 : US_PER_MS);
		land_copies();
		move_flights(2 * world.nb_flights);
		is_busy = world.nb_copies != 0;
		for (uint32_t id = 0; id < world.nb_ports; id++) {
			receive_frames(id, MAX_BURST);
			do_chores(id);
			is_busy |= has_work(world.ports[id]);
		}
		fetch_all_sends();
		is_busy |= world.nb_flights != 0;
		check_queues();
	}
}

#define FOREACH_FLOW(from, tx, to)                                                                 \
	for (uint32_t from = 0; (from) < world.nb_ports; (from)++)                                 \
		for (uint32_t tx = 0; (tx) < world.conf.nb_txq; (tx)++)                            \
			for (uint32_t to = (from) == 0; (to) < world.nb_ports;                     \
			     (to) += (to) + 1 == (from) ? 2 : 1)

static void
end(void)
{
	uint64_t nb_lost = 0, nb_dropped = 0;

	for (uint32_t id = 0; id < world.nb_ports; id++) {
		if (!efa_queue_is_started(world.ports[id]->port.rx[0]))
			rig_start_rx(world.ports[id]);
		for (uint16_t tx = 0; tx < world.conf.nb_txq; tx++)
			if (!efa_queue_is_started(world.ports[id]->port.tx[tx]))
				rig_start_tx(world.ports[id], tx);
	}
	tell_all_states();
	tell_all_states();
	settle();

	/* Whatever has happened to it, each stream works again. */
	FOREACH_FLOW(from, tx, to)
	{
		const uint32_t sent = world.flows[from][tx][to].sent;

		send_frames(from, tx, to, 1);
		CHECK(world.flows[from][tx][to].sent == sent + 1);
	}
	settle();
	FOREACH_FLOW(from, tx, to)
	{
		const struct flow_count *flow = &world.flows[from][tx][to];

		CHECK(flow->next == flow->sent);
		nb_lost += flow->sent - flow->received;
		totals.frames += flow->received;
	}
	for (uint32_t id = 0; id < world.nb_ports; id++) {
		const struct efa_rx_stats *stats = world.ports[id]->rxq->stats;

		CHECK(rig_held(world.ports[id]->rxq) == 0);
		nb_dropped += count_dropped(world.ports[id]);
		totals.reordered += stats->reordered;
		totals.duplicates += stats->duplicates;
		totals.notes += stats->notes;
	}
	/* A frame whose fate its sender cannot know is counted, and may have arrived. */
	CHECK(nb_lost <= nb_dropped, "%" PRIu64 " are lost, and %" PRIu64 " counted", nb_lost,
	      nb_dropped);
	CHECK(nb_dropped == 0 || world.scenario->restarts || world.scenario->stalls ||
	      world.scenario->fails_for_good);
	totals.lost += nb_lost;
	for (uint32_t id = 0; id < world.nb_ports; id++)
		rig_close(world.ports[id]);
	CHECK(world.pool.nb_out == 0);
}

static void
start_or_stop(struct rig_port *rig, uint16_t tx)
{
	if (!efa_queue_is_started(rig->port.rx[0]))
		rig_start_rx(rig);
	else if (!efa_queue_is_started(rig->port.tx[tx]))
		rig_start_tx(rig, tx);
	else if (world.scenario->restarts && one_in(4))
		efa_txq_stop(rig->port.tx[tx]);
	else if (world.scenario->restarts && one_in(8))
		efa_rxq_stop(rig->port.rx[0]);
}

static void
take_step(void)
{
	const uint32_t id = below(world.nb_ports), tx = below(world.conf.nb_txq);
	const uint32_t other = (id + 1 + below(world.nb_ports - 1)) % world.nb_ports;
	const bool is_running = world.step >= world.paused_until[id];
	const uint32_t choice = below(100);

	rig_pass_time(world.scenario->step_us);
	if (choice < 20) {
		if (is_running && (id == 0 || !world.scenario->is_sole))
			send_frames(id, tx, other, below(one_in(3) ? 3 : MAX_BURST + 1));
	} else if (choice < 50) {
		if (is_running)
			receive_frames(id, 1 + below(MAX_BURST));
	} else if (choice < 90) {
		land_copies();
		move_flights(below(one_in(4) ? 2 * world.nb_flights + 1 : 8));
	} else if (choice < 96) {
		do_chores(id);
	} else if (choice < 98) {
		tell_state(id, other);
	} else if (choice < 99) {
		start_or_stop(world.ports[id], (uint16_t)tx);
	} else if (!world.scenario->is_sole && one_in(8)) {
		world.paused_until[id] = world.step + below(one_in(4) ? 2000 : 200);
	}
	fetch_all_sends();
	check_queues();
	CHECK(!world.scenario->is_sole || world.last_arrival_us == 0 ||
		      rig_now_us() - world.last_arrival_us < MAX_SILENCE_US,
	      "a failed send has stopped the stream");
}

static void
run_steps(const struct scenario *scenario, uint32_t seed)
{
	begin(scenario, seed, false);
	for (; world.step < scenario->nb_steps; world.step++)
		take_step();
	end();
}

static void
run_seeds(const struct scenario *scenario, void (*run)(const struct scenario *, uint32_t))
{
	const bool is_chosen = test_args[0] != NULL;
	const uint32_t first = is_chosen ? (uint32_t)strtoul(test_args[0], NULL, 0) : 1;
	uint32_t count = is_chosen ? 1 : scenario->nb_seeds;

	if (is_chosen && test_args[1] != NULL)
		count = (uint32_t)strtoul(test_args[1], NULL, 0);
	for (uint32_t seed = first; seed != first + count; seed++)
		run(scenario, seed);
	printf("%" PRIu64 " frames, %" PRIu64 " lost, %" PRIu64 " reordered; %" PRIu64
	       " duplicates, %" PRIu64 " notes, %" PRIu64 " answers\n",
	       totals.frames, totals.lost, totals.reordered, totals.duplicates, totals.notes,
	       totals.answers);
}

#define STEPS .nb_seeds = 60, .nb_steps = 6000, .step_us = 30

TEST_CASE(no_frame_is_lost_while_streams_join_pause_and_fail)
{
	run_seeds(&(struct scenario){STEPS}, run_steps);
	TEST_ASSERT(test_args[0] != NULL || (totals.reordered != 0 && totals.duplicates != 0 &&
					     totals.notes != 0 && totals.answers != 0));
}

TEST_CASE(no_frame_is_lost_past_the_credit_of_a_counted_queue)
{
	run_seeds(&(struct scenario){STEPS, .is_counted = true}, run_steps);
}

TEST_CASE(late_copy_does_not_pass_for_a_later_message)
{
	run_seeds(
		&(struct scenario){
			.nb_seeds = 3, .nb_steps = 200000, .step_us = 1, .is_sole = true},
		run_steps);
}

static void
run_with_losses(const struct scenario *scenario)
{
	run_seeds(scenario, run_steps);
	TEST_ASSERT(test_args[0] != NULL || totals.lost != 0);
}

TEST_CASE(restarts_lose_only_what_is_counted_and_flagged)
{
	run_with_losses(&(struct scenario){STEPS, .restarts = true});
}

TEST_CASE(stalls_lose_only_what_is_counted_and_flagged)
{
	run_with_losses(&(struct scenario){STEPS, .stalls = true});
}

TEST_CASE(hopeless_sends_lose_only_what_is_counted_and_flagged)
{
	run_with_losses(&(struct scenario){STEPS, .fails_for_good = true});
}

/*
 * Ownership. Port 0 sends to port 1, with a thread for each program and one for the control path,
 * while the first thread stops and starts the queues. The programs take no lock, and the device
 * works a queue as a visitor, so nothing but the gates orders them for TSan.
 */

static bool threads_stop;

static bool
goes_on(void)
{
	sched_yield();
	return !EFA_LOAD(&threads_stop);
}

static void *
sender_main(void *arg __rte_unused)
{
	while (goes_on()) {
		send_frames(0, 0, 1, below(MAX_BURST + 1));
		/* This one moves the backlog on. */
		receive_frames(0, 1);
	}
	return NULL;
}

static void *
receiver_main(void *arg __rte_unused)
{
	while (goes_on())
		receive_frames(1, 1 + below(MAX_BURST));
	return NULL;
}

static void *
control_main(void *arg __rte_unused)
{
	while (goes_on()) {
		do_chores(0);
		do_chores(1);
		efa_dev_of(&world.ports[0]->port)->tx_descriptor_status(world.ports[0]->txqs[0], 0);
		efa_dev_of(&world.ports[1]->port)->rx_queue_count(world.ports[1]->rxq);
	}
	return NULL;
}

static void
visit_as_device(void)
{
	struct efa_txq *txq = world.ports[0]->txqs[0];
	struct efa_rxq *rxq = world.ports[1]->rxq;

	TEST_ASSERT(efa_gate_visit(txq->gate, UINT32_MAX) && efa_gate_visit(rxq->gate, UINT32_MAX));
	fetch_sends(&txq->qp, false);
	fetch_sends(&rxq->qp, true);
	land_copies();
	move_flights(3 * world.nb_flights);
	efa_port_lock(&world.ports[1]->port);
	CHECK(rig_audit(world.ports[1]) == NULL, "%s", rig_audit(world.ports[1]));
	efa_port_unlock(&world.ports[1]->port);
	efa_gate_leave(rxq->gate);
	efa_gate_leave(txq->gate);
}

static void
run_threads(const struct scenario *scenario, uint32_t seed)
{
	void *(*const mains[])(void *) = {sender_main, receiver_main, control_main};
	pthread_t threads[RTE_DIM(mains)];

	begin(scenario, seed, true);
	rig_start_tx(world.ports[0], 0);
	threads_stop = false;
	for (size_t i = 0; i < RTE_DIM(mains); i++)
		TEST_ASSERT_SUCCESS(pthread_create(&threads[i], NULL, mains[i], NULL));
	for (uint32_t step = 0; step < scenario->nb_steps; step++) {
		rig_pass_time(scenario->step_us);
		if (one_in(40)) {
			efa_txq_stop(world.ports[0]->port.tx[0]);
			rig_start_tx(world.ports[0], 0);
		} else if (one_in(40)) {
			efa_rxq_stop(world.ports[1]->port.rx[0]);
			rig_start_rx(world.ports[1]);
		} else if (one_in(2)) {
			tell_all_states();
		}
		visit_as_device();
		rte_delay_us_sleep(20);
	}
	EFA_STORE(&threads_stop, true);
	for (size_t i = 0; i < RTE_DIM(mains); i++)
		TEST_ASSERT_SUCCESS(pthread_join(threads[i], NULL));
	end();
}

TEST_CASE(bursts_visitors_and_stops_take_turns)
{
	run_seeds(
		&(struct scenario){
			.nb_seeds = 2, .nb_steps = 400, .step_us = 200, .restarts = true},
		run_threads);
}
