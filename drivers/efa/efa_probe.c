/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The driver on the PCI and virtual buses. */

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include <bus_vdev_driver.h>
#include <ethdev_pci.h>
#include <rte_errno.h>
#include <rte_string_fns.h>

#include "ctrl/efa_rxq.h"
#include "ctrl/efa_txq.h"
#include "efa_devargs.h"
#include "efa_env.h"
#include "efa_ethdev.h"
#include "efa_mp.h"
#include "hw/efa_shm.h"
#include "rdma/efa_rdma_port.h"
#include "stats/efa_stats.h"

#define PCI_VENDOR_ID_AMAZON 0x1d0f

/* Give the ethdev this process's part of the port, if the shared part is there. */
static struct efa_port *
efa_probe_attach(struct rte_eth_dev *dev, struct rte_device *device)
{
	struct efa_port *port =
		dev->data->dev_private != NULL ? efa_shm_alloc(sizeof(*port)) : NULL;

	if (port == NULL) {
		EFA_LOG(ERR, device->name, "no memory for the port; give DPDK more");
		return NULL;
	}
	port->shared = dev->data->dev_private;
	port->id = dev->data->port_id;
	rte_strlcpy(port->name, dev->data->name, sizeof(port->name));
	dev->device = device;
	dev->process_private = port;
	efa_ethdev_attach(dev);
	return port;
}

static int
efa_probe_secondary(struct rte_device *device)
{
	struct rte_eth_dev *dev = rte_eth_dev_attach_secondary(device->name);

	if (dev == NULL)
		return -ENODEV;
	/* The primary has closed an earlier port with this id, and has not removed its device. */
	if (efa_ethdev_is_ours(dev) && dev->process_private != NULL) {
		efa_stats_admit_readers(dev, false);
		efa_ethdev_detach(dev);
	}
	if (efa_probe_attach(dev, device) == NULL)
		return -ENOMEM;
	efa_stats_admit_readers(dev, true);
	rte_eth_dev_probing_finish(dev);
	return 0;
}

static int
efa_probe_primary(struct rte_device *device, const char *devargs,
		  const struct rte_pci_addr *pci_addr)
{
	struct rte_eth_dev *dev = rte_eth_dev_allocate(device->name);
	struct efa_port *port;
	int ret;

	if (dev == NULL) {
		EFA_LOG(ERR, device->name,
			"ethdev gives no port: it has %u ids; close another port",
			RTE_MAX_ETHPORTS);
		return -ENOMEM;
	}
	dev->data->numa_node = device->numa_node;
	efa_mp_init();
	dev->data->dev_private = efa_shared_alloc(dev->data->port_id, efa_mp_is_enabled());
	port = efa_probe_attach(dev, device);
	ret = port != NULL ? efa_env_parse_devargs(port->name, pci_addr, devargs, &port->args) :
			     -ENOMEM;
	if (ret == 0)
		ret = efa_port_init(port, pci_addr, &efa_rdma_port_ops);
	if (ret != 0) {
		efa_ethdev_detach(dev);
		rte_eth_dev_release_port(dev);
		return ret;
	}
	efa_stats_init(port);
	efa_stats_admit_readers(dev, true);
	rte_eth_dev_probing_finish(dev);
	return 0;
}

/* EAL's clean-up may find the port running, or already closed. */
static int
efa_remove_port(const struct rte_device *device)
{
	const struct rte_eth_dev *dev = rte_eth_devices;

	/*
	 * Not by name: a secondary process still has a port that the primary has closed and
	 * unnamed.
	 */
	while (dev != rte_eth_devices + RTE_MAX_ETHPORTS &&
	       (dev->state == RTE_ETH_DEV_UNUSED || dev->device != device))
		dev++;
	if (dev == rte_eth_devices + RTE_MAX_ETHPORTS || !efa_ethdev_is_ours(dev))
		return 0;
	/*
	 * A secondary process is stuck in a burst. The port stays, but EAL's memory is about to go.
	 */
	if (rte_eal_process_type() == RTE_PROC_PRIMARY && dev->data->dev_started != 0 &&
	    rte_eth_dev_stop(dev->data->port_id) != 0) {
		efa_port_end_threads(efa_port_of(dev));
		return -EBUSY;
	}
	return rte_eth_dev_close((uint16_t)(dev - rte_eth_devices));
}

static int
efa_map_memory(struct efa_port *port, void *addr, size_t length)
{
	return efa_mr_cache_map(&port->adapter->mrs, addr, length);
}

/*
 * Posted buffers cannot be taken back, and the device would write to them with a dead key.
 * No port lock: the caller may be in a memory event, which a free under that lock can raise.
 */
static int
efa_unmap_memory(struct efa_port *port, void *addr, size_t length)
{
	int ret;

	for (unsigned int id = 0; id < EFA_MAX_RX_QUEUES; id++) {
		if (efa_queue_is_started(port->rx[id]) &&
		    efa_mr_cache_maps_pool(&port->adapter->mrs, addr, length,
					   port->rx[id]->rxq.pool)) {
			EFA_LOG(ERR, port->name,
				"cannot unmap %p: the pool of Rx queue %u lies there; stop the queue first",
				addr, id);
			return -EBUSY;
		}
	}
	ret = efa_mr_cache_unmap(&port->adapter->mrs, addr, length);
	efa_txqs_destroy_keys(port);
	return ret;
}

/* A bus expects -1 and rte_errno. */
static int
efa_change_mapping(const struct rte_device *device, void *addr, size_t length,
		   int (*change)(struct efa_port *, void *, size_t))
{
	const struct rte_eth_dev *dev = rte_eth_dev_allocated(device->name);
	struct efa_port *port;
	int ret = dev != NULL ? efa_port_get(dev->data->port_id, &port) : -ENODEV;

	if (ret == 0)
		ret = change(port, addr, length);
	if (ret == 0)
		return 0;
	rte_errno = -ret;
	return -1;
}

static int
efa_check_kernel_driver(const struct rte_pci_device *pci)
{
	char path[PATH_MAX], target[PATH_MAX];
	const char *driver = "no driver";
	ssize_t length;

	/* Not device.name: older DPDKs keep the user's spelling of the address there. */
	snprintf(path, sizeof(path), "%s/%s/driver", rte_pci_get_sysfs_path(), pci->name);
	length = readlink(path, target, sizeof(target) - 1);
	if (length > 0) {
		target[length] = '\0';
		driver = basename(target);
	}
	if (strcmp(driver, "efa") == 0)
		return 0;
	EFA_LOG(ERR, pci->device.name,
		"it is bound to %s, but this driver works through the kernel's; run "
		"dpdk-devbind.py --bind efa %s",
		driver, pci->name);
	return -ENODEV;
}

static int
efa_pci_probe(struct rte_pci_driver *driver __rte_unused, struct rte_pci_device *pci)
{
	struct rte_device *device = &pci->device;
	const int not_ours = 1;

	if (rte_eal_process_type() != RTE_PROC_PRIMARY)
		return efa_probe_secondary(device) == 0 ? 0 : not_ours;
	/* So that installing the driver shifts no application's port ids. */
	if (device->devargs == NULL && !efa_env_names(&pci->addr)) {
		EFA_LOG(NOTICE, device->name,
			"this EFA device is not used; name it with -a %s or in " EFA_ENV_ARGS,
			device->name);
		return not_ours;
	}
	if (efa_check_kernel_driver(pci) != 0)
		return -ENODEV;
	return efa_probe_primary(device, device->devargs != NULL ? device->devargs->args : NULL,
				 &pci->addr);
}

static int
efa_pci_remove(struct rte_pci_device *pci)
{
	return efa_remove_port(&pci->device);
}

static int
efa_pci_dma_map(struct rte_pci_device *pci, void *addr, uint64_t iova __rte_unused, size_t length)
{
	return efa_change_mapping(&pci->device, addr, length, efa_map_memory);
}

static int
efa_pci_dma_unmap(struct rte_pci_device *pci, void *addr, uint64_t iova __rte_unused, size_t length)
{
	return efa_change_mapping(&pci->device, addr, length, efa_unmap_memory);
}

static int
efa_vdev_probe(struct rte_vdev_device *vdev)
{
	if (rte_eal_process_type() != RTE_PROC_PRIMARY)
		return efa_probe_secondary(&vdev->device);
	return efa_probe_primary(&vdev->device, rte_vdev_device_args(vdev), NULL);
}

static int
efa_vdev_remove(struct rte_vdev_device *vdev)
{
	return efa_remove_port(&vdev->device);
}

static int
efa_vdev_dma_map(struct rte_vdev_device *vdev, void *addr, uint64_t iova __rte_unused,
		 size_t length)
{
	return efa_change_mapping(&vdev->device, addr, length, efa_map_memory);
}

static int
efa_vdev_dma_unmap(struct rte_vdev_device *vdev, void *addr, uint64_t iova __rte_unused,
		   size_t length)
{
	return efa_change_mapping(&vdev->device, addr, length, efa_unmap_memory);
}

static const struct rte_pci_id efa_pci_ids[] = {
	{RTE_PCI_DEVICE(PCI_VENDOR_ID_AMAZON, 0xefa0)},
	{RTE_PCI_DEVICE(PCI_VENDOR_ID_AMAZON, 0xefa1)},
	{RTE_PCI_DEVICE(PCI_VENDOR_ID_AMAZON, 0xefa2)},
	{RTE_PCI_DEVICE(PCI_VENDOR_ID_AMAZON, 0xefa3)},
	{RTE_PCI_DEVICE(PCI_VENDOR_ID_AMAZON, 0xefa4)},
	{.vendor_id = 0},
};

static struct rte_pci_driver efa_pci_driver = {
	.id_table = efa_pci_ids,
	.probe = efa_pci_probe,
	.remove = efa_pci_remove,
	.dma_map = efa_pci_dma_map,
	.dma_unmap = efa_pci_dma_unmap,
};

static struct rte_vdev_driver efa_vdev_driver = {
	.probe = efa_vdev_probe,
	.remove = efa_vdev_remove,
	.dma_map = efa_vdev_dma_map,
	.dma_unmap = efa_vdev_dma_unmap,
};

/* RTE_PMD_REGISTER_VDEV() would export the driver's name a second time. */
RTE_INIT(efa_register_vdev)
{
	efa_vdev_driver.driver.name = "net_efa";
	rte_vdev_register(&efa_vdev_driver);
}

RTE_PMD_REGISTER_PCI(net_efa, efa_pci_driver);
RTE_PMD_REGISTER_PCI_TABLE(net_efa, efa_pci_ids);
RTE_PMD_REGISTER_KMOD_DEP(net_efa, "* ib_uverbs & efa");
RTE_PMD_REGISTER_PARAM_STRING(net_efa, EFA_DEVARGS_HELP);
