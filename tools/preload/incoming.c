// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <limits.h>
#include <rdma/rdma_cma.h>
#include <string.h>
#include <sys/ioctl.h>

#include "channel.h"
#include "descriptor.h"
#include "incoming.h"
#include "libc.h"
#include "link_layer.h"
#include "util.h"

enum state {
	REQUESTED,
	ACCEPTED,
	ESTABLISHED,
	DISCONNECTED,
	/* Rejected, failed or, for a datagram request, answered */
	ENDED,
};

/**
 * struct incoming - a request from a filter, and the connection that it becomes
 * @id: must be first
 * @state: how far it has come
 * @disconnecting: the program has called rdma_disconnect()
 * @ack_timeout: its RDMA_OPTION_ID_ACK_TIMEOUT, or -1
 * @ends: what the program can ask about it
 * @datagram_attr: what a datagram request's queue pair needs
 */
struct incoming {
	struct id id;
	enum state state;
	bool disconnecting;
	int ack_timeout;
	struct ends ends;
	struct ib_uverbs_qp_attr datagram_attr;
};

static struct incoming *to_incoming(struct id *id)
{
	return container_of(id, struct incoming, id);
}

/*
 * Under rdma_cm, time-wait starts only when the program answers a disconnect
 * with its own. The module answers at once, so hold its event back until then.
 */
static void set_state(struct incoming *in, int epoll_fd, enum state state)
{
	in->state = state;
	in->id.urgency = state == ACCEPTED ? URGENCY_HANDSHAKE :
			 state == ESTABLISHED ? URGENCY_CONNECTION : URGENCY_IN_TURN;
	id_mute(&in->id, epoll_fd, state == ENDED || (state == DISCONNECTED && !in->disconnecting));
}

/* rdma_cm has one errno for all that is out of turn or out of range. */
static int stock_error(int error)
{
	switch (error) {
	case -EPROTO:
	case -ECONNRESET:
	case -EMSGSIZE:
	case -EOPNOTSUPP:
		return -EINVAL;
	case -ENODEV:
		return -ENXIO;
	default:
		return error;
	}
}

/* Not cmf_qp_attr(): librdmacm wants the kernel's layout, which that converts from. */
static int get_qp_attr(const struct id *id, uint32_t state, struct ib_uverbs_qp_attr *attr)
{
	struct cmf_qp_attr_args args = { .size = sizeof(args), .qp_state = state };

	if (ioctl(id->fd, CMF_IOC_QP_ATTR, &args))
		return -errno;
	*attr = args.attr;
	return 0;
}

/* Like rdma_cm, report events only from here on, and reject if accepting fails. */
static int incoming_accept(struct id *id, struct command *command)
{
	struct incoming *in = to_incoming(id);
	int ret;

	if (in->state != REQUESTED)
		return -EINVAL;

	id->uid = command->uid;
	set_state(in, command->fd, id->datagram ? ENDED : ACCEPTED);
	ret = command->valid ? cmf_accept(id->fd, &command->message) : -EINVAL;
	if (!ret)
		ret = id_watch(id, command->fd);
	if (ret) {
		cmf_reject(id->fd, CMF_REASON_CONSUMER, NULL, 0);
		set_state(in, command->fd, ENDED);
	}
	return stock_error(ret);
}

static int incoming_reject(struct id *id, struct command *command)
{
	uint32_t reason = command->reason;
	int ret;

	if (!command->valid ||
	    (reason && reason != CMF_REASON_CONSUMER && reason != CMF_REASON_VENDOR_OPTION))
		return -EINVAL;

	ret = cmf_reject(id->fd, reason, command->message.data, command->message.data_len);
	if (ret)
		return stock_error(ret);
	id_unwatch(id, command->fd);
	set_state(to_incoming(id), command->fd, ENDED);
	return 0;
}

/* The program means to refuse; a bare close would offer the request again. */
static void incoming_abandon(struct id *id)
{
	if (to_incoming(id)->state == REQUESTED)
		cmf_reject(id->fd, CMF_REASON_CONSUMER, NULL, 0);
}

/* rdma_cm reports success whatever state the connection is in. */
static int incoming_disconnect(struct id *id, struct command *command)
{
	struct incoming *in = to_incoming(id);

	if (in->disconnecting || in->state == REQUESTED || in->state == ENDED)
		return 0;

	in->disconnecting = true;
	if (in->state == DISCONNECTED)
		id_mute(id, command->fd, false);
	else
		cmf_disconnect(id->fd, NULL, 0);
	return 0;
}

static int incoming_notify(struct id *id, struct command *command)
{
	if (command->qp_event != IBV_EVENT_COMM_EST)
		return -EINVAL;
	if (to_incoming(id)->state == ESTABLISHED)
		return -EISCONN;
	return stock_error(cmf_notify(id->fd));
}

static int incoming_query(struct id *id, struct command *command)
{
	return ucma_answer_query(command, &to_incoming(id)->ends);
}

static int incoming_qp_attr(struct id *id, struct command *command)
{
	const struct incoming *in = to_incoming(id);
	struct ib_uverbs_qp_attr attr = in->datagram_attr;
	int ret = id->datagram ? 0 : get_qp_attr(id, command->qp_state, &attr);

	if (ret)
		return stock_error(ret);
	attr.qp_state = command->qp_state;
	if (in->ack_timeout >= 0 && (attr.qp_attr_mask & IBV_QP_TIMEOUT))
		attr.timeout = in->ack_timeout;
	return ucma_answer_qp_attr(command, &attr);
}

static int incoming_set_option(struct id *id, struct command *command)
{
	const uint8_t *value = command->option.value;
	size_t length = command->option.length;

	if (command->option.level != RDMA_OPTION_ID)
		return command->option.level == RDMA_OPTION_IB ? -EINVAL : -ENOSYS;

	/* The request has fixed the path and the addresses, so only the timeout matters. */
	switch (command->option.name) {
	case RDMA_OPTION_ID_ACK_TIMEOUT:
		if (length != sizeof(*value) || id->datagram)
			return -EINVAL;
		to_incoming(id)->ack_timeout = *value;
		return 0;
	case RDMA_OPTION_ID_TOS:
		return length == sizeof(*value) ? 0 : -EINVAL;
	case RDMA_OPTION_ID_REUSEADDR:
		return length == sizeof(int) && *(const int *)value ? 0 : -EINVAL;
	case RDMA_OPTION_ID_AFONLY:
		return -EINVAL;
	default:
		return -ENOSYS;
	}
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

static int translate_event(struct incoming *in, int epoll_fd, const struct cmf_event *from,
			   struct event *to)
{
	switch (from->type) {
	case CMF_EVENT_ESTABLISHED:
		set_state(in, epoll_fd, ESTABLISHED);
		to->type = RDMA_CM_EVENT_ESTABLISHED;
		return 0;
	case CMF_EVENT_DISCONNECTED:
		set_state(in, epoll_fd, DISCONNECTED);
		to->type = RDMA_CM_EVENT_DISCONNECTED;
		to->status = from->error == ETIMEDOUT ? -ETIMEDOUT : 0;
		return 0;
	case CMF_EVENT_REJECTED:
		set_state(in, epoll_fd, ENDED);
		to->type = RDMA_CM_EVENT_REJECTED;
		to->status = from->reason;
		to->message.data_len = CMF_REJECT_SIZE;
		memcpy(to->message.data, from->message.data, CMF_REJECT_SIZE);
		return 0;
	case CMF_EVENT_FAILED:
		/* After rdma_notify(), the peer's confirmation may still fail to come. */
		to->type = in->state == ESTABLISHED ? RDMA_CM_EVENT_DISCONNECTED :
						      RDMA_CM_EVENT_UNREACHABLE;
		to->status = -(int)from->error;
		set_state(in, epoll_fd, ENDED);
		return 0;
	case CMF_EVENT_TIMEWAIT_EXIT:
		to->type = RDMA_CM_EVENT_TIMEWAIT_EXIT;
		return in->state == DISCONNECTED && in->disconnecting ? 0 : -EAGAIN;
	case CMF_EVENT_ADDRESS_CHANGED:
		to->type = RDMA_CM_EVENT_ADDR_CHANGE;
		return 0;
	case CMF_EVENT_DEVICE_REMOVED:
		id_unwatch(&in->id, epoll_fd);
		set_state(in, epoll_fd, ENDED);
		to->type = RDMA_CM_EVENT_DEVICE_REMOVAL;
		return 0;
	default:
		return -EAGAIN;
	}
}

static int incoming_next_event(struct id *id, int epoll_fd, struct event *event)
{
	struct cmf_event next;
	int ret = cmf_event(id->fd, &next);

	if (ret == -EPIPE) {
		id_unwatch(id, epoll_fd);
		return -EAGAIN;
	}
	return ret ?: translate_event(to_incoming(id), epoll_fd, &next, event);
}

static const struct id_ops incoming_ops = {
	.size = sizeof(struct incoming),
	.serve = {
		[VERB_ACCEPT] = incoming_accept,
		[VERB_REJECT] = incoming_reject,
		[VERB_DISCONNECT] = incoming_disconnect,
		[VERB_NOTIFY] = incoming_notify,
		[VERB_QUERY] = incoming_query,
		[VERB_QP_ATTR] = incoming_qp_attr,
		[VERB_SET_OPTION] = incoming_set_option,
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
	int fd = cmf_take(from, request, flags);

	if (fd == -EMFILE) {
		descriptor_make_room(INT_MAX);
		fd = cmf_take(from, request, flags);
	}
	return fd < 0 ? fd : descriptor_move_aside(fd);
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

/* Fails if the program must not see this request. */
static int start(struct incoming *in, const struct cmf_request *request)
{
	struct ends *ends = &in->ends;
	int ret;

	in->ack_timeout = -1;
	ends->route = request->route;
	ends->has_path = !in->id.datagram;
	ends->roce = is_roce(in->id.fd, &request->route);

	/* rdma_cm still gives these after the answer, when the module no longer does. */
	if (in->id.datagram)
		ret = get_qp_attr(&in->id, IBV_QPS_INIT, &in->datagram_attr);
	else if (request->message.qp_type == IBV_QPT_RC)
		ret = cmf_query(in->id.fd, &ends->route, &ends->path);
	else
		ret = -EPROTOTYPE;

	/* rdma_cm gives the addresses as the header has them. */
	ends->route.local.scope_id = 0;
	ends->route.peer.scope_id = 0;
	return ret;
}

int incoming_take(const struct id *from, const struct listener *listener, struct event *event)
{
	struct cmf_request request;
	struct id *id;
	int fd;

	fd = take_request(from->fd, listener, &request);
	/* rdma_cm reports a lost device itself, to the listeners that are bound to it. */
	if (fd == -ENODEV)
		return -EAGAIN;
	if (fd < 0)
		return fd;

	if (arrived_elsewhere(&request.route, &listener->binding)) {
		cmf_reject(fd, CMF_REASON_NO_LISTENER, NULL, 0);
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
	if (start(to_incoming(id), &request)) {
		id_abandon(id);
		return -EAGAIN;
	}
	event->type = RDMA_CM_EVENT_CONNECT_REQUEST;
	event->handle = id->handle;
	event->message = request.message;
	return 0;
}
