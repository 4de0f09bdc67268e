/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Sets up SRD queue pairs through libibverbs, for one thread. Any failure ends the program. */

#ifndef BENCH_SRD_H
#define BENCH_SRD_H

#include <stdbool.h>

#include <infiniband/efadv.h>
#include <infiniband/verbs.h>

#define SRD_QKEY 0x11111111

struct srd_device {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_td *td;     /* NULL if libefa has no thread domains */
	struct ibv_pd *domain; /* pd, joined with td if there is one */
	struct ibv_ah *ah;     /* of the device itself */
	struct ibv_mr *mr;
	char *memory;
};

struct srd_queue {
	struct ibv_qp *qp;
	struct ibv_qp_ex *qpx;
	struct ibv_cq_ex *send_cq;
	struct ibv_cq_ex *recv_cq;
};

struct ibv_context *srd_context_open(const char *name);
/* Its qkey is SRD_QKEY. */
void srd_qp_make_ready(struct ibv_qp *qp);
unsigned int srd_max_message_size(void);
void srd_device_open(struct srd_device *device, size_t memory_size);
void srd_device_close(struct srd_device *device);
void srd_queue_create(struct srd_queue *queue, const struct srd_device *device, bool rdma_write);
void srd_queue_destroy(struct srd_queue *queue);

#endif /* BENCH_SRD_H */
