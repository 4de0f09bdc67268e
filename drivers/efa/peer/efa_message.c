/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Encoding and decoding control messages. */

#include <errno.h>

#include <rte_bitops.h>

#include "efa_message.h"
#include "efa_wire.h"

/* doc/protocol.rst has the layout. */
#define MAGIC 0x43414645	/* "EFAC" */
#define NOTICE_MAGIC 0x4c414645 /* "EFAL" */
#define NAMES_MAGIC 0x4e414645	/* "EFAN" */
#define FLAG_GOODBYE 1u
#define FLAG_RNR_LIMITED 2u
#define FLAG_FEATURES 4u

static void
efa_put_queues(uint8_t **next, const struct efa_queue_addr *queues, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		efa_put(next, queues[i].qkey, 4);
		efa_put(next, queues[i].qpn, 2);
		efa_put(next, queues[i].tx_window, 2);
	}
}

static void
efa_put_state(uint8_t **next, const struct efa_port_state *state)
{
	efa_put(next, state->timeout_ms, 4);
	efa_put(next, state->max_frame, 2);
	efa_put(next, state->max_vlan_frame, 2);
	efa_put(next, state->rss.types, 2);
	efa_put(next, state->nb_macs, 1);
	efa_put(next, state->nb_rx_queues, 1);
	efa_put(next, state->nb_tx_queues, 1);
	efa_put(next, state->nb_rdma_queues, 1);
	efa_put_bytes(next, state->macs, state->nb_macs * sizeof(state->macs[0]));
	efa_put_queues(next, state->rx, state->nb_rx_queues);
	for (unsigned int i = 0; i < state->nb_tx_queues; i++)
		efa_put(next, state->tx_epoch[i], 4);
	efa_put_queues(next, state->rdma, state->nb_rdma_queues);
	if (state->rss.types != 0) {
		efa_put_bytes(next, state->rss.key, sizeof(state->rss.key));
		efa_put_bytes(next, state->rss.reta, sizeof(state->rss.reta));
	}
}

static void
efa_put_grants(uint8_t **next, const struct efa_grants *grants)
{
	unsigned int rows = grants != NULL ? EFA_MAX_TX_QUEUES : 0;

	while (rows > 0 && grants->tx_epoch[rows - 1] == 0)
		rows--;
	efa_put(next, rows, 1);
	for (unsigned int tx = 0; tx < rows; tx++) {
		const uint16_t *tags = grants->tag[tx];
		uint64_t granted = 0;

		for (unsigned int rx = 0; rx < EFA_MAX_RX_QUEUES; rx++)
			granted |= (uint64_t)(tags[rx] != 0) << rx;
		efa_put(next, grants->tx_epoch[tx], 4);
		efa_put(next, granted, 8);
		for (; granted != 0; granted &= granted - 1)
			efa_put(next, tags[rte_bsf64(granted)], 2);
	}
}

static void
efa_put_header(uint8_t **next, uint32_t magic, uint8_t flags,
	       const struct efa_message_header *header)
{
	efa_put(next, magic, 4);
	efa_put(next, EFA_MESSAGE_VERSION, 1);
	efa_put(next, flags | (header->goodbye ? FLAG_GOODBYE : 0), 1);
	efa_put_addr(next, &header->sender);
	efa_put(next, header->session, 8);
	efa_put(next, header->echo, 8);
	efa_put(next, header->serial, 4);
	efa_put(next, header->ack, 4);
}

size_t
efa_message_encode(uint8_t wire[EFA_MESSAGE_MAX_SIZE], const struct efa_message_header *header,
		   const struct efa_port_state *state, const struct efa_grants *grants)
{
	bool has_features = state->features != 0;
	uint8_t *next = wire;

	/* No field is wider on the wire than in memory, but for each row's map of Rx queues. */
	RTE_BUILD_BUG_ON(sizeof(*header) + sizeof(*state) + sizeof(*grants) +
				 EFA_MAX_TX_QUEUES * sizeof(uint64_t) >
			 EFA_MESSAGE_MAX_SIZE - 16);
	efa_put_header(&next, MAGIC,
		       (has_features ? FLAG_FEATURES : 0) |
			       (state->rnr_limited ? FLAG_RNR_LIMITED : 0),
		       header);
	efa_put_state(&next, state);
	efa_put_grants(&next, grants);
	if (has_features) {
		efa_put(&next, state->features, 4);
		efa_put(&next, state->rx_drop_mask, 8);
		for (unsigned int i = 0; i < state->nb_rx_queues; i++)
			efa_put(&next, state->rx_max_pack[i], 1);
	}
	if ((state->features & EFA_FEATURE_NAMES) != 0) {
		efa_put(&next, state->names_version, 4);
		efa_put(&next, grants != NULL ? grants->names_seen : 0, 4);
	}
	return (size_t)(next - wire);
}

static void
efa_get_queues(struct efa_reader *reader, struct efa_queue_addr *queues, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		queues[i].qkey = (uint32_t)efa_get(reader, 4);
		queues[i].qpn = (uint16_t)efa_get(reader, 2);
		queues[i].tx_window = (uint16_t)efa_get(reader, 2);
	}
}

static bool
efa_get_state(struct efa_reader *reader, struct efa_port_state *state)
{
	state->timeout_ms = (uint32_t)efa_get(reader, 4);
	state->max_frame = (uint16_t)efa_get(reader, 2);
	state->max_vlan_frame = (uint16_t)efa_get(reader, 2);
	state->rss.types = (uint16_t)efa_get(reader, 2);
	state->nb_macs = (uint8_t)efa_get(reader, 1);
	state->nb_rx_queues = (uint8_t)efa_get(reader, 1);
	state->nb_tx_queues = (uint8_t)efa_get(reader, 1);
	state->nb_rdma_queues = (uint8_t)efa_get(reader, 1);
	if (state->nb_macs > EFA_MAX_MACS || state->nb_rx_queues > EFA_MAX_RX_QUEUES ||
	    state->nb_tx_queues > EFA_MAX_TX_QUEUES || state->nb_rdma_queues > EFA_MAX_RDMA_QUEUES)
		return false;
	efa_get_bytes(reader, state->macs, state->nb_macs * sizeof(state->macs[0]));
	efa_get_queues(reader, state->rx, state->nb_rx_queues);
	for (unsigned int i = 0; i < state->nb_tx_queues; i++)
		state->tx_epoch[i] = (uint32_t)efa_get(reader, 4);
	efa_get_queues(reader, state->rdma, state->nb_rdma_queues);
	if (state->rss.types != 0) {
		efa_get_bytes(reader, state->rss.key, sizeof(state->rss.key));
		efa_get_bytes(reader, state->rss.reta, sizeof(state->rss.reta));
	}
	return true;
}

static bool
efa_state_is_sane(const struct efa_port_state *state)
{
	if (state->timeout_ms < EFA_MIN_TIMEOUT_MS || state->nb_macs == 0 ||
	    state->max_frame < RTE_ETHER_HDR_LEN || state->max_vlan_frame < state->max_frame)
		return false;
	for (unsigned int i = 0; i < state->nb_macs; i++)
		if (!rte_is_valid_assigned_ether_addr(&state->macs[i]))
			return false;
	for (unsigned int i = 0; i < state->nb_rx_queues; i++)
		if (state->rx[i].qkey != 0 &&
		    (state->rx[i].tx_window == 0 || state->rx[i].tx_window > EFA_WINDOW))
			return false;
	for (unsigned int i = 0; i < EFA_RSS_RETA_SIZE && state->rss.types != 0; i++)
		if (state->rss.reta[i] >= state->nb_rx_queues)
			return false;
	return true;
}

static bool
efa_get_grants(struct efa_reader *reader, const struct efa_port_state *state,
	       struct efa_grants *grants)
{
	unsigned int rows = (unsigned int)efa_get(reader, 1);

	if (rows > EFA_MAX_TX_QUEUES)
		return false;
	for (unsigned int tx = 0; tx < rows; tx++) {
		grants->tx_epoch[tx] = (uint32_t)efa_get(reader, 4);
		for (uint64_t granted = efa_get(reader, 8); granted != 0; granted &= granted - 1) {
			unsigned int rx = rte_bsf64(granted);

			grants->tag[tx][rx] = (uint16_t)efa_get(reader, 2);
			if (state->rx[rx].qkey == 0 ||
			    (grants->tag[tx][rx] & EFA_STREAM_ID_MASK) == 0)
				return false;
		}
	}
	return true;
}

/* Returns the flags, -ENOMSG for another magic, -EPROTONOSUPPORT or -EBADMSG. */
static int
efa_get_header(struct efa_reader *reader, uint32_t magic, struct efa_message_header *header)
{
	int flags;

	if (reader->left > EFA_MESSAGE_MAX_SIZE || efa_get(reader, 4) != magic)
		return -ENOMSG;
	if (efa_get(reader, 1) != EFA_MESSAGE_VERSION)
		return reader->overrun ? -EBADMSG : -EPROTONOSUPPORT;
	flags = (int)efa_get(reader, 1);
	efa_get_addr(reader, &header->sender);
	header->session = efa_get(reader, 8);
	header->echo = efa_get(reader, 8);
	header->serial = (uint32_t)efa_get(reader, 4);
	header->ack = (uint32_t)efa_get(reader, 4);
	header->goodbye = (flags & FLAG_GOODBYE) != 0;
	return header->session == 0 || header->serial == 0 ? -EBADMSG : flags;
}

int
efa_message_decode(const uint8_t *wire, size_t size, struct efa_message_header *header,
		   struct efa_port_state *state, struct efa_grants *grants)
{
	struct efa_reader reader = {.next = wire, .left = size};
	int flags = efa_get_header(&reader, MAGIC, header);

	if (flags < 0)
		return flags == -ENOMSG ? -EBADMSG : flags;
	memset(state, 0, sizeof(*state));
	memset(grants, 0, sizeof(*grants));
	state->rnr_limited = (flags & FLAG_RNR_LIMITED) != 0;
	if (!efa_get_state(&reader, state) || !efa_state_is_sane(state) ||
	    !efa_get_grants(&reader, state, grants))
		return -EBADMSG;
	if ((flags & FLAG_FEATURES) != 0) {
		state->features = (uint32_t)efa_get(&reader, 4);
		state->rx_drop_mask = efa_get(&reader, 8);
		for (unsigned int i = 0; i < state->nb_rx_queues; i++)
			state->rx_max_pack[i] = (uint8_t)efa_get(&reader, 1);
	}
	if ((state->features & EFA_FEATURE_NAMES) != 0) {
		state->names_version = (uint32_t)efa_get(&reader, 4);
		grants->names_seen = (uint32_t)efa_get(&reader, 4);
	}
	/* Unknown flags and trailing bytes are left for later releases to add to this version. */
	return reader.overrun ? -EBADMSG : 0;
}

size_t
efa_notice_encode(uint8_t wire[EFA_MESSAGE_MAX_SIZE], const struct efa_message_header *header,
		  const struct efa_loss *losses, unsigned int count)
{
	uint8_t *next = wire;

	RTE_BUILD_BUG_ON(sizeof(*header) + EFA_NOTICE_MAX_LOSSES * sizeof(*losses) >
			 EFA_MESSAGE_MAX_SIZE);
	efa_put_header(&next, NOTICE_MAGIC, 0, header);
	efa_put(&next, count, 2);
	for (const struct efa_loss *loss = losses; loss != losses + count; loss++) {
		efa_put(&next, loss->rx_queue, 1);
		efa_put(&next, loss->qkey, 4);
		efa_put(&next, loss->imm, 4);
		efa_put(&next, loss->nb_messages, 2);
		efa_put(&next, loss->nb_frames, 4);
	}
	return (size_t)(next - wire);
}

int
efa_notice_decode(const uint8_t *wire, size_t size, struct efa_message_header *header,
		  struct efa_loss losses[EFA_NOTICE_MAX_LOSSES])
{
	struct efa_reader reader = {.next = wire, .left = size};
	int ret = efa_get_header(&reader, NOTICE_MAGIC, header);
	int count = (int)efa_get(&reader, 2);

	if (ret < 0)
		return ret;
	if (count > EFA_NOTICE_MAX_LOSSES)
		return -EBADMSG;
	for (struct efa_loss *loss = losses; loss != losses + count; loss++) {
		loss->rx_queue = (uint8_t)efa_get(&reader, 1);
		loss->qkey = (uint32_t)efa_get(&reader, 4);
		loss->imm = (uint32_t)efa_get(&reader, 4);
		loss->nb_messages = (uint16_t)efa_get(&reader, 2);
		loss->nb_frames = (uint32_t)efa_get(&reader, 4);
		if (loss->rx_queue >= EFA_MAX_RX_QUEUES || loss->nb_messages > EFA_WINDOW)
			return -EBADMSG;
	}
	return reader.overrun ? -EBADMSG : count;
}

size_t
efa_names_encode(uint8_t wire[EFA_MESSAGE_MAX_SIZE], const struct efa_message_header *header,
		 const struct efa_region_names *names)
{
	uint8_t *next = wire;

	RTE_BUILD_BUG_ON(sizeof(*header) + sizeof(*names) > EFA_MESSAGE_MAX_SIZE);
	efa_put_header(&next, NAMES_MAGIC, 0, header);
	efa_put(&next, names->count, 1);
	for (const struct efa_region_name *entry = names->entries;
	     entry != names->entries + names->count; entry++) {
		efa_put_bytes(&next, entry->name, sizeof(entry->name));
		efa_put(&next, entry->access, 1);
		efa_put(&next, entry->rkey, 4);
		efa_put(&next, entry->iova, 8);
		efa_put(&next, entry->length, 8);
	}
	return (size_t)(next - wire);
}

int
efa_names_decode(const uint8_t *wire, size_t size, struct efa_message_header *header,
		 struct efa_region_names *names)
{
	struct efa_reader reader = {.next = wire, .left = size};
	int ret = efa_get_header(&reader, NAMES_MAGIC, header);

	if (ret < 0)
		return ret;
	names->count = (unsigned int)efa_get(&reader, 1);
	if (names->count > RTE_DIM(names->entries))
		return -EBADMSG;
	for (struct efa_region_name *entry = names->entries; entry != names->entries + names->count;
	     entry++) {
		efa_get_bytes(&reader, entry->name, sizeof(entry->name));
		entry->access = (uint8_t)efa_get(&reader, 1);
		entry->rkey = (uint32_t)efa_get(&reader, 4);
		entry->iova = efa_get(&reader, 8);
		entry->length = efa_get(&reader, 8);
		if (entry->name[sizeof(entry->name) - 1] != '\0' || entry->length == 0 ||
		    entry->length > UINT64_MAX - entry->iova)
			return -EBADMSG;
	}
	return reader.overrun ? -EBADMSG : 0;
}
