// SPDX-License-Identifier: GPL-2.0
/*
 * The module-wide limits, shared among users. Each may have fewer of a resource than
 * are still free, so it takes at most half of what the others leave.
 */
#include <linux/cred.h>
#include <linux/kref.h>
#include <linux/list.h>
#include <linux/mutex.h>
#include <linux/slab.h>
#include <linux/user_namespace.h>

#include "params.h"
#include "quota.h"

struct cmf_quota {
	struct kref ref;
	struct list_head node;
	kuid_t user;
	atomic_t used[CMF_NR_RESOURCES];
};

/* Protects @quotas. Nothing nests inside it. */
static DEFINE_MUTEX(quotas_lock);
static LIST_HEAD(quotas);
static atomic_t total_used[CMF_NR_RESOURCES];

/* The subordinate users of a user namespace count as the one who made it, unless root did. */
static kuid_t paying_user(void)
{
	const struct user_namespace *ns;
	kuid_t user = current_euid();

	for (ns = current_user_ns(); ns->parent; ns = ns->parent)
		if (!uid_eq(ns->owner, GLOBAL_ROOT_UID))
			user = ns->owner;
	return user;
}

/* The calling user's share. */
struct cmf_quota *cmf_quota_get(void)
{
	kuid_t user = paying_user();
	struct cmf_quota *quota;

	mutex_lock(&quotas_lock);
	list_for_each_entry(quota, &quotas, node) {
		if (uid_eq(quota->user, user)) {
			kref_get(&quota->ref);
			goto unlock;
		}
	}

	quota = kzalloc(sizeof(*quota), GFP_KERNEL_ACCOUNT);
	if (quota) {
		kref_init(&quota->ref);
		quota->user = user;
		list_add(&quota->node, &quotas);
	}
unlock:
	mutex_unlock(&quotas_lock);
	return quota;
}

static void quota_release(struct kref *ref)
{
	struct cmf_quota *quota = container_of(ref, struct cmf_quota, ref);

	list_del(&quota->node);
	kfree(quota);
}

void cmf_quota_put(struct cmf_quota *quota)
{
	mutex_lock(&quotas_lock);
	kref_put(&quota->ref, quota_release);
	mutex_unlock(&quotas_lock);
}

/* Several callers may pass this together, and so exceed the limit by one each. */
bool cmf_quota_has_room(const struct cmf_quota *quota, enum cmf_resource resource)
{
	u64 limit = resource == CMF_WAITING ? cmf_max_waiting() : cmf_max_lingering();
	u64 own = atomic_read(&quota->used[resource]);

	return own + atomic_read(&total_used[resource]) < limit;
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
