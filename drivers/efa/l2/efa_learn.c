/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Learning, finding and forgetting source MACs. */

#include "efa_learn.h"

static __rte_always_inline uint64_t
efa_learn_make_key(uint64_t mac, uint32_t vlan)
{
	RTE_BUILD_BUG_ON(RTE_ETHER_MAX_VLAN_ID >> EFA_LEARN_BUCKET_BITS > 1);
	RTE_BUILD_BUG_ON(EFA_MAX_PEERS > 1u << (EFA_LEARN_VLAN_SHIFT - EFA_LEARN_PEER_SHIFT));
	return mac | (uint64_t)(vlan >> EFA_LEARN_BUCKET_BITS) << EFA_LEARN_VLAN_SHIFT;
}

static __rte_always_inline uint64_t
efa_learn_key(uint64_t entry)
{
	return entry & efa_learn_make_key(EFA_MAC_BROADCAST, RTE_ETHER_MAX_VLAN_ID);
}

/* The id in the frame's outer tag, or 0. */
static __rte_always_inline uint32_t
efa_learn_vlan(const struct rte_mbuf *pkt)
{
	rte_be16_t tag[2];

	if (!efa_frame_read(pkt, EFA_MACS_SIZE, tag, sizeof(tag)) || !efa_learn_is_tag(tag[0]))
		return 0;
	return rte_be_to_cpu_16(tag[1]) & RTE_ETHER_MAX_VLAN_ID;
}

static __rte_always_inline uint32_t
efa_learn_peer(uint64_t entry)
{
	return (entry >> EFA_LEARN_PEER_SHIFT) % EFA_MAX_PEERS;
}

static bool
efa_learn_replace(uint64_t *slot, uint64_t seen, uint64_t entry)
{
	return rte_atomic_compare_exchange_strong_explicit(
		EFA_ATOMIC(slot), &seen, entry, rte_memory_order_relaxed, rte_memory_order_relaxed);
}

uint32_t
efa_learn_find(struct efa_learnt *table, uint64_t mac, const struct rte_mbuf *pkt)
{
	const uint32_t vlan = (pkt->ol_flags & RTE_MBUF_F_TX_VLAN) != 0 ?
				      pkt->vlan_tci & RTE_ETHER_MAX_VLAN_ID :
				      efa_learn_vlan(pkt);
	const uint64_t *bucket = efa_learn_bucket(table, mac, vlan);
	const uint64_t key = efa_learn_make_key(mac, vlan);

	for (unsigned int i = 0; i < EFA_LEARN_BUCKET_SIZE; i++) {
		const uint64_t entry = EFA_LOAD(&bucket[i]);

		if (efa_learn_key(entry) == key && entry != 0)
			return efa_learn_peer(entry);
	}
	return EFA_MAX_PEERS;
}

static unsigned int
efa_learn_count_of_peer(const uint64_t *entries, uint32_t peer_id)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < EFA_LEARN_BUCKET_SIZE; i++)
		count += efa_learn_peer(entries[i]) == peer_id;
	return count;
}

/*
 * The MAC's own slot, or a free one. A full bucket gives up an entry of a peer that has two more
 * there than this one, so that a peer with countless MACs cannot keep out those of the others.
 */
static int
efa_learn_choose_slot(const uint64_t *entries, uint64_t key, uint32_t peer_id)
{
	unsigned int most = efa_learn_count_of_peer(entries, peer_id) + 1;
	int chosen = -1;

	for (int i = 0; i < EFA_LEARN_BUCKET_SIZE; i++)
		if (efa_learn_key(entries[i]) == key)
			return i;
	for (int i = 0; i < EFA_LEARN_BUCKET_SIZE; i++)
		if (entries[i] == 0)
			return i;
	for (int i = 0; i < EFA_LEARN_BUCKET_SIZE && most < EFA_LEARN_BUCKET_SIZE; i++) {
		unsigned int count = efa_learn_count_of_peer(entries, efa_learn_peer(entries[i]));

		if (count > most) {
			most = count;
			chosen = i;
		}
	}
	return chosen;
}

/* Make, move or renew an entry. False if there is no room. */
static __rte_noinline bool
efa_learn_add(uint64_t *bucket, uint64_t entry)
{
	const uint64_t mac = entry & EFA_MAC_BROADCAST;
	uint64_t entries[EFA_LEARN_BUCKET_SIZE];
	int slot;

	if (mac == 0 || (mac & EFA_MAC_GROUP_BIT) != 0)
		return true;
	do {
		for (unsigned int i = 0; i < EFA_LEARN_BUCKET_SIZE; i++)
			entries[i] = EFA_LOAD(&bucket[i]);
		slot = efa_learn_choose_slot(entries, efa_learn_key(entry), efa_learn_peer(entry));
		if (slot < 0)
			return false;
	} while (!efa_learn_replace(&bucket[slot], entries[slot], entry));
	return true;
}

/* As efa_learn_add(), but it writes nothing if the entry is there and fresh. */
static __rte_always_inline bool
efa_learn_note(struct efa_learnt *table, uint64_t mac, uint32_t vlan, uint32_t peer_id)
{
	const uint64_t entry = efa_learn_make_key(mac, vlan) | (uint64_t)peer_id
								       << EFA_LEARN_PEER_SHIFT;
	uint64_t *bucket = efa_learn_bucket(table, mac, vlan);

	for (unsigned int i = 0; i < EFA_LEARN_BUCKET_SIZE; i++)
		if (likely(EFA_LOAD(&bucket[i]) == entry))
			return true;
	return efa_learn_add(bucket, entry);
}

static __rte_noinline bool
efa_learn_note_tagged(struct efa_learnt *table, uint64_t mac, const struct rte_mbuf *pkt,
		      uint32_t peer_id)
{
	return efa_learn_note(table, mac, efa_learn_vlan(pkt), peer_id);
}

void
efa_learn_frames(struct efa_learnt *table, uint32_t peer_id, struct rte_mbuf *const *pkts,
		 uint32_t count, uint64_t *nb_refused)
{
	uint64_t known = 0;

	for (size_t i = 0; i < count; i++) {
		const uint64_t source_and_type =
			efa_learn_source_and_type(rte_pktmbuf_mtod(pkts[i], const void *));
		uint64_t mac;

		if (likely(source_and_type == known) ||
		    unlikely(pkts[i]->data_len < RTE_ETHER_HDR_LEN))
			continue;
		mac = source_and_type & EFA_MAC_BROADCAST;
		if (unlikely(efa_learn_is_tag((rte_be16_t)(source_and_type >> 48)))) {
			if (efa_learn_note_tagged(table, mac, pkts[i], peer_id))
				continue;
		} else if (likely(efa_learn_note(table, mac, 0, peer_id))) {
			known = source_and_type;
			continue;
		}
		efa_stat_add(nb_refused, 1);
	}
}

/* An lcore that changes an entry meanwhile has the later word. */
void
efa_learn_age(struct efa_learnt *table)
{
	for (size_t i = 0; i < RTE_DIM(table->entries); i++) {
		const uint64_t entry = EFA_LOAD(&table->entries[i]);

		if (entry != 0)
			efa_learn_replace(&table->entries[i], entry,
					  entry >> EFA_LEARN_AGE_SHIFT < EFA_LEARN_MAX_AGE ?
						  entry + (UINT64_C(1) << EFA_LEARN_AGE_SHIFT) :
						  0);
	}
}

void
efa_learn_forget_peer(struct efa_learnt *table, uint32_t peer_id)
{
	for (size_t i = 0; i < RTE_DIM(table->entries); i++) {
		const uint64_t entry = EFA_LOAD(&table->entries[i]);

		if (entry != 0 && efa_learn_peer(entry) == peer_id)
			efa_learn_replace(&table->entries[i], entry, 0);
	}
}
