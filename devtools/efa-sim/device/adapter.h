/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * The simulated adapter, as a way in sees it. The calls follow the device's admin commands.
 *
 * Everything runs on one thread. Commands return 0 or one of the three errors that the kernel
 * makes of an admin status: -ENOMEM (out of resources), -EOPNOTSUPP and -EINVAL.
 */

#ifndef EFA_SIM_ADAPTER_H
#define EFA_SIM_ADAPTER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define SIM_GID_SIZE 16
#define SIM_MAX_DEVICES 200
#define SIM_PROFILES "efa0, efa0-read, efa1-read, efa1, efa2 or efa3"

struct sim_fabric;
struct sim_device;

/* The fabric: all devices, and the network between them. */

struct sim_fabric_config {
	const char *profile; /* one of SIM_PROFILES */
	unsigned int devices;
	uint64_t seed;
	bool lenient; /* report violations, but do not count them */
};

/* Returns NULL for an unknown profile or a bad number of devices. */
struct sim_fabric *sim_fabric_create(const struct sim_fabric_config *config);
void sim_fabric_destroy(struct sim_fabric *fabric);
/* Returns NULL past the last device. */
struct sim_device *sim_fabric_device(struct sim_fabric *fabric, unsigned int index);

/* Reads the doorbells and moves a bounded amount of traffic. Returns whether anything moved. */
bool sim_fabric_poll(struct sim_fabric *fabric);
/* The same for the queues of one device. */
void sim_device_poll(struct sim_device *dev);
/* Whether requests wait for a retry or a timer, so that polling must go on with no doorbell. */
bool sim_fabric_busy(const struct sim_fabric *fabric);
/* Cuts a nap after a poll, in nanoseconds, so that it ends when the next request falls due. */
uint64_t sim_fabric_nap(const struct sim_fabric *fabric, uint64_t ns);

/* Applies "NAME[=VALUE]". Returns 0, -ENOENT for an unknown name, or -EINVAL and says why. */
int sim_fabric_fault(struct sim_fabric *fabric, const char *fault, FILE *why);

/* Reports a broken rule on stderr. */
void sim_violation(struct sim_device *dev, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
unsigned int sim_fabric_violations(const struct sim_fabric *fabric);
/* The same, but with those that are waived. */
unsigned int sim_fabric_reports(const struct sim_fabric *fabric);
/* How many requests the inject fault has hit. */
uint64_t sim_fabric_injected(const struct sim_fabric *fabric);

/* Host memory. The adapter reaches buffers and counters only through these callbacks. */

struct sim_dma {
	uint64_t addr; /* in the host's address space */
	void *data;
	size_t length;
};

/*
 * One address space: a process, or a guest. Both callbacks work through the list in order, and
 * return how many entries they finished. If that is not all, errno tells about the next one:
 * ESRCH if the host has died, which is no violation, and anything else if the memory is gone.
 */
struct sim_host {
	size_t (*read)(struct sim_host *host, const struct sim_dma *list, size_t count);
	size_t (*write)(struct sim_host *host, const struct sim_dma *list, size_t count);
};

/* Attributes (GET_FEATURE). */

enum sim_cap {
	SIM_CAP_RDMA_READ = 1 << 0,
	SIM_CAP_RNR_RETRY = 1 << 1,
	SIM_CAP_DATA_POLLING_128 = 1 << 2,
	SIM_CAP_RDMA_WRITE = 1 << 3,
	SIM_CAP_UNSOLICITED_WRITE_RECV = 1 << 4,
	SIM_CAP_COUNTERS = 1 << 5,
	SIM_CAP_64_BIT_REQ_ID = 1 << 6,
};

struct sim_attr {
	uint8_t gid[SIM_GID_SIZE];
	uint64_t guid;
	uint64_t page_size_cap;
	uint64_t counter_max; /* a counter wraps to zero past this */
	uint32_t pci_device_id;
	uint32_t caps; /* enum sim_cap */
	uint32_t mtu;
	uint32_t link_speed_gbps;
	uint32_t max_rdma_size;
	uint32_t max_qp;
	uint32_t max_cq;
	uint32_t max_pd;
	uint32_t max_ah;
	uint32_t max_mr;
	uint32_t max_mr_pages;
	uint32_t max_writable_pages; /* of one region with remote write; no host is told */
	uint32_t max_uar;
	uint32_t max_counters; /* event counters: a completion counter takes two */
	uint32_t max_eq;       /* 0: no completion notifications */
	uint32_t max_sq_depth;
	uint32_t min_sq_depth;
	uint32_t max_rq_depth; /* descriptors */
	uint32_t max_cq_depth;
	uint32_t sub_cqs_per_cq;
	uint32_t max_send_sge;
	uint32_t max_recv_sge;
	uint32_t max_rdma_sge;
	uint32_t inline_size;
	uint32_t inline_size_ex; /* in 128-byte entries; 0 if the device has none */
	uint32_t max_llq_size;	 /* bytes in one send ring */
	uint32_t max_tx_batch;	 /* units of 64 bytes between doorbells; 0: no limit */
};

const struct sim_attr *sim_device_attr(const struct sim_device *dev);

/* Statistics (GET_STATS), in the order of the device's five groups. */

struct sim_stats {
	uint64_t tx_bytes, tx_pkts, rx_bytes, rx_pkts, rx_drops, qkey_viol;
	uint64_t send_bytes, send_wrs, recv_bytes, recv_wrs;
	uint64_t rdma_read_wrs, rdma_read_bytes, rdma_read_wr_err, rdma_read_resp_bytes;
	uint64_t rdma_write_wrs, rdma_write_bytes, rdma_write_wr_err, rdma_write_recv_bytes;
	uint64_t retrans_bytes, retrans_pkts, retrans_timeout_events;
	uint64_t unresponsive_remote_events, impaired_remote_conn_events;
};

const struct sim_stats *sim_device_stats(const struct sim_device *dev);

/* Objects. */

enum sim_object {
	SIM_OBJ_UAR,
	SIM_OBJ_PD,
	SIM_OBJ_MR,
	SIM_OBJ_AH,
	SIM_OBJ_CQ,
	SIM_OBJ_QP,
	SIM_OBJ_COUNTER,
	SIM_OBJ_KINDS,
};

unsigned int sim_device_objects(const struct sim_device *dev, enum sim_object kind);
/* Takes the device off the network, or puts it back. */
void sim_device_set_dead(struct sim_device *dev, bool dead);
/* Destroys every object, as a device reset does. */
void sim_device_reset(struct sim_device *dev);

int sim_alloc_uar(struct sim_device *dev, uint16_t *uar);
int sim_dealloc_uar(struct sim_device *dev, uint16_t uar);
int sim_alloc_pd(struct sim_device *dev, uint16_t *pd);
int sim_dealloc_pd(struct sim_device *dev, uint16_t pd);

/* A second handle for one (PD, GID) is the first again; each creation needs its destruction. */
int sim_create_ah(struct sim_device *dev, uint16_t pd, const uint8_t *gid, uint16_t *ah);
int sim_destroy_ah(struct sim_device *dev, uint16_t pd, uint16_t ah);

enum sim_access {
	SIM_ACCESS_LOCAL_WRITE = 1 << 0,
	SIM_ACCESS_REMOTE_WRITE = 1 << 1,
	SIM_ACCESS_REMOTE_READ = 1 << 2,
};

struct sim_mr_params {
	struct sim_host *host;
	uint64_t iova;
	uint64_t length;
	/* Either the host address of each page (copied; iova gives the offset in the first) ... */
	const uint64_t *pages;
	/* ... or, with no list, the host address of the first byte of a contiguous range. */
	uint64_t addr;
	/* That same range, if the way in can map it: the adapter then needs no callback. */
	void *mapped;
	uint32_t page_count; /* counts toward max_mr_pages in both cases */
	uint8_t page_shift;
	uint8_t access; /* enum sim_access */
	uint16_t pd;
};

int sim_reg_mr(struct sim_device *dev, const struct sim_mr_params *params, uint32_t *lkey,
	       uint32_t *rkey);
int sim_dereg_mr(struct sim_device *dev, uint32_t lkey);
/* The host has given up these addresses of a contiguous region: DMA there is now a violation. */
void sim_mr_unmapped(struct sim_device *dev, uint32_t lkey, uint64_t start, uint64_t end);

/*
 * Rings are memory that the way in has mapped, and keeps until the object is destroyed.
 * A doorbell is either a word that the adapter polls, zero at first, or NULL: the way in then
 * sees each write and passes it to sim_ring_sq(), sim_ring_rq() or sim_ring_cq().
 */

struct sim_cq_params {
	void *ring; /* sub_cqs * depth * entry_size bytes, zeroed */
	uint32_t *doorbell;
	/* Called once for each arming, when a completion is unconsumed. NULL: polled only. */
	void (*notify)(void *arg, uint16_t cq);
	void *notify_arg;
	uint32_t depth; /* of each sub-CQ; a power of two */
	uint16_t sub_cqs;
	uint16_t uar;
	uint8_t entry_size; /* 16 or 32 bytes */
	bool source_gid;
	bool req_id_64;
};

struct sim_cq_result {
	uint16_t cq;
	bool has_doorbell; /* always with notifications, otherwise as the device likes */
};

int sim_create_cq(struct sim_device *dev, const struct sim_cq_params *params,
		  struct sim_cq_result *result);
int sim_destroy_cq(struct sim_device *dev, uint16_t cq);
void sim_ring_cq(struct sim_device *dev, uint16_t cq, uint32_t value);

enum sim_qp_type {
	SIM_QP_UD = 1,
	SIM_QP_SRD = 2,
};

enum sim_qp_state {
	SIM_QP_RESET,
	SIM_QP_INIT,
	SIM_QP_RTR,
	SIM_QP_RTS,
	SIM_QP_SQD,
	SIM_QP_SQE,
	SIM_QP_ERR,
};

struct sim_qp_params {
	void *sq_ring; /* device memory: the adapter scribbles over entries that it has fetched */
	const void *rq_ring;
	uint32_t *sq_doorbell;
	uint32_t *rq_doorbell;
	uint32_t sq_ring_size; /* bytes; divided by sq_depth, it gives the entry size */
	uint32_t sq_depth;
	uint32_t rq_ring_size; /* bytes */
	uint32_t rq_depth;     /* requests */
	uint16_t send_cq;
	uint16_t recv_cq;
	uint16_t pd;
	uint16_t uar;
	uint8_t type; /* enum sim_qp_type */
	uint8_t sl;
	bool unsolicited_write_recv;
	bool req_id_64;
};

struct sim_qp_result {
	uint32_t handle; /* below max_qp */
	uint16_t qpn;
	uint16_t send_sub_cq;
	uint16_t recv_sub_cq;
};

enum sim_qp_field {
	SIM_QP_STATE = 1 << 0,
	SIM_QP_CUR_STATE = 1 << 1,
	SIM_QP_QKEY = 1 << 2,
	SIM_QP_SQ_PSN = 1 << 3,
	SIM_QP_SQ_DRAINED_NOTIFY = 1 << 4,
	SIM_QP_RNR_RETRY = 1 << 5,
};

struct sim_qp_attr {
	uint32_t state; /* enum sim_qp_state */
	uint32_t cur_state;
	uint32_t qkey;
	uint32_t sq_psn;
	uint8_t rnr_retry;
	bool sq_draining;
};

int sim_create_qp(struct sim_device *dev, const struct sim_qp_params *params,
		  struct sim_qp_result *result);
int sim_modify_qp(struct sim_device *dev, uint32_t handle, uint32_t fields,
		  const struct sim_qp_attr *attr);
int sim_query_qp(struct sim_device *dev, uint32_t handle, struct sim_qp_attr *attr);
int sim_destroy_qp(struct sim_device *dev, uint32_t handle);
void sim_ring_sq(struct sim_device *dev, uint32_t handle, uint32_t value);
void sim_ring_rq(struct sim_device *dev, uint32_t handle, uint32_t value);

/* Whether the entry after the last doorbell is written. Sound only while the host is held. */
bool sim_sq_is_written_ahead(struct sim_device *dev, uint32_t handle);

/* Doorbell writes are counted only where the way in passes each one on. */
struct sim_qp_activity {
	uint64_t sends_posted, sends_completed, recvs_completed;
	uint64_t sends_inline, sends_hinted, sends_low_latency;
	uint64_t sq_doorbells, rq_doorbells;
	uint64_t refusals; /* how often a message has found no buffer here */
};

const struct sim_qp_activity *sim_qp_activity(struct sim_device *dev, uint32_t handle);

/* Where the adapter has got to in a ring. */
struct sim_ring_state {
	uint32_t entries, entry_size, position;
};

struct sim_loan {
	struct sim_ring_state sq, rq, send_cq, recv_cq;
	uint16_t own_ah; /* its protection domain's handle for the device itself */
};

/*
 * Leaves a queue pair's rings to the host for good. Returns -EOPNOTSUPP for one that notifies,
 * has sub-CQs or is trapped, and -EBUSY while the adapter holds any of its requests.
 */
int sim_lend_qp(struct sim_device *dev, uint32_t handle, struct sim_loan *loan);

/* Event counters. The first six events are in the order of the verbs mask. */

enum sim_event {
	SIM_EVENT_SEND,
	SIM_EVENT_RECV,
	SIM_EVENT_READ,
	SIM_EVENT_REMOTE_READ,
	SIM_EVENT_WRITE,
	SIM_EVENT_REMOTE_WRITE,
	SIM_EVENT_SEND_ERROR,
	SIM_EVENT_RECV_ERROR,
	SIM_EVENT_READ_ERROR,
	SIM_EVENT_WRITE_ERROR,
	SIM_EVENTS,
};

struct sim_counter_params {
	struct sim_host *host;
	uint64_t addr; /* 8 aligned bytes */
	/* The same bytes, if the way in can map them: the adapter then stores atomically. */
	uint64_t *mapped;
	uint16_t uar;
};

int sim_create_counter(struct sim_device *dev, const struct sim_counter_params *params,
		       uint32_t *handle);
int sim_destroy_counter(struct sim_device *dev, uint32_t handle);
/* events is a mask of 1 << enum sim_event. A queue pair's destruction detaches its counters. */
int sim_attach_counter(struct sim_device *dev, uint32_t handle, uint32_t qp, uint32_t events);
int sim_detach_counter(struct sim_device *dev, uint32_t handle, uint32_t qp, uint32_t events);
int sim_set_counter(struct sim_device *dev, uint32_t handle, uint64_t value);
int sim_add_counter(struct sim_device *dev, uint32_t handle, uint64_t value);

#endif /* EFA_SIM_ADAPTER_H */
