/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The life of a test process: its cases, EAL, deadlines and pools. */

#include <dirent.h>
#include <dlfcn.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_string_fns.h>

#include "efa_sim_ctl.h"
#include "fixture.h"

#define MAX_CASES 256
#define MAX_POOLS 64
#define MAX_EAL_WORDS 64
#define DEADLINE_MS 30000
#define SKIP_STATUS 77

char **test_args;

static struct {
	const char *name;
	void (*run)(void);
} cases[MAX_CASES];
static unsigned int nb_cases;

static struct rte_mempool *pools[MAX_POOLS];
static unsigned int nb_pools;

static FILE *log_copy;
static char *log_text;
static size_t log_length;

void
test_register(const char *name, void (*run)(void))
{
	TEST_ASSERT(nb_cases < MAX_CASES);
	cases[nb_cases].name = name;
	cases[nb_cases++].run = run;
}

void
test_fail(const char *file, int line, const char *condition, const char *format, ...)
{
	va_list args;

	fflush(stdout);
	fprintf(stderr, "FAILED at %s:%d: %s", file, line, condition);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	_exit(EXIT_FAILURE);
}

void
test_equal(const char *file, int line, const char *what, int64_t actual, int64_t expected)
{
	if (actual != expected)
		test_fail(file, line, what, " is %" PRId64 ", not %" PRId64, actual, expected);
}

static void
close_everything(void)
{
	uint16_t port;

	RTE_ETH_FOREACH_DEV(port)
		port_close(port);
	for (unsigned int i = 0; i < nb_pools; i++)
		TEST_ASSERT(rte_mempool_full(pools[i]), "%u mbufs of %s are missing",
			    rte_mempool_in_use_count(pools[i]), pools[i]->name);
	TEST_ASSERT_SUCCESS(rte_eal_cleanup());
}

void
test_skip(const char *reason)
{
	close_everything();
	puts(reason);
	exit(SKIP_STATUS);
}

uint64_t
test_now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

uint64_t
test_deadline(void)
{
	const char *scale = getenv("EFA_TEST_TIME_SCALE");

	return test_now_ms() + (uint64_t)(DEADLINE_MS * (scale != NULL ? strtod(scale, NULL) : 1));
}

bool
test_pause(uint64_t deadline)
{
	usleep(50);
	return test_now_ms() < deadline;
}

pid_t
test_spawn(const char *name, const char *argument, const int *fds, unsigned int nb_fds)
{
	/* By its name, since under an emulator that is a wrapper. */
	const char *words[] = {program_invocation_name, name, argument, NULL};
	posix_spawn_file_actions_t actions;
	pid_t pid;

	TEST_ASSERT_SUCCESS(posix_spawn_file_actions_init(&actions));
	for (unsigned int i = 0; i < nb_fds; i++)
		TEST_ASSERT_SUCCESS(
			posix_spawn_file_actions_adddup2(&actions, fds[i], TEST_FIRST_FD + (int)i));
	TEST_ASSERT_SUCCESS(
		posix_spawnp(&pid, words[0], &actions, NULL, (char **)(uintptr_t)words, environ));
	posix_spawn_file_actions_destroy(&actions);
	return pid;
}

static ssize_t
log_write(void *cookie __rte_unused, const char *text, size_t length)
{
	fwrite(text, 1, length, log_copy);
	return (ssize_t)fwrite(text, 1, length, stderr);
}

static void
log_capture(void)
{
	FILE *stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = log_write});

	log_copy = open_memstream(&log_text, &log_length);
	TEST_ASSERT(stream != NULL && log_copy != NULL);
	TEST_ASSERT_SUCCESS(rte_openlog_stream(stream));
}

unsigned int
log_count(const char *text)
{
	unsigned int count = 0;

	flockfile(log_copy);
	fflush(log_copy);
	for (const char *at = log_text; (at = strstr(at, text)) != NULL; at = strchrnul(at, '\n'))
		count++;
	funlockfile(log_copy);
	return count;
}

static void
need_simulator(void)
{
	if (getenv("EFA_SIM") == NULL)
		test_skip("needs the simulator");
}

void
sim_fault(const char *format, ...)
{
	char fault[256];
	va_list args;

	need_simulator();
	va_start(args, format);
	vsnprintf(fault, sizeof(fault), format, args);
	va_end(args);
	TEST_ASSERT(efa_sim_ctl("%s", fault) == 0, "%s", fault);
}

unsigned int
sim_objects(unsigned int device, const char *kind)
{
	char query[32];
	long long count;

	need_simulator();
	snprintf(query, sizeof(query), "objects,device=%u", device);
	count = efa_sim_query(query, kind);
	TEST_ASSERT(count >= 0, "%s", kind);
	return (unsigned int)count;
}

struct rte_mempool *
pool_create(unsigned int count, uint16_t data_room)
{
	char name[RTE_MEMPOOL_NAMESIZE];

	TEST_ASSERT(nb_pools < MAX_POOLS);
	snprintf(name, sizeof(name), "pool%u", nb_pools);
	pools[nb_pools] = rte_pktmbuf_pool_create(name, count, 0, 0,
						  RTE_PKTMBUF_HEADROOM + data_room, SOCKET_ID_ANY);
	TEST_ASSERT(pools[nb_pools] != NULL, "%s", rte_strerror(rte_errno));
	return pools[nb_pools++];
}

struct rte_mempool *
pool_default(void)
{
	static struct rte_mempool *pool;

	if (pool == NULL)
		pool = pool_create(8191, RTE_MBUF_DEFAULT_DATAROOM);
	return pool;
}

/*
 * EAL has no option against loading every installed driver, which takes longer than most cases do.
 * So its driver folder looks empty here, and the program links the few that it needs.
 */
DIR *
opendir(const char *name)
{
	DIR *(*next)(const char *) = dlsym(RTLD_NEXT, "opendir");
	DIR *dir = next(name);

	if (dir != NULL && strcmp(name, RTE_EAL_PMD_PATH) == 0)
		while (readdir(dir) != NULL)
			;
	return dir;
}

static void
start_eal(const char *program)
{
	const char *options = getenv("EFA_TEST_EAL");
	static char *words[MAX_EAL_WORDS];
	static char line[4096];
	char prefix[64] = "";
	rte_cpuset_t cpus;
	size_t length;
	int count;

	if (options == NULL)
		options = "--no-huge -m 256 --no-pci --no-shconf --no-telemetry";
	/* From 25.11, EAL refuses an option that comes twice. */
	if (strstr(options, "--file-prefix") == NULL)
		snprintf(prefix, sizeof(prefix), " --file-prefix=test%d", getpid());
	length = snprintf(line, sizeof(line), "%s%s %s --lcores=0@(", program, prefix, options);
	/* The one lcore floats, so that many test processes share the machine. */
	TEST_ASSERT_SUCCESS(sched_getaffinity(0, sizeof(cpus), &cpus));
	for (int cpu = 0; cpu < RTE_MAX_LCORE && length < sizeof(line); cpu++)
		if (CPU_ISSET(cpu, &cpus))
			length += snprintf(line + length, sizeof(line) - length, "%d,", cpu);
	TEST_ASSERT(length < sizeof(line));
	line[length - 1] = ')';

	count = rte_strsplit(line, (int)length, words, MAX_EAL_WORDS - 1, ' ');
	TEST_ASSERT(rte_eal_init(count, words) >= 0, "%s", rte_strerror(rte_errno));
}

int
main(int argc, char **argv)
{
	if (argc == 2 && strcmp(argv[1], "--list") == 0) {
		for (unsigned int i = 0; i < nb_cases; i++)
			puts(cases[i].name);
		return EXIT_SUCCESS;
	}
	for (unsigned int i = 0; i < nb_cases && argc >= 2; i++) {
		if (strcmp(argv[1], cases[i].name) != 0)
			continue;
		setvbuf(stdout, NULL, _IOLBF, 0);
		test_args = &argv[2];
		start_eal(argv[0]);
		log_capture();
		cases[i].run();
		close_everything();
		return EXIT_SUCCESS;
	}
	fprintf(stderr, "usage: %s --list | CASE [ARGUMENT...]\n", argv[0]);
	return EXIT_FAILURE;
}
