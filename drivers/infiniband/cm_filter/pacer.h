/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_PACER_H
#define CMF_PACER_H

#include <linux/jiffies.h>
#include <linux/list.h>
#include <linux/spinlock.h>

/* Past one repeat of a lost DREQ. A peer that lives should hear of a close by then. */
#define CMF_PACER_LONGEST_WAIT (8 * HZ)

struct cmf_pacer {
	spinlock_t lock; /* the rest, and its tickets */
	unsigned int places;
	unsigned int taken;
	unsigned long last_admitted;
	struct list_head line;
};

/* Zeroed at first. */
struct cmf_ticket {
	enum { CMF_TICKET_UNUSED, CMF_TICKET_WAITING, CMF_TICKET_ADMITTED } state;
	unsigned long joined;
	struct list_head node;
};

void cmf_pacer_init(struct cmf_pacer *pacer);
int cmf_pacer_enter(struct cmf_pacer *pacer, struct cmf_ticket *ticket, unsigned int places,
		    unsigned long patience);
void cmf_pacer_leave(struct cmf_pacer *pacer, struct cmf_ticket *ticket,
		     void (*admitted)(struct cmf_ticket *next));

#endif /* CMF_PACER_H */
