/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_TIME_H
#define EFA_TIME_H

/* Clocks, and the control path's two ways of pacing itself. */

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include <rte_common.h>
#include <rte_cycles.h>

static inline uint64_t
efa_now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * US_PER_S + (uint64_t)now.tv_nsec / (NS_PER_S / US_PER_S);
}

static inline uint64_t
efa_now_ms(void)
{
	return efa_now_us() / (US_PER_S / MS_PER_S);
}

/* For lcores, which must not risk a system call. It wraps, so only differences mean anything. */
static inline uint32_t
efa_lcore_ms(void)
{
	return (uint32_t)(rte_get_timer_cycles() / (rte_get_timer_hz() / MS_PER_S));
}

/* The delay before the next try, given the last one, or 0 if there was none. */
static inline uint32_t
efa_backoff(uint32_t delay_ms, uint32_t first_ms, uint32_t max_ms)
{
	delay_ms = RTE_MAX(2 * delay_ms, first_ms);
	return RTE_MIN(delay_ms, max_ms);
}

/* A bucket that each event adds to, and that drains at the allowed rate. It starts as zeros. */
struct efa_rate_limit {
	uint64_t drained_ms;
	uint64_t level; /* in thousandths of an event */
};

static inline bool
efa_rate_allows(struct efa_rate_limit *limit, uint64_t burst, uint64_t per_second, uint64_t now_ms)
{
	limit->level -= RTE_MIN(limit->level, (now_ms - limit->drained_ms) * per_second);
	limit->drained_ms = now_ms;
	if (limit->level >= burst * MS_PER_S)
		return false;
	limit->level += MS_PER_S;
	return true;
}

#endif /* EFA_TIME_H */
