/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* efa-sim: runs a command on simulated EFA devices. */

#include <fcntl.h>
#include <getopt.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sysexits.h>

#include "../efa_sim_ctl.h"
#include "kernel.h"
#include "launch.h"

#define EXIT_USAGE 2
#define EXIT_VIOLATION EX_SOFTWARE
#define MAX_FAULTS 64
#define FIRST_PCI_SLOT 6
#define PCI_SLOTS 32

struct uv_kernel kernel = {.faults = {.memlock = UINT64_MAX, .lifespan_ms = 12}};

struct options {
	struct sim_fabric_config config;
	const char *faults[MAX_FAULTS];
	unsigned int fault_count;
};

static const char usage[] =
	"Usage: efa-sim [OPTIONS] -- COMMAND...\n"
	"       efa-sim ctl FAULT|QUERY...      (from inside COMMAND)\n"
	"Runs COMMAND on simulated EFA devices.\n"
	"\n"
	"  --devices N           how many: efa_0 at 0000:00:06.0, and so on (2)\n"
	"  --profile NAME        " SIM_PROFILES " (efa3)\n"
	"  --fault NAME[=VALUE]  repeatable; such as reorder or memlock=BYTES\n"
	"  --seed N              for the random choices of faults (1)\n"
	"  --lenient             report broken rules, but do not fail the run\n"
	"\n"
	"Queries: objects, list, activity, stats=DEVICE, status, lend=PID\n";

static int
control(char **commands)
{
	static char reply[16 << 20];

	for (; *commands != NULL; commands++) {
		int ret = efa_sim_exchange(getenv("EFA_SIM"), *commands, reply, sizeof(reply));

		if (ret == -EINVAL)
			fprintf(stderr, "efa-sim: %s", reply);
		else if (ret != 0)
			fprintf(stderr,
				"efa-sim: no simulator answers at $EFA_SIM (%s); ctl works "
				"inside efa-sim -- COMMAND\n",
				strerror(-ret));
		if (ret != 0)
			return EXIT_FAILURE;
		fputs(reply, stdout);
	}
	return EXIT_SUCCESS;
}

static bool
parse_number(const char *option, const char *value, uint64_t max, uint64_t *number)
{
	struct sim_spec spec;
	char text[64];

	snprintf(text, sizeof(text), "efa-sim: --%s=%s", option, value);
	if (sim_spec_parse(&spec, text, stderr))
		*number = sim_spec_required(&spec, 0, max);
	return sim_spec_done(&spec);
}

static bool
take_option(struct options *options, int option)
{
	uint64_t devices = 0;

	switch (option) {
	case 'd':
		if (!parse_number("devices", optarg, SIM_MAX_DEVICES, &devices))
			return false;
		options->config.devices = devices;
		return true;
	case 'p':
		options->config.profile = optarg;
		return true;
	case 's':
		return parse_number("seed", optarg, UINT64_MAX, &options->config.seed);
	case 'l':
		options->config.lenient = true;
		return true;
	case 'f':
		if (options->fault_count == MAX_FAULTS) {
			fprintf(stderr, "efa-sim: more than %d faults\n", MAX_FAULTS);
			return false;
		}
		options->faults[options->fault_count++] = optarg;
		return true;
	default:
		return false;
	}
}

/* The path of a socket is short, and a folder in memory is quick. */
static bool
create_folder(void)
{
	const char *places[] = {getenv("TMPDIR"), "/dev/shm", "/tmp"};

	for (size_t i = 0; i < COUNT(places); i++) {
		if (places[i] != NULL && places[i][0] == '/' &&
		    (size_t)snprintf(kernel.path, sizeof(kernel.path), "%s/efa-sim.XXXXXX",
				     places[i]) < sizeof(kernel.path) &&
		    mkdtemp(kernel.path) != NULL)
			return true;
	}
	return false;
}

static bool
boot(void)
{
	struct sim_device *sim;

	kernel.started = sim_clock();
	kernel.page_size = sysconf(_SC_PAGESIZE);
	kernel.epoll = epoll_create1(EPOLL_CLOEXEC);
	kernel.folder = open(kernel.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	while ((sim = sim_fabric_device(kernel.fabric, kernel.device_count)) != NULL) {
		struct uv_device *dev = &kernel.devices[kernel.device_count];
		unsigned int slot = FIRST_PCI_SLOT + kernel.device_count;

		dev->sim = sim;
		dev->attr = sim_device_attr(sim);
		dev->index = kernel.device_count++;
		dev->node.fd = -1;
		snprintf(dev->pci, sizeof(dev->pci), "0000:%02x:%02x.0", slot / PCI_SLOTS,
			 slot % PCI_SLOTS);
	}
	return uv_sysfs_create() && uv_netlink_listen() && uv_control_listen();
}

static int
simulate(const struct options *options, char **command)
{
	unsigned int violations;
	int status;

	if (!boot()) {
		fprintf(stderr, "efa-sim: cannot set up %s: %s\n", kernel.path, strerror(errno));
		return EXIT_FAILURE;
	}
	for (unsigned int i = 0; i < options->fault_count; i++) {
		if (!uv_fault(options->faults[i], stderr)) {
			fprintf(stderr, "efa-sim: bad --fault %s\n", options->faults[i]);
			return EXIT_USAGE;
		}
	}
	status = uv_launch(command);
	while (!LIST_EMPTY(&kernel.contexts))
		uv_context_destroy(LIST_FIRST(&kernel.contexts), false);
	violations = sim_fabric_violations(kernel.fabric);
	if (violations > 0)
		fprintf(stderr, "efa-sim: %u violation(s); the run fails\n", violations);
	if (status == 0 && violations > 0)
		return EXIT_VIOLATION;
	return status < 0 ? EXIT_FAILURE : status;
}

int
main(int argc, char **argv)
{
	static const struct option known[] = {
		{"devices", required_argument, NULL, 'd'},
		{"profile", required_argument, NULL, 'p'},
		{"fault", required_argument, NULL, 'f'},
		{"seed", required_argument, NULL, 's'},
		{"lenient", no_argument, NULL, 'l'},
		{"help", no_argument, NULL, 'h'},
		{NULL, 0, NULL, 0},
	};
	struct options options = {.config = {.profile = "efa3", .devices = 2, .seed = 1}};
	int option, status;

	if (argc > 2 && strcmp(argv[1], "ctl") == 0)
		return control(argv + 2);
	while ((option = getopt_long(argc, argv, "+h", known, NULL)) != -1) {
		if (option == 'h')
			return fputs(usage, stdout) < 0;
		if (!take_option(&options, option))
			return EXIT_USAGE;
	}
	if (optind == argc || strcmp(argv[1], "ctl") == 0) {
		fputs(usage, stderr);
		return EXIT_USAGE;
	}
	kernel.fabric = sim_fabric_create(&options.config);
	if (kernel.fabric == NULL) {
		fprintf(stderr, "efa-sim: --profile %s: it is " SIM_PROFILES "\n",
			options.config.profile);
		return EXIT_USAGE;
	}
	if (create_folder()) {
		status = simulate(&options, argv + optind);
		uv_sysfs_remove("%s", "");
	} else {
		perror("efa-sim: cannot make a temporary folder; set TMPDIR");
		status = EXIT_FAILURE;
	}
	sim_fabric_destroy(kernel.fabric);
	return status;
}
