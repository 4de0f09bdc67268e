/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Plays the device: sends and writes within this process, with none of the simulator's checks. */

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "bench.h"
#include "device.h"
#include "device/ring.h"
#include "efa_sim_ctl.h"

#define MAX_QPS 128
#define MAX_REGIONS 16
/* Under way at one time. A transfer fills its rails. */
#define MAX_MESSAGES (2 * BENCH_RING)
/* For a case that is behind: what each queue pair starts in a round, and the rounds each way. */
#define MESSAGES_PER_US 2
#define LATENCY_US 15
#define RECV_SGES 3
#define CACHE_LINE 64

struct ring {
	uint8_t *entries;
	const volatile uint32_t *doorbell;
	uint32_t size, entry_size, position;
};

struct recv {
	struct ring_rx_desc descs[RECV_SGES];
	unsigned int count;
};

struct qp {
	struct ring *sq, *rq, *send_cq, *recv_cq;
	unsigned int qpn, ah;
};

struct message {
	const struct qp *sender;
	const struct ring_wqe *wqe;
	uint64_t started_us;
};

static struct qp qps[MAX_QPS];
static unsigned int nb_qps;
static unsigned int messages_per_round, latency_us;
static bool spoils;

/* All take equally long, so they arrive and complete in the order in which they started. */
static struct message messages[MAX_MESSAGES];
static uint64_t nb_started, nb_arrived, nb_completed, now_us;

/* Those whose device addresses are not the host's. */
static struct region {
	uint32_t key;
	uint64_t iova, addr;
} regions[MAX_REGIONS];
static unsigned int nb_regions;

/* What one pass has written. */
static struct span {
	uint8_t *start;
	size_t length;
} written[MAX_MESSAGES * (RING_SEND_SGES + RECV_SGES + 2)];
static unsigned int nb_written;

void
device_await_simulator(void)
{
	/* It serves every queue pair before it answers anything. */
	BENCH_REQUIRE(efa_sim_query("status", "violations") == 0);
}

/* The lines of one file come together. */
static uint8_t *
map_memory(const char *path)
{
	static char last_path[64];
	static uint8_t *memory;
	struct stat st;
	int fd;

	if (strcmp(path, last_path) == 0)
		return memory;
	snprintf(last_path, sizeof(last_path), "%s", path);
	fd = open(path, O_RDWR);
	BENCH_REQUIRE(fd >= 0 && fstat(fd, &st) == 0);
	memory = mmap(NULL, st.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	BENCH_REQUIRE(memory != MAP_FAILED);
	close(fd);
	return memory;
}

/* A list of numbers, from the '=' that follows the key. */
static void
parse_numbers(const char *line, const char *key, unsigned long *numbers, unsigned int count)
{
	const char *at = strstr(line, key);
	char *end;

	BENCH_REQUIRE(at != NULL);
	at += strlen(key);
	for (unsigned int i = 0; i < count; i++, at = end)
		numbers[i] = strtoul(at + 1, &end, 10);
}

static struct ring *
parse_ring(const char *line, const char *key, uint8_t *memory)
{
	static struct ring rings[4 * MAX_QPS];
	static unsigned int nb_rings;
	unsigned long n[5];

	parse_numbers(line, key, n, 5);
	/* Queues may share a completion ring. */
	for (unsigned int i = 0; i < nb_rings; i++)
		if (rings[i].size != 0 && n[2] != 0 && rings[i].entries == memory + n[0])
			return &rings[i];
	rings[nb_rings] = (struct ring){memory + n[0], (void *)(memory + n[1]), n[2], n[3], n[4]};
	return &rings[nb_rings++];
}

static void
add_qp(const char *line)
{
	unsigned long qpn, ah;
	uint8_t *memory;
	char path[64];

	BENCH_REQUIRE(nb_qps < MAX_QPS && sscanf(line, "memory=%63s", path) == 1);
	memory = map_memory(path);
	parse_numbers(line, " qpn", &qpn, 1);
	parse_numbers(line, " ah", &ah, 1);
	qps[nb_qps++] = (struct qp){
		.sq = parse_ring(line, " sq", memory),
		.rq = parse_ring(line, " rq", memory),
		.send_cq = parse_ring(line, " send_cq", memory),
		.recv_cq = parse_ring(line, " recv_cq", memory),
		.qpn = qpn,
		.ah = ah,
	};
}

static void
add_region(const char *line)
{
	unsigned long n[3];

	BENCH_REQUIRE(nb_regions < MAX_REGIONS);
	parse_numbers(line, "region", n, 3);
	regions[nb_regions++] = (struct region){n[0], n[1], n[2]};
}

void
device_take_over(const struct bench_case *test)
{
	static char reply[256 * MAX_QPS];
	char command[32], *rest;

	snprintf(command, sizeof(command), "lend=%d", getpid());
	if (efa_sim_exchange(getenv("EFA_SIM"), command, reply, sizeof(reply)) != 0)
		bench_fail("the simulator lends no rings: %s", reply);
	for (char *line = strtok_r(reply, "\n", &rest); line != NULL;
	     line = strtok_r(NULL, "\n", &rest)) {
		if (strncmp(line, "region=", strlen("region=")) == 0)
			add_region(line);
		else
			add_qp(line);
	}
	messages_per_round = test->behind ? MESSAGES_PER_US : MAX_MESSAGES;
	latency_us = test->behind ? LATENCY_US : 0;
	spoils = test->spoil;
}

static bool
has_posted(const struct ring *ring)
{
	return ring->size != 0 && (uint16_t)(*ring->doorbell - ring->position) != 0;
}

static void *
next_entry(struct ring *ring)
{
	return ring->entries + (size_t)(ring->position++ & (ring->size - 1)) * ring->entry_size;
}

static void *
host_memory(uint32_t key, uint64_t iova)
{
	for (unsigned int i = 0; i < nb_regions; i++)
		if (regions[i].key == (key & RING_KEY_MASK))
			return (void *)(uintptr_t)(regions[i].addr + iova - regions[i].iova);
	return (void *)(uintptr_t)iova;
}

static void
dma(void *to, const void *from, size_t length)
{
	memcpy(to, from, length);
	written[nb_written++] = (struct span){to, length};
}

static void
complete(struct ring *cq, struct ring_cqe cqe)
{
	if ((cq->position & cq->size) == 0)
		cqe.flags |= CQE_PHASE;
	dma(next_entry(cq), &cqe, cq->entry_size);
}

static struct recv
take_recv(struct qp *qp)
{
	struct recv recv = {0};

	do {
		BENCH_REQUIRE(recv.count < RECV_SGES && has_posted(qp->rq));
		recv.descs[recv.count] = *(struct ring_rx_desc *)next_entry(qp->rq);
	} while ((recv.descs[recv.count++].key_and_flags & RX_DESC_LAST) == 0);
	return recv;
}

/* Returns the message's length. */
static uint32_t
scatter(const struct ring_wqe *wqe, struct recv *recv)
{
	struct ring_rx_desc *desc = recv->descs;
	uint32_t length = 0;

	if ((wqe->ctrl1 & WQE1_INLINE) != 0) {
		BENCH_REQUIRE(wqe->length <= desc->length);
		dma(host_memory(desc->key_and_flags, desc->addr), wqe->sge, wqe->length);
		return wqe->length;
	}
	BENCH_REQUIRE(wqe->length <= RING_SEND_SGES);
	for (unsigned int i = 0; i < wqe->length; i++) {
		for (uint32_t done = 0, part; done < wqe->sge[i].length; done += part) {
			BENCH_REQUIRE(desc < recv->descs + recv->count);
			part = MIN(wqe->sge[i].length - done, desc->length);
			dma(host_memory(desc->key_and_flags, desc->addr),
			    host_memory(wqe->sge[i].key, wqe->sge[i].addr + done), part);
			desc->addr += part;
			desc->length -= part;
			desc += desc->length == 0;
		}
		length += wqe->sge[i].length;
	}
	if (spoils)
		written[nb_written - 1].start[written[nb_written - 1].length - 1] ^= 1;
	return length;
}

static struct qp *
find_qp(unsigned int qpn)
{
	for (unsigned int i = 0; i < nb_qps; i++)
		if (qps[i].qpn == qpn)
			return &qps[i];
	bench_fail("a message is for queue pair %u, which the simulator has kept", qpn);
}

static void
deliver(const struct message *message)
{
	const struct ring_wqe *wqe = message->wqe;
	struct qp *target = find_qp(wqe->dest_qpn);
	struct ring_cqe cqe = {.flags = CQE_RECV_QUEUE, .qpn = target->qpn};
	struct recv recv;

	if (wqe->ctrl1 == (WQE1_META | RING_OP_WRITE)) {
		dma(host_memory(wqe->rdma.remote.key, wqe->rdma.remote.addr),
		    host_memory(wqe->rdma.local.key, wqe->rdma.local.addr), wqe->rdma.local.length);
		return;
	}
	BENCH_REQUIRE((wqe->ctrl1 & ~(WQE1_IMM | WQE1_INLINE)) == (WQE1_META | RING_OP_SEND));
	recv = take_recv(target);
	cqe.req_id = recv.descs[0].req_id;
	cqe.length = scatter(wqe, &recv);
	cqe.ah = target->ah;
	cqe.src_qpn = message->sender->qpn;
	cqe.imm = wqe->imm;
	if ((wqe->ctrl1 & WQE1_IMM) != 0)
		cqe.flags |= CQE_IMM;
	complete(target->recv_cq, cqe);
}

static void
complete_send(const struct message *message)
{
	struct ring_cqe cqe = {
		.req_id = message->wqe->req_id,
		.flags = CQE_SEND_QUEUE | (message->wqe->ctrl1 & WQE1_OPCODE) << CQE_OPCODE_SHIFT,
		.qpn = message->sender->qpn,
	};

	memcpy(cqe.req_id_high, message->wqe->req_id_high, sizeof(cqe.req_id_high));
	complete(message->sender->send_cq, cqe);
}

static void
evict(struct span span)
{
	const uint8_t *line = span.start - (uintptr_t)span.start % CACHE_LINE;

	for (; line < span.start + span.length; line += CACHE_LINE) {
#if defined(__x86_64__)
		asm volatile("clflushopt (%0)" : : "r"(line) : "memory");
#else
		asm volatile("dc civac, %0" : : "r"(line) : "memory");
#endif
	}
}

/* Keeps the device's stores and evictions out of the section that follows. */
static void
drain(void)
{
#if defined(__x86_64__)
	asm volatile("mfence" : : : "memory");
#else
	asm volatile("dsb sy" : : : "memory");
#endif
}

static void
start_messages(const struct qp *qp)
{
	for (unsigned int i = 0; i < messages_per_round && has_posted(qp->sq); i++) {
		BENCH_REQUIRE(nb_started - nb_completed < MAX_MESSAGES);
		messages[nb_started++ % MAX_MESSAGES] =
			(struct message){qp, next_entry(qp->sq), now_us};
	}
}

/* The message of this number, if it started so long ago. */
static const struct message *
due(uint64_t number, unsigned int age_us)
{
	const struct message *message = &messages[number % MAX_MESSAGES];

	return number < nb_started && now_us - message->started_us >= age_us ? message : NULL;
}

unsigned int
device_serve(bool cold)
{
	const struct message *message;
	unsigned int count = 0;

	now_us++;
	/* A device that keeps up then takes little of the cache. */
	if (nb_completed == nb_started)
		nb_started = nb_arrived = nb_completed = 0;
	nb_written = 0;
	for (const struct qp *qp = qps; qp < qps + nb_qps; qp++)
		start_messages(qp);
	for (; (message = due(nb_arrived, latency_us)) != NULL; nb_arrived++) {
		deliver(message);
		count += (message->wqe->ctrl1 & WQE1_INLINE) == 0;
	}
	for (; (message = due(nb_completed, 2 * latency_us)) != NULL; nb_completed++)
		complete_send(message);
	for (unsigned int i = 0; cold && i < nb_written; i++)
		evict(written[i]);
	drain();
	return count;
}

bool
device_is_idle(void)
{
	for (const struct qp *qp = qps; qp < qps + nb_qps; qp++)
		if (has_posted(qp->sq))
			return false;
	return nb_completed == nb_started;
}
