/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The driver's log type. */

#include "efa_log.h"

RTE_LOG_REGISTER(efa_logtype, pmd.net.efa, NOTICE);
