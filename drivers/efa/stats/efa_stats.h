/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_STATS_H
#define EFA_STATS_H

/* Statistics as ethdev shows them: what the port has counted since the last reset. */

#include "ctrl/efa_counter_ctrl.h"
#include "hw/efa_kstats.h"

/* In shared memory. Only the primary process writes it, word by word, and readers take no lock. */
struct efa_stats {
	struct efa_kstats kernel;
	/* The values at the last reset. */
	struct efa_rx_stats rx[EFA_MAX_RX_QUEUES];
	struct efa_tx_stats tx[EFA_MAX_TX_QUEUES];
	struct efa_rdma_stats rdma[EFA_MAX_RDMA_QUEUES];
	struct efa_control_stats control;
	uint64_t kernel_read_errors;
	uint64_t kernel_values[EFA_MAX_KSTATS];
};

static inline const char *
efa_queue_type_name(enum rte_pmd_efa_queue_type type)
{
	return type == RTE_PMD_EFA_QUEUE_RX ? "rx" : type == RTE_PMD_EFA_QUEUE_TX ? "tx" : "rdma";
}

void efa_stats_init(struct efa_port *port);
/* In the primary process, save the baselines: with extended, those of all xstats. */
int efa_stats_save_baselines(struct rte_eth_dev *dev, bool extended);

int efa_stats_get(struct rte_eth_dev *dev,
		  struct rte_eth_stats *stats EFA_QUEUE_STATS_PARAMETER(given));

/*
 * Telemetry reads from threads of its own, which the application cannot stop before it closes a
 * port. This keeps the port until efa_stats_leave(), or gives NULL if it is not open. Calls for one
 * port may nest.
 */
struct efa_port *efa_stats_enter(const struct rte_eth_dev *dev);
void efa_stats_leave(const struct efa_port *port);
/* Once the port is whole, and before it closes. It waits for readers: do not hold the lock. */
void efa_stats_admit_readers(const struct rte_eth_dev *dev, bool admit);

/* Each adds the counts since the last reset of queues [first, end). */
void efa_stats_sum_rx(const struct efa_port *port, unsigned int first, unsigned int end,
		      struct efa_rx_stats *sum);
void efa_stats_sum_tx(const struct efa_port *port, unsigned int first, unsigned int end,
		      struct efa_tx_stats *sum);
void efa_stats_sum_rdma(const struct efa_port *port, unsigned int first, unsigned int end,
			struct efa_rdma_stats *sum);
void efa_stats_sum_control(const struct efa_port *port, struct efa_control_stats *sum);

uint64_t efa_stats_failures(const uint64_t failed[EFA_STATUS_COUNT]);
uint64_t efa_stats_rx_errors(const struct efa_rx_stats *stats);
uint64_t efa_stats_tx_errors(const struct efa_tx_stats *stats);

/* efa_stats_mp.c */

/* Zeroed memory for the part of a port that processes share, with its statistics; or NULL. */
struct efa_shared *efa_shared_alloc(uint16_t port_id, bool has_secondaries);
/* Take it from ethdev, which would free it, if a secondary process may still be reading it. */
void efa_shared_release(struct rte_eth_dev_data *data);

/* efa_xstats.c */

int efa_xstats_get(struct rte_eth_dev *dev, struct rte_eth_xstat *xstats, unsigned int size);
int efa_xstats_get_by_id(struct rte_eth_dev *dev, const uint64_t *ids, uint64_t *values,
			 unsigned int nb_ids);
int efa_xstats_get_names(struct rte_eth_dev *dev, struct rte_eth_xstat_name *names,
			 unsigned int size);

#endif /* EFA_STATS_H */
