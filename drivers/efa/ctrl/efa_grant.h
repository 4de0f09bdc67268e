/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_GRANT_H
#define EFA_GRANT_H

/* Granting peers their streams into our Rx queues. All of it needs the port's lock. */

#include "efa_rxq.h"

/* Offer a queue that has just started. */
void efa_grants_begin(struct efa_rxq_ctrl *ctrl);
/* The part of that which efa_grants_withdraw() undoes. It does nothing while the link is off. */
void efa_grants_offer(struct efa_rxq_ctrl *ctrl);
/* Offer it no longer. Frames that are on their way are still taken. */
void efa_grants_withdraw(struct efa_rxq_ctrl *ctrl);

/* Match an admitted peer's grants to its Tx queues and our Rx queues. Says whether they changed. */
bool efa_grants_update(struct efa_port *port, struct efa_peer *peer);
void efa_grants_retire_all(struct efa_port *port, struct efa_peer *peer);

/* Grant the streams that were refused, where others have made room. */
void efa_grants_retry(struct efa_port *port);
/* Work out anew how many frames each queue may hold, if other ports' queues have started. */
bool efa_grants_review_budgets(struct efa_port *port);
/* Share each queue's room for held frames among its streams. Says whether any share changed. */
bool efa_grants_balance(struct efa_port *port);
/* Revoke the grants that have been retired for long enough. */
void efa_grants_revoke(struct efa_port *port, uint64_t now_ms);

#endif /* EFA_GRANT_H */
