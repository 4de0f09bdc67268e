/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_TELEMETRY_H
#define TEST_EFA_TELEMETRY_H

/* A client of another program's telemetry socket. */

#include <limits.h>

#include "common/util.h"

struct telemetry {
	int fd;
	char prefix[NAME_MAX + 1];
	uint64_t pid;
};

/* With no prefix, exactly one DPDK program of this user must be running. */
int telemetry_open(struct telemetry *telemetry, const char *prefix, uint64_t timeout_ms);
void telemetry_close(struct telemetry *telemetry);

/* The answer, which is JSON's null if the command failed; or NULL if the program is lost. */
json_t *telemetry_ask(const struct telemetry *telemetry, const char *format, ...)
	__rte_format_printf(2, 3);

/* The items of all pages of a command about a port; or NULL if the program is lost. */
json_t *telemetry_items(const struct telemetry *telemetry, const char *command,
			unsigned int port_id);

#endif /* TEST_EFA_TELEMETRY_H */
