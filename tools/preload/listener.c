// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <sys/param.h>

#include "address_kind.h"
#include "error_text.h"
#include "libc.h"
#include "listener.h"
#include "message.h"
#include "names.h"

#define V6_ONLY_SETTING "/proc/sys/net/ipv6/bindv6only"

/* rdma_cm treats a loopback address as a wildcard too. */
bool binds_everywhere(const struct cmf_address *address)
{
	return is_wildcard(address) || is_loopback(address);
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

static bool wants_one_family(const struct listen_request *request)
{
	if (request->one_family >= 0)
		return request->one_family;
	return request->binding.address.family == AF_INET || v6_only_by_default();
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
static int narrow_filter(struct cmf_filter *filter, const struct listen_request *request)
{
	const struct cmf_address *address = &request->binding.address;
	char text[CMF_ADDRESS_SIZE];
	int ret = 0;

	cmf_format_address(address, text);
	if (!binds_everywhere(address)) {
		if (is_iwarp(request->binding.device)) {
			warning("%s is on an iWARP device; a filter needs InfiniBand or RoCE",
				text);
			return -EOPNOTSUPP;
		}
		ret = cmf_filter_add_address(filter, CMF_SIDE_LOCAL, address,
					     address->family == AF_INET ? 32 : 128);
	} else if (wants_one_family(request)) {
		ret = cmf_filter_add_address(filter, CMF_SIDE_LOCAL, address, 0);
	}
	if (ret) {
		warning("the program listens on %s, which --addr or --from rules out", text);
		return -EADDRNOTAVAIL;
	}

	/* The same link-local address may be on several links. */
	if (address->scope_id && !(filter->flags & CMF_FILTER_DEVICE)) {
		filter->flags |= CMF_FILTER_DEVICE;
		filter->device = request->binding.device;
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

int listener_open(const struct rule *rule, const struct listen_request *request)
{
	struct cmf_listen_args args = {
		.service_id = request->datagram ? cmf_udp_service(rule->port) :
						  cmf_port_service(rule->port),
		.flags = rule->listen_flags,
		.filter = rule->filter,
		.backlog = rule->backlog ?: MIN(request->backlog, CMF_DEFAULT_BACKLOG),
	};
	int ret;

	if (!request->binding.address.family) {
		warning("port %u is bound with AF_IB; a filter needs an IP address", rule->port);
		return -EAFNOSUPPORT;
	}
	ret = narrow_filter(&args.filter, request);
	if (ret)
		return ret;

	ret = cmf_listen(&args, O_NONBLOCK);
	if (ret < 0)
		explain_refusal(&args, ret);
	return listen_error(ret);
}
