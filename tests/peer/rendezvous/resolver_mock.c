/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include <dlfcn.h>
#include <netdb.h>
#include <pthread.h>
#include <string.h>

#include <rte_string_fns.h>

#include "fixture.h"
#include "resolver_mock.h"

#define MAX_NAMES 8
#define MAX_ADDRESSES 8

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t released_changed = PTHREAD_COND_INITIALIZER;
static bool released;
static unsigned int hanging;
static struct host {
	const char *name;
	const char *addresses;
} hosts[MAX_NAMES];

/* The name's entry, or the first free one. */
static struct host *
find_host(const char *name)
{
	struct host *host = hosts;

	while (host->name != NULL && strcmp(host->name, name) != 0)
		TEST_ASSERT(++host < hosts + MAX_NAMES);
	return host;
}

void
resolver_set(const char *name, const char *addresses)
{
	pthread_mutex_lock(&lock);
	*find_host(name) = (struct host){name, addresses};
	pthread_mutex_unlock(&lock);
}

void
resolver_release(void)
{
	pthread_mutex_lock(&lock);
	released = true;
	pthread_cond_broadcast(&released_changed);
	pthread_mutex_unlock(&lock);
}

unsigned int
resolver_hanging(void)
{
	unsigned int count;

	pthread_mutex_lock(&lock);
	count = hanging;
	pthread_mutex_unlock(&lock);
	return count;
}

static const char *
addresses_of(const char *name)
{
	const char *addresses;

	pthread_mutex_lock(&lock);
	hanging++;
	while (strcmp(name, HANGING_NAME) == 0 && !released)
		pthread_cond_wait(&released_changed, &lock);
	hanging--;
	addresses = find_host(name)->addresses;
	pthread_mutex_unlock(&lock);
	return addresses;
}

int
getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
	    struct addrinfo **result)
{
	typeof(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
	char text[256], *addresses[MAX_ADDRESSES];
	struct addrinfo numeric = *hints;
	const char *known;
	int count;

	if ((hints->ai_flags & AI_NUMERICHOST) != 0)
		return real(name, service, hints, result);
	known = addresses_of(name);
	if (known == NULL)
		return EAI_NONAME;

	numeric.ai_flags |= AI_NUMERICHOST;
	rte_strscpy(text, known, sizeof(text));
	count = rte_strsplit(text, sizeof(text), addresses, MAX_ADDRESSES, ' ');
	/* glibc frees a list entry by entry, so its lists can be joined. */
	for (int i = 0; i < count; i++, result = &(*result)->ai_next)
		TEST_ASSERT_SUCCESS(real(addresses[i], service, &numeric, result));
	return 0;
}
