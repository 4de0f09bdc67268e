/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * A shape through libibverbs, for a program with mbufs that packs each burst for each peer or Rx
 * queue. It keeps no order, credit or statistics, trusts its peers, and hashes only a UDP port.
 * A pack is a count of frames, and then each frame behind its length.
 */

#include "pair.h"
#include "shape_mbufs.h"

#define SMALL_FRAME 64
#define PEER_OFFSET (RTE_ETHER_ADDR_LEN - 1)
#define SOURCE_PORT_LOW_OFFSET 35

struct pack {
	uint8_t *start, *end, *limit;
	size_t count; /* 0 if the stream has no pack */
};

static struct rte_mempool *pool;
static size_t max_message;
static bool has_chains;
/* This byte of a frame, under this mask, is its stream. */
static size_t stream_offset;
static uint8_t stream_mask;

/* The pack that is being read. */
static uint64_t reading_id;
static const uint8_t *reading;
static unsigned int nb_unread;

/* Every buffer has room for a small frame to be copied at its largest. */
static __rte_always_inline void
copy(void *to, const void *from, size_t length)
{
	if (likely(length <= SMALL_FRAME))
		memcpy(to, from, SMALL_FRAME);
	else
		memcpy(to, from, length);
}

static __rte_always_inline struct pack
begin_pack(void)
{
	uint8_t *start = pair_buffer(pair.free_buffers[--pair.nb_free]);

	return (struct pack){start, start + sizeof(uint16_t), start + max_message, 0};
}

static __rte_always_inline void
post_pack(struct pack pack)
{
	*(uint16_t *)(void *)pack.start = pack.count;
	pair_send(pair.sender.qpx, (uintptr_t)pack.start, pack.end - pack.start,
		  pair.device.mr->lkey, pair.receiver.qp->qp_num);
}

static __rte_always_inline void
append(struct pack *pack, const struct rte_mbuf *frame)
{
	const uint16_t length = frame->pkt_len;
	uint8_t *to = pack->end + sizeof(length);

	if (unlikely(to + length > pack->limit)) {
		post_pack(*pack);
		*pack = begin_pack();
		to = pack->end + sizeof(length);
	}
	pack->count++;
	pack->end = to + length;
	memcpy(to - sizeof(length), &length, sizeof(length));
	if (likely(frame->data_len == length)) {
		copy(to, rte_pktmbuf_mtod(frame, void *), length);
		return;
	}
	for (; frame != NULL; to += frame->data_len, frame = frame->next)
		copy(to, rte_pktmbuf_mtod(frame, void *), frame->data_len);
}

static void
pack_for_one(struct rte_mbuf **frames, size_t count)
{
	struct pack pack = begin_pack();

	for (size_t i = 0; i < count; i++)
		append(&pack, frames[i]);
	post_pack(pack);
}

static void
pack_for_many(struct rte_mbuf **frames, size_t count)
{
	static struct pack by_stream[SHAPE_MAX_PEERS];
	struct pack *begun[BENCH_BATCH];
	size_t nb_begun = 0;

	for (size_t i = 0; i < count; i++) {
		const uint8_t *data = rte_pktmbuf_mtod(frames[i], uint8_t *);
		struct pack *pack = &by_stream[data[stream_offset] & stream_mask];

		if (pack->count == 0) {
			*pack = begin_pack();
			begun[nb_begun++] = pack;
		}
		append(pack, frames[i]);
	}
	for (size_t i = 0; i < nb_begun; i++) {
		post_pack(*begun[i]);
		begun[i]->count = 0;
	}
}

static uint16_t
pack_send(struct rte_mbuf **frames, uint16_t count)
{
	if (count == 0 || !pair_has_buffers(count))
		return 0;
	ibv_wr_start(pair.sender.qpx);
	if (stream_mask == 0)
		pack_for_one(frames, count);
	else
		pack_for_many(frames, count);
	BENCH_REQUIRE(ibv_wr_complete(pair.sender.qpx) == 0);
	/* The program knows its own mbufs, as a driver does only with fast free. */
	if (has_chains)
		rte_pktmbuf_free_bulk(frames, count);
	else
		rte_mempool_put_bulk(pool, (void **)frames, count);
	return count;
}

/* Returns how many frames of the pack it has taken. */
static __rte_always_inline size_t
unpack(struct rte_mbuf **frames, size_t room)
{
	const size_t count = RTE_MIN(room, (size_t)nb_unread);
	const uint8_t *from = reading;

	BENCH_REQUIRE(rte_mempool_get_bulk(pool, (void **)frames, count) == 0);
	for (size_t i = 0; i < count; i++) {
		struct rte_mbuf *frame = frames[i];
		uint16_t length;

		memcpy(&length, from, sizeof(length));
		/* A free mbuf has one segment and one reference already. */
		frame->data_off = RTE_PKTMBUF_HEADROOM;
		frame->ol_flags = 0;
		frame->pkt_len = frame->data_len = length;
		copy((char *)frame->buf_addr + RTE_PKTMBUF_HEADROOM, from + sizeof(length), length);
		from += sizeof(length) + length;
	}
	reading = from;
	nb_unread -= count;
	if (nb_unread == 0)
		pair_give_back(reading_id);
	return count;
}

static uint16_t
pack_receive(uint16_t queue __rte_unused, struct rte_mbuf **frames, uint16_t room)
{
	struct ibv_cq_ex *cq = pair.receiver.recv_cq;
	size_t count = nb_unread != 0 ? unpack(frames, room) : 0;

	if (count == room || !pair_poll_first(cq))
		return count;
	do {
		const uint16_t *pack = pair_buffer(cq->wr_id);

		BENCH_REQUIRE(cq->status == IBV_WC_SUCCESS);
		reading_id = cq->wr_id;
		reading = (const uint8_t *)(pack + 1);
		nb_unread = *pack;
		count += unpack(frames + count, room - count);
	} while (count != room && ibv_next_poll(cq) == 0);
	ibv_end_poll(cq);
	return count;
}

static struct bench_path
pack_open(struct bench_case *test)
{
	const unsigned int nb_streams = test->queues > 1 ? test->queues : test->peers;

	BENCH_REQUIRE(rte_is_power_of_2(nb_streams));
	pool = shape_mbufs_init(test);
	stream_offset = test->queues > 1 ? SOURCE_PORT_LOW_OFFSET : PEER_OFFSET;
	stream_mask = nb_streams - 1;
	has_chains = test->chain;
	max_message = srd_max_message_size();
	pair_open(max_message + SMALL_FRAME, false);
	return shape_mbufs_open(test,
				(struct shape_carrier){pack_send, pack_receive, pair_close, 1});
}

int
main(int argc, char **argv)
{
	return bench_main(argc, argv, pack_open);
}
