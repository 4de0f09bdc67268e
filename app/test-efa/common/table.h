/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_TABLE_H
#define TEST_EFA_TABLE_H

/* Results as text, on stdout. */

#include "result.h"

#define SIMULATED_WARNING "SIMULATED devices: these figures say nothing about EFA hardware"

/* All zero is a table that has no row yet. */
struct table {
	unsigned int rows;
	bool needs_heading;
	bool has_echo;
	bool has_completion;
	bool has_doubt;
};

/* With details, a latency's row is followed by its warm-up and its histogram. */
void table_add(struct table *table, const struct result *result, bool details);
void table_end(const struct table *table);

/* One line on a result of port_describe(). */
void table_print_end(const char *role, const json_t *end);
void table_print_xstats(const char *port_name, json_t *xstats, bool simulated);

#endif /* TEST_EFA_TABLE_H */
