/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Datagrams that carry descriptors. */

#ifndef EFA_SIM_MESSAGE_H
#define EFA_SIM_MESSAGE_H

#include <stddef.h>
#include <sys/types.h>

#define UV_MESSAGE_FDS 2

/* Descriptors that are absent are -1, and come last. */
ssize_t uv_send(int sock, void *data, size_t size, const int fds[UV_MESSAGE_FDS], int flags);
/* The sender is known only on a socket with SO_PASSCRED. */
ssize_t uv_receive(int sock, void *data, size_t size, int fds[UV_MESSAGE_FDS], pid_t *sender);

#endif /* EFA_SIM_MESSAGE_H */
