/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Every transfer ends, and so does every call that blocks. */

#include <pthread.h>
#include <unistd.h>

#include <efa_sim_ctl.h>

#include "host.h"

#define NO_TIMEOUT "peer_timeout_ms=600000,stall_timeout_ms=600000"

static const struct rte_pmd_efa_range everything = {0, 0, HOST_MEMORY}, block = {0, 0, BLOCK};

/* A paused device neither answers nor lets anything time out. */
TEST_CASE(a_cancel_or_a_deadline_ends_what_a_paused_peer_holds)
{
	const struct rte_pmd_efa_rails_conf conf = {.queue_flags = RTE_PMD_EFA_RDMA_QUEUE_F_SLEEP};
	struct host a = host_open_set(0, 1, NO_TIMEOUT, conf),
		    b = host_open_set(1, 1, NO_TIMEOUT, conf);
	const struct path path = path_open_set(&a, &b);
	struct rte_pmd_efa_transfer transfer = path_transfer(&path, &everything, 1);
	struct rte_pmd_efa_transfer_completion end;
	uint64_t start_ms;

	memset(a.memory, 1, HOST_MEMORY);
	memset(b.memory, 2, HOST_MEMORY);
	sim_fault("pause=1");
	start_ms = test_now_ms();
	for (enum verb verb = VERB_READ; verb <= VERB_WRITE_IMM; verb++) {
		for (transfer.cookie = 0; transfer.cookie < 2; transfer.cookie++) {
			transfer.timeout_ms = transfer.cookie == 0 ? 0 : 100;
			transfer_post(&path, verb, &transfer);
		}
	}
	TEST_ASSERT_EQUAL(rte_pmd_efa_transfer_cancel(a.rails, 2), -ENOENT);
	TEST_ASSERT_EQUAL(rte_pmd_efa_transfer_cancel(a.rails, 0), 3);
	TEST_ASSERT_EQUAL(rte_pmd_efa_transfer_cancel(a.rails, 0), -ENOENT);
	for (int i = 0; i < 6; i++) {
		TEST_ASSERT_EQUAL(rte_pmd_efa_transfer_wait(a.rails, &end, 1, long_us()), 1);
		TEST_ASSERT_EQUAL(end.status, end.cookie == 0 ? -ECANCELED : -ETIME);
		TEST_ASSERT(end.cookie == 0 || test_now_ms() - start_ms >= 90);
	}
	printf("they ended after %" PRIu64 " ms\n", test_now_ms() - start_ms);

	sim_fault("resume=1");
	TEST_ASSERT_SUCCESS(transfer_run(&path, VERB_WRITE_IMM, path_transfer(&path, NULL, 0)));
	TEST_ASSERT_EQUAL(host_wait(&b).kind, RTE_PMD_EFA_RDMA_IMM);
	TEST_ASSERT_EQUAL(rte_pmd_efa_transfer_wait(b.rails, &end, 1, 20000), 0);
	TEST_ASSERT(memchr(a.memory, 2, HOST_MEMORY) == NULL &&
		    memchr(b.memory, 1, HOST_MEMORY) == NULL);
	host_free(&a);
	host_free(&b);
}

TEST_CASE(a_renewal_loses_nothing_of_another_peer)
{
	const struct rte_pmd_efa_rails_conf conf = {.nb_queues = 1};
	struct host a = host_open_set(0, 1, NO_TIMEOUT, conf),
		    b = host_open_set(1, 1, NO_TIMEOUT, conf);
	struct host hung = host_open_set(2, 1, NO_TIMEOUT, conf);
	const struct path out = path_open_set(&a, &b), in = path_open_set(&b, &a),
			  stuck = path_open_set(&a, &hung);
	struct rte_pmd_efa_transfer transfer = path_transfer(&stuck, &block, 1);
	bool has_ended = false;

	sim_fault("pause=2");
	transfer.timeout_ms = 1;
	transfer_post(&stuck, VERB_WRITE, &transfer);
	for (const uint64_t deadline = test_deadline(); !has_ended;) {
		transfer = path_transfer(&out, &block, 1);
		transfer.cookie = 1;
		transfer_post(&out, VERB_READ, &transfer);
		TEST_ASSERT_SUCCESS(transfer_run(&in, VERB_WRITE_IMM, path_transfer(&in, NULL, 0)));
		/* The read's end, and the notice. */
		for (int nb_left = 2; nb_left != 0;) {
			const struct rte_pmd_efa_transfer_completion end = host_wait(&a);

			TEST_ASSERT_EQUAL(end.status,
					  end.kind == RTE_PMD_EFA_RDMA_WRITE ? -ETIME : 0);
			has_ended |= end.status != 0;
			nb_left -= end.status == 0;
		}
		TEST_ASSERT(test_pause(deadline));
	}
	TEST_ASSERT_EQUAL(log_count("its queue pair is made anew"), 1);
	sim_fault("resume=2");
	host_free(&a);
	host_free(&b);
	host_free(&hung);
}

/* Post transfers with notices until one fails. Returns how many have not ended. */
static int
post_until_refused(const struct path *path, int status)
{
	struct rte_pmd_efa_transfer transfer = path_transfer(path, &block, 1);
	struct rte_pmd_efa_transfer_completion end = {0};
	int outstanding = 0;

	transfer.flags = RTE_PMD_EFA_TRANSFER_F_NOTICE;
	WAIT_FOR((outstanding += rte_pmd_efa_transfer_write(path->from->rails, &transfer, 1),
		  outstanding -= rte_pmd_efa_transfer_poll(path->from->rails, &end, 1),
		  end.status != 0));
	TEST_ASSERT_EQUAL(end.status, status);
	return outstanding;
}

TEST_CASE(a_sole_peer_that_takes_no_notices_fails_transfers_too)
{
	const struct rte_pmd_efa_rails_conf conf = {.nb_queues = 1, .nb_desc = 8};
	struct host a = host_open_set(0, 1, "stall_timeout_ms=100", conf),
		    b = host_open_set(1, 1, "", conf);
	const struct path path = path_open_set(&a, &b);
	int outstanding = post_until_refused(&path, -ENOBUFS);

	TEST_ASSERT(rte_pmd_efa_transfer_cancel(a.rails, 0) > 0);
	while (outstanding-- > 0)
		TEST_ASSERT(host_wait(&a).status != 0);
	host_free(&a);
	host_free(&b);
}

TEST_CASE(peers_that_hang_and_are_removed_leave_the_rails_to_the_others)
{
	const struct rte_pmd_efa_rails_conf conf = {.nb_queues = 1, .nb_desc = 8};
	struct host a = host_open_set(0, 1, NO_TIMEOUT, conf), peers[6];
	struct path paths[RTE_DIM(peers)];
	int outstanding = 0;

	for (size_t i = 0; i < RTE_DIM(peers); i++) {
		peers[i] = host_open_set(1, 1, NO_TIMEOUT, conf);
		paths[i] = path_open_set(&a, &peers[i]);
	}
	for (size_t i = 1; i < RTE_DIM(peers); i++) {
		struct rte_pmd_efa_transfer transfer = path_transfer(&paths[i], NULL, 0);

		/* The first fill its queue, and the others then hang. */
		for (int n = 0; n < conf.nb_desc; n++)
			TEST_ASSERT_SUCCESS(transfer_run(&paths[i], VERB_WRITE_IMM, transfer));
		for (int n = 0; n < conf.nb_desc; n++, outstanding++)
			transfer_post(&paths[i], VERB_WRITE_IMM, &transfer);
	}
	/* They cannot take the last entries, even before they are removed. */
	TEST_ASSERT_SUCCESS(
		transfer_run(&paths[0], VERB_WRITE_IMM, path_transfer(&paths[0], &block, 1)));
	for (size_t i = 1; i < RTE_DIM(peers); i++)
		TEST_ASSERT_SUCCESS(
			rte_pmd_efa_peer_remove(a.ports[0], port_address(peers[i].ports[0])));
	while (outstanding-- > 0)
		TEST_ASSERT(host_wait(&a).status != 0);
	TEST_ASSERT_SUCCESS(
		transfer_run(&paths[0], VERB_WRITE_IMM, path_transfer(&paths[0], &block, 1)));
	host_free(&a);
	for (size_t i = 0; i < RTE_DIM(peers); i++)
		host_free(&peers[i]);
}

TEST_CASE(transfers_end_when_the_only_device_is_removed)
{
	const struct rte_pmd_efa_rails_conf conf = {.queue_flags = RTE_PMD_EFA_RDMA_QUEUE_F_SLEEP};
	struct host a = host_open_set(0, 1, NO_TIMEOUT, conf),
		    b = host_open_set(1, 1, NO_TIMEOUT, conf);
	const struct path path = path_open_set(&a, &b);
	const struct rte_pmd_efa_transfer transfer = path_transfer(&path, &everything, 1);
	struct rte_pmd_efa_transfer_completion end;

	sim_fault("unplug=0,surprise");
	for (int round = 0; round < 2; round++) {
		FOREACH_VERB(verb, b.ports[0])
			transfer_post(&path, verb, &transfer);
		FOREACH_VERB(verb, b.ports[0]) {
			TEST_ASSERT_EQUAL(rte_pmd_efa_transfer_wait(a.rails, &end, 1, long_us()),
					  1);
			TEST_ASSERT(end.status == -ENODEV && end.port_id == a.ports[0], "%d",
				    end.status);
		}
	}
	host_free(&a);
	host_free(&b);
}

enum call {
	CALL_LOOKUP,
	CALL_RAILS_LOOKUP,
	CALL_WAIT,
	CALL_SLEEP,
	NB_CALLS
};

struct waiter {
	const struct host *host;
	pthread_t thread;
	enum call call;
	int result;
};

static void *
block_in_call(void *arg)
{
	const uint64_t forever = RTE_PMD_EFA_WAIT_FOREVER;
	struct rte_pmd_efa_remote remotes[HOST_PORTS];
	struct rte_pmd_efa_transfer_completion end;
	struct waiter *waiter = arg;
	const struct host *host = waiter->host;

	if (waiter->call == CALL_LOOKUP)
		waiter->result =
			rte_pmd_efa_region_lookup(host->ports[1], NULL, "x", forever, remotes);
	else if (waiter->call == CALL_RAILS_LOOKUP)
		waiter->result = rte_pmd_efa_rails_lookup(host->rails, NULL, "x", forever, remotes);
	else if (waiter->call == CALL_WAIT)
		waiter->result = rte_pmd_efa_transfer_wait(host->rails, &end, 1, forever);
	else
		waiter->result = rte_pmd_efa_rdma_sleep(host->ports[1], 9, forever);
	return NULL;
}

TEST_CASE(a_close_ends_every_call_that_blocks)
{
	for (uint32_t flags = 0; flags <= RTE_PMD_EFA_RDMA_QUEUE_F_SLEEP; flags++) {
		struct host a = host_open_set(
			0, 2, "", (struct rte_pmd_efa_rails_conf){.queue_flags = flags});
		struct waiter waiters[NB_CALLS];

		TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_setup_flags(
			a.ports[1], 9, DEPTH, SOCKET_ID_ANY, RTE_PMD_EFA_RDMA_QUEUE_F_SLEEP));
		TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_start(a.ports[1], 9));
		for (enum call call = 0; call < NB_CALLS; call++) {
			waiters[call] = (struct waiter){.host = &a, .call = call};
			TEST_ASSERT_SUCCESS(pthread_create(&waiters[call].thread, NULL,
							   block_in_call, &waiters[call]));
		}
		/* A thread that is later than this gets the same answer. */
		usleep(50 * 1000);
		port_close(a.ports[1]);
		for (enum call call = 0; call < NB_CALLS; call++) {
			TEST_ASSERT_SUCCESS(pthread_join(waiters[call].thread, NULL));
			TEST_ASSERT_EQUAL(waiters[call].result, -ENODEV);
		}
		host_free(&a);
	}
}

struct registration {
	uint16_t port;
	struct rte_pmd_efa_region_conf conf;
	struct rte_pmd_efa_region *region;
};

static void *
register_memory(void *arg)
{
	struct registration *call = arg;

	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_register(call->port, &call->conf, &call->region));
	return NULL;
}

static void *
close_port(void *port)
{
	port_close(*(uint16_t *)port);
	return NULL;
}

TEST_CASE(a_close_waits_for_a_registration_and_refuses_later_calls)
{
	struct host a = host_open_set(0, 1, "", (struct rte_pmd_efa_rails_conf){0});
	const struct rte_pmd_efa_rails_conf conf = {
		.port_ids = a.ports, .nb_ports = 1, .first_queue = 20};
	struct registration held = {a.ports[0], {.addr = a.memory, .length = BLOCK}, NULL};
	const uint16_t port = a.ports[0];
	struct rte_pmd_efa_region_desc desc;
	struct rte_pmd_efa_region *region;
	struct rte_pmd_efa_remote remote;
	struct rte_pmd_efa_rails *rails;
	pthread_t registrar, closer;
	unsigned int nb_qps;

	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_setup(port, 9, DEPTH, SOCKET_ID_ANY));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_export(a.regions[0], &desc));
	nb_qps = sim_objects(0, "qp");
	/* The device keeps the registration for an hour, and no later command. */
	sim_fault("admin-delay=3600000000,device=0,name=reg_mr");
	TEST_ASSERT_SUCCESS(pthread_create(&registrar, NULL, register_memory, &held));
	WAIT_FOR(efa_sim_query("status", "delayed") > 0);
	sim_fault("admin-delay=1");
	TEST_ASSERT_SUCCESS(pthread_create(&closer, NULL, close_port, &held.port));
	WAIT_FOR(rte_pmd_efa_region_lookup(port, NULL, "x", 0, &remote) == -ENODEV);

	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_queue_start(port, 9), -ENODEV);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_queue_stop(port, 9), -ENODEV);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_queue_release(port, 9), -ENODEV);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_queue_setup(port, 8, DEPTH, SOCKET_ID_ANY), -ENODEV);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rails_create(&conf, &rails), -ENODEV);
	TEST_ASSERT_EQUAL(rte_pmd_efa_region_register(port, &held.conf, &region), -ENODEV);
	TEST_ASSERT_EQUAL(rte_pmd_efa_region_import(port, &desc, &remote), -ENODEV);
	TEST_ASSERT_EQUAL(rte_pmd_efa_region_export(a.regions[0], &desc), -ENODEV);
	usleep(100 * 1000);
	TEST_ASSERT_EQUAL(sim_objects(0, "qp"), nb_qps);

	/* The close now goes on, and releases the rails and the regions as we do. */
	sim_fault("admin-delay=0");
	TEST_ASSERT_SUCCESS(pthread_join(registrar, NULL));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rails_destroy(a.rails));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_deregister(held.region));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_deregister(a.regions[0]));
	TEST_ASSERT_SUCCESS(pthread_join(closer, NULL));
	TEST_ASSERT_EQUAL(sim_objects(0, "total"), 0);
	free(a.memory);
}
