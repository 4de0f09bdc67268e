/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* What stands in for the kernel: its state, shared by the files of this folder. */

#ifndef EFA_SIM_KERNEL_H
#define EFA_SIM_KERNEL_H

#include <sys/queue.h>
#include <sys/types.h>

#include "../device/adapter.h"
#include "../device/common.h"
#include "../device/spec.h"
#include "../device/table.h"
#include "abi.h"
#include "protocol.h"

#define CONTAINER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* A descriptor in the event loop. */
struct uv_watch {
	int fd; /* -1 when not in use */
	void (*ready)(struct uv_watch *watch);
};

/* A connection to the control socket or to netlink. */
struct uv_client {
	struct uv_watch watch;
	LIST_ENTRY(uv_client) link;
};

struct uv_process {
	struct sim_host host;
	struct uv_watch exit;
	LIST_ENTRY(uv_process) link;
	uint64_t pinned_pages;
	unsigned int references;
	pid_t pid;
	bool dead;
};

/* The driver's own statistics. */
struct uv_driver_stats {
	uint64_t submitted_cmds, completed_cmds, cmds_err, no_completion_cmds, keep_alive_rcvd;
	uint64_t alloc_pd_err, create_qp_err, create_cq_err, reg_mr_err, alloc_ucontext_err;
	uint64_t create_ah_err, mmap_err;
};

struct uv_counters {
	struct uv_driver_stats driver;
	struct sim_stats port;
};

struct uv_device {
	struct sim_device *sim;
	const struct sim_attr *attr;
	struct uv_watch node; /* listens while the driver is bound */
	struct uv_driver_stats stats;
	struct uv_counters cached[2]; /* by folder: the device's, the port's */
	uint64_t cached_at[2];
	unsigned int index;
	char pci[16];
	bool gone;
};

/* The rings and doorbells of one object: parts of its context's memory file. */
#define UV_AREA_PARTS 4
struct uv_area {
	uint8_t *base;
	uint64_t key;
	size_t size;
	bool trapped;
	size_t part_sizes[UV_AREA_PARTS];
};

enum uv_part {
	UV_PART_DOORBELL, /* of a CQ, or of a send queue */
	UV_PART_RING,
	UV_PART_RQ_DOORBELL,
	UV_PART_RQ_RING,
};

/* Not at the start of their page, as on the device. */
#define UV_DOORBELL_OFFSET 0x240
#define UV_SQ_RING_OFFSET 0x400

/* A process's shared memory, mapped in the simulator too. */
struct uv_window {
	void *base;
	size_t size;
};

struct uv_channel {
	struct uv_watch events; /* the end that the simulator writes */
	LIST_ENTRY(uv_channel) link;
	ino_t inode;
};

#define UV_OBJECT_USES 9 /* a PD, two CQs and six counters */

struct uv_object {
	enum sim_object kind;
	uint32_t handle;
	uint32_t id; /* the adapter's */
	uint32_t users;
	struct uv_object *uses[UV_OBJECT_USES];
	struct uv_process *owner;
	uint64_t pinned_pages;
	struct uv_area area;
	struct uv_window windows[2];
	union {
		struct {
			uint64_t addr, iova, length, registered_at;
			uint32_t rkey;
		} mr;
		struct {
			struct uv_channel *channel;
			uint64_t user_handle;
			uint32_t events;
			uint32_t depth;
			int reader;
		} cq;
		struct {
			struct ib_uverbs_qp_cap cap;
			uint32_t counted_ops;
			uint32_t qpn;
			uint8_t state;
			uint8_t sl;
			bool srd;
		} qp;
		struct {
			uint32_t ids[2];
		} counter;
	};
};

/* An open device. */
struct uv_context {
	struct uv_watch requests;
	struct uv_watch closer;
	LIST_ENTRY(uv_context) link;
	struct uv_device *dev;
	struct sim_table objects;
	uint64_t memory_size;
	int memory;
	pid_t opener;
	uint16_t uar;
	bool has_uar;
};

enum uv_counter_layout {
	UV_COUNTERS_CURRENT,
	UV_COUNTERS_HIDDEN,
	UV_COUNTERS_OLD,
	UV_COUNTERS_DOUBLED,
	UV_COUNTERS_EXTRA,
};

#define UV_NAME_SIZE 48

struct uv_faults {
	uint64_t memlock;
	uint64_t lifespan_ms;
	enum uv_counter_layout layout;
	char missing[UV_NAME_SIZE], unreadable[UV_NAME_SIZE], garbage[UV_NAME_SIZE];
	bool trap;
	struct {
		char name[UV_NAME_SIZE];
		uint64_t first, count, seen, failed;
		int error;
	} command;
	struct {
		char name[UV_NAME_SIZE];
		const struct uv_device *dev;
		uint64_t ns;
	} delay;
};

struct uv_kernel {
	struct sim_fabric *fabric;
	struct uv_faults faults;
	/* The one that is being served. */
	struct {
		const char *name; /* of its verbs command, or NULL */
		uint64_t delay_ns;
	} request;
	struct uv_watch control, netlink;
	LIST_HEAD(, uv_client) clients;
	LIST_HEAD(, uv_context) contexts;
	LIST_HEAD(, uv_process) processes;
	LIST_HEAD(, uv_channel) channels;
	uint64_t started;
	size_t page_size;
	int epoll;
	int folder;
	char path[80];
	unsigned int device_count;
	struct uv_device devices[SIM_MAX_DEVICES];
};

extern struct uv_kernel kernel;

static inline size_t
uv_page_align(size_t size)
{
	return (size + kernel.page_size - 1) & ~(kernel.page_size - 1);
}

/* loop.c */
/* Takes the descriptor, which may be the -1 of a failed call. */
bool uv_watch_start(struct uv_watch *watch, int fd, void (*ready)(struct uv_watch *watch));
void uv_watch_stop(struct uv_watch *watch);
bool uv_listen(struct uv_watch *watch, const char *name, int type,
	       void (*ready)(struct uv_watch *watch));
void uv_unlisten(struct uv_watch *watch, const char *name);
/* Accepts a client, and gives it a watch that its handler ends with uv_hang_up(). */
void uv_accept(const struct uv_watch *listener, void (*ready)(struct uv_watch *watch));
void uv_hang_up(struct uv_watch *watch);
void uv_run(const bool *stop);

/* process.c */
struct uv_process *uv_process_get(pid_t pid);
void uv_process_put(struct uv_process *process);
/* Checks and charges a range as pinning would, and finds the size of its pages. */
int uv_pin(struct uv_object *object, uint64_t addr, uint64_t length, bool write, uint8_t *shift);
/* Returns NULL unless the range lies in one shared mapping of a file that can be opened. */
void *uv_map_range(const struct uv_process *process, uint64_t addr, uint64_t length,
		   struct uv_window *window);

/* context.c */
extern const char *const uv_kind_names[SIM_OBJ_KINDS];
void uv_context_accept(struct uv_watch *node);
void uv_context_destroy(struct uv_context *context, bool deliberate);
/* Counts an admin command, and passes its result on. */
int uv_admin(struct uv_device *dev, int ret);

/* delay.c */
/* Adds one admin command's time to the request that is being served. */
void uv_delay_charge(const struct uv_device *dev);
/* Keeps the answer and its socket until that time is up. False if the caller must send it now. */
bool uv_delay_answer(int socket, const void *data, size_t size, int passed);
void uv_delay_release(uint64_t until);
unsigned int uv_delay_count(void);

/* object.c */
struct uv_object *uv_object_create(struct uv_context *context, enum sim_object kind,
				   struct uv_process *owner);
void uv_object_use(struct uv_object *object, struct uv_object *used);
/* Undoes the creation of an object that the adapter does not have. */
void uv_object_free(struct uv_context *context, struct uv_object *object);
int uv_object_destroy(struct uv_context *context, struct uv_object *object);
int uv_area_create(struct uv_context *context, struct uv_area *area);
uint64_t uv_area_key(const struct uv_area *area, enum uv_part part);
void *uv_area_memory(const struct uv_area *area, enum uv_part part, size_t offset);
/* The doorbell for the adapter to poll, or NULL if it is trapped. */
uint32_t *uv_area_doorbell(const struct uv_area *area, enum uv_part part);

/* command_device.c: the kernel tells a link's speed as an InfiniBand width and lane speed. */
struct uv_link {
	uint16_t gbps;
	char name[10];
	uint8_t width;
	uint16_t speed;
};

const struct uv_link *uv_link_of(const struct uv_device *dev);

/* sysfs.c */
#define UV_PCI_FOLDER "sys/devices/pci0000:00/%s"
#define UV_IB_FOLDER UV_PCI_FOLDER "/infiniband/efa_%u"
bool uv_sysfs_create(void);
void uv_sysfs_remove(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Returns a descriptor of the folder, which is made if need be. */
int uv_sysfs_folder(int parent, const char *format, ...) __attribute__((format(printf, 2, 3)));
bool uv_sysfs_file(int folder, const char *name, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
bool uv_bind(struct uv_device *dev);
/* Leaves the device to another driver, or to none. */
void uv_unbind(struct uv_device *dev, const char *driver);
void uv_deny_node(const struct uv_device *dev, bool deny);

/* hw_counters.c */
bool uv_counters_create(const struct uv_device *dev);
bool uv_counter_exists(const char *name);
/* Prints what the counter file with that number holds. */
bool uv_counter_read(uint64_t number, FILE *out);
/* Reads the port's counters past the cache, as netlink does. */
bool uv_counters_walk(struct uv_device *dev,
		      void (*visit)(void *arg, const char *name, uint64_t value), void *arg);
/* Reads all of them, whatever the faults, and at no cost in commands. */
void uv_counters_peek(const struct uv_device *dev,
		      void (*visit)(void *arg, const char *name, uint64_t value), void *arg);

/* netlink.c */
bool uv_netlink_listen(void);

/* control.c */
bool uv_control_listen(void);

/* faults.c: applies a fault of the kernel's or of the adapter's. */
bool uv_fault(const char *text, FILE *why);
/* NULL if the key has no value, or a bad one. */
struct uv_device *uv_named_device(struct sim_spec *spec, const char *key);
/* The device that follows NAME, if that and every other key is in order. */
struct uv_device *uv_required_device(struct sim_spec *spec);

#endif /* EFA_SIM_KERNEL_H */
