/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * A sequencer numbers the orders on its standard input, one a line, and multicasts them to
 * replicas. It waits for the replica that is named "standby", and drops for any other that falls
 * behind. Replicas may come and go. Each knows from the gap flag when it has missed something.
 *
 *   efa-sequencer -a 0000:00:06.0,listen=0.0.0.0:7600,allow=10.0.0.0/24 -- sequencer <orders
 *   efa-sequencer -a 0000:00:06.0,peer=HOST:7600,name=standby -- replica
 *   efa-sequencer -a 0000:00:06.0,peer=HOST:7600,name=audit -- replica 20000
 *
 * The last pauses for so many microseconds after each burst, to be slow.
 */

#include <inttypes.h>
#include <stdio.h>

#include <rte_mbuf_dyn.h>

#include "common.h"

#define BURST 32
#define IDLE_US 200

struct record {
	struct rte_ether_hdr header;
	char order[50];
	rte_be64_t number; /* from 1 */
};

static struct rte_ether_addr group = {{0x03, 0, 0, 0, 0, 0x01}};

/* It is first called for the peers that are up already. */
static void
on_peer(uint16_t port, const struct rte_pmd_efa_peer_info *peer, void *arg __rte_unused)
{
	static const char *const states[] = {[RTE_PMD_EFA_PEER_DOWN] = "down",
					     [RTE_PMD_EFA_PEER_JOINING] = "joining",
					     [RTE_PMD_EFA_PEER_UP] = "up",
					     [RTE_PMD_EFA_PEER_STALLED] = "stalled"};
	const enum rte_pmd_efa_peer_policy policy = strcmp(peer->port_name, "standby") == 0 ?
							    RTE_PMD_EFA_POLICY_BLOCK :
							    RTE_PMD_EFA_POLICY_DROP;

	/* A policy goes by name, so it still holds when that replica restarts. */
	if (peer->state == RTE_PMD_EFA_PEER_UP && peer->port_name[0] != '\0')
		check(rte_pmd_efa_peer_policy_set(port, peer->port_name, policy), "set a policy");
	printf("%s is %s\n", peer->port_name, states[peer->state]);
}

static void
publish(const struct record *record)
{
	struct rte_mbuf *frame = rte_pktmbuf_alloc(pool);

	check(frame == NULL ? -ENOBUFS : 0, "publish");
	memcpy(rte_pktmbuf_append(frame, sizeof(*record)), record, sizeof(*record));
	/* A short burst is how the driver waits for a replica. */
	while (rte_eth_tx_burst(PORT, 0, &frame, 1) == 0)
		rte_delay_us_sleep(IDLE_US);
}

static void
run_sequencer(void)
{
	struct record record = {
		.header = {.dst_addr = group, .ether_type = RTE_BE16(ETHER_TYPE_EXPERIMENTAL)}};
	uint64_t count = 0;

	check(rte_eth_macaddr_get(PORT, &record.header.src_addr), "MAC");
	start_port();
	check(rte_pmd_efa_peer_callback_set(PORT, on_peer, NULL), "watch the peers");
	while (fgets(record.order, sizeof(record.order), stdin) != NULL) {
		if (strchr(record.order, '\n') == NULL && !feof(stdin))
			check(-EMSGSIZE, "read an order");
		record.number = rte_cpu_to_be_64(++count);
		publish(&record);
	}
	/* The stop waits until the replicas have been sent what is left. */
	close_port();
	printf("published %" PRIu64 " orders\n", count);
}

/* Returns the record's number. `last` is 0 before the first. */
static uint64_t
apply(const struct rte_mbuf *frame, uint64_t last, uint64_t gap_flag)
{
	const struct record *record = rte_pktmbuf_mtod(frame, const struct record *);
	uint64_t number;

	check(frame->data_len == sizeof(*record) ? 0 : -EBADMSG, "apply an order");
	number = rte_be_to_cpu_64(record->number);
	/* In the first two cases, a real replica would fetch what it lacks from the standby. */
	if (last == 0)
		printf("began at %" PRIu64 "\n", number);
	else if ((frame->ol_flags & gap_flag) != 0 && number > last)
		printf("missed %" PRIu64 " after %" PRIu64 "\n", number - last - 1, last);
	else
		check(number == last + 1 ? 0 : -EILSEQ, "apply an order");
	return number;
}

static void
run_replica(unsigned int pause_us)
{
	const int gap_bit = rte_mbuf_dynflag_lookup(RTE_PMD_EFA_DYNFLAG_GAP, NULL);
	struct rte_mbuf *frames[BURST];
	uint64_t last = 0, applied = 0;

	check(gap_bit < 0 ? -rte_errno : 0, "find the gap flag");
	/* A port starts promiscuous, and would be sent every group. */
	check(rte_eth_promiscuous_disable(PORT), "leave promiscuous mode");
	check(rte_eth_dev_set_mc_addr_list(PORT, &group, 1), "join the group");
	start_port();
	puts("following");
	for (;;) {
		/* Frames may be unread when the sequencer leaves, so the link is looked at first.
		 */
		const bool has_left = !link_is_up();
		const uint16_t count = rte_eth_rx_burst(PORT, 0, frames, BURST);

		if (count == 0 && has_left)
			break;
		for (uint16_t i = 0; i < count; i++)
			last = apply(frames[i], last, UINT64_C(1) << gap_bit);
		rte_pktmbuf_free_bulk(frames, count);
		applied += count;
		if (count == 0 || pause_us != 0)
			rte_delay_us_sleep(count == 0 ? IDLE_US : pause_us);
	}
	close_port();
	printf("applied %" PRIu64 " orders, up to %" PRIu64 "\n", applied, last);
}

int
main(int argc, char **argv)
{
	const int used = rte_eal_init(argc, argv), nb_words = argc - used - 1;
	const char *role = used >= 0 && nb_words > 0 ? argv[used + 1] : "";
	const bool leads = strcmp(role, "sequencer") == 0 && nb_words == 1;
	char *end = NULL;
	const unsigned long pause_us =
		used >= 0 && nb_words == 2 ? strtoul(argv[used + 2], &end, 10) : 0;

	if (!leads && (strcmp(role, "replica") != 0 || nb_words > 2 || pause_us > US_PER_S ||
		       (end != NULL && *end != '\0')))
		rte_exit(EXIT_FAILURE,
			 "usage: efa-sequencer EAL-OPTIONS -- sequencer|replica [PAUSE-US]\n");
	require(PORT, 0);
	setvbuf(stdout, NULL, _IOLBF, 0);
	if (leads)
		run_sequencer();
	else
		run_replica((unsigned int)pause_us);
	return rte_eal_cleanup();
}
