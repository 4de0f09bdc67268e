/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The event loop. A doorbell is a store that nobody hears, so the adapter is polled. */

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "kernel.h"

/* The nap is a share of the time since anything last moved, within these bounds. */
#define NAP_SHARE 8
#define MIN_NAP_NS 15000
#define MAX_NAP_NS 2000000
#define SLICE_NS 100000
#define EVENTS_PER_ROUND 32

bool
uv_watch_start(struct uv_watch *watch, int fd, void (*ready)(struct uv_watch *watch))
{
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = watch};

	*watch = (struct uv_watch){fd, ready};
	if (fd >= 0 && epoll_ctl(kernel.epoll, EPOLL_CTL_ADD, fd, &event) != 0)
		uv_watch_stop(watch);
	return watch->fd >= 0;
}

void
uv_watch_stop(struct uv_watch *watch)
{
	if (watch->fd < 0)
		return;
	epoll_ctl(kernel.epoll, EPOLL_CTL_DEL, watch->fd, NULL);
	close(watch->fd);
	watch->fd = -1;
}

bool
uv_listen(struct uv_watch *watch, const char *name, int type, void (*ready)(struct uv_watch *watch))
{
	struct sockaddr_un addr = {.sun_family = AF_UNIX};
	int fd = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	int on = 1;

	snprintf(addr.sun_path, sizeof(addr.sun_path), "%s%s", kernel.path, name);
	/* Who may connect is a matter for the folder's mode. */
	if (fd >= 0 && (setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &on, sizeof(on)) != 0 ||
			bind(fd, (struct sockaddr *)&addr, sizeof(addr)) != 0 ||
			chmod(addr.sun_path, DEFFILEMODE) != 0 || listen(fd, SOMAXCONN) != 0)) {
		close(fd);
		fd = -1;
	}
	return uv_watch_start(watch, fd, ready);
}

void
uv_unlisten(struct uv_watch *watch, const char *name)
{
	unlinkat(kernel.folder, name + 1, 0);
	uv_watch_stop(watch);
}

void
uv_accept(const struct uv_watch *listener, void (*ready)(struct uv_watch *watch))
{
	struct uv_client *client = malloc(sizeof(*client));

	if (client != NULL &&
	    uv_watch_start(&client->watch, accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC), ready))
		LIST_INSERT_HEAD(&kernel.clients, client, link);
	else
		free(client);
}

void
uv_hang_up(struct uv_watch *watch)
{
	struct uv_client *client = CONTAINER(watch, struct uv_client, watch);

	uv_watch_stop(watch);
	LIST_REMOVE(client, link);
	free(client);
}

/* With a short slice, Linux 6.12 and later run us as soon as we wake, ahead of a busy lcore. */
static void
ask_for_prompt_wake_ups(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime, deadline, period;
	} attr = {0};

	prctl(PR_SET_TIMERSLACK, 1, 0, 0, 0);
	if (syscall(SYS_sched_getattr, 0, &attr, sizeof(attr), 0) != 0 ||
	    attr.policy != SCHED_OTHER)
		return;
	attr.runtime = SLICE_NS;
	syscall(SYS_sched_setattr, 0, &attr, 0);
}

static bool
needs_polling(void)
{
	for (unsigned int i = 0; i < kernel.device_count; i++) {
		if (sim_device_objects(kernel.devices[i].sim, SIM_OBJ_CQ) > 0)
			return true;
	}
	return sim_fabric_busy(kernel.fabric);
}

/* Returns whether an event cut the nap short. */
static bool
nap(uint64_t idle_ns)
{
	uint64_t ns = MIN(MAX(idle_ns / NAP_SHARE, MIN_NAP_NS), MAX_NAP_NS);
	struct timespec time = {.tv_nsec = (long)sim_fabric_nap(kernel.fabric, ns)};
	struct pollfd events = {.fd = kernel.epoll, .events = POLLIN};

	return ppoll(&events, 1, needs_polling() ? &time : NULL, NULL) != 0;
}

/* One at a time, since a handler may free another watch. Returns whether there was any. */
static bool
handle_events(void)
{
	struct epoll_event event;
	unsigned int count = 0;

	while (count < EVENTS_PER_ROUND && epoll_wait(kernel.epoll, &event, 1, 0) == 1) {
		struct uv_watch *watch = event.data.ptr;

		kernel.request = (__typeof__(kernel.request)){0};
		watch->ready(watch);
		count++;
	}
	return count > 0;
}

void
uv_run(const bool *stop)
{
	uint64_t last_moved = sim_clock();

	ask_for_prompt_wake_ups();
	while (!*stop) {
		if (sim_fabric_poll(kernel.fabric))
			last_moved = sim_clock();
		else if (!nap(sim_clock() - last_moved))
			continue;
		if (handle_events())
			last_moved = sim_clock();
	}
}
