/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The loop that moves frames both ways, and sleeps when there are none. */

#include <inttypes.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <linux/if_tun.h>

#include <rte_cycles.h>

#include "tap.h"

/* No descriptor tells when the EFA port has space again. */
#define RETRY_NS 100000

/* IGMP and MLD reports have the Router Alert option, which hardly any other multicast has. */
static bool
may_report_groups(const struct rte_mbuf *pkt)
{
	const uint32_t l3 = pkt->packet_type & RTE_PTYPE_L3_MASK;

	return (l3 == RTE_PTYPE_L3_IPV4_EXT || l3 == RTE_PTYPE_L3_IPV6_EXT) &&
	       (pkt->packet_type & RTE_PTYPE_L4_MASK) != RTE_PTYPE_L4_FRAG &&
	       rte_is_multicast_ether_addr(rte_pktmbuf_mtod(pkt, const struct rte_ether_addr *));
}

/* Returns how many frames moved. While some wait, Linux's own queue holds the later ones. */
static uint16_t
to_segment(struct tap *tap)
{
	uint16_t nb_sent;

	if (tap->nb_waiting == 0) {
		tap->nb_waiting = rte_eth_rx_burst(tap->linux_port, 0, tap->waiting, BURST);
		for (uint16_t i = 0; i < tap->nb_waiting; i++) {
			offload_from_linux(tap->waiting[i]);
			if (may_report_groups(tap->waiting[i]))
				tap->groups_due = 0;
		}
	}
	nb_sent = rte_eth_tx_burst(tap->efa_port, 0, tap->waiting, tap->nb_waiting);
	tap->nb_waiting -= nb_sent;
	memmove(tap->waiting, tap->waiting + nb_sent, tap->nb_waiting * sizeof(struct rte_mbuf *));
	return nb_sent;
}

/* net_tap refuses to send more than 1500 bytes, so the frames go straight to its descriptor. */
static uint16_t
to_linux(struct tap *tap)
{
	struct rte_mbuf *pkts[BURST];
	const uint16_t count = rte_eth_rx_burst(tap->efa_port, 0, pkts, BURST);
	struct {
		struct tun_pi tun;
		struct virtio_net_hdr virtio;
	} header = {0};
	struct iovec parts[1 + BURST] = {{&header, sizeof(header)}};

	for (uint16_t done = 0, joined; done < count; done += joined) {
		joined = offload_to_linux(pkts + done, count - done, &header.virtio, parts + 1);
		if (writev(tap->linux_fd, parts, 1 + joined) > 0)
			continue;
		if (tap->nb_refused == 0)
			say("%s: Linux refuses frames: %s", tap->name, strerror(errno));
		tap->nb_refused += joined;
	}
	rte_pktmbuf_free_bulk(pkts, count);
	return count;
}

/* The messages may be about any interface, and some may be lost, so they are only a hint. */
static void
discard_messages(int fd)
{
	while (recv(fd, NULL, 0, 0) >= 0 || errno == ENOBUFS)
		;
}

enum {
	WAIT_SIGNAL,
	WAIT_NETLINK,
	WAIT_EVENT,
	WAIT_EFA,
	WAIT_LINUX,
	NB_WAITS
};

static int
wait_for_work(const struct tap *tap, bool is_idle, struct pollfd waits[NB_WAITS])
{
	struct timespec timeout = {0};
	int ret;

	waits[WAIT_SIGNAL] = (struct pollfd){tap->signal_fd, POLLIN};
	waits[WAIT_NETLINK] = (struct pollfd){tap->netlink_fd, POLLIN};
	waits[WAIT_EVENT] = (struct pollfd){tap->event_fd, POLLIN};
	waits[WAIT_EFA] = (struct pollfd){tap->efa_fd, POLLIN};
	waits[WAIT_LINUX] = (struct pollfd){tap->nb_waiting == 0 ? tap->linux_fd : -1, POLLIN};
	if (is_idle) {
		/* Without the interrupt, a short sleep still finds the frames. */
		if (rte_eth_dev_rx_intr_enable(tap->efa_port, 0) != 0 || tap->nb_waiting != 0)
			timeout.tv_nsec = RETRY_NS;
		else
			timeout.tv_sec = 1;
	}
	ret = ppoll(waits, is_idle ? NB_WAITS : WAIT_EFA, &timeout, NULL);
	if (ret < 0 && errno != EINTR)
		return say("cannot wait for frames: %s", strerror(errno));
	if (is_idle)
		rte_eth_dev_rx_intr_disable(tap->efa_port, 0);
	return 0;
}

int
forward(struct tap *tap)
{
	struct pollfd waits[NB_WAITS] = {0};
	int ret = follow_groups(tap) != 0 ? -1 : follow_interface(tap);
	eventfd_t ignored;

	while (ret == 0 && waits[WAIT_SIGNAL].revents == 0) {
		const unsigned int nb_moved = to_segment(tap) + to_linux(tap);

		/* Linux does not announce a change of groups, but most come with a report. */
		if (rte_get_timer_cycles() >= tap->groups_due)
			ret = follow_groups(tap);
		if (ret == 0)
			ret = wait_for_work(tap, nb_moved == 0, waits);
		if (ret == 0 && waits[WAIT_NETLINK].revents != 0) {
			discard_messages(tap->netlink_fd);
			ret = follow_interface(tap);
		}
		if (ret == 0 && waits[WAIT_EVENT].revents != 0) {
			eventfd_read(tap->event_fd, &ignored);
			ret = follow_link(tap);
		}
	}
	if (tap->nb_refused != 0)
		say("%s: Linux refused %" PRIu64 " frames", tap->name, tap->nb_refused);
	return ret;
}
