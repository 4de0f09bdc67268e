/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The grammar of faults and queries: NAME[=VALUE][,KEY[=VALUE]]... */

#ifndef EFA_SIM_SPEC_H
#define EFA_SIM_SPEC_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define SIM_SPEC_ITEMS 12
#define SIM_ANY UINT32_MAX

struct sim_spec {
	char text[256];
	const char *name;
	struct sim_spec_item {
		const char *key;
		const char *value; /* NULL if there is none */
		bool used;
	} items[SIM_SPEC_ITEMS];
	unsigned int count;
	FILE *why; /* the first error is written here */
	bool failed;
};

bool sim_spec_parse(struct sim_spec *spec, const char *text, FILE *why);
void sim_spec_error(struct sim_spec *spec, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* In these, a NULL key means the value that follows NAME. */
const char *sim_spec_text(struct sim_spec *spec, const char *key);
bool sim_spec_is(struct sim_spec *spec, const char *key, const char *word);
/* A number, with K, M or G if wanted; the fallback if there is no value. */
uint64_t sim_spec_number(struct sim_spec *spec, const char *key, uint64_t fallback, uint64_t max);
/* The number that must follow NAME. */
uint64_t sim_spec_required(struct sim_spec *spec, uint64_t min, uint64_t max);
bool sim_spec_flag(struct sim_spec *spec, const char *key);

/* Whether all was well, and every key has been asked for. */
bool sim_spec_done(struct sim_spec *spec);

#endif /* EFA_SIM_SPEC_H */
