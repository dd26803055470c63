// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* An actor's listeners, holders and incoming connections. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "actor.h"
#include "chance.h"

#define ENDLESS_HOLD_MS	3600000
#define MAX_HOLD_MS	200

/* A filter on the first @len bytes of @ticket */
static struct cmf_listen_args ticket_args(unsigned int service, struct ticket ticket, size_t len)
{
	struct cmf_listen_args args = { .service_id = ledger->services[service] };
	size_t offset = cmf_data_offset(args.service_id);

	memcpy(args.filter.value + offset, &ticket, len);
	memset(args.filter.mask + offset, 0xff, len);
	return args;
}

static int join(struct endpoint *endpoint, enum role role, unsigned int service,
		struct cmf_listen_args *args)
{
	int fd;

	do {
		fd = role == ROLE_HOLDER ? cmf_hold(args) : cmf_listen(args, O_NONBLOCK);
	} while (lacks_memory(fd));
	if (fd < 0)
		return fd;

	*endpoint = (struct endpoint) {
		.role = role, .fd = fd, .service = service, .filter = args->filter,
	};
	ledger->listens++;
	return 0;
}

void server_listen_steadily(struct endpoint *endpoint, unsigned int service, bool to_group)
{
	struct ticket ticket = { .group = STEADY_GROUP };
	struct cmf_listen_args args = ticket_args(service, ticket, to_group);
	int result;

	args.flags = CMF_LISTEN_SHARE;
	result = join(endpoint, ROLE_LISTENER, service, &args);
	require(!result, NULL, "cannot listen: %s", strerror(-result));
}

bool server_join_at_random(struct endpoint *endpoint)
{
	struct ticket ticket = { .group = random_below(GROUPS), .rank = random_below(RANKS) };
	enum role role = one_in(4) ? ROLE_HOLDER : ROLE_LISTENER;
	unsigned int service = random_below(SERVICES);
	struct cmf_listen_args args = ticket_args(service, ticket, random_below(3));
	int result;

	if (one_in(4)) {
		args.filter.flags = CMF_FILTER_DEVICE;
		args.filter.device = one_in(2) ? ledger->steady_device : ledger->passing_device;
	}
	if (role == ROLE_LISTENER)
		args.flags = one_in(4) ? 0 : CMF_LISTEN_SHARE;
	else if (service < STEADY_SERVICES)
		args.hold_ms = ENDLESS_HOLD_MS;
	else
		args.hold_ms = 1 + random_below(MAX_HOLD_MS);

	result = join(endpoint, role, service, &args);
	require(!result || result == -EEXIST || (result == -ENODEV && args.filter.flags), NULL,
		"cannot join service %u: %s", service, strerror(-result));
	return !result;
}

/* A filter follows its device's name, and the passing device comes back with a higher index. */
static bool filter_allows_device(const struct cmf_filter *filter, unsigned int device)
{
	if (!filter->flags)
		return true;
	if (filter->device == ledger->steady_device || device == ledger->steady_device)
		return filter->device == device;
	return filter->device <= device;
}

static void check_match(const struct endpoint *listener, const struct cmf_request *request,
			const struct entry *entry)
{
	const struct cmf_filter *filter = &listener->filter;
	size_t offset = cmf_data_offset(ledger->services[listener->service]);

	require(carries_ticket(&request->message, entry), entry, "its data has changed");
	require(entry->service == listener->service, entry, "taken on another service");
	require((request->route.device != ledger->steady_device) == entry->on_passing_device,
		entry, "it arrived on another device");
	require(filter_allows_device(filter, request->route.device), entry,
		"arrived on device %u, but taken by a listener for %u", request->route.device,
		filter->device);

	for (size_t i = offset; i < CMF_MATCH_SIZE; i++)
		require((request->message.data[i - offset] & filter->mask[i]) == filter->value[i],
			entry, "taken by a listener whose filter differs in byte %zu", i);

	require(filter->mask[offset] || entry->service >= STEADY_SERVICES ||
		entry->ticket.group != STEADY_GROUP, entry,
		"taken by a catch-all, although a better filter was there all the time");
}

static void record_take(struct entry *entry)
{
	unsigned int earlier_taker = atomic_exchange(&entry->taker_life, actor_life);

	entry->takes++;
	require(!earlier_taker || ledger->doomed[earlier_taker], entry,
		"taken while life %u still has it", earlier_taker);
	require(!entry->accepts && !entry->rejects, entry, "taken after its answer");
}

void server_take(const struct endpoint *listener)
{
	struct endpoint taken = { .role = ROLE_INCOMING, .unanswered = true };
	struct cmf_request request;
	struct ticket ticket;

	taken.fd = cmf_take(listener->fd, &request, CMF_CONN_NONBLOCK);
	if (taken.fd == -EAGAIN || lacks_memory(taken.fd))
		return;
	if (taken.fd == -ENODEV && request.route.device != ledger->steady_device)
		return;
	require(taken.fd >= 0, NULL, "cannot take: %s", strerror(-taken.fd));

	memcpy(&ticket, request.message.data, sizeof(ticket));
	require(ticket.serial < ledger->size, NULL, "took a request that nobody sent");
	taken.entry = &ledger->entries[ticket.serial];
	taken.opened_ms = now_ms();
	record_take(taken.entry);
	check_match(listener, &request, taken.entry);
	actor_adopt(&taken);
}

static enum fate answer(struct endpoint *endpoint)
{
	struct entry *entry = endpoint->entry;
	struct cmf_message reply = ticket_message(entry, SIDE_SERVER);
	int result;

	if (one_in(entry->takes > 1 ? 4 : 30))
		return CLOSE;

	if (one_in(40)) {
		entry->rejecting = true;
		result = cmf_reject(endpoint->fd, 0, reply.data, reply.data_len);
		entry->rejects += step_worked(endpoint, "reject", result);
	} else {
		entry->accepting = true;
		result = cmf_accept(endpoint->fd, &reply);
		entry->accepts += step_worked(endpoint, "accept", result);
	}
	if (!lacks_memory(result))
		endpoint->unanswered = false;
	return one_in(50) ? CLOSE : KEEP;
}

enum fate server_step(struct endpoint *endpoint)
{
	struct entry *entry = endpoint->entry;
	struct cmf_event event;
	int result;

	if (endpoint->unanswered)
		return answer(endpoint);

	result = cmf_event(endpoint->fd, &event);
	if (result == -EAGAIN)
		return KEEP;
	if (result == -EPIPE || (!result && event.last))
		return CLOSE;
	require(!result, entry, "cannot read an event: %s", strerror(-result));

	require(event.type == CMF_EVENT_ESTABLISHED, entry, "its taker got event %u", event.type);
	require(entry->confirming, entry, "established without its client");
	endpoint->established = true;
	return end_if_due(endpoint, SIDE_SERVER);
}
