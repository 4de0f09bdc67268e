/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Giving a Tx queue's mbufs back to their pools. */

#include "efa_tx.h"

/* Whether an mbuf keeps the promise of fast free, though it was not made. */
static __rte_always_inline bool
efa_tx_is_plain(const struct rte_mbuf *mbuf, const struct rte_mempool *pool)
{
	return rte_mbuf_refcnt_read(mbuf) == 1 && RTE_MBUF_DIRECT(mbuf) && mbuf->pool == pool;
}

/* As rte_pktmbuf_free_bulk() for single segments, but quick when two pools alternate. */
static __rte_noinline void
efa_tx_free_mixed(struct rte_mbuf **mbufs, uint32_t count)
{
	struct rte_mbuf *sorted[2][EFA_TX_FREE_BATCH];

	while (count != 0) {
		const uint32_t part = RTE_MIN(count, EFA_TX_FREE_BATCH);
		struct rte_mempool *first = mbufs[0]->pool, *second = NULL;
		uint32_t nb_first = 0, nb_second = 0;

		for (uint32_t i = 0; i < part; i++) {
			struct rte_mbuf *mbuf = mbufs[i];

			if (efa_tx_is_plain(mbuf, first)) {
				sorted[0][nb_first++] = mbuf;
				continue;
			}
			if (nb_second == 0)
				second = mbuf->pool;
			if (efa_tx_is_plain(mbuf, second))
				sorted[1][nb_second++] = mbuf;
			else
				rte_pktmbuf_free_seg(mbuf);
		}
		if (nb_first != 0)
			rte_mempool_put_bulk(first, (void **)sorted[0], nb_first);
		if (nb_second != 0)
			rte_mempool_put_bulk(second, (void **)sorted[1], nb_second);
		mbufs += part;
		count -= part;
	}
}

void
efa_tx_free_frames(const struct efa_txq *txq, struct rte_mbuf **mbufs, uint32_t count)
{
	struct rte_mempool *pool = mbufs[0]->pool;

	if (unlikely(txq->has_chains)) {
		rte_pktmbuf_free_bulk(mbufs, count);
		return;
	}
	if (!txq->fast_free) {
#pragma GCC unroll 4
		for (size_t i = 0; i < count; i++) {
			if (unlikely(!efa_tx_is_plain(mbufs[i], pool))) {
				efa_tx_free_mixed(mbufs, count);
				return;
			}
		}
	}
	rte_mempool_put_bulk(pool, (void **)mbufs, count);
}

void
efa_tx_free_spent(struct efa_txq *txq)
{
	const uint32_t count = txq->nb_spent;

	txq->nb_spent = 0;
	if (count != 0)
		efa_tx_free_frames(txq, txq->spent, count);
	if (unlikely(txq->has_chains))
		txq->has_chains =
			txq->nb_free[EFA_TX_DESCRIPTORS] != txq->depth || txq->job.is_active;
}

int
efa_tx_done_cleanup(struct efa_txq *txq, uint32_t max)
{
	uint32_t nb_pkts, nb_mbufs;

	efa_tx_advance(txq);
	nb_pkts = max != 0 ? RTE_MIN(txq->nb_frames_done, max) : txq->nb_frames_done;
	txq->nb_frames_done -= nb_pkts;
	nb_mbufs = txq->nb_frames_done != 0 ? RTE_MIN(txq->nb_spent, nb_pkts) : txq->nb_spent;
	txq->nb_spent -= nb_mbufs;
	if (nb_mbufs != 0)
		efa_tx_free_frames(txq, txq->spent + txq->nb_spent, nb_mbufs);
	return (int)nb_pkts;
}

int
efa_tx_descriptor_status(struct efa_txq *txq, uint16_t offset)
{
	if (offset >= txq->depth)
		return -EINVAL;
	efa_tx_advance(txq);
	return offset < txq->nb_free[EFA_TX_DESCRIPTORS] ? RTE_ETH_TX_DESC_DONE :
							   RTE_ETH_TX_DESC_FULL;
}
