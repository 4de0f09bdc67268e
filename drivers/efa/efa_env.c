/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Splitting DPDK_EFA_ARGS into entries, and finding those for a port. */

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include <bus_pci_driver.h>

#include "common/efa_log.h"
#include "efa_devargs.h"
#include "efa_env.h"

struct entry {
	const char *text; /* as it was written */
	int length;
	char *pairs; /* without the address, and without blanks around separators */
	bool has_addr;
	struct rte_pci_addr addr;
	const char *problem;
};

/*
 * Copy the text, but for blanks at its ends and beside ',' and '='. Others may be in a file's name.
 */
static char *
efa_env_squeeze(const char *text, size_t length)
{
	char *copy = strndup(text, length), *to = copy;
	bool after_separator = true;

	for (const char *from = copy; from != NULL && *from != '\0'; from++) {
		const char *next = from;

		while (isspace((unsigned char)*next))
			next++;
		if (next != from && (after_separator || strchr(",=", *next) != NULL))
			continue;
		after_separator = *from == ',' || *from == '=';
		*to++ = *from;
	}
	if (copy != NULL)
		*to = '\0';
	return copy;
}

static bool
efa_env_device_exists(const struct rte_pci_addr *addr)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/" PCI_PRI_FMT "/infiniband", rte_pci_get_sysfs_path(),
		 addr->domain, addr->bus, addr->devid, addr->function);
	return access(path, F_OK) == 0;
}

static void
efa_env_take_address(struct entry *entry)
{
	const size_t length = strcspn(entry->pairs, ",=");
	char *rest = entry->pairs + length;
	struct rte_pci_addr addr = {0};

	if (memchr(entry->pairs, ':', length) == NULL)
		return;
	if (*rest == '=') {
		entry->problem = "a comma must follow the PCI address";
		return;
	}
	if (*rest == ',')
		*rest++ = '\0';
	if (rte_pci_addr_parse(entry->pairs, &addr) != 0)
		entry->problem = "it begins with neither a PCI address nor KEY=VALUE";
	else if (!efa_env_device_exists(&addr))
		entry->problem = "no EFA device has that address; dpdk-test-efa -- info lists them";
	entry->has_addr = true;
	entry->addr = addr;
	memmove(entry->pairs, rest, strlen(rest) + 1);
}

/* Step to the next entry, from one that is zeroed. False after the last. */
static bool
efa_env_next(struct entry *entry)
{
	const char *text = entry->text != NULL ? entry->text + entry->length : getenv(EFA_ENV_ARGS);

	free(entry->pairs);
	*entry = (struct entry){0};
	while (text != NULL && (*text == ';' || isspace((unsigned char)*text)))
		text++;
	if (text == NULL || *text == '\0')
		return false;
	entry->text = text;
	entry->length = (int)strcspn(text, ";");
	entry->pairs = efa_env_squeeze(text, entry->length);
	if (entry->pairs != NULL)
		efa_env_take_address(entry);
	else
		entry->problem = "out of memory";
	return true;
}

static bool
efa_env_is_for(const struct entry *entry, const struct rte_pci_addr *addr)
{
	return entry->has_addr ? addr != NULL && rte_pci_addr_cmp(&entry->addr, addr) == 0 :
				 addr == NULL;
}

bool
efa_env_names(const struct rte_pci_addr *addr)
{
	struct entry entry = {0};
	bool named = false;

	while (efa_env_next(&entry))
		named |= entry.problem != NULL || efa_env_is_for(&entry, addr);
	return named;
}

/* Add the entries with this address, or with none. */
static int
efa_env_add_entries(struct efa_devargs_parser *parser, const struct rte_pci_addr *addr)
{
	struct entry entry = {0};
	int ret = 0;

	parser->fixed = parser->seen;
	while (ret == 0 && efa_env_next(&entry)) {
		if (entry.problem != NULL)
			ret = -EINVAL;
		else if (efa_env_is_for(&entry, addr))
			ret = efa_devargs_add(parser, entry.pairs);
	}
	if (ret != 0)
		EFA_LOG(ERR, parser->port_name, EFA_ENV_ARGS " has a bad entry, \"%.*s\"%s%s",
			entry.length, entry.text, entry.problem != NULL ? ": " : "",
			entry.problem != NULL ? entry.problem : "");
	free(entry.pairs);
	return ret;
}

int
efa_env_parse_devargs(const char *port_name, const struct rte_pci_addr *addr, const char *eal_args,
		      struct efa_devargs *args)
{
	struct efa_devargs_parser parser = efa_devargs_begin(port_name, args);
	int ret = efa_devargs_add(&parser, eal_args != NULL ? eal_args : "");

	if (ret == 0 && addr != NULL)
		ret = efa_env_add_entries(&parser, addr);
	if (ret == 0)
		ret = efa_env_add_entries(&parser, NULL);
	return efa_devargs_end(&parser, ret);
}
