// SPDX-License-Identifier: GPL-2.0
/*
 * Decides which of a queue's sharers to wake for a request: the one that has been idle longest.
 *
 * A sharer is idle once it has looked and found nothing. Being called only keeps one request
 * out of the others' sight for a moment, and does not assign it. A sharer that lets the moment
 * pass counts as busy until it looks again, so a stopped one delays one request, once.
 */
#include <linux/poll.h>
#include <linux/slab.h>
#include <linux/workqueue.h>

#include "rota.h"

#define PATIENCE_MS 10

struct cmf_rota {
	/* The length of the queue, which grows before it is announced. */
	const unsigned int *waiting;
	/* Pending while any sharer is called, or none could be. */
	struct delayed_work reminder;

	/* Protects all below, and the turns. Wait queues' locks nest in it. */
	spinlock_t lock;
	/* By state, and each in the order of entering it. */
	struct list_head turns[CMF_TURN_CALLED + 1];
	unsigned int nr_called;
};

static unsigned long patience(void)
{
	/* The current tick may be nearly over. */
	return msecs_to_jiffies(PATIENCE_MS) + 1;
}

static struct cmf_turn *first_turn(struct cmf_rota *rota, int state)
{
	return list_first_entry_or_null(&rota->turns[state], struct cmf_turn, node);
}

static void set_state(struct cmf_turn *turn, int state)
{
	struct cmf_rota *rota = turn->rota;

	lockdep_assert_held(&rota->lock);
	rota->nr_called += (state == CMF_TURN_CALLED) - (turn->state == CMF_TURN_CALLED);
	turn->state = state;
	list_move_tail(&turn->node, &rota->turns[state]);
}

static void wake(struct cmf_turn *turn)
{
	wake_up_interruptible_poll(turn->wait, EPOLLIN | EPOLLRDNORM);
}

/* A sharer that is not on its wait queue yet will look again before it sleeps. */
static bool call_idle(struct cmf_rota *rota)
{
	struct cmf_turn *turn;

	while ((turn = first_turn(rota, CMF_TURN_IDLE)) && !wq_has_sleeper(turn->wait))
		set_state(turn, CMF_TURN_BUSY);
	if (!turn)
		return false;

	set_state(turn, CMF_TURN_CALLED);
	turn->called_at = jiffies;
	wake(turn);
	return true;
}

static void remind_later(struct cmf_rota *rota)
{
	queue_delayed_work(system_highpri_wq, &rota->reminder, patience());
}

/* With nobody idle, whoever looks next sees the request. Edge-triggered epoll needs a wake. */
static void announce(struct cmf_rota *rota)
{
	struct cmf_turn *busy;

	if (!call_idle(rota)) {
		busy = first_turn(rota, CMF_TURN_BUSY);
		if (busy) {
			set_state(busy, CMF_TURN_BUSY);
			wake(busy);
		}
	}
	remind_later(rota);
}

/* One more request is waiting. */
void cmf_rota_announce(struct cmf_rota *rota)
{
	spin_lock(&rota->lock);
	announce(rota);
	spin_unlock(&rota->lock);
}

/* Calls two for each that has not come, so that many stopped sharers are soon passed. */
static void remind(struct work_struct *work)
{
	struct cmf_rota *rota = container_of(to_delayed_work(work), struct cmf_rota, reminder);
	unsigned int missed = 0, waiting, wanted;
	struct cmf_turn *turn;

	spin_lock(&rota->lock);
	while ((turn = first_turn(rota, CMF_TURN_CALLED)) &&
	       time_after_eq(jiffies, turn->called_at + patience())) {
		set_state(turn, CMF_TURN_BUSY);
		missed++;
	}

	waiting = READ_ONCE(*rota->waiting);
	wanted = waiting > rota->nr_called ? max(waiting - rota->nr_called, 2 * missed) : 0;
	while (wanted && call_idle(rota))
		wanted--;
	if (wanted)
		list_for_each_entry(turn, &rota->turns[CMF_TURN_BUSY], node)
			wake(turn);

	if (rota->nr_called)
		remind_later(rota);
	spin_unlock(&rota->lock);
}

/* Whether a request waits that no other sharer has just been called for. Never sleeps. */
bool cmf_turn_has_come(struct cmf_turn *turn)
{
	struct cmf_rota *rota = turn->rota;
	bool come;

	spin_lock(&rota->lock);
	come = READ_ONCE(*rota->waiting) > (turn->state == CMF_TURN_CALLED ? 0 : rota->nr_called);
	if (!come && turn->state != CMF_TURN_IDLE)
		set_state(turn, CMF_TURN_IDLE);
	spin_unlock(&rota->lock);
	return come;
}

/* Ends its call. If it took nothing away for that, another sharer must come in its place. */
static void stand_down(struct cmf_turn *turn)
{
	struct cmf_rota *rota = turn->rota;

	set_state(turn, CMF_TURN_BUSY);
	if (READ_ONCE(*rota->waiting) > rota->nr_called)
		call_idle(rota);
	if (READ_ONCE(*rota->waiting))
		remind_later(rota);
}

/* Its sharer has taken a request, or is paused. */
void cmf_turn_stand_down(struct cmf_turn *turn)
{
	spin_lock(&turn->rota->lock);
	stand_down(turn);
	spin_unlock(&turn->rota->lock);
}

void cmf_turn_leave(struct cmf_turn *turn)
{
	spin_lock(&turn->rota->lock);
	stand_down(turn);
	list_del(&turn->node);
	spin_unlock(&turn->rota->lock);
}

/* @turn is zeroed. */
void cmf_rota_join(struct cmf_rota *rota, struct cmf_turn *turn, wait_queue_head_t *wait)
{
	turn->rota = rota;
	turn->wait = wait;
	spin_lock(&rota->lock);
	list_add_tail(&turn->node, &rota->turns[CMF_TURN_BUSY]);
	spin_unlock(&rota->lock);
}

struct cmf_rota *cmf_rota_create(const unsigned int *waiting)
{
	struct cmf_rota *rota = kzalloc(sizeof(*rota), GFP_KERNEL_ACCOUNT);
	unsigned int state;

	if (!rota)
		return NULL;
	rota->waiting = waiting;
	INIT_DELAYED_WORK(&rota->reminder, remind);
	spin_lock_init(&rota->lock);
	for (state = 0; state < ARRAY_SIZE(rota->turns); state++)
		INIT_LIST_HEAD(&rota->turns[state]);
	return rota;
}

/* @rota has no turns, or is NULL. */
void cmf_rota_destroy(struct cmf_rota *rota)
{
	if (rota)
		cancel_delayed_work_sync(&rota->reminder);
	kfree(rota);
}
