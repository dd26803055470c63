// SPDX-License-Identifier: GPL-2.0
/* The members of queues: they join, pause and leave, and so create and end queues. */
#include <linux/cred.h>
#include <linux/pid.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "member.h"
#include "monitor.h"

/* Under the lock of the dispatcher's members. @info is zeroed. */
void cmf_member_describe(const struct cmf_member *member, struct cmf_member_info *info)
{
	const struct cmf_queue *queue = member->queue;
	const struct cmf_key *mask = cmf_match_mask(&queue->filter);
	const struct cmf_hold *hold = member->hold;

	info->member = member->number;
	info->pid = pid_vnr(member->pid);
	info->uid = from_kuid_munged(current_user_ns(), member->uid);
	info->flags = (member->turn ? CMF_MEMBER_SHARE : 0) |
		      (READ_ONCE(member->paused) ? CMF_MEMBER_PAUSED : 0) |
		      (cmf_queue_is_parked(queue) ? CMF_MEMBER_PARKED : 0);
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

	if (mask->device)
		cmf_device_describe(queue->filter.value.device, info);
	info->place.interface = queue->filter.value.interface;
	info->place.port_num = queue->filter.value.port;
	memcpy(info->filter.value, queue->filter.value.data, CMF_MATCH_SIZE);
	memcpy(info->filter.mask, mask->data, CMF_MATCH_SIZE);
}

static void tell_monitors(struct cmf_dispatcher *dispatcher, const struct cmf_member *member,
			  enum cmf_notice_type type)
{
	struct cmf_member_info info = {};
	struct cmf_happening happening = {
		.type = type,
		.service_id = dispatcher->service_id,
		.owner = dispatcher->owner,
		.member = &info,
		.uid = member->uid,
		.group = member->hold ? member->hold->group : INVALID_GID,
	};

	if (!cmf_is_monitored(dispatcher->netns))
		return;
	xa_lock(&dispatcher->members);
	cmf_member_describe(member, &info);
	happening.pid = member->pid;
	cmf_monitors_tell(dispatcher->netns, &happening);
	xa_unlock(&dispatcher->members);
}

static void name_member(struct cmf_dispatcher *dispatcher, const struct cmf_member *member,
			struct cmf_member_name *name)
{
	xa_lock(&dispatcher->members);
	name->number = member->number;
	name->pid = pid_vnr(member->pid);
	xa_unlock(&dispatcher->members);
}

/* Adds @member to the queue's counts, or with a @change of -1 takes it out. */
static void queue_count(struct cmf_queue *queue, const struct cmf_member *member, int change)
{
	if (member->hold && member->paused)
		WRITE_ONCE(queue->nr_pausing, queue->nr_pausing + change);
	else if (!member->hold && !member->paused)
		WRITE_ONCE(queue->nr_taking, queue->nr_taking + change);
}

/*
 * Follows a change of members, under the dispatcher's lock. Requests that have become parked
 * go to @requests, to be dispatched again: a better match may have come while they waited.
 */
static void queue_settle(struct cmf_queue *queue, bool was_parked, struct list_head *requests)
{
	if (!was_parked && cmf_queue_is_parked(queue))
		list_splice_init(&queue->requests, requests);
	cmf_queue_check_hold(queue);
}

/* Even for an empty queue: a sharer counts as idle only once it has looked. */
static void queue_wake_listeners(struct cmf_queue *queue)
{
	struct cmf_member *listener;

	if (cmf_queue_is_served(queue))
		list_for_each_entry(listener, &queue->listeners, queue_node)
			wake_up_interruptible_poll(listener->wait, EPOLLIN | EPOLLRDNORM);
}

/* The dispatcher is locked. */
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
	}

	member->queue = queue;
	queue->nr_members++;
	WRITE_ONCE(queue->ever_listened, queue->ever_listened + !member->hold);
	queue_count(queue, member, 1);
	if (member->turn)
		cmf_rota_join(queue->rota, member->turn, member->wait);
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

static int prepare_rota(struct cmf_queue *queue, const struct cmf_member *member)
{
	if (!member->turn || queue->rota)
		return 0;
	/* Dispatch reads it only once the queue has a sharer. */
	queue->rota = cmf_rota_create(&queue->waiting);
	return queue->rota ? 0 : -ENOMEM;
}

static void queue_free(struct cmf_queue *queue)
{
	cmf_rota_destroy(queue->rota);
	kfree(queue);
}

static int join_existing(struct cmf_dispatcher *dispatcher, struct cmf_queue *queue,
			 struct cmf_member *member)
{
	bool was_parked = cmf_queue_is_parked(queue);
	LIST_HEAD(requests);

	if (!member->hold && !list_empty(&queue->listeners) &&
	    !(member->turn && cmf_queue_first_member(queue)->turn))
		return -EEXIST;
	/* A request that nobody comes for wakes every listener, under a spinlock. */
	if (queue->nr_members >= CMF_MAX_MEMBERS)
		return -EUSERS;
	if (prepare_rota(queue, member))
		return -ENOMEM;

	mutex_lock(&dispatcher->lock);
	queue_add_member(queue, member);
	queue_settle(queue, was_parked, &requests);
	mutex_unlock(&dispatcher->lock);
	cmf_dispatch_again(dispatcher, &requests);
	return 0;
}

static int join_new(struct cmf_dispatcher *dispatcher, struct cmf_queue *queue,
		    struct cmf_member *member)
{
	int ret;

	queue->number = ++dispatcher->last_queue;
	INIT_LIST_HEAD(&queue->listeners);
	INIT_LIST_HEAD(&queue->holders);
	INIT_LIST_HEAD(&queue->requests);

	ret = prepare_rota(queue, member);

	mutex_lock(&dispatcher->lock);
	ret = ret ?: cmf_match_insert(&dispatcher->table, &queue->filter);
	if (!ret)
		queue_add_member(queue, member);
	mutex_unlock(&dispatcher->lock);

	if (ret)
		cmf_match_release(&queue->filter);
	else
		cmf_dispatch_collect(dispatcher, queue);
	return ret;
}

/* Joins @fresh, unless the table has its filter already. */
static int join_queue(struct cmf_dispatcher *dispatcher, struct cmf_member *member,
		      struct cmf_queue *fresh, const struct cmf_key *mask,
		      struct cmf_member_name *name)
{
	struct cmf_match_entry *other;
	struct cmf_queue *queue;
	int ret;

	ret = cmf_match_prepare(&dispatcher->table, &fresh->filter, mask, &other);
	if (!other)
		return ret ?: join_new(dispatcher, fresh, member);

	queue = container_of(other, struct cmf_queue, filter);
	if (ret == -EEXIST)
		ret = join_existing(dispatcher, queue, member);
	if (ret && ret != -ENOMEM)
		name_member(dispatcher, cmf_queue_first_member(queue), name);
	return ret;
}

/* @name gets the member's name or, after -EEXIST and -ENOTUNIQ, that of one in its way. */
int cmf_member_join(struct cmf_dispatcher *dispatcher, struct cmf_member *member,
		    const struct cmf_key *value, const struct cmf_key *mask,
		    struct cmf_member_name *name)
{
	struct cmf_queue *fresh;
	int ret;

	fresh = kzalloc(sizeof(*fresh), GFP_KERNEL_ACCOUNT);
	if (!fresh)
		return -ENOMEM;
	fresh->filter.value = *value;

	member->uid = current_euid();
	member->pid = get_pid(task_tgid(current));
	if (member->hold) {
		INIT_DELAYED_WORK(&member->hold->expiry, cmf_hold_expiry_work);
		member->hold->dispatcher = dispatcher;
		member->hold->member = member;
	}

	mutex_lock(&dispatcher->admit_lock);
	/* Only reserve the number: listings must not see a member without a queue. */
	ret = xa_alloc(&dispatcher->members, &member->number, NULL, xa_limit_31b, GFP_KERNEL);
	if (ret)
		goto unlock;

	ret = join_queue(dispatcher, member, fresh, mask, name);
	if (ret) {
		xa_release(&dispatcher->members, member->number);
		goto unlock;
	}
	xa_store(&dispatcher->members, member->number, member, GFP_KERNEL);
	name_member(dispatcher, member, name);
	tell_monitors(dispatcher, member, CMF_NOTICE_JOINED);
unlock:
	mutex_unlock(&dispatcher->admit_lock);
	if (ret)
		put_pid(member->pid);
	if (member->queue != fresh)
		queue_free(fresh);
	return ret;
}

void cmf_member_leave(struct cmf_dispatcher *dispatcher, struct cmf_member *member)
{
	struct cmf_queue *queue = member->queue;
	LIST_HEAD(requests);
	bool queue_ends, was_parked;

	mutex_lock(&dispatcher->admit_lock);
	tell_monitors(dispatcher, member, CMF_NOTICE_LEFT);
	xa_erase(&dispatcher->members, member->number);
	was_parked = cmf_queue_is_parked(queue);

	mutex_lock(&dispatcher->lock);
	list_del(&member->queue_node);
	queue_count(queue, member, -1);
	if (member->turn)
		cmf_turn_leave(member->turn);
	queue_ends = !--queue->nr_members;
	if (queue_ends) {
		list_splice_init(&queue->requests, &requests);
		cmf_match_remove(&dispatcher->table, &queue->filter);
	} else {
		queue_settle(queue, was_parked, &requests);
	}
	mutex_unlock(&dispatcher->lock);

	if (member->hold && member->paused)
		queue_wake_listeners(queue);
	WRITE_ONCE(queue->backlog, max(largest_backlog(&queue->listeners, queue->backlog),
				       largest_backlog(&queue->holders, queue->backlog)));
	if (member->hold)
		cancel_delayed_work_sync(&member->hold->expiry);
	cmf_dispatch_again(dispatcher, &requests);

	if (queue_ends) {
		cmf_match_release(&queue->filter);
		queue_free(queue);
	}
	mutex_unlock(&dispatcher->admit_lock);
	put_pid(member->pid);
}

static void member_set_paused(struct cmf_dispatcher *dispatcher, struct cmf_member *member,
			      bool paused)
{
	struct cmf_queue *queue = member->queue;
	bool was_parked = cmf_queue_is_parked(queue);
	LIST_HEAD(requests);

	mutex_lock(&dispatcher->lock);
	queue_count(queue, member, -1);
	WRITE_ONCE(member->paused, paused);
	queue_count(queue, member, 1);
	queue_settle(queue, was_parked, &requests);
	mutex_unlock(&dispatcher->lock);

	tell_monitors(dispatcher, member, paused ? CMF_NOTICE_PAUSED : CMF_NOTICE_RESUMED);
	cmf_dispatch_again(dispatcher, &requests);
	if (paused && member->turn)
		cmf_turn_stand_down(member->turn);
	if (!paused)
		queue_wake_listeners(queue);
}

int cmf_member_pause(struct cmf_dispatcher *dispatcher, const struct cmf_pause_args *args)
{
	bool paused = !(args->flags & CMF_PAUSE_RESUME);
	struct cmf_member *member;
	int ret = 0;

	mutex_lock(&dispatcher->admit_lock);
	member = xa_load(&dispatcher->members, args->member);
	if (!member || member->queue->number != args->queue)
		ret = -ENOENT;
	else if (member->paused != paused)
		member_set_paused(dispatcher, member, paused);
	mutex_unlock(&dispatcher->admit_lock);
	return ret;
}

/* A daemon's listener was made by a parent that is long gone. */
void cmf_member_note_taker(struct cmf_dispatcher *dispatcher, struct cmf_member *member)
{
	struct pid *pid = task_tgid(current);
	struct pid *old;

	if (READ_ONCE(member->pid) == pid)
		return;

	xa_lock(&dispatcher->members);
	old = member->pid;
	WRITE_ONCE(member->pid, get_pid(pid));
	xa_unlock(&dispatcher->members);
	put_pid(old);
}
