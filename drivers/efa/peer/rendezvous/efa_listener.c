/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The listener writes one record to each caller and hangs up. It reads nothing. */

#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_errno.h>

#include "common/efa_atomic.h"
#include "common/efa_log.h"
#include "efa_rendezvous_parts.h"
#include "peer/efa_wire.h"

#define RECORD_MAGIC_SIZE 4
#define RECORD_HEADER_SIZE (EFA_RECORD_SIZE - EFA_ADDR_WIRE_SIZE)
#define REFUSAL_SIZE (RECORD_HEADER_SIZE + sizeof(struct in6_addr))

/* Enough for a whole cluster to call at once, and then each host once a second. */
#define BURST_CALLERS 2048U
#define CALLERS_PER_SECOND 1000
#define CALLERS_PER_ROUND 64
#define ACCEPT_PAUSE_MS 100

/*
 * The magic, then the version as 16 bits, little-endian. It is that of the control protocol, so
 * that a caller learns why it cannot join: a port never answers a message of another version.
 */
static const uint8_t record_header[RECORD_HEADER_SIZE] = {'E', 'F', 'A', 'R', 2, 0};
/* The caller's IP address follows it, in place of ours. */
static const uint8_t refusal_header[RECORD_HEADER_SIZE] = {'E', 'F', 'A', 'X', 2, 0};

void
efa_record_pack(const struct efa_addr *addr, uint8_t record[EFA_RECORD_SIZE])
{
	efa_put_bytes(&record, record_header, RECORD_HEADER_SIZE);
	efa_put_addr(&record, addr);
}

int
efa_record_unpack(const uint8_t *record, size_t length, struct efa_addr *addr)
{
	static const uint8_t no_gid[EFA_GID_SIZE];

	if (length == REFUSAL_SIZE && memcmp(record, refusal_header, RECORD_HEADER_SIZE) == 0)
		return -EKEYREJECTED;
	if (length < RECORD_HEADER_SIZE || memcmp(record, record_header, RECORD_MAGIC_SIZE) != 0)
		return -EBADMSG;
	if (memcmp(record, record_header, RECORD_HEADER_SIZE) != 0)
		return -EPROTONOSUPPORT;
	if (length != EFA_RECORD_SIZE ||
	    memcmp(record + RECORD_HEADER_SIZE, no_gid, sizeof(no_gid)) == 0)
		return -EBADMSG;
	efa_get_addr(&(struct efa_reader){record + RECORD_HEADER_SIZE, EFA_ADDR_WIRE_SIZE}, addr);
	return 0;
}

struct in6_addr
efa_refusal_unpack(const uint8_t record[EFA_RECORD_SIZE])
{
	struct in6_addr ip;

	memcpy(&ip, record + RECORD_HEADER_SIZE, sizeof(ip));
	return ip;
}

static int
efa_open_socket(const struct addrinfo *address)
{
	int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	const int on = 1, off = 0;
	int ret;

	if (fd < 0)
		return -errno;
	/* Our own closed connections linger, and must not hold up a restart. */
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	if (address->ai_family == AF_INET6)
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off));
	if (bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, BURST_CALLERS) == 0)
		return fd;
	ret = -errno;
	close(fd);
	return ret;
}

static const char *
efa_listener_remedy(int error)
{
	switch (error) {
	case EADDRINUSE:
		return "; choose another port, or stop the program that holds it";
	case EADDRNOTAVAIL:
		return "; give one of this host's addresses, or 0.0.0.0";
	case EACCES:
		return "; choose a port above 1023";
	default:
		return "";
	}
}

/* Listen on those of the addresses that are this host's, and free the list. */
static int
efa_open_sockets(struct efa_listener *listener, const char *port_name, struct addrinfo *addresses)
{
	char text[EFA_ENDPOINT_STRLEN];
	int error = 0;

	for (const struct addrinfo *address = addresses;
	     address != NULL && listener->nb_fds < RTE_DIM(listener->fds);
	     address = address->ai_next) {
		int fd = efa_open_socket(address);

		if (fd >= 0)
			listener->fds[listener->nb_fds++] = fd;
		else if (error != EADDRINUSE)
			error = -fd;
	}
	freeaddrinfo(addresses);
	if (listener->nb_fds > 0)
		return 0;

	if (!listener->error_logged)
		EFA_LOG(ERR, port_name, "cannot listen on %s: %s%s",
			efa_endpoint_format(&listener->resolver.endpoint, text),
			rte_strerror(error), efa_listener_remedy(error));
	listener->error_logged = true;
	return -error;
}

int
efa_listener_start(struct efa_listener *listener, struct efa_rendezvous_env *env,
		   const struct efa_endpoint *endpoint)
{
	struct addrinfo *addresses;
	int ret;

	if (listener->resolver.endpoint.host[0] != '\0') {
		EFA_LOG(ERR, env->port_name, "the port listens already");
		return -EALREADY;
	}
	listener->resolver.endpoint = *endpoint;

	/* A name is bound later, once it resolves. */
	addresses = efa_resolve_numeric(endpoint);
	ret = addresses == NULL ? 0 : efa_open_sockets(listener, env->port_name, addresses);
	if (ret != 0)
		efa_listener_stop(listener, env);
	return ret;
}

static void
efa_listener_answer(struct efa_listener *listener, struct efa_access *access,
		    struct efa_rendezvous_env *env, int fd, const struct sockaddr_storage *caller)
{
	const struct in6_addr caller_ip = efa_ip_of(caller);
	struct sockaddr_storage own = {0};
	enum efa_access_verdict verdict;
	uint8_t record[EFA_RECORD_SIZE];
	struct in6_addr own_ip;

	if (getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof(own)}) != 0)
		return;
	own_ip = efa_ip_of(&own);
	verdict = efa_access_judge(access, env, &caller_ip, &own_ip);
	if (verdict == EFA_ACCESS_REFUSE) {
		memcpy(record, refusal_header, RECORD_HEADER_SIZE);
		memcpy(record + RECORD_HEADER_SIZE, &caller_ip, sizeof(caller_ip));
		send(fd, record, REFUSAL_SIZE, MSG_NOSIGNAL);
	}
	/* The rate limit comes second, so that strangers cannot use it up. */
	if (verdict != EFA_ACCESS_ANSWER)
		return;
	if (!efa_rate_allows(&listener->caller_rate, BURST_CALLERS, CALLERS_PER_SECOND,
			     efa_now_ms())) {
		efa_stat_add(&env->stats->rate_limited, 1);
		return;
	}
	efa_record_pack(&env->self, record);
	if (send(fd, record, sizeof(record), MSG_NOSIGNAL) == sizeof(record))
		efa_stat_add(&env->stats->served, 1);
}

/* A forked child may hold a copy of the descriptor, which close() alone would leave working. */
static void
efa_hang_up(int fd)
{
	shutdown(fd, SHUT_RDWR);
	close(fd);
}

static void
efa_listener_serve(struct efa_listener *listener, struct efa_access *access,
		   struct efa_rendezvous_env *env, int listen_fd, struct efa_round *round)
{
	for (unsigned int i = 0; i < CALLERS_PER_ROUND; i++) {
		struct sockaddr_storage caller = {0};
		int fd = accept4(listen_fd, (struct sockaddr *)&caller,
				 &(socklen_t){sizeof(caller)}, SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (fd >= 0) {
			efa_listener_answer(listener, access, env, fd, &caller);
			efa_hang_up(fd);
			/* The dialer has had its turn, and a stranger may have made a look-up due.
			 */
			efa_round_wake_at(round, round->now_ms + ACCEPT_PAUSE_MS);
		} else if (errno == EAGAIN) {
			break;
		} else if (errno != ECONNABORTED) {
			/* Out of descriptors, say. The socket stays readable, so do not poll it. */
			efa_round_wake_at(round, round->now_ms + ACCEPT_PAUSE_MS);
			return;
		}
	}
	efa_round_wake_on(round, listen_fd);
}

void
efa_listener_run(struct efa_listener *listener, struct efa_access *access,
		 struct efa_rendezvous_env *env, struct efa_round *round)
{
	if (listener->nb_fds == 0 && listener->resolver.endpoint.host[0] != '\0') {
		struct addrinfo *addresses = efa_resolver_run(&listener->resolver, env, round);

		if (addresses != NULL)
			efa_open_sockets(listener, env->port_name, addresses);
	}
	for (unsigned int i = 0; i < listener->nb_fds; i++)
		efa_listener_serve(listener, access, env, listener->fds[i], round);
}

void
efa_listener_stop(struct efa_listener *listener, struct efa_rendezvous_env *env)
{
	efa_resolver_stop(&listener->resolver, env);
	for (unsigned int i = 0; i < listener->nb_fds; i++)
		efa_hang_up(listener->fds[i]);
	memset(listener, 0, sizeof(*listener));
}
