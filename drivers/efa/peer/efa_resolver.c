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
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "efa_rendezvous_parts.h"
#include "hw/efa_log.h"
#include "hw/efa_sync.h"

#define MAX_LOOKUPS 32
#define FIRST_RETRY_MS 100U
#define MAX_RETRY_MS 2000U
#define REFRESH_MS 5000U
#define HURRIED_REFRESH_MS 500U

struct efa_lookup {
	struct efa_endpoint endpoint;
	struct addrinfo *addresses;
	int error;
	int kick_fd; /* a copy, since the port's may be closed first */
	int users;
	bool done;
};

static int
resolve(const struct efa_endpoint *endpoint, int flags, struct addrinfo **addresses)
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

	resolve(endpoint, AI_NUMERICHOST, &addresses);
	return addresses;
}

static void
lookup_free(struct efa_lookup *lookup)
{
	if (lookup->addresses != NULL)
		freeaddrinfo(lookup->addresses);
	if (lookup->kick_fd >= 0)
		close(lookup->kick_fd);
	free(lookup);
}

static void
lookup_release(struct efa_lookup *lookup)
{
	if (EFA_ATOMIC_ADD(&lookup->users, -1) == 1)
		lookup_free(lookup);
}

static void *
lookup_thread(void *arg)
{
	struct efa_lookup *lookup = arg;

	lookup->error = resolve(&lookup->endpoint, 0, &lookup->addresses);
	/* Pairs with the acquire in efa_resolver_run(). */
	EFA_STORE_RELEASE(&lookup->done, true);
	eventfd_write(lookup->kick_fd, 1);
	lookup_release(lookup);
	return NULL;
}

/* The thread inherits the rendezvous thread's CPUs, and so keeps off the lcores. */
static struct efa_lookup *
lookup_start(const struct efa_endpoint *endpoint, int kick_fd)
{
	struct efa_lookup *lookup = calloc(1, sizeof(*lookup));
	pthread_t thread;

	if (lookup == NULL)
		return NULL;
	lookup->endpoint = *endpoint;
	lookup->users = 2;
	lookup->kick_fd = fcntl(kick_fd, F_DUPFD_CLOEXEC, 0);
	if (lookup->kick_fd < 0 || pthread_create(&thread, NULL, lookup_thread, lookup) != 0) {
		lookup_free(lookup);
		return NULL;
	}
	pthread_detach(thread);
	return lookup;
}

static void
retry_later(struct efa_resolver *resolver, struct efa_rendezvous_env *env, uint64_t now_ms,
	    const char *reason)
{
	efa_stat_add(&env->stats->resolve_errors, 1);
	if (!resolver->complained)
		EFA_LOG(WARNING, env->port_name, "cannot resolve %s: %s; will keep trying",
			resolver->endpoint.host, reason);
	resolver->complained = true;
	resolver->delay_ms = RTE_MAX(2 * resolver->delay_ms, FIRST_RETRY_MS);
	resolver->delay_ms = RTE_MIN(resolver->delay_ms, MAX_RETRY_MS);
	resolver->due_ms = now_ms + resolver->delay_ms;
}

static struct addrinfo *
begin(struct efa_resolver *resolver, struct efa_rendezvous_env *env, uint64_t now_ms)
{
	struct addrinfo *addresses = efa_resolve_numeric(&resolver->endpoint);

	if (addresses != NULL) {
		resolver->due_ms = EFA_NEVER;
	} else if (env->lookups == MAX_LOOKUPS) {
		resolver->due_ms = now_ms + FIRST_RETRY_MS;
	} else {
		resolver->lookup = lookup_start(&resolver->endpoint, env->kick_fd);
		if (resolver->lookup != NULL)
			env->lookups++;
		else
			retry_later(resolver, env, now_ms, "no resources for a thread");
	}
	return addresses;
}

static struct addrinfo *
finish(struct efa_resolver *resolver, struct efa_rendezvous_env *env, uint64_t now_ms)
{
	struct addrinfo *addresses = resolver->lookup->addresses;

	if (addresses == NULL) {
		retry_later(resolver, env, now_ms, gai_strerror(resolver->lookup->error));
	} else {
		resolver->complained = false;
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
		addresses = begin(resolver, env, round->now_ms);
	else if (resolver->lookup != NULL && EFA_LOAD_ACQUIRE(&resolver->lookup->done))
		addresses = finish(resolver, env, round->now_ms);
	if (resolver->lookup == NULL)
		efa_round_wake_at(round, resolver->due_ms);
	return addresses;
}

void
efa_resolver_hurry(struct efa_resolver *resolver)
{
	resolver->due_ms = RTE_MIN(resolver->due_ms, efa_now_ms() + HURRIED_REFRESH_MS);
}

void
efa_resolver_stop(struct efa_resolver *resolver, struct efa_rendezvous_env *env)
{
	if (resolver->lookup == NULL)
		return;
	lookup_release(resolver->lookup);
	resolver->lookup = NULL;
	env->lookups--;
}
