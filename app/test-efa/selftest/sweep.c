/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* selftest's short sweep: where the ceiling on messages lies, and what a stream gets of it. */

#include <math.h>

#include "selftest.h"

#define POINT_MS 250
#define MAX_SWEPT_QUEUES 8
#define SWEEP_DEPTH 128
/* Over all queues. A message holds many frames, so a short window would measure the round trip. */
#define FRAME_WINDOW (MAX_SWEPT_QUEUES * SWEEP_DEPTH)
/* On several queues, a rate this many times that of one shows that each has its own ceiling. */
#define SCALING 1.5
#define MAX_WINDOW 1024
/* The server has rings of this depth on each of up to 32 queues. */
#define SHAPE_DEPTH 256

/* The README's table. To a Tx queue, each Rx queue of one server is a stream, as each peer is. */
static const struct shape {
	const char *name;
	struct test test;
} shapes[] = {
	{"one peer", {.size = 64}},
	{"one peer, bursts of 1", {.size = 64, .burst = 1}},
	{"16 RSS queues", {.size = 64, .rss_queues = 16}},
	{"32 RSS queues, as 32 peers", {.size = 64, .rss_queues = 32}},
	{"32 RSS queues, 1500 bytes", {.size = 1500, .rss_queues = 32}},
};

/* The test's result as JSON; or only its error, if it did not run. */
static json_t *
measure(struct selftest *selftest, json_t *points, const char *kind, struct test test)
{
	struct result *result =
		stop_requested() ? NULL : selftest_run(selftest, test, NOT_GIVEN, POINT_MS);
	json_t *point = result != NULL && result->server != NULL ?
				result_to_json(result) :
				json_pack("{si ss}", "queues", test.queues, "error",
					  stop_requested() ? "interrupted" : failure());

	json_object_del(point, "histogram");
	json_object_set_new(point, "kind", json_string(kind));
	json_array_append_new(points, point);
	if (result != NULL)
		result_destroy(result);
	return point;
}

static double
figure(const json_t *point, const char *key)
{
	return object_text(point, "error") == NULL ?
		       json_number_value(json_object_get(point, key)) :
		       0;
}

static double
frames_a_message(const json_t *point)
{
	return figure(point, "tx_frames") / RTE_MAX(figure(point, "tx_messages"), 1.0);
}

static void
print_row(const struct selftest *selftest, const char *label, const double *figures,
	  unsigned int count)
{
	if (selftest->options.json)
		return;
	printf("  %-8s", label);
	for (unsigned int i = 0; i < count; i++)
		if (figures[i] > 0)
			printf(" %16.*f", figures[i] < 1000, figures[i]);
		else
			printf(" %16s", "-");
	putchar('\n');
	fflush(stdout);
}

/* A new shape restarts both ports, so both pack again. A failure is noted among the points. */
static bool
reshape(struct selftest *selftest, json_t *points, const char *kind, struct port_shape shape)
{
	struct port *port = &selftest->client.ports[0];

	if (port_start(port, &shape) == 0)
		return true;
	json_array_append_new(points, json_pack("{si ss ss}", "queues", shape.queues, "kind", kind,
						"error", failure()));
	port_start(port, &selftest_shape);
	return false;
}

/* Returns the device's messages a second without packing, or 0. */
static double
measure_queues(struct selftest *selftest, json_t *points, unsigned int queues)
{
	struct test test = {.depth = FRAME_WINDOW / queues, .queues = queues};
	double figures[4] = {0};
	char label[16];

	if (reshape(selftest, points, "packed", (struct port_shape){queues, test.depth})) {
		const json_t *packed = measure(selftest, points, "packed", test);

		figures[0] = figure(packed, "messages_per_s");
		figures[1] = frames_a_message(packed);
		selftest_stop_packing(&selftest->client.ports[0]);
		figures[2] = figure(measure(selftest, points, "unpacked", test), "messages_per_s");
	}
	test.op = OP_WRITE;
	test.depth = SWEEP_DEPTH;
	figures[3] = figure(measure(selftest, points, "writes", test), "messages_per_s");
	snprintf(label, sizeof(label), "%u", queues);
	print_row(selftest, label, figures, RTE_DIM(figures));
	return figures[2];
}

static void
measure_small_writes(struct selftest *selftest, json_t *points, enum small_writes kind)
{
	struct test test = {
		.op = OP_WRITE, .depth = SWEEP_DEPTH, .queues = 1, .small_writes = kind};
	double figures[2];

	figures[0] = figure(measure(selftest, points, "small-writes", test), "messages_per_s");
	test.latency = true;
	test.depth = 1;
	figures[1] = figure(measure(selftest, points, "small-writes", test), "p50_ns") / 1e3;
	print_row(selftest, small_writes_names[kind], figures, RTE_DIM(figures));
}

/* The server acknowledges each quarter of a test's depth, as a receiver gives credit. */
static void
measure_windows(struct selftest *selftest, json_t *points)
{
	if (!reshape(selftest, points, "window", (struct port_shape){1, MAX_WINDOW}))
		return;
	selftest_stop_packing(&selftest->client.ports[0]);
	if (!selftest->options.json)
		printf("\nOne stream, unpacked\n  %-8s %16s\n", "window", "messages/s");
	for (unsigned int window = 1; window <= MAX_WINDOW; window *= 4) {
		const struct test test = {.depth = window, .queues = 1};
		double rate = figure(measure(selftest, points, "window", test), "messages_per_s");
		char label[16];

		snprintf(label, sizeof(label), "%u", window);
		print_row(selftest, label, &rate, 1);
	}
}

static void
measure_shapes(struct selftest *selftest, json_t *points)
{
	if (!reshape(selftest, points, "shape", (struct port_shape){1, SHAPE_DEPTH}))
		return;
	if (!selftest->options.json)
		printf("\nFrom one Tx queue\n  %-28s %16s %16s\n", "shape", "frames/s",
		       "frames/message");
	for (const struct shape *shape = shapes; shape < shapes + RTE_DIM(shapes); shape++) {
		struct test test = shape->test;
		double figures[2];
		char label[32];
		json_t *point;

		test.depth = MAX_DEPTH;
		test.queues = 1;
		point = measure(selftest, points, "shape", test);
		json_object_set_new(point, "shape", json_string(shape->name));
		figures[0] = figure(point, "messages_per_s");
		figures[1] = frames_a_message(point);
		snprintf(label, sizeof(label), "%-28s", shape->name);
		print_row(selftest, label, figures, RTE_DIM(figures));
	}
}

static json_t *
locate_ceiling(double one, double worst, double best, unsigned int best_queues)
{
	if (one == 0 || best == 0)
		return json_string("unknown: frames could not be measured");
	if (best >= SCALING * one && worst < SCALING * one)
		return json_sprintf(
			"unclear: more queues carry from %.1f to %.1f times the messages "
			"of one; try again on idle cores",
			worst / one, best / one);
	if (best >= SCALING * one)
		return json_sprintf(
			"in the queue pair: %u queues carry %.1f times the messages of one",
			best_queues, best / one);
	return json_sprintf(
		"in the device, or in the one thread at each end: more queues carry at most %.1f times "
		"the messages of one",
		best / one);
}

static void
print_gaps(const json_t *points)
{
	json_t *said = json_object();
	const json_t *point;
	size_t i;

	json_array_foreach(points, i, point) {
		const char *error = object_text(point, "error");

		if (error != NULL && json_object_get(said, error) == NULL) {
			printf("Not measured (-): %s\n", error);
			json_object_set_new(said, error, json_true());
		}
	}
	json_decref(said);
}

json_t *
selftest_sweep(struct selftest *selftest)
{
	const bool prints = !selftest->options.json;
	json_t *points = json_array(), *ceiling;
	unsigned int best_queues = 1;
	double one, worst = INFINITY, best = 0;

	if (prints)
		printf("\nRates a second, of 64 bytes\n  %-8s %16s %16s %16s %16s\n", "queues",
		       "packed frames", "frames/message", "unpacked frames", "writes");
	one = measure_queues(selftest, points, 1);
	for (unsigned int queues = 2; queues <= MAX_SWEPT_QUEUES; queues *= 2) {
		double rate = measure_queues(selftest, points, queues);

		worst = rate > 0 ? RTE_MIN(worst, rate) : worst;
		best_queues = rate > best ? queues : best_queues;
		best = RTE_MAX(best, rate);
	}
	if (prints)
		printf("\nSmall writes, on one queue\n  %-8s %16s %16s\n", "option",
		       "writes a second", "p50 in us");
	for (unsigned int kind = 0; small_writes_names[kind] != NULL; kind++)
		measure_small_writes(selftest, points, kind);
	if (selftest->client.peer != NULL) {
		measure_windows(selftest, points);
		measure_shapes(selftest, points);
	}
	ceiling = locate_ceiling(one, worst, best, best_queues);
	if (prints) {
		printf("\nThe ceiling on messages is %s.\n", json_string_value(ceiling));
		print_gaps(points);
	}
	return json_pack("{so so}", "ceiling", ceiling, "points", points);
}
