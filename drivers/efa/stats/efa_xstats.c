/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Extended statistics, as doc/statistics.rst lists them. One walk gives both names and values.
 * Telemetry shows only the first 256, so what concerns the whole port comes before the queues.
 */

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "efa_stats.h"

struct field {
	const char *name;
	size_t offset;
};

#define RX(field) offsetof(struct efa_rx_stats, field)
#define TX(field) offsetof(struct efa_tx_stats, field)
#define RDMA(field) offsetof(struct efa_rdma_stats, field)
#define CONTROL(field) offsetof(struct efa_control_stats, field)

static const struct field rx_fields[] = {
	{"rx_reordered_packets", RX(reordered)},
	{"rx_gap_events", RX(gaps)},
	{"rx_gap_packets", RX(gap_frames)},
	{"rx_drop_unknown_sender_packets", RX(drop_unknown_sender)},
	{"rx_drop_bad_length_packets", RX(drop_bad_length)},
	{"rx_drop_filtered_packets", RX(drop_filtered)},
	{"rx_drop_stopped_packets", RX(drop_stopped)},
	{"rx_drop_orphan_packets", RX(drop_orphan)},
	{"rx_drop_malformed_messages", RX(drop_malformed)},
	{"rx_messages", RX(messages)},
	{"rx_note_messages", RX(notes)},
	{"rx_duplicate_messages", RX(duplicates)},
	{"rx_bad_checksum_packets", RX(bad_cksum)},
	{"rx_unlearnt_packets", RX(unlearnt)},
	{"credit_tx_messages", RX(credits)},
	{"credit_tx_errors", RX(credit_errors)},
};

static const struct field tx_fields[] = {
	{"tx_flooded_packets", TX(flooded)},
	{"tx_flood_copy_packets", TX(flood_copies)},
	{"tx_flood_copy_bytes", TX(flood_bytes)},
	{"tx_filtered_packets", TX(filtered)},
	{"tx_copied_packets", TX(copied)},
	{"tx_short_bursts", TX(short_bursts)},
	{"tx_drop_no_peer_packets", TX(drop_no_peer)},
	{"tx_drop_peer_departed_packets", TX(drop_peer_departed)},
	{"tx_drop_queue_stopped_packets", TX(drop_queue_stopped)},
	{"tx_drop_too_long_packets", TX(drop_too_long)},
	{"tx_drop_malformed_packets", TX(drop_malformed)},
	{"tx_drop_slow_peer_packets", TX(drop_slow_peer)},
	{"tx_drop_stalled_peer_packets", TX(drop_stalled_peer)},
	{"tx_drop_failed_packets", TX(drop_failed)},
	{"tx_drop_stopped_packets", TX(drop_stopped)},
	{"tx_messages", TX(messages)},
	{"tx_note_messages", TX(notes)},
	{"tx_resent_messages", TX(resent)},
	{"tx_header_bytes", TX(header_bytes)},
	{"tx_tso_packets", TX(tso)},
	{"tx_drop_offload_packets", TX(drop_offload)},
	{"credit_rx_messages", TX(credits)},
};

static const struct field rdma_fields[] = {
	{"rdma_read_ops", RDMA(by_kind[RTE_PMD_EFA_RDMA_READ].ops)},
	{"rdma_read_bytes", RDMA(by_kind[RTE_PMD_EFA_RDMA_READ].bytes)},
	{"rdma_read_errors", RDMA(by_kind[RTE_PMD_EFA_RDMA_READ].errors)},
	{"rdma_write_ops", RDMA(by_kind[RTE_PMD_EFA_RDMA_WRITE].ops)},
	{"rdma_write_bytes", RDMA(by_kind[RTE_PMD_EFA_RDMA_WRITE].bytes)},
	{"rdma_write_errors", RDMA(by_kind[RTE_PMD_EFA_RDMA_WRITE].errors)},
	{"rdma_imm_ops", RDMA(by_kind[RTE_PMD_EFA_RDMA_IMM].ops)},
	{"rdma_imm_bytes", RDMA(by_kind[RTE_PMD_EFA_RDMA_IMM].bytes)},
	{"rdma_imm_errors", RDMA(by_kind[RTE_PMD_EFA_RDMA_IMM].errors)},
	{"rdma_short_bursts", RDMA(short_bursts)},
	{"rdma_refused_errors", RDMA(refused)},
	{"rdma_canceled_errors", RDMA(canceled)},
};

static const struct field control_fields[] = {
	{"peer_up_events", CONTROL(peer_ups)},
	{"peer_down_events", CONTROL(peer_downs)},
	{"peer_stall_events", CONTROL(peer_stalls)},
	{"peer_refused_events", CONTROL(peer_refusals)},
	{"peer_mac_conflict_events", CONTROL(mac_conflicts)},
	{"peer_address_handle_errors", CONTROL(ah_errors)},
	{"peer_stream_refused_events", CONTROL(streams_refused)},
	{"rendezvous_served_addresses", CONTROL(rendezvous.served)},
	{"rendezvous_fetched_addresses", CONTROL(rendezvous.fetched)},
	{"rendezvous_rate_limited_calls", CONTROL(rendezvous.rate_limited)},
	{"rendezvous_refused_calls", CONTROL(rendezvous.refused)},
	{"rendezvous_denied_dials", CONTROL(rendezvous.denied)},
	{"rendezvous_dial_errors", CONTROL(rendezvous.dial_errors)},
	{"rendezvous_resolve_errors", CONTROL(rendezvous.resolve_errors)},
	{"rendezvous_malformed_messages", CONTROL(rendezvous.malformed)},
	{"rendezvous_bad_version_messages", CONTROL(rendezvous.bad_version)},
	{"control_rx_messages", CONTROL(rx_messages)},
	{"control_rx_bytes", CONTROL(rx_bytes)},
	{"control_rx_errors", CONTROL(rx_errors)},
	{"control_rx_malformed_messages", CONTROL(rx_malformed)},
	{"control_rx_oversized_messages", CONTROL(rx_oversized)},
	{"control_rx_bad_version_messages", CONTROL(rx_bad_version)},
	{"control_rx_rate_limited_messages", CONTROL(rx_rate_limited)},
	{"control_rx_refused_messages", CONTROL(rx_refused)},
	{"control_tx_messages", CONTROL(tx_messages)},
	{"control_tx_bytes", CONTROL(tx_bytes)},
	{"control_tx_ask_messages", CONTROL(tx_asks)},
};

static const char *const status_names[EFA_STATUS_COUNT] = {
	[EFA_STATUS_FLUSHED] = "flushed",
	[EFA_STATUS_QP_INTERNAL] = "qp_internal",
	[EFA_STATUS_UNSUPPORTED_OP] = "unsupported_op",
	[EFA_STATUS_BAD_AH] = "bad_ah",
	[EFA_STATUS_BAD_LKEY] = "bad_lkey",
	[EFA_STATUS_TOO_LONG] = "too_long",
	[EFA_STATUS_REMOTE_BAD_ADDRESS] = "remote_bad_address",
	[EFA_STATUS_REMOTE_ABORT] = "remote_abort",
	[EFA_STATUS_REMOTE_BAD_QPN] = "remote_bad_qpn",
	[EFA_STATUS_REMOTE_NOT_READY] = "remote_not_ready",
	[EFA_STATUS_REMOTE_TOO_LONG] = "remote_too_long",
	[EFA_STATUS_REMOTE_BAD_STATUS] = "remote_bad_status",
	[EFA_STATUS_UNRESPONSIVE] = "unresponsive",
	[EFA_STATUS_REMOTE_UNKNOWN_PEER] = "remote_unknown_peer",
	[EFA_STATUS_UNREACHABLE] = "unreachable",
	[EFA_STATUS_FEATURE_MISMATCH] = "feature_mismatch",
	[EFA_STATUS_OTHER] = "other_status",
};

/* Takes the first size entries, in whichever array it has, and counts them all. */
struct sink {
	struct rte_eth_xstat_name *names;
	struct rte_eth_xstat *values;
	unsigned int size;
	unsigned int count;
	const uint64_t *ids; /* if not NULL, the only values that the caller will read */
	unsigned int nb_ids;
};

/* Whether the caller will read any value of the next so many entries. */
static bool
efa_sink_wants(const struct sink *sink, unsigned int count)
{
	if (sink->values == NULL || sink->count >= sink->size)
		return false;
	for (unsigned int i = 0; i < sink->nb_ids; i++)
		if (sink->ids[i] - sink->count < count)
			return true;
	return sink->ids == NULL;
}

static void efa_xstats_emit(struct sink *sink, uint64_t value, const char *format, ...)
	__rte_format_printf(3, 4);

static void
efa_xstats_emit(struct sink *sink, uint64_t value, const char *format, ...)
{
	unsigned int id = sink->count++;
	va_list args;

	if (id >= sink->size)
		return;
	if (sink->values != NULL)
		sink->values[id] = (struct rte_eth_xstat){.id = id, .value = value};
	if (sink->names != NULL) {
		va_start(args, format);
		vsnprintf(sink->names[id].name, sizeof(sink->names[id].name), format, args);
		va_end(args);
	}
}

static void
efa_emit_fields(struct sink *sink, const void *stats, const struct field *fields, size_t count)
{
	for (size_t i = 0; i < count; i++)
		efa_xstats_emit(sink,
				((const uint64_t *)stats)[fields[i].offset / sizeof(uint64_t)],
				"%s", fields[i].name);
}

static void
efa_emit_statuses(struct sink *sink, const char *prefix, const uint64_t failed[EFA_STATUS_COUNT])
{
	for (unsigned int status = 0; status < EFA_STATUS_COUNT; status++)
		if (status_names[status] != NULL)
			efa_xstats_emit(sink, failed[status], "%s_%s_errors", prefix,
					status_names[status]);
}

/* A reset in another thread may have put the baseline above a value that was read before it. */
static uint64_t
efa_kernel_count_since(const uint64_t *value, const uint64_t *baseline)
{
	uint64_t since = EFA_LOAD_ACQUIRE(baseline);

	return RTE_MAX(EFA_LOAD(value), since) - since;
}

static void
efa_emit_kernel(struct sink *sink, struct efa_stats *stats)
{
	struct efa_kstats *kernel = &stats->kernel;
	struct efa_kstats copy;

	/* It waits for the adapter. A failure is an xstat. */
	if (efa_sink_wants(sink, 1 + kernel->count)) {
		/* A secondary process writes nothing that is shared. */
		if (rte_eal_process_type() != RTE_PROC_PRIMARY) {
			copy = *kernel;
			kernel = &copy;
		}
		efa_kstats_refresh(kernel);
	}
	efa_xstats_emit(sink,
			efa_kernel_count_since(&kernel->read_errors, &stats->kernel_read_errors),
			"kernel_stats_read_errors");
	for (unsigned int i = 0; i < kernel->count; i++)
		efa_xstats_emit(
			sink,
			efa_kernel_count_since(&kernel->stats[i].value, &stats->kernel_values[i]),
			"dev_%s", kernel->stats[i].name);
}

static uint64_t
efa_count_since(uint64_t (*read)(const struct rte_pmd_efa_counter *),
		const struct efa_counter *counter, struct efa_counter_xstat *xstat)
{
	const bool may_write = rte_eal_process_type() == RTE_PROC_PRIMARY;
	const uint64_t since = EFA_LOAD_ACQUIRE(&xstat->at_reset);
	uint64_t count = read(&counter->counts);

	/*
	 * The count falls when a burst subtracts a note or a failed send that the device has
	 * counted. An xstat must not, so show the highest so far.
	 */
	if (!EFA_LOAD(&counter->is_watched))
		count = RTE_MAX(count, EFA_LOAD(&xstat->highest));
	if (may_write)
		EFA_STORE(&xstat->highest, count);
	if (count >= since)
		return count - since;
	/* The application has set the counter, which overrides the reset. */
	if (may_write)
		EFA_STORE(&xstat->at_reset, 0);
	return count;
}

#define MAX_QUEUE_XSTATS 6

struct queue_totals {
	uint64_t ops, bytes, errors, short_bursts;
};

static struct queue_totals
efa_queue_totals(const struct efa_port *port, enum rte_pmd_efa_queue_type type, unsigned int id)
{
	struct queue_totals all = {0};
	struct efa_rdma_stats rdma = {0};
	struct efa_rx_stats rx = {0};
	struct efa_tx_stats tx = {0};

	if (type == RTE_PMD_EFA_QUEUE_RX) {
		efa_stats_sum_rx(port, id, id + 1, &rx);
		return (struct queue_totals){rx.packets, rx.bytes, efa_stats_rx_errors(&rx)};
	}
	if (type == RTE_PMD_EFA_QUEUE_TX) {
		efa_stats_sum_tx(port, id, id + 1, &tx);
		return (struct queue_totals){tx.packets, tx.bytes, efa_stats_tx_errors(&tx),
					     tx.short_bursts};
	}
	efa_stats_sum_rdma(port, id, id + 1, &rdma);
	for (size_t kind = 0; kind < RTE_DIM(rdma.by_kind); kind++) {
		all.ops += rdma.by_kind[kind].ops;
		all.bytes += rdma.by_kind[kind].bytes;
		all.errors += rdma.by_kind[kind].errors;
	}
	all.short_bursts = rdma.short_bursts;
	return all;
}

static void
efa_emit_queue(struct sink *sink, const struct efa_port *port, enum rte_pmd_efa_queue_type type,
	       unsigned int id)
{
	struct efa_counter_ctrl *own = &port->shared->own_counters[efa_queue_index(type, id)];
	const bool is_wanted = efa_sink_wants(sink, MAX_QUEUE_XSTATS);
	const struct queue_totals totals =
		is_wanted ? efa_queue_totals(port, type, id) : (struct queue_totals){0};
	const char *prefix = efa_queue_type_name(type);
	uint64_t successes = 0, errors = 0;

	if (is_wanted && EFA_LOAD_ACQUIRE(&own->port) != NULL) {
		successes = efa_count_since(efa_counter_successes, &own->base, &own->successes);
		errors = efa_count_since(rte_pmd_efa_counter_read_errors, &own->base, &own->errors);
	}
	efa_xstats_emit(sink, totals.ops, "%s_q%u_%s", prefix, id,
			type == RTE_PMD_EFA_QUEUE_RDMA ? "ops" : "packets");
	efa_xstats_emit(sink, totals.bytes, "%s_q%u_bytes", prefix, id);
	efa_xstats_emit(sink, totals.errors, "%s_q%u_errors", prefix, id);
	efa_xstats_emit(sink, successes, "%s_q%u_counter_completions", prefix, id);
	efa_xstats_emit(sink, errors, "%s_q%u_counter_errors", prefix, id);
	if (type != RTE_PMD_EFA_QUEUE_RX)
		efa_xstats_emit(sink, totals.short_bursts, "%s_q%u_short_bursts", prefix, id);
}

static void
efa_emit_all(struct sink *sink, const struct efa_port *port)
{
	struct efa_stats *stats = port->shared->stats;
	unsigned int nb_listed = EFA_LOAD_ACQUIRE(&port->shared->nb_listed);
	struct efa_control_stats control = {0};
	struct efa_rdma_stats rdma = {0};
	struct efa_rx_stats rx = {0};
	struct efa_tx_stats tx = {0};

	/* ethdev counts the entries before each read, so a walk for no values must be cheap. */
	if (sink->values != NULL) {
		efa_stats_sum_rx(port, 0, EFA_MAX_RX_QUEUES, &rx);
		efa_stats_sum_tx(port, 0, EFA_MAX_TX_QUEUES, &tx);
		efa_stats_sum_rdma(port, 0, EFA_MAX_RDMA_QUEUES, &rdma);
		efa_stats_sum_control(port, &control);
	}
	efa_emit_fields(sink, &rx, rx_fields, RTE_DIM(rx_fields));
	efa_emit_fields(sink, &tx, tx_fields, RTE_DIM(tx_fields));
	efa_emit_fields(sink, &rdma, rdma_fields, RTE_DIM(rdma_fields));
	efa_emit_fields(sink, &control, control_fields, RTE_DIM(control_fields));
	efa_xstats_emit(sink, efa_stats_failures(control.tx_failed), "control_tx_errors");
	efa_emit_statuses(sink, "tx", tx.failed);
	efa_emit_statuses(sink, "rx", rx.failed);
	efa_emit_statuses(sink, "rdma", rdma.failed);
	efa_emit_kernel(sink, stats);
	for (unsigned int i = 0; i < nb_listed; i++)
		efa_emit_queue(sink, port, port->shared->listed[i].type,
			       port->shared->listed[i].id);
}

static int
efa_xstats_walk(struct rte_eth_dev *dev, struct sink sink)
{
	struct efa_port *port = efa_stats_enter(dev);

	if (port == NULL)
		return -ENODEV;
	efa_emit_all(&sink, port);
	efa_stats_leave(port);
	return (int)sink.count;
}

int
efa_xstats_get(struct rte_eth_dev *dev, struct rte_eth_xstat *xstats, unsigned int size)
{
	return efa_xstats_walk(dev, (struct sink){.values = xstats, .size = size});
}

/* Only an id of the kernel's counters makes it ask the kernel. */
int
efa_xstats_get_by_id(struct rte_eth_dev *dev, const uint64_t *ids, uint64_t *values,
		     unsigned int nb_ids)
{
	const int count = efa_xstats_walk(dev, (struct sink){0});
	struct sink sink = {.ids = ids, .nb_ids = nb_ids};
	int ret;

	if (count < 0)
		return count;
	for (unsigned int i = 0; i < nb_ids; i++)
		if (ids[i] >= (uint64_t)count)
			return -EINVAL;
	sink.size = (unsigned int)count;
	sink.values = calloc(sink.size, sizeof(*sink.values));
	if (sink.values == NULL)
		return -ENOMEM;
	ret = efa_xstats_walk(dev, sink);
	for (unsigned int i = 0; ret >= 0 && i < nb_ids; i++)
		values[i] = sink.values[ids[i]].value;
	free(sink.values);
	return ret < 0 ? ret : (int)nb_ids;
}

int
efa_xstats_get_names(struct rte_eth_dev *dev, struct rte_eth_xstat_name *names, unsigned int size)
{
	return efa_xstats_walk(dev, (struct sink){.names = names, .size = size});
}
