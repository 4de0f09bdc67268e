/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Packs with a wrong header. A sound one lands in a buffer of the test's own pool, and is changed
 * there before the first burst reads it.
 */

#include <string.h>

#include <rte_random.h>

#include "feed.h"

#define MAX_FRAMES 64
#define LONGEST 2048
#define MARKER UINT32_MAX

enum kind {
	PACK = 1,
	FIRST_HALF,
	SECOND_HALF
};

/* As on the wire. */
struct index {
	uint16_t kind;
	uint16_t nb_frames;
	uint16_t lengths[MAX_FRAMES]; /* the last frame's first */
};

static struct rte_mempool *rx_pool;
static uint16_t a, b;

/* The message as it was sent, and where it has landed. */
static union {
	struct index index;
	uint8_t bytes[9000];
} sent;
static uint32_t sent_size;
static struct index *landed;
static unsigned int nb_malformed;

static uint32_t
index_size(uint32_t nb_frames)
{
	return offsetof(struct index, lengths) + nb_frames * sizeof(uint16_t);
}

static void
start_pair(const char *devargs)
{
	rx_pool = pool_create(255, LONGEST);
	a = hub_start(devargs, NULL);
	b = port_join(a, 1, devargs, &(struct port_conf){.nb_rxd = 32, .pool = rx_pool});
}

static void
find_landing(struct rte_mempool *pool __rte_unused, void *arg __rte_unused, void *object,
	     unsigned int i __rte_unused)
{
	void *data = RTE_PTR_ADD(((struct rte_mbuf *)object)->buf_addr, RTE_PKTMBUF_HEADROOM);

	if (memcmp(data, sent.bytes, RTE_MIN(sent_size, (uint32_t)LONGEST)) == 0)
		landed = data;
}

static void
land_pack(uint16_t nb_frames, uint16_t length)
{
	struct rte_mbuf *mbufs[MAX_FRAMES];
	static uint32_t serial;

	sent.index.kind = PACK;
	sent.index.nb_frames = nb_frames;
	sent_size = index_size(nb_frames);
	for (uint16_t i = 0; i < nb_frames; i++, sent_size += length) {
		mbufs[i] = frame_make(pool_default(),
				      &(struct frame){.seq = serial++, .length = length});
		sent.index.lengths[i] = length;
		memcpy(sent.bytes + sent_size, rte_pktmbuf_mtod(mbufs[i], void *), length);
	}
	TEST_ASSERT_EQUAL(rte_eth_tx_burst(a, 0, mbufs, nb_frames), nb_frames);
	WAIT_FOR(rte_eth_rx_queue_count(b, 0) > 0);
	landed = NULL;
	rte_mempool_obj_iter(rx_pool, find_landing, NULL);
	TEST_ASSERT(landed != NULL);
}

static bool
is_sound_pack(const struct index *index)
{
	uint32_t size = index_size(index->nb_frames);

	if (index->kind != PACK || index->nb_frames == 0 || index->nb_frames > MAX_FRAMES)
		return false;
	for (uint16_t i = 0; i < index->nb_frames; i++) {
		if (index->lengths[i] < RTE_ETHER_HDR_LEN || index->lengths[i] > LONGEST)
			return false;
		size += index->lengths[i];
	}
	return size == sent_size;
}

/* The pack gives exactly the frames that its index now describes, or none. Returns which. */
static bool
check_delivery(void)
{
	const struct index index = *landed;
	const bool is_sound = is_sound_pack(&index);
	const bool is_half =
		(index.kind == FIRST_HALF || index.kind == SECOND_HALF) && index.nb_frames == 0;
	uint32_t offset = index_size(index.nb_frames);

	memcpy(sent.bytes, &index, sizeof(index));
	send_frame(a, 0, (struct frame){.flow = MARKER});
	for (uint16_t left = is_sound ? index.nb_frames : 0; left != 0; left--) {
		struct rte_mbuf *mbuf = receive_one(b, 0);

		TEST_ASSERT_EQUAL(mbuf->pkt_len, index.lengths[left - 1]);
		TEST_ASSERT_EQUAL(mbuf->data_len, mbuf->pkt_len);
		TEST_ASSERT_SUCCESS(
			memcmp(rte_pktmbuf_mtod(mbuf, void *), sent.bytes + offset, mbuf->pkt_len));
		offset += mbuf->pkt_len;
		rte_pktmbuf_free(mbuf);
	}
	TEST_ASSERT_EQUAL(frame_consume(receive_one(b, 0)).flow, MARKER);
	nb_malformed += !is_sound && !is_half;
	return is_sound;
}

TEST_CASE(malformed_packs_are_dropped_and_counted)
{
	/* In place of four frames of 1000 bytes. */
	static const struct index wrong[] = {
		{0, 4, {1000, 1000, 1000, 1000}},
		{SECOND_HALF + 1, 4, {1000, 1000, 1000, 1000}},
		{FIRST_HALF, 4, {1000, 1000, 1000, 1000}},
		{PACK, 0, {1000, 1000, 1000, 1000}},
		{PACK, MAX_FRAMES + 1, {1000, 1000, 1000, 1000}},
		{PACK, UINT16_MAX, {1000, 1000, 1000, 1000}},
		{PACK, 4, {1000, 1000, 1000, 999}},
		{PACK, 4, {1000, 1000, 1000, 1001}},
		{PACK, 4, {1000, 1000, 2000, 0}},
		{PACK, 4, {1000, 1000, 1987, 13}},
		{PACK, 4, {1000, 851, 100, LONGEST + 1}},
		{PACK, 4, {1000, 1000, 2001, UINT16_MAX}},
	};

	start_pair(NO_TIMEOUT ",pack=1");
	for (size_t i = 0; i < RTE_DIM(wrong); i++) {
		land_pack(4, 1000);
		memcpy(landed, &wrong[i], index_size(4));
		TEST_ASSERT(!check_delivery(), "header %zu", i);
	}
	TEST_ASSERT_EQUAL(port_xstat(b, "rx_drop_malformed_messages"), RTE_DIM(wrong));
	land_pack(4, 1000);
	TEST_ASSERT(check_delivery());
}

static void
mutate(uint16_t nb_frames)
{
	uint16_t *from = &landed->lengths[rte_rand_max(nb_frames)];
	uint16_t *to = &landed->lengths[rte_rand_max(nb_frames)];
	const uint16_t moved = rte_rand_max(*from + 2);

	switch (rte_rand_max(10)) {
	case 0:
		landed->kind = rte_rand_max(5);
		landed->nb_frames *= rte_rand_max(2);
		break;
	case 1:
		landed->nb_frames = rte_rand_max(MAX_FRAMES + 3);
		break;
	case 2:
		((uint8_t *)landed)[rte_rand_max(index_size(nb_frames))] ^= 1 << rte_rand_max(8);
		break;
	default:
		/* The sum stays right, so most of these get past the checks. */
		*from -= moved;
		*to += moved;
	}
}

static void
fuzz_packs(const char *devargs)
{
	const unsigned int rounds = 1000;
	unsigned int nb_sound = 0;

	start_pair(devargs);
	for (unsigned int round = 0; round < rounds; round++) {
		uint16_t nb_frames;

		/* The driver may draw numbers too. */
		rte_srand(round + 1);
		nb_frames = 2 + rte_rand_max(MAX_FRAMES - 1);
		land_pack(nb_frames, 64 + rte_rand_max(RTE_MIN(8000 / nb_frames, 1500) - 64));
		for (uint64_t left = 1 + rte_rand_max(3); left != 0; left--)
			mutate(nb_frames);
		nb_sound += check_delivery();
	}
	TEST_ASSERT(nb_sound > rounds / 10 && nb_sound < rounds - rounds / 10, "%u", nb_sound);
	TEST_ASSERT_EQUAL(port_xstat(b, "rx_drop_malformed_messages"), nb_malformed);
}

TEST_CASE(random_headers_give_exact_frames_or_none)
{
	fuzz_packs(NO_TIMEOUT ",pack=1");
}

TEST_CASE(random_headers_give_exact_frames_or_none_under_order_0)
{
	fuzz_packs(NO_TIMEOUT ",pack=1,order=0");
}
