// SPDX-License-Identifier: GPL-2.0
/* Listeners and holders joining and leaving queues, which they create and end. */
#include <linux/cred.h>
#include <linux/pid.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "router.h"

static int keys_from_filter(const struct cmf_filter *filter, struct cmf_key *value,
			    struct cmf_key *mask)
{
	if (filter->flags & ~CMF_FILTER_DEVICE)
		return -EINVAL;

	memcpy(value->data, filter->value, CMF_MATCH_SIZE);
	memcpy(mask->data, filter->mask, CMF_MATCH_SIZE);
	value->device = filter->device;
	mask->device = filter->flags & CMF_FILTER_DEVICE ? U32_MAX : 0;
	return bitmap_subset(value->bits, mask->bits, CMF_KEY_BITS) ? 0 : -EINVAL;
}

static void name_member(struct cmf_router *router, const struct cmf_member *member,
			struct cmf_member_name *name)
{
	xa_lock(&router->members);
	name->number = member->number;
	name->pid = pid_vnr(member->pid);
	xa_unlock(&router->members);
}

/* The router is locked. */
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

static int join_existing(struct cmf_router *router, struct cmf_queue *queue,
			 struct cmf_member *member)
{
	if (!member->hold && !cmf_queue_is_parked(queue) &&
	    !(member->share && cmf_queue_first_member(queue)->share))
		return -EEXIST;
	/* Each request wakes every listener, on a worker that all users of ib_cm share. */
	if (queue->nr_members >= CMF_MAX_MEMBERS)
		return -EUSERS;

	mutex_lock(&router->lock);
	queue_add_member(queue, member);
	cmf_queue_check_hold(queue);
	mutex_unlock(&router->lock);
	return 0;
}

static int join_new(struct cmf_router *router, struct cmf_queue *queue, struct cmf_member *member)
{
	int ret;

	queue->number = ++router->last_queue;
	INIT_LIST_HEAD(&queue->listeners);
	INIT_LIST_HEAD(&queue->holders);
	INIT_LIST_HEAD(&queue->requests);

	mutex_lock(&router->lock);
	ret = cmf_match_insert(&router->table, &queue->filter);
	if (!ret)
		queue_add_member(queue, member);
	mutex_unlock(&router->lock);

	if (ret)
		cmf_match_release(&queue->filter);
	else
		cmf_router_collect(router, queue);
	return ret;
}

/* Joins @fresh, unless the table has its filter already. */
static int join_queue(struct cmf_router *router, struct cmf_member *member,
		      struct cmf_queue *fresh, const struct cmf_key *mask,
		      struct cmf_member_name *name)
{
	struct cmf_match_entry *other;
	struct cmf_queue *queue;
	int ret;

	ret = cmf_match_prepare(&router->table, &fresh->filter, mask, &other);
	if (!other)
		return ret ?: join_new(router, fresh, member);

	queue = container_of(other, struct cmf_queue, filter);
	if (ret == -EEXIST)
		ret = join_existing(router, queue, member);
	if (ret)
		name_member(router, cmf_queue_first_member(queue), name);
	return ret;
}

/**
 * cmf_member_join() - make the calling process a listener or holder of a filter
 * @router: the service's router
 * @member: with its wait queue, backlog, share flag and hold set
 * @filter: the filter
 * @name: gets @member's name or, after -EEXIST and -ENOTUNIQ, that of one in its way
 *
 * Return: 0 or a negative errno.
 */
int cmf_member_join(struct cmf_router *router, struct cmf_member *member,
		    const struct cmf_filter *filter, struct cmf_member_name *name)
{
	struct cmf_queue *fresh;
	struct cmf_key mask;
	int ret;

	fresh = kzalloc(sizeof(*fresh), GFP_KERNEL_ACCOUNT);
	if (!fresh)
		return -ENOMEM;
	ret = keys_from_filter(filter, &fresh->filter.value, &mask);
	if (ret)
		goto free;

	member->uid = current_euid();
	member->pid = get_pid(task_tgid(current));
	if (member->hold) {
		INIT_DELAYED_WORK(&member->hold->expiry, cmf_hold_expiry_work);
		member->hold->router = router;
		member->hold->member = member;
	}

	mutex_lock(&router->admit_lock);
	/* Only reserve the number: listings must not see a member without a queue. */
	ret = xa_alloc(&router->members, &member->number, NULL, xa_limit_31b, GFP_KERNEL);
	if (ret)
		goto unlock;

	ret = join_queue(router, member, fresh, &mask, name);
	if (ret) {
		xa_release(&router->members, member->number);
		goto unlock;
	}
	xa_store(&router->members, member->number, member, GFP_KERNEL);
	name_member(router, member, name);
unlock:
	mutex_unlock(&router->admit_lock);
	if (ret)
		put_pid(member->pid);
free:
	if (member->queue != fresh)
		kfree(fresh);
	return ret;
}

void cmf_member_leave(struct cmf_router *router, struct cmf_member *member)
{
	struct cmf_queue *queue = member->queue;
	LIST_HEAD(requests);
	bool queue_ends;

	mutex_lock(&router->admit_lock);
	xa_erase(&router->members, member->number);

	mutex_lock(&router->lock);
	list_del(&member->queue_node);
	queue_ends = !--queue->nr_members;
	/* Also when holders remain: a better match may have come while they waited. */
	if (queue_ends || (!member->hold && cmf_queue_is_parked(queue)))
		list_splice_init(&queue->requests, &requests);
	if (queue_ends)
		cmf_match_remove(&router->table, &queue->filter);
	else
		cmf_queue_check_hold(queue);
	mutex_unlock(&router->lock);

	WRITE_ONCE(queue->backlog, max(largest_backlog(&queue->listeners, queue->backlog),
				       largest_backlog(&queue->holders, queue->backlog)));
	if (member->hold)
		cancel_delayed_work_sync(&member->hold->expiry);
	cmf_router_redispatch(router, &requests);

	if (queue_ends) {
		cmf_match_release(&queue->filter);
		kfree(queue);
	}
	mutex_unlock(&router->admit_lock);
	put_pid(member->pid);
}

/* A daemon's listener was made by a parent that is long gone. */
void cmf_member_note_taker(struct cmf_router *router, struct cmf_member *member)
{
	struct pid *pid = task_tgid(current);
	struct pid *old;

	if (READ_ONCE(member->pid) == pid)
		return;

	xa_lock(&router->members);
	old = member->pid;
	WRITE_ONCE(member->pid, get_pid(pid));
	xa_unlock(&router->members);
	put_pid(old);
}

void cmf_members_wake(struct cmf_router *router)
{
	struct cmf_member *member;
	unsigned long number = 0;

	do {
		xa_lock(&router->members);
		member = xa_find(&router->members, &number, ULONG_MAX, XA_PRESENT);
		if (member)
			wake_up_interruptible_poll(member->wait, EPOLLIN | EPOLLRDNORM);
		xa_unlock(&router->members);
		number++;
		cond_resched();
	} while (member);
}
