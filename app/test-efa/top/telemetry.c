/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "telemetry.h"

#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Four times what DPDK sends at most. */
#define ANSWER_SIZE 65536

/* As EAL chooses it. */
static const char *
runtime_folder(void)
{
	const char *folder = getenv("RUNTIME_DIRECTORY");

	if (folder == NULL)
		folder = getuid() == 0 ? "/var/run" : getenv("XDG_RUNTIME_DIR");
	return folder != NULL ? folder : "/tmp";
}

static json_t *
receive(const struct telemetry *telemetry)
{
	static char text[ANSWER_SIZE];
	ssize_t length = TEMP_FAILURE_RETRY(recv(telemetry->fd, text, sizeof(text), 0));
	json_t *json = length > 0 ? json_loadb(text, length, 0, NULL) : NULL;

	if (length < 0 && errno == EAGAIN)
		failure_set("the program '%s' does not answer: it may be stopped (see --timeout)",
			    telemetry->prefix);
	else if (length <= 0)
		failure_set("the program '%s' has ended", telemetry->prefix);
	else if (json == NULL)
		failure_set("the program '%s' does not answer in JSON", telemetry->prefix);
	return json;
}

/* -1 for a socket that its program has left behind. */
static int
dial(const char *path, uint64_t timeout_ms)
{
	struct timeval timeout = {timeout_ms / MS_PER_S, timeout_ms % MS_PER_S * 1000};
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -1;
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
		return fd;
	close(fd);
	return -1;
}

/* Await the greeting: writing it to a closed socket would raise SIGPIPE in the program. */
static void
hang_up(struct telemetry *telemetry)
{
	json_decref(receive(telemetry));
	telemetry_close(telemetry);
}

static int
find_program(struct telemetry *telemetry, const char *prefix, uint64_t timeout_ms)
{
	char pattern[PATH_MAX], others[LINE_MAX] = "";
	glob_t sockets = {0};

	snprintf(pattern, sizeof(pattern), "%s/dpdk/%s/dpdk_telemetry.v2", runtime_folder(),
		 prefix != NULL ? prefix : "*");
	glob(pattern, 0, NULL, &sockets);
	for (size_t i = 0; i < sockets.gl_pathc; i++) {
		char *path = sockets.gl_pathv[i];
		struct telemetry found = {.fd = dial(path, timeout_ms)};

		if (found.fd < 0)
			continue;
		*strrchr(path, '/') = '\0';
		snprintf(found.prefix, sizeof(found.prefix), "%s", basename(path));
		if (telemetry->fd < 0) {
			*telemetry = found;
			continue;
		}
		snprintf(others + strlen(others), sizeof(others) - strlen(others), ", %s",
			 found.prefix);
		hang_up(&found);
	}
	globfree(&sockets);
	if (telemetry->fd < 0)
		return fail("no program listens at %s: run this as the program's user and with its "
			    "--file-prefix, and start the program without --no-telemetry",
			    pattern);
	if (others[0] == '\0')
		return 0;
	hang_up(telemetry);
	return fail("several programs are running: put --file-prefix before --, with one of %s%s",
		    telemetry->prefix, others);
}

int
telemetry_open(struct telemetry *telemetry, const char *prefix, uint64_t timeout_ms)
{
	json_t *greeting;

	telemetry->fd = -1;
	if (find_program(telemetry, prefix, timeout_ms) < 0)
		return -1;
	greeting = receive(telemetry);
	if (greeting == NULL) {
		telemetry_close(telemetry);
		return -1;
	}
	telemetry->pid = object_integer(greeting, "pid");
	json_decref(greeting);
	return 0;
}

void
telemetry_close(struct telemetry *telemetry)
{
	close(telemetry->fd);
	telemetry->fd = -1;
}

json_t *
telemetry_ask(const struct telemetry *telemetry, const char *format, ...)
{
	json_t *envelope, *answer;
	char command[128];
	va_list args;

	va_start(args, format);
	vsnprintf(command, sizeof(command), format, args);
	va_end(args);
	/* A failure shows in the receive. */
	send(telemetry->fd, command, strlen(command), MSG_NOSIGNAL);
	envelope = receive(telemetry);
	if (envelope == NULL)
		return NULL;
	answer = json_incref(json_object_iter_value(json_object_iter(envelope)));
	json_decref(envelope);
	return answer != NULL ? answer : json_null();
}

json_t *
telemetry_items(const struct telemetry *telemetry, const char *command, unsigned int port_id)
{
	json_t *items = json_object();
	uint64_t start, next = 0;

	do {
		json_t *page = telemetry_ask(telemetry, "%s,%u,%" PRIu64, command, port_id, next);

		if (page == NULL) {
			json_decref(items);
			return NULL;
		}
		json_object_update(items, json_object_get(page, "items"));
		start = next;
		next = object_integer(page, "next");
		json_decref(page);
	} while (next > start);
	return items;
}
