/* SPDX-License-Identifier: GPL-2.0 */
/* A connection, incoming or outgoing: its state, its events and its ib_cm id. */
#ifndef CMF_CONN_H
#define CMF_CONN_H

#include <rdma/ib_cm.h>

#include "address.h"
#include "device.h"

/* Queue pair numbers, packet sequence numbers and ECE vendors have 24 bits. */
#define CMF_U24_MAX 0xffffff
/* The Q_Key of rdma_cm's UDP port space, RDMA_UDP_QKEY in librdmacm. */
#define CMF_UDP_QKEY 0x01234567
/* The longest pause before a host is tried again. */
#define CMF_MAX_BACKOFF_MS 1024

/* What those who may not take a connection's lock leave to its work item. */
enum cmf_deferred {
	CMF_DEFER_FAILOVER,	/* its interface has another hardware address */
	CMF_DEFER_PEER_MOVED,	/* so has its peer */
	CMF_DEFER_LINGER,	/* it may repeat its DREQ now */
	CMF_DEFER_RESOLVED,	/* rdma_cm has done its part */
	CMF_DEFER_SEND,		/* its request may go out now */
};

/* The network interface that a connection was made on. */
struct cmf_interface {
	/* Only compared. */
	const struct net *net;
	int index;
	u8 address[INFINIBAND_ALEN];
	/* The request named no address, so any interface of its partition will do, or none. */
	bool is_partition;
};

struct cmf_conn;

struct cmf_conn_ops {
	/* Lets go of what an ended connection does not need. Unlocked; may be repeated. */
	void (*ended)(struct cmf_conn *conn);
	/* Outgoing only: the time to wake has come. Locked, but may drop the lock. */
	int (*wake)(struct cmf_conn *conn);
	/* Outgoing only: follows CMF_DEFER_PEER_MOVED. Locked. */
	void (*peer_moved)(struct cmf_conn *conn);
	/* Outgoing only: follows CMF_DEFER_RESOLVED. Unlocked. */
	void (*resolved)(struct cmf_conn *conn);
	/* Outgoing only: follows CMF_DEFER_SEND. Locked. */
	int (*send)(struct cmf_conn *conn);
	/* Outgoing only: its request has had an MRA or, if @final, a REP or REJ. Locked. */
	void (*answered)(struct cmf_conn *conn, bool final);
	/* Outgoing only: its request is rejected. Returns true if that is not the end. Locked. */
	bool (*rejected)(struct cmf_conn *conn, const struct ib_cm_event *event);
	/* Incoming only: its reply came to nothing, so its request may come again. Locked. */
	void (*reply_failed)(struct cmf_conn *conn);
	void (*free)(struct cmf_conn *conn);
};

/*
 * References: its descriptor's or its queue's, the device's while it is
 * attached, a path query's, a listing's, and each work item's while that is pending or running.
 */
struct cmf_conn {
	struct kref ref;
	const struct cmf_conn_ops *ops;
	/* Of the service's owner, or of the user who connects. */
	struct cmf_quota *quota;
	struct delayed_work timer;
	struct work_struct deferred_work;
	/* A bit for each enum cmf_deferred that @deferred_work is yet to see. */
	unsigned long deferred;
	/* Under the device's lock. */
	struct list_head device_node;
	/* Set before it joins its device. */
	struct cmf_interface interface;
	/* A closed connection queues with its user, and then with its device's port. */
	struct cmf_linger_entry user_linger;
	struct cmf_linger_entry port_linger;
	/* Set once, with its first descriptor. @table_node is under the namespace's lock. */
	struct cmf_netns *netns;
	u64 number;
	struct rb_node table_node;

	/* Protects all below. Never held while an id is destroyed. */
	struct mutex lock;
	enum cmf_state state;
	struct cmf_device *device;
	/* Whoever clears this destroys the id. Also under id_table_lock, with @id_node. */
	struct ib_cm_id *cm_id;
	struct hlist_node id_node;
	/* The reject to send just before the id is destroyed, or 0. */
	u16 refusal;
	/* The process that made, took or accepted it. */
	struct pid *pid;
	kuid_t uid;
	/* The descriptor's wait queue; NULL while queued and after the last close. */
	wait_queue_head_t *wait;
	/* A bit for each unread event, and CMF_CONN_FINISHED. Also read unlocked. */
	unsigned int events;
	/* When each of them happened, and first when the connection began. */
	u32 stamps[CMF_EVENT_ADDRESS_RESOLVED + 1];

	unsigned long deadline;
	/* When to call the wake operation, if @will_wake. */
	unsigned long wake_at;
	unsigned int backoff_ms;
	/* From enum cmf_conn_flags. */
	unsigned int flags;
	/* The last attempt found no listener, and nothing was heard of the next. */
	bool unheard;
	/* When the latest request was answered, if only that the peer has it, or 0. */
	unsigned long acknowledged_at;
	/* Outgoing: @route is known, and @path is not yet. */
	bool awaits_path;
	bool will_wake;
	bool announced;
	bool wants_disconnect;
	bool lingering;
	bool outgoing;
	bool roce;
	/* Ours, from our request or reply on. */
	u32 qp_num;

	struct {
		u8 type;
		u16 reason;
		u32 error;
	} end;
	/* Our disconnect's data until it is sent; after the end, the peer's last data. */
	u8 end_data_len;
	u8 end_data[CMF_DATA_MAX];

	/* An incoming connection's are set on arrival, and can be read without the lock. */
	u32 psn;
	u32 local_comm_id;
	u32 peer_comm_id;
	struct cmf_route route;
	struct sa_path_rec path;
	struct cmf_message peer;
};

/* No further event can come. Event types start at 1. */
#define CMF_CONN_FINISHED BIT(0)

/* The additional information of a job's reject 8, if the port has had its listener. */
#define CMF_ARI_PORT_CLOSED 1

extern struct workqueue_struct *cmf_workqueue;
/* Held by ib_cm's calls that destroying their ids does not wait for. */
extern struct srcu_struct cmf_send_error_srcu;

static inline struct cmf_conn *cmf_conn_get(struct cmf_conn *conn)
{
	kref_get(&conn->ref);
	return conn;
}

static inline bool cmf_conn_has_ended(const struct cmf_conn *conn)
{
	return READ_ONCE(conn->state) == CMF_STATE_ENDED;
}

static inline bool cmf_conn_is_datagram(const struct cmf_conn *conn)
{
	return cmf_id_is_datagram(conn->route.service_id);
}

static inline bool cmf_conn_is_on(const struct cmf_conn *conn, const struct net_device *netdev)
{
	return conn->interface.index == netdev->ifindex &&
	       net_eq(conn->interface.net, dev_net(netdev));
}

static inline void cmf_conn_set_state(struct cmf_conn *conn, enum cmf_state state)
{
	lockdep_assert_held(&conn->lock);
	WRITE_ONCE(conn->state, state);
}

/* conn.c */
u32 cmf_next_stamp(void);
int cmf_conns_init(void);
void cmf_conns_exit(void);
void cmf_conns_end_device(struct cmf_device *device);
void cmf_conns_end_all(void);
void cmf_conns_note_failover(const struct net_device *bond);
struct cmf_conn *cmf_conn_table_next(struct cmf_netns *netns, u64 from);
struct cmf_conn *cmf_conn_by_cm_id(const struct ib_cm_id *id);
void cmf_send_refusal(struct ib_cm_id *id, bool datagram, u16 reason);

void cmf_conn_init(struct cmf_conn *conn, const struct cmf_conn_ops *ops,
		   enum cmf_state state, struct cmf_quota *quota);
void cmf_conn_put(struct cmf_conn *conn);
void cmf_conn_defer(struct cmf_conn *conn, enum cmf_deferred deferred);
bool cmf_conn_claim(struct cmf_conn *conn, struct cmf_netns *netns, wait_queue_head_t *wait,
		    unsigned int flags);
bool cmf_conn_close(struct cmf_conn *conn);
void cmf_conn_refuse(struct cmf_conn *conn, u16 reason);
__poll_t cmf_conn_poll(const struct cmf_conn *conn);
bool cmf_conn_oldest(struct cmf_conn *conn, unsigned int wanted, u32 *stamp);
int cmf_conn_read_event(struct cmf_conn *conn, unsigned int wanted, struct cmf_event *event);
void cmf_conn_unread_event(struct cmf_conn *conn, const struct cmf_event *event);

/* With the connection locked. */
void cmf_conn_set_cm_id(struct cmf_conn *conn, struct ib_cm_id *id);
void cmf_conn_note_caller(struct cmf_conn *conn, struct cmf_netns *netns);
int cmf_conn_attach(struct cmf_conn *conn, u32 device_index);
void cmf_conn_set_deadline(struct cmf_conn *conn, unsigned long duration);
void cmf_conn_wake_in(struct cmf_conn *conn, unsigned long delay);
void cmf_conn_back_off(struct cmf_conn *conn, unsigned int max_ms);
void cmf_conn_set_event(struct cmf_conn *conn, enum cmf_event_type type);
void cmf_conn_announce_path(struct cmf_conn *conn, u32 port_num);
void cmf_conn_announce(struct cmf_conn *conn);
void cmf_conn_establish(struct cmf_conn *conn);
void cmf_conn_start_disconnect(struct cmf_conn *conn);
void cmf_conn_end(struct cmf_conn *conn, enum cmf_event_type type, u16 reason, int error);
void cmf_conn_end_with_data(struct cmf_conn *conn, enum cmf_event_type type, u16 reason,
			    const void *data, u8 len);
void cmf_conn_abort(struct cmf_conn *conn, enum cmf_event_type type, u16 reason, int error);
void cmf_conn_leave_timewait(struct cmf_conn *conn);

/* handshake.c */
int cmf_message_check(const struct cmf_message *message, unsigned int room);
int cmf_conn_expect(const struct cmf_conn *conn, unsigned int states);
int cmf_conn_accept(struct cmf_conn *conn, const struct cmf_message *reply);
int cmf_conn_confirm(struct cmf_conn *conn);
int cmf_conn_notify(struct cmf_conn *conn);
int cmf_reject_check(const struct cmf_conn *conn, struct cmf_end_args *args);
int cmf_conn_reject(struct cmf_conn *conn, const struct cmf_end_args *args);
int cmf_conn_disconnect(struct cmf_conn *conn, const struct cmf_end_args *args);
int cmf_conn_qp_attr(struct cmf_conn *conn, struct cmf_qp_attr_args *args);
int cmf_conn_query(struct cmf_conn *conn, struct cmf_query_args *args);
int cmf_conn_handler(struct ib_cm_id *id, const struct ib_cm_event *event);
int cmf_conn_adopt(struct cmf_conn *conn, struct ib_cm_id *id);

#endif /* CMF_CONN_H */
