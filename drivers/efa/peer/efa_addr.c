/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Parsing and printing addresses and endpoints. */

#include <arpa/inet.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_common.h>

#include "efa_addr.h"

#define IP_BITS 128u
#define DIGITS "0123456789"
#define NAME_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyz-_."
#define ANY_CASE_CHARACTERS NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define NOT_PRINTABLE "a character is not printable ASCII, such as a no-break space; type it again"

char *
efa_addr_format(const struct efa_addr *addr, char text[EFA_ADDR_STRLEN])
{
	char gid[INET6_ADDRSTRLEN];

	inet_ntop(AF_INET6, addr->gid, gid, sizeof(gid));
	snprintf(text, EFA_ADDR_STRLEN, "%s/%u/%u", gid, addr->qpn, addr->qkey);
	return text;
}

char *
efa_endpoint_format(const struct efa_endpoint *endpoint, char text[EFA_ENDPOINT_STRLEN])
{
	if (strchr(endpoint->host, ':') != NULL)
		snprintf(text, EFA_ENDPOINT_STRLEN, "[%s]:%u", endpoint->host, endpoint->port);
	else
		snprintf(text, EFA_ENDPOINT_STRLEN, "%s:%u", endpoint->host, endpoint->port);
	return text;
}

static bool
efa_consists_of(const char *text, const char *characters)
{
	return text[0] != '\0' && text[strspn(text, characters)] == '\0';
}

bool
efa_name_is_valid(const char *text)
{
	return efa_consists_of(text, ANY_CASE_CHARACTERS) && strlen(text) < EFA_NAME_SIZE;
}

void
efa_name_clean(char *text)
{
	for (; *text != '\0'; text++)
		if (strchr(ANY_CASE_CHARACTERS, *text) == NULL)
			*text = '_';
}

/* Text that was pasted may hold characters that no message can show. */
static bool
efa_is_printable(const char *text)
{
	for (const unsigned char *c = (const unsigned char *)text; *c != '\0'; c++) {
		if (*c < ' ' || *c > '~')
			return false;
	}
	return true;
}

/* Copy the text from start to end into a string, if it fits. */
static bool
efa_copy_field(char *field, size_t size, const char *start, const char *end)
{
	size_t length = end - start;

	if (length >= size)
		return false;
	memcpy(field, start, length);
	field[length] = '\0';
	return true;
}

bool
efa_number_parse(const char *text, uint32_t min, uint32_t max, uint32_t *number)
{
	bool hex = text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
	unsigned long long value;

	/* strtoull() alone would take signs and spaces. It saturates, so overflow is above max. */
	if (hex ? !efa_consists_of(text + 2, DIGITS "abcdefABCDEF") :
		  !efa_consists_of(text, DIGITS))
		return false;
	value = strtoull(text, NULL, hex ? 16 : 10);
	if (value < min || value > max)
		return false;
	*number = value;
	return true;
}

const char *
efa_addr_parse(const char *text, struct efa_addr *addr)
{
	const char *first = strchr(text, '/');
	const char *last = strrchr(text, '/');
	char field[INET6_ADDRSTRLEN];
	struct in6_addr gid;
	uint32_t qpn, qkey;

	if (!efa_is_printable(text))
		return NOT_PRINTABLE;
	if (first == NULL || strchr(first + 1, '/') != last)
		return "an EFA address has the form GID/QPN/QKEY";
	if (!efa_copy_field(field, sizeof(field), text, first) ||
	    inet_pton(AF_INET6, field, &gid) != 1)
		return "the GID must be written like an IPv6 address, without brackets";
	if (IN6_IS_ADDR_UNSPECIFIED(&gid))
		return "the GID must not be zero";
	if (!efa_copy_field(field, sizeof(field), first + 1, last) ||
	    !efa_number_parse(field, 0, UINT16_MAX, &qpn))
		return "the QPN must be a number from 0 to 65535";
	if (!efa_number_parse(last + 1, 0, UINT32_MAX, &qkey))
		return "the qkey must be a number from 0 to 0xffffffff";

	memset(addr, 0, sizeof(*addr));
	memcpy(addr->gid, &gid, sizeof(addr->gid));
	addr->qpn = qpn;
	addr->qkey = qkey;
	return NULL;
}

/* Hosts are kept in one spelling, so that equal ones compare equal. */
static const char *
efa_parse_ipv6_host(const char *start, const char *end, struct efa_endpoint *endpoint)
{
	const char *percent = memchr(start, '%', end - start);
	char address[INET6_ADDRSTRLEN];
	char zone[1 + IF_NAMESIZE] = "";
	struct in6_addr ip;

	if (!efa_copy_field(address, sizeof(address), start, percent != NULL ? percent : end) ||
	    inet_pton(AF_INET6, address, &ip) != 1)
		return "brackets must hold an IPv6 address";
	if (percent != NULL && (!efa_copy_field(zone, sizeof(zone), percent, end) ||
				!efa_consists_of(zone + 1, ANY_CASE_CHARACTERS)))
		return "an interface name must follow the '%'";

	inet_ntop(AF_INET6, &ip, address, sizeof(address));
	snprintf(endpoint->host, sizeof(endpoint->host), "%s%s", address, zone);
	return NULL;
}

static const char *
efa_parse_plain_host(const char *start, const char *end, struct efa_endpoint *endpoint)
{
	char *host = endpoint->host;
	struct in_addr ip;

	if (start == end)
		return "the host is missing; 0.0.0.0 or [::] listens on every interface";
	if (!efa_copy_field(host, sizeof(endpoint->host), start, end))
		return "the host name is longer than 255 characters";
	if (strchr(host, ':') != NULL && strpbrk(host, EFA_LIST_SEPARATORS) != NULL)
		return "give one HOST:PORT at a time";
	if (strchr(host, ':') != NULL)
		return "an IPv6 address needs brackets, as in [::1]:7600";

	for (char *c = host; *c != '\0'; c++) {
		if (*c >= 'A' && *c <= 'Z')
			*c += 'a' - 'A';
	}
	if (!efa_consists_of(host, NAME_CHARACTERS))
		return "a host name may hold only letters, digits, '-', '_' and '.'";
	/* The resolver would read 10.1 as 10.0.0.1, 010 as octal, and 0xa as hexadecimal. */
	if ((efa_consists_of(host, DIGITS ".") || inet_aton(host, &ip) != 0) &&
	    inet_pton(AF_INET, host, &ip) != 1)
		return "an IPv4 address is four numbers from 0 to 255, in decimal without leading zeros";
	if (host[0] == '.' || strstr(host, "..") != NULL)
		return "the host name has an empty label";
	return NULL;
}

const char *
efa_endpoint_parse(const char *text, struct efa_endpoint *endpoint)
{
	const char *colon = strrchr(text, ':');
	struct efa_endpoint parsed = {0};
	const char *problem;
	uint32_t port;

	if (!efa_is_printable(text))
		return NOT_PRINTABLE;
	if (efa_is_url(text))
		return "write HOST:PORT, without a scheme such as tcp://";
	if (colon == NULL || (text[0] == '[' && colon[-1] != ']'))
		return "expected HOST:PORT, or [IPV6]:PORT";
	if (text[0] == '[')
		problem = efa_parse_ipv6_host(text + 1, colon - 1, &parsed);
	else
		problem = efa_parse_plain_host(text, colon, &parsed);
	if (problem != NULL)
		return problem;
	if (!efa_number_parse(colon + 1, 1, UINT16_MAX, &port))
		return "the port must be a number from 1 to 65535";

	parsed.port = port;
	*endpoint = parsed;
	return NULL;
}

static bool
efa_ip_bit(const struct in6_addr *ip, unsigned int bit)
{
	return (ip->s6_addr[bit / 8] << bit % 8 & 0x80) != 0;
}

static const char *
efa_subnet_parse(const char *text, struct efa_subnet *subnet)
{
	const char *end = text + strcspn(text, "/");
	const bool has_brackets = text[0] == '[' && end[-1] == ']';
	char address[INET6_ADDRSTRLEN];
	uint32_t max_bits = IP_BITS, bits;

	if (!efa_copy_field(address, sizeof(address), text + has_brackets, end - has_brackets))
		address[0] = '\0';
	if (inet_pton(AF_INET, address, &subnet->ip.s6_addr32[3]) == 1) {
		subnet->ip.s6_addr32[2] = htonl(0xffff);
		max_bits = 32;
	} else if (inet_pton(AF_INET6, address, &subnet->ip) != 1) {
		return "expected an IP address, with no TCP port; peer= takes host names";
	}
	bits = max_bits;
	if (*end != '\0' && !efa_number_parse(end + 1, 0, max_bits, &bits))
		return "the prefix has at most 32 bits for IPv4, and 128 for IPv6";
	subnet->bits = (uint8_t)(IP_BITS - max_bits + bits);
	/* 10.0.0.7/2 is more likely a slip than a wish to let in a quarter of all hosts. */
	for (unsigned int bit = subnet->bits; bit < IP_BITS; bit++)
		if (efa_ip_bit(&subnet->ip, bit))
			return "the address has bits set beyond the prefix";
	return NULL;
}

const char *
efa_subnets_parse(const char *text, struct efa_subnets *list)
{
	struct efa_subnet subnet = {0};
	const char *problem = strcmp(text, "any") == 0 ? NULL : efa_subnet_parse(text, &subnet);

	if (problem != NULL)
		return problem;
	for (unsigned int i = 0; i < list->count; i++)
		if (list->entries[i].bits == subnet.bits &&
		    IN6_ARE_ADDR_EQUAL(&list->entries[i].ip, &subnet.ip))
			return NULL;
	if (list->count == EFA_MAX_SUBNETS)
		return "a port allows at most " RTE_STR(
			EFA_MAX_SUBNETS) " subnets; use larger ones";
	list->entries[list->count++] = subnet;
	return NULL;
}

bool
efa_subnets_hold(const struct efa_subnets *list, const struct in6_addr *ip)
{
	for (unsigned int i = 0; i < list->count; i++) {
		const struct efa_subnet *subnet = &list->entries[i];
		unsigned int bit = 0;

		while (bit < subnet->bits && efa_ip_bit(ip, bit) == efa_ip_bit(&subnet->ip, bit))
			bit++;
		if (bit == subnet->bits)
			return true;
	}
	return false;
}
