/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Address handles: one for each GID that we send to. */

#include <stdlib.h>
#include <string.h>

#include <rte_errno.h>

#include "common/efa_time.h"
#include "efa_verbs.h"

/*
 * Destroying a handle fails its pending requests with a local error, which may take the whole
 * queue pair down. So an unused one stays until the device has surely given up on them.
 */
#define EFA_AH_LINGER_MS 30000

static void
efa_ah_destroy(struct efa_adapter *hw, struct efa_ah *ah)
{
	hw->ahs[ah->index] = NULL;
	EFA_DESTROY(hw, ibv_destroy_ah, ah->verbs, "an address handle");
	free(ah);
}

/* Make room by destroying the handle that has been unused for longest. */
static bool
efa_ah_evict(struct efa_adapter *hw)
{
	struct efa_ah *oldest = NULL;

	for (unsigned int i = 0; i < EFA_AH_TABLE_SIZE; i++) {
		struct efa_ah *ah = hw->ahs[i];

		if (ah != NULL && EFA_LOAD_ACQUIRE(&ah->refs) == 0 &&
		    (oldest == NULL || ah->unused_since_ms < oldest->unused_since_ms))
			oldest = ah;
	}
	if (oldest != NULL)
		efa_ah_destroy(hw, oldest);
	return oldest != NULL;
}

static int
efa_ah_create(struct efa_adapter *hw, const uint8_t gid[EFA_GID_SIZE], struct efa_ah **created)
{
	struct ibv_ah_attr attr = {.is_global = 1, .port_num = EFA_PORT_NUM};
	struct efadv_ah_attr efa_attr;
	struct efa_ah *ah;
	uint16_t index = 0;
	int ret;

	while (hw->ahs[index] != NULL)
		if (++index == EFA_AH_TABLE_SIZE)
			return -ENOSPC;
	ah = calloc(1, sizeof(*ah));
	if (ah == NULL)
		return -ENOMEM;
	memcpy(attr.grh.dgid.raw, gid, EFA_GID_SIZE);
	ah->verbs = ibv_create_ah(hw->pd, &attr);
	if (ah->verbs == NULL) {
		ret = efa_verbs_errno();
		goto free_ah;
	}
	ret = -efadv_query_ah(ah->verbs, &efa_attr, sizeof(efa_attr));
	if (ret != 0)
		goto destroy_ah;
	memcpy(ah->gid, gid, EFA_GID_SIZE);
	ah->number = efa_attr.ahn;
	ah->index = index;
	ah->refs = 1;
	hw->ahs[index] = ah;
	*created = ah;
	return 0;

destroy_ah:
	EFA_DESTROY(hw, ibv_destroy_ah, ah->verbs, "an address handle");
free_ah:
	free(ah);
	return ret;
}

int
efa_ah_get(struct efa_adapter *hw, const uint8_t gid[EFA_GID_SIZE], struct efa_ah **ah)
{
	int ret;

	for (unsigned int i = 0; i < EFA_AH_TABLE_SIZE; i++) {
		if (hw->ahs[i] != NULL && memcmp(hw->ahs[i]->gid, gid, EFA_GID_SIZE) == 0) {
			*ah = efa_ah_hold(hw->ahs[i]);
			return 0;
		}
	}
	ret = efa_ah_create(hw, gid, ah);
	if ((ret == -ENOMEM || ret == -ENOSPC) && efa_ah_evict(hw))
		ret = efa_ah_create(hw, gid, ah);
	return ret;
}

struct efa_ah *
efa_ah_hold(struct efa_ah *ah)
{
	EFA_ATOMIC_ADD(&ah->refs, 1);
	return ah;
}

void
efa_ah_put(struct efa_ah *ah)
{
	EFA_STORE(&ah->unused_since_ms, efa_now_ms());
	EFA_ATOMIC_ADD(&ah->refs, -1);
}

const char *
efa_ah_strerror(int error)
{
	if (error == -EINVAL)
		return "the GID is wrong, or it is in another availability zone";
	if (error == -ENOMEM || error == -ENOSPC)
		return "the device has no address handle left; use fewer peer hosts";
	return rte_strerror(-error);
}

void
efa_ah_expire(struct efa_adapter *hw, uint64_t now_ms)
{
	for (unsigned int i = 0; i < EFA_AH_TABLE_SIZE; i++) {
		struct efa_ah *ah = hw->ahs[i];

		if (ah != NULL && EFA_LOAD_ACQUIRE(&ah->refs) == 0 &&
		    now_ms > ah->unused_since_ms + EFA_AH_LINGER_MS)
			efa_ah_destroy(hw, ah);
	}
}

void
efa_ah_destroy_all(struct efa_adapter *hw)
{
	for (unsigned int i = 0; i < EFA_AH_TABLE_SIZE; i++)
		if (hw->ahs[i] != NULL)
			efa_ah_destroy(hw, hw->ahs[i]);
}
