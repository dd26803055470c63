// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps the answers to look-ups for a while, apart for each user and namespace. Nothing is
 * ever evicted to make room: a user whose share is full just keeps no more.
 */
#include <linux/rhashtable.h>
#include <linux/slab.h>
#include <linux/workqueue.h>
#include <net/net_namespace.h>
#include <net/netns/generic.h>

#include "cache.h"
#include "compat.h"

/* Look-ups check the age themselves, so this only decides how soon memory comes back. */
#define SWEEP_INTERVAL HZ
#define MAX_SILENCE HZ

struct counters {
	atomic64_t hits[CMF_NR_CACHE_KINDS];
	atomic64_t misses[CMF_NR_CACHE_KINDS];
};

static const struct rhashtable_params params = {
	.key_offset = offsetof(struct cmf_cache_entry, key),
	.key_len = sizeof(struct cmf_cache_key),
	.head_offset = offsetof(struct cmf_cache_entry, hash_node),
	.automatic_shrinking = true,
};

/* Covers changes to both, which together hold one reference. Look-ups need only RCU. */
static DEFINE_SPINLOCK(cache_lock);
static struct rhashtable entries;
static LIST_HEAD(oldest_first);

static void sweep(struct work_struct *work);
static DECLARE_DEFERRABLE_WORK(sweeper, sweep);

static unsigned int counters_id __read_mostly;

static struct pernet_operations counters_ops = {
	.id = &counters_id,
	.size = sizeof(struct counters),
};

static void entry_release(struct kref *ref)
{
	struct cmf_cache_entry *entry = container_of(ref, struct cmf_cache_entry, ref);

	cmf_quota_put(entry->key.quota);
	kfree_rcu(entry, rcu);
}

void cmf_cache_put(struct cmf_cache_entry *entry)
{
	kref_put(&entry->ref, entry_release);
}

/* Returns @size bytes that are zero beyond the entry, or NULL. The cache does not have it yet. */
struct cmf_cache_entry *cmf_cache_alloc(const struct cmf_cache_key *key, size_t size)
{
	struct cmf_cache_entry *entry = kzalloc(size, GFP_KERNEL_ACCOUNT);

	if (!entry)
		return NULL;
	entry->key = *key;
	cmf_quota_hold(key->quota);
	kref_init(&entry->ref);
	INIT_LIST_HEAD(&entry->age_node);
	entry->made_at = jiffies;
	return entry;
}

/* Later look-ups will not find it. The caller has a reference, and may repeat this. */
void cmf_cache_drop(struct cmf_cache_entry *entry)
{
	bool cached;

	spin_lock(&cache_lock);
	cached = !list_empty(&entry->age_node);
	if (cached) {
		rhashtable_remove_fast(&entries, &entry->hash_node, params);
		list_del_init(&entry->age_node);
		cmf_quota_uncharge(entry->key.quota, CMF_CACHED);
	}
	spin_unlock(&cache_lock);

	if (cached)
		cmf_cache_put(entry);
}

static bool has_expired(const struct cmf_cache_entry *entry)
{
	unsigned long silent_since = READ_ONCE(entry->silent_since);

	return time_after_eq(jiffies, entry->made_at + cmf_cache_time()) ||
	       (silent_since && time_after_eq(jiffies, silent_since + MAX_SILENCE));
}

/*
 * For a request that went by @entry and is over; @answered_at is 0 if it had no answer. That
 * proves nothing yet: where two MPI ranks call each other, one withdraws at once.
 */
void cmf_cache_note_request(struct cmf_cache_entry *entry, unsigned long sent_at,
			    unsigned long answered_at)
{
	unsigned long last_answer = READ_ONCE(entry->answered_at);

	if (last_answer && time_before(answered_at ?: sent_at, last_answer))
		return;
	if (answered_at) {
		WRITE_ONCE(entry->answered_at, answered_at);
		if (time_after_eq(answered_at, READ_ONCE(entry->silent_since) ?: answered_at))
			WRITE_ONCE(entry->silent_since, 0);
	} else {
		cmpxchg(&entry->silent_since, 0, sent_at ?: 1);
		if (has_expired(entry))
			cmf_cache_drop(entry);
	}
}

/* Returns a reference, or NULL. */
struct cmf_cache_entry *cmf_cache_find(const struct cmf_cache_key *key)
{
	struct cmf_cache_entry *entry;

	rcu_read_lock();
	entry = rhashtable_lookup(&entries, key, params);
	if (entry && !kref_get_unless_zero(&entry->ref))
		entry = NULL;
	rcu_read_unlock();

	if (!entry || !has_expired(entry))
		return entry;
	cmf_cache_drop(entry);
	cmf_cache_put(entry);
	return NULL;
}

/**
 * cmf_cache_add() - offer an entry to later look-ups, if there is room
 * @entry: from cmf_cache_alloc(); the caller keeps its reference
 *
 * Return: NULL, or a reference to the entry that got there first with the same key.
 */
struct cmf_cache_entry *cmf_cache_add(struct cmf_cache_entry *entry)
{
	struct cmf_cache_entry *other;

	if (!cmf_cache_time() || !cmf_quota_has_room(entry->key.quota, CMF_CACHED))
		return NULL;

	spin_lock(&cache_lock);
	other = rhashtable_lookup_get_insert_fast(&entries, &entry->hash_node, params);
	if (!IS_ERR(other))
		kref_get(other ? &other->ref : &entry->ref);
	if (!other) {
		list_add_tail(&entry->age_node, &oldest_first);
		cmf_quota_charge(entry->key.quota, CMF_CACHED);
		queue_delayed_work(system_long_wq, &sweeper, SWEEP_INTERVAL);
	}
	spin_unlock(&cache_lock);
	return IS_ERR(other) ? NULL : other;
}

/* Returns whether any entry is left. */
static bool drop_oldest(bool all)
{
	struct cmf_cache_entry *entry;
	bool due;

	do {
		spin_lock(&cache_lock);
		entry = list_first_entry_or_null(&oldest_first, struct cmf_cache_entry, age_node);
		due = entry && (all || has_expired(entry));
		if (due)
			kref_get(&entry->ref);
		spin_unlock(&cache_lock);

		if (due) {
			cmf_cache_drop(entry);
			cmf_cache_put(entry);
			cond_resched();
		}
	} while (due);
	return entry;
}

static void sweep(struct work_struct *work)
{
	if (drop_oldest(false))
		queue_delayed_work(system_long_wq, &sweeper, SWEEP_INTERVAL);
}

/* The caller keeps @net alive. */
void cmf_cache_count(const struct net *net, enum cmf_cache_kind kind, bool hit)
{
	struct counters *counters = net_generic(net, counters_id);

	atomic64_inc(hit ? &counters->hits[kind] : &counters->misses[kind]);
}

int cmf_cache_describe(const struct net *net, struct cmf_cache_info *info)
{
	struct counters *counters = net_generic(net, counters_id);
	struct cmf_quota *quota;

	if (info->reserved || info->reserved2)
		return -EINVAL;
	quota = cmf_quota_get();
	if (!quota)
		return -ENOMEM;

	info->address_hits = atomic64_read(&counters->hits[CMF_CACHE_ADDRESS]);
	info->address_misses = atomic64_read(&counters->misses[CMF_CACHE_ADDRESS]);
	info->path_hits = atomic64_read(&counters->hits[CMF_CACHE_PATH]);
	info->path_misses = atomic64_read(&counters->misses[CMF_CACHE_PATH]);
	info->entries = cmf_quota_used(quota, CMF_CACHED);
	cmf_quota_put(quota);
	return 0;
}

int cmf_cache_init(void)
{
	int ret = rhashtable_init(&entries, &params);

	if (ret)
		return ret;
	ret = register_pernet_subsys(&counters_ops);
	if (ret)
		rhashtable_destroy(&entries);
	return ret;
}

/* No connection is left. */
void cmf_cache_exit(void)
{
	cancel_delayed_work_sync(&sweeper);
	drop_oldest(true);
	unregister_pernet_subsys(&counters_ops);
	rhashtable_destroy(&entries);
}
