/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef RIG_CLOCK_H
#define RIG_CLOCK_H

/* The driver's files that look at the time are compiled again behind this, to get the rig's. */

#include <time.h>

#include <rte_config.h>
#include <rte_cycles.h>

uint64_t rig_cycles(void);
int rig_clock_gettime(struct timespec *now);

#define clock_gettime(clock, now) rig_clock_gettime(now)
#define rte_rdtsc() rig_cycles()
#define rte_get_timer_cycles() rig_cycles()
#define rte_get_tsc_hz() US_PER_S
#define rte_get_timer_hz() US_PER_S

#endif /* RIG_CLOCK_H */
