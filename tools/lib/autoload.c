// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Loading the module on first use, the way that librdmacm gets rdma_ucm loaded. */
#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>
#include <unistd.h>

#include "internal.h"

#define CLIENT_NAME "cm_filter"

/*
 * Asked for the device of an RDMA client that it does not know, ib_core loads the
 * module with the alias rdma-client-NAME. Any user may ask. That is over when
 * send() returns, and opening the device again tells more than the answer would.
 */
void cmf_request_module(void)
{
	struct {
		struct nlmsghdr header;
		struct nlattr attribute;
		char name[NLA_ALIGN(sizeof(CLIENT_NAME))];
	} request = {
		.header.nlmsg_len = sizeof(request),
		.header.nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET_CHARDEV),
		.header.nlmsg_flags = NLM_F_REQUEST,
		.attribute.nla_len = NLA_HDRLEN + sizeof(CLIENT_NAME),
		.attribute.nla_type = RDMA_NLDEV_ATTR_CHARDEV_TYPE,
		.name = CLIENT_NAME,
	};
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_RDMA);

	if (fd < 0)
		return;
	send(fd, &request, sizeof(request), 0);
	close(fd);
}
