/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_PROGRESS_H
#define TEST_EFA_PROGRESS_H

/* Prints how a test is going from a thread of its own, so that the test never waits for stderr. */

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "common/test.h"

struct progress {
	const struct test *test;
	uint64_t interval_ms;
	_Atomic uint64_t sent;
	_Atomic uint64_t received;
	_Atomic uint64_t slowest_ns; /* since the last line */
	bool running;
	sem_t stop;
	pthread_t thread;
};

/* An interval of 0 prints nothing. */
void progress_start(struct progress *progress, const struct test *test, uint64_t interval_ms);
void progress_stop(struct progress *progress);

static inline void
progress_update(struct progress *progress, uint64_t sent, uint64_t received, uint64_t slowest_ns)
{
	if (slowest_ns > atomic_load_explicit(&progress->slowest_ns, memory_order_relaxed))
		atomic_store_explicit(&progress->slowest_ns, slowest_ns, memory_order_relaxed);
	atomic_store_explicit(&progress->sent, sent, memory_order_relaxed);
	atomic_store_explicit(&progress->received, received, memory_order_relaxed);
}

#endif /* TEST_EFA_PROGRESS_H */
