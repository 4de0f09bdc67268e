/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_COUNTER_H
#define EFA_COUNTER_H

/* Completion counters as the application sees them, whether the device or software keeps them. */

#include <sys/queue.h>

#include "hw/efa_cntr.h"
#include "hw/efa_qp.h"
#include "hw/efa_sync.h"
#include "rte_pmd_efa.h"

struct efa_port;

struct efa_counter {
	struct rte_pmd_efa_counter counts; /* alone on its cache line */
	uint32_t waiters __rte_cache_aligned;
	bool closed;
	bool is_own;	       /* a queue's, not the application's */
	struct efa_port *port; /* NULL once the port has closed */
	struct efa_cntr *hw;   /* NULL for a software counter */
	LIST_ENTRY(efa_counter) link;
	/* The baseline of its xstats. */
	uint64_t successes_at_reset;
	uint64_t errors_at_reset;
};

/* The counters of one queue. */
struct efa_queue_counters {
	struct efa_counter *own;		    /* NULL while the queue is not set up */
	struct efa_counter *attached[EFA_OP_COUNT]; /* by the operation's bit number */
	uint32_t own_ops;
	bool started;
};

static inline struct efa_counter *
efa_counter_of(struct rte_pmd_efa_counter *counts)
{
	return container_of(counts, struct efa_counter, counts);
}

/* These need the port's lock. */

/* Give a queue that is being set up its own counter, for these RTE_PMD_EFA_COUNT_* operations. */
int efa_queue_counters_init(struct efa_port *port, struct efa_queue_counters *queue, uint32_t ops);
void efa_queue_counters_fini(struct efa_queue_counters *queue);
/* Name the hardware counters for a queue pair. */
void efa_queue_counters_fill(const struct efa_queue_counters *queue, struct efa_qp_conf *conf);
/* Whichever counts this one operation. */
struct efa_counter *efa_queue_counter(const struct efa_queue_counters *queue, uint32_t op);

/* Move the bases up. Returns the time in ms by which it must be called again. */
uint64_t efa_counters_advance(struct efa_port *port);
/* The port is closing. A wait may be draining a queue, so this comes before the queues go. */
void efa_counters_end_waits(struct efa_port *port);
/* Cut the application's counters from the port. */
void efa_counters_close(struct efa_port *port);

/* The data path. */

/* The counter, if it is up to the driver to move it. */
static inline struct efa_counter *
efa_counter_if_software(struct efa_counter *counter)
{
	return counter->hw == NULL ? counter : NULL;
}

static inline void
efa_counter_add(struct efa_counter *counter, uint64_t successes, uint64_t errors)
{
	if (successes != 0)
		EFA_ATOMIC_ADD(&counter->counts.successes.offset, successes);
	if (errors != 0)
		EFA_ATOMIC_ADD(&counter->counts.errors.offset, errors);
}

/* All that the device has counted, whatever the application has set or added. */
static inline uint64_t
efa_counter_device_total(const struct efa_counter *counter)
{
	const struct rte_pmd_efa_counter *counts = &counter->counts;

	return rte_pmd_efa_count_widen(&counts->successes, counts->device_max) +
	       rte_pmd_efa_count_widen(&counts->errors, counts->device_max);
}

/*
 * Spin until the wait is over. progress(), if it is given, is called after each look, and can
 * put off the end, until the timeout, by returning false.
 */
int efa_counter_wait(struct efa_counter *counter, uint64_t threshold, uint64_t errors,
		     uint64_t timeout_us, bool (*progress)(void *arg), void *arg);

#endif /* EFA_COUNTER_H */
