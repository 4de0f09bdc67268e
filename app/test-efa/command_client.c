/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* lat and bw: run each test of the sweep, and report it. */

#include <stdatomic.h>

#include <rte_errno.h>
#include <rte_launch.h>
#include <rte_random.h>

#include "commands.h"
#include "host.h"
#include "run.h"
#include "table.h"

struct client {
	const struct options *options;
	struct port *ports;
	unsigned int nb_ports;
	uint32_t largest_frame;
	struct session session;
	struct table table;
	bool unmet;

	/* For a second local port. */
	struct server server;
	atomic_bool server_may_stop;
};

/* What the ports need to carry every send test. */
static struct port_shape
shape_for_sweep(const struct client *client)
{
	struct port_shape shape = server_idle_shape;

	for (unsigned int i = 0; i < options_nb_tests(client->options); i++) {
		struct test test = options_test(client->options, i, client->largest_frame);

		if (test.op != OP_SEND)
			continue;
		shape.queues = RTE_MAX(shape.queues, test.queues);
		shape.depth = RTE_MAX(shape.depth, test.depth);
		shape.frame_size = RTE_MAX(shape.frame_size, test.size);
	}
	return shape;
}

/* A sweep should not fail halfway for a reason that was known at its start. */
static int
check_sweep(const struct client *client)
{
	for (unsigned int i = 0; i < options_nb_tests(client->options); i++) {
		struct test test = options_test(client->options, i, client->largest_frame);

		if (port_check_test(&client->ports[0], &test) < 0)
			return -1;
	}
	return 0;
}

static int
introduce(const struct client *client)
{
	const struct port *port = &client->ports[0];
	const char *peer = client->options->peer;
	int ret;

	if (peer != NULL && !port->is_efa)
		return fail(
			"--peer is for EFA ports; %s finds its server by broadcast or --peer-mac",
			port->name);
	if (client->nb_ports == 2 && port->is_efa != client->ports[1].is_efa)
		return fail("%s and %s cannot reach each other: only one is an EFA port",
			    port->name, client->ports[1].name);
	if (client->nb_ports == 2 && port->is_efa)
		peer = client->ports[1].efa.address;
	ret = peer != NULL ? rte_pmd_efa_peer_add(port->id, peer) : 0;
	if (ret < 0)
		return fail("cannot add the peer '%s': %s", peer, rte_strerror(-ret));
	return 0;
}

static int
start_ports(struct client *client)
{
	struct port_shape shape = shape_for_sweep(client);

	if (check_sweep(client) < 0 || introduce(client) < 0)
		return -1;
	for (unsigned int i = 0; i < client->nb_ports; i++)
		if (port_start(&client->ports[i], &shape) < 0)
			return -1;
	return 0;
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
	json_dumpf(json, stdout, JSON_REAL_PRECISION(9));
	putchar('\n');
	fflush(stdout);
}

static void
report(struct client *client, const struct result *result)
{
	const struct options *options = client->options;
	json_t *json = result_to_json(result);

	if (options->json)
		print_json(client, json);
	else
		table_add(&client->table, result,
			  options->histogram || options_nb_tests(options) == 1);
	for (unsigned int i = 0; i < options->nb_requirements; i++)
		if (requirement_check(&options->requirements[i], json) < 0) {
			say("%s of %u bytes: %s", op_names[result->test.op], result->test.size,
			    failure());
			client->unmet = true;
		}
	json_decref(json);
}

static int
run_one(struct client *client, unsigned int index)
{
	struct test test = options_test(client->options, index, client->largest_frame);
	struct result *result;
	int ret;

	test.id = rte_rand();
	result = result_create(&test);
	if (result == NULL)
		return -1;
	result->rate = client->options->rate;
	result->idle = client->options->idle;
	result->shared_thread = client->session.local_server != NULL;
	result->client = port_describe(&client->ports[0]);
	ret = run_test(&client->session, result);
	if (ret == 0 && result->tally.corrupted > 0)
		ret = fail("%" PRIu64 " message(s) arrived corrupted", result->tally.corrupted);
	if (ret < 0)
		result->error = json_string(failure());
	if (result->server != NULL)
		report(client, result);
	if (result->error != NULL)
		failure_set("%s", json_string_value(result->error));
	result_destroy(result);
	return ret;
}

static int
serve_on_worker(void *arg)
{
	struct client *client = arg;

	while (!client->server_may_stop)
		server_turn(&client->server, client->options->idle);
	return 0;
}

static int
run_sweep(struct client *client)
{
	const struct options *options = client->options;
	bool local = client->nb_ports == 2, worker = local && options->threads == 2;
	int ret = 0;

	server_init(&client->server, &client->ports[1], false);
	if (worker &&
	    (rte_lcore_count() < 2 ||
	     rte_eal_remote_launch(serve_on_worker, client, rte_get_next_lcore(-1, 1, 0)) < 0))
		return fail("--threads 2 needs two lcores: see EAL's -l");
	session_init(&client->session, options, &client->ports[0],
		     local && !worker ? &client->server : NULL);
	if (local && !options->peer_mac_given)
		client->session.route.peer_mac = client->ports[1].mac;
	for (unsigned int i = 0; i < options_nb_tests(options) && ret == 0 && !stop_requested();
	     i++)
		ret = run_one(client, i);
	session_close(&client->session);
	client->server_may_stop = true;
	rte_eal_mp_wait_lcore();
	server_fini(&client->server);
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
	struct client client = {.options = options, .ports = ports, .nb_ports = nb_ports};
	int ret;

	client.largest_frame = RTE_MIN(ports[0].max_frame_size, ports[nb_ports - 1].max_frame_size);
	ret = start_ports(&client);
	if (ret == 0) {
		ret = run_sweep(&client);
		table_end(&client.table);
		if (options->stats && !options->json)
			print_stats(&client);
	}
	if (ret < 0)
		say("%s", failure());
	if (stop_requested())
		return STATUS_INTERRUPTED;
	if (ret < 0)
		return STATUS_FAILED;
	return client.unmet ? STATUS_UNMET : STATUS_OK;
}
