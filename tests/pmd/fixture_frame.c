/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Numbered frames: Ethernet header, flow, sequence number, filler, and a checksum of all that. */

#include <string.h>

#include <rte_jhash.h>

#include "fixture.h"

#define BURST 32
#define MAX_LENGTH 16384
#define DEFAULT_LENGTH 64
#define ETHER_TYPE_EXPERIMENTAL 0x88b5

#define FLOW_OFFSET RTE_ETHER_HDR_LEN
#define SEQ_OFFSET (FLOW_OFFSET + sizeof(uint32_t))
#define FILLER_OFFSET (SEQ_OFFSET + sizeof(uint32_t))

uint32_t
frame_write(void *data, const struct frame *frame)
{
	const struct rte_ether_hdr header = {frame->dst, frame->src,
					     RTE_BE16(ETHER_TYPE_EXPERIMENTAL)};
	uint32_t length = frame->length != 0 ? frame->length : DEFAULT_LENGTH;
	uint32_t checksum, end = length - sizeof(checksum);
	uint8_t *bytes = data;

	TEST_ASSERT(length >= FRAME_MIN_LENGTH && length <= MAX_LENGTH);
	memcpy(bytes, &header, sizeof(header));
	memcpy(bytes + FLOW_OFFSET, &frame->flow, sizeof(frame->flow));
	memcpy(bytes + SEQ_OFFSET, &frame->seq, sizeof(frame->seq));
	for (uint32_t i = FILLER_OFFSET; i < end; i++)
		bytes[i] = (uint8_t)(frame->seq + i + i / 251);
	checksum = rte_jhash(bytes, end, 0);
	memcpy(bytes + end, &checksum, sizeof(checksum));
	return length;
}

struct rte_mbuf *
mbuf_from_bytes(struct rte_mempool *pool, const void *data, uint32_t length)
{
	struct rte_mbuf *head = NULL;
	uint32_t done = 0;

	do {
		struct rte_mbuf *segment = rte_pktmbuf_alloc(pool);
		uint16_t part;

		TEST_ASSERT(segment != NULL, "%s is empty", pool->name);
		part = RTE_MIN(length - done, (uint32_t)rte_pktmbuf_tailroom(segment));
		segment->pkt_len = segment->data_len = part;
		memcpy(rte_pktmbuf_mtod(segment, void *), (const uint8_t *)data + done, part);
		done += part;
		if (head == NULL)
			head = segment;
		else
			TEST_ASSERT_SUCCESS(rte_pktmbuf_chain(head, segment));
	} while (done < length);
	return head;
}

struct rte_mbuf *
frame_make(struct rte_mempool *pool, const struct frame *frame)
{
	uint32_t words[MAX_LENGTH / sizeof(uint32_t)];

	return mbuf_from_bytes(pool, words, frame_write(words, frame));
}

struct frame
frame_consume(struct rte_mbuf *mbuf)
{
	struct frame frame = {.length = rte_pktmbuf_pkt_len(mbuf)};
	uint32_t checksum, end = frame.length - sizeof(checksum);
	uint8_t copy[MAX_LENGTH];
	const char *reason = "";
	const uint8_t *bytes;

	TEST_ASSERT(rte_mbuf_check(mbuf, 1, &reason) == 0, "%s", reason);
	TEST_ASSERT(frame.length >= FRAME_MIN_LENGTH && frame.length <= MAX_LENGTH, "%u bytes",
		    frame.length);
	bytes = rte_pktmbuf_read(mbuf, 0, frame.length, copy);
	TEST_ASSERT(bytes != NULL);
	memcpy(&frame.dst, bytes, RTE_ETHER_ADDR_LEN);
	memcpy(&frame.src, bytes + RTE_ETHER_ADDR_LEN, RTE_ETHER_ADDR_LEN);
	memcpy(&frame.flow, bytes + FLOW_OFFSET, sizeof(frame.flow));
	memcpy(&frame.seq, bytes + SEQ_OFFSET, sizeof(frame.seq));
	memcpy(&checksum, bytes + end, sizeof(checksum));
	TEST_ASSERT(checksum == rte_jhash(bytes, end, 0), "frame %u of %u bytes is damaged",
		    frame.seq, frame.length);
	rte_pktmbuf_free(mbuf);
	return frame;
}

void
send_one(uint16_t port, uint16_t queue, struct rte_mbuf *mbuf)
{
	WAIT_FOR(rte_eth_tx_burst(port, queue, &mbuf, 1) == 1);
}

struct rte_mbuf *
receive_one(uint16_t port, uint16_t queue)
{
	struct rte_mbuf *mbuf;

	WAIT_FOR(rte_eth_rx_burst(port, queue, &mbuf, 1) == 1);
	return mbuf;
}

struct flow
flow_between(uint16_t tx_port, uint16_t rx_port)
{
	static uint32_t serial;

	return (struct flow){
		.tx_port = tx_port,
		.rx_port = rx_port,
		.pool = pool_default(),
		.next = {.dst = port_mac(rx_port),
			 .src = port_mac(tx_port),
			 .flow = ++serial,
			 .length = DEFAULT_LENGTH},
	};
}

unsigned int
flow_send(struct flow *flow, unsigned int count)
{
	struct rte_mbuf *mbufs[BURST];
	struct frame frame = flow->next;
	unsigned int taken;

	count = RTE_MIN(count, (unsigned int)BURST);
	for (unsigned int i = 0; i < count; i++, frame.seq++)
		mbufs[i] = frame_make(flow->pool, &frame);
	taken = rte_eth_tx_burst(flow->tx_port, flow->tx_queue, mbufs, count);
	TEST_ASSERT(taken <= count);
	rte_pktmbuf_free_bulk(mbufs + taken, count - taken);
	flow->next.seq += taken;
	return taken;
}

unsigned int
flow_receive(struct flow *flow)
{
	struct rte_mbuf *mbufs[BURST];
	unsigned int count = rte_eth_rx_burst(flow->rx_port, flow->rx_queue, mbufs, BURST);

	for (unsigned int i = 0; i < count; i++) {
		struct frame frame;

		TEST_ASSERT_EQUAL(mbufs[i]->port, flow->rx_port);
		frame = frame_consume(mbufs[i]);
		TEST_ASSERT_EQUAL(frame.flow, flow->next.flow);
		TEST_ASSERT_EQUAL(frame.seq, flow->received++);
	}
	return count;
}

void
flow_run(struct flow *flow, unsigned int count)
{
	uint32_t end = flow->next.seq + count;

	while (flow->received != end) {
		uint64_t deadline = test_deadline();

		while (flow_send(flow, end - flow->next.seq) + flow_receive(flow) == 0)
			TEST_ASSERT(test_pause(deadline), "%u sent and %u received, of %u",
				    flow->next.seq, flow->received, end);
	}
}
