/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The public calls about a port and its peers. */

#include <rte_errno.h>
#include <rte_mbuf_dyn.h>

#include "ctrl/efa_announce.h"
#include "ctrl/efa_control.h"
#include "ctrl/efa_link.h"
#include "efa_ethdev.h"

RTE_EXPORT_SYMBOL(rte_pmd_efa_info_get)
int
rte_pmd_efa_info_get(uint16_t port_id, struct rte_pmd_efa_info *info)
{
	struct efa_port *port;
	int ret = efa_port_get_readonly(port_id, &port);

	if (ret != 0)
		return ret;
	if (info == NULL)
		return -EINVAL;
	efa_port_describe(port, info);
	return 0;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_library_info_get)
int
rte_pmd_efa_library_info_get(struct rte_pmd_efa_library_info *info)
{
	if (info == NULL)
		return -EINVAL;
	*info = *efa_library();
	return 0;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rx_queue_address)
int
rte_pmd_efa_rx_queue_address(uint16_t port_id, uint16_t queue_id,
			     char address[RTE_PMD_EFA_ADDR_SIZE])
{
	struct efa_port *port;
	int ret = efa_port_get_readonly(port_id, &port);

	if (ret != 0)
		return ret;
	if (address == NULL || queue_id >= efa_dev_of(port)->data->nb_rx_queues)
		return -EINVAL;
	return efa_rxq_describe_address(port, queue_id, address);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_listen)
int
rte_pmd_efa_listen(uint16_t port_id, const char *text)
{
	struct efa_endpoint endpoint;
	struct efa_port *port;
	const char *fault;
	int ret = efa_port_get(port_id, &port);

	if (ret != 0)
		return ret;
	if (text == NULL)
		return -EINVAL;
	fault = efa_endpoint_parse(text, &endpoint);
	if (fault != NULL) {
		EFA_LOG(ERR, port->name, "cannot listen on \"%s\": %s", text, fault);
		return -EINVAL;
	}
	ret = efa_rendezvous_listen(port->peers.rendezvous, &endpoint);
	efa_port_lock(port);
	port->peers.is_inviting |= ret == 0;
	efa_publish_link(port);
	efa_port_unlock(port);
	return ret;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_allow)
int
rte_pmd_efa_allow(uint16_t port_id, const char *subnet)
{
	struct efa_port *port;
	const char *fault;
	int ret = efa_port_get(port_id, &port);

	if (ret != 0)
		return ret;
	if (subnet == NULL)
		return -EINVAL;
	efa_port_lock(port);
	fault = efa_subnets_parse(subnet, &port->args.allowed);
	efa_rendezvous_set_allowed(port->peers.rendezvous, &port->args.allowed);
	EFA_STORE(&port->shared->nb_allowed, port->args.allowed.count);
	efa_port_unlock(port);
	if (fault == NULL)
		return 0;
	EFA_LOG(ERR, port->name, "cannot allow \"%s\": %s", subnet, fault);
	return -EINVAL;
}

/* Apply a change to each peer that the text names. -ENOENT only if it knows none of them. */
static int
efa_peers_change_named(uint16_t port_id, const char *text,
		       int (*change)(struct efa_peers *, const struct efa_peer_name *))
{
	struct efa_peer_names list = {0};
	size_t nb_unknown = 0;
	struct efa_port *port;
	int ret = efa_port_get(port_id, &port);

	if (ret == 0)
		ret = text != NULL ? efa_peer_names_parse(port->name, text, &list) : -EINVAL;
	if (ret != 0)
		return ret;
	efa_port_lock(port);
	for (size_t i = 0; i < list.count && ret == 0; i++) {
		ret = change(&port->peers, &list.names[i]);
		if (ret == -ENOENT && ++nb_unknown < list.count)
			ret = 0;
	}
	efa_publish_tables(port);
	efa_publish_link(port);
	efa_port_unlock(port);
	efa_control_wake(port);
	efa_peer_names_free(&list);
	return ret;
}

static int
efa_peers_change_rule(uint16_t port_id, const char *name,
		      int (*change)(struct efa_peers *, const char *))
{
	struct efa_port *port;
	int ret = efa_port_get(port_id, &port);

	if (ret != 0)
		return ret;
	efa_port_lock(port);
	ret = change(&port->peers, name);
	efa_publish_tables(port);
	efa_port_unlock(port);
	efa_control_wake(port);
	return ret;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_peer_add)
int
rte_pmd_efa_peer_add(uint16_t port_id, const char *peer)
{
	/* Any other name is most likely a host that lacks its TCP port, and the log says so. */
	if (peer != NULL && efa_name_is_valid(peer) &&
	    efa_peers_change_rule(port_id, peer, efa_rule_readmit) == 0)
		return 0;
	return efa_peers_change_named(port_id, peer, efa_peers_add);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_peer_names)
int
rte_pmd_efa_peer_names(uint16_t port_id, const char *peer, char (*names)[RTE_PMD_EFA_NAME_SIZE],
		       unsigned int size)
{
	struct efa_peer_names list = {0};
	struct efa_port *port;
	int ret = efa_port_get_readonly(port_id, &port);

	if (ret != 0)
		return ret;
	if (peer == NULL || (names == NULL && size != 0))
		return -EINVAL;
	ret = efa_peer_names_parse(port->name, peer, &list);
	if (ret != 0)
		return ret;
	for (size_t i = 0; i < list.count && i < size; i++)
		if (list.names[i].is_endpoint)
			efa_endpoint_format(&list.names[i].endpoint, names[i]);
		else
			efa_addr_format(&list.names[i].addr, names[i]);
	ret = (int)list.count;
	efa_peer_names_free(&list);
	return ret;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_peer_remove)
int
rte_pmd_efa_peer_remove(uint16_t port_id, const char *peer)
{
	if (peer != NULL && efa_name_is_valid(peer))
		return efa_peers_change_rule(port_id, peer, efa_rule_remove);
	return efa_peers_change_named(port_id, peer, efa_peers_remove);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_peer_find)
int
rte_pmd_efa_peer_find(uint16_t port_id, const char *port_name, struct rte_pmd_efa_peer_info *info)
{
	const struct efa_peer *peer;
	struct efa_port *port;
	int ret = efa_port_get(port_id, &port);

	if (ret != 0)
		return ret;
	if (port_name == NULL || !efa_name_is_valid(port_name) || info == NULL)
		return -EINVAL;
	efa_port_lock(port);
	peer = efa_peers_find_named(&port->peers, port_name);
	if (peer != NULL)
		efa_peer_describe(port, peer, info);
	efa_port_unlock(port);
	return peer != NULL ? 0 : -ENOENT;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_peer_list)
int
rte_pmd_efa_peer_list(uint16_t port_id, struct rte_pmd_efa_peer_info *peers, unsigned int size)
{
	struct efa_port *port;
	int ret = efa_port_get(port_id, &port);

	if (ret != 0)
		return ret;
	if (peers == NULL && size != 0)
		return -EINVAL;
	return (int)efa_peers_describe(port, peers, size);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_peer_stats_get)
int
rte_pmd_efa_peer_stats_get(uint16_t port_id, uint16_t peer_id, struct rte_pmd_efa_peer_stats *stats)
{
	struct efa_port *port;
	int ret = efa_port_get(port_id, &port);

	if (ret != 0)
		return ret;
	return stats != NULL ? efa_peer_describe_stats(port, peer_id, stats) : -EINVAL;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_peer_policy_set)
int
rte_pmd_efa_peer_policy_set(uint16_t port_id, const char *port_name,
			    enum rte_pmd_efa_peer_policy policy)
{
	struct efa_rule *rule;
	struct efa_port *port;
	int ret = efa_port_get(port_id, &port);

	if (ret != 0)
		return ret;
	if (port_name == NULL || !efa_name_is_valid(port_name) ||
	    (unsigned int)policy > RTE_PMD_EFA_POLICY_DROP)
		return -EINVAL;
	efa_port_lock(port);
	rule = efa_rule_find_or_create(&port->peers, port_name);
	if (rule != NULL) {
		rule->policy = (uint8_t)policy;
		EFA_FOREACH_PEER(peer, &port->peers)
			peer->route_stale |= strcmp(peer->state.name, port_name) == 0;
		port->control.tables_stale = true;
		efa_publish_tables(port);
	}
	efa_port_unlock(port);
	efa_control_wake(port);
	return rule != NULL ? 0 : -ENOMEM;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_peer_callback_set)
int
rte_pmd_efa_peer_callback_set(uint16_t port_id, rte_pmd_efa_peer_cb_t callback, void *arg)
{
	struct efa_port *port;
	int ret = efa_port_get(port_id, &port);

	if (ret != 0)
		return ret;
	efa_port_lock(port);
	port->events.peer_callback = callback;
	port->events.peer_callback_arg = arg;
	EFA_FOREACH_PEER(peer, &port->peers)
		if (peer->phase == EFA_PEER_UP)
			efa_event_raise_peer(port, peer);
	efa_port_unlock(port);
	return 0;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rx_peer_id_enable)
int
rte_pmd_efa_rx_peer_id_enable(uint16_t port_id)
{
	static const struct rte_mbuf_dynfield field = {
		.name = "rte_pmd_efa_dynfield_peer_id",
		.size = sizeof(uint16_t),
		.align = sizeof(uint16_t),
	};
	struct efa_port *port;
	int ret = efa_port_get(port_id, &port);

	if (ret != 0)
		return ret;
	if (port->peer_id_offset >= 0)
		return port->peer_id_offset;
	if (port->started)
		return -EBUSY;
	ret = rte_mbuf_dynfield_register(&field);
	if (ret < 0) {
		EFA_LOG(ERR, port->name, "the mbuf has no room for a peer id: %s",
			rte_strerror(rte_errno));
		return -rte_errno;
	}
	port->peer_id_offset = ret;
	return ret;
}
