/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "progress.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "common/eal.h"

static bool
stopped_within_interval(struct progress *progress)
{
	struct timespec until;
	uint64_t ns;
	int ret;

	clock_gettime(CLOCK_REALTIME, &until);
	ns = until.tv_nsec + progress->interval_ms * (NS_PER_S / MS_PER_S);
	until.tv_sec += ns / NS_PER_S;
	until.tv_nsec = ns % NS_PER_S;
	do
		ret = sem_timedwait(&progress->stop, &until);
	while (ret < 0 && errno == EINTR);
	return ret == 0;
}

static void *
print_lines(void *arg)
{
	struct progress *progress = arg;
	const struct test *test = progress->test;
	uint64_t start = rte_rdtsc(), then = start, done_then = 0;

	while (!stopped_within_interval(progress)) {
		uint64_t now = rte_rdtsc(), done = atomic_load(&progress->received);
		double seconds = seconds_from_ticks(now - then);
		/* The server's count may correct the number of acknowledged frames downwards. */
		double rate = (done - RTE_MIN(done, done_then)) / seconds;
		char figure[64];

		if (test->latency)
			snprintf(figure, sizeof(figure), "slowest %.1f us",
				 atomic_exchange(&progress->slowest_ns, 0) / 1e3);
		else
			snprintf(figure, sizeof(figure), "%.3f Gbit/s",
				 rate * test->size * 8 / 1e9);
		say("%s of %u bytes: %.0f s, %" PRIu64 " sent, %" PRIu64
		    " done; in the last %.1f s: %.0f a second, %s",
		    op_names[test->op], test->size, seconds_from_ticks(now - start),
		    atomic_load(&progress->sent), done, seconds, rate, figure);
		then = now;
		done_then = done;
	}
	return NULL;
}

void
progress_start(struct progress *progress, const struct test *test, uint64_t interval_ms)
{
	pthread_attr_t attributes;

	*progress = (struct progress){.test = test, .interval_ms = interval_ms};
	if (interval_ms == 0)
		return;
	sem_init(&progress->stop, 0, 0);
	/* It would otherwise inherit the CPU of the lcore that measures. */
	pthread_attr_init(&attributes);
	pthread_attr_setaffinity_np(&attributes, sizeof(cpu_set_t), eal_cpus());
	progress->running =
		pthread_create(&progress->thread, &attributes, print_lines, progress) == 0;
	pthread_attr_destroy(&attributes);
}

void
progress_stop(struct progress *progress)
{
	if (!progress->running)
		return;
	sem_post(&progress->stop);
	pthread_join(progress->thread, NULL);
	sem_destroy(&progress->stop);
	progress->running = false;
}
