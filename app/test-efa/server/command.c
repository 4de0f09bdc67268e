/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* server: be the other end until told to stop. */

#include <rte_errno.h>

#include "commands.h"
#include "server.h"

/* Time for the last reply to leave, and for the client to close first. */
#define LINGER_MS 200

static int
start(const struct options *options, struct port *port)
{
	struct port_shape shape = server_idle_shape;
	int ret;

	if (options->listen != NULL && !port->is_efa)
		return fail("--listen is for EFA ports; %s needs none", port->name);
	if (!port->is_efa)
		shape.queues = options->queues.values[0];
	if (port_start(port, &shape) < 0)
		return -1;
	/* The server holds only scratch buffers, and cannot know its clients. */
	if (port->is_efa && port->efa.nb_allowed == 0 && rte_pmd_efa_allow(port->id, "any") < 0)
		return fail("cannot allow the clients");
	ret = options->listen != NULL ? rte_pmd_efa_listen(port->id, options->listen) : 0;
	if (ret < 0)
		return fail("cannot listen on '%s': %s", options->listen, rte_strerror(-ret));
	if (port->is_efa)
		say("serving on %s; give the client --peer %s", port->name,
		    options->listen != NULL ? "with this host's name and the port of --listen" :
					      port->efa.address);
	else
		say("serving on %s, MAC " RTE_ETHER_ADDR_PRT_FMT, port->name,
		    RTE_ETHER_ADDR_BYTES((&port->mac)));
	return 0;
}

enum status
command_server(const struct options *options, struct port *port)
{
	struct server server;

	if (start(options, port) < 0) {
		say("%s", failure());
		return STATUS_FAILED;
	}
	server_init(&server, port, true);
	while (!stop_requested() && !server.failed &&
	       !(options->once && server.clients_served > 0)) {
		server_turn(&server, options->idle);
		/* The kernel cannot let the device go until its port is closed. */
		if (!server.has_client && rte_eth_dev_is_removed(port->id)) {
			say("the device of %s has been removed", port->name);
			server.failed = true;
		}
	}
	server_fini(&server);
	if (!stop_requested())
		rte_delay_us_sleep(LINGER_MS * 1000);
	return server.failed ? STATUS_FAILED : STATUS_OK;
}
