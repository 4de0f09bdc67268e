/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* A port's life, from probe to close. */

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_errno.h>
#include <rte_malloc.h>
#include <rte_mbuf_dyn.h>
#include <rte_string_fns.h>

#include "efa_control.h"
#include "efa_filter.h"
#include "efa_frame.h"
#include "efa_rdma.h"
#include "efa_region.h"
#include "efa_stats.h"

void
efa_port_lock(struct efa_port *port)
{
	/* A secondary process that died with the lock was only reading. */
	if (pthread_mutex_lock(&port->lock) == EOWNERDEAD)
		pthread_mutex_consistent(&port->lock);
}

void
efa_port_unlock(struct efa_port *port)
{
	pthread_mutex_unlock(&port->lock);
}

int
efa_port_get_readonly(uint16_t port_id, struct efa_port **port)
{
	if (!rte_eth_dev_is_valid_port(port_id))
		return -ENODEV;
	if (!efa_ethdev_is_ours(&rte_eth_devices[port_id]))
		return -ENOTSUP;
	*port = efa_port_of(&rte_eth_devices[port_id]);
	return *port != NULL ? 0 : -ENODEV;
}

int
efa_port_get(uint16_t port_id, struct efa_port **port)
{
	int ret = efa_port_get_readonly(port_id, port);

	return ret == 0 && rte_eal_process_type() != RTE_PROC_PRIMARY ? -EPERM : ret;
}

struct efa_qp_conf
efa_port_qp_conf(const struct efa_port *port, const struct efa_queue_counters *counters)
{
	struct efa_qp_conf conf = {
		.rnr_retry = port->args.rnr_retry, .sl = port->args.sl, .direct = port->direct};

	efa_queue_counters_fill(counters, &conf);
	return conf;
}

static void
init_lock(struct efa_port *port)
{
	pthread_mutexattr_t attr;

	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST);
	/* An emulator may have no robust mutexes. */
	if (pthread_mutex_init(&port->lock, &attr) != 0) {
		pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_STALLED);
		pthread_mutex_init(&port->lock, &attr);
	}
	pthread_mutexattr_destroy(&attr);
}

/* What needs no undoing, as ethdev frees the MAC addresses. */
static int
init_ethdev_data(struct efa_port *port, struct rte_eth_dev_data *data)
{
	static const struct rte_mbuf_dynflag gap_flag = {.name = RTE_PMD_EFA_DYNFLAG_GAP};
	int gap_bit = rte_mbuf_dynflag_register(&gap_flag);
	uint64_t random = efa_random();

	if (gap_bit < 0) {
		EFA_LOG(ERR, port->name, "cannot register an mbuf flag: %s",
			rte_strerror(rte_errno));
		return -rte_errno;
	}
	port->gap_flag = UINT64_C(1) << gap_bit;
	data->mac_addrs = rte_calloc("efa_macs", EFA_MAX_MACS, sizeof(*data->mac_addrs), 0);
	if (data->mac_addrs == NULL) {
		EFA_LOG(ERR, port->name, "no memory for the MAC addresses; give DPDK more");
		return -ENOMEM;
	}
	data->mac_addrs[0] = port->args.mac;
	/* Ports may share a device, so the GID gives no MAC that is the port's alone. */
	if (rte_is_zero_ether_addr(&port->args.mac)) {
		random = (random & ~EFA_MAC_GROUP_BIT) | RTE_ETHER_LOCAL_ADMIN_ADDR;
		memcpy(&data->mac_addrs[0], &random, sizeof(data->mac_addrs[0]));
	}
	data->dev_flags |= RTE_ETH_DEV_INTR_LSC | RTE_ETH_DEV_INTR_RMV;
	data->promiscuous = 1;
	port->filter.promiscuous = true;
	return 0;
}

static int
open_device(struct efa_port *port, const struct rte_pci_addr *pci_addr)
{
	const struct efa_hw_attr *attr = &port->hw.attr;
	const struct efa_devargs *args = &port->args;
	bool named = args->ibdev[0] != '\0';
	const char *fault = NULL;
	int ret;

	if (pci_addr == NULL && !named) {
		EFA_LOG(ERR, port->name,
			"a virtual device needs ibdev=NAME; ibv_devices lists them");
		return -EINVAL;
	}
	ret = efa_hw_open(&port->hw, port->name, pci_addr == NULL ? args->ibdev : NULL, pci_addr);
	if (ret != 0)
		return ret;
	port->direct = attr->direct && args->datapath != EFA_DATAPATH_VERBS;
	if (named && strcmp(args->ibdev, attr->ibdev) != 0)
		fault = "ibdev= names another device than this PCI address has; leave it out";
	else if (args->datapath == EFA_DATAPATH_DIRECT && !attr->direct)
		fault = "datapath=direct needs rdma-core 59 or later, at build and at run time, and "
			"a device later than efa0; use datapath=auto";
	else if (args->rnr_retry != EFA_RNR_RETRY_FOREVER && !attr->rnr_retry)
		fault = "this device always retries for ever; leave rnr_retry out";
	if (fault == NULL)
		return 0;
	EFA_LOG(ERR, port->name, "%s", fault);
	efa_hw_close(&port->hw);
	return -EINVAL;
}

static void
test_counters(struct efa_port *port)
{
	struct efa_control_stats *stats = &port->peers.stats;
	struct efa_cntr_test_traffic traffic = {0};

	efa_cntr_self_test(&port->hw, &traffic);
	/* So that the port's statistics add up to the device's. */
	stats->tx_messages = traffic.sent;
	stats->tx_bytes = traffic.sent * traffic.size;
	stats->rx_messages = traffic.received;
	stats->rx_bytes = traffic.received * traffic.size;
}

static int
add_raw_peers(struct efa_port *port)
{
	const struct efa_peer_names *list = &port->args.raw_peers;

	if (list->count == 0)
		return 0;
	port->raw_sources = calloc(list->count, sizeof(*port->raw_sources));
	if (port->raw_sources == NULL) {
		EFA_LOG(ERR, port->name, "no memory for the raw peers");
		return -ENOMEM;
	}
	for (size_t i = 0; i < list->count; i++) {
		const struct efa_addr *addr = &list->names[i].addr;
		int ret = efa_peers_add_raw(&port->peers, addr);
		const struct efa_peer *peer;

		if (ret != 0)
			return ret;
		peer = efa_peers_find(&port->peers, addr);
		port->raw_sources[port->nb_raw_sources++] = (struct efa_raw_source){
			.addr = *addr, .ah_number = peer->ah->number, .peer_id = peer->id};
	}
	return 0;
}

/* Say who we are, and to whom. The control thread does not run yet. */
static int
join_segment(struct efa_port *port, struct rte_eth_dev_data *data)
{
	const struct efa_devargs *args = &port->args;
	struct efa_peers *peers = &port->peers;
	int ret = add_raw_peers(port);

	port->mtu = (uint16_t)RTE_MIN((uint32_t)RTE_ETHER_MTU,
				      port->hw.attr.max_msg_size - RTE_ETHER_HDR_LEN);
	data->mtu = port->mtu;
	memcpy(port->rss.key, efa_default_rss_key, sizeof(port->rss.key));
	peers->local.timeout_ms = args->peer_timeout_ms;
	peers->local.gives_up = args->rnr_retry != EFA_RNR_RETRY_FOREVER;
	efa_filter_set_unicast(port, 0, &data->mac_addrs[0]);
	efa_control_announce(port);

	if (ret == 0 && args->listen.host[0] != '\0')
		ret = efa_rendezvous_listen(peers->rendezvous, &args->listen);
	for (size_t i = 0; i < args->peers.count && ret == 0; i++)
		ret = efa_peers_add(peers, &args->peers.names[i]);
	return ret;
}

static void
log_summary(const struct efa_port *port)
{
	char addr[EFA_ADDR_STRLEN];

	EFA_LOG(INFO, port->name, "%s, %s back end, %s counters, address %s", port->hw.attr.ibdev,
		port->direct ? "direct" : "verbs",
		port->hw.attr.cntr_max != 0 ? "hardware" : "software",
		efa_addr_format(&port->peers.self, addr));
}

int
efa_port_init(struct rte_eth_dev *dev, const char *devargs, const struct rte_pci_addr *pci_addr)
{
	struct efa_port *port = efa_port_of(dev);
	int ret;

	rte_strlcpy(port->name, dev->data->name, sizeof(port->name));
	port->id = dev->data->port_id;
	port->peer_id_offset = -1;
	STAILQ_INIT(&port->events.queue);
	ret = efa_devargs_parse(port->name, devargs, &port->args);
	if (ret != 0)
		return ret;
	init_lock(port);
	ret = init_ethdev_data(port, dev->data);
	if (ret == 0)
		ret = open_device(port, pci_addr);
	if (ret != 0)
		goto free_args;
	if (pci_addr == NULL)
		dev->data->numa_node = port->hw.attr.numa_node;
	ret = efa_mr_cache_init(&port->mrs, &port->hw);
	if (ret != 0)
		goto close_device;
	port->control.wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	if (port->control.wake_fd < 0) {
		ret = -errno;
		EFA_LOG(ERR, port->name, "cannot make an eventfd: %s", rte_strerror(-ret));
		goto free_mrs;
	}
	test_counters(port);
	ret = efa_peers_init(&port->peers, &port->hw, port->control.wake_fd, &efa_control_peer_ops,
			     port);
	if (ret != 0)
		goto close_wake_fd;
	ret = efa_stats_init(port);
	if (ret == 0)
		ret = join_segment(port, dev->data);
	if (ret == 0)
		ret = efa_control_start(port);
	if (ret != 0)
		goto leave_segment;
	log_summary(port);
	return 0;

leave_segment:
	efa_stats_fini(port);
	efa_peers_fini(&port->peers);
	free(port->raw_sources);
close_wake_fd:
	close(port->control.wake_fd);
free_mrs:
	efa_mr_cache_fini(&port->mrs);
close_device:
	efa_hw_close(&port->hw);
free_args:
	pthread_mutex_destroy(&port->lock);
	efa_devargs_free(&port->args);
	return ret;
}

void
efa_port_fini(struct efa_port *port)
{
	efa_port_lock(port);
	efa_counters_end_waits(port);
	efa_port_unlock(port);
	efa_rdma_queues_release(port);
	efa_control_stop(port);
	efa_events_cancel(port);
	efa_stats_fini(port);
	efa_regions_close(port);
	efa_counters_close(port);
	efa_peers_fini(&port->peers);
	free(port->raw_sources);
	close(port->control.wake_fd);
	efa_mr_cache_fini(&port->mrs);
	efa_hw_close(&port->hw);
	pthread_mutex_destroy(&port->lock);
	efa_devargs_free(&port->args);
}
