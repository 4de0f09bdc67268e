/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_CHANNEL_H
#define EFA_CHANNEL_H

/* The control queue pair. */

#include "efa_message.h"
#include "hw/efa_mr.h"
#include "hw/efa_qp.h"

#define EFA_CHANNEL_RECV_DEPTH 64

struct efa_channel {
	struct efa_adapter *hw;
	struct efa_qp qp;
	struct efa_cq_events events; /* no channel if the queue is polled */
	struct efa_buffer inbox;
	uint32_t send_depth;
	uint32_t sends_outstanding;
};

struct efa_channel_completion {
	bool is_send;
	enum efa_status status;
	uint16_t send_id;
	uint16_t size; /* of a received message */
	const uint8_t *data;
};

int efa_channel_open(struct efa_channel *channel, struct efa_adapter *hw, uint32_t max_sends);
void efa_channel_close(struct efa_channel *channel);

/* Replace the queue pair, and so the address. Outstanding sends never complete. */
int efa_channel_renew(struct efa_channel *channel);

struct efa_addr efa_channel_addr(const struct efa_channel *channel);

static inline bool
efa_channel_can_send(const struct efa_channel *channel)
{
	return efa_qp_is_live(&channel->qp) && channel->sends_outstanding < channel->send_depth;
}

/* The buffer is the device's until the completion with this id. */
void efa_channel_send(struct efa_channel *channel, uint16_t id, const struct efa_ah *ah,
		      const struct efa_addr *to, const struct efa_buffer *buffer, size_t size);

/* Pass up to budget completions to handle(); returns how many. */
unsigned int efa_channel_poll(struct efa_channel *channel, unsigned int budget,
			      void (*handle)(void *arg, const struct efa_channel_completion *),
			      void *arg);

/* Have efa_channel_fd() become readable at the next completion. False if one is there already. */
bool efa_channel_arm(struct efa_channel *channel);

/* -1 if the device has no events, and must be polled. */
static inline int
efa_channel_fd(const struct efa_channel *channel)
{
	return channel->events.channel != NULL ? channel->events.fd : -1;
}

#endif /* EFA_CHANNEL_H */
