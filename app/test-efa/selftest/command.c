/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* selftest: a verdict on each assumption, then the measurements, as text or as one report. */

#include "commands.h"
#include "common/host.h"
#include "common/table.h"
#include "selftest.h"

static const char *const verdict_names[NB_VERDICTS] = {"held", "broken", "not observable"};

static enum verdict
try_assumption(struct selftest *selftest, const struct assumption *assumption)
{
	if (assumption->through_verbs != NULL)
		return selftest_probe(selftest, assumption->through_verbs, false);
	if (assumption->through_driver != NULL)
		return assumption->through_driver(selftest);
	return conclude(NOT_OBSERVABLE, "%s", assumption->why_not_observable);
}

static void
print_verdict(const struct assumption *assumption, enum verdict verdict)
{
	printf("%-14s  %s: %s\n", verdict_names[verdict], assumption->id, failure());
	if (verdict == BROKEN)
		printf("%-14s  Assumed: %s\n%-14s  For you: %s\n", "", assumption->claim, "",
		       assumption->if_broken);
	fflush(stdout);
}

static json_t *
try_assumptions(struct selftest *selftest, unsigned int counts[NB_VERDICTS])
{
	json_t *list = json_array();

	for (const struct assumption *assumption = assumptions; assumption->id != NULL;
	     assumption++) {
		enum verdict verdict = try_assumption(selftest, assumption);

		/* A check that was cut short has no verdict. */
		if (stop_requested())
			break;
		counts[verdict]++;
		/* By its text, since the failure may be the server's. */
		selftest->nb_without_memory += strstr(failure(), MEMLOCK_HINT) != NULL;
		json_array_append_new(list, json_pack("{ss ss ss ss ss?}", "id", assumption->id,
						      "assumption", assumption->claim, "verdict",
						      verdict_names[verdict], "finding", failure(),
						      "if_broken", assumption->if_broken));
		if (!selftest->options.json)
			print_verdict(assumption, verdict);
	}
	return list;
}

/* One round trip finds the server. Returns the start of the report. */
static json_t *
make_contact(struct selftest *selftest)
{
	const struct port *port = &selftest->client.ports[0];
	struct result *result =
		selftest_run(selftest, (struct test){.latency = true}, 1, NOT_GIVEN);
	json_t *report = json_pack("{ss so sO?}", "test", "selftest", "time",
				   time_to_json(time(NULL)), "peer", selftest->client.peer);

	selftest->no_contact = result != NULL ? json_incref(result->error) : json_string(failure());
	object_merge(report, port_describe(port));
	object_merge(report,
		     json_pack("{so sO? sO?}", "pci_id", json_sprintf("%04x", port->efa.pci_id),
			       "server", result != NULL ? result->server : NULL, "error",
			       selftest->no_contact));
	if (result != NULL) {
		json_object_set_new(report, "simulated", json_boolean(result_is_simulated(result)));
		result_destroy(result);
	}
	return report;
}

static void
print_title(const json_t *report)
{
	puts("What the driver assumes about the device; see \"Verification\" in the manual");
	if (json_is_true(json_object_get(report, "simulated")))
		puts(SIMULATED_WARNING);
	table_print_end("client", report);
	if (json_is_object(json_object_get(report, "server")))
		table_print_end("server", json_object_get(report, "server"));
	putchar('\n');
}

static enum status
run_selftest(struct selftest *selftest)
{
	json_t *report = make_contact(selftest);
	unsigned int counts[NB_VERDICTS] = {0};
	enum status status;
	const char *error;

	if (!selftest->options.json)
		print_title(report);
	json_object_set_new(report, "assumptions", try_assumptions(selftest, counts));
	if (selftest->no_contact == NULL && selftest->nb_without_memory > 0)
		json_object_set_new(
			report, "error",
			json_sprintf("%u check(s) could not pin memory: raise the memlock limit "
				     "(ulimit -l) at both ends, and run this again",
				     selftest->nb_without_memory));
	if (selftest->no_contact == NULL && !stop_requested()) {
		if (selftest->client.peer != NULL)
			json_object_set_new(report, "retries", selftest_retries(selftest));
		selftest->options.warmup = NOT_GIVEN;
		json_object_set_new(report, "sweep", selftest_sweep(selftest));
	}
	port_settle_xstats(&selftest->client.ports[0]);
	object_merge(report, json_pack("{si si si sb so}", "held", counts[HELD], "broken",
				       counts[BROKEN], "not_observable", counts[NOT_OBSERVABLE],
				       "interrupted", stop_requested(), "xstats",
				       port_xstats(&selftest->client.ports[0])));
	if (selftest->options.json)
		print_json_line(report);
	else
		printf("\n%u held, %u broken, %u not observable\n", counts[HELD], counts[BROKEN],
		       counts[NOT_OBSERVABLE]);
	error = object_text(report, "error");
	if (error != NULL)
		say("%s", error);
	if (counts[BROKEN] > 0)
		say("%u assumption(s) broken: please report that, with the output of --json",
		    counts[BROKEN]);
	status = counts[BROKEN] > 0 || error != NULL ? STATUS_FAILED : STATUS_OK;
	json_decref(report);
	return status;
}

enum status
command_selftest(const struct options *options, struct port *ports, unsigned int nb_ports)
{
	struct selftest selftest = {.options = *options};
	enum status status = STATUS_FAILED;

	selftest.options.warmup = 0;
	selftest.options.progress_ms = 0;
	client_init(&selftest.client, &selftest.options, ports, nb_ports);
	if (!ports[0].is_efa)
		say("selftest needs an EFA port, and %s is none", ports[0].name);
	else if (client_open(&selftest.client, &selftest_shape) < 0)
		say("%s", failure());
	else
		status = run_selftest(&selftest);
	client_close(&selftest.client);
	json_decref(selftest.no_contact);
	return stop_requested() ? STATUS_INTERRUPTED : status;
}
