/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "answers.h"

static const struct {
	const char *name;
	void (*ask)(struct end *a, struct end *b);
} topics[] = {
	{"device", ask_device},
	{"sysfs", ask_sysfs},
	{"pd", ask_pd},
	{"mr", ask_mr},
	{"ah", ask_ah},
	{"cq", ask_cq},
	{"qp", ask_qp},
	{"qp-states", ask_qp_states},
	{"exhaustion", ask_exhaustion},
	{"traffic", ask_traffic},
	{"page-lists", ask_page_lists},
	{"errors", ask_errors},
	{"events", ask_events},
#ifdef HAVE_COUNTERS
	{"rings", ask_rings},
	{"counters", ask_counters},
#endif
};

void
say(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	putchar('\n');
}

static __attribute__((format(printf, 2, 0))) void
say_error(int error, const char *format, va_list args)
{
	const char *name = strerrorname_np(error);

	vprintf(format, args);
	if (error == 0)
		say(": ok");
	else if (name != NULL)
		say(": %s", name);
	else
		say(": error %d", error);
	errno = 0;
}

bool
say_status(int status, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say_error(status == -1 && errno != 0 ? errno : status, format, args);
	va_end(args);
	return status == 0;
}

void *
say_object(void *object, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say_error(object != NULL ? 0 : errno != 0 ? errno : -1, format, args);
	va_end(args);
	return object;
}

void
give_up(const char *what)
{
	say("cannot go on without %s: %s", what, strerror(errno));
	exit(EXIT_FAILURE);
}

bool
read_sysfs(const struct end *end, const char *name, char *text, int size)
{
	char path[PATH_MAX];
	FILE *file;
	bool found;

	snprintf(path, sizeof(path), "%s/%s", end->context->device->ibdev_path, name);
	file = fopen(path, "r");
	if (file == NULL)
		return false;
	found = fgets(text, size, file) != NULL;
	fclose(file);
	if (found)
		text[strcspn(text, "\n")] = '\0';
	return found;
}

void *
map_pages(size_t size, int protection)
{
	void *pages = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	NEED(pages != MAP_FAILED);
	return pages;
}

struct ibv_ah *
make_ah(struct ibv_pd *pd, const union ibv_gid *gid)
{
	struct ibv_ah_attr attr = {.grh.dgid = *gid, .is_global = 1, .port_num = 1};

	return ibv_create_ah(pd, &attr);
}

static void
open_end(struct end *end, const char *name)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	unsigned int access = IBV_ACCESS_LOCAL_WRITE;

	for (int i = 0; list != NULL && list[i] != NULL; i++)
		if (strcmp(ibv_get_device_name(list[i]), name) == 0)
			end->context = ibv_open_device(list[i]);
	if (end->context == NULL)
		give_up(name);
	ibv_free_device_list(list);

	NEED(ibv_query_device(end->context, &end->limits) == 0);
	NEED(efadv_query_device(end->context, &end->efa, sizeof(end->efa)) == 0);
	NEED(ibv_query_gid(end->context, 1, 0, &end->gid) == 0);
	if (end->efa.device_caps & EFADV_DEVICE_ATTR_CAPS_RDMA_READ)
		access |= IBV_ACCESS_REMOTE_READ;
#ifdef HAVE_COUNTERS
	if (end->efa.device_caps & EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE)
		access |= IBV_ACCESS_REMOTE_WRITE;
#endif
	end->buffer = map_pages(BUFFER_SIZE, PROT_READ | PROT_WRITE);
	NEED((end->pd = ibv_alloc_pd(end->context)) != NULL);
	NEED((end->cq = ibv_create_cq(end->context, 4 * DEPTH, NULL, NULL, 0)) != NULL);
	NEED((end->mr = ibv_reg_mr(end->pd, end->buffer, BUFFER_SIZE, access)) != NULL);
}

static void
close_end(struct end *end)
{
	ASK(ibv_destroy_ah(end->to_other));
	ASK(ibv_dereg_mr(end->mr));
	ASK(ibv_destroy_cq(end->cq));
	ASK(ibv_dealloc_pd(end->pd));
	ASK(ibv_close_device(end->context));
}

static void
run_topic(void (*ask)(struct end *a, struct end *b))
{
	struct end a = {0};
	struct end b = {0};

	open_end(&a, "efa_0");
	open_end(&b, "efa_1");
	NEED((a.to_other = make_ah(a.pd, &b.gid)) != NULL);
	NEED((b.to_other = make_ah(b.pd, &a.gid)) != NULL);
	errno = 0;
	ask(&a, &b);
	close_end(&a);
	close_end(&b);
}

int
main(int argc, char **argv)
{
	const char *wanted = argc == 2 ? argv[1] : "";
	bool list = strcmp(wanted, "--list") == 0;

	setvbuf(stdout, NULL, _IOLBF, 0);
	for (size_t i = 0; i < DIM(topics); i++) {
		if (list) {
			puts(topics[i].name);
		} else if (strcmp(wanted, topics[i].name) == 0) {
			run_topic(topics[i].ask);
			return EXIT_SUCCESS;
		}
	}
	if (list)
		return EXIT_SUCCESS;
	fprintf(stderr, "usage: %s --list | TOPIC\n", argv[0]);
	return EXIT_FAILURE;
}
