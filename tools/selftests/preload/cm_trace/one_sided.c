// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Scenarios with one end only, for tests of what "cmfilter run" is meant to change. */
#include "trace.h"

SCENARIO(send_ab)
{
	confirm(send_request(new_channel(), "ab"));
}

SCENARIO(listen_twice)
{
	listen_on(new_id(new_channel(), RDMA_PS_TCP), host, port);
	listen_on(new_id(new_channel(), RDMA_PS_TCP), host, port + 1);
}

SCENARIO(listen_in_ib_space)
{
	listen_on(new_id(new_channel(), RDMA_PS_IB), host, port);
}

SCENARIO(show_request)
{
	struct rdma_cm_id *id = expect(new_listener(new_channel())->channel,
				       RDMA_CM_EVENT_CONNECT_REQUEST);

	show_route(id);
	printf("from port %u\n", ntohs(rdma_get_dst_port(id)));
}

SCENARIO(bound_request)
{
	struct rdma_cm_id *id = new_id(new_channel(), RDMA_PS_TCP);

	REQUIRE(!rdma_bind_addr(id, address_of(host, 0)));
	REQUIRE(!rdma_connect(resolve(id, host, port), parameters(NULL)));
	confirm(id);
}

SCENARIO(bind_ten)
{
	struct rdma_event_channel *channel = new_channel();

	for (int i = 0; i < 10; i++) {
		struct rdma_cm_id *id = new_id(channel, RDMA_PS_TCP);

		REQUIRE(!rdma_bind_addr(id, address_of(i % 2 ? host : "0.0.0.0", port)));
		printf("%u\n", ntohs(rdma_get_src_port(id)));
	}
	puts("waiting");
	pause();
}

SCENARIO(stay_as_server)
{
	struct rdma_event_channel *channel = new_listener(new_channel())->channel;

	REQUIRE(!rdma_accept(expect(channel, RDMA_CM_EVENT_CONNECT_REQUEST), parameters(NULL)));
	expect(channel, RDMA_CM_EVENT_ESTABLISHED);
	puts("waiting");
	expect(channel, RDMA_CM_EVENT_DISCONNECTED);
}

SCENARIO(stay_as_client)
{
	struct rdma_cm_id *id;

	/* ib_cm would take the server's number, from this host, for a sign of its death. */
	parameters(NULL);
	id = send_request(new_channel(), NULL);
	confirm(id);
	puts("waiting");
	expect(id->channel, RDMA_CM_EVENT_DISCONNECTED);
}
