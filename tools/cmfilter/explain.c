// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* cmfilter explain: ask the module's own match where a request would go. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "describe.h"
#include "devices.h"
#include "error_text.h"
#include "join.h"
#include "message.h"
#include "names.h"
#include "nearest.h"
#include "options.h"
#include "output.h"

static const struct syntax syntax = {
	.help = "Usage: cmfilter explain SERVICE [OPTION]...\n"
		"Tell which listener would get a request, without sending one. If none would, or\n"
		"only the catch-all, show the nearest filters and the bytes that differ.\n"
		"The exit status is 1 if no filter matches.\n\n"
		"  --data FIELD       the request has this field; may be repeated\n"
		"  --addr IP          it is sent to this address (ports only)\n"
		"  --from IP          it comes from this address (ports only)\n"
		"  --dev NAME[/PORT]  it arrives on this RDMA device (default: the first)\n"
		HELP_COMMON HELP_SERVICE HELP_FIELD,
	.options = OPT_SERVICE | OPT_DATA | OPT_ADDR | OPT_FROM | OPT_DEV,
	.describes_request = true,
};

static void add_address(struct cmf_filter *request, enum cmf_side side,
			const struct cmf_address *address)
{
	if (address->family)
		cmf_filter_add_address(request, side, address,
				       address->family == AF_INET ? 32 : 128);
}

static void build_data(uint8_t data[CMF_MATCH_SIZE], const struct options *options)
{
	struct cmf_filter request = options->data;

	if (options->given & (OPT_ADDR | OPT_FROM)) {
		if (!cmf_data_offset(options->listen.service_id))
			fail_usage("--addr and --from need --port: only ports have addresses");
		add_address(&request, CMF_SIDE_LOCAL, &options->addr);
		add_address(&request, CMF_SIDE_PEER, &options->from);
	} else if (cmf_data_offset(options->listen.service_id)) {
		add_address(&request, CMF_SIDE_LOCAL, &(struct cmf_address){ .family = AF_INET });
	}
	memcpy(data, request.value, CMF_MATCH_SIZE);
}

static void __noreturn fail_to_explain(uint64_t service_id, int error)
{
	fail("cannot explain %s: %s", describe_service(service_id), error_text(error));
}

/* Also tells a missing service from a miss, which have the same errno. */
static uint32_t choose_device(int module, const struct options *options)
{
	uint64_t service_id = options->listen.service_id;
	struct cmf_device_info first = {};
	struct cmf_cursor cursor = {};
	int ret = cmf_list_devices(module, service_id, &cursor, &first, 1);

	if (*options->listen.place.device_name)
		fail("%s is absent, so no request can arrive on it", options->device_name);
	if (ret < 0)
		fail_to_explain(service_id, ret);
	if (!ret)
		warn_about_no_device();
	return options->given & OPT_DEV ? options->listen.filter.device : first.device;
}

static bool is_catch_all(const struct cmf_member_info *member)
{
	return !member->filter.flags && !member->place.interface &&
	       !unpadded_len(member->filter.mask, sizeof(member->filter.mask));
}

static void put_outcome(const struct cmf_member_info *member)
{
	if (member->waiting >= member->backlog)
		put_string("outcome", "dropped");
	else
		put_string("outcome", member->flags & CMF_MEMBER_PARKED ? "parked" : "queued");
}

int cmd_explain(int argc, char **argv)
{
	struct cmf_explain_args request = {};
	struct options options;
	int module, ret;

	parse_options(&options, &syntax, argc, argv);
	request.service_id = options.listen.service_id;
	build_data(request.data, &options);
	module = must_open_module();
	request.device = choose_device(module, &options);
	request.member.place = options.listen.place;
	ret = cmf_explain(module, &request);
	if (ret && ret != -ENOENT)
		fail_to_explain(request.service_id, ret);

	begin_event(ret ? "miss" : "match");
	put_service(request.service_id);
	if (ret) {
		put_string("outcome", "rejected");
	} else {
		put_outcome(&request.member);
		put_member(&request.member);
		put_filter(&request.member.filter, &request.member.place, request.service_id);
	}
	if (ret || is_catch_all(&request.member)) {
		request.member.place = options.listen.place;
		show_nearest(module, &request);
	}
	end_object();
	return ret ? EXIT_FAILURE : EXIT_SUCCESS;
}
