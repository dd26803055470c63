// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What both ends of a connection do in the race. */
#include <errno.h>
#include <string.h>

#include "actor.h"
#include "chance.h"

/* Above the queue pairs that rxe hands out, and below those of fake_qp_num() */
#define FIRST_QP	0x100000
#define QPS		0x100000

bool lacks_memory(int result)
{
	return result == -ENOMEM && ledger->short_of_memory;
}

struct cmf_message ticket_message(const struct entry *entry, enum side side)
{
	struct cmf_message message = {
		.qp_num = FIRST_QP + (ledger->first_qp_num + entry->ticket.serial * 2 + side) % QPS,
		.qp_type = IBV_QPT_RC,
		.data_len = sizeof(entry->ticket),
	};

	memcpy(message.data, &entry->ticket, sizeof(entry->ticket));
	return message;
}

bool carries_ticket(const struct cmf_message *message, const struct entry *entry)
{
	return !memcmp(message->data, &entry->ticket, sizeof(entry->ticket));
}

bool step_worked(const struct endpoint *endpoint, const char *step, int result)
{
	require(!result || result == -ECONNRESET || result == -EPROTO || lacks_memory(result),
		endpoint->entry, "cannot %s: %s", step, strerror(-result));
	return !result;
}

/*
 * The client, the server or both end a connection, and the other waits to be told.
 * But ib_cm has one try at allocating a DREQ, so nobody waits while memory is short.
 */
enum fate end_if_due(const struct endpoint *endpoint, enum side side)
{
	unsigned int sides = endpoint->entry->ticket.serial % 3 + 1;

	if (!(sides & 1U << side) && !ledger->short_of_memory)
		return KEEP;
	if (one_in(2))
		return CLOSE;
	step_worked(endpoint, "disconnect", cmf_disconnect(endpoint->fd, NULL, 0));
	return KEEP;
}
