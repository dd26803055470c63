/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the whole module shares. listen/ takes requests, connect/ sends them, and conn/ is the
 * connection that either leads to.
 *
 * Lock order:
 *
 *   registry_lock		services, devices and listens; no callback takes it
 *
 *   service->member_lock	one change of members at a time; may be held long
 *   channel->lock		the order of a channel's events; never with member_lock
 *     service->lock		dispatch; always held briefly
 *       conn->lock		one connection
 *         cached_path->lock	one path's query
 *           spinlocks		all of them
 *
 * registry_lock is held with no other but service->lock, as a service ends. Callbacks take
 * service->lock and conn->lock, so neither is held while an ib_cm or rdma_cm id is destroyed.
 */
#ifndef CMF_CM_FILTER_H
#define CMF_CM_FILTER_H

#include <linux/cred.h>
#include <linux/kref.h>
#include <linux/poll.h>
#include <linux/rbtree.h>
#include <linux/rhashtable.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/workqueue.h>
#include <net/net_namespace.h>
#include <rdma/ib_cm_filter.h>

#include "conn/linger.h"

/* The longest structure or record that a caller may claim to have. */
#define CMF_MAX_USER_SIZE 4096

static inline void cmf_wake_readers(wait_queue_head_t *wait)
{
	wake_up_interruptible_poll(wait, EPOLLIN | EPOLLRDNORM);
}

/* Lacking the capability only narrows a view, so that is no denial to audit. */
static inline bool cmf_caller_sees_all(void)
{
	return ns_capable_noaudit(&init_user_ns, CAP_NET_ADMIN);
}

/* quota.c */

/* What a user can make the module hold without holding a descriptor for it. */
enum cmf_resource {
	CMF_WAITING,	/* a request without an answer */
	CMF_LINGERING,	/* a closed connection that is finishing its disconnect */
	CMF_CACHED,	/* an address or a path that later connections may use */
	CMF_REMEMBERED,	/* a request that was taken, by which to know its copies */
	CMF_CLIENTS,	/* a client that is bound to a sharer, or counted by a guard */
	CMF_PREFIXES,	/* a prefix in the rules of a service */
	CMF_NR_RESOURCES,
};

/* One user's share of the resources. */
struct cmf_quota {
	refcount_t refs;
	kuid_t user;
	struct hlist_node node;
	struct rcu_head rcu;
	atomic_t used[CMF_NR_RESOURCES];
	/* The user's entries in a resource's cache, oldest first. Under that cache's lock. */
	struct list_head entries[CMF_NR_RESOURCES];
	/* For the user's closed connections, whatever their device. */
	struct cmf_linger_queue linger;
};

unsigned long cmf_deadline(void);
unsigned long cmf_deadline_within(unsigned int seconds);
unsigned int cmf_max_wait_ms(void);
unsigned int cmf_max_disconnecting(void);
unsigned int cmf_max_requesting(void);
unsigned long cmf_cache_time(void);

kuid_t cmf_quota_user(void);
struct cmf_quota *cmf_quota_get(void);
void cmf_quota_put(struct cmf_quota *quota);
bool cmf_quota_has_room(const struct cmf_quota *quota, enum cmf_resource resource);
bool cmf_quota_adjust(struct cmf_quota *quota, enum cmf_resource resource, int change);
void cmf_quota_charge(struct cmf_quota *quota, enum cmf_resource resource);
void cmf_quota_uncharge(struct cmf_quota *quota, enum cmf_resource resource);

/* cache.c */

/* A hash table whose entries expire, and count towards their users' quotas. */
struct cmf_cache {
	/* Its owner sets these four. */
	u16 key_len;
	enum cmf_resource resource;
	unsigned long (*lifetime)(void);
	/* Whether a user without room loses their oldest entry, and not the new one. */
	bool evicts;

	/* Covers changes to the table and the lists. Look-ups need only RCU. */
	spinlock_t lock;
	struct rhashtable table;
	struct list_head oldest_first;
	struct delayed_work sweeper;
};

/* The start of an allocation, which the last reference frees. The key comes next. */
struct cmf_cache_entry {
	struct kref ref;
	struct cmf_quota *quota;
	unsigned long made_at;
	struct rhash_head hash_node;
	/* Empty unless the cache has the entry, and with it a reference. */
	struct list_head age_node;
	union {
		struct list_head user_node;
		struct rcu_head rcu;
	};
};

int cmf_cache_init(struct cmf_cache *cache);
void cmf_cache_destroy(struct cmf_cache *cache);
void cmf_cache_entry_init(struct cmf_cache_entry *entry, struct cmf_quota *quota);
void cmf_cache_entry_put(struct cmf_cache_entry *entry);
void *cmf_cache_find(struct cmf_cache *cache, const void *key);
void *cmf_cache_add(struct cmf_cache *cache, struct cmf_cache_entry *entry);
void cmf_cache_drop(struct cmf_cache *cache, struct cmf_cache_entry *entry);

/* netns.c */

enum cmf_lookup_kind {
	CMF_LOOKUP_ADDRESS,
	CMF_LOOKUP_PATH,
	CMF_NR_LOOKUP_KINDS,
};

/* What can be seen of the module in one network namespace. Connections may outlive that. */
struct cmf_netns {
	struct kref ref;
	atomic64_t arrived;
	atomic64_t taken;
	atomic64_t refused[CMF_CAUSE_MAX];
	atomic64_t hits[CMF_NR_LOOKUP_KINDS];
	atomic64_t misses[CMF_NR_LOOKUP_KINDS];

	/* Protects @conn_table, the connections that have had a descriptor, and @last_conn. */
	spinlock_t conn_table_lock;
	struct rb_root conn_table;
	u64 last_conn;

	/* Protects @monitors and their notices. */
	spinlock_t monitors_lock;
	struct list_head monitors;
};

/* A notice, with those details of its member that each reader sees in its own namespaces. */
struct cmf_notice_slot {
	struct cmf_notice notice;
	/* NULL in a notice of a request. */
	struct pid *pid;
	kuid_t uid;
	kgid_t group;
};

struct cmf_monitor;

int cmf_netns_init(void);
void cmf_netns_exit(void);
struct cmf_netns *cmf_netns_of(const struct net *net);
struct cmf_netns *cmf_netns_get(struct cmf_netns *netns);
void cmf_netns_put(struct cmf_netns *netns);

struct cmf_monitor *cmf_monitor_create(const struct cmf_monitor_args *args, struct net *net,
				       wait_queue_head_t *wait);
void cmf_monitor_destroy(struct cmf_monitor *monitor);
bool cmf_monitor_is_ready(const struct cmf_monitor *monitor);
bool cmf_monitor_peek(struct cmf_monitor *monitor, struct cmf_notice *notice, unsigned int *index);
bool cmf_monitor_consume(struct cmf_monitor *monitor, unsigned int index);
void cmf_monitors_notify(struct cmf_netns *netns, kuid_t owner, const struct cmf_notice_slot *slot);

static inline bool cmf_is_monitored(const struct cmf_netns *netns)
{
	return !list_empty(&netns->monitors);
}

/* inspect.c */

struct cmf_conn;
struct cmf_member;
struct seq_file;

int cmf_list(struct net *net, kuid_t owner, unsigned int ioctl, struct cmf_list_args *args);
int cmf_explain(struct net *net, kuid_t owner, struct cmf_explain_args *args);
int cmf_read_totals(const struct net *net, struct cmf_totals *totals);
int cmf_read_cache_info(const struct net *net, struct cmf_cache_info *info);
void cmf_show_member(struct seq_file *out, const struct cmf_member *member);
void cmf_show_conn(struct seq_file *out, struct cmf_conn *conn);

/* channel.c */

struct cmf_channel;

/* A listener or a connection, as a channel knows it. */
struct cmf_source;

struct cmf_channel *cmf_channel_create(int rdma_cm_fd, const struct class *misc_class);
void cmf_channel_close(struct cmf_channel *channel);
struct file *cmf_channel_file(const struct cmf_channel *channel);
ssize_t cmf_channel_write(struct cmf_channel *channel, const char __user *buffer, size_t len);
bool cmf_channel_poll(struct cmf_channel *channel, struct file *file, poll_table *table);
int cmf_channel_wait(struct cmf_channel *channel);
int cmf_channel_next(struct cmf_channel *channel, struct cmf_event *event, struct cmf_conn **conn);
struct cmf_source *cmf_source_create(struct cmf_channel *channel,
				     const struct cmf_attach_args *args, wait_queue_head_t *wait,
				     struct cmf_member *listener, struct cmf_conn *conn);
void cmf_source_destroy(struct cmf_source *source, bool lost);

/* ioctl.c */

extern struct miscdevice cmf_miscdevice;

#endif /* CMF_CM_FILTER_H */
