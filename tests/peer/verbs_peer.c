/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * An SRD endpoint that uses libibverbs and nothing of this project: test-verbs-peer DEVICE.
 *
 * It prints "address GID/QPN/QKEY", and "received HEX IMMEDIATE|-" for each message. Each line
 * "GID/QPN/QKEY HEX|- [IMMEDIATE]" that it reads is sent, and ends in "sent STATUS".
 * All of them must name the same GID.
 */

#include <arpa/inet.h>
#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <infiniband/efadv.h>
#include <infiniband/verbs.h>

#define QKEY 0x1234
#define RECEIVES 64
#define SENDS 64
#define SLOT_SIZE 16384

#define MUST(condition) ((condition) ? (void)0 : err(EXIT_FAILURE, "%s", #condition))

static uint8_t slots[SENDS + RECEIVES][SLOT_SIZE];
static atomic_bool sending[SENDS];
static struct ibv_pd *pd;
static struct ibv_mr *mr;
static struct ibv_cq *cq;
static struct ibv_qp *qp;

static struct ibv_context *
open_device(const char *name)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;

	MUST(devices != NULL);
	for (struct ibv_device **device = devices; *device != NULL; device++)
		if (strcmp(ibv_get_device_name(*device), name) == 0)
			context = ibv_open_device(*device);
	ibv_free_device_list(devices);
	MUST(context != NULL);
	return context;
}

static void
create_queue_pair(struct ibv_context *context)
{
	struct efadv_qp_init_attr efa = {.driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD};
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT, .port_num = 1, .qkey = QKEY};
	struct ibv_qp_init_attr_ex init = {
		.cap = {.max_send_wr = SENDS,
			.max_recv_wr = RECEIVES,
			.max_send_sge = 1,
			.max_recv_sge = 1},
		.qp_type = IBV_QPT_DRIVER,
		.sq_sig_all = 1,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM,
	};

	init.pd = pd = ibv_alloc_pd(context);
	init.send_cq = init.recv_cq = cq = ibv_create_cq(context, SENDS + RECEIVES, NULL, NULL, 0);
	MUST(pd != NULL && cq != NULL);
	mr = ibv_reg_mr(pd, slots, sizeof(slots), IBV_ACCESS_LOCAL_WRITE);
	qp = efadv_create_qp_ex(context, &init, &efa, sizeof(efa));
	MUST(mr != NULL && qp != NULL);
	MUST(ibv_modify_qp(qp, &attr,
			   IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY) == 0);
	attr.qp_state = IBV_QPS_RTR;
	MUST(ibv_modify_qp(qp, &attr, IBV_QP_STATE) == 0);
	attr.qp_state = IBV_QPS_RTS;
	MUST(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN) == 0);
}

static void
post_receive(uint64_t slot)
{
	struct ibv_sge sge = {(uintptr_t)slots[slot], SLOT_SIZE, mr->lkey};
	struct ibv_recv_wr wr = {.wr_id = slot, .sg_list = &sge, .num_sge = 1}, *bad;

	MUST(ibv_post_recv(qp, &wr, &bad) == 0);
}

static void
report_message(const struct ibv_wc *wc)
{
	MUST(wc->status == IBV_WC_SUCCESS);
	printf("received ");
	for (uint32_t i = 0; i < wc->byte_len; i++)
		printf("%02x", slots[wc->wr_id][i]);
	if (wc->wc_flags & IBV_WC_WITH_IMM)
		printf(" %u\n", ntohl(wc->imm_data));
	else
		puts(" -");
	post_receive(wc->wr_id);
}

static void *
report_completions(void *unused)
{
	struct ibv_wc wc;

	for (;;) {
		if (ibv_poll_cq(cq, 1, &wc) != 1) {
			fflush(stdout);
			usleep(200);
		} else if (wc.wr_id < SENDS) {
			printf("sent %d\n", wc.status);
			sending[wc.wr_id] = false;
		} else {
			report_message(&wc);
		}
	}
	return unused;
}

static uint32_t
parse_hex(const char *hex, uint8_t *bytes)
{
	uint32_t length = strlen(hex) / 2;

	MUST(length <= SLOT_SIZE);
	for (uint32_t i = 0; i < length; i++)
		bytes[i] = strtoul((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
	return length;
}

static void
send_message(char *line, unsigned int slot)
{
	const char *gid = strtok(line, "/"), *qpn = strtok(NULL, "/"), *qkey = strtok(NULL, " ");
	const char *hex = strtok(NULL, " \n"), *immediate = strtok(NULL, " \n");
	struct ibv_ah_attr attr = {.is_global = 1, .port_num = 1};
	struct ibv_qp_ex *sender = ibv_qp_to_qp_ex(qp);
	static struct ibv_ah *ah;

	MUST(hex != NULL && inet_pton(AF_INET6, gid, attr.grh.dgid.raw) == 1);
	if (ah == NULL)
		ah = ibv_create_ah(pd, &attr);
	MUST(ah != NULL);
	while (atomic_exchange(&sending[slot], true))
		usleep(50);
	ibv_wr_start(sender);
	sender->wr_id = slot;
	sender->wr_flags = IBV_SEND_SIGNALED;
	if (immediate != NULL)
		ibv_wr_send_imm(sender, htonl(strtoul(immediate, NULL, 0)));
	else
		ibv_wr_send(sender);
	ibv_wr_set_ud_addr(sender, ah, strtoul(qpn, NULL, 0), strtoul(qkey, NULL, 0));
	ibv_wr_set_sge(sender, mr->lkey, (uintptr_t)slots[slot], parse_hex(hex, slots[slot]));
	MUST(ibv_wr_complete(sender) == 0);
}

int
main(int argc, char **argv)
{
	static char line[2 * SLOT_SIZE + 128];
	struct ibv_context *context;
	pthread_t reporter;
	union ibv_gid gid;

	if (argc != 2)
		errx(EXIT_FAILURE, "usage: %s DEVICE", argv[0]);
	setvbuf(stdout, NULL, _IOFBF, BUFSIZ);
	context = open_device(argv[1]);
	create_queue_pair(context);
	for (uint64_t slot = SENDS; slot < SENDS + RECEIVES; slot++)
		post_receive(slot);
	MUST(ibv_query_gid(context, 1, 0, &gid) == 0);
	printf("address %s/%u/%u\n", inet_ntop(AF_INET6, gid.raw, line, INET6_ADDRSTRLEN),
	       qp->qp_num, QKEY);

	MUST(pthread_create(&reporter, NULL, report_completions, NULL) == 0);
	for (unsigned int count = 0; fgets(line, sizeof(line), stdin) != NULL; count++)
		send_message(line, count % SENDS);
	return EXIT_SUCCESS;
}
