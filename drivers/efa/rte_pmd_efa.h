/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef RTE_PMD_EFA_H
#define RTE_PMD_EFA_H

/**
 * @file
 * What an EFA port offers beyond ethdev: @ref efa_port "its description", @ref efa_peers "peers",
 * @ref efa_counters "completion counters", @ref efa_regions "regions", @ref efa_rdma "RDMA" and
 * @ref efa_transfers "transfers".
 *
 * A function that returns int gives a negative errno on failure. Besides those that it lists:
 * -ENODEV if the port does not exist, -ENOTSUP if it is not an EFA port, -EINVAL for a bad
 * argument, and -EPERM in a secondary process, unless the function only reads.
 *
 * Functions marked "data path" take no lock and make no system call. The others may block.
 *
 * One thread may close a port while others wait on it, make calls on its regions, or set up, start,
 * stop or release its RDMA queues and rails. A wait then ends with -ENODEV, and the close waits for
 * the rest. No other call may overlap a close.
 */

#include <stddef.h>
#include <stdint.h>

#include <rte_atomic.h>
#include <rte_common.h>
#include <rte_ether.h>

#ifdef __cplusplus
extern "C" {
#endif

struct rte_power_monitor_cond;

/**
 * @defgroup efa_port Releases and ports
 * The driver's release, and what a port's device and library can do.
 * @{
 */

/* The build takes its version from these three numbers. */
/** Major number of this header's release. rte_eth_dev_fw_version_get() gives the driver's. */
#define RTE_PMD_EFA_VER_MAJOR 0
/** Its minor number. */
#define RTE_PMD_EFA_VER_MINOR 3
/** Its patch number. */
#define RTE_PMD_EFA_VER_PATCH 0

/** A number for a release, which is greater for a later one. The preprocessor can test it. */
#define RTE_PMD_EFA_VERSION_NUM(major, minor, patch) ((major) << 16 | (minor) << 8 | (patch))
/** This release, to compare with RTE_PMD_EFA_VERSION_NUM(). */
#define RTE_PMD_EFA_VERSION                                                                        \
	RTE_PMD_EFA_VERSION_NUM(RTE_PMD_EFA_VER_MAJOR, RTE_PMD_EFA_VER_MINOR, RTE_PMD_EFA_VER_PATCH)
/** This release as text, "MAJOR.MINOR.PATCH". */
#define RTE_PMD_EFA_VERSION_STRING                                                                 \
	RTE_STR(RTE_PMD_EFA_VER_MAJOR)                                                             \
	"." RTE_STR(RTE_PMD_EFA_VER_MINOR) "." RTE_STR(RTE_PMD_EFA_VER_PATCH)

/** Size of a buffer for an address, "GID/QPN/QKEY", with its terminator. */
#define RTE_PMD_EFA_ADDR_SIZE 64
/** Size of a buffer for a port's name, as name= gives it, with its terminator. */
#define RTE_PMD_EFA_PORT_NAME_SIZE 64

/** The port drives the rings itself (the direct back end), not through libefa. */
#define RTE_PMD_EFA_CAP_DIRECT (1u << 0)
/** The device writes completion counters. */
#define RTE_PMD_EFA_CAP_HW_COUNTERS (1u << 1)
/** RDMA read. */
#define RTE_PMD_EFA_CAP_RDMA_READ (1u << 2)
/** RDMA write, with or without an immediate. */
#define RTE_PMD_EFA_CAP_RDMA_WRITE (1u << 3)
/** Rx interrupts, and RDMA queues that sleep. */
#define RTE_PMD_EFA_CAP_RX_INTR (1u << 4)
/** The rnr_retry device argument. */
#define RTE_PMD_EFA_CAP_RNR_RETRY (1u << 5)
/**
 * A low-latency RDMA queue puts the data of a write of up to 80 bytes in the request, so the device
 * need not fetch it. It does not for a dma-buf, and may not after a longer write of the same burst.
 * Such a queue posts through libefa, and holds at most half of max_rdma_desc.
 */
#define RTE_PMD_EFA_CAP_INLINE_WRITE (1u << 6)
/**
 * Each aligned block of 128 bytes that a peer writes here lands in order, first byte to last. So
 * the owner may poll a block's last word. Different blocks land in any order. Reported only on x86.
 */
#define RTE_PMD_EFA_CAP_ORDER_128 (1u << 7)
/** The device's counters failed their test at probe, so the port counts in software. */
#define RTE_PMD_EFA_CAP_BAD_COUNTERS (1u << 8)

/** A port's address, and what its device and library allow. */
struct rte_pmd_efa_info {
	char address[RTE_PMD_EFA_ADDR_SIZE]; /**< As peer= accepts it. */
	char ibdev[64];			     /**< The kernel's name for the device. */
	uint32_t caps;			     /**< RTE_PMD_EFA_CAP_* */
	uint32_t pci_id;		     /**< 0xefa0 and up. */
	uint32_t max_frame_size;	     /**< The longest frame that needs no fragments. */
	uint32_t max_peers;		     /**< Every peer id is below this. */
	uint32_t max_rdma_queues;	     /**< 0 if the device has no RDMA. */
	uint32_t max_rdma_desc;		     /**< Largest depth of an RDMA queue. */
	uint32_t max_rdma_size;		     /**< Bytes in one read or write. */
	uint32_t max_hw_counters;	     /**< For all users of the device together. */
	uint64_t max_region_size;	     /**< Bytes in one region. */
	char port_name[RTE_PMD_EFA_PORT_NAME_SIZE]; /**< As its peers know it. */
	uint32_t nb_allowed;  /**< Subnets from allow= and rte_pmd_efa_allow(). */
	uint64_t reserved[8]; /**< For later releases. */
};

/**
 * Describe a port. Test its capabilities, not its PCI id, because they also depend on the kernel
 * and on rdma-core.
 *
 * @param port_id The port.
 * @param[out] info Its address, limits and capabilities.
 * @return 0.
 */
int rte_pmd_efa_info_get(uint16_t port_id, struct rte_pmd_efa_info *info);

/** RDMA write. */
#define RTE_PMD_EFA_LIB_RDMA_WRITE (1u << 0)
/** The sl device argument, and the service level of low-latency RDMA queues. */
#define RTE_PMD_EFA_LIB_SERVICE_LEVEL (1u << 1)
/** Closing a port always releases the device. An older libefa may keep it until exit. */
#define RTE_PMD_EFA_LIB_CLEAN_CLOSE (1u << 2)
/** The direct back end. */
#define RTE_PMD_EFA_LIB_DIRECT (1u << 3)
/** Rx interrupts, and RDMA queues that sleep, on the direct back end. */
#define RTE_PMD_EFA_LIB_DIRECT_INTR (1u << 4)
/** Inline writes. */
#define RTE_PMD_EFA_LIB_INLINE_WRITE (1u << 5)
/** The rate hint of an RDMA queue on the verbs back end. */
#define RTE_PMD_EFA_LIB_RATE_HINT (1u << 6)
/** Hardware completion counters. */
#define RTE_PMD_EFA_LIB_HW_COUNTERS (1u << 7)

/** What depends on rdma-core. The driver can use a feature that is both built and loaded. */
struct rte_pmd_efa_library_info {
	uint32_t built;	  /**< RTE_PMD_EFA_LIB_* of the headers that the driver was built with. */
	uint32_t loaded;  /**< RTE_PMD_EFA_LIB_* of the library in this process. */
	uint32_t release; /**< Of that library, or 0 if unknown. A vendor's may be ahead of it. */
	uint32_t reserved[5]; /**< For later releases. */
};

/**
 * Describe rdma-core. This needs no port, and may come before rte_eal_init().
 *
 * @param[out] info Its release and features.
 * @return 0.
 */
int rte_pmd_efa_library_info_get(struct rte_pmd_efa_library_info *info);

/**
 * Get the "GID/QPN/QKEY" to which a raw peer sends. It changes each time that the queue starts.
 *
 * @param port_id The port.
 * @param queue_id Its Rx queue.
 * @param[out] address The address, as text.
 * @return 0, or -ENOTCONN if the queue is stopped.
 */
int rte_pmd_efa_rx_queue_address(uint16_t port_id, uint16_t queue_id,
				 char address[RTE_PMD_EFA_ADDR_SIZE]);

/**
 * Name of the mbuf dynamic flag on the first frame that a stream delivers after a loss.
 * Find its bit with rte_mbuf_dynflag_lookup() once a port has been probed.
 */
#define RTE_PMD_EFA_DYNFLAG_GAP "rte_pmd_efa_dynflag_gap"

/** @} */

/**
 * @defgroup efa_peers Peers
 * Introducing, listing and removing the ports that this one talks to.
 * @{
 */

/** How a peer stands with this port. */
enum rte_pmd_efa_peer_state {
	RTE_PMD_EFA_PEER_DOWN,	  /**< Has left, died or been removed. */
	RTE_PMD_EFA_PEER_JOINING, /**< Introduced, but not yet admitted. */
	RTE_PMD_EFA_PEER_UP,	  /**< Frames and RDMA can pass. */
	RTE_PMD_EFA_PEER_STALLED, /**< Takes no frames or no immediates, and is not waited for. */
};

/** In place of a peer id. */
#define RTE_PMD_EFA_NO_PEER UINT16_MAX

/** The peer comes from raw_peer=: it has no MAC, no order and no RDMA. */
#define RTE_PMD_EFA_PEER_F_RAW (1u << 0)
/** Frames are dropped for it when it is slow, by its policy or by slow_peer=. */
#define RTE_PMD_EFA_PEER_F_DROP (1u << 1)

/** A peer. One that restarts has a new address and perhaps a new id, but keeps its name=. */
struct rte_pmd_efa_peer_info {
	char address[RTE_PMD_EFA_ADDR_SIZE]; /**< Its port address. */
	struct rte_ether_addr mac;	     /**< Its own MAC. */
	uint16_t id; /**< Below max_peers. Another peer may get it once this one is down. */
	enum rte_pmd_efa_peer_state state; /**< How it stands with this port. */
	uint32_t flags;			   /**< RTE_PMD_EFA_PEER_F_* */
	uint32_t max_frame_size;	   /**< Its MTU plus the Ethernet header. */
	uint16_t nb_rx_queues;		   /**< How many Rx queues it has. */
	uint16_t nb_tx_queues;		   /**< How many Tx queues it has. */
	uint64_t rdma_queues;		   /**< Bit i is set if its RDMA queue i is started. */
	uint64_t rx_frames;		   /**< Received from it. */
	uint64_t tx_frames;  /**< Handed to the device for it, once each; not its backlog. */
	uint64_t tx_dropped; /**< Dropped because it was slow or stalled. */
	uint64_t tx_errors;  /**< Of tx_frames, those given up without a successful send. */
	/** Its name=; empty for a raw peer, and until it has answered. */
	char port_name[RTE_PMD_EFA_PORT_NAME_SIZE];
	uint64_t start_time;  /**< Of its probe, in microseconds since 1970 by its own clock. */
	uint32_t version;     /**< Of its driver, as RTE_PMD_EFA_VERSION_NUM() gives it. */
	uint64_t reserved[4]; /**< For later releases. */
};

/** Size of a buffer for "HOST:PORT", with its terminator. */
#define RTE_PMD_EFA_NAME_SIZE 264

/** What tells a slow peer from the others. */
struct rte_pmd_efa_peer_stats {
	/** The "HOST:PORT" that was dialled, or the address given; empty if the peer called us. */
	char name[RTE_PMD_EFA_NAME_SIZE];
	uint32_t tx_in_flight;	/**< Messages in backlogs, or not yet seen to complete. */
	uint32_t tx_share;	/**< How many of those it may have now, over all Tx queues. */
	uint64_t tx_blocked_us; /**< For how long it has made bursts short. */
	uint64_t last_heard_ms; /**< How long ago; UINT64_MAX if never. */
	uint64_t rdma_ops;	/**< Reads and writes that were taken for it. */
	uint64_t rdma_errors;	/**< Of rdma_ops, those that failed. */
	uint64_t reserved[8];	/**< For later releases. */
};

/**
 * Hand out the port's address on a TCP socket, as listen= does.
 *
 * @param port_id The port.
 * @param endpoint "ADDR:PORT".
 * @return 0, -EALREADY if the port listens already, or the socket's error.
 */
int rte_pmd_efa_listen(uint16_t port_id, const char *endpoint);

/**
 * Have the socket answer further hosts, as allow= does. It always answers its own host, and those
 * that the port dials.
 *
 * @param port_id The port.
 * @param subnet "IP", "IP/BITS" or "any". A port takes 64.
 * @return 0, or -EINVAL for a bad subnet or one too many.
 */
int rte_pmd_efa_allow(uint16_t port_id, const char *subnet);

/**
 * Introduce peers, as peer= does. They join in the background. Adding one twice is harmless. It is
 * enough that one port of a pair adds the other, if the other allows its host.
 *
 * @param port_id The port.
 * @param peer "HOST:PORT", a port's address, or "\@FILE"; or a port's name that was removed, to let
 *   it in again.
 * @return 0, or -ENOSPC if the peer table is full.
 */
int rte_pmd_efa_peer_add(uint16_t port_id, const char *peer);

/**
 * List what an argument of rte_pmd_efa_peer_add() names, without adding it. The names are spelt as
 * struct rte_pmd_efa_peer_stats has them, so a program can tell which have not joined.
 *
 * @param port_id The port.
 * @param peer "HOST:PORT", a port's address, or "\@FILE".
 * @param[out] names The names. It may be NULL if @p size is 0.
 * @param size How many fit in @p names.
 * @return The number of names, which may exceed @p size; at most @p size are filled in.
 */
int rte_pmd_efa_peer_names(uint16_t port_id, const char *peer, char (*names)[RTE_PMD_EFA_NAME_SIZE],
			   unsigned int size);

/**
 * Part from peers, and ignore their addresses until they are added again.
 *
 * This does not shut a peer out of a region: a write that it has posted may land seconds later.
 * Only rte_pmd_efa_region_deregister() shuts it out.
 *
 * @param port_id The port.
 * @param peer As for rte_pmd_efa_peer_add(); the address of any listed peer will do, but a raw
 *   peer stays. A port's name removes every port of that name, and keeps it out when it restarts.
 *   After "HOST:PORT" the socket refuses that host, unless the port still dials it.
 * @return 0, or -ENOENT if it names no peer.
 */
int rte_pmd_efa_peer_remove(uint16_t port_id, const char *peer);

/**
 * List the peers by rising id, recently departed ones included. Primary process only.
 *
 * @param port_id The port.
 * @param[out] peers The peers. It may be NULL if @p size is 0.
 * @param size How many fit in @p peers.
 * @return The number of peers, which may exceed @p size; at most @p size are filled in.
 */
int rte_pmd_efa_peer_list(uint16_t port_id, struct rte_pmd_efa_peer_info *peers, unsigned int size);

/**
 * Find the peer that has this name, and is up or stalled. Of several, it is the one that started
 * last. Its address names it in the calls that take a peer. Primary process only.
 *
 * @param port_id The port.
 * @param port_name The peer's name=.
 * @param[out] peer The peer.
 * @return 0, or -ENOENT.
 */
int rte_pmd_efa_peer_find(uint16_t port_id, const char *port_name,
			  struct rte_pmd_efa_peer_info *peer);

/**
 * Get a peer's statistics. Primary process only.
 *
 * @param port_id The port.
 * @param peer_id The peer's id.
 * @param[out] stats Its statistics.
 * @return 0, or -ENOENT if no listed peer has the id.
 */
int rte_pmd_efa_peer_stats_get(uint16_t port_id, uint16_t peer_id,
			       struct rte_pmd_efa_peer_stats *stats);

/** What to do when a peer does not read. */
enum rte_pmd_efa_peer_policy {
	RTE_PMD_EFA_POLICY_DEFAULT, /**< What the port's slow_peer= says. */
	RTE_PMD_EFA_POLICY_BLOCK,   /**< Wait for it, as slow_peer=block does. */
	RTE_PMD_EFA_POLICY_DROP,    /**< Drop its frames, as slow_peer=drop does. */
};

/**
 * Choose whether to wait for the peers of one name, or to drop frames for them. It holds from the
 * next burst on, for peers that have yet to join too, and across their restarts. A peer's queue
 * that has rx_drop_en is never waited for.
 *
 * @param port_id The port.
 * @param port_name The peer's name=.
 * @param policy What to do when those peers do not read.
 * @return 0, or -ENOMEM.
 */
int rte_pmd_efa_peer_policy_set(uint16_t port_id, const char *port_name,
				enum rte_pmd_efa_peer_policy policy);

/**
 * Called in EAL's interrupt thread when a peer has become up, stalled or down.
 *
 * @param port_id The port.
 * @param peer The peer, with its new state. It is valid only during the call.
 * @param arg As given to rte_pmd_efa_peer_callback_set().
 */
typedef void (*rte_pmd_efa_peer_cb_t)(uint16_t port_id, const struct rte_pmd_efa_peer_info *peer,
				      void *arg);

/**
 * Set the port's one peer callback; NULL removes it. One call of the old one may still be under
 * way, so keep its argument until the port has closed. The new one is first called for each peer
 * that is up or stalled already.
 *
 * @param port_id The port.
 * @param callback The function, or NULL.
 * @param arg Passed to each call of it.
 * @return 0.
 */
int rte_pmd_efa_peer_callback_set(uint16_t port_id, rte_pmd_efa_peer_cb_t callback, void *arg);

/**
 * Have each received mbuf carry its sender's peer id. Call it while the port is stopped.
 *
 * @param port_id The port.
 * @return The offset of a uint16_t for RTE_MBUF_DYNFIELD(), -EBUSY if the port is started, or the
 *   error of rte_mbuf_dynfield_register().
 */
int rte_pmd_efa_rx_peer_id_enable(uint16_t port_id);

/** @} */

/**
 * @defgroup efa_counters Completion counters
 * A counter says how many requests have finished, never which. A count of N proves that data has
 * landed only when N is all that was posted toward it. It may lead or lag the queue's completions.
 * Both counts have 64 bits: the device's own value wraps at about 2^31, and the port's thread
 * extends it every two seconds.
 * @{
 */

/** @cond INTERNAL */
/* One count of a counter. Only the inline functions below may use it. */
struct rte_pmd_efa_count {
	uint64_t device; /* written by the device, wraps */
	uint64_t base;	 /* a recent value of device, widened to 64 bits */
	uint64_t offset; /* what software has added */
};
/** @endcond */

/** A counter: one cache line of DPDK memory. The fields are private. */
struct rte_pmd_efa_counter {
	/** @cond INTERNAL */
	struct rte_pmd_efa_count successes;
	struct rte_pmd_efa_count errors;
	uint64_t device_max; /* 0 for a software counter */
	uint64_t reserved;
	/** @endcond */
};

/** Who writes a counter. */
enum rte_pmd_efa_counter_kind {
	RTE_PMD_EFA_COUNTER_ANY,      /**< Hardware if there is one left, else software. */
	RTE_PMD_EFA_COUNTER_HARDWARE, /**< Written by the device. */
	RTE_PMD_EFA_COUNTER_SOFTWARE, /**< Moves only while its queues are polled. */
};

/** The kinds of queue that a port has. Each kind has its own ids. */
enum rte_pmd_efa_queue_type {
	RTE_PMD_EFA_QUEUE_RX,	/**< An ethdev Rx queue. */
	RTE_PMD_EFA_QUEUE_TX,	/**< An ethdev Tx queue. */
	RTE_PMD_EFA_QUEUE_RDMA, /**< From rte_pmd_efa_rdma_queue_setup(), or a rail. */
};

/** Frames that a Tx queue has sent; each copy of a flooded frame is one. */
#define RTE_PMD_EFA_COUNT_SEND (1u << 0)
/** Frames that reach an Rx queue; or immediates, which count as their RDMA queue is polled. */
#define RTE_PMD_EFA_COUNT_RECV (1u << 1)
/** Reads that an RDMA queue has posted. */
#define RTE_PMD_EFA_COUNT_READ (1u << 2)
/** Peers' reads that name an RDMA queue as their target. Hardware only. */
#define RTE_PMD_EFA_COUNT_REMOTE_READ (1u << 3)
/** Writes that an RDMA queue has posted. */
#define RTE_PMD_EFA_COUNT_WRITE (1u << 4)
/** Peers' writes that name an RDMA queue as their target. Hardware only. */
#define RTE_PMD_EFA_COUNT_REMOTE_WRITE (1u << 5)

/** A timeout that never ends. */
#define RTE_PMD_EFA_WAIT_FOREVER UINT64_MAX

/**
 * Create a counter, with both counts zero. It stays readable after its port has closed, until it
 * is destroyed.
 *
 * @param port_id The port.
 * @param kind Who is to write it.
 * @param[out] counter The counter.
 * @return 0; for RTE_PMD_EFA_COUNTER_HARDWARE, -ENOTSUP if the device has none, or -ENOSPC if
 *   it has none left.
 */
int rte_pmd_efa_counter_create(uint16_t port_id, enum rte_pmd_efa_counter_kind kind,
			       struct rte_pmd_efa_counter **counter);

/**
 * Destroy a counter, detaching it from stopped queues.
 *
 * @param counter The counter.
 * @return 0, -EBUSY if it is attached to a started queue, or -EINVAL for a queue's own.
 */
int rte_pmd_efa_counter_destroy(struct rte_pmd_efa_counter *counter);

/**
 * Count some operations of a stopped queue here, in place of the queue's own counter. A counter
 * may serve many queues of its port. This lasts across restarts, until the queue is released,
 * as Rx and Tx queues are by rte_eth_dev_reset(). With pack=auto, an Rx or Tx queue does not
 * pack frames while a counter is attached to it.
 *
 * @param counter The counter.
 * @param type The kind of queue.
 * @param queue_id The queue, on the counter's port.
 * @param ops RTE_PMD_EFA_COUNT_*; those that a queue of this type does not have are ignored.
 * @return 0, -EBUSY if the queue is started, -EEXIST if another counter has one of @p ops, or
 *   -ENOTSUP if the device lacks one of them, or for a remote one with a software counter.
 */
int rte_pmd_efa_counter_attach(struct rte_pmd_efa_counter *counter,
			       enum rte_pmd_efa_queue_type type, uint16_t queue_id, uint32_t ops);

/**
 * Undo rte_pmd_efa_counter_attach() for one stopped queue.
 *
 * @param counter The counter.
 * @param type The kind of queue.
 * @param queue_id The queue, on the counter's port.
 * @return 0, -EBUSY if the queue is started, or -ENOENT if the counter is not attached to it.
 */
int rte_pmd_efa_counter_detach(struct rte_pmd_efa_counter *counter,
			       enum rte_pmd_efa_queue_type type, uint16_t queue_id);

/**
 * Get a queue's own counter. It counts the queue's sends, receives, or reads and writes, less those
 * that an attached counter has taken over, and goes when the queue is released or set up again.
 * rte_eth_dev_reset() releases Rx and Tx queues.
 *
 * If the device refuses the counter as the queue starts, it keeps its counts and becomes a software
 * counter. So ask for its kind once the queue has started.
 *
 * A device counts a pack of frames as one, and the driver adds the rest as the queue is polled.
 * So with pack=auto, this call stops an Rx or Tx queue from packing until it is set up again. For
 * a started Rx queue it waits up to 500 ms for the peers to hear. In a secondary process it
 * changes nothing.
 *
 * @param port_id The port.
 * @param type The kind of queue.
 * @param queue_id The queue.
 * @param[out] counter Its counter.
 * @return 0, or -EINVAL if the queue is not set up.
 */
int rte_pmd_efa_queue_counter(uint16_t port_id, enum rte_pmd_efa_queue_type type, uint16_t queue_id,
			      struct rte_pmd_efa_counter **counter);

/**
 * Whether a counter is kept by hardware or by software. Data path.
 *
 * @param counter The counter.
 * @return RTE_PMD_EFA_COUNTER_HARDWARE or RTE_PMD_EFA_COUNTER_SOFTWARE.
 */
static inline enum rte_pmd_efa_counter_kind
rte_pmd_efa_counter_kind_get(const struct rte_pmd_efa_counter *counter)
{
	return counter->device_max != 0 ? RTE_PMD_EFA_COUNTER_HARDWARE :
					  RTE_PMD_EFA_COUNTER_SOFTWARE;
}

/** @cond INTERNAL */
/* Widen the device's value by its distance from the base. */
static inline uint64_t
rte_pmd_efa_count_widen(const struct rte_pmd_efa_count *count, uint64_t device_max)
{
	uint64_t base, device;

	/* A reader that slept between the loads must not pair a new value with an old base. */
	do {
		base = __atomic_load_n(&count->base, __ATOMIC_ACQUIRE);
		device = __atomic_load_n(&count->device, __ATOMIC_ACQUIRE);
	} while (__builtin_expect(base != __atomic_load_n(&count->base, __ATOMIC_RELAXED), 0));
	/* What the device wrote before the count is read after it. */
	rte_io_rmb();
	return base + ((device - base) & device_max);
}
/** @endcond */

/**
 * Read the number of successes. Any thread may; it writes nothing. Data path.
 *
 * @param counter The counter.
 * @return The count.
 */
static inline uint64_t
rte_pmd_efa_counter_read(const struct rte_pmd_efa_counter *counter)
{
	return rte_pmd_efa_count_widen(&counter->successes, counter->device_max) +
	       __atomic_load_n(&counter->successes.offset, __ATOMIC_ACQUIRE);
}

/**
 * Read the number of errors. Remote operations never count as errors. Data path.
 *
 * @param counter The counter.
 * @return The count.
 */
static inline uint64_t
rte_pmd_efa_counter_read_errors(const struct rte_pmd_efa_counter *counter)
{
	return rte_pmd_efa_count_widen(&counter->errors, counter->device_max) +
	       __atomic_load_n(&counter->errors.offset, __ATOMIC_ACQUIRE);
}

/**
 * Set the number of successes. Completions that show later add to it. Data path.
 *
 * @param counter The counter.
 * @param value The new count.
 */
void rte_pmd_efa_counter_set(struct rte_pmd_efa_counter *counter, uint64_t value);

/**
 * Set the number of errors. Data path.
 *
 * @param counter The counter.
 * @param value The new count.
 */
void rte_pmd_efa_counter_set_errors(struct rte_pmd_efa_counter *counter, uint64_t value);

/**
 * Add to the number of successes. Data path.
 *
 * @param counter The counter.
 * @param amount What to add.
 */
void rte_pmd_efa_counter_add(struct rte_pmd_efa_counter *counter, uint64_t amount);

/**
 * Add to the number of errors. Data path.
 *
 * @param counter The counter.
 * @param amount What to add.
 */
void rte_pmd_efa_counter_add_errors(struct rte_pmd_efa_counter *counter, uint64_t amount);

/**
 * Spin until a hardware counter has at least @p threshold successes. Data path.
 * A secondary process must read the counter in a loop of its own.
 *
 * @param counter The counter.
 * @param threshold The count of successes to wait for.
 * @param errors The error count that the caller knows of, usually 0. Giving it, rather than reading
 *   it here, means that a request that failed before this call ends the wait too.
 * @param timeout_us How long to wait; 0 not to, or RTE_PMD_EFA_WAIT_FOREVER.
 * @return 0, -EIO if the error count is not @p errors, -ETIMEDOUT, -ENODEV if the port has closed,
 *   or -ENOTSUP for a software counter, which nothing would move: see rte_pmd_efa_rdma_wait().
 */
int rte_pmd_efa_counter_wait(struct rte_pmd_efa_counter *counter, uint64_t threshold,
			     uint64_t errors, uint64_t timeout_us);

/**
 * Prepare for rte_power_monitor() to sleep until a hardware counter moves. No sleep begins if
 * rte_pmd_efa_counter_wait() would return at once. Data path.
 *
 * @param counter The counter.
 * @param threshold The count of successes to wait for.
 * @param errors The error count that the caller knows of.
 * @param[out] cond The condition for rte_power_monitor().
 * @return 0, or -ENOTSUP for a software counter.
 */
int rte_pmd_efa_counter_monitor(struct rte_pmd_efa_counter *counter, uint64_t threshold,
				uint64_t errors, struct rte_power_monitor_cond *cond);

/** @} */

/**
 * @defgroup efa_regions Regions
 * Registering memory for RDMA, and finding the memory of peers.
 * @{
 */

/**
 * @struct rte_pmd_efa_region
 * Memory that RDMA may use.
 */
struct rte_pmd_efa_region;

/** This port's reads may land in the region. Any region can be the source of its writes. */
#define RTE_PMD_EFA_ACCESS_LOCAL_WRITE (1u << 0)
/** Peers may read the region. */
#define RTE_PMD_EFA_ACCESS_REMOTE_READ (1u << 1)
/** Peers may write the region. Implies local write. */
#define RTE_PMD_EFA_ACCESS_REMOTE_WRITE (1u << 2)

/** What kind of memory a region is. */
enum rte_pmd_efa_memory_type {
	RTE_PMD_EFA_MEMORY_VA,	   /**< Anything mapped: the heap, a memzone, external memory. */
	RTE_PMD_EFA_MEMORY_DMABUF, /**< A dma-buf, such as a GPU's memory. It need not be mapped. */
};

/** Where a region lies in a dma-buf. */
struct rte_pmd_efa_dmabuf {
	uint64_t offset;      /**< Of the first byte. */
	int32_t fd;	      /**< It may be closed once the region is registered. */
	uint32_t reserved[5]; /**< Must be zero. */
};

/** The memory that is to become a region. */
struct rte_pmd_efa_region_conf {
	void *addr;			   /**< NULL for a dma-buf. */
	size_t length;			   /**< In bytes; not 0. */
	uint32_t access;		   /**< RTE_PMD_EFA_ACCESS_* */
	enum rte_pmd_efa_memory_type type; /**< What kind of memory it is. */
	/** What the type needs besides. */
	union {
		uint64_t reserved[4]; /**< Must be zero, as far as the type does not use it. */
		struct rte_pmd_efa_dmabuf dmabuf; /**< For RTE_PMD_EFA_MEMORY_DMABUF. */
	};
};

/** Bytes in a region's descriptor. */
#define RTE_PMD_EFA_REGION_DESC_SIZE 64

/** What a peer needs to reach a region: plain bytes, the same on every architecture. */
struct rte_pmd_efa_region_desc {
	uint8_t bytes[RTE_PMD_EFA_REGION_DESC_SIZE]; /**< To be copied as they are. */
};

/** A peer's region, ready for use. It holds no resource and may be copied. */
struct rte_pmd_efa_remote {
	uint64_t length;    /**< In bytes. */
	uint32_t access;    /**< RTE_PMD_EFA_ACCESS_REMOTE_* */
	uint16_t peer_id;   /**< The owner. */
	uint16_t reserved;  /**< For later releases. */
	uint64_t opaque[3]; /**< Private to the driver. */
};

/**
 * Pin memory and give it access rights, which hold for all admitted peers alike. It counts against
 * the memlock limit, unless it is a dma-buf. A region that peers may write can have about a million
 * pages, so above 4 GiB it needs hugepages.
 *
 * @param port_id The port.
 * @param conf The memory and its rights.
 * @param[out] region The region.
 * @return 0, -ENOTSUP if the device lacks RDMA or one of the rights, -E2BIG above max_region_size,
 *   -EFAULT if the memory is not mapped, or -ENOMEM at the memlock limit. With too many pages, the
 *   device's error; the log then says to use hugepages. For a dma-buf: -EBADF, -EINVAL if the
 *   descriptor is no dma-buf or the range is beyond it, or -ENOTSUP.
 */
int rte_pmd_efa_region_register(uint16_t port_id, const struct rte_pmd_efa_region_conf *conf,
				struct rte_pmd_efa_region **region);

/**
 * Release a region; no peer reaches it afterwards. This port's own operations on it must have
 * completed. Closing the port shuts peers out as well, but only this call frees the handle.
 * The old descriptor opens no later region, even one that gets the same key from the device.
 *
 * @param region The region.
 * @return 0.
 */
int rte_pmd_efa_region_deregister(struct rte_pmd_efa_region *region);

/**
 * Get a region's descriptor.
 *
 * @param region The region.
 * @param[out] desc The descriptor.
 * @return 0, or -ENODEV if its port has closed.
 */
int rte_pmd_efa_region_export(const struct rte_pmd_efa_region *region,
			      struct rte_pmd_efa_region_desc *desc);

/**
 * Open a peer's descriptor.
 *
 * @param port_id The port.
 * @param desc The descriptor.
 * @param[out] remote The region, for operations and transfers.
 * @return 0, -EBADMSG if it is no descriptor, -EPROTONOSUPPORT if it is of another version,
 *   -EAGAIN if its owner is still joining, or -ESTALE if its owner is not a peer, as after
 *   the owner's restart.
 */
int rte_pmd_efa_region_import(uint16_t port_id, const struct rte_pmd_efa_region_desc *desc,
			      struct rte_pmd_efa_remote *remote);

/**
 * Say why rte_pmd_efa_region_import() gives -ESTALE, or whose a descriptor is.
 *
 * @param port_id The port.
 * @param desc The descriptor.
 * @return The owner's peer id; -ESTALE if it has left or restarted; -EHOSTUNREACH if it was never
 *   introduced, or left over five minutes ago; or another error of the import.
 */
int rte_pmd_efa_region_owner(uint16_t port_id, const struct rte_pmd_efa_region_desc *desc);

/** Size of a buffer for a region's name, with its terminator. */
#define RTE_PMD_EFA_REGION_NAME_SIZE 128
/** How many names a port may publish. */
#define RTE_PMD_EFA_MAX_REGION_NAMES 1024

/**
 * Let the peers, present and future, look a region up by name. It may have several. Deregistering
 * it withdraws them. It returns once the peers have heard, or after 500 ms for each port. A region
 * from rte_pmd_efa_rails_register() is published on all its ports, or on none.
 *
 * @param region The region.
 * @param name The region's name.
 * @return 0, -EEXIST if the port has published the name already, -ENAMETOOLONG, -ENOSPC if it has
 *   too many, or -EACCES if the region has no remote right.
 */
int rte_pmd_efa_region_publish(const struct rte_pmd_efa_region *region, const char *name);

/**
 * Take a name back, and wait as rte_pmd_efa_region_publish() does. Peers that have looked it up can
 * still use the region. A name of a region from rte_pmd_efa_rails_register() goes from all its
 * ports.
 *
 * @param port_id The port.
 * @param name The region's name.
 * @return 0, or -ENOENT.
 */
int rte_pmd_efa_region_withdraw(uint16_t port_id, const char *name);

/**
 * Find a region that a peer has published. The peers send their names ahead, so it asks nobody.
 * But once an operation for the owner has failed, it first has the owner show that it lives.
 *
 * @param port_id The port.
 * @param peer The owner's name=, or a "HOST:PORT" that this port dials, which both last across its
 *   restarts; or its address; or NULL for any peer. If several peers have published the name, the
 *   one whose process started last is taken.
 * @param name The region's name.
 * @param timeout_us How long to wait for the peer and the name; 0 not to, or
 *   RTE_PMD_EFA_WAIT_FOREVER.
 * @param[out] remote The region, for operations and transfers.
 * @return 0, or why not at the end of that time:
 *   - -EAGAIN: the peer has yet to join or to answer, or its names are on their way;
 *   - -ENOENT: it has not published the name;
 *   - -ESTALE: it has left, or is restarting;
 *   - -EHOSTUNREACH: it was never introduced;
 *   - -ENOTSUP: this device has no RDMA;
 *   - -ENODEV, at once: the port has closed.
 */
int rte_pmd_efa_region_lookup(uint16_t port_id, const char *peer, const char *name,
			      uint64_t timeout_us, struct rte_pmd_efa_remote *remote);

/** @} */

/**
 * @defgroup efa_rdma RDMA queues
 * Single reads and writes of a peer's region. They keep no order, among themselves or with frames.
 * @{
 */

/** One read or write. */
struct rte_pmd_efa_rdma_op {
	const struct rte_pmd_efa_region *local;	 /**< A region of this port. */
	uint64_t local_offset;			 /**< Where the bytes begin in it. */
	const struct rte_pmd_efa_remote *remote; /**< The peer's region. */
	uint64_t remote_offset;			 /**< Where the bytes begin in it. */
	uint64_t cookie;			 /**< Comes back in the completion. */
	uint32_t length;			 /**< In bytes, from 0 to max_rdma_size. */
	uint32_t imm;				 /**< For rte_pmd_efa_rdma_write_imm(). */
	uint16_t target_queue; /**< The peer's RDMA queue that serves and counts it. */
	uint16_t reserved[3];  /**< Must be zero. */
};

/** What a completion reports. */
enum rte_pmd_efa_rdma_kind {
	RTE_PMD_EFA_RDMA_READ,	/**< A read that this port posted. */
	RTE_PMD_EFA_RDMA_WRITE, /**< A write that it posted, with or without an immediate. */
	RTE_PMD_EFA_RDMA_IMM,	/**< A peer's write with an immediate has landed here. */
};

/** The end of one operation. */
struct rte_pmd_efa_rdma_completion {
	uint64_t cookie; /**< The operation's cookie; for RTE_PMD_EFA_RDMA_IMM, the immediate. */
	uint32_t length; /**< Of the operation, in bytes. */
	/**
	 * 0, or why it failed:
	 * - -EINVAL: a region is missing, or the local one is another port's;
	 * - -ERANGE: it does not lie within both regions;
	 * - -EMSGSIZE: it is longer than max_rdma_size;
	 * - -EACCES: a region lacks the right, or the owner refused the key or the range;
	 * - -ESTALE: the owner has left or restarted;
	 * - -ENOTCONN: the target queue is not started, or the owner does not know this port;
	 * - -ETIMEDOUT: the peer did not answer; a write may or may not have landed;
	 * - -ENOBUFS: the target had no room for an immediate, and rnr_retry ran out; or it has
	 *   taken none for stall_timeout_ms, so that this operation was not sent;
	 * - -ECANCELED: the queue was stopped, or has failed;
	 * - -EIO: any other device error.
	 */
	int16_t status;
	uint16_t kind; /**< enum rte_pmd_efa_rdma_kind */
};

/**
 * Set up an RDMA queue, or set a stopped one up anew. RDMA queues start and stop apart from the
 * Ethernet port, which need not even be configured. One thread at a time may use a queue, and none
 * during rte_eth_dev_reset(), which restarts the RDMA queues that have failed.
 *
 * @param port_id The port.
 * @param queue_id Its RDMA queue.
 * @param nb_desc How many operations may be outstanding for each peer, and how many immediates may
 *   wait. The queue has 4 times as many entries, up to max_rdma_desc, and a peer may hold half of
 *   those that the others have left; a sole peer, seven eighths.
 * @param socket_id The NUMA node for its memory, or SOCKET_ID_ANY.
 * @return 0, -ENOTSUP if the device has no RDMA, or -EBUSY if the queue is started.
 */
int rte_pmd_efa_rdma_queue_setup(uint16_t port_id, uint16_t queue_id, uint16_t nb_desc,
				 int socket_id);

/** A thread can sleep on the queue. It needs RTE_PMD_EFA_CAP_RX_INTR, and makes polls dearer. */
#define RTE_PMD_EFA_RDMA_QUEUE_F_SLEEP (1u << 0)
/**
 * Ask the device to favour the rate of writes of up to 8 KB. No capability says whether it does.
 * It needs the direct back end, or rdma-core 64.
 */
#define RTE_PMD_EFA_RDMA_QUEUE_F_RATE_HINT (1u << 1)
/**
 * Use the device's low-latency service level, which speeds up writes of up to 128 bytes. Not with
 * the rate hint. If the device refuses, the queue uses the port's level, and the log says so.
 */
#define RTE_PMD_EFA_RDMA_QUEUE_F_LOW_LATENCY (1u << 2)

/**
 * As rte_pmd_efa_rdma_queue_setup(), with RTE_PMD_EFA_RDMA_QUEUE_F_* flags.
 *
 * @param port_id The port.
 * @param queue_id Its RDMA queue.
 * @param nb_desc As for rte_pmd_efa_rdma_queue_setup().
 * @param socket_id The NUMA node for its memory, or SOCKET_ID_ANY.
 * @param flags RTE_PMD_EFA_RDMA_QUEUE_F_*
 * @return As rte_pmd_efa_rdma_queue_setup(), or -ENOTSUP for a flag that the device or rdma-core
 *   cannot honour.
 */
int rte_pmd_efa_rdma_queue_setup_flags(uint16_t port_id, uint16_t queue_id, uint16_t nb_desc,
				       int socket_id, uint32_t flags);

/**
 * Start an RDMA queue and tell the peers. Their operations need a started target queue.
 *
 * @param port_id The port.
 * @param queue_id Its RDMA queue.
 * @return 0, or the device's error.
 */
int rte_pmd_efa_rdma_queue_start(uint16_t port_id, uint16_t queue_id);

/**
 * Stop an RDMA queue. What does not finish within a bounded time ends as -ECANCELED, and the device
 * uses no local buffer afterwards. Completions can still be polled.
 *
 * With datapath=verbs and a hardware counter, let the queue's own operations end first. Otherwise
 * an immediate that lands during the stop may succeed at its sender, and yet not be polled.
 *
 * @param port_id The port.
 * @param queue_id Its RDMA queue.
 * @return 0.
 */
int rte_pmd_efa_rdma_queue_stop(uint16_t port_id, uint16_t queue_id);

/**
 * Stop and free an RDMA queue, as closing the port does.
 *
 * @param port_id The port.
 * @param queue_id Its RDMA queue.
 * @return 0, or -EBUSY for a rail.
 */
int rte_pmd_efa_rdma_queue_release(uint16_t port_id, uint16_t queue_id);

/**
 * Post reads. Each operation that is taken, even a faulty one, ends in exactly one completion and
 * one count, and they end in any order. Data path.
 *
 * @param port_id The port.
 * @param queue_id Its RDMA queue.
 * @param ops The operations, which are copied.
 * @param nb_ops How many there are.
 * @return How many of the first operations were taken: fewer than @p nb_ops when the next one's
 *   peer has its share of the queue, in operations that have not been polled. Or -ENOTSUP,
 *   -ENOTCONN for a stopped queue, or -EBUSY for a rail.
 */
int rte_pmd_efa_rdma_read(uint16_t port_id, uint16_t queue_id,
			  const struct rte_pmd_efa_rdma_op *ops, uint16_t nb_ops);

/**
 * Post writes, as rte_pmd_efa_rdma_read() posts reads. Data path.
 *
 * @param port_id The port.
 * @param queue_id Its RDMA queue.
 * @param ops The operations, which are copied.
 * @param nb_ops How many there are.
 * @return As rte_pmd_efa_rdma_read().
 */
int rte_pmd_efa_rdma_write(uint16_t port_id, uint16_t queue_id,
			   const struct rte_pmd_efa_rdma_op *ops, uint16_t nb_ops);

/**
 * Post writes that also give the target queue a completion with the immediate. Data path.
 *
 * @param port_id The port.
 * @param queue_id Its RDMA queue.
 * @param ops The operations, which are copied.
 * @param nb_ops How many there are.
 * @return As rte_pmd_efa_rdma_read().
 */
int rte_pmd_efa_rdma_write_imm(uint16_t port_id, uint16_t queue_id,
			       const struct rte_pmd_efa_rdma_op *ops, uint16_t nb_ops);

/**
 * Take up to @p size completions. Data path.
 *
 * @param port_id The port.
 * @param queue_id Its RDMA queue.
 * @param[out] completions The completions.
 * @param size The most to take.
 * @return How many were taken, or -EBUSY for a rail.
 */
int rte_pmd_efa_rdma_poll(uint16_t port_id, uint16_t queue_id,
			  struct rte_pmd_efa_rdma_completion *completions, uint16_t size);

/**
 * As rte_pmd_efa_rdma_poll(), and say who has sent each immediate. Data path.
 *
 * @param port_id The port.
 * @param queue_id Its RDMA queue.
 * @param[out] completions The completions.
 * @param[out] peer_ids Where a completion is of RTE_PMD_EFA_RDMA_IMM, the same index here gets its
 *   sender's peer id. The device names only the sender's queue pair. So if that has passed from
 *   one port to another since the last poll, the id may be RTE_PMD_EFA_NO_PEER.
 * @param size The most to take.
 * @return As rte_pmd_efa_rdma_poll().
 */
int rte_pmd_efa_rdma_poll_senders(uint16_t port_id, uint16_t queue_id,
				  struct rte_pmd_efa_rdma_completion *completions,
				  uint16_t *peer_ids, uint16_t size);

/**
 * As rte_pmd_efa_counter_wait(), but drain an RDMA queue meanwhile, so that it works with either
 * kind of counter. Successful reads and writes are consumed; failures and immediates stay for
 * rte_pmd_efa_rdma_poll(). An attached hardware counter may end the wait before the queue is
 * drained. Data path.
 *
 * @param port_id The port.
 * @param queue_id Its RDMA queue.
 * @param counter NULL for the queue's own.
 * @param threshold The count of successes to wait for.
 * @param errors The error count that the caller knows of.
 * @param timeout_us How long to wait; 0 not to, or RTE_PMD_EFA_WAIT_FOREVER.
 * @return As rte_pmd_efa_counter_wait(), or -EBUSY for a rail.
 */
int rte_pmd_efa_rdma_wait(uint16_t port_id, uint16_t queue_id, struct rte_pmd_efa_counter *counter,
			  uint64_t threshold, uint64_t errors, uint64_t timeout_us);

/**
 * Get the descriptor, for epoll or poll, of a queue that was set up to sleep. Do not read or close
 * it. It lasts until the queue is released or set up again.
 *
 * @param port_id The port.
 * @param queue_id Its RDMA queue.
 * @return The descriptor, or -ENOTSUP without RTE_PMD_EFA_RDMA_QUEUE_F_SLEEP.
 */
int rte_pmd_efa_rdma_queue_fd(uint16_t port_id, uint16_t queue_id);

/**
 * Have the queue's next completion make its descriptor readable. Call it before each sleep.
 * The descriptor may also become readable for nothing.
 *
 * @param port_id The port.
 * @param queue_id Its RDMA queue.
 * @return 0 if it is safe to sleep, 1 if a completion waits already, -ENOTCONN if the queue is
 *   stopped, or -ENOTSUP without RTE_PMD_EFA_RDMA_QUEUE_F_SLEEP.
 */
int rte_pmd_efa_rdma_arm(uint16_t port_id, uint16_t queue_id);

/**
 * Sleep until the queue has a completion to poll.
 *
 * @param port_id The port.
 * @param queue_id Its RDMA queue.
 * @param timeout_us How long to wait; 0 not to, or RTE_PMD_EFA_WAIT_FOREVER.
 * @return 0, -ETIMEDOUT, -EINTR after a signal, -ENODEV if the port closes, or an error of
 *   rte_pmd_efa_rdma_arm().
 */
int rte_pmd_efa_rdma_sleep(uint16_t port_id, uint16_t queue_id, uint64_t timeout_us);

/** @} */

/**
 * @defgroup efa_transfers Transfers
 * A transfer is a list of ranges of any length, which ends in one completion. The driver cuts it
 * into reads or writes, and spreads those over a set of rails. A rail is an RDMA queue on a port.
 * @{
 */

/**
 * @struct rte_pmd_efa_rails
 * A set of rails. One thread at a time may use it.
 */
struct rte_pmd_efa_rails;

/** How many rails a set may have. */
#define RTE_PMD_EFA_MAX_RAILS 64

/** The ports and size of a set of rails. A size that is zero has its default. */
struct rte_pmd_efa_rails_conf {
	const uint16_t *port_ids; /**< The ports, each once. */
	uint16_t nb_ports;	  /**< How many there are. */
	uint16_t first_queue;	  /**< The rails are RDMA queues with ids from this one on. */
	uint16_t nb_queues;	  /**< On each port; by default 4, which reads need. */
	uint16_t nb_desc;	  /**< Of each queue; by default 256. */
	uint32_t max_transfers;	  /**< That have been posted and not polled; by default 64. */
	uint32_t queue_flags;	  /**< RTE_PMD_EFA_RDMA_QUEUE_F_* */
	uint64_t reserved[3];	  /**< Must be zero. */
};

/**
 * Set up and start the queues of a set of rails. They also serve the peers' transfers, and receive
 * their notices. The calls of single operations refuse them. A notice goes to the peer's rail with
 * the same queue id, or else to another of its rails. The peers of each port learn the addresses of
 * the set's other ports.
 *
 * @param conf The ports, and the size of the set.
 * @param[out] rails The set.
 * @return 0, -ENOTSUP if a device has no RDMA, or -EBUSY if one of the queues is set up already.
 */
int rte_pmd_efa_rails_create(const struct rte_pmd_efa_rails_conf *conf,
			     struct rte_pmd_efa_rails **rails);

/**
 * Stop and release the queues. Transfers that have not ended get no completion, and the devices use
 * none of their buffers afterwards. Once a port has closed, this is all that the set allows.
 *
 * @param rails The set.
 * @return 0.
 */
int rte_pmd_efa_rails_destroy(struct rte_pmd_efa_rails *rails);

/**
 * Register memory with every port of a set, and publish it. The one handle stands for them all, in
 * a transfer and in rte_pmd_efa_region_publish() and rte_pmd_efa_region_deregister(). It also
 * serves other sets that have the same port_ids, and it outlives the set. Any thread may call this.
 *
 * @param rails The set.
 * @param conf The memory, which counts against the memlock limit once for each port.
 * @param name The name to publish it by, or NULL for none.
 * @param[out] region The handle. Where a call takes the region of one port, it is the first port's.
 * @return 0, or an error of rte_pmd_efa_region_register() or rte_pmd_efa_region_publish().
 *   Nothing is left behind then.
 */
int rte_pmd_efa_rails_register(struct rte_pmd_efa_rails *rails,
			       const struct rte_pmd_efa_region_conf *conf, const char *name,
			       struct rte_pmd_efa_region **region);

/**
 * Find a region on every port of a set, all from one process. It is enough that one of the ports
 * has one port of the owner's set as a peer: this call adds the nth port of that set as a peer of
 * the nth port here. It leaves out a port that has not joined within 2 seconds. Any thread may call
 * this.
 *
 * @param rails The set.
 * @param peer As for rte_pmd_efa_region_lookup(), on any of the ports.
 * @param name The region's name.
 * @param timeout_us How long to wait; 0 not to, or RTE_PMD_EFA_WAIT_FOREVER.
 * @param[out] remote An array with an element for each port, to give to a transfer.
 * @return How many ports reach the region, which is at least 1; or an error of
 *   rte_pmd_efa_region_lookup().
 */
int rte_pmd_efa_rails_lookup(struct rte_pmd_efa_rails *rails, const char *peer, const char *name,
			     uint64_t timeout_us, struct rte_pmd_efa_remote *remote);

/** Bytes to move. Ranges that follow each other in both regions go as one. */
struct rte_pmd_efa_range {
	uint64_t local_offset;	/**< Where they begin in the local region. */
	uint64_t remote_offset; /**< Where they begin in the peer's. */
	uint64_t length;	/**< How many there are. */
};

/**
 * Once all the data has moved, give the peer a completion with the notice. After a read, that tells
 * the owner that its memory is free. It needs RTE_PMD_EFA_CAP_RDMA_WRITE at both ends.
 */
#define RTE_PMD_EFA_TRANSFER_F_NOTICE (1u << 0)

/** A transfer. It is copied when posted, but its three arrays must stay until its completion. */
struct rte_pmd_efa_transfer {
	/**
	 * The address of a handle from rte_pmd_efa_rails_register(). Or an array of the same memory
	 * as a region of each of port_ids, where NULL leaves a port out.
	 */
	struct rte_pmd_efa_region *const *local;
	/** The peer's memory as each of those ports has looked it up. Zeros leave a port out. */
	const struct rte_pmd_efa_remote *remote;
	const struct rte_pmd_efa_range *ranges; /**< What to move. */
	uint64_t cookie;			/**< Comes back in the completion. */
	uint32_t nb_ranges;			/**< How many ranges there are. */
	uint32_t flags;				/**< RTE_PMD_EFA_TRANSFER_F_* */
	uint32_t notice;			/**< For RTE_PMD_EFA_TRANSFER_F_NOTICE. */
	uint32_t timeout_ms;  /**< It is cancelled so long after it was posted; 0 for never. */
	uint32_t reserved[2]; /**< Must be zero. */
};

/** The end of a transfer, or a peer's notice. */
struct rte_pmd_efa_transfer_completion {
	uint64_t cookie; /**< The transfer's cookie; for RTE_PMD_EFA_RDMA_IMM, the notice. */
	/**
	 * 0, or the first failure that no other rail could make good. It is as in
	 * struct rte_pmd_efa_rdma_completion, or:
	 * - -EXDEV: the remotes belong to different processes;
	 * - -ENOTSUP: it has a notice, and a device has no RDMA write;
	 * - -ECANCELED: it was cancelled, or its rail failed or was made anew under a write;
	 * - -ETIME: its timeout_ms has passed;
	 * - -ENODEV: its rail's device has been removed.
	 */
	int16_t status;
	uint8_t kind;	  /**< enum rte_pmd_efa_rdma_kind */
	uint8_t queue_id; /**< For a failure on a rail, the rail's queue. */
	/** That rail's port, or the port that a notice came to; or else RTE_MAX_ETHPORTS. */
	uint16_t port_id;
	/** The peer there; a notice's sender is as rte_pmd_efa_rdma_poll_senders() gives it. */
	uint16_t peer_id;
};

/**
 * Post transfers that read. Each that is taken, even a faulty one, ends in exactly one completion,
 * and they end in any order. Those for one peer start in the order posted, but one of up to
 * 8 ranges and 64 KiB passes the others. Data path.
 *
 * @param rails The set.
 * @param transfers The transfers.
 * @param nb_transfers How many there are.
 * @return How many of the first were taken: fewer than @p nb_transfers at max_transfers.
 *   Or -ENOTSUP if one of the devices lacks the operation.
 */
int rte_pmd_efa_transfer_read(struct rte_pmd_efa_rails *rails,
			      const struct rte_pmd_efa_transfer *transfers, uint16_t nb_transfers);

/**
 * Post transfers that write, as rte_pmd_efa_transfer_read() does. Data path.
 *
 * @param rails The set.
 * @param transfers The transfers.
 * @param nb_transfers How many there are.
 * @return As rte_pmd_efa_transfer_read().
 */
int rte_pmd_efa_transfer_write(struct rte_pmd_efa_rails *rails,
			       const struct rte_pmd_efa_transfer *transfers, uint16_t nb_transfers);

/**
 * Cancel transfers. Each still ends in one completion: -ECANCELED, or 0 if its notice got through.
 * While the set is polled, that comes within a second, plus the time that the device takes to make
 * queue pairs anew. Data path.
 *
 * @param rails The set.
 * @param cookie The cookie of the transfers to cancel.
 * @return How many were cancelled, or -ENOENT if all with this cookie have ended or failed.
 */
int rte_pmd_efa_transfer_cancel(struct rte_pmd_efa_rails *rails, uint64_t cookie);

/**
 * Move the transfers on, and take up to @p size completions. They move only in these calls.
 * Data path.
 *
 * @param rails The set.
 * @param[out] completions The completions.
 * @param size The most to take.
 * @return How many were taken.
 */
int rte_pmd_efa_transfer_poll(struct rte_pmd_efa_rails *rails,
			      struct rte_pmd_efa_transfer_completion *completions, uint16_t size);

/**
 * Poll until there is a completion. In between it sleeps if the queues have
 * RTE_PMD_EFA_RDMA_QUEUE_F_SLEEP, and otherwise spins.
 *
 * @param rails The set.
 * @param[out] completions The completions.
 * @param size The most to take.
 * @param timeout_us How long to wait; 0 not to, or RTE_PMD_EFA_WAIT_FOREVER.
 * @return How many were taken, which is 0 after the timeout; -EINTR after a signal; or -ENODEV if
 *   one of the ports closes.
 */
int rte_pmd_efa_transfer_wait(struct rte_pmd_efa_rails *rails,
			      struct rte_pmd_efa_transfer_completion *completions, uint16_t size,
			      uint64_t timeout_us);

/** @} */

#ifdef __cplusplus
}
#endif

#endif /* RTE_PMD_EFA_H */
