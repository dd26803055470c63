// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Scenarios: what the connecting side sees, and who may bind what. */
#include "trace.h"

#define ABSENT_HOST		"192.0.2.200"
#define UNROUTED_HOST		"203.0.113.200"
#define ADDRESS_TIMEOUT_MS	300

static int set_option(struct rdma_cm_id *id, int name, int value)
{
	uint8_t byte = value;

	if (name == RDMA_OPTION_ID_TOS || name == RDMA_OPTION_ID_ACK_TIMEOUT)
		return rdma_set_option(id, RDMA_OPTION_ID, name, &byte, sizeof(byte));
	return rdma_set_option(id, RDMA_OPTION_ID, name, &value, sizeof(value));
}

static int start_resolving(struct rdma_cm_id *id, const char *from, const char *to)
{
	struct sockaddr_storage source;

	if (from)
		memcpy(&source, address_of(from, 0), sizeof(source));
	return rdma_resolve_addr(id, from ? (struct sockaddr *)&source : NULL,
				 address_of(to, port), ADDRESS_TIMEOUT_MS);
}

/* Its own port is fixed, so that the trace can show it. */
static struct rdma_cm_id *bound_client(int own_port)
{
	struct rdma_cm_id *client = new_id(new_channel(), RDMA_PS_TCP);

	REQUIRE(!rdma_bind_addr(client, address_of(host, own_port)));
	return client;
}

static void show_steps(struct rdma_cm_id *listener, struct rdma_cm_id *client, int late_tos)
{
	struct pair pair = { .client = client };

	REQUIRE(!start_resolving(client, NULL, host));
	expect(client->channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	REQUIRE(!readable(client->channel->fd, 50));
	show_route(client);
	if (late_tos >= 0)
		REQUIRE(!set_option(client, RDMA_OPTION_ID_TOS, late_tos));
	REQUIRE(!rdma_resolve_route(client, PATIENCE_MS));
	show_qp_attr(client, IBV_QPS_INIT);
	expect(client->channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
	show_route(client);
	show_qp_attr(client, IBV_QPS_RTR);

	REQUIRE(!rdma_connect(client, parameters("request")));
	pair.server = expect(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	show_route(pair.server);
	show_qp_attr(pair.server, IBV_QPS_RTS);
	REQUIRE(rdma_get_dst_port(pair.server) == rdma_get_src_port(client));
	REQUIRE(rdma_get_dst_port(client) == htons(port));
	establish(pair);
	REQUIRE(!readable(client->channel->fd, 0));
	for (int state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		show_qp_attr(client, state);
}

SCENARIO(client_steps)
{
	struct rdma_cm_id *listener = new_listener(new_channel());
	struct rdma_cm_id *client = bound_client(port + 1);

	show_route(client);
	show_qp_attr(client, IBV_QPS_INIT);
	show_steps(listener, client, -1);
	show_steps(listener, bound_client(port + 2), 104);

	client = bound_client(port + 3);
	REQUIRE(!set_option(client, RDMA_OPTION_ID_TOS, 32));
	REQUIRE(!set_option(client, RDMA_OPTION_ID_ACK_TIMEOUT, 12));
	show_steps(listener, client, -1);

	/* These differ from the first if the device has a default. */
	show_steps(listener, bound_client(port + 4), 0);
	client = bound_client(port + 5);
	REQUIRE(!set_option(client, RDMA_OPTION_ID_TOS, 0));
	show_steps(listener, client, -1);
}

SCENARIO(client_misuse)
{
	struct rdma_cm_id *listener = new_listener(new_channel());
	struct rdma_cm_id *client = new_id(new_channel(), RDMA_PS_TCP);
	char data[57 + 1] = {};

	SHOW(rdma_disconnect(client));
	SHOW(rdma_establish(client));
	SHOW(start_resolving(new_id(client->channel, RDMA_PS_TCP), NULL, UNROUTED_HOST));
	SHOW(start_resolving(new_id(client->channel, RDMA_PS_TCP), UNROUTED_HOST, host));
	SHOW(start_resolving(bound_client(0), NULL, getenv("VM_ADDR6")));

	resolve(client, host, port);
	/* That rdma_cm forgets the destination as it refuses. */
	if (!on_linux_5_10())
		SHOW(start_resolving(client, NULL, host));
	SHOW(rdma_resolve_route(client, PATIENCE_MS));
	SHOW(rdma_bind_addr(client, address_of(host, 0)));
	SHOW(rdma_listen(client, 0));
	SHOW(set_option(client, RDMA_OPTION_ID_AFONLY, 1));
	SHOW(set_option(client, RDMA_OPTION_ID_REUSEADDR, 0));
	SHOW(rdma_reject(client, NULL, 0));
	memset(data, 'x', sizeof(data) - 1);
	SHOW(rdma_connect(client, parameters(data)));
	SHOW(rdma_connect(client, parameters(data + 1)));
	SHOW(rdma_connect(client, parameters(NULL)));
	SHOW(rdma_disconnect(client));
	establish((struct pair){
		expect(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST), client
	});
	SHOW(rdma_notify(client, IBV_EVENT_COMM_EST));
	SHOW(rdma_disconnect(client));
	expect(listener->channel, RDMA_CM_EVENT_DISCONNECTED);
}

/* The interface must use ARP. */
SCENARIO(absent_host)
{
	struct rdma_cm_id *listener = new_listener(new_channel());
	struct pair pair = { .client = new_id(new_channel(), RDMA_PS_TCP) };

	REQUIRE(!start_resolving(pair.client, NULL, ABSENT_HOST));
	expect(pair.client->channel, RDMA_CM_EVENT_ADDR_ERROR);
	REQUIRE(!rdma_connect(resolve(pair.client, host, port), parameters(NULL)));
	pair.server = expect(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	establish(pair);
}

/* Prints the errno of every second bind to one port. */
SCENARIO(bind_conflicts)
{
	const struct {
		const char *address;
		int one_family;
	} binds[] = {
		{ "0.0.0.0", 1 }, { "0.0.0.0", 0 }, { "::", 1 }, { "::", 0 }, { "127.0.0.1", 1 },
		{ getenv("VM_ADDR"), 1 }, { getenv("VM_ADDR2"), 1 }, { getenv("VM_ADDR6"), 1 },
		{ getenv("VM_ADDR6"), 0 },
	};
	const size_t count = sizeof(binds) / sizeof(*binds);
	struct rdma_event_channel *channel = new_channel();

	for (size_t pairing = 0; pairing < count * count; pairing++) {
		const size_t chosen[] = { pairing / count, pairing % count };
		struct rdma_cm_id *ids[2];

		for (int i = 0; i < 2; i++) {
			ids[i] = new_id(channel, RDMA_PS_TCP);
			REQUIRE(!set_option(ids[i], RDMA_OPTION_ID_AFONLY,
					    binds[chosen[i]].one_family));
			printf("%zu ", chosen[i]);
			SHOW(rdma_bind_addr(ids[i],
					    address_of(binds[chosen[i]].address, port + 1)));
		}
		REQUIRE(!rdma_destroy_id(ids[0]) && !rdma_destroy_id(ids[1]));
	}
	SHOW(rdma_bind_addr(new_id(channel, RDMA_PS_TCP), address_of(UNROUTED_HOST, port)));
	SHOW(rdma_bind_addr(new_id(channel, RDMA_PS_TCP), address_of("fe80::1", port)));
	connect_pair(new_listener(channel));
}

SCENARIO(address_reuse)
{
	struct rdma_cm_id *ids[3];

	for (int i = 0; i < 3; i++) {
		ids[i] = new_id(new_channel(), RDMA_PS_TCP);
		REQUIRE(!set_option(ids[i], RDMA_OPTION_ID_REUSEADDR, 1));
	}
	SHOW(rdma_bind_addr(ids[0], address_of(host, port)));
	SHOW(rdma_bind_addr(ids[1], address_of(host, port)));
	REQUIRE(rdma_get_src_port(ids[0]) == htons(port));
	REQUIRE(!rdma_destroy_id(ids[1]));
	SHOW(rdma_listen(ids[0], 0));
	SHOW(rdma_bind_addr(ids[2], address_of(host, port)));
	connect_pair(ids[0]);
}

/* The test removes the device once it has read "waiting". */
SCENARIO(client_removal)
{
	struct rdma_cm_id *ids[] = {
		bound_client(port + 1), bound_client(port + 2),
		resolve(new_id(new_channel(), RDMA_PS_TCP), host, port),
	};

	REQUIRE(!start_resolving(ids[1], NULL, host));
	expect(ids[1]->channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	puts("waiting");
	for (int i = 0; i < 3; i++)
		REQUIRE(expect(ids[i]->channel, RDMA_CM_EVENT_DEVICE_REMOVAL) == ids[i]);
	for (int i = 0; i < 3; i++)
		SHOW(rdma_destroy_id(ids[i]));
}
