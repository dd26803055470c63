// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* An actor's outgoing connections. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "actor.h"
#include "chance.h"

#define MAX_IMPATIENT_MS 500

static bool wants_late_events(const struct entry *entry)
{
	return entry->ticket.serial % 4 == 0;
}

static void plan_request(struct entry *entry, unsigned int serial)
{
	entry->ticket.group = random_below(GROUPS);
	entry->ticket.rank = random_below(RANKS);
	random_bytes(entry->ticket.noise, sizeof(entry->ticket.noise));
	entry->ticket.serial = serial;

	entry->service = random_below(one_in(5) ? SERVICES : STEADY_SERVICES);
	entry->on_passing_device = ledger->passing_device_present && one_in(2);
	entry->impatient = one_in(entry->service < STEADY_SERVICES ? 100 : 10);
	entry->client_life = actor_life;
}

/* Returns false once the round has had all its requests. */
bool client_start(struct endpoint *endpoint)
{
	unsigned int serial = ledger->next_serial++;
	struct cmf_resolve_args args = {};
	struct entry *entry;
	int fd;

	if (serial >= ledger->size)
		return false;
	entry = &ledger->entries[serial];
	plan_request(entry, serial);

	args.service_id = ledger->services[entry->service];
	args.destination = entry->on_passing_device ? ledger->passing_address :
						      ledger->steady_address;
	if (one_in(4))
		args.source = args.destination;
	if (entry->impatient) {
		args.flags = CMF_CONN_RETRY;
		args.timeout_ms = 1 + random_below(MAX_IMPATIENT_MS);
	}
	if (wants_late_events(entry))
		args.flags |= CMF_CONN_LATE_EVENTS;

	do {
		fd = cmf_resolve(&args, O_NONBLOCK);
	} while (lacks_memory(fd));
	require(fd >= 0, entry, "cannot resolve: %s", strerror(-fd));

	*endpoint = (struct endpoint) {
		.role = ROLE_OUTGOING, .fd = fd, .entry = entry, .opened_ms = now_ms(),
	};
	return true;
}

static enum fate on_resolved(const struct endpoint *endpoint)
{
	struct cmf_message request = ticket_message(endpoint->entry, SIDE_CLIENT);

	if (one_in(200))
		return CLOSE;
	if (step_worked(endpoint, "connect", cmf_connect(endpoint->fd, &request)))
		endpoint->entry->sent = true;
	return one_in(50) ? CLOSE : KEEP;
}

static enum fate on_reply(const struct endpoint *endpoint, const struct cmf_event *event)
{
	struct entry *entry = endpoint->entry;
	int result;

	require(carries_ticket(&event->message, entry), entry, "got another request's reply");
	entry->verdict = VERDICT_ACCEPTED;

	if (one_in(100))
		return CLOSE;
	if (one_in(100)) {
		step_worked(endpoint, "reject the reply", cmf_reject(endpoint->fd, 0, NULL, 0));
		return KEEP;
	}

	entry->confirming = true;
	do {
		result = cmf_confirm(endpoint->fd);
	} while (lacks_memory(result));
	step_worked(endpoint, "confirm", result);
	return KEEP;
}

static enum verdict verdict_of(const struct cmf_event *last, const struct entry *entry)
{
	if (last->error == ETIMEDOUT)
		return VERDICT_TIMED_OUT;
	if (last->type != CMF_EVENT_REJECTED)
		return VERDICT_FAILED;
	if (last->reason == CMF_REASON_NO_LISTENER)
		return VERDICT_NO_LISTENER;

	require(last->reason == CMF_REASON_CONSUMER, entry, "rejected for reason %u", last->reason);
	return carries_ticket(&last->message, entry) ? VERDICT_REJECTED : VERDICT_GIVEN_UP;
}

static void on_last_event(struct entry *entry, const struct cmf_event *event)
{
	unsigned int none = VERDICT_NONE;

	entry->last_events++;
	/* A reply is the verdict, even if the thread that read it is slower than this. */
	atomic_compare_exchange_strong(&entry->verdict, &none, verdict_of(event, entry));
}

enum fate client_step(struct endpoint *endpoint)
{
	struct entry *entry = endpoint->entry;
	struct cmf_event event;
	int result = cmf_event(endpoint->fd, &event);

	if (result == -EAGAIN)
		return KEEP;
	if (result == -EPIPE)
		return CLOSE;
	require(!result, entry, "cannot read an event: %s", strerror(-result));

	if (event.last) {
		on_last_event(entry, &event);
		/* Some stay, to see that no second end follows. A late event may never come. */
		return !wants_late_events(entry) && one_in(8) ? KEEP : CLOSE;
	}

	switch (event.type) {
	case CMF_EVENT_RESOLVED:
		return on_resolved(endpoint);
	case CMF_EVENT_REPLY:
		return on_reply(endpoint, &event);
	case CMF_EVENT_ESTABLISHED:
		entry->established = true;
		return end_if_due(endpoint, SIDE_CLIENT);
	default:
		return CLOSE;
	}
}
