/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* top: reads another program's telemetry at intervals, and shows what has moved. */

#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "commands.h"
#include "common/host.h"
#include "common/table.h"
#include "telemetry.h"
#include "view.h"

#define OTHER_SCREEN "\033[?1049h"
#define FIRST_SCREEN "\033[?1049l"
#define HOME "\033[H"
#define CLEAR_LINE "\033[K"
#define CLEAR_BELOW "\033[J"

#define FILE_PREFIX "--file-prefix"
/* About what a port takes besides its peers. */
#define ROWS_OF_PORT 10
#define MIN_PEERS 3

struct top {
	const struct options *options;
	struct telemetry telemetry;
	bool fills_screen;
	bool reads_keys;
	struct termios keyboard; /* as it was found */
};

static const char *
find_prefix(int argc, char **argv)
{
	const char *prefix = NULL;
	bool has_other = false;

	for (int i = 1; i < argc; i++)
		if (strcmp(argv[i], FILE_PREFIX) == 0 && i + 1 < argc)
			prefix = argv[++i];
		else if (strncmp(argv[i], FILE_PREFIX "=", strlen(FILE_PREFIX "=")) == 0)
			prefix = argv[i] + strlen(FILE_PREFIX "=");
		else
			has_other = true;
	if (has_other)
		say("top starts no EAL: of its options, only " FILE_PREFIX " has an effect");
	return prefix;
}

static double
now_in_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

/* NULL if the program is lost, since json_pack() fails for a NULL. */
static json_t *
read_port(const struct telemetry *telemetry, unsigned int id)
{
	json_t *info = telemetry_ask(telemetry, "/efa/info,%u", id);
	json_t *xstats = info != NULL ? telemetry_items(telemetry, "/efa/xstats", id) : NULL;
	json_t *peers = xstats != NULL ? telemetry_items(telemetry, "/efa/peers", id) : NULL;

	return json_pack("{so so so sf}", "info", info, "xstats", xstats, "peers", peers, "time",
			 now_in_seconds());
}

/* The readings of all EFA ports by id, or NULL on failure. */
static json_t *
read_ports(const struct telemetry *telemetry)
{
	json_t *ids = telemetry_ask(telemetry, "/efa/list"), *ports = json_object(), *id;
	int ret = ids != NULL ? 0 : -1;
	size_t i;

	if (ids != NULL && !json_is_array(ids))
		ret = fail("the program '%s' has not loaded the EFA driver", telemetry->prefix);
	json_array_foreach(ids, i, id) {
		char key[16];

		snprintf(key, sizeof(key), "%" JSON_INTEGER_FORMAT, json_integer_value(id));
		if (ret == 0)
			ret = json_object_set_new(ports, key,
						  read_port(telemetry, json_integer_value(id)));
	}
	json_decref(ids);
	if (ret == 0)
		return ports;
	json_decref(ports);
	return NULL;
}

static void
print_view(FILE *out, const struct top *top, json_t *ports, const json_t *earlier, size_t max_peers)
{
	const char *id;
	json_t *port;

	fprintf(out, "%s, process %" PRIu64 "%s\n", top->telemetry.prefix, top->telemetry.pid,
		top->reads_keys ? "; q quits" : "");
	if (host_is_simulated())
		fputs(SIMULATED_WARNING "\n", out);
	if (json_object_size(ports) == 0)
		fputs("\nno EFA port\n", out);
	json_object_foreach(ports, id, port) {
		const json_t *before = json_object_get(earlier, id);
		const char *name = object_text(json_object_get(port, "info"), "name");

		fprintf(out, "\nport %s: %s\n", id, name != NULL ? name : "closed");
		view_print(out, port, before,
			   json_real_value(json_object_get(port, "time")) -
				   json_real_value(json_object_get(before, "time")),
			   max_peers);
	}
}

/* How much of a line fits in so many columns. Half a number would read as another number. */
static int
whole_words(const char *line, int columns)
{
	if (columns <= 0 || (int)strlen(line) <= columns)
		return columns;
	while (columns > 0 && line[columns] != ' ')
		columns--;
	return columns;
}

/* Lines are cut to the window, so that nothing scrolls. */
static void
fill_screen(const struct top *top, json_t *ports, const json_t *earlier)
{
	struct winsize window = {0};
	char *text = NULL, *rest, *line;
	size_t length;
	FILE *out = open_memstream(&text, &length);
	int spare_rows;

	if (out == NULL)
		return;
	ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
	spare_rows = window.ws_row / RTE_MAX((int)json_object_size(ports), 1) - ROWS_OF_PORT;
	print_view(out, top, ports, earlier, RTE_MAX(spare_rows, MIN_PEERS));
	fclose(out);
	fputs(HOME, stdout);
	rest = text;
	for (unsigned int row = 0; row < window.ws_row && (line = strsep(&rest, "\n")) != NULL;
	     row++)
		printf("%s%.*s" CLEAR_LINE, row > 0 ? "\n" : "",
		       whole_words(line, window.ws_col - 1), line);
	fputs(CLEAR_BELOW, stdout);
	free(text);
}

static void
take_terminal(struct top *top)
{
	struct winsize window = {0};
	struct termios raw;

	/* With --iters the views are wanted afterwards, so they stay on the screen. */
	top->fills_screen = top->options->iters == NOT_GIVEN &&
			    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_row > 0;
	if (!top->fills_screen)
		return;
	fputs(OTHER_SCREEN, stdout);
	fflush(stdout);
	top->reads_keys = tcgetattr(STDIN_FILENO, &top->keyboard) == 0;
	raw = top->keyboard;
	raw.c_lflag &= ~(ICANON | ECHO);
	if (top->reads_keys)
		tcsetattr(STDIN_FILENO, TCSANOW, &raw);
}

static void
release_terminal(const struct top *top)
{
	if (top->reads_keys)
		tcsetattr(STDIN_FILENO, TCSANOW, &top->keyboard);
	if (top->fills_screen)
		fputs(FIRST_SCREEN, stdout);
}

/* Returns false if the user has had enough. */
static bool
wait_for_next_view(const struct top *top)
{
	struct pollfd keys = {.fd = top->reads_keys ? STDIN_FILENO : -1, .events = POLLIN};
	double end = now_in_seconds() + top->options->interval_ms / 1e3, left;
	char key;

	while (!stop_requested() && (left = end - now_in_seconds()) > 0)
		if (poll(&keys, 1, (int)(left * MS_PER_S) + 1) > 0 &&
		    (read(keys.fd, &key, 1) != 1 || key == 'q'))
			return false;
	return !stop_requested();
}

static int
watch(const struct top *top)
{
	json_t *ports = read_ports(&top->telemetry);

	for (uint64_t view = 0;
	     ports != NULL && view < top->options->iters && wait_for_next_view(top); view++) {
		json_t *earlier = ports;

		ports = read_ports(&top->telemetry);
		if (ports != NULL && top->fills_screen) {
			fill_screen(top, ports, earlier);
		} else if (ports != NULL) {
			print_view(stdout, top, ports, earlier, SIZE_MAX);
			putchar('\n');
		}
		fflush(stdout);
		json_decref(earlier);
	}
	if (ports == NULL)
		return -1;
	json_decref(ports);
	return 0;
}

enum status
command_top(const struct options *options, int eal_argc, char **eal_argv)
{
	struct top top = {.options = options};
	int ret = telemetry_open(&top.telemetry, find_prefix(eal_argc, eal_argv),
				 options->timeout_ms);

	if (ret == 0) {
		stop_on_signals();
		take_terminal(&top);
		ret = watch(&top);
		release_terminal(&top);
		telemetry_close(&top.telemetry);
	}
	if (ret < 0)
		say("%s", failure());
	return ret < 0 ? STATUS_FAILED : STATUS_OK;
}
