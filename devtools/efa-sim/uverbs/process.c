/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* A client process as host memory. */

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

#include "kernel.h"

struct mapping {
	uint64_t start, end, offset;
	dev_t device;
	ino_t inode;
	bool readable, writable, shared;
	char path[PATH_MAX];
};

/* Neighbours become one vector, which spares the kernel from looking up a page twice. */
static size_t
append(struct iovec *vectors, size_t count, uint64_t addr, size_t length)
{
	if (count > 0 &&
	    (uintptr_t)vectors[count - 1].iov_base + vectors[count - 1].iov_len == addr) {
		vectors[count - 1].iov_len += length;
		return count;
	}
	vectors[count] = (struct iovec){(void *)(uintptr_t)addr, length};
	return count + 1;
}

static size_t
transfer(struct sim_host *host, const struct sim_dma *list, size_t count, bool write)
{
	const struct uv_process *process = CONTAINER(host, struct uv_process, host);
	size_t done = 0;

	errno = ESRCH;
	while (done < count && !process->dead) {
		struct iovec local[IOV_MAX], remote[IOV_MAX];
		size_t end = MIN(count, done + IOV_MAX);
		size_t locals = 0, remotes = 0;
		size_t before = done;
		ssize_t bytes;

		for (size_t i = done; i < end; i++) {
			locals = append(local, locals, (uintptr_t)list[i].data, list[i].length);
			remotes = append(remote, remotes, list[i].addr, list[i].length);
		}
		bytes = (write ? process_vm_writev : process_vm_readv)(process->pid, local, locals,
								       remote, remotes, 0);
		if (bytes < 0)
			break;
		while (done < end && (size_t)bytes >= list[done].length)
			bytes -= (ssize_t)list[done++].length;
		errno = EFAULT;
		if (done == before)
			break;
	}
	return done;
}

static size_t
read_memory(struct sim_host *host, const struct sim_dma *list, size_t count)
{
	return transfer(host, list, count, false);
}

static size_t
write_memory(struct sim_host *host, const struct sim_dma *list, size_t count)
{
	return transfer(host, list, count, true);
}

/* Its objects may live on in a forked child, and its number may go to a stranger. */
static void
process_exited(struct uv_watch *watch)
{
	CONTAINER(watch, struct uv_process, exit)->dead = true;
	uv_watch_stop(watch);
}

struct uv_process *
uv_process_get(pid_t pid)
{
	struct uv_process *process;

	LIST_FOREACH(process, &kernel.processes, link) {
		if (process->pid == pid && !process->dead) {
			process->references++;
			return process;
		}
	}
	process = malloc(sizeof(*process));
	if (process == NULL)
		return NULL;
	*process = (struct uv_process){
		.host = {read_memory, write_memory},
		.references = 1,
		.pid = pid,
	};
	uv_watch_start(&process->exit, (int)syscall(SYS_pidfd_open, pid, 0), process_exited);
	LIST_INSERT_HEAD(&kernel.processes, process, link);
	return process;
}

void
uv_process_put(struct uv_process *process)
{
	if (--process->references > 0)
		return;
	uv_watch_stop(&process->exit);
	LIST_REMOVE(process, link);
	free(process);
}

static FILE *
open_maps(const struct uv_process *process)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/maps", process->pid);
	return fopen(path, "re");
}

/* Reads on to the mapping that holds the address. */
static bool
find_mapping(FILE *maps, uint64_t addr, struct mapping *mapping)
{
	char line[PATH_MAX + 128];

	while (fgets(line, sizeof(line), maps) != NULL) {
		unsigned int major, minor;
		char *at;

		mapping->start = strtoull(line, &at, 16);
		mapping->end = strtoull(at + 1, &at, 16);
		if (mapping->end <= addr)
			continue;
		mapping->readable = at[1] == 'r';
		mapping->writable = at[2] == 'w';
		mapping->shared = at[4] == 's';
		mapping->offset = strtoull(at + 5, &at, 16);
		major = strtoul(at, &at, 16);
		minor = strtoul(at + 1, &at, 16);
		mapping->device = makedev(major, minor);
		mapping->inode = strtoull(at, &at, 10);
		at[strcspn(at, "\n")] = '\0';
		snprintf(mapping->path, sizeof(mapping->path), "%s", at + strspn(at, " "));
		return mapping->start <= addr;
	}
	return false;
}

static int
open_if_behind(const struct mapping *mapping, int folder, const char *path)
{
	struct stat st;

	if (fstatat(folder, path, &st, 0) != 0 || !S_ISREG(st.st_mode) ||
	    st.st_dev != mapping->device || st.st_ino != mapping->inode)
		return -1;
	return openat(folder, path, O_RDWR | O_CLOEXEC);
}

/* The file behind a mapping: by its name, or among those that the process has open. */
static int
open_backing(const struct uv_process *process, const struct mapping *mapping)
{
	int fd = open_if_behind(mapping, AT_FDCWD, mapping->path);
	const struct dirent *entry;
	char path[32];
	DIR *fds;

	snprintf(path, sizeof(path), "/proc/%d/fd", process->pid);
	fds = fd < 0 ? opendir(path) : NULL;
	if (fds == NULL)
		return fd;
	while (fd < 0 && (entry = readdir(fds)) != NULL)
		fd = open_if_behind(mapping, dirfd(fds), entry->d_name);
	closedir(fds);
	return fd;
}

static size_t
page_size_of(int fd)
{
	struct statfs fs;

	return fstatfs(fd, &fs) == 0 && fs.f_type == HUGETLBFS_MAGIC ? (size_t)fs.f_bsize :
								       kernel.page_size;
}

static size_t
mapping_page_size(const struct uv_process *process, const struct mapping *mapping)
{
	int fd = mapping->shared ? open_backing(process, mapping) : -1;
	size_t size = fd < 0 ? kernel.page_size : page_size_of(fd);

	if (fd >= 0)
		close(fd);
	return strncmp(mapping->path, "/anon_hugepage", strlen("/anon_hugepage")) == 0 ? 2 << 20 :
											 size;
}

static int
check_range(const struct uv_process *process, uint64_t addr, uint64_t end, bool write,
	    size_t *page_size)
{
	FILE *maps = open_maps(process);
	struct mapping mapping;
	uint64_t start = addr;

	/* With no /proc, a bad range is found only by the DMA. */
	if (maps == NULL)
		return 0;
	while (addr < end && find_mapping(maps, addr, &mapping) &&
	       (write ? mapping.writable : mapping.readable)) {
		if (addr == start)
			*page_size = mapping_page_size(process, &mapping);
		addr = mapping.end;
	}
	fclose(maps);
	return addr >= end ? 0 : -EFAULT;
}

int
uv_pin(struct uv_object *object, uint64_t addr, uint64_t length, bool write, uint8_t *shift)
{
	struct uv_process *process = object->owner;
	size_t page_size = kernel.page_size;
	uint64_t end = addr + length;
	uint64_t pages = uv_page_align(end) / page_size - addr / page_size;
	int ret;

	if (end < addr || uv_page_align(end) < end)
		return -EINVAL;
	if (kernel.faults.memlock == 0)
		return -EPERM;
	if (pages == 0 || pages > UINT_MAX)
		return -EINVAL;
	if (process->pinned_pages + pages > kernel.faults.memlock / page_size)
		return -ENOMEM;
	ret = check_range(process, addr, end, write, &page_size);
	if (ret != 0)
		return ret;
	process->pinned_pages += pages;
	object->pinned_pages += pages;
	*shift = __builtin_ctzl(page_size);
	return 0;
}

void *
uv_map_range(const struct uv_process *process, uint64_t addr, uint64_t length,
	     struct uv_window *window)
{
	FILE *maps = open_maps(process);
	struct mapping mapping;
	size_t page_size, size;
	uint64_t offset;
	char *base;
	int fd = -1;

	if (maps == NULL)
		return NULL;
	if (find_mapping(maps, addr, &mapping) && mapping.shared && addr + length <= mapping.end)
		fd = open_backing(process, &mapping);
	fclose(maps);
	if (fd < 0)
		return NULL;
	page_size = page_size_of(fd);
	offset = mapping.offset + (addr - mapping.start);
	size = roundup(offset % page_size + length, page_size);
	base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
		    (off_t)(offset - offset % page_size));
	close(fd);
	if (base == MAP_FAILED)
		return NULL;
	*window = (struct uv_window){base, size};
	return base + offset % page_size;
}
