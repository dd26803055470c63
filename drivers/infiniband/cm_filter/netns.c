// SPDX-License-Identifier: GPL-2.0
/*
 * Each network namespace's record, which outlives its services, and its monitors. A monitor has
 * a ring of notices that its maker pays for, so notifying it neither allocates nor waits.
 */
#include <linux/mm.h>
#include <linux/pid.h>
#include <net/net_namespace.h>
#include <net/netns/generic.h>

#include "cm_filter.h"

struct cmf_monitor {
	struct net *net;
	struct cmf_netns *netns;
	wait_queue_head_t *wait;
	u64 service_id;
	kuid_t uid;
	kuid_t quota_user;
	bool sees_all;

	/* The rest is under the namespace's monitors_lock. The counts are also read without. */
	struct list_head node;
	unsigned int written;
	unsigned int read;
	struct cmf_notice_slot ring[CMF_MAX_NOTICES];
};

static unsigned int netns_id __read_mostly;

static struct cmf_netns **netns_slot(const struct net *net)
{
	return net_generic(net, netns_id);
}

/* Valid for as long as the caller keeps @net alive. */
struct cmf_netns *cmf_netns_of(const struct net *net)
{
	return *netns_slot(net);
}

struct cmf_netns *cmf_netns_get(struct cmf_netns *netns)
{
	kref_get(&netns->ref);
	return netns;
}

static void netns_release(struct kref *ref)
{
	kfree(container_of(ref, struct cmf_netns, ref));
}

void cmf_netns_put(struct cmf_netns *netns)
{
	kref_put(&netns->ref, netns_release);
}

static int __net_init netns_create(struct net *net)
{
	struct cmf_netns *netns = kzalloc(sizeof(*netns), GFP_KERNEL_ACCOUNT);

	if (!netns)
		return -ENOMEM;
	kref_init(&netns->ref);
	spin_lock_init(&netns->conn_table_lock);
	spin_lock_init(&netns->monitors_lock);
	INIT_LIST_HEAD(&netns->monitors);
	*netns_slot(net) = netns;
	return 0;
}

static void __net_exit netns_leave(struct net *net)
{
	cmf_netns_put(cmf_netns_of(net));
}

static struct pernet_operations netns_ops = {
	.init = netns_create,
	.exit = netns_leave,
	.id = &netns_id,
	.size = sizeof(struct cmf_netns *),
};

int cmf_netns_init(void)
{
	return register_pernet_subsys(&netns_ops);
}

void cmf_netns_exit(void)
{
	unregister_pernet_subsys(&netns_ops);
}

static struct cmf_notice_slot *slot_at(struct cmf_monitor *monitor, unsigned int index)
{
	BUILD_BUG_ON_NOT_POWER_OF_2(CMF_MAX_NOTICES);
	return &monitor->ring[index % CMF_MAX_NOTICES];
}

/* A full ring ends with a count of what did not fit. */
static void monitor_push(struct cmf_monitor *monitor, const struct cmf_notice_slot *from)
{
	unsigned int room = CMF_MAX_NOTICES - (monitor->written - monitor->read);
	struct cmf_notice_slot *slot = slot_at(monitor, monitor->written - 1);

	/* Two counts in a row would let a reader that barely keeps up see nothing else. */
	if (room <= 1 && slot->notice.type == CMF_NOTICE_LOST) {
		slot->notice.lost++;
		return;
	}

	slot = slot_at(monitor, monitor->written);
	if (room > 1) {
		*slot = *from;
		get_pid(slot->pid);
	} else {
		memset(slot, 0, sizeof(*slot));
		slot->notice.type = CMF_NOTICE_LOST;
		slot->notice.lost = 1;
	}
	slot->notice.time_ns = ktime_get_real_ns();
	WRITE_ONCE(monitor->written, monitor->written + 1);
	cmf_wake_readers(monitor->wait);
}

/* @owner is the service's. */
void cmf_monitors_notify(struct cmf_netns *netns, kuid_t owner, const struct cmf_notice_slot *slot)
{
	struct cmf_monitor *monitor;

	spin_lock(&netns->monitors_lock);
	list_for_each_entry(monitor, &netns->monitors, node) {
		if (monitor->service_id && monitor->service_id != slot->notice.service_id)
			continue;
		if (monitor->sees_all || uid_eq(monitor->uid, owner) ||
		    (slot->pid && uid_eq(monitor->uid, slot->uid)))
			monitor_push(monitor, slot);
	}
	spin_unlock(&netns->monitors_lock);
}

bool cmf_monitor_is_ready(const struct cmf_monitor *monitor)
{
	return READ_ONCE(monitor->read) != READ_ONCE(monitor->written);
}

/* Copies the oldest notice, if there is one. It stays until its @index is consumed. */
bool cmf_monitor_peek(struct cmf_monitor *monitor, struct cmf_notice *notice, unsigned int *index)
{
	struct cmf_member_info *member = &notice->member;
	u32 size = notice->size;
	const struct cmf_notice_slot *slot;
	bool found;

	spin_lock(&monitor->netns->monitors_lock);
	*index = monitor->read;
	slot = slot_at(monitor, *index);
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
bool cmf_monitor_consume(struct cmf_monitor *monitor, unsigned int index)
{
	bool first;

	spin_lock(&monitor->netns->monitors_lock);
	first = monitor->read == index;
	if (first) {
		put_pid(slot_at(monitor, index)->pid);
		WRITE_ONCE(monitor->read, index + 1);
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
		own += uid_eq(other->quota_user, monitor->quota_user);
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
	monitor->quota_user = cmf_quota_user();
	monitor->sees_all = cmf_caller_sees_all();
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
