/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_NETNS_H
#define CMF_NETNS_H

#include <linux/kref.h>
#include <linux/rbtree.h>
#include <linux/spinlock.h>
#include <rdma/ib_cm_filter.h>

struct net;

/* What can be seen of the module in one network namespace. Connections may outlive that. */
struct cmf_netns {
	struct kref ref;
	atomic64_t arrived;
	atomic64_t taken;
	atomic64_t refused[CMF_CAUSE_MAX];

	/* Protects @conns, in the order of their numbers, and @last_conn. */
	spinlock_t conns_lock;
	struct rb_root conns;
	u64 last_conn;

	/* Protects @monitors and their notices. */
	spinlock_t monitors_lock;
	struct list_head monitors;
};

int cmf_netns_init(void);
void cmf_netns_exit(void);
struct cmf_netns *cmf_netns_of(const struct net *net);
void cmf_netns_put(struct cmf_netns *netns);
int cmf_netns_totals(const struct net *net, struct cmf_totals *totals);

static inline struct cmf_netns *cmf_netns_get(struct cmf_netns *netns)
{
	kref_get(&netns->ref);
	return netns;
}

#endif /* CMF_NETNS_H */
