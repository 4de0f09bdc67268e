/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_RENDEZVOUS_PARTS_H
#define EFA_RENDEZVOUS_PARTS_H

/*
 * The parts of rendezvous: resolver, listener, dialer and access. Each runs under the rendezvous
 * lock and never blocks. In a round each does what it can, then says what to sleep on.
 */

#include <netdb.h>
#include <poll.h>
#include <sys/queue.h>

#include "common/efa_time.h"
#include "efa_rendezvous.h"

#define EFA_NEVER UINT64_MAX
#define EFA_MAX_LISTEN_SOCKETS 8
/* Calls in progress at one time; each takes a file descriptor. */
#define EFA_MAX_CALLS 128

/* What the parts share. */
struct efa_rendezvous_env {
	char port_name[64];
	struct efa_addr self;
	struct efa_rendezvous_stats *stats;
	int kick_fd; /* an eventfd that starts a round */
	unsigned int lookups;
};

struct efa_round {
	uint64_t now_ms;
	uint64_t next_ms;
	struct pollfd fds[1 + EFA_MAX_LISTEN_SOCKETS + EFA_MAX_CALLS];
	unsigned int nb_fds;
};

static inline void
efa_round_wake_at(struct efa_round *round, uint64_t time_ms)
{
	round->next_ms = RTE_MIN(round->next_ms, time_ms);
}

static inline void
efa_round_wake_on(struct efa_round *round, int fd)
{
	round->fds[round->nb_fds++] = (struct pollfd){.fd = fd, .events = POLLIN};
}

/* The record that a listener hands out; see doc/rendezvous.rst. */

#define EFA_RECORD_SIZE (6 + EFA_ADDR_WIRE_SIZE)

void efa_record_pack(const struct efa_addr *addr, uint8_t record[EFA_RECORD_SIZE]);
/* Returns 0, -EKEYREJECTED for a refusal, -EPROTONOSUPPORT for another version, or -EBADMSG. */
int efa_record_unpack(const uint8_t *record, size_t length, struct efa_addr *addr);
/* The caller's address as the listener saw it, which is all that a refusal says. */
struct in6_addr efa_refusal_unpack(const uint8_t record[EFA_RECORD_SIZE]);

/* IPv4 is mapped into IPv6. */
struct in6_addr efa_ip_of(const struct sockaddr_storage *address);
/* Returns text. */
char *efa_ip_format(const struct in6_addr *ip, char text[INET6_ADDRSTRLEN]);

#define EFA_MAX_STRANGERS 64

/* Whom the listener answers. */
struct efa_access {
	struct efa_dialer *dialer; /* its hosts are allowed */
	struct efa_subnets allowed;
	struct in6_addr *removed; /* hosts that stay out, though a subnet holds them */
	size_t nb_removed;
	/* Hosts that have been refused, so that each is logged once. */
	struct efa_stranger {
		struct in6_addr ip;
		uint64_t since_ms;
		bool is_logged;
	} strangers[EFA_MAX_STRANGERS];
	unsigned int nb_strangers;
};

enum efa_access_verdict {
	EFA_ACCESS_ANSWER,
	EFA_ACCESS_NOT_YET, /* hang up, and it will call again */
	EFA_ACCESS_REFUSE,
};

enum efa_access_verdict efa_access_judge(struct efa_access *access, struct efa_rendezvous_env *env,
					 const struct in6_addr *caller, const struct in6_addr *own);
/* Returns 0 or -ENOMEM. */
int efa_access_remove_host(struct efa_access *access, const struct in6_addr *ip);

/* An endpoint, and the state of finding its IP addresses. Starts as zeros but for the endpoint. */
struct efa_resolver {
	struct efa_endpoint endpoint;
	struct efa_lookup *lookup; /* in progress */
	uint64_t due_ms;
	uint32_t delay_ms;
	bool error_logged;
};

/* NULL unless the host is an IP address. The caller frees the list. */
struct addrinfo *efa_resolve_numeric(const struct efa_endpoint *endpoint);
/* Returns the addresses whenever there is a new list of them, for the caller to free. */
struct addrinfo *efa_resolver_run(struct efa_resolver *resolver, struct efa_rendezvous_env *env,
				  struct efa_round *round);
/* The addresses may have changed: look soon. */
void efa_resolver_refresh_soon(struct efa_resolver *resolver);
void efa_resolver_stop(struct efa_resolver *resolver, struct efa_rendezvous_env *env);

struct efa_listener {
	struct efa_resolver resolver; /* the host is empty until asked to listen */
	int fds[EFA_MAX_LISTEN_SOCKETS];
	unsigned int nb_fds;
	struct efa_rate_limit caller_rate;
	bool error_logged;
};

int efa_listener_start(struct efa_listener *listener, struct efa_rendezvous_env *env,
		       const struct efa_endpoint *endpoint);
void efa_listener_run(struct efa_listener *listener, struct efa_access *access,
		      struct efa_rendezvous_env *env, struct efa_round *round);
void efa_listener_stop(struct efa_listener *listener, struct efa_rendezvous_env *env);

TAILQ_HEAD(efa_dials, efa_dial);

struct efa_dialer {
	TAILQ_HEAD(, efa_target) targets;
	struct efa_dials dials; /* the least recently called first */
	unsigned int calls;
};

void efa_dialer_init(struct efa_dialer *dialer);
int efa_dialer_add(struct efa_dialer *dialer, const struct efa_endpoint *endpoint);
int efa_dialer_answers(struct efa_dialer *dialer, const struct efa_endpoint *endpoint,
		       struct efa_addr *addrs, unsigned int size);
bool efa_dialer_has(struct efa_dialer *dialer, const struct efa_endpoint *endpoint);
/* Whether the host is one of an endpoint's. */
bool efa_dialer_has_host(const struct efa_dialer *dialer, const struct in6_addr *ip);
/* Look the endpoints' names up again soon. False if they are all IP addresses. */
bool efa_dialer_refresh(struct efa_dialer *dialer);
/* Moves the endpoint's dials to removed, for efa_dials_free(), and shuts their hosts out. */
int efa_dialer_remove(struct efa_dialer *dialer, struct efa_access *access,
		      struct efa_rendezvous_env *env, const struct efa_endpoint *endpoint,
		      struct efa_dials *removed);
/* Needs no lock. forget may be NULL. */
void efa_dials_free(struct efa_dials *dials, void (*forget)(void *arg, const struct efa_addr *addr),
		    void *arg);
/* Returns whether it has learnt an address. */
bool efa_dialer_run(struct efa_dialer *dialer, struct efa_rendezvous_env *env,
		    struct efa_round *round);
bool efa_dialer_next(struct efa_dialer *dialer, struct efa_addr *addr,
		     struct efa_endpoint *endpoint, bool *first);
/* Returns whether there is something new to dial. */
bool efa_dialer_lost(struct efa_dialer *dialer, const struct efa_addr *addr);
void efa_dialer_stop(struct efa_dialer *dialer, struct efa_rendezvous_env *env);

#endif /* EFA_RENDEZVOUS_PARTS_H */
