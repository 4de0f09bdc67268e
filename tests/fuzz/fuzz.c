/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include <rte_common.h>
#include <rte_log.h>

#include "fuzz.h"

static size_t logged;

static ssize_t
count_log(void *cookie __rte_unused, const char *text __rte_unused, size_t length)
{
	logged += length;
	return (ssize_t)length;
}

int
LLVMFuzzerInitialize(int *argc __rte_unused, char ***argv __rte_unused)
{
	return rte_openlog_stream(
		fopencookie(NULL, "w", (cookie_io_functions_t){.write = count_log}));
}

size_t
fuzz_logged(void)
{
	return logged;
}

void
fuzz_fail(const char *file, int line, const char *condition)
{
	fprintf(stderr, "FAILED at %s:%d: %s\n", file, line, condition);
	abort();
}

char *
fuzz_string(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);

	FUZZ_CHECK(text != NULL);
	return text;
}
