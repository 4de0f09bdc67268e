/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Publishing regions under names. */

#include <rte_string_fns.h>

#include "ctrl/efa_announce.h"
#include "efa_region.h"

static int
efa_region_take_slot(struct efa_region_names *names, const char *name,
		     struct efa_region_name **entry)
{
	if (efa_names_find(names, name) != NULL)
		return -EEXIST;
	*entry = efa_names_find(names, "");
	if (*entry != NULL)
		return 0;
	if (names->nb_slots == EFA_MAX_REGION_NAMES)
		return -ENOSPC;
	*entry = efa_names_slot(names, names->nb_slots);
	return *entry != NULL ? 0 : -ENOMEM;
}

int
efa_region_publish(struct efa_port *port, const struct rte_pmd_efa_region *region, const char *name,
		   uint32_t publication)
{
	struct efa_region_name *entry;
	int ret;

	efa_port_lock(port);
	ret = efa_region_take_slot(&port->peers.names, name, &entry);
	if (ret == 0) {
		rte_strlcpy(entry->name, name, sizeof(entry->name));
		entry->iova = region->iova;
		entry->length = region->length;
		entry->rkey = region->mr.rkey;
		entry->access = region->access & EFA_REMOTE_ACCESS;
		entry->publication = publication;
		entry->version = efa_announce_names(port);
	}
	efa_port_unlock(port);
	if (ret == 0)
		efa_commit(port);
	else if (ret == -EEXIST)
		EFA_LOG(ERR, port->name,
			"a region is published as \"%s\" already; withdraw it first", name);
	else if (ret == -ENOSPC)
		EFA_LOG(ERR, port->name, "cannot publish \"%s\": a port has at most %u names", name,
			EFA_MAX_REGION_NAMES);
	else
		EFA_LOG(ERR, port->name, "no memory to publish \"%s\"", name);
	return ret;
}

void
efa_region_withdraw(struct efa_port *port, const struct rte_pmd_efa_region *region,
		    const char *name)
{
	struct efa_region_names *names = &port->peers.names;
	bool found = false;

	efa_port_lock(port);
	for (unsigned int slot = 0; slot < names->nb_slots; slot++) {
		struct efa_region_name *entry = &names->slots[slot];

		if (entry->iova != region->iova || (name != NULL && strcmp(entry->name, name) != 0))
			continue;
		*entry = (struct efa_region_name){.slot = (uint16_t)slot,
						  .version = efa_announce_names(port)};
		found = true;
	}
	efa_port_unlock(port);
	if (found)
		efa_commit(port);
}

const struct rte_pmd_efa_region *
efa_region_named(struct efa_port *port, const char *name)
{
	const struct rte_pmd_efa_region *region;
	const struct efa_region_name *entry;

	efa_port_lock(port);
	entry = efa_names_find(&port->peers.names, name);
	LIST_FOREACH(region, &port->regions, link)
		if (entry != NULL && region->iova == entry->iova)
			break;
	efa_port_unlock(port);
	return region;
}
