/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The /efa commands of DPDK's telemetry, as doc/statistics.rst describes them. */

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_telemetry.h>

#include "ctrl/efa_control.h"
#include "efa_stats.h"

/* With every number at its longest, a page stays within telemetry's 16 KiB. */
#define PEERS_PER_PAGE 16
#define COUNTERS_PER_PAGE 64
#define XSTATS_PER_PAGE 160

/* Room for a queue's name, or for a number as a key. */
#define SHORT_NAME_SIZE 16

struct page {
	unsigned int start;
	unsigned int total;
	unsigned int next; /* 0 on the last page */
	struct rte_tel_data *items;
};

static const char *
efa_parse_number(const char *text, unsigned int max, unsigned int *number)
{
	unsigned long value;
	char *end;

	if (text == NULL || isdigit((unsigned char)*text) == 0)
		return NULL;
	value = strtoul(text, &end, 10);
	*number = (unsigned int)value;
	return value <= max ? end : NULL;
}

/* "PORT", or with start given, "PORT[,START]". The caller leaves the port, if there is one. */
static struct efa_port *
efa_enter_port(const char *params, unsigned int *start)
{
	unsigned int id = 0;
	const char *rest = efa_parse_number(params, RTE_MAX_ETHPORTS - 1, &id);

	if (rest != NULL && *rest == ',' && start != NULL)
		rest = efa_parse_number(rest + 1, INT_MAX, start);
	return rest != NULL && *rest == '\0' ? efa_stats_enter(&rte_eth_devices[id]) : NULL;
}

/* Add an empty dictionary, which its parent then owns. */
static struct rte_tel_data *
efa_add_dict(struct rte_tel_data *parent, const char *name)
{
	struct rte_tel_data *dict = rte_tel_data_alloc();

	if (dict == NULL)
		return NULL;
	rte_tel_data_start_dict(dict);
	rte_tel_data_add_dict_container(parent, name, dict, 0);
	return dict;
}

/* If it gives NULL, the page ends before this item. */
static struct rte_tel_data *
efa_add_item(struct page *page, unsigned int number)
{
	char key[SHORT_NAME_SIZE];

	snprintf(key, sizeof(key), "%u", number);
	return efa_add_dict(page->items, key);
}

/* fill() may fail only before it has added a dictionary, which nobody would free. */
static int
efa_answer_page(const char *params, struct rte_tel_data *answer,
		int (*fill)(struct efa_port *port, struct page *page))
{
	struct page page = {0};
	struct efa_port *port = efa_enter_port(params, &page.start);
	int ret;

	if (port == NULL)
		return -EINVAL;
	rte_tel_data_start_dict(answer);
	page.items = efa_add_dict(answer, "items");
	ret = page.items != NULL ? fill(port, &page) : -ENOMEM;
	efa_stats_leave(port);
	if (ret != 0) {
		rte_tel_data_free(page.items);
		return ret;
	}
	rte_tel_data_add_dict_uint(answer, "total", page.total);
	if (page.next != 0)
		rte_tel_data_add_dict_uint(answer, "next", page.next);
	return 0;
}

static int
efa_list_ports(const char *command __rte_unused, const char *params __rte_unused,
	       struct rte_tel_data *answer)
{
	rte_tel_data_start_array(answer, RTE_TEL_INT_VAL);
	for (uint16_t id = 0; id < RTE_MAX_ETHPORTS; id++) {
		const struct efa_port *port = efa_stats_enter(&rte_eth_devices[id]);

		if (port != NULL) {
			rte_tel_data_add_array_int(answer, id);
			efa_stats_leave(port);
		}
	}
	return 0;
}

static const char *
efa_kernel_stats_source(const struct efa_kstats *kernel)
{
	if (kernel->nb_adapter == 0)
		return "none";
	return kernel->by_netlink ? "netlink" : "sysfs";
}

static void
efa_describe_port(struct rte_tel_data *answer, const struct efa_port *port,
		  const struct rte_pmd_efa_info *info)
{
	static const struct {
		const char *name;
		uint32_t bit;
	} caps[] = {
		{"direct", RTE_PMD_EFA_CAP_DIRECT},
		{"hw_counters", RTE_PMD_EFA_CAP_HW_COUNTERS},
		{"rdma_read", RTE_PMD_EFA_CAP_RDMA_READ},
		{"rdma_write", RTE_PMD_EFA_CAP_RDMA_WRITE},
		{"rx_intr", RTE_PMD_EFA_CAP_RX_INTR},
		{"rnr_retry", RTE_PMD_EFA_CAP_RNR_RETRY},
		{"inline_write", RTE_PMD_EFA_CAP_INLINE_WRITE},
		{"order_128", RTE_PMD_EFA_CAP_ORDER_128},
	};
	char pci_id[SHORT_NAME_SIZE];

	snprintf(pci_id, sizeof(pci_id), "%04x", info->pci_id);
	rte_tel_data_start_dict(answer);
	rte_tel_data_add_dict_string(answer, "name", port->name);
	rte_tel_data_add_dict_string(answer, "port_name", info->port_name);
	rte_tel_data_add_dict_string(answer, "segment", port->shared->segment);
	rte_tel_data_add_dict_string(answer, "version", RTE_PMD_EFA_VERSION_STRING);
	rte_tel_data_add_dict_string(answer, "address", info->address);
	rte_tel_data_add_dict_string(answer, "ibdev", info->ibdev);
	rte_tel_data_add_dict_string(answer, "pci_id", pci_id);
	rte_tel_data_add_dict_string(answer, "dev_stats",
				     efa_kernel_stats_source(&port->shared->stats->kernel));
	for (size_t i = 0; i < RTE_DIM(caps); i++)
		rte_tel_data_add_dict_uint(answer, caps[i].name, (info->caps & caps[i].bit) != 0);
	rte_tel_data_add_dict_uint(answer, "max_frame_size", info->max_frame_size);
	rte_tel_data_add_dict_uint(answer, "max_peers", info->max_peers);
	rte_tel_data_add_dict_uint(answer, "max_rdma_queues", info->max_rdma_queues);
	rte_tel_data_add_dict_uint(answer, "max_rdma_desc", info->max_rdma_desc);
	rte_tel_data_add_dict_uint(answer, "max_rdma_size", info->max_rdma_size);
	rte_tel_data_add_dict_uint(answer, "max_region_size", info->max_region_size);
	rte_tel_data_add_dict_uint(answer, "max_hw_counters", info->max_hw_counters);
}

/* Where raw peers send to. */
static void
efa_describe_rx_queues(struct rte_tel_data *answer, struct efa_port *port)
{
	struct rte_tel_data *queues = efa_add_dict(answer, "rx_queues");
	char address[RTE_PMD_EFA_ADDR_SIZE], key[SHORT_NAME_SIZE];

	for (uint16_t id = 0; id < EFA_MAX_RX_QUEUES && queues != NULL; id++) {
		if (efa_rxq_describe_address(port, id, address) != 0)
			continue;
		snprintf(key, sizeof(key), "%u", id);
		rte_tel_data_add_dict_string(queues, key, address);
	}
}

static int
efa_show_info(const char *command __rte_unused, const char *params, struct rte_tel_data *answer)
{
	struct rte_pmd_efa_info info;
	struct efa_port *port = efa_enter_port(params, NULL);

	if (port == NULL)
		return -EINVAL;
	efa_port_describe(port, &info);
	efa_describe_port(answer, port, &info);
	efa_describe_rx_queues(answer, port);
	efa_stats_leave(port);
	return 0;
}

static void
efa_describe_peer(struct rte_tel_data *item, const struct rte_pmd_efa_peer_info *peer)
{
	static const char *const states[] = {
		[RTE_PMD_EFA_PEER_DOWN] = "down",
		[RTE_PMD_EFA_PEER_JOINING] = "joining",
		[RTE_PMD_EFA_PEER_UP] = "up",
		[RTE_PMD_EFA_PEER_STALLED] = "stalled",
	};
	char mac[RTE_ETHER_ADDR_FMT_SIZE], version[SHORT_NAME_SIZE] = "";

	if (peer->version != 0)
		snprintf(version, sizeof(version), EFA_VERSION_FORMAT,
			 EFA_VERSION_PARTS(peer->version));
	rte_ether_format_addr(mac, sizeof(mac), &peer->mac);
	rte_tel_data_add_dict_string(item, "address", peer->address);
	rte_tel_data_add_dict_string(item, "port_name", peer->port_name);
	rte_tel_data_add_dict_string(item, "version", version);
	rte_tel_data_add_dict_string(item, "mac", mac);
	rte_tel_data_add_dict_string(item, "state", states[peer->state]);
	rte_tel_data_add_dict_string(
		item, "slow_peer", (peer->flags & RTE_PMD_EFA_PEER_F_DROP) != 0 ? "drop" : "block");
	rte_tel_data_add_dict_uint(item, "raw", (peer->flags & RTE_PMD_EFA_PEER_F_RAW) != 0);
	rte_tel_data_add_dict_uint(item, "max_frame_size", peer->max_frame_size);
	rte_tel_data_add_dict_uint(item, "rx_queues", peer->nb_rx_queues);
	rte_tel_data_add_dict_uint(item, "tx_queues", peer->nb_tx_queues);
	rte_tel_data_add_dict_uint(item, "rdma_queue_mask", peer->rdma_queues);
	rte_tel_data_add_dict_uint(item, "rx_frames", peer->rx_frames);
	rte_tel_data_add_dict_uint(item, "tx_frames", peer->tx_frames);
	rte_tel_data_add_dict_uint(item, "tx_dropped", peer->tx_dropped);
	rte_tel_data_add_dict_uint(item, "tx_errors", peer->tx_errors);
}

static void
efa_describe_peer_stats(struct rte_tel_data *item, const struct rte_pmd_efa_peer_stats *stats)
{
	rte_tel_data_add_dict_string(item, "name", stats->name);
	rte_tel_data_add_dict_uint(item, "tx_in_flight", stats->tx_in_flight);
	rte_tel_data_add_dict_uint(item, "tx_share", stats->tx_share);
	rte_tel_data_add_dict_uint(item, "tx_blocked_us", stats->tx_blocked_us);
	if (stats->last_heard_ms != UINT64_MAX)
		rte_tel_data_add_dict_uint(item, "last_heard_ms", stats->last_heard_ms);
	rte_tel_data_add_dict_uint(item, "rdma_ops", stats->rdma_ops);
	rte_tel_data_add_dict_uint(item, "rdma_errors", stats->rdma_errors);
}

/* Pages go by id, so that a peer that leaves meanwhile hides no other. */
static int
efa_fill_peers(struct efa_port *port, struct page *page)
{
	struct rte_pmd_efa_peer_info *peers = malloc(EFA_MAX_PEERS * sizeof(*peers));
	int count = peers != NULL ? (int)efa_peers_describe(port, peers, EFA_MAX_PEERS) : -ENOMEM;
	unsigned int shown = 0;

	for (int i = 0; i < count; i++) {
		struct rte_pmd_efa_peer_stats stats;
		struct rte_tel_data *item;

		if (peers[i].id < page->start)
			continue;
		item = shown++ < PEERS_PER_PAGE ? efa_add_item(page, peers[i].id) : NULL;
		if (item == NULL) {
			page->next = peers[i].id;
			break;
		}
		efa_describe_peer(item, &peers[i]);
		if (efa_peer_describe_stats(port, peers[i].id, &stats) == 0)
			efa_describe_peer_stats(item, &stats);
	}
	free(peers);
	page->total = count;
	return RTE_MIN(count, 0);
}

static void
efa_describe_counter(struct rte_tel_data *item, const struct efa_port *port,
		     const struct efa_counter_ctrl *counter)
{
	const struct rte_pmd_efa_counter *counts = &counter->base.counts;
	bool hardware = efa_counter_is_hardware(&counter->base);
	char first_queue[SHORT_NAME_SIZE] = "";
	unsigned int nb_queues = 0;

	for (unsigned int i = 0; i < EFA_MAX_QUEUES; i++) {
		const struct efa_queue *queue = efa_queue_at(port, i);

		if (queue != NULL &&
		    (queue->own == counter || efa_counter_is_attached(counter, queue)) &&
		    nb_queues++ == 0)
			snprintf(first_queue, sizeof(first_queue), "%s_q%u",
				 efa_queue_type_name(queue->type), queue->id);
	}
	rte_tel_data_add_dict_string(item, "kind", hardware ? "hardware" : "software");
	rte_tel_data_add_dict_string(item, "owner", counter->is_own ? "queue" : "application");
	rte_tel_data_add_dict_string(item, "first_queue", first_queue);
	rte_tel_data_add_dict_uint(item, "queues", nb_queues);
	rte_tel_data_add_dict_uint(item, "successes", efa_counter_successes(counts));
	rte_tel_data_add_dict_uint(item, "errors", rte_pmd_efa_counter_read_errors(counts));
}

static int
efa_fill_counters(struct efa_port *port, struct page *page)
{
	const struct efa_counter_ctrl *counter;

	efa_port_lock(port);
	LIST_FOREACH(counter, &port->counters, link) {
		unsigned int index = page->total++;
		struct rte_tel_data *item;

		if (index < page->start || page->next != 0)
			continue;
		item = index - page->start < COUNTERS_PER_PAGE ? efa_add_item(page, index) : NULL;
		if (item != NULL)
			efa_describe_counter(item, port, counter);
		else
			page->next = index;
	}
	efa_port_unlock(port);
	return 0;
}

/* The port may gain queues between the calls, and so xstats. */
static int
efa_read_xstats(uint16_t port_id, struct rte_eth_xstat_name **names, struct rte_eth_xstat **values)
{
	int size = 0, count = rte_eth_xstats_get_names(port_id, NULL, 0);

	while (count > size) {
		size = count;
		free(*names);
		free(*values);
		*names = calloc(size, sizeof(**names));
		*values = calloc(size, sizeof(**values));
		if (*names == NULL || *values == NULL)
			return -ENOMEM;
		count = rte_eth_xstats_get_names(port_id, *names, size);
		if (count == size)
			count = rte_eth_xstats_get(port_id, *values, size);
	}
	return count;
}

static int
efa_fill_xstats(struct efa_port *port, struct page *page)
{
	struct rte_eth_xstat_name *names = NULL;
	struct rte_eth_xstat *values = NULL;
	int count = efa_read_xstats(port->id, &names, &values);
	unsigned int end = page->start + XSTATS_PER_PAGE;

	page->total = RTE_MAX(count, 0);
	page->next = end < page->total ? end : 0;
	for (unsigned int id = page->start; id < end && id < page->total; id++)
		rte_tel_data_add_dict_uint(page->items, names[id].name, values[id].value);
	free(names);
	free(values);
	return RTE_MIN(count, 0);
}

static int
efa_show_peers(const char *command __rte_unused, const char *params, struct rte_tel_data *answer)
{
	return efa_answer_page(params, answer, efa_fill_peers);
}

static int
efa_show_counters(const char *command __rte_unused, const char *params, struct rte_tel_data *answer)
{
	return efa_answer_page(params, answer, efa_fill_counters);
}

static int
efa_show_xstats(const char *command __rte_unused, const char *params, struct rte_tel_data *answer)
{
	return efa_answer_page(params, answer, efa_fill_xstats);
}

RTE_INIT(efa_telemetry_register)
{
	rte_telemetry_register_cmd("/efa/list", efa_list_ports,
				   "Returns the ids of the EFA ports. Takes no parameters");
	rte_telemetry_register_cmd(
		"/efa/info", efa_show_info,
		"Returns a port's address, capabilities and limits. Parameters: int port_id");
	rte_telemetry_register_cmd(
		"/efa/peers", efa_show_peers,
		"Returns a page of a port's peers. Parameters: int port_id, int start (optional)");
	rte_telemetry_register_cmd(
		"/efa/counters", efa_show_counters,
		"Returns a page of a port's counters. Parameters: int port_id, int start (optional)");
	rte_telemetry_register_cmd(
		"/efa/xstats", efa_show_xstats,
		"Returns a page of a port's xstats. Parameters: int port_id, int start (optional)");
}
