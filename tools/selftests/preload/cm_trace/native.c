// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Scenarios with AF_IB, for tests of what "cmfilter run" is meant to change. */
#include <infiniband/ib.h>

#include "trace.h"

#define IP_HEADER_SIZE 36

static struct sockaddr_ib native_address(void)
{
	return (struct sockaddr_ib){
		.sib_family = AF_IB,
		.sib_sid = htobe64(RDMA_IB_IP_PS_TCP + port),
		.sib_sid_mask = UINT64_MAX,
	};
}

SCENARIO(listen_native)
{
	struct rdma_cm_id *id = new_id(new_channel(), RDMA_PS_TCP);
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
	REQUIRE(!rdma_resolve_route(id, PATIENCE_MS));
	expect(id->channel, RDMA_CM_EVENT_ROUTE_RESOLVED);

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
