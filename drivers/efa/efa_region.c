/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Memory that RDMA may use, and the descriptors by which peers find it. */

#include <inttypes.h>
#include <stdlib.h>

#include "efa_region.h"
#include "peer/efa_wire.h"

/* doc/protocol.rst has the layout. */
#define DESC_MAGIC 0x4d414645 /* "EFAM" */
#define REMOTE_ACCESS (RTE_PMD_EFA_ACCESS_REMOTE_READ | RTE_PMD_EFA_ACCESS_REMOTE_WRITE)

/* Where regions lie in the device's view: among the values that a user address can have. */
#define IOVA_FIRST (UINT64_C(1) << 40)
#define IOVA_END (UINT64_C(1) << 47)

/*
 * The device reuses keys, so an old descriptor's key may come to name a new region. Each region
 * gets addresses that no earlier one had, and the old descriptor then lies outside it. They keep
 * their offset within a huge page, or the kernel would have to describe the memory by small ones.
 */
static uint64_t
fresh_iova(struct efa_port *port, const void *addr, size_t length)
{
	uint64_t page = length >= RTE_PGSIZE_1G ? RTE_PGSIZE_1G : RTE_PGSIZE_2M;
	uint64_t iova;

	if (port->next_iova == 0)
		port->next_iova = IOVA_FIRST + efa_random() % (IOVA_END / 2);
	if (port->next_iova + 2 * page + length > IOVA_END)
		port->next_iova = IOVA_FIRST;
	iova = RTE_ALIGN_CEIL(port->next_iova, page) + (uintptr_t)addr % page;
	port->next_iova = iova + length;
	return iova;
}

static int
check_conf(const struct efa_port *port, const struct rte_pmd_efa_region_conf *conf)
{
	const struct efa_hw_attr *attr = &port->hw.attr;

	for (unsigned int i = 0; i < RTE_DIM(conf->reserved); i++)
		if (conf->reserved[i] != 0)
			return -EINVAL;
	if (conf->addr == NULL || conf->length == 0 || conf->type != RTE_PMD_EFA_MEMORY_VA ||
	    (conf->access & ~(RTE_PMD_EFA_ACCESS_LOCAL_WRITE | REMOTE_ACCESS)) != 0)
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
			    struct rte_pmd_efa_region **made)
{
	struct rte_pmd_efa_region *region;
	struct efa_port *port;
	int ret = efa_port_get(port_id, &port);

	if (ret == 0)
		ret = conf != NULL && made != NULL ? check_conf(port, conf) : -EINVAL;
	if (ret != 0)
		return ret;
	region = malloc(sizeof(*region));
	if (region == NULL) {
		EFA_LOG(ERR, port->name, "no memory for a region");
		return -ENOMEM;
	}
	*region = (struct rte_pmd_efa_region){
		.port = port, .length = conf->length, .access = conf->access};
	if ((conf->access & RTE_PMD_EFA_ACCESS_REMOTE_WRITE) != 0)
		region->access |= RTE_PMD_EFA_ACCESS_LOCAL_WRITE;

	efa_port_lock(port);
	region->iova = fresh_iova(port, conf->addr, conf->length);
	efa_port_unlock(port);
	/* Pinning much memory takes seconds, which the heartbeats must not wait for. */
	ret = efa_mr_register(&region->mr, &port->hw, conf->addr, conf->length, region->iova,
			      region->access);
	if (ret != 0) {
		free(region);
		return ret;
	}
	efa_port_lock(port);
	LIST_INSERT_HEAD(&port->regions, region, link);
	efa_port_unlock(port);
	*made = region;
	return 0;
}

static void
region_close(struct rte_pmd_efa_region *region)
{
	struct efa_port *port = region->port;

	efa_port_lock(port);
	LIST_REMOVE(region, link);
	efa_port_unlock(port);
	efa_mr_deregister(&region->mr, &port->hw);
	region->port = NULL;
}

void
efa_regions_close(struct efa_port *port)
{
	while (!LIST_EMPTY(&port->regions))
		region_close(LIST_FIRST(&port->regions));
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_region_deregister)
int
rte_pmd_efa_region_deregister(struct rte_pmd_efa_region *region)
{
	if (region == NULL)
		return -EINVAL;
	if (region->port != NULL)
		region_close(region);
	free(region);
	return 0;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_region_export)
int
rte_pmd_efa_region_export(const struct rte_pmd_efa_region *region,
			  struct rte_pmd_efa_region_desc *desc)
{
	uint8_t *next;

	if (region == NULL || desc == NULL)
		return -EINVAL;
	if (region->port == NULL)
		return -ENODEV;
	memset(desc, 0, sizeof(*desc));
	next = desc->bytes;
	efa_put(&next, DESC_MAGIC, 4);
	efa_put(&next, EFA_REGION_DESC_VERSION, 1);
	efa_put(&next, region->access & REMOTE_ACCESS, 1);
	efa_port_lock(region->port);
	efa_put_addr(&next, &region->port->peers.self);
	efa_port_unlock(region->port);
	efa_put(&next, region->mr.rkey, 4);
	efa_put(&next, region->iova, 8);
	efa_put(&next, region->length, 8);
	return 0;
}

int
efa_region_desc_decode(const struct rte_pmd_efa_region_desc *desc, struct efa_addr *owner,
		       struct rte_pmd_efa_remote *remote)
{
	struct efa_reader reader = {.next = desc->bytes, .left = sizeof(desc->bytes)};

	if (efa_get(&reader, 4) != DESC_MAGIC)
		return -EBADMSG;
	if (efa_get(&reader, 1) != EFA_REGION_DESC_VERSION)
		return -EPROTONOSUPPORT;
	memset(remote, 0, sizeof(*remote));
	remote->access = efa_get(&reader, 1) & REMOTE_ACCESS;
	efa_get_addr(&reader, owner);
	remote->opaque[EFA_REMOTE_RKEY] = efa_get(&reader, 4);
	remote->opaque[EFA_REMOTE_IOVA] = efa_get(&reader, 8);
	remote->length = efa_get(&reader, 8);
	if (remote->length == 0 || remote->length > UINT64_MAX - remote->opaque[EFA_REMOTE_IOVA])
		return -EBADMSG;
	return 0;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_region_import)
int
rte_pmd_efa_region_import(uint16_t port_id, const struct rte_pmd_efa_region_desc *desc,
			  struct rte_pmd_efa_remote *remote)
{
	struct rte_pmd_efa_remote decoded;
	const struct efa_peer *peer;
	struct efa_addr owner;
	struct efa_port *port;
	int ret = efa_port_get(port_id, &port);

	if (ret != 0)
		return ret;
	if (desc == NULL || remote == NULL)
		return -EINVAL;
	ret = efa_has_rdma(port) ? efa_region_desc_decode(desc, &owner, &decoded) : -ENOTSUP;
	if (ret != 0)
		return ret;
	efa_port_lock(port);
	peer = efa_peers_find(&port->peers, &owner);
	if (peer != NULL && !peer->raw && peer->phase >= EFA_PEER_ADMITTED) {
		decoded.peer_id = peer->id;
		decoded.opaque[EFA_REMOTE_PEER_KEY] = peer->key;
		*remote = decoded;
	} else if (peer != NULL && peer->phase == EFA_PEER_CALLING && peer->admission == 0) {
		ret = -EAGAIN;
	} else {
		ret = -ESTALE;
	}
	efa_port_unlock(port);
	return ret;
}
