/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Commands on the device as a whole. */

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "command.h"

int
uv_query_context(struct uv_call *call)
{
	uint32_t vectors = MAX(call->dev->attr->max_eq, 1);
	uint64_t support = IB_UVERBS_CORE_SUPPORT_OPTIONAL_MR_ACCESS;

	uv_write(call, UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS, &vectors, sizeof(vectors));
	uv_write(call, UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT, &support, sizeof(support));
	return 0;
}

int
uv_get_context(struct uv_call *call)
{
	const struct sim_attr *attr = call->dev->attr;
	struct abi_context_reply reply = {
		.commands_with_udata = 0x3,
		.sub_cqs_per_cq = attr->sub_cqs_per_cq,
		.inline_size = attr->inline_size,
		.inline_size_ex = MAX(attr->inline_size, attr->inline_size_ex),
		.max_llq_size = attr->max_llq_size,
		.max_tx_batch = attr->max_tx_batch,
		.min_sq_depth = attr->min_sq_depth,
	};
	uint32_t understood;
	int ret;

	uv_read(call, UVERBS_ATTR_UHW_IN, &understood, sizeof(understood), 0);
	if ((attr->max_tx_batch != 0 && (understood & 0x1) == 0) ||
	    (attr->min_sq_depth != 0 && (understood & 0x2) == 0))
		return -EOPNOTSUPP;
	ret = uv_admin(call->dev, sim_alloc_uar(call->dev->sim, &call->context->uar));
	if (ret != 0)
		return ret;
	call->context->has_uar = true;
	uv_write(call, UVERBS_ATTR_UHW_OUT, &reply, sizeof(reply));
	return uv_query_context(call);
}

static uint32_t
capabilities(const struct sim_attr *attr)
{
	static const uint32_t bits[][2] = {
		{SIM_CAP_RDMA_READ, ABI_CAP_RDMA_READ},
		{SIM_CAP_RNR_RETRY, ABI_CAP_RNR_RETRY},
		{SIM_CAP_DATA_POLLING_128, ABI_CAP_DATA_POLLING_128},
		{SIM_CAP_RDMA_WRITE, ABI_CAP_RDMA_WRITE},
		{SIM_CAP_UNSOLICITED_WRITE_RECV, ABI_CAP_UNSOLICITED_WRITE_RECV},
		{SIM_CAP_COUNTERS, ABI_CAP_COUNTERS},
		{SIM_CAP_64_BIT_REQ_ID, ABI_CAP_64_BIT_REQ_ID},
	};
	uint32_t caps = ABI_CAP_CQ_SOURCE_GID | ABI_CAP_CQ_EXTERNAL_MEMORY;

	for (size_t i = 0; i < COUNT(bits); i++) {
		if ((attr->caps & bits[i][0]) != 0)
			caps |= bits[i][1];
	}
	return attr->max_eq > 0 ? caps | ABI_CAP_CQ_NOTIFICATIONS : caps;
}

int
uv_query_device(struct uv_call *call)
{
	const struct sim_attr *attr = call->dev->attr;
	struct ib_uverbs_ex_query_device_resp core = {
		.base.node_guid = htobe64(attr->guid),
		.base.max_mr_size = (uint64_t)attr->max_mr_pages * kernel.page_size,
		.base.page_size_cap = attr->page_size_cap,
		.base.vendor_id = ABI_VENDOR_ID,
		.base.vendor_part_id = attr->pci_device_id,
		.base.hw_ver = attr->pci_device_id,
		.base.max_qp = attr->max_qp,
		.base.max_qp_wr = MIN(attr->max_sq_depth, attr->max_rq_depth),
		.base.max_sge = MIN(attr->max_send_sge, attr->max_recv_sge),
		.base.max_sge_rd = attr->max_rdma_sge,
		.base.max_cq = attr->max_cq,
		.base.max_cqe = attr->max_cq_depth,
		.base.max_mr = attr->max_mr,
		.base.max_pd = attr->max_pd,
		.base.max_ah = attr->max_ah,
		.base.max_pkeys = 1,
		.base.phys_port_cnt = 1,
		.response_length = MIN(sizeof(core), uv_attr(call, UVERBS_ATTR_CORE_OUT)->len),
	};
	struct abi_device_reply reply = {
		.max_sq_depth = attr->max_sq_depth,
		.max_rq_depth = attr->max_rq_depth,
		.max_send_sge = attr->max_send_sge,
		.max_recv_sge = attr->max_recv_sge,
		.max_rdma_size = attr->max_rdma_size,
		.caps = capabilities(attr),
	};

	uv_write(call, UVERBS_ATTR_CORE_OUT, &core, sizeof(core));
	uv_write(call, UVERBS_ATTR_UHW_OUT, &reply, sizeof(reply));
	return 0;
}

/* The kernel has a default for a device that tells no speed. */
static uint32_t
link_gbps(const struct uv_device *dev)
{
	return dev->attr->link_speed_gbps == 0 ? 100 : dev->attr->link_speed_gbps;
}

const struct uv_link *
uv_link_of(const struct uv_device *dev)
{
	static const struct uv_link links[] = {
		{1600, "8X XDR", 4, 256}, {800, "8X NDR", 4, 128},  {400, "8X HDR", 4, 64},
		{200, "4X HDR", 2, 64},	  {120, "12X FDR10", 8, 8}, {100, "4X EDR", 2, 32},
		{60, "12X DDR", 8, 2},	  {50, "1X HDR", 1, 64},    {40, "4X FDR10", 2, 8},
		{30, "12X SDR", 8, 1},	  {25, "1X EDR", 1, 32},
	};
	size_t i = 0;

	while (i + 1 < COUNT(links) && links[i].gbps > link_gbps(dev))
		i++;
	return &links[i];
}

int
uv_query_port(struct uv_call *call)
{
	const struct sim_attr *attr = call->dev->attr;
	const struct uv_link *link = uv_link_of(call->dev);
	/* 1 stands for 256 bytes, and 5, the largest, for 4096. */
	uint8_t mtu = MIN(31 - __builtin_clz(attr->mtu) - 7, 5);
	struct ib_uverbs_query_port_resp port = {
		.state = ABI_PORT_ACTIVE,
		.phys_state = ABI_PORT_LINK_UP,
		.max_mtu = mtu,
		.active_mtu = mtu,
		.max_msg_sz = attr->mtu,
		.gid_tbl_len = 1,
		.pkey_tbl_len = 1,
		.active_width = link->width,
		.active_speed = MIN(link->speed, 128),
		.lmc = 1,
		.max_vl_num = 1,
	};
	/* A word of flags follows, and then a wider copy of the speed. */
	uint32_t words[sizeof(port) / sizeof(uint32_t) + 2] = {0};

	if (uv_number(call, UVERBS_ATTR_QUERY_PORT_PORT_NUM) != 1)
		return -EINVAL;
	memcpy(words, &port, sizeof(port));
	words[COUNT(words) - 1] = link->speed;
	uv_write(call, UVERBS_ATTR_QUERY_PORT_RESP, words, sizeof(words));
	return 0;
}

int
uv_query_port_speed(struct uv_call *call)
{
	uint64_t speed = link_gbps(call->dev) * UINT64_C(10);

	if (uv_number(call, 0) != 1)
		return -EINVAL;
	uv_write(call, 1, &speed, sizeof(speed));
	return 0;
}

static void
write_gid(struct uv_call *call, uint16_t id)
{
	struct ib_uverbs_gid_entry entry = {.port_num = 1};

	memcpy(entry.gid, call->dev->attr->gid, sizeof(entry.gid));
	uv_write(call, id, &entry, sizeof(entry));
}

int
uv_query_gid(struct uv_call *call)
{
	if (uv_number(call, UVERBS_ATTR_QUERY_GID_ENTRY_PORT) != 1 ||
	    uv_number(call, UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX) != 0 ||
	    uv_number(call, UVERBS_ATTR_QUERY_GID_ENTRY_FLAGS) != 0)
		return -EINVAL;
	write_gid(call, UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY);
	return 0;
}

int
uv_query_gid_table(struct uv_call *call)
{
	const struct ib_uverbs_attr *room = uv_attr(call, UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES);
	uint64_t count = 1;

	if (room == NULL || room->len == 0 ||
	    uv_number(call, UVERBS_ATTR_QUERY_GID_TABLE_FLAGS) != 0)
		return -EINVAL;
	write_gid(call, UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES);
	uv_write(call, UVERBS_ATTR_QUERY_GID_TABLE_RESP_NUM_ENTRIES, &count, sizeof(count));
	return 0;
}

int
uv_query_counter_caps(struct uv_call *call)
{
	const struct sim_attr *attr = call->dev->attr;
	bool has_counters = (attr->caps & SIM_CAP_COUNTERS) != 0;
	uint32_t count = attr->max_counters / 2;
	uint64_t max = has_counters ? attr->counter_max : 0;
	uint32_t ops = has_counters ? ABI_COUNTER_OPS : 0;

	uv_write(call, 0, &count, sizeof(count));
	uv_write(call, 1, &max, sizeof(max));
	uv_write(call, 2, &ops, sizeof(ops));
	return 0;
}
