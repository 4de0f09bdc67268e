/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The profiles, and the loop that serves every device. */

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "dma.h"

#define MAX_REPORTS 50

#define EFA1_READ_CAPS (SIM_CAP_RDMA_READ | SIM_CAP_RNR_RETRY)
#define EFA1_CAPS (EFA1_READ_CAPS | SIM_CAP_RDMA_WRITE)
#define EFA2_CAPS                                                                                  \
	(EFA1_CAPS | SIM_CAP_DATA_POLLING_128 | SIM_CAP_UNSOLICITED_WRITE_RECV | SIM_CAP_COUNTERS)
#define EFA3_CAPS (EFA2_CAPS | SIM_CAP_64_BIT_REQ_ID)

/* Batch limits and least depths are not published; they differ here so that all kinds are met. */
static const struct profile {
	const char *name;
	uint32_t pci_device_id, caps, gbps, sub_cqs, max_tx_batch, min_sq_depth;
} profiles[] = {
	{"efa0", 0xefa0, 0, 100, 2, 0, 0},
	{"efa0-read", 0xefa0, SIM_CAP_RDMA_READ, 100, 2, 0, 0},
	{"efa1-read", 0xefa1, EFA1_READ_CAPS, 100, 1, 16, 16},
	{"efa1", 0xefa1, EFA1_CAPS, 100, 1, 16, 16},
	{"efa2", 0xefa2, EFA2_CAPS, 200, 1, 32, 16},
	{"efa3", 0xefa3, EFA3_CAPS, 400, 1, 64, 16},
};

/* The one whole set of limits that is public, from an efa1. */
static const struct sim_attr common_attr = {
	.gid = {0xfe, 0x80, [8] = 0x00, 0xef, 0xa0, 0xff, 0xfe},
	.page_size_cap = 0xfffff000,
	.mtu = 8928,
	.max_qp = 256,
	.max_cq = 512,
	.max_pd = 256,
	.max_ah = 1024,
	.max_mr = 256 << 10,
	.max_mr_pages = 24 << 20,
	.max_writable_pages = 1 << 20,
	.max_uar = 256,
	.max_eq = 4,
	.max_sq_depth = 4096,
	.max_rq_depth = 32768,
	.max_cq_depth = 32768,
	.max_send_sge = RING_SEND_SGES,
	.max_recv_sge = SIM_RECV_SGES,
	.inline_size = RING_INLINE_64,
	.max_llq_size = 256 << 10,
};

static void
describe(struct sim_device *dev, const struct profile *profile)
{
	struct sim_attr *attr = &dev->attr;

	*attr = common_attr;
	attr->gid[SIM_GID_SIZE - 1] = dev->index + 1;
	attr->guid = UINT64_C(0x00efa0fffe000001) + dev->index;
	attr->pci_device_id = profile->pci_device_id;
	attr->caps = profile->caps;
	attr->link_speed_gbps = profile->gbps;
	attr->sub_cqs_per_cq = profile->sub_cqs;
	attr->max_tx_batch = profile->max_tx_batch;
	attr->min_sq_depth = profile->min_sq_depth;
	if ((attr->caps & SIM_CAP_RDMA_READ) != 0) {
		attr->max_rdma_size = 1 << 30;
		attr->max_rdma_sge = 1;
	}
	if ((attr->caps & SIM_CAP_COUNTERS) != 0) {
		attr->max_counters = 1024;
		attr->counter_max = INT32_MAX;
	}
	if (profile->caps == EFA3_CAPS) {
		attr->max_qp = 768;
		attr->max_cq = 1536;
		attr->max_mr = 512 << 10;
		attr->max_sq_depth = 2048;
		attr->inline_size_ex = RING_INLINE_128;
	}
}

struct sim_fabric *
sim_fabric_create(const struct sim_fabric_config *config)
{
	const struct profile *profile = NULL;
	struct sim_fabric *fabric;

	for (size_t i = 0; i < COUNT(profiles); i++) {
		if (strcmp(profiles[i].name, config->profile) == 0)
			profile = &profiles[i];
	}
	if (profile == NULL || config->devices > SIM_MAX_DEVICES)
		return NULL;
	fabric = calloc(1, sizeof(*fabric) + config->devices * sizeof(fabric->devices[0]));
	if (fabric == NULL)
		return NULL;
	fabric->dma = sim_dma_create();
	if (fabric->dma == NULL) {
		free(fabric);
		return NULL;
	}
	fabric->device_count = config->devices;
	fabric->random = config->seed;
	fabric->lenient = config->lenient;
	fabric->faults.timeout_ms = 200;
	fabric->faults.qpn_reuse = 1;
	fabric->faults.qkey_status = RING_REMOTE_BAD_QPN;
	fabric->faults.cq_doorbell = profile->sub_cqs == 1;
	for (unsigned int i = 0; i < config->devices; i++) {
		fabric->devices[i].fabric = fabric;
		fabric->devices[i].index = i;
		describe(&fabric->devices[i], profile);
	}
	return fabric;
}

void
sim_fabric_destroy(struct sim_fabric *fabric)
{
	for (unsigned int i = 0; i < fabric->device_count; i++)
		sim_device_reset(&fabric->devices[i]);
	sim_dma_destroy(fabric->dma);
	free(fabric);
}

struct sim_device *
sim_fabric_device(struct sim_fabric *fabric, unsigned int index)
{
	return index < fabric->device_count ? &fabric->devices[index] : NULL;
}

const struct sim_attr *
sim_device_attr(const struct sim_device *dev)
{
	return &dev->attr;
}

const struct sim_stats *
sim_device_stats(const struct sim_device *dev)
{
	return &dev->stats;
}

void
sim_device_set_dead(struct sim_device *dev, bool dead)
{
	dev->dead = dead;
	dev->fabric->faults.links_changed = sim_clock();
}

void
sim_violation(struct sim_device *dev, const char *format, ...)
{
	char text[256];
	va_list args;

	if (++dev->fabric->reported > MAX_REPORTS)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fprintf(stderr, "efa-sim: %s: efa_%u: %s\n", dev->fabric->lenient ? "waived" : "violation",
		dev->index, text);
}

unsigned int
sim_fabric_violations(const struct sim_fabric *fabric)
{
	return fabric->lenient ? 0 : fabric->reported;
}

unsigned int
sim_fabric_reports(const struct sim_fabric *fabric)
{
	return fabric->reported;
}

uint64_t
sim_fabric_injected(const struct sim_fabric *fabric)
{
	return fabric->faults.injected;
}

/* SplitMix64. */
uint32_t
sim_random(struct sim_fabric *fabric, uint32_t bound)
{
	uint64_t z = fabric->random += UINT64_C(0x9e3779b97f4a7c15);

	z = (z ^ (z >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	z = (z ^ (z >> 27)) * UINT64_C(0x94d049bb133111eb);
	return ((z >> 32) * bound) >> 32;
}

uint8_t
sim_random_hold(struct sim_fabric *fabric)
{
	if (fabric->faults.reorder == 0 || sim_random(fabric, 4) != 0)
		return 0;
	return 1 + sim_random(fabric, 3);
}

bool
sim_is_due(struct sim_fabric *fabric, uint64_t time)
{
	if (time <= fabric->now)
		return true;
	fabric->due = MIN(fabric->due, time);
	return false;
}

static bool
serve_qp(struct sim_qp *qp)
{
	bool moved = sim_fetch_sends(qp);

	sim_poll_rq(qp);
	sim_pace(qp);
	if (qp->dev->paused || qp->dev->dead)
		return moved;
	if (qp->attr.state == SIM_QP_ERR) {
		sim_flush_sends(qp);
		moved |= sim_flush_recvs(qp);
	}
	if (qp->sq.fetched == qp->sq.completed && qp->copies == 0)
		return moved;
	moved |= sim_transmit(qp);
	moved |= sim_complete_sends(qp, false);
	sim_show_counters(qp->dev->fabric);
	qp->dev->fabric->busy |= qp->sq.fetched != qp->sq.completed || qp->copies != 0;
	return moved;
}

/* Whoever is served first gets the buffers that a full receiver has just posted. */
static uint32_t
first_served(struct sim_fabric *fabric, uint32_t count)
{
	return fabric->faults.take_turns != 0 ? sim_random(fabric, count) : 0;
}

static bool
serve_device(struct sim_device *dev)
{
	const uint32_t nb_qps = dev->objects[SIM_OBJ_QP].end;
	const uint32_t first = first_served(dev->fabric, nb_qps);
	bool moved = false;

	for (uint32_t i = 0; i < nb_qps; i++) {
		struct sim_qp *qp = sim_object(dev, SIM_OBJ_QP, (first + i) % nb_qps);

		if (qp != NULL && !qp->lent)
			moved |= serve_qp(qp);
	}
	for (uint32_t i = 0; i < dev->objects[SIM_OBJ_CQ].end; i++) {
		struct sim_cq *cq = sim_object(dev, SIM_OBJ_CQ, i);

		if (cq != NULL && cq->params.notify != NULL)
			sim_cq_poll(cq);
	}
	return moved;
}

void
sim_device_poll(struct sim_device *dev)
{
	dev->fabric->now = sim_clock();
	serve_device(dev);
	sim_show_counters(dev->fabric);
}

bool
sim_fabric_poll(struct sim_fabric *fabric)
{
	const uint32_t first = first_served(fabric, fabric->device_count);
	bool moved = false;

	fabric->now = sim_clock();
	fabric->due = UINT64_MAX;
	fabric->busy = false;
	for (unsigned int i = 0; i < fabric->device_count; i++)
		moved |= serve_device(&fabric->devices[(first + i) % fabric->device_count]);
	sim_show_counters(fabric);
	return moved;
}

bool
sim_fabric_busy(const struct sim_fabric *fabric)
{
	return fabric->busy || !LIST_EMPTY(&fabric->dirty_counters);
}

uint64_t
sim_fabric_nap(const struct sim_fabric *fabric, uint64_t ns)
{
	uint64_t now = sim_clock();

	return fabric->due <= now ? 0 : MIN(ns, fabric->due - now);
}
