// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The stock librdmacm client of every server. It meters --count connections, and checks each. */
#include "stock.h"

struct connection {
	unsigned int listener;
	struct ibv_qp *qp;
	/* While it stays connected */
	struct rdma_cm_id *id;
};

/* Waits for an event, and takes the step that it asks for. Returns true if a connection is done. */
static bool handle_event(bool stay)
{
	struct connection *connection;
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	must(rdma_get_cm_event(channel, &event));
	if (event->status)
		unexpected(event);
	id = event->id;
	connection = id->context;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		must(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS));
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		connection->qp = stock_connect(id, connection->listener);
		break;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		check_name(event->param.conn.private_data, connection->listener);
		stock_establish(id, connection->qp);
		if (stay) {
			connection->id = id;
			rdma_ack_cm_event(event);
			return true;
		}
		must(rdma_disconnect(id));
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		rdma_ack_cm_event(event);
		stock_destroy(id, connection->qp);
		return true;
	default:
		unexpected(event);
	}
	rdma_ack_cm_event(event);
	return false;
}

static void make_connections(struct connection *connections, unsigned int count, bool stay)
{
	static unsigned int started;
	unsigned int ended = started, end = started + count;

	while (ended < end) {
		for (; started < end && started - ended < (options.in_flight ?: count); started++) {
			connections[started].listener = listener_for(started);
			stock_resolve(connections[started].listener, &connections[started]);
		}
		ended += handle_event(stay);
	}
}

/* Each client gets one connection, which it keeps. */
static void add_clients(struct connection *connections)
{
	double memory;

	start_made_up_qp_nums(SIDE_CLIENT << 22);
	meter_start("client_cost");
	memory = slab_memory();
	make_connections(connections, options.clients, true);
	meter_stop(options.clients);
	report("client_memory", (slab_memory() - memory) / options.clients);
}

int main(int argc, char **argv)
{
	struct connection *connections;

	parse_options(argc, argv);
	stock_open(&options.address);
	connections = allocate(options.clients + options.in_flight + options.count + 1,
			       sizeof(*connections));
	if (options.clients)
		add_clients(connections);

	/* One round warms up, and the last connection keeps the server's exit out of the span. */
	make_connections(connections, options.in_flight, false);
	meter_start("connection_cost");
	make_connections(connections, options.count, false);
	meter_stop(options.count);
	/* One at a time, since ib_mad searches all unanswered messages for each answer. */
	for (unsigned int i = 0; i < options.clients; i++) {
		must(rdma_disconnect(connections[i].id));
		handle_event(false);
	}
	make_connections(connections, 1, false);
	return EXIT_SUCCESS;
}
