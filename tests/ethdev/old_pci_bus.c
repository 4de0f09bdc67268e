/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Preloaded, this makes the PCI bus name a device as the user has spelt its address, as DPDK does
 * before 22.11.8, 23.11.4 and 24.11.2.
 */

#include <dlfcn.h>
#include <string.h>

#include <bus_pci_driver.h>
#include <rte_devargs.h>

static rte_pci_probe_t *probe;

static int
rename_and_probe(struct rte_pci_driver *driver, struct rte_pci_device *pci)
{
	if (pci->device.devargs != NULL)
		pci->device.name = pci->device.devargs->name;
	return probe(driver, pci);
}

void
rte_pci_register(struct rte_pci_driver *driver)
{
	__typeof__(rte_pci_register) *next = dlsym(RTLD_NEXT, "rte_pci_register");

	if (strcmp(driver->driver.name, "net_efa") == 0) {
		probe = driver->probe;
		driver->probe = rename_and_probe;
	}
	next(driver);
}
