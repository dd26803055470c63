/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A service's queues. router.c moves requests through them; member.c lets listeners
 * and holders join and leave them.
 *
 * Lock order:
 *
 *   registry_lock (service.c)	services, devices and listens; no callback takes it
 *   router->admit_lock		one change of members at a time; may be held long
 *     router->lock		dispatch; always held briefly
 *       conn->lock		one connection
 *         spinlocks		device->lock, id_table_lock, wait queues
 *
 * registry_lock and admit_lock are never held together. Callbacks take router->lock
 * and conn->lock, so neither is held while an ib_cm or rdma_cm id is destroyed.
 */
#ifndef CMF_ROUTER_H
#define CMF_ROUTER_H

#include <linux/xarray.h>

#include "incoming.h"
#include "parking.h"

/* One filter and its requests. It lives while it has a member. */
struct cmf_queue {
	struct cmf_match_entry filter;
	u64 number;

	/* Changed under both of the router's locks, so either is enough to read. */
	struct list_head listeners;
	/* The longest hold time first. */
	struct list_head holders;
	/* Changed under admit_lock, and read without it. */
	unsigned int backlog;
	/* Under admit_lock. */
	unsigned int nr_members;

	/* Under the router's lock; the numbers are also read without it. */
	unsigned int waiting;
	struct list_head requests;
	u64 matched;
	u64 taken;
	u64 dropped;
};

/* A listener or a holder. */
struct cmf_member {
	struct cmf_queue *queue;
	struct list_head queue_node;
	wait_queue_head_t *wait;
	/* NULL for a listener. */
	struct cmf_hold *hold;
	/* Under the lock of the router's @members. */
	struct pid *pid;
	kuid_t uid;
	u32 number;
	unsigned int backlog;
	bool share;
};

/* What a holder has beyond a listener. Only a queue's first holder runs @expiry. */
struct cmf_hold {
	struct delayed_work expiry;
	struct cmf_router *router;
	struct cmf_member *member;
	unsigned int ms;
	/* The group that it lets in, if valid. */
	kgid_t group;
};

struct cmf_router {
	struct kref ref;
	u64 service_id;
	/* Only compared, and only while the service, which holds it, listens. */
	const struct net *net;
	struct cmf_quota *quota;

	/* Serialises changes to @table and @members, and searches of @parking. */
	struct mutex admit_lock;
	/* By number. A member and its queue stay valid while its lock is held. */
	struct xarray members;
	u64 last_queue;

	/* Protects all below, and is held for look-ups in @table. */
	struct mutex lock;
	struct cmf_match_table table;
	struct cmf_parking parking;
	unsigned int waiting;
	u64 arrived;
	u64 taken;
	u64 refused[CMF_CAUSE_MAX];
	u64 nr_refusals;
	struct cmf_refusal refusals[CMF_MAX_REFUSALS];
};

static inline struct cmf_router *cmf_router_get(struct cmf_router *router)
{
	kref_get(&router->ref);
	return router;
}

static inline bool cmf_queue_is_parked(const struct cmf_queue *queue)
{
	return list_empty(&queue->listeners);
}

/* A listener if the queue has one. */
static inline struct cmf_member *cmf_queue_first_member(const struct cmf_queue *queue)
{
	return list_first_entry(cmf_queue_is_parked(queue) ? &queue->holders : &queue->listeners,
				struct cmf_member, queue_node);
}

/* router.c */
struct cmf_router *cmf_router_create(u64 service_id, const struct net *net);
void cmf_router_put(struct cmf_router *router);
enum cmf_cause cmf_router_submit(struct cmf_incoming *in, struct ib_cm_id *id);
void cmf_router_turn_away(struct cmf_router *router, const struct cmf_incoming *in,
			  enum cmf_cause cause);
void cmf_router_note_refusal(struct cmf_router *router, const struct cmf_incoming *in,
			     enum cmf_cause cause);
struct cmf_incoming *cmf_router_take(struct cmf_router *router, struct cmf_queue *queue,
				     wait_queue_head_t *owner, unsigned int flags);
void cmf_router_give_back(struct cmf_incoming *in, bool abandoned);
void cmf_router_forget(struct cmf_incoming *in);
void cmf_router_collect(struct cmf_router *router, struct cmf_queue *queue);
void cmf_router_redispatch(struct cmf_router *router, struct list_head *requests);
struct cmf_queue *cmf_router_lookup(struct cmf_router *router, const struct cmf_key *key);
void cmf_queue_check_hold(struct cmf_queue *queue);
void cmf_hold_expiry_work(struct work_struct *work);

/* member.c */
struct cmf_member_name {
	u32 number;
	pid_t pid;
};

int cmf_member_join(struct cmf_router *router, struct cmf_member *member,
		    const struct cmf_filter *filter, struct cmf_member_name *name);
void cmf_member_leave(struct cmf_router *router, struct cmf_member *member);
void cmf_member_note_taker(struct cmf_router *router, struct cmf_member *member);
void cmf_members_wake(struct cmf_router *router);

#endif /* CMF_ROUTER_H */
