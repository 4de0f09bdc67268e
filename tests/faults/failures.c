/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Fails each kernel command, and each allocation, of a port's whole life in turn. This program
 * holds the driver's objects, so that the linker can wrap what they call.
 */

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include <rte_dev.h>
#include <rte_errno.h>
#include <rte_malloc.h>
#include <rte_mbuf_dyn.h>
#include <rte_thread.h>

#include "faults.h"
#include "usage.h"

#define NB_DESC 64
#define MAX_BLOCKS 1024

/* Allocations */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned int countdown; /* the allocation that brings it to zero fails */
static bool allocation_failed;
static void *blocks[MAX_BLOCKS];
static unsigned int nb_blocks;

static bool
must_fail(void)
{
	bool fail;

	pthread_mutex_lock(&lock);
	fail = countdown != 0 && --countdown == 0;
	allocation_failed |= fail;
	pthread_mutex_unlock(&lock);
	if (fail)
		rte_errno = errno = ENOMEM;
	return fail;
}

static void *
remember(void *block)
{
	pthread_mutex_lock(&lock);
	TEST_ASSERT(nb_blocks < MAX_BLOCKS);
	blocks[nb_blocks++] = block;
	pthread_mutex_unlock(&lock);
	return block;
}

static void *
forget(void *block)
{
	pthread_mutex_lock(&lock);
	for (unsigned int i = 0; i < nb_blocks; i++) {
		if (blocks[i] == block) {
			blocks[i] = blocks[--nb_blocks];
			break;
		}
	}
	pthread_mutex_unlock(&lock);
	return block;
}

static unsigned int
blocks_in_use(void)
{
	unsigned int count;

	pthread_mutex_lock(&lock);
	count = nb_blocks;
	pthread_mutex_unlock(&lock);
	return count;
}

#define WRAP(type, name, parameters, result)                                                       \
	type __real_##name parameters;                                                             \
	type __wrap_##name parameters;                                                             \
	type __wrap_##name parameters                                                              \
	{                                                                                          \
		return result;                                                                     \
	}

/* clang-format off */
WRAP(void *, malloc, (size_t size), must_fail() ? NULL : remember(__real_malloc(size)))
WRAP(void *, calloc, (size_t count, size_t size),
     must_fail() ? NULL : remember(__real_calloc(count, size)))
WRAP(void *, realloc, (void *block, size_t size),
     must_fail() ? NULL : remember(__real_realloc(forget(block), size)))
WRAP(void *, aligned_alloc, (size_t align, size_t size),
     must_fail() ? NULL : remember(__real_aligned_alloc(align, size)))
WRAP(void, free, (void *block), __real_free(forget(block)))
WRAP(void *, rte_zmalloc, (const char *type, size_t size, unsigned int align),
     must_fail() ? NULL : __real_rte_zmalloc(type, size, align))
WRAP(void *, rte_zmalloc_socket, (const char *type, size_t size, unsigned int align, int socket),
     must_fail() ? NULL : __real_rte_zmalloc_socket(type, size, align, socket))
WRAP(void *, rte_calloc, (const char *type, size_t count, size_t size, unsigned int align),
     must_fail() ? NULL : __real_rte_calloc(type, count, size, align))
WRAP(void *, rte_intr_instance_alloc, (uint32_t flags),
     must_fail() ? NULL : __real_rte_intr_instance_alloc(flags))
WRAP(int, rte_eal_alarm_set, (uint64_t us, void (*callback)(void *), void *arg),
     must_fail() ? -ENOMEM : __real_rte_eal_alarm_set(us, callback, arg))
#ifdef RTE_THREAD_INTERNAL_NAME_SIZE
WRAP(int, rte_thread_create_internal_control,
     (rte_thread_t *id, const char *name, rte_thread_func run, void *arg),
     must_fail() ? -ENOMEM : __real_rte_thread_create_internal_control(id, name, run, arg))
#else
WRAP(int, rte_ctrl_thread_create,
     (pthread_t *id, const char *name, const pthread_attr_t *attr, void *(*run)(void *), void *arg),
     must_fail() ? -ENOMEM : __real_rte_ctrl_thread_create(id, name, attr, run, arg))
#endif
WRAP(int, eventfd, (unsigned int count, int flags), must_fail() ? -1 : __real_eventfd(count, flags))
WRAP(int, epoll_create1, (int flags), must_fail() ? -1 : __real_epoll_create1(flags))
WRAP(int, socket, (int family, int type, int protocol),
     must_fail() ? -1 : __real_socket(family, type, protocol))
WRAP(void *, rte_eth_dev_allocate, (const char *name),
     must_fail() ? NULL : __real_rte_eth_dev_allocate(name))
WRAP(void *, rte_kvargs_parse, (const char *text, const char *const *keys),
     must_fail() ? NULL : __real_rte_kvargs_parse(text, keys))
WRAP(int, rte_mbuf_dynflag_register, (const struct rte_mbuf_dynflag *flag),
     must_fail() ? -1 : __real_rte_mbuf_dynflag_register(flag))
WRAP(void *, rte_pktmbuf_pool_create,
     (const char *name, unsigned int count, unsigned int cache, uint16_t private, uint16_t room,
      int socket),
     must_fail() ? NULL : __real_rte_pktmbuf_pool_create(name, count, cache, private, room, socket))
WRAP(int, rte_intr_vec_list_alloc, (void *handle, const char *name, int size),
     must_fail() ? -ENOMEM : __real_rte_intr_vec_list_alloc(handle, name, size))
WRAP(int, rte_mem_event_callback_register,
     (const char *name, rte_mem_event_callback_t callback, void *arg),
     must_fail() ? -1 : __real_rte_mem_event_callback_register(name, callback, arg))
WRAP(int, rte_mempool_event_callback_register, (rte_mempool_event_callback *callback, void *arg),
     must_fail() ? -ENOMEM : __real_rte_mempool_event_callback_register(callback, arg))
/* clang-format on */

static void
fail_allocation(unsigned int number)
{
	pthread_mutex_lock(&lock);
	countdown = number;
	allocation_failed = false;
	pthread_mutex_unlock(&lock);
}

static bool
has_allocation_failed(void)
{
	bool failed;

	pthread_mutex_lock(&lock);
	failed = allocation_failed;
	pthread_mutex_unlock(&lock);
	return failed;
}

/* Kernel commands */

static const char *command_filter = "";
static bool library_leaks;

static void
fail_command(unsigned int number)
{
	if (number == 0)
		sim_fault("fail-command=none");
	else
		sim_fault("fail-command=%u%s", number, command_filter);
}

static bool
has_command_failed(void)
{
	return efa_sim_query("status", "commands_failed") > 0;
}

/* The steps of a port's life */

static uint16_t port, peer;
static struct rte_mempool *pool;
static struct rte_pmd_efa_region *region;
static struct rte_pmd_efa_counter *counter;

static int
probe(void)
{
	char devargs[256];
	int ret;

	snprintf(devargs, sizeof(devargs), "peer=%s,listen=127.0.0.1:%s", port_address(peer),
		 test_args[0]);
	ret = port_try_open(0, devargs);
	TEST_ASSERT_EQUAL(rte_eth_dev_count_total(), ret < 0 ? 1 : 2);
	port = ret;
	return RTE_MIN(ret, 0);
}

static int
configure(void)
{
	const struct rte_eth_conf conf = {.intr_conf = {.lsc = 1, .rxq = 1}};

	return rte_eth_dev_configure(port, 2, 1, &conf);
}

static int
set_up_rx(void)
{
	int ret = rte_eth_rx_queue_setup(port, 0, NB_DESC, SOCKET_ID_ANY, NULL, pool);

	return ret != 0 ? ret : rte_eth_rx_queue_setup(port, 1, NB_DESC, SOCKET_ID_ANY, NULL, pool);
}

static int
set_up_tx(void)
{
	return rte_eth_tx_queue_setup(port, 0, NB_DESC, SOCKET_ID_ANY, NULL);
}

static int
start(void)
{
	return rte_eth_dev_start(port);
}

/* What failed in the background, the driver must have tried again by itself. */
static int
exchange_frames(void)
{
	struct flow out = flow_between(port, peer), back = flow_between(peer, port);

	WAIT_FOR(port_link_up(port) && port_link_up(peer));
	out.pool = back.pool = pool;
	flow_run(&out, 4);
	flow_run(&back, 4);
	return 0;
}

static bool
has_rdma(void)
{
	return (port_info(port).caps & RTE_PMD_EFA_CAP_RDMA_READ) != 0;
}

static int
start_rdma(void)
{
	int ret = has_rdma() ? rte_pmd_efa_rdma_queue_setup(port, 0, NB_DESC, SOCKET_ID_ANY) : 0;

	return ret != 0 || !has_rdma() ? ret : rte_pmd_efa_rdma_queue_start(port, 0);
}

static int
register_region(void)
{
	static uint8_t memory[4096];
	const struct rte_pmd_efa_region_conf conf = {.addr = memory, .length = sizeof(memory)};

	return has_rdma() ? rte_pmd_efa_region_register(port, &conf, &region) : 0;
}

static int
create_counter(void)
{
	return rte_pmd_efa_counter_create(port, RTE_PMD_EFA_COUNTER_ANY, &counter);
}

static int
reset(void)
{
	return rte_eth_dev_reset(port);
}

static int
close_all(void)
{
	if (has_rdma())
		TEST_ASSERT_SUCCESS(rte_pmd_efa_region_deregister(region));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_destroy(counter));
	port_close(port);
	return 0;
}

/* clang-format off */
#define STEP(name) {#name, name}
/* clang-format on */

static const struct step {
	const char *name;
	int (*run)(void);
} steps[] = {
	STEP(probe),	       STEP(configure),	 STEP(set_up_rx),	STEP(set_up_tx),
	STEP(start),	       STEP(start_rdma), STEP(register_region), STEP(create_counter),
	STEP(exchange_frames), STEP(reset),	 STEP(configure),	STEP(set_up_rx),
	STEP(set_up_tx),       STEP(start),	 STEP(exchange_frames), STEP(close_all),
};

/* Returns how many steps failed. */
static unsigned int
live(bool (*has_failed)(void))
{
	unsigned int failures = 0;

	for (const struct step *step = steps; step < steps + RTE_DIM(steps); step++) {
		unsigned int errors = log_count("EFA: ");
		int ret = step->run();

		if (ret == 0)
			continue;
		failures++;
		TEST_ASSERT(ret < 0 && has_failed(), "%s returned %d", step->name, ret);
		TEST_ASSERT(log_count("EFA: ") > errors, "%s failed silently", step->name);
		TEST_ASSERT(step->run() == 0, "%s failed again", step->name);
	}
	return failures;
}

/* Returns in how many places it made something fail. */
static unsigned int
fail_each(void (*arm)(unsigned int number), bool (*has_failed)(void))
{
	unsigned int number = 0, failures = 0;
	bool failed;

	rte_log_set_global_level(RTE_LOG_ERR);
	if (pool == NULL)
		pool = pool_create(511, RTE_MBUF_DEFAULT_DATAROOM);
	pool_default();
	do {
		struct usage before = usage_now();
		unsigned int blocks_before = blocks_in_use();

		printf("failing number %u\n", number);
		peer = port_open(1, "");
		port_start(peer, &(struct port_conf){.nb_rxd = NB_DESC, .pool = pool});
		arm(number);
		failures += live(has_failed);
		failed = has_failed();
		arm(0);
		port_close(peer);

		TEST_ASSERT_EQUAL(fabric_objects("total"), 0);
		TEST_ASSERT(rte_mempool_full(pool));
		/* The first life, in which nothing fails, sets up what lasts. */
		if (number != 0) {
			TEST_ASSERT_EQUAL(blocks_in_use(), blocks_before);
			if (!library_leaks)
				usage_assert_flat(&before, USAGE_HEAP_SLACK);
		}
	} while (number++ == 0 || failed);
	printf("%u places, %u failed calls\n", number - 2, failures);
	return number - 2;
}

TEST_CASE(each_allocation)
{
	TEST_ASSERT(fail_each(fail_allocation, has_allocation_failed) >= 20);
}

TEST_CASE(each_kernel_command)
{
	TEST_ASSERT(fail_each(fail_command, has_command_failed) >= 40);
}

/* Defined under ASan. */
void __lsan_disable(void) __attribute__((weak));
void __lsan_enable(void) __attribute__((weak));

/* The simulator counts these only by name. */
TEST_CASE(each_command_that_destroys)
{
	static const char *const filters[] = {
		",name=dealloc_pd", ",name=dereg_mr",	",name=destroy_ah",
		",name=destroy_cq", ",name=destroy_qp", ",name=destroy_counter",
	};
	unsigned int places = 0;

	for (size_t i = 0; i < RTE_DIM(filters); i++) {
		bool is_queue =
			strstr(filters[i], "_cq") != NULL || strstr(filters[i], "_qp") != NULL;

		/* An old libefa can never free such a queue, nor then its completion channel. */
		library_leaks = is_queue && dlsym(RTLD_DEFAULT, "efadv_query_mr") == NULL;
		command_filter = filters[i];
		if (library_leaks && __lsan_disable != NULL)
			__lsan_disable();
		places += fail_each(fail_command, has_command_failed);
		if (library_leaks && __lsan_enable != NULL)
			__lsan_enable();
	}
	TEST_ASSERT(places >= 20);
}
