// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The module goes on from the address to the route by itself. So the id is muted between the
 * two, and rdma_resolve_route() mostly has only to let the next event through.
 */
#include <errno.h>
#include <rdma/rdma_cma.h>
#include <sys/param.h>

#include "descriptor.h"
#include "job_space.h"
#include "libc.h"
#include "link_layer.h"
#include "listener.h"
#include "outgoing.h"
#include "settings.h"

#define MAX_ACK_TIMEOUT 31

static struct outgoing *to_outgoing(struct id *id)
{
	return container_of(id, struct outgoing, conn.id);
}

static int start_resolving(struct outgoing *out, int epoll_fd,
			   const struct cmf_address *destination, uint32_t timeout_ms)
{
	const struct cmf_address *source = &out->conn.ends.route.local;
	const struct job_rule *job = settings_job();
	struct id *id = &out->conn.id;
	struct cmf_resolve_args args = {
		.flags = CMF_CONN_STEPWISE | CMF_CONN_LATE_EVENTS | CMF_CONN_ADDRESS_EVENTS |
			 (job->wait_ms ? CMF_CONN_RETRY : 0),
		.service_id = job->service_id,
		.destination = *destination,
		.timeout_ms = MAX(timeout_ms, 1),
		.tos = out->tos,
		.retry_ms = job->wait_ms,
		.ack_timeout = MIN(MAX(out->conn.ack_timeout, 0), MAX_ACK_TIMEOUT),
	};
	int ret;

	if (!binds_everywhere(source))
		args.source = *source;
	args.source.port = 0;
	args.destination.port = 0;

	do {
		ret = cmf_resolve(&args, O_NONBLOCK);
	} while (descriptor_retry(ret));
	if (ret < 0)
		return ret == -ENXIO ? -ENODEV : ret;
	id_close(id, epoll_fd);
	id->fd = descriptor_move_aside(ret);
	id->muted = false;
	out->stale = false;

	ret = id_watch(id, epoll_fd);
	if (ret)
		id_close(id, epoll_fd);
	return ret;
}

int outgoing_resolve(struct outgoing *out, int epoll_fd, const struct cmf_address *destination,
		     uint32_t timeout_ms)
{
	int ret = start_resolving(out, epoll_fd, destination, timeout_ms);

	if (ret)
		return ret;
	out->conn.ends.route.peer = *destination;
	out->step = STEP_RESOLVING_ADDRESS;
	return 0;
}

int outgoing_resolve_route(struct id *id, struct command *command)
{
	struct outgoing *out = to_outgoing(id);

	if (out->step != STEP_ADDRESS_RESOLVED || out->conn.state == ENDED ||
	    (command->verb == VERB_RESOLVE_ROUTE && !command->timeout_ms))
		return -EINVAL;

	if (out->stale) {
		int ret;

		/* The program may make its queue pair before the module is as far again. */
		connection_save_init_attr(&out->conn);
		ret = start_resolving(out, command->fd, &out->conn.ends.route.peer,
				      command->timeout_ms);
		if (ret)
			return ret;
	}
	id_mute(id, command->fd, false);
	out->step = STEP_RESOLVING_ROUTE;
	return 0;
}

static int read_ends(struct outgoing *out)
{
	struct ends *ends = &out->conn.ends;
	struct cmf_route route;
	int ret = cmf_query(out->conn.id.fd, &route, &ends->path);

	if (ret)
		return ret;
	ends->roce = is_roce(out->conn.id.fd, &route);
	route.service_id = CMF_SERVICE_TCP;
	route.local.port = ends->route.local.port;
	route.peer.port = ends->route.peer.port;
	ends->route = route;
	return 0;
}

int outgoing_connect(struct id *id, struct command *command)
{
	struct outgoing *out = to_outgoing(id);
	struct job_header header = job_header_for(&out->conn.ends.route);
	struct cmf_message *request = &command->message;
	int ret;

	if (out->step != STEP_ROUTE_RESOLVED || !command->valid ||
	    request->data_len > CMF_REQUEST_SIZE - sizeof(header))
		return -EINVAL;

	memmove(request->data + sizeof(header), request->data, request->data_len);
	memcpy(request->data, &header, sizeof(header));
	request->data_len += sizeof(header);
	request->qp_type = IBV_QPT_RC;
	ret = cmf_connect(id->fd, request);
	if (ret)
		return stock_error(ret);

	out->step = STEP_REQUESTED;
	out->conn.init_attr.qp_attr_mask = 0;
	connection_set_state(&out->conn, command->fd, HANDSHAKING);
	settings_report_use();
	return 0;
}

/* librdmacm tells the program that the connection stands, so the module's event must go. */
int outgoing_confirm(struct id *id, struct command *command)
{
	struct outgoing *out = to_outgoing(id);
	struct cmf_event established;
	int ret;

	if (out->step != STEP_REPLIED || command->valid)
		return -EINVAL;
	ret = cmf_confirm(id->fd);
	if (ret)
		return stock_error(ret);
	cmf_event(id->fd, &established);
	connection_set_state(&out->conn, command->fd, ESTABLISHED);
	return 0;
}

/* Before a reply, rdma_cm takes this to withdraw the request. */
int outgoing_reject(struct id *id, struct command *command)
{
	struct outgoing *out = to_outgoing(id);

	if (out->step == STEP_REPLIED)
		return connection_reject(id, command);
	if (out->step != STEP_REQUESTED || out->conn.state != HANDSHAKING)
		return -EINVAL;
	id_close(id, command->fd);
	connection_set_state(&out->conn, command->fd, ENDED);
	return 0;
}

int outgoing_disconnect(struct id *id, struct command *command)
{
	struct outgoing *out = to_outgoing(id);

	if (out->step < STEP_REQUESTED)
		return -EINVAL;
	return out->conn.state == HANDSHAKING ? 0 : connection_disconnect(id, command);
}

static int on_address(struct outgoing *out, int epoll_fd, int error, struct event *event)
{
	event->status = error ?: stock_error(read_ends(out));
	if (event->status) {
		id_close(&out->conn.id, epoll_fd);
		out->step = STEP_NONE;
		event->type = RDMA_CM_EVENT_ADDR_ERROR;
	} else {
		id_mute(&out->conn.id, epoll_fd, true);
		out->conn.init_attr.qp_attr_mask = 0;
		out->step = STEP_ADDRESS_RESOLVED;
		event->type = RDMA_CM_EVENT_ADDR_RESOLVED;
	}
	return 0;
}

static int on_route(struct outgoing *out, int epoll_fd, int error, struct event *event)
{
	struct connection *conn = &out->conn;

	/* It is there already if it was known, or is RoCE's. */
	event->status = error ?: conn->ends.path.flags ? 0 : stock_error(read_ends(out));
	if (event->status) {
		id_mute(&conn->id, epoll_fd, true);
		out->stale = true;
		out->step = STEP_ADDRESS_RESOLVED;
		event->type = RDMA_CM_EVENT_ROUTE_ERROR;
	} else {
		conn->ends.has_path = true;
		conn->init_attr.qp_attr_mask = 0;
		out->step = STEP_ROUTE_RESOLVED;
		event->type = RDMA_CM_EVENT_ROUTE_RESOLVED;
	}
	return 0;
}

/* For the events that end a step of resolving. */
static int on_progress(struct outgoing *out, int epoll_fd, const struct cmf_event *next,
		       struct event *event)
{
	if (out->step == STEP_RESOLVING_ADDRESS)
		return on_address(out, epoll_fd, -(int)next->error, event);

	if (next->type == CMF_EVENT_ADDRESS_RESOLVED) {
		out->conn.ends.path.flags = 0;
		return -EAGAIN;
	}
	if (out->step == STEP_RESOLVING_ROUTE)
		return on_route(out, epoll_fd, -(int)next->error, event);

	/* A thread that was woken before the id was muted has read on. */
	out->stale = true;
	return -EAGAIN;
}

int outgoing_next_event(struct outgoing *out, int epoll_fd, struct event *event)
{
	struct cmf_event next;
	int ret = connection_read_event(&out->conn.id, epoll_fd, &next);

	if (ret)
		return ret;
	if (next.type == CMF_EVENT_ADDRESS_RESOLVED || next.type == CMF_EVENT_RESOLVED ||
	    (next.type == CMF_EVENT_FAILED && out->step < STEP_ROUTE_RESOLVED))
		return on_progress(out, epoll_fd, &next, event);
	if (next.type != CMF_EVENT_REPLY)
		return connection_translate(&out->conn, epoll_fd, &next, event);

	out->step = STEP_REPLIED;
	event->type = RDMA_CM_EVENT_CONNECT_RESPONSE;
	event->message = next.message;
	return 0;
}
