// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Wiring up with a port for each rank. */
#include "stock.h"
#include "wire_up.h"

#define ROUTE_TIMEOUT_MS 60000

struct outgoing {
	unsigned int peer;
	struct ibv_qp *qp;
};

static void listen_on_port(const struct rank *rank)
{
	stock_listen(rank->number, false);
}

/* Returns true if a connection has been established. */
static bool handle_event(const struct rank *rank, const struct rdma_cm_event *event)
{
	struct outgoing *outgoing = event->id->context;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		must(rdma_resolve_route(event->id, ROUTE_TIMEOUT_MS));
		return false;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		outgoing->qp = stock_connect(event->id, outgoing->peer);
		return false;
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		stock_accept(event->id, rank->number);
		return false;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		check_name(event->param.conn.private_data, outgoing->peer);
		stock_establish(event->id, outgoing->qp);
		return true;
	case RDMA_CM_EVENT_ESTABLISHED:
		return true;
	default:
		unexpected(event);
	}
}

static void connect_to_ports(const struct rank *rank)
{
	struct outgoing *outgoing = allocate(rank->outgoing + 1, sizeof(*outgoing));
	unsigned int missing = rank->outgoing + rank->incoming;

	for (unsigned int i = 0; i < rank->outgoing; i++) {
		outgoing[i].peer = peer_of(rank, i);
		stock_resolve(outgoing[i].peer, &outgoing[i]);
	}
	while (missing) {
		struct rdma_cm_event *event;

		must(rdma_get_cm_event(channel, &event));
		missing -= handle_event(rank, event);
		rdma_ack_cm_event(event);
	}
	free(outgoing);
}

const struct wiring rdma_cm_wiring = { listen_on_port, connect_to_ports };
