/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Packs with a wrong count or length. A sound one lands in a buffer of the test's own pool, and is
 * changed there before the first burst reads it.
 */

#include <string.h>

#include <rte_random.h>

#include "faults.h"

#define MAX_FRAMES 64
#define BUFFER_SIZE 2048
#define MAX_FRAME (RTE_ETHER_MTU + RTE_ETHER_HDR_LEN + 2 * RTE_VLAN_HLEN)
#define MARKER UINT32_MAX

static struct rte_mempool *rx_pool;
static uint16_t a, b;
/* The message as it is on the wire, and the mbuf that its first bytes have landed in. */
static uint8_t sent[9000];
static uint32_t sent_size;
static uint8_t *landed;
static unsigned int nb_malformed;

static uint16_t
number_at(uint32_t offset)
{
	return sent[offset] | sent[offset + 1] << 8;
}

static void
set_number(uint32_t offset, uint16_t value)
{
	memcpy(sent + offset, &value, sizeof(value));
}

static void
start_pair(const char *devargs)
{
	rx_pool = pool_create(255, BUFFER_SIZE);
	a = hub_start(devargs, NULL);
	b = port_join(a, 1, devargs, &(struct port_conf){.nb_rxd = 32, .pool = rx_pool});
}

static void
find_landing(struct rte_mempool *pool __rte_unused, void *arg __rte_unused, void *object,
	     unsigned int i __rte_unused)
{
	void *data = RTE_PTR_ADD(((struct rte_mbuf *)object)->buf_addr, RTE_PKTMBUF_HEADROOM);

	if (memcmp(data, sent, RTE_MIN(sent_size, (uint32_t)BUFFER_SIZE)) == 0)
		landed = data;
}

static void
land_pack(uint16_t nb_frames, uint16_t length)
{
	struct rte_mbuf *mbufs[MAX_FRAMES];
	static uint32_t serial;

	set_number(0, nb_frames);
	sent_size = 2;
	for (uint16_t i = 0; i < nb_frames; i++, sent_size += 2 + length) {
		mbufs[i] = frame_make(pool_default(),
				      &(struct frame){.seq = serial++, .length = length});
		set_number(sent_size, length);
		memcpy(sent + sent_size + 2, rte_pktmbuf_mtod(mbufs[i], void *), length);
	}
	TEST_ASSERT_EQUAL(rte_eth_tx_burst(a, 0, mbufs, nb_frames), nb_frames);
	WAIT_FOR(rte_eth_rx_queue_count(b, 0) > 0);
	landed = NULL;
	rte_mempool_obj_iter(rx_pool, find_landing, NULL);
	TEST_ASSERT(landed != NULL);
}

/* The changed pack gives the frames that it describes, up to its first fault. Says if it has none.
 */
static bool
check_delivery(void)
{
	uint32_t offset = 2, left = RTE_MIN(number_at(0), (uint16_t)MAX_FRAMES);
	bool is_sound;

	memcpy(landed, sent, RTE_MIN(sent_size, (uint32_t)BUFFER_SIZE));
	send_frame(a, 0, (struct frame){.flow = MARKER});
	for (; left != 0 && offset + 2 <= sent_size; left--) {
		const uint16_t length = number_at(offset);
		struct rte_mbuf *mbuf;

		if (length < RTE_ETHER_HDR_LEN || length > MAX_FRAME ||
		    offset + 2 + length > sent_size)
			break;
		mbuf = receive_one(b, 0);
		TEST_ASSERT_EQUAL(mbuf->pkt_len, length);
		TEST_ASSERT_EQUAL(mbuf->data_len, length);
		TEST_ASSERT_SUCCESS(
			memcmp(rte_pktmbuf_mtod(mbuf, void *), sent + offset + 2, length));
		offset += 2 + length;
		rte_pktmbuf_free(mbuf);
	}
	TEST_ASSERT_EQUAL(frame_consume(receive_one(b, 0)).flow, MARKER);
	is_sound = left == 0 && offset == sent_size;
	nb_malformed += !is_sound;
	TEST_ASSERT_EQUAL(port_xstat(b, "rx_drop_malformed_messages"), nb_malformed);
	return is_sound;
}

TEST_CASE(malformed_packs_are_cut_short_and_counted)
{
	/* In four frames of 1000 bytes: the count, the first length, and the third. */
	static const struct {
		uint16_t offset, value;
	} wrong[] = {
		{0, 0},	  {0, 3},    {0, 5},	{0, UINT16_MAX}, {2, 0},       {2, 13},
		{2, 999}, {2, 1001}, {2, 1523}, {2, UINT16_MAX}, {2006, 2003}, {2006, 2002},
	};

	start_pair(NO_TIMEOUT ",pack=1");
	for (size_t i = 0; i < RTE_DIM(wrong); i++) {
		land_pack(4, 1000);
		set_number(wrong[i].offset, wrong[i].value);
		TEST_ASSERT(!check_delivery(), "change %zu", i);
	}
	TEST_ASSERT_EQUAL(port_xstat(b, "rx_gap_events"), RTE_DIM(wrong));
	land_pack(4, 1000);
	TEST_ASSERT(check_delivery());
}

static void
fuzz_packs(const char *devargs)
{
	const unsigned int rounds = 300;
	unsigned int nb_sound = 0;

	start_pair(devargs);
	for (unsigned int round = 0; round < rounds; round++) {
		uint32_t nb_frames, length, offset;

		/* The driver may draw numbers too. */
		rte_srand(round + 1);
		nb_frames = 2 + rte_rand_max(MAX_FRAMES - 1);
		length = 64 + rte_rand_max(RTE_MIN(8000 / nb_frames, 1500u) - 64);
		land_pack(nb_frames, length);
		offset =
			2 + rte_rand_max(RTE_MIN(nb_frames - 1, (BUFFER_SIZE - 4) / (length + 2))) *
				    (length + 2);
		switch (rte_rand_max(3)) {
		case 0:
			/* Two frames become one, which is sound if that is short enough. */
			set_number(0, nb_frames - 1);
			set_number(offset, 2 * length + 2);
			break;
		case 1:
			set_number(0, rte_rand_max(MAX_FRAMES + 3));
			break;
		default:
			set_number(offset, length ^ 1 << rte_rand_max(16));
		}
		nb_sound += check_delivery();
	}
	TEST_ASSERT(nb_sound > rounds / 10 && nb_sound < rounds - rounds / 10, "%u", nb_sound);
}

TEST_CASE(random_changes_give_exact_frames_or_none)
{
	fuzz_packs(NO_TIMEOUT ",pack=1");
}

TEST_CASE(random_changes_give_exact_frames_or_none_under_order_0)
{
	fuzz_packs(NO_TIMEOUT ",pack=1,order=0");
}
