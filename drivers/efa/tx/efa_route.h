/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_ROUTE_H
#define EFA_ROUTE_H

/* Where frames go: a table that the control path builds, and that all of a port's Tx queues read.
 */

#include "common/efa_stream.h"
#include "common/efa_table.h"
#include "l2/efa_learn.h"

struct efa_tx_peer;
struct efa_tx_stream;

/* Which floods a peer takes, besides broadcasts. Zeros take all. */
struct efa_flood_filter {
	bool only_listed[2]; /* by the MAC's group bit */
	uint16_t nb_macs;
	uint64_t summary; /* efa_flood_bit() of each listed MAC, which spares most searches */
	uint64_t macs[EFA_MAX_MACS + EFA_MAX_GROUPS];
};

static inline uint64_t
efa_flood_bit(uint64_t mac)
{
	return UINT64_C(1) << ((mac * UINT64_C(0x9e3779b97f4a7c15)) >> 58);
}

static inline bool
efa_flood_passes(const struct efa_flood_filter *filter, uint64_t mac)
{
	return !filter->only_listed[mac & EFA_MAC_GROUP_BIT] || mac == EFA_MAC_BROADCAST ||
	       ((filter->summary & efa_flood_bit(mac)) != 0 &&
		efa_mac_is_listed(filter->macs, filter->nb_macs, mac));
}

/* The way to one peer. It does not change: the control path replaces it. */
struct efa_route {
	/* By Tx queue: the stream that all frames take, or NULL if they take none or several. */
	struct efa_tx_stream *only[EFA_MAX_TX_QUEUES];
	struct efa_toeplitz *toeplitz; /* NULL without RSS */
	uint16_t max_message;	       /* that this port's device sends */
	uint16_t max_frame;
	uint16_t max_vlan_frame;
	uint32_t version;	    /* no other route to this peer has it */
	uint32_t grant_deadline_ms; /* by efa_lcore_ms(): frames wait for a missing grant until then
				     */
	uint16_t ah_handle;
	uint8_t nb_rx_queues;
	bool raw;
	bool departed;
	bool drops;    /* frames, when the peer is slow */
	bool starting; /* it has Rx queues, and has yet to start one */
	struct efa_rss rss;
	struct efa_rx_offer rx[EFA_MAX_RX_QUEUES];
	uint16_t first_windows[EFA_MAX_TX_QUEUES]; /* the credit that a new grant comes with */
	struct efa_tx_peer
		*peers[EFA_MAX_TX_QUEUES]; /* NULL for a Tx queue that has never started */
	struct efa_flood_filter floods;

	/* The control path's. */
	struct efa_peer_tx *owner;
	uint32_t refs;
	bool has_stream;

	uint16_t tags[]; /* nb_rx_queues for each Tx queue: see efa_route_tag() */
};

struct efa_mac_entry {
	uint64_t mac;		 /* EFA_MAC_NONE if the entry is free */
	struct efa_route *route; /* NULL if it is free, or several peers have added the MAC */
};

#define EFA_MAC_NONE UINT64_MAX

struct efa_routes {
	struct efa_mac_entry *macs; /* open addressing, at most a quarter full */
	size_t mac_mask;
	struct efa_learnt *learnt; /* NULL unless the port learns, and has several peers */
	struct efa_route *
		*by_peer_id; /* for credit and learnt MACs; NULL for a peer that is not up */
	uint32_t id_limit;
	uint32_t refs;	  /* the control path's */
	bool has_filters; /* some peer that is up does not take every flood */
	uint32_t nb_up;
	uint32_t nb_routes;
	struct efa_route *routes[]; /* to the peers that are up, and then to departed ones */
};

/* One Tx queue's hold on the table. */
struct efa_routes_version {
	struct efa_table_version version;
	struct efa_routes *routes;
};

/* Which Rx queue a Tx queue's frames go to, unless their hash says otherwise. */
static inline unsigned int
efa_route_default_rx_queue(const struct efa_route *route, unsigned int tx)
{
	return route->rss.types != 0 || route->nb_rx_queues == 0 ? 0 : tx % route->nb_rx_queues;
}

/* Which Rx queue a frame goes to. */
static __rte_always_inline unsigned int
efa_route_pick_rx_queue(const struct efa_route *route, unsigned int tx, const struct rte_mbuf *pkt)
{
	uint32_t hash;

	if (route->rss.types != 0 && efa_frame_hash(pkt, route->rss.types, route->toeplitz, &hash))
		return route->rss.reta[hash % EFA_RSS_RETA_SIZE];
	return efa_route_default_rx_queue(route, tx);
}

/* The tag that the peer has granted for a stream; 0 if none. */
static inline uint16_t
efa_route_tag(const struct efa_route *route, unsigned int tx, unsigned int rx)
{
	return rx < route->nb_rx_queues ? route->tags[tx * route->nb_rx_queues + rx] : 0;
}

/*
 * The MAC's entry, or the free one where it would be. rte_hash would cost more than all the rest of
 * a send.
 */
static __rte_always_inline struct efa_mac_entry *
efa_routes_find(const struct efa_routes *routes, uint64_t mac)
{
	size_t i = (mac * UINT64_C(0x9e3779b97f4a7c15)) >> 48;

	for (;; i++) {
		struct efa_mac_entry *entry = &routes->macs[i & routes->mac_mask];

		if (likely(entry->mac == mac))
			return entry;
		if (entry->mac == EFA_MAC_NONE)
			return entry;
	}
}

/* Points to the route to the peer that has sent from the MAC in that VLAN; or else is `otherwise`.
 */
static __rte_always_inline struct efa_route *const *
efa_routes_find_learnt(const struct efa_routes *routes, uint64_t mac, const struct rte_mbuf *pkt,
		       struct efa_route *const *otherwise)
{
	uint32_t peer_id;

	if (routes->learnt == NULL || (mac & EFA_MAC_GROUP_BIT) != 0)
		return otherwise;
	peer_id = efa_learn_find(routes->learnt, mac, pkt);
	return peer_id < routes->id_limit && routes->by_peer_id[peer_id] != NULL ?
		       &routes->by_peer_id[peer_id] :
		       otherwise;
}

/* Points to the route to the peer that has announced the MAC, or else sent from it; or to NULL. */
static __rte_always_inline struct efa_route *const *
efa_routes_look_up(const struct efa_routes *routes, uint64_t mac, const struct rte_mbuf *pkt)
{
	struct efa_route *const *route = &efa_routes_find(routes, mac)->route;

	return likely(*route != NULL) ? route : efa_routes_find_learnt(routes, mac, pkt, route);
}

#endif /* EFA_ROUTE_H */
