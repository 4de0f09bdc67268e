/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Giving each peer a copy of the names of our regions, so that a look-up asks nobody. Each change
 * of a slot makes a new version of the table. The state message says which version is ours, and
 * which of the peer's we have. The oldest changes that the peer lacks are a message of their own,
 * which is sent until the peer's state shows that it has come.
 */

#include <errno.h>
#include <stdlib.h>

#include "efa_session.h"

#define FIRST_RETRY_MS 10

/* Whether the peer has been sent the very changes that it would be sent now. */
static bool
efa_names_are_sent(const struct efa_peers *peers, const struct efa_session *session)
{
	return session->names_sent_after == session->theirs.names_seen &&
	       session->names_sent == peers->local.names_version;
}

uint64_t
efa_names_due_at(const struct efa_peers *peers, const struct efa_peer *peer)
{
	const struct efa_session *session = peer->session;

	if (peer->phase < EFA_PEER_ADMITTED ||
	    session->theirs.names_seen >= peers->local.names_version)
		return UINT64_MAX;
	return efa_names_are_sent(peers, session) ? session->names_at_ms : 0;
}

/* The slot that changed next after this version, or NULL. */
static const struct efa_region_name *
efa_names_next_change(const struct efa_region_names *names, uint32_t version)
{
	const struct efa_region_name *next = NULL;

	for (unsigned int i = 0; i < names->nb_slots; i++)
		if (names->slots[i].version > version &&
		    (next == NULL || names->slots[i].version < next->version))
			next = &names->slots[i];
	return next;
}

size_t
efa_names_prepare(struct efa_peers *peers, struct efa_peer *peer,
		  const struct efa_message_header *header, uint64_t now_ms)
{
	struct efa_session *session = peer->session;
	struct efa_name_changes changes = {.after = session->theirs.names_seen,
					   .siblings = peers->names.siblings};
	struct efa_message_header own = *header;
	const struct efa_region_name *entry;

	own.serial = changes.after;
	while ((entry = efa_names_next_change(&peers->names, own.serial)) != NULL &&
	       changes.count < RTE_DIM(changes.entries)) {
		changes.entries[changes.count++] = *entry;
		own.serial = entry->version;
	}
	if (entry == NULL)
		own.serial = peers->local.names_version;

	session->names_retry_ms =
		efa_backoff(efa_names_are_sent(peers, session) ? session->names_retry_ms : 0,
			    FIRST_RETRY_MS, efa_session_heartbeat_ms(peers, peer));
	session->names_at_ms = now_ms + session->names_retry_ms;
	session->names_sent_after = changes.after;
	session->names_sent = peers->local.names_version;
	return efa_names_encode(peer->outbox.data, &own, &changes);
}

int
efa_names_take(struct efa_peers *peers, const struct efa_channel_completion *completion)
{
	struct efa_message_header header;
	struct efa_name_changes changes;
	struct efa_peer *peer;
	int ret = efa_names_decode(completion->data, completion->size, &header, &changes);

	if (ret != 0)
		return ret;
	peer = efa_session_of(peers, &header);
	if (peer == NULL)
		return 0;
	efa_session_hear(peer);
	/* Ignore changes that we have, or cannot use yet. The peer repeats the latter. */
	if (header.serial <= peer->session->ours.names_seen ||
	    changes.after > peer->session->ours.names_seen)
		return 0;
	if (peer->names == NULL)
		peer->names = calloc(1, sizeof(*peer->names));
	if (peer->names == NULL)
		return 0;
	/* A new session begins from version 0, so every slot that was ever used comes again. */
	for (unsigned int i = 0; i < changes.count; i++) {
		struct efa_region_name *entry =
			efa_names_slot(peer->names, changes.entries[i].slot);

		if (entry == NULL)
			return 0;
		*entry = changes.entries[i];
	}
	peer->names->siblings = changes.siblings;
	peer->names->changed_ms = efa_now_ms();
	peer->session->ours.names_seen = header.serial;
	efa_session_mark_dirty(peers, peer);
	return 0;
}

struct efa_region_name *
efa_names_slot(struct efa_region_names *names, unsigned int slot)
{
	if (slot >= names->nb_slots) {
		const unsigned int count = rte_align32pow2(slot + 1);
		struct efa_region_name *slots = realloc(names->slots, count * sizeof(*slots));

		if (slots == NULL)
			return NULL;
		names->slots = slots;
		for (; names->nb_slots < count; names->nb_slots++)
			slots[names->nb_slots] =
				(struct efa_region_name){.slot = (uint16_t)names->nb_slots};
	}
	return &names->slots[slot];
}

struct efa_region_name *
efa_names_find(const struct efa_region_names *names, const char *name)
{
	for (unsigned int i = 0; names != NULL && i < names->nb_slots; i++)
		if (strcmp(names->slots[i].name, name) == 0)
			return &names->slots[i];
	return NULL;
}

int
efa_peer_find_region(const struct efa_peer *peer, const char *name,
		     const struct efa_region_name **found)
{
	if (peer->phase < EFA_PEER_ADMITTED)
		return peer->admission == 0 ? -EAGAIN : -ESTALE;
	if (peer->raw)
		return -ENOTSUP;
	/* An older copy may have a name that has been withdrawn. */
	if (peer->session->ours.names_seen < peer->state.names_version)
		return -EAGAIN;
	*found = efa_names_find(peer->names, name);
	return *found != NULL ? 0 : -ENOENT;
}
