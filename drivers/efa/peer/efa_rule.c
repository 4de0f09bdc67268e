/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Choosing peers by their own names, which outlast their restarts. */

#include <errno.h>
#include <stdlib.h>

#include <rte_string_fns.h>

#include "efa_session.h"

static bool
efa_peer_has_name(const struct efa_peer *peer, const char *name)
{
	return strcmp(peer->state.name, name) == 0;
}

struct efa_peer *
efa_peers_find_named(const struct efa_peers *peers, const char *name)
{
	struct efa_peer *found = NULL;

	EFA_FOREACH_PEER(peer, peers)
		if (peer->phase == EFA_PEER_UP && efa_peer_has_name(peer, name) &&
		    (found == NULL || peer->state.start_time > found->state.start_time))
			found = peer;
	return found;
}

struct efa_rule *
efa_rule_find(const struct efa_peers *peers, const char *name)
{
	struct efa_rule *rule;

	LIST_FOREACH(rule, &peers->rules, link)
		if (strcmp(rule->name, name) == 0)
			break;
	return rule;
}

struct efa_rule *
efa_rule_find_or_create(struct efa_peers *peers, const char *name)
{
	struct efa_rule *rule = efa_rule_find(peers, name);

	if (rule != NULL)
		return rule;
	rule = calloc(1, sizeof(*rule));
	if (rule == NULL)
		return NULL;
	rte_strlcpy(rule->name, name, sizeof(rule->name));
	LIST_INSERT_HEAD(&peers->rules, rule, link);
	return rule;
}

int
efa_rule_remove(struct efa_peers *peers, const char *name)
{
	int ret = -ENOENT;

	EFA_FOREACH_PEER(peer, peers) {
		struct efa_rule *rule;

		if (!efa_peer_has_name(peer, name))
			continue;
		rule = efa_rule_find_or_create(peers, name);
		if (rule == NULL)
			return -ENOMEM;
		rule->is_removed = true;
		efa_peer_remove(peers, peer);
		ret = 0;
	}
	return ret;
}

int
efa_rule_readmit(struct efa_peers *peers, const char *name)
{
	struct efa_rule *rule = efa_rule_find(peers, name);

	if (rule == NULL || !rule->is_removed)
		return -ENOENT;
	rule->is_removed = false;
	EFA_FOREACH_PEER(peer, peers) {
		if (!peer->removed || !efa_peer_has_name(peer, name))
			continue;
		peer->removed = false;
		/* It may have stopped calling us. If it has gone, this call times out. */
		efa_session_begin(peers, peer);
	}
	return 0;
}

void
efa_rules_free(struct efa_peers *peers)
{
	struct efa_rule *rule, *next;

	for (rule = LIST_FIRST(&peers->rules); rule != NULL; rule = next) {
		next = LIST_NEXT(rule, link);
		free(rule);
	}
	LIST_INIT(&peers->rules);
}
