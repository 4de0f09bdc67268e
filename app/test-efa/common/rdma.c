/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "rdma.h"

#include <stdlib.h>
#include <unistd.h>

#include <rte_errno.h>
#include <rte_malloc.h>

#include "payload.h"

/* Bandwidth tests share slots beyond this, so that deep queues need not pin much. */
#define SHARED_SLOT_BYTES (1u << 20)
#define MIN_DESCRIPTORS 64

uint64_t
rdma_key(const struct rdma_end *end, unsigned int queue, uint64_t seq)
{
	return payload_key(end->test->id, queue, end->test->echo ? seq : seq & (end->slots - 1));
}

static uint32_t
access_for(const struct test *test, bool is_client)
{
	if (test->op == OP_READ && test->both_ways)
		return RTE_PMD_EFA_ACCESS_LOCAL_WRITE | RTE_PMD_EFA_ACCESS_REMOTE_READ;
	if (test->op == OP_READ)
		return is_client ? RTE_PMD_EFA_ACCESS_LOCAL_WRITE : RTE_PMD_EFA_ACCESS_REMOTE_READ;
	return is_client && !test_reaches_client(test) ? 0 : RTE_PMD_EFA_ACCESS_REMOTE_WRITE;
}

static int
open_region(struct rdma_end *end, bool is_client)
{
	const struct test *test = end->test;
	struct rte_pmd_efa_region_conf conf = {.access = access_for(test, is_client)};
	int ret;

	end->stride = RTE_ALIGN_CEIL((uint64_t)test->size, 64);
	end->slots = rte_align32pow2(test->depth);
	while (!test->latency && end->slots > 1 && end->slots * end->stride > SHARED_SLOT_BYTES)
		end->slots /= 2;
	conf.length = end->stride * end->slots * test->queues;
	if ((is_client && test->echo) || test->both_ways) {
		end->source_offset = conf.length;
		conf.length *= 2;
	}
	conf.addr = end->memory = rte_zmalloc("test_efa", conf.length, getpagesize());
	if (end->memory == NULL)
		return fail("cannot allocate %zu bytes: lower --size, --depth or --queues, or give "
			    "EAL more memory with -m",
			    conf.length);
	ret = rte_pmd_efa_region_register(end->port->id, &conf, &end->region);
	if (ret < 0)
		return fail("cannot register %zu bytes: %s%s", conf.length, rte_strerror(-ret),
			    memlock_hint(ret));
	return 0;
}

static void
fill_slots(struct rdma_end *end)
{
	for (unsigned int queue = 0; queue < end->test->queues; queue++)
		for (unsigned int slot = 0; slot < end->slots; slot++)
			payload_fill(rdma_slot(end, queue, slot) + end->source_offset,
				     end->test->size, rdma_key(end, queue, slot));
}

static int
count_arrivals(struct rdma_end *end, unsigned int id)
{
	struct rte_pmd_efa_counter **counter = &end->queues[id].arrivals;
	int ret = rte_pmd_efa_counter_create(end->port->id, RTE_PMD_EFA_COUNTER_HARDWARE, counter);

	if (ret < 0)
		return ret;
	return rte_pmd_efa_counter_attach(*counter, RTE_PMD_EFA_QUEUE_RDMA, id,
					  RTE_PMD_EFA_COUNT_REMOTE_WRITE);
}

static uint32_t
queue_flags(const struct test *test)
{
	static const uint32_t flags[] = {
		[SMALL_WRITES_RATE] = RTE_PMD_EFA_RDMA_QUEUE_F_RATE_HINT,
		[SMALL_WRITES_LATENCY] = RTE_PMD_EFA_RDMA_QUEUE_F_LOW_LATENCY,
	};

	return flags[test->small_writes];
}

static int
open_rails(struct rdma_end *end)
{
	const struct rte_pmd_efa_rails_conf conf = {
		.port_ids = &end->port->id,
		.nb_ports = 1,
		.nb_queues = end->test->rails,
		.max_transfers = end->test->depth,
		.queue_flags = queue_flags(end->test),
	};
	int ret;

	end->ranges = calloc(end->slots, sizeof(*end->ranges));
	ret = end->ranges != NULL ? rte_pmd_efa_rails_create(&conf, &end->rails) : -ENOMEM;
	if (ret < 0)
		return fail("cannot start the rails of %s: %s", end->port->name,
			    rte_strerror(-ret));
	for (uint64_t slot = 0; slot < end->slots; slot++)
		end->ranges[slot] =
			(struct rte_pmd_efa_range){end->source_offset + slot * end->stride,
						   slot * end->stride, end->test->size};
	return 0;
}

static int
open_queue(struct rdma_end *end, unsigned int id)
{
	/* Twice the depth: a counter or an echo may be ahead of the completions. */
	uint32_t wanted = rte_align32pow2(RTE_MAX(2 * end->test->depth, (uint32_t)MIN_DESCRIPTORS));
	bool is_inline = end->test->small_writes == SMALL_WRITES_LATENCY &&
			 (end->port->efa.caps & RTE_PMD_EFA_CAP_INLINE_WRITE);
	uint16_t port_id = end->port->id;
	int ret;

	ret = rte_pmd_efa_rdma_queue_setup_flags(
		port_id, id, RTE_MIN(wanted, end->port->efa.max_rdma_desc / (is_inline ? 2 : 1)),
		rte_eth_dev_socket_id(port_id), queue_flags(end->test));
	if (ret == 0)
		end->nb_queues++;
	if (ret == 0 && end->test->echo && end->test->completion == COMPLETION_COUNTER &&
	    (end->port->efa.caps & RTE_PMD_EFA_CAP_HW_COUNTERS))
		ret = count_arrivals(end, id);
	if (ret == 0)
		ret = rte_pmd_efa_rdma_queue_start(port_id, id);
	if (ret == 0)
		ret = rte_pmd_efa_queue_counter(port_id, RTE_PMD_EFA_QUEUE_RDMA, id,
						&end->queues[id].posted);
	if (ret < 0)
		return fail("cannot start RDMA queue %u of %s: %s", id, end->port->name,
			    rte_strerror(-ret));
	return 0;
}

int
rdma_open(struct rdma_end *end, struct port *port, const struct test *test, bool is_client)
{
	bool is_source = test->both_ways || is_client != (test->op == OP_READ);

	*end = (struct rdma_end){.port = port, .test = test};
	if (open_region(end, is_client) < 0)
		goto close;
	if (is_source && !test->echo)
		fill_slots(end);
	for (unsigned int id = 0; id < test->queues; id++)
		if ((test->op == OP_TRANSFER ? open_rails(end) : open_queue(end, id)) < 0)
			goto close;
	return 0;

close:
	rdma_close(end);
	return -1;
}

void
rdma_close(struct rdma_end *end)
{
	for (unsigned int id = 0; id < end->nb_queues; id++) {
		rte_pmd_efa_rdma_queue_release(end->port->id, id);
		if (end->queues[id].arrivals != NULL)
			rte_pmd_efa_counter_destroy(end->queues[id].arrivals);
	}
	if (end->rails != NULL)
		rte_pmd_efa_rails_destroy(end->rails);
	free(end->ranges);
	if (end->region != NULL)
		rte_pmd_efa_region_deregister(end->region);
	rte_free(end->memory);
	memset(end, 0, sizeof(*end));
}

json_t *
rdma_export(const struct rdma_end *end)
{
	struct rte_pmd_efa_region_desc desc;
	char hex[2 * sizeof(desc.bytes) + 1];

	if (rte_pmd_efa_region_export(end->region, &desc) < 0)
		return NULL;
	for (size_t i = 0; i < sizeof(desc.bytes); i++)
		snprintf(hex + 2 * i, 3, "%02x", desc.bytes[i]);
	return json_string(hex);
}

int
rdma_connect(struct rdma_end *end, const json_t *descriptor)
{
	const char *hex = json_string_value(descriptor);
	struct rte_pmd_efa_region_desc desc;
	int ret;

	if (hex == NULL || strlen(hex) != 2 * sizeof(desc.bytes))
		return fail("the other end's region descriptor is malformed");
	for (size_t i = 0; i < sizeof(desc.bytes); i++)
		desc.bytes[i] = strtoul((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
	ret = rte_pmd_efa_region_import(end->port->id, &desc, &end->remote);
	if (ret < 0)
		return fail("cannot import the other end's region: %s", rte_strerror(-ret));
	return 0;
}

bool
rdma_peer_is_ready(const struct rdma_end *end, const struct rte_ether_addr *mac)
{
	uint64_t wanted =
		(UINT64_C(1) << (end->rails != NULL ? end->test->rails : end->nb_queues)) - 1;
	struct rte_pmd_efa_peer_info peer;

	return port_find_peer(end->port, mac, &peer) && (peer.rdma_queues & wanted) == wanted;
}

static int
post_transfers(struct rdma_end *end, const uint64_t *seqs, unsigned int count)
{
	struct rte_pmd_efa_transfer transfers[BURST];
	int ret;

	for (unsigned int i = 0; i < count; i++)
		transfers[i] = (struct rte_pmd_efa_transfer){
			.local = &end->region,
			.remote = &end->remote,
			.ranges = &end->ranges[seqs[i] & (end->slots - 1)],
			.nb_ranges = 1,
			.cookie = seqs[i],
		};
	ret = rte_pmd_efa_transfer_write(end->rails, transfers, count);
	return ret >= 0 ? ret : fail("cannot post a transfer: %s", rte_strerror(-ret));
}

static int
poll_transfers(struct rdma_end *end, struct rte_pmd_efa_rdma_completion completions[BURST])
{
	struct rte_pmd_efa_transfer_completion ends[BURST];
	int count = rte_pmd_efa_transfer_poll(end->rails, ends, BURST);

	for (int i = 0; i < count; i++)
		completions[i] = (struct rte_pmd_efa_rdma_completion){
			.cookie = ends[i].cookie, .status = ends[i].status, .kind = ends[i].kind};
	return count;
}

int
rdma_post(struct rdma_end *end, unsigned int queue, const uint64_t *seqs, unsigned int count)
{
	bool reads = end->test->op == OP_READ;
	struct rte_pmd_efa_rdma_op ops[BURST];
	int ret;

	if (count == 0)
		return 0;
	if (end->rails != NULL)
		return post_transfers(end, seqs, count);
	for (unsigned int i = 0; i < count; i++) {
		uint64_t offset = rdma_slot(end, queue, seqs[i]) - end->memory;

		ops[i] = (struct rte_pmd_efa_rdma_op){
			.local = end->region,
			.local_offset = offset + (reads ? 0 : end->source_offset),
			.remote = &end->remote,
			.remote_offset = offset + (reads ? end->source_offset : 0),
			.cookie = seqs[i],
			.length = end->test->size,
			.imm = seqs[i],
			.target_queue = queue,
		};
	}
	if (reads)
		ret = rte_pmd_efa_rdma_read(end->port->id, queue, ops, count);
	else if (end->test->op == OP_WRITE)
		ret = rte_pmd_efa_rdma_write(end->port->id, queue, ops, count);
	else
		ret = rte_pmd_efa_rdma_write_imm(end->port->id, queue, ops, count);
	if (ret < 0)
		return fail("cannot post an RDMA %s: %s", op_names[end->test->op],
			    rte_strerror(-ret));
	return ret;
}

static const char *
explain(int status)
{
	switch (status) {
	case -ESTALE:
		return "the other end has gone: it has exited, or the network is cut";
	case -ENOTCONN:
	case -EACCES:
		return "the other end has gone, or has ended the test";
	case -ETIMEDOUT:
		return "the other end does not answer: its host is down, or the network is cut";
	case -ENOBUFS:
		return "the other end had no room, and rnr_retry ran out";
	default:
		return rte_strerror(-status);
	}
}

int
rdma_poll(struct rdma_end *end, unsigned int queue,
	  struct rte_pmd_efa_rdma_completion completions[BURST])
{
	int count = end->rails != NULL ?
			    poll_transfers(end, completions) :
			    rte_pmd_efa_rdma_poll(end->port->id, queue, completions, BURST);
	int status = RTE_MIN(count, 0);

	for (int i = 0; i < count && status == 0; i++)
		status = completions[i].status;
	if (status < 0)
		return fail("an RDMA %s failed: %s", op_names[end->test->op], explain(status));
	return count;
}

void
rdma_verify_slots(const struct rdma_end *end, unsigned int queue, uint64_t messages,
		  struct tally *tally)
{
	for (uint64_t slot = 0; slot < messages && slot < end->slots; slot++)
		tally_verdict(tally, payload_intact(rdma_slot(end, queue, slot), end->test->size,
						    rdma_key(end, queue, slot)));
}
