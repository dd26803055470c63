// SPDX-License-Identifier: GPL-2.0
/*
 * The character device, its descriptors and their ioctls. Whatever a call hands over, it
 * first writes out and only then makes final, so a bad pointer loses nothing.
 */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/nospec.h>
#include <linux/nsproxy.h>
#include <linux/seq_file.h>
#include <linux/uaccess.h>

#include "compat.h"
#include "connect/connect.h"
#include "listen/listen.h"

/* Sizes that add up without padding are the same for 32-bit callers. */
static_assert(sizeof(struct cmf_ip_header) == CMF_IP_HEADER_SIZE);
static_assert(sizeof(struct cmf_job_header) == CMF_IP_HEADER_SIZE);
static_assert(sizeof(struct cmf_address) == 24);
static_assert(sizeof(struct cmf_filter) == 192);
static_assert(sizeof(struct cmf_place) == 72);
static_assert(sizeof(struct cmf_message) == 248);
static_assert(sizeof(struct cmf_route) == 104);
static_assert(sizeof(struct cmf_service_info) == 256);
static_assert(sizeof(struct cmf_device_info) == 72);
static_assert(sizeof(struct cmf_member_info) == 424);
static_assert(sizeof(struct cmf_refusal) == 176);
static_assert(sizeof(struct cmf_listen_args) == 320);
static_assert(sizeof(struct cmf_resolve_args) == 88);
static_assert(sizeof(struct cmf_request) == 360);
static_assert(sizeof(struct cmf_send_args) == 256);
static_assert(sizeof(struct cmf_step_args) == 8);
static_assert(sizeof(struct cmf_end_args) == 232);
static_assert(sizeof(struct cmf_event) == 272);
static_assert(sizeof(struct cmf_channel_args) == 16);
static_assert(sizeof(struct cmf_attach_args) == 24);
static_assert(sizeof(struct cmf_query_args) == 208);
static_assert(sizeof(struct cmf_qp_attr_args) == 152);
static_assert(sizeof(struct cmf_list_args) == 40);
static_assert(sizeof(struct cmf_explain_args) == 536);
static_assert(sizeof(struct cmf_cache_info) == 48);
static_assert(sizeof(struct cmf_pause_args) == 32);
static_assert(sizeof(struct cmf_connection_info) == 136);
static_assert(sizeof(struct cmf_totals) == 224);
static_assert(sizeof(struct cmf_monitor_args) == 16);
static_assert(sizeof(struct cmf_notice) == 624);
static_assert(sizeof(struct cmf_guard_args) == 72);
static_assert(sizeof(struct cmf_prefix) == 20);
static_assert(sizeof(struct cmf_select_args) == 8);
static_assert(sizeof(struct cmf_client_info) == 40);
static_assert(sizeof(struct cmf_waiting_info) == 192);
static_assert(CMF_FAMILY_GID == AF_IB);

static_assert(CMF_REQUEST_SIZE == IB_CM_REQ_PRIVATE_DATA_SIZE);
static_assert(CMF_REPLY_SIZE == IB_CM_REP_PRIVATE_DATA_SIZE);
static_assert(CMF_REJECT_SIZE == IB_CM_REJ_PRIVATE_DATA_SIZE);
static_assert(CMF_DISCONNECT_SIZE == IB_CM_DREQ_PRIVATE_DATA_SIZE);
static_assert(CMF_DATAGRAM_REQUEST_SIZE == IB_CM_SIDR_REQ_PRIVATE_DATA_SIZE);
static_assert(CMF_DATAGRAM_REPLY_SIZE == IB_CM_SIDR_REP_PRIVATE_DATA_SIZE);

enum cmf_kind {
	CMF_BLANK,
	/* One thread is turning it into something; to all others it is nothing yet. */
	CMF_FORMING,
	CMF_LISTENER,
	CMF_HOLDER,
	CMF_INCOMING,
	CMF_OUTGOING,
	CMF_MONITOR,
	CMF_CHANNEL,
	CMF_GUARD,
};

/* What a descriptor stands for. Once it has an object, that never changes. */
struct cmf_endpoint {
	/* Here, not in the object, so that epoll can register a blank endpoint. */
	wait_queue_head_t wait;
	enum cmf_kind kind;
	/* Whose service a blank endpoint means among those of a port, if valid. */
	kuid_t owner;
	union {
		struct cmf_member *member;
		struct cmf_conn *conn;
		struct cmf_monitor *monitor;
		struct cmf_channel *channel;
		struct cmf_guard *guard;
	};
	/* Its place in a channel, or NULL. Whoever swaps this out destroys it. */
	struct cmf_source *source;
};

static enum cmf_kind endpoint_kind(const struct cmf_endpoint *endpoint)
{
	/* Pairs with endpoint_publish(): whoever sees the kind sees the object. */
	return smp_load_acquire(&endpoint->kind);
}

struct call {
	struct file *file;
	struct cmf_endpoint *endpoint;
	unsigned int number;
	void __user *user;
	/* As much of @args as both the caller and the module know. */
	size_t size;
	union {
		struct cmf_listen_args listen;
		struct cmf_resolve_args resolve;
		struct cmf_request request;
		struct cmf_send_args send;
		struct cmf_step_args step;
		struct cmf_end_args end;
		struct cmf_event event;
		struct cmf_channel_args channel;
		struct cmf_attach_args attach;
		struct cmf_query_args query;
		struct cmf_qp_attr_args qp_attr;
		struct cmf_list_args list;
		struct cmf_explain_args explain;
		struct cmf_cache_info cache;
		struct cmf_pause_args pause;
		struct cmf_totals totals;
		struct cmf_monitor_args monitor;
		struct cmf_notice notice;
		struct cmf_guard_args guard;
		struct cmf_select_args select;
	} args;
};

static const struct file_operations cmf_fops;

static struct cmf_endpoint *endpoint_create(void)
{
	struct cmf_endpoint *endpoint = kzalloc(sizeof(*endpoint), GFP_KERNEL_ACCOUNT);

	if (endpoint) {
		init_waitqueue_head(&endpoint->wait);
		endpoint->owner = INVALID_UID;
	}
	return endpoint;
}

static void endpoint_publish(struct cmf_endpoint *endpoint, enum cmf_kind kind)
{
	/* Pairs with endpoint_kind(). */
	smp_store_release(&endpoint->kind, kind);
	/* A poller that was woken earlier found nothing yet. */
	if (wq_has_sleeper(&endpoint->wait))
		wake_up_interruptible(&endpoint->wait);
}

static __poll_t endpoint_poll(struct cmf_endpoint *endpoint, enum cmf_wait_mode mode)
{
	switch (endpoint_kind(endpoint)) {
	case CMF_LISTENER:
	case CMF_HOLDER:
		return cmf_member_is_ready(endpoint->member, mode) ? EPOLLIN | EPOLLRDNORM : 0;
	case CMF_MONITOR:
		return cmf_monitor_is_ready(endpoint->monitor) ? EPOLLIN | EPOLLRDNORM : 0;
	case CMF_INCOMING:
	case CMF_OUTGOING:
		return cmf_conn_poll(endpoint->conn);
	default:
		return 0;
	}
}

/* A blank endpoint for a request that is about to be taken. */
static struct file *file_create(bool nonblock)
{
	struct cmf_endpoint *endpoint = endpoint_create();
	struct file *file;

	if (!endpoint)
		return ERR_PTR(-ENOMEM);

	file = anon_inode_getfile("[cm_filter]", &cmf_fops, endpoint,
				  O_RDWR | (nonblock ? O_NONBLOCK : 0));
	if (IS_ERR(file))
		kfree(endpoint);
	return file;
}

static struct net *caller_net(void)
{
	return current->nsproxy->net_ns;
}

static int respond(struct call *call)
{
	return copy_to_user(call->user, &call->args, call->size) ? -EFAULT : 0;
}

static int wait_until_ready(struct call *call)
{
	struct cmf_endpoint *endpoint = call->endpoint;

	if (call->file->f_flags & O_NONBLOCK)
		return endpoint_poll(endpoint, CMF_NONBLOCKING) ? 0 : -EAGAIN;
	return wait_event_interruptible(endpoint->wait, endpoint_poll(endpoint, CMF_BLOCKING));
}

static bool begin_forming(struct cmf_endpoint *endpoint)
{
	return cmpxchg(&endpoint->kind, CMF_BLANK, CMF_FORMING) == CMF_BLANK;
}

static int ioctl_join(struct call *call)
{
	enum cmf_kind kind = call->number == CMF_IOC_HOLD ? CMF_HOLDER : CMF_LISTENER;
	struct cmf_endpoint *endpoint = call->endpoint;
	struct cmf_member *member;
	int ret;

	if (!begin_forming(endpoint))
		return -EBADFD;

	member = cmf_member_create(&call->args.listen, kind == CMF_HOLDER, caller_net(),
				   &endpoint->wait);
	ret = PTR_ERR_OR_ZERO(member);
	if (!ret || ret == -EEXIST || ret == -ENOTUNIQ)
		ret = respond(call) ?: ret;

	if (!ret)
		endpoint->member = member;
	else if (!IS_ERR(member))
		cmf_member_destroy(member);
	endpoint_publish(endpoint, ret ? CMF_BLANK : kind);
	return ret;
}

static int ioctl_resolve(struct call *call)
{
	struct cmf_endpoint *endpoint = call->endpoint;
	struct cmf_conn *conn;

	if (!begin_forming(endpoint))
		return -EBADFD;

	conn = cmf_outgoing_create(&call->args.resolve, caller_net(), &endpoint->wait);
	if (!IS_ERR(conn))
		endpoint->conn = conn;
	endpoint_publish(endpoint, IS_ERR(conn) ? CMF_BLANK : CMF_OUTGOING);
	return PTR_ERR_OR_ZERO(conn);
}

/* The call itself holds a reference to the file if the process has other threads. */
static bool is_shared(const struct call *call)
{
	return file_count(call->file) > 1;
}

/* Returns -EAGAIN if there is none to report. */
static int report_removal(struct call *call)
{
	struct cmf_member *member = call->endpoint->member;
	struct cmf_request *request = &call->args.request;
	struct cmf_removal removal;

	if (!cmf_member_next_removal(member, &removal))
		return -EAGAIN;

	request->route = (struct cmf_route){ .device = removal.device_index };
	memset(&request->message, 0, sizeof(request->message));
	if (respond(call))
		return -EFAULT;
	return cmf_member_mark_reported(member, &removal, is_shared(call)) ?: -ENODEV;
}

/* Returns 0 if @endpoint has become the oldest request. */
static int take_into(struct call *call, struct cmf_endpoint *endpoint)
{
	struct cmf_request *request = &call->args.request;
	struct cmf_incoming *in;
	int ret;

	in = cmf_member_take(call->endpoint->member, &endpoint->wait, request->flags,
			     is_shared(call));
	if (!in)
		return -EAGAIN;

	request->route = in->conn.route;
	request->message = in->conn.peer;
	ret = cmf_charge_to_caller(in) ? respond(call) : -ENOMEM;
	if (ret) {
		cmf_incoming_close(in, false);
		return ret;
	}

	endpoint->conn = &in->conn;
	endpoint->kind = CMF_INCOMING;
	return 0;
}

/*
 * Keeps one file through all tries: a file that is put is freed only on the way back
 * to userspace, and a thread that loses every race might never get there.
 */
static int wait_and_take_into(struct call *call, struct cmf_endpoint *endpoint)
{
	int ret;

	while ((ret = take_into(call, endpoint)) == -EAGAIN) {
		cond_resched();
		ret = wait_until_ready(call);
		if (ret)
			break;
		ret = report_removal(call);
		if (ret != -EAGAIN)
			break;
	}
	return ret;
}

/* The descriptor comes first, so that running out of them leaves the queue alone. */
static int take_request(struct call *call)
{
	struct file *file;
	int fd, ret;

	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		return fd;

	file = file_create(call->args.request.flags & CMF_CONN_NONBLOCK);
	if (IS_ERR(file)) {
		ret = PTR_ERR(file);
		goto put_fd;
	}

	ret = wait_and_take_into(call, file->private_data);
	if (ret)
		goto put_file;
	fd_install(fd, file);
	return fd;

put_file:
	fput(file);
put_fd:
	put_unused_fd(fd);
	return ret;
}

/* Takes the request for an endpoint that never gets a file. */
static int reject_request(struct call *call)
{
	const struct cmf_end_args reject = { .reason = CMF_REASON_CONSUMER };
	struct cmf_endpoint *endpoint = endpoint_create();
	int ret = endpoint ? wait_and_take_into(call, endpoint) : -ENOMEM;

	if (!ret) {
		cmf_incoming_reject(cmf_to_incoming(endpoint->conn), &reject);
		cmf_incoming_close(cmf_to_incoming(endpoint->conn), true);
	}
	kfree(endpoint);
	return ret;
}

static int ioctl_take(struct call *call)
{
	u32 flags = call->args.request.flags;
	int ret;

	if (flags & ~(CMF_CONN_NONBLOCK | CMF_CONN_LATE_EVENTS | CMF_CONN_ADDRESS_EVENTS |
		      CMF_CONN_RDMA_CM | CMF_CONN_REJECT))
		return -EINVAL;

	ret = wait_until_ready(call);
	if (ret)
		return ret;
	ret = report_removal(call);
	if (ret != -EAGAIN)
		return ret;
	return flags & CMF_CONN_REJECT ? reject_request(call) : take_request(call);
}

static int ioctl_event(struct call *call)
{
	struct cmf_conn *conn = call->endpoint->conn;
	int ret;

	if (call->args.event.reserved)
		return -EINVAL;

	do {
		ret = wait_until_ready(call);
		if (ret)
			return ret;
		ret = cmf_conn_read_event(conn, UINT_MAX, &call->args.event);
	} while (ret == -EAGAIN);
	if (ret)
		return ret;

	ret = respond(call);
	if (ret)
		cmf_conn_unread_event(conn, &call->args.event);
	return ret;
}

static int ioctl_connect(struct call *call)
{
	if (call->args.send.reserved)
		return -EINVAL;
	return cmf_outgoing_connect(call->endpoint->conn, &call->args.send.message);
}

static int ioctl_accept(struct call *call)
{
	if (call->args.send.reserved)
		return -EINVAL;
	return cmf_incoming_accept(cmf_to_incoming(call->endpoint->conn), &call->args.send.message);
}

static int ioctl_confirm(struct call *call)
{
	return call->args.step.reserved ? -EINVAL : cmf_outgoing_confirm(call->endpoint->conn);
}

static int ioctl_notify(struct call *call)
{
	return call->args.step.reserved ? -EINVAL : cmf_conn_notify(call->endpoint->conn);
}

static int ioctl_reject(struct call *call)
{
	struct cmf_conn *conn = call->endpoint->conn;
	int ret = cmf_reject_check(conn, &call->args.end);

	if (ret)
		return ret;
	if (call->endpoint->kind == CMF_INCOMING)
		return cmf_incoming_reject(cmf_to_incoming(conn), &call->args.end);
	return cmf_conn_reject(conn, &call->args.end);
}

static int ioctl_disconnect(struct call *call)
{
	return cmf_conn_disconnect(call->endpoint->conn, &call->args.end);
}

static int ioctl_query(struct call *call)
{
	return cmf_conn_query(call->endpoint->conn, &call->args.query) ?: respond(call);
}

static int ioctl_qp_attr(struct call *call)
{
	return cmf_conn_qp_attr(call->endpoint->conn, &call->args.qp_attr) ?: respond(call);
}

static int ioctl_guard(struct call *call)
{
	struct cmf_endpoint *endpoint = call->endpoint;
	struct cmf_guard *guard;

	if (!begin_forming(endpoint))
		return -EBADFD;

	guard = cmf_guard_create(&call->args.guard, caller_net());
	if (!IS_ERR(guard))
		endpoint->guard = guard;
	endpoint_publish(endpoint, IS_ERR(guard) ? CMF_BLANK : CMF_GUARD);
	return PTR_ERR_OR_ZERO(guard);
}

static int ioctl_select(struct call *call)
{
	kuid_t owner = make_kuid(current_user_ns(), call->args.select.owner);

	if (!uid_valid(owner) && call->args.select.owner != U32_MAX)
		return -EINVAL;
	WRITE_ONCE(call->endpoint->owner, owner);
	return 0;
}

/* Whose service the call means by @service_id; see struct cmf_select_args. */
static kuid_t meant_owner(const struct call *call, u64 service_id)
{
	const struct cmf_endpoint *endpoint = call->endpoint;
	enum cmf_kind kind = endpoint_kind(endpoint);
	const struct cmf_service *own = NULL;

	if (kind == CMF_LISTENER || kind == CMF_HOLDER)
		own = endpoint->member->service;
	else if (kind == CMF_GUARD)
		own = endpoint->guard->service;
	if (own && own->id == service_id && net_eq(own->net, caller_net()))
		return own->owner;
	return READ_ONCE(endpoint->owner);
}

static int ioctl_list(struct call *call)
{
	struct cmf_list_args *args = &call->args.list;
	u64 service_id = call->number == CMF_IOC_LIST_SERVICES ? args->cursor : args->service_id;

	return cmf_list(caller_net(), meant_owner(call, service_id), call->number, args) ?:
	       respond(call);
}

static int ioctl_explain(struct call *call)
{
	struct cmf_explain_args *args = &call->args.explain;

	return cmf_explain(caller_net(), meant_owner(call, args->service_id), args) ?:
	       respond(call);
}

static int ioctl_cache_info(struct call *call)
{
	return cmf_read_cache_info(caller_net(), &call->args.cache) ?: respond(call);
}

static int ioctl_pause(struct call *call)
{
	const struct cmf_pause_args *args = &call->args.pause;

	return cmf_member_pause(caller_net(), meant_owner(call, args->service_id), args);
}

static int ioctl_totals(struct call *call)
{
	return cmf_read_totals(caller_net(), &call->args.totals) ?: respond(call);
}

static int ioctl_monitor(struct call *call)
{
	struct cmf_endpoint *endpoint = call->endpoint;
	struct cmf_monitor *monitor;

	if (!begin_forming(endpoint))
		return -EBADFD;

	monitor = cmf_monitor_create(&call->args.monitor, caller_net(), &endpoint->wait);
	if (!IS_ERR(monitor))
		endpoint->monitor = monitor;
	endpoint_publish(endpoint, IS_ERR(monitor) ? CMF_BLANK : CMF_MONITOR);
	return PTR_ERR_OR_ZERO(monitor);
}

static int ioctl_notice(struct call *call)
{
	struct cmf_monitor *monitor = call->endpoint->monitor;
	unsigned int index;
	int ret;

	if (call->args.notice.reserved)
		return -EINVAL;

	while (!(ret = wait_until_ready(call))) {
		if (cmf_monitor_peek(monitor, &call->args.notice, &index)) {
			ret = respond(call);
			if (ret || cmf_monitor_consume(monitor, index))
				break;
		}
		cond_resched();
	}
	return ret;
}

static int ioctl_channel(struct call *call)
{
	const struct cmf_channel_args *args = &call->args.channel;
	struct cmf_endpoint *endpoint = call->endpoint;
	struct cmf_channel *channel;

	if (args->reserved || args->reserved2)
		return -EINVAL;
	if (!begin_forming(endpoint))
		return -EBADFD;

	channel = cmf_channel_create(args->rdma_cm, cmf_miscdevice.this_device->class);
	if (!IS_ERR(channel))
		endpoint->channel = channel;
	endpoint_publish(endpoint, IS_ERR(channel) ? CMF_BLANK : CMF_CHANNEL);
	return PTR_ERR_OR_ZERO(channel);
}

static struct cmf_channel *channel_of(const struct file *file)
{
	const struct cmf_endpoint *endpoint = file->private_data;

	if (file->f_op != &cmf_fops || endpoint_kind(endpoint) != CMF_CHANNEL)
		return NULL;
	return endpoint->channel;
}

static struct cmf_source *join_channel(struct cmf_endpoint *endpoint,
				       const struct cmf_attach_args *args)
{
	struct cmf_source *source = ERR_PTR(-EBADF);
	bool listens = endpoint->kind == CMF_LISTENER;
	struct file *file = fget(args->channel);

	if (!file)
		return source;
	if (channel_of(file))
		source = cmf_source_create(channel_of(file), args, &endpoint->wait,
					   listens ? endpoint->member : NULL,
					   listens ? NULL : endpoint->conn);
	fput(file);
	return source;
}

static int ioctl_attach(struct call *call)
{
	const struct cmf_attach_args *args = &call->args.attach;
	struct cmf_source *source;

	if (args->reserved || (args->events & ~GENMASK(CMF_EVENT_ADDRESS_RESOLVED, 1)))
		return -EINVAL;
	source = args->channel == -1 ? NULL : join_channel(call->endpoint, args);
	if (IS_ERR(source))
		return PTR_ERR(source);
	cmf_source_destroy(xchg(&call->endpoint->source, source), false);
	return 0;
}

static int ioctl_next(struct call *call)
{
	struct cmf_conn *conn = NULL;
	int ret;

	if (call->args.event.reserved)
		return -EINVAL;

	ret = cmf_channel_next(call->endpoint->channel, &call->args.event, &conn) ?: respond(call);
	if (ret && conn)
		cmf_conn_unread_event(conn, &call->args.event);
	if (conn)
		cmf_conn_put(conn);
	return ret;
}

static int ioctl_wait(struct call *call)
{
	if (call->args.step.reserved)
		return -EINVAL;
	if (call->file->f_flags & O_NONBLOCK)
		return cmf_channel_poll(call->endpoint->channel, call->file, NULL) ? 0 : -EAGAIN;
	return cmf_channel_wait(call->endpoint->channel);
}

static int ioctl_rdma_cm_fd(struct call *call)
{
	int fd = call->args.step.reserved ? -EINVAL : get_unused_fd_flags(O_CLOEXEC);

	if (fd >= 0)
		fd_install(fd, get_file(cmf_channel_file(call->endpoint->channel)));
	return fd;
}

struct command {
	int (*run)(struct call *call);
	size_t min_size;
	size_t size;
	/* A bit for each kind of endpoint that it applies to. */
	unsigned int kinds;
};

#define CONNECTION (BIT(CMF_INCOMING) | BIT(CMF_OUTGOING))
#define ANY_KIND UINT_MAX

#define COMMAND(number, function, field, first, for_kinds)		\
	[_IOC_NR(number) - CMF_IOC_BASE] = {				\
		.run = function,					\
		.min_size = CMF_##first##_SIZE_V1,			\
		.size = sizeof_field(struct call, args.field),		\
		.kinds = for_kinds,					\
	}

static const struct command commands[] = {
	COMMAND(CMF_IOC_LISTEN, ioctl_join, listen, LISTEN_ARGS, BIT(CMF_BLANK)),
	COMMAND(CMF_IOC_HOLD, ioctl_join, listen, LISTEN_ARGS, BIT(CMF_BLANK)),
	COMMAND(CMF_IOC_RESOLVE, ioctl_resolve, resolve, RESOLVE_ARGS, BIT(CMF_BLANK)),
	COMMAND(CMF_IOC_TAKE, ioctl_take, request, REQUEST_ARGS, BIT(CMF_LISTENER)),
	COMMAND(CMF_IOC_CONNECT, ioctl_connect, send, SEND_ARGS, BIT(CMF_OUTGOING)),
	COMMAND(CMF_IOC_ACCEPT, ioctl_accept, send, SEND_ARGS, BIT(CMF_INCOMING)),
	COMMAND(CMF_IOC_CONFIRM, ioctl_confirm, step, STEP_ARGS, BIT(CMF_OUTGOING)),
	COMMAND(CMF_IOC_NOTIFY, ioctl_notify, step, STEP_ARGS, CONNECTION),
	COMMAND(CMF_IOC_REJECT, ioctl_reject, end, END_ARGS, CONNECTION),
	COMMAND(CMF_IOC_DISCONNECT, ioctl_disconnect, end, END_ARGS, CONNECTION),
	COMMAND(CMF_IOC_EVENT, ioctl_event, event, EVENT, CONNECTION),
	COMMAND(CMF_IOC_QUERY, ioctl_query, query, QUERY_ARGS, CONNECTION),
	COMMAND(CMF_IOC_QP_ATTR, ioctl_qp_attr, qp_attr, QP_ATTR_ARGS, CONNECTION),
	COMMAND(CMF_IOC_LIST_SERVICES, ioctl_list, list, LIST_ARGS, ANY_KIND),
	COMMAND(CMF_IOC_LIST_DEVICES, ioctl_list, list, LIST_ARGS, ANY_KIND),
	COMMAND(CMF_IOC_LIST_MEMBERS, ioctl_list, list, LIST_ARGS, ANY_KIND),
	COMMAND(CMF_IOC_LIST_REFUSALS, ioctl_list, list, LIST_ARGS, ANY_KIND),
	COMMAND(CMF_IOC_EXPLAIN, ioctl_explain, explain, EXPLAIN_ARGS, ANY_KIND),
	COMMAND(CMF_IOC_CACHE_INFO, ioctl_cache_info, cache, CACHE_INFO, ANY_KIND),
	COMMAND(CMF_IOC_PAUSE, ioctl_pause, pause, PAUSE_ARGS, ANY_KIND),
	COMMAND(CMF_IOC_LIST_CONNECTIONS, ioctl_list, list, LIST_ARGS, ANY_KIND),
	COMMAND(CMF_IOC_TOTALS, ioctl_totals, totals, TOTALS, ANY_KIND),
	COMMAND(CMF_IOC_MONITOR, ioctl_monitor, monitor, MONITOR_ARGS, BIT(CMF_BLANK)),
	COMMAND(CMF_IOC_NOTICE, ioctl_notice, notice, NOTICE, BIT(CMF_MONITOR)),
	COMMAND(CMF_IOC_CHANNEL, ioctl_channel, channel, CHANNEL_ARGS, BIT(CMF_BLANK)),
	COMMAND(CMF_IOC_ATTACH, ioctl_attach, attach, ATTACH_ARGS, BIT(CMF_LISTENER) | CONNECTION),
	COMMAND(CMF_IOC_NEXT, ioctl_next, event, EVENT, BIT(CMF_CHANNEL)),
	COMMAND(CMF_IOC_WAIT, ioctl_wait, step, STEP_ARGS, BIT(CMF_CHANNEL)),
	COMMAND(CMF_IOC_RDMA_CM_FD, ioctl_rdma_cm_fd, step, STEP_ARGS, BIT(CMF_CHANNEL)),
	COMMAND(CMF_IOC_GUARD, ioctl_guard, guard, GUARD_ARGS, BIT(CMF_BLANK)),
	COMMAND(CMF_IOC_SELECT, ioctl_select, select, SELECT_ARGS, BIT(CMF_BLANK)),
	COMMAND(CMF_IOC_LIST_OWNERS, ioctl_list, list, LIST_ARGS, ANY_KIND),
	COMMAND(CMF_IOC_LIST_CLIENTS, ioctl_list, list, LIST_ARGS, ANY_KIND),
	COMMAND(CMF_IOC_LIST_WAITING, ioctl_list, list, LIST_ARGS, ANY_KIND),
	COMMAND(CMF_IOC_LIST_PREFIXES, ioctl_list, list, LIST_ARGS, ANY_KIND),
};

static long cmf_ioctl(struct file *file, unsigned int number, unsigned long arg)
{
	unsigned int index = number - _IO(CMF_IOC_TYPE, CMF_IOC_BASE);
	const struct command *command;
	struct call call;
	u32 user_size;
	int ret;

	if (index >= ARRAY_SIZE(commands))
		return -ENOTTY;
	command = &commands[array_index_nospec(index, ARRAY_SIZE(commands))];

	call.file = file;
	call.number = number;
	call.endpoint = file->private_data;
	call.user = (void __user *)arg;
	if (!(command->kinds & BIT(endpoint_kind(call.endpoint))))
		return -EBADFD;

	if (get_user(user_size, (u32 __user *)call.user))
		return -EFAULT;
	if (user_size < command->min_size)
		return -EINVAL;
	if (user_size > CMF_MAX_USER_SIZE)
		return -E2BIG;
	call.size = min_t(size_t, user_size, command->size);
	ret = copy_struct_from_user(&call.args, command->size, call.user, user_size);
	return ret ?: command->run(&call);
}

static __poll_t cmf_poll(struct file *file, poll_table *table)
{
	struct cmf_endpoint *endpoint = file->private_data;

	if (endpoint_kind(endpoint) == CMF_CHANNEL)
		return cmf_channel_poll(endpoint->channel, file, table) ? EPOLLIN | EPOLLRDNORM : 0;

	poll_wait(file, &endpoint->wait, table);
	/* Pairs with wq_has_sleeper() in endpoint_publish(). */
	smp_mb();
	return endpoint_poll(endpoint, CMF_POLLING);
}

static ssize_t cmf_write(struct file *file, const char __user *buffer, size_t len, loff_t *position)
{
	struct cmf_channel *channel = channel_of(file);

	return channel ? cmf_channel_write(channel, buffer, len) : -EINVAL;
}

static int cmf_open(struct inode *inode, struct file *file)
{
	file->private_data = endpoint_create();
	return file->private_data ? nonseekable_open(inode, file) : -ENOMEM;
}

static int cmf_release(struct inode *inode, struct file *file)
{
	struct cmf_endpoint *endpoint = file->private_data;

	cmf_source_destroy(endpoint->source, true);
	switch (endpoint->kind) {
	case CMF_LISTENER:
	case CMF_HOLDER:
		cmf_member_destroy(endpoint->member);
		break;
	case CMF_INCOMING:
		cmf_incoming_close(cmf_to_incoming(endpoint->conn), true);
		break;
	case CMF_OUTGOING:
		cmf_outgoing_close(endpoint->conn);
		break;
	case CMF_MONITOR:
		cmf_monitor_destroy(endpoint->monitor);
		break;
	case CMF_CHANNEL:
		cmf_channel_close(endpoint->channel);
		break;
	case CMF_GUARD:
		cmf_guard_destroy(endpoint->guard);
		break;
	default:
		break;
	}
	kfree(endpoint);
	return 0;
}

static void cmf_show_fdinfo(struct seq_file *out, struct file *file)
{
	static const char * const kinds[] = {
		[CMF_BLANK] = "blank",
		[CMF_FORMING] = "blank",
		[CMF_LISTENER] = "listener",
		[CMF_HOLDER] = "holder",
		[CMF_INCOMING] = "incoming",
		[CMF_OUTGOING] = "outgoing",
		[CMF_MONITOR] = "monitor",
		[CMF_CHANNEL] = "channel",
		[CMF_GUARD] = "guard",
	};
	struct cmf_endpoint *endpoint = file->private_data;
	enum cmf_kind kind = endpoint_kind(endpoint);

	seq_printf(out, "cmf_kind:\t%s\n", kinds[kind]);
	if (kind == CMF_LISTENER || kind == CMF_HOLDER)
		cmf_show_member(out, endpoint->member);
	else if (kind == CMF_INCOMING || kind == CMF_OUTGOING)
		cmf_show_conn(out, endpoint->conn);
}

static const struct file_operations cmf_fops = {
	.owner = THIS_MODULE,
	.open = cmf_open,
	.release = cmf_release,
	.write = cmf_write,
	.poll = cmf_poll,
	.unlocked_ioctl = cmf_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.show_fdinfo = cmf_show_fdinfo,
};

struct miscdevice cmf_miscdevice = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "cm_filter",
	.nodename = "infiniband/cm_filter",
	.mode = 0666,
	.fops = &cmf_fops,
};
