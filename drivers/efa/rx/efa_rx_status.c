/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Looking at an Rx queue without taking from it. */

#include <rte_power_intrinsics.h>

#include "efa_rx.h"
#include "hw/efa_ring.h"

/* How many completions wait in the ring. */
static uint32_t
efa_rx_nb_arrived(struct efa_rxq *rxq)
{
	const struct efa_cq *cq = &rxq->qp.cq;
	uint32_t count = 0;

	efa_cq_refresh(&rxq->qp);
	/* The counter saves walking the ring. It may lead or lag, so the ring has the last word. */
	if (rxq->own_hardware_counter != NULL) {
		count = (uint32_t)(efa_counter_device_total(rxq->own_hardware_counter) -
				   rxq->counter_at_start) -
			cq->consumed;
		if (count == 0 || count > rxq->depth || efa_cq_entry_at(cq, count - 1) == NULL)
			count = 0;
	}
	while (efa_cq_entry_at(cq, count) != NULL)
		count++;
	return count;
}

efa_rx_queue_count_t
efa_rx_queue_count(void *queue)
{
	struct efa_rxq *rxq = queue;
	const uint32_t nb_messages = efa_rx_nb_arrived(rxq);
	uint32_t count = rxq->order.nb_ready;

	if (nb_messages == 0 ||
	    (rxq->max_pack == 0 && rxq->max_frame <= rxq->qp.hw->attr.max_msg_size))
		return (efa_rx_queue_count_t)(count + nb_messages);
	for (uint32_t i = 0; i < nb_messages; i++) {
		const struct efa_cqe *cqe = efa_cq_entry_at(&rxq->qp.cq, i);

		/* Barrier C, as in efa_cq_scan(). */
		rte_rmb();
		if (cqe != NULL)
			count += efa_rx_is_of_stream(cqe->ctrl) ? efa_rx_peek_frames(rxq, cqe) : 1;
	}
	return (efa_rx_queue_count_t)count;
}

int
efa_rx_descriptor_status(void *queue, uint16_t offset)
{
	struct efa_rxq *rxq = queue;

	if (offset >= rxq->nb_desc)
		return -EINVAL;
	if (offset < efa_rx_queue_count(rxq))
		return RTE_ETH_RX_DESC_DONE;
	return offset < rxq->depth - rxq->nb_empty - rxq->nb_lent ? RTE_ETH_RX_DESC_AVAIL :
								    RTE_ETH_RX_DESC_UNAVAIL;
}

enum {
	MONITOR_PHASE,
	MONITOR_BACKLOG
};

static int
efa_rx_monitor_check(const uint64_t ctrl, const uint64_t opaque[RTE_POWER_MONITOR_OPAQUE_SZ])
{
	return opaque[MONITOR_BACKLOG] != 0 || (ctrl & EFA_CQE_PHASE) == opaque[MONITOR_PHASE] ?
		       -1 :
		       0;
}

int
efa_rx_monitor_addr(void *queue, struct rte_power_monitor_cond *cond)
{
	const struct efa_rxq *rxq = queue;

	if (rxq == NULL)
		return -EINVAL;
	/* libefa does not show where the device will write next. */
	if (!rxq->direct)
		return -ENOTSUP;
	cond->addr = (volatile void *)(uintptr_t)&rxq->qp.cq.next->ctrl;
	cond->size = sizeof(rxq->qp.cq.next->ctrl);
	cond->fn = efa_rx_monitor_check;
	cond->opaque[MONITOR_PHASE] = rxq->qp.cq.phase;
	cond->opaque[MONITOR_BACKLOG] = efa_rxq_has_backlog(rxq);
	return 0;
}
