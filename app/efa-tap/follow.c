/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The EFA port follows the interface's settings, and the interface's carrier the port's link. */

#include <stdio.h>
#include <stdlib.h>

#include <rte_cycles.h>
#include <rte_errno.h>

#include "tap.h"

#define GROUPS_FILE "/proc/self/net/dev_mcast"

static int
follow_mtu(struct tap *tap, struct settings *wanted)
{
	int ret;

	if (wanted->mtu <= tap->max_mtu)
		return rte_eth_dev_set_mtu(tap->efa_port, (uint16_t)wanted->mtu);
	ret = netlink_set_mtu(tap->ifindex, tap->applied.mtu);
	say("%s: MTU %u is set back to %u: the largest is %u", tap->name, wanted->mtu,
	    tap->applied.mtu, tap->max_mtu);
	wanted->mtu = tap->applied.mtu;
	return ret;
}

static int
set_all_multicast(const struct tap *tap, const struct settings *settings)
{
	return settings->takes_all_multicast || tap->nb_groups > MAX_GROUPS ?
		       rte_eth_allmulticast_enable(tap->efa_port) :
		       rte_eth_allmulticast_disable(tap->efa_port);
}

int
follow_interface(struct tap *tap)
{
	const struct settings *old = &tap->applied;
	const uint16_t port = tap->efa_port;
	struct settings new = {0};
	int ret = netlink_get(tap->ifindex, &new);

	if (ret == -ENODEV)
		return say("%s has been deleted, or moved: run the program in its namespace",
			   tap->name);
	if (ret == 0 && new.mtu != old->mtu)
		ret = follow_mtu(tap, &new);
	if (ret == 0 && !rte_is_same_ether_addr(&new.mac, &old->mac))
		ret = rte_eth_dev_default_mac_addr_set(port, &new.mac);
	if (ret == 0)
		ret = new.is_promiscuous ? rte_eth_promiscuous_enable(port) :
					   rte_eth_promiscuous_disable(port);
	if (ret == 0)
		ret = set_all_multicast(tap, &new);
	if (ret == 0 && new.is_up != old->is_up)
		ret = new.is_up ? rte_eth_dev_set_link_up(port) : rte_eth_dev_set_link_down(port);
	if (ret != 0)
		return say("cannot follow the settings of %s: %s", tap->name, rte_strerror(-ret));
	if (new.mtu == old->mtu && rte_is_same_ether_addr(&new.mac, &old->mac) &&
	    new.is_up == old->is_up &&new.is_promiscuous ==
		    old->is_promiscuous &&new.takes_all_multicast == old->takes_all_multicast)
		return 0;
	tap->applied = new;
	say("%s: %s, MAC " RTE_ETHER_ADDR_PRT_FMT ", MTU %u%s%s", tap->name,
	    new.is_up ? "up" : "down", RTE_ETHER_ADDR_BYTES(&new.mac), new.mtu,
	    new.is_promiscuous ? ", promiscuous" : "",
	    new.takes_all_multicast ? ", all multicast" : "");
	return 0;
}

/* Returns how many groups the interface has joined, though only MAX_GROUPS are stored; or -errno.
 */
static int
read_groups(unsigned int ifindex, struct rte_ether_addr groups[MAX_GROUPS])
{
	FILE *file = fopen(GROUPS_FILE, "re");
	char line[256];
	int count = 0;

	if (file == NULL)
		return -errno;
	/* A line begins with the interface's index, and ends with the group in hexadecimal. */
	while (fgets(line, sizeof(line), file) != NULL) {
		const char *last_word = strrchr(line, ' ');
		rte_be64_t group;

		if (last_word == NULL || strtoul(line, NULL, 10) != ifindex)
			continue;
		group = rte_cpu_to_be_64(strtoull(last_word, NULL, 16) << 16);
		/* "ip maddress" lets in any address. */
		if (!rte_is_multicast_ether_addr((const struct rte_ether_addr *)&group))
			continue;
		if (count < MAX_GROUPS)
			memcpy(&groups[count], &group, sizeof(*groups));
		count++;
	}
	fclose(file);
	return count;
}

int
follow_groups(struct tap *tap)
{
	struct rte_ether_addr groups[MAX_GROUPS] = {0};
	int ret = read_groups(tap->ifindex, groups);

	if (ret < 0)
		return say("cannot read " GROUPS_FILE ": %s", strerror(-ret));
	tap->groups_due = rte_get_timer_cycles() + rte_get_timer_hz();
	if ((unsigned int)ret == tap->nb_groups && memcmp(groups, tap->groups, sizeof(groups)) == 0)
		return 0;
	tap->nb_groups = ret;
	memcpy(tap->groups, groups, sizeof(groups));
	/* In this order, no group that stays is left out for a moment. */
	ret = tap->nb_groups > MAX_GROUPS ?
		      0 :
		      rte_eth_dev_set_mc_addr_list(tap->efa_port, groups, tap->nb_groups);
	if (ret == 0)
		ret = set_all_multicast(tap, &tap->applied);
	if (ret != 0)
		return say("cannot join the groups of %s: %s", tap->name, rte_strerror(-ret));
	return 0;
}

int
follow_link(struct tap *tap)
{
	struct rte_eth_link link;
	int ret;

	if (tap->has_failed)
		return say("the EFA device has failed or been removed: start the program again");
	ret = rte_eth_link_get_nowait(tap->efa_port, &link);
	if (ret == 0 && tap->has_carrier != (link.link_status == RTE_ETH_LINK_UP)) {
		tap->has_carrier = !tap->has_carrier;
		ret = netlink_set_carrier(tap->ifindex, tap->has_carrier);
		say("%s: carrier %s", tap->name, tap->has_carrier ? "on" : "off");
	}
	if (ret != 0)
		return say("cannot set the carrier of %s: %s", tap->name, rte_strerror(-ret));
	return 0;
}
