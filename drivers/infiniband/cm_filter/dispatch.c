// SPDX-License-Identifier: GPL-2.0
/*
 * Moves requests into, between and out of a service's queues. Whatever touches many
 * requests takes the lock once for each, so that arrivals never wait long.
 */
#include <linux/cred.h>
#include <linux/slab.h>

#include "compat.h"
#include "dispatch.h"
#include "handshake.h"
#include "monitor.h"
#include "trace.h"

enum queue_end { AT_TAIL, AT_HEAD };

struct cmf_dispatcher *cmf_dispatcher_create(u64 service_id, const struct net *net)
{
	struct cmf_dispatcher *dispatcher;

	dispatcher = kzalloc(sizeof(*dispatcher), GFP_KERNEL_ACCOUNT);
	if (!dispatcher)
		return NULL;

	dispatcher->quota = cmf_quota_get();
	if (!dispatcher->quota) {
		kfree(dispatcher);
		return NULL;
	}

	kref_init(&dispatcher->ref);
	dispatcher->service_id = service_id;
	dispatcher->net = net;
	dispatcher->netns = cmf_netns_get(cmf_netns_of(net));
	dispatcher->owner = current_euid();
	mutex_init(&dispatcher->admit_lock);
	mutex_init(&dispatcher->lock);
	xa_init_flags(&dispatcher->members, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
	cmf_match_init(&dispatcher->table, cmf_service_id_data_offset(service_id));
	cmf_parking_init(&dispatcher->parking);
	return dispatcher;
}

static void dispatcher_release(struct kref *ref)
{
	struct cmf_dispatcher *dispatcher = container_of(ref, struct cmf_dispatcher, ref);

	xa_destroy(&dispatcher->members);
	mutex_destroy(&dispatcher->lock);
	mutex_destroy(&dispatcher->admit_lock);
	cmf_quota_put(dispatcher->quota);
	cmf_netns_put(dispatcher->netns);
	kfree(dispatcher);
}

void cmf_dispatcher_put(struct cmf_dispatcher *dispatcher)
{
	kref_put(&dispatcher->ref, dispatcher_release);
}
EXPORT_SYMBOL_IF_KUNIT(cmf_dispatcher_put);

static void tell_monitors(struct cmf_dispatcher *dispatcher, enum cmf_notice_type type,
			  const struct cmf_refusal *request)
{
	const struct cmf_happening happening = {
		.type = type,
		.service_id = dispatcher->service_id,
		.owner = dispatcher->owner,
		.request = request,
	};

	if (cmf_is_monitored(dispatcher->netns))
		cmf_monitors_tell(dispatcher->netns, &happening);
}

/* @in is NULL if there was no memory for it. */
static void describe_request(struct cmf_refusal *request, const struct cmf_incoming *in,
			     enum cmf_cause cause)
{
	cmf_describe_request(request, cause, in ? &in->conn : NULL, in ? in->key.data : NULL);
}

/* @cause is why it is about to be refused, if that is known, and decides what may be shown. */
static void record_arrival(struct cmf_dispatcher *dispatcher, const struct cmf_incoming *in,
			   enum cmf_cause cause)
{
	struct cmf_refusal request;

	lockdep_assert_held(&dispatcher->lock);
	dispatcher->arrived++;
	atomic64_inc(&dispatcher->netns->arrived);
	if (!cmf_is_monitored(dispatcher->netns))
		return;

	describe_request(&request, in, cause);
	request.cause = 0;
	tell_monitors(dispatcher, CMF_NOTICE_ARRIVED, &request);
}

static void record_refusal(struct cmf_dispatcher *dispatcher, const struct cmf_incoming *in,
			   enum cmf_cause cause)
{
	struct cmf_refusal refusal;

	lockdep_assert_held(&dispatcher->lock);
	if (in)
		trace_cmf_refuse(&in->conn, cause);
	describe_request(&refusal, in, cause);
	cmf_refusals_add(&dispatcher->refusals, &refusal);
	atomic64_inc(&dispatcher->netns->refused[cause]);
	tell_monitors(dispatcher, CMF_NOTICE_REFUSED, &refusal);
}

void cmf_dispatch_note_refusal(struct cmf_dispatcher *dispatcher, const struct cmf_incoming *in,
			       enum cmf_cause cause)
{
	mutex_lock(&dispatcher->lock);
	record_refusal(dispatcher, in, cause);
	mutex_unlock(&dispatcher->lock);
}

/* Counts an arrival that is refused before its match is looked up. */
void cmf_dispatch_turn_away(struct cmf_dispatcher *dispatcher, const struct cmf_incoming *in,
			    enum cmf_cause cause)
{
	mutex_lock(&dispatcher->lock);
	record_arrival(dispatcher, in, cause);
	record_refusal(dispatcher, in, cause);
	mutex_unlock(&dispatcher->lock);
}

/* For a request that ended by itself while it had no descriptor. */
static void record_early_end(struct cmf_incoming *in, bool parked)
{
	enum cmf_cause cause = CMF_CAUSE_WITHDRAWN;
	struct cmf_conn *conn = &in->conn;

	mutex_lock(&conn->lock);
	if (conn->end.type == CMF_EVENT_FAILED && parked) {
		cause = CMF_CAUSE_HOLD_EXPIRED;
		conn->cm.refusal = CMF_REASON_NO_LISTENER;
	} else if (conn->end.type == CMF_EVENT_FAILED) {
		cause = CMF_CAUSE_DEADLINE;
	} else if (conn->end.type == CMF_EVENT_DEVICE_REMOVED) {
		cause = CMF_CAUSE_DEVICE_REMOVED;
	}
	mutex_unlock(&conn->lock);
	record_refusal(in->dispatcher, in, cause);
}

static void refuse(struct cmf_incoming *in, enum cmf_cause cause)
{
	record_refusal(in->dispatcher, in, cause);
	cmf_conn_refuse(&in->conn, cause == CMF_CAUSE_ABANDONED ? CMF_REASON_CONSUMER :
								  CMF_REASON_NO_LISTENER);
}

struct cmf_queue *cmf_dispatch_lookup(struct cmf_dispatcher *dispatcher, const struct cmf_key *key)
{
	struct cmf_match_entry *filter;
	struct cmf_queue *queue;

	lockdep_assert_held(&dispatcher->lock);
	filter = cmf_match_lookup(&dispatcher->table, key);
	if (!filter)
		return NULL;

	/* A datagram client cannot be asked to wait, so its request is never parked. */
	queue = container_of(filter, struct cmf_queue, filter);
	if (cmf_service_id_is_datagram(dispatcher->service_id) && !cmf_queue_is_served(queue))
		return NULL;
	return queue;
}

static struct cmf_incoming *queue_oldest(struct cmf_queue *queue)
{
	return list_first_entry_or_null(&queue->requests, struct cmf_incoming, queue_node);
}

static struct cmf_hold *queue_first_hold(struct cmf_queue *queue)
{
	return list_first_entry(&queue->holders, struct cmf_member, queue_node)->hold;
}

/* Has the first holder look at a parked queue. The dispatcher is locked. */
void cmf_queue_check_hold(struct cmf_queue *queue)
{
	if (cmf_queue_is_parked(queue) && queue_oldest(queue))
		mod_delayed_work(cmf_workqueue, &queue_first_hold(queue)->expiry, 0);
}

static void queue_announce(struct cmf_queue *queue)
{
	struct cmf_member *member = cmf_queue_first_member(queue);

	if (cmf_queue_is_served(queue) && member->turn) {
		cmf_rota_announce(queue->rota);
	} else if (cmf_queue_is_served(queue)) {
		wake_up_interruptible_poll(member->wait, EPOLLIN | EPOLLRDNORM);
	} else if (list_is_singular(&queue->requests)) {
		list_for_each_entry(member, &queue->holders, queue_node)
			if (member->hold->watches)
				wake_up_interruptible_poll(member->wait, EPOLLIN | EPOLLRDNORM);
	}
}

static void queue_link(struct cmf_queue *queue, struct cmf_incoming *in, enum queue_end end)
{
	struct cmf_dispatcher *dispatcher = in->dispatcher;

	lockdep_assert_held(&dispatcher->lock);
	trace_cmf_match(&in->conn, queue->number);

	in->queue = queue;
	if (end == AT_HEAD)
		list_add(&in->queue_node, &queue->requests);
	else
		list_add_tail(&in->queue_node, &queue->requests);
	WRITE_ONCE(queue->waiting, queue->waiting + 1);
	WRITE_ONCE(queue->matched, queue->matched + 1);
	dispatcher->waiting++;
	queue_announce(queue);
}

static void queue_unlink(struct cmf_incoming *in)
{
	struct cmf_dispatcher *dispatcher = in->dispatcher;

	lockdep_assert_held(&dispatcher->lock);
	list_del(&in->queue_node);
	WRITE_ONCE(in->queue->waiting, in->queue->waiting - 1);
	dispatcher->waiting--;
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
	cmf_parking_add(&in->dispatcher->parking, &in->parked);

	hold = queue_first_hold(queue);
	queue_delayed_work(cmf_workqueue, &hold->expiry, msecs_to_jiffies(hold->ms));
}

/* The caller gets the queue's reference. */
static void dequeue(struct cmf_incoming *in)
{
	cmf_parking_remove(&in->dispatcher->parking, &in->parked);
	queue_unlink(in);
}

/* No limit applies: a request that was kept is never lost to a full queue. */
static void dispatch_again(struct cmf_incoming *in, enum queue_end end)
{
	struct cmf_queue *queue = cmf_dispatch_lookup(in->dispatcher, &in->key);

	/* If it ends after this test, cmf_dispatch_forget() is yet to run and finds it. */
	if (cmf_conn_has_ended(&in->conn))
		record_early_end(in, false);
	else if (queue)
		enqueue(queue, in, end);
	else
		refuse(in, CMF_CAUSE_NO_MATCH);
}

static enum cmf_cause admit_request(struct cmf_incoming *in, struct ib_cm_id *id)
{
	struct cmf_queue *queue = cmf_dispatch_lookup(in->dispatcher, &in->key);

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
 * cmf_dispatch_submit() - queue a request that has just arrived
 * @in: the request; the caller keeps its reference
 * @id: its id, or NULL in tests
 *
 * Return: 0 if the request now owns @id, or why the caller must refuse it.
 */
enum cmf_cause cmf_dispatch_submit(struct cmf_incoming *in, struct ib_cm_id *id)
{
	struct cmf_dispatcher *dispatcher = in->dispatcher;
	enum cmf_cause cause;

	mutex_lock(&dispatcher->lock);
	record_arrival(dispatcher, in, 0);
	cause = admit_request(in, id);
	if (cause)
		record_refusal(dispatcher, in, cause);
	mutex_unlock(&dispatcher->lock);
	return cause;
}
EXPORT_SYMBOL_IF_KUNIT(cmf_dispatch_submit);

/* Returns NULL if there is no request for @member, or if the oldest had just ended. */
struct cmf_incoming *cmf_dispatch_take(struct cmf_dispatcher *dispatcher, struct cmf_member *member,
				       wait_queue_head_t *wait, unsigned int flags)
{
	struct cmf_queue *queue = member->queue;
	struct cmf_incoming *in;

	mutex_lock(&dispatcher->lock);
	in = cmf_member_may_take(member) ? queue_oldest(queue) : NULL;
	if (!in)
		goto unlock;

	dequeue(in);
	if (cmf_conn_claim(&in->conn, dispatcher->netns, wait, flags)) {
		trace_cmf_take(&in->conn, queue->number);
		WRITE_ONCE(queue->taken, queue->taken + 1);
		WRITE_ONCE(member->taken, member->taken + 1);
		dispatcher->taken++;
		atomic64_inc(&dispatcher->netns->taken);
	} else {
		record_early_end(in, false);
		cmf_conn_put(&in->conn);
		in = NULL;
	}
unlock:
	mutex_unlock(&dispatcher->lock);
	return in;
}
EXPORT_SYMBOL_IF_KUNIT(cmf_dispatch_take);

/* Only once if @abandoned, lest a request that kills its takers kill them all. */
void cmf_dispatch_give_back(struct cmf_incoming *in, bool abandoned)
{
	mutex_lock(&in->dispatcher->lock);
	if (abandoned && in->was_abandoned)
		refuse(in, CMF_CAUSE_ABANDONED);
	else
		dispatch_again(in, AT_HEAD);
	in->was_abandoned |= abandoned;
	mutex_unlock(&in->dispatcher->lock);
}

/* Unlinks a request that has ended. The caller has a reference of its own. */
void cmf_dispatch_forget(struct cmf_incoming *in)
{
	mutex_lock(&in->dispatcher->lock);
	if (in->queue) {
		record_early_end(in, cmf_queue_is_parked(in->queue));
		dequeue(in);
		cmf_conn_put(&in->conn);
	}
	mutex_unlock(&in->dispatcher->lock);
}

/*
 * Moves to a new queue the parked requests whose best match it now is. They come
 * newest first and go to the head, ahead of any that arrive meanwhile. They stay
 * listed as parked until they leave it, in case it has only a holder.
 */
void cmf_dispatch_collect(struct cmf_dispatcher *dispatcher, struct cmf_queue *queue)
{
	struct cmf_parking_search search = {
		.value = &queue->filter.value,
		.mask = cmf_match_mask(&queue->filter),
	};

	lockdep_assert_held(&dispatcher->admit_lock);
	mutex_lock(&dispatcher->lock);
	cmf_parking_begin(&dispatcher->parking, &search);
	while (search.before) {
		struct cmf_parked *item = cmf_parking_step(&dispatcher->parking, &search);
		struct cmf_incoming *in = item ? container_of(item, typeof(*in), parked) : NULL;

		if (in && in->queue != queue && cmf_queue_is_parked(in->queue) &&
		    cmf_dispatch_lookup(dispatcher, &in->key) == queue) {
			queue_unlink(in);
			queue_link(queue, in, AT_HEAD);
		}

		mutex_unlock(&dispatcher->lock);
		cond_resched();
		mutex_lock(&dispatcher->lock);
	}
	cmf_queue_check_hold(queue);
	mutex_unlock(&dispatcher->lock);
}

/* @requests were cut from a queue, which must stay allocated: they still count there. */
void cmf_dispatch_again(struct cmf_dispatcher *dispatcher, struct list_head *requests)
{
	struct cmf_incoming *in;

	lockdep_assert_held(&dispatcher->admit_lock);
	do {
		mutex_lock(&dispatcher->lock);
		in = list_first_entry_or_null(requests, struct cmf_incoming, queue_node);
		if (in) {
			dequeue(in);
			dispatch_again(in, AT_TAIL);
			cmf_conn_put(&in->conn);
		}
		mutex_unlock(&dispatcher->lock);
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
		mutex_lock(&hold->dispatcher->lock);
		more = hold_expire_one(hold);
		mutex_unlock(&hold->dispatcher->lock);
		cond_resched();
	} while (more);
}

void cmf_dispatch_wake_all(struct cmf_dispatcher *dispatcher)
{
	struct cmf_member *member;
	unsigned long number = 0;

	do {
		xa_lock(&dispatcher->members);
		member = xa_find(&dispatcher->members, &number, ULONG_MAX, XA_PRESENT);
		if (member)
			wake_up_interruptible_poll(member->wait, EPOLLIN | EPOLLRDNORM);
		xa_unlock(&dispatcher->members);
		number++;
		cond_resched();
	} while (member);
}
