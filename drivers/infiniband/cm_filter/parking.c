// SPDX-License-Identifier: GPL-2.0
/*
 * Finds the parked requests that a new filter matches.
 *
 * A job's listeners all have one mask, but it is unknown until the first arrives. So
 * parking a request only lists it, and the searches sort the list by their mask. A
 * search goes in short steps, between which its caller lets dispatch run. Only one
 * search is under way at a time.
 */
#include "parking.h"

#define STEP_SIZE 32
/* Sorting again costs about as much as looking at every request this many times. */
#define SORT_COST 16

#define to_parked(node) rb_entry(node, struct cmf_parked, index_node)

void cmf_parking_init(struct cmf_parking *parking)
{
	INIT_LIST_HEAD(&parking->indexed);
	INIT_LIST_HEAD(&parking->unindexed);
	parking->index = RB_ROOT;
	parking->epoch = 1;
}

void cmf_parking_add(struct cmf_parking *parking, struct cmf_parked *item)
{
	item->serial = ++parking->last_serial;
	item->epoch = 0;
	list_add_tail(&item->node, &parking->unindexed);
	parking->count++;
}

/* Does nothing to a request that is not parked. */
void cmf_parking_remove(struct cmf_parking *parking, struct cmf_parked *item)
{
	if (list_empty(&item->node))
		return;

	list_del_init(&item->node);
	if (item->epoch == parking->epoch)
		rb_erase(&item->index_node, &parking->index);
	parking->count--;
}

/*
 * An index serves every mask that contains its own. For mixed masks, keep the bits
 * that they share, for as long as that is cheaper than sorting again.
 */
static void choose_mask(struct cmf_parking *parking, const struct cmf_key *mask)
{
	bool afresh = list_empty(&parking->indexed) || parking->misses / SORT_COST > parking->count;

	if (!afresh && bitmap_subset(parking->mask.bits, mask->bits, CMF_KEY_BITS))
		return;

	if (afresh)
		parking->mask = *mask;
	else
		bitmap_and(parking->mask.bits, parking->mask.bits, mask->bits, CMF_KEY_BITS);

	list_splice_init(&parking->indexed, &parking->unindexed);
	parking->index = RB_ROOT;
	parking->epoch++;
	parking->misses = 0;
}

void cmf_parking_begin(struct cmf_parking *parking, struct cmf_parking_search *search)
{
	search->before = parking->count ? parking->last_serial + 1 : 0;
	if (search->before)
		choose_mask(parking, search->mask);
}

static bool sorts_before(const struct cmf_parking *parking, const struct cmf_parked *item,
			 const struct cmf_key *key, u64 serial)
{
	int order = cmf_key_compare(item->key, key, &parking->mask);

	return order ? order < 0 : item->serial < serial;
}

static void index_request(struct cmf_parking *parking, struct cmf_parked *item)
{
	struct rb_node **link = &parking->index.rb_node;
	struct rb_node *parent = NULL;

	while (*link) {
		parent = *link;
		if (sorts_before(parking, to_parked(parent), item->key, item->serial))
			link = &parent->rb_right;
		else
			link = &parent->rb_left;
	}
	rb_link_node(&item->index_node, parent, link);
	rb_insert_color(&item->index_node, &parking->index);

	item->epoch = parking->epoch;
	list_move_tail(&item->node, &parking->indexed);
}

static struct rb_node *newest_candidate(const struct cmf_parking *parking,
					const struct cmf_parking_search *search)
{
	struct rb_node *node = parking->index.rb_node;
	struct rb_node *found = NULL;

	while (node) {
		if (sorts_before(parking, to_parked(node), search->value, search->before)) {
			found = node;
			node = node->rb_right;
		} else {
			node = node->rb_left;
		}
	}
	return found;
}

/* Returns the next match, newest first, or NULL if this step found none. */
struct cmf_parked *cmf_parking_step(struct cmf_parking *parking,
				    struct cmf_parking_search *search)
{
	struct cmf_parked *item;
	struct rb_node *node;
	unsigned int i;

	item = list_first_entry_or_null(&parking->unindexed, struct cmf_parked, node);
	if (item && item->serial < search->before) {
		index_request(parking, item);
		return NULL;
	}

	node = newest_candidate(parking, search);
	for (i = 0; i < STEP_SIZE; i++, node = rb_prev(node)) {
		item = node ? to_parked(node) : NULL;
		if (!item || cmf_key_compare(item->key, search->value, &parking->mask)) {
			search->before = 0;
			break;
		}

		search->before = item->serial;
		if (!cmf_key_compare(item->key, search->value, search->mask))
			return item;
		parking->misses++;
	}
	return NULL;
}
