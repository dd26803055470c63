/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_PATH_CACHE_H
#define CMF_PATH_CACHE_H

#include <linux/if_infiniband.h>

#include "cache.h"
#include "path.h"

/* What decides a path, beyond the key. An entry for another question is out of date. */
struct cmf_path_question {
	/* Without any port. */
	struct cmf_route route;
	/* IPoIB's address changes when the peer starts anew, and so may its LID. */
	u8 neighbour[INFINIBAND_ALEN];
	u32 port_changes;
};

/* One user of a shared path. It serialises its own calls. */
struct cmf_path_waiter {
	/* Follows -EINPROGRESS, unless withdrawn. May sleep. @paths is NULL on error. */
	void (*done)(struct cmf_path_waiter *waiter, int error, const struct cmf_paths *paths);
	/* A reference to what it last asked for, or NULL. */
	struct cmf_cache_entry *entry;
	/* Under that entry's lock. */
	struct list_head node;
	/* It has a path already and gets one try, so an earlier failure is no answer for it. */
	bool checking;
	/* The latest asking got a path from another's query, or waits for one. */
	bool shared;
	/* The timeout of that query, whoever sent it. */
	unsigned int query_ms;
};

int cmf_path_ask(struct cmf_path_waiter *waiter, const struct cmf_cache_key *key,
		 const struct cmf_path_question *question, struct ib_device *ib,
		 unsigned int timeout_ms, struct cmf_paths *paths);
bool cmf_path_withdraw(struct cmf_path_waiter *waiter);

#endif /* CMF_PATH_CACHE_H */
