/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_LINK_H
#define EFA_LINK_H

/* The link, as ethdev shows it: up while frames can pass to or from some peer. */

#include "efa_port.h"

/* It needs the port's lock. */
void efa_publish_link(struct efa_port *port);
/* Tell the user, once, if the port has no way to get a peer. It takes the lock. */
void efa_hint_if_alone(struct efa_port *port);

#endif /* EFA_LINK_H */
