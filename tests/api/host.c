/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include <stdlib.h>

#include "host.h"

static struct host
host_open_rails(unsigned int first_device, uint16_t nb_ports, const char *devargs,
		struct rte_pmd_efa_rails_conf conf)
{
	struct host host = {.nb_ports = nb_ports, .memory = calloc(1, HOST_MEMORY)};

	TEST_ASSERT(host.memory != NULL);
	for (uint16_t i = 0; i < nb_ports; i++) {
		host.ports[i] = port_open(first_device + i, devargs);
		require(host.ports[i],
			RTE_PMD_EFA_CAP_RDMA_READ |
				((conf.queue_flags & RTE_PMD_EFA_RDMA_QUEUE_F_SLEEP) != 0 ?
					 RTE_PMD_EFA_CAP_RX_INTR :
					 0));
	}
	conf.port_ids = host.ports;
	conf.nb_ports = nb_ports;
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rails_create(&conf, &host.rails));
	return host;
}

struct host
host_open(unsigned int first_device, uint16_t nb_ports, const char *devargs,
	  struct rte_pmd_efa_rails_conf conf)
{
	struct host host = host_open_rails(first_device, nb_ports, devargs, conf);

	for (uint16_t i = 0; i < nb_ports; i++) {
		host.regions[i] = region_register(host.ports[i], host.memory, HOST_MEMORY,
						  all_access(host.ports[i]));
		TEST_ASSERT_SUCCESS(rte_pmd_efa_region_publish(host.regions[i], "memory"));
	}
	return host;
}

struct host
host_open_set(unsigned int first_device, uint16_t nb_ports, const char *devargs,
	      struct rte_pmd_efa_rails_conf conf)
{
	struct host host = host_open_rails(first_device, nb_ports, devargs, conf);
	const struct rte_pmd_efa_region_conf memory = {
		.addr = host.memory, .length = HOST_MEMORY, .access = all_access(host.ports[0])};

	TEST_ASSERT_SUCCESS(
		rte_pmd_efa_rails_register(host.rails, &memory, "memory", host.regions));
	return host;
}

void
host_free(struct host *host)
{
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rails_destroy(host->rails));
	for (uint16_t i = 0; i < host->nb_ports && host->regions[i] != NULL; i++)
		TEST_ASSERT_SUCCESS(rte_pmd_efa_region_deregister(host->regions[i]));
	free(host->memory);
}

uint64_t
port_moved(uint16_t port, const char *what)
{
	char read[64], write[64];

	snprintf(read, sizeof(read), "rdma_read_%s", what);
	snprintf(write, sizeof(write), "rdma_write_%s", what);
	return port_xstat(port, read) + port_xstat(port, write);
}

uint64_t
host_moved(const struct host *host, const char *what)
{
	uint64_t sum = 0;

	for (uint16_t i = 0; i < host->nb_ports; i++)
		sum += port_moved(host->ports[i], what);
	return sum;
}

void
scatter_pages(struct rte_pmd_efa_range *pages, uint32_t count, uint64_t offset)
{
	for (uint64_t i = 0; i < count; i++)
		pages[i] = (struct rte_pmd_efa_range){offset + i * PAGE,
						      offset + (count - 1 - i) * PAGE, PAGE};
}

void
host_fill(const struct host *host)
{
	static uint64_t word;
	uint64_t *words = (void *)host->memory;

	for (size_t i = 0; i < HOST_MEMORY / sizeof(word); i++)
		words[i] = word += UINT64_C(0x9e3779b97f4a7c15);
}

struct path
path_open(struct host *from, struct host *to)
{
	struct path path = {from, to};

	for (uint16_t i = 0; i < from->nb_ports; i++) {
		port_introduce(from->ports[i], to->ports[i]);
		TEST_ASSERT_SUCCESS(rte_pmd_efa_region_lookup(from->ports[i],
							      port_address(to->ports[i]), "memory",
							      long_us(), &path.remotes[i]));
	}
	return path;
}

struct path
path_open_set(struct host *from, struct host *to)
{
	const char *address = port_address(to->ports[0]);
	struct path path = {from, to};

	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(from->ports[0], address));
	WAIT_FOR(rte_pmd_efa_rails_lookup(from->rails, address, "memory", long_us(),
					  path.remotes) == from->nb_ports);
	return path;
}

struct rte_pmd_efa_transfer
path_transfer(const struct path *path, const struct rte_pmd_efa_range *ranges, uint32_t nb_ranges)
{
	return (struct rte_pmd_efa_transfer){.local = path->from->regions,
					     .remote = path->remotes,
					     .ranges = ranges,
					     .nb_ranges = nb_ranges};
}

void
transfer_post(const struct path *path, enum verb verb, const struct rte_pmd_efa_transfer *transfer)
{
	struct rte_pmd_efa_transfer copy = *transfer;

	copy.flags |= verb == VERB_WRITE_IMM ? RTE_PMD_EFA_TRANSFER_F_NOTICE : 0;
	TEST_ASSERT_EQUAL((verb == VERB_READ ?
				   rte_pmd_efa_transfer_read :
				   rte_pmd_efa_transfer_write)(path->from->rails, &copy, 1),
			  1);
}

struct rte_pmd_efa_transfer_completion
host_wait(const struct host *host)
{
	struct rte_pmd_efa_transfer_completion completion;

	WAIT_FOR(rte_pmd_efa_transfer_poll(host->rails, &completion, 1) == 1);
	return completion;
}

int
transfer_run(const struct path *path, enum verb verb, struct rte_pmd_efa_transfer transfer)
{
	static uint64_t cookie = UINT64_C(1) << 60;
	struct rte_pmd_efa_transfer_completion completion;

	transfer.cookie = ++cookie;
	transfer_post(path, verb, &transfer);
	completion = host_wait(path->from);
	TEST_ASSERT(completion.cookie == cookie && completion.kind == kind_of(verb));
	TEST_ASSERT_EQUAL(rte_pmd_efa_transfer_poll(path->from->rails, &completion, 1), 0);
	return completion.status;
}

bool
ranges_are_equal(const struct path *path, const struct rte_pmd_efa_range *ranges,
		 uint32_t nb_ranges)
{
	for (const struct rte_pmd_efa_range *range = ranges; range != ranges + nb_ranges; range++)
		if (memcmp(path->from->memory + range->local_offset,
			   path->to->memory + range->remote_offset, range->length) != 0)
			return false;
	return true;
}
