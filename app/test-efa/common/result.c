/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "result.h"

#include <stdlib.h>

struct result *
result_create(const struct test *test)
{
	struct result *result = calloc(1, sizeof(*result));

	if (result == NULL) {
		failure_set("out of memory");
		return NULL;
	}
	result->test = *test;
	result->time = time(NULL);
	return result;
}

void
result_destroy(struct result *result)
{
	json_decref(result->peer);
	json_decref(result->client);
	json_decref(result->server);
	json_decref(result->retransmits);
	json_decref(result->server_retransmits);
	json_decref(result->error);
	free(result);
}

uint64_t
result_lost(const struct result *result)
{
	return result->sent - RTE_MIN(result->tally.received, result->sent);
}

double
result_messages_per_s(const struct result *result)
{
	return result->seconds > 0 ? result->messages / result->seconds : 0;
}

double
result_gbit_per_s(const struct result *result)
{
	return result_messages_per_s(result) * result->test.size * 8 / 1e9;
}

double
result_reverse_per_s(const struct result *result)
{
	return result->reverse_seconds > 0 ? result->reverse_messages / result->reverse_seconds : 0;
}

bool
result_is_simulated(const struct result *result)
{
	return json_is_true(json_object_get(result->client, "simulated")) ||
	       json_is_true(json_object_get(result->server, "simulated"));
}

static void
set_or_null(json_t *object, const char *key, json_t *value)
{
	json_object_set(object, key, value != NULL ? value : json_null());
}

static void
set_time(json_t *object, const char *key, const struct histogram *histogram, uint64_t ns)
{
	json_object_set_new(object, key, histogram->samples > 0 ? json_integer(ns) : json_null());
}

json_t *
result_distribution(const struct histogram *histogram)
{
	json_t *json = json_object(), *doubtful = json_array();

	object_set_integer(json, "samples", histogram->samples);
	set_time(json, "min_ns", histogram, histogram->min);
	for (const struct percentile *p = percentiles; p < percentiles + NB_PERCENTILES; p++) {
		set_time(json, p->key, histogram, histogram_percentile(histogram, p));
		if (!histogram_supports(histogram, p))
			json_array_append_new(doubtful, json_string(p->key));
	}
	set_time(json, "max_ns", histogram, histogram->max);
	set_time(json, "mean_ns", histogram,
		 histogram->sum / RTE_MAX(histogram->samples, UINT64_C(1)));
	json_object_set_new(json, "too_few_samples", doubtful);
	return json;
}

static json_t *
buckets(const struct histogram *histogram)
{
	json_t *json = json_array();

	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++)
		if (histogram->buckets[i] > 0)
			json_array_append_new(
				json,
				json_pack("[II]", (json_int_t)histogram_bucket_top(histogram, i),
					  (json_int_t)histogram->buckets[i]));
	return json;
}

static void
add_latency(json_t *json, const struct result *result)
{
	json_object_set_new(json, "round_trip",
			    json_string(result->test.echo ? "echo" : "completion"));
	json_object_set_new(json, "rate",
			    result->test.rate > 0 ? json_integer(result->test.rate) : json_null());
	object_set_integer(json, "unsent", result->unsent);
	object_merge(json, result_distribution(&result->measured));
	set_time(json, "first_ns", &result->first, result->first.max);
	json_object_set_new(json, "warmup", result_distribution(&result->warmup));
}

static void
add_bandwidth(json_t *json, const struct result *result)
{
	const bool known = result->tx_messages > 0;

	object_set_integer(json, "samples", result->messages);
	json_object_set_new(json, "tx_frames",
			    known ? json_integer(result->tx_frames) : json_null());
	json_object_set_new(json, "tx_messages",
			    known ? json_integer(result->tx_messages) : json_null());
	if (result->test.both_ways)
		json_object_set_new(
			json, "reverse",
			json_pack("{sI sf sf sf}", "samples", (json_int_t)result->reverse_messages,
				  "seconds", result->reverse_seconds, "messages_per_s",
				  result_reverse_per_s(result), "gbit_per_s",
				  result_reverse_per_s(result) * result->test.size * 8 / 1e9));
}

json_t *
result_to_json(const struct result *result)
{
	const struct test *test = &result->test;
	json_t *json =
		json_pack("{ss ss ss}", "test", test->latency ? "lat" : "bw", "op",
			  op_names[test->op], "completion", completion_names[test->completion]);

	object_set_integer(json, "size", test->size);
	object_set_integer(json, "depth", test->depth);
	object_set_integer(json, "queues", test->queues);
	test_add_optional_keys(test, json);
	if (test->latency)
		add_latency(json, result);
	else
		add_bandwidth(json, result);
	object_merge(json, json_pack("{sf sf sf}", "seconds", result->seconds, "messages_per_s",
				     result_messages_per_s(result), "gbit_per_s",
				     result_gbit_per_s(result)));
	object_set_integer(json, "sent", result->sent);
	object_set_integer(json, "lost", result_lost(result));
	object_merge(json, tally_to_json(&result->tally));
	set_or_null(json, "retransmits", result->retransmits);
	set_or_null(json, "server_retransmits", result->server_retransmits);
	set_or_null(json, "error", result->error);
	json_object_update(json, result->client);
	/* Otherwise the key keeps the port's kind. */
	if (result->counter != NULL)
		json_object_set_new(json, "counter", json_string(result->counter));
	object_merge(json,
		     json_pack("{sb sb ss sb}", "interrupted", result->interrupted, "simulated",
			       result_is_simulated(result), "idle", idle_names[result->idle],
			       "shared_thread", result->shared_thread));
	json_object_set_new(json, "time", time_to_json(result->time));
	set_or_null(json, "peer", result->peer);
	set_or_null(json, "server", result->server);
	if (test->latency)
		json_object_set_new(json, "histogram", buckets(&result->measured));
	return json;
}
