/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_SHADOW_H
#define EFA_SHADOW_H

/* The verbs back end: rings in host memory, carried to and from the device by libefa. */

#include "efa_qp.h"

int efa_shadow_create(struct efa_qp *qp, const struct efa_qp_conf *conf);
void efa_shadow_destroy(struct efa_qp *qp);

/* In place of the doorbells. A request that libefa refuses completes as flushed. */
void efa_shadow_post_sends(struct efa_qp *qp);
void efa_shadow_post_recvs(struct efa_qp *qp);

/* Move the device's completions into the shadow ring. */
void efa_shadow_poll(struct efa_qp *qp);

#endif /* EFA_SHADOW_H */
