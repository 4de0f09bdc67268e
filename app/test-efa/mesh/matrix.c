/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "matrix.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* An outlier's median is this many times that of the median pair. */
#define OUTLIER_FACTOR 2

bool
matrix_pair_has_failed(const json_t *pair)
{
	return object_text(pair, "error") != NULL;
}

static int
compare_times(const void *a, const void *b)
{
	uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

	return (left > right) - (left < right);
}

void
matrix_mark_outliers(json_t *pairs)
{
	uint64_t *times = calloc(json_array_size(pairs) + 1, sizeof(*times)), median = 0;
	size_t i, count = 0;
	json_t *pair;

	json_array_foreach(pairs, i, pair)
		if (times != NULL && object_integer(pair, "samples") > 0)
			times[count++] = object_integer(pair, "p50_ns");
	if (count > 0) {
		qsort(times, count, sizeof(*times), compare_times);
		median = times[(count - 1) / 2];
	}
	json_array_foreach(pairs, i, pair)
		json_object_set_new(pair, "outlier",
				    json_boolean(median > 0 && object_integer(pair, "p50_ns") >
								       OUTLIER_FACTOR * median));
	free(times);
}

static bool
is_outlier(const json_t *pair)
{
	return json_is_true(json_object_get(pair, "outlier"));
}

static double
microseconds(const json_t *pair, const char *key)
{
	return object_integer(pair, key) / 1e3;
}

static void
print_time(const json_t *pair, const char *key)
{
	double us = microseconds(pair, key);
	int mark = is_outlier(pair) ? '*' : ' ';

	if (object_integer(pair, "samples") == 0)
		printf(" %7s!", "failed");
	else
		printf(" %7.*f%c", us < 1000 ? 1 : 0, us,
		       matrix_pair_has_failed(pair) ? '!' : mark);
}

static void
print_count(const json_t *pair, const char *key)
{
	if (object_integer(pair, "sent") == 0)
		printf(" %7s!", "failed");
	else
		printf(" %7" PRIu64 "%c", object_integer(pair, key),
		       object_integer(pair, key) > 0 ? '!' : ' ');
}

static void
print_grid(const json_t *pairs, unsigned int nb_servers, int width, const char *key,
	   void (*print_cell)(const json_t *pair, const char *key))
{
	size_t next = 0;

	printf("%3s %-*s", "", width, "from \\ to");
	for (unsigned int to = 0; to < nb_servers; to++)
		printf(" %7u ", to + 1);
	for (unsigned int from = 0; from < nb_servers; from++) {
		printf("\n%3u %-*s", from + 1, width,
		       object_text(json_array_get(pairs, next), "from"));
		for (unsigned int to = 0; to < nb_servers; to++)
			if (to == from)
				printf(" %7s ", "-");
			else
				print_cell(json_array_get(pairs, next++), key);
	}
	putchar('\n');
}

static void
print_all_to_one(const json_t *pairs, int width)
{
	const json_t *pair;
	size_t i;

	printf("\nAll to %s at once\n%3s %-*s %7s  %7s  %7s\n",
	       object_text(json_array_get(pairs, 0), "to"), "", width, "from", "p50", "p99",
	       "lost");
	json_array_foreach(pairs, i, pair) {
		printf("%3s %-*s", "", width, object_text(pair, "from"));
		print_time(pair, "p50_ns");
		print_time(pair, "p99_ns");
		print_count(pair, "lost");
		putchar('\n');
	}
}

/* A server that is away fails many pairs with the same words, which are printed once. */
static void
print_findings(const json_t *pairs, json_t *said)
{
	const json_t *pair;
	size_t i;

	json_array_foreach(pairs, i, pair) {
		const char *error = object_text(pair, "error");

		if (error != NULL && json_object_get(said, error) == NULL) {
			printf("! %s\n", error);
			json_object_set_new(said, error, json_true());
		} else if (error == NULL && is_outlier(pair)) {
			printf("* %s to %s (%s): p50 %.1f, p99 %.1f\n", object_text(pair, "from"),
			       object_text(pair, "to"), object_text(pair, "pattern"),
			       microseconds(pair, "p50_ns"), microseconds(pair, "p99_ns"));
		}
	}
}

void
matrix_print(const json_t *pairs, const json_t *all_to_one, unsigned int nb_servers)
{
	size_t i, width = strlen("from \\ to"), nb_failed = 0;
	json_t *said = json_object();
	const json_t *pair;
	uint64_t lost = 0;

	json_array_foreach(pairs, i, pair) {
		width = RTE_MAX(width, strlen(object_text(pair, "from")));
		nb_failed += matrix_pair_has_failed(pair);
		lost += object_integer(pair, "lost");
	}
	puts("\nMedian round trip in microseconds");
	print_grid(pairs, nb_servers, (int)width, "p50_ns", print_time);
	if (lost > 0) {
		puts("\nFrames lost");
		print_grid(pairs, nb_servers, (int)width, "lost", print_count);
	}
	print_all_to_one(all_to_one, (int)width);
	printf("\n%zu of %zu pairs failed (!), and %" PRIu64
	       " frames were lost. An outlier (*) takes over %u times the "
	       "median of all.\n",
	       nb_failed, json_array_size(pairs), lost, OUTLIER_FACTOR);
	print_findings(pairs, said);
	print_findings(all_to_one, said);
	json_decref(said);
}
