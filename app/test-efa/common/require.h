/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_REQUIRE_H
#define TEST_EFA_REQUIRE_H

/* --require: a bound on any number of a result, named by its JSON key. */

#include <stdbool.h>

#include <jansson.h>

struct requirement {
	const char *text;
	char key[32];
	/* The outcomes of the comparison that satisfy it. */
	bool below;
	bool equal;
	bool above;
	double bound;
};

int requirement_parse(struct requirement *requirement, const char *text, bool latency);

/* Fails if the result does not meet it. */
int requirement_check(const struct requirement *requirement, const json_t *result);

#endif /* TEST_EFA_REQUIRE_H */
