/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Looking up the optional parts of rdma-core. */

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include <rte_errno.h>

#include "common/efa_log.h"
#include "efa_verbs.h"

static struct efa_optional_verbs optional;

/* By version, so that a vendor's early copy of a function, with another ABI, is not taken. */
#define FIND(member, symbol, version)                                                              \
	((optional.member = (__typeof__(optional.member))dlvsym(RTLD_DEFAULT, symbol, version)) != \
	 NULL)

static void
efa_find_optional_verbs(void)
{
	/*
	 * Before rdma-core 48, libefa frees a queue's rings ahead of the destroy command, and would
	 * free them again at a second try. This is the first function to come after that.
	 */
	optional.keeps_undestroyed_queues =
		dlvsym(RTLD_DEFAULT, "efadv_query_mr", "EFA_1.3") != NULL;
#ifdef HAVE_EFADV_QUERY_QP_WQS
	optional.has_rings = FIND(query_qp_wqs, "efadv_query_qp_wqs", "EFA_1.4") &&
			     FIND(query_cq, "efadv_query_cq", "EFA_1.4");
#endif
#ifdef HAVE_EFADV_HINTS
	optional.has_hints = FIND(qp_from_qp_ex, "efadv_qp_from_ibv_qp_ex", "EFA_1.6");
#endif
#ifdef HAVE_EFADV_COMP_CNTR
	optional.has_cntrs = FIND(create_cntr, "efadv_create_comp_cntr", "EFA_1.7") &&
			     FIND(query_cntr_caps, "_ibv_query_comp_cntr_caps", "IBVERBS_1.18") &&
			     FIND(destroy_cntr, "ibv_destroy_comp_cntr", "IBVERBS_1.18") &&
			     FIND(attach_cntr, "ibv_qp_attach_comp_cntr", "IBVERBS_1.18");
#endif
}

const struct efa_optional_verbs *
efa_optional_verbs(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, efa_find_optional_verbs);
	return &optional;
}

bool
efa_destroy_failed(const struct efa_adapter *hw, int error, int tries_left, const char *what)
{
	bool again = tries_left > 0;

	if (error == 0)
		return false;
	EFA_LOG(ERR, hw->port_name, "cannot destroy %s: %s; %s", what, rte_strerror(abs(error)),
		again ? "trying again" : "the kernel frees it when the port closes");
	return again;
}
