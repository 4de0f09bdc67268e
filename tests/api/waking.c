/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Sleeping on RDMA queues, and learning who has sent an immediate. */

#include <pthread.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#include "host.h"

#define SLEEP RTE_PMD_EFA_RDMA_QUEUE_F_SLEEP
#define NB_ROUNDS 500

static uint64_t
cpu_ms(void)
{
	struct timespec used;

	TEST_ASSERT_SUCCESS(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used));
	return (uint64_t)used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

static struct rig
sleeping_rig(uint32_t caps)
{
	struct rig rig = rig_open("", caps | RTE_PMD_EFA_CAP_RX_INTR);

	TEST_ASSERT_SUCCESS(
		rte_pmd_efa_rdma_queue_setup_flags(rig.a.port, 0, DEPTH, SOCKET_ID_ANY, SLEEP));
	TEST_ASSERT_SUCCESS(
		rte_pmd_efa_rdma_queue_setup_flags(rig.b.port, 0, DEPTH, SOCKET_ID_ANY, SLEEP));
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_arm(rig.a.port, 0), -ENOTCONN);
	rig_start(&rig);
	return rig;
}

/* The delays make completions come before, during and after the arming. */
TEST_CASE(rdma_epoll_loses_no_wake_up)
{
	struct rig rig = sleeping_rig(0);
	struct epoll_event event = {.events = EPOLLIN};
	const int epoll = epoll_create1(0);

	TEST_ASSERT_SUCCESS(
		epoll_ctl(epoll, EPOLL_CTL_ADD, rte_pmd_efa_rdma_queue_fd(rig.a.port, 0), &event));
	for (unsigned int round = 0; round < NB_ROUNDS; round++) {
		struct rte_pmd_efa_rdma_completion done;

		if (round % 200 == 199) {
			TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_stop(rig.a.port, 0));
			TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_start(rig.a.port, 0));
		}
		rig_post_blocks(&rig, VERB_READ, 1);
		rte_delay_us_block(round % 50 * 4);
		while (rte_pmd_efa_rdma_poll(rig.a.port, 0, &done, round % 2) == 0) {
			const int armed = rte_pmd_efa_rdma_arm(rig.a.port, 0);

			if (armed == 1) {
				TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_poll(rig.a.port, 0, &done, 1),
						  1);
				break;
			}
			TEST_ASSERT_SUCCESS(armed);
			TEST_ASSERT_EQUAL(epoll_wait(epoll, &event, 1, (int)(long_us() / 1000)), 1);
		}
	}
	close(epoll);
	rig_free(&rig);
}

static void *
write_late(void *rig)
{
	usleep(200 * 1000);
	rig_post_blocks(rig, VERB_WRITE_IMM, 1);
	return NULL;
}

TEST_CASE(write_a_sleeper_uses_no_processor_until_an_immediate_wakes_it)
{
	struct rig rig = sleeping_rig(CAP_WRITE);
	const uint64_t before_ms = cpu_ms(), start_ms = test_now_ms();
	pthread_t writer;

	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_sleep(rig.b.port, 0, 100000), -ETIMEDOUT);
	TEST_ASSERT(test_now_ms() - start_ms >= 100);
	TEST_ASSERT_SUCCESS(pthread_create(&writer, NULL, write_late, &rig));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_sleep(rig.b.port, 0, RTE_PMD_EFA_WAIT_FOREVER));
	TEST_ASSERT(cpu_ms() - before_ms < 100);
	TEST_ASSERT_SUCCESS(pthread_join(writer, NULL));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_sleep(rig.b.port, 0, 0));
	poll_blocks(rig.b.port, RTE_PMD_EFA_RDMA_IMM, 1);
	rig_free(&rig);
}

TEST_CASE(rdma_a_wait_for_transfers_sleeps)
{
	const struct rte_pmd_efa_rails_conf conf = {.queue_flags = SLEEP, .nb_desc = 4};
	struct host a = host_open(0, 2, "", conf), b = host_open(2, 2, "", conf);
	const struct path path = path_open(&a, &b);
	struct rte_pmd_efa_transfer_completion end;
	struct rte_pmd_efa_range pages[300];
	struct rte_pmd_efa_transfer transfer = path_transfer(&path, pages, RTE_DIM(pages));
	const uint64_t before_ms = cpu_ms();

	TEST_ASSERT_EQUAL(rte_pmd_efa_transfer_wait(a.rails, &end, 1, 300000), 0);
	TEST_ASSERT(cpu_ms() - before_ms < 100);
	host_fill(&b);
	for (uint32_t i = 0; i < RTE_DIM(pages); i++)
		pages[i] = (struct rte_pmd_efa_range){i * 4096, i * 8192, 4096};
	transfer_post(&path, VERB_READ, &transfer);
	TEST_ASSERT_EQUAL(rte_pmd_efa_transfer_wait(a.rails, &end, 1, long_us()), 1);
	TEST_ASSERT(end.status == 0 && ranges_are_equal(&path, pages, RTE_DIM(pages)));
	host_free(&a);
	host_free(&b);
}

/* The writers share a device, and the last has left by the time that its immediate is read. */
TEST_CASE(write_immediates_name_their_senders)
{
	struct end target = end_open(0, "", CAP_WRITE), writers[3];
	uint16_t ids[RTE_DIM(writers)];

	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_start(target.port, 0));
	for (uint32_t i = 0; i < RTE_DIM(writers); i++) {
		struct rte_pmd_efa_remote remote;

		writers[i] = end_open(1, "", 0);
		port_introduce(writers[i].port, target.port);
		queue_start_for(writers[i].port, 0, target.port);
		ids[i] = port_peer(target.port, port_address(writers[i].port)).id;
		remote = region_share(target.region, writers[i].port);
		TEST_ASSERT_SUCCESS(run_op(writers[i].port, VERB_WRITE_IMM,
					   (struct rte_pmd_efa_rdma_op){.local = writers[i].region,
									.remote = &remote,
									.length = BLOCK,
									.imm = i}));
	}
	port_close(writers[2].port);
	WAIT_FOR(port_count_peers(target.port, RTE_PMD_EFA_PEER_UP) == 2);
	for (uint32_t i = 0; i < RTE_DIM(writers); i++) {
		struct rte_pmd_efa_rdma_completion done;
		uint16_t sender;

		WAIT_FOR(rte_pmd_efa_rdma_poll_senders(target.port, 0, &done, &sender, 1) == 1);
		TEST_ASSERT_EQUAL(sender, ids[done.cookie]);
		end_free(&writers[i]);
	}
	end_free(&target);
}

/* The successor has the address handle and the queue pair numbers of the one that has left. */
TEST_CASE(write_a_successors_immediate_has_its_own_id)
{
	struct end target = end_open(0, "", CAP_WRITE), writer = end_open(1, "", 0);
	uint16_t neighbour = port_open(1, ""), sender;
	struct rte_pmd_efa_rdma_completion done;

	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_start(target.port, 0));
	port_introduce(neighbour, target.port);
	for (unsigned int life = 0; life < 2; life++) {
		struct rte_pmd_efa_remote remote;

		port_introduce(writer.port, target.port);
		queue_start_for(writer.port, 0, target.port);
		/* Only a poll can show that libefa's ring holds nothing of the one before. */
		if (!has(target.port, RTE_PMD_EFA_CAP_DIRECT))
			TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_poll(target.port, 0, &done, 1), 0);
		remote = region_share(target.region, writer.port);
		TEST_ASSERT_SUCCESS(run_op(writer.port, VERB_WRITE_IMM,
					   (struct rte_pmd_efa_rdma_op){.local = writer.region,
									.remote = &remote,
									.length = BLOCK}));
		WAIT_FOR(rte_pmd_efa_rdma_poll_senders(target.port, 0, &done, &sender, 1) == 1);
		TEST_ASSERT_EQUAL(sender, port_peer(target.port, port_address(writer.port)).id);
		port_close(writer.port);
		end_free(&writer);
		WAIT_FOR(port_count_peers(target.port, RTE_PMD_EFA_PEER_UP) == life + 1);
		/* Another takes the id that has become free. */
		port_introduce(port_open(0, ""), target.port);
		writer = end_open(1, "", 0);
	}
	end_free(&writer);
	end_free(&target);
}

TEST_CASE(write_an_old_immediate_is_not_credited_to_its_senders_successor)
{
	struct end target = end_open(0, "", CAP_WRITE), writer = end_open(1, "", 0);
	struct rte_pmd_efa_rdma_completion done;
	struct rte_pmd_efa_remote remote;
	struct rte_pmd_efa_rdma_op op = {.remote = &remote, .length = BLOCK};

	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_start(target.port, 0));
	for (unsigned int life = 0; life < 2; life++) {
		uint16_t id, sender;

		port_introduce(writer.port, target.port);
		queue_start_for(writer.port, 0, target.port);
		id = port_peer(target.port, port_address(writer.port)).id;
		if (life != 0) {
			WAIT_FOR(rte_pmd_efa_rdma_poll_senders(target.port, 0, &done, &sender, 1) ==
				 1);
			TEST_ASSERT(sender != id);
		}
		remote = region_share(target.region, writer.port);
		op.local = writer.region;
		TEST_ASSERT_SUCCESS(run_op(writer.port, VERB_WRITE_IMM, op));
		if (life != 0) {
			WAIT_FOR(rte_pmd_efa_rdma_poll_senders(target.port, 0, &done, &sender, 1) ==
				 1);
			TEST_ASSERT_EQUAL(sender, id);
		}
		port_close(writer.port);
		end_free(&writer);
		writer = end_open(1, "", 0);
	}
	end_free(&writer);
	end_free(&target);
}
