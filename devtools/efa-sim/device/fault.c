/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The adapter's faults, as doc/simulator.rst lists them. */

#include <errno.h>
#include <string.h>

#include "model.h"

#define FAULT(field) offsetof(struct sim_faults, field)
#define ATTR(field) offsetof(struct sim_attr, field)

/* Faults that are one number. */
static const struct setting {
	const char *name;
	size_t offset;
	uint32_t bare; /* its value if none is given */
	uint32_t max;
} settings[] = {
	{"reorder", FAULT(reorder), 1, 1},
	{"message-rate", FAULT(message_rate), 2000000, NS_PER_S},
	{"latency", FAULT(latency_us), 15, UINT32_MAX},
	{"rnr-backoff", FAULT(rnr_backoff), 1, 1},
	{"timeout-ms", FAULT(timeout_ms), 200, UINT32_MAX},
	{"counter-lag", FAULT(counter_lag_us), 2000, UINT32_MAX},
	{"counter-lead", FAULT(counter_lead_us), 200, 999999},
	{"counter-before-data", FAULT(counter_before_data_us), 200, 999999},
	{"counter-stuck", FAULT(counter_stuck), 1, 1},
	{"imm-uncounted", FAULT(imm_uncounted), 1, 1},
	{"no-remote-counter", FAULT(no_remote_counter), 1, 1},
	{"flush-uncounted", FAULT(flush_uncounted), 1, 1},
	{"no-flush", FAULT(no_flush), 1, 1},
	{"fatal-errors", FAULT(fatal_errors), 1, 1},
	{"fatal-refusals", FAULT(fatal_refusals), 1, 1},
	{"head-of-line", FAULT(head_of_line), 1, 1},
	{"take-turns", FAULT(take_turns), 1, 1},
	{"ordered-slots", FAULT(ordered_slots), 1, 1},
	{"outlive-destroy", FAULT(outlive_destroy), 1, 1},
	{"usable-sq-depth", FAULT(usable_sq_depth), 1024, UINT16_MAX},
	{"no-low-latency", FAULT(no_low_latency), 1, 1},
	{"qpn-reuse", FAULT(qpn_reuse), 1, 1},
	{"key-reuse", FAULT(key_reuse), 1, 1},
	{"stale-cqes", FAULT(stale_cqes), 1, 1},
	{"unknown-ah", FAULT(unknown_ah), 1, 1},
	{"unknown-imm-ah", FAULT(unknown_imm_ah), 1, 1},
	{"ignore-qkey", FAULT(ignore_qkey), 1, 1},
	{"qkey-status", FAULT(qkey_status), RING_OK, UINT8_MAX},
	{"cq-doorbell", FAULT(cq_doorbell), 1, 1},
};

static const struct limit {
	const char *name;
	size_t offset;
	uint32_t min, max;
} limits[] = {
	{"max-qp", ATTR(max_qp), 1, 32768},
	{"max-cq", ATTR(max_cq), 0, UINT16_MAX},
	{"max-pd", ATTR(max_pd), 0, UINT16_MAX},
	{"max-ah", ATTR(max_ah), 0, UINT16_MAX},
	{"max-mr", ATTR(max_mr), 0, 1 << SIM_MR_INDEX_BITS},
	{"max-mr-pages", ATTR(max_mr_pages), 0, UINT32_MAX},
	{"max-writable-pages", ATTR(max_writable_pages), 0, UINT32_MAX},
	{"max-uar", ATTR(max_uar), 0, UINT16_MAX},
	{"max-eq", ATTR(max_eq), 0, 32},
	{"max-sq-depth", ATTR(max_sq_depth), 1, 32768},
	{"min-sq-depth", ATTR(min_sq_depth), 0, 32768},
	{"max-rq-depth", ATTR(max_rq_depth), 1, 32768},
	{"max-cq-depth", ATTR(max_cq_depth), 1, 32768},
	{"max-send-sge", ATTR(max_send_sge), 1, RING_SEND_SGES},
	{"max-recv-sge", ATTR(max_recv_sge), 1, SIM_RECV_SGES},
	{"max-llq-size", ATTR(max_llq_size), 64, 4 << 20},
	{"max-tx-batch", ATTR(max_tx_batch), 0, UINT16_MAX},
	{"max-rdma-size", ATTR(max_rdma_size), 1, 1 << 30},
	{"inline-size", ATTR(inline_size), 0, RING_INLINE_64},
	{"inline-size-ex", ATTR(inline_size_ex), 0, RING_INLINE_128},
	{"mtu", ATTR(mtu), 256, UINT16_MAX - RING_UD_HEADER},
	{"link-speed", ATTR(link_speed_gbps), 0, UINT16_MAX},
};

static const struct capability {
	const char *name;
	uint32_t bit;
} capabilities[] = {
	{"rdma-read", SIM_CAP_RDMA_READ}, {"rdma-write", SIM_CAP_RDMA_WRITE},
	{"rnr-retry", SIM_CAP_RNR_RETRY}, {"unsolicited-write", SIM_CAP_UNSOLICITED_WRITE_RECV},
	{"counters", SIM_CAP_COUNTERS},	  {"64-bit-req-id", SIM_CAP_64_BIT_REQ_ID},
};

/* The devices that a fault applies to: one, or all. */
struct range {
	struct sim_device *first, *end;
};

static uint32_t
device_number(struct sim_fabric *fabric, struct sim_spec *spec, const char *key)
{
	uint32_t index;

	if (sim_spec_is(spec, key, "all"))
		return SIM_ANY;
	index = sim_spec_number(spec, key, SIM_ANY, SIM_MAX_DEVICES);
	if (index == SIM_ANY || index < fabric->device_count)
		return index;
	sim_spec_error(spec, "there is no device %u", index);
	return SIM_ANY;
}

/* Parses the last key of a fault: the range is empty if anything was wrong. */
static struct range
devices(struct sim_fabric *fabric, struct sim_spec *spec, const char *key)
{
	uint32_t index = device_number(fabric, spec, key);

	if (!sim_spec_done(spec))
		return (struct range){fabric->devices, fabric->devices};
	if (index == SIM_ANY)
		return (struct range){fabric->devices, fabric->devices + fabric->device_count};
	return (struct range){&fabric->devices[index], &fabric->devices[index + 1]};
}

static void
set_limit(struct sim_fabric *fabric, struct sim_spec *spec, const struct limit *limit)
{
	uint32_t value = sim_spec_required(spec, limit->min, limit->max);
	struct range range = devices(fabric, spec, "device");

	for (struct sim_device *dev = range.first; dev < range.end; dev++) {
		if (limit->offset == ATTR(max_qp) && dev->objects[SIM_OBJ_QP].count > 0)
			sim_spec_error(spec, "device %u has queue pairs", dev->index);
		else
			memcpy((char *)&dev->attr + limit->offset, &value, sizeof(value));
	}
}

static void
set_counter_max(struct sim_fabric *fabric, struct sim_spec *spec)
{
	uint64_t max = sim_spec_required(spec, 1, UINT64_MAX);
	struct range range = devices(fabric, spec, "device");

	for (struct sim_device *dev = range.first; dev < range.end; dev++)
		dev->attr.counter_max = max;
}

static void
set_max_counters(struct sim_fabric *fabric, struct sim_spec *spec)
{
	uint32_t count = sim_spec_required(spec, 0, UINT16_MAX);
	struct range range = devices(fabric, spec, "device");

	for (struct sim_device *dev = range.first; dev < range.end; dev++)
		dev->attr.max_counters = 2 * count;
}

static void
remove_capability(struct sim_fabric *fabric, struct sim_spec *spec)
{
	struct range range;
	uint32_t bit = 0;

	for (size_t i = 0; i < COUNT(capabilities); i++) {
		if (sim_spec_is(spec, NULL, capabilities[i].name))
			bit = capabilities[i].bit;
	}
	if (bit == 0)
		sim_spec_error(spec, "needs rdma-read, rdma-write, rnr-retry, unsolicited-write, "
				     "counters or 64-bit-req-id");
	range = devices(fabric, spec, "device");
	for (struct sim_device *dev = range.first; dev < range.end; dev++) {
		dev->attr.caps &= ~bit;
		if (bit == SIM_CAP_COUNTERS)
			dev->attr.max_counters = 0;
	}
}

static void
set_paused(struct sim_fabric *fabric, struct sim_spec *spec)
{
	struct range range = devices(fabric, spec, NULL);

	for (struct sim_device *dev = range.first; dev < range.end; dev++)
		dev->paused = strcmp(spec->name, "pause") == 0;
}

/* For faults that take a device, "all", or "none" to end them everywhere. */
static struct range
devices_or_none(struct sim_fabric *fabric, struct sim_spec *spec, bool *on)
{
	*on = !sim_spec_is(spec, NULL, "none");
	if (!*on)
		spec->items[0].value = NULL;
	return devices(fabric, spec, NULL);
}

static void
set_rnr(struct sim_fabric *fabric, struct sim_spec *spec)
{
	uint32_t qpn = sim_spec_number(spec, "qpn", SIM_ANY, UINT16_MAX);
	bool on;
	struct range range = devices_or_none(fabric, spec, &on);

	for (struct sim_device *dev = range.first; dev < range.end; dev++) {
		dev->rnr = on;
		dev->rnr_qpn = qpn;
	}
}

static void
set_ah_einval(struct sim_fabric *fabric, struct sim_spec *spec)
{
	bool on;
	struct range range = devices_or_none(fabric, spec, &on);

	for (struct sim_device *dev = range.first; dev < range.end; dev++)
		dev->refuses_ah = on;
}

static void
fail_qps(struct sim_fabric *fabric, struct sim_spec *spec)
{
	uint32_t qpn = sim_spec_number(spec, "qpn", SIM_ANY, UINT16_MAX);
	struct range range = devices(fabric, spec, NULL);
	bool found = false;

	for (struct sim_device *dev = range.first; dev < range.end; dev++) {
		for (uint32_t i = 0; i < dev->objects[SIM_OBJ_QP].end; i++) {
			struct sim_qp *qp = sim_object(dev, SIM_OBJ_QP, i);

			if (qp != NULL && (qpn == SIM_ANY || qpn == qp->qpn)) {
				sim_qp_fail(qp);
				found = true;
			}
		}
	}
	if (!found)
		sim_spec_error(spec, "no such queue pair");
}

static void
set_partition(struct sim_fabric *fabric, struct sim_spec *spec)
{
	const uint8_t cut = SIM_LINK_LOSES_REQUESTS | SIM_LINK_LOSES_REPLIES;
	uint32_t to = device_number(fabric, spec, "to");
	bool requests_only = sim_spec_flag(spec, "requests-only");
	bool one_way = sim_spec_flag(spec, "one-way") || requests_only;
	bool on;
	struct range range = devices_or_none(fabric, spec, &on);

	for (struct sim_device *dev = range.first; dev < range.end; dev++) {
		for (unsigned int peer = 0; peer < fabric->device_count; peer++) {
			if (!on) {
				dev->links[peer] &= ~cut;
			} else if (to == SIM_ANY ? peer != dev->index : peer == to) {
				dev->links[peer] |= requests_only ? SIM_LINK_LOSES_REQUESTS : cut;
				fabric->devices[peer].links[dev->index] |= one_way ? 0 : cut;
			}
		}
	}
	fabric->faults.links_changed = sim_clock();
}

static uint32_t
opcode_filter(struct sim_spec *spec)
{
	static const char *const names[] = {"send", "read", "write"};

	for (size_t opcode = 0; opcode < COUNT(names); opcode++) {
		if (sim_spec_is(spec, "op", names[opcode]))
			return opcode;
	}
	if (sim_spec_text(spec, "op") != NULL)
		sim_spec_error(spec, "op is send, read or write");
	return SIM_ANY;
}

static void
add_injection(struct sim_fabric *fabric, struct sim_spec *spec)
{
	struct sim_faults *faults = &fabric->faults;
	struct sim_injection rule = {0};
	unsigned int kept = 0;

	if (sim_spec_is(spec, NULL, "none")) {
		if (sim_spec_done(spec))
			faults->injection_count = 0;
		return;
	}
	rule.status = sim_spec_required(spec, 0, UINT8_MAX);
	rule.delivered = sim_spec_flag(spec, "delivered");
	rule.truncated = sim_spec_flag(spec, "truncated");
	rule.unreported = sim_spec_flag(spec, "unreported");
	rule.late_us = sim_spec_number(spec, "late", 0, UINT32_MAX);
	rule.skip = sim_spec_number(spec, "skip", 0, UINT64_MAX);
	rule.every = sim_spec_number(spec, "every", 0, UINT64_MAX);
	rule.one_in = sim_spec_number(spec, "one-in", 0, UINT32_MAX);
	rule.count = rule.every == 0 && rule.one_in == 0 ? 1 : UINT64_MAX;
	rule.count = sim_spec_number(spec, "count", rule.count, UINT64_MAX);
	rule.device = device_number(fabric, spec, "device");
	rule.to = device_number(fabric, spec, "to");
	rule.qpn = sim_spec_number(spec, "qpn", SIM_ANY, UINT16_MAX);
	rule.to_qpn = sim_spec_number(spec, "to-qpn", SIM_ANY, UINT16_MAX);
	rule.opcode = opcode_filter(spec);
	rule.imm = sim_spec_number(spec, "imm", SIM_ANY, 1);
	rule.imm_without = sim_spec_number(spec, "imm-without", 0, UINT32_MAX);
	rule.min_length = sim_spec_number(spec, "min-length", 0, UINT32_MAX);
	rule.max_length = sim_spec_number(spec, "max-length", UINT32_MAX, UINT32_MAX);
	for (unsigned int i = 0; i < faults->injection_count; i++) {
		if (faults->injections[i].count > 0)
			faults->injections[kept++] = faults->injections[i];
	}
	faults->injection_count = kept;
	if (kept == SIM_INJECTIONS)
		sim_spec_error(spec, "%d are pending already; inject=none ends them",
			       SIM_INJECTIONS);
	else if (sim_spec_done(spec))
		faults->injections[faults->injection_count++] = rule;
}

static bool
passes(uint32_t filter, uint32_t value)
{
	return filter == SIM_ANY || filter == value;
}

static bool
matches(const struct sim_injection *rule, const struct sim_qp *qp, const struct sim_op *op,
	const struct sim_device *peer)
{
	return passes(rule->device, qp->dev->index) && passes(rule->qpn, qp->qpn) &&
	       passes(rule->to, peer == NULL ? SIM_ANY : peer->index) &&
	       passes(rule->to_qpn, op->wqe.dest_qpn) && passes(rule->opcode, op->opcode) &&
	       passes(rule->imm, (op->wqe.ctrl1 & WQE1_IMM) != 0) &&
	       (op->wqe.imm & rule->imm_without) == 0 && op->length >= rule->min_length &&
	       op->length <= rule->max_length;
}

const struct sim_injection *
sim_find_injection(const struct sim_qp *qp, const struct sim_op *op, const struct sim_device *peer)
{
	struct sim_faults *faults = &qp->dev->fabric->faults;

	for (unsigned int i = 0; i < faults->injection_count; i++) {
		struct sim_injection *rule = &faults->injections[i];

		if (rule->count == 0 || !matches(rule, qp, op, peer) || ++rule->seen <= rule->skip)
			continue;
		if (rule->one_in != 0 && sim_random(qp->dev->fabric, rule->one_in) != 0)
			continue;
		if (rule->every == 0 || (rule->seen - rule->skip) % rule->every == 0) {
			rule->count--;
			faults->injected++;
			return rule;
		}
	}
	return NULL;
}

static const struct action {
	const char *name;
	void (*apply)(struct sim_fabric *fabric, struct sim_spec *spec);
} actions[] = {
	{"inject", add_injection},
	{"partition", set_partition},
	{"rnr", set_rnr},
	{"pause", set_paused},
	{"resume", set_paused},
	{"qp-error", fail_qps},
	{"ah-einval", set_ah_einval},
	{"counter-max", set_counter_max},
	{"max-counters", set_max_counters},
	{"without", remove_capability},
};

/* Returns whether the name is known. */
static bool
apply(struct sim_fabric *fabric, struct sim_spec *spec)
{
	for (const struct setting *s = settings; s < settings + COUNT(settings); s++) {
		if (strcmp(spec->name, s->name) == 0) {
			uint32_t value = sim_spec_number(spec, NULL, s->bare, s->max);

			if (sim_spec_done(spec))
				memcpy((char *)&fabric->faults + s->offset, &value, sizeof(value));
			return true;
		}
	}
	for (size_t i = 0; i < COUNT(limits); i++) {
		if (strcmp(spec->name, limits[i].name) == 0) {
			set_limit(fabric, spec, &limits[i]);
			return true;
		}
	}
	for (size_t i = 0; i < COUNT(actions); i++) {
		if (strcmp(spec->name, actions[i].name) == 0) {
			actions[i].apply(fabric, spec);
			return true;
		}
	}
	return false;
}

int
sim_fabric_fault(struct sim_fabric *fabric, const char *fault, FILE *why)
{
	struct sim_spec spec;

	if (!sim_spec_parse(&spec, fault, why))
		return -EINVAL;
	if (!apply(fabric, &spec))
		return -ENOENT;
	fabric->busy = true;
	return spec.failed ? -EINVAL : 0;
}
