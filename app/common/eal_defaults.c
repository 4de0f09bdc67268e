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

bool
has_option(int argc, char **argv, const char *const *names)
{
	for (; *names != NULL; names++)
		for (int i = 1; i < argc; i++)
			if (strncmp(argv[i], *names, strlen(*names)) == 0)
				return true;
	return false;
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
	const int total = argc + (int)count;
	int nb_read;

	args = calloc(total + 1, sizeof(*args));
	if (args == NULL) {
		rte_errno = ENOMEM;
		return -1;
	}
	args[0] = argv[0];
	memcpy(args + 1, defaults, count * sizeof(*args));
	memcpy(args + 1 + count, argv + 1, (argc - 1) * sizeof(*args));
	nb_read = rte_eal_init(total, args);
	return nb_read < 0 ? -1 : total - 1 - nb_read;
}
