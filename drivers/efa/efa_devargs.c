/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Parsing the device arguments. */

#include <errno.h>
#include <stdlib.h>

#include <rte_bitops.h>
#include <rte_cycles.h>
#include <rte_devargs.h>
#include <rte_kvargs.h>
#include <rte_string_fns.h>

#include "common/efa_log.h"
#include "efa_devargs.h"
#include "peer/efa_message.h"

#define DEFAULT_PEER_TIMEOUT_MS 3000
#define DEFAULT_LEARN_TIMEOUT_MS 300000
#define MIN_STALL_TIMEOUT_MS 10
#define MAX_PEER_TIMEOUT_MS 3600000
#define NAME_FORM "up to 63 letters, digits, '-', '_' and '.'"

struct key {
	const char *name;
	const char *allowed;
	int (*parse)(struct efa_devargs_parser *p, const char *value);
	bool repeats;
};

static int
efa_parse_listen(struct efa_devargs_parser *p, const char *value)
{
	p->problem = efa_endpoint_parse(value, &p->args->listen);
	return p->problem == NULL ? 0 : -EINVAL;
}

static int
efa_parse_peer(struct efa_devargs_parser *p, const char *value)
{
	int ret = efa_peer_names_parse(p->port_name, value, &p->args->peers);

	p->logged = ret != 0;
	return ret;
}

static int
efa_parse_raw_peer(struct efa_devargs_parser *p, const char *value)
{
	struct efa_peer_name name = {.is_endpoint = false};

	p->problem = efa_addr_parse(value, &name.addr);
	if (p->problem != NULL)
		return -EINVAL;
	return efa_peer_names_append(&p->args->raw_peers, &name);
}

static int
efa_parse_ibdev(struct efa_devargs_parser *p, const char *value)
{
	if (strchr(value, '/') != NULL ||
	    rte_strscpy(p->args->ibdev, value, sizeof(p->args->ibdev)) < 0)
		return -EINVAL;
	return 0;
}

static int
efa_copy_name(char name[EFA_NAME_SIZE], const char *value)
{
	rte_strlcpy(name, value, EFA_NAME_SIZE);
	return efa_name_is_valid(value) ? 0 : -EINVAL;
}

static int
efa_parse_name(struct efa_devargs_parser *p, const char *value)
{
	return efa_copy_name(p->args->name, value);
}

static int
efa_parse_segment(struct efa_devargs_parser *p, const char *value)
{
	return efa_copy_name(p->args->segment, value);
}

static int
efa_parse_allow(struct efa_devargs_parser *p, const char *value)
{
	p->problem = efa_subnets_parse(value, &p->args->allowed);
	return p->problem == NULL ? 0 : -EINVAL;
}

static int
efa_parse_mac(struct efa_devargs_parser *p, const char *value)
{
	if (rte_ether_unformat_addr(value, &p->args->mac) != 0 ||
	    !rte_is_valid_assigned_ether_addr(&p->args->mac))
		return -EINVAL;
	return 0;
}

static int
efa_parse_datapath(struct efa_devargs_parser *p, const char *value)
{
	if (strcmp(value, "auto") == 0)
		p->args->datapath = EFA_DATAPATH_AUTO;
	else if (strcmp(value, "direct") == 0)
		p->args->datapath = EFA_DATAPATH_DIRECT;
	else if (strcmp(value, "verbs") == 0)
		p->args->datapath = EFA_DATAPATH_VERBS;
	else
		return -EINVAL;
	return 0;
}

static int
efa_parse_pack(struct efa_devargs_parser *p, const char *value)
{
	if (strcmp(value, "0") == 0)
		p->args->pack = EFA_PACK_NEVER;
	else if (strcmp(value, "1") == 0)
		p->args->pack = EFA_PACK_ALWAYS;
	else if (strcmp(value, "auto") != 0)
		return -EINVAL;
	return 0;
}

static int
efa_parse_order(struct efa_devargs_parser *p, const char *value)
{
	p->args->order = strcmp(value, "1") == 0;
	return p->args->order || strcmp(value, "0") == 0 ? 0 : -EINVAL;
}

static int
efa_parse_slow_peer(struct efa_devargs_parser *p, const char *value)
{
	p->args->drop_for_slow_peer = strcmp(value, "drop") == 0;
	return p->args->drop_for_slow_peer || strcmp(value, "block") == 0 ? 0 : -EINVAL;
}

static int
efa_parse_sw_offloads(struct efa_devargs_parser *p, const char *value)
{
	p->args->no_sw_offloads = strcmp(value, "0") == 0;
	return p->args->no_sw_offloads || strcmp(value, "1") == 0 ? 0 : -EINVAL;
}

static int
efa_parse_counters(struct efa_devargs_parser *p, const char *value)
{
	p->args->software_counters = strcmp(value, "software") == 0;
	return p->args->software_counters || strcmp(value, "auto") == 0 ? 0 : -EINVAL;
}

static int
efa_parse_small_number(const char *value, uint8_t max, uint8_t *result)
{
	uint32_t number;

	if (!efa_number_parse(value, 0, max, &number))
		return -EINVAL;
	*result = number;
	return 0;
}

static int
efa_parse_rnr_retry(struct efa_devargs_parser *p, const char *value)
{
	return efa_parse_small_number(value, EFA_RNR_RETRY_FOREVER, &p->args->rnr_retry);
}

static int
efa_parse_peer_timeout(struct efa_devargs_parser *p, const char *value)
{
	return efa_number_parse(value, EFA_MIN_TIMEOUT_MS, MAX_PEER_TIMEOUT_MS,
				&p->args->peer_timeout_ms) ?
		       0 :
		       -EINVAL;
}

static int
efa_parse_stall_timeout(struct efa_devargs_parser *p, const char *value)
{
	return efa_number_parse(value, MIN_STALL_TIMEOUT_MS, MAX_PEER_TIMEOUT_MS,
				&p->args->stall_timeout_ms) ?
		       0 :
		       -EINVAL;
}

static int
efa_parse_learn(struct efa_devargs_parser *p, const char *value)
{
	p->args->learn = strcmp(value, "1") == 0;
	return p->args->learn || strcmp(value, "0") == 0 ? 0 : -EINVAL;
}

static int
efa_parse_learn_timeout(struct efa_devargs_parser *p, const char *value)
{
	return efa_number_parse(value, MS_PER_S, MAX_PEER_TIMEOUT_MS, &p->args->learn_timeout_ms) ?
		       0 :
		       -EINVAL;
}

static int
efa_parse_sl(struct efa_devargs_parser *p, const char *value)
{
	return efa_parse_small_number(value, 15, &p->args->sl);
}

/* EAL has matched it already. */
static int
efa_parse_driver(struct efa_devargs_parser *p __rte_unused, const char *value __rte_unused)
{
	return 0;
}

static const struct key keys[] = {
	{"listen", "ADDR:PORT", efa_parse_listen},
	{"peer", "HOST:PORT, GID/QPN/QKEY or @FILE", efa_parse_peer, .repeats = true},
	{"raw_peer", "GID/QPN/QKEY", efa_parse_raw_peer, .repeats = true},
	{"ibdev", "a name from ibv_devices, of at most 63 characters", efa_parse_ibdev},
	{"name", NAME_FORM, efa_parse_name},
	{"segment", NAME_FORM, efa_parse_segment},
	{"allow", "IP, IP/BITS or any", efa_parse_allow, .repeats = true},
	{"mac", "a unicast address other than zero, such as 02:00:00:00:00:01", efa_parse_mac},
	{"datapath", "auto, direct or verbs", efa_parse_datapath},
	{"counters", "auto or software", efa_parse_counters},
	{"order", "0 or 1", efa_parse_order},
	{"pack", "auto, 0 or 1", efa_parse_pack},
	{"sw_offloads", "0 or 1", efa_parse_sw_offloads},
	{"learn", "0 or 1", efa_parse_learn},
	{"learn_timeout_ms", "1000 to 3600000", efa_parse_learn_timeout},
	{"slow_peer", "block or drop", efa_parse_slow_peer},
	{"rnr_retry", "0 to 7", efa_parse_rnr_retry},
	{"peer_timeout_ms", "100 to 3600000", efa_parse_peer_timeout},
	{"stall_timeout_ms", "10 to 3600000", efa_parse_stall_timeout},
	{"sl", "0 to 15", efa_parse_sl},
	{RTE_DEVARGS_KEY_DRIVER, "a driver's name", efa_parse_driver},
};

/* RTE_DIM(keys) for an unknown key. */
static unsigned int
efa_key_index(const char *name)
{
	unsigned int index = 0;

	while (index < RTE_DIM(keys) && strcmp(keys[index].name, name) != 0)
		index++;
	return index;
}

static int
efa_parse_pair(struct efa_devargs_parser *p, const struct rte_kvargs_pair *pair)
{
	const unsigned int index = efa_key_index(pair->key);
	const struct key *key;
	int ret;

	if (index == RTE_DIM(keys)) {
		EFA_LOG(ERR, p->port_name, "unknown devarg \"%s\"; allowed: %s", pair->key,
			EFA_DEVARGS_HELP);
		return -EINVAL;
	}
	key = &keys[index];
	if ((p->seen & RTE_BIT32(index)) != 0 && !key->repeats) {
		EFA_LOG(ERR, p->port_name,
			"%s is given twice; only peer, raw_peer and allow may repeat", key->name);
		return -EINVAL;
	}
	p->seen |= RTE_BIT32(index);
	if (pair->value == NULL || pair->value[0] == '\0') {
		EFA_LOG(ERR, p->port_name, "%s has no value; allowed: %s", key->name, key->allowed);
		return -EINVAL;
	}

	ret = key->parse(p, pair->value);
	if (ret == 0 || p->logged)
		return ret;
	if (p->problem == NULL)
		p->problem = ret == -ENOMEM ? "out of memory" : "invalid value";
	EFA_LOG(ERR, p->port_name, "%s=%s: %s; allowed: %s", key->name, pair->value, p->problem,
		key->allowed);
	return ret;
}

/* Find the end of the pair that starts the text. Returns what is wrong with it, or NULL. */
static const char *
efa_scan_pair(const char *text, int *length)
{
	bool in_brackets = false, unbalanced = false;
	unsigned int equals = 0;
	const char *c;

	for (c = text; *c != '\0' && (*c != ',' || in_brackets); c++) {
		if (*c == '[' || *c == ']') {
			unbalanced |= in_brackets == (*c == '[');
			in_brackets = *c == '[';
		}
		equals += *c == '=';
	}
	*length = c - text;
	if (unbalanced || in_brackets)
		return "unbalanced brackets; they enclose an IPv6 address, as in [::1]:7600";
	if (equals > 1)
		return "more than one '='; write KEY=VALUE, with commas between pairs";
	return NULL;
}

/* rte_kvargs gives no reason for a refusal, and reads "peer=sl=1" as "sl=1". */
static int
efa_check_syntax(const char *port_name, const char *text)
{
	unsigned int pairs = 0;

	for (;;) {
		int length;
		const char *problem = efa_scan_pair(text, &length);

		if (problem != NULL) {
			EFA_LOG(ERR, port_name, "%.*s: %s", length, text, problem);
			return -EINVAL;
		}
		if (pairs == RTE_KVARGS_MAX) {
			EFA_LOG(ERR, port_name,
				"DPDK allows at most %u devargs; list the peers in a file and give peer=@FILE",
				RTE_KVARGS_MAX);
			return -E2BIG;
		}
		pairs += length > 0;
		if (text[length] == '\0')
			return 0;
		text += length + 1;
	}
}

struct efa_devargs_parser
efa_devargs_begin(const char *port_name, struct efa_devargs *args)
{
	*args = (struct efa_devargs){
		.datapath = EFA_DATAPATH_AUTO,
		.peer_timeout_ms = DEFAULT_PEER_TIMEOUT_MS,
		.learn_timeout_ms = DEFAULT_LEARN_TIMEOUT_MS,
		.rnr_retry = EFA_RNR_RETRY_FOREVER,
		.order = true,
		.learn = true,
	};
	return (struct efa_devargs_parser){.port_name = port_name, .args = args};
}

int
efa_devargs_add(struct efa_devargs_parser *p, const char *text)
{
	int ret = efa_check_syntax(p->port_name, text);
	struct rte_kvargs *kvargs;

	if (ret != 0)
		return ret;
	kvargs = rte_kvargs_parse(text, NULL);
	if (kvargs == NULL) {
		EFA_LOG(ERR, p->port_name, "cannot parse the devargs: out of memory");
		return -ENOMEM;
	}
	for (unsigned int i = 0; i < kvargs->count && ret == 0; i++) {
		struct efa_devargs unused;
		struct efa_devargs_parser checker = efa_devargs_begin(p->port_name, &unused);
		const bool is_overridden =
			(p->fixed & RTE_BIT32(efa_key_index(kvargs->pairs[i].key))) != 0;

		/* A value that an earlier text overrides is still checked. */
		ret = efa_parse_pair(is_overridden ? &checker : p, &kvargs->pairs[i]);
		efa_devargs_free(&unused);
	}
	rte_kvargs_free(kvargs);
	return ret;
}

int
efa_devargs_end(struct efa_devargs_parser *p, int ret)
{
	if (p->args->stall_timeout_ms == 0)
		p->args->stall_timeout_ms = p->args->peer_timeout_ms;
	if (ret != 0)
		efa_devargs_free(p->args);
	return ret;
}
