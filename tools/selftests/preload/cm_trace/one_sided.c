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
