/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "probe.h"

#include <arpa/inet.h>

#include "common/payload.h"

/* As in a chain whose first mbuf holds only a header. */
#define FIRST_SEND_BUFFER RTE_ETHER_HDR_LEN

/* A check's own conclusion would overwrite failure(). */
static void
note_failure(struct probe *probe, bool has_failed)
{
	if (has_failed && probe->why_failed == NULL)
		probe->why_failed = json_string(failure());
	probe->has_failed |= has_failed;
}

/* Takes over the reference to arguments. */
static void
direct_target(struct probe *probe, const char *step, json_t *arguments)
{
	json_t *reply = NULL;

	json_object_set_new(arguments, "step", json_string(step));
	if (!probe->has_failed)
		reply = probe->session != NULL ?
				session_call(probe->session, "probe", json_incref(arguments)) :
				probe_target_serve(&probe->local_target, probe->target_port,
						   arguments);
	json_decref(arguments);
	json_decref(probe->state);
	probe->state = reply;
	note_failure(probe, reply == NULL);
}

void
probe_open(struct probe *probe, const struct options *options, const struct port *port,
	   struct session *session, const struct port *target_port)
{
	*probe = (struct probe){
		.options = options, .port = port, .session = session, .target_port = target_port};
	probe->end = probe_end_open(port);
	note_failure(probe, probe->end == NULL);
	if (probe->has_failed)
		return;
	direct_target(probe, "open", json_pack("{so}", "sender", probe_end_describe(probe->end)));
	probe->target = json_incref(probe->state);
	probe->qkey = object_integer(probe->target, "qkey");
	note_failure(probe, probe->has_failed || probe_end_connect(probe->end, probe->target) < 0);
}

void
probe_close(struct probe *probe)
{
	/* The sender goes first, so that nothing is retried toward a target that has gone. */
	probe_end_close(probe->end);
	direct_target(probe, "close", json_object());
	probe_target_close(&probe->local_target);
	json_decref(probe->why_failed);
	json_decref(probe->target);
	json_decref(probe->state);
}

void
probe_aim_at(struct probe *probe, const struct probe *other)
{
	if (probe->has_failed || other->has_failed)
		return;
	json_decref(probe->target);
	probe->target = json_incref(other->target);
	probe->qkey = other->qkey;
	note_failure(probe, probe_end_connect(probe->end, probe->target) < 0);
}

void
probe_close_other(struct probe *probe, struct probe *other)
{
	if (other->has_failed && !probe->has_failed) {
		probe->why_failed = json_incref(other->why_failed);
		probe->has_failed = true;
	}
	probe_close(other);
}

void
probe_stop_retrying(struct probe *probe)
{
	note_failure(probe, probe_qp_stop_retrying(probe->end, &probe->end->qps[0]) < 0);
}

bool
probe_spans_devices(const struct probe *probe)
{
	json_t *own = probe_end_describe(probe->end);
	bool is_same =
		json_equal(json_object_get(own, "gid"), json_object_get(probe->target, "gid"));

	json_decref(own);
	return !is_same;
}

bool
probe_has(const struct probe *probe, uint32_t caps)
{
	return (probe->end->caps & object_integer(probe->target, "caps") & caps) == caps;
}

void
probe_post_receives(struct probe *probe, unsigned int qp, unsigned int count)
{
	direct_target(probe, "receive",
		      json_pack("{si si si sb}", "qp", qp, "count", count, "length", probe->length,
				"split", probe->split_receives));
}

void
probe_destroy_target(struct probe *probe, unsigned int qp)
{
	direct_target(probe, "destroy", json_pack("{si}", "qp", qp));
}

void
probe_destroy_sender(struct probe *probe, unsigned int qp)
{
	note_failure(probe, probe_qp_destroy(&probe->end->qps[qp]) < 0);
}

bool
probe_target_holds(struct probe *probe, uint64_t key)
{
	direct_target(probe, "check", json_pack("{sI}", "key", (json_int_t)key));
	return json_is_true(json_object_get(probe->state, "intact"));
}

/* NULL after a failure. */
static struct ibv_qp_ex *
start_request(struct probe *probe, unsigned int from)
{
	int slot = probe->has_failed ? -1 : probe_qp_take_slot(&probe->end->qps[from]);
	struct ibv_qp_ex *qp;

	note_failure(probe, slot < 0);
	if (probe->has_failed)
		return NULL;
	qp = ibv_qp_to_qp_ex(probe->end->qps[from].verbs);
	ibv_wr_start(qp);
	probe->numbers[from][slot] = probe->posted;
	qp->wr_id = slot;
	qp->wr_flags = IBV_SEND_SIGNALED;
	return qp;
}

static void
finish_request(struct probe *probe, struct ibv_qp_ex *qp, unsigned int to)
{
	uint32_t qpn =
		json_integer_value(json_array_get(json_object_get(probe->target, "qpns"), to));
	int ret;

	ibv_wr_set_ud_addr(qp, probe->end->ah, qpn, probe->qkey);
	ret = ibv_wr_complete(qp);
	if (ret != 0)
		failure_set("libefa refuses a request: %s", strerror(ret));
	note_failure(probe, ret != 0);
	probe->posted++;
}

static void
set_payload(const struct probe *probe, struct ibv_qp_ex *qp, unsigned int from)
{
	const struct probe_end *end = probe->end;
	uint8_t *data = end->memory->slots[from][qp->wr_id],
		*head = end->memory->extras[from][qp->wr_id];
	const struct ibv_sge buffers[] = {
		{(uintptr_t)head, FIRST_SEND_BUFFER, end->extras->lkey},
		{(uintptr_t)data + FIRST_SEND_BUFFER, probe->length - FIRST_SEND_BUFFER,
		 end->slots->lkey},
	};

	payload_fill(data, probe->length, payload_key(0, 0, probe->posted));
	memcpy(head, data, FIRST_SEND_BUFFER);
	if (probe->inline_sends)
		ibv_wr_set_inline_data(qp, data, probe->length);
	else if (probe->split_sends)
		ibv_wr_set_sge_list(qp, RTE_DIM(buffers), buffers);
	else
		ibv_wr_set_sge(qp, end->slots->lkey, (uintptr_t)data, probe->length);
}

void
probe_send(struct probe *probe, unsigned int from, unsigned int to, unsigned int count)
{
	struct ibv_qp_ex *qp;

	while (count-- > 0 && (qp = start_request(probe, from)) != NULL) {
		ibv_wr_send_imm(qp, htonl(probe->posted));
		set_payload(probe, qp, from);
		finish_request(probe, qp, to);
	}
}

void
probe_rdma(struct probe *probe, enum op op, uint64_t remote_offset)
{
	struct ibv_qp_ex *qp = start_request(probe, 0);
	uint32_t rkey = object_integer(probe->target, "rkey");
	uint64_t address = PROBE_REGION_ADDRESS + remote_offset;

	if (qp == NULL)
		return;
	if (op == OP_READ)
		ibv_wr_rdma_read(qp, rkey, address);
	else if (op == OP_WRITE)
		ibv_wr_rdma_write(qp, rkey, address);
	else
		ibv_wr_rdma_write_imm(qp, rkey, address, htonl(probe->posted));
	ibv_wr_set_sge(qp, probe->end->region->lkey, PROBE_REGION_ADDRESS, probe->length);
	finish_request(probe, qp, 0);
}

static void
take_completions(struct probe *probe)
{
	struct ibv_wc completion;

	for (unsigned int id = 0; id < PROBE_QPS; id++)
		while (probe_qp_poll(&probe->end->qps[id], &completion)) {
			probe->completed++;
			probe->last_completed = probe->numbers[id][completion.wr_id];
			if (completion.status == IBV_WC_SUCCESS)
				continue;
			probe->errors++;
			probe->last_error = completion.vendor_err;
		}
}

static bool
await_completions(struct probe *probe, uint32_t count, uint64_t timeout_ms)
{
	uint64_t deadline = rte_rdtsc() + ticks_from_ms(timeout_ms);

	for (bool is_last_look = false; !is_last_look && !probe->has_failed;
	     idle(probe->options->idle)) {
		is_last_look = rte_rdtsc() >= deadline;
		take_completions(probe);
		if (probe->completed >= count)
			return true;
	}
	return false;
}

bool
probe_await_completions(struct probe *probe, uint32_t count)
{
	return await_completions(probe, count, probe->options->loss_timeout_ms);
}

void
probe_pause(struct probe *probe, uint64_t ms)
{
	rte_delay_us_sleep(ms * 1000);
	await_completions(probe, 0, 0);
}

bool
probe_await_arrivals(struct probe *probe, uint32_t count, uint64_t timeout_ms)
{
	uint64_t deadline = rte_rdtsc() + ticks_from_ms(timeout_ms);

	for (bool is_last_look = false; !is_last_look && !probe->has_failed;
	     idle(probe->options->idle)) {
		is_last_look = rte_rdtsc() >= deadline;
		direct_target(probe, "poll", json_object());
		if (probe_count(probe, "received") >= count)
			return true;
	}
	return false;
}
