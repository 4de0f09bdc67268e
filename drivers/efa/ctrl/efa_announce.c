/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* What the port says of itself: to its peers, and to its lcores. */

#include "efa_announce.h"
#include "efa_control.h"
#include "efa_grant.h"
#include "efa_link.h"
#include "efa_peer_tx.h"
#include "l2/efa_frame.h"

#define ACK_WAIT_MS 500

static void
efa_mark_all_dirty(struct efa_port *port)
{
	EFA_FOREACH_PEER(peer, &port->peers)
		if (peer->session != NULL)
			efa_session_mark_dirty(&port->peers, peer);
}

void
efa_publish_tables(struct efa_port *port)
{
	int ret;

	if (!port->control.tables_stale)
		return;
	efa_grants_retry(port);
	if (efa_grants_update_offers(port))
		efa_mark_all_dirty(port);
	ret = efa_routes_publish(port);
	ret |= port->rdma_ops->publish_tables(port);
	if (ret != 0)
		EFA_LOG(ERR, port->name, "no memory for new routes; trying again");
	port->control.tables_stale = ret != 0;
	efa_publish_link(port);
}

static void
efa_announce_mtu(struct efa_port *port)
{
	const uint32_t max_frame = (uint32_t)port->mtu + RTE_ETHER_HDR_LEN;
	struct efa_rxq_ctrl *ctrl;

	/* Frames that were sent under a higher MTU may still come. */
	EFA_FOREACH_STARTED(ctrl, port->rx)
		EFA_STORE(&ctrl->rxq.max_frame,
			  RTE_MAX(ctrl->rxq.max_frame, max_frame + (uint32_t)EFA_MAX_VLAN_BYTES));
	port->peers.local.max_frame = (uint16_t)max_frame;
	EFA_STORE(&port->shared->filter.max_frame, max_frame);
}

static void
efa_announce_mac(struct efa_port_state *local, uint64_t number)
{
	if ((number & EFA_MAC_GROUP_BIT) != 0)
		memcpy(&local->groups[local->nb_groups++], &number, sizeof(local->groups[0]));
	else if (number != 0)
		memcpy(&local->macs[local->nb_macs++], &number, sizeof(local->macs[0]));
}

/* Peers forward by unicast addresses, and flood the rest to the ports that would take it. */
static void
efa_announce_filter(struct efa_port_state *local, const struct efa_filter *filter)
{
	local->nb_macs = 0;
	local->nb_groups = 0;
	for (unsigned int i = 0; i < EFA_MAX_MACS; i++)
		efa_announce_mac(local, EFA_LOAD(&filter->unicast[i]));
	for (unsigned int i = 0; i < EFA_MAX_MULTICAST; i++)
		efa_announce_mac(local, EFA_LOAD(&filter->multicast[i]));
	if (EFA_LOAD(&filter->promiscuous))
		local->filters = 0;
	else if (EFA_LOAD(&filter->all_multicast))
		local->filters = EFA_FILTERS_UNICAST;
	else
		local->filters = EFA_FILTERS_UNICAST | EFA_FILTERS_MULTICAST;
}

void
efa_announce(struct efa_port *port)
{
	struct efa_port_state *local = &port->peers.local;
	struct efa_shared *shared = port->shared;

	efa_announce_mtu(port);
	efa_announce_filter(local, &shared->filter);
	local->rss = shared->rss;
	/* With one queue a sender has nothing to choose, and need not hash. */
	if (local->nb_rx_queues < 2)
		local->rss.types = 0;
	EFA_STORE(&shared->self, efa_queue_addr_pack(port->peers.self.qpn, port->peers.self.qkey));
	for (unsigned int id = 0; id < EFA_MAX_RX_QUEUES; id++)
		EFA_STORE(&shared->rx_addrs[id],
			  efa_queue_addr_pack(local->rx[id].addr.qpn, local->rx[id].addr.qkey));

	EFA_FOREACH_PEER(peer, &port->peers)
		if (peer->session != NULL && peer->phase >= EFA_PEER_ADMITTED)
			efa_grants_update(port, peer);
	efa_mark_all_dirty(port);
	port->control.tables_stale = true;
	efa_publish_tables(port);
	efa_control_wake(port);
}

void
efa_announce_rdma_queue(struct efa_port *port, uint16_t id, const struct efa_qp *qp)
{
	struct efa_port_state *local = &port->peers.local;

	if (qp == NULL) {
		local->rdma[id] = (struct efa_queue_addr){0};
		return;
	}
	local->rdma[id] = (struct efa_queue_addr){.qkey = qp->qkey, .qpn = qp->qpn};
	local->nb_rdma_queues = RTE_MAX(local->nb_rdma_queues, (uint8_t)(id + 1));
}

void
efa_announce_rail(struct efa_port *port, uint16_t id, bool is_rail)
{
	port->peers.local.rails &= ~RTE_BIT64(id);
	port->peers.local.rails |= (uint64_t)is_rail << id;
}

void
efa_announce_notice_region(struct efa_port *port, uint64_t iova, uint32_t rkey)
{
	port->peers.local.notice_iova = iova;
	port->peers.local.notice_rkey = rkey;
}

uint32_t
efa_announce_names(struct efa_port *port)
{
	return ++port->peers.local.names_version;
}

void
efa_announce_configuration(struct efa_port *port)
{
	const struct rte_eth_dev_data *data = efa_dev_of(port)->data;
	struct efa_port_state *local = &port->peers.local;
	uint16_t nb_queues = data->nb_rx_queues;

	/* The application's RSS table lasts for as long as the queues that it names. */
	if (nb_queues != local->nb_rx_queues)
		for (unsigned int i = 0; i < EFA_RSS_RETA_SIZE; i++)
			port->shared->rss.reta[i] = nb_queues != 0 ? (uint8_t)(i % nb_queues) : 0;
	local->nb_rx_queues = (uint8_t)nb_queues;
	local->nb_tx_queues = (uint8_t)data->nb_tx_queues;
	port->mtu = data->mtu;
	efa_announce(port);
}

/* To the peers, a link that is off is a port whose queues have stopped. */
void
efa_announce_link(struct efa_port *port, bool off)
{
	struct efa_rxq_ctrl *rxq_ctrl;
	struct efa_txq_ctrl *txq_ctrl;

	if (port->link_is_off == off)
		return;
	port->link_is_off = off;
	EFA_FOREACH_STARTED(rxq_ctrl, port->rx)
		(off ? efa_grants_withdraw : efa_grants_offer)(rxq_ctrl);
	EFA_FOREACH_STARTED(txq_ctrl, port->tx)
		efa_txq_announce(txq_ctrl);
}

void
efa_commit(struct efa_port *port)
{
	uint64_t deadline_ms = efa_now_ms() + ACK_WAIT_MS;

	efa_port_lock(port);
	efa_announce(port);
	while (!efa_sessions_acked(&port->peers, efa_now_ms() >= deadline_ms)) {
		efa_port_unlock(port);
		rte_delay_us_sleep(100);
		efa_port_lock(port);
	}
	efa_port_unlock(port);
}
