/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Rendezvous, on loopback. The argument is a free TCP port. */

#include <arpa/inet.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "faults.h"
#include "resolver_mock.h"
#include "usage.h"

#define RECORD_SIZE 28

/* "PREFIX:PORT"; valid until the next call. */
static const char *
at(const char *prefix)
{
	static char text[256];

	snprintf(text, sizeof(text), "%s:%s", prefix, test_args[0]);
	return text;
}

static struct sockaddr_in
loopback(void)
{
	return (struct sockaddr_in){
		.sin_family = AF_INET,
		.sin_port = htons(strtoul(test_args[0], NULL, 10)),
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};
}

static int
socket_listen(void)
{
	struct sockaddr_in address = loopback();
	int fd = socket(AF_INET, SOCK_STREAM, 0), on = 1;

	TEST_ASSERT_SUCCESS(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)));
	TEST_ASSERT_SUCCESS(bind(fd, (struct sockaddr *)&address, sizeof(address)));
	TEST_ASSERT_SUCCESS(listen(fd, 16));
	return fd;
}

static int
socket_accept(int listener)
{
	struct pollfd waiting = {.fd = listener, .events = POLLIN};
	int fd;

	WAIT_FOR(poll(&waiting, 1, 100) == 1);
	fd = accept(listener, NULL, NULL);
	TEST_ASSERT(fd >= 0);
	return fd;
}

static int
socket_connect(void)
{
	struct sockaddr_in address = loopback();
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	TEST_ASSERT_SUCCESS(connect(fd, (struct sockaddr *)&address, sizeof(address)));
	return fd;
}

/* A port's record, built from doc/rendezvous.rst and not by the driver. */
static void
make_record(uint16_t port, uint8_t record[RECORD_SIZE])
{
	struct rte_pmd_efa_info info = port_info(port);
	char *end = strchr(info.address, '/');
	rte_le16_t qpn;
	rte_le32_t qkey;

	*end = '\0';
	qpn = rte_cpu_to_le_16(strtoul(end + 1, &end, 10));
	qkey = rte_cpu_to_le_32(strtoul(end + 1, NULL, 10));
	memcpy(record, (uint8_t[]){'E', 'F', 'A', 'R', 2, 0}, 6);
	TEST_ASSERT_EQUAL(inet_pton(AF_INET6, info.address, record + 6), 1);
	memcpy(record + 22, &qpn, sizeof(qpn));
	memcpy(record + 24, &qkey, sizeof(qkey));
}

TEST_CASE(listener_writes_the_documented_record)
{
	uint16_t port = port_open(0, at("listen=127.0.0.1"));
	uint8_t expected[RECORD_SIZE], record[2 * RECORD_SIZE];
	int fd = socket_connect();

	make_record(port, expected);
	TEST_ASSERT_EQUAL(recv(fd, record, sizeof(record), MSG_WAITALL), RECORD_SIZE);
	TEST_ASSERT(memcmp(record, expected, RECORD_SIZE) == 0);
	close(fd);
	TEST_ASSERT_EQUAL(port_xstat(port, "rendezvous_served_addresses"), 1);
	TEST_ASSERT_EQUAL(rte_pmd_efa_peer_list(port, NULL, 0), 0);
}

TEST_CASE(dialer_may_start_first)
{
	uint16_t dialer = port_open(0, at("peer=127.0.0.1"));

	WAIT_FOR(port_xstat(dialer, "rendezvous_dial_errors") >= 3);
	wait_met(dialer, port_open(1, at("listen=127.0.0.1")));
}

TEST_CASE(listener_restarts_on_its_port)
{
	uint16_t dialer = port_open(0, at("peer=127.0.0.1"));

	for (int i = 0; i < 10; i++) {
		uint16_t listener = port_open(1, at("listen=127.0.0.1"));

		wait_met(dialer, listener);
		port_close(listener);
	}
}

TEST_CASE(listener_hands_out_the_address_after_a_reset)
{
	uint16_t listener = port_open(1, at("listen=127.0.0.1"));

	TEST_ASSERT_SUCCESS(rte_eth_dev_reset(listener));
	wait_met(port_open(0, at("peer=127.0.0.1")), listener);
}

TEST_CASE(ipv6)
{
	struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_addr = in6addr_loopback};
	int fd = socket(AF_INET6, SOCK_STREAM, 0);
	uint16_t dialer;

	if (bind(fd, (struct sockaddr *)&address, sizeof(address)) != 0)
		test_skip("no IPv6 on loopback");
	close(fd);
	dialer = port_open(0, at("peer=[0:0:0:0:0:0:0:1]"));
	wait_met(dialer, port_open(1, at("listen=[::1]")));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_remove(dialer, at("[::1]")));
	WAIT_FOR(port_count_peers(dialer, RTE_PMD_EFA_PEER_UP) == 0);
}

TEST_CASE(names_are_listed_without_being_added)
{
	uint16_t port = port_open(0, ""), other = port_open(1, "");
	char names[1][RTE_PMD_EFA_NAME_SIZE] = {"untouched"};

	TEST_ASSERT_EQUAL(rte_pmd_efa_peer_names(port, at("127.0.0.2"), names, 0), 1);
	TEST_ASSERT(strcmp(names[0], "untouched") == 0);
	TEST_ASSERT_EQUAL(rte_pmd_efa_peer_names(port, at("127.0.0.2"), names, 1), 1);
	TEST_ASSERT(strcmp(names[0], at("127.0.0.2")) == 0, "%s", names[0]);
	TEST_ASSERT_EQUAL(rte_pmd_efa_peer_names(port, port_address(other), names, 1), 1);
	TEST_ASSERT(strcmp(names[0], port_address(other)) == 0, "%s", names[0]);
	TEST_ASSERT_EQUAL(rte_pmd_efa_peer_names(port, "no-port", names, 1), -EINVAL);
	TEST_ASSERT_EQUAL(rte_pmd_efa_peer_names(port, port_address(other), NULL, 1), -EINVAL);
	TEST_ASSERT_EQUAL(rte_pmd_efa_peer_list(port, NULL, 0), 0);
}

TEST_CASE(name_stands_for_all_its_addresses)
{
	uint16_t first = port_open(0, at("listen=127.0.0.1"));
	uint16_t second = port_open(1, at("listen=127.0.0.2"));
	uint16_t third = port_open(1, at("listen=127.0.0.3"));

	/* Itself, another port, and an address where nothing listens. */
	resolver_set("service.test", "127.0.0.4 127.0.0.1 127.0.0.2");
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(first, at("Service.Test")));
	wait_met(first, second);
	TEST_ASSERT_EQUAL(rte_pmd_efa_peer_list(first, NULL, 0), 1);

	/* The name is looked up again unasked, and a live port that has left it stays a peer. */
	resolver_set("service.test", "127.0.0.3");
	wait_met(first, third);
	TEST_ASSERT_EQUAL(port_count_peers(first, RTE_PMD_EFA_PEER_UP), 2);

	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_remove(first, at("service.test")));
	WAIT_FOR(port_count_peers(first, RTE_PMD_EFA_PEER_UP) == 0);
	TEST_ASSERT_EQUAL(rte_pmd_efa_peer_remove(first, at("service.test")), -ENOENT);
}

TEST_CASE(peer_restarts_at_another_ip_address)
{
	uint16_t listener = port_open(1, at("listen=127.0.0.1")), dialer;

	resolver_set("pod.test", "127.0.0.1");
	dialer = port_open(0, at("peer=pod.test"));
	wait_met(dialer, listener);
	port_close(listener);
	resolver_set("pod.test", "127.0.0.2");
	wait_met(dialer, port_open(1, at("listen=127.0.0.2")));
}

TEST_CASE(names_that_resolve_later_are_logged_once)
{
	uint16_t dialer = port_open(0, at("peer=peer.test"));
	uint16_t listener = port_open(1, at("listen=own.test"));

	WAIT_FOR(port_xstat(dialer, "rendezvous_resolve_errors") >= 3);
	WAIT_FOR(port_xstat(listener, "rendezvous_resolve_errors") >= 3);
	resolver_set("peer.test", "127.0.0.1");
	resolver_set("own.test", "127.0.0.1");
	wait_met(dialer, listener);
	TEST_ASSERT_EQUAL(log_count("cannot resolve peer.test"), 1);
	TEST_ASSERT_EQUAL(log_count("cannot resolve own.test"), 1);
}

TEST_CASE(hanging_name_server_blocks_nothing)
{
	uint16_t port, listener, dialer;
	struct usage before;

	port_close(port_open(0, ""));
	before = usage_now();
	port = port_open(0, at("peer=" HANGING_NAME));
	WAIT_FOR(resolver_hanging() == 1);

	resolver_set("other.test", "127.0.0.2");
	listener = port_open(1, at("listen=127.0.0.2"));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(port, at("other.test")));
	wait_met(port, listener);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_listen(port, at("127.0.0.1")));
	dialer = port_open(1, at("peer=127.0.0.1"));
	wait_met(port, dialer);

	port_close(port);
	port_close(listener);
	port_close(dialer);
	TEST_ASSERT_EQUAL(resolver_hanging(), 1);
	resolver_release();
	usage_assert_flat(&before, USAGE_HEAP_SLACK);
}

TEST_CASE(listen_port_in_use)
{
	int holder = socket_listen();
	uint16_t port;

	TEST_ASSERT(port_try_open(0, at("listen=127.0.0.1")) < 0);
	TEST_ASSERT_EQUAL(log_count(at("cannot listen on 127.0.0.1")), 1);
	TEST_ASSERT_EQUAL(log_count("Address already in use; choose another port"), 1);

	port = port_open(0, "");
	TEST_ASSERT_EQUAL(rte_pmd_efa_listen(port, at("127.0.0.1")), -EADDRINUSE);
	close(holder);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_listen(port, at("127.0.0.1")));
	TEST_ASSERT_EQUAL(rte_pmd_efa_listen(port, at("127.0.0.2")), -EALREADY);
	wait_met(port, port_open(1, at("peer=127.0.0.1")));
}

TEST_CASE(silent_and_rude_clients_hold_nothing)
{
	const struct linger reset = {.l_onoff = 1};
	uint16_t listener = port_open(1, at("listen=127.0.0.1"));
	unsigned int descriptors = usage_now().descriptors;
	int silent[100];

	for (size_t i = 0; i < RTE_DIM(silent); i++) {
		int rude = socket_connect();

		send(rude, "GET / HTTP/1.0\r\n\r\n", 18, MSG_NOSIGNAL);
		setsockopt(rude, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
		close(rude);
		silent[i] = socket_connect();
	}
	WAIT_FOR(port_xstat(listener, "rendezvous_served_addresses") >= RTE_DIM(silent));
	WAIT_FOR(usage_now().descriptors == descriptors + RTE_DIM(silent));
	wait_met(listener, port_open(0, at("peer=127.0.0.1")));
	for (size_t i = 0; i < RTE_DIM(silent); i++)
		close(silent[i]);
}

TEST_CASE(callers_are_rate_limited)
{
	const struct linger reset = {.l_onoff = 1};
	uint16_t listener = port_open(1, at("listen=127.0.0.1"));
	uint64_t start_ms = test_now_ms(), served = 0;
	uint8_t record[RECORD_SIZE];
	ssize_t length;

	do {
		int fd = socket_connect();

		length = recv(fd, record, sizeof(record), MSG_WAITALL);
		served += length == RECORD_SIZE;
		setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
		close(fd);
		TEST_ASSERT(served <= 2048 + 1 + test_now_ms() - start_ms);
		if (served > 10000)
			test_skip("this machine cannot call much faster than the limit");
	} while (length != 0);
	TEST_ASSERT(served >= 2048);
	TEST_ASSERT_EQUAL(port_xstat(listener, "rendezvous_rate_limited_calls"), 1);
	wait_met(listener, port_open(0, at("peer=127.0.0.1")));
}

static void
answer(int listener, const void *data, size_t length)
{
	int fd = socket_accept(listener);

	TEST_ASSERT_EQUAL(send(fd, data, length, MSG_NOSIGNAL), length);
	close(fd);
}

TEST_CASE(bad_answers_are_counted_and_ignored)
{
	int listener = socket_listen(), fd;
	uint16_t other = port_open(1, ""), port = port_open(0, at("peer=127.0.0.1"));
	uint8_t record[4096] = {0};

	make_record(other, record);
	answer(listener, "SSH-2.0-OpenSSH_9.2\r\n", 21);
	answer(listener, record, RECORD_SIZE - 1);
	answer(listener, record, RECORD_SIZE + 1);
	answer(listener, record, sizeof(record));
	record[4] = 1;
	answer(listener, record, RECORD_SIZE);
	answer(listener, record, 2 * RECORD_SIZE);
	WAIT_FOR(port_xstat(port, "rendezvous_bad_version_messages") == 2);
	TEST_ASSERT_EQUAL(port_xstat(port, "rendezvous_malformed_messages"), 4);
	TEST_ASSERT_EQUAL(log_count("does not answer like an EFA port"), 1);
	TEST_ASSERT_EQUAL(log_count("speaks another version"), 1);
	TEST_ASSERT_EQUAL(rte_pmd_efa_peer_list(port, NULL, 0), 0);

	/* A good record may come in pieces. */
	record[4] = 2;
	fd = socket_accept(listener);
	for (size_t i = 0; i < RECORD_SIZE; i++) {
		TEST_ASSERT_EQUAL(send(fd, record + i, 1, MSG_NOSIGNAL), 1);
		test_pause(0);
	}
	close(fd);
	wait_met(port, other);
	close(listener);
}

TEST_CASE(silent_listener_is_dialled_again)
{
	int listener = socket_listen();
	uint16_t port = port_open(0, at("peer=127.0.0.1")), other;
	int silent = socket_accept(listener);

	other = port_open(1, at("listen=127.0.0.2"));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(port, at("127.0.0.2")));
	wait_met(port, other);
	close(socket_accept(listener));
	TEST_ASSERT_EQUAL(log_count(at("no answer from 127.0.0.1")), 1);
	close(silent);
	close(listener);
}

/* More of them than may be called at one time. */
TEST_CASE(silent_hosts_do_not_starve_a_live_one)
{
	uint16_t port = port_open(0, ""), other = port_open(1, at("listen=127.0.0.1"));
	struct sockaddr_in address = loopback();
	int silent[150];

	for (size_t i = 0; i < RTE_DIM(silent); i++) {
		char host[INET_ADDRSTRLEN];

		address.sin_addr.s_addr = htonl(INADDR_LOOPBACK + 1 + i);
		silent[i] = socket(AF_INET, SOCK_STREAM, 0);
		TEST_ASSERT_SUCCESS(bind(silent[i], (struct sockaddr *)&address, sizeof(address)));
		TEST_ASSERT_SUCCESS(listen(silent[i], 4));
		inet_ntop(AF_INET, &address.sin_addr, host, sizeof(host));
		TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(port, at(host)));
	}
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(port, at("127.0.0.1")));
	wait_met(port, other);
	for (size_t i = 0; i < RTE_DIM(silent); i++)
		close(silent[i]);
}

TEST_CASE(no_thread_unless_asked)
{
	uint16_t port = port_open(0, "");
	unsigned int threads = usage_now().threads;

	TEST_ASSERT_SUCCESS(rte_pmd_efa_listen(port, at("127.0.0.1")));
	TEST_ASSERT_EQUAL(usage_now().threads, threads + 1);
}
