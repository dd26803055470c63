// SPDX-License-Identifier: GPL-2.0
/* Numbers the connections that have had a descriptor, so that they can be listed. */
#include <linux/cred.h>
#include <linux/pid.h>
#include <linux/sched/signal.h>

#include "census.h"
#include "compat.h"

#define to_entry(rb_node) rb_entry_safe(rb_node, struct cmf_census_entry, node)

static bool comes_last(struct rb_node *newcomer, const struct rb_node *other)
{
	return false;
}

/* A daemon may be handed a descriptor that another process made. */
void cmf_census_note_caller(struct cmf_census_entry *entry)
{
	put_pid(entry->pid);
	entry->pid = get_pid(task_tgid(current));
	entry->uid = current_euid();
}

/* @ref is the connection's. A request that is taken again keeps its number. */
void cmf_census_enter(struct cmf_census_entry *entry, struct cmf_netns *netns, struct kref *ref)
{
	cmf_census_note_caller(entry);
	if (entry->netns)
		return;

	entry->netns = cmf_netns_get(netns);
	entry->ref = ref;
	spin_lock(&netns->conns_lock);
	entry->number = ++netns->last_conn;
	rb_add(&entry->node, &netns->conns, comes_last);
	spin_unlock(&netns->conns_lock);
}

/* The connection's last reference has gone. It need not have entered. */
void cmf_census_leave(struct cmf_census_entry *entry)
{
	struct cmf_netns *netns = entry->netns;

	if (!netns)
		return;
	spin_lock(&netns->conns_lock);
	rb_erase(&entry->node, &netns->conns);
	spin_unlock(&netns->conns_lock);
	put_pid(entry->pid);
	cmf_netns_put(netns);
}

/* The first from number @from on, with a reference to its connection, or NULL. */
struct cmf_census_entry *cmf_census_next(struct cmf_netns *netns, u64 from)
{
	struct cmf_census_entry *found = NULL;
	struct rb_node *node;

	spin_lock(&netns->conns_lock);
	for (node = netns->conns.rb_node; node;) {
		if (to_entry(node)->number < from) {
			node = node->rb_right;
		} else {
			found = to_entry(node);
			node = node->rb_left;
		}
	}
	while (found && !kref_get_unless_zero(found->ref))
		found = to_entry(rb_next(&found->node));
	spin_unlock(&netns->conns_lock);
	return found;
}
