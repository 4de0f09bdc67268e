/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Sends tagged messages between two devices through libfabric's efa provider, and checks them. */

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SIZE (2 << 20)
#define TRY(call) try(call, #call)

static struct side {
	struct fid_ep *endpoint;
	struct fid_av *addresses;
	struct fid_cq *cq;
	struct fid_mr *mr;
	struct fi_context2 context;
	char buffer[SIZE];
} sides[2];

static void
try(long ret, const char *what)
{
	if (ret >= 0)
		return;
	fprintf(stderr, "%s: %s\n", what, fi_strerror((int)-ret));
	exit(EXIT_FAILURE);
}

static void
open_side(struct side *side, const char *name)
{
	struct fi_cq_attr cq_attr = {.format = FI_CQ_FORMAT_CONTEXT};
	struct fi_av_attr av_attr = {.type = FI_AV_TABLE};
	struct fi_info *hints = fi_allocinfo(), *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;

	hints->caps = FI_TAGGED;
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->ep_attr->type = FI_EP_RDM;
	hints->domain_attr->mr_mode =
		FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	hints->domain_attr->name = strdup(name);
	hints->fabric_attr->prov_name = strdup("efa");
	TRY(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info));
	TRY(fi_fabric(info->fabric_attr, &fabric, NULL));
	TRY(fi_domain(fabric, info, &domain, NULL));
	TRY(fi_cq_open(domain, &cq_attr, &side->cq, NULL));
	TRY(fi_av_open(domain, &av_attr, &side->addresses, NULL));
	TRY(fi_endpoint(domain, info, &side->endpoint, NULL));
	TRY(fi_ep_bind(side->endpoint, &side->cq->fid, FI_SEND | FI_RECV));
	TRY(fi_ep_bind(side->endpoint, &side->addresses->fid, 0));
	TRY(fi_enable(side->endpoint));
	TRY(fi_mr_reg(domain, side->buffer, SIZE, FI_SEND | FI_RECV, 0, 0, 0, &side->mr, NULL));
}

/* Moves both sides on, and returns how many requests have completed. */
static int
progress(void)
{
	int done = 0;

	for (int i = 0; i < 2; i++) {
		struct fi_cq_entry entry;
		ssize_t ret = fi_cq_read(sides[i].cq, &entry, 1);

		if (ret != -FI_EAGAIN)
			TRY(ret);
		done += ret == 1;
	}
	return done;
}

static void
transfer(struct side *from, struct side *to, size_t size)
{
	ssize_t ret;

	for (size_t i = 0; i < size; i++)
		from->buffer[i] = (char)(i / 3 + size);
	memset(to->buffer, 0, size);
	TRY(fi_trecv(to->endpoint, to->buffer, size, fi_mr_desc(to->mr), FI_ADDR_UNSPEC, size, 0,
		     &to->context));
	while ((ret = fi_tsend(from->endpoint, from->buffer, size, fi_mr_desc(from->mr), 0, size,
			       &from->context)) == -FI_EAGAIN)
		progress();
	TRY(ret);
	for (int done = 0; done < 2; done += progress())
		usleep(10);
	TRY(memcmp(from->buffer, to->buffer, size) == 0 ? 0 : -FI_EIO);
}

int
main(void)
{
	open_side(&sides[0], "efa_0-rdm");
	open_side(&sides[1], "efa_1-rdm");
	for (int i = 0; i < 2; i++) {
		char address[64];
		size_t length = sizeof(address);

		TRY(fi_getname(&sides[i].endpoint->fid, address, &length));
		TRY(fi_av_insert(sides[1 - i].addresses, address, 1, NULL, 0, NULL));
	}
	for (size_t size = 1; size <= SIZE; size *= 8) {
		transfer(&sides[0], &sides[1], size);
		transfer(&sides[1], &sides[0], size);
	}
	printf("libfabric %u.%u\n", FI_MAJOR(fi_version()), FI_MINOR(fi_version()));
	fflush(stdout);
	_exit(EXIT_SUCCESS);
}
