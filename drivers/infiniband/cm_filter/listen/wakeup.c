// SPDX-License-Identifier: GPL-2.0
/*
 * Decides which of a queue's sharers to wake for a request: the one that has been idle longest.
 *
 * A sharer is idle once it has looked and found nothing. Being woken only keeps one request
 * out of the others' sight for a moment, and does not assign it. A sharer that lets the moment
 * pass counts as busy until it looks again, so a stopped one delays one request, once.
 */
#include "listen.h"

#define TIMEOUT_MS 10

struct cmf_wakeup {
	/* The length of the queue, which grows before a sharer is woken. */
	const unsigned int *waiting;
	/* Pending while any sharer is woken, or none could be. */
	struct delayed_work timeout;

	/* Protects all below, and the sharers. Wait queues' locks nest in it. */
	spinlock_t lock;
	/* By state, and each in the order of entering it. */
	struct list_head sharers[CMF_SHARER_WOKEN + 1];
	unsigned int nr_woken;
};

static unsigned long wake_timeout(void)
{
	/* The current tick may be nearly over. */
	return msecs_to_jiffies(TIMEOUT_MS) + 1;
}

static struct cmf_sharer *first_sharer(struct cmf_wakeup *wakeup, int state)
{
	return list_first_entry_or_null(&wakeup->sharers[state], struct cmf_sharer, node);
}

static void set_state(struct cmf_sharer *sharer, int state)
{
	struct cmf_wakeup *wakeup = sharer->wakeup;

	lockdep_assert_held(&wakeup->lock);
	wakeup->nr_woken += (state == CMF_SHARER_WOKEN) - (sharer->state == CMF_SHARER_WOKEN);
	sharer->state = state;
	list_move_tail(&sharer->node, &wakeup->sharers[state]);
}

/* A sharer that is not on its wait queue yet will look again before it sleeps. */
static bool wake_idle(struct cmf_wakeup *wakeup)
{
	struct cmf_sharer *sharer;

	while ((sharer = first_sharer(wakeup, CMF_SHARER_IDLE)) && !wq_has_sleeper(sharer->wait))
		set_state(sharer, CMF_SHARER_BUSY);
	if (!sharer)
		return false;

	set_state(sharer, CMF_SHARER_WOKEN);
	sharer->woken_at = jiffies;
	cmf_wake_readers(sharer->wait);
	return true;
}

static void arm_timeout(struct cmf_wakeup *wakeup)
{
	queue_delayed_work(system_highpri_wq, &wakeup->timeout, wake_timeout());
}

/* One more request is waiting. */
void cmf_wakeup_one(struct cmf_wakeup *wakeup)
{
	struct cmf_sharer *busy;

	spin_lock(&wakeup->lock);
	/* With nobody idle, whoever looks next sees it. Edge-triggered epoll needs a wake. */
	busy = wake_idle(wakeup) ? NULL : first_sharer(wakeup, CMF_SHARER_BUSY);
	if (busy) {
		set_state(busy, CMF_SHARER_BUSY);
		cmf_wake_readers(busy->wait);
	}
	arm_timeout(wakeup);
	spin_unlock(&wakeup->lock);
}

/* Wakes two for each that has not come, so that many stopped sharers are soon passed. */
static void timeout_work(struct work_struct *work)
{
	struct cmf_wakeup *wakeup = container_of(to_delayed_work(work), typeof(*wakeup), timeout);
	unsigned int missed = 0, waiting, wanted;
	struct cmf_sharer *sharer;

	spin_lock(&wakeup->lock);
	while ((sharer = first_sharer(wakeup, CMF_SHARER_WOKEN)) &&
	       time_after_eq(jiffies, sharer->woken_at + wake_timeout())) {
		set_state(sharer, CMF_SHARER_BUSY);
		missed++;
	}

	waiting = READ_ONCE(*wakeup->waiting);
	wanted = waiting > wakeup->nr_woken ? max(waiting - wakeup->nr_woken, 2 * missed) : 0;
	while (wanted && wake_idle(wakeup))
		wanted--;
	if (wanted)
		list_for_each_entry(sharer, &wakeup->sharers[CMF_SHARER_BUSY], node)
			cmf_wake_readers(sharer->wait);

	if (wakeup->nr_woken)
		arm_timeout(wakeup);
	spin_unlock(&wakeup->lock);
}

/* Whether a request waits that no other sharer has just been woken for. Never sleeps. */
bool cmf_sharer_is_ready(struct cmf_sharer *sharer)
{
	struct cmf_wakeup *wakeup = sharer->wakeup;
	bool ready;

	spin_lock(&wakeup->lock);
	ready = READ_ONCE(*wakeup->waiting) >
		(sharer->state == CMF_SHARER_WOKEN ? 0 : wakeup->nr_woken);
	if (!ready && sharer->state != CMF_SHARER_IDLE)
		set_state(sharer, CMF_SHARER_IDLE);
	spin_unlock(&wakeup->lock);
	return ready;
}

/* If it was woken and took nothing, another sharer must come in its place. */
static void set_busy(struct cmf_sharer *sharer)
{
	struct cmf_wakeup *wakeup = sharer->wakeup;

	set_state(sharer, CMF_SHARER_BUSY);
	if (READ_ONCE(*wakeup->waiting) > wakeup->nr_woken)
		wake_idle(wakeup);
	if (READ_ONCE(*wakeup->waiting))
		arm_timeout(wakeup);
}

/* It has taken a request, or is paused. */
void cmf_sharer_set_busy(struct cmf_sharer *sharer)
{
	spin_lock(&sharer->wakeup->lock);
	set_busy(sharer);
	spin_unlock(&sharer->wakeup->lock);
}

void cmf_sharer_leave(struct cmf_sharer *sharer)
{
	spin_lock(&sharer->wakeup->lock);
	set_busy(sharer);
	list_del(&sharer->node);
	spin_unlock(&sharer->wakeup->lock);
}

/* @sharer is zeroed. */
void cmf_sharer_join(struct cmf_sharer *sharer, struct cmf_wakeup *wakeup, wait_queue_head_t *wait)
{
	sharer->wakeup = wakeup;
	sharer->wait = wait;
	spin_lock(&wakeup->lock);
	list_add_tail(&sharer->node, &wakeup->sharers[CMF_SHARER_BUSY]);
	spin_unlock(&wakeup->lock);
}

struct cmf_wakeup *cmf_wakeup_create(const unsigned int *waiting)
{
	struct cmf_wakeup *wakeup = kzalloc(sizeof(*wakeup), GFP_KERNEL_ACCOUNT);
	unsigned int state;

	if (!wakeup)
		return NULL;
	wakeup->waiting = waiting;
	INIT_DELAYED_WORK(&wakeup->timeout, timeout_work);
	spin_lock_init(&wakeup->lock);
	for (state = 0; state < ARRAY_SIZE(wakeup->sharers); state++)
		INIT_LIST_HEAD(&wakeup->sharers[state]);
	return wakeup;
}

/* @wakeup has no sharers, or is NULL. */
void cmf_wakeup_destroy(struct cmf_wakeup *wakeup)
{
	if (wakeup)
		cancel_delayed_work_sync(&wakeup->timeout);
	kfree(wakeup);
}
