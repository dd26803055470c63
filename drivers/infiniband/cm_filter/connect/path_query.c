// SPDX-License-Identifier: GPL-2.0
/* All who want the same InfiniBand path wait for one query, and its answer is kept. */
#include "connect.h"

/* A query is repeated several times within its caller's time, and ever more slowly. */
#define SENDS_IN_TIMEOUT	8
#define MIN_INTERVAL_MS		100U
#define MAX_INTERVAL_MS		8000U

struct cached_path {
	struct cmf_lookup lookup;
	struct cmf_path_params params;

	/* Protects all below. Nests in a connection's lock. */
	struct mutex lock;
	/* While it is out, it has a reference to this entry and to @device. */
	struct cmf_sa_query query;
	struct cmf_device *device;
	unsigned int interval_ms;
	unsigned long repeat_at;
	bool asked;
	bool cancelled;
	/* -EINPROGRESS until the answer. Neither this nor the query's path changes after that. */
	int error;
	struct list_head waiters;
};

static struct cached_path *to_cached(struct cmf_lookup *lookup)
{
	return container_of(lookup, struct cached_path, lookup);
}

static bool has_failed(const struct cached_path *cached)
{
	return cached->error && cached->error != -EINPROGRESS;
}

/* The jitter keeps a job's hosts from all asking again at once. */
static int send_query(struct cached_path *cached)
{
	unsigned int ms = cached->interval_ms - get_random_u32() % (cached->interval_ms / 4);

	cached->interval_ms = min(2 * cached->interval_ms, MAX_INTERVAL_MS);
	cached->repeat_at = jiffies + msecs_to_jiffies(ms);
	return cmf_sa_send(&cached->query, cached->device, &cached->params.route,
			   cached->lookup.key.tos, ms) ?: -EINPROGRESS;
}

static void query_done(struct work_struct *work)
{
	struct cached_path *cached = container_of(work, struct cached_path, query.done);
	struct cmf_sa_query *query = &cached->query;
	struct cmf_path_waiter *waiter;
	int error = query->error;

	mutex_lock(&cached->lock);
	cmf_sa_free_send(query);
	if (error == -ETIMEDOUT && !cached->cancelled)
		error = send_query(cached);
	cached->error = error;
	if (error == -EINPROGRESS) {
		mutex_unlock(&cached->lock);
		return;
	}

	while ((waiter = list_first_entry_or_null(&cached->waiters, typeof(*waiter), node))) {
		list_del_init(&waiter->node);
		mutex_unlock(&cached->lock);
		waiter->done(waiter, error, error ? NULL : &query->path);
		cond_resched();
		mutex_lock(&cached->lock);
	}
	mutex_unlock(&cached->lock);
	cmf_device_put(cached->device);
	cmf_lookup_put(&cached->lookup);
}

static void start_query(struct cached_path *cached, struct cmf_device *device,
			unsigned int interval_ms)
{
	cached->asked = true;
	INIT_WORK(&cached->query.done, query_done);
	cached->device = device;
	cached->interval_ms = interval_ms;
	cached->error = send_query(cached);
	if (has_failed(cached)) {
		cmf_lookup_drop(&cached->lookup);
		return;
	}
	/* The answer waits for our caller's lock. */
	cmf_device_hold(device);
	kref_get(&cached->lookup.entry.ref);
}

/* A newcomer may have less time than the query would take to notice a loss. */
static void hurry_query(struct cached_path *cached, unsigned int interval_ms)
{
	unsigned long repeat_at = jiffies + msecs_to_jiffies(interval_ms);

	if (time_before(repeat_at, cached->repeat_at)) {
		cached->repeat_at = repeat_at;
		cached->interval_ms = 2 * interval_ms;
		cmf_sa_set_timeout(&cached->query, interval_ms);
	}
}

/*
 * Of many who doubt one answer, the first asks again and the others share that. So it is with a
 * failure too, or a crowd would query a busy administrator one after another, with no pause.
 */
static bool is_new_to(struct cached_path *cached, const struct cmf_path_waiter *waiter)
{
	bool failed;

	if (&cached->lookup == waiter->lookup)
		return false;
	if (!waiter->one_try)
		return true;

	mutex_lock(&cached->lock);
	failed = has_failed(cached);
	mutex_unlock(&cached->lock);
	return !failed;
}

/* Takes the reference to @lookup, and passes it on only if that answers @params. */
static struct cached_path *if_current(struct cmf_lookup *lookup,
				      const struct cmf_path_params *params,
				      const struct cmf_path_waiter *waiter)
{
	if (!lookup)
		return NULL;
	if (!memcmp(&to_cached(lookup)->params, params, sizeof(*params)) &&
	    is_new_to(to_cached(lookup), waiter))
		return to_cached(lookup);
	cmf_lookup_drop(lookup);
	cmf_lookup_put(lookup);
	return NULL;
}

/* An entry that the cache has no room for serves its maker alone. */
static struct cached_path *find_or_make(const struct cmf_lookup_key *key,
					const struct cmf_path_params *params,
					const struct cmf_path_waiter *waiter)
{
	struct cached_path *cached = if_current(cmf_lookup_find(key), params, waiter), *other;
	struct cmf_lookup *lookup;

	if (cached)
		return cached;
	lookup = cmf_lookup_alloc(key, sizeof(*cached));
	if (!lookup)
		return NULL;

	cached = to_cached(lookup);
	cached->params = *params;
	mutex_init(&cached->lock);
	cached->error = -EINPROGRESS;
	INIT_LIST_HEAD(&cached->waiters);

	other = if_current(cmf_cache_add(&cmf_lookup_cache, &lookup->entry), params, waiter);
	if (other)
		cmf_lookup_put(lookup);
	return other ?: cached;
}

/**
 * cmf_path_get() - get a path, from the cache or from the subnet administrator
 * @waiter: not waiting. Its last answer, if it had one, is taken to be wrong.
 * @key: who asks
 * @params: for what
 * @device: the one that @params names
 * @timeout_ms: about how long the caller will wait; a query goes on until its last waiter leaves
 * @path: gets the answer, if it is known
 *
 * Return: 0 with @path, -EINPROGRESS if @waiter will be called, or another error.
 */
int cmf_path_get(struct cmf_path_waiter *waiter, const struct cmf_lookup_key *key,
		 const struct cmf_path_params *params, struct cmf_device *device,
		 unsigned int timeout_ms, struct sa_path_rec *path)
{
	unsigned int ms = clamp(timeout_ms / SENDS_IN_TIMEOUT, MIN_INTERVAL_MS, MAX_INTERVAL_MS);
	struct cached_path *cached;
	int ret;

again:
	cached = find_or_make(key, params, waiter);
	if (waiter->lookup)
		cmf_lookup_put(waiter->lookup);
	waiter->lookup = cached ? &cached->lookup : NULL;
	waiter->shared = false;
	if (!cached)
		return -ENOMEM;

	mutex_lock(&cached->lock);
	/* Its last waiter left after we had found it. */
	if (cached->cancelled) {
		mutex_unlock(&cached->lock);
		goto again;
	}
	waiter->shared = cached->asked && !has_failed(cached);
	if (!cached->asked)
		start_query(cached, device, ms);
	else if (cached->error == -EINPROGRESS)
		hurry_query(cached, ms);

	ret = cached->error;
	INIT_LIST_HEAD(&waiter->node);
	if (ret == -EINPROGRESS)
		list_add_tail(&waiter->node, &cached->waiters);
	else if (!ret)
		*path = cached->query.path;
	mutex_unlock(&cached->lock);
	return ret;
}

/* Lets go of the entry. Returns true if the waiter was due a call, and will not get it. */
bool cmf_path_put(struct cmf_path_waiter *waiter)
{
	struct cached_path *cached;
	bool waiting;

	if (!waiter->lookup)
		return false;
	cached = to_cached(waiter->lookup);
	waiter->lookup = NULL;

	mutex_lock(&cached->lock);
	waiting = !list_empty(&waiter->node);
	list_del_init(&waiter->node);
	if (cached->error == -EINPROGRESS && list_empty(&cached->waiters)) {
		cached->cancelled = true;
		cmf_lookup_drop(&cached->lookup);
		cmf_sa_set_timeout(&cached->query, 0);
	}
	mutex_unlock(&cached->lock);

	cmf_lookup_put(&cached->lookup);
	return waiting;
}
