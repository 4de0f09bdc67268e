/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Giving each peer a copy of the names of our regions, so that a look-up asks nobody. The state
 * message says which version is ours, and which of the peer's we have. The table itself is a
 * message of its own, which is sent until the peer's state shows that it has come.
 */

#include <errno.h>
#include <stdlib.h>

#include "efa_session.h"

#define FIRST_RETRY_MS 10

uint64_t
efa_names_due_at(const struct efa_peers *peers, const struct efa_peer *peer)
{
	const struct efa_session *session = peer->session;

	if (peer->phase < EFA_PEER_ADMITTED ||
	    session->theirs.names_seen == peers->local.names_version)
		return UINT64_MAX;
	return session->names_sent == peers->local.names_version ? session->names_at_ms : 0;
}

size_t
efa_names_prepare(struct efa_peers *peers, struct efa_peer *peer,
		  const struct efa_message_header *header, uint64_t now_ms)
{
	struct efa_message_header own = *header;
	struct efa_session *session = peer->session;

	own.serial = peers->local.names_version;
	session->names_retry_ms =
		efa_backoff(session->names_sent == own.serial ? session->names_retry_ms : 0,
			    FIRST_RETRY_MS, efa_session_heartbeat_ms(peers, peer));
	session->names_at_ms = now_ms + session->names_retry_ms;
	session->names_sent = own.serial;
	return efa_names_encode(peer->outbox.data, &own, &peers->names);
}

int
efa_names_take(struct efa_peers *peers, const struct efa_channel_completion *completion)
{
	struct efa_message_header header;
	struct efa_region_names names;
	struct efa_peer *peer;
	int ret = efa_names_decode(completion->data, completion->size, &header, &names);

	if (ret != 0)
		return ret;
	peer = efa_session_of(peers, &header);
	/* It is sent again if it has overtaken the message that admits its sender. */
	if (peer == NULL || header.serial <= peer->session->ours.names_seen)
		return 0;
	if (peer->names == NULL)
		peer->names = malloc(sizeof(*peer->names));
	if (peer->names == NULL)
		return 0;
	*peer->names = names;
	peer->session->ours.names_seen = header.serial;
	efa_session_mark_dirty(peers, peer);
	return 0;
}

struct efa_region_name *
efa_names_find(struct efa_region_names *names, const char *name)
{
	for (unsigned int i = 0; i < names->count; i++)
		if (strcmp(names->entries[i].name, name) == 0)
			return &names->entries[i];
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
	*found = peer->session->ours.names_seen != 0 ? efa_names_find(peer->names, name) : NULL;
	return *found != NULL ? 0 : -ENOENT;
}
