// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The stock librdmacm client of every server. It checks each reply.
 *
 *   client        warm up, meter --count connections, then make one more
 *   client storm  send --count requests at once
 */
#include <sys/socket.h>
#include <unistd.h>

#include "meter.h"
#include "stock.h"

#define ROUTE_TIMEOUT_MS	60000

struct connection {
	unsigned int listener;
	struct rdma_cm_id *id;
	struct ibv_qp *qp;
};

static struct connection *connections;
static unsigned int started;

static void start_connection(void)
{
	struct connection *connection = &connections[started];

	connection->listener = listener_for(started++);
	stock_resolve(connection->listener, connection);
}

/* Waits for an event, and takes the step that it asks for in any mode. */
static enum rdma_cm_event_type next_event(struct connection **result)
{
	struct connection *connection;
	enum rdma_cm_event_type type;
	struct rdma_cm_event *event;

	must(rdma_get_cm_event(channel, &event));
	if (event->status)
		unexpected(event);
	type = event->event;
	connection = event->id->context;
	connection->id = event->id;

	switch (type) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		must(rdma_resolve_route(connection->id, ROUTE_TIMEOUT_MS));
		break;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		check_name(event->param.conn.private_data, connection->listener);
		stock_establish(connection->id, connection->qp);
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
	case RDMA_CM_EVENT_DISCONNECTED:
		break;
	default:
		unexpected(event);
	}
	rdma_ack_cm_event(event);

	if (type == RDMA_CM_EVENT_DISCONNECTED)
		stock_destroy(connection->id, connection->qp);
	*result = connection;
	return type;
}

static void connect_and_disconnect(unsigned int count)
{
	unsigned int ended = started, end = started + count;
	struct connection *connection;

	while (ended < end) {
		while (started < end && started - ended < options.in_flight)
			start_connection();

		switch (next_event(&connection)) {
		case RDMA_CM_EVENT_ROUTE_RESOLVED:
			connection->qp = stock_connect(connection->id, connection->listener);
			break;
		case RDMA_CM_EVENT_CONNECT_RESPONSE:
			must(rdma_disconnect(connection->id));
			break;
		case RDMA_CM_EVENT_DISCONNECTED:
			ended++;
			break;
		default:
			break;
		}
	}
}

/* The last connection keeps the server's exit out of the metered span. */
static void meter_connections(void)
{
	connect_and_disconnect(options.in_flight);
	meter_start("connection_cost");
	connect_and_disconnect(options.count);
	meter_stop(options.count);
	connect_and_disconnect(1);
}

static void await(enum rdma_cm_event_type wanted)
{
	struct connection *connection;
	enum rdma_cm_event_type type;

	while ((type = next_event(&connection)) != wanted)
		if (type == RDMA_CM_EVENT_DISCONNECTED)
			errx(EXIT_FAILURE, "the server ended a connection");
}

static void storm(void)
{
	uint64_t began;

	while (started < options.count) {
		start_connection();
		await(RDMA_CM_EVENT_ROUTE_RESOLVED);
	}

	began = now_ns();
	for (unsigned int i = 0; i < options.count; i++)
		connections[i].qp = stock_connect(connections[i].id, connections[i].listener);
	for (unsigned int i = 0; i < options.count; i++)
		await(RDMA_CM_EVENT_CONNECT_RESPONSE);
	report("storm_ns", (double)(now_ns() - began));

	for (unsigned int i = 0; i < options.count; i++) {
		must(rdma_disconnect(connections[i].id));
		await(RDMA_CM_EVENT_DISCONNECTED);
	}
}

/* The address that the routing table picks to reach the server. Nothing is sent. */
static struct sockaddr_in local_address(void)
{
	int probe = must(socket(AF_INET, SOCK_DGRAM, 0));
	struct sockaddr_in local;
	socklen_t len = sizeof(local);

	must(connect(probe, (struct sockaddr *)&options.address, sizeof(options.address)));
	must(getsockname(probe, (struct sockaddr *)&local, &len));
	close(probe);
	return local;
}

int main(int argc, char **argv)
{
	struct sockaddr_in local;

	parse_options(argc, argv);
	local = local_address();
	stock_open(&local);
	connections = allocate(options.in_flight + options.count + 1, sizeof(*connections));

	if (mode_is("storm"))
		storm();
	else
		meter_connections();
	return EXIT_SUCCESS;
}
