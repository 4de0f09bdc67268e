/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Admin commands that describe the adapter: features and statistics. */

#include <endian.h>
#include <errno.h>
#include <string.h>

#include "admin.h"

enum feature {
	FEATURE_DEVICE = 1,
	FEATURE_NOTICES = 2,
	FEATURE_NETWORK = 3,
	FEATURE_QUEUES = 4,
	FEATURE_HINTS = 5,
	FEATURE_HOST_INFO = 6,
	FEATURE_EVENT_QUEUES = 7,
	FEATURE_QUEUES_2 = 9,
};

#define NOTICE_GROUPS 0x1e /* fatal error, warning, notification and keep-alive */
#define COMPLETION_EVENTS 0x1
#define EVENT_QUEUE_DEPTH 4096
#define ADDRESS_BITS 48

/* The device's capability bits are those of enum sim_cap, but for this one. */
#define CAP_REQ_ID_64 (1 << 10)

static uint64_t
supported_features(const struct sim_attr *attr)
{
	uint64_t features = 1 << FEATURE_DEVICE | 1 << FEATURE_NOTICES | 1 << FEATURE_NETWORK |
			    1 << FEATURE_QUEUES | 1 << FEATURE_HINTS | 1 << FEATURE_HOST_INFO;

	if (attr->max_eq != 0)
		features |= 1 << FEATURE_EVENT_QUEUES;
	if (attr->inline_size_ex != 0 || (attr->caps & SIM_CAP_COUNTERS))
		features |= 1 << FEATURE_QUEUES_2;
	return features;
}

static void
describe_device(const struct sim_attr *attr, struct device_feature *out)
{
	out->features = supported_features(attr);
	out->page_size_cap = attr->page_size_cap;
	out->admin_version = 1;
	out->doorbell_bar = REGION_DOORBELLS;
	out->physical_bits = ADDRESS_BITS;
	out->virtual_bits = ADDRESS_BITS;
	out->caps = attr->caps & ~SIM_CAP_64_BIT_REQ_ID;
	if (attr->caps & SIM_CAP_64_BIT_REQ_ID)
		out->caps |= CAP_REQ_ID_64;
	out->max_rdma_size = attr->max_rdma_size;
	out->guid = htobe64(attr->guid); /* the driver passes it on as it is */
	out->link_speed_gbps = attr->link_speed_gbps;
}

static void
describe_queues(const struct sim_attr *attr, struct queue_feature *out)
{
	*out = (struct queue_feature){
		.max_qp = attr->max_qp,
		.max_sq_depth = attr->max_sq_depth,
		.inline_size = attr->inline_size,
		.max_rq_depth = attr->max_rq_depth,
		.max_cq = attr->max_cq,
		.max_cq_depth = attr->max_cq_depth,
		.sub_cqs_per_cq = attr->sub_cqs_per_cq,
		.min_sq_depth = attr->min_sq_depth,
		.max_send_sge = attr->max_send_sge,
		.max_recv_sge = attr->max_recv_sge,
		.max_mr = attr->max_mr,
		.max_mr_pages = attr->max_mr_pages,
		.max_pd = attr->max_pd,
		.max_ah = attr->max_ah,
		.max_llq_size = attr->max_llq_size,
		.max_rdma_sge = attr->max_rdma_sge,
		.max_tx_batch = attr->max_tx_batch,
	};
}

static void
describe_queues_2(const struct sim_attr *attr, struct queue_feature_2 *out)
{
	out->inline_size_ex = attr->inline_size_ex != 0 ? attr->inline_size_ex : attr->inline_size;
	if (attr->caps & SIM_CAP_COUNTERS) {
		out->counter_events = (1 << SIM_EVENTS) - 1;
		out->max_counters = attr->max_counters;
		out->counter_max = attr->counter_max;
	}
}

int
admin_get_feature(struct function *fn, const union admin_args *args, union admin_result *result)
{
	const struct sim_attr *attr = fn->attr;

	switch (args->feature.id) {
	case FEATURE_DEVICE:
		describe_device(attr, &result->device);
		return 0;
	case FEATURE_NOTICES:
		result->notices.supported_groups = NOTICE_GROUPS;
		result->notices.enabled_groups = fn->notice_groups;
		return 0;
	case FEATURE_NETWORK:
		memcpy(result->network.gid, attr->gid, sizeof(attr->gid));
		result->network.mtu = attr->mtu;
		return 0;
	case FEATURE_QUEUES:
		describe_queues(attr, &result->queues);
		return 0;
	case FEATURE_QUEUES_2:
		describe_queues_2(attr, &result->queues_2);
		return 0;
	case FEATURE_EVENT_QUEUES:
		result->event_queues.max_eq =
			attr->max_eq < MAX_EVENT_QUEUES ? attr->max_eq : MAX_EVENT_QUEUES;
		result->event_queues.max_depth = EVENT_QUEUE_DEPTH;
		result->event_queues.events = COMPLETION_EVENTS;
		return 0;
	case FEATURE_HINTS: /* zeros leave the driver with its own time limits */
		return 0;
	default:
		return -EOPNOTSUPP;
	}
}

int
admin_set_feature(struct function *fn, const union admin_args *args)
{
	const struct admin_buffer *buffer = &args->feature.buffer;

	switch (args->feature.id) {
	case FEATURE_NOTICES:
		if (args->feature.enabled_groups & ~NOTICE_GROUPS)
			return -EINVAL;
		fn->notice_groups = args->feature.enabled_groups;
		return 0;
	case FEATURE_HOST_INFO: /* names the guest's kernel, which changes nothing here */
		return guest_memory_at(&fn->memory, buffer->addr, buffer->length) ? 0 : -EINVAL;
	default:
		return -EOPNOTSUPP;
	}
}

int
admin_get_stats(struct function *fn, const union admin_args *args, union admin_result *result)
{
	/* Where each group starts, and then where the last one ends. */
	static const size_t bounds[] = {
		offsetof(struct sim_stats, tx_bytes),
		offsetof(struct sim_stats, send_bytes),
		offsetof(struct sim_stats, rdma_read_wrs),
		offsetof(struct sim_stats, rdma_write_wrs),
		offsetof(struct sim_stats, retrans_bytes),
		sizeof(struct sim_stats),
	};
	const uint8_t *stats = (const uint8_t *)sim_device_stats(fn->dev);
	size_t group = args->stats.group;

	if (args->stats.scope != 0 || group + 1 >= COUNT(bounds))
		return -EINVAL;
	memcpy(result->words, stats + bounds[group], bounds[group + 1] - bounds[group]);
	return 0;
}
