/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* info: one record for the host, and one for each EFA device and each other port. */

#include <rte_pci.h>

#include "checks.h"
#include "commands.h"
#include "common/eal.h"

static const struct {
	const char *name;
	uint32_t bit;
} capabilities[] = {
	{"rdma_read", RTE_PMD_EFA_CAP_RDMA_READ},	{"rdma_write", RTE_PMD_EFA_CAP_RDMA_WRITE},
	{"rx_interrupts", RTE_PMD_EFA_CAP_RX_INTR},	{"rnr_retry", RTE_PMD_EFA_CAP_RNR_RETRY},
	{"inline_write", RTE_PMD_EFA_CAP_INLINE_WRITE}, {"order_128", RTE_PMD_EFA_CAP_ORDER_128},
};

static void
add_efa(json_t *record, const struct port *port)
{
	const struct rte_pmd_efa_info *efa = &port->efa;
	json_t *description = port_describe(port);

	json_object_set_new(record, "pci_id", json_sprintf("%04x", efa->pci_id));
	json_object_set_new(record, "ibdev", json_string(efa->ibdev));
	json_object_set_new(record, "address", json_string(efa->address));
	json_object_set(record, "backend", json_object_get(description, "backend"));
	json_object_set(record, "counter", json_object_get(description, "counter"));
	for (unsigned int i = 0; i < RTE_DIM(capabilities); i++)
		json_object_set_new(record, capabilities[i].name,
				    json_boolean(efa->caps & capabilities[i].bit));
	object_set_integer(record, "max_peers", efa->max_peers);
	object_set_integer(record, "max_rdma_queues", efa->max_rdma_queues);
	object_set_integer(record, "max_rdma_depth", efa->max_rdma_desc);
	object_set_integer(record, "max_rdma_size", efa->max_rdma_size);
	object_set_integer(record, "max_region_size", efa->max_region_size);
	object_set_integer(record, "max_hw_counters", efa->max_hw_counters);
	json_decref(description);
}

static void
add_port(json_t *record, uint16_t id)
{
	char mac[RTE_ETHER_ADDR_FMT_SIZE];
	struct port port;

	if (port_init(&port, id) < 0)
		return;
	rte_ether_format_addr(mac, sizeof(mac), &port.mac);
	json_object_set_new(record, "driver", json_string(port.info.driver_name));
	json_object_set_new(record, "mac", json_string(mac));
	if (port.is_efa)
		add_efa(record, &port);
	object_set_integer(record, "max_frame_size", port.max_unsplit_size);
	object_set_integer(record, "max_rx_queues", port.info.max_rx_queues);
	object_set_integer(record, "max_tx_queues", port.info.max_tx_queues);
}

/* Older DPDKs name a port as the user has spelt its address, such as 00:0A.0. */
static bool
is_port_of(uint16_t id, const struct host_device *device)
{
	struct rte_pci_addr named, wanted;
	char name[RTE_ETH_NAME_MAX_LEN];

	return rte_eth_dev_get_name_by_port(id, name) == 0 &&
	       rte_pci_addr_parse(name, &named) == 0 &&
	       rte_pci_addr_parse(device->address, &wanted) == 0 &&
	       rte_pci_addr_cmp(&named, &wanted) == 0;
}

static bool
find_port(const struct host_device *device, uint16_t *id)
{
	RTE_ETH_FOREACH_DEV(*id)
		if (is_port_of(*id, device))
			return true;
	return false;
}

static json_t *
new_record(const char *kind, const char *name)
{
	return json_pack("{ss ss s[]}", "kind", kind, "name", name, "checks");
}

static json_t *
host_record(unsigned int nb_devices, const char *eal_error)
{
	json_t *record = new_record("host", "this host");
	json_t *checks = json_object_get(record, "checks");

	object_merge(record, host_versions());
	json_object_set_new(record, "simulated", json_boolean(host_is_simulated()));
	checks_add_host(checks, nb_devices);
	if (eal_error != NULL)
		checks_add(checks, "eal", "error", json_string(eal_error),
			   json_string("try without EAL options"));
	return record;
}

static json_t *
device_record(const struct host_device *device, bool has_eal, bool plug)
{
	json_t *record = new_record("device", device->address);
	json_t *checks = json_object_get(record, "checks");
	uint16_t id;

	json_object_set_new(record, "pci_id", json_sprintf("%04x", device->pci_id));
	if (device->ibdev[0] != '\0')
		json_object_set_new(record, "ibdev", json_string(device->ibdev));
	checks_add_device(checks, device);
	if (!has_eal || checks_have_error(checks))
		return record;
	if (plug && eal_plug(device) < 0)
		checks_add(checks, "probe", "error", json_string(failure()),
			   json_string("--log-level pmd.net.efa:debug, an EAL option, shows more"));
	else if (find_port(device, &id))
		add_port(record, id);
	else
		checks_add(
			checks, "probe", "warning",
			json_string("no port: the EAL options leave it out, or its probe failed"),
			json_string("name it with -a, or name no device at all"));
	return record;
}

static void
print_value(const char *key, const json_t *value)
{
	if (json_is_string(value))
		printf("  %-18s %s\n", key, json_string_value(value));
	else if (json_is_integer(value))
		printf("  %-18s %" JSON_INTEGER_FORMAT "\n", key, json_integer_value(value));
	else if (json_is_boolean(value))
		printf("  %-18s %s\n", key, json_is_true(value) ? "yes" : "no");
}

static void
print_text(json_t *record)
{
	const char *key, *name, *status, *finding;
	json_t *value;
	size_t i;

	puts(json_string_value(json_object_get(record, "name")));
	json_object_foreach(record, key, value)
		if (strcmp(key, "kind") != 0 && strcmp(key, "name") != 0)
			print_value(key, value);
	json_array_foreach(json_object_get(record, "checks"), i, value) {
		const char *remedy = NULL;

		if (json_unpack(value, "{ss ss ss s?s}", "check", &name, "status", &status,
				"finding", &finding, "remedy", &remedy) == 0)
			printf("  %-8s %s: %s\n", status, name, finding);
		if (remedy != NULL)
			printf("  %-8s remedy: %s\n", "", remedy);
	}
}

/* Takes over the reference. Returns whether the record holds an error. */
static bool
print_record(const struct options *options, json_t *record)
{
	bool has_error = checks_have_error(json_object_get(record, "checks"));

	if (options->json)
		json_dumpf(record, stdout, 0);
	else
		print_text(record);
	putchar('\n');
	fflush(stdout);
	json_decref(record);
	return has_error;
}

static bool
is_listed(uint16_t id, const struct host_device *devices, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		if (is_port_of(id, &devices[i]))
			return true;
	return false;
}

enum status
command_info(const struct options *options, const char *eal_error, bool plug)
{
	struct host_device devices[HOST_MAX_DEVICES];
	unsigned int count = host_devices(devices);
	bool failed = print_record(options, host_record(count, eal_error));
	char name[RTE_ETH_NAME_MAX_LEN];
	uint16_t id;

	for (unsigned int i = 0; i < count; i++)
		failed |=
			print_record(options, device_record(&devices[i], eal_error == NULL, plug));
	if (eal_error != NULL)
		return STATUS_FAILED;
	RTE_ETH_FOREACH_DEV(id)
		if (rte_eth_dev_get_name_by_port(id, name) == 0 && !is_listed(id, devices, count)) {
			json_t *record = new_record("port", name);

			add_port(record, id);
			print_record(options, record);
		}
	return failed ? STATUS_FAILED : STATUS_OK;
}
