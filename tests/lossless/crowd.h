/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef CROWD_H
#define CROWD_H

/* Many streams into one Rx queue. Each frame must come once, in order and with no gap flag. */

#include "faults.h"

#define CROWD_MAX_STREAMS 512
#define JUMBO_MTU 9000
#define JUMBO_LENGTH (JUMBO_MTU + RTE_ETHER_HDR_LEN)
#define DEFAULT_RING 1024

struct crowd {
	uint16_t receiver;
	uint16_t senders[RTE_MAX_ETHPORTS];
	unsigned int nb_senders;
	struct flow flows[CROWD_MAX_STREAMS]; /* a frame's flow is its index here */
	unsigned int nb_flows;
	unsigned int received;
};

/* The one crowd of a case. The receiver has started, on device 0. */
struct crowd *crowd_around(uint16_t receiver);
/* Adds a flow from a Tx queue of a port that has joined the receiver. */
struct flow *crowd_add_flow(struct crowd *crowd, uint16_t port, uint16_t queue);
/* Opens ports on device 1, with a Tx queue for each stream. */
void crowd_add_streams(struct crowd *crowd, unsigned int count, const char *devargs,
		       uint16_t nb_txd);
/* One burst on each stream that has sent fewer than so many frames. Returns how many were taken. */
unsigned int crowd_send(struct crowd *crowd, unsigned int each, unsigned int burst);
/* One rx_burst of at most 32. Returns how many came. */
unsigned int crowd_receive(struct crowd *crowd, unsigned int size);
/* Sends and receives until each stream has carried so many frames. */
void crowd_finish(struct crowd *crowd, unsigned int each);
/* No port has counted a loss, and nothing more is there to be read. */
void crowd_check_accounts(struct crowd *crowd);

/* Calls the function in a thread of its own, and waits for it. */
void run_in_thread(void *(*function)(void *), void *argument);

#endif /* CROWD_H */
