/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_cycles.h>
#include <rte_dev.h>
#include <rte_eal.h>
#include <rte_ip.h>
#include <rte_udp.h>

#include "bench.h"
#include "port.h"

#define POOL_CACHE_SIZE 256
#define RSS_KEY_SIZE 40

void
port_eal_init(bool hugepages)
{
	const char *plugin = getenv("EFA_PMD");
	char line[PATH_MAX + 256], *argv[32];
	int argc;

	if (plugin == NULL)
		bench_fail("EFA_PMD is not set; run this through devtools/bench.sh");
	/* Tabs, because the plugin's path may have spaces. */
	snprintf(line, sizeof(line),
		 "bench\t--lcores=0@%d\t%s\t--iova-mode=va\t--no-pci\t--no-telemetry\t"
		 "--log-level=*:warning\t--log-level=lib.eal:error\t-d%s",
		 sched_getcpu(), hugepages ? "--in-memory" : "--no-huge\t-m256\t--no-shconf",
		 plugin);
	argc = rte_strsplit(line, sizeof(line), argv, RTE_DIM(argv), '\t');
	/* Standard output is for the results alone. */
	rte_openlog_stream(stderr);
	optind = 1;
	BENCH_REQUIRE(rte_eal_init(argc, argv) >= 0);
}

struct rte_mempool *
port_pool_create(unsigned int nb_mbufs, unsigned int frame_size)
{
	const uint16_t room = RTE_MAX(frame_size, (unsigned int)RTE_MBUF_DEFAULT_DATAROOM);
	static unsigned int nb_pools;
	char name[RTE_MEMPOOL_NAMESIZE];
	struct rte_mempool *pool;

	snprintf(name, sizeof(name), "bench%u", nb_pools++);
	pool = rte_pktmbuf_pool_create(name, nb_mbufs, POOL_CACHE_SIZE, 0,
				       RTE_PKTMBUF_HEADROOM + room, SOCKET_ID_ANY);
	BENCH_REQUIRE(pool != NULL);
	return pool;
}

uint16_t
port_probe(const char *ibdev, const char *devargs)
{
	char name[RTE_ETH_NAME_MAX_LEN], args[256];
	uint16_t port;

	snprintf(name, sizeof(name), "net_efa%u", rte_eth_dev_count_total());
	snprintf(args, sizeof(args), "ibdev=%s%s%s", ibdev, *devargs != '\0' ? "," : "", devargs);
	BENCH_REQUIRE(rte_eal_hotplug_add("vdev", name, args) == 0);
	BENCH_REQUIRE(rte_eth_dev_get_port_by_name(name, &port) == 0);
	return port;
}

struct rte_pmd_efa_info
port_info(uint16_t port)
{
	struct rte_pmd_efa_info info;

	BENCH_REQUIRE(rte_pmd_efa_info_get(port, &info) == 0);
	return info;
}

void
port_configure(uint16_t port, const struct port_conf *conf)
{
	const uint16_t tx_queues = conf->tx_queues != 0 ? conf->tx_queues : 1;
	struct rte_eth_conf eth = {
		.rxmode.mtu = RTE_MAX(conf->frame_size - RTE_ETHER_HDR_LEN, RTE_ETHER_MTU),
		.rxmode.offloads = conf->rx_offloads,
		.txmode.offloads = conf->tx_offloads |
				   (conf->fast_free ? RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE : 0),
	};
	uint8_t key[RSS_KEY_SIZE];

	if (conf->symmetric_key) {
		/* A key that repeats every 16 bits hashes both directions of a flow alike. */
		for (size_t i = 0; i < sizeof(key); i++)
			key[i] = i % 2 == 0 ? 0x6d : 0x5a;
		eth.rx_adv_conf.rss_conf.rss_key = key;
		eth.rx_adv_conf.rss_conf.rss_key_len = sizeof(key);
	}
	if (conf->rss || (conf->rx_offloads & RTE_ETH_RX_OFFLOAD_RSS_HASH) != 0) {
		eth.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
		eth.rx_adv_conf.rss_conf.rss_hf = RTE_ETH_RSS_NONFRAG_IPV4_UDP;
	}
	BENCH_REQUIRE(rte_eth_dev_configure(port, conf->rx_queues, tx_queues, &eth) == 0);
	for (uint16_t i = 0; i < tx_queues; i++)
		BENCH_REQUIRE(
			rte_eth_tx_queue_setup(port, i, conf->ring_size, SOCKET_ID_ANY, NULL) == 0);
	for (uint16_t i = 0; i < conf->rx_queues; i++)
		BENCH_REQUIRE(rte_eth_rx_queue_setup(port, i, conf->ring_size, SOCKET_ID_ANY, NULL,
						     conf->pool) == 0);
}

static bool
peers_are_up(uint16_t port, unsigned int nb_peers)
{
	static struct rte_pmd_efa_peer_info peers[256];
	int count = rte_pmd_efa_peer_list(port, peers, RTE_DIM(peers));
	struct rte_eth_link link;
	unsigned int up = 0;

	BENCH_REQUIRE(count >= 0 && count <= (int)RTE_DIM(peers));
	for (int i = 0; i < count; i++)
		up += peers[i].state == RTE_PMD_EFA_PEER_UP && peers[i].nb_rx_queues != 0;
	BENCH_REQUIRE(rte_eth_link_get_nowait(port, &link) == 0);
	return up == nb_peers && link.link_status == RTE_ETH_LINK_UP;
}

void
port_await_peers(uint16_t port, unsigned int nb_peers)
{
	unsigned int steps = 0;

	while (!peers_are_up(port, nb_peers))
		bench_pause(&steps, "the link");
}

struct udp_headers
port_udp_headers(const void *ether, uint16_t frame_size, unsigned int flow)
{
	const rte_be16_t type = RTE_BE16(RTE_ETHER_TYPE_IPV4);
	const struct rte_ipv4_hdr ip = {
		.version_ihl = RTE_IPV4_VHL_DEF,
		.total_length = rte_cpu_to_be_16(frame_size - RTE_ETHER_HDR_LEN),
		.time_to_live = 64,
		.next_proto_id = IPPROTO_UDP,
		.src_addr = RTE_BE32(RTE_IPV4(198, 18, 0, 1)),
		.dst_addr = RTE_BE32(RTE_IPV4(198, 18, 0, 2)),
	};
	const struct rte_udp_hdr udp = {
		.src_port = rte_cpu_to_be_16(1024 + flow),
		.dst_port = RTE_BE16(9),
		.dgram_len = rte_cpu_to_be_16(frame_size - RTE_ETHER_HDR_LEN - sizeof(ip)),
	};
	struct udp_headers headers = {0};
	void *next = mempcpy(&headers, ether, 2 * RTE_ETHER_ADDR_LEN);

	next = mempcpy(next, &type, sizeof(type));
	next = mempcpy(next, &ip, sizeof(ip));
	memcpy(next, &udp, sizeof(udp));
	return headers;
}

static int
compare_ticks(const void *left, const void *right)
{
	const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

double
port_median_us(uint64_t *ticks, size_t count)
{
	const size_t middle = count / 2;

	qsort(ticks, count, sizeof(*ticks), compare_ticks);
	return (double)ticks[middle] * US_PER_S / rte_get_tsc_hz();
}

void
port_close_all(void)
{
	uint16_t port;

	RTE_ETH_FOREACH_DEV(port) {
		BENCH_REQUIRE(rte_eth_dev_stop(port) == 0);
		BENCH_REQUIRE(rte_eth_dev_close(port) == 0);
	}
	BENCH_REQUIRE(rte_eal_cleanup() == 0);
}
