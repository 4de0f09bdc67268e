/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernel.h"
#include "launch.h"

#define PRELOAD "libefa-sim-preload.so"

static struct {
	struct uv_watch signals;
	pid_t pid;
	int status;
	bool ended;
} child;

/* It lies beside the program in the build tree, and under libdir once installed. */
static bool
find_preload(char path[PATH_MAX])
{
	static const char *const places[] = {".", EFA_SIM_PRELOAD_DIR};
	char program[PATH_MAX], guess[2 * PATH_MAX];
	const char *folder;

	if (realpath("/proc/self/exe", program) == NULL)
		return false;
	folder = dirname(program);
	for (size_t i = 0; i < COUNT(places); i++) {
		snprintf(guess, sizeof(guess), "%s/%s/" PRELOAD, folder, places[i]);
		if (realpath(guess, path) != NULL)
			return true;
	}
	return false;
}

static void
set_path(const char *variable, const char *below)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s%s", kernel.path, below);
	setenv(variable, path, true);
}

/* Adds to a list, after what the caller has put there. */
static void
append(const char *variable, const char *value)
{
	const char *old = getenv(variable);
	char *both;

	if (old == NULL || old[0] == '\0') {
		setenv(variable, value, true);
	} else if (asprintf(&both, "%s:%s", old, value) >= 0) {
		setenv(variable, both, true);
		free(both);
	}
}

static _Noreturn void
become(char **command, const char *preload, const sigset_t *mask)
{
	struct rlimit memlock = {kernel.faults.memlock, kernel.faults.memlock};
	int error;

	/* With no simulator it would poll for ever. */
	prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
	sigprocmask(SIG_SETMASK, mask, NULL);
	/* The simulator enforces the limit; this only lets a program read it. */
	if (kernel.faults.memlock != UINT64_MAX) {
		setrlimit(RLIMIT_MEMLOCK, &memlock);
		/* It holds for root too, so root must not seem to be exempt. */
		prctl(PR_CAPBSET_DROP, CAP_IPC_LOCK, 0, 0, 0);
	}
	set_path("EFA_SIM", UV_CONTROL_PATH);
	set_path("SYSFS_PATH", "/sys");
	set_path("SYSFS_PCI_DEVICES", "/sys/bus/pci/devices");
	if (access(EFA_SIM_INSTALLED_PMD, F_OK) == 0)
		setenv("EFA_PMD", EFA_SIM_INSTALLED_PMD, false);
	append("LD_PRELOAD", preload);
	append("ASAN_OPTIONS", "verify_asan_link_order=0");
	execvp(command[0], command);
	error = errno;
	fprintf(stderr, "efa-sim: %s: %s\n", command[0], strerror(error));
	_exit(error == ENOENT ? 127 : 126);
}

static void
take_signal(struct uv_watch *watch)
{
	struct signalfd_siginfo info;

	if (read(watch->fd, &info, sizeof(info)) != sizeof(info))
		return;
	if (info.ssi_signo == SIGCHLD)
		child.ended |= waitpid(child.pid, &child.status, WNOHANG) == child.pid;
	else if (info.ssi_code != SI_KERNEL) /* a terminal's signal has reached the command too */
		kill(child.pid, (int)info.ssi_signo);
}

static void
allow_many_files(void)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

int
uv_launch(char **command)
{
	static const int signals[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
	char preload[PATH_MAX];
	sigset_t taken, before;

	if (!find_preload(preload)) {
		fputs("efa-sim: cannot find " PRELOAD "; build or install again\n", stderr);
		return -1;
	}
	sigemptyset(&taken);
	for (size_t i = 0; i < COUNT(signals); i++)
		sigaddset(&taken, signals[i]);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &taken, &before);
	child.pid = -1;
	if (uv_watch_start(&child.signals, signalfd(-1, &taken, SFD_CLOEXEC), take_signal))
		child.pid = fork();
	if (child.pid < 0) {
		perror("efa-sim: cannot start the command");
		return -1;
	}
	if (child.pid == 0)
		become(command, preload, &before);
	signal(SIGPIPE, SIG_IGN);
	allow_many_files();
	uv_run(&child.ended);
	return WIFSIGNALED(child.status) ? 128 + WTERMSIG(child.status) : WEXITSTATUS(child.status);
}
