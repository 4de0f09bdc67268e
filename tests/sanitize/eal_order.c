/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Preloaded under TSan. EAL is not instrumented, and orders its threads with pipes and spinlocks
 * that TSan cannot see. This tells it of the orderings that EAL promises, and of no others.
 */

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/socket.h>

#include <rte_alarm.h>
#include <rte_launch.h>
#include <rte_malloc.h>
#include <rte_spinlock.h>

#define MAX_ALARMS 4096

/* Defined only in a process that has TSan. */
void __tsan_acquire(void *token) __attribute__((weak));
void __tsan_release(void *token) __attribute__((weak));

#define REAL(name) ((__typeof__(name) *)real(&real_##name, #name))
#define FINDS(name) static void *real_##name

static void *
real(void **found, const char *name)
{
	if (*found == NULL)
		*found = dlsym(RTLD_NEXT, name);
	return *found;
}

static void
acquire(void *token)
{
	if (__tsan_acquire != NULL)
		__tsan_acquire(token);
}

static void
release(void *token)
{
	if (__tsan_release != NULL)
		__tsan_release(token);
}

/*
 * EAL's clean-up cancels a thread that waits here. TSan ignores EAL's own calls, and dies if a
 * thread ends inside one, so this one must not seem to be EAL's.
 */
FINDS(recvmsg);
ssize_t
recvmsg(int fd, struct msghdr *message, int flags)
{
	ssize_t size = REAL(recvmsg)(fd, message, flags);

	rte_compiler_barrier(); /* against a tail call */
	return size;
}

/* The heap: a block's free comes before its next allocation. */

static char heap;

#define ALLOCATOR(name, parameters, ...)                                                           \
	FINDS(name);                                                                               \
	void *name parameters                                                                      \
	{                                                                                          \
		void *block = REAL(name)(__VA_ARGS__);                                             \
                                                                                                   \
		acquire(&heap);                                                                    \
		return block;                                                                      \
	}

ALLOCATOR(rte_malloc_socket, (const char *type, size_t size, unsigned int align, int socket), type,
	  size, align, socket)
ALLOCATOR(rte_zmalloc_socket, (const char *type, size_t size, unsigned int align, int socket), type,
	  size, align, socket)
ALLOCATOR(rte_malloc, (const char *type, size_t size, unsigned int align), type, size, align)
ALLOCATOR(rte_zmalloc, (const char *type, size_t size, unsigned int align), type, size, align)

FINDS(rte_free);
void
rte_free(void *block)
{
	release(&heap);
	REAL(rte_free)(block);
}

/* Alarms: setting one comes before its call, and the call before the return of a cancel. */

static struct alarm {
	rte_eal_alarm_callback callback;
	void *arg;
	char set, called;
} alarms[MAX_ALARMS];
static rte_spinlock_t alarms_lock;

static struct alarm *
alarm_of(rte_eal_alarm_callback callback, void *arg)
{
	struct alarm *alarm = alarms;

	rte_spinlock_lock(&alarms_lock);
	while (alarm->callback != NULL && (alarm->callback != callback || alarm->arg != arg))
		if (++alarm == alarms + MAX_ALARMS)
			abort();
	alarm->callback = callback;
	alarm->arg = arg;
	rte_spinlock_unlock(&alarms_lock);
	return alarm;
}

static void
call_alarm(void *arg)
{
	struct alarm *alarm = arg;

	acquire(&alarm->set);
	alarm->callback(alarm->arg);
	release(&alarm->called);
}

FINDS(rte_eal_alarm_set);
int
rte_eal_alarm_set(uint64_t us, rte_eal_alarm_callback callback, void *arg)
{
	struct alarm *alarm = alarm_of(callback, arg);

	release(&alarm->set);
	return REAL(rte_eal_alarm_set)(us, call_alarm, alarm);
}

/* It does not know the argument -1, for all of a callback's alarms, which nothing here gives. */
FINDS(rte_eal_alarm_cancel);
int
rte_eal_alarm_cancel(rte_eal_alarm_callback callback, void *arg)
{
	struct alarm *alarm = alarm_of(callback, arg);
	int ret = REAL(rte_eal_alarm_cancel)(call_alarm, alarm);

	acquire(&alarm->called);
	return ret;
}

/* Lcores: a launch comes before its function, and the function before the return of a wait. */

static struct launch {
	lcore_function_t *function;
	void *arg;
	char launched, finished;
} launches[RTE_MAX_LCORE];

static int
call_on_lcore(void *arg)
{
	struct launch *launch = arg;
	int ret;

	acquire(&launch->launched);
	ret = launch->function(launch->arg);
	release(&launch->finished);
	return ret;
}

FINDS(rte_eal_remote_launch);
int
rte_eal_remote_launch(lcore_function_t *function, void *arg, unsigned int lcore)
{
	struct launch *launch = &launches[lcore];

	launch->function = function;
	launch->arg = arg;
	release(&launch->launched);
	return REAL(rte_eal_remote_launch)(call_on_lcore, launch, lcore);
}

FINDS(rte_eal_wait_lcore);
int
rte_eal_wait_lcore(unsigned int lcore)
{
	int ret = REAL(rte_eal_wait_lcore)(lcore);

	acquire(&launches[lcore].finished);
	return ret;
}

FINDS(rte_eal_mp_wait_lcore);
void
rte_eal_mp_wait_lcore(void)
{
	REAL(rte_eal_mp_wait_lcore)();
	for (unsigned int lcore = 0; lcore < RTE_MAX_LCORE; lcore++)
		acquire(&launches[lcore].finished);
}
