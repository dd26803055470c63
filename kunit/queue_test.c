// SPDX-License-Identifier: GPL-2.0
/* Queues, holders and parking, with requests that have no ib_cm id. */
#include <kunit/test.h>
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/prandom.h>

#include "listen/listen.h"

#define SERVICE		(CMF_SERVICE_JOB + 1)
#define INTERFACE	7
#define LONG_HOLD_MS	(60 * 60 * 1000)
/* Far longer than anything takes, even under emulation on a busy host. */
#define TIMEOUT		(120 * HZ)

#define FILTER(offset, text) filter_bytes(offset, text, sizeof(text) - 1)

/* Nobody sleeps on it, but every member and connection needs one. */
static DECLARE_WAIT_QUEUE_HEAD(unused_wait);

KUNIT_DEFINE_ACTION_WRAPPER(destroy_member, cmf_member_destroy, struct cmf_member *);

static struct cmf_filter filter_bytes(unsigned int offset, const void *value, unsigned int len)
{
	struct cmf_filter filter = {};

	memcpy(filter.value + offset, value, len);
	memset(filter.mask + offset, U8_MAX, len);
	return filter;
}

/* What this returns is closed when the test ends, if not before. */
static struct cmf_member *try_listen(struct kunit *test, struct cmf_listen_args *args, bool holder)
{
	struct cmf_member *member = cmf_member_create(args, holder, &init_net, &unused_wait);

	if (!IS_ERR(member))
		KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, destroy_member, member), 0);
	return member;
}

static void close_listener(struct kunit *test, struct cmf_member *member)
{
	kunit_release_action(test, destroy_member, member);
}

static u64 refused(const struct cmf_member *any, enum cmf_cause cause)
{
	return READ_ONCE(any->service->refused[cause]);
}

static void await_expiries(struct kunit *test, const struct cmf_member *any, u64 count)
{
	unsigned long give_up = jiffies + TIMEOUT;

	while (refused(any, CMF_CAUSE_HOLD_EXPIRED) < count) {
		KUNIT_ASSERT_TRUE(test, time_before(jiffies, give_up));
		msleep(20);
	}
	KUNIT_EXPECT_EQ(test, refused(any, CMF_CAUSE_HOLD_EXPIRED), count);
}

static unsigned int waiting(const struct cmf_member *listener)
{
	return READ_ONCE(listener->queue->waiting);
}

static struct cmf_member *join(struct kunit *test, struct cmf_listen_args args, bool holder)
{
	struct cmf_member *listener;

	args.service_id = SERVICE;
	listener = try_listen(test, &args, holder);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, listener);
	return listener;
}

#define LISTEN(test, ...) join(test, (struct cmf_listen_args){ __VA_ARGS__ }, false)
#define HOLD(test, ...) join(test, (struct cmf_listen_args){ __VA_ARGS__ }, true)

/* @label tells requests apart, outside the bytes that filters see. */
static enum cmf_cause submit_bytes(struct kunit *test, struct cmf_member *any, const void *data,
				   size_t len, u32 label)
{
	struct cmf_incoming *in = cmf_incoming_alloc(SERVICE);
	enum cmf_cause cause;

	KUNIT_ASSERT_NOT_NULL(test, in);
	memcpy(in->key.data, data, len);
	in->key.interface = INTERFACE;
	in->conn.peer.qp_num = label;
	cause = cmf_dispatch_submit(any->service, in, 0, NULL);
	cmf_conn_put(&in->conn);
	return cause;
}

static void submit(struct kunit *test, struct cmf_member *any, const char *text, u32 label)
{
	KUNIT_ASSERT_EQ(test, submit_bytes(test, any, text, strlen(text), label), 0);
}

static struct cmf_incoming *take(struct kunit *test, struct cmf_member *listener, u32 label)
{
	struct cmf_incoming *in;

	in = cmf_dispatch_take(listener, &unused_wait, 0);
	KUNIT_ASSERT_NOT_NULL_MSG(test, in, "request %u is missing", label);
	KUNIT_EXPECT_EQ(test, in->conn.peer.qp_num, label);
	return in;
}

static void take_and_answer(struct kunit *test, struct cmf_member *listener, u32 label)
{
	struct cmf_incoming *in = take(test, listener, label);

	cmf_conn_refuse(&in->conn, CMF_REASON_CONSUMER);
	cmf_incoming_close(in, true);
}

static void requests_go_to_their_best_match_in_order(struct kunit *test)
{
	struct cmf_member *wide = LISTEN(test, .filter = FILTER(0, "a"));
	struct cmf_member *narrow = LISTEN(test, .filter = FILTER(0, "ab"));

	submit(test, wide, "ab", 1);
	submit(test, wide, "ac", 2);
	submit(test, wide, "abc", 3);
	KUNIT_EXPECT_EQ(test, submit_bytes(test, wide, "b", 1, 4), CMF_CAUSE_NO_MATCH);

	take_and_answer(test, narrow, 1);
	take_and_answer(test, narrow, 3);
	take_and_answer(test, wide, 2);
	KUNIT_EXPECT_FALSE(test, waiting(wide));
	KUNIT_EXPECT_FALSE(test, waiting(narrow));
}

static void only_sharers_and_holders_join_a_queue(struct kunit *test)
{
	struct cmf_listen_args args = { .service_id = SERVICE, .flags = CMF_LISTEN_SHARE };
	struct cmf_member *first = LISTEN(test);
	struct cmf_member *holder = HOLD(test);
	struct cmf_member *second;

	KUNIT_EXPECT_EQ(test, PTR_ERR(try_listen(test, &args, false)), -EEXIST);
	KUNIT_EXPECT_EQ(test, args.member, first->number);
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
	struct cmf_queue *queue = LISTEN(test)->queue;

	queue->nr_members += CMF_MAX_MEMBERS - 2;
	KUNIT_EXPECT_NOT_ERR_OR_NULL(test, try_listen(test, &args, true));
	KUNIT_EXPECT_EQ(test, PTR_ERR(try_listen(test, &args, true)), -EUSERS);
	queue->nr_members -= CMF_MAX_MEMBERS - 2;
}

static void the_largest_backlog_counts(struct kunit *test)
{
	struct cmf_member *listener = LISTEN(test, .backlog = 1);
	struct cmf_member *holder = HOLD(test, .backlog = 2);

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
	struct cmf_member *wide = LISTEN(test, .filter = FILTER(0, "a"), .backlog = 1);
	struct cmf_member *narrow = LISTEN(test, .filter = FILTER(0, "ab"));
	struct cmf_member *alone = LISTEN(test, .filter = FILTER(0, "z"));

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
	struct cmf_member *listener = LISTEN(test);

	submit(test, listener, "", 1);
	submit(test, listener, "", 2);
	cmf_incoming_close(take(test, listener, 1), false);
	cmf_incoming_close(take(test, listener, 1), true);
	cmf_incoming_close(take(test, listener, 1), false);
	cmf_incoming_close(take(test, listener, 1), true);

	KUNIT_EXPECT_EQ(test, refused(listener, CMF_CAUSE_ABANDONED), 1);
	take_and_answer(test, listener, 2);
}

static void a_taken_request_outlives_its_service(struct kunit *test)
{
	struct cmf_member *listener = LISTEN(test);
	struct cmf_service *service = cmf_service_get(listener->service);
	struct cmf_incoming *in;

	submit(test, listener, "", 1);
	in = take(test, listener, 1);
	close_listener(test, listener);
	cmf_incoming_close(in, true);

	KUNIT_EXPECT_EQ(test, service->refused[CMF_CAUSE_NO_MATCH], 1);
	cmf_service_put(service);
}

static void only_parked_requests_move_to_a_newcomer(struct kunit *test)
{
	struct cmf_member *holder = HOLD(test, .hold_ms = LONG_HOLD_MS);
	struct cmf_member *served = LISTEN(test, .filter = FILTER(0, "b"));
	struct cmf_member *better = HOLD(test, .filter = FILTER(0, "a1x"));
	struct cmf_member *listener;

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
	struct cmf_member *catch_all = LISTEN(test);
	struct cmf_member *server = LISTEN(test, .filter = FILTER(0, "db"));
	struct cmf_incoming *in;

	HOLD(test, .filter = FILTER(0, "db"), .hold_ms = LONG_HOLD_MS);
	submit(test, catch_all, "db", 1);
	in = take(test, server, 1);
	close_listener(test, server);
	cmf_incoming_close(in, true);
	submit(test, catch_all, "db", 2);
	KUNIT_EXPECT_EQ(test, waiting(catch_all), 0);

	server = LISTEN(test, .filter = FILTER(0, "db"));
	take_and_answer(test, server, 1);
	take_and_answer(test, server, 2);
}

static void set_paused(struct kunit *test, struct cmf_member *member, bool paused)
{
	struct cmf_pause_args args = {
		.flags = paused ? 0 : CMF_PAUSE_RESUME,
		.service_id = SERVICE,
		.queue = member->queue->number,
		.member = member->number,
	};

	KUNIT_ASSERT_EQ(test, cmf_member_pause(&init_net, INVALID_UID, &args), 0);
}

static void a_paused_holder_covers_only_narrower_places(struct kunit *test)
{
	struct cmf_member *holder = HOLD(test, .hold_ms = LONG_HOLD_MS);
	struct cmf_member *other = LISTEN(test, .filter = FILTER(0, "db"));
	struct cmf_member *bound;

	set_paused(test, holder, true);
	submit(test, holder, "", 1);
	bound = LISTEN(test, .place.interface = INTERFACE);
	submit(test, holder, "", 2);
	submit(test, holder, "db", 3);
	take_and_answer(test, other, 3);
	KUNIT_EXPECT_EQ(test, waiting(bound), 0);

	set_paused(test, holder, false);
	take_and_answer(test, bound, 1);
	take_and_answer(test, bound, 2);

	/* A listener for the holder's own filter must not inherit what was kept for another. */
	set_paused(test, holder, true);
	submit(test, holder, "", 4);
	other = LISTEN(test);
	set_paused(test, holder, false);
	KUNIT_EXPECT_EQ(test, waiting(other), 0);
	take_and_answer(test, bound, 4);
}

static void resuming_a_holder_does_not_park_requests_anew(struct kunit *test)
{
	struct cmf_member *holder = HOLD(test, .hold_ms = LONG_HOLD_MS);

	set_paused(test, holder, true);
	submit(test, holder, "", 1);
	set_paused(test, holder, false);
	KUNIT_EXPECT_EQ(test, holder->queue->matched, 1);
	take_and_answer(test, LISTEN(test), 1);
}

static void the_longest_hold_counts(struct kunit *test)
{
	struct cmf_member *brief = HOLD(test, .filter = FILTER(0, "a"), .hold_ms = 1);
	struct cmf_member *slow = HOLD(test, .filter = FILTER(0, "a"), .hold_ms = LONG_HOLD_MS);

	/* The later request, under a longer hold than the brief one, shows that time passed. */
	HOLD(test, .filter = FILTER(0, "b"), .hold_ms = 100);
	submit(test, brief, "a", 1);
	submit(test, brief, "b", 2);
	await_expiries(test, brief, 1);
	KUNIT_EXPECT_EQ(test, waiting(brief), 1);

	close_listener(test, slow);
	await_expiries(test, brief, 2);
	KUNIT_EXPECT_EQ(test, waiting(brief), 0);
}

/* Each listener has a tag of its own and one of four masks, so the index keeps changing. */
static void parked_requests_find_listeners_of_mixed_masks(struct kunit *test)
{
	enum { TAGS = 64, REQUESTS = 1024 };
	struct cmf_member *holder = HOLD(test, .hold_ms = LONG_HOLD_MS);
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
		struct cmf_member *listener;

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
	struct cmf_member *holder = HOLD(test, .hold_ms = LONG_HOLD_MS, .backlog = RANKS * EACH);
	u32 rank, i;

	for (i = 0; i < RANKS * EACH; i++) {
		rank = i % RANKS;
		KUNIT_ASSERT_EQ(test, submit_bytes(test, holder, &rank, sizeof(rank), i), 0);
		cond_resched();
	}

	for (rank = 0; rank < RANKS; rank++) {
		struct cmf_member *listener;

		listener = LISTEN(test, .filter = filter_bytes(0, &rank, sizeof(rank)));
		KUNIT_ASSERT_EQ(test, waiting(listener), EACH);
		for (i = 0; i < EACH; i++)
			take_and_answer(test, listener, i * RANKS + rank);
		close_listener(test, listener);
	}

	KUNIT_EXPECT_EQ(test, waiting(holder), 0);
	/* No listener looked at a request that was not its own. */
	KUNIT_EXPECT_EQ(test, holder->service->parking.misses, 0);
}

/* Sends a request from @client, and returns which of @sharers gets it. */
static unsigned int sharer_of(struct kunit *test, struct cmf_member **sharers, unsigned int count,
			      u32 client)
{
	struct cmf_incoming *in = cmf_incoming_alloc(SERVICE);
	unsigned int i = 0;

	KUNIT_ASSERT_NOT_NULL(test, in);
	in->source.family = AF_INET;
	memcpy(in->source.bytes, &client, sizeof(client));
	KUNIT_ASSERT_EQ(test, cmf_dispatch_submit(sharers[0]->service, in, 0, NULL), 0);
	while (i < count && sharers[i]->sharer != in->sharer)
		i++;
	cmf_conn_put(&in->conn);
	KUNIT_ASSERT_LT(test, i, count);
	return i;
}

/* Their requests stay queued, which keeps them bound however slow the machine is. */
static void only_the_clients_of_a_sharer_that_goes_move(struct kunit *test)
{
	enum { SHARERS = 8, EACH = 16, FLAGS = CMF_LISTEN_SHARE | CMF_LISTEN_CLIENTS };
	struct cmf_member *sharers[SHARERS];
	u32 i;

	for (i = 0; i < SHARERS; i++)
		sharers[i] = LISTEN(test, .flags = FLAGS);
	for (i = 0; i < SHARERS * EACH; i++)
		KUNIT_ASSERT_EQ(test, sharer_of(test, sharers, SHARERS, i), i % SHARERS);

	for (u32 replaced = 0; replaced < SHARERS; replaced++) {
		struct cmf_member *old = sharers[replaced];

		sharers[replaced] = LISTEN(test, .flags = FLAGS);
		close_listener(test, old);
		for (i = 0; i < SHARERS * EACH; i++)
			KUNIT_ASSERT_EQ(test, sharer_of(test, sharers, SHARERS, i), i % SHARERS);
	}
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
	KUNIT_CASE(a_paused_holder_covers_only_narrower_places),
	KUNIT_CASE(resuming_a_holder_does_not_park_requests_anew),
	KUNIT_CASE(the_longest_hold_counts),
	KUNIT_CASE(parked_requests_find_listeners_of_mixed_masks),
	KUNIT_CASE(a_whole_job_arrives_over_its_parked_requests),
	KUNIT_CASE(only_the_clients_of_a_sharer_that_goes_move),
	{}
};

static struct kunit_suite queue_suite = {
	.name = "cmf_queue",
	.test_cases = queue_cases,
};

kunit_test_suite(queue_suite);

/* MODULE_IMPORT_NS() wants a string on some kernels and a bare word on others. */
MODULE_INFO(import_ns, "EXPORTED_FOR_KUNIT_TESTING");
MODULE_DESCRIPTION("KUnit tests of ib_cm_filter");
MODULE_LICENSE("GPL");
