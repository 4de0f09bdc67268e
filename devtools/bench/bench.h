/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* What the measuring loop asks of a path, and the work that every path does on a message. */

#ifndef BENCH_H
#define BENCH_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define BENCH_DEVICE "efa_0"
#define BENCH_RING 1024
#define BENCH_MAX_SIZE 16384
/* The largest burst. Also how many send completions or receive buffers a path handles together. */
#define BENCH_BATCH 32
/* Calls in one measured section of an idle case. */
#define BENCH_IDLE_CALLS 256
/* Keeps the loop around a call of a few instructions out of its figure. */
#define BENCH_UNROLL _Pragma("GCC unroll 16")

enum bench_op {
	BENCH_SEND,
	BENCH_WRITE,
	BENCH_TRANSFER,	    /* a burst is one transfer, and its messages are the ranges */
	BENCH_POLL,	    /* empty receive queues, one by one */
	BENCH_POLL_COUNTER, /* the same through one counter */
	BENCH_READ_COUNTER,
};

struct bench_case {
	enum bench_op op;
	unsigned int burst;
	unsigned int size; /* 0 asks the path to put the device's largest here */
	unsigned int rounds;
	/* For shapes. */
	bool behind;   /* a round is a microsecond, for a device that keeps virtual time */
	bool imix;     /* size is the largest */
	bool chain;    /* a header and a payload, in two mbufs */
	bool forward;  /* what arrives is sent on, with Rx checksums and RSS hashes */
	bool one_busy; /* the other peers are idle */
	bool spoil;    /* the device changes a byte, which must be noticed */
	/* For shapes and the driver. */
	unsigned int peers;
	unsigned int queues; /* receive queues; with BENCH_SEND, several mean RSS */
	/* For the driver alone. */
	bool fast_free;
	bool pktmbuf_calls; /* not the mempool's own, which do for plain mbufs */
	bool two_pools;
	bool symmetric_key;
	bool direct;	     /* the path is missing without the direct rings */
	const char *offload; /* its name in offloads.c, or NULL */
	char devargs[64];
};

/* What has arrived. Sums, so that order does not matter. */
struct bench_tally {
	uint64_t messages;
	uint64_t bytes;
	uint64_t stamps;
};

struct bench_path {
	/* Measured. Sends one burst, stamped from this number on, and reaps earlier ones. */
	void (*send)(uint64_t stamp);
	/* Not measured, and optional: lets other processes answer the burst. */
	void (*relay)(void);
	/* Measured. Polls once for a burst, and gives the buffers back. */
	struct bench_tally (*receive)(void);
	/* Measured. Makes BENCH_IDLE_CALLS calls, and returns whether all found nothing new. */
	bool (*idle)(void);
	void (*close)(void);

	/* A shape's frames arrive in any later round, so its path stamps and checks them itself. */

	/* Offers again what has been refused, and nothing new. */
	void (*flush)(void);
	/* Whether so many frames are all that were made. Fails if they are, but are wrong. */
	bool (*has_arrived)(struct bench_tally got);
	void (*set_thorough)(bool is_thorough);
};

typedef struct bench_path (*bench_open_t)(struct bench_case *test);

int bench_main(int argc, char **argv, bench_open_t open_path);

_Noreturn void bench_fail(const char *format, ...) __attribute__((format(printf, 1, 2), cold));
/* Ends the program because this machine cannot run the path. */
_Noreturn void bench_missing(const char *reason);

#define BENCH_REQUIRE(condition)                                                                   \
	do {                                                                                       \
		if (__builtin_expect(!(condition), 0))                                             \
			bench_fail("%s:%d: failed: %s", __FILE__, __LINE__, #condition);           \
	} while (0)

bool bench_has_hugepages(void);
/* Zeroed, and on hugepages if there are any. It lasts as long as the program. */
void *bench_alloc(size_t size);
/* One step of a wait that began with *steps at zero. Fails once that has lasted too long. */
void bench_pause(unsigned int *steps, const char *what);

/* A message starts with an Ethernet header, and has a serial number within its first 64 bytes. */

#define BENCH_STAMP_OFFSET 56

struct bench_header {
	uint8_t bytes[16];
};

extern struct bench_header bench_header;

static inline void
bench_stamp(void *message, uint64_t stamp)
{
	memcpy((char *)message + BENCH_STAMP_OFFSET, &stamp, sizeof(stamp));
}

static inline void
bench_fill(void *message, struct bench_header header, uint64_t stamp)
{
	memcpy(message, &header, sizeof(header));
	bench_stamp(message, stamp);
}

static inline void
bench_check(struct bench_tally *tally, const void *message, uint32_t length)
{
	uint64_t stamp;

	memcpy(&stamp, (const char *)message + BENCH_STAMP_OFFSET, sizeof(stamp));
	tally->stamps += stamp;
	tally->bytes += length;
}

/* The distance between buffers that are packed on cache lines. */
static inline size_t
bench_stride(unsigned int size)
{
	return ((size_t)size + 63) & ~(size_t)63;
}

#endif /* BENCH_H */
