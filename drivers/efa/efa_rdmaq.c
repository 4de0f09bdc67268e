/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* An RDMA queue's life: set-up, start, stop and release. */

#include <stdlib.h>

#include <rte_bitops.h>
#include <rte_cycles.h>
#include <rte_malloc.h>

#include "efa_control.h"
#include "efa_rdma.h"

struct efa_rdmaq *efa_rdma_queues[RTE_MAX_ETHPORTS][EFA_MAX_RDMA_QUEUES];

static const uint32_t counted_as[EFA_RDMA_KINDS] = {
	[RTE_PMD_EFA_RDMA_READ] = RTE_PMD_EFA_COUNT_READ,
	[RTE_PMD_EFA_RDMA_WRITE] = RTE_PMD_EFA_COUNT_WRITE,
	[RTE_PMD_EFA_RDMA_IMM] = RTE_PMD_EFA_COUNT_RECV,
};

static int
get_rdma_port(uint16_t port_id, struct efa_port **port)
{
	int ret = efa_port_get(port_id, port);

	return ret == 0 && !efa_has_rdma(*port) ? -ENOTSUP : ret;
}

int
efa_rdmaq_missing(uint16_t port_id)
{
	struct efa_port *port;
	int ret = get_rdma_port(port_id, &port);

	return ret != 0 ? ret : -EINVAL;
}

static int
get_queue(uint16_t port_id, uint16_t queue_id, struct efa_rdmaq **queue)
{
	struct efa_port *port;
	int ret = get_rdma_port(port_id, &port);

	if (ret != 0)
		return ret;
	*queue = queue_id < EFA_MAX_RDMA_QUEUES ? port->rdma[queue_id].queue : NULL;
	return *queue != NULL ? 0 : -EINVAL;
}

static bool
is_target(const struct efa_peer *peer)
{
	/* It has answered, so it holds the address handle for us that RDMA needs. */
	return peer->phase >= EFA_PEER_ADMITTED && !peer->raw;
}

static void
targets_free(struct efa_letter *letter)
{
	struct efa_rdma_targets *targets = container_of(letter, struct efa_rdma_targets, letter);

	for (uint32_t id = 0; id < targets->count; id++)
		if (targets->by_peer_id[id].ah != NULL)
			efa_ah_put(targets->by_peer_id[id].ah);
	free(targets);
}

void
efa_rdmaq_collect_targets(struct efa_rdmaq *queue)
{
	efa_mailbox_collect(&queue->mailbox, targets_free);
}

int
efa_rdmaq_publish_targets(struct efa_rdmaq *queue)
{
	const struct efa_peers *peers = &queue->port->peers;
	struct efa_rdma_targets *targets;
	struct efa_queue_name *names;
	size_t nb_names = 0;

	EFA_FOREACH_PEER(peer, peers)
		nb_names += peer->state.nb_rdma_queues;
	targets = calloc(1, sizeof(*targets) + peers->id_limit * sizeof(targets->by_peer_id[0]) +
				    nb_names * sizeof(*names));
	if (targets == NULL)
		return -ENOMEM;
	targets->count = peers->id_limit;
	names = (void *)&targets->by_peer_id[targets->count];
	EFA_FOREACH_PEER(peer, peers) {
		if (!is_target(peer))
			continue;
		targets->by_peer_id[peer->id] = (struct efa_rdma_target){
			.peer_key = peer->key,
			.ah_word = (uint64_t)efa_ah_handle(peer->ah, queue->port->direct)
				   << EFA_WQE_AH_SHIFT,
			.ah = peer->ah,
			.queues = names,
			.nb_queues = peer->state.nb_rdma_queues,
		};
		peer->ah->refs++;
		memcpy(names, peer->state.rdma, peer->state.nb_rdma_queues * sizeof(*names));
		names += peer->state.nb_rdma_queues;
	}
	efa_mailbox_post(&queue->mailbox, &targets->letter, targets_free);
	return 0;
}

static int
start_locked(struct efa_rdmaq *queue)
{
	struct efa_port *port = queue->port;
	struct efa_port_state *local = &port->peers.local;
	struct efa_queue_counters *counters = &port->rdma[queue->id].counters;
	struct efa_qp_conf conf = efa_port_qp_conf(port, counters);
	int ret;

	conf.rdma = true;
	conf.send_depth = rte_align32pow2(RTE_MAX(queue->depth, (uint16_t)EFA_MIN_DESC));
	conf.recv_depth = port->hw.attr.rdma_write ? conf.send_depth : 0;
	/* No source says whether the device counts an immediate as a receive, so software does. */
	conf.cntrs[rte_bsf32(RTE_PMD_EFA_COUNT_RECV)] = NULL;
	for (unsigned int kind = 0; kind < EFA_RDMA_KINDS; kind++) {
		struct efa_counter *counter = efa_queue_counter(counters, counted_as[kind]);

		queue->counters[kind] = counter;
		queue->software_counters[kind] = counter == NULL || kind == RTE_PMD_EFA_RDMA_IMM ?
							 counter :
							 efa_counter_if_software(counter);
	}
	queue->own_counter_sees_all =
		counters->own->hw != NULL &&
		counters->attached[rte_bsf32(RTE_PMD_EFA_COUNT_READ)] == NULL &&
		counters->attached[rte_bsf32(RTE_PMD_EFA_COUNT_WRITE)] == NULL;
	queue->counter_at_start = efa_counter_device_total(counters->own);
	ret = efa_qp_create(&queue->qp, &port->hw, &conf);
	if (ret != 0)
		return ret;
	if (efa_rdmaq_publish_targets(queue) != 0) {
		EFA_LOG(ERR, port->name, "no memory for the peers of RDMA queue %u", queue->id);
		efa_qp_destroy(&queue->qp);
		return -ENOMEM;
	}
	queue->nb_recvs = 0;
	queue->recv_depth = port->hw.attr.rdma_write ? queue->depth : 0;
	efa_rdma_post_recvs(queue);
	counters->started = true;
	local->rdma[queue->id] =
		(struct efa_queue_name){.qkey = queue->qp.qkey, .qpn = queue->qp.qpn};
	local->nb_rdma_queues = RTE_MAX(local->nb_rdma_queues, (uint8_t)(queue->id + 1));
	return 0;
}

static int
start(struct efa_rdmaq *queue)
{
	struct efa_port *port = queue->port;
	int ret;

	queue->owed_start = false;
	if (port->rdma[queue->id].counters.started)
		return 0;
	efa_port_lock(port);
	ret = start_locked(queue);
	efa_control_commit(port);
	return ret;
}

static void
reset_ids(struct efa_rdmaq *queue)
{
	for (uint16_t id = 0; id < queue->depth; id++)
		queue->free_ids[id] = (uint16_t)((queue->depth - 1u - id) * sizeof(*queue->slots));
	queue->nb_free = queue->depth;
}

static void
cancel_unfinished(struct efa_rdmaq *queue)
{
	/* A slot in use has status 0. */
	for (uint32_t i = 0; i < queue->nb_free; i++)
		efa_rdma_slot(queue->slots, queue->free_ids[i])->status = 1;
	for (uint16_t id = 0; id < queue->depth; id++)
		if (queue->slots[id].status == 0)
			efa_rdma_fail(queue, queue->slots[id], -ECANCELED);
	efa_stat_add(&queue->stats->canceled, queue->depth - queue->nb_free);
	reset_ids(queue);
}

static void
stop(struct efa_rdmaq *queue)
{
	struct efa_port *port = queue->port;
	uint64_t deadline_ms = efa_now_ms() + EFA_DRAIN_MS;

	queue->owed_start = false;
	if (!port->rdma[queue->id].counters.started)
		return;
	efa_port_lock(port);
	port->peers.local.rdma[queue->id] = (struct efa_queue_name){0};
	efa_control_commit(port);
	for (efa_rdma_keep_all(queue); queue->nb_free != queue->depth && efa_now_ms() < deadline_ms;
	     efa_rdma_keep_all(queue))
		rte_delay_us_sleep(100);

	efa_port_lock(port);
	efa_qp_halt(&queue->qp);
	efa_rdma_keep_all(queue);
	cancel_unfinished(queue);
	efa_qp_destroy(&queue->qp);
	queue->recv_depth = 0;
	queue->targets = NULL;
	efa_mailbox_clear(&queue->mailbox, targets_free);
	port->rdma[queue->id].counters.started = false;
	efa_port_unlock(port);
}

static void
queue_free(struct efa_rdmaq *queue)
{
	efa_buffer_free(&queue->recv_buffer, &queue->port->hw);
	rte_free(queue);
}

static void
release(struct efa_rdmaq *queue)
{
	struct efa_port *port = queue->port;

	stop(queue);
	efa_rdma_queues[port->id][queue->id] = NULL;
	efa_port_lock(port);
	efa_queue_counters_fini(&port->rdma[queue->id].counters);
	port->rdma[queue->id].queue = NULL;
	efa_port_unlock(port);
	queue_free(queue);
}

static struct efa_rdmaq *
queue_alloc(struct efa_port *port, uint16_t id, uint16_t depth, int socket)
{
	/* A slot, and room to keep one operation and one immediate. */
	size_t per_id = 3 * sizeof(struct rte_pmd_efa_rdma_completion) + sizeof(uint16_t);
	struct efa_rdmaq *queue = rte_zmalloc_socket("efa_rdmaq", sizeof(*queue) + depth * per_id,
						     RTE_CACHE_LINE_SIZE, socket);

	if (queue == NULL) {
		EFA_LOG(ERR, port->name, "no memory for RDMA queue %u; give DPDK more on socket %d",
			id, socket);
		return NULL;
	}
	efa_qp_init(&queue->qp);
	queue->slots = (void *)(queue + 1);
	queue->kept = queue->slots + depth;
	queue->free_ids = (void *)(queue->kept + 2 * (size_t)depth);
	queue->port = port;
	queue->id = id;
	queue->depth = depth;
	queue->max_length = port->hw.attr.max_rdma_size;
	queue->can_post[RTE_PMD_EFA_RDMA_READ] = port->hw.attr.rdma_read;
	queue->can_post[RTE_PMD_EFA_RDMA_WRITE] = port->hw.attr.rdma_write;
	queue->stats = &port->rdma[id].stats;
	reset_ids(queue);
	return queue;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rdma_queue_setup)
int
rte_pmd_efa_rdma_queue_setup(uint16_t port_id, uint16_t queue_id, uint16_t nb_desc, int socket_id)
{
	struct efa_rdmaq *queue;
	struct efa_port *port;
	int ret = get_rdma_port(port_id, &port);

	if (ret != 0)
		return ret;
	if (queue_id >= EFA_MAX_RDMA_QUEUES || nb_desc == 0 || nb_desc > efa_max_send_desc(port)) {
		EFA_LOG(ERR, port->name,
			"RDMA queue %u with %u descriptors: there are %u queues, of 1 to %u descriptors",
			queue_id, nb_desc, EFA_MAX_RDMA_QUEUES, efa_max_send_desc(port));
		return -EINVAL;
	}
	if (port->rdma[queue_id].counters.started)
		return -EBUSY;
	if (port->rdma[queue_id].queue != NULL)
		release(port->rdma[queue_id].queue);
	queue = queue_alloc(port, queue_id, nb_desc, socket_id);
	if (queue == NULL)
		return -ENOMEM;

	efa_port_lock(port);
	ret = efa_buffer_alloc(&queue->recv_buffer, &port->hw, RTE_CACHE_LINE_SIZE);
	if (ret == 0)
		ret = efa_queue_counters_init(
			port, &port->rdma[queue_id].counters,
			(port->hw.attr.rdma_read ? RTE_PMD_EFA_COUNT_READ : 0) |
				(port->hw.attr.rdma_write ? RTE_PMD_EFA_COUNT_WRITE : 0));
	if (ret == 0)
		port->rdma[queue_id].queue = queue;
	efa_port_unlock(port);
	if (ret != 0) {
		queue_free(queue);
		return ret;
	}
	queue->own_counter = port->rdma[queue_id].counters.own;
	efa_rdma_queues[port_id][queue_id] = queue;
	return 0;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rdma_queue_start)
int
rte_pmd_efa_rdma_queue_start(uint16_t port_id, uint16_t queue_id)
{
	struct efa_rdmaq *queue;
	int ret = get_queue(port_id, queue_id, &queue);

	return ret != 0 ? ret : start(queue);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rdma_queue_stop)
int
rte_pmd_efa_rdma_queue_stop(uint16_t port_id, uint16_t queue_id)
{
	struct efa_rdmaq *queue;
	int ret = get_queue(port_id, queue_id, &queue);

	if (ret == 0)
		stop(queue);
	return ret;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rdma_queue_release)
int
rte_pmd_efa_rdma_queue_release(uint16_t port_id, uint16_t queue_id)
{
	struct efa_rdmaq *queue;
	int ret = get_queue(port_id, queue_id, &queue);

	if (ret == 0)
		release(queue);
	return ret;
}

int
efa_rdma_queues_recover(struct efa_port *port)
{
	int ret = 0;

	for (unsigned int id = 0; id < EFA_MAX_RDMA_QUEUES && ret == 0; id++) {
		struct efa_rdmaq *queue = port->rdma[id].queue;
		bool failed;

		efa_port_lock(port);
		failed = queue != NULL && efa_qp_has_failed(&queue->qp);
		efa_port_unlock(port);
		if (failed || (queue != NULL && queue->owed_start)) {
			stop(queue);
			ret = start(queue);
			queue->owed_start = ret != 0;
		}
	}
	return ret;
}

void
efa_rdma_queues_release(struct efa_port *port)
{
	for (unsigned int id = 0; id < EFA_MAX_RDMA_QUEUES; id++)
		if (port->rdma[id].queue != NULL)
			release(port->rdma[id].queue);
}
