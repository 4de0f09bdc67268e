/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_TAP_H
#define EFA_TAP_H

/* dpdk-efa-tap carries frames between two ports: one on the EFA segment, and one into Linux. */

#include <net/if.h>
#include <stdbool.h>
#include <sys/uio.h>

#include <linux/virtio_net.h>

#include <rte_ethdev.h>

#define PROGRAM "dpdk-efa-tap"
#define BURST 32
#define MAX_GROUPS 128
#define MAX_FRAME_OVERHEAD (RTE_ETHER_HDR_LEN + 2 * RTE_VLAN_HLEN)

/* The settings of the Linux interface that the EFA port follows. */
struct settings {
	struct rte_ether_addr mac;
	uint32_t mtu;
	bool is_up;
	bool is_promiscuous;
	bool takes_all_multicast;
};

struct tap {
	const char *name;
	unsigned int ifindex;
	struct rte_mempool *pool;
	uint16_t efa_port;
	uint16_t linux_port;
	uint16_t max_mtu;
	bool has_tso; /* the EFA port */

	/* The program sleeps on these. */
	int efa_fd;	/* frames from the segment */
	int linux_fd;	/* frames from Linux */
	int event_fd;	/* the EFA port has raised an event */
	int netlink_fd; /* some interface has changed */
	int signal_fd;
	_Atomic bool has_failed; /* the EFA device */

	struct settings applied;
	bool has_carrier;
	struct rte_ether_addr groups[MAX_GROUPS];
	unsigned int nb_groups; /* if more than MAX_GROUPS, the port takes all multicast */
	uint64_t groups_due;	/* when to read them again, in timer cycles */

	struct rte_mbuf *waiting[BURST]; /* from Linux; the EFA port has not taken them yet */
	uint16_t nb_waiting;
	uint64_t nb_refused; /* by Linux */
};

/* Functions that return int give 0, or -1 after they have said why. */

/* main.c */

/* Print a line. It returns -1, for callers that report a failure. */
int say(const char *format, ...) __rte_format_printf(1, 2);

/* ports.c */

int ports_open(struct tap *tap, bool keeps_mac);
void ports_close(struct tap *tap);

/* netlink.c: these return 0 or -errno, and print nothing. */

/* Returns a descriptor that is readable once any interface has changed. */
int netlink_watch(void);
int netlink_get(unsigned int ifindex, struct settings *settings);
int netlink_set_mtu(unsigned int ifindex, uint32_t mtu);
int netlink_set_carrier(unsigned int ifindex, bool is_on);

/* follow.c */

int follow_interface(struct tap *tap);
int follow_groups(struct tap *tap);
int follow_link(struct tap *tap);

/* offload.c */

/* Take the virtio-net header off a frame, and do what it asks or leave that to the EFA port. */
void offload_from_linux(struct rte_mbuf *pkt);
/*
 * Make one frame for Linux of the first mbuf, and of those that continue its TCP data. Returns how
 * many mbufs that takes, and gives a part for each.
 */
uint16_t offload_to_linux(struct rte_mbuf **pkts, uint16_t nb_pkts, struct virtio_net_hdr *header,
			  struct iovec *parts);

/* forward.c */

/* Returns at a signal or a failure. */
int forward(struct tap *tap);

#endif /* EFA_TAP_H */
