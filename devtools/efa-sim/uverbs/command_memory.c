/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Commands on protection domains, regions, address handles and counters. */

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "command.h"

#define ACCESS_KNOWN 0x3ff
#define ACCESS_OPTIONAL IB_UVERBS_ACCESS_OPTIONAL_RANGE
/* A dma-buf has no address in its process, so it gets one that no unmapping can name. */
#define DMABUF_ADDR (UINT64_C(1) << 62)

/* Ends a creation whose object the adapter has refused, or has taken. */
static int
settle(struct uv_call *call, struct uv_object *object, int ret)
{
	if (ret != 0)
		uv_object_free(call->context, object);
	return ret;
}

int
uv_alloc_pd(struct uv_call *call)
{
	struct uv_object *pd = uv_object_create(call->context, SIM_OBJ_PD, call->process);
	struct abi_number_reply reply = {0};
	int ret;

	if (pd == NULL)
		return -ENOMEM;
	ret = uv_admin(call->dev, sim_alloc_pd(call->dev->sim, &reply.number));
	pd->id = reply.number;
	uv_write(call, UVERBS_ATTR_CORE_OUT, &pd->handle, sizeof(pd->handle));
	uv_write(call, UVERBS_ATTR_UHW_OUT, &reply, sizeof(reply));
	return settle(call, pd, ret);
}

static int
check_access(const struct sim_attr *attr, uint32_t access)
{
	uint32_t supported = IB_UVERBS_ACCESS_LOCAL_WRITE | ACCESS_OPTIONAL;

	if ((access & (IB_UVERBS_ACCESS_REMOTE_WRITE | IB_UVERBS_ACCESS_REMOTE_ATOMIC)) != 0 &&
	    (access & IB_UVERBS_ACCESS_LOCAL_WRITE) == 0)
		return -EINVAL;
	if ((access & ~(ACCESS_KNOWN | ACCESS_OPTIONAL)) != 0)
		return -EINVAL;
	if ((attr->caps & SIM_CAP_RDMA_READ) != 0)
		supported |= IB_UVERBS_ACCESS_REMOTE_READ;
	if ((attr->caps & SIM_CAP_RDMA_WRITE) != 0)
		supported |= IB_UVERBS_ACCESS_REMOTE_WRITE;
	return (access & ~supported) == 0 ? 0 : -EOPNOTSUPP;
}

static int
give_to_adapter(struct uv_call *call, struct uv_object *mr, struct sim_mr_params *params)
{
	/* No page size suits these. */
	if (params->length == 0 || params->iova + params->length - 1 < params->iova)
		return -EOPNOTSUPP;
	params->page_count = ((params->iova + params->length - 1) >> params->page_shift) -
			     (params->iova >> params->page_shift) + 1;
	mr->mr.addr = params->addr;
	mr->mr.iova = params->iova;
	mr->mr.length = params->length;
	mr->mr.registered_at = sim_clock();
	return uv_admin(call->dev, sim_reg_mr(call->dev->sim, params, &mr->id, &mr->mr.rkey));
}

static int
register_range(struct uv_call *call, struct uv_object *mr, const struct ib_uverbs_reg_mr *cmd)
{
	struct sim_mr_params params = {
		.host = &call->process->host,
		.iova = cmd->hca_va,
		.addr = cmd->start,
		.length = cmd->length,
		.access = cmd->access_flags & ~ACCESS_OPTIONAL,
		.pd = mr->uses[0]->id,
	};
	int ret = uv_pin(mr, cmd->start, cmd->length, (params.access & SIM_ACCESS_LOCAL_WRITE) != 0,
			 &params.page_shift);

	if (ret != 0)
		return ret;
	params.mapped = uv_map_range(call->process, params.addr, params.length, &mr->windows[0]);
	call->reply.registered_addr = params.addr;
	call->reply.registered_length = params.length;
	return give_to_adapter(call, mr, &params);
}

int
uv_reg_mr(struct uv_call *call)
{
	struct ib_uverbs_reg_mr cmd;
	struct uv_object *pd, *mr;
	int ret;

	uv_read(call, UVERBS_ATTR_CORE_IN, &cmd, sizeof(cmd), sizeof(cmd));
	pd = uv_lookup(call, cmd.pd_handle, SIM_OBJ_PD);
	if (call->error != 0)
		return call->error;
	if ((cmd.start - cmd.hca_va) % kernel.page_size != 0)
		return -EINVAL;
	ret = check_access(call->dev->attr, cmd.access_flags);
	if (ret != 0)
		return ret;
	mr = uv_object_create(call->context, SIM_OBJ_MR, call->process);
	if (mr == NULL)
		return -ENOMEM;
	uv_object_use(mr, pd);
	ret = register_range(call, mr, &cmd);
	uv_write(call, UVERBS_ATTR_CORE_OUT,
		 &(struct ib_uverbs_reg_mr_resp){mr->handle, mr->id, mr->mr.rkey},
		 sizeof(struct ib_uverbs_reg_mr_resp));
	return settle(call, mr, ret);
}

/* A memfd that cannot shrink stands for a dma-buf, as it is what udmabuf makes one from. */
static int
map_dmabuf(int fd, uint64_t offset, struct sim_mr_params *params, struct uv_window *window)
{
	const int seals = fcntl(fd, F_GET_SEALS);
	const uint64_t end = offset + params->length;
	struct stat st;
	char *base;

	if (fstat(fd, &st) != 0)
		return -EBADF;
	if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || end <= offset ||
	    end > (uint64_t)st.st_size)
		return -EINVAL;
	base = mmap(NULL, end, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (base == MAP_FAILED)
		return -EINVAL;
	*window = (struct uv_window){base, end};
	params->mapped = base + offset;
	return 0;
}

int
uv_reg_dmabuf_mr(struct uv_call *call)
{
	struct uv_object *mr,
		*pd = uv_lookup_attr(call, UVERBS_ATTR_REG_DMABUF_MR_PD_HANDLE, SIM_OBJ_PD);
	const uint64_t offset = uv_number(call, UVERBS_ATTR_REG_DMABUF_MR_OFFSET);
	const uint32_t access = uv_number(call, UVERBS_ATTR_REG_DMABUF_MR_ACCESS_FLAGS);
	struct sim_mr_params params = {
		.host = &call->process->host,
		.iova = uv_number(call, UVERBS_ATTR_REG_DMABUF_MR_IOVA),
		.addr = DMABUF_ADDR + offset,
		.length = uv_number(call, UVERBS_ATTR_REG_DMABUF_MR_LENGTH),
		.access = access & ~ACCESS_OPTIONAL,
		.page_shift = __builtin_ctzl(kernel.page_size),
	};
	int ret;

	if (call->error != 0)
		return call->error;
	if ((offset - params.iova) % kernel.page_size != 0)
		return -EINVAL;
	ret = check_access(call->dev->attr, access);
	if (ret != 0)
		return ret;
	mr = uv_object_create(call->context, SIM_OBJ_MR, call->process);
	if (mr == NULL)
		return -ENOMEM;
	uv_object_use(mr, pd);
	params.pd = pd->id;
	ret = map_dmabuf(call->fd_in, offset, &params, &mr->windows[0]);
	if (ret == 0)
		ret = give_to_adapter(call, mr, &params);
	uv_write_handle(call, UVERBS_ATTR_REG_DMABUF_MR_HANDLE, mr);
	uv_write(call, UVERBS_ATTR_REG_DMABUF_MR_RESP_LKEY, &mr->id, sizeof(mr->id));
	uv_write(call, UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY, &mr->mr.rkey, sizeof(mr->mr.rkey));
	return settle(call, mr, ret);
}

int
uv_query_mr(struct uv_call *call)
{
	const struct uv_object *mr = uv_lookup_attr(call, UVERBS_ATTR_QUERY_MR_HANDLE, SIM_OBJ_MR);

	if (mr == NULL)
		return call->error;
	uv_write(call, UVERBS_ATTR_QUERY_MR_RESP_LKEY, &mr->id, sizeof(mr->id));
	uv_write(call, UVERBS_ATTR_QUERY_MR_RESP_RKEY, &mr->mr.rkey, sizeof(mr->mr.rkey));
	uv_write(call, UVERBS_ATTR_QUERY_MR_RESP_LENGTH, &mr->mr.length, sizeof(mr->mr.length));
	uv_write(call, UVERBS_ATTR_QUERY_MR_RESP_IOVA, &mr->mr.iova, sizeof(mr->mr.iova));
	return 0;
}

/* The adapter names no interconnect. */
int
uv_query_mr_interconnects(struct uv_call *call)
{
	uint16_t valid = 0;

	uv_lookup_attr(call, ABI_DRIVER_NS, SIM_OBJ_MR);
	uv_write(call, ABI_DRIVER_NS + 1, &valid, sizeof(valid));
	return call->error;
}

int
uv_create_ah(struct uv_call *call)
{
	struct abi_number_reply reply = {0};
	struct ib_uverbs_create_ah cmd;
	struct uv_object *pd, *ah;
	int ret;

	uv_read(call, UVERBS_ATTR_CORE_IN, &cmd, sizeof(cmd), sizeof(cmd));
	pd = uv_lookup(call, cmd.pd_handle, SIM_OBJ_PD);
	if (call->error != 0)
		return call->error;
	if (cmd.attr.port_num != 1 || (cmd.attr.is_global != 0 && cmd.attr.grh.sgid_index != 0))
		return -EINVAL;
	if (cmd.attr.is_global == 0)
		memset(cmd.attr.grh.dgid, 0, sizeof(cmd.attr.grh.dgid));
	ah = uv_object_create(call->context, SIM_OBJ_AH, call->process);
	if (ah == NULL)
		return -ENOMEM;
	uv_object_use(ah, pd);
	ret = uv_admin(call->dev,
		       sim_create_ah(call->dev->sim, pd->id, cmd.attr.grh.dgid, &reply.number));
	ah->id = reply.number;
	uv_write(call, UVERBS_ATTR_CORE_OUT, &ah->handle, sizeof(ah->handle));
	uv_write(call, UVERBS_ATTR_UHW_OUT, &reply, sizeof(reply));
	return settle(call, ah, ret);
}

/* The successes are the first half of a completion counter, and the errors the second. */
static int
create_half(struct uv_call *call, struct uv_object *counter, unsigned int half)
{
	struct sim_counter_params params = {.host = &call->process->host,
					    .uar = call->context->uar};
	struct abi_buffer buffer;
	uint8_t page_shift;
	int ret;

	uv_read(call, ABI_DRIVER_NS + half, &buffer, sizeof(buffer), sizeof(buffer));
	if (call->error != 0)
		return call->error;
	if (buffer.type != ABI_BUFFER_VA || buffer.flags != 0 || buffer.length < sizeof(uint64_t))
		return -EINVAL;
	ret = uv_pin(counter, buffer.addr, buffer.length, true, &page_shift);
	if (ret != 0)
		return ret;
	if (buffer.addr % sizeof(uint64_t) != 0)
		return -EINVAL;
	params.addr = buffer.addr;
	params.mapped =
		uv_map_range(call->process, buffer.addr, sizeof(uint64_t), &counter->windows[half]);
	return uv_admin(call->dev,
			sim_create_counter(call->dev->sim, &params, &counter->counter.ids[half]));
}

int
uv_create_counter(struct uv_call *call)
{
	struct uv_object *counter = uv_object_create(call->context, SIM_OBJ_COUNTER, call->process);
	int ret;

	if (counter == NULL)
		return -ENOMEM;
	ret = create_half(call, counter, 0);
	if (ret != 0)
		return settle(call, counter, ret);
	ret = create_half(call, counter, 1);
	if (ret != 0)
		uv_admin(call->dev, sim_destroy_counter(call->dev->sim, counter->counter.ids[0]));
	counter->id = counter->counter.ids[0];
	uv_write_handle(call, 0, counter);
	return settle(call, counter, ret);
}

int
uv_modify_counter(struct uv_call *call)
{
	const struct uv_object *counter = uv_lookup_attr(call, 0, SIM_OBJ_COUNTER);
	uint64_t half = uv_number(call, 1);
	uint64_t add = uv_number(call, 2);

	if (counter == NULL)
		return call->error;
	if (half > 1 || add > 1)
		return -EINVAL;
	return uv_admin(call->dev,
			(add != 0 ? sim_add_counter : sim_set_counter)(
				call->dev->sim, counter->counter.ids[half], uv_number(call, 3)));
}
