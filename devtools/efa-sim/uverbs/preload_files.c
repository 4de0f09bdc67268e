/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Device nodes and counter files. The rest of sysfs is plain files, and needs no hook. */

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "../efa_sim_ctl.h"
#include "preload.h"

#define NODE_PREFIX "/dev/infiniband/uverbs"
#define VALUE_SIZE 32

/* Spares other processes a look at every file that they seek in. */
static bool has_counters;

static bool
is_node(const char *path)
{
	char folder[PATH_SIZE];

	return path != NULL && strncmp(path, NODE_PREFIX, strlen(NODE_PREFIX)) == 0 &&
	       preload_path(folder, sizeof(folder), "");
}

static unsigned int
node_number(const char *path)
{
	return strtoul(path + strlen(NODE_PREFIX), NULL, 10);
}

static void
pose_as_node(struct stat *st, unsigned int index)
{
	st->st_mode = S_IFCHR | (st->st_mode & ACCESSPERMS);
	st->st_rdev = makedev(UV_NODE_MAJOR, UV_NODE_FIRST_MINOR + index);
}

static int
any_stat(const char *path, struct stat *st)
{
	char name[32], socket_path[PATH_SIZE];

	if (!is_node(path))
		return fstatat(AT_FDCWD, path, st, 0);
	snprintf(name, sizeof(name), UV_NODE_PATH "%s", path + strlen(NODE_PREFIX));
	if (!preload_path(socket_path, sizeof(socket_path), name) ||
	    fstatat(AT_FDCWD, socket_path, st, 0) != 0)
		return preload_fail(ENOENT);
	pose_as_node(st, node_number(path));
	return 0;
}
HOOK(any_stat, stat);
HOOK(any_stat, stat64);

static int
any_fstat(int fd, struct stat *st)
{
	int ret = fd < 0 ? preload_fail(EBADF) : fstatat(fd, "", st, AT_EMPTY_PATH);
	int index = ret == 0 && S_ISSOCK(st->st_mode) ? preload_device_of(fd) : -1;

	if (index >= 0)
		pose_as_node(st, index);
	return ret;
}
HOOK(any_fstat, fstat);
HOOK(any_fstat, fstat64);

/* Programs built against glibc before 2.33 call these two. */
static int
old_stat(int version __attribute__((unused)), const char *path, struct stat *st)
{
	return any_stat(path, st);
}
HOOK(old_stat, __xstat);
HOOK(old_stat, __xstat64);

static int
old_fstat(int version __attribute__((unused)), int fd, struct stat *st)
{
	return any_fstat(fd, st);
}
HOOK(old_fstat, __fxstat);
HOOK(old_fstat, __fxstat64);

/* A node with no permissions refuses root too, as a container's device policy does. */
static int
any_access(const char *path, int mode)
{
	struct stat st;

	if (!is_node(path))
		return NEXT(any_access, access)(path, mode);
	if (any_stat(path, &st) != 0)
		return -1;
	return mode == F_OK || (st.st_mode & ACCESSPERMS) != 0 ? 0 : preload_fail(EACCES);
}
HOOK(any_access, access);

static bool
is_counter(int fd, struct stat *st)
{
	int saved = errno;
	bool is = any_fstat(fd, st) == 0 && st->st_mode == (S_IFREG | UV_COUNTER_MODE);

	errno = saved;
	return is;
}

static bool
read_counter(const struct stat *st, char value[VALUE_SIZE])
{
	char command[48], path[PATH_SIZE];

	snprintf(command, sizeof(command), "counter-file=%" PRId64, (int64_t)st->st_mtime);
	return preload_path(path, sizeof(path), UV_CONTROL_PATH) &&
	       efa_sim_exchange(path, command, value, VALUE_SIZE) == 0;
}

/* If this is a counter file, puts a private file with its present value in its place. */
static bool
refresh(int fd)
{
	char value[VALUE_SIZE];
	struct stat st;
	bool done;
	int copy;

	if (!is_counter(fd, &st))
		return true;
	__atomic_store_n(&has_counters, true, __ATOMIC_RELAXED);
	copy = read_counter(&st, value) ? memfd_create("counter", MFD_CLOEXEC) : -1;
	if (copy < 0)
		return false;
	done = pwrite(copy, value, strlen(value), 0) >= 0 && fchmod(copy, UV_COUNTER_MODE) == 0 &&
	       futimens(copy, (struct timespec[]){st.st_atim, st.st_mtim}) == 0 &&
	       dup3(copy, fd, fcntl(fd, F_GETFD) == FD_CLOEXEC ? O_CLOEXEC : 0) >= 0;
	close(copy);
	return done;
}

static bool
may_be_counter(const char *path)
{
	return path[0] != '/' || strstr(path, "hw_counters") != NULL;
}

static int open_file(int dir, const char *path, int flags, mode_t mode);

static int
any_openat(int dir, const char *path, int flags, ...)
{
	va_list args;
	mode_t mode;

	va_start(args, flags);
	mode = va_arg(args, mode_t);
	va_end(args);
	return open_file(dir, path, flags, mode);
}
HOOK(any_openat, openat);
HOOK(any_openat, openat64);

static int
open_file(int dir, const char *path, int flags, mode_t mode)
{
	int fd;

	if (is_node(path))
		return any_access(path, W_OK) == 0 ? preload_open_device(node_number(path), flags) :
						     -1;
	fd = NEXT(any_openat, openat)(dir, path, flags, mode);
	if (fd < 0 || path == NULL || !may_be_counter(path) || refresh(fd))
		return fd;
	close(fd);
	return preload_fail(EIO);
}

static int
any_open(const char *path, int flags, ...)
{
	va_list args;
	mode_t mode;

	va_start(args, flags);
	mode = va_arg(args, mode_t);
	va_end(args);
	return open_file(AT_FDCWD, path, flags, mode);
}
HOOK(any_open, open);
HOOK(any_open, open64);

static int
fortified_open(const char *path, int flags)
{
	return open_file(AT_FDCWD, path, flags, 0);
}
HOOK(fortified_open, __open_2);
HOOK(fortified_open, __open64_2);

static int
fortified_openat(int dir, const char *path, int flags)
{
	return open_file(dir, path, flags, 0);
}
HOOK(fortified_openat, __openat_2);
HOOK(fortified_openat, __openat64_2);

static FILE *
any_fopen(const char *path, const char *mode)
{
	FILE *file = NEXT(any_fopen, fopen)(path, mode);

	if (file == NULL || !may_be_counter(path) || refresh(fileno(file)))
		return file;
	fclose(file);
	errno = EIO;
	return NULL;
}
HOOK(any_fopen, fopen);
HOOK(any_fopen, fopen64);

/* As in sysfs, reading from the start again gives a new value. */
static bool
rewound(int fd, bool to_start)
{
	return !to_start || !__atomic_load_n(&has_counters, __ATOMIC_RELAXED) || refresh(fd);
}

static off_t
any_lseek(int fd, off_t offset, int whence)
{
	if (!rewound(fd, offset == 0 && whence == SEEK_SET))
		return preload_fail(EIO);
	return NEXT(any_lseek, lseek)(fd, offset, whence);
}
HOOK(any_lseek, lseek);
HOOK(any_lseek, lseek64);

static ssize_t
any_pread(int fd, void *buffer, size_t size, off_t offset)
{
	if (!rewound(fd, offset == 0))
		return preload_fail(EIO);
	return NEXT(any_pread, pread)(fd, buffer, size, offset);
}
HOOK(any_pread, pread);
HOOK(any_pread, pread64);
