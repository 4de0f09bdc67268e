/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include <poll.h>
#include <sys/eventfd.h>

#include <rte_cycles.h>
#include <rte_errno.h>

#include "efa_control.h"
#include "efa_frame.h"
#include "efa_grant.h"
#include "efa_rdma.h"
#include "efa_tx.h"

#define MAX_TICK_MS 100u
#define TICKS_PER_TIMEOUT 10u
/* For a device that cannot wake us. */
#define POLL_INTERVAL_MS 2u
/* A wake-up this late means that the thread was kept from running. */
#define STARVED_MS 10

static void
on_peer_updated(void *arg, struct efa_peer *peer)
{
	struct efa_port *port = arg;

	if (efa_grants_update(port, peer))
		efa_session_touch(peer);
	port->control.routes_stale = true;
}

static void
on_peer_leaving(void *arg, struct efa_peer *peer)
{
	struct efa_port *port = arg;

	efa_grants_retire_all(port, peer);
	port->control.routes_stale = true;
}

static void
on_peer_up_or_down(void *arg, struct efa_peer *peer)
{
	struct efa_port *port = arg;

	port->control.routes_stale = true;
	efa_event_raise_peer(port, peer);
}

static void
on_peer_created(void *arg, struct efa_peer *peer)
{
	/* The queues count by peer id, and others may have had this one. */
	peer->totals.rx_frames -= efa_peer_rx_frames(arg, peer);
}

static uint64_t
frames_from_peer(void *arg, const struct efa_peer *peer)
{
	return efa_peer_rx_frames(arg, peer);
}

const struct efa_peer_ops efa_control_peer_ops = {
	.updated = on_peer_updated,
	.leaving = on_peer_leaving,
	.up_or_down = on_peer_up_or_down,
	.created = on_peer_created,
	.frames_from = frames_from_peer,
};

static bool
has_link(const struct efa_port *port)
{
	const struct efa_port_state *local = &port->peers.local;

	if (!port->started || port->control.removed)
		return false;
	for (unsigned int id = 0; id < local->nb_tx_queues; id++)
		if (local->tx_epoch[id] != 0 && efa_routes_lead_anywhere(port->tx[id].queue))
			return true;
	/* A port that only receives is granted nothing. */
	for (unsigned int id = 0; id < local->nb_rx_queues && local->nb_tx_queues == 0; id++)
		if (local->rx[id].qkey != 0 &&
		    (port->rx[id].queue->nb_granted != 0 || port->nb_raw_sources != 0))
			return true;
	return false;
}

void
efa_control_publish_link(struct efa_port *port)
{
	struct rte_eth_dev *dev = efa_dev_of(port);
	bool up = has_link(port);
	struct rte_eth_link link;

	memset(&link, 0, sizeof(link));
	link.link_status = up ? RTE_ETH_LINK_UP : RTE_ETH_LINK_DOWN;
	link.link_duplex = RTE_ETH_LINK_FULL_DUPLEX;
	link.link_autoneg = RTE_ETH_LINK_FIXED;
	if (up)
		link.link_speed = port->hw.attr.link_mbps != 0 ? port->hw.attr.link_mbps :
								 RTE_ETH_SPEED_NUM_UNKNOWN;
	rte_eth_linkstatus_set(dev, &link);
	if (up != port->link_up && port->started && dev->data->dev_conf.intr_conf.lsc != 0)
		efa_event_raise(port, RTE_ETH_EVENT_INTR_LSC);
	port->link_up = up;
}

static void
touch_all(struct efa_port *port)
{
	EFA_FOREACH_PEER(peer, &port->peers)
		if (peer->session != NULL)
			efa_session_touch(peer);
}

void
efa_control_synchronise(struct efa_port *port)
{
	int ret = 0;

	if (!port->control.routes_stale)
		return;
	efa_grants_retry(port);
	if (efa_grants_balance(port))
		touch_all(port);
	for (unsigned int id = 0; id < EFA_MAX_TX_QUEUES; id++)
		if (port->tx[id].counters.started)
			ret |= efa_routes_publish(port->tx[id].queue);
	for (unsigned int id = 0; id < EFA_MAX_RDMA_QUEUES; id++)
		if (port->rdma[id].counters.started)
			ret |= efa_rdmaq_publish_targets(port->rdma[id].queue);
	if (ret != 0)
		EFA_LOG(ERR, port->name, "no memory for new routes; trying again");
	port->control.routes_stale = ret != 0;
	efa_control_publish_link(port);
}

static void
set_frame_limits(struct efa_port *port)
{
	struct efa_port_state *local = &port->peers.local;
	uint32_t max_frame = (uint32_t)port->mtu + RTE_ETHER_HDR_LEN;
	uint32_t max_vlan_frame =
		RTE_MIN(max_frame + (uint32_t)EFA_MAX_VLAN_BYTES, port->hw.attr.max_msg_size);

	for (unsigned int id = 0; id < EFA_MAX_RX_QUEUES; id++) {
		const struct efa_rxq *rxq = port->rx[id].queue;

		if (port->rx[id].counters.started)
			max_vlan_frame =
				RTE_MIN(max_vlan_frame, (uint32_t)rxq->nb_segs * rxq->buffer_size);
	}
	local->max_frame = (uint16_t)max_frame;
	local->max_vlan_frame = (uint16_t)max_vlan_frame;
	EFA_STORE(&port->filter.max_frame, max_frame);
}

void
efa_control_announce(struct efa_port *port)
{
	set_frame_limits(port);
	EFA_FOREACH_PEER(peer, &port->peers)
		if (peer->session != NULL && peer->phase >= EFA_PEER_ADMITTED)
			efa_grants_update(port, peer);
	touch_all(port);
	port->control.routes_stale = true;
	efa_control_synchronise(port);
	efa_control_wake(port);
}

void
efa_control_commit(struct efa_port *port)
{
	uint64_t deadline_ms = efa_now_ms() + EFA_SETTLE_MS;

	efa_control_announce(port);
	while (!efa_sessions_settled(&port->peers, efa_now_ms() >= deadline_ms)) {
		efa_port_unlock(port);
		rte_delay_us_sleep(100);
		efa_port_lock(port);
	}
	efa_port_unlock(port);
}

static void
set_stalled(struct efa_port *port, struct efa_peer *peer, bool stalled)
{
	char addr[EFA_ADDR_STRLEN];

	if (peer->phase != EFA_PEER_UP || peer->stalled == stalled)
		return;
	peer->stalled = stalled;
	if (stalled) {
		efa_stat_add(&port->peers.stats.peer_stalls, 1);
		EFA_LOG(WARNING, port->name,
			"peer %s has taken no frame for peer_timeout_ms; its frames are dropped "
			"until it reads its Rx queues again",
			efa_addr_format(&peer->addr, addr));
	}
	efa_event_raise_peer(port, peer);
}

static void
tend_tx_queues(struct efa_port *port)
{
	bool stalled[EFA_MAX_PEERS] = {false};

	for (unsigned int id = 0; id < EFA_MAX_TX_QUEUES; id++) {
		const struct efa_tx_stream *stream;

		if (!port->tx[id].counters.started)
			continue;
		efa_routes_collect(port->tx[id].queue);
		LIST_FOREACH(stream, &port->tx[id].queue->streams, link) {
			const struct efa_peer *peer = efa_tx_stream_peer(port, stream);

			if (peer != NULL && peer->admission == stream->admission &&
			    stream->refs != 0 && efa_tx_stream_is_stalled(stream))
				stalled[peer->id] = true;
		}
	}
	EFA_FOREACH_PEER(peer, &port->peers)
		set_stalled(port, peer, stalled[peer->id]);
}

static void
tend_rdma_queues(struct efa_port *port, uint64_t now_ms)
{
	bool any_started = false;

	for (unsigned int id = 0; id < EFA_MAX_RDMA_QUEUES; id++) {
		if (port->rdma[id].counters.started) {
			efa_rdmaq_collect_targets(port->rdma[id].queue);
			any_started = true;
		}
	}
	/* An immediate may be retried for ever, through a handle that its queue does not track. */
	if (!any_started)
		efa_ah_expire(&port->hw, now_ms);
}

static void
tick(struct efa_port *port, uint64_t now_ms)
{
	efa_sessions_time_out(&port->peers, now_ms);
	if (efa_peers_expire(&port->peers, now_ms))
		port->control.routes_stale = true;
	efa_grants_revoke(port, now_ms);
	efa_events_schedule(port);
	tend_tx_queues(port);
	tend_rdma_queues(port, now_ms);
	efa_health_check(port, now_ms);
}

/* Do all that is due. Returns how long to sleep. */
static uint64_t
work(struct efa_port *port, uint64_t now_ms, uint64_t *tick_at_ms)
{
	struct efa_peers *peers = &port->peers;
	bool more = efa_sessions_receive(peers);
	uint64_t sleep_ms, send_at_ms;

	efa_peers_take_dialled(peers);
	if (now_ms >= *tick_at_ms) {
		*tick_at_ms = now_ms +
			      RTE_MIN(port->args.peer_timeout_ms / TICKS_PER_TIMEOUT, MAX_TICK_MS);
		tick(port, now_ms);
	}
	/* The lcores get a change before the peer gets its ack. */
	efa_control_synchronise(port);
	send_at_ms = efa_sessions_send(peers, now_ms);
	sleep_ms = efa_counters_advance(port);
	if (more || !efa_channel_arm(&peers->channel))
		return 0;
	if (efa_channel_fd(&peers->channel) < 0)
		sleep_ms = RTE_MIN(sleep_ms, (uint64_t)POLL_INTERVAL_MS);
	sleep_ms = RTE_MIN(sleep_ms, *tick_at_ms - now_ms);
	return RTE_MIN(sleep_ms, send_at_ms - now_ms);
}

static void
control_main(void *arg)
{
	struct efa_port *port = arg;
	struct pollfd fds[] = {
		{.fd = port->control.wake_fd, .events = POLLIN},
		{.fd = efa_channel_fd(&port->peers.channel), .events = POLLIN},
	};
	uint64_t due_ms = UINT64_MAX - STARVED_MS;
	uint64_t tick_at_ms = 0;

	efa_port_lock(port);
	while (!port->control.stop) {
		uint64_t now_ms = efa_now_ms();
		uint64_t sleep_ms;
		eventfd_t ignored;

		if (now_ms > due_ms + STARVED_MS)
			efa_sessions_excuse(&port->peers, now_ms - due_ms);
		sleep_ms = work(port, now_ms, &tick_at_ms);
		due_ms = now_ms + sleep_ms;
		efa_port_unlock(port);

		if (poll(fds, RTE_DIM(fds), (int)sleep_ms) > 0) {
			if (fds[0].revents != 0)
				eventfd_read(fds[0].fd, &ignored);
			/* A channel whose device has gone is always ready. */
			if ((fds[1].revents & ~POLLIN) != 0)
				fds[1].fd = -1;
		}
		efa_port_lock(port);
	}
	efa_port_unlock(port);
}

void
efa_control_wake(const struct efa_port *port)
{
	eventfd_write(port->control.wake_fd, 1);
}

int
efa_control_start(struct efa_port *port)
{
	int ret = efa_thread_start(&port->control.thread, "efa-ctl", control_main, port);

	if (ret != 0)
		EFA_LOG(ERR, port->name, "cannot start the control thread: %s", rte_strerror(-ret));
	return ret;
}

void
efa_control_stop(struct efa_port *port)
{
	efa_port_lock(port);
	port->control.stop = true;
	efa_port_unlock(port);
	efa_control_wake(port);
	efa_thread_join(&port->control.thread);
}
