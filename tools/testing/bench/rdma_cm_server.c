// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The stock server: --listeners ports on one channel, for --count connections. It
 * sleeps in rdma_get_cm_event() itself, and so needs no poll().
 *
 *   rdma_cm_server           binds to one address, which costs the least
 *   rdma_cm_server wildcard  listens on all addresses and devices, as a filter does
 */
#include "stock.h"

static void add_listener(unsigned int listener)
{
	stock_listen(listener, mode_is("wildcard"));
}

/* Destroying an id waits for its last send, so each is left until the next has ended. */
static void end_connection(struct rdma_cm_id *id)
{
	static struct rdma_cm_id *previous;

	must(rdma_disconnect(id));
	if (previous)
		stock_destroy(previous, previous->context);
	previous = id;
}

/* Returns true if a connection has ended. */
static bool handle_event(void)
{
	struct rdma_cm_event *event;
	enum rdma_cm_event_type type;
	struct rdma_cm_id *id;

	must(rdma_get_cm_event(channel, &event));
	id = event->id;
	type = event->event;
	if (type == RDMA_CM_EVENT_CONNECT_REQUEST)
		id->context = stock_accept(id, (uintptr_t)id->context);
	else if (type != RDMA_CM_EVENT_ESTABLISHED && type != RDMA_CM_EVENT_DISCONNECTED &&
		 type != RDMA_CM_EVENT_TIMEWAIT_EXIT)
		unexpected(event);
	rdma_ack_cm_event(event);

	if (type != RDMA_CM_EVENT_DISCONNECTED)
		return false;
	end_connection(id);
	return true;
}

int main(int argc, char **argv)
{
	parse_options(argc, argv);
	stock_open(&options.address);
	add_listener(0);
	meter_listeners(add_listener);
	report_ready();

	for (unsigned int ended = 0; ended < options.count;)
		ended += handle_event();
	return EXIT_SUCCESS;
}
