/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The callbacks by which a port drives its RDMA queues and regions. */

#include "efa_rdma_port.h"
#include "efa_rdmaq.h"
#include "efa_region.h"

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
	struct efa_queue *queue;

	EFA_FOREACH_STARTED(queue, port->rdma) {
		struct efa_rdmaq_ctrl *ctrl = efa_rdmaq_at(port, queue->id);

		has_unhealthy_peer |= EFA_LOAD(&ctrl->rdmaq.has_unhealthy_peer);
		/* The lcore then looks for stalled peers in its next burst. */
		EFA_STORE_RELEASE(&ctrl->rdmaq.attention, 1);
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

static int
efa_rdma_port_recover(struct efa_port *port)
{
	int ret = 0;

	for (unsigned int id = 0; id < EFA_MAX_RDMA_QUEUES && ret == 0; id++)
		if (port->rdma[id] != NULL)
			ret = efa_rdmaq_recover(efa_rdmaq_at(port, id));
	return ret;
}

static void
efa_rdma_port_release_queues(struct efa_port *port)
{
	for (uint16_t id = 0; id < EFA_MAX_RDMA_QUEUES; id++)
		efa_rdmaq_release(port, id);
}

static void
efa_rdma_port_close_regions(struct efa_port *port)
{
	while (!LIST_EMPTY(&port->regions))
		efa_region_close(LIST_FIRST(&port->regions));
}

const struct efa_rdma_ops efa_rdma_port_ops = {
	.publish_tables = efa_rdma_port_publish_tables,
	.tick = efa_rdma_port_tick,
	.peer_health = efa_rdma_port_peer_health,
	.add_peer_totals = efa_rdma_port_add_peer_totals,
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
