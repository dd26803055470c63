// SPDX-License-Identifier: GPL-2.0
/*
 * A connection's handshake: first the steps that its program takes and the attributes that its
 * queue pair needs, then what ib_cm reports of the peer. ib_cm's state has always changed
 * before we hear.
 */
#include <linux/srcu.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_marshall.h>

#include "compat.h"
#include "conn.h"

#define MAX_RETRY_COUNT		7
/* Stock datagram clients give up after 66 s, and cannot be asked to wait. */
#define DATAGRAM_SECONDS	60

int cmf_message_check(const struct cmf_message *message, unsigned int room)
{
	if (message->qp_num > CMF_U24_MAX || message->ece_vendor > CMF_U24_MAX ||
	    message->flow_control > 1 || message->srq > 1 ||
	    message->retry_count > MAX_RETRY_COUNT || message->rnr_retry_count > MAX_RETRY_COUNT)
		return -EINVAL;
	return message->data_len > room ? -EMSGSIZE : 0;
}

/* @states has a bit for each state in which a step may be taken. */
int cmf_conn_expect(const struct cmf_conn *conn, unsigned int states)
{
	lockdep_assert_held(&conn->lock);
	if (states & BIT(conn->state))
		return 0;
	return conn->state == CMF_STATE_ENDED ? -ECONNRESET : -EPROTO;
}

/*
 * ib_cm says -EINVAL when the peer has ended the connection and the event is on its
 * way, but so do drivers that are out of address handles. Our own state is the same in
 * both cases, so only ib_cm's can tell them apart.
 */
static int send_error(const struct cmf_conn *conn)
{
	switch (READ_ONCE(conn->cm_id->state)) {
	case IB_CM_REQ_RCVD:
	case IB_CM_MRA_REQ_SENT:
	case IB_CM_REP_RCVD:
	case IB_CM_MRA_REP_SENT:
	case IB_CM_SIDR_REQ_RCVD:
		return -ENOMEM;
	default:
		return -ECONNRESET;
	}
}

static int accept_datagram(struct cmf_conn *conn, const struct cmf_message *reply)
{
	struct ib_cm_sidr_rep_param answer = {
		.status = IB_SIDR_SUCCESS,
		.qp_num = reply->qp_num,
		.qkey = reply->qkey ?: CMF_UDP_QKEY,
		.private_data = reply->data,
		.private_data_len = reply->data_len,
		CMF_ECE_OF(reply)
	};

	if (ib_send_cm_sidr_rep(conn->cm_id, &answer))
		return send_error(conn);
	cmf_conn_end(conn, CMF_EVENT_ANSWERED, 0, 0);
	return 0;
}

static int accept_connection(struct cmf_conn *conn, const struct cmf_message *reply)
{
	struct ib_cm_rep_param answer = {
		.qp_num = reply->qp_num,
		.starting_psn = conn->psn,
		.private_data = reply->data,
		.private_data_len = reply->data_len,
		.responder_resources = reply->responder_resources,
		.initiator_depth = reply->initiator_depth,
		.flow_control = reply->flow_control,
		.rnr_retry_count = reply->rnr_retry_count,
		.srq = reply->srq,
		CMF_ECE_OF(reply)
	};

	if (reply->qkey)
		return -EINVAL;
	if (ib_send_cm_rep(conn->cm_id, &answer))
		return send_error(conn);
	cmf_conn_set_state(conn, CMF_STATE_ACCEPTED);
	/* The rest of a deadline that is longer than a request may wait. */
	conn->deadline += cmf_deadline() - cmf_deadline_within(CMF_MAX_HOLD_MS / MSEC_PER_SEC);
	return 0;
}

int cmf_conn_accept(struct cmf_conn *conn, const struct cmf_message *reply)
{
	bool datagram = cmf_conn_is_datagram(conn);
	int ret;

	ret = cmf_message_check(reply, datagram ? CMF_DATAGRAM_REPLY_SIZE : CMF_REPLY_SIZE);
	if (ret)
		return ret;

	mutex_lock(&conn->lock);
	ret = cmf_conn_expect(conn, BIT(CMF_STATE_OFFERED));
	if (!ret)
		ret = datagram ? accept_datagram(conn, reply) : accept_connection(conn, reply);
	if (!ret) {
		conn->qp_num = reply->qp_num;
		cmf_conn_note_caller(conn, conn->netns);
	}
	mutex_unlock(&conn->lock);
	return ret;
}

int cmf_conn_confirm(struct cmf_conn *conn)
{
	int ret;

	mutex_lock(&conn->lock);
	ret = cmf_conn_expect(conn, BIT(CMF_STATE_REPLIED));
	if (!ret && ib_send_cm_rtu(conn->cm_id, NULL, 0))
		ret = send_error(conn);
	if (!ret)
		cmf_conn_establish(conn);
	mutex_unlock(&conn->lock);
	return ret;
}

/*
 * Only the program is told. ib_cm goes on repeating the reply, which makes the peer repeat
 * its RTU. After ib_cm_notify() a DREQ or REJ could leave that reply uncancelled, and
 * destroying the id would wait for hours of retries.
 */
int cmf_conn_notify(struct cmf_conn *conn)
{
	int ret;

	if (cmf_conn_is_datagram(conn))
		return -EOPNOTSUPP;

	mutex_lock(&conn->lock);
	ret = cmf_conn_expect(conn, BIT(CMF_STATE_ACCEPTED) | BIT(CMF_STATE_ESTABLISHED));
	if (!ret && conn->announced && (conn->flags & CMF_CONN_RDMA_CM))
		ret = -EISCONN;
	if (!ret)
		cmf_conn_announce(conn);
	mutex_unlock(&conn->lock);
	return ret;
}

/* Fills in the default reason. Others, such as redirects, are ib_cm's to give. */
int cmf_reject_check(const struct cmf_conn *conn, struct cmf_end_args *args)
{
	unsigned int room = cmf_conn_is_datagram(conn) ? CMF_DATAGRAM_REPLY_SIZE : CMF_REJECT_SIZE;

	args->reason = args->reason ?: CMF_REASON_CONSUMER;
	if (args->reserved || (args->reason != CMF_REASON_CONSUMER &&
			       args->reason != CMF_REASON_NO_LISTENER &&
			       args->reason != CMF_REASON_VENDOR_OPTION))
		return -EINVAL;
	return args->data_len > room ? -EMSGSIZE : 0;
}

static void send_reject(struct cmf_conn *conn, const struct cmf_end_args *args)
{
	struct ib_cm_sidr_rep_param answer = {
		.status = args->reason == CMF_REASON_NO_LISTENER ? IB_SIDR_UNSUPPORTED :
								   IB_SIDR_REJECT,
		.private_data = args->data,
		.private_data_len = args->data_len,
	};

	if (cmf_conn_is_datagram(conn))
		ib_send_cm_sidr_rep(conn->cm_id, &answer);
	else
		ib_send_cm_rej(conn->cm_id, args->reason, NULL, 0, args->data, args->data_len);
}

static bool awaits_rtu_as_rdma_cm(const struct cmf_conn *conn)
{
	return (conn->flags & CMF_CONN_RDMA_CM) && conn->state == CMF_STATE_ACCEPTED &&
	       !conn->announced;
}

/*
 * ib_cm forgets the request even if the send fails, so that counts as a lost message.
 * After a reply only destroying the id may reject: ib_cm would go on repeating the
 * reply, and destroying the id would then wait for that.
 */
int cmf_conn_reject(struct cmf_conn *conn, const struct cmf_end_args *args)
{
	int ret;

	mutex_lock(&conn->lock);
	ret = cmf_conn_expect(conn, BIT(CMF_STATE_OFFERED) | BIT(CMF_STATE_REPLIED));
	if (awaits_rtu_as_rdma_cm(conn)) {
		cmf_conn_abort(conn, CMF_EVENT_ANSWERED, CMF_REASON_CONSUMER, 0);
		ret = 0;
	} else if (!ret) {
		send_reject(conn, args);
		cmf_conn_end(conn, CMF_EVENT_ANSWERED, args->reason, 0);
	}
	mutex_unlock(&conn->lock);
	return ret;
}

int cmf_conn_disconnect(struct cmf_conn *conn, const struct cmf_end_args *args)
{
	int ret;

	if (args->reason || args->reserved)
		return -EINVAL;
	if (args->data_len > CMF_DISCONNECT_SIZE)
		return -EMSGSIZE;
	if (cmf_conn_is_datagram(conn))
		return -EOPNOTSUPP;

	mutex_lock(&conn->lock);
	ret = cmf_conn_expect(conn, BIT(CMF_STATE_ACCEPTED) | BIT(CMF_STATE_ESTABLISHED) |
			      BIT(CMF_STATE_DISCONNECTING));
	if (ret == -ECONNRESET && (conn->flags & CMF_CONN_RDMA_CM) && conn->cm_id) {
		/* ib_cm sends it only if a DREQ is waiting for it. */
		ret = ib_send_cm_drep(conn->cm_id, NULL, 0) ? ret : 0;
	} else if (!ret && !conn->wants_disconnect && !awaits_rtu_as_rdma_cm(conn)) {
		conn->wants_disconnect = true;
		conn->end_data_len = args->data_len;
		memcpy(conn->end_data, args->data, args->data_len);
		if (conn->state == CMF_STATE_ESTABLISHED)
			cmf_conn_start_disconnect(conn);
	}
	mutex_unlock(&conn->lock);
	return ret;
}

/* INIT, for when ib_cm has no path to derive it from. */
static int init_attr_from_route(const struct cmf_conn *conn, struct ib_qp_attr *attr, int *mask)
{
	attr->port_num = conn->route.port_num;
	*mask = IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT;

	if (ib_find_cached_pkey(conn->device->ib, attr->port_num, conn->route.pkey,
				&attr->pkey_index))
		return -EADDRNOTAVAIL;
	return 0;
}

static int datagram_attr(const struct cmf_conn *conn, struct ib_qp_attr *attr, int *mask)
{
	int ret = 0;

	*mask = IB_QP_STATE;
	if (attr->qp_state == IB_QPS_INIT) {
		ret = init_attr_from_route(conn, attr, mask);
		attr->qkey = CMF_UDP_QKEY;
		*mask |= IB_QP_QKEY;
	} else if (attr->qp_state == IB_QPS_RTS) {
		attr->sq_psn = conn->psn;
		*mask |= IB_QP_SQ_PSN;
	}
	return ret;
}

static int conn_attr(const struct cmf_conn *conn, struct ib_qp_attr *attr, int *mask)
{
	int ret;

	switch (conn->state) {
	case CMF_STATE_RESOLVING:
	case CMF_STATE_RESOLVED:
	case CMF_STATE_REQUESTING:
	case CMF_STATE_BACKING_OFF:
		if (!conn->route.port_num || attr->qp_state != IB_QPS_INIT)
			return -EPROTO;
		ret = init_attr_from_route(conn, attr, mask);
		*mask |= IB_QP_ACCESS_FLAGS;
		return ret;
	case CMF_STATE_DISCONNECTING:
	case CMF_STATE_ENDED:
		return -ECONNRESET;
	default:
		break;
	}

	if (cmf_conn_is_datagram(conn))
		return datagram_attr(conn, attr, mask);
	if (ib_cm_init_qp_attr(conn->cm_id, attr, mask))
		return -ECONNRESET;

	/* ib_cm learns the passive side's PSN only from the reply, which is sent later. */
	if (attr->qp_state == IB_QPS_RTR)
		attr->rq_psn = conn->psn;
	return 0;
}

int cmf_conn_qp_attr(struct cmf_conn *conn, struct cmf_qp_attr_args *args)
{
	struct ib_qp_attr attr = { .qp_state = args->qp_state };
	int mask, ret;

	if (args->qp_state != IB_QPS_INIT && args->qp_state != IB_QPS_RTR &&
	    args->qp_state != IB_QPS_RTS)
		return -EINVAL;

	mutex_lock(&conn->lock);
	ret = conn_attr(conn, &attr, &mask);
	if (!ret) {
		memset(&args->attr, 0, sizeof(args->attr));
		ib_copy_qp_attr_to_user(conn->device->ib, &args->attr, &attr);
		args->attr.qp_attr_mask = mask;
	}
	mutex_unlock(&conn->lock);
	return ret;
}

static void pack_path(struct sa_path_rec *path, struct ib_path_rec_data *packed)
{
	struct sa_path_rec plain = *path;

	if (path->rec_type == SA_PATH_REC_TYPE_OPA)
		sa_convert_path_opa_to_ib(&plain, path);
	packed->flags = IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL;
	ib_sa_pack_path(&plain, packed->path_rec);
}

int cmf_conn_query(struct cmf_conn *conn, struct cmf_query_args *args)
{
	int ret = 0;

	if (args->reserved || args->reserved2 || args->reserved3)
		return -EINVAL;

	mutex_lock(&conn->lock);
	/* A device's ports count from 1, so this one has never had a route. */
	if (!conn->route.port_num) {
		ret = cmf_conn_expect(conn, 0);
		goto unlock;
	}

	args->route = conn->route;
	args->ece_vendor = conn->peer.ece_vendor;
	args->ece_options = conn->peer.ece_options;
	args->abi_version = CMF_ABI_VERSION;
	args->roce = conn->roce;
	memset(&args->path, 0, sizeof(args->path));
	if (!cmf_conn_is_datagram(conn) && !conn->awaits_path)
		pack_path(&conn->path, &args->path);
unlock:
	mutex_unlock(&conn->lock);
	return ret;
}

static void note_answer(struct cmf_conn *conn, bool final)
{
	conn->acknowledged_at = jiffies ?: 1;
	if (conn->outgoing)
		conn->ops->answered(conn, final);
}

static void on_reply(struct cmf_conn *conn, const struct ib_cm_event *event)
{
	const struct ib_cm_rep_event_param *reply = &event->param.rep_rcvd;
	struct cmf_message *peer = &conn->peer;

	peer->qp_num = reply->remote_qpn;
	peer->ece_vendor = cmf_ece(reply, vendor_id);
	peer->ece_options = cmf_ece(reply, attr_mod);
	peer->responder_resources = reply->responder_resources;
	peer->initiator_depth = reply->initiator_depth;
	peer->flow_control = reply->flow_control;
	peer->rnr_retry_count = reply->rnr_retry_count;
	peer->srq = reply->srq;
	peer->data_len = CMF_REPLY_SIZE;
	memcpy(peer->data, event->private_data, CMF_REPLY_SIZE);

	cmf_prepare_mra(conn->cm_id);
	conn->peer_comm_id = be32_to_cpu(conn->cm_id->remote_id);
	conn->unheard = false;
	note_answer(conn, true);
	cmf_conn_set_state(conn, CMF_STATE_REPLIED);
	cmf_conn_set_event(conn, CMF_EVENT_REPLY);
}

static void on_reject(struct cmf_conn *conn, const struct ib_cm_event *event)
{
	u16 reason = event->param.rej_rcvd.reason;

	note_answer(conn, true);
	if ((conn->state == CMF_STATE_REQUESTING || conn->state == CMF_STATE_BACKING_OFF) &&
	    conn->ops->rejected(conn, event))
		return;
	if (conn->state == CMF_STATE_ACCEPTED && reason == CMF_REASON_STALE)
		conn->ops->reply_failed(conn);
	cmf_conn_end_with_data(conn, CMF_EVENT_REJECTED, reason, event->private_data,
			       CMF_REJECT_SIZE);
}

static void on_event(struct cmf_conn *conn, const struct ib_cm_event *event)
{
	switch (event->event) {
	case IB_CM_REP_RECEIVED:
		on_reply(conn, event);
		break;
	case IB_CM_MRA_RECEIVED:
		conn->unheard = false;
		note_answer(conn, false);
		break;
	case IB_CM_RTU_RECEIVED:
		if (conn->state == CMF_STATE_ACCEPTED)
			cmf_conn_establish(conn);
		break;
	case IB_CM_REJ_RECEIVED:
		on_reject(conn, event);
		break;
	case IB_CM_DREQ_RECEIVED:
		/* If this fails, destroying the id or the peer's next try sends it. */
		if (!(conn->flags & CMF_CONN_RDMA_CM))
			ib_send_cm_drep(conn->cm_id, NULL, 0);
		cmf_conn_end_with_data(conn, CMF_EVENT_DISCONNECTED, 0, event->private_data,
				       CMF_DISCONNECT_SIZE);
		break;
	case IB_CM_DREP_RECEIVED:
		/* ib_cm itself disconnects a connection that it finds stale. */
		cmf_conn_end(conn, CMF_EVENT_DISCONNECTED, 0, 0);
		break;
	case IB_CM_DREQ_ERROR:
		cmf_conn_end(conn, CMF_EVENT_DISCONNECTED, 0, -ETIMEDOUT);
		break;
	case IB_CM_REP_ERROR:
		if (conn->state == CMF_STATE_ACCEPTED)
			conn->ops->reply_failed(conn);
		fallthrough;
	case IB_CM_REQ_ERROR:
		cmf_conn_abort(conn, CMF_EVENT_FAILED, 0, -ETIMEDOUT);
		break;
	case IB_CM_TIMEWAIT_EXIT:
		/* Only a DREQ that could not be sent gets here without another event. */
		cmf_conn_end(conn, CMF_EVENT_DISCONNECTED, 0, -ECONNABORTED);
		break;
	default:
		/* Alternate paths are not offered; the peer's LAP times out. */
		break;
	}
}

static void conn_handle(struct cmf_conn *conn, const struct ib_cm_id *id,
			const struct ib_cm_event *event)
{
	mutex_lock(&conn->lock);
	/*
	 * Events still arrive for an id that is being destroyed. And when both ends are
	 * on a device that is going, each must hear of that, not of the other's end.
	 */
	if (conn->cm_id != id || READ_ONCE(conn->device->gone))
		goto unlock;

	if (conn->state != CMF_STATE_ENDED)
		on_event(conn, event);
	if (event->event == IB_CM_TIMEWAIT_EXIT)
		cmf_conn_leave_timewait(conn);
unlock:
	mutex_unlock(&conn->lock);
}

/* Always returns 0: the id has one destroyer, and it is never ib_cm. */
int cmf_conn_handler(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct cmf_conn *conn;
	int cookie;

	if (event->event != IB_CM_REQ_ERROR && event->event != IB_CM_REP_ERROR &&
	    event->event != IB_CM_DREQ_ERROR) {
		conn_handle(id->context, id, event);
		return 0;
	}

	/* With these three, @id may have been freed. */
	cookie = srcu_read_lock(&cmf_send_error_srcu);
	conn = cmf_conn_by_cm_id(id);
	if (conn) {
		conn_handle(conn, id, event);
		cmf_conn_put(conn);
	}
	srcu_read_unlock(&cmf_send_error_srcu, cookie);
	return 0;
}

/* Keeps a request's id. After success, the callback that brought it must return 0. */
int cmf_conn_adopt(struct cmf_conn *conn, struct ib_cm_id *id)
{
	int ret;

	mutex_lock(&conn->lock);
	ret = cmf_conn_attach(conn, id->device->index);
	if (ret)
		goto unlock;

	id->cm_handler = cmf_conn_handler;
	id->context = conn;
	cmf_conn_set_cm_id(conn, id);

	if (cmf_conn_is_datagram(conn)) {
		cmf_conn_set_deadline(conn, cmf_deadline_within(DATAGRAM_SECONDS));
	} else {
		cmf_prepare_mra(id);
		cmf_conn_set_deadline(conn, msecs_to_jiffies(cmf_max_wait_ms()));
	}
unlock:
	mutex_unlock(&conn->lock);
	return ret;
}
