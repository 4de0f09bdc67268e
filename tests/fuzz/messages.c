/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* A control message that is accepted is safe to act on, and means the same when sent on. */

#include "fuzz.h"
#include "peer/efa_message.h"

struct message {
	struct efa_message_header header;
	struct efa_port_state state;
	struct efa_grants grants;
};

static int
decode(const uint8_t *data, size_t size, struct message *message)
{
	return efa_message_decode(data, size, &message->header, &message->state, &message->grants);
}

static size_t
encode(uint8_t *wire, const struct message *message)
{
	return efa_message_encode(wire, &message->header, &message->state, &message->grants);
}

/* The driver uses all of these as indexes. */
static void
check_limits(const struct efa_port_state *state, const struct efa_grants *grants)
{
	FUZZ_CHECK(state->nb_macs >= 1 && state->nb_macs <= EFA_MAX_MACS);
	FUZZ_CHECK(state->nb_groups <= EFA_MAX_GROUPS && efa_name_is_valid(state->name));
	FUZZ_CHECK(state->nb_rx_queues <= EFA_MAX_RX_QUEUES);
	FUZZ_CHECK(state->nb_tx_queues <= EFA_MAX_TX_QUEUES);
	FUZZ_CHECK(state->nb_rdma_queues <= EFA_MAX_RDMA_QUEUES);
	for (unsigned int i = 0; i < EFA_RSS_RETA_SIZE && state->rss.types != 0; i++)
		FUZZ_CHECK(state->rss.reta[i] < state->nb_rx_queues);
	for (unsigned int rx = 0; rx < EFA_MAX_RX_QUEUES; rx++) {
		const struct efa_rx_offer *offer = &state->rx[rx];

		if (offer->addr.qkey != 0)
			FUZZ_CHECK(rx < state->nb_rx_queues &&
				   offer->max_message >= EFA_MIN_MESSAGE &&
				   offer->idle_window >= 1 && offer->idle_window <= EFA_MAX_WINDOW);
		else
			for (unsigned int tx = 0; tx < EFA_MAX_TX_QUEUES; tx++)
				FUZZ_CHECK(grants->tag[tx][rx] == 0);
	}
}

static void
check_asks(const uint8_t *data, size_t size)
{
	struct efa_answer answers[EFA_MAX_ANSWERS];
	uint8_t wire[EFA_MESSAGE_MAX_SIZE];
	struct efa_message_header header;
	struct efa_asks asks;
	int count;

	if (efa_asks_decode(data, size, &header, &asks) == 0)
		FUZZ_CHECK(efa_asks_encode(wire, &header, &asks) <= size);
	count = efa_answers_decode(data, size, &header, answers);
	if (count < 0)
		return;
	for (int i = 0; i < count; i++)
		FUZZ_CHECK(answers[i].tx_queue < EFA_MAX_TX_QUEUES &&
			   answers[i].rx_queue < EFA_MAX_RX_QUEUES);
	FUZZ_CHECK(efa_answers_encode(wire, &header, answers, count) <= size);
	FUZZ_CHECK(efa_answers_decode(wire, size, &header, answers) == count);
}

static void
check_names(const uint8_t *data, size_t size)
{
	uint8_t wire[EFA_MESSAGE_MAX_SIZE];
	struct efa_message_header header;
	struct efa_name_changes names;

	if (efa_names_decode(data, size, &header, &names) != 0)
		return;
	FUZZ_CHECK(names.count <= RTE_DIM(names.entries));
	FUZZ_CHECK(names.siblings.count <= RTE_DIM(names.siblings.addrs));
	for (unsigned int i = 0; i < names.count; i++)
		FUZZ_CHECK(names.entries[i].slot < EFA_MAX_REGION_NAMES &&
			   memchr(names.entries[i].name, '\0', EFA_REGION_NAME_SIZE) != NULL);
	FUZZ_CHECK(efa_names_encode(wire, &header, &names) <= size);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint8_t first[EFA_MESSAGE_MAX_SIZE], second[EFA_MESSAGE_MAX_SIZE];
	struct message message, again;
	size_t length;

	check_asks(data, size);
	check_names(data, size);
	if (decode(data, size, &message) != 0)
		return 0;
	check_limits(&message.state, &message.grants);
	length = encode(first, &message);
	FUZZ_CHECK(length <= size && decode(first, length, &again) == 0);
	FUZZ_CHECK(encode(second, &again) == length && memcmp(first, second, length) == 0);
	return 0;
}
