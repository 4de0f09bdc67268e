/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * The floor: loops on the device's rings with no library, mbufs, peers, order or statistics.
 * It keeps the device's rules on stores, barriers and batches.
 */

#include <rte_atomic.h>

#include "bench.h"
#include "hw/efa_io.h"
#include "srd.h"

struct work_ring {
	struct efadv_wq_attr attr;
	uint32_t posted;
};

struct completion_ring {
	const volatile struct efa_cqe *entries;
	volatile uint32_t *doorbell;
	uint32_t consumed;
};

static struct srd_device device;
static struct srd_queue sender, receiver;
static struct work_ring sq, rq;
static struct completion_ring send_cq, recv_cq;
static struct efa_wqe wqe_template;
static unsigned int burst, size;
/* The memory is BENCH_RING send buffers and as many receive buffers. Request ids index both. */
static char *send_buffers, *recv_buffers;
static size_t stride;

static uint16_t free_ids[BENCH_RING];
static unsigned int nb_free;

/* The entry at a position, or NULL if the device has not written it in this lap. */
static inline const volatile struct efa_cqe *
completion_at(const volatile struct efa_cqe *entries, uint32_t position, uint32_t *head)
{
	const volatile struct efa_cqe *cqe = &entries[position % BENCH_RING];
	const uint32_t stale = position & BENCH_RING ? EFA_CQE_PHASE : 0;

	*head = cqe->ctrl;
	if ((*head & EFA_CQE_PHASE) == stale)
		return NULL;
	/* The rest of the entry, and the data, are read after the phase. */
	rte_io_rmb();
	BENCH_REQUIRE((*head & EFA_CQE_STATUS_MASK) == 0);
	return cqe;
}

static inline uint32_t
consume_up_to(struct completion_ring *cq, uint32_t position)
{
	const uint32_t count = position - cq->consumed;

	cq->consumed = position;
	if (count != 0 && cq->doorbell != NULL)
		*cq->doorbell = (uint16_t)position;
	return count;
}

static inline void
ring_send_doorbell(uint32_t posted)
{
	/* Write-combined entries must leave before the doorbell, and it before the next ones. */
	rte_wmb();
	*(volatile uint32_t *)sq.attr.doorbell = posted;
	rte_wmb();
}

static __rte_always_inline void
post_burst(uint64_t stamp, const uint16_t *ids, bool write)
{
	const struct bench_header header = bench_header;
	const struct efa_wqe wqe = wqe_template;
	volatile struct efa_wqe *ring = (void *)sq.attr.buffer;
	uint32_t posted = sq.posted;

	for (uint32_t left = burst, batch; left != 0; left -= batch) {
		batch = RTE_MIN(left, sq.attr.max_batch);
		for (const uint32_t end = posted + batch; posted != end; posted++) {
			volatile struct efa_wqe *entry = &ring[posted % BENCH_RING];
			const uint16_t id = *ids++;
			char *buffer = send_buffers + id * stride;

			if (write)
				bench_stamp(buffer, stamp++);
			else
				bench_fill(buffer, header, stamp++);
			entry->ctrl = wqe.ctrl | id | (posted & BENCH_RING ? EFA_WQE_PHASE : 0);
			entry->imm_ah = wqe.imm_ah;
			entry->qkey = wqe.qkey;
			entry->req_id_high = 0;
			entry->sge[0].length_key = wqe.sge[0].length_key;
			entry->sge[0].addr =
				(uintptr_t)(write ? recv_buffers + id * stride : buffer);
			entry->sge[1].length_key = wqe.sge[1].length_key;
			entry->sge[1].addr = write ? (uintptr_t)buffer : 0;
		}
		ring_send_doorbell(posted);
	}
	sq.posted = posted;
}

static void
reap_sends(void)
{
	const volatile struct efa_cqe *entries = send_cq.entries;
	uint32_t position = send_cq.consumed, head;
	uint16_t *next = &free_ids[nb_free];

	for (; completion_at(entries, position, &head) != NULL; position++)
		*next++ = (uint16_t)head;
	nb_free += consume_up_to(&send_cq, position);
}

static void
bare_send(uint64_t stamp)
{
	if (nb_free <= BENCH_RING - BENCH_BATCH)
		reap_sends();
	BENCH_REQUIRE(nb_free >= burst);
	nb_free -= burst;
	post_burst(stamp, &free_ids[nb_free], false);
}

static void
bare_write(uint64_t stamp)
{
	post_burst(stamp, free_ids, true);
}

static inline uint64_t
receive_control(void)
{
	return efa_rx_desc_control(0, size, device.mr->lkey, EFA_RX_DESC_ONLY);
}

static inline void
ring_receive_doorbell(uint32_t posted)
{
	rte_io_wmb();
	*(volatile uint32_t *)rq.attr.doorbell = posted;
	rq.posted = posted;
}

static struct bench_tally
bare_receive(void)
{
	const volatile struct efa_cqe *entries = recv_cq.entries, *cqe;
	struct efa_rx_desc *ring = (void *)rq.attr.buffer;
	const uint64_t control = receive_control();
	uint32_t position = recv_cq.consumed, head;
	const uint32_t end = position + burst;
	struct bench_tally tally = {0};

	for (; position != end && (cqe = completion_at(entries, position, &head)); position++) {
		const uint16_t id = (uint16_t)head;
		const char *buffer = recv_buffers + id * stride;

		bench_check(&tally, buffer, cqe->length);
		ring[position % BENCH_RING] = (struct efa_rx_desc){(uintptr_t)buffer, control | id};
	}
	tally.messages = consume_up_to(&recv_cq, position);
	if (position + BENCH_RING - rq.posted >= BENCH_BATCH)
		ring_receive_doorbell(position + BENCH_RING);
	return tally;
}

static struct bench_tally
bare_reap_writes(void)
{
	const volatile struct efa_cqe *entries = send_cq.entries;
	uint32_t position = send_cq.consumed, head;
	struct bench_tally tally = {0};

	for (; completion_at(entries, position, &head) != NULL; position++)
		bench_check(&tally, recv_buffers + (uint16_t)head * stride, size);
	tally.messages = consume_up_to(&send_cq, position);
	return tally;
}

static bool
bare_poll(void)
{
	uint32_t head;

	BENCH_UNROLL
	for (int i = 0; i < BENCH_IDLE_CALLS; i++)
		if (completion_at(recv_cq.entries, recv_cq.consumed, &head) != NULL)
			return false;
	return true;
}

static struct completion_ring
map_completions(struct ibv_cq_ex *cq)
{
	struct efadv_cq_attr attr = {0};

	BENCH_REQUIRE(efadv_query_cq(ibv_cq_ex_to_cq(cq), &attr, sizeof(attr)) == 0);
	BENCH_REQUIRE(attr.num_entries == BENCH_RING && attr.entry_size == sizeof(struct efa_cqe));
	return (struct completion_ring){(void *)attr.buffer, attr.doorbell};
}

static void
map_rings(void)
{
	struct efadv_wq_attr unused;

	BENCH_REQUIRE(efadv_query_qp_wqs(sender.qp, &sq.attr, &unused, sizeof(unused)) == 0);
	BENCH_REQUIRE(efadv_query_qp_wqs(receiver.qp, &unused, &rq.attr, sizeof(unused)) == 0);
	BENCH_REQUIRE(sq.attr.num_entries == BENCH_RING && rq.attr.num_entries == BENCH_RING);
	BENCH_REQUIRE(sq.attr.entry_size == sizeof(struct efa_wqe));
	send_cq = map_completions(sender.send_cq);
	recv_cq = map_completions(receiver.recv_cq);
}

static void
prepare_template(bool write)
{
	const struct efa_sge local = efa_sge_make(0, size, device.mr->lkey);
	struct efadv_ah_attr ah;

	BENCH_REQUIRE(efadv_query_ah(device.ah, &ah, sizeof(ah)) == 0);
	wqe_template = (struct efa_wqe){
		.ctrl = efa_wqe_ctrl(write ? EFA_WQE_WRITE : EFA_WQE_SEND, receiver.qp->qp_num, 1),
		.imm_ah = (uint64_t)ah.ahn << EFA_WQE_AH_SHIFT,
		.qkey = SRD_QKEY,
		.sge = {local},
	};
	if (write) {
		wqe_template.sge[0] = efa_sge_make(0, size, device.mr->rkey);
		wqe_template.sge[1] = local;
	}
}

static void
prepare_buffers(void)
{
	struct efa_rx_desc *ring = (void *)rq.attr.buffer;

	send_buffers = device.memory;
	recv_buffers = device.memory + BENCH_RING * stride;
	for (uint16_t id = 0; id < BENCH_RING; id++) {
		free_ids[nb_free++] = id;
		ring[id].addr = (uintptr_t)(recv_buffers + id * stride);
		ring[id].control = receive_control() | id;
	}
	ring_receive_doorbell(BENCH_RING);
}

static void
bare_close(void)
{
	srd_queue_destroy(&sender);
	srd_queue_destroy(&receiver);
	srd_device_close(&device);
}

static struct bench_path
bare_open(struct bench_case *test)
{
	const bool write = test->op == BENCH_WRITE;

	if (test->size == 0)
		test->size = srd_max_message_size();
	burst = test->burst;
	size = test->size;
	stride = bench_stride(size);
	srd_device_open(&device, stride * BENCH_RING * 2);
	srd_queue_create(&sender, &device, write);
	srd_queue_create(&receiver, &device, false);
	map_rings();
	prepare_template(write);
	prepare_buffers();
	if (write)
		return (struct bench_path){bare_write, .receive = bare_reap_writes,
					   .close = bare_close};
	if (test->op == BENCH_POLL)
		return (struct bench_path){.idle = bare_poll, .close = bare_close};
	return (struct bench_path){bare_send, .receive = bare_receive, .close = bare_close};
}

int
main(int argc, char **argv)
{
	return bench_main(argc, argv, bare_open);
}
