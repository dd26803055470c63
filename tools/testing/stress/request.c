// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What an actor does with a request: first as its client, then as its server. */
#include "race.h"

#define MAX_TIMEOUT_MS	500
#define ENDLESS_HOLD_MS	3600000
#define MAX_HOLD_MS	200

bool lacks_memory(int result)
{
	return result == -ENOMEM && ledger->short_of_memory;
}

static struct cmf_message payload_message(const struct entry *entry, enum side side)
{
	struct cmf_message message = {
		.qp_num = qp_num_of(entry, side),
		.qp_type = IBV_QPT_RC,
		.data_len = sizeof(entry->payload),
	};

	memcpy(message.data, &entry->payload, sizeof(entry->payload));
	return message;
}

void close_endpoint(const struct endpoint *endpoint)
{
	if (endpoint->role == ROLE_INCOMING)
		endpoint->entry->taker_id = 0;
	close(endpoint->fd);
	if (endpoint->role == ROLE_OUTGOING)
		endpoint->entry->closed = true;
}

/* Returns false if the connection has ended, or another thread was first. */
static bool step_worked(const struct endpoint *endpoint, const char *step, int result)
{
	require(!result || result == -ECONNRESET || result == -EPROTO || lacks_memory(result),
		endpoint->entry, "cannot %s: %s", step, strerror(-result));
	return !result;
}

static enum next_step close_on_purpose(struct entry *entry)
{
	entry->on_purpose = true;
	return CLOSE;
}

/* ib_cm has one try at allocating a DREQ, so nobody waits while memory is short. */
static enum next_step end_if_due(const struct endpoint *endpoint, enum side side)
{
	if (!must_end(endpoint->entry, side) && !ledger->short_of_memory)
		return KEEP;
	endpoint->entry->on_purpose = true;
	if (one_in(2))
		return CLOSE;
	step_worked(endpoint, "disconnect", cmf_disconnect(endpoint->fd, NULL, 0));
	return KEEP;
}

static bool wants_late_events(const struct entry *entry)
{
	return entry->payload.serial % 4 == 0;
}

static void plan_request(struct entry *entry, unsigned int serial)
{
	entry->payload.group = random_below(GROUPS);
	entry->payload.rank = random_below(RANKS);
	random_bytes(entry->payload.noise, sizeof(entry->payload.noise));
	entry->payload.serial = serial;

	entry->service = random_below(one_in(5) ? SERVICES : STEADY_SERVICES);
	entry->on_hotplug_device = ledger->hotplug_device_present && one_in(2);
	entry->has_timeout = one_in(entry->service < STEADY_SERVICES ? 100 : 10);
	entry->client_id = actor_id;
}

/* Returns false once the round has had all its requests. */
bool client_start(struct endpoint *endpoint)
{
	unsigned int serial = ledger->next_serial++;

	if (serial >= ledger->size)
		return false;
	plan_request(&ledger->entries[serial], serial);
	client_resolve(endpoint, &ledger->entries[serial]);
	return true;
}

void client_resolve(struct endpoint *endpoint, struct entry *entry)
{
	struct cmf_resolve_args args = { .job_port = htons(entry->job_port) };
	int fd;

	args.service_id = ledger->services[entry->service];
	args.destination = entry->on_hotplug_device ? ledger->hotplug_address :
						      ledger->steady_address;
	if (ledger->steady_source.family && !entry->on_hotplug_device)
		args.source = ledger->steady_source;
	else if (one_in(4))
		args.source = args.destination;
	if (entry->has_timeout) {
		args.flags = CMF_CONN_RETRY;
		args.timeout_ms = 1 + random_below(MAX_TIMEOUT_MS);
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
}

static bool withdraws_one_in(unsigned int count)
{
	return !ledger->no_withdrawals && one_in(count);
}

static enum next_step on_resolved(const struct endpoint *endpoint)
{
	struct cmf_message request = payload_message(endpoint->entry, SIDE_CLIENT);

	if (one_in(200))
		return close_on_purpose(endpoint->entry);
	if (step_worked(endpoint, "connect", cmf_connect(endpoint->fd, &request)))
		endpoint->entry->sent = true;
	return withdraws_one_in(50) ? close_on_purpose(endpoint->entry) : KEEP;
}

static enum next_step on_reply(const struct endpoint *endpoint, const struct cmf_event *event)
{
	struct entry *entry = endpoint->entry;
	int result;

	record_reply(entry, event->message.data);
	if (withdraws_one_in(100))
		return close_on_purpose(entry);
	if (withdraws_one_in(100)) {
		entry->on_purpose = true;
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

enum next_step client_step(struct endpoint *endpoint)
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
		bool rejected = event.type == CMF_EVENT_REJECTED;

		require(!rejected || event.reason, entry, "rejected without a reason");
		record_last_event(entry, event.error == ETIMEDOUT, rejected ? event.reason : 0,
				  event.message.data);
		/* Some stay, to see that no second end follows. A late event may never come. */
		return !wants_late_events(entry) && one_in(8) ? KEEP : CLOSE;
	}

	switch (event.type) {
	case CMF_EVENT_RESOLVED:
		return on_resolved(endpoint);
	case CMF_EVENT_REPLY:
		return on_reply(endpoint, &event);
	case CMF_EVENT_ESTABLISHED:
		record_established(entry);
		return end_if_due(endpoint, SIDE_CLIENT);
	default:
		return CLOSE;
	}
}

/* A filter on the first @len bytes of @payload */
static struct cmf_listen_args payload_args(unsigned int service, struct payload payload, size_t len)
{
	struct cmf_listen_args args = { .service_id = ledger->services[service] };
	size_t offset = cmf_data_offset(args.service_id);

	memcpy(args.filter.value + offset, &payload, len);
	memset(args.filter.mask + offset, 0xff, len);
	return args;
}

/* A port and a job balance by client. One of them is steady. */
static uint32_t sharing_flags(unsigned int service)
{
	return CMF_LISTEN_SHARE | (service % 3 ? 0 : CMF_LISTEN_CLIENTS);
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

void server_listen(struct endpoint *endpoint, unsigned int service, uint8_t group, bool to_group)
{
	struct payload payload = { .group = group };
	struct cmf_listen_args args = payload_args(service, payload, to_group);
	int result;

	args.flags = sharing_flags(service);
	result = join(endpoint, ROLE_LISTENER, service, &args);
	require(!result, NULL, "cannot listen: %s", strerror(-result));
}

bool server_join_at_random(struct endpoint *endpoint)
{
	struct payload payload = { .group = random_below(GROUPS), .rank = random_below(RANKS) };
	enum role role = one_in(4) ? ROLE_HOLDER : ROLE_LISTENER;
	unsigned int service = random_below(SERVICES);
	struct cmf_listen_args args = payload_args(service, payload, random_below(3));
	int result;

	if (one_in(4)) {
		args.filter.flags = CMF_FILTER_DEVICE;
		args.filter.device = one_in(2) ? ledger->steady_device : ledger->hotplug_device;
	}
	if (role == ROLE_LISTENER)
		args.flags = one_in(4) ? 0 : sharing_flags(service);
	else if (service < STEADY_SERVICES)
		args.hold_ms = ENDLESS_HOLD_MS;
	else
		args.hold_ms = 1 + random_below(MAX_HOLD_MS);
	if (role == ROLE_HOLDER && one_in(2))
		args.flags = CMF_LISTEN_OUTAGE;

	result = join(endpoint, role, service, &args);
	require(!result || result == -EEXIST || (result == -ENODEV && args.filter.flags), NULL,
		"cannot join service %u: %s", service, strerror(-result));
	return !result;
}

/* A filter follows its device's name, and the hotplug device comes back with a higher index. */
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

	require(entry->service == listener->service, entry, "taken on another service");
	require((request->route.device != ledger->steady_device) == entry->on_hotplug_device,
		entry, "it arrived on another device");
	require(filter_allows_device(filter, request->route.device), entry,
		"arrived on device %u, but taken by a listener for %u", request->route.device,
		filter->device);

	for (size_t i = offset; i < CMF_MATCH_SIZE; i++)
		require((request->message.data[i - offset] & filter->mask[i]) == filter->value[i],
			entry, "taken by a listener whose filter differs in byte %zu", i);

	require(filter->mask[offset] || entry->service >= STEADY_SERVICES ||
		(entry->payload.group != STEADY_GROUP && !listener_has_stayed(entry)), entry,
		"taken by a catch-all, although a better filter was there all the time");
}

void server_take(const struct endpoint *listener)
{
	struct endpoint taken = { .role = ROLE_INCOMING, .unanswered = true };
	struct cmf_request request;

	taken.fd = cmf_take(listener->fd, &request, CMF_CONN_NONBLOCK);
	if (taken.fd == -EAGAIN || lacks_memory(taken.fd))
		return;
	if (taken.fd == -ENODEV && request.route.device != ledger->steady_device)
		return;
	require(taken.fd >= 0, NULL, "cannot take: %s", strerror(-taken.fd));

	taken.entry = record_take(request.message.data, PATH_LIBRARY);
	taken.opened_ms = now_ms();
	check_match(listener, &request, taken.entry);
	actor_adopt(&taken);
}

static enum next_step answer(struct endpoint *endpoint)
{
	struct entry *entry = endpoint->entry;
	struct cmf_message reply = payload_message(entry, SIDE_SERVER);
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
	return one_in(50) ? close_on_purpose(entry) : KEEP;
}

enum next_step server_step(struct endpoint *endpoint)
{
	struct entry *entry = endpoint->entry;
	struct cmf_event event;
	int result;

	if (endpoint->unanswered)
		return answer(endpoint);

	result = cmf_event(endpoint->fd, &event);
	if (result == -EAGAIN)
		return KEEP;
	if (result == -EPIPE || (!result && event.last)) {
		if (entry->accepts)
			check_ending(entry);
		return CLOSE;
	}
	require(!result, entry, "cannot read an event: %s", strerror(-result));

	require(event.type == CMF_EVENT_ESTABLISHED, entry, "its taker got event %u", event.type);
	require(entry->confirming, entry, "established without its client");
	endpoint->established = true;
	return end_if_due(endpoint, SIDE_SERVER);
}
