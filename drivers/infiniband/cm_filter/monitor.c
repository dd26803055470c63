// SPDX-License-Identifier: GPL-2.0
/*
 * Monitors. Each has a ring of notices that its maker pays for, so telling it neither
 * allocates nor waits. A full ring ends with a count of what did not fit.
 */
#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/mm.h>
#include <linux/pid.h>
#include <linux/poll.h>
#include <linux/slab.h>
#include <net/net_namespace.h>

#include "limits.h"
#include "monitor.h"

struct slot {
	struct cmf_notice notice;
	struct pid *pid;
	kuid_t uid;
	kgid_t group;
};

struct cmf_monitor {
	struct net *net;
	struct cmf_netns *netns;
	wait_queue_head_t *wait;
	u64 service_id;
	kuid_t uid;
	kuid_t payer;
	bool sees_all;

	/* The rest is under the namespace's monitors_lock. The counts are also read without. */
	struct list_head node;
	unsigned int written;
	unsigned int read;
	struct slot ring[CMF_MAX_NOTICES];
};

static struct slot *slot_at(struct cmf_monitor *monitor, unsigned int place)
{
	BUILD_BUG_ON_NOT_POWER_OF_2(CMF_MAX_NOTICES);
	return &monitor->ring[place % CMF_MAX_NOTICES];
}

static bool may_see(const struct cmf_monitor *monitor, const struct cmf_happening *happening)
{
	if (monitor->service_id && monitor->service_id != happening->service_id)
		return false;
	return monitor->sees_all || uid_eq(monitor->uid, happening->owner) ||
	       (happening->member && uid_eq(monitor->uid, happening->uid));
}

static void fill_slot(struct slot *slot, const struct cmf_happening *happening)
{
	const struct cmf_refusal *request = happening->request;
	struct cmf_notice *notice = &slot->notice;

	notice->type = happening->type;
	notice->service_id = happening->service_id;
	if (!request) {
		notice->member = *happening->member;
		slot->pid = get_pid(happening->pid);
		slot->uid = happening->uid;
		slot->group = happening->group;
		return;
	}

	notice->cause = request->cause;
	notice->device = request->device;
	notice->local = request->local;
	notice->peer = request->peer;
	memcpy(notice->peer_gid, request->peer_gid, sizeof(notice->peer_gid));
	memcpy(notice->data, request->data, sizeof(notice->data));
}

static void tell(struct cmf_monitor *monitor, const struct cmf_happening *happening)
{
	unsigned int room = CMF_MAX_NOTICES - (monitor->written - monitor->read);
	struct slot *slot;

	if (!room) {
		slot_at(monitor, monitor->written - 1)->notice.lost++;
		return;
	}

	slot = slot_at(monitor, monitor->written);
	memset(slot, 0, sizeof(*slot));
	slot->notice.time_ns = ktime_get_real_ns();
	if (room > 1) {
		fill_slot(slot, happening);
	} else {
		slot->notice.type = CMF_NOTICE_LOST;
		slot->notice.lost = 1;
	}
	WRITE_ONCE(monitor->written, monitor->written + 1);
	wake_up_interruptible_poll(monitor->wait, EPOLLIN | EPOLLRDNORM);
}

void cmf_monitors_tell(struct cmf_netns *netns, const struct cmf_happening *happening)
{
	struct cmf_monitor *monitor;

	spin_lock(&netns->monitors_lock);
	list_for_each_entry(monitor, &netns->monitors, node)
		if (may_see(monitor, happening))
			tell(monitor, happening);
	spin_unlock(&netns->monitors_lock);
}

bool cmf_monitor_is_ready(const struct cmf_monitor *monitor)
{
	return READ_ONCE(monitor->read) != READ_ONCE(monitor->written);
}

/* Copies the oldest notice, if there is one. It stays until its @place is consumed. */
bool cmf_monitor_peek(struct cmf_monitor *monitor, struct cmf_notice *notice, unsigned int *place)
{
	struct cmf_member_info *member = &notice->member;
	u32 size = notice->size;
	const struct slot *slot;
	bool found;

	spin_lock(&monitor->netns->monitors_lock);
	*place = monitor->read;
	slot = slot_at(monitor, *place);
	found = cmf_monitor_is_ready(monitor);
	if (found)
		*notice = slot->notice;
	if (found && slot->pid) {
		member->pid = pid_vnr(slot->pid);
		member->uid = from_kuid_munged(current_user_ns(), slot->uid);
		if (member->flags & CMF_MEMBER_GROUP)
			member->group = from_kgid_munged(current_user_ns(), slot->group);
	}
	spin_unlock(&monitor->netns->monitors_lock);
	notice->size = size;
	return found;
}

/* Returns false if another reader was quicker. */
bool cmf_monitor_consume(struct cmf_monitor *monitor, unsigned int place)
{
	bool first;

	spin_lock(&monitor->netns->monitors_lock);
	first = monitor->read == place;
	if (first) {
		put_pid(slot_at(monitor, place)->pid);
		WRITE_ONCE(monitor->read, place + 1);
	}
	spin_unlock(&monitor->netns->monitors_lock);
	return first;
}

/* Every arrival passes every monitor of its namespace, so a user may have only a few. */
static int monitor_join(struct cmf_monitor *monitor)
{
	struct cmf_netns *netns = monitor->netns;
	const struct cmf_monitor *other;
	unsigned int own = 0;

	spin_lock(&netns->monitors_lock);
	list_for_each_entry(other, &netns->monitors, node)
		own += uid_eq(other->payer, monitor->payer);
	if (own < CMF_MAX_MONITORS)
		list_add_tail(&monitor->node, &netns->monitors);
	spin_unlock(&netns->monitors_lock);
	return own < CMF_MAX_MONITORS ? 0 : -EUSERS;
}

struct cmf_monitor *cmf_monitor_create(const struct cmf_monitor_args *args, struct net *net,
				       wait_queue_head_t *wait)
{
	struct cmf_monitor *monitor;
	int ret;

	if (args->reserved)
		return ERR_PTR(-EINVAL);
	monitor = kvzalloc(sizeof(*monitor), GFP_KERNEL_ACCOUNT);
	if (!monitor)
		return ERR_PTR(-ENOMEM);

	monitor->netns = cmf_netns_of(net);
	monitor->wait = wait;
	monitor->service_id = args->service_id;
	monitor->uid = current_euid();
	monitor->payer = cmf_paying_user();
	monitor->sees_all = capable(CAP_NET_ADMIN);
	ret = monitor_join(monitor);
	if (ret) {
		kvfree(monitor);
		return ERR_PTR(ret);
	}
	monitor->net = get_net(net);
	return monitor;
}

void cmf_monitor_destroy(struct cmf_monitor *monitor)
{
	spin_lock(&monitor->netns->monitors_lock);
	list_del(&monitor->node);
	spin_unlock(&monitor->netns->monitors_lock);

	while (cmf_monitor_is_ready(monitor))
		cmf_monitor_consume(monitor, monitor->read);
	put_net(monitor->net);
	kvfree(monitor);
}
