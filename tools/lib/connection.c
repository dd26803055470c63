// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The steps of a connection, one ioctl each. */
#include "internal.h"

static int send_message(int conn, unsigned long request, const struct cmf_message *message)
{
	struct cmf_send_args args = { .size = sizeof(args), .message = *message };

	return cmf_ioctl(conn, request, &args);
}

static int step(int conn, unsigned long request)
{
	struct cmf_step_args args = { .size = sizeof(args) };

	return cmf_ioctl(conn, request, &args);
}

static int end(int conn, unsigned long request, unsigned int reason, const void *data, size_t len)
{
	struct cmf_end_args args = { .size = sizeof(args), .reason = reason, .data_len = len };

	if (reason > UINT16_MAX)
		return -EINVAL;
	if (len > sizeof(args.data))
		return -EMSGSIZE;
	if (len)
		memcpy(args.data, data, len);
	return cmf_ioctl(conn, request, &args);
}

/**
 * cmf_connect() - send a request
 * @conn: an outgoing connection that has reported CMF_EVENT_RESOLVED
 * @request: the queue pair's number, type and limits, and the private data
 *
 * Return: 0 or a negative errno.
 */
int cmf_connect(int conn, const struct cmf_message *request)
{
	return send_message(conn, CMF_IOC_CONNECT, request);
}

/**
 * cmf_accept() - send a reply
 * @conn: from cmf_take()
 * @reply: the queue pair's number and limits, and the private data
 *
 * The queue pair should be ready to send by now.
 *
 * Return: 0 or a negative errno: -ECONNRESET if the client has given up.
 */
int cmf_accept(int conn, const struct cmf_message *reply)
{
	return send_message(conn, CMF_IOC_ACCEPT, reply);
}

/**
 * cmf_confirm() - answer a reply, and so establish an outgoing connection
 * @conn: a connection that has reported CMF_EVENT_REPLY
 *
 * Return: 0 or a negative errno.
 */
int cmf_confirm(int conn)
{
	return step(conn, CMF_IOC_CONFIRM);
}

/**
 * cmf_notify() - establish a connection whose data came before its confirmation
 * @conn: an accepted connection whose queue pair has reported IBV_EVENT_COMM_EST
 *
 * Return: 0 or a negative errno.
 */
int cmf_notify(int conn)
{
	return step(conn, CMF_IOC_NOTIFY);
}

/**
 * cmf_reject() - refuse a request or a reply
 * @conn: the connection
 * @reason: 0 or CMF_REASON_CONSUMER, CMF_REASON_NO_LISTENER or CMF_REASON_VENDOR_OPTION
 * @data: private data for the peer, or NULL
 * @len: its length, at most CMF_REJECT_SIZE; CMF_DATAGRAM_REPLY_SIZE for a datagram request
 *
 * Return: 0 or a negative errno.
 */
int cmf_reject(int conn, unsigned int reason, const void *data, size_t len)
{
	return end(conn, CMF_IOC_REJECT, reason, data, len);
}

/**
 * cmf_disconnect() - end a connection
 * @conn: an accepted or established connection
 * @data: private data for the peer, or NULL
 * @len: its length, at most CMF_DISCONNECT_SIZE
 *
 * CMF_EVENT_DISCONNECTED follows once the peer has answered. The queue pair is
 * left as it is.
 *
 * Return: 0 or a negative errno.
 */
int cmf_disconnect(int conn, const void *data, size_t len)
{
	return end(conn, CMF_IOC_DISCONNECT, 0, data, len);
}

/**
 * cmf_query() - get a connection's device, addresses and path
 * @conn: a connection that was taken, or has reported CMF_EVENT_RESOLVED
 * @route: out: the two ends; may be NULL
 * @path: out: the path record; may be NULL
 *
 * Return: 0 or a negative errno.
 */
int cmf_query(int conn, struct cmf_route *route, struct ib_path_rec_data *path)
{
	struct cmf_query_args args = { .size = sizeof(args) };
	int ret = cmf_ioctl(conn, CMF_IOC_QUERY, &args);

	if (ret)
		return ret;
	if (route)
		*route = args.route;
	if (path)
		*path = args.path;
	return 0;
}

static void convert_ah_attr(struct ibv_ah_attr *to, const struct ib_uverbs_ah_attr *from)
{
	memcpy(to->grh.dgid.raw, from->grh.dgid, sizeof(to->grh.dgid.raw));
	to->grh.flow_label = from->grh.flow_label;
	to->grh.sgid_index = from->grh.sgid_index;
	to->grh.hop_limit = from->grh.hop_limit;
	to->grh.traffic_class = from->grh.traffic_class;
	to->dlid = from->dlid;
	to->sl = from->sl;
	to->src_path_bits = from->src_path_bits;
	to->static_rate = from->static_rate;
	to->is_global = from->is_global;
	to->port_num = from->port_num;
}

static void convert_qp_attr(struct ibv_qp_attr *to, const struct ib_uverbs_qp_attr *from)
{
	*to = (struct ibv_qp_attr){
		.path_mtu = from->path_mtu,
		.path_mig_state = from->path_mig_state,
		.qkey = from->qkey,
		.rq_psn = from->rq_psn,
		.sq_psn = from->sq_psn,
		.dest_qp_num = from->dest_qp_num,
		.qp_access_flags = from->qp_access_flags,
		.pkey_index = from->pkey_index,
		.alt_pkey_index = from->alt_pkey_index,
		.max_rd_atomic = from->max_rd_atomic,
		.max_dest_rd_atomic = from->max_dest_rd_atomic,
		.min_rnr_timer = from->min_rnr_timer,
		.port_num = from->port_num,
		.timeout = from->timeout,
		.retry_cnt = from->retry_cnt,
		.rnr_retry = from->rnr_retry,
		.alt_port_num = from->alt_port_num,
		.alt_timeout = from->alt_timeout,
	};
	convert_ah_attr(&to->ah_attr, &from->ah_attr);
	convert_ah_attr(&to->alt_ah_attr, &from->alt_ah_attr);
}

/**
 * cmf_qp_attr() - get what ibv_modify_qp() needs for one change of state
 * @conn: the connection
 * @state: IBV_QPS_INIT, IBV_QPS_RTR or IBV_QPS_RTS
 * @attr: out: the attributes
 * @mask: out: those of them that are set
 *
 * The read depths are the peer's wish and may exceed what the device can do.
 * cmf_accept_qp() and cmf_confirm_qp() take care of that.
 *
 * Return: 0 or a negative errno.
 */
int cmf_qp_attr(int conn, enum ibv_qp_state state, struct ibv_qp_attr *attr, int *mask)
{
	struct cmf_qp_attr_args args = { .size = sizeof(args), .qp_state = state };
	int ret = cmf_ioctl(conn, CMF_IOC_QP_ATTR, &args);

	if (ret)
		return ret;
	convert_qp_attr(attr, &args.attr);
	attr->qp_state = state;
	*mask = (int)args.attr.qp_attr_mask;
	return 0;
}
