/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "options.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_string_fns.h>

#define MAX_COUNT UINT64_C(1000000000000)
#define MAX_RATE 1000000000
#define MAX_SIZE (UINT32_C(1) << 31)
#define MAX_TESTS (1u << 20)
#define DEFAULT_RAILS 4
/* At a fixed rate, the default window is this many messages or this many bytes. */
#define PACED_DEPTH 256u
#define PACED_BYTES (4u << 20)
#define HOUR_S 3600
#define YEAR_S (365 * 24 * HOUR_S)

#define LAT (1u << COMMAND_LAT)
#define BW (1u << COMMAND_BW)
#define CLIENT (LAT | BW)
#define SERVER (1u << COMMAND_SERVER)
#define INFO (1u << COMMAND_INFO)
#define SELFTEST (1u << COMMAND_SELFTEST)
#define MESH (1u << COMMAND_MESH)
#define TOP (1u << COMMAND_TOP)
/* The commands that talk to servers. */
#define CALLER (CLIENT | SELFTEST | MESH)

#define COMMAND_LIST "lat, bw, server, info, selftest, mesh or top"

static const char *const command_names[] = {"lat",  "bw",  "server", "info",	  "selftest",
					    "mesh", "top", "--help", "--version", NULL};

enum option_id {
	OPT_PEER,
	OPT_TARGET,
	OPT_LISTEN,
	OPT_OP,
	OPT_COMPLETION,
	OPT_SIZE,
	OPT_DEPTH,
	OPT_QUEUES,
	OPT_RAILS,
	OPT_SMALL_WRITES,
	OPT_ECHO,
	OPT_BOTH_WAYS,
	OPT_ITERS,
	OPT_DURATION,
	OPT_WARMUP,
	OPT_RATE,
	OPT_NO_VERIFY,
	OPT_JSON,
	OPT_HISTOGRAM,
	OPT_STATS,
	OPT_REQUIRE,
	OPT_PROGRESS,
	OPT_INTERVAL,
	OPT_TIMEOUT,
	OPT_LOSS_TIMEOUT,
	OPT_THREADS,
	OPT_IDLE,
	OPT_ONCE,
	OPT_PEER_MAC,
	OPT_IP,
	OPT_PEER_IP,
	OPT_HELP,
	NB_OPTIONS,
};

static const struct {
	const char *name;
	const char *value;
	unsigned int commands;
	const char *help;
} table[NB_OPTIONS] = {
	[OPT_PEER] = {"peer", "HOST:PORT", CALLER, "the server, as its --listen says; or @FILE"},
	[OPT_TARGET] = {"target", "HOST:PORT", MESH,
			"mesh: the server that all send to (the first)"},
	[OPT_LISTEN] = {"listen", "ADDR:PORT", SERVER, "server: where clients find it"},
	[OPT_OP] = {"op", "LIST", CLIENT, "send, write, write-imm, read, transfer (send)"},
	[OPT_COMPLETION] = {"completion", "LIST", CLIENT, "queue, counter (queue)"},
	[OPT_SIZE] = {"size", "LIST", CLIENT | MESH,
		      "bytes, with K or M; max is the largest unsplit frame (64)"},
	[OPT_DEPTH] = {"depth", "LIST", CLIENT,
		       "messages in flight on a queue (lat 1, bw 128, --rate 256)"},
	[OPT_QUEUES] = {"queues", "LIST", CLIENT | SERVER, "number of queues (1)"},
	[OPT_RAILS] = {"rails", "N", CLIENT, "queues that transfers are spread over (4)"},
	[OPT_SMALL_WRITES] = {"small-writes", "KIND", CLIENT,
			      "plain, rate, latency: what writes favour (plain)"},
	[OPT_ECHO] = {"echo", NULL, LAT, "lat: the server writes back; needs hardware counters"},
	[OPT_BOTH_WAYS] = {"both-ways", NULL, BW, "bw: load both directions at once"},
	[OPT_ITERS] = {"iters", "N", CLIENT | MESH | TOP,
		       "messages to measure in each test; top: views"},
	[OPT_DURATION] = {"duration", "SECONDS", CLIENT | MESH, "time for each test (2; mesh 0.2)"},
	[OPT_WARMUP] = {"warmup", "N", CLIENT, "messages to send first (1000, or 0.2 s of them)"},
	[OPT_RATE] = {"rate", "LIST", LAT, "lat: messages a second, timed from when each was due"},
	[OPT_NO_VERIFY] = {"no-verify", NULL, CLIENT, "do not check the contents of messages"},
	[OPT_JSON] = {"json", NULL, CALLER | INFO, "print one JSON object a line"},
	[OPT_HISTOGRAM] = {"histogram", NULL, LAT, "lat: a histogram for each test of a sweep too"},
	[OPT_STATS] = {"stats", NULL, CLIENT, "show the ports' statistics that are not zero"},
	[OPT_REQUIRE] = {"require", "KEY<=VALUE", CLIENT | MESH,
			 "exit with 3 unless it holds, as in 'p99_ns<=50us'"},
	[OPT_PROGRESS] = {"progress", "SECONDS", CLIENT, "between progress lines; 0 for none (5)"},
	[OPT_INTERVAL] = {"interval", "SECONDS", TOP, "top: between views (1)"},
	[OPT_TIMEOUT] = {"timeout", "SECONDS", CALLER | TOP, "give up on a silent server (10)"},
	[OPT_LOSS_TIMEOUT] = {"loss-timeout", "SECONDS", CALLER, "stop waiting for a frame (1)"},
	[OPT_THREADS] = {"threads", "1|2", CLIENT | SELFTEST,
			 "for two local ports (2, given three CPUs)"},
	[OPT_IDLE] = {"idle", "spin|yield|sleep", CALLER | SERVER,
		      "between empty polls (spin, given three CPUs)"},
	[OPT_ONCE] = {"once", NULL, SERVER, "server: exit after one client"},
	[OPT_PEER_MAC] = {"peer-mac", "MAC", CLIENT, "the server's, where broadcast does not work"},
	[OPT_IP] = {"ip", "ADDR", CLIENT, "IPv4 source of the frames (198.18.0.1)"},
	[OPT_PEER_IP] = {"peer-ip", "ADDR", CLIENT, "IPv4 destination of the frames (198.18.0.2)"},
	[OPT_HELP] = {"help", NULL, CALLER | SERVER | INFO | TOP, "show this text"},
};

void
options_usage(void)
{
	puts("Usage: " PROGRAM " [EAL options] -- COMMAND [options]\n\n"
	     "  info      show the devices, and check this host's set-up\n"
	     "  selftest  judge what the driver assumes about the device\n"
	     "  lat       measure round-trip latency\n"
	     "  bw        measure bandwidth and message rate\n"
	     "  mesh      measure latency and loss between all servers\n"
	     "  server    be the other end of those; the client chooses the tests\n"
	     "  top       watch a running program, named by EAL's --file-prefix\n\n"
	     "With two ports and no --peer, selftest, lat and bw run both ends.\n"
	     "A LIST is as in 64,1500 or, doubling, 64..8K. Every combination is one test.\n");
	for (unsigned int i = 0; i < NB_OPTIONS; i++)
		printf("  --%s %-*s %s\n", table[i].name, (int)(21 - strlen(table[i].name)),
		       table[i].value != NULL ? table[i].value : "", table[i].help);
}

/* K, M and G are powers of unit. */
static int
parse_number(const char *text, uint64_t unit, uint64_t min, uint64_t max, uint64_t *number)
{
	static const char suffixes[] = "KMG";
	const char *suffix;
	char *end;

	*number = strtoull(text, &end, 10);
	suffix = *end != '\0' ? strchr(suffixes, toupper((unsigned char)*end)) : NULL;
	if (suffix != NULL) {
		end++;
		for (const char *step = suffixes; step <= suffix && *number <= max; step++)
			*number *= unit;
	}
	if (!isdigit((unsigned char)text[0]) || *end != '\0' || *number < min || *number > max)
		return fail("'%s' is not a whole number from %" PRIu64 " to %" PRIu64, text, min,
			    max);
	return 0;
}

static int
parse_seconds(const char *text, double min, double max, uint64_t *ms)
{
	char *end;
	double seconds = strtod(text, &end);

	if (end == text || *end != '\0' || !(seconds >= min && seconds <= max))
		return fail("'%s' is not a number of seconds from %g to %.0f", text, min, max);
	*ms = (uint64_t)(seconds * US_PER_S + 999) / 1000;
	return 0;
}

static int
parse_name(const char *text, const char *const *names)
{
	int index = name_index(names, text);

	if (index < 0) {
		failure_set("'%s' is not one of: %s", text, names[0]);
		while (*++names != NULL)
			failure_set("%s, %s", failure(), *names);
	}
	return index;
}

static int
sweep_add(struct sweep *sweep, uint32_t value)
{
	if (sweep->count == SWEEP_MAX)
		return fail("a list has at most %u values", SWEEP_MAX);
	sweep->values[sweep->count++] = value;
	return 0;
}

/* "A..B" is A, its doubles below B, and B. */
static int
sweep_add_range(struct sweep *sweep, char *text, uint32_t max)
{
	char *dots = strstr(text, "..");
	uint64_t unit = max == MAX_RATE ? 1000 : 1024, first, last;

	if (max == MAX_SIZE && strcmp(text, "max") == 0)
		return sweep_add(sweep, SIZE_OF_LARGEST_FRAME);
	if (dots != NULL)
		*dots = '\0';
	if (parse_number(text, unit, 1, max, &first) < 0 ||
	    parse_number(dots != NULL ? dots + 2 : text, unit, first, max, &last) < 0)
		return -1;
	for (; first < last; first *= 2)
		if (sweep_add(sweep, first) < 0)
			return -1;
	return sweep_add(sweep, last);
}

/* A list of names if there are any, else of numbers up to max. */
static int
parse_sweep(struct sweep *sweep, const char *text, const char *const *names, uint32_t max)
{
	char copy[LINE_MAX], *rest = copy, *item;

	if (rte_strscpy(copy, text, sizeof(copy)) < 0)
		return fail("the list is too long");
	sweep->count = 0;
	while ((item = strsep(&rest, ",")) != NULL) {
		int ret =
			names != NULL ? parse_name(item, names) : sweep_add_range(sweep, item, max);

		if (ret < 0 || (names != NULL && sweep_add(sweep, ret) < 0))
			return -1;
	}
	return 0;
}

static int
parse_ip(const char *text, rte_be32_t *ip)
{
	return inet_pton(AF_INET, text, ip) == 1 ? 0 : fail("'%s' is not an IPv4 address", text);
}

static int
parse_value(struct options *options, enum option_id id, const char *text)
{
	switch (id) {
	case OPT_PEER:
		if (options->nb_peers == MAX_PEER_OPTIONS)
			return fail("at most %u may be given; use @FILE", MAX_PEER_OPTIONS);
		options->peers[options->nb_peers++] = text;
		return 0;
	case OPT_TARGET:
		options->target = text;
		return 0;
	case OPT_LISTEN:
		options->listen = text;
		return 0;
	case OPT_OP:
		return parse_sweep(&options->ops, text, op_names, 0);
	case OPT_COMPLETION:
		return parse_sweep(&options->completions, text, completion_names, 0);
	case OPT_SIZE:
		return parse_sweep(&options->sizes, text, NULL, MAX_SIZE);
	case OPT_DEPTH:
		return parse_sweep(&options->depths, text, NULL, MAX_DEPTH);
	case OPT_QUEUES:
		return parse_sweep(&options->queues, text, NULL, MAX_QUEUES);
	case OPT_RAILS:
		return parse_number(text, 1000, 1, MAX_QUEUES, &options->rails);
	case OPT_SMALL_WRITES:
		options->small_writes = parse_name(text, small_writes_names);
		return options->small_writes;
	case OPT_ITERS:
		return parse_number(text, 1000, 1, MAX_COUNT, &options->iters);
	case OPT_DURATION:
		return parse_seconds(text, 0.001, YEAR_S, &options->duration_ms);
	case OPT_WARMUP:
		return parse_number(text, 1000, 0, MAX_COUNT, &options->warmup);
	case OPT_RATE:
		return parse_sweep(&options->rates, text, NULL, MAX_RATE);
	case OPT_INTERVAL:
		return parse_seconds(text, 0.05, HOUR_S, &options->interval_ms);
	case OPT_PROGRESS:
		return parse_seconds(text, 0, HOUR_S, &options->progress_ms);
	case OPT_TIMEOUT:
		return parse_seconds(text, 0.1, HOUR_S, &options->timeout_ms);
	case OPT_LOSS_TIMEOUT:
		return parse_seconds(text, 0.001, HOUR_S, &options->loss_timeout_ms);
	case OPT_THREADS:
		return parse_number(text, 1000, 1, 2, &options->threads);
	case OPT_IDLE:
		options->idle = parse_name(text, idle_names);
		return options->idle;
	case OPT_IP:
		return parse_ip(text, &options->route.ip);
	case OPT_PEER_IP:
		return parse_ip(text, &options->route.peer_ip);
	case OPT_PEER_MAC:
		options->peer_mac_given = true;
		if (rte_ether_unformat_addr(text, &options->route.peer_mac) < 0)
			return fail("'%s' is not a MAC address", text);
		return 0;
	default:
		if (options->nb_requirements == MAX_REQUIREMENTS)
			return fail("at most %u may be given", MAX_REQUIREMENTS);
		return requirement_parse(&options->requirements[options->nb_requirements++], text,
					 options->command != COMMAND_BW);
	}
}

static void
set_flag(struct options *options, enum option_id id)
{
	options->echo |= id == OPT_ECHO;
	options->both_ways |= id == OPT_BOTH_WAYS;
	options->verify &= id != OPT_NO_VERIFY;
	options->json |= id == OPT_JSON;
	options->histogram |= id == OPT_HISTOGRAM;
	options->stats |= id == OPT_STATS;
	options->once |= id == OPT_ONCE;
	if (id == OPT_HELP)
		options->command = COMMAND_HELP;
}

static void
set_defaults(struct options *options, enum command command)
{
	*options = (struct options){
		.command = command,
		/* RFC 2544 sets these addresses aside for benchmarks. */
		.route.ip = RTE_BE32(RTE_IPV4(198u, 18, 0, 1)),
		.route.peer_ip = RTE_BE32(RTE_IPV4(198u, 18, 0, 2)),
		.route.peer_mac = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}},
		.ops = {{OP_SEND}, 1},
		.sizes = {{64}, 1},
		.depths = {{command == COMMAND_BW ? 128 : 0}, 1},
		.rates = {{0}, 1},
		.queues = {{1}, 1},
		.verify = true,
		.iters = NOT_GIVEN,
		.duration_ms = NOT_GIVEN,
		.warmup = NOT_GIVEN,
		.timeout_ms = 10 * MS_PER_S,
		.loss_timeout_ms = MS_PER_S,
		.interval_ms = MS_PER_S,
		.progress_ms = 5 * MS_PER_S,
		.idle = -1,
	};
}

static int
check_mesh(const struct options *options)
{
	if (options->nb_peers == 0)
		return fail("mesh needs its servers: give --peer @FILE, with one HOST:PORT a line");
	if (options->sizes.count > 1)
		return fail("--size: mesh takes one number");
	return 0;
}

static int
complete(struct options *options)
{
	bool has_transfer = false, has_write = false, any_possible = false;

	if (options->completions.count == 0)
		sweep_add(&options->completions,
			  options->echo ? COMPLETION_COUNTER : COMPLETION_QUEUE);
	if (options->iters == NOT_GIVEN && options->duration_ms == NOT_GIVEN)
		options->duration_ms = options->command == COMMAND_MESH ? 200 : 2 * MS_PER_S;
	if (options->command == COMMAND_SERVER && options->queues.count > 1)
		return fail("--queues: a server takes one number");
	if ((uint64_t)options->ops.count * options->completions.count * options->queues.count *
		    options->depths.count * options->rates.count * options->sizes.count >
	    MAX_TESTS)
		return fail("the lists make more than %u tests", MAX_TESTS);
	if (options->command == COMMAND_MESH && check_mesh(options) < 0)
		return -1;
	for (unsigned int i = 0; i < options_nb_tests(options); i++) {
		struct test test = options_test(options, i, FRAME_STANDARD_SIZE);

		any_possible |= test_check(&test) == 0;
		has_transfer |= test.op == OP_TRANSFER;
		has_write |= test_writes(&test);
	}
	if (!any_possible)
		return -1;
	if (options->rails != 0 && !has_transfer)
		return fail("--rails needs --op transfer");
	if (options->small_writes != SMALL_WRITES_PLAIN && !has_write)
		return fail("--small-writes needs --op write, write-imm or transfer");
	return 0;
}

bool
options_is_command(const char *word)
{
	return name_index(command_names, word) >= 0 || strcmp(word, "-h") == 0;
}

/* getopt_long() takes any beginning of a name, and so would read --time as --timeout. */
static bool
is_spelt_out(const char *word, enum option_id id)
{
	return strcspn(word, "=") == strlen("--") + strlen(table[id].name);
}

int
options_parse(struct options *options, int argc, char **argv)
{
	struct option long_options[NB_OPTIONS + 1] = {0};
	int id;

	if (argc < 1)
		return fail("give a command after --: " COMMAND_LIST);
	if (!options_is_command(argv[0]))
		return fail("'%s' is not a command: choose " COMMAND_LIST, argv[0]);
	id = name_index(command_names, argv[0]);
	set_defaults(options, id >= 0 ? id : COMMAND_HELP);
	for (int i = 0; i < NB_OPTIONS; i++)
		long_options[i] = (struct option){table[i].name, table[i].value != NULL, NULL, i};

	while (options->command < COMMAND_HELP && optind < argc) {
		const char *word = argv[optind];

		id = getopt_long(argc, argv, "+:", long_options, NULL);
		if (id == -1)
			break;
		if (id == '?' || !is_spelt_out(word, id == ':' ? optopt : id))
			return fail("unknown option %s", word);
		if (id == ':')
			return fail("%s needs a value", word);
		if (!(table[id].commands & 1u << options->command))
			return fail("--%s does not go with %s%s", table[id].name, argv[0],
				    options->command == COMMAND_SERVER ? ": give it to the client" :
									 "");
		if (table[id].value == NULL)
			set_flag(options, id);
		else if (parse_value(options, id, optarg) < 0)
			return fail("--%s: %s", table[id].name, failure());
	}
	if (options->command >= COMMAND_HELP)
		return 0;
	if (optind < argc)
		return fail("unexpected argument '%s'", argv[optind]);
	return complete(options);
}

unsigned int
options_nb_tests(const struct options *options)
{
	return options->ops.count * options->completions.count * options->queues.count *
	       options->depths.count * options->rates.count * options->sizes.count;
}

static uint32_t
take_digit(const struct sweep *sweep, unsigned int *index)
{
	uint32_t value = sweep->values[*index % sweep->count];

	*index /= sweep->count;
	return value;
}

struct test
options_test(const struct options *options, unsigned int index, uint32_t largest_frame)
{
	struct test test = {
		.latency = options->command != COMMAND_BW,
		.both_ways = options->both_ways,
		.verify = options->verify,
	};

	test.size = take_digit(&options->sizes, &index);
	test.rate = take_digit(&options->rates, &index);
	test.depth = take_digit(&options->depths, &index);
	test.queues = take_digit(&options->queues, &index);
	test.completion = take_digit(&options->completions, &index);
	test.op = take_digit(&options->ops, &index);
	if (test.size == SIZE_OF_LARGEST_FRAME)
		test.size = largest_frame;
	if (test.op == OP_TRANSFER)
		test.rails = options->rails != 0 ? options->rails : DEFAULT_RAILS;
	if (test_writes(&test))
		test.small_writes = options->small_writes;
	test.echo = options->echo || test_always_echoed(&test);
	/* With a window of one, a fixed rate would measure its own backlog. */
	if (test.depth == 0 && test.rate != 0 && !(test.echo && test.op == OP_WRITE))
		test.depth = RTE_MIN(PACED_DEPTH, PACED_BYTES / test.size);
	test.depth = RTE_MAX(test.depth, 1u);
	return test;
}
