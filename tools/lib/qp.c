// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Moving a caller's queue pair through its states. */
#include <endian.h>

#include "internal.h"

/* 0.64 ms. The connection manager's own choice, 0, stands for 655 ms. */
#define MIN_RNR_TIMER	12
#define MAX_RETRIES	7
/* RDMA_UDP_QKEY, which rdma_cm's clients insist on */
#define DATAGRAM_QKEY	0x01234567
#define FULL_MEMBER	0x8000

struct transition {
	struct ibv_qp_attr attr;
	int mask;
};

struct transitions {
	struct transition rtr;
	struct transition rts;
};

/* Providers differ in the sign of their errors. */
static int verbs_error(int ret)
{
	return ret > 0 ? -ret : ret;
}

static int set_message_data(struct cmf_message *message, const void *data, size_t len)
{
	if (len > sizeof(message->data))
		return -EMSGSIZE;
	if (len)
		memcpy(message->data, data, len);
	message->data_len = len;
	return 0;
}

static int apply(struct ibv_qp *qp, struct transition *transition)
{
	return verbs_error(ibv_modify_qp(qp, &transition->attr, transition->mask));
}

static int get_transitions(int conn, struct transitions *to)
{
	int ret = cmf_qp_attr(conn, IBV_QPS_RTR, &to->rtr.attr, &to->rtr.mask);

	if (ret)
		return ret;
	to->rtr.attr.min_rnr_timer = MIN_RNR_TIMER;
	return cmf_qp_attr(conn, IBV_QPS_RTS, &to->rts.attr, &to->rts.mask);
}

/* The masks tell what the client asked for, which saves asking the module. */
static enum ibv_qp_type requested_type(const struct transitions *to)
{
	if (!(to->rtr.mask & IBV_QP_MAX_DEST_RD_ATOMIC))
		return IBV_QPT_UC;
	return to->rts.mask & IBV_QP_RETRY_CNT ? IBV_QPT_RC : IBV_QPT_XRC_RECV;
}

static int clamp_depths(struct ibv_context *context, struct transitions *to)
{
	uint8_t *responder = &to->rtr.attr.max_dest_rd_atomic;
	uint8_t *initiator = &to->rts.attr.max_rd_atomic;
	struct ibv_device_attr device;
	int ret;

	/* Every device can do one, and the query is costly. */
	if (*responder <= 1 && *initiator <= 1)
		return 0;
	ret = ibv_query_device(context, &device);
	if (ret)
		return verbs_error(ret);
	if (*responder > device.max_qp_rd_atom)
		*responder = device.max_qp_rd_atom;
	if (*initiator > device.max_qp_init_rd_atom)
		*initiator = device.max_qp_init_rd_atom;
	return 0;
}

static int make_ready(struct ibv_qp *qp, struct transitions *to)
{
	return clamp_depths(qp->context, to) ?: apply(qp, &to->rtr) ?: apply(qp, &to->rts);
}

/*
 * Enhanced connection establishment (ECE): the request offers a vendor's options, and
 * the reply says which of them the server's device has taken.
 */
struct ece {
	/* Without a vendor if the device cannot negotiate */
	struct ibv_ece local;
	struct ibv_ece peer;
};

static int get_ece(int conn, struct ibv_qp *qp, struct ece *ece)
{
	struct cmf_query_args args = { .size = sizeof(args) };
	struct ibv_ece local = {};
	int ret = verbs_error(ibv_query_ece(qp, &local));

	*ece = (struct ece){};
	if (ret || !local.vendor_id)
		return ret == -EOPNOTSUPP ? 0 : ret;
	ret = cmf_ioctl(conn, CMF_IOC_QUERY, &args);
	if (!ret)
		*ece = (struct ece){ local, { args.ece_vendor, args.ece_options, 0 } };
	return ret;
}

/* The device takes what it can of the peer's options with the next change of state. */
static int adopt_ece(struct ibv_qp *qp, const struct ece *ece)
{
	struct ibv_ece wanted = { .vendor_id = ece->local.vendor_id };
	int ret;

	if (ece->peer.vendor_id == ece->local.vendor_id)
		wanted.options = ece->peer.options;
	ret = verbs_error(ibv_set_ece(qp, &wanted));
	return ret == -EOPNOTSUPP ? 0 : ret;
}

/* Leaves @qp in INIT. */
static int answer_ece(int conn, struct ibv_qp *qp, struct cmf_message *reply)
{
	struct ece ece;
	int ret = get_ece(conn, qp, &ece);

	if (ret)
		return ret;
	if (!ece.peer.vendor_id)
		return qp->state == IBV_QPS_RESET ? cmf_init_qp(conn, qp) : 0;

	ret = adopt_ece(qp, &ece) ?: cmf_init_qp(conn, qp) ?:
	      verbs_error(ibv_query_ece(qp, &ece.local));
	/* Clients insist on their own vendor. */
	reply->ece_vendor = ece.peer.vendor_id;
	reply->ece_options = ece.local.options;
	return ret;
}

static int settle_ece(int conn, struct ibv_qp *qp)
{
	struct ece ece;
	int ret = get_ece(conn, qp, &ece);

	if (ret || !ece.local.vendor_id)
		return ret;
	if (ece.peer.vendor_id && ece.peer.vendor_id != ece.local.vendor_id)
		return -EPROTO;
	return adopt_ece(qp, &ece);
}

static int get_datagram_route(int conn, struct cmf_route *route)
{
	int ret = cmf_query(conn, route, NULL);

	if (ret)
		return ret;
	return in_port_space(route->service_id, CMF_SERVICE_UDP) ? 0 : -EPROTOTYPE;
}

static int init_datagram_qp(struct ibv_qp *qp, const struct cmf_route *route)
{
	struct transition init = {
		.attr.qp_state = IBV_QPS_INIT,
		.attr.port_num = route->port_num,
		.attr.qkey = DATAGRAM_QKEY,
		.mask = IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_QKEY,
	};
	int index = ibv_get_pkey_index(qp->context, route->port_num,
				       htobe16(route->pkey | FULL_MEMBER));

	/* Whatever the client's membership: only a full member can talk to all others. */
	if (index < 0)
		index = ibv_get_pkey_index(qp->context, route->port_num,
					   htobe16(route->pkey & ~FULL_MEMBER));
	if (index < 0)
		return -EADDRNOTAVAIL;
	init.attr.pkey_index = index;
	return apply(qp, &init);
}

static int prepare_datagram_qp(int conn, struct ibv_qp *qp)
{
	struct transitions to = {
		.rtr = { .attr.qp_state = IBV_QPS_RTR, .mask = IBV_QP_STATE },
		.rts = { .attr.qp_state = IBV_QPS_RTS, .mask = IBV_QP_STATE | IBV_QP_SQ_PSN },
	};
	struct cmf_route route;
	int ret = get_datagram_route(conn, &route);

	if (!ret && qp->state == IBV_QPS_RESET)
		ret = init_datagram_qp(qp, &route);
	if (!ret && qp->state != IBV_QPS_RTS)
		ret = make_ready(qp, &to);
	return ret;
}

static int prepare_connected_qp(int conn, struct ibv_qp *qp, struct cmf_message *reply)
{
	struct transitions to;
	int ret = get_transitions(conn, &to);

	if (ret)
		return ret == -EOPNOTSUPP ? -EPROTOTYPE : ret;
	if (qp->qp_type != requested_type(&to))
		return -EPROTOTYPE;
	ret = answer_ece(conn, qp, reply) ?: make_ready(qp, &to);

	reply->responder_resources = to.rtr.attr.max_dest_rd_atomic;
	reply->initiator_depth = to.rts.attr.max_rd_atomic;
	reply->flow_control = !qp->srq;
	reply->rnr_retry_count = MAX_RETRIES;
	reply->srq = !!qp->srq;
	return ret;
}

/**
 * cmf_open_device() - open the verbs context of a connection's device
 * @device: the device's index, as struct cmf_route gives it
 * @context: out: a new context, for ibv_close_device()
 *
 * Opening is costly: keep one context for each device. Close it when the device
 * is reported removed, since removal may wait for that.
 *
 * Return: 0 or a negative errno: -ENODEV if libibverbs sees no such device.
 */
int cmf_open_device(uint32_t device, struct ibv_context **context)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	int ret = -ENODEV;

	*context = NULL;
	if (!list)
		return errno == ENOSYS ? -ENODEV : -errno;
	for (struct ibv_device **entry = list; *entry; entry++) {
		int index = ibv_get_device_index(*entry);

		if (index < 0 || (uint32_t)index != device)
			continue;
		errno = ENODEV;
		*context = ibv_open_device(*entry);
		if (*context)
			ret = 0;
		else if (errno)
			ret = -errno;
		break;
	}
	ibv_free_device_list(list);
	return ret;
}

/**
 * cmf_init_qp() - move a new queue pair to INIT, so that receives can be posted
 * @conn: a connection that was taken, or has reported CMF_EVENT_RESOLVED
 * @qp: a queue pair on the connection's device
 *
 * Optional: cmf_connect_qp() and cmf_accept_qp() do this if it has not been done.
 *
 * Return: 0 or a negative errno.
 */
int cmf_init_qp(int conn, struct ibv_qp *qp)
{
	struct transition init;
	struct cmf_route route;
	int ret;

	if (qp->qp_type == IBV_QPT_UD)
		return get_datagram_route(conn, &route) ?: init_datagram_qp(qp, &route);
	ret = cmf_qp_attr(conn, IBV_QPS_INIT, &init.attr, &init.mask);
	if (ret)
		return ret == -EOPNOTSUPP ? -EPROTOTYPE : ret;
	return apply(qp, &init);
}

/**
 * cmf_connect_qp() - send a request for a queue pair
 * @conn: an outgoing connection that has reported CMF_EVENT_RESOLVED
 * @qp: a new RC, UC or XRC_SEND queue pair on the connection's device
 * @data: the private data that the peer's filters see, or NULL
 * @len: its length, at most CMF_REQUEST_SIZE less cmf_data_offset()
 *
 * Asks for the most retries, and for one RDMA read at a time in each direction, and
 * offers the queue pair's options for enhanced connection establishment (ECE).
 * For other limits, use cmf_init_qp() and cmf_connect().
 *
 * Return: 0 or a negative errno: -EPROTOTYPE for another type of queue pair.
 */
int cmf_connect_qp(int conn, struct ibv_qp *qp, const void *data, size_t len)
{
	struct cmf_message request = {
		.qp_num = qp->qp_num,
		.qp_type = qp->qp_type,
		.responder_resources = qp->qp_type == IBV_QPT_RC,
		.initiator_depth = qp->qp_type != IBV_QPT_UC,
		.flow_control = !qp->srq,
		.retry_count = MAX_RETRIES,
		.rnr_retry_count = MAX_RETRIES,
		.srq = !!qp->srq,
	};
	int ret = set_message_data(&request, data, len);
	struct ece ece;

	if (qp->qp_type != IBV_QPT_RC && qp->qp_type != IBV_QPT_UC &&
	    qp->qp_type != IBV_QPT_XRC_SEND)
		return -EPROTOTYPE;
	ret = ret ?: get_ece(conn, qp, &ece);
	if (ret)
		return ret;
	request.ece_vendor = ece.local.vendor_id;
	request.ece_options = ece.local.options;
	if (qp->state == IBV_QPS_RESET)
		ret = cmf_init_qp(conn, qp);
	return ret ?: cmf_connect(conn, &request);
}

/**
 * cmf_accept_qp() - make a queue pair ready to send, and accept a request with it
 * @conn: from cmf_take()
 * @qp: a queue pair on the request's device, of the type in its message: a new one
 *      for a connection; for datagrams a UD one, which may serve many requests
 * @data: private data for the reply, or NULL
 * @len: its length, at most CMF_REPLY_SIZE; CMF_DATAGRAM_REPLY_SIZE for datagrams
 *
 * Grants the read depths and ECE options that the client asks for, as far as the device
 * allows. A datagram queue pair uses a full membership of the partition if the port has one.
 *
 * After a failure the request is still unanswered: refuse it with cmf_reject().
 *
 * Return: 0 or a negative errno: -EPROTOTYPE if the client wants another type of
 * queue pair, -ECONNRESET if it has given up.
 */
int cmf_accept_qp(int conn, struct ibv_qp *qp, const void *data, size_t len)
{
	struct cmf_message reply = { .qp_num = qp->qp_num };
	int ret = set_message_data(&reply, data, len);

	/* Known now, while the queue pair can still serve a second try. */
	if (ret || len > CMF_REPLY_SIZE)
		return -EMSGSIZE;
	if (qp->qp_type == IBV_QPT_UD)
		ret = prepare_datagram_qp(conn, qp);
	else
		ret = prepare_connected_qp(conn, qp, &reply);
	return ret ?: cmf_accept(conn, &reply);
}

/**
 * cmf_confirm_qp() - make a queue pair ready to send, and establish its connection
 * @conn: an outgoing connection that has reported CMF_EVENT_REPLY
 * @qp: the queue pair that the request named
 *
 * Return: 0 or a negative errno: -EPROTO if the reply has another vendor's ECE options.
 */
int cmf_confirm_qp(int conn, struct ibv_qp *qp)
{
	struct transitions to;

	/* Only the reply settles the access flags, so INIT comes again. */
	return settle_ece(conn, qp) ?: cmf_init_qp(conn, qp) ?: get_transitions(conn, &to) ?:
	       make_ready(qp, &to) ?: cmf_confirm(conn);
}
