/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_THREAD_H
#define EFA_THREAD_H

/* A thread on EAL's control CPUs, away from the lcores. DPDK 23.11 changed how to make one. */

#include <pthread.h>

#include <rte_lcore.h>
#include <rte_thread.h>

struct efa_thread {
	pthread_t id;
	void (*run)(void *arg);
	void *arg;
};

#ifdef RTE_THREAD_INTERNAL_NAME_SIZE
static inline uint32_t
#else
static inline void *
#endif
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
#ifdef RTE_THREAD_INTERNAL_NAME_SIZE
	rte_thread_t id = {0};
	int ret = rte_thread_create_internal_control(&id, name, efa_thread_main, thread);

	thread->id = (pthread_t)id.opaque_id;
	return ret > 0 ? -ret : ret;
#else
	return rte_ctrl_thread_create(&thread->id, name, NULL, efa_thread_main, thread);
#endif
}

static inline void
efa_thread_join(struct efa_thread *thread)
{
	pthread_join(thread->id, NULL);
}

#endif /* EFA_THREAD_H */
