/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "util.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MESSAGE_SIZE 512

const char *const idle_names[] = {"spin", "yield", "sleep", NULL};

static _Thread_local char reason[MESSAGE_SIZE];
static atomic_bool stopping;

void
say(const char *format, ...)
{
	char line[2 * MESSAGE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	fflush(stdout);
	fprintf(stderr, PROGRAM ": %s\n", line);
}

void
failure_set(const char *format, ...)
{
	char text[MESSAGE_SIZE]; /* the arguments may include failure() */
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	memcpy(reason, text, sizeof(reason));
}

const char *
failure(void)
{
	return reason;
}

const char *
memlock_hint(int error)
{
	return error == -ENOMEM ? MEMLOCK_HINT : "";
}

static void
on_signal(int number __rte_unused)
{
	stopping = true;
}

void
stop_on_signals(void)
{
	struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND | SA_RESTART};

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

bool
stop_requested(void)
{
	return atomic_load_explicit(&stopping, memory_order_relaxed);
}

void
idle(enum idle how)
{
	switch (how) {
	case IDLE_SPIN:
		/* No pause instruction: it would add its own length to the samples. */
		break;
	case IDLE_YIELD:
		sched_yield();
		break;
	case IDLE_SLEEP:
		usleep(1);
		break;
	}
}

int
name_index(const char *const *names, const char *name)
{
	for (int i = 0; names[i] != NULL; i++)
		if (strcmp(names[i], name) == 0)
			return i;
	return -1;
}

void
object_set_integer(json_t *object, const char *key, uint64_t value)
{
	json_object_set_new(object, key, json_integer(value));
}

uint64_t
object_integer(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

const char *
object_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

json_t *
time_to_json(time_t time)
{
	char text[32];
	struct tm parts;

	strftime(text, sizeof(text), "%FT%TZ", gmtime_r(&time, &parts));
	return json_string(text);
}

void
print_json_line(const json_t *json)
{
	json_dumpf(json, stdout, JSON_REAL_PRECISION(9));
	putchar('\n');
	fflush(stdout);
}

void
object_merge(json_t *object, json_t *more)
{
	json_object_update(object, more);
	json_decref(more);
}
