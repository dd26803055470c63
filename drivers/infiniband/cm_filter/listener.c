// SPDX-License-Identifier: GPL-2.0
/* Listeners and holders: they join and leave queues, and so create and end them. */
#include <linux/cred.h>
#include <linux/pid.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "compat.h"
#include "incoming.h"
#include "listener.h"

/* A thread that only polls, and has another take, is never told. It must not spin. */
#define REMINDERS 16

struct member_name {
	u32 number;
	pid_t pid;
};

/* Gives @listener a reference to the name of the filter's device, if it has one. */
static int keys_from_args(struct cmf_listener *listener, const struct cmf_listen_args *args,
			  struct cmf_key *value, struct cmf_key *mask)
{
	const struct cmf_filter *filter = &args->filter;
	const struct cmf_place *place = &args->place;

	memcpy(value->data, filter->value, CMF_MATCH_SIZE);
	memcpy(mask->data, filter->mask, CMF_MATCH_SIZE);
	value->interface = place->interface;
	value->port = place->port_num;
	value->device = 0;

	if (filter->flags & CMF_FILTER_DEVICE) {
		struct cmf_device_name *name;

		name = cmf_device_name_get(listener->service->net, filter->device,
					   filter->device ? "" : place->device_name, &value->port);
		if (IS_ERR(name))
			return PTR_ERR(name);
		listener->device = name;
		value->device = name->key;
	}

	mask->device = value->device ? U32_MAX : 0;
	mask->interface = value->interface ? U32_MAX : 0;
	mask->port = value->port ? U32_MAX : 0;
	return bitmap_subset(value->bits, mask->bits, CMF_KEY_BITS) ? 0 : -EINVAL;
}

static void name_member(struct cmf_dispatcher *dispatcher, const struct cmf_member *member,
			struct member_name *name)
{
	xa_lock(&dispatcher->members);
	name->number = member->number;
	name->pid = pid_vnr(member->pid);
	xa_unlock(&dispatcher->members);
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
	if (!member->hold && !cmf_queue_is_parked(queue) &&
	    !(member->turn && cmf_queue_first_member(queue)->turn))
		return -EEXIST;
	/* A request that nobody comes for wakes every listener, under a spinlock. */
	if (queue->nr_members >= CMF_MAX_MEMBERS)
		return -EUSERS;
	if (prepare_rota(queue, member))
		return -ENOMEM;

	mutex_lock(&dispatcher->lock);
	queue_add_member(queue, member);
	cmf_queue_check_hold(queue);
	mutex_unlock(&dispatcher->lock);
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
		      struct member_name *name)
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
static int member_join(struct cmf_listener *listener, const struct cmf_listen_args *args,
		       struct member_name *name)
{
	struct cmf_dispatcher *dispatcher = listener->service->dispatcher;
	struct cmf_member *member = &listener->member;
	struct cmf_queue *fresh;
	struct cmf_key mask;
	int ret;

	fresh = kzalloc(sizeof(*fresh), GFP_KERNEL_ACCOUNT);
	if (!fresh)
		return -ENOMEM;
	ret = keys_from_args(listener, args, &fresh->filter.value, &mask);
	if (ret)
		goto free;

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

	ret = join_queue(dispatcher, member, fresh, &mask, name);
	if (ret) {
		xa_release(&dispatcher->members, member->number);
		goto unlock;
	}
	xa_store(&dispatcher->members, member->number, member, GFP_KERNEL);
	name_member(dispatcher, member, name);
unlock:
	mutex_unlock(&dispatcher->admit_lock);
	if (ret)
		put_pid(member->pid);
free:
	if (member->queue != fresh)
		queue_free(fresh);
	return ret;
}

static void member_leave(struct cmf_dispatcher *dispatcher, struct cmf_member *member)
{
	struct cmf_queue *queue = member->queue;
	LIST_HEAD(requests);
	bool queue_ends;

	mutex_lock(&dispatcher->admit_lock);
	xa_erase(&dispatcher->members, member->number);

	mutex_lock(&dispatcher->lock);
	list_del(&member->queue_node);
	if (member->turn)
		cmf_turn_leave(member->turn);
	queue_ends = !--queue->nr_members;
	/* Also when holders remain: a better match may have come while they waited. */
	if (queue_ends || (!member->hold && cmf_queue_is_parked(queue)))
		list_splice_init(&queue->requests, &requests);
	if (queue_ends)
		cmf_match_remove(&dispatcher->table, &queue->filter);
	else
		cmf_queue_check_hold(queue);
	mutex_unlock(&dispatcher->lock);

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

/* A daemon's listener was made by a parent that is long gone. */
static void member_note_taker(struct cmf_dispatcher *dispatcher, struct cmf_member *member)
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

static int check_place(const struct cmf_filter *filter, const struct cmf_place *place)
{
	if ((filter->flags & ~CMF_FILTER_DEVICE) || place->interface > INT_MAX ||
	    memchr_inv(place->reserved, 0, sizeof(place->reserved)) ||
	    !memchr(place->device_name, 0, sizeof(place->device_name)))
		return -EINVAL;
	if (!filter->flags && (filter->device || place->port_num || *place->device_name))
		return -EINVAL;
	return 0;
}

static int check_args(const struct cmf_listen_args *args, bool holder)
{
	u32 known = CMF_LISTEN_ASSIGN | (holder ? CMF_LISTEN_GROUP : CMF_LISTEN_SHARE);

	if ((args->flags & ~known) || args->reserved || (!holder && args->hold_ms) ||
	    (!(args->flags & CMF_LISTEN_GROUP) && args->group) ||
	    ((args->flags & CMF_LISTEN_ASSIGN) && args->service_id))
		return -EINVAL;
	return check_place(&args->filter, &args->place);
}

static int add_hold(struct cmf_member *member, const struct cmf_listen_args *args)
{
	kgid_t group = INVALID_GID;

	if (args->flags & CMF_LISTEN_GROUP) {
		group = make_kgid(current_user_ns(), args->group);
		if (!gid_valid(group))
			return -EINVAL;
	}

	member->hold = kzalloc(sizeof(*member->hold), GFP_KERNEL_ACCOUNT);
	if (!member->hold)
		return -ENOMEM;
	member->hold->ms = args->hold_ms ?: CMF_DEFAULT_HOLD_MS;
	member->hold->group = group;
	return 0;
}

static int add_turn(struct cmf_member *member)
{
	member->turn = kzalloc(sizeof(*member->turn), GFP_KERNEL_ACCOUNT);
	return member->turn ? 0 : -ENOMEM;
}

static bool names_group(const struct cmf_listener *listener)
{
	return listener->member.hold && gid_valid(listener->member.hold->group);
}

static void listener_free(struct cmf_listener *listener)
{
	if (listener->device)
		cmf_device_name_put(listener->device);
	xa_destroy(&listener->told);
	xa_destroy(&listener->reminded);
	kfree(listener->member.hold);
	kfree(listener->member.turn);
	kfree(listener);
}

/* Fills in the output fields of @args, after a conflict too. */
struct cmf_listener *cmf_listener_create(struct cmf_listen_args *args, bool holder,
					 struct net *net, wait_queue_head_t *wait)
{
	struct member_name name = {};
	struct cmf_listener *listener;
	struct cmf_service *service;
	int ret;

	ret = check_args(args, holder);
	if (ret)
		return ERR_PTR(ret);

	listener = kzalloc(sizeof(*listener), GFP_KERNEL_ACCOUNT);
	if (!listener)
		return ERR_PTR(-ENOMEM);
	xa_init_flags(&listener->told, XA_FLAGS_ACCOUNT);
	xa_init_flags(&listener->reminded, XA_FLAGS_ACCOUNT);
	listener->member.wait = wait;
	listener->member.backlog = args->backlog ?: CMF_DEFAULT_BACKLOG;
	if (holder)
		ret = add_hold(&listener->member, args);
	else if (args->flags & CMF_LISTEN_SHARE)
		ret = add_turn(&listener->member);
	if (ret)
		goto free;

	service = cmf_service_open(args, net, &listener->last_before);
	if (IS_ERR(service)) {
		ret = PTR_ERR(service);
		goto free;
	}
	listener->service = service;
	listener->last_told = listener->last_before;

	ret = member_join(listener, args, &name);
	args->member = name.number;
	args->pid = name.pid;
	args->max_hold_ms = cmf_max_wait_ms();
	args->abi_version = CMF_ABI_VERSION;
	if (ret)
		goto close;

	ret = names_group(listener) ? cmf_service_grant(service, listener->member.hold->group) : 0;
	if (ret)
		goto leave;

	args->service_id = service->id;
	return listener;

leave:
	member_leave(service->dispatcher, &listener->member);
close:
	cmf_service_close(service);
free:
	listener_free(listener);
	return ERR_PTR(ret);
}
EXPORT_SYMBOL_IF_KUNIT(cmf_listener_create);

void cmf_listener_destroy(struct cmf_listener *listener)
{
	if (names_group(listener))
		cmf_service_revoke(listener->service, listener->member.hold->group);
	member_leave(listener->service->dispatcher, &listener->member);
	cmf_service_close(listener->service);
	listener_free(listener);
}
EXPORT_SYMBOL_IF_KUNIT(cmf_listener_destroy);

bool cmf_listener_has_request(const struct cmf_listener *listener)
{
	return READ_ONCE(listener->member.queue->waiting);
}
EXPORT_SYMBOL_IF_KUNIT(cmf_listener_has_request);

struct cmf_incoming *cmf_listener_take(struct cmf_listener *listener, wait_queue_head_t *wait,
				       unsigned int flags)
{
	struct cmf_dispatcher *dispatcher = listener->service->dispatcher;
	struct cmf_incoming *in;

	in = cmf_dispatch_take(dispatcher, listener->member.queue, wait, flags);
	if (!in)
		return NULL;

	if (listener->member.turn)
		cmf_turn_taken(listener->member.turn);
	member_note_taker(dispatcher, &listener->member);
	cmf_incoming_remember(in, NULL);
	return in;
}
EXPORT_SYMBOL_IF_KUNIT(cmf_listener_take);

static bool removal_is_new(struct cmf_listener *listener, struct cmf_removal *removal)
{
	return cmf_cm_listens_next_removal(&listener->service->listens,
					   READ_ONCE(listener->last_told), 0,
					   &listener->member.queue->filter, removal);
}

/* Every thread that lived through a removal may have the device open, and must close it. */
static bool removal_is_new_to_caller(struct cmf_listener *listener, struct cmf_removal *removal)
{
	void *told = xa_load(&listener->told, current->pid);

	return cmf_cm_listens_next_removal(&listener->service->listens,
					   told ? xa_to_value(told) : listener->last_before,
					   current->start_time, &listener->member.queue->filter,
					   removal);
}

/* Finds a removal that the calling thread should be told of. */
bool cmf_listener_next_removal(struct cmf_listener *listener, struct cmf_removal *removal)
{
	struct cmf_removal own;

	if (!removal_is_new(listener, removal))
		return removal_is_new_to_caller(listener, removal);
	if (removal_is_new_to_caller(listener, &own) && own.number < removal->number)
		*removal = own;
	return true;
}

/* Returns 0, -ENOMEM, or -EAGAIN if the news was for one thread only and another has it. */
int cmf_listener_mark_told(struct cmf_listener *listener, const struct cmf_removal *removal)
{
	bool witness = current->start_time <= removal->time_ns;
	bool first;

	if (witness && xa_is_err(xa_store(&listener->told, current->pid,
					  xa_mk_value(removal->number), GFP_KERNEL)))
		return -ENOMEM;
	xa_erase(&listener->reminded, current->pid);

	xa_lock(&listener->told);
	first = removal->number > listener->last_told;
	if (first)
		WRITE_ONCE(listener->last_told, removal->number);
	xa_unlock(&listener->told);
	return witness || first ? 0 : -EAGAIN;
}

static bool remind_caller(struct cmf_listener *listener)
{
	unsigned long count = xa_to_value(xa_load(&listener->reminded, current->pid));

	if (count >= REMINDERS)
		return false;
	xa_store(&listener->reminded, current->pid, xa_mk_value(count + 1), GFP_NOWAIT);
	return true;
}

/* Whether a take by the calling thread has something to return. */
bool cmf_listener_is_ready(struct cmf_listener *listener, enum cmf_asking asking)
{
	struct cmf_turn *turn = listener->member.turn;
	struct cmf_removal removal;

	if ((!turn || asking == CMF_TRYING) && cmf_listener_has_request(listener))
		return true;
	if ((turn && cmf_turn_has_come(turn)) || removal_is_new(listener, &removal))
		return true;
	return removal_is_new_to_caller(listener, &removal) &&
	       (asking != CMF_POLLING || remind_caller(listener));
}
