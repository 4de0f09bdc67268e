/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_LEARN_H
#define EFA_LEARN_H

/*
 * The source MACs that a port has seen, in each VLAN, and the peer that each came from. Rx lcores
 * write the table and Tx lcores read it, so the answer to a frame already goes to its sender alone.
 * Each entry is one word, and nobody takes a lock.
 */

#include "efa_frame.h"

#define EFA_LEARN_BUCKET_BITS 11
#define EFA_LEARN_BUCKET_SIZE 8
/* An entry goes when it has been aged more than so many times. */
#define EFA_LEARN_MAX_AGE 8

struct efa_learnt {
	uint64_t entries[EFA_LEARN_BUCKET_SIZE << EFA_LEARN_BUCKET_BITS];
};

/* Returns the peer id, or EFA_MAX_PEERS if the MAC is not known in the VLAN of a frame to send. */
uint32_t efa_learn_find(struct efa_learnt *table, uint64_t mac, const struct rte_mbuf *pkt);
/* Note the sources of these frames. Those that find no room are added to a statistic. */
void efa_learn_frames(struct efa_learnt *table, uint32_t peer_id, struct rte_mbuf *const *pkts,
		      uint32_t count, uint64_t *nb_refused);

/* For the control thread. */
void efa_learn_age(struct efa_learnt *table);
void efa_learn_forget_peer(struct efa_learnt *table, uint32_t peer_id);

/*
 * An entry is a MAC, below a peer id, below the top bit of a VLAN id, below an age; or 0. The MAC
 * and that bit are its key. The rest of the VLAN id needs no room: it changes the number of the
 * bucket, so one MAC has another bucket for each.
 */
#define EFA_LEARN_PEER_SHIFT 48
#define EFA_LEARN_VLAN_SHIFT 58
#define EFA_LEARN_AGE_SHIFT 60

static __rte_always_inline uint64_t *
efa_learn_bucket(struct efa_learnt *table, uint64_t mac, uint32_t vlan)
{
	size_t bucket = (mac * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - EFA_LEARN_BUCKET_BITS);

	bucket ^= vlan % (1u << EFA_LEARN_BUCKET_BITS);
	return &table->entries[bucket * EFA_LEARN_BUCKET_SIZE];
}

static __rte_always_inline bool
efa_learn_is_tag(rte_be16_t type)
{
	return type == RTE_BE16(RTE_ETHER_TYPE_VLAN) || type == RTE_BE16(RTE_ETHER_TYPE_QINQ);
}

/* A buffer is longer than a header, even if its frame is not. */
static __rte_always_inline uint64_t
efa_learn_source_and_type(const uint8_t *frame)
{
	uint64_t word;

	memcpy(&word, frame + RTE_ETHER_ADDR_LEN, sizeof(word));
	return word;
}

/* A quick look: true if an untagged frame has nothing to teach, and false if it may have. */
static __rte_always_inline bool
efa_learn_is_fresh(struct efa_learnt *table, uint32_t peer_id, const uint8_t *frame)
{
	const uint64_t source_and_type = efa_learn_source_and_type(frame);
	const uint64_t mac = source_and_type & EFA_MAC_BROADCAST;

	return !efa_learn_is_tag((rte_be16_t)(source_and_type >> 48)) &&
	       EFA_LOAD(efa_learn_bucket(table, mac, 0)) ==
		       (mac | (uint64_t)peer_id << EFA_LEARN_PEER_SHIFT);
}

#endif /* EFA_LEARN_H */
