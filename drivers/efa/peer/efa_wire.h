/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_WIRE_H
#define EFA_WIRE_H

/* Writing and reading little-endian records. */

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "efa_addr.h"

struct efa_reader {
	const uint8_t *next;
	size_t left;
	bool overrun; /* what lay beyond the end was read as zeros */
};

static inline void
efa_put_bytes(uint8_t **next, const void *bytes, size_t size)
{
	memcpy(*next, bytes, size);
	*next += size;
}

/* The low bytes of a number come first in memory: see efa_io.h. */
static inline void
efa_put(uint8_t **next, uint64_t value, size_t size)
{
	efa_put_bytes(next, &value, size);
}

static inline void
efa_put_addr(uint8_t **next, const struct efa_addr *addr)
{
	efa_put_bytes(next, addr->gid, EFA_GID_SIZE);
	efa_put(next, addr->qpn, 2);
	efa_put(next, addr->qkey, 4);
}

static inline void
efa_get_bytes(struct efa_reader *reader, void *bytes, size_t size)
{
	if (size > reader->left) {
		reader->overrun = true;
		memset(bytes, 0, size);
		return;
	}
	memcpy(bytes, reader->next, size);
	reader->next += size;
	reader->left -= size;
}

static inline uint64_t
efa_get(struct efa_reader *reader, size_t size)
{
	uint64_t value = 0;

	efa_get_bytes(reader, &value, size);
	return value;
}

static inline void
efa_get_addr(struct efa_reader *reader, struct efa_addr *addr)
{
	memset(addr, 0, sizeof(*addr));
	efa_get_bytes(reader, addr->gid, EFA_GID_SIZE);
	addr->qpn = (uint16_t)efa_get(reader, 2);
	addr->qkey = (uint32_t)efa_get(reader, 4);
}

#endif /* EFA_WIRE_H */
