/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "host.h"

#include <dirent.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <rte_pmd_efa.h>
#include <rte_string_fns.h>
#include <rte_version.h>

#define PCI_VENDOR_AMAZON 0x1d0f
#define PCI_DEVICE_EFA 0xefa0
#define PCI_DEVICE_EFA_MASK 0xfff0

/* The rest of the first line that starts with prefix, or NULL. */
static const char *
read_line(const char *path, const char *prefix, char line[LINE_MAX])
{
	FILE *file = fopen(path, "r");
	const char *rest = NULL;

	if (file == NULL)
		return NULL;
	while (rest == NULL && fgets(line, LINE_MAX, file) != NULL)
		if (strncmp(line, prefix, strlen(prefix)) == 0) {
			line[strcspn(line, "\n")] = '\0';
			rest = line + strlen(prefix);
		}
	fclose(file);
	return rest;
}

static uint64_t
read_number(const char *path, const char *prefix, int base)
{
	char line[LINE_MAX];
	const char *text = read_line(path, prefix, line);

	return text != NULL ? strtoull(text, NULL, base) : 0;
}

static const char *
pci_folder(void)
{
	const char *folder = getenv("SYSFS_PCI_DEVICES");

	return folder != NULL ? folder : "/sys/bus/pci/devices";
}

static const char *
device_path(const struct host_device *device, const char *name, char path[PATH_MAX])
{
	snprintf(path, PATH_MAX, "%s/%s/%s", pci_folder(), device->address, name);
	return path;
}

static int
is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static void
read_first_entry(const char *path, char name[NAME_MAX + 1])
{
	DIR *folder = opendir(path);
	const struct dirent *entry;

	if (folder == NULL)
		return;
	while (name[0] == '\0' && (entry = readdir(folder)) != NULL)
		if (is_visible(entry))
			rte_strlcpy(name, entry->d_name, NAME_MAX + 1);
	closedir(folder);
}

static bool
read_device(const char *address, struct host_device *device)
{
	char path[PATH_MAX], target[PATH_MAX] = "";

	memset(device, 0, sizeof(*device));
	rte_strlcpy(device->address, address, sizeof(device->address));
	device->pci_id = read_number(device_path(device, "device", path), "", 16);
	if (read_number(device_path(device, "vendor", path), "", 16) != PCI_VENDOR_AMAZON ||
	    (device->pci_id & PCI_DEVICE_EFA_MASK) != PCI_DEVICE_EFA)
		return false;
	if (readlink(device_path(device, "driver", path), target, sizeof(target) - 1) > 0)
		rte_strlcpy(device->driver, basename(target), sizeof(device->driver));
	read_first_entry(device_path(device, "infiniband", path), device->ibdev);
	read_first_entry(device_path(device, "infiniband_verbs", path), device->uverbs);
	return true;
}

unsigned int
host_devices(struct host_device devices[HOST_MAX_DEVICES])
{
	struct dirent **entries;
	int nb_entries = scandir(pci_folder(), &entries, is_visible, alphasort);
	unsigned int count = 0;

	if (nb_entries < 0)
		return 0;
	for (int i = 0; i < nb_entries; i++) {
		if (count < HOST_MAX_DEVICES && read_device(entries[i]->d_name, &devices[count]))
			count++;
		free(entries[i]);
	}
	free(entries);
	return count;
}

/* In a user namespace, as in a rootless container, a capability does not lift the limit. */
static bool
may_pin_freely(void)
{
	char line[LINE_MAX];
	const char *map = read_line("/proc/self/uid_map", "", line);

	return (read_number("/proc/self/status", "CapEff:", 16) >> CAP_IPC_LOCK & 1) &&
	       (map == NULL || strstr(map, " 4294967295") != NULL);
}

uint64_t
host_memlock(void)
{
	struct rlimit limit;

	if (may_pin_freely() || getrlimit(RLIMIT_MEMLOCK, &limit) < 0 ||
	    limit.rlim_cur == RLIM_INFINITY)
		return UINT64_MAX;
	return limit.rlim_cur;
}

bool
host_has_free_hugepages(void)
{
	return read_number("/proc/meminfo", "HugePages_Free:", 10) > 0 ||
	       read_number("/sys/kernel/mm/hugepages/hugepages-1048576kB/free_hugepages", "", 10) >
		       0;
}

bool
host_is_simulated(void)
{
	return getenv("EFA_SIM") != NULL || getenv("EFA_SIM_GUEST") != NULL;
}

json_t *
host_versions(void)
{
	struct rte_pmd_efa_library_info library;
	struct utsname system = {0};
	char line[LINE_MAX];

	rte_pmd_efa_library_info_get(&library);
	uname(&system);
	return json_pack("{ss ss so? ss ss?}", "dpdk_efa", PROJECT_VERSION, "dpdk",
			 rte_version() + strlen(rte_version_prefix()) + 1, "rdma_core",
			 library.release != 0 ? json_integer(library.release) : NULL, "kernel",
			 system.release, "efa_module",
			 read_line("/sys/module/efa/version", "", line));
}
