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
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "cache.h"
#include "compat.h"
#include "file.h"
#include "handshake.h"
#include "incoming.h"
#include "inspect.h"
#include "monitor.h"
#include "outgoing.h"
#include "qp_attr.h"

/* Sizes that add up without padding are the same for 32-bit callers. */
static_assert(sizeof(struct cmf_ip_header) == CMF_IP_HEADER_SIZE);
static_assert(sizeof(struct cmf_address) == 24);
static_assert(sizeof(struct cmf_filter) == 192);
static_assert(sizeof(struct cmf_place) == 72);
static_assert(sizeof(struct cmf_message) == 248);
static_assert(sizeof(struct cmf_route) == 104);
static_assert(sizeof(struct cmf_service_info) == 232);
static_assert(sizeof(struct cmf_device_info) == 72);
static_assert(sizeof(struct cmf_member_info) == 344);
static_assert(sizeof(struct cmf_refusal) == 176);
static_assert(sizeof(struct cmf_listen_args) == 312);
static_assert(sizeof(struct cmf_resolve_args) == 80);
static_assert(sizeof(struct cmf_request) == 360);
static_assert(sizeof(struct cmf_send_args) == 256);
static_assert(sizeof(struct cmf_step_args) == 8);
static_assert(sizeof(struct cmf_end_args) == 232);
static_assert(sizeof(struct cmf_event) == 264);
static_assert(sizeof(struct cmf_query_args) == 200);
static_assert(sizeof(struct cmf_qp_attr_args) == 152);
static_assert(sizeof(struct cmf_list_args) == 40);
static_assert(sizeof(struct cmf_explain_args) == 456);
static_assert(sizeof(struct cmf_cache_info) == 48);
static_assert(sizeof(struct cmf_pause_args) == 32);
static_assert(sizeof(struct cmf_connection_info) == 136);
static_assert(sizeof(struct cmf_totals) == 216);
static_assert(sizeof(struct cmf_monitor_args) == 16);
static_assert(sizeof(struct cmf_notice) == 544);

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
};

/* What a descriptor stands for. Once it has an object, that never changes. */
struct cmf_endpoint {
	/* Here, not in the object, so that epoll can register a blank endpoint. */
	wait_queue_head_t wait;
	enum cmf_kind kind;
	union {
		struct cmf_listener *listener;
		struct cmf_conn *conn;
		struct cmf_monitor *monitor;
	};
};

static enum cmf_kind endpoint_kind(const struct cmf_endpoint *endpoint)
{
	/* Pairs with endpoint_publish(): whoever sees the kind sees the object. */
	return smp_load_acquire(&endpoint->kind);
}

struct call {
	struct file *file;
	struct cmf_endpoint *endpoint;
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
		struct cmf_query_args query;
		struct cmf_qp_attr_args qp_attr;
		struct cmf_list_args list;
		struct cmf_explain_args explain;
		struct cmf_cache_info cache;
		struct cmf_pause_args pause;
		struct cmf_totals totals;
		struct cmf_monitor_args monitor;
		struct cmf_notice notice;
	} args;
};

static const struct file_operations cmf_fops;

static struct cmf_endpoint *endpoint_create(void)
{
	struct cmf_endpoint *endpoint = kzalloc(sizeof(*endpoint), GFP_KERNEL_ACCOUNT);

	if (endpoint)
		init_waitqueue_head(&endpoint->wait);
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

static __poll_t readable_if(bool ready)
{
	return ready ? EPOLLIN | EPOLLRDNORM : 0;
}

static __poll_t endpoint_poll(struct cmf_endpoint *endpoint, enum cmf_asking asking)
{
	switch (endpoint_kind(endpoint)) {
	case CMF_LISTENER:
		return readable_if(cmf_listener_is_ready(endpoint->listener, asking));
	case CMF_HOLDER:
		return readable_if(cmf_holder_is_ready(endpoint->listener));
	case CMF_MONITOR:
		return readable_if(cmf_monitor_is_ready(endpoint->monitor));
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
		return endpoint_poll(endpoint, CMF_TRYING) ? 0 : -EAGAIN;
	return wait_event_interruptible(endpoint->wait, endpoint_poll(endpoint, CMF_BLOCKING));
}

static bool begin_forming(struct cmf_endpoint *endpoint)
{
	return cmpxchg(&endpoint->kind, CMF_BLANK, CMF_FORMING) == CMF_BLANK;
}

static int become_member(struct call *call, enum cmf_kind kind)
{
	struct cmf_endpoint *endpoint = call->endpoint;
	struct cmf_listener *listener;
	int ret;

	if (!begin_forming(endpoint))
		return -EBADFD;

	listener = cmf_listener_create(&call->args.listen, kind == CMF_HOLDER, caller_net(),
				       &endpoint->wait);
	ret = PTR_ERR_OR_ZERO(listener);
	if (!ret || ret == -EEXIST || ret == -ENOTUNIQ)
		ret = respond(call) ?: ret;

	if (!ret)
		endpoint->listener = listener;
	else if (!IS_ERR(listener))
		cmf_listener_destroy(listener);
	endpoint_publish(endpoint, ret ? CMF_BLANK : kind);
	return ret;
}

static int ioctl_listen(struct call *call)
{
	return become_member(call, CMF_LISTENER);
}

static int ioctl_hold(struct call *call)
{
	return become_member(call, CMF_HOLDER);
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

/* Returns -EAGAIN if there is none to report. */
static int report_removal(struct call *call)
{
	struct cmf_listener *listener = call->endpoint->listener;
	struct cmf_request *request = &call->args.request;
	struct cmf_removal removal;

	if (!cmf_listener_next_removal(listener, &removal))
		return -EAGAIN;

	request->route = (struct cmf_route){ .device = removal.device_index };
	memset(&request->message, 0, sizeof(request->message));
	if (respond(call))
		return -EFAULT;
	return cmf_listener_mark_told(listener, &removal) ?: -ENODEV;
}

/* Returns 0 if @endpoint has become the oldest request. */
static int take_into(struct call *call, struct cmf_endpoint *endpoint)
{
	struct cmf_request *request = &call->args.request;
	struct cmf_incoming *in;
	int ret;

	in = cmf_listener_take(call->endpoint->listener, &endpoint->wait, request->flags);
	if (!in)
		return -EAGAIN;

	request->route = in->conn.route;
	request->message = in->conn.peer;
	ret = cmf_charge_to_caller(in) ? respond(call) : -ENOMEM;
	if (ret) {
		cmf_incoming_put_back(in);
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

static int ioctl_take(struct call *call)
{
	int ret;

	if (call->args.request.flags &
	    ~(CMF_CONN_NONBLOCK | CMF_CONN_LATE_EVENTS | CMF_CONN_ADDRESS_EVENTS))
		return -EINVAL;

	ret = wait_until_ready(call);
	if (ret)
		return ret;
	ret = report_removal(call);
	return ret == -EAGAIN ? take_request(call) : ret;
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
		ret = cmf_conn_read_event(conn, &call->args.event);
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

static int ioctl_list_services(struct call *call)
{
	return cmf_list_services(caller_net(), &call->args.list) ?: respond(call);
}

static int ioctl_list_devices(struct call *call)
{
	return cmf_list_devices(caller_net(), &call->args.list) ?: respond(call);
}

static int ioctl_list_members(struct call *call)
{
	return cmf_list_members(caller_net(), &call->args.list) ?: respond(call);
}

static int ioctl_list_refusals(struct call *call)
{
	return cmf_list_refusals(caller_net(), &call->args.list) ?: respond(call);
}

static int ioctl_explain(struct call *call)
{
	return cmf_explain(caller_net(), &call->args.explain) ?: respond(call);
}

static int ioctl_cache_info(struct call *call)
{
	return cmf_cache_describe(caller_net(), &call->args.cache) ?: respond(call);
}

static int ioctl_pause(struct call *call)
{
	return cmf_pause(caller_net(), &call->args.pause);
}

static int ioctl_list_connections(struct call *call)
{
	return cmf_list_connections(caller_net(), &call->args.list) ?: respond(call);
}

static int ioctl_totals(struct call *call)
{
	return cmf_netns_totals(caller_net(), &call->args.totals) ?: respond(call);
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
	unsigned int place;
	int ret;

	if (call->args.notice.reserved)
		return -EINVAL;

	while (!(ret = wait_until_ready(call))) {
		if (cmf_monitor_peek(monitor, &call->args.notice, &place)) {
			ret = respond(call);
			if (ret || cmf_monitor_consume(monitor, place))
				break;
		}
		cond_resched();
	}
	return ret;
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
	COMMAND(CMF_IOC_LISTEN, ioctl_listen, listen, LISTEN_ARGS, BIT(CMF_BLANK)),
	COMMAND(CMF_IOC_HOLD, ioctl_hold, listen, LISTEN_ARGS, BIT(CMF_BLANK)),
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
	COMMAND(CMF_IOC_LIST_SERVICES, ioctl_list_services, list, LIST_ARGS, ANY_KIND),
	COMMAND(CMF_IOC_LIST_DEVICES, ioctl_list_devices, list, LIST_ARGS, ANY_KIND),
	COMMAND(CMF_IOC_LIST_MEMBERS, ioctl_list_members, list, LIST_ARGS, ANY_KIND),
	COMMAND(CMF_IOC_LIST_REFUSALS, ioctl_list_refusals, list, LIST_ARGS, ANY_KIND),
	COMMAND(CMF_IOC_EXPLAIN, ioctl_explain, explain, EXPLAIN_ARGS, ANY_KIND),
	COMMAND(CMF_IOC_CACHE_INFO, ioctl_cache_info, cache, CACHE_INFO, ANY_KIND),
	COMMAND(CMF_IOC_PAUSE, ioctl_pause, pause, PAUSE_ARGS, ANY_KIND),
	COMMAND(CMF_IOC_LIST_CONNECTIONS, ioctl_list_connections, list, LIST_ARGS, ANY_KIND),
	COMMAND(CMF_IOC_TOTALS, ioctl_totals, totals, TOTALS, ANY_KIND),
	COMMAND(CMF_IOC_MONITOR, ioctl_monitor, monitor, MONITOR_ARGS, BIT(CMF_BLANK)),
	COMMAND(CMF_IOC_NOTICE, ioctl_notice, notice, NOTICE, BIT(CMF_MONITOR)),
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

	poll_wait(file, &endpoint->wait, table);
	/* Pairs with wq_has_sleeper() in endpoint_publish(). */
	smp_mb();
	return endpoint_poll(endpoint, CMF_POLLING);
}

static int cmf_open(struct inode *inode, struct file *file)
{
	file->private_data = endpoint_create();
	return file->private_data ? stream_open(inode, file) : -ENOMEM;
}

static int cmf_release(struct inode *inode, struct file *file)
{
	struct cmf_endpoint *endpoint = file->private_data;

	switch (endpoint->kind) {
	case CMF_LISTENER:
	case CMF_HOLDER:
		cmf_listener_destroy(endpoint->listener);
		break;
	case CMF_INCOMING:
		cmf_incoming_close(cmf_to_incoming(endpoint->conn));
		break;
	case CMF_OUTGOING:
		cmf_outgoing_close(endpoint->conn);
		break;
	case CMF_MONITOR:
		cmf_monitor_destroy(endpoint->monitor);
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
	};
	struct cmf_endpoint *endpoint = file->private_data;
	enum cmf_kind kind = endpoint_kind(endpoint);

	seq_printf(out, "cmf_kind:\t%s\n", kinds[kind]);
	if (kind == CMF_LISTENER || kind == CMF_HOLDER)
		cmf_show_listener(out, endpoint->listener);
	else if (kind == CMF_INCOMING || kind == CMF_OUTGOING)
		cmf_show_conn(out, endpoint->conn);
}

static const struct file_operations cmf_fops = {
	.owner = THIS_MODULE,
	.open = cmf_open,
	.release = cmf_release,
	.poll = cmf_poll,
	.unlocked_ioctl = cmf_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.show_fdinfo = cmf_show_fdinfo,
};

static struct miscdevice cmf_miscdevice = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "cm_filter",
	.nodename = "infiniband/cm_filter",
	.mode = 0666,
	.fops = &cmf_fops,
};

int cmf_file_init(void)
{
	return misc_register(&cmf_miscdevice);
}

void cmf_file_exit(void)
{
	misc_deregister(&cmf_miscdevice);
}
