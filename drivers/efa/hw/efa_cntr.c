/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Creating and attaching the device's counters, and their self-test. */

#include <stdlib.h>

#include <rte_cycles.h>
#include <rte_errno.h>

#include "common/efa_log.h"
#include "common/efa_time.h"
#include "efa_cntr.h"
#include "efa_mr.h"
#include "efa_ring.h"
#include "efa_verbs.h"

#define SELF_TEST_TIMEOUT_MS 1000
#define SELF_TEST_DEPTH 32
#define SELF_TEST_MESSAGE_SIZE 8

struct efa_cntr {
	struct efa_adapter *hw;
	struct ibv_comp_cntr *verbs;
};

#ifdef HAVE_EFADV_COMP_CNTR

void
efa_cntr_query(struct efa_adapter *hw)
{
	const struct efa_optional_verbs *verbs = efa_optional_verbs();
	const uint32_t all_ops = (1u << EFA_OP_COUNT) - 1;
	struct ibv_comp_cntr_caps caps = {0};

	if (!verbs->has_cntrs || verbs->query_cntr_caps(hw->context, &caps, sizeof(caps)) != 0)
		return;
	/* Readers widen the value with a mask. */
	if (caps.max_counters == 0 || (caps.max_value & (caps.max_value + 1)) != 0 ||
	    (caps.supported_qp_attach_ops & all_ops) != all_ops)
		return;
	hw->attr.cntr_max = caps.max_value;
	hw->attr.max_cntrs = caps.max_counters;
}

int
efa_cntr_create(struct efa_adapter *hw, uint64_t *successes, uint64_t *errors,
		struct efa_cntr **cntr)
{
	struct ibv_comp_cntr_init_attr attr = {.type = IBV_COMP_CNTR_TYPE_WRS};
	struct efadv_comp_cntr_init_attr efa_attr = {
		.flags = EFADV_COMP_CNTR_INIT_WITH_COMP_EXTERNAL_MEM |
			 EFADV_COMP_CNTR_INIT_WITH_ERR_EXTERNAL_MEM,
		.comp_cntr_ext_mem = {.ptr = (void *)successes, .type = EFADV_MEMORY_LOCATION_VA},
		.err_cntr_ext_mem = {.ptr = (void *)errors, .type = EFADV_MEMORY_LOCATION_VA},
	};
	struct efa_cntr *created;
	int ret;

	if (hw->attr.cntr_max == 0)
		return -ENOTSUP;
	created = malloc(sizeof(*created));
	if (created == NULL)
		return -ENOMEM;
	created->hw = hw;
	created->verbs =
		efa_optional_verbs()->create_cntr(hw->context, &attr, &efa_attr, sizeof(efa_attr));
	if (created->verbs == NULL) {
		ret = efa_verbs_errno();
		free(created);
		return ret;
	}
	*cntr = created;
	return 0;
}

void
efa_cntr_destroy(struct efa_cntr *cntr)
{
	EFA_DESTROY(cntr->hw, efa_optional_verbs()->destroy_cntr, cntr->verbs,
		    "a completion counter");
	free(cntr);
}

int
efa_cntr_attach(struct efa_cntr *cntr, struct ibv_qp *qp, uint32_t ops)
{
	struct ibv_qp_attach_comp_cntr_attr attr = {.op_mask = ops};

	return -efa_optional_verbs()->attach_cntr(qp, cntr->verbs, &attr);
}

#else /* No counter can be created, so none is destroyed or attached. */

int
efa_cntr_create(struct efa_adapter *hw __rte_unused, uint64_t *successes __rte_unused,
		uint64_t *errors __rte_unused, struct efa_cntr **cntr __rte_unused)
{
	return -ENOTSUP;
}

void
efa_cntr_destroy(struct efa_cntr *cntr __rte_unused)
{
}

int
efa_cntr_attach(struct efa_cntr *cntr __rte_unused, struct ibv_qp *qp __rte_unused,
		uint32_t ops __rte_unused)
{
	return -ENOTSUP;
}

#endif

struct self_test_memory {
	uint64_t successes;
	uint64_t errors;
	uint8_t message[SELF_TEST_MESSAGE_SIZE];
	uint8_t inbox[SELF_TEST_MESSAGE_SIZE];
};

/* Whether one send and its receive make the count two. */
static bool
efa_cntr_loopback_is_counted(struct efa_qp *qp, const struct efa_ah *ah,
			     const struct efa_buffer *buffer, struct efa_cntr_test_traffic *traffic)
{
	struct self_test_memory *memory = buffer->data;
	uint64_t deadline = efa_now_ms() + SELF_TEST_TIMEOUT_MS;
	uint32_t lkey = buffer->mr.lkey;

	efa_rq_push(&qp->rq, (uintptr_t)memory->inbox,
		    efa_rx_desc_control(0, sizeof(memory->inbox), lkey, EFA_RX_DESC_ONLY));
	efa_rq_ring_doorbell(qp);
	efa_sq_begin();
	efa_sq_push(qp, efa_wqe_ctrl(EFA_WQE_SEND, qp->qpn, 1),
		    (uint64_t)efa_ah_handle(ah, false) << EFA_WQE_AH_SHIFT, qp->qkey,
		    efa_sge_make((uintptr_t)memory->message, sizeof(memory->message), lkey),
		    (struct efa_sge){0});
	efa_sq_end(qp);

	traffic->size = sizeof(memory->message);
	for (bool last_look = false; !last_look; rte_delay_us_sleep(100)) {
		last_look = efa_now_ms() >= deadline;
		efa_cq_refresh(qp);
		for (; efa_cq_ready(&qp->cq, 1) != 0; efa_cq_consume(&qp->cq, 1)) {
			if (efa_cqe_status(qp->cq.next->ctrl) != EFA_STATUS_OK)
				return false;
			if ((qp->cq.next->ctrl & EFA_CQE_SEND_QUEUE) != 0)
				traffic->sent++;
			else
				traffic->received++;
		}
		if (traffic->sent + traffic->received == 2 && EFA_LOAD(&memory->successes) == 2)
			return EFA_LOAD(&memory->errors) == 0;
	}
	return false;
}

/* 1 if it passes and 0 if it fails; a negative errno if it could not be run. */
static int
efa_cntr_run_self_test(struct efa_adapter *hw, struct efa_cntr_test_traffic *traffic)
{
	struct efa_qp_conf conf = {
		.send_depth = SELF_TEST_DEPTH,
		.recv_depth = SELF_TEST_DEPTH,
		.recv_sge = 1,
		.rnr_retry = EFA_RNR_RETRY_FOREVER,
	};
	struct self_test_memory *memory;
	struct efa_buffer buffer;
	struct efa_ah *ah;
	struct efa_qp qp;
	int ret;

	ret = efa_buffer_alloc(&buffer, hw, sizeof(*memory));
	if (ret != 0)
		return ret;
	memory = buffer.data;
	ret = efa_cntr_create(hw, &memory->successes, &memory->errors, &conf.cntrs[0]);
	if (ret != 0)
		goto free_buffer;
	conf.cntrs[1] = conf.cntrs[0];
	ret = efa_ah_get(hw, hw->attr.gid, &ah);
	if (ret != 0)
		goto destroy_cntr;
	ret = efa_qp_create(&qp, hw, &conf);
	if (ret == 0) {
		ret = efa_cntr_loopback_is_counted(&qp, ah, &buffer, traffic);
		efa_qp_destroy(&qp);
	}
	efa_ah_put(ah);
	efa_ah_destroy_all(hw);
destroy_cntr:
	efa_cntr_destroy(conf.cntrs[0]);
free_buffer:
	efa_buffer_free(&buffer, hw);
	return ret;
}

void
efa_cntr_disable(struct efa_adapter *hw)
{
	hw->attr.cntr_max = 0;
	hw->attr.max_cntrs = 0;
}

void
efa_cntr_self_test(struct efa_adapter *hw, struct efa_cntr_test_traffic *traffic)
{
	int ret;

	if (hw->attr.cntr_max == 0)
		return;
	ret = efa_cntr_run_self_test(hw, traffic);
	if (ret == 1)
		return;
	EFA_LOG(WARNING, hw->port_name,
		"the completion counters of %s failed their self-test (%s); counting in software",
		hw->attr.ibdev, ret < 0 ? rte_strerror(-ret) : "a message was not counted");
	hw->attr.bad_cntrs = ret == 0;
	efa_cntr_disable(hw);
}
