// SPDX-License-Identifier: GPL-2.0
/*
 * A connection's handshake: first the steps that its program takes, then those that ib_cm
 * reports of the peer. ib_cm's state has always changed before we hear.
 */
#include "compat.h"
#include "handshake.h"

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
	switch (READ_ONCE(conn->cm.id->state)) {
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

	if (ib_send_cm_sidr_rep(conn->cm.id, &answer))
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
	if (ib_send_cm_rep(conn->cm.id, &answer))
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
		cmf_census_note_caller(&conn->census);
	}
	mutex_unlock(&conn->lock);
	return ret;
}
EXPORT_SYMBOL_IF_KUNIT(cmf_conn_accept);

int cmf_conn_confirm(struct cmf_conn *conn)
{
	int ret;

	mutex_lock(&conn->lock);
	ret = cmf_conn_expect(conn, BIT(CMF_STATE_REPLIED));
	if (!ret && ib_send_cm_rtu(conn->cm.id, NULL, 0))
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
		ib_send_cm_sidr_rep(conn->cm.id, &answer);
	else
		ib_send_cm_rej(conn->cm.id, args->reason, NULL, 0, args->data, args->data_len);
}

/*
 * ib_cm forgets the request even if the send fails, so that counts as a lost message.
 * Never reject after a reply: ib_cm would go on repeating the reply, and destroying
 * the id would wait for that.
 */
int cmf_conn_reject(struct cmf_conn *conn, const struct cmf_end_args *args)
{
	int ret;

	mutex_lock(&conn->lock);
	ret = cmf_conn_expect(conn, BIT(CMF_STATE_OFFERED) | BIT(CMF_STATE_REPLIED));
	if (!ret) {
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
	if (!ret && !conn->wants_disconnect) {
		conn->wants_disconnect = true;
		conn->parting_len = args->data_len;
		memcpy(conn->parting, args->data, args->data_len);
		if (conn->state == CMF_STATE_ESTABLISHED)
			cmf_conn_start_disconnect(conn);
	}
	mutex_unlock(&conn->lock);
	return ret;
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

	cmf_prepare_mra(conn->cm.id);
	conn->peer_comm_id = be32_to_cpu(conn->cm.id->remote_id);
	conn->unheard = false;
	conn->acknowledged_at = jiffies ?: 1;
	cmf_conn_set_state(conn, CMF_STATE_REPLIED);
	cmf_conn_post(conn, CMF_EVENT_REPLY);
}

static void on_reject(struct cmf_conn *conn, const struct ib_cm_event *event)
{
	u16 reason = event->param.rej_rcvd.reason;

	conn->acknowledged_at = jiffies ?: 1;
	if ((conn->state == CMF_STATE_REQUESTING || conn->state == CMF_STATE_BACKING_OFF) &&
	    conn->ops->rejected(conn, reason, event->private_data))
		return;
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
		conn->acknowledged_at = jiffies ?: 1;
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
		ib_send_cm_drep(conn->cm.id, NULL, 0);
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
	case IB_CM_REQ_ERROR:
	case IB_CM_REP_ERROR:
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
	if (conn->cm.id != id || READ_ONCE(conn->device->gone))
		goto unlock;

	if (conn->state != CMF_STATE_ENDED)
		on_event(conn, event);
	if (event->event == IB_CM_TIMEWAIT_EXIT)
		cmf_conn_leave_timewait(conn);
unlock:
	mutex_unlock(&conn->lock);
}

static void handle_send_error(struct cmf_cm_id *cm, const struct ib_cm_id *id,
			      const struct ib_cm_event *event)
{
	struct cmf_conn *conn = container_of(cm, struct cmf_conn, cm);

	conn_handle(conn, id, event);
	cmf_conn_put(conn);
}

/* Always returns 0: the id has one destroyer, and it is never ib_cm. */
int cmf_conn_handler(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	switch (event->event) {
	case IB_CM_REQ_ERROR:
	case IB_CM_REP_ERROR:
	case IB_CM_DREQ_ERROR:
		cmf_cm_id_deliver_error(id, event, handle_send_error);
		break;
	default:
		conn_handle(id->context, id, event);
		break;
	}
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
	cmf_cm_id_set(&conn->cm, id);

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
