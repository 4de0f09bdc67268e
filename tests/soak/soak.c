/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * test-soak run FRAMES SEED [FRAMES-PER-ROUND]: four ports in a full mesh, on four simulated
 * devices.
 *
 * Each round disturbs the traffic in one way, lets it settle, and balances the books. The seed
 * fixes the rounds; what happens within one also depends on timing. The device always reorders,
 * delays, and backs off when it is refused.
 */

#include <stdio.h>
#include <stdlib.h>

#include "soak.h"
#include "usage.h"

/* Peers that have left are remembered for a while, and the fixture keeps the log. */
#define HEAP_SLACK (1 << 20)
#define WARM_UP_FRAMES 10000

static uint64_t round_frames = 200000;

/* Rounds in which only a slow or stalled reader costs frames, and each of those is counted */

static void
plain(struct station *station __rte_unused)
{
	silence_watch(0);
	traffic_run_frames(round_frames);
}

/* A send that fails has been lost, or has arrived, or will arrive after those that follow it. */
static void
fail_sends(const char *how_often, unsigned int number)
{
	static const unsigned int statuses[] = {8, 10, 12, 13, 15};
	const unsigned int status = statuses[pick(RTE_DIM(statuses))];

	sim_fault("inject=%u,imm=1,%s=%u", status, how_often, number);
	sim_fault("inject=13,imm=1,%s=%u,delivered", how_often, number);
	sim_fault("inject=13,imm=1,%s=%u,late=%u", how_often, number, 1 + pick(50000));
}

static void
failed_sends(struct station *station __rte_unused)
{
	silence_watch(0);
	fail_sends("one-in", 300 + pick(15000));
	traffic_run_frames(round_frames / 2);
	sim_fault("inject=none");
	traffic_run_frames(round_frames / 2);
}

/* No burst of frames follows a failed send soon, so the port must find it by itself. */
static void
failed_sends_in_a_trickle(struct station *station __rte_unused)
{
	traffic_flush();
	silence_watch(0);
	fail_sends("count", 1 + pick(4));
	traffic_trickle(SILENCE_MS * 3 / 2);
	sim_fault("inject=none");
}

static void
cut_off(const struct station *station, unsigned int ms)
{
	sim_fault("partition=%td%s", station - stations, pick(2) == 0 ? ",one-way" : "");
	traffic_run_ms(ms);
	sim_fault("partition=none");
}

/* It may outlast the stall timeout, and the 200 ms after which the device fails a send. */
static void
short_partition(struct station *station)
{
	cut_off(station, pick(PEER_TIMEOUT_MS * 2 / 5));
	traffic_run_frames(round_frames);
}

static void
lost_control_messages(struct station *station)
{
	sim_fault("inject=10,imm=0,every=3");
	for (int i = 0; i < 4; i++) {
		TEST_ASSERT_SUCCESS(rte_eth_dev_set_mtu(station->port, RTE_ETHER_MTU + pick(400)));
		traffic_run_frames(round_frames / 4);
	}
	sim_fault("inject=none");
}

static void
receiver_not_ready(struct station *station)
{
	sim_fault("rnr=%td", station - stations);
	traffic_run_ms(pick(100));
	sim_fault("rnr=none");
	traffic_run_frames(round_frames);
}

static void
paused_device(struct station *station)
{
	sim_fault("pause=%td", station - stations);
	traffic_run_ms(pick(100));
	sim_fault("resume=%td", station - stations);
	traffic_run_frames(round_frames);
}

static void
slow_reader(struct station *station)
{
	station->read_one_in = 2 + pick(8);
	traffic_run_frames(round_frames / 2);
	station->read_one_in = 1;
}

static void
hung_reader(struct station *station)
{
	station->read_one_in = 0;
	silence_watch(STALL_TIMEOUT_MS);
	traffic_run_ms(pick(3 * PEER_TIMEOUT_MS / 2));
	silence_unwatch();
	station->read_one_in = 1;
	traffic_run_frames(round_frames);
}

/* The others wait for one timeout in all, and after it not at all. */
static void
outlast_hung(unsigned int first_ms)
{
	const uint64_t counted = ledger_now().counted;

	silence_watch(STALL_TIMEOUT_MS);
	traffic_run_for(first_ms);
	silence_watch(0);
	traffic_run_for(SILENCE_MS * 3 / 2);
	/* On a busy machine, its credit and the backlogs may have lasted until now. */
	WAIT_FOR((traffic_run_for(10), ledger_now().counted > counted));
	silence_unwatch();
	for (struct station *s = stations; s < stations + NB_STATIONS; s++)
		s->read_one_in = 1;
	traffic_run_frames(round_frames);
}

/* Its queues fill one after another. */
static void
hung_peer(struct station *station)
{
	station->read_one_in = 0;
	outlast_hung(SILENCE_MS + STALL_TIMEOUT_MS);
}

static void
hung_peers(struct station *station)
{
	struct station *second =
		&stations[(station - stations + 1 + pick(NB_STATIONS - 1)) % NB_STATIONS];

	station->read_one_in = second->read_one_in = 0;
	/* While it has credit left to use, a sender does not ask whether a peer hangs. */
	traffic_fill_hung();
	outlast_hung(STALL_TIMEOUT_MS);
}

/* Rounds that may lose frames from and to one station, but no others */

static void
queue_restarts(struct station *station)
{
	for (int i = 0; i < 2; i++) {
		uint16_t rx = pick(station->conf.nb_rxq), tx = pick(station->conf.nb_txq);

		TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_stop(station->port, rx));
		traffic_run_frames(round_frames / 8);
		TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_start(station->port, rx));
		TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_stop(station->port, tx));
		TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_start(station->port, tx));
		traffic_run_frames(round_frames / 4);
	}
}

static void
reconfiguration(struct station *station)
{
	station_stop(station);
	traffic_run_frames(round_frames / 8);
	station_choose_conf(station, false);
	station_join(station);
	traffic_run_frames(round_frames);
}

/* Messages wait behind failed ones, in rings that have nearly all of the pool. */
static void
small_shared_pool(struct station *station)
{
	station_stop(station);
	station_use_small_pool(station);
	station_join(station);
	traffic_flush();
	books->excuses[station - stations].disturbed = false;
	silence_watch(0);
	fail_sends("one-in", 300);
	traffic_run_for(2 * SILENCE_MS);
	sim_fault("inject=none");
}

static void
restart(struct station *station)
{
	station_leave(station);
	traffic_run_frames(round_frames / 8);
	station_open(station);
	station_choose_conf(station, false);
	station_join(station);
	traffic_run_frames(round_frames);
}

static void
kill_and_restart(struct station *station)
{
	uint64_t frames = 1 + pick(round_frames / 8);

	station_leave(station);
	stand_in_start(station);
	WAIT_FOR((traffic_step(), books->stand_in.frames >= frames));
	stand_in_kill(station);
	traffic_run_ms(pick(PEER_TIMEOUT_MS / 2));
	station_open(station);
	station_join(station);
	traffic_run_frames(round_frames);
}

/* The frames that a port had dropped in this round when it died. It may not have told of them. */
static int64_t untold_drops;

/* The port vanishes with no goodbye, and for a while its device does not answer either. */
static void
host_failure(struct station *station)
{
	untold_drops += (int64_t)port_stats(station->port).oerrors;
	sim_fault("partition=%td", station - stations);
	station_leave(station);
	sim_fault("partition=none");
	traffic_run_ms(pick(PEER_TIMEOUT_MS / 2));
	station_open(station);
	station_join(station);
	traffic_run_frames(round_frames);
}

static void
long_partition(struct station *station)
{
	cut_off(station, PEER_TIMEOUT_MS / 2 + pick(3 * PEER_TIMEOUT_MS / 2));
	traffic_run_frames(round_frames);
}

static int
note_reset(uint16_t port __rte_unused, enum rte_eth_event_type type __rte_unused, void *flag,
	   void *result __rte_unused)
{
	__atomic_store_n((bool *)flag, true, __ATOMIC_RELEASE);
	return 0;
}

static void
queue_pair_errors(struct station *station)
{
	static bool raised;

	__atomic_store_n(&raised, false, __ATOMIC_RELEASE);
	TEST_ASSERT_SUCCESS(rte_eth_dev_callback_register(station->port, RTE_ETH_EVENT_INTR_RESET,
							  note_reset, &raised));
	sim_fault("qp-error=%td", station - stations);
	WAIT_FOR((traffic_step(), __atomic_load_n(&raised, __ATOMIC_ACQUIRE)));
	WAIT_FOR(rte_eth_dev_callback_unregister(station->port, RTE_ETH_EVENT_INTR_RESET,
						 note_reset, &raised) == 0);
	station_stop(station);
	TEST_ASSERT_SUCCESS(rte_eth_dev_reset(station->port));
	station->lives++;
	streams_forget(station - stations);
	station_join(station);
	traffic_run_frames(round_frames);
}

/* clang-format off */
#define EXACT(name) {#name, name, true}
#define BOUNDED(name) {#name, name, false}
/* clang-format on */

static const struct round {
	const char *name;
	void (*run)(struct station *station);
	bool exact;
} rounds[] = {
	EXACT(plain),
	EXACT(failed_sends),
	EXACT(failed_sends_in_a_trickle),
	EXACT(short_partition),
	EXACT(lost_control_messages),
	EXACT(receiver_not_ready),
	EXACT(paused_device),
	EXACT(slow_reader),
	EXACT(hung_reader),
	EXACT(hung_peer),
	EXACT(hung_peers),
	BOUNDED(queue_restarts),
	BOUNDED(reconfiguration),
	BOUNDED(small_shared_pool),
	BOUNDED(restart),
	BOUNDED(kill_and_restart),
	BOUNDED(host_failure),
	BOUNDED(long_partition),
	BOUNDED(queue_pair_errors),
};

/* Frames that were due since then, and are neither delivered nor counted. */
static int64_t
unexplained(const struct ledger *then)
{
	struct ledger now = ledger_now();

	return (int64_t)(now.taken - then->taken) +
	       (int64_t)(now.broadcasts - then->broadcasts) * (NB_STATIONS - 2) -
	       (int64_t)(now.delivered - then->delivered) - (int64_t)(now.counted - then->counted) +
	       (int64_t)(now.stragglers - then->stragglers);
}

static int64_t
ring_sizes(const struct station *station)
{
	const struct port_conf *conf = &station->conf;

	return conf->nb_rxq * conf->nb_rxd + conf->nb_txq * conf->nb_txd;
}

/* Where only acknowledgements are lost until the peer is down, frames are delivered and counted. */
static int64_t
unanswered_sends(void)
{
	int64_t total = 0;

	for (const struct station *s = stations; s < stations + NB_STATIONS; s++)
		total += (int64_t)port_xstat(s->port, "tx_unresponsive_errors");
	return total;
}

static bool
all_sends_are_reaped(void)
{
	traffic_drain();
	return efa_sim_query("activity", "sends_posted") ==
	       efa_sim_query("activity", "sends_completed");
}

static void
settle(void)
{
	for (const struct station *s = stations; s < stations + NB_STATIONS; s++)
		WAIT_FOR((traffic_drain(), station_is_meshed(s)));
	traffic_flush();
	WAIT_FOR(all_sends_are_reaped());
	traffic_drain();
}

#define MAX_PACK_FRAMES 64

/* Every frame is delivered, or is counted as dropped for a peer that was slow or had stalled. */
static void
balance_exactly(const struct ledger *before)
{
	const uint64_t deadline = test_deadline();
	int64_t difference;

	while ((difference = unexplained(before)) != 0) {
		TEST_ASSERT(test_pause(deadline), "%" PRId64 " frames are unexplained", difference);
		traffic_drain();
	}
	for (const struct station *s = stations; s < stations + NB_STATIONS; s++) {
		drops_check(s);
		losses_check(s, true, 0, 1);
	}
}

/* So many frames may have gone uncounted, and so many may be both delivered and counted. */
static void
balance_within(const struct ledger *before, int64_t uncounted, int64_t twice, bool has_died)
{
	/* A broadcast has no copy for a peer that is down. */
	const uint64_t broadcasts = ledger_now().broadcasts - before->broadcasts;
	const int64_t difference = unexplained(before);

	uncounted += (int64_t)broadcasts * (NB_STATIONS - 2);
	TEST_ASSERT(difference >= -twice && difference <= uncounted,
		    "%" PRId64 " frames are unexplained, and only -%" PRId64 " to %" PRId64
		    " may be",
		    difference, twice, uncounted);
	/* Only its sender knew how many frames a lost pack had, so after its death it counts one.
	 */
	for (const struct station *s = stations; s < stations + NB_STATIONS; s++)
		losses_check(s, false, broadcasts + (uint64_t)untold_drops,
			     has_died ? MAX_PACK_FRAMES : 1);
}

static void
play(const struct round *round, unsigned int number)
{
	const struct ledger before = ledger_now();
	struct station *station = &stations[pick(NB_STATIONS)];
	const int64_t unanswered = unanswered_sends();
	int64_t uncounted = 0, twice;

	printf("round %u, after %" PRIu64 " frames: %s at station %td\n", number, before.taken,
	       round->name, station - stations);
	untold_drops = round->run == host_failure ? -(int64_t)port_stats(station->port).oerrors : 0;
	books->first_of_round = books->next_serial;
	if (!round->exact)
		books->certain_from = UINT64_MAX;
	for (struct station *s = stations; s < stations + NB_STATIONS; s++) {
		struct excuses *excuses = &books->excuses[s - stations];

		excuses->disturbed = !round->exact && s == station;
		excuses->paused = false;
		excuses->drops = !s->blocks;
		losses_begin(s);
		uncounted += ring_sizes(s);
	}
	twice = uncounted;
	/* Nobody can count what the rings and backlogs of a killed process held. */
	if (round->run == kill_and_restart)
		uncounted += ring_sizes(station) * MAX_PACK_FRAMES;
	sim_fault("latency=%u", 1 + pick(50));
	sim_fault("counter-lag=%u", pick(2) * 2000);
	sim_fault("unknown-ah=%u", pick(2));
	traffic_set_mix(round->exact || pick(2) == 0, pick(4) == 0, pick(2) * 8);
	traffic_run_frames(round_frames / 8);
	round->run(station);
	silence_unwatch();
	settle();
	if (round->exact) {
		balance_exactly(&before);
		return;
	}
	books->certain_from = books->next_serial;
	if (round->run == long_partition)
		twice += (unanswered_sends() - unanswered) * MAX_PACK_FRAMES;
	balance_within(&before, uncounted, twice,
		       round->run == kill_and_restart || round->run == host_failure);
}

/* Each kind of round comes once before any comes again. */
static const struct round *
next_round(void)
{
	static unsigned int played;
	unsigned int index;

	if (played == RTE_BIT32(RTE_DIM(rounds)) - 1)
		played = 0;
	do
		index = pick(RTE_DIM(rounds));
	while ((played & RTE_BIT32(index)) != 0);
	played |= RTE_BIT32(index);
	return &rounds[index];
}

static void
begin(void)
{
	for (struct station *s = stations; s < stations + NB_STATIONS; s++) {
		station_choose_conf(s, true);
		station_open(s);
	}
	for (struct station *s = stations; s < stations + NB_STATIONS; s++)
		station_join(s);
	/* A queue may take its copy buffers when it first needs them, which is not growth. */
	traffic_set_mix(false, false, 1);
	traffic_run_frames(WARM_UP_FRAMES);
}

TEST_CASE(run)
{
	struct usage empty, largest, now;
	unsigned int number = 0;
	struct ledger total;
	uint64_t frames, seed, began_ms;

	TEST_ASSERT(test_args[0] != NULL && test_args[1] != NULL, "give FRAMES and SEED");
	frames = strtoull(test_args[0], NULL, 0);
	seed = strtoull(test_args[1], NULL, 0);
	if (test_args[2] != NULL)
		round_frames = strtoull(test_args[2], NULL, 0);
	rte_log_set_global_level(RTE_LOG_ERR);
	sim_fault("key-reuse");
	sim_fault("reorder");
	sim_fault("rnr-backoff");
	sim_fault("latency");
	for (struct station *s = stations; s < stations + NB_STATIONS; s++)
		station_create_pools(s);
	books_open(-1);
	port_close(port_open(0, ""));
	empty = usage_now();

	traffic_seed(seed);
	begin();
	settle();
	largest = usage_now();
	began_ms = test_now_ms();
	do {
		/* Apart from what the traffic has drawn, so that a seed repeats its rounds. */
		traffic_seed(seed * 1000003 + number);
		play(next_round(), ++number);
		now = usage_now();
		TEST_ASSERT(now.heap <= largest.heap + HEAP_SLACK &&
				    now.dpdk_heap <= largest.dpdk_heap + HEAP_SLACK,
			    "memory has grown: %zu + %zu bytes, from %zu + %zu", now.heap,
			    now.dpdk_heap, largest.heap, largest.dpdk_heap);
		total = ledger_now();
	} while (total.taken < frames || number < RTE_DIM(rounds));

	for (struct station *s = stations; s < stations + NB_STATIONS; s++)
		station_leave(s);
	usage_assert_flat(&empty, HEAP_SLACK);
	TEST_ASSERT_EQUAL(efa_sim_query("objects", "total"), 0);
	printf("seed %" PRIu64 ": %u rounds, %" PRIu64 " frames taken (%" PRIu64 " broadcasts)\n",
	       seed, number, total.taken, total.broadcasts);
	printf("%" PRIu64 " frames a second\n", total.taken * 1000 / (test_now_ms() - began_ms));
	printf("%" PRIu64 " delivered (%" PRIu64 " after their round), %" PRIu64 " counted\n",
	       total.delivered, total.stragglers, total.counted);
	printf("%" PRIu64
	       " gaps, each flagged; longest silence %u ms, and %u ms behind a hung peer\n",
	       total.gaps, silence_longest_ms(false), silence_longest_ms(true));
	printf("heap: %zu KiB at first and %zu at last\n", (largest.heap + largest.dpdk_heap) >> 10,
	       (now.heap + now.dpdk_heap) >> 10);
}
