/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The ethdev ops of the port as a whole. */

#include "efa_ethdev.h"
#include "ctrl/efa_announce.h"
#include "ctrl/efa_run.h"
#include "ctrl/efa_rxq.h"
#include "ctrl/efa_txq.h"
#include "efa_burst.h"
#include "efa_mp.h"
#include "hw/efa_shm.h"
#include "l2/efa_frame.h"
#include "stats/efa_stats.h"

/* With the header, the least that ethdev allows. */
#define MIN_MTU (RTE_ETHER_MIN_LEN - RTE_ETHER_HDR_LEN)
/* The longest wait for a link that ethdev allows; and that of a port with no peers or listener. */
#define LINK_WAIT_MS 9000
#define LONE_LINK_WAIT_MS 1000
#define DEFAULT_BURST 32

static int
efa_infos_get(struct rte_eth_dev *dev, struct rte_eth_dev_info *info)
{
	const struct efa_port *port = efa_port_of(dev);
	const struct efa_adapter_attr *attr;
	uint32_t max_rx_desc, max_queues;

	if (port == NULL)
		return -ENODEV;
	attr = &port->shared->attr;
	max_rx_desc = RTE_MIN(attr->max_rq_descs, attr->max_cq_depth);
	/* One queue pair is the control channel, and the other direction needs one. */
	max_queues = RTE_MAX(attr->max_qps, 3u) - 2;
	/* Programs check this as they start, whereas a burst has no way to fail. */
	if (!port->shared->direct && rte_eal_process_type() != RTE_PROC_PRIMARY)
		max_queues = 0;
	info->max_rx_queues = (uint16_t)RTE_MIN(max_queues, (uint32_t)EFA_MAX_RX_QUEUES);
	info->max_tx_queues = (uint16_t)RTE_MIN(max_queues, (uint32_t)EFA_MAX_TX_QUEUES);
	info->max_rx_pktlen = EFA_MAX_MTU + RTE_ETHER_HDR_LEN;
	info->max_mtu = (uint16_t)(info->max_rx_pktlen - RTE_ETHER_HDR_LEN);
	info->min_mtu = MIN_MTU;
	info->min_rx_bufsize = RTE_ETHER_MIN_LEN;
	info->max_mac_addrs = EFA_MAX_MACS;
	info->speed_capa = rte_eth_speed_bitflag(attr->link_mbps, RTE_ETH_LINK_FULL_DUPLEX);
	info->dev_capa =
		RTE_ETH_DEV_CAPA_RUNTIME_RX_QUEUE_SETUP | RTE_ETH_DEV_CAPA_RUNTIME_TX_QUEUE_SETUP;

	efa_offloads_advertise(port, info);
	info->flow_type_rss_offloads = EFA_RSS_TYPES;
	info->hash_key_size = EFA_RSS_KEY_SIZE;
	efa_advertise_toeplitz(info);
	info->reta_size = EFA_RSS_RETA_SIZE;

	info->rx_desc_lim = (struct rte_eth_desc_lim){
		.nb_max = (uint16_t)rte_align32prevpow2(
			RTE_MIN(max_rx_desc, (uint32_t)EFA_MAX_RX_DESC)),
		.nb_min = EFA_MIN_DESC,
		.nb_align = 1,
		.nb_seg_max = UINT16_MAX,
		.nb_mtu_seg_max = UINT16_MAX,
	};
	/* A longer chain than the device takes is copied. */
	info->tx_desc_lim = (struct rte_eth_desc_lim){
		.nb_max = (uint16_t)efa_max_send_desc(port),
		.nb_min = EFA_MIN_DESC,
		.nb_align = 1,
		.nb_seg_max = UINT16_MAX,
		.nb_mtu_seg_max = UINT16_MAX,
	};
	info->default_rxportconf = (struct rte_eth_dev_portconf){
		DEFAULT_BURST, RTE_MIN(info->rx_desc_lim.nb_max, (uint16_t)EFA_DEFAULT_DESC), 1};
	info->default_txportconf = (struct rte_eth_dev_portconf){
		DEFAULT_BURST, RTE_MIN(info->tx_desc_lim.nb_max, (uint16_t)EFA_DEFAULT_DESC), 1};
	return 0;
}

static int
efa_dev_configure(struct rte_eth_dev *dev)
{
	struct rte_eth_conf *conf = &dev->data->dev_conf;
	struct efa_port *port = efa_port_of(dev);
	int ret;

	if (conf->intr_conf.rxq != 0 && !efa_has_rx_interrupts(port)) {
		EFA_LOG(ERR, port->name, "no Rx interrupts: %s", efa_why_no_interrupts(port));
		return -ENOTSUP;
	}
	if ((conf->rxmode.mq_mode & ~RTE_ETH_MQ_RX_RSS_FLAG) != 0 ||
	    conf->txmode.mq_mode != RTE_ETH_MQ_TX_NONE || conf->lpbk_mode != 0) {
		EFA_LOG(ERR, port->name, "DCB, VMDq and loopback are not supported; RSS is");
		return -ENOTSUP;
	}
	efa_port_lock(port);
	ret = efa_rss_configure(port, conf);
	if (ret == 0) {
		dev->data->scattered_rx = 0;
		efa_offloads_publish(port, true);
		efa_announce_configuration(port);
	}
	efa_port_unlock(port);
	if (ret == 0)
		efa_queues_list(port);
	return ret;
}

static int
efa_dev_start(struct rte_eth_dev *dev)
{
	efa_burst_set_functions(dev);
	return efa_port_start(efa_port_of(dev));
}

static int
efa_dev_close(struct rte_eth_dev *dev)
{
	efa_stats_admit_readers(dev, false);
	if (rte_eal_process_type() == RTE_PROC_PRIMARY)
		efa_port_fini(efa_port_of(dev));
	efa_ethdev_detach(dev);
	return 0;
}

static int
efa_mtu_set(struct rte_eth_dev *dev, uint16_t mtu)
{
	struct efa_port *port = efa_port_of(dev);
	int ret = 0;

	efa_port_lock(port);
	for (uint16_t id = 0; id < EFA_MAX_RX_QUEUES && ret == 0; id++)
		if (port->rx[id] != NULL)
			ret = efa_rxq_check_mtu(port->rx[id], mtu);
	if (ret == 0)
		port->mtu = mtu;
	efa_port_unlock(port);
	efa_commit(port);
	return ret;
}

/* The control thread keeps the link up to date. */
static int
efa_link_update(struct rte_eth_dev *dev, int wait)
{
	const struct efa_port *port = efa_port_of(dev);
	const uint64_t start_ms = efa_now_ms();
	struct rte_eth_link link;

	while (wait != 0 && port != NULL && dev->data->dev_started != 0 &&
	       efa_now_ms() - start_ms < (EFA_LOAD(&port->shared->link_is_awaited) ?
						  LINK_WAIT_MS :
						  LONE_LINK_WAIT_MS)) {
		rte_eth_linkstatus_get(dev, &link);
		/* NOLINTNEXTLINE(clang-analyzer-core.Undefined*): it was set as a uint64_t */
		if (link.link_status == RTE_ETH_LINK_UP)
			break;
		rte_delay_us_sleep(1000);
	}
	return 0;
}

static int
efa_set_link(struct rte_eth_dev *dev, bool off)
{
	struct efa_port *port = efa_port_of(dev);

	efa_port_lock(port);
	efa_announce_link(port, off);
	efa_port_unlock(port);
	efa_commit(port);
	return 0;
}

static int
efa_set_link_up(struct rte_eth_dev *dev)
{
	return efa_set_link(dev, false);
}

static int
efa_set_link_down(struct rte_eth_dev *dev)
{
	return efa_set_link(dev, true);
}

static int
efa_is_removed(struct rte_eth_dev *dev)
{
	const struct efa_port *port = efa_port_of(dev);

	return port == NULL || EFA_LOAD(&port->shared->removed);
}

static int
efa_burst_mode_get(struct rte_eth_dev *dev, uint16_t id __rte_unused,
		   struct rte_eth_burst_mode *mode)
{
	const struct efa_port *port = efa_port_of(dev);

	if (port == NULL)
		return -ENODEV;
	snprintf(mode->info, sizeof(mode->info), "%s%s", port->shared->direct ? "direct" : "verbs",
		 port->shared->may_pack && efa_may_use_avx2() ? ", AVX2 packs" : "");
	return 0;
}

/* The device shows no version of its firmware, so this is the driver's. */
static int
efa_fw_version_get(struct rte_eth_dev *dev __rte_unused, char *text, size_t size)
{
	static const char version[] = "dpdk-efa " RTE_PMD_EFA_VERSION_STRING;

	snprintf(text, size, "%s", version);
	return size < sizeof(version) ? (int)sizeof(version) : 0;
}

/* The device has no clock that verbs show, so timestamps are the processor's. */
static int
efa_read_clock(struct rte_eth_dev *dev __rte_unused, uint64_t *clock)
{
	*clock = rte_rdtsc();
	return 0;
}

/* A secondary process has no verbs objects, so it changes nothing. */
/* clang-format off */
#define OPS_OF_ANY_PROCESS \
	.dev_infos_get = efa_infos_get, \
	.fw_version_get = efa_fw_version_get, \
	.read_clock = efa_read_clock, \
	.dev_close = efa_dev_close, \
	.link_update = efa_link_update, \
	.is_removed = efa_is_removed, \
	.dev_supported_ptypes_get = efa_supported_ptypes_get, \
	.rxq_info_get = efa_rx_queue_info, \
	.txq_info_get = efa_tx_queue_info, \
	.rx_burst_mode_get = efa_burst_mode_get, \
	.tx_burst_mode_get = efa_burst_mode_get, \
	.tx_done_cleanup = efa_burst_tx_done_cleanup, \
	.stats_get = efa_stats_get, \
	.stats_reset = efa_stats_reset, \
	.xstats_get = efa_xstats_get, \
	.xstats_get_by_id = efa_xstats_get_by_id, \
	.xstats_get_names = efa_xstats_get_names, \
	.xstats_reset = efa_xstats_reset, \
	.promiscuous_enable = efa_promiscuous_enable, \
	.promiscuous_disable = efa_promiscuous_disable, \
	.allmulticast_enable = efa_allmulticast_enable, \
	.allmulticast_disable = efa_allmulticast_disable, \
	.rss_hash_conf_get = efa_rss_hash_conf_get, \
	.reta_query = efa_reta_query
/* clang-format on */

static const struct eth_dev_ops secondary_ops = {OPS_OF_ANY_PROCESS};

static const struct eth_dev_ops primary_ops = {
	OPS_OF_ANY_PROCESS,
	.dev_configure = efa_dev_configure,
	.dev_start = efa_dev_start,
	.dev_stop = efa_port_stop,
	.dev_reset = efa_port_reset,
	.dev_set_link_up = efa_set_link_up,
	.dev_set_link_down = efa_set_link_down,
	.mtu_set = efa_mtu_set,
	.mac_addr_set = efa_mac_addr_set,
	.mac_addr_add = efa_mac_addr_add,
	.mac_addr_remove = efa_mac_addr_remove,
	.set_mc_addr_list = efa_set_mc_addr_list,
	.dev_ptypes_set = efa_ptypes_set,
	.vlan_filter_set = efa_vlan_filter_set,
	.vlan_offload_set = efa_vlan_offload_set,
	.vlan_strip_queue_set = efa_vlan_strip_queue_set,
	.rss_hash_update = efa_rss_hash_update,
	.reta_update = efa_reta_update,
	.rx_queue_setup = efa_rx_queue_setup,
	.rx_queue_release = efa_rxq_release,
	.rx_queue_start = efa_rx_queue_start,
	.rx_queue_stop = efa_rx_queue_stop,
	.rx_queue_intr_enable = efa_rx_intr_enable,
	.rx_queue_intr_disable = efa_rx_intr_disable,
	.get_monitor_addr = efa_rx_monitor_addr,
	.tx_queue_setup = efa_tx_queue_setup,
	.tx_queue_release = efa_txq_release,
	.tx_queue_start = efa_tx_queue_start,
	.tx_queue_stop = efa_tx_queue_stop,
};

void
efa_ethdev_attach(struct rte_eth_dev *dev)
{
	/* The bus's handle is of no use: Rx interrupts get one of their own at start. */
	dev->intr_handle = NULL;
	efa_set_dummy_fast_path(dev);
	efa_burst_attach(dev);
	if (rte_eal_process_type() != RTE_PROC_PRIMARY) {
		efa_ethdev_set_ops(dev, &secondary_ops);
		efa_burst_set_functions(dev);
		return;
	}
	efa_ethdev_set_ops(dev, &primary_ops);
}

void
efa_ethdev_detach(struct rte_eth_dev *dev)
{
	struct efa_port *port = dev->process_private;

	efa_burst_detach(dev);
	if (port != NULL)
		efa_devargs_free(&port->args);
	efa_shm_free(port, sizeof(*port));
	dev->process_private = NULL;
	if (rte_eal_process_type() == RTE_PROC_PRIMARY)
		efa_shared_release(dev->data);
}
