/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Many peers for one port. A process has few ports, so each group of BENCH_BATCH peers is a process
 * of its own, on a device of its own. A peer sends back what it receives.
 */

#ifndef BENCH_ECHO_H
#define BENCH_ECHO_H

#include <rte_ether.h>

#define ECHO_MAX_GROUPS 8
/* As the first argument, it makes the program a group. */
#define ECHO_OPTION "--echo"

struct rte_ether_addr echo_mac(unsigned int group, unsigned int member);
/* Returns once every peer has a link to the port at this address. */
void echo_start(unsigned int nb_groups, const char *address);
/* Returns once a group has sent BENCH_BATCH frames back. */
void echo_burst(unsigned int group);
void echo_stop(void);

int echo_main(const char *group, const char *address);

#endif /* BENCH_ECHO_H */
