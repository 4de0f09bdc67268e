/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_GRANT_H
#define EFA_GRANT_H

/* Granting peers their streams into our Rx queues. All of it needs the port's lock. */

#include "efa_rxq.h"

/* Offer a started queue to the peers, unless the link is off. It needs an announcement. */
void efa_grants_offer(struct efa_rxq_ctrl *ctrl);
/* Offer it no longer. Frames that are on their way are still taken. */
void efa_grants_withdraw(struct efa_rxq_ctrl *ctrl);
/* Free all its streams, once it has stopped. */
void efa_grants_clear(struct efa_rxq_ctrl *ctrl);

/* Match an admitted peer's grants to its Tx queues and our Rx queues. Says whether they changed. */
bool efa_grants_update(struct efa_port *port, struct efa_peer *peer);
void efa_grants_retire_all(struct efa_port *port, struct efa_peer *peer);
/* Grant the streams that were refused, where others have made room. */
void efa_grants_retry(struct efa_port *port);

/* Bring the queues' offers up to date. Says whether any has changed. */
bool efa_grants_update_offers(struct efa_port *port);
/* Revoke the grants that have been retired for long enough, and free the streams that have ended.
 */
void efa_grants_collect(struct efa_rxq_ctrl *ctrl, uint64_t now_ms);

#endif /* EFA_GRANT_H */
