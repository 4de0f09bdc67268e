/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The rendezvous thread, and the lock around the listener and the dialer. */

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_errno.h>
#include <rte_string_fns.h>

#include "common/efa_atomic.h"
#include "common/efa_log.h"
#include "efa_rendezvous_parts.h"

struct efa_rendezvous {
	pthread_mutex_t lock; /* of everything here; never held across a wait */
	struct efa_rendezvous_env env;
	struct efa_listener listener;
	struct efa_dialer dialer;
	struct efa_access access;
	int wake_fd;
	rte_thread_t thread;
	bool running;
};

/* The round's descriptors only end the sleep: another thread may close them meanwhile. */
static void
efa_sleep_after(struct efa_round *round)
{
	uint64_t timeout_ms = round->next_ms > round->now_ms ? round->next_ms - round->now_ms : 0;

	poll(round->fds, round->nb_fds, RTE_MIN(timeout_ms, (uint64_t)INT_MAX));
}

static uint32_t
efa_rendezvous_main(void *arg)
{
	struct efa_rendezvous *rdv = arg;

	pthread_mutex_lock(&rdv->lock);
	while (rdv->running) {
		struct efa_round round = {.now_ms = efa_now_ms(), .next_ms = EFA_NEVER};
		eventfd_t kicks;

		eventfd_read(rdv->env.kick_fd, &kicks);
		efa_round_wake_on(&round, rdv->env.kick_fd);
		if (efa_dialer_run(&rdv->dialer, &rdv->env, &round))
			eventfd_write(rdv->wake_fd, 1);
		/* After the dialer, which knows whom to answer. */
		efa_listener_run(&rdv->listener, &rdv->access, &rdv->env, &round);

		pthread_mutex_unlock(&rdv->lock);
		efa_sleep_after(&round);
		pthread_mutex_lock(&rdv->lock);
	}
	pthread_mutex_unlock(&rdv->lock);
	return 0;
}

static void
efa_rendezvous_wake(const struct efa_rendezvous *rdv)
{
	if (rdv->running)
		eventfd_write(rdv->env.kick_fd, 1);
}

static int
efa_start_thread(struct efa_rendezvous *rdv)
{
	int ret;

	if (rdv->running)
		return 0;
	if (rdv->env.kick_fd < 0)
		rdv->env.kick_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	ret = rdv->env.kick_fd < 0 ? -errno :
				     -abs(rte_thread_create_internal_control(
					     &rdv->thread, "efa-rdv", efa_rendezvous_main, rdv));
	if (ret != 0)
		EFA_LOG(ERR, rdv->env.port_name, "cannot start the rendezvous thread: %s",
			rte_strerror(-ret));
	rdv->running = ret == 0;
	return ret;
}

struct efa_rendezvous *
efa_rendezvous_create(const char *port_name, const struct efa_addr *self, int wake_fd,
		      struct efa_rendezvous_stats *stats)
{
	struct efa_rendezvous *rdv = calloc(1, sizeof(*rdv));

	if (rdv == NULL)
		return NULL;
	pthread_mutex_init(&rdv->lock, NULL);
	rte_strlcpy(rdv->env.port_name, port_name, sizeof(rdv->env.port_name));
	rdv->env.self = *self;
	rdv->env.stats = stats;
	rdv->env.kick_fd = -1;
	rdv->wake_fd = wake_fd;
	efa_dialer_init(&rdv->dialer);
	rdv->access.dialer = &rdv->dialer;
	return rdv;
}

void
efa_rendezvous_destroy(struct efa_rendezvous *rdv)
{
	bool was_running;

	if (rdv == NULL)
		return;
	pthread_mutex_lock(&rdv->lock);
	efa_rendezvous_wake(rdv);
	was_running = rdv->running;
	rdv->running = false;
	pthread_mutex_unlock(&rdv->lock);
	if (was_running)
		rte_thread_join(rdv->thread, NULL);

	efa_listener_stop(&rdv->listener, &rdv->env);
	efa_dialer_stop(&rdv->dialer, &rdv->env);
	if (rdv->env.kick_fd >= 0)
		close(rdv->env.kick_fd);
	pthread_mutex_destroy(&rdv->lock);
	free(rdv->access.removed);
	free(rdv);
}

void
efa_rendezvous_set_self(struct efa_rendezvous *rdv, const struct efa_addr *self)
{
	pthread_mutex_lock(&rdv->lock);
	rdv->env.self = *self;
	pthread_mutex_unlock(&rdv->lock);
}

void
efa_rendezvous_set_allowed(struct efa_rendezvous *rdv, const struct efa_subnets *allowed)
{
	pthread_mutex_lock(&rdv->lock);
	rdv->access.allowed = *allowed;
	pthread_mutex_unlock(&rdv->lock);
}

int
efa_rendezvous_listen(struct efa_rendezvous *rdv, const struct efa_endpoint *endpoint)
{
	int ret;

	pthread_mutex_lock(&rdv->lock);
	ret = efa_start_thread(rdv);
	if (ret == 0)
		ret = efa_listener_start(&rdv->listener, &rdv->env, endpoint);
	efa_rendezvous_wake(rdv);
	pthread_mutex_unlock(&rdv->lock);
	return ret;
}

int
efa_rendezvous_add(struct efa_rendezvous *rdv, const struct efa_endpoint *endpoint)
{
	int ret;

	pthread_mutex_lock(&rdv->lock);
	ret = efa_start_thread(rdv);
	if (ret == 0) {
		ret = efa_dialer_add(&rdv->dialer, endpoint);
		if (ret != 0)
			EFA_LOG(ERR, rdv->env.port_name, "cannot add peer %s: %s", endpoint->host,
				rte_strerror(-ret));
	}
	efa_rendezvous_wake(rdv);
	pthread_mutex_unlock(&rdv->lock);
	return ret;
}

int
efa_rendezvous_answers(struct efa_rendezvous *rdv, const struct efa_endpoint *endpoint,
		       struct efa_addr *addrs, unsigned int size)
{
	int ret;

	pthread_mutex_lock(&rdv->lock);
	ret = efa_dialer_answers(&rdv->dialer, endpoint, addrs, size);
	pthread_mutex_unlock(&rdv->lock);
	return ret;
}

int
efa_rendezvous_remove(struct efa_rendezvous *rdv, const struct efa_endpoint *endpoint,
		      void (*forget)(void *arg, const struct efa_addr *addr), void *arg)
{
	struct efa_dials removed = TAILQ_HEAD_INITIALIZER(removed);
	int ret;

	pthread_mutex_lock(&rdv->lock);
	ret = efa_dialer_remove(&rdv->dialer, &rdv->access, &rdv->env, endpoint, &removed);
	efa_rendezvous_wake(rdv);
	pthread_mutex_unlock(&rdv->lock);

	/* Unlocked, so that forget() may call back. */
	efa_dials_free(&removed, forget, arg);
	return ret;
}

bool
efa_rendezvous_next(struct efa_rendezvous *rdv, struct efa_addr *addr,
		    struct efa_endpoint *endpoint, bool *first)
{
	bool found;

	pthread_mutex_lock(&rdv->lock);
	found = efa_dialer_next(&rdv->dialer, addr, endpoint, first);
	pthread_mutex_unlock(&rdv->lock);
	return found;
}

void
efa_rendezvous_lost(struct efa_rendezvous *rdv, const struct efa_addr *addr)
{
	pthread_mutex_lock(&rdv->lock);
	if (efa_dialer_lost(&rdv->dialer, addr))
		efa_rendezvous_wake(rdv);
	pthread_mutex_unlock(&rdv->lock);
}
