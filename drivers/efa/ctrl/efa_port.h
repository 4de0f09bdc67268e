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
#include "efa_args.h"
#include "peer/efa_peer.h"
#include "rx/efa_rx.h"
#include "tx/efa_tx.h"

/* How long an RDMA queue's stop waits for what is in flight, and any stop for a counter. */
#define EFA_DRAIN_MS 500

/* A completion counter, as the control path sees it. */
struct efa_counter_ctrl {
	struct efa_counter base;
	bool is_own;	       /* a queue's, not the application's */
	struct efa_port *port; /* NULL once the counter has closed */
	struct efa_cntr *hw;   /* NULL for a software counter */
	LIST_ENTRY(efa_counter_ctrl) link;
	struct efa_counter_xstat {
		uint64_t at_reset;
		uint64_t highest; /* that has been read */
	} successes, errors;
};

static inline void
efa_counter_xstat_reset(struct efa_counter_xstat *xstat, uint64_t count)
{
	EFA_STORE(&xstat->highest, count);
	EFA_STORE_RELEASE(&xstat->at_reset, count);
}

struct efa_listed_queue {
	uint8_t type; /* enum rte_pmd_efa_queue_type */
	uint8_t id;
};

/*
 * In DPDK's memory. A secondary process may die or stop at any point, so it takes no lock here,
 * follows no pointer but the first, and writes only the filter's modes, the gates, and the
 * statistics of the queues that it bursts on.
 */
struct efa_shared {
	/* Fixed at probe. */
	struct efa_stats *stats;
	struct efa_adapter_attr attr;
	char segment[EFA_NAME_SIZE];
	char port_name[EFA_NAME_SIZE]; /* as the peers know it */
	bool direct;
	bool may_pack;
	bool no_sw_offloads;

	/* Single words, which any thread reads. They outlive the queues. */
	struct efa_rx_stats rx_stats[EFA_MAX_RX_QUEUES];
	struct efa_tx_stats tx_stats[EFA_MAX_TX_QUEUES];
	struct efa_rdma_stats rdma_stats[EFA_MAX_RDMA_QUEUES];
	struct efa_control_stats control_stats;
	struct efa_counter_ctrl own_counters[EFA_MAX_QUEUES]; /* by efa_queue_index() */
	struct efa_filter filter;
	struct efa_gate gates[EFA_MAX_ETH_QUEUES]; /* if there can be secondary processes */
	bool link_is_awaited;			   /* it is down, and a peer may yet bring it up */
	bool removed;
	uint32_t nb_allowed; /* subnets */

	/* Written under the port's lock. */
	struct efa_rss rss; /* as configured, though peers use it only with several queues */
	uint64_t rss_hf;    /* the types, in the application's words */
	bool ptypes_wanted; /* by rte_eth_dev_set_ptypes() */
	uint64_t self;	    /* the port's QPN and qkey, as efa_queue_addr_pack() gives them */
	uint64_t rx_addrs[EFA_MAX_RX_QUEUES]; /* and those of each Rx queue */
	/* The queues that have xstats. The list only grows, so that no id ever changes. */
	struct efa_listed_queue listed[EFA_MAX_QUEUES];
	unsigned int nb_listed;
};

struct efa_control {
	rte_thread_t thread;
	int wake_fd;
	bool stop;
	bool tables_stale; /* the lcores have yet to get a change of the peers */
	bool has_unhealthy_peer;
	uint64_t slow_peers_seen_ms;
	uint64_t age_at_ms; /* the learnt MACs */
};

/* The thread that makes the firmware calls that no application's call waits for. */
struct efa_admin {
	rte_thread_t thread;
	pthread_cond_t wake; /* with the port's lock */
	bool has_work;
	/* Under the device lock. */
	bool channel_failed; /* and the application has been told */
	unsigned int next_checked;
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
	bool is_enabled;
};

/* All that the port knows of rdma/, which lies above it. */
struct efa_rdma_ops {
	/* These need the port's lock. */

	/* Give the started queues new tables of the peers. Returns 0 or -ENOMEM. */
	int (*publish_tables)(struct efa_port *port);
	/* The periodic work. Returns whether some queue has an unhealthy peer. */
	bool (*tick)(struct efa_port *port);
	/* The worst that any queue makes of the peer. */
	enum efa_peer_health (*peer_health)(const struct efa_port *port, uint16_t peer_id);
	/* Add what the queues have counted for the peer. */
	void (*add_peer_totals)(const struct efa_port *port, uint16_t peer_id,
				struct efa_peer_totals *totals);

	/* These take the locks. */

	/* At the end of a probe. */
	void (*open)(struct efa_port *port);
	/* In the admin thread: make anew the queue pairs that the lcores have handed over. */
	void (*renew_queues)(struct efa_port *port);
	/* At a reset: replace the queue pairs that have failed. */
	int (*recover)(struct efa_port *port);
	/* At a close: the first while the port can still tell its peers, the second after that. */
	void (*release_queues)(struct efa_port *port);
	void (*close_regions)(struct efa_port *port);
};

struct efa_port {
	/* Fixed at probe. A secondary process has only these four. */
	struct efa_shared *shared;
	struct efa_gate *gates; /* by efa_queue_index() */
	char name[RTE_ETH_NAME_MAX_LEN];
	uint16_t id;

	/* Fixed at probe. */
	struct efa_adapter *adapter;
	const struct efa_rdma_ops *rdma_ops;
	struct efa_devargs args;
	struct efa_raw_source *raw_sources;
	unsigned int nb_raw_sources;
	uint64_t gap_flag;
	struct efa_learnt *learnt; /* NULL under learn=0 */

	/* The application's, as ethdev lets one thread at a time configure a port. */
	int peer_id_offset; /* in the mbuf; negative unless asked for */
	struct efa_rx_intr rx_intr[EFA_MAX_RX_QUEUES];

	uint32_t
		last_explained; /* a digest of what efa_region_explain() has logged; any thread's */

	/* Held while the port or a queue starts or stops, which the admin thread may do too. */
	pthread_mutex_t run_lock;
	/*
	 * Held while a queue pair or a counter is made, destroyed or asked about, which takes
	 * firmware calls. Neither the control thread nor a reader of statistics ever takes it.
	 */
	pthread_mutex_t device_lock;
	/* The port's lock: never held across a wait, a firmware call or an application's callback.
	 */
	pthread_mutex_t lock;

	/* Changed under both locks. A queue is NULL unless it is set up. */
	struct efa_rxq_ctrl *rx[EFA_MAX_RX_QUEUES];
	struct efa_txq_ctrl *tx[EFA_MAX_TX_QUEUES];
	struct efa_queue *rdma[EFA_MAX_RDMA_QUEUES];

	/* Under the port's lock. */
	struct efa_peers peers;
	struct efa_routes *routes; /* the latest */
	LIST_HEAD(, efa_peer_tx) peer_txs;
	struct efa_control control;
	struct efa_admin admin;
	struct efa_events events;
	LIST_HEAD(, efa_counter_ctrl) counters;
	LIST_HEAD(, rte_pmd_efa_region) regions;
	struct rte_pmd_efa_region *notice_region; /* from its first set of rails on */
	uint64_t next_iova;
	uint32_t last_tx_epoch; /* it also moves when a Tx queue stops */
	uint16_t mtu;
	bool started;
	bool link_up;
	bool link_is_off; /* by rte_eth_dev_set_link_down() */
	bool has_hinted;  /* that it has no way to get a peer */

	/* Each Rx queue has its row, which outlives a new set-up. A new peer clears its
	 * column. */
	uint32_t gaps_owed[EFA_MAX_RX_QUEUES][EFA_MAX_PEERS];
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
	pthread_mutex_lock(&port->lock);
}

static inline void
efa_port_unlock(struct efa_port *port)
{
	pthread_mutex_unlock(&port->lock);
}

static inline void
efa_device_lock(struct efa_port *port)
{
	pthread_mutex_lock(&port->device_lock);
}

static inline void
efa_device_unlock(struct efa_port *port)
{
	pthread_mutex_unlock(&port->device_lock);
}

/* One word, so that it can be read without a lock. */
static inline uint64_t
efa_queue_addr_pack(uint16_t qpn, uint32_t qkey)
{
	return (uint64_t)qpn << 32 | qkey;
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

static inline const char *
efa_why_no_interrupts(const struct efa_port *port)
{
	return port->shared->attr.cq_events ?
		       "completion events need rdma-core 60 or later, or datapath=verbs" :
		       "this device raises no completion events; poll instead";
}

static inline bool
efa_has_sw_offloads(const struct efa_port *port)
{
	return !port->shared->no_sw_offloads;
}

/* Whether an Rx queue with these offloads fills in packet types. */
static inline bool
efa_wants_ptypes(const struct efa_port *port, uint64_t offloads)
{
	const uint64_t without_types = RTE_ETH_RX_OFFLOAD_RSS_HASH | RTE_ETH_RX_OFFLOAD_TIMESTAMP;

	return efa_has_sw_offloads(port) &&
	       (port->shared->ptypes_wanted || (offloads & ~without_types) != 0);
}

/* The longest message of a stream that the device carries. */
static inline uint16_t
efa_max_message(const struct efa_port *port)
{
	return (uint16_t)RTE_MIN(port->shared->attr.max_msg_size, EFA_MAX_MESSAGE);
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
int efa_port_init(struct efa_port *port, const struct rte_pci_addr *pci_addr,
		  const struct efa_rdma_ops *rdma_ops);
void efa_port_fini(struct efa_port *port);
/* The first step of that, for a port that cannot be closed. */
void efa_port_end_threads(struct efa_port *port);
/* Release the Rx and Tx queues, and replace the other queue pairs if they have failed. */
int efa_port_reset(struct rte_eth_dev *dev);

/* The ops are also what tells our ports from other drivers'. */
void efa_ethdev_set_ops(struct rte_eth_dev *dev, const struct eth_dev_ops *ops);
bool efa_ethdev_is_ours(const struct rte_eth_dev *dev);
/* Find the port for a call of the public API, with the errors that rte_pmd_efa.h lists. */
int efa_port_get(uint16_t port_id, struct efa_port **port);
/* As efa_port_get(), but in a secondary process too. */
int efa_port_get_readonly(uint16_t port_id, struct efa_port **port);

#endif /* EFA_PORT_H */
