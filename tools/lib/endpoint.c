// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Service IDs, and the calls that make descriptors. */
#include <fcntl.h>
#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "internal.h"

#define CLIENT_NAME "cm_filter"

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

/*
 * Asked for the device of an RDMA client that it does not know, ib_core loads the module with
 * the alias rdma-client-NAME, as it does rdma_ucm for librdmacm. Any user may ask. That is over
 * when send() returns, and opening the device again tells more than the answer would.
 */
static void request_module(void)
{
	struct {
		struct nlmsghdr header;
		struct nlattr attribute;
		char name[NLA_ALIGN(sizeof(CLIENT_NAME))];
	} request = {
		.header.nlmsg_len = sizeof(request),
		.header.nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET_CHARDEV),
		.header.nlmsg_flags = NLM_F_REQUEST,
		.attribute.nla_len = NLA_HDRLEN + sizeof(CLIENT_NAME),
		.attribute.nla_type = RDMA_NLDEV_ATTR_CHARDEV_TYPE,
		.name = CLIENT_NAME,
	};
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_RDMA);

	if (fd < 0)
		return;
	send(fd, &request, sizeof(request), 0);
	close(fd);
}

static int open_endpoint(int open_flags)
{
	int fd;

	if (open_flags & ~(O_NONBLOCK | O_CLOEXEC))
		return -EINVAL;
	fd = open(CMF_DEVICE_PATH, O_RDWR | O_CLOEXEC | open_flags);
	if (fd < 0 && errno == ENOENT) {
		request_module();
		fd = open(CMF_DEVICE_PATH, O_RDWR | O_CLOEXEC | open_flags);
	}
	if (fd >= 0)
		return fd;
	/* The ioctls give these two other meanings. */
	return errno == ENOENT || errno == ENODEV ? -ENXIO : -errno;
}

/* An upgrade leaves the old module loaded, which may not enforce what the library promises. */
static int check_module_version(int fd)
{
	struct cmf_totals totals = { .size = sizeof(totals) };
	int ret = cmf_ioctl(fd, CMF_IOC_TOTALS, &totals);

	if (ret == -ENOTTY || (!ret && totals.abi_version < CMF_ABI_VERSION))
		return -ENOPROTOOPT;
	return ret;
}

static int close_on_error(int fd, int error)
{
	if (error)
		close(fd);
	return error ?: fd;
}

/**
 * cmf_open() - open a blank endpoint
 * @open_flags: 0 or O_NONBLOCK
 *
 * A blank endpoint serves for listings and cmf_explain(). Functions that make
 * listeners, holders and connections open their own. If the module is installed but
 * not loaded, this has the kernel load it.
 *
 * Return: a descriptor, or a negative errno: -ENXIO if the module is not loaded,
 * -ENOPROTOOPT if the loaded one is older than the library.
 */
int cmf_open(int open_flags)
{
	int fd = open_endpoint(open_flags);

	return fd < 0 ? fd : close_on_error(fd, check_module_version(fd));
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
 * cmf_open_as() - open a listener, a holder, a guard, an outgoing connection or a monitor
 * @request: CMF_IOC_LISTEN, CMF_IOC_HOLD, CMF_IOC_GUARD, CMF_IOC_RESOLVE or CMF_IOC_MONITOR
 * @args: its structure, with the size filled in; IPv4-mapped addresses become IPv4
 * @open_flags: 0 or O_NONBLOCK
 *
 * cmf_listen(), cmf_hold() and cmf_resolve() are made of this.
 *
 * Return: a descriptor, or a negative errno: -ENOPROTOOPT if the loaded module is older
 * than the library, and this is a listener or holder or asks for what that module lacks.
 */
int cmf_open_as(unsigned long request, void *args, int open_flags)
{
	const struct cmf_listen_args *listen = args;
	int fd = open_endpoint(open_flags);
	int ret;

	if (fd < 0)
		return fd;
	if (request == CMF_IOC_RESOLVE) {
		struct cmf_resolve_args *resolve = args;

		cmf_unmap_address(&resolve->destination);
		cmf_unmap_address(&resolve->source);
	}
	ret = cmf_ioctl(fd, request, args);

	/* Ask for the version only when in doubt: a connection must not pay for it. */
	if ((ret == -EINVAL || ret == -E2BIG || ret == -ENOTTY) &&
	    check_module_version(fd) == -ENOPROTOOPT)
		ret = -ENOPROTOOPT;
	else if (!ret && (request == CMF_IOC_LISTEN || request == CMF_IOC_HOLD) &&
		 (listen->size < offsetof(struct cmf_listen_args, owner) ||
		  listen->abi_version < CMF_ABI_VERSION))
		ret = check_module_version(fd);
	return close_on_error(fd, ret);
}

/**
 * cmf_pause() - keep requests from a listener, or from all that a holder's queue has
 * @fd: any descriptor of the module
 * @service_id: the service
 * @member: the listener or holder, as struct cmf_member_info numbers it
 * @queue: the number of its queue, from there too
 * @flags: 0, or CMF_PAUSE_DRAIN to keep only new clients from a listener; with
 *         CMF_PAUSE_RESUME, ends that instead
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

/**
 * cmf_select() - choose among the owners of a port
 * @fd: a descriptor from cmf_open()
 * @owner: the user whose services its listings, cmf_explain() and cmf_pause() mean from now
 *         on, or -1 for the caller's own again
 *
 * Return: 0 or a negative errno.
 */
int cmf_select(int fd, uint32_t owner)
{
	struct cmf_select_args args = { .size = sizeof(args), .owner = owner };

	return cmf_ioctl(fd, CMF_IOC_SELECT, &args);
}
