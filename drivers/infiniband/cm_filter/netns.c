// SPDX-License-Identifier: GPL-2.0
/* Each network namespace's record, which outlives its services. */
#include <linux/slab.h>
#include <net/net_namespace.h>
#include <net/netns/generic.h>

#include "netns.h"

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

static void netns_release(struct kref *ref)
{
	kfree(container_of(ref, struct cmf_netns, ref));
}

void cmf_netns_put(struct cmf_netns *netns)
{
	kref_put(&netns->ref, netns_release);
}

int cmf_netns_totals(const struct net *net, struct cmf_totals *totals)
{
	struct cmf_netns *netns = cmf_netns_of(net);
	unsigned int cause;

	if (totals->reserved)
		return -EINVAL;
	totals->arrived = atomic64_read(&netns->arrived);
	totals->taken = atomic64_read(&netns->taken);
	for (cause = 0; cause < CMF_CAUSE_MAX; cause++)
		totals->refused[cause] = atomic64_read(&netns->refused[cause]);
	return 0;
}

static int __net_init netns_create(struct net *net)
{
	struct cmf_netns *netns = kzalloc(sizeof(*netns), GFP_KERNEL_ACCOUNT);

	if (!netns)
		return -ENOMEM;
	kref_init(&netns->ref);
	spin_lock_init(&netns->conns_lock);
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
