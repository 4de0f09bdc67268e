/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* What results say about a port. */

#include <stdlib.h>
#include <sys/utsname.h>

#include "host.h"
#include "port.h"

/* Linux keeps a reading for 10 ms in whole ticks, and one tick more: 20 ms at 100 Hz. */
#define KERNEL_CACHE_MS 25

json_t *
port_describe(const struct port *port)
{
	const char *backend = port->efa.caps & RTE_PMD_EFA_CAP_DIRECT ? "direct" : "verbs";
	const char *counter =
		port->efa.caps & RTE_PMD_EFA_CAP_HW_COUNTERS ? "hardware" : "software";
	struct utsname system = {0};

	uname(&system);
	return json_pack("{so? ss ss ss? ss? sb sb so}", "host", json_string(system.nodename),
			 "port", port->name, "driver", port->info.driver_name, "backend",
			 port->is_efa ? backend : NULL, "counter", port->is_efa ? counter : NULL,
			 "simulated", host_is_simulated(), "hugepages", rte_eal_has_hugepages(),
			 "versions", host_versions());
}

void
port_settle_xstats(const struct port *port)
{
	if (port->is_efa)
		rte_delay_us_sleep(KERNEL_CACHE_MS * 1000);
}

static json_t *
select_xstats(const struct port *port, bool (*wanted)(const char *name, uint64_t value))
{
	int count = rte_eth_xstats_get_names(port->id, NULL, 0);
	struct rte_eth_xstat_name *names = calloc(RTE_MAX(count, 1), sizeof(*names));
	struct rte_eth_xstat *xstats = calloc(RTE_MAX(count, 1), sizeof(*xstats));
	json_t *selected = json_object();

	if (names != NULL && xstats != NULL && count > 0 &&
	    rte_eth_xstats_get_names(port->id, names, count) == count &&
	    rte_eth_xstats_get(port->id, xstats, count) == count)
		for (int i = 0; i < count; i++)
			if (wanted(names[i].name, xstats[i].value))
				object_set_integer(selected, names[i].name, xstats[i].value);
	free(names);
	free(xstats);
	return selected;
}

static bool
has_moved(const char *name __rte_unused, uint64_t value)
{
	return value != 0;
}

json_t *
port_xstats(const struct port *port)
{
	return select_xstats(port, has_moved);
}

static uint64_t
read_xstat(const struct port *port, const char *name)
{
	uint64_t id, value;

	if (rte_eth_xstats_get_id_by_name(port->id, name, &id) != 0 ||
	    rte_eth_xstats_get_by_id(port->id, &id, &value, 1) != 1)
		return 0;
	return value;
}

struct port_sent
port_sent(const struct port *port)
{
	if (!port->is_efa)
		return (struct port_sent){0};
	return (struct port_sent){read_xstat(port, "tx_good_packets"),
				  read_xstat(port, "tx_messages")};
}

uint64_t
port_allowed_drops(const struct port *port)
{
	if (!port->is_efa)
		return 0;
	return read_xstat(port, "tx_drop_slow_peer_packets");
}

static bool
tells_of_retransmits(const char *name, uint64_t value __rte_unused)
{
	return strncmp(name, "dev_retrans_", strlen("dev_retrans_")) == 0 ||
	       strcmp(name, "dev_unresponsive_remote_events") == 0 ||
	       strcmp(name, "dev_impaired_remote_conn_events") == 0;
}

json_t *
port_retransmits(const struct port *port)
{
	json_t *counts = select_xstats(port, tells_of_retransmits);

	if (json_object_size(counts) > 0)
		return counts;
	json_decref(counts);
	return NULL;
}

json_t *
port_retransmits_since(const struct port *port, json_t *before)
{
	json_t *counts = before != NULL ? port_retransmits(port) : NULL;
	const char *name;
	json_t *count;

	json_object_foreach(counts, name, count)
		json_integer_set(count, json_integer_value(count) -
						json_integer_value(json_object_get(before, name)));
	json_decref(before);
	return counts;
}
