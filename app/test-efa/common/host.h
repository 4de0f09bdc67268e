/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_HOST_H
#define TEST_EFA_HOST_H

/* What the host says about itself and its EFA devices. None of this needs EAL. */

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>

#define HOST_MAX_DEVICES 64

/* A name that sysfs lacks is empty. */
struct host_device {
	char address[NAME_MAX + 1];
	char driver[NAME_MAX + 1];
	char ibdev[NAME_MAX + 1];
	char uverbs[NAME_MAX + 1];
	uint16_t pci_id;
};

/* List the EFA devices by rising PCI address, and return their number. */
unsigned int host_devices(struct host_device devices[HOST_MAX_DEVICES]);

/* The bytes that this process may pin, or UINT64_MAX. */
uint64_t host_memlock(void);

bool host_has_free_hugepages(void);
bool host_is_simulated(void);
json_t *host_versions(void);

#endif /* TEST_EFA_HOST_H */
