/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* A lost frame holds up no later one, and is flagged and counted whatever happens in between. */

#include "feed.h"

static struct feed
running_feed(const char *devargs)
{
	struct feed feed;
	uint16_t a, b;

	pair_start(&a, &b, devargs, NULL);
	feed = feed_between(a, b);
	feed_run(&feed, 4);
	return feed;
}

static void
wait_failed(struct feed *feed, uint64_t count)
{
	WAIT_FOR((tx_idle(feed->flow.tx_port, 1), port_stats(feed->flow.tx_port).oerrors >= count));
}

static void
check_lost(struct feed *feed, uint32_t count)
{
	TEST_ASSERT_EQUAL(feed->lost, count);
	feed_check_accounts(feed);
}

TEST_CASE(a_failed_send_goes_again_and_loses_nothing)
{
	struct feed feed = running_feed(NO_TIMEOUT);

	sim_fault(FAIL_ONCE ",every=3");
	feed_run(&feed, 100);
	TEST_ASSERT(port_xstat(feed.flow.tx_port, "tx_resent_messages") >= 30);
	TEST_ASSERT_EQUAL(port_stats(feed.flow.tx_port).oerrors, 0);
	check_lost(&feed, 0);
}

TEST_CASE(a_send_that_fails_for_good_holds_up_no_later_frame)
{
	struct feed feed = running_feed(NO_TIMEOUT);

	for (uint32_t round = 1; round <= 3; round++) {
		sim_fault(FAIL_FOR_GOOD);
		feed_send(&feed, 1);
		WAIT_FOR(efa_sim_query("status", "injected") == round);
		feed_run(&feed, 1);
		check_lost(&feed, round);
	}
}

TEST_CASE(failed_sends_at_the_end_flag_the_frame_that_comes_much_later)
{
	struct feed feed = running_feed(NO_TIMEOUT);

	sim_fault(FAIL_FOR_GOOD ",count=20");
	feed_send(&feed, 20);
	wait_failed(&feed, 20);
	for (int i = 0; i < 10; i++, usleep(10000))
		feed_poll(&feed);
	feed_run(&feed, 8);
	check_lost(&feed, 20);
	TEST_ASSERT_EQUAL(feed.flagged, 1);
}

TEST_CASE(news_of_failures_skips_no_frame_that_is_still_unread)
{
	struct feed feed = running_feed(NO_TIMEOUT ",pack=0");

	sim_fault(FAIL_FOR_GOOD ",every=5");
	feed_send(&feed, 100);
	wait_failed(&feed, 20);
	sim_fault("inject=none");
	tx_idle(feed.flow.tx_port, 100);
	feed_run(&feed, 1);
	check_lost(&feed, 20);
}

TEST_CASE(a_failed_send_is_flagged_across_a_tx_restart)
{
	struct feed feed = running_feed(NO_TIMEOUT);

	sim_fault(FAIL_FOR_GOOD);
	feed_send(&feed, 1);
	TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_stop(feed.flow.tx_port, 0));
	TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_start(feed.flow.tx_port, 0));
	WAIT_FOR(port_link_up(feed.flow.tx_port));
	feed_run(&feed, 8);
	check_lost(&feed, 1);
}

static void
restart_rx(const struct feed *feed)
{
	TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_start(feed->flow.rx_port, 0));
	WAIT_FOR(port_link_up(feed->flow.tx_port));
}

static void
stop_rx(const struct feed *feed)
{
	TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_stop(feed->flow.rx_port, 0));
	WAIT_FOR(!port_link_up(feed->flow.tx_port));
}

TEST_CASE(restarts_that_lose_nothing_flag_nothing)
{
	struct feed feed = running_feed(NO_TIMEOUT);

	TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_stop(feed.flow.tx_port, 0));
	TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_start(feed.flow.tx_port, 0));
	WAIT_FOR(port_link_up(feed.flow.tx_port));
	feed.flow.pool = pool_create(63, 256);
	feed_run(&feed, 8);
	wait_tx_done(feed.flow.tx_port, feed.flow.pool);
	stop_rx(&feed);
	restart_rx(&feed);
	feed_run(&feed, 8);
	check_lost(&feed, 0);
}

TEST_CASE(frames_unread_at_an_rx_stop_are_flagged)
{
	struct feed feed = running_feed(NO_TIMEOUT);

	feed.flow.pool = pool_create(63, 256);
	feed_send(&feed, 10);
	wait_tx_done(feed.flow.tx_port, feed.flow.pool);
	stop_rx(&feed);
	restart_rx(&feed);
	feed_run(&feed, 8);
	TEST_ASSERT_EQUAL(feed.lost, 10);
	TEST_ASSERT_EQUAL(feed.flagged, 1);
	TEST_ASSERT_EQUAL(port_xstat(feed.flow.rx_port, "rx_drop_stopped_packets"), 10);
	TEST_ASSERT_EQUAL(port_xstat(feed.flow.rx_port, "rx_gap_events"), 1);
}

TEST_CASE(frames_for_a_stopped_rx_queue_are_flagged)
{
	struct feed feed = running_feed(NO_TIMEOUT);

	stop_rx(&feed);
	feed_send(&feed, 10);
	restart_rx(&feed);
	feed_run(&feed, 8);
	check_lost(&feed, 10);
}

TEST_CASE(a_short_partition_loses_nothing)
{
	struct feed feed = running_feed(NO_TIMEOUT);

	sim_fault("timeout-ms=5");
	sim_fault("partition=0,to=1");
	feed_send(&feed, 10);
	WAIT_FOR(port_xstat(feed.flow.tx_port, "tx_resent_messages") >= 20);
	sim_fault("partition=none");
	feed_run(&feed, 1);
	check_lost(&feed, 0);
}

TEST_CASE(losses_in_a_partition_that_parts_the_peers_are_flagged)
{
	struct feed feed = running_feed("peer_timeout_ms=1000");
	uint16_t a = feed.flow.tx_port, b = feed.flow.rx_port;

	sim_fault("timeout-ms=5");
	sim_fault("partition=0,to=1");
	feed_send(&feed, 10);
	WAIT_FOR((tx_idle(a, 1), !is_up(a, b) && !is_up(b, a)));
	wait_failed(&feed, 10);
	feed_send(&feed, 5);
	sim_fault("timeout-ms=200");
	sim_fault("partition=none");
	wait_met(a, b);
	WAIT_FOR(port_link_up(a));
	feed_run(&feed, 8);
	check_lost(&feed, 15);
}

TEST_CASE(the_flag_passes_over_frames_that_the_filter_drops)
{
	struct feed feed = running_feed("");

	TEST_ASSERT_SUCCESS(rte_eth_promiscuous_disable(feed.flow.rx_port));
	sim_fault(FAIL_FOR_GOOD);
	feed_send(&feed, 1);
	WAIT_FOR(efa_sim_query("status", "injected") == 1);
	for (int i = 0; i < 3; i++)
		send_frame(feed.flow.tx_port, 0, (struct frame){.dst = unknown_mac});
	feed_run(&feed, 8);
	TEST_ASSERT_EQUAL(port_xstat(feed.flow.rx_port, "rx_drop_filtered_packets"), 3);
	check_lost(&feed, 1);
}

/* Only the end of their stream frees frames behind a loss that the sender never saw. */
TEST_CASE(an_ended_stream_lets_its_frames_go_while_others_keep_restarting)
{
	struct feed feed = running_feed(NO_TIMEOUT);
	uint16_t restless = port_join(feed.flow.rx_port, 2, NO_TIMEOUT, NULL);
	const uint64_t deadline = test_deadline();

	sim_fault(LOSE_SILENTLY);
	feed_send(&feed, 1);
	WAIT_FOR(efa_sim_query("status", "injected") == 1);
	feed_send(&feed, 5);
	TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_stop(feed.flow.tx_port, 0));
	while (feed.flow.received != feed.flow.next.seq) {
		TEST_ASSERT(test_pause(deadline), "the frames are still held");
		TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_stop(restless, 0));
		TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_start(restless, 0));
		usleep(10000);
		feed_poll(&feed);
	}
	TEST_ASSERT_EQUAL(feed.lost, 1);
	TEST_ASSERT_EQUAL(port_xstat(feed.flow.rx_port, "rx_gap_events"), 1);
}
