/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* lat and bw: run each test of the sweep, and report it. */

#include "client.h"
#include "commands.h"
#include "common/host.h"
#include "common/table.h"

struct sweep_run {
	struct client client;
	struct table table;
	unsigned int nb_run;
	bool unmet;
	bool lost; /* messages that nothing allowed to be lost */
};

/* Fails for what is known to be impossible before the server is asked. */
static int
check_test(const struct client *client, const struct test *test)
{
	if (test_check(test) < 0)
		return -1;
	for (unsigned int i = 0; i < client->nb_ports; i++)
		if (port_check_test(&client->ports[i], test) < 0)
			return -1;
	return 0;
}

/* What the ports need to carry every possible test. Fails if there is none. */
static int
shape_for_sweep(const struct client *client, struct port_shape *shape)
{
	int ret = -1;

	*shape = server_idle_shape;
	for (unsigned int i = 0; i < options_nb_tests(client->options); i++) {
		struct test test = options_test(client->options, i, client->largest_frame);

		if (check_test(client, &test) < 0)
			continue;
		ret = 0;
		if (test.op != OP_SEND)
			continue;
		shape->queues = RTE_MAX(shape->queues, test.queues);
		shape->depth = RTE_MAX(shape->depth, test.depth);
		shape->frame_size = RTE_MAX(shape->frame_size, test.size);
	}
	return ret;
}

static void
print_json(const struct client *client, json_t *json)
{
	if (client->options->stats) {
		json_t *xstats = json_object();

		for (unsigned int i = 0; i < client->nb_ports; i++)
			json_object_set_new(xstats, client->ports[i].name,
					    port_xstats(&client->ports[i]));
		json_object_set_new(json, "xstats", xstats);
	}
	print_json_line(json);
}

static void
report(struct sweep_run *sweep, const struct result *result)
{
	const struct options *options = sweep->client.options;
	json_t *json = result_to_json(result);

	if (options->json)
		print_json(&sweep->client, json);
	else
		table_add(&sweep->table, result,
			  options->histogram || options_nb_tests(options) == 1);
	for (unsigned int i = 0; i < options->nb_requirements; i++)
		if (requirement_check(&options->requirements[i], json) < 0) {
			say("%s of %u bytes: %s", op_names[result->test.op], result->test.size,
			    failure());
			sweep->unmet = true;
		}
	json_decref(json);
	sweep->nb_run++;
}

/* The sweep goes on after a loss, since its other tests show which sizes or depths lose. */
static void
judge_loss(struct sweep_run *sweep, const struct result *result)
{
	const struct options *options = sweep->client.options;
	const bool allowed = result->allowed_drops > 0;

	if (result_lost(result) == 0 || result->error != NULL || result->interrupted)
		return;
	for (unsigned int i = 0; i < options->nb_requirements; i++)
		if (strcmp(options->requirements[i].key, "lost") == 0)
			return;
	say("%s of %u bytes: %" PRIu64 " of %" PRIu64 " messages were lost%s",
	    op_names[result->test.op], result->test.size, result_lost(result), result->sent,
	    allowed ? ", as slow_peer=drop allows" :
		      "; --stats shows the ports' drops, and --require 'lost<=N' accepts some");
	sweep->lost |= !allowed;
}

static int
skip(struct sweep_run *sweep, const struct test *test)
{
	const struct options *options = sweep->client.options;

	if (options_nb_tests(options) == 1)
		return -1;
	say("skipped %s of %u bytes by %s, depth %u, queues %u: %s", op_names[test->op], test->size,
	    completion_names[test->completion], test->depth, test->queues, failure());
	/* A bound that was never checked must not pass. */
	sweep->unmet |= options->nb_requirements > 0;
	return 0;
}

static int
run_one(struct sweep_run *sweep, unsigned int index)
{
	struct client *client = &sweep->client;
	struct test test = options_test(client->options, index, client->largest_frame);
	struct result *result;
	int ret = 0;

	if (check_test(client, &test) < 0)
		return skip(sweep, &test);
	result = client_run(client, &test);
	if (result == NULL)
		return -1;
	if (result->server != NULL) {
		report(sweep, result);
		judge_loss(sweep, result);
	}
	if (result->error != NULL)
		ret = fail("%s", json_string_value(result->error));
	if (result->refused)
		ret = skip(sweep, &test);
	result_destroy(result);
	return ret;
}

static void
print_stats(const struct client *client)
{
	for (unsigned int i = 0; i < client->nb_ports; i++) {
		json_t *xstats = port_xstats(&client->ports[i]);

		table_print_xstats(client->ports[i].name, xstats, host_is_simulated());
		json_decref(xstats);
	}
}

enum status
command_client(const struct options *options, struct port *ports, unsigned int nb_ports)
{
	struct sweep_run sweep = {0};
	struct port_shape shape;
	int ret;

	client_init(&sweep.client, options, ports, nb_ports);
	/* If no test is possible, each still says why, and none needs the server. */
	ret = shape_for_sweep(&sweep.client, &shape) < 0 ? 0 : client_open(&sweep.client, &shape);
	for (unsigned int i = 0; i < options_nb_tests(options) && ret == 0 && !stop_requested();
	     i++)
		ret = run_one(&sweep, i);
	if (ret == 0 && sweep.nb_run == 0 && !stop_requested())
		ret = fail("every test was skipped");
	client_close(&sweep.client);
	table_end(&sweep.table);
	if (options->stats && !options->json && ports[0].started)
		print_stats(&sweep.client);
	if (ret < 0)
		say("%s", failure());
	if (stop_requested())
		return STATUS_INTERRUPTED;
	if (ret < 0)
		return STATUS_FAILED;
	if (sweep.unmet)
		return STATUS_UNMET;
	return sweep.lost ? STATUS_FAILED : STATUS_OK;
}
