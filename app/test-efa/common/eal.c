/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "eal.h"

#include <stdio.h>
#include <string.h>

#include <rte_dev.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ethdev.h>

#include "eal_defaults.h"
#include "util.h"

static cpu_set_t cpus;

bool
eal_names_devices(int argc, char **argv)
{
	return names_pci_devices(argc, argv) || HAS_OPTION(argc, argv, "--vdev", "--no-pci");
}

const cpu_set_t *
eal_cpus(void)
{
	return &cpus;
}

static unsigned int
choose_defaults(int argc, char **argv, const char *defaults[MAX_EAL_DEFAULTS])
{
	bool names_pci = names_pci_devices(argc, argv);
	bool names_files = HAS_OPTION(argc, argv, "--file-prefix", "--in-memory", "--no-shconf",
				      "--proc-type");
	bool wants_huge = HAS_OPTION(argc, argv, HUGEPAGE_OPTIONS);
	/* EFA needs no hugepages, but a PCI device that the user names may. */
	bool no_huge = HAS_OPTION(argc, argv, "--no-huge") ||
		       !(wants_huge || (names_pci && host_has_free_hugepages()));
	unsigned int count = 0;

	defaults[count++] = "--log-level=lib.eal:warning";
	defaults[count++] = "--log-level=pmd.net.efa:warning";
	if (!HAS_OPTION(argc, argv, LCORE_OPTIONS))
		defaults[count++] = floating_lcores(2, &cpus);
	/* An allow list that matches nothing leaves the host's other devices alone. */
	if (!names_pci && !HAS_OPTION(argc, argv, "--no-pci"))
		defaults[count++] = "--allow=ffff:ff:1f.7";
	if (no_huge && !HAS_OPTION(argc, argv, "--no-huge"))
		defaults[count++] = "--no-huge";
	if (no_huge && !HAS_OPTION(argc, argv, "-m", "--memory-size")) {
		defaults[count++] = "-m";
		defaults[count++] = "512";
	}
	/* Without runtime files, any number of these programs can share a host. */
	if (!names_files && (no_huge || !wants_huge)) {
		defaults[count++] = no_huge ? "--no-shconf" : "--in-memory";
		if (!HAS_OPTION(argc, argv, "--telemetry", "--no-telemetry"))
			defaults[count++] = "--no-telemetry";
	}
	return count;
}

int
eal_start(int argc, char **argv)
{
	const char *defaults[MAX_EAL_DEFAULTS];
	int nb_unread;

	if (sched_getaffinity(0, sizeof(cpus), &cpus) < 0)
		return fail("cannot get the CPU affinity: %s", strerror(errno));
	nb_unread =
		eal_init_with_defaults(argc, argv, defaults, choose_defaults(argc, argv, defaults));
	if (nb_unread < 0)
		return fail("EAL did not start (%s): %s", rte_strerror(rte_errno),
			    eal_failure_advice(argc, argv));
	return nb_unread == 0 ? 0 : fail(STRAY_WORD);
}

int
eal_plug(const struct host_device *device)
{
	unsigned int before = rte_eth_dev_count_avail();

	if (rte_dev_probe(device->address) < 0 || rte_eth_dev_count_avail() == before)
		return fail("the driver did not take %s: see its messages above", device->address);
	return 0;
}

int
eal_add_port(const char *ibdev)
{
	char devargs[NAME_MAX + 32];

	snprintf(devargs, sizeof(devargs), "net_efa%u,ibdev=%s", rte_eth_dev_count_avail(), ibdev);
	return rte_dev_probe(devargs) == 0 ? 0 : fail("cannot make another port on %s", ibdev);
}

int
eal_plug_ports(unsigned int wanted)
{
	struct host_device devices[HOST_MAX_DEVICES];
	unsigned int count = host_devices(devices);
	const struct host_device *usable = NULL;

	if (count == 0)
		return fail(
			"this host has no EFA device: attach one to the instance, or name another "
			"port with EAL's -a or --vdev");
	for (unsigned int i = 0; i < count && rte_eth_dev_count_avail() < wanted; i++)
		if (eal_plug(&devices[i]) == 0)
			usable = &devices[i];
	if (usable == NULL)
		return fail("no EFA device can be used: '" PROGRAM " -- info' says why");
	return rte_eth_dev_count_avail() < wanted ? eal_add_port(usable->ibdev) : 0;
}
