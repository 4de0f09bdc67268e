/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Reading a device's counters over RDMA netlink. */

#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include <libmnl/libmnl.h>
#include <rdma/rdma_netlink.h>

#include "efa_io.h"
#include "efa_netlink.h"

/* The kernel builds its answers in at most 8 KiB, or in as much as the reader asks for. */
union message_buffer {
	struct nlmsghdr header;
	char bytes[8192];
};

struct device_search {
	const char *ibdev;
	uint32_t index;
	bool found;
};

struct counter_sink {
	efa_netlink_counter_cb report;
	void *arg;
	bool answered;
};

static bool
efa_attr_is(const struct nlattr *attr, uint16_t type, enum mnl_attr_data_type format)
{
	return mnl_attr_get_type(attr) == type && mnl_attr_validate(attr, format) == 0;
}

static int
efa_match_device(const struct nlmsghdr *message, void *arg)
{
	struct device_search *search = arg;
	struct nlattr *attr, *index = NULL;
	const char *name = "";

	mnl_attr_for_each(attr, message, 0) {
		if (efa_attr_is(attr, RDMA_NLDEV_ATTR_DEV_INDEX, MNL_TYPE_U32))
			index = attr;
		else if (efa_attr_is(attr, RDMA_NLDEV_ATTR_DEV_NAME, MNL_TYPE_NUL_STRING))
			name = mnl_attr_get_str(attr);
	}
	if (index != NULL && strcmp(name, search->ibdev) == 0) {
		search->index = mnl_attr_get_u32(index);
		search->found = true;
	}
	return MNL_CB_OK;
}

static void
efa_report_entry(const struct nlattr *entry, struct counter_sink *sink)
{
	struct nlattr *attr, *name = NULL, *value = NULL;

	mnl_attr_for_each_nested(attr, entry) {
		if (efa_attr_is(attr, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME,
				MNL_TYPE_NUL_STRING))
			name = attr;
		else if (efa_attr_is(attr, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE,
				     MNL_TYPE_U64))
			value = attr;
	}
	if (name != NULL && value != NULL)
		sink->report(sink->arg, mnl_attr_get_str(name), mnl_attr_get_u64(value));
}

static int
efa_report_table(const struct nlmsghdr *message, void *arg)
{
	struct nlattr *table, *entry;
	struct counter_sink *sink = arg;

	mnl_attr_for_each(table, message, 0) {
		if (!efa_attr_is(table, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS, MNL_TYPE_NESTED))
			continue;
		sink->answered = true;
		mnl_attr_for_each_nested(entry, table) {
			if (efa_attr_is(entry, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY,
					MNL_TYPE_NESTED))
				efa_report_entry(entry, sink);
		}
	}
	return MNL_CB_STOP;
}

static struct nlmsghdr *
efa_start_request(union message_buffer *buffer, enum rdma_nldev_command command, uint16_t flags)
{
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);

	request->nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command);
	request->nlmsg_flags = NLM_F_REQUEST | flags;
	request->nlmsg_seq = command;
	return request;
}

/* Send the request in the buffer, and parse answers until the parser or the kernel ends them. */
static int
efa_netlink_exchange(struct mnl_socket *sock, union message_buffer *buffer, mnl_cb_t parse,
		     void *arg)
{
	uint32_t seq = buffer->header.nlmsg_seq;
	int ret = MNL_CB_OK;

	if (mnl_socket_sendto(sock, buffer, buffer->header.nlmsg_len) < 0)
		return -errno;
	while (ret == MNL_CB_OK) {
		ssize_t size = mnl_socket_recvfrom(sock, buffer, sizeof(*buffer));

		if (size > 0)
			ret = mnl_cb_run(buffer, size, seq, 0, parse, arg);
		else if (size == 0)
			return -EPIPE;
		else if (errno != EINTR)
			return -errno;
	}
	return ret == MNL_CB_STOP ? 0 : -errno;
}

static int
efa_query_counters(struct mnl_socket *sock, const char *ibdev, struct counter_sink *sink)
{
	struct device_search search = {.ibdev = ibdev};
	union message_buffer buffer;
	struct nlmsghdr *request;
	int ret;

	efa_start_request(&buffer, RDMA_NLDEV_CMD_GET, NLM_F_DUMP);
	ret = efa_netlink_exchange(sock, &buffer, efa_match_device, &search);
	if (ret != 0)
		return ret;
	if (!search.found)
		return -ENODEV;

	request = efa_start_request(&buffer, RDMA_NLDEV_CMD_STAT_GET, 0);
	mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, search.index);
	mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_PORT_INDEX, EFA_PORT_NUM);
	ret = efa_netlink_exchange(sock, &buffer, efa_report_table, sink);
	return ret == 0 && !sink->answered ? -ENODATA : ret;
}

int
efa_netlink_read_counters(const char *ibdev, efa_netlink_counter_cb report, void *arg)
{
	struct counter_sink sink = {.report = report, .arg = arg};
	struct mnl_socket *sock = mnl_socket_open2(NETLINK_RDMA, SOCK_CLOEXEC);
	int ret;

	if (sock == NULL)
		return -errno;
	if (mnl_socket_bind(sock, 0, MNL_SOCKET_AUTOPID) == 0)
		ret = efa_query_counters(sock, ibdev, &sink);
	else
		ret = -errno;
	mnl_socket_close(sock);
	return ret;
}
