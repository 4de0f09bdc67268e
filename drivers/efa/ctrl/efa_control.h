/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_CONTROL_H
#define EFA_CONTROL_H

/* The port's two threads and their chores, its events, and its description. */

#include "efa_port.h"

/* efa_control.c */

extern const struct efa_peer_ops efa_control_peer_ops;

int efa_control_start(struct efa_port *port);
void efa_control_stop(struct efa_port *port);

/* efa_admin.c */

int efa_admin_start(struct efa_port *port);
/* After efa_control_stop(). */
void efa_admin_stop(struct efa_port *port);

/* efa_health.c: these take the locks. */

/* Look for a failure and raise its event. Each is raised once. */
void efa_health_check(struct efa_port *port);
/* Have the event raised again for queue pairs that are still in the error state. */
void efa_health_forget_reports(struct efa_port *port);

/* efa_reading.c: these need the port's lock. */

/* See how each Rx queue's reading has gone, and end the streams of senders that have left. */
void efa_reading_tick(struct efa_port *port, uint64_t now_ms);
/* Fill in the answer about the stream that it names. False if the peer has no such stream. */
bool efa_reading_answer(struct efa_port *port, const struct efa_peer *peer,
			struct efa_answer *answer);

/* efa_backlog.c: these need the port's lock, but for the last. */

/* Visit the Tx queues that have work and no bursts. Returns when to look again, or UINT64_MAX. */
uint64_t efa_backlogs_look(struct efa_port *port, uint64_t now_us);
void efa_backlog_look_soon(struct efa_txq_ctrl *ctrl);
/* Pass the Tx queues' questions to the peers, and a peer's answer back. */
void efa_backlogs_ask(struct efa_port *port);
void efa_backlog_take_answer(struct efa_port *port, const struct efa_peer *peer,
			     const struct efa_answer *answer);
/* With their gates held: send for as long as the peers go on reading. It frees no mbuf. */
void efa_backlogs_drain(struct efa_txq *const *txqs, unsigned int count);

/* efa_exit.c */

/* Have the port's backlogs drained at exit(), or no longer. */
void efa_exit_watch(const struct efa_port *port, bool is_open);

/* efa_stall.c */

/* Take note of the stalls that the queues have found. It needs the lock. */
void efa_stalls_check(struct efa_port *port);
/* Log the peers that read, but hold their sender up. It needs the lock. */
void efa_slow_peers_check(struct efa_port *port, uint64_t now_ms);

/* efa_event.c: events are queued under the port's lock, and delivered by EAL's interrupt thread. */

void efa_event_raise(struct efa_port *port, enum rte_eth_event_type type);
void efa_event_raise_peer(struct efa_port *port, const struct efa_peer *peer);
/* Try again, if EAL had no memory for the call. */
void efa_events_schedule(struct efa_port *port);
/* Once nothing raises any more. It waits for a callback that is running in another thread. */
void efa_events_cancel(struct efa_port *port);

/* efa_describe.c: what the public calls and telemetry tell of a port and its peers. */

/* These take no lock, and work in any process. */
void efa_port_describe(struct efa_port *port, struct rte_pmd_efa_info *info);
int efa_rxq_describe_address(struct efa_port *port, uint16_t id, char address[EFA_ADDR_STRLEN]);
/* These take the port's lock. The second returns how many there are. */
int efa_peer_describe_stats(struct efa_port *port, uint16_t id,
			    struct rte_pmd_efa_peer_stats *stats);
unsigned int efa_peers_describe(struct efa_port *port, struct rte_pmd_efa_peer_info *peers,
				unsigned int size);
/* These need the port's lock. */
struct efa_peer_totals efa_peer_totals(const struct efa_port *port, const struct efa_peer *peer);
uint64_t efa_peer_rx_frames(const struct efa_port *port, const struct efa_peer *peer);
void efa_peer_describe(const struct efa_port *port, const struct efa_peer *peer,
		       struct rte_pmd_efa_peer_info *info);

#endif /* EFA_CONTROL_H */
