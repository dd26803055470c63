// SPDX-License-Identifier: GPL-2.0
/*
 * Moves requests into, between and out of a service's queues. Whatever touches many
 * requests takes the lock once for each, so that arrivals never wait long.
 */
#include <linux/slab.h>

#include "compat.h"
#include "router.h"
#include "service_id.h"
#include "trace.h"

enum queue_end { AT_TAIL, AT_HEAD };

struct cmf_router *cmf_router_create(u64 service_id, const struct net *net)
{
	struct cmf_router *router;

	router = kzalloc(sizeof(*router), GFP_KERNEL_ACCOUNT);
	if (!router)
		return NULL;

	router->quota = cmf_quota_get();
	if (!router->quota) {
		kfree(router);
		return NULL;
	}

	kref_init(&router->ref);
	router->service_id = service_id;
	router->net = net;
	mutex_init(&router->admit_lock);
	mutex_init(&router->lock);
	xa_init_flags(&router->members, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
	cmf_match_init(&router->table, cmf_id_data_offset(service_id));
	cmf_parking_init(&router->parking);
	return router;
}

static void router_release(struct kref *ref)
{
	struct cmf_router *router = container_of(ref, struct cmf_router, ref);

	xa_destroy(&router->members);
	mutex_destroy(&router->lock);
	mutex_destroy(&router->admit_lock);
	cmf_quota_put(router->quota);
	kfree(router);
}

void cmf_router_put(struct cmf_router *router)
{
	kref_put(&router->ref, router_release);
}
EXPORT_SYMBOL_IF_KUNIT(cmf_router_put);

/* @in is NULL if there was no memory for it. */
static void record_refusal(struct cmf_router *router, const struct cmf_incoming *in,
			   enum cmf_cause cause)
{
	struct cmf_refusal *refusal = &router->refusals[router->nr_refusals % CMF_MAX_REFUSALS];

	lockdep_assert_held(&router->lock);
	router->nr_refusals++;
	router->refused[cause]++;
	*refusal = (struct cmf_refusal){ .time_ns = ktime_get_real_ns(), .cause = cause };
	if (!in)
		return;

	trace_cmf_refuse(&in->conn, cause);
	refusal->device = in->key.device;
	/* Another namespace's traffic is not for this service's users to see. */
	if (cause == CMF_CAUSE_NAMESPACE)
		return;
	refusal->peer = in->conn.route.peer;
	memcpy(refusal->peer_gid, in->conn.route.peer_gid, sizeof(refusal->peer_gid));
	memcpy(refusal->data, in->key.data, sizeof(refusal->data));
}

void cmf_router_note_refusal(struct cmf_router *router, const struct cmf_incoming *in,
			     enum cmf_cause cause)
{
	mutex_lock(&router->lock);
	record_refusal(router, in, cause);
	mutex_unlock(&router->lock);
}

/* Counts an arrival that is refused before its match is looked up. */
void cmf_router_turn_away(struct cmf_router *router, const struct cmf_incoming *in,
			  enum cmf_cause cause)
{
	mutex_lock(&router->lock);
	router->arrived++;
	record_refusal(router, in, cause);
	mutex_unlock(&router->lock);
}

/* For a request that ended by itself while it had no owner. */
static void record_early_end(struct cmf_incoming *in)
{
	enum cmf_cause cause = CMF_CAUSE_WITHDRAWN;
	u8 type;

	mutex_lock(&in->conn.lock);
	type = in->conn.end.type;
	mutex_unlock(&in->conn.lock);

	if (type == CMF_EVENT_FAILED)
		cause = CMF_CAUSE_DEADLINE;
	else if (type == CMF_EVENT_DEVICE_REMOVED)
		cause = CMF_CAUSE_DEVICE_REMOVED;
	record_refusal(in->router, in, cause);
}

static void refuse(struct cmf_incoming *in, enum cmf_cause cause)
{
	record_refusal(in->router, in, cause);
	cmf_conn_refuse(&in->conn, cause == CMF_CAUSE_ABANDONED ? CMF_REASON_CONSUMER :
								  CMF_REASON_NO_LISTENER);
}

struct cmf_queue *cmf_router_lookup(struct cmf_router *router, const struct cmf_key *key)
{
	struct cmf_match_entry *filter;
	struct cmf_queue *queue;

	lockdep_assert_held(&router->lock);
	filter = cmf_match_lookup(&router->table, key);
	if (!filter)
		return NULL;

	/* A datagram client cannot be asked to wait, so its request is never parked. */
	queue = container_of(filter, struct cmf_queue, filter);
	return cmf_id_is_datagram(router->service_id) && cmf_queue_is_parked(queue) ? NULL : queue;
}

static struct cmf_incoming *queue_oldest(struct cmf_queue *queue)
{
	return list_first_entry_or_null(&queue->requests, struct cmf_incoming, queue_node);
}

/* Has the first holder look at a parked queue. The router is locked. */
void cmf_queue_check_hold(struct cmf_queue *queue)
{
	if (cmf_queue_is_parked(queue) && queue_oldest(queue))
		mod_delayed_work(cmf_workqueue, &cmf_queue_first_member(queue)->hold->expiry, 0);
}

static void queue_link(struct cmf_queue *queue, struct cmf_incoming *in, enum queue_end end)
{
	struct cmf_router *router = in->router;
	struct cmf_member *listener;

	lockdep_assert_held(&router->lock);
	trace_cmf_match(&in->conn, queue->number);

	in->queue = queue;
	if (end == AT_HEAD)
		list_add(&in->queue_node, &queue->requests);
	else
		list_add_tail(&in->queue_node, &queue->requests);
	WRITE_ONCE(queue->waiting, queue->waiting + 1);
	WRITE_ONCE(queue->matched, queue->matched + 1);
	router->waiting++;

	/* All of them: one that is woken alone may be stopped or busy. */
	list_for_each_entry(listener, &queue->listeners, queue_node)
		wake_up_interruptible_poll(listener->wait, EPOLLIN | EPOLLRDNORM);
}

static void queue_unlink(struct cmf_incoming *in)
{
	struct cmf_router *router = in->router;

	lockdep_assert_held(&router->lock);
	list_del(&in->queue_node);
	WRITE_ONCE(in->queue->waiting, in->queue->waiting - 1);
	router->waiting--;
	in->queue = NULL;
}

/* A parked queue stays in the order of parking, which is the order of expiry. */
static void enqueue(struct cmf_queue *queue, struct cmf_incoming *in, enum queue_end end)
{
	struct cmf_hold *hold;

	cmf_conn_get(&in->conn);
	if (!cmf_queue_is_parked(queue)) {
		queue_link(queue, in, end);
		return;
	}

	queue_link(queue, in, AT_TAIL);
	trace_cmf_park(&in->conn, queue->number);
	in->parked_at = jiffies;
	cmf_parking_add(&in->router->parking, in);

	hold = cmf_queue_first_member(queue)->hold;
	queue_delayed_work(cmf_workqueue, &hold->expiry, msecs_to_jiffies(hold->ms));
}

/* The caller gets the queue's reference. */
static void dequeue(struct cmf_incoming *in)
{
	cmf_parking_remove(&in->router->parking, in);
	queue_unlink(in);
}

/* No limit applies: a request that was kept is never lost to a full queue. */
static void dispatch_again(struct cmf_incoming *in, enum queue_end end)
{
	struct cmf_queue *queue = cmf_router_lookup(in->router, &in->key);

	/* If it ends after this test, cmf_router_forget() is yet to run and finds it. */
	if (cmf_conn_has_ended(&in->conn))
		record_early_end(in);
	else if (queue)
		enqueue(queue, in, end);
	else
		refuse(in, CMF_CAUSE_NO_MATCH);
}

static enum cmf_cause admit_request(struct cmf_incoming *in, struct ib_cm_id *id)
{
	struct cmf_queue *queue = cmf_router_lookup(in->router, &in->key);

	if (!queue)
		return CMF_CAUSE_NO_MATCH;
	if (queue->waiting >= READ_ONCE(queue->backlog)) {
		WRITE_ONCE(queue->dropped, queue->dropped + 1);
		return CMF_CAUSE_QUEUE_FULL;
	}
	if (!cmf_quota_has_room(in->conn.quota, CMF_WAITING))
		return CMF_CAUSE_MODULE_FULL;
	if (id && cmf_conn_adopt(&in->conn, id))
		return CMF_CAUSE_DEVICE_REMOVED;

	cmf_quota_charge(in->conn.quota, CMF_WAITING);
	atomic_set(&in->charged, 1);
	enqueue(queue, in, AT_TAIL);
	return 0;
}

/**
 * cmf_router_submit() - queue a request that has just arrived
 * @in: the request; the caller keeps its reference
 * @id: its id, or NULL in tests
 *
 * Return: 0 if the request now owns @id, or why the caller must refuse it.
 */
enum cmf_cause cmf_router_submit(struct cmf_incoming *in, struct ib_cm_id *id)
{
	struct cmf_router *router = in->router;
	enum cmf_cause cause;

	mutex_lock(&router->lock);
	router->arrived++;
	cause = admit_request(in, id);
	if (cause)
		record_refusal(router, in, cause);
	mutex_unlock(&router->lock);
	return cause;
}
EXPORT_SYMBOL_IF_KUNIT(cmf_router_submit);

/* Returns NULL if there is no request, or if the oldest had just ended. */
struct cmf_incoming *cmf_router_take(struct cmf_router *router, struct cmf_queue *queue,
				     wait_queue_head_t *owner, unsigned int flags)
{
	struct cmf_incoming *in;

	mutex_lock(&router->lock);
	in = queue_oldest(queue);
	if (!in)
		goto unlock;

	dequeue(in);
	if (cmf_conn_claim(&in->conn, owner, flags)) {
		trace_cmf_take(&in->conn, queue->number);
		WRITE_ONCE(queue->taken, queue->taken + 1);
		router->taken++;
	} else {
		record_early_end(in);
		cmf_conn_put(&in->conn);
		in = NULL;
	}
unlock:
	mutex_unlock(&router->lock);
	return in;
}
EXPORT_SYMBOL_IF_KUNIT(cmf_router_take);

/* Only once if @abandoned, lest a request that kills its takers kill them all. */
void cmf_router_give_back(struct cmf_incoming *in, bool abandoned)
{
	mutex_lock(&in->router->lock);
	if (abandoned && in->was_abandoned)
		refuse(in, CMF_CAUSE_ABANDONED);
	else
		dispatch_again(in, AT_HEAD);
	in->was_abandoned |= abandoned;
	mutex_unlock(&in->router->lock);
}

/* Unlinks a request that has ended. The caller has a reference of its own. */
void cmf_router_forget(struct cmf_incoming *in)
{
	mutex_lock(&in->router->lock);
	if (in->queue) {
		dequeue(in);
		record_early_end(in);
		cmf_conn_put(&in->conn);
	}
	mutex_unlock(&in->router->lock);
}

/*
 * Moves to a new queue the parked requests whose best match it now is. They come
 * newest first and go to the head, ahead of any that arrive meanwhile. They stay
 * listed as parked until they leave it, in case it has only a holder.
 */
void cmf_router_collect(struct cmf_router *router, struct cmf_queue *queue)
{
	struct cmf_parking_search search = {
		.value = &queue->filter.value,
		.mask = cmf_match_mask(&queue->filter),
	};

	lockdep_assert_held(&router->admit_lock);
	mutex_lock(&router->lock);
	cmf_parking_begin(&router->parking, &search);
	while (search.before) {
		struct cmf_incoming *in = cmf_parking_step(&router->parking, &search);

		if (in && in->queue != queue && cmf_queue_is_parked(in->queue) &&
		    cmf_router_lookup(router, &in->key) == queue) {
			queue_unlink(in);
			queue_link(queue, in, AT_HEAD);
		}

		mutex_unlock(&router->lock);
		cond_resched();
		mutex_lock(&router->lock);
	}
	cmf_queue_check_hold(queue);
	mutex_unlock(&router->lock);
}

/* @requests were cut from a queue, which must stay allocated: they still count there. */
void cmf_router_redispatch(struct cmf_router *router, struct list_head *requests)
{
	struct cmf_incoming *in;

	lockdep_assert_held(&router->admit_lock);
	do {
		mutex_lock(&router->lock);
		in = list_first_entry_or_null(requests, struct cmf_incoming, queue_node);
		if (in) {
			dequeue(in);
			dispatch_again(in, AT_TAIL);
			cmf_conn_put(&in->conn);
		}
		mutex_unlock(&router->lock);
		cond_resched();
	} while (in);
}

/* Returns false when nothing is left to do for now. */
static bool hold_expire_one(struct cmf_hold *hold)
{
	struct cmf_queue *queue = hold->member->queue;
	unsigned long now = jiffies, expires;
	struct cmf_incoming *in;

	if (!cmf_queue_is_parked(queue) || queue->holders.next != &hold->member->queue_node)
		return false;
	in = queue_oldest(queue);
	if (!in)
		return false;

	expires = in->parked_at + msecs_to_jiffies(hold->ms);
	if (time_before(now, expires)) {
		mod_delayed_work(cmf_workqueue, &hold->expiry, expires - now);
		return false;
	}

	dequeue(in);
	refuse(in, CMF_CAUSE_HOLD_EXPIRED);
	cmf_conn_put(&in->conn);
	return true;
}

void cmf_hold_expiry_work(struct work_struct *work)
{
	struct cmf_hold *hold = container_of(to_delayed_work(work), struct cmf_hold, expiry);
	bool more;

	do {
		mutex_lock(&hold->router->lock);
		more = hold_expire_one(hold);
		mutex_unlock(&hold->router->lock);
		cond_resched();
	} while (more);
}
