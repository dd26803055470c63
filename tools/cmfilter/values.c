// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <grp.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "address_kind.h"
#include "describe.h"
#include "error_text.h"
#include "message.h"
#include "values.h"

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
	const char *name = *text + strspn(*text, " ");
	size_t len = strcspn(name, "0123456789. ");

	*text = name + len + strspn(name + len, " ");
	/* A number at the end counts seconds. */
	if (!*name)
		return 1000;
	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (strlen(units[i].name) == len && !strncasecmp(units[i].name, name, len))
			return units[i].ms;
	return 0;
}

uint32_t time_value(const char *option, const char *text)
{
	const char *rest = text + strspn(text, " ");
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

	if (ms < 1 || ms > UINT32_MAX)
		fail_usage("--%s '%s' is out of range; give 1ms to 1193h", option, text);
	return (uint32_t)(ms + 0.5);
}

static const char *address_problem(int error)
{
	if (error == -ERANGE)
		return "has a prefix longer than the address";
	if (error == -ENODEV)
		return "names an interface that does not exist; see 'ip link'";
	return "is not an IP address; write it like 192.0.2.1 or 2001:db8::1, without a port";
}

struct cmf_address address_value(const char *option, const char *text, unsigned int *prefix_bits)
{
	struct cmf_address address;
	int ret = cmf_parse_address(&address, prefix_bits, text);

	if (!strcasecmp(text, "localhost") || (!ret && is_loopback(&address)))
		fail_usage("--%s '%s' is %s", option, text, error_text(-EADDRNOTAVAIL));
	if (ret && !prefix_bits && strchr(text, '/'))
		fail_usage("--%s '%s' is a network; a request has one address", option, text);
	if (ret)
		fail_usage("--%s '%s' %s", option, text, address_problem(ret));
	return address;
}

struct cmf_address host_value(const char *text)
{
	struct cmf_address address;
	int ret = cmf_lookup_host(&address, text);

	if (!strcasecmp(text, "localhost") ||
	    (!ret && (is_loopback(&address) || is_wildcard(&address))))
		fail("'%s' is %s", text, error_text(-EADDRNOTAVAIL));
	if (ret == -ENOENT)
		fail("unknown host '%s'; check the name, or give its IP address", text);
	if (ret == -EAGAIN || ret == -ENOMEM)
		fail("cannot look up host '%s' now; try again, or give its IP address", text);
	if (ret)
		fail_usage("host '%s' %s", text, address_problem(ret));
	if (is_link_local(&address) && !address.scope_id)
		fail_usage("host '%s' is link-local; add its interface, as in fe80::1%%eth0", text);
	return address;
}

uint32_t device_value(const char *text)
{
	struct ibv_device **device = local_devices();

	if (!*device)
		fail("--dev '%s': there is no RDMA device yet; see 'rdma link'", text);
	for (; *device; device++)
		if (!strcmp(ibv_get_device_name(*device), text))
			return ibv_get_device_index(*device);
	fail("--dev '%s': no RDMA device has that name; 'rdma link' lists them, such as %s",
	     text, ibv_get_device_name(local_devices()[0]));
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
