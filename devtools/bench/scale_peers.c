/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * efa-bench-peers COUNT RX-QUEUES: peers that speak the control protocol and carry no frames, on
 * efa_1 and up. Each is one queue pair, so that a thousand fit beside the port under test.
 * It prints their addresses, and answers one port until its standard input ends.
 */

#include <arpa/inet.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_ethdev.h>

#include "bench.h"
#include "peer/efa_message.h"
#include "srd.h"

/* As in scale.py. */
#define PEERS_PER_DEVICE 250
#define NB_INBOXES 4
#define OUTBOX NB_INBOXES
#define NB_BOXES (NB_INBOXES + 1)
#define TIMEOUT_MS 3000
#define TX_WINDOW 64
#define NAP_MS 1

struct host {
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	struct ibv_ah *ah; /* of the port's device */
	union ibv_gid gid;
};

struct stand_in {
	struct host *host;
	struct ibv_qp *qp;
	struct efa_addr port;
	struct efa_message_header header;
	uint32_t port_epochs[EFA_MAX_TX_QUEUES];
	bool is_sending, owes_answer;
	uint8_t boxes[NB_BOXES][EFA_MESSAGE_MAX_SIZE];
};

static struct stand_in *stand_ins;
static unsigned int nb_rx_queues;

static void
open_host(struct host *host, unsigned int device, struct stand_in *first, unsigned int count)
{
	struct ibv_context *context;
	char name[16];

	snprintf(name, sizeof(name), "efa_%u", device);
	context = srd_context_open(name);
	host->pd = ibv_alloc_pd(context);
	host->cq = ibv_create_cq(context, 4 * PEERS_PER_DEVICE * NB_BOXES, NULL, NULL, 0);
	BENCH_REQUIRE(host->pd != NULL && host->cq != NULL);
	host->mr = ibv_reg_mr(host->pd, first, count * sizeof(*first), IBV_ACCESS_LOCAL_WRITE);
	BENCH_REQUIRE(host->mr != NULL && ibv_query_gid(context, 1, 0, &host->gid) == 0);
}

static uint64_t
box_id(const struct stand_in *peer, unsigned int box)
{
	return (uint64_t)(peer - stand_ins) * NB_BOXES + box;
}

static void
post_inbox(struct stand_in *peer, unsigned int box)
{
	struct ibv_sge sge = {(uintptr_t)peer->boxes[box], EFA_MESSAGE_MAX_SIZE,
			      peer->host->mr->lkey};
	struct ibv_recv_wr wr = {.wr_id = box_id(peer, box), .sg_list = &sge, .num_sge = 1}, *bad;

	BENCH_REQUIRE(ibv_post_recv(peer->qp, &wr, &bad) == 0);
}

static void
open_stand_in(struct stand_in *peer, struct host *host)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = host->cq,
		.recv_cq = host->cq,
		.cap = {1, NB_INBOXES, .max_send_sge = 1, .max_recv_sge = 1},
		.qp_type = IBV_QPT_DRIVER,
	};
	char gid[INET6_ADDRSTRLEN];

	peer->host = host;
	peer->qp = efadv_create_driver_qp(host->pd, &attr, EFADV_QP_DRIVER_TYPE_SRD);
	BENCH_REQUIRE(peer->qp != NULL);
	srd_qp_make_ready(peer->qp);
	for (unsigned int box = 0; box < NB_INBOXES; box++)
		post_inbox(peer, box);
	peer->header = (struct efa_message_header){
		.sender = {.qkey = SRD_QKEY, .qpn = peer->qp->qp_num}, .session = 1, .serial = 1};
	memcpy(peer->header.sender.gid, host->gid.raw, EFA_GID_SIZE);
	printf("%s/%u/%u\n", inet_ntop(AF_INET6, host->gid.raw, gid, sizeof(gid)), peer->qp->qp_num,
	       SRD_QKEY);
}

/* One Tx queue, and with several Rx queues RSS, so that each Tx queue of the port feeds them all.
 */
static size_t
write_answer(struct stand_in *peer)
{
	const size_t number = peer - stand_ins;
	struct efa_port_state state = {
		.name = "peer",
		.timeout_ms = TIMEOUT_MS,
		.max_frame = RTE_ETHER_MTU + RTE_ETHER_HDR_LEN,
		.max_message = RTE_ETHER_MAX_LEN,
		.nb_macs = 1,
		.nb_rx_queues = nb_rx_queues,
		.nb_tx_queues = 1,
		.macs = {{{0x02, 0, 0, 0, number >> 8, number & 0xff}}},
		.tx = {{1, {1, peer->qp->qp_num}}},
		.rss.types = nb_rx_queues > 1 ? RTE_ETH_RSS_IPV4 : 0,
	};
	struct efa_grants grants = {0};

	for (unsigned int i = 0; i < EFA_RSS_RETA_SIZE; i++)
		state.rss.reta[i] = i % nb_rx_queues;
	memcpy(grants.tx_epoch, peer->port_epochs, sizeof(grants.tx_epoch));
	for (unsigned int rx = 0; rx < nb_rx_queues; rx++) {
		state.rx[rx] = (struct efa_rx_offer){
			{1 + rx, peer->qp->qp_num}, RTE_ETHER_MAX_LEN, TX_WINDOW};
		for (unsigned int tx = 0; tx < EFA_MAX_TX_QUEUES; tx++) {
			grants.tag[tx][rx] = grants.tx_epoch[tx] != 0 ? 1 + tx : 0;
			grants.first_window[tx] = TX_WINDOW;
		}
	}
	return efa_message_encode(peer->boxes[OUTBOX], &peer->header, &state, &grants);
}

static void
answer(struct stand_in *peer)
{
	struct host *host = peer->host;
	struct ibv_sge sge = {(uintptr_t)peer->boxes[OUTBOX], write_answer(peer), host->mr->lkey};
	struct ibv_send_wr wr = {.wr_id = box_id(peer, OUTBOX), .sg_list = &sge, .num_sge = 1};
	struct ibv_send_wr *bad;

	if (host->ah == NULL) {
		struct ibv_ah_attr attr = {.is_global = 1, .port_num = 1};

		memcpy(attr.grh.dgid.raw, peer->port.gid, EFA_GID_SIZE);
		host->ah = ibv_create_ah(host->pd, &attr);
		BENCH_REQUIRE(host->ah != NULL);
	}
	wr.opcode = IBV_WR_SEND;
	wr.send_flags = IBV_SEND_SIGNALED;
	wr.wr.ud.ah = host->ah;
	wr.wr.ud.remote_qpn = peer->port.qpn;
	wr.wr.ud.remote_qkey = peer->port.qkey;
	BENCH_REQUIRE(ibv_post_send(peer->qp, &wr, &bad) == 0);
	peer->is_sending = true;
	peer->owes_answer = false;
}

/* Each message is answered, so the port hears as many heartbeats as it sends. */
static void
read_message(struct stand_in *peer, unsigned int box, size_t size)
{
	struct efa_message_header header;
	struct efa_port_state state;
	uint32_t epochs[EFA_MAX_TX_QUEUES];
	struct efa_grants grants;

	BENCH_REQUIRE(efa_message_decode(peer->boxes[box], size, &header, &state, &grants) == 0);
	post_inbox(peer, box);
	for (unsigned int tx = 0; tx < EFA_MAX_TX_QUEUES; tx++)
		epochs[tx] = state.tx[tx].epoch;
	if (memcmp(peer->port_epochs, epochs, sizeof(epochs)) != 0) {
		memcpy(peer->port_epochs, epochs, sizeof(epochs));
		peer->header.serial++;
	}
	peer->port = header.sender;
	peer->header.echo = header.session;
	peer->header.ack = header.serial;
	peer->owes_answer = !header.goodbye;
}

static int
serve(const struct host *host)
{
	struct ibv_wc done[BENCH_BATCH];
	int count = ibv_poll_cq(host->cq, BENCH_BATCH, done);

	BENCH_REQUIRE(count >= 0);
	for (int i = 0; i < count; i++) {
		struct stand_in *peer = &stand_ins[done[i].wr_id / NB_BOXES];
		unsigned int box = done[i].wr_id % NB_BOXES;

		if (box == OUTBOX) {
			peer->is_sending = false;
		} else {
			BENCH_REQUIRE(done[i].status == IBV_WC_SUCCESS);
			read_message(peer, box, done[i].byte_len);
		}
		if (peer->owes_answer && !peer->is_sending)
			answer(peer);
	}
	return count;
}

int
main(int argc, char **argv)
{
	static struct host hosts[EFA_MAX_PEERS / PEERS_PER_DEVICE + 1];
	struct pollfd input = {.fd = 0, .events = POLLIN};
	unsigned int count, nb_hosts = 0;
	int served;

	if (argc != 3)
		bench_fail("usage: efa-bench-peers COUNT RX-QUEUES");
	count = strtoul(argv[1], NULL, 10);
	nb_rx_queues = strtoul(argv[2], NULL, 10);
	BENCH_REQUIRE(count > 0 && count <= EFA_MAX_PEERS);
	BENCH_REQUIRE(nb_rx_queues > 0 && nb_rx_queues <= EFA_MAX_RX_QUEUES);
	stand_ins = bench_alloc(count * sizeof(*stand_ins));
	for (unsigned int i = 0; i < count; i++) {
		if (i % PEERS_PER_DEVICE == 0) {
			open_host(&hosts[nb_hosts], nb_hosts + 1, &stand_ins[i],
				  RTE_MIN(count - i, (unsigned int)PEERS_PER_DEVICE));
			nb_hosts++;
		}
		open_stand_in(&stand_ins[i], &hosts[nb_hosts - 1]);
	}
	fflush(stdout);
	do {
		served = 0;
		for (unsigned int i = 0; i < nb_hosts; i++)
			served += serve(&hosts[i]);
	} while (poll(&input, 1, served != 0 ? 0 : NAP_MS) == 0);
	return 0;
}
