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
#include <rte_pci.h>
#include <rte_pmd_efa.h>

#include "tap.h"

#define EXIT_USAGE 2
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

static const char usage[] =
	"Usage: " PROGRAM " [OPTION...] [PCI-ADDRESS,]KEY=VALUE,...\n"
	"\n"
	"Give Linux an Ethernet interface on an EFA segment. The keys are the driver's device\n"
	"arguments, such as listen=0.0.0.0:7600,peer=@/etc/efa-peers; see dpdk-efa(7).\n"
	"\n"
	"  -i, --interface NAME  the name of the new interface (default: efa0)\n"
	"  -v, --verbose         show the peers, and DPDK's messages\n"
	"      --version         print the version\n"
	"  -h, --help            print this text\n";

struct options {
	const char *interface;
	const char *device;
	bool is_verbose;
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

static int
parse_options(int argc, char **argv, struct options *options)
{
	static const struct option names[] = {
		{"interface", required_argument, NULL, 'i'},
		{"verbose", no_argument, NULL, 'v'},
		{"version", no_argument, NULL, 'V'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	size_t length;
	int option;

	while ((option = getopt_long(argc, argv, "i:vh", names, NULL)) != -1) {
		switch (option) {
		case 'i':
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
	if (optind != argc - 1 || argv[optind][0] == '\0')
		return say("give the device and its peers as one word, such as "
			   "0000:00:06.0,listen=0.0.0.0:7600,peer=@/etc/efa-peers");
	options->device = argv[optind];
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

static bool
names_pci_device(const char *device)
{
	char first[sizeof("ffffffff:ff:ff.f")];
	struct rte_pci_addr address;

	snprintf(first, sizeof(first), "%.*s", (int)strcspn(device, ","), device);
	return rte_pci_addr_parse(first, &address) == 0;
}

static int
start_eal(const struct options *options)
{
	const bool is_pci = names_pci_device(options->device);
	/* EAL may keep pointers into these. */
	static char lcores[32], prefix[64], device[4096];
	static const char *args[16] = {
		PROGRAM, "--no-huge", "-m", "96", "--no-shconf", lcores, prefix, device,
	};
	int count = 0;
	cpu_set_t cpus;

	snprintf(lcores, sizeof(lcores), "--lcores=0@%d", sched_getcpu());
	snprintf(prefix, sizeof(prefix), "--file-prefix=tap-%s", options->interface);
	if (snprintf(device, sizeof(device), "%s%s", is_pci ? "--allow=" : "--vdev=net_efa0,",
		     options->device) >= (int)sizeof(device))
		return say("the device's arguments are too long: use peer=@FILE");
	while (args[count] != NULL)
		count++;
	if (!is_pci)
		args[count++] = "--no-pci";
	if (options->is_verbose) {
		args[count++] = "--log-level=pmd.net.efa:info";
	} else {
		args[count++] = "--log-level=lib.eal:warning";
		args[count++] = "--log-level=lib.ethdev:warning";
		args[count++] = "--log-level=lib.telemetry:error";
		/* It reports as errors the lack of rte_flow and of secondary processes. */
		args[count++] = "--log-level=pmd.net.tap:critical";
	}
	if (sched_getaffinity(0, sizeof(cpus), &cpus) != 0)
		return say("cannot get the CPU affinity: %s", strerror(errno));
	if (rte_eal_init(count, (char **)(uintptr_t)args) < 0)
		return say("DPDK did not start: see the messages above");
	/* EAL has pinned this thread, which sleeps and so is better left to the scheduler. */
	sched_setaffinity(0, sizeof(cpus), &cpus);
	return 0;
}

static bool
names_mac(const char *devargs)
{
	return devargs != NULL && strstr(devargs, "mac=") != NULL;
}

int
main(int argc, char **argv)
{
	struct options options = {.interface = "efa0", .device = ""};
	static struct tap tap;
	int ret;

	if (parse_options(argc, argv, &options) != 0)
		return EXIT_USAGE;
	tap.name = options.interface;
	/* net_tap would attach to another program's interface, and take part of its frames. */
	if (if_nametoindex(tap.name) != 0) {
		say("%s exists already: choose another name with --interface", tap.name);
		return EXIT_FAILURE;
	}
	if (take_signals(&tap) != 0 || start_eal(&options) != 0)
		return EXIT_FAILURE;
	ret = ports_open(&tap, names_mac(options.device) || names_mac(getenv("DPDK_EFA_ARGS")));
	if (ret == 0)
		ret = forward(&tap);
	ports_close(&tap);
	rte_eal_cleanup();
	return ret == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
