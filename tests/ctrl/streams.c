/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * The ids and generations of streams, at their limits. To get there with ports would take thousands
 * of queue pairs, so this gives the driver's own functions a port, a queue and peers made by hand.
 */

#include "ctrl/efa_grant.h"
#include "fixture.h"

#define NB_IDS (EFA_MAX_STREAMS - 1)
#define NB_TAGS (NB_IDS << (EFA_SEQ_SHIFT - EFA_STREAM_ID_BITS))
#define NB_PEERS (EFA_MAX_STREAMS / EFA_MAX_TX_QUEUES)

static struct efa_control_stats control_stats;
static struct efa_rx_stats rx_stats;
static struct efa_filter filter = {.promiscuous = true};
static struct efa_port port = {
	.name = "handmade", .args.order = true, .peers.stats = &control_stats};
static struct efa_rxq_ctrl ctrl = {.base.port = &port,
				   .rxq = {.qp.qkey = 1, .depth = 64, .nb_segs = 1}};
static struct efa_session sessions[NB_PEERS];
static struct efa_peer peers[NB_PEERS];

static void
start_queue(void)
{
	ctrl.rxq.pool = pool_create(63, 128);
	ctrl.rxq.order.stats = &rx_stats;
	ctrl.rxq.order.peer_id_offset = -1;
	ctrl.rxq.order.filter = &filter;
	ctrl.rxq.order.gaps_owed = port.gaps_owed[0];
	efa_reorder_reset(&ctrl.rxq.order);
	port.rx[0] = &ctrl;
	port.peers.local.nb_rx_queues = 1;
	efa_grants_begin(&ctrl);
}

static struct efa_peer *
admit(uint16_t id)
{
	peers[id] = (struct efa_peer){.id = id, .phase = EFA_PEER_UP, .session = &sessions[id]};
	port.peers.table[id] = &peers[id];
	port.peers.id_limit = id + 1;
	return &peers[id];
}

/* Whether the first frame of the stream with this tag is delivered. */
static bool
first_frame_passes(uint16_t tag)
{
	efa_reorder_push(&ctrl.rxq.order, rte_pktmbuf_alloc(ctrl.rxq.pool), tag);
	if (ctrl.rxq.order.nb_ready == 0)
		return false;
	rte_pktmbuf_free(efa_reorder_pop(&ctrl.rxq.order));
	ctrl.rxq.order.nb_ready--;
	return true;
}

TEST_CASE(tags_come_round_only_after_every_other)
{
	static uint16_t tags[2 * NB_TAGS];
	static bool seen[UINT16_MAX + 1];
	struct efa_peer *peer = admit(0);

	start_queue();
	for (uint32_t i = 0; i < RTE_DIM(tags); i++) {
		peer->state.tx_epoch[0] = i + 1;
		TEST_ASSERT(efa_grants_update(&port, peer));
		tags[i] = peer->session->ours.tag[0][0];
		TEST_ASSERT(i < NB_TAGS ? !seen[tags[i]] : tags[i] == tags[i - NB_TAGS], "grant %u",
			    i);
		seen[tags[i]] = true;
		TEST_ASSERT(first_frame_passes(tags[i]), "grant %u", i);
		/* A stray of the stream that had this id before. */
		TEST_ASSERT(i < NB_IDS || !first_frame_passes(tags[i - NB_IDS]), "grant %u", i);
	}
	TEST_ASSERT_EQUAL(rx_stats.drop_unknown_sender, RTE_DIM(tags) - NB_IDS);
	TEST_ASSERT_EQUAL(rx_stats.gaps + rx_stats.drop_late, 0);
}

TEST_CASE(stream_beyond_the_last_is_refused_until_there_is_room)
{
	const uint16_t *last = &sessions[NB_PEERS - 1].ours.tag[EFA_MAX_TX_QUEUES - 1][0];

	start_queue();
	for (unsigned int id = 0; id < NB_PEERS; id++) {
		struct efa_peer *peer = admit(id);

		for (unsigned int tx = 0; tx < EFA_MAX_TX_QUEUES; tx++)
			peer->state.tx_epoch[tx] = 1;
		efa_grants_update(&port, peer);
	}
	efa_grants_retry(&port);
	TEST_ASSERT_EQUAL(ctrl.nb_granted, NB_IDS);
	TEST_ASSERT_EQUAL(*last, 0);
	TEST_ASSERT_EQUAL(control_stats.streams_refused, 1);
	TEST_ASSERT_EQUAL(log_count("has no stream left"), 1);

	peers[0].state.tx_epoch[0] = 0;
	efa_grants_update(&port, &peers[0]);
	efa_grants_retry(&port);
	TEST_ASSERT(*last != 0 && first_frame_passes(*last));
}
