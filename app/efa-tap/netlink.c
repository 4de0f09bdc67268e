/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Reading and changing the Linux interface. Unlike ioctls, netlink shows a bridge's demands too. */

#include <stdalign.h>
#include <unistd.h>

#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>

#include "tap.h"

#define MESSAGE_SIZE 8192
/* IFLA_ALLMULTI, of Linux 6.1. */
#define ALLMULTI_ATTRIBUTE 61

int
netlink_watch(void)
{
	const struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = RTMGRP_LINK};
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);

	if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)) != 0)
		return -errno;
	return fd;
}

static int
take_attribute(const struct nlattr *attribute, void *arg)
{
	struct settings *settings = arg;

	switch (mnl_attr_get_type(attribute)) {
	case IFLA_ADDRESS:
		memcpy(&settings->mac, mnl_attr_get_payload(attribute), sizeof(settings->mac));
		break;
	case IFLA_MTU:
		settings->mtu = mnl_attr_get_u32(attribute);
		break;
	case IFLA_PROMISCUITY:
		settings->is_promiscuous = mnl_attr_get_u32(attribute) != 0;
		break;
	case ALLMULTI_ATTRIBUTE:
		settings->takes_all_multicast = mnl_attr_get_u32(attribute) != 0;
		break;
	}
	return MNL_CB_OK;
}

static int
take_answer(const struct nlmsghdr *message, void *arg)
{
	const struct ifinfomsg *link = mnl_nlmsg_get_payload(message);
	struct settings *settings = arg;

	settings->is_up = (link->ifi_flags & IFF_UP) != 0;
	settings->takes_all_multicast = (link->ifi_flags & IFF_ALLMULTI) != 0;
	return mnl_attr_parse(message, sizeof(*link), take_attribute, settings);
}

/* Send a request with one attribute. The answer is the settings, or else an acknowledgement. */
static int
request(unsigned int ifindex, uint16_t attribute, const void *value, size_t size,
	struct settings *settings)
{
	alignas(struct nlmsghdr) char buffer[MESSAGE_SIZE] = {0};
	struct nlmsghdr *message = mnl_nlmsg_put_header(buffer);
	struct ifinfomsg *link = mnl_nlmsg_put_extra_header(message, sizeof(*link));
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE), ret = 0;
	ssize_t length;

	if (fd < 0)
		return -errno;
	message->nlmsg_type = settings != NULL ? RTM_GETLINK : RTM_SETLINK;
	message->nlmsg_flags = NLM_F_REQUEST | (settings != NULL ? 0 : NLM_F_ACK);
	link->ifi_index = (int)ifindex;
	mnl_attr_put(message, attribute, size, value);
	length = send(fd, message, message->nlmsg_len, 0);
	if (length >= 0)
		length = recv(fd, buffer, sizeof(buffer), 0);
	if (length < 0 || mnl_cb_run(buffer, length, 0, 0, take_answer, settings) < 0)
		ret = -errno;
	close(fd);
	return ret;
}

int
netlink_get(unsigned int ifindex, struct settings *settings)
{
	const uint32_t filter = RTEXT_FILTER_SKIP_STATS;

	return request(ifindex, IFLA_EXT_MASK, &filter, sizeof(filter), settings);
}

int
netlink_set_mtu(unsigned int ifindex, uint32_t mtu)
{
	return request(ifindex, IFLA_MTU, &mtu, sizeof(mtu), NULL);
}

int
netlink_set_carrier(unsigned int ifindex, bool is_on)
{
	const uint8_t carrier = is_on;

	return request(ifindex, IFLA_CARRIER, &carrier, sizeof(carrier), NULL);
}
