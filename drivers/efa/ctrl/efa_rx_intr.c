/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Rx interrupts: the descriptors that an application sleeps on. */

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_errno.h>
#include <rte_interrupts.h>

#include "efa_rxq.h"

#define BURST_WAIT_MS 2000

/* With the queue's gate held. */
static void
efa_rx_intr_arm(struct efa_rxq_ctrl *ctrl)
{
	struct efa_rxq *rxq = &ctrl->rxq;

	efa_cq_arm(&rxq->qp);
	efa_cq_refresh(&rxq->qp);
	if (efa_cq_has_entry(&rxq->qp.cq) || efa_rx_has_other_work(rxq))
		efa_rx_intr_raise(ctrl);
}

void
efa_rx_intr_raise(const struct efa_rxq_ctrl *ctrl)
{
	const struct efa_rx_intr *intr = &ctrl->base.port->rx_intr[ctrl->base.id];

	if (intr->is_enabled)
		eventfd_write(intr->wake_fd, 1);
}

void
efa_rx_intr_resume(struct efa_rxq_ctrl *ctrl)
{
	if (ctrl->base.port->rx_intr[ctrl->base.id].is_enabled)
		efa_rx_intr_arm(ctrl);
}

static int
efa_rx_intr_set(struct rte_eth_dev *dev, uint16_t id, bool is_enabled)
{
	struct efa_rx_intr *intr = &efa_port_of(dev)->rx_intr[id];
	struct efa_rxq_ctrl *ctrl = efa_port_of(dev)->rx[id];
	eventfd_t ignored;

	if (intr->events.channel == NULL || ctrl == NULL ||
	    !efa_gate_visit(ctrl->rxq.gate, BURST_WAIT_MS))
		return -EINVAL;
	/* A ring cannot be disarmed, so one more event may come. EAL reads neither descriptor. */
	efa_cq_events_take(&intr->events, &ctrl->rxq.qp);
	eventfd_read(intr->wake_fd, &ignored);
	intr->is_enabled = is_enabled;
	if (is_enabled)
		efa_rx_intr_arm(ctrl);
	efa_gate_leave(ctrl->rxq.gate);
	return 0;
}

int
efa_rx_intr_enable(struct rte_eth_dev *dev, uint16_t id)
{
	return efa_rx_intr_set(dev, id, true);
}

int
efa_rx_intr_disable(struct rte_eth_dev *dev, uint16_t id)
{
	return efa_rx_intr_set(dev, id, false);
}

static void
efa_rx_intr_close(struct efa_rx_intr *intr)
{
	if (intr->events.channel == NULL)
		return;
	if (intr->epoll_fd >= 0)
		close(intr->epoll_fd);
	if (intr->wake_fd >= 0)
		close(intr->wake_fd);
	efa_cq_events_close(&intr->events);
	intr->is_enabled = false;
}

static int
efa_rx_intr_open(struct efa_rx_intr *intr, struct efa_adapter *adapter)
{
	struct epoll_event readable = {.events = EPOLLIN};
	int ret = efa_cq_events_open(&intr->events, adapter);

	if (ret != 0)
		return ret;
	intr->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	intr->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (intr->wake_fd < 0 || intr->epoll_fd < 0 ||
	    epoll_ctl(intr->epoll_fd, EPOLL_CTL_ADD, intr->wake_fd, &readable) != 0 ||
	    epoll_ctl(intr->epoll_fd, EPOLL_CTL_ADD, intr->events.fd, &readable) != 0)
		return -errno;
	return 0;
}

static int
efa_rx_intr_fill_handle(struct rte_eth_dev *dev, struct rte_intr_handle *handle)
{
	struct efa_port *port = efa_port_of(dev);
	uint16_t nb_queues = dev->data->nb_rx_queues;

	if (rte_intr_type_set(handle, RTE_INTR_HANDLE_EXT) != 0 ||
	    rte_intr_fd_set(handle, -1) != 0 ||
	    rte_intr_vec_list_alloc(handle, NULL, nb_queues) != 0 ||
	    rte_intr_nb_efd_set(handle, nb_queues) != 0)
		return -ENOMEM;
	for (uint16_t id = 0; id < nb_queues; id++) {
		int ret = efa_rx_intr_open(&port->rx_intr[id], port->adapter);

		if (ret != 0)
			return ret;
		if (rte_intr_vec_list_index_set(handle, id, RTE_INTR_VEC_RXTX_OFFSET + id) != 0 ||
		    rte_intr_efds_index_set(handle, id, port->rx_intr[id].epoll_fd) != 0)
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
	ret = dev->intr_handle != NULL ? efa_rx_intr_fill_handle(dev, dev->intr_handle) : -ENOMEM;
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
		efa_rx_intr_close(&efa_port_of(dev)->rx_intr[id]);
	rte_intr_vec_list_free(dev->intr_handle);
	rte_intr_instance_free(dev->intr_handle);
	dev->intr_handle = NULL;
}
