/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Lock order:
 *
 *   registry_lock (service.c)	services, devices and listens; no callback takes it
 *   dispatcher->admit_lock	one change of members at a time; may be held long
 *     dispatcher->lock		dispatch; always held briefly
 *       conn->lock		one connection
 *         spinlocks		all of them
 *
 * registry_lock and admit_lock are never held together. Callbacks take dispatcher->lock
 * and conn->lock, so neither is held while an ib_cm or rdma_cm id is destroyed.
 */
#ifndef CMF_DISPATCH_H
#define CMF_DISPATCH_H

#include <linux/xarray.h>

#include "connection.h"
#include "parking.h"
#include "refusals.h"
#include "replay.h"
#include "rota.h"

/* An incoming connection, from its request's arrival on. */
struct cmf_incoming {
	struct cmf_conn conn;
	/* A counted reference: a taken request may come back after its service ended. */
	struct cmf_dispatcher *dispatcher;
	struct cmf_key key;
	struct cmf_replay_key replay_key;
	/* It counts as waiting until it is answered, since a taken one may come back. */
	atomic_t charged;

	/* The rest is under the dispatcher's lock. A queue holds a reference. */
	struct cmf_queue *queue;
	struct list_head queue_node;
	bool was_abandoned;
	unsigned long parked_at;
	struct cmf_parked parked;
};

static inline struct cmf_incoming *cmf_to_incoming(struct cmf_conn *conn)
{
	return container_of(conn, struct cmf_incoming, conn);
}

/* One filter and its requests. It lives while it has a member. */
struct cmf_queue {
	struct cmf_match_entry filter;
	u64 number;

	/* Changed under both of the dispatcher's locks, so either is enough to read. */
	struct list_head listeners;
	/* The longest hold time first. */
	struct list_head holders;
	/* Listeners that are not paused, and holders that are. Also read without a lock. */
	unsigned int nr_taking;
	unsigned int nr_pausing;
	/* From the first sharer on. */
	struct cmf_rota *rota;
	/* Changed under admit_lock, and read without it. */
	unsigned int backlog;
	/* Under admit_lock. */
	unsigned int nr_members;

	/* Under the dispatcher's lock; the numbers are also read without it. */
	unsigned int waiting;
	struct list_head requests;
	u64 matched;
	u64 taken;
	u64 dropped;
	u64 ever_listened;
};

/* A listener or a holder. */
struct cmf_member {
	struct cmf_queue *queue;
	struct list_head queue_node;
	wait_queue_head_t *wait;
	/* NULL for a listener. */
	struct cmf_hold *hold;
	/* NULL unless it shares. */
	struct cmf_turn *turn;
	/* Under the lock of the dispatcher's @members. */
	struct pid *pid;
	kuid_t uid;
	u32 number;
	unsigned int backlog;
	/* Changed under both of the dispatcher's locks, and also read without. */
	bool paused;
	/* Under the dispatcher's lock, and also read without. */
	u64 taken;
};

/* What a holder has beyond a listener. Only a queue's first holder runs @expiry. */
struct cmf_hold {
	struct delayed_work expiry;
	struct cmf_dispatcher *dispatcher;
	struct cmf_member *member;
	unsigned int ms;
	/* The group that it lets in, if valid. */
	kgid_t group;
	/* It wants to be woken for a parked request. */
	bool watches;
};

/* A service's queues, and what chooses among them. */
struct cmf_dispatcher {
	struct kref ref;
	u64 service_id;
	/* Valid while the service, which holds it, listens. After that it is only compared. */
	const struct net *net;
	struct cmf_netns *netns;
	kuid_t owner;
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
	struct cmf_refusals refusals;
};

static inline struct cmf_dispatcher *cmf_dispatcher_get(struct cmf_dispatcher *dispatcher)
{
	kref_get(&dispatcher->ref);
	return dispatcher;
}

/* Whether any of its listeners may take. */
static inline bool cmf_queue_is_served(const struct cmf_queue *queue)
{
	return READ_ONCE(queue->nr_taking) && !READ_ONCE(queue->nr_pausing);
}

/* Without a holder, the requests of paused listeners wait as those of a stopped one do. */
static inline bool cmf_queue_is_parked(const struct cmf_queue *queue)
{
	return !cmf_queue_is_served(queue) && !list_empty(&queue->holders);
}

static inline bool cmf_member_may_take(const struct cmf_member *member)
{
	return !READ_ONCE(member->paused) && !READ_ONCE(member->queue->nr_pausing);
}

/* A listener if the queue has one. */
static inline struct cmf_member *cmf_queue_first_member(const struct cmf_queue *queue)
{
	return list_first_entry(list_empty(&queue->listeners) ? &queue->holders : &queue->listeners,
				struct cmf_member, queue_node);
}

struct cmf_dispatcher *cmf_dispatcher_create(u64 service_id, const struct net *net);
void cmf_dispatcher_put(struct cmf_dispatcher *dispatcher);
enum cmf_cause cmf_dispatch_submit(struct cmf_incoming *in, struct ib_cm_id *id);
void cmf_dispatch_turn_away(struct cmf_dispatcher *dispatcher, const struct cmf_incoming *in,
			    enum cmf_cause cause);
void cmf_dispatch_note_refusal(struct cmf_dispatcher *dispatcher, const struct cmf_incoming *in,
			       enum cmf_cause cause);
struct cmf_incoming *cmf_dispatch_take(struct cmf_dispatcher *dispatcher, struct cmf_member *member,
				       wait_queue_head_t *wait, unsigned int flags);
void cmf_dispatch_give_back(struct cmf_incoming *in, bool abandoned);
void cmf_dispatch_forget(struct cmf_incoming *in);
void cmf_dispatch_collect(struct cmf_dispatcher *dispatcher, struct cmf_queue *queue);
void cmf_dispatch_again(struct cmf_dispatcher *dispatcher, struct list_head *requests);
struct cmf_queue *cmf_dispatch_lookup(struct cmf_dispatcher *dispatcher, const struct cmf_key *key);
void cmf_queue_check_hold(struct cmf_queue *queue);
void cmf_hold_expiry_work(struct work_struct *work);
void cmf_dispatch_wake_all(struct cmf_dispatcher *dispatcher);

#endif /* CMF_DISPATCH_H */
