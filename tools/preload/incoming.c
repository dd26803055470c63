// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <rdma/rdma_cma.h>
#include <string.h>

#include "address_kind.h"
#include "channel.h"
#include "connection.h"
#include "descriptor.h"
#include "incoming.h"
#include "job_space.h"
#include "libc.h"
#include "link_layer.h"

/* Like rdma_cm, report events only from here on, and reject if accepting fails. */
static int incoming_accept(struct id *id, struct command *command)
{
	struct connection *conn = to_connection(id);
	int ret;

	if (conn->state != UNANSWERED)
		return -EINVAL;

	id->uid = command->uid;
	connection_set_state(conn, command->fd, id->datagram ? ENDED : HANDSHAKING);
	ret = command->valid ? cmf_accept(id->fd, &command->message) : -EINVAL;
	if (!ret)
		ret = id_watch(id, command->fd);
	if (ret) {
		cmf_reject(id->fd, CMF_REASON_CONSUMER, NULL, 0);
		connection_set_state(conn, command->fd, ENDED);
	}
	return stock_error(ret);
}

/* The program means to refuse; a bare close would offer the request again. */
static void incoming_abandon(struct id *id)
{
	if (to_connection(id)->state == UNANSWERED)
		cmf_reject(id->fd, CMF_REASON_CONSUMER, NULL, 0);
}

/* The device queues it, for an idle id that has this one's name. */
static int incoming_write_event(struct id *id, struct command *command)
{
	int device = id->channel->device, ret = 0;

	if (!id->uid)
		return -EINVAL;
	if (id->device_handle == NO_HANDLE)
		ret = ucma_create(device, id->uid, &id->device_handle);
	return ret ?: ucma_forward_as(device, command, id->device_handle);
}

static int incoming_next_event(struct id *id, int epoll_fd, struct event *event)
{
	struct cmf_event next;

	return connection_read_event(id, epoll_fd, &next) ?:
	       connection_translate(to_connection(id), epoll_fd, &next, event);
}

static const struct id_ops incoming_ops = {
	.size = sizeof(struct connection),
	.serve = {
		[VERB_ACCEPT] = incoming_accept,
		[VERB_REJECT] = connection_reject,
		[VERB_DISCONNECT] = connection_disconnect,
		[VERB_NOTIFY] = connection_notify,
		[VERB_QUERY] = connection_query,
		[VERB_QP_ATTR] = connection_qp_attr,
		[VERB_SET_OPTION] = connection_set_option,
		[VERB_WRITE_EVENT] = incoming_write_event,
	},
	.otherwise = -EINVAL,
	.next_event = incoming_next_event,
	.abandon = incoming_abandon,
};

static int take_request(int from, const struct listener *listener, struct cmf_request *request)
{
	const unsigned int flags = CMF_CONN_NONBLOCK | CMF_CONN_LATE_EVENTS |
				   (listener->abi_version >= 2 ? CMF_CONN_ADDRESS_EVENTS : 0);
	int fd;

	do {
		fd = cmf_take(from, request, flags);
	} while (descriptor_retry(fd));
	return descriptor_move_aside(fd);
}

/*
 * An address can move to another device, or be on two. rdma_cm keeps a listener on the
 * one that it was bound to, and the program may have built its resources there.
 */
static bool arrived_elsewhere(const struct cmf_route *route, const struct binding *binding)
{
	return !binds_everywhere(&binding->address) &&
	       (route->device != binding->device ||
		route->local.scope_id != binding->address.scope_id);
}

/* On RoCE the module knows the request's real addresses, and on InfiniBand it has none. */
static bool is_plausible(const struct cmf_address *claimed, const struct cmf_address *actual)
{
	if (actual->family)
		return actual->family == claimed->family &&
		       !memcmp(actual->bytes, claimed->bytes, sizeof(actual->bytes));
	return !is_wildcard(claimed) && !is_loopback(claimed) && !is_multicast(claimed);
}

/*
 * Makes a job's request look like one to a port. Returns 0, or the reason to reject it with.
 * The module does not know this header, so it has checked nothing in it.
 */
static unsigned int unwrap(struct cmf_request *request, const struct listener *listener)
{
	const struct cmf_address *bound = &listener->binding.address;
	struct cmf_message *message = &request->message;
	struct cmf_route *route = &request->route;
	struct cmf_route actual = *route;
	struct job_header header;

	memcpy(&header, message->data, sizeof(header));
	message->data_len -= sizeof(header);
	memmove(message->data, message->data + sizeof(header), message->data_len);
	job_header_read(&header, route);
	route->local.scope_id = bound->scope_id;

	if (route->local.port != bound->port ||
	    (listener->one_family && route->local.family != bound->family))
		return CMF_REASON_NO_LISTENER;
	if (route->peer.family != route->local.family ||
	    !is_plausible(&route->local, &actual.local) ||
	    !is_plausible(&route->peer, &actual.peer))
		return CMF_REASON_CONSUMER;
	return 0;
}

static bool lost_its_device(const struct listener *listener, uint32_t device)
{
	return !binds_everywhere(&listener->binding.address) && device == listener->binding.device;
}

/* Fails if the program must not see this request. */
static int start(struct connection *conn, const struct cmf_request *request)
{
	struct ends *ends = &conn->ends;
	struct cmf_route unused;
	int ret;

	conn->ack_timeout = -1;
	ends->route = request->route;
	ends->has_path = !conn->id.datagram;
	ends->roce = is_roce(conn->id.fd, &request->route);

	/* rdma_cm still gives these after the answer, when the module no longer does. */
	if (conn->id.datagram)
		ret = connection_save_init_attr(conn);
	else if (request->message.qp_type == IBV_QPT_RC)
		ret = cmf_query(conn->id.fd, &unused, &ends->path);
	else
		ret = -EPROTOTYPE;

	if (!cmf_data_offset(ends->route.service_id))
		ends->route.service_id = CMF_SERVICE_TCP;
	/* rdma_cm gives the addresses as the header has them. */
	ends->route.local.scope_id = 0;
	ends->route.peer.scope_id = 0;
	return ret;
}

int incoming_take(const struct id *from, const struct listener *listener, struct event *event)
{
	struct cmf_request request;
	unsigned int refusal;
	struct id *id;
	int fd;

	fd = take_request(from->fd, listener, &request);
	/* Outside a job, rdma_cm reports a lost device to the listeners that are bound to it. */
	if (fd == -ENODEV && !(listener->in_job && lost_its_device(listener, request.route.device)))
		return -EAGAIN;
	if (fd < 0)
		return fd;

	refusal = listener->in_job ? unwrap(&request, listener) : 0;
	if (!refusal && arrived_elsewhere(&request.route, &listener->binding))
		refusal = CMF_REASON_NO_LISTENER;
	if (refusal) {
		cmf_reject(fd, refusal, NULL, 0);
		libc(close)(fd);
		return -EAGAIN;
	}

	id = id_add(from->channel, &incoming_ops, NO_HANDLE);
	if (!id) {
		libc(close)(fd);
		return -ENOMEM;
	}
	id->fd = fd;
	id->datagram = from->datagram;
	if (start(to_connection(id), &request)) {
		id_abandon(id);
		return -EAGAIN;
	}
	event->type = RDMA_CM_EVENT_CONNECT_REQUEST;
	event->handle = id->handle;
	event->message = request.message;
	return 0;
}
