/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_APP_EAL_DEFAULTS_H
#define EFA_APP_EAL_DEFAULTS_H

/* EAL refuses options that clash, so a program adds a default only where the user has set none. */

#include <sched.h>
#include <stdbool.h>

#define MAX_EAL_DEFAULTS 16

#define LCORE_OPTIONS "-l", "-c", "--lcores", "--main-lcore"
#define PCI_OPTIONS "-a", "--allow", "-b", "--block"
/* Those that make sense only with hugepages. */
#define HUGEPAGE_OPTIONS                                                                           \
	"--huge", "--in-memory", "--socket-", "--numa-", "--legacy-mem", "--single-file-segments", \
		"--proc-type"

#define STRAY_WORD                                                                                 \
	"a word before -- belongs to no EAL option: join device arguments with commas alone"

#define HAS_OPTION(argc, argv, ...) has_option(argc, argv, (const char *const[]){__VA_ARGS__, NULL})

/* By prefix, since a value may be attached. */
bool has_option(int argc, char **argv, const char *const *names);

/* Whether the options, or else an entry of DPDK_EFA_ARGS, say which PCI devices to take. */
bool names_pci_devices(int argc, char **argv);

/* Lcores that may use all of these CPUs: pinned to the first, two programs would share it. */
const char *floating_lcores(unsigned int count, const cpu_set_t *cpus);

/* Returns how many of the user's arguments EAL has left unread, or -1 with rte_errno set. */
int eal_init_with_defaults(int argc, char **argv, const char *const *defaults, unsigned int count);

/* What to tell the user after that has failed. */
const char *eal_failure_advice(int argc, char **argv);

#endif /* EFA_APP_EAL_DEFAULTS_H */
