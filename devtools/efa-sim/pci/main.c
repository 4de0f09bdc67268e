/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* efa-sim-pci: serves simulated adapters on one fabric to QEMU, one vfio-user socket each. */

#include <errno.h>
#include <getopt.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "function.h"
#include "vfio_user.h"

#define MAX_ADAPTERS 16
#define MAX_FAULTS 32
#define BUSY_WAIT_NS 200000
#define EXIT_USAGE 2

static const char usage[] =
	"usage: efa-sim-pci [--profile NAME] [--fault NAME[=VALUE]]... [--seed N] [--lenient]\n"
	"                   SOCKET...\n"
	"Serves one adapter on each SOCKET (at most 16) until QEMU leaves.\n"
	"Fails if an adapter saw a violation.\n";

struct options {
	struct sim_fabric_config fabric;
	const char *faults[MAX_FAULTS];
	unsigned int fault_count;
	char **sockets;
};

struct adapter {
	struct function fn;
	const char *path;
	int fd; /* listens at first, and then is the connection */
	bool connected;
};

static bool
parse_options(int argc, char **argv, struct options *options)
{
	static const struct option names[] = {
		{"profile", required_argument, NULL, 'p'},
		{"fault", required_argument, NULL, 'f'},
		{"seed", required_argument, NULL, 's'},
		{"lenient", no_argument, NULL, 'l'},
		{0},
	};
	char *end;
	int name;

	while ((name = getopt_long(argc, argv, "", names, NULL)) != -1) {
		if (name == 'p') {
			options->fabric.profile = optarg;
		} else if (name == 'f' && options->fault_count < MAX_FAULTS) {
			options->faults[options->fault_count++] = optarg;
		} else if (name == 's') {
			options->fabric.seed = strtoull(optarg, &end, 0);
			if (end == optarg || *end != '\0')
				return false;
		} else if (name == 'l') {
			options->fabric.lenient = true;
		} else {
			return false;
		}
	}
	options->sockets = &argv[optind];
	options->fabric.devices = argc - optind;
	return options->fabric.devices >= 1 && options->fabric.devices <= MAX_ADAPTERS;
}

static struct sim_fabric *
create_fabric(const struct options *options)
{
	struct sim_fabric *fabric = sim_fabric_create(&options->fabric);

	if (fabric == NULL) {
		fprintf(stderr, "efa-sim-pci: no profile \"%s\"; it is " SIM_PROFILES "\n",
			options->fabric.profile);
		return NULL;
	}
	for (unsigned int i = 0; i < options->fault_count; i++) {
		int ret = sim_fabric_fault(fabric, options->faults[i], stderr);

		if (ret == -ENOENT)
			fprintf(stderr, "efa-sim-pci: the adapter has no fault \"%s\"\n",
				options->faults[i]);
		if (ret != 0) {
			sim_fabric_destroy(fabric);
			return NULL;
		}
	}
	return fabric;
}

static int
adapter_open(struct adapter *adapter, struct sim_fabric *fabric, unsigned int index)
{
	int ret = function_init(&adapter->fn, fabric, index);

	if (ret != 0)
		return ret;
	adapter->fd = vfio_user_listen(adapter->path);
	if (adapter->fd < 0) {
		function_fini(&adapter->fn);
		return adapter->fd;
	}
	return 0;
}

static void
adapter_close(struct adapter *adapter)
{
	close(adapter->fd);
	unlink(adapter->path);
	function_fini(&adapter->fn);
}

static int
adapter_serve(struct adapter *adapter)
{
	int connection;

	if (adapter->connected)
		return vfio_user_serve(adapter->fd, &adapter->fn);
	connection = accept4(adapter->fd, NULL, NULL, SOCK_CLOEXEC);
	if (connection < 0)
		return -errno;
	close(adapter->fd);
	adapter->fd = connection;
	adapter->connected = true;
	return 0;
}

static void
keep_alive_each_second(struct adapter *adapters, unsigned int count, time_t *last)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	if (now.tv_sec == *last)
		return;
	*last = now.tv_sec;
	for (unsigned int i = 0; i < count; i++)
		registers_keep_alive(&adapters[i].fn);
}

/* Every doorbell is a message, so an idle fabric sleeps. Returns why the service ended. */
static int
serve(struct sim_fabric *fabric, struct adapter *adapters, unsigned int count)
{
	time_t last_keep_alive = 0;

	for (;;) {
		struct pollfd fds[MAX_ADAPTERS];
		struct timespec wait = {0};

		if (!sim_fabric_poll(fabric))
			wait.tv_nsec = (long)sim_fabric_nap(
				fabric, sim_fabric_busy(fabric) ? BUSY_WAIT_NS : 500000000);
		for (unsigned int i = 0; i < count; i++)
			fds[i] = (struct pollfd){.fd = adapters[i].fd, .events = POLLIN};
		if (ppoll(fds, count, &wait, NULL) < 0 && errno != EINTR)
			return -errno;
		for (unsigned int i = 0; i < count; i++) {
			int ret = fds[i].revents != 0 ? adapter_serve(&adapters[i]) : 0;

			if (ret != 0)
				return ret;
		}
		keep_alive_each_second(adapters, count, &last_keep_alive);
	}
}

int
main(int argc, char **argv)
{
	static struct adapter adapters[MAX_ADAPTERS];
	struct options options = {.fabric = {.profile = "efa3", .seed = 1}};
	struct sim_fabric *fabric;
	unsigned int violations;
	unsigned int count;
	int ret = 0;

	if (!parse_options(argc, argv, &options)) {
		fputs(usage, stderr);
		return EXIT_USAGE;
	}
	fabric = create_fabric(&options);
	if (fabric == NULL)
		return EXIT_USAGE;

	for (count = 0; count < options.fabric.devices; count++) {
		adapters[count].path = options.sockets[count];
		ret = adapter_open(&adapters[count], fabric, count);
		if (ret != 0) {
			fprintf(stderr, "efa-sim-pci: cannot serve %s: %s\n", adapters[count].path,
				strerror(-ret));
			break;
		}
	}
	if (ret == 0) {
		ret = serve(fabric, adapters, count);
		if (ret == -EPIPE)
			ret = 0;
		else
			fprintf(stderr, "efa-sim-pci: lost QEMU: %s\n", strerror(-ret));
	}

	violations = sim_fabric_violations(fabric);
	while (count != 0)
		adapter_close(&adapters[--count]);
	sim_fabric_destroy(fabric);
	return ret == 0 && violations == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
