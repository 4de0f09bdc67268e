/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* A region descriptor that is accepted names a range that does not wrap, and only remote rights. */

#include "fuzz.h"
#include "rdma/efa_region.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint32_t rights = RTE_PMD_EFA_ACCESS_REMOTE_READ | RTE_PMD_EFA_ACCESS_REMOTE_WRITE;
	struct rte_pmd_efa_region_desc desc = {0};
	struct rte_pmd_efa_remote remote;
	struct efa_addr owner;

	memcpy(desc.bytes, data, RTE_MIN(size, sizeof(desc.bytes)));
	if (efa_region_desc_decode(&desc, &owner, &remote) != 0)
		return 0;
	FUZZ_CHECK(remote.opaque[EFA_REMOTE_IOVA] + remote.length > remote.opaque[EFA_REMOTE_IOVA]);
	FUZZ_CHECK(remote.opaque[EFA_REMOTE_KEYS] <= UINT32_MAX);
	FUZZ_CHECK((remote.access & ~rights) == 0);
	return 0;
}
