// SPDX-License-Identifier: GPL-2.0
/* An incoming connection, from its REQ or SIDR_REQ until that is answered. */
#include "compat.h"
#include "listen.h"
#include "trace.h"

/*
 * ib_cm forgets a request once it is rejected or disconnected, so a copy that the
 * network made, or that the client sent for want of an answer, arrives as new. It
 * must not reach a listener again, and it should get the same answer. A client that
 * was asked to wait repeats itself only once a minute, so records last a whole deadline.
 */
struct replay_record {
	struct cmf_cache_entry entry;
	struct cmf_replay_key key;
	u16 reason;
	u8 data_len;
	u8 data[];
};

static_assert(offsetof(struct replay_record, key) == sizeof(struct cmf_cache_entry));

static struct cmf_cache replay_cache = {
	.key_len = sizeof(struct cmf_replay_key),
	.resource = CMF_REMEMBERED,
	.lifetime = cmf_deadline,
	.evicts = true,
};

/* A slab of their own lets a request be charged to its taker's cgroup. */
static struct kmem_cache *incoming_slab;

/* A repeat of the request is then new, as it is to rdma_cm. */
static void forget_request(struct cmf_conn *conn)
{
	struct replay_record *record;

	record = cmf_cache_find(&replay_cache, &cmf_to_incoming(conn)->replay_key);
	if (record) {
		cmf_cache_drop(&replay_cache, &record->entry);
		cmf_cache_entry_put(&record->entry);
	}
}

/*
 * Sets the reject that copies of a taken request get, or a plain one for NULL. Without
 * memory this does nothing: a rare second delivery is better than a lost request.
 */
void cmf_incoming_remember(struct cmf_incoming *in, const struct cmf_end_args *reject)
{
	u8 data_len = reject ? reject->data_len : 0;
	struct replay_record *record, *other;

	if (cmf_conn_is_datagram(&in->conn))
		return;
	record = kmalloc(struct_size(record, data, data_len), GFP_KERNEL);
	if (!record)
		return;

	cmf_cache_entry_init(&record->entry, in->conn.quota);
	record->key = in->replay_key;
	record->reason = reject ? reject->reason : CMF_REASON_CONSUMER;
	record->data_len = data_len;
	if (reject)
		memcpy(record->data, reject->data, data_len);

	/* ib_cm still knows the request, so no copy can come between the old and the new. */
	forget_request(&in->conn);
	other = cmf_cache_add(&replay_cache, &record->entry);
	if (other)
		cmf_cache_entry_put(&other->entry);
	cmf_cache_entry_put(&record->entry);
}

static bool reject_if_copy(const struct cmf_incoming *in, struct ib_cm_id *id)
{
	struct replay_record *record = cmf_cache_find(&replay_cache, &in->replay_key);

	if (!record)
		return false;
	ib_send_cm_rej(id, record->reason, NULL, 0, record->data, record->data_len);
	cmf_cache_entry_put(&record->entry);
	return true;
}

static void uncharge(struct cmf_incoming *in)
{
	if (atomic_xchg(&in->charged, 0))
		cmf_quota_uncharge(in->conn.quota, CMF_WAITING);
}

static void incoming_ended(struct cmf_conn *conn)
{
	struct cmf_incoming *in = cmf_to_incoming(conn);

	cmf_dispatch_forget(in);
	/* If our reject is lost, the client's next try must get the same reason. */
	if (conn->refusal && in->was_abandoned)
		cmf_incoming_remember(in, &(struct cmf_end_args){ .reason = conn->refusal });
	uncharge(in);
}

static void incoming_free(struct cmf_conn *conn)
{
	struct cmf_incoming *in = cmf_to_incoming(conn);

	if (in->service)
		cmf_service_put(in->service);
	kmem_cache_free(incoming_slab, in);
}

static const struct cmf_conn_ops incoming_ops = {
	.ended = incoming_ended,
	.reply_failed = forget_request,
	.free = incoming_free,
};

struct cmf_incoming *cmf_incoming_alloc(u64 service_id)
{
	struct cmf_incoming *in;

	/* A peer decides how often this happens, so a failure must not fill the log. */
	in = kmem_cache_zalloc(incoming_slab, GFP_KERNEL | __GFP_NOWARN);
	if (!in)
		return NULL;

	cmf_conn_init(&in->conn, &incoming_ops, CMF_STATE_OFFERED, NULL);
	in->conn.route.service_id = service_id;
	in->arrived_ns = ktime_get_ns();
	INIT_LIST_HEAD(&in->parked.node);
	return in;
}
EXPORT_SYMBOL_IF_KUNIT(cmf_incoming_alloc);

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

/* On RoCE replies are addressed to the GID, so the header's source does not count. */
static void read_source(struct cmf_incoming *in)
{
	const struct cmf_route *route = &in->conn.route;
	struct cmf_address *source = &in->source;

	if (in->conn.roce) {
		union ib_gid gid;

		memcpy(&gid, route->peer_gid, sizeof(gid));
		cmf_address_from_gid(source, &gid);
	} else if (cmf_id_is_ip(route->service_id)) {
		source->family = route->peer.family;
		memcpy(source->bytes, route->peer.bytes, sizeof(source->bytes));
		in->source_is_claim = true;
	} else {
		source->family = CMF_FAMILY_GID;
		memcpy(source->bytes, route->peer_gid, sizeof(source->bytes));
	}
}

/* Returns NULL for want of memory. @cause gets 0, or why the request must be refused. */
struct cmf_incoming *cmf_incoming_read(const struct cmf_device *device, u64 service_id,
				       struct ib_cm_id *id, const struct ib_cm_event *event,
				       enum cmf_cause *cause)
{
	struct cmf_incoming *in = cmf_incoming_alloc(service_id);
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
	in->key.port_num = conn->route.port_num;
	trace_cmf_arrive(conn, in->key.data);

	*cause = cmf_request_validate(conn, &in->key, id->device, sgid_attr);
	if (!*cause)
		read_source(in);
	return in;
}

/* Returns 0 if the request may go to the service. */
static enum cmf_cause screen(struct cmf_incoming *in, struct ib_cm_id *id,
			     const struct ib_cm_event *event)
{
	bool datagram = event->event == IB_CM_SIDR_REQ_RECEIVED;
	struct cmf_conn *conn = &in->conn;

	/* ib_cm reports a transport that it does not know as type 0. */
	if (datagram != cmf_conn_is_datagram(conn) || !conn->peer.qp_type)
		return CMF_CAUSE_WRONG_TYPE;
	if (!datagram && reject_if_copy(in, id))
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
			cmf_send_refusal(id, datagram, IB_CM_REJ_NO_QP);
		return -ENOMEM;
	case CMF_CAUSE_DUPLICATE:
		/* It has had its answer. */
		break;
	case CMF_CAUSE_BAD_HEADER:
	case CMF_CAUSE_DENIED:
	case CMF_CAUSE_CLIENT_LIMIT:
	case CMF_CAUSE_RATE_LIMIT:
		cmf_send_refusal(id, datagram, IB_CM_REJ_CONSUMER_DEFINED);
		break;
	case CMF_CAUSE_WRONG_GID:
		cmf_send_refusal(id, datagram, IB_CM_REJ_INVALID_GID);
		break;
	default:
		cmf_send_refusal(id, datagram, IB_CM_REJ_INVALID_SERVICE_ID);
		break;
	}
	return -ECONNREFUSED;
}

static bool port_has_closed(const struct cmf_service *service, const struct cmf_incoming *in)
{
	return READ_ONCE(service->has_job_ports) &&
	       test_bit(cmf_job_port(&in->key), service->closed_ports);
}

static int refuse_for_good(struct ib_cm_id *id)
{
	u8 ari = CMF_ARI_PORT_CLOSED;

	ib_send_cm_rej(id, IB_CM_REJ_INVALID_SERVICE_ID, &ari, sizeof(ari), NULL, 0);
	return -ECONNREFUSED;
}

/**
 * cmf_incoming_arrive() - queue or refuse what cmf_incoming_read() has returned
 * @service: that of the request's namespace, or NULL if there is a @cause
 * @in: the request or NULL; its reference is used up
 * @cause: 0, or why it must be refused
 * @id: its id
 * @event: what ib_cm reported
 *
 * Return: what the listen's callback must return.
 */
int cmf_incoming_arrive(struct cmf_service *service, struct cmf_incoming *in, enum cmf_cause cause,
			struct ib_cm_id *id, const struct ib_cm_event *event)
{
	int ret = 0;

	cause = cause ?: screen(in, id, event);
	if (service)
		cause = cmf_dispatch_submit(service, in, cause, id);

	if (cause == CMF_CAUSE_NO_MATCH && port_has_closed(service, in))
		ret = refuse_for_good(id);
	else if (cause)
		ret = refuse(id, event, cause);
	if (in)
		cmf_conn_put(&in->conn);
	return ret;
}

int cmf_incoming_accept(struct cmf_incoming *in, const struct cmf_message *reply)
{
	int ret = cmf_conn_accept(&in->conn, reply);

	if (!ret)
		cmf_dispatch_note_answer(in, false);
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
		cmf_dispatch_note_answer(in, true);
	/* It fails only for a request that was answered or has ended. */
	uncharge(in);
	return ret;
}

/* Unless @abandoned, this undoes a take that its caller never saw. */
void cmf_incoming_close(struct cmf_incoming *in, bool abandoned)
{
	if (cmf_conn_close(&in->conn))
		cmf_dispatch_give_back(in, abandoned);
	cmf_conn_put(&in->conn);
}
EXPORT_SYMBOL_IF_KUNIT(cmf_incoming_close);

int cmf_incoming_init(void)
{
	int ret;

	incoming_slab = KMEM_CACHE(cmf_incoming, 0);
	if (!incoming_slab)
		return -ENOMEM;
	ret = cmf_cache_init(&replay_cache);
	if (ret)
		kmem_cache_destroy(incoming_slab);
	return ret;
}

void cmf_incoming_exit(void)
{
	cmf_cache_destroy(&replay_cache);
	kmem_cache_destroy(incoming_slab);
}
