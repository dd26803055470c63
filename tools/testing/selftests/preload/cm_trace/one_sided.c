// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Scenarios with one end only, for tests of what "cmfilter run" is meant to change. */
#include <infiniband/ib.h>

#include "trace.h"

#define IP_HEADER_SIZE 36

SCENARIO(send_ab)
{
	use_own_qp_nums();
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

SCENARIO(accept_all)
{
	struct rdma_event_channel *channel = new_listener(new_channel())->channel;
	struct rdma_cm_event *event;

	use_own_qp_nums();
	while (!rdma_get_cm_event(channel, &event)) {
		if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
			rdma_accept(event->id, parameters(NULL));
		else if (event->event == RDMA_CM_EVENT_DISCONNECTED)
			rdma_disconnect(event->id);
		rdma_ack_cm_event(event);
	}
}

SCENARIO(show_family)
{
	struct rdma_addrinfo hints = { .ai_port_space = RDMA_PS_TCP }, *found;

	REQUIRE(!rdma_getaddrinfo(host, "7000", &hints, &found));
	puts(found->ai_family == AF_IB ? "AF_IB" : "IP");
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
	next_qp_num++;
	id = send_request(new_channel(), NULL);
	confirm(id);
	puts("waiting");
	expect(id->channel, RDMA_CM_EVENT_DISCONNECTED);
}

static struct sockaddr_ib native_address(void)
{
	return (struct sockaddr_ib){
		.sib_family = AF_IB,
		.sib_sid = htobe64(RDMA_IB_IP_PS_TCP + port),
		.sib_sid_mask = UINT64_MAX,
	};
}

/* With AF_IB, an id of the IB port space can name a port of the TCP one. */
SCENARIO(listen_native)
{
	enum rdma_port_space space = getenv("IB_SPACE") ? RDMA_PS_IB : RDMA_PS_TCP;
	struct rdma_cm_id *id = new_id(new_channel(), space);
	struct sockaddr_ib address = native_address();

	REQUIRE(!rdma_bind_addr(id, (struct sockaddr *)&address));
	REQUIRE(!rdma_listen(id, 0));
}

/* Sends "ab" to an IPv4 host by its GID. With @ip_header, as librdmacm does for ibacm. */
static void send_native(bool ip_header)
{
	struct rdma_cm_id *by_ip = resolve(new_id(new_channel(), RDMA_PS_TCP), host, port);
	struct rdma_cm_id *id = new_id(new_channel(), RDMA_PS_TCP);
	const struct rdma_addr *found = &by_ip->route.addr;
	struct rdma_conn_param *param = parameters("ab");
	uint8_t data[IP_HEADER_SIZE + 2] = { 0, 4 << 4, 0x12, 0x34, [IP_HEADER_SIZE] = 'a', 'b' };
	struct sockaddr_ib from = { .sib_family = AF_IB }, to = native_address();

	/* Without a source, Linux takes the first adapter, even another namespace's. */
	from.sib_pkey = found->addr.ibaddr.pkey;
	memcpy(&from.sib_addr, &found->addr.ibaddr.sgid, sizeof(from.sib_addr));
	to.sib_pkey = from.sib_pkey;
	memcpy(&to.sib_addr, &found->addr.ibaddr.dgid, sizeof(to.sib_addr));
	REQUIRE(!rdma_resolve_addr(id, (struct sockaddr *)&from, (struct sockaddr *)&to,
				   PATIENCE_MS));
	expect(id->channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	resolve_route(id);

	if (ip_header) {
		memcpy(&data[16], &found->src_sin.sin_addr, sizeof(struct in_addr));
		memcpy(&data[32], &found->dst_sin.sin_addr, sizeof(struct in_addr));
		param->private_data = data;
		param->private_data_len = sizeof(data);
	}
	REQUIRE(!rdma_connect(id, param));
	expect(id->channel, RDMA_CM_EVENT_REJECTED);
}

SCENARIO(send_native)
{
	send_native(true);
}

SCENARIO(send_native_without_header)
{
	send_native(false);
}
