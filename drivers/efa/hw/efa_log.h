/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_LOG_H
#define EFA_LOG_H

#include <rte_common.h>
#include <rte_log.h>

extern int efa_logtype;

/* One line about a port; name is the port's. */
#define EFA_LOG(level, name, ...)                                                                  \
	rte_log(RTE_LOG_##level, efa_logtype,                                                      \
		RTE_FMT("EFA: %s: " RTE_FMT_HEAD(__VA_ARGS__, ) "\n", name,                        \
			RTE_FMT_TAIL(__VA_ARGS__, )))

#endif /* EFA_LOG_H */
