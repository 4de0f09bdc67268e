/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The control socket: one fault or query for each connection. */

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "kernel.h"

struct filter {
	const struct uv_device *dev;
	uint64_t pid, qpn;
};

struct census {
	uint64_t objects[SIM_OBJ_KINDS];
	uint64_t pinned_pages;
	struct sim_qp_activity activity;
};

/* A process that has just died has no objects, though the loop has yet to hear of it. */
static void
reap_contexts(void)
{
	struct uv_context *next = LIST_FIRST(&kernel.contexts);

	while (next != NULL) {
		struct uv_context *context = next;
		struct pollfd socket = {.fd = context->requests.fd};

		next = LIST_NEXT(context, link);
		if (poll(&socket, 1, 0) == 1)
			context->requests.ready(&context->requests);
	}
}

static void
describe(const struct uv_context *context, const struct uv_object *object, FILE *out)
{
	struct sim_qp_attr attr;

	fprintf(out, "%s device=%u pid=%d id=%u", uv_kind_names[object->kind], context->dev->index,
		object->owner->pid, object->id);
	if (object->kind == SIM_OBJ_MR)
		fprintf(out, " addr=%#" PRIx64 " length=%" PRIu64 " rkey=%u", object->mr.iova,
			object->mr.length, object->mr.rkey);
	if (object->kind == SIM_OBJ_CQ)
		fprintf(out, " depth=%u", object->cq.depth);
	if (object->kind == SIM_OBJ_QP && sim_query_qp(context->dev->sim, object->id, &attr) == 0) {
		const struct sim_qp_activity *activity =
			sim_qp_activity(context->dev->sim, object->id);

		fprintf(out, " qpn=%u qkey=%u state=%u rnr_retry=%u sl=%u sq_depth=%u rq_depth=%u",
			object->qp.qpn, attr.qkey, attr.state, attr.rnr_retry, object->qp.sl,
			object->qp.cap.max_send_wr, object->qp.cap.max_recv_wr);
		fprintf(out, " sends_posted=%" PRIu64 " recvs_completed=%" PRIu64,
			activity->sends_posted, activity->recvs_completed);
	}
	fputc('\n', out);
}

static void
add_activity(struct sim_qp_activity *sum, const struct sim_qp_activity *qp)
{
	sum->sends_posted += qp->sends_posted;
	sum->sends_completed += qp->sends_completed;
	sum->recvs_completed += qp->recvs_completed;
	sum->sends_inline += qp->sends_inline;
	sum->sends_hinted += qp->sends_hinted;
	sum->sends_low_latency += qp->sends_low_latency;
	sum->sq_doorbells += qp->sq_doorbells;
	sum->rq_doorbells += qp->rq_doorbells;
	sum->refusals += qp->refusals;
}

static void
count_context(const struct uv_context *context, const struct filter *filter, struct census *census,
	      FILE *list)
{
	if (filter->pid == SIM_ANY || filter->pid == (uint64_t)context->opener)
		census->objects[SIM_OBJ_UAR] += context->has_uar;
	for (uint32_t handle = 0; handle < context->objects.end; handle++) {
		const struct uv_object *object = sim_table_get(&context->objects, handle);

		if (object == NULL ||
		    (filter->pid != SIM_ANY && filter->pid != (uint64_t)object->owner->pid) ||
		    (filter->qpn != SIM_ANY &&
		     (object->kind != SIM_OBJ_QP || filter->qpn != object->qp.qpn)))
			continue;
		census->objects[object->kind]++;
		census->pinned_pages += object->pinned_pages;
		if (object->kind == SIM_OBJ_QP)
			add_activity(&census->activity,
				     sim_qp_activity(context->dev->sim, object->id));
		if (list != NULL)
			describe(context, object, list);
	}
}

static struct census
take_census(struct sim_spec *spec, FILE *list)
{
	struct filter filter = {
		.dev = uv_named_device(spec, "device"),
		.pid = sim_spec_number(spec, "pid", SIM_ANY, INT32_MAX),
		.qpn = sim_spec_number(spec, "qpn", SIM_ANY, UINT16_MAX),
	};
	struct census census = {0};
	const struct uv_context *context;

	if (!sim_spec_done(spec))
		return census;
	reap_contexts();
	LIST_FOREACH(context, &kernel.contexts, link) {
		if (filter.dev == NULL || filter.dev == context->dev)
			count_context(context, &filter, &census, list);
	}
	return census;
}

static void
query_objects(struct sim_spec *spec, FILE *out)
{
	struct census census = take_census(spec, NULL);
	uint64_t total = 0;

	if (spec->failed)
		return;
	for (unsigned int kind = 0; kind < SIM_OBJ_KINDS; kind++) {
		fprintf(out, "%s=%" PRIu64 " ", uv_kind_names[kind], census.objects[kind]);
		total += census.objects[kind];
	}
	fprintf(out, "total=%" PRIu64 " pinned_bytes=%" PRIu64 "\n", total,
		census.pinned_pages * kernel.page_size);
}

static void
query_list(struct sim_spec *spec, FILE *out)
{
	take_census(spec, out);
}

static void
query_activity(struct sim_spec *spec, FILE *out)
{
	struct sim_qp_activity sum = take_census(spec, NULL).activity;

	if (!spec->failed)
		fprintf(out,
			"sends_posted=%" PRIu64 " sends_completed=%" PRIu64
			" recvs_completed=%" PRIu64 " sq_doorbells=%" PRIu64
			" rq_doorbells=%" PRIu64 " sends_inline=%" PRIu64 " sends_hinted=%" PRIu64
			" sends_low_latency=%" PRIu64 " refusals=%" PRIu64 "\n",
			sum.sends_posted, sum.sends_completed, sum.recvs_completed,
			sum.sq_doorbells, sum.rq_doorbells, sum.sends_inline, sum.sends_hinted,
			sum.sends_low_latency, sum.refusals);
}

static void
print_counter(void *out, const char *name, uint64_t value)
{
	fprintf(out, "%s=%" PRIu64 "\n", name, value);
}

static void
query_stats(struct sim_spec *spec, FILE *out)
{
	const struct uv_device *dev = uv_required_device(spec);

	if (dev != NULL)
		uv_counters_peek(dev, print_counter, out);
}

static void
query_status(struct sim_spec *spec, FILE *out)
{
	if (sim_spec_done(spec))
		fprintf(out,
			"violations=%u injected=%" PRIu64 " commands=%" PRIu64
			" commands_failed=%" PRIu64 " delayed=%u\n",
			sim_fabric_reports(kernel.fabric), sim_fabric_injected(kernel.fabric),
			kernel.faults.command.seen, kernel.faults.command.failed, uv_delay_count());
}

static void
describe_ring(const char *name, const struct sim_ring_state *state, uint64_t ring,
	      uint64_t doorbell_page, FILE *out)
{
	fprintf(out, " %s=%" PRIu64 ",%" PRIu64 ",%u,%u,%u", name, ring,
		doorbell_page + UV_DOORBELL_OFFSET, state->entries, state->entry_size,
		state->position);
}

static void
describe_loan(const struct uv_context *context, const struct uv_object *qp,
	      const struct sim_loan *loan, FILE *out)
{
	const struct uv_area *area = &qp->area;

	fprintf(out, "memory=/proc/%d/fd/%d qpn=%u ah=%u", getpid(), context->memory, qp->qp.qpn,
		loan->own_ah);
	describe_ring("sq", &loan->sq, uv_area_key(area, UV_PART_RING) + UV_SQ_RING_OFFSET,
		      uv_area_key(area, UV_PART_DOORBELL), out);
	describe_ring("rq", &loan->rq, uv_area_key(area, UV_PART_RQ_RING),
		      uv_area_key(area, UV_PART_RQ_DOORBELL), out);
	for (unsigned int i = 0; i < 2; i++) {
		area = &qp->uses[1 + i]->area;
		describe_ring(
			i == 0 ? "send_cq" : "recv_cq", i == 0 ? &loan->send_cq : &loan->recv_cq,
			uv_area_key(area, UV_PART_RING), uv_area_key(area, UV_PART_DOORBELL), out);
	}
	fputc('\n', out);
}

static void
lend_object(struct sim_spec *spec, const struct uv_context *context, const struct uv_object *object,
	    FILE *out)
{
	struct sim_loan loan;
	int ret;

	if (object->kind == SIM_OBJ_MR && object->mr.iova != object->mr.addr)
		fprintf(out, "region=%u,%" PRIu64 ",%" PRIu64 "\n", object->id, object->mr.iova,
			object->mr.addr);
	if (object->kind != SIM_OBJ_QP)
		return;
	ret = sim_lend_qp(context->dev->sim, object->id, &loan);
	if (ret == 0)
		describe_loan(context, object, &loan, out);
	else if (ret == -EBUSY)
		sim_spec_error(spec, "QP %u has requests under way", object->qp.qpn);
}

/*
 * The adapter stops serving a process's queue pairs for good, except those that have a completion
 * channel or sub-CQs, or are trapped. One line for each gives the memory file of its rings, its
 * qpn, the ah of its own device, and for sq, rq, send_cq and recv_cq: the offsets of ring and
 * doorbell, entries, entry size and position. A region line gives the lkey, device address and host
 * address of each region in which the two differ.
 */
static void
query_lend(struct sim_spec *spec, FILE *out)
{
	pid_t pid = sim_spec_required(spec, 1, INT32_MAX);
	const struct uv_context *context;

	if (!sim_spec_done(spec))
		return;
	LIST_FOREACH(context, &kernel.contexts, link) {
		for (uint32_t handle = 0; handle < context->objects.end; handle++) {
			const struct uv_object *object = sim_table_get(&context->objects, handle);

			if (object != NULL && object->owner->pid == pid)
				lend_object(spec, context, object, out);
		}
	}
}

/* For the preloaded library. */
static void
query_counter_file(struct sim_spec *spec, FILE *out)
{
	if (!uv_counter_read(sim_spec_required(spec, 0, UINT64_MAX), out))
		sim_spec_error(spec, "unreadable");
}

/*
 * From the preloaded library, after the call. By then another thread may have mapped and
 * registered the same addresses, so regions newer than the call are spared.
 */
static void
note_unmapping(struct sim_spec *spec, pid_t pid)
{
	uint64_t start = sim_spec_required(spec, 0, INT64_MAX);
	uint64_t end = start + sim_spec_number(spec, "length", 0, INT64_MAX);
	uint64_t began = sim_spec_number(spec, "began", UINT64_MAX, UINT64_MAX);
	const struct uv_context *context;

	LIST_FOREACH(context, &kernel.contexts, link) {
		for (uint32_t handle = 0; handle < context->objects.end; handle++) {
			const struct uv_object *mr = sim_table_get(&context->objects, handle);

			if (mr != NULL && mr->kind == SIM_OBJ_MR && mr->owner->pid == pid &&
			    mr->mr.registered_at <= began && start < mr->mr.addr + mr->mr.length &&
			    end > mr->mr.addr)
				sim_mr_unmapped(context->dev->sim, mr->id, start, end);
		}
	}
}

static pid_t
peer_of(int fd)
{
	socklen_t length = sizeof(struct ucred);
	struct ucred peer;

	return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 ? peer.pid : -1;
}

static bool
execute(const char *command, int fd, FILE *out)
{
	static const struct {
		const char *name;
		void (*answer)(struct sim_spec *spec, FILE *out);
	} queries[] = {
		{"objects", query_objects},   {"list", query_list},
		{"activity", query_activity}, {"stats", query_stats},
		{"status", query_status},     {"counter-file", query_counter_file},
		{"lend", query_lend},
	};
	struct sim_spec spec;

	/* What was posted before the command is not subject to it. */
	sim_fabric_poll(kernel.fabric);
	if (!sim_spec_parse(&spec, command, out))
		return false;
	if (strcmp(spec.name, "unmapped") == 0) {
		note_unmapping(&spec, peer_of(fd));
		return !spec.failed;
	}
	for (size_t i = 0; i < COUNT(queries); i++) {
		if (strcmp(queries[i].name, spec.name) == 0) {
			queries[i].answer(&spec, out);
			return !spec.failed;
		}
	}
	return uv_fault(command, out);
}

static void
serve(struct uv_watch *watch)
{
	struct timeval patience = {.tv_sec = 1};
	char command[512] = "";
	char *reply = NULL;
	size_t size;
	FILE *out = recv(watch->fd, command, sizeof(command) - 1, 0) > 0 ?
			    open_memstream(&reply, &size) :
			    NULL;

	if (out != NULL) {
		bool done;

		command[strcspn(command, "\n")] = '\0';
		fputc('-', out);
		done = execute(command, watch->fd, out);
		if (fclose(out) == 0) {
			reply[0] = done ? '+' : '-';
			setsockopt(watch->fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
			if (!uv_delay_answer(watch->fd, reply, size, -1))
				send(watch->fd, reply, size, MSG_NOSIGNAL);
		}
		free(reply);
	}
	uv_hang_up(watch);
}

static void
accept_client(struct uv_watch *listener)
{
	uv_accept(listener, serve);
}

bool
uv_control_listen(void)
{
	return uv_listen(&kernel.control, UV_CONTROL_PATH, SOCK_STREAM, accept_client);
}
