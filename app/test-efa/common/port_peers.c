/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The other ends that a port knows of. */

#include <stdlib.h>

#include <rte_errno.h>

#include "port.h"

/* As many as a peer file may hold. */
#define MAX_NAMES 4096

json_t *
port_peer_names(const struct port *port, const char *const *arguments, unsigned int count)
{
	char(*names)[RTE_PMD_EFA_NAME_SIZE] = calloc(MAX_NAMES, sizeof(*names));
	json_t *seen = json_object(), *list = json_array();
	int ret = names != NULL ? 0 : fail("out of memory");

	for (unsigned int i = 0; i < count && ret >= 0; i++) {
		ret = rte_pmd_efa_peer_names(port->id, arguments[i], names, MAX_NAMES);
		if (ret < 0)
			failure_set("cannot add the peer '%s': %s", arguments[i],
				    rte_strerror(-ret));
		for (int n = 0; n < RTE_MIN(ret, MAX_NAMES); n++)
			if (json_object_get(seen, names[n]) == NULL) {
				json_object_set_new(seen, names[n], json_true());
				json_array_append_new(list, json_string(names[n]));
			}
	}
	free(names);
	json_decref(seen);
	if (ret >= 0)
		return list;
	json_decref(list);
	return NULL;
}

unsigned int
port_peers(const struct port *port, struct rte_pmd_efa_peer_info **peers)
{
	int count;

	*peers = calloc(port->efa.max_peers, sizeof(**peers));
	count = *peers != NULL ? rte_pmd_efa_peer_list(port->id, *peers, port->efa.max_peers) : 0;
	return count > 0 ? RTE_MIN((uint32_t)count, port->efa.max_peers) : 0;
}

bool
port_find_peer(const struct port *port, const struct rte_ether_addr *mac,
	       struct rte_pmd_efa_peer_info *peer)
{
	struct rte_pmd_efa_peer_info *peers;
	unsigned int count = port_peers(port, &peers);
	bool found = false;

	for (unsigned int i = 0; i < count && !found; i++) {
		*peer = peers[i];
		found = peer->state != RTE_PMD_EFA_PEER_DOWN &&
			rte_is_same_ether_addr(&peer->mac, mac);
	}
	free(peers);
	return found;
}

bool
port_has_lost(const struct port *port, const struct rte_ether_addr *mac)
{
	struct rte_pmd_efa_peer_info peer;

	return port->is_efa ? !port_find_peer(port, mac, &peer) : !port_link_is_up(port);
}
