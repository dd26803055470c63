// SPDX-License-Identifier: GPL-2.0
/* The places for closed connections that repeat a DREQ. */
#include <kunit/test.h>

#include "pacer.h"

#define PLACES		4
#define TICKETS		(PLACES + 3)
#define PATIENCE	(600 * HZ)

struct world {
	struct cmf_pacer pacer;
	struct cmf_ticket tickets[TICKETS];
};

static struct cmf_ticket *last_admitted;

static void note_admitted(struct cmf_ticket *ticket)
{
	last_admitted = ticket;
}

static int enter(struct world *world, struct cmf_ticket *ticket)
{
	return cmf_pacer_enter(&world->pacer, ticket, PLACES, PATIENCE);
}

static int fill_every_place(struct kunit *test)
{
	struct world *world = kunit_kzalloc(test, sizeof(*world), GFP_KERNEL);
	int i;

	KUNIT_ASSERT_NOT_NULL(test, world);
	cmf_pacer_init(&world->pacer);
	for (i = 0; i < TICKETS; i++)
		KUNIT_ASSERT_EQ(test, enter(world, &world->tickets[i]), i < PLACES ? 0 : -EAGAIN);
	last_admitted = NULL;
	test->priv = world;
	return 0;
}

static void a_free_place_goes_to_the_first_in_line(struct kunit *test)
{
	struct world *world = test->priv;
	struct cmf_ticket *line = world->tickets + PLACES;

	cmf_pacer_leave(&world->pacer, &line[0], note_admitted);
	KUNIT_EXPECT_NULL(test, last_admitted);

	cmf_pacer_leave(&world->pacer, &world->tickets[0], note_admitted);
	KUNIT_EXPECT_PTR_EQ(test, last_admitted, &line[1]);
	KUNIT_EXPECT_NE(test, enter(world, &line[2]), 0);
	KUNIT_EXPECT_EQ(test, enter(world, &line[1]), 0);
}

static void a_line_that_stands_still_is_given_up(struct kunit *test)
{
	struct world *world = test->priv;
	struct cmf_ticket *last = &world->tickets[TICKETS - 1];

	world->pacer.last_admitted -= PATIENCE;
	KUNIT_EXPECT_EQ(test, enter(world, last), -EBUSY);
	KUNIT_EXPECT_EQ(test, enter(world, &world->tickets[0]), 0);

	cmf_pacer_leave(&world->pacer, &world->tickets[0], note_admitted);
	KUNIT_EXPECT_EQ(test, enter(world, last), -EAGAIN);
}

static void a_line_that_creeps_is_given_up(struct kunit *test)
{
	struct world *world = test->priv;
	struct cmf_ticket *last = &world->tickets[TICKETS - 1];

	cmf_pacer_leave(&world->pacer, &world->tickets[0], note_admitted);
	last->joined -= CMF_PACER_LONGEST_WAIT;
	KUNIT_EXPECT_EQ(test, enter(world, last), -EBUSY);
}

static struct kunit_case pacer_cases[] = {
	KUNIT_CASE(a_free_place_goes_to_the_first_in_line),
	KUNIT_CASE(a_line_that_stands_still_is_given_up),
	KUNIT_CASE(a_line_that_creeps_is_given_up),
	{}
};

static struct kunit_suite pacer_suite = {
	.name = "cmf_pacer",
	.init = fill_every_place,
	.test_cases = pacer_cases,
};

kunit_test_suite(pacer_suite);
