// SPDX-License-Identifier: GPL-2.0
/* Listeners and holders: each uses a service, and is a member of one of its queues. */
#include <linux/cred.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "compat.h"
#include "incoming.h"
#include "listener.h"
#include "member.h"

/* A thread that only polls, and has another take, is never told. It must not spin. */
#define REMINDERS 16

/* Where a listener's @threads has the last removal that the caller was told of. */
static unsigned long told_index(void)
{
	return 2UL * current->pid;
}

/* And how often poll() has announced to the caller a removal that others were told of. */
static unsigned long reminded_index(void)
{
	return told_index() + 1;
}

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

static int listener_join(struct cmf_listener *listener, struct cmf_listen_args *args)
{
	struct cmf_member_name name = {};
	struct cmf_key value, mask;
	int ret;

	ret = keys_from_args(listener, args, &value, &mask) ?:
	      cmf_member_join(listener->service->dispatcher, &listener->member, &value, &mask,
			      &name);
	args->member = name.number;
	args->pid = name.pid;
	args->max_hold_ms = cmf_max_wait_ms();
	args->abi_version = CMF_ABI_VERSION;
	return ret;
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
	u32 known = CMF_LISTEN_ASSIGN | CMF_LISTEN_MINE |
		    (holder ? CMF_LISTEN_GROUP | CMF_LISTEN_WATCH : CMF_LISTEN_SHARE);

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
	member->hold->watches = args->flags & CMF_LISTEN_WATCH;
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
	xa_destroy(&listener->threads);
	kfree(listener->member.hold);
	kfree(listener->member.turn);
	kfree(listener);
}

/* Fills in the output fields of @args, after a conflict too. */
struct cmf_listener *cmf_listener_create(struct cmf_listen_args *args, bool holder,
					 struct net *net, wait_queue_head_t *wait)
{
	struct cmf_listener *listener;
	struct cmf_service *service;
	int ret;

	ret = check_args(args, holder);
	if (ret)
		return ERR_PTR(ret);

	listener = kzalloc(sizeof(*listener), GFP_KERNEL_ACCOUNT);
	if (!listener)
		return ERR_PTR(-ENOMEM);
	xa_init_flags(&listener->threads, XA_FLAGS_ACCOUNT);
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

	ret = listener_join(listener, args);
	if (ret)
		goto close;

	listener->wish = cmf_service_add_wish(service, &listener->member.queue->filter);
	ret = PTR_ERR_OR_ZERO(listener->wish);
	if (ret)
		goto leave;

	ret = names_group(listener) ? cmf_service_grant(service, listener->member.hold->group) : 0;
	if (ret)
		goto drop_wish;

	args->service_id = service->id;
	return listener;

drop_wish:
	cmf_service_drop_wish(service, listener->wish);
leave:
	cmf_member_leave(service->dispatcher, &listener->member);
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
	cmf_member_leave(listener->service->dispatcher, &listener->member);
	cmf_service_drop_wish(listener->service, listener->wish);
	cmf_service_close(listener->service);
	listener_free(listener);
}
EXPORT_SYMBOL_IF_KUNIT(cmf_listener_destroy);

bool cmf_listener_has_request(const struct cmf_listener *listener)
{
	return READ_ONCE(listener->member.queue->waiting);
}
EXPORT_SYMBOL_IF_KUNIT(cmf_listener_has_request);

bool cmf_holder_is_ready(const struct cmf_listener *holder)
{
	const struct cmf_queue *queue = holder->member.queue;

	return holder->member.hold->watches && !cmf_queue_is_served(queue) &&
	       !list_empty(&queue->requests);
}

int cmf_pause(struct net *net, const struct cmf_pause_args *args)
{
	struct cmf_dispatcher *dispatcher;
	int ret;

	if ((args->flags & ~CMF_PAUSE_RESUME) || args->reserved)
		return -EINVAL;
	dispatcher = cmf_service_inspect(net, args->service_id);
	if (IS_ERR(dispatcher))
		return PTR_ERR(dispatcher);
	ret = cmf_member_pause(dispatcher, args);
	cmf_dispatcher_put(dispatcher);
	return ret;
}

struct cmf_incoming *cmf_listener_take(struct cmf_listener *listener, wait_queue_head_t *wait,
				       unsigned int flags)
{
	struct cmf_dispatcher *dispatcher = listener->service->dispatcher;
	struct cmf_incoming *in;

	in = cmf_dispatch_take(dispatcher, &listener->member, wait, flags);
	if (!in)
		return NULL;

	if (listener->member.turn)
		cmf_turn_stand_down(listener->member.turn);
	cmf_member_note_taker(dispatcher, &listener->member);
	cmf_incoming_remember(in, NULL);
	return in;
}
EXPORT_SYMBOL_IF_KUNIT(cmf_listener_take);

static bool removal_is_new(struct cmf_listener *listener, struct cmf_removal *removal)
{
	return cmf_presence_next_removal(&listener->service->presence,
					 READ_ONCE(listener->last_told), 0,
					 &listener->member.queue->filter, removal);
}

/* Every thread that lived through a removal may have the device open, and must close it. */
static bool removal_is_new_to_caller(struct cmf_listener *listener, struct cmf_removal *removal)
{
	void *told = xa_load(&listener->threads, told_index());

	return cmf_presence_next_removal(&listener->service->presence,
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

	if (witness && xa_is_err(xa_store(&listener->threads, told_index(),
					  xa_mk_value(removal->number), GFP_KERNEL)))
		return -ENOMEM;
	xa_erase(&listener->threads, reminded_index());

	xa_lock(&listener->threads);
	first = removal->number > listener->last_told;
	if (first)
		WRITE_ONCE(listener->last_told, removal->number);
	xa_unlock(&listener->threads);
	return witness || first ? 0 : -EAGAIN;
}

static bool remind_caller(struct cmf_listener *listener)
{
	unsigned long count = xa_to_value(xa_load(&listener->threads, reminded_index()));

	if (count >= REMINDERS)
		return false;
	xa_store(&listener->threads, reminded_index(), xa_mk_value(count + 1), GFP_NOWAIT);
	return true;
}

static bool may_have_request(struct cmf_listener *listener, enum cmf_asking asking)
{
	struct cmf_turn *turn = listener->member.turn;

	if (!cmf_member_may_take(&listener->member))
		return false;
	if ((!turn || asking == CMF_TRYING) && cmf_listener_has_request(listener))
		return true;
	return turn && cmf_turn_has_come(turn);
}

/* Whether a take by the calling thread has something to return. */
bool cmf_listener_is_ready(struct cmf_listener *listener, enum cmf_asking asking)
{
	struct cmf_removal removal;

	if (may_have_request(listener, asking) || removal_is_new(listener, &removal))
		return true;
	return removal_is_new_to_caller(listener, &removal) &&
	       (asking != CMF_POLLING || remind_caller(listener));
}
