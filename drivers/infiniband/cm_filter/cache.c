// SPDX-License-Identifier: GPL-2.0
/* Hash tables whose entries expire. No user's entry ever makes room for another user's. */
#include "cm_filter.h"

/* Look-ups check the age themselves, so this only decides how soon memory comes back. */
#define SWEEP_INTERVAL HZ

/* The caller gets the first reference. No cache has the entry yet. */
void cmf_cache_entry_init(struct cmf_cache_entry *entry, struct cmf_quota *quota)
{
	kref_init(&entry->ref);
	refcount_inc(&quota->refs);
	entry->quota = quota;
	entry->made_at = jiffies;
	INIT_LIST_HEAD(&entry->age_node);
}

static void entry_release(struct kref *ref)
{
	struct cmf_cache_entry *entry = container_of(ref, struct cmf_cache_entry, ref);

	cmf_quota_put(entry->quota);
	kfree_rcu(entry, rcu);
}

void cmf_cache_entry_put(struct cmf_cache_entry *entry)
{
	kref_put(&entry->ref, entry_release);
}

static void remove_entry(struct cmf_cache *cache, struct cmf_cache_entry *entry)
{
	lockdep_assert_held(&cache->lock);
	rhashtable_remove_fast(&cache->table, &entry->hash_node, cache->table.p);
	list_del_init(&entry->age_node);
	list_del(&entry->user_node);
	cmf_quota_uncharge(entry->quota, cache->resource);
	cmf_cache_entry_put(entry);
}

/* Later look-ups will not find it. The caller has a reference, and may repeat this. */
void cmf_cache_drop(struct cmf_cache *cache, struct cmf_cache_entry *entry)
{
	spin_lock(&cache->lock);
	if (!list_empty(&entry->age_node))
		remove_entry(cache, entry);
	spin_unlock(&cache->lock);
}

static bool has_expired(const struct cmf_cache *cache, const struct cmf_cache_entry *entry)
{
	return time_after_eq(jiffies, entry->made_at + cache->lifetime());
}

/* Returns a reference to the entry that has @key, or NULL. */
void *cmf_cache_find(struct cmf_cache *cache, const void *key)
{
	struct cmf_cache_entry *entry;

	rcu_read_lock();
	entry = rhashtable_lookup(&cache->table, key, cache->table.p);
	if (entry && !kref_get_unless_zero(&entry->ref))
		entry = NULL;
	rcu_read_unlock();

	if (!entry || !has_expired(cache, entry))
		return entry;
	cmf_cache_drop(cache, entry);
	cmf_cache_entry_put(entry);
	return NULL;
}

/**
 * cmf_cache_add() - offer an entry to later look-ups, if its user has room
 * @cache: the cache
 * @entry: the entry, with its key; the caller keeps its reference
 *
 * Return: NULL, or a reference to the entry that got there first with the same key.
 */
void *cmf_cache_add(struct cmf_cache *cache, struct cmf_cache_entry *entry)
{
	struct list_head *own = &entry->quota->entries[cache->resource];
	struct cmf_cache_entry *other = ERR_PTR(-EDQUOT);

	spin_lock(&cache->lock);
	while (cache->evicts && !cmf_quota_has_room(entry->quota, cache->resource) &&
	       !list_empty(own)) {
		remove_entry(cache, list_first_entry(own, struct cmf_cache_entry, user_node));
		cond_resched_lock(&cache->lock);
	}

	if (cache->lifetime() && cmf_quota_has_room(entry->quota, cache->resource))
		other = rhashtable_lookup_get_insert_fast(&cache->table, &entry->hash_node,
							  cache->table.p);
	if (!IS_ERR(other))
		kref_get(other ? &other->ref : &entry->ref);
	if (!other) {
		list_add_tail(&entry->age_node, &cache->oldest_first);
		list_add_tail(&entry->user_node, own);
		cmf_quota_charge(entry->quota, cache->resource);
		queue_delayed_work(system_long_wq, &cache->sweeper, SWEEP_INTERVAL);
	}
	spin_unlock(&cache->lock);
	return IS_ERR(other) ? NULL : other;
}

/* Returns whether any entry is left. */
static bool drop_oldest(struct cmf_cache *cache, bool all)
{
	struct cmf_cache_entry *entry;

	spin_lock(&cache->lock);
	while ((entry = list_first_entry_or_null(&cache->oldest_first, typeof(*entry), age_node)) &&
	       (all || has_expired(cache, entry))) {
		remove_entry(cache, entry);
		cond_resched_lock(&cache->lock);
	}
	spin_unlock(&cache->lock);
	return entry;
}

static void sweep(struct work_struct *work)
{
	struct cmf_cache *cache = container_of(to_delayed_work(work), struct cmf_cache, sweeper);

	if (drop_oldest(cache, false))
		queue_delayed_work(system_long_wq, &cache->sweeper, SWEEP_INTERVAL);
}

int cmf_cache_init(struct cmf_cache *cache)
{
	const struct rhashtable_params params = {
		.key_offset = sizeof(struct cmf_cache_entry),
		.key_len = cache->key_len,
		.head_offset = offsetof(struct cmf_cache_entry, hash_node),
		.automatic_shrinking = true,
	};

	spin_lock_init(&cache->lock);
	INIT_LIST_HEAD(&cache->oldest_first);
	INIT_DEFERRABLE_WORK(&cache->sweeper, sweep);
	return rhashtable_init(&cache->table, &params);
}

/* Nobody else has a reference to an entry. */
void cmf_cache_destroy(struct cmf_cache *cache)
{
	cancel_delayed_work_sync(&cache->sweeper);
	drop_oldest(cache, true);
	rhashtable_destroy(&cache->table);
}
