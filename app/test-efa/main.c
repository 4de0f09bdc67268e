/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* dpdk-test-efa measures latency and bandwidth through ethdev and rte_pmd_efa.h. */

#include <getopt.h>

#include "commands.h"
#include "common/eal.h"

/* One for each end, and one for everything else. */
#define AMPLE_CPUS 3

/* Returns the number of EAL's arguments, and in *command the index of the command. */
static int
split_arguments(int argc, char **argv, int *command)
{
	for (int i = 1; i < argc; i++)
		if (strcmp(argv[i], "--") == 0) {
			*command = i + 1;
			return i;
		}
	*command = argc > 1 && options_is_command(argv[1]) ? 1 : argc;
	return 1;
}

/* With few CPUs, a thread that spins would hold up the very work that it waits for. */
static void
choose_cpu_use(struct options *options)
{
	bool ample = CPU_COUNT(eal_cpus()) >= AMPLE_CPUS;

	if (options->threads == 0)
		options->threads = ample && rte_lcore_count() > 1 ? 2 : 1;
	if (options->idle < 0)
		options->idle = ample ? IDLE_SPIN : IDLE_YIELD;
}

/* Returns how many of the wanted ports there are, or -1. */
static int
find_ports(struct port *ports, unsigned int wanted, bool plug)
{
	unsigned int count = 0;
	uint16_t id;

	if (plug && eal_plug_ports(wanted) < 0)
		return -1;
	RTE_ETH_FOREACH_DEV(id)
		if (count < wanted && port_init(&ports[count++], id) < 0)
			return -1;
	if (count == 0)
		return fail("the EAL options gave no port: see the messages above, or run '" PROGRAM
			    " -- info'");
	return count;
}

static enum status
use_ports(struct options *options, bool plug)
{
	bool is_server = options->command == COMMAND_SERVER;
	struct port ports[2];
	enum status status;
	int count;

	count = find_ports(ports, is_server || options->nb_peers > 0 ? 1 : 2, plug);
	/* selftest on one named device has no way to find a server, so it makes its own. */
	if (options->command == COMMAND_SELFTEST && options->nb_peers == 0 && count == 1 &&
	    ports[0].is_efa)
		count = eal_add_port(ports[0].efa.ibdev) < 0 ? -1 : find_ports(ports, 2, false);
	if (count < 0) {
		say("%s", failure());
		return STATUS_FAILED;
	}
	choose_cpu_use(options);
	if (is_server)
		status = command_server(options, &ports[0]);
	else if (options->command == COMMAND_MESH)
		status = command_mesh(options, &ports[0]);
	else if (options->command == COMMAND_SELFTEST)
		status = command_selftest(options, ports, count);
	else
		status = command_client(options, ports, count);
	for (int i = 0; i < count; i++)
		port_close(&ports[i]);
	return status;
}

static enum status
run_command(struct options *options, int argc, char **argv)
{
	bool plug = !eal_names_devices(argc, argv);
	enum status status;
	bool has_memif = false;
	struct port port;
	uint16_t id;

	optind = 0; /* EAL uses getopt too */
	if (eal_start(argc, argv) < 0) {
		if (options->command == COMMAND_INFO)
			return command_info(options, failure(), plug);
		say("%s", failure());
		return STATUS_FAILED;
	}
	stop_on_signals();
	RTE_ETH_FOREACH_DEV(id)
		has_memif |= port_init(&port, id) == 0 && port_is_memif(&port);
	status = options->command == COMMAND_INFO ? command_info(options, NULL, plug) :
						    use_ports(options, plug);
	RTE_ETH_FOREACH_DEV(id)
		if (port_init(&port, id) == 0)
			port_close(&port);
	/*
	 * A closed memif server leaves its listener registered, in memory that the clean-up would
	 * unmap under EAL's interrupt thread.
	 */
	if (!has_memif)
		rte_eal_cleanup();
	return status;
}

int
main(int argc, char **argv)
{
	enum status status = STATUS_OK;
	struct options options;
	int command, nb_eal = split_arguments(argc, argv, &command);

	if (options_parse(&options, argc - command, argv + command) < 0) {
		say("%s (see --help)", failure());
		return STATUS_USAGE;
	}
	if (options.command == COMMAND_HELP)
		options_usage();
	else if (options.command == COMMAND_VERSION)
		puts(PROGRAM " " PROJECT_VERSION);
	else if (options.command == COMMAND_TOP)
		status = command_top(&options, nb_eal, argv);
	else
		status = run_command(&options, nb_eal, argv);
	if (fflush(stdout) != 0 || ferror(stdout)) {
		say("cannot write the results");
		return STATUS_FAILED;
	}
	return status;
}
