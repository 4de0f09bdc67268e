/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Slow firmware. A command takes effect at once and only its answer waits, so all else goes on. */

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "kernel.h"
#include "message.h"

struct late_answer {
	struct uv_watch timer;
	TAILQ_ENTRY(late_answer) link;
	uint64_t due;
	int socket, passed;
	size_t size;
	char data[];
};

static TAILQ_HEAD(, late_answer) answers = TAILQ_HEAD_INITIALIZER(answers);

static void
discard(struct late_answer *answer)
{
	uv_watch_stop(&answer->timer);
	if (answer->socket >= 0)
		close(answer->socket);
	if (answer->passed >= 0)
		close(answer->passed);
	free(answer);
}

/* Oldest first, since an answer may be two messages. */
void
uv_delay_release(uint64_t until)
{
	struct late_answer *next;

	for (struct late_answer *answer = TAILQ_FIRST(&answers); answer != NULL; answer = next) {
		next = TAILQ_NEXT(answer, link);
		if (answer->due > until)
			continue;
		if (answer->size > 0)
			uv_send(answer->socket, answer->data, answer->size,
				(int[]){answer->passed, -1}, MSG_DONTWAIT);
		TAILQ_REMOVE(&answers, answer, link);
		discard(answer);
	}
}

static void
expired(struct uv_watch *timer)
{
	uv_delay_release(CONTAINER(timer, struct late_answer, timer)->due);
}

void
uv_delay_charge(const struct uv_device *dev)
{
	const __typeof__(kernel.faults.delay) *fault = &kernel.faults.delay;
	const char *name = kernel.request.name;

	if ((fault->dev == NULL || fault->dev == dev) &&
	    (fault->name[0] == '\0' || (name != NULL && strcmp(fault->name, name) == 0)))
		kernel.request.delay_ns += fault->ns;
}

bool
uv_delay_answer(int socket, const void *data, size_t size, int passed)
{
	uint64_t ns = kernel.request.delay_ns;
	const struct itimerspec time = {.it_value = {ns / NS_PER_S, ns % NS_PER_S}};
	struct late_answer *answer = ns == 0 ? NULL : malloc(sizeof(*answer) + size);

	if (answer == NULL)
		return false;
	*answer = (struct late_answer){
		.due = sim_clock() + ns,
		.socket = fcntl(socket, F_DUPFD_CLOEXEC, 0),
		.passed = passed < 0 ? -1 : fcntl(passed, F_DUPFD_CLOEXEC, 0),
		.size = size,
	};
	memcpy(answer->data, data, size);
	if (!uv_watch_start(&answer->timer, timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
			    expired) ||
	    timerfd_settime(answer->timer.fd, 0, &time, NULL) != 0 || answer->socket < 0 ||
	    (passed >= 0 && answer->passed < 0)) {
		discard(answer);
		return false;
	}
	TAILQ_INSERT_TAIL(&answers, answer, link);
	return true;
}

unsigned int
uv_delay_count(void)
{
	const struct late_answer *answer;
	unsigned int count = 0;

	TAILQ_FOREACH(answer, &answers, link)
		count++;
	return count;
}
