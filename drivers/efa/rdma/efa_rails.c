/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Making and destroying a set of rails. */

#include <stdlib.h>

#include <rte_malloc.h>

#include "ctrl/efa_announce.h"
#include "efa_rails.h"
#include "efa_rdmaq.h"
#include "efa_region.h"

#define MAX_PIECE (1u << 20)

/*
 * An operation of no bytes still needs a key at each end. This region is the local one of notices
 * and probes, and the remote one of a notice about memory that peers may only read.
 */
static int
efa_rails_make_notice_region(struct efa_port *port)
{
	struct rte_pmd_efa_region_conf conf = {.length = 1,
					       .access = port->shared->attr.rdma_write ?
								 RTE_PMD_EFA_ACCESS_REMOTE_WRITE :
								 RTE_PMD_EFA_ACCESS_LOCAL_WRITE};
	int ret;

	if (port->notice_region != NULL)
		return 0;
	conf.addr = rte_zmalloc("efa_notices", conf.length, 0);
	if (conf.addr == NULL) {
		EFA_LOG(ERR, port->name, "no memory for the rails; give DPDK more");
		return -ENOMEM;
	}
	ret = efa_region_create(port, &conf, &port->notice_region);
	if (ret != 0) {
		rte_free(conf.addr);
		return ret;
	}
	efa_port_lock(port);
	if (port->shared->attr.rdma_write)
		efa_announce_notice_region(port, port->notice_region->iova,
					   port->notice_region->mr.rkey);
	efa_port_unlock(port);
	return 0;
}

void
efa_rails_free_notice_region(struct efa_port *port)
{
	if (port->notice_region != NULL)
		rte_free((void *)(uintptr_t)port->notice_region->addr);
	free(port->notice_region);
	port->notice_region = NULL;
}

static int
efa_rails_add(struct rte_pmd_efa_rails *rails, struct efa_port *port, uint16_t port_index,
	      uint16_t queue_id, const struct rte_pmd_efa_rails_conf *conf)
{
	struct efa_rail *rail = &rails->rails[rails->nb_rails];
	struct efa_rdmaq_ctrl *ctrl;
	int ret;

	if (port->rdma[queue_id] != NULL) {
		EFA_LOG(ERR, port->name,
			"RDMA queue %u is set up already; give the rails another first_queue, and "
			"each port once",
			queue_id);
		return -EBUSY;
	}
	ret = efa_rails_make_notice_region(port);
	if (ret != 0)
		return ret;
	ret = efa_rdmaq_setup(
		port, queue_id,
		RTE_MIN(conf->nb_desc, (uint16_t)efa_rdmaq_max_slots(port, conf->queue_flags)),
		efa_dev_of(port)->data->numa_node, conf->queue_flags, rails);
	if (ret != 0)
		return ret;
	ctrl = efa_rdmaq_at(port, queue_id);
	*rail = (struct efa_rail){.queue = &ctrl->rdmaq,
				  .notice_region = port->notice_region,
				  .index = rails->nb_rails,
				  .port_index = port_index,
				  .port_id = port->id,
				  .queue_id = queue_id};
	TAILQ_INIT(&rail->batches);
	rails->nb_rails++;
	rails->nb_slots += rail->queue->nb_slots;
	rails->max_piece = RTE_MIN(rails->max_piece, rail->queue->max_length);
	for (unsigned int kind = 0; kind < EFA_RDMA_KINDS; kind++)
		rails->can_post[kind] &= rail->queue->can_post[kind];
	return efa_rdmaq_start(ctrl);
}

/* These are sized for the worst case, and the pages that a program never uses cost it nothing. */
static int
efa_rails_alloc_pools(struct rte_pmd_efa_rails *rails)
{
	rails->lanes = calloc((size_t)EFA_MAX_PEERS * rails->nb_rails, sizeof(*rails->lanes));
	rails->transfers =
		calloc((size_t)rails->max_transfers + rails->nb_slots, sizeof(*rails->transfers));
	rails->batches =
		calloc((size_t)EFA_BATCHES_PER_SLOT * rails->nb_slots, sizeof(*rails->batches));
	if (rails->lanes != NULL && rails->transfers != NULL && rails->batches != NULL)
		return 0;
	EFA_LOG(ERR, efa_rails_port(rails, 0)->name, "no memory for %u transfers",
		rails->max_transfers);
	return -ENOMEM;
}

void
efa_rails_announce_siblings(const struct rte_pmd_efa_rails *rails)
{
	struct efa_siblings siblings = {.count = rails->nb_ports};

	RTE_BUILD_BUG_ON(RTE_PMD_EFA_MAX_RAILS > EFA_MAX_SIBLINGS);
	for (uint16_t i = 0; i < rails->nb_ports; i++) {
		struct efa_port *port = efa_rails_port(rails, i);

		efa_port_lock(port);
		siblings.addrs[i] = port->peers.self;
		efa_port_unlock(port);
	}
	for (uint16_t i = 0; i < rails->nb_ports; i++) {
		struct efa_port *port = efa_rails_port(rails, i);

		efa_port_lock(port);
		port->peers.names.siblings = siblings;
		efa_announce_names(port);
		efa_announce(port);
		efa_port_unlock(port);
	}
}

int
efa_rails_create(struct efa_port *const *ports, const struct rte_pmd_efa_rails_conf *conf,
		 struct rte_pmd_efa_rails **made)
{
	struct rte_pmd_efa_rails *rails =
		rte_zmalloc("efa_rails", sizeof(*rails), RTE_CACHE_LINE_SIZE);
	int ret = 0;

	if (rails == NULL) {
		EFA_LOG(ERR, ports[0]->name, "no memory for the rails; give DPDK more");
		return -ENOMEM;
	}
	TAILQ_INIT(&rails->running);
	TAILQ_INIT(&rails->urgent);
	TAILQ_INIT(&rails->bulk);
	TAILQ_INIT(&rails->done);
	TAILQ_INIT(&rails->unused);
	TAILQ_INIT(&rails->unused_batches);
	rails->nb_ports = conf->nb_ports;
	rails->max_transfers = conf->max_transfers;
	rails->max_piece = MAX_PIECE;
	rails->cycles_per_ms = rte_get_timer_hz() / MS_PER_S;
	rails->can_sleep = (conf->queue_flags & RTE_PMD_EFA_RDMA_QUEUE_F_SLEEP) != 0;
	memset(rails->can_post, true, sizeof(rails->can_post));
	/* Of rails that are equally loaded the first is chosen, so the ports alternate. */
	for (uint16_t queue = 0; queue < conf->nb_queues && ret == 0; queue++)
		for (uint16_t index = 0; index < conf->nb_ports && ret == 0; index++)
			ret = efa_rails_add(rails, ports[index], index, conf->first_queue + queue,
					    conf);
	if (ret == 0)
		ret = efa_rails_alloc_pools(rails);
	if (ret != 0) {
		for (uint16_t i = 0; i < rails->nb_rails; i++)
			efa_rdmaq_release(ports[rails->rails[i].port_index],
					  rails->rails[i].queue_id);
		efa_rails_free(rails);
		return ret;
	}
	efa_rails_announce_siblings(rails);
	efa_guard_open(&rails->guard);
	*made = rails;
	return 0;
}

void
efa_rails_free(struct rte_pmd_efa_rails *rails)
{
	free(rails->batches);
	free(rails->transfers);
	free(rails->lanes);
	rte_free(rails);
}
