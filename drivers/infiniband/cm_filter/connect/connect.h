/* SPDX-License-Identifier: GPL-2.0 */
/* Connecting: an address gives a device and two GIDs, those a path, and then the request goes. */
#ifndef CMF_CONNECT_H
#define CMF_CONNECT_H

#include <rdma/rdma_cm.h>

#include "conn/conn.h"

/* Who asks, and for what. It is hashed whole, so it has no padding. */
struct cmf_lookup_key {
	u64 service_id;
	/* Only compared. An entry is checked against the asker's own interface before use. */
	const struct net *net;
	struct cmf_quota *quota;
	struct cmf_address source;
	struct cmf_address destination;
	/* For an address, U32_MAX stands for the device's default. */
	u32 tos;
	u32 kind;
};

/* An address or a path that later connections may share. */
struct cmf_lookup {
	struct cmf_cache_entry entry;
	struct cmf_lookup_key key;
	/* Hints, so without a lock: the last answer, and a later request without one, or 0. */
	unsigned long answered_at;
	unsigned long silent_since;
};

/* What rdma_cm has found out about an address. It holds no reference. */
struct cmf_resolved_addr {
	/* Without the service ID or IP ports. */
	struct cmf_route route;
	struct cmf_interface interface;
	u8 broadcast[INFINIBAND_ALEN];
	/* The hardware address of the next hop. */
	u8 neighbour[INFINIBAND_ALEN];
	int hop_limit;
	bool roce;
	/* RoCE only. */
	struct sa_path_rec path;
};

/* What decides a path, beyond the key. An entry with other values is out of date. */
struct cmf_path_params {
	/* Without IP ports. */
	struct cmf_route route;
	/* IPoIB's address changes when the peer starts anew, and so may its LID. */
	u8 neighbour[INFINIBAND_ALEN];
	u32 port_changes;
};

/* One user of a shared path. It serialises its own calls. */
struct cmf_path_waiter {
	/* Follows -EINPROGRESS, unless withdrawn. May sleep. @path is NULL on error. */
	void (*done)(struct cmf_path_waiter *waiter, int error, const struct sa_path_rec *path);
	/* A reference to what it last asked for, or NULL. */
	struct cmf_lookup *lookup;
	/* Under that entry's lock. */
	struct list_head node;
	/* It gets one try, so an earlier failure is no answer for it. */
	bool one_try;
	/* The latest asking got a path from another's query, or waits for one. */
	bool shared;
};

/* An outgoing connection's InfiniBand path. All under that connection's lock. */
struct cmf_path_search {
	/* NULL unless it was started. */
	struct cmf_conn *conn;
	struct cmf_lookup_key key;
	struct cmf_path_params params;
	struct cmf_path_waiter waiter;
	/* The waiter is due a call, and holds a reference to the connection. */
	bool waiting;
	/* The path was asked for before this connection began. */
	bool borrowed;
	/* The last attempt reached a host that does not have the peer's GID. */
	bool misdelivered;
	/* A reject that stands only if the path turns out right, or 0. */
	u16 doubted_reject;
	/* The time for the first answer, or 0 for all until the connection's deadline. */
	unsigned long patience;
	unsigned long started_at;
	unsigned long asked_at;
};

/* A host that is there has answered a request or a probe within this time. */
#define CMF_PROBE_TIME (3 * HZ / 4)

/* A request's place in the window of its destination. Its connection's lock serialises calls. */
struct cmf_window_slot {
	struct cmf_conn *conn;
	/* NULL while it has no request that awaits an answer. */
	struct cmf_window *window;
	unsigned long entered_at;
	/* The rest is under the lock of all windows. */
	enum cmf_slot_state {
		CMF_SLOT_WAITING,
		CMF_SLOT_GRANTED,
		CMF_SLOT_SENT,
		CMF_SLOT_PROBED,	/* a probe has been sent after it */
		CMF_SLOT_RECEIVED,
		CMF_NR_SLOT_STATES,
	} state;
	struct list_head node;
};

/* Finds an outgoing connection's peer. All under that connection's lock. */
struct cmf_resolver {
	struct cmf_conn *conn;
	struct cmf_resolve_args args;
	unsigned int rounds;
	/* Whoever clears this destroys it. */
	struct rdma_cm_id *id;
	/* Held from rdma_cm's search for a route until @id is gone. */
	struct cmf_device *id_device;
	const struct ib_gid_attr *sgid_attr;
	/* A reference to the cache's entry for the address, or NULL. */
	struct cmf_lookup *cached;
	/* When the latest request went out, or 0. */
	unsigned long sent_at;

	/* RoCE only: follows the MAC address of the peer. Under watches_lock. */
	struct hlist_node watch_node;
	u8 peer_mac[ETH_ALEN];
	/* InfiniBand only. */
	struct cmf_path_search search;
};

/* connect.c */
struct cmf_conn *cmf_outgoing_create(const struct cmf_resolve_args *args, struct net *net,
				     wait_queue_head_t *wait);
int cmf_outgoing_connect(struct cmf_conn *conn, const struct cmf_message *request);
int cmf_outgoing_confirm(struct cmf_conn *conn);
void cmf_outgoing_close(struct cmf_conn *conn);

/* addr.c: the first three with the connection locked, the last two with it unlocked */
int cmf_resolver_start(struct cmf_resolver *resolver, struct cmf_conn *conn,
		       const struct cmf_resolve_args *args, struct net *net);
int cmf_resolver_retry(struct cmf_resolver *resolver);
void cmf_resolver_follow_peer(struct cmf_resolver *resolver);
void cmf_resolver_free_id(struct cmf_resolver *resolver);
void cmf_resolver_stop(struct cmf_resolver *resolver);

int cmf_resolver_init(void);
void cmf_resolver_exit(void);

/* window.c, with the connection locked */
int cmf_window_enter(struct cmf_window_slot *slot, const struct ib_gid_attr *sgid_attr);
bool cmf_window_start_send(struct cmf_window_slot *slot);
void cmf_window_note_received(struct cmf_window_slot *slot);
unsigned long cmf_window_silence(struct cmf_window_slot *slot);
void cmf_window_leave(struct cmf_window_slot *slot);

/* path.c, with the connection locked. The last four need no start. */
void cmf_path_search_start(struct cmf_path_search *search, struct cmf_conn *conn,
			   const struct cmf_resolve_args *args,
			   const struct cmf_resolved_addr *addr, const struct net *net);
void cmf_path_search_retry(struct cmf_path_search *search);
bool cmf_path_search_wake(struct cmf_path_search *search);
void cmf_path_search_note_silence(struct cmf_path_search *search);
void cmf_path_search_note_send(struct cmf_path_search *search);
bool cmf_path_search_doubt_reject(struct cmf_path_search *search, u16 reason, const void *data);
void cmf_path_search_stop(struct cmf_path_search *search);

/* path_query.c */
int cmf_path_get(struct cmf_path_waiter *waiter, const struct cmf_lookup_key *key,
		 const struct cmf_path_params *params, struct cmf_device *device,
		 unsigned int timeout_ms, struct sa_path_rec *path);
bool cmf_path_put(struct cmf_path_waiter *waiter);

/* sa.c */

/* A query for one path. Its owner serialises calls, with each other and with @done. */
struct cmf_sa_query {
	/* Follows each send, once. @path is valid unless there is an @error. */
	struct work_struct done;
	/* Kept for all its sends, so that a late answer to any of them counts. */
	u32 tid;
	/* From a send until @done frees it with cmf_sa_free_send(). */
	struct ib_mad_send_buf *send;
	int error;
	struct sa_path_rec path;
};

int cmf_sa_init(void);
void cmf_sa_exit(void);
void cmf_sa_add_device(struct cmf_device *device);
void cmf_sa_remove_device(struct cmf_device *device);
int cmf_sa_check_port(struct ib_device *ib, u32 port_num, struct ib_port_attr *port);
int cmf_sa_send(struct cmf_sa_query *query, struct cmf_device *device,
		const struct cmf_route *route, u8 tos, unsigned int timeout_ms);
void cmf_sa_set_timeout(struct cmf_sa_query *query, unsigned int timeout_ms);
void cmf_sa_free_send(struct cmf_sa_query *query);

/* lookup.c */
extern struct cmf_cache cmf_lookup_cache;

struct cmf_lookup *cmf_lookup_alloc(const struct cmf_lookup_key *key, size_t size);
struct cmf_lookup *cmf_lookup_find(const struct cmf_lookup_key *key);
void cmf_lookup_note_request(struct cmf_lookup *lookup, unsigned long sent_at,
			     unsigned long answered_at);
void cmf_lookup_count(const struct net *net, enum cmf_lookup_kind kind, bool hit);
struct cmf_lookup *cmf_addr_cache_add(const struct cmf_lookup_key *key,
				      const struct cmf_resolved_addr *addr,
				      const struct cmf_device *device,
				      const struct ib_gid_attr *sgid_attr);
const struct cmf_resolved_addr *cmf_addr_cache_addr(const struct cmf_lookup *lookup);
const struct ib_gid_attr *cmf_addr_cache_check(const struct cmf_lookup *lookup,
					       const struct cmf_device *device, struct net *net);

static inline void cmf_lookup_drop(struct cmf_lookup *lookup)
{
	cmf_cache_drop(&cmf_lookup_cache, &lookup->entry);
}

static inline void cmf_lookup_put(struct cmf_lookup *lookup)
{
	cmf_cache_entry_put(&lookup->entry);
}

#endif /* CMF_CONNECT_H */
