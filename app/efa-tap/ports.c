/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Opening and closing the two ports. */

#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <linux/if_tun.h>

#include <rte_dev.h>
#include <rte_errno.h>
#include <rte_jhash.h>
#include <rte_pmd_efa.h>
#include <rte_string_fns.h>

#include "tap.h"

#define LINUX_PORT "net_tap0"
#define EFA_DESC 1024
/* net_tap reads a frame into so many mbufs, which hold the 64 KiB of the largest. */
#define LINUX_DESC 8
/* For both EFA rings, a burst each way, and the frames that net_tap reads and the port cuts. */
#define NB_MBUFS (2 * EFA_DESC + BURST + (BURST + 2) * LINUX_DESC)

static const enum rte_eth_event_type events[] = {
	RTE_ETH_EVENT_INTR_LSC,
	RTE_ETH_EVENT_INTR_RESET,
	RTE_ETH_EVENT_INTR_RMV,
};

/* On EAL's interrupt thread. */
static int
on_event(uint16_t port __rte_unused, enum rte_eth_event_type type, void *arg,
	 void *details __rte_unused)
{
	struct tap *tap = arg;

	if (type != RTE_ETH_EVENT_INTR_LSC)
		tap->has_failed = true;
	return eventfd_write(tap->event_fd, 1);
}

/* A MAC that is the same after a restart, so that the peers' neighbour caches stay right. */
static struct rte_ether_addr
lasting_mac(const struct tap *tap, const struct rte_pmd_efa_info *info)
{
	struct stat namespace = {0};
	struct rte_ether_addr mac;
	uint32_t hash[2] = {0};
	char key[128] = "";

	/* Containers that share a device may give their interfaces one name. */
	stat("/proc/self/ns/net", &namespace);
	snprintf(key, sizeof(key), "%.*s %s %ju", (int)strcspn(info->address, "/"), info->address,
		 tap->name, (uintmax_t) namespace.st_ino);
	rte_jhash_2hashes(key, sizeof(key), &hash[0], &hash[1]);
	memcpy(&mac, hash, sizeof(mac));
	mac.addr_bytes[0] &= ~RTE_ETHER_GROUP_ADDR;
	mac.addr_bytes[0] |= RTE_ETHER_LOCAL_ADMIN_ADDR;
	return mac;
}

static int
set_up_queues(const struct tap *tap, uint16_t port, const struct rte_eth_conf *conf,
	      uint16_t nb_desc)
{
	int ret = rte_eth_dev_configure(port, 1, 1, conf);

	if (ret == 0)
		ret = rte_eth_rx_queue_setup(port, 0, nb_desc, SOCKET_ID_ANY, NULL, tap->pool);
	if (ret == 0)
		ret = rte_eth_tx_queue_setup(port, 0, nb_desc, SOCKET_ID_ANY, NULL);
	return ret;
}

/* It starts as an interface does that is down and has joined no group. */
static int
open_efa_port(struct tap *tap, bool keeps_mac)
{
	struct rte_eth_conf conf = {
		.rxmode.offloads = RTE_ETH_RX_OFFLOAD_IPV4_CKSUM | RTE_ETH_RX_OFFLOAD_TCP_CKSUM,
		.txmode.offloads = RTE_ETH_TX_OFFLOAD_TCP_TSO | RTE_ETH_TX_OFFLOAD_MULTI_SEGS,
		.intr_conf = {.lsc = 1, .rxq = 1, .rmv = 1},
	};
	const uint16_t port = tap->efa_port = (uint16_t)rte_eth_find_next(0);
	struct rte_pmd_efa_info efa_info;
	struct rte_eth_dev_info info;
	int ret;

	if (rte_pmd_efa_info_get(port, &efa_info) != 0 || rte_eth_dev_info_get(port, &info) != 0)
		return say("no EFA port: 'dpdk-test-efa -- info' lists the devices");
	tap->max_mtu = info.max_mtu;
	/* sw_offloads=0 hides them. */
	conf.rxmode.offloads &= info.rx_offload_capa;
	conf.txmode.offloads &= info.tx_offload_capa;
	tap->has_tso = (conf.txmode.offloads & RTE_ETH_TX_OFFLOAD_TCP_TSO) != 0;
	tap->pool = rte_pktmbuf_pool_create("frames", NB_MBUFS, 0, 0,
					    RTE_PKTMBUF_HEADROOM + sizeof(struct virtio_net_hdr) +
						    info.max_mtu + MAX_FRAME_OVERHEAD,
					    SOCKET_ID_ANY);
	if (tap->pool == NULL)
		return say("cannot make a pool (%s): give EAL more memory with -m",
			   rte_strerror(rte_errno));
	tap->applied = (struct settings){.mac = lasting_mac(tap, &efa_info), .mtu = RTE_ETHER_MTU};

	ret = set_up_queues(tap, port, &conf, EFA_DESC);
	for (size_t i = 0; i < RTE_DIM(events) && ret == 0; i++)
		ret = rte_eth_dev_callback_register(port, events[i], on_event, tap);
	if (ret == 0)
		ret = keeps_mac ? rte_eth_macaddr_get(port, &tap->applied.mac) :
				  rte_eth_dev_default_mac_addr_set(port, &tap->applied.mac);
	if (ret == 0)
		ret = rte_eth_promiscuous_disable(port);
	if (ret == 0)
		ret = rte_eth_allmulticast_disable(port);
	if (ret == 0)
		ret = rte_eth_dev_set_link_down(port);
	if (ret == 0)
		ret = rte_eth_dev_start(port);
	if (ret != 0)
		return say("cannot start the EFA port: %s", rte_strerror(-ret));
	return 0;
}

/*
 * net_tap cannot ask for virtio-net headers, but keeps the flags of an interface that already has a
 * queue. Returns that queue's descriptor, or -1.
 */
static int
make_interface(const struct tap *tap)
{
	const unsigned long offloads = tap->has_tso ? TUN_F_CSUM | TUN_F_TSO4 | TUN_F_TSO6 : 0;
	struct ifreq request = {.ifr_flags = IFF_TAP | IFF_MULTI_QUEUE | IFF_VNET_HDR};
	const int fd = open("/dev/net/tun", O_RDWR | O_CLOEXEC);

	if (fd < 0)
		return -1;
	rte_strscpy(request.ifr_name, tap->name, sizeof(request.ifr_name));
	if (ioctl(fd, TUNSETIFF, &request) == 0 && ioctl(fd, TUNSETOFFLOAD, offloads) == 0)
		return fd;
	close(fd);
	return -1;
}

static int
open_linux_port(struct tap *tap)
{
	const struct rte_eth_conf conf = {.rxmode.offloads = RTE_ETH_RX_OFFLOAD_SCATTER,
					  .intr_conf.rxq = 1};
	const int first_queue = make_interface(tap);
	char devargs[96];
	int ret;

	snprintf(devargs, sizeof(devargs), LINUX_PORT ",iface=%s,mac=" RTE_ETHER_ADDR_PRT_FMT,
		 tap->name, RTE_ETHER_ADDR_BYTES(&tap->applied.mac));
	ret = first_queue >= 0 ? rte_dev_probe(devargs) : -1;
	if (first_queue >= 0)
		close(first_queue);
	if (ret != 0 || rte_eth_dev_get_port_by_name(LINUX_PORT, &tap->linux_port) != 0)
		return say("cannot make %s: that needs CAP_NET_ADMIN, /dev/net/tun and DPDK's "
			   "net_tap driver; --verbose says more",
			   tap->name);
	tap->ifindex = if_nametoindex(tap->name);
	ret = set_up_queues(tap, tap->linux_port, &conf, LINUX_DESC);
	/* A new queue turns the carrier on, and the start brings the interface up. */
	if (ret == 0)
		ret = netlink_set_carrier(tap->ifindex, false);
	if (ret == 0)
		ret = rte_eth_dev_start(tap->linux_port);
	if (ret != 0)
		return say("cannot start %s: %s; --verbose says more", tap->name,
			   rte_strerror(abs(ret)));
	return 0;
}

int
ports_open(struct tap *tap, bool keeps_mac)
{
	tap->event_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	tap->netlink_fd = netlink_watch();
	if (tap->event_fd < 0 || tap->netlink_fd < 0)
		return say("cannot wait for events: %s", strerror(errno));
	if (open_efa_port(tap, keeps_mac) != 0 || open_linux_port(tap) != 0)
		return -1;
	tap->efa_fd = rte_eth_dev_rx_intr_ctl_q_get_fd(tap->efa_port, 0);
	tap->linux_fd = rte_eth_dev_rx_intr_ctl_q_get_fd(tap->linux_port, 0);
	if (tap->efa_fd < 0 || tap->linux_fd < 0)
		return say("cannot wait for frames: see the messages above");
	return 0;
}

void
ports_close(struct tap *tap)
{
	uint16_t port;

	rte_pktmbuf_free_bulk(tap->waiting, tap->nb_waiting);
	RTE_ETH_FOREACH_DEV(port) {
		rte_eth_dev_stop(port);
		rte_eth_dev_close(port);
	}
	rte_mempool_free(tap->pool);
}
