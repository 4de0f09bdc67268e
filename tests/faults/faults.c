/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include <rte_bitops.h>
#include <rte_mbuf_dyn.h>

#include "faults.h"

#define MAX_BURST 256

bool
is_up(uint16_t port, uint16_t other)
{
	return port_peer(port, port_address(other)).state == RTE_PMD_EFA_PEER_UP;
}

void
wait_met(uint16_t a, uint16_t b)
{
	WAIT_FOR(is_up(a, b) && is_up(b, a));
}

uint16_t
address_qpn(const char *address)
{
	return strtoul(strchr(address, '/') + 1, NULL, 10);
}

long long
fabric_objects(const char *kind)
{
	long long count = efa_sim_query("objects", kind);

	TEST_ASSERT(count >= 0, "no count of %s", kind);
	return count;
}

struct lossy_flow
lossy_between(uint16_t tx_port, uint16_t rx_port)
{
	return (struct lossy_flow){.flow = flow_between(tx_port, rx_port)};
}

unsigned int
lossy_receive(struct lossy_flow *lossy, unsigned int size)
{
	uint64_t gap_flag = RTE_BIT64(rte_mbuf_dynflag_lookup(RTE_PMD_EFA_DYNFLAG_GAP, NULL));
	struct flow *flow = &lossy->flow;
	struct rte_mbuf *mbufs[MAX_BURST];
	unsigned int count = rte_eth_rx_burst(flow->rx_port, flow->rx_queue, mbufs,
					      RTE_MIN(size, (unsigned int)MAX_BURST));

	for (unsigned int i = 0; i < count; i++) {
		struct frame frame;

		lossy->flagged += (mbufs[i]->ol_flags & gap_flag) != 0;
		frame = frame_consume(mbufs[i]);
		TEST_ASSERT_EQUAL(frame.flow, flow->next.flow);
		TEST_ASSERT(frame.seq >= flow->received && frame.seq < flow->next.seq,
			    "frame %u came when %u was next", frame.seq, flow->received);
		lossy->jumps += frame.seq != flow->received;
		flow->received = frame.seq + 1;
	}
	lossy->delivered += count;
	return count;
}

void
lossy_send(struct lossy_flow *lossy, unsigned int count)
{
	struct flow *flow = &lossy->flow;
	uint32_t end = flow->next.seq + count;

	while (flow->next.seq != end)
		WAIT_FOR(flow_send(flow, end - flow->next.seq) + lossy_receive(lossy, 32) != 0);
}

void
lossy_resume(struct lossy_flow *lossy)
{
	struct flow *flow = &lossy->flow;
	uint32_t first = flow->next.seq;

	WAIT_FOR((flow_send(flow, 1), lossy_receive(lossy, 32), flow->received > first));
	WAIT_FOR((lossy_receive(lossy, 32), flow->received == flow->next.seq));
}
