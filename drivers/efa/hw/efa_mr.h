/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_MR_H
#define EFA_MR_H

/* Memory registration. */

#include <stddef.h>

#include "efa_adapter.h"

/* The same bits as the public API's. */
#define EFA_MR_LOCAL_WRITE (1u << 0)
#define EFA_MR_REMOTE_READ (1u << 1)
#define EFA_MR_REMOTE_WRITE (1u << 2)

struct efa_mr {
	struct ibv_mr *verbs;
	uint32_t lkey;
	uint32_t rkey;
	size_t pinned; /* what counts against the memlock limit */
};

/* Zeroed, registered DPDK memory for the driver's own use. */
struct efa_buffer {
	void *data;
	struct efa_mr mr;
};

/* Pin memory, which the device then knows as iova. Logs why it cannot. */
int efa_mr_register(struct efa_mr *mr, const struct efa_adapter *hw, void *addr, size_t length,
		    uint64_t iova, uint32_t access);
/* The two halves of efa_mr_register(), for a caller that does not log each failure. */
int efa_mr_try_register(struct efa_mr *mr, const struct efa_adapter *hw, void *addr, size_t length,
			uint64_t iova, uint32_t access);
void efa_mr_log_failure(const struct efa_adapter *hw, const void *addr, size_t length, int error);
/* As efa_mr_register(), for a range of a dma-buf. The iova has the offset's place in its page. */
int efa_mr_register_dmabuf(struct efa_mr *mr, const struct efa_adapter *hw, int fd, uint64_t offset,
			   size_t length, uint64_t iova, uint32_t access);
void efa_mr_deregister(struct efa_mr *mr, const struct efa_adapter *hw);
/* How many bytes all the ports of this process have registered. */
size_t efa_mr_total_size(void);

int efa_buffer_alloc(struct efa_buffer *buffer, const struct efa_adapter *hw, size_t size);
/* Does nothing if there is no buffer. */
void efa_buffer_free(struct efa_buffer *buffer, const struct efa_adapter *hw);

#endif /* EFA_MR_H */
