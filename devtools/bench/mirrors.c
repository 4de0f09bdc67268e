/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * efa-bench-mirrors COUNT: peers that send each control message back as their own, but for their
 * address and MAC. A mirror thus offers the port's own queues, tags and credit, and what the port
 * sends to it arrives at the port as sent by it. One port then does the work of one host among
 * many that all do the same, though DPDK allows a process only 32 ports.
 *
 * It prints their addresses, and ends when nobody reads its output any more.
 */

#include <arpa/inet.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "peer/efa_message.h"
#include "shape.h"
#include "srd.h"

#define NB_BOXES 4
#define NAP_MS 2

/* A message goes back from the box in which it came. */
struct box {
	struct ibv_qp *qp;
	unsigned int mirror;
	uint8_t message[EFA_MESSAGE_MAX_SIZE];
};

static struct srd_device device;
static union ibv_gid gid;

static void
post_box(struct box *box)
{
	struct ibv_sge sge = {(uintptr_t)box->message, sizeof(box->message), device.mr->lkey};
	struct ibv_recv_wr wr = {.wr_id = (uintptr_t)box, .sg_list = &sge, .num_sge = 1}, *bad;

	BENCH_REQUIRE(ibv_post_recv(box->qp, &wr, &bad) == 0);
}

static struct ibv_qp *
open_mirror(unsigned int mirror, struct ibv_cq *cq)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = {NB_BOXES, NB_BOXES, .max_send_sge = 1, .max_recv_sge = 1},
		.qp_type = IBV_QPT_DRIVER,
	};
	struct ibv_qp *qp = efadv_create_driver_qp(device.pd, &attr, EFADV_QP_DRIVER_TYPE_SRD);
	struct box *boxes = (struct box *)(void *)device.memory + (size_t)mirror * NB_BOXES;
	char text[INET6_ADDRSTRLEN];

	BENCH_REQUIRE(qp != NULL);
	srd_qp_make_ready(qp);
	for (struct box *box = boxes; box < boxes + NB_BOXES; box++) {
		box->qp = qp;
		box->mirror = mirror;
		post_box(box);
	}
	printf("%s/%u/%u\n", inet_ntop(AF_INET6, gid.raw, text, sizeof(text)), qp->qp_num,
	       SRD_QKEY);
	return qp;
}

/* Makes the message the mirror's own. Returns who sent it. */
static struct efa_addr
adopt(struct box *box, uint32_t *size)
{
	struct efa_answer answers[EFA_MAX_ANSWERS];
	struct efa_message_header header;
	struct efa_port_state state;
	struct efa_grants grants;
	struct efa_asks asks;
	struct efa_addr port;
	const int nb_answers = efa_answers_decode(box->message, *size, &header, answers);
	const bool has_asks =
		nb_answers < 0 && efa_asks_decode(box->message, *size, &header, &asks) == 0;

	BENCH_REQUIRE(nb_answers >= 0 || has_asks ||
		      efa_message_decode(box->message, *size, &header, &state, &grants) == 0);
	port = header.sender;
	header.sender.qpn = box->qp->qp_num;
	header.sender.qkey = SRD_QKEY;
	state.macs[0] = shape_peer_mac(box->mirror);
	if (nb_answers >= 0)
		*size = efa_answers_encode(box->message, &header, answers, nb_answers);
	else if (has_asks)
		*size = efa_asks_encode(box->message, &header, &asks);
	else
		*size = efa_message_encode(box->message, &header, &state, &grants);
	return port;
}

static void
reflect(struct box *box, uint32_t size)
{
	const struct efa_addr port = adopt(box, &size);
	struct ibv_sge sge = {(uintptr_t)box->message, size, device.mr->lkey};
	struct ibv_send_wr wr = {
		.wr_id = (uintptr_t)box,
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.ud = {device.ah, port.qpn, port.qkey},
	};
	struct ibv_send_wr *bad;

	BENCH_REQUIRE(ibv_post_send(box->qp, &wr, &bad) == 0);
}

int
main(int argc, char **argv)
{
	const unsigned int count = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
	struct pollfd output = {.fd = STDOUT_FILENO};
	struct ibv_qp *qps[SHAPE_MAX_PEERS];
	struct ibv_cq *cq;
	struct ibv_wc done;

	if (count == 0 || count > SHAPE_MAX_PEERS)
		bench_fail("usage: efa-bench-mirrors COUNT");
	srd_device_open(&device, sizeof(struct box) * NB_BOXES * count);
	cq = ibv_create_cq(device.context, SHAPE_MAX_PEERS * 8 * NB_BOXES, NULL, NULL, 0);
	BENCH_REQUIRE(cq != NULL && ibv_query_gid(device.context, 1, 0, &gid) == 0);
	for (unsigned int i = 0; i < count; i++)
		qps[i] = open_mirror(i, cq);
	fflush(stdout);
	while (poll(&output, 1, NAP_MS) == 0) {
		while (ibv_poll_cq(cq, 1, &done) == 1) {
			struct box *box = (struct box *)(uintptr_t)done.wr_id;

			if (done.status == IBV_WC_SUCCESS && done.opcode == IBV_WC_RECV)
				reflect(box, done.byte_len);
			else
				post_box(box);
		}
	}
	for (unsigned int i = 0; i < count; i++)
		BENCH_REQUIRE(ibv_destroy_qp(qps[i]) == 0);
	BENCH_REQUIRE(ibv_destroy_cq(cq) == 0);
	srd_device_close(&device);
	return EXIT_SUCCESS;
}
