/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* How long a healthy stream may deliver nothing, by a clock that a busy machine slows down. */

#include <time.h>

#include "soak.h"

#define TICK_US 500
/* A longer step means that this process or the simulator was waiting for a processor. */
#define LONGEST_TICK_US 2000
#define UNLUCKY_US 20000

static struct watched {
	struct path path;
	uint64_t last_serial, heard_us, limit_us;
} watched[MAX_PATHS];
static unsigned int nb_watched;
static uint64_t running_us, longest_us[2];

uint64_t
running_ms(void)
{
	static uint64_t last_us;
	struct timespec time;
	uint64_t now_us;

	clock_gettime(CLOCK_MONOTONIC, &time);
	now_us = time.tv_sec * UINT64_C(1000000) + time.tv_nsec / 1000;
	if (now_us - last_us >= TICK_US) {
		/* The simulator answers between its passes, so there is no tick without one. */
		TEST_ASSERT(efa_sim_query("status", "violations") >= 0);
		running_us += RTE_MIN(now_us - last_us, (uint64_t)LONGEST_TICK_US);
		last_us = now_us;
	}
	return running_us / 1000;
}

void
silence_watch(unsigned int stall_ms)
{
	struct path paths[MAX_PATHS];
	unsigned int count = streams_list(paths);

	running_ms();
	nb_watched = 0;
	for (const struct path *path = paths; path < paths + count; path++) {
		unsigned int limit_ms = SILENCE_MS + (stations[path->from].blocks ? stall_ms : 0);

		if (stations[path->to].read_one_in != 0)
			watched[nb_watched++] = (struct watched){*path, path->stream->last_serial,
								 running_us, limit_ms * 1000ULL};
	}
	books->retries = true;
}

bool
silence_wants(unsigned int from, uint16_t tx_queue, struct target *target)
{
	for (const struct watched *w = watched; w < watched + nb_watched; w++) {
		const struct path *path = &w->path;

		if (running_us - w->heard_us < UNLUCKY_US || path->from != from ||
		    path->tx_queue != tx_queue || path->stream->sent != path->stream->arrived)
			continue;
		*target = (struct target){path->to, path->tuple};
		return true;
	}
	return false;
}

void
silence_unwatch(void)
{
	nb_watched = 0;
	books->retries = false;
}

void
silence_check(void)
{
	if (nb_watched != 0)
		running_ms();
	for (struct watched *w = watched; w < watched + nb_watched; w++) {
		const struct path *path = &w->path;
		uint64_t *longest = &longest_us[w->limit_us > SILENCE_MS * 1000ULL];

		if (path->stream->last_serial != w->last_serial) {
			w->last_serial = path->stream->last_serial;
			w->heard_us = running_us;
		}
		TEST_ASSERT(running_us - w->heard_us <= w->limit_us,
			    "the stream from %u.%u to %u.%u has been silent for %" PRIu64
			    " ms, with %u frames due",
			    path->from, path->tx_queue, path->to, path->rx_queue,
			    (running_us - w->heard_us) / 1000,
			    path->stream->sent - path->stream->arrived);
		*longest = RTE_MAX(*longest, running_us - w->heard_us);
	}
}

unsigned int
silence_longest_ms(bool behind_hung_peer)
{
	return longest_us[behind_hung_peer] / 1000;
}
