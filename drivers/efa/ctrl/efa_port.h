/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_PORT_H
#define EFA_PORT_H

/*
 * A port has three parts: the adapter, which only the primary process has; the data that processes
 * share, which is the ethdev's dev_private; and struct efa_port, which is its process_private.
 */

#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/queue.h>

#include "common/efa_log.h"
#include "datapath/efa_rx.h"
#include "efa_args.h"
#include "peer/efa_peer.h"

/* How long a stop waits for what is in flight. */
#define EFA_DRAIN_MS 500

/* In DPDK's memory. Only the primary process writes to it, but for the lock, resets and filters. */
struct efa_shared {
	/* Fixed at probe. */
	struct efa_adapter_attr attr;
	bool direct;
	struct efa_stats *stats;

	/* Single words, which any thread reads without the lock. They outlive the queues. */
	struct efa_rx_stats rx_stats[EFA_MAX_RX_QUEUES];
	struct efa_tx_stats tx_stats[EFA_MAX_TX_QUEUES];
	struct efa_rdma_stats rdma_stats[EFA_MAX_RDMA_QUEUES];
	struct efa_control_stats control_stats;
	struct efa_filter filter;
	bool removed;

	/* The port's lock. It is never held across a wait or an application's callback. */
	pthread_mutex_t lock;
	struct efa_rss rss; /* as configured, though peers use it only with several queues */
	struct efa_addr self;
	struct efa_queue_addr rx_addrs[EFA_MAX_RX_QUEUES];
	struct efa_counter_ctrl *own_counters[EFA_MAX_QUEUES]; /* by efa_queue_index() */
};

struct efa_control {
	rte_thread_t thread;
	int wake_fd;
	bool stop;
	bool tables_stale;   /* the lcores have yet to get a change of the peers */
	bool channel_failed; /* and the application has been told */
	unsigned int next_checked;
	uint64_t check_at_ms;
};

struct efa_events {
	STAILQ_HEAD(, efa_event) queue;
	unsigned int length;
	bool scheduled;
	rte_pmd_efa_peer_cb_t peer_callback;
	void *peer_callback_arg;
};

/* What an Rx queue's number has for interrupts, from the port's start to its stop. */
struct efa_rx_intr {
	struct efa_cq_events events; /* it has no channel if there are no interrupts */
	int wake_fd;		     /* lets the driver end the application's sleep */
	int epoll_fd;		     /* both descriptors as one, for EAL */
};

struct efa_port {
	/* Fixed at probe. A secondary process has only these three. */
	struct efa_shared *shared;
	char name[RTE_ETH_NAME_MAX_LEN];
	uint16_t id;

	/* Fixed at probe. */
	struct efa_adapter *adapter;
	struct efa_devargs args;
	struct efa_raw_source *raw_sources;
	unsigned int nb_raw_sources;
	uint64_t gap_flag;

	/* The application's, as ethdev lets one thread at a time configure a port. */
	int peer_id_offset; /* in the mbuf; negative unless asked for */
	struct efa_rx_intr rx_intr[EFA_MAX_RX_QUEUES];

	/* Under the port's lock. A queue is NULL unless it is set up. */
	struct efa_rxq_ctrl *rx[EFA_MAX_RX_QUEUES];
	struct efa_txq_ctrl *tx[EFA_MAX_TX_QUEUES];
	struct efa_rdmaq_ctrl *rdma[EFA_MAX_RDMA_QUEUES];
	struct efa_peers peers;
	struct efa_control control;
	struct efa_events events;
	LIST_HEAD(, efa_counter_ctrl) counters;
	LIST_HEAD(, rte_pmd_efa_region) regions;
	uint64_t next_iova;
	uint32_t last_tx_epoch;
	uint16_t mtu;
	bool started;
	bool link_up;
};

/* NULL once the port has closed. A secondary process is not told of that, but sees it here. */
static inline struct efa_port *
efa_port_of(const struct rte_eth_dev *dev)
{
	struct efa_port *port = dev->process_private;

	return port != NULL && port->shared == dev->data->dev_private ? port : NULL;
}

static inline struct rte_eth_dev *
efa_dev_of(const struct efa_port *port)
{
	return &rte_eth_devices[port->id];
}

static inline void
efa_port_lock(struct efa_port *port)
{
	/* A secondary process that died with the lock was only reading. */
	if (pthread_mutex_lock(&port->shared->lock) == EOWNERDEAD)
		pthread_mutex_consistent(&port->shared->lock);
}

static inline void
efa_port_unlock(struct efa_port *port)
{
	pthread_mutex_unlock(&port->shared->lock);
}

static inline void
efa_control_wake(const struct efa_port *port)
{
	eventfd_write(port->control.wake_fd, 1);
}

static inline bool
efa_has_rdma(const struct efa_port *port)
{
	return port->shared->attr.rdma_read || port->shared->attr.rdma_write;
}

static inline bool
efa_has_rx_interrupts(const struct efa_port *port)
{
	const struct efa_shared *shared = port->shared;

	return shared->direct ? shared->attr.direct_events : shared->attr.cq_events;
}

/* The largest Tx or RDMA ring. */
static inline uint32_t
efa_max_send_desc(const struct efa_port *port)
{
	const struct efa_adapter_attr *attr = &port->shared->attr;
	uint32_t limit = RTE_MIN(attr->max_sq_depth, attr->max_cq_depth / 2);

	return rte_align32prevpow2(RTE_MIN(limit, (uint32_t)EFA_MAX_SEND_DESC));
}

/* Open the device that port->args or the PCI address names, and join the segment. */
int efa_port_init(struct efa_port *port, const struct rte_pci_addr *pci_addr);
void efa_port_fini(struct efa_port *port);
/* Start and stop the Rx and Tx queues, and tell the peers. */
int efa_port_start(struct efa_port *port);
int efa_port_stop(struct rte_eth_dev *dev);
/* Release the Rx and Tx queues, and replace the other queue pairs if they have failed. */
int efa_port_reset(struct rte_eth_dev *dev);
/* Stop the started queues in these ranges of ids, and tell the peers. */
void efa_port_stop_queues(struct efa_port *port, uint16_t first_rx, uint16_t end_rx,
			  uint16_t first_tx, uint16_t end_tx);

#endif /* EFA_PORT_H */
