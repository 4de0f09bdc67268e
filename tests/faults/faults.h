/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef FAULTS_H
/* What the tests of faults add to the fixture. */

#include <efa_sim_ctl.h>

#include "fixture.h"

/* For cases that wait for it to pass, yet long enough for a loaded machine. */
#define SHORT_TIMEOUT_MS 500
#define SHORT_TIMEOUT "peer_timeout_ms=" RTE_STR(SHORT_TIMEOUT_MS)

bool is_up(uint16_t port, uint16_t other);
void wait_met(uint16_t a, uint16_t b);
uint16_t address_qpn(const char *address);
/* On all devices together. */
long long fabric_objects(const char *kind);

/* A flow that may lose frames; the rest must come once each and in order. */
struct lossy_flow {
	struct flow flow; /* .received is the next number that may come */
	uint32_t delivered;
	uint32_t flagged; /* frames that carried the gap flag */
	uint32_t jumps;	  /* frames that came after missing ones */
};

struct lossy_flow lossy_between(uint16_t tx_port, uint16_t rx_port);
/* One rx_burst of up to size frames. */
unsigned int lossy_receive(struct lossy_flow *lossy, unsigned int size);
/* Sends count more frames, and receives meanwhile. */
void lossy_send(struct lossy_flow *lossy, unsigned int count);
/* Sends until a frame that is sent from now on has come, and then all after it. */
void lossy_resume(struct lossy_flow *lossy);

#endif /* FAULTS_H */
