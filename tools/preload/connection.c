// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <rdma/rdma_cma.h>
#include <sys/ioctl.h>

#include "connection.h"

/*
 * Under rdma_cm, time-wait starts only when the program answers a disconnect
 * with its own. The module answers at once, so hold its event back until then.
 */
void connection_set_state(struct connection *conn, int epoll_fd, enum state state)
{
	conn->state = state;
	conn->id.urgency = state == HANDSHAKING ? URGENCY_HANDSHAKE :
			   state == ESTABLISHED ? URGENCY_CONNECTION : URGENCY_IN_TURN;
	id_mute(&conn->id, epoll_fd,
		state == ENDED || (state == DISCONNECTED && !conn->disconnecting));
}

/* rdma_cm has one errno for all that is out of turn or out of range. */
int stock_error(int error)
{
	switch (error) {
	case -EPROTO:
	case -ECONNRESET:
	case -EBADF:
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

int connection_save_init_attr(struct connection *conn)
{
	return get_qp_attr(&conn->id, IBV_QPS_INIT, &conn->init_attr);
}

int connection_reject(struct id *id, struct command *command)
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
	connection_set_state(to_connection(id), command->fd, ENDED);
	return 0;
}

/* rdma_cm reports success whatever state the connection is in. */
int connection_disconnect(struct id *id, struct command *command)
{
	struct connection *conn = to_connection(id);

	if (conn->disconnecting || conn->state == UNANSWERED || conn->state == ENDED)
		return 0;

	conn->disconnecting = true;
	if (conn->state == DISCONNECTED)
		id_mute(id, command->fd, false);
	else
		cmf_disconnect(id->fd, NULL, 0);
	return 0;
}

int connection_notify(struct id *id, struct command *command)
{
	if (command->qp_event != IBV_EVENT_COMM_EST)
		return -EINVAL;
	if (to_connection(id)->state == ESTABLISHED)
		return -EISCONN;
	return stock_error(cmf_notify(id->fd));
}

int connection_query(struct id *id, struct command *command)
{
	return ucma_answer_query(command, &to_connection(id)->ends);
}

int connection_qp_attr(struct id *id, struct command *command)
{
	const struct connection *conn = to_connection(id);
	struct ib_uverbs_qp_attr attr = conn->init_attr;
	int ret = attr.qp_attr_mask ? 0 : get_qp_attr(id, command->qp_state, &attr);

	if (ret)
		return stock_error(ret);
	attr.qp_state = command->qp_state;
	if (conn->ack_timeout >= 0 && (attr.qp_attr_mask & IBV_QP_TIMEOUT))
		attr.timeout = conn->ack_timeout;
	return ucma_answer_qp_attr(command, &attr);
}

int connection_set_option(struct id *id, struct command *command)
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
		to_connection(id)->ack_timeout = *value;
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

int connection_read_event(struct id *id, int epoll_fd, struct cmf_event *event)
{
	int ret = cmf_event(id->fd, event);

	if (ret != -EPIPE)
		return ret;
	id_unwatch(id, epoll_fd);
	return -EAGAIN;
}

int connection_translate(struct connection *conn, int epoll_fd, const struct cmf_event *from,
			 struct event *to)
{
	switch (from->type) {
	case CMF_EVENT_ESTABLISHED:
		connection_set_state(conn, epoll_fd, ESTABLISHED);
		to->type = RDMA_CM_EVENT_ESTABLISHED;
		return 0;
	case CMF_EVENT_DISCONNECTED:
		connection_set_state(conn, epoll_fd, DISCONNECTED);
		to->type = RDMA_CM_EVENT_DISCONNECTED;
		to->status = from->error == ETIMEDOUT ? -ETIMEDOUT : 0;
		return 0;
	case CMF_EVENT_REJECTED:
		connection_set_state(conn, epoll_fd, ENDED);
		to->type = RDMA_CM_EVENT_REJECTED;
		to->status = from->reason;
		to->message.data_len = CMF_REJECT_SIZE;
		memcpy(to->message.data, from->message.data, CMF_REJECT_SIZE);
		return 0;
	case CMF_EVENT_FAILED:
		/* After rdma_notify(), the peer's confirmation may still fail to come. */
		to->type = conn->state == ESTABLISHED ? RDMA_CM_EVENT_DISCONNECTED :
							RDMA_CM_EVENT_UNREACHABLE;
		to->status = -(int)from->error;
		connection_set_state(conn, epoll_fd, ENDED);
		return 0;
	case CMF_EVENT_TIMEWAIT_EXIT:
		to->type = RDMA_CM_EVENT_TIMEWAIT_EXIT;
		return conn->state == DISCONNECTED && conn->disconnecting ? 0 : -EAGAIN;
	case CMF_EVENT_ADDRESS_CHANGED:
		to->type = RDMA_CM_EVENT_ADDR_CHANGE;
		return 0;
	case CMF_EVENT_DEVICE_REMOVED:
		id_unwatch(&conn->id, epoll_fd);
		connection_set_state(conn, epoll_fd, ENDED);
		to->type = RDMA_CM_EVENT_DEVICE_REMOVAL;
		return 0;
	default:
		return -EAGAIN;
	}
}
