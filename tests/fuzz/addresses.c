/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The input as an address, an endpoint and a peer file: what parses also prints and parses. */

#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"
#include "peer/efa_wire.h"

static void
check_addr(const struct efa_addr *addr)
{
	uint8_t wire[EFA_ADDR_WIRE_SIZE];
	char text[EFA_ADDR_STRLEN];
	struct efa_addr again;

	FUZZ_CHECK(efa_addr_parse(efa_addr_format(addr, text), &again) == NULL);
	FUZZ_CHECK(efa_addr_equal(addr, &again));
	efa_put_addr(&(uint8_t *){wire}, addr);
	efa_get_addr(&(struct efa_reader){wire, sizeof(wire)}, &again);
	FUZZ_CHECK(efa_addr_equal(addr, &again));
}

static void
check_endpoint(const struct efa_endpoint *endpoint)
{
	char text[EFA_ENDPOINT_STRLEN];
	struct efa_endpoint again;

	FUZZ_CHECK(efa_endpoint_parse(efa_endpoint_format(endpoint, text), &again) == NULL);
	FUZZ_CHECK(strcmp(endpoint->host, again.host) == 0 && endpoint->port == again.port);
}

static void
check_file(const uint8_t *data, size_t size)
{
	int fd = memfd_create("peers", 0);
	struct efa_peer_names list = {0};
	size_t logged = fuzz_logged();
	char value[32];

	FUZZ_CHECK(fd >= 0 && write(fd, data, size) == (ssize_t)size);
	snprintf(value, sizeof(value), "@/proc/self/fd/%d", fd);
	if (efa_peer_names_parse("fuzz", value, &list) != 0)
		FUZZ_CHECK(list.count == 0 && fuzz_logged() != logged);
	for (size_t i = 0; i < list.count; i++) {
		if (list.names[i].is_endpoint)
			check_endpoint(&list.names[i].endpoint);
		else
			check_addr(&list.names[i].addr);
	}
	efa_peer_names_free(&list);
	close(fd);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_string(data, size);
	struct efa_endpoint endpoint;
	struct efa_addr addr;

	if (efa_addr_parse(text, &addr) == NULL)
		check_addr(&addr);
	if (efa_endpoint_parse(text, &endpoint) == NULL)
		check_endpoint(&endpoint);
	free(text);
	check_file(data, size);
	return 0;
}
