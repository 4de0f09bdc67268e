/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The callbacks by which a port drives its RDMA queues and regions. */

#include "efa_rdma_port.h"
#include "efa_rails.h"
#include "efa_rdmaq.h"
#include "efa_region.h"

struct efa_guard efa_port_guards[RTE_MAX_ETHPORTS];
struct efa_guard efa_region_guards[RTE_MAX_ETHPORTS];

static int
efa_rdma_port_publish_tables(struct efa_port *port)
{
	struct efa_queue *queue;
	int ret = 0;

	EFA_FOREACH_STARTED(queue, port->rdma)
		if (efa_rdma_targets_publish(efa_rdmaq_at(port, queue->id)) != 0)
			ret = -ENOMEM;
	return ret;
}

static bool
efa_rdma_port_tick(struct efa_port *port)
{
	bool has_unhealthy_peer = false;

	for (unsigned int id = 0; id < EFA_MAX_RDMA_QUEUES; id++) {
		struct efa_rdmaq_ctrl *ctrl = efa_rdmaq_at(port, id);

		if (ctrl == NULL)
			continue;
		EFA_STORE(&ctrl->rdmaq.is_removed, port->shared->removed);
		/* An lcore makes no system call, so it is we who wake the admin thread. */
		if (EFA_LOAD(&ctrl->rdmaq.wants_renewal)) {
			port->admin.has_work = true;
			pthread_cond_signal(&port->admin.wake);
		}
		if (!efa_queue_is_started(ctrl))
			continue;
		has_unhealthy_peer |= efa_rdma_stalls_check(ctrl);
		efa_rdma_targets_collect(ctrl);
	}
	return has_unhealthy_peer;
}

static enum efa_peer_health
efa_rdma_port_peer_health(const struct efa_port *port, uint16_t peer_id)
{
	uint8_t health = EFA_PEER_HEALTHY;
	const struct efa_queue *queue;

	EFA_FOREACH_STARTED(queue, port->rdma) {
		const struct efa_rdmaq *rdmaq = &efa_rdmaq_at(port, queue->id)->rdmaq;

		health = RTE_MAX(health, EFA_LOAD(&rdmaq->peers[peer_id].health));
	}
	return (enum efa_peer_health)health;
}

static void
efa_rdma_port_add_peer_totals(const struct efa_port *port, uint16_t peer_id,
			      struct efa_peer_totals *totals)
{
	for (unsigned int id = 0; id < EFA_MAX_RDMA_QUEUES; id++) {
		const struct efa_rdmaq_ctrl *ctrl = efa_rdmaq_at(port, id);

		if (ctrl == NULL)
			continue;
		totals->rdma_ops += EFA_LOAD(&ctrl->rdmaq.peers[peer_id].ops);
		totals->rdma_errors += EFA_LOAD(&ctrl->rdmaq.peers[peer_id].errors);
	}
}

static void
efa_rdma_port_open(struct efa_port *port)
{
	efa_guard_open(&efa_region_guards[port->id]);
	efa_guard_open(&efa_port_guards[port->id]);
}

static int
efa_rdma_port_recover(struct efa_port *port)
{
	const struct rte_pmd_efa_rails *last = NULL;
	int ret = 0;

	for (unsigned int id = 0; id < EFA_MAX_RDMA_QUEUES && ret == 0; id++) {
		struct efa_rdmaq_ctrl *ctrl = efa_rdmaq_at(port, id);

		if (ctrl == NULL)
			continue;
		ret = efa_rdmaq_recover(ctrl);
		/* The port may have a new address. */
		if (ctrl->rails != NULL && ctrl->rails != last &&
		    efa_guard_is_open(&ctrl->rails->guard))
			efa_rails_announce_siblings(ctrl->rails);
		last = ctrl->rails;
	}
	return ret;
}

static void
efa_rdma_port_release_queues(struct efa_port *port)
{
	efa_guard_close(&efa_port_guards[port->id]);
	for (uint16_t id = 0; id < EFA_MAX_RDMA_QUEUES; id++)
		efa_rdmaq_release(port, id);
}

static void
efa_rdma_port_close_regions(struct efa_port *port)
{
	efa_guard_close(&efa_region_guards[port->id]);
	while (!LIST_EMPTY(&port->regions))
		efa_region_close(LIST_FIRST(&port->regions));
	efa_rails_free_notice_region(port);
}

const struct efa_rdma_ops efa_rdma_port_ops = {
	.publish_tables = efa_rdma_port_publish_tables,
	.tick = efa_rdma_port_tick,
	.peer_health = efa_rdma_port_peer_health,
	.add_peer_totals = efa_rdma_port_add_peer_totals,
	.open = efa_rdma_port_open,
	.renew_queues = efa_rdmaqs_renew,
	.recover = efa_rdma_port_recover,
	.release_queues = efa_rdma_port_release_queues,
	.close_regions = efa_rdma_port_close_regions,
};

int
efa_port_get_for_rdma(uint16_t port_id, struct efa_port **port)
{
	int ret = efa_port_get(port_id, port);

	return ret == 0 && !efa_has_rdma(*port) ? -ENOTSUP : ret;
}

int
efa_port_enter_any(uint16_t port_id, struct efa_port **port)
{
	int ret;

	if (port_id >= RTE_MAX_ETHPORTS)
		return -ENODEV;
	if (efa_guard_enter(&efa_port_guards[port_id])) {
		ret = efa_port_get(port_id, port);
		if (ret != 0)
			efa_port_leave(port_id);
		return ret;
	}
	/* If the port is an EFA port of this process, it is closing, and must not be read. */
	if (rte_eal_process_type() == RTE_PROC_PRIMARY &&
	    (!rte_eth_dev_is_valid_port(port_id) || efa_ethdev_is_ours(&rte_eth_devices[port_id])))
		return -ENODEV;
	return efa_port_get(port_id, port);
}

int
efa_port_enter(uint16_t port_id, struct efa_port **port)
{
	int ret = efa_port_enter_any(port_id, port);

	if (ret != 0 || efa_has_rdma(*port))
		return ret;
	efa_port_leave(port_id);
	return -ENOTSUP;
}
