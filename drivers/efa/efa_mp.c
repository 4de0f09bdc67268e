/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * What a secondary process asks of the primary. The primary never asks anything back, so a
 * secondary that is dead or stopped delays nobody.
 */

#include <stdlib.h>
#include <unistd.h>

#include <rte_errno.h>

#include "ctrl/efa_announce.h"
#include "ctrl/efa_run.h"
#include "efa_ethdev.h"
#include "efa_mp.h"
#include "hw/efa_shm.h"
#include "stats/efa_stats.h"

#define ACTION "net_efa"
#define TIMEOUT_S 5
/* For so long bursts do not ask for what was refused, or for anything if there was no answer. */
#define PAUSE_AFTER_REFUSAL_MS 10
#define PAUSE_AFTER_SILENCE_MS 5000

enum request {
	RESET_STATS,
	RESET_XSTATS,
	COMMIT,
	JOIN,	     /* the answer has the shared memory's file */
	SHARE_QUEUE, /* the answer has the device, and the control thread's eventfd */
	ADD_KEY,
};

struct message {
	uint32_t serial; /* tells the answer from a late one to an earlier request */
	uint16_t request;
	uint16_t port_id;
	int result;
	union {
		struct {
			void *base;
			uint32_t token;
		} join;
		struct {
			uint32_t index;
			uint32_t start;
			struct efa_qp_maps maps;
		} queue;
		struct efa_mr_extent extent;
	};
};

uint32_t efa_mp_token;

static bool efa_mp_enabled;
/* EAL lets a process have one request of a name outstanding. */
static pthread_mutex_t efa_mp_lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t efa_mp_silent_until_ms;

static int
efa_mp_serve(struct rte_eth_dev *dev, struct efa_port *port, struct message *message,
	     struct rte_mp_msg *reply)
{
	static uint32_t last_token = EFA_GATE_PRIMARY;
	int ret;

	switch (message->request) {
	case RESET_STATS:
	case RESET_XSTATS:
		return efa_stats_save_baselines(dev, message->request == RESET_XSTATS);
	case COMMIT:
		efa_commit(port);
		return 0;
	case JOIN:
		reply->fds[0] = efa_shm_file(&message->join.base);
		reply->num_fds = reply->fds[0] >= 0;
		message->join.token = last_token += EFA_TOKEN_STEP;
		return reply->num_fds != 0 ? 0 : -ENOMEM;
	case SHARE_QUEUE:
		if (message->queue.index >= EFA_MAX_ETH_QUEUES)
			return -EINVAL;
		ret = efa_port_share_queue(port, message->queue.index, &message->queue.maps,
					   &message->queue.start);
		reply->fds[0] = efa_adapter_fd(port->adapter);
		reply->fds[1] = port->control.wake_fd;
		reply->num_fds = ret == 0 ? 2 : 0;
		return ret;
	case ADD_KEY:
		/* Only the process that frees a pool hears of it, so the key ends with its pages.
		 */
		message->extent.pool = NULL;
		return efa_mr_cache_try_add(&port->adapter->mrs, &message->extent);
	default:
		return -EINVAL;
	}
}

static int
efa_mp_on_request(const struct rte_mp_msg *request, const void *peer)
{
	struct rte_mp_msg reply = {.name = ACTION, .len_param = sizeof(struct message)};
	struct efa_port *port = NULL;
	struct message message;
	int ret;

	memcpy(&message, request->param, sizeof(message));
	if (request->len_param == sizeof(message) && message.port_id < RTE_MAX_ETHPORTS)
		port = efa_stats_enter(&rte_eth_devices[message.port_id]);
	message.result =
		port != NULL ? efa_mp_serve(efa_dev_of(port), port, &message, &reply) : -ENODEV;
	memcpy(reply.param, &message, sizeof(message));
	/* The port stays open until its descriptors have been sent. */
	ret = rte_mp_reply(&reply, peer);
	if (port != NULL)
		efa_stats_leave(port);
	return ret;
}

void
efa_mp_init(void)
{
	RTE_BUILD_BUG_ON(sizeof(struct message) > RTE_MP_MAX_PARAM_LEN);
	/* It is not supported where EAL admits no secondary process. */
	efa_mp_enabled = efa_mp_enabled || rte_mp_action_register(ACTION, efa_mp_on_request) == 0 ||
			 rte_errno != ENOTSUP;
	efa_shm_init(efa_mp_enabled && rte_eal_has_hugepages());
}

bool
efa_mp_is_enabled(void)
{
	return efa_mp_enabled;
}

/* It needs efa_mp_lock. The answer replaces the message, and must have nb_fds descriptors. */
static int
efa_mp_ask(struct message *message, int *fds, int nb_fds)
{
	static uint32_t last_serial;
	struct rte_mp_msg request = {.name = ACTION, .len_param = sizeof(*message)};
	struct rte_mp_reply reply = {0};
	const struct rte_mp_msg *answer;
	int ret;

	message->serial = ++last_serial;
	memcpy(request.param, message, sizeof(*message));
	if (rte_mp_request_sync(&request, &reply, &(struct timespec){.tv_sec = TIMEOUT_S}) != 0 ||
	    reply.nb_received != 1)
		return -ETIMEDOUT;
	answer = reply.msgs;
	memcpy(message, answer->param, sizeof(*message));
	ret = message->serial == last_serial ? message->result : -ETIMEDOUT;
	if (ret == 0 && answer->num_fds != nb_fds)
		ret = -EMFILE;
	for (int i = 0; i < answer->num_fds; i++) {
		if (ret == 0)
			fds[i] = answer->fds[i];
		else
			close(answer->fds[i]);
	}
	free(reply.msgs);
	return ret;
}

int
efa_mp_commit(struct efa_port *port)
{
	struct message message = {.request = COMMIT, .port_id = port->id};
	int ret;

	if (rte_eal_process_type() == RTE_PROC_PRIMARY) {
		efa_commit(port);
		return 0;
	}
	pthread_mutex_lock(&efa_mp_lock);
	ret = efa_mp_ask(&message, NULL, 0);
	pthread_mutex_unlock(&efa_mp_lock);
	if (ret == -ETIMEDOUT)
		EFA_LOG(ERR, port->name,
			"the peers were not told: the primary process does not answer");
	return ret;
}

static int
efa_mp_reset(struct rte_eth_dev *dev, enum request request)
{
	struct message message = {.request = request, .port_id = dev->data->port_id};
	int ret;

	if (rte_eal_process_type() == RTE_PROC_PRIMARY)
		return efa_stats_save_baselines(dev, request == RESET_XSTATS);
	if (efa_port_of(dev) == NULL)
		return -ENODEV;
	pthread_mutex_lock(&efa_mp_lock);
	ret = efa_mp_ask(&message, NULL, 0);
	pthread_mutex_unlock(&efa_mp_lock);
	if (ret == -ETIMEDOUT)
		EFA_LOG(ERR, dev->data->name,
			"the statistics were not reset: the primary process does not answer");
	return ret;
}

int
efa_stats_reset(struct rte_eth_dev *dev)
{
	return efa_mp_reset(dev, RESET_STATS);
}

int
efa_xstats_reset(struct rte_eth_dev *dev)
{
	return efa_mp_reset(dev, RESET_XSTATS);
}

/* For a burst, which would otherwise ask again for each frame. False if it may not ask now. */
static bool
efa_mp_begin_in_burst(const uint64_t *paused_until_ms)
{
	if (efa_now_ms() < EFA_LOAD(paused_until_ms) ||
	    efa_now_ms() < EFA_LOAD(&efa_mp_silent_until_ms))
		return false;
	pthread_mutex_lock(&efa_mp_lock);
	return true;
}

static int
efa_mp_end_in_burst(uint64_t *paused_until_ms, int ret)
{
	if (ret == -ETIMEDOUT)
		EFA_STORE(&efa_mp_silent_until_ms, efa_now_ms() + PAUSE_AFTER_SILENCE_MS);
	else if (ret != 0)
		EFA_STORE(paused_until_ms, efa_now_ms() + PAUSE_AFTER_REFUSAL_MS);
	pthread_mutex_unlock(&efa_mp_lock);
	return ret;
}

static int
efa_mp_add_key(const struct efa_adapter *hw, const struct efa_mr_extent *extent)
{
	static uint64_t paused_until_ms;
	struct message message = {.request = ADD_KEY, .extent = *extent};

	if (rte_eth_dev_get_port_by_name(hw->port_name, &message.port_id) != 0 ||
	    !efa_mp_begin_in_burst(&paused_until_ms))
		return -EAGAIN;
	return efa_mp_end_in_burst(&paused_until_ms, efa_mp_ask(&message, NULL, 0));
}

static int
efa_mp_join(const struct efa_port *port)
{
	struct message message = {.request = JOIN, .port_id = port->id};
	int fd, ret = efa_mp_ask(&message, &fd, 1);

	if (ret != 0)
		return ret;
	ret = efa_shm_attach(fd, message.join.base, message.join.token);
	if (ret != 0) {
		close(fd);
		return ret;
	}
	efa_mr_cache_set_registrar(efa_mp_add_key);
	EFA_STORE_RELEASE(&efa_mp_token, message.join.token);
	return 0;
}

int
efa_mp_map_queue(const struct efa_port *port, unsigned int index, uint32_t *start)
{
	static uint64_t pauses[RTE_MAX_ETHPORTS][EFA_MAX_ETH_QUEUES];
	uint64_t *paused_until_ms = &pauses[port->id][index];
	struct message message = {
		.request = SHARE_QUEUE, .port_id = port->id, .queue.index = index};
	int fds[2], ret;

	if (!efa_mp_begin_in_burst(paused_until_ms))
		return -EAGAIN;
	ret = efa_mp_token == 0 ? efa_mp_join(port) : 0;
	if (ret == 0)
		ret = efa_mp_ask(&message, fds, RTE_DIM(fds));
	if (ret != 0)
		return efa_mp_end_in_burst(paused_until_ms, ret);
	ret = efa_qp_maps_apply(&message.queue.maps, fds[0], efa_shm_window(port->id, index));
	*start = message.queue.start;
	close(fds[0]);
	if (efa_tx_wake_fds[port->id] < 0)
		efa_tx_wake_fds[port->id] = fds[1];
	else
		close(fds[1]);
	return efa_mp_end_in_burst(paused_until_ms, ret);
}
