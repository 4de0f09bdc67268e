/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "test.h"

#include "frame.h"

const char *const op_names[] = {"send", "write", "write-imm", "read", "transfer", NULL};
const char *const completion_names[] = {"queue", "counter", NULL};
const char *const small_writes_names[] = {"plain", "rate", "latency", NULL};

int
test_check(const struct test *test)
{
	bool may_be_echoed = test_always_echoed(test) || (test->latency && test->op == OP_WRITE);

	if (test->depth < 1 || test->depth > MAX_DEPTH)
		return fail("the depth must be 1 to %u", MAX_DEPTH);
	if (test->queues < 1 || test->queues > MAX_QUEUES)
		return fail("the number of queues must be 1 to %u", MAX_QUEUES);
	if (test->rss_queues > MAX_QUEUES)
		return fail("RSS spreads frames over at most %u queues", MAX_QUEUES);
	if (test->size < 1)
		return fail("the size must be at least 1");
	if (test->op == OP_SEND && test->size < FRAME_MIN_SIZE)
		return fail("the size of a send is that of the whole frame, at least %u",
			    FRAME_MIN_SIZE);
	if (test->echo ? !may_be_echoed : test_always_echoed(test))
		return fail("an echo belongs to lat with send, write-imm or write");
	if (test->latency && test->both_ways)
		return fail("both ways at once belongs to bw");
	if (test->echo && test->op == OP_WRITE &&
	    (test->completion != COMPLETION_COUNTER || test->depth != 1))
		return fail("only a counter shows that a write has landed, and never which one: "
			    "--echo needs --completion counter and --depth 1");
	if (test->op == OP_TRANSFER && (test->queues != 1 || test->completion != COMPLETION_QUEUE))
		return fail(
			"a transfer has --rails instead of --queues, and no --completion counter");
	if (test->op == OP_TRANSFER && (test->rails < 1 || test->rails > MAX_QUEUES))
		return fail("the number of rails must be 1 to %u", MAX_QUEUES);
	return 0;
}

void
test_add_optional_keys(const struct test *test, json_t *json)
{
	if (test->both_ways)
		json_object_set_new(json, "both_ways", json_true());
	if (test->op == OP_TRANSFER)
		json_object_set_new(json, "rails", json_integer(test->rails));
	if (test->rss_queues != 0)
		json_object_set_new(json, "rss_queues", json_integer(test->rss_queues));
	if (test->burst != 0)
		json_object_set_new(json, "burst", json_integer(test->burst));
	if (test->small_writes != SMALL_WRITES_PLAIN)
		json_object_set_new(json, "small_writes",
				    json_string(small_writes_names[test->small_writes]));
}

json_t *
test_to_json(const struct test *test)
{
	json_t *json = json_pack("{sI ss ss sI si si sb sb sb}", "id", (json_int_t)test->id, "op",
				 op_names[test->op], "completion",
				 completion_names[test->completion], "size", (json_int_t)test->size,
				 "depth", test->depth, "queues", test->queues, "latency",
				 test->latency, "echo", test->echo, "verify", test->verify);

	test_add_optional_keys(test, json);
	return json;
}

int
test_from_json(struct test *test, json_t *json)
{
	json_int_t id, size, depth, queues, rails = 0, rss_queues = 0;
	const char *op, *completion, *small_writes = small_writes_names[SMALL_WRITES_PLAIN];
	int latency, echo, verify, both_ways = 0;
	json_error_t error;

	if (json_unpack_ex(json, &error, 0, "{sI ss ss sI sI sI sb sb sb s?I s?s s?b s?I}", "id",
			   &id, "op", &op, "completion", &completion, "size", &size, "depth",
			   &depth, "queues", &queues, "latency", &latency, "echo", &echo, "verify",
			   &verify, "rails", &rails, "small_writes", &small_writes, "both_ways",
			   &both_ways, "rss_queues", &rss_queues) < 0)
		return fail("malformed test: %s", error.text);
	if (name_index(op_names, op) < 0 || name_index(completion_names, completion) < 0 ||
	    name_index(small_writes_names, small_writes) < 0)
		return fail("unknown operation or kind of completion");
	if ((uint64_t)(id | size | depth | queues | rails | rss_queues) > UINT32_MAX)
		return fail("malformed test: a number is out of range");
	*test = (struct test){
		.id = id,
		.op = name_index(op_names, op),
		.completion = name_index(completion_names, completion),
		.size = size,
		.depth = depth,
		.queues = queues,
		.rails = rails,
		.rss_queues = rss_queues,
		.small_writes = name_index(small_writes_names, small_writes),
		.latency = latency,
		.both_ways = both_ways,
		.echo = echo,
		.verify = verify,
	};
	return test_check(test);
}
