/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Whom the listener answers. The address that it hands out is the only secret of a segment, so a
 * host that is refused here cannot join. This goes by IP address, and authenticates nobody.
 */

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>

#include "common/efa_atomic.h"
#include "common/efa_log.h"
#include "efa_rendezvous_parts.h"

/* A new host of a name in peer= may call before we have looked the name up again. */
#define LOOKUP_GRACE_MS 2000

struct in6_addr
efa_ip_of(const struct sockaddr_storage *address)
{
	struct in6_addr ip = {0};

	if (address->ss_family == AF_INET6)
		return ((const struct sockaddr_in6 *)address)->sin6_addr;
	ip.s6_addr32[2] = htonl(0xffff);
	ip.s6_addr32[3] = ((const struct sockaddr_in *)address)->sin_addr.s_addr;
	return ip;
}

char *
efa_ip_format(const struct in6_addr *ip, char text[INET6_ADDRSTRLEN])
{
	if (IN6_IS_ADDR_V4MAPPED(ip))
		inet_ntop(AF_INET, &ip->s6_addr32[3], text, INET6_ADDRSTRLEN);
	else
		inet_ntop(AF_INET6, ip, text, INET6_ADDRSTRLEN);
	return text;
}

static bool
efa_ip_is_loopback(const struct in6_addr *ip)
{
	return IN6_IS_ADDR_LOOPBACK(ip) ||
	       (IN6_IS_ADDR_V4MAPPED(ip) && ip->s6_addr[12] == IN_LOOPBACKNET);
}

static bool
efa_access_was_removed(const struct efa_access *access, const struct in6_addr *ip)
{
	for (size_t i = 0; i < access->nb_removed; i++)
		if (IN6_ARE_ADDR_EQUAL(&access->removed[i], ip))
			return true;
	return false;
}

int
efa_access_remove_host(struct efa_access *access, const struct in6_addr *ip)
{
	struct in6_addr *removed;

	if (efa_access_was_removed(access, ip))
		return 0;
	removed = realloc(access->removed, (access->nb_removed + 1) * sizeof(*removed));
	if (removed == NULL)
		return -ENOMEM;
	removed[access->nb_removed++] = *ip;
	access->removed = removed;
	return 0;
}

/* NULL once there are too many: anyone can call, and must not fill the log so. */
static struct efa_stranger *
efa_access_note_stranger(struct efa_access *access, const struct in6_addr *ip)
{
	for (unsigned int i = 0; i < access->nb_strangers; i++)
		if (IN6_ARE_ADDR_EQUAL(&access->strangers[i].ip, ip))
			return &access->strangers[i];
	if (access->nb_strangers == EFA_MAX_STRANGERS)
		return NULL;
	access->strangers[access->nb_strangers] = (struct efa_stranger){*ip, efa_now_ms()};
	return &access->strangers[access->nb_strangers++];
}

/* It may have been a stranger for a moment. Its place goes to a real one. */
static void
efa_access_forget_stranger(struct efa_access *access, const struct in6_addr *ip)
{
	for (unsigned int i = 0; i < access->nb_strangers; i++)
		if (IN6_ARE_ADDR_EQUAL(&access->strangers[i].ip, ip))
			access->strangers[i] = access->strangers[--access->nb_strangers];
}

static void
efa_access_log(const struct efa_access *access, const char *port_name, const struct in6_addr *ip)
{
	char text[INET6_ADDRSTRLEN];

	efa_ip_format(ip, text);
	if (efa_access_was_removed(access, ip))
		EFA_LOG(WARNING, port_name,
			"refused a call from %s, which was removed; rte_pmd_efa_peer_add() lets it in",
			text);
	else
		EFA_LOG(WARNING, port_name,
			"refused a call from %s; to let it join, give this port allow=%s", text,
			text);
}

enum efa_access_verdict
efa_access_judge(struct efa_access *access, struct efa_rendezvous_env *env,
		 const struct in6_addr *caller, const struct in6_addr *own)
{
	struct efa_stranger *stranger;
	bool may_be_named;

	/* A host that calls one of its own addresses does so from that address. */
	if (IN6_ARE_ADDR_EQUAL(caller, own) || efa_ip_is_loopback(caller) ||
	    efa_dialer_has_host(access->dialer, caller) ||
	    (efa_subnets_hold(&access->allowed, caller) &&
	     !efa_access_was_removed(access, caller))) {
		efa_access_forget_stranger(access, caller);
		return EFA_ACCESS_ANSWER;
	}
	may_be_named = efa_dialer_refresh(access->dialer);
	stranger = efa_access_note_stranger(access, caller);
	if (stranger != NULL && !stranger->is_logged) {
		if (may_be_named && efa_now_ms() < stranger->since_ms + LOOKUP_GRACE_MS)
			return EFA_ACCESS_NOT_YET;
		efa_access_log(access, env->port_name, caller);
		stranger->is_logged = true;
	}
	efa_stat_add(&env->stats->refused, 1);
	return EFA_ACCESS_REFUSE;
}
