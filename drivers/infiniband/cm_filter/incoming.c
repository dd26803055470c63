// SPDX-License-Identifier: GPL-2.0
/*
 * An incoming connection: turns a REQ or SIDR_REQ into a queued request or refuses it, and
 * ties its life to the dispatcher that it came through.
 */
#include <linux/slab.h>

#include "compat.h"
#include "handshake.h"
#include "incoming.h"
#include "origin.h"
#include "trace.h"

/* A cache of their own lets a request be charged to its taker's cgroup. */
static struct kmem_cache *incoming_cache;

static void uncharge(struct cmf_incoming *in)
{
	if (atomic_xchg(&in->charged, 0))
		cmf_quota_uncharge(in->conn.quota, CMF_WAITING);
}

/* Sets the reject that copies of a taken request get, or a plain one for NULL. */
void cmf_incoming_remember(struct cmf_incoming *in, const struct cmf_end_args *reject)
{
	if (!cmf_service_id_is_datagram(in->dispatcher->service_id))
		cmf_replay_remember(&in->replay_key, reject);
}

static void incoming_ended(struct cmf_conn *conn)
{
	struct cmf_incoming *in = cmf_to_incoming(conn);

	cmf_dispatch_forget(in);
	/* If our reject is lost, the client's next try must get the same reason. */
	if (conn->cm.refusal && in->was_abandoned)
		cmf_incoming_remember(in, &(struct cmf_end_args){ .reason = conn->cm.refusal });
	uncharge(in);
}

static void incoming_free(struct cmf_conn *conn)
{
	struct cmf_incoming *in = cmf_to_incoming(conn);

	if (in->dispatcher)
		cmf_dispatcher_put(in->dispatcher);
	kmem_cache_free(incoming_cache, in);
}

static const struct cmf_conn_ops incoming_ops = {
	.ended = incoming_ended,
	.free = incoming_free,
};

static struct cmf_incoming *incoming_alloc(u64 service_id)
{
	struct cmf_incoming *in;

	/* A peer decides how often this happens, so a failure must not fill the log. */
	in = kmem_cache_zalloc(incoming_cache, GFP_KERNEL | __GFP_NOWARN);
	if (!in)
		return NULL;

	cmf_conn_init(&in->conn, &incoming_ops, CMF_STATE_OFFERED, NULL);
	in->conn.route.service_id = service_id;
	in->parked.key = &in->key;
	INIT_LIST_HEAD(&in->parked.node);
	return in;
}

static void incoming_assign(struct cmf_incoming *in, struct cmf_dispatcher *dispatcher)
{
	in->dispatcher = cmf_dispatcher_get(dispatcher);
	in->conn.quota = dispatcher->quota;
}

/* An empty request, for tests. */
struct cmf_incoming *cmf_incoming_create(struct cmf_dispatcher *dispatcher)
{
	struct cmf_incoming *in = incoming_alloc(dispatcher->service_id);

	if (in)
		incoming_assign(in, dispatcher);
	return in;
}
EXPORT_SYMBOL_IF_KUNIT(cmf_incoming_create);

static void read_private_data(struct cmf_incoming *in, const u8 *data, unsigned int size)
{
	unsigned int offset = cmf_service_id_data_offset(in->conn.route.service_id);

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
	conn->peer.ece_vendor = cmf_ece(request, vendor_id);
	conn->peer.ece_options = cmf_ece(request, attr_mod);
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

/* Returns NULL for want of memory. @cause gets 0, or why the request must be refused. */
struct cmf_incoming *cmf_incoming_read(const struct cmf_device *device, u64 service_id,
				       struct ib_cm_id *id, const struct ib_cm_event *event,
				       enum cmf_cause *cause)
{
	struct cmf_incoming *in = incoming_alloc(service_id);
	const struct ib_gid_attr *sgid_attr;
	struct cmf_conn *conn;

	*cause = CMF_CAUSE_NO_MEMORY;
	if (!in)
		return NULL;

	conn = &in->conn;
	conn->local_comm_id = be32_to_cpu(id->local_id);
	conn->peer_comm_id = be32_to_cpu(id->remote_id);
	conn->route.node_guid = id->device->node_guid;
	conn->route.device = id->device->index;

	if (event->event == IB_CM_SIDR_REQ_RECEIVED) {
		read_datagram_request(in, event);
		sgid_attr = event->param.sidr_req_rcvd.sgid_attr;
	} else {
		read_request(in, event);
		sgid_attr = event->param.req_rcvd.ppath_sgid_attr;
	}
	in->key.device = READ_ONCE(device->key);
	in->key.port = conn->route.port_num;
	trace_cmf_arrive(conn, in->key.data);

	*cause = cmf_check_origin(conn, &in->key, id->device, sgid_attr);
	return in;
}

/* Returns 0 if the request may go to the dispatcher. */
static enum cmf_cause screen(struct cmf_incoming *in, struct ib_cm_id *id,
			     const struct ib_cm_event *event)
{
	bool datagram = event->event == IB_CM_SIDR_REQ_RECEIVED;
	struct cmf_conn *conn = &in->conn;

	/* ib_cm reports a transport that it does not know as type 0. */
	if (datagram != cmf_conn_is_datagram(conn) || !conn->peer.qp_type)
		return CMF_CAUSE_WRONG_TYPE;
	if (!datagram && cmf_replay_answer(&in->replay_key, id))
		return CMF_CAUSE_DUPLICATE;
	return 0;
}

/* Any error has ib_cm destroy the id; with -ENOMEM it stays silent about a REQ. */
static int refuse(struct ib_cm_id *id, const struct ib_cm_event *event, enum cmf_cause cause)
{
	bool datagram = event->event == IB_CM_SIDR_REQ_RECEIVED;

	switch (cause) {
	case CMF_CAUSE_QUEUE_FULL:
	case CMF_CAUSE_MODULE_FULL:
	case CMF_CAUSE_NO_MEMORY:
		if (datagram)
			cmf_cm_id_refuse(id, datagram, IB_CM_REJ_NO_QP);
		return -ENOMEM;
	case CMF_CAUSE_DUPLICATE:
		/* It has had its answer. */
		break;
	case CMF_CAUSE_BAD_HEADER:
		cmf_cm_id_refuse(id, datagram, IB_CM_REJ_CONSUMER_DEFINED);
		break;
	case CMF_CAUSE_WRONG_GID:
		cmf_cm_id_refuse(id, datagram, IB_CM_REJ_INVALID_GID);
		break;
	default:
		cmf_cm_id_refuse(id, datagram, IB_CM_REJ_INVALID_SERVICE_ID);
		break;
	}
	return -ECONNREFUSED;
}

/**
 * cmf_incoming_arrive() - queue or refuse what cmf_incoming_read() has returned
 * @dispatcher: that of the request's namespace, or NULL if there is a @cause
 * @in: the request or NULL; its reference is used up
 * @cause: 0, or why it must be refused
 * @id: its id
 * @event: what ib_cm reported
 *
 * Return: what the listen's callback must return.
 */
int cmf_incoming_arrive(struct cmf_dispatcher *dispatcher, struct cmf_incoming *in,
			enum cmf_cause cause, struct ib_cm_id *id, const struct ib_cm_event *event)
{
	cause = cause ?: screen(in, id, event);
	if (!cause) {
		incoming_assign(in, dispatcher);
		cause = cmf_dispatch_submit(in, id);
	} else if (dispatcher) {
		cmf_dispatch_turn_away(dispatcher, in, cause);
	}

	if (in)
		cmf_conn_put(&in->conn);
	return cause ? refuse(id, event, cause) : 0;
}

int cmf_incoming_accept(struct cmf_incoming *in, const struct cmf_message *reply)
{
	int ret = cmf_conn_accept(&in->conn, reply);

	if (!ret || ret == -ECONNRESET)
		uncharge(in);
	return ret;
}

int cmf_incoming_reject(struct cmf_incoming *in, const struct cmf_end_args *args)
{
	int ret;

	/* A copy of the request may arrive the moment that ib_cm forgets it. */
	if (READ_ONCE(in->conn.state) == CMF_STATE_OFFERED)
		cmf_incoming_remember(in, args);

	ret = cmf_conn_reject(&in->conn, args);
	if (!ret)
		cmf_dispatch_note_refusal(in->dispatcher, in, CMF_CAUSE_REJECTED);
	/* It fails only for a request that was answered or has ended. */
	uncharge(in);
	return ret;
}

static void incoming_release(struct cmf_incoming *in, bool abandoned)
{
	if (cmf_conn_close(&in->conn))
		cmf_dispatch_give_back(in, abandoned);
	cmf_conn_put(&in->conn);
}

/* Undoes a take that its caller never saw. */
void cmf_incoming_put_back(struct cmf_incoming *in)
{
	incoming_release(in, false);
}
EXPORT_SYMBOL_IF_KUNIT(cmf_incoming_put_back);

void cmf_incoming_close(struct cmf_incoming *in)
{
	incoming_release(in, true);
}
EXPORT_SYMBOL_IF_KUNIT(cmf_incoming_close);

int cmf_incoming_init(void)
{
	incoming_cache = KMEM_CACHE(cmf_incoming, 0);
	return incoming_cache ? 0 : -ENOMEM;
}

void cmf_incoming_exit(void)
{
	kmem_cache_destroy(incoming_cache);
}
