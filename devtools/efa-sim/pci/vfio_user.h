/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The server's end of vfio-user, QEMU's protocol for a PCI function in another process. */

#ifndef EFA_SIM_VFIO_USER_H
#define EFA_SIM_VFIO_USER_H

struct function;

/* Returns a listening socket, or -errno. */
int vfio_user_listen(const char *path);

/* Answers one message. Returns 0, -EPIPE once the client has left, or another -errno. */
int vfio_user_serve(int connection, struct function *fn);

#endif /* EFA_SIM_VFIO_USER_H */
