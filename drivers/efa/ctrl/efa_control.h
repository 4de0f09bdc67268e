/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_CONTROL_H
#define EFA_CONTROL_H

/* The control thread, which keeps the queues in step with the peers, and the port's events. */

#include "efa_port.h"

/* efa_control.c */

extern const struct efa_peer_ops efa_control_peer_ops;

int efa_control_start(struct efa_port *port);
void efa_control_stop(struct efa_port *port);

/* efa_health.c: these need the port's lock. */

/* If it is time to, look for a failure and raise its event. Each is raised once. */
void efa_health_check(struct efa_port *port, uint64_t now_ms);
/* Have the event raised again for queue pairs that are still in the error state. */
void efa_health_forget_reports(struct efa_port *port);

/* efa_event.c: events are queued under the port's lock, and delivered by EAL's interrupt thread. */

void efa_event_raise(struct efa_port *port, enum rte_eth_event_type type);
void efa_event_raise_peer(struct efa_port *port, const struct efa_peer *peer);
/* Try again, if EAL had no memory for the call. */
void efa_events_schedule(struct efa_port *port);
/* Once nothing raises any more. It waits for a callback that is running in another thread. */
void efa_events_cancel(struct efa_port *port);

/* efa_describe.c: what the public calls and telemetry tell of a port and its peers. */

/* These take the port's lock, and work in any process. */
void efa_port_describe(struct efa_port *port, struct rte_pmd_efa_info *info);
int efa_rxq_describe_address(struct efa_port *port, uint16_t id, char address[EFA_ADDR_STRLEN]);
/* It takes the port's lock. Returns how many there are. */
unsigned int efa_peers_describe(struct efa_port *port, struct rte_pmd_efa_peer_info *peers,
				unsigned int size);
/* These need the port's lock. */
uint64_t efa_peer_rx_frames(const struct efa_port *port, const struct efa_peer *peer);
void efa_peer_describe(const struct efa_port *port, const struct efa_peer *peer,
		       struct rte_pmd_efa_peer_info *info);

#endif /* EFA_CONTROL_H */
