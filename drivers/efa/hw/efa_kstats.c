/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Listing and reading the kernel's counters, from sysfs or netlink. */

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_string_fns.h>

#include "common/efa_atomic.h"
#include "common/efa_log.h"
#include "efa_kstats.h"
#include "efa_netlink.h"

/* The kernel hides both folders outside the first network namespace. */
#define ADAPTER_FOLDER "ports/1/hw_counters"
#define DRIVER_FOLDER "hw_counters"

/* Netlink gives names only together with values, which takes admin commands that may fail. */
#define NETLINK_LIST_TRIES 3

struct listing {
	const char *port_name;
	struct efa_kstat *stats;
	unsigned int count;
};

static struct efa_kstat *
efa_find_stat(struct efa_kstat *stats, unsigned int count, const char *name)
{
	for (unsigned int i = 0; i < count; i++)
		if (strcmp(stats[i].name, name) == 0)
			return &stats[i];
	return NULL;
}

static int
efa_compare_names(const void *a, const void *b)
{
	return strcmp(((const struct efa_kstat *)a)->name, ((const struct efa_kstat *)b)->name);
}

static void
efa_list_stat(void *arg, const char *name, uint64_t value)
{
	struct listing *list = arg;

	/* Old kernels show every counter in both folders. */
	if (efa_find_stat(list->stats, list->count, name) != NULL)
		return;
	if (strlen(name) >= EFA_KSTAT_NAME_SIZE || list->count == EFA_MAX_KSTATS) {
		EFA_LOG(NOTICE, list->port_name, "counter %s gets no xstat: %s", name,
			list->count == EFA_MAX_KSTATS ? "there are too many" :
							"its name is too long");
		return;
	}
	list->stats[list->count].value = value;
	strlcpy(list->stats[list->count++].name, name, EFA_KSTAT_NAME_SIZE);
}

static DIR *
efa_open_folder(const char *device_path, const char *folder)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", device_path, folder);
	return opendir(path);
}

static void
efa_list_folder(struct listing *list, const char *device_path, const char *folder)
{
	DIR *dir = efa_open_folder(device_path, folder);
	const struct dirent *entry;

	if (dir == NULL)
		return;
	while ((entry = readdir(dir)) != NULL) {
		/* lifespan is the kernel's cache time. */
		if (entry->d_name[0] != '.' && strcmp(entry->d_name, "lifespan") != 0)
			efa_list_stat(list, entry->d_name, 0);
	}
	closedir(dir);
}

static void
efa_list_netlink(struct listing *list, const char *ibdev)
{
	int ret = 0;

	for (int i = 0; i < NETLINK_LIST_TRIES; i++) {
		ret = efa_netlink_read_counters(ibdev, efa_list_stat, list);
		if (ret == 0)
			return;
	}
	EFA_LOG(WARNING, list->port_name,
		"%s has no " ADAPTER_FOLDER " in sysfs, and RDMA netlink fails: %s; "
		"for its dev_* xstats, allow NETLINK_RDMA sockets or use the host's network",
		ibdev, strerror(-ret));
}

void
efa_kstats_init(struct efa_kstats *kstats, const char *port_name, const char *ibdev,
		const char *path)
{
	struct listing list = {.port_name = port_name, .stats = kstats->stats};

	strlcpy(kstats->ibdev, ibdev, sizeof(kstats->ibdev));
	strlcpy(kstats->path, path, sizeof(kstats->path));
	efa_list_folder(&list, path, ADAPTER_FOLDER);
	kstats->by_netlink = list.count == 0;
	if (kstats->by_netlink)
		efa_list_netlink(&list, ibdev);
	kstats->nb_adapter = list.count;
	efa_list_folder(&list, path, DRIVER_FOLDER);
	qsort(list.stats, kstats->nb_adapter, sizeof(*list.stats), efa_compare_names);
	qsort(list.stats + kstats->nb_adapter, list.count - kstats->nb_adapter, sizeof(*list.stats),
	      efa_compare_names);
	kstats->count = list.count;
	/* A later read that fails must have a true value to fall back on. */
	efa_kstats_refresh(kstats);
}

/* Readers race, so an older reading may come in after a newer one. */
static void
efa_raise_value(struct efa_kstat *stat, uint64_t value)
{
	uint64_t known = EFA_LOAD(&stat->value);

	while (known < value && !rte_atomic_compare_exchange_weak_explicit(
					EFA_ATOMIC(&stat->value), &known, value,
					rte_memory_order_relaxed, rte_memory_order_relaxed))
		;
}

static int
efa_read_file(int folder_fd, struct efa_kstat *stat)
{
	int fd = openat(folder_fd, stat->name, O_RDONLY | O_CLOEXEC);
	char text[24], *end;
	uint64_t value;
	ssize_t size;

	if (fd < 0)
		return -ENOENT;
	size = read(fd, text, sizeof(text) - 1);
	close(fd);
	if (size < 0)
		return -EIO;
	text[size] = '\0';
	errno = 0;
	value = strtoull(text, &end, 10);
	if (isdigit((unsigned char)text[0]) == 0 || errno != 0 || *end != '\n')
		return -EBADMSG;
	efa_raise_value(stat, value);
	return 0;
}

/* Returns -ENOTDIR if the folder is not there. */
static int
efa_read_folder(const char *device_path, const char *folder, struct efa_kstat *stats,
		unsigned int count)
{
	DIR *dir = efa_open_folder(device_path, folder);
	int result = 0;

	if (dir == NULL)
		return -ENOTDIR;
	/* The kernel caches no failure: each further file would wait for the adapter again. */
	for (unsigned int i = 0; i < count && result != -EIO; i++) {
		int ret = efa_read_file(dirfd(dir), &stats[i]);

		if (ret != 0)
			result = ret;
	}
	closedir(dir);
	return result;
}

static void
efa_update_stat(void *arg, const char *name, uint64_t value)
{
	struct efa_kstats *kstats = arg;
	struct efa_kstat *stat = efa_find_stat(kstats->stats, kstats->nb_adapter, name);

	if (stat != NULL)
		efa_raise_value(stat, value);
}

static int
efa_refresh_adapter(struct efa_kstats *kstats)
{
	int ret = -ENOTDIR;

	if (kstats->nb_adapter == 0)
		return 0;
	if (!kstats->by_netlink)
		ret = efa_read_folder(kstats->path, ADAPTER_FOLDER, kstats->stats,
				      kstats->nb_adapter);
	/* A secondary process may be in a container even if the primary is not. */
	if (ret == -ENOTDIR)
		ret = efa_netlink_read_counters(kstats->ibdev, efa_update_stat, kstats);
	return ret;
}

static int
efa_refresh_driver(struct efa_kstats *kstats)
{
	unsigned int count = kstats->count - kstats->nb_adapter;

	if (count == 0)
		return 0;
	return efa_read_folder(kstats->path, DRIVER_FOLDER, kstats->stats + kstats->nb_adapter,
			       count);
}

int
efa_kstats_refresh(struct efa_kstats *kstats)
{
	int adapter = efa_refresh_adapter(kstats);
	int driver = efa_refresh_driver(kstats);

	if (adapter == 0 && driver == 0)
		return 0;
	EFA_ATOMIC_ADD(&kstats->read_errors, 1);
	return adapter != 0 ? adapter : driver;
}
