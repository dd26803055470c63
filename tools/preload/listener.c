// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A listen that goes through the filter, and the requests that come from it. */
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "preload.h"

#define V6_ONLY_SETTING "/proc/sys/net/ipv6/bindv6only"

static int query_binding(const struct id *id, struct rdma_ucm_query_addr_resp *binding)
{
	struct message message = {
		.header = { RDMA_USER_CM_CMD_QUERY, sizeof(message.query), sizeof(*binding) },
		.query = {
			.response = (uintptr_t)binding,
			.id = id->handle,
			.option = RDMA_USER_CM_QUERY_ADDR,
		},
	};

	return device_write(id->channel->device, &message);
}

static bool v6_only_by_default(void)
{
	int fd = libc(open)(V6_ONLY_SETTING, O_RDONLY | O_CLOEXEC);
	char setting;
	bool only;

	if (fd < 0)
		return false;
	only = read(fd, &setting, sizeof(setting)) > 0 && setting == '1';
	libc(close)(fd);
	return only;
}

static bool wants_one_family(const struct id *id, int family)
{
	if (id->one_family >= 0)
		return id->one_family;
	return family == AF_INET || v6_only_by_default();
}

static bool is_iwarp(uint32_t index)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	bool iwarp = false;

	if (!devices)
		return false;
	for (struct ibv_device **device = devices; *device; device++) {
		if (ibv_get_device_index(*device) == (int)index)
			iwarp = (*device)->transport_type == IBV_TRANSPORT_IWARP;
	}
	ibv_free_device_list(devices);
	return iwarp;
}

/* Let @filter match only what rdma_cm would give to a listener bound like this. */
static int narrow_filter(struct cmf_filter *filter, const struct id *id)
{
	struct rdma_ucm_query_addr_resp binding = {};
	char text[CMF_ADDRESS_SIZE];
	struct cmf_address address;
	int ret;

	ret = query_binding(id, &binding);
	if (ret)
		return ret;
	if (cmf_address_from_sockaddr(&address, (struct sockaddr *)&binding.src_addr)) {
		warning("port %u is bound with AF_IB; a filter needs an IP address",
			id->bound->port);
		return -EAFNOSUPPORT;
	}
	cmf_format_address(&address, text);

	if (!address_is_wildcard(&address)) {
		if (is_iwarp(binding.ibdev_index)) {
			warning("%s is on an iWARP device; a filter needs InfiniBand or RoCE",
				text);
			return -EOPNOTSUPP;
		}
		ret = cmf_filter_add_address(filter, CMF_SIDE_LOCAL, &address,
					     address.family == AF_INET ? 32 : 128);
	} else if (wants_one_family(id, address.family)) {
		ret = cmf_filter_add_address(filter, CMF_SIDE_LOCAL, &address, 0);
	}
	if (ret) {
		warning("the program listens on %s, which --addr or --from rules out", text);
		return -EADDRNOTAVAIL;
	}

	/* The same link-local address may be on several links. */
	if (address.scope_id && !(filter->flags & CMF_FILTER_DEVICE)) {
		filter->flags |= CMF_FILTER_DEVICE;
		filter->device = binding.ibdev_index;
	}
	return 0;
}

static void explain_refusal(const struct cmf_listen_args *args, int error)
{
	const char *service = describe_service(args->service_id);

	if (error == -EEXIST || error == -ENOTUNIQ)
		warning("cannot listen on %s because of %s: %s", service,
			describe_process(args->pid), error_text(error));
	else
		warning("cannot listen on %s: %s", service, error_text(error));
}

/* The nearest errno that programs expect from rdma_listen(). */
static int listen_error(int error)
{
	switch (error) {
	case -EEXIST:
	case -ENOTUNIQ:
		return -EADDRINUSE;
	case -EPERM:
		return -EACCES;
	case -ENXIO:
		return -ENODEV;
	case -ENOSPC:
	case -EUSERS:
	case -EXFULL:
		return -ENOBUFS;
	default:
		return error;
	}
}

/* rdma_cm would bind an unbound id to a port of its own choice, outside the filter. */
static int bind_to_pinned_port(const struct command *listen)
{
	struct command bind = { .fd = listen->fd, .channel = listen->channel, .id = listen->id };
	int ret;

	bind.message.header.cmd = RDMA_USER_CM_CMD_BIND_IP;
	bind.message.header.in = sizeof(bind.message.bind_ip);
	bind.message.bind_ip.addr.sin6_family = AF_INET;
	bind.message.bind_ip.id = listen->id->handle;
	ret = bind_address(&bind);
	/* It is bound already, to another port. */
	return ret == -EINVAL ? FORWARD : ret;
}

int listener_start(struct command *command)
{
	uint32_t backlog = command->message.listen.backlog;
	struct cmf_listen_args args = {};
	struct id *id = command->id;
	const struct rule *rule;
	int ret;

	if (!id->bound && settings_pinned()) {
		ret = bind_to_pinned_port(command);
		if (ret)
			return ret;
	}
	rule = id->bound;
	if (!rule)
		return FORWARD;
	if (id->state != ID_STOCK)
		return -EINVAL;

	args.service_id = id->datagram ? cmf_udp_service(rule->port) : cmf_port_service(rule->port);
	args.flags = rule->listen_flags;
	args.filter = rule->filter;
	args.backlog = rule->backlog ?: MIN(backlog, CMF_DEFAULT_BACKLOG);
	ret = narrow_filter(&args.filter, id);
	if (ret)
		return ret;

	ret = cmf_listen(&args, O_NONBLOCK);
	if (ret < 0) {
		explain_refusal(&args, ret);
		return listen_error(ret);
	}
	id->fd = ret;
	ret = id_watch(id, command->fd);
	if (ret)
		listener_stop(id, command->fd);
	else
		id->state = ID_LISTENING;
	return ret;
}

void listener_stop(struct id *listener, int epoll_fd)
{
	id_unwatch(listener, epoll_fd);
	libc(close)(listener->fd);
	listener->fd = -1;
}

static void describe_request(struct rdma_ucm_event_resp *event, const struct id *id,
			     const struct cmf_message *message)
{
	struct rdma_ucm_conn_param *conn = &event->param.conn;
	struct rdma_ucm_ud_param *ud = &event->param.ud;

	event->event = RDMA_CM_EVENT_CONNECT_REQUEST;
	event->id = id->handle;
	if (id->datagram) {
		memcpy(ud->private_data, message->data, message->data_len);
		ud->private_data_len = message->data_len;
		return;
	}
	memcpy(conn->private_data, message->data, message->data_len);
	conn->private_data_len = message->data_len;
	conn->qp_num = message->qp_num;
	conn->srq = message->srq;
	conn->responder_resources = message->responder_resources;
	conn->initiator_depth = message->initiator_depth;
	conn->flow_control = message->flow_control;
	conn->retry_count = message->retry_count;
	conn->rnr_retry_count = message->rnr_retry_count;
	event->ece.vendor_id = message->ece_vendor;
	event->ece.attr_mod = message->ece_options;
}

static int take_request(const struct id *listener, struct cmf_request *request)
{
	const unsigned int flags = CMF_CONN_NONBLOCK | CMF_CONN_LATE_EVENTS;
	int fd = cmf_take(listener->fd, request, flags);

	if (fd == -EMFILE) {
		descriptor_make_room(INT_MAX);
		fd = cmf_take(listener->fd, request, flags);
	}
	return fd < 0 ? fd : descriptor_move_aside(fd);
}

/* Returns -EAGAIN if there was nothing for the program. */
int listener_take(struct id *listener, struct rdma_ucm_event_resp *event)
{
	struct cmf_request request;
	struct id *id;
	int fd;

	fd = take_request(listener, &request);
	/* rdma_cm reports a lost device itself, to the listeners that are bound to it. */
	if (fd == -ENODEV)
		return -EAGAIN;
	if (fd < 0)
		return fd;

	id = id_add_request(listener->channel);
	if (!id) {
		libc(close)(fd);
		return -ENOMEM;
	}
	id->fd = fd;
	id->datagram = listener->datagram;
	if (connection_start(id, &request)) {
		id_free(id);
		return -EAGAIN;
	}
	describe_request(event, id, &request.message);
	return 0;
}
