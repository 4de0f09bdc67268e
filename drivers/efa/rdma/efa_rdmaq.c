/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* An RDMA queue's life: set-up, start, stop and release. */

#include <rte_bitops.h>
#include <rte_malloc.h>

#include "ctrl/efa_announce.h"
#include "ctrl/efa_counter_ctrl.h"
#include "efa_rdmaq.h"
#include "efa_transfer.h"

/* The queue pair is deeper than nb_desc, so that three peers can each have as much. */
#define SLOTS_PER_DESC 4u
/* A renewal waits so long for the peers to hear of its start, and of its end. */
#define RENEWAL_START_MS 200
#define RENEWAL_END_MS 50
/* Then it waits this long, for what the peers had sent before they heard. */
#define RENEWAL_QUIET_US 2000
#define SMALL_WRITE_FLAGS                                                                          \
	(RTE_PMD_EFA_RDMA_QUEUE_F_RATE_HINT | RTE_PMD_EFA_RDMA_QUEUE_F_LOW_LATENCY)

struct efa_rdmaq *efa_rdma_queues[RTE_MAX_ETHPORTS][EFA_MAX_RDMA_QUEUES];

static void
efa_rdmaq_bind_counters(struct efa_rdmaq_ctrl *ctrl)
{
	static const uint32_t counted_as[EFA_RDMA_KINDS] = {
		[RTE_PMD_EFA_RDMA_READ] = RTE_PMD_EFA_COUNT_READ,
		[RTE_PMD_EFA_RDMA_WRITE] = RTE_PMD_EFA_COUNT_WRITE,
		[RTE_PMD_EFA_RDMA_IMM] = RTE_PMD_EFA_COUNT_RECV,
	};
	const struct efa_queue *queue = &ctrl->base;
	struct efa_rdmaq *rdmaq = &ctrl->rdmaq;

	for (unsigned int kind = 0; kind < EFA_RDMA_KINDS; kind++) {
		struct efa_counter *counter = efa_queue_counter(queue, counted_as[kind]);

		rdmaq->counters[kind] = counter;
		rdmaq->software_counters[kind] =
			kind == RTE_PMD_EFA_RDMA_IMM ? counter : efa_counter_if_software(counter);
	}
	rdmaq->own_counter_sees_all = efa_counter_is_hardware(rdmaq->own_counter) &&
				      queue->attached[rte_bsf32(RTE_PMD_EFA_COUNT_READ)] == NULL &&
				      queue->attached[rte_bsf32(RTE_PMD_EFA_COUNT_WRITE)] == NULL;
	rdmaq->counter_at_start = efa_counter_device_total(rdmaq->own_counter);
}

static int
efa_rdmaq_create_qp(struct efa_rdmaq_ctrl *ctrl)
{
	struct efa_qp_conf conf = efa_queue_qp_conf(&ctrl->base);
	struct efa_port *port = ctrl->base.port;
	struct efa_rdmaq *rdmaq = &ctrl->rdmaq;
	int ret;

	conf.rdma = true;
	conf.low_latency = (ctrl->flags & RTE_PMD_EFA_RDMA_QUEUE_F_LOW_LATENCY) != 0;
	conf.inline_write = rdmaq->max_inline != 0;
	/* Inline writes need entries of 128 bytes, which only libefa writes. */
	conf.direct &= !conf.inline_write;
	conf.rate_hint = rdmaq->write_hint != 0 && !conf.direct;
	conf.events = rdmaq->events.channel != NULL ? &rdmaq->events : NULL;
	conf.send_depth = rte_align32pow2(RTE_MAX(rdmaq->nb_slots, (uint16_t)EFA_MIN_DESC));
	if (port->shared->attr.rdma_write)
		conf.recv_depth = rte_align32pow2(RTE_MAX(rdmaq->depth, (uint16_t)EFA_MIN_DESC));
	/* No source says whether the device counts an immediate as a receive, so software does. */
	conf.cntrs[rte_bsf32(RTE_PMD_EFA_COUNT_RECV)] = NULL;
	ret = efa_queue_create_qp(&ctrl->base, &conf);
	if (ret != 0)
		return ret;
	efa_rdmaq_bind_counters(ctrl);
	rdmaq->read_position = 0;
	rdmaq->nb_recvs = 0;
	rdmaq->recv_depth = port->shared->attr.rdma_write ? rdmaq->depth : 0;
	efa_rdma_post_recvs(rdmaq);
	return 0;
}

static int
efa_rdmaq_offer(struct efa_rdmaq_ctrl *ctrl)
{
	struct efa_queue *queue = &ctrl->base;

	if (efa_rdma_targets_publish(ctrl) != 0) {
		EFA_LOG(ERR, queue->port->name, "no memory for the peers of RDMA queue %u",
			queue->id);
		return -ENOMEM;
	}
	efa_queue_set_state(queue, EFA_QUEUE_STARTED);
	efa_announce_rdma_queue(queue->port, queue->id, queue->qp);
	efa_announce_rail(queue->port, queue->id, ctrl->rails != NULL);
	return 0;
}

static void
efa_rdmaq_destroy_qp(struct efa_rdmaq *rdmaq)
{
	efa_qp_destroy(&rdmaq->qp);
	rdmaq->recv_depth = 0;
}

/* The caller holds the device lock, and tells the peers afterwards. */
static int
efa_rdmaq_bring_up(struct efa_rdmaq_ctrl *ctrl)
{
	int ret = efa_rdmaq_create_qp(ctrl);

	if (ret == 0) {
		efa_port_lock(ctrl->base.port);
		ret = efa_rdmaq_offer(ctrl);
		efa_port_unlock(ctrl->base.port);
	}
	if (ret != 0)
		efa_rdmaq_destroy_qp(&ctrl->rdmaq);
	return ret;
}

/* Take the queue back from the admin thread, or wait until that has finished with it. */
static void
efa_rdmaq_reclaim(struct efa_rdmaq_ctrl *ctrl)
{
	efa_device_lock(ctrl->base.port);
	EFA_STORE(&ctrl->rdmaq.wants_renewal, false);
	efa_device_unlock(ctrl->base.port);
}

int
efa_rdmaq_start(struct efa_rdmaq_ctrl *ctrl)
{
	struct efa_port *port = ctrl->base.port;
	int ret;

	efa_rdmaq_reclaim(ctrl);
	ctrl->rdmaq.lacks_qp = false;
	if (efa_queue_is_started(ctrl))
		return 0;
	efa_device_lock(port);
	ret = efa_rdmaq_bring_up(ctrl);
	efa_device_unlock(port);
	efa_commit(port);
	return ret;
}

static void
efa_rdmaq_reset_ids(struct efa_rdmaq *rdmaq)
{
	for (uint16_t i = 0; i < rdmaq->nb_slots; i++)
		rdmaq->free_ids[i] = (uint16_t)((rdmaq->nb_slots - 1u - i) * EFA_RDMA_ID_STEP);
	rdmaq->nb_free = rdmaq->nb_slots;
}

static void
efa_rdmaq_cancel_unfinished(struct efa_rdmaq *rdmaq)
{
	/* A slot in use has status 0. */
	for (uint32_t i = 0; i < rdmaq->nb_free; i++)
		efa_rdma_slot(rdmaq->slots, rdmaq->free_ids[i])->completion.status = 1;
	for (struct efa_rdma_slot *slot = rdmaq->slots; slot != rdmaq->slots + rdmaq->nb_slots;
	     slot++) {
		if (slot->completion.status != 0)
			continue;
		efa_rdma_release_share(rdmaq, slot);
		efa_stat_add(&rdmaq->peers[slot->peer_id].errors, 1);
		efa_rdma_fail(rdmaq, slot->completion, -ECANCELED);
	}
	efa_stat_add(&rdmaq->stats->canceled, rdmaq->nb_slots - rdmaq->nb_free);
	efa_rdmaq_reset_ids(rdmaq);
}

/* Whether a program's hardware counter may miss the operations that the device would flush. */
static bool
efa_rdmaq_flush_may_miscount(const struct efa_rdmaq_ctrl *ctrl)
{
	const struct efa_rdmaq *rdmaq = &ctrl->rdmaq;

	if (ctrl->rails != NULL || rdmaq->nb_free == rdmaq->nb_slots)
		return false;
	for (unsigned int kind = 0; kind < EFA_RDMA_KINDS; kind++)
		if (rdmaq->counters[kind] != rdmaq->software_counters[kind])
			return true;
	return false;
}

/* It needs the device lock. */
static void
efa_rdmaq_take_down(struct efa_rdmaq_ctrl *ctrl)
{
	struct efa_rdmaq *rdmaq = &ctrl->rdmaq;
	struct efa_port *port = ctrl->base.port;

	/* First, so that the control thread looks at its ring no more. */
	efa_port_lock(port);
	efa_queue_set_state(&ctrl->base, EFA_QUEUE_STOPPED);
	efa_port_unlock(port);
	if (!efa_rdmaq_flush_may_miscount(ctrl))
		efa_qp_refuse_messages(&rdmaq->qp);
	efa_qp_halt(&rdmaq->qp);
	efa_rdma_drain_ring(rdmaq);
	efa_rdmaq_cancel_unfinished(rdmaq);
	efa_rdmaq_destroy_qp(rdmaq);
	rdmaq->life++;
	efa_port_lock(port);
	efa_rdma_targets_clear(ctrl);
	for (uint16_t id = 0; id < EFA_MAX_PEERS; id++)
		efa_rdma_stall_forget(ctrl, id);
	efa_port_unlock(port);
}

void
efa_rdmaq_stop(struct efa_rdmaq_ctrl *ctrl)
{
	uint64_t deadline_ms = efa_now_ms() + EFA_DRAIN_MS;
	struct efa_rdmaq *rdmaq = &ctrl->rdmaq;
	struct efa_port *port = ctrl->base.port;

	efa_rdmaq_reclaim(ctrl);
	rdmaq->lacks_qp = false;
	if (!efa_queue_is_started(ctrl))
		return;
	efa_port_lock(port);
	efa_announce_rdma_queue(port, ctrl->base.id, NULL);
	efa_announce_rail(port, ctrl->base.id, false);
	efa_port_unlock(port);
	efa_commit(port);
	for (;; rte_delay_us_sleep(100)) {
		efa_rdma_drain_ring(rdmaq);
		if (rdmaq->nb_free == rdmaq->nb_slots || efa_now_ms() >= deadline_ms)
			break;
	}

	efa_device_lock(port);
	efa_rdmaq_take_down(ctrl);
	efa_device_unlock(port);
}

/* As efa_commit(), but a peer that is cut off must not hold the rails up for long. */
static void
efa_rdmaqs_announce(struct efa_port *port, uint64_t wait_ms)
{
	const uint64_t deadline_ms = efa_now_ms() + wait_ms;

	efa_port_lock(port);
	efa_announce(port);
	while (!efa_sessions_acked(&port->peers, false) && efa_now_ms() < deadline_ms) {
		efa_port_unlock(port);
		rte_delay_us_sleep(200);
		efa_port_lock(port);
	}
	efa_port_unlock(port);
}

static void
efa_rdmaq_renew(struct efa_rdmaq_ctrl *ctrl)
{
	struct efa_port *port = ctrl->base.port;

	if (efa_queue_is_started(ctrl)) {
		EFA_LOG(NOTICE, port->name,
			"RDMA queue %u has failed, or holds operations that do not end; "
			"its queue pair is made anew",
			ctrl->base.id);
		efa_rdmaq_take_down(ctrl);
	}
	ctrl->rdmaq.lacks_qp = EFA_LOAD(&port->shared->removed) || efa_rdmaq_bring_up(ctrl) != 0;
	if (!ctrl->rdmaq.lacks_qp)
		return;
	efa_port_lock(port);
	efa_announce_rail(port, ctrl->base.id, false);
	efa_port_unlock(port);
}

void
efa_rdmaqs_renew(struct efa_port *port)
{
	struct efa_rdmaq_ctrl *wanted[EFA_MAX_RDMA_QUEUES];
	unsigned int count = 0;

	/* The application may hold the lock for seconds. The next tick brings us back. */
	if (pthread_mutex_trylock(&port->device_lock) != 0)
		return;
	for (unsigned int id = 0; id < EFA_MAX_RDMA_QUEUES; id++)
		/* Pairs with the store in efa_rail_hand_over(). */
		if (port->rdma[id] != NULL &&
		    EFA_LOAD_ACQUIRE(&efa_rdmaq_at(port, id)->rdmaq.wants_renewal))
			wanted[count++] = efa_rdmaq_at(port, id);
	if (count != 0) {
		/* They stay rails, so the peers hold their work back, and do not fail it. */
		efa_port_lock(port);
		for (unsigned int i = 0; i < count; i++)
			efa_announce_rdma_queue(port, wanted[i]->base.id, NULL);
		efa_port_unlock(port);
		efa_rdmaqs_announce(port, RENEWAL_START_MS);
		rte_delay_us_sleep(RENEWAL_QUIET_US);
		for (unsigned int i = 0; i < count; i++)
			efa_rdmaq_renew(wanted[i]);
		efa_rdmaqs_announce(port, RENEWAL_END_MS);
	}
	for (unsigned int i = 0; i < count; i++)
		/* Pairs with the load in efa_rail_is_here(). */
		EFA_STORE_RELEASE(&wanted[i]->rdmaq.wants_renewal, false);
	efa_device_unlock(port);
}

static void
efa_rdmaq_free(struct efa_rdmaq_ctrl *ctrl)
{
	efa_cq_events_close(&ctrl->rdmaq.events);
	efa_buffer_free(&ctrl->rdmaq.recv_buffer, ctrl->rdmaq.adapter);
	rte_free(ctrl);
}

/* rte_pmd_efa_rails_destroy() may free the set as soon as this has stored. Pairs with its load. */
static void
efa_rdmaq_leave_rails(struct efa_rdmaq_ctrl *ctrl)
{
	struct efa_rail *rail = ctrl->rails->rails;

	while (rail->port_id != ctrl->base.port->id || rail->queue_id != ctrl->base.id)
		rail++;
	EFA_STORE_RELEASE(&rail->queue, NULL);
}

void
efa_rdmaq_release(struct efa_port *port, uint16_t id)
{
	struct efa_rdmaq_ctrl *ctrl = efa_rdmaq_at(port, id);

	if (ctrl == NULL)
		return;
	if (ctrl->rails != NULL)
		efa_guard_close(&ctrl->rails->guard);
	efa_rdmaq_stop(ctrl);
	efa_rdma_queues[port->id][id] = NULL;
	efa_device_lock(port);
	efa_port_lock(port);
	EFA_FOREACH_PEER(peer, &port->peers) {
		peer->totals.rdma_ops += ctrl->rdmaq.peers[peer->id].ops;
		peer->totals.rdma_errors += ctrl->rdmaq.peers[peer->id].errors;
	}
	port->rdma[id] = NULL;
	efa_port_unlock(port);
	efa_counter_close(ctrl->base.own);
	efa_device_unlock(port);
	if (ctrl->rails != NULL)
		efa_rdmaq_leave_rails(ctrl);
	efa_rdmaq_free(ctrl);
}

/* Entries for inline writes are twice as long, so the device has room for half as many. */
uint32_t
efa_rdmaq_max_slots(const struct efa_port *port, uint32_t flags)
{
	const bool is_wide = (flags & RTE_PMD_EFA_RDMA_QUEUE_F_LOW_LATENCY) != 0 &&
			     port->shared->attr.max_inline_write != 0;

	return efa_max_send_desc(port) / (is_wide ? 2 : 1);
}

static struct efa_rdmaq_ctrl *
efa_rdmaq_alloc(struct efa_port *port, uint16_t id, uint16_t depth, int socket, uint32_t flags)
{
	const size_t nb_slots = RTE_MIN(SLOTS_PER_DESC * depth, efa_rdmaq_max_slots(port, flags));
	const size_t arrays = nb_slots * (sizeof(struct efa_rdma_slot) + sizeof(uint16_t) +
					  sizeof(struct rte_pmd_efa_rdma_completion)) +
			      depth * sizeof(struct efa_rdma_immediate);
	struct efa_rdmaq_ctrl *ctrl = rte_zmalloc_socket("efa_rdmaq", sizeof(*ctrl) + arrays,
							 RTE_CACHE_LINE_SIZE, socket);
	const struct efa_adapter_attr *attr = &port->shared->attr;
	struct efa_rdmaq *rdmaq;

	if (ctrl == NULL) {
		EFA_LOG(ERR, port->name, "no memory for RDMA queue %u; give DPDK more on socket %d",
			id, socket);
		return NULL;
	}
	rdmaq = &ctrl->rdmaq;
	ctrl->base = (struct efa_queue){
		.port = port, .qp = &rdmaq->qp, .type = RTE_PMD_EFA_QUEUE_RDMA, .id = id};
	ctrl->base.own_ops = (attr->rdma_read ? RTE_PMD_EFA_COUNT_READ : 0) |
			     (attr->rdma_write ? RTE_PMD_EFA_COUNT_WRITE : 0);
	efa_qp_init(&rdmaq->qp);
	rdmaq->slots = (void *)(ctrl + 1);
	rdmaq->kept_ops = (void *)(rdmaq->slots + nb_slots);
	rdmaq->kept_imms = (void *)(rdmaq->kept_ops + nb_slots);
	rdmaq->free_ids = (void *)(rdmaq->kept_imms + depth);
	rdmaq->adapter = port->adapter;
	rdmaq->depth = depth;
	rdmaq->nb_slots = (uint16_t)nb_slots;
	rdmaq->max_length = attr->max_rdma_size;
	ctrl->flags = flags;
	if ((flags & RTE_PMD_EFA_RDMA_QUEUE_F_RATE_HINT) != 0)
		rdmaq->write_hint = EFA_WQE_RATE_HINT;
	if ((flags & RTE_PMD_EFA_RDMA_QUEUE_F_LOW_LATENCY) != 0)
		rdmaq->max_inline = attr->max_inline_write;
	rdmaq->tunes_writes = (flags & SMALL_WRITE_FLAGS) != 0;
	rdmaq->can_post[RTE_PMD_EFA_RDMA_READ] = attr->rdma_read;
	rdmaq->can_post[RTE_PMD_EFA_RDMA_WRITE] = attr->rdma_write;
	rdmaq->stats = &port->shared->rdma_stats[id];
	efa_rdmaq_reset_ids(rdmaq);
	return ctrl;
}

static int
efa_rdmaq_check_small_writes(const struct efa_port *port, uint16_t id, uint32_t flags)
{
	const struct efa_adapter_attr *attr = &port->shared->attr;

	if (flags == SMALL_WRITE_FLAGS) {
		EFA_LOG(ERR, port->name,
			"RDMA queue %u: give the rate hint or low latency, not both", id);
		return -EINVAL;
	}
	if (flags != 0 && !attr->rdma_write) {
		EFA_LOG(ERR, port->name,
			"RDMA queue %u has a flag for writes, but %s, with this rdma-core, has none",
			id, attr->ibdev);
		return -ENOTSUP;
	}
	if (flags == RTE_PMD_EFA_RDMA_QUEUE_F_RATE_HINT && !port->shared->direct &&
	    !attr->verbs_hints) {
		EFA_LOG(ERR, port->name,
			"RDMA queue %u: the rate hint needs the direct rings, or rdma-core 64", id);
		return -ENOTSUP;
	}
	return 0;
}

int
efa_rdmaq_check_conf(const struct efa_port *port, uint16_t id, uint16_t nb_desc, uint32_t flags)
{
	if (id >= EFA_MAX_RDMA_QUEUES || nb_desc == 0 ||
	    nb_desc > efa_rdmaq_max_slots(port, flags)) {
		EFA_LOG(ERR, port->name,
			"RDMA queue %u with %u descriptors: there are %u queues, of 1 to %u descriptors",
			id, nb_desc, EFA_MAX_RDMA_QUEUES, efa_rdmaq_max_slots(port, flags));
		return -EINVAL;
	}
	if ((flags & ~(RTE_PMD_EFA_RDMA_QUEUE_F_SLEEP | SMALL_WRITE_FLAGS)) != 0) {
		EFA_LOG(ERR, port->name, "RDMA queue %u has unknown flags, %#x", id, flags);
		return -EINVAL;
	}
	if ((flags & RTE_PMD_EFA_RDMA_QUEUE_F_SLEEP) != 0 && !efa_has_rx_interrupts(port)) {
		EFA_LOG(ERR, port->name, "RDMA queue %u cannot sleep: %s", id,
			efa_why_no_interrupts(port));
		return -ENOTSUP;
	}
	return efa_rdmaq_check_small_writes(port, id, flags & SMALL_WRITE_FLAGS);
}

int
efa_rdmaq_setup(struct efa_port *port, uint16_t id, uint16_t nb_desc, int socket, uint32_t flags,
		struct rte_pmd_efa_rails *rails)
{
	struct efa_rdmaq_ctrl *ctrl = efa_rdmaq_alloc(port, id, nb_desc, socket, flags);
	int ret;

	if (ctrl == NULL)
		return -ENOMEM;
	ctrl->rails = rails;
	ret = efa_buffer_alloc(&ctrl->rdmaq.recv_buffer, port->adapter, RTE_CACHE_LINE_SIZE);
	if (ret == 0 && (flags & RTE_PMD_EFA_RDMA_QUEUE_F_SLEEP) != 0)
		ret = efa_cq_events_open(&ctrl->rdmaq.events, port->adapter);
	if (ret != 0) {
		efa_rdmaq_free(ctrl);
		return ret;
	}
	efa_device_lock(port);
	efa_queue_init(&ctrl->base);
	efa_port_lock(port);
	port->rdma[id] = &ctrl->base;
	efa_port_unlock(port);
	efa_device_unlock(port);
	ctrl->rdmaq.own_counter = &ctrl->base.own->base;
	if (rails == NULL)
		efa_rdma_queues[port->id][id] = &ctrl->rdmaq;
	return 0;
}

int
efa_rdmaq_recover(struct efa_rdmaq_ctrl *ctrl)
{
	int ret;

	efa_rdmaq_reclaim(ctrl);
	if (!efa_qp_has_failed(&ctrl->rdmaq.qp) && !ctrl->rdmaq.lacks_qp)
		return 0;
	efa_rdmaq_stop(ctrl);
	ret = efa_rdmaq_start(ctrl);
	ctrl->rdmaq.lacks_qp = ret != 0;
	return ret;
}
