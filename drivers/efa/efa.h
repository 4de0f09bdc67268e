/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_H
#define EFA_H

/* A port. It is the ethdev's private data, and so in memory that secondary processes share. */

#include <pthread.h>
#include <sys/queue.h>

#include <ethdev_driver.h>

#include "efa_counter.h"
#include "efa_devargs.h"
#include "efa_queue_stats.h"
#include "hw/efa_compat.h"
#include "hw/efa_log.h"
#include "hw/efa_mr_cache.h"
#include "peer/efa_peer.h"
#include "peer/efa_thread.h"
#include "rte_pmd_efa.h"

#define EFA_MAX_MULTICAST 128

#define EFA_MIN_DESC 32
#define EFA_MAX_RX_DESC 32768
#define EFA_MAX_SEND_DESC 4096
#define EFA_DEFAULT_DESC 1024
#define EFA_DEFAULT_FREE_THRESH 32

/* How long a stop waits for what is in flight, and a change for the peers' acks. */
#define EFA_DRAIN_MS 500
#define EFA_SETTLE_MS 500

/* What the port keeps for a queue number, whether or not the queue is set up. */
struct efa_rx_place {
	struct efa_rx_stats stats __rte_cache_aligned;
	struct efa_rxq *queue;
	struct efa_queue_counters counters;
	/* For Rx interrupts, if events has a channel. */
	struct efa_cq_events events;
	int wake_fd;  /* lets the driver end the application's sleep */
	int epoll_fd; /* both of them, for EAL */
};

struct efa_tx_place {
	struct efa_tx_stats stats __rte_cache_aligned;
	struct efa_txq *queue;
	struct efa_queue_counters counters;
};

struct efa_rdma_place {
	struct efa_rdma_stats stats __rte_cache_aligned;
	struct efa_rdmaq *queue;
	struct efa_queue_counters counters;
};

/* Which frames a port takes. Lcores read it while it changes. */
struct efa_filter {
	bool promiscuous;
	bool all_multicast;
	uint32_t max_frame; /* for raw peers, which do not know it */
	uint32_t nb_multicast;
	uint64_t unicast[EFA_MAX_MACS]; /* 0 if unused */
	uint64_t multicast[EFA_MAX_MULTICAST];
};

/* A sender of frames that have no immediate. */
struct efa_raw_source {
	struct efa_addr addr;
	uint16_t ah_number;
	uint16_t peer_id;
};

struct efa_control {
	struct efa_thread thread;
	int wake_fd;
	bool stop;
	bool routes_stale;
	bool removed;
	unsigned int next_checked; /* of all the places for a queue pair */
	uint64_t check_at_ms;
};

struct efa_events {
	STAILQ_HEAD(, efa_event) queue;
	unsigned int length;
	bool scheduled;
	rte_pmd_efa_peer_cb_t peer_callback;
	void *peer_callback_arg;
};

struct efa_port {
	char name[RTE_ETH_NAME_MAX_LEN];
	uint16_t id;
	bool direct;
	/*
	 * Guards all below but the statistics and what the lcores own. It is shared between
	 * processes, and never held across a wait or an application's callback. A secondary
	 * process may follow only the pointers to counters and to stats.
	 */
	pthread_mutex_t lock;
	struct efa_stats *stats;
	struct efa_devargs args;
	struct efa_hw hw;
	struct efa_mr_cache mrs;
	struct efa_peers peers;
	struct efa_control control;
	struct efa_events events;
	struct efa_filter filter;
	struct efa_rss rss; /* as configured, though peers use it only with several queues */
	struct efa_raw_source *raw_sources;
	unsigned int nb_raw_sources;
	uint64_t gap_flag;
	int peer_id_offset; /* in the mbuf; negative unless asked for */
	uint32_t last_tx_epoch;
	uint16_t mtu;
	bool started;
	bool link_up;
	uint64_t next_iova;
	LIST_HEAD(, efa_counter) counters;
	LIST_HEAD(, rte_pmd_efa_region) regions;
	struct efa_rx_place rx[EFA_MAX_RX_QUEUES];
	struct efa_tx_place tx[EFA_MAX_TX_QUEUES];
	struct efa_rdma_place rdma[EFA_MAX_RDMA_QUEUES];
};

/* In a secondary process it is NULL once the primary has closed the port. */
static inline struct efa_port *
efa_port_of(const struct rte_eth_dev *dev)
{
	return dev->data->dev_private;
}

static inline struct rte_eth_dev *
efa_dev_of(const struct efa_port *port)
{
	return &rte_eth_devices[port->id];
}

/* efa_port.c */

int efa_port_init(struct rte_eth_dev *dev, const char *devargs,
		  const struct rte_pci_addr *pci_addr);
void efa_port_fini(struct efa_port *port);
void efa_port_lock(struct efa_port *port);
void efa_port_unlock(struct efa_port *port);

/* Find the port for a call of the public API, with the errors that rte_pmd_efa.h lists. */
int efa_port_get(uint16_t port_id, struct efa_port **port);
/* The same, but in a secondary process too. */
int efa_port_get_readonly(uint16_t port_id, struct efa_port **port);

/* What every data queue pair of the port has in common, with a queue's counters. */
struct efa_qp_conf efa_port_qp_conf(const struct efa_port *port,
				    const struct efa_queue_counters *counters);

/* efa_ethdev.c */

/* Give a port of this process its ops and bursts. */
void efa_ethdev_attach(struct rte_eth_dev *dev);
bool efa_ethdev_is_ours(const struct rte_eth_dev *dev);

static inline bool
efa_has_rdma(const struct efa_port *port)
{
	return port->hw.attr.rdma_read || port->hw.attr.rdma_write;
}

static inline bool
efa_has_rx_interrupts(const struct efa_port *port)
{
	return port->direct ? port->hw.attr.direct_events : port->hw.attr.cq_events;
}

/* The largest Tx or RDMA ring. */
static inline uint32_t
efa_max_send_desc(const struct efa_port *port)
{
	uint32_t limit = RTE_MIN(port->hw.attr.max_sq_depth, port->hw.attr.max_cq_depth / 2);

	return rte_align32prevpow2(RTE_MIN(limit, (uint32_t)EFA_MAX_SEND_DESC));
}

#endif /* EFA_H */
