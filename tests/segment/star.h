/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef STAR_H
#define STAR_H

/* Finding out which spokes of a hub get a frame. */

#include "feed.h"

/* How many frames come before the broadcast that ends a test of the way. */
static inline unsigned int
frames_before_end(uint16_t port)
{
	const struct rte_ether_addr *dst;
	unsigned int count = 0;

	for (bool is_end = false; !is_end; count += !is_end) {
		struct rte_mbuf *mbuf = receive_one(port, 0);

		dst = rte_pktmbuf_mtod(mbuf, const struct rte_ether_addr *);
		is_end = rte_is_broadcast_ether_addr(dst);
		rte_pktmbuf_free(mbuf);
	}
	return count;
}

/* A bit for each spoke that gets the hub's frame. */
static inline unsigned int
mbuf_reaches(uint16_t hub, struct rte_mbuf *mbuf, const uint16_t *spokes, unsigned int nb_spokes)
{
	unsigned int reached = 0;

	send_one(hub, 0, mbuf);
	send_frame(hub, 0, (struct frame){.dst = broadcast_mac});
	for (unsigned int i = 0; i < nb_spokes; i++)
		reached |= frames_before_end(spokes[i]) << i;
	return reached;
}

static inline unsigned int
mac_reaches(uint16_t hub, struct rte_ether_addr mac, const uint16_t *spokes, unsigned int nb_spokes)
{
	return mbuf_reaches(hub, frame_make(pool_default(), &(struct frame){.dst = mac}), spokes,
			    nb_spokes);
}

#endif /* STAR_H */
