/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_THREAD_H
#define EFA_THREAD_H

/* A thread on EAL's control CPUs, away from the lcores. */

#include "hw/efa_compat.h"

struct efa_thread {
	pthread_t id;
	void (*run)(void *arg);
	void *arg;
};

static inline efa_thread_result_t
efa_thread_main(void *arg)
{
	struct efa_thread *thread = arg;

	thread->run(thread->arg);
	return 0;
}

/* The name has at most 10 characters. Returns 0 or a negative errno. */
static inline int
efa_thread_start(struct efa_thread *thread, const char *name, void (*run)(void *arg), void *arg)
{
	thread->run = run;
	thread->arg = arg;
	return efa_control_thread_create(&thread->id, name, efa_thread_main, thread);
}

static inline void
efa_thread_join(struct efa_thread *thread)
{
	pthread_join(thread->id, NULL);
}

#endif /* EFA_THREAD_H */
