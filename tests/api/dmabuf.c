/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Regions in a dma-buf: a real one from udmabuf, or on the simulator the memfd itself. */

#include <fcntl.h>
#include <linux/udmabuf.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "rig.h"

#define BUFFER_SIZE (REGION_SIZE + 8192)
/* Not at the start of a page. */
#define OFFSET (4096 + 24)

/* Nothing maps it, so only the device can reach it, and the test through the memfd. */
static int
dmabuf_create(int *memfd)
{
	struct udmabuf_create create = {.size = BUFFER_SIZE};
	int device, fd;

	*memfd = memfd_create("dmabuf", MFD_ALLOW_SEALING);
	TEST_ASSERT_SUCCESS(ftruncate(*memfd, BUFFER_SIZE));
	TEST_ASSERT_SUCCESS(fcntl(*memfd, F_ADD_SEALS, F_SEAL_SHRINK));
	if (getenv("EFA_SIM") != NULL)
		return dup(*memfd);
	device = open("/dev/udmabuf", O_RDWR);
	if (device < 0 && getenv("EFA_SIM_GUEST") == NULL)
		test_skip("cannot open /dev/udmabuf");
	create.memfd = (uint32_t)*memfd;
	fd = ioctl(device, UDMABUF_CREATE, &create);
	TEST_ASSERT(fd >= 0);
	close(device);
	return fd;
}

static struct rte_pmd_efa_region_conf
dmabuf_conf(uint16_t port, int fd)
{
	return (struct rte_pmd_efa_region_conf){.type = RTE_PMD_EFA_MEMORY_DMABUF,
						.dmabuf = {.fd = fd, .offset = OFFSET},
						.length = REGION_SIZE,
						.access = all_access(port)};
}

/* Move a range with a's region in the dma-buf, and compare. A peer's access is the same to the
 * device. */
static void
move_and_compare(struct rig *rig, const struct rte_pmd_efa_region *region, int memfd,
		 enum verb verb, uint32_t length)
{
	static uint8_t bytes[REGION_SIZE];
	struct rte_pmd_efa_rdma_op op = rig_op(rig, 8, length);

	op.local = region;
	end_fill(&rig->a);
	end_fill(&rig->b);
	TEST_ASSERT_EQUAL(pwrite(memfd, rig->a.memory, REGION_SIZE, OFFSET), REGION_SIZE);
	TEST_ASSERT_SUCCESS(run_op(rig->a.port, verb, op));
	TEST_ASSERT_EQUAL(pread(memfd, bytes, REGION_SIZE, OFFSET), REGION_SIZE);
	TEST_ASSERT(memcmp(bytes + 8, rig->b.memory + 8, length) == 0);
	TEST_ASSERT(memcmp(bytes, rig->a.memory, 8) == 0);
	end_check_untouched(&rig->b, 8, verb == VERB_READ ? 0 : length);
}

TEST_CASE(rdma_a_dmabuf_is_reached_from_both_ends)
{
	struct rig rig = rig_open("", RTE_PMD_EFA_CAP_RDMA_READ);
	struct rte_pmd_efa_region_conf conf;
	struct rte_pmd_efa_region *region;
	struct rte_pmd_efa_remote remote;
	uint8_t block[BLOCK];
	int memfd;

	/* Short writes would be inline here, if the processor could read the memory. */
	if (has(rig.a.port, CAP_WRITE))
		TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_setup_flags(
			rig.a.port, 0, DEPTH, SOCKET_ID_ANY, RTE_PMD_EFA_RDMA_QUEUE_F_LOW_LATENCY));
	rig_start(&rig);
	conf = dmabuf_conf(rig.a.port, dmabuf_create(&memfd));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_register(rig.a.port, &conf, &region));
	close(conf.dmabuf.fd);
	for (enum verb verb = VERB_READ; verb < RTE_MIN(verb_count(rig.a.port), 2u); verb++) {
		move_and_compare(&rig, region, memfd, verb, 16);
		move_and_compare(&rig, region, memfd, verb, REGION_SIZE - 8);
	}

	remote = region_share(region, rig.b.port);
	end_fill(&rig.b);
	TEST_ASSERT_SUCCESS(
		run_op(rig.b.port, VERB_READ,
		       (struct rte_pmd_efa_rdma_op){.local = rig.b.region,
						    .remote = &remote,
						    .remote_offset = REGION_SIZE - BLOCK,
						    .length = BLOCK}));
	TEST_ASSERT_EQUAL(pread(memfd, block, BLOCK, OFFSET + REGION_SIZE - BLOCK), BLOCK);
	TEST_ASSERT(memcmp(block, rig.b.memory, BLOCK) == 0);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_deregister(region));
	close(memfd);
	rig_free(&rig);
}

TEST_CASE(rdma_a_bad_dmabuf_is_refused)
{
	const uint16_t port = port_open(0, "");
	struct rte_pmd_efa_region_conf good, conf;
	struct rte_pmd_efa_region *region;
	int memfd;

	require(port, RTE_PMD_EFA_CAP_RDMA_READ);
	good = dmabuf_conf(port, dmabuf_create(&memfd));
	for (int fault = 0; fault < 6; fault++) {
		conf = good;
		conf.addr = fault == 0 ? &conf : NULL;
		conf.dmabuf.reserved[0] = fault == 1;
		conf.reserved[2] = fault == 2;
		conf.length = fault == 3 ? BUFFER_SIZE : REGION_SIZE;
		if (fault >= 4)
			conf.dmabuf.fd = fault == 4 ? STDERR_FILENO : -1;
		TEST_ASSERT_EQUAL(rte_pmd_efa_region_register(port, &conf, &region),
				  fault == 5 ? -EBADF : -EINVAL);
	}
	TEST_ASSERT_EQUAL(log_count("it must be a dma-buf"), 3);
	close(good.dmabuf.fd);
	close(memfd);
}
