/* SPDX-License-Identifier: GPL-2.0 */
/* Listening: a service has queues, a queue has one filter, and members take its requests. */
#ifndef CMF_LISTEN_H
#define CMF_LISTEN_H

#include <linux/xarray.h>

#include "conn/conn.h"
#include "match.h"

/* A service's parked requests, whatever their queue. */
struct cmf_parking {
	/* Both oldest first; all in @indexed are older than all in @unindexed. */
	struct list_head indexed;
	struct list_head unindexed;
	/* Sorted by the bits of @mask, then newest first. */
	struct rb_root index;
	struct cmf_key mask;
	/* Raising it empties the index without touching the requests. */
	u64 epoch;
	u64 last_serial;
	unsigned int count;
	/* Requests that searches looked at in vain since @mask was chosen. */
	unsigned long misses;
};

/* It is hashed, so it has no padding. A guard counts a client whatever the queue, as 0. */
struct cmf_client_key {
	u64 queue;
	struct cmf_address address;
};

/* Under the service's lock. */
struct cmf_client {
	/* Empty once it is removed. Its last connection then frees it. */
	struct rb_node node;
	u64 hash;
	struct cmf_client_key key;
	/* Its requests and connections that have not ended. */
	unsigned int connections;
	struct list_head idle_node;
	unsigned long idle_since;
	union {
		/* In a service's @bound. It never changes its sharer. */
		struct {
			struct cmf_sharer *sharer;
			struct list_head sharer_node;
		};
		/* In its @limited: when the client may send at the full rate again, in ns. */
		u64 paid_at;
	};
};

struct cmf_client_table {
	struct cmf_service *service;
	struct rb_root tree;
	/* Those without a connection, oldest first, each for @linger jiffies. */
	struct list_head idle;
	unsigned long linger;
	struct delayed_work sweeper;
	void (*removing)(struct cmf_client *client);
};

struct cmf_rule {
	struct cmf_prefix prefix;
	/* The index of the longest prefix that contains this one, or -1. */
	int wider;
};

/* What a guard has set. They are replaced as a whole, and never changed. */
struct cmf_rules {
	u32 per_client;
	u32 rate;
	u32 rate_ms;
	bool allows_any;
	bool allows_gids;
	int nr_allowed;
	int count;
	/* With the repeats, which have left their room unused. */
	int allocated;
	struct cmf_rule rule[];
};

/**
 * struct cmf_service - a service ID in a network namespace, and one user's right to it
 * @users: its members and guards, with those that are joining or leaving. The last frees the ID.
 * @refs: keeps the memory, as mm_count does beside mm_users. All users together have one, and
 *        so has each request and each listing, which must not keep the ID taken.
 * @id: the service ID
 * @net: pinned while there are users, and after that only compared
 * @netns: what is counted for @net
 * @owner: the user who opened it
 * @quota: the owner's
 * @serial: orders the owners of one ID, oldest first
 * @has_neighbours: another user has had some addresses of its port at the same time
 * @claims_lock: protects @claims and @nr_whole_claims, with registry_lock for additions
 * @claims: the single addresses that its users claim
 * @nr_whole_claims: its users that claim all addresses
 * @node: in the registry. This and the next four are under registry_lock.
 * @reservation: keeps rdma_cm's servers off an IP port
 * @devices: a struct cmf_service_device for each device that the namespace sees
 * @bind_addrs: where its filters want requests to arrive
 * @grants: the groups that may join, each with the number of holders that name it
 * @removed_lock: protects @removed and @nr_removed, with registry_lock for changes
 * @removed: those of @devices that have gone lately, newest first
 * @nr_removed: how many have ever gone, which is also read without a lock
 * @member_lock: serialises changes to @table and @members, and searches of @parking
 * @members: by number. A member and its queue stay valid while this array's lock is held.
 * @last_queue: the number of the newest queue
 * @closed_ports: if it was opened with CMF_LISTEN_JOB_PORTS, a bit for each port that has lost
 *                a listener; otherwise NULL
 * @has_job_ports: it has @closed_ports, and no listener has had another format
 * @shares_partition: another namespace has had the job in one of its partitions. Only ever set.
 * @lock: protects all below, and is held for look-ups in @table
 * @table: the queues' filters
 * @parking: the requests of queues that only holders keep
 * @queued: the requests in all its queues, by their numbers
 * @rules: a guard's, or NULL
 * @rules_version: raised with each change of @rules
 * @bound: the clients of sharers that have CMF_LISTEN_CLIENTS
 * @limited: the clients that @rules have counted
 * @nr_covering: its holders that are paused or have CMF_LISTEN_GATE
 * @waiting: requests in its queues now
 * @arrived: requests that have arrived
 * @taken: requests that were handed to a listener
 * @refused: requests that went no further, by cause
 * @nr_refusals: all of those
 * @refusals: the latest of them, in a ring
 */
struct cmf_service {
	refcount_t users;
	refcount_t refs;
	u64 id;
	struct net *net;
	struct cmf_netns *netns;
	kuid_t owner;
	struct cmf_quota *quota;
	u64 serial;
	bool has_neighbours;

	spinlock_t claims_lock; /* the addresses */
	struct rb_root claims;
	unsigned int nr_whole_claims;

	struct rb_node node;
	struct rdma_cm_id *reservation;
	struct list_head devices;
	struct list_head bind_addrs;
	struct cmf_grant {
		kgid_t group;
		unsigned int holders;
	} grants[CMF_MAX_GROUPS];

	spinlock_t removed_lock; /* the removals */
	struct list_head removed;
	u32 nr_removed;

	struct mutex member_lock; /* changes of members */
	struct xarray members;
	u64 last_queue;
	unsigned long *closed_ports;
	bool has_job_ports;
	bool shares_partition;

	struct mutex lock; /* dispatch */
	struct cmf_match_table table;
	struct cmf_parking parking;
	struct rb_root queued;
	struct cmf_rules *rules;
	u64 rules_version;
	struct cmf_client_table bound;
	struct cmf_client_table limited;
	unsigned int nr_covering;
	unsigned int waiting;
	u64 arrived;
	u64 taken;
	u64 refused[CMF_CAUSE_MAX];
	u64 nr_refusals;
	struct cmf_refusal refusals[CMF_MAX_REFUSALS];
};

/* The device, interface and local address that some filters ask for, without their other bits. */
struct cmf_bind_addr {
	struct list_head node;
	/* The members of those filters. */
	refcount_t users;
	struct cmf_key value;
	struct cmf_key mask;
};

/* That a service has lost a device. */
struct cmf_removal {
	/* Its place among the service's removals, from 1. */
	u32 number;
	u32 device_index;
	u32 device_key;
	u64 time_ns;
};

/* A service and one device. Under registry_lock. */
struct cmf_service_device {
	struct list_head node;
	struct cmf_service *service;
	/* Valid until the device's removal, which takes registry_lock to end us. */
	struct cmf_device *device;
	/* NULL while the service does not listen there. */
	struct cmf_cm_listen *listen;
	struct list_head listen_node;
	/* Why the service does not listen there although it should, or 0. */
	int error;
	/* Set when the device goes. */
	struct cmf_removal removal;
};

/* How long a queue's requests took to be answered. */
struct cmf_answer_times {
	u64 sum_ns;
	u64 buckets[CMF_ANSWER_BUCKETS];
};

enum cmf_queue_end { CMF_AT_TAIL, CMF_AT_HEAD };

/* One filter and its requests. It lives while it has a member. */
struct cmf_queue {
	struct cmf_match_entry filter;
	u64 number;

	/* Changed under both of the service's mutexes, so either is enough to read. */
	struct list_head listeners;
	/* The longest hold time first. */
	struct list_head holders;
	/* Listeners that take any request, and paused holders. Also read without a lock. */
	u16 nr_taking;
	u16 nr_pausing;
	/* Listeners that are draining, and not paused. */
	u16 nr_draining;
	/* Members with CMF_LISTEN_GUARDED, holders with _GATE, and holders without _OUTAGE. */
	u16 nr_guarded;
	u16 nr_gates;
	u16 nr_patient;
	/* Its listeners, or the last that it had, have CMF_LISTEN_CLIENTS. */
	bool by_client;
	/* When its holders lost their last listener, in 64-bit jiffies, or 0. */
	u64 outage_since;
	/* From the first sharer on that is not balanced by client. */
	struct cmf_wakeup *wakeup;
	/* Changed under member_lock, and read without it. */
	unsigned int backlog;
	/* Under member_lock. */
	unsigned int nr_members;
	/* A listener has joined a channel. Only ever set, and without a lock. */
	bool as_rdma_cm;

	/* Under the service's lock; the numbers are also read without it. */
	unsigned int waiting;
	struct list_head requests;
	u64 matched;
	u64 taken;
	u64 dropped;
	u64 ever_listened;
	/* With @by_client: the sharers that take any request, by their number of clients. */
	struct rb_root by_load;
	/* From the first answer on, so that an idle listener stays small. */
	struct cmf_answer_times *answer_times;
};

/* A listener or a holder. A service may have a million, so it is kept to 128 bytes. */
struct cmf_member {
	struct cmf_service *service;
	struct cmf_bind_addr *bind_addr;
	struct cmf_queue *queue;
	struct list_head queue_node;
	wait_queue_head_t *wait;
	/* NULL for a listener. */
	struct cmf_hold *hold;
	/* NULL unless it shares. */
	struct cmf_sharer *sharer;
	/* Under the lock of the service's @members. */
	struct pid *pid;
	kuid_t uid;
	u32 number;
	unsigned int backlog;
	/* Changed under both of the service's mutexes, and also read without. */
	bool paused;
	bool draining;
	bool has_left;
	/* It has CMF_LISTEN_GUARDED. */
	bool guarded;
	/* Under the service's lock, and also read without. */
	u64 taken;

	/* The last device removal that predates it. */
	u32 removal_before;
	/* The last that any thread was told of; changed under the lock of @removal_by_task. */
	u32 removal_reported;
	/* When one was last reported while others may have had the descriptor, or 0. */
	u32 reported_at;
	/* Keeps only the memory. Its endpoint has one, and each connection that it has taken. */
	refcount_t refs;
	/* The last that each thread was told of, and each process that has taken a request. */
	struct xarray removal_by_task;
};

/* What a holder has beyond a listener. Only a queue's first holder runs @expiry. */
struct cmf_hold {
	struct delayed_work expiry;
	struct cmf_member *member;
	unsigned int ms;
	/* The group that it lets in, if valid. */
	kgid_t group;
	/* It wants to be woken for a parked request. */
	bool watches;
	/* It has CMF_LISTEN_GATE, and it lacks CMF_LISTEN_OUTAGE. */
	bool is_gate;
	bool is_patient;
};

/* What a listener that shares has beyond that. */
struct cmf_sharer {
	bool by_client;
	union {
		/* Without @by_client. Under the lock of @wakeup. */
		struct {
			struct cmf_wakeup *wakeup;
			wait_queue_head_t *wait;
			struct list_head node;
			enum { CMF_SHARER_BUSY, CMF_SHARER_IDLE, CMF_SHARER_WOKEN } state;
			unsigned long woken_at;
		};
		/* With it. Under the service's lock; @requests and the number are read without. */
		struct {
			struct cmf_member *member;
			/* Empty while it takes no new client. */
			struct rb_node load_node;
			struct list_head clients;
			unsigned int nr_clients;
			struct list_head requests;
			unsigned int waiting;
		};
	};
};

struct cmf_guard {
	struct cmf_service *service;
	/* One that only joins a service of single addresses has neither claim nor bind address. */
	bool has_claim;
	struct cmf_address claim;
	struct cmf_bind_addr *bind_addr;
};

/* What every copy of one REQ has in common. It is hashed, so it has no padding. */
struct cmf_replay_key {
	__be64 ca_guid;
	u32 comm_id;
	u32 qp_num;
	u32 psn;
	u32 device;
};

/* An incoming connection, from its request's arrival on. */
struct cmf_incoming {
	struct cmf_conn conn;
	/* With a reference: a taken request may come back after its service has closed. */
	struct cmf_service *service;
	struct cmf_key key;
	struct cmf_replay_key replay_key;
	/* Its client, as in struct cmf_client_info, and whether only the IP header says so. */
	struct cmf_address source;
	bool source_is_claim;
	u64 arrived_ns;
	/* It counts as waiting until it is answered, since a taken one may come back. */
	atomic_t charged;

	/* The rest is under the service's lock. A queue holds a reference. */
	struct cmf_queue *queue;
	struct list_head queue_node;
	/* Its place among the service's arrivals, by which it is in @queued while in a queue. */
	u64 number;
	struct rb_node queued_node;
	/* The only one that may take it, if its queue is balanced by client. */
	struct cmf_sharer *sharer;
	struct list_head sharer_node;
	/* Where it counts as a connection until it ends. Each may be NULL. */
	struct cmf_client *bound;
	struct cmf_client *limited;
	struct cmf_member *taker;
	/* That of the rules that it has passed. */
	u64 rules_version;
	bool was_abandoned;
	/* It is parked while @node is on a list. */
	struct {
		struct list_head node;
		struct rb_node index_node;
		unsigned long since;
		u64 serial;
		u64 epoch;
	} parked;
};

static inline struct cmf_incoming *cmf_to_incoming(struct cmf_conn *conn)
{
	return container_of(conn, struct cmf_incoming, conn);
}

static inline struct cmf_service *cmf_service_get(struct cmf_service *service)
{
	refcount_inc(&service->refs);
	return service;
}

/* The port that a request or a filter has in its job header. */
static inline u16 cmf_job_port(const struct cmf_key *key)
{
	return be16_to_cpu(((const struct cmf_job_header *)key->data)->destination_port);
}

/* Once that has let another namespace in, no listener may undo it and claim all requests. */
static inline bool cmf_job_goes_by_address(const struct cmf_service *service)
{
	return READ_ONCE(service->has_job_ports) || READ_ONCE(service->shares_partition);
}

static inline void cmf_member_put(struct cmf_member *member)
{
	if (refcount_dec_and_test(&member->refs))
		kfree(member);
}

static inline bool cmf_member_is_by_client(const struct cmf_member *member)
{
	return member->sharer && member->sharer->by_client;
}

/* Whether any of its listeners may take any request. */
static inline bool cmf_queue_is_served(const struct cmf_queue *queue)
{
	return READ_ONCE(queue->nr_taking) && !READ_ONCE(queue->nr_pausing);
}

/* Without a holder, the requests of paused listeners wait as those of a stopped one do. */
static inline bool cmf_queue_is_parked(const struct cmf_queue *queue)
{
	return !cmf_queue_is_served(queue) && !list_empty(&queue->holders);
}

/*
 * A server's filter includes the address that it binds, which whoever starts its holder may not
 * know. So a paused holder without listeners also keeps the requests of such narrower queues.
 */
static inline bool cmf_queue_covers_narrower(const struct cmf_queue *queue)
{
	return queue->nr_pausing && list_empty(&queue->listeners);
}

/* Likewise a gate, but only for a queue whose listeners are all paused. */
static inline bool cmf_queue_gates_narrower(const struct cmf_queue *queue)
{
	return queue->nr_gates && list_empty(&queue->listeners);
}

/* A listener if the queue has one. */
static inline struct cmf_member *cmf_queue_first_member(const struct cmf_queue *queue)
{
	return list_first_entry(list_empty(&queue->listeners) ? &queue->holders : &queue->listeners,
				struct cmf_member, queue_node);
}

static inline bool cmf_member_may_take(const struct cmf_member *member)
{
	return !READ_ONCE(member->paused) && !READ_ONCE(member->queue->nr_pausing) &&
	       (!READ_ONCE(member->draining) || cmf_member_is_by_client(member));
}

/* member.c */

/* Why a thread asks whether a descriptor is ready. */
enum cmf_wait_mode {
	CMF_NONBLOCKING,	/* it sees a request that another sharer was woken for */
	CMF_BLOCKING,
	CMF_POLLING,
};

int cmf_members_init(void);
void cmf_members_exit(void);
struct cmf_member *cmf_member_create(struct cmf_listen_args *args, bool holder, struct net *net,
				     wait_queue_head_t *wait);
void cmf_member_destroy(struct cmf_member *member);
int cmf_member_pause(struct net *net, kuid_t owner, const struct cmf_pause_args *args);
void cmf_member_describe(const struct cmf_member *member, struct cmf_member_info *info);
bool cmf_member_is_ready(struct cmf_member *member, enum cmf_wait_mode mode);
bool cmf_member_oldest(struct cmf_member *member, u32 *stamp);
struct cmf_incoming *cmf_member_take(struct cmf_member *member, wait_queue_head_t *wait,
				     unsigned int flags, bool shared);
bool cmf_member_next_removal(struct cmf_member *member, struct cmf_removal *removal);
int cmf_member_mark_reported(struct cmf_member *member, const struct cmf_removal *removal,
			     bool shared);

/* guard.c */
struct cmf_guard *cmf_guard_create(const struct cmf_guard_args *args, struct net *net);
void cmf_guard_destroy(struct cmf_guard *guard);

/* service.c. An @owner that is not valid leaves the choice among a port's to the registry. */
extern struct work_struct cmf_netdev_change_work;

void cmf_services_exit(void);
struct cmf_device *cmf_services_add_device(struct ib_device *ib);
void cmf_services_remove_device(struct cmf_device *device);
struct cmf_service *cmf_service_open(const struct cmf_listen_args *args, struct net *net,
				     const struct cmf_address *claim, u32 *nr_removed);
int cmf_service_open_guard(struct cmf_guard *guard, const struct cmf_guard_args *args,
			   struct net *net);
void cmf_service_close(struct cmf_service *service, const struct cmf_address *claim);
struct cmf_bind_addr *cmf_service_bind(struct cmf_service *service, const struct cmf_key *value,
				       const struct cmf_key *mask, kgid_t group);
void cmf_service_unbind(struct cmf_service *service, struct cmf_bind_addr *bind_addr, kgid_t group);
struct cmf_service *cmf_service_lookup(struct net *net, u64 id, kuid_t owner, bool to_change);
struct cmf_service *cmf_service_next(struct net *net, u64 from, kuid_t owner);
struct cmf_service *cmf_service_next_owner(struct net *net, u64 id, u64 from);
int cmf_service_next_device(struct net *net, u64 id, kuid_t owner, u64 from,
			    struct cmf_device_info *info);

/* claim.c */
struct cmf_address cmf_header_destination(const u8 *data);
struct cmf_address cmf_filter_claim(u64 service_id, const u8 *value, const u8 *mask);
bool cmf_service_claims(struct cmf_service *service, const struct cmf_address *address);
bool cmf_claim_meets(struct cmf_service *service, const struct cmf_address *address);
int cmf_claim_get(struct cmf_service *service, const struct cmf_address *address);
void cmf_claim_put(struct cmf_service *service, const struct cmf_address *address);

/* service_device.c, under registry_lock but for the last */
struct cmf_bind_addr *cmf_bind_addr_get(struct cmf_service *service, const struct cmf_key *filter,
					const struct cmf_key *filter_mask);
bool cmf_service_update_devices(struct cmf_service *service, bool only_failed);
int cmf_service_add_device(struct cmf_service *service, struct cmf_device *device);
void cmf_service_remove_device(struct cmf_service *service, struct cmf_device *device);
void cmf_service_free_devices(struct cmf_service *service);
bool cmf_service_describe_device(const struct cmf_service *service, u64 from,
				 struct cmf_device_info *info);
bool cmf_service_next_removal(struct cmf_service *service, u32 after, u64 since_ns,
			      const struct cmf_match_entry *filter, struct cmf_removal *removal);

/* cm_listen.c, under registry_lock */
int cmf_cm_listen_join(struct cmf_service_device *sdev);
void cmf_cm_listen_leave(struct cmf_service_device *sdev);

/* request.c */
int cmf_incoming_init(void);
void cmf_incoming_exit(void);
struct cmf_incoming *cmf_incoming_alloc(u64 service_id);
struct cmf_incoming *cmf_incoming_read(const struct cmf_device *device, u64 service_id,
				       struct ib_cm_id *id, const struct ib_cm_event *event,
				       enum cmf_cause *cause);
int cmf_incoming_arrive(struct cmf_service *service, struct cmf_incoming *in, enum cmf_cause cause,
			struct ib_cm_id *id, const struct ib_cm_event *event);
void cmf_incoming_remember(struct cmf_incoming *in, const struct cmf_end_args *reject);
int cmf_incoming_accept(struct cmf_incoming *in, const struct cmf_message *reply);
int cmf_incoming_reject(struct cmf_incoming *in, const struct cmf_end_args *args);
void cmf_incoming_close(struct cmf_incoming *in, bool abandoned);

/* netdev.c */
enum cmf_cause cmf_request_validate(struct cmf_conn *conn, struct cmf_key *key,
				    struct ib_device *ib, const struct ib_gid_attr *sgid_attr);
bool cmf_request_is_for(struct cmf_conn *conn, struct cmf_key *key,
			const struct cmf_service *service);
bool cmf_request_is_foreign(const struct cmf_conn *conn, struct ib_device *ib,
			    const struct cmf_service *service);
bool cmf_device_has_bind_addr(const struct cmf_device *device, const struct cmf_service *service,
			      const struct cmf_bind_addr *bind_addr);
bool cmf_net_may_have_rdma(const struct net *net);
bool cmf_nets_share_partition(const struct cmf_device *device, const struct net *one,
			      const struct net *other);

/* queue.c */
void cmf_service_put(struct cmf_service *service);
void cmf_service_wake_all(struct cmf_service *service);
void cmf_request_describe(struct cmf_refusal *request, const struct cmf_incoming *in,
			  enum cmf_cause cause);
void cmf_notice_set_request(struct cmf_notice *notice, const struct cmf_refusal *request);
struct cmf_incoming *cmf_service_next_queued(struct cmf_service *service, u64 from);
struct cmf_queue *cmf_queue_keeper(struct cmf_service *service, struct cmf_queue *queue);
bool cmf_queue_is_full(struct cmf_service *service, const struct cmf_queue *queue,
		       const struct cmf_address *source);
enum cmf_cause cmf_queue_refusal(struct cmf_service *service, struct cmf_queue *queue,
				 const struct cmf_key *key);
struct cmf_queue *cmf_dispatch_lookup(struct cmf_service *service, const struct cmf_key *key);
enum cmf_cause cmf_dispatch_submit(struct cmf_service *service, struct cmf_incoming *in,
				   enum cmf_cause cause, struct ib_cm_id *id);
void cmf_dispatch_note_answer(struct cmf_incoming *in, bool rejected);
struct cmf_incoming *cmf_dispatch_peek(struct cmf_member *member);
struct cmf_incoming *cmf_dispatch_take(struct cmf_member *member, wait_queue_head_t *wait,
				       unsigned int flags);
void cmf_dispatch_give_back(struct cmf_incoming *in, bool abandoned);
void cmf_dispatch_forget(struct cmf_incoming *in);
void cmf_dispatch_collect(struct cmf_service *service, struct cmf_queue *queue);
void cmf_dispatch_again(struct cmf_service *service, struct list_head *requests, bool were_parked);
void cmf_dispatch_assign(struct cmf_service *service, struct cmf_queue *queue);
void cmf_queue_check_hold(struct cmf_queue *queue);
void cmf_hold_expiry_work(struct work_struct *work);

/* rules.c; the last three under the service's lock */
struct cmf_rules *cmf_rules_create(const struct cmf_guard_args *args);
int cmf_rules_replace(struct cmf_service *service, struct cmf_rules *rules);
enum cmf_cause cmf_rules_admit(struct cmf_incoming *in, bool has_room);
enum cmf_cause cmf_rules_try(struct cmf_service *service, const struct cmf_address *source);
bool cmf_rules_deny_since(const struct cmf_incoming *in);

/* balance.c, under the service's lock but for the first */
void cmf_balance_init(struct cmf_service *service);
void cmf_balance_set_open(struct cmf_sharer *sharer, bool open);
bool cmf_balance_is_bound(struct cmf_service *service, const struct cmf_queue *queue,
			  const struct cmf_address *source);
struct cmf_sharer *cmf_balance_choice(struct cmf_service *service, const struct cmf_queue *queue,
				      const struct cmf_address *source);
enum cmf_cause cmf_balance_bind(struct cmf_queue *queue, struct cmf_incoming *in, bool arriving);
void cmf_balance_assign(struct cmf_incoming *in, enum cmf_queue_end end);
void cmf_balance_unassign(struct cmf_incoming *in);
bool cmf_balance_release_one(struct cmf_sharer *sharer);

/* client.c, under the service's lock but for the first two */
void cmf_client_table_init(struct cmf_client_table *table, struct cmf_service *service);
void cmf_client_table_destroy(struct cmf_client_table *table);
void cmf_client_table_set_linger(struct cmf_client_table *table, unsigned int ms);
struct cmf_client *cmf_client_find(struct cmf_client_table *table,
				   const struct cmf_client_key *key);
struct cmf_client *cmf_client_next(struct cmf_client_table *table, u64 from);
struct cmf_client *cmf_client_add(struct cmf_client_table *table, const struct cmf_client_key *key);
void cmf_client_remove(struct cmf_client_table *table, struct cmf_client *client);
struct cmf_client *cmf_client_get(struct cmf_client *client);
void cmf_client_put(struct cmf_client_table *table, struct cmf_client **user);

/* parking.c, under the service's lock */
struct cmf_parking_search {
	struct cmf_parking *parking;
	const struct cmf_key *value;
	const struct cmf_key *mask;
	/* Only older requests are left to look at; 0 when none is. */
	u64 before;
};

void cmf_parking_init(struct cmf_parking *parking);
void cmf_parking_add(struct cmf_incoming *in);
void cmf_parking_remove(struct cmf_incoming *in);
void cmf_parking_begin(struct cmf_parking_search *search);
struct cmf_incoming *cmf_parking_step(struct cmf_parking_search *search);

/* wakeup.c */
struct cmf_wakeup *cmf_wakeup_create(const unsigned int *waiting);
void cmf_wakeup_destroy(struct cmf_wakeup *wakeup);
void cmf_wakeup_one(struct cmf_wakeup *wakeup);
void cmf_sharer_join(struct cmf_sharer *sharer, struct cmf_wakeup *wakeup, wait_queue_head_t *wait);
void cmf_sharer_leave(struct cmf_sharer *sharer);
bool cmf_sharer_is_ready(struct cmf_sharer *sharer);
void cmf_sharer_set_busy(struct cmf_sharer *sharer);

#endif /* CMF_LISTEN_H */
