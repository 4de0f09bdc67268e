/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_SESSION_H
#define EFA_SESSION_H

/* Private to peer/: the steps of a session. */

#include "common/efa_log.h"
#include "efa_peer.h"

/* After a session could not begin. */
#define EFA_RECALL_DELAY_MS 1000

#define EFA_PEER_LOG(level, peers, peer, format, ...)                                              \
	do {                                                                                       \
		char label_[EFA_PEER_LABEL_SIZE];                                                  \
		EFA_LOG(level, (peers)->hw->port_name, "peer %s " format,                          \
			efa_peer_label(peer, label_), __VA_ARGS__);                                \
	} while (0)

static inline void
efa_peer_bit_set(uint64_t *bits, const struct efa_peer *peer)
{
	bits[peer->id / 64] |= RTE_BIT64(peer->id % 64);
}

/* efa_peer.c */

/* Part from a peer, and ignore its address. */
void efa_peer_remove(struct efa_peers *peers, struct efa_peer *peer);

/* efa_path.c */

/* Give back the path of a peer that has nothing more to send. */
void efa_peer_release_path(struct efa_peers *peers, struct efa_peer *peer);

/* efa_session.c */

/* Begin a session with a peer that is down. */
int efa_session_begin(struct efa_peers *peers, struct efa_peer *peer);
/* Undo the admission, and go back to calling. */
void efa_session_dismiss(struct efa_peers *peers, struct efa_peer *peer, const char *why);
/* End the session, if there is one. */
void efa_session_end(struct efa_peers *peers, struct efa_peer *peer, const char *why,
		     bool tell_peer);
/* End it, and call this address no more. */
void efa_session_give_up_address(struct efa_peers *peers, struct efa_peer *peer, const char *why);
void efa_session_send_soon(struct efa_peers *peers, struct efa_peer *peer);
uint32_t efa_session_heartbeat_ms(const struct efa_peers *peers, const struct efa_peer *peer);
/* Call it for each message of the present session. */
void efa_session_hear(struct efa_peer *peer);
/* The admitted peer in whose present session a message was sent, or NULL. */
struct efa_peer *efa_session_of(const struct efa_peers *peers,
				const struct efa_message_header *header);

/* efa_ask.c */

/* Put our questions or our answers in the peer's outbox. Returns the size. */
size_t efa_ask_prepare(struct efa_peers *peers, struct efa_peer *peer,
		       const struct efa_message_header *header);
/* Take questions or answers. Returns 0, or as efa_asks_decode() does. */
int efa_ask_take(struct efa_peers *peers, const struct efa_channel_completion *completion);

/* efa_mac.c */

/*
 * Whether we know, of each peer that has a newcomer's MAC, if it still lives. If not, this asks.
 * The newcomer waits meanwhile, so that no frame for it goes to its dead predecessor once it is up.
 */
bool efa_mac_is_settled(struct efa_peers *peers, const struct efa_peer *newcomer,
			const struct rte_ether_addr *mac);
/* An admitted peer has taken this as its own MAC, or has it no longer. */
void efa_mac_count_claims(struct efa_peers *peers, const struct rte_ether_addr *mac);
/* Log the others that have this peer's MAC, and tell them all. */
void efa_mac_report_conflict(struct efa_peers *peers, struct efa_peer *peer);
/* The port of this name has our MAC. An empty name says that this has ended. */
void efa_mac_report_own_rival(struct efa_peers *peers, const char rival[EFA_NAME_SIZE]);

/* efa_names.c */

/* When the peer is next to be sent our names; UINT64_MAX if it needs none. */
uint64_t efa_names_due_at(const struct efa_peers *peers, const struct efa_peer *peer);
/* Put them in its outbox. Returns the size. */
size_t efa_names_prepare(struct efa_peers *peers, struct efa_peer *peer,
			 const struct efa_message_header *header, uint64_t now_ms);
/* Returns as efa_names_decode() does. */
int efa_names_take(struct efa_peers *peers, const struct efa_channel_completion *completion);

/* efa_admission.c */

void efa_admission_receive(struct efa_peers *peers,
			   const struct efa_channel_completion *completion);

#endif /* EFA_SESSION_H */
