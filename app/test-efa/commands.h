/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_COMMANDS_H
#define TEST_EFA_COMMANDS_H

/* The program's commands. */

#include "common/options.h"
#include "common/port.h"

/* lat and bw. With two ports, the second is the server. */
enum status command_client(const struct options *options, struct port *ports,
			   unsigned int nb_ports);

enum status command_selftest(const struct options *options, struct port *ports,
			     unsigned int nb_ports);

enum status command_mesh(const struct options *options, struct port *port);

/* It starts no EAL, and looks only for --file-prefix among EAL's arguments. */
enum status command_top(const struct options *options, int eal_argc, char **eal_argv);

enum status command_server(const struct options *options, struct port *port);

/* eal_error is NULL if EAL has started. With plug, every EFA device is probed. */
enum status command_info(const struct options *options, const char *eal_error, bool plug);

#endif /* TEST_EFA_COMMANDS_H */
