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

/* Mbufs that go back to one pool together. */
struct efa_tx_lot {
	struct rte_mempool *pool;
	struct rte_mbuf **end;
	struct rte_mbuf **mbufs;
};

static __rte_always_inline void
efa_tx_lot_flush(struct efa_tx_lot *lot)
{
	if (lot->end != lot->mbufs)
		rte_mempool_put_bulk(lot->pool, (void **)lot->mbufs, lot->end - lot->mbufs);
	lot->end = lot->mbufs;
}

/* False if the segment is not one for this lot. */
static __rte_always_inline bool
efa_tx_lot_add(struct efa_tx_lot *lot, struct rte_mbuf *seg)
{
	if (!efa_tx_is_plain(seg, lot->pool))
		return false;
	seg->next = NULL;
	seg->nb_segs = 1;
	*lot->end++ = seg;
	if (unlikely(lot->end == lot->mbufs + EFA_TX_FREE_BATCH))
		efa_tx_lot_flush(lot);
	return true;
}

/* As rte_pktmbuf_free_bulk(), but quick when two pools alternate, as headers and payloads do. */
static __rte_noinline void
efa_tx_free_mixed(struct rte_mbuf **mbufs, uint32_t count)
{
	struct rte_mbuf *sorted[2][EFA_TX_FREE_BATCH];
	struct efa_tx_lot first = {mbufs[0]->pool, sorted[0], sorted[0]};
	struct efa_tx_lot second = {NULL, sorted[1], sorted[1]};

	for (size_t i = 0; i < count; i++) {
		struct rte_mbuf *seg = mbufs[i], *next;

		do {
			next = seg->next;
			if (likely(efa_tx_lot_add(&first, seg)))
				continue;
			if (second.end == second.mbufs)
				second.pool = seg->pool;
			if (!efa_tx_lot_add(&second, seg))
				rte_pktmbuf_free_seg(seg);
		} while ((seg = next) != NULL);
	}
	efa_tx_lot_flush(&first);
	efa_tx_lot_flush(&second);
}

void
efa_tx_free_frames(const struct efa_txq *txq, struct rte_mbuf **mbufs, uint32_t count)
{
	struct rte_mempool *pool = mbufs[0]->pool;

	if (unlikely(txq->has_chains)) {
		efa_tx_free_mixed(mbufs, count);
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
