// SPDX-License-Identifier: GPL-2.0
/*
 * Finds the parked requests that a new filter matches.
 *
 * A job's listeners all have one mask, but it is unknown until the first arrives. So
 * parking a request only lists it, and the searches sort the list by their mask. A
 * search goes in short steps, between which its caller lets dispatch run. Only one
 * search is under way at a time.
 */
#include "compat.h"
#include "listen.h"

#define STEP_SIZE 32
/* Sorting again costs about as much as looking at every request this many times. */
#define SORT_COST 16

#define to_request(node) rb_entry(node, struct cmf_incoming, parked.index_node)

void cmf_parking_init(struct cmf_parking *parking)
{
	INIT_LIST_HEAD(&parking->indexed);
	INIT_LIST_HEAD(&parking->unindexed);
	parking->index = RB_ROOT;
	parking->epoch = 1;
}

void cmf_parking_add(struct cmf_incoming *in)
{
	struct cmf_parking *parking = &in->service->parking;

	in->parked.since = jiffies;
	in->parked.serial = ++parking->last_serial;
	in->parked.epoch = 0;
	list_add_tail(&in->parked.node, &parking->unindexed);
	parking->count++;
}

/* Does nothing to a request that is not parked. */
void cmf_parking_remove(struct cmf_incoming *in)
{
	struct cmf_parking *parking = &in->service->parking;

	if (list_empty(&in->parked.node))
		return;

	list_del_init(&in->parked.node);
	if (in->parked.epoch == parking->epoch)
		rb_erase(&in->parked.index_node, &parking->index);
	parking->count--;
}

/*
 * An index serves every mask that contains its own. For mixed masks, keep the bits
 * that they share, for as long as that is cheaper than sorting again.
 */
void cmf_parking_begin(struct cmf_parking_search *search)
{
	struct cmf_parking *parking = search->parking;
	bool afresh = list_empty(&parking->indexed) || parking->misses / SORT_COST > parking->count;

	search->before = parking->count ? parking->last_serial + 1 : 0;
	if (!search->before ||
	    (!afresh && bitmap_subset(parking->mask.bits, search->mask->bits, CMF_KEY_BITS)))
		return;

	if (afresh)
		parking->mask = *search->mask;
	else
		bitmap_and(parking->mask.bits, parking->mask.bits, search->mask->bits,
			   CMF_KEY_BITS);

	list_splice_init(&parking->indexed, &parking->unindexed);
	parking->index = RB_ROOT;
	parking->epoch++;
	parking->misses = 0;
}

/* Counts as equal all requests with the search's indexed bits that it is yet to look at. */
static int compare_search(const void *key, const struct rb_node *node)
{
	const struct cmf_parking_search *search = key;
	const struct cmf_incoming *in = to_request(node);

	return cmf_key_compare(search->value, &in->key, &search->parking->mask) ?:
	       in->parked.serial >= search->before;
}

/* Requests are indexed oldest first, so this puts the newest of equals first. */
static bool request_less(struct rb_node *node, const struct rb_node *other)
{
	const struct cmf_incoming *in = to_request(node);

	return cmf_key_compare(&in->key, &to_request(other)->key, &in->service->parking.mask) <= 0;
}

/* Returns the next match, newest first, or NULL if this step found none. */
struct cmf_incoming *cmf_parking_step(struct cmf_parking_search *search)
{
	struct cmf_parking *parking = search->parking;
	struct cmf_incoming *in;
	struct rb_node *node;
	unsigned int i;

	in = list_first_entry_or_null(&parking->unindexed, struct cmf_incoming, parked.node);
	if (in && in->parked.serial < search->before) {
		rb_add(&in->parked.index_node, &parking->index, request_less);
		in->parked.epoch = parking->epoch;
		list_move_tail(&in->parked.node, &parking->indexed);
		return NULL;
	}

	node = rb_find_first(search, &parking->index, compare_search);
	for (i = 0; i < STEP_SIZE; i++, node = rb_next(node)) {
		if (!node || compare_search(search, node)) {
			search->before = 0;
			break;
		}

		in = to_request(node);
		search->before = in->parked.serial;
		if (!cmf_key_compare(&in->key, search->value, search->mask))
			return in;
		parking->misses++;
	}
	return NULL;
}
