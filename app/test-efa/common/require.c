/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "require.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "result.h"

/* 0 if the unit does not suit the key. */
static double
scale_of(const char *unit, const char *key)
{
	static const char *const time_units[] = {"ns", "us", "ms", "s", NULL};
	static const char *const other_units[] = {"", "K", "M", "G", NULL};
	static const double scales[] = {1, 1e3, 1e6, 1e9};
	const char *ending = strrchr(key, '_');
	bool is_time = ending != NULL && strcmp(ending, "_ns") == 0;
	int index = *unit == '\0' ? 0 : name_index(is_time ? time_units : other_units, unit);

	return index >= 0 ? scales[index] : 0;
}

/* A mistyped key must not wait for the end of a long test to show. */
static int
check_key(const char *key, bool latency)
{
	struct result *example = result_create(&(struct test){.latency = latency});
	json_t *json;
	bool known;

	if (example == NULL)
		return -1;
	histogram_add(&example->first, 0);
	histogram_add(&example->measured, 0);
	json = result_to_json(example);
	known = json_is_number(json_object_get(json, key));
	json_decref(json);
	result_destroy(example);
	if (!known)
		return fail("a result has no number called '%s'; it has those that --json prints, "
			    "such as %s and lost",
			    key, latency ? "p99_ns" : "gbit_per_s");
	return 0;
}

int
requirement_parse(struct requirement *requirement, const char *text, bool latency)
{
	size_t length = strcspn(text, "<=>");
	const char *rest = text + length;
	double scale;
	char *unit;

	*requirement = (struct requirement){.text = text};
	snprintf(requirement->key, sizeof(requirement->key), "%.*s", (int)length, text);
	requirement->below = *rest == '<';
	requirement->above = *rest == '>';
	rest += requirement->below || requirement->above;
	requirement->equal = *rest == '=';
	rest += requirement->equal;
	requirement->bound = strtod(rest, &unit);
	scale = scale_of(unit, requirement->key);
	if (unit == rest || scale == 0 || !isfinite(requirement->bound))
		return fail(
			"'%s' is not a key, one of < <= = >= >, and a number with an optional "
			"unit (ns, us, ms or s for times, else K, M or G); quote it for the shell",
			text);
	requirement->bound *= scale;
	return check_key(requirement->key, latency);
}

int
requirement_check(const struct requirement *requirement, const json_t *result)
{
	const json_t *json = json_object_get(result, requirement->key);
	double value = json_number_value(json);
	const json_t *key;
	size_t i;

	if (!json_is_number(json))
		return fail("%s is not met: there are no samples", requirement->text);
	json_array_foreach(json_object_get(result, "too_few_samples"), i, key)
		if (strcmp(json_string_value(key), requirement->key) == 0)
			return fail("%s is not met: there are too few samples to tell",
				    requirement->text);
	if ((requirement->below && value < requirement->bound) ||
	    (requirement->equal && value == requirement->bound) ||
	    (requirement->above && value > requirement->bound))
		return 0;
	return fail("%s is not met: it is %.12g", requirement->text, value);
}
