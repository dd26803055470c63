// SPDX-License-Identifier: GPL-2.0
/*
 * What a service remembers of each client, while that has connections and for a while after.
 * Nothing is evicted: a peer that invents addresses can fill its owner's share of max_clients,
 * and so keep new clients out, but those that are there stay.
 */
#include <linux/random.h>
#include <linux/siphash.h>

#include "compat.h"
#include "listen.h"

#define to_client(rb_node) rb_entry_safe(rb_node, struct cmf_client, node)

/* The tree is sorted by a hash first, which gives a listing its cursor. */
static u64 hash_key(const struct cmf_client_key *key)
{
	static siphash_key_t secret;

	get_random_once(&secret, sizeof(secret));
	return siphash(key, sizeof(*key), &secret);
}

static int compare_clients(const void *wanted, const struct rb_node *node)
{
	const struct cmf_client *one = wanted, *other = rb_entry(node, struct cmf_client, node);

	if (one->hash != other->hash)
		return one->hash < other->hash ? -1 : 1;
	return memcmp(&one->key, &other->key, sizeof(one->key));
}

static bool client_less(struct rb_node *node, const struct rb_node *other)
{
	return compare_clients(to_client(node), other) < 0;
}

struct cmf_client *cmf_client_find(struct cmf_client_table *table, const struct cmf_client_key *key)
{
	const struct cmf_client wanted = { .hash = hash_key(key), .key = *key };

	lockdep_assert_held(&table->service->lock);
	return to_client(rb_find_first(&wanted, &table->tree, compare_clients));
}

/* Counts all from the hash on as equal to it. */
static int compare_from(const void *from, const struct rb_node *node)
{
	return rb_entry(node, struct cmf_client, node)->hash < *(const u64 *)from;
}

struct cmf_client *cmf_client_next(struct cmf_client_table *table, u64 from)
{
	lockdep_assert_held(&table->service->lock);
	return to_client(rb_find_first(&from, &table->tree, compare_from));
}

/* Returns it with one connection, or NULL. The caller decides whether the quota allows it. */
struct cmf_client *cmf_client_add(struct cmf_client_table *table, const struct cmf_client_key *key)
{
	struct cmf_client *client = kzalloc(sizeof(*client), GFP_KERNEL | __GFP_NOWARN);

	lockdep_assert_held(&table->service->lock);
	if (!client)
		return NULL;
	client->hash = hash_key(key);
	client->key = *key;
	client->connections = 1;
	INIT_LIST_HEAD(&client->idle_node);
	rb_add(&client->node, &table->tree, client_less);
	cmf_quota_charge(table->service->quota, CMF_CLIENTS);
	return client;
}

/* Its connections keep the memory, and no longer count for a new entry with its key. */
void cmf_client_remove(struct cmf_client_table *table, struct cmf_client *client)
{
	lockdep_assert_held(&table->service->lock);
	if (table->removing)
		table->removing(client);
	rb_erase(&client->node, &table->tree);
	RB_CLEAR_NODE(&client->node);
	list_del(&client->idle_node);
	cmf_quota_uncharge(table->service->quota, CMF_CLIENTS);
	if (!client->connections)
		kfree(client);
}

struct cmf_client *cmf_client_get(struct cmf_client *client)
{
	client->connections++;
	list_del_init(&client->idle_node);
	return client;
}

/* Clears *@user, which may be NULL already. */
void cmf_client_put(struct cmf_client_table *table, struct cmf_client **user)
{
	struct cmf_client *client = *user;

	lockdep_assert_held(&table->service->lock);
	*user = NULL;
	if (!client || --client->connections)
		return;

	if (RB_EMPTY_NODE(&client->node)) {
		kfree(client);
	} else if (!table->linger) {
		cmf_client_remove(table, client);
	} else {
		client->idle_since = jiffies;
		list_add_tail(&client->idle_node, &table->idle);
		queue_delayed_work(cmf_workqueue, &table->sweeper, table->linger);
	}
}

/* Returns false when nothing is left to do for now. */
static bool expire_one(struct cmf_client_table *table)
{
	unsigned long now = jiffies;
	struct cmf_client *client;

	client = list_first_entry_or_null(&table->idle, struct cmf_client, idle_node);
	if (!client)
		return false;
	if (time_before(now, client->idle_since + table->linger)) {
		mod_delayed_work(cmf_workqueue, &table->sweeper,
				 client->idle_since + table->linger - now);
		return false;
	}
	cmf_client_remove(table, client);
	return true;
}

static void sweep(struct work_struct *work)
{
	struct cmf_client_table *table;
	bool more;

	table = container_of(to_delayed_work(work), struct cmf_client_table, sweeper);
	do {
		mutex_lock(&table->service->lock);
		more = expire_one(table);
		mutex_unlock(&table->service->lock);
		cond_resched();
	} while (more);
}

void cmf_client_table_set_linger(struct cmf_client_table *table, unsigned int ms)
{
	lockdep_assert_held(&table->service->lock);
	table->linger = msecs_to_jiffies(ms);
	if (!list_empty(&table->idle))
		mod_delayed_work(cmf_workqueue, &table->sweeper, 0);
}

/* @table is zeroed. */
void cmf_client_table_init(struct cmf_client_table *table, struct cmf_service *service)
{
	table->service = service;
	INIT_LIST_HEAD(&table->idle);
	INIT_DELAYED_WORK(&table->sweeper, sweep);
}

/* Nothing adds to it any more. */
void cmf_client_table_destroy(struct cmf_client_table *table)
{
	struct cmf_client *client;

	do {
		mutex_lock(&table->service->lock);
		client = cmf_client_next(table, 0);
		if (client)
			cmf_client_remove(table, client);
		mutex_unlock(&table->service->lock);
		cond_resched();
	} while (client);
	cancel_delayed_work_sync(&table->sweeper);
}
