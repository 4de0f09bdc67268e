/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "shape_mbufs.h"
#include "port.h"

#define GOOD (RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD | RTE_MBUF_F_RX_RSS_HASH)

static struct shape_carrier carrier;
static struct rte_mempool *pool;
static bool is_chained;

/* The frames from first_unsent to nb_made have yet to be taken. */
static struct rte_mbuf *burst[BENCH_BATCH];
static unsigned int first_unsent, nb_made;
/* What a forwarder has received, and will send on. */
static struct rte_mbuf *held[BENCH_BATCH];
static unsigned int nb_held;

static __rte_noinline void
write_whole_burst(uint64_t stamp)
{
	uint8_t data[BENCH_MAX_SIZE];

	for (unsigned int i = 0; i < nb_made; i++) {
		const uint8_t *next = data;

		shape_write(data, stamp + i);
		for (struct rte_mbuf *seg = burst[i]; seg != NULL; seg = seg->next) {
			memcpy(rte_pktmbuf_mtod(seg, void *), next, seg->data_len);
			next += seg->data_len;
		}
	}
}

static void
add_payloads(void)
{
	struct rte_mbuf *payloads[BENCH_BATCH];
	const size_t count = nb_made;

	BENCH_REQUIRE(rte_pktmbuf_alloc_bulk(pool, payloads, count) == 0);
	for (size_t i = 0; i < count; i++) {
		struct rte_mbuf *head = burst[i];

		payloads[i]->data_len = head->data_len - SHAPE_HEAD_SIZE;
		head->data_len = SHAPE_HEAD_SIZE;
		head->next = payloads[i];
		head->nb_segs = 2;
	}
}

static __rte_always_inline void
make_burst(void)
{
	const uint64_t first = shape.next_stamp;
	const size_t count = shape.burst;

	BENCH_REQUIRE(rte_pktmbuf_alloc_bulk(pool, burst, count) == 0);
	for (size_t i = 0; i < count; i++) {
		const uint16_t size = shape_frame(first + i)->size;
		struct rte_mbuf *frame = burst[i];

		frame->data_len = size;
		frame->pkt_len = size;
		shape_write_head(rte_pktmbuf_mtod(frame, void *), first + i);
	}
	shape.next_stamp = first + count;
	first_unsent = 0;
	nb_made = count;
	if (is_chained)
		add_payloads();
	if (unlikely(shape.is_thorough))
		write_whole_burst(first);
}

/* Returns whether the whole burst has now been taken. */
static __rte_always_inline bool
offer(void)
{
	first_unsent += carrier.send(burst + first_unsent, nb_made - first_unsent);
	return first_unsent == nb_made;
}

static void
send_bursts(uint64_t unused __rte_unused)
{
	unsigned int left = shape.bursts_per_round;

	do {
		if (first_unsent == nb_made)
			make_burst();
	} while (offer() && --left != 0);
}

static void
flush(void)
{
	offer();
}

static __rte_noinline void
verify_burst(struct rte_mbuf **frames, unsigned int count, unsigned int queue)
{
	uint8_t copy[BENCH_MAX_SIZE];

	for (unsigned int i = 0; i < count; i++) {
		const uint32_t length = frames[i]->pkt_len;

		BENCH_REQUIRE(length >= SHAPE_HEAD_SIZE && length <= sizeof(copy));
		shape_verify(rte_pktmbuf_read(frames[i], 0, length, copy), length, queue);
	}
}

static __rte_always_inline void
check_burst(struct bench_tally *tally, struct rte_mbuf **frames, size_t count, unsigned int queue)
{
	for (size_t i = 0; i < count; i++)
		bench_check(tally, rte_pktmbuf_mtod(frames[i], void *), frames[i]->pkt_len);
	tally->messages += count;
	if (unlikely(shape.is_thorough))
		verify_burst(frames, count, queue);
}

/* While the device keeps up, one poll of each queue gets the burst. */
static struct bench_tally
receive_bursts(void)
{
	struct rte_mbuf *frames[BENCH_BATCH];
	struct bench_tally tally = {0};

	for (unsigned int queue = 0; queue < carrier.nb_queues; queue++) {
		uint16_t count;

		do {
			count = carrier.receive(queue, frames, BENCH_BATCH);
			if (count == 0)
				break;
			check_burst(&tally, frames, count, queue);
			rte_pktmbuf_free_bulk(frames, count);
		} while (count == BENCH_BATCH && shape.bursts_per_round > 1);
	}
	return tally;
}

/* One burst goes round and round, and gets new headers each time. */
static void
forward_burst(uint64_t unused __rte_unused)
{
	const uint64_t first = shape.next_stamp;
	const size_t count = nb_held;

	if (first == 1) {
		make_burst();
	} else if (first_unsent == nb_made) {
		for (size_t i = 0; i < count; i++) {
			void *data = rte_pktmbuf_mtod(held[i], void *);

			BENCH_REQUIRE((held[i]->ol_flags & GOOD) == GOOD);
			shape_write_head(data, first + i);
			shape_write_complement(data, first + i);
			burst[i] = held[i];
		}
		shape.next_stamp = first + count;
		first_unsent = nb_held = 0;
		nb_made = count;
	}
	offer();
}

static struct bench_tally
receive_to_forward(void)
{
	const uint16_t count = carrier.receive(0, held + nb_held, BENCH_BATCH - nb_held);
	struct bench_tally tally = {0};

	check_burst(&tally, held + nb_held, count, 0);
	nb_held += count;
	return tally;
}

struct rte_mempool *
shape_mbufs_init(const struct bench_case *test)
{
	shape_init(test);
	port_eal_init(bench_has_hugepages());
	/* For the Rx rings, and a Tx ring of chains. */
	pool = port_pool_create((test->queues + 3) * BENCH_RING, test->size);
	return pool;
}

struct bench_path
shape_mbufs_open(const struct bench_case *test, struct shape_carrier with)
{
	carrier = with;
	is_chained = test->chain;
	return (struct bench_path){
		.send = test->forward ? forward_burst : send_bursts,
		.receive = test->forward ? receive_to_forward : receive_bursts,
		.close = carrier.close,
		.flush = flush,
		.has_arrived = shape_has_arrived,
		.set_thorough = shape_set_thorough,
	};
}
