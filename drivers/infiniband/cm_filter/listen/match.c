// SPDX-License-Identifier: GPL-2.0
/*
 * Filters that overlap are admitted only if their masks nest, so of all that match a
 * key, the one with the most bits is the best. A look-up therefore probes one hash
 * table for each distinct mask, most specific first, and stops at the first hit.
 */
#include <linux/rhashtable.h>
#include <linux/sched.h>
#include <linux/slab.h>

#include "compat.h"
#include "match.h"

#define BYTE_VALUES (U8_MAX + 1)

struct cmf_match_group {
	struct list_head table_node;
	struct cmf_key mask;
	/* The words that hold the mask's bits, in bytes. Nothing else is hashed or compared. */
	unsigned int start, end;
	struct rhashtable hash;
	struct list_head entries;
	unsigned int what_bits;
	unsigned int all_bits;
	/*
	 * The values that entries have in each byte. Filters told apart by a tag byte
	 * are admitted on this alone, without a scan. Removals leave it too large.
	 */
	bool seen_is_stale;
	unsigned long seen[CMF_KEY_SIZE][BITS_TO_LONGS(BYTE_VALUES)];
};

static void key_and(struct cmf_key *result, const struct cmf_key *a, const struct cmf_key *b)
{
	bitmap_and(result->bits, a->bits, b->bits, CMF_KEY_BITS);
}

static bool masks_nest(const struct cmf_key *a, const struct cmf_key *b)
{
	return bitmap_subset(a->bits, b->bits, CMF_KEY_BITS) ||
	       bitmap_subset(b->bits, a->bits, CMF_KEY_BITS);
}

/* Whether one of two different masks takes precedence. */
static bool masks_are_ranked(const struct cmf_match_table *table, const struct cmf_key *a,
			     const struct cmf_key *b)
{
	struct cmf_key what_a, what_b;

	if (!cmf_key_compare(a, b, &table->what))
		return masks_nest(a, b);

	key_and(&what_a, a, &table->what);
	key_and(&what_b, b, &table->what);
	return masks_nest(&what_a, &what_b);
}

static void group_note_value(struct cmf_match_group *group, const struct cmf_key *value)
{
	unsigned int i;

	for (i = group->start; i < group->end; i++)
		if (group->mask.bytes[i])
			__set_bit(value->bytes[i], group->seen[i]);
}

static bool group_has_seen(const struct cmf_match_group *group, unsigned int offset, u8 byte,
			   u8 mask)
{
	unsigned int seen;

	if (mask == group->mask.bytes[offset])
		return test_bit(byte & mask, group->seen[offset]);

	for_each_set_bit(seen, group->seen[offset], BYTE_VALUES)
		if (!((seen ^ byte) & mask))
			return true;
	return false;
}

static void group_refresh_seen(struct cmf_match_group *group)
{
	struct cmf_match_entry *entry;

	memset(group->seen, 0, sizeof(group->seen));
	list_for_each_entry(entry, &group->entries, group_node) {
		group_note_value(group, &entry->value);
		cond_resched();
	}
	group->seen_is_stale = false;
}

/* Finds an entry that one key could match together with the given filter. */
static struct cmf_match_entry *group_find_overlap(struct cmf_match_group *group,
						  const struct cmf_key *value,
						  const struct cmf_key *mask)
{
	struct cmf_match_entry *entry;
	struct cmf_key common;
	unsigned int i;

	key_and(&common, mask, &group->mask);
	for (i = group->start; i < group->end; i++)
		if (common.bytes[i] && !group_has_seen(group, i, value->bytes[i], common.bytes[i]))
			return NULL;

	list_for_each_entry(entry, &group->entries, group_node) {
		if (!cmf_key_compare(&entry->value, value, &common))
			return entry;
		cond_resched();
	}
	if (group->seen_is_stale)
		group_refresh_seen(group);
	return NULL;
}

static int group_init_hash(struct cmf_match_group *group, const struct cmf_key *mask)
{
	struct rhashtable_params params = {
		.head_offset = offsetof(struct cmf_match_entry, hash_node),
		.automatic_shrinking = true,
	};
	unsigned int first = 0, last = ARRAY_SIZE(mask->bits) - 1;

	/* The catch-all keeps one word, since a key cannot be empty. */
	while (first < last && !mask->bits[first])
		first++;
	while (first < last && !mask->bits[last])
		last--;
	group->start = first * sizeof(long);
	group->end = (last + 1) * sizeof(long);

	params.key_offset = offsetof(struct cmf_match_entry, value) + group->start;
	params.key_len = group->end - group->start;
	return rhashtable_init(&group->hash, &params);
}

static struct cmf_match_entry *group_lookup(struct cmf_match_group *group,
					    const struct cmf_key *key)
{
	struct cmf_key masked;
	unsigned int i;

	for (i = group->start / sizeof(long); i < group->end / sizeof(long); i++)
		masked.bits[i] = key->bits[i] & group->mask.bits[i];
	return rhashtable_lookup_fast(&group->hash, masked.bytes + group->start, group->hash.p);
}

static struct cmf_match_group *group_create(const struct cmf_match_table *table,
					    const struct cmf_key *mask)
{
	struct cmf_match_group *group;
	struct cmf_key what;

	group = kzalloc(sizeof(*group), GFP_KERNEL_ACCOUNT);
	if (!group)
		return NULL;
	if (group_init_hash(group, mask)) {
		kfree(group);
		return NULL;
	}

	key_and(&what, mask, &table->what);
	group->mask = *mask;
	group->what_bits = bitmap_weight(what.bits, CMF_KEY_BITS);
	group->all_bits = bitmap_weight(mask->bits, CMF_KEY_BITS);
	INIT_LIST_HEAD(&group->entries);
	return group;
}

static struct cmf_match_group *table_find_group(struct cmf_match_table *table,
						const struct cmf_key *mask)
{
	struct cmf_match_group *group;

	list_for_each_entry(group, &table->groups, table_node)
		if (bitmap_equal(group->mask.bits, mask->bits, CMF_KEY_BITS))
			return group;
	return NULL;
}

static void table_link_group(struct cmf_match_table *table, struct cmf_match_group *group)
{
	struct list_head *before = &table->groups;
	struct cmf_match_group *other;

	list_for_each_entry(other, &table->groups, table_node) {
		if (group->what_bits > other->what_bits ||
		    (group->what_bits == other->what_bits && group->all_bits > other->all_bits)) {
			before = &other->table_node;
			break;
		}
	}
	list_add_tail(&group->table_node, before);
	table->nr_groups++;
}

/* The application's bytes run from @what_offset to the end of the data. */
void cmf_match_init(struct cmf_match_table *table, unsigned int what_offset)
{
	memset(table, 0, sizeof(*table));
	memset(table->what.data + what_offset, U8_MAX, CMF_MATCH_SIZE - what_offset);
	INIT_LIST_HEAD(&table->groups);
}
EXPORT_SYMBOL_IF_KUNIT(cmf_match_init);

/**
 * cmf_match_prepare() - check that a filter may enter the table
 * @table: the table
 * @entry: the filter, with its value set
 * @mask: its mask
 * @other: gets the entry in the way
 *
 * Return: 0, to be followed by cmf_match_insert() and in the end by
 * cmf_match_release(); -EEXIST if @other is identical; -ENOTUNIQ if @other overlaps
 * and neither would win; -ENOSPC, -EXFULL or -ENOMEM.
 */
int cmf_match_prepare(struct cmf_match_table *table, struct cmf_match_entry *entry,
		      const struct cmf_key *mask, struct cmf_match_entry **other)
{
	struct cmf_match_group *own = table_find_group(table, mask);
	struct cmf_match_group *group;

	*other = own ? group_lookup(own, &entry->value) : NULL;
	if (*other)
		return -EEXIST;
	if (table->nr_entries >= CMF_MAX_FILTERS)
		return -ENOSPC;
	if (!own && table->nr_groups >= CMF_MAX_MASKS)
		return -EXFULL;

	list_for_each_entry(group, &table->groups, table_node) {
		if (group == own || masks_are_ranked(table, mask, &group->mask))
			continue;
		*other = group_find_overlap(group, &entry->value, mask);
		if (*other)
			return -ENOTUNIQ;
	}

	entry->group = own ?: group_create(table, mask);
	return entry->group ? 0 : -ENOMEM;
}
EXPORT_SYMBOL_IF_KUNIT(cmf_match_prepare);

int cmf_match_insert(struct cmf_match_table *table, struct cmf_match_entry *entry)
{
	struct cmf_match_group *group = entry->group;

	/* Every failure means that the hash table could not grow in time. */
	if (rhashtable_insert_fast(&group->hash, &entry->hash_node, group->hash.p))
		return -ENOMEM;

	if (list_empty(&group->entries))
		table_link_group(table, group);
	list_add_tail(&entry->group_node, &group->entries);
	group_note_value(group, &entry->value);
	table->nr_entries++;
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(cmf_match_insert);

void cmf_match_remove(struct cmf_match_table *table, struct cmf_match_entry *entry)
{
	struct cmf_match_group *group = entry->group;

	rhashtable_remove_fast(&group->hash, &entry->hash_node, group->hash.p);
	list_del(&entry->group_node);
	group->seen_is_stale = true;
	table->nr_entries--;

	if (list_empty(&group->entries)) {
		list_del(&group->table_node);
		table->nr_groups--;
	}
}
EXPORT_SYMBOL_IF_KUNIT(cmf_match_remove);

/* Follows a removal or a failed insertion, before any other change to the table. */
void cmf_match_release(struct cmf_match_entry *entry)
{
	struct cmf_match_group *group = entry->group;

	if (list_empty(&group->entries)) {
		rhashtable_destroy(&group->hash);
		kfree(group);
	}
}
EXPORT_SYMBOL_IF_KUNIT(cmf_match_release);

struct cmf_match_entry *cmf_match_lookup(struct cmf_match_table *table,
					 const struct cmf_key *key)
{
	struct cmf_match_group *group;

	list_for_each_entry(group, &table->groups, table_node) {
		struct cmf_match_entry *entry = group_lookup(group, key);

		if (entry)
			return entry;
	}
	return NULL;
}
EXPORT_SYMBOL_IF_KUNIT(cmf_match_lookup);

/* The next best match after @entry, if it asks for the same of the application's bits. */
struct cmf_match_entry *cmf_match_wider(struct cmf_match_table *table, const struct cmf_key *key,
					const struct cmf_match_entry *entry)
{
	struct cmf_match_group *group = entry->group;
	struct cmf_match_entry *wider = NULL;

	list_for_each_entry_continue(group, &table->groups, table_node) {
		if (wider || group->what_bits != entry->group->what_bits)
			break;
		wider = group_lookup(group, key);
	}
	return wider;
}

const struct cmf_key *cmf_match_mask(const struct cmf_match_entry *entry)
{
	return &entry->group->mask;
}
