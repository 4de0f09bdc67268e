/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The public calls on regions. */

#include <inttypes.h>
#include <stdlib.h>

#include "efa_rdma_port.h"
#include "efa_region.h"

static bool
efa_region_names_memory(const struct rte_pmd_efa_region_conf *conf)
{
	/* An initializer that names a member need not clear the rest of a union. */
	RTE_BUILD_BUG_ON(sizeof(conf->dmabuf) != sizeof(conf->reserved));
	if ((conf->reserved[2] | conf->reserved[3]) != 0 || conf->length == 0)
		return false;
	if (conf->type == RTE_PMD_EFA_MEMORY_DMABUF)
		return conf->addr == NULL && conf->dmabuf.reserved[0] == 0;
	return conf->type == RTE_PMD_EFA_MEMORY_VA && conf->addr != NULL &&
	       (conf->reserved[0] | conf->reserved[1]) == 0;
}

static int
efa_region_check_conf(const struct efa_port *port, const struct rte_pmd_efa_region_conf *conf)
{
	const struct efa_adapter_attr *attr = &port->shared->attr;

	if (!efa_region_names_memory(conf) ||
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
	if (region->adapter != NULL) {
		efa_region_withdraw(efa_region_port(region), region, NULL);
		efa_region_close(region);
	}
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

static int
efa_region_open_desc(uint16_t port_id, const struct rte_pmd_efa_region_desc *desc,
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

RTE_EXPORT_SYMBOL(rte_pmd_efa_region_import)
int
rte_pmd_efa_region_import(uint16_t port_id, const struct rte_pmd_efa_region_desc *desc,
			  struct rte_pmd_efa_remote *remote)
{
	int ret = efa_region_open_desc(port_id, desc, remote);

	return ret == -EHOSTUNREACH ? -ESTALE : ret;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_region_owner)
int
rte_pmd_efa_region_owner(uint16_t port_id, const struct rte_pmd_efa_region_desc *desc)
{
	struct rte_pmd_efa_remote remote;
	int ret = efa_region_open_desc(port_id, desc, &remote);

	return ret != 0 ? ret : remote.peer_id;
}

static int
efa_region_check_name(const struct efa_port *port, const char *name)
{
	RTE_BUILD_BUG_ON(RTE_PMD_EFA_REGION_NAME_SIZE != EFA_REGION_NAME_SIZE ||
			 RTE_PMD_EFA_MAX_REGION_NAMES != EFA_MAX_REGION_NAMES);
	if (name != NULL && name[0] != '\0' && strlen(name) < EFA_REGION_NAME_SIZE)
		return 0;
	EFA_LOG(ERR, port->name, "a region's name must have 1 to %u characters",
		EFA_REGION_NAME_SIZE - 1);
	return name != NULL && name[0] != '\0' ? -ENAMETOOLONG : -EINVAL;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_region_publish)
int
rte_pmd_efa_region_publish(const struct rte_pmd_efa_region *region, const char *name)
{
	struct efa_port *port;
	int ret;

	if (region == NULL)
		return -EINVAL;
	if (region->adapter == NULL)
		return -ENODEV;
	port = efa_region_port(region);
	ret = efa_region_check_name(port, name);
	if (ret != 0)
		return ret;
	if ((region->access & EFA_REMOTE_ACCESS) != 0)
		return efa_region_publish(port, region, name);
	EFA_LOG(ERR, port->name, "cannot publish \"%s\": register the region with a remote right",
		name);
	return -EACCES;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_region_withdraw)
int
rte_pmd_efa_region_withdraw(uint16_t port_id, const char *name)
{
	struct efa_port *port;
	int ret = efa_port_get_for_rdma(port_id, &port);

	if (ret == 0)
		ret = efa_region_check_name(port, name);
	return ret != 0 ? ret : efa_region_withdraw(port, NULL, name);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_region_lookup)
int
rte_pmd_efa_region_lookup(uint16_t port_id, const char *peer, const char *name, uint64_t timeout_us,
			  struct rte_pmd_efa_remote *remote)
{
	struct efa_peer_names owner = {0};
	struct efa_port *port;
	int ret = efa_port_get_for_rdma(port_id, &port);

	if (ret == 0)
		ret = remote != NULL ? efa_region_check_name(port, name) : -EINVAL;
	if (ret == 0 && peer != NULL)
		ret = efa_peer_names_parse(port->name, peer, &owner);
	if (ret != 0)
		return ret;
	if (peer == NULL || owner.count == 1) {
		ret = efa_region_look_up(port, owner.names, name, timeout_us, remote);
		efa_region_explain(port, peer != NULL ? peer : "any peer", ret);
	} else {
		EFA_LOG(ERR, port->name, "%s names %zu peers, and a region has one owner", peer,
			owner.count);
		ret = -EINVAL;
	}
	efa_peer_names_free(&owner);
	return ret;
}
