// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Scenarios with one end only, for tests of what "cmfilter run" is meant to change. */
#include <infiniband/ib.h>

#include "trace.h"

SCENARIO(send_ab)
{
	confirm(send_request(new_channel(), "ab"));
}

SCENARIO(listen_native)
{
	struct rdma_cm_id *id = new_id(new_channel(), RDMA_PS_TCP);
	struct sockaddr_ib address = {
		.sib_family = AF_IB,
		.sib_sid = htobe64(RDMA_IB_IP_PS_TCP + port),
		.sib_sid_mask = UINT64_MAX,
	};

	REQUIRE(!rdma_bind_addr(id, (struct sockaddr *)&address));
	REQUIRE(!rdma_listen(id, 0));
}
