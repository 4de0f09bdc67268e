/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_ENV_H
#define EFA_ENV_H

/* Device arguments from the environment, for programs that build their own EAL arguments. */

#include <rte_pci.h>

#include "ctrl/efa_args.h"

/* Entries of the form [PCI-ADDRESS,]KEY=VALUE,... with ';' between them. */
#define EFA_ENV_ARGS "DPDK_EFA_ARGS"

/* Whether an entry has this address; or is so bad that it may have been meant to. */
bool efa_env_names(const struct rte_pci_addr *addr);
/*
 * Parse a port's arguments, key by key from the first that has the key: EAL's, the entries with its
 * address, and those with none. addr and eal_args may be NULL. On failure there is nothing to free.
 */
int efa_env_parse_devargs(const char *port_name, const struct rte_pci_addr *addr,
			  const char *eal_args, struct efa_devargs *args);

#endif /* EFA_ENV_H */
