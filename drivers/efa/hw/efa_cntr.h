/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_CNTR_H
#define EFA_CNTR_H

/* The device's completion counters. */

#include "efa_adapter.h"

struct efa_cntr;

/* What the self-test made the device count in its statistics. */
struct efa_cntr_test_traffic {
	uint64_t sent;
	uint64_t received;
	uint64_t size;
};

/* Have the device count into two words, which must stay until efa_cntr_destroy(). Logs nothing. */
int efa_cntr_create(struct efa_adapter *hw, uint64_t *successes, uint64_t *errors,
		    struct efa_cntr **cntr);
void efa_cntr_destroy(struct efa_cntr *cntr);

/* Treat the device as one that has no counters. */
void efa_cntr_disable(struct efa_adapter *hw);

/*
 * See that a counter counts a message to ourselves. If not, the device is said to have none.
 * It comes before any other use of address handles.
 */
void efa_cntr_self_test(struct efa_adapter *hw, struct efa_cntr_test_traffic *traffic);

#endif /* EFA_CNTR_H */
