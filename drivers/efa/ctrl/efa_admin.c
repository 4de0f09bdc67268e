/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * The admin thread. A firmware call takes milliseconds, and longer if the device is busy, so this
 * thread makes those that the control thread would otherwise hold its heartbeats up for.
 */

#include <stdlib.h>

#include <rte_errno.h>

#include "efa_control.h"
#include "efa_run.h"
#include "efa_txq.h"

#define CHORE_INTERVAL_MS 500

/* Make one peer's path, or free one outbox. False if there was neither to do. */
static bool
efa_admin_serve_peer(struct efa_port *port)
{
	struct efa_peers *peers = &port->peers;
	struct efa_buffer outbox = {0};
	struct efa_ah *ah = NULL;
	struct efa_peer *peer;
	struct efa_addr addr;
	int ret;

	efa_port_lock(port);
	efa_peers_take_outbox(peers, &outbox);
	peer = efa_peers_next_pathless(peers);
	if (peer != NULL)
		addr = peer->addr;
	efa_port_unlock(port);
	if (peer == NULL) {
		bool had_outbox = outbox.data != NULL;

		efa_buffer_free(&outbox, port->adapter);
		return had_outbox;
	}

	ret = efa_ah_get(port->adapter, addr.gid, &ah);
	if (ret == 0 && outbox.data == NULL)
		ret = efa_buffer_alloc(&outbox, port->adapter, EFA_MESSAGE_MAX_SIZE);
	efa_port_lock(port);
	efa_peer_set_path(peers, efa_peers_find(peers, &addr), ah, &outbox, ret);
	efa_port_unlock(port);
	efa_control_wake(port);
	return true;
}

static void
efa_admin_do_chores(struct efa_port *port)
{
	bool has_rdma_queue = false;
	const struct efa_queue *queue;

	efa_health_check(port);
	efa_port_restart_torn_queues(port);
	if (pthread_mutex_trylock(&port->device_lock) != 0)
		return;
	efa_txqs_destroy_keys(port);
	EFA_FOREACH_STARTED(queue, port->rdma)
		has_rdma_queue = true;
	efa_device_unlock(port);
	/* An immediate may be retried for ever, through a handle that its queue does not track. */
	if (!has_rdma_queue)
		efa_ah_expire(port->adapter, efa_now_ms());
}

/* Sleep until there is work for a peer, or the time. False if the port is closing. */
static bool
efa_admin_sleep(struct efa_port *port, uint64_t until_ms)
{
	const struct timespec until = {(time_t)(until_ms / MS_PER_S),
				       (long)(until_ms % MS_PER_S * (NS_PER_S / MS_PER_S))};
	bool stop;

	efa_port_lock(port);
	if (!port->control.stop && !port->admin.has_work)
		pthread_cond_timedwait(&port->admin.wake, &port->lock, &until);
	port->admin.has_work = false;
	stop = port->control.stop;
	efa_port_unlock(port);
	return !stop;
}

static uint32_t
efa_admin_main(void *arg)
{
	struct efa_port *port = arg;
	uint64_t chores_at_ms = efa_now_ms() + CHORE_INTERVAL_MS;
	bool busy = true;

	while (efa_admin_sleep(port, busy ? 0 : chores_at_ms)) {
		busy = efa_admin_serve_peer(port);
		port->rdma_ops->renew_queues(port);
		if (efa_now_ms() < chores_at_ms)
			continue;
		efa_admin_do_chores(port);
		chores_at_ms = efa_now_ms() + CHORE_INTERVAL_MS;
	}
	return 0;
}

int
efa_admin_start(struct efa_port *port)
{
	int ret = -abs(rte_thread_create_internal_control(&port->admin.thread, "efa-adm",
							  efa_admin_main, port));

	if (ret != 0)
		EFA_LOG(ERR, port->name, "cannot start the admin thread: %s", rte_strerror(-ret));
	return ret;
}

void
efa_admin_stop(struct efa_port *port)
{
	pthread_cond_signal(&port->admin.wake);
	rte_thread_join(port->admin.thread, NULL);
}
