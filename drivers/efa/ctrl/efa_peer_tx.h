/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_PEER_TX_H
#define EFA_PEER_TX_H

/* Sending to peers, as the control path sees it. All of it needs the port's lock. */

#include "efa_txq.h"

/* What all the Tx queues have for one peer. It lasts until the last of them has finished with it.
 */
struct efa_peer_tx {
	LIST_ENTRY(efa_peer_tx) link;
	struct efa_peer *peer;	 /* NULL once it has been forgotten */
	struct efa_ah *ah;	 /* held for as long as a send may use it */
	struct efa_route *route; /* the latest */
	uint32_t nb_routes;	 /* that exist */
	uint32_t nb_live_routes; /* of those, the ones that can be sent on */
	uint32_t route_version;
	uint32_t tx_epoch; /* the port's last, when the route was made */
	uint32_t grant_deadline_ms;
	bool awaits_grant;
	bool has_started; /* an Rx queue */
	struct efa_tx_peer *queues[EFA_MAX_TX_QUEUES];
};

/* efa_peer_tx.c */

/* The route to a peer that is reachable or has departed, with a reference; NULL for lack of memory.
 */
struct efa_route *efa_route_get(struct efa_port *port, struct efa_peer *peer);
void efa_route_put(struct efa_route *route);
/* Whether frames are dropped when the peer is slow. */
bool efa_peer_drops(const struct efa_port *port, const struct efa_peer *peer);
/* For how long it has made bursts short, over all Tx queues. */
uint64_t efa_peer_blocked_us(const struct efa_peer *peer);
void efa_peer_tx_forget(struct efa_peer *peer);
/* Forget what a Tx queue had in flight, whatever state it is in. Its next frames follow a gap. */
void efa_peer_txs_reset(struct efa_port *port, unsigned int tx);
/* Free what departed peers had, once their sends have ended. */
void efa_peer_txs_collect(struct efa_port *port);

/* efa_route_build.c */

/* Give the started queues the routes to the present peers. */
int efa_routes_publish(struct efa_port *port);
/* Whether the latest routes lead to any stream. */
bool efa_routes_lead_anywhere(const struct efa_port *port);
/* Free the routes that the queue's lcore has finished with. */
void efa_routes_collect(struct efa_txq_ctrl *ctrl);
/* Take all routes from a queue that is stopping. */
void efa_routes_withdraw(struct efa_txq_ctrl *ctrl);
/* routes may be NULL. */
void efa_routes_put(struct efa_routes *routes);

#endif /* EFA_PEER_TX_H */
