/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "checks.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <rte_pmd_efa.h>
#include <rte_string_fns.h>

/* A few queues of full-sized frames. */
#define AMPLE_MEMLOCK (UINT64_C(256) << 20)
/* One small pool. */
#define LEAST_MEMLOCK (UINT64_C(2) << 20)

/* The most useful first. */
static const struct {
	const char *name;
	uint32_t bit;
} library_features[] = {
	{"direct rings", RTE_PMD_EFA_LIB_DIRECT},
	{"hardware counters", RTE_PMD_EFA_LIB_HW_COUNTERS},
	{"RDMA write", RTE_PMD_EFA_LIB_RDMA_WRITE},
	{"interrupts on direct rings", RTE_PMD_EFA_LIB_DIRECT_INTR},
	{"inline writes", RTE_PMD_EFA_LIB_INLINE_WRITE},
	{"service levels", RTE_PMD_EFA_LIB_SERVICE_LEVEL},
	{"the rate hint", RTE_PMD_EFA_LIB_RATE_HINT},
	{"a sure release of the device at close", RTE_PMD_EFA_LIB_CLEAN_CLOSE},
};

#define FEATURE_LIST_SIZE 256

void
checks_add(json_t *checks, const char *name, const char *status, json_t *finding, json_t *remedy)
{
	json_array_append_new(checks, json_pack("{ss ss so so*}", "check", name, "status", status,
						"finding", finding, "remedy", remedy));
}

bool
checks_have_error(const json_t *checks)
{
	const json_t *check;
	size_t i;

	json_array_foreach(checks, i, check)
		if (strcmp(json_string_value(json_object_get(check, "status")), "error") == 0)
			return true;
	return false;
}

static void
check_memlock(json_t *checks)
{
	uint64_t limit = host_memlock();

	if (limit == UINT64_MAX)
		checks_add(checks, "memlock", "ok", json_string("unlimited"), NULL);
	else if (limit >= AMPLE_MEMLOCK)
		checks_add(checks, "memlock", "ok", json_sprintf("%" PRIu64 " MiB", limit >> 20),
			   NULL);
	else
		checks_add(
			checks, "memlock", limit < LEAST_MEMLOCK ? "error" : "warning",
			json_sprintf("%" PRIu64 " KiB, and every mbuf pool and region is pinned",
				     limit >> 10),
			json_string("put '* - memlock unlimited' in /etc/security/limits.conf and "
				    "log in again; a service needs LimitMEMLOCK=infinity, and a "
				    "container --ulimit memlock=-1"));
}

/* Returns whether any feature is named. */
static bool
name_features(uint32_t features, char list[FEATURE_LIST_SIZE])
{
	list[0] = '\0';
	for (unsigned int i = 0; i < RTE_DIM(library_features); i++) {
		if ((features & library_features[i].bit) == 0)
			continue;
		if (list[0] != '\0')
			rte_strlcat(list, ", ", FEATURE_LIST_SIZE);
		rte_strlcat(list, library_features[i].name, FEATURE_LIST_SIZE);
	}
	return list[0] != '\0';
}

static void
check_rdma_core(json_t *checks)
{
	char release[32] = "an unknown release", list[FEATURE_LIST_SIZE];
	struct rte_pmd_efa_library_info library;

	rte_pmd_efa_library_info_get(&library);
	if (library.release != 0)
		snprintf(release, sizeof(release), "release %u", library.release);
	if (name_features(~library.loaded, list))
		checks_add(checks, "rdma-core", "warning",
			   json_sprintf("%s, which lacks %s", release, list),
			   json_string("install rdma-core 65 or later, as Amazon's EFA installer "
				       "does, or put its libraries first on LD_LIBRARY_PATH"));
	else
		checks_add(checks, "rdma-core", "ok", json_string(release), NULL);
	if (name_features(library.loaded & ~library.built, list))
		checks_add(checks, "build", "warning",
			   json_sprintf("the driver was built with older headers than this "
					"rdma-core's; a rebuild would gain %s",
					list),
			   json_string("build it again in a new folder, with this rdma-core's "
				       "headers installed or its prefix in -Drdma_core"));
}

void
checks_add_host(json_t *checks, unsigned int nb_devices)
{
	if (nb_devices == 0)
		checks_add(checks, "devices", "error", json_string("no EFA device on the PCI bus"),
			   json_string("use an instance type that has EFA, and attach a network "
				       "interface of type efa while it is stopped"));
	check_memlock(checks);
	check_rdma_core(checks);
}

static bool
check_driver(json_t *checks, const struct host_device *device)
{
	if (strcmp(device->driver, "efa") == 0) {
		checks_add(checks, "driver", "ok", json_string("bound to efa"), NULL);
		return true;
	}
	if (device->driver[0] == '\0')
		checks_add(checks, "driver", "error", json_string("no kernel driver is bound"),
			   json_string("run 'modprobe efa'; if there is no such module, install it "
				       "with AWS's EFA installer"));
	else
		checks_add(
			checks, "driver", "error",
			json_sprintf("bound to %s, but the kernel's efa driver must stay in charge",
				     device->driver),
			json_sprintf("run 'dpdk-devbind.py --bind efa %s'", device->address));
	return false;
}

static void
check_node(json_t *checks, const struct host_device *device)
{
	char path[PATH_MAX];
	int fd, error;

	if (device->uverbs[0] == '\0') {
		checks_add(checks, "node", "error", json_string("the device has no uverbs node"),
			   json_string("run 'modprobe ib_uverbs'"));
		return;
	}
	snprintf(path, sizeof(path), "/dev/infiniband/%s", device->uverbs);
	/* Opening it, unlike access(), also asks a container's device rules. */
	fd = open(path, O_RDWR | O_CLOEXEC);
	error = errno;
	if (fd >= 0) {
		close(fd);
		checks_add(checks, "node", "ok", json_sprintf("%s can be opened", path), NULL);
		return;
	}
	checks_add(checks, "node", "error", json_sprintf("%s: %s", path, strerror(error)),
		   error == EACCES ?
			   json_sprintf("run 'chmod 666 %s', or install rdma-core's udev rules",
					path) :
			   json_sprintf("give a container the node with '--device %s' or the EFA "
					"device plugin; on a host, udev makes it",
					path));
}

void
checks_add_device(json_t *checks, const struct host_device *device)
{
	if (check_driver(checks, device))
		check_node(checks, device);
}
