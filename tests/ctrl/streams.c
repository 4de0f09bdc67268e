/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The tags of streams, at their limits. To get there with ports would take thousands of restarts.
 */

#include "fixture.h"
#include "rig.h"

#define NB_IDS (EFA_MAX_STREAMS - 1)
#define NB_TAGS (NB_IDS << (EFA_KIND_SHIFT - EFA_STREAM_ID_BITS))
#define NB_PEERS (EFA_MAX_STREAMS / EFA_MAX_TX_QUEUES)

static struct rig_port *
start(void)
{
	struct rig_port *rig = rig_open(0, &(struct rig_conf){.nb_rxd = 64,
							      .buffer_size = 2048,
							      .max_message = 2048,
							      .mtu = RTE_ETHER_MTU,
							      .nb_spare = 1});

	rig_start_rx(rig);
	return rig;
}

/* Whether the first frame of the stream with this tag is delivered. */
static bool
first_frame_passes(struct rig_port *rig, uint16_t tag)
{
	static const uint8_t frame[RTE_ETHER_MIN_LEN];
	struct rte_mbuf *pkt = NULL;
	struct rig_send credit;
	uint16_t count;

	TEST_ASSERT_SUCCESS(rig_land(rig->port.peers.local.rx[0].addr, tag, frame, sizeof(frame)));
	count = rig_rx_burst(rig, &pkt, 1);
	rte_pktmbuf_free(pkt);
	while (rig_fetch(&rig->rxq->qp, &credit))
		rig_complete(&credit, EFA_STATUS_OK);
	TEST_ASSERT_EQUAL(rig_rx_burst(rig, &pkt, 1), 0);
	return count != 0;
}

TEST_CASE(tags_come_round_only_after_every_other)
{
	static uint16_t tags[2 * NB_TAGS];
	static bool seen[UINT16_MAX + 1];
	struct rig_port *rig = start();
	const struct efa_rx_stats *stats = rig->rxq->stats;
	struct efa_peer *peer = rig_add_peer(rig, 0);

	for (uint32_t i = 0; i < RTE_DIM(tags); i++) {
		peer->state.tx[0].epoch = i + 1;
		TEST_ASSERT(efa_grants_update(&rig->port, peer));
		tags[i] = peer->session->ours.tag[0][0];
		TEST_ASSERT(i < NB_TAGS ? !seen[tags[i]] : tags[i] == tags[i - NB_TAGS], "grant %u",
			    i);
		seen[tags[i]] = true;
		/* A stray of the stream that had this id before. */
		TEST_ASSERT(i < NB_IDS || !first_frame_passes(rig, tags[i - NB_IDS]), "grant %u",
			    i);
		TEST_ASSERT(first_frame_passes(rig, tags[i]), "grant %u", i);
		efa_grants_collect(rig->port.rx[0], 0);
		TEST_ASSERT(rig_audit(rig) == NULL, "%s", rig_audit(rig));
	}
	TEST_ASSERT_EQUAL(stats->drop_unknown_sender, RTE_DIM(tags) - NB_IDS);
	TEST_ASSERT_EQUAL(stats->gaps + stats->duplicates, 0);
	rig_close(rig);
}

TEST_CASE(stream_beyond_the_last_is_refused_until_there_is_room)
{
	struct rig_port *rig = start();
	struct efa_port *port = &rig->port;
	const uint16_t *last;

	for (unsigned int id = 0; id < NB_PEERS; id++) {
		struct efa_peer *peer = rig_add_peer(rig, (uint16_t)id);

		for (unsigned int tx = 0; tx < EFA_MAX_TX_QUEUES; tx++)
			peer->state.tx[tx].epoch = 1;
		efa_grants_update(port, peer);
	}
	last = &port->peers.table[NB_PEERS - 1]->session->ours.tag[EFA_MAX_TX_QUEUES - 1][0];
	efa_grants_retry(port);
	TEST_ASSERT_EQUAL(rig->rxq->ledger.nb_streams, NB_IDS);
	TEST_ASSERT(rig_audit(rig) == NULL, "%s", rig_audit(rig));
	TEST_ASSERT_EQUAL(*last, 0);
	TEST_ASSERT_EQUAL(port->peers.stats->streams_refused, 1);
	TEST_ASSERT_EQUAL(log_count("has no stream left"), 1);

	/* The id comes free though the program does not poll. */
	port->peers.table[0]->state.tx[0].epoch = 0;
	efa_grants_update(port, port->peers.table[0]);
	for (int tick = 0; tick < 2; tick++) {
		rig_pass_time(US_PER_S);
		efa_reading_tick(port, rig_now_us() / (US_PER_S / MS_PER_S));
	}
	efa_grants_retry(port);
	TEST_ASSERT(*last != 0 && first_frame_passes(rig, *last));
	rig_close(rig);
}
