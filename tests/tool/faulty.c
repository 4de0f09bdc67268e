/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Linked with dpdk-test-efa, this damages its traffic. $FAULT is "NAME FIRST EVERY": it hits the
 * messages numbered FIRST, FIRST + EVERY and so on, of each queue, on their way to the server.
 */

#include <stdlib.h>
#include <unistd.h>

#include <rte_ethdev.h>
#include <rte_pmd_efa.h>

#include "common/frame.h"

#define STALL_US 100000

static char fault[32];
static uint64_t first, every;

RTE_INIT(read_fault)
{
	const char *text = getenv("FAULT");
	char *rest;

	if (text == NULL)
		abort();
	snprintf(fault, sizeof(fault), "%.*s", (int)strcspn(text, " "), text);
	first = strtoull(text + strlen(fault), &rest, 10);
	every = strtoull(rest, NULL, 10);
}

static bool
hits(const char *name, uint64_t seq)
{
	return strcmp(fault, name) == 0 && seq >= first && (seq - first) % every == 0;
}

/* Frames that have been damaged already, and wait for room in a burst. */
static struct rte_mbuf *backlog[4 * MAX_DEPTH];
static unsigned int backlog_length;

static void
pass(struct rte_mbuf *mbuf)
{
	RTE_VERIFY(mbuf != NULL && backlog_length < RTE_DIM(backlog));
	backlog[backlog_length++] = mbuf;
}

static void
damage(struct rte_mbuf *mbuf, uint64_t seq)
{
	static struct rte_mbuf *held;

	if (hits("drop", seq)) {
		rte_pktmbuf_free(mbuf);
		return;
	}
	if (hits("swap", seq)) {
		held = mbuf;
		return;
	}
	if (hits("stall", seq))
		usleep(STALL_US);
	if (hits("flip", seq))
		*rte_pktmbuf_mtod_offset(mbuf, uint8_t *, mbuf->data_len - 1) ^= 0x10;
	if (hits("truncate", seq))
		rte_pktmbuf_trim(mbuf, 1);
	if (hits("duplicate", seq))
		pass(rte_pktmbuf_copy(mbuf, mbuf->pool, 0, UINT32_MAX));
	pass(mbuf);
	if (held != NULL)
		pass(held);
	held = NULL;
}

static uint16_t
on_receive(uint16_t port __rte_unused, uint16_t queue __rte_unused, struct rte_mbuf *mbufs[],
	   uint16_t count, uint16_t room, void *arg __rte_unused)
{
	static unsigned int requests;

	for (unsigned int i = 0; i < count; i++) {
		const struct frame_header *header = frame_header_of(mbufs[i]);

		if (header->type != FRAME_REQUEST)
			damage(mbufs[i], rte_be_to_cpu_64(header->seq));
		else if (hits("drop-request", requests++))
			rte_pktmbuf_free(mbufs[i]);
		else
			pass(mbufs[i]);
	}
	count = RTE_MIN(backlog_length, room);
	backlog_length -= count;
	memcpy(mbufs, backlog, count * sizeof(backlog[0]));
	memmove(backlog, backlog + count, backlog_length * sizeof(backlog[0]));
	return count;
}

static uint16_t
on_reply(uint16_t port __rte_unused, uint16_t queue __rte_unused, struct rte_mbuf *mbufs[],
	 uint16_t count, uint16_t room __rte_unused, void *arg __rte_unused)
{
	static unsigned int replies;

	for (unsigned int i = 0; i < count; i++) {
		struct frame_header *header = frame_header_of(mbufs[i]);

		if (header->type == FRAME_REPLY && hits("drop-reply", replies++))
			header->magic = 0;
	}
	return count;
}

int __real_rte_eth_dev_start(uint16_t port);
int __wrap_rte_eth_dev_start(uint16_t port);

int
__wrap_rte_eth_dev_start(uint16_t port)
{
	RTE_VERIFY(rte_eth_add_rx_callback(port, 0, port == 1 ? on_receive : on_reply, NULL) !=
		   NULL);
	return __real_rte_eth_dev_start(port);
}

typedef int post_t(uint16_t port, uint16_t queue, const struct rte_pmd_efa_rdma_op *ops,
		   uint16_t count);

/* "shorten" leaves the second half of the client's reads and writes undone. */
static int
post_damaged(post_t *post, uint16_t port, uint16_t queue, const struct rte_pmd_efa_rdma_op *ops,
	     uint16_t count)
{
	struct rte_pmd_efa_rdma_op copies[BURST];

	for (unsigned int i = 0; i < count; i++) {
		copies[i] = ops[i];
		if (port == 0 && hits("shorten", ops[i].cookie))
			copies[i].length /= 2;
	}
	return post(port, queue, copies, count);
}

#define WRAP(name)                                                                                 \
	post_t __real_##name, __wrap_##name;                                                       \
	int __wrap_##name(uint16_t port, uint16_t queue, const struct rte_pmd_efa_rdma_op *ops,    \
			  uint16_t count)                                                          \
	{                                                                                          \
		return post_damaged(__real_##name, port, queue, ops, count);                       \
	}

WRAP(rte_pmd_efa_rdma_read)
WRAP(rte_pmd_efa_rdma_write)
WRAP(rte_pmd_efa_rdma_write_imm)
