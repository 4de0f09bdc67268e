/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* What a message from another port does: admitting its sender, and taking its state. */

#include <errno.h>

#include "efa_session.h"
#include "efa_wire.h"

#define MAX_MESSAGES_PER_SECOND 100000
/* Enough for a whole cluster that starts at once. A lasting flood of callers is limited. */
#define MAX_NEWCOMERS_AT_ONCE (UINT64_C(2) * EFA_MAX_PEERS)
#define MAX_NEWCOMERS_PER_SECOND 128

static bool
efa_shares_mac(const struct efa_peer *peer, const struct efa_peer *other)
{
	return other != peer && other->admission != 0 && !other->raw &&
	       rte_is_same_ether_addr(&other->state.macs[0], &peer->state.macs[0]);
}

static void
efa_supersede_others(struct efa_peers *peers, struct efa_peer *peer)
{
	EFA_FOREACH_PEER(other, peers) {
		if (other != peer && efa_addr_same_qp(&other->addr, &peer->addr))
			efa_session_give_up_address(peers, other,
						    "another port has its queue pair");
		if (efa_shares_mac(peer, other))
			(other->admission < peer->admission ? other : peer)->mac_taken = true;
	}
}

struct message {
	struct efa_message_header header;
	struct efa_port_state state;
	struct efa_grants grants;
};

static void
efa_take_body(struct efa_peers *peers, struct efa_peer *peer, const struct message *message)
{
	struct efa_session *session = peer->session;
	bool is_new = peer->phase == EFA_PEER_CALLING;
	const struct rte_ether_addr old_mac = peer->state.macs[0];
	bool new_mac = !rte_is_same_ether_addr(&old_mac, &message->state.macs[0]);

	if (strcmp(session->theirs.mac_rival, message->grants.mac_rival) != 0)
		efa_mac_report_own_rival(peers, message->grants.mac_rival);
	session->remote_serial = message->header.serial;
	session->theirs = message->grants;
	peer->state = message->state;
	if (is_new) {
		peer->phase = EFA_PEER_ADMITTED;
		peer->admission = ++peers->next_number;
		peer->error_logged = false;
		peer->mac_taken = false;
	}
	if (session->mac_probe.is_contested && new_mac)
		efa_mac_count_claims(peers, &old_mac);
	if (is_new || new_mac) {
		efa_supersede_others(peers, peer);
		efa_mac_count_claims(peers, &peer->state.macs[0]);
		if (rte_is_same_ether_addr(&peer->state.macs[0], &peers->local.macs[0]))
			efa_mac_report_own_rival(peers, peer->state.name);
	}
	peers->ops->updated(peers->ops_arg, peer);
	if (is_new)
		session->up_serial = session->serial;
	efa_session_send_soon(peers, peer);
}

/* The message echoes our session, so the peer hears us. */
static void
efa_take_answer(struct efa_peers *peers, struct efa_peer *peer, const struct message *message)
{
	struct efa_session *session = peer->session;
	uint32_t ack = message->header.ack;

	efa_session_hear(peer);
	efa_peer_bit_set(peers->due, peer);
	if (message->header.serial > session->remote_serial)
		efa_take_body(peers, peer, message);
	/* The peer still lives, so the later one with its MAC is a rival and not its restart. */
	if (peer->mac_taken)
		efa_mac_report_conflict(peers, peer);
	peer->mac_taken = false;
	if (ack <= session->acked || ack > session->serial)
		return;
	session->acked = ack;
	session->ack_timed_out = false;
	if (ack == session->serial && session->send_at_ms != 0 &&
	    peer->last_status == EFA_STATUS_OK)
		session->send_at_ms = session->heard_ms + efa_session_heartbeat_ms(peers, peer);
	if (peer->phase == EFA_PEER_ADMITTED && ack >= session->up_serial) {
		peer->phase = EFA_PEER_UP;
		efa_stat_add(&peers->stats->peer_ups, 1);
		EFA_PEER_LOG(INFO, peers, peer,
			     "is up, as id %u, with dpdk-efa " EFA_VERSION_FORMAT, peer->id,
			     EFA_VERSION_PARTS(peer->state.version));
		peers->ops->up_or_down(peers->ops_arg, peer);
	}
}

static struct efa_peer *
efa_find_sender(struct efa_peers *peers, const struct efa_message_header *header, uint64_t now_ms)
{
	struct efa_peer *peer = efa_peers_find(peers, &header->sender);

	if (peer == NULL && header->goodbye)
		return NULL;
	if (peer == NULL && !efa_addr_equal(&header->sender, &peers->self)) {
		if (!efa_rate_allows(&peers->newcomer_rate, MAX_NEWCOMERS_AT_ONCE,
				     MAX_NEWCOMERS_PER_SECOND, now_ms)) {
			efa_stat_add(&peers->stats->rx_rate_limited, 1);
			return NULL;
		}
		peer = efa_peers_create(peers, &header->sender);
	}
	if (peer == NULL || peer->removed || peer->raw) {
		efa_stat_add(&peers->stats->rx_refused, 1);
		return NULL;
	}
	return peer;
}

static void
efa_log_other_segment(struct efa_peers *peers, const struct efa_peer *peer, const char *segment)
{
	const char *own = peers->local.segment;

	EFA_PEER_LOG(WARNING, peers, peer,
		     "is refused: it has %ssegment=%s, and this port has %ssegment=%s; "
		     "to join them, give both segment=%s",
		     segment[0] != '\0' ? "" : "no ", segment, own[0] != '\0' ? "" : "no ", own,
		     own[0] != '\0' ? own : segment);
}

/* Whether a port that has answered our call must stay out. */
static bool
efa_refuses(struct efa_peers *peers, struct efa_peer *peer, const struct efa_port_state *state)
{
	const struct efa_rule *rule = efa_rule_find(peers, state->name);
	const bool is_removed = rule != NULL && rule->is_removed;

	if (!is_removed && strcmp(state->segment, peers->local.segment) == 0)
		return false;
	memcpy(peer->state.name, state->name, sizeof(state->name));
	peer->state.version = state->version;
	if (is_removed) {
		EFA_PEER_LOG(
			WARNING, peers, peer,
			"is refused: its name was removed; rte_pmd_efa_peer_add(port, \"%s\") lets it in",
			state->name);
		efa_peer_remove(peers, peer);
	} else if (!peer->refusal_logged) {
		/* The call goes on, so that the other port sees our segment, and logs this too. */
		efa_log_other_segment(peers, peer, state->segment);
		peer->refusal_logged = true;
		peer->error_logged = true;
	} else {
		return true;
	}
	efa_stat_add(&peers->stats->peer_refusals, 1);
	return true;
}

static void
efa_take_message(struct efa_peers *peers, const struct message *message, uint64_t now_ms)
{
	const struct efa_message_header *header = &message->header;
	struct efa_peer *peer = efa_find_sender(peers, header, now_ms);

	if (peer == NULL || header->session < peer->remote_session)
		return;
	if (header->goodbye) {
		if (peer->phase >= EFA_PEER_ADMITTED)
			efa_session_end(peers, peer, "it said goodbye", false);
		return;
	}
	if (header->session > peer->remote_session) {
		efa_session_dismiss(peers, peer, "it had lost us, and is calling again");
		peer->remote_session = header->session;
	}
	if (peer->phase == EFA_PEER_DOWN &&
	    (now_ms < peer->recall_at_ms || efa_session_begin(peers, peer) != 0))
		return;
	if (header->echo != peer->session->id)
		efa_session_send_soon(peers, peer);
	else if (peer->phase == EFA_PEER_CALLING && efa_refuses(peers, peer, &message->state))
		efa_stat_add(&peers->stats->rx_refused, 1);
	else if (peer->phase != EFA_PEER_CALLING ||
		 efa_mac_is_settled(peers, peer, &message->state.macs[0]))
		efa_take_answer(peers, peer, message);
}

/* A message of any version begins with a magic, the version, flags and its sender's address. */
static void
efa_report_other_version(struct efa_peers *peers, const struct efa_channel_completion *completion)
{
	struct efa_reader reader = {.next = completion->data, .left = completion->size};
	char addr[EFA_ADDR_STRLEN];
	struct efa_addr sender;
	unsigned int version;
	struct efa_peer *peer;

	efa_get(&reader, 4);
	version = (unsigned int)efa_get(&reader, 1);
	efa_get(&reader, 1);
	efa_get_addr(&reader, &sender);
	if (reader.overrun || peers->nb_other_versions == EFA_MAX_LOGGED_VERSIONS)
		return;
	for (unsigned int i = 0; i < peers->nb_other_versions; i++)
		if (efa_addr_equal(&peers->other_versions[i], &sender))
			return;
	peers->other_versions[peers->nb_other_versions++] = sender;
	EFA_LOG(WARNING, peers->hw->port_name,
		"peer %s speaks another version of the protocol, %u and not %u; upgrade a "
		"segment's hosts together%s",
		efa_addr_format(&sender, addr), version, EFA_MESSAGE_VERSION,
		peers->nb_other_versions == EFA_MAX_LOGGED_VERSIONS ?
			". Further such peers are only counted" :
			"");
	/* If we are calling it too, its silence now needs no line of its own. */
	peer = efa_peers_find(peers, &sender);
	if (peer != NULL && peer->phase < EFA_PEER_ADMITTED)
		peer->error_logged = true;
}

void
efa_admission_receive(struct efa_peers *peers, const struct efa_channel_completion *completion)
{
	struct efa_control_stats *stats = peers->stats;
	uint64_t now_ms = efa_now_ms();
	struct message message;
	int ret;

	if (completion->status != EFA_STATUS_OK) {
		efa_stat_add(&stats->rx_errors, 1);
		return;
	}
	efa_stat_add(&stats->rx_messages, 1);
	efa_stat_add(&stats->rx_bytes, completion->size);
	if (completion->size > EFA_MESSAGE_MAX_SIZE) {
		efa_stat_add(&stats->rx_oversized, 1);
		return;
	}
	if (!efa_rate_allows(&peers->message_rate, MAX_MESSAGES_PER_SECOND, MAX_MESSAGES_PER_SECOND,
			     now_ms)) {
		efa_stat_add(&stats->rx_rate_limited, 1);
		return;
	}
	ret = efa_ask_take(peers, completion);
	if (ret == -ENOMSG)
		ret = efa_names_take(peers, completion);
	if (ret == -ENOMSG) {
		ret = efa_message_decode(completion->data, completion->size, &message.header,
					 &message.state, &message.grants);
		if (ret == 0 && !peers->closing)
			efa_take_message(peers, &message, now_ms);
	}
	if (ret == -EPROTONOSUPPORT)
		efa_report_other_version(peers, completion);
	if (ret != 0)
		efa_stat_add(ret == -EBADMSG ? &stats->rx_malformed : &stats->rx_bad_version, 1);
}
