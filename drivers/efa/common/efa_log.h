/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_LOG_H
#define EFA_LOG_H

/* Logging. Each line is about a port, whose name comes first. */

#include "efa_compat.h"

extern int efa_logtype;
#define RTE_LOGTYPE_EFA efa_logtype

#define EFA_LOG(level, name, ...) RTE_LOG_LINE_PREFIX(level, EFA, "%s: ", name, __VA_ARGS__)

/* Debug lines of the data path. They are compiled out unless ethdev's are compiled in. */
#ifdef RTE_ETHDEV_DEBUG_RX
#define EFA_RX_LOG(...) EFA_LOG(DEBUG, __func__, __VA_ARGS__)
#else
#define EFA_RX_LOG(...) RTE_SET_USED(0)
#endif

#ifdef RTE_ETHDEV_DEBUG_TX
#define EFA_TX_LOG(...) EFA_LOG(DEBUG, __func__, __VA_ARGS__)
#else
#define EFA_TX_LOG(...) RTE_SET_USED(0)
#endif

#endif /* EFA_LOG_H */
