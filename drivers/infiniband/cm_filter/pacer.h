/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_PACER_H
#define CMF_PACER_H

#include <linux/jiffies.h>
#include <linux/list.h>
#include <linux/spinlock.h>

/* Half of the 128 unanswered messages that Linux 6.17 and later allow a port's CM. */
#define CMF_PACER_PLACES	64
/* If no place comes free for this long, the peers are gone and waiting is in vain. */
#define CMF_PACER_PATIENCE	(2 * HZ)

struct cmf_pacer {
	spinlock_t lock;
	unsigned int taken;
	unsigned long last_admitted;
	struct list_head line;
};

/* Zeroed at first. Under the pacer's lock. */
struct cmf_ticket {
	enum { CMF_TICKET_UNUSED, CMF_TICKET_WAITING, CMF_TICKET_ADMITTED } state;
	struct list_head node;
};

void cmf_pacer_init(struct cmf_pacer *pacer);
int cmf_pacer_enter(struct cmf_pacer *pacer, struct cmf_ticket *ticket);
void cmf_pacer_leave(struct cmf_pacer *pacer, struct cmf_ticket *ticket,
		     void (*admitted)(struct cmf_ticket *next));

#endif /* CMF_PACER_H */
