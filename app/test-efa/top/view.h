/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_VIEW_H
#define TEST_EFA_VIEW_H

/* What top shows of one port. */

#include <stdio.h>

#include "common/util.h"

/*
 * Each reading has the port's "info", "xstats" and "peers", as telemetry gives them. At most
 * max_peers peers are listed, the slowest first.
 */
void view_print(FILE *out, json_t *now, const json_t *before, double seconds, size_t max_peers);

#endif /* TEST_EFA_VIEW_H */
