/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "probe_target.h"

#include <arpa/inet.h>

#include <infiniband/efadv.h>

#include "common/payload.h"
#include "common/probe_end.h"

void
probe_target_close(struct probe_target *target)
{
	probe_end_close(target->end);
	memset(target, 0, sizeof(*target));
}

static json_t *
open_target(struct probe_target *target, const struct port *port, const json_t *sender)
{
	probe_target_close(target);
	if (!port->is_efa) {
		failure_set("%s is no EFA port", port->name);
		return NULL;
	}
	target->end = probe_end_open(port);
	if (target->end == NULL || probe_end_connect(target->end, sender) < 0) {
		probe_target_close(target);
		return NULL;
	}
	for (unsigned int i = 0; i < PROBE_QPS; i++)
		target->sender_qpns[i] =
			json_integer_value(json_array_get(json_object_get(sender, "qpns"), i));
	payload_fill(target->end->memory->region, PROBE_REGION_SIZE, 1);
	return probe_end_describe(target->end);
}

static int
post_receive(const struct probe_target *target, unsigned int id)
{
	struct probe_end *end = target->end;
	int slot = probe_qp_take_slot(&end->qps[id]);
	struct ibv_sge buffers[2];
	struct ibv_recv_wr request = {.wr_id = slot,
				      .sg_list = buffers,
				      .num_sge = target->split ? 2 : 1},
			   *bad;

	if (slot < 0)
		return -1;
	memset(end->memory->slots[id][slot], 0, PROBE_SLOT_SIZE);
	buffers[0] = (struct ibv_sge){(uintptr_t)end->memory->slots[id][slot],
				      target->split ? PROBE_SPLIT_AT : PROBE_SLOT_SIZE,
				      end->slots->lkey};
	buffers[1] = (struct ibv_sge){(uintptr_t)end->memory->extras[id][slot], PROBE_EXTRA_SIZE,
				      end->extras->lkey};
	return ibv_post_recv(end->qps[id].verbs, &request, &bad) == 0 ?
		       0 :
		       fail("cannot post a receive");
}

static int
post_receives(struct probe_target *target, unsigned int id, const json_t *request)
{
	target->length = RTE_MIN(object_integer(request, "length"), (uint64_t)PROBE_SLOT_SIZE);
	target->split = json_is_true(json_object_get(request, "split"));
	for (uint64_t i = 0; i < object_integer(request, "count"); i++)
		if (post_receive(target, id) < 0)
			return -1;
	return 0;
}

static void
take_completion(struct probe_target *target, unsigned int id, const struct ibv_wc *completion)
{
	struct probe_memory *memory = target->end->memory;
	uint8_t *data = memory->slots[id][completion->wr_id];
	uint32_t seq = ntohl(completion->imm_data);
	struct efadv_ah_attr sender = {0};

	if (completion->status != IBV_WC_SUCCESS) {
		target->errors++;
		return;
	}
	efadv_query_ah(target->end->ah, &sender, sizeof(sender));
	target->strangers +=
		completion->slid != sender.ahn || (completion->src_qp != target->sender_qpns[0] &&
						   completion->src_qp != target->sender_qpns[1]);
	if (target->split)
		memcpy(data + PROBE_SPLIT_AT, memory->extras[id][completion->wr_id],
		       PROBE_EXTRA_SIZE);
	tracker_add(&target->tracker, seq, &target->tally);
	tally_verdict(&target->tally,
		      completion->byte_len == target->length &&
			      (completion->opcode != IBV_WC_RECV ||
			       payload_intact(data, target->length, payload_key(0, 0, seq))));
}

static void
take_completions(struct probe_target *target)
{
	struct ibv_wc completion;

	for (unsigned int id = 0; id < PROBE_QPS; id++)
		while (probe_qp_poll(&target->end->qps[id], &completion))
			take_completion(target, id, &completion);
}

static bool
is_touched(const struct probe_end *end)
{
	for (unsigned int id = 0; id < PROBE_QPS; id++)
		for (unsigned int slot = 0; slot < PROBE_DEPTH; slot++)
			if ((end->qps[id].busy_slots >> slot & 1) &&
			    end->memory->slots[id][slot][0] != 0)
				return true;
	return false;
}

/* The end first: it is the likeliest to be late, and reading the rest would give it time. */
static bool
region_holds(const struct probe_end *end, uint64_t key)
{
	const size_t last = PROBE_REGION_SIZE - sizeof(key);

	return payload_intact(end->memory->region + last, sizeof(key),
			      key + last / sizeof(key) * PAYLOAD_STEP) &&
	       payload_intact(end->memory->region, PROBE_REGION_SIZE, key);
}

json_t *
probe_target_serve(struct probe_target *target, const struct port *port, const json_t *request)
{
	const char *step = object_text(request, "step") != NULL ? object_text(request, "step") : "";
	uint64_t id = object_integer(request, "qp");
	bool intact = false;
	json_t *state;
	int ret = 0;

	if (strcmp(step, "open") == 0)
		return open_target(target, port, json_object_get(request, "sender"));
	if (strcmp(step, "close") == 0) {
		probe_target_close(target);
		return json_object();
	}
	if (target->end == NULL || id >= PROBE_QPS)
		ret = fail("the probe has no such queue pair");
	else if (strcmp(step, "check") == 0)
		intact = region_holds(target->end, object_integer(request, "key"));
	else if (strcmp(step, "receive") == 0)
		ret = post_receives(target, id, request);
	else if (strcmp(step, "poll") == 0)
		take_completions(target);
	else if (strcmp(step, "destroy") == 0)
		ret = probe_qp_destroy(&target->end->qps[id]);
	else
		ret = fail("a probe has no step '%s'", step);
	if (ret < 0)
		return NULL;
	state = tally_to_json(&target->tally);
	object_merge(state, json_pack("{si si sb sb}", "errors", target->errors, "strangers",
				      target->strangers, "touched", is_touched(target->end),
				      "intact", intact));
	return state;
}
