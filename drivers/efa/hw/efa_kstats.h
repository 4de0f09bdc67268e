/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_KSTATS_H
#define EFA_KSTATS_H

/*
 * The counters that the kernel driver exports for a device: whichever it lists, under its names.
 * The object holds no descriptor and no pointer, so any thread of any process may use it, or a
 * copy.
 */

#include <stdbool.h>
#include <stdint.h>

/* With "dev_" in front, it still fits an xstat's name. */
#define EFA_KSTAT_NAME_SIZE 60
/* Linux 7.3 has 34. */
#define EFA_MAX_KSTATS 128

struct efa_kstat {
	char name[EFA_KSTAT_NAME_SIZE];
	uint64_t value; /* the highest that was read; use EFA_LOAD() */
};

struct efa_kstats {
	char ibdev[64];
	char path[256];
	bool by_netlink;      /* sysfs did not show the adapter's counters */
	uint64_t read_errors; /* refreshes that left some value as it was */
	/* The adapter's counters come first, then the kernel driver's; each part sorted by name. */
	unsigned int nb_adapter;
	unsigned int count;
	struct efa_kstat stats[EFA_MAX_KSTATS];
};

/* kstats is all zeros. path is the device's folder under class/infiniband. */
void efa_kstats_init(struct efa_kstats *kstats, const char *port_name, const char *ibdev,
		     const char *path);

/*
 * Read the values anew. It blocks while the kernel asks the adapter. What cannot be read keeps its
 * last value, and the result is then a negative errno.
 */
int efa_kstats_refresh(struct efa_kstats *kstats);

#endif /* EFA_KSTATS_H */
