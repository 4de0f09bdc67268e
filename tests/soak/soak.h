/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef SOAK_H
#define SOAK_H

#include "faults.h"

#define NB_STATIONS 4
#define MAX_QUEUES 3
#define MAX_DESC 1024
#define POOL_SIZE (2 * MAX_QUEUES * MAX_DESC + 2047)
#define PEER_TIMEOUT_MS 1000
/* A port with a new address is a new sender, with streams of its own. So many are told apart. */
#define NB_LIVES 4
#define NB_FLOWS (NB_LIVES * NB_STATIONS * MAX_QUEUES)
/* Far more frames than are sent while one is on its way. */
#define HISTORY (1u << 24)

/* A port on the device with the same index. It keeps its MAC across restarts. */
struct station {
	uint16_t port;
	struct rte_mempool *pool;
	struct port_conf conf;
	unsigned int lives; /* how often its address has changed */
	bool sends;
	bool has_stand_in;
	unsigned int read_one_in; /* 0 while it does not read */
	uint64_t counted_before;  /* by its ports that have closed */
};

/* A broadcast is due once at each other station. */
struct ledger {
	uint64_t taken;
	uint64_t broadcasts;
	uint64_t delivered;
	uint64_t stragglers; /* of those, frames of an earlier round */
	uint64_t counted;
};

struct stand_in_books {
	unsigned int index;
	struct station station; /* as it left */
	struct rte_pmd_efa_info others[NB_STATIONS];
	uint64_t seed;
	uint64_t counted;
	uint64_t frames; /* sent or received, since it has known every peer */
};

/* All that is known of the traffic, in memory that a stand-in shares. */
struct books {
	struct ledger ledger;
	uint64_t next_serial;
	uint64_t first_of_round;
	bool with_broadcasts, with_large_frames;
	struct stand_in_books stand_in;
	uint64_t last_serial[NB_STATIONS][MAX_QUEUES][NB_FLOWS]; /* by receiver and Rx queue */
	uint8_t due_at[HISTORY]; /* by serial: a bit for each station that may still get it */
};

extern struct station stations[NB_STATIONS];
extern struct books *books;
extern int books_fd;

/* The seeded random choices. */
unsigned int pick(unsigned int limit);

/* station.c */

void station_choose_conf(struct station *station, bool largest);
void station_open(struct station *station);
/* It sends only once it knows every MAC, or its unicasts would be flooded. */
void station_join(struct station *station);
bool station_is_meshed(const struct station *station);
void station_stop(struct station *station);
void station_leave(struct station *station);

/* stand_in.c */

/* For a station that has left. */
void stand_in_start(struct station *station);
unsigned int stand_in_step(void);
void stand_in_kill(struct station *station);

/* traffic.c */

/* Map the books of this file, or with -1 make new ones. */
void books_open(int fd);
void traffic_seed(uint64_t seed);
struct rte_ether_addr station_mac(const struct station *station);
/* Frames that the station's ports have counted as dropped or failed. */
uint64_t station_counted(const struct station *station);
struct ledger ledger_now(void);

void traffic_set_mix(bool broadcasts, bool large_frames);
/* One burst on each queue of a station. Returns how many frames moved. */
unsigned int traffic_turn(unsigned int index);
/* One turn for each station. Sleeps briefly if nothing moved. */
void traffic_step(void);
void traffic_run_frames(uint64_t frames);
void traffic_run_ms(unsigned int ms);
/* Returns once a new frame has passed on every path, and all before it have come or failed. */
void traffic_flush(void);
/* Receive, and reap completions, but send nothing. */
void traffic_drain(void);

#endif /* SOAK_H */
