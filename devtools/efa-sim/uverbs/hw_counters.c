/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The two hw_counters folders of a device. */

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel.h"

#define PORT_REFRESH_COMMANDS 5

enum folder {
	DEVICE_FOLDER,
	PORT_FOLDER,
	FOLDERS,
};

enum age {
	ORIGINAL,
	LATER,
	FUTURE, /* in no kernel yet */
};

#define DRIVER(name, age)                                                                          \
	{                                                                                          \
#name, offsetof(struct uv_counters, driver.name), DEVICE_FOLDER, age               \
	}
#define PORT(name, age)                                                                            \
	{                                                                                          \
#name, offsetof(struct uv_counters, port.name), PORT_FOLDER, age                   \
	}

static const struct counter {
	const char *name;
	size_t offset;
	enum folder folder;
	enum age age;
} counters[] = {
	DRIVER(submitted_cmds, ORIGINAL),
	DRIVER(completed_cmds, ORIGINAL),
	DRIVER(cmds_err, LATER),
	DRIVER(no_completion_cmds, ORIGINAL),
	DRIVER(keep_alive_rcvd, ORIGINAL),
	DRIVER(alloc_pd_err, ORIGINAL),
	DRIVER(create_qp_err, ORIGINAL),
	DRIVER(create_cq_err, LATER),
	DRIVER(reg_mr_err, ORIGINAL),
	DRIVER(alloc_ucontext_err, ORIGINAL),
	DRIVER(create_ah_err, ORIGINAL),
	DRIVER(mmap_err, LATER),
	{"future_cmds", offsetof(struct uv_counters, driver.completed_cmds), DEVICE_FOLDER, FUTURE},
	PORT(tx_bytes, ORIGINAL),
	PORT(tx_pkts, ORIGINAL),
	PORT(rx_bytes, ORIGINAL),
	PORT(rx_pkts, ORIGINAL),
	PORT(rx_drops, ORIGINAL),
	PORT(send_bytes, LATER),
	PORT(send_wrs, LATER),
	PORT(recv_bytes, LATER),
	PORT(recv_wrs, LATER),
	PORT(rdma_read_wrs, LATER),
	PORT(rdma_read_bytes, LATER),
	PORT(rdma_read_wr_err, LATER),
	PORT(rdma_read_resp_bytes, LATER),
	PORT(rdma_write_wrs, LATER),
	PORT(rdma_write_bytes, LATER),
	PORT(rdma_write_wr_err, LATER),
	PORT(rdma_write_recv_bytes, LATER),
	PORT(retrans_bytes, LATER),
	PORT(retrans_pkts, LATER),
	PORT(retrans_timeout_events, LATER),
	PORT(unresponsive_remote_events, LATER),
	PORT(impaired_remote_conn_events, LATER),
	PORT(qkey_viol, FUTURE),
	{"future_pkts", offsetof(struct uv_counters, port.tx_pkts), PORT_FOLDER, FUTURE},
};

bool
uv_counter_exists(const char *name)
{
	for (size_t i = 0; i < COUNT(counters); i++) {
		if (strcmp(counters[i].name, name) == 0)
			return true;
	}
	return false;
}

static bool
is_listed(const struct counter *counter, enum folder folder)
{
	enum uv_counter_layout layout = kernel.faults.layout;

	if (layout == UV_COUNTERS_DOUBLED)
		return counter->age == ORIGINAL;
	if (counter->folder != folder)
		return false;
	if (layout == UV_COUNTERS_OLD)
		return counter->age == ORIGINAL;
	return counter->age != FUTURE || layout == UV_COUNTERS_EXTRA;
}

static bool
is_named(const char *fault, const struct counter *counter)
{
	return strcmp(fault, counter->name) == 0 || strcmp(fault, "all") == 0;
}

static bool
create_file(int folder, const struct counter *counter, time_t number)
{
	const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = number}};
	int fd;
	bool done;

	fd = openat(folder, counter->name, O_RDONLY | O_CREAT | O_CLOEXEC, 0444);
	if (fd < 0)
		return false;
	done = futimens(fd, times) == 0 && fchmod(fd, UV_COUNTER_MODE) == 0;
	close(fd);
	return done;
}

/* Touches only the files that change, so that a reader misses no other. */
static bool
create_folder(const struct uv_device *dev, enum folder which)
{
	const char *below = which == PORT_FOLDER ? "ports/1/" : "";
	bool done;
	int folder;

	if (kernel.faults.layout == UV_COUNTERS_HIDDEN) {
		uv_sysfs_remove(UV_IB_FOLDER "/%shw_counters", dev->pci, dev->index, below);
		return true;
	}
	folder = uv_sysfs_folder(kernel.folder, UV_IB_FOLDER "/%shw_counters", dev->pci, dev->index,
				 below);
	done = uv_sysfs_file(folder, "lifespan", "%" PRIu64 "\n", kernel.faults.lifespan_ms);
	for (size_t i = 0; done && i < COUNT(counters); i++) {
		size_t number = ((size_t)dev->index * FOLDERS + which) * COUNT(counters) + i;

		if (is_listed(&counters[i], which) &&
		    !is_named(kernel.faults.missing, &counters[i]))
			done = create_file(folder, &counters[i], (time_t)number);
		else
			unlinkat(folder, counters[i].name, 0);
	}
	close(folder);
	return done;
}

bool
uv_counters_create(const struct uv_device *dev)
{
	return create_folder(dev, DEVICE_FOLDER) && create_folder(dev, PORT_FOLDER);
}

static void
collect(struct uv_device *dev, enum folder folder, struct uv_counters *values)
{
	for (int i = 0; folder == PORT_FOLDER && i < PORT_REFRESH_COMMANDS; i++)
		uv_admin(dev, 0);
	/* The device sends one a second. */
	dev->stats.keep_alive_rcvd = (sim_clock() - kernel.started) / NS_PER_S;
	*values = (struct uv_counters){dev->stats, *sim_device_stats(dev->sim)};
}

static uint64_t
value_of(const struct uv_counters *values, const struct counter *counter)
{
	return ((const uint64_t *)values)[counter->offset / sizeof(uint64_t)];
}

bool
uv_counter_read(uint64_t number, FILE *out)
{
	const struct counter *counter = &counters[number % COUNT(counters)];
	enum folder folder = number / COUNT(counters) % FOLDERS;
	uint64_t index = number / COUNT(counters) / FOLDERS;
	uint64_t now = sim_clock();
	struct uv_device *dev;

	if (index >= kernel.device_count)
		return false;
	dev = &kernel.devices[index];
	if (dev->node.fd < 0 || is_named(kernel.faults.unreadable, counter))
		return false;
	if (now - dev->cached_at[folder] >= kernel.faults.lifespan_ms * NS_PER_MS) {
		collect(dev, folder, &dev->cached[folder]);
		dev->cached_at[folder] = now;
	}
	if (is_named(kernel.faults.garbage, counter))
		fputs("N/A (no PMA)\n", out);
	else
		fprintf(out, "%" PRIu64 "\n", value_of(&dev->cached[folder], counter));
	return true;
}

bool
uv_counters_walk(struct uv_device *dev, void (*visit)(void *arg, const char *name, uint64_t value),
		 void *arg)
{
	struct uv_counters values;

	if (strcmp(kernel.faults.unreadable, "all") == 0)
		return false;
	collect(dev, PORT_FOLDER, &values);
	for (size_t i = 0; i < COUNT(counters); i++) {
		if (is_listed(&counters[i], PORT_FOLDER))
			visit(arg, counters[i].name, value_of(&values, &counters[i]));
	}
	return true;
}

void
uv_counters_peek(const struct uv_device *dev,
		 void (*visit)(void *arg, const char *name, uint64_t value), void *arg)
{
	struct uv_counters values = {dev->stats, *sim_device_stats(dev->sim)};

	for (size_t i = 0; i < COUNT(counters); i++) {
		if (strncmp(counters[i].name, "future", strlen("future")) != 0)
			visit(arg, counters[i].name, value_of(&values, &counters[i]));
	}
}
