/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* RSS. The expected hashes are the vectors of Microsoft's RSS specification, or computed here. */

#include <arpa/inet.h>
#include <string.h>

#include <rte_ip.h>

#include "traffic.h"

#define NB_QUEUES 4
#define KEY_SIZE 40
#define RETA_SIZE 128
#define RETA_GROUPS (RETA_SIZE / RTE_ETH_RETA_GROUP_SIZE)
#define L3 (RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_IPV6)
#define L4                                                                                         \
	(RTE_ETH_RSS_NONFRAG_IPV4_TCP | RTE_ETH_RSS_NONFRAG_IPV4_UDP |                             \
	 RTE_ETH_RSS_NONFRAG_IPV6_TCP | RTE_ETH_RSS_NONFRAG_IPV6_UDP)

static uint8_t standard_key[KEY_SIZE] = {
	0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2, 0x41, 0x67, 0x25, 0x3d, 0x43, 0xa3,
	0x8f, 0xb0, 0xd0, 0xca, 0x2b, 0xcb, 0xae, 0x7b, 0x30, 0xb4, 0x77, 0xcb, 0x2d, 0xa3,
	0x80, 0x30, 0xf2, 0x0c, 0x6a, 0x42, 0xb7, 0x3b, 0xbe, 0xac, 0x01, 0xfa,
};

static const struct vector {
	const char *src, *dst;
	uint16_t src_port, dst_port;
	uint32_t l3_hash, l4_hash;
} vectors[] = {
	{"66.9.149.187", "161.142.100.80", 2794, 1766, 0x323e8fc2, 0x51ccc178},
	{"199.92.111.2", "65.69.140.83", 14230, 4739, 0xd718262a, 0xc626b0ea},
	{"24.19.198.95", "12.22.207.184", 12898, 38024, 0xd2d0a5de, 0x5c2b394a},
	{"3ffe:2501:200:1fff::7", "3ffe:2501:200:3::1", 2794, 1766, 0x2cc18cd5, 0x40207d3d},
	{"3ffe:501:8::260:97ff:fe40:efab", "ff02::1", 14230, 4739, 0x0f0c461c, 0xdde51bbf},
};

struct packet {
	uint8_t bytes[128];
	uint8_t *l3;
};

static void
put16(uint8_t *at, uint16_t value)
{
	at[0] = value >> 8;
	at[1] = value & 0xff;
}

static void
packet_init(struct packet *packet, const struct vector *vector, uint8_t protocol, bool vlan)
{
	const bool v6 = strchr(vector->src, ':') != NULL;
	uint8_t *l3 = packet->bytes + RTE_ETHER_HDR_LEN + (vlan ? RTE_VLAN_HLEN : 0);
	uint8_t *l4 = l3 + (v6 ? sizeof(struct rte_ipv6_hdr) : sizeof(struct rte_ipv4_hdr));

	*packet = (struct packet){.l3 = l3};
	put16(&packet->bytes[12], RTE_ETHER_TYPE_VLAN);
	put16(l3 - 2, v6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4);
	l3[0] = v6 ? 0x60 : RTE_IPV4_VHL_DEF;
	put16(l3 + (v6 ? 4 : 2), packet->bytes + sizeof(packet->bytes) - (v6 ? l4 : l3));
	l3[v6 ? 6 : 9] = protocol;
	TEST_ASSERT(inet_pton(v6 ? AF_INET6 : AF_INET, vector->src, l3 + (v6 ? 8 : 12)) == 1);
	TEST_ASSERT(inet_pton(v6 ? AF_INET6 : AF_INET, vector->dst, l3 + (v6 ? 24 : 16)) == 1);
	put16(l4, vector->src_port);
	put16(l4 + 2, vector->dst_port);
	l4[12] = 5 << 4; /* TCP's header length */
}

static struct rte_mbuf *
packet_mbuf(const struct packet *packet)
{
	return mbuf_from_bytes(pool_default(), packet->bytes, sizeof(packet->bytes));
}

static uint32_t
toeplitz(const uint8_t *key, const uint8_t *data, size_t length)
{
	uint32_t hash = 0, window = (uint32_t)key[0] << 24 | key[1] << 16 | key[2] << 8 | key[3];

	for (size_t bit = 0; bit < 8 * length; bit++) {
		if (data[bit / 8] & 0x80 >> bit % 8)
			hash ^= window;
		window = window << 1 | (key[4 + bit / 8] >> (7 - bit % 8) & 1);
	}
	return hash;
}

static struct port_conf
rss_conf(uint64_t types, uint64_t offloads)
{
	return (struct port_conf){
		.nb_rxq = NB_QUEUES,
		.eth.rxmode = {.mq_mode = RTE_ETH_MQ_RX_RSS, .offloads = offloads},
		.eth.rx_adv_conf.rss_conf = {standard_key, KEY_SIZE, types},
	};
}

/* The sender has no RSS of its own. */
static void
rss_pair(uint16_t *a, uint16_t *b, uint64_t types, uint64_t offloads)
{
	const struct port_conf conf = rss_conf(types, offloads);

	*a = port_open(0, "");
	port_start(*a, NULL);
	*b = port_join(*a, 1, "", &conf);
}

struct arrival {
	uint16_t queue;
	bool has_hash;
	uint32_t hash;
};

static struct arrival
arrival_at(uint16_t port)
{
	struct arrival arrival;
	struct rte_mbuf *mbuf = receive_any(port, &arrival.queue);

	arrival.has_hash = (mbuf->ol_flags & RTE_MBUF_F_RX_RSS_HASH) != 0;
	arrival.hash = mbuf->hash.rss;
	rte_pktmbuf_free(mbuf);
	return arrival;
}

static void
assert_hashed(uint16_t from, uint16_t to, struct rte_mbuf *mbuf, uint32_t hash)
{
	struct arrival arrival;

	send_one(from, 0, mbuf);
	arrival = arrival_at(to);
	TEST_ASSERT(arrival.has_hash);
	TEST_ASSERT_EQUAL(arrival.hash, hash);
	TEST_ASSERT_EQUAL(arrival.queue, hash % NB_QUEUES);
}

/* Returns the hash of this UDP packet, which is one of many. */
static uint32_t
numbered_packet(struct packet *packet, const uint8_t *key, uint16_t number)
{
	struct vector vector = vectors[0];

	vector.src_port = number;
	packet_init(packet, &vector, IPPROTO_UDP, false);
	return toeplitz(key, packet->l3 + 12, 12);
}

TEST_CASE(rss_matches_the_standard_vectors)
{
	struct packet packet;
	uint16_t a, b;

	rss_pair(&a, &b, L3 | L4, RTE_ETH_RX_OFFLOAD_RSS_HASH);
	for (const struct vector *v = vectors; v < vectors + RTE_DIM(vectors); v++) {
		for (int vlan = 0; vlan < 2; vlan++) {
			packet_init(&packet, v, IPPROTO_TCP, vlan);
			assert_hashed(a, b, packet_mbuf(&packet), v->l4_hash);
			packet_init(&packet, v, IPPROTO_UDP, vlan);
			assert_hashed(a, b, packet_mbuf(&packet), v->l4_hash);
			packet_init(&packet, v, IPPROTO_ICMP, vlan);
			assert_hashed(a, b, packet_mbuf(&packet), v->l3_hash);
		}
	}
}

TEST_CASE(rss_hashes_only_what_was_asked_for)
{
	struct rte_eth_rss_conf update = {.rss_hf = L3 | L4};
	struct packet packet;
	uint16_t a, b;

	rss_pair(&a, &b, RTE_ETH_RSS_IPV4, RTE_ETH_RX_OFFLOAD_RSS_HASH);
	packet_init(&packet, &vectors[3], IPPROTO_TCP, false);
	send_one(a, 0, packet_mbuf(&packet));
	TEST_ASSERT(!arrival_at(b).has_hash);
	send_frame(a, 0, (struct frame){0});
	TEST_ASSERT(!arrival_at(b).has_hash);
	packet_init(&packet, &vectors[0], IPPROTO_TCP, false);
	assert_hashed(a, b, packet_mbuf(&packet), vectors[0].l3_hash);

	/* With no key, the old one stays. */
	TEST_ASSERT_SUCCESS(rte_eth_dev_rss_hash_update(b, &update));
	assert_hashed(a, b, packet_mbuf(&packet), vectors[0].l4_hash);
}

TEST_CASE(rss_copes_with_fragments_chains_and_cut_headers)
{
	struct packet packet;
	struct rte_mbuf *head;
	uint16_t a, b;

	rss_pair(&a, &b, L3 | L4 | RTE_ETH_RSS_FRAG_IPV4, RTE_ETH_RX_OFFLOAD_RSS_HASH);
	packet_init(&packet, &vectors[1], IPPROTO_UDP, false);
	head = mbuf_from_bytes(pool_default(), packet.bytes, 28);
	TEST_ASSERT_SUCCESS(
		rte_pktmbuf_chain(head, mbuf_from_bytes(pool_default(), packet.bytes + 28, 100)));
	assert_hashed(a, b, head, vectors[1].l4_hash);

	put16(packet.l3 + 6, RTE_IPV4_HDR_MF_FLAG);
	assert_hashed(a, b, packet_mbuf(&packet), vectors[1].l3_hash);
	put16(packet.l3 + 6, 100);
	assert_hashed(a, b, packet_mbuf(&packet), vectors[1].l3_hash);

	packet_init(&packet, &vectors[3], IPPROTO_TCP, true);
	for (uint32_t length = RTE_ETHER_HDR_LEN; length < sizeof(packet.bytes); length++) {
		send_one(a, 0, mbuf_from_bytes(pool_default(), packet.bytes, length));
		arrival_at(b);
	}
}

TEST_CASE(the_usual_groups_of_types_configure_and_the_hash_comes_unasked)
{
	const uint64_t groups =
		RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP | RTE_ETH_RSS_SCTP;
	const uint8_t protocols[] = {IPPROTO_TCP, IPPROTO_UDP, IPPROTO_SCTP};
	struct rte_eth_rss_conf conf = {0};
	struct packet packet;
	uint16_t a, b;

	rss_pair(&a, &b, groups, 0);
	TEST_ASSERT_SUCCESS(rte_eth_dev_rss_hash_conf_get(b, &conf));
	TEST_ASSERT_EQUAL(conf.rss_hf, groups);
	for (size_t i = 0; i < RTE_DIM(vectors) * RTE_DIM(protocols); i++) {
		const struct vector *vector = &vectors[i / RTE_DIM(protocols)];

		packet_init(&packet, vector, protocols[i % RTE_DIM(protocols)], false);
		assert_hashed(a, b, packet_mbuf(&packet), vector->l4_hash);
	}
}

TEST_CASE(the_ex_types_find_ports_behind_extension_headers)
{
	struct rte_eth_rss_conf update = {.rss_hf = RTE_ETH_RSS_IPV6_UDP_EX};
	const struct vector *vector = &vectors[3];
	struct packet plain, extended;
	uint16_t a, b;

	packet_init(&plain, vector, IPPROTO_UDP, false);
	packet_init(&extended, vector, IPPROTO_DSTOPTS, false);
	memcpy(extended.l3 + 48, extended.l3 + 40, 4);
	put16(extended.l3 + 40, IPPROTO_UDP << 8);
	put16(extended.l3 + 42, 0);
	rss_pair(&a, &b, L3 | L4 | RTE_ETH_RSS_IPV6_TCP_EX, 0);
	assert_hashed(a, b, packet_mbuf(&extended), vector->l3_hash);
	TEST_ASSERT_SUCCESS(rte_eth_dev_rss_hash_update(b, &update));
	assert_hashed(a, b, packet_mbuf(&extended), vector->l4_hash);
	assert_hashed(a, b, packet_mbuf(&plain), vector->l4_hash);
}

TEST_CASE(the_hash_is_the_same_beside_other_offloads)
{
	struct packet packet;
	uint16_t a, b;

	rss_pair(&a, &b, L3 | L4, RTE_ETH_RX_OFFLOAD_CHECKSUM | RTE_ETH_RX_OFFLOAD_VLAN_STRIP);
	for (size_t i = 0; i < 2 * RTE_DIM(vectors); i++) {
		packet_init(&packet, &vectors[i / 2], IPPROTO_TCP, i % 2);
		assert_hashed(a, b, packet_mbuf(&packet), vectors[i / 2].l4_hash);
	}
}

TEST_CASE(rss_key_update)
{
	uint8_t key[KEY_SIZE], stored[KEY_SIZE];
	struct rte_eth_rss_conf conf = {key, KEY_SIZE - 1, L4};
	struct packet packet;
	uint16_t a, b;

	rss_pair(&a, &b, L4, RTE_ETH_RX_OFFLOAD_RSS_HASH);
	TEST_ASSERT_EQUAL(dev_info(b).hash_key_size, KEY_SIZE);
	for (size_t i = 0; i < sizeof(key); i++)
		key[i] = 37 * i + 11;
	TEST_ASSERT_EQUAL(rte_eth_dev_rss_hash_update(b, &conf), -EINVAL);
	conf.rss_key_len = KEY_SIZE;
	TEST_ASSERT_SUCCESS(rte_eth_dev_rss_hash_update(b, &conf));

	conf = (struct rte_eth_rss_conf){stored, KEY_SIZE};
	TEST_ASSERT_SUCCESS(rte_eth_dev_rss_hash_conf_get(b, &conf));
	TEST_ASSERT(conf.rss_hf == L4 && memcmp(stored, key, KEY_SIZE) == 0);
	for (uint16_t i = 0; i < 100; i++) {
		uint32_t hash = numbered_packet(&packet, key, i);

		assert_hashed(a, b, packet_mbuf(&packet), hash);
	}
}

TEST_CASE(rss_table_update)
{
	struct rte_eth_rss_reta_entry64 reta[RETA_GROUPS] = {{.mask = 0x00ff00ff00ff00ff}};
	struct packet packet;
	uint16_t a, b;

	rss_pair(&a, &b, L4, 0);
	TEST_ASSERT_EQUAL(dev_info(b).reta_size, RETA_SIZE);
	for (int i = 0; i < RTE_ETH_RETA_GROUP_SIZE; i++)
		reta[0].reta[i] = 3;
	TEST_ASSERT_EQUAL(rte_eth_dev_rss_reta_update(b, reta, RETA_SIZE / 2), -EINVAL);
	TEST_ASSERT_SUCCESS(rte_eth_dev_rss_reta_update(b, reta, RETA_SIZE));

	reta[0].mask = reta[1].mask = UINT64_MAX;
	TEST_ASSERT_SUCCESS(rte_eth_dev_rss_reta_query(b, reta, RETA_SIZE));
	for (int i = 0; i < RETA_SIZE; i++)
		TEST_ASSERT_EQUAL(reta[i / 64].reta[i % 64], i < 64 && i % 16 < 8 ? 3 : i % 4);
	for (uint16_t i = 0; i < 200; i++) {
		uint32_t entry = numbered_packet(&packet, standard_key, i) % RETA_SIZE;

		if (i == 100) {
			TEST_ASSERT_SUCCESS(rte_eth_dev_stop(b));
			TEST_ASSERT_SUCCESS(rte_eth_dev_start(b));
		}
		send_one(a, 0, packet_mbuf(&packet));
		TEST_ASSERT_EQUAL(arrival_at(b).queue, reta[entry / 64].reta[entry % 64]);
	}
}

TEST_CASE(each_copy_of_a_flooded_frame_is_hashed_with_its_receivers_key)
{
	struct port_conf conf = rss_conf(L4, RTE_ETH_RX_OFFLOAD_RSS_HASH);
	struct packet packet;
	uint8_t key[KEY_SIZE];
	uint16_t a, b, c;

	for (size_t i = 0; i < sizeof(key); i++)
		key[i] = 101 * i + 3;
	rss_pair(&a, &b, L4, RTE_ETH_RX_OFFLOAD_RSS_HASH);
	conf.eth.rx_adv_conf.rss_conf.rss_key = key;
	c = port_join(a, 1, "", &conf);
	for (uint16_t i = 0; i < 100; i++) {
		uint32_t hash = numbered_packet(&packet, standard_key, i);

		assert_hashed(a, b, packet_mbuf(&packet), hash);
		TEST_ASSERT_EQUAL(arrival_at(c).queue,
				  numbered_packet(&packet, key, i) % NB_QUEUES);
	}
}
