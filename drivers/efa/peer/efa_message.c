/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Encoding and decoding control messages. */

#include <assert.h>
#include <errno.h>

#include <rte_bitops.h>

#include "efa_message.h"
#include "efa_wire.h"

/* doc/protocol.rst has the layout. */
#define MAGIC 0x43414645	 /* "EFAC" */
#define ASKS_MAGIC 0x51414645	 /* "EFAQ" */
#define ANSWERS_MAGIC 0x41414645 /* "EFAA" */
#define NAMES_MAGIC 0x4e414645	 /* "EFAN" */
#define FLAG_GOODBYE 1u

#define HEADER_SIZE 52
#define ANSWER_SIZE 19
#define MAX_STATE_SIZE                                                                             \
	(62 + 6 * EFA_MAX_MACS + 11 * EFA_MAX_RX_QUEUES + 10 * EFA_MAX_TX_QUEUES +                 \
	 6 * EFA_MAX_RDMA_QUEUES + EFA_RSS_KEY_SIZE + EFA_RSS_RETA_SIZE)
#define MAX_PROFILE_SIZE (6 + 2 * EFA_NAME_SIZE + 6 * EFA_MAX_GROUPS)
#define MAX_GRANTS_SIZE (7 + EFA_NAME_SIZE + EFA_MAX_TX_QUEUES * (14 + 2 * EFA_MAX_RX_QUEUES))

static_assert(HEADER_SIZE + MAX_STATE_SIZE + MAX_PROFILE_SIZE + MAX_GRANTS_SIZE <=
		      EFA_MESSAGE_MAX_SIZE,
	      "a port's state must fit a message");
static_assert(HEADER_SIZE + 2 + EFA_MAX_ANSWERS * ANSWER_SIZE <= EFA_MESSAGE_MAX_SIZE,
	      "the answers must fit a message");
static_assert(HEADER_SIZE + 6 + EFA_MAX_SIBLINGS * EFA_ADDR_WIRE_SIZE +
			      EFA_MAX_NAME_CHANGES * (27 + EFA_REGION_NAME_SIZE) <=
		      EFA_MESSAGE_MAX_SIZE,
	      "the changes of names must fit a message");

static void
efa_put_queue(uint8_t **next, const struct efa_queue_addr *queue)
{
	efa_put(next, queue->qkey, 4);
	efa_put(next, queue->qpn, 2);
}

static void
efa_put_state(uint8_t **next, const struct efa_port_state *state)
{
	efa_put(next, state->node_id, 8);
	efa_put(next, state->start_time, 8);
	efa_put(next, state->node_start_time, 8);
	efa_put(next, state->notice_iova, 8);
	efa_put(next, state->notice_rkey, 4);
	efa_put(next, state->rails, 8);
	efa_put(next, state->timeout_ms, 4);
	efa_put(next, state->names_version, 4);
	efa_put(next, state->max_frame, 2);
	efa_put(next, state->max_message, 2);
	efa_put(next, state->rss.types, 2);
	efa_put(next, state->nb_macs, 1);
	efa_put(next, state->nb_rx_queues, 1);
	efa_put(next, state->nb_tx_queues, 1);
	efa_put(next, state->nb_rdma_queues, 1);
	efa_put_bytes(next, state->macs, state->nb_macs * sizeof(state->macs[0]));
	for (unsigned int i = 0; i < state->nb_rx_queues; i++) {
		efa_put_queue(next, &state->rx[i].addr);
		efa_put(next, state->rx[i].max_message, 2);
		efa_put(next, state->rx[i].idle_window, 2);
		efa_put(next, state->rx[i].flags, 1);
	}
	for (unsigned int i = 0; i < state->nb_tx_queues; i++) {
		efa_put(next, state->tx[i].epoch, 4);
		efa_put_queue(next, &state->tx[i].addr);
	}
	for (unsigned int i = 0; i < state->nb_rdma_queues; i++)
		efa_put_queue(next, &state->rdma[i]);
	if (state->rss.types != 0) {
		efa_put_bytes(next, state->rss.key, sizeof(state->rss.key));
		efa_put_bytes(next, state->rss.reta, sizeof(state->rss.reta));
	}
}

static void
efa_put_text(uint8_t **next, const char *text)
{
	efa_put(next, strlen(text), 1);
	efa_put_bytes(next, text, strlen(text));
}

/* The part of the state that says who the port is, and which floods it takes. */
static void
efa_put_profile(uint8_t **next, const struct efa_port_state *state)
{
	efa_put(next, state->version, 4);
	efa_put_text(next, state->name);
	efa_put_text(next, state->segment);
	efa_put(next, state->filters, 1);
	efa_put(next, state->nb_groups, 1);
	efa_put_bytes(next, state->groups, state->nb_groups * sizeof(state->groups[0]));
}

static void
efa_put_grants(uint8_t **next, const struct efa_grants *grants)
{
	unsigned int rows = grants != NULL ? EFA_MAX_TX_QUEUES : 0;

	while (rows > 0 && grants->tx_epoch[rows - 1] == 0)
		rows--;
	efa_put(next, grants != NULL ? grants->names_seen : 0, 4);
	efa_put(next, grants != NULL ? grants->peer_id : 0, 2);
	efa_put_text(next, grants != NULL ? grants->mac_rival : "");
	efa_put(next, rows, 1);
	for (unsigned int tx = 0; tx < rows; tx++) {
		const uint16_t *tags = grants->tag[tx];
		uint64_t granted = 0;

		for (unsigned int rx = 0; rx < EFA_MAX_RX_QUEUES; rx++)
			granted |= (uint64_t)(tags[rx] != 0) << rx;
		efa_put(next, grants->tx_epoch[tx], 4);
		efa_put(next, grants->first_window[tx], 2);
		efa_put(next, granted, 8);
		for (; granted != 0; granted &= granted - 1)
			efa_put(next, tags[rte_bsf64(granted)], 2);
	}
}

static void
efa_put_header(uint8_t **next, uint32_t magic, const struct efa_message_header *header)
{
	efa_put(next, magic, 4);
	efa_put(next, EFA_MESSAGE_VERSION, 1);
	efa_put(next, header->goodbye ? FLAG_GOODBYE : 0, 1);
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
	uint8_t *next = wire;

	efa_put_header(&next, MAGIC, header);
	efa_put_state(&next, state);
	efa_put_profile(&next, state);
	efa_put_grants(&next, grants);
	return (size_t)(next - wire);
}

static void
efa_get_queue(struct efa_reader *reader, struct efa_queue_addr *queue)
{
	queue->qkey = (uint32_t)efa_get(reader, 4);
	queue->qpn = (uint16_t)efa_get(reader, 2);
}

static bool
efa_get_state(struct efa_reader *reader, struct efa_port_state *state)
{
	state->node_id = efa_get(reader, 8);
	state->start_time = efa_get(reader, 8);
	state->node_start_time = efa_get(reader, 8);
	state->notice_iova = efa_get(reader, 8);
	state->notice_rkey = (uint32_t)efa_get(reader, 4);
	state->rails = efa_get(reader, 8);
	state->timeout_ms = (uint32_t)efa_get(reader, 4);
	state->names_version = (uint32_t)efa_get(reader, 4);
	state->max_frame = (uint16_t)efa_get(reader, 2);
	state->max_message = (uint16_t)efa_get(reader, 2);
	state->rss.types = (uint16_t)efa_get(reader, 2);
	state->nb_macs = (uint8_t)efa_get(reader, 1);
	state->nb_rx_queues = (uint8_t)efa_get(reader, 1);
	state->nb_tx_queues = (uint8_t)efa_get(reader, 1);
	state->nb_rdma_queues = (uint8_t)efa_get(reader, 1);
	if (state->nb_macs > EFA_MAX_MACS || state->nb_rx_queues > EFA_MAX_RX_QUEUES ||
	    state->nb_tx_queues > EFA_MAX_TX_QUEUES || state->nb_rdma_queues > EFA_MAX_RDMA_QUEUES)
		return false;
	efa_get_bytes(reader, state->macs, state->nb_macs * sizeof(state->macs[0]));
	for (unsigned int i = 0; i < state->nb_rx_queues; i++) {
		efa_get_queue(reader, &state->rx[i].addr);
		state->rx[i].max_message = (uint16_t)efa_get(reader, 2);
		state->rx[i].idle_window = (uint16_t)efa_get(reader, 2);
		state->rx[i].flags = (uint8_t)efa_get(reader, 1);
	}
	for (unsigned int i = 0; i < state->nb_tx_queues; i++) {
		state->tx[i].epoch = (uint32_t)efa_get(reader, 4);
		efa_get_queue(reader, &state->tx[i].addr);
	}
	for (unsigned int i = 0; i < state->nb_rdma_queues; i++)
		efa_get_queue(reader, &state->rdma[i]);
	if (state->rss.types != 0) {
		efa_get_bytes(reader, state->rss.key, sizeof(state->rss.key));
		efa_get_bytes(reader, state->rss.reta, sizeof(state->rss.reta));
	}
	return true;
}

/* The text begins as zeros. It goes into logs and JSON as it is, so it must be a name, or empty. */
static bool
efa_get_text(struct efa_reader *reader, char text[EFA_NAME_SIZE])
{
	const size_t length = efa_get(reader, 1);

	if (length >= EFA_NAME_SIZE)
		return false;
	efa_get_bytes(reader, text, length);
	return length == 0 || (strlen(text) == length && efa_name_is_valid(text));
}

static bool
efa_get_profile(struct efa_reader *reader, struct efa_port_state *state)
{
	state->version = (uint32_t)efa_get(reader, 4);
	if (!efa_get_text(reader, state->name) || state->name[0] == '\0' ||
	    !efa_get_text(reader, state->segment))
		return false;
	state->filters = (uint8_t)efa_get(reader, 1);
	state->nb_groups = (uint8_t)efa_get(reader, 1);
	if (state->nb_groups > EFA_MAX_GROUPS)
		return false;
	efa_get_bytes(reader, state->groups, state->nb_groups * sizeof(state->groups[0]));
	return true;
}

static bool
efa_state_is_sane(const struct efa_port_state *state)
{
	if (state->timeout_ms < EFA_MIN_TIMEOUT_MS || state->nb_macs == 0 ||
	    state->max_frame < RTE_ETHER_HDR_LEN ||
	    state->max_frame > EFA_MAX_MTU + RTE_ETHER_HDR_LEN ||
	    state->max_message < EFA_MIN_MESSAGE)
		return false;
	for (unsigned int i = 0; i < state->nb_macs; i++)
		if (!rte_is_valid_assigned_ether_addr(&state->macs[i]))
			return false;
	for (unsigned int i = 0; i < state->nb_rx_queues; i++)
		if (state->rx[i].addr.qkey != 0 &&
		    (state->rx[i].max_message < EFA_MIN_MESSAGE ||
		     state->rx[i].idle_window - 1u >= EFA_MAX_WINDOW))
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
	unsigned int rows;

	grants->names_seen = (uint32_t)efa_get(reader, 4);
	grants->peer_id = (uint16_t)efa_get(reader, 2);
	if (!efa_get_text(reader, grants->mac_rival))
		return false;
	rows = (unsigned int)efa_get(reader, 1);
	if (rows > EFA_MAX_TX_QUEUES)
		return false;
	for (unsigned int tx = 0; tx < rows; tx++) {
		grants->tx_epoch[tx] = (uint32_t)efa_get(reader, 4);
		grants->first_window[tx] = (uint16_t)efa_get(reader, 2);
		for (uint64_t granted = efa_get(reader, 8); granted != 0; granted &= granted - 1) {
			unsigned int rx = rte_bsf64(granted);

			grants->tag[tx][rx] = (uint16_t)efa_get(reader, 2);
			if (state->rx[rx].addr.qkey == 0 ||
			    grants->first_window[tx] - 1u >= EFA_MAX_WINDOW ||
			    grants->tag[tx][rx] > EFA_TAG_MASK ||
			    (grants->tag[tx][rx] & EFA_STREAM_ID_MASK) == 0)
				return false;
		}
	}
	return true;
}

/* Returns 0, -ENOMSG for another magic, -EPROTONOSUPPORT or -EBADMSG. */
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
	return header->session == 0 || header->serial == 0 ? -EBADMSG : 0;
}

int
efa_message_decode(const uint8_t *wire, size_t size, struct efa_message_header *header,
		   struct efa_port_state *state, struct efa_grants *grants)
{
	struct efa_reader reader = {.next = wire, .left = size};
	int ret = efa_get_header(&reader, MAGIC, header);

	if (ret != 0)
		return ret == -ENOMSG ? -EBADMSG : ret;
	memset(state, 0, sizeof(*state));
	memset(grants, 0, sizeof(*grants));
	if (!efa_get_state(&reader, state) || !efa_get_profile(&reader, state) ||
	    !efa_state_is_sane(state) || !efa_get_grants(&reader, state, grants))
		return -EBADMSG;
	/* Unknown flags and trailing bytes are left for later releases to add to this version. */
	return reader.overrun ? -EBADMSG : 0;
}

size_t
efa_asks_encode(uint8_t wire[EFA_MESSAGE_MAX_SIZE], const struct efa_message_header *header,
		const struct efa_asks *asks)
{
	uint8_t *next = wire;

	efa_put_header(&next, ASKS_MAGIC, header);
	efa_put_bytes(&next, asks->rx_queues, sizeof(asks->rx_queues));
	return (size_t)(next - wire);
}

int
efa_asks_decode(const uint8_t *wire, size_t size, struct efa_message_header *header,
		struct efa_asks *asks)
{
	struct efa_reader reader = {.next = wire, .left = size};
	int ret = efa_get_header(&reader, ASKS_MAGIC, header);

	if (ret != 0)
		return ret;
	efa_get_bytes(&reader, asks->rx_queues, sizeof(asks->rx_queues));
	return reader.overrun ? -EBADMSG : 0;
}

size_t
efa_answers_encode(uint8_t wire[EFA_MESSAGE_MAX_SIZE], const struct efa_message_header *header,
		   const struct efa_answer *answers, unsigned int count)
{
	uint8_t *next = wire;

	efa_put_header(&next, ANSWERS_MAGIC, header);
	efa_put(&next, count, 2);
	for (const struct efa_answer *answer = answers; answer != answers + count; answer++) {
		efa_put(&next, answer->tx_queue, 1);
		efa_put(&next, answer->rx_queue, 1);
		efa_put(&next, answer->credit, 8);
		efa_put(&next, answer->idle_ms, 4);
		efa_put(&next, answer->has_unread, 1);
		efa_put(&next, answer->refused_ms, 4);
	}
	return (size_t)(next - wire);
}

int
efa_answers_decode(const uint8_t *wire, size_t size, struct efa_message_header *header,
		   struct efa_answer answers[EFA_MAX_ANSWERS])
{
	struct efa_reader reader = {.next = wire, .left = size};
	int ret = efa_get_header(&reader, ANSWERS_MAGIC, header);
	int count = (int)efa_get(&reader, 2);

	if (ret != 0)
		return ret;
	if (count > EFA_MAX_ANSWERS)
		return -EBADMSG;
	for (struct efa_answer *answer = answers; answer != answers + count; answer++) {
		answer->tx_queue = (uint8_t)efa_get(&reader, 1);
		answer->rx_queue = (uint8_t)efa_get(&reader, 1);
		answer->credit = efa_get(&reader, 8);
		answer->idle_ms = (uint32_t)efa_get(&reader, 4);
		answer->has_unread = efa_get(&reader, 1) != 0;
		answer->refused_ms = (uint32_t)efa_get(&reader, 4);
		if (answer->tx_queue >= EFA_MAX_TX_QUEUES || answer->rx_queue >= EFA_MAX_RX_QUEUES)
			return -EBADMSG;
	}
	return reader.overrun ? -EBADMSG : count;
}

size_t
efa_names_encode(uint8_t wire[EFA_MESSAGE_MAX_SIZE], const struct efa_message_header *header,
		 const struct efa_name_changes *changes)
{
	uint8_t *next = wire;

	efa_put_header(&next, NAMES_MAGIC, header);
	efa_put(&next, changes->after, 4);
	efa_put(&next, changes->siblings.count, 1);
	efa_put(&next, changes->count, 1);
	for (unsigned int i = 0; i < changes->siblings.count; i++)
		efa_put_addr(&next, &changes->siblings.addrs[i]);
	for (const struct efa_region_name *entry = changes->entries;
	     entry != changes->entries + changes->count; entry++) {
		const size_t length = strlen(entry->name);

		efa_put(&next, entry->slot, 2);
		efa_put(&next, entry->access, 1);
		efa_put(&next, entry->rkey, 4);
		efa_put(&next, entry->iova, 8);
		efa_put(&next, entry->length, 8);
		efa_put(&next, entry->publication, 4);
		efa_put(&next, length, 1);
		efa_put_bytes(&next, entry->name, length);
	}
	return (size_t)(next - wire);
}

static bool
efa_get_name(struct efa_reader *reader, struct efa_region_name *entry)
{
	size_t length;

	memset(entry, 0, sizeof(*entry));
	entry->slot = (uint16_t)efa_get(reader, 2);
	entry->access = (uint8_t)efa_get(reader, 1);
	entry->rkey = (uint32_t)efa_get(reader, 4);
	entry->iova = efa_get(reader, 8);
	entry->length = efa_get(reader, 8);
	entry->publication = (uint32_t)efa_get(reader, 4);
	length = efa_get(reader, 1);
	if (length >= sizeof(entry->name) || entry->slot >= EFA_MAX_REGION_NAMES)
		return false;
	efa_get_bytes(reader, entry->name, length);
	return length == 0 || (entry->length != 0 && entry->length <= UINT64_MAX - entry->iova);
}

int
efa_names_decode(const uint8_t *wire, size_t size, struct efa_message_header *header,
		 struct efa_name_changes *changes)
{
	struct efa_reader reader = {.next = wire, .left = size};
	int ret = efa_get_header(&reader, NAMES_MAGIC, header);

	if (ret < 0)
		return ret;
	changes->after = (uint32_t)efa_get(&reader, 4);
	changes->siblings.count = (unsigned int)efa_get(&reader, 1);
	changes->count = (unsigned int)efa_get(&reader, 1);
	if (changes->siblings.count > EFA_MAX_SIBLINGS || changes->count > EFA_MAX_NAME_CHANGES)
		return -EBADMSG;
	for (unsigned int i = 0; i < changes->siblings.count; i++)
		efa_get_addr(&reader, &changes->siblings.addrs[i]);
	for (unsigned int i = 0; i < changes->count; i++)
		if (!efa_get_name(&reader, &changes->entries[i]))
			return -EBADMSG;
	return reader.overrun ? -EBADMSG : 0;
}
