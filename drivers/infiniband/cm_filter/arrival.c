// SPDX-License-Identifier: GPL-2.0
/*
 * A listen's callback: turns a REQ or SIDR_REQ into a queued request, or refuses it.
 * Destroying the listen waits for it, so the router is safe to use.
 */
#include "router.h"
#include "service_id.h"
#include "trace.h"

static void read_private_data(struct cmf_incoming *in, const u8 *data, unsigned int size)
{
	unsigned int offset = cmf_id_data_offset(in->conn.route.service_id);

	memcpy(in->key.data, data, CMF_MATCH_SIZE);
	in->conn.peer.data_len = size - offset;
	memcpy(in->conn.peer.data, data + offset, size - offset);
}

static void read_request(struct cmf_incoming *in, const struct ib_cm_event *event)
{
	const struct ib_cm_req_event_param *request = &event->param.req_rcvd;
	struct cmf_conn *conn = &in->conn;

	conn->path = *request->primary_path;
	conn->route.port_num = request->port;
	conn->route.pkey = be16_to_cpu(conn->path.pkey);
	memcpy(conn->route.local_gid, &conn->path.sgid, sizeof(conn->route.local_gid));
	memcpy(conn->route.peer_gid, &conn->path.dgid, sizeof(conn->route.peer_gid));

	conn->peer.qp_num = request->remote_qpn;
	conn->peer.qp_type = request->qp_type;
	conn->peer.ece_vendor = request->ece.vendor_id;
	conn->peer.ece_options = request->ece.attr_mod;
	conn->peer.responder_resources = request->responder_resources;
	conn->peer.initiator_depth = request->initiator_depth;
	conn->peer.flow_control = request->flow_control;
	conn->peer.retry_count = request->retry_count;
	conn->peer.rnr_retry_count = request->rnr_retry_count;
	conn->peer.srq = request->srq;
	read_private_data(in, event->private_data, CMF_REQUEST_SIZE);

	in->replay_key = (struct cmf_replay_key){
		.ca_guid = request->remote_ca_guid,
		.comm_id = conn->peer_comm_id,
		.qp_num = request->remote_qpn,
		.psn = request->starting_psn,
		.device = conn->route.device,
	};
}

static void read_datagram_request(struct cmf_incoming *in, const struct ib_cm_event *event)
{
	const struct ib_cm_sidr_req_event_param *request = &event->param.sidr_req_rcvd;
	struct cmf_route *route = &in->conn.route;

	route->port_num = request->port;
	route->pkey = request->pkey;
	if (request->sgid_attr)
		memcpy(route->local_gid, &request->sgid_attr->gid, sizeof(route->local_gid));

	in->conn.peer.qp_type = IB_QPT_UD;
	read_private_data(in, event->private_data, CMF_DATAGRAM_REQUEST_SIZE);
}

/* Returns 0 if the request may go to the router. */
static enum cmf_cause screen(struct cmf_incoming *in, struct ib_cm_id *id,
			     const struct ib_cm_event *event)
{
	bool datagram = event->event == IB_CM_SIDR_REQ_RECEIVED;
	const struct ib_gid_attr *sgid_attr;
	struct cmf_conn *conn = &in->conn;
	enum cmf_cause cause;

	conn->local_comm_id = be32_to_cpu(id->local_id);
	conn->peer_comm_id = be32_to_cpu(id->remote_id);
	conn->route.node_guid = id->device->node_guid;
	conn->route.device = id->device->index;
	in->key.device = id->device->index;

	if (datagram) {
		read_datagram_request(in, event);
		sgid_attr = event->param.sidr_req_rcvd.sgid_attr;
	} else {
		read_request(in, event);
		sgid_attr = event->param.req_rcvd.ppath_sgid_attr;
	}
	trace_cmf_arrive(in);

	cause = cmf_check_origin(in, id->device, sgid_attr, in->router->net);
	if (cause)
		return cause;
	/* ib_cm reports a transport that it does not know as type 0. */
	if (datagram != cmf_id_is_datagram(conn->route.service_id) || !conn->peer.qp_type)
		return CMF_CAUSE_WRONG_TYPE;
	if (!datagram && cmf_replay_answer(&in->replay_key, id))
		return CMF_CAUSE_DUPLICATE;
	return 0;
}

/* Any error has ib_cm destroy the id; with -ENOMEM it stays silent about a REQ. */
static int refuse(struct ib_cm_id *id, const struct ib_cm_event *event, enum cmf_cause cause)
{
	switch (cause) {
	case CMF_CAUSE_QUEUE_FULL:
	case CMF_CAUSE_MODULE_FULL:
	case CMF_CAUSE_NO_MEMORY:
		if (event->event == IB_CM_SIDR_REQ_RECEIVED)
			cmf_send_refusal(id, IB_CM_REJ_NO_QP);
		return -ENOMEM;
	case CMF_CAUSE_DUPLICATE:
		/* It has had its answer. */
		break;
	case CMF_CAUSE_BAD_HEADER:
		cmf_send_refusal(id, IB_CM_REJ_CONSUMER_DEFINED);
		break;
	default:
		cmf_send_refusal(id, IB_CM_REJ_INVALID_SERVICE_ID);
		break;
	}
	return -ECONNREFUSED;
}

int cmf_arrival_handler(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct cmf_router *router = id->context;
	struct cmf_incoming *in;
	enum cmf_cause cause;

	in = cmf_incoming_create(router);
	cause = in ? screen(in, id, event) : CMF_CAUSE_NO_MEMORY;
	if (cause)
		cmf_router_turn_away(router, in, cause);
	else
		cause = cmf_router_submit(in, id);

	if (in)
		cmf_conn_put(&in->conn);
	return cause ? refuse(id, event, cause) : 0;
}
