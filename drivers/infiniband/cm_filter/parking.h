/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_PARKING_H
#define CMF_PARKING_H

#include <linux/rbtree.h>

#include "match.h"

/* A request's part. It is parked while @node is on a list. */
struct cmf_parked {
	const struct cmf_key *key;
	struct list_head node;
	struct rb_node index_node;
	u64 serial;
	u64 epoch;
};

/* A service's parked requests, whatever their queue. Under the dispatcher's lock. */
struct cmf_parking {
	/* Both oldest first; all in @indexed are older than all in @unindexed. */
	struct list_head indexed;
	struct list_head unindexed;
	/* Sorted by the bits of @mask, then by age. */
	struct rb_root index;
	struct cmf_key mask;
	/* Raising it empties the index without touching the requests. */
	u64 epoch;
	u64 last_serial;
	unsigned int count;
	/* Requests that searches looked at in vain since @mask was chosen. */
	unsigned long misses;
};

struct cmf_parking_search {
	const struct cmf_key *value;
	const struct cmf_key *mask;
	/* Only older requests are left to look at; 0 when none is. */
	u64 before;
};

void cmf_parking_init(struct cmf_parking *parking);
void cmf_parking_add(struct cmf_parking *parking, struct cmf_parked *item);
void cmf_parking_remove(struct cmf_parking *parking, struct cmf_parked *item);
void cmf_parking_begin(struct cmf_parking *parking, struct cmf_parking_search *search);
struct cmf_parked *cmf_parking_step(struct cmf_parking *parking,
				    struct cmf_parking_search *search);

#endif /* CMF_PARKING_H */
