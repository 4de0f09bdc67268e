/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * A process with many ports that nodes.py drives: one command a line, answered by "= JSON".
 * Between commands it sends what it was told to, and checks and counts all that arrives.
 */

#include <malloc.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_malloc.h>
#include <rte_string_fns.h>

#include "fixture.h"

#define BURST 32
#define MAX_WORDS 8
#define MAX_FLOWS 1024
#define UNLIMITED (-1)

struct outgoing {
	struct frame next;
	uint32_t left;
};

struct incoming {
	uint32_t flow;
	uint32_t count;
	uint32_t next_seq;
};

static struct node_port {
	uint16_t nb_rxq; /* 0 until it starts */
	long read_budget;
	uint64_t short_bursts;
	unsigned int nb_out, nb_in;
	unsigned int turn; /* the flow that sends next */
	struct outgoing out[MAX_FLOWS];
	struct incoming in[MAX_FLOWS];
} ports[RTE_MAX_ETHPORTS];

static const char *const state_names[] = {"down", "joining", "up", "stalled"};

/* The flows take turns frame by frame, so a burst mixes destinations. */
static unsigned int
transmit(uint16_t id)
{
	struct node_port *port = &ports[id];
	unsigned int owners[BURST], count = 0, taken;
	struct rte_mbuf *mbufs[BURST];

	for (unsigned int idle = 0; count < BURST && idle < port->nb_out;) {
		unsigned int index = port->turn++ % port->nb_out;
		struct outgoing *out = &port->out[index];

		idle = out->left == 0 ? idle + 1 : 0;
		if (idle != 0)
			continue;
		owners[count] = index;
		mbufs[count++] = frame_make(pool_default(), &out->next);
		out->next.seq++;
		out->left--;
	}
	taken = rte_eth_tx_burst(id, 0, mbufs, count);
	port->short_bursts += taken < count;
	while (count > taken) {
		rte_pktmbuf_free(mbufs[--count]);
		port->turn = owners[count];
		port->out[port->turn].next.seq--;
		port->out[port->turn].left++;
	}
	return taken;
}

static void
record(struct node_port *port, struct frame frame)
{
	struct incoming *in = port->in;

	while (in < port->in + port->nb_in && in->flow != frame.flow)
		in++;
	if (in == port->in + port->nb_in)
		TEST_ASSERT(++port->nb_in <= MAX_FLOWS);
	TEST_ASSERT(frame.seq >= in->next_seq, "frame %u of flow %u came twice or out of order",
		    frame.seq, frame.flow);
	*in = (struct incoming){frame.flow, in->count + 1, frame.seq + 1};
}

static unsigned int
receive(uint16_t id, uint16_t queue)
{
	struct node_port *port = &ports[id];
	long size = port->read_budget == UNLIMITED ? BURST : RTE_MIN(port->read_budget, BURST);
	struct rte_mbuf *mbufs[BURST];
	unsigned int count = size == 0 ? 0 : rte_eth_rx_burst(id, queue, mbufs, size);

	for (unsigned int i = 0; i < count; i++)
		record(port, frame_consume(mbufs[i]));
	if (port->read_budget != UNLIMITED)
		port->read_budget -= count;
	return count;
}

static bool
poll_ports(void)
{
	unsigned int moved = 0;

	for (uint16_t id = 0; id < RTE_MAX_ETHPORTS; id++) {
		if (ports[id].nb_rxq != 0)
			moved += transmit(id);
		for (uint16_t queue = 0; queue < ports[id].nb_rxq; queue++)
			moved += receive(id, queue);
	}
	return moved != 0;
}

static long
number(const char *word)
{
	return strtol(word, NULL, 0);
}

/* open DEVICE [DEVARGS] */
static void
do_open(uint16_t device, char **args)
{
	uint16_t id = port_open(device, args[0] != NULL ? args[0] : "");
	struct rte_ether_addr mac = port_mac(id);

	ports[id].read_budget = UNLIMITED;
	printf("= [%u, \"%s\", \"" RTE_ETHER_ADDR_PRT_FMT "\"]\n", id, port_address(id),
	       RTE_ETHER_ADDR_BYTES(&mac));
}

/* start PORT RX-QUEUES RX-DESCRIPTORS TX-DESCRIPTORS */
static void
do_start(uint16_t id, char **args)
{
	const struct port_conf conf = {
		.nb_rxq = number(args[0]), .nb_rxd = number(args[1]), .nb_txd = number(args[2])};

	port_start(id, &conf);
	ports[id].nb_rxq = conf.nb_rxq;
	puts("= null");
}

/* add PORT PEER */
static void
do_add(uint16_t id, char **args)
{
	printf("= %d\n", rte_pmd_efa_peer_add(id, args[0]));
}

/* send PORT FLOW MAC COUNT: add frames to a flow; they leave in the background. */
static void
do_send(uint16_t id, char **args)
{
	struct node_port *port = &ports[id];
	struct outgoing *out = port->out;

	while (out < port->out + port->nb_out && out->next.flow != number(args[0]))
		out++;
	if (out == port->out + port->nb_out)
		TEST_ASSERT(++port->nb_out <= MAX_FLOWS);
	out->next.flow = number(args[0]);
	out->next.src = port_mac(id);
	TEST_ASSERT_SUCCESS(rte_ether_unformat_addr(args[1], &out->next.dst));
	out->left += number(args[2]);
	puts("= null");
}

/* read PORT COUNT: take only so many more frames; -1 lifts the limit. */
static void
do_read(uint16_t id, char **args)
{
	ports[id].read_budget = number(args[0]);
	puts("= null");
}

/* status PORT */
static void
do_status(uint16_t id, char **args __rte_unused)
{
	const struct node_port *port = &ports[id];
	uint64_t unsent = 0;

	for (unsigned int i = 0; i < port->nb_out; i++)
		unsent += port->out[i].left;
	printf("= {\"link\": %d, \"unsent\": %" PRIu64 ", \"short_bursts\": %" PRIu64
	       ", \"oerrors\": %" PRIu64 ", \"received\": [",
	       port_link_up(id), unsent, port->short_bursts, port_stats(id).oerrors);
	for (unsigned int i = 0; i < port->nb_in; i++)
		printf("%s[%u, %u, %u]", i == 0 ? "" : ", ", port->in[i].flow, port->in[i].count,
		       port->in[i].next_seq);
	puts("]}");
}

/* peers PORT */
static void
do_peers(uint16_t id, char **args __rte_unused)
{
	static struct rte_pmd_efa_peer_info peers[1024];
	int count = rte_pmd_efa_peer_list(id, peers, RTE_DIM(peers));

	TEST_ASSERT(count >= 0 && count <= (int)RTE_DIM(peers));
	printf("= [");
	for (const struct rte_pmd_efa_peer_info *peer = peers; peer < peers + count; peer++)
		printf("%s{\"address\": \"%s\", \"state\": \"%s\", \"rx_queues\": %u, "
		       "\"rx_frames\": %" PRIu64 ", \"tx_frames\": %" PRIu64
		       ", \"tx_dropped\": %" PRIu64 "}",
		       peer == peers ? "" : ", ", peer->address, state_names[peer->state],
		       peer->nb_rx_queues, peer->rx_frames, peer->tx_frames, peer->tx_dropped);
	puts("]");
}

/* rxq PORT QUEUE: its address */
static void
do_rxq(uint16_t id, char **args)
{
	char address[RTE_PMD_EFA_ADDR_SIZE];

	TEST_ASSERT_SUCCESS(rte_pmd_efa_rx_queue_address(id, number(args[0]), address));
	printf("= \"%s\"\n", address);
}

/* xstat PORT NAME */
static void
do_xstat(uint16_t id, char **args)
{
	printf("= %" PRIu64 "\n", port_xstat(id, args[0]));
}

/* memory 0: bytes in use on the C library's heap and on DPDK's. */
static void
do_memory(uint16_t unused __rte_unused, char **args __rte_unused)
{
	struct mallinfo2 libc = mallinfo2();
	size_t bytes = libc.uordblks + libc.hblkhd;
	struct rte_malloc_socket_stats dpdk;

	for (unsigned int i = 0; i < rte_socket_count(); i++) {
		TEST_ASSERT_SUCCESS(rte_malloc_get_socket_stats(rte_socket_id_by_idx(i), &dpdk));
		bytes += dpdk.heap_allocsz_bytes;
	}
	printf("= %zu\n", bytes);
}

static const struct command {
	const char *name;
	int min_words;
	void (*run)(uint16_t id, char **args);
} commands[] = {
	{"open", 2, do_open},	{"start", 5, do_start}, {"add", 3, do_add},
	{"send", 5, do_send},	{"read", 3, do_read},	{"status", 2, do_status},
	{"peers", 2, do_peers}, {"xstat", 3, do_xstat}, {"memory", 2, do_memory},
	{"rxq", 3, do_rxq},
};

static void
execute(char *line)
{
	char *words[MAX_WORDS + 1] = {0};
	int count = rte_strsplit(line, (int)strcspn(line, "\n"), words, MAX_WORDS, ' ');

	for (const struct command *c = commands; c < commands + RTE_DIM(commands); c++) {
		if (count >= c->min_words && strcmp(words[0], c->name) == 0) {
			c->run(number(words[1]), &words[2]);
			return;
		}
	}
	TEST_ASSERT(false, "bad command %s", line);
}

TEST_CASE(serve)
{
	struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
	static char answer[1 << 20];
	char line[4096];

	setvbuf(stdout, answer, _IOFBF, sizeof(answer));
	/* Unbuffered, so that poll() sees every line that waits. */
	setvbuf(stdin, NULL, _IONBF, 0);
	pool_default();
	for (;;) {
		if (poll(&input, 1, poll_ports() ? 0 : 2) <= 0)
			continue;
		if (fgets(line, sizeof(line), stdin) == NULL)
			return;
		line[strcspn(line, "\n")] = '\0';
		execute(line);
		/* The log shares the pipe, and must not land inside a long answer. */
		flockfile(stderr);
		fflush(stdout);
		funlockfile(stderr);
	}
}
