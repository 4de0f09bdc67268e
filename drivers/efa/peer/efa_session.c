/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Each message carries its sender's whole state, so any one of them repairs the loss of all before
 * it, and a heartbeat is the same message again. doc/protocol.rst has the rules.
 */

#include <errno.h>
#include <stdlib.h>

#include <rte_cycles.h>

#include "efa_peer.h"
#include "hw/efa_log.h"
#include "hw/efa_sync.h"

#define HEARTBEATS_PER_TIMEOUT 6
#define FIRST_RETRY_MS 10
#define RECALL_DELAY_MS 1000
/* So many sends in a row that find no queue pair prove that the peer is gone. */
#define MAX_REFUSALS 3
/* Enough to fill the receive ring of a peer that has stopped reading it. */
#define MAX_PROBES (2 * EFA_CHANNEL_RECV_DEPTH)
#define MAX_MESSAGES_PER_SECOND 100000
/* A whole cluster may start at once, but no flood keeps that pace. */
#define MAX_NEWCOMERS_AT_ONCE (UINT64_C(2) * EFA_MAX_PEERS)
#define MAX_NEWCOMERS_PER_SECOND 128
#define RECEIVE_BUDGET 256

#define PEER_LOG(level, peers, peer, format, ...)                                                  \
	do {                                                                                       \
		char addr_[EFA_ADDR_STRLEN];                                                       \
                                                                                                   \
		EFA_LOG(level, (peers)->hw->port_name, "peer %s " format,                          \
			efa_addr_format(&(peer)->addr, addr_), __VA_ARGS__);                       \
	} while (0)

static bool
rate_allows(struct efa_rate_limit *limit, uint64_t burst, uint64_t per_second, uint64_t now_ms)
{
	limit->level -= RTE_MIN(limit->level, (now_ms - limit->drained_ms) * per_second);
	limit->drained_ms = now_ms;
	if (limit->level >= burst * MS_PER_S)
		return false;
	limit->level += MS_PER_S;
	return true;
}

static uint64_t
silence_ms(const struct efa_session *session, uint64_t now_ms)
{
	return now_ms > session->heard_ms ? now_ms - session->heard_ms : 0;
}

/* Often enough for whichever of the two is less patient. */
static uint32_t
heartbeat_ms(const struct efa_peers *peers, const struct efa_peer *peer)
{
	uint32_t timeout_ms = peers->local.timeout_ms;

	if (peer->phase >= EFA_PEER_ADMITTED)
		timeout_ms = RTE_MIN(timeout_ms, peer->state.timeout_ms);
	return timeout_ms / HEARTBEATS_PER_TIMEOUT;
}

static void
send_soon(struct efa_session *session)
{
	session->send_at_ms = 0;
	session->retry_ms = FIRST_RETRY_MS;
}

void
efa_session_touch(struct efa_peer *peer)
{
	peer->session->serial++;
	send_soon(peer->session);
}

static void
release_if_idle(struct efa_peers *peers, struct efa_peer *peer)
{
	if (peer->phase != EFA_PEER_DOWN || peer->sending_size != 0 || peer->farewell.goodbye)
		return;
	efa_buffer_free(&peer->outbox, peers->hw);
	if (peer->ah != NULL)
		efa_ah_put(peer->ah);
	peer->ah = NULL;
}

static int
acquire_path(struct efa_peers *peers, struct efa_peer *peer)
{
	int ret = peer->ah == NULL ? efa_ah_get(peers->hw, peer->addr.gid, &peer->ah) : 0;

	if (ret != 0) {
		efa_stat_add(&peers->stats.ah_errors, 1);
		if (!peer->complained)
			PEER_LOG(ERR, peers, peer, "gets no address handle: %s",
				 efa_ah_strerror(ret));
		peer->complained = true;
		return ret;
	}
	if (peer->outbox.data != NULL)
		return 0;
	return efa_buffer_alloc(&peer->outbox, peers->hw, EFA_MESSAGE_MAX_SIZE);
}

int
efa_session_begin(struct efa_peers *peers, struct efa_peer *peer)
{
	int ret = acquire_path(peers, peer);

	if (ret == 0) {
		peer->session = calloc(1, sizeof(*peer->session));
		ret = peer->session == NULL ? -ENOMEM : 0;
	}
	if (ret != 0) {
		peer->recall_at_ms = efa_now_ms() + RECALL_DELAY_MS;
		release_if_idle(peers, peer);
		return ret;
	}
	peer->session->id = ++peers->next_number;
	peer->session->heard_ms = efa_now_ms();
	peer->phase = EFA_PEER_CALLING;
	/* A new session tells it as much. */
	peer->farewell.goodbye = false;
	efa_session_touch(peer);
	return 0;
}

/* Undo the admission, and go back to calling. */
static void
dismiss(struct efa_peers *peers, struct efa_peer *peer, const char *why)
{
	struct efa_session *session = peer->session;
	bool was_up = peer->phase == EFA_PEER_UP;

	if (peer->phase < EFA_PEER_ADMITTED)
		return;
	peers->ops->leaving(peers->ops_arg, peer);
	peer->phase = EFA_PEER_CALLING;
	peer->down_since_ms = efa_now_ms();
	peer->stalled = false;
	*session = (struct efa_session){
		.id = session->id, .serial = session->serial, .heard_ms = peer->down_since_ms};
	efa_session_touch(peer);
	if (!was_up)
		return;
	efa_stat_add(&peers->stats.peer_downs, 1);
	if (!peers->closing)
		PEER_LOG(NOTICE, peers, peer, "is down: %s", why);
	peers->ops->up_or_down(peers->ops_arg, peer);
}

static struct efa_message_header
make_header(const struct efa_peers *peers, const struct efa_peer *peer)
{
	return (struct efa_message_header){
		.sender = peers->self,
		.session = peer->session->id,
		.echo = peer->remote_session,
		.serial = peer->session->serial,
		.ack = peer->session->remote_serial,
	};
}

static void
end_session(struct efa_peers *peers, struct efa_peer *peer, const char *why, bool tell_peer)
{
	if (peer->session == NULL)
		return;
	peer->farewell = make_header(peers, peer);
	peer->farewell.goodbye = tell_peer && peer->remote_session != 0;
	dismiss(peers, peer, why);
	free(peer->session);
	peer->session = NULL;
	peer->phase = EFA_PEER_DOWN;
	release_if_idle(peers, peer);
	if (peer->dialled)
		efa_rendezvous_lost(peers->rendezvous, &peer->addr);
}

void
efa_session_end(struct efa_peers *peers, struct efa_peer *peer, const char *why)
{
	end_session(peers, peer, why, true);
}

/* A queue pair's qkey is random, so an address that has ended never comes back. */
static void
give_up_address(struct efa_peers *peers, struct efa_peer *peer, const char *why)
{
	if (peer->named && peer->admission == 0)
		PEER_LOG(WARNING, peers, peer,
			 "does not exist: %s; a port has a new address each time that it is probed",
			 why);
	peer->named = false;
	end_session(peers, peer, why, false);
}

static bool
shares_mac(const struct efa_peer *peer, const struct efa_peer *other)
{
	return other != peer && other->admission != 0 && !other->raw &&
	       rte_is_same_ether_addr(&other->state.macs[0], &peer->state.macs[0]);
}

static void
supersede_others(struct efa_peers *peers, struct efa_peer *peer)
{
	EFA_FOREACH_PEER(other, peers) {
		if (other != peer && efa_addr_same_qp(&other->addr, &peer->addr))
			give_up_address(peers, other, "another port has its queue pair");
		if (shares_mac(peer, other))
			(other->admission < peer->admission ? other : peer)->mac_taken = true;
	}
}

/* A peer whose MAC was taken over has spoken since, so that was no restart. */
static void
report_mac_conflict(struct efa_peers *peers, struct efa_peer *peer)
{
	char mac[RTE_ETHER_ADDR_FMT_SIZE], addr[EFA_ADDR_STRLEN];

	peer->mac_taken = false;
	EFA_FOREACH_PEER(other, peers) {
		if (other->phase < EFA_PEER_ADMITTED || !shares_mac(peer, other))
			continue;
		efa_stat_add(&peers->stats.mac_conflicts, 1);
		rte_ether_format_addr(mac, sizeof(mac), &peer->state.macs[0]);
		PEER_LOG(WARNING, peers, peer,
			 "has the same MAC, %s, as peer %s, which gets its frames; give each port "
			 "its own mac=",
			 mac, efa_addr_format(&other->addr, addr));
	}
}

struct message {
	struct efa_message_header header;
	struct efa_port_state state;
	struct efa_grants grants;
};

static void
take_body(struct efa_peers *peers, struct efa_peer *peer, const struct message *message)
{
	struct efa_session *session = peer->session;
	bool is_new = peer->phase == EFA_PEER_CALLING;
	bool new_mac = !rte_is_same_ether_addr(&peer->state.macs[0], &message->state.macs[0]);

	session->remote_serial = message->header.serial;
	session->theirs = message->grants;
	peer->state = message->state;
	if (is_new) {
		peer->phase = EFA_PEER_ADMITTED;
		peer->admission = ++peers->next_number;
		peer->complained = false;
		peer->mac_taken = false;
	}
	if (is_new || new_mac)
		supersede_others(peers, peer);
	peers->ops->updated(peers->ops_arg, peer);
	if (is_new)
		session->up_serial = session->serial;
	send_soon(session);
}

/* The message echoes our session, so the peer hears us. */
static void
take_answer(struct efa_peers *peers, struct efa_peer *peer, const struct message *message)
{
	struct efa_session *session = peer->session;
	uint32_t ack = message->header.ack;

	session->heard_ms = efa_now_ms();
	session->probes = 0;
	if (message->header.serial > session->remote_serial)
		take_body(peers, peer, message);
	if (peer->mac_taken)
		report_mac_conflict(peers, peer);
	if (ack <= session->acked || ack > session->serial)
		return;
	session->acked = ack;
	session->tardy = false;
	if (ack == session->serial && session->send_at_ms != 0 &&
	    peer->last_status == EFA_STATUS_OK)
		session->send_at_ms = session->heard_ms + heartbeat_ms(peers, peer);
	if (peer->phase == EFA_PEER_ADMITTED && ack >= session->up_serial) {
		peer->phase = EFA_PEER_UP;
		efa_stat_add(&peers->stats.peer_ups, 1);
		PEER_LOG(INFO, peers, peer, "is up, as id %u", peer->id);
		peers->ops->up_or_down(peers->ops_arg, peer);
	}
}

static struct efa_peer *
find_sender(struct efa_peers *peers, const struct efa_message_header *header, uint64_t now_ms)
{
	struct efa_peer *peer = efa_peers_find(peers, &header->sender);

	if (peer == NULL && header->goodbye)
		return NULL;
	if (peer == NULL && !efa_addr_equal(&header->sender, &peers->self)) {
		if (!rate_allows(&peers->newcomer_rate, MAX_NEWCOMERS_AT_ONCE,
				 MAX_NEWCOMERS_PER_SECOND, now_ms)) {
			efa_stat_add(&peers->stats.rx_rate_limited, 1);
			return NULL;
		}
		peer = efa_peers_create(peers, &header->sender);
	}
	if (peer == NULL || peer->removed || peer->raw) {
		efa_stat_add(&peers->stats.rx_refused, 1);
		return NULL;
	}
	return peer;
}

static void
take_message(struct efa_peers *peers, const struct message *message, uint64_t now_ms)
{
	const struct efa_message_header *header = &message->header;
	struct efa_peer *peer = find_sender(peers, header, now_ms);

	if (peer == NULL || header->session < peer->remote_session)
		return;
	if (header->goodbye) {
		if (peer->phase >= EFA_PEER_ADMITTED)
			end_session(peers, peer, "it said goodbye", false);
		return;
	}
	if (header->session > peer->remote_session) {
		dismiss(peers, peer, "it had lost us, and is calling again");
		peer->remote_session = header->session;
	}
	if (peer->phase == EFA_PEER_DOWN &&
	    (now_ms < peer->recall_at_ms || efa_session_begin(peers, peer) != 0))
		return;
	if (header->echo == peer->session->id)
		take_answer(peers, peer, message);
	else
		send_soon(peer->session);
}

static void
on_received(struct efa_peers *peers, const struct efa_channel_completion *completion)
{
	struct efa_control_stats *stats = &peers->stats;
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
	if (!rate_allows(&peers->message_rate, MAX_MESSAGES_PER_SECOND, MAX_MESSAGES_PER_SECOND,
			 now_ms)) {
		efa_stat_add(&stats->rx_rate_limited, 1);
		return;
	}
	ret = efa_message_decode(completion->data, completion->size, &message.header,
				 &message.state, &message.grants);
	if (ret != 0)
		efa_stat_add(ret == -EBADMSG ? &stats->rx_malformed : &stats->rx_bad_version, 1);
	else if (!peers->closing)
		take_message(peers, &message, now_ms);
}

static bool
is_unreachable(const struct efa_peer *peer)
{
	return peer->last_status == EFA_STATUS_UNREACHABLE ||
	       peer->last_status == EFA_STATUS_UNRESPONSIVE;
}

static void
complain_of_silence(struct efa_peers *peers, struct efa_peer *peer)
{
	bool unreachable = is_unreachable(peer) || peer->sending_size != 0;

	/* Anyone can name an address that does not answer, and must not fill the log so. */
	if (!peer->named && !peer->dialled && peer->admission == 0)
		return;
	if (!peer->complained)
		PEER_LOG(WARNING, peers, peer, "does not answer: %s",
			 unreachable ? "its host is down, or the security group lacks the rules "
				       "that allow all traffic to and from itself" :
				       "it has restarted, has removed this port, speaks another "
				       "version, or cannot send to us");
	peer->complained = true;
}

static void
on_send_failed(struct efa_peers *peers, struct efa_peer *peer, uint64_t now_ms)
{
	struct efa_session *session = peer->session;

	session->send_at_ms = RTE_MIN(session->send_at_ms, now_ms + session->retry_ms);
	switch (peer->last_status) {
	case EFA_STATUS_REMOTE_BAD_QPN:
		if (++session->refusals == MAX_REFUSALS)
			give_up_address(peers, peer, "its queue pair is gone");
		else
			session->send_at_ms = now_ms + FIRST_RETRY_MS;
		break;
	case EFA_STATUS_REMOTE_NOT_READY:
		/* Its queue pair is there, so it lives, though its control thread does not run. */
		if (peer->phase >= EFA_PEER_ADMITTED)
			session->heard_ms = now_ms;
		break;
	case EFA_STATUS_UNREACHABLE:
	case EFA_STATUS_UNRESPONSIVE:
		complain_of_silence(peers, peer);
		break;
	default:
		break;
	}
}

static void
on_sent(struct efa_peers *peers, struct efa_peer *peer, enum efa_status status)
{
	struct efa_session *session = peer->session;
	uint64_t now_ms = efa_now_ms();

	if (status == EFA_STATUS_OK) {
		efa_stat_add(&peers->stats.tx_messages, 1);
		efa_stat_add(&peers->stats.tx_bytes, peer->sending_size);
	} else {
		efa_stat_add(&peers->stats.tx_failed[status], 1);
	}
	peer->sending_size = 0;
	peer->last_status = status;
	if (session == NULL) {
		release_if_idle(peers, peer);
		return;
	}
	if (status != EFA_STATUS_REMOTE_BAD_QPN)
		session->refusals = 0;
	if (status != EFA_STATUS_OK) {
		on_send_failed(peers, peer, now_ms);
		return;
	}
	/*
	 * Success proves nothing, as the device may swallow a message with an old qkey. So fill a
	 * silent peer's ring: only one that lives will then answer "not ready".
	 */
	if (peer->phase >= EFA_PEER_ADMITTED && session->probes < MAX_PROBES &&
	    silence_ms(session, now_ms) > peers->local.timeout_ms / 3) {
		session->probes++;
		session->send_at_ms = 0;
	}
}

static void
on_completion(void *arg, const struct efa_channel_completion *completion)
{
	struct efa_peers *peers = arg;

	if (completion->is_send)
		on_sent(peers, peers->table[completion->send_id], completion->status);
	else
		on_received(peers, completion);
}

bool
efa_sessions_receive(struct efa_peers *peers)
{
	return efa_channel_poll(&peers->channel, RECEIVE_BUDGET, on_completion, peers) ==
	       RECEIVE_BUDGET;
}

void
efa_sessions_excuse(struct efa_peers *peers, uint64_t lost_ms)
{
	uint64_t now_ms = efa_now_ms();

	EFA_FOREACH_PEER(peer, peers)
		if (peer->session != NULL)
			peer->session->heard_ms =
				RTE_MIN(peer->session->heard_ms + lost_ms, now_ms);
}

static void
check_silence(struct efa_peers *peers, struct efa_peer *peer, uint64_t now_ms)
{
	struct efa_session *session = peer->session;
	uint64_t frames = peers->ops->frames_from(peers->ops_arg, peer);
	uint32_t timeout_ms = peers->local.timeout_ms;

	/* Frames are counted as they are read, so they may be older than the device's bad news. */
	if (peer->phase == EFA_PEER_UP && frames != session->frames_seen && !is_unreachable(peer))
		session->heard_ms = RTE_MAX(session->heard_ms, now_ms);
	session->frames_seen = frames;
	/* We look ten times in each timeout, and must have noticed by its end. */
	if (silence_ms(session, now_ms) < timeout_ms - timeout_ms / 10)
		return;
	complain_of_silence(peers, peer);
	if (peer->phase != EFA_PEER_CALLING || !peer->named || peer->dialled || peer->mac_taken)
		efa_session_end(peers, peer, "it has been silent for peer_timeout_ms");
}

void
efa_sessions_time_out(struct efa_peers *peers, uint64_t now_ms)
{
	EFA_FOREACH_PEER(peer, peers) {
		if (peer->session != NULL)
			check_silence(peers, peer, now_ms);
		else if (peer->named && !peer->mac_taken && now_ms >= peer->recall_at_ms)
			efa_session_begin(peers, peer);
	}
}

static void
send_message(struct efa_peers *peers, struct efa_peer *peer,
	     const struct efa_message_header *header, const struct efa_grants *grants)
{
	peer->sending_size =
		(uint32_t)efa_message_encode(peer->outbox.data, header, &peers->local, grants);
	efa_channel_send(&peers->channel, peer->id, peer->ah, &peer->addr, &peer->outbox,
			 peer->sending_size);
}

static void
send_state(struct efa_peers *peers, struct efa_peer *peer, uint64_t now_ms)
{
	struct efa_message_header header = make_header(peers, peer);
	struct efa_session *session = peer->session;
	uint32_t interval_ms = heartbeat_ms(peers, peer);

	send_message(peers, peer, &header, &session->ours);
	session->retry_ms = RTE_MIN(2 * session->retry_ms, interval_ms);
	session->send_at_ms =
		now_ms + (session->acked != session->serial ? session->retry_ms : interval_ms);
}

uint64_t
efa_sessions_send(struct efa_peers *peers, uint64_t now_ms)
{
	uint64_t next_ms = UINT64_MAX;

	EFA_FOREACH_PEER(peer, peers) {
		/* One at a time, so that no peer holds another up. Its completion wakes us. */
		if (peer->sending_size != 0 || !efa_channel_can_send(&peers->channel))
			continue;
		if (peer->farewell.goodbye) {
			send_message(peers, peer, &peer->farewell, NULL);
			peer->farewell.goodbye = false;
		} else if (peer->session != NULL && now_ms >= peer->session->send_at_ms) {
			send_state(peers, peer, now_ms);
		} else if (peer->session != NULL) {
			next_ms = RTE_MIN(next_ms, peer->session->send_at_ms);
		}
	}
	return next_ms;
}

bool
efa_sessions_settled(struct efa_peers *peers, bool give_up)
{
	bool settled = true;

	EFA_FOREACH_PEER(peer, peers) {
		struct efa_session *session = peer->session;

		if (session == NULL || peer->phase < EFA_PEER_ADMITTED || session->tardy ||
		    session->acked == session->serial)
			continue;
		session->tardy = give_up;
		settled = give_up;
	}
	return settled;
}
