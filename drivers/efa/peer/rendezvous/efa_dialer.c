/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * A target is an endpoint as the user named it, and has a dial for each of its IP addresses.
 * A dial calls until it has an answer, then rests until that answer is reported lost.
 */

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_errno.h>
#include <rte_tailq.h>

#include "common/efa_atomic.h"
#include "common/efa_log.h"
#include "efa_rendezvous_parts.h"

#define FIRST_RETRY_MS 10U
#define MAX_RETRY_MS 1000U
/* Long enough for TCP to repeat a lost SYN once. */
#define CALL_TIMEOUT_MS 2500

struct efa_target {
	TAILQ_ENTRY(efa_target) link;
	struct efa_resolver resolver;
};

struct efa_dial {
	TAILQ_ENTRY(efa_dial) link;
	struct efa_target *target;
	struct sockaddr_storage ip;
	socklen_t ip_size;
	bool listed; /* in the latest look-up */

	int fd;		 /* of the call in progress, or -1 */
	uint64_t due_ms; /* of the next call, or the end of this one; EFA_NEVER at rest */
	uint32_t delay_ms;
	uint8_t record[EFA_RECORD_SIZE + 1]; /* one more, to see an answer that is too long */
	size_t received;
	int logged_error;

	struct efa_addr answer;
	bool answered;
	bool untaken; /* efa_dialer_next() has yet to return the answer */
	bool taken;   /* it has returned one since efa_dialer_add() */
};

void
efa_dialer_init(struct efa_dialer *dialer)
{
	TAILQ_INIT(&dialer->targets);
	TAILQ_INIT(&dialer->dials);
	dialer->calls = 0;
}

static void
efa_end_call(struct efa_dialer *dialer, struct efa_dial *dial)
{
	if (dial->fd < 0)
		return;
	close(dial->fd);
	dial->fd = -1;
	dialer->calls--;
}

static void
efa_call_later(struct efa_dial *dial, uint64_t now_ms)
{
	dial->due_ms = now_ms + dial->delay_ms;
	dial->delay_ms = efa_backoff(dial->delay_ms, FIRST_RETRY_MS, MAX_RETRY_MS);
}

static void
efa_log_failure(const struct efa_dial *dial, const char *port_name, int error)
{
	const struct in6_addr own_ip = efa_refusal_unpack(dial->record);
	char name[EFA_ENDPOINT_STRLEN], ip[INET6_ADDRSTRLEN];

	efa_endpoint_format(&dial->target->resolver.endpoint, name);
	if (error == EBADMSG)
		EFA_LOG(WARNING, port_name,
			"%s does not answer like an EFA port; check its listen= and our peer=",
			name);
	else if (error == EPROTONOSUPPORT)
		EFA_LOG(WARNING, port_name,
			"%s speaks another version of the protocol; upgrade a segment's hosts together",
			name);
	else if (error == EKEYREJECTED)
		EFA_LOG(WARNING, port_name,
			"%s refuses this host; give that port allow=%s, unless it has removed us",
			name, efa_ip_format(&own_ip, ip));
	else if (error == ETIMEDOUT)
		EFA_LOG(NOTICE, port_name,
			"no answer from %s; will keep trying. Does the security group allow that TCP port?",
			name);
	else
		EFA_LOG(INFO, port_name, "cannot reach %s: %s; will keep trying", name,
			rte_strerror(error));
}

static void
efa_fail_call(struct efa_dialer *dialer, struct efa_rendezvous_env *env, struct efa_dial *dial,
	      int error, uint64_t now_ms)
{
	if (error == EBADMSG)
		efa_stat_add(&env->stats->malformed, 1);
	else if (error == EPROTONOSUPPORT)
		efa_stat_add(&env->stats->bad_version, 1);
	else if (error == EKEYREJECTED)
		efa_stat_add(&env->stats->denied, 1);
	else
		efa_stat_add(&env->stats->dial_errors, 1);
	if (error != dial->logged_error)
		efa_log_failure(dial, env->port_name, error);
	dial->logged_error = error;
	efa_end_call(dialer, dial);
	efa_call_later(dial, now_ms);
}

static int
efa_begin_call(struct efa_dialer *dialer, struct efa_dial *dial, uint64_t now_ms)
{
	const int on = 1;

	dial->fd = socket(dial->ip.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (dial->fd < 0)
		return -errno;
	dialer->calls++;
	dial->received = 0;
	dial->due_ms = now_ms + CALL_TIMEOUT_MS;

	/* The kernel may pick, as our source, the port that a local peer is about to listen on. */
	setsockopt(dial->fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	if (connect(dial->fd, (struct sockaddr *)&dial->ip, dial->ip_size) != 0 &&
	    errno != EINPROGRESS)
		return -errno;
	return 0;
}

/* Returns -EAGAIN until the listener has hung up or has said too much. */
static int
efa_read_answer(struct efa_dial *dial, struct efa_addr *addr)
{
	while (dial->received < sizeof(dial->record)) {
		ssize_t got = recv(dial->fd, dial->record + dial->received,
				   sizeof(dial->record) - dial->received, 0);

		if (got < 0)
			return -errno;
		if (got == 0)
			break;
		dial->received += got;
	}
	/* That is how a listener tells a caller to try again. */
	if (dial->received == 0)
		return -ECONNRESET;
	return efa_record_unpack(dial->record, dial->received, addr);
}

/* Returns whether the call has brought another port's address. */
static bool
efa_continue_call(struct efa_dialer *dialer, struct efa_rendezvous_env *env, struct efa_dial *dial,
		  uint64_t now_ms)
{
	struct efa_addr addr = {0};
	int ret = efa_read_answer(dial, &addr);

	if (ret == -EAGAIN && now_ms < dial->due_ms)
		return false;
	if (ret != 0) {
		efa_fail_call(dialer, env, dial, ret == -EAGAIN ? ETIMEDOUT : -ret, now_ms);
		return false;
	}
	efa_end_call(dialer, dial);
	dial->due_ms = EFA_NEVER;
	dial->logged_error = 0;
	if (efa_addr_equal(&addr, &env->self))
		return false;

	/* The same answer again is no progress: EFA may be blocked while TCP is not. */
	if (!efa_addr_equal(&addr, &dial->answer))
		dial->delay_ms = 0;
	dial->answer = addr;
	dial->answered = true;
	dial->untaken = true;
	efa_stat_add(&env->stats->fetched, 1);
	return true;
}

static void
efa_list_address(struct efa_dialer *dialer, struct efa_target *target,
		 const struct addrinfo *address)
{
	struct efa_dial *dial;

	TAILQ_FOREACH(dial, &dialer->dials, link) {
		if (dial->target == target && dial->ip_size == address->ai_addrlen &&
		    memcmp(&dial->ip, address->ai_addr, dial->ip_size) == 0) {
			dial->listed = true;
			return;
		}
	}
	dial = calloc(1, sizeof(*dial));
	if (dial == NULL) {
		efa_resolver_refresh_soon(&target->resolver);
		return;
	}
	dial->target = target;
	dial->ip_size = address->ai_addrlen;
	memcpy(&dial->ip, address->ai_addr, dial->ip_size);
	dial->listed = true;
	dial->fd = -1;
	TAILQ_INSERT_HEAD(&dialer->dials, dial, link);
}

static void
efa_run_target(struct efa_dialer *dialer, struct efa_rendezvous_env *env, struct efa_target *target,
	       struct efa_round *round)
{
	struct addrinfo *addresses = efa_resolver_run(&target->resolver, env, round);
	struct efa_dial *dial;

	if (addresses == NULL)
		return;
	TAILQ_FOREACH(dial, &dialer->dials, link) {
		if (dial->target == target)
			dial->listed = false;
	}
	for (const struct addrinfo *address = addresses; address != NULL;
	     address = address->ai_next)
		efa_list_address(dialer, target, address);
	freeaddrinfo(addresses);
	efa_round_wake_at(round, target->resolver.due_ms);
}

/* Those that call go to the back, so that silent hosts cannot keep the others waiting for ever. */
static void
efa_begin_due_calls(struct efa_dialer *dialer, struct efa_rendezvous_env *env, uint64_t now_ms)
{
	struct efa_dials called = TAILQ_HEAD_INITIALIZER(called);
	struct efa_dial *dial = TAILQ_FIRST(&dialer->dials), *next;

	TAILQ_INIT(&dialer->dials);
	for (; dial != NULL; dial = next) {
		next = TAILQ_NEXT(dial, link);
		if (dial->fd >= 0 || now_ms < dial->due_ms || dialer->calls == EFA_MAX_CALLS) {
			TAILQ_INSERT_TAIL(&dialer->dials, dial, link);
		} else if (dial->listed) {
			int ret = efa_begin_call(dialer, dial, now_ms);

			if (ret != 0)
				efa_fail_call(dialer, env, dial, -ret, now_ms);
			TAILQ_INSERT_TAIL(&called, dial, link);
		} else {
			/* It has left its name, and was kept only while its port lived. */
			free(dial);
		}
	}
	TAILQ_CONCAT(&dialer->dials, &called, link);
}

bool
efa_dialer_run(struct efa_dialer *dialer, struct efa_rendezvous_env *env, struct efa_round *round)
{
	struct efa_target *target;
	struct efa_dial *dial;
	bool learnt = false;

	TAILQ_FOREACH(target, &dialer->targets, link)
		efa_run_target(dialer, env, target, round);
	TAILQ_FOREACH(dial, &dialer->dials, link) {
		if (dial->fd >= 0)
			learnt |= efa_continue_call(dialer, env, dial, round->now_ms);
	}
	efa_begin_due_calls(dialer, env, round->now_ms);

	TAILQ_FOREACH(dial, &dialer->dials, link) {
		if (dial->fd >= 0)
			efa_round_wake_on(round, dial->fd);
		if (dial->fd >= 0 || dialer->calls < EFA_MAX_CALLS)
			efa_round_wake_at(round, dial->due_ms);
	}
	return learnt;
}

static struct efa_target *
efa_find_target(const struct efa_dialer *dialer, const struct efa_endpoint *endpoint)
{
	struct efa_target *target;

	TAILQ_FOREACH(target, &dialer->targets, link) {
		if (target->resolver.endpoint.port == endpoint->port &&
		    strcmp(target->resolver.endpoint.host, endpoint->host) == 0)
			break;
	}
	return target;
}

int
efa_dialer_add(struct efa_dialer *dialer, const struct efa_endpoint *endpoint)
{
	struct efa_target *target = efa_find_target(dialer, endpoint);
	struct efa_dial *dial;

	if (target == NULL) {
		target = calloc(1, sizeof(*target));
		if (target == NULL)
			return -ENOMEM;
		target->resolver.endpoint = *endpoint;
		TAILQ_INSERT_TAIL(&dialer->targets, target, link);
		return 0;
	}

	efa_resolver_refresh_soon(&target->resolver);
	TAILQ_FOREACH(dial, &dialer->dials, link) {
		if (dial->target != target)
			continue;
		dial->taken = false;
		dial->delay_ms = 0;
		if (dial->fd < 0)
			dial->due_ms = 0;
	}
	return 0;
}

static void
efa_remove_target(struct efa_dialer *dialer, struct efa_rendezvous_env *env,
		  struct efa_target *target, struct efa_dials *removed)
{
	struct efa_dial *dial, *next;

	RTE_TAILQ_FOREACH_SAFE(dial, &dialer->dials, link, next) {
		if (dial->target != target)
			continue;
		efa_end_call(dialer, dial);
		TAILQ_REMOVE(&dialer->dials, dial, link);
		TAILQ_INSERT_TAIL(removed, dial, link);
	}
	efa_resolver_stop(&target->resolver, env);
	TAILQ_REMOVE(&dialer->targets, target, link);
	free(target);
}

int
efa_dialer_answers(struct efa_dialer *dialer, const struct efa_endpoint *endpoint,
		   struct efa_addr *addrs, unsigned int size)
{
	const struct efa_target *target = efa_find_target(dialer, endpoint);
	const struct efa_dial *dial;
	unsigned int count = 0;

	if (target == NULL)
		return -ENOENT;
	TAILQ_FOREACH(dial, &dialer->dials, link)
		if (dial->target == target && dial->answered && count < size)
			addrs[count++] = dial->answer;
	return (int)count;
}

bool
efa_dialer_has_host(const struct efa_dialer *dialer, const struct in6_addr *ip)
{
	const struct efa_dial *dial;

	TAILQ_FOREACH(dial, &dialer->dials, link) {
		const struct in6_addr host = efa_ip_of(&dial->ip);

		if (dial->listed && IN6_ARE_ADDR_EQUAL(&host, ip))
			return true;
	}
	return false;
}

bool
efa_dialer_refresh(struct efa_dialer *dialer)
{
	struct efa_target *target;
	bool has_names = false;

	TAILQ_FOREACH(target, &dialer->targets, link) {
		if (target->resolver.due_ms == EFA_NEVER)
			continue;
		efa_resolver_refresh_soon(&target->resolver);
		has_names = true;
	}
	return has_names;
}

int
efa_dialer_remove(struct efa_dialer *dialer, struct efa_access *access,
		  struct efa_rendezvous_env *env, const struct efa_endpoint *endpoint,
		  struct efa_dials *removed)
{
	struct efa_target *target = efa_find_target(dialer, endpoint);
	const struct efa_dial *dial;

	if (target == NULL)
		return -ENOENT;
	TAILQ_FOREACH(dial, &dialer->dials, link) {
		const struct in6_addr host = efa_ip_of(&dial->ip);

		if (dial->target == target && efa_access_remove_host(access, &host) != 0)
			return -ENOMEM;
	}
	efa_remove_target(dialer, env, target, removed);
	return 0;
}

void
efa_dials_free(struct efa_dials *dials, void (*forget)(void *arg, const struct efa_addr *addr),
	       void *arg)
{
	struct efa_dial *dial, *next;

	RTE_TAILQ_FOREACH_SAFE(dial, dials, link, next) {
		if (forget != NULL && dial->answered)
			forget(arg, &dial->answer);
		free(dial);
	}
	TAILQ_INIT(dials);
}

void
efa_dialer_stop(struct efa_dialer *dialer, struct efa_rendezvous_env *env)
{
	struct efa_dials removed = TAILQ_HEAD_INITIALIZER(removed);
	struct efa_target *target, *next;

	RTE_TAILQ_FOREACH_SAFE(target, &dialer->targets, link, next)
		efa_remove_target(dialer, env, target, &removed);
	efa_dials_free(&removed, NULL, NULL);
}

bool
efa_dialer_next(struct efa_dialer *dialer, struct efa_addr *addr, struct efa_endpoint *endpoint,
		bool *first)
{
	struct efa_dial *dial;

	TAILQ_FOREACH(dial, &dialer->dials, link) {
		if (!dial->untaken)
			continue;
		*addr = dial->answer;
		*endpoint = dial->target->resolver.endpoint;
		*first = !dial->taken;
		dial->untaken = false;
		dial->taken = true;
		return true;
	}
	return false;
}

bool
efa_dialer_lost(struct efa_dialer *dialer, const struct efa_addr *addr)
{
	struct efa_dial *dial;
	bool found = false;

	TAILQ_FOREACH(dial, &dialer->dials, link) {
		if (!dial->answered || dial->due_ms != EFA_NEVER ||
		    !efa_addr_equal(&dial->answer, addr))
			continue;
		efa_call_later(dial, efa_now_ms());
		efa_resolver_refresh_soon(&dial->target->resolver);
		found = true;
	}
	return found;
}
