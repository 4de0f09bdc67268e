/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* A station's port: opening it, joining the mesh, and leaving. */

#include <stdio.h>

#include "soak.h"

void
station_create_pools(struct station *station)
{
	station->pool = pool_create(POOL_SIZE, RTE_MBUF_DEFAULT_DATAROOM);
	station->small_pool = pool_create(SMALL_POOL_SIZE, RTE_MBUF_DEFAULT_DATAROOM);
}

void
station_use_small_pool(struct station *station)
{
	station->conf.nb_rxq = MAX_QUEUES;
	station->conf.nb_rxd = SMALL_POOL_DESC;
	station->conf.pool = station->small_pool;
}

void
station_choose_conf(struct station *station, bool largest)
{
	station->conf = (struct port_conf){
		.nb_rxq = largest ? MAX_QUEUES : 1 + pick(MAX_QUEUES),
		.nb_txq = largest ? MAX_QUEUES : 1 + pick(MAX_QUEUES),
		.nb_rxd = largest ? MAX_DESC : MAX_DESC >> pick(4),
		.nb_txd = largest ? MAX_DESC : MAX_DESC >> pick(4),
		.pool = station->pool,
	};
	if (largest || pick(2) == 0) {
		station->conf.eth.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
		station->conf.eth.rx_adv_conf.rss_conf.rss_hf = RTE_ETH_RSS_NONFRAG_IPV4_UDP;
	}
	if (!largest && pick(4) == 0)
		station_use_small_pool(station);
}

bool
station_is_meshed(const struct station *station)
{
	for (const struct station *other = stations; other < stations + NB_STATIONS; other++) {
		if (other != station && port_peer(station->port, port_address(other->port)).state !=
						RTE_PMD_EFA_PEER_UP)
			return false;
	}
	return true;
}

void
station_open(struct station *station)
{
	static const char *const pack_modes[] = {"auto", "0", "1"};
	const char *pack = pack_modes[pick(RTE_DIM(pack_modes))];
	struct rte_ether_addr mac = station_mac(station);
	char devargs[160];

	station->blocks = pick(3) != 0;
	snprintf(devargs, sizeof(devargs),
		 "mac=" RTE_ETHER_ADDR_PRT_FMT ",datapath=%s,slow_peer=%s,peer_timeout_ms=%u,"
		 "stall_timeout_ms=%u,pack=%s",
		 RTE_ETHER_ADDR_BYTES(&mac), pick(3) == 0 ? "verbs" : "auto",
		 station->blocks ? "block" : "drop", PEER_TIMEOUT_MS, STALL_TIMEOUT_MS, pack);
	station->port = port_open(station - stations, devargs);
	streams_forget(station - stations);
	losses_begin(station);
}

void
station_join(struct station *station)
{
	for (const struct station *other = stations; other < stations + NB_STATIONS; other++) {
		if (other != station)
			TEST_ASSERT_SUCCESS(
				rte_pmd_efa_peer_add(station->port, port_address(other->port)));
	}
	port_start(station->port, &station->conf);
	streams_steer(station);
	station->read_one_in = 1;
	WAIT_FOR((traffic_step(), station_is_meshed(station)));
	station->sends = true;
}

void
station_stop(struct station *station)
{
	station->sends = false;
	station->read_one_in = 0;
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(station->port));
}

void
station_leave(struct station *station)
{
	station_stop(station);
	station->counted_before = station_counted(station);
	port_close(station->port);
	station->lives++;
	TEST_ASSERT(rte_mempool_full(station->pool), "%u mbufs are missing",
		    rte_mempool_in_use_count(station->pool));
	TEST_ASSERT(rte_mempool_full(station->small_pool));
}
