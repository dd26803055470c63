// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <sys/param.h>

#include "address_kind.h"
#include "error_text.h"
#include "holders.h"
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

bool wants_one_family(const struct listener *listener)
{
	if (listener->one_family >= 0)
		return listener->one_family;
	return listener->binding.address.family == AF_INET || v6_only_by_default();
}

/* Makes @args match only what rdma_cm would give to a listener bound to @address. */
static int narrow(struct cmf_listen_args *args, const struct cmf_address *address)
{
	unsigned int bits = address->family == AF_INET ? 32 : 128;

	return cmf_filter_add_address(&args->filter, CMF_SIDE_LOCAL, address,
				      is_wildcard(address) ? 0 : bits) ?:
	       cmf_place_add_address(&args->place, address);
}

static int join(struct cmf_listen_args *args, const struct rule *rule, uint32_t bound_device)
{
	int fd = cmf_listen(args, O_NONBLOCK);

	/* The device has returned, with another index. A module of version 1 knows no names. */
	if (fd == -ENODEV && rule->device_name[0]) {
		args->filter.device = 0;
		memcpy(args->place.device_name, rule->device_name, CMF_DEVICE_NAME_SIZE);
		fd = cmf_listen(args, O_NONBLOCK);
		return fd == -E2BIG ? -ENODEV : fd;
	}
	/* Nor interfaces: the device is the nearest that it has to a link-local scope. */
	if (fd == -E2BIG && args->place.interface != rule->place.interface) {
		args->place.interface = 0;
		if (!(args->filter.flags & CMF_FILTER_DEVICE))
			args->filter.device = bound_device;
		args->filter.flags |= CMF_FILTER_DEVICE;
		fd = cmf_listen(args, O_NONBLOCK);
	}
	return fd;
}

/* Filters that match the same bits of the data overlap by their addresses or places. */
static bool overlaps_by_address(const struct cmf_listen_args *args)
{
	struct cmf_cursor cursor = { .position = args->member };
	struct cmf_member_info other;
	int fd = cmf_open(0), found;

	if (fd < 0)
		return false;
	found = cmf_list_members(fd, args->service_id, &cursor, &other, 1);
	libc(close)(fd);
	return found == 1 && !memcmp(&other.filter.mask[CMF_IP_HEADER_SIZE],
				     &args->filter.mask[CMF_IP_HEADER_SIZE],
				     CMF_MATCH_SIZE - CMF_IP_HEADER_SIZE);
}

/* @added is the option that says what the bind has added to the filter, or NULL. */
static void explain_refusal(const struct cmf_listen_args *args, int error, const char *added)
{
	const char *service = describe_service(args->service_id);

	if (error == -ENOTUNIQ && added && overlaps_by_address(args))
		warning("cannot listen on %s: the bind adds %s, so %s is in the way; %s",
			service, added, describe_process(args->pid),
			"give that one --addr too, with the address that its server binds");
	else if (error == -EEXIST || error == -ENOTUNIQ)
		warning("cannot listen on %s because of %s: %s", service,
			describe_process(args->pid), error_text(error));
	else
		warning("cannot listen on %s: %s", service, join_error_text(error, args));
}

int listen_error(int error)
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

static int check_binding(const struct rule *rule, const struct binding *binding)
{
	char text[CMF_ADDRESS_SIZE];

	if (!binding->address.family) {
		warning("port %u is bound with AF_IB; a filter needs an IP address", rule->port);
		return -EAFNOSUPPORT;
	}
	if (binding->iwarp) {
		warning("%s is on an iWARP device; a filter needs InfiniBand or RoCE",
			cmf_format_address(&binding->address, text));
		return -EOPNOTSUPP;
	}
	return 0;
}

/* Servers open a wildcard listener for each family, and give up if either fails. */
static int rule_out(const struct cmf_address *bound)
{
	char text[CMF_ADDRESS_SIZE];

	cmf_format_address(bound, text);
	if (binds_everywhere(bound)) {
		warning("the listen on %s gets no requests: --addr or --from has another family",
			text);
		return 0;
	}
	warning("the program listens on %s, which --addr or --from rules out", text);
	return -EADDRNOTAVAIL;
}

int listener_open(const struct rule *rule, struct listener *listener, int *fd)
{
	const struct cmf_listen_args wide = {
		.service_id = listener->datagram ? cmf_udp_service(rule->port) :
						  cmf_port_service(rule->port),
		.flags = rule->listen_flags,
		.filter = rule->filter,
		.backlog = rule->backlog ?: MIN(listener->backlog, CMF_DEFAULT_BACKLOG),
		.place = rule->place,
	};
	struct cmf_address address = listener->binding.address;
	struct cmf_listen_args args = wide;
	char option[ADDRESS_OPTION_SIZE];
	const char *added = NULL;
	int ret;

	ret = check_binding(rule, &listener->binding);
	if (ret)
		return ret;

	if (binds_everywhere(&address))
		address = (struct cmf_address){ .family = address.family };
	if ((!is_wildcard(&address) || wants_one_family(listener)) && narrow(&args, &address))
		return rule_out(&listener->binding.address);
	if (memcmp(&args, &wide, sizeof(args)) != 0)
		added = address_option(&address, option);

	ret = join(&args, rule, listener->binding.device);
	if (ret < 0) {
		explain_refusal(&args, ret, added);
		return listen_error(ret);
	}
	if (added)
		warn_about_wide_holder(ret, &args);
	warn_about_shadowing(ret, &args);
	listener->abi_version = args.abi_version;
	*fd = ret;
	return 0;
}
