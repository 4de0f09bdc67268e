/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Publishing regions under names, and finding those of the peers. */

#include <rte_string_fns.h>

#include "ctrl/efa_announce.h"
#include "efa_region.h"

/* Looking is cheap, and the answer comes from the control thread within a round trip. */
#define LOOK_AGAIN_US 200

int
efa_region_publish(struct efa_port *port, const struct rte_pmd_efa_region *region, const char *name)
{
	struct efa_region_names *names = &port->peers.names;
	int ret = 0;

	efa_port_lock(port);
	if (efa_names_find(names, name) != NULL) {
		ret = -EEXIST;
	} else if (names->count == RTE_DIM(names->entries)) {
		ret = -ENOSPC;
	} else {
		struct efa_region_name *entry = &names->entries[names->count++];

		*entry = (struct efa_region_name){.iova = region->iova,
						  .length = region->length,
						  .rkey = region->mr.rkey,
						  .access = region->access & EFA_REMOTE_ACCESS};
		rte_strlcpy(entry->name, name, sizeof(entry->name));
		efa_announce_names(port);
	}
	efa_port_unlock(port);
	if (ret == 0)
		efa_commit(port);
	else if (ret == -EEXIST)
		EFA_LOG(ERR, port->name,
			"a region is published as \"%s\" already; withdraw it first", name);
	else
		EFA_LOG(ERR, port->name, "cannot publish \"%s\": a port has at most %zu names",
			name, RTE_DIM(names->entries));
	return ret;
}

int
efa_region_withdraw(struct efa_port *port, const struct rte_pmd_efa_region *region,
		    const char *name)
{
	struct efa_region_names *names = &port->peers.names;
	bool found = false;

	efa_port_lock(port);
	for (unsigned int i = names->count; i-- > 0;) {
		struct efa_region_name *entry = &names->entries[i];

		if (name != NULL ? strcmp(entry->name, name) != 0 : entry->iova != region->iova)
			continue;
		*entry = names->entries[--names->count];
		found = true;
	}
	if (found)
		efa_announce_names(port);
	efa_port_unlock(port);
	if (!found)
		return -ENOENT;
	efa_commit(port);
	return 0;
}

static bool
efa_region_is_owner(const struct efa_peer *peer, const struct efa_peer_name *owner,
		    const char *endpoint)
{
	if (peer->raw || owner == NULL)
		return !peer->raw;
	return owner->is_endpoint ? strcasecmp(peer->name, endpoint) == 0 :
				    efa_addr_equal(&peer->addr, &owner->addr);
}

/* Of several peers' reasons, the one that leaves the most hope. */
static int
efa_region_better_reason(int reason, int other)
{
	static const int ranking[] = {-EAGAIN, -ENOENT, -ENOTSUP, -ESTALE};

	for (size_t i = 0; i < RTE_DIM(ranking); i++)
		if (reason == ranking[i] || other == ranking[i])
			return ranking[i];
	return reason;
}

/* A port that has restarted is a new peer, maybe beside its former self, so the latest counts. */
static int
efa_region_look_once(struct efa_port *port, const struct efa_peer_name *owner, const char *name,
		     struct rte_pmd_efa_remote *remote)
{
	char endpoint[EFA_ENDPOINT_STRLEN] = "";
	int reason = -EHOSTUNREACH;
	uint64_t latest = 0;

	if (owner != NULL && owner->is_endpoint)
		efa_endpoint_format(&owner->endpoint, endpoint);
	efa_port_lock(port);
	EFA_FOREACH_PEER(peer, &port->peers) {
		const struct efa_region_name *entry;
		int ret;

		if (!efa_region_is_owner(peer, owner, endpoint))
			continue;
		ret = efa_peer_find_region(peer, name, &entry);
		reason = efa_region_better_reason(reason, ret);
		if (ret != 0 || peer->admission < latest)
			continue;
		latest = peer->admission;
		*remote = (struct rte_pmd_efa_remote){.length = entry->length,
						      .access = entry->access & EFA_REMOTE_ACCESS,
						      .peer_id = peer->id};
		remote->opaque[EFA_REMOTE_IOVA] = entry->iova;
		remote->opaque[EFA_REMOTE_RKEY] = entry->rkey;
		remote->opaque[EFA_REMOTE_PEER_KEY] = peer->key;
	}
	if (latest == 0 && reason == -EHOSTUNREACH &&
	    (owner == NULL ? port->peers.is_inviting :
			     owner->is_endpoint && efa_rendezvous_dials(port->peers.rendezvous,
									&owner->endpoint)))
		reason = -EAGAIN;
	efa_port_unlock(port);
	return latest != 0 ? 0 : reason;
}

int
efa_region_look_up(struct efa_port *port, const struct efa_peer_name *owner, const char *name,
		   uint64_t timeout_us, struct rte_pmd_efa_remote *remote)
{
	const uint64_t start_us = efa_now_us();
	int ret;

	while ((ret = efa_region_look_once(port, owner, name, remote)) != 0 &&
	       efa_now_us() - start_us < timeout_us)
		rte_delay_us_sleep(LOOK_AGAIN_US);
	return ret;
}
