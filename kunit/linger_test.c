// SPDX-License-Identifier: GPL-2.0
/* The limit on closed connections that repeat a DREQ. */
#include <kunit/test.h>

#include "conn/linger.h"

#define MAX_ACTIVE	4
#define ENTRIES		(MAX_ACTIVE + 3)
#define MAX_STALL	(600 * HZ)

struct world {
	struct cmf_linger_queue queue;
	struct cmf_linger_entry entries[ENTRIES];
};

static struct cmf_linger_entry *last_activated;

static void note_activated(struct cmf_linger_entry *entry)
{
	last_activated = entry;
}

static int enter(struct world *world, struct cmf_linger_entry *entry)
{
	return cmf_linger_enter(&world->queue, entry, MAX_ACTIVE, MAX_STALL);
}

static int overfill_queue(struct kunit *test)
{
	struct world *world = kunit_kzalloc(test, sizeof(*world), GFP_KERNEL);
	int i;

	KUNIT_ASSERT_NOT_NULL(test, world);
	cmf_linger_init(&world->queue);
	for (i = 0; i < ENTRIES; i++)
		KUNIT_ASSERT_EQ(test, enter(world, &world->entries[i]),
				i < MAX_ACTIVE ? 0 : -EAGAIN);
	last_activated = NULL;
	test->priv = world;
	return 0;
}

static void a_free_place_goes_to_the_first_waiting(struct kunit *test)
{
	struct world *world = test->priv;
	struct cmf_linger_entry *waiting = world->entries + MAX_ACTIVE;

	cmf_linger_leave(&world->queue, &waiting[0], note_activated);
	KUNIT_EXPECT_NULL(test, last_activated);

	cmf_linger_leave(&world->queue, &world->entries[0], note_activated);
	KUNIT_EXPECT_PTR_EQ(test, last_activated, &waiting[1]);
	KUNIT_EXPECT_NE(test, enter(world, &waiting[2]), 0);
	KUNIT_EXPECT_EQ(test, enter(world, &waiting[1]), 0);
}

static void a_queue_that_stands_still_is_given_up(struct kunit *test)
{
	struct world *world = test->priv;
	struct cmf_linger_entry *last = &world->entries[ENTRIES - 1];

	world->queue.last_activated -= MAX_STALL;
	KUNIT_EXPECT_EQ(test, enter(world, last), -EBUSY);
	KUNIT_EXPECT_EQ(test, enter(world, &world->entries[0]), 0);

	cmf_linger_leave(&world->queue, &world->entries[0], note_activated);
	KUNIT_EXPECT_EQ(test, enter(world, last), -EAGAIN);
}

static void a_queue_that_creeps_is_given_up(struct kunit *test)
{
	struct world *world = test->priv;
	struct cmf_linger_entry *last = &world->entries[ENTRIES - 1];

	cmf_linger_leave(&world->queue, &world->entries[0], note_activated);
	last->queued_at -= CMF_LINGER_MAX_WAIT;
	KUNIT_EXPECT_EQ(test, enter(world, last), -EBUSY);
}

static struct kunit_case linger_cases[] = {
	KUNIT_CASE(a_free_place_goes_to_the_first_waiting),
	KUNIT_CASE(a_queue_that_stands_still_is_given_up),
	KUNIT_CASE(a_queue_that_creeps_is_given_up),
	{}
};

static struct kunit_suite linger_suite = {
	.name = "cmf_linger",
	.init = overfill_queue,
	.test_cases = linger_cases,
};

kunit_test_suite(linger_suite);
