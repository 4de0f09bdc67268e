/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Ports' names. The argument is a free TCP port. */

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "faults.h"

static struct rte_pmd_efa_peer_info
wait_named(uint16_t port, const char *name)
{
	struct rte_pmd_efa_peer_info peer;

	WAIT_FOR(rte_pmd_efa_peer_find(port, name, &peer) == 0);
	return peer;
}

static uint16_t
call_in(uint16_t hub, const char *devargs)
{
	const uint16_t port = port_open(1, devargs);

	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(port, port_address(hub)));
	return port;
}

TEST_CASE(a_peer_that_calls_in_has_a_name_and_a_version)
{
	const uint16_t hub = port_open(0, "name=Hub_1.a"), gateway = call_in(hub, "name=gateway-1");
	struct rte_pmd_efa_peer_info peer = wait_named(hub, "gateway-1");

	TEST_ASSERT(strcmp(port_info(gateway).port_name, "gateway-1") == 0);
	TEST_ASSERT(strcmp(peer.address, port_address(gateway)) == 0);
	TEST_ASSERT_EQUAL(peer.version, RTE_PMD_EFA_VERSION);
	TEST_ASSERT(wait_named(gateway, "Hub_1.a").start_time < peer.start_time);
	TEST_ASSERT_EQUAL(rte_pmd_efa_peer_find(hub, "gateway-2", &peer), -ENOENT);
	TEST_ASSERT_EQUAL(rte_pmd_efa_peer_find(hub, "host:7600", &peer), -EINVAL);

	port_close(gateway);
	WAIT_FOR(rte_pmd_efa_peer_find(hub, "gateway-1", &peer) == -ENOENT);
	TEST_ASSERT(log_count("peer gateway-1 (") > 0);
}

TEST_CASE(the_default_name_has_the_host_the_device_and_the_tcp_port_or_pid)
{
	char host[HOST_NAME_MAX + 1] = "", text[256];
	struct rte_pmd_efa_info info;

	gethostname(host, HOST_NAME_MAX);
	host[strcspn(host, ".")] = '\0';
	snprintf(text, sizeof(text), "listen=127.0.0.1:%s", test_args[0]);
	info = port_info(port_open(0, text));
	snprintf(text, sizeof(text), "%.32s-%s-%s", host, info.ibdev, test_args[0]);
	TEST_ASSERT(strcmp(info.port_name, text) == 0, "%s", info.port_name);

	info = port_info(port_open(1, ""));
	snprintf(text, sizeof(text), "%.32s-%s-pid%d", host, info.ibdev, getpid());
	TEST_ASSERT(strcmp(info.port_name, text) == 0, "%s", info.port_name);
}

TEST_CASE(a_name_means_the_port_that_started_last)
{
	const uint16_t hub = port_open(0, ""), older = port_open(1, "name=replica"),
		       newer = port_open(1, "name=replica");

	port_introduce(newer, hub);
	port_introduce(older, hub);
	TEST_ASSERT(strcmp(wait_named(hub, "replica").address, port_address(newer)) == 0);
}

static void
note_up(uint16_t port __rte_unused, const struct rte_pmd_efa_peer_info *peer, void *seen)
{
	if (peer->state == RTE_PMD_EFA_PEER_UP)
		__atomic_add_fetch((unsigned int *)seen, 1u << 4 * (peer->port_name[0] - 'a'),
				   __ATOMIC_RELEASE);
}

TEST_CASE(a_late_callback_hears_of_the_peers_that_are_up)
{
	const uint16_t hub = port_open(0, "");
	static unsigned int seen;

	port_introduce(port_open(1, "name=a"), hub);
	port_introduce(port_open(1, "name=b"), hub);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_callback_set(hub, note_up, &seen));
	call_in(hub, "name=c");
	WAIT_FOR(events_seen(&seen) >= 0x100);
	TEST_ASSERT_EQUAL(events_seen(&seen), 0x111);
}

TEST_CASE(a_removed_name_stays_out_when_its_port_restarts)
{
	const uint16_t hub = port_open(0, "");
	uint16_t rogue = call_in(hub, "name=rogue");

	wait_named(hub, "rogue");
	TEST_ASSERT_EQUAL(rte_pmd_efa_peer_remove(hub, "other"), -ENOENT);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_remove(hub, "rogue"));
	TEST_ASSERT_EQUAL(port_count_peers(hub, RTE_PMD_EFA_PEER_UP), 0);
	port_close(rogue);
	rogue = call_in(hub, "name=rogue");
	WAIT_FOR(port_xstat(hub, "peer_refused_events") == 1);
	TEST_ASSERT_EQUAL(log_count("rte_pmd_efa_peer_add(port, \"rogue\") lets it in"), 1);
	call_in(hub, "name=other");
	wait_named(hub, "other");
	TEST_ASSERT_EQUAL(port_xstat(hub, "peer_up_events"), 2);

	TEST_ASSERT_EQUAL(rte_pmd_efa_peer_add(hub, "other"), -EINVAL);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(hub, "rogue"));
	WAIT_FOR(port_peer(hub, port_address(rogue)).state == RTE_PMD_EFA_PEER_UP);
}
