// SPDX-License-Identifier: GPL-2.0
/* The match table, against a naive reading of the rules. */
#include <kunit/test.h>
#include <linux/prandom.h>

#include "listen/match.h"

#define NR_FILTERS	96
#define WHAT_OFFSET	CMF_IP_HEADER_SIZE

struct filter {
	struct cmf_match_entry entry;
	struct cmf_key mask;
	bool present;
};

struct world {
	struct cmf_match_table table;
	struct filter filters[NR_FILTERS];
	struct rnd_state random;
};

/* The first and last bytes of each part. So few make overlaps common. */
static const u8 offsets[] = { 0, WHAT_OFFSET - 1, WHAT_OFFSET, CMF_MATCH_SIZE - 1, CMF_MATCH_SIZE };

static int add(struct world *world, struct filter *filter, struct filter **other)
{
	struct cmf_match_entry *entry;
	int ret;

	ret = cmf_match_prepare(&world->table, &filter->entry, &filter->mask, &entry);
	if (other)
		*other = entry ? container_of(entry, struct filter, entry) : NULL;
	if (!ret)
		ret = cmf_match_insert(&world->table, &filter->entry);
	filter->present = !ret;
	return ret;
}

static void remove(struct world *world, struct filter *filter)
{
	if (!filter->present)
		return;
	cmf_match_remove(&world->table, &filter->entry);
	cmf_match_release(&filter->entry);
	filter->present = false;
}

static void remove_all(struct world *world)
{
	int i;

	for (i = 0; i < NR_FILTERS; i++)
		remove(world, &world->filters[i]);
}

static struct filter *lookup(struct world *world, const struct cmf_key *key)
{
	struct cmf_match_entry *entry = cmf_match_lookup(&world->table, key);

	return entry ? container_of(entry, struct filter, entry) : NULL;
}

static void want(struct filter *filter, unsigned int offset, u8 value, u8 mask)
{
	filter->entry.value.bytes[offset] = value & mask;
	filter->mask.bytes[offset] = mask;
}

static bool naive_contains(const struct filter *a, const struct filter *b, bool what)
{
	unsigned int i;

	for (i = 0; i < CMF_KEY_SIZE; i++)
		if ((i >= WHAT_OFFSET && i < CMF_MATCH_SIZE) == what &&
		    (b->mask.bytes[i] & ~a->mask.bytes[i]))
			return false;
	return true;
}

static bool naive_beats(const struct filter *a, const struct filter *b)
{
	if (!naive_contains(a, b, true))
		return false;
	if (!naive_contains(b, a, true))
		return true;
	return naive_contains(a, b, false) && !naive_contains(b, a, false);
}

static bool naive_agree(const struct filter *filter, const struct cmf_key *key,
			const struct cmf_key *key_mask)
{
	unsigned int i;

	for (i = 0; i < CMF_KEY_SIZE; i++)
		if ((filter->entry.value.bytes[i] ^ key->bytes[i]) & filter->mask.bytes[i] &
		    (key_mask ? key_mask->bytes[i] : U8_MAX))
			return false;
	return true;
}

static int naive_clash(const struct filter *a, const struct filter *b)
{
	if (!naive_agree(a, &b->entry.value, &b->mask) || naive_beats(a, b) || naive_beats(b, a))
		return 0;
	return memcmp(&a->mask, &b->mask, sizeof(a->mask)) ? -ENOTUNIQ : -EEXIST;
}

static int naive_add(struct world *world, const struct filter *filter)
{
	int i, ret = 0;

	for (i = 0; i < NR_FILTERS && !ret; i++)
		if (world->filters[i].present)
			ret = naive_clash(&world->filters[i], filter);
	return ret;
}

static struct filter *naive_lookup(struct world *world, const struct cmf_key *key)
{
	struct filter *filter, *best = NULL;

	for (filter = world->filters; filter < world->filters + NR_FILTERS; filter++)
		if (filter->present && naive_agree(filter, key, NULL) &&
		    (!best || naive_beats(filter, best)))
			best = filter;
	return best;
}

static u32 pick(struct world *world, u32 limit)
{
	return prandom_u32_state(&world->random) % limit;
}

static u8 random_byte(struct world *world)
{
	return pick(world, 2) << 7 | pick(world, 2);
}

static void randomise(struct world *world, struct filter *filter)
{
	static const u8 masks[] = { 0x00, 0xff, 0x01 };
	unsigned int i;

	memset(filter, 0, sizeof(*filter));
	for (i = 0; i < ARRAY_SIZE(offsets); i++) {
		bool what = offsets[i] >= WHAT_OFFSET && offsets[i] < CMF_MATCH_SIZE;

		want(filter, offsets[i], random_byte(world), masks[pick(world, what ? 3 : 2)]);
	}
}

/* Returns how many of the keys matched something. */
static int check_lookups(struct kunit *test, int count)
{
	struct world *world = test->priv;
	int hits = 0;

	while (count--) {
		struct cmf_key key;
		unsigned int i;

		prandom_bytes_state(&world->random, &key, sizeof(key));
		for (i = 0; i < ARRAY_SIZE(offsets); i++)
			key.bytes[offsets[i]] = random_byte(world);
		KUNIT_ASSERT_PTR_EQ(test, lookup(world, &key), naive_lookup(world, &key));
		hits += !!lookup(world, &key);
	}
	return hits;
}

static void random_changes_agree_with_a_scan(struct kunit *test)
{
	int added = 0, identical = 0, ambiguous = 0, hits = 0;
	struct world *world = test->priv;
	int step;

	for (step = 0; step < 2000; step++) {
		struct filter *filter = &world->filters[pick(world, NR_FILTERS)];
		struct filter *other;
		int expected;

		if (step % 250 == 0)
			remove_all(world);
		remove(world, filter);
		randomise(world, filter);
		expected = naive_add(world, filter);

		KUNIT_ASSERT_EQ_MSG(test, add(world, filter, &other), expected, "step %d", step);
		if (expected)
			KUNIT_ASSERT_EQ(test, naive_clash(other, filter), expected);
		added += !expected;
		identical += expected == -EEXIST;
		ambiguous += expected == -ENOTUNIQ;
		hits += check_lookups(test, 2);
	}

	KUNIT_EXPECT_GT(test, added, 200);
	KUNIT_EXPECT_GT(test, identical, 10);
	KUNIT_EXPECT_GT(test, ambiguous, 200);
	KUNIT_EXPECT_GT(test, hits, 1000);
}

static void insertion_order_makes_no_difference(struct kunit *test)
{
	struct world *world = test->priv;
	int round, i, count = 0;

	for (i = 0; i < 1000 && count < NR_FILTERS; i++) {
		randomise(world, &world->filters[count]);
		count += !add(world, &world->filters[count], NULL);
	}
	KUNIT_ASSERT_GT(test, count, 20);

	for (round = 0; round < 8; round++) {
		remove_all(world);
		for (i = count - 1; i > 0; i--) {
			struct filter *other = &world->filters[pick(world, i + 1)];

			swap(world->filters[i], *other);
		}
		for (i = 0; i < count; i++)
			KUNIT_ASSERT_EQ(test, add(world, &world->filters[i], NULL), 0);
		KUNIT_EXPECT_GT(test, check_lookups(test, 100), 0);
	}
}

/* A tree sorted by masked value misses this one. */
static void a_narrow_mask_is_found_beside_a_wide_one(struct kunit *test)
{
	struct world *world = test->priv;
	struct filter *filters = world->filters;
	struct cmf_key key = { .data = { [WHAT_OFFSET] = 0x09, 0x03 } };
	int first;

	want(&filters[0], WHAT_OFFSET, 0x05, 0xff);
	want(&filters[0], WHAT_OFFSET + 1, 0x05, 0xff);
	want(&filters[1], WHAT_OFFSET + 1, 0x03, 0xff);

	for (first = 0; first < 2; first++) {
		KUNIT_ASSERT_EQ(test, add(world, &filters[first], NULL), 0);
		KUNIT_ASSERT_EQ(test, add(world, &filters[!first], NULL), 0);
		KUNIT_EXPECT_PTR_EQ(test, lookup(world, &key), &filters[1]);
		remove_all(world);
	}
}

static void one_bit_of_what_outranks_all_of_where(struct kunit *test)
{
	struct world *world = test->priv;
	struct filter *where = &world->filters[0], *what = &world->filters[1];
	struct cmf_key key = {};

	memset(where->mask.data, U8_MAX, WHAT_OFFSET);
	where->mask.device = U32_MAX;
	want(what, CMF_MATCH_SIZE - 1, 0, 0x01);
	KUNIT_ASSERT_EQ(test, add(world, where, NULL), 0);
	KUNIT_ASSERT_EQ(test, add(world, what, NULL), 0);

	KUNIT_EXPECT_PTR_EQ(test, lookup(world, &key), what);
	key.data[CMF_MATCH_SIZE - 1] = 1;
	KUNIT_EXPECT_PTR_EQ(test, lookup(world, &key), where);
	key.device = 1;
	KUNIT_EXPECT_NULL(test, lookup(world, &key));
}

static void masks_are_limited_and_freed(struct kunit *test)
{
	struct world *world = test->priv;
	struct filter *filters = world->filters;
	int i;

	for (i = 0; i <= CMF_MAX_MASKS; i++) {
		want(&filters[i], CMF_MATCH_SIZE - 1, i, 0xff);
		want(&filters[i], i, 0, 0xff);
		KUNIT_ASSERT_EQ(test, add(world, &filters[i], NULL),
				i < CMF_MAX_MASKS ? 0 : -EXFULL);
	}

	remove(world, &filters[0]);
	KUNIT_EXPECT_EQ(test, add(world, &filters[CMF_MAX_MASKS], NULL), 0);
}

static void filters_are_limited(struct kunit *test)
{
	struct world *world = test->priv;
	struct filter *filters = world->filters;

	want(&filters[1], 0, 1, 0xff);
	world->table.nr_entries += CMF_MAX_FILTERS - 1;
	KUNIT_EXPECT_EQ(test, add(world, &filters[0], NULL), 0);
	KUNIT_EXPECT_EQ(test, add(world, &filters[1], NULL), -ENOSPC);
	/* Joining a filter that exists needs no room. */
	KUNIT_EXPECT_EQ(test, add(world, &filters[2], NULL), -EEXIST);
	world->table.nr_entries -= CMF_MAX_FILTERS - 1;
}

static int match_test_init(struct kunit *test)
{
	struct world *world = kunit_kzalloc(test, sizeof(*world), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, world);
	cmf_match_init(&world->table, WHAT_OFFSET);
	prandom_seed_state(&world->random, 92);
	test->priv = world;
	return 0;
}

static void match_test_exit(struct kunit *test)
{
	struct world *world = test->priv;

	if (!world)
		return;
	remove_all(world);
	KUNIT_EXPECT_EQ(test, world->table.nr_entries, 0);
	KUNIT_EXPECT_EQ(test, world->table.nr_groups, 0);
}

static struct kunit_case match_cases[] = {
	KUNIT_CASE(random_changes_agree_with_a_scan),
	KUNIT_CASE(insertion_order_makes_no_difference),
	KUNIT_CASE(a_narrow_mask_is_found_beside_a_wide_one),
	KUNIT_CASE(one_bit_of_what_outranks_all_of_where),
	KUNIT_CASE(masks_are_limited_and_freed),
	KUNIT_CASE(filters_are_limited),
	{}
};

static struct kunit_suite match_suite = {
	.name = "cmf_match",
	.init = match_test_init,
	.exit = match_test_exit,
	.test_cases = match_cases,
};

kunit_test_suite(match_suite);
