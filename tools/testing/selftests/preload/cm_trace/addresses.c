// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Scenarios about where a listener is, and what happens when the network changes under it. */
#include <arpa/inet.h>
#include <fcntl.h>

#include "trace.h"

/* Prints whether a request to @to reaches @listener, and not why it does not. */
static void show_arrival(struct rdma_cm_id *listener, const char *to)
{
	struct rdma_cm_id *client = resolve(new_id(new_channel(), RDMA_PS_TCP), to, port);
	struct rdma_cm_event *event;

	REQUIRE(!rdma_connect(client, parameters(NULL)));
	while (!readable(client->channel->fd, 10)) {
		if (rdma_get_cm_event(listener->channel, &event))
			continue;
		printf("%s arrives\n", to);
		show_route(event->id);
		REQUIRE(!rdma_reject(event->id, NULL, 0));
		REQUIRE(!rdma_ack_cm_event(event));
	}
	REQUIRE(!rdma_get_cm_event(client->channel, &event));
	printf("%s: %s\n", to, rdma_event_str(event->event));
	REQUIRE(!rdma_ack_cm_event(event));
}

static struct rdma_cm_id *polled_listener(const char *address)
{
	struct rdma_event_channel *channel = new_channel();

	REQUIRE(!fcntl(channel->fd, F_SETFL, O_NONBLOCK));
	return listen_on(new_id(channel, RDMA_PS_TCP), address, port);
}

/* The test has put the same link-local address on the links v11 and v12. */
SCENARIO(scopes)
{
	struct rdma_cm_id *first = polled_listener("fe80::77%v11"), *second;

	show_arrival(first, "fe80::77%v11");
	show_arrival(first, "fe80::77%v12");
	second = polled_listener("fe80::77%v12");
	show_arrival(second, "fe80::77%v12");
	show_arrival(first, "fe80::77%v11");
}

/* The test moves the address to another device, and then creates the file "moved". */
SCENARIO(moved_address)
{
	struct rdma_cm_id *listener = polled_listener(host);

	show_arrival(listener, host);
	puts("waiting");
	while (access("moved", F_OK))
		usleep(10000);
	show_arrival(listener, host);
}

/* The test makes the bond fail over once it has read "waiting". */
SCENARIO(failover)
{
	struct rdma_cm_id *listener = new_id(new_channel(), RDMA_PS_TCP);
	struct pair pair = connect_pair(listen_on(listener, "0.0.0.0", port));

	puts("waiting");
	expect(pair.client->channel, RDMA_CM_EVENT_ADDR_CHANGE);
	REQUIRE(expect(listener->channel, RDMA_CM_EVENT_ADDR_CHANGE) == pair.server);
	REQUIRE(!readable(listener->channel->fd, 0));
	SHOW(rdma_disconnect(pair.server));
}

static struct rdma_cm_id *bound_to_any_port(void)
{
	struct rdma_cm_id *id = new_id(new_channel(), RDMA_PS_TCP);

	REQUIRE(!rdma_bind_addr(id, address_of(host, 0)));
	return id;
}

/* A server and its clients all leave their ports to rdma_cm. */
SCENARIO(any_port)
{
	struct rdma_cm_id *listener = bound_to_any_port();
	__be16 announced = rdma_get_src_port(listener), previous = 0;

	REQUIRE(!rdma_listen(listener, 0) && rdma_get_src_port(listener) == announced);
	for (int i = 0; i < 2; i++) {
		struct rdma_cm_id *client = resolve(bound_to_any_port(), host, ntohs(announced));
		__be16 own = rdma_get_src_port(client);
		struct rdma_cm_id *server;

		REQUIRE(own != announced && own != previous);
		REQUIRE(!rdma_connect(client, parameters(NULL)));
		server = expect(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
		REQUIRE(rdma_get_src_port(server) == announced && rdma_get_dst_port(server) == own);
		previous = own;
	}
}

SCENARIO(unbound_listen)
{
	struct rdma_cm_id *listener = new_id(new_channel(), RDMA_PS_TCP);

	REQUIRE(!rdma_listen(listener, 0));
	port = ntohs(rdma_get_src_port(listener));
	connect_pair(listener);
}

/* As tgtd does it */
SCENARIO(both_families)
{
	struct rdma_event_channel *channel = new_channel();
	struct rdma_cm_id *v6 = new_id(channel, RDMA_PS_TCP), *v4 = new_id(channel, RDMA_PS_TCP);
	int only = 1;

	REQUIRE(!rdma_set_option(v6, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &only, sizeof(only)));
	listen_on(v6, "::", port);
	listen_on(v4, "0.0.0.0", port);
	show_route(connect_pair(v4).server);
	SHOW(rdma_listen(v6, 0));
	SHOW(rdma_destroy_id(v6));
	SHOW(rdma_destroy_id(v4));
}
