/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef FIXTURE_H
#define FIXTURE_H

/*
 * What the C tests of the port share; link with pmd_fixture_dep, which has main().
 *
 * "PROGRAM CASE [ARGUMENT...]" starts EAL with one lcore and no port, and runs one case. A failed
 * assertion ends the process, so no helper returns an error. After the case, every port is closed
 * and every pool from pool_create() must be full.
 *
 * EFA_TEST_DEVARGS is added to every port's devargs, except for keys that the case gives itself.
 * EFA_TEST_EAL replaces the EAL options "--no-huge -m 256 --no-pci --no-shconf --no-telemetry".
 */

#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include <rte_ethdev.h>
#include <rte_mbuf.h>
#include <rte_pmd_efa.h>

/* Cases and assertions */

#define TEST_CASE(name)                                                                            \
	static void case_##name(void);                                                             \
	RTE_INIT(register_##name)                                                                  \
	{                                                                                          \
		test_register(#name, case_##name);                                                 \
	}                                                                                          \
	static void case_##name(void)

/* TEST_ASSERT(condition), or TEST_ASSERT(condition, format, ...) */
#define TEST_ASSERT(condition, ...)                                                                \
	((condition) ? (void)0 : test_fail(__FILE__, __LINE__, #condition, " " __VA_ARGS__))

#define TEST_ASSERT_EQUAL(actual, expected)                                                        \
	test_equal(__FILE__, __LINE__, #actual, (int64_t)(actual), (int64_t)(expected))

#define TEST_ASSERT_SUCCESS(call) TEST_ASSERT_EQUAL(call, 0)

/* Evaluates the condition until it holds, leaving the CPU to the device in between. */
#define WAIT_FOR(condition)                                                                        \
	do {                                                                                       \
		const uint64_t wait_deadline = test_deadline();                                    \
		while (!(condition))                                                               \
			TEST_ASSERT(test_pause(wait_deadline), "waiting for %s", #condition);      \
	} while (0)

/* The arguments after the case's name, ending in NULL. */
extern char **test_args;

void test_register(const char *name, void (*run)(void));
__rte_noreturn void test_fail(const char *file, int line, const char *condition, const char *format,
			      ...) __rte_format_printf(4, 5);
void test_equal(const char *file, int line, const char *what, int64_t actual, int64_t expected);
__rte_noreturn void test_skip(const char *reason);
uint64_t test_now_ms(void);
/* A time that only a hang reaches. */
uint64_t test_deadline(void);
/* Sleeps briefly. Returns false once the deadline has passed. */
bool test_pause(uint64_t deadline);

/* Runs another case in a new process, which gets fds[i] as TEST_FIRST_FD + i. argument may be NULL.
 */
#define TEST_FIRST_FD 100
pid_t test_spawn(const char *name, const char *argument, const int *fds, unsigned int nb_fds);

/* How many lines that DPDK has logged so far contain the text. */
unsigned int log_count(const char *text);

/* The simulator. On real devices, these skip the case. */

void sim_fault(const char *format, ...) __rte_format_printf(1, 2);
/* How many objects of a kind are alive on a device: "qp", "mr", "ah", "total" and so on. */
unsigned int sim_objects(unsigned int device, const char *kind);

/* Pools */

/* A pool with no cache, whose mbufs hold data_room bytes after the headroom. */
struct rte_mempool *pool_create(unsigned int count, uint16_t data_room);
/* 8191 mbufs of the usual size. */
struct rte_mempool *pool_default(void);

/* Ports */

/* A zero field means the default. */
struct port_conf {
	uint16_t nb_rxq;	  /* 1 */
	uint16_t nb_txq;	  /* 1 */
	uint16_t nb_rxd;	  /* 256 */
	uint16_t nb_txd;	  /* 256 */
	struct rte_mempool *pool; /* pool_default() */
	struct rte_eth_conf eth;
};

/* The verbs name of a device. Indexes wrap around real devices; simulated ones must exist. */
const char *device_name(unsigned int device);
/* Hot plugs a vdev on a device. Returns its port id, or a negative errno. devargs may be "". */
int port_try_open(unsigned int device, const char *devargs);
uint16_t port_open(unsigned int device, const char *devargs);
/* Stops, closes and unplugs. */
void port_close(uint16_t port);
/* Configures the port and sets up its queues. conf may be NULL. */
void port_setup(uint16_t port, const struct port_conf *conf);
/* port_setup(), then start. */
void port_start(uint16_t port, const struct port_conf *conf);
/* Gives the first port the second one's address, and waits until each lists the other as up. */
void port_introduce(uint16_t port, uint16_t other);
/* Opens a port on each of devices 0 and 1, introduces and starts them, and waits for both links. */
void pair_start(uint16_t *a, uint16_t *b, const char *devargs, const struct port_conf *conf);

/* Valid until the port id is used again. */
const char *port_address(uint16_t port);
struct rte_pmd_efa_info port_info(uint16_t port);
struct rte_ether_addr port_mac(uint16_t port);
bool port_link_up(uint16_t port);
struct rte_eth_stats port_stats(uint16_t port);
/* The statistic must exist. */
uint64_t port_xstat(uint16_t port, const char *name);
/* What the port knows of the peer with this address; all zero, so down, if it lists none. */
struct rte_pmd_efa_peer_info port_peer(uint16_t port, const char *address);
unsigned int port_count_peers(uint16_t port, enum rte_pmd_efa_peer_state state);

/* Frames */

#define FRAME_MIN_LENGTH 26

struct frame {
	struct rte_ether_addr dst;
	struct rte_ether_addr src;
	uint32_t flow;
	uint32_t seq;
	uint32_t length; /* 64 if zero */
};

/* Writes the frame, which ends in a checksum, at a multiple of 4. Returns its length. */
uint32_t frame_write(void *data, const struct frame *frame);
/* These two give a chain where one mbuf is too small. The pool must not run out. */
struct rte_mbuf *frame_make(struct rte_mempool *pool, const struct frame *frame);
struct rte_mbuf *mbuf_from_bytes(struct rte_mempool *pool, const void *data, uint32_t length);
/* Asserts that the mbuf is well formed and its frame undamaged, and frees it. */
struct frame frame_consume(struct rte_mbuf *mbuf);
/* These two wait as long as it takes. */
void send_one(uint16_t port, uint16_t queue, struct rte_mbuf *mbuf);
struct rte_mbuf *receive_one(uint16_t port, uint16_t queue);

/* Numbered frames from one queue to another, which must arrive once each and in order. */
struct flow {
	uint16_t tx_port, tx_queue;
	uint16_t rx_port, rx_queue;
	struct rte_mempool *pool;
	struct frame next; /* next.seq frames have been sent */
	uint32_t received;
};

/* From queue 0 to queue 0 and the receiver's MAC, in 64-byte frames from the default pool. */
struct flow flow_between(uint16_t tx_port, uint16_t rx_port);
/* One tx_burst of up to count frames, 32 at most. Returns how many were taken. */
unsigned int flow_send(struct flow *flow, unsigned int count);
/* One rx_burst. Returns how many came. */
unsigned int flow_receive(struct flow *flow);
/* Sends count more frames, and waits until all that were ever sent have come. */
void flow_run(struct flow *flow, unsigned int count);

#endif /* FIXTURE_H */
