/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * The trap fault. Doorbells and send rings are mapped with no access; each instruction that
 * touches one faults, runs alone with the page open, and is reported to the simulator.
 */

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "preload.h"

#ifdef __x86_64__

#define MAX_REGIONS 4096
#define FAULT_IS_WRITE 0x2
#define SINGLE_STEP 0x100

static struct region {
	uint8_t *start; /* NULL if the slot is free */
	size_t length;
	uint64_t key;
	size_t ring_offset;
	size_t last_write;
	enum uv_trap kind;
	int device;
} regions[MAX_REGIONS];

static unsigned int region_count;
static pthread_mutex_t regions_lock = PTHREAD_MUTEX_INITIALIZER;
static struct sigaction old_segv, old_trap;

static __thread __attribute__((tls_model("initial-exec"))) struct step {
	struct region *region;
	size_t offset;
	bool write;
} step;

static struct region *
region_at(const uint8_t *addr)
{
	unsigned int count = __atomic_load_n(&region_count, __ATOMIC_ACQUIRE);

	for (unsigned int i = 0; i < count; i++) {
		const uint8_t *start = __atomic_load_n(&regions[i].start, __ATOMIC_ACQUIRE);

		if (start != NULL && addr >= start && addr < start + regions[i].length)
			return &regions[i];
	}
	return NULL;
}

static void
on_fault(int signal, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	struct region *region = region_at(info->si_addr);

	if (region == NULL || (step.region != NULL && step.region != region)) {
		/* A true crash: the instruction faults again, for whoever was there before. */
		sigaction(signal, &old_segv, NULL);
		return;
	}
	step = (struct step){region, (uint8_t *)info->si_addr - region->start,
			     (registers[REG_ERR] & FAULT_IS_WRITE) != 0};
	mprotect(region->start, region->length, PROT_READ | PROT_WRITE);
	registers[REG_EFL] |= SINGLE_STEP;
}

static void
report(enum uv_request_type type, uint32_t value)
{
	struct uv_reply reply;
	int fd = -1;

	preload_call(step.region->device,
		     (struct uv_request){type, step.region->key + step.offset, value}, &fd, &reply);
}

static void
on_step(int signal, siginfo_t *info __attribute__((unused)), void *context)
{
	struct region *region = step.region;
	int saved = errno;

	if (region == NULL) {
		sigaction(signal, &old_trap, NULL);
		raise(signal);
		return;
	}
	((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~SINGLE_STEP;
	if (!step.write)
		report(UV_DEVICE_READ, 0);
	else if (region->kind == UV_TRAP_DOORBELL)
		report(UV_DOORBELL, ((uint32_t *)region->start)[step.offset / sizeof(uint32_t)]);
	else if (step.offset <= region->last_write && step.offset != region->ring_offset)
		report(UV_BACKWARD_WRITE, 0);
	if (step.write)
		region->last_write = step.offset;
	mprotect(region->start, region->length, PROT_NONE);
	step.region = NULL;
	errno = saved;
}

static void
catch_signal(int signal, void (*handler)(int, siginfo_t *, void *), struct sigaction *old)
{
	struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO};
	struct sigaction before;

	sigfillset(&action.sa_mask);
	if (sigaction(signal, &action, &before) == 0 && before.sa_sigaction != handler)
		*old = before;
}

bool
preload_trap(void *addr, size_t length, int device, uint64_t key, const struct uv_reply *reply)
{
	unsigned int i = 0;

	pthread_mutex_lock(&regions_lock);
	catch_signal(SIGSEGV, on_fault, &old_segv);
	catch_signal(SIGTRAP, on_step, &old_trap);
	while (i < region_count && regions[i].start != NULL)
		i++;
	if (i < MAX_REGIONS) {
		regions[i] = (struct region){
			.length = length,
			.key = key,
			.ring_offset = reply->ring_offset,
			.kind = reply->trap,
			.device = device,
		};
		__atomic_store_n(&regions[i].start, addr, __ATOMIC_RELEASE);
		if (i == region_count)
			__atomic_store_n(&region_count, i + 1, __ATOMIC_RELEASE);
	}
	pthread_mutex_unlock(&regions_lock);
	return i < MAX_REGIONS && mprotect(addr, length, PROT_NONE) == 0;
}

void
preload_untrap(const void *addr)
{
	struct region *region = region_at(addr);

	if (region != NULL)
		__atomic_store_n(&region->start, NULL, __ATOMIC_RELEASE);
}

#else

void
preload_untrap(const void *addr __attribute__((unused)))
{
}

bool
preload_trap(void *addr __attribute__((unused)), size_t length __attribute__((unused)),
	     int device __attribute__((unused)), uint64_t key __attribute__((unused)),
	     const struct uv_reply *reply __attribute__((unused)))
{
	return false;
}

#endif
