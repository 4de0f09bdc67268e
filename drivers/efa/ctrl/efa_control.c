/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The control thread: it talks to the peers, and does what is periodic. */

#include <poll.h>
#include <stdlib.h>

#include <rte_errno.h>

#include "efa_announce.h"
#include "efa_control.h"
#include "efa_counter_ctrl.h"
#include "efa_grant.h"
#include "efa_rdmaq.h"
#include "efa_txq.h"

#define MAX_TICK_MS 100u
#define TICKS_PER_TIMEOUT 10u
/* For a device that cannot wake us. */
#define POLL_INTERVAL_MS 2u
/* A wake-up this late means that the thread was kept from running. */
#define STARVED_MS 10

static void
efa_control_on_peer_updated(void *arg, struct efa_peer *peer)
{
	struct efa_port *port = arg;

	if (efa_grants_update(port, peer))
		efa_session_mark_dirty(peer);
	port->control.tables_stale = true;
}

static void
efa_control_on_peer_leaving(void *arg, struct efa_peer *peer)
{
	struct efa_port *port = arg;

	efa_grants_retire_all(port, peer);
	port->control.tables_stale = true;
}

static void
efa_control_on_peer_up_or_down(void *arg, struct efa_peer *peer)
{
	struct efa_port *port = arg;

	port->control.tables_stale = true;
	efa_event_raise_peer(port, peer);
}

static void
efa_control_on_peer_created(void *arg, struct efa_peer *peer)
{
	/* The queues count by peer id, and others may have had this one. */
	peer->totals.rx_frames -= efa_peer_rx_frames(arg, peer);
}

static uint64_t
efa_control_frames_from(void *arg, const struct efa_peer *peer)
{
	return efa_peer_rx_frames(arg, peer);
}

const struct efa_peer_ops efa_control_peer_ops = {
	.updated = efa_control_on_peer_updated,
	.leaving = efa_control_on_peer_leaving,
	.up_or_down = efa_control_on_peer_up_or_down,
	.created = efa_control_on_peer_created,
	.frames_from = efa_control_frames_from,
};

static void
efa_control_set_stalled(struct efa_port *port, struct efa_peer *peer, bool stalled)
{
	char addr[EFA_ADDR_STRLEN];

	if (peer->phase != EFA_PEER_UP || peer->stalled == stalled)
		return;
	peer->stalled = stalled;
	if (stalled) {
		efa_stat_add(&port->peers.stats->peer_stalls, 1);
		EFA_LOG(WARNING, port->name,
			"peer %s has taken no frame for peer_timeout_ms; its frames are dropped "
			"until it reads its Rx queues again",
			efa_addr_format(&peer->addr, addr));
	}
	efa_event_raise_peer(port, peer);
}

static void
efa_control_service_tx(struct efa_port *port)
{
	bool stalled[EFA_MAX_PEERS] = {false};
	const struct efa_tx_stream *stream;
	struct efa_txq_ctrl *txq_ctrl;

	EFA_FOREACH_STARTED(txq_ctrl, port->tx) {
		efa_routes_collect(txq_ctrl);
		LIST_FOREACH(stream, &txq_ctrl->streams, link) {
			const struct efa_peer *peer = efa_tx_stream_peer(port, stream);

			if (peer != NULL && peer->admission == stream->admission &&
			    stream->refs != 0 && efa_tx_stream_is_stalled(stream))
				stalled[peer->id] = true;
		}
	}
	EFA_FOREACH_PEER(peer, &port->peers)
		efa_control_set_stalled(port, peer, stalled[peer->id]);
}

static void
efa_control_service_rdma(struct efa_port *port, uint64_t now_ms)
{
	bool any_started = false;
	struct efa_rdmaq_ctrl *rdmaq_ctrl;

	EFA_FOREACH_STARTED(rdmaq_ctrl, port->rdma) {
		efa_rdma_targets_collect(rdmaq_ctrl);
		any_started = true;
	}
	/* An immediate may be retried for ever, through a handle that its queue does not track. */
	if (!any_started)
		efa_ah_expire(port->adapter, now_ms);
}

static void
efa_control_tick(struct efa_port *port, uint64_t now_ms)
{
	efa_sessions_time_out(&port->peers, now_ms);
	if (efa_peers_expire(&port->peers, now_ms))
		port->control.tables_stale = true;
	efa_grants_revoke(port, now_ms);
	efa_events_schedule(port);
	efa_control_service_tx(port);
	efa_control_service_rdma(port, now_ms);
	efa_health_check(port, now_ms);
}

/* Do all that is due. Returns how long to sleep. */
static uint64_t
efa_control_service(struct efa_port *port, uint64_t now_ms, uint64_t *tick_at_ms)
{
	struct efa_peers *peers = &port->peers;
	bool more = efa_sessions_receive(peers);
	uint64_t sleep_ms, send_at_ms;

	efa_peers_take_dialled(peers);
	if (now_ms >= *tick_at_ms) {
		*tick_at_ms = now_ms +
			      RTE_MIN(port->args.peer_timeout_ms / TICKS_PER_TIMEOUT, MAX_TICK_MS);
		efa_control_tick(port, now_ms);
	}
	/* The lcores get a change before the peer gets its ack. */
	efa_publish_tables(port);
	send_at_ms = efa_sessions_send(peers, now_ms);
	sleep_ms = efa_counters_advance(port);
	if (more || !efa_channel_arm(&peers->channel))
		return 0;
	if (efa_channel_fd(&peers->channel) < 0)
		sleep_ms = RTE_MIN(sleep_ms, (uint64_t)POLL_INTERVAL_MS);
	sleep_ms = RTE_MIN(sleep_ms, *tick_at_ms - now_ms);
	return RTE_MIN(sleep_ms, send_at_ms - now_ms);
}

static uint32_t
efa_control_main(void *arg)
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
			efa_sessions_extend_timeouts(&port->peers, now_ms - due_ms);
		sleep_ms = efa_control_service(port, now_ms, &tick_at_ms);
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
	return 0;
}

int
efa_control_start(struct efa_port *port)
{
	int ret = -abs(rte_thread_create_internal_control(&port->control.thread, "efa-ctl",
							  efa_control_main, port));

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
	rte_thread_join(port->control.thread, NULL);
}
