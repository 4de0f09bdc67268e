/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The peer table: adding, removing and forgetting peers. */

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_cycles.h>

#include "efa_session.h"

/* Like a switch, we forget a MAC after five minutes; frames for it are then flooded again. */
#define DEPARTED_AGE_MS 300000
#define MAX_DEPARTED 256
#define GOODBYE_WAIT_MS 200

static unsigned int
efa_peer_bucket(const struct efa_addr *addr)
{
	/* A qkey is random, unless a raw peer's user has chosen it. */
	return (addr->qkey ^ addr->qpn ^ addr->gid[EFA_GID_SIZE - 1]) % EFA_MAX_PEERS;
}

struct efa_peer *
efa_peers_find(const struct efa_peers *peers, const struct efa_addr *addr)
{
	struct efa_peer *peer;

	LIST_FOREACH(peer, &peers->buckets[efa_peer_bucket(addr)], bucket_link)
		if (efa_addr_equal(&peer->addr, addr))
			break;
	return peer;
}

char *
efa_peer_label(const struct efa_peer *peer, char text[EFA_PEER_LABEL_SIZE])
{
	char addr[EFA_ADDR_STRLEN];
	const char *where = peer->name[0] != '\0' ? peer->name : efa_addr_format(&peer->addr, addr);

	if (peer->state.name[0] != '\0')
		snprintf(text, EFA_PEER_LABEL_SIZE, "%s (%s)", peer->state.name, where);
	else
		snprintf(text, EFA_PEER_LABEL_SIZE, "%s", where);
	return text;
}

static void
efa_peer_free(struct efa_peers *peers, struct efa_peer *peer)
{
	peers->ops->forgotten(peers->ops_arg, peer);
	LIST_REMOVE(peer, bucket_link);
	peers->table[peer->id] = NULL;
	while (peers->id_limit > 0 && peers->table[peers->id_limit - 1] == NULL)
		peers->id_limit--;
	efa_peer_release_path(peers, peer);
	if (peer->names != NULL)
		free(peer->names->slots);
	free(peer->names);
	free(peer->session);
	free(peer);
}

/* A send's completion names its peer by id, so the record must outlast it. */
static bool
efa_peer_is_sending(const struct efa_peer *peer)
{
	return peer->sending_size != 0 || peer->pending_goodbye.goodbye;
}

/* Of those that are not on the segment, the one that left first. */
static struct efa_peer *
efa_peer_longest_gone(const struct efa_peers *peers, bool even_if_wanted)
{
	struct efa_peer *oldest = NULL;

	EFA_FOREACH_PEER(peer, peers) {
		bool gone = peer->phase == EFA_PEER_DOWN ||
			    (peer->phase == EFA_PEER_CALLING && peer->admission != 0);

		if (!gone || efa_peer_is_sending(peer) ||
		    (!even_if_wanted && (peer->named || peer->removed || peer->session != NULL)))
			continue;
		if (oldest == NULL || peer->down_since_ms < oldest->down_since_ms)
			oldest = peer;
	}
	return oldest;
}

struct efa_peer *
efa_peers_create(struct efa_peers *peers, const struct efa_addr *addr)
{
	struct efa_peer *peer;
	uint16_t id = 0;

	while (id < EFA_MAX_PEERS && peers->table[id] != NULL)
		id++;
	if (id == EFA_MAX_PEERS) {
		peer = efa_peer_longest_gone(peers, true);
		if (peer == NULL)
			return NULL;
		id = peer->id;
		if (peer->dialled)
			efa_rendezvous_lost(peers->rendezvous, &peer->addr);
		efa_peer_free(peers, peer);
	}
	peer = calloc(1, sizeof(*peer));
	if (peer == NULL)
		return NULL;
	peer->addr = *addr;
	peer->id = id;
	peer->key = ++peers->next_number;
	peer->down_since_ms = efa_now_ms();
	peers->table[id] = peer;
	LIST_INSERT_HEAD(&peers->buckets[efa_peer_bucket(addr)], peer, bucket_link);
	peers->id_limit = RTE_MAX(peers->id_limit, (uint16_t)(id + 1));
	peers->ops->created(peers->ops_arg, peer);
	return peer;
}

static struct efa_peer *
efa_peer_find_or_create(struct efa_peers *peers, const struct efa_addr *addr)
{
	struct efa_peer *peer = efa_peers_find(peers, addr);
	char text[EFA_ADDR_STRLEN];

	if (peer == NULL)
		peer = efa_peers_create(peers, addr);
	if (peer == NULL)
		EFA_LOG(ERR, peers->hw->port_name,
			"no room for peer %s: a port has at most %u peers; remove some",
			efa_addr_format(addr, text), EFA_MAX_PEERS);
	return peer;
}

int
efa_peers_add(struct efa_peers *peers, const struct efa_peer_name *name)
{
	struct efa_peer *peer;

	peers->is_inviting = true;
	if (name->is_endpoint)
		return efa_rendezvous_add(peers->rendezvous, &name->endpoint);
	if (efa_addr_equal(&name->addr, &peers->self))
		return 0;
	peer = efa_peer_find_or_create(peers, &name->addr);
	if (peer == NULL)
		return -ENOSPC;
	if (peer->raw)
		return 0;
	if (peer->name[0] == '\0')
		efa_addr_format(&peer->addr, peer->name);
	peer->named = true;
	peer->removed = false;
	/* If this fails it is logged, and tried again. */
	if (peer->phase == EFA_PEER_DOWN)
		efa_session_begin(peers, peer);
	return 0;
}

int
efa_peers_add_raw(struct efa_peers *peers, const struct efa_addr *addr)
{
	struct efa_peer *peer = efa_peer_find_or_create(peers, addr);
	struct efa_port_state *state;
	char text[EFA_ADDR_STRLEN];
	int ret;

	if (peer == NULL)
		return -ENOSPC;
	if (peer->raw)
		return 0;
	ret = efa_ah_get(peers->hw, addr->gid, &peer->ah);
	if (ret != 0) {
		EFA_LOG(ERR, peers->hw->port_name, "no address handle for raw_peer %s: %s",
			efa_addr_format(addr, text), efa_ah_strerror(ret));
		return ret;
	}
	efa_addr_format(addr, peer->name);
	peer->raw = true;
	peer->phase = EFA_PEER_UP;
	peer->admission = ++peers->next_number;
	/* To a sender it is a port with one Rx queue, which takes all that the device can send. */
	state = &peer->state;
	state->max_frame = peers->local.max_message;
	state->nb_rx_queues = 1;
	state->rx[0] = (struct efa_rx_offer){{addr->qkey, addr->qpn}, state->max_frame};
	return 0;
}

void
efa_peer_remove(struct efa_peers *peers, struct efa_peer *peer)
{
	peer->named = false;
	peer->removed = true;
	efa_session_end(peers, peer, "it was removed", true);
}

static void
efa_peer_remove_addr(void *arg, const struct efa_addr *addr)
{
	struct efa_peers *peers = arg;
	struct efa_peer *peer = efa_peers_find(peers, addr);

	if (peer != NULL && !peer->raw)
		efa_peer_remove(peers, peer);
}

int
efa_peers_remove(struct efa_peers *peers, const struct efa_peer_name *name)
{
	const struct efa_peer *peer;

	if (name->is_endpoint)
		return efa_rendezvous_remove(peers->rendezvous, &name->endpoint,
					     efa_peer_remove_addr, peers);
	peer = efa_peers_find(peers, &name->addr);
	if (peer == NULL || peer->removed)
		return -ENOENT;
	if (peer->raw) {
		EFA_LOG(ERR, peers->hw->port_name, "a raw peer stays until the port closes");
		return -EINVAL;
	}
	efa_peer_remove_addr(peers, &name->addr);
	return 0;
}

void
efa_peers_take_dialled(struct efa_peers *peers)
{
	struct efa_endpoint endpoint;
	struct efa_addr addr;
	bool first;

	while (efa_rendezvous_next(peers->rendezvous, &addr, &endpoint, &first)) {
		struct efa_peer *peer = efa_peer_find_or_create(peers, &addr);

		if (peer != NULL) {
			efa_endpoint_format(&endpoint, peer->name);
			peer->dialled = true;
			/* Only the application's adding it again undoes a removal. */
			peer->removed = peer->removed && !first;
		}
		if (peer == NULL || peer->removed ||
		    (peer->phase == EFA_PEER_DOWN && efa_session_begin(peers, peer) != 0))
			efa_rendezvous_lost(peers->rendezvous, &addr);
	}
}

static bool
efa_peer_is_forgettable(const struct efa_peer *peer, uint64_t now_ms)
{
	if (efa_peer_is_sending(peer))
		return false;
	if (peer->mac_taken)
		return true;
	return !peer->named && ((peer->admission == 0 && !peer->dialled && !peer->error_logged) ||
				now_ms > peer->down_since_ms + DEPARTED_AGE_MS);
}

bool
efa_peers_expire(struct efa_peers *peers, uint64_t now_ms)
{
	unsigned int nb_down = 0;
	bool forgot_mac = false;
	struct efa_peer *peer;

	for (unsigned int id = 0; id < peers->id_limit; id++) {
		peer = peers->table[id];
		if (peer == NULL)
			continue;
		/*
		 * Forget a departed peer's MACs even if its record stays, as one that is removed or
		 * still called does.
		 */
		if (efa_peer_has_departed(peer) && peer->state.nb_macs != 0 &&
		    now_ms > peer->down_since_ms + DEPARTED_AGE_MS) {
			peer->state.nb_macs = 0;
			forgot_mac = true;
		}
		if (peer->phase != EFA_PEER_DOWN || peer->removed)
			continue;
		if (efa_peer_is_forgettable(peer, now_ms)) {
			forgot_mac |= peer->admission != 0;
			efa_peer_free(peers, peer);
		} else {
			nb_down++;
		}
	}
	for (; nb_down > MAX_DEPARTED && (peer = efa_peer_longest_gone(peers, false)) != NULL;
	     nb_down--) {
		forgot_mac = true;
		efa_peer_free(peers, peer);
	}
	return forgot_mac;
}

int
efa_peers_init(struct efa_peers *peers, struct efa_adapter *hw, struct efa_control_stats *stats,
	       int wake_fd, const struct efa_peer_ops *ops, void *ops_arg)
{
	int ret;

	peers->hw = hw;
	peers->stats = stats;
	peers->ops = ops;
	peers->ops_arg = ops_arg;
	/* Random, so that a session cannot be guessed; halved, so that it never wraps. */
	peers->next_number = efa_random() / 2;
	ret = efa_channel_open(&peers->channel, hw, EFA_MAX_PEERS);
	if (ret != 0)
		return ret;
	peers->self = efa_channel_addr(&peers->channel);
	peers->rendezvous = efa_rendezvous_create(hw->port_name, &peers->self, wake_fd,
						  &peers->stats->rendezvous);
	if (peers->rendezvous == NULL) {
		EFA_LOG(ERR, hw->port_name, "no memory for rendezvous");
		efa_channel_close(&peers->channel);
		return -ENOMEM;
	}
	return 0;
}

int
efa_peers_renew(struct efa_peers *peers)
{
	int ret = efa_channel_renew(&peers->channel);

	EFA_FOREACH_PEER(peer, peers) {
		/* The peer has only our old address, so we must call it. */
		peer->named |= peer->session != NULL || (peer->admission != 0 && !peer->removed &&
							 !peer->raw && !peer->mac_taken);
		efa_session_end(peers, peer, "this port has a new address", true);
		peer->pending_goodbye.goodbye = false;
		peer->sending_size = 0;
		peer->remote_session = 0;
	}
	if (ret != 0)
		return ret;
	peers->self = efa_channel_addr(&peers->channel);
	efa_rendezvous_set_self(peers->rendezvous, &peers->self);
	return 0;
}

static bool
efa_peer_any_sending(const struct efa_peers *peers)
{
	EFA_FOREACH_PEER(peer, peers)
		if (efa_peer_is_sending(peer))
			return true;
	return false;
}

void
efa_peers_fini(struct efa_peers *peers)
{
	uint64_t deadline = efa_now_ms() + GOODBYE_WAIT_MS;

	peers->closing = true;
	EFA_FOREACH_PEER(peer, peers)
		efa_session_end(peers, peer, "this port is closing", true);
	efa_rendezvous_destroy(peers->rendezvous);
	for (; efa_peer_any_sending(peers) && efa_now_ms() < deadline; rte_delay_us_sleep(100)) {
		efa_sessions_send(peers, efa_now_ms());
		efa_sessions_receive(peers);
	}
	efa_channel_close(&peers->channel);
	while (peers->id_limit > 0)
		efa_peer_free(peers, peers->table[peers->id_limit - 1]);
	efa_rules_free(peers);
	for (struct efa_buffer outbox; efa_peers_take_outbox(peers, &outbox);)
		efa_buffer_free(&outbox, peers->hw);
	free(peers->names.slots);
}
