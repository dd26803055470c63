// SPDX-License-Identifier: GPL-2.0
/*
 * The module's limits, which may change at any time, and each user's share of them. A user
 * may have fewer of a resource than are still free, so takes at most half of what others leave.
 */
#include <linux/hashtable.h>
#include <linux/moduleparam.h>
#include <linux/user_namespace.h>

#include "cm_filter.h"
#include "compat.h"

#define CMF_MAX_DEADLINE_SECONDS (24 * 60 * 60)

static int set_deadline(const char *text, const struct kernel_param *param)
{
	return param_set_uint_minmax(text, param, 1, CMF_MAX_DEADLINE_SECONDS);
}

static const struct kernel_param_ops deadline_ops = {
	.set = set_deadline,
	.get = param_get_uint,
};

static unsigned int deadline = 15 * 60;
module_param_cb(deadline, &deadline_ops, &deadline, 0644);
MODULE_PARM_DESC(deadline, "Seconds that a handshake may take, 1 to 86400 (default 900)");

static unsigned int max_waiting = 262144;
module_param(max_waiting, uint, 0644);
MODULE_PARM_DESC(max_waiting, "Requests that may wait for an answer (default 262144)");

/* Each holds one of its device's address handles, which are few on some. */
static unsigned int max_lingering = 32768;
module_param(max_lingering, uint, 0644);
MODULE_PARM_DESC(max_lingering, "Closed connections that may be disconnecting (default 32768)");

static unsigned int max_disconnecting = CMF_HALF_OF_MAD_LIMIT;
module_param(max_disconnecting, uint, 0644);
MODULE_PARM_DESC(max_disconnecting,
		 "Of those, how many of a port's may await an answer, or 0 for all (default "
		 __stringify(CMF_HALF_OF_MAD_LIMIT) ")");

static unsigned int max_requesting = CMF_HALF_OF_MAD_LIMIT;
module_param(max_requesting, uint, 0644);
MODULE_PARM_DESC(max_requesting,
		 "A user's requests to one host that may await an answer, or 0 for all (default "
		 __stringify(CMF_HALF_OF_MAD_LIMIT) ")");

static unsigned int max_remembered = 131072;
module_param(max_remembered, uint, 0644);
MODULE_PARM_DESC(max_remembered, "Taken requests whose copies are recognised (default 131072)");

static unsigned int max_clients = 524288;
module_param(max_clients, uint, 0644);
MODULE_PARM_DESC(max_clients, "Clients that sharers and guards may keep track of (default 524288)");

static unsigned int max_prefixes = 4194304;
module_param(max_prefixes, uint, 0644);
MODULE_PARM_DESC(max_prefixes, "Prefixes in the rules of all services (default 4194304)");

static unsigned int max_cached = 65536;
module_param(max_cached, uint, 0644);
MODULE_PARM_DESC(max_cached, "Addresses and paths that may be kept (default 65536)");

static unsigned short cache_time = 60;
module_param(cache_time, ushort, 0644);
MODULE_PARM_DESC(cache_time, "Seconds that they are kept, or 0 to share none (default 60)");

/* The deadline, as a duration in jiffies. */
unsigned long cmf_deadline(void)
{
	return (unsigned long)READ_ONCE(deadline) * HZ;
}

/* How long a request may go unanswered. Any longer, and its client has left without a word. */
unsigned int cmf_max_wait_ms(void)
{
	return min_t(unsigned int, READ_ONCE(deadline) * MSEC_PER_SEC, CMF_MAX_HOLD_MS);
}

/* A shorter time limit: none may outlast the deadline. */
unsigned long cmf_deadline_within(unsigned int seconds)
{
	return min(cmf_deadline(), (unsigned long)seconds * HZ);
}

unsigned int cmf_max_disconnecting(void)
{
	return READ_ONCE(max_disconnecting) ?: UINT_MAX;
}

unsigned int cmf_max_requesting(void)
{
	return READ_ONCE(max_requesting) ?: UINT_MAX;
}

unsigned long cmf_cache_time(void)
{
	return (unsigned long)READ_ONCE(cache_time) * HZ;
}

/* Protects changes to @quotas. Nothing nests inside it. */
static DEFINE_SPINLOCK(quotas_lock);
static DEFINE_HASHTABLE(quotas, 6);
static atomic_t total_used[CMF_NR_RESOURCES];

/* The subordinate users of a user namespace count as the one who made it, unless root did. */
kuid_t cmf_quota_user(void)
{
	const struct user_namespace *ns;
	kuid_t user = current_euid();

	for (ns = current_user_ns(); ns->parent; ns = ns->parent)
		if (!uid_eq(ns->owner, GLOBAL_ROOT_UID))
			user = ns->owner;
	return user;
}

static struct cmf_quota *quota_find(kuid_t user)
{
	struct cmf_quota *quota;

	rcu_read_lock();
	hash_for_each_possible_rcu(quotas, quota, node, __kuid_val(user))
		if (uid_eq(quota->user, user) && refcount_inc_not_zero(&quota->refs))
			break;
	rcu_read_unlock();
	return quota;
}

/* The calling user's share. Only a user's first use takes a lock. */
struct cmf_quota *cmf_quota_get(void)
{
	kuid_t user = cmf_quota_user();
	struct cmf_quota *quota = quota_find(user), *fresh;

	if (quota)
		return quota;
	fresh = kzalloc(sizeof(*fresh), GFP_KERNEL_ACCOUNT);
	if (!fresh)
		return NULL;
	refcount_set(&fresh->refs, 1);
	fresh->user = user;
	cmf_linger_init(&fresh->linger);
	for (int resource = 0; resource < CMF_NR_RESOURCES; resource++)
		INIT_LIST_HEAD(&fresh->entries[resource]);

	spin_lock(&quotas_lock);
	quota = quota_find(user);
	if (!quota)
		hash_add_rcu(quotas, &fresh->node, __kuid_val(user));
	spin_unlock(&quotas_lock);

	if (quota)
		kfree(fresh);
	return quota ?: fresh;
}

void cmf_quota_put(struct cmf_quota *quota)
{
	if (!refcount_dec_and_lock(&quota->refs, &quotas_lock))
		return;
	/* sparse does not see that the lock was taken. */
	__acquire(&quotas_lock);
	hash_del_rcu(&quota->node);
	spin_unlock(&quotas_lock);
	kfree_rcu(quota, rcu);
}

/* Several callers may pass this together, and so exceed the limit by their @amount each. */
static bool has_room_for(const struct cmf_quota *quota, enum cmf_resource resource, u32 amount)
{
	static const unsigned int * const limits[] = {
		[CMF_WAITING] = &max_waiting,
		[CMF_LINGERING] = &max_lingering,
		[CMF_CACHED] = &max_cached,
		[CMF_REMEMBERED] = &max_remembered,
		[CMF_CLIENTS] = &max_clients,
		[CMF_PREFIXES] = &max_prefixes,
	};
	u64 own = atomic_read(&quota->used[resource]);

	/* As they would be before the last one. */
	return own + atomic_read(&total_used[resource]) + 2ULL * (amount - 1) <
	       READ_ONCE(*limits[resource]);
}

bool cmf_quota_has_room(const struct cmf_quota *quota, enum cmf_resource resource)
{
	return has_room_for(quota, resource, 1);
}

/* Charges or uncharges many at once. Returns false, and does nothing, if there is no room. */
bool cmf_quota_adjust(struct cmf_quota *quota, enum cmf_resource resource, int change)
{
	if (change > 0 && !has_room_for(quota, resource, change))
		return false;
	atomic_add(change, &quota->used[resource]);
	atomic_add(change, &total_used[resource]);
	return true;
}

void cmf_quota_charge(struct cmf_quota *quota, enum cmf_resource resource)
{
	atomic_inc(&quota->used[resource]);
	atomic_inc(&total_used[resource]);
}

void cmf_quota_uncharge(struct cmf_quota *quota, enum cmf_resource resource)
{
	atomic_dec(&quota->used[resource]);
	atomic_dec(&total_used[resource]);
}
