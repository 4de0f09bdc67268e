/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_CHECKS_H
#define TEST_EFA_CHECKS_H

/*
 * The usual mistakes in a host's set-up. Each function appends to an array of objects with "check",
 * "status" (ok, warning or error), "finding" and, unless all is well, "remedy".
 */

#include "common/host.h"

void checks_add(json_t *checks, const char *name, const char *status, json_t *finding,
		json_t *remedy);
void checks_add_host(json_t *checks, unsigned int nb_devices);
void checks_add_device(json_t *checks, const struct host_device *device);
bool checks_have_error(const json_t *checks);

#endif /* TEST_EFA_CHECKS_H */
