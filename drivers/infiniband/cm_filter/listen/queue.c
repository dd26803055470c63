// SPDX-License-Identifier: GPL-2.0
/*
 * Moves requests into, between and out of a service's queues. Whatever touches many
 * requests takes the lock once for each, so that arrivals never wait long.
 */
#include "compat.h"
#include "listen.h"
#include "trace.h"

#define to_queued(node) rb_entry_safe(node, struct cmf_incoming, queued_node)

/* A request may have the last reference, long after the service has closed. */
void cmf_service_put(struct cmf_service *service)
{
	if (!refcount_dec_and_test(&service->refs))
		return;
	xa_destroy(&service->members);
	bitmap_free(service->closed_ports);
	mutex_destroy(&service->lock);
	mutex_destroy(&service->member_lock);
	cmf_quota_put(service->quota);
	cmf_netns_put(service->netns);
	kfree(service);
}
EXPORT_SYMBOL_IF_KUNIT(cmf_service_put);

/* @in is NULL if there was no memory for it. @cause decides what may be shown. */
void cmf_request_describe(struct cmf_refusal *request, const struct cmf_incoming *in,
			  enum cmf_cause cause)
{
	*request = (struct cmf_refusal){ .time_ns = ktime_get_real_ns(), .cause = cause };
	if (!in)
		return;

	request->device = in->conn.route.device;
	/* What is meant for another namespace or adapter is not for this service's users. */
	if (cause == CMF_CAUSE_NAMESPACE || cause == CMF_CAUSE_WRONG_GID)
		return;
	request->local = in->conn.route.local;
	request->peer = in->conn.route.peer;
	memcpy(request->peer_gid, in->conn.route.peer_gid, sizeof(request->peer_gid));
	memcpy(request->data, in->key.data, sizeof(request->data));
}

void cmf_notice_set_request(struct cmf_notice *notice, const struct cmf_refusal *request)
{
	notice->cause = notice->type == CMF_NOTICE_REFUSED ? request->cause : 0;
	notice->device = request->device;
	notice->local = request->local;
	notice->peer = request->peer;
	memcpy(notice->peer_gid, request->peer_gid, sizeof(notice->peer_gid));
	memcpy(notice->data, request->data, sizeof(notice->data));
}

/* Not inlined, since a notice is large. */
static noinline void notify_monitors(struct cmf_service *service, enum cmf_notice_type type,
				     const struct cmf_refusal *request)
{
	struct cmf_notice_slot slot = { .notice = { .type = type, .service_id = service->id } };

	cmf_notice_set_request(&slot.notice, request);
	cmf_monitors_notify(service->netns, service->owner, &slot);
}

static void record_refusal(struct cmf_service *service, const struct cmf_incoming *in,
			   enum cmf_cause cause)
{
	struct cmf_refusal *refusal = &service->refusals[service->nr_refusals++ % CMF_MAX_REFUSALS];

	lockdep_assert_held(&service->lock);
	if (in)
		trace_cmf_refuse(&in->conn, cause);
	cmf_request_describe(refusal, in, cause);
	service->refused[cause]++;
	atomic64_inc(&service->netns->refused[cause]);
	if (cmf_is_monitored(service->netns))
		notify_monitors(service, CMF_NOTICE_REFUSED, refusal);
}

/* Without memory, the answer goes uncounted. */
static void count_answer(struct cmf_queue *queue, u64 ns)
{
	struct cmf_answer_times *times = queue->answer_times;
	u64 bound = CMF_FIRST_BUCKET_NS;
	unsigned int bucket;

	if (!times) {
		times = kzalloc(sizeof(*times), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
		if (!times)
			return;
		/* Pairs with cmf_member_describe(), which does not lock the service. */
		smp_store_release(&queue->answer_times, times);
	}
	for (bucket = 0; bucket < CMF_ANSWER_BUCKETS - 1 && ns > bound; bucket++)
		bound *= 10;
	WRITE_ONCE(times->buckets[bucket], times->buckets[bucket] + 1);
	WRITE_ONCE(times->sum_ns, times->sum_ns + ns);
}

/* Its taker has accepted or rejected it. */
void cmf_dispatch_note_answer(struct cmf_incoming *in, bool rejected)
{
	mutex_lock(&in->service->lock);
	if (in->taker && !in->taker->has_left)
		count_answer(in->taker->queue, ktime_get_ns() - in->arrived_ns);
	if (rejected)
		record_refusal(in->service, in, CMF_CAUSE_REJECTED);
	mutex_unlock(&in->service->lock);
}

/* For a request that ended by itself while it had no descriptor. */
static void record_early_end(struct cmf_incoming *in, bool parked)
{
	enum cmf_cause cause = CMF_CAUSE_WITHDRAWN;
	struct cmf_conn *conn = &in->conn;

	mutex_lock(&conn->lock);
	if (conn->end.type == CMF_EVENT_FAILED && parked) {
		cause = CMF_CAUSE_HOLD_EXPIRED;
		conn->refusal = CMF_REASON_NO_LISTENER;
	} else if (conn->end.type == CMF_EVENT_FAILED) {
		cause = CMF_CAUSE_DEADLINE;
	} else if (conn->end.type == CMF_EVENT_DEVICE_REMOVED) {
		cause = CMF_CAUSE_DEVICE_REMOVED;
	}
	mutex_unlock(&conn->lock);
	record_refusal(in->service, in, cause);
}

static void refuse(struct cmf_incoming *in, enum cmf_cause cause, u16 reason)
{
	record_refusal(in->service, in, cause);
	cmf_conn_refuse(&in->conn, reason);
}

static void drop_taker(struct cmf_incoming *in)
{
	if (in->taker)
		cmf_member_put(in->taker);
	in->taker = NULL;
}

/* It has ended, or was not admitted. May be repeated. */
static void stop_counting(struct cmf_incoming *in)
{
	cmf_client_put(&in->service->bound, &in->bound);
	cmf_client_put(&in->service->limited, &in->limited);
	drop_taker(in);
}

/* The nearest queue with a holder decides, among those that only lack some of the address. */
static struct cmf_queue *apply_wider_pause(struct cmf_service *service, const struct cmf_key *key,
					   struct cmf_queue *best)
{
	struct cmf_match_entry *filter = &best->filter;

	for (; filter; filter = cmf_match_wider(&service->table, key, filter)) {
		struct cmf_queue *queue = container_of(filter, struct cmf_queue, filter);

		if (list_empty(&queue->holders))
			continue;
		if (cmf_queue_covers_narrower(queue) ||
		    (cmf_queue_gates_narrower(queue) && !best->nr_taking && !best->nr_draining))
			return queue;
		break;
	}
	return best;
}

/*
 * The queue whose holders stand in for the listeners of @queue: itself, or the nearest that only
 * lacks some of the address; or NULL.
 */
struct cmf_queue *cmf_queue_keeper(struct cmf_service *service, struct cmf_queue *queue)
{
	const struct cmf_key *value = &queue->filter.value, *mask = cmf_match_mask(&queue->filter);
	struct cmf_match_entry *filter = &queue->filter;

	lockdep_assert_held(&service->lock);
	for (; filter; filter = cmf_match_wider(&service->table, value, filter)) {
		queue = container_of(filter, struct cmf_queue, filter);
		if (!list_empty(&queue->holders) &&
		    bitmap_subset(cmf_match_mask(filter)->bits, mask->bits, CMF_KEY_BITS))
			return queue;
	}
	return NULL;
}

struct cmf_queue *cmf_dispatch_lookup(struct cmf_service *service, const struct cmf_key *key)
{
	struct cmf_match_entry *filter;
	struct cmf_queue *queue;

	lockdep_assert_held(&service->lock);
	filter = cmf_match_lookup(&service->table, key);
	if (!filter)
		return NULL;

	queue = container_of(filter, struct cmf_queue, filter);
	if (service->nr_covering)
		queue = apply_wider_pause(service, key, queue);

	/* A datagram client cannot be asked to wait, so its request is never parked. */
	if (cmf_id_is_datagram(service->id) && !cmf_queue_is_served(queue))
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

/*
 * The jiffies until the queue's outage has outlasted the hold time, 0 after that, or ULONG_MAX.
 * A request whose own server is there, and only held back, has no part in another's outage.
 */
static unsigned long outage_left(struct cmf_service *service, struct cmf_queue *queue,
				 const struct cmf_key *key)
{
	u64 now = get_jiffies_64(), end;
	struct cmf_match_entry *best;

	if (!queue->outage_since || queue->nr_patient || list_empty(&queue->holders))
		return ULONG_MAX;
	best = cmf_match_lookup(&service->table, key);
	if (best && !list_empty(&container_of(best, struct cmf_queue, filter)->listeners))
		return ULONG_MAX;
	end = queue->outage_since + msecs_to_jiffies(queue_first_hold(queue)->ms);
	return time_before64(now, end) ? end - now : 0;
}

/* Returns 0, or why the queue takes no such request now. */
enum cmf_cause cmf_queue_refusal(struct cmf_service *service, struct cmf_queue *queue,
				 const struct cmf_key *key)
{
	lockdep_assert_held(&service->lock);
	if (queue->nr_guarded && !service->rules)
		return CMF_CAUSE_UNGUARDED;
	return outage_left(service, queue, key) ? 0 : CMF_CAUSE_OUTAGE;
}

/* Sharers that keep their clients have a backlog each, lest a stopped one shut out the rest. */
bool cmf_queue_is_full(struct cmf_service *service, const struct cmf_queue *queue,
		       const struct cmf_address *source)
{
	unsigned int backlog = READ_ONCE(queue->backlog);
	const struct cmf_sharer *sharer;

	if (queue->waiting < backlog)
		return false;
	sharer = cmf_balance_choice(service, queue, source);
	return !sharer || sharer->waiting >= backlog;
}

/* Has the first holder look at a parked queue. The service is locked. */
void cmf_queue_check_hold(struct cmf_queue *queue)
{
	if (cmf_queue_is_parked(queue) && queue_oldest(queue))
		mod_delayed_work(cmf_workqueue, &queue_first_hold(queue)->expiry, 0);
}

static void queue_wake(struct cmf_queue *queue)
{
	struct cmf_member *member = cmf_queue_first_member(queue);

	if (!cmf_queue_is_served(queue)) {
		if (list_is_singular(&queue->requests))
			list_for_each_entry(member, &queue->holders, queue_node)
				if (member->hold->watches)
					cmf_wake_readers(member->wait);
	} else if (!member->sharer) {
		cmf_wake_readers(member->wait);
	} else if (!queue->by_client) {
		cmf_wakeup_one(queue->wakeup);
	}
}

static void queue_link(struct cmf_queue *queue, struct cmf_incoming *in, enum cmf_queue_end end)
{
	struct cmf_service *service = in->service;

	lockdep_assert_held(&service->lock);
	trace_cmf_match(&in->conn, queue->number);

	in->queue = queue;
	if (end == CMF_AT_HEAD)
		list_add(&in->queue_node, &queue->requests);
	else
		list_add_tail(&in->queue_node, &queue->requests);
	WRITE_ONCE(queue->waiting, queue->waiting + 1);
	WRITE_ONCE(queue->matched, queue->matched + 1);
	service->waiting++;
	cmf_balance_assign(in, end);
	queue_wake(queue);
}

static void queue_unlink(struct cmf_incoming *in)
{
	struct cmf_service *service = in->service;

	lockdep_assert_held(&service->lock);
	cmf_balance_unassign(in);
	list_del(&in->queue_node);
	WRITE_ONCE(in->queue->waiting, in->queue->waiting - 1);
	service->waiting--;
	in->queue = NULL;
}

static bool arrived_earlier(struct rb_node *node, const struct rb_node *other)
{
	return to_queued(node)->number < rb_entry(other, struct cmf_incoming, queued_node)->number;
}

/* Counts all from the number on as equal to it. */
static int compare_from(const void *from, const struct rb_node *node)
{
	return rb_entry(node, struct cmf_incoming, queued_node)->number < *(const u64 *)from;
}

struct cmf_incoming *cmf_service_next_queued(struct cmf_service *service, u64 from)
{
	lockdep_assert_held(&service->lock);
	return to_queued(rb_find_first(&from, &service->queued, compare_from));
}

/* A parked queue stays in the order of parking, which is the order of expiry. */
static void enqueue(struct cmf_queue *queue, struct cmf_incoming *in, enum cmf_queue_end end)
{
	struct cmf_hold *hold;

	cmf_conn_get(&in->conn);
	rb_add(&in->queued_node, &in->service->queued, arrived_earlier);
	if (!cmf_queue_is_parked(queue)) {
		queue_link(queue, in, end);
		return;
	}

	queue_link(queue, in, CMF_AT_TAIL);
	trace_cmf_park(&in->conn, queue->number);
	cmf_parking_add(in);

	hold = queue_first_hold(queue);
	queue_delayed_work(cmf_workqueue, &hold->expiry,
			   min(msecs_to_jiffies(hold->ms),
			       outage_left(in->service, queue, &in->key)));
}

/* The caller gets the queue's reference. */
static void dequeue(struct cmf_incoming *in)
{
	rb_erase(&in->queued_node, &in->service->queued);
	cmf_parking_remove(in);
	queue_unlink(in);
}

/* No limit applies: a request that was kept is never lost to a full queue. */
static void dispatch_again(struct cmf_incoming *in, enum cmf_queue_end end, u16 reason)
{
	struct cmf_queue *queue = cmf_dispatch_lookup(in->service, &in->key);

	/* If it ends after this test, cmf_dispatch_forget() is yet to run and finds it. */
	if (cmf_conn_has_ended(&in->conn))
		record_early_end(in, false);
	else if (queue)
		enqueue(queue, in, end);
	else
		refuse(in, CMF_CAUSE_NO_MATCH, reason);
}

static enum cmf_cause admit_request(struct cmf_incoming *in, struct ib_cm_id *id)
{
	struct cmf_queue *queue = cmf_dispatch_lookup(in->service, &in->key);
	enum cmf_cause cause;

	/* Invented addresses may have filled the table, and must not lock out a live client. */
	cause = cmf_rules_admit(in, cmf_quota_has_room(in->conn.quota, CMF_CLIENTS) ||
				(queue && cmf_balance_is_bound(in->service, queue, &in->source)));
	if (cause)
		return cause;
	cause = queue ? cmf_queue_refusal(in->service, queue, &in->key) : CMF_CAUSE_NO_MATCH;
	if (cause)
		return cause;
	if (cmf_queue_is_full(in->service, queue, &in->source)) {
		WRITE_ONCE(queue->dropped, queue->dropped + 1);
		return CMF_CAUSE_QUEUE_FULL;
	}
	if (!cmf_quota_has_room(in->conn.quota, CMF_WAITING))
		return CMF_CAUSE_MODULE_FULL;
	cause = cmf_balance_bind(queue, in, true);
	if (cause)
		return cause;
	if (id && cmf_conn_adopt(&in->conn, id))
		return CMF_CAUSE_DEVICE_REMOVED;

	cmf_quota_charge(in->conn.quota, CMF_WAITING);
	atomic_set(&in->charged, 1);
	enqueue(queue, in, CMF_AT_TAIL);
	return 0;
}

/**
 * cmf_dispatch_submit() - count a request that has just arrived, and queue it
 * @service: the service that it is for
 * @in: the request, or NULL with a @cause; the caller keeps its reference
 * @cause: 0, or why it must be refused
 * @id: its id, or NULL in tests
 *
 * Return: 0 if the request now owns @id, or why the caller must refuse it.
 */
enum cmf_cause cmf_dispatch_submit(struct cmf_service *service, struct cmf_incoming *in,
				   enum cmf_cause cause, struct ib_cm_id *id)
{
	struct cmf_refusal request;

	mutex_lock(&service->lock);
	service->arrived++;
	atomic64_inc(&service->netns->arrived);
	if (cmf_is_monitored(service->netns)) {
		cmf_request_describe(&request, in, cause);
		notify_monitors(service, CMF_NOTICE_ARRIVED, &request);
	}

	if (!cause) {
		in->service = cmf_service_get(service);
		in->conn.quota = service->quota;
		in->number = service->arrived;
		cause = admit_request(in, id);
		if (cause)
			stop_counting(in);
	}
	if (cause)
		record_refusal(service, in, cause);
	mutex_unlock(&service->lock);
	return cause;
}
EXPORT_SYMBOL_IF_KUNIT(cmf_dispatch_submit);

/* The request that @member would take now, or NULL. */
struct cmf_incoming *cmf_dispatch_peek(struct cmf_member *member)
{
	lockdep_assert_held(&member->service->lock);
	if (!cmf_member_may_take(member))
		return NULL;
	if (!cmf_member_is_by_client(member))
		return queue_oldest(member->queue);
	return list_first_entry_or_null(&member->sharer->requests, struct cmf_incoming,
					sharer_node);
}

/* Returns NULL if there is no request for @member, or if the oldest can no longer be served. */
struct cmf_incoming *cmf_dispatch_take(struct cmf_member *member, wait_queue_head_t *wait,
				       unsigned int flags)
{
	struct cmf_service *service = member->service;
	struct cmf_queue *queue = member->queue;
	struct cmf_incoming *in;
	enum cmf_cause cause;

	mutex_lock(&service->lock);
	in = cmf_dispatch_peek(member);
	if (!in)
		goto unlock;

	dequeue(in);
	/* The rules may have come or gone while it waited. */
	cause = cmf_rules_deny_since(in) ? CMF_CAUSE_DENIED :
					   cmf_queue_refusal(service, queue, &in->key);
	if (!cause && cmf_conn_claim(&in->conn, service->netns, wait, flags)) {
		refcount_inc(&member->refs);
		in->taker = member;
		trace_cmf_take(&in->conn, queue->number);
		WRITE_ONCE(queue->taken, queue->taken + 1);
		WRITE_ONCE(member->taken, member->taken + 1);
		service->taken++;
		atomic64_inc(&service->netns->taken);
		goto unlock;
	}

	if (cause)
		refuse(in, cause,
		       cause == CMF_CAUSE_DENIED ? CMF_REASON_CONSUMER : CMF_REASON_NO_LISTENER);
	else
		record_early_end(in, false);
	cmf_conn_put(&in->conn);
	in = NULL;
unlock:
	mutex_unlock(&service->lock);
	return in;
}
EXPORT_SYMBOL_IF_KUNIT(cmf_dispatch_take);

/* Only once if @abandoned, lest a request that kills its takers kill them all. */
void cmf_dispatch_give_back(struct cmf_incoming *in, bool abandoned)
{
	mutex_lock(&in->service->lock);
	drop_taker(in);
	if (abandoned && in->was_abandoned)
		refuse(in, CMF_CAUSE_ABANDONED, CMF_REASON_CONSUMER);
	else
		dispatch_again(in, CMF_AT_HEAD, CMF_REASON_NO_LISTENER);
	in->was_abandoned |= abandoned;
	mutex_unlock(&in->service->lock);
}

/* Unlinks a request that has ended. The caller has a reference of its own. */
void cmf_dispatch_forget(struct cmf_incoming *in)
{
	mutex_lock(&in->service->lock);
	if (in->queue) {
		record_early_end(in, cmf_queue_is_parked(in->queue));
		dequeue(in);
		cmf_conn_put(&in->conn);
	}
	stop_counting(in);
	mutex_unlock(&in->service->lock);
}

/*
 * Moves to a new queue the parked requests whose best match it now is. They come
 * newest first and go to the head, ahead of any that arrive meanwhile. They stay
 * listed as parked until they leave it, in case it has only a holder.
 */
void cmf_dispatch_collect(struct cmf_service *service, struct cmf_queue *queue)
{
	struct cmf_parking_search search = {
		.parking = &service->parking,
		.value = &queue->filter.value,
		.mask = cmf_match_mask(&queue->filter),
	};

	lockdep_assert_held(&service->member_lock);
	mutex_lock(&service->lock);
	cmf_parking_begin(&search);
	while (search.before) {
		struct cmf_incoming *in = cmf_parking_step(&search);

		if (in && in->queue != queue && cmf_queue_is_parked(in->queue) &&
		    cmf_dispatch_lookup(service, &in->key) == queue) {
			queue_unlink(in);
			queue_link(queue, in, CMF_AT_HEAD);
		}

		mutex_unlock(&service->lock);
		cond_resched();
		mutex_lock(&service->lock);
	}
	cmf_queue_check_hold(queue);
	mutex_unlock(&service->lock);
}

/* Ahead of those that have been parked since it was cut from its queue. */
static void put_back_parked(struct cmf_incoming *in)
{
	struct list_head *older;

	list_for_each_prev(older, &in->queue->requests)
		if (list_entry(older, typeof(*in), queue_node)->parked.serial < in->parked.serial)
			break;
	list_move(&in->queue_node, older);
	queue_wake(in->queue);
	cmf_queue_check_hold(in->queue);
}

/*
 * @requests were cut from a queue, which must stay allocated: they still count there. If they
 * @were_parked, those that belong there go back with the hold time that they have left.
 */
void cmf_dispatch_again(struct cmf_service *service, struct list_head *requests, bool were_parked)
{
	struct cmf_incoming *in;

	lockdep_assert_held(&service->member_lock);
	do {
		mutex_lock(&service->lock);
		in = list_first_entry_or_null(requests, struct cmf_incoming, queue_node);
		if (in && were_parked && cmf_dispatch_lookup(service, &in->key) == in->queue) {
			put_back_parked(in);
		} else if (in) {
			bool dropped = !were_parked && READ_ONCE(in->queue->as_rdma_cm);

			dequeue(in);
			dispatch_again(in, CMF_AT_TAIL,
				       dropped ? CMF_REASON_CONSUMER : CMF_REASON_NO_LISTENER);
			cmf_conn_put(&in->conn);
		}
		mutex_unlock(&service->lock);
		cond_resched();
	} while (in);
}

/* Finds sharers for the requests that waited while a queue had none to bind their clients to. */
void cmf_dispatch_assign(struct cmf_service *service, struct cmf_queue *queue)
{
	LIST_HEAD(requests);

	lockdep_assert_held(&service->member_lock);
	mutex_lock(&service->lock);
	list_splice_init(&queue->requests, &requests);
	while (!list_empty(&requests)) {
		struct cmf_incoming *in = list_last_entry(&requests, typeof(*in), queue_node);

		list_move(&in->queue_node, &queue->requests);
		if (!in->sharer)
			cmf_balance_assign(in, CMF_AT_HEAD);

		mutex_unlock(&service->lock);
		cond_resched();
		mutex_lock(&service->lock);
	}
	mutex_unlock(&service->lock);
}

/* Returns false when nothing is left to do for now. */
static bool hold_expire_one(struct cmf_hold *hold)
{
	struct cmf_queue *queue = hold->member->queue;
	unsigned long now = jiffies, expires, left;
	struct cmf_incoming *in;

	if (!cmf_queue_is_parked(queue) || queue->holders.next != &hold->member->queue_node)
		return false;
	in = queue_oldest(queue);
	if (!in)
		return false;

	expires = in->parked.since + msecs_to_jiffies(hold->ms);
	left = outage_left(in->service, queue, &in->key);
	if (time_before(now, expires) && left) {
		mod_delayed_work(cmf_workqueue, &hold->expiry, min(expires - now, left));
		return false;
	}

	dequeue(in);
	refuse(in, CMF_CAUSE_HOLD_EXPIRED, CMF_REASON_NO_LISTENER);
	cmf_conn_put(&in->conn);
	return true;
}

void cmf_hold_expiry_work(struct work_struct *work)
{
	struct cmf_hold *hold = container_of(to_delayed_work(work), struct cmf_hold, expiry);
	bool more;

	do {
		mutex_lock(&hold->member->service->lock);
		more = hold_expire_one(hold);
		mutex_unlock(&hold->member->service->lock);
		cond_resched();
	} while (more);
}

void cmf_service_wake_all(struct cmf_service *service)
{
	struct cmf_member *member;
	unsigned long number = 0;

	do {
		xa_lock(&service->members);
		member = xa_find(&service->members, &number, ULONG_MAX, XA_PRESENT);
		if (member)
			cmf_wake_readers(member->wait);
		xa_unlock(&service->members);
		number++;
		cond_resched();
	} while (member);
}
