/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_OPTIONS_H
#define TEST_EFA_OPTIONS_H

/* The command line after EAL's part. */

#include "frame.h"
#include "require.h"

#define SWEEP_MAX 64
#define MAX_REQUIREMENTS 32
#define MAX_PEER_OPTIONS 256

/* Stands for the port's largest unsplit frame among the sizes. */
#define SIZE_OF_LARGEST_FRAME 0
#define NOT_GIVEN UINT64_MAX

enum command {
	COMMAND_LAT,
	COMMAND_BW,
	COMMAND_SERVER,
	COMMAND_INFO,
	COMMAND_SELFTEST,
	COMMAND_MESH,
	COMMAND_TOP,
	COMMAND_HELP,
	COMMAND_VERSION,
};

/* The values that one parameter takes in turn. */
struct sweep {
	uint32_t values[SWEEP_MAX];
	unsigned int count;
};

struct options {
	enum command command;
	const char *peers[MAX_PEER_OPTIONS];
	unsigned int nb_peers;
	const char *target; /* of a mesh's all-to-one; NULL for the first server */
	const char *listen;
	struct route route; /* without the port's own MAC */
	bool peer_mac_given;

	struct sweep ops;
	struct sweep completions;
	struct sweep sizes;
	struct sweep depths; /* 0 stands for the default at a fixed rate */
	struct sweep queues;
	struct sweep rates; /* 0 for none */
	uint64_t rails;	    /* 0 if not given */
	int small_writes;   /* enum small_writes */
	bool echo;
	bool both_ways;
	bool verify;

	uint64_t iters;	      /* or NOT_GIVEN */
	uint64_t duration_ms; /* or NOT_GIVEN */
	uint64_t warmup;      /* or NOT_GIVEN */
	uint64_t interval_ms;
	uint64_t timeout_ms;
	uint64_t loss_timeout_ms;
	uint64_t progress_ms; /* 0 for none */
	uint64_t threads;     /* 0 until chosen */
	int idle;	      /* enum idle; -1 until chosen */

	bool json;
	bool histogram;
	bool stats;
	bool once;
	struct requirement requirements[MAX_REQUIREMENTS];
	unsigned int nb_requirements;
};

/* argv[0] is the command. */
int options_parse(struct options *options, int argc, char **argv);
bool options_is_command(const char *word);
void options_usage(void);

/* The tests are all combinations of the sweeps, possible or not; the size changes fastest. */
unsigned int options_nb_tests(const struct options *options);
struct test options_test(const struct options *options, unsigned int index, uint32_t largest_frame);

#endif /* TEST_EFA_OPTIONS_H */
