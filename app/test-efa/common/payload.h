/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_PAYLOAD_H
#define TEST_EFA_PAYLOAD_H

/* The contents of messages. They differ with the key and the position, so stale data shows too. */

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include <rte_byteorder.h>

/* Odd, so that no word repeats. */
#define PAYLOAD_STEP UINT64_C(0x9e3779b97f4a7c15)

static inline uint64_t
payload_key(uint32_t test_id, unsigned int queue, uint64_t seq)
{
	uint64_t key = (seq ^ (uint64_t)queue << 56 ^ (uint64_t)test_id << 24) * PAYLOAD_STEP;

	/* Odd, so that even a payload of one byte differs from cleared memory. */
	return (key ^ key >> 32) | 1;
}

static inline void
payload_fill(uint8_t *data, size_t length, uint64_t key)
{
	size_t words = length / sizeof(key);
	rte_le64_t word;

	for (size_t i = 0; i < words; i++, key += PAYLOAD_STEP) {
		word = rte_cpu_to_le_64(key);
		memcpy(data + i * sizeof(word), &word, sizeof(word));
	}
	word = rte_cpu_to_le_64(key);
	memcpy(data + words * sizeof(word), &word, length % sizeof(word));
}

static inline bool
payload_intact(const uint8_t *data, size_t length, uint64_t key)
{
	size_t words = length / sizeof(key);
	uint64_t difference = 0;
	rte_le64_t word;

	for (size_t i = 0; i < words; i++, key += PAYLOAD_STEP) {
		memcpy(&word, data + i * sizeof(word), sizeof(word));
		difference |= word ^ rte_cpu_to_le_64(key);
	}
	word = rte_cpu_to_le_64(key);
	return difference == 0 &&
	       memcmp(data + words * sizeof(word), &word, length % sizeof(word)) == 0;
}

#endif /* TEST_EFA_PAYLOAD_H */
