// SPDX-License-Identifier: GPL-2.0
/*
 * A connection's lifetime: its events, its timer, and the one way it is taken down.
 *
 * Ending only records why. Destroying the ib_cm id waits for callbacks and sends, so
 * it is left to the last close, to the timer or to the device's removal.
 */
#include <linux/hashtable.h>
#include <linux/pid.h>
#include <linux/random.h>
#include <linux/srcu.h>

#include "compat.h"
#include "conn.h"
#include "trace.h"

/* Enough for all 16 sends of a DREQ at the intervals of a stock RoCE peer. */
#define DISCONNECT_SECONDS	120

/* A connection whose DREQ is out already does not wait long in a queue that stands still. */
#define SENT_MAX_STALL		HZ

#define MIN_BACKOFF_MS		16U

/* Each worker may wait for a send, so this also paces a mass of rejects. */
#define MAX_WORKERS		16

struct workqueue_struct *cmf_workqueue;

/*
 * ib_cm reports a failed send after dropping its reference to the id, so destroying
 * the id does not wait for that call: both id and context may be freed. Such calls
 * find their connection here, by the id's address alone.
 */
static DEFINE_HASHTABLE(id_table, 12);
static DEFINE_SPINLOCK(id_table_lock);
DEFINE_SRCU(cmf_send_error_srcu);

/* Numbers events in the order in which they happen, for channels. It may wrap. */
u32 cmf_next_stamp(void)
{
	static atomic_t last_stamp;

	return atomic_inc_return(&last_stamp);
}

#define to_conn(node) rb_entry_safe(node, struct cmf_conn, table_node)

static void conn_release(struct kref *ref)
{
	struct cmf_conn *conn = container_of(ref, struct cmf_conn, ref);

	if (conn->netns) {
		spin_lock(&conn->netns->conn_table_lock);
		rb_erase(&conn->table_node, &conn->netns->conn_table);
		spin_unlock(&conn->netns->conn_table_lock);
		cmf_netns_put(conn->netns);
	}
	put_pid(conn->pid);
	mutex_destroy(&conn->lock);
	conn->ops->free(conn);
}

void cmf_conn_put(struct cmf_conn *conn)
{
	kref_put(&conn->ref, conn_release);
}
EXPORT_SYMBOL_IF_KUNIT(cmf_conn_put);

static bool comes_last(struct rb_node *node, const struct rb_node *other)
{
	return false;
}

/*
 * A daemon may be handed a descriptor that another process made. The first call enters the
 * connection into the table of @netns, and a request that is taken again keeps its number.
 */
void cmf_conn_note_caller(struct cmf_conn *conn, struct cmf_netns *netns)
{
	lockdep_assert_held(&conn->lock);
	put_pid(conn->pid);
	conn->pid = get_pid(task_tgid(current));
	conn->uid = current_euid();
	if (conn->netns)
		return;

	conn->netns = cmf_netns_get(netns);
	spin_lock(&netns->conn_table_lock);
	conn->number = ++netns->last_conn;
	rb_add(&conn->table_node, &netns->conn_table, comes_last);
	spin_unlock(&netns->conn_table_lock);
}

/* Counts all from the number on as equal to it. */
static int compare_from(const void *from, const struct rb_node *node)
{
	return rb_entry(node, struct cmf_conn, table_node)->number < *(const u64 *)from;
}

/* A reference to the first connection from number @from on, or NULL. */
struct cmf_conn *cmf_conn_table_next(struct cmf_netns *netns, u64 from)
{
	struct cmf_conn *conn;

	spin_lock(&netns->conn_table_lock);
	conn = to_conn(rb_find_first(&from, &netns->conn_table, compare_from));
	while (conn && !kref_get_unless_zero(&conn->ref))
		conn = to_conn(rb_next(&conn->table_node));
	spin_unlock(&netns->conn_table_lock);
	return conn;
}

void cmf_conn_set_cm_id(struct cmf_conn *conn, struct ib_cm_id *id)
{
	lockdep_assert_held(&conn->lock);
	spin_lock(&id_table_lock);
	conn->cm_id = id;
	if (id)
		hash_add(id_table, &conn->id_node, (unsigned long)id);
	else
		hash_del(&conn->id_node);
	spin_unlock(&id_table_lock);
}

/* A reference to the connection that still has @id, which may be freed, or NULL. */
struct cmf_conn *cmf_conn_by_cm_id(const struct ib_cm_id *id)
{
	struct cmf_conn *conn;

	spin_lock(&id_table_lock);
	hash_for_each_possible(id_table, conn, id_node, (unsigned long)id) {
		if (conn->cm_id == id) {
			cmf_conn_get(conn);
			break;
		}
	}
	spin_unlock(&id_table_lock);
	return conn;
}

static void conn_set_timer(struct cmf_conn *conn, unsigned long when)
{
	unsigned long now = jiffies;

	lockdep_assert_held(&conn->lock);
	cmf_conn_get(conn);
	if (mod_delayed_work(cmf_workqueue, &conn->timer, time_after(when, now) ? when - now : 0))
		cmf_conn_put(conn);
}

static void conn_stop_timer(struct cmf_conn *conn)
{
	lockdep_assert_held(&conn->lock);
	if (cancel_delayed_work(&conn->timer))
		cmf_conn_put(conn);
}

static void conn_arm_timer(struct cmf_conn *conn)
{
	bool early = conn->will_wake && time_before(conn->wake_at, conn->deadline);

	conn_set_timer(conn, early ? conn->wake_at : conn->deadline);
}

void cmf_conn_set_deadline(struct cmf_conn *conn, unsigned long duration)
{
	conn->deadline = jiffies + duration;
	conn->will_wake = false;
	conn_arm_timer(conn);
}

void cmf_conn_wake_in(struct cmf_conn *conn, unsigned long delay)
{
	conn->wake_at = jiffies + delay;
	conn->will_wake = true;
	conn_arm_timer(conn);
}

/* The jitter keeps a job's ranks from all trying again at once. */
void cmf_conn_back_off(struct cmf_conn *conn, unsigned int max_ms)
{
	unsigned int ms = min(max(conn->backoff_ms * 2, MIN_BACKOFF_MS), max_ms);

	conn->backoff_ms = ms;
	cmf_conn_set_state(conn, CMF_STATE_BACKING_OFF);
	cmf_conn_wake_in(conn, msecs_to_jiffies(ms - get_random_u32() % (ms / 2)));
}

/* From any context, under a lock that keeps @conn from being freed. */
void cmf_conn_defer(struct cmf_conn *conn, enum cmf_deferred deferred)
{
	set_bit(deferred, &conn->deferred);
	cmf_conn_get(conn);
	if (!queue_work(cmf_workqueue, &conn->deferred_work))
		cmf_conn_put(conn);
}

static void conn_signal(struct cmf_conn *conn, unsigned int events)
{
	lockdep_assert_held(&conn->lock);
	conn->stamps[__fls(events)] = cmf_next_stamp();
	WRITE_ONCE(conn->events, conn->events | events);
	if (conn->wait)
		wake_up_interruptible_poll(conn->wait, cmf_conn_poll(conn));
}

void cmf_conn_set_event(struct cmf_conn *conn, enum cmf_event_type type)
{
	conn_signal(conn, BIT(type));
}

/*
 * Whatever the send returns, an event follows: either the peer has just ended the
 * connection, or a failed send has put it into timewait.
 */
void cmf_conn_start_disconnect(struct cmf_conn *conn)
{
	if (ib_send_cm_dreq(conn->cm_id, conn->end_data, conn->end_data_len) &&
	    (conn->flags & CMF_CONN_RDMA_CM))
		ib_send_cm_drep(conn->cm_id, NULL, 0);
	cmf_conn_set_state(conn, CMF_STATE_DISCONNECTING);
	cmf_conn_set_deadline(conn, cmf_deadline_within(DISCONNECT_SECONDS));
}

static struct cmf_linger_queue *port_linger_queue(const struct cmf_conn *conn)
{
	return &conn->device->ports[conn->route.port_num].linger;
}

static void user_activated(struct cmf_linger_entry *entry)
{
	cmf_conn_defer(container_of(entry, struct cmf_conn, user_linger), CMF_DEFER_LINGER);
}

static void port_activated(struct cmf_linger_entry *entry)
{
	cmf_conn_defer(container_of(entry, struct cmf_conn, port_linger), CMF_DEFER_LINGER);
}

/* A closed connection may repeat its DREQ only while it is active. Otherwise it sends one. */
static void conn_queue_disconnect(struct cmf_conn *conn)
{
	unsigned long max_stall = conn->state == CMF_STATE_ESTABLISHED ? CMF_LINGER_MAX_WAIT :
									SENT_MAX_STALL;
	unsigned int max_active = cmf_max_disconnecting();
	int ret;

	ret = cmf_linger_enter(&conn->quota->linger, &conn->user_linger,
			       max_active - max_active / 2, max_stall) ?:
	      cmf_linger_enter(port_linger_queue(conn), &conn->port_linger, max_active, max_stall);
	if (ret == -EAGAIN)
		cmf_conn_wake_in(conn, SENT_MAX_STALL);
	else if (ret)
		cmf_conn_abort(conn, CMF_EVENT_FAILED, 0, -ECONNABORTED);
	else if (conn->state == CMF_STATE_ESTABLISHED)
		cmf_conn_start_disconnect(conn);
}

static void conn_disconnect_closed(struct cmf_conn *conn)
{
	if (conn->state == CMF_STATE_ESTABLISHED)
		cmf_conn_set_deadline(conn, cmf_deadline_within(DISCONNECT_SECONDS));
	conn_queue_disconnect(conn);
}

/* An outgoing connection is ready for its program's request. */
void cmf_conn_announce_path(struct cmf_conn *conn, u32 port_num)
{
	conn->route.port_num = port_num;
	conn->awaits_path = false;
	conn->backoff_ms = 0;
	conn->will_wake = false;
	cmf_conn_set_state(conn, CMF_STATE_RESOLVED);
	cmf_conn_set_event(conn, CMF_EVENT_RESOLVED);
	/* An eager program has given it already. */
	if (conn->peer.qp_type)
		cmf_conn_defer(conn, CMF_DEFER_SEND);
}

/* Tells the program, once, that the connection is established. */
void cmf_conn_announce(struct cmf_conn *conn)
{
	if (conn->announced)
		return;
	conn->announced = true;
	trace_cmf_establish(conn);
	cmf_conn_set_event(conn, CMF_EVENT_ESTABLISHED);
}

void cmf_conn_establish(struct cmf_conn *conn)
{
	cmf_conn_set_state(conn, CMF_STATE_ESTABLISHED);
	cmf_conn_announce(conn);

	if (conn->lingering)
		conn_disconnect_closed(conn);
	else if (conn->wants_disconnect)
		cmf_conn_start_disconnect(conn);
	else
		conn_stop_timer(conn);
}

static void conn_record_end(struct cmf_conn *conn, enum cmf_event_type type, u16 reason, int error)
{
	bool late_events = (conn->flags & CMF_CONN_LATE_EVENTS) && conn->device &&
			   conn->route.port_num && type != CMF_EVENT_DEVICE_REMOVED;

	conn->end.type = type;
	conn->end.reason = reason;
	conn->end.error = -error;
	conn->end_data_len = 0;
	trace_cmf_end(conn);

	cmf_conn_set_state(conn, CMF_STATE_ENDED);
	conn_signal(conn, BIT(type) | (late_events ? 0 : CMF_CONN_FINISHED));
}

/* For an end that ib_cm knows of. The id goes at the last close, or after timewait. */
void cmf_conn_end(struct cmf_conn *conn, enum cmf_event_type type, u16 reason, int error)
{
	conn_record_end(conn, type, reason, error);
	if (conn->wait)
		conn_stop_timer(conn);
	else
		conn_set_timer(conn, jiffies);
}

/* The same, with the peer's private data. */
void cmf_conn_end_with_data(struct cmf_conn *conn, enum cmf_event_type type, u16 reason,
			    const void *data, u8 len)
{
	cmf_conn_end(conn, type, reason, 0);
	memmove(conn->end_data, data, len);
	conn->end_data_len = len;
}

/* For an end that ib_cm does not know of. Destroying the id tells the peer. */
void cmf_conn_abort(struct cmf_conn *conn, enum cmf_event_type type, u16 reason, int error)
{
	conn_record_end(conn, type, reason, error);
	conn_set_timer(conn, jiffies);
}

/* An idle id swallows a repeated DREQ, which ib_cm answers once the id is gone. */
void cmf_conn_leave_timewait(struct cmf_conn *conn)
{
	if (!(conn->events & CMF_CONN_FINISHED) &&
	    (conn->end.type == CMF_EVENT_DISCONNECTED || !(conn->flags & CMF_CONN_RDMA_CM)))
		cmf_conn_set_event(conn, CMF_EVENT_TIMEWAIT_EXIT);
	conn_set_timer(conn, jiffies);
}

/* Refuses a request that has no descriptor. */
void cmf_conn_refuse(struct cmf_conn *conn, u16 reason)
{
	mutex_lock(&conn->lock);
	if (conn->state == CMF_STATE_OFFERED) {
		conn->refusal = reason;
		cmf_conn_abort(conn, CMF_EVENT_ANSWERED, reason, 0);
	}
	mutex_unlock(&conn->lock);
}
EXPORT_SYMBOL_IF_KUNIT(cmf_conn_refuse);

/* For an unanswered request whose id is about to be destroyed. */
void cmf_send_refusal(struct ib_cm_id *id, bool datagram, u16 reason)
{
	struct ib_cm_sidr_rep_param answer = { .status = IB_SIDR_REJECT };

	if (!datagram) {
		ib_send_cm_rej(id, reason, NULL, 0, NULL, 0);
		return;
	}

	if (reason == IB_CM_REJ_INVALID_SERVICE_ID)
		answer.status = IB_SIDR_UNSUPPORTED;
	else if (reason == IB_CM_REJ_NO_QP)
		answer.status = IB_SIDR_NO_QP;
	ib_send_cm_sidr_rep(id, &answer);
}

/*
 * Drops the lock meanwhile, since this waits for the id's callbacks and they take it. The
 * device's removal must wait for this, whoever detaches us.
 */
static void conn_destroy_id(struct cmf_conn *conn)
{
	struct ib_cm_id *id = conn->cm_id;
	u16 refusal = conn->refusal;
	struct cmf_device *device;

	if (!id)
		return;

	device = cmf_device_hold(conn->device);
	cmf_conn_set_cm_id(conn, NULL);
	mutex_unlock(&conn->lock);

	if (refusal)
		cmf_send_refusal(id, cmf_conn_is_datagram(conn), refusal);
	ib_destroy_cm_id(id);

	mutex_lock(&conn->lock);
	cmf_device_put(device);
}

int cmf_conn_attach(struct cmf_conn *conn, u32 device_index)
{
	struct cmf_device *device = cmf_device_get(device_index);

	lockdep_assert_held(&conn->lock);
	if (!device)
		return -ENODEV;

	spin_lock(&device->lock);
	if (!device->gone) {
		list_add_tail(&cmf_conn_get(conn)->device_node, &device->conns);
		conn->device = device;
	}
	spin_unlock(&device->lock);

	if (conn->device)
		return 0;
	cmf_device_put(device);
	return -ENODEV;
}

static void conn_detach(struct cmf_conn *conn)
{
	struct cmf_device *device = conn->device;

	lockdep_assert_held(&conn->lock);
	if (!device)
		return;

	spin_lock(&device->lock);
	list_del_init(&conn->device_node);
	spin_unlock(&device->lock);

	if (conn->lingering) {
		cmf_linger_leave(port_linger_queue(conn), &conn->port_linger, port_activated);
		cmf_linger_leave(&conn->quota->linger, &conn->user_linger, user_activated);
		cmf_quota_uncharge(conn->quota, CMF_LINGERING);
	}
	conn->device = NULL;
	cmf_device_put(device);
	cmf_conn_put(conn);
}

/*
 * Takes an ended connection down. Several callers may be here at once, each with a
 * reference. One that has a descriptor stays on its device, to hear of its removal.
 */
static void conn_clean_up(struct cmf_conn *conn)
{
	conn->ops->ended(conn);

	mutex_lock(&conn->lock);
	conn_stop_timer(conn);
	conn_destroy_id(conn);
	if (!conn->wait || (conn->events & CMF_CONN_FINISHED))
		conn_detach(conn);
	mutex_unlock(&conn->lock);
}

static void conn_time_out(struct cmf_conn *conn)
{
	if (conn->state == CMF_STATE_ESTABLISHED || conn->state == CMF_STATE_DISCONNECTING)
		conn_record_end(conn, CMF_EVENT_DISCONNECTED, 0, -ETIMEDOUT);
	else if (conn->unheard)
		conn_record_end(conn, CMF_EVENT_REJECTED, CMF_REASON_NO_LISTENER, -ETIMEDOUT);
	else
		conn_record_end(conn, CMF_EVENT_FAILED, 0, -ETIMEDOUT);
}

static void conn_wake(struct cmf_conn *conn)
{
	int ret = 0;

	conn->will_wake = false;
	if (conn->state == CMF_STATE_BACKING_OFF)
		conn_destroy_id(conn);

	if (conn->lingering)
		conn_queue_disconnect(conn);
	else if (conn->state != CMF_STATE_ENDED)
		ret = conn->ops->wake(conn);
	if (ret && conn->state != CMF_STATE_ENDED)
		conn_record_end(conn, CMF_EVENT_FAILED, 0, ret);
}

static bool conn_has_deadline(const struct cmf_conn *conn)
{
	if (conn->state == CMF_STATE_RESOLVED)
		return !(conn->flags & CMF_CONN_STEPWISE);
	return conn->state != CMF_STATE_ENDED &&
	       (conn->state != CMF_STATE_ESTABLISHED || conn->lingering);
}

/* It may have been running when the timer was stopped or moved, so it trusts no cue. */
static void conn_timer_work(struct work_struct *work)
{
	struct cmf_conn *conn = container_of(to_delayed_work(work), struct cmf_conn, timer);
	bool ended;

	mutex_lock(&conn->lock);
	if (conn_has_deadline(conn)) {
		if (time_after_eq(jiffies, conn->deadline))
			conn_time_out(conn);
		else if (conn->will_wake && time_after_eq(jiffies, conn->wake_at))
			conn_wake(conn);
	}
	if (conn_has_deadline(conn))
		conn_arm_timer(conn);
	ended = conn->state == CMF_STATE_ENDED;
	mutex_unlock(&conn->lock);

	if (ended)
		conn_clean_up(conn);
	cmf_conn_put(conn);
}

static void conn_deferred_work(struct work_struct *work)
{
	struct cmf_conn *conn = container_of(work, struct cmf_conn, deferred_work);
	unsigned long deferred = xchg(&conn->deferred, 0);
	int ret;

	mutex_lock(&conn->lock);
	/* A queued request keeps the event, for a taker who wants it. */
	if ((deferred & BIT(CMF_DEFER_FAILOVER)) && conn->state != CMF_STATE_ENDED &&
	    (!conn->wait || (conn->flags & CMF_CONN_ADDRESS_EVENTS)))
		cmf_conn_set_event(conn, CMF_EVENT_ADDRESS_CHANGED);
	if (deferred & BIT(CMF_DEFER_PEER_MOVED))
		conn->ops->peer_moved(conn);
	if ((deferred & BIT(CMF_DEFER_LINGER)) && conn->state != CMF_STATE_ENDED)
		conn_queue_disconnect(conn);
	ret = deferred & BIT(CMF_DEFER_SEND) ? conn->ops->send(conn) : 0;
	if (ret)
		cmf_conn_abort(conn, CMF_EVENT_FAILED, 0, ret);
	mutex_unlock(&conn->lock);

	if (deferred & BIT(CMF_DEFER_RESOLVED))
		conn->ops->resolved(conn);
	cmf_conn_put(conn);
}

/* @conn is zeroed, and @quota must outlive it. The caller gets the first reference. */
void cmf_conn_init(struct cmf_conn *conn, const struct cmf_conn_ops *ops,
		   enum cmf_state state, struct cmf_quota *quota)
{
	kref_init(&conn->ref);
	mutex_init(&conn->lock);
	INIT_DELAYED_WORK(&conn->timer, conn_timer_work);
	INIT_WORK(&conn->deferred_work, conn_deferred_work);
	conn->ops = ops;
	conn->quota = quota;
	conn->state = state;
	conn->stamps[0] = cmf_next_stamp();
	conn->psn = get_random_u32() & CMF_U24_MAX;
}

/* Gives a request a descriptor, unless it has ended. */
bool cmf_conn_claim(struct cmf_conn *conn, struct cmf_netns *netns, wait_queue_head_t *wait,
		    unsigned int flags)
{
	bool offered;

	mutex_lock(&conn->lock);
	offered = conn->state == CMF_STATE_OFFERED;
	if (offered) {
		conn->wait = wait;
		conn->flags = flags;
		cmf_conn_note_caller(conn, netns);
		if (!(flags & CMF_CONN_ADDRESS_EVENTS))
			WRITE_ONCE(conn->events, 0);
	}
	mutex_unlock(&conn->lock);
	return offered;
}

/*
 * Destroying an id sends its last message once, and a peer that misses it stays
 * connected for ever. So keep the id until the peer has confirmed a disconnect. A
 * handshake keeps its whole deadline: after an MRA, replies are over a minute apart.
 */
static bool conn_linger(struct cmf_conn *conn)
{
	if (conn->state != CMF_STATE_ACCEPTED && conn->state != CMF_STATE_ESTABLISHED &&
	    conn->state != CMF_STATE_DISCONNECTING)
		return false;
	if (!cmf_quota_has_room(conn->quota, CMF_LINGERING))
		return false;

	cmf_quota_charge(conn->quota, CMF_LINGERING);
	conn->lingering = true;
	conn->will_wake = false;
	if (conn->state != CMF_STATE_ACCEPTED)
		conn_disconnect_closed(conn);
	return true;
}

/**
 * cmf_conn_close() - its descriptor has been closed
 * @conn: the connection; the caller keeps its reference
 *
 * Return: true for an unanswered request, which the caller must queue or refuse.
 */
bool cmf_conn_close(struct cmf_conn *conn)
{
	bool offered, ended;

	mutex_lock(&conn->lock);
	conn->wait = NULL;
	offered = conn->state == CMF_STATE_OFFERED;
	ended = !offered && !conn_linger(conn);
	if (ended && conn->state != CMF_STATE_ENDED)
		conn_record_end(conn, CMF_EVENT_FAILED, 0, -ECONNABORTED);
	mutex_unlock(&conn->lock);

	if (ended)
		conn_clean_up(conn);
	return offered;
}

__poll_t cmf_conn_poll(const struct cmf_conn *conn)
{
	unsigned int events = READ_ONCE(conn->events);

	return (events & ~CMF_CONN_FINISHED ? EPOLLIN | EPOLLRDNORM : 0) |
	       (events & CMF_CONN_FINISHED ? EPOLLHUP : 0);
}

/* Types are numbered in the order they occur, but for the last two. */
static enum cmf_event_type first_event(unsigned int events)
{
	if (events & BIT(CMF_EVENT_ADDRESS_RESOLVED))
		return CMF_EVENT_ADDRESS_RESOLVED;
	if ((events & BIT(CMF_EVENT_ADDRESS_CHANGED)) && __ffs(events) > CMF_EVENT_ESTABLISHED)
		return CMF_EVENT_ADDRESS_CHANGED;
	return __ffs(events);
}

/* Whether it has one of the @wanted events, and if so when the first happened. */
bool cmf_conn_oldest(struct cmf_conn *conn, unsigned int wanted, u32 *stamp)
{
	unsigned int unread;

	mutex_lock(&conn->lock);
	unread = conn->events & wanted & ~CMF_CONN_FINISHED;
	if (unread)
		*stamp = conn->stamps[first_event(unread)];
	mutex_unlock(&conn->lock);
	return unread;
}

int cmf_conn_read_event(struct cmf_conn *conn, unsigned int wanted, struct cmf_event *event)
{
	unsigned int unread;
	int ret = 0;

	mutex_lock(&conn->lock);
	unread = conn->events & wanted & ~CMF_CONN_FINISHED;
	if (!unread) {
		ret = conn->events & CMF_CONN_FINISHED ? -EPIPE : -EAGAIN;
		goto unlock;
	}

	*event = (struct cmf_event){ .size = event->size, .type = first_event(unread) };
	WRITE_ONCE(conn->events, conn->events & ~BIT(event->type));

	if (event->type == CMF_EVENT_REPLY) {
		event->message = conn->peer;
	} else if (event->type == conn->end.type) {
		event->last = 1;
		event->reason = conn->end.reason;
		event->error = conn->end.error;
		event->message.data_len = conn->end_data_len;
		memcpy(event->message.data, conn->end_data, conn->end_data_len);
	}
unlock:
	mutex_unlock(&conn->lock);
	return ret;
}

void cmf_conn_unread_event(struct cmf_conn *conn, const struct cmf_event *event)
{
	mutex_lock(&conn->lock);
	cmf_conn_set_event(conn, event->type);
	mutex_unlock(&conn->lock);
}

static struct cmf_conn *device_first_conn(struct cmf_device *device)
{
	struct cmf_conn *conn;

	spin_lock(&device->lock);
	conn = list_first_entry_or_null(&device->conns, struct cmf_conn, device_node);
	if (conn)
		cmf_conn_get(conn);
	spin_unlock(&device->lock);
	return conn;
}

/* The device is retired or the module is unloading, so the list only shrinks. */
void cmf_conns_end_device(struct cmf_device *device)
{
	struct cmf_conn *conn;

	while ((conn = device_first_conn(device))) {
		mutex_lock(&conn->lock);
		if (conn->state != CMF_STATE_ENDED)
			conn_record_end(conn, CMF_EVENT_DEVICE_REMOVED, 0, 0);
		else if (!(conn->events & CMF_CONN_FINISHED))
			conn_signal(conn, BIT(CMF_EVENT_DEVICE_REMOVED) | CMF_CONN_FINISHED);
		mutex_unlock(&conn->lock);

		conn_clean_up(conn);
		cmf_conn_put(conn);
		cond_resched();
	}
}

/* Returns once no ib_cm or rdma_cm id is left. No descriptor is open. */
void cmf_conns_end_all(void)
{
	struct cmf_device *device;
	unsigned long index;

	for (index = 0; (device = cmf_device_get_next(&index)); index++) {
		cmf_conns_end_device(device);
		cmf_device_put(device);
	}
	flush_workqueue(cmf_workqueue);
}

/* From a notifier. Tells the connections on @bond if its hardware address has changed. */
void cmf_conns_note_failover(const struct net_device *bond)
{
	size_t addr_len = min_t(size_t, bond->addr_len, INFINIBAND_ALEN);
	struct cmf_device *device;
	struct cmf_conn *conn;
	unsigned long index;

	for (index = 0; (device = cmf_device_get_next(&index)); index++) {
		spin_lock(&device->lock);
		list_for_each_entry(conn, &device->conns, device_node)
			if (cmf_conn_is_on(conn, bond) &&
			    memcmp(conn->interface.address, bond->dev_addr, addr_len))
				cmf_conn_defer(conn, CMF_DEFER_FAILOVER);
		spin_unlock(&device->lock);
		cmf_device_put(device);
	}
}

int cmf_conns_init(void)
{
	cmf_workqueue = alloc_workqueue(KBUILD_MODNAME, WQ_UNBOUND, MAX_WORKERS);
	return cmf_workqueue ? 0 : -ENOMEM;
}

void cmf_conns_exit(void)
{
	synchronize_srcu(&cmf_send_error_srcu);
	destroy_workqueue(cmf_workqueue);
}
