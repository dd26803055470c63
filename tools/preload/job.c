// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Such an id is the job's unless its first port turns out to be the host's. Its id in rdma_cm
 * stays idle until then, and only keeps the options.
 */
#include <errno.h>
#include <rdma/rdma_cma.h>

#include "channel.h"
#include "descriptor.h"
#include "incoming.h"
#include "job.h"
#include "job_port.h"
#include "libc.h"
#include "link_layer.h"
#include "message.h"
#include "outgoing.h"
#include "settings.h"
#include "stock.h"

/**
 * struct job_id - an id with a port of the job's
 * @out: must be first. Its ends describe an id that is only bound, too.
 * @lease: its port, if it has one
 * @reuse_address: its RDMA_OPTION_ID_REUSEADDR
 * @listening: its descriptor is a listener
 * @listener: where it is bound, and its RDMA_OPTION_ID_AFONLY
 */
struct job_id {
	struct outgoing out;
	struct lease lease;
	bool reuse_address;
	bool listening;
	struct listener listener;
};

static struct job_id *to_job_id(struct id *id)
{
	return container_of(id, struct job_id, out.conn.id);
}

static bool is_bound(const struct job_id *job)
{
	return job->listener.binding.address.family;
}

static bool is_idle(const struct job_id *job)
{
	return !job->lease.port;
}

/* Returns false for an address that only rdma_cm can use. */
static bool read_address(struct cmf_address *address, const struct sockaddr *given)
{
	static bool warned;

	if (given->sa_family == AF_IB && !warned) {
		warning("an AF_IB address is outside the job; %s",
			"if ibacm supplies it, stop that or make the program use IP addresses");
		warned = true;
	}
	return !cmf_address_from_sockaddr(address, given) &&
	       !settings_host_port(ntohs(address->port));
}

static int leave_to_rdma_cm(struct job_id *job, struct command *command)
{
	struct cmf_address bound = job->listener.binding.address;
	struct id *id = &job->out.conn.id;

	/* The port was the job's. To the host's servers it is from any other. */
	if (bound.family) {
		int ret;

		bound.port = 0;
		ret = ucma_bind(id->channel->device, id->handle, &bound);
		if (ret)
			return ret;
	}
	id_close(id, command->fd);
	return stock_take_over(id, job->reuse_address, job->listener.one_family, command);
}

/* A listener of the module hears of a device's removal, and so does the one that is a bind. */
static int watch_device(struct job_id *job, int epoll_fd)
{
	struct id *id = &job->out.conn.id;

	id->fd = libc(fcntl)(job->lease.port->fd, F_DUPFD_CLOEXEC, 0);
	if (id->fd < 0)
		return -errno;
	id->fd = descriptor_move_aside(id->fd);
	return id_watch(id, epoll_fd);
}

static void unbind(struct job_id *job, int epoll_fd)
{
	id_close(&job->out.conn.id, epoll_fd);
	lease_end(&job->lease);
	job->listener.binding = (struct binding){};
	job->out.conn.ends = (struct ends){};
	job->out.conn.init_attr.qp_attr_mask = 0;
}

static int bind_to(struct job_id *job, int epoll_fd, struct cmf_address address)
{
	struct connection *conn = &job->out.conn;
	struct binding *binding = &job->listener.binding;
	struct cmf_route *route = &conn->ends.route;
	bool on_device = !binds_everywhere(&address);
	int ret = 0;

	binding->address = address;
	if (on_device)
		ret = ucma_find_device(conn->id.channel->device, &address, route, &conn->init_attr);
	ret = ret ?: lease_bind(&job->lease, &binding->address, wants_one_family(&job->listener),
				job->reuse_address);
	if (!ret && on_device)
		ret = watch_device(job, epoll_fd);
	if (ret) {
		unbind(job, epoll_fd);
		return ret;
	}

	binding->device = route->device;
	route->service_id = settings_job()->service_id;
	conn->ends.roce = on_device && is_roce(job->lease.port->fd, route);
	route->service_id = CMF_SERVICE_TCP;
	route->local = binding->address;
	route->peer = (struct cmf_address){ .family = address.family };
	return 0;
}

static int job_bind(struct id *id, struct command *command)
{
	struct job_id *job = to_job_id(id);
	struct cmf_address address;

	if (!is_idle(job))
		return -EINVAL;
	if (!read_address(&address, command->address))
		return leave_to_rdma_cm(job, command);
	return bind_to(job, command->fd, address);
}

static int job_listen(struct id *id, struct command *command)
{
	struct job_id *job = to_job_id(id);
	struct listener *listener = &job->listener;
	int ret = 0;

	if (is_idle(job))
		ret = bind_to(job, command->fd, (struct cmf_address){ .family = AF_INET });
	else if (!is_bound(job) || job->listening || job->out.step || job->out.conn.state == ENDED)
		ret = -EINVAL;
	if (ret)
		return ret;

	listener->one_family = wants_one_family(listener);
	ret = lease_listen(&job->lease, &listener->binding.address, listener->one_family,
			   command->backlog);
	if (ret < 0)
		return ret;
	id_close(id, command->fd);
	id->fd = ret;
	ret = id_watch(id, command->fd);
	if (ret)
		id_close(id, command->fd);
	job->listening = !ret;
	return ret;
}

/* The bind that rdma_resolve_addr() does for an id that has had none */
static int bind_for(struct job_id *job, const struct command *command,
		    const struct cmf_address *destination)
{
	struct cmf_address source = { .family = destination->family };
	int ret;

	if (command->source->sa_family && cmf_address_from_sockaddr(&source, command->source))
		return -EINVAL;
	if (source.port)
		return bind_to(job, command->fd, source);

	ret = lease_source_port(&job->lease, destination);
	if (ret)
		return ret;
	source.port = job->lease.port->number;
	job->out.conn.ends.route.local = source;
	return 0;
}

static int job_resolve(struct id *id, struct command *command)
{
	struct job_id *job = to_job_id(id);
	struct cmf_address destination;
	int ret;

	if (job->listening || job->out.step || job->out.conn.state == ENDED)
		return -EINVAL;
	if (!read_address(&destination, command->address))
		return leave_to_rdma_cm(job, command);
	if (binds_everywhere(&destination)) {
		warning("within a job, connect to an address of an RDMA interface, %s",
			"not to a loopback or wildcard one");
		return -EADDRNOTAVAIL;
	}

	/* After a failure, the port that was shared may not suit the new destination. */
	if (!is_bound(job)) {
		lease_end(&job->lease);
		ret = bind_for(job, command, &destination);
		if (ret)
			return ret;
	}
	if (job->out.conn.ends.route.local.family != destination.family)
		return -EINVAL;
	return outgoing_resolve(&job->out, command->fd, &destination, command->timeout_ms);
}

static bool may_set(const struct job_id *job, uint32_t name, const void *value)
{
	if (name == RDMA_OPTION_ID_REUSEADDR)
		return is_idle(job) || (*(const int *)value && !job->listening);
	return name != RDMA_OPTION_ID_AFONLY || !(job->listening || job->out.step);
}

static int job_set_option(struct id *id, struct command *command)
{
	const void *value = command->option.value;
	struct job_id *job = to_job_id(id);
	struct outgoing *out = &job->out;
	int ret;

	/* librdmacm has had a path from ibacm. The module's own is shared, and for the job's ID. */
	if (command->option.level == RDMA_OPTION_IB && command->option.name == RDMA_OPTION_IB_PATH)
		return outgoing_resolve_route(id, command);

	/* It checks the name and the length. */
	ret = ucma_forward(id->channel->device, command);
	if (ret)
		return ret;
	if (!may_set(job, command->option.name, value))
		return -EINVAL;

	switch (command->option.name) {
	case RDMA_OPTION_ID_REUSEADDR:
		job->reuse_address = *(const int *)value;
		break;
	case RDMA_OPTION_ID_AFONLY:
		job->listener.one_family = !!*(const int *)value;
		break;
	case RDMA_OPTION_ID_TOS:
		out->stale |= out->tos != *(const uint8_t *)value;
		out->tos = *(const uint8_t *)value;
		break;
	case RDMA_OPTION_ID_ACK_TIMEOUT:
		out->stale |= out->conn.ack_timeout != *(const uint8_t *)value;
		out->conn.ack_timeout = *(const uint8_t *)value;
		break;
	}
	return 0;
}

static int job_query(struct id *id, struct command *command)
{
	return is_idle(to_job_id(id)) ? FORWARD : connection_query(id, command);
}

static int job_qp_attr(struct id *id, struct command *command)
{
	const struct outgoing *out = &to_job_id(id)->out;

	if (!out->conn.ends.route.port_num)
		return -EINVAL;
	/* Until the request, rdma_cm answers with what INIT needs, whatever it is asked. */
	if (out->step < STEP_REQUESTED && command->qp_state != IBV_QPS_INIT &&
	    !out->conn.init_attr.qp_attr_mask)
		connection_save_init_attr(to_connection(id));
	return connection_qp_attr(id, command);
}

static int job_notify(struct id *id, struct command *command)
{
	return to_job_id(id)->out.step < STEP_REQUESTED ? -EINVAL : connection_notify(id, command);
}

static int forward(struct id *id __attribute__((unused)),
		   struct command *command __attribute__((unused)))
{
	return FORWARD;
}

static int job_next_event(struct id *id, int epoll_fd, struct event *event)
{
	struct job_id *job = to_job_id(id);
	int ret;

	if (job->out.step)
		return outgoing_next_event(&job->out, epoll_fd, event);

	ret = incoming_take(id, &job->listener, event);
	if (ret != -ENODEV)
		return ret;
	id_close(id, epoll_fd);
	job->out.conn.state = ENDED;
	event->type = RDMA_CM_EVENT_DEVICE_REMOVAL;
	return 0;
}

static void job_release(struct id *id)
{
	lease_end(&to_job_id(id)->lease);
}

static const struct id_ops job_ops = {
	.size = sizeof(struct job_id),
	.serve = {
		[VERB_BIND] = job_bind,
		[VERB_LISTEN] = job_listen,
		[VERB_RESOLVE_ADDRESS] = job_resolve,
		[VERB_RESOLVE_ROUTE] = outgoing_resolve_route,
		[VERB_CONNECT] = outgoing_connect,
		[VERB_ACCEPT] = outgoing_confirm,
		[VERB_REJECT] = outgoing_reject,
		[VERB_DISCONNECT] = outgoing_disconnect,
		[VERB_NOTIFY] = job_notify,
		[VERB_QUERY] = job_query,
		[VERB_QP_ATTR] = job_qp_attr,
		[VERB_SET_OPTION] = job_set_option,
		[VERB_WRITE_EVENT] = forward,
	},
	.otherwise = -EINVAL,
	.next_event = job_next_event,
	.release = job_release,
};

int job_create(struct command *command)
{
	struct job_id *job;
	struct id *id;
	int ret = id_create(command, &job_ops, &id);

	if (ret)
		return ret;
	job = to_job_id(id);
	job->out.conn.ack_timeout = -1;
	job->listener.one_family = -1;
	job->listener.in_job = true;
	job->listener.abi_version = CMF_ABI_VERSION;
	return 0;
}
