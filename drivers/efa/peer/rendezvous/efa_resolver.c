/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * getaddrinfo() can take minutes and cannot be cancelled. So each look-up runs on a detached
 * thread that shares nothing with the port but a counted struct efa_lookup, and is abandoned
 * rather than waited for.
 */

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/efa_atomic.h"
#include "common/efa_log.h"
#include "efa_rendezvous_parts.h"

#define MAX_LOOKUPS 32
#define FIRST_RETRY_MS 100U
#define MAX_RETRY_MS 2000U
#define REFRESH_MS 5000U
#define EARLY_REFRESH_MS 500U

struct efa_lookup {
	struct efa_endpoint endpoint;
	struct addrinfo *addresses;
	int error;
	int kick_fd; /* a copy, since the port's may be closed first */
	int users;
	bool done;
};

static int
efa_resolver_resolve(const struct efa_endpoint *endpoint, int flags, struct addrinfo **addresses)
{
	struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV | flags};
	char service[sizeof("65535")];
	int error;

	snprintf(service, sizeof(service), "%u", endpoint->port);
	error = getaddrinfo(endpoint->host, service, &hints, addresses);
	if (error != 0)
		*addresses = NULL;
	return error;
}

struct addrinfo *
efa_resolve_numeric(const struct efa_endpoint *endpoint)
{
	struct addrinfo *addresses;

	efa_resolver_resolve(endpoint, AI_NUMERICHOST, &addresses);
	return addresses;
}

static void
efa_lookup_free(struct efa_lookup *lookup)
{
	if (lookup->addresses != NULL)
		freeaddrinfo(lookup->addresses);
	if (lookup->kick_fd >= 0)
		close(lookup->kick_fd);
	free(lookup);
}

static void
efa_lookup_release(struct efa_lookup *lookup)
{
	if (EFA_ATOMIC_ADD(&lookup->users, -1) == 1)
		efa_lookup_free(lookup);
}

static uint32_t
efa_lookup_main(void *arg)
{
	struct efa_lookup *lookup = arg;

	lookup->error = efa_resolver_resolve(&lookup->endpoint, 0, &lookup->addresses);
	/* Pairs with the acquire in efa_resolver_run(). */
	EFA_STORE_RELEASE(&lookup->done, true);
	eventfd_write(lookup->kick_fd, 1);
	efa_lookup_release(lookup);
	return 0;
}

/* The thread inherits the rendezvous thread's CPUs, and so keeps off the lcores. */
static struct efa_lookup *
efa_lookup_start(const struct efa_endpoint *endpoint, int kick_fd)
{
	struct efa_lookup *lookup = calloc(1, sizeof(*lookup));
	rte_thread_t thread;

	if (lookup == NULL)
		return NULL;
	lookup->endpoint = *endpoint;
	lookup->users = 2;
	lookup->kick_fd = fcntl(kick_fd, F_DUPFD_CLOEXEC, 0);
	if (lookup->kick_fd < 0 || rte_thread_create(&thread, NULL, efa_lookup_main, lookup) != 0) {
		efa_lookup_free(lookup);
		return NULL;
	}
	rte_thread_detach(thread);
	return lookup;
}

static void
efa_retry_later(struct efa_resolver *resolver, struct efa_rendezvous_env *env, uint64_t now_ms,
		const char *reason)
{
	efa_stat_add(&env->stats->resolve_errors, 1);
	if (!resolver->error_logged)
		EFA_LOG(WARNING, env->port_name, "cannot resolve %s: %s; will keep trying",
			resolver->endpoint.host, reason);
	resolver->error_logged = true;
	resolver->delay_ms = efa_backoff(resolver->delay_ms, FIRST_RETRY_MS, MAX_RETRY_MS);
	resolver->due_ms = now_ms + resolver->delay_ms;
}

static struct addrinfo *
efa_resolver_begin(struct efa_resolver *resolver, struct efa_rendezvous_env *env, uint64_t now_ms)
{
	struct addrinfo *addresses = efa_resolve_numeric(&resolver->endpoint);

	if (addresses != NULL) {
		resolver->due_ms = EFA_NEVER;
	} else if (env->lookups == MAX_LOOKUPS) {
		resolver->due_ms = now_ms + FIRST_RETRY_MS;
	} else {
		resolver->lookup = efa_lookup_start(&resolver->endpoint, env->kick_fd);
		if (resolver->lookup != NULL)
			env->lookups++;
		else
			efa_retry_later(resolver, env, now_ms, "no resources for a thread");
	}
	return addresses;
}

static struct addrinfo *
efa_resolver_finish(struct efa_resolver *resolver, struct efa_rendezvous_env *env, uint64_t now_ms)
{
	struct addrinfo *addresses = resolver->lookup->addresses;

	if (addresses == NULL) {
		efa_retry_later(resolver, env, now_ms, gai_strerror(resolver->lookup->error));
	} else {
		resolver->error_logged = false;
		resolver->delay_ms = 0;
		resolver->due_ms = now_ms + REFRESH_MS;
	}
	resolver->lookup->addresses = NULL;
	efa_resolver_stop(resolver, env);
	return addresses;
}

struct addrinfo *
efa_resolver_run(struct efa_resolver *resolver, struct efa_rendezvous_env *env,
		 struct efa_round *round)
{
	struct addrinfo *addresses = NULL;

	if (resolver->lookup == NULL && round->now_ms >= resolver->due_ms)
		addresses = efa_resolver_begin(resolver, env, round->now_ms);
	else if (resolver->lookup != NULL && EFA_LOAD_ACQUIRE(&resolver->lookup->done))
		addresses = efa_resolver_finish(resolver, env, round->now_ms);
	if (resolver->lookup == NULL)
		efa_round_wake_at(round, resolver->due_ms);
	return addresses;
}

void
efa_resolver_refresh_soon(struct efa_resolver *resolver)
{
	resolver->due_ms = RTE_MIN(resolver->due_ms, efa_now_ms() + EARLY_REFRESH_MS);
}

void
efa_resolver_stop(struct efa_resolver *resolver, struct efa_rendezvous_env *env)
{
	if (resolver->lookup == NULL)
		return;
	efa_lookup_release(resolver->lookup);
	resolver->lookup = NULL;
	env->lookups--;
}
