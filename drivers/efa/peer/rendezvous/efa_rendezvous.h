/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_RENDEZVOUS_H
#define EFA_RENDEZVOUS_H

/*
 * Rendezvous hands out a port's address over TCP, and fetches those of others. It knows nothing
 * of EFA. Any thread may call these functions; none waits for the network or for a name server.
 */

#include "peer/efa_addr.h"

struct efa_rendezvous;

struct efa_rendezvous_stats {
	uint64_t served;	 /* times that our address was handed out */
	uint64_t rate_limited;	 /* callers turned away */
	uint64_t refused;	 /* calls from hosts that are not allowed */
	uint64_t denied;	 /* our calls that a listener refused */
	uint64_t fetched;	 /* addresses learnt */
	uint64_t dial_errors;	 /* refused, unreachable or timed out */
	uint64_t resolve_errors; /* failed name look-ups */
	uint64_t malformed;	 /* answers of the wrong size or form */
	uint64_t bad_version;
};

/* wake_fd is an eventfd, written when efa_rendezvous_next() has something new. */
struct efa_rendezvous *efa_rendezvous_create(const char *port_name, const struct efa_addr *self,
					     int wake_fd, struct efa_rendezvous_stats *stats);
void efa_rendezvous_destroy(struct efa_rendezvous *rdv);

/* The port's address has changed. */
void efa_rendezvous_set_self(struct efa_rendezvous *rdv, const struct efa_addr *self);

/* Logs and returns a negative errno if it cannot; -EALREADY if it listens already. */
int efa_rendezvous_listen(struct efa_rendezvous *rdv, const struct efa_endpoint *endpoint);

/* The listener answers these hosts, besides its own and those that the port dials. */
void efa_rendezvous_set_allowed(struct efa_rendezvous *rdv, const struct efa_subnets *allowed);

/* Dial every address of the endpoint's host until each answers. Adding it again dials again. */
int efa_rendezvous_add(struct efa_rendezvous *rdv, const struct efa_endpoint *endpoint);

/* Get up to size addresses that the endpoint last gave. Returns how many, or -ENOENT if not added.
 */
int efa_rendezvous_answers(struct efa_rendezvous *rdv, const struct efa_endpoint *endpoint,
			   struct efa_addr *addrs, unsigned int size);

/*
 * Stop dialling, answer its hosts no more, and call forget() for each address that it gave.
 * Returns 0, -ENOMEM, or -ENOENT if it was never added.
 */
int efa_rendezvous_remove(struct efa_rendezvous *rdv, const struct efa_endpoint *endpoint,
			  void (*forget)(void *arg, const struct efa_addr *addr), void *arg);

/*
 * Take an address that a dial has brought, never our own, and the endpoint as the user named it.
 * *first says that it is that listener's first answer since efa_rendezvous_add().
 */
bool efa_rendezvous_next(struct efa_rendezvous *rdv, struct efa_addr *addr,
			 struct efa_endpoint *endpoint, bool *first);

/* The port at this address is gone or silent: dial whoever gave it again, with back-off. */
void efa_rendezvous_lost(struct efa_rendezvous *rdv, const struct efa_addr *addr);

#endif /* EFA_RENDEZVOUS_H */
