/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * The measuring loop, the same for every path. The program sets one case up and prints "ready".
 * Each line of its input, "warm" or "cold", then starts a run, answered by
 * "OPERATIONS TICKS-FOR-EACH MESSAGES ROUNDS". MESSAGES leaves out credits.
 * Under callgrind a run also makes two dumps: the loop around an empty path, then the real one.
 */

#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include <valgrind/callgrind.h>

#include "bench.h"
#include "device.h"

#define EXIT_MISSING 77
#define PAUSE_US 200
#define PATIENCE_US 60000000
#define HUGEPAGE_SIZE (2 << 20)
/* A stretch is short enough to fit between two preemptions, and long enough to hide its check. */
#define STRETCH_ROUNDS 64
#define STRETCH_BYTES (256 << 10)
/* The rounds of a shape that the simulator carries, and those played with every byte checked. */
#define SIMULATED_ROUNDS 8
#define THOROUGH_ROUNDS 200

/* Locally administered addresses, and the EtherType for experiments. */
struct bench_header bench_header = {{2, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0, 1, 0x88, 0xb5}};

struct sections {
	uint64_t ticks;
	unsigned int count;
};

enum section_kind {
	SEND,
	RECEIVE,
	IDLE,
	SECTION_KINDS,
};

/* A stretch of sections counts only if the thread kept its CPU throughout. */
struct run {
	struct sections kept[SECTION_KINDS], stretch[SECTION_KINDS];
	long preemptions; /* when the stretch began */
	uint64_t messages;
	uint64_t frames; /* that have arrived, for a shape */
	bool cold;
};

static bool device_is_played;
/* All the frames of a shape that have arrived. */
static struct bench_tally arrived;
static unsigned int longest_stretch = STRETCH_ROUNDS;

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

bool
bench_has_hugepages(void)
{
	/* For hugepages, EAL reserves more address space than valgrind has. */
	return getenv("EFA_BENCH_HUGEPAGES") != NULL && !RUNNING_ON_VALGRIND;
}

void *
bench_alloc(size_t size)
{
	const int huge = bench_has_hugepages() ? MAP_HUGETLB : 0;
	void *memory = mmap(NULL, huge != 0 ? roundup(size, HUGEPAGE_SIZE) : size,
			    PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | huge, -1, 0);

	BENCH_REQUIRE(memory != MAP_FAILED);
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

static void
next_stretch(struct run *run)
{
	const long now = preemptions();

	for (int kind = 0; kind < SECTION_KINDS && now == run->preemptions; kind++) {
		run->kept[kind].ticks += run->stretch[kind].ticks;
		run->kept[kind].count += run->stretch[kind].count;
	}
	memset(run->stretch, 0, sizeof(run->stretch));
	run->preemptions = now;
}

/* Callgrind's switch is per thread, so no other thread is ever counted. */
static inline uint64_t
section_begin(void)
{
	CALLGRIND_TOGGLE_COLLECT;
	return read_ticks();
}

static inline void
section_end(uint64_t start, struct sections *sum)
{
	const uint64_t ticks = read_ticks() - start;

	CALLGRIND_TOGGLE_COLLECT;
	sum->ticks += ticks;
	sum->count++;
}

static double
mean_ticks(struct sections sum)
{
	return sum.count != 0 ? (double)sum.ticks / sum.count : NAN;
}

/* Not a number, if no section of a kind went undisturbed. */
static double
round_ticks(const struct bench_path *path, const struct run *run)
{
	if (path->idle != NULL)
		return mean_ticks(run->kept[IDLE]);
	return mean_ticks(run->kept[SEND]) + mean_ticks(run->kept[RECEIVE]);
}

static __attribute__((noinline)) void
measure_send(const struct bench_path *path, struct run *run, uint64_t stamp)
{
	const uint64_t start = section_begin();

	path->send(stamp);
	section_end(start, &run->stretch[SEND]);
}

static __attribute__((noinline)) struct bench_tally
measure_receive(const struct bench_path *path, struct run *run)
{
	const uint64_t start = section_begin();
	const struct bench_tally tally = path->receive();

	section_end(start, &run->stretch[RECEIVE]);
	return tally;
}

static __attribute__((noinline)) bool
measure_idle(const struct bench_path *path, struct run *run)
{
	const uint64_t start = section_begin();
	const bool quiet = path->idle();

	section_end(start, &run->stretch[IDLE]);
	return quiet;
}

static void
carry_by_simulator(const struct bench_path *path, struct run *run)
{
	next_stretch(run);
	device_await_simulator();
	if (path->relay != NULL) {
		path->relay();
		device_await_simulator();
	}
	next_stretch(run);
}

static struct bench_tally
carry_and_receive(const struct bench_path *path, struct run *run)
{
	if (device_is_played)
		run->messages += device_serve(run->cold);
	else
		carry_by_simulator(path, run);
	return measure_receive(path, run);
}

static void
exchange_burst(const struct bench_path *path, const struct bench_case *test, struct run *run)
{
	static uint64_t stamp = 1;
	const uint64_t burst = test->burst;
	struct bench_tally got;

	measure_send(path, run, stamp);
	got = carry_and_receive(path, run);
	/* A transfer is longer than the rings. Its further polls count as part of the first. */
	for (uint64_t i = 0; test->op == BENCH_TRANSFER && got.messages == 0 && i < burst; i++) {
		got = carry_and_receive(path, run);
		run->stretch[RECEIVE].count--;
	}
	if (got.messages != burst || got.bytes != burst * test->size ||
	    got.stamps != burst * stamp + burst * (burst - 1) / 2)
		bench_fail("the burst from frame %" PRIu64 " on did not arrive as it was sent",
			   stamp);
	stamp += burst;
}

static void
collect(const struct bench_path *path, struct run *run)
{
	const struct bench_tally got = carry_and_receive(path, run);

	run->frames += got.messages;
	arrived.messages += got.messages;
	arrived.bytes += got.bytes;
	arrived.stamps += got.stamps;
}

/* Lets all of a shape's frames arrive, and then what their arrival has made the path post. */
static void
settle(const struct bench_path *path)
{
	unsigned int steps = 0;
	struct run run = {0};

	while (!path->has_arrived(arrived)) {
		path->flush();
		collect(path, &run);
		if (!device_is_played || run.frames == 0)
			bench_pause(&steps, "the last frames");
		run.frames = 0;
	}
	do {
		path->flush();
		collect(path, &run);
	} while (device_is_played && !device_is_idle());
}

static struct run
run_path(const struct bench_path *path, const struct bench_case *test, bool cold)
{
	const unsigned int stretch =
		MIN(longest_stretch, howmany(STRETCH_BYTES, test->burst * test->size));
	struct run run = {.preemptions = preemptions(), .cold = cold};

	for (unsigned int i = 1; i <= test->rounds; i++) {
		if (path->has_arrived != NULL) {
			measure_send(path, &run, 0);
			collect(path, &run);
		} else if (path->idle == NULL) {
			exchange_burst(path, test, &run);
		} else if (!measure_idle(path, &run)) {
			bench_fail("an idle queue or counter showed something new");
		}
		if (i % stretch == 0 || i == test->rounds)
			next_stretch(&run);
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
	struct run run = {.preemptions = preemptions()};

	for (unsigned int i = 0; i < test->rounds; i++) {
		if (path->idle == NULL) {
			measure_send(hidden, &run, 0);
			measure_receive(hidden, &run);
		} else {
			measure_idle(hidden, &run);
		}
		if ((i + 1) % longest_stretch == 0)
			next_stretch(&run);
	}
	next_stretch(&run);
	return run;
}

static void
report_run(const struct bench_path *path, const struct bench_case *test, bool cold)
{
	uint64_t operations =
		(uint64_t)test->rounds * (path->idle != NULL ? BENCH_IDLE_CALLS : test->burst);
	struct run overhead, run;
	double ticks;

	CALLGRIND_ZERO_STATS;
	overhead = run_empty(path, test);
	CALLGRIND_DUMP_STATS;
	run = run_path(path, test, cold);
	CALLGRIND_DUMP_STATS;
	ticks = round_ticks(path, &run) - round_ticks(path, &overhead);
	/* On a busy machine only shorter stretches go undisturbed. */
	if (isnan(ticks))
		longest_stretch = MAX(longest_stretch / 4, 1);
	if (path->has_arrived != NULL)
		operations = run.frames;
	printf("%" PRIu64 " %f %" PRIu64 " %u\n", operations, ticks * test->rounds / operations,
	       run.messages, test->rounds);
}

static void
warm_up_shape(const struct bench_path *path, const struct bench_case *test)
{
	struct bench_case brief = *test;

	path->set_thorough(true);
	brief.rounds = SIMULATED_ROUNDS;
	run_path(path, &brief, false);
	settle(path);
	device_take_over(test);
	device_is_played = true;
	brief.rounds = THOROUGH_ROUNDS;
	run_path(path, &brief, false);
	settle(path);
	path->set_thorough(false);
	run_path(path, test, false);
}

/* Memory gets registered and symbols bound, while the simulator holds the path to its rules. */
static void
warm_up(const struct bench_path *path, struct bench_case *test)
{
	const uint64_t frames = (uint64_t)test->rounds * test->burst;
	struct run run;

	run_path(path, test, false);
	/* Only the simulator reaches other processes. */
	if (path->relay != NULL)
		return;
	device_take_over(test);
	device_is_played = true;
	run = run_path(path, test, false);
	/* Rings count messages, so a path that packs needs more bursts for as many laps. */
	if (run.messages != 0 && run.messages < frames)
		test->rounds *= frames / run.messages;
	run_path(path, test, false);
}

static enum bench_op
parse_op(const char *text)
{
	static const char *const names[] = {
		[BENCH_SEND] = "send",
		[BENCH_WRITE] = "write",
		[BENCH_TRANSFER] = "transfer",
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

static void
add_devarg(struct bench_case *test, const char *devarg)
{
	const size_t used = strlen(test->devargs);

	snprintf(test->devargs + used, sizeof(test->devargs) - used, "%s%s", used != 0 ? "," : "",
		 devarg);
}

static struct bench_case
parse_case(int argc, char **argv)
{
	static const struct option options[] = {
		{"op", required_argument, NULL, 'o'},
		{"burst", required_argument, NULL, 'b'},
		{"size", required_argument, NULL, 's'},
		{"rounds", required_argument, NULL, 'r'},
		{"behind", no_argument, NULL, 'B'},
		{"imix", no_argument, NULL, 'i'},
		{"chain", no_argument, NULL, 'c'},
		{"forward", no_argument, NULL, 'F'},
		{"one-busy", no_argument, NULL, '1'},
		{"spoil", no_argument, NULL, 'S'},
		{"peers", required_argument, NULL, 'p'},
		{"queues", required_argument, NULL, 'q'},
		{"no-fast-free", no_argument, NULL, 'f'},
		{"pktmbuf", no_argument, NULL, 'm'},
		{"two-pools", no_argument, NULL, '2'},
		{"symmetric-key", no_argument, NULL, 'k'},
		{"direct", no_argument, NULL, 'D'},
		{"devargs", required_argument, NULL, 'd'},
		{"offload", required_argument, NULL, 'O'},
		{0},
	};
	struct bench_case test = {
		.burst = BENCH_BATCH,
		.size = 64,
		.rounds = 64,
		.peers = 1,
		.queues = 1,
		.fast_free = true,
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
			test.size = strcmp(optarg, "max") == 0 ?
					    0 :
					    parse_number(optarg, 64, BENCH_MAX_SIZE);
			break;
		case 'r':
			test.rounds = parse_number(optarg, 1, 1000000);
			break;
		case 'B':
			test.behind = true;
			break;
		case 'i':
			test.imix = true;
			break;
		case 'c':
			test.chain = true;
			break;
		case 'F':
			test.forward = true;
			break;
		case '1':
			test.one_busy = true;
			break;
		case 'S':
			test.spoil = true;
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
		case '2':
			test.two_pools = true;
			break;
		case 'k':
			test.symmetric_key = true;
			break;
		case 'D':
			test.direct = true;
			break;
		case 'O':
			test.offload = optarg;
			break;
		case 'd':
			add_devarg(&test, optarg);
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
	if (path.has_arrived != NULL)
		warm_up_shape(&path, &test);
	else
		warm_up(&path, &test);
	CALLGRIND_START_INSTRUMENTATION;
	puts("ready");
	while (fgets(line, sizeof(line), stdin) != NULL)
		report_run(&path, &test, strcmp(line, "cold\n") == 0);
	CALLGRIND_STOP_INSTRUMENTATION;
	if (path.has_arrived != NULL)
		settle(&path);
	path.close();
	return EXIT_SUCCESS;
}
