/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Two plain verbs endpoints on two simulated devices, for the simulator's own tests. */

#ifndef SIM_TEST_PAIR_H
#define SIM_TEST_PAIR_H

#include <infiniband/efadv.h>
#include <stdbool.h>

#include "efa_sim_ctl.h"

#define BUFFER_SIZE (4 << 20)
#define SLOT 1024 /* request n uses the nth slot of the buffer */
#define DEPTH 256
#define QKEY 0x1234
#define CAP_RDMA_WRITE (1 << 3)

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition, __FILE__, __LINE__))
#define EQUAL(actual, expected) equal(actual, expected, #actual, __FILE__, __LINE__)
#define FAULT(...) CHECK(efa_sim_ctl(__VA_ARGS__) == 0)
#define EVENTUALLY(condition)                                                                      \
	for (double deadline = seconds() + 30; !(condition); usleep(100))                          \
	CHECK(seconds() < deadline)

struct test_case {
	const char *name;
	void (*run)(void);
};

#define CASE(name)                                                                                 \
	{                                                                                          \
#name, name                                                                        \
	}
/* Ends with an empty one. */
extern const struct test_case cases[];

struct end {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *send_cq, *recv_cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	struct ibv_ah *ah; /* for the other end */
	struct end *peer;
	struct efadv_device_attr attr;
	uint8_t *buffer;
	uint32_t qkey; /* the one that it sends */
};

extern struct end a, b;

_Noreturn void fail(const char *what, const char *file, int line);
void equal(long long actual, long long expected, const char *what, const char *file, int line);
_Noreturn void skip(const char *why);
double seconds(void);

/* BUFFER_SIZE bytes: shared, as DPDK's memory is, or private. */
void *map_memory(bool shared);
struct ibv_context *open_device(unsigned int index);
struct ibv_ah *create_ah(const struct end *from, const struct end *to);
/* Everything but the queue pairs. */
void open_ends(void);
struct ibv_qp_init_attr_ex qp_attributes(const struct end *end);
struct ibv_qp *create_qp(const struct end *end, struct ibv_qp_init_attr_ex attr, uint32_t flags);
/* An rnr_retry of -1 leaves the default. */
void start_qp(struct ibv_qp *qp, int rnr_retry);
void open_pair(void);
void close_end(struct end *end);

void post_recv(const struct end *end, uint64_t id, uint32_t length);
/* Begins a request that the caller gives its operation, and ends it. */
struct ibv_qp_ex *begin(const struct end *end, uint64_t id);
void finish(const struct end *end, const void *addr, uint32_t length);
/* The immediate is the id. */
void post_send(const struct end *end, uint64_t id, uint32_t length);
/* Between the same offsets of the two buffers. */
void post_read(const struct end *end, uint32_t offset, uint32_t length);
void post_write(const struct end *end, uint32_t offset, uint32_t length);

struct ibv_wc next_completion(struct ibv_cq *cq);
/* The ring status of the next send completion. */
int send_status(const struct end *end);
/* Sends one small message to a buffer posted for it, and returns its status. */
int exchange(const struct end *end);
/* Lets the adapter finish all that needs no timer. */
void settle(void);
bool is_quiet(struct ibv_cq *cq);
long long statistic(unsigned int device, const char *name);

#endif /* SIM_TEST_PAIR_H */
