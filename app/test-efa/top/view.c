/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "view.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Two readings of the same counters. */
struct interval {
	json_t *now;
	const json_t *before;
	double seconds;
};

/* A counter that has fallen was reset, and has counted from zero since. */
static double
rate_of(const struct interval *interval, const char *key)
{
	uint64_t now = object_integer(interval->now, key);
	uint64_t before = object_integer(interval->before, key);

	if (interval->before == NULL)
		return 0;
	return (now >= before ? now - before : now) / interval->seconds;
}

static void
print_scaled(FILE *out, double value)
{
	const char *unit = " KMGT";

	for (; value >= 999.95 && unit[1] != '\0'; unit++)
		value /= 1000;
	fprintf(out, " %8.1f%c", value, *unit);
}

static void
print_rates(FILE *out, const struct interval *xstats)
{
	static const struct {
		const char *label, *count, *bytes, *messages, *short_bursts;
	} rows[] = {
		{"rx frames", "rx_good_packets", "rx_good_bytes", "rx_messages"},
		{"tx frames", "tx_good_packets", "tx_good_bytes", "tx_messages", "tx_short_bursts"},
		{"RDMA reads", "rdma_read_ops", "rdma_read_bytes"},
		{"RDMA writes", "rdma_write_ops", "rdma_write_bytes", NULL, "rdma_short_bursts"},
		{"immediates", "rdma_imm_ops", "rdma_imm_bytes"},
	};

	fprintf(out, "  %-12s %8s  %8s  %8s  %s\n", "a second", "count", "bits", "messages",
		"short bursts");
	for (unsigned int i = 0; i < RTE_DIM(rows); i++) {
		if (rows[i].messages == NULL && object_integer(xstats->now, rows[i].count) == 0)
			continue;
		fprintf(out, "  %-12s", rows[i].label);
		print_scaled(out, rate_of(xstats, rows[i].count));
		print_scaled(out, rate_of(xstats, rows[i].bytes) * 8);
		print_scaled(out, rate_of(xstats, rows[i].messages != NULL ? rows[i].messages :
									     rows[i].count));
		if (rows[i].short_bursts != NULL)
			print_scaled(out, rate_of(xstats, rows[i].short_bursts));
		fputc('\n', out);
	}
}

static bool
names_a_reason(const char *xstat)
{
	static const char *const sums[] = {"*_q[0-9]*", "[rt]x_errors", "rx_missed_errors",
					   "rendezvous_*"};
	static const char *const reasons[] = {"*_drop*", "*_errors", "rx_gap_packets",
					      "dev_retrans_pkts"};

	for (unsigned int i = 0; i < RTE_DIM(sums); i++)
		if (fnmatch(sums[i], xstat, 0) == 0)
			return false;
	for (unsigned int i = 0; i < RTE_DIM(reasons); i++)
		if (fnmatch(reasons[i], xstat, 0) == 0)
			return true;
	return false;
}

static void
print_drops(FILE *out, const struct interval *xstats)
{
	unsigned int shown = 0;
	const json_t *total;
	const char *name;

	json_object_foreach(xstats->now, name, total) {
		if (json_integer_value(total) == 0 || !names_a_reason(name))
			continue;
		if (shown++ == 0)
			fprintf(out, "  %-36s %8s  %14s\n", "drops, errors and retries", "a second",
				"in all");
		fprintf(out, "  %-36s", name);
		print_scaled(out, rate_of(xstats, name));
		fprintf(out, " %14" JSON_INTEGER_FORMAT "\n", json_integer_value(total));
	}
	if (shown == 0)
		fputs("  no drops, errors or retries\n", out);
}

static bool
has_state(const struct interval *peer, const char *state)
{
	const char *text = object_text(peer->now, "state");

	return text != NULL && strcmp(text, state) == 0;
}

static double
losses_of(const struct interval *peer)
{
	return rate_of(peer, "tx_dropped") + rate_of(peer, "tx_errors") +
	       rate_of(peer, "rdma_errors");
}

/* Stalled peers, then those that block bursts, lose frames, are not up, or have most in flight. */
static int
compare_slowest_first(const void *a, const void *b)
{
	const struct interval *left = a, *right = b;
	const double differences[] = {
		has_state(right, "stalled") - has_state(left, "stalled"),
		rate_of(right, "tx_blocked_us") - rate_of(left, "tx_blocked_us"),
		losses_of(right) - losses_of(left),
		has_state(left, "up") - has_state(right, "up"),
		(double)object_integer(right->now, "tx_in_flight") -
			object_integer(left->now, "tx_in_flight"),
	};

	for (unsigned int i = 0; i < RTE_DIM(differences); i++)
		if (differences[i] != 0)
			return differences[i] > 0 ? 1 : -1;
	return 0;
}

static const char *
text_or(const struct interval *peer, const char *key, const char *otherwise)
{
	const char *text = object_text(peer->now, key);

	return text != NULL && text[0] != '\0' ? text : otherwise;
}

/* What to call a peer. One that has yet to answer has told us no name. */
static const char *
name_of(const struct interval *peer)
{
	return text_or(peer, "port_name", text_or(peer, "name", text_or(peer, "mac", "")));
}

static void
print_peer(FILE *out, const struct interval *peer, int width)
{
	fprintf(out, "  %-*s %-7s %6.0f%%", width, name_of(peer), object_text(peer->now, "state"),
		rate_of(peer, "tx_blocked_us") * 100 / US_PER_S);
	print_scaled(out, rate_of(peer, "tx_frames"));
	print_scaled(out, rate_of(peer, "rx_frames"));
	print_scaled(out, losses_of(peer));
	fprintf(out, " %9" PRIu64 "  %-7s %s\n", object_integer(peer->now, "tx_in_flight"),
		text_or(peer, "version", "-"), text_or(peer, "name", "-"));
}

static void
print_peers(FILE *out, json_t *now, const json_t *before, double seconds, size_t max_peers)
{
	struct interval *peers = calloc(json_object_size(now) + 1, sizeof(*peers));
	size_t count = 0;
	int width = 21;
	const char *id;
	json_t *peer;

	if (peers == NULL)
		return;
	json_object_foreach(now, id, peer) {
		const json_t *earlier = json_object_get(before, id);
		/* A departed peer's id may have gone to another. */
		bool same = json_equal(json_object_get(peer, "address"),
				       json_object_get(earlier, "address"));

		peers[count++] = (struct interval){peer, same ? earlier : NULL, seconds};
		width = RTE_MAX(width, (int)strlen(name_of(&peers[count - 1])));
	}
	qsort(peers, count, sizeof(*peers), compare_slowest_first);
	if (count == 0)
		fputs("  no peers\n", out);
	else
		fprintf(out, "  %-*s %-7s %7s %8s  %8s  %8s  %9s  %-7s %s\n", width,
			"peers, slowest first", "state", "blocks", "tx/s", "rx/s", "lost/s",
			"in flight", "version", "dialled");
	for (size_t i = 0; i < count && i < max_peers; i++)
		print_peer(out, &peers[i], width);
	if (count > max_peers)
		fprintf(out, "  and %zu more\n", count - max_peers);
	free(peers);
}

void
view_print(FILE *out, json_t *now, const json_t *before, double seconds, size_t max_peers)
{
	const struct interval xstats = {json_object_get(now, "xstats"),
					json_object_get(before, "xstats"), seconds};

	print_rates(out, &xstats);
	print_drops(out, &xstats);
	print_peers(out, json_object_get(now, "peers"), json_object_get(before, "peers"), seconds,
		    max_peers);
}
