/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "port.h"

#include <stdlib.h>

#include <rte_alarm.h>
#include <rte_errno.h>

#include "frame.h"

#define MIN_EFA_RING 128
/* Other devices drop what a full ring cannot take. */
#define MIN_OTHER_RING 1024
#define MAX_OTHER_FRAME 9216
#define POOL_CACHE BURST

int
port_init(struct port *port, uint16_t id)
{
	int ret;

	memset(port, 0, sizeof(*port));
	port->id = id;
	ret = rte_eth_dev_info_get(id, &port->info);
	if (ret == 0)
		ret = rte_eth_dev_get_name_by_port(id, port->name);
	if (ret == 0)
		ret = rte_eth_macaddr_get(id, &port->mac);
	if (ret < 0)
		return fail("cannot query port %u: %s", id, rte_strerror(-ret));
	port->is_efa = rte_pmd_efa_info_get(id, &port->efa) == 0;
	if (port->is_efa) {
		port->max_frame_size = port->info.max_mtu + RTE_ETHER_HDR_LEN;
		port->max_unsplit_size = RTE_MIN(port->efa.max_frame_size, port->max_frame_size);
	} else {
		uint32_t size = RTE_MIN(port->info.max_rx_pktlen - RTE_ETHER_CRC_LEN,
					(uint32_t)port->info.max_mtu + RTE_ETHER_HDR_LEN);

		port->max_frame_size = RTE_MIN(size, (uint32_t)MAX_OTHER_FRAME);
		port->max_unsplit_size = port->max_frame_size;
	}
	return 0;
}

static int
check_frame_size(const struct port *port, uint32_t size, uint32_t limit)
{
	if (size > limit)
		return fail("a frame of %u bytes is too long: %s takes at most %u", size,
			    port->name, limit);
	return 0;
}

static int
check_shape(const struct port *port, const struct port_shape *shape)
{
	uint32_t max_queues = RTE_MIN(port->info.max_rx_queues, port->info.max_tx_queues);

	if (shape->queues > max_queues)
		return fail("%u queues are too many: %s has at most %u", shape->queues, port->name,
			    max_queues);
	return check_frame_size(port, shape->frame_size, port->max_frame_size);
}

static int
check_rdma(const struct port *port, const struct test *test)
{
	const struct rte_pmd_efa_info *efa = &port->efa;
	bool reads = test->op == OP_READ;

	if (!(efa->caps & (reads ? RTE_PMD_EFA_CAP_RDMA_READ : RTE_PMD_EFA_CAP_RDMA_WRITE)))
		return fail("%s has no RDMA %s: that takes a newer instance type or rdma-core",
			    port->name, reads ? "read" : "write");
	if (test->echo && test->op == OP_WRITE && !(efa->caps & RTE_PMD_EFA_CAP_HW_COUNTERS))
		return fail("%s has no hardware counters, which an echo of plain writes needs: "
			    "use --op write-imm",
			    port->name);
	if (test->op != OP_TRANSFER && test->size > efa->max_rdma_size)
		return fail("%u bytes are too many: %s moves at most %u at once", test->size,
			    port->name, efa->max_rdma_size);
	if (test->depth > efa->max_rdma_desc || test->queues > efa->max_rdma_queues)
		return fail("%s has at most %u RDMA queues of depth %u", port->name,
			    efa->max_rdma_queues, efa->max_rdma_desc);
	return 0;
}

int
port_check_test(const struct port *port, const struct test *test)
{
	if (!port->is_efa && (test->op != OP_SEND || test->completion == COMPLETION_COUNTER))
		return fail("RDMA and counters need an EFA port, and %s is driven by %s",
			    port->name, port->info.driver_name);
	if (test->op != OP_SEND)
		return check_rdma(port, test);
	return check_shape(port, &(struct port_shape){test->queues, test->depth, test->size});
}

static int
configure(struct port *port, const struct port_shape *shape)
{
	struct rte_eth_conf conf = {
		.rxmode.mtu = shape->frame_size - RTE_ETHER_HDR_LEN,
		.txmode.offloads = port->info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE,
	};
	uint64_t hash = port->info.flow_type_rss_offloads & RTE_ETH_RSS_NONFRAG_IPV4_UDP;
	int ret;

	/* On EFA without it, each Tx queue feeds the Rx queue of its own number. */
	port->rss = (!port->is_efa || shape->rss != 0) && shape->queues > 1 && hash != 0;
	if (port->rss) {
		conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
		conf.rx_adv_conf.rss_conf.rss_hf = hash;
	}
	ret = rte_eth_dev_configure(port->id, shape->queues, shape->queues, &conf);
	if (ret < 0)
		return fail("cannot configure %s: %s", port->name, rte_strerror(-ret));
	return 0;
}

static struct rte_mempool *
create_pool(const struct port *port, const struct port_shape *shape, unsigned int descriptors)
{
	unsigned int count = shape->queues * (descriptors + BURST) + BURST + 2 * POOL_CACHE;
	unsigned int room = RTE_PKTMBUF_HEADROOM + shape->frame_size + RTE_VLAN_HLEN;
	char name[RTE_MEMPOOL_NAMESIZE];
	struct rte_mempool *pool;

	/* The pool of the previous shape still exists. */
	snprintf(name, sizeof(name), "test_efa_%u_%u", port->id, (uint32_t)rte_rdtsc());
	if (!port->is_efa)
		room = RTE_PKTMBUF_HEADROOM + RTE_ALIGN_CEIL(room, 1024);
	pool = rte_pktmbuf_pool_create(name, count, POOL_CACHE, 0, room, SOCKET_ID_ANY);
	if (pool == NULL)
		failure_set("cannot allocate %u mbufs of %u bytes (%s): lower --depth or --queues, "
			    "or give EAL more memory with -m",
			    count, room, rte_strerror(rte_errno));
	return pool;
}

static int
set_up_queues(struct port *port, const struct port_shape *shape)
{
	uint32_t least = port->is_efa ? MIN_EFA_RING : MIN_OTHER_RING;
	uint16_t nb_rx = rte_align32pow2(RTE_MAX(2 * shape->depth, least));
	uint16_t nb_tx = rte_align32pow2(RTE_MAX(shape->depth, least));
	int socket = rte_eth_dev_socket_id(port->id);
	struct rte_mempool *pool;
	int ret;

	ret = rte_eth_dev_adjust_nb_rx_tx_desc(port->id, &nb_rx, &nb_tx);
	if (ret < 0)
		return fail("cannot size the rings of %s: %s", port->name, rte_strerror(-ret));
	pool = create_pool(port, shape, nb_rx + nb_tx);
	if (pool == NULL)
		return -1;
	for (unsigned int queue = 0; queue < shape->queues && ret == 0; queue++) {
		ret = rte_eth_rx_queue_setup(port->id, queue, nb_rx, socket, NULL, pool);
		if (ret == 0)
			ret = rte_eth_tx_queue_setup(port->id, queue, nb_tx, socket, NULL);
	}
	rte_mempool_free(port->pool);
	port->pool = pool;
	if (ret < 0)
		return fail("cannot set up the queues of %s: %s%s", port->name, rte_strerror(-ret),
			    memlock_hint(ret));
	return 0;
}

static void
stop(struct port *port)
{
	if (port->started && rte_eth_dev_stop(port->id) < 0)
		say("cannot stop %s", port->name);
	port->started = false;
	port->nb_polled = 0;
	memset(port->rx, 0, sizeof(port->rx));
}

int
port_start(struct port *port, const struct port_shape *wanted)
{
	struct port_shape shape = *wanted;
	int ret;

	if (check_shape(port, &shape) < 0)
		return -1;
	/* A restart drops the link of other drivers, so they are ready for any size at once. */
	shape.frame_size = port->is_efa ? RTE_MAX(shape.frame_size, (uint32_t)FRAME_STANDARD_SIZE) :
					  port->max_frame_size;
	if (port->started && memcmp(&shape, &port->shape, sizeof(shape)) == 0)
		return 0;
	stop(port);
	if (configure(port, &shape) < 0 || set_up_queues(port, &shape) < 0)
		return -1;
	ret = rte_eth_dev_start(port->id);
	if (ret < 0)
		return fail("cannot start %s: %s%s", port->name, rte_strerror(-ret),
			    memlock_hint(ret));
	port->started = true;
	port->shape = shape;
	return port_use_for(port, NULL);
}

static void
stop_and_close(void *arg)
{
	struct port *port = arg;

	stop(port);
	rte_eth_dev_close(port->id);
	port->closed = true;
}

void
port_close(struct port *port)
{
	/*
	 * memif handles its other end's departure in EAL's interrupt thread, and crashes if it is
	 * being stopped at that moment. An alarm runs in the same thread, so the two take turns.
	 */
	if (!port_is_memif(port) || rte_eal_alarm_set(1, stop_and_close, port) < 0)
		stop_and_close(port);
	while (!port->closed)
		idle(IDLE_SLEEP);
	rte_mempool_free(port->pool);
	port->pool = NULL;
}

/* A software counter moves only when its queue is polled, so it cannot say when to poll. */
static int
gate_by_counter(struct port *port, unsigned int queue)
{
	struct rte_pmd_efa_counter *counter;
	int ret = rte_pmd_efa_queue_counter(port->id, RTE_PMD_EFA_QUEUE_RX, queue, &counter);

	if (ret < 0)
		return fail("cannot get a counter of %s: %s", port->name, rte_strerror(-ret));
	if (rte_pmd_efa_counter_kind_get(counter) == RTE_PMD_EFA_COUNTER_HARDWARE)
		port->rx[queue].gate = counter;
	return 0;
}

int
port_use_for(struct port *port, const struct test *test)
{
	for (unsigned int queue = 0; queue < MAX_QUEUES; queue++)
		port->rx[queue].gate = NULL;
	port->nb_polled = port->rss ? port->shape.queues : port->started;
	if (test == NULL)
		return 0;
	if (port_check_test(port, test) < 0)
		return -1;
	if (test->op != OP_SEND)
		return 0;
	if (test->queues > port->shape.queues)
		return fail("%s has %u queue(s): start the server with --queues %u", port->name,
			    port->shape.queues, test->queues);
	if (check_frame_size(port, test->size, port->shape.frame_size) < 0)
		return -1;
	port->nb_polled = RTE_MAX(port->nb_polled, test->queues);
	if (test->completion == COMPLETION_COUNTER)
		for (unsigned int queue = 0; queue < test->queues; queue++)
			if (gate_by_counter(port, queue) < 0)
				return -1;
	return 0;
}

void
port_send_one(struct port *port, struct rte_mbuf *mbuf)
{
	if (mbuf != NULL && rte_eth_tx_burst(port->id, 0, &mbuf, 1) == 0)
		rte_pktmbuf_free(mbuf);
}

bool
port_link_is_up(const struct port *port)
{
	struct rte_eth_link link;

	return rte_eth_link_get_nowait(port->id, &link) == 0 && link.link_status == RTE_ETH_LINK_UP;
}
