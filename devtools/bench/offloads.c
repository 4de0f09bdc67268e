/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The price of each offload: the same frames are made and checked, whichever is on. */

#include <rte_ip.h>
#include <rte_tcp.h>
#include <rte_udp.h>

#include "offloads.h"

#define VLAN_ID 7
#define L3_OFFSET RTE_ETHER_HDR_LEN
#define L4_OFFSET (L3_OFFSET + sizeof(struct rte_ipv4_hdr))
#define TSO_HEADER_SIZE (L4_OFFSET + sizeof(struct rte_tcp_hdr))
#define GOOD (RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD)
#define INSERT .tx = RTE_ETH_TX_OFFLOAD_VLAN_INSERT, .request = RTE_MBUF_F_TX_VLAN

static const struct offload {
	const char *name;
	uint64_t rx, tx;
	uint64_t request; /* in each mbuf that is sent */
	uint64_t flags;	  /* in each that is received */
	bool ptypes;
	bool keeps_tag;
} offloads[] = {
	{"none"},
	{"hash", .rx = RTE_ETH_RX_OFFLOAD_RSS_HASH, .flags = RTE_MBUF_F_RX_RSS_HASH},
	{"ptype", .ptypes = true},
	{"rx-cksum", .rx = RTE_ETH_RX_OFFLOAD_CHECKSUM, .flags = GOOD},
	{"tx-cksum", .tx = RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_UDP_CKSUM,
	 .request = RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_UDP_CKSUM},
	{"vlan-insert", INSERT, .keeps_tag = true},
	{"vlan-filter", INSERT, .rx = RTE_ETH_RX_OFFLOAD_VLAN_FILTER, .keeps_tag = true},
	{"vlan-strip", INSERT, .rx = RTE_ETH_RX_OFFLOAD_VLAN_STRIP,
	 .flags = RTE_MBUF_F_RX_VLAN | RTE_MBUF_F_RX_VLAN_STRIPPED},
	{"tso", .tx = RTE_ETH_TX_OFFLOAD_TCP_TSO,
	 .request = RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_TCP_SEG},
};

static const struct offload *offload;
static struct rte_mempool *pool, *tso_pool;
static uint16_t sender, receiver, burst, size, tag_size;
static struct udp_headers headers;

void
offloads_configure(const struct bench_case *test, struct port_conf *conf)
{
	for (offload = offloads; strcmp(offload->name, test->offload) != 0;)
		if (++offload == offloads + RTE_DIM(offloads))
			bench_fail("no offload is called '%s'", test->offload);
	conf->rx_offloads = offload->rx;
	conf->tx_offloads = offload->tx;
}

static void
send_frames(uint64_t stamp)
{
	const uint64_t lengths =
		rte_mbuf_tx_offload(L3_OFFSET, L4_OFFSET - L3_OFFSET, 0, 0, 0, 0, 0);
	const uint64_t request = offload->request;
	const unsigned int count = burst;
	const uint16_t length = size;
	struct rte_mbuf *frames[BENCH_BATCH];

	BENCH_REQUIRE(rte_mempool_get_bulk(pool, (void **)frames, count) == 0);
	for (size_t i = 0; i < count; i++, stamp++) {
		/* With this beside it, the stamp leaves the UDP checksum as it is. */
		const uint64_t complement = ~stamp;
		struct rte_mbuf *frame = frames[i];
		char *data;

		frame->data_off = RTE_PKTMBUF_HEADROOM;
		frame->ol_flags = request;
		frame->tx_offload = lengths;
		frame->vlan_tci = VLAN_ID;
		frame->data_len = length;
		frame->pkt_len = length;
		data = rte_pktmbuf_mtod(frame, char *);
		memcpy(data, &headers, sizeof(headers));
		memcpy(data + sizeof(headers), &complement, sizeof(complement));
		bench_stamp(data, stamp);
	}
	BENCH_REQUIRE(rte_eth_tx_burst(sender, 0, frames, count) == count);
}

/* One frame, whose segments are the burst. */
static void
send_tso(uint64_t stamp)
{
	const size_t mss = size - TSO_HEADER_SIZE;
	struct rte_mbuf *frame = rte_pktmbuf_alloc(tso_pool);
	char *data;

	BENCH_REQUIRE(frame != NULL);
	data = rte_pktmbuf_append(frame, TSO_HEADER_SIZE + burst * mss);
	memcpy(data, &headers, sizeof(headers));
	for (size_t i = 0; i < burst; i++)
		bench_stamp(data + i * mss, stamp++);
	frame->ol_flags = offload->request;
	frame->tx_offload = rte_mbuf_tx_offload(L3_OFFSET, L4_OFFSET - L3_OFFSET,
						TSO_HEADER_SIZE - L4_OFFSET, mss, 0, 0, 0);
	BENCH_REQUIRE(rte_eth_tx_burst(sender, 0, &frame, 1) == 1);
}

static struct bench_tally
receive_frames(void)
{
	struct rte_mbuf *frames[BENCH_BATCH];
	const uint16_t count = rte_eth_rx_burst(receiver, 0, frames, burst);
	struct bench_tally tally = {.messages = count};
	const uint32_t skip = tag_size;

	for (size_t i = 0; i < count; i++)
		bench_check(&tally, rte_pktmbuf_mtod_offset(frames[i], void *, skip),
			    frames[i]->pkt_len - skip);
	rte_mempool_put_bulk(pool, (void **)frames, count);
	return tally;
}

/* The checksums are right unless the driver is to make them. */
static void
prepare_headers(void)
{
	uint8_t *frame = bench_alloc(size);
	struct rte_ipv4_hdr *ip = (void *)(frame + L3_OFFSET);
	struct rte_udp_hdr *udp = (void *)(frame + L4_OFFSET);

	headers = port_udp_headers(&bench_header, size, 0);
	memcpy(frame, &headers, sizeof(headers));
	if (tso_pool != NULL) {
		ip->next_proto_id = IPPROTO_TCP;
		frame[L4_OFFSET + offsetof(struct rte_tcp_hdr, data_off)] = 5 << 4;
	} else if ((offload->request & RTE_MBUF_F_TX_IP_CKSUM) == 0) {
		udp->dgram_cksum = rte_ipv4_udptcp_cksum(ip, udp);
		ip->hdr_checksum = rte_ipv4_cksum(ip);
	}
	memcpy(&headers, frame, sizeof(headers));
}

static void
check_offload_was_done(const struct rte_mbuf *frame)
{
	const struct rte_ipv4_hdr *ip =
		rte_pktmbuf_mtod_offset(frame, void *, L3_OFFSET + tag_size);
	const bool has_ptype = offload->ptypes || (offload->rx & ~RTE_ETH_RX_OFFLOAD_RSS_HASH) != 0;

	BENCH_REQUIRE(frame->pkt_len == (uint32_t)size + tag_size);
	BENCH_REQUIRE(frame->ol_flags == offload->flags);
	BENCH_REQUIRE((frame->packet_type != RTE_PTYPE_UNKNOWN) == has_ptype);
	BENCH_REQUIRE(rte_ipv4_cksum(ip) == 0 && rte_ipv4_udptcp_cksum_verify(ip, ip + 1) == 0);
}

struct bench_path
offloads_open(const struct bench_case *test, struct rte_mempool *frame_pool, uint16_t from,
	      uint16_t to)
{
	struct bench_path path = {send_frames, .receive = receive_frames, .close = port_close_all};
	unsigned int steps = 0;

	pool = frame_pool;
	sender = from;
	receiver = to;
	burst = test->burst;
	size = test->size;
	tag_size = offload->keeps_tag ? RTE_VLAN_HLEN : 0;
	if (offload->ptypes)
		BENCH_REQUIRE(rte_eth_dev_set_ptypes(to, RTE_PTYPE_L3_MASK, NULL, 0) == 0);
	if ((offload->rx & RTE_ETH_RX_OFFLOAD_VLAN_FILTER) != 0)
		BENCH_REQUIRE(rte_eth_dev_vlan_filter(to, VLAN_ID, 1) == 0);
	if ((offload->tx & RTE_ETH_TX_OFFLOAD_TCP_TSO) != 0) {
		BENCH_REQUIRE(burst * size <= UINT16_MAX - RTE_PKTMBUF_HEADROOM);
		tso_pool = rte_pktmbuf_pool_create("tso", 1, 0, 0, UINT16_MAX, SOCKET_ID_ANY);
		BENCH_REQUIRE(tso_pool != NULL);
		path.send = send_tso;
	}
	prepare_headers();
	path.send(0);
	for (unsigned int i = 0; i < burst; i++) {
		struct rte_mbuf *frame;

		while (rte_eth_rx_burst(to, 0, &frame, 1) == 0)
			bench_pause(&steps, "the first frames");
		check_offload_was_done(frame);
		rte_pktmbuf_free(frame);
	}
	return path;
}
