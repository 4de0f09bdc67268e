/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Making and destroying a set of rails. */

#include <rte_malloc.h>

#include "efa_rails.h"
#include "efa_rdmaq.h"

#define MAX_PIECE (1u << 20)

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
	ret = efa_rdmaq_setup(
		port, queue_id,
		RTE_MIN(conf->nb_desc, (uint16_t)efa_rdmaq_max_slots(port, conf->queue_flags)),
		efa_dev_of(port)->data->numa_node, conf->queue_flags);
	if (ret != 0)
		return ret;
	ctrl = efa_rdmaq_at(port, queue_id);
	*rail = (struct efa_rail){.queue = &ctrl->rdmaq,
				  .port_index = port_index,
				  .port_id = port->id,
				  .queue_id = queue_id};
	ctrl->rails = rails;
	rails->nb_rails++;
	rails->max_piece = RTE_MIN(rails->max_piece, rail->queue->max_length);
	for (unsigned int kind = 0; kind < EFA_RDMA_KINDS; kind++)
		rails->can_post[kind] &= rail->queue->can_post[kind];
	return efa_rdmaq_start(ctrl);
}

int
efa_rails_create(struct efa_port *const *ports, const struct rte_pmd_efa_rails_conf *conf,
		 struct rte_pmd_efa_rails **made)
{
	struct rte_pmd_efa_rails *rails =
		rte_zmalloc("efa_rails",
			    sizeof(*rails) + conf->max_transfers * sizeof(rails->transfers[0]) +
				    conf->nb_ports * sizeof(rails->peer_ops[0]),
			    RTE_CACHE_LINE_SIZE);
	int ret = 0;

	if (rails == NULL) {
		EFA_LOG(ERR, ports[0]->name, "no memory for the rails; give DPDK more");
		return -ENOMEM;
	}
	rails->peer_ops = (void *)&rails->transfers[conf->max_transfers];
	STAILQ_INIT(&rails->unused);
	STAILQ_INIT(&rails->posting);
	STAILQ_INIT(&rails->noticing);
	STAILQ_INIT(&rails->done);
	for (uint32_t i = 0; i < conf->max_transfers; i++)
		STAILQ_INSERT_TAIL(&rails->unused, &rails->transfers[i], link);
	rails->max_piece = MAX_PIECE;
	rails->can_sleep = (conf->queue_flags & RTE_PMD_EFA_RDMA_QUEUE_F_SLEEP) != 0;
	memset(rails->can_post, true, sizeof(rails->can_post));
	/* Of rails that are equally loaded the first is chosen, so the ports alternate. */
	for (uint16_t queue = 0; queue < conf->nb_queues && ret == 0; queue++)
		for (uint16_t index = 0; index < conf->nb_ports && ret == 0; index++)
			ret = efa_rails_add(rails, ports[index], index, conf->first_queue + queue,
					    conf);
	if (ret != 0) {
		efa_rails_destroy(rails);
		return ret;
	}
	*made = rails;
	return 0;
}

void
efa_rails_destroy(struct rte_pmd_efa_rails *rails)
{
	for (const struct efa_rail *rail = rails->rails; rail != rails->rails + rails->nb_rails;
	     rail++)
		if (rail->queue != NULL)
			efa_rdmaq_release(efa_rdmaq_ctrl_of(rail->queue)->base.port,
					  rail->queue_id);
	rte_free(rails);
}
