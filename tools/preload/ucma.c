// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Decoding the commands of librdmacm, answering them, and sending some of our own. */
#include <infiniband/ib.h>
#include <infiniband/sa.h>
#include <rdma/rdma_user_cm.h>

#include "ucma.h"

#define PORT_MASK	0xffffULL
#define MASK_24_BITS	0xffffff
#define MAX_RETRIES	7

/* Since Linux 6.18. It starts with the id. */
#define CMD_WRITE_CM_EVENT	(RDMA_USER_CM_CMD_JOIN_MCAST + 2)

/* In a path record, two selector bits share a byte with their value. */
#define SELECTOR(byte)	((byte) >> 6)
#define SELECTED(byte)	((byte) & 0x3f)

/* A command as written. An older library's shorter one is padded with zeroes. */
struct wire {
	struct rdma_ucm_cmd_hdr header;
	union {
		uint32_t words[(COMMAND_SIZE - sizeof(struct rdma_ucm_cmd_hdr)) / sizeof(uint32_t)];
		struct rdma_ucm_create_id create;
		struct rdma_ucm_destroy_id destroy;
		struct rdma_ucm_migrate_id migrate;
		struct rdma_ucm_bind bind;
		struct rdma_ucm_bind_ip bind_ip;
		struct rdma_ucm_resolve_addr resolve;
		struct rdma_ucm_resolve_ip resolve_ip;
		struct rdma_ucm_resolve_route route;
		struct rdma_ucm_listen listen;
		struct rdma_ucm_connect connect;
		struct rdma_ucm_accept accept;
		struct rdma_ucm_reject reject;
		struct rdma_ucm_notify notify;
		struct rdma_ucm_query query;
		struct rdma_ucm_init_qp_attr qp_attr;
		struct rdma_ucm_set_option option;
		struct rdma_ucm_get_event get_event;
	};
};

#define WIRE(command)	((struct wire *)(command)->wire)
#define ID_IN(type)	(offsetof(struct rdma_ucm_##type, id) / sizeof(uint32_t))

static const struct {
	enum verb verb;
	unsigned int id_word;
} commands[] = {
	[RDMA_USER_CM_CMD_CREATE_ID]	 = { VERB_CREATE, 0 },
	[RDMA_USER_CM_CMD_DESTROY_ID]	 = { VERB_DESTROY, ID_IN(destroy_id) },
	[RDMA_USER_CM_CMD_BIND_IP]	 = { VERB_BIND, ID_IN(bind_ip) },
	[RDMA_USER_CM_CMD_RESOLVE_IP]	 = { VERB_RESOLVE_ADDRESS, ID_IN(resolve_ip) },
	[RDMA_USER_CM_CMD_RESOLVE_ROUTE] = { VERB_RESOLVE_ROUTE, ID_IN(resolve_route) },
	[RDMA_USER_CM_CMD_QUERY_ROUTE]	 = { VERB_QUERY, ID_IN(query) },
	[RDMA_USER_CM_CMD_CONNECT]	 = { VERB_CONNECT, ID_IN(connect) },
	[RDMA_USER_CM_CMD_LISTEN]	 = { VERB_LISTEN, ID_IN(listen) },
	[RDMA_USER_CM_CMD_ACCEPT]	 = { VERB_ACCEPT, ID_IN(accept) },
	[RDMA_USER_CM_CMD_REJECT]	 = { VERB_REJECT, ID_IN(reject) },
	[RDMA_USER_CM_CMD_DISCONNECT]	 = { VERB_DISCONNECT, ID_IN(disconnect) },
	[RDMA_USER_CM_CMD_INIT_QP_ATTR]	 = { VERB_QP_ATTR, ID_IN(init_qp_attr) },
	[RDMA_USER_CM_CMD_GET_EVENT]	 = { VERB_GET_EVENT, 0 },
	[RDMA_USER_CM_CMD_SET_OPTION]	 = { VERB_SET_OPTION, ID_IN(set_option) },
	[RDMA_USER_CM_CMD_NOTIFY]	 = { VERB_NOTIFY, ID_IN(notify) },
	[RDMA_USER_CM_CMD_JOIN_IP_MCAST] = { VERB_JOIN, ID_IN(join_ip_mcast) },
	[RDMA_USER_CM_CMD_MIGRATE_ID]	 = { VERB_MIGRATE, ID_IN(migrate_id) },
	[RDMA_USER_CM_CMD_QUERY]	 = { VERB_QUERY, ID_IN(query) },
	[RDMA_USER_CM_CMD_BIND]		 = { VERB_BIND, ID_IN(bind) },
	[RDMA_USER_CM_CMD_RESOLVE_ADDR]	 = { VERB_RESOLVE_ADDRESS, ID_IN(resolve_addr) },
	[RDMA_USER_CM_CMD_JOIN_MCAST]	 = { VERB_JOIN, ID_IN(join_mcast) },
	[CMD_WRITE_CM_EVENT]		 = { VERB_WRITE_EVENT, 0 },
};

static void *user_pointer(uint64_t address)
{
	return (void *)(uintptr_t)address;
}

static bool decode_data(struct cmf_message *message, const uint8_t *data, uint8_t length)
{
	if (length > sizeof(message->data))
		return false;
	memcpy(message->data, data, length);
	message->data_len = length;
	return true;
}

/* Cuts each value to size as rdma_cm does, where the module would refuse it. */
static bool decode_message(struct cmf_message *message, const struct rdma_ucm_conn_param *param,
			   const struct rdma_ucm_ece *ece)
{
	message->qp_num = param->qp_num & MASK_24_BITS;
	message->ece_vendor = ece->vendor_id & MASK_24_BITS;
	message->ece_options = ece->attr_mod;
	message->responder_resources = param->responder_resources;
	message->initiator_depth = param->initiator_depth;
	message->flow_control = param->flow_control & 1;
	message->rnr_retry_count = MIN(param->rnr_retry_count, MAX_RETRIES);
	message->srq = !!param->srq;
	return param->valid && decode_data(message, param->private_data, param->private_data_len);
}

static void decode_arguments(struct command *to, struct wire *from)
{
	switch (from->header.cmd) {
	case RDMA_USER_CM_CMD_CREATE_ID:
		to->uid = from->create.uid;
		to->port_space = from->create.ps;
		break;
	case RDMA_USER_CM_CMD_MIGRATE_ID:
		to->old_fd = &from->migrate.fd;
		break;
	case RDMA_USER_CM_CMD_BIND_IP:
		to->address = (struct sockaddr *)&from->bind_ip.addr;
		break;
	case RDMA_USER_CM_CMD_BIND:
		to->address = (struct sockaddr *)&from->bind.addr;
		break;
	case RDMA_USER_CM_CMD_RESOLVE_IP:
		to->address = (struct sockaddr *)&from->resolve_ip.dst_addr;
		break;
	case RDMA_USER_CM_CMD_RESOLVE_ADDR:
		to->address = (struct sockaddr *)&from->resolve.dst_addr;
		break;
	case RDMA_USER_CM_CMD_RESOLVE_ROUTE:
		to->timeout_ms = from->route.timeout_ms;
		break;
	case RDMA_USER_CM_CMD_LISTEN:
		to->backlog = from->listen.backlog;
		break;
	case RDMA_USER_CM_CMD_CONNECT:
		to->valid = decode_message(&to->message, &from->connect.conn_param,
					   &from->connect.ece);
		to->message.retry_count = MIN(from->connect.conn_param.retry_count, MAX_RETRIES);
		break;
	case RDMA_USER_CM_CMD_ACCEPT:
		to->uid = from->accept.uid;
		to->valid = decode_message(&to->message, &from->accept.conn_param,
					   &from->accept.ece);
		break;
	case RDMA_USER_CM_CMD_REJECT:
		to->reason = from->reject.reason;
		to->valid = decode_data(&to->message, from->reject.private_data,
					from->reject.private_data_len);
		break;
	case RDMA_USER_CM_CMD_NOTIFY:
		to->qp_event = from->notify.event;
		break;
	case RDMA_USER_CM_CMD_INIT_QP_ATTR:
		to->qp_state = from->qp_attr.qp_state;
		break;
	case RDMA_USER_CM_CMD_SET_OPTION:
		to->option.level = from->option.level;
		to->option.name = from->option.optname;
		to->option.length = from->option.optlen;
		to->option.value = user_pointer(from->option.optval);
		break;
	default:
		break;
	}
}

/* @command is zero at first. An unknown one stays VERB_OTHER. */
int ucma_decode(struct command *command, const void *buffer, size_t length)
{
	struct wire *wire = WIRE(command);

	memcpy(wire, buffer, MIN(length, sizeof(*wire)));
	if (sizeof(wire->header) + wire->header.in > length)
		return -EINVAL;
	wire->header.in = MIN(wire->header.in, sizeof(wire->words));
	if (wire->header.cmd >= ARRAY_SIZE(commands))
		return 0;

	command->verb = commands[wire->header.cmd].verb;
	command->handle = wire->words[commands[wire->header.cmd].id_word];
	decode_arguments(command, wire);
	return 0;
}

/* Makes a connect carry the data that its message has now. */
void ucma_replace_data(struct command *command)
{
	struct rdma_ucm_conn_param *param = &WIRE(command)->connect.conn_param;

	memcpy(param->private_data, command->message.data, command->message.data_len);
	param->private_data_len = command->message.data_len;
}

static int send_wire(struct channel *channel, const struct wire *wire)
{
	size_t length = sizeof(wire->header) + wire->header.in;

	return libc(write)(channel->fd, wire, length) < 0 ? -errno : 0;
}

int ucma_forward(const struct command *command)
{
	return send_wire(command->channel, WIRE(command));
}

int ucma_forward_as(struct command *command, uint32_t handle)
{
	struct wire *wire = WIRE(command);

	wire->words[commands[wire->header.cmd].id_word] = handle;
	return send_wire(command->channel, wire);
}

/* The answer gives @claimed_port in place of that of the id's own IP address. */
int ucma_forward_query(const struct command *command, uint16_t claimed_port)
{
	const struct wire *wire = WIRE(command);
	struct rdma_ucm_query_route_resp *route = user_pointer(wire->query.response);
	struct rdma_ucm_query_addr_resp *addresses = user_pointer(wire->query.response);
	int ret = send_wire(command->channel, wire);

	if (ret)
		return ret;
	/* Both families have their port in the same place. */
	if (wire->header.cmd == RDMA_USER_CM_CMD_QUERY_ROUTE)
		route->src_addr.sin6_port = htons(claimed_port);
	else if (wire->query.option == RDMA_USER_CM_QUERY_ADDR)
		((struct sockaddr_in *)&addresses->src_addr)->sin_port = htons(claimed_port);
	return 0;
}

int ucma_forward_create(const struct command *command, uint32_t *handle)
{
	const struct rdma_ucm_create_id_resp *answer = user_pointer(WIRE(command)->create.response);
	int ret = ucma_forward(command);

	if (!ret)
		*handle = answer->id;
	return ret;
}

int ucma_forward_get_event(const struct command *command, uint32_t *handle, uint32_t *type)
{
	const struct rdma_ucm_event_resp *answer = user_pointer(WIRE(command)->get_event.response);
	int ret = ucma_forward(command);

	if (ret)
		return ret;
	*handle = answer->id;
	*type = answer->event;
	return 0;
}

/* Older libraries have room for only the first @min_size bytes. */
static int respond(const struct wire *wire, uint64_t to, const void *answer, size_t size,
		   size_t min_size)
{
	if (wire->header.out < min_size)
		return -ENOSPC;
	memcpy(user_pointer(to), answer, MIN(size, wire->header.out));
	return 0;
}

/*
 * Destroying and migrating answer alike, with the number of events that the id has had:
 * our @events, and those of its @handle in the device if it has one.
 */
int ucma_answer_count(struct command *command, uint32_t handle, uint32_t events)
{
	const struct wire *wire = WIRE(command);
	struct rdma_ucm_destroy_id_resp *answer = user_pointer(wire->destroy.response);
	int ret = 0;

	if (wire->header.out < sizeof(*answer))
		return -ENOSPC;
	answer->events_reported = 0;
	if (handle != NO_HANDLE)
		ret = ucma_forward_as(command, handle);
	answer->events_reported += events;
	return ret;
}

/* rdma_cm reads this from the interface's broadcast address, where Ethernet has none. */
static __be16 address_pkey(const struct ends *ends)
{
	return ends->roce ? 0 : htobe16(ends->route.pkey);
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

static uint16_t put_gid(void *to, const struct ends *ends, const uint8_t *gid,
			const struct cmf_address *address)
{
	struct sockaddr_ib native = {
		.sib_family = AF_IB,
		.sib_pkey = address_pkey(ends),
		.sib_sid = htobe64((ends->route.service_id & ~PORT_MASK) | ntohs(address->port)),
	};

	memcpy(&native.sib_addr, gid, sizeof(native.sib_addr));
	memcpy(to, &native, sizeof(native));
	return sizeof(native);
}

static int answer_addresses(const struct wire *wire, const struct ends *ends, bool as_gids)
{
	const struct cmf_route *route = &ends->route;
	struct rdma_ucm_query_addr_resp answer = {
		.node_guid = route->node_guid,
		.ibdev_index = route->device,
		.port_num = route->port_num,
		.pkey = address_pkey(ends),
	};

	if (as_gids) {
		answer.src_size = put_gid(&answer.src_addr, ends, route->local_gid, &route->local);
		answer.dst_size = put_gid(&answer.dst_addr, ends, route->peer_gid, &route->peer);
	} else {
		answer.src_size = put_ip(&answer.src_addr, &route->local);
		answer.dst_size = put_ip(&answer.dst_addr, &route->peer);
	}
	return respond(wire, wire->query.response, &answer, sizeof(answer),
		       offsetof(typeof(answer), ibdev_index));
}

static int answer_path(const struct wire *wire, const struct ib_path_rec_data *path)
{
	struct rdma_ucm_query_path_resp *answer = user_pointer(wire->query.response);

	if (wire->header.out < sizeof(*answer))
		return -ENOSPC;
	*answer = (struct rdma_ucm_query_path_resp){ .num_paths = !!path };
	if (path && wire->header.out >= sizeof(*answer) + sizeof(*path))
		answer->path_data[0] = *path;
	return 0;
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
static int answer_route(const struct wire *wire, const struct ends *ends)
{
	const struct cmf_route *route = &ends->route;
	struct rdma_ucm_query_route_resp answer = {
		.node_guid = route->node_guid,
		.ibdev_index = route->device,
		.port_num = route->port_num,
		.num_paths = ends->has_path,
	};
	struct ib_user_path_rec *primary = &answer.ib_route[0];

	if (ends->has_path)
		unpack_path(primary, &ends->path);
	if (ends->roce) {
		primary->dlid = 0;
		primary->slid = 0;
	}
	primary->pkey = htobe16(route->pkey);
	memcpy(primary->sgid, route->local_gid, sizeof(primary->sgid));
	memcpy(primary->dgid, route->peer_gid, sizeof(primary->dgid));
	put_ip(&answer.src_addr, &route->local);
	put_ip(&answer.dst_addr, &route->peer);
	return respond(wire, wire->query.response, &answer, sizeof(answer),
		       offsetof(typeof(answer), ibdev_index));
}

bool ucma_query_needs_path(const struct command *command)
{
	return WIRE(command)->header.cmd == RDMA_USER_CM_CMD_QUERY_ROUTE ||
	       WIRE(command)->query.option == RDMA_USER_CM_QUERY_PATH;
}

int ucma_answer_query(const struct command *command, const struct ends *ends)
{
	const struct wire *wire = WIRE(command);

	if (wire->header.cmd == RDMA_USER_CM_CMD_QUERY_ROUTE)
		return answer_route(wire, ends);

	switch (wire->query.option) {
	case RDMA_USER_CM_QUERY_ADDR:
		return answer_addresses(wire, ends, false);
	case RDMA_USER_CM_QUERY_GID:
		return answer_addresses(wire, ends, true);
	case RDMA_USER_CM_QUERY_PATH:
		return answer_path(wire, ends->has_path ? &ends->path : NULL);
	default:
		return -ENOSYS;
	}
}

int ucma_answer_qp_attr(const struct command *command, const struct ib_uverbs_qp_attr *attr)
{
	const struct wire *wire = WIRE(command);

	return respond(wire, wire->qp_attr.response, attr, sizeof(*attr), sizeof(*attr));
}

bool ucma_event_fits(const struct command *command)
{
	return WIRE(command)->header.out >= offsetof(struct rdma_ucm_event_resp, reserved);
}

int ucma_answer_event(const struct command *command, const struct event *event, uint64_t uid,
		      bool datagram)
{
	const struct cmf_message *message = &event->message;
	const struct wire *wire = WIRE(command);
	struct rdma_ucm_event_resp answer = {
		.uid = uid,
		.id = event->handle,
		.event = event->type,
		.status = event->status,
		.ece = { .vendor_id = message->ece_vendor, .attr_mod = message->ece_options },
	};
	struct rdma_ucm_conn_param *conn = &answer.param.conn;

	if (datagram) {
		memcpy(answer.param.ud.private_data, message->data, message->data_len);
		answer.param.ud.private_data_len = message->data_len;
	} else {
		memcpy(conn->private_data, message->data, message->data_len);
		conn->private_data_len = message->data_len;
		conn->qp_num = message->qp_num;
		conn->srq = message->srq;
		conn->responder_resources = message->responder_resources;
		conn->initiator_depth = message->initiator_depth;
		conn->flow_control = message->flow_control;
		conn->retry_count = message->retry_count;
		conn->rnr_retry_count = message->rnr_retry_count;
	}
	return respond(wire, wire->get_event.response, &answer, sizeof(answer), 0);
}

int ucma_create(struct channel *channel, uint16_t port_space, uint64_t uid, uint32_t *handle)
{
	struct rdma_ucm_create_id_resp answer = { .id = NO_HANDLE };
	struct wire wire = {
		.header = { RDMA_USER_CM_CMD_CREATE_ID, sizeof(wire.create), sizeof(answer) },
		.create = {
			.uid = uid,
			.response = (uintptr_t)&answer,
			.ps = port_space,
			.qp_type = IBV_QPT_RC,
		},
	};
	int ret = send_wire(channel, &wire);

	*handle = answer.id;
	return ret;
}

int ucma_bind(struct channel *channel, uint32_t handle, const struct cmf_address *address)
{
	struct wire wire = {
		.header = { RDMA_USER_CM_CMD_BIND_IP, sizeof(wire.bind_ip), 0 },
		.bind_ip = { .id = handle },
	};

	put_ip(&wire.bind_ip.addr, address);
	return send_wire(channel, &wire);
}

int ucma_set_reuse(struct channel *channel, uint32_t handle, int reuse)
{
	struct wire wire = {
		.header = { RDMA_USER_CM_CMD_SET_OPTION, sizeof(wire.option), 0 },
		.option = {
			.optval = (uintptr_t)&reuse,
			.optlen = sizeof(reuse),
			.id = handle,
			.level = RDMA_OPTION_ID,
			.optname = RDMA_OPTION_ID_REUSEADDR,
		},
	};

	return send_wire(channel, &wire);
}

int ucma_get_binding(struct channel *channel, uint32_t handle, struct binding *binding)
{
	struct rdma_ucm_query_route_resp answer = {};
	struct wire wire = {
		.header = { RDMA_USER_CM_CMD_QUERY_ROUTE, sizeof(wire.query), sizeof(answer) },
		.query = { .response = (uintptr_t)&answer, .id = handle },
	};
	int ret = send_wire(channel, &wire);
	size_t length;

	*binding = (struct binding){
		.device = answer.ibdev_index,
		/* It is bound to a device, and that has no partitions. */
		.iwarp = answer.port_num && !answer.ib_route[0].pkey,
		.has_path = answer.num_paths,
	};
	cmf_address_from_sockaddr(&binding->address, (struct sockaddr *)&answer.src_addr);
	cmf_address_from_sockaddr(&binding->peer, (struct sockaddr *)&answer.dst_addr);
	length = address_len(binding->peer.family);
	binding->has_ip_gid = !memcmp(&answer.ib_route[0].dgid[sizeof(union ibv_gid) - length],
				      binding->peer.bytes, length);
	return ret;
}

/* Between two of rdma_cm's own files. Returns the number of events that the id has had. */
int ucma_migrate(int to, int from, uint32_t handle)
{
	struct rdma_ucm_migrate_resp answer = {};
	struct wire wire = {
		.header = { RDMA_USER_CM_CMD_MIGRATE_ID, sizeof(wire.migrate), sizeof(answer) },
		.migrate = { .response = (uintptr_t)&answer, .id = handle, .fd = from },
	};

	return send_wire(&(struct channel){ .fd = to }, &wire) ?: (int)answer.events_reported;
}

void ucma_destroy(struct channel *channel, uint32_t handle)
{
	struct rdma_ucm_destroy_id_resp answer;
	struct wire wire = {
		.header = { RDMA_USER_CM_CMD_DESTROY_ID, sizeof(wire.destroy), sizeof(answer) },
		.destroy = { .response = (uintptr_t)&answer, .id = handle },
	};

	send_wire(channel, &wire);
}
