/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_EAL_H
#define TEST_EFA_EAL_H

/* Starts EAL with defaults for what the user left out, and finds devices that were not named. */

#include <sched.h>
#include <stdbool.h>

#include "host.h"

int eal_start(int argc, char **argv);

/* Whether the EAL options say which devices to use. */
bool eal_names_devices(int argc, char **argv);

/* The CPUs that the process had before EAL pinned its threads. */
const cpu_set_t *eal_cpus(void);

int eal_plug(const struct host_device *device);

/* Add a port on an EFA device that has one already. */
int eal_add_port(const char *ibdev);

/* Plug in EFA devices until there are this many ports. A lone device gets them all. */
int eal_plug_ports(unsigned int wanted);

#endif /* TEST_EFA_EAL_H */
