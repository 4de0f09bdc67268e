/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Peers that have the same MAC as their own. The routes give it to the one that started first, for
 * as long as that answers. A restart looks just like a stray port until then, so each such peer is
 * probed: it is sent our state with a new serial, and must ack that in time.
 */

#include "efa_session.h"

/* The time for an answer, and from one probe to the next. */
#define PROBE_MS 100

static bool
efa_mac_is_claimed_by(const struct efa_peer *peer, const struct rte_ether_addr *mac)
{
	return peer->phase >= EFA_PEER_ADMITTED && !peer->raw &&
	       rte_is_same_ether_addr(&peer->state.macs[0], mac);
}

static void
efa_mac_begin_probe(struct efa_peers *peers, struct efa_peer *peer, uint64_t now_ms)
{
	struct efa_mac_probe *probe = &peer->session->mac_probe;

	if (probe->serial != 0)
		return;
	efa_session_mark_dirty(peers, peer);
	probe->serial = peer->session->serial;
	probe->sent_ms = now_ms;
	peers->is_probing = true;
}

bool
efa_mac_is_settled(struct efa_peers *peers, const struct efa_peer *newcomer,
		   const struct rte_ether_addr *mac)
{
	bool is_settled = true;

	EFA_FOREACH_PEER(peer, peers) {
		/* Skip a peer whose queue pair the newcomer now has: it is certainly gone. */
		if (!efa_mac_is_claimed_by(peer, mac) ||
		    efa_addr_same_qp(&peer->addr, &newcomer->addr) ||
		    peer->session->mac_probe.is_overdue ||
		    peer->session->mac_probe.alive_ms >= newcomer->session->heard_ms)
			continue;
		efa_mac_begin_probe(peers, peer, efa_now_ms());
		is_settled = false;
	}
	return is_settled;
}

void
efa_mac_count_claims(struct efa_peers *peers, const struct rte_ether_addr *mac)
{
	unsigned int count = 0;

	EFA_FOREACH_PEER(peer, peers)
		count += efa_mac_is_claimed_by(peer, mac);
	peers->is_probing |= count > 1;
	EFA_FOREACH_PEER(peer, peers) {
		if (!efa_mac_is_claimed_by(peer, mac))
			continue;
		peer->session->mac_probe.is_contested = count > 1;
		if (count == 1 && peer->session->ours.mac_rival[0] != '\0') {
			peer->session->ours.mac_rival[0] = '\0';
			efa_session_mark_dirty(peers, peer);
		}
	}
}

bool
efa_macs_probe(struct efa_peers *peers, uint64_t now_ms, uint64_t *next_ms)
{
	bool has_changed = false;

	*next_ms = UINT64_MAX;
	if (!peers->is_probing)
		return false;
	peers->is_probing = false;
	EFA_FOREACH_PEER(peer, peers) {
		struct efa_mac_probe *probe;
		bool is_due;

		if (peer->session == NULL)
			continue;
		probe = &peer->session->mac_probe;
		if (probe->serial != 0 && peer->session->acked >= probe->serial) {
			probe->serial = 0;
			probe->alive_ms = probe->sent_ms;
		}
		is_due = now_ms >= probe->sent_ms + PROBE_MS;
		has_changed |= probe->is_overdue != (is_due && probe->serial != 0);
		probe->is_overdue = is_due && probe->serial != 0;
		if (is_due && probe->is_contested)
			efa_mac_begin_probe(peers, peer, now_ms);
		if (probe->serial == 0 && !probe->is_contested)
			continue;
		peers->is_probing = true;
		if (!probe->is_overdue)
			*next_ms = RTE_MIN(*next_ms, probe->sent_ms + PROBE_MS);
	}
	return has_changed;
}

/* Tell a peer that another has its MAC. The two may not be peers of each other. */
static void
efa_mac_tell_rival(struct efa_peers *peers, struct efa_peer *peer, const struct efa_peer *rival)
{
	memcpy(peer->session->ours.mac_rival, rival->state.name, EFA_NAME_SIZE);
	efa_session_mark_dirty(peers, peer);
}

void
efa_mac_report_conflict(struct efa_peers *peers, struct efa_peer *peer)
{
	char mac[RTE_ETHER_ADDR_FMT_SIZE], label[EFA_PEER_LABEL_SIZE];

	rte_ether_format_addr(mac, sizeof(mac), &peer->state.macs[0]);
	EFA_FOREACH_PEER(other, peers) {
		if (other == peer || !efa_mac_is_claimed_by(other, &peer->state.macs[0]))
			continue;
		efa_stat_add(&peers->stats->mac_conflicts, 1);
		EFA_PEER_LOG(
			WARNING, peers, peer,
			"has the same MAC, %s, as peer %s, and the one that started first gets "
			"the frames; give each port its own mac=, or, if they are members of a "
			"bond, a segment of its own (see \"Bonds\" in the manual's page on "
			"applications)",
			mac, efa_peer_label(other, label));
		efa_mac_tell_rival(peers, peer, other);
		efa_mac_tell_rival(peers, other, peer);
	}
}

void
efa_mac_report_own_rival(struct efa_peers *peers, const char rival[EFA_NAME_SIZE])
{
	char mac[RTE_ETHER_ADDR_FMT_SIZE];

	/* Log it once, though every peer that knows both ports reports it. */
	if (strcmp(peers->logged_rival, rival) == 0)
		return;
	memcpy(peers->logged_rival, rival, EFA_NAME_SIZE);
	if (rival[0] == '\0')
		return;
	efa_stat_add(&peers->stats->mac_conflicts, 1);
	rte_ether_format_addr(mac, sizeof(mac), &peers->local.macs[0]);
	EFA_LOG(WARNING, peers->hw->port_name,
		"port %s also has this port's MAC, %s, and the one that started first gets the "
		"frames; unless one is a standby, give each its own mac=",
		rival, mac);
}
