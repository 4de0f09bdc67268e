/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_ROOM_H
#define EFA_ROOM_H

/* Rooms: pinned memory in which queues build and receive packs. */

#include "efa_mr.h"

struct efa_room {
	uint8_t *base; /* NULL if there is none */
	size_t size;
	struct efa_mr mr;
};

/* Whether so many more bytes can be pinned, and still leave the application plenty. */
bool efa_room_is_affordable(const struct efa_adapter *hw, size_t size);
/* It logs nothing, as most callers can do without. */
int efa_room_open(struct efa_room *room, const struct efa_adapter *hw, size_t size,
		  uint32_t access);
/* Does nothing if there is none. */
void efa_room_close(struct efa_room *room, const struct efa_adapter *hw);

#endif /* EFA_ROOM_H */
