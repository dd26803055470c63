// SPDX-License-Identifier: GPL-2.0
/* Listeners and holders, as their descriptors see them. */
#include <linux/cred.h>
#include <linux/slab.h>

#include "compat.h"
#include "listener.h"

static int check_args(const struct cmf_listen_args *args, bool holder)
{
	u32 known = CMF_LISTEN_ASSIGN | (holder ? CMF_LISTEN_GROUP : CMF_LISTEN_SHARE);

	if ((args->flags & ~known) || args->reserved || (!holder && args->hold_ms) ||
	    (!(args->flags & CMF_LISTEN_GROUP) && args->group) ||
	    ((args->flags & CMF_LISTEN_ASSIGN) && args->service_id))
		return -EINVAL;
	return 0;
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

static bool names_group(const struct cmf_listener *listener)
{
	return listener->member.hold && gid_valid(listener->member.hold->group);
}

static void listener_free(struct cmf_listener *listener)
{
	kfree(listener->member.hold);
	kfree(listener);
}

/* Fills in the output fields of @args, after a conflict too. */
struct cmf_listener *cmf_listener_create(struct cmf_listen_args *args, bool holder,
					 struct net *net, wait_queue_head_t *wait)
{
	struct cmf_member_name name = {};
	struct cmf_listener *listener;
	struct cmf_service *service;
	int ret;

	ret = check_args(args, holder);
	if (ret)
		return ERR_PTR(ret);

	listener = kzalloc(sizeof(*listener), GFP_KERNEL_ACCOUNT);
	if (!listener)
		return ERR_PTR(-ENOMEM);
	listener->member.wait = wait;
	listener->member.backlog = args->backlog ?: CMF_DEFAULT_BACKLOG;
	listener->member.share = args->flags & CMF_LISTEN_SHARE;
	ret = holder ? add_hold(&listener->member, args) : 0;
	if (ret)
		goto free;

	service = cmf_service_open(args, net, &listener->removals_told);
	if (IS_ERR(service)) {
		ret = PTR_ERR(service);
		goto free;
	}
	listener->service = service;

	ret = cmf_member_join(service->router, &listener->member, &args->filter, &name);
	args->member = name.number;
	args->pid = name.pid;
	if (ret)
		goto close;

	ret = names_group(listener) ? cmf_service_grant(service, listener->member.hold->group) : 0;
	if (ret)
		goto leave;

	args->service_id = service->id;
	return listener;

leave:
	cmf_member_leave(service->router, &listener->member);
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
	cmf_member_leave(listener->service->router, &listener->member);
	cmf_service_close(listener->service);
	listener_free(listener);
}
EXPORT_SYMBOL_IF_KUNIT(cmf_listener_destroy);

bool cmf_listener_has_request(const struct cmf_listener *listener)
{
	return READ_ONCE(listener->member.queue->waiting);
}
EXPORT_SYMBOL_IF_KUNIT(cmf_listener_has_request);

struct cmf_incoming *cmf_listener_take(struct cmf_listener *listener, wait_queue_head_t *owner,
				       unsigned int flags)
{
	struct cmf_router *router = listener->service->router;
	struct cmf_incoming *in;

	in = cmf_router_take(router, listener->member.queue, owner, flags);
	if (!in)
		return NULL;

	cmf_member_note_taker(router, &listener->member);
	cmf_incoming_remember(in, NULL);
	return in;
}
EXPORT_SYMBOL_IF_KUNIT(cmf_listener_take);

/* Returns the number of a removal that the listener was not told of, or 0. */
u32 cmf_listener_next_removal(struct cmf_listener *listener, u32 *device)
{
	return cmf_service_next_removal(listener->service, READ_ONCE(listener->removals_told),
					&listener->member.queue->filter, device);
}

/* Returns false if another thread has been told of it first. */
bool cmf_listener_mark_told(struct cmf_listener *listener, u32 removal)
{
	u32 told = READ_ONCE(listener->removals_told);

	return told < removal && cmpxchg(&listener->removals_told, told, removal) == told;
}
