/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* What `efa-sim ctl` does, for C programs that run on the simulator. Nothing to link. */

#ifndef EFA_SIM_CTL_H
#define EFA_SIM_CTL_H

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static inline int
efa_sim_connect(const char *path, int type)
{
	struct sockaddr_un addr = {.sun_family = AF_UNIX};
	size_t length = path == NULL ? 0 : strlen(path);
	int fd, error;

	if (length == 0 || length >= sizeof(addr.sun_path))
		return -ENODEV;
	memcpy(addr.sun_path, path, length);
	fd = socket(AF_UNIX, type, 0);
	if (fd < 0)
		return -errno;
	do
		error = connect(fd, (struct sockaddr *)&addr, sizeof(addr)) == 0 ? 0 : errno;
	while (error == EINTR);
	if (error == 0)
		return fd;
	close(fd);
	return -error;
}

/* The simulator answers '+' or '-', then text, and hangs up. */
static inline int
efa_sim_exchange(const char *path, const char *command, char *reply, size_t size)
{
	int fd = efa_sim_connect(path, SOCK_STREAM | SOCK_CLOEXEC);
	size_t length = 0;
	char status = 0;
	ssize_t got;

	reply[0] = '\0';
	if (fd < 0)
		return fd;
	got = send(fd, command, strlen(command), MSG_NOSIGNAL);
	while (got != 0 && (got > 0 || errno == EINTR) && (status == 0 || length + 1 < size)) {
		if (status == 0) {
			got = recv(fd, &status, 1, 0);
		} else {
			got = recv(fd, reply + length, size - 1 - length, 0);
			length += got > 0 ? (size_t)got : 0;
		}
	}
	close(fd);
	reply[length] = '\0';
	if (status == 0)
		return -EIO;
	return status == '+' ? 0 : -EINVAL;
}

/* Applies a fault. Returns 0, -ENODEV outside the simulator, or -EINVAL and says why on stderr. */
static inline __attribute__((format(printf, 1, 2))) int
efa_sim_ctl(const char *format, ...)
{
	char command[256], reply[256];
	va_list args;
	int ret;

	va_start(args, format);
	vsnprintf(command, sizeof(command), format, args);
	va_end(args);
	ret = efa_sim_exchange(getenv("EFA_SIM"), command, reply, sizeof(reply));
	if (ret != 0)
		fputs(reply, stderr);
	return ret;
}

/* One number from a query's "KEY=NUMBER" pairs, as in ("objects", "qp"); or a negative errno. */
static inline long long
efa_sim_query(const char *query, const char *key)
{
	size_t length = strlen(key);
	char reply[2048];
	int ret = efa_sim_exchange(getenv("EFA_SIM"), query, reply, sizeof(reply));

	if (ret != 0)
		return ret;
	for (const char *at = strstr(reply, key); at != NULL; at = strstr(at + 1, key)) {
		if ((at == reply || at[-1] == ' ' || at[-1] == '\n') && at[length] == '=')
			return strtoll(at + length + 1, NULL, 0);
	}
	return -ENOENT;
}

#endif /* EFA_SIM_CTL_H */
