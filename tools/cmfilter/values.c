// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <grp.h>
#include <inttypes.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "address_kind.h"
#include "devices.h"
#include "error_text.h"
#include "message.h"
#include "values.h"

#define BLANKS " \t\r\n"

uint64_t number_value(const char *option, const char *text, uint64_t min, uint64_t max)
{
	uint64_t number;
	int ret = cmf_parse_number(&number, text, max);

	if (ret == -EINVAL)
		fail_usage("--%s '%s' is not a number; write it in decimal, or in hex after 0x",
			   option, text);
	if (ret || number < min)
		fail_usage("--%s '%s' is out of range; give %" PRIu64 " to %" PRIu64,
			   option, text, min, max);
	return number;
}

static char *need_copy(const char *text)
{
	return memcpy(must_allocate(strlen(text) + 1), text, strlen(text));
}

/* Reads a unit and moves past it. Returns its milliseconds, or 0 if it is unknown. */
static unsigned int read_unit(const char **text)
{
	static const struct {
		const char *name;
		unsigned int ms;
	} units[] = {
		{ "ms", 1 }, { "msec", 1 }, { "s", 1000 }, { "sec", 1000 },
		{ "m", 60000 }, { "min", 60000 }, { "h", 3600000 },
	};
	const char *name = *text + strspn(*text, BLANKS);
	size_t len = strcspn(name, "0123456789." BLANKS);

	*text = name + len + strspn(name + len, BLANKS);
	/* A number at the end counts seconds. */
	if (!*name)
		return 1000;
	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (strlen(units[i].name) == len && !strncasecmp(units[i].name, name, len))
			return units[i].ms;
	return 0;
}

static uint32_t read_time(const char *option, const char *text, bool may_be_zero)
{
	const char *rest = text + strspn(text, BLANKS);
	double ms = 0;

	do {
		size_t digits = strspn(rest, "0123456789.");
		char *end;
		double amount = strtod(rest, &end);
		unsigned int unit = 0;

		/* strtod() alone would also take signs, exponents and "inf". */
		if (digits && end == rest + digits) {
			rest = end;
			unit = read_unit(&rest);
		}
		if (!unit)
			fail_usage("--%s '%s' is not a time; write it like 500ms, 2s, 1m or 1h",
				   option, text);
		ms += amount * unit;
	} while (*rest);

	if ((ms < 1 && (ms > 0 || !may_be_zero)) || ms > UINT32_MAX)
		fail_usage("--%s '%s' is out of range; give 1ms to 1193h", option, text);
	return (uint32_t)(ms + 0.5);
}

uint32_t time_value(const char *option, const char *text)
{
	return read_time(option, text, false);
}

uint32_t time_or_zero_value(const char *option, const char *text)
{
	return read_time(option, text, true);
}

uint64_t job_value(const char *text)
{
	char *step = need_copy(text), *job = strsep(&step, ".");
	char error[CMF_ERROR_SIZE], word[sizeof("auto ")] = "", more;
	struct cmf_launch launch = {};

	if (sscanf(text, " %5s %c", word, &more) == 1 && !strcasecmp(word, "auto")) {
		if (cmf_read_launch(&launch, NULL, error))
			fail_usage("--job auto: %s", error);
	} else {
		launch.job = number_value("job", job, 0, UINT32_MAX);
		launch.step = step ? number_value("job's step", step, 0, UINT32_MAX) : 0;
	}
	free(job);
	return cmf_step_service(launch.job, launch.step);
}

void ports_value(struct port_set *ports, const char *option, const char *text)
{
	char *list = need_copy(text), *rest = list;
	size_t count = 0;

	while (count < MAX_HOST_RANGES && ports->ranges[count].first)
		count++;
	for (; rest; count++) {
		char *last = strsep(&rest, ",");
		uint16_t first = number_value(option, strsep(&last, "-"), 1, UINT16_MAX);

		if (count == MAX_HOST_RANGES)
			fail_usage("--%s takes %u ports or ranges at most; join some, as in N-M",
				   option, MAX_HOST_RANGES);
		ports->ranges[count].first = first;
		ports->ranges[count].last = last ? number_value(option, last, first, UINT16_MAX) :
						   first;
	}
	free(list);
}

static const char *address_problem(int error)
{
	if (error == -ERANGE)
		return "has a prefix longer than the address, or below 96 after ::ffff:";
	if (error == -ENODEV)
		return "names an interface that does not exist; see 'ip link'";
	return "is not an IP address; write it like 192.0.2.1 or 2001:db8::1, without a port";
}

/* The library takes any number as a scope. */
static int check_scope(const struct cmf_address *address)
{
	char name[IF_NAMESIZE];

	return address->scope_id && !if_indextoname(address->scope_id, name) ? -ENODEV : 0;
}

struct cmf_address address_value(const char *option, const char *text, unsigned int *prefix_bits)
{
	struct cmf_address address;
	int ret = cmf_parse_address(&address, prefix_bits, text) ?: check_scope(&address);

	if (!strcasecmp(text, "localhost") || (!ret && is_loopback(&address)))
		fail_usage("--%s '%s' is %s", option, text, error_text(-EADDRNOTAVAIL));
	if (ret && !prefix_bits && strchr(text, '/'))
		fail_usage("--%s '%s' is a network; a request has one address", option, text);
	if (ret)
		fail_usage("--%s '%s' %s", option, text, address_problem(ret));
	return address;
}

/* Completes the scope of @host, and returns why it cannot be reached from @from, or NULL. */
static const char *host_problem(struct cmf_address *host, const struct cmf_address *from)
{
	if (from->family && from->family != host->family)
		return "and --from must both be IPv4 or both be IPv6";
	if (!is_link_local(host))
		return NULL;
	if (!host->scope_id)
		host->scope_id = from->scope_id;
	if (!host->scope_id)
		return "is link-local; add its interface, as in fe80::1%eth0";
	if (from->scope_id && from->scope_id != host->scope_id)
		return "and --from name different interfaces; a request has one link";
	return check_scope(host) ? address_problem(-ENODEV) : NULL;
}

int host_value(struct cmf_address hosts[MAX_HOST_ADDRESSES], const char *text,
	       const struct cmf_address *from)
{
	int count = cmf_lookup_addresses(hosts, MAX_HOST_ADDRESSES, text), usable = 0;
	const char *problem = NULL;

	if (!strcasecmp(text, "localhost") ||
	    (count > 0 && (is_loopback(&hosts[0]) || is_wildcard(&hosts[0]))))
		fail("'%s' is %s", text, error_text(-EADDRNOTAVAIL));
	if (count == -ENOENT)
		fail("unknown host '%s'; check the name, or give its IP address", text);
	if (count == -EAGAIN || count == -ENOMEM)
		fail("cannot look up host '%s' now; try again, or give its IP address", text);

	for (int i = 0; i < count; i++) {
		problem = host_problem(&hosts[i], from);
		if (!problem)
			hosts[usable++] = hosts[i];
	}
	if (!usable)
		fail_usage("host '%s' %s", text, problem ?: address_problem(count));
	return usable;
}

void device_value(struct cmf_listen_args *args, char name[CMF_DEVICE_NAME_SIZE], const char *text)
{
	const char *start = text + strspn(text, BLANKS);
	int len = (int)strcspn(start, "/" BLANKS);
	const char *rest = start + len + strspn(start + len, BLANKS);
	struct ibv_device *device;
	uint64_t port = 0;

	if (!len || len >= CMF_DEVICE_NAME_SIZE ||
	    (*rest && (*rest != '/' || cmf_parse_number(&port, rest + 1, UINT8_MAX) || !port)))
		fail_usage("--dev '%s' is not a device; write it like rxe0, or rxe0/1 for a port",
			   text);
	snprintf(name, CMF_DEVICE_NAME_SIZE, "%.*s", len, start);
	args->filter.flags |= CMF_FILTER_DEVICE;

	/* A name needs a newer module than an index does, so it is only for an absent device. */
	device = find_device_by_name(name);
	if (!device) {
		memcpy(args->place.device_name, name, len);
		args->place.port_num = port;
		check_device_is_awaited(&args->place);
		return;
	}
	if (port && !device_has_port(device, port))
		fail("--dev '%s': the device has no port %" PRIu64 "; see 'rdma link'", name, port);
	args->filter.device = ibv_get_device_index(device);
	/* A device's only port is the device. */
	if (device_has_port(device, 2))
		args->place.port_num = port;
}

uint32_t group_value(const char *text)
{
	const struct group *group = getgrnam(text);
	uint64_t number;

	if (group)
		return group->gr_gid;
	if (cmf_parse_number(&number, text, UINT32_MAX - 1))
		fail_usage("--group '%s' is neither a group's name nor a number", text);
	return number;
}
