/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The public calls on RDMA queues. */

#include "efa_rdma_port.h"
#include "efa_rdmaq.h"

static __rte_always_inline struct efa_rdmaq *
efa_rdma_find_queue(uint16_t port_id, uint16_t queue_id)
{
	if (unlikely(port_id >= RTE_MAX_ETHPORTS || queue_id >= EFA_MAX_RDMA_QUEUES))
		return NULL;
	return efa_rdma_queues[port_id][queue_id];
}

/* Find a queue of any kind, for a call that is no burst. */
static int
efa_rdma_get_queue(uint16_t port_id, uint16_t queue_id, struct efa_rdmaq_ctrl **ctrl)
{
	struct efa_port *port;
	int ret = efa_port_get_for_rdma(port_id, &port);

	if (ret != 0)
		return ret;
	*ctrl = queue_id < EFA_MAX_RDMA_QUEUES ? efa_rdmaq_at(port, queue_id) : NULL;
	return *ctrl != NULL ? 0 : -EINVAL;
}

/* The same, for a call that blocks. After a success, the caller must call efa_port_leave(). */
static int
efa_rdma_enter_queue(uint16_t port_id, uint16_t queue_id, struct efa_rdmaq_ctrl **ctrl)
{
	struct efa_port *port;
	int ret = efa_port_enter(port_id, &port);

	if (ret != 0)
		return ret;
	ret = efa_rdma_get_queue(port_id, queue_id, ctrl);
	if (ret != 0)
		efa_port_leave(port_id);
	return ret;
}

/* Why a burst has not found its queue. Rails are hidden, as their cookies are our own pointers. */
static __rte_noinline int
efa_rdma_why_missing(uint16_t port_id, uint16_t queue_id)
{
	struct efa_rdmaq_ctrl *ctrl;
	int ret = efa_rdma_get_queue(port_id, queue_id, &ctrl);

	return ret != 0 ? ret : -EBUSY;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rdma_queue_setup_flags)
int
rte_pmd_efa_rdma_queue_setup_flags(uint16_t port_id, uint16_t queue_id, uint16_t nb_desc,
				   int socket_id, uint32_t flags)
{
	struct efa_port *port;
	int ret = efa_port_enter(port_id, &port);

	if (ret != 0)
		return ret;
	ret = efa_rdmaq_check_conf(port, queue_id, nb_desc, flags);
	if (ret != 0)
		goto leave;
	if (efa_queue_is_started(port->rdma[queue_id]) ||
	    (port->rdma[queue_id] != NULL && efa_rdmaq_at(port, queue_id)->rails != NULL)) {
		ret = -EBUSY;
		goto leave;
	}
	efa_rdmaq_release(port, queue_id);
	ret = efa_rdmaq_setup(port, queue_id, nb_desc, socket_id, flags, NULL);
	if (ret == 0)
		efa_queues_list(port);
leave:
	efa_port_leave(port_id);
	return ret;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rdma_queue_setup)
int
rte_pmd_efa_rdma_queue_setup(uint16_t port_id, uint16_t queue_id, uint16_t nb_desc, int socket_id)
{
	return rte_pmd_efa_rdma_queue_setup_flags(port_id, queue_id, nb_desc, socket_id, 0);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rdma_queue_start)
int
rte_pmd_efa_rdma_queue_start(uint16_t port_id, uint16_t queue_id)
{
	struct efa_rdmaq_ctrl *ctrl;
	int ret = efa_rdma_enter_queue(port_id, queue_id, &ctrl);

	if (ret != 0)
		return ret;
	ret = efa_rdmaq_start(ctrl);
	efa_port_leave(port_id);
	return ret;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rdma_queue_stop)
int
rte_pmd_efa_rdma_queue_stop(uint16_t port_id, uint16_t queue_id)
{
	struct efa_rdmaq_ctrl *ctrl;
	int ret = efa_rdma_enter_queue(port_id, queue_id, &ctrl);

	if (ret != 0)
		return ret;
	efa_rdmaq_stop(ctrl);
	efa_port_leave(port_id);
	return 0;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rdma_queue_release)
int
rte_pmd_efa_rdma_queue_release(uint16_t port_id, uint16_t queue_id)
{
	struct efa_rdmaq_ctrl *ctrl;
	int ret = efa_rdma_enter_queue(port_id, queue_id, &ctrl);

	if (ret != 0)
		return ret;
	if (ctrl->rails == NULL)
		efa_rdmaq_release(ctrl->base.port, queue_id);
	else
		ret = -EBUSY;
	efa_port_leave(port_id);
	return ret;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rdma_read)
int
rte_pmd_efa_rdma_read(uint16_t port_id, uint16_t queue_id, const struct rte_pmd_efa_rdma_op *ops,
		      uint16_t nb_ops)
{
	struct efa_rdmaq *rdmaq = efa_rdma_find_queue(port_id, queue_id);

	return likely(rdmaq != NULL) ? efa_rdma_read(rdmaq, ops, nb_ops) :
				       efa_rdma_why_missing(port_id, queue_id);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rdma_write)
int
rte_pmd_efa_rdma_write(uint16_t port_id, uint16_t queue_id, const struct rte_pmd_efa_rdma_op *ops,
		       uint16_t nb_ops)
{
	struct efa_rdmaq *rdmaq = efa_rdma_find_queue(port_id, queue_id);

	return likely(rdmaq != NULL) ? efa_rdma_write(rdmaq, ops, nb_ops) :
				       efa_rdma_why_missing(port_id, queue_id);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rdma_write_imm)
int
rte_pmd_efa_rdma_write_imm(uint16_t port_id, uint16_t queue_id,
			   const struct rte_pmd_efa_rdma_op *ops, uint16_t nb_ops)
{
	struct efa_rdmaq *rdmaq = efa_rdma_find_queue(port_id, queue_id);

	return likely(rdmaq != NULL) ? efa_rdma_write_imm(rdmaq, ops, nb_ops) :
				       efa_rdma_why_missing(port_id, queue_id);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rdma_poll)
int
rte_pmd_efa_rdma_poll(uint16_t port_id, uint16_t queue_id,
		      struct rte_pmd_efa_rdma_completion *completions, uint16_t size)
{
	struct efa_rdmaq *rdmaq = efa_rdma_find_queue(port_id, queue_id);

	return likely(rdmaq != NULL) ? efa_rdma_poll(rdmaq, completions, size) :
				       efa_rdma_why_missing(port_id, queue_id);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rdma_wait)
int
rte_pmd_efa_rdma_wait(uint16_t port_id, uint16_t queue_id, struct rte_pmd_efa_counter *counter,
		      uint64_t threshold, uint64_t errors, uint64_t timeout_us)
{
	struct efa_rdmaq *rdmaq = efa_rdma_find_queue(port_id, queue_id);

	if (rdmaq == NULL)
		return efa_rdma_why_missing(port_id, queue_id);
	return efa_rdma_wait(rdmaq, counter != NULL ? efa_counter_of(counter) : rdmaq->own_counter,
			     threshold, errors, timeout_us);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rdma_poll_senders)
int
rte_pmd_efa_rdma_poll_senders(uint16_t port_id, uint16_t queue_id,
			      struct rte_pmd_efa_rdma_completion *completions, uint16_t *peer_ids,
			      uint16_t size)
{
	struct efa_rdmaq *rdmaq = efa_rdma_find_queue(port_id, queue_id);

	if (unlikely(rdmaq == NULL))
		return efa_rdma_why_missing(port_id, queue_id);
	return peer_ids != NULL || size == 0 ?
		       efa_rdma_poll_senders(rdmaq, completions, peer_ids, size) :
		       -EINVAL;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rdma_queue_fd)
int
rte_pmd_efa_rdma_queue_fd(uint16_t port_id, uint16_t queue_id)
{
	struct efa_rdmaq_ctrl *ctrl;
	int ret = efa_rdma_get_queue(port_id, queue_id, &ctrl);

	if (ret != 0)
		return ret;
	return ctrl->rdmaq.events.channel != NULL ? ctrl->rdmaq.events.fd : -ENOTSUP;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rdma_arm)
int
rte_pmd_efa_rdma_arm(uint16_t port_id, uint16_t queue_id)
{
	struct efa_rdmaq_ctrl *ctrl;
	int ret = efa_rdma_get_queue(port_id, queue_id, &ctrl);

	return ret != 0 ? ret : efa_rdma_arm(&ctrl->rdmaq);
}

/* An event may be left from a completion that has been polled since, so look again after each. */
static int
efa_rdma_sleep_until_ready(struct efa_rdmaq *rdmaq, const struct efa_guard *guard,
			   uint64_t timeout_us)
{
	const uint64_t start_us = efa_now_us();

	while (efa_guard_is_open(guard)) {
		const uint64_t waited_us = efa_now_us() - start_us;
		int ret = efa_rdma_arm(rdmaq);

		if (ret != 0)
			return RTE_MIN(ret, 0);
		if (waited_us >= timeout_us)
			return -ETIMEDOUT;
		ret = efa_rdma_sleep(&rdmaq, 1, timeout_us - waited_us);
		if (ret != 0)
			return ret;
	}
	return -ENODEV;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rdma_sleep)
int
rte_pmd_efa_rdma_sleep(uint16_t port_id, uint16_t queue_id, uint64_t timeout_us)
{
	struct efa_rdmaq_ctrl *ctrl;
	int ret = efa_rdma_enter_queue(port_id, queue_id, &ctrl);

	if (ret != 0)
		return ret;
	ret = efa_rdma_sleep_until_ready(&ctrl->rdmaq, &efa_port_guards[port_id], timeout_us);
	efa_port_leave(port_id);
	return ret;
}
