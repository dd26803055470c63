// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What both ends of a connection of the module do alike. */
#include "id.h"

/* rdma_cm has one errno for all that is out of order or out of range. */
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

int connection_read_ends(struct id *id, struct ends *ends)
{
	struct cmf_query_args args = { .size = sizeof(args) };
	int ret = cmf_ioctl(hidden_fd(&id->file), CMF_IOC_QUERY, &args);

	ends->route = args.route;
	ends->path = args.path;
	ends->has_path = args.path.flags;
	ends->roce = args.roce;
	if (is_job_service(ends->route.service_id))
		ends->route.service_id = CMF_SERVICE_TCP;
	return ret;
}

/* Not cmf_qp_attr(): librdmacm wants the kernel's layout, which that converts from. */
int connection_get_qp_attr(struct id *id, uint32_t state, struct ib_uverbs_qp_attr *attr)
{
	struct cmf_qp_attr_args args = { .size = sizeof(args), .qp_state = state };
	int ret = cmf_ioctl(hidden_fd(&id->file), CMF_IOC_QP_ATTR, &args);

	if (!ret)
		*attr = args.attr;
	return ret;
}

int connection_qp_attr(struct id *id, struct command *command)
{
	struct ib_uverbs_qp_attr attr;
	int ret = connection_get_qp_attr(id, command->qp_state, &attr);

	if (ret)
		return stock_error(ret);
	if (id->ack_timeout >= 0 && (attr.qp_attr_mask & IBV_QP_TIMEOUT))
		attr.timeout = id->ack_timeout;
	return ucma_answer_qp_attr(command, &attr);
}

int connection_reject(struct id *id, struct command *command)
{
	uint32_t reason = command->reason;

	if (!command->valid ||
	    (reason && reason != CMF_REASON_CONSUMER && reason != CMF_REASON_VENDOR_OPTION))
		return -EINVAL;
	return stock_error(cmf_reject(hidden_fd(&id->file), reason, command->message.data,
				      command->message.data_len));
}

/* rdma_cm reports success whatever state the connection is in. */
int connection_disconnect(struct id *id, struct command *command __attribute__((unused)))
{
	cmf_disconnect(hidden_fd(&id->file), NULL, 0);
	return 0;
}

int connection_notify(struct id *id, struct command *command)
{
	if (command->qp_event != IBV_EVENT_COMM_EST)
		return -EINVAL;
	return stock_error(cmf_notify(hidden_fd(&id->file)));
}

int connection_translate(struct id *id, const struct cmf_event *from, struct event *to)
{
	switch (from->type) {
	case CMF_EVENT_ESTABLISHED:
		id->step = STEP_ESTABLISHED;
		to->type = RDMA_CM_EVENT_ESTABLISHED;
		return 0;
	case CMF_EVENT_DISCONNECTED:
		to->type = RDMA_CM_EVENT_DISCONNECTED;
		to->status = from->error == ETIMEDOUT ? -ETIMEDOUT : 0;
		return 0;
	case CMF_EVENT_REJECTED:
		to->type = RDMA_CM_EVENT_REJECTED;
		to->status = from->reason;
		to->message.data_len = CMF_REJECT_SIZE;
		memcpy(to->message.data, from->message.data, CMF_REJECT_SIZE);
		return 0;
	case CMF_EVENT_FAILED:
		/* After rdma_notify(), the peer's confirmation may still fail to come. */
		to->type = id->step == STEP_ESTABLISHED ? RDMA_CM_EVENT_DISCONNECTED :
							  RDMA_CM_EVENT_UNREACHABLE;
		to->status = -(int)from->error;
		return 0;
	case CMF_EVENT_TIMEWAIT_EXIT:
		to->type = RDMA_CM_EVENT_TIMEWAIT_EXIT;
		return 0;
	case CMF_EVENT_ADDRESS_CHANGED:
		to->type = RDMA_CM_EVENT_ADDR_CHANGE;
		return 0;
	case CMF_EVENT_DEVICE_REMOVED:
		return removal_report(id, to);
	default:
		return -EAGAIN;
	}
}
