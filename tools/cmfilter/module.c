// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Opening the module, joining a service and looking at its members, or saying why not. */
#include <fcntl.h>

#include "command.h"
#include "output.h"

int must_open_module(void)
{
	int fd = cmf_open(0);

	if (fd < 0)
		fail("%s", error_text(fd));
	return fd;
}

void fail_for_service(const char *action, uint64_t service_id, int error)
{
	fail("cannot %s %s: %s", action, describe_service(service_id), error_text(error));
}

static void __noreturn fail_same_filter(int module, const struct cmf_listen_args *args,
					const char *action)
{
	const char *service = describe_service(args->service_id);
	struct cmf_member_info other;

	if (args->flags & CMF_LISTEN_SHARE &&
	    get_member(module, args->service_id, args->member, &other) &&
	    other.flags & CMF_MEMBER_SHARE)
		fail("cannot %s %s: %s shares the filter with --balance %s; give the same", action,
		     service, describe_process(args->pid), describe_balance(&other));
	fail("cannot %s %s: %s has the same filter; %s", action, service,
	     describe_process(args->pid), "give both --share, or change the filter");
}

static void __noreturn fail_overlap(int module, const struct cmf_listen_args *args,
				    const char *action)
{
	const char *filter = "a filter";
	struct cmf_member_info other;

	if (get_member(module, args->service_id, args->member, &other))
		filter = describe_filter(&other.filter, &other.place, args->service_id);
	fail("cannot %s %s: %s has %s, which one request could match too; %s", action,
	     describe_service(args->service_id), describe_process(args->pid), filter,
	     "add its fields to this filter, or make the two differ in a byte that both match");
}

void fail_to_join(const struct cmf_listen_args *args, const char *action, int error)
{
	const char *service = args->flags & CMF_LISTEN_ASSIGN ? "a new service" :
								describe_service(args->service_id);
	/* Ends here if opening was what failed. */
	int module = must_open_module();

	if (error == -EEXIST)
		fail_same_filter(module, args, action);
	if (error == -ENOTUNIQ)
		fail_overlap(module, args, action);
	fail("cannot %s %s: %s", action, service, join_error_text(error, args));
}

/* Joining succeeds without a device, since one may come later; but say so. */
void warn_about_devices(int fd, uint64_t service_id)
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
	if (!ret && !devices && has_devices())
		warning("no RDMA device has an address for it here yet, so no request can arrive");
	else if (!ret && !devices)
		warning("there is no RDMA device yet, so no request can arrive; %s",
			"'rdma link add rxe0 type rxe netdev NAME' makes one in software");
}

/* An address or a device may come later, too. Returns whether it has warned. */
bool warn_about_filter(const struct options *options)
{
	char text[CMF_ADDRESS_SIZE];

	if (*options->listen.place.device_name)
		warning("%s is absent, so no request can arrive until it returns",
			options->device_name);
	else if (!host_has_address(&options->addr, options->addr_bits))
		warning("no RDMA device has an address for --addr %s here yet, %s",
			cmf_format_address(&options->addr, text), "so no request can arrive");
	else
		return false;
	return true;
}

/* Returns the listener, which does not block, or the holder. */
int must_join(struct options *options, bool as_holder)
{
	struct cmf_listen_args *args = &options->listen;
	int fd = as_holder ? cmf_hold(args) : cmf_listen(args, O_NONBLOCK);

	if (fd < 0)
		fail_to_join(args, as_holder ? "hold" : "listen on", fd);
	if (!warn_about_filter(options))
		warn_about_devices(fd, args->service_id);
	return fd;
}

/* A service may end while it is listed, and others' members are not ours to see. */
void check_listing(int ret, uint64_t service_id)
{
	if (ret < 0 && ret != -ENOENT && ret != -EACCES)
		fail_for_service("list", service_id, ret);
}

/* Returns as cmf_list() does. */
static int read_service(struct services *all)
{
	struct cmf_service_info *current = &all->current;
	int ret;

	if (all->options->given & OPT_SERVICE)
		return cmf_list_owners(all->fd, all->options->listen.service_id, &all->owners,
				       current, 1);
	for (;;) {
		ret = all->walks_owners ?
		      cmf_list_owners(all->fd, current->service_id, &all->owners, current, 1) : 0;
		if (ret)
			return ret;
		ret = cmf_list_services(all->fd, &all->ids, current, 1);
		all->walks_owners = ret > 0 && current->flags & CMF_SERVICE_TENANT;
		if (!all->walks_owners)
			return ret;
		all->owners = (struct cmf_cursor){};
	}
}

bool next_service(struct services *all, const char *action)
{
	const struct cmf_service_info *current = &all->current;
	const struct options *options = all->options;
	struct cmf_cursor cursor = {};
	struct cmf_member_info member;
	int ret;

	do {
		ret = read_service(all);
	} while (ret > 0 && options->given & OPT_OWNER && current->owner != options->listen.owner);
	if (ret < 0)
		fail("cannot list services: %s", error_text(ret));
	if (!ret && !all->found_any && options->given & OPT_SERVICE)
		fail_for_service(action, options->listen.service_id, -ENOENT);
	if (!ret)
		return false;

	/* Only where needed: a user namespace cannot name every owner. */
	ret = cmf_select(all->fd, current->flags & CMF_SERVICE_TENANT ? current->owner : ~0U);
	ret = ret ?: cmf_list_members(all->fd, current->service_id, &cursor, &member, 1);
	all->is_hidden = ret == -EACCES || ret == -EINVAL;
	all->found_any = true;
	all->saw_any |= !all->is_hidden;
	return true;
}

bool next_visible_service(struct services *all, const char *action)
{
	while (next_service(all, action))
		if (!all->is_hidden)
			return true;
	if (!all->saw_any && all->options->given & OPT_SERVICE)
		fail_for_service(action, all->options->listen.service_id, -EACCES);
	return false;
}

const struct cmf_member_info *next_member(struct members *all)
{
	if (all->next >= all->count) {
		all->count = cmf_list_members(all->fd, all->service_id, &all->cursor, all->page,
					      ARRAY_SIZE(all->page));
		all->next = 0;
	}
	return all->next < all->count ? &all->page[all->next++] : NULL;
}

static bool differ(unsigned int one, unsigned int other)
{
	return one && other && one != other;
}

/*
 * Asks the module who would get a request that matches the filters of @one and @other. Bits that
 * neither has are those of @fill, and a device or port that neither has is one that no filter has.
 * Returns as cmf_explain() does, or -EDOM if no request matches both.
 */
int explain_overlap(int fd, uint64_t service_id, const struct cmf_member_info *one,
		    const struct cmf_member_info *other, uint8_t fill,
		    struct cmf_explain_args *answer)
{
	const struct cmf_filter *a = &one->filter, *b = &other->filter;
	struct cmf_explain_args request = {
		.service_id = service_id,
		.device = a->flags ? a->device : b->flags ? b->device : UINT32_MAX,
		.member.place.interface = one->place.interface ?: other->place.interface,
		.member.place.port_num = one->place.port_num ?: other->place.port_num ?: UINT8_MAX,
	};
	int ret;

	if ((a->flags && b->flags && a->device != b->device) ||
	    differ(one->place.interface, other->place.interface) ||
	    differ(one->place.port_num, other->place.port_num))
		return -EDOM;
	for (size_t i = 0; i < CMF_MATCH_SIZE; i++) {
		if ((a->value[i] ^ b->value[i]) & a->mask[i] & b->mask[i])
			return -EDOM;
		request.data[i] = a->value[i] | b->value[i] | (fill & ~(a->mask[i] | b->mask[i]));
	}
	ret = cmf_explain(fd, &request);
	*answer = request;
	return ret;
}
