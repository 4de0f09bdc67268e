/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Asking a peer about streams that wait, and answering its questions. Neither is sent again. */

#include <rte_bitops.h>

#include "efa_session.h"

void
efa_session_ask(struct efa_peers *peers, struct efa_peer *peer, unsigned int tx, uint64_t rx_queues)
{
	peer->session->to_ask.rx_queues[tx] |= rx_queues;
	peer->session->has_asks = true;
	efa_peer_bit_set(peers->due, peer);
}

static size_t
efa_ask_prepare_answers(struct efa_peers *peers, struct efa_peer *peer,
			const struct efa_message_header *header)
{
	struct efa_session *session = peer->session;
	struct efa_answer answers[EFA_MAX_ANSWERS];
	unsigned int count = 0;

	session->owes_answers = false;
	for (unsigned int tx = 0; tx < EFA_MAX_TX_QUEUES; tx++) {
		uint64_t *rx_queues = &session->to_answer.rx_queues[tx];

		for (; *rx_queues != 0 && count < EFA_MAX_ANSWERS; *rx_queues &= *rx_queues - 1) {
			answers[count] =
				(struct efa_answer){.tx_queue = (uint8_t)tx,
						    .rx_queue = (uint8_t)rte_bsf64(*rx_queues)};
			count += peers->ops->answer(peers->ops_arg, peer, &answers[count]);
		}
		session->owes_answers |= *rx_queues != 0;
	}
	return efa_answers_encode(peer->outbox.data, header, answers, count);
}

size_t
efa_ask_prepare(struct efa_peers *peers, struct efa_peer *peer,
		const struct efa_message_header *header)
{
	struct efa_session *session = peer->session;
	size_t size;

	/* Answers and questions take turns when both wait. */
	session->has_answered_last =
		session->owes_answers && !(session->has_asks && session->has_answered_last);
	if (session->has_answered_last)
		return efa_ask_prepare_answers(peers, peer, header);
	size = efa_asks_encode(peer->outbox.data, header, &session->to_ask);
	session->to_ask = (struct efa_asks){0};
	session->has_asks = false;
	if (session->asked_ms == 0)
		session->asked_ms = efa_now_ms();
	efa_stat_add(&peers->stats->tx_asks, 1);
	return size;
}

int
efa_ask_take(struct efa_peers *peers, const struct efa_channel_completion *completion)
{
	struct efa_answer answers[EFA_MAX_ANSWERS];
	struct efa_message_header header;
	struct efa_peer *peer;
	struct efa_asks asks;
	int ret = efa_asks_decode(completion->data, completion->size, &header, &asks);
	const bool is_answer = ret == -ENOMSG;

	if (is_answer)
		ret = efa_answers_decode(completion->data, completion->size, &header, answers);
	if (ret < 0)
		return ret;
	peer = efa_session_of(peers, &header);
	if (peer == NULL)
		return 0;
	efa_session_hear(peer);
	if (is_answer) {
		for (int i = 0; i < ret; i++)
			peers->ops->answered(peers->ops_arg, peer, &answers[i]);
		return 0;
	}
	for (unsigned int tx = 0; tx < EFA_MAX_TX_QUEUES; tx++)
		peer->session->to_answer.rx_queues[tx] |= asks.rx_queues[tx];
	peer->session->owes_answers = true;
	efa_peer_bit_set(peers->due, peer);
	return 0;
}
