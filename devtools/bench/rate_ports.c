/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * One Tx queue sends all that the simulator's message-rate fault lets it, to ports of this process.
 * Prints, as JSON, how many frames arrived in a second and how many messages carried them.
 */

#include <inttypes.h>

#include "bench.h"
#include "efa_sim_ctl.h"
#include "port.h"

#define MAX_PEERS 8
#define NB_FLOWS 256
#define WARM_UP_SECONDS 0.3
#define MEASURED_SECONDS 1.0

static struct rte_mempool *pool;
static uint16_t sender, peers[MAX_PEERS];
static unsigned int size, nb_peers, nb_queues;
static struct udp_headers flows[NB_FLOWS];

/* What the queue did not take stays at the head of the next burst. */
static struct rte_mbuf *burst[BENCH_BATCH];
static unsigned int nb_waiting;

static uint16_t
start_port(unsigned int rx_queues)
{
	const struct port_conf conf = {
		.pool = pool,
		.frame_size = size,
		.rx_queues = rx_queues,
		.ring_size = BENCH_RING,
		.rss = rx_queues > 1,
	};
	const uint16_t port = port_probe(BENCH_DEVICE, "");

	port_configure(port, &conf);
	BENCH_REQUIRE(rte_eth_dev_start(port) == 0);
	return port;
}

static void
start_ports(void)
{
	pool = port_pool_create((nb_peers * nb_queues + 4) * BENCH_RING, size);
	sender = start_port(1);
	for (unsigned int i = 0; i < nb_peers; i++) {
		peers[i] = start_port(nb_queues);
		BENCH_REQUIRE(rte_pmd_efa_peer_add(sender, port_info(peers[i]).address) == 0);
		port_await_peers(peers[i], 1);
	}
	port_await_peers(sender, nb_peers);
}

static void
prepare_flows(bool flood)
{
	struct rte_ether_hdr ether;

	BENCH_REQUIRE(rte_eth_macaddr_get(sender, &ether.src_addr) == 0);
	for (unsigned int i = 0; i < NB_FLOWS; i++) {
		BENCH_REQUIRE(rte_eth_macaddr_get(peers[i % nb_peers], &ether.dst_addr) == 0);
		if (flood)
			memset(&ether.dst_addr, 0xff, sizeof(ether.dst_addr));
		flows[i] = port_udp_headers(&ether, size, i);
	}
}

static uint16_t
send_burst(void)
{
	static unsigned int flow;
	uint16_t sent;

	for (; nb_waiting < BENCH_BATCH; nb_waiting++) {
		struct rte_mbuf *frame = rte_pktmbuf_alloc(pool);

		BENCH_REQUIRE(frame != NULL);
		memcpy(rte_pktmbuf_append(frame, size), &flows[flow++ % NB_FLOWS], sizeof(*flows));
		burst[nb_waiting] = frame;
	}
	sent = rte_eth_tx_burst(sender, 0, burst, BENCH_BATCH);
	nb_waiting -= sent;
	memmove(burst, burst + sent, nb_waiting * sizeof(struct rte_mbuf *));
	return sent;
}

static uint64_t
receive_bursts(void)
{
	struct rte_mbuf *frames[BENCH_BATCH];
	uint64_t total = 0;

	for (unsigned int i = 0; i < nb_peers * nb_queues; i++) {
		const uint16_t count =
			rte_eth_rx_burst(peers[i / nb_queues], i % nb_queues, frames, BENCH_BATCH);

		for (uint16_t n = 0; n < count; n++)
			BENCH_REQUIRE(frames[n]->pkt_len == size);
		rte_pktmbuf_free_bulk(frames, count);
		total += count;
	}
	return total;
}

static double
now(void)
{
	return (double)rte_get_timer_cycles() / rte_get_timer_hz();
}

/* Returns the frames that arrived. */
static uint64_t
exchange_for(double seconds)
{
	const double end = now() + seconds;
	uint64_t total = 0, got;

	do {
		const uint16_t sent = send_burst();

		got = receive_bursts();
		total += got;
		/* The simulator may need this CPU. */
		if (sent == 0 && got == 0)
			usleep(50);
	} while (now() < end);
	return total;
}

static long long
messages_so_far(void)
{
	const long long count = efa_sim_query("activity", "sends_completed");

	BENCH_REQUIRE(count >= 0);
	return count;
}

int
main(int argc, char **argv)
{
	long long messages;
	uint64_t frames;
	double seconds;

	if (argc != 5)
		bench_fail("usage: efa-bench-rate SIZE PEERS RX-QUEUES flood|unicast");
	size = strtoul(argv[1], NULL, 10);
	nb_peers = strtoul(argv[2], NULL, 10);
	nb_queues = strtoul(argv[3], NULL, 10);
	BENCH_REQUIRE(size >= sizeof(*flows) && size <= RTE_MBUF_DEFAULT_DATAROOM);
	BENCH_REQUIRE(nb_peers > 0 && nb_peers <= MAX_PEERS && nb_queues > 0);
	port_eal_init(false);
	start_ports();
	prepare_flows(strcmp(argv[4], "flood") == 0);

	exchange_for(WARM_UP_SECONDS);
	messages = messages_so_far();
	seconds = now();
	frames = exchange_for(MEASURED_SECONDS);
	seconds = now() - seconds;
	messages = messages_so_far() - messages;
	printf("{\"frames\": %" PRIu64 ", \"messages\": %lld, \"seconds\": %f}\n", frames, messages,
	       seconds);
	rte_pktmbuf_free_bulk(burst, nb_waiting);
	port_close_all();
	return EXIT_SUCCESS;
}
