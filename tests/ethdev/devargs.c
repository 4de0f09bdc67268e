/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Device arguments, addresses and peer files, as people type them. */

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_dev.h>

#include "fixture.h"
#include "usage.h"

#define LONG_LABEL "a123456789b123456789c123456789d123456789e123456789f123456789g123456789"
#define LONG_NAME LONG_LABEL LONG_LABEL LONG_LABEL LONG_LABEL

static const struct refusal {
	const char *devargs;
	const char *message;
} refusals[] = {
	{"colour=red", "unknown devarg \"colour\"; allowed: listen=<ADDR:PORT> peer="},
	{"Order=1", "unknown devarg \"Order\""},
	{"=1", "unknown devarg \"\""},
	{"order=1,order=1", "order is given twice; only peer, raw_peer and allow may repeat"},
	{"ibdev=other", "ibdev is given twice"},
	{"order", "order has no value; allowed: 0 or 1"},
	{"peer=", "peer has no value; allowed: HOST:PORT, GID/QPN/QKEY or @FILE"},
	{"peer=sl=1", "peer=sl=1: more than one '='"},
	{"sl=1 order=0", "with commas between pairs"},
	{"peer=[::1:7600,sl=1", "peer=[::1:7600,sl=1: unbalanced brackets"},
	{"peer=::1]:7600", "peer=::1]:7600: unbalanced brackets"},
	{"peer=[[::1]]:7600", "unbalanced brackets"},
	{"order=2", "order=2: invalid value; allowed: 0 or 1"},
	{"datapath=fast", "datapath=fast: invalid value; allowed: auto, direct or verbs"},
	{"counters=hardware", "counters=hardware: invalid value; allowed: auto or software"},
	{"peer=tcp://host:7600", "write HOST:PORT, without a scheme"},
	{"listen=tcp://0.0.0.0:7600", "write HOST:PORT, without a scheme"},
	{"peer=a:7600 b:7600", "give one HOST:PORT at a time"},
	{"slow_peer=wait", "slow_peer=wait: invalid value; allowed: block or drop"},
	{"rnr_retry=8", "rnr_retry=8: invalid value; allowed: 0 to 7"},
	{"rnr_retry=-1", "rnr_retry=-1: invalid value"},
	{"rnr_retry=256", "rnr_retry=256: invalid value"},
	{"sl=16", "sl=16: invalid value; allowed: 0 to 15"},
	{"sl=18446744073709551616", "allowed: 0 to 15"},
	{"peer_timeout_ms=99", "peer_timeout_ms=99: invalid value; allowed: 100 to 3600000"},
	{"peer_timeout_ms=3600001", "allowed: 100 to 3600000"},
	{"peer_timeout_ms=300ms", "allowed: 100 to 3600000"},
	{"mac=01:00:5e:00:00:01", "mac=01:00:5e:00:00:01: invalid value; allowed: a unicast"},
	{"mac=00:00:00:00:00:00", "allowed: a unicast address other than zero"},
	{"mac=02:00:00:00:00", "allowed: a unicast"},
	{"name=a:1", "name=a:1: invalid value; allowed: up to 63 letters, digits"},
	{"name=" LONG_LABEL, "allowed: up to 63 letters"},
	{"segment=a/b", "segment=a/b: invalid value"},
	{"allow=host.test", "allow=host.test: expected an IP address"},
	{"allow=10.0.0.1:7600", "with no TCP port"},
	{"allow=/8", "expected an IP address"},
	{"allow=10.0.0.0/33", "the prefix has at most 32 bits"},
	{"allow=10.0.0.0/", "the prefix has at most 32 bits"},
	{"allow=10.0.0.7/24", "bits set beyond the prefix"},
	{"listen=7600", "listen=7600: expected HOST:PORT"},
	{"listen=:7600", "the host is missing"},
	{"listen=127.0.0.1:0", "the port must be a number from 1 to 65535"},
	{"peer=127.0.0.1:65536", "the port must be a number from 1 to 65535"},
	{"peer=127.0.0.1", "peer=127.0.0.1: expected HOST:PORT"},
	{"peer=127.1:7600", "an IPv4 address is four numbers"},
	{"peer=127.0.0.010:7600", "without leading zeros"},
	{"peer=0x7f000001:7600", "in decimal"},
	{"peer=127.0.0.0X1:7600", "in decimal"},
	{"listen=0x7f.1:7600", "in decimal"},
	{"allow=0x7f000001", "expected an IP address"},
	{"peer=::1:7600", "an IPv6 address needs brackets"},
	{"peer=[::1]", "expected HOST:PORT"},
	{"peer=[host]:7600", "brackets must hold an IPv6 address"},
	{"peer=[::1%]:7600", "an interface name must follow"},
	{"peer=a b:7600", "a host name may hold only"},
	{"peer=a..test:7600", "an empty label"},
	{"peer=" LONG_NAME ":7600", "longer than 255 characters"},
	{"peer=fe80::1/5", "an EFA address has the form GID/QPN/QKEY"},
	{"peer=fe80::1/5/7/9", "an EFA address has the form GID/QPN/QKEY"},
	{"peer=fe80::g/5/7", "the GID must be written like an IPv6 address"},
	{"peer=::/5/7", "the GID must not be zero"},
	{"peer=fe80::1/65536/7", "the QPN must be a number from 0 to 65535"},
	{"peer=fe80::1/5/0x100000000", "the qkey must be a number"},
	{"peer=fe80::1/5/0x", "the qkey must be a number"},
	{"raw_peer=127.0.0.1:7600", "raw_peer=127.0.0.1:7600: an EFA address has the form"},
	{"peer=fe80::1/5/7,raw_peer=fe80::1/6/7,sl=x", "sl=x: invalid value"},
	{"peer=@/nonexistent/peers", "peer file \"/nonexistent/peers\": No such file"},
	{"peer=@/", "Is a directory"},
	{"peer=@/dev/zero", "is larger than 1 MiB"},
};

static void
assert_refused(const char *devargs, const char *message)
{
	unsigned int before = log_count(message);

	TEST_ASSERT(port_try_open(0, devargs) < 0, "%s was accepted", devargs);
	TEST_ASSERT(log_count(message) == before + 1, "%s did not log \"%s\"", devargs, message);
	TEST_ASSERT_EQUAL(rte_eth_dev_count_total(), 0);
}

TEST_CASE(bad_devargs_are_named)
{
	struct usage before;

	port_close(port_open(0, ""));
	before = usage_now();
	for (size_t i = 0; i < RTE_DIM(refusals); i++)
		assert_refused(refusals[i].devargs, refusals[i].message);
	usage_assert_flat(&before, USAGE_HEAP_SLACK);
}

TEST_CASE(bad_ibdev_is_named)
{
	TEST_ASSERT(rte_eal_hotplug_add("vdev", "net_efa0", "ibdev=" LONG_LABEL) < 0);
	TEST_ASSERT(rte_eal_hotplug_add("vdev", "net_efa0", "ibdev=../efa_0") < 0);
	TEST_ASSERT_EQUAL(log_count("allowed: a name from ibv_devices"), 2);
	TEST_ASSERT(rte_eal_hotplug_add("vdev", "net_efa0", "ibdev=no_such_device") < 0);
	TEST_ASSERT(log_count("no_such_device") > 0);
}

TEST_CASE(without_ibdev_the_first_device_that_may_be_opened_is_taken)
{
	TEST_ASSERT_SUCCESS(rte_eal_hotplug_add("vdev", "net_efa0", ""));
	sim_fault("node-denied=0");
	TEST_ASSERT_SUCCESS(rte_eal_hotplug_add("vdev", "net_efa1", ""));
	for (uint16_t port = 0; port < 2; port++)
		TEST_ASSERT(strcmp(port_info(port).ibdev, device_name(port)) == 0);
	TEST_ASSERT_EQUAL(log_count("cannot open"), 0);
}

TEST_CASE(limits_are_accepted)
{
	static const char *const accepted[] = {
		"order=0,slow_peer=drop,datapath=verbs,peer_timeout_ms=100,sl=0",
		"order=1,slow_peer=block,datapath=auto,peer_timeout_ms=3600000,rnr_retry=7",
		"driver=net_efa",
		"counters=auto",
		"allow=any,allow=10.0.0.0/8,allow=10.1.2.3,allow=[fd00::]/8,allow=::1,segment=a",
		",order=1,,",
	};
	const struct rte_ether_addr expected = {{0x02, 0xab, 0xcd, 0, 0, 1}};
	struct rte_ether_addr mac = port_mac(port_open(0, "mac=02:AB:cd:00:00:01"));

	TEST_ASSERT(rte_is_same_ether_addr(&mac, &expected));
	for (size_t i = 0; i < RTE_DIM(accepted); i++)
		port_close(port_open(0, accepted[i]));
}

/* With the fixture's ibdev=, 31 peers make 32 pairs. */
TEST_CASE(too_many_pairs_point_to_a_file)
{
	const char *address = port_address(port_open(1, ""));
	char devargs[4096] = "";
	size_t length = 0;

	for (int i = 0; i < 31; i++)
		length += sprintf(devargs + length, "%speer=%s", i == 0 ? "" : ",", address);
	port_close(port_open(0, devargs));
	sprintf(devargs + length, ",sl=0");
	TEST_ASSERT(port_try_open(0, devargs) < 0);
	TEST_ASSERT_EQUAL(
		log_count("at most 32 devargs; list the peers in a file and give peer=@FILE"), 1);
}

TEST_CASE(address_spellings_name_one_peer)
{
	uint16_t port = port_open(0, ""), other = port_open(1, "");
	char gid[RTE_PMD_EFA_ADDR_SIZE], full[INET6_ADDRSTRLEN], text[2 * RTE_PMD_EFA_ADDR_SIZE];
	unsigned long qpn, qkey;
	uint8_t bytes[16];
	char *end;

	snprintf(gid, sizeof(gid), "%s", port_address(other));
	end = strchr(gid, '/');
	*end = '\0';
	qpn = strtoul(end + 1, &end, 10);
	qkey = strtoul(end + 1, NULL, 10);
	TEST_ASSERT_EQUAL(inet_pton(AF_INET6, gid, bytes), 1);
	for (size_t i = 0; i < sizeof(bytes); i += 2)
		sprintf(full + i / 2 * 5, "%02X%02X%s", bytes[i], bytes[i + 1], i < 14 ? ":" : "");

	for (int spelling = 0; spelling < 3; spelling++) {
		if (spelling == 0)
			sprintf(text, "%s/%lu/%lu", full, qpn, qkey);
		else if (spelling == 1)
			sprintf(text, "%s/0x%lx/0X%08lX", gid, qpn, qkey);
		else
			sprintf(text, "%s/%05lu/%012lu", gid, qpn, qkey);
		TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(port, text));
		WAIT_FOR(port_peer(port, port_address(other)).state == RTE_PMD_EFA_PEER_UP);
		TEST_ASSERT_EQUAL(rte_pmd_efa_peer_list(port, NULL, 0), 1);
	}
}

/* Returns "@PATH". The file lasts until the next call. */
static const char *
peer_file(const void *content, size_t size)
{
	static char value[32];
	static int fd = -1;

	if (fd >= 0)
		close(fd);
	fd = memfd_create("peers", 0);
	TEST_ASSERT(fd >= 0 && write(fd, content, size) == (ssize_t)size);
	snprintf(value, sizeof(value), "@/proc/self/fd/%d", fd);
	return value;
}

TEST_CASE(peer_file_as_editors_save_it)
{
	/* The text before, between and after two addresses. */
	static const char *const layouts[][3] = {
		{"", "\n", "\n"},
		{"", "\n", ""},
		{"", "\r\n", "\r\n"},
		{"# old Macintosh\r", "\r", "\r"},
		{"\xef\xbb\xbf", "\r\n\xef\xbb\xbf", ""},
		{"\xef\xbb\xbf# caf\xc3\xa9\n\n \t\n  ", " \t# first\n\n\t", "#second\n\n# end"},
	};
	uint16_t first = port_open(1, ""), second = port_open(1, "");

	for (size_t i = 0; i < RTE_DIM(layouts); i++) {
		char content[256], devargs[64];
		int size = sprintf(content, "%s%s%s%s%s", layouts[i][0], port_address(first),
				   layouts[i][1], port_address(second), layouts[i][2]);
		uint16_t port;

		sprintf(devargs, "peer=%s", peer_file(content, size));
		port = port_open(0, devargs);
		WAIT_FOR(port_count_peers(port, RTE_PMD_EFA_PEER_UP) == 2);
		TEST_ASSERT_EQUAL(rte_pmd_efa_peer_list(port, NULL, 0), 2);
		port_close(port);
	}
}

TEST_CASE(bad_peer_file_adds_nobody)
{
	static const char *const files[][2] = {
		{"# one\r\n\r\nfe80::1/5/7\r\n127.0.0.1\r\n", "line 4: \"127.0.0.1\": expected"},
		{"fe80::1/5/7\n@other", "line 2: \"@other\": a peer file cannot name another"},
		{"fe80::1/5/7 fe80::1/6/7\n", "line 1: \"fe80::1/5/7 fe80::1/6/7\""},
		{"a:7600 b:7600\n", "\"a:7600 b:7600\": write one peer on each line"},
		{"a:7600,b:7600\n", "\"a:7600,b:7600\": write one peer on each line"},
		{"a\t7600\n", "\"a\t7600\": write one peer on each line"},
		{"tcp://a:7600\n", "\"tcp://a:7600\": write HOST:PORT, without a scheme"},
	};
	static const char utf16[] = "\xff\xfeh\0:\0001\0\n";
	uint16_t port = port_open(0, "");

	for (size_t i = 0; i < RTE_DIM(files); i++) {
		const char *value = peer_file(files[i][0], strlen(files[i][0]));

		TEST_ASSERT_EQUAL(rte_pmd_efa_peer_add(port, value), -EINVAL);
		TEST_ASSERT_EQUAL(log_count(files[i][1]), 1);
	}
	TEST_ASSERT_EQUAL(rte_pmd_efa_peer_add(port, peer_file(utf16, sizeof(utf16))), -EINVAL);
	TEST_ASSERT_EQUAL(log_count("binary or UTF-16; save it as UTF-8"), 1);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(port, peer_file("# nobody\n", 9)));
	TEST_ASSERT_EQUAL(log_count("names no peer"), 1);
	TEST_ASSERT_EQUAL(rte_pmd_efa_peer_list(port, NULL, 0), 0);
}
