/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* libfabric's efa-direct at its best: no locks, FI_MORE, and the smallest completion formats. */

#include <stdlib.h>

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>

#include "bench.h"
#include "srd.h"

/* The context of a request. */
struct slot {
	struct fi_context2 provider;
	char *buffer;
};

struct endpoint {
	struct fid_ep *ep;
	struct fid_cq *send_cq;
	struct fid_cq *recv_cq;
};

static struct fi_info *info;
static struct fid_fabric *fabric;
static struct fid_domain *domain;
static struct fid_av *av;
static struct fid_mr *mr;
static void *mr_desc;
static struct endpoint sender, receiver;
static fi_addr_t destination;
static unsigned int burst, size;
/* BENCH_RING send buffers, and this far on as many receive buffers. */
static char *memory;
static size_t half;

static struct slot send_slots[BENCH_RING], recv_slots[BENCH_RING];
/* Completions are read straight into these two lists. */
static struct fi_cq_entry free_slots[BENCH_RING];
static struct fi_cq_msg_entry refill[BENCH_BATCH];
static unsigned int nb_free, nb_refill;

static inline size_t
read_completions(struct fid_cq *cq, void *entries, size_t room)
{
	ssize_t count = fi_cq_read(cq, entries, room);

	if (count == -FI_EAGAIN)
		return 0;
	BENCH_REQUIRE(count >= 0);
	return count;
}

static void
libfabric_send(uint64_t stamp)
{
	struct iovec iov = {.iov_len = size};
	struct fi_msg msg = {&iov, &mr_desc, .iov_count = 1, .addr = destination};
	struct fid_ep *ep = sender.ep;
	const struct fi_cq_entry *next, *last;

	if (nb_free <= BENCH_RING - BENCH_BATCH)
		nb_free += read_completions(sender.send_cq, &free_slots[nb_free],
					    BENCH_RING - nb_free);
	BENCH_REQUIRE(nb_free >= burst);
	last = &free_slots[nb_free - 1];
	nb_free -= burst;
	for (next = &free_slots[nb_free]; next <= last; next++) {
		struct slot *slot = next->op_context;

		msg.context = slot;
		iov.iov_base = slot->buffer;
		bench_fill(iov.iov_base, bench_header, stamp++);
		BENCH_REQUIRE(fi_sendmsg(ep, &msg, next != last ? FI_MORE : 0) == 0);
	}
}

static void
post_refill(void)
{
	struct iovec iov = {.iov_len = size};
	struct fi_msg msg = {&iov, &mr_desc, .iov_count = 1, .addr = FI_ADDR_UNSPEC};
	struct fid_ep *ep = receiver.ep;

	for (int i = 0; i < BENCH_BATCH; i++) {
		struct slot *slot = refill[i].op_context;

		msg.context = slot;
		iov.iov_base = slot->buffer;
		BENCH_REQUIRE(fi_recvmsg(ep, &msg, i + 1 < BENCH_BATCH ? FI_MORE : 0) == 0);
	}
	nb_refill = 0;
}

static struct bench_tally
libfabric_receive(void)
{
	struct fi_cq_msg_entry *entries = &refill[nb_refill];
	struct bench_tally tally = {0};

	tally.messages = read_completions(receiver.recv_cq, entries, burst - nb_refill % burst);
	for (size_t i = 0; i < tally.messages; i++)
		bench_check(&tally, ((struct slot *)entries[i].op_context)->buffer, entries[i].len);
	nb_refill += tally.messages;
	if (nb_refill == BENCH_BATCH)
		post_refill();
	return tally;
}

static void
libfabric_write(uint64_t stamp)
{
	struct iovec iov = {.iov_len = size};
	struct fi_rma_iov target = {.len = size, .key = fi_mr_key(mr)};
	struct fi_msg_rma msg = {&iov, &mr_desc, 1, destination, &target, 1};
	const struct slot *last = &send_slots[burst - 1];
	struct fid_ep *ep = sender.ep;

	for (struct slot *slot = send_slots; slot <= last; slot++) {
		msg.context = slot;
		iov.iov_base = slot->buffer;
		target.addr = (uintptr_t)slot->buffer + half;
		bench_stamp(iov.iov_base, stamp++);
		BENCH_REQUIRE(fi_writemsg(ep, &msg, slot != last ? FI_MORE : 0) == 0);
	}
}

static struct bench_tally
libfabric_reap_writes(void)
{
	struct fi_cq_entry entries[BENCH_BATCH];
	struct bench_tally tally = {0};

	tally.messages = read_completions(sender.send_cq, entries, burst);
	for (size_t i = 0; i < tally.messages; i++)
		bench_check(&tally, ((struct slot *)entries[i].op_context)->buffer + half, size);
	return tally;
}

static bool
libfabric_poll(void)
{
	struct fid_cq *cq = receiver.recv_cq;

	BENCH_UNROLL
	for (int i = 0; i < BENCH_IDLE_CALLS; i++)
		if (fi_cq_read(cq, refill, BENCH_BATCH) != -FI_EAGAIN)
			return false;
	return true;
}

static void
open_domain(bool write)
{
	struct fi_av_attr av_attr = {.type = FI_AV_TABLE};
	struct fi_info *hints;

	/* No other provider is even started. */
	BENCH_REQUIRE(setenv("FI_PROVIDER", "efa", 1) == 0);
	hints = fi_allocinfo();
	BENCH_REQUIRE(hints != NULL);
	hints->caps = write ? FI_MSG | FI_RMA : FI_MSG;
	hints->mode = FI_CONTEXT2 | FI_RX_CQ_DATA;
	hints->ep_attr->type = FI_EP_RDM;
	hints->tx_attr->size = BENCH_RING;
	hints->rx_attr->size = BENCH_RING;
	hints->fabric_attr->prov_name = strdup("efa");
	hints->fabric_attr->name = strdup("efa-direct");
	hints->domain_attr->name = strdup(BENCH_DEVICE "-rdm");
	hints->domain_attr->mr_mode =
		FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
#if FI_MAJOR_VERSION >= 2
	/* Without this promise, even a thread domain keeps some locks. */
	hints->domain_attr->progress = FI_PROGRESS_CONTROL_UNIFIED;
#endif
	if (fi_getinfo(FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION), NULL, NULL, 0, hints, &info))
		bench_missing("this libfabric offers no efa-direct for the device");
	fi_freeinfo(hints);
	BENCH_REQUIRE(fi_fabric(info->fabric_attr, &fabric, NULL) == 0);
	BENCH_REQUIRE(fi_domain(fabric, info, &domain, NULL) == 0);
	BENCH_REQUIRE(fi_av_open(domain, &av_attr, &av, NULL) == 0);
}

static struct fid_cq *
bind_cq(struct fid_ep *ep, enum fi_cq_format format, uint64_t direction)
{
	struct fi_cq_attr attr = {.size = BENCH_RING, .format = format, .wait_obj = FI_WAIT_NONE};
	struct fid_cq *cq;

	BENCH_REQUIRE(fi_cq_open(domain, &attr, &cq, NULL) == 0);
	BENCH_REQUIRE(fi_ep_bind(ep, &cq->fid, direction) == 0);
	return cq;
}

static fi_addr_t
open_endpoint(struct endpoint *endpoint)
{
	char name[64];
	size_t length = sizeof(name);
	fi_addr_t address;

	BENCH_REQUIRE(fi_endpoint(domain, info, &endpoint->ep, NULL) == 0);
	endpoint->send_cq = bind_cq(endpoint->ep, FI_CQ_FORMAT_CONTEXT, FI_TRANSMIT);
	endpoint->recv_cq = bind_cq(endpoint->ep, FI_CQ_FORMAT_MSG, FI_RECV);
	BENCH_REQUIRE(fi_ep_bind(endpoint->ep, &av->fid, 0) == 0);
	BENCH_REQUIRE(fi_enable(endpoint->ep) == 0);
	BENCH_REQUIRE(fi_getname(&endpoint->ep->fid, name, &length) == 0);
	BENCH_REQUIRE(fi_av_insert(av, name, 1, &address, 0, NULL) == 1);
	return address;
}

static void
prepare_buffers(bool write)
{
	const uint64_t access = write ? FI_WRITE | FI_REMOTE_WRITE : FI_SEND | FI_RECV;

	half = BENCH_RING * bench_stride(size);
	memory = bench_alloc(2 * half);
	BENCH_REQUIRE(fi_mr_reg(domain, memory, 2 * half, access, 0, 0, 0, &mr, NULL) == 0);
	mr_desc = fi_mr_desc(mr);
	for (unsigned int i = 0; i < BENCH_RING; i++) {
		send_slots[i].buffer = memory + i * bench_stride(size);
		recv_slots[i].buffer = send_slots[i].buffer + half;
		if (write)
			continue;
		free_slots[nb_free++].op_context = &send_slots[i];
		refill[nb_refill++].op_context = &recv_slots[i];
		if (nb_refill == BENCH_BATCH)
			post_refill();
	}
}

static void
close_endpoint(struct endpoint *endpoint)
{
	BENCH_REQUIRE(fi_close(&endpoint->ep->fid) == 0);
	BENCH_REQUIRE(fi_close(&endpoint->send_cq->fid) == 0);
	BENCH_REQUIRE(fi_close(&endpoint->recv_cq->fid) == 0);
}

static void
libfabric_close(void)
{
	close_endpoint(&sender);
	close_endpoint(&receiver);
	BENCH_REQUIRE(fi_close(&mr->fid) == 0);
	BENCH_REQUIRE(fi_close(&av->fid) == 0);
	BENCH_REQUIRE(fi_close(&domain->fid) == 0);
	BENCH_REQUIRE(fi_close(&fabric->fid) == 0);
	fi_freeinfo(info);
}

static struct bench_path
libfabric_open(struct bench_case *test)
{
	const bool write = test->op == BENCH_WRITE;

	open_domain(write);
	if (test->size == 0)
		test->size = srd_max_message_size();
	burst = test->burst;
	size = test->size;
	open_endpoint(&sender);
	destination = open_endpoint(&receiver);
	prepare_buffers(write);
	if (write)
		return (struct bench_path){libfabric_write, .receive = libfabric_reap_writes,
					   .close = libfabric_close};
	if (test->op == BENCH_POLL)
		return (struct bench_path){.idle = libfabric_poll, .close = libfabric_close};
	return (struct bench_path){libfabric_send, .receive = libfabric_receive,
				   .close = libfabric_close};
}

int
main(int argc, char **argv)
{
	return bench_main(argc, argv, libfabric_open);
}
