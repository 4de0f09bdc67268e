/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_QUEUE_STATS_H
#define EFA_QUEUE_STATS_H

/*
 * What the data path counts. Whoever holds a queue's gate is the only writer, and the numbers never
 * fall: they belong to the port, and outlive the queue. failed[] is by enum efa_status.
 */

#include <stdint.h>

#include <rte_common.h>

#include "efa_status.h"

/* What one Tx or RDMA queue makes of a peer. A later value is worse. */
enum efa_peer_health {
	EFA_PEER_HEALTHY,
	EFA_PEER_BLOCKING, /* it has held the queue up for stall_timeout_ms, but is the only peer */
	EFA_PEER_STALLED,
};

struct efa_rx_stats {
	uint64_t packets __rte_cache_aligned; /* given to the application */
	uint64_t bytes;
	uint64_t messages;
	uint64_t notes;	     /* of messages */
	uint64_t duplicates; /* of messages */
	uint64_t credits;    /* sent */
	uint64_t credit_errors;
	uint64_t nombuf;     /* buffers that the pool could not give */
	uint64_t reordered;  /* held until earlier frames had come */
	uint64_t gaps;	     /* frames that were flagged, as frames before them were lost */
	uint64_t gap_frames; /* frames that senders have reported lost */
	uint64_t bad_cksum;  /* of packets, those flagged for a bad checksum */
	uint64_t unlearnt;   /* of packets, those whose source found the table of MACs full */
	/* Frames that arrived and were dropped. */
	uint64_t drop_unknown_sender; /* of no granted stream or raw peer */
	uint64_t drop_bad_length;     /* shorter than a header, or above the MTU */
	uint64_t drop_malformed;      /* messages that break the protocol, whatever they hold */
	uint64_t drop_orphan;	      /* a fragment of it was lost */
	uint64_t drop_filtered;	      /* for another MAC or VLAN */
	uint64_t drop_stopped;	      /* unread when the queue stopped */
	uint64_t failed[EFA_STATUS_COUNT];
};

struct efa_tx_stats {
	uint64_t packets __rte_cache_aligned; /* taken to be sent; a flooded frame is one */
	uint64_t bytes;
	uint64_t messages;
	uint64_t notes;	       /* of messages */
	uint64_t resent;       /* of messages */
	uint64_t credits;      /* received */
	uint64_t header_bytes; /* that packs and notes add */
	uint64_t flooded;      /* of packets, those sent to more than one peer */
	uint64_t flood_copies; /* sends beyond the first of each flooded frame */
	uint64_t flood_bytes;  /* bytes in those */
	uint64_t filtered;     /* floods that no peer takes, which is no error */
	uint64_t copied;       /* frames that had to be copied */
	uint64_t tso; /* frames that were sent as TCP segments; packets counts the segments */
	uint64_t short_bursts; /* bursts that took fewer frames than they were given */
	/* Frames, or single copies of a flooded frame, that were dropped. */
	uint64_t drop_no_peer;	     /* there was nobody to send to */
	uint64_t drop_peer_departed; /* for a departed peer's MAC */
	uint64_t drop_queue_stopped; /* the peer's Rx queue was stopped */
	uint64_t drop_too_long;	     /* above the peer's limit */
	uint64_t drop_malformed;     /* shorter than a header, or lengths that disagree */
	uint64_t drop_offload;	     /* asked for what the queue or the frame does not allow */
	uint64_t drop_slow_peer;
	uint64_t drop_stalled_peer;
	uint64_t drop_failed;  /* its send failed, and could not be tried again */
	uint64_t drop_stopped; /* unfinished when the queue stopped */
	uint64_t failed[EFA_STATUS_COUNT];
};

/* Operations are counted when they complete. */
struct efa_rdma_op_stats {
	uint64_t ops;
	uint64_t bytes;
	uint64_t errors;
};

struct efa_rdma_stats {
	/* By enum rte_pmd_efa_rdma_kind: reads, writes, and immediates received. */
	struct efa_rdma_op_stats by_kind[3] __rte_cache_aligned;
	uint64_t short_bursts;
	uint64_t refused;  /* of the errors, those that never reached the device */
	uint64_t canceled; /* of the errors, those unfinished when the queue stopped */
	uint64_t failed[EFA_STATUS_COUNT];
};

#endif /* EFA_QUEUE_STATS_H */
