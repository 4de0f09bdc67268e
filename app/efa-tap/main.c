/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The command line, and the start of EAL. */

#include <getopt.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_pmd_efa.h>

#include "eal_defaults.h"
#include "tap.h"

#define EXIT_USAGE 2
#define EXAMPLE "-a 0000:00:06.0,listen=0.0.0.0:7600,peer=@/etc/efa-peers"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

static const char usage[] =
	"Usage: " PROGRAM " [EAL OPTIONS] [-- OPTIONS]\n"
	"\n"
	"Give Linux an Ethernet interface on an EFA segment. EAL needs only the device and its peers,\n"
	"such as " EXAMPLE "; see dpdk-efa(7).\n"
	"\n"
	"      --name IFACE      the name of the new interface (default: efa0)\n"
	"  -v, --verbose         show the peers, and DPDK's messages\n"
	"      --version         print the version\n"
	"  -h, --help            print this text\n";

struct options {
	const char *interface;
	bool is_verbose;
	int nb_eal; /* EAL's words come first on the command line, after the program's name */
};

int
say(const char *format, ...)
{
	char line[512];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	fprintf(stderr, PROGRAM ": %s\n", line);
	return -1;
}

/* Returns the index of the word after which our own options start. */
static int
split_arguments(int argc, char **argv, struct options *options)
{
	for (options->nb_eal = 1; options->nb_eal < argc; options->nb_eal++)
		if (strcmp(argv[options->nb_eal], "--") == 0)
			return options->nb_eal;
	if (!HAS_OPTION(RTE_MIN(argc, 2), argv, "-h", "--help", "--version"))
		return argc - 1;
	options->nb_eal = 1;
	return 0;
}

static int
parse_options(int argc, char **argv, struct options *options)
{
	static const struct option names[] = {
		{"name", required_argument, NULL, 'n'},
		{"verbose", no_argument, NULL, 'v'},
		{"version", no_argument, NULL, 'V'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	size_t length;
	int option;

	optind = split_arguments(argc, argv, options) + 1;
	while ((option = getopt_long(argc, argv, "+vh", names, NULL)) != -1) {
		switch (option) {
		case 'n':
			options->interface = optarg;
			break;
		case 'v':
			options->is_verbose = true;
			break;
		case 'V':
			puts(PROGRAM " " RTE_PMD_EFA_VERSION_STRING);
			exit(EXIT_SUCCESS);
		case 'h':
			fputs(usage, stdout);
			exit(EXIT_SUCCESS);
		default:
			return say("see '" PROGRAM " --help'");
		}
	}
	if (optind != argc)
		return say("'%s' is no option; the device goes before --", argv[optind]);
	if (HAS_OPTION(options->nb_eal, argv, "--name", "--verbose", "-v"))
		return say("put -- before --name and --verbose");
	if (!HAS_OPTION(options->nb_eal, argv, PCI_OPTIONS, "--vdev") &&
	    getenv("DPDK_EFA_ARGS") == NULL)
		return say("give the device and its peers, such as " EXAMPLE);
	length = strlen(options->interface);
	if (length == 0 || length >= IFNAMSIZ ||
	    strspn(options->interface, NAME_CHARACTERS) != length)
		return say("bad interface name '%s': use 1 to %d letters, digits, '-', '_' or '.'",
			   options->interface, IFNAMSIZ - 1);
	return 0;
}

/* Before any thread starts, so that all inherit the mask. */
static int
take_signals(struct tap *tap)
{
	sigset_t signals;

	/* net_tap raises a signal for each frame, unless it finds them all in use. */
	for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
		signal(number, SIG_IGN);
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	tap->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
	return tap->signal_fd >= 0 ? 0 : say("cannot wait for signals: %s", strerror(errno));
}

/* With no device named, the port is on the first that it may open. */
static unsigned int
choose_defaults(const struct options *options, char **argv, const cpu_set_t *cpus,
		const char *defaults[MAX_EAL_DEFAULTS])
{
	const int argc = options->nb_eal;
	const bool wants_huge = HAS_OPTION(argc, argv, HUGEPAGE_OPTIONS);
	const bool names_pci = names_pci_devices(argc, argv);
	static char prefix[sizeof("--file-prefix=tap-") + IFNAMSIZ];
	unsigned int count = 0;

	if (!HAS_OPTION(argc, argv, LCORE_OPTIONS))
		defaults[count++] = floating_lcores(1, cpus);
	if (!wants_huge && !HAS_OPTION(argc, argv, "--no-huge"))
		defaults[count++] = "--no-huge";
	if (!wants_huge && !HAS_OPTION(argc, argv, "-m", "--memory-size")) {
		defaults[count++] = "-m";
		defaults[count++] = "96";
	}
	if (!HAS_OPTION(argc, argv, "--no-shconf", "--in-memory", "--proc-type"))
		defaults[count++] = "--no-shconf";
	snprintf(prefix, sizeof(prefix), "--file-prefix=tap-%s", options->interface);
	if (!HAS_OPTION(argc, argv, "--file-prefix"))
		defaults[count++] = prefix;
	if (!names_pci && !HAS_OPTION(argc, argv, "--no-pci"))
		defaults[count++] = "--no-pci";
	if (!names_pci && !HAS_OPTION(argc, argv, "--vdev"))
		defaults[count++] = "--vdev=net_efa0";
	if (options->is_verbose) {
		defaults[count++] = "--log-level=pmd.net.efa:info";
	} else {
		defaults[count++] = "--log-level=lib.eal:warning";
		defaults[count++] = "--log-level=lib.ethdev:warning";
		defaults[count++] = "--log-level=lib.telemetry:error";
		/* It reports as errors the lack of rte_flow and of secondary processes. */
		defaults[count++] = "--log-level=pmd.net.tap:critical";
	}
	return count;
}

static int
start_eal(const struct options *options, char **argv)
{
	const char *defaults[MAX_EAL_DEFAULTS];
	cpu_set_t cpus;
	int nb_unread;

	if (sched_getaffinity(0, sizeof(cpus), &cpus) != 0)
		return say("cannot get the CPU affinity: %s", strerror(errno));
	optind = 0; /* EAL uses getopt too */
	nb_unread = eal_init_with_defaults(options->nb_eal, argv, defaults,
					   choose_defaults(options, argv, &cpus, defaults));
	if (nb_unread < 0)
		return say("DPDK did not start (%s): %s", rte_strerror(rte_errno),
			   eal_failure_advice(options->nb_eal, argv));
	if (nb_unread > 0)
		return say(STRAY_WORD);
	if (rte_eal_process_type() != RTE_PROC_PRIMARY)
		return say("it needs a port of its own: leave out --proc-type");
	if (rte_eth_dev_count_avail() > 1)
		return say("the EAL options give %u ports: name one device",
			   rte_eth_dev_count_avail());
	return 0;
}

static bool
names_mac(int argc, char **argv)
{
	const char *shared = getenv("DPDK_EFA_ARGS");

	for (int i = 1; i < argc; i++)
		if (strstr(argv[i], ",mac=") != NULL)
			return true;
	return shared != NULL && strstr(shared, "mac=") != NULL;
}

int
main(int argc, char **argv)
{
	struct options options = {.interface = "efa0"};
	static struct tap tap;
	int ret;

	if (parse_options(argc, argv, &options) != 0)
		return EXIT_USAGE;
	tap.name = options.interface;
	/* net_tap would attach to another program's interface, and take part of its frames. */
	if (if_nametoindex(tap.name) != 0) {
		say("%s exists already: choose another name with --name", tap.name);
		return EXIT_FAILURE;
	}
	if (take_signals(&tap) != 0 || start_eal(&options, argv) != 0)
		return EXIT_FAILURE;
	ret = ports_open(&tap, names_mac(options.nb_eal, argv));
	if (ret == 0)
		ret = forward(&tap);
	ports_close(&tap);
	rte_eal_cleanup();
	return ret == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
