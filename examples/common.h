/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EXAMPLES_COMMON_H
#define EXAMPLES_COMMON_H

/* What the examples share: errors, the port's start and end, and small messages in frames. */

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <rte_cycles.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_mbuf.h>
#include <rte_pmd_efa.h>

#define PORT 0
#define TIMEOUT_US (30 * US_PER_S)
#define ETHER_TYPE_EXPERIMENTAL 0x88b5

static struct rte_mempool *pool;

/* Pass a result through, or exit if it is a negative errno. */
static inline int
check(int ret, const char *what)
{
	if (ret < 0)
		rte_exit(EXIT_FAILURE, "%s: %s\n", what, rte_strerror(-ret));
	return ret;
}

/* Exit with the remedy, unless a port has these RTE_PMD_EFA_CAP_*. */
static inline void
require(uint16_t port, uint32_t caps)
{
	struct rte_pmd_efa_library_info library;
	struct rte_pmd_efa_info info;
	uint32_t missing;

	if (rte_pmd_efa_info_get(port, &info) < 0)
		rte_exit(EXIT_FAILURE, "port %u is not an EFA port: name one with -a\n", port);
	check(rte_pmd_efa_library_info_get(&library), "describe rdma-core");
	missing = caps & ~info.caps;
	if ((missing & RTE_PMD_EFA_CAP_RDMA_WRITE) &&
	    !(library.built & library.loaded & RTE_PMD_EFA_LIB_RDMA_WRITE))
		rte_exit(EXIT_FAILURE,
			 "RDMA write needs rdma-core 46, and the driver %s an older one: see "
			 "\"Which rdma-core\" in the manual. efa-rdma-read runs without it\n",
			 library.loaded & RTE_PMD_EFA_LIB_RDMA_WRITE ? "was built with" :
								       "runs on");
	if (missing & (RTE_PMD_EFA_CAP_RDMA_READ | RTE_PMD_EFA_CAP_RDMA_WRITE))
		rte_exit(EXIT_FAILURE,
			 "RDMA %s is not supported by this device: use another instance type\n",
			 missing & RTE_PMD_EFA_CAP_RDMA_READ ? "read" : "write");
	if (missing & RTE_PMD_EFA_CAP_RX_INTR)
		rte_exit(EXIT_FAILURE, "port %u has no interrupts to sleep on%s\n", port,
			 info.caps & RTE_PMD_EFA_CAP_DIRECT ? ": try datapath=verbs" : "");
}

static inline bool
link_is_up(void)
{
	struct rte_eth_link link;

	check(rte_eth_link_get_nowait(PORT, &link), "link");
	return link.link_status == RTE_ETH_LINK_UP;
}

static inline void
wait_for_link(bool up)
{
	while (link_is_up() != up)
		rte_delay_us_sleep(1000);
}

/* A port that closed first could fail an operation of its peer that has in fact landed. */
static inline void
wait_for_peer_to_leave(uint16_t port)
{
	struct rte_pmd_efa_peer_info peer;

	while (rte_pmd_efa_peer_list(port, &peer, 1) > 0 && peer.state != RTE_PMD_EFA_PEER_DOWN)
		rte_delay_us_sleep(1000);
}

static inline void
start_port(void)
{
	const struct rte_eth_conf conf = {0};

	pool = rte_pktmbuf_pool_create("frames", 1023, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
				       SOCKET_ID_ANY);
	check(pool == NULL ? -rte_errno : 0, "mbuf pool");
	check(rte_eth_dev_configure(PORT, 1, 1, &conf), "configure the port");
	check(rte_eth_rx_queue_setup(PORT, 0, 256, SOCKET_ID_ANY, NULL, pool), "Rx queue");
	check(rte_eth_tx_queue_setup(PORT, 0, 256, SOCKET_ID_ANY, NULL), "Tx queue");
	check(rte_eth_dev_start(PORT), "start the port");
	wait_for_link(true);
}

static inline void
close_port(void)
{
	check(rte_eth_dev_stop(PORT), "stop the port");
	check(rte_eth_dev_close(PORT), "close the port");
	rte_mempool_free(pool);
}

static inline void
send_message(const void *message, uint16_t size)
{
	struct rte_mbuf *frame = rte_pktmbuf_alloc(pool);
	struct rte_ether_hdr *header;

	check(frame == NULL ? -ENOBUFS : 0, "send");
	header = (struct rte_ether_hdr *)rte_pktmbuf_append(frame, sizeof(*header) + size);
	memset(&header->dst_addr, 0xff, sizeof(header->dst_addr));
	rte_eth_macaddr_get(PORT, &header->src_addr);
	header->ether_type = RTE_BE16(ETHER_TYPE_EXPERIMENTAL);
	memcpy(header + 1, message, size);
	while (rte_eth_tx_burst(PORT, 0, &frame, 1) == 0)
		rte_pause();
}

static inline void
receive_message(void *message, uint16_t size)
{
	struct rte_mbuf *frame;

	while (rte_eth_rx_burst(PORT, 0, &frame, 1) == 0)
		check(link_is_up() ? 0 : -ENOLINK, "receive");
	check(frame->data_len == RTE_ETHER_HDR_LEN + size ? 0 : -EBADMSG, "receive");
	memcpy(message, rte_pktmbuf_mtod_offset(frame, void *, RTE_ETHER_HDR_LEN), size);
	rte_pktmbuf_free(frame);
}

#endif /* EXAMPLES_COMMON_H */
