/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The device, played by the measuring thread on rings that the simulator lends it. */

#ifndef BENCH_DEVICE_H
#define BENCH_DEVICE_H

#include <stdbool.h>

/* Returns once the simulator has served what was posted before the call. */
void device_await_simulator(void);
/* From now on only device_serve() moves this process's data. Control channels are not taken. */
void device_take_over(bool shuffle);
/*
 * Carries out all that is posted, with no system call, and returns the number of messages.
 * If cold, what it writes is then in no cache.
 */
unsigned int device_serve(bool cold);

#endif /* BENCH_DEVICE_H */
