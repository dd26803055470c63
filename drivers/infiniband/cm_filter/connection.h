/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_CONNECTION_H
#define CMF_CONNECTION_H

#include <linux/if_infiniband.h>
#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/poll.h>
#include <linux/workqueue.h>
#include <rdma/ib_cm.h>
#include <rdma/ib_cm_filter.h>

#include "census.h"
#include "cm_id.h"
#include "device.h"
#include "limits.h"
#include "service_id.h"

/* Queue pair numbers, packet sequence numbers and ECE vendors have 24 bits. */
#define CMF_U24_MAX 0xffffff
/* The Q_Key of rdma_cm's UDP port space, RDMA_UDP_QKEY in librdmacm. */
#define CMF_UDP_QKEY 0x01234567
/* The longest pause before a host is tried again. */
#define CMF_MAX_BACKOFF_MS 1024

/* What a connection can be told by those who may not take its lock. */
enum cmf_news {
	CMF_NEWS_FAILOVER,	/* its interface has another hardware address */
	CMF_NEWS_PEER_MOVED,	/* so has its peer */
	CMF_NEWS_ADMITTED,	/* a pacer has a place for it */
	CMF_NEWS_ADDRESS_KNOWN,	/* rdma_cm has done its part */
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
	/* Outgoing only: follows CMF_NEWS_PEER_MOVED. Locked. */
	void (*peer_moved)(struct cmf_conn *conn);
	/* Outgoing only: follows CMF_NEWS_ADDRESS_KNOWN. Unlocked. */
	void (*address_known)(struct cmf_conn *conn);
	/* Outgoing only: its request is rejected. Returns true if that is not the end. Locked. */
	bool (*rejected)(struct cmf_conn *conn, u16 reason, const void *data);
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
	struct work_struct news_work;
	/* A bit for each enum cmf_news that @news_work is yet to see. */
	unsigned long news;
	/* Under the device's lock. */
	struct list_head device_node;
	/* Set before it joins its device. */
	struct cmf_interface interface;
	/* A closed connection needs a place of its user's, and then one of its port's. */
	struct cmf_ticket user_ticket;
	struct cmf_ticket port_ticket;
	struct cmf_census_entry census;

	/* Protects all below. Never held while an id is destroyed. */
	struct mutex lock;
	enum cmf_state state;
	struct cmf_device *device;
	struct cmf_cm_id cm;
	/* The descriptor's wait queue; NULL while queued and after the last close. */
	wait_queue_head_t *wait;
	/* A bit for each unread event, and CMF_CONN_FINISHED. Also read unlocked. */
	unsigned int events;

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
	/* Ours, from our request or reply on. */
	u32 qp_num;

	struct {
		u8 type;
		u16 reason;
		u32 error;
	} end;
	/* Our disconnect's data until it is sent; after the end, the peer's last data. */
	u8 parting_len;
	u8 parting[CMF_DATA_MAX];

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

extern struct workqueue_struct *cmf_workqueue;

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
	return cmf_service_id_is_datagram(conn->route.service_id);
}

static inline void cmf_conn_set_state(struct cmf_conn *conn, enum cmf_state state)
{
	lockdep_assert_held(&conn->lock);
	WRITE_ONCE(conn->state, state);
}

int cmf_conns_init(void);
void cmf_conns_exit(void);
void cmf_conns_end_device(struct cmf_device *device);
void cmf_conns_end_all(void);

void cmf_conn_init(struct cmf_conn *conn, const struct cmf_conn_ops *ops,
		   enum cmf_state state, struct cmf_quota *quota);
void cmf_conn_put(struct cmf_conn *conn);
void cmf_conn_tell(struct cmf_conn *conn, enum cmf_news news);
bool cmf_conn_claim(struct cmf_conn *conn, struct cmf_netns *netns, wait_queue_head_t *wait,
		    unsigned int flags);
bool cmf_conn_close(struct cmf_conn *conn);
void cmf_conn_refuse(struct cmf_conn *conn, u16 reason);
__poll_t cmf_conn_poll(const struct cmf_conn *conn);
int cmf_conn_read_event(struct cmf_conn *conn, struct cmf_event *event);
void cmf_conn_unread_event(struct cmf_conn *conn, const struct cmf_event *event);

/* With the connection locked. */
int cmf_conn_attach(struct cmf_conn *conn, u32 device_index);
void cmf_conn_set_deadline(struct cmf_conn *conn, unsigned long duration);
void cmf_conn_wake_in(struct cmf_conn *conn, unsigned long delay);
void cmf_conn_back_off(struct cmf_conn *conn, unsigned int max_ms);
void cmf_conn_post(struct cmf_conn *conn, enum cmf_event_type type);
void cmf_conn_announce_path(struct cmf_conn *conn, u32 port);
void cmf_conn_announce(struct cmf_conn *conn);
void cmf_conn_establish(struct cmf_conn *conn);
void cmf_conn_start_disconnect(struct cmf_conn *conn);
void cmf_conn_end(struct cmf_conn *conn, enum cmf_event_type type, u16 reason, int error);
void cmf_conn_end_with_data(struct cmf_conn *conn, enum cmf_event_type type, u16 reason,
			    const void *data, u8 len);
void cmf_conn_abort(struct cmf_conn *conn, enum cmf_event_type type, u16 reason, int error);
void cmf_conn_leave_timewait(struct cmf_conn *conn);

#endif /* CMF_CONNECTION_H */
