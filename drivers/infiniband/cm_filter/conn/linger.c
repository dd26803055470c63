// SPDX-License-Identifier: GPL-2.0
/*
 * Limits how many closed connections repeat a DREQ at once. On newer kernels, each that gets no
 * answer occupies the CM of its device's port for over a minute, and every program's requests
 * queue behind.
 */
#include "compat.h"
#include "linger.h"

void cmf_linger_init(struct cmf_linger_queue *queue)
{
	spin_lock_init(&queue->lock);
	INIT_LIST_HEAD(&queue->waiting);
}
EXPORT_SYMBOL_IF_KUNIT(cmf_linger_init);

static void activate(struct cmf_linger_queue *queue, struct cmf_linger_entry *entry)
{
	list_del(&entry->node);
	entry->state = CMF_LINGER_ACTIVE;
	queue->nr_active++;
	queue->last_activated = jiffies;
}

/*
 * Returns 0 once @entry is active, and -EAGAIN while it should wait. If the queue has not moved
 * for @max_stall, the peers are gone, and it returns -EBUSY. So it does after
 * CMF_LINGER_MAX_WAIT in a queue that moves too slowly.
 */
int cmf_linger_enter(struct cmf_linger_queue *queue, struct cmf_linger_entry *entry,
		     unsigned int max_active, unsigned long max_stall)
{
	int ret = 0;

	spin_lock(&queue->lock);
	queue->max_active = max_active;
	if (entry->state == CMF_LINGER_UNUSED) {
		entry->state = CMF_LINGER_WAITING;
		entry->queued_at = jiffies;
		list_add_tail(&entry->node, &queue->waiting);
	}
	if (entry->state == CMF_LINGER_WAITING && queue->nr_active < max_active)
		activate(queue, entry);
	if (entry->state == CMF_LINGER_WAITING)
		ret = jiffies - queue->last_activated < max_stall &&
		      jiffies - entry->queued_at < CMF_LINGER_MAX_WAIT ? -EAGAIN : -EBUSY;
	spin_unlock(&queue->lock);
	return ret;
}
EXPORT_SYMBOL_IF_KUNIT(cmf_linger_enter);

/* @entry may be in any state. @activated is called under the queue's lock. */
void cmf_linger_leave(struct cmf_linger_queue *queue, struct cmf_linger_entry *entry,
		      void (*activated)(struct cmf_linger_entry *next))
{
	struct cmf_linger_entry *next;

	spin_lock(&queue->lock);
	if (entry->state == CMF_LINGER_WAITING)
		list_del(&entry->node);
	else if (entry->state == CMF_LINGER_ACTIVE)
		queue->nr_active--;
	entry->state = CMF_LINGER_UNUSED;

	next = list_first_entry_or_null(&queue->waiting, struct cmf_linger_entry, node);
	if (next && queue->nr_active < queue->max_active) {
		activate(queue, next);
		activated(next);
	}
	spin_unlock(&queue->lock);
}
EXPORT_SYMBOL_IF_KUNIT(cmf_linger_leave);
