// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The requests that filters bring. rdma_cm knows nothing of their ids. */
#include "id.h"

/**
 * struct incoming - the id of such a request
 * @id: must be first
 * @ends: what the program can ask about it
 * @init_attr: for a datagram request, what its queue pair needs
 */
struct incoming {
	struct id id;
	struct ends ends;
	struct ib_uverbs_qp_attr init_attr;
};

static struct incoming *to_incoming(struct id *id)
{
	return container_of(id, struct incoming, id);
}

/* The program means to refuse a request that it drops; a bare close would offer it again. */
static void incoming_abandon(struct id *id)
{
	if (id->step != STEP_ESTABLISHED)
		cmf_reject(hidden_fd(&id->file), CMF_REASON_CONSUMER, NULL, 0);
}

/* Like rdma_cm, report events only from here on, and reject if accepting fails. */
static int incoming_accept(struct id *id, struct command *command)
{
	int ret = command->valid ? cmf_accept(hidden_fd(&id->file), &command->message) : -EINVAL;

	if (!ret) {
		id->uid = command->uid;
		ret = id_attach(id, CONNECTION_EVENTS | EVENT(ESTABLISHED) |
				    EVENT(ADDRESS_CHANGED));
	}
	if (ret)
		incoming_abandon(id);
	return stock_error(ret);
}

static int incoming_query(struct id *id, struct command *command)
{
	return ucma_answer_query(command, &to_incoming(id)->ends);
}

static int incoming_qp_attr(struct id *id, struct command *command)
{
	struct ib_uverbs_qp_attr attr;

	if (!id->datagram)
		return connection_qp_attr(id, command);
	attr = to_incoming(id)->init_attr;
	attr.qp_state = command->qp_state;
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
		id->ack_timeout = *value;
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
	int ret = 0;

	if (!id->uid)
		return -EINVAL;
	if (id->device_handle == NO_HANDLE)
		ret = ucma_create(id->channel, RDMA_PS_TCP, id->uid, &id->device_handle);
	return ret ?: ucma_forward_as(command, id->device_handle);
}

static const struct id_ops incoming_ops = {
	.size = sizeof(struct incoming),
	.serve = {
		[VERB_ACCEPT] = incoming_accept,
		[VERB_REJECT] = connection_reject,
		[VERB_DISCONNECT] = connection_disconnect,
		[VERB_NOTIFY] = connection_notify,
		[VERB_QUERY] = incoming_query,
		[VERB_QP_ATTR] = incoming_qp_attr,
		[VERB_SET_OPTION] = incoming_set_option,
		[VERB_WRITE_EVENT] = incoming_write_event,
	},
	.otherwise = -EINVAL,
	.translate = connection_translate,
	.abandon = incoming_abandon,
};

static int refuse(int fd, unsigned int reason)
{
	cmf_reject(fd, reason, NULL, 0);
	libc(close)(fd);
	return -EAGAIN;
}

static int take_request(struct id *listener, struct cmf_request *request)
{
	unsigned int flags = CMF_CONN_NONBLOCK | CMF_CONN_LATE_EVENTS | CMF_CONN_ADDRESS_EVENTS |
			     CMF_CONN_RDMA_CM;
	int fd;

	do {
		fd = cmf_take(hidden_fd(&listener->file), request, flags);
	} while (raise_fd_limit(fd));
	/* A request that stayed queued would keep the channel readable. */
	if (fd == -EMFILE || fd == -ENFILE)
		fd = cmf_take(hidden_fd(&listener->file), request, CMF_CONN_REJECT) ?: -EAGAIN;
	/* rdma_cm reports a lost device to the listeners that are bound to it. */
	return fd == -ENODEV ? -EAGAIN : fd;
}

/* Fails if the program must not see this request. */
static int describe_request(struct id *id, const struct cmf_request *request)
{
	struct ends *ends = &to_incoming(id)->ends;
	int ret = connection_read_ends(id, ends);

	/* rdma_cm gives the addresses as the header has them. */
	ends->route.local = request->route.local;
	ends->route.peer = request->route.peer;
	ends->route.local.scope_id = 0;
	ends->route.peer.scope_id = 0;

	/* rdma_cm still gives these after the answer, when the module no longer does. */
	if (id->datagram)
		return ret ?: connection_get_qp_attr(id, IBV_QPS_INIT, &to_incoming(id)->init_attr);
	return request->message.qp_type == IBV_QPT_RC ? ret : -EPROTOTYPE;
}

int incoming_take(struct id *listener, struct event *event)
{
	const struct binding *binding = &listener->binding;
	struct cmf_request request;
	int fd = take_request(listener, &request);
	unsigned int reason;
	struct id *id;

	if (fd < 0)
		return fd;
	reason = listener->in_job ? header_unwrap(&request, listener) : 0;
	if (reason)
		return refuse(fd, reason);
	/*
	 * An address can move to another device, or be on two. rdma_cm keeps a listener on the
	 * one that it was bound to, and the program may have built its resources there.
	 */
	if (!binds_everywhere(&binding->address) &&
	    (request.route.device != binding->device ||
	     request.route.local.scope_id != binding->address.scope_id))
		return refuse(fd, CMF_REASON_NO_LISTENER);

	id = id_add(listener->channel, &incoming_ops, NO_HANDLE);
	if (!id) {
		libc(close)(fd);
		return -ENOMEM;
	}
	id->datagram = listener->datagram;
	if (hidden_set(&id->file, fd) || describe_request(id, &request)) {
		id_abandon(id);
		return -EAGAIN;
	}
	event->type = RDMA_CM_EVENT_CONNECT_REQUEST;
	event->handle = id->handle;
	event->message = request.message;
	return 0;
}
