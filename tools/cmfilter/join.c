// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <unistd.h>

#include "describe.h"
#include "devices.h"
#include "error_text.h"
#include "join.h"
#include "message.h"
#include "names.h"

int must_open_module(void)
{
	int fd = cmf_open(0);

	if (fd == -ENXIO && !access("/sys/module/ib_cm_filter/initstate", F_OK))
		fail("the module is loaded, but %s is missing; in a container, pass that device in",
		     CMF_DEVICE_PATH);
	if (fd < 0)
		fail("%s", error_text(fd));
	return fd;
}

static void __noreturn fail_overlap(int module, const struct cmf_listen_args *args,
				    const char *action)
{
	struct cmf_cursor cursor = { .position = args->member };
	const char *filter = "a filter";
	struct cmf_member_info other;

	if (cmf_list_members(module, args->service_id, &cursor, &other, 1) == 1 &&
	    other.member == args->member)
		filter = describe_filter(&other.filter, &other.place, args->service_id);
	fail("cannot %s %s: %s has %s, which one request could match too; %s", action,
	     describe_service(args->service_id), describe_process(args->pid), filter,
	     "add its fields to this filter, or make the two differ in a byte that both match");
}

static void __noreturn fail_to_join(const struct cmf_listen_args *args, const char *action,
				    int error)
{
	const char *service = args->flags & CMF_LISTEN_ASSIGN ? "a new service" :
								describe_service(args->service_id);
	/* Ends here if opening was what failed. */
	int module = must_open_module();

	if (error == -EEXIST)
		fail("cannot %s %s: %s has the same filter; %s", action, service,
		     describe_process(args->pid), "give both --share, or change the filter");
	if (error == -ENOTUNIQ)
		fail_overlap(module, args, action);
	if (error == -EPERM && args->flags & CMF_LISTEN_GROUP)
		fail("cannot %s %s: --group is for the service's owner, and %s", action, service,
		     "a low port or a raw ID needs CAP_NET_BIND_SERVICE");
	if (error == -EPERM && !cmf_data_offset(args->service_id))
		fail("cannot %s %s: it needs CAP_NET_BIND_SERVICE, and in a container %s", action,
		     service, "CAP_NET_ADMIN; run as root, or use --job or a port from 1024 up");
	if (error == -EPERM)
		fail("cannot %s %s: it needs CAP_NET_BIND_SERVICE; %s", action, service,
		     "run as root, or use --job or a port from 1024 up");
	if (error == -EINVAL && args->service_id >> 56 == 0x02)
		fail("cannot %s %s: ib_cm keeps IDs that start with 0x02 to itself; try --sid auto",
		     action, service);
	fail("cannot %s %s: %s", action, service, join_error_text(error, args));
}

/* Joining succeeds without a device, since one may come later; but say so. */
static void warn_about_devices(int fd, uint64_t service_id)
{
	struct cmf_cursor cursor = {};
	struct cmf_device_info device;
	int ret, devices = 0;

	while ((ret = cmf_list_devices(fd, service_id, &cursor, &device, 1)) > 0) {
		devices++;
		if (device.error)
			warning("%s gets no requests from %s: %s", describe_service(service_id),
				device.name, error_text(-(int)device.error));
	}
	if (!ret && !devices)
		warn_about_no_device();
}

static int check_joined(int fd, const struct cmf_listen_args *args, const char *action)
{
	if (fd < 0)
		fail_to_join(args, action, fd);
	if (*args->place.device_name)
		warning("%s is absent, so no request can arrive until it returns",
			args->place.device_name);
	else
		warn_about_devices(fd, args->service_id);
	return fd;
}

int must_listen(struct cmf_listen_args *args, int open_flags)
{
	return check_joined(cmf_listen(args, open_flags), args, "listen on");
}

int must_hold(struct cmf_listen_args *args)
{
	int fd = cmf_hold(args);

	/* A module before version 4 holds all the same, but tells nobody. */
	if (fd == -EINVAL && args->flags & CMF_LISTEN_WATCH) {
		args->flags &= ~CMF_LISTEN_WATCH;
		fd = cmf_hold(args);
	}
	return check_joined(fd, args, "hold");
}
