// SPDX-License-Identifier: GPL-2.0
/* Lets all who want the same InfiniBand path wait for one query, and keeps its answer. */
#include <linux/mutex.h>

#include "path_cache.h"

struct cached_path {
	struct cmf_cache_entry entry;
	struct cmf_path_question question;

	/* Protects all below. Nests in a connection's lock. */
	struct mutex lock;
	/* Holds a reference while it is out. */
	struct cmf_path_query query;
	bool asked;
	bool cancelled;
	unsigned int timeout_ms;
	/* -EINPROGRESS until the answer. Neither this nor @paths changes after that. */
	int error;
	struct cmf_paths paths;
	struct list_head waiters;
};

static struct cached_path *to_cached(struct cmf_cache_entry *entry)
{
	return container_of(entry, struct cached_path, entry);
}

static bool has_failed(const struct cached_path *cached)
{
	return cached->error && cached->error != -EINPROGRESS;
}

static void on_answer(struct cmf_path_query *query, int error, const struct cmf_paths *paths)
{
	struct cached_path *cached = container_of(query, struct cached_path, query);
	struct cmf_path_waiter *waiter;

	mutex_lock(&cached->lock);
	cached->error = error;
	if (paths)
		cached->paths = *paths;
	while ((waiter = list_first_entry_or_null(&cached->waiters, typeof(*waiter), node))) {
		list_del_init(&waiter->node);
		mutex_unlock(&cached->lock);
		waiter->done(waiter, error, paths);
		cond_resched();
		mutex_lock(&cached->lock);
	}
	mutex_unlock(&cached->lock);
	cmf_cache_put(&cached->entry);
}

/*
 * Of many who doubt one answer, the first asks again and the others share that. So it is with a
 * failure too, or a crowd would take turns to ask a busy administrator with no pause.
 */
static bool is_news_to(struct cached_path *cached, const struct cmf_path_waiter *waiter)
{
	bool failed;

	if (&cached->entry == waiter->entry)
		return false;
	if (!waiter->checking)
		return true;

	mutex_lock(&cached->lock);
	failed = has_failed(cached);
	mutex_unlock(&cached->lock);
	return !failed;
}

/* Takes the reference to @entry, and passes it on only if that answers @question. */
static struct cached_path *if_current(struct cmf_cache_entry *entry,
				      const struct cmf_path_question *question,
				      const struct cmf_path_waiter *waiter)
{
	if (!entry)
		return NULL;
	if (!memcmp(&to_cached(entry)->question, question, sizeof(*question)) &&
	    is_news_to(to_cached(entry), waiter))
		return to_cached(entry);
	cmf_cache_drop(entry);
	cmf_cache_put(entry);
	return NULL;
}

/* An entry that the cache has no room for serves its maker alone. */
static struct cached_path *find_or_make(const struct cmf_cache_key *key,
					const struct cmf_path_question *question,
					const struct cmf_path_waiter *waiter)
{
	struct cached_path *cached = if_current(cmf_cache_find(key), question, waiter), *other;
	struct cmf_cache_entry *entry;

	if (cached)
		return cached;
	entry = cmf_cache_alloc(key, sizeof(*cached));
	if (!entry)
		return NULL;

	cached = to_cached(entry);
	cached->question = *question;
	mutex_init(&cached->lock);
	cached->query.done = on_answer;
	cached->error = -EINPROGRESS;
	INIT_LIST_HEAD(&cached->waiters);

	other = if_current(cmf_cache_add(entry), question, waiter);
	if (other)
		cmf_cache_put(entry);
	return other ?: cached;
}

static void send_query(struct cached_path *cached, struct ib_device *ib, unsigned int timeout_ms)
{
	int ret = cmf_path_query_start(&cached->query, ib, &cached->question.route,
				       cached->entry.key.tos, timeout_ms);

	cached->asked = true;
	cached->timeout_ms = timeout_ms;
	if (ret) {
		cached->error = ret;
		cmf_cache_drop(&cached->entry);
	} else {
		/* The answer waits for our lock. */
		kref_get(&cached->entry.ref);
	}
}

/**
 * cmf_path_ask() - get a path, from the cache or from the subnet administrator
 * @waiter: not waiting. Its last answer, if it had one, is taken to be wrong.
 * @key: who asks
 * @question: for what
 * @ib: the question's device
 * @timeout_ms: for a query, if none is out already
 * @paths: gets the answer, if it is known
 *
 * Return: 0 with @paths, -EINPROGRESS if @waiter will be called, or another error.
 */
int cmf_path_ask(struct cmf_path_waiter *waiter, const struct cmf_cache_key *key,
		 const struct cmf_path_question *question, struct ib_device *ib,
		 unsigned int timeout_ms, struct cmf_paths *paths)
{
	struct cached_path *cached;
	int ret;

again:
	cached = find_or_make(key, question, waiter);
	if (waiter->entry)
		cmf_cache_put(waiter->entry);
	waiter->entry = cached ? &cached->entry : NULL;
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
		send_query(cached, ib, timeout_ms);
	waiter->query_ms = cached->timeout_ms;

	ret = cached->error;
	INIT_LIST_HEAD(&waiter->node);
	if (ret == -EINPROGRESS)
		list_add_tail(&waiter->node, &cached->waiters);
	else if (!ret)
		*paths = cached->paths;
	mutex_unlock(&cached->lock);
	return ret;
}

/* Lets go of the entry. Returns true if the waiter was due a call, and will not get it. */
bool cmf_path_withdraw(struct cmf_path_waiter *waiter)
{
	struct cached_path *cached;
	bool waiting;

	if (!waiter->entry)
		return false;
	cached = to_cached(waiter->entry);
	waiter->entry = NULL;

	mutex_lock(&cached->lock);
	waiting = !list_empty(&waiter->node);
	list_del_init(&waiter->node);
	if (cached->error == -EINPROGRESS && list_empty(&cached->waiters)) {
		cached->cancelled = true;
		cmf_cache_drop(&cached->entry);
		cmf_path_query_cancel(&cached->query);
	}
	mutex_unlock(&cached->lock);

	cmf_cache_put(&cached->entry);
	return waiting;
}
