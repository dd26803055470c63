/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_CACHE_H
#define CMF_CACHE_H

#include <linux/kref.h>
#include <linux/rhashtable-types.h>
#include <rdma/ib_cm_filter.h>

#include "limits.h"

enum cmf_cache_kind {
	CMF_CACHE_ADDRESS,
	CMF_CACHE_PATH,
	CMF_NR_CACHE_KINDS,
};

/* Who asks, and for what. It is hashed whole, so it has no padding. */
struct cmf_cache_key {
	u64 service_id;
	/* Only compared. An entry is checked against the asker's own interface before use. */
	const struct net *net;
	struct cmf_quota *quota;
	struct cmf_address source;
	struct cmf_address destination;
	u32 tos;
	u32 kind;
};

/* The start of an allocation, which the last reference frees. */
struct cmf_cache_entry {
	struct cmf_cache_key key;
	struct kref ref;
	struct rhash_head hash_node;
	/* Empty unless the cache has the entry. */
	struct list_head age_node;
	unsigned long made_at;
	/* Hints, so without a lock: the last answer, and a later request without one, or 0. */
	unsigned long answered_at;
	unsigned long silent_since;
	struct rcu_head rcu;
};

int cmf_cache_init(void);
void cmf_cache_exit(void);

struct cmf_cache_entry *cmf_cache_alloc(const struct cmf_cache_key *key, size_t size);
struct cmf_cache_entry *cmf_cache_find(const struct cmf_cache_key *key);
struct cmf_cache_entry *cmf_cache_add(struct cmf_cache_entry *entry);
void cmf_cache_drop(struct cmf_cache_entry *entry);
void cmf_cache_note_request(struct cmf_cache_entry *entry, unsigned long sent_at,
			    unsigned long answered_at);
void cmf_cache_put(struct cmf_cache_entry *entry);

void cmf_cache_count(const struct net *net, enum cmf_cache_kind kind, bool hit);
int cmf_cache_describe(const struct net *net, struct cmf_cache_info *info);

#endif /* CMF_CACHE_H */
