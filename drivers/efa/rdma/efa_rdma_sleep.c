/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Sleeping until an RDMA queue has a completion. */

#include <errno.h>
#include <poll.h>

#include "efa_rdma.h"
#include "hw/efa_ring.h"

int
efa_rdma_arm(struct efa_rdmaq *rdmaq)
{
	if (rdmaq->events.channel == NULL)
		return -ENOTSUP;
	/* The admin thread has the queue. The caller must poll, which takes it back. */
	if (EFA_LOAD_ACQUIRE(&rdmaq->wants_renewal))
		return 1;
	if (!efa_qp_is_live(&rdmaq->qp))
		return rdmaq->nb_kept != 0 ? 1 : -ENOTCONN;
	efa_cq_events_take(&rdmaq->events, &rdmaq->qp);
	efa_cq_arm(&rdmaq->qp);
	efa_cq_refresh(&rdmaq->qp);
	return rdmaq->nb_kept != 0 || efa_cq_has_entry(&rdmaq->qp.cq);
}

int
efa_rdma_sleep(struct efa_rdmaq *const *queues, unsigned int count, uint64_t timeout_us)
{
	const uint64_t sleep_us = RTE_MIN(timeout_us, (uint64_t)EFA_MAX_SLEEP_US);
	const struct timespec timeout = {.tv_nsec = (long)(sleep_us * (NS_PER_S / US_PER_S))};
	struct pollfd fds[RTE_PMD_EFA_MAX_RAILS];
	unsigned int nb_fds = 0;

	for (unsigned int i = 0; i < count; i++) {
		const int ret = efa_rdma_arm(queues[i]);

		if (ret > 0)
			return 0;
		if (ret == 0)
			fds[nb_fds++] = (struct pollfd){queues[i]->events.fd, POLLIN};
	}
	return ppoll(fds, nb_fds, &timeout, NULL) < 0 && errno == EINTR ? -EINTR : 0;
}
