/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Finding the keys for a frame's buffers. */

#include "efa_tx.h"

/* Make last_mr a range that holds the first of these bytes, and all if one does. */
static bool
efa_tx_find_key(struct efa_txq *txq, struct rte_mbuf *seg, uintptr_t data, uint32_t length)
{
	struct efa_mr_range *earlier = txq->earlier_mrs;
	const struct efa_mr_range last = txq->last_mr;

	for (unsigned int i = 0; i < EFA_TX_KEY_CACHE; i++) {
		if (efa_mr_range_holds(&earlier[i], data, length)) {
			txq->last_mr = earlier[i];
			earlier[i] = last;
			return true;
		}
	}
	if (efa_mr_cache_resolve(txq->mrs, seg, data, length, &txq->last_mr) != 0)
		return false;
	memmove(earlier + 1, earlier, (EFA_TX_KEY_CACHE - 1) * sizeof(*earlier));
	earlier[0] = last;
	return true;
}

bool
efa_tx_map(struct efa_txq *txq, struct rte_mbuf *pkt, struct efa_tx_payload *payload)
{
	const uint16_t max_sges = txq->qp.hw->attr.max_send_sge;
	uint8_t *nb_sges = &payload->content.nb_sges;

	*payload = (struct efa_tx_payload){.length = pkt->pkt_len,
					   .content = {.hold = EFA_TX_NONE, .nb_frames = 1}};
	for (struct rte_mbuf *seg = pkt; seg != NULL; seg = seg->next) {
		uintptr_t data = rte_pktmbuf_mtod(seg, uintptr_t);
		const uintptr_t end = data + seg->data_len;

		/* A segment that lies across two pages of the heap has two keys. */
		while (data != end) {
			uint32_t length = (uint32_t)(end - data);

			if (*nb_sges == max_sges)
				return false;
			if (!efa_mr_range_holds(&txq->last_mr, data, length) &&
			    !efa_tx_find_key(txq, seg, data, length))
				return false;
			length = (uint32_t)(RTE_MIN(end, txq->last_mr.end) - data);
			payload->sges[(*nb_sges)++] = efa_sge_make(data, length, txq->last_mr.lkey);
			data += length;
		}
	}
	return true;
}

static bool
efa_tx_uses_retired_key(const struct efa_txq *txq, const struct efa_sge *sges, uint32_t nb_sges)
{
	for (uint32_t i = 0; i < nb_sges; i++)
		if (efa_mr_cache_is_retired(txq->mrs, sges[i].addr))
			return true;
	return false;
}

void
efa_tx_update_keys(struct efa_txq *txq)
{
	const struct efa_tx_payload *payload = &txq->job.payload;

	if (txq->mr_generation != EFA_LOAD(&txq->mrs->generation)) {
		txq->mr_generation = EFA_LOAD_ACQUIRE(&txq->mrs->generation);
		txq->last_mr = (struct efa_mr_range){0};
		memset(txq->earlier_mrs, 0, sizeof(txq->earlier_mrs));
	}
	if (txq->keys_released == txq->mr_generation ||
	    (txq->job.is_active &&
	     efa_tx_uses_retired_key(txq, payload->sges, payload->content.nb_sges)))
		return;
	efa_tx_mark_free_messages(txq);
	for (const struct efa_tx_message *message = txq->messages;
	     message != txq->messages + txq->depth; message++)
		if (message->stream != NULL && message->content.hold >= txq->nb_buffers &&
		    efa_tx_uses_retired_key(txq, message->sges, message->content.nb_sges))
			return;
	EFA_STORE_RELEASE(&txq->keys_released, txq->mr_generation);
}
