/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The sysfs tree, for libibverbs and for DPDK's PCI bus, and the device nodes. */

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel.h"

#define PCI_CLASS 0x020000
#define PCI_RESOURCES 13
#define FORMAT(buffer, last)                                                                       \
	do {                                                                                       \
		va_list args;                                                                      \
		va_start(args, last);                                                              \
		vsnprintf(buffer, sizeof(buffer), last, args);                                     \
		va_end(args);                                                                      \
	} while (0)

/* Whether everything since it was last set has worked. */
static bool complete;

int
uv_sysfs_folder(int parent, const char *format, ...)
{
	char path[PATH_MAX];
	int fd;

	FORMAT(path, format);
	for (char *slash = strchr(path, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdirat(parent, path, 0755);
		*slash = '/';
	}
	mkdirat(parent, path, 0755);
	fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	complete &= fd >= 0;
	return fd;
}

bool
uv_sysfs_file(int folder, const char *name, const char *format, ...)
{
	int fd = openat(folder, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
	char text[1024];
	bool written;

	FORMAT(text, format);
	written = fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text);
	if (fd >= 0)
		close(fd);
	complete &= written;
	return written;
}

/* Links "FOLDER/NAME" to a path below sys. */
static __attribute__((format(printf, 3, 4))) void
make_link(const char *folder, const char *name, const char *format, ...)
{
	int fd = uv_sysfs_folder(kernel.folder, "%s", folder);
	char target[256], path[PATH_MAX];

	FORMAT(target, format);
	snprintf(path, sizeof(path), "%s/sys/%s", kernel.path, target);
	unlinkat(fd, name, 0);
	complete &= symlinkat(path, fd, name) == 0;
	close(fd);
}

static int
remove_entry(const char *path, const struct stat *st __attribute__((unused)),
	     int type __attribute__((unused)), struct FTW *walk __attribute__((unused)))
{
	remove(path);
	return 0;
}

void
uv_sysfs_remove(const char *format, ...)
{
	char name[256], path[PATH_MAX];

	FORMAT(name, format);
	snprintf(path, sizeof(path), "%s/%s", kernel.path, name);
	nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static void
create_pci_device(const struct uv_device *dev)
{
	int folder = uv_sysfs_folder(kernel.folder, UV_PCI_FOLDER, dev->pci);
	uint32_t id = dev->attr->pci_device_id;
	char resources[1024];
	size_t used = 0;

	for (unsigned int i = 0; i < PCI_RESOURCES; i++)
		used += snprintf(resources + used, sizeof(resources) - used,
				 "0x%016x 0x%016x 0x%016x\n", 0, 0, 0);
	uv_sysfs_file(folder, "resource", "%s", resources);
	uv_sysfs_file(folder, "vendor", "0x%04x\n", ABI_VENDOR_ID);
	uv_sysfs_file(folder, "device", "0x%04x\n", id);
	uv_sysfs_file(folder, "subsystem_vendor", "0x%04x\n", ABI_VENDOR_ID);
	uv_sysfs_file(folder, "subsystem_device", "0x%04x\n", id);
	uv_sysfs_file(folder, "class", "0x%06x\n", PCI_CLASS);
	uv_sysfs_file(folder, "numa_node", "0\n");
	uv_sysfs_file(folder, "modalias", "pci:v%08Xd%08Xsv%08Xsd%08Xbc02sc00i00\n", ABI_VENDOR_ID,
		      id, ABI_VENDOR_ID, id);
	uv_sysfs_file(folder, "uevent", "PCI_ID=%04X:%04X\nPCI_SLOT_NAME=%s\n", ABI_VENDOR_ID, id,
		      dev->pci);
	close(folder);
}

static void
set_driver(const struct uv_device *dev, const char *driver)
{
	char folder[128];

	snprintf(folder, sizeof(folder), UV_PCI_FOLDER, dev->pci);
	if (driver == NULL) {
		uv_sysfs_remove("%s/driver", folder);
		return;
	}
	close(uv_sysfs_folder(kernel.folder, "sys/bus/pci/drivers/%s", driver));
	make_link(folder, "driver", "bus/pci/drivers/%s", driver);
}

static void
write_address(int folder, const char *name, const uint8_t *bytes, size_t size)
{
	char text[SIM_GID_SIZE * 3];
	size_t used = 0;

	for (size_t i = 0; i < size; i += 2)
		used += snprintf(text + used, sizeof(text) - used, "%02x%02x%c", bytes[i],
				 bytes[i + 1], i + 2 < size ? ':' : '\n');
	uv_sysfs_file(folder, name, "%s", text);
}

static void
create_ib_device(const struct uv_device *dev)
{
	uint64_t guid = htobe64(dev->attr->guid);
	char path[128];
	int folder;

	snprintf(path, sizeof(path), UV_IB_FOLDER, dev->pci, dev->index);
	make_link(path, "device", "devices/pci0000:00/%s", dev->pci);
	folder = uv_sysfs_folder(kernel.folder, "%s", path);
	close(uv_sysfs_folder(folder, "ports/1/gids"));
	close(uv_sysfs_folder(folder, "ports/1/pkeys"));
	uv_sysfs_file(folder, "node_type", "%d: unspecified\n", ABI_NODE_TYPE);
	uv_sysfs_file(folder, "node_desc", "\n");
	uv_sysfs_file(folder, "fw_ver", "\n");
	write_address(folder, "node_guid", (uint8_t *)&guid, sizeof(guid));
	write_address(folder, "ports/1/gids/0", dev->attr->gid, SIM_GID_SIZE);
	uv_sysfs_file(folder, "ports/1/pkeys/0", "0xffff\n");
	uv_sysfs_file(folder, "ports/1/state", "4: ACTIVE\n");
	uv_sysfs_file(folder, "ports/1/phys_state", "5: LinkUp\n");
	uv_sysfs_file(folder, "ports/1/rate", "%u Gb/sec (%s)\n", uv_link_of(dev)->gbps,
		      uv_link_of(dev)->name);
	uv_sysfs_file(folder, "ports/1/link_layer", "Unknown\n");
	close(folder);
	complete &= uv_counters_create(dev);
	make_link("sys/class/infiniband", strrchr(path, '/') + 1, "%s", path + strlen("sys/"));
}

static void
create_verbs_device(const struct uv_device *dev)
{
	char path[128];
	int folder;

	snprintf(path, sizeof(path), UV_PCI_FOLDER "/infiniband_verbs/uverbs%u", dev->pci,
		 dev->index);
	make_link(path, "device", "devices/pci0000:00/%s", dev->pci);
	folder = uv_sysfs_folder(kernel.folder, "%s", path);
	uv_sysfs_file(folder, "ibdev", "efa_%u\n", dev->index);
	uv_sysfs_file(folder, "dev", "%d:%u\n", UV_NODE_MAJOR, UV_NODE_FIRST_MINOR + dev->index);
	uv_sysfs_file(folder, "abi_version", "%d\n", ABI_DRIVER_VERSION);
	close(folder);
	make_link("sys/class/infiniband_verbs", strrchr(path, '/') + 1, "%s",
		  path + strlen("sys/"));
}

bool
uv_bind(struct uv_device *dev)
{
	char node[32];

	if (dev->node.fd >= 0)
		return true;
	complete = true;
	make_link("sys/bus/pci/devices", dev->pci, "devices/pci0000:00/%s", dev->pci);
	set_driver(dev, "efa");
	create_ib_device(dev);
	create_verbs_device(dev);
	snprintf(node, sizeof(node), UV_NODE_PATH "%u", dev->index);
	return complete && uv_listen(&dev->node, node, SOCK_SEQPACKET, uv_context_accept);
}

void
uv_unbind(struct uv_device *dev, const char *driver)
{
	char node[32];

	snprintf(node, sizeof(node), UV_NODE_PATH "%u", dev->index);
	uv_unlisten(&dev->node, node);
	uv_sysfs_remove("sys/class/infiniband_verbs/uverbs%u", dev->index);
	uv_sysfs_remove("sys/class/infiniband/efa_%u", dev->index);
	uv_sysfs_remove(UV_PCI_FOLDER "/infiniband_verbs", dev->pci);
	uv_sysfs_remove(UV_PCI_FOLDER "/infiniband", dev->pci);
	set_driver(dev, driver);
}

void
uv_deny_node(const struct uv_device *dev, bool deny)
{
	char node[32];

	snprintf(node, sizeof(node), "." UV_NODE_PATH "%u", dev->index);
	fchmodat(kernel.folder, node, deny ? 0 : DEFFILEMODE, 0);
}

bool
uv_sysfs_create(void)
{
	int class = uv_sysfs_folder(kernel.folder, "sys/class/infiniband_verbs");
	bool done = uv_sysfs_file(class, "abi_version", "%d\n", IB_USER_VERBS_ABI_VERSION);

	close(class);
	close(uv_sysfs_folder(kernel.folder, "sys/class/infiniband"));
	close(uv_sysfs_folder(kernel.folder, "sys/bus/pci/devices"));
	for (unsigned int i = 0; done && i < kernel.device_count; i++) {
		complete = true;
		create_pci_device(&kernel.devices[i]);
		done = complete && uv_bind(&kernel.devices[i]);
	}
	return done;
}
