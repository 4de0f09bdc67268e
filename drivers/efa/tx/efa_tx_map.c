/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Finding the keys for a frame's buffers, or a buffer to copy it to. */

#include "efa_tx.h"
#include "hw/efa_ring.h"

/* This part of a pool is left to peers that have none of its buffers. */
#define COPY_MARGIN_FRACTION 5

bool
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
efa_tx_map_in_place(struct efa_txq *txq, struct rte_mbuf *pkt, struct efa_tx_payload *payload)
{
	const struct efa_adapter_attr *attr = &txq->qp.hw->attr;
	/* Each half needs a buffer for its header. */
	const uint16_t max_sges = pkt->pkt_len > attr->max_msg_size ? 1 : attr->max_send_sge;

	*payload = (struct efa_tx_payload){.mbuf = pkt};
	for (struct rte_mbuf *seg = pkt; seg != NULL; seg = seg->next) {
		uintptr_t data = rte_pktmbuf_mtod(seg, uintptr_t);
		const uintptr_t end = data + seg->data_len;

		/* A segment that lies across two pages of the heap has two keys. */
		while (data != end) {
			uint32_t length = (uint32_t)(end - data);

			if (payload->nb_sges == max_sges)
				return false;
			if (!efa_mr_range_holds(&txq->last_mr, data, length) &&
			    !efa_tx_find_key(txq, seg, data, length))
				return false;
			length = (uint32_t)(RTE_MIN(end, txq->last_mr.end) - data);
			payload->sges[payload->nb_sges++] =
				efa_sge_make(data, length, txq->last_mr.lkey);
			data += length;
		}
	}
	return true;
}

static bool
efa_tx_copy_into(struct efa_txq *txq, struct rte_mempool *pool, const struct rte_mbuf *pkt,
		 struct efa_tx_payload *payload)
{
	struct rte_mbuf *copy = rte_pktmbuf_alloc(pool);
	const void *data;

	if (copy == NULL)
		return false;
	copy->data_off = 0;
	if (rte_pktmbuf_append(copy, (uint16_t)pkt->pkt_len) == NULL ||
	    !efa_tx_map_in_place(txq, copy, payload)) {
		rte_pktmbuf_free(copy);
		return false;
	}
	data = rte_pktmbuf_read(pkt, 0, pkt->pkt_len, copy->buf_addr);
	if (data != copy->buf_addr)
		memcpy(copy->buf_addr, data, pkt->pkt_len);
	payload->is_copy = true;
	/* This payload was written after the burst's barrier S1. */
	efa_wc_barrier();
	return true;
}

/* A peer that hangs keeps its buffers, so the more it has, the more it must leave. */
static bool
efa_tx_can_spare(const struct efa_txq *txq, const struct rte_mempool *pool, uint32_t nb_copies)
{
	int32_t spare =
		(int32_t)(rte_mempool_avail_count(pool) - pool->size / COPY_MARGIN_FRACTION);

	return nb_copies == 0 ||
	       (int32_t)nb_copies < spare * (txq->routes->nb_up > 1 ? 1 : EFA_TX_LONE_FACTOR);
}

bool
efa_tx_map_copy(struct efa_txq *txq, const struct rte_mbuf *pkt, uint32_t nb_copies,
		struct efa_tx_payload *payload)
{
	const struct efa_copy_pools *pools = &txq->copy_pools;

	return (efa_tx_can_spare(txq, pools->bulk, nb_copies) &&
		efa_tx_copy_into(txq, pools->bulk, pkt, payload)) ||
	       (efa_tx_can_spare(txq, pools->reserve, nb_copies) &&
		efa_tx_copy_into(txq, pools->reserve, pkt, payload)) ||
	       efa_tx_copy_into(txq, pkt->pool, pkt, payload);
}

static int
efa_tx_get_from(struct efa_txq *txq, struct rte_mempool *pool, uint32_t nb_copies,
		struct efa_tx_payload *buffers, uint32_t count)
{
	int ret = efa_tx_can_spare(txq, pool, nb_copies) ? 0 : -ENOBUFS;
	uint32_t taken = 0;

	while (ret == 0 && taken < count) {
		struct rte_mbuf *copy = rte_pktmbuf_alloc(pool);
		struct efa_tx_payload *buffer = &buffers[taken];

		if (copy == NULL) {
			ret = -ENOBUFS;
			break;
		}
		taken++;
		copy->data_off = 0;
		rte_pktmbuf_append(copy, copy->buf_len);
		if (!efa_tx_map_in_place(txq, copy, buffer) || buffer->nb_sges != 1)
			ret = -ENOMEM;
		buffer->is_copy = true;
	}
	while (ret != 0 && taken != 0)
		rte_pktmbuf_free(buffers[--taken].mbuf);
	return ret;
}

int
efa_tx_get_copy_buffers(struct efa_txq *txq, uint32_t nb_copies, struct efa_tx_payload *buffers,
			uint32_t count)
{
	const struct efa_copy_pools *pools = &txq->copy_pools;
	const int ret = efa_tx_get_from(txq, pools->bulk, nb_copies, buffers, count);

	/* One buffer of the reserve holds the halves' headers. */
	if (ret == 0 || count >= pools->reserve->size)
		return ret;
	return efa_tx_get_from(txq, pools->reserve, nb_copies, buffers, count);
}

void
efa_tx_release_keys(struct efa_txq *txq)
{
	if (txq->keys_released == txq->mr_generation)
		return;
	efa_tx_forget_freed(txq);
	for (uint32_t id = 0; id < txq->depth; id++)
		for (const struct rte_mbuf *seg = txq->mbufs[id]; seg != NULL; seg = seg->next)
			if (efa_mr_cache_is_retired(txq->mrs, rte_pktmbuf_mtod(seg, uintptr_t)))
				return;
	EFA_STORE_RELEASE(&txq->keys_released, txq->mr_generation);
}
