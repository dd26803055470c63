// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* cmfilter list: what the module holds, and what it has refused. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "commands.h"
#include "describe.h"
#include "devices.h"
#include "error_text.h"
#include "job_space.h"
#include "join.h"
#include "message.h"
#include "names.h"
#include "options.h"
#include "output.h"

#define PAGE_RECORDS	256

static const struct syntax syntax = {
	.help = "Usage: cmfilter list [SERVICE] [OPTION]...\n"
		"Show each service with its devices, filters, processes, queues and counters,\n"
		"and how many look-ups of addresses and paths were shared.\n"
		"For one SERVICE, also show the last 16 requests that it refused, and why.\n"
		"Other users' filters and requests are hidden. See also 'cmfilter connections'.\n\n"
		HELP_COMMON HELP_SERVICE,
	.options = OPT_SERVICE,
	.service_is_optional = true,
};

/* A service may end while it is listed, and others' members are not ours to see. */
static void check_listing(int ret, uint64_t service_id)
{
	if (ret < 0 && ret != -ENOENT && ret != -EACCES)
		fail("cannot list %s: %s", describe_service(service_id), error_text(ret));
}

static void show_devices(int module, uint64_t service_id)
{
	struct cmf_cursor cursor = {};
	struct cmf_device_info device;
	int ret;

	begin_list("devices");
	while ((ret = cmf_list_devices(module, service_id, &cursor, &device, 1)) > 0) {
		begin_object("device");
		put_string("name", device.name);
		put_number("index", device.device);
		if (device.error)
			put_string("error", error_text(-(int)device.error));
		end_object();
	}
	end_list();
	check_listing(ret, service_id);
}

static const struct column member_columns[] = {
	{ "MEMBER", 7 }, { "ROLE", -8 }, { "PID", 7 }, { "COMMAND", -15 }, { "USER", -8 },
	{ "WAITING", 7 }, { "BACKLOG", 7 }, { "MATCHED", 8 }, { "TAKEN", 8 }, { "DROPPED", 7 },
	{ "FILTER", 0 }, {}
};

/* Whether "cmfilter run --job" has made filters of this service. */
static bool has_job_ports(const struct cmf_member_info *members, int count, uint64_t service_id)
{
	struct cmf_address unused;

	for (int i = 0; i < count && is_job_service(service_id); i++) {
		enum job_role role = job_filter_role(&members[i].filter, &unused);

		if (role == JOB_ANCHOR || role == JOB_BOUND)
			return true;
	}
	return false;
}

/* The table says what the filter is for, and JSON says that beside its bytes. */
static void put_job_filter(const struct cmf_member_info *member, uint64_t service_id)
{
	static const char *const uses[] = {
		[JOB_ANCHOR] = "ports", [JOB_BOUND] = "bound", [JOB_LISTENING] = "listening",
	};
	char text[CMF_ADDRESS_SIZE], words[sizeof("listening ") + CMF_ADDRESS_SIZE];
	struct cmf_address address;
	enum job_role role = job_filter_role(&member->filter, &address);

	if (!role || is_json())
		put_filter(&member->filter, &member->place, service_id);
	if (!role)
		return;

	address.scope_id = address.scope_id ?: member->place.interface;
	cmf_format_address(&address, text);
	if (!is_json()) {
		snprintf(words, sizeof(words), "%s %s", uses[role],
			 role == JOB_ANCHOR ? "of the job" : text);
		put_string("filter", words);
		return;
	}
	put_string("job_use", uses[role]);
	if (role != JOB_ANCHOR) {
		put_string("job_address", text);
		put_number("job_port", ntohs(address.port));
	}
}

static void show_member(const struct cmf_member_info *member, uint64_t service_id, bool job_ports)
{
	const char *paused = member->flags & CMF_MEMBER_HOLDER ? "pausing" : "paused";

	begin_object("member");
	put_member_as(member, !is_json() && member->flags & CMF_MEMBER_PAUSED ? paused : NULL);
	put_number("waiting", member->waiting);
	put_number("backlog", member->backlog);
	put_number("matched", member->matched);
	/* A module that counts no listeners counts no member's takes either. */
	put_number("taken", is_json() || !member->listeners ? member->taken : member->own_taken);
	put_number("dropped", member->dropped);
	if (job_ports)
		put_job_filter(member, service_id);
	else
		put_filter(&member->filter, &member->place, service_id);
	/* The table is wide enough without these. */
	if (is_json()) {
		put_number("own_taken", member->own_taken);
		put_flag("paused", member->flags & CMF_MEMBER_PAUSED);
		put_number("queue", member->queue);
		put_number("parked", member->flags & CMF_MEMBER_PARKED ? member->waiting : 0);
		if (member->place.interface)
			put_number("interface", member->place.interface);
		if (member->flags & CMF_MEMBER_HOLDER)
			put_number("hold_ms", member->hold_ms);
		if (member->flags & CMF_MEMBER_GROUP)
			put_number("group", member->group);
	}
	end_object();
}

static void show_members(int module, uint64_t service_id)
{
	static struct cmf_member_info page[PAGE_RECORDS];
	struct cmf_cursor cursor = {};
	bool job_ports = false;
	int ret;

	begin_table("members", member_columns);
	while ((ret = cmf_list_members(module, service_id, &cursor, page, PAGE_RECORDS)) > 0) {
		job_ports = job_ports || has_job_ports(page, ret, service_id);
		for (int i = 0; i < ret; i++)
			show_member(&page[i], service_id, job_ports);
	}
	end_list();
	check_listing(ret, service_id);

	if (ret == -EACCES) {
		begin_object("hidden");
		put_string("why", "the service belongs to another user");
		end_object();
	}
}

static int end_width(const struct cmf_refusal *refusals, int count, enum cmf_side side)
{
	size_t width = strlen("LOCAL");

	for (const struct cmf_refusal *each = refusals; each < refusals + count; each++)
		width = MAX(width, strlen(side == CMF_SIDE_PEER ?
					  describe_end(&each->peer, each->peer_gid) :
					  describe_end(&each->local, NULL)));
	return (int)width;
}

static void show_refusals(int module, uint64_t service_id)
{
	struct cmf_refusal refusals[CMF_MAX_REFUSALS];
	size_t header = cmf_data_offset(service_id);
	struct cmf_cursor cursor = {};
	int count = cmf_list_refusals(module, service_id, &cursor, refusals, CMF_MAX_REFUSALS);
	const struct column columns[] = {
		{ "REFUSED AT", -28 }, { "CAUSE", -14 },
		{ "PEER", -end_width(refusals, count, CMF_SIDE_PEER) },
		{ "LOCAL", -end_width(refusals, count, CMF_SIDE_LOCAL) },
		{ "DEVICE", -10 }, { "DATA", 0 }, {}
	};

	check_listing(count, service_id);
	begin_table("refusals", columns);
	for (int i = 0; i < count; i++) {
		const struct cmf_refusal *refusal = &refusals[i];
		const uint8_t *data = refusal->data + header;

		begin_object("refusal");
		put_time(refusal->time_ns);
		put_string("cause", cmf_cause_name(refusal->cause));
		put_end("peer", &refusal->peer, refusal->peer_gid);
		put_end("local", &refusal->local, NULL);
		put_string("device", device_name(refusal->device));
		put_hex("data", data, unpadded_len(data, CMF_MATCH_SIZE - header));
		end_object();
	}
	end_list();
}

static void show_service(int module, const struct cmf_service_info *service, bool with_refusals)
{
	begin_object("service");
	put_service(service->service_id);
	put_string("owner", user_name(service->owner));
	put_number("filters", service->filters);
	put_number("masks", service->masks);
	put_number("waiting", service->waiting);
	put_number("arrived", service->arrived);
	put_number("taken", service->taken);
	show_refusal_counts(service->refused);
	show_devices(module, service->service_id);
	show_members(module, service->service_id);
	if (with_refusals)
		show_refusals(module, service->service_id);
	end_object();
}

static void show_one(int module, uint64_t service_id)
{
	struct cmf_cursor cursor = { .position = service_id };
	struct cmf_service_info service;
	int ret = cmf_list_services(module, &cursor, &service, 1);

	if (!ret || (ret > 0 && service.service_id != service_id))
		ret = -ENOENT;
	if (ret < 0)
		fail("cannot list %s: %s", describe_service(service_id), error_text(ret));
	show_service(module, &service, true);
}

static void show_all(int module)
{
	static struct cmf_service_info page[PAGE_RECORDS];
	struct cmf_cursor cursor = {};
	bool any = false;
	int ret;

	while ((ret = cmf_list_services(module, &cursor, page, PAGE_RECORDS)) > 0) {
		for (int i = 0; i < ret; i++)
			show_service(module, &page[i], false);
		any = true;
	}
	if (ret)
		fail("cannot list services: %s", error_text(ret));
	if (!any && !is_json())
		puts("No services. 'cmfilter listen --port N' opens one; see 'cmfilter --help'.");
}

/* An older module shares no look-ups. */
static void show_cache(int module)
{
	struct cmf_cache_info cache;
	int ret = cmf_query_cache(module, &cache, sizeof(cache));

	if (ret && ret != -ENOTTY)
		fail("cannot count look-ups: %s", error_text(ret));
	if (ret || (!is_json() && !cache.address_misses))
		return;
	begin_object("cache");
	put_number("address_hits", cache.address_hits);
	put_number("address_misses", cache.address_misses);
	put_number("path_hits", cache.path_hits);
	put_number("path_misses", cache.path_misses);
	put_number("entries", cache.entries);
	end_object();
}

int cmd_list(int argc, char **argv)
{
	struct options options;
	int module;

	parse_options(&options, &syntax, argc, argv);
	module = must_open_module();

	begin_document();
	begin_list("services");
	if (options.given & OPT_SERVICE)
		show_one(module, options.listen.service_id);
	else
		show_all(module);
	end_list();
	if (!(options.given & OPT_SERVICE))
		show_cache(module);
	end_object();
	return EXIT_SUCCESS;
}
