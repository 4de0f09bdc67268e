/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_PEER_H
#define EFA_PEER_H

/*
 * Who is on the segment. efa_peer.c keeps the table, efa_session.c talks to those in it, and
 * efa_admission.c acts on what they say. The caller serialises all calls.
 */

#include <sys/queue.h>

#include "common/efa_time.h"
#include "efa_channel.h"
#include "rendezvous/efa_rendezvous.h"

enum efa_peer_phase {
	EFA_PEER_DOWN,
	EFA_PEER_CALLING,  /* it has not yet answered this session */
	EFA_PEER_ADMITTED, /* it has answered, but not yet acted on our state */
	EFA_PEER_UP,
};

/* What Rx and RDMA queues count by peer id. */
struct efa_peer_totals {
	uint64_t rx_frames;
	uint64_t rdma_ops;
	uint64_t rdma_errors;
};

/* Whether a peer answers promptly. It is asked only while another has the same MAC. */
struct efa_mac_probe {
	uint64_t sent_ms;
	uint64_t alive_ms; /* when the last probe that it has answered was sent */
	uint32_t serial;   /* whose ack is the answer; 0 if none is awaited */
	bool is_contested;
	bool is_overdue;
};

/* What lasts from the first call to the peer's departure. */
struct efa_session {
	uint64_t id;
	uint64_t heard_ms;	/* its last sign of life, or later if it has been given more time */
	uint64_t message_ms;	/* its last message */
	uint64_t asked_ms;	/* our first ask since then; or 0 */
	uint64_t full_since_ms; /* since when its control ring has refused our sends; or 0 */
	uint64_t full_at_ms;	/* when it last did */
	uint64_t send_at_ms;
	uint64_t frames_seen; /* UINT64_MAX unless the peer has been quiet */
	uint32_t serial;
	uint32_t acked;
	uint32_t up_serial; /* its ack makes the peer up */
	uint32_t remote_serial;
	uint32_t retry_ms;
	uint32_t names_sent_after; /* the changes that it was last sent, by their versions */
	uint32_t names_sent;
	uint32_t doubt_serial; /* a look-up waits for its ack, as a sign of life */
	uint32_t names_retry_ms;
	uint64_t names_at_ms;
	uint16_t probes;
	uint8_t refusals;   /* sends in a row that found no queue pair */
	uint8_t last_sent;  /* the kind of message, as they take turns */
	bool ack_timed_out; /* so nobody waits for its acks until it sends one */
	bool has_asks;
	bool owes_answers;
	bool has_answered_last;
	struct efa_mac_probe mac_probe;
	struct efa_asks to_ask;
	struct efa_asks to_answer;
	struct efa_grants ours;
	struct efa_grants theirs;
};

/* A port's named regions. */
struct efa_region_names {
	struct efa_region_name *slots;
	unsigned int nb_slots;
	uint64_t changed_ms; /* of a peer's */
	struct efa_siblings siblings;
};

struct efa_peer {
	struct efa_addr addr;
	LIST_ENTRY(efa_peer) bucket_link;
	char name[EFA_ENDPOINT_STRLEN]; /* as the user gave it; empty if it called us */
	uint16_t id;
	enum efa_peer_phase phase;
	uint64_t key;	    /* unique to this record */
	uint64_t admission; /* unique to its latest admission, and rising; 0 if it has had none */
	uint64_t down_since_ms;
	uint64_t last_heard_ms; /* 0 if never */
	uint64_t recall_at_ms;	/* after a session could not begin */
	uint64_t remote_session;
	struct efa_session *session; /* NULL while down, and for a raw peer */
	/*
	 * Its path: an address handle and an outbox. Making them takes firmware calls, so a session
	 * waits for efa_peer_set_path().
	 */
	struct efa_ah *ah;
	struct efa_buffer outbox;
	struct efa_message_header pending_goodbye; /* still to be sent, if .goodbye */
	uint32_t sending_size; /* of the one message that the device holds, or 0 */
	enum efa_status last_status;
	bool raw;
	bool named;   /* by its address, so it is called for as long as it takes */
	bool dialled; /* by rendezvous, which is asked again when it is lost */
	bool removed;
	bool error_logged; /* its silence, or its lack of an address handle */
	bool refusal_logged;
	bool mac_taken; /* by a later peer */
	struct efa_port_state state;
	struct efa_region_names *names; /* the latest that have come, or NULL */

	/* The upper layer's. */
	struct efa_peer_totals totals; /* what to add to the queues' present counts */
	struct efa_peer_tx *tx;
	uint64_t rdma_errors_seen; /* by the last look-up */
	uint64_t blocked_us_seen;  /* at the last look for slow peers */
	bool slowness_logged;
	uint8_t health;
	bool route_stale;
};

/* Written with efa_stat_add(). */
struct efa_control_stats {
	uint64_t tx_messages; /* completed without error */
	uint64_t tx_bytes;
	uint64_t rx_messages; /* the bad ones too */
	uint64_t rx_bytes;
	uint64_t rx_malformed;
	uint64_t rx_oversized;
	uint64_t rx_bad_version;
	uint64_t rx_rate_limited;
	uint64_t rx_refused; /* from a removed peer, or with no room in the table */
	uint64_t rx_errors;
	uint64_t tx_failed[EFA_STATUS_COUNT];
	uint64_t tx_asks;
	uint64_t peer_ups;
	uint64_t peer_downs;
	uint64_t peer_stalls;
	uint64_t peer_refusals;
	uint64_t mac_conflicts;
	uint64_t ah_errors;
	uint64_t streams_refused; /* an Rx queue had no stream id left */
	struct efa_rendezvous_stats rendezvous;
};

/* How the upper layer learns of changes. */
struct efa_peer_ops {
	/* An admitted peer's state or grants are new. */
	void (*updated)(void *arg, struct efa_peer *peer);
	/* An admitted peer's session is about to end. */
	void (*leaving)(void *arg, struct efa_peer *peer);
	/* It has come up, or is up no longer. */
	void (*up_or_down)(void *arg, struct efa_peer *peer);
	/* Its record has just been made. */
	void (*created)(void *arg, struct efa_peer *peer);
	/* Its record is about to be freed. */
	void (*forgotten)(void *arg, struct efa_peer *peer);
	/* Fill in the answer about the stream that it names. False if there is no such stream. */
	bool (*answer)(void *arg, const struct efa_peer *peer, struct efa_answer *answer);
	/* It has answered about one of our streams. */
	void (*answered)(void *arg, const struct efa_peer *peer, const struct efa_answer *answer);
	/* There is work for efa_peers_next_pathless() or efa_peers_take_outbox(). */
	void (*paths_changed)(void *arg);
	/* A number that changes while frames from the peer arrive. */
	uint64_t (*frames_from)(void *arg, const struct efa_peer *peer);
};

/* Senders of another version are logged up to this many, as their addresses may be made up. */
#define EFA_MAX_LOGGED_VERSIONS 32

/* What the program has said about the ports of one name, whether or not there is one now. */
struct efa_rule {
	LIST_ENTRY(efa_rule) link;
	char name[EFA_NAME_SIZE];
	bool is_removed;
	uint8_t policy; /* enum rte_pmd_efa_peer_policy */
};

struct efa_peers {
	struct efa_adapter *hw;
	const struct efa_peer_ops *ops;
	void *ops_arg;
	struct efa_addr self;
	struct efa_port_state local;
	struct efa_region_names names; /* of the version that local gives */
	struct efa_channel channel;
	struct efa_rendezvous *rendezvous;
	LIST_HEAD(, efa_rule) rules;
	uint64_t next_number; /* for keys, sessions and admissions */
	struct efa_rate_limit message_rate;
	struct efa_rate_limit newcomer_rate;
	/* The senders that the log has named for speaking another version. */
	struct efa_addr other_versions[EFA_MAX_LOGGED_VERSIONS];
	unsigned int nb_other_versions;
	struct efa_control_stats *stats;
	bool closing;
	bool is_probing;		  /* efa_macs_probe() may have work */
	char logged_rival[EFA_NAME_SIZE]; /* the port that has our MAC */
	bool is_inviting;		  /* the user has named a peer, or the port listens */
	uint16_t id_limit;		  /* above every id in use */
	struct efa_peer *table[EFA_MAX_PEERS];
	LIST_HEAD(, efa_peer) buckets[EFA_MAX_PEERS]; /* by address */
	/*
	 * So that an event costs the same however many peers there are. Each has a bit for each id.
	 */
	uint64_t due[EFA_MAX_PEERS / 64]; /* it may have something to send */
	uint64_t awaiting_path[EFA_MAX_PEERS / 64];
	uint64_t scanned_ms; /* when all were last looked at, for what time has made due */
	uint64_t scan_at_ms;
	unsigned int nb_spare_outboxes;
	struct efa_buffer spare_outboxes[EFA_MAX_PEERS + 1];
};

static inline struct efa_peer *
efa_peer_from(const struct efa_peers *peers, unsigned int id)
{
	for (; id < peers->id_limit; id++)
		if (peers->table[id] != NULL)
			return peers->table[id];
	return NULL;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): peer is a name to declare */
#define EFA_FOREACH_PEER(peer, peers)                                                              \
	for (struct efa_peer *peer = efa_peer_from(peers, 0); (peer) != NULL;                      \
	     (peer) = efa_peer_from(peers, (peer)->id + 1u))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Frames may go to it. That is a moment before it is up, so that we can answer its first frame. */
static inline bool
efa_peer_is_reachable(const struct efa_peer *peer)
{
	return peer->phase == EFA_PEER_UP ||
	       (peer->phase == EFA_PEER_ADMITTED && peer->session->acked != 0);
}

/* It has a started Rx queue, and its link is not set down. */
static inline bool
efa_peer_receives(const struct efa_peer *peer)
{
	for (unsigned int id = 0; id < peer->state.nb_rx_queues; id++)
		if (peer->state.rx[id].addr.qkey != 0)
			return true;
	return false;
}

/* It was on the segment and is not now. */
static inline bool
efa_peer_has_departed(const struct efa_peer *peer)
{
	return peer->admission != 0 && !efa_peer_is_reachable(peer);
}

/* The table: efa_peer.c. The caller fills in peers->local. */

int efa_peers_init(struct efa_peers *peers, struct efa_adapter *hw, struct efa_control_stats *stats,
		   int wake_fd, const struct efa_peer_ops *ops, void *ops_arg);
/* Says goodbye, for a bounded time. */
void efa_peers_fini(struct efa_peers *peers);
/* Take a new address, after the control queue pair has failed, and call everybody again. */
int efa_peers_renew(struct efa_peers *peers);

int efa_peers_add(struct efa_peers *peers, const struct efa_peer_name *name);
int efa_peers_add_raw(struct efa_peers *peers, const struct efa_addr *addr);
int efa_peers_remove(struct efa_peers *peers, const struct efa_peer_name *name);
struct efa_peer *efa_peers_find(const struct efa_peers *peers, const struct efa_addr *addr);
/* A record that is down; NULL if there is no room. */
struct efa_peer *efa_peers_create(struct efa_peers *peers, const struct efa_addr *addr);
/* Call those that rendezvous has found. */
void efa_peers_take_dialled(struct efa_peers *peers);
/* Forget those that left long ago. Returns whether a departed MAC went with them. */
bool efa_peers_expire(struct efa_peers *peers, uint64_t now_ms);

/* For the log: the peer's own name if it has told us one, and how we reach it. Returns text. */
#define EFA_PEER_LABEL_SIZE (EFA_NAME_SIZE + EFA_ENDPOINT_STRLEN + 3)
char *efa_peer_label(const struct efa_peer *peer, char text[EFA_PEER_LABEL_SIZE]);

/* Peers by their own names: efa_rule.c. */

/* Of the peers that are up and have the name, the one that started last; or NULL. */
struct efa_peer *efa_peers_find_named(const struct efa_peers *peers, const char *name);
/* NULL if the program has said nothing about the name. */
struct efa_rule *efa_rule_find(const struct efa_peers *peers, const char *name);
/* NULL for lack of memory. */
struct efa_rule *efa_rule_find_or_create(struct efa_peers *peers, const char *name);
/* Part from the ports of this name, and keep later ones out. Returns 0, -ENOENT or -ENOMEM. */
int efa_rule_remove(struct efa_peers *peers, const char *name);
/* Undo that. Returns 0, or -ENOENT if the name had not been removed. */
int efa_rule_readmit(struct efa_peers *peers, const char *name);
void efa_rules_free(struct efa_peers *peers);

/* Probe the peers that share a MAC: efa_mac.c. Returns whether any is_overdue has changed. */
bool efa_macs_probe(struct efa_peers *peers, uint64_t now_ms, uint64_t *next_ms);

/* Named regions: efa_names.c. */

/* names may be NULL. The empty name finds a free slot. */
struct efa_region_name *efa_names_find(const struct efa_region_names *names, const char *name);
/* The slot with this number, which is added if need be. NULL if there is no memory. */
struct efa_region_name *efa_names_slot(struct efa_region_names *names, unsigned int slot);
/* Returns 0, or why not, as rte_pmd_efa_region_lookup() does. */
int efa_peer_find_region(const struct efa_peer *peer, const char *name,
			 const struct efa_region_name **found);

/* The protocol: efa_session.c. */

/* Our state or our grants have changed for this peer: send them, and expect an ack. */
void efa_session_mark_dirty(struct efa_peers *peers, struct efa_peer *peer);
/* Ask about the streams from a Tx queue to these Rx queues of the peer. It is in efa_ask.c. */
void efa_session_ask(struct efa_peers *peers, struct efa_peer *peer, unsigned int tx,
		     uint64_t rx_queues);
/* For how long the peer's process has not run. Only its full control ring shows that. */
uint32_t efa_session_paused_ms(const struct efa_peers *peers, const struct efa_peer *peer);

/* A peer whose session waits for its path, or NULL. It is not given again. */
struct efa_peer *efa_peers_next_pathless(struct efa_peers *peers);
/* Take an outbox that no peer has any longer. False if there is none. */
bool efa_peers_take_outbox(struct efa_peers *peers, struct efa_buffer *outbox);
/*
 * Give a peer its path, or end its session if there is an error: one of efa_ah_get() if ah is NULL.
 * peer is NULL if it has been forgotten meanwhile.
 */
void efa_peer_set_path(struct efa_peers *peers, struct efa_peer *peer, struct efa_ah *ah,
		       const struct efa_buffer *outbox, int error);

/* Act on what has come. Returns whether there may be more. */
bool efa_sessions_receive(struct efa_peers *peers);
/* Call it when this thread has not run for a time, which must not count as the peers' silence. */
void efa_sessions_extend_timeouts(struct efa_peers *peers, uint64_t lost_ms);
/* End the sessions of silent peers. */
void efa_sessions_time_out(struct efa_peers *peers, uint64_t now_ms);
/* Send what is due, acks included. Returns when more will be. */
uint64_t efa_sessions_send(struct efa_peers *peers, uint64_t now_ms);
/* Whether every peer has acted on our state. With give_up, stop waiting for those that have not. */
bool efa_sessions_acked(struct efa_peers *peers, bool give_up);

#endif /* EFA_PEER_H */
