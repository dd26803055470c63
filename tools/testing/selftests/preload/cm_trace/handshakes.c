// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Scenarios: handshakes, with every outcome. */
#include <netinet/in.h>

#include "trace.h"

/* Longer than time-wait with a stock client, on every supported kernel. */
#define QUIET_MS 2500

static void show_request(struct pair pair)
{
	show_route(pair.server);
	REQUIRE(rdma_get_dst_port(pair.server) == rdma_get_src_port(pair.client));
	show_qp_attr(pair.server, IBV_QPS_INIT);
	show_qp_attr(pair.server, IBV_QPS_RTR);
	show_qp_attr(pair.server, IBV_QPS_RTS);
}

static struct ibv_qp_attr qp_attr(struct rdma_cm_id *id, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };
	int mask;

	REQUIRE(!rdma_init_qp_attr(id, &attr, &mask));
	return attr;
}

SCENARIO(connect)
{
	struct rdma_cm_id *listener = new_listener(new_channel());
	struct pair pair = request_pair(listener);
	uint32_t expected_psn = qp_attr(pair.server, IBV_QPS_RTR).rq_psn;
	uint8_t timeout = 11;

	SHOW(rdma_set_option(pair.server, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1));
	show_request(pair);
	REQUIRE(!rdma_destroy_id(listener));
	establish(pair);
	REQUIRE(qp_attr(pair.client, IBV_QPS_RTS).sq_psn == expected_psn);

	SHOW(rdma_disconnect(pair.server));
	expect(pair.client->channel, RDMA_CM_EVENT_DISCONNECTED);
	SHOW(rdma_disconnect(pair.client));
	expect(pair.server->channel, RDMA_CM_EVENT_DISCONNECTED);
	SHOW(rdma_disconnect(pair.server));
	SHOW(rdma_destroy_id(pair.server));
}

SCENARIO(timewait)
{
	struct pair pair = connect_pair(new_listener(new_channel()));

	SHOW(rdma_disconnect(pair.client));
	expect(pair.server->channel, RDMA_CM_EVENT_DISCONNECTED);
	REQUIRE(!readable(pair.server->channel->fd, QUIET_MS));
	SHOW(rdma_disconnect(pair.server));
	expect(pair.client->channel, RDMA_CM_EVENT_DISCONNECTED);
	expect(pair.server->channel, RDMA_CM_EVENT_TIMEWAIT_EXIT);
	REQUIRE(!readable(pair.server->channel->fd, 0));
}

SCENARIO(refusals)
{
	struct rdma_cm_id *listener = new_listener(new_channel());
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT };
	struct pair pair;
	int mask;

	pair = request_pair(listener);
	SHOW(rdma_reject(pair.server, "no", 2));
	expect(pair.client->channel, RDMA_CM_EVENT_REJECTED);

	pair = request_pair(listener);
	SHOW(rdma_reject_ece(pair.server, NULL, 0));
	expect(pair.client->channel, RDMA_CM_EVENT_REJECTED);

	pair = request_pair(listener);
	SHOW(rdma_destroy_id(pair.server));
	expect(pair.client->channel, RDMA_CM_EVENT_REJECTED);

	pair = request_pair(listener);
	SHOW(rdma_accept(pair.server, parameters(NULL)));
	expect(pair.client->channel, RDMA_CM_EVENT_CONNECT_RESPONSE);
	SHOW(rdma_reject(pair.client, "second thoughts", 15));
	expect(listener->channel, RDMA_CM_EVENT_REJECTED);

	/* A request that is withdrawn before the answer makes no event. */
	pair = request_pair(listener);
	SHOW(rdma_destroy_id(pair.client));
	while (!rdma_init_qp_attr(pair.server, &attr, &mask))
		usleep(1000);
	SHOW(rdma_accept(pair.server, parameters(NULL)));
	REQUIRE(!readable(listener->channel->fd, 0));

	pair = connect_pair(listener);
	SHOW(rdma_destroy_id(pair.server));
	expect(pair.client->channel, RDMA_CM_EVENT_DISCONNECTED);
}

/* As after the server's reboot, a reply names a queue pair that is still connected. */
SCENARIO(stale_reply)
{
	struct rdma_cm_id *listener = new_listener(new_channel());
	struct pair pair = connect_pair(listener);
	uint32_t connected = next_qp_num - 1;
	struct rdma_conn_param *reply;

	REQUIRE(!rdma_migrate_id(pair.server, new_channel()));
	pair = request_pair(listener);
	reply = parameters(NULL);
	reply->qp_num = connected;
	REQUIRE(!rdma_accept(pair.server, reply));
	REQUIRE(!rdma_destroy_id(expect(listener->channel, RDMA_CM_EVENT_REJECTED)));
	pair.server = expect(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	establish(pair);
}

SCENARIO(misuse)
{
	struct rdma_cm_id *listener = new_listener(new_channel());
	struct pair pair = request_pair(listener);
	char too_long[220] = {};
	int on = 1;

	memset(too_long, 'x', sizeof(too_long) - 1);
	SHOW(rdma_listen(listener, 1));
	SHOW(rdma_bind_addr(listener, address_of(host, port)));
	SHOW(rdma_resolve_addr(listener, NULL, address_of(host, port), PATIENCE_MS));
	SHOW(rdma_set_option(listener, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &on, sizeof(on)));
	SHOW(rdma_listen(pair.server, 1));
	SHOW(rdma_connect(pair.server, parameters(NULL)));
	SHOW(rdma_set_option(pair.server, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &on, 1));
	SHOW(rdma_set_option(pair.server, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &on, sizeof(on)));
	SHOW(rdma_set_option(pair.server, RDMA_OPTION_ID, 99, &on, sizeof(on)));
	SHOW(rdma_notify(pair.server, IBV_EVENT_COMM_EST));
	SHOW(rdma_disconnect(pair.server));
	SHOW(rdma_reject(pair.server, too_long, sizeof(too_long)));
	SHOW(rdma_accept(pair.server, parameters(too_long)));
	expect(pair.client->channel, RDMA_CM_EVENT_REJECTED);
	SHOW(rdma_reject(pair.server, NULL, 0));

	pair = connect_pair(listener);
	SHOW(rdma_accept(pair.server, parameters(NULL)));
	SHOW(rdma_reject(pair.server, NULL, 0));
	SHOW(rdma_notify(pair.server, IBV_EVENT_COMM_EST));
}

SCENARIO(notify)
{
	struct pair pair = request_pair(new_listener(new_channel()));

	SHOW(rdma_accept(pair.server, parameters(NULL)));
	SHOW(rdma_notify(pair.server, IBV_EVENT_COMM_EST));
	expect(pair.server->channel, RDMA_CM_EVENT_ESTABLISHED);
}

static struct pair request_datagram(struct rdma_cm_id *listener, const char *data)
{
	struct pair pair = { .client = resolve(new_id(new_channel(), RDMA_PS_UDP), host, port) };

	REQUIRE(!rdma_connect(pair.client, parameters(data)));
	pair.server = expect(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	return pair;
}

SCENARIO(datagram)
{
	struct rdma_cm_id *listener = listen_on(new_id(new_channel(), RDMA_PS_UDP), host, port);
	char longest[180 + 1] = {};
	struct pair pair;

	memset(longest, 'd', sizeof(longest) - 1);
	pair = request_datagram(listener, longest);
	show_route(pair.server);
	show_qp_attr(pair.server, IBV_QPS_INIT);
	SHOW(rdma_accept(pair.server, parameters("here")));
	expect(pair.client->channel, RDMA_CM_EVENT_ESTABLISHED);
	show_qp_attr(pair.server, IBV_QPS_INIT);

	pair = request_datagram(listener, "again");
	SHOW(rdma_reject(pair.server, "no", 2));
	expect(pair.client->channel, RDMA_CM_EVENT_UNREACHABLE);

	pair = request_datagram(listener, NULL);
	SHOW(rdma_destroy_id(pair.server));
	expect(pair.client->channel, RDMA_CM_EVENT_UNREACHABLE);
	REQUIRE(!readable(listener->channel->fd, 0));
}

/* Print which of the guest's addresses reach a listener that is bound like this. */
static void show_matching_addresses(const char *bound, int one_family)
{
	static const char *const variables[] = { "VM_ADDR", "VM_ADDR2", "VM_ADDR6" };
	struct rdma_event_channel *channel = new_channel();
	struct rdma_cm_id *listener = new_id(channel, RDMA_PS_TCP);

	if (one_family >= 0)
		REQUIRE(!rdma_set_option(listener, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY,
					 &one_family, sizeof(one_family)));
	listen_on(listener, bound, port);

	for (size_t i = 0; i < sizeof(variables) / sizeof(*variables); i++) {
		struct rdma_cm_id *client = new_id(channel, RDMA_PS_TCP);
		struct rdma_cm_event *event;
		bool reached;

		REQUIRE(!rdma_connect(resolve(client, getenv(variables[i]), port),
				      parameters(NULL)));
		REQUIRE(!rdma_get_cm_event(channel, &event));
		reached = event->event == RDMA_CM_EVENT_CONNECT_REQUEST;
		printf("bound to %s, one family %d: %s %s\n", bound, one_family, variables[i],
		       reached ? "reaches it" : "does not");
		if (reached) {
			REQUIRE(!rdma_reject(event->id, NULL, 0));
			expect(channel, RDMA_CM_EVENT_REJECTED);
		}
		rdma_ack_cm_event(event);
	}
	REQUIRE(!rdma_destroy_id(listener));
}

SCENARIO(bindings)
{
	show_matching_addresses(getenv("VM_ADDR2"), -1);
	show_matching_addresses(getenv("VM_ADDR6"), -1);
	show_matching_addresses("0.0.0.0", -1);
	show_matching_addresses("0.0.0.0", 0);
	show_matching_addresses("::", -1);
	show_matching_addresses("::", 1);
	show_matching_addresses("127.0.0.1", -1);
}

/* The test removes the device once it has read "waiting". */
SCENARIO(removal)
{
	struct rdma_cm_id *listener = new_listener(new_channel());
	struct pair pair = connect_pair(listener);

	REQUIRE(!rdma_migrate_id(pair.server, new_channel()));
	SHOW(rdma_disconnect(pair.server));
	expect(pair.client->channel, RDMA_CM_EVENT_DISCONNECTED);
	SHOW(rdma_destroy_id(pair.client));
	expect(pair.server->channel, RDMA_CM_EVENT_DISCONNECTED);
	expect(pair.server->channel, RDMA_CM_EVENT_TIMEWAIT_EXIT);

	puts("waiting");
	expect(pair.server->channel, RDMA_CM_EVENT_DEVICE_REMOVAL);
	expect(listener->channel, RDMA_CM_EVENT_DEVICE_REMOVAL);
	SHOW(rdma_destroy_id(pair.server));
	SHOW(rdma_destroy_id(listener));
}
