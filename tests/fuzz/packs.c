/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * An Rx queue refuses just the packs and halves that are malformed, gives only frames that were
 * sent, counts the others, and keeps no mbuf or request.
 *
 * The input is a byte of QUEUE_* bits, and then steps: each a struct step and its message's first
 * bytes. The rest of a message is made up, so that a short input can reach into the room.
 */

#include "fuzz.h"
#include "rx/efa_rx.h"

#define MAX_MESSAGE 8928
#define MAX_FRAME (EFA_MAX_MTU + RTE_ETHER_HDR_LEN + EFA_MAX_VLAN_BYTES)
#define DEPTH 8
#define MAX_SEGS 2
#define MAX_STEPS 24
#define TIMEOUT_MS 2
#define PLENTY UINT32_MAX

#define QUEUE_LAYOUT 0x07
#define QUEUE_AVX2 0x08
#define QUEUE_FILTERS 0x10

#define STEP_STREAM 0x03
#define STEP_NO_HEADER 0x04
#define STEP_AFTER_GAP 0x08
/* Add the length that the index claims, which a fuzzer would seldom hit by itself. */
#define STEP_ADD_CLAIM 0x10
#define STEP_TIME_PASSES 0x20
#define STEP_POOL_IS_LOW 0x40
#define STEP_STOP 0x80

enum {
	STREAM_ORDERED = 1,
	STREAM_UNORDERED,
	STREAM_FIRST_RELEASE,
	STREAM_NOT_GRANTED,
};

struct step {
	uint8_t flags;
	int8_t seq;
	uint16_t size;
	uint8_t burst;	  /* frames to ask for afterwards */
	uint8_t nb_spare; /* mbufs for that, if the pool is low */
	uint16_t nb_given;
};

/* What efa_rxq_lay_out_requests() makes of some pools and MTUs. */
static const struct layout {
	uint16_t buffer_size;
	uint16_t nb_segs;
	bool has_room;
	uint16_t max_frame;
	uint16_t max_pack;
} layouts[QUEUE_LAYOUT + 1] = {
	{2048, 1, true, 2048, EFA_PACK_MAX_SIZE},
	{2048, 1, false, 2048, 2048},
	{2048, 1, true, MAX_FRAME, EFA_PACK_MAX_SIZE},
	{256, 1, true, MAX_FRAME, EFA_PACK_MAX_SIZE},
	{301, 1, true, 301, EFA_PACK_MAX_SIZE},
	{MAX_FRAME, 1, false, MAX_FRAME, EFA_PACK_MAX_SIZE},
	{1024, MAX_SEGS, false, 2048, 1024},
	{128, 1, true, 1536, 0},
};

/* A frame, or a half of one, that the queue may deliver. */
struct piece {
	const uint8_t *bytes;
	uint32_t length;
	uint32_t imm;
	enum efa_message_kind kind;
	bool is_delivered;
};

struct run {
	struct efa_rxq rxq;
	struct efa_rx_stats stats;
	struct efa_counter counter;
	struct efa_filter filter;
	uint32_t gaps_owed;
	uint8_t *messages[MAX_STEPS];
	struct piece pieces[MAX_STEPS * EFA_PACK_MAX_FRAMES];
	uint32_t nb_pieces;
	uint64_t nb_sent; /* frames; a first half counts as one */
	uint64_t nb_delivered;
	uint64_t bytes_delivered;
};

/* Each mbuf and each buffer is an allocation of its own, so that ASan sees their bounds. */
static struct {
	struct rte_mempool mempool;
	uint16_t buffer_size;
	uint32_t nb_spare;
	uint32_t nb_out;
} pool;

static void *
allocate(size_t size)
{
	void *memory = malloc(RTE_MAX(size, (size_t)1));

	FUZZ_CHECK(memory != NULL);
	return memory;
}

static void *
allocate_lines(size_t size)
{
	void *memory = aligned_alloc(RTE_CACHE_LINE_SIZE, size);

	FUZZ_CHECK(memory != NULL);
	return memset(memory, 0, size);
}

static int
pool_get(struct rte_mempool *mempool, void **objects, unsigned int count)
{
	if (count > pool.nb_spare)
		return -ENOBUFS;
	pool.nb_spare -= count;
	pool.nb_out += count;
	for (unsigned int i = 0; i < count; i++) {
		struct rte_mbuf *mbuf = allocate_lines(sizeof(*mbuf));

		mbuf->buf_len = RTE_PKTMBUF_HEADROOM + pool.buffer_size;
		mbuf->buf_addr = allocate(mbuf->buf_len);
		rte_mbuf_iova_set(mbuf, (uintptr_t)mbuf->buf_addr);
		mbuf->pool = mempool;
		mbuf->nb_segs = 1;
		rte_mbuf_refcnt_set(mbuf, 1);
		objects[i] = mbuf;
	}
	return 0;
}

static int
pool_put(struct rte_mempool *mempool __rte_unused, void *const *objects, unsigned int count)
{
	FUZZ_CHECK(count <= pool.nb_out);
	pool.nb_out -= count;
	for (unsigned int i = 0; i < count; i++) {
		struct rte_mbuf *mbuf = objects[i];

		FUZZ_CHECK(mbuf->next == NULL && mbuf->nb_segs == 1);
		free(mbuf->buf_addr);
		free(mbuf);
	}
	return 0;
}

static int
pool_create(struct rte_mempool *mempool __rte_unused)
{
	return 0;
}

static unsigned int
pool_count(const struct rte_mempool *mempool __rte_unused)
{
	return pool.nb_spare;
}

RTE_INIT(register_pool)
{
	static const struct rte_mempool_ops ops = {.name = "fuzz",
						   .alloc = pool_create,
						   .enqueue = pool_put,
						   .dequeue = pool_get,
						   .get_count = pool_count};

	pool.mempool.ops_index = rte_mempool_register_ops(&ops);
}

static struct run *
start(uint8_t bits)
{
	const struct layout *layout = &layouts[bits & QUEUE_LAYOUT];
	struct rte_mbuf fresh = {.data_off = RTE_PKTMBUF_HEADROOM, .nb_segs = 1};
	struct run *run = allocate_lines(sizeof(*run));
	struct efa_rxq *rxq = &run->rxq;
	struct efa_reorder *order = &rxq->order;

	pool.buffer_size = layout->buffer_size;
	run->filter.promiscuous = (bits & QUEUE_FILTERS) == 0;
	rte_mbuf_refcnt_set(&fresh, 1);
	memcpy(&rxq->mbuf_initializer, RTE_PTR_ADD(&fresh, offsetof(struct rte_mbuf, data_off)),
	       sizeof(rxq->mbuf_initializer));
	rxq->pool = &pool.mempool;
	rxq->buffer_size = layout->buffer_size;
	rxq->nb_segs = layout->nb_segs;
	rxq->max_frame = layout->max_frame;
	rxq->max_pack = layout->max_pack;
	rxq->avx2 = (bits & QUEUE_AVX2) != 0 && efa_has_avx2();
	rxq->stats = &run->stats;
	rxq->counter = &run->counter;
	rxq->filter = &run->filter;
	rxq->depth = DEPTH;
	rxq->buffers = calloc((size_t)DEPTH * rxq->nb_segs, sizeof(struct rte_mbuf *));
	FUZZ_CHECK(rxq->buffers != NULL);
	rxq->empty_ids = allocate(DEPTH * sizeof(*rxq->empty_ids));
	for (; rxq->nb_empty < DEPTH; rxq->nb_empty++)
		rxq->empty_ids[rxq->nb_empty] = (uint16_t)rxq->nb_empty;
	if (layout->has_room) {
		/* The last request is used first, and its room ends where the allocation does. */
		rxq->room_per_request = MAX_MESSAGE - rxq->buffer_size;
		rxq->room.base = allocate(
			(DEPTH - 1) * RTE_CACHE_LINE_ROUNDUP((size_t)rxq->room_per_request) +
			rxq->room_per_request);
	}

	order->stats = &run->stats;
	order->filter = &run->filter;
	order->gap_flag = RTE_MBUF_F_FIRST_FREE;
	order->gaps_owed = &run->gaps_owed;
	order->max_halves = DEPTH - 1;
	order->peer_id_offset = -1;
	efa_reorder_reset(order);
	for (unsigned int id = STREAM_ORDERED; id < STREAM_NOT_GRANTED; id++)
		order->grants[id] = (union efa_grant){.tx_queue = id,
						      .state = EFA_GRANT_LIVE,
						      .ordered = id != STREAM_UNORDERED,
						      .knows_marks = id != STREAM_FIRST_RELEASE};
	return run;
}

/* The format once more, in 16-bit words: the kind, the number of frames, and their lengths. */
static uint32_t
word(const uint8_t *bytes, size_t size, size_t index)
{
	return 2 * index + 2 <= size ? bytes[2 * index] | (uint32_t)bytes[2 * index + 1] << 8 : 0;
}

static uint32_t
claimed_size(const uint8_t *bytes, size_t size)
{
	const uint32_t nb_frames = RTE_MIN(word(bytes, size, 1), 2u * EFA_PACK_MAX_FRAMES);
	uint32_t total = 4;

	for (uint32_t i = 0; i < nb_frames; i++)
		total += 2 + word(bytes, size, 2 + i);
	return total;
}

static bool
is_sound(const struct efa_rxq *rxq, const uint8_t *bytes, uint32_t size)
{
	const uint32_t kind = word(bytes, size, 0), nb_frames = word(bytes, size, 1);

	if (kind == EFA_MESSAGE_FIRST_HALF || kind == EFA_MESSAGE_SECOND_HALF)
		return nb_frames == 0 && size > 4 && rxq->nb_segs == 1;
	if (kind != EFA_MESSAGE_PACK || nb_frames == 0 || nb_frames > EFA_PACK_MAX_FRAMES)
		return false;
	for (uint32_t i = 0; i < nb_frames; i++)
		if (word(bytes, size, 2 + i) < RTE_ETHER_HDR_LEN ||
		    word(bytes, size, 2 + i) > rxq->max_frame)
			return false;
	return size == claimed_size(bytes, size) && size <= rxq->max_pack;
}

static void
expect(struct run *run, enum efa_message_kind kind, uint32_t imm, const uint8_t *bytes,
       uint32_t length)
{
	run->pieces[run->nb_pieces++] = (struct piece){
		.bytes = bytes, .length = length, .imm = imm & ~EFA_IMM_MARKS, .kind = kind};
	run->nb_sent += kind != EFA_MESSAGE_SECOND_HALF;
}

static void
expect_contents(struct run *run, uint32_t imm, const uint8_t *bytes, uint32_t size)
{
	const uint32_t kind = word(bytes, size, 0), nb_frames = word(bytes, size, 1);
	uint32_t offset = 4 + 2 * nb_frames;

	if (kind != EFA_MESSAGE_PACK)
		expect(run, kind, imm, bytes + offset, size - offset);
	for (uint32_t i = nb_frames; i-- > 0; offset += word(bytes, size, 2 + i))
		expect(run, EFA_MESSAGE_FRAME, imm, bytes + offset, word(bytes, size, 2 + i));
}

/* Play the device: spread the message over an empty request's buffers. Returns the request. */
static uint16_t
land(struct efa_rxq *rxq, const uint8_t *bytes, uint32_t size)
{
	const uint16_t request = rxq->empty_ids[--rxq->nb_empty];
	struct rte_mbuf **buffers = &rxq->buffers[(size_t)request * rxq->nb_segs];

	pool.nb_spare = PLENTY;
	for (unsigned int i = 0; i < rxq->nb_segs; i++) {
		const uint32_t part = RTE_MIN(size, (uint32_t)rxq->buffer_size);
		uint8_t *data;

		if (i == 0 || buffers[i] == NULL)
			buffers[i] = rte_mbuf_raw_alloc(rxq->pool);
		FUZZ_CHECK(buffers[i] != NULL);
		data = RTE_PTR_ADD(buffers[i]->buf_addr, RTE_PKTMBUF_HEADROOM);
		/* A message too short for a header finds what an earlier half has left. */
		memcpy(data, &(struct efa_header){EFA_MESSAGE_FIRST_HALF, 0},
		       sizeof(struct efa_header));
		memcpy(data, bytes, part);
		bytes += part;
		size -= part;
	}
	if (size != 0)
		memcpy(efa_rx_room_of(rxq, request), bytes, size);
	return request;
}

static void
receive(struct run *run, const struct step *step, const uint8_t *given, uint32_t number)
{
	struct efa_rxq *rxq = &run->rxq;
	const uint32_t stream = STREAM_ORDERED + (step->flags & STEP_STREAM);
	const uint32_t imm = (uint32_t)step->seq << EFA_SEQ_SHIFT | stream |
			     ((step->flags & STEP_NO_HEADER) != 0 ? 0 : EFA_IMM_HEADER) |
			     ((step->flags & STEP_AFTER_GAP) != 0 ? EFA_IMM_AFTER_GAP : 0);
	const uint32_t claim =
		(step->flags & STEP_ADD_CLAIM) != 0 ? claimed_size(given, step->nb_given) : 0;
	/* The device delivers no more than a request holds. */
	const uint32_t capacity =
		RTE_MIN(rxq->nb_segs * rxq->buffer_size + rxq->room_per_request, MAX_MESSAGE);
	const uint16_t size = (uint16_t)RTE_MIN((step->size + claim) & UINT16_MAX, capacity);
	uint64_t malformed = run->stats.drop_malformed;
	uint8_t *bytes = allocate(size);
	struct efa_cqe cqe = {.length = size, .imm = imm};

	run->messages[number] = bytes;
	for (uint32_t i = 0; i < size; i++)
		bytes[i] = i < step->nb_given ? given[i] : (uint8_t)(i + i / 251 + 37 * number);
	if ((imm & EFA_IMM_HEADER) == 0 || stream >= STREAM_FIRST_RELEASE)
		expect(run, EFA_MESSAGE_FRAME, imm, bytes, size);
	else if (is_sound(rxq, bytes, size))
		expect_contents(run, imm, bytes, size);
	else
		malformed++;
	cqe.ctrl = EFA_CQE_HAS_IMM | land(rxq, bytes, size);
	efa_rx_slow(rxq, &cqe, 1);
	FUZZ_CHECK(run->stats.drop_malformed == malformed);
}

static bool
begins_with(const uint8_t *frame, uint32_t length, const struct piece *piece)
{
	return piece->length <= length && memcmp(frame, piece->bytes, piece->length) == 0;
}

static bool
was_sent(struct run *run, const uint8_t *frame, uint32_t length)
{
	struct piece *const end = run->pieces + run->nb_pieces;

	for (struct piece *piece = run->pieces; piece != end; piece++) {
		if (piece->kind == EFA_MESSAGE_FRAME && !piece->is_delivered &&
		    piece->length == length && begins_with(frame, length, piece)) {
			piece->is_delivered = true;
			return true;
		}
	}
	for (const struct piece *first = run->pieces; first != end; first++) {
		if (first->kind != EFA_MESSAGE_FIRST_HALF || length < RTE_ETHER_HDR_LEN ||
		    !begins_with(frame, length, first))
			continue;
		for (const struct piece *second = run->pieces; second != end; second++)
			if (second->kind == EFA_MESSAGE_SECOND_HALF &&
			    second->imm == first->imm + EFA_SEQ_ONE &&
			    first->length + second->length == length &&
			    begins_with(frame + first->length, second->length, second))
				return true;
	}
	return false;
}

static void
consume(struct run *run, struct rte_mbuf *pkt)
{
	uint8_t copy[MAX_FRAME];
	const char *reason;

	FUZZ_CHECK(rte_mbuf_check(pkt, 1, &reason) == 0);
	FUZZ_CHECK(pkt->packet_type == RTE_PTYPE_UNKNOWN && pkt->pkt_len <= run->rxq.max_frame);
	FUZZ_CHECK(was_sent(run, rte_pktmbuf_read(pkt, 0, pkt->pkt_len, copy), pkt->pkt_len));
	run->nb_delivered++;
	run->bytes_delivered += pkt->pkt_len;
	rte_pktmbuf_free(pkt);
}

static void
deliver(struct run *run, uint32_t max, uint32_t nb_spare)
{
	struct rte_mbuf **pkts = allocate(max * sizeof(struct rte_mbuf *));
	uint32_t count;

	pool.nb_spare = nb_spare;
	count = efa_rx_take_ready(&run->rxq, pkts, max);
	FUZZ_CHECK(count <= max);
	FUZZ_CHECK(count == max || run->rxq.order.nb_ready == 0 || nb_spare != PLENTY);
	for (uint32_t i = 0; i < count; i++)
		consume(run, pkts[i]);
	FUZZ_CHECK(run->rxq.bytes == run->bytes_delivered);
	free(pkts);
}

static void
check_requests(const struct efa_rxq *rxq)
{
	uint32_t empty = 0;

	FUZZ_CHECK(rxq->nb_empty <= DEPTH && rxq->nb_empty + rxq->nb_lent == DEPTH);
	for (uint32_t i = 0; i < rxq->nb_empty; i++) {
		FUZZ_CHECK(rxq->empty_ids[i] < DEPTH && (empty >> rxq->empty_ids[i] & 1) == 0);
		empty |= 1u << rxq->empty_ids[i];
	}
}

/* Given time and mbufs, the queue lets go of everything. */
static void
drain(struct run *run)
{
	struct efa_rxq *rxq = &run->rxq;

	/* Each gap may take one round to start its timer, and one to be skipped. */
	for (int round = 0; round <= 2 * MAX_STEPS && efa_rxq_has_backlog(rxq); round++) {
		efa_reorder_age(&rxq->order, TIMEOUT_MS, TIMEOUT_MS, false);
		deliver(run, run->nb_pieces, PLENTY);
	}
	FUZZ_CHECK(!efa_rxq_has_backlog(rxq) && rxq->nb_lent == 0);
	check_requests(rxq);
}

static void
stop(struct run *run)
{
	const struct efa_rx_stats *stats = &run->stats;
	struct efa_rxq *rxq = &run->rxq;
	uint64_t counted;

	efa_rx_unpack_abandon(rxq);
	counted = efa_reorder_reset(&rxq->order) + run->nb_delivered + stats->drop_late +
		  stats->drop_unknown_sender + stats->drop_bad_length;
	/* An orphan may be either half, and only the first was counted as sent. */
	FUZZ_CHECK(counted <= run->nb_sent && run->nb_sent <= counted + stats->drop_orphan);
	for (unsigned int i = 0; i < DEPTH * rxq->nb_segs; i++)
		if (i % rxq->nb_segs != 0 && rxq->buffers[i] != NULL)
			rte_mbuf_raw_free(rxq->buffers[i]);
	FUZZ_CHECK(pool.nb_out == 0);

	for (unsigned int i = 0; i < MAX_STEPS; i++)
		free(run->messages[i]);
	free(rxq->room.base);
	free(rxq->empty_ids);
	free(rxq->buffers);
	free(run);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct step step = {0};
	size_t offset = 1;
	struct run *run;

	if (size == 0)
		return 0;
	run = start(data[0]);
	for (uint32_t number = 0; number < MAX_STEPS && size - offset >= sizeof(step); number++) {
		memcpy(&step, data + offset, sizeof(step));
		offset += sizeof(step);
		step.nb_given = (uint16_t)RTE_MIN((size_t)step.nb_given, size - offset);
		if (run->rxq.nb_empty != 0)
			receive(run, &step, data + offset, number);
		offset += step.nb_given;
		efa_reorder_skip_losses(&run->rxq.order);
		if ((step.flags & STEP_TIME_PASSES) != 0)
			efa_reorder_age(&run->rxq.order, 1, TIMEOUT_MS, false);
		deliver(run, step.burst,
			(step.flags & STEP_POOL_IS_LOW) != 0 ? step.nb_spare : PLENTY);
		check_requests(&run->rxq);
	}
	if ((step.flags & STEP_STOP) == 0)
		drain(run);
	stop(run);
	return 0;
}
