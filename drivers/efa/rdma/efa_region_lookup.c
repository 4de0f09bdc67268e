/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Finding a peer's region by its name, on one port or on all those of a set. A look-up first
 * chooses the owner, from what any of the ports knows, and then finds each port its way there.
 */

#include "ctrl/efa_control.h"
#include "efa_region.h"

/* Looking is cheap, and the answer comes from the control thread within a round trip. */
#define LOOK_AGAIN_US 200
/* How long a port gets to join its partner and to hear of the name, before it is left out. */
#define JOIN_MS 2000
#define MAX_ANSWERS 16

/* One attempt. */
struct search {
	const struct efa_lookup *lookup;
	char endpoint[EFA_ENDPOINT_STRLEN]; /* the owner, if it is named so */
	struct efa_addr addrs[MAX_ANSWERS]; /* what the owner's name stands for */
	unsigned int nb_addrs;
	int reason; /* why there is no owner */

	/* The best owner so far, if its admission is not 0. */
	struct rank {
		uint64_t node_start_time, node_id, publication, admission;
	} rank;
	struct efa_addr addr;
	struct efa_siblings siblings;
	uint64_t names_changed_ms;
};

static bool
efa_lookup_lists(const struct efa_addr *addrs, unsigned int count, const struct efa_addr *addr)
{
	for (unsigned int i = 0; i < count; i++)
		if (efa_addr_equal(&addrs[i], addr))
			return true;
	return false;
}

/* A peer may have been dialled by several names, and its record has only the last. */
static void
efa_lookup_resolve(struct search *search, const struct efa_port *port)
{
	const struct efa_peer_name *owner = search->lookup->owner;
	int count;

	if (owner != NULL && !owner->is_endpoint) {
		search->addrs[0] = owner->addr;
		search->nb_addrs = 1;
	} else if (owner != NULL) {
		efa_endpoint_format(&owner->endpoint, search->endpoint);
		count = efa_rendezvous_answers(port->peers.rendezvous, &owner->endpoint,
					       search->addrs + search->nb_addrs,
					       MAX_ANSWERS - search->nb_addrs);
		search->nb_addrs += RTE_MAX(count, 0);
	}
}

/* Whether an owner of which the port has no record yet may still come. */
static bool
efa_lookup_expects_owner(const struct efa_port *port, const struct efa_peer_name *owner)
{
	if (owner == NULL)
		return port->peers.is_inviting;
	return owner->is_endpoint &&
	       efa_rendezvous_answers(port->peers.rendezvous, &owner->endpoint, NULL, 0) == 0;
}

static bool
efa_lookup_may_be_owner(const struct search *search, const struct efa_peer *peer)
{
	const struct efa_siblings *siblings = peer->names != NULL ? &peer->names->siblings : NULL;

	if (search->lookup->owner_name != NULL)
		return !peer->raw && strcmp(peer->state.name, search->lookup->owner_name) == 0;
	if (peer->raw || search->lookup->owner == NULL)
		return !peer->raw;
	if (efa_lookup_lists(search->addrs, search->nb_addrs, &peer->addr) ||
	    (search->endpoint[0] != '\0' && strcasecmp(peer->name, search->endpoint) == 0))
		return true;
	/* The port that was named may be the one that is cut off. */
	for (unsigned int i = 0;
	     search->lookup->pairs_ports && siblings != NULL && i < search->nb_addrs; i++)
		if (efa_lookup_lists(siblings->addrs, siblings->count, &search->addrs[i]))
			return true;
	return false;
}

/* Of two peers' errors, the one after which a retry is likelier to succeed. */
static int
efa_lookup_better_reason(int reason, int other)
{
	static const int ranking[] = {-EAGAIN, -ENOENT, -ENOTSUP, -ESTALE};

	for (size_t i = 0; i < RTE_DIM(ranking); i++)
		if (reason == ranking[i] || other == ranking[i])
			return ranking[i];
	return reason;
}

/* The first three keys are the same on every port, so all ports prefer the same node. */
static bool
efa_lookup_outranks(const struct rank *a, const struct rank *b)
{
	if (a->node_start_time != b->node_start_time)
		return a->node_start_time > b->node_start_time;
	if (a->node_id != b->node_id)
		return a->node_id > b->node_id;
	return a->publication != b->publication ? a->publication > b->publication :
						  a->admission > b->admission;
}

static void
efa_lookup_choose_owner(struct search *search, const struct efa_port *port)
{
	EFA_FOREACH_PEER(peer, &port->peers) {
		const struct efa_region_name *entry;
		struct rank rank;
		int ret;

		if (!efa_lookup_may_be_owner(search, peer))
			continue;
		ret = efa_peer_find_region(peer, search->lookup->name, &entry);
		search->reason = efa_lookup_better_reason(search->reason, ret);
		if (ret != 0)
			continue;
		rank = (struct rank){peer->state.node_start_time, peer->state.node_id,
				     entry->publication, peer->admission};
		if (!efa_lookup_outranks(&rank, &search->rank))
			continue;
		search->rank = rank;
		search->addr = peer->addr;
		search->siblings = peer->names->siblings;
		search->names_changed_ms = peer->names->changed_ms;
	}
	if (search->reason == -EHOSTUNREACH &&
	    efa_lookup_expects_owner(port, search->lookup->owner))
		search->reason = -EAGAIN;
}

/* The peer's entry for the region that has been chosen, or NULL. */
static const struct efa_region_name *
efa_lookup_entry(const struct search *search, const struct efa_peer *peer)
{
	const struct efa_region_name *entry = NULL;

	if (peer == NULL || peer->removed || peer->state.node_id != search->rank.node_id)
		return NULL;
	/*
	 * A matching publication number proves that our copy of the peer's names is right, even if
	 * it is old. So a port that is cut off just now is not left out.
	 */
	if (search->rank.publication != 0)
		entry = efa_names_find(peer->names, search->lookup->name);
	else if (efa_peer_find_region(peer, search->lookup->name, &entry) != 0)
		return NULL;
	return entry != NULL && entry->publication == search->rank.publication ? entry : NULL;
}

/* The peer through which the set's port with this index reaches the region, or NULL. */
static struct efa_peer *
efa_lookup_partner(const struct search *search, uint16_t index, bool *is_joining)
{
	const struct efa_siblings *siblings = &search->siblings;
	struct efa_port *port = search->lookup->ports[index];

	if (!search->lookup->pairs_ports) {
		struct efa_peer *owner = efa_peers_find(&port->peers, &search->addr);

		return efa_lookup_entry(search, owner) != NULL ? owner : NULL;
	}
	if (siblings->count != 0) {
		const struct efa_peer_name name = {
			.addr = siblings->addrs[index % siblings->count]};
		struct efa_peer *peer = efa_peers_find(&port->peers, &name.addr);

		/*
		 * Add the partner even if it has called us. We then keep calling it, so it is back
		 * soon after a network fault.
		 */
		if (peer == NULL || (!peer->named && !peer->removed && peer->session != NULL)) {
			efa_peers_add(&port->peers, &name);
			efa_control_wake(port);
			peer = efa_peers_find(&port->peers, &name.addr);
		}
		if (efa_lookup_entry(search, peer) != NULL)
			return peer;
		if (peer != NULL && peer->phase >= EFA_PEER_ADMITTED)
			*is_joining |= efa_now_ms() < JOIN_MS + RTE_MAX(peer->down_since_ms,
									search->names_changed_ms);
		else if (peer != NULL && peer->phase == EFA_PEER_CALLING && peer->admission == 0)
			*is_joining |= efa_now_ms() < JOIN_MS + peer->down_since_ms;
	}
	EFA_FOREACH_PEER(peer, &port->peers)
		if ((siblings->count == 0 ||
		     efa_lookup_lists(siblings->addrs, siblings->count, &peer->addr)) &&
		    efa_lookup_entry(search, peer) != NULL)
			return peer;
	return NULL;
}

/* Whether operations for the peer have failed since the last look-up. */
static bool
efa_lookup_has_new_errors(const struct efa_port *port, struct efa_peer *peer)
{
	const uint64_t seen = peer->rdma_errors_seen;

	peer->rdma_errors_seen = efa_peer_totals(port, peer).rdma_errors;
	return peer->rdma_errors_seen != seen;
}

/* The heartbeats would take long to show that the owner has died, so ask it for an ack now. */
static void
efa_lookup_challenge(struct efa_port *port, const struct rte_pmd_efa_remote *remote)
{
	struct efa_peer *peer;

	efa_port_lock(port);
	peer = port->peers.table[remote->peer_id];
	if (remote->length != 0 && peer != NULL && peer->phase >= EFA_PEER_ADMITTED && !peer->raw) {
		efa_session_mark_dirty(&port->peers, peer);
		peer->session->doubt_serial = peer->session->serial;
	}
	efa_port_unlock(port);
	efa_control_wake(port);
}

/* What one call remembers from one attempt to the next. */
struct lookup_history {
	uint64_t found_ms; /* when it first had an owner, or 0 */
	bool has_challenged;
};

static int
efa_lookup_attempt(const struct efa_lookup *lookup, struct lookup_history *history,
		   struct rte_pmd_efa_remote *remotes)
{
	struct search search = {.lookup = lookup, .reason = -EHOSTUNREACH};
	bool is_joining = false, has_new_errors = false, lives = false;
	int count = 0;

	for (uint16_t i = 0; i < lookup->nb_ports; i++)
		efa_lookup_resolve(&search, lookup->ports[i]);
	for (uint16_t i = 0; i < lookup->nb_ports; i++) {
		efa_port_lock(lookup->ports[i]);
		efa_lookup_choose_owner(&search, lookup->ports[i]);
		efa_port_unlock(lookup->ports[i]);
	}
	if (search.rank.admission == 0)
		return search.reason;
	if (history->found_ms == 0)
		history->found_ms = efa_now_ms();

	for (uint16_t i = 0; i < lookup->nb_ports; i++) {
		struct efa_peer *peer;

		remotes[i] = (struct rte_pmd_efa_remote){0};
		efa_port_lock(lookup->ports[i]);
		peer = efa_lookup_partner(&search, i, &is_joining);
		if (peer != NULL) {
			const struct efa_region_name *entry = efa_lookup_entry(&search, peer);

			remotes[i].length = entry->length;
			remotes[i].access = entry->access & EFA_REMOTE_ACCESS;
			remotes[i].opaque[EFA_REMOTE_IOVA] = entry->iova;
			remotes[i].opaque[EFA_REMOTE_KEYS] = entry->rkey;
			efa_remote_set_owner(&remotes[i], peer);
			has_new_errors |= efa_lookup_has_new_errors(lookup->ports[i], peer);
			lives |= peer->phase >= EFA_PEER_ADMITTED &&
				 peer->session->acked >= peer->session->doubt_serial;
			count++;
		}
		efa_port_unlock(lookup->ports[i]);
	}
	if (has_new_errors && !history->has_challenged) {
		history->has_challenged = true;
		for (uint16_t i = 0; i < lookup->nb_ports; i++)
			efa_lookup_challenge(lookup->ports[i], &remotes[i]);
		return -EAGAIN;
	}
	return lives && (!is_joining || efa_now_ms() >= history->found_ms + JOIN_MS) ? count :
										       -EAGAIN;
}

int
efa_region_look_up(const struct efa_lookup *lookup, uint64_t timeout_us,
		   struct rte_pmd_efa_remote *remotes)
{
	struct rte_pmd_efa_remote found[RTE_PMD_EFA_MAX_RAILS];
	const uint64_t start_us = efa_now_us();
	struct lookup_history history = {0};

	for (; efa_guard_is_open(lookup->guard); rte_delay_us_sleep(LOOK_AGAIN_US)) {
		const int ret = efa_lookup_attempt(lookup, &history, found);

		if (ret > 0)
			memcpy(remotes, found, lookup->nb_ports * sizeof(*remotes));
		if (ret > 0 || efa_now_us() - start_us >= timeout_us)
			return ret;
	}
	return -ENODEV;
}
