/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * The measuring loop, the same for every path. The program sets one case up and prints "ready".
 * Each line of its input then starts a run, answered by "OPERATIONS TICKS-FOR-EACH".
 * Under callgrind a run also makes two dumps: the loop around an empty path, then the real one.
 */

#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include <valgrind/callgrind.h>

#include "bench.h"
#include "device.h"

#define EXIT_MISSING 77
#define PAUSE_US 200
#define PATIENCE_US 60000000
#define MAX_ATTEMPTS 20

/* Locally administered addresses, and the EtherType for experiments. */
struct bench_header bench_header = {{2, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0, 1, 0x88, 0xb5}};

/* The sections of one kind in which the thread kept its CPU throughout. */
struct sections {
	uint64_t ticks;
	unsigned int count;
};

struct run {
	struct sections send, receive, idle;
	bool spoiled; /* it includes polls that came before the device had finished */
};

void
bench_fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	_exit(EXIT_FAILURE);
}

void
bench_missing(const char *reason)
{
	printf("missing %s\n", reason);
	fflush(stdout);
	_exit(EXIT_MISSING);
}

void *
bench_alloc(size_t size)
{
	void *memory;

	BENCH_REQUIRE(posix_memalign(&memory, sysconf(_SC_PAGESIZE), size) == 0);
	return memset(memory, 0, size);
}

void
bench_pause(unsigned int *steps, const char *what)
{
	if (++*steps > PATIENCE_US / PAUSE_US)
		bench_fail("timed out waiting for %s", what);
	usleep(PAUSE_US);
}

/* Earlier instructions finish before the clock is read, and later ones start after. */
static inline uint64_t
read_ticks(void)
{
	uint64_t ticks;

#if defined(__x86_64__)
	uint64_t high;

	asm volatile("lfence; rdtsc; lfence" : "=a"(ticks), "=d"(high) : : "memory");
	ticks |= high << 32;
#elif defined(__aarch64__)
	asm volatile("isb; mrs %0, cntvct_el0; isb" : "=r"(ticks) : : "memory");
#else
#error "EFA exists only on x86-64 and arm64"
#endif
	return ticks;
}

static long
preemptions(void)
{
	struct rusage usage;

	BENCH_REQUIRE(getrusage(RUSAGE_THREAD, &usage) == 0);
	return usage.ru_nivcsw;
}

struct section {
	long preemptions;
	uint64_t start;
};

/* Callgrind's switch is per thread, so no other thread is ever counted. */
static inline struct section
section_begin(void)
{
	struct section section = {preemptions()};

	CALLGRIND_TOGGLE_COLLECT;
	section.start = read_ticks();
	return section;
}

/* If the thread was preempted, the ticks include the simulator's or another program's. */
static inline void
section_end(struct section section, struct sections *sum)
{
	const uint64_t ticks = read_ticks() - section.start;

	CALLGRIND_TOGGLE_COLLECT;
	if (preemptions() == section.preemptions) {
		sum->ticks += ticks;
		sum->count++;
	}
}

static double
mean_ticks(struct sections sum)
{
	return sum.count != 0 ? (double)sum.ticks / sum.count : NAN;
}

/* Not a number, if no section of a kind went undisturbed. */
static double
round_ticks(const struct bench_path *path, struct run run)
{
	if (path->idle != NULL)
		return mean_ticks(run.idle);
	return mean_ticks(run.send) + mean_ticks(run.receive);
}

static __attribute__((noinline)) void
measure_send(const struct bench_path *path, struct run *run, uint64_t stamp)
{
	const struct section section = section_begin();

	path->send(stamp);
	section_end(section, &run->send);
}

static __attribute__((noinline)) struct bench_tally
measure_receive(const struct bench_path *path, struct run *run)
{
	const struct section section = section_begin();
	const struct bench_tally tally = path->receive();

	section_end(section, &run->receive);
	return tally;
}

static __attribute__((noinline)) bool
measure_idle(const struct bench_path *path, struct run *run)
{
	const struct section section = section_begin();
	const bool quiet = path->idle();

	section_end(section, &run->idle);
	return quiet;
}

static void
exchange_burst(const struct bench_path *path, const struct bench_case *test, struct run *run)
{
	static uint64_t stamp = 1;
	const uint64_t burst = test->burst;
	struct bench_tally got;
	unsigned int steps = 0;

	measure_send(path, run, stamp);
	if (path->relay != NULL)
		path->relay();
	device_wait(test->trips);
	got = measure_receive(path, run);
	while (got.messages < burst) {
		struct bench_tally late;

		run->spoiled = true;
		bench_pause(&steps, "the rest of a burst");
		late = path->receive();
		got.messages += late.messages;
		got.bytes += late.bytes;
		got.stamps += late.stamps;
	}
	if (got.messages != burst || got.bytes != burst * test->size ||
	    got.stamps != burst * stamp + burst * (burst - 1) / 2)
		bench_fail("the burst from message %" PRIu64 " on did not arrive as it was sent",
			   stamp);
	stamp += burst;
}

static struct run
run_path(const struct bench_path *path, const struct bench_case *test)
{
	struct run run = {0};

	for (unsigned int i = 0; i < test->rounds; i++) {
		if (path->idle == NULL)
			exchange_burst(path, test, &run);
		else if (!measure_idle(path, &run))
			bench_fail("an idle queue or counter showed something new");
	}
	return run;
}

static void
send_nothing(uint64_t stamp)
{
	(void)stamp;
}

static struct bench_tally
receive_nothing(void)
{
	return (struct bench_tally){0};
}

static bool
poll_nothing(void)
{
	return true;
}

/* What measuring itself costs. */
static struct run
run_empty(const struct bench_path *path, const struct bench_case *test)
{
	static const struct bench_path empty = {
		.send = send_nothing,
		.receive = receive_nothing,
		.idle = poll_nothing,
	};
	/* Hidden from the compiler, which would otherwise make the measuring cheaper for it. */
	const struct bench_path *volatile hidden = &empty;
	struct run run = {0};

	for (unsigned int i = 0; i < test->rounds; i++) {
		if (path->idle == NULL) {
			measure_send(hidden, &run, 0);
			measure_receive(hidden, &run);
		} else {
			measure_idle(hidden, &run);
		}
	}
	return run;
}

static void
report_run(const struct bench_path *path, const struct bench_case *test)
{
	const unsigned int operations = path->idle != NULL ? BENCH_IDLE_CALLS : test->burst;
	unsigned int attempts = 0;
	struct run overhead, run;

	CALLGRIND_ZERO_STATS;
	overhead = run_empty(path, test);
	CALLGRIND_DUMP_STATS;
	do {
		if (attempts++ == MAX_ATTEMPTS)
			bench_fail("the device was still busy after the wait, in every run");
		CALLGRIND_ZERO_STATS;
		run = run_path(path, test);
	} while (run.spoiled);
	CALLGRIND_DUMP_STATS;
	printf("%u %f\n", test->rounds * operations,
	       (round_ticks(path, run) - round_ticks(path, overhead)) / operations);
}

static enum bench_op
parse_op(const char *text)
{
	static const char *const names[] = {
		[BENCH_SEND] = "send",
		[BENCH_WRITE] = "write",
		[BENCH_POLL] = "poll",
		[BENCH_POLL_COUNTER] = "poll-counter",
		[BENCH_READ_COUNTER] = "read-counter",
	};

	for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++)
		if (strcmp(text, names[i]) == 0)
			return (enum bench_op)i;
	bench_fail("no operation is called '%s'", text);
}

static unsigned int
parse_number(const char *text, unsigned long min, unsigned long max)
{
	char *end;
	unsigned long value = strtoul(text, &end, 10);

	if (*end != '\0' || value < min || value > max)
		bench_fail("'%s' is not a number from %lu to %lu", text, min, max);
	return value;
}

static struct bench_case
parse_case(int argc, char **argv)
{
	static const struct option options[] = {
		{"op", required_argument, NULL, 'o'},
		{"burst", required_argument, NULL, 'b'},
		{"size", required_argument, NULL, 's'},
		{"rounds", required_argument, NULL, 'r'},
		{"trips", required_argument, NULL, 't'},
		{"peers", required_argument, NULL, 'p'},
		{"queues", required_argument, NULL, 'q'},
		{"no-fast-free", no_argument, NULL, 'f'},
		{"pktmbuf", no_argument, NULL, 'm'},
		{"devargs", required_argument, NULL, 'd'},
		{0},
	};
	struct bench_case test = {
		.burst = BENCH_BATCH,
		.size = 64,
		.rounds = 64,
		.trips = 2,
		.peers = 1,
		.queues = 1,
		.fast_free = true,
		.devargs = "",
	};
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		switch (option) {
		case 'o':
			test.op = parse_op(optarg);
			break;
		case 'b':
			test.burst = parse_number(optarg, 1, BENCH_BATCH);
			break;
		case 's':
			test.size =
				strcmp(optarg, "max") == 0 ? 0 : parse_number(optarg, 64, 16384);
			break;
		case 'r':
			test.rounds = parse_number(optarg, 1, 1000000);
			break;
		case 't':
			test.trips = parse_number(optarg, 1, 100);
			break;
		case 'p':
			test.peers = parse_number(optarg, 1, 256);
			break;
		case 'q':
			test.queues = parse_number(optarg, 1, 64);
			break;
		case 'f':
			test.fast_free = false;
			break;
		case 'm':
			test.pktmbuf_calls = true;
			break;
		case 'd':
			test.devargs = optarg;
			break;
		default:
			bench_fail("run this through devtools/bench.sh");
		}
	}
	if (BENCH_BATCH % test.burst != 0)
		bench_fail("a burst must divide %d", BENCH_BATCH);
	return test;
}

int
bench_main(int argc, char **argv, bench_open_t open_path)
{
	struct bench_case test = parse_case(argc, argv);
	struct bench_path path;
	char line[16];

	setlinebuf(stdout);
	path = open_path(&test);
	device_open();
	/* Warm up: memory gets registered, symbols bound, and pools and rings settle. */
	run_path(&path, &test);
	CALLGRIND_START_INSTRUMENTATION;
	puts("ready");
	while (fgets(line, sizeof(line), stdin) != NULL)
		report_run(&path, &test);
	CALLGRIND_STOP_INSTRUMENTATION;
	device_close();
	path.close();
	return EXIT_SUCCESS;
}
