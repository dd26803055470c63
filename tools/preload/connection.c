// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Commands and events of a request that came from a filter. */
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "preload.h"

#define MASK_24_BITS	0xffffff
#define MAX_RETRIES	7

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

/* Fails if the program must not see this request. */
int connection_start(struct id *id, const struct cmf_request *request)
{
	id->state = ID_REQUESTED;
	id->route = request->route;

	/* rdma_cm still gives these after the answer, when the module no longer does. */
	if (id->datagram)
		return get_qp_attr(id, IBV_QPS_INIT, &id->datagram_attr);
	return request->message.qp_type == IBV_QPT_RC ? 0 : -EPROTOTYPE;
}

static int send_reply(const struct id *id, const struct rdma_ucm_accept *accept)
{
	const struct rdma_ucm_conn_param *param = &accept->conn_param;
	struct cmf_message reply = {
		.qp_num = param->qp_num & MASK_24_BITS,
		.ece_vendor = accept->ece.vendor_id & MASK_24_BITS,
		.ece_options = accept->ece.attr_mod,
		.responder_resources = param->responder_resources,
		.initiator_depth = param->initiator_depth,
		.flow_control = param->flow_control & 1,
		.rnr_retry_count = MIN(param->rnr_retry_count, MAX_RETRIES),
		.srq = !!param->srq,
		.data_len = param->private_data_len,
	};

	if (!param->valid || reply.data_len > sizeof(reply.data))
		return -EINVAL;
	memcpy(reply.data, param->private_data, reply.data_len);
	return cmf_accept(id->fd, &reply);
}

/* Like rdma_cm, report events only from here on, and reject if accepting fails. */
int connection_accept(struct command *command)
{
	struct id *id = command->id;
	int ret;

	if (id->state != ID_REQUESTED)
		return -EINVAL;

	ret = send_reply(id, &command->message.accept);
	id->state = id->datagram ? ID_ENDED : ID_ACCEPTED;
	if (!ret)
		ret = id_watch(id, command->fd);
	if (ret) {
		cmf_reject(id->fd, CMF_REASON_CONSUMER, NULL, 0);
		id->state = ID_ENDED;
	}
	id->uid = command->message.accept.uid;
	return stock_error(ret);
}

int connection_reject(struct command *command)
{
	const struct rdma_ucm_reject *reject = &command->message.reject;
	struct id *id = command->id;
	int ret;

	if (reject->reason && reject->reason != CMF_REASON_CONSUMER &&
	    reject->reason != CMF_REASON_VENDOR_OPTION)
		return -EINVAL;

	ret = cmf_reject(id->fd, reject->reason, reject->private_data, reject->private_data_len);
	if (ret)
		return stock_error(ret);
	id_unwatch(id, command->fd);
	id->state = ID_ENDED;
	return 0;
}

/* rdma_cm reports success whatever state the connection is in. */
int connection_disconnect(struct command *command)
{
	struct id *id = command->id;

	if (id->disconnecting || id->state == ID_REQUESTED || id->state == ID_ENDED)
		return 0;

	id->disconnecting = true;
	if (id->state == ID_DISCONNECTED)
		id_update_watch(id, command->fd);
	else
		cmf_disconnect(id->fd, NULL, 0);
	return 0;
}

int connection_notify(struct command *command)
{
	if (command->message.notify.event != IBV_EVENT_COMM_EST)
		return -EINVAL;
	if (command->id->state == ID_ESTABLISHED)
		return -EISCONN;
	return stock_error(cmf_notify(command->id->fd));
}

int connection_qp_attr(struct command *command)
{
	const struct rdma_ucm_init_qp_attr *wanted = &command->message.qp_attr;
	const struct id *id = command->id;
	struct ib_uverbs_qp_attr attr = id->datagram_attr;
	int ret = id->datagram ? 0 : get_qp_attr(id, wanted->qp_state, &attr);

	if (ret)
		return stock_error(ret);
	attr.qp_state = wanted->qp_state;
	if (id->ack_timeout >= 0 && (attr.qp_attr_mask & IBV_QP_TIMEOUT))
		attr.timeout = id->ack_timeout;
	return command_respond(command, wanted->response, &attr, sizeof(attr), sizeof(attr));
}

int connection_set_option(struct command *command)
{
	const struct rdma_ucm_set_option *option = &command->message.option;
	const uint8_t *value = user_pointer(option->optval);

	if (option->level != RDMA_OPTION_ID)
		return option->level == RDMA_OPTION_IB ? -EINVAL : -ENOSYS;

	/* The request has fixed the path and the addresses, so only the timeout matters. */
	switch (option->optname) {
	case RDMA_OPTION_ID_ACK_TIMEOUT:
		if (option->optlen != sizeof(*value) || command->id->datagram)
			return -EINVAL;
		command->id->ack_timeout = *value;
		return 0;
	case RDMA_OPTION_ID_TOS:
		return option->optlen == sizeof(*value) ? 0 : -EINVAL;
	case RDMA_OPTION_ID_REUSEADDR:
		return option->optlen == sizeof(int) && *(const int *)value ? 0 : -EINVAL;
	case RDMA_OPTION_ID_AFONLY:
		return -EINVAL;
	default:
		return -ENOSYS;
	}
}

static int translate_event(struct id *id, int epoll_fd, const struct cmf_event *from,
			   struct rdma_ucm_event_resp *to)
{
	switch (from->type) {
	case CMF_EVENT_ESTABLISHED:
		id->state = ID_ESTABLISHED;
		to->event = RDMA_CM_EVENT_ESTABLISHED;
		return 0;
	case CMF_EVENT_DISCONNECTED:
		id->state = ID_DISCONNECTED;
		if (!id->disconnecting)
			id_update_watch(id, epoll_fd);
		to->event = RDMA_CM_EVENT_DISCONNECTED;
		to->status = from->error == ETIMEDOUT ? -ETIMEDOUT : 0;
		return 0;
	case CMF_EVENT_REJECTED:
		id->state = ID_ENDED;
		id_update_watch(id, epoll_fd);
		to->event = RDMA_CM_EVENT_REJECTED;
		to->status = from->reason;
		to->param.conn.private_data_len = CMF_REJECT_SIZE;
		memcpy(to->param.conn.private_data, from->message.data, CMF_REJECT_SIZE);
		return 0;
	case CMF_EVENT_FAILED:
		/* After rdma_notify(), the peer's confirmation may still fail to come. */
		to->event = id->state == ID_ESTABLISHED ? RDMA_CM_EVENT_DISCONNECTED :
							  RDMA_CM_EVENT_UNREACHABLE;
		id->state = ID_ENDED;
		to->status = -from->error;
		return 0;
	case CMF_EVENT_TIMEWAIT_EXIT:
		to->event = RDMA_CM_EVENT_TIMEWAIT_EXIT;
		return id->state == ID_DISCONNECTED && id->disconnecting ? 0 : -EAGAIN;
	case CMF_EVENT_DEVICE_REMOVED:
		id->state = ID_ENDED;
		id_unwatch(id, epoll_fd);
		to->event = RDMA_CM_EVENT_DEVICE_REMOVAL;
		return 0;
	default:
		return -EAGAIN;
	}
}

/* Returns -EAGAIN if there was nothing for the program. */
int connection_event(struct id *id, int epoll_fd, struct rdma_ucm_event_resp *event)
{
	struct cmf_event next;
	int ret = cmf_event(id->fd, &next);

	if (ret == -EPIPE) {
		id_unwatch(id, epoll_fd);
		return -EAGAIN;
	}
	if (ret)
		return ret;
	event->id = id->handle;
	return translate_event(id, epoll_fd, &next, event);
}
