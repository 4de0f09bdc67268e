/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Turning shadow rings into libefa calls. */

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include <rte_bitops.h>
#include <rte_branch_prediction.h>
#include <rte_common.h>

#include "efa_shadow.h"
#include "efa_verbs.h"

#define RECV_BATCH 32

struct efa_shadow {
	struct efa_cqe *cq_ring;
	struct ibv_qp_ex *qp_ex;
	struct efadv_cq *src_gid_reader; /* or NULL */
	uint32_t cq_size;
	uint32_t cq_produced;
	uint32_t rq_posted;
};

int
efa_shadow_create(struct efa_qp *qp, const struct efa_qp_conf *conf)
{
	uint32_t sq_size = RTE_MAX(conf->send_depth, 1u);
	uint32_t rq_size = rte_align32pow2(RTE_MAX(conf->recv_depth * conf->recv_sge, 1u));
	struct efa_shadow *shadow = calloc(1, sizeof(*shadow));

	if (shadow == NULL)
		return -ENOMEM;
	qp->shadow = shadow;
	shadow->qp_ex = ibv_qp_to_qp_ex(qp->verbs);
	if (conf->want_src_gid)
		shadow->src_gid_reader = efadv_cq_from_ibv_cq_ex(qp->verbs_cq);
	shadow->cq_size = rte_align32pow2(conf->send_depth + conf->recv_depth);
	shadow->cq_ring = calloc(shadow->cq_size, sizeof(*shadow->cq_ring));
	qp->sq = (struct efa_sq){.ring = calloc(sq_size, sizeof(struct efa_wqe)),
				 .mask = sq_size - 1,
				 .max_batch = sq_size};
	qp->rq = (struct efa_rq){.ring = calloc(rq_size, sizeof(struct efa_rx_desc)),
				 .mask = rq_size - 1};
	if (shadow->cq_ring == NULL || qp->sq.ring == NULL || qp->rq.ring == NULL) {
		efa_shadow_destroy(qp);
		return -ENOMEM;
	}
	qp->cq.ring = shadow->cq_ring;
	qp->cq.end = shadow->cq_ring + shadow->cq_size;
	return 0;
}

void
efa_shadow_destroy(struct efa_qp *qp)
{
	free(qp->sq.ring);
	free(qp->rq.ring);
	free(qp->shadow->cq_ring);
	free(qp->shadow);
	qp->shadow = NULL;
}

/* The ring has an entry for each request that can be outstanding, so there is always room. */
static struct efa_cqe *
efa_next_completion(const struct efa_shadow *shadow)
{
	return &shadow->cq_ring[shadow->cq_produced & (shadow->cq_size - 1)];
}

/*
 * The control word comes last, as from the device: another thread may be polling, for a queue's
 * count.
 */
static __rte_always_inline void
efa_push_completion(struct efa_shadow *shadow, uint16_t req_id, uint32_t status, uint32_t flags)
{
	if ((shadow->cq_produced & shadow->cq_size) == 0)
		flags |= EFA_CQE_PHASE;
	EFA_STORE_RELEASE(&efa_next_completion(shadow)->ctrl,
			  req_id | ((status << EFA_CQE_STATUS_SHIFT) & EFA_CQE_STATUS_MASK) |
				  flags);
	shadow->cq_produced++;
}

static struct ibv_sge
efa_to_verbs_sge(const struct efa_sge *sge)
{
	return (struct ibv_sge){.addr = sge->addr,
				.length = (uint32_t)sge->length_key,
				.lkey = (uint32_t)(sge->length_key >> 32)};
}

static void
efa_add_hint(struct ibv_qp_ex *qp_ex __rte_unused, const struct efa_wqe *wqe __rte_unused)
{
#ifdef HAVE_EFADV_HINTS
	if (unlikely((wqe->imm_ah & EFA_WQE_RATE_HINT) != 0))
		efadv_wr_set_processing_hints(efa_optional_verbs()->qp_from_qp_ex(qp_ex),
					      EFADV_WR_PROCESSING_HINT_BURST_PPS_SENSITIVE);
#endif
}

static void
efa_add_send(const struct efa_qp *qp, const struct efa_wqe *wqe)
{
	struct ibv_qp_ex *qp_ex = qp->shadow->qp_ex;
	struct ibv_sge sges[] = {efa_to_verbs_sge(&wqe->sge[0]), efa_to_verbs_sge(&wqe->sge[1])};
	const struct ibv_sge *remote = &sges[0];
	const struct ibv_sge *local = &sges[1];
	__be32 imm = htobe32((uint32_t)wqe->imm_ah);

	qp_ex->wr_id = (uint16_t)wqe->ctrl;
	qp_ex->wr_flags = IBV_SEND_SIGNALED;
	switch (wqe->ctrl & (EFA_WQE_OP_MASK | EFA_WQE_HAS_IMM)) {
	case EFA_WQE_SEND | EFA_WQE_HAS_IMM:
		ibv_wr_send_imm(qp_ex, imm);
		local = sges;
		break;
	case EFA_WQE_SEND:
		ibv_wr_send(qp_ex);
		local = sges;
		break;
	case EFA_WQE_READ:
		ibv_wr_rdma_read(qp_ex, remote->lkey, remote->addr);
		break;
	case EFA_WQE_WRITE:
		ibv_wr_rdma_write(qp_ex, remote->lkey, remote->addr);
		efa_add_hint(qp_ex, wqe);
		break;
	default:
		ibv_wr_rdma_write_imm(qp_ex, remote->lkey, remote->addr, imm);
		efa_add_hint(qp_ex, wqe);
		break;
	}
	if (unlikely((wqe->ctrl & (EFA_WQE_INLINE | EFA_WQE_OP_MASK)) ==
		     (EFA_WQE_INLINE | EFA_WQE_SEND)))
		ibv_wr_set_inline_data(qp_ex, (void *)(uintptr_t)wqe->sge,
				       wqe->ctrl >> EFA_WQE_NB_SGE_SHIFT);
	else if (unlikely((wqe->ctrl & EFA_WQE_INLINE) != 0))
		ibv_wr_set_inline_data(qp_ex, (void *)(uintptr_t)local->addr, local->length);
	else if (wqe->ctrl >> EFA_WQE_NB_SGE_SHIFT == 1)
		ibv_wr_set_sge(qp_ex, local->lkey, local->addr, local->length);
	else
		ibv_wr_set_sge_list(qp_ex, wqe->ctrl >> EFA_WQE_NB_SGE_SHIFT, local);
	ibv_wr_set_ud_addr(qp_ex, qp->hw->ahs[(uint16_t)(wqe->imm_ah >> EFA_WQE_AH_SHIFT)]->verbs,
			   (uint16_t)(wqe->ctrl >> EFA_WQE_QPN_SHIFT), (uint32_t)wqe->qkey);
}

void
efa_shadow_post_sends(struct efa_qp *qp)
{
	const struct efa_sq *sq = &qp->sq;
	uint32_t first = sq->produced - sq->db_pending;

	ibv_wr_start(qp->shadow->qp_ex);
	for (uint32_t i = first; i != sq->produced; i++)
		efa_add_send(qp, &sq->ring[i & sq->mask]);
	if (ibv_wr_complete(qp->shadow->qp_ex) == 0)
		return;
	for (uint32_t i = first; i != sq->produced; i++)
		efa_push_completion(qp->shadow, (uint16_t)sq->ring[i & sq->mask].ctrl,
				    EFA_STATUS_FLUSHED, EFA_CQE_SEND_QUEUE);
}

/* Turn the next run of descriptors into one request. */
static void
efa_take_recv(struct efa_qp *qp, struct ibv_recv_wr *wr, struct ibv_sge *sges)
{
	const struct efa_rx_desc *desc;

	*wr = (struct ibv_recv_wr){.next = wr + 1, .sg_list = sges};
	do {
		desc = &qp->rq.ring[qp->shadow->rq_posted++ & qp->rq.mask];
		if (wr->num_sge == 0)
			wr->wr_id = (uint16_t)desc->control;
		sges[wr->num_sge++] =
			(struct ibv_sge){.addr = desc->addr,
					 .length = (uint16_t)(desc->control >> 16),
					 .lkey = (uint32_t)(desc->control >> 32) & EFA_LKEY_MASK};
	} while ((desc->control & EFA_RX_DESC_LAST) == 0);
}

void
efa_shadow_post_recvs(struct efa_qp *qp)
{
	struct ibv_sge sges[RECV_BATCH][EFA_RX_MAX_SGE];
	struct ibv_recv_wr wrs[RECV_BATCH];

	while (qp->shadow->rq_posted != qp->rq.produced) {
		struct ibv_recv_wr *refused = wrs;
		unsigned int n = 0;

		do {
			efa_take_recv(qp, &wrs[n], sges[n]);
		} while (++n < RECV_BATCH && qp->shadow->rq_posted != qp->rq.produced);
		wrs[n - 1].next = NULL;
		if (ibv_post_recv(qp->verbs, wrs, &refused) == 0)
			continue;
		for (; refused != NULL; refused = refused->next)
			efa_push_completion(qp->shadow, (uint16_t)refused->wr_id,
					    EFA_STATUS_FLUSHED, EFA_CQE_RECV_QUEUE);
	}
}

static __rte_always_inline void
efa_copy_completion(struct efa_shadow *shadow, struct ibv_cq_ex *cq)
{
	/* libefa gives the device's own status as the vendor error. */
	uint32_t status = cq->status == IBV_WC_SUCCESS ? 0 : ibv_wc_read_vendor_err(cq);
	enum ibv_wc_opcode opcode = ibv_wc_read_opcode(cq);
	uint32_t flags = EFA_CQE_RECV_QUEUE;
	struct efa_cqe *cqe;
	union ibv_gid gid;
	uint32_t length;

	if ((opcode & IBV_WC_RECV) == 0) {
		efa_push_completion(shadow, (uint16_t)cq->wr_id, status, EFA_CQE_SEND_QUEUE);
		return;
	}
	if ((ibv_wc_read_wc_flags(cq) & IBV_WC_WITH_IMM) != 0)
		flags |= EFA_CQE_HAS_IMM;
	if (opcode == IBV_WC_RECV_RDMA_WITH_IMM)
		flags |= EFA_CQE_OP_WRITE;
	cqe = efa_next_completion(shadow);
	length = ibv_wc_read_byte_len(cq);
	cqe->length = (uint16_t)length;
	cqe->length_high = (uint16_t)(length >> 16);
	cqe->imm = be32toh(ibv_wc_read_imm_data(cq));
	/* Only the immediate of a frame says who has sent it. */
	if ((flags & (EFA_CQE_HAS_IMM | EFA_CQE_OP_MASK)) != EFA_CQE_HAS_IMM) {
		cqe->ah = (uint16_t)ibv_wc_read_slid(cq);
		cqe->src_qpn = (uint16_t)ibv_wc_read_src_qp(cq);
		if (shadow->src_gid_reader != NULL && (flags & EFA_CQE_HAS_IMM) == 0 &&
		    efadv_wc_read_sgid(shadow->src_gid_reader, &gid) == 0)
			memcpy(cqe->src_gid, gid.raw, sizeof(cqe->src_gid));
	}
	efa_push_completion(shadow, (uint16_t)cq->wr_id, status, flags);
}

void
efa_shadow_poll(struct efa_qp *qp)
{
	struct efa_shadow *shadow = qp->shadow;
	struct ibv_cq_ex *cq = qp->verbs_cq;
	struct ibv_poll_cq_attr attr = {0};

	/* libefa discards the completions of a queue pair that is gone. */
	if (qp->verbs == NULL || ibv_start_poll(cq, &attr) != 0)
		return;
	do {
		efa_copy_completion(shadow, cq);
	} while (ibv_next_poll(cq) == 0);
	ibv_end_poll(cq);
}
