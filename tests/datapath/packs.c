/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Several frames in one message: when it happens, and that the application still sees frames. */

#include <linux/capability.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <rte_cpuflags.h>
#include <rte_mbuf_dyn.h>
#include <rte_vect.h>

#include "faults.h"

#define BURST 32

/* An idle stream may send a note at any time, so these leave notes out. */
static uint64_t
messages_sent(uint16_t port)
{
	uint64_t notes, messages;

	do {
		notes = port_xstat(port, "tx_note_messages");
		messages = port_xstat(port, "tx_messages");
	} while (notes != port_xstat(port, "tx_note_messages"));
	return messages - notes;
}

static uint64_t
messages_received(uint16_t port)
{
	return port_xstat(port, "rx_messages") - port_xstat(port, "rx_note_messages");
}

static uint16_t a, b;

static struct flow
start_flow(const char *sender, const char *receiver, const struct port_conf *conf)
{
	a = hub_start(sender, NULL);
	b = port_join(a, 1, receiver, conf);
	return flow_between(a, b);
}

static void
send_burst(struct flow *flow)
{
	TEST_ASSERT_EQUAL(flow_send(flow, BURST), BURST);
}

/* How many messages one burst takes, on which both ends must agree. */
static uint64_t
messages_for(struct flow *flow, unsigned int count, uint32_t length)
{
	const uint64_t sent = messages_sent(flow->tx_port);
	const uint64_t received = messages_received(flow->rx_port);
	uint64_t messages;

	flow->next.length = length;
	TEST_ASSERT_EQUAL(flow_send(flow, count), count);
	flow_run(flow, 0);
	TEST_ASSERT(rte_eth_tx_done_cleanup(flow->tx_port, 0, 0) >= 0);
	messages = messages_sent(flow->tx_port) - sent;
	TEST_ASSERT_EQUAL(messages_received(flow->rx_port) - received, messages);
	return messages;
}

TEST_CASE(a_burst_of_small_frames_is_one_message)
{
	struct flow flow = start_flow("", "", NULL);

	TEST_ASSERT_EQUAL(messages_for(&flow, 1, 64), 1);
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_header_bytes"), 0);
	TEST_ASSERT_EQUAL(messages_for(&flow, BURST, 64), 1);
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_header_bytes"), 2 + 2 * BURST);
	TEST_ASSERT_EQUAL(port_stats(a).opackets, BURST + 1);
	TEST_ASSERT_EQUAL(port_stats(b).ipackets, BURST + 1);
	TEST_ASSERT_EQUAL(port_stats(a).obytes, (BURST + 1) * 64);
	TEST_ASSERT_EQUAL(port_stats(b).ibytes, (BURST + 1) * 64);
	TEST_ASSERT_EQUAL(port_peer(a, port_address(b)).tx_frames, BURST + 1);
	TEST_ASSERT_EQUAL(port_peer(b, port_address(a)).rx_frames, BURST + 1);
	TEST_ASSERT_EQUAL(messages_for(&flow, 8, 64), 1);
	/* A few go cheaper in place, while the device keeps up. */
	TEST_ASSERT_EQUAL(messages_for(&flow, 2, 64), 2);
	TEST_ASSERT_EQUAL(messages_for(&flow, BURST, 256), 1);
}

TEST_CASE(large_frames_go_in_place_until_the_device_is_behind)
{
	struct flow flow = start_flow(NO_TIMEOUT, NO_TIMEOUT, NULL);

	TEST_ASSERT_EQUAL(messages_for(&flow, 4, 257), 4);
	TEST_ASSERT_EQUAL(messages_for(&flow, BURST, 1500), BURST);
	queue_hang(1, b, 0);
	WAIT_FOR(flow_send(&flow, BURST) == 0);
	sim_fault("rnr=none");
	flow_run(&flow, 0);
	TEST_ASSERT(messages_sent(a) < flow.next.seq);
}

TEST_CASE(pack_1_packs_large_frames_too)
{
	struct flow flow = start_flow("pack=1", "", NULL);

	TEST_ASSERT_EQUAL(messages_for(&flow, 30, 1500), 6);
	TEST_ASSERT_EQUAL(messages_for(&flow, 1, 1500), 1);
}

TEST_CASE(packed_frames_of_every_length_arrive_whole)
{
	const struct port_conf conf = {
		.pool = pool_create(4095, 700),
		.eth.rxmode = {.mtu = 9000, .offloads = RTE_ETH_RX_OFFLOAD_SCATTER}};
	struct flow flow = start_flow("pack=1", "", &conf);

	flow.pool = pool_create(255, 4500);
	for (flow.next.length = FRAME_MIN_LENGTH; flow.next.length <= 4500; flow.next.length++) {
		WAIT_FOR(flow_send(&flow, 5) != 0 || (flow_receive(&flow), false));
		if (flow.next.length % 16 == 0)
			flow_run(&flow, 0);
	}
	flow_run(&flow, 0);
	TEST_ASSERT(messages_sent(a) < flow.next.seq / 2);
	TEST_ASSERT_EQUAL(port_stats(b).ibytes, port_stats(a).obytes);
}

/* EAL's limit on vectors. If the case has an argument, that is what the limit was forced to. */
static unsigned int
simd_bitwidth(void)
{
	if (test_args[0] != NULL)
		TEST_ASSERT_EQUAL(rte_vect_get_max_simd_bitwidth(), strtol(test_args[0], NULL, 10));
	return rte_vect_get_max_simd_bitwidth();
}

static void
check_burst_modes(uint16_t port, bool is_avx2)
{
	struct rte_eth_burst_mode rx, tx;

	TEST_ASSERT_SUCCESS(rte_eth_rx_burst_mode_get(port, 0, &rx));
	TEST_ASSERT_SUCCESS(rte_eth_tx_burst_mode_get(port, 0, &tx));
	TEST_ASSERT((strstr(rx.info, "AVX2") != NULL) == is_avx2, "%s", rx.info);
	TEST_ASSERT((strstr(tx.info, "AVX2") != NULL) == is_avx2, "%s", tx.info);
}

TEST_CASE(burst_mode_names_the_copies)
{
	bool is_avx2 = simd_bitwidth() >= RTE_VECT_SIMD_256;

#ifdef RTE_ARCH_X86
	is_avx2 = is_avx2 && rte_cpu_get_flag_enabled(RTE_CPUFLAG_AVX2) > 0;
#else
	is_avx2 = false;
#endif
	start_flow("", "pack=0", NULL);
	check_burst_modes(a, is_avx2);
	check_burst_modes(b, false);
}

#define SEEDED_BURST 64
#define SEEDED_LENGTH 256

struct seeded_frame {
	uint16_t length;
	uint8_t bytes[SEEDED_LENGTH];
};

static uint32_t
draw(uint32_t low, uint32_t high)
{
	static unsigned short seed[3] = {13};

	return low + (uint32_t)nrand48(seed) % (high - low + 1);
}

/* The vector loops take 32 to 64 bytes. Other lengths make them hand over, and begin again. */
static struct rte_mbuf *
make_seeded(struct seeded_frame *frame, bool may_interrupt)
{
	const struct rte_ether_addr dst = port_mac(b);
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(pool_default());

	if (may_interrupt && draw(0, 7) == 0)
		frame->length = draw(0, 1) == 0 ? draw(RTE_ETHER_HDR_LEN, 31) :
						  draw(65, draw(65, SEEDED_LENGTH));
	else
		frame->length = draw(32, 64);
	for (unsigned int i = 0; i < frame->length; i++)
		frame->bytes[i] = draw(0, UINT8_MAX);
	memcpy(frame->bytes, &dst, sizeof(dst));
	TEST_ASSERT(mbuf != NULL);
	mbuf->data_off += draw(0, 63);
	memcpy(rte_pktmbuf_append(mbuf, frame->length), frame->bytes, frame->length);
	return mbuf;
}

/* The input is the same at every width, and each must deliver just that. */
TEST_CASE(seeded_frames_are_copied_exactly)
{
	enum {
		BURSTS = 300
	};
	static struct seeded_frame frames[SEEDED_BURST];
	uint64_t bytes = 0;

	simd_bitwidth();
	start_flow("", "", NULL);
	for (int burst = 0; burst < BURSTS; burst++) {
		const uint16_t count = draw(8, SEEDED_BURST), at_a_time = draw(1, SEEDED_BURST);
		struct rte_mbuf *mbufs[SEEDED_BURST];

		for (uint16_t i = 0; i < count; i++)
			mbufs[i] = make_seeded(&frames[i], burst % 2 != 0);
		TEST_ASSERT_EQUAL(rte_eth_tx_burst(a, 0, mbufs, count), count);
		for (uint16_t got = 0, more; got < count; got += more)
			WAIT_FOR((more = rte_eth_rx_burst(b, 0, mbufs + got,
							  RTE_MIN(at_a_time, count - got))) != 0);
		for (uint16_t i = 0; i < count; i++) {
			TEST_ASSERT_EQUAL(mbufs[i]->pkt_len, frames[i].length);
			TEST_ASSERT_EQUAL(mbufs[i]->data_len, frames[i].length);
			TEST_ASSERT(memcmp(rte_pktmbuf_mtod(mbufs[i], void *), frames[i].bytes,
					   frames[i].length) == 0,
				    "frame %u of burst %d", i, burst);
			bytes += frames[i].length;
		}
		rte_pktmbuf_free_bulk(mbufs, count);
		TEST_ASSERT(rte_eth_tx_done_cleanup(a, 0, 0) >= 0);
	}
	/* Under a memlock limit there are no overflow buffers, and a burst may take two or three
	 * packs. */
	TEST_ASSERT(messages_sent(a) < port_stats(a).opackets / 16);
	TEST_ASSERT_EQUAL(port_stats(a).obytes, bytes);
	TEST_ASSERT_EQUAL(port_stats(b).ibytes, bytes);
}

TEST_CASE(pack_0_neither_packs_nor_takes_packs)
{
	struct flow there = start_flow("pack=0", "pack=1", NULL), back = flow_between(b, a);

	TEST_ASSERT_EQUAL(messages_for(&there, BURST, 64), BURST);
	TEST_ASSERT_EQUAL(messages_for(&back, BURST, 64), BURST);
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_header_bytes") + port_xstat(b, "tx_header_bytes"), 0);
}

TEST_CASE(the_pack_devarg_has_three_values)
{
	TEST_ASSERT(port_try_open(0, "pack=auto") >= 0);
	TEST_ASSERT(port_try_open(0, "pack=2") < 0);
	TEST_ASSERT(port_try_open(0, "pack=always") < 0);
}

/* One burst that takes the flows in turn. Returns how many frames were taken. */
static unsigned int
send_mixed(struct flow *flows, unsigned int nb_flows)
{
	struct rte_mbuf *mbufs[BURST];
	unsigned int taken;

	for (unsigned int i = 0; i < BURST; i++) {
		struct frame frame = flows[i % nb_flows].next;

		frame.seq += i / nb_flows;
		mbufs[i] = frame_make(pool_default(), &frame);
	}
	taken = rte_eth_tx_burst(flows->tx_port, 0, mbufs, BURST);
	rte_pktmbuf_free_bulk(mbufs + taken, BURST - taken);
	for (unsigned int i = 0; i < taken; i++)
		flows[i % nb_flows].next.seq++;
	return taken;
}

TEST_CASE(a_burst_for_several_peers_is_a_pack_for_each)
{
	struct flow flows[3];

	a = hub_start(NO_TIMEOUT, NULL);
	for (size_t i = 0; i < RTE_DIM(flows); i++)
		flows[i] = flow_between(a, spoke_start(a, 1, NO_TIMEOUT, NULL));
	TEST_ASSERT_SUCCESS(rte_eth_xstats_reset(a));
	TEST_ASSERT_EQUAL(send_mixed(flows, RTE_DIM(flows)), BURST);
	TEST_ASSERT_EQUAL(messages_sent(a), RTE_DIM(flows));
	for (int round = 0; round < 20; round++) {
		for (int burst = 0; burst < 10; burst++)
			WAIT_FOR(send_mixed(flows, RTE_DIM(flows)) != 0);
		for (size_t i = 0; i < RTE_DIM(flows); i++)
			flow_run(&flows[i], 0);
	}
	TEST_ASSERT_EQUAL(port_stats(a).oerrors, 0);
}

TEST_CASE(a_flooded_burst_is_a_pack_for_each_peer)
{
	struct flow flow, readers[3];

	a = hub_start(NO_TIMEOUT, NULL);
	flow = flow_between(a, a);
	flow.next.dst = broadcast_mac;
	for (size_t i = 0; i < RTE_DIM(readers); i++) {
		readers[i] = flow;
		readers[i].rx_port = spoke_start(a, 1, NO_TIMEOUT, NULL);
		TEST_ASSERT_SUCCESS(rte_eth_xstats_reset(readers[i].rx_port));
	}
	for (int burst = 0; burst < 8; burst++)
		send_burst(&flow);
	for (size_t i = 0; i < RTE_DIM(readers); i++) {
		WAIT_FOR((flow_receive(&readers[i]), readers[i].received == flow.next.seq));
		TEST_ASSERT_EQUAL(messages_received(readers[i].rx_port), 8);
	}
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_flooded_packets"), 8 * BURST);
}

TEST_CASE(a_burst_for_several_rss_queues_is_a_pack_for_each)
{
	enum {
		QUEUES = 4,
		BURSTS = 4
	};
	const struct port_conf conf = steered_conf(QUEUES, 0);
	struct flow flows[QUEUES];

	start_flow("", "", &conf);
	for (int queue = 0; queue < QUEUES; queue++)
		flows[queue] = flow_to_queue(a, b, queue);
	for (int burst = 0; burst < BURSTS; burst++) {
		struct rte_mbuf *mbufs[BURST];

		for (int i = 0; i < BURST; i++) {
			mbufs[i] = flow_make(&flows[i % QUEUES]);
			flows[i % QUEUES].next.seq++;
		}
		TEST_ASSERT_EQUAL(rte_eth_tx_burst(a, 0, mbufs, BURST), BURST);
	}
	for (int queue = 0; queue < QUEUES; queue++)
		flow_drain(&flows[queue]);
	TEST_ASSERT_EQUAL(messages_received(b), QUEUES * BURSTS);
}

TEST_CASE(a_lost_pack_is_that_many_lost_frames)
{
	struct flow flow = flow_with_losses(start_flow(NO_TIMEOUT, NO_TIMEOUT, NULL), ANY_LOSSES);

	sim_fault(FAIL_FOR_GOOD);
	TEST_ASSERT_EQUAL(flow_send(&flow, 20), 20);
	WAIT_FOR((tx_idle(a, 1), port_stats(a).oerrors != 0));
	send_burst(&flow);
	WAIT_FOR((tx_idle(a, 1), flow_receive_up_to(&flow, 1) == 1));
	TEST_ASSERT_EQUAL(flow.received, 21);
	TEST_ASSERT_EQUAL(flow.flagged, 1);
	TEST_ASSERT_EQUAL(flow_receive(&flow), BURST - 1);
	TEST_ASSERT_EQUAL(flow.flagged, 1);
	TEST_ASSERT_EQUAL(port_stats(a).oerrors, 20);
	TEST_ASSERT_EQUAL(port_peer(a, port_address(b)).tx_errors, 20);
	WAIT_FOR((tx_idle(a, 1), flow_receive(&flow), port_xstat(b, "rx_gap_packets") >= 20));
	TEST_ASSERT_EQUAL(port_xstat(b, "rx_gap_packets"), 20);
	TEST_ASSERT_EQUAL(port_xstat(b, "rx_gap_events"), 1);
}

TEST_CASE(a_pack_is_counted_and_delivered_frame_by_frame)
{
	struct flow flow = start_flow("", "", NULL);
	int freed = 0;

	send_burst(&flow);
	send_burst(&flow);
	WAIT_FOR((freed += rte_eth_tx_done_cleanup(a, 0, 0)) >= 2 * BURST);
	TEST_ASSERT_EQUAL(freed, 2 * BURST);
	WAIT_FOR(rte_eth_rx_queue_count(b, 0) >= 2 * BURST);
	for (unsigned int left = 2 * BURST; left != 0; left -= RTE_MIN(left, 5u)) {
		TEST_ASSERT_EQUAL(rte_eth_rx_queue_count(b, 0), left);
		TEST_ASSERT_EQUAL(flow_receive_up_to(&flow, 5), RTE_MIN(left, 5u));
		TEST_ASSERT_EQUAL(port_stats(b).ipackets, flow.delivered);
	}
	TEST_ASSERT_EQUAL(rte_eth_rx_queue_count(b, 0), 0);
	TEST_ASSERT_EQUAL(flow.flagged, 0);
}

TEST_CASE(packs_pass_through_a_pool_with_nothing_to_spare)
{
	const struct port_conf conf = {.nb_rxd = 64, .pool = pool_create(64, 2048)};
	struct flow flow = start_flow("", "", &conf);

	TEST_ASSERT(rte_mempool_empty(conf.pool));
	flow_run(&flow, 3000);
	flow.next.length = 256;
	flow_run(&flow, 3000);
	TEST_ASSERT(messages_received(b) < flow.received / 2);
}

TEST_CASE(the_filter_and_the_peer_id_apply_to_each_frame_of_a_pack)
{
	struct rte_mbuf *mbufs[BURST];
	uint16_t peer_id;
	int offset;

	b = port_open(1, "");
	offset = rte_pmd_efa_rx_peer_id_enable(b);
	TEST_ASSERT(offset >= 0);
	port_start(b, NULL);
	TEST_ASSERT_SUCCESS(rte_eth_promiscuous_disable(b));
	/* So that the sender's id is not 0. */
	port_join(b, 1, "", NULL);
	a = port_join(b, 0, "", NULL);
	peer_id = port_peer(b, port_address(a)).id;
	TEST_ASSERT(peer_id != 0);
	for (uint32_t seq = 0; seq < BURST; seq++)
		mbufs[seq] =
			frame_make(pool_default(),
				   &(struct frame){.dst = seq % 2 != 0 ? port_mac(b) : unknown_mac,
						   .seq = seq});
	TEST_ASSERT_EQUAL(rte_eth_tx_burst(a, 0, mbufs, BURST), BURST);
	for (uint32_t seq = 1; seq < BURST; seq += 2) {
		struct rte_mbuf *mbuf = receive_one(b, 0);

		TEST_ASSERT_EQUAL(*RTE_MBUF_DYNFIELD(mbuf, offset, uint16_t *), peer_id);
		TEST_ASSERT_EQUAL(frame_consume(mbuf).seq, seq);
	}
	TEST_ASSERT_EQUAL(messages_received(b), 1);
	TEST_ASSERT_EQUAL(port_stats(b).ipackets, BURST / 2);
	TEST_ASSERT_EQUAL(port_stats(b).ibytes, BURST / 2 * 64);
}

TEST_CASE(an_rx_stop_frees_and_counts_packs_in_every_state)
{
	const struct port_conf conf = {.pool = pool_create(1023, 2048)};
	struct flow flow = flow_with_losses(start_flow(NO_TIMEOUT, NO_TIMEOUT, &conf), ANY_LOSSES);
	int freed = 0;

	/* These reach beyond their mbufs. One is half delivered, and one held behind a loss. */
	flow.next.length = 200;
	send_burst(&flow);
	WAIT_FOR((freed += rte_eth_tx_done_cleanup(a, 0, 0)) == BURST);
	sim_fault(LOSE_SILENTLY);
	send_burst(&flow);
	WAIT_FOR((freed += rte_eth_tx_done_cleanup(a, 0, 0)) == 2 * BURST);
	send_burst(&flow);
	WAIT_FOR((freed += rte_eth_tx_done_cleanup(a, 0, 0)) == 3 * BURST);
	WAIT_FOR(flow_receive_up_to(&flow, 10) == 10);
	send_burst(&flow);
	WAIT_FOR((freed += rte_eth_tx_done_cleanup(a, 0, 0)) == 4 * BURST);

	TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_stop(b, 0));
	TEST_ASSERT(rte_mempool_full(conf.pool));
	TEST_ASSERT_EQUAL(port_xstat(b, "rx_drop_stopped_packets"), 3 * BURST - 10);
	WAIT_FOR(!port_link_up(a));
	TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_start(b, 0));
	WAIT_FOR(port_link_up(a));
	flow_resume(&flow);
	TEST_ASSERT_EQUAL(flow.flagged, 1);
	TEST_ASSERT_EQUAL(messages_for(&flow, BURST, 200), 1);
}

TEST_CASE(a_tx_stop_with_packs_in_flight_leaks_nothing)
{
	/* Each stop waits so long for the peer. */
	struct flow flow =
		flow_with_losses(start_flow(STALL_AFTER(300), NO_TIMEOUT, NULL), ANY_LOSSES);
	unsigned int regions = 0;

	flow.pool = pool_create(1023, 256);
	/* A frame in place has its pool registered. */
	flow_run(&flow, 1);
	for (int round = 0; round < 3; round++) {
		queue_hang(1, b, 0);
		WAIT_FOR(flow_send(&flow, BURST) == 0);
		TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_stop(a, 0));
		TEST_ASSERT(rte_mempool_full(flow.pool));
		if (round == 0)
			regions = sim_objects(0, "mr");
		TEST_ASSERT_EQUAL(sim_objects(0, "mr"), regions);
		sim_fault("rnr=none");
		TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_start(a, 0));
		WAIT_FOR(port_link_up(a));
		flow_resume(&flow);
		TEST_ASSERT_EQUAL(messages_for(&flow, BURST, 64), 1);
	}
}

TEST_CASE(asking_for_a_counter_stops_packing)
{
	struct flow there = start_flow("", "", NULL), back = flow_between(b, a);
	struct rte_pmd_efa_counter *sent, *received;

	TEST_ASSERT_EQUAL(messages_for(&there, BURST, 64), 1);
	sent = own_counter(a, RTE_PMD_EFA_QUEUE_TX, 0);
	TEST_ASSERT_EQUAL(messages_for(&there, BURST, 64), BURST);
	WAIT_FOR((tx_idle(a, 1), rte_pmd_efa_counter_read(sent) == UINT64_C(2) * BURST));

	TEST_ASSERT_EQUAL(messages_for(&back, BURST, 64), 1);
	received = own_counter(a, RTE_PMD_EFA_QUEUE_RX, 0);
	TEST_ASSERT_EQUAL(messages_for(&back, BURST, 64), BURST);
	WAIT_FOR(rte_pmd_efa_counter_read(received) == UINT64_C(2) * BURST);
}

/* Returns how many messages a burst takes, with one counter attached at the given port. */
static uint64_t
messages_when_counted(const char *devargs, enum rte_pmd_efa_queue_type type)
{
	struct flow flow = start_flow(devargs, devargs, NULL);
	const uint16_t port = type == RTE_PMD_EFA_QUEUE_TX ? a : b;
	struct rte_pmd_efa_counter *counter;
	uint64_t messages;

	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(port));
	WAIT_FOR(!port_link_up(a));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_create(port, RTE_PMD_EFA_COUNTER_ANY, &counter));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_attach(
		counter, type, 0, RTE_PMD_EFA_COUNT_SEND | RTE_PMD_EFA_COUNT_RECV));
	TEST_ASSERT_SUCCESS(rte_eth_dev_start(port));
	WAIT_FOR(port_link_up(a) && port_link_up(b));
	messages = messages_for(&flow, BURST, 64);
	WAIT_FOR((tx_idle(a, 1), rte_pmd_efa_counter_read(counter) >= BURST));
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_read(counter), BURST);
	port_close(a);
	port_close(b);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_destroy(counter));
	return messages;
}

TEST_CASE(attaching_a_counter_stops_packing)
{
	TEST_ASSERT_EQUAL(messages_when_counted("", RTE_PMD_EFA_QUEUE_TX), BURST);
	TEST_ASSERT_EQUAL(messages_when_counted("", RTE_PMD_EFA_QUEUE_RX), BURST);
}

TEST_CASE(counters_count_frames_under_pack_1)
{
	TEST_ASSERT_EQUAL(messages_when_counted("pack=1", RTE_PMD_EFA_QUEUE_TX), 1);
	TEST_ASSERT_EQUAL(messages_when_counted("pack=1", RTE_PMD_EFA_QUEUE_RX), 1);
}

/* For this thread, which starts the queues. */
static void
lose_memlock_exemption(void)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	TEST_ASSERT_SUCCESS(syscall(SYS_capget, &header, sets));
	sets[CAP_TO_INDEX(CAP_IPC_LOCK)].effective &= ~CAP_TO_MASK(CAP_IPC_LOCK);
	TEST_ASSERT_SUCCESS(syscall(SYS_capset, &header, sets));
}

/* A forwarder that drops what a burst refuses would lose all its frames. */
TEST_CASE(with_few_buffers_a_burst_is_not_short_of_those_that_have_completed)
{
	struct rlimit limit;
	struct flow flow;

	TEST_ASSERT_SUCCESS(getrlimit(RLIMIT_MEMLOCK, &limit));
	limit.rlim_cur = RTE_MIN(limit.rlim_cur, (rlim_t)8 << 20);
	TEST_ASSERT_SUCCESS(setrlimit(RLIMIT_MEMLOCK, &limit));
	lose_memlock_exemption();
	pair_start(&a, &b, "", NULL);
	flow = flow_between(a, b);
	for (int i = 0; i < 40; i++) {
		TEST_ASSERT_EQUAL(flow_send(&flow, 16), 16);
		WAIT_FOR((flow_receive(&flow), flow.received == flow.next.seq));
	}
}

TEST_CASE(a_tight_memlock_limit_gives_one_notice_and_packs_of_one_mbuf)
{
	const struct port_conf conf = {.nb_rxd = 64, .nb_txd = 64, .pool = pool_create(255, 2048)};
	struct rlimit limit;
	struct flow flow;

	TEST_ASSERT_SUCCESS(getrlimit(RLIMIT_MEMLOCK, &limit));
	limit.rlim_cur = RTE_MIN(limit.rlim_cur, (rlim_t)8 << 20);
	sim_fault("memlock=%lu", (unsigned long)limit.rlim_cur);
	lose_memlock_exemption();
	TEST_ASSERT_SUCCESS(setrlimit(RLIMIT_MEMLOCK, &limit));
	a = hub_start("", &conf);
	b = port_join(a, 0, "", &conf);
	flow = flow_between(a, b);
	flow.pool = conf.pool;
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(b));
	WAIT_FOR(!port_link_up(a));
	TEST_ASSERT_SUCCESS(rte_eth_dev_start(b));
	WAIT_FOR(port_link_up(a));
	/* One for each port. */
	TEST_ASSERT_EQUAL(log_count("takes messages of only 2048 bytes"), 2);
	TEST_ASSERT_EQUAL(log_count("memlock"), 2);
	TEST_ASSERT_EQUAL(messages_for(&flow, 30, 64), 1);
	TEST_ASSERT_EQUAL(messages_for(&flow, 28, 256), 4);
	flow_run(&flow, 5000);
}

TEST_CASE(a_hung_peer_does_not_stop_packs_to_a_healthy_one)
{
	struct flow healthy, stuck;

	a = hub_start(NO_TIMEOUT, NULL);
	healthy = flow_between(a, spoke_start(a, 1, NO_TIMEOUT, NULL));
	stuck = flow_between(a, spoke_start(a, 2, NO_TIMEOUT, NULL));
	queue_hang(2, stuck.rx_port, 0);
	WAIT_FOR(flow_send(&stuck, BURST) == 0);
	TEST_ASSERT_SUCCESS(rte_eth_xstats_reset(healthy.rx_port));
	for (int burst = 0; burst < 200; burst++) {
		send_burst(&healthy);
		flow_run(&healthy, 0);
	}
	TEST_ASSERT_EQUAL(messages_received(healthy.rx_port), 200);
	sim_fault("rnr=none");
	flow_run(&stuck, 0);
	TEST_ASSERT_EQUAL(port_stats(a).oerrors, 0);
}
