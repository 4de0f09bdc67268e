/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Basic statistics, and resets. Lcores keep counting, so a reset only saves a baseline. */

#include <rte_per_lcore.h>

#include "efa_stats.h"

/* Private to the process, and not in the port, since it must outlast the port. */
static struct {
	pthread_rwlock_t readers;
	bool open;
} gates[RTE_MAX_ETHPORTS] = {
	[0 ... RTE_MAX_ETHPORTS - 1] = {PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP},
};

/* A second read lock would wait behind a writer that waits for the first. */
static RTE_DEFINE_PER_LCORE(unsigned int, nesting);

void
efa_stats_admit_readers(const struct rte_eth_dev *dev, bool admit)
{
	size_t id = dev - rte_eth_devices;

	pthread_rwlock_wrlock(&gates[id].readers);
	gates[id].open = admit;
	pthread_rwlock_unlock(&gates[id].readers);
}

static void
efa_stats_leave_gate(size_t id)
{
	if (--RTE_PER_LCORE(nesting) == 0)
		pthread_rwlock_unlock(&gates[id].readers);
}

struct efa_port *
efa_stats_enter(const struct rte_eth_dev *dev)
{
	size_t id = dev - rte_eth_devices;

	if (RTE_PER_LCORE(nesting)++ == 0)
		pthread_rwlock_rdlock(&gates[id].readers);
	/* A secondary process does not hear that the primary has closed the port. */
	if (gates[id].open && efa_port_of(dev) != NULL)
		return efa_port_of(dev);
	efa_stats_leave_gate(id);
	return NULL;
}

void
efa_stats_leave(const struct efa_port *port)
{
	efa_stats_leave_gate(port->id);
}

/* Every structure of statistics is nothing but 64-bit counts. */
static void
efa_stats_add_since(void *sum, const void *live, const void *baseline, size_t size)
{
	for (size_t i = 0; i < size / sizeof(uint64_t); i++) {
		/* The baseline first, so that a reset meanwhile cannot put it above the count. */
		uint64_t since = EFA_LOAD_ACQUIRE((const uint64_t *)baseline + i);

		((uint64_t *)sum)[i] += EFA_LOAD((const uint64_t *)live + i) - since;
	}
}

static void
efa_stats_save_baseline(void *baseline, const void *live, size_t size)
{
	for (size_t i = 0; i < size / sizeof(uint64_t); i++)
		EFA_STORE_RELEASE((uint64_t *)baseline + i, EFA_LOAD((const uint64_t *)live + i));
}

void
efa_stats_sum_rx(const struct efa_port *port, unsigned int first, unsigned int end,
		 struct efa_rx_stats *sum)
{
	for (unsigned int i = first; i < end; i++)
		efa_stats_add_since(sum, &port->shared->rx_stats[i], &port->shared->stats->rx[i],
				    sizeof(*sum));
}

void
efa_stats_sum_tx(const struct efa_port *port, unsigned int first, unsigned int end,
		 struct efa_tx_stats *sum)
{
	for (unsigned int i = first; i < end; i++)
		efa_stats_add_since(sum, &port->shared->tx_stats[i], &port->shared->stats->tx[i],
				    sizeof(*sum));
}

void
efa_stats_sum_rdma(const struct efa_port *port, unsigned int first, unsigned int end,
		   struct efa_rdma_stats *sum)
{
	for (unsigned int i = first; i < end; i++)
		efa_stats_add_since(sum, &port->shared->rdma_stats[i],
				    &port->shared->stats->rdma[i], sizeof(*sum));
}

void
efa_stats_sum_control(const struct efa_port *port, struct efa_control_stats *sum)
{
	efa_stats_add_since(sum, &port->shared->control_stats, &port->shared->stats->control,
			    sizeof(*sum));
}

uint64_t
efa_stats_failures(const uint64_t failed[EFA_STATUS_COUNT])
{
	uint64_t sum = 0;

	for (unsigned int status = EFA_STATUS_OK + 1; status < EFA_STATUS_COUNT; status++)
		sum += failed[status];
	return sum;
}

/* A filtered frame is no error, and a flushed buffer never held a frame. */
uint64_t
efa_stats_rx_errors(const struct efa_rx_stats *stats)
{
	return stats->drop_unknown_sender + stats->drop_bad_length + stats->drop_malformed +
	       stats->drop_orphan + efa_stats_failures(stats->failed) -
	       stats->failed[EFA_STATUS_FLUSHED];
}

uint64_t
efa_stats_tx_errors(const struct efa_tx_stats *stats)
{
	return stats->drop_no_peer + stats->drop_peer_departed + stats->drop_queue_stopped +
	       stats->drop_too_long + stats->drop_malformed + stats->drop_slow_peer +
	       stats->drop_stalled_peer + stats->drop_failed + stats->drop_offload +
	       stats->drop_stopped;
}

/* From DPDK 25.11 stats may be NULL. */
static void
efa_stats_fill_queues(const struct efa_port *port, efa_eth_queue_stats_t *stats)
{
	for (unsigned int i = 0; stats != NULL && i < RTE_ETHDEV_QUEUE_STAT_CNTRS; i++) {
		struct efa_rx_stats rx = {0};
		struct efa_tx_stats tx = {0};

		efa_stats_sum_rx(port, i, RTE_MIN(i + 1, (unsigned int)EFA_MAX_RX_QUEUES), &rx);
		efa_stats_sum_tx(port, i, RTE_MIN(i + 1, (unsigned int)EFA_MAX_TX_QUEUES), &tx);
		stats->q_ipackets[i] = rx.packets;
		stats->q_ibytes[i] = rx.bytes;
		stats->q_errors[i] = efa_stats_rx_errors(&rx);
		stats->q_opackets[i] = tx.packets;
		stats->q_obytes[i] = tx.bytes;
	}
}

int
efa_stats_get(struct rte_eth_dev *dev, struct rte_eth_stats *stats EFA_QUEUE_STATS_PARAMETER(given))
{
	efa_eth_queue_stats_t *queue_stats = EFA_QUEUE_STATS(stats, given);
	struct efa_port *port = efa_stats_enter(dev);
	struct efa_rx_stats rx = {0};
	struct efa_tx_stats tx = {0};

	if (port == NULL)
		return -ENODEV;
	efa_stats_sum_rx(port, 0, EFA_MAX_RX_QUEUES, &rx);
	efa_stats_sum_tx(port, 0, EFA_MAX_TX_QUEUES, &tx);
	efa_stats_fill_queues(port, queue_stats);
	efa_stats_leave(port);

	stats->ipackets = rx.packets;
	stats->ibytes = rx.bytes;
	/* A full queue loses nothing: its senders wait for credit. */
	stats->imissed = rx.drop_stopped;
	stats->ierrors = efa_stats_rx_errors(&rx);
	stats->rx_nombuf = rx.nombuf;
	stats->opackets = tx.packets;
	stats->obytes = tx.bytes;
	stats->oerrors = efa_stats_tx_errors(&tx);
	return 0;
}

static void
efa_stats_reset_frames(struct efa_port *port)
{
	struct efa_stats *stats = port->shared->stats;

	for (unsigned int i = 0; i < EFA_MAX_RX_QUEUES; i++)
		efa_stats_save_baseline(&stats->rx[i], &port->shared->rx_stats[i],
					sizeof(stats->rx[i]));
	for (unsigned int i = 0; i < EFA_MAX_TX_QUEUES; i++)
		efa_stats_save_baseline(&stats->tx[i], &port->shared->tx_stats[i],
					sizeof(stats->tx[i]));
}

static void
efa_stats_reset_extended(struct efa_port *port)
{
	struct efa_stats *stats = port->shared->stats;

	for (unsigned int i = 0; i < EFA_MAX_RDMA_QUEUES; i++)
		efa_stats_save_baseline(&stats->rdma[i], &port->shared->rdma_stats[i],
					sizeof(stats->rdma[i]));
	efa_stats_save_baseline(&stats->control, &port->shared->control_stats,
				sizeof(stats->control));
	for (unsigned int i = 0; i < EFA_MAX_QUEUES; i++) {
		struct efa_counter_ctrl *counter = &port->shared->own_counters[i];

		efa_counter_xstat_reset(&counter->successes,
					efa_counter_successes(&counter->base.counts));
		efa_counter_xstat_reset(&counter->errors,
					rte_pmd_efa_counter_read_errors(&counter->base.counts));
	}
	EFA_STORE_RELEASE(&stats->kernel_read_errors, EFA_LOAD(&stats->kernel.read_errors));
	for (unsigned int i = 0; i < stats->kernel.count; i++)
		EFA_STORE_RELEASE(&stats->kernel_values[i],
				  EFA_LOAD(&stats->kernel.stats[i].value));
}

int
efa_stats_save_baselines(struct rte_eth_dev *dev, bool extended)
{
	struct efa_port *port = efa_stats_enter(dev);

	if (port == NULL)
		return -ENODEV;
	if (extended && efa_kstats_refresh(&port->shared->stats->kernel) != 0)
		EFA_LOG(WARNING, port->name,
			"cannot read the counters of %s; dev_* restart from their last reading",
			port->shared->attr.ibdev);
	efa_stats_reset_frames(port);
	if (extended)
		efa_stats_reset_extended(port);
	efa_stats_leave(port);
	return 0;
}

void
efa_stats_init(struct efa_port *port)
{
	struct efa_shared *shared = port->shared;

	efa_kstats_init(&shared->stats->kernel, port->name, shared->attr.ibdev,
			shared->attr.ibdev_path);
}
