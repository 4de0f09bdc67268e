/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The driver, through ethdev, the bulk calls for mbufs and rte_pmd_efa.h. */

#include "bench.h"
#include "offloads.h"
#include "port.h"
#include "srd.h"
#include "transfers.h"

#define NB_FLOWS 256

/* For what BENCH_UNROLL cannot do: gcc unrolls no loop that has another inside. */
#define FOUR_TIMES(statement) statement statement statement statement
#define SIXTEEN_TIMES(statement) FOUR_TIMES(FOUR_TIMES(statement))

/* What the frames of one burst have in their headers. */
enum traffic {
	ONE_FLOW,
	MANY_FLOWS,
	TWO_POOLS, /* one flow, in mbufs of each pool in turn */
};

static struct rte_mempool *pool, *second_pool;
static uint16_t sender, receiver, nb_queues, burst, size;

static struct udp_headers flow_headers[NB_FLOWS];

static struct rte_pmd_efa_counter *counter;

static char *source, *target;
static struct rte_pmd_efa_region *source_region, *target_region;
static struct rte_pmd_efa_remote remote;
static struct rte_pmd_efa_rdma_op ops[BENCH_BATCH];

static __rte_always_inline void
alloc_from_two_pools(struct rte_mbuf **frames, unsigned int count)
{
	struct rte_mbuf *even[BENCH_BATCH / 2], *odd[BENCH_BATCH / 2];

	BENCH_REQUIRE(count == BENCH_BATCH);
	BENCH_REQUIRE(rte_pktmbuf_alloc_bulk(pool, even, RTE_DIM(even)) == 0);
	BENCH_REQUIRE(rte_pktmbuf_alloc_bulk(second_pool, odd, RTE_DIM(odd)) == 0);
	for (size_t i = 0; i < RTE_DIM(even); i++) {
		frames[2 * i] = even[i];
		frames[2 * i + 1] = odd[i];
	}
}

static __rte_always_inline void
send_burst(uint64_t stamp, enum traffic traffic)
{
	const struct bench_header header = bench_header;
	const unsigned int count = burst;
	const uint16_t length = size;
	struct rte_mbuf *frames[BENCH_BATCH];

	if (traffic == TWO_POOLS)
		alloc_from_two_pools(frames, count);
	else
		BENCH_REQUIRE(rte_mempool_get_bulk(pool, (void **)frames, count) == 0);
	for (size_t i = 0; i < count; i++, stamp++) {
		struct rte_mbuf *frame = frames[i];
		void *data;

		/* A free mbuf has one segment and one reference already. */
		if (traffic != TWO_POOLS) {
			frame->data_off = RTE_PKTMBUF_HEADROOM;
			frame->ol_flags = 0;
		}
		data = rte_pktmbuf_mtod(frame, void *);
		frame->data_len = length;
		frame->pkt_len = length;
		if (traffic == MANY_FLOWS) {
			memcpy(data, &flow_headers[stamp % NB_FLOWS], sizeof(flow_headers[0]));
			bench_stamp(data, stamp);
		} else {
			bench_fill(data, header, stamp);
		}
	}
	BENCH_REQUIRE(rte_eth_tx_burst(sender, 0, frames, count) == count);
}

static void
pmd_send(uint64_t stamp)
{
	send_burst(stamp, ONE_FLOW);
}

static void
pmd_send_two_pools(uint64_t stamp)
{
	send_burst(stamp, TWO_POOLS);
}

static void
pmd_send_flows(uint64_t stamp)
{
	send_burst(stamp, MANY_FLOWS);
}

static __rte_always_inline void
receive_burst(struct bench_tally *tally, uint16_t queue, bool raw)
{
	struct rte_mbuf *frames[BENCH_BATCH];
	const uint16_t count = rte_eth_rx_burst(receiver, queue, frames, burst);

	for (size_t i = 0; i < count; i++)
		bench_check(tally, rte_pktmbuf_mtod(frames[i], void *), frames[i]->pkt_len);
	if (raw)
		rte_mempool_put_bulk(pool, (void **)frames, count);
	else
		rte_pktmbuf_free_bulk(frames, count);
	tally->messages += count;
}

static struct bench_tally
pmd_receive(void)
{
	struct bench_tally tally = {0};

	receive_burst(&tally, 0, true);
	return tally;
}

static struct bench_tally
pmd_receive_pktmbuf(void)
{
	struct bench_tally tally = {0};

	receive_burst(&tally, 0, false);
	return tally;
}

static struct bench_tally
pmd_receive_all_queues(void)
{
	struct bench_tally tally = {0};

	for (uint16_t queue = 0; queue < nb_queues; queue++)
		receive_burst(&tally, queue, true);
	return tally;
}

static void
pmd_write(uint64_t stamp)
{
	const size_t stride = bench_stride(size), count = burst;
	const uint32_t length = size;
	char *buffers = source;

	for (size_t i = 0, offset = 0; i < count; i++, offset += stride) {
		bench_stamp(buffers + offset, stamp++);
		ops[i].local_offset = offset;
		ops[i].remote_offset = offset;
		ops[i].cookie = offset;
		ops[i].length = length;
	}
	BENCH_REQUIRE(rte_pmd_efa_rdma_write(sender, 0, ops, count) == (int)count);
}

static struct bench_tally
pmd_reap_writes(void)
{
	struct rte_pmd_efa_rdma_completion done[BENCH_BATCH];
	const int count = rte_pmd_efa_rdma_poll(sender, 0, done, burst);
	struct bench_tally tally = {.messages = count};

	BENCH_REQUIRE(count >= 0);
	for (int i = 0; i < count; i++) {
		BENCH_REQUIRE(done[i].status == 0);
		bench_check(&tally, target + done[i].cookie, size);
	}
	return tally;
}

static bool
pmd_poll(void)
{
	struct rte_mbuf *frames[BENCH_BATCH];
	const uint16_t port = receiver;

	BENCH_UNROLL
	for (int i = 0; i < BENCH_IDLE_CALLS; i++)
		if (rte_eth_rx_burst(port, 0, frames, BENCH_BATCH) != 0)
			return false;
	return true;
}

static bool
pmd_poll_all_queues(void)
{
	const uint16_t port = receiver, count = nb_queues;
	struct rte_mbuf *frames[BENCH_BATCH];

	for (int i = 0; i < BENCH_IDLE_CALLS; i++)
		for (uint16_t queue = 0; queue < count; queue++)
			if (rte_eth_rx_burst(port, queue, frames, BENCH_BATCH) != 0)
				return false;
	return true;
}

/* The counter has seen the one burst of prime_queues(). */
static bool
pmd_poll_counter(void)
{
	const struct rte_pmd_efa_counter *shared = counter;
	const uint64_t seen = burst;

	for (int i = 0; i < BENCH_IDLE_CALLS; i += 16) {
		SIXTEEN_TIMES(if (rte_pmd_efa_counter_read(shared) != seen) return false;)
	}
	return true;
}

/* Makes the compiler work out a value that nothing looks at. */
static inline uint64_t
keep(uint64_t value)
{
	asm volatile("" : : "r"(value));
	return value;
}

static bool
pmd_read_counter(void)
{
	const struct rte_pmd_efa_counter *own = counter;
	uint64_t value;

	for (int i = 0; i < BENCH_IDLE_CALLS; i += 16) {
		SIXTEEN_TIMES(value = keep(rte_pmd_efa_counter_read(own));)
	}
	return value == burst;
}

static void
address_header(void *header, struct rte_ether_addr destination)
{
	struct rte_ether_hdr ether = {
		.dst_addr = destination,
		.ether_type = RTE_BE16(0x88b5),
	};

	BENCH_REQUIRE(rte_eth_macaddr_get(sender, &ether.src_addr) == 0);
	memcpy(header, &ether, sizeof(ether));
}

static void
prepare_flows(void)
{
	for (unsigned int i = 0; i < NB_FLOWS; i++)
		flow_headers[i] = port_udp_headers(&bench_header, size, i);
}

/* An idle queue has had traffic before, and a counter must be shown to count. */
static void
prime_queues(void)
{
	unsigned int steps = 0;

	pmd_send(0);
	for (uint64_t got = 0; got < burst; got += pmd_receive().messages)
		bench_pause(&steps, "the first frames");
	while (counter != NULL && rte_pmd_efa_counter_read(counter) != burst)
		bench_pause(&steps, "the counter");
}

static void
share_counter(void)
{
	if (rte_pmd_efa_counter_create(receiver, RTE_PMD_EFA_COUNTER_HARDWARE, &counter) != 0)
		bench_missing("this rdma-core has no hardware counters");
	for (uint16_t queue = 0; queue < nb_queues; queue++)
		BENCH_REQUIRE(rte_pmd_efa_counter_attach(counter, RTE_PMD_EFA_QUEUE_RX, queue,
							 RTE_PMD_EFA_COUNT_RECV) == 0);
}

static void
start_pair(const struct bench_case *test, struct port_conf conf)
{
	struct rte_ether_addr mac;

	receiver = port_probe(BENCH_DEVICE, test->devargs);
	conf.rx_queues = nb_queues;
	conf.rss = test->op == BENCH_SEND && nb_queues > 1;
	conf.symmetric_key = test->symmetric_key;
	port_configure(receiver, &conf);
	if (test->op == BENCH_POLL_COUNTER)
		share_counter();
	BENCH_REQUIRE(rte_eth_dev_start(receiver) == 0);
	BENCH_REQUIRE(rte_pmd_efa_peer_add(sender, port_info(receiver).address) == 0);
	port_await_peers(sender, 1);
	port_await_peers(receiver, 1);
	BENCH_REQUIRE(rte_eth_macaddr_get(receiver, &mac) == 0);
	address_header(&bench_header, mac);
}

static char *
start_rdma(uint16_t port, uint32_t access, struct rte_pmd_efa_region **region)
{
	struct rte_pmd_efa_region_conf conf = {
		.length = BENCH_BATCH * bench_stride(size),
		.access = access,
	};

	conf.addr = bench_alloc(conf.length);
	BENCH_REQUIRE(rte_pmd_efa_region_register(port, &conf, region) == 0);
	BENCH_REQUIRE(rte_pmd_efa_rdma_queue_setup(port, 0, BENCH_RING, SOCKET_ID_ANY) == 0);
	BENCH_REQUIRE(rte_pmd_efa_rdma_queue_start(port, 0) == 0);
	return conf.addr;
}

static void
close_rdma(void)
{
	BENCH_REQUIRE(rte_pmd_efa_region_deregister(source_region) == 0);
	BENCH_REQUIRE(rte_pmd_efa_region_deregister(target_region) == 0);
	port_close_all();
}

static struct bench_path
open_rdma(void)
{
	struct rte_pmd_efa_region_desc desc;
	struct rte_pmd_efa_peer_info peer;
	unsigned int steps = 0;

	if (!(port_info(sender).caps & RTE_PMD_EFA_CAP_RDMA_WRITE))
		bench_missing("this rdma-core has no RDMA write");
	source = start_rdma(sender, 0, &source_region);
	target = start_rdma(receiver, RTE_PMD_EFA_ACCESS_REMOTE_WRITE, &target_region);
	while (rte_pmd_efa_peer_list(sender, &peer, 1) != 1 || peer.rdma_queues == 0)
		bench_pause(&steps, "the target's RDMA queue");
	BENCH_REQUIRE(rte_pmd_efa_region_export(target_region, &desc) == 0);
	BENCH_REQUIRE(rte_pmd_efa_region_import(sender, &desc, &remote) == 0);
	for (int i = 0; i < BENCH_BATCH; i++)
		ops[i] = (struct rte_pmd_efa_rdma_op){.local = source_region, .remote = &remote};
	return (struct bench_path){pmd_write, .receive = pmd_reap_writes, .close = close_rdma};
}

static void
close_shared_counter(void)
{
	BENCH_REQUIRE(rte_eth_dev_stop(receiver) == 0);
	BENCH_REQUIRE(rte_pmd_efa_counter_destroy(counter) == 0);
	port_close_all();
}

static struct bench_path
open_idle(enum bench_op op)
{
	struct bench_path path = {
		.idle = nb_queues == 1 ? pmd_poll : pmd_poll_all_queues,
		.close = port_close_all,
	};

	if (op == BENCH_POLL_COUNTER) {
		path.idle = pmd_poll_counter;
		path.close = close_shared_counter;
	} else if (op == BENCH_READ_COUNTER) {
		BENCH_REQUIRE(rte_pmd_efa_queue_counter(receiver, RTE_PMD_EFA_QUEUE_RX, 0,
							&counter) == 0);
		path.idle = pmd_read_counter;
	}
	prime_queues();
	return path;
}

static struct bench_path
pmd_open(struct bench_case *test)
{
	struct port_conf conf = {
		.rx_queues = 1,
		.ring_size = test->queues > 4 ? BENCH_RING / 8 : BENCH_RING,
		.fast_free = test->fast_free,
	};

	port_eal_init(bench_has_hugepages());
	sender = port_probe(BENCH_DEVICE, test->devargs);
	if (test->direct && !(port_info(sender).caps & RTE_PMD_EFA_CAP_DIRECT))
		bench_missing("this rdma-core has no direct rings");
	if (test->size == 0)
		test->size = srd_max_message_size();
	burst = test->burst;
	size = conf.frame_size = test->size;
	nb_queues = test->queues;
	pool = conf.pool =
		port_pool_create((nb_queues + 1) * conf.ring_size + 2 * BENCH_RING, size);
	if (test->offload != NULL)
		offloads_configure(test, &conf);
	port_configure(sender, &conf);
	BENCH_REQUIRE(rte_eth_dev_start(sender) == 0);
	start_pair(test, conf);
	if (test->offload != NULL)
		return offloads_open(test, pool, sender, receiver);
	if (test->op == BENCH_TRANSFER)
		return transfers_open(test, sender, receiver);
	if (test->op == BENCH_WRITE)
		return open_rdma();
	if (test->op != BENCH_SEND)
		return open_idle(test->op);
	if (test->two_pools) {
		second_pool = port_pool_create(2 * BENCH_RING, size);
		return (struct bench_path){pmd_send_two_pools, .receive = pmd_receive_pktmbuf,
					   .close = port_close_all};
	}
	if (nb_queues == 1)
		return (struct bench_path){pmd_send, .receive = pmd_receive,
					   .close = port_close_all};
	prepare_flows();
	return (struct bench_path){pmd_send_flows, .receive = pmd_receive_all_queues,
				   .close = port_close_all};
}

int
main(int argc, char **argv)
{
	return bench_main(argc, argv, pmd_open);
}
