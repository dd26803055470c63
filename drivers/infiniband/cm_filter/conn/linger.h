/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_LINGER_H
#define CMF_LINGER_H

#include <linux/jiffies.h>
#include <linux/list.h>
#include <linux/spinlock.h>

/* Past one repeat of a lost DREQ. A peer that lives should hear of a close by then. */
#define CMF_LINGER_MAX_WAIT (8 * HZ)

/* The closed connections of a user or of a device's port that want to repeat a DREQ. */
struct cmf_linger_queue {
	spinlock_t lock; /* the rest, and the entries */
	unsigned int max_active;
	unsigned int nr_active;
	unsigned long last_activated;
	struct list_head waiting;
};

/* Zeroed at first. */
struct cmf_linger_entry {
	enum { CMF_LINGER_UNUSED, CMF_LINGER_WAITING, CMF_LINGER_ACTIVE } state;
	unsigned long queued_at;
	struct list_head node;
};

void cmf_linger_init(struct cmf_linger_queue *queue);
int cmf_linger_enter(struct cmf_linger_queue *queue, struct cmf_linger_entry *entry,
		     unsigned int max_active, unsigned long max_stall);
void cmf_linger_leave(struct cmf_linger_queue *queue, struct cmf_linger_entry *entry,
		      void (*activated)(struct cmf_linger_entry *next));

#endif /* CMF_LINGER_H */
