/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "client.h"

#include <stdlib.h>

#include <rte_errno.h>
#include <rte_launch.h>
#include <rte_random.h>

#include "run.h"

#define ONE_SERVER "this command tests one: name only that, or use mesh"

void
client_init(struct client *client, const struct options *options, struct port *ports,
	    unsigned int nb_ports)
{
	*client = (struct client){
		.options = options,
		.ports = ports,
		.nb_ports = nb_ports,
		.largest_frame =
			RTE_MIN(ports[0].max_unsplit_size, ports[nb_ports - 1].max_unsplit_size),
	};
	server_init(&client->server, &ports[nb_ports - 1], false);
	session_init(&client->session, options, &ports[0], NULL);
}

static int
name_server(struct client *client)
{
	const struct port *port = &client->ports[0];
	json_t *names;
	size_t count;

	if (!port->is_efa)
		return fail(
			"--peer is for EFA ports; %s finds its server by broadcast or --peer-mac",
			port->name);
	names = port_peer_names(port, client->options->peers, client->options->nb_peers);
	if (names == NULL)
		return -1;
	count = json_array_size(names);
	client->peer = json_incref(json_array_get(names, 0));
	json_decref(names);
	return count == 1 ? 0 : fail("--peer names %zu servers, and " ONE_SERVER, count);
}

static int
introduce(struct client *client)
{
	const struct port *port = &client->ports[0];
	const char *peer;
	int ret;

	if (client->options->nb_peers > 0 && name_server(client) < 0)
		return -1;
	if (client->nb_ports == 2 && port->is_efa != client->ports[1].is_efa)
		return fail("%s and %s cannot reach each other: only one is an EFA port",
			    port->name, client->ports[1].name);
	peer = client->nb_ports == 2 && port->is_efa ? client->ports[1].efa.address :
						       json_string_value(client->peer);
	ret = peer != NULL ? rte_pmd_efa_peer_add(port->id, peer) : 0;
	if (ret < 0)
		return fail("cannot add the peer '%s': %s", peer, rte_strerror(-ret));
	return 0;
}

static int
serve_on_worker(void *arg)
{
	struct client *client = arg;

	while (!client->server_may_stop)
		server_turn(&client->server, client->options->idle);
	return 0;
}

int
client_open(struct client *client, const struct port_shape *shape)
{
	if (introduce(client) < 0)
		return -1;
	for (unsigned int i = 0; i < client->nb_ports; i++)
		if (port_start(&client->ports[i], shape) < 0)
			return -1;
	if (client->nb_ports == 1)
		return 0;
	if (!client->options->peer_mac_given)
		client->session.route.peer_mac = client->ports[1].mac;
	if (client->options->threads == 1)
		client->session.local_server = &client->server;
	else if (rte_lcore_count() < 2 ||
		 rte_eal_remote_launch(serve_on_worker, client, rte_get_next_lcore(-1, 1, 0)) < 0)
		return fail("--threads 2 needs two lcores: see EAL's -l");
	return 0;
}

void
client_close(struct client *client)
{
	session_close(&client->session);
	client->server_may_stop = true;
	rte_eal_mp_wait_lcore();
	server_fini(&client->server);
	json_decref(client->peer);
}

/* A host name with several addresses, or peer= among the devargs, can bring more than one. */
static int
check_one_server(const struct client *client)
{
	struct rte_pmd_efa_peer_info *peers;
	unsigned int count, alive = 0;

	if (client->nb_ports == 2 || !client->ports[0].is_efa || client->options->peer_mac_given)
		return 0;
	count = port_peers(&client->ports[0], &peers);
	for (unsigned int i = 0; i < count; i++)
		alive += peers[i].state != RTE_PMD_EFA_PEER_DOWN;
	free(peers);
	return alive <= 1 ? 0 : fail("the port has found %u servers, and " ONE_SERVER, alive);
}

struct result *
client_run(struct client *client, const struct test *test)
{
	struct result *result = result_create(test);
	int ret;

	if (result == NULL)
		return NULL;
	result->test.id = rte_rand();
	result->idle = client->options->idle;
	result->shared_thread = client->session.local_server != NULL;
	result->client = port_describe(&client->ports[0]);
	result->peer = json_incref(client->peer);
	ret = run_test(&client->session, result);
	if (ret == 0 && result->tally.corrupted > 0)
		ret = fail("%" PRIu64 " message(s) arrived corrupted", result->tally.corrupted);
	if (ret == 0)
		ret = check_one_server(client);
	if (ret < 0)
		result->error = json_string(failure());
	return result;
}
