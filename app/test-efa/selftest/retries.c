/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* How the device retries a full receiver. The driver copes with any answer, so none is judged. */

#include <stdlib.h>

#include "selftest.h"

/* Like each check, each measurement has a length of its own. */
enum length {
	LENGTH_ROUND_TRIP = 65,
	LENGTH_DELAY = 2101,
	LENGTH_ORDER,
};

#define NB_WAITING 16
#define DELAY_SAMPLES 9
#define ROUND_TRIP_ROUNDS 4

/* Which of the sender's queue pairs has sends that wait, while the first one is timed. */
enum waiting {
	WAITING_ON_SAME,
	WAITING_ON_OTHER,
	WAITING_ON_NONE,
};

static const char *const waiting_names[] = {"same", "other", "none"};

/* Adds its figures to the point, or fails. */
typedef int measurement_t(struct probe *probe, unsigned int parameter, json_t *point);

static int
await_success(struct probe *probe, uint32_t count)
{
	if (!probe_await_completions(probe, count))
		return fail("a send did not end within --loss-timeout");
	return probe->errors == 0 ? 0 : fail("a send failed with status %u", probe->last_error);
}

static int
time_completion(struct probe *probe, uint64_t start, struct histogram *histogram)
{
	if (await_success(probe, probe->completed + 1) < 0)
		return -1;
	histogram_add(histogram, seconds_from_ticks(rte_rdtsc() - start) * NS_PER_S);
	return 0;
}

/* Takes over the histogram, and passes ret on. */
static int
add_distribution(json_t *point, struct histogram *histogram, int ret)
{
	object_merge(point, result_distribution(histogram));
	free(histogram);
	return ret;
}

/*
 * From a new buffer to the arrival of the message that waited for it. The word of the buffer and
 * the send's completion make the same trip back, so the time between them needs only one clock.
 */
static int
measure_delay(struct probe *probe, unsigned int full_ms, json_t *point)
{
	struct histogram *delays = calloc(1, sizeof(*delays));
	int ret = 0;

	if (delays == NULL)
		return fail("out of memory");
	probe->length = LENGTH_DELAY;
	while (delays->samples < DELAY_SAMPLES && ret == 0) {
		probe_send(probe, 0, FULL, 1);
		rte_delay_us_sleep(full_ms * 1000);
		probe_post_receives(probe, FULL, 1);
		ret = time_completion(probe, rte_rdtsc(), delays);
	}
	return add_distribution(point, delays, ret);
}

/* Two queue pairs send in turn, a millisecond apart. Then the buffers come, one at a time. */
static int
measure_order(struct probe *probe, unsigned int count, json_t *point)
{
	json_t *arrivals = json_array();

	json_object_set_new(point, "arrivals", arrivals);
	probe->length = LENGTH_ORDER;
	for (unsigned int i = 0; i < count; i++) {
		probe_send(probe, i % PROBE_QPS, FULL, 1);
		probe_pause(probe, 1);
	}
	probe_pause(probe, MOMENT_MS);
	for (unsigned int given = 1; given <= count; given++) {
		probe_post_receives(probe, FULL, 1);
		if (await_success(probe, given) < 0)
			return -1;
		json_array_append_new(arrivals, json_integer(probe->last_completed));
	}
	return 0;
}

/* Each retry may carry the whole message, so those that wait are as long as can be. */
static int
measure_round_trips(struct probe *probe, unsigned int waiting, json_t *point)
{
	struct histogram *trips = calloc(1, sizeof(*trips));
	int ret = 0;

	if (trips == NULL)
		return fail("out of memory");
	probe->length = probe->end->max_length;
	if (waiting != WAITING_ON_NONE)
		probe_send(probe, waiting == WAITING_ON_SAME ? 0 : 1, FULL, NB_WAITING);
	probe_pause(probe, MOMENT_MS);
	probe->length = LENGTH_ROUND_TRIP;
	for (unsigned int round = 0; round < ROUND_TRIP_ROUNDS && ret == 0; round++) {
		probe_post_receives(probe, OPEN, PROBE_DEPTH);
		for (unsigned int i = 0; i < PROBE_DEPTH && ret == 0; i++) {
			uint64_t start = rte_rdtsc();

			probe_send(probe, 0, OPEN, 1);
			ret = time_completion(probe, start, trips);
		}
		probe_await_arrivals(probe, probe->completed, probe->options->loss_timeout_ms);
	}
	return add_distribution(point, trips, ret);
}

/* Returns the point, with the figures and "error". */
static json_t *
measure(struct selftest *selftest, measurement_t *measurement, unsigned int parameter,
	json_t *point)
{
	const struct port *port = &selftest->client.ports[0];
	struct probe probe;
	int ret = 0;

	if (stop_requested()) {
		json_object_set_new(point, "error", json_string("interrupted"));
		return point;
	}
	probe_open(&probe, &selftest->options, port, &selftest->client.session, port);
	if (!probe.has_failed)
		ret = measurement(&probe, parameter, point);
	if (probe.has_failed)
		json_object_set(point, "error", probe.why_failed);
	else
		json_object_set_new(point, "error", ret < 0 ? json_string(failure()) : json_null());
	probe_close(&probe);
	return point;
}

static void
print_times(const char *label, const json_t *point)
{
	if (object_text(point, "error") != NULL)
		printf("  %-36s not measured: %s\n", label, object_text(point, "error"));
	else
		printf("  %-36s %10.1f %10.1f\n", label, object_integer(point, "p50_ns") / 1e3,
		       object_integer(point, "max_ns") / 1e3);
}

static void
print_retries(const json_t *delays, const json_t *trips, const json_t *order)
{
	const json_t *item;
	char label[64];
	size_t i;

	printf("\n%-38s %10s %10s\n", "Retries to a full receiver", "p50 in us", "max in us");
	json_array_foreach(delays, i, item) {
		snprintf(label, sizeof(label), "delay, after it was full for %" PRIu64 " ms",
			 object_integer(item, "full_ms"));
		print_times(label, item);
	}
	print_times("round trip, while nothing waits", json_array_get(trips, WAITING_ON_NONE));
	print_times("  while another queue pair waits", json_array_get(trips, WAITING_ON_OTHER));
	print_times("  while its own queue pair waits", json_array_get(trips, WAITING_ON_SAME));
	printf("  Waiting sends, even and odd from two queue pairs, came in the order\n   ");
	json_array_foreach(json_object_get(order, "arrivals"), i, item)
		printf(" %" JSON_INTEGER_FORMAT, json_integer_value(item));
	if (object_text(order, "error") != NULL)
		printf(" (%s)", object_text(order, "error"));
	putchar('\n');
}

json_t *
selftest_retries(struct selftest *selftest)
{
	json_t *delays = json_array(), *trips = json_array(), *order;

	for (unsigned int ms = 1; ms <= 100; ms *= 10)
		json_array_append_new(delays, measure(selftest, measure_delay, ms,
						      json_pack("{si}", "full_ms", ms)));
	for (unsigned int waiting = 0; waiting < RTE_DIM(waiting_names); waiting++)
		json_array_append_new(
			trips, measure(selftest, measure_round_trips, waiting,
				       json_pack("{ss}", "waiting", waiting_names[waiting])));
	order = measure(selftest, measure_order, NB_WAITING, json_object());
	if (!selftest->options.json)
		print_retries(delays, trips, order);
	return json_pack("{so so so}", "delays", delays, "round_trips", trips, "order", order);
}
