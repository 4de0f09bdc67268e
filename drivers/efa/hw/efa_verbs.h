/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_VERBS_H
#define EFA_VERBS_H

/* Private to hw/: rdma-core, and the parts of it that the library in this process may lack. */

#include <errno.h>

#include <infiniband/efadv.h>
#include <infiniband/verbs.h>

#include "efa_adapter.h"
#include "rte_pmd_efa.h"

/*
 * A plugin that linked to these would not load beside an older rdma-core, so they are looked up.
 * Each group is whole or all NULL.
 */
struct efa_optional_verbs {
#ifdef HAVE_EFADV_QUERY_QP_WQS
	__typeof__(efadv_query_qp_wqs) *query_qp_wqs;
	__typeof__(efadv_query_cq) *query_cq;
#endif
#ifdef HAVE_EFADV_COMP_CNTR
	__typeof__(_ibv_query_comp_cntr_caps) *query_cntr_caps;
	__typeof__(efadv_create_comp_cntr) *create_cntr;
	__typeof__(ibv_destroy_comp_cntr) *destroy_cntr;
	__typeof__(ibv_qp_attach_comp_cntr) *attach_cntr;
#endif
#ifdef HAVE_EFADV_HINTS
	__typeof__(efadv_qp_from_ibv_qp_ex) *qp_from_qp_ex;
#endif
	struct rte_pmd_efa_library_info library;
	bool has_rings;
	bool has_hints;
	bool has_cntrs;
	bool keeps_undestroyed_queues;
};

const struct efa_optional_verbs *efa_optional_verbs(void);

/* The negative errno of a verbs call that has just returned NULL. */
static inline int
efa_verbs_errno(void)
{
	int ret = -errno;

	return ret < 0 ? ret : -EIO;
}

#define EFA_DESTROY_TRIES 3

#define EFA_DESTROY_WITHIN(tries, hw, destroy, object, what)                                       \
	do {                                                                                       \
		for (int left_ = (tries); efa_destroy_failed(hw, destroy(object), --left_, what);) \
			;                                                                          \
	} while (0)

/* A failed destroy is tried again, since the object keeps its protection domain and device open. */
#define EFA_DESTROY(...) EFA_DESTROY_WITHIN(EFA_DESTROY_TRIES, __VA_ARGS__)

/* For a queue pair or a completion queue. */
#define EFA_DESTROY_QUEUE(...)                                                                     \
	EFA_DESTROY_WITHIN(efa_optional_verbs()->keeps_undestroyed_queues ? EFA_DESTROY_TRIES : 1, \
			   __VA_ARGS__)

/* Logs a failure, and says whether to try again. */
bool efa_destroy_failed(const struct efa_adapter *hw, int error, int tries_left, const char *what);

void efa_ah_destroy_all(struct efa_adapter *hw);

/* Fill in attr.cntr_max and attr.max_cntrs. */
void efa_cntr_query(struct efa_adapter *hw);

struct efa_cntr;
int efa_cntr_attach(struct efa_cntr *cntr, struct ibv_qp *qp, uint32_t ops);

#endif /* EFA_VERBS_H */
