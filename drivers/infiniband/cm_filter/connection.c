// SPDX-License-Identifier: GPL-2.0
/*
 * A connection's lifetime: its events, its timer, and the one way it is taken down.
 *
 * Ending only records why. Destroying the ib_cm id waits for callbacks and sends, so
 * it is left to the last close, to the timer or to the device's removal.
 */
#include <linux/random.h>

#include "compat.h"
#include "connection.h"
#include "trace.h"

/* Enough for all 16 sends of a DREQ at the intervals of a stock RoCE peer. */
#define DISCONNECT_SECONDS	120

/* A connection whose DREQ is out already does not wait long in a line that stands still. */
#define SENT_PATIENCE		HZ

#define MIN_BACKOFF_MS		16U

/* Each worker may wait for a send, so this also paces a mass of rejects. */
#define MAX_WORKERS		16

struct workqueue_struct *cmf_workqueue;

static void conn_release(struct kref *ref)
{
	struct cmf_conn *conn = container_of(ref, struct cmf_conn, ref);

	cmf_census_leave(&conn->census);
	mutex_destroy(&conn->lock);
	conn->ops->free(conn);
}

void cmf_conn_put(struct cmf_conn *conn)
{
	kref_put(&conn->ref, conn_release);
}
EXPORT_SYMBOL_IF_KUNIT(cmf_conn_put);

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
void cmf_conn_tell(struct cmf_conn *conn, enum cmf_news news)
{
	set_bit(news, &conn->news);
	cmf_conn_get(conn);
	if (!queue_work(cmf_workqueue, &conn->news_work))
		cmf_conn_put(conn);
}

static void conn_signal(struct cmf_conn *conn, unsigned int events)
{
	lockdep_assert_held(&conn->lock);
	WRITE_ONCE(conn->events, conn->events | events);
	if (conn->wait)
		wake_up_interruptible_poll(conn->wait, cmf_conn_poll(conn));
}

void cmf_conn_post(struct cmf_conn *conn, enum cmf_event_type type)
{
	conn_signal(conn, BIT(type));
}

/*
 * Whatever the send returns, an event follows: either the peer has just ended the
 * connection, or a failed send has put it into timewait.
 */
void cmf_conn_start_disconnect(struct cmf_conn *conn)
{
	ib_send_cm_dreq(conn->cm.id, conn->parting, conn->parting_len);
	cmf_conn_set_state(conn, CMF_STATE_DISCONNECTING);
	cmf_conn_set_deadline(conn, cmf_deadline_within(DISCONNECT_SECONDS));
}

static struct cmf_pacer *port_pacer(const struct cmf_conn *conn)
{
	return &conn->device->ports[conn->route.port_num].pacer;
}

static void user_admitted(struct cmf_ticket *ticket)
{
	cmf_conn_tell(container_of(ticket, struct cmf_conn, user_ticket), CMF_NEWS_ADMITTED);
}

static void port_admitted(struct cmf_ticket *ticket)
{
	cmf_conn_tell(container_of(ticket, struct cmf_conn, port_ticket), CMF_NEWS_ADMITTED);
}

/* A closed connection may repeat its DREQ only with a place. Without, it sends just one. */
static void conn_pace_disconnect(struct cmf_conn *conn)
{
	unsigned long patience = conn->state == CMF_STATE_ESTABLISHED ? CMF_PACER_LONGEST_WAIT :
								       SENT_PATIENCE;
	unsigned int places = cmf_max_disconnecting();
	int ret;

	ret = cmf_pacer_enter(cmf_quota_pacer(conn->quota), &conn->user_ticket,
			      places - places / 2, patience) ?:
	      cmf_pacer_enter(port_pacer(conn), &conn->port_ticket, places, patience);
	if (ret == -EAGAIN)
		cmf_conn_wake_in(conn, SENT_PATIENCE);
	else if (ret)
		cmf_conn_abort(conn, CMF_EVENT_FAILED, 0, -ECONNABORTED);
	else if (conn->state == CMF_STATE_ESTABLISHED)
		cmf_conn_start_disconnect(conn);
}

static void conn_disconnect_closed(struct cmf_conn *conn)
{
	if (conn->state == CMF_STATE_ESTABLISHED)
		cmf_conn_set_deadline(conn, cmf_deadline_within(DISCONNECT_SECONDS));
	conn_pace_disconnect(conn);
}

/* An outgoing connection is ready for its program's request. */
void cmf_conn_announce_path(struct cmf_conn *conn, u32 port)
{
	conn->route.port_num = port;
	conn->awaits_path = false;
	conn->backoff_ms = 0;
	cmf_conn_set_state(conn, CMF_STATE_RESOLVED);
	cmf_conn_post(conn, CMF_EVENT_RESOLVED);
}

/* Tells the program, once, that the connection is established. */
void cmf_conn_announce(struct cmf_conn *conn)
{
	if (conn->announced)
		return;
	conn->announced = true;
	trace_cmf_establish(conn);
	cmf_conn_post(conn, CMF_EVENT_ESTABLISHED);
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
	conn->parting_len = 0;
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

/* The same, with the peer's last words. */
void cmf_conn_end_with_data(struct cmf_conn *conn, enum cmf_event_type type, u16 reason,
			    const void *data, u8 len)
{
	cmf_conn_end(conn, type, reason, 0);
	memmove(conn->parting, data, len);
	conn->parting_len = len;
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
	if (!(conn->events & CMF_CONN_FINISHED))
		cmf_conn_post(conn, CMF_EVENT_TIMEWAIT_EXIT);
	conn_set_timer(conn, jiffies);
}

/* Refuses a request that has no descriptor. */
void cmf_conn_refuse(struct cmf_conn *conn, u16 reason)
{
	mutex_lock(&conn->lock);
	if (conn->state == CMF_STATE_OFFERED) {
		conn->cm.refusal = reason;
		cmf_conn_abort(conn, CMF_EVENT_ANSWERED, reason, 0);
	}
	mutex_unlock(&conn->lock);
}
EXPORT_SYMBOL_IF_KUNIT(cmf_conn_refuse);

/* Drops the lock meanwhile. The device's removal must wait for this, whoever detaches us. */
static void conn_destroy_id(struct cmf_conn *conn)
{
	struct cmf_device *device;

	if (!conn->cm.id)
		return;

	device = cmf_device_hold(conn->device);
	cmf_cm_id_destroy(&conn->cm, cmf_conn_is_datagram(conn), &conn->lock);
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
	if (device->last_closed == conn)
		device->last_closed = NULL;
	spin_unlock(&device->lock);

	if (conn->lingering) {
		cmf_pacer_leave(port_pacer(conn), &conn->port_ticket, port_admitted);
		cmf_pacer_leave(cmf_quota_pacer(conn->quota), &conn->user_ticket, user_admitted);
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
		conn_pace_disconnect(conn);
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

static void conn_news_work(struct work_struct *work)
{
	struct cmf_conn *conn = container_of(work, struct cmf_conn, news_work);
	unsigned long news = xchg(&conn->news, 0);

	mutex_lock(&conn->lock);
	/* A queued request keeps the event, for a taker who wants it. */
	if ((news & BIT(CMF_NEWS_FAILOVER)) && conn->state != CMF_STATE_ENDED &&
	    (!conn->wait || (conn->flags & CMF_CONN_ADDRESS_EVENTS)))
		cmf_conn_post(conn, CMF_EVENT_ADDRESS_CHANGED);
	if (news & BIT(CMF_NEWS_PEER_MOVED))
		conn->ops->peer_moved(conn);
	if ((news & BIT(CMF_NEWS_ADMITTED)) && conn->state != CMF_STATE_ENDED)
		conn_pace_disconnect(conn);
	mutex_unlock(&conn->lock);

	if (news & BIT(CMF_NEWS_ADDRESS_KNOWN))
		conn->ops->address_known(conn);
	cmf_conn_put(conn);
}

/* @conn is zeroed, and @quota must outlive it. The caller gets the first reference. */
void cmf_conn_init(struct cmf_conn *conn, const struct cmf_conn_ops *ops,
		   enum cmf_state state, struct cmf_quota *quota)
{
	kref_init(&conn->ref);
	mutex_init(&conn->lock);
	INIT_DELAYED_WORK(&conn->timer, conn_timer_work);
	INIT_WORK(&conn->news_work, conn_news_work);
	conn->cm.ref = &conn->ref;
	conn->ops = ops;
	conn->quota = quota;
	conn->state = state;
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
		cmf_census_enter(&conn->census, netns, &conn->ref);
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

/*
 * Returns a reference to the connection that @conn's close should clean up, or NULL.
 * Destroying an id waits for its last send, and after a disconnect that has only just
 * begun. So leave this id to the next such close, or to the end of its timewait, and
 * take the one that the previous close left.
 */
static struct cmf_conn *conn_to_clean_up(struct cmf_conn *conn)
{
	struct cmf_device *device = conn->device;
	struct cmf_conn *previous;

	lockdep_assert_held(&conn->lock);
	if (!conn->cm.id || conn->end.type != CMF_EVENT_DISCONNECTED)
		return cmf_conn_get(conn);

	spin_lock(&device->lock);
	previous = device->last_closed ? cmf_conn_get(device->last_closed) : NULL;
	device->last_closed = conn;
	spin_unlock(&device->lock);
	return previous;
}

/**
 * cmf_conn_close() - its descriptor has been closed
 * @conn: the connection; the caller keeps its reference
 *
 * Return: true for an unanswered request, which the caller must queue or refuse.
 */
bool cmf_conn_close(struct cmf_conn *conn)
{
	struct cmf_conn *ended = NULL;
	bool offered;

	mutex_lock(&conn->lock);
	conn->wait = NULL;
	offered = conn->state == CMF_STATE_OFFERED;
	if (!offered && !conn_linger(conn)) {
		if (conn->state != CMF_STATE_ENDED)
			conn_record_end(conn, CMF_EVENT_FAILED, 0, -ECONNABORTED);
		ended = conn_to_clean_up(conn);
	}
	mutex_unlock(&conn->lock);

	if (ended) {
		conn_clean_up(ended);
		cmf_conn_put(ended);
	}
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

int cmf_conn_read_event(struct cmf_conn *conn, struct cmf_event *event)
{
	unsigned int unread;
	int ret = 0;

	mutex_lock(&conn->lock);
	unread = conn->events & ~CMF_CONN_FINISHED;
	if (!unread) {
		ret = conn->events ? -EPIPE : -EAGAIN;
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
		event->message.data_len = conn->parting_len;
		memcpy(event->message.data, conn->parting, conn->parting_len);
	}
unlock:
	mutex_unlock(&conn->lock);
	return ret;
}

void cmf_conn_unread_event(struct cmf_conn *conn, const struct cmf_event *event)
{
	mutex_lock(&conn->lock);
	cmf_conn_post(conn, event->type);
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

int cmf_conns_init(void)
{
	cmf_workqueue = alloc_workqueue(KBUILD_MODNAME, WQ_UNBOUND, MAX_WORKERS);
	return cmf_workqueue ? 0 : -ENOMEM;
}

void cmf_conns_exit(void)
{
	cmf_cm_ids_drain();
	destroy_workqueue(cmf_workqueue);
}
