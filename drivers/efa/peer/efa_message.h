/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_MESSAGE_H
#define EFA_MESSAGE_H

/* The control protocol's messages: the sender's state, a notice of losses, and regions' names. */

#include <rte_ether.h>

#include "common/efa_stream.h"
#include "efa_addr.h"

#define EFA_MESSAGE_VERSION 2
#define EFA_MESSAGE_MAX_SIZE 6144
#define EFA_MIN_TIMEOUT_MS 100

/* It sends and takes notices of losses, and knows EFA_IMM_MARKS. */
#define EFA_FEATURE_MARKS (1u << 0)
/* It sends and takes the names of regions. */
#define EFA_FEATURE_NAMES (1u << 1)

/* What a port tells all its peers. */
struct efa_port_state {
	uint32_t timeout_ms;
	uint16_t max_frame;
	uint16_t max_vlan_frame;
	bool rnr_limited; /* its device gives up on a full receiver, so its streams have gaps */
	uint8_t nb_macs;
	uint8_t nb_rx_queues;
	uint8_t nb_tx_queues;
	uint8_t nb_rdma_queues;
	struct rte_ether_addr macs[EFA_MAX_MACS];
	struct efa_queue_addr rx[EFA_MAX_RX_QUEUES];
	uint32_t tx_epoch[EFA_MAX_TX_QUEUES]; /* new at each start, and 0 while stopped */
	struct efa_queue_addr rdma[EFA_MAX_RDMA_QUEUES];
	struct efa_rss rss;
	/* These are zero for a port of the first release. */
	uint32_t features;
	uint64_t rx_drop_mask;			/* the Rx queues with rx_drop_en */
	uint8_t rx_max_pack[EFA_MAX_RX_QUEUES]; /* in EFA_PACK_UNIT; 0 if it takes none */
	uint32_t names_version; /* rises when its regions' names change; 0 before the first */
};

/* The streams that one port grants another, by the sender's Tx queue and its own Rx queue. */
struct efa_grants {
	uint32_t tx_epoch[EFA_MAX_TX_QUEUES]; /* the start of that Tx queue that they are for */
	uint16_t tag[EFA_MAX_TX_QUEUES][EFA_MAX_RX_QUEUES]; /* 0 for none */
	uint32_t names_seen; /* the version of the other port's names that this one has */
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

#define EFA_NOTICE_MAX_LOSSES 256

/* A notice's serial tells it from the last, and it acks nothing. Returns the size. */
size_t efa_notice_encode(uint8_t wire[EFA_MESSAGE_MAX_SIZE],
			 const struct efa_message_header *header, const struct efa_loss *losses,
			 unsigned int count);
/* Returns the number of losses, whose peer_id is left out; -ENOMSG if it is no notice, or as above.
 */
int efa_notice_decode(const uint8_t *wire, size_t size, struct efa_message_header *header,
		      struct efa_loss losses[EFA_NOTICE_MAX_LOSSES]);

struct efa_region_names {
	unsigned int count;
	struct efa_region_name {
		char name[EFA_REGION_NAME_SIZE];
		uint64_t iova;
		uint64_t length;
		uint32_t rkey;
		uint8_t access;
	} entries[EFA_MAX_REGION_NAMES];
};

/* The header's serial is the names' version. Returns the size. */
size_t efa_names_encode(uint8_t wire[EFA_MESSAGE_MAX_SIZE], const struct efa_message_header *header,
			const struct efa_region_names *names);
/* Returns -ENOMSG if it is another kind of message, or as efa_message_decode() does. */
int efa_names_decode(const uint8_t *wire, size_t size, struct efa_message_header *header,
		     struct efa_region_names *names);

#endif /* EFA_MESSAGE_H */
