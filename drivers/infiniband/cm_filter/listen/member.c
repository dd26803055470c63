// SPDX-License-Identifier: GPL-2.0
/* Listeners and holders. They join, pause and leave, and so create and end queues. */
#include <linux/pid.h>
#include <linux/pid_namespace.h>

#include "compat.h"
#include "listen.h"

/* A queue is a little larger than a power of two, and a service may have a million. */
static struct kmem_cache *queue_slab;

static kgid_t group_of(const struct cmf_member *member)
{
	return member->hold ? member->hold->group : INVALID_GID;
}

/* Whether the queue's wakeup chooses between it and other sharers. */
static bool takes_turns(const struct cmf_member *member)
{
	return member->sharer && !member->sharer->by_client;
}

/* Under the lock of the service's members. @info is zeroed. */
void cmf_member_describe(const struct cmf_member *member, struct cmf_member_info *info)
{
	const struct cmf_queue *queue = member->queue;
	const struct cmf_key *value = &queue->filter.value;
	/* Pairs with count_answer(). */
	const struct cmf_answer_times *times = smp_load_acquire(&queue->answer_times);
	const struct cmf_hold *hold = member->hold;

	info->member = member->number;
	info->pid = pid_vnr(member->pid);
	info->uid = from_kuid_munged(current_user_ns(), member->uid);
	info->flags = (member->sharer ? CMF_MEMBER_SHARE : 0) |
		      (READ_ONCE(member->paused) ? CMF_MEMBER_PAUSED : 0) |
		      (READ_ONCE(member->draining) ? CMF_MEMBER_DRAINING : 0) |
		      (member->guarded ? CMF_MEMBER_GUARDED : 0) |
		      (cmf_queue_is_parked(queue) ? CMF_MEMBER_PARKED : 0);
	if (READ_ONCE(member->service->has_job_ports))
		info->flags |= CMF_MEMBER_JOB_PORTS;
	if (cmf_member_is_by_client(member)) {
		info->flags |= CMF_MEMBER_CLIENTS;
		info->clients = READ_ONCE(member->sharer->nr_clients);
	}
	if (hold) {
		info->flags |= CMF_MEMBER_HOLDER;
		info->hold_ms = min(hold->ms, cmf_max_wait_ms());
	}
	if (hold && gid_valid(hold->group)) {
		info->flags |= CMF_MEMBER_GROUP;
		info->group = from_kgid_munged(current_user_ns(), hold->group);
	}

	info->queue = queue->number;
	info->backlog = READ_ONCE(queue->backlog);
	info->waiting = READ_ONCE(queue->waiting);
	info->matched = READ_ONCE(queue->matched);
	info->taken = READ_ONCE(queue->taken);
	info->own_taken = READ_ONCE(member->taken);
	info->listeners = READ_ONCE(queue->ever_listened);
	info->dropped = READ_ONCE(queue->dropped);
	info->connections = refcount_read(&member->refs) - 1;
	if (times) {
		info->answer_ns = READ_ONCE(times->sum_ns);
		for (unsigned int i = 0; i < CMF_ANSWER_BUCKETS; i++)
			info->answers[i] = READ_ONCE(times->buckets[i]);
	}

	if (value->device)
		cmf_device_describe(value->device, info);
	info->place.interface = value->interface;
	info->place.port_num = value->port_num;
	memcpy(info->filter.value, value->data, CMF_MATCH_SIZE);
	memcpy(info->filter.mask, cmf_match_mask(&queue->filter)->data, CMF_MATCH_SIZE);
}

/* @in is the request that it has taken, or NULL. Not inlined, since a notice is large. */
static noinline void notify_monitors(const struct cmf_member *member, enum cmf_notice_type type,
				     const struct cmf_incoming *in)
{
	struct cmf_service *service = member->service;
	struct cmf_notice_slot slot;
	struct cmf_refusal request;

	if (!cmf_is_monitored(service->netns))
		return;
	slot = (struct cmf_notice_slot){
		.notice = { .type = type, .service_id = service->id },
		.uid = member->uid,
		.group = group_of(member),
	};
	if (in) {
		cmf_request_describe(&request, in, 0);
		cmf_notice_set_request(&slot.notice, &request);
	}

	xa_lock(&service->members);
	cmf_member_describe(member, &slot.notice.member);
	slot.pid = member->pid;
	cmf_monitors_notify(service->netns, service->owner, &slot);
	xa_unlock(&service->members);
}

/* Adds @member to its queue's counts, or with a @change of -1 takes it out. */
static void count_member(const struct cmf_member *member, int change)
{
	const struct cmf_hold *hold = member->hold;
	struct cmf_queue *queue = member->queue;

	lockdep_assert_held(&member->service->lock);
	queue->nr_guarded += change * member->guarded;
	if (hold) {
		WRITE_ONCE(queue->nr_pausing, queue->nr_pausing + change * member->paused);
		queue->nr_gates += change * hold->is_gate;
		queue->nr_patient += change * hold->is_patient;
		member->service->nr_covering += change * (member->paused || hold->is_gate);
	} else if (!member->paused && member->draining) {
		queue->nr_draining += change;
	} else if (!member->paused) {
		WRITE_ONCE(queue->nr_taking, queue->nr_taking + change);
		if (cmf_member_is_by_client(member))
			cmf_balance_set_open(member->sharer, change > 0);
	}
}

/* The state of a queue before a change of its members. */
struct queue_change {
	bool was_served;
	bool was_parked;
	/* It may have been keeping the requests of narrower queues. */
	bool was_covering;
	bool was_gating;
	/* Those that are to be dispatched again, once the service's lock is dropped. */
	struct list_head requests;
};

static void queue_begin_change(const struct cmf_queue *queue, struct queue_change *change)
{
	change->was_parked = cmf_queue_is_parked(queue);
	change->was_served = cmf_queue_is_served(queue);
	change->was_covering = cmf_queue_covers_narrower(queue);
	change->was_gating = cmf_queue_gates_narrower(queue);
	INIT_LIST_HEAD(&change->requests);
}

/* Under the service's lock. Requests that become parked may have a better match by now. */
static void queue_end_change(struct cmf_queue *queue, struct queue_change *change)
{
	if ((!change->was_parked && cmf_queue_is_parked(queue)) ||
	    (change->was_covering && !cmf_queue_covers_narrower(queue)) ||
	    (change->was_gating && !cmf_queue_gates_narrower(queue)))
		list_splice_init(&queue->requests, &change->requests);
	cmf_queue_check_hold(queue);
}

/* Follows once the service's lock is dropped. */
static void queue_finish_change(struct cmf_service *service, struct cmf_queue *queue,
				struct queue_change *change)
{
	cmf_dispatch_again(service, &change->requests, change->was_parked);
	if (queue->by_client && !change->was_served && cmf_queue_is_served(queue))
		cmf_dispatch_assign(service, queue);
	/* A wider gate may have parked its requests while all its listeners were paused. */
	if (service->nr_covering && !change->was_served && !list_empty(&queue->listeners))
		cmf_dispatch_collect(service, queue);
}

/* Even for an empty queue: a sharer counts as idle only once it has looked. */
static void queue_wake_listeners(struct cmf_queue *queue)
{
	struct cmf_member *listener;

	list_for_each_entry(listener, &queue->listeners, queue_node)
		if (cmf_member_may_take(listener))
			cmf_wake_readers(listener->wait);
}

/*
 * A listener ends its queue's outage, and waits at the gate of the holders that stand in for it.
 * If those are wider, their outage goes on, since it may be another server's.
 */
static void meet_holders(struct cmf_queue *queue, struct cmf_member *listener)
{
	struct cmf_queue *keeper = cmf_queue_keeper(listener->service, queue);

	queue->outage_since = 0;
	if (!keeper)
		return;
	/* A paused holder keeps its requests already, and one resume is to be enough. */
	if (keeper == queue ? !queue->nr_pausing : !cmf_queue_covers_narrower(keeper))
		listener->paused = keeper->nr_gates;
}

/* @queue has just lost its last listener, and is still in the table. */
static void begin_outage(struct cmf_service *service, struct cmf_queue *queue)
{
	struct cmf_queue *keeper = cmf_queue_keeper(service, queue);

	if (keeper && list_empty(&keeper->listeners))
		keeper->outage_since = get_jiffies_64();
}

static void queue_add_member(struct cmf_queue *queue, struct cmf_member *member)
{
	struct list_head *before = member->hold ? &queue->holders : &queue->listeners;
	struct cmf_member *holder;

	if (member->hold) {
		list_for_each_entry(holder, &queue->holders, queue_node) {
			if (holder->hold->ms <= member->hold->ms) {
				before = &holder->queue_node;
				break;
			}
		}
	} else {
		queue->by_client = cmf_member_is_by_client(member);
		meet_holders(queue, member);
	}

	member->queue = queue;
	queue->nr_members++;
	WRITE_ONCE(queue->ever_listened, queue->ever_listened + !member->hold);
	count_member(member, 1);
	if (takes_turns(member))
		cmf_sharer_join(member->sharer, queue->wakeup, member->wait);
	list_add_tail(&member->queue_node, before);
	WRITE_ONCE(queue->backlog, max(queue->backlog, member->backlog));
}

/* It cannot exceed @enough, so many equal members are not all looked at. */
static unsigned int largest_backlog(const struct list_head *members, unsigned int enough)
{
	const struct cmf_member *member;
	unsigned int largest = 0;

	list_for_each_entry(member, members, queue_node) {
		largest = max(largest, member->backlog);
		if (largest == enough)
			break;
	}
	return largest;
}

static int prepare_wakeup(struct cmf_queue *queue, const struct cmf_member *member)
{
	if (!takes_turns(member) || queue->wakeup)
		return 0;
	/* Dispatch reads it only once the queue has a sharer. */
	queue->wakeup = cmf_wakeup_create(&queue->waiting);
	return queue->wakeup ? 0 : -ENOMEM;
}

static void queue_free(struct cmf_queue *queue)
{
	cmf_wakeup_destroy(queue->wakeup);
	kfree(queue->answer_times);
	kmem_cache_free(queue_slab, queue);
}

static int join_existing_queue(struct cmf_member *member, struct cmf_queue *queue)
{
	struct cmf_service *service = member->service;
	struct queue_change change;

	if (!member->hold && !list_empty(&queue->listeners) &&
	    !(member->sharer && cmf_queue_first_member(queue)->sharer &&
	      member->sharer->by_client == queue->by_client))
		return -EEXIST;
	/* A request that nobody comes for wakes every listener, under a spinlock. */
	if (queue->nr_members >= CMF_MAX_MEMBERS)
		return -EUSERS;
	if (prepare_wakeup(queue, member))
		return -ENOMEM;

	mutex_lock(&service->lock);
	queue_begin_change(queue, &change);
	queue_add_member(queue, member);
	queue_end_change(queue, &change);
	mutex_unlock(&service->lock);
	queue_finish_change(service, queue, &change);
	return 0;
}

static int join_new_queue(struct cmf_member *member, struct cmf_queue *queue)
{
	struct cmf_service *service = member->service;
	int ret;

	queue->number = ++service->last_queue;
	INIT_LIST_HEAD(&queue->listeners);
	INIT_LIST_HEAD(&queue->holders);
	INIT_LIST_HEAD(&queue->requests);

	ret = prepare_wakeup(queue, member);

	mutex_lock(&service->lock);
	ret = ret ?: cmf_match_insert(&service->table, &queue->filter);
	if (!ret)
		queue_add_member(queue, member);
	mutex_unlock(&service->lock);

	if (ret)
		cmf_match_release(&queue->filter);
	else
		cmf_dispatch_collect(service, queue);
	return ret;
}

/* Names in @args the member or, after -EEXIST and -ENOTUNIQ, one that is in its way. */
static int member_join(struct cmf_member *member, const struct cmf_key *value,
		       const struct cmf_key *mask, struct cmf_listen_args *args)
{
	struct cmf_service *service = member->service;
	const struct cmf_member *named = member;
	struct cmf_queue *fresh, *queue;
	struct cmf_match_entry *other;
	int ret;

	fresh = kmem_cache_zalloc(queue_slab, GFP_KERNEL);
	if (!fresh)
		return -ENOMEM;
	fresh->filter.value = *value;

	mutex_lock(&service->member_lock);
	/* Only reserve the number: listings must not see a member without a queue. */
	ret = xa_alloc(&service->members, &member->number, NULL, xa_limit_31b, GFP_KERNEL);
	if (ret)
		goto unlock;

	ret = cmf_match_prepare(&service->table, &fresh->filter, mask, &other);
	queue = other ? container_of(other, struct cmf_queue, filter) : NULL;
	if (!ret)
		ret = join_new_queue(member, fresh);
	else if (ret == -EEXIST)
		ret = join_existing_queue(member, queue);

	if (ret) {
		xa_release(&service->members, member->number);
		named = queue ? cmf_queue_first_member(queue) : NULL;
	} else {
		xa_store(&service->members, member->number, member, GFP_KERNEL);
		if (!member->hold && !(args->flags & CMF_LISTEN_JOB_PORTS))
			WRITE_ONCE(service->has_job_ports, false);
		notify_monitors(member, CMF_NOTICE_JOINED, NULL);
	}
	if (named) {
		xa_lock(&service->members);
		args->member = named->number;
		args->pid = pid_vnr(named->pid);
		xa_unlock(&service->members);
	}
unlock:
	mutex_unlock(&service->member_lock);
	if (member->queue != fresh)
		queue_free(fresh);
	return ret;
}

static void release_clients(struct cmf_member *member)
{
	bool more;

	do {
		mutex_lock(&member->service->lock);
		more = cmf_balance_release_one(member->sharer);
		mutex_unlock(&member->service->lock);
		cond_resched();
	} while (more);
}

static void member_leave(struct cmf_member *member)
{
	struct cmf_service *service = member->service;
	struct cmf_queue *queue = member->queue;
	struct queue_change change;
	bool queue_ends;

	mutex_lock(&service->member_lock);
	notify_monitors(member, CMF_NOTICE_LEFT, NULL);
	if (!member->hold && READ_ONCE(service->has_job_ports))
		set_bit(cmf_job_port(&queue->filter.value), service->closed_ports);
	xa_erase(&service->members, member->number);

	mutex_lock(&service->lock);
	queue_begin_change(queue, &change);
	list_del(&member->queue_node);
	count_member(member, -1);
	member->has_left = true;
	if (takes_turns(member))
		cmf_sharer_leave(member->sharer);
	if (!member->hold && list_empty(&queue->listeners))
		begin_outage(service, queue);
	queue_ends = !--queue->nr_members;
	if (queue_ends) {
		list_splice_init(&queue->requests, &change.requests);
		cmf_match_remove(&service->table, &queue->filter);
	} else {
		queue_end_change(queue, &change);
	}
	mutex_unlock(&service->lock);

	if (cmf_member_is_by_client(member))
		release_clients(member);
	if (member->hold && member->paused)
		queue_wake_listeners(queue);
	WRITE_ONCE(queue->backlog, max(largest_backlog(&queue->listeners, queue->backlog),
				       largest_backlog(&queue->holders, queue->backlog)));
	if (member->hold)
		cancel_delayed_work_sync(&member->hold->expiry);
	queue_finish_change(service, queue, &change);

	if (queue_ends) {
		cmf_match_release(&queue->filter);
		queue_free(queue);
	}
	mutex_unlock(&service->member_lock);
}

static int check_args(const struct cmf_listen_args *args, bool holder)
{
	const struct cmf_filter *filter = &args->filter;
	const struct cmf_place *place = &args->place;
	u32 flags = args->flags, known;

	known = CMF_LISTEN_ASSIGN | CMF_LISTEN_GUARDED |
		(flags & CMF_LISTEN_MINE ?: CMF_LISTEN_OWNER);
	if (holder)
		known |= CMF_LISTEN_GROUP | CMF_LISTEN_WATCH | CMF_LISTEN_OUTAGE | CMF_LISTEN_GATE;
	else if (flags & CMF_LISTEN_SHARE)
		known |= CMF_LISTEN_SHARE | CMF_LISTEN_CLIENTS;
	if (cmf_id_is_job(args->service_id))
		known |= CMF_LISTEN_JOB_PORTS;
	if ((flags & ~known) || args->reserved || args->reserved2 || (!holder && args->hold_ms) ||
	    ((flags & CMF_LISTEN_ASSIGN) && args->service_id))
		return -EINVAL;
	if (flags & CMF_LISTEN_GROUP ? !gid_valid(make_kgid(current_user_ns(), args->group)) :
				       args->group)
		return -EINVAL;
	if (flags & CMF_LISTEN_OWNER ? !uid_valid(make_kuid(current_user_ns(), args->owner)) :
				       args->owner)
		return -EINVAL;

	if ((filter->flags & ~CMF_FILTER_DEVICE) || place->interface > INT_MAX ||
	    memchr_inv(place->reserved, 0, sizeof(place->reserved)) ||
	    !memchr(place->device_name, 0, sizeof(place->device_name)))
		return -EINVAL;
	if (!filter->flags && (filter->device || place->port_num || *place->device_name))
		return -EINVAL;
	return 0;
}

/* If @value gets a device, even on failure, the caller has a reference to that name. */
static int filter_from_args(const struct cmf_listen_args *args, const struct net *net,
			    struct cmf_key *value, struct cmf_key *mask)
{
	const struct cmf_filter *filter = &args->filter;

	memcpy(value->data, filter->value, CMF_MATCH_SIZE);
	memcpy(mask->data, filter->mask, CMF_MATCH_SIZE);
	value->interface = args->place.interface;
	value->port_num = args->place.port_num;
	value->device = 0;

	if (filter->flags & CMF_FILTER_DEVICE) {
		int key = cmf_device_name_get(net, filter->device,
					      filter->device ? "" : args->place.device_name,
					      &value->port_num);

		if (key < 0)
			return key;
		value->device = key;
	}

	mask->device = value->device ? U32_MAX : 0;
	mask->interface = value->interface ? U32_MAX : 0;
	mask->port_num = value->port_num ? U32_MAX : 0;
	return bitmap_subset(value->bits, mask->bits, CMF_KEY_BITS) ? 0 : -EINVAL;
}

static void member_free(struct cmf_member *member)
{
	xa_destroy(&member->removal_by_task);
	put_pid(member->pid);
	kfree(member->hold);
	kfree(member->sharer);
	cmf_member_put(member);
}

static struct cmf_sharer *sharer_alloc(struct cmf_member *member, bool by_client)
{
	struct cmf_sharer *sharer = kzalloc(sizeof(*sharer), GFP_KERNEL_ACCOUNT);

	if (sharer && by_client) {
		sharer->by_client = true;
		sharer->member = member;
		RB_CLEAR_NODE(&sharer->load_node);
		INIT_LIST_HEAD(&sharer->clients);
		INIT_LIST_HEAD(&sharer->requests);
	}
	return sharer;
}

static struct cmf_member *member_alloc(const struct cmf_listen_args *args, bool holder)
{
	struct cmf_member *member = kzalloc(sizeof(*member), GFP_KERNEL_ACCOUNT);
	struct cmf_hold *hold;

	if (!member)
		return NULL;
	refcount_set(&member->refs, 1);
	member->guarded = args->flags & CMF_LISTEN_GUARDED;
	member->uid = current_euid();
	member->pid = get_pid(task_tgid(current));
	member->backlog = args->backlog ?: CMF_DEFAULT_BACKLOG;
	xa_init_flags(&member->removal_by_task, XA_FLAGS_ACCOUNT);

	if (args->flags & CMF_LISTEN_SHARE) {
		member->sharer = sharer_alloc(member, args->flags & CMF_LISTEN_CLIENTS);
		if (!member->sharer)
			goto free;
	} else if (holder) {
		hold = kzalloc(sizeof(*hold), GFP_KERNEL_ACCOUNT);
		if (!hold)
			goto free;
		INIT_DELAYED_WORK(&hold->expiry, cmf_hold_expiry_work);
		hold->member = member;
		hold->ms = args->hold_ms ?: CMF_DEFAULT_HOLD_MS;
		hold->group = args->flags & CMF_LISTEN_GROUP ?
			      make_kgid(current_user_ns(), args->group) : INVALID_GID;
		hold->watches = args->flags & CMF_LISTEN_WATCH;
		hold->is_gate = args->flags & CMF_LISTEN_GATE;
		hold->is_patient = !(args->flags & CMF_LISTEN_OUTAGE);
		member->hold = hold;
	}
	return member;

free:
	member_free(member);
	return NULL;
}

/* Fills in the output fields of @args, after a conflict too. */
struct cmf_member *cmf_member_create(struct cmf_listen_args *args, bool holder, struct net *net,
				     wait_queue_head_t *wait)
{
	struct cmf_member *member;
	struct cmf_key value, mask;
	struct cmf_address claim;
	int ret;

	ret = check_args(args, holder);
	if (ret)
		return ERR_PTR(ret);
	args->max_hold_ms = cmf_max_wait_ms();
	args->abi_version = CMF_ABI_VERSION;

	member = member_alloc(args, holder);
	if (!member)
		return ERR_PTR(-ENOMEM);
	member->wait = wait;

	claim = cmf_filter_claim(args->service_id, args->filter.value, args->filter.mask);
	member->service = cmf_service_open(args, net, &claim, &member->removal_before);
	ret = PTR_ERR_OR_ZERO(member->service);
	if (ret)
		goto free;
	member->removal_reported = member->removal_before;

	ret = filter_from_args(args, net, &value, &mask) ?:
	      member_join(member, &value, &mask, args);
	if (ret)
		goto close;
	member->bind_addr = cmf_service_bind(member->service, &value, &mask, group_of(member));
	ret = PTR_ERR_OR_ZERO(member->bind_addr);
	if (ret)
		goto leave;

	args->service_id = member->service->id;
	return member;

leave:
	member_leave(member);
close:
	cmf_device_name_put(value.device);
	cmf_service_close(member->service, &claim);
free:
	member_free(member);
	return ERR_PTR(ret);
}
EXPORT_SYMBOL_IF_KUNIT(cmf_member_create);

void cmf_member_destroy(struct cmf_member *member)
{
	const struct cmf_match_entry *filter = &member->queue->filter;
	u32 device_key = filter->value.device;
	struct cmf_address claim;

	claim = cmf_filter_claim(member->service->id, filter->value.data,
				 cmf_match_mask(filter)->data);
	member_leave(member);
	cmf_service_unbind(member->service, member->bind_addr, group_of(member));
	cmf_device_name_put(device_key);
	cmf_service_close(member->service, &claim);
	member_free(member);
}
EXPORT_SYMBOL_IF_KUNIT(cmf_member_destroy);

/* @state is the member's @paused or @draining. */
static void member_set_state(struct cmf_member *member, bool *state, bool on,
			     enum cmf_notice_type notice)
{
	struct cmf_service *service = member->service;
	struct cmf_queue *queue = member->queue;
	struct queue_change change;

	mutex_lock(&service->lock);
	queue_begin_change(queue, &change);
	count_member(member, -1);
	WRITE_ONCE(*state, on);
	count_member(member, 1);
	queue_end_change(queue, &change);
	mutex_unlock(&service->lock);

	notify_monitors(member, notice, NULL);
	queue_finish_change(service, queue, &change);
	if (on && takes_turns(member))
		cmf_sharer_set_busy(member->sharer);
	if (!on)
		queue_wake_listeners(queue);
}

int cmf_member_pause(struct net *net, kuid_t owner, const struct cmf_pause_args *args)
{
	bool on = !(args->flags & CMF_PAUSE_RESUME), drain = args->flags & CMF_PAUSE_DRAIN;
	struct cmf_service *service;
	struct cmf_member *member;
	int ret = 0;

	if ((args->flags & ~(CMF_PAUSE_RESUME | CMF_PAUSE_DRAIN)) || args->reserved)
		return -EINVAL;
	service = cmf_service_lookup(net, args->service_id, owner, true);
	if (IS_ERR(service))
		return PTR_ERR(service);

	mutex_lock(&service->member_lock);
	member = xa_load(&service->members, args->member);
	if (!member || member->queue->number != args->queue)
		ret = -ENOENT;
	else if (drain && member->hold)
		ret = -EINVAL;
	else if (drain && member->draining != on)
		member_set_state(member, &member->draining, on,
				 on ? CMF_NOTICE_DRAINING : CMF_NOTICE_UNDRAINED);
	else if (!drain && member->paused != on)
		member_set_state(member, &member->paused, on,
				 on ? CMF_NOTICE_PAUSED : CMF_NOTICE_RESUMED);
	mutex_unlock(&service->member_lock);
	cmf_service_put(service);
	return ret;
}
EXPORT_SYMBOL_IF_KUNIT(cmf_member_pause);

/* Where a member's @removal_by_task has the calling thread, and its process. */
static unsigned long thread_index(void)
{
	return 2UL * current->pid;
}

static unsigned long process_index(void)
{
	return 2UL * current->tgid + 1;
}

/* Without memory for this, the process hears of a removal only at its next take. */
static void add_process(struct cmf_member *member)
{
	unsigned long index;
	void *last;

	/* A server may replace its workers for ever. */
	xa_for_each(&member->removal_by_task, index, last) {
		rcu_read_lock();
		if (!find_pid_ns(index / 2, &init_pid_ns))
			xa_erase(&member->removal_by_task, index);
		rcu_read_unlock();
		cond_resched();
	}
	xa_store(&member->removal_by_task, process_index(),
		 xa_mk_value(READ_ONCE(member->removal_reported)), GFP_KERNEL);
}

static bool has_request(struct cmf_member *member, enum cmf_wait_mode mode)
{
	if (!cmf_member_may_take(member))
		return false;
	if (cmf_member_is_by_client(member))
		return !list_empty(&member->sharer->requests);
	if ((!member->sharer || mode == CMF_NONBLOCKING) && READ_ONCE(member->queue->waiting))
		return true;
	return member->sharer && cmf_sharer_is_ready(member->sharer);
}

/* Whether poll() would find a request for it, and if so when that arrived. */
bool cmf_member_oldest(struct cmf_member *member, u32 *stamp)
{
	struct cmf_incoming *in;

	if (!has_request(member, CMF_POLLING))
		return false;

	mutex_lock(&member->service->lock);
	in = cmf_dispatch_peek(member);
	if (in)
		*stamp = in->conn.stamps[0];
	mutex_unlock(&member->service->lock);
	return in;
}

/* Returns NULL if there is no request for it. @shared: others may have the descriptor. */
struct cmf_incoming *cmf_member_take(struct cmf_member *member, wait_queue_head_t *wait,
				     unsigned int flags, bool shared)
{
	struct cmf_incoming *in = cmf_dispatch_take(member, wait, flags);
	struct pid *old;

	if (!in)
		return NULL;
	if (takes_turns(member))
		cmf_sharer_set_busy(member->sharer);
	cmf_incoming_remember(in, NULL);

	if (shared && !xa_load(&member->removal_by_task, process_index()))
		add_process(member);

	/* A daemon's listener was made by a parent that is long gone. */
	if (READ_ONCE(member->pid) != task_tgid(current)) {
		xa_lock(&member->service->members);
		old = member->pid;
		WRITE_ONCE(member->pid, get_pid(task_tgid(current)));
		xa_unlock(&member->service->members);
		put_pid(old);
	}
	notify_monitors(member, CMF_NOTICE_TAKEN, in);
	return in;
}

/* One that no thread has been told of, or none of a process that has taken a request. */
static bool removal_is_new(struct cmf_member *member, struct cmf_removal *removal)
{
	void *last = xa_load(&member->removal_by_task, process_index());
	const struct cmf_match_entry *filter = &member->queue->filter;

	if (last && cmf_service_next_removal(member->service, xa_to_value(last),
					     current->group_leader->start_time, filter, removal) &&
	    removal->number <= READ_ONCE(member->removal_reported))
		return true;
	return cmf_service_next_removal(member->service, READ_ONCE(member->removal_reported), 0,
					filter, removal);
}

/*
 * Finds a device removal that the calling thread should be told of. Every thread that lived
 * through one may have the device open, and must close it.
 */
bool cmf_member_next_removal(struct cmf_member *member, struct cmf_removal *removal)
{
	void *last = xa_load(&member->removal_by_task, thread_index());
	bool is_new = removal_is_new(member, removal);
	struct cmf_removal own;

	if (!cmf_service_next_removal(member->service,
				      last ? xa_to_value(last) : member->removal_before,
				      current->start_time, &member->queue->filter, &own))
		return is_new;
	if (!is_new || own.number < removal->number)
		*removal = own;
	return true;
}

/*
 * Returns 0, -ENOMEM, or -EAGAIN if the removal was for one thread only and another has it.
 * @shared says whether others may have the descriptor.
 */
int cmf_member_mark_reported(struct cmf_member *member, const struct cmf_removal *removal,
			     bool shared)
{
	bool was_running = current->start_time <= removal->time_ns;
	void *process;
	bool first;

	if (was_running && xa_is_err(xa_store(&member->removal_by_task, thread_index(),
					      xa_mk_value(removal->number), GFP_KERNEL)))
		return -ENOMEM;

	xa_lock(&member->removal_by_task);
	process = xa_load(&member->removal_by_task, process_index());
	first = process && xa_to_value(process) < removal->number;
	if (first)
		__xa_store(&member->removal_by_task, process_index(), xa_mk_value(removal->number),
			   GFP_NOWAIT);
	if (shared)
		WRITE_ONCE(member->reported_at, (u32)jiffies ?: 1);
	if (removal->number > member->removal_reported) {
		WRITE_ONCE(member->removal_reported, removal->number);
		first = true;
	}
	xa_unlock(&member->removal_by_task);

	/* An edge-triggered epoll set wakes one thread for each edge. */
	if (shared)
		cmf_wake_readers(member->wait);
	return was_running || first ? 0 : -EAGAIN;
}

/*
 * Whether a take has something to return, or a holder that watches has parked requests.
 * poll() cannot answer for each thread, since an epoll set shares the answer among its own.
 * So it gives the others a second to come for a removal. It waits for a process that has taken
 * a request, however long that is away: the device cannot go until it is closed there.
 */
bool cmf_member_is_ready(struct cmf_member *member, enum cmf_wait_mode mode)
{
	const struct cmf_queue *queue = member->queue;
	struct cmf_removal removal;
	u32 reported_at;

	if (member->hold)
		return member->hold->watches && !cmf_queue_is_served(queue) &&
		       !list_empty(&queue->requests);

	if (has_request(member, mode))
		return true;
	if (mode != CMF_POLLING)
		return cmf_member_next_removal(member, &removal);
	if (removal_is_new(member, &removal))
		return true;
	reported_at = READ_ONCE(member->reported_at);
	return reported_at && (u32)jiffies - reported_at < HZ;
}

int cmf_members_init(void)
{
	queue_slab = KMEM_CACHE(cmf_queue, SLAB_ACCOUNT);
	return queue_slab ? 0 : -ENOMEM;
}

void cmf_members_exit(void)
{
	kmem_cache_destroy(queue_slab);
}
