// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Service IDs, and the calls that make descriptors. */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "internal.h"

/**
 * cmf_port_service() - the service ID of a port for connections
 * @port: the port that rdma_cm clients connect to
 *
 * Return: the service ID.
 */
uint64_t cmf_port_service(uint16_t port)
{
	return CMF_SERVICE_TCP + port;
}

/**
 * cmf_udp_service() - the service ID of a port for datagrams
 * @port: the port that rdma_cm clients in RDMA_PS_UDP resolve
 *
 * Return: the service ID.
 */
uint64_t cmf_udp_service(uint16_t port)
{
	return CMF_SERVICE_UDP + port;
}

/**
 * cmf_job_service() - the service ID of a job
 * @job: the job's number
 *
 * Return: the service ID.
 */
uint64_t cmf_job_service(uint32_t job)
{
	return CMF_SERVICE_JOB + job;
}

/**
 * cmf_data_offset() - where the application's bytes start in a request
 * @service_id: the service
 *
 * Return: CMF_IP_HEADER_SIZE for a port, otherwise 0. Port 0 is not a port.
 */
size_t cmf_data_offset(uint64_t service_id)
{
	if (in_port_space(service_id, CMF_SERVICE_TCP) ||
	    in_port_space(service_id, CMF_SERVICE_UDP))
		return CMF_IP_HEADER_SIZE;
	return 0;
}

/**
 * cmf_open() - open a blank endpoint
 * @open_flags: 0 or O_NONBLOCK
 *
 * A blank endpoint serves for listings and cmf_explain(). Functions that make
 * listeners, holders and connections open their own. If the module is installed but
 * not loaded, this has the kernel load it.
 *
 * Return: a descriptor, or a negative errno: -ENXIO if the module is not loaded.
 */
int cmf_open(int open_flags)
{
	int fd;

	if (open_flags & ~(O_NONBLOCK | O_CLOEXEC))
		return -EINVAL;
	fd = open(CMF_DEVICE_PATH, O_RDWR | O_CLOEXEC | open_flags);
	if (fd < 0 && errno == ENOENT) {
		cmf_request_module();
		fd = open(CMF_DEVICE_PATH, O_RDWR | O_CLOEXEC | open_flags);
	}
	if (fd >= 0)
		return fd;
	/* The ioctls give these two other meanings. */
	return errno == ENOENT || errno == ENODEV ? -ENXIO : -errno;
}

/**
 * cmf_ioctl() - make one of the module's ioctls
 * @fd: a descriptor of the module
 * @request: such as CMF_IOC_EVENT
 * @args: its structure, with the size filled in
 *
 * The inline functions of the header, such as cmf_take(), are made of this.
 *
 * Return: what the ioctl returns, or a negative errno.
 */
int cmf_ioctl(int fd, unsigned long request, void *args)
{
	int ret = ioctl(fd, request, args);

	return ret < 0 ? -errno : ret;
}

/**
 * cmf_open_as() - open a listener, a holder, an outgoing connection or a monitor
 * @request: CMF_IOC_LISTEN, CMF_IOC_HOLD, CMF_IOC_RESOLVE or CMF_IOC_MONITOR
 * @args: its structure, with the size filled in; IPv4-mapped addresses become IPv4
 * @open_flags: 0 or O_NONBLOCK
 *
 * cmf_listen(), cmf_hold() and cmf_resolve() are made of this.
 *
 * Return: a descriptor, or a negative errno: -E2BIG if a field is set that the
 * loaded module is too old to know.
 */
int cmf_open_as(unsigned long request, void *args, int open_flags)
{
	int fd = cmf_open(open_flags);
	int ret;

	if (fd < 0)
		return fd;
	if (request == CMF_IOC_RESOLVE) {
		struct cmf_resolve_args *resolve = args;

		cmf_unmap_address(&resolve->destination);
		cmf_unmap_address(&resolve->source);
	}
	ret = cmf_ioctl(fd, request, args);
	if (ret < 0) {
		close(fd);
		return ret;
	}
	return fd;
}

/**
 * cmf_listen() - listen for the requests that match a filter
 * @args: the service, the filter, its place and options; zero what is not needed
 * @open_flags: 0, or O_NONBLOCK so that cmf_take() never waits
 *
 * Requests can arrive as soon as this returns. After -EEXIST or -ENOTUNIQ, the
 * member and pid fields of @args name the listener or holder in the way.
 *
 * Return: the listener's descriptor, or a negative errno: -E2BIG if @args has a place
 * and the loaded module is too old for that.
 */
int cmf_listen(struct cmf_listen_args *args, int open_flags)
{
	args->size = CMF_LISTEN_ARGS_SIZE_V1;
	return cmf_open_as(CMF_IOC_LISTEN, args, open_flags);
}

/**
 * cmf_hold() - keep a filter's requests until a listener comes for them
 * @args: the service, the filter, its place and options; zero what is not needed
 *
 * With CMF_LISTEN_WATCH, the descriptor polls as readable while requests are parked.
 *
 * Return: the holder's descriptor, or a negative errno.
 */
int cmf_hold(struct cmf_listen_args *args)
{
	args->size = CMF_LISTEN_ARGS_SIZE_V1;
	return cmf_open_as(CMF_IOC_HOLD, args, 0);
}

/**
 * cmf_resolve() - start an outgoing connection
 * @args: the service, the host and options; zero what is not needed
 * @open_flags: 0, or O_NONBLOCK so that cmf_event() never waits
 *
 * On CMF_EVENT_RESOLVED, make a queue pair on the device that cmf_query() names
 * and call cmf_connect_qp(). On CMF_EVENT_REPLY, call cmf_confirm_qp().
 *
 * Return: the connection's descriptor, or a negative errno.
 */
int cmf_resolve(const struct cmf_resolve_args *args, int open_flags)
{
	struct cmf_resolve_args sized;

	memcpy(&sized, args, CMF_RESOLVE_ARGS_SIZE_V1);
	sized.size = CMF_RESOLVE_ARGS_SIZE_V1;
	return cmf_open_as(CMF_IOC_RESOLVE, &sized, open_flags);
}

/**
 * cmf_take() - take a listener's oldest request
 * @listener: from cmf_listen()
 * @request: out: where the request came from, and what it says
 * @conn_flags: from enum cmf_conn_flags, such as CMF_CONN_ADDRESS_EVENTS
 *
 * Answer with cmf_accept_qp(), cmf_accept() or cmf_reject(). A request that is
 * closed unanswered is dispatched again, once.
 *
 * Return: the connection's descriptor, or a negative errno. -ENODEV tells that
 * the device in the route of @request has gone; the listener goes on working.
 */
int cmf_take(int listener, struct cmf_request *request, unsigned int conn_flags)
{
	memset(request, 0, CMF_REQUEST_ARGS_SIZE_V1);
	request->size = CMF_REQUEST_ARGS_SIZE_V1;
	request->flags = conn_flags;
	return cmf_ioctl(listener, CMF_IOC_TAKE, request);
}

/**
 * cmf_pause() - keep requests from a listener, or from all that a holder's queue has
 * @fd: any descriptor of the module
 * @service_id: the service
 * @member: the listener or holder, as struct cmf_member_info numbers it
 * @queue: the number of its queue, from there too
 * @flags: 0, or CMF_PAUSE_RESUME to end the pause
 *
 * Return: 0 or a negative errno: -ENOENT if that member has gone.
 */
int cmf_pause(int fd, uint64_t service_id, uint32_t member, uint64_t queue, unsigned int flags)
{
	struct cmf_pause_args args = {
		.size = sizeof(args),
		.flags = flags,
		.service_id = service_id,
		.queue = queue,
		.member = member,
	};

	return cmf_ioctl(fd, CMF_IOC_PAUSE, &args);
}
