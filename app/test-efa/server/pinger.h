/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_PINGER_H
#define TEST_EFA_PINGER_H

/*
 * A server's part in a mesh: it times round trips to another server, one frame at a time. Nothing
 * here waits, so the server goes on echoing the others' frames.
 */

#include "common/port.h"

struct pinger;

/*
 * The request has the other server's address and mac, iters and duration_ms (each 0 for no limit)
 * and loss_timeout_ms. Both servers must have begun the same test. NULL on failure.
 */
struct pinger *pinger_create(struct port *port, const struct test *test, json_t *request);
void pinger_destroy(struct pinger *pinger);

void pinger_poll(struct pinger *pinger);
void pinger_take(struct pinger *pinger, const struct rte_mbuf *echo);

/* "running" until it has ended; then the distribution, sent, lost, corrupted and failure. */
json_t *pinger_result(const struct pinger *pinger);

#endif /* TEST_EFA_PINGER_H */
