/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "eal_defaults.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_eal.h>
#include <rte_errno.h>

#define BLANKS " \t\r\n"

bool
has_option(int argc, char **argv, const char *const *names)
{
	for (; *names != NULL; names++)
		for (int i = 1; i < argc; i++)
			if (strncmp(argv[i], *names, strlen(*names)) == 0)
				return true;
	return false;
}

/* Finds the next PCI address that begins an entry, and moves *text past that entry. */
static const char *
next_address(const char **text, size_t *length)
{
	while (**text != '\0') {
		const char *entry = *text + strspn(*text, ";" BLANKS);

		*text = entry + strcspn(entry, ";");
		*length = strcspn(entry, ",;=" BLANKS);
		if (memchr(entry, ':', *length) != NULL)
			return entry;
	}
	return NULL;
}

/* The entries that may name a device: none if the options have the last word. */
static const char *
environment(int argc, char **argv)
{
	const char *text = getenv("DPDK_EFA_ARGS");

	return text == NULL || HAS_OPTION(argc, argv, PCI_OPTIONS, "--no-pci") ? "" : text;
}

bool
names_pci_devices(int argc, char **argv)
{
	const char *text = environment(argc, argv);
	size_t length;

	return HAS_OPTION(argc, argv, PCI_OPTIONS) || next_address(&text, &length) != NULL;
}

const char *
floating_lcores(unsigned int count, const cpu_set_t *cpus)
{
	static char text[sizeof("1023,") * CPU_SETSIZE + 32];
	int length = snprintf(text, sizeof(text), "--lcores=(0-%u)@(", count - 1);

	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, cpus))
			length += snprintf(text + length, sizeof(text) - length, "%d,", cpu);
	text[length - 1] = ')';
	return text;
}

int
eal_init_with_defaults(int argc, char **argv, const char *const *defaults, unsigned int count)
{
	static char **args; /* EAL may keep pointers into it */
	const char *text = environment(argc, argv), *address;
	int total = 1 + (int)count, nb_read;
	size_t length;

	rte_errno = ENOMEM;
	args = calloc(argc + count + strlen(text) + 1, sizeof(*args));
	if (args == NULL)
		return -1;
	args[0] = argv[0];
	memcpy(args + 1, defaults, count * sizeof(*args));
	/* With no allow list, EAL would take the host's other devices too. */
	while ((address = next_address(&text, &length)) != NULL)
		if (asprintf(&args[total++], "--allow=%.*s", (int)length, address) < 0)
			return -1;
	memcpy(args + total, argv + 1, (argc - 1) * sizeof(*args));
	total += argc - 1;
	rte_errno = 0;
	nb_read = rte_eal_init(total, args);
	return nb_read < 0 ? -1 : total - 1 - nb_read;
}

const char *
eal_failure_advice(int argc, char **argv)
{
	if (HAS_OPTION(argc, argv, HUGEPAGE_OPTIONS) && !HAS_OPTION(argc, argv, "--no-huge"))
		return "see its messages above. With such options as --in-memory and --proc-type it "
		       "needs free hugepages: reserve some, or leave those options out";
	return "see its messages above";
}
