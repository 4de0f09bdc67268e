/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * mesh: has every server time its round trips to every other. In each round all servers send at
 * once, each to a different target, so N servers take N - 1 rounds and one more for all to one.
 */

#include <stdlib.h>

#include <rte_errno.h>
#include <rte_random.h>

#include "client/session.h"
#include "commands.h"
#include "common/host.h"
#include "common/table.h"
#include "matrix.h"

#define POLL_MS 10
/* A host name may have more addresses than have answered so far. */
#define SETTLE_MS 200

struct member {
	char name[RTE_PMD_EFA_NAME_SIZE + RTE_ETHER_ADDR_FMT_SIZE];
	struct rte_pmd_efa_peer_info peer;
	struct session session;
	json_t *description;
	json_t *error; /* why it takes no further part */
	bool is_pinging;
};

struct mesh {
	const struct options *options;
	struct port *port;
	struct test test;
	struct member *members;
	unsigned int nb_members;
	unsigned int target;
};

static bool
is_named(const struct port *port, const struct rte_pmd_efa_peer_info *peer, const char *name)
{
	struct rte_pmd_efa_peer_stats stats;

	return peer->state != RTE_PMD_EFA_PEER_DOWN &&
	       rte_pmd_efa_peer_stats_get(port->id, peer->id, &stats) == 0 &&
	       strcmp(stats.name, name) == 0;
}

static void
drop(struct member *member, const char *why)
{
	if (member->error == NULL)
		member->error = json_sprintf("%s: %s", member->name, why);
}

static struct member *
add_member(struct mesh *mesh, const char *name)
{
	struct member *member = &mesh->members[mesh->nb_members++];

	*member = (struct member){0};
	snprintf(member->name, sizeof(member->name), "%s", name);
	session_init(&member->session, mesh->options, mesh->port, NULL);
	return member;
}

/* One member for each peer that the name has brought, or one that is down if there is none. */
static void
add_members_named(struct mesh *mesh, const char *name, const struct rte_pmd_efa_peer_info *peers,
		  unsigned int nb_peers)
{
	unsigned int first = mesh->nb_members;

	for (unsigned int i = 0; i < nb_peers; i++)
		if (is_named(mesh->port, &peers[i], name)) {
			struct member *member = add_member(mesh, name);

			member->peer = peers[i];
			member->session.route.peer_mac = peers[i].mac;
		}
	if (mesh->nb_members == first)
		add_member(mesh, name);
	for (unsigned int i = first; i < mesh->nb_members && mesh->nb_members > first + 1; i++)
		snprintf(mesh->members[i].name, sizeof(mesh->members[i].name),
			 "%s/" RTE_ETHER_ADDR_PRT_FMT, name,
			 RTE_ETHER_ADDR_BYTES((&mesh->members[i].peer.mac)));
}

/* Returns whether all are up. */
static bool
list_members(struct mesh *mesh, const json_t *names)
{
	struct rte_pmd_efa_peer_info *peers;
	unsigned int nb_peers = port_peers(mesh->port, &peers);
	const json_t *name;
	size_t i;

	mesh->nb_members = 0;
	json_array_foreach(names, i, name)
		add_members_named(mesh, json_string_value(name), peers, nb_peers);
	free(peers);
	for (i = 0; i < mesh->nb_members; i++)
		if (mesh->members[i].peer.state != RTE_PMD_EFA_PEER_UP)
			return false;
	return true;
}

static int
find_members(struct mesh *mesh, const json_t *names)
{
	uint64_t deadline = rte_rdtsc() + ticks_from_ms(mesh->options->timeout_ms);
	unsigned int before;
	const json_t *name;
	size_t i;

	if (json_array_size(names) > mesh->port->efa.max_peers)
		return fail("%zu servers are too many: a port has at most %u peers",
			    json_array_size(names), mesh->port->efa.max_peers);
	mesh->members =
		calloc(json_array_size(names) + mesh->port->efa.max_peers, sizeof(*mesh->members));
	if (mesh->members == NULL)
		return fail("out of memory");
	json_array_foreach(names, i, name) {
		int ret = rte_pmd_efa_peer_add(mesh->port->id, json_string_value(name));

		if (ret < 0)
			return fail("cannot add the peer '%s': %s", json_string_value(name),
				    rte_strerror(-ret));
	}
	do {
		before = mesh->nb_members;
		rte_delay_us_sleep(SETTLE_MS * 1000);
	} while ((!list_members(mesh, names) || mesh->nb_members != before) &&
		 rte_rdtsc() < deadline && !stop_requested());
	for (struct member *m = mesh->members; m < mesh->members + mesh->nb_members; m++)
		if (m->peer.state != RTE_PMD_EFA_PEER_UP)
			drop(m, session_why_unreachable(m->peer.state != RTE_PMD_EFA_PEER_DOWN));
	if (mesh->nb_members < 2)
		return fail("a mesh needs two servers or more, and --peer names %u",
			    mesh->nb_members);
	return 0;
}

static int
find_target(struct mesh *mesh)
{
	const char *name;
	json_t *names;

	if (mesh->options->target == NULL) {
		while (mesh->target + 1 < mesh->nb_members &&
		       mesh->members[mesh->target].error != NULL)
			mesh->target++;
		return 0;
	}
	names = port_peer_names(mesh->port, &mesh->options->target, 1);
	name = json_array_size(names) == 1 ? json_string_value(json_array_get(names, 0)) : "";
	while (mesh->target < mesh->nb_members &&
	       strcmp(mesh->members[mesh->target].name, name) != 0)
		mesh->target++;
	json_decref(names);
	if (mesh->target == mesh->nb_members)
		return fail("--target '%s' is not one of the servers of --peer",
			    mesh->options->target);
	return 0;
}

/* A member that fails a call is dropped. Returns the reply, or NULL. */
static json_t *
call(struct member *member, const char *request, json_t *arguments)
{
	json_t *reply = session_call(&member->session, request, arguments);

	if (reply == NULL)
		drop(member, failure());
	return reply;
}

static void
begin(struct mesh *mesh, struct member *member)
{
	json_t *reply;

	member->session.connected = true;
	reply = session_begin(&member->session, &mesh->test, json_object());
	if (reply == NULL)
		drop(member, failure());
	member->description = json_incref(json_object_get(reply, "server"));
	json_decref(reply);
}

static void
start_ping(const struct options *options, struct member *from, const struct member *to)
{
	char mac[RTE_ETHER_ADDR_FMT_SIZE];

	from->is_pinging = from->error == NULL && to->error == NULL;
	if (!from->is_pinging)
		return;
	rte_ether_format_addr(mac, sizeof(mac), &to->peer.mac);
	json_decref(call(
		from, "ping",
		json_pack(
			"{ss ss sI sI sI}", "address", to->peer.address, "mac", mac, "iters",
			(json_int_t)(options->iters != NOT_GIVEN ? options->iters : 0),
			"duration_ms",
			(json_int_t)(options->duration_ms != NOT_GIVEN ? options->duration_ms : 0),
			"loss_timeout_ms", (json_int_t)options->loss_timeout_ms)));
}

/* The sender's figures, or an empty object if it has none. */
static json_t *
await_ping(struct member *from)
{
	while (from->is_pinging && from->error == NULL && !stop_requested()) {
		json_t *reply = call(from, "pinged", json_object());

		if (reply != NULL && json_object_get(reply, "running") == NULL)
			return reply;
		json_decref(reply);
		rte_delay_us_sleep(POLL_MS * 1000);
	}
	return json_object();
}

static json_t *
why_failed(const json_t *pair, const struct member *from, const struct member *to)
{
	if (from->error != NULL || to->error != NULL)
		return json_incref(from->error != NULL ? from->error : to->error);
	if (object_text(pair, "failure") != NULL)
		return json_sprintf("%s to %s: %s", from->name, to->name,
				    object_text(pair, "failure"));
	if (object_integer(pair, "lost") + object_integer(pair, "corrupted") > 0)
		return json_sprintf("%s to %s: of %" PRIu64 " frames, %" PRIu64
				    " were lost and %" PRIu64 " corrupted",
				    from->name, to->name, object_integer(pair, "sent"),
				    object_integer(pair, "lost"),
				    object_integer(pair, "corrupted"));
	return object_integer(pair, "samples") > 0 ? json_null() : json_string("interrupted");
}

static bool
is_simulated(const struct member *member)
{
	return host_is_simulated() ||
	       json_is_true(json_object_get(member->description, "simulated"));
}

static json_t *
collect(const struct mesh *mesh, const char *pattern, struct member *from, const struct member *to)
{
	json_t *figures = await_ping(from);
	json_t *pair = json_pack(
		"{ss ss ss ss si sO? ss so sb so}", "test", "mesh", "pattern", pattern, "from",
		from->name, "to", to->name, "size", mesh->test.size, "host",
		json_object_get(from->description, "host"), "peer", to->name, "time",
		time_to_json(time(NULL)), "simulated", is_simulated(from) || is_simulated(to),
		"error", why_failed(figures, from, to));

	json_object_del(figures, "failure");
	json_object_update_missing(pair, figures);
	json_decref(figures);
	return pair;
}

/* Asking for the results sooner would disturb them. */
static void
let_round_run(const struct options *options)
{
	uint64_t start = rte_rdtsc();

	while (options->iters == NOT_GIVEN && !stop_requested() &&
	       rte_rdtsc() - start < ticks_from_ms(options->duration_ms))
		rte_delay_us_sleep(POLL_MS * 1000);
}

static json_t *
run_pairs(struct mesh *mesh)
{
	const unsigned int count = mesh->nb_members;
	struct member *members = mesh->members;
	json_t *pairs = json_array();

	for (unsigned int i = 0; i < count * (count - 1); i++)
		json_array_append_new(pairs, json_null());
	for (unsigned int step = 1; step < count; step++) {
		for (unsigned int from = 0; from < count && !stop_requested(); from++)
			start_ping(mesh->options, &members[from], &members[(from + step) % count]);
		let_round_run(mesh->options);
		for (unsigned int from = 0; from < count; from++) {
			unsigned int to = (from + step) % count;

			json_array_set_new(pairs, from * (count - 1) + to - (to > from),
					   collect(mesh, "pair", &members[from], &members[to]));
		}
	}
	matrix_mark_outliers(pairs);
	return pairs;
}

static json_t *
run_all_to_one(struct mesh *mesh)
{
	struct member *target = &mesh->members[mesh->target],
		      *end = mesh->members + mesh->nb_members;
	json_t *pairs = json_array();

	for (struct member *from = mesh->members; from < end && !stop_requested(); from++)
		if (from != target)
			start_ping(mesh->options, from, target);
	let_round_run(mesh->options);
	for (struct member *from = mesh->members; from < end; from++)
		if (from != target)
			json_array_append_new(pairs, collect(mesh, "all-to-one", from, target));
	matrix_mark_outliers(pairs);
	return pairs;
}

static enum status
judge(const struct options *options, const json_t *pairs)
{
	size_t i, nb_failed = 0;
	const json_t *pair;
	bool unmet = false;

	json_array_foreach(pairs, i, pair) {
		if (options->json)
			print_json_line(pair);
		nb_failed += matrix_pair_has_failed(pair);
		for (unsigned int r = 0;
		     r < options->nb_requirements && !matrix_pair_has_failed(pair); r++)
			if (requirement_check(&options->requirements[r], pair) < 0) {
				say("%s to %s: %s", object_text(pair, "from"),
				    object_text(pair, "to"), failure());
				unmet = true;
			}
	}
	if (nb_failed == 0)
		return unmet ? STATUS_UNMET : STATUS_OK;
	say("%zu of %zu measurements failed", nb_failed, json_array_size(pairs));
	return STATUS_FAILED;
}

static enum status
run_mesh(struct mesh *mesh)
{
	json_t *pairs, *all_to_one;
	enum status status;

	for (unsigned int i = 0; i < mesh->nb_members && !stop_requested(); i++)
		if (mesh->members[i].error == NULL)
			begin(mesh, &mesh->members[i]);
	pairs = run_pairs(mesh);
	all_to_one = run_all_to_one(mesh);
	if (!mesh->options->json) {
		printf("%u servers, frames of %u bytes\n", mesh->nb_members, mesh->test.size);
		if (is_simulated(&mesh->members[mesh->target]))
			puts(SIMULATED_WARNING);
		matrix_print(pairs, all_to_one, mesh->nb_members);
	}
	json_array_extend(pairs, all_to_one);
	status = judge(mesh->options, pairs);
	json_decref(pairs);
	json_decref(all_to_one);
	return status;
}

static int
prepare(struct mesh *mesh)
{
	struct port_shape shape = server_idle_shape;
	json_t *names;
	int ret;

	if (!mesh->port->is_efa)
		return fail("mesh needs an EFA port, and %s is none", mesh->port->name);
	names = port_peer_names(mesh->port, mesh->options->peers, mesh->options->nb_peers);
	ret = names != NULL && port_check_test(mesh->port, &mesh->test) == 0 ?
		      find_members(mesh, names) :
		      -1;
	json_decref(names);
	if (ret < 0 || find_target(mesh) < 0)
		return -1;
	/* The servers take this shape, and all to one puts a frame of each in one ring. */
	shape.depth = RTE_MIN(mesh->nb_members, (unsigned int)MAX_DEPTH);
	shape.frame_size = mesh->test.size;
	return port_start(mesh->port, &shape);
}

enum status
command_mesh(const struct options *options, struct port *port)
{
	struct mesh mesh = {.options = options, .port = port};
	enum status status = STATUS_FAILED;

	mesh.test = options_test(options, 0, port->max_unsplit_size);
	mesh.test.id = rte_rand();
	if (prepare(&mesh) == 0)
		status = run_mesh(&mesh);
	else
		say("%s", failure());
	for (unsigned int i = 0; i < mesh.nb_members; i++) {
		session_close(&mesh.members[i].session);
		json_decref(mesh.members[i].description);
		json_decref(mesh.members[i].error);
	}
	free(mesh.members);
	return stop_requested() ? STATUS_INTERRUPTED : status;
}
