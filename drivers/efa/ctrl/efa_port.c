/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* A port's life: from probe to close, and its resets. */

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_errno.h>
#include <rte_malloc.h>
#include <rte_mbuf_dyn.h>
#include <rte_string_fns.h>

#include "efa_announce.h"
#include "efa_control.h"
#include "efa_counter_ctrl.h"
#include "efa_grant.h"
#include "efa_peer_tx.h"
#include "efa_toeplitz.h"
#include "hw/efa_cntr.h"
#include "hw/efa_shm.h"

static void
efa_port_init_locks(struct efa_port *port)
{
	pthread_condattr_t attr;

	pthread_mutex_init(&port->run_lock, NULL);
	pthread_mutex_init(&port->device_lock, NULL);
	pthread_mutex_init(&port->lock, NULL);
	pthread_condattr_init(&attr);
	pthread_condattr_setclock(&attr, CLOCK_MONOTONIC);
	pthread_cond_init(&port->admin.wake, &attr);
	pthread_condattr_destroy(&attr);
}

static void
efa_port_destroy_locks(struct efa_port *port)
{
	pthread_cond_destroy(&port->admin.wake);
	pthread_mutex_destroy(&port->lock);
	pthread_mutex_destroy(&port->device_lock);
	pthread_mutex_destroy(&port->run_lock);
}

/* Once the threads have ended and the queues have gone. */
static void
efa_port_leave_segment(struct efa_port *port)
{
	efa_peers_fini(&port->peers);
	efa_routes_put(port->routes);
	efa_peer_txs_collect(port);
	efa_shm_free(port->raw_sources, port->args.raw_peers.count * sizeof(*port->raw_sources));
	efa_shm_free(port->learnt, sizeof(*port->learnt));
}

/* What needs no undoing, as ethdev frees the MAC addresses. */
static int
efa_port_init_ethdev_data(struct efa_port *port, struct rte_eth_dev_data *data)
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
	port->shared->filter.promiscuous = true;
	return 0;
}

static int
efa_port_open_device(struct efa_port *port, const struct rte_pci_addr *pci_addr)
{
	const struct efa_adapter_attr *attr;
	const struct efa_devargs *args = &port->args;
	bool named = args->ibdev[0] != '\0';
	const char *fault = NULL;
	int ret;

	ret = efa_adapter_open(&port->adapter, port->name,
			       pci_addr == NULL && named ? args->ibdev : NULL, pci_addr);
	if (ret != 0)
		return ret;
	attr = &port->adapter->attr;
	port->shared->no_sw_offloads = args->no_sw_offloads;
	port->shared->may_pack = args->pack != EFA_PACK_NEVER;
	port->shared->direct = attr->direct && args->datapath != EFA_DATAPATH_VERBS;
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
	efa_adapter_close(port->adapter);
	return -EINVAL;
}

static void
efa_port_test_counters(struct efa_port *port)
{
	struct efa_control_stats *stats = &port->shared->control_stats;
	struct efa_cntr_test_traffic traffic = {0};

	if (port->args.software_counters)
		efa_cntr_disable(port->adapter);
	efa_cntr_self_test(port->adapter, &traffic);
	port->shared->attr = port->adapter->attr;
	/* So that the port's statistics add up to the device's. */
	stats->tx_messages = traffic.sent;
	stats->tx_bytes = traffic.sent * traffic.size;
	stats->rx_messages = traffic.received;
	stats->rx_bytes = traffic.received * traffic.size;
}

static int
efa_port_add_raw_peers(struct efa_port *port)
{
	const struct efa_peer_names *list = &port->args.raw_peers;

	if (list->count == 0)
		return 0;
	port->raw_sources = efa_shm_alloc(list->count * sizeof(*port->raw_sources));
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
		port->raw_sources[i] = (struct efa_raw_source){
			.qpn = addr->qpn, .ah_number = peer->ah->number, .peer_id = peer->id};
		memcpy(port->raw_sources[i].gid, addr->gid, EFA_GID_SIZE);
		port->nb_raw_sources++;
	}
	return 0;
}

/* The ports of one process are one node. Ports are probed one at a time. */
static void
efa_port_set_identity(struct efa_port_state *local)
{
	static uint64_t node_id, node_start_time;
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	local->start_time =
		(uint64_t)now.tv_sec * US_PER_S + (uint64_t)now.tv_nsec / (NS_PER_S / US_PER_S);
	while (node_id == 0) {
		node_id = efa_random();
		node_start_time = local->start_time;
	}
	local->node_id = node_id;
	local->node_start_time = node_start_time;
}

/* By default HOST-DEVICE-PORT, which outlasts a restart, or else HOST-DEVICE-pidPID. */
static void
efa_port_choose_name(const struct efa_port *port, char name[EFA_NAME_SIZE])
{
	const uint16_t tcp_port = port->args.listen.port;
	char host[HOST_NAME_MAX + 1] = "";

	if (port->args.name[0] != '\0') {
		rte_strlcpy(name, port->args.name, EFA_NAME_SIZE);
		return;
	}
	gethostname(host, HOST_NAME_MAX);
	host[strcspn(host, ".")] = '\0';
	snprintf(name, EFA_NAME_SIZE, "%.32s-%.16s-%s%u", host, port->shared->attr.ibdev,
		 tcp_port != 0 ? "" : "pid", tcp_port != 0 ? tcp_port : (unsigned int)getpid());
	efa_name_clean(name);
}

/* Say who we are, and to whom. The control thread does not run yet. */
static int
efa_port_join_segment(struct efa_port *port, struct rte_eth_dev_data *data)
{
	const struct efa_devargs *args = &port->args;
	struct efa_peers *peers = &port->peers;
	int ret;

	efa_port_set_identity(&peers->local);
	peers->local.max_message = efa_max_message(port);
	efa_port_choose_name(port, port->shared->port_name);
	memcpy(peers->local.name, port->shared->port_name, sizeof(peers->local.name));
	memcpy(port->shared->segment, args->segment, sizeof(args->segment));
	memcpy(peers->local.segment, args->segment, sizeof(args->segment));
	peers->local.version = RTE_PMD_EFA_VERSION;
	ret = efa_port_add_raw_peers(port);
	port->learnt = args->learn ? efa_shm_alloc(sizeof(*port->learnt)) : NULL;
	if (args->learn && port->learnt == NULL) {
		EFA_LOG(ERR, port->name, "no memory for the table of learnt MACs");
		return -ENOMEM;
	}
	port->mtu = RTE_ETHER_MTU;
	data->mtu = port->mtu;
	memcpy(port->shared->rss.key, efa_default_rss_key, sizeof(port->shared->rss.key));
	peers->local.timeout_ms = args->peer_timeout_ms;
	port->shared->filter.unicast[0] = efa_mac_number(&data->mac_addrs[0]);
	efa_announce(port);

	/* The peers come first, so that the listener refuses none of them. */
	for (size_t i = 0; i < args->peers.count && ret == 0; i++)
		ret = efa_peers_add(peers, &args->peers.names[i]);
	efa_rendezvous_set_allowed(peers->rendezvous, &args->allowed);
	port->shared->nb_allowed = args->allowed.count;
	if (ret == 0 && args->listen.host[0] != '\0') {
		peers->is_inviting = true;
		ret = efa_rendezvous_listen(peers->rendezvous, &args->listen);
	}
	return ret;
}

static void
efa_port_log_summary(const struct efa_port *port)
{
	char addr[EFA_ADDR_STRLEN];

	EFA_LOG(INFO, port->name, "dpdk-efa %s, %s, %s back end, %s counters, name %s, address %s",
		RTE_PMD_EFA_VERSION_STRING, port->shared->attr.ibdev,
		port->shared->direct ? "direct" : "verbs",
		port->shared->attr.cntr_max != 0 ? "hardware" : "software", port->shared->port_name,
		efa_addr_format(&port->peers.self, addr));
	if ((efa_library()->loaded & ~efa_library()->built) != 0)
		EFA_LOG(NOTICE, port->name,
			"the driver was built with an older rdma-core than it runs on; "
			"dpdk-test-efa -- info says what a rebuild would gain");
}

int
efa_port_init(struct efa_port *port, const struct rte_pci_addr *pci_addr,
	      const struct efa_rdma_ops *rdma_ops)
{
	struct rte_eth_dev_data *data = efa_dev_of(port)->data;
	int ret;

	port->rdma_ops = rdma_ops;
	port->peer_id_offset = -1;
	STAILQ_INIT(&port->events.queue);
	efa_port_init_locks(port);
	ret = efa_port_init_ethdev_data(port, data);
	if (ret == 0)
		ret = efa_port_open_device(port, pci_addr);
	if (ret != 0)
		goto destroy_locks;
	if (pci_addr == NULL)
		data->numa_node = port->adapter->attr.numa_node;
	port->control.wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	if (port->control.wake_fd < 0) {
		ret = -errno;
		EFA_LOG(ERR, port->name, "cannot make an eventfd: %s", rte_strerror(-ret));
		goto close_device;
	}
	efa_tx_wake_fds[port->id] = port->control.wake_fd;
	efa_port_test_counters(port);
	ret = efa_peers_init(&port->peers, port->adapter, &port->shared->control_stats,
			     port->control.wake_fd, &efa_control_peer_ops, port);
	if (ret != 0)
		goto close_wake_fd;
	port->shared->attr.order_128 =
		port->shared->attr.rdma_write && efa_qp_has_order_128(&port->peers.channel.qp);
	ret = efa_port_join_segment(port, data);
	if (ret == 0)
		ret = efa_control_start(port);
	if (ret != 0)
		goto leave_segment;
	ret = efa_admin_start(port);
	if (ret != 0)
		goto stop_control;
	efa_exit_watch(port, true);
	rdma_ops->open(port);
	efa_port_log_summary(port);
	return 0;

stop_control:
	efa_control_stop(port);
	efa_events_cancel(port);
leave_segment:
	efa_port_leave_segment(port);
close_wake_fd:
	close(port->control.wake_fd);
close_device:
	efa_adapter_close(port->adapter);
destroy_locks:
	efa_port_destroy_locks(port);
	return ret;
}

static void
efa_port_release_queues(struct efa_port *port)
{
	for (uint16_t id = 0; id < EFA_MAX_RX_QUEUES; id++)
		efa_rxq_release(efa_dev_of(port), id);
	for (uint16_t id = 0; id < EFA_MAX_TX_QUEUES; id++)
		efa_txq_release(efa_dev_of(port), id);
}

void
efa_port_end_threads(struct efa_port *port)
{
	if (port->control.stop)
		return;
	efa_exit_watch(port, false);
	efa_control_stop(port);
	efa_admin_stop(port);
	efa_events_cancel(port);
}

void
efa_port_fini(struct efa_port *port)
{
	struct efa_counter_ctrl *counter;

	efa_port_release_queues(port);
	/* A wait may be draining an RDMA queue, so it ends before the queue does. */
	efa_device_lock(port);
	LIST_FOREACH(counter, &port->counters, link)
		efa_counter_end_waits(&counter->base);
	efa_device_unlock(port);
	port->rdma_ops->release_queues(port);
	efa_port_end_threads(port);
	port->rdma_ops->close_regions(port);
	while (!LIST_EMPTY(&port->counters))
		efa_counter_close(LIST_FIRST(&port->counters));
	efa_port_leave_segment(port);
	close(port->control.wake_fd);
	efa_adapter_close(port->adapter);
	efa_port_destroy_locks(port);
}

int
efa_port_reset(struct rte_eth_dev *dev)
{
	struct efa_port *port = efa_port_of(dev);
	const struct efa_qp *control_qp = &port->peers.channel.qp;
	bool failed;
	int ret = 0;

	efa_port_release_queues(port);
	efa_device_lock(port);
	failed = !efa_qp_is_live(control_qp) || efa_qp_has_failed(control_qp);
	/* These firmware calls are under the port's lock, but there is no heartbeat left to delay.
	 */
	efa_port_lock(port);
	if (failed)
		ret = efa_peers_renew(&port->peers);
	efa_announce(port);
	efa_port_unlock(port);
	efa_device_unlock(port);
	if (ret == 0)
		ret = port->rdma_ops->recover(port);
	if (ret != 0)
		return ret;
	/* A queue pair whose query failed has been taken for sound. */
	efa_health_forget_reports(port);
	return 0;
}

/* A process is a primary or a secondary, so all its ports have the same ops. */
static const struct eth_dev_ops *efa_own_ops;

void
efa_ethdev_set_ops(struct rte_eth_dev *dev, const struct eth_dev_ops *ops)
{
	EFA_STORE(&efa_own_ops, ops);
	dev->dev_ops = ops;
}

bool
efa_ethdev_is_ours(const struct rte_eth_dev *dev)
{
	return dev->dev_ops != NULL && dev->dev_ops == EFA_LOAD(&efa_own_ops);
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
