/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Devargs are either refused with a message, or give values within their limits. */

#include <errno.h>

#include "efa_env.h"
#include "fuzz.h"

static void
check_limits(const struct efa_devargs *args)
{
	FUZZ_CHECK(args->peer_timeout_ms >= 100 && args->peer_timeout_ms <= 3600000);
	FUZZ_CHECK(args->sl <= 15 && args->rnr_retry <= EFA_RNR_RETRY_FOREVER);
	FUZZ_CHECK(rte_is_unicast_ether_addr(&args->mac));
	FUZZ_CHECK(memchr(args->ibdev, '\0', sizeof(args->ibdev)) != NULL);
	FUZZ_CHECK((args->listen.host[0] == '\0') == (args->listen.port == 0));
	for (size_t i = 0; i < args->raw_peers.count; i++)
		FUZZ_CHECK(!args->raw_peers.names[i].is_endpoint);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	size_t logged = fuzz_logged();
	struct efa_devargs args;
	bool in_env;
	char *text;
	int ret;

	/* It would read any file on the machine. The addresses target covers peer files. */
	if (memchr(data, '@', size) != NULL)
		return 0;
	text = fuzz_string(data, size);
	/* As EAL's arguments, unless it has the separator of the environment's entries. */
	in_env = strchr(text, ';') != NULL;
	setenv(EFA_ENV_ARGS, in_env ? text : "", 1);
	ret = efa_env_parse_devargs("fuzz", NULL, in_env ? NULL : text, &args);
	FUZZ_CHECK((ret != 0) == (fuzz_logged() != logged));
	FUZZ_CHECK(ret != -ENOMEM);
	if (ret == 0) {
		check_limits(&args);
		efa_devargs_free(&args);
	}
	free(text);
	return 0;
}
