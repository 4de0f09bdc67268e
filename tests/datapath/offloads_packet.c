/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Building and checking the packets of offloads.h. */

#include <stdlib.h>
#include <string.h>

#include "offloads.h"

#define TCP_FIN_PSH 0x09
#define TCP_CWR 0x80

static const uint8_t source[16] = {0x20, 1, 0xd, 0xb8, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
static const uint8_t destination[16] = {0x30, 9, 0xfe, 0xff, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, 99, 98};
static const uint8_t elsewhere[16] = {0x3f, 0xfe, 77, 78, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xab, 0xcd};

void
put16(uint8_t *at, uint32_t value)
{
	at[0] = value >> 8 & 0xff;
	at[1] = value & 0xff;
}

uint16_t
get16(const uint8_t *at)
{
	return (uint16_t)(at[0] << 8 | at[1]);
}

uint32_t
random_below(uint32_t limit)
{
	static uint64_t state;

	if (state == 0)
		state = test_args[0] != NULL ? strtoull(test_args[0], NULL, 10) : 1;
	state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return (uint32_t)(state >> 32) % limit;
}

struct spec
random_spec(uint16_t to_port, uint32_t max_payload)
{
	struct spec spec = {.dst = port_mac(to_port)};

	spec.v6 = random_below(2);
	spec.options = random_below(2) != 0 ? NO_OPTIONS : random_below(NB_OPTIONS);
	spec.protocol = random_below(2) != 0 ? IPPROTO_TCP : IPPROTO_UDP;
	spec.tags[0] = random_below(4) == 0 ? 1 + random_below(UINT16_MAX) : 0;
	spec.tcp_option_words = random_below(11);
	spec.tcp_flags = random_below(256);
	spec.port = random_below(65536);
	spec.id = UINT16_MAX - random_below(100);
	spec.seq = UINT32_MAX - random_below(100000);
	spec.payload = random_below((random_below(2) != 0 ? 100 : max_payload) + 1);
	spec.padding = random_below(4) == 0 ? random_below(20) : 0;
	return spec;
}

/* RFC 1071. */
static uint32_t
add_bytes(uint32_t sum, const uint8_t *bytes, uint32_t length)
{
	for (uint32_t i = 0; i < length; i++) {
		sum += i % 2 == 0 ? bytes[i] << 8 : bytes[i];
		sum = (sum & 0xffff) + (sum >> 16);
	}
	return sum;
}

void
packet_sum_ip(struct packet *packet)
{
	put16(packet->l3 + 10, 0);
	put16(packet->l3 + 10, ~add_bytes(0, packet->l3, packet->l3_len));
}

/* These two return the header's length, and may change which addresses are summed. */
static uint32_t
build_ipv4(uint8_t *ip, const struct spec *spec, uint32_t l4_size, const uint8_t **dst)
{
	const uint32_t length = spec->options != NO_OPTIONS ? 32 : 20;

	ip[0] = 0x40 | length / 4;
	put16(ip + 2, length + l4_size);
	put16(ip + 4, spec->id);
	put16(ip + 6, spec->fragment ? 0x2000 : 0x4000);
	ip[8] = 64;
	ip[9] = spec->protocol;
	memcpy(ip + 12, source, 4);
	memcpy(ip + 16, destination, 4);
	memset(ip + 20, 1, length - 20);
	if (spec->options <= PADDING_OPTIONS)
		return length;
	/* After one no-operation: type, length, pointer and two addresses. */
	ip[21] = spec->options == HOME_ADDRESS ? 7 : 131;
	ip[22] = 11;
	ip[23] = spec->options == FINISHED_ROUTE ? 12 : 8;
	memcpy(ip + 28, elsewhere, 4);
	if (spec->options == SOURCE_ROUTE)
		*dst = elsewhere;
	return length;
}

static uint32_t
build_ipv6(uint8_t *ip, const struct spec *spec, uint32_t l4_size, const uint8_t **src,
	   const uint8_t **dst)
{
	uint8_t *next = ip + 6, *end = ip + 40;

	ip[0] = 0x60;
	ip[7] = 64;
	memcpy(ip + 8, source, 16);
	memcpy(ip + 24, destination, 16);
	if (spec->options != NO_OPTIONS) {
		*next = IPPROTO_HOPOPTS;
		next = end;
		end += 8;
	}
	if (spec->options == SOURCE_ROUTE || spec->options == FINISHED_ROUTE) {
		/* A segment routing header lists its addresses last first. */
		const bool is_srh = spec->port % 2 != 0;

		*next = IPPROTO_ROUTING;
		next = end;
		end[1] = 4;
		end[2] = is_srh ? 4 : 0;
		end[3] = spec->options == SOURCE_ROUTE;
		memcpy(end + (is_srh ? 8 : 24), elsewhere, 16);
		end += 40;
		if (spec->options == SOURCE_ROUTE)
			*dst = elsewhere;
	} else if (spec->options == HOME_ADDRESS) {
		*next = IPPROTO_DSTOPTS;
		next = end;
		memcpy(end + 1, (uint8_t[]){2, 0, 1, 1, 0, 201, 16}, 7);
		memcpy(end + 8, elsewhere, 16);
		end += 24;
		*src = elsewhere;
	}
	if (spec->fragment) {
		*next = IPPROTO_FRAGMENT;
		next = end;
		end[3] = 1;
		end += 8;
	}
	*next = spec->protocol;
	put16(ip + 4, (uint32_t)(end - ip) - 40 + l4_size);
	return (uint32_t)(end - ip);
}

struct packet *
packet_build(const struct spec *spec)
{
	static struct packet packet;
	const bool is_tcp = spec->protocol == IPPROTO_TCP;
	const uint8_t *src = source, *dst = destination;
	uint8_t *type = packet.bytes + 12, *l4, pseudo[4] = {0, spec->protocol};
	uint32_t l4_size, sum;

	memset(packet.bytes, 0, 256);
	packet.spec = *spec;
	memcpy(packet.bytes, &spec->dst, sizeof(spec->dst));
	for (size_t i = 0; i < RTE_DIM(spec->tags) && spec->tags[i] != 0; i++, type += 4) {
		put16(type, RTE_ETHER_TYPE_VLAN);
		put16(type + 2, spec->tags[i]);
	}
	put16(type, spec->v6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4);
	packet.l3 = type + 2;
	packet.l2_len = (uint32_t)(packet.l3 - packet.bytes);
	packet.l4_len = is_tcp ? 20 + 4 * spec->tcp_option_words : 8;
	l4_size = packet.l4_len + spec->payload;
	packet.l3_len = spec->v6 ? build_ipv6(packet.l3, spec, l4_size, &src, &dst) :
				   build_ipv4(packet.l3, spec, l4_size, &dst);
	if (!spec->v6)
		packet_sum_ip(&packet);

	packet.l4 = l4 = packet.l3 + packet.l3_len;
	packet.l4_cksum = l4 + (is_tcp ? 16 : 6);
	put16(l4, spec->port);
	put16(l4 + 2, 4242);
	if (is_tcp) {
		put16(l4 + 4, spec->seq >> 16);
		put16(l4 + 6, spec->seq);
		l4[12] = packet.l4_len / 4 << 4;
		l4[13] = spec->tcp_flags;
		memset(l4 + 20, 1, packet.l4_len - 20);
	} else {
		put16(l4 + 4, l4_size);
	}
	for (uint32_t i = 0; i < spec->payload; i++)
		l4[packet.l4_len + i] = (spec->seq + i) * 2654435761u >> 24;
	memset(l4 + l4_size, 0xee, spec->padding);
	packet.length = packet.l2_len + packet.l3_len + l4_size + spec->padding;

	put16(pseudo + 2, l4_size);
	sum = add_bytes(add_bytes(0, src, spec->v6 ? 16 : 4), dst, spec->v6 ? 16 : 4);
	sum = add_bytes(add_bytes(sum, pseudo, sizeof(pseudo)), l4, l4_size);
	put16(packet.l4_cksum, sum == 0xffff && !is_tcp ? sum : ~sum);
	return &packet;
}

struct rte_mbuf *
packet_mbuf(const struct packet *packet)
{
	return mbuf_from_bytes(pool_default(), packet->bytes, packet->length);
}

static struct rte_mbuf *
packet_request(struct rte_mempool *pool, struct packet *packet, bool scattered)
{
	const struct spec *spec = &packet->spec;
	struct rte_mbuf *head = NULL;

	put16(packet->l4_cksum, random_below(65536));
	if (!spec->v6)
		put16(packet->l3 + 10, random_below(65536));
	for (uint32_t done = 0, cuts = scattered ? 1 + random_below(5) : 0; done < packet->length;
	     cuts--) {
		const uint32_t left = packet->length - done;
		const uint32_t reach = random_below(2) != 0 ? RTE_MIN(left, 80u) : left;
		const uint32_t part = cuts != 0 ? random_below(reach + 1) : left;
		struct rte_mbuf *tail = mbuf_from_bytes(pool, packet->bytes + done, part);

		if (head == NULL)
			head = tail;
		else
			TEST_ASSERT_SUCCESS(rte_pktmbuf_chain(head, tail));
		done += part;
	}
	TEST_ASSERT(head != NULL);
	head->l2_len = packet->l2_len;
	head->l3_len = packet->l3_len;
	head->l4_len = packet->l4_len;
	head->ol_flags |=
		(spec->v6 ? RTE_MBUF_F_TX_IPV6 : RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM) |
		(spec->protocol == IPPROTO_TCP ? RTE_MBUF_F_TX_TCP_CKSUM : RTE_MBUF_F_TX_UDP_CKSUM);
	return head;
}

struct rte_mbuf *
request_make(struct rte_mempool *pool, const struct spec *spec, bool scattered)
{
	return packet_request(pool, packet_build(spec), scattered);
}

struct rte_mbuf *
tso_make(struct rte_mempool *pool, const struct spec *spec, uint16_t mss, bool scattered)
{
	struct packet *packet = packet_build(spec);
	struct rte_mbuf *mbuf;

	put16(packet->l3 + (spec->v6 ? 4 : 2), 0);
	mbuf = packet_request(pool, packet, scattered);
	mbuf->ol_flags |= RTE_MBUF_F_TX_TCP_SEG;
	mbuf->tso_segsz = mss;
	return mbuf;
}

void
request_tag(struct rte_mbuf *mbuf, struct spec *spec, uint16_t tci)
{
	mbuf->ol_flags |= RTE_MBUF_F_TX_VLAN;
	mbuf->vlan_tci = tci;
	spec->tags[1] = spec->tags[0];
	spec->tags[0] = tci;
}

uint32_t
tso_count(const struct spec *spec, uint16_t mss)
{
	return RTE_MAX((spec->payload + mss - 1) / mss, 1u);
}

struct spec
tso_segment(const struct spec *spec, uint16_t mss, uint32_t number)
{
	struct spec segment = *spec;

	segment.id += number;
	segment.seq += number * mss;
	segment.payload = RTE_MIN(spec->payload - number * mss, (uint32_t)mss);
	if (number != 0)
		segment.tcp_flags &= ~TCP_CWR;
	if (number + 1 != tso_count(spec, mss))
		segment.tcp_flags &= ~TCP_FIN_PSH;
	return segment;
}

void
assert_is_packet(const struct rte_mbuf *mbuf, const struct packet *packet)
{
	uint32_t done = 0;

	rte_mbuf_sanity_check(mbuf, 1);
	TEST_ASSERT_EQUAL(mbuf->pkt_len, packet->length);
	for (const struct rte_mbuf *seg = mbuf; seg != NULL; seg = seg->next)
		for (uint32_t i = 0; i < seg->data_len; i++, done++)
			TEST_ASSERT(rte_pktmbuf_mtod(seg, uint8_t *)[i] == packet->bytes[done],
				    "byte %u of %u, behind headers of %u, %u and %u", done,
				    packet->length, packet->l2_len, packet->l3_len, packet->l4_len);
}

void
expect_spec(uint16_t port, const struct spec *spec)
{
	struct rte_mbuf *mbuf = receive_one(port, 0);

	assert_is_packet(mbuf, packet_build(spec));
	rte_pktmbuf_free(mbuf);
}

void
expect_segments(uint16_t port, const struct spec *spec, uint16_t mss)
{
	for (uint32_t i = 0; i < tso_count(spec, mss); i++) {
		const struct spec segment = tso_segment(spec, mss, i);

		expect_spec(port, &segment);
	}
}

void
expect_nothing(uint16_t from, uint16_t to)
{
	const struct spec marker = {.dst = port_mac(to), .protocol = IPPROTO_UDP, .port = 0xabcd};

	send_one(from, 0, packet_mbuf(packet_build(&marker)));
	expect_spec(to, &marker);
}

uint64_t
mbuf_digest(const struct rte_mbuf *mbuf)
{
	uint64_t digest = 0;

	for (const struct rte_mbuf *seg = mbuf; seg != NULL; seg = seg->next) {
		const uint64_t fields[] = {seg->data_off, seg->data_len, seg->pkt_len,
					   seg->nb_segs,  seg->ol_flags, seg->tx_offload,
					   seg->vlan_tci};

		for (size_t i = 0; i < RTE_DIM(fields); i++)
			digest = digest * 1000003 + fields[i];
		for (uint32_t i = 0; i < seg->data_len; i++)
			digest = digest * 1000003 + rte_pktmbuf_mtod(seg, uint8_t *)[i];
	}
	return digest;
}

void
offload_pair(uint16_t *a, uint16_t *b, const char *devargs, const struct port_conf *conf)
{
	pair_start(a, b, devargs, conf);
	expect_nothing(*a, *b);
	TEST_ASSERT_SUCCESS(rte_eth_xstats_reset(*a));
	TEST_ASSERT_SUCCESS(rte_eth_xstats_reset(*b));
}
