/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef RIG_H
#define RIG_H

/*
 * The driver's queues, grants and routes, with no device, thread or clock of their own. The test
 * plays the device and the control channel, and moves the time. It needs no EAL.
 */

#include "ctrl/efa_control.h"
#include "ctrl/efa_grant.h"
#include "ctrl/efa_peer_tx.h"

#define RIG_GAP_FLAG RTE_MBUF_F_FIRST_FREE

/* Each mbuf and each buffer is an allocation of its own, so that ASan sees their bounds. */
struct rig_pool {
	struct rte_mempool mempool;
	struct rte_pktmbuf_pool_private private;
	uint32_t nb_out; /* it gives no more once this is mempool.size */
};

struct rig_conf {
	uint16_t nb_rxd;
	uint16_t nb_txq;
	uint16_t nb_txd;
	uint16_t buffer_size; /* of Rx mbufs */
	uint16_t max_message;
	uint16_t mtu;
	uint16_t nb_spare; /* Rx mbufs beyond the ring's */
	bool lacks_overflow;
	bool is_unordered;
	bool is_direct; /* an empty poll then reads the ring without the gate */
	enum efa_pack_mode pack;
	uint32_t stall_timeout_ms;
};

/* It has one Rx queue. Its id is the last byte of its MAC. */
struct rig_port {
	struct efa_port port;
	struct efa_shared shared;
	struct efa_adapter adapter;
	struct efa_ah ah;
	struct rte_eth_dev_data data;
	struct rig_pool pool;
	struct efa_rxq *rxq;
	struct efa_txq *txqs[EFA_MAX_TX_QUEUES];
};

/* A send entry that the device has read. */
struct rig_send {
	struct efa_wqe wqe;
	struct efa_queue_addr from;
	struct efa_queue_addr to;
	uint32_t imm;
};

uint64_t rig_now_us(void);
void rig_pass_time(uint64_t us);

void rig_pool_init(struct rig_pool *pool, uint32_t size, uint16_t buffer_size);

/* The queues are set up, and stopped. */
struct rig_port *rig_open(uint16_t id, const struct rig_conf *conf);
/* It stops the queues, and aborts if they have kept an mbuf. */
void rig_close(struct rig_port *rig);
/* A peer that is up, and has said nothing of its queues. */
struct efa_peer *rig_add_peer(struct rig_port *rig, uint16_t id);
void rig_start_rx(struct rig_port *rig);
void rig_start_tx(struct rig_port *rig, uint16_t tx);

uint16_t rig_rx_burst(struct rig_port *rig, struct rte_mbuf **pkts, uint16_t count);
uint16_t rig_tx_burst(struct rig_port *rig, uint16_t tx, struct rte_mbuf **pkts, uint16_t count);

/* The device. Nothing else may work the queues that these touch meanwhile. */

/* False if the queue pair has no new send. */
bool rig_fetch(const struct efa_qp *qp, struct rig_send *send);
/* Whether there is such a queue pair still. If not, its sends must not be read or completed. */
bool rig_is_live(struct efa_queue_addr addr);
/* Returns the length. */
uint32_t rig_read(const struct rig_send *send, uint8_t bytes[EFA_MAX_MESSAGE]);
void rig_complete(const struct rig_send *send, enum efa_status status);
/* Put a message in the next request. Returns how its send ends. */
enum efa_status rig_land(struct efa_queue_addr to, uint32_t imm, const uint8_t *bytes,
			 uint32_t length);
/* How many requests the device has. */
uint32_t rig_posted(const struct efa_qp *qp);

/* How many messages an Rx queue holds for their turn. */
uint32_t rig_held(const struct efa_rxq *rxq);
/* NULL if the ledger of a started Rx queue is in order; or else what is wrong. */
const char *rig_audit(const struct rig_port *rig);

#endif /* RIG_H */
