// SPDX-License-Identifier: GPL-2.0
/*
 * Paces a user's requests to each host. Only CMF_REQUEST_WINDOW may be out that the host is not
 * known to have received, so a burst cannot overrun it, and a dead host ties up little.
 *
 * A request that a slow program has yet to answer must not hold up those for other programs.
 * ib_cm tells of it only after seconds, so a window that stands still sends a probe: a datagram
 * request that no listener can have. Its refusal shows that the host has read all before it.
 */
#include <linux/hashtable.h>
#include <linux/jhash.h>
#include <rdma/ib_cache.h>

#include "connect.h"

/* How often a window is looked at while requests wait for a live host, and otherwise. */
#define BUSY_TICK	(HZ / 100 + 1)
#define IDLE_TICK	(HZ / 8)
#define PROBE_RETRY_MS	250
#define PROBE_RETRIES	3
/* A probe without an answer is followed by another after this. */
#define PROBE_INTERVAL	(2 * HZ)

/* It is hashed whole, so it has no padding. A peer that moves gets another window. */
struct window_key {
	const struct cmf_quota *quota;
	const struct cmf_device *device;
	union ib_gid sgid;
	union ib_gid dgid;
	__be32 dlid;
	__be16 pkey;
	u8 dmac[ETH_ALEN];
	u32 port_num;
};

/* Its work item is pending or running for as long as it exists. */
struct cmf_window {
	struct window_key key;
	/* Both with a reference. */
	struct cmf_device *device;
	const struct ib_gid_attr *sgid_attr;
	struct sa_path_rec path;
	struct delayed_work tick;
	/* These two are for the work item alone. */
	struct ib_cm_id *probe;
	unsigned long probed_at;

	/* The rest is under windows_lock. It is hashed while it has a slot. */
	struct hlist_node node;
	struct list_head slots[CMF_NR_SLOT_STATES];
	unsigned int count[CMF_NR_SLOT_STATES];
	unsigned int nr_slots;
	/* When the host last answered anything, or else when the window was made. */
	unsigned long heard_at;
};

static DEFINE_HASHTABLE(windows, 10);
static DEFINE_SPINLOCK(windows_lock);

static void set_state(struct cmf_window_slot *slot, enum cmf_slot_state state)
{
	struct cmf_window *window = slot->window;

	lockdep_assert_held(&windows_lock);
	window->count[slot->state]--;
	window->count[state]++;
	slot->state = state;
	list_move_tail(&slot->node, &window->slots[state]);
}

static struct cmf_window_slot *first_slot(struct cmf_window *window, enum cmf_slot_state state)
{
	return list_first_entry_or_null(&window->slots[state], struct cmf_window_slot, node);
}

static void set_states(struct cmf_window *window, enum cmf_slot_state from, enum cmf_slot_state to)
{
	struct cmf_window_slot *slot;

	while ((slot = first_slot(window, from)))
		set_state(slot, to);
}

static bool has_room(const struct cmf_window *window)
{
	unsigned int out = window->nr_slots - window->count[CMF_SLOT_WAITING];

	return out - window->count[CMF_SLOT_RECEIVED] < CMF_REQUEST_WINDOW &&
	       out < cmf_max_requesting();
}

static void grant(struct cmf_window *window)
{
	struct cmf_window_slot *slot;

	while ((slot = first_slot(window, CMF_SLOT_WAITING)) && has_room(window)) {
		set_state(slot, CMF_SLOT_GRANTED);
		cmf_conn_defer(slot->conn, CMF_DEFER_SEND);
	}
}

static int probe_handler(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct cmf_window *window;

	/* With any other event, @id may have been freed. */
	if (event->event != IB_CM_SIDR_REP_RECEIVED)
		return 0;

	window = id->context;
	spin_lock(&windows_lock);
	window->heard_at = jiffies;
	set_states(window, CMF_SLOT_PROBED, CMF_SLOT_RECEIVED);
	grant(window);
	spin_unlock(&windows_lock);
	return 0;
}

static void end_probe(struct cmf_window *window)
{
	if (window->probe)
		ib_destroy_cm_id(window->probe);
	window->probe = NULL;
}

/* One that cannot be sent counts as lost. */
static void send_probe(struct cmf_window *window)
{
	struct ib_cm_sidr_req_param param = {
		.path = &window->path,
		.sgid_attr = window->sgid_attr,
		/* Port 0 */
		.service_id = cpu_to_be64(CMF_SERVICE_UDP),
		.timeout_ms = PROBE_RETRY_MS,
		.max_cm_retries = PROBE_RETRIES,
	};
	struct ib_cm_id *id;

	end_probe(window);
	window->probed_at = jiffies;
	spin_lock(&windows_lock);
	set_states(window, CMF_SLOT_SENT, CMF_SLOT_PROBED);
	spin_unlock(&windows_lock);

	id = ib_create_cm_id(window->device->ib, probe_handler, window);
	if (IS_ERR(id))
		return;
	window->probe = id;
	ib_send_cm_sidr_req(id, &param);
}

static unsigned long tick_of(const struct cmf_window *window)
{
	if (window->count[CMF_SLOT_WAITING] && time_before(jiffies, window->heard_at + HZ))
		return BUSY_TICK;
	return IDLE_TICK;
}

static bool needs_probe(struct cmf_window *window)
{
	struct cmf_window_slot *oldest = first_slot(window, CMF_SLOT_SENT);
	unsigned long since = jiffies - tick_of(window);

	/* Those who wait for cmf_max_requesting() must go on hearing that the host is there. */
	if (window->count[CMF_SLOT_PROBED] || (!oldest && window->count[CMF_SLOT_WAITING]))
		return time_after_eq(jiffies, window->probed_at + PROBE_INTERVAL);
	return oldest && time_before_eq(oldest->entered_at, since) &&
	       time_before_eq(window->heard_at, since);
}

static void window_free(struct cmf_window *window)
{
	if (window->sgid_attr)
		rdma_put_gid_attr(window->sgid_attr);
	cmf_device_put(window->device);
	kfree(window);
}

static void tick_work(struct work_struct *work)
{
	struct cmf_window *window = container_of(to_delayed_work(work), struct cmf_window, tick);
	bool wanted;

	spin_lock(&windows_lock);
	/* The limit may have been raised. */
	grant(window);
	wanted = needs_probe(window);
	spin_unlock(&windows_lock);
	if (wanted)
		send_probe(window);

	spin_lock(&windows_lock);
	wanted = window->nr_slots;
	if (wanted)
		queue_delayed_work(cmf_workqueue, &window->tick, tick_of(window));
	spin_unlock(&windows_lock);
	if (!wanted) {
		end_probe(window);
		window_free(window);
	}
}

static struct window_key key_of(struct cmf_conn *conn)
{
	struct window_key key = {
		.quota = conn->quota,
		.device = conn->device,
		.sgid = conn->path.sgid,
		.dgid = conn->path.dgid,
		.dlid = sa_path_get_dlid(&conn->path),
		.pkey = conn->path.pkey,
		.port_num = conn->route.port_num,
	};

	if (conn->roce)
		memcpy(key.dmac, sa_path_get_dmac(&conn->path), ETH_ALEN);
	return key;
}

static struct cmf_window *window_find(const struct window_key *key, u32 hash)
{
	struct cmf_window *window;

	hash_for_each_possible(windows, window, node, hash)
		if (!memcmp(&window->key, key, sizeof(*key)))
			break;
	return window;
}

static void window_start(struct cmf_window *window, const struct cmf_conn *conn,
			 const struct ib_gid_attr *sgid_attr)
{
	window->device = cmf_device_hold(conn->device);
	window->sgid_attr = sgid_attr;
	if (sgid_attr)
		rdma_hold_gid_attr(sgid_attr);
	window->path = conn->path;
	window->heard_at = jiffies;
	window->probed_at = jiffies;
	for (int state = 0; state < CMF_NR_SLOT_STATES; state++)
		INIT_LIST_HEAD(&window->slots[state]);
	INIT_DELAYED_WORK(&window->tick, tick_work);
	queue_delayed_work(cmf_workqueue, &window->tick, IDLE_TICK);
}

/**
 * cmf_window_enter() - ask to send a request
 * @slot: it is in no window, and its connection has a path
 * @sgid_attr: that path's source
 *
 * Return: 0 to send now, -EINPROGRESS if CMF_DEFER_SEND will follow, or -ENOMEM.
 */
int cmf_window_enter(struct cmf_window_slot *slot, const struct ib_gid_attr *sgid_attr)
{
	struct window_key key = key_of(slot->conn);
	u32 hash = jhash(&key, sizeof(key), 0);
	struct cmf_window *window, *fresh = NULL;
	bool waits;

	spin_lock(&windows_lock);
	while (!(window = window_find(&key, hash)) && !fresh) {
		spin_unlock(&windows_lock);
		fresh = kzalloc(sizeof(*fresh), GFP_KERNEL_ACCOUNT);
		if (!fresh)
			return -ENOMEM;
		spin_lock(&windows_lock);
	}
	if (!window) {
		swap(window, fresh);
		window->key = key;
		hash_add(windows, &window->node, hash);
		window_start(window, slot->conn, sgid_attr);
	}

	waits = window->count[CMF_SLOT_WAITING] || !has_room(window);
	slot->window = window;
	slot->entered_at = jiffies;
	slot->state = waits ? CMF_SLOT_WAITING : CMF_SLOT_SENT;
	list_add_tail(&slot->node, &window->slots[slot->state]);
	window->count[slot->state]++;
	window->nr_slots++;
	/* If the work item is running, it chooses the short tick itself. */
	if (waits && window->count[CMF_SLOT_WAITING] == 1 && cancel_delayed_work(&window->tick))
		queue_delayed_work(cmf_workqueue, &window->tick, BUSY_TICK);
	spin_unlock(&windows_lock);

	kfree(fresh);
	return waits ? -EINPROGRESS : 0;
}

/* After CMF_DEFER_SEND. Returns whether the caller must send now. */
bool cmf_window_start_send(struct cmf_window_slot *slot)
{
	bool granted;

	spin_lock(&windows_lock);
	granted = slot->window && slot->state == CMF_SLOT_GRANTED;
	if (granted)
		set_state(slot, CMF_SLOT_SENT);
	spin_unlock(&windows_lock);
	return granted;
}

void cmf_window_note_received(struct cmf_window_slot *slot)
{
	if (!slot->window)
		return;
	spin_lock(&windows_lock);
	slot->window->heard_at = jiffies;
	set_state(slot, CMF_SLOT_RECEIVED);
	grant(slot->window);
	spin_unlock(&windows_lock);
}

/* For how long nothing has shown that the request's host is there, or 0 if that is no surprise. */
unsigned long cmf_window_silence(struct cmf_window_slot *slot)
{
	struct cmf_window *window = slot->window;
	unsigned long silence = 0;

	spin_lock(&windows_lock);
	if (window && slot->state != CMF_SLOT_RECEIVED &&
	    (window->count[CMF_SLOT_PROBED] ||
	     time_after(jiffies, window->heard_at + 2 * PROBE_INTERVAL)))
		silence = min(jiffies - slot->entered_at, jiffies - window->heard_at);
	spin_unlock(&windows_lock);
	return silence;
}

/* May be repeated. */
void cmf_window_leave(struct cmf_window_slot *slot)
{
	struct cmf_window *window = slot->window;
	bool stopped = false;

	if (!window)
		return;
	spin_lock(&windows_lock);
	slot->window = NULL;
	list_del(&slot->node);
	window->count[slot->state]--;
	window->nr_slots--;
	grant(window);
	if (!window->nr_slots) {
		hash_del(&window->node);
		stopped = cancel_delayed_work(&window->tick);
	}
	spin_unlock(&windows_lock);

	/* A work item that is running frees it. No id may be destroyed under the caller's lock. */
	if (stopped && window->probe)
		queue_delayed_work(cmf_workqueue, &window->tick, 0);
	else if (stopped)
		window_free(window);
}
