/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The verbs commands. Each returns 0 or the negative errno that Linux would. */

#ifndef EFA_SIM_COMMAND_H
#define EFA_SIM_COMMAND_H

#include "kernel.h"

#define UV_MAX_ATTRS 32

struct uv_call {
	struct uv_context *context;
	struct uv_device *dev;
	struct uv_process *process;
	uint64_t attrs_addr;
	unsigned int attr_count;
	struct ib_uverbs_attr attrs[UV_MAX_ATTRS];
	struct uv_reply reply;
	size_t reply_size;
	int fd_in, fd_out;
	int error; /* the first that the readers below have met */
};

int uv_ioctl(struct uv_call *call, pid_t pid, uint64_t addr);
bool uv_command_exists(const char *name);

const struct ib_uverbs_attr *uv_attr(const struct uv_call *call, uint16_t id);
/* A number, a handle or a descriptor; 0 if the attribute is absent. */
uint64_t uv_number(const struct uv_call *call, uint16_t id);
/* What the client does not give is zero. Less than the minimum is an error. */
void uv_read(struct uv_call *call, uint16_t id, void *data, size_t size, size_t minimum);
struct uv_object *uv_lookup(struct uv_call *call, uint64_t handle, enum sim_object kind);
struct uv_object *uv_lookup_attr(struct uv_call *call, uint16_t id, enum sim_object kind);

/* Writes as much as the client has room for. */
void uv_write(struct uv_call *call, uint16_t id, const void *data, size_t size);
void uv_write_handle(struct uv_call *call, uint16_t id, const struct uv_object *object);
/* Gives the client the descriptor, as a number of that size at that address. */
void uv_write_fd(struct uv_call *call, uint64_t addr, size_t size, int fd);
/* Where the attribute's own value is, in the client. */
uint64_t uv_value_addr(const struct uv_call *call, const struct ib_uverbs_attr *attr);

/* Destroys the object that is the first attribute. */
int uv_destroy(struct uv_call *call, enum sim_object kind);

/* command_device.c */
int uv_get_context(struct uv_call *call);
int uv_query_context(struct uv_call *call);
int uv_query_device(struct uv_call *call);
int uv_query_port(struct uv_call *call);
int uv_query_port_speed(struct uv_call *call);
int uv_query_gid(struct uv_call *call);
int uv_query_gid_table(struct uv_call *call);
int uv_query_counter_caps(struct uv_call *call);

/* command_memory.c */
int uv_alloc_pd(struct uv_call *call);
int uv_reg_mr(struct uv_call *call);
int uv_reg_dmabuf_mr(struct uv_call *call);
int uv_query_mr(struct uv_call *call);
int uv_query_mr_interconnects(struct uv_call *call);
int uv_create_ah(struct uv_call *call);
int uv_create_counter(struct uv_call *call);
int uv_modify_counter(struct uv_call *call);

/* command_cq.c */
int uv_alloc_async_fd(struct uv_call *call);
int uv_create_channel(struct uv_call *call);
int uv_create_cq(struct uv_call *call);
int uv_destroy_cq(struct uv_call *call);

/* command_qp.c */
int uv_create_qp(struct uv_call *call);
int uv_modify_qp(struct uv_call *call);
int uv_query_qp(struct uv_call *call);
int uv_attach_counter(struct uv_call *call);
int uv_destroy_qp(struct uv_call *call);

#endif /* EFA_SIM_COMMAND_H */
