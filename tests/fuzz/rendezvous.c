/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The only records that are accepted are those that a listener could have written. */

#include "fuzz.h"
#include "peer/rendezvous/efa_rendezvous_parts.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct efa_addr untouched;
	uint8_t record[EFA_RECORD_SIZE];
	struct efa_addr addr = untouched;

	if (efa_record_unpack(data, size, &addr) != 0) {
		FUZZ_CHECK(efa_addr_equal(&addr, &untouched));
		return 0;
	}
	efa_record_pack(&addr, record);
	FUZZ_CHECK(size == sizeof(record) && memcmp(data, record, size) == 0);
	return 0;
}
