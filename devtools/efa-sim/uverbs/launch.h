/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* COMMAND: its environment, its signals and its end. */

#ifndef EFA_SIM_LAUNCH_H
#define EFA_SIM_LAUNCH_H

/* Serves the command until it ends. Returns its status as a shell would, or -1 with a message. */
int uv_launch(char **command);

#endif /* EFA_SIM_LAUNCH_H */
