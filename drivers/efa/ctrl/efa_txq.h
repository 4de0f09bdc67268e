/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_TXQ_H
#define EFA_TXQ_H

/* A Tx queue, as the control path sees it. */

#include "datapath/efa_tx.h"
#include "efa_queue.h"

/* In DPDK's memory, where a secondary process reads its settings. */
struct efa_txq_ctrl {
	struct efa_queue base;
	struct rte_eth_txconf conf;
	uint64_t counter_at_start;

	/* For efa_route_build.c, under the port's lock. */
	LIST_HEAD(, efa_tx_stream) streams;
	bool too_small_reported;

	struct efa_txq txq __rte_cache_aligned;
};

/* efa_txq.c */

int efa_txq_setup(struct efa_port *port, uint16_t id, uint16_t nb_desc, int socket,
		  const struct rte_eth_txconf *conf);
/* Does nothing if the queue is not set up. */
void efa_txq_release(struct rte_eth_dev *dev, uint16_t id);
/*
 * Before the stop of a queue that may have sent: wait for its sends until the deadline, end the
 * queue pair, and free the rest. Not under the port's lock, since an external buffer's callback is
 * the application's.
 */
void efa_txq_halt(struct efa_txq_ctrl *ctrl, uint64_t deadline_ms);
/* These need the port's lock, and efa_announce() after them. */
int efa_txq_start(struct efa_txq_ctrl *ctrl);
void efa_txq_stop(struct efa_txq_ctrl *ctrl);

/* efa_route_build.c: these need the port's lock. */

/* Give a started queue new routes. */
int efa_routes_publish(struct efa_txq_ctrl *ctrl);
/* Whether the latest routes lead to any stream. */
bool efa_routes_lead_anywhere(const struct efa_txq_ctrl *ctrl);
/* Free the routes and streams that the lcore has finished with. */
void efa_routes_collect(struct efa_txq_ctrl *ctrl);
/* Free them all, once the queue has stopped. */
void efa_routes_clear(struct efa_txq_ctrl *ctrl);

/* The stream's peer, unless it has been forgotten. */
struct efa_peer *efa_tx_stream_peer(const struct efa_port *port,
				    const struct efa_tx_stream *stream);
void efa_tx_stream_add_totals(const struct efa_tx_stream *stream, struct efa_peer_totals *totals);

#endif /* EFA_TXQ_H */
