/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* A peer's address handle and outbox. Another thread makes and destroys them, as that is slow. */

#include "efa_session.h"

static void
efa_peers_put_outbox(struct efa_peers *peers, const struct efa_buffer *outbox)
{
	if (outbox->data == NULL)
		return;
	peers->spare_outboxes[peers->nb_spare_outboxes++] = *outbox;
	peers->ops->paths_changed(peers->ops_arg);
}

bool
efa_peers_take_outbox(struct efa_peers *peers, struct efa_buffer *outbox)
{
	if (peers->nb_spare_outboxes == 0)
		return false;
	*outbox = peers->spare_outboxes[--peers->nb_spare_outboxes];
	return true;
}

void
efa_peer_release_path(struct efa_peers *peers, struct efa_peer *peer)
{
	efa_peers_put_outbox(peers, &peer->outbox);
	peer->outbox.data = NULL;
	if (peer->ah != NULL)
		efa_ah_put(peer->ah);
	peer->ah = NULL;
}

struct efa_peer *
efa_peers_next_pathless(struct efa_peers *peers)
{
	for (unsigned int word = 0; word < RTE_DIM(peers->awaiting_path); word++) {
		for (uint64_t *bits = &peers->awaiting_path[word]; *bits != 0;) {
			struct efa_peer *peer = peers->table[word * 64 + rte_bsf64(*bits)];

			*bits &= *bits - 1;
			if (peer != NULL && peer->session != NULL && peer->ah == NULL)
				return peer;
		}
	}
	return NULL;
}

void
efa_peer_set_path(struct efa_peers *peers, struct efa_peer *peer, struct efa_ah *ah,
		  const struct efa_buffer *outbox, int error)
{
	bool wanted = peer != NULL && peer->session != NULL;

	if (wanted && error == 0) {
		peer->ah = ah;
		peer->outbox = *outbox;
		peer->session->heard_ms = efa_now_ms();
		efa_session_send_soon(peers, peer);
		return;
	}
	efa_peers_put_outbox(peers, outbox);
	if (ah != NULL)
		efa_ah_put(ah);
	if (!wanted)
		return;
	if (ah == NULL) {
		efa_stat_add(&peers->stats->ah_errors, 1);
		if (!peer->error_logged)
			EFA_PEER_LOG(ERR, peers, peer, "gets no address handle: %s",
				     efa_ah_strerror(error));
		peer->error_logged = true;
	}
	peer->recall_at_ms = efa_now_ms() + EFA_RECALL_DELAY_MS;
	efa_session_end(peers, peer, "it has no path", false);
}
