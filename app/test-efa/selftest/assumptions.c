/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The assumptions of doc/verification.rst, with those that matter most first. */

#include "selftest.h"

const struct assumption assumptions[] = {
	{
		.id = "head-of-line",
		.claim = "Retries to one full receiver do not hold up the rest of a send "
			 "queue.",
		.if_broken = "A full raw peer, or one that leaves immediates unread, delays "
			     "every peer of the same queue: give it a queue of its own. A paused "
			     "peer may delay heartbeats to the others: raise peer_timeout_ms.",
		.through_verbs = check_head_of_line,
	},
	{
		.id = "counter-after-data",
		.claim = "A write's data is in memory before the target's counter shows it.",
		.if_broken = "A program that waits on a counter of remote writes may read stale "
			     "data. Have it wait for a write's immediate instead.",
		.through_driver = check_counter_after_data,
	},
	{
		.id = "write-complete",
		.claim = "A write's completion means that its data is in the target's "
			 "memory.",
		.if_broken = "A transfer's notice may come before its data. Do not rely on "
			     "notices; write with immediates, and count those.",
		.through_verbs = check_write_complete,
	},
	{
		.id = "ring-formats",
		.claim = "The rings have libefa's formats and phases, and doorbells carry a "
			 "16-bit count.",
		.if_broken = "The direct back end loses or damages frames. Use datapath=verbs.",
		.through_driver = check_ring_formats,
	},
	{
		.id = "doorbell-first",
		.claim = "The device reads no send entry before its doorbell.",
		.why_not_observable =
			"it would show only as rare damage, which ring-formats looks for",
	},
	{
		.id = "completion-last",
		.claim = "A completion is written after the data that it announces.",
		.if_broken = "Received frames may hold stale bytes, on either back end. Do not "
			     "use this device.",
		.through_driver = check_completion_last,
	},
	{
		.id = "ring-slots",
		.claim = "Any send completion frees one slot of the send ring.",
		.if_broken = "A send that waits in the device may be damaged, or hold up its "
			     "queue. Give raw peers a queue of their own.",
		.through_verbs = check_ring_slots,
	},
	{
		.id = "sub-queues",
		.claim = "Only efa0 splits a completion queue into sub-queues.",
		.why_not_observable =
			"libefa hides them; a device that had them would break ring-formats",
	},
	{
		.id = "cq-size",
		.claim = "A completion queue as large as its queues never overflows.",
		.if_broken = "A queue that is polled late loses completions, and stops.",
		.through_verbs = check_cq_size,
	},
	{
		.id = "delivered-once",
		.claim = "A message arrives at most once, and a successful send has arrived.",
		.if_broken = "A stream stops at a message that is lost, since its receiver "
			     "never skips one. Do not use this device.",
		.through_verbs = check_delivered_once,
	},
	{
		.id = "delivered-soon",
		.claim = "A message shows at its receiver within 200 ms of its send's "
			 "completion.",
		.if_broken = "The last frames of a queue that stops may be dropped, and counted.",
		.through_verbs = check_delivered_soon,
	},
	{
		.id = "failed-send",
		.claim = "A send that has failed lands within 250 ms, or never.",
		.if_broken = "After failed sends, an old frame may be delivered in the place of "
			     "a later one. Watch tx_resent_messages.",
		.through_verbs = check_failed_send,
	},
	{
		.id = "posted-buffers",
		.claim = "A message finds any buffer that was posted before it was sent.",
		.if_broken = "Sends that have credit may still wait in the device, which costs "
			     "time. Use larger Rx rings.",
		.through_verbs = check_posted_buffers,
	},
	{
		.id = "inline-send",
		.claim = "A send may carry a few bytes in its request, with an immediate.",
		.if_broken = "Credit and notes are lost, so streams crawl or stop. Do not use "
			     "this device.",
		.through_verbs = check_inline_send,
	},
	{
		.id = "two-buffer-receive",
		.claim = "A receive of two buffers with different keys fills the first and "
			 "then the second.",
		.if_broken = "Packs and long frames are lost or damaged. Use pack=0, with mbufs "
			     "that hold a whole frame.",
		.through_verbs = check_two_buffer_receive,
	},
	{
		.id = "two-buffer-send",
		.claim = "A send of two buffers arrives as one message.",
		.if_broken = "Chains of two mbufs are lost or damaged. Send frames of one mbuf.",
		.through_verbs = check_two_buffer_send,
	},
	{
		.id = "longest-message",
		.claim = "The peer's device takes messages as long as this one sends.",
		.if_broken = "Long frames and full packs fail between these hosts. Use pack=0 "
			     "and a smaller MTU.",
		.through_verbs = check_longest_message,
	},
	{
		.id = "message-rate",
		.claim = "A queue pair is limited in messages a second, so that packing "
			 "pays.",
		.why_not_observable = "only speed depends on it; the sweep measures it",
	},
	{
		.id = "retry-forever",
		.claim = "A send to a full receiver is retried for ever.",
		.if_broken = "Frames for raw peers that fall behind are lost, and so are "
			     "immediates. tx_remote_not_ready_errors counts such sends.",
		.through_verbs = check_retry_forever,
	},
	{
		.id = "all-served",
		.claim = "Sends that wait for one full receiver all arrive, in any order, once "
			 "it has buffers for them.",
		.if_broken = "Raw peers, immediates and streams that join in a crowd may hang "
			     "on a receiver that was full once. Use larger rings.",
		.through_verbs = check_all_served,
	},
	{
		.id = "empty-write",
		.claim = "A write of no bytes with an immediate is delivered.",
		.if_broken = "Transfers with a notice fail. Send a write with an immediate after"
			     " the transfer instead.",
		.through_verbs = check_empty_write,
	},
	{
		.id = "immediate-sender",
		.claim = "An immediate's completion has its sender's address handle and "
			 "queue pair.",
		.if_broken = "The sender of an immediate or a notice is RTE_PMD_EFA_NO_PEER. Put"
			     " it in the immediate.",
		.through_verbs = check_immediate_sender,
	},
	{
		.id = "small-writes",
		.claim = "The low-latency level and the rate hint either work, or are "
			 "refused or ignored.",
		.if_broken = "Set up RDMA queues without those two flags.",
		.through_driver = check_small_writes,
	},
	{
		.id = "refusal",
		.claim = "A refusal by the peer leaves the sender's queue pair usable.",
		.if_broken = "A peer that stops a queue or exits makes this port ask for a "
			     "reset. Handle RTE_ETH_EVENT_INTR_RESET.",
		.through_verbs = check_refusal,
	},
	{
		.id = "destroy",
		.claim = "Destroying a queue pair cancels its requests and ends its use of "
			 "memory.",
		.if_broken = "The device may use mbufs after their queue has stopped. Do not "
			     "reuse a pool after a stop.",
		.through_verbs = check_destroy,
	},
	{
		.id = "qkey",
		.claim = "A message with a wrong qkey is not delivered.",
		.if_broken = "A restarted queue may get frames that were meant for its "
			     "predecessor.",
		.through_verbs = check_qkey,
	},
	{
		.id = "silent-peer",
		.claim = "The device gives up on a silent peer within 30 s.",
		.why_not_observable = "it takes a host that dies, and longer than this test",
	},
	{
		.id = "loopback",
		.claim = "A device can send to itself.",
		.if_broken = "Ports that share a device cannot reach each other, and counting is"
			     " done in software.",
		.through_driver = check_loopback,
	},
	{
		.id = "region-range",
		.claim = "A region has addresses of its own, and the device checks the "
			 "range.",
		.if_broken = "RDMA fails, or a peer may reach memory outside a region. Do not "
			     "use RDMA.",
		.through_verbs = check_region_range,
	},
	{
		.id = "counters-count",
		.claim = "A counter that the device offers starts from zero and counts.",
		.if_broken = "Counters do not move without polling. Use counters=software.",
		.through_driver = check_counters_count,
	},
	{
		.id = "counter-wrap",
		.claim = "A counter is written as one aligned word, and wraps at the maximum"
			 " that is reported.",
		.why_not_observable = "a wrap takes too many messages",
	},
	{
		.id = "immediate-counts",
		.claim = "A write with an immediate counts as a remote write at its target.",
		.if_broken = "A program that waits on a counter for such writes hangs. Have it "
			     "poll the queue.",
		.through_driver = check_immediate_counts,
	},
	{
		.id = "remote-counter",
		.claim = "A counter may be attached for remote operations alone.",
		.if_broken = "A queue with such a counter does not start. Use immediates.",
		.through_driver = check_remote_counter,
	},
	{
		.id = "limits",
		.claim = "Limits and capabilities are as the device reports them.",
		.if_broken = "The largest rings do not start. Use smaller ones.",
		.through_driver = check_limits,
	},
	{0},
};
