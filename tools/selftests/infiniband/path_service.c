// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <linux/netlink.h>
#include <sys/socket.h>

#include <rdma/rdma_netlink.h>

#include "../support/selftest.h"
#include "path_service.h"

#define EXACTLY		0x80
#define PACKET_LIFE	16

struct path_attribute {
	struct nlattr header;
	struct ibv_path_data data;
};

/* Copies what the query says about the two ends. */
static struct ibv_path_record read_query(const struct nlmsghdr *query)
{
	size_t offset = NLMSG_HDRLEN + NLMSG_ALIGN(sizeof(struct rdma_ls_resolve_header));
	struct ibv_path_record path = {
		.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE,
		.pkey = htobe16(0xffff),
		/* As between subnets: within one, ib_cm ignores the inbound path. */
		.flowlabel_hoplimit = htobe32(2),
		.mtu = EXACTLY | IBV_MTU_1024,
		.rate = EXACTLY | IBV_RATE_10_GBPS,
		.packetlifetime = EXACTLY | PACKET_LIFE,
	};

	while (offset < query->nlmsg_len) {
		const struct nlattr *attribute = (const void *)((const char *)query + offset);
		int type = attribute->nla_type & RDMA_NLA_TYPE_MASK;

		if (type == LS_NLA_TYPE_SGID)
			memcpy(&path.sgid, attribute + 1, sizeof(path.sgid));
		else if (type == LS_NLA_TYPE_DGID)
			memcpy(&path.dgid, attribute + 1, sizeof(path.dgid));
		offset += NLA_ALIGN(attribute->nla_len);
	}
	return path;
}

static struct path_attribute with_lid(struct ibv_path_record path, uint16_t lid, uint32_t flags)
{
	path.slid = htobe16(lid);
	path.dlid = htobe16(lid);
	return (struct path_attribute) {
		.header = { sizeof(struct nlattr) + sizeof(struct ibv_path_data),
			    LS_NLA_TYPE_PATH_RECORD },
		.data = { .flags = IBV_PATH_FLAG_PRIMARY | flags, .path = path },
	};
}

static void append(struct nlmsghdr *answer, struct path_attribute attribute)
{
	char *end = (char *)answer + answer->nlmsg_len;

	memcpy(end, &attribute.header, sizeof(attribute.header));
	memcpy(end + sizeof(attribute.header), &attribute.data, sizeof(attribute.data));
	answer->nlmsg_len += attribute.header.nla_len;
}

static void answer_one(int netlink, struct path_lids lids)
{
	union {
		struct nlmsghdr header;
		char room[1024];
	} message;
	struct nlmsghdr *header = &message.header;
	struct ibv_path_record path;

	ck_assert_int_gt(recv(netlink, &message, sizeof(message), 0), 0);
	path = read_query(header);
	header->nlmsg_len = NLMSG_HDRLEN;
	header->nlmsg_flags = 0;
	append(header, with_lid(path, lids.management,
				IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_BIDIRECTIONAL));
	append(header, with_lid(path, lids.inbound, IBV_PATH_FLAG_INBOUND));
	append(header, with_lid(path, lids.outbound, IBV_PATH_FLAG_OUTBOUND));
	ck_assert_int_gt(send(netlink, header, header->nlmsg_len, 0), 0);
}

pid_t start_path_service(struct path_lids lids)
{
	struct sockaddr_nl group = {
		.nl_family = AF_NETLINK,
		.nl_groups = 1 << (RDMA_NL_GROUP_LS - 1),
	};
	int netlink = socket(AF_NETLINK, SOCK_RAW, NETLINK_RDMA);
	pid_t child;

	ck_assert_int_eq(bind(netlink, (struct sockaddr *)&group, sizeof(group)), 0);
	child = fork_child();
	if (!child)
		for (;;)
			answer_one(netlink, lids);
	close(netlink);
	return child;
}
