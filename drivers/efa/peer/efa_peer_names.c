/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The values of peer=, and peer files. */

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_common.h>
#include <rte_errno.h>

#include "common/efa_log.h"
#include "efa_addr.h"

#define MAX_NAMES 4096
#define MAX_FILE_SIZE (1 << 20)
#define UTF8_BOM "\xef\xbb\xbf"
#define BLANKS " \t\f\v"

int
efa_peer_names_append(struct efa_peer_names *list, const struct efa_peer_name *name)
{
	if (list->count == MAX_NAMES)
		return -E2BIG;
	/* The array doubles, so it is full when the count is a power of two. */
	if (list->count == 0 || (list->count & (list->count - 1)) == 0) {
		size_t room = RTE_MAX(2 * list->count, (size_t)1);
		struct efa_peer_name *names = realloc(list->names, room * sizeof(*names));

		if (names == NULL)
			return -ENOMEM;
		list->names = names;
	}
	list->names[list->count++] = *name;
	return 0;
}

void
efa_peer_names_free(struct efa_peer_names *list)
{
	free(list->names);
	list->names = NULL;
	list->count = 0;
}

static int
efa_add_name(const char *text, struct efa_peer_names *list, const char **problem)
{
	struct efa_peer_name name = {.is_endpoint = strchr(text, '/') == NULL || efa_is_url(text)};
	int ret;

	if (text[0] == '@')
		*problem = "a peer file cannot name another";
	else if (name.is_endpoint)
		*problem = efa_endpoint_parse(text, &name.endpoint);
	else
		*problem = efa_addr_parse(text, &name.addr);
	if (*problem != NULL)
		return -EINVAL;

	ret = efa_peer_names_append(list, &name);
	*problem = ret == -E2BIG ? "more than " RTE_STR(MAX_NAMES) " peers are named" :
				   "out of memory";
	return ret;
}

/* Returns the number of bytes read, or a negative errno. */
static ssize_t
efa_names_read_file(const char *path, char *text, size_t size)
{
	/* Pipes are welcome, but opening one that has no writer must not wait. */
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	ssize_t length = 0;

	if (fd < 0)
		return -errno;
	fcntl(fd, F_SETFL, 0);
	while (length >= 0 && (size_t)length < size) {
		ssize_t got = read(fd, text + length, size - length);

		if (got == 0)
			break;
		if (got > 0)
			length += got;
		else if (errno != EINTR)
			length = -errno;
	}
	close(fd);
	return length;
}

/* Cut the next line off the text, and return it without its comment and outer blanks. */
static char *
efa_take_line(char **text)
{
	char *line = *text + strspn(*text, BLANKS);
	char *end = line + strcspn(line, "\r\n");

	if (end[0] == '\r' && end[1] == '\n')
		*text = end + 2;
	else
		*text = *end == '\0' ? end : end + 1;

	end = line + strcspn(line, "#\r\n");
	while (end > line && strchr(BLANKS, end[-1]) != NULL)
		end--;
	*end = '\0';
	return line;
}

static int
efa_add_lines(const char *port_name, const char *path, char *text, struct efa_peer_names *list)
{
	size_t before = list->count;

	for (unsigned int number = 1; *text != '\0'; number++) {
		const char *line, *problem;
		int ret = -EINVAL;

		/* On any line, since files get joined. */
		if (strncmp(text, UTF8_BOM, strlen(UTF8_BOM)) == 0)
			text += strlen(UTF8_BOM);
		line = efa_take_line(&text);
		if (line[0] == '\0')
			continue;
		if (strpbrk(line, EFA_LIST_SEPARATORS) != NULL)
			problem = "write one peer on each line, as HOST:PORT or GID/QPN/QKEY";
		else
			ret = efa_add_name(line, list, &problem);
		if (ret != 0) {
			EFA_LOG(ERR, port_name, "peer file %s, line %u: \"%.300s\": %s", path,
				number, line, problem);
			return ret;
		}
	}
	if (list->count == before)
		EFA_LOG(WARNING, port_name, "peer file %s names no peer", path);
	return 0;
}

static int
efa_add_file(const char *port_name, const char *path, struct efa_peer_names *list)
{
	char *text = malloc(MAX_FILE_SIZE + 1);
	ssize_t length =
		text == NULL ? -ENOMEM : efa_names_read_file(path, text, MAX_FILE_SIZE + 1);
	int ret = -EINVAL;

	if (length < 0) {
		ret = length;
		EFA_LOG(ERR, port_name, "cannot read peer file \"%s\": %s", path,
			rte_strerror(-ret));
	} else if (length > MAX_FILE_SIZE) {
		EFA_LOG(ERR, port_name, "peer file %s is larger than 1 MiB", path);
	} else if (memchr(text, '\0', length) != NULL) {
		EFA_LOG(ERR, port_name, "peer file %s is binary or UTF-16; save it as UTF-8", path);
	} else {
		text[length] = '\0';
		ret = efa_add_lines(port_name, path, text, list);
	}
	free(text);
	return ret;
}

int
efa_peer_names_parse(const char *port_name, const char *value, struct efa_peer_names *list)
{
	size_t before = list->count;
	const char *problem;
	int ret;

	if (value[0] == '@') {
		ret = efa_add_file(port_name, value + 1, list);
	} else {
		ret = efa_add_name(value, list, &problem);
		if (ret != 0)
			EFA_LOG(ERR, port_name,
				"peer=%s: %s; a peer is HOST:PORT, GID/QPN/QKEY or @FILE", value,
				problem);
	}
	if (ret != 0)
		list->count = before;
	if (list->count == 0)
		efa_peer_names_free(list);
	return ret;
}
