// SPDX-License-Identifier: GPL-2.0
/* Queues, holders and parking, with requests that have no ib_cm id. */
#include <linux/prandom.h>

#include "fixture.h"

#define SERVICE		(CMF_SERVICE_JOB + 1)
#define LONG_HOLD_MS	(60 * 60 * 1000)

static struct cmf_dispatcher *dispatcher_of(const struct cmf_listener *listener)
{
	return listener->service->dispatcher;
}

static unsigned int waiting(const struct cmf_listener *listener)
{
	return READ_ONCE(listener->member.queue->waiting);
}

static struct cmf_listener *join(struct kunit *test, struct cmf_listen_args args, bool holder)
{
	struct cmf_listener *listener;

	args.service_id = SERVICE;
	listener = try_listen(test, &args, holder);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, listener);
	return listener;
}

#define LISTEN(test, ...) join(test, (struct cmf_listen_args){ __VA_ARGS__ }, false)
#define HOLD(test, ...) join(test, (struct cmf_listen_args){ __VA_ARGS__ }, true)

/* @label tells requests apart, outside the bytes that filters see. */
static enum cmf_cause submit_bytes(struct kunit *test, struct cmf_listener *any, const void *data,
				   size_t len, u32 label)
{
	struct cmf_incoming *in = cmf_incoming_create(dispatcher_of(any));
	enum cmf_cause cause;

	KUNIT_ASSERT_NOT_NULL(test, in);
	memcpy(in->key.data, data, len);
	in->conn.peer.qp_num = label;
	cause = cmf_dispatch_submit(in, NULL);
	cmf_conn_put(&in->conn);
	return cause;
}

static void submit(struct kunit *test, struct cmf_listener *any, const char *text, u32 label)
{
	KUNIT_ASSERT_EQ(test, submit_bytes(test, any, text, strlen(text), label), 0);
}

static struct cmf_incoming *take(struct kunit *test, struct cmf_listener *listener, u32 label)
{
	struct cmf_incoming *in;

	in = cmf_dispatch_take(dispatcher_of(listener), &listener->member, &fixture_wait, 0);
	KUNIT_ASSERT_NOT_NULL_MSG(test, in, "request %u is missing", label);
	KUNIT_EXPECT_EQ(test, in->conn.peer.qp_num, label);
	return in;
}

static void take_and_answer(struct kunit *test, struct cmf_listener *listener, u32 label)
{
	struct cmf_incoming *in = take(test, listener, label);

	cmf_conn_refuse(&in->conn, CMF_REASON_CONSUMER);
	cmf_incoming_close(in);
}

static void requests_go_to_their_best_match_in_order(struct kunit *test)
{
	struct cmf_listener *wide = LISTEN(test, .filter = FILTER(0, "a"));
	struct cmf_listener *narrow = LISTEN(test, .filter = FILTER(0, "ab"));

	submit(test, wide, "ab", 1);
	submit(test, wide, "ac", 2);
	submit(test, wide, "abc", 3);
	KUNIT_EXPECT_EQ(test, submit_bytes(test, wide, "b", 1, 4), CMF_CAUSE_NO_MATCH);

	take_and_answer(test, narrow, 1);
	take_and_answer(test, narrow, 3);
	take_and_answer(test, wide, 2);
	KUNIT_EXPECT_FALSE(test, cmf_listener_has_request(wide));
	KUNIT_EXPECT_FALSE(test, cmf_listener_has_request(narrow));
}

static void only_sharers_and_holders_join_a_queue(struct kunit *test)
{
	struct cmf_listen_args args = { .service_id = SERVICE, .flags = CMF_LISTEN_SHARE };
	struct cmf_listener *first = LISTEN(test);
	struct cmf_listener *holder = HOLD(test);
	struct cmf_listener *second;

	KUNIT_EXPECT_EQ(test, PTR_ERR(try_listen(test, &args, false)), -EEXIST);
	KUNIT_EXPECT_EQ(test, args.member, first->member.number);
	close_listener(test, first);

	first = LISTEN(test, .flags = CMF_LISTEN_SHARE);
	second = LISTEN(test, .flags = CMF_LISTEN_SHARE);
	args.flags = 0;
	KUNIT_EXPECT_EQ(test, PTR_ERR(try_listen(test, &args, false)), -EEXIST);

	submit(test, holder, "", 1);
	submit(test, holder, "", 2);
	take_and_answer(test, second, 1);
	close_listener(test, second);
	take_and_answer(test, first, 2);
}

static void a_queue_has_a_limit_on_members(struct kunit *test)
{
	struct cmf_listen_args args = { .service_id = SERVICE };
	struct cmf_queue *queue = LISTEN(test)->member.queue;

	queue->nr_members += CMF_MAX_MEMBERS - 2;
	KUNIT_EXPECT_NOT_ERR_OR_NULL(test, try_listen(test, &args, true));
	KUNIT_EXPECT_EQ(test, PTR_ERR(try_listen(test, &args, true)), -EUSERS);
	queue->nr_members -= CMF_MAX_MEMBERS - 2;
}

static void the_largest_backlog_counts(struct kunit *test)
{
	struct cmf_listener *listener = LISTEN(test, .backlog = 1);
	struct cmf_listener *holder = HOLD(test, .backlog = 2);

	submit(test, listener, "", 1);
	submit(test, listener, "", 2);
	KUNIT_EXPECT_EQ(test, submit_bytes(test, listener, "", 0, 3), CMF_CAUSE_QUEUE_FULL);

	close_listener(test, holder);
	take_and_answer(test, listener, 1);
	KUNIT_EXPECT_EQ(test, submit_bytes(test, listener, "", 0, 4), CMF_CAUSE_QUEUE_FULL);
	take_and_answer(test, listener, 2);
	submit(test, listener, "", 5);
}

static void an_ending_queue_overfills_the_next_best(struct kunit *test)
{
	struct cmf_listener *wide = LISTEN(test, .filter = FILTER(0, "a"), .backlog = 1);
	struct cmf_listener *narrow = LISTEN(test, .filter = FILTER(0, "ab"));
	struct cmf_listener *alone = LISTEN(test, .filter = FILTER(0, "z"));

	submit(test, wide, "ab", 1);
	submit(test, wide, "ab", 2);
	submit(test, wide, "a", 3);
	submit(test, wide, "z", 4);
	close_listener(test, narrow);
	close_listener(test, alone);

	take_and_answer(test, wide, 3);
	take_and_answer(test, wide, 1);
	take_and_answer(test, wide, 2);
	KUNIT_EXPECT_EQ(test, refused(wide, CMF_CAUSE_NO_MATCH), 1);
}

static void an_abandoned_request_comes_back_once(struct kunit *test)
{
	struct cmf_listener *listener = LISTEN(test);

	submit(test, listener, "", 1);
	submit(test, listener, "", 2);
	cmf_incoming_put_back(take(test, listener, 1));
	cmf_incoming_close(take(test, listener, 1));
	cmf_incoming_put_back(take(test, listener, 1));
	cmf_incoming_close(take(test, listener, 1));

	KUNIT_EXPECT_EQ(test, refused(listener, CMF_CAUSE_ABANDONED), 1);
	take_and_answer(test, listener, 2);
}

static void a_taken_request_outlives_its_service(struct kunit *test)
{
	struct cmf_listener *listener = LISTEN(test);
	struct cmf_dispatcher *dispatcher = cmf_dispatcher_get(dispatcher_of(listener));
	struct cmf_incoming *in;

	submit(test, listener, "", 1);
	in = take(test, listener, 1);
	close_listener(test, listener);
	cmf_incoming_close(in);

	KUNIT_EXPECT_EQ(test, dispatcher->refusals.by_cause[CMF_CAUSE_NO_MATCH], 1);
	cmf_dispatcher_put(dispatcher);
}

static void only_parked_requests_move_to_a_newcomer(struct kunit *test)
{
	struct cmf_listener *holder = HOLD(test, .hold_ms = LONG_HOLD_MS);
	struct cmf_listener *served = LISTEN(test, .filter = FILTER(0, "b"));
	struct cmf_listener *better = HOLD(test, .filter = FILTER(0, "a1x"));
	struct cmf_listener *listener;

	submit(test, holder, "a1", 1);
	submit(test, holder, "a2", 2);
	submit(test, holder, "a1x", 3);
	submit(test, holder, "a1", 4);
	submit(test, holder, "b1", 5);

	listener = LISTEN(test, .filter = FILTER(0, "a1"));
	take_and_answer(test, listener, 1);
	take_and_answer(test, listener, 4);
	KUNIT_EXPECT_EQ(test, waiting(listener), 0);
	KUNIT_EXPECT_EQ(test, waiting(holder), 1);
	KUNIT_EXPECT_EQ(test, waiting(better), 1);

	listener = LISTEN(test, .filter = FILTER(0, "b1"));
	KUNIT_EXPECT_EQ(test, waiting(listener), 0);

	/* Rather than be parked, it goes to the better match that came meanwhile. */
	HOLD(test, .filter = FILTER(0, "b"));
	close_listener(test, served);
	take_and_answer(test, listener, 5);
}

static void a_holder_keeps_requests_from_the_catch_all(struct kunit *test)
{
	struct cmf_listener *catch_all = LISTEN(test);
	struct cmf_listener *server = LISTEN(test, .filter = FILTER(0, "db"));
	struct cmf_incoming *in;

	HOLD(test, .filter = FILTER(0, "db"), .hold_ms = LONG_HOLD_MS);
	submit(test, catch_all, "db", 1);
	in = take(test, server, 1);
	close_listener(test, server);
	cmf_incoming_close(in);
	submit(test, catch_all, "db", 2);
	KUNIT_EXPECT_EQ(test, waiting(catch_all), 0);

	server = LISTEN(test, .filter = FILTER(0, "db"));
	take_and_answer(test, server, 1);
	take_and_answer(test, server, 2);
}

static void the_longest_hold_counts(struct kunit *test)
{
	struct cmf_listener *brief = HOLD(test, .filter = FILTER(0, "a"), .hold_ms = 1);
	struct cmf_listener *slow = HOLD(test, .filter = FILTER(0, "a"), .hold_ms = LONG_HOLD_MS);

	/* The later request, under a longer hold than the brief one, shows that time passed. */
	HOLD(test, .filter = FILTER(0, "b"), .hold_ms = 100);
	submit(test, brief, "a", 1);
	submit(test, brief, "b", 2);
	ASSERT_EVENTUALLY(test, refused(brief, CMF_CAUSE_HOLD_EXPIRED));
	KUNIT_EXPECT_EQ(test, waiting(brief), 1);

	close_listener(test, slow);
	ASSERT_EVENTUALLY(test, refused(brief, CMF_CAUSE_HOLD_EXPIRED) == 2);
	KUNIT_EXPECT_EQ(test, waiting(brief), 0);
}

/* Each listener has a tag of its own and one of four masks, so the index keeps changing. */
static void parked_requests_find_listeners_of_mixed_masks(struct kunit *test)
{
	enum { TAGS = 64, REQUESTS = 1024 };
	struct cmf_listener *holder = HOLD(test, .hold_ms = LONG_HOLD_MS);
	u8 (*sent)[5] = kunit_kcalloc(test, REQUESTS, sizeof(*sent), GFP_KERNEL);
	unsigned int tag, i, moved = 0;
	struct rnd_state random;

	KUNIT_ASSERT_NOT_NULL(test, sent);
	prandom_seed_state(&random, 36);
	for (i = 0; i < REQUESTS; i++) {
		u32 bits = prandom_u32_state(&random);
		u8 data[] = { bits & 1, bits >> 1 & 1, bits >> 2 & 1, bits >> 3 & 1,
			      (bits >> 4) % TAGS };

		memcpy(sent[i], data, sizeof(data));
		KUNIT_ASSERT_EQ(test, submit_bytes(test, holder, data, sizeof(data), i), 0);
	}

	for (tag = 0; tag < TAGS; tag++) {
		unsigned int flag = prandom_u32_state(&random) % 4;
		struct cmf_filter filter = FILTER(flag, "\1");
		struct cmf_listener *listener;

		filter.value[4] = tag;
		filter.mask[4] = U8_MAX;
		listener = LISTEN(test, .filter = filter);
		for (i = 0; i < REQUESTS; i++) {
			if (sent[i][4] == tag && sent[i][flag]) {
				take_and_answer(test, listener, i);
				moved++;
			}
		}
		KUNIT_ASSERT_EQ(test, waiting(listener), 0);
	}
	KUNIT_EXPECT_GT(test, moved, REQUESTS / 4);
	KUNIT_EXPECT_EQ(test, waiting(holder), REQUESTS - moved);
}

static void a_whole_job_arrives_over_its_parked_requests(struct kunit *test)
{
	enum { RANKS = 256, EACH = 8 };
	struct cmf_listener *holder = HOLD(test, .hold_ms = LONG_HOLD_MS, .backlog = RANKS * EACH);
	u32 rank, i;

	for (i = 0; i < RANKS * EACH; i++) {
		rank = i % RANKS;
		KUNIT_ASSERT_EQ(test, submit_bytes(test, holder, &rank, sizeof(rank), i), 0);
		cond_resched();
	}

	for (rank = 0; rank < RANKS; rank++) {
		struct cmf_listener *listener;

		listener = LISTEN(test, .filter = filter_bytes(0, &rank, sizeof(rank)));
		KUNIT_ASSERT_EQ(test, waiting(listener), EACH);
		for (i = 0; i < EACH; i++)
			take_and_answer(test, listener, i * RANKS + rank);
		close_listener(test, listener);
	}

	KUNIT_EXPECT_EQ(test, waiting(holder), 0);
	/* No listener looked at a request that was not its own. */
	KUNIT_EXPECT_EQ(test, dispatcher_of(holder)->parking.misses, 0);
}

static struct kunit_case queue_cases[] = {
	KUNIT_CASE(requests_go_to_their_best_match_in_order),
	KUNIT_CASE(only_sharers_and_holders_join_a_queue),
	KUNIT_CASE(a_queue_has_a_limit_on_members),
	KUNIT_CASE(the_largest_backlog_counts),
	KUNIT_CASE(an_ending_queue_overfills_the_next_best),
	KUNIT_CASE(an_abandoned_request_comes_back_once),
	KUNIT_CASE(a_taken_request_outlives_its_service),
	KUNIT_CASE(only_parked_requests_move_to_a_newcomer),
	KUNIT_CASE(a_holder_keeps_requests_from_the_catch_all),
	KUNIT_CASE(the_longest_hold_counts),
	KUNIT_CASE(parked_requests_find_listeners_of_mixed_masks),
	KUNIT_CASE(a_whole_job_arrives_over_its_parked_requests),
	{}
};

static struct kunit_suite queue_suite = {
	.name = "cmf_queue",
	.test_cases = queue_cases,
};

kunit_test_suite(queue_suite);
