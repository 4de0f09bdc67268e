/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The public calls on regions. */

#include <inttypes.h>
#include <stdlib.h>

#include "efa_rails.h"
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
	int ret = efa_port_enter_any(port_id, &port);

	if (ret != 0)
		return ret;
	ret = conf != NULL && region != NULL ? efa_region_check_conf(port, conf) : -EINVAL;
	if (ret == 0)
		ret = efa_region_create(port, conf, region);
	efa_port_leave(port_id);
	return ret;
}

static uint16_t
efa_region_nb_parts(const struct rte_pmd_efa_region *region)
{
	return region->parts != NULL ? region->nb_parts : 1;
}

static const struct rte_pmd_efa_region *
efa_region_part(const struct rte_pmd_efa_region *region, uint16_t index)
{
	return region->parts != NULL ? region->parts[index] : region;
}

/* As efa_port_enter(), for the region's port. That may have closed, and a new port have its id. */
static int
efa_region_enter(const struct rte_pmd_efa_region *region, struct efa_port **port)
{
	if (efa_port_enter(region->port_id, port) != 0)
		return -ENODEV;
	if (region->adapter != NULL)
		return 0;
	efa_port_leave(region->port_id);
	return -ENODEV;
}

/* Withdraw a name, or all names, from those of the region's ports that are open. */
static void
efa_region_withdraw_parts(const struct rte_pmd_efa_region *region, uint16_t nb_parts,
			  const char *name)
{
	for (uint16_t i = 0; i < nb_parts; i++) {
		const struct rte_pmd_efa_region *part = efa_region_part(region, i);
		struct efa_port *port;

		if (efa_region_enter(part, &port) != 0)
			continue;
		efa_region_withdraw(port, part, name);
		efa_port_leave(part->port_id);
	}
}

/*
 * If the port is closing its regions, wait until it has closed this one. Regions have a guard of
 * their own because the earlier steps of a close may wait for our caller, such as a peer callback.
 */
static void
efa_region_free(struct rte_pmd_efa_region *region)
{
	struct efa_guard *guard = &efa_region_guards[region->port_id];

	if (efa_guard_enter(guard)) {
		if (region->adapter != NULL)
			efa_region_close(region);
		efa_guard_leave(guard);
	}
	while (EFA_LOAD_ACQUIRE(&region->adapter) != NULL)
		rte_delay_us_sleep(100);
	free(region);
}

static void
efa_region_free_parts(struct rte_pmd_efa_region **parts, uint16_t count)
{
	for (uint16_t i = 0; i < count; i++)
		efa_region_free(parts[i]);
	free(parts);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_region_deregister)
int
rte_pmd_efa_region_deregister(struct rte_pmd_efa_region *region)
{
	if (region == NULL)
		return -EINVAL;
	efa_region_withdraw_parts(region, efa_region_nb_parts(region), NULL);
	if (region->parts != NULL)
		efa_region_free_parts(region->parts, region->nb_parts);
	else
		efa_region_free(region);
	return 0;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_region_export)
int
rte_pmd_efa_region_export(const struct rte_pmd_efa_region *region,
			  struct rte_pmd_efa_region_desc *desc)
{
	struct efa_port *port;

	if (region == NULL || desc == NULL)
		return -EINVAL;
	if (efa_region_enter(region, &port) != 0)
		return -ENODEV;
	efa_region_export(region, desc);
	efa_port_leave(region->port_id);
	return 0;
}

static int
efa_region_open_desc(uint16_t port_id, const struct rte_pmd_efa_region_desc *desc,
		     struct rte_pmd_efa_remote *remote)
{
	struct efa_port *port;
	int ret = efa_port_enter(port_id, &port);

	if (ret != 0)
		return ret;
	ret = desc != NULL && remote != NULL ? efa_region_import(port, desc, remote) : -EINVAL;
	efa_port_leave(port_id);
	return ret;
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

static int
efa_region_publish_part(const struct rte_pmd_efa_region *part, const char *name,
			uint32_t publication)
{
	struct efa_port *port;
	int ret = efa_region_enter(part, &port);

	if (ret != 0)
		return ret;
	ret = efa_region_check_name(port, name);
	if (ret == 0 && (part->access & EFA_REMOTE_ACCESS) == 0) {
		EFA_LOG(ERR, port->name,
			"cannot publish \"%s\": register the region with a remote right", name);
		ret = -EACCES;
	}
	if (ret == 0)
		ret = efa_region_publish(port, part, name, publication);
	efa_port_leave(part->port_id);
	return ret;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_region_publish)
int
rte_pmd_efa_region_publish(const struct rte_pmd_efa_region *region, const char *name)
{
	static uint32_t last_publication;
	uint32_t publication;

	if (region == NULL)
		return -EINVAL;
	publication = region->parts != NULL ? EFA_ATOMIC_ADD(&last_publication, 1) + 1 : 0;
	for (uint16_t i = 0; i < efa_region_nb_parts(region); i++) {
		const int ret =
			efa_region_publish_part(efa_region_part(region, i), name, publication);

		if (ret != 0) {
			efa_region_withdraw_parts(region, i, name);
			return ret;
		}
	}
	return 0;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_region_withdraw)
int
rte_pmd_efa_region_withdraw(uint16_t port_id, const char *name)
{
	const struct rte_pmd_efa_region *region;
	struct efa_port *port;
	int ret = efa_port_enter(port_id, &port);

	if (ret != 0)
		return ret;
	ret = efa_region_check_name(port, name);
	region = ret == 0 ? efa_region_named(port, name) : NULL;
	if (region != NULL)
		efa_region_withdraw_parts(region, efa_region_nb_parts(region), name);
	efa_port_leave(port_id);
	return ret == 0 && region == NULL ? -ENOENT : ret;
}

/* Check the arguments of a look-up, and run it. */
static int
efa_region_find(struct efa_lookup *lookup, const char *peer, uint64_t timeout_us,
		struct rte_pmd_efa_remote *remotes)
{
	struct efa_port *port = lookup->ports[0];
	struct efa_peer_names owner = {0};
	int ret = remotes != NULL ? efa_region_check_name(port, lookup->name) : -EINVAL;

	if (peer != NULL && efa_name_is_valid(peer))
		lookup->owner_name = peer;
	else if (ret == 0 && peer != NULL)
		ret = efa_peer_names_parse(port->name, peer, &owner);
	if (ret != 0)
		return ret;
	if (peer == NULL || lookup->owner_name != NULL || owner.count == 1) {
		lookup->owner = owner.names;
		ret = efa_region_look_up(lookup, timeout_us, remotes);
		efa_region_explain(port, peer != NULL ? peer : "any peer", ret);
	} else {
		EFA_LOG(ERR, port->name, "%s names %zu peers, and a region has one owner", peer,
			owner.count);
		ret = -EINVAL;
	}
	efa_peer_names_free(&owner);
	return ret;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_region_lookup)
int
rte_pmd_efa_region_lookup(uint16_t port_id, const char *peer, const char *name, uint64_t timeout_us,
			  struct rte_pmd_efa_remote *remote)
{
	struct efa_lookup lookup = {.nb_ports = 1, .name = name};
	int ret = efa_port_enter(port_id, &lookup.ports[0]);

	if (ret != 0)
		return ret;
	lookup.guard = &efa_port_guards[port_id];
	ret = efa_region_find(&lookup, peer, timeout_us, remote);
	efa_port_leave(port_id);
	return RTE_MIN(ret, 0);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rails_lookup)
int
rte_pmd_efa_rails_lookup(struct rte_pmd_efa_rails *rails, const char *peer, const char *name,
			 uint64_t timeout_us, struct rte_pmd_efa_remote *remote)
{
	struct efa_lookup lookup = {.pairs_ports = true, .name = name};
	int ret;

	if (rails == NULL)
		return -EINVAL;
	if (!efa_guard_enter(&rails->guard))
		return -ENODEV;
	lookup.guard = &rails->guard;
	lookup.nb_ports = rails->nb_ports;
	for (uint16_t i = 0; i < rails->nb_ports; i++)
		lookup.ports[i] = efa_rails_port(rails, i);
	ret = efa_region_find(&lookup, peer, timeout_us, remote);
	efa_guard_leave(&rails->guard);
	return ret;
}

static int
efa_region_register_parts(const struct rte_pmd_efa_rails *rails,
			  const struct rte_pmd_efa_region_conf *conf,
			  struct rte_pmd_efa_region **region)
{
	struct rte_pmd_efa_region **parts =
		calloc(rails->nb_ports, sizeof(struct rte_pmd_efa_region *));

	if (parts == NULL) {
		EFA_LOG(ERR, efa_rails_port(rails, 0)->name, "no memory for a region");
		return -ENOMEM;
	}
	for (uint16_t i = 0; i < rails->nb_ports; i++) {
		const int ret =
			rte_pmd_efa_region_register(efa_rails_port(rails, i)->id, conf, &parts[i]);

		if (ret != 0) {
			efa_region_free_parts(parts, i);
			return ret;
		}
		parts[i]->parts = parts;
		parts[i]->nb_parts = rails->nb_ports;
	}
	*region = parts[0];
	return 0;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rails_register)
int
rte_pmd_efa_rails_register(struct rte_pmd_efa_rails *rails,
			   const struct rte_pmd_efa_region_conf *conf, const char *name,
			   struct rte_pmd_efa_region **region)
{
	struct rte_pmd_efa_region *made = NULL;
	int ret;

	if (rails == NULL || region == NULL)
		return -EINVAL;
	if (!efa_guard_enter(&rails->guard))
		return -ENODEV;
	ret = efa_region_register_parts(rails, conf, &made);
	if (ret == 0 && name != NULL)
		ret = rte_pmd_efa_region_publish(made, name);
	if (ret == 0)
		*region = made;
	else if (made != NULL)
		rte_pmd_efa_region_deregister(made);
	efa_guard_leave(&rails->guard);
	return ret;
}
