/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef SOAK_H
#define SOAK_H

#include "faults.h"

#define NB_STATIONS 4
#define MAX_QUEUES 3
#define MAX_DESC 1024
/* Two for each Tx queue: a port with a new address is a new sender, with streams of its own. */
#define NB_FLOWS (2 * NB_STATIONS * MAX_QUEUES)

/* A port on the device with the same index. It keeps its MAC across restarts. */
struct station {
	uint16_t port;
	struct rte_mempool *pool;
	struct port_conf conf;
	unsigned int lives; /* how often its address has changed */
	bool sends;
	unsigned int read_one_in;		    /* 0 while it does not read */
	uint64_t counted_before;		    /* by its ports that have closed */
	uint64_t last_serial[MAX_QUEUES][NB_FLOWS]; /* by Rx queue */
};

/* A broadcast is due once at each other station. */
struct ledger {
	uint64_t taken;
	uint64_t broadcasts;
	uint64_t delivered;
	uint64_t counted;
};

extern struct station stations[NB_STATIONS];

/* The seeded random choices. */
unsigned int pick(unsigned int limit);

/* traffic.c */

void traffic_init(uint64_t seed);
struct rte_ether_addr station_mac(const struct station *station);
/* Frames that the station's ports have counted as dropped or failed. */
uint64_t station_counted(const struct station *station);
struct ledger ledger_now(void);

void traffic_set_mix(bool broadcasts, bool large_frames);
/* One turn for each queue. Sleeps briefly if nothing moved. */
void traffic_step(void);
void traffic_run_frames(uint64_t frames);
void traffic_run_ms(unsigned int ms);
/* Returns once a new frame has passed on every path, and all before it have come or failed. */
void traffic_flush(void);
/* Receive, and reap completions, but send nothing. */
void traffic_drain(void);

#endif /* SOAK_H */
