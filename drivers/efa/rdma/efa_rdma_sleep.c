/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Sleeping until an RDMA queue has a completion. */

#include <errno.h>
#include <poll.h>

#include "common/efa_time.h"
#include "efa_rdma.h"
#include "hw/efa_ring.h"

int
efa_rdma_arm(struct efa_rdmaq *rdmaq)
{
	if (rdmaq->events.channel == NULL)
		return -ENOTSUP;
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
	const uint64_t start_us = efa_now_us();
	struct pollfd fds[RTE_PMD_EFA_MAX_RAILS];

	/* An event may be left from a completion that has been polled since, so look again after
	 * each. */
	for (;;) {
		uint64_t left_us = timeout_us - RTE_MIN(timeout_us, efa_now_us() - start_us);
		unsigned int nb_fds = 0;

		for (unsigned int i = 0; i < count; i++) {
			const int ret = efa_rdma_arm(queues[i]);

			if (ret > 0 || (ret < 0 && count == 1))
				return RTE_MIN(ret, 0);
			if (ret == 0)
				fds[nb_fds++] = (struct pollfd){queues[i]->events.fd, POLLIN};
		}
		if (left_us == 0)
			return -ETIMEDOUT;
		if (ppoll(fds, nb_fds,
			  &(struct timespec){(time_t)(left_us / US_PER_S),
					     (long)(left_us % US_PER_S * (NS_PER_S / US_PER_S))},
			  NULL) < 0)
			return -errno;
	}
}
