/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Looking at an Rx queue without taking from it, and sleeping until it has work. */

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_errno.h>
#include <rte_interrupts.h>
#include <rte_power_intrinsics.h>

#include "efa_rx.h"
#include "hw/efa_ring.h"

/* How many completions wait in the ring. */
static uint32_t
nb_arrived(struct efa_rxq *rxq)
{
	const struct efa_cq *cq = &rxq->qp.cq;
	uint32_t count = 0;

	efa_cq_refresh(&rxq->qp);
	/* The counter saves walking the ring. It may lead or lag, so the ring has the last word. */
	if (rxq->own_hardware_counter != NULL) {
		count = (uint32_t)(efa_counter_device_total(rxq->own_hardware_counter) -
				   rxq->counter_at_start) -
			cq->consumed;
		if (count == 0 || count > rxq->depth || !efa_cq_has_entry_at(cq, count - 1))
			count = 0;
	}
	while (efa_cq_has_entry_at(cq, count))
		count++;
	return count;
}

efa_rx_queue_count_t
efa_rx_queue_count(void *queue)
{
	struct efa_rxq *rxq = queue;

	return (efa_rx_queue_count_t)(rxq->order.nb_ready + nb_arrived(rxq));
}

int
efa_rx_descriptor_status(void *queue, uint16_t offset)
{
	struct efa_rxq *rxq = queue;

	if (offset >= rxq->nb_desc)
		return -EINVAL;
	if (offset < efa_rx_queue_count(rxq))
		return RTE_ETH_RX_DESC_DONE;
	return offset < rxq->depth - rxq->nb_empty ? RTE_ETH_RX_DESC_AVAIL :
						     RTE_ETH_RX_DESC_UNAVAIL;
}

enum {
	MONITOR_PHASE,
	MONITOR_BACKLOG
};

static int
monitor_check(const uint64_t head, const uint64_t opaque[RTE_POWER_MONITOR_OPAQUE_SZ])
{
	return opaque[MONITOR_BACKLOG] != 0 || (head & EFA_CQE_PHASE) == opaque[MONITOR_PHASE] ?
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
	if (!rxq->port->direct)
		return -ENOTSUP;
	cond->addr = (volatile void *)(uintptr_t)&rxq->qp.cq.next->head;
	cond->size = sizeof(rxq->qp.cq.next->head);
	cond->fn = monitor_check;
	cond->opaque[MONITOR_PHASE] = rxq->qp.cq.phase;
	cond->opaque[MONITOR_BACKLOG] = efa_rxq_has_backlog(rxq);
	return 0;
}

int
efa_rx_intr_disable(struct rte_eth_dev *dev, uint16_t id)
{
	struct efa_rx_place *place = &efa_port_of(dev)->rx[id];
	eventfd_t ignored;

	if (place->events.channel == NULL || !place->counters.started)
		return -EINVAL;
	/* A ring cannot be disarmed, so one more event may come. EAL reads neither descriptor. */
	efa_cq_events_take(&place->events, &place->queue->qp);
	eventfd_read(place->wake_fd, &ignored);
	return 0;
}

int
efa_rx_intr_enable(struct rte_eth_dev *dev, uint16_t id)
{
	struct efa_rx_place *place = &efa_port_of(dev)->rx[id];
	struct efa_rxq *rxq = place->queue;
	int ret = efa_rx_intr_disable(dev, id);

	if (ret != 0)
		return ret;
	efa_cq_arm(&rxq->qp);
	efa_cq_refresh(&rxq->qp);
	if (efa_cq_has_entry(&rxq->qp.cq) || efa_rxq_has_backlog(rxq))
		eventfd_write(place->wake_fd, 1);
	return 0;
}

static void
place_close(struct efa_rx_place *place)
{
	if (place->events.channel == NULL)
		return;
	if (place->epoll_fd >= 0)
		close(place->epoll_fd);
	if (place->wake_fd >= 0)
		close(place->wake_fd);
	efa_cq_events_close(&place->events);
}

static int
place_open(struct efa_rx_place *place, struct efa_hw *hw)
{
	struct epoll_event readable = {.events = EPOLLIN};
	int ret = efa_cq_events_open(&place->events, hw);

	if (ret != 0)
		return ret;
	place->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	place->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (place->wake_fd < 0 || place->epoll_fd < 0 ||
	    epoll_ctl(place->epoll_fd, EPOLL_CTL_ADD, place->wake_fd, &readable) != 0 ||
	    epoll_ctl(place->epoll_fd, EPOLL_CTL_ADD, place->events.fd, &readable) != 0)
		return -errno;
	return 0;
}

static int
fill_handle(struct rte_eth_dev *dev, struct rte_intr_handle *handle)
{
	struct efa_port *port = efa_port_of(dev);
	uint16_t nb_queues = dev->data->nb_rx_queues;

	if (rte_intr_type_set(handle, RTE_INTR_HANDLE_EXT) != 0 ||
	    rte_intr_fd_set(handle, -1) != 0 ||
	    rte_intr_vec_list_alloc(handle, NULL, nb_queues) != 0 ||
	    rte_intr_nb_efd_set(handle, nb_queues) != 0)
		return -ENOMEM;
	for (uint16_t id = 0; id < nb_queues; id++) {
		int ret = place_open(&port->rx[id], &port->hw);

		if (ret != 0)
			return ret;
		if (rte_intr_vec_list_index_set(handle, id, RTE_INTR_VEC_RXTX_OFFSET + id) != 0 ||
		    rte_intr_efds_index_set(handle, id, port->rx[id].epoll_fd) != 0)
			return -rte_errno;
	}
	return 0;
}

int
efa_rx_intr_init(struct rte_eth_dev *dev)
{
	int ret;

	if (dev->data->dev_conf.intr_conf.rxq == 0 || dev->data->nb_rx_queues == 0)
		return 0;
	dev->intr_handle = rte_intr_instance_alloc(RTE_INTR_INSTANCE_F_PRIVATE);
	ret = dev->intr_handle != NULL ? fill_handle(dev, dev->intr_handle) : -ENOMEM;
	if (ret != 0) {
		EFA_LOG(ERR, efa_port_of(dev)->name,
			"cannot set up Rx interrupts: %s; check memory and the limit on open files",
			rte_strerror(-ret));
		efa_rx_intr_fini(dev);
	}
	return ret;
}

void
efa_rx_intr_fini(struct rte_eth_dev *dev)
{
	if (dev->intr_handle == NULL)
		return;
	rte_intr_free_epoll_fd(dev->intr_handle);
	for (uint16_t id = 0; id < EFA_MAX_RX_QUEUES; id++)
		place_close(&efa_port_of(dev)->rx[id]);
	rte_intr_vec_list_free(dev->intr_handle);
	rte_intr_instance_free(dev->intr_handle);
	dev->intr_handle = NULL;
}
