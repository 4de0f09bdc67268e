/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include <pthread.h>

#include "crowd.h"

#define BURST 32u
#define QUEUES_A_PORT 32u

struct crowd *
crowd_around(uint16_t receiver)
{
	static struct crowd crowd;

	crowd.receiver = receiver;
	return &crowd;
}

struct flow *
crowd_add_flow(struct crowd *crowd, uint16_t port, uint16_t queue)
{
	struct flow *flow = &crowd->flows[crowd->nb_flows];

	TEST_ASSERT(crowd->nb_flows < CROWD_MAX_STREAMS);
	*flow = flow_between(port, crowd->receiver);
	flow->tx_queue = queue;
	flow->next.flow = crowd->nb_flows++;
	return flow;
}

void
crowd_add_streams(struct crowd *crowd, unsigned int count, const char *devargs, uint16_t nb_txd)
{
	while (count != 0) {
		const struct port_conf conf = {
			.nb_txq = RTE_MIN(count, QUEUES_A_PORT), .nb_txd = nb_txd, .nb_rxd = 32};
		const uint16_t port = port_join(crowd->receiver, 1, devargs, &conf);

		crowd->senders[crowd->nb_senders++] = port;
		for (uint16_t queue = 0; queue < conf.nb_txq; queue++)
			crowd_add_flow(crowd, port, queue);
		count -= conf.nb_txq;
	}
}

unsigned int
crowd_send(struct crowd *crowd, unsigned int each, unsigned int burst)
{
	unsigned int taken = 0;

	for (struct flow *flow = crowd->flows; flow < crowd->flows + crowd->nb_flows; flow++) {
		const unsigned int mbufs_a_frame =
			flow->next.length /
				(rte_pktmbuf_data_room_size(flow->pool) - RTE_PKTMBUF_HEADROOM) +
			1;

		/* The Tx rings together may hold more mbufs than there are. */
		if (rte_mempool_avail_count(flow->pool) < burst * mbufs_a_frame)
			rte_eth_tx_done_cleanup(flow->tx_port, flow->tx_queue, 0);
		else if (flow->next.seq < each)
			taken += flow_send(flow, RTE_MIN(burst, each - flow->next.seq));
	}
	return taken;
}

unsigned int
crowd_receive(struct crowd *crowd, unsigned int size)
{
	struct rte_mbuf *mbufs[BURST];
	const unsigned int count =
		rte_eth_rx_burst(crowd->receiver, 0, mbufs, RTE_MIN(size, BURST));

	for (unsigned int i = 0; i < count; i++) {
		const bool is_flagged = has_gap_flag(mbufs[i]);
		const struct frame frame = frame_consume(mbufs[i]);

		TEST_ASSERT(frame.flow < CROWD_MAX_STREAMS && !is_flagged, "frame %u of flow %u",
			    frame.seq, frame.flow);
		flow_accept(&crowd->flows[frame.flow], frame, is_flagged);
	}
	__atomic_add_fetch(&crowd->received, count, __ATOMIC_RELEASE);
	return count;
}

void
crowd_finish(struct crowd *crowd, unsigned int each)
{
	const unsigned int total = each * crowd->nb_flows;
	uint64_t deadline = test_deadline();

	while (crowd->received < total) {
		const unsigned int before = crowd->received;

		crowd_send(crowd, each, 8);
		while (crowd_receive(crowd, BURST) != 0)
			;
		if (crowd->received != before)
			deadline = test_deadline();
		else
			TEST_ASSERT(test_pause(deadline), "%u of %u frames have come", before,
				    total);
	}
}

void
crowd_check_accounts(struct crowd *crowd)
{
	const struct rte_eth_stats stats = port_stats(crowd->receiver);

	TEST_ASSERT_EQUAL(crowd_receive(crowd, BURST), 0);
	TEST_ASSERT_EQUAL(stats.ipackets, crowd->received);
	TEST_ASSERT_EQUAL(stats.ierrors + stats.imissed, 0);
	TEST_ASSERT_EQUAL(port_xstat(crowd->receiver, "rx_gap_packets"), 0);
	for (unsigned int i = 0; i < crowd->nb_senders; i++)
		TEST_ASSERT_EQUAL(port_stats(crowd->senders[i]).oerrors, 0);
}

void
run_in_thread(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	TEST_ASSERT_SUCCESS(pthread_create(&thread, NULL, function, argument));
	TEST_ASSERT_SUCCESS(pthread_join(thread, NULL));
}
