/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_ROUTE_H
#define EFA_ROUTE_H

/* Where a Tx queue sends: tables from the control path, and the streams that they lead to. */

#include <sys/queue.h>

#include "common/efa_stream.h"
#include "efa_table.h"

/* The sending end of a stream. Frames are numbered from 0, and the number never wraps. */
struct efa_tx_stream {
	/* The lcore's. */
	uint64_t sent;
	uint64_t limit;	 /* sent may rise to this before oldest is looked at again */
	uint64_t oldest; /* every frame before it has completed */
	/* Fixed: the parts of a send entry. */
	uint64_t ctrl;
	uint64_t imm_ah;
	uint64_t qkey;
	uint32_t seq_mask; /* where the immediate has the frame's number; 0 for a raw peer */
	/* The control path changes these at any time. */
	uint32_t tx_window; /* how far sent may be ahead of oldest */
	uint32_t max_payload;
	uint32_t max_vlan_frame;

	/* The lcore's, for a stream that has filled its window. */
	uint64_t blocked_at; /* the value of oldest, plus one */
	uint64_t blocked_since;
	uint32_t oldest_posted_at;
	bool lagging;
	uint64_t stalled_at; /* blocked_at, once it has been there for a whole timeout */
	uint64_t dropped;
	uint64_t errors;

	/* The control path's. */
	LIST_ENTRY(efa_tx_stream) link;
	struct efa_ah *ah;
	uint64_t peer_key;
	uint64_t admission;
	uint32_t refs; /* tables that lead to it */
	uint16_t peer_id;

	/* By frame number: 1 once that frame has completed, until oldest passes it. */
	uint8_t done[EFA_WINDOW] __rte_cache_aligned;
};

/* Whether the stream has completed nothing for a whole timeout, and nothing since. */
static inline bool
efa_tx_stream_is_stalled(const struct efa_tx_stream *stream)
{
	uint64_t oldest = EFA_LOAD(&stream->oldest);

	return EFA_LOAD(&stream->stalled_at) == oldest + 1 &&
	       EFA_LOAD(&stream->done[oldest % EFA_WINDOW]) == 0;
}

/* One peer that is up. */
struct efa_route {
	/* With RSS one for each of its Rx queues, else just one. NULL for a stopped queue. */
	struct efa_tx_stream **streams;
	uint16_t nb_streams;
	uint16_t peer_id;
	struct efa_rss rss;
};

struct efa_mac_entry {
	uint64_t mac;		       /* EFA_MAC_NONE if the entry is free */
	struct efa_tx_stream *stream;  /* if all its frames take this one */
	const struct efa_route *route; /* NULL for a departed peer */
	uint64_t admission;
};

#define EFA_MAC_NONE UINT64_MAX

struct efa_routes {
	struct efa_table_version version;
	struct efa_tx_stream *only; /* if every frame takes this one */
	struct efa_mac_entry *macs; /* open addressing, at most a quarter full */
	size_t mac_mask;
	uint32_t nb_routes;
	uint32_t nb_streams;
	struct efa_route *routes; /* by rising peer id */
	struct efa_tx_stream **streams;
};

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

		if (likely(entry->mac == mac) || entry->mac == EFA_MAC_NONE)
			return entry;
	}
}

#endif /* EFA_ROUTE_H */
