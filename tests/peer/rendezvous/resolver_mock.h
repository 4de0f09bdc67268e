/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef RESOLVER_MOCK_H
#define RESOLVER_MOCK_H

/* Takes the place of getaddrinfo(), so that no test asks a real name server. */

#include <stdbool.h>

/* Look-ups of this name do not return until resolver_release(). */
#define HANGING_NAME "hanging.test"

/* Give a name its IP addresses, separated by spaces. A name that was never set does not resolve. */
void resolver_set(const char *name, const char *addresses);
void resolver_release(void);
/* How many look-ups hang now. */
unsigned int resolver_hanging(void);

#endif /* RESOLVER_MOCK_H */
