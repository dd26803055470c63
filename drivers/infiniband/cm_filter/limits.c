// SPDX-License-Identifier: GPL-2.0
/*
 * The module's limits, which may change at any time, and each user's share of them. A user
 * may have fewer of a resource than are still free, so takes at most half of what others leave.
 */
#include <linux/cred.h>
#include <linux/jiffies.h>
#include <linux/kref.h>
#include <linux/list.h>
#include <linux/moduleparam.h>
#include <linux/mutex.h>
#include <linux/slab.h>
#include <linux/user_namespace.h>
#include <rdma/ib_cm_filter.h>

#include "compat.h"
#include "limits.h"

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

static unsigned int max_disconnecting = CMF_DEFAULT_MAX_DISCONNECTING;
module_param(max_disconnecting, uint, 0644);
MODULE_PARM_DESC(max_disconnecting,
		 "Of those, how many of a port's may await an answer, or 0 for all (default "
		 __stringify(CMF_DEFAULT_MAX_DISCONNECTING) ")");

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

struct cmf_quota {
	struct kref ref;
	struct list_head node;
	kuid_t user;
	atomic_t used[CMF_NR_RESOURCES];
	struct cmf_pacer pacer;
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
		cmf_pacer_init(&quota->pacer);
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
	u64 limit = resource == CMF_WAITING ? READ_ONCE(max_waiting) : READ_ONCE(max_lingering);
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

/* For the user's closed connections, whatever their port. */
struct cmf_pacer *cmf_quota_pacer(struct cmf_quota *quota)
{
	return &quota->pacer;
}
