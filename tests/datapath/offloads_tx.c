/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Tx offloads but TSO: checksums, VLAN tags, and what is refused. */

#include <string.h>
#include <sys/mman.h>

#include <rte_errno.h>

#include "offloads.h"

#define BURST 24

static const struct port_conf conf = {.eth.txmode.offloads = TX_OFFLOADS};
static uint16_t a, b;

enum holder {
	ALONE,
	REFERENCED,
	CLONED,	     /* the clone is sent */
	HAS_A_CLONE, /* the original is */
	NB_HOLDERS,
};

/* Returns what the application keeps, and leaves in *sent what it sends. */
static struct rte_mbuf *
share(struct rte_mbuf **sent, enum holder holder)
{
	struct rte_mbuf *original = *sent, *clone;

	if (holder == ALONE)
		return NULL;
	if (holder == REFERENCED) {
		rte_pktmbuf_refcnt_update(original, 1);
		return original;
	}
	clone = rte_pktmbuf_clone(original, pool_default());
	TEST_ASSERT(clone != NULL);
	*sent = holder == CLONED ? clone : original;
	return holder == CLONED ? original : clone;
}

/* Frames of every kind, to one receiver or flooded to two. */
static void
send_random_requests(const struct port_conf *port_conf, uint32_t max_payload, bool flood)
{
	uint16_t c = 0;

	offload_pair(&a, &b, "", port_conf);
	if (flood) {
		c = port_join(a, 2, "", port_conf);
		expect_nothing(a, c);
	}
	for (int round = 0; round < 100; round++) {
		struct rte_mbuf *burst[BURST], *kept[BURST];
		struct spec specs[BURST];
		uint64_t digests[BURST];

		for (int i = 0; i < BURST; i++) {
			specs[i] = random_spec(b, max_payload);
			if (flood)
				specs[i].dst = broadcast_mac;
			if (random_below(8) == 0)
				burst[i] = packet_mbuf(packet_build(&specs[i]));
			else
				burst[i] = request_make(pool_default(), &specs[i],
							random_below(4) == 0);
			if (random_below(3) == 0)
				request_tag(burst[i], &specs[i], 1 + random_below(UINT16_MAX));
			kept[i] = share(&burst[i],
					random_below(2) != 0 ? ALONE : random_below(NB_HOLDERS));
			digests[i] = mbuf_digest(kept[i]);
		}
		TEST_ASSERT_EQUAL(rte_eth_tx_prepare(a, 0, burst, BURST), BURST);
		for (uint16_t sent = 0, got = 0; got < BURST;) {
			sent += rte_eth_tx_burst(a, 0, burst + sent, BURST - sent);
			for (; got < sent; got++) {
				expect_spec(b, &specs[got]);
				if (flood)
					expect_spec(c, &specs[got]);
				TEST_ASSERT(mbuf_digest(kept[got]) == digests[got]);
				rte_pktmbuf_free(kept[got]);
			}
		}
	}
	TEST_ASSERT_EQUAL(port_stats(a).oerrors, 0);
}

TEST_CASE(random_requests_arrive_as_asked_and_spare_other_holders)
{
	send_random_requests(&conf, 1300, false);
}

TEST_CASE(random_jumbo_requests_arrive_as_asked)
{
	send_random_requests(
		&(struct port_conf){.eth.rxmode.mtu = 9216, .eth.txmode.offloads = TX_OFFLOADS},
		9040, false);
}

TEST_CASE(random_flooded_requests_arrive_as_asked)
{
	send_random_requests(&conf, 1300, true);
}

TEST_CASE(a_vlan_tag_goes_into_a_copy_and_needs_no_headroom)
{
	struct spec spec = {.protocol = IPPROTO_UDP, .payload = 1472};
	struct rte_mbuf *mbuf;

	offload_pair(&a, &b, "", &conf);
	for (uint64_t copies = 1; copies <= 2; copies++) {
		spec.tags[0] = 0;
		mbuf = request_make(pool_default(), &spec, false);
		request_tag(mbuf, &spec, 77);
		memmove((char *)mbuf->buf_addr + RTE_VLAN_HLEN - copies,
			rte_pktmbuf_mtod(mbuf, void *), mbuf->data_len);
		mbuf->data_off = RTE_VLAN_HLEN - copies;
		send_one(a, 0, mbuf);
		expect_spec(b, &spec);
		TEST_ASSERT_EQUAL(port_xstat(a, "tx_copied_packets"), copies);
	}
}

static void
do_not_free(void *addr __rte_unused, void *opaque __rte_unused)
{
}

TEST_CASE(a_read_only_external_buffer_is_not_written)
{
	static struct rte_mbuf_ext_shared_info info = {.free_cb = do_not_free, .refcnt = 1};
	void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const struct spec spec = {.protocol = IPPROTO_TCP, .payload = 500};
	struct rte_mbuf *mbuf = request_make(pool_default(), &spec, false);

	offload_pair(&a, &b, "", &conf);
	memcpy(page, rte_pktmbuf_mtod(mbuf, void *), mbuf->data_len);
	TEST_ASSERT_SUCCESS(mprotect(page, 4096, PROT_READ));
	rte_pktmbuf_attach_extbuf(mbuf, page, RTE_BAD_IOVA, 4096, &info);
	mbuf->data_len = mbuf->pkt_len;
	send_one(a, 0, mbuf);
	expect_spec(b, &spec);
}

TEST_CASE(a_udp_checksum_of_zero_is_sent_as_ones)
{
	struct spec spec = {.protocol = IPPROTO_UDP};

	offload_pair(&a, &b, "", &conf);
	/* The checksum of the packet with port 0 is the port that brings the sum to all ones. */
	spec.port = get16(packet_build(&spec)->l4_cksum);
	TEST_ASSERT_EQUAL(get16(packet_build(&spec)->l4_cksum), 0xffff);
	send_one(a, 0, request_make(pool_default(), &spec, false));
	expect_spec(b, &spec);
}

TEST_CASE(the_ip_checksum_of_a_fragment_leaves_its_payload_alone)
{
	const struct spec spec = {.fragment = true, .protocol = IPPROTO_UDP, .payload = 64};
	struct packet *packet = packet_build(&spec);
	struct rte_mbuf *mbuf;

	put16(packet->l3 + 10, 0);
	mbuf = packet_mbuf(packet);
	mbuf->ol_flags = RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM;
	mbuf->l2_len = packet->l2_len;
	mbuf->l3_len = packet->l3_len;
	offload_pair(&a, &b, "", &conf);
	send_one(a, 0, mbuf);
	expect_spec(b, &spec);
}

TEST_CASE(a_short_burst_gives_frames_back_as_they_were)
{
	static struct spec specs[4000];
	struct rte_mbuf *burst[BURST];
	uint64_t digests[BURST];
	uint32_t made = 0;
	uint16_t sent;

	offload_pair(&a, &b, "", &(struct port_conf){.nb_rxd = 32, .nb_txd = 32, .eth = conf.eth});
	do {
		TEST_ASSERT(made + BURST <= RTE_DIM(specs));
		for (int i = 0; i < BURST; i++, made++) {
			specs[made] = random_spec(b, 1300);
			burst[i] = request_make(pool_default(), &specs[made], false);
			request_tag(burst[i], &specs[made], 1 + made);
			digests[i] = mbuf_digest(burst[i]);
		}
		sent = rte_eth_tx_burst(a, 0, burst, BURST);
	} while (sent == BURST);
	for (uint32_t got = 0; got < made; got++) {
		do {
			for (int i = sent; i < BURST; i++)
				TEST_ASSERT(mbuf_digest(burst[i]) == digests[i]);
			sent += rte_eth_tx_burst(a, 0, burst + sent, BURST - sent);
		} while (got == made - BURST + sent);
		expect_spec(b, &specs[got]);
	}
}

/* rte_eth_tx_prepare() stops at the frame, and a burst drops and counts it. */
static void
assert_refused(struct rte_mbuf *mbuf, int error)
{
	const struct spec spec = {.dst = port_mac(b), .protocol = IPPROTO_UDP};
	const uint64_t dropped = port_xstat(a, "tx_drop_offload_packets");
	struct rte_mbuf *burst[] = {packet_mbuf(packet_build(&spec)), mbuf,
				    packet_mbuf(packet_build(&spec))};

	TEST_ASSERT_EQUAL(rte_eth_tx_prepare(a, 0, burst, 3), 1);
	TEST_ASSERT_EQUAL(rte_errno, error);
	TEST_ASSERT_EQUAL(rte_eth_tx_burst(a, 0, burst, 3), 3);
	expect_spec(b, &spec);
	expect_spec(b, &spec);
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_drop_offload_packets"), dropped + 1);
	TEST_ASSERT_EQUAL(port_stats(a).oerrors, dropped + 1);
	TEST_ASSERT_EQUAL(log_count("drops frames with ol_flags"), 1);
}

static struct rte_mbuf *
request(bool v6, uint8_t protocol)
{
	return request_make(pool_default(),
			    &(struct spec){.v6 = v6, .protocol = protocol, .payload = 100}, false);
}

TEST_CASE(a_queue_with_no_offload_prepares_no_request)
{
	struct rte_mbuf *mbuf = request(true, IPPROTO_UDP);

	offload_pair(&a, &b, "", NULL);
	TEST_ASSERT_EQUAL(rte_eth_tx_prepare(a, 0, &mbuf, 1), 0);
	TEST_ASSERT_EQUAL(rte_errno, ENOTSUP);
	mbuf->ol_flags = RTE_MBUF_F_TX_IPV6;
	TEST_ASSERT_EQUAL(rte_eth_tx_prepare(a, 0, &mbuf, 1), 1);
	rte_pktmbuf_free(mbuf);
}

TEST_CASE(what_is_not_configured_is_refused)
{
	static const uint64_t requests[] = {
		RTE_MBUF_F_TX_TCP_CKSUM,
		RTE_MBUF_F_TX_SCTP_CKSUM,
		RTE_MBUF_F_TX_UDP_CKSUM | RTE_MBUF_F_TX_IP_CKSUM,
		RTE_MBUF_F_TX_TCP_SEG,
		RTE_MBUF_F_TX_UDP_SEG,
		RTE_MBUF_F_TX_VLAN,
		RTE_MBUF_F_TX_QINQ,
		RTE_MBUF_F_TX_OUTER_UDP_CKSUM,
	};
	const struct spec spec = {.v6 = true, .protocol = IPPROTO_UDP};

	offload_pair(&a, &b, "",
		     &(struct port_conf){.eth.txmode.offloads = RTE_ETH_TX_OFFLOAD_UDP_CKSUM});
	for (size_t i = 0; i < RTE_DIM(requests); i++) {
		struct rte_mbuf *mbuf = request(false, IPPROTO_UDP);

		mbuf->ol_flags = RTE_MBUF_F_TX_IPV4 | requests[i];
		assert_refused(mbuf, ENOTSUP);
	}
	send_one(a, 0, request_make(pool_default(), &spec, false));
	expect_spec(b, &spec);
}

static uint8_t *
at(struct rte_mbuf *mbuf, uint32_t offset)
{
	return rte_pktmbuf_mtod_offset(mbuf, uint8_t *, offset);
}

static struct rte_mbuf *
tso_request(uint16_t mss)
{
	return tso_make(pool_default(), &(struct spec){.protocol = IPPROTO_TCP, .payload = 20000},
			mss, false);
}

/* NULL after the last. */
static struct rte_mbuf *
lying_request(int number)
{
	struct rte_mbuf *mbuf = number < 12 ? request(false, IPPROTO_UDP) : tso_request(1000);

	switch (number) {
	case 0:
		mbuf->l2_len = 0;
		return mbuf;
	case 1:
		mbuf->l2_len = 127;
		return mbuf;
	case 2:
		mbuf->l3_len = 24;
		return mbuf;
	case 3:
		mbuf->l3_len = 511;
		return mbuf;
	case 4: /* IP's length */
		put16(at(mbuf, 16), 129);
		return mbuf;
	case 5: /* UDP's */
		put16(at(mbuf, 38), 109);
		return mbuf;
	case 6: /* a fragment */
		put16(at(mbuf, 20), 0x2000);
		return mbuf;
	case 7:
		*at(mbuf, 23) = IPPROTO_TCP;
		return mbuf;
	case 8:
		mbuf->ol_flags ^= RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IPV6;
		return mbuf;
	case 9:
		mbuf->pkt_len++;
		return mbuf;
	case 10:
		mbuf->pkt_len = mbuf->data_len = 40;
		return mbuf;
	case 11:
		mbuf->ol_flags = RTE_MBUF_F_TX_VLAN;
		mbuf->pkt_len = mbuf->data_len = 13;
		return mbuf;
	case 12:
		mbuf->tso_segsz = 0;
		return mbuf;
	case 13: /* a megabyte of headers */
		mbuf->tso_segsz = 1;
		return mbuf;
	case 14:
		mbuf->l4_len = 24;
		return mbuf;
	case 15:
		*at(mbuf, 23) = IPPROTO_UDP;
		return mbuf;
	case 16:
		mbuf->pkt_len += 5000;
		return mbuf;
	case 17:
		mbuf->ol_flags |= RTE_MBUF_F_TX_OUTER_IPV4;
		return mbuf;
	default:
		rte_pktmbuf_free(mbuf);
		return NULL;
	}
}

TEST_CASE(requests_that_the_frame_belies_are_refused)
{
	struct rte_mbuf *mbuf;

	offload_pair(&a, &b, "", &conf);
	for (int i = 0; (mbuf = lying_request(i)) != NULL; i++)
		assert_refused(mbuf, EINVAL);
	mbuf = tso_request(1000);
	mbuf->ol_flags |= RTE_MBUF_F_TX_TUNNEL_VXLAN;
	assert_refused(mbuf, ENOTSUP);
}

TEST_CASE(an_offload_on_one_tx_queue_leaves_the_others_alone)
{
	const struct rte_eth_txconf queue_conf = {.offloads = TX_OFFLOADS};
	const struct spec spec = {.protocol = IPPROTO_TCP};
	struct rte_mbuf *mbuf = request_make(pool_default(), &spec, false);

	offload_pair(&a, &b, "", &(struct port_conf){.nb_txq = 2});
	TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_stop(a, 1));
	TEST_ASSERT_SUCCESS(rte_eth_tx_queue_setup(a, 1, 256, SOCKET_ID_ANY, &queue_conf));
	TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_start(a, 1));
	TEST_ASSERT_EQUAL(rte_eth_tx_prepare(a, 0, &mbuf, 1), 0);
	TEST_ASSERT_EQUAL(rte_eth_tx_prepare(a, 1, &mbuf, 1), 1);
	send_one(a, 1, mbuf);
	expect_spec(b, &spec);
}
