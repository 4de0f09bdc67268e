/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Each message carries its sender's whole state, so any one of them repairs the loss of all before
 * it, and a heartbeat is the same message again. doc/protocol.rst has the rules.
 */

#include <errno.h>
#include <stdlib.h>

#include "efa_session.h"

#define HEARTBEATS_PER_TIMEOUT 6
/* Heartbeats are rounded to this many times in each interval, as each time walks all peers. */
#define HEARTBEAT_SLOTS 4
#define FIRST_RETRY_MS 10
/* So many sends in a row that find no queue pair prove that the peer is gone. */
#define MAX_REFUSALS 3
/* Enough to fill the receive ring of a peer that has stopped reading it. */
#define MAX_PROBES (2 * EFA_CHANNEL_RECV_DEPTH)
/* A peer that has left an ask unanswered for so long is probed. */
#define LATE_ANSWER_MS 10
/* Messages to take before heartbeats get a turn, since one may take long to act on. */
#define RECEIVE_BUDGET 32
#define SCAN_INTERVAL_MS 5

enum {
	TURN_STATE,
	TURN_NAMES,
	TURN_ASK,
	NB_TURNS
};

static uint64_t
efa_silence_ms(const struct efa_session *session, uint64_t now_ms)
{
	return now_ms > session->heard_ms ? now_ms - session->heard_ms : 0;
}

/* Often enough for whichever of the two is less patient. */
uint32_t
efa_session_heartbeat_ms(const struct efa_peers *peers, const struct efa_peer *peer)
{
	uint32_t timeout_ms = peers->local.timeout_ms;

	if (peer->phase >= EFA_PEER_ADMITTED)
		timeout_ms = RTE_MIN(timeout_ms, peer->state.timeout_ms);
	return timeout_ms / HEARTBEATS_PER_TIMEOUT;
}

void
efa_session_hear(struct efa_peer *peer)
{
	struct efa_session *session = peer->session;

	session->heard_ms = session->message_ms = peer->last_heard_ms = efa_now_ms();
	session->asked_ms = 0;
	session->full_since_ms = 0;
	session->probes = 0;
}

static void
efa_note_full_ring(struct efa_session *session, uint64_t now_ms)
{
	if (session->full_since_ms == 0)
		session->full_since_ms = now_ms;
	session->full_at_ms = now_ms;
}

uint32_t
efa_session_paused_ms(const struct efa_peers *peers, const struct efa_peer *peer)
{
	const struct efa_session *session = peer->session;
	const uint64_t missed_at_ms = session->message_ms + efa_session_heartbeat_ms(peers, peer);
	/* A send that is under way, or has failed otherwise, may have met a partition. */
	const bool is_full =
		peer->sending_size == 0 && peer->last_status == EFA_STATUS_REMOTE_NOT_READY;
	const uint64_t until_ms = is_full ? efa_now_ms() : session->full_at_ms;
	uint64_t paused_ms;

	if (session->full_since_ms == 0 || until_ms < session->full_since_ms)
		return 0;
	paused_ms = until_ms - session->full_since_ms;
	/* The silence before may have been the path's, so it makes up half at most. */
	if (missed_at_ms < session->full_since_ms)
		paused_ms += RTE_MIN(paused_ms, session->full_since_ms - missed_at_ms);
	return (uint32_t)RTE_MIN(paused_ms, (uint64_t)UINT32_MAX);
}

void
efa_session_send_soon(struct efa_peers *peers, struct efa_peer *peer)
{
	peer->session->send_at_ms = 0;
	peer->session->retry_ms = FIRST_RETRY_MS;
	efa_peer_bit_set(peers->due, peer);
}

void
efa_session_mark_dirty(struct efa_peers *peers, struct efa_peer *peer)
{
	peer->session->serial++;
	efa_session_send_soon(peers, peer);
}

static void
efa_peer_release_if_idle(struct efa_peers *peers, struct efa_peer *peer)
{
	if (peer->phase == EFA_PEER_DOWN && peer->sending_size == 0 &&
	    !peer->pending_goodbye.goodbye)
		efa_peer_release_path(peers, peer);
}

int
efa_session_begin(struct efa_peers *peers, struct efa_peer *peer)
{
	peer->session = calloc(1, sizeof(*peer->session));
	if (peer->session == NULL) {
		peer->recall_at_ms = efa_now_ms() + EFA_RECALL_DELAY_MS;
		return -ENOMEM;
	}
	peer->session->id = ++peers->next_number;
	peer->session->heard_ms = efa_now_ms();
	peer->phase = EFA_PEER_CALLING;
	/* The new session tells the peer that the last has ended. */
	peer->pending_goodbye.goodbye = false;
	efa_session_mark_dirty(peers, peer);
	if (peer->ah == NULL) {
		efa_peer_bit_set(peers->awaiting_path, peer);
		peers->ops->paths_changed(peers->ops_arg);
	}
	return 0;
}

void
efa_session_dismiss(struct efa_peers *peers, struct efa_peer *peer, const char *why)
{
	struct efa_session *session = peer->session;
	bool was_up = peer->phase == EFA_PEER_UP;

	if (peer->phase < EFA_PEER_ADMITTED)
		return;
	peers->ops->leaving(peers->ops_arg, peer);
	peer->phase = EFA_PEER_CALLING;
	peer->down_since_ms = efa_now_ms();
	peer->health = 0;
	if (session->mac_probe.is_contested)
		efa_mac_count_claims(peers, &peer->state.macs[0]);
	*session = (struct efa_session){
		.id = session->id, .serial = session->serial, .heard_ms = peer->down_since_ms};
	efa_session_mark_dirty(peers, peer);
	if (!was_up)
		return;
	efa_stat_add(&peers->stats->peer_downs, 1);
	if (!peers->closing)
		EFA_PEER_LOG(NOTICE, peers, peer, "is down: %s", why);
	peers->ops->up_or_down(peers->ops_arg, peer);
}

static struct efa_message_header
efa_make_header(const struct efa_peers *peers, const struct efa_peer *peer)
{
	return (struct efa_message_header){
		.sender = peers->self,
		.session = peer->session->id,
		.echo = peer->remote_session,
		.serial = peer->session->serial,
		.ack = peer->session->remote_serial,
	};
}

void
efa_session_end(struct efa_peers *peers, struct efa_peer *peer, const char *why, bool tell_peer)
{
	if (peer->session == NULL)
		return;
	peer->pending_goodbye = efa_make_header(peers, peer);
	peer->pending_goodbye.goodbye = tell_peer && peer->remote_session != 0 && peer->ah != NULL;
	efa_session_dismiss(peers, peer, why);
	free(peer->session);
	peer->session = NULL;
	peer->phase = EFA_PEER_DOWN;
	efa_peer_bit_set(peers->due, peer);
	efa_peer_release_if_idle(peers, peer);
	if (peer->dialled)
		efa_rendezvous_lost(peers->rendezvous, &peer->addr);
}

/* A queue pair's qkey is random, so an address that has ended never comes back. */
void
efa_session_give_up_address(struct efa_peers *peers, struct efa_peer *peer, const char *why)
{
	if (peer->named && peer->admission == 0)
		EFA_PEER_LOG(
			WARNING, peers, peer,
			"does not exist: %s; a port has a new address each time that it is probed",
			why);
	peer->named = false;
	efa_session_end(peers, peer, why, false);
}

static bool
efa_is_unreachable(const struct efa_peer *peer)
{
	return peer->last_status == EFA_STATUS_UNREACHABLE ||
	       peer->last_status == EFA_STATUS_UNRESPONSIVE;
}

static void
efa_log_silence(struct efa_peers *peers, struct efa_peer *peer)
{
	bool unreachable = efa_is_unreachable(peer) || peer->sending_size != 0;
	char addr[EFA_ADDR_STRLEN];

	/* Anyone can name an address that does not answer, and must not fill the log so. */
	if (!peer->named && !peer->dialled && peer->admission == 0)
		return;
	if (!peer->error_logged)
		EFA_PEER_LOG(WARNING, peers, peer, "does not answer: %s (EFA address %s)",
			     unreachable ?
				     "its host is down, or the security group lacks the rules "
				     "that allow all traffic to and from itself" :
				     "it has restarted, has removed this port, speaks another "
				     "version, or cannot send to us",
			     efa_addr_format(&peer->addr, addr));
	peer->error_logged = true;
}

static void
efa_on_send_failed(struct efa_peers *peers, struct efa_peer *peer, uint64_t now_ms)
{
	struct efa_session *session = peer->session;

	session->send_at_ms = RTE_MIN(session->send_at_ms, now_ms + session->retry_ms);
	switch (peer->last_status) {
	case EFA_STATUS_REMOTE_BAD_QPN:
		if (++session->refusals == MAX_REFUSALS)
			efa_session_give_up_address(peers, peer, "its queue pair is gone");
		else
			session->send_at_ms = now_ms + FIRST_RETRY_MS;
		break;
	case EFA_STATUS_REMOTE_NOT_READY:
		/* Its queue pair is there, so it lives, though its control thread does not run. */
		if (peer->phase >= EFA_PEER_ADMITTED)
			session->heard_ms = now_ms;
		efa_note_full_ring(session, now_ms);
		break;
	case EFA_STATUS_UNREACHABLE:
	case EFA_STATUS_UNRESPONSIVE:
		efa_log_silence(peers, peer);
		break;
	default:
		break;
	}
}

struct efa_peer *
efa_session_of(const struct efa_peers *peers, const struct efa_message_header *header)
{
	struct efa_peer *peer = efa_peers_find(peers, &header->sender);

	return peer != NULL && !peer->raw && peer->phase >= EFA_PEER_ADMITTED &&
			       header->session == peer->remote_session &&
			       header->echo == peer->session->id ?
		       peer :
		       NULL;
}

static void
efa_on_sent(struct efa_peers *peers, struct efa_peer *peer, enum efa_status status)
{
	struct efa_session *session = peer->session;
	uint64_t now_ms = efa_now_ms();

	if (status == EFA_STATUS_OK) {
		efa_stat_add(&peers->stats->tx_messages, 1);
		efa_stat_add(&peers->stats->tx_bytes, peer->sending_size);
	} else {
		efa_stat_add(&peers->stats->tx_failed[status], 1);
	}
	peer->sending_size = 0;
	peer->last_status = status;
	efa_peer_bit_set(peers->due, peer);
	if (session == NULL) {
		efa_peer_release_if_idle(peers, peer);
		return;
	}
	if (status != EFA_STATUS_REMOTE_BAD_QPN)
		session->refusals = 0;
	if (status != EFA_STATUS_OK) {
		efa_on_send_failed(peers, peer, now_ms);
		return;
	}
	session->full_since_ms = 0;
	/*
	 * A silent peer may be paused, cut off from us, or dead: the device may swallow a message
	 * with an old qkey. So fill its receive ring. Only a paused one then answers "not ready".
	 */
	if (peer->phase >= EFA_PEER_ADMITTED && session->probes < MAX_PROBES &&
	    (efa_silence_ms(session, now_ms) > peers->local.timeout_ms / 3 ||
	     (session->asked_ms != 0 && now_ms - session->asked_ms >= LATE_ANSWER_MS))) {
		session->probes++;
		session->send_at_ms = 0;
		/* On a slow path the ring may take longer to fill than the timeout allows. */
		if (efa_silence_ms(session, now_ms) > peers->local.timeout_ms / 2)
			session->heard_ms = now_ms - peers->local.timeout_ms / 2;
	}
}

static void
efa_on_completion(void *arg, const struct efa_channel_completion *completion)
{
	struct efa_peers *peers = arg;

	if (completion->is_send)
		efa_on_sent(peers, peers->table[completion->send_id], completion->status);
	else
		efa_admission_receive(peers, completion);
}

bool
efa_sessions_receive(struct efa_peers *peers)
{
	return efa_channel_poll(&peers->channel, RECEIVE_BUDGET, efa_on_completion, peers) ==
	       RECEIVE_BUDGET;
}

void
efa_sessions_extend_timeouts(struct efa_peers *peers, uint64_t lost_ms)
{
	uint64_t now_ms = efa_now_ms();

	EFA_FOREACH_PEER(peer, peers) {
		struct efa_session *session = peer->session;

		if (session == NULL)
			continue;
		session->heard_ms = RTE_MIN(session->heard_ms + lost_ms, now_ms);
		if (session->full_since_ms != 0)
			session->full_since_ms = RTE_MIN(session->full_since_ms + lost_ms, now_ms);
		if (session->mac_probe.serial != 0 && !session->mac_probe.is_overdue)
			session->mac_probe.sent_ms =
				RTE_MIN(session->mac_probe.sent_ms + lost_ms, now_ms);
	}
}

/* Frames are a sign of life too. Counting them takes a walk of the queues, so only silence asks. */
static void
efa_listen_for_frames(struct efa_peers *peers, struct efa_peer *peer, uint64_t now_ms)
{
	struct efa_session *session = peer->session;
	uint64_t frames = UINT64_MAX;

	if (peer->phase == EFA_PEER_UP &&
	    now_ms > session->message_ms + peers->local.timeout_ms / 4)
		frames = peers->ops->frames_from(peers->ops_arg, peer);
	/*
	 * Frames count when they are read, so they may predate the device's report that the peer is
	 * unreachable.
	 */
	if (frames != UINT64_MAX && frames > session->frames_seen && !efa_is_unreachable(peer)) {
		session->heard_ms = RTE_MAX(session->heard_ms, now_ms);
		peer->last_heard_ms = now_ms;
	}
	session->frames_seen = frames;
}

static void
efa_check_silence(struct efa_peers *peers, struct efa_peer *peer, uint64_t now_ms)
{
	uint32_t timeout_ms = peers->local.timeout_ms;

	efa_listen_for_frames(peers, peer, now_ms);
	/* A device that cannot limit its retries shows a full ring only by a probe that hangs. */
	if (!peers->channel.hw->attr.rnr_retry && peer->session->probes != 0 &&
	    peer->sending_size != 0 && !efa_is_unreachable(peer))
		efa_note_full_ring(peer->session, now_ms);
	/* We look ten times in each timeout, and must have noticed by its end. */
	if (peer->ah == NULL ||
	    efa_silence_ms(peer->session, now_ms) < timeout_ms - timeout_ms / 10)
		return;
	efa_log_silence(peers, peer);
	if (peer->phase != EFA_PEER_CALLING || !peer->named || peer->dialled || peer->mac_taken)
		efa_session_end(peers, peer, "it has been silent for peer_timeout_ms", true);
}

void
efa_sessions_time_out(struct efa_peers *peers, uint64_t now_ms)
{
	EFA_FOREACH_PEER(peer, peers) {
		if (peer->session != NULL)
			efa_check_silence(peers, peer, now_ms);
		else if (peer->named && !peer->mac_taken && now_ms >= peer->recall_at_ms)
			efa_session_begin(peers, peer);
	}
}

static void
efa_session_send(struct efa_peers *peers, struct efa_peer *peer,
		 const struct efa_message_header *header, const struct efa_grants *grants)
{
	peer->sending_size =
		(uint32_t)efa_message_encode(peer->outbox.data, header, &peers->local, grants);
	efa_channel_send(&peers->channel, peer->id, peer->ah, &peer->addr, &peer->outbox,
			 peer->sending_size);
}

static void
efa_send_state(struct efa_peers *peers, struct efa_peer *peer, uint64_t now_ms)
{
	struct efa_message_header header = efa_make_header(peers, peer);
	struct efa_session *session = peer->session;
	uint32_t interval_ms = efa_session_heartbeat_ms(peers, peer);

	session->ours.peer_id = peer->id;
	efa_session_send(peers, peer, &header, &session->ours);
	/* A heartbeat that fails is soon sent again, or a few such would end the session. */
	if (session->acked == session->serial && peer->last_status == EFA_STATUS_OK)
		session->retry_ms = 0;
	session->retry_ms = efa_backoff(session->retry_ms, FIRST_RETRY_MS, interval_ms);
	if (session->acked != session->serial)
		session->send_at_ms = now_ms + session->retry_ms;
	else
		session->send_at_ms = RTE_ALIGN_MUL_FLOOR(
			now_ms + interval_ms, RTE_MAX(interval_ms / HEARTBEAT_SLOTS, 1u));
}

static void
efa_send_ask(struct efa_peers *peers, struct efa_peer *peer)
{
	const struct efa_message_header header = efa_make_header(peers, peer);

	peer->sending_size = (uint32_t)efa_ask_prepare(peers, peer, &header);
	efa_channel_send(&peers->channel, peer->id, peer->ah, &peer->addr, &peer->outbox,
			 peer->sending_size);
}

static void
efa_send_names(struct efa_peers *peers, struct efa_peer *peer, uint64_t now_ms)
{
	const struct efa_message_header header = efa_make_header(peers, peer);

	peer->sending_size = (uint32_t)efa_names_prepare(peers, peer, &header, now_ms);
	efa_channel_send(&peers->channel, peer->id, peer->ah, &peer->addr, &peer->outbox,
			 peer->sending_size);
}

/* Send what is due to one peer. Returns when to look again, if no completion comes first. */
static uint64_t
efa_session_service(struct efa_peers *peers, struct efa_peer *peer, uint64_t now_ms)
{
	struct efa_session *session = peer->session;
	uint64_t due_ms[NB_TURNS];

	/* One at a time, so that no peer holds another up. */
	if (peer->sending_size != 0 || peer->ah == NULL)
		return UINT64_MAX;
	if (peer->pending_goodbye.goodbye) {
		efa_session_send(peers, peer, &peer->pending_goodbye, NULL);
		peer->pending_goodbye.goodbye = false;
		return UINT64_MAX;
	}
	if (session == NULL)
		return UINT64_MAX;
	due_ms[TURN_STATE] = session->send_at_ms;
	due_ms[TURN_NAMES] = efa_names_due_at(peers, peer);
	due_ms[TURN_ASK] = session->has_asks || session->owes_answers ? 0 : UINT64_MAX;
	/* On a slow path one kind may always be due, so they take turns. */
	for (unsigned int i = 1; i <= NB_TURNS; i++) {
		const unsigned int turn = (session->last_sent + i) % NB_TURNS;

		if (now_ms < due_ms[turn])
			continue;
		session->last_sent = (uint8_t)turn;
		if (turn == TURN_STATE)
			efa_send_state(peers, peer, now_ms);
		else if (turn == TURN_NAMES)
			efa_send_names(peers, peer, now_ms);
		else
			efa_send_ask(peers, peer);
		return UINT64_MAX;
	}
	return RTE_MIN(due_ms[TURN_STATE], due_ms[TURN_NAMES]);
}

uint64_t
efa_sessions_send(struct efa_peers *peers, uint64_t now_ms)
{
	if (now_ms >= peers->scan_at_ms) {
		EFA_FOREACH_PEER(peer, peers)
			efa_peer_bit_set(peers->due, peer);
		peers->scanned_ms = now_ms;
		peers->scan_at_ms = UINT64_MAX;
	}
	for (unsigned int word = 0; word < RTE_DIM(peers->due); word++) {
		for (uint64_t *due = &peers->due[word];
		     *due != 0 && efa_channel_can_send(&peers->channel); *due &= *due - 1) {
			struct efa_peer *peer = peers->table[word * 64 + rte_bsf64(*due)];
			uint64_t at_ms = peer != NULL ? efa_session_service(peers, peer, now_ms) :
							UINT64_MAX;

			at_ms = RTE_MAX(at_ms, peers->scanned_ms + SCAN_INTERVAL_MS);
			peers->scan_at_ms = RTE_MIN(peers->scan_at_ms, at_ms);
		}
	}
	return peers->scan_at_ms;
}

bool
efa_sessions_acked(struct efa_peers *peers, bool give_up)
{
	bool settled = true;

	EFA_FOREACH_PEER(peer, peers) {
		struct efa_session *session = peer->session;

		if (session == NULL || peer->phase < EFA_PEER_ADMITTED || session->ack_timed_out ||
		    session->acked == session->serial)
			continue;
		session->ack_timed_out = give_up;
		settled = give_up;
	}
	return settled;
}
