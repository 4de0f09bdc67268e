/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "table.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define BAR_WIDTH 50
#define MAX_BARS 20

static double
microseconds(double ns)
{
	return ns / 1000;
}

static const char *
text_of(const json_t *object, const char *key)
{
	const char *text = object_text(object, key);

	return text != NULL ? text : "?";
}

void
table_print_end(const char *role, const json_t *end)
{
	const json_t *versions = json_object_get(end, "versions");
	json_int_t rdma_core = json_integer_value(json_object_get(versions, "rdma_core"));

	printf("%s: %s (%s", role, text_of(end, "port"), text_of(end, "driver"));
	if (json_is_string(json_object_get(end, "backend"))) {
		printf(", %s back end, %s counters", text_of(end, "backend"),
		       text_of(end, "counter"));
		if (rdma_core > 0)
			printf(", rdma-core %" JSON_INTEGER_FORMAT, rdma_core);
	}
	printf(", DPDK %s)\n", text_of(versions, "dpdk"));
}

static void
print_title(const struct result *result)
{
	if (result->test.latency)
		puts("Latency in microseconds: full round trips, not halved");
	else
		printf("Bandwidth, %s: messages that arrived\n",
		       result->test.both_ways ? "both ways at once, each shown apart" : "one way");
	if (result_is_simulated(result))
		puts(SIMULATED_WARNING);
	table_print_end("client", result->client);
	table_print_end("server", result->server);
	if (result->shared_thread)
		puts("One thread runs both ends.");
	if (result->idle != IDLE_SPIN)
		printf("Empty polls give up the CPU (--idle %s).\n", idle_names[result->idle]);
	if (result->test.rate > 0)
		puts("The rate is in messages a second, each timed from when it was due.");
}

static void
print_heading(const struct test *test)
{
	printf("\n%-9s %-7s %8s %5s %6s", "op", "by", "size", "depth", "queues");
	if (test->rate > 0)
		printf(" %9s", "rate");
	if (!test->latency) {
		printf(" %11s %8s %9s %9s %6s\n", "messages", "seconds", "msg/s", "Gbit/s", "lost");
		return;
	}
	printf(" %9s %8s ", "samples", "min");
	for (unsigned int i = 0; i < NB_PERCENTILES; i++)
		printf("%8s ", percentiles[i].label);
	printf("%8s %8s %5s\n", "max", "first", "lost");
}

static void
print_time(const struct histogram *histogram, uint64_t ns, bool doubtful)
{
	double us = microseconds(ns);

	if (histogram->samples == 0)
		printf("%8s ", "-");
	else
		printf("%8.*f%c", us < 1000 ? 2 : 0, us, doubtful ? '*' : ' ');
}

static void
print_latency(struct table *table, const struct result *result)
{
	const struct histogram *measured = &result->measured;

	printf(" %9" PRIu64 " ", measured->samples);
	print_time(measured, measured->min, false);
	for (const struct percentile *p = percentiles; p < percentiles + NB_PERCENTILES; p++) {
		bool doubtful = !histogram_supports(measured, p);

		print_time(measured, histogram_percentile(measured, p), doubtful);
		table->has_doubt |= doubtful;
	}
	print_time(measured, measured->max, false);
	print_time(&result->first, result->first.max, false);
	printf("%5" PRIu64 "\n", result_lost(result));
	table->has_echo |= result->test.echo;
	table->has_completion |= !result->test.echo;
}

static json_int_t
retransmitted(const json_t *retransmits)
{
	return json_integer_value(json_object_get(retransmits, "dev_retrans_pkts"));
}

static void
print_remarks(const struct result *result, bool always)
{
	const struct tally *tally = &result->tally;
	json_int_t packets =
		retransmitted(result->retransmits) + retransmitted(result->server_retransmits);

	if (always || tally->duplicates + tally->reordered + tally->corrupted > 0)
		printf("  of %" PRIu64 " sent: %" PRIu64 " lost, %" PRIu64 " duplicated, %" PRIu64
		       " reordered, %" PRIu64 " corrupted (%" PRIu64 " checked)\n",
		       result->sent, result_lost(result), tally->duplicates, tally->reordered,
		       tally->corrupted, tally->verified);
	if (!result->test.latency && result->tx_messages > 0)
		printf("  %" PRIu64 " frames went in %" PRIu64 " EFA messages, %.1f in each\n",
		       result->tx_frames, result->tx_messages,
		       (double)result->tx_frames / result->tx_messages);
	if (packets > 0)
		printf("  the devices retransmitted %" JSON_INTEGER_FORMAT " packets\n", packets);
	if (result->messages > 100 && result_messages_per_s(result) < 0.95 * result->test.rate)
		printf("  only %.0f messages a second got through\n",
		       result_messages_per_s(result));
	if (result->unsent > 0)
		printf("  %" PRIu64
		       " more fell due and were never sent: the tail is longer than shown\n",
		       result->unsent);
	if (result->interrupted || result->error != NULL)
		printf("  %s: these are the results so far\n",
		       result->error != NULL ? "failed" : "interrupted");
}

static void
print_warmup(const struct histogram *warmup)
{
	if (warmup->samples > 0)
		printf("  warm-up, not counted above: %" PRIu64 " samples, p50 %.2f, max %.2f\n",
		       warmup->samples,
		       microseconds(histogram_percentile(warmup, &percentiles[P50])),
		       microseconds(warmup->max));
}

/* The bars' limits grow by a constant factor, so that both the body and the tail show. */
static void
print_histogram(const struct histogram *histogram)
{
	double low = RTE_MAX(histogram->min, UINT64_C(1));
	double span = log(fmax(histogram->max, low) / low);
	unsigned int nb_bars = fmin(MAX_BARS, 1 + span * 50);
	uint64_t counts[MAX_BARS] = {0}, tallest = 1, below = 0;

	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++) {
		double top = fmax(histogram_bucket_top(histogram, i), low);
		unsigned int bar =
			fmin(nb_bars - 1, span > 0 ? log(top / low) / span * nb_bars : 0);

		counts[bar] += histogram->buckets[i];
		tallest = RTE_MAX(tallest, counts[bar]);
	}
	printf("\n%12s %10s %9s\n", "up to (us)", "samples", "in all");
	for (unsigned int bar = 0; bar < nb_bars; bar++) {
		uint64_t width = (counts[bar] * BAR_WIDTH + tallest - 1) / tallest;

		below += counts[bar];
		printf("%12.2f %10" PRIu64 " %8.3f%%%s",
		       microseconds(low * exp(span * (bar + 1) / nb_bars)), counts[bar],
		       100.0 * below / histogram->samples, width > 0 ? " " : "");
		while (width-- > 0)
			putchar('#');
		putchar('\n');
	}
}

void
table_add(struct table *table, const struct result *result, bool details)
{
	const struct test *test = &result->test;

	if (table->rows == 0)
		print_title(result);
	if (table->rows++ == 0 || table->needs_heading)
		print_heading(test);
	printf("%-9s %-7s %8u %5u %6u", op_names[test->op], completion_names[test->completion],
	       test->size, test->depth, test->op == OP_TRANSFER ? test->rails : test->queues);
	if (test->rate > 0)
		printf(" %9u", test->rate);
	if (test->latency)
		print_latency(table, result);
	else
		printf(" %11" PRIu64 " %8.3f %9.0f %9.3f %6" PRIu64 "\n", result->messages,
		       result->seconds, result_messages_per_s(result), result_gbit_per_s(result),
		       result_lost(result));
	if (test->both_ways)
		printf("%-39s %11" PRIu64 " %8.3f %9.0f %9.3f\n", "  from the server",
		       result->reverse_messages, result->reverse_seconds,
		       result_reverse_per_s(result),
		       result_reverse_per_s(result) * test->size * 8 / 1e9);
	print_remarks(result, details);
	table->needs_heading = details && result->measured.samples > 0;
	if (table->needs_heading) {
		print_warmup(&result->warmup);
		print_histogram(&result->measured);
	}
	fflush(stdout);
}

void
table_end(const struct table *table)
{
	if (table->has_echo || table->has_completion)
		putchar('\n');
	if (table->has_completion)
		printf("Timed from the post to its completion, which takes the other device's "
		       "answer%s.\n",
		       table->has_echo ? "; send and write-imm to the server's echo" : "");
	else if (table->has_echo)
		puts("Timed from the post to the arrival of the server's echo.");
	if (table->has_doubt)
		printf("* Too few samples: fewer than %u lie beyond this percentile.\n",
		       PERCENTILE_MIN_BEYOND);
}

void
table_print_xstats(const char *port_name, json_t *xstats, bool simulated)
{
	const char *name;
	json_t *value;

	printf("\nStatistics of %s%s\n", port_name, simulated ? " (simulated)" : "");
	json_object_foreach(xstats, name, value)
		printf("  %-40s %14" JSON_INTEGER_FORMAT "\n", name, json_integer_value(value));
}
