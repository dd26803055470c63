// SPDX-License-Identifier: GPL-2.0
/* The steps that a connection's owner takes. */
#include "compat.h"
#include "connection.h"
#include "service_id.h"

#define MAX_RETRY_COUNT 7

static bool conn_is_datagram(const struct cmf_conn *conn)
{
	return cmf_id_is_datagram(conn->route.service_id);
}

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
	return conn->state == CMF_CONN_ENDED ? -ECONNRESET : -EPROTO;
}

/*
 * ib_cm says -EINVAL when the peer has ended the connection and the event is on its
 * way, but so do drivers that are out of address handles.
 */
static int send_error(const struct cmf_conn *conn)
{
	switch (READ_ONCE(conn->id->state)) {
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

/* For an id that is about to be destroyed, in a request's first state. */
void cmf_send_refusal(struct ib_cm_id *id, u16 reason)
{
	struct ib_cm_sidr_rep_param answer = { .status = IB_SIDR_REJECT };

	if (READ_ONCE(id->state) != IB_CM_SIDR_REQ_RCVD) {
		ib_send_cm_rej(id, reason, NULL, 0, NULL, 0);
		return;
	}

	if (reason == IB_CM_REJ_INVALID_SERVICE_ID)
		answer.status = IB_SIDR_UNSUPPORTED;
	else if (reason == IB_CM_REJ_NO_QP)
		answer.status = IB_SIDR_NO_QP;
	ib_send_cm_sidr_rep(id, &answer);
}

static int accept_datagram(struct cmf_conn *conn, const struct cmf_message *reply)
{
	struct ib_cm_sidr_rep_param answer = {
		.status = IB_SIDR_SUCCESS,
		.qp_num = reply->qp_num,
		.qkey = reply->qkey ?: CMF_UDP_QKEY,
		.private_data = reply->data,
		.private_data_len = reply->data_len,
		.ece = { .vendor_id = reply->ece_vendor, .attr_mod = reply->ece_options },
	};

	if (ib_send_cm_sidr_rep(conn->id, &answer))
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
		.ece = { .vendor_id = reply->ece_vendor, .attr_mod = reply->ece_options },
	};

	if (reply->qkey)
		return -EINVAL;
	if (ib_send_cm_rep(conn->id, &answer))
		return send_error(conn);
	cmf_conn_set_state(conn, CMF_CONN_ACCEPTED);
	return 0;
}

int cmf_conn_accept(struct cmf_conn *conn, const struct cmf_message *reply)
{
	bool datagram = conn_is_datagram(conn);
	int ret;

	ret = cmf_message_check(reply, datagram ? CMF_DATAGRAM_REPLY_SIZE : CMF_REPLY_SIZE);
	if (ret)
		return ret;

	mutex_lock(&conn->lock);
	ret = cmf_conn_expect(conn, BIT(CMF_CONN_OFFERED));
	if (!ret)
		ret = datagram ? accept_datagram(conn, reply) : accept_connection(conn, reply);
	mutex_unlock(&conn->lock);
	return ret;
}
EXPORT_SYMBOL_IF_KUNIT(cmf_conn_accept);

int cmf_conn_confirm(struct cmf_conn *conn)
{
	int ret;

	mutex_lock(&conn->lock);
	ret = cmf_conn_expect(conn, BIT(CMF_CONN_REPLIED));
	if (!ret && ib_send_cm_rtu(conn->id, NULL, 0))
		ret = send_error(conn);
	if (!ret)
		cmf_conn_establish(conn);
	mutex_unlock(&conn->lock);
	return ret;
}

/*
 * Only the owner is told. ib_cm goes on repeating the reply, which makes the peer repeat
 * its RTU. After ib_cm_notify() a DREQ or REJ could leave that reply uncancelled, and
 * destroying the id would wait for hours of retries.
 */
int cmf_conn_notify(struct cmf_conn *conn)
{
	int ret;

	if (conn_is_datagram(conn))
		return -EOPNOTSUPP;

	mutex_lock(&conn->lock);
	ret = cmf_conn_expect(conn, BIT(CMF_CONN_ACCEPTED) | BIT(CMF_CONN_ESTABLISHED));
	if (!ret)
		cmf_conn_announce(conn);
	mutex_unlock(&conn->lock);
	return ret;
}

/* Fills in the default reason. Others, such as redirects, are ib_cm's to give. */
int cmf_reject_check(const struct cmf_conn *conn, struct cmf_end_args *args)
{
	unsigned int room = conn_is_datagram(conn) ? CMF_DATAGRAM_REPLY_SIZE : CMF_REJECT_SIZE;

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

	if (conn_is_datagram(conn))
		ib_send_cm_sidr_rep(conn->id, &answer);
	else
		ib_send_cm_rej(conn->id, args->reason, NULL, 0, args->data, args->data_len);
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
	ret = cmf_conn_expect(conn, BIT(CMF_CONN_OFFERED) | BIT(CMF_CONN_REPLIED));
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
	if (conn_is_datagram(conn))
		return -EOPNOTSUPP;

	mutex_lock(&conn->lock);
	ret = cmf_conn_expect(conn, BIT(CMF_CONN_ACCEPTED) | BIT(CMF_CONN_ESTABLISHED) |
				    BIT(CMF_CONN_DISCONNECTING));
	if (!ret && !conn->wants_disconnect) {
		conn->wants_disconnect = true;
		conn->parting_len = args->data_len;
		memcpy(conn->parting, args->data, args->data_len);
		if (conn->state == CMF_CONN_ESTABLISHED)
			cmf_conn_start_disconnect(conn);
	}
	mutex_unlock(&conn->lock);
	return ret;
}
