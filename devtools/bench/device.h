/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The device, played by the measuring thread on rings that the simulator lends it. */

#ifndef BENCH_DEVICE_H
#define BENCH_DEVICE_H

#include "bench.h"

/* Returns once the simulator has served what was posted before the call. */
void device_await_simulator(void);
/* From now on only device_serve() moves this process's data. Control channels are not taken. */
void device_take_over(const struct bench_case *test);
/*
 * Carries out all that is posted, or for a case that is behind what one microsecond allows. It
 * makes no system call, and returns how many messages have arrived, but for credits and notes. If
 * cold, what it writes is then in no cache.
 */
unsigned int device_serve(bool cold);
/* Whether all that has been posted has completed. */
bool device_is_idle(void);

#endif /* BENCH_DEVICE_H */
