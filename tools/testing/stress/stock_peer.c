// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * soak_stock_peer LEDGER NUMBER: a peer of the soak that calls only librdmacm, for
 * "cmfilter run". LEDGER is a descriptor.
 */
#include "soak.h"

#define RESOLVE_MS 60000

static struct rdma_event_channel *channel;
static unsigned int number, in_flight;

/* An id's context is its entry, plus its side. */
static void *context_of(struct entry *entry, enum side side)
{
	return (char *)entry + side;
}

/* The first bytes of the noise have chosen the request's target. */
static bool by_chance(const struct entry *entry, unsigned int die, unsigned int one_in)
{
	return entry->payload.noise[3 + die] % one_in == 0;
}

static struct sockaddr_in socket_address(const struct cmf_address *address, uint16_t port)
{
	struct sockaddr_in result = { .sin_family = AF_INET, .sin_port = htons(port) };

	memcpy(&result.sin_addr, address->bytes, sizeof(result.sin_addr));
	return result;
}

static struct sockaddr_in destination_of(const struct entry *entry)
{
	return socket_address(entry->on_hotplug_device ? &ledger->hotplug_address :
			      &ledger->steady_address, port_of(entry->payload.group));
}

static struct rdma_conn_param parameters(const struct entry *entry, enum side side)
{
	return (struct rdma_conn_param) {
		.private_data = &entry->payload,
		.private_data_len = sizeof(entry->payload),
		.qp_num = qp_num_of(entry, side),
	};
}

static void destroy(struct rdma_cm_id *id, struct entry *entry, enum side side)
{
	if (side == SIDE_SERVER)
		entry->taker_id = 0;
	require(!rdma_destroy_id(id), entry, "cannot get rid of its id: %m");
	if (side == SIDE_CLIENT) {
		entry->closed = true;
		in_flight--;
	}
}

/* The audit asks for a cause. */
static enum next_step client_called(struct entry *entry, int result)
{
	if (result)
		record_last_event(entry, false, 0, NULL);
	return result ? CLOSE : KEEP;
}

static void start_request(struct entry *entry)
{
	struct sockaddr_in from = socket_address(&ledger->steady_source, 0);
	bool has_source = ledger->steady_source.family && !entry->on_hotplug_device;
	struct sockaddr_in to = destination_of(entry);
	struct rdma_cm_id *id;

	require(!rdma_create_id(channel, &id, context_of(entry, SIDE_CLIENT), RDMA_PS_TCP), entry,
		"cannot create an id: %m");
	in_flight++;
	if (client_called(entry, rdma_resolve_addr(id, has_source ? (void *)&from : NULL,
						   (void *)&to, RESOLVE_MS)) == CLOSE)
		destroy(id, entry, SIDE_CLIENT);
}

static enum next_step end_if_due(struct rdma_cm_id *id, struct entry *entry, enum side side)
{
	if (!must_end(entry, side))
		return KEEP;
	entry->on_purpose = true;
	return by_chance(entry, side, 2) || rdma_disconnect(id) ? CLOSE : KEEP;
}

static enum next_step client_event(const struct rdma_cm_event *event, struct entry *entry)
{
	struct rdma_conn_param request = parameters(entry, SIDE_CLIENT);
	bool rejected = event->event == RDMA_CM_EVENT_REJECTED;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		return client_called(entry, rdma_resolve_route(event->id, RESOLVE_MS));
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		if (client_called(entry, rdma_connect(event->id, &request)) == CLOSE)
			return CLOSE;
		entry->sent = true;
		if (ledger->no_withdrawals || !by_chance(entry, 2, 64))
			return KEEP;
		entry->on_purpose = true;
		return CLOSE;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		record_reply(entry, event->param.conn.private_data);
		entry->confirming = true;
		if (client_called(entry, rdma_establish(event->id)) == CLOSE)
			return CLOSE;
		record_established(entry);
		return end_if_due(event->id, entry, SIDE_CLIENT);
	default:
		record_last_event(entry, event->status == -ETIMEDOUT, rejected ? event->status : 0,
				  event->param.conn.private_data);
		return CLOSE;
	}
}

/* An answer fails if the client has gone. Otherwise the audit finds it given up early. */
static enum next_step answer(struct rdma_cm_id *id, struct entry *entry)
{
	struct rdma_conn_param reply = parameters(entry, SIDE_SERVER);
	struct sockaddr_in to = destination_of(entry);

	require(entry->payload.group == number, entry, "taken by the listener of group %u", number);
	require(id->route.addr.src_sin.sin_addr.s_addr == to.sin_addr.s_addr &&
		id->route.addr.src_sin.sin_port == to.sin_port, entry,
		"it arrived at another address");

	if (by_chance(entry, 3, 64)) {
		entry->rejecting = true;
		entry->rejects += !rdma_reject(id, reply.private_data, reply.private_data_len);
		return CLOSE;
	}
	entry->accepting = true;
	if (rdma_accept(id, &reply))
		return CLOSE;
	entry->accepts++;
	return KEEP;
}

static enum next_step server_event(const struct rdma_cm_event *event, struct entry *entry)
{
	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
		return answer(event->id, entry);
	if (event->event != RDMA_CM_EVENT_ESTABLISHED) {
		check_ending(entry);
		return CLOSE;
	}
	require(entry->confirming, entry, "established without its client");
	return end_if_due(event->id, entry, SIDE_SERVER);
}

static void handle(struct rdma_cm_event *event)
{
	struct rdma_cm_id *id = event->id;
	struct entry *entry;
	enum next_step next;
	enum side side;

	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
		id->context = context_of(record_take(event->param.conn.private_data, number / 2),
					 SIDE_SERVER);
	require(id->context, NULL, "a listener got %s", rdma_event_str(event->event));
	side = (uintptr_t)id->context % 2;
	entry = (void *)((char *)id->context - side);

	next = side == SIDE_CLIENT ? client_event(event, entry) : server_event(event, entry);
	rdma_ack_cm_event(event);
	if (next == CLOSE)
		destroy(id, entry, side);
}

/*
 * A removal waits for its verbs contexts to be closed, which librdmacm does only when it lists
 * the devices. That also opens the next one, so the count of descriptors is the same each time.
 */
static void follow_devices(void)
{
	static unsigned int known_life;
	unsigned int life = ledger->device_life;

	if (life ? life != known_life : ledger->hotplug_device_present)
		rdma_free_devices(rdma_get_devices(NULL));
	known_life = life;
}

int main(int argc, char **argv)
{
	struct sockaddr_in any = { .sin_family = AF_INET };
	struct pollfd wait = { .events = POLLIN };
	struct rdma_cm_event *event;
	struct rdma_cm_id *listener;
	struct entry *entry;

	if (argc != 3)
		return EXIT_FAILURE;
	ledger_map(strtol(argv[1], NULL, 10));
	number = strtol(argv[2], NULL, 10);
	become_peer(number);

	any.sin_port = htons(port_of(number));
	channel = rdma_create_event_channel();
	require(channel && !fcntl(channel->fd, F_SETFL, O_NONBLOCK) &&
		!rdma_create_id(channel, &listener, NULL, RDMA_PS_TCP) &&
		!rdma_bind_addr(listener, (void *)&any) && !rdma_listen(listener, 0), NULL,
		"peer %u cannot listen: %m", number);
	wait.fd = channel->fd;
	announce_listening();

	for (;;) {
		follow_devices();
		while ((entry = next_request(in_flight)))
			start_request(entry);
		poll(&wait, 1, TICK_MS);
		while (!rdma_get_cm_event(channel, &event))
			handle(event);
		require(errno == EAGAIN, NULL, "cannot get an event: %m");
	}
}
