/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Finding out what the rdma-core in this process has, and looking up its optional parts. */

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include <rte_errno.h>
#include <rte_string_fns.h>

#include "common/efa_log.h"
#include "efa_verbs.h"

static struct efa_optional_verbs optional;

/* By version, so that a vendor's early copy of a function, with another ABI, is not taken. */
#define FIND(member, symbol, version)                                                              \
	((optional.member = (__typeof__(optional.member))dlvsym(RTLD_DEFAULT, symbol, version)) != \
	 NULL)

static uint32_t
efa_built_features(void)
{
	uint32_t features = RTE_PMD_EFA_LIB_CLEAN_CLOSE;

#ifdef HAVE_EFADV_RDMA_WRITE
	features |= RTE_PMD_EFA_LIB_RDMA_WRITE;
#endif
#ifdef HAVE_EFADV_SL
	features |= RTE_PMD_EFA_LIB_SERVICE_LEVEL;
#endif
#ifdef HAVE_EFADV_QUERY_QP_WQS
	features |= RTE_PMD_EFA_LIB_DIRECT;
#endif
#ifdef HAVE_EFADV_CQ_DOORBELL
	features |= RTE_PMD_EFA_LIB_DIRECT_INTR;
#endif
#ifdef HAVE_EFADV_INLINE_WRITE
	features |= RTE_PMD_EFA_LIB_INLINE_WRITE;
#endif
#ifdef HAVE_EFADV_HINTS
	features |= RTE_PMD_EFA_LIB_RATE_HINT;
#endif
#ifdef HAVE_EFADV_COMP_CNTR
	features |= RTE_PMD_EFA_LIB_HW_COUNTERS;
#endif
	return features;
}

/* libefa.so.1.2.44.8 is release 44, update 8. Both stay as they are if the name does not tell. */
static void
efa_read_release(uint32_t *release, uint32_t *update)
{
	char path[PATH_MAX], *fields[6];
	Dl_info file;

	if (dladdr(dlsym(RTLD_DEFAULT, "efadv_query_device"), &file) == 0 ||
	    realpath(file.dli_fname, path) == NULL ||
	    rte_strsplit(basename(path), NAME_MAX, fields, RTE_DIM(fields), '.') != RTE_DIM(fields))
		return;
	*release = (uint32_t)strtoul(fields[4], NULL, 10);
	*update = (uint32_t)strtoul(fields[5], NULL, 10);
}

/* Whether a stable branch has "efa: Fix CQ doorbell unmap on CQ destroy", which came in 56. */
static bool
efa_has_doorbell_backport(uint32_t release, uint32_t update)
{
	static const uint8_t first_update[] = {[44] = 8, 7, 6, 5, 4, 4, 3, 3, 2, 2, 1, 1};

	return release < RTE_DIM(first_update) && first_update[release] != 0 &&
	       update >= first_update[release];
}

/*
 * Vendors ship features ahead of their release numbers, so symbols decide. A feature that came with
 * no symbol is proved by the next one to come, or else by the number.
 */
static void
efa_describe_library(struct rte_pmd_efa_library_info *library)
{
	static const struct {
		const char *symbol;
		const char *version;
		uint32_t feature;
		uint32_t release; /* 0 if the symbol came with the feature */
	} proofs[] = {
		{"efadv_query_mr", "EFA_1.3", RTE_PMD_EFA_LIB_RDMA_WRITE, 46},
		{"efadv_query_cq", "EFA_1.4", RTE_PMD_EFA_LIB_SERVICE_LEVEL, 55},
		{"efadv_query_cq", "EFA_1.4", RTE_PMD_EFA_LIB_CLEAN_CLOSE, 56},
		{"efadv_query_cq", "EFA_1.4", RTE_PMD_EFA_LIB_DIRECT},
		{"efadv_get_max_sq_depth", "EFA_1.5", RTE_PMD_EFA_LIB_DIRECT_INTR, 60},
		{"efadv_get_max_sq_depth", "EFA_1.5", RTE_PMD_EFA_LIB_INLINE_WRITE},
		{"efadv_qp_from_ibv_qp_ex", "EFA_1.6", RTE_PMD_EFA_LIB_RATE_HINT},
		{"efadv_create_comp_cntr", "EFA_1.7", RTE_PMD_EFA_LIB_HW_COUNTERS},
	};
	uint32_t update = 0;

	library->built = efa_built_features();
	efa_read_release(&library->release, &update);
	for (unsigned int i = 0; i < RTE_DIM(proofs); i++)
		if (dlvsym(RTLD_DEFAULT, proofs[i].symbol, proofs[i].version) != NULL ||
		    (proofs[i].release != 0 && library->release >= proofs[i].release))
			library->loaded |= proofs[i].feature;
	if (efa_has_doorbell_backport(library->release, update))
		library->loaded |= RTE_PMD_EFA_LIB_CLEAN_CLOSE;
}

static void
efa_find_optional_verbs(void)
{
	efa_describe_library(&optional.library);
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
	if (!optional.has_cntrs)
		optional.library.loaded &= ~RTE_PMD_EFA_LIB_HW_COUNTERS;
#endif
}

const struct efa_optional_verbs *
efa_optional_verbs(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, efa_find_optional_verbs);
	return &optional;
}

const struct rte_pmd_efa_library_info *
efa_library(void)
{
	return &efa_optional_verbs()->library;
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
