// SPDX-License-Identifier: GPL-2.0
/*
 * Outgoing connections. Once there is a path, the request goes out on an ib_cm id of our
 * own, which can name any service ID.
 */
#include <linux/capability.h>

#include "address.h"
#include "compat.h"
#include "handshake.h"
#include "outgoing.h"
#include "resolver.h"

/* As rdma_cm: 16 sends, 4.096 us * 2^20 apart. */
#define CM_RESPONSE_TIMEOUT	20
#define CM_RETRIES		15
#define MAX_ACK_TIMEOUT		31

/* All under the connection's lock. */
struct cmf_outgoing {
	struct cmf_conn conn;
	struct cmf_resolver resolver;
	/* Its queue pair type is 0 until the program has given it. */
	struct cmf_message request;
	/* With a retry_ms, when that runs out. */
	unsigned long retry_until;
};

static struct cmf_outgoing *to_outgoing(struct cmf_conn *conn)
{
	return container_of(conn, struct cmf_outgoing, conn);
}

static void outgoing_ended(struct cmf_conn *conn)
{
	cmf_resolver_stop(&to_outgoing(conn)->resolver);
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
static int send_request(struct cmf_conn *conn)
{
	struct cmf_outgoing *out = to_outgoing(conn);
	const struct cmf_message *request = &out->request;
	struct cmf_resolver *resolver = &out->resolver;
	u8 data[CMF_REQUEST_SIZE] = {};
	struct cmf_path_search *search = &resolver->search;
	struct ib_cm_req_param param = {
		.primary_path = &conn->path,
		.ppath_sgid_attr = resolver->sgid_attr,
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
		CMF_ECE_OF(request)
	};
	struct ib_cm_id *id;

	id = ib_create_cm_id(conn->device->ib, cmf_conn_handler, conn);
	if (IS_ERR(id))
		return PTR_ERR(id);

	cmf_cm_id_set(&conn->cm, id);
	cmf_conn_set_state(conn, CMF_STATE_REQUESTING);
	conn->local_comm_id = be32_to_cpu(id->local_id);
	conn->acknowledged_at = 0;
	resolver->sent_at = jiffies;
	format_private_data(out, data);
	cmf_set_data_paths(&param, &search->inbound, &search->outbound);
	return ib_send_cm_req(id, &param);
}

static int outgoing_send(struct cmf_conn *conn)
{
	cmf_path_search_note_send(&to_outgoing(conn)->resolver.search);
	return send_request(conn);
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

	if (args->flags & ~(CMF_CONN_LATE_EVENTS | CMF_CONN_RETRY | CMF_CONN_ADDRESS_EVENTS |
			    CMF_CONN_STEPWISE) ||
	    (args->retry_ms && !(args->flags & CMF_CONN_RETRY)) ||
	    args->ack_timeout > MAX_ACK_TIMEOUT ||
	    memchr_inv(args->reserved, 0, sizeof(args->reserved)) ||
	    memchr_inv(args->reserved2, 0, sizeof(args->reserved2)))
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

static int outgoing_wake(struct cmf_conn *conn)
{
	struct cmf_outgoing *out = to_outgoing(conn);

	if (conn->state == CMF_STATE_BACKING_OFF && out->request.qp_type)
		return outgoing_send(conn);
	if (conn->state == CMF_STATE_BACKING_OFF)
		return cmf_resolver_retry(&out->resolver);
	if (conn->state == CMF_STATE_REQUESTING && !conn->acknowledged_at)
		cmf_path_search_note_silence(&out->resolver.search);
	return 0;
}

static bool outgoing_rejected(struct cmf_conn *conn, u16 reason, const void *data)
{
	bool misdelivered = reason == IB_CM_REJ_INVALID_GID && !sa_path_is_roce(&conn->path);
	struct cmf_outgoing *out = to_outgoing(conn);

	if (reason != CMF_REASON_NO_LISTENER && !misdelivered)
		return false;
	conn->unheard = !misdelivered;
	if (!(conn->flags & CMF_CONN_RETRY) ||
	    (out->resolver.args.retry_ms && time_after_eq(jiffies, out->retry_until)))
		return cmf_path_search_doubt_reject(&out->resolver.search, reason, data);

	out->resolver.search.misdelivered = misdelivered;
	cmf_conn_back_off(conn, CMF_MAX_BACKOFF_MS);
	return true;
}

static void outgoing_address_known(struct cmf_conn *conn)
{
	cmf_resolver_free_id(&to_outgoing(conn)->resolver);
}

static void outgoing_peer_moved(struct cmf_conn *conn)
{
	cmf_resolver_follow_peer(&to_outgoing(conn)->resolver);
}

static void outgoing_free(struct cmf_conn *conn)
{
	cmf_quota_put(conn->quota);
	kfree(to_outgoing(conn));
}

static const struct cmf_conn_ops outgoing_ops = {
	.ended = outgoing_ended,
	.wake = outgoing_wake,
	.peer_moved = outgoing_peer_moved,
	.address_known = outgoing_address_known,
	.rejected = outgoing_rejected,
	.free = outgoing_free,
};

struct cmf_conn *cmf_outgoing_create(const struct cmf_resolve_args *args, struct net *net,
				     wait_queue_head_t *wait)
{
	bool stepwise = args->flags & CMF_CONN_STEPWISE;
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
	cmf_conn_init(conn, &outgoing_ops, CMF_STATE_RESOLVING, quota);
	conn->outgoing = true;
	conn->wait = wait;
	conn->flags = args->flags;
	conn->route.service_id = args->service_id;

	mutex_lock(&conn->lock);
	cmf_census_enter(&conn->census, cmf_netns_of(net), &conn->ref);
	cmf_conn_set_deadline(conn, args->timeout_ms && !stepwise ?
				    msecs_to_jiffies(args->timeout_ms) : cmf_deadline());
	ret = cmf_resolver_start(&out->resolver, conn, args, net);
	/* A network that is not there is an outcome, however early it shows. */
	if (ret && ret != -ENOMEM && !stepwise) {
		cmf_conn_abort(conn, CMF_EVENT_FAILED, 0, ret);
		ret = 0;
	}
	mutex_unlock(&conn->lock);

	if (ret) {
		cmf_outgoing_close(conn);
		return ERR_PTR(ret);
	}
	return conn;
}
EXPORT_SYMBOL_IF_KUNIT(cmf_outgoing_create);

int cmf_outgoing_connect(struct cmf_conn *conn, const struct cmf_message *request)
{
	unsigned int room = CMF_REQUEST_SIZE - cmf_service_id_data_offset(conn->route.service_id);
	struct cmf_outgoing *out;
	int ret;

	if (request->qkey || (request->qp_type != IB_QPT_RC && request->qp_type != IB_QPT_UC &&
			      request->qp_type != IB_QPT_XRC_INI))
		return -EINVAL;
	ret = cmf_message_check(request, room);
	if (ret)
		return ret;

	mutex_lock(&conn->lock);
	/* No incoming connection is ever in this state. */
	ret = cmf_conn_expect(conn, BIT(CMF_STATE_RESOLVED));
	if (ret) {
		mutex_unlock(&conn->lock);
		return ret;
	}

	out = to_outgoing(conn);
	out->request = *request;
	out->retry_until = jiffies + msecs_to_jiffies(out->resolver.args.retry_ms);
	if (conn->flags & CMF_CONN_STEPWISE)
		cmf_conn_set_deadline(conn, cmf_deadline());
	conn->qp_num = request->qp_num;
	conn->peer.qp_type = request->qp_type;
	ret = outgoing_send(conn);
	if (ret)
		cmf_conn_abort(conn, CMF_EVENT_FAILED, 0, ret);
	mutex_unlock(&conn->lock);
	return ret ? -ECONNRESET : 0;
}
EXPORT_SYMBOL_IF_KUNIT(cmf_outgoing_connect);

int cmf_outgoing_confirm(struct cmf_conn *conn)
{
	int ret = cmf_conn_confirm(conn);

	if (!ret)
		cmf_resolver_stop(&to_outgoing(conn)->resolver);
	return ret;
}

void cmf_outgoing_close(struct cmf_conn *conn)
{
	cmf_conn_close(conn);
	cmf_conn_put(conn);
}
EXPORT_SYMBOL_IF_KUNIT(cmf_outgoing_close);
