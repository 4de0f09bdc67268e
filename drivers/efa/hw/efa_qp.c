/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Creating and destroying queue pairs, and their completion events. */

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include <rte_bitops.h>
#include <rte_cycles.h>
#include <rte_errno.h>
#include <rte_random.h>

#include "common/efa_log.h"
#include "efa_ring.h"
#include "efa_shm.h"
#include "efa_verbs.h"

/* libefa has no queue pair without both rings; this is the depth of one that is not used. */
#define UNUSED_RING_DEPTH 32u
/* Setting a qkey with the top bit needs a privilege. */
#define QKEY_MASK 0x7fffffffu

uint64_t
efa_random(void)
{
	uint64_t value;

	if (getrandom(&value, sizeof(value), GRND_NONBLOCK) != sizeof(value))
		value = rte_rand() ^ rte_rdtsc();
	return value;
}

void
efa_qp_init(struct efa_qp *qp)
{
	static const struct efa_cqe never_written;

	memset(qp, 0, sizeof(*qp));
	qp->cq.ring = &never_written;
	qp->cq.next = &never_written;
	qp->cq.end = &never_written + 1;
	qp->cq.phase = EFA_CQE_PHASE;
}

/* libefa rounds the descriptors up to a power of two, which may make room for more requests. */
static uint32_t
efa_qp_recv_capacity(const struct efa_qp_conf *conf)
{
	if (conf->recv_sge <= 1)
		return conf->recv_depth;
	return rte_align32pow2(conf->recv_depth * conf->recv_sge) / conf->recv_sge;
}

static int
efa_qp_create_cq(struct efa_qp *qp, const struct efa_qp_conf *conf)
{
	/* An entry for each request, so that it cannot overflow. No queue posts past the limit. */
	const uint32_t nb_entries =
		RTE_MAX(conf->send_depth + efa_qp_recv_capacity(conf), UNUSED_RING_DEPTH);
	struct ibv_cq_init_attr_ex attr = {
		.cqe = RTE_MIN(nb_entries, qp->hw->attr.max_cq_depth),
		.channel = conf->events != NULL ? conf->events->channel : NULL,
		.wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_IMM | IBV_WC_EX_WITH_SRC_QP |
			    IBV_WC_EX_WITH_SLID,
	};
	/*
	 * libefa 59.0 and 60.0 refuse a structure that is shorter than their own, as that of older
	 * headers is. Every release takes a longer one that ends in zeros.
	 */
	union {
		uint8_t bytes[256];
		struct efadv_cq_init_attr attr;
	} efa = {{0}};
	int ret;

	efa.attr.wc_flags = conf->want_src_gid ? EFADV_WC_EX_WITH_SGID : 0;
	qp->verbs_cq = efadv_create_cq(qp->hw->context, &attr, &efa.attr, sizeof(efa));
	if (qp->verbs_cq != NULL)
		return 0;
	ret = efa_verbs_errno();
	EFA_LOG(ERR, qp->hw->port_name,
		"cannot create a completion queue: %s; use fewer queues, or stop other users of %s",
		rte_strerror(-ret), qp->hw->attr.ibdev);
	return ret;
}

static uint64_t
efa_qp_send_ops(const struct efa_adapter *hw, const struct efa_qp_conf *conf)
{
	uint64_t ops = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;

	if (conf->rdma && hw->attr.rdma_read)
		ops |= IBV_QP_EX_WITH_RDMA_READ;
	if (conf->rdma && hw->attr.rdma_write)
		ops |= IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
	return ops;
}

static int
efa_qp_create_at_level(struct efa_qp *qp, const struct efa_qp_conf *conf, uint8_t sl)
{
	const struct efa_adapter *hw = qp->hw;
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = ibv_cq_ex_to_cq(qp->verbs_cq),
		.recv_cq = ibv_cq_ex_to_cq(qp->verbs_cq),
		.cap = {.max_send_wr = conf->send_depth != 0 ? conf->send_depth : UNUSED_RING_DEPTH,
			.max_recv_wr = conf->recv_depth != 0 ? conf->recv_depth : UNUSED_RING_DEPTH,
			.max_send_sge = hw->attr.max_send_sge,
			.max_inline_data = conf->max_inline_send,
			/* libefa divides by it. */
			.max_recv_sge = RTE_MAX(conf->recv_sge, (uint16_t)1)},
		.qp_type = IBV_QPT_DRIVER,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = hw->pd,
		.send_ops_flags = efa_qp_send_ops(hw, conf),
	};
	struct efadv_qp_init_attr efa_attr = {.driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD};

#ifdef HAVE_EFADV_SL
	efa_attr.sl = sl;
#else
	if (sl != 0)
		return -ENOTSUP;
#endif
#ifdef HAVE_EFADV_INLINE_WRITE
	if (conf->inline_write) {
		efa_attr.flags = EFADV_QP_FLAGS_INLINE_WRITE;
		attr.cap.max_inline_data = hw->attr.max_inline_write;
	}
#endif
#ifdef HAVE_EFADV_HINTS
	if (conf->rate_hint)
		efa_attr.wr_flags = EFADV_WR_EX_WITH_PROCESSING_HINTS;
#endif
	qp->verbs = efadv_create_qp_ex(hw->context, &attr, &efa_attr, sizeof(efa_attr));
	if (qp->verbs == NULL)
		return efa_verbs_errno();
	qp->qpn = (uint16_t)qp->verbs->qp_num;
	return 0;
}

static int
efa_qp_create_verbs(struct efa_qp *qp, const struct efa_qp_conf *conf)
{
	const struct efa_adapter *hw = qp->hw;
	int ret;

	/* No capability bit tells of the low-latency level, so try it. */
	if (conf->low_latency && efa_qp_create_at_level(qp, conf, EFA_SL_LOW_LATENCY) == 0)
		return 0;
	ret = efa_qp_create_at_level(qp, conf, conf->sl);
	if (ret == 0 && conf->low_latency)
		EFA_LOG(WARNING, hw->port_name,
			"%s, with this rdma-core, has no low-latency level; the queue uses level %u",
			hw->attr.ibdev, conf->sl);
	if (ret == 0)
		return 0;
	if (conf->sl != 0 && ret != -ENOMEM)
		EFA_LOG(ERR, hw->port_name,
			"cannot create a queue pair with sl=%u: %s; this device or rdma-core "
			"may not have that service level, so try without sl",
			conf->sl, rte_strerror(-ret));
	else
		EFA_LOG(ERR, hw->port_name,
			"cannot create a queue pair: %s; all programs on %s share %u of them, so "
			"use fewer queues or stop other users",
			rte_strerror(-ret), hw->attr.ibdev, hw->attr.max_qps);
	return ret;
}

/* One call for each counter, with all its operations. */
static int
efa_qp_attach_counters(struct efa_qp *qp, const struct efa_qp_conf *conf)
{
	uint32_t attached = 0;

	for (unsigned int first = 0; first < EFA_OP_COUNT; first++) {
		uint32_t ops = 0;
		int ret;

		if (conf->cntrs[first] == NULL || (attached & (1u << first)) != 0)
			continue;
		for (unsigned int op = first; op < EFA_OP_COUNT; op++)
			if (conf->cntrs[op] == conf->cntrs[first])
				ops |= 1u << op;
		ret = efa_cntr_attach(conf->cntrs[first], qp->verbs, ops);
		attached |= ops;
		if (ret == 0)
			continue;
		if (conf->cntrs[first] != conf->optional_cntr) {
			EFA_LOG(ERR, qp->hw->port_name,
				"cannot attach a completion counter: %s; see the kernel's log, or "
				"use a software counter",
				rte_strerror(-ret));
			return ret;
		}
		EFA_LOG(WARNING, qp->hw->port_name,
			"%s refuses a queue's own counter (%s); that queue counts in software",
			qp->hw->attr.ibdev, rte_strerror(-ret));
		qp->cntr_refused = true;
	}
	return 0;
}

static int
efa_qp_make_ready(struct efa_qp *qp, const struct efa_qp_conf *conf)
{
	struct ibv_qp_attr attr = {.port_num = EFA_PORT_NUM, .rnr_retry = conf->rnr_retry};
	const struct {
		enum ibv_qp_state state;
		int mask;
	} steps[] = {
		{IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY},
		{IBV_QPS_RTR, 0},
		{IBV_QPS_RTS, IBV_QP_SQ_PSN | (qp->hw->attr.rnr_retry ? IBV_QP_RNR_RETRY : 0)},
	};

	while (qp->qkey == 0)
		qp->qkey = (uint32_t)efa_random() & QKEY_MASK;
	attr.qkey = qp->qkey;
	for (unsigned int i = 0; i < RTE_DIM(steps); i++) {
		int ret;

		attr.qp_state = steps[i].state;
		ret = ibv_modify_qp(qp->verbs, &attr, IBV_QP_STATE | steps[i].mask);
		if (ret != 0) {
			EFA_LOG(ERR, qp->hw->port_name,
				"cannot activate a queue pair: %s; see the kernel's log",
				rte_strerror(ret));
			return -ret;
		}
	}
	return 0;
}

static int
efa_qp_map_rings(struct efa_qp *qp __rte_unused)
{
#ifdef HAVE_EFADV_QUERY_QP_WQS
	const struct efa_optional_verbs *verbs = efa_optional_verbs();
	struct efadv_wq_attr sq = {0}, rq = {0};
	struct efadv_cq_attr cq = {0};

	if (verbs->query_qp_wqs(qp->verbs, &sq, &rq, sizeof(sq)) == 0 &&
	    verbs->query_cq(ibv_cq_ex_to_cq(qp->verbs_cq), &cq, sizeof(cq)) == 0 &&
	    sq.entry_size == sizeof(struct efa_wqe) && sq.max_batch != 0 &&
	    rq.entry_size == sizeof(struct efa_rx_desc) &&
	    cq.entry_size == sizeof(struct efa_cqe)) {
		qp->sq = (struct efa_sq){.ring = (void *)sq.buffer,
					 .doorbell = sq.doorbell,
					 .mask = sq.num_entries - 1,
					 .max_batch = sq.max_batch};
		qp->rq = (struct efa_rq){.ring = (void *)rq.buffer,
					 .doorbell = rq.doorbell,
					 .mask = rq.num_entries - 1};
		qp->cq.ring = (const void *)cq.buffer;
		qp->cq.end = qp->cq.ring + cq.num_entries;
#ifdef HAVE_EFADV_CQ_DOORBELL
		qp->cq.doorbell = cq.doorbell;
#endif
		return 0;
	}
#endif
	EFA_LOG(ERR, qp->hw->port_name, "libefa's rings have an unknown form; use datapath=verbs");
	return -ENOTSUP;
}

int
efa_qp_create(struct efa_qp *qp, struct efa_adapter *hw, const struct efa_qp_conf *conf)
{
	int ret;

	efa_qp_init(qp);
	qp->hw = hw;
	ret = efa_qp_create_cq(qp, conf);
	if (ret == 0)
		ret = efa_qp_create_verbs(qp, conf);
	if (ret == 0)
		ret = efa_qp_attach_counters(qp, conf);
	if (ret == 0)
		ret = efa_qp_make_ready(qp, conf);
	if (ret == 0 && conf->direct)
		ret = efa_qp_map_rings(qp);
	if (ret == 0 && !conf->direct) {
		ret = efa_shadow_create(qp, conf);
		if (ret != 0)
			EFA_LOG(ERR, hw->port_name, "no memory for a queue's rings");
	}
	if (ret != 0) {
		efa_qp_destroy(qp);
		return ret;
	}
	qp->cq.next = qp->cq.ring;
	return 0;
}

void
efa_qp_refuse_messages(struct efa_qp *qp)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_ERR};

	/* If the device refuses, the halt follows at once in any case. */
	if (qp->verbs != NULL && qp->shadow != NULL)
		(void)ibv_modify_qp(qp->verbs, &attr, IBV_QP_STATE);
}

void
efa_qp_halt(struct efa_qp *qp)
{
	if (qp->verbs == NULL)
		return;
	efa_cq_refresh(qp);
	EFA_DESTROY_QUEUE(qp->hw, ibv_destroy_qp, qp->verbs, "a queue pair");
	qp->verbs = NULL;
}

void
efa_qp_destroy(struct efa_qp *qp)
{
	uint8_t *window = qp->window;

	efa_qp_halt(qp);
	if (qp->shadow != NULL)
		efa_shadow_destroy(qp);
	if (qp->verbs_cq != NULL)
		EFA_DESTROY_QUEUE(qp->hw, ibv_destroy_cq, ibv_cq_ex_to_cq(qp->verbs_cq),
				  "a completion queue");
	efa_qp_init(qp);
	if (window != NULL)
		efa_shm_clear_window(window);
}

bool
efa_qp_has_order_128(const struct efa_qp *qp __rte_unused)
{
#ifdef HAVE_IBV_ORDER_128
	/* libibverbs promises it only on x86, where the processor keeps the device's order. */
	return (ibv_query_qp_data_in_order(qp->verbs, IBV_WR_RDMA_WRITE,
					   IBV_QUERY_QP_DATA_IN_ORDER_RETURN_CAPS) &
		IBV_QUERY_QP_DATA_IN_ORDER_ALIGNED_128_BYTES) != 0;
#else
	return false;
#endif
}

bool
efa_qp_has_failed(const struct efa_qp *qp)
{
	struct ibv_qp_init_attr init_attr;
	struct ibv_qp_attr attr;

	return qp->verbs != NULL && ibv_query_qp(qp->verbs, &attr, IBV_QP_STATE, &init_attr) == 0 &&
	       attr.qp_state != IBV_QPS_RTS;
}

static void
efa_warn_of_doorbell_leak(struct efa_adapter *hw)
{
	if (!hw->attr.cq_events_leak || hw->leak_is_logged)
		return;
	hw->leak_is_logged = true;
	EFA_LOG(WARNING, hw->port_name,
		"with interrupts or queues that sleep, this libefa keeps %s open until the process "
		"exits; rdma-core 56 or later releases it when the port closes",
		hw->attr.ibdev);
}

int
efa_cq_events_open(struct efa_cq_events *events, struct efa_adapter *hw)
{
	int ret;

	events->channel = ibv_create_comp_channel(hw->context);
	if (events->channel != NULL) {
		events->fd = events->channel->fd;
		if (fcntl(events->fd, F_SETFL, O_NONBLOCK) == 0) {
			efa_warn_of_doorbell_leak(hw);
			return 0;
		}
	}
	ret = efa_verbs_errno();
	EFA_LOG(ERR, hw->port_name,
		"cannot create a completion channel: %s; check the limit on open files",
		rte_strerror(-ret));
	efa_cq_events_close(events);
	return ret;
}

void
efa_cq_events_close(struct efa_cq_events *events)
{
	if (events->channel != NULL)
		ibv_destroy_comp_channel(events->channel);
	events->channel = NULL;
}

void
efa_cq_events_take(const struct efa_cq_events *events, struct efa_qp *qp)
{
	struct ibv_cq *cq;
	void *context;

	while (ibv_get_cq_event(events->channel, &cq, &context) == 0) {
		ibv_ack_cq_events(cq, 1);
		/* The doorbell carries the number of events seen (libefa's efa_cq_event). */
		qp->cq.event_bits = (qp->cq.event_bits + (1u << EFA_CQ_DB_EVENT_SHIFT)) &
				    (EFA_CQ_DB_EVENT_MASK << EFA_CQ_DB_EVENT_SHIFT);
	}
}

void
efa_cq_arm(struct efa_qp *qp)
{
	const struct efa_cq *cq = &qp->cq;

	if (qp->shadow != NULL)
		ibv_req_notify_cq(ibv_cq_ex_to_cq(qp->verbs_cq), 0);
	else
		rte_write32_relaxed((uint16_t)cq->consumed | cq->event_bits | EFA_CQ_DB_ARM,
				    cq->doorbell);
	/* The caller's last look at the ring comes after the doorbell. */
	rte_mb();
}
