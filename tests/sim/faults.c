/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Each fault does what the guide says. */

#include <pthread.h>

#include "pair.h"

/* Sends a ring's worth at once, and prints the three orders that result. */
static void
reorder(void)
{
	int late[3] = {0}, seen[3][DEPTH] = {{0}};

	FAULT("reorder");
	open_pair();
	FAULT("pause");
	for (int i = 0; i < DEPTH; i++) {
		a.buffer[(size_t)i * SLOT] = i;
		post_recv(&b, i, SLOT);
		post_send(&a, i, 8);
	}
	FAULT("resume");
	for (int i = 0; i < DEPTH; i++) {
		struct ibv_wc wc = next_completion(b.recv_cq);
		uint64_t ids[3] = {wc.imm_data, wc.wr_id, next_completion(a.send_cq).wr_id};

		EQUAL(b.buffer[wc.wr_id * SLOT], wc.imm_data);
		for (int kind = 0; kind < 3; kind++) {
			EQUAL(seen[kind][ids[kind]]++, 0);
			late[kind] += ids[kind] < (uint64_t)i;
			printf("%u ", (unsigned int)ids[kind]);
		}
	}
	CHECK(late[0] > DEPTH / 4 && late[1] > DEPTH / 4 && late[2] > DEPTH / 4);
}

/* Returns how long a ring's worth of sends takes. */
static double
time_ring(unsigned int stall_us)
{
	double start;

	for (int i = 0; i < DEPTH; i++)
		post_recv(&b, i, SLOT);
	start = seconds();
	for (int i = 0; i < DEPTH; i++)
		post_send(&a, i, 8);
	/* A paused device is as late as one that gets no CPU. */
	for (int i = 0; stall_us != 0 && i < 20; i++) {
		FAULT("pause");
		usleep(stall_us);
		FAULT("resume");
	}
	for (int i = 0; i < DEPTH; i++) {
		EQUAL(send_status(&a), 0);
		EQUAL(next_completion(b.recv_cq).status, IBV_WC_SUCCESS);
	}
	return seconds() - start;
}

static void
message_rate_is_not_saved_up(void)
{
	open_pair();
	FAULT("message-rate=1000");
	usleep(300000);
	CHECK(time_ring(0) > (DEPTH - 22) / 1000.0);
	FAULT("message-rate=1");
	FAULT("message-rate=0");
	CHECK(time_ring(0) < 10);
}

static void
message_rate_makes_up_for_stalls(void)
{
	open_pair();
	FAULT("message-rate=1000");
	/* The stalls last 100 ms in all. Other load may spoil a try. */
	EVENTUALLY(time_ring(5000) < 1.1 * DEPTH / 1000);
}

static void
message_rate_is_for_each_queue_pair(void)
{
	open_pair();
	FAULT("message-rate=10");
	for (int i = 0; i < DEPTH; i++) {
		post_recv(&b, i, SLOT);
		post_send(&a, i, 8);
	}
	a.send_cq = ibv_create_cq(a.context, DEPTH, NULL, NULL, 0);
	a.qp = create_qp(&a, qp_attributes(&a), 0);
	start_qp(a.qp, -1);
	post_send(&a, 0, 8);
	EQUAL(send_status(&a), 0);
	CHECK(statistic(0, "send_wrs") < DEPTH / 2);
}

#define HOUR_US "3600000000"

static void
latency_is_paid_each_way(void)
{
	double start, arrived;

	open_pair();
	FAULT("latency=20000");
	post_recv(&b, 0, SLOT);
	start = seconds();
	post_send(&a, 0, 8);
	next_completion(b.recv_cq);
	arrived = seconds();
	EQUAL(send_status(&a), 0);
	CHECK(arrived - start >= 0.02 && seconds() - start >= 0.04);

	start = seconds();
	post_read(&a, 0, 8);
	EQUAL(send_status(&a), 0);
	CHECK(seconds() - start >= 0.04);

	FAULT("latency=" HOUR_US);
	post_recv(&b, 0, SLOT);
	post_send(&a, 0, 8);
	CHECK(is_quiet(b.recv_cq));
	FAULT("latency=0");
	EQUAL(send_status(&a), 0);
}

static void
latency_overlaps(void)
{
	open_pair();
	FAULT("latency=50000");
	FAULT("reorder");
	/* Other load may spoil a try. */
	EVENTUALLY(time_ring(0) < 0.15);
	FAULT("message-rate=2000");
	CHECK(time_ring(0) > 0.1 + (DEPTH - 42) / 2000.0);
}

static double
time_exchange(void)
{
	double start = seconds();

	EQUAL(exchange(&a), 0);
	next_completion(b.recv_cq);
	return seconds() - start;
}

/* After 20 ms of quiet the simulator's naps are 2 ms long, unless something falls due. */
static void
latency_ends_a_nap(void)
{
	open_pair();
	for (int us = 20000; us < 22000; us += 500) {
		FAULT("latency=%d", us);
		EVENTUALLY(time_exchange() < 2 * us / 1e6 + 0.0007);
	}
}

static void
latency_ends_with_the_queue_pair(void)
{
	open_pair();
	FAULT("latency=" HOUR_US);
	post_send(&a, 0, 8);
	FAULT("qp-error=0");
	EQUAL(send_status(&a), 1);
}

static long long
refusals(unsigned int device)
{
	char query[32];

	snprintf(query, sizeof(query), "activity,device=%u", device);
	return efa_sim_query(query, "refusals");
}

static void
refusals_are_counted_at_the_receiver(void)
{
	open_pair();
	EQUAL(exchange(&a), 0);
	EQUAL(efa_sim_query("activity", "refusals"), 0);
	post_send(&a, 0, 8);
	EVENTUALLY(refusals(1) > 1);
	EQUAL(refusals(0), 0);
}

static void
rnr_backoff_doubles_up_to_a_limit(void)
{
	double start;

	open_pair();
	FAULT("rnr-backoff");
	start = seconds();
	post_send(&a, 0, 8);
	/* The first seven waits come to 12.7 ms, and each later one is 10 ms. */
	EVENTUALLY(refusals(1) >= 28);
	CHECK(seconds() - start >= 0.2127);
	post_recv(&b, 0, SLOT);
	EQUAL(send_status(&a), 0);
}

/* Returns whether a new message takes the buffer that an old one has waited for. */
static bool
newcomer_wins(void)
{
	long long before = refusals(1);
	uint64_t first;

	post_send(&a, 1, 8);
	EVENTUALLY(refusals(1) >= before + 8);
	post_recv(&b, 0, SLOT);
	post_send(&a, 2, 8);
	first = next_completion(a.send_cq).wr_id;
	post_recv(&b, 0, SLOT);
	EQUAL(send_status(&a), 0);
	next_completion(b.recv_cq);
	next_completion(b.recv_cq);
	return first == 2;
}

static void
rnr_backoff_is_unfair(void)
{
	open_pair();
	CHECK(!newcomer_wins());
	FAULT("rnr-backoff");
	EVENTUALLY(newcomer_wins());
}

static void
rnr_backoff_counts_each_messages_retries(void)
{
	open_pair();
	FAULT("rnr-backoff");
	FAULT("latency=50");
	FAULT("reorder");
	a.qp = create_qp(&a, qp_attributes(&a), 0);
	start_qp(a.qp, 3);
	for (int i = 0; i < DEPTH; i++)
		post_send(&a, i, 8);
	for (int i = 0; i < DEPTH; i++)
		EQUAL(send_status(&a), 10);
	EQUAL(refusals(1), 4LL * DEPTH);
}

static void
rnr_backoff_ends_with_the_queue_pair(void)
{
	open_pair();
	FAULT("rnr-backoff");
	post_send(&a, 0, 8);
	EVENTUALLY(refusals(1) > 0);
	FAULT("qp-error=0");
	EQUAL(send_status(&a), 1);
}

static void
lend_ends_the_service(void)
{
	char command[32], reply[1024];

	open_pair();
	EQUAL(exchange(&a), 0);
	snprintf(command, sizeof(command), "lend=%d", getpid());
	FAULT("pause=0");
	post_recv(&b, 0, SLOT);
	post_send(&a, 0, 8);
	EQUAL(efa_sim_exchange(getenv("EFA_SIM"), command, reply, sizeof(reply)), -EINVAL);
	CHECK(strstr(reply, "requests under way") != NULL);
	FAULT("resume");
	send_status(&a);
	EQUAL(efa_sim_exchange(getenv("EFA_SIM"), command, reply, sizeof(reply)), 0);
	CHECK(strstr(reply, ",64,2 rq=") != NULL);
	post_send(&a, 0, 8);
	CHECK(is_quiet(a.send_cq));
}

static void
inject_every_status(void)
{
	open_pair();
	for (int status = 0; status <= 18; status++) {
		FAULT("inject=%d", status);
		post_send(&a, 0, 8);
		EQUAL(send_status(&a), status);
		FAULT("inject=%d,delivered", status);
		EQUAL(exchange(&a), status);
		EQUAL(next_completion(b.recv_cq).status, IBV_WC_SUCCESS);
		EQUAL(statistic(1, "recv_wrs"), status + 1);
	}
	EQUAL(efa_sim_query("status", "injected"), 38);
}

static void
inject_chooses(void)
{
	open_pair();
	FAULT("inject=8,skip=1,every=2,count=2,device=0,to=1,op=send,imm=1,max-length=8");
	FAULT("inject=12,min-length=9");
	FAULT("inject=12,op=read");
	FAULT("inject=12,qpn=5");
	EQUAL(exchange(&b), 0);
	for (int i = 0; i < 8; i++)
		EQUAL(exchange(&a), i == 2 || i == 4 ? 8 : 0);
	FAULT("inject=none");
	post_send(&a, 0, 9);
	EQUAL(send_status(&a), 0);
}

/* Prints which sends fail. */
static void
inject_at_random(void)
{
	int failed[2] = {0};

	open_pair();
	FAULT("inject=15,one-in=4");
	FAULT("inject=13,one-in=3,delivered");
	for (int i = 0; i < DEPTH; i++) {
		int status = exchange(&a);

		failed[0] += status == 15;
		failed[1] += status == 13;
		printf("%d ", status);
	}
	for (int kind = 0; kind < 2; kind++)
		CHECK(failed[kind] > DEPTH / 8 && failed[kind] < DEPTH * 3 / 8);
	EQUAL(statistic(1, "recv_wrs"), DEPTH - failed[0]);
}

static void
late_copy_lands_by_itself(void)
{
	double start = seconds();

	open_pair();
	FAULT("inject=13,late=20000");
	EQUAL(exchange(&a), 13);
	EQUAL(next_completion(b.recv_cq).status, IBV_WC_SUCCESS);
	CHECK(seconds() - start >= 0.02);
}

static void
late_copy_is_overtaken(void)
{
	open_pair();
	FAULT("inject=13,late=" HOUR_US);
	EQUAL(exchange(&a), 13);
	post_send(&a, 1, 8);
	EQUAL(next_completion(b.recv_cq).imm_data, 1);
}

static void
rnr(void)
{
	open_pair();
	FAULT("rnr=1,qpn=%u", b.qp->qp_num + 1);
	EQUAL(exchange(&a), 0);
	FAULT("rnr=1");
	post_recv(&b, 0, SLOT);
	post_send(&a, 0, 8);
	CHECK(is_quiet(a.send_cq));
	FAULT("rnr=none");
	EQUAL(send_status(&a), 0);
}

static void
head_of_line(void)
{
	struct end full;

	open_pair();
	full = b;
	b.qp = create_qp(&b, qp_attributes(&b), 0);
	start_qp(b.qp, -1);
	a.peer = &full;
	post_send(&a, 1, 8);
	a.peer = &b;
	EQUAL(exchange(&a), 0);
	FAULT("head-of-line");
	post_recv(&b, 0, SLOT);
	post_send(&a, 2, 8);
	CHECK(is_quiet(a.send_cq));
	post_recv(&full, 0, SLOT);
	EQUAL(next_completion(a.send_cq).wr_id, 1);
	EQUAL(next_completion(a.send_cq).wr_id, 2);
}

static void
partition(void)
{
	open_pair();
	FAULT("timeout-ms=5");
	FAULT("partition=0,to=1");
	EQUAL(exchange(&a), 15);
	EQUAL(exchange(&b), 15);
	CHECK(is_quiet(a.recv_cq) && is_quiet(b.recv_cq));
	FAULT("timeout-ms=1000000");
	post_send(&a, 0, 8);
	CHECK(is_quiet(a.send_cq));
	FAULT("partition=none");
	EQUAL(send_status(&a), 0);
	FAULT("timeout-ms=5");
	FAULT("partition=1");
	EQUAL(exchange(&a), 13);
	EQUAL(statistic(0, "unresponsive_remote_events"), 2);
}

static void
partition_one_way(void)
{
	open_pair();
	FAULT("timeout-ms=5");
	FAULT("partition=0,requests-only");
	EQUAL(exchange(&a), 15);
	EQUAL(exchange(&b), 0);
	FAULT("partition=0,one-way");
	EQUAL(exchange(&b), 13);
	EQUAL(statistic(0, "recv_wrs"), 2);
	EQUAL(statistic(1, "recv_wrs"), 0);
}

static void
pause_and_resume(void)
{
	open_pair();
	FAULT("timeout-ms=0");
	for (int device = 0; device < 2; device++) {
		FAULT("pause=%d", device);
		post_recv(&b, 0, SLOT);
		post_send(&a, 0, 8);
		CHECK(is_quiet(a.send_cq) && statistic(1, "recv_wrs") == device);
		FAULT("resume=%d", device);
		EQUAL(send_status(&a), 0);
	}
}

static void
unknown_ah(void)
{
	open_pair();
	FAULT("unknown-ah");
	EQUAL(exchange(&a), 0);
	EQUAL(next_completion(b.recv_cq).slid, 0xffff);
}

static void
qkey_status(void)
{
	open_pair();
	FAULT("qkey-status");
	a.qkey++;
	EQUAL(exchange(&a), 0);
	CHECK(is_quiet(b.recv_cq) && statistic(1, "qkey_viol") == 1);
}

static enum ibv_qp_state
state_of(struct ibv_qp *qp)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	EQUAL(ibv_query_qp(qp, &attr, IBV_QP_STATE, &init), 0);
	return attr.qp_state;
}

static void
fail_with_requests_outstanding(void)
{
	open_pair();
	post_recv(&a, 0, SLOT);
	post_send(&a, 0, 8);
	FAULT("qp-error=0,qpn=%u", a.qp->qp_num);
	EQUAL(state_of(a.qp), IBV_QPS_ERR);
	post_send(&b, 0, 8);
	EQUAL(send_status(&b), 9);
}

static void
qp_error(void)
{
	fail_with_requests_outstanding();
	EQUAL(send_status(&a), 1);
	EQUAL(next_completion(a.recv_cq).status, IBV_WC_WR_FLUSH_ERR);
}

static void
no_flush(void)
{
	FAULT("no-flush");
	fail_with_requests_outstanding();
	CHECK(is_quiet(a.send_cq) && is_quiet(a.recv_cq));
}

static void
fatal_errors(void)
{
	open_pair();
	FAULT("inject=2,count=2");
	EQUAL(exchange(&a), 2);
	EQUAL(state_of(a.qp), IBV_QPS_RTS);
	FAULT("fatal-errors");
	EQUAL(exchange(&a), 2);
	EQUAL(state_of(a.qp), IBV_QPS_ERR);
}

static void
stale_cqes(void)
{
	struct ibv_wc wc;

	open_pair();
	post_recv(&a, 0, SLOT);
	post_recv(&b, 0, SLOT);
	EQUAL(ibv_destroy_qp(a.qp), 0);
	CHECK(is_quiet(a.recv_cq));
	FAULT("stale-cqes");
	/* Old libraries poll only where there is a queue pair. */
	CHECK(create_qp(&b, qp_attributes(&b), 0) != NULL);
	EQUAL(ibv_destroy_qp(b.qp), 0);
	EQUAL(ibv_poll_cq(b.recv_cq, 1, &wc), -EINVAL);
}

static void
qpn_reuse(void)
{
	open_pair();
	EQUAL(ibv_destroy_qp(b.qp), 0);
	b.qp = create_qp(&b, qp_attributes(&b), 0);
	EQUAL(b.qp->qp_num, 0);
	EQUAL(ibv_destroy_qp(b.qp), 0);
	FAULT("qpn-reuse=0");
	b.qp = create_qp(&b, qp_attributes(&b), 0);
	start_qp(b.qp, -1);
	CHECK(b.qp->qp_num >= 768 && exchange(&a) == 0);
}

static bool
key_recurs(void)
{
	uint32_t keys[2];

	for (int i = 0; i < 2; i++) {
		struct ibv_mr *mr = ibv_reg_mr(a.pd, a.buffer, SLOT, 0);

		keys[i] = mr->rkey;
		EQUAL(ibv_dereg_mr(mr), 0);
	}
	return keys[0] == keys[1];
}

static void
key_reuse(void)
{
	open_ends();
	CHECK(!key_recurs());
	FAULT("key-reuse");
	CHECK(key_recurs());
}

static void
ah_einval(void)
{
	open_ends();
	FAULT("ah-einval=1");
	CHECK(create_ah(&a, &b) == NULL && errno == EINVAL && create_ah(&b, &a) != NULL);
	EQUAL(statistic(0, "create_ah_err"), 1);
	FAULT("ah-einval=none");
	CHECK(create_ah(&a, &b) != NULL);
}

static void
limits(void)
{
	FAULT("max-qp=1");
	FAULT("max-ah=1,device=0");
	FAULT("max-mr-pages=%ld", BUFFER_SIZE / sysconf(_SC_PAGESIZE));
	FAULT("max-rdma-size=4K");
	FAULT("without=rnr-retry");
	open_pair();
	CHECK(create_qp(&a, qp_attributes(&a), 0) == NULL && errno == ENOMEM);
	CHECK(create_ah(&a, &a) == NULL && errno == ENOMEM && create_ah(&b, &b) != NULL);
	CHECK(ibv_reg_mr(a.pd, a.buffer, 1, 0) == NULL && errno == ENOMEM);
	EQUAL(a.attr.max_rdma_size, 4096);
	EQUAL(a.attr.device_caps & EFADV_DEVICE_ATTR_CAPS_RNR_RETRY, 0);
}

static void
default_limit_is_usable(void)
{
	struct ibv_device_attr attr;

	open_pair();
	EQUAL(ibv_query_device(b.context, &attr), 0);
	CHECK(attr.max_cq == 1536 && attr.max_mr == 524288 && b.attr.max_sq_wr == 2048);
	for (int i = 1; i < 768; i++) {
		b.recv_cq = ibv_create_cq(b.context, DEPTH, NULL, NULL, 0);
		b.qp = create_qp(&b, qp_attributes(&b), 0);
		start_qp(b.qp, -1);
		EQUAL(exchange(&a), 0);
		EQUAL(next_completion(b.recv_cq).qp_num, i);
	}
	CHECK(create_qp(&b, qp_attributes(&b), 0) == NULL && errno == ENOMEM);
}

static void
memlock(void)
{
	FAULT("memlock=%d", 2 * BUFFER_SIZE);
	open_ends();
	EQUAL(efa_sim_query("objects", "pinned_bytes"), 2LL * BUFFER_SIZE);
	CHECK(ibv_reg_mr(a.pd, a.buffer, 1, 0) == NULL && errno == ENOMEM);
	EQUAL(ibv_dereg_mr(b.mr), 0);
	CHECK(ibv_reg_mr(a.pd, a.buffer, BUFFER_SIZE, 0) != NULL);
}

static void
fail_command(void)
{
	struct ibv_pd *pd;

	open_ends();
	FAULT("fail-command=2,errno=EIO");
	pd = ibv_alloc_pd(a.context);
	CHECK(pd != NULL && ibv_dealloc_pd(pd) == 0);
	CHECK(ibv_alloc_pd(a.context) == NULL && errno == EIO);
	CHECK(ibv_alloc_pd(a.context) != NULL);
	EQUAL(efa_sim_query("status", "commands_failed"), 1);
	FAULT("fail-command=1,name=dereg_mr");
	CHECK(ibv_alloc_pd(a.context) != NULL);
	EQUAL(ibv_dereg_mr(a.mr), ENOMEM);
	EQUAL(ibv_dereg_mr(a.mr), 0);
}

static void
unplug(void)
{
	open_pair();
	FAULT("unplug=1");
	CHECK(access(b.context->device->ibdev_path, F_OK) != 0 && open_device(1) == NULL);
	EQUAL(exchange(&a), 0);
	FAULT("plug=1");
	CHECK(open_device(1) != NULL);
	FAULT("timeout-ms=5");
	FAULT("unplug=1,surprise");
	EQUAL(exchange(&a), 13);
	CHECK(ibv_alloc_pd(b.context) == NULL && errno == EIO);
	close_end(&b);
}

static void
node_denied(void)
{
	FAULT("node-denied=0");
	CHECK(access("/dev/infiniband/uverbs0", R_OK | W_OK) != 0 && errno == EACCES);
	CHECK(open_device(0) == NULL && open_device(1) != NULL);
	FAULT("node-denied=none");
	CHECK(open_device(0) != NULL);
}

static void *
allocate_pd(void *context)
{
	struct ibv_pd *pd = ibv_alloc_pd(context);

	CHECK(pd != NULL);
	return pd;
}

static void
admin_delay_holds_only_its_caller(void)
{
	struct ibv_port_attr port;
	pthread_t thread;
	void *pd;

	open_pair();
	FAULT("admin-delay=" HOUR_US ",device=0,name=alloc_pd");
	EQUAL(pthread_create(&thread, NULL, allocate_pd, a.context), 0);
	EVENTUALLY(efa_sim_query("status", "delayed") == 1);
	EQUAL(ibv_dealloc_pd(allocate_pd(b.context)), 0);
	EQUAL(ibv_destroy_ah(create_ah(&a, &b)), 0);

	/* Neither traffic nor what the kernel answers by itself needs the firmware. */
	FAULT("admin-delay=" HOUR_US);
	EQUAL(exchange(&a), 0);
	EQUAL(ibv_query_port(a.context, 1, &port), 0);
	EQUAL(pthread_tryjoin_np(thread, &pd), EBUSY);

	FAULT("admin-delay=0");
	EQUAL(pthread_join(thread, &pd), 0);
	EQUAL(ibv_dealloc_pd(pd), 0);
	EQUAL(efa_sim_query("status", "delayed"), 0);
}

static void
admin_delay_is_paid_for_each_command(void)
{
	struct ibv_context *context = open_device(0);
	char path[IBV_SYSFS_PATH_MAX + 64], value[32];
	double start;
	FILE *file;

	FAULT("lifespan=0");
	FAULT("admin-delay=20000");
	start = seconds();
	EQUAL(ibv_dealloc_pd(allocate_pd(context)), 0);
	CHECK(seconds() - start >= 2 * 0.02);

	snprintf(path, sizeof(path), "%s/ports/1/hw_counters/tx_pkts", context->device->ibdev_path);
	start = seconds();
	file = fopen(path, "r");
	CHECK(file != NULL && fgets(value, sizeof(value), file) != NULL);
	CHECK(seconds() - start >= 5 * 0.02 && strcmp(value, "0\n") == 0);
	fclose(file);

	start = seconds();
	EQUAL(ibv_close_device(context), 0);
	CHECK(seconds() - start >= 0.02);
}

const struct test_case cases[] = {
	CASE(reorder),
	CASE(message_rate_is_not_saved_up),
	CASE(message_rate_makes_up_for_stalls),
	CASE(message_rate_is_for_each_queue_pair),
	CASE(latency_is_paid_each_way),
	CASE(latency_overlaps),
	CASE(latency_ends_a_nap),
	CASE(latency_ends_with_the_queue_pair),
	CASE(refusals_are_counted_at_the_receiver),
	CASE(rnr_backoff_doubles_up_to_a_limit),
	CASE(rnr_backoff_is_unfair),
	CASE(rnr_backoff_counts_each_messages_retries),
	CASE(rnr_backoff_ends_with_the_queue_pair),
	CASE(lend_ends_the_service),
	CASE(inject_every_status),
	CASE(inject_chooses),
	CASE(inject_at_random),
	CASE(late_copy_lands_by_itself),
	CASE(late_copy_is_overtaken),
	CASE(rnr),
	CASE(head_of_line),
	CASE(partition),
	CASE(partition_one_way),
	CASE(pause_and_resume),
	CASE(unknown_ah),
	CASE(qkey_status),
	CASE(qp_error),
	CASE(no_flush),
	CASE(fatal_errors),
	CASE(stale_cqes),
	CASE(qpn_reuse),
	CASE(key_reuse),
	CASE(ah_einval),
	CASE(limits),
	CASE(default_limit_is_usable),
	CASE(memlock),
	CASE(fail_command),
	CASE(admin_delay_holds_only_its_caller),
	CASE(admin_delay_is_paid_for_each_command),
	CASE(unplug),
	CASE(node_denied),
	{NULL, NULL},
};
