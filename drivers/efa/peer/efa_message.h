/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_MESSAGE_H
#define EFA_MESSAGE_H

/*
 * The control protocol's messages: the sender's state, questions and answers, and regions' names.
 */

#include <rte_ether.h>

#include "common/efa_stream.h"
#include "efa_addr.h"

#define EFA_MESSAGE_VERSION 2
#define EFA_MESSAGE_MAX_SIZE 7680
#define EFA_MIN_TIMEOUT_MS 100

/* The port takes only the unicast addresses, or only the groups, that it lists. */
#define EFA_FILTERS_UNICAST 1u
#define EFA_FILTERS_MULTICAST 2u

#define EFA_VERSION_FORMAT "%u.%u.%u"
#define EFA_VERSION_PARTS(version) (version) >> 16, (version) >> 8 & 0xff, (version)&0xff

/* What a port tells all its peers. */
struct efa_port_state {
	uint64_t node_id;	  /* the same for all the ports of a process */
	uint64_t start_time;	  /* of its probe, in microseconds since 1970 */
	uint64_t node_start_time; /* that of the first port of its process */
	uint64_t notice_iova;	  /* a region that takes the notices of reads; 0 if there is none */
	uint32_t notice_rkey;
	uint64_t rails; /* bit i is set if RDMA queue i is a rail */
	char name[EFA_NAME_SIZE];
	char segment[EFA_NAME_SIZE];
	uint32_t version; /* of its driver, as RTE_PMD_EFA_VERSION_NUM() gives it */
	uint32_t timeout_ms;
	uint16_t max_frame;
	uint16_t max_message; /* that its device sends */
	uint8_t nb_macs;
	uint8_t nb_rx_queues;
	uint8_t nb_tx_queues;
	uint8_t nb_rdma_queues;
	struct rte_ether_addr macs[EFA_MAX_MACS];
	struct efa_rx_offer rx[EFA_MAX_RX_QUEUES];
	struct efa_tx_offer tx[EFA_MAX_TX_QUEUES];
	struct efa_queue_addr rdma[EFA_MAX_RDMA_QUEUES];
	struct efa_rss rss;
	/* The floods that it takes, besides broadcasts. */
	uint8_t filters; /* EFA_FILTERS_* */
	uint8_t nb_groups;
	struct rte_ether_addr groups[EFA_MAX_GROUPS];
	uint32_t names_version; /* rises when its regions' names change; 0 before the first */
};

/* The streams that one port grants another, by the sender's Tx queue and its own Rx queue. */
struct efa_grants {
	uint32_t tx_epoch[EFA_MAX_TX_QUEUES]; /* the start of that Tx queue that they are for */
	uint16_t tag[EFA_MAX_TX_QUEUES][EFA_MAX_RX_QUEUES]; /* 0 for none */
	uint16_t first_window[EFA_MAX_TX_QUEUES];	    /* the credit that each begins with */
	uint16_t peer_id; /* by which this port knows the other, for the other's credit */
	char mac_rival[EFA_NAME_SIZE]; /* a further peer that has the other port's MAC, if any */
	uint32_t names_seen;	       /* the version of the other port's names that this one has */
};

struct efa_message_header {
	struct efa_addr sender;
	uint64_t session; /* rises each time that the sender begins anew with this receiver */
	uint64_t echo;	  /* the receiver's session, as far as the sender knows */
	uint32_t serial;  /* rises when the body changes */
	uint32_t ack;	  /* the receiver's latest serial that the sender has acted on */
	bool goodbye;
};

/* Returns the size. grants may be NULL. */
size_t efa_message_encode(uint8_t wire[EFA_MESSAGE_MAX_SIZE],
			  const struct efa_message_header *header,
			  const struct efa_port_state *state, const struct efa_grants *grants);

/* Returns 0, -EPROTONOSUPPORT for another version, or -EBADMSG. */
int efa_message_decode(const uint8_t *wire, size_t size, struct efa_message_header *header,
		       struct efa_port_state *state, struct efa_grants *grants);

/* The streams that a sender asks about: for each of its Tx queues, a bit for each Rx queue. */
struct efa_asks {
	uint64_t rx_queues[EFA_MAX_TX_QUEUES];
};

#define EFA_MAX_ANSWERS 256

/* These return the size. */
size_t efa_asks_encode(uint8_t wire[EFA_MESSAGE_MAX_SIZE], const struct efa_message_header *header,
		       const struct efa_asks *asks);
size_t efa_answers_encode(uint8_t wire[EFA_MESSAGE_MAX_SIZE],
			  const struct efa_message_header *header, const struct efa_answer *answers,
			  unsigned int count);
/* These return -ENOMSG for another kind of message, or as above. The second returns how many. */
int efa_asks_decode(const uint8_t *wire, size_t size, struct efa_message_header *header,
		    struct efa_asks *asks);
int efa_answers_decode(const uint8_t *wire, size_t size, struct efa_message_header *header,
		       struct efa_answer answers[EFA_MAX_ANSWERS]);

/* A slot of a port's table of names. */
struct efa_region_name {
	char name[EFA_REGION_NAME_SIZE]; /* empty if the slot is free */
	uint64_t iova;
	uint64_t length;
	/* The same on each port where one call has published it, and rising; or 0. */
	uint32_t publication;
	uint32_t rkey;
	uint32_t version; /* of the table, when the slot last changed; not sent */
	uint16_t slot;
	uint8_t access;
};

/* The ports of the set of rails that a port belongs to, itself included, in the set's order. */
struct efa_siblings {
	unsigned int count;
	struct efa_addr addrs[EFA_MAX_SIBLINGS];
};

#define EFA_MAX_NAME_CHANGES 30

/* The slots that last changed after one version, up to that of the header's serial. */
struct efa_name_changes {
	uint32_t after;
	unsigned int count;
	struct efa_region_name entries[EFA_MAX_NAME_CHANGES];
	struct efa_siblings siblings;
};

/* Returns the size. */
size_t efa_names_encode(uint8_t wire[EFA_MESSAGE_MAX_SIZE], const struct efa_message_header *header,
			const struct efa_name_changes *changes);
/* Returns -ENOMSG if it is another kind of message, or as efa_message_decode() does. */
int efa_names_decode(const uint8_t *wire, size_t size, struct efa_message_header *header,
		     struct efa_name_changes *changes);

#endif /* EFA_MESSAGE_H */
