/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Opening a device, and finding out what it can do. */

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_bitops.h>
#include <rte_errno.h>
#include <rte_memory.h>
#include <rte_string_fns.h>

#include "common/efa_log.h"
#include "efa_shm.h"
#include "efa_verbs.h"

#define EFA_PCI_ID_FIRST_GENERATION 0xefa0

/* The last part of the path that a link leads to; empty if there is none. */
static void
efa_link_target_name(const char *folder, const char *link, char name[NAME_MAX + 1])
{
	char path[PATH_MAX], target[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", folder, link);
	name[0] = '\0';
	if (realpath(path, target) != NULL)
		rte_strlcpy(name, strrchr(target, '/') + 1, NAME_MAX + 1);
}

static bool
efa_device_matches(const struct ibv_device *device, const char *ibdev,
		   const struct rte_pci_addr *pci_addr)
{
	struct rte_pci_addr found;
	char name[NAME_MAX + 1];

	if (ibdev != NULL)
		return strcmp(device->name, ibdev) == 0;
	efa_link_target_name(device->ibdev_path, "device", name);
	return rte_pci_addr_parse(name, &found) == 0 && rte_pci_addr_cmp(&found, pci_addr) == 0;
}

static void
efa_log_device_missing(const struct efa_adapter *hw, struct ibv_device **list, const char *ibdev)
{
	char names[256] = "";
	size_t used = 0;

	for (; list != NULL && *list != NULL && used < sizeof(names); list++)
		used += (size_t)snprintf(names + used, sizeof(names) - used, " %s", (*list)->name);
	EFA_LOG(ERR, hw->port_name,
		"no RDMA device %s%s (found:%s); check that the efa and ib_uverbs modules are "
		"loaded, that /dev/infiniband is visible here, and that rdma-core has its efa provider",
		ibdev != NULL ? "is named " : "belongs to this PCI address",
		ibdev != NULL ? ibdev : "", used != 0 ? names : " none");
}

static int
efa_compare_devices(const void *a, const void *b)
{
	return strverscmp((*(struct ibv_device *const *)a)->name,
			  (*(struct ibv_device *const *)b)->name);
}

/* NULL unless it is an EFA device that this process may open. */
static struct ibv_context *
efa_try_device(struct ibv_device *device)
{
	struct ibv_context *context = ibv_open_device(device);
	struct efadv_device_attr ignored;

	if (context == NULL || efadv_query_device(context, &ignored, sizeof(ignored)) == 0)
		return context;
	ibv_close_device(context);
	return NULL;
}

/* A pod lists all of its node's devices, and may open only its own. */
static int
efa_open_first_context(struct efa_adapter *hw)
{
	int count = 0;
	struct ibv_device **list = ibv_get_device_list(&count);

	if (list != NULL) {
		/* The list comes in no fixed order. */
		qsort(list, count, sizeof(struct ibv_device *), efa_compare_devices);
		for (int i = 0; i < count && hw->context == NULL; i++)
			hw->context = efa_try_device(list[i]);
		ibv_free_device_list(list);
	}
	if (hw->context == NULL) {
		EFA_LOG(ERR, hw->port_name,
			"found no EFA device that this process may open; dpdk-test-efa -- info says why");
		return -ENODEV;
	}
	rte_strlcpy(hw->attr.ibdev, hw->context->device->name, sizeof(hw->attr.ibdev));
	rte_strlcpy(hw->attr.ibdev_path, hw->context->device->ibdev_path,
		    sizeof(hw->attr.ibdev_path));
	return 0;
}

/* Only the wanted device is opened: a pod lists others that it may not open. */
static int
efa_open_context(struct efa_adapter *hw, const char *ibdev, const struct rte_pci_addr *pci_addr)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_device **device = list;
	int ret = 0;

	while (device != NULL && *device != NULL && !efa_device_matches(*device, ibdev, pci_addr))
		device++;
	if (device == NULL || *device == NULL) {
		efa_log_device_missing(hw, list, ibdev);
		ret = -ENODEV;
		goto free_list;
	}
	rte_strlcpy(hw->attr.ibdev, (*device)->name, sizeof(hw->attr.ibdev));
	rte_strlcpy(hw->attr.ibdev_path, (*device)->ibdev_path, sizeof(hw->attr.ibdev_path));
	hw->context = ibv_open_device(*device);
	if (hw->context == NULL) {
		ret = efa_verbs_errno();
		if (ret == -ENOMEM || ret == -EMFILE || ret == -ENFILE)
			EFA_LOG(ERR, hw->port_name,
				"cannot open %s: %s; the device or this process has too many open, "
				"so use fewer ports or stop other users",
				hw->attr.ibdev, rte_strerror(-ret));
		else
			EFA_LOG(ERR, hw->port_name,
				"cannot open %s: %s; this user or container needs read and write "
				"permission on /dev/infiniband/%s",
				hw->attr.ibdev, rte_strerror(-ret), (*device)->dev_name);
	}
free_list:
	if (list != NULL)
		ibv_free_device_list(list);
	return ret;
}

static int
efa_read_numa_node(const struct efa_adapter *hw)
{
	char path[PATH_MAX], text[16] = "";
	ssize_t length;
	long node;
	int fd;

	snprintf(path, sizeof(path), "%s/device/numa_node", hw->attr.ibdev_path);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return SOCKET_ID_ANY;
	length = read(fd, text, sizeof(text) - 1);
	close(fd);
	node = strtol(text, NULL, 10);
	return length > 0 && node >= 0 && node < RTE_MAX_NUMA_NODES ? (int)node : SOCKET_ID_ANY;
}

/* The kernel encodes the speed as an InfiniBand width and lane rate (efa_query_port). */
static uint32_t
efa_link_mbps(const struct ibv_port_attr *port)
{
	static const uint32_t lanes[] = {1, 4, 8, 12, 2};
	static const uint32_t lane_mbps[] = {2500, 5000, 10000, 10000, 14000, 25000, 50000, 100000};
	uint32_t width, speed;

	if (rte_bsf32_safe(port->active_width, &width) == 0 || width >= RTE_DIM(lanes) ||
	    rte_bsf32_safe(port->active_speed, &speed) == 0)
		return 0;
	return lanes[width] * lane_mbps[speed];
}

static int
efa_query_limits(struct efa_adapter *hw)
{
	struct efa_adapter_attr *attr = &hw->attr;
	struct efadv_device_attr efa = {0};
	struct ibv_device_attr device;
	struct ibv_port_attr port;
	union ibv_gid gid;
	int ret;

	ret = efadv_query_device(hw->context, &efa, sizeof(efa));
	if (ret != 0) {
		EFA_LOG(ERR, hw->port_name, "%s is not an EFA device; name one that is",
			attr->ibdev);
		return -ENODEV;
	}
	ret = ibv_query_device(hw->context, &device);
	if (ret == 0)
		ret = ibv_query_port(hw->context, EFA_PORT_NUM, &port);
	if (ret == 0 && ibv_query_gid(hw->context, EFA_PORT_NUM, 0, &gid) != 0)
		ret = EIO;
	if (ret != 0) {
		EFA_LOG(ERR, hw->port_name, "cannot query %s: %s; see the kernel's log",
			attr->ibdev, rte_strerror(abs(ret)));
		return -abs(ret);
	}

	memcpy(attr->gid, gid.raw, sizeof(attr->gid));
	attr->pci_id = device.vendor_part_id;
	attr->numa_node = efa_read_numa_node(hw);
	attr->link_mbps = efa_link_mbps(&port);
	/* A receive's length has 16 bits. */
	attr->max_msg_size = RTE_MIN(port.max_msg_sz, (uint32_t)UINT16_MAX);
	attr->max_mr_size = device.max_mr_size;
	attr->max_rdma_size = efa.max_rdma_size;
	attr->max_qps = (uint32_t)device.max_qp;
	attr->max_cq_depth = (uint32_t)device.max_cqe;
	/* libefa folds the size of the device's ring memory into max_qp_wr. */
	attr->max_sq_depth = RTE_MIN(efa.max_sq_wr, (uint32_t)device.max_qp_wr);
	attr->max_rq_descs = efa.max_rq_wr;
	attr->max_send_sge = RTE_MIN(efa.max_sq_sge, (uint16_t)EFA_WQE_MAX_SGE);
	attr->max_recv_sge = RTE_MIN(efa.max_rq_sge, (uint16_t)EFA_RX_MAX_SGE);
	attr->rnr_retry = (efa.device_caps & EFADV_DEVICE_ATTR_CAPS_RNR_RETRY) != 0;
	attr->cq_src_gid = (efa.device_caps & EFADV_DEVICE_ATTR_CAPS_CQ_WITH_SGID) != 0;
	attr->rdma_read = (efa.device_caps & EFADV_DEVICE_ATTR_CAPS_RDMA_READ) != 0;
#ifdef HAVE_EFADV_RDMA_WRITE
	attr->rdma_write = (efa.device_caps & EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE) != 0;
#endif
#ifdef HAVE_EFADV_INLINE_WRITE
	/* Only the entries of 128 bytes have room beside the remote address. */
	if (attr->rdma_write && efa.inline_buf_size_ex > efa.inline_buf_size)
		attr->max_inline_write = efa.inline_buf_size_ex;
#endif
	attr->verbs_hints = efa_optional_verbs()->has_hints;
#ifdef HAVE_EFADV_COMP_CNTR
	if ((efa.device_caps & EFADV_DEVICE_ATTR_CAPS_COMP_CNTR) != 0)
		efa_cntr_query(hw);
#endif
	return 0;
}

static void
efa_inspect_cq(struct efa_adapter *hw __rte_unused, struct ibv_cq *cq __rte_unused)
{
#ifdef HAVE_EFADV_QUERY_QP_WQS
	const struct efa_optional_verbs *verbs = efa_optional_verbs();
	struct efadv_cq_attr ring = {0};

	/* The first generation splits each CQ into sub-queues, which no query reveals. */
	hw->attr.direct = verbs->has_rings && hw->attr.pci_id != EFA_PCI_ID_FIRST_GENERATION &&
			  verbs->query_cq(cq, &ring, sizeof(ring)) == 0 &&
			  ring.entry_size == sizeof(struct efa_cqe);
#ifdef HAVE_EFADV_CQ_DOORBELL
	hw->attr.direct_events = hw->attr.direct && hw->attr.cq_events && ring.doorbell != NULL;
#endif
#endif
}

/* No capability bit tells of CQ events or of the entry size, so make a CQ and look. */
static int
efa_query_cq_features(struct efa_adapter *hw)
{
	const int nb_vectors = hw->context->num_comp_vectors;
	struct ibv_comp_channel *channel = NULL;
	struct ibv_cq *cq = NULL;
	const int depth = 64;
	int ret = 0;

	/* An old libefa never unmaps a doorbell, and a CQ with a channel always has one. */
	hw->attr.cq_events_leak = (efa_library()->loaded & RTE_PMD_EFA_LIB_CLEAN_CLOSE) == 0;
	if (nb_vectors > 0) {
		/*
		 * So there, ask for a vector that does not exist. libefa refuses the channel if the
		 * device has no events, and otherwise the kernel refuses the vector.
		 */
		const int vector = hw->attr.cq_events_leak ? nb_vectors : 0;

		channel = ibv_create_comp_channel(hw->context);
		if (channel == NULL)
			goto fail;
		cq = ibv_create_cq(hw->context, depth, NULL, channel, vector);
		hw->attr.cq_events = cq != NULL || (vector != 0 && errno == EINVAL);
		if (!hw->attr.cq_events && errno != EOPNOTSUPP)
			goto fail;
	}
	if (cq == NULL)
		cq = ibv_create_cq(hw->context, depth, NULL, NULL, 0);
	if (cq == NULL)
		goto fail;
	efa_inspect_cq(hw, cq);
	EFA_DESTROY_QUEUE(hw, ibv_destroy_cq, cq, "a completion queue");
	goto destroy_channel;

fail:
	ret = efa_verbs_errno();
	EFA_LOG(ERR, hw->port_name,
		"cannot create a completion queue on %s: %s; other programs may hold them all",
		hw->attr.ibdev, rte_strerror(-ret));
destroy_channel:
	if (channel != NULL)
		ibv_destroy_comp_channel(channel);
	return ret;
}

/* A descriptor, since a path would not survive the application's chroot(). */
static int
efa_open_nodes_folder(const struct ibv_device *device)
{
	char path[sizeof(device->dev_path)];

	if (access(device->dev_path, F_OK) != 0)
		return -1;
	rte_strlcpy(path, device->dev_path, sizeof(path));
	return open(dirname(path), O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int
efa_adapter_open(struct efa_adapter **opened, const char *port_name, const char *ibdev,
		 const struct rte_pci_addr *pci_addr)
{
	struct efa_adapter *hw = efa_shm_alloc(sizeof(*hw));
	int ret;

	if (hw == NULL) {
		EFA_LOG(ERR, port_name, "no memory for the device");
		return -ENOMEM;
	}
	hw->port_name = port_name;
	ret = ibdev == NULL && pci_addr == NULL ? efa_open_first_context(hw) :
						  efa_open_context(hw, ibdev, pci_addr);
	if (ret != 0)
		goto free_adapter;
	ret = efa_query_limits(hw);
	if (ret == 0)
		ret = efa_query_cq_features(hw);
	if (ret != 0)
		goto close_device;
	hw->pd = ibv_alloc_pd(hw->context);
	if (hw->pd == NULL) {
		ret = efa_verbs_errno();
		EFA_LOG(ERR, port_name,
			"cannot allocate a protection domain on %s: %s; other programs may hold them all",
			hw->attr.ibdev, rte_strerror(-ret));
		goto close_device;
	}
	ret = efa_mr_cache_init(&hw->mrs, hw);
	if (ret != 0)
		goto free_pd;
	hw->nodes_fd = efa_open_nodes_folder(hw->context->device);
	*opened = hw;
	return 0;

free_pd:
	EFA_DESTROY(hw, ibv_dealloc_pd, hw->pd, "the protection domain");
close_device:
	ibv_close_device(hw->context);
free_adapter:
	efa_shm_free(hw, sizeof(*hw));
	return ret;
}

void
efa_adapter_close(struct efa_adapter *hw)
{
	if (hw->nodes_fd >= 0)
		close(hw->nodes_fd);
	efa_mr_cache_fini(&hw->mrs);
	efa_ah_destroy_all(hw);
	EFA_DESTROY(hw, ibv_dealloc_pd, hw->pd, "the protection domain");
	ibv_close_device(hw->context);
	efa_shm_free(hw, sizeof(*hw));
}

int
efa_adapter_fd(const struct efa_adapter *hw)
{
	return hw->context->cmd_fd;
}

bool
efa_adapter_is_removed(const struct efa_adapter *hw)
{
	/* An unbind deletes the node at once. The device goes later, and may only be renamed. */
	return hw->nodes_fd >= 0 &&
	       faccessat(hw->nodes_fd, hw->context->device->dev_name, F_OK, 0) != 0 &&
	       errno == ENOENT;
}
