/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_CENSUS_H
#define CMF_CENSUS_H

#include <linux/uidgid.h>

#include "netns.h"

/* A connection's place among those of its namespace. Zeroed at first. */
struct cmf_census_entry {
	/* Set once, under the connection's lock. */
	struct cmf_netns *netns;
	struct kref *ref;
	u64 number;
	/* Under the namespace's conns_lock. */
	struct rb_node node;
	/* Under the connection's lock. */
	struct pid *pid;
	kuid_t uid;
};

void cmf_census_enter(struct cmf_census_entry *entry, struct cmf_netns *netns, struct kref *ref);
void cmf_census_note_caller(struct cmf_census_entry *entry);
void cmf_census_leave(struct cmf_census_entry *entry);
struct cmf_census_entry *cmf_census_next(struct cmf_netns *netns, u64 from);

#endif /* CMF_CENSUS_H */
