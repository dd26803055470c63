// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Scenarios: what programs have been seen to rely on, though no manual of rdma_cm promises it. */
#include <sys/epoll.h>

#include "trace.h"

static void expect_edge(int set, struct rdma_event_channel *channel, enum rdma_cm_event_type type)
{
	struct epoll_event edge;

	REQUIRE(epoll_wait(set, &edge, 1, PATIENCE_MS) == 1);
	expect(channel, type);
}

static int watch_edges(struct rdma_event_channel *channel)
{
	struct epoll_event wanted = { .events = EPOLLIN | EPOLLET };
	int set = epoll_create1(EPOLL_CLOEXEC);

	REQUIRE(!epoll_ctl(set, EPOLL_CTL_ADD, channel->fd, &wanted));
	return set;
}

/* The program reads one event for each wake-up. */
SCENARIO(edges)
{
	struct rdma_cm_id *listener = new_listener(new_channel());
	struct pair pair = { .client = new_id(new_channel(), RDMA_PS_TCP) };
	int server = watch_edges(listener->channel), client = watch_edges(pair.client->channel);

	REQUIRE(!rdma_resolve_addr(pair.client, NULL, address_of(host, port), PATIENCE_MS));
	expect_edge(client, pair.client->channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	REQUIRE(!rdma_resolve_route(pair.client, PATIENCE_MS));
	expect_edge(client, pair.client->channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
	REQUIRE(!rdma_connect(pair.client, parameters(NULL)));
	pair.server = expect(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	establish(pair);

	REQUIRE(!rdma_disconnect(pair.client));
	expect_edge(server, listener->channel, RDMA_CM_EVENT_DISCONNECTED);
	round_trip();
	printf("the client knows: %d\n", readable(pair.client->channel->fd, 0));
	REQUIRE(!rdma_disconnect(pair.server));
	expect_edge(client, pair.client->channel, RDMA_CM_EVENT_DISCONNECTED);
	expect_edge(client, pair.client->channel, RDMA_CM_EVENT_TIMEWAIT_EXIT);
	expect_edge(server, listener->channel, RDMA_CM_EVENT_TIMEWAIT_EXIT);
}

SCENARIO(early_disconnect)
{
	struct pair pair = request_pair(new_listener(new_channel()));

	REQUIRE(!rdma_accept(pair.server, parameters(NULL)));
	SHOW(rdma_disconnect(pair.server));
	confirm(pair.client);
	expect(pair.server->channel, RDMA_CM_EVENT_ESTABLISHED);
	round_trip();
	printf("disconnected: %d\n", readable(pair.client->channel->fd, 0));
}

/* A server that frees a connection only after its time-wait */
SCENARIO(stale_request)
{
	struct rdma_cm_id *listener = new_listener(new_channel());
	uint32_t live = next_qp_num;
	struct pair pair = connect_pair(listener);

	next_qp_num = live;
	expect(send_request(new_channel(), NULL)->channel, RDMA_CM_EVENT_REJECTED);
	next_qp_num = live + 2;
	expect(pair.client->channel, RDMA_CM_EVENT_DISCONNECTED);
	REQUIRE(!rdma_disconnect(pair.client));
	expect(listener->channel, RDMA_CM_EVENT_DISCONNECTED);
	expect(listener->channel, RDMA_CM_EVENT_TIMEWAIT_EXIT);
}

/* libfabric settles which of two crossed connects wins by the order of these two events. */
SCENARIO(crossed_connects)
{
	struct rdma_cm_id *late = listen_on(new_id(new_channel(), RDMA_PS_TCP), host, 0);
	struct rdma_cm_id *prompt = new_listener(new_channel()), *call;

	send_request(late->channel, NULL);
	call = resolve(new_id(new_channel(), RDMA_PS_TCP), host, ntohs(rdma_get_src_port(late)));
	REQUIRE(!rdma_connect(call, parameters(NULL)));
	REQUIRE(readable(late->channel->fd, PATIENCE_MS));
	REQUIRE(!rdma_accept(expect(prompt->channel, RDMA_CM_EVENT_CONNECT_REQUEST),
			     parameters(NULL)));
	round_trip();
	expect(late->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	expect(late->channel, RDMA_CM_EVENT_CONNECT_RESPONSE);
}

static int next_descriptor(void)
{
	int fd = dup(STDIN_FILENO);

	close(fd);
	return fd;
}

SCENARIO(source_ports)
{
	struct rdma_event_channel *servers = new_channel(), *clients = new_channel();
	__be16 ports[4];
	int before;

	for (int i = 0; i < 4; i++) {
		listen_on(new_id(servers, RDMA_PS_TCP), host, port + i);
		REQUIRE(!rdma_connect(resolve(new_id(clients, RDMA_PS_TCP), host, port + i),
				      parameters(NULL)));
		ports[i] = rdma_get_dst_port(expect(servers, RDMA_CM_EVENT_CONNECT_REQUEST));
	}
	/* rdma_cm draws each from 28,000, and may give two destinations the same. */
	printf("they differ: %d\n", ports[0] != ports[1] || ports[2] != ports[3]);

	before = next_descriptor();
	for (int i = 0; i < 4; i++)
		send_request(clients, NULL);
	printf("one descriptor each at most: %d\n", next_descriptor() - before <= 4);
}

/* With --wait at its longest, a wait would outlast the test. */
SCENARIO(nobody_can_come)
{
	struct rdma_cm_id *id = resolve(new_id(new_channel(), RDMA_PS_TCP), host, 0);
	struct sockaddr_in loopback = *(struct sockaddr_in *)address_of("127.0.0.1", 0);
	struct rdma_cm_event *event;

	REQUIRE(!rdma_connect(id, parameters(NULL)));
	expect(id->channel, RDMA_CM_EVENT_REJECTED);
	REQUIRE(!rdma_destroy_id(new_listener(new_channel())));
	expect(send_request(new_channel(), NULL)->channel, RDMA_CM_EVENT_REJECTED);

	id = new_id(new_channel(), RDMA_PS_TCP);
	REQUIRE(!rdma_resolve_addr(id, (struct sockaddr *)&loopback, address_of(host, port),
				   PATIENCE_MS));
	/* On InfiniBand that works for a local destination. */
	REQUIRE(!rdma_get_cm_event(id->channel, &event));
	show_event(event);
}

/* The test has done something to the subnet administrator. */
SCENARIO(no_route)
{
	struct rdma_cm_id *id = new_id(new_channel(), RDMA_PS_TCP);

	resolve_address(id, NULL, host, port);
	/* An id that has had an error may try again. */
	for (int i = 0; i < 2; i++) {
		int failed = rdma_resolve_route(id, 1000);

		SHOW(failed);
		if (!failed)
			expect(id->channel, RDMA_CM_EVENT_ROUTE_ERROR);
	}
}

/* The second connect follows a line on standard input. */
SCENARIO(connect_again)
{
	use_own_qp_nums();
	for (int i = 0; i < 3; i++) {
		struct rdma_cm_id *id = send_request(new_channel(), NULL);

		printf("lid=%#x\n", ntohs(id->route.path_rec->dlid));
		confirm(id);
		if (!i && puts("waiting"))
			REQUIRE(getchar() == '\n');
	}
}

/* libfabric's XRC mode */
SCENARIO(tcp_and_udp_port)
{
	struct rdma_cm_id *tcp = listen_on(new_id(new_channel(), RDMA_PS_TCP), host, port);

	listen_on(new_id(tcp->channel, RDMA_PS_UDP), host, ntohs(rdma_get_src_port(tcp)));
	printf("%u\nwaiting\n", ntohs(rdma_get_src_port(tcp)));
	pause();
}
