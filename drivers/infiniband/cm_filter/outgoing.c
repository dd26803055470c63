// SPDX-License-Identifier: GPL-2.0
/*
 * Outgoing connections. rdma_cm turns the address into a device and a path; the
 * request then goes out on an ib_cm id of our own, which can name any service ID.
 */
#include <linux/capability.h>
#include <rdma/ib_cache.h>
#include <rdma/rdma_cm.h>

#include "address.h"
#include "compat.h"
#include "handshake.h"
#include "outgoing.h"

/* As rdma_cm: 16 sends, 4.096 us * 2^20 apart. */
#define CM_RESPONSE_TIMEOUT	20
#define CM_RETRIES		15
#define ROUTE_TIMEOUT_MS	5000
/* rdma_cm starts one round of ARP or neighbour discovery, which lasts 3 s, and no more. */
#define ADDRESS_TIMEOUT_MS	4000
#define ADDRESS_ROUNDS		4

/* All under the connection's lock. */
struct cmf_outgoing {
	struct cmf_conn conn;
	struct cmf_resolve_args args;
	unsigned int rounds;
	/* Whoever clears this destroys it. */
	struct rdma_cm_id *resolver;
	/* Held from the search for a route until the resolver is gone. */
	struct cmf_device *resolver_device;
	const struct ib_gid_attr *sgid_attr;
	struct cmf_message request;
};

static struct cmf_outgoing *to_outgoing(struct cmf_conn *conn)
{
	return container_of(conn, struct cmf_outgoing, conn);
}

static void drop_resolver(struct cmf_outgoing *out)
{
	struct rdma_cm_id *resolver = NULL;
	struct cmf_device *device = NULL;

	mutex_lock(&out->conn.lock);
	swap(resolver, out->resolver);
	swap(device, out->resolver_device);
	mutex_unlock(&out->conn.lock);

	if (resolver)
		rdma_destroy_id(resolver);
	if (device)
		cmf_device_put(device);
}

static void outgoing_ended(struct cmf_conn *conn)
{
	struct cmf_outgoing *out = to_outgoing(conn);

	drop_resolver(out);

	mutex_lock(&conn->lock);
	if (out->sgid_attr)
		rdma_put_gid_attr(out->sgid_attr);
	out->sgid_attr = NULL;
	mutex_unlock(&conn->lock);
}

static void format_private_data(const struct cmf_outgoing *out, u8 *data)
{
	const struct cmf_route *route = &out->conn.route;
	unsigned int offset = cmf_service_id_data_offset(route->service_id);

	if (offset) {
		struct cmf_ip_header header = {
			.ip_version = (route->peer.family == AF_INET ? 4 : 6) << 4,
			.source_port = route->local.port,
		};

		cmf_address_to_wire(&route->local, header.source);
		cmf_address_to_wire(&route->peer, header.destination);
		memcpy(data, &header, sizeof(header));
	}
	memcpy(data + offset, out->request.data, out->request.data_len);
}

/* An id whose send failed cannot be used again, so the caller ends the connection. */
static int outgoing_send(struct cmf_conn *conn)
{
	struct cmf_outgoing *out = to_outgoing(conn);
	const struct cmf_message *request = &out->request;
	u8 data[CMF_REQUEST_SIZE] = {};
	struct ib_cm_req_param param = {
		.primary_path = &conn->path,
		.ppath_sgid_attr = out->sgid_attr,
		.service_id = cpu_to_be64(conn->route.service_id),
		.qp_num = request->qp_num,
		.qp_type = request->qp_type,
		.starting_psn = conn->psn,
		.private_data = data,
		.private_data_len = sizeof(data),
		.responder_resources = request->responder_resources,
		.initiator_depth = request->initiator_depth,
		.flow_control = request->flow_control,
		.retry_count = request->retry_count,
		.rnr_retry_count = request->rnr_retry_count,
		.srq = request->srq,
		.remote_cm_response_timeout = CM_RESPONSE_TIMEOUT,
		.local_cm_response_timeout = CM_RESPONSE_TIMEOUT,
		.max_cm_retries = CM_RETRIES,
		.ece = { .vendor_id = request->ece_vendor, .attr_mod = request->ece_options },
	};
	struct ib_cm_id *id;

	id = ib_create_cm_id(conn->device->ib, cmf_conn_handler, conn);
	if (IS_ERR(id))
		return PTR_ERR(id);

	cmf_cm_id_set(&conn->cm, id);
	cmf_conn_set_state(conn, CMF_CONN_REQUESTING);
	conn->local_comm_id = be32_to_cpu(id->local_id);
	format_private_data(out, data);
	return ib_send_cm_req(id, &param);
}

/* Copies what the request needs, so that the resolver can go. */
static int on_route_resolved(struct cmf_outgoing *out, struct rdma_cm_id *resolver)
{
	const struct rdma_addr *addr = &resolver->route.addr;
	struct cmf_conn *conn = &out->conn;
	struct cmf_route *route = &conn->route;
	int ret;

	ret = cmf_conn_attach(conn, resolver->device);
	if (ret)
		return ret;

	conn->path = resolver->route.path_rec[0];
	out->sgid_attr = addr->dev_addr.sgid_attr;
	if (out->sgid_attr)
		rdma_hold_gid_attr(out->sgid_attr);

	route->node_guid = resolver->device->node_guid;
	route->device = resolver->device->index;
	route->port_num = resolver->port_num;
	route->pkey = be16_to_cpu(conn->path.pkey);
	memcpy(route->local_gid, &conn->path.sgid, sizeof(route->local_gid));
	memcpy(route->peer_gid, &conn->path.dgid, sizeof(route->peer_gid));
	cmf_address_from_sockaddr(&route->local, &addr->src_addr);
	cmf_address_from_sockaddr(&route->peer, &addr->dst_addr);

	cmf_conn_set_state(conn, CMF_CONN_RESOLVED);
	cmf_conn_post(conn, CMF_EVENT_RESOLVED);
	return 0;
}

/*
 * If rdma_cm loses a device during this search, it cancels the search without a lock,
 * and crashes if the resolver is being destroyed. We lose the device first, so our
 * reference holds the removal back until the resolver is gone.
 */
static int on_address_resolved(struct cmf_outgoing *out, struct rdma_cm_id *resolver)
{
	/* iWARP has no ib_cm. */
	if (!rdma_cap_ib_cm(resolver->device, resolver->port_num))
		return -EPROTONOSUPPORT;

	out->resolver_device = cmf_device_get(resolver->device);
	if (!out->resolver_device)
		return -ENODEV;
	return rdma_resolve_route(resolver, ROUTE_TIMEOUT_MS);
}

static int on_resolver_event(struct cmf_outgoing *out, struct rdma_cm_id *resolver,
			     const struct rdma_cm_event *event)
{
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		return on_address_resolved(out, resolver);
	case RDMA_CM_EVENT_ADDR_ERROR:
		if (event->status != -ETIMEDOUT ||
		    (out->rounds >= ADDRESS_ROUNDS && !(out->conn.flags & CMF_CONN_RETRY)))
			return event->status;
		cmf_conn_back_off(&out->conn);
		return 0;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		return on_route_resolved(out, resolver);
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return -ENODEV;
	default:
		return event->status < 0 ? event->status : -EHOSTUNREACH;
	}
}

static int resolver_handler(struct rdma_cm_id *resolver, struct rdma_cm_event *event)
{
	struct cmf_outgoing *out = resolver->context;
	struct cmf_conn *conn = &out->conn;
	int ret = 0;

	mutex_lock(&conn->lock);
	/* From then on the connection is on its device, which tells it of a removal. */
	if (conn->state == CMF_CONN_RESOLVING)
		ret = on_resolver_event(out, resolver, event);
	if (ret)
		cmf_conn_abort(conn, CMF_EVENT_FAILED, 0, ret);
	mutex_unlock(&conn->lock);
	return 0;
}

static int check_address(const struct cmf_address *address)
{
	union cmf_sockaddr sockaddr;
	bool usable;

	if (address->port)
		return -EINVAL;

	cmf_address_to_sockaddr(address, &sockaddr);
	if (address->family == AF_INET) {
		__be32 ip = sockaddr.v4.sin_addr.s_addr;

		if (address->scope_id || memchr_inv(address->bytes + sizeof(ip), 0,
						    sizeof(address->bytes) - sizeof(ip)))
			return -EINVAL;
		usable = !ipv4_is_zeronet(ip) && !ipv4_is_loopback(ip) &&
			 !ipv4_is_multicast(ip) && !ipv4_is_lbcast(ip);
	} else if (address->family == AF_INET6) {
		int type = ipv6_addr_type(&sockaddr.v6.sin6_addr);

		usable = ipv6_mod_enabled() && (type & IPV6_ADDR_UNICAST) &&
			 !(type & IPV6_ADDR_LOOPBACK);
	} else {
		return -EINVAL;
	}
	return usable ? 0 : -EADDRNOTAVAIL;
}

static int check_args(const struct cmf_resolve_args *args)
{
	int ret;

	if (args->flags & ~(CMF_CONN_LATE_EVENTS | CMF_CONN_RETRY) ||
	    memchr_inv(args->reserved, 0, sizeof(args->reserved)))
		return -EINVAL;

	ret = check_address(&args->destination);
	if (!ret && memchr_inv(&args->source, 0, sizeof(args->source)))
		ret = args->source.family == args->destination.family ?
		      check_address(&args->source) : -EINVAL;
	if (ret)
		return ret;

	if (cmf_service_id_is_datagram(args->service_id))
		return -EOPNOTSUPP;
	/* Kernel services such as SRP and IPoIB believe what a request's bytes claim. */
	if (!cmf_service_id_is_port(args->service_id) && !cmf_service_id_is_job(args->service_id) &&
	    !capable(CAP_NET_RAW))
		return -EPERM;
	return 0;
}

static int start_resolving(struct cmf_outgoing *out, struct net *net)
{
	const struct cmf_resolve_args *args = &out->args;
	union cmf_sockaddr source, destination;
	struct rdma_cm_id *resolver;
	int ret;

	resolver = rdma_create_id(net, resolver_handler, out, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(resolver))
		return PTR_ERR(resolver);
	out->resolver = resolver;
	if (args->tos)
		rdma_set_service_type(resolver, args->tos);

	cmf_address_to_sockaddr(&args->source, &source);
	cmf_address_to_sockaddr(&args->destination, &destination);
	/* Both families keep the port in the same place. */
	if (cmf_service_id_is_port(args->service_id))
		destination.v4.sin_port = htons(cmf_service_id_port(args->service_id));

	out->rounds++;
	cmf_conn_set_state(&out->conn, CMF_CONN_RESOLVING);
	/* If rdma_resolve_addr() does the binding, it warns when the device goes meanwhile. */
	ret = args->source.family ? rdma_bind_addr(resolver, &source.any) : 0;
	return ret ?: rdma_resolve_addr(resolver, NULL, &destination.any, ADDRESS_TIMEOUT_MS);
}

/* On a new resolver: using the old one again would wait for its handler, under our lock. */
static int resolve_again(struct cmf_outgoing *out)
{
	struct net *net = get_net(out->resolver->route.addr.dev_addr.net);
	int ret = 0;

	mutex_unlock(&out->conn.lock);
	drop_resolver(out);
	mutex_lock(&out->conn.lock);

	if (out->conn.state == CMF_CONN_BACKING_OFF)
		ret = start_resolving(out, net);
	put_net(net);
	return ret;
}

static int outgoing_retry(struct cmf_conn *conn)
{
	return conn->device ? outgoing_send(conn) : resolve_again(to_outgoing(conn));
}

static void outgoing_free(struct cmf_conn *conn)
{
	cmf_quota_put(conn->quota);
	kfree(to_outgoing(conn));
}

static const struct cmf_conn_ops outgoing_ops = {
	.ended = outgoing_ended,
	.retry = outgoing_retry,
	.free = outgoing_free,
};

struct cmf_conn *cmf_outgoing_create(const struct cmf_resolve_args *args, struct net *net,
				     wait_queue_head_t *wait)
{
	struct cmf_outgoing *out;
	struct cmf_quota *quota;
	struct cmf_conn *conn;
	int ret;

	ret = check_args(args);
	if (ret)
		return ERR_PTR(ret);

	out = kzalloc(sizeof(*out), GFP_KERNEL_ACCOUNT);
	if (!out)
		return ERR_PTR(-ENOMEM);

	quota = cmf_quota_get();
	if (!quota) {
		kfree(out);
		return ERR_PTR(-ENOMEM);
	}

	conn = &out->conn;
	cmf_conn_init(conn, &outgoing_ops, CMF_CONN_RESOLVING, quota);
	conn->wait = wait;
	conn->flags = args->flags;
	conn->route.service_id = args->service_id;
	out->args = *args;

	mutex_lock(&conn->lock);
	cmf_conn_set_deadline(conn, msecs_to_jiffies(args->timeout_ms) ?: cmf_deadline());
	ret = start_resolving(out, net);
	/* A network that is not there is an outcome, however early it shows. */
	if (ret && ret != -ENOMEM)
		cmf_conn_abort(conn, CMF_EVENT_FAILED, 0, ret);
	mutex_unlock(&conn->lock);

	if (ret == -ENOMEM) {
		cmf_outgoing_close(conn);
		return ERR_PTR(ret);
	}
	return conn;
}
EXPORT_SYMBOL_IF_KUNIT(cmf_outgoing_create);

int cmf_outgoing_connect(struct cmf_conn *conn, const struct cmf_message *request)
{
	unsigned int room = CMF_REQUEST_SIZE - cmf_service_id_data_offset(conn->route.service_id);
	int ret;

	if (request->qkey || (request->qp_type != IB_QPT_RC && request->qp_type != IB_QPT_UC &&
			      request->qp_type != IB_QPT_XRC_INI))
		return -EINVAL;
	ret = cmf_message_check(request, room);
	if (ret)
		return ret;

	mutex_lock(&conn->lock);
	/* No incoming connection is ever in this state. */
	ret = cmf_conn_expect(conn, BIT(CMF_CONN_RESOLVED));
	if (ret) {
		mutex_unlock(&conn->lock);
		return ret;
	}

	to_outgoing(conn)->request = *request;
	conn->peer.qp_type = request->qp_type;
	ret = outgoing_send(conn);
	if (ret)
		cmf_conn_abort(conn, CMF_EVENT_FAILED, 0, ret);
	mutex_unlock(&conn->lock);

	/* It holds an ephemeral port, and a job may want more connections than there are. */
	drop_resolver(to_outgoing(conn));
	return ret ? -ECONNRESET : 0;
}
EXPORT_SYMBOL_IF_KUNIT(cmf_outgoing_connect);

void cmf_outgoing_close(struct cmf_conn *conn)
{
	cmf_conn_close(conn);
	cmf_conn_put(conn);
}
EXPORT_SYMBOL_IF_KUNIT(cmf_outgoing_close);
