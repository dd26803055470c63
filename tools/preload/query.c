// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What librdmacm asks about a new request: its addresses, GIDs and path. */
#include <infiniband/ib.h>
#include <infiniband/sa.h>
#include <netinet/in.h>
#include <string.h>

#include "preload.h"

#define PORT_MASK 0xffffULL

/* In a path record, two selector bits share a byte with their value. */
#define SELECTOR(byte)	((byte) >> 6)
#define SELECTED(byte)	((byte) & 0x3f)

/* On RoCE, the GID is the IP address. */
static bool is_roce(const struct cmf_route *route)
{
	struct in6_addr gid;

	memcpy(&gid, route->local_gid, sizeof(gid));
	if (route->local.family == AF_INET)
		return IN6_IS_ADDR_V4MAPPED(&gid);
	return !memcmp(&gid, route->local.bytes, sizeof(gid));
}

/* rdma_cm reads this from the interface's broadcast address, where Ethernet has none. */
static __be16 address_pkey(const struct cmf_route *route)
{
	return is_roce(route) ? 0 : htobe16(route->pkey);
}

static uint16_t put_ip(void *to, const struct cmf_address *address)
{
	size_t size = address->family == AF_INET ? sizeof(struct sockaddr_in) :
						   sizeof(struct sockaddr_in6);
	struct sockaddr_storage storage;

	cmf_address_to_sockaddr(address, &storage);
	memcpy(to, &storage, size);
	return size;
}

static uint16_t put_gid(void *to, const struct cmf_route *route, const uint8_t *gid,
			const struct cmf_address *address)
{
	struct sockaddr_ib native = {
		.sib_family = AF_IB,
		.sib_pkey = address_pkey(route),
		.sib_sid = htobe64((route->service_id & ~PORT_MASK) | ntohs(address->port)),
	};

	memcpy(&native.sib_addr, gid, sizeof(native.sib_addr));
	memcpy(to, &native, sizeof(native));
	return sizeof(native);
}

static int query_addresses(const struct command *command, bool as_gids)
{
	const struct cmf_route *route = &command->id->route;
	struct rdma_ucm_query_addr_resp ends = {
		.node_guid = route->node_guid,
		.ibdev_index = route->device,
		.port_num = route->port_num,
		.pkey = address_pkey(route),
	};

	if (as_gids) {
		ends.src_size = put_gid(&ends.src_addr, route, route->local_gid, &route->local);
		ends.dst_size = put_gid(&ends.dst_addr, route, route->peer_gid, &route->peer);
	} else {
		ends.src_size = put_ip(&ends.src_addr, &route->local);
		ends.dst_size = put_ip(&ends.dst_addr, &route->peer);
	}
	return command_respond(command, command->message.query.response, &ends, sizeof(ends),
			       offsetof(typeof(ends), ibdev_index));
}

/* Returns the number of paths: a datagram request has none. */
static int get_path(const struct id *id, struct ib_path_rec_data *path)
{
	struct cmf_route route;

	if (id->datagram)
		return 0;
	return cmf_query(id->fd, &route, path) ?: 1;
}

static int query_path(const struct command *command)
{
	struct rdma_ucm_query_path_resp *response = user_pointer(command->message.query.response);
	size_t room = command->message.header.out;
	struct ib_path_rec_data path;
	int paths;

	if (room < sizeof(*response))
		return -ENOSPC;
	paths = get_path(command->id, &path);
	if (paths < 0)
		return paths;

	*response = (struct rdma_ucm_query_path_resp){ .num_paths = paths };
	if (paths && room >= sizeof(*response) + sizeof(path))
		response->path_data[0] = path;
	return 0;
}

int query(struct command *command)
{
	switch (command->message.query.option) {
	case RDMA_USER_CM_QUERY_ADDR:
		return query_addresses(command, false);
	case RDMA_USER_CM_QUERY_GID:
		return query_addresses(command, true);
	case RDMA_USER_CM_QUERY_PATH:
		return query_path(command);
	default:
		return -ENOSYS;
	}
}

static void unpack_path(struct ib_user_path_rec *to, const struct ib_path_rec_data *from)
{
	struct ibv_path_record wire;
	uint32_t flow_and_hops;

	memcpy(&wire, from->path_rec, sizeof(wire));
	flow_and_hops = be32toh(wire.flowlabel_hoplimit);

	to->dlid = wire.dlid;
	to->slid = wire.slid;
	to->flow_label = htobe32((flow_and_hops >> 8) & 0xfffff);
	to->hop_limit = flow_and_hops & 0xff;
	to->traffic_class = wire.tclass;
	to->reversible = wire.reversible_numpath >> 7;
	to->numb_path = wire.reversible_numpath & 0x7f;
	to->sl = be16toh(wire.qosclass_sl) & 0xf;
	to->mtu_selector = SELECTOR(wire.mtu);
	to->mtu = SELECTED(wire.mtu);
	to->rate_selector = SELECTOR(wire.rate);
	to->rate = SELECTED(wire.rate);
	to->packet_life_time_selector = SELECTOR(wire.packetlifetime);
	to->packet_life_time = SELECTED(wire.packetlifetime);
	to->preference = wire.preference;
}

/* All three in one, for a librdmacm that does not use AF_IB. */
int query_route(struct command *command)
{
	const struct cmf_route *route = &command->id->route;
	struct rdma_ucm_query_route_resp response = {
		.node_guid = route->node_guid,
		.ibdev_index = route->device,
		.port_num = route->port_num,
	};
	struct ib_user_path_rec *primary = &response.ib_route[0];
	struct ib_path_rec_data path;
	int paths = get_path(command->id, &path);

	if (paths < 0)
		return paths;
	if (paths)
		unpack_path(primary, &path);
	if (is_roce(route)) {
		primary->dlid = 0;
		primary->slid = 0;
	}
	response.num_paths = paths;
	primary->pkey = htobe16(route->pkey);
	memcpy(primary->sgid, route->local_gid, sizeof(primary->sgid));
	memcpy(primary->dgid, route->peer_gid, sizeof(primary->dgid));
	put_ip(&response.src_addr, &route->local);
	put_ip(&response.dst_addr, &route->peer);
	return command_respond(command, command->message.query.response, &response,
			       sizeof(response), offsetof(typeof(response), ibdev_index));
}
