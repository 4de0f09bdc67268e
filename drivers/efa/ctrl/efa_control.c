/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The control thread: it talks to the peers, and does what is periodic. It makes no firmware call.
 */

#include <poll.h>
#include <stdlib.h>

#include <rte_errno.h>

#include "efa_announce.h"
#include "efa_control.h"
#include "efa_counter_ctrl.h"
#include "efa_grant.h"
#include "efa_peer_tx.h"

#define MIN_TICK_MS 5u
#define MAX_TICK_MS 100u
#define TICKS_PER_TIMEOUT 10u
/* For a control queue that has no completion events. */
#define POLL_INTERVAL_MS 2u
/* A wake-up this late means that the thread was kept from running. */
#define STARVED_MS 10
#define US_PER_MS (US_PER_S / MS_PER_S)

static void
efa_control_on_peer_updated(void *arg, struct efa_peer *peer)
{
	struct efa_port *port = arg;

	/* As a switch does when a link goes down. */
	if (port->learnt != NULL && !efa_peer_receives(peer))
		efa_learn_forget_peer(port->learnt, peer->id);
	if (efa_grants_update(port, peer))
		efa_session_mark_dirty(&port->peers, peer);
	peer->route_stale = true;
	port->control.tables_stale = true;
}

static void
efa_control_on_peer_leaving(void *arg, struct efa_peer *peer)
{
	struct efa_port *port = arg;

	efa_grants_retire_all(port, peer);
	if (port->learnt != NULL)
		efa_learn_forget_peer(port->learnt, peer->id);
	peer->route_stale = true;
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
	struct efa_port *port = arg;
	/* The queues count by peer id, and others may have had this one. */
	struct efa_peer_totals earlier = efa_peer_totals(port, peer);

	peer->totals = (struct efa_peer_totals){-earlier.rx_frames, -earlier.rdma_ops,
						-earlier.rdma_errors};
	for (unsigned int id = 0; id < EFA_MAX_RX_QUEUES; id++)
		if (EFA_LOAD(&port->gaps_owed[id][peer->id]) != 0)
			EFA_STORE(&port->gaps_owed[id][peer->id], 0);
	/* The last frames of a peer may be read after it has left. */
	if (port->learnt != NULL)
		efa_learn_forget_peer(port->learnt, peer->id);
}

static void
efa_control_on_peer_forgotten(void *arg, struct efa_peer *peer)
{
	struct efa_port *port = arg;

	port->control.tables_stale |= peer->tx != NULL;
	efa_peer_tx_forget(peer);
}

static bool
efa_control_answer(void *arg, const struct efa_peer *peer, struct efa_answer *answer)
{
	return efa_reading_answer(arg, peer, answer);
}

static void
efa_control_on_answer(void *arg, const struct efa_peer *peer, const struct efa_answer *answer)
{
	efa_backlog_take_answer(arg, peer, answer);
}

static void
efa_control_on_paths_changed(void *arg)
{
	struct efa_port *port = arg;

	port->admin.has_work = true;
	pthread_cond_signal(&port->admin.wake);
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
	.forgotten = efa_control_on_peer_forgotten,
	.answer = efa_control_answer,
	.answered = efa_control_on_answer,
	.paths_changed = efa_control_on_paths_changed,
	.frames_from = efa_control_frames_from,
};

static void
efa_control_tick(struct efa_port *port, uint64_t now_ms)
{
	struct efa_txq_ctrl *txq_ctrl;

	efa_sessions_time_out(&port->peers, now_ms);
	port->control.tables_stale |= efa_peers_expire(&port->peers, now_ms);
	efa_reading_tick(port, now_ms);
	efa_events_schedule(port);
	port->control.has_unhealthy_peer |= port->rdma_ops->tick(port);
	efa_stalls_check(port);
	efa_slow_peers_check(port, now_ms);
	EFA_FOREACH_STARTED(txq_ctrl, port->tx)
		efa_routes_collect(txq_ctrl);
	efa_peer_txs_collect(port);
	if (port->learnt != NULL && now_ms >= port->control.age_at_ms) {
		port->control.age_at_ms = now_ms + port->args.learn_timeout_ms / EFA_LEARN_MAX_AGE;
		efa_learn_age(port->learnt);
	}
}

static uint32_t
efa_control_tick_ms(const struct efa_devargs *args)
{
	uint32_t tick_ms =
		RTE_MIN(args->peer_timeout_ms, args->stall_timeout_ms) / TICKS_PER_TIMEOUT;

	tick_ms = RTE_MAX(tick_ms, MIN_TICK_MS);
	return RTE_MIN(tick_ms, MAX_TICK_MS);
}

/* Do all that is due. Returns how long to sleep. */
static uint64_t
efa_control_service(struct efa_port *port, uint64_t now_ms, uint64_t *tick_at_ms)
{
	struct efa_peers *peers = &port->peers;
	bool more = efa_sessions_receive(peers);
	uint64_t sleep_ms, send_at_ms, probe_at_ms;

	efa_backlogs_ask(port);
	efa_peers_take_dialled(peers);
	if (now_ms >= *tick_at_ms) {
		*tick_at_ms = now_ms + efa_control_tick_ms(&port->args);
		efa_control_tick(port, now_ms);
	}
	port->control.tables_stale |= efa_macs_probe(peers, now_ms, &probe_at_ms);
	/* The lcores get a change before the peer gets its ack. */
	efa_publish_tables(port);
	send_at_ms = efa_sessions_send(peers, now_ms);
	send_at_ms = RTE_MIN(send_at_ms, probe_at_ms);
	sleep_ms = efa_counters_advance(port);
	if (more || !efa_channel_arm(&peers->channel))
		return 0;
	if (efa_channel_fd(&peers->channel) < 0)
		sleep_ms = RTE_MIN(sleep_ms, (uint64_t)POLL_INTERVAL_MS);
	sleep_ms = RTE_MIN(sleep_ms, *tick_at_ms - now_ms);
	return send_at_ms > now_ms ? RTE_MIN(sleep_ms, send_at_ms - now_ms) : 0;
}

static uint32_t
efa_control_main(void *arg)
{
	struct efa_port *port = arg;
	struct pollfd fds[] = {
		{.fd = port->control.wake_fd, .events = POLLIN},
		{.fd = efa_channel_fd(&port->peers.channel), .events = POLLIN},
	};
	uint64_t due_ms = efa_now_ms(), tick_at_ms = 0;
	bool is_woken = true;

	efa_port_lock(port);
	while (!port->control.stop) {
		const uint64_t now_us = efa_now_us(), now_ms = now_us / US_PER_MS;
		uint64_t wake_us, sleep_us;
		struct timespec timeout;
		eventfd_t ignored;

		if (now_ms > due_ms + STARVED_MS)
			efa_sessions_extend_timeouts(&port->peers, now_ms - due_ms);
		/* A look at the backlogs is far more frequent than all the rest. */
		if (is_woken || now_ms >= due_ms)
			due_ms = now_ms + efa_control_service(port, now_ms, &tick_at_ms);
		wake_us = efa_backlogs_look(port, now_us);
		efa_port_unlock(port);

		wake_us = RTE_MIN(wake_us, due_ms * US_PER_MS);
		sleep_us = RTE_MAX(wake_us, now_us) - now_us;
		timeout = (struct timespec){(time_t)(sleep_us / US_PER_S),
					    (long)(sleep_us % US_PER_S * (NS_PER_S / US_PER_S))};
		is_woken = ppoll(fds, RTE_DIM(fds), &timeout, NULL) > 0;
		if (is_woken) {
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
