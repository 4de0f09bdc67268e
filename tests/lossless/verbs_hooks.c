/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Cases that stand between the driver and libibverbs, to spoil its sends or to see what it pins. */

#include <dlfcn.h>
#include <sys/resource.h>

#include <infiniband/verbs.h>

#include "crowd.h"

#define UNCHANGED (-1)

static bool spoils_sends;
/* The length that the next send of this thread gets. */
static __thread int next_length = UNCHANGED;
static void (*real_set_sge)(struct ibv_qp_ex *qp, uint32_t lkey, uint64_t addr, uint32_t length);

static void
set_spoilt_sge(struct ibv_qp_ex *qp, uint32_t lkey, uint64_t addr, uint32_t length)
{
	real_set_sge(qp, lkey, addr, next_length != UNCHANGED ? (uint32_t)next_length : length);
	next_length = UNCHANGED;
}

struct ibv_qp_ex *
ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
	struct ibv_qp_ex *(*next)(struct ibv_qp *) = dlsym(RTLD_NEXT, "ibv_qp_to_qp_ex");
	struct ibv_qp_ex *extended = next(qp);

	if (spoils_sends && extended != NULL && extended->wr_set_sge != set_spoilt_sge) {
		if (real_set_sge == NULL)
			real_set_sge = extended->wr_set_sge;
		extended->wr_set_sge = set_spoilt_sge;
	}
	return extended;
}

/* A faulty peer sends messages that are in order, but shorter than a header or above the MTU. */
TEST_CASE(a_message_of_a_bad_length_is_dropped_and_counted)
{
	static const int lengths[] = {0, 1, RTE_ETHER_HDR_LEN - 1, 1600, 5000};
	struct rte_mempool *pool = pool_create(63, 8192);
	uint16_t faulty, receiver;

	spoils_sends = true;
	faulty = hub_start("datapath=verbs,pack=0", NULL);
	receiver = spoke_start(faulty, 1, "", NULL);
	TEST_ASSERT(frame_passes(faulty, receiver, (struct frame){.dst = port_mac(receiver)}));
	for (size_t i = 0; i < RTE_DIM(lengths); i++) {
		const struct frame frame = {.dst = port_mac(receiver), .seq = i, .length = 1000};
		struct rte_mbuf *mbuf = frame_make(pool, &frame);

		next_length = lengths[i];
		send_one(faulty, 0, mbuf);
		TEST_ASSERT(next_length == UNCHANGED, "the burst posted no send");
		send_frame(faulty, 0, frame);
		mbuf = receive_one(receiver, 0);
		TEST_ASSERT_EQUAL(mbuf->pkt_len, frame.length);
		TEST_ASSERT_EQUAL(frame_consume(mbuf).seq, i);
	}
	TEST_ASSERT_EQUAL(port_xstat(receiver, "rx_drop_bad_length_packets"), RTE_DIM(lengths));
	TEST_ASSERT_EQUAL(port_stats(receiver).ierrors, RTE_DIM(lengths));
}

static rlim_t memlock_limit;
static size_t largest_pinned;
static __thread unsigned int nb_unpinned;

/* A process may not raise its real limit. The simulator ignores it, as Linux does for root. */
int
getrlimit(__rlimit_resource_t resource, struct rlimit *limit)
{
	if (resource != RLIMIT_MEMLOCK || memlock_limit == 0)
		return prlimit(0, resource, NULL, limit);
	*limit = (struct rlimit){memlock_limit, memlock_limit};
	return 0;
}

struct ibv_mr *
ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, unsigned int access)
{
	__typeof__(ibv_reg_mr_iova2) *next = dlsym(RTLD_NEXT, "ibv_reg_mr_iova2");

	if (length > __atomic_load_n(&largest_pinned, __ATOMIC_RELAXED))
		__atomic_store_n(&largest_pinned, length, __ATOMIC_RELAXED);
	return next(pd, addr, length, iova, access);
}

int
ibv_dereg_mr(struct ibv_mr *mr)
{
	int (*next)(struct ibv_mr *) = dlsym(RTLD_NEXT, "ibv_dereg_mr");

	nb_unpinned++;
	return next(mr);
}

/*
 * The limit is too low for the driver to pin its buffers without asking whether it applies. These
 * mbufs hold a whole message, so the first buffers that it wants may be for a burst's packs.
 */
TEST_CASE(the_memlock_limit_is_not_tried_out_by_pinning)
{
	struct rte_mempool *pool = pool_create(511, JUMBO_LENGTH);
	struct flow flow;
	uint16_t a, b;

	memlock_limit = 200 << 20;
	pair_start(&a, &b, "", &(struct port_conf){.nb_rxd = 64, .pool = pool});
	flow = flow_between(a, b);
	flow.pool = pool;
	nb_unpinned = 0;
	flow_run(&flow, 1000);
	TEST_ASSERT(port_xstat(a, "tx_messages") < 1000, "nothing was packed");
	TEST_ASSERT(nb_unpinned == 0, "a burst pinned memory only to let it go");
	TEST_ASSERT(largest_pinned != 0 && largest_pinned < 16 << 20,
		    "%zu bytes were pinned at once", largest_pinned);
}
