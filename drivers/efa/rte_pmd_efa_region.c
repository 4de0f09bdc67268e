/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The public calls on regions. */

#include <inttypes.h>
#include <stdlib.h>

#include "ctrl/efa_region.h"
#include "efa_ethdev.h"

static int
efa_region_check_conf(const struct efa_port *port, const struct rte_pmd_efa_region_conf *conf)
{
	const struct efa_adapter_attr *attr = &port->shared->attr;

	for (unsigned int i = 0; i < RTE_DIM(conf->reserved); i++)
		if (conf->reserved[i] != 0)
			return -EINVAL;
	if (conf->addr == NULL || conf->length == 0 || conf->type != RTE_PMD_EFA_MEMORY_VA ||
	    (conf->access & ~(RTE_PMD_EFA_ACCESS_LOCAL_WRITE | EFA_REMOTE_ACCESS)) != 0)
		return -EINVAL;
	if (!efa_has_rdma(port) ||
	    ((conf->access & RTE_PMD_EFA_ACCESS_REMOTE_READ) != 0 && !attr->rdma_read) ||
	    ((conf->access & RTE_PMD_EFA_ACCESS_REMOTE_WRITE) != 0 && !attr->rdma_write)) {
		EFA_LOG(ERR, port->name, "%s, with this rdma-core, has no RDMA%s", attr->ibdev,
			efa_has_rdma(port) ? " write" : "");
		return -ENOTSUP;
	}
	if (conf->length > attr->max_mr_size) {
		EFA_LOG(ERR, port->name,
			"a region of %zu bytes is above the device's limit, %" PRIu64 "; split it",
			conf->length, attr->max_mr_size);
		return -E2BIG;
	}
	return 0;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_region_register)
int
rte_pmd_efa_region_register(uint16_t port_id, const struct rte_pmd_efa_region_conf *conf,
			    struct rte_pmd_efa_region **region)
{
	struct efa_port *port;
	int ret = efa_port_get(port_id, &port);

	if (ret == 0)
		ret = conf != NULL && region != NULL ? efa_region_check_conf(port, conf) : -EINVAL;
	return ret != 0 ? ret : efa_region_create(port, conf, region);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_region_deregister)
int
rte_pmd_efa_region_deregister(struct rte_pmd_efa_region *region)
{
	if (region == NULL)
		return -EINVAL;
	if (region->adapter != NULL)
		efa_region_close(region);
	free(region);
	return 0;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_region_export)
int
rte_pmd_efa_region_export(const struct rte_pmd_efa_region *region,
			  struct rte_pmd_efa_region_desc *desc)
{
	if (region == NULL || desc == NULL)
		return -EINVAL;
	if (region->adapter == NULL)
		return -ENODEV;
	efa_region_export(region, desc);
	return 0;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_region_import)
int
rte_pmd_efa_region_import(uint16_t port_id, const struct rte_pmd_efa_region_desc *desc,
			  struct rte_pmd_efa_remote *remote)
{
	struct efa_port *port;
	int ret = efa_port_get(port_id, &port);

	if (ret != 0)
		return ret;
	if (desc == NULL || remote == NULL)
		return -EINVAL;
	return efa_has_rdma(port) ? efa_region_import(port, desc, remote) : -ENOTSUP;
}
