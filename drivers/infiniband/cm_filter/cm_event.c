// SPDX-License-Identifier: GPL-2.0
/* What ib_cm reports of a connection. Its state has always changed before we hear. */
#include <linux/hashtable.h>
#include <linux/srcu.h>

#include "compat.h"
#include "connection.h"

/*
 * ib_cm reports a failed send after dropping its reference to the id, so destroying
 * the id does not wait for that call: both id and context may be freed. Such calls
 * find their connection here, by the id's address alone.
 */
static DEFINE_HASHTABLE(id_table, 12);
static DEFINE_SPINLOCK(id_table_lock);
DEFINE_STATIC_SRCU(send_error_srcu);

void cmf_conn_set_id(struct cmf_conn *conn, struct ib_cm_id *id)
{
	lockdep_assert_held(&conn->lock);

	spin_lock(&id_table_lock);
	conn->id = id;
	if (id)
		hash_add(id_table, &conn->id_node, (unsigned long)id);
	else
		hash_del(&conn->id_node);
	spin_unlock(&id_table_lock);
}

static struct cmf_conn *conn_get_by_id(const struct ib_cm_id *id)
{
	struct cmf_conn *conn;

	spin_lock(&id_table_lock);
	hash_for_each_possible(id_table, conn, id_node, (unsigned long)id) {
		if (conn->id == id) {
			cmf_conn_get(conn);
			break;
		}
	}
	spin_unlock(&id_table_lock);
	return conn;
}

/* Waits for the calls that destroying their ids did not wait for. */
void cmf_send_errors_drain(void)
{
	synchronize_srcu(&send_error_srcu);
}

static void end_with_data(struct cmf_conn *conn, enum cmf_event_type type, u16 reason,
			  const void *data, u8 len)
{
	cmf_conn_end(conn, type, reason, 0);
	memcpy(conn->parting, data, len);
	conn->parting_len = len;
}

static void on_reply(struct cmf_conn *conn, const struct ib_cm_event *event)
{
	const struct ib_cm_rep_event_param *reply = &event->param.rep_rcvd;
	struct cmf_message *peer = &conn->peer;

	peer->qp_num = reply->remote_qpn;
	peer->ece_vendor = reply->ece.vendor_id;
	peer->ece_options = reply->ece.attr_mod;
	peer->responder_resources = reply->responder_resources;
	peer->initiator_depth = reply->initiator_depth;
	peer->flow_control = reply->flow_control;
	peer->rnr_retry_count = reply->rnr_retry_count;
	peer->srq = reply->srq;
	peer->data_len = CMF_REPLY_SIZE;
	memcpy(peer->data, event->private_data, CMF_REPLY_SIZE);

	cmf_prepare_mra(conn->id);
	conn->peer_comm_id = be32_to_cpu(conn->id->remote_id);
	conn->unheard = false;
	cmf_conn_set_state(conn, CMF_CONN_REPLIED);
	cmf_conn_post(conn, CMF_EVENT_REPLY);
}

static void on_reject(struct cmf_conn *conn, const struct ib_cm_event *event)
{
	u16 reason = event->param.rej_rcvd.reason;

	if (conn->state == CMF_CONN_REQUESTING && (conn->flags & CMF_CONN_RETRY) &&
	    reason == CMF_REASON_NO_LISTENER) {
		conn->unheard = true;
		cmf_conn_back_off(conn);
		return;
	}
	end_with_data(conn, CMF_EVENT_REJECTED, reason, event->private_data, CMF_REJECT_SIZE);
}

static void on_event(struct cmf_conn *conn, const struct ib_cm_event *event)
{
	switch (event->event) {
	case IB_CM_REP_RECEIVED:
		on_reply(conn, event);
		break;
	case IB_CM_MRA_RECEIVED:
		conn->unheard = false;
		break;
	case IB_CM_RTU_RECEIVED:
		if (conn->state == CMF_CONN_ACCEPTED)
			cmf_conn_establish(conn);
		break;
	case IB_CM_REJ_RECEIVED:
		on_reject(conn, event);
		break;
	case IB_CM_DREQ_RECEIVED:
		/* If this fails, destroying the id or the peer's next try sends it. */
		ib_send_cm_drep(conn->id, NULL, 0);
		end_with_data(conn, CMF_EVENT_DISCONNECTED, 0, event->private_data,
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
	if (conn->id != id || READ_ONCE(conn->device->gone))
		goto unlock;

	if (conn->state != CMF_CONN_ENDED)
		on_event(conn, event);
	if (event->event == IB_CM_TIMEWAIT_EXIT)
		cmf_conn_leave_timewait(conn);
unlock:
	mutex_unlock(&conn->lock);
}

static void handle_send_error(const struct ib_cm_id *id, const struct ib_cm_event *event)
{
	int cookie = srcu_read_lock(&send_error_srcu);
	struct cmf_conn *conn = conn_get_by_id(id);

	if (conn) {
		conn_handle(conn, id, event);
		cmf_conn_put(conn);
	}
	srcu_read_unlock(&send_error_srcu, cookie);
}

/* Always returns 0: the id has one destroyer, and it is never ib_cm. */
int cmf_conn_handler(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	switch (event->event) {
	case IB_CM_REQ_ERROR:
	case IB_CM_REP_ERROR:
	case IB_CM_DREQ_ERROR:
		handle_send_error(id, event);
		break;
	default:
		conn_handle(id->context, id, event);
		break;
	}
	return 0;
}
