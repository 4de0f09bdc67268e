/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Whatever comes to an Rx queue, it gives only frames that were sent, each once, and keeps no mbuf
 * or request. A sound frame or pack that comes in its turn is delivered whole.
 *
 * The input is a byte of QUEUE_* bits, and then steps: each a struct step and its message's first
 * bytes. The rest of a message is made up, so that a short input can reach the overflow buffer.
 */

#include "fuzz.h"
#include "rig.h"

#define DEPTH 32
#define MAX_STEPS 48
#define NB_STREAMS 2
#define PLENTY 4096

#define QUEUE_LAYOUT 0x03
#define QUEUE_AVX2 0x04
#define QUEUE_UNORDERED 0x08
#define QUEUE_FILTERS 0x10

#define STEP_STREAM 0x01
#define STEP_ANY_IMM                                                                               \
	0x02 /* or else the immediate is added to that of the stream's next message                \
	      */
#define STEP_POOL_IS_LOW 0x04
#define STEP_RESTART 0x08 /* of the sender */
#define STEP_TIME_PASSES 0x10
#define STEP_STOP 0x20 /* at the last step: leave the rest unread */

struct step {
	uint32_t imm;
	uint16_t size;
	uint16_t nb_given;
	uint8_t flags;
	uint8_t burst; /* frames to ask for afterwards */
	uint16_t nb_spare;
};

static const struct rig_conf layouts[QUEUE_LAYOUT + 1] = {
	{.buffer_size = 2048, .max_message = 8928, .mtu = EFA_MAX_MTU},
	{.buffer_size = 301, .max_message = 8928, .mtu = RTE_ETHER_MTU},
	{.buffer_size = 128, .max_message = 8928, .mtu = EFA_MAX_MTU, .lacks_overflow = true},
	{.buffer_size = EFA_MAX_FRAME, .max_message = EFA_MAX_MESSAGE, .mtu = RTE_ETHER_MIN_MTU},
};

/* A frame or a fragment that the queue may deliver. */
struct piece {
	const uint8_t *bytes;
	uint32_t length;
	uint32_t imm;
	bool is_used;
	bool is_owed;
};

static struct rig_port *rig;
static struct piece pieces[MAX_STEPS * EFA_PACK_MAX_FRAMES], *pieces_end;
static uint64_t bytes_delivered;

static void
expect(const uint8_t *bytes, uint32_t length, uint32_t imm, bool is_owed)
{
	*pieces_end++ = (struct piece){.bytes = bytes,
				       .length = length,
				       .imm = imm,
				       .is_owed = is_owed && length >= RTE_ETHER_HDR_LEN &&
						  length <= rig->rxq->max_frame};
}

/* The format once more. A pack's frames are good up to the first that is not. */
static void
expect_pack(const uint8_t *bytes, uint32_t size, uint32_t imm, bool is_owed)
{
	const uint32_t nb_frames = size >= 2 ? bytes[0] | bytes[1] << 8 : 0;

	for (uint32_t i = 0, at = 4; i < RTE_MIN(nb_frames, EFA_PACK_MAX_FRAMES) && at <= size;
	     i++) {
		const uint32_t length = bytes[at - 2] | bytes[at - 1] << 8;

		if (length < RTE_ETHER_HDR_LEN || length > rig->rxq->max_frame ||
		    at + length > size)
			break;
		expect(bytes + at, length, imm, is_owed);
		at += length + 2;
	}
}

/* Whether these bytes are the tails that went just before the message with this immediate. */
static bool
are_tails(const uint8_t *bytes, uint32_t length, uint32_t imm)
{
	for (struct piece *piece = pieces; piece != pieces_end && length != 0; piece++) {
		if (piece->is_used || efa_imm_kind(piece->imm) != EFA_MESSAGE_TAIL ||
		    ((piece->imm ^ imm) & EFA_TAG_MASK) != 0 || piece->length - 1 >= length ||
		    memcmp(bytes, piece->bytes, piece->length) != 0)
			continue;
		piece->is_used = true;
		if (are_tails(bytes + piece->length, length - piece->length, imm))
			return true;
		piece->is_used = false;
	}
	return length == 0;
}

static bool
was_sent(const uint8_t *bytes, uint32_t length, bool must_be_owed)
{
	for (struct piece *piece = pieces; piece != pieces_end; piece++) {
		const enum efa_message_kind kind = efa_imm_kind(piece->imm);

		if (piece->is_used || piece->is_owed != must_be_owed || kind == EFA_MESSAGE_TAIL ||
		    (kind == EFA_MESSAGE_HEAD ? piece->length >= length :
						piece->length != length) ||
		    memcmp(bytes, piece->bytes, piece->length) != 0 ||
		    !are_tails(bytes + piece->length, length - piece->length, piece->imm))
			continue;
		piece->is_used = true;
		return true;
	}
	return false;
}

static uint16_t
deliver(uint8_t max, uint32_t nb_spare)
{
	struct rte_mbuf **pkts = malloc(max * sizeof(struct rte_mbuf *) + 1);
	struct rig_send credit;
	uint16_t count;

	rig->pool.mempool.size = rig->pool.nb_out + nb_spare;
	count = rig_rx_burst(rig, pkts, max);
	FUZZ_CHECK(count <= max && rig_audit(rig) == NULL);
	for (uint16_t i = 0; i < count; i++) {
		const uint32_t length = pkts[i]->pkt_len;
		uint8_t copy[EFA_MAX_FRAME];
		const uint8_t *bytes;
		const char *reason;

		FUZZ_CHECK(rte_mbuf_check(pkts[i], 1, &reason) == 0);
		FUZZ_CHECK(length >= RTE_ETHER_HDR_LEN && length <= rig->rxq->max_frame);
		bytes = rte_pktmbuf_read(pkts[i], 0, length, copy);
		FUZZ_CHECK(was_sent(bytes, length, true) || was_sent(bytes, length, false));
		bytes_delivered += length;
		rte_pktmbuf_free(pkts[i]);
	}
	FUZZ_CHECK(rig->rxq->stats->bytes == bytes_delivered);
	while (rig_fetch(&rig->rxq->qp, &credit))
		rig_complete(&credit, EFA_STATUS_OK);
	free(pkts);
	return count;
}

static bool
has_unread(void)
{
	return efa_cq_has_entry(&rig->rxq->qp.cq) || efa_rx_has_other_work(rig->rxq);
}

/* Returns the message, for the caller to free. */
static uint8_t *
receive(const struct step *step, const uint8_t *given, uint32_t number, uint16_t tag)
{
	const struct efa_rx_stream *stream = efa_rx_stream_of(rig->rxq, tag);
	const uint32_t next = stream->taken << EFA_SEQ_SHIFT | tag;
	const uint32_t imm = step->imm + ((step->flags & STEP_ANY_IMM) != 0 ? 0 : next);
	const uint32_t size = RTE_MIN(step->size, rig->rxq->max_message);
	const bool is_owed = (imm & EFA_TAG_MASK) == tag && efa_rx_distance(stream, imm) == 0 &&
			     !has_unread() && rig->shared.filter.promiscuous;
	uint8_t *bytes = malloc(size + 1);

	for (uint32_t i = 0; i < size; i++)
		bytes[i] = i < step->nb_given ? given[i] : (uint8_t)(i + i / 251 + 37 * number);
	if (rig_land(rig->port.peers.local.rx[0].addr, imm, bytes, size) != EFA_STATUS_OK)
		return bytes;
	if (efa_imm_kind(imm) == EFA_MESSAGE_PACK)
		expect_pack(bytes, size, imm, is_owed);
	else
		expect(bytes, size, imm, is_owed && efa_imm_kind(imm) == EFA_MESSAGE_FRAME);
	return bytes;
}

static void
pass_time(void)
{
	rig_pass_time(US_PER_S);
	efa_reading_tick(&rig->port, rig_now_us() / (US_PER_S / MS_PER_S));
}

/* Once its senders have left, the queue lets go of everything. */
static void
drain(struct efa_peer *peer)
{
	const struct efa_rxq *rxq = rig->rxq;

	efa_grants_retire_all(&rig->port, peer);
	pass_time();
	for (uint32_t round = 0; has_unread(); round++) {
		FUZZ_CHECK(round < RTE_DIM(pieces));
		deliver(UINT8_MAX, PLENTY);
	}
	FUZZ_CHECK(rxq->ledger.booked == 0 && rig_posted(&rxq->qp) + rxq->nb_used == DEPTH);
	for (const struct piece *piece = pieces; piece != pieces_end; piece++)
		FUZZ_CHECK(piece->is_used || !piece->is_owed);
}

static struct efa_peer *
start(uint8_t bits)
{
	struct rig_conf conf = layouts[bits & QUEUE_LAYOUT];
	struct efa_peer *peer;

	conf.nb_rxd = DEPTH;
	conf.nb_spare = PLENTY;
	conf.is_unordered = (bits & QUEUE_UNORDERED) != 0;
	conf.is_direct = true;
	rig = rig_open(0, &conf);
	rig_start_rx(rig);
	rig->rxq->avx2 = (bits & QUEUE_AVX2) != 0 && efa_has_avx2();
	rig->shared.filter.promiscuous = (bits & QUEUE_FILTERS) == 0;
	pieces_end = pieces;
	bytes_delivered = 0;
	peer = rig_add_peer(rig, 0);
	for (unsigned int tx = 0; tx < NB_STREAMS; tx++)
		peer->state.tx[tx].epoch = 1;
	return peer;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint8_t *messages[MAX_STEPS];
	struct step step = {0};
	struct efa_peer *peer;
	uint32_t count = 0;
	size_t offset = 1;

	if (size == 0)
		return 0;
	peer = start(data[0]);
	for (; count < MAX_STEPS && size - offset >= sizeof(step); count++) {
		unsigned int tx;

		memcpy(&step, data + offset, sizeof(step));
		offset += sizeof(step);
		step.nb_given = (uint16_t)RTE_MIN((size_t)step.nb_given, size - offset);
		tx = step.flags & STEP_STREAM;
		peer->state.tx[tx].epoch += (step.flags & STEP_RESTART) != 0;
		efa_grants_update(&rig->port, peer);
		messages[count] =
			receive(&step, data + offset, count, peer->session->ours.tag[tx][0]);
		offset += step.nb_given;
		if ((step.flags & STEP_TIME_PASSES) != 0)
			pass_time();
		deliver(step.burst, (step.flags & STEP_POOL_IS_LOW) != 0 ? step.nb_spare : PLENTY);
	}
	if ((step.flags & STEP_STOP) == 0)
		drain(peer);
	rig_close(rig);
	while (count != 0)
		free(messages[--count]);
	return 0;
}
