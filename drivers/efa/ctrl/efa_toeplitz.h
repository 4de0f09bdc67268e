/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_TOEPLITZ_H
#define EFA_TOEPLITZ_H

/* One hash table for each RSS key, which all the ports of a process share. Any thread may call. */

#include "l2/efa_frame.h"

/* The key that a port has unless it is given another. */
extern const uint8_t efa_default_rss_key[EFA_RSS_KEY_SIZE];

/* NULL if there is no memory. */
struct efa_toeplitz *efa_toeplitz_get(const uint8_t key[EFA_RSS_KEY_SIZE]);
/* toeplitz may be NULL. */
void efa_toeplitz_put(struct efa_toeplitz *toeplitz);

#endif /* EFA_TOEPLITZ_H */
