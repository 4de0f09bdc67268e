/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Opening, starting and questioning ports. */

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_bus_vdev.h>
#include <rte_dev.h>
#include <rte_string_fns.h>

#include "fixture.h"

#define DEFAULT_NB_DESC 256
#define MAX_WORDS 32
/* Recent point releases of DPDK refuse longer devargs at hot plug, whatever the driver. */
#define MAX_HOTPLUG_LENGTH 127

static int
split_variable(const char *name, char *buffer, size_t size, char **words)
{
	const char *value = getenv(name);

	if (value == NULL || *value == '\0')
		return 0;
	TEST_ASSERT(rte_strscpy(buffer, value, size) >= 0);
	return rte_strsplit(buffer, (int)size, words, MAX_WORDS, ',');
}

const char *
device_name(unsigned int device)
{
	char buffer[1024], pattern[PATH_MAX], *addresses[MAX_WORDS];
	int count = split_variable("EFA_TEST_DEVICES", buffer, sizeof(buffer), addresses);
	static char name[64];
	glob_t found;

	if (count == 0) {
		snprintf(name, sizeof(name), "efa_%u", device);
		return name;
	}
	snprintf(pattern, sizeof(pattern), "/sys/bus/pci/devices/%s/infiniband/*",
		 addresses[device % count]);
	TEST_ASSERT(glob(pattern, 0, NULL, &found) == 0, "nothing matches %s", pattern);
	rte_strscpy(name, strrchr(found.gl_pathv[0], '/') + 1, sizeof(name));
	globfree(&found);
	return name;
}

static char *
all_devargs(unsigned int device, const char *devargs)
{
	char buffer[1024], *common[MAX_WORDS], *text;
	int count = split_variable("EFA_TEST_DEVARGS", buffer, sizeof(buffer), common);
	size_t size;
	FILE *out = open_memstream(&text, &size);

	TEST_ASSERT(out != NULL);
	fprintf(out, "ibdev=%s%s%s", device_name(device), *devargs != '\0' ? "," : "", devargs);
	for (int i = 0; i < count; i++)
		if (memmem(devargs, strlen(devargs), common[i], strcspn(common[i], "=")) == NULL)
			fprintf(out, ",%s", common[i]);
	fclose(out);
	return text;
}

int
port_try_open(unsigned int device, const char *devargs)
{
	char name[RTE_ETH_NAME_MAX_LEN], *text = all_devargs(device, devargs);
	static unsigned int serial;
	uint16_t port;
	int ret;

	snprintf(name, sizeof(name), "net_efa%u", serial++);
	if (strlen("vdev:,") + strlen(name) + strlen(text) <= MAX_HOTPLUG_LENGTH)
		ret = rte_eal_hotplug_add("vdev", name, text);
	else
		ret = rte_vdev_init(name, text);
	free(text);
	if (ret != 0)
		return ret < 0 ? ret : -ENODEV;
	TEST_ASSERT_SUCCESS(rte_eth_dev_get_port_by_name(name, &port));
	return port;
}

uint16_t
port_open(unsigned int device, const char *devargs)
{
	int port = port_try_open(device, devargs);

	TEST_ASSERT(port >= 0, "error %d for \"%s\"", port, devargs);
	return (uint16_t)port;
}

void
port_close(uint16_t port)
{
	struct rte_eth_dev_info info;

	TEST_ASSERT_SUCCESS(rte_eth_dev_info_get(port, &info));
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(port));
	TEST_ASSERT_SUCCESS(rte_eth_dev_close(port));
	TEST_ASSERT_SUCCESS(rte_dev_remove(info.device));
}

static uint16_t
value_or(uint16_t value, uint16_t fallback)
{
	return value != 0 ? value : fallback;
}

void
port_setup(uint16_t port, const struct port_conf *conf)
{
	static const struct port_conf defaults;
	uint16_t nb_rxq, nb_txq, nb_rxd, nb_txd;
	struct rte_mempool *pool;

	if (conf == NULL)
		conf = &defaults;
	nb_rxq = value_or(conf->nb_rxq, 1);
	nb_txq = value_or(conf->nb_txq, 1);
	nb_rxd = value_or(conf->nb_rxd, DEFAULT_NB_DESC);
	nb_txd = value_or(conf->nb_txd, DEFAULT_NB_DESC);
	pool = conf->pool != NULL ? conf->pool : pool_default();

	TEST_ASSERT_SUCCESS(rte_eth_dev_configure(port, nb_rxq, nb_txq, &conf->eth));
	for (uint16_t queue = 0; queue < nb_rxq; queue++)
		TEST_ASSERT_SUCCESS(
			rte_eth_rx_queue_setup(port, queue, nb_rxd, SOCKET_ID_ANY, NULL, pool));
	for (uint16_t queue = 0; queue < nb_txq; queue++)
		TEST_ASSERT_SUCCESS(
			rte_eth_tx_queue_setup(port, queue, nb_txd, SOCKET_ID_ANY, NULL));
}

void
port_start(uint16_t port, const struct port_conf *conf)
{
	port_setup(port, conf);
	TEST_ASSERT_SUCCESS(rte_eth_dev_start(port));
}

void
port_introduce(uint16_t port, uint16_t other)
{
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(port, port_address(other)));
	WAIT_FOR(port_peer(port, port_address(other)).state == RTE_PMD_EFA_PEER_UP);
	WAIT_FOR(port_peer(other, port_address(port)).state == RTE_PMD_EFA_PEER_UP);
}

void
pair_start(uint16_t *a, uint16_t *b, const char *devargs, const struct port_conf *conf)
{
	*a = port_open(0, devargs);
	*b = port_open(1, devargs);
	port_introduce(*a, *b);
	port_start(*a, conf);
	port_start(*b, conf);
	WAIT_FOR(port_link_up(*a) && port_link_up(*b));
}

struct rte_pmd_efa_info
port_info(uint16_t port)
{
	struct rte_pmd_efa_info info;

	TEST_ASSERT_SUCCESS(rte_pmd_efa_info_get(port, &info));
	return info;
}

const char *
port_address(uint16_t port)
{
	static struct rte_pmd_efa_info infos[RTE_MAX_ETHPORTS];

	infos[port] = port_info(port);
	return infos[port].address;
}

struct rte_ether_addr
port_mac(uint16_t port)
{
	struct rte_ether_addr mac;

	TEST_ASSERT_SUCCESS(rte_eth_macaddr_get(port, &mac));
	return mac;
}

bool
port_link_up(uint16_t port)
{
	struct rte_eth_link link;

	TEST_ASSERT_SUCCESS(rte_eth_link_get_nowait(port, &link));
	return link.link_status == RTE_ETH_LINK_UP;
}

struct rte_eth_stats
port_stats(uint16_t port)
{
	struct rte_eth_stats stats;

	TEST_ASSERT_SUCCESS(rte_eth_stats_get(port, &stats));
	return stats;
}

uint64_t
port_xstat(uint16_t port, const char *name)
{
	uint64_t id, value;

	TEST_ASSERT(rte_eth_xstats_get_id_by_name(port, name, &id) == 0, "no xstat %s", name);
	TEST_ASSERT_EQUAL(rte_eth_xstats_get_by_id(port, &id, &value, 1), 1);
	return value;
}

/* The caller frees the list. */
static struct rte_pmd_efa_peer_info *
list_peers(uint16_t port, int *count)
{
	uint32_t size = port_info(port).max_peers;
	struct rte_pmd_efa_peer_info *peers = malloc(size * sizeof(*peers));

	TEST_ASSERT(peers != NULL);
	*count = rte_pmd_efa_peer_list(port, peers, size);
	TEST_ASSERT(*count >= 0 && (uint32_t)*count <= size, "%d", *count);
	return peers;
}

struct rte_pmd_efa_peer_info
port_peer(uint16_t port, const char *address)
{
	struct rte_pmd_efa_peer_info found = {0};
	int count;
	struct rte_pmd_efa_peer_info *peers = list_peers(port, &count);

	for (int i = 0; i < count && found.state == RTE_PMD_EFA_PEER_DOWN; i++)
		if (strcmp(peers[i].address, address) == 0)
			found = peers[i];
	free(peers);
	return found;
}

unsigned int
port_count_peers(uint16_t port, enum rte_pmd_efa_peer_state state)
{
	unsigned int matches = 0;
	int count;
	struct rte_pmd_efa_peer_info *peers = list_peers(port, &count);

	for (int i = 0; i < count; i++)
		matches += peers[i].state == state;
	free(peers);
	return matches;
}
