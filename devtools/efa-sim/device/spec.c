/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "spec.h"

void
sim_spec_error(struct sim_spec *spec, const char *format, ...)
{
	va_list args;

	if (spec->failed)
		return;
	spec->failed = true;
	fprintf(spec->why, "%s: ", spec->name);
	va_start(args, format);
	vfprintf(spec->why, format, args);
	va_end(args);
	fputc('\n', spec->why);
}

bool
sim_spec_parse(struct sim_spec *spec, const char *text, FILE *why)
{
	char *rest = spec->text;

	*spec = (struct sim_spec){.name = text, .why = why};
	if (snprintf(spec->text, sizeof(spec->text), "%s", text) >= (int)sizeof(spec->text)) {
		sim_spec_error(spec, "too long");
		return false;
	}
	while (rest != NULL && spec->count < SIM_SPEC_ITEMS) {
		char *value = strsep(&rest, ",");
		char *key = strsep(&value, "=");

		for (char *c = strchr(key, '_'); c != NULL; c = strchr(c, '_'))
			*c = '-';
		spec->items[spec->count++] = (struct sim_spec_item){.key = key, .value = value};
	}
	if (rest != NULL)
		sim_spec_error(spec, "too many keys");
	spec->name = spec->items[0].key;
	return !spec->failed;
}

static const struct sim_spec_item *
find(struct sim_spec *spec, const char *key)
{
	if (key == NULL)
		return &spec->items[0];
	for (unsigned int i = 1; i < spec->count; i++) {
		if (strcmp(spec->items[i].key, key) == 0) {
			spec->items[i].used = true;
			return &spec->items[i];
		}
	}
	return NULL;
}

const char *
sim_spec_text(struct sim_spec *spec, const char *key)
{
	const struct sim_spec_item *item = find(spec, key);

	if (item == NULL)
		return NULL;
	if (key != NULL && item->value == NULL)
		sim_spec_error(spec, "%s needs a value", key);
	return item->value;
}

bool
sim_spec_is(struct sim_spec *spec, const char *key, const char *word)
{
	const char *text = sim_spec_text(spec, key);

	return text != NULL && strcmp(text, word) == 0;
}

uint64_t
sim_spec_number(struct sim_spec *spec, const char *key, uint64_t fallback, uint64_t max)
{
	static const char units[] = "KMG";
	const char *text = sim_spec_text(spec, key);
	unsigned int shift = 0;
	uint64_t value;
	char *end;

	if (text == NULL)
		return fallback;
	errno = 0;
	value = strtoull(text, &end, strncmp(text, "0x", 2) == 0 ? 16 : 10);
	if (*end != '\0' && strchr(units, *end) != NULL)
		shift = 10 * (strchr(units, *end++) - units + 1);
	if (!isdigit((unsigned char)*text) || *end != '\0' || errno != 0 || value > max >> shift) {
		sim_spec_error(spec, "'%s' is not a number from 0 to %" PRIu64, text, max);
		return fallback;
	}
	return value << shift;
}

uint64_t
sim_spec_required(struct sim_spec *spec, uint64_t min, uint64_t max)
{
	uint64_t value = sim_spec_number(spec, NULL, min, max);

	if (sim_spec_text(spec, NULL) == NULL || value < min)
		sim_spec_error(spec, "needs a value from %" PRIu64 " to %" PRIu64, min, max);
	return value;
}

bool
sim_spec_flag(struct sim_spec *spec, const char *key)
{
	const struct sim_spec_item *item = find(spec, key);

	return item != NULL && (item->value == NULL || sim_spec_number(spec, key, 0, 1) != 0);
}

bool
sim_spec_done(struct sim_spec *spec)
{
	for (unsigned int i = 1; i < spec->count; i++) {
		if (!spec->items[i].used)
			sim_spec_error(spec, "unknown or repeated key '%s'", spec->items[i].key);
	}
	return !spec->failed;
}
