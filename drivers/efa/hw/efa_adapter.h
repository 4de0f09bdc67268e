/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_ADAPTER_H
#define EFA_ADAPTER_H

/*
 * An open device: its limits, its memory keys and its address handles. Other processes only read
 * the first two. One thread at a time gets and expires address handles; any may hold and put them.
 */

#include <stdbool.h>
#include <stdint.h>

#include <rte_pci.h>

#include "efa_io.h"
#include "efa_mr_cache.h"

/* Room for every peer's handle, and as many that linger. */
#define EFA_AH_TABLE_SIZE 2048

struct efa_adapter_attr {
	char ibdev[64];
	char ibdev_path[256]; /* in sysfs */
	uint8_t gid[EFA_GID_SIZE];
	uint64_t max_mr_size;
	uint64_t cntr_max; /* where counters wrap; 0 if there are none */
	uint32_t max_cntrs;
	uint32_t pci_id;
	uint32_t link_mbps;
	uint32_t max_msg_size;
	uint32_t max_rdma_size;
	uint32_t max_qps;
	uint32_t max_sq_depth;
	uint32_t max_rq_descs;
	uint32_t max_cq_depth;
	uint16_t max_send_sge;
	uint16_t max_recv_sge;
	uint16_t max_inline_write; /* 0 if there are none */
	int numa_node;
	bool bad_cntrs; /* they failed their self-test */
	bool rdma_read;
	bool rdma_write;
	bool rnr_retry;
	bool order_128;	  /* only a queue pair can tell: see efa_qp_has_order_128() */
	bool verbs_hints; /* libefa can set the rate hint */
	bool cq_src_gid;
	bool cq_events;
	bool cq_events_leak; /* using them keeps the device open after its close */
	bool direct;	     /* the rings can be driven without libefa */
	bool direct_events;  /* and their completion queues armed */
};

/* The way to one GID, shared by all the peers there. */
struct efa_ah {
	struct ibv_ah *verbs;
	uint8_t gid[EFA_GID_SIZE];
	uint64_t unused_since_ms;
	uint32_t refs;
	uint16_t number; /* the device's */
	uint16_t index;	 /* in our table */
};

struct efa_adapter {
	const char *port_name;
	struct efa_adapter_attr attr;
	struct ibv_context *context;
	struct ibv_pd *pd;
	int nodes_fd; /* the folder in sysfs that lists the device's node, or -1 */
	bool leak_is_logged;
	struct efa_mr_cache mrs;
	struct efa_ah *ahs[EFA_AH_TABLE_SIZE];
};

struct rte_pmd_efa_library_info;
const struct rte_pmd_efa_library_info *efa_library(void);

/* Open the device with this name or, if that is NULL, at this PCI address; with neither, any. */
int efa_adapter_open(struct efa_adapter **opened, const char *port_name, const char *ibdev,
		     const struct rte_pci_addr *pci_addr);
void efa_adapter_close(struct efa_adapter *hw);

/* The open device, which the kernel maps the rings from. */
int efa_adapter_fd(const struct efa_adapter *hw);
/* Whether the kernel has withdrawn the device. It raises no event for that. */
bool efa_adapter_is_removed(const struct efa_adapter *hw);

/* Take a reference to the handle for a GID. It logs nothing: see efa_ah_strerror(). */
int efa_ah_get(struct efa_adapter *hw, const uint8_t gid[EFA_GID_SIZE], struct efa_ah **ah);
/* Take another reference. */
struct efa_ah *efa_ah_hold(struct efa_ah *ah);
void efa_ah_put(struct efa_ah *ah);
const char *efa_ah_strerror(int error);

/* Destroy the handles that have been unused for long enough. */
void efa_ah_expire(struct efa_adapter *hw, uint64_t now_ms);

/* What a send entry names the handle by. */
static inline uint16_t
efa_ah_handle(const struct efa_ah *ah, bool direct)
{
	return direct ? ah->number : ah->index;
}

#endif /* EFA_ADAPTER_H */
