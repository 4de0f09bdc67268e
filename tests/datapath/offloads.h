/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef OFFLOADS_H
#define OFFLOADS_H

/* IP packets for the tests of offloads, built and summed byte by byte with no help from DPDK. */

#include <netinet/in.h>

#include "faults.h"

#define TX_OFFLOADS                                                                                \
	(RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_TCP_CKSUM |                            \
	 RTE_ETH_TX_OFFLOAD_UDP_CKSUM | RTE_ETH_TX_OFFLOAD_TCP_TSO |                               \
	 RTE_ETH_TX_OFFLOAD_VLAN_INSERT)
#define MAX_PAYLOAD 65536

/* What lies between the fixed IP header and the L4 header. */
enum options {
	NO_OPTIONS,
	PADDING_OPTIONS,
	SOURCE_ROUTE,	/* with a hop left, so the checksum is for another destination */
	FINISHED_ROUTE, /* with none left */
	HOME_ADDRESS,	/* IPv6: the checksum is for another source. IPv4: a recorded route */
	NB_OPTIONS,
};

struct spec {
	struct rte_ether_addr dst;
	uint16_t tags[2]; /* the outer first; 0 for none */
	bool v6;
	enum options options;
	bool fragment;
	uint8_t protocol;
	uint8_t tcp_option_words;
	uint8_t tcp_flags;
	uint16_t port;
	uint16_t id;
	uint32_t seq; /* it also decides the payload's bytes */
	uint32_t payload;
	uint32_t padding;
};

struct packet {
	struct spec spec;
	uint32_t length, l2_len, l3_len, l4_len;
	uint8_t *l3, *l4, *l4_cksum;
	uint8_t bytes[MAX_PAYLOAD + 512];
};

void put16(uint8_t *at, uint32_t value);
uint16_t get16(const uint8_t *at);
/* Repeatable: the case's first argument is the seed. */
uint32_t random_below(uint32_t limit);
/* TCP or UDP, with any options, tags and padding. */
struct spec random_spec(uint16_t to_port, uint32_t max_payload);

/* With right checksums. It lasts until the next call. */
struct packet *packet_build(const struct spec *spec);
/* After a change to the IPv4 header. */
void packet_sum_ip(struct packet *packet);
struct rte_mbuf *packet_mbuf(const struct packet *packet);
/*
 * An mbuf that asks for both checksums, and has rubbish in their place. With scattered, it is a
 * chain that is cut at random.
 */
struct rte_mbuf *request_make(struct rte_mempool *pool, const struct spec *spec, bool scattered);
/* The same for TSO, with no length in the IP header. */
struct rte_mbuf *tso_make(struct rte_mempool *pool, const struct spec *spec, uint16_t mss,
			  bool scattered);
/* Have the driver add a tag, and change the spec to what must arrive. */
void request_tag(struct rte_mbuf *mbuf, struct spec *spec, uint16_t tci);
uint32_t tso_count(const struct spec *spec, uint16_t mss);
struct spec tso_segment(const struct spec *spec, uint16_t mss, uint32_t number);

/* Asserts that the mbuf has exactly the packet's bytes. */
void assert_is_packet(const struct rte_mbuf *mbuf, const struct packet *packet);
/* Receives a frame on queue 0, asserts that it is this one, and frees it. */
void expect_spec(uint16_t port, const struct spec *spec);
void expect_segments(uint16_t port, const struct spec *spec, uint16_t mss);
/* Asserts that nothing that was sent before is still to come. */
void expect_nothing(uint16_t from, uint16_t to);
/* A digest of the frame's bytes and of all that its mbufs say. */
uint64_t mbuf_digest(const struct rte_mbuf *mbuf);

/* Waits until the sender knows the receiver's stream, so that no burst is short for want of it. */
void offload_pair(uint16_t *a, uint16_t *b, const char *devargs, const struct port_conf *conf);

#endif /* OFFLOADS_H */
