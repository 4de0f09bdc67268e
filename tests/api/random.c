/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Random transfers, cancels, deadlines and faults, with a check of every byte. */

#include <stdlib.h>

#include <efa_sim_ctl.h>
#include <rte_random.h>

#include "host.h"

#define NB_PORTS 3
#define NB_SLOTS 16
#define SLOT_BYTES (HOST_MEMORY / NB_SLOTS)
#define MAX_RANGES 40
#define NB_TRANSFERS 400
#define TRANSFERS_A_FAULT 25
/* What a local buffer holds from its completion on. No pattern has this byte. */
#define POISON 0xff

/* A part of both memories, which one transfer at a time uses. */
static struct slot {
	struct rte_pmd_efa_range ranges[MAX_RANGES];
	uint32_t nb_ranges;
	uint8_t before[SLOT_BYTES];   /* the destination, when the transfer was posted */
	uint8_t expected[SLOT_BYTES]; /* and after a success */
	uint8_t remote[SLOT_BYTES];   /* the remote memory at the completion */
	bool is_busy, is_read, was_used, may_be_cancelled, has_deadline;
} slots[NB_SLOTS];

/* By the number of the transfer. */
static struct {
	bool has_notice, has_succeeded;
	unsigned int nb_notices;
} outcomes[NB_TRANSFERS];

static struct host a, b;
static struct path path;
static unsigned int nb_ended, nb_failed;

static void
fill(uint8_t *bytes)
{
	uint64_t word = rte_rand();

	for (size_t i = 0; i < SLOT_BYTES; i += sizeof(word)) {
		const uint64_t value =
			(word += UINT64_C(0x9e3779b97f4a7c15)) & UINT64_C(0x7f7f7f7f7f7f7f7f);

		memcpy(bytes + i, &value, sizeof(value));
	}
}

static void
check_untouched_since_completion(const struct slot *slot)
{
	const size_t base = (size_t)(slot - slots) * SLOT_BYTES;

	if (!slot->was_used)
		return;
	TEST_ASSERT(a.memory[base] == POISON &&
		    memcmp(a.memory + base, a.memory + base + 1, SLOT_BYTES - 1) == 0);
	TEST_ASSERT(memcmp(b.memory + base, slot->remote, SLOT_BYTES) == 0);
}

/* The destinations rise, and do not overlap. Some ranges are empty, and some follow the last. */
static void
choose_ranges(struct slot *slot, uint64_t base)
{
	static const uint32_t limits[] = {0, 100, 9000, 9000, 400 * KIB};
	uint64_t to = 0, from = 0;

	slot->nb_ranges = (uint32_t)rte_rand_max(MAX_RANGES + 1);
	for (uint32_t i = 0; i < slot->nb_ranges; i++) {
		uint64_t length = rte_rand_max(limits[rte_rand_max(RTE_DIM(limits))] + 1);

		if (rte_rand_max(3) != 0) {
			to += rte_rand_max(RTE_MIN(SLOT_BYTES - to, (uint64_t)100) + 1);
			from = rte_rand_max(SLOT_BYTES);
		}
		length = RTE_MIN(length, SLOT_BYTES - RTE_MAX(to, from));
		slot->ranges[i] =
			(struct rte_pmd_efa_range){base + (slot->is_read ? to : from),
						   base + (slot->is_read ? from : to), length};
		memcpy(slot->expected + to, (slot->is_read ? b : a).memory + base + from, length);
		to += length;
		from += length;
	}
}

static void
post_random(struct slot *slot, uint32_t number)
{
	const size_t base = (size_t)(slot - slots) * SLOT_BYTES;
	struct rte_pmd_efa_transfer transfer;

	check_untouched_since_completion(slot);
	slot->is_read = rte_rand_max(2) == 0;
	fill(a.memory + base);
	fill(b.memory + base);
	memcpy(slot->before, (slot->is_read ? a : b).memory + base, SLOT_BYTES);
	memcpy(slot->expected, slot->before, SLOT_BYTES);
	choose_ranges(slot, base);

	outcomes[number].has_notice = rte_rand_max(2) == 0;
	slot->has_deadline = rte_rand_max(8) == 0;
	slot->may_be_cancelled = rte_rand_max(8) == 0;
	transfer = path_transfer(&path, slot->ranges, slot->nb_ranges);
	transfer.cookie = (uint64_t)number * NB_SLOTS + (uint64_t)(slot - slots);
	transfer.flags = outcomes[number].has_notice ? RTE_PMD_EFA_TRANSFER_F_NOTICE : 0;
	transfer.notice = number;
	transfer.timeout_ms = slot->has_deadline ? 1 + (uint32_t)rte_rand_max(20) : 0;
	transfer_post(&path, slot->is_read ? VERB_READ : VERB_WRITE, &transfer);
	slot->is_busy = true;
	if (slot->may_be_cancelled)
		rte_pmd_efa_transfer_cancel(a.rails, transfer.cookie);
}

static void
take_end(const struct rte_pmd_efa_transfer_completion *end)
{
	struct slot *slot = &slots[end->cookie % NB_SLOTS];
	const size_t base = (size_t)(slot - slots) * SLOT_BYTES, number = end->cookie / NB_SLOTS;
	const uint8_t *destination = (slot->is_read ? a : b).memory + base;
	const bool is_asked_for = (end->status == -ETIME && slot->has_deadline) ||
				  (end->status == -ECANCELED && slot->may_be_cancelled);

	TEST_ASSERT(slot->is_busy);
	if (end->status == 0) {
		TEST_ASSERT(memcmp(destination, slot->expected, SLOT_BYTES) == 0, "transfer %zu",
			    number);
	} else {
		/* Two rails are sound at any time, so only what is in doubt may fail. */
		TEST_ASSERT(is_asked_for || ((!slot->is_read || outcomes[number].has_notice) &&
					     end->port_id != RTE_MAX_ETHPORTS),
			    "transfer %zu: %d", number, end->status);
		for (size_t i = 0; i < SLOT_BYTES; i++)
			TEST_ASSERT(destination[i] == slot->before[i] ||
				    destination[i] == slot->expected[i]);
	}
	outcomes[number].has_succeeded = end->status == 0;
	memset(a.memory + base, POISON, SLOT_BYTES);
	memcpy(slot->remote, b.memory + base, SLOT_BYTES);
	slot->is_busy = false;
	slot->was_used = true;
	nb_failed += end->status != 0;
	nb_ended++;
}

static void
poll_both(void)
{
	struct rte_pmd_efa_transfer_completion end;

	while (rte_pmd_efa_transfer_poll(a.rails, &end, 1) == 1)
		take_end(&end);
	while (rte_pmd_efa_transfer_poll(b.rails, &end, 1) == 1) {
		TEST_ASSERT(end.kind == RTE_PMD_EFA_RDMA_IMM && end.cookie < NB_TRANSFERS);
		TEST_ASSERT(outcomes[end.cookie].has_notice &&
			    ++outcomes[end.cookie].nb_notices == 1);
	}
}

/* The first pair of ports, at either end. */
static void
change_fault(void)
{
	const int device = rte_rand_max(2) == 0 ? 0 : NB_PORTS;

	sim_fault("partition=none");
	sim_fault("inject=none");
	switch (rte_rand_max(5)) {
	case 0:
		sim_fault("partition=%d", device);
		break;
	case 1:
		sim_fault("partition=%d,one-way", device);
		break;
	case 2:
		sim_fault("inject=9,device=0,op=write,one-in=5");
		sim_fault("inject=13,device=0,op=read,one-in=5,delivered");
		break;
	case 3:
		/* Queue pair 0 is the port's own. The one that is meant may be being made anew. */
		efa_sim_ctl("qp-error=%d,qpn=%d", device, 1 + (int)rte_rand_max(2));
		break;
	default:
		break;
	}
}

/* The argument is the seed. */
TEST_CASE(seeded_transfers_cancels_and_faults)
{
	const struct rte_pmd_efa_rails_conf conf = {.nb_queues = 2, .nb_desc = 32};

	a = host_open_set(0, NB_PORTS, "peer_timeout_ms=600000", conf);
	b = host_open_set(NB_PORTS, NB_PORTS, "peer_timeout_ms=600000", conf);
	path = path_open_set(&a, &b);
	sim_fault("timeout-ms=30");
	rte_srand(strtoull(test_args[0], NULL, 10));
	for (uint32_t number = 0; number < NB_TRANSFERS; number++) {
		struct slot *slot = &slots[number % NB_SLOTS];

		if (number % TRANSFERS_A_FAULT == 0)
			change_fault();
		WAIT_FOR((poll_both(), !slot->is_busy));
		post_random(slot, number);
	}
	WAIT_FOR((poll_both(), nb_ended == NB_TRANSFERS));
	sim_fault("partition=none");
	for (int i = 0; i < NB_TRANSFERS; i++)
		if (outcomes[i].has_succeeded && outcomes[i].has_notice)
			WAIT_FOR((poll_both(), outcomes[i].nb_notices == 1));
	for (int i = 0; i < NB_SLOTS; i++)
		check_untouched_since_completion(&slots[i]);
	TEST_ASSERT(nb_failed > 0 && nb_failed < NB_TRANSFERS / 2, "%u", nb_failed);
	host_free(&a);
	host_free(&b);
}
