/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_ADDR_H
#define EFA_ADDR_H

/* The ways to name a peer: an EFA address, a rendezvous endpoint, or a file of them. */

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "hw/efa_io.h"

#define EFA_ADDR_STRLEN 64
#define EFA_ENDPOINT_STRLEN 264
/* Of a port or a segment, with its terminator. */
#define EFA_NAME_SIZE 64
/* GID, QPN and qkey; the numbers are little-endian. */
#define EFA_ADDR_WIRE_SIZE 22
/* What people put between peers. No name holds one. */
#define EFA_LIST_SEPARATORS " \t,;"

/* A queue pair anywhere on the fabric. */
struct efa_addr {
	uint8_t gid[EFA_GID_SIZE];
	uint32_t qkey;
	uint16_t qpn;
};

/* A host name or IP address, and a TCP port. */
struct efa_endpoint {
	char host[256];
	uint16_t port;
};

/* The IP addresses that begin with so many bits. An IPv4 address is mapped into IPv6. */
struct efa_subnet {
	struct in6_addr ip;
	uint8_t bits;
};

#define EFA_MAX_SUBNETS 64

struct efa_subnets {
	struct efa_subnet entries[EFA_MAX_SUBNETS];
	unsigned int count;
};

/* One peer as the user named it. */
struct efa_peer_name {
	bool is_endpoint;
	union {
		struct efa_addr addr;
		struct efa_endpoint endpoint;
	};
};

struct efa_peer_names {
	struct efa_peer_name *names;
	size_t count;
};

static inline bool
efa_addr_same_qp(const struct efa_addr *a, const struct efa_addr *b)
{
	return a->qpn == b->qpn && memcmp(a->gid, b->gid, sizeof(a->gid)) == 0;
}

static inline bool
efa_addr_equal(const struct efa_addr *a, const struct efa_addr *b)
{
	return a->qkey == b->qkey && efa_addr_same_qp(a, b);
}

static inline bool
efa_is_url(const char *text)
{
	/* Only the first colon counts, since a GID may end in one. */
	const char *colon = strchr(text, ':');

	return colon != NULL && strncmp(colon, "://", 3) == 0;
}

/* Returns text, which holds "GID/QPN/QKEY". */
char *efa_addr_format(const struct efa_addr *addr, char text[EFA_ADDR_STRLEN]);

/* Returns text, which holds "HOST:PORT". */
char *efa_endpoint_format(const struct efa_endpoint *endpoint, char text[EFA_ENDPOINT_STRLEN]);

/* Letters, digits, '-', '_' and '.': safe to show, and unlike any other way to name a peer. */
bool efa_name_is_valid(const char *text);
/* Replace the characters that a name may not hold. */
void efa_name_clean(char *text);

/* Decimal, or hexadecimal after 0x, and nothing else. */
bool efa_number_parse(const char *text, uint32_t min, uint32_t max, uint32_t *number);

/* The parsers log nothing. They return NULL, or what is wrong with the text. */
const char *efa_addr_parse(const char *text, struct efa_addr *addr);
const char *efa_endpoint_parse(const char *text, struct efa_endpoint *endpoint);
/* "any", an IP address, or one with "/BITS". It is added to the list. */
const char *efa_subnets_parse(const char *text, struct efa_subnets *list);

bool efa_subnets_hold(const struct efa_subnets *list, const struct in6_addr *ip);

/* Returns 0, -E2BIG or -ENOMEM. */
int efa_peer_names_append(struct efa_peer_names *list, const struct efa_peer_name *name);
/* Append what a peer= value names. On failure it logs why and leaves the list as it was. */
int efa_peer_names_parse(const char *port_name, const char *value, struct efa_peer_names *list);
void efa_peer_names_free(struct efa_peer_names *list);

#endif /* EFA_ADDR_H */
