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
/* A small pool has few mbufs beyond the rings of the Rx queues that share it. */
#define SMALL_POOL_DESC 256
#define SMALL_POOL_SIZE (MAX_QUEUES * SMALL_POOL_DESC + 95)
#define MAX_LENGTH 1514
#define PEER_TIMEOUT_MS 1000
#define STALL_TIMEOUT_MS 250
/* Pauses before a send goes again, and the wait of a frame in full rings. Below either timeout. */
#define SILENCE_MS 150
/* A port with a new address is a new sender, with streams of its own. So many are told apart. */
#define NB_LIVES 4
#define NB_FLOWS (NB_LIVES * NB_STATIONS * MAX_QUEUES)
/* Far more frames than are sent while one is on its way. */
#define HISTORY (1u << 24)
#define BROADCAST_HISTORY (HISTORY / 32)
#define BROADCAST NB_STATIONS
/* A frame is of one of so many UDP flows, but for the first. */
#define NB_TUPLES 16
#define NOT_IP 0
#define MAX_PATHS (NB_STATIONS * MAX_QUEUES * NB_STATIONS * MAX_QUEUES)
#define PLACE_BITS 30

struct target {
	unsigned int to; /* a station, or BROADCAST */
	unsigned int tuple;
};

/* The frames from one Tx queue to one Rx queue, numbered from 1. */
struct stream {
	uint64_t last_serial;
	uint32_t sent, arrived;
	bool has_carried; /* if not, its next frame follows nothing and may have any flag */
};

struct place {
	uint32_t queue : 32 - PLACE_BITS;
	uint32_t number : PLACE_BITS;
};

/* A stream of the present configuration, and a tuple that leads to it. */
struct path {
	unsigned int from, tx_queue, to, rx_queue, tuple;
	struct stream *stream;
};

struct losses {
	uint64_t missing, flagged;
};

/* Frames that a port has counted as lost, by reason. */
struct drops {
	uint64_t slow, stalled, other;
};

/* A port on the device with the same index. It keeps its MAC across restarts. */
struct station {
	uint16_t port;
	struct rte_mempool *pool;
	struct rte_mempool *small_pool;
	struct port_conf conf;
	unsigned int lives; /* how often its address has changed */
	bool blocks;	    /* slow_peer=block */
	bool sends;
	bool has_stand_in;
	unsigned int read_one_in; /* 0 while it does not read */
	uint64_t counted_before;  /* by its ports that have closed */
	struct losses reported_before;
	struct drops drops_before;
	struct target refused[MAX_QUEUES];
	bool was_refused[MAX_QUEUES];
	unsigned int last_taken[MAX_QUEUES];
};

/* A broadcast is due once at each other station. */
struct ledger {
	uint64_t taken;
	uint64_t broadcasts;
	uint64_t delivered;
	uint64_t stragglers; /* of those, frames of an earlier round */
	uint64_t counted;
	uint64_t gaps; /* each matched to a flag */
};

/* What may cost a station's streams frames. With none of these, they lose nothing. */
struct excuses {
	bool disturbed; /* in this round it has stopped, died or been cut off for long */
	bool paused;	/* in this round it has not read for about the stall timeout */
	bool drops;	/* slow_peer=drop */
	uint64_t read_at_ms;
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
	/* From this frame on, the fate of every send is known. So no flag may be spurious. */
	uint64_t certain_from;
	bool with_broadcasts, with_large_frames;
	unsigned int external_one_in; /* 0 for no external buffers */
	bool retries;		      /* a sender offers a refused frame again before any other */
	struct stand_in_books stand_in;
	struct excuses excuses[NB_STATIONS];
	struct losses losses[NB_STATIONS]; /* that each has seen in this round */
	/* The Rx queue, by receiver and Tx queue. */
	uint8_t steering[NB_STATIONS][MAX_QUEUES][NB_TUPLES];
	struct stream streams[NB_STATIONS][MAX_QUEUES][NB_FLOWS]; /* by receiver and Rx queue */
	/* By serial. The number of a broadcast is its index in the next. */
	struct place places[HISTORY];
	struct place broadcast_places[BROADCAST_HISTORY][NB_STATIONS];
	uint8_t due_at[HISTORY]; /* by serial: a bit for each station that may still get it */
};

extern struct station stations[NB_STATIONS];
extern struct books *books;
extern int books_fd;

/* The seeded random choices. */
unsigned int pick(unsigned int limit);

/* A flow is a Tx queue in one life of its station. */
static inline unsigned int
flow_of(unsigned int from, uint16_t queue)
{
	return NB_LIVES * (from * MAX_QUEUES + queue) + stations[from].lives % NB_LIVES;
}

static inline unsigned int
flow_sender(unsigned int flow)
{
	return flow / NB_LIVES / MAX_QUEUES;
}

static inline unsigned int
flow_queue(unsigned int flow)
{
	return flow / NB_LIVES % MAX_QUEUES;
}

/* shape.c */

/* The mbuf is fresh. */
void shape_fill(struct rte_mbuf *mbuf, struct frame frame, unsigned int tuple, bool external);
/* Asserts that the frame is undamaged. */
struct frame shape_check(const struct rte_mbuf *mbuf);
/* The Rx queue of each tuple, by the key and the table that the port reports. */
void shape_rss_queues(uint16_t port, uint8_t queues[NB_TUPLES]);

/* silence.c */

/* Advances only while it is read often, and both this process and the simulator run. */
uint64_t running_ms(void);
/*
 * From now on, each stream to a station that reads must deliver within SILENCE_MS, and stall_ms
 * more if its sender blocks. Senders retry meanwhile, so that a refused frame holds up their queue.
 */
void silence_watch(unsigned int stall_ms);
/* Whether chance has long given a stream of this queue no frame; if so, how to send it one. */
bool silence_wants(unsigned int from, uint16_t tx_queue, struct target *target);
void silence_unwatch(void);
void silence_check(void);
unsigned int silence_longest_ms(bool behind_hung_peer);

/* streams.c */

/* For a station with a new address. */
void streams_forget(unsigned int index);
/* For a station that has just started. */
void streams_steer(const struct station *station);
/* Returns how many there are. */
unsigned int streams_list(struct path paths[MAX_PATHS]);
void streams_note_sent(uint64_t serial, unsigned int flow, struct target target);
bool streams_is_flagged(const struct rte_mbuf *mbuf);
void streams_note_arrival(unsigned int to, uint16_t queue, const struct frame *frame,
			  uint64_t serial, bool flagged);
/* Whether its last frame has arrived, and is no older than this serial. */
bool stream_is_flushed(const struct stream *stream, uint64_t since);
void streams_forget_unused(uint64_t since);
void losses_begin(struct station *station);
/* The station's statistics must come to show the losses and flags that it has seen since. */
void losses_check(const struct station *station, bool exact, uint64_t uncertain,
		  uint64_t frames_per_count);
/* Since losses_begin(), the station has dropped frames only for slow or stalled peers. */
void drops_check(const struct station *station);

/* station.c */

void station_create_pools(struct station *station);
void station_use_small_pool(struct station *station);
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

void traffic_set_mix(bool broadcasts, bool large_frames, unsigned int external_one_in);
/* One burst on each queue of a station. Returns how many frames moved. */
unsigned int traffic_turn(unsigned int index);
/* One turn for each station. Sleeps briefly if nothing moved. */
void traffic_step(void);
void traffic_run_frames(uint64_t frames);
void traffic_run_ms(unsigned int ms);
/* The same, by running_ms(). */
void traffic_run_for(unsigned int ms);
/* Only a frame on each stream now and then, for so much of running_ms(). */
void traffic_trickle(unsigned int ms);
/* Send only to the stations that do not read, until their rings are full and sends wait. */
void traffic_fill_hung(void);
/* Returns once a new frame has passed on every path, and all before it have come or gone. */
void traffic_flush(void);
/* Receive, and reap completions, but send nothing. */
void traffic_drain(void);

#endif /* SOAK_H */
