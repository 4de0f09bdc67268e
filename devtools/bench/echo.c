/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"
#include "echo.h"
#include "port.h"

#define RING_SIZE 128

/* A group's standard input is a socket, on which one byte asks and one byte answers. */
static struct {
	pid_t pid;
	int socket;
} groups[ECHO_MAX_GROUPS];
static unsigned int nb_started;

static void
notify(int socket)
{
	BENCH_REQUIRE(send(socket, "", 1, MSG_NOSIGNAL) == 1);
}

static bool
await(int socket)
{
	char byte;

	return TEMP_FAILURE_RETRY(read(socket, &byte, 1)) == 1;
}

struct rte_ether_addr
echo_mac(unsigned int group, unsigned int member)
{
	return (struct rte_ether_addr){{RTE_ETHER_LOCAL_ADMIN_ADDR, 0, 0, 0, group, member}};
}

static void
spawn_group(unsigned int group, const char *address)
{
	char option[] = ECHO_OPTION, number[16], hub[RTE_PMD_EFA_ADDR_SIZE];
	char *argv[] = {program_invocation_name, option, number, hub, NULL};
	posix_spawn_file_actions_t actions;
	int ends[2];

	snprintf(number, sizeof(number), "%u", group);
	snprintf(hub, sizeof(hub), "%s", address);
	BENCH_REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
	BENCH_REQUIRE(posix_spawn_file_actions_init(&actions) == 0);
	BENCH_REQUIRE(posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO) == 0);
	BENCH_REQUIRE(posix_spawnp(&groups[group].pid, argv[0], &actions, NULL, argv, environ) ==
		      0);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	groups[group].socket = ends[0];
}

void
echo_start(unsigned int nb_groups, const char *address)
{
	for (; nb_started < nb_groups; nb_started++)
		spawn_group(nb_started, address);
	for (unsigned int i = 0; i < nb_groups; i++)
		BENCH_REQUIRE(await(groups[i].socket));
}

void
echo_burst(unsigned int group)
{
	notify(groups[group].socket);
	BENCH_REQUIRE(await(groups[group].socket));
}

void
echo_stop(void)
{
	int status;

	for (unsigned int i = 0; i < nb_started; i++)
		close(groups[i].socket);
	for (unsigned int i = 0; i < nb_started; i++)
		BENCH_REQUIRE(waitpid(groups[i].pid, &status, 0) == groups[i].pid && status == 0);
}

static void
send_one_back(uint16_t port)
{
	struct rte_ether_addr own;
	struct rte_ether_hdr *header;
	struct rte_mbuf *frame;
	unsigned int steps = 0;

	while (rte_eth_rx_burst(port, 0, &frame, 1) == 0)
		bench_pause(&steps, "a frame to send back");
	header = rte_pktmbuf_mtod(frame, struct rte_ether_hdr *);
	own = header->dst_addr;
	header->dst_addr = header->src_addr;
	header->src_addr = own;
	while (rte_eth_tx_burst(port, 0, &frame, 1) == 0)
		bench_pause(&steps, "room to send a frame back");
}

static void
start_member(unsigned int group, unsigned int member, const char *address,
	     const struct port_conf *conf)
{
	const struct rte_ether_addr mac = echo_mac(group, member);
	char ibdev[16], devargs[128];
	uint16_t port;

	snprintf(ibdev, sizeof(ibdev), "efa_%u", group + 1);
	snprintf(devargs, sizeof(devargs), "mac=" RTE_ETHER_ADDR_PRT_FMT,
		 RTE_ETHER_ADDR_BYTES(&mac));
	port = port_probe(ibdev, devargs);
	port_configure(port, conf);
	BENCH_REQUIRE(rte_eth_dev_start(port) == 0);
	BENCH_REQUIRE(rte_pmd_efa_peer_add(port, address) == 0);
}

int
echo_main(const char *group, const char *address)
{
	struct port_conf conf = {.frame_size = 64, .rx_queues = 1, .ring_size = RING_SIZE};
	uint16_t port;

	port_eal_init(false);
	conf.pool = port_pool_create(2 * RING_SIZE * BENCH_BATCH, conf.frame_size);
	for (unsigned int i = 0; i < BENCH_BATCH; i++)
		start_member(strtoul(group, NULL, 10), i, address, &conf);
	RTE_ETH_FOREACH_DEV(port)
		port_await_peers(port, 1);
	notify(STDIN_FILENO);
	while (await(STDIN_FILENO)) {
		RTE_ETH_FOREACH_DEV(port)
			send_one_back(port);
		notify(STDIN_FILENO);
	}
	port_close_all();
	return EXIT_SUCCESS;
}
