/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Waiting for the simulated device, without touching any queue of the path under test. */

#ifndef BENCH_DEVICE_H
#define BENCH_DEVICE_H

void device_open(void);
/* Returns once the device has dealt with what was posted before the call. */
void device_wait(unsigned int trips);
void device_close(void);

#endif /* BENCH_DEVICE_H */
