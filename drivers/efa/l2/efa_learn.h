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

#endif /* EFA_LEARN_H */
