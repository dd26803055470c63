// SPDX-License-Identifier: GPL-2.0
/*
 * Limits how many closed connections repeat a DREQ at once. On newer kernels, each that gets no
 * answer occupies its port's CM for over a minute, and every program's requests queue behind.
 */
#include <linux/errno.h>

#include "compat.h"
#include "pacer.h"

void cmf_pacer_init(struct cmf_pacer *pacer)
{
	spin_lock_init(&pacer->lock);
	INIT_LIST_HEAD(&pacer->line);
}
EXPORT_SYMBOL_IF_KUNIT(cmf_pacer_init);

static void admit(struct cmf_pacer *pacer, struct cmf_ticket *ticket)
{
	list_del(&ticket->node);
	ticket->state = CMF_TICKET_ADMITTED;
	pacer->taken++;
	pacer->last_admitted = jiffies;
}

/*
 * Returns 0 once @ticket has one of the @places, and -EAGAIN while it should wait. If none has
 * come free for as long as @patience, the peers are gone, and it returns -EBUSY. So it does
 * after CMF_PACER_LONGEST_WAIT in a line that moves too slowly.
 */
int cmf_pacer_enter(struct cmf_pacer *pacer, struct cmf_ticket *ticket, unsigned int places,
		    unsigned long patience)
{
	int ret = 0;

	spin_lock(&pacer->lock);
	pacer->places = places;
	if (ticket->state == CMF_TICKET_UNUSED) {
		ticket->state = CMF_TICKET_WAITING;
		ticket->joined = jiffies;
		list_add_tail(&ticket->node, &pacer->line);
	}
	if (ticket->state == CMF_TICKET_WAITING && pacer->taken < places)
		admit(pacer, ticket);
	if (ticket->state == CMF_TICKET_WAITING)
		ret = jiffies - pacer->last_admitted < patience &&
		      jiffies - ticket->joined < CMF_PACER_LONGEST_WAIT ? -EAGAIN : -EBUSY;
	spin_unlock(&pacer->lock);
	return ret;
}
EXPORT_SYMBOL_IF_KUNIT(cmf_pacer_enter);

/* Gives up a place or stops waiting for one. @admitted is called under the pacer's lock. */
void cmf_pacer_leave(struct cmf_pacer *pacer, struct cmf_ticket *ticket,
		     void (*admitted)(struct cmf_ticket *next))
{
	struct cmf_ticket *next;

	spin_lock(&pacer->lock);
	if (ticket->state == CMF_TICKET_WAITING)
		list_del(&ticket->node);
	else if (ticket->state == CMF_TICKET_ADMITTED)
		pacer->taken--;
	ticket->state = CMF_TICKET_UNUSED;

	next = list_first_entry_or_null(&pacer->line, struct cmf_ticket, node);
	if (next && pacer->taken < pacer->places) {
		admit(pacer, next);
		admitted(next);
	}
	spin_unlock(&pacer->lock);
}
EXPORT_SYMBOL_IF_KUNIT(cmf_pacer_leave);
