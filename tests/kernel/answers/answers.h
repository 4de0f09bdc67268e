/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * verbs-answers makes verbs calls, good and bad, and prints what each one answered. It judges
 * nothing: the test compares its output under the kernel with its output under the stand-in.
 */

#ifndef ANSWERS_H
#define ANSWERS_H

#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>

#include <infiniband/efadv.h>
#include <infiniband/verbs.h>

#define PAGE ((size_t)4096)
#define BUFFER_SIZE (16 * PAGE)
#define QKEY 0x1234
#define DEPTH 64
#define DIM(array) (sizeof(array) / sizeof((array)[0]))

/* One open device, with what most questions need. */
struct end {
	struct ibv_context *context;
	struct ibv_device_attr limits;
	struct efadv_device_attr efa;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	struct ibv_ah *to_other;
	uint8_t *buffer;
	union ibv_gid gid;
};

void say(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Prints a status that is 0, an errno, or -1 with errno set. Returns whether it is 0. */
bool say_status(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Prints "ok", or errno if object is NULL. Returns object. */
void *say_object(void *object, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define ASK(call) say_status((call), "%s", #call)
#define MAKE(call) say_object((call), "%s", #call)
#define SHOW(value) say("%s: %#" PRIx64, #value, (uint64_t)(value))

/* For steps that later questions depend on: ends the program if the step failed. */
_Noreturn void give_up(const char *what);
#define NEED(condition) ((condition) ? (void)0 : give_up(#condition))

/* Reads the first line of a file in the device's folder. */
bool read_sysfs(const struct end *end, const char *name, char *text, int size);
void *map_pages(size_t size, int protection);
struct ibv_ah *make_ah(struct ibv_pd *pd, const union ibv_gid *gid);
struct ibv_qp_init_attr_ex qp_attributes(const struct end *end, enum ibv_qp_type type);
struct ibv_qp *make_qp(const struct end *end, struct ibv_qp_init_attr_ex *attr);
struct ibv_qp *make_srd(const struct end *end);
/* Moves to state with the attributes that the step from the state before it requires. */
int move_qp(struct ibv_qp *qp, enum ibv_qp_state state);
struct ibv_qp *ready(struct ibv_qp *qp);

/* One request. The addresses are offsets into each end's buffer. */
struct request {
	enum ibv_wr_opcode opcode;
	uint32_t length;
	uint32_t remote_offset;
	uint32_t lkey_flip, rkey_flip, qpn_flip; /* bits to spoil */
};

int post_recv(const struct end *end, struct ibv_qp *qp, uint32_t length);
int post(const struct end *from, struct ibv_qp *qp, const struct end *to, struct ibv_qp *target,
	 const struct request *request);
/* Waits for one completion and prints it. Returns whether it is a success. */
bool say_completion(const char *what, struct ibv_cq *cq);

/* The topics. Each gets two devices. */
void ask_device(struct end *a, struct end *b);
void ask_sysfs(struct end *a, struct end *b);
void ask_pd(struct end *a, struct end *b);
void ask_mr(struct end *a, struct end *b);
void ask_ah(struct end *a, struct end *b);
void ask_cq(struct end *a, struct end *b);
void ask_qp(struct end *a, struct end *b);
void ask_qp_states(struct end *a, struct end *b);
void ask_exhaustion(struct end *a, struct end *b);
void ask_traffic(struct end *a, struct end *b);
void ask_page_lists(struct end *a, struct end *b);
void ask_errors(struct end *a, struct end *b);
void ask_events(struct end *a, struct end *b);
void ask_rings(struct end *a, struct end *b);
void ask_counters(struct end *a, struct end *b);

#endif /* ANSWERS_H */
