/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Sending and receiving on the control queue pair. */

#include "efa_channel.h"
#include "hw/efa_ring.h"

/*
 * A receive has room for any message that the device can carry: one that did not fit would be an
 * error. What lies beyond the largest that we accept goes to one buffer that all of them share.
 */
static uint32_t
efa_inbox_stride(const struct efa_channel *channel)
{
	const struct efa_adapter_attr *attr = &channel->hw->attr;

	return attr->max_recv_sge > 1 ?
		       RTE_MIN(attr->max_msg_size, (uint32_t)EFA_MESSAGE_MAX_SIZE) :
		       attr->max_msg_size;
}

static uint16_t
efa_inbox_overflow(const struct efa_channel *channel)
{
	return (uint16_t)(channel->hw->attr.max_msg_size - efa_inbox_stride(channel));
}

static uint8_t *
efa_inbox_slot(const struct efa_channel *channel, uint16_t slot)
{
	return RTE_PTR_ADD(channel->inbox.data, (size_t)slot * efa_inbox_stride(channel));
}

static void
efa_post_inbox_slot(struct efa_channel *channel, uint16_t slot)
{
	uint16_t overflow = efa_inbox_overflow(channel);
	uint32_t lkey = channel->inbox.mr.lkey;

	efa_rq_push(&channel->qp.rq, (uintptr_t)efa_inbox_slot(channel, slot),
		    efa_rx_desc_control(slot, (uint16_t)efa_inbox_stride(channel), lkey,
					overflow != 0 ? EFA_RX_DESC_FIRST : EFA_RX_DESC_ONLY));
	if (overflow != 0)
		efa_rq_push(&channel->qp.rq,
			    (uintptr_t)efa_inbox_slot(channel, EFA_CHANNEL_RECV_DEPTH),
			    efa_rx_desc_control(0, overflow, lkey, EFA_RX_DESC_LAST));
}

int
efa_channel_renew(struct efa_channel *channel)
{
	/* Through libefa on either back end: it is slow traffic, and libefa can always arm. */
	const struct efa_qp_conf conf = {
		.send_depth = channel->send_depth,
		.recv_depth = EFA_CHANNEL_RECV_DEPTH,
		.recv_sge = efa_inbox_overflow(channel) != 0 ? 2 : 1,
		/*
		 * Few retries, so that a stopped peer holds no send for ever. Sessions repeat their
		 * messages.
		 */
		.rnr_retry = EFA_RNR_RETRY_FEW,
		.events = channel->events.channel != NULL ? &channel->events : NULL,
	};
	int ret;

	efa_qp_destroy(&channel->qp);
	channel->sends_outstanding = 0;
	ret = efa_qp_create(&channel->qp, channel->hw, &conf);
	if (ret != 0)
		return ret;
	for (uint16_t slot = 0; slot < EFA_CHANNEL_RECV_DEPTH; slot++)
		efa_post_inbox_slot(channel, slot);
	efa_rq_ring_doorbell(&channel->qp);
	return 0;
}

int
efa_channel_open(struct efa_channel *channel, struct efa_adapter *hw, uint32_t max_sends)
{
	uint32_t device_limit = RTE_MIN(hw->attr.max_sq_depth, hw->attr.max_cq_depth / 2);
	int ret = 0;

	*channel = (struct efa_channel){
		.hw = hw, .send_depth = rte_align32prevpow2(RTE_MIN(max_sends, device_limit))};
	efa_qp_init(&channel->qp);
	/* The control thread can poll instead, which is better than a device that stays open. */
	if (hw->attr.cq_events && !hw->attr.cq_events_leak)
		ret = efa_cq_events_open(&channel->events, hw);
	if (ret == 0)
		ret = efa_buffer_alloc(&channel->inbox, hw,
				       (size_t)EFA_CHANNEL_RECV_DEPTH * efa_inbox_stride(channel) +
					       efa_inbox_overflow(channel));
	if (ret == 0)
		ret = efa_channel_renew(channel);
	if (ret != 0)
		efa_channel_close(channel);
	return ret;
}

void
efa_channel_close(struct efa_channel *channel)
{
	efa_qp_destroy(&channel->qp);
	efa_buffer_free(&channel->inbox, channel->hw);
	efa_cq_events_close(&channel->events);
}

struct efa_addr
efa_channel_addr(const struct efa_channel *channel)
{
	struct efa_addr addr = {.qpn = channel->qp.qpn, .qkey = channel->qp.qkey};

	memcpy(addr.gid, channel->hw->attr.gid, sizeof(addr.gid));
	return addr;
}

void
efa_channel_send(struct efa_channel *channel, uint16_t id, const struct efa_ah *ah,
		 const struct efa_addr *to, const struct efa_buffer *buffer, size_t size)
{
	channel->sends_outstanding++;
	efa_sq_begin();
	efa_sq_push(&channel->qp, efa_wqe_ctrl(EFA_WQE_SEND, to->qpn, 1) | id,
		    (uint64_t)efa_ah_handle(ah, false) << EFA_WQE_AH_SHIFT, to->qkey,
		    efa_sge_make((uintptr_t)buffer->data, (uint32_t)size, buffer->mr.lkey),
		    (struct efa_sge){0});
	efa_sq_end(&channel->qp);
}

unsigned int
efa_channel_poll(struct efa_channel *channel, unsigned int budget,
		 void (*handle)(void *arg, const struct efa_channel_completion *), void *arg)
{
	struct efa_qp *qp = &channel->qp;
	unsigned int count;

	if (channel->events.channel != NULL)
		efa_cq_events_take(&channel->events, qp);
	efa_cq_refresh(qp);
	for (count = 0; count < budget && efa_cq_ready(&qp->cq, 1) != 0; count++) {
		const struct efa_cqe *cqe = qp->cq.next;
		uint16_t id = (uint16_t)cqe->ctrl;
		struct efa_channel_completion completion = {
			.is_send = (cqe->ctrl & EFA_CQE_SEND_QUEUE) != 0,
			.status = efa_cqe_status(cqe->ctrl),
			.send_id = id,
		};

		if (completion.is_send) {
			channel->sends_outstanding--;
		} else {
			completion.size = cqe->length;
			completion.data = efa_inbox_slot(channel, id);
		}
		efa_cq_consume(&qp->cq, 1);
		handle(arg, &completion);
		/* A failed queue pair would flush it straight back. */
		if (!completion.is_send && completion.status != EFA_STATUS_FLUSHED)
			efa_post_inbox_slot(channel, id);
	}
	if (count != 0)
		efa_rq_ring_doorbell(qp);
	return count;
}

bool
efa_channel_arm(struct efa_channel *channel)
{
	if (channel->events.channel != NULL && efa_qp_is_live(&channel->qp))
		efa_cq_arm(&channel->qp);
	efa_cq_refresh(&channel->qp);
	return !efa_cq_has_entry(&channel->qp.cq);
}
