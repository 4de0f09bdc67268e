/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Memory that RDMA may use, and the descriptors by which peers find it. */

#include <stdlib.h>

#include <rte_jhash.h>

#include "efa_region.h"
#include "peer/efa_wire.h"

/* doc/protocol.rst has the layout. */
#define DESC_MAGIC 0x4d414645 /* "EFAM" */

/* Where regions lie in the device's view: among the values that a user address can have. */
#define IOVA_FIRST (UINT64_C(1) << 40)
#define IOVA_END (UINT64_C(1) << 47)

/*
 * The device reuses keys, so an old descriptor's key may come to name a new region. Each region
 * gets addresses that no earlier one had, and the old descriptor then lies outside it. They keep
 * their offset within a huge page, or the kernel would have to describe the memory by small ones.
 */
static uint64_t
efa_region_fresh_iova(struct efa_port *port, uint64_t addr, size_t length)
{
	uint64_t page = length >= RTE_PGSIZE_1G ? RTE_PGSIZE_1G : RTE_PGSIZE_2M;
	uint64_t iova;

	if (port->next_iova == 0)
		port->next_iova = IOVA_FIRST + efa_random() % (IOVA_END / 2);
	if (port->next_iova + 2 * page + length > IOVA_END)
		port->next_iova = IOVA_FIRST;
	iova = RTE_ALIGN_CEIL(port->next_iova, page) + addr % page;
	port->next_iova = iova + length;
	return iova;
}

int
efa_region_create(struct efa_port *port, const struct rte_pmd_efa_region_conf *conf,
		  struct rte_pmd_efa_region **made)
{
	const bool is_dmabuf = conf->type == RTE_PMD_EFA_MEMORY_DMABUF;
	struct rte_pmd_efa_region *region = malloc(sizeof(*region));
	int ret;

	if (region == NULL) {
		EFA_LOG(ERR, port->name, "no memory for a region");
		return -ENOMEM;
	}
	*region = (struct rte_pmd_efa_region){.adapter = port->adapter,
					      .port_id = port->id,
					      .length = conf->length,
					      .addr = conf->addr,
					      .access = conf->access};
	region->max_op_length = RTE_MIN(region->length, (uint64_t)port->shared->attr.max_rdma_size);
	if ((conf->access & RTE_PMD_EFA_ACCESS_REMOTE_WRITE) != 0)
		region->access |= RTE_PMD_EFA_ACCESS_LOCAL_WRITE;

	efa_port_lock(port);
	region->iova = efa_region_fresh_iova(
		port, is_dmabuf ? conf->dmabuf.offset : (uintptr_t)conf->addr, conf->length);
	efa_port_unlock(port);
	/* Pinning much memory takes seconds, which the heartbeats must not wait for. */
	if (is_dmabuf)
		ret = efa_mr_register_dmabuf(&region->mr, port->adapter, conf->dmabuf.fd,
					     conf->dmabuf.offset, conf->length, region->iova,
					     region->access);
	else
		ret = efa_mr_register(&region->mr, port->adapter, conf->addr, conf->length,
				      region->iova, region->access);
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

void
efa_region_close(struct rte_pmd_efa_region *region)
{
	struct efa_port *port = efa_region_port(region);

	efa_port_lock(port);
	LIST_REMOVE(region, link);
	efa_port_unlock(port);
	efa_mr_deregister(&region->mr, port->adapter);
	/* Last, as efa_region_free() may then free the region. Pairs with the load there. */
	EFA_STORE_RELEASE(&region->adapter, NULL);
}

void
efa_region_export(const struct rte_pmd_efa_region *region, struct rte_pmd_efa_region_desc *desc)
{
	struct efa_port *port = efa_region_port(region);
	uint8_t *next = desc->bytes;

	memset(desc, 0, sizeof(*desc));
	efa_put(&next, DESC_MAGIC, 4);
	efa_put(&next, EFA_REGION_DESC_VERSION, 1);
	efa_put(&next, region->access & EFA_REMOTE_ACCESS, 1);
	efa_port_lock(port);
	efa_put_addr(&next, &port->peers.self);
	efa_port_unlock(port);
	efa_put(&next, region->mr.rkey, 4);
	efa_put(&next, region->iova, 8);
	efa_put(&next, region->length, 8);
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
	remote->access = efa_get(&reader, 1) & EFA_REMOTE_ACCESS;
	efa_get_addr(&reader, owner);
	remote->opaque[EFA_REMOTE_KEYS] = efa_get(&reader, 4);
	remote->opaque[EFA_REMOTE_IOVA] = efa_get(&reader, 8);
	remote->length = efa_get(&reader, 8);
	if (remote->length == 0 || remote->length > UINT64_MAX - remote->opaque[EFA_REMOTE_IOVA])
		return -EBADMSG;
	return 0;
}

void
efa_region_explain(struct efa_port *port, const char *owner, int reason)
{
	uint32_t digest = (uint32_t)reason;

	/* Byte by byte, since rte_jhash() reads past the end of the caller's string. */
	for (const char *next = owner; *next != '\0'; next++)
		digest = rte_jhash_1word((uint8_t)*next, digest);
	if ((reason != -EHOSTUNREACH && reason != -ESTALE) ||
	    EFA_EXCHANGE(&port->last_explained, digest) == digest)
		return;
	EFA_LOG(NOTICE, port->name, "no region of %s can be used: %s", owner,
		reason == -ESTALE ?
			"it has left or restarted; look the region up again, "
			"or get a new descriptor" :
			"it was never introduced to this port, or left over five minutes ago; "
			"give peer=, or call rte_pmd_efa_peer_add()");
}

int
efa_region_import(struct efa_port *port, const struct rte_pmd_efa_region_desc *desc,
		  struct rte_pmd_efa_remote *remote)
{
	struct rte_pmd_efa_remote decoded;
	char text[EFA_ADDR_STRLEN];
	const struct efa_peer *peer;
	struct efa_addr owner;
	int ret = efa_region_desc_decode(desc, &owner, &decoded);

	if (ret != 0)
		return ret;
	efa_port_lock(port);
	peer = efa_peers_find(&port->peers, &owner);
	if (peer != NULL && !peer->raw && peer->phase >= EFA_PEER_ADMITTED) {
		efa_remote_set_owner(&decoded, peer);
		*remote = decoded;
	} else if (peer != NULL && peer->phase == EFA_PEER_CALLING && peer->admission == 0) {
		ret = -EAGAIN;
	} else {
		ret = peer != NULL && !peer->raw && peer->admission != 0 ? -ESTALE : -EHOSTUNREACH;
	}
	efa_port_unlock(port);
	efa_region_explain(port, efa_addr_format(&owner, text), ret);
	return ret;
}
