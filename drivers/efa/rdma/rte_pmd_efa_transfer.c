/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The public calls on rails and transfers. */

#include "efa_rails.h"
#include "efa_rdma_port.h"
#include "efa_rdmaq.h"

/* By published figures one queue pair reads at only a tenth of the line. */
#define DEFAULT_QUEUES 4
#define DEFAULT_DESC 256
#define DEFAULT_TRANSFERS 64

static int
efa_rails_complete_conf(const struct efa_port *port, struct rte_pmd_efa_rails_conf *conf)
{
	if (conf->nb_queues == 0)
		conf->nb_queues =
			(uint16_t)RTE_MIN(DEFAULT_QUEUES, RTE_PMD_EFA_MAX_RAILS / conf->nb_ports);
	if (conf->max_transfers == 0)
		conf->max_transfers = DEFAULT_TRANSFERS;
	if (conf->nb_ports * conf->nb_queues <= RTE_PMD_EFA_MAX_RAILS &&
	    conf->first_queue + conf->nb_queues <= EFA_MAX_RDMA_QUEUES)
		return 0;
	EFA_LOG(ERR, port->name,
		"%u queues from %u on each of %u ports: a port has %u RDMA queues, and a set at most "
		"%u rails",
		conf->nb_queues, conf->first_queue, conf->nb_ports, EFA_MAX_RDMA_QUEUES,
		RTE_PMD_EFA_MAX_RAILS);
	return -EINVAL;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rails_create)
int
rte_pmd_efa_rails_create(const struct rte_pmd_efa_rails_conf *given,
			 struct rte_pmd_efa_rails **rails)
{
	struct efa_port *ports[RTE_PMD_EFA_MAX_RAILS] = {0};
	struct rte_pmd_efa_rails_conf conf;
	uint16_t nb_entered = 0;
	int ret = 0;

	if (given == NULL || rails == NULL || given->port_ids == NULL || given->nb_ports == 0 ||
	    given->nb_ports > RTE_PMD_EFA_MAX_RAILS ||
	    (given->reserved[0] | given->reserved[1] | given->reserved[2]) != 0)
		return -EINVAL;
	conf = *given;
	for (uint16_t i = 0; i < conf.nb_ports && ret == 0; i++) {
		ret = efa_port_enter(conf.port_ids[i], &ports[i]);
		if (ret != 0)
			break;
		nb_entered++;
		ret = efa_rdmaq_check_conf(ports[i], conf.first_queue,
					   RTE_MAX(conf.nb_desc, (uint16_t)1), conf.queue_flags);
	}
	if (conf.nb_desc == 0)
		conf.nb_desc = DEFAULT_DESC;
	if (ret == 0)
		ret = efa_rails_complete_conf(ports[0], &conf);
	if (ret == 0)
		ret = efa_rails_create(ports, &conf, rails);
	for (uint16_t i = 0; i < conf.nb_ports && ret == 0; i++)
		efa_queues_list(ports[i]);
	for (uint16_t i = 0; i < nb_entered; i++)
		efa_port_leave(conf.port_ids[i]);
	return ret;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rails_destroy)
int
rte_pmd_efa_rails_destroy(struct rte_pmd_efa_rails *rails)
{
	if (rails == NULL)
		return -EINVAL;
	for (struct efa_rail *rail = rails->rails; rail != rails->rails + rails->nb_rails; rail++) {
		struct efa_port *port;

		/* The rail's port may have closed, and a new port have its id. */
		if (efa_port_enter(rail->port_id, &port) == 0) {
			if (rail->queue != NULL)
				efa_rdmaq_release(port, rail->queue_id);
			efa_port_leave(rail->port_id);
		}
		/* A port that is closing releases the queue itself. */
		while (EFA_LOAD_ACQUIRE(&rail->queue) != NULL)
			rte_delay_us_sleep(100);
	}
	efa_rails_free(rails);
	return 0;
}

static __rte_always_inline int
efa_rails_check(const struct rte_pmd_efa_rails *rails, const void *array, uint16_t size)
{
	if (unlikely(rails == NULL || (array == NULL && size != 0)))
		return -EINVAL;
	return likely(EFA_LOAD(&rails->guard.is_open)) ? 0 : -ENODEV;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_transfer_read)
int
rte_pmd_efa_transfer_read(struct rte_pmd_efa_rails *rails,
			  const struct rte_pmd_efa_transfer *transfers, uint16_t nb_transfers)
{
	int ret = efa_rails_check(rails, transfers, nb_transfers);

	return ret != 0 ? ret :
			  efa_transfer_post(rails, RTE_PMD_EFA_RDMA_READ, transfers, nb_transfers);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_transfer_write)
int
rte_pmd_efa_transfer_write(struct rte_pmd_efa_rails *rails,
			   const struct rte_pmd_efa_transfer *transfers, uint16_t nb_transfers)
{
	int ret = efa_rails_check(rails, transfers, nb_transfers);

	return ret != 0 ? ret :
			  efa_transfer_post(rails, RTE_PMD_EFA_RDMA_WRITE, transfers, nb_transfers);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_transfer_cancel)
int
rte_pmd_efa_transfer_cancel(struct rte_pmd_efa_rails *rails, uint64_t cookie)
{
	int ret = efa_rails_check(rails, NULL, 0);

	return ret != 0 ? ret : efa_transfer_cancel(rails, cookie);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_transfer_poll)
int
rte_pmd_efa_transfer_poll(struct rte_pmd_efa_rails *rails,
			  struct rte_pmd_efa_transfer_completion *completions, uint16_t size)
{
	int ret = efa_rails_check(rails, completions, size);

	return ret != 0 ? ret : efa_transfer_poll(rails, completions, size);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_transfer_wait)
int
rte_pmd_efa_transfer_wait(struct rte_pmd_efa_rails *rails,
			  struct rte_pmd_efa_transfer_completion *completions, uint16_t size,
			  uint64_t timeout_us)
{
	int ret = size != 0 ? efa_rails_check(rails, completions, size) : -EINVAL;

	if (ret != 0)
		return ret;
	if (!efa_guard_enter(&rails->guard))
		return -ENODEV;
	ret = efa_transfer_wait(rails, completions, size, timeout_us);
	efa_guard_leave(&rails->guard);
	return ret;
}
