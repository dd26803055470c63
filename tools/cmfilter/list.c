// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* cmfilter list and cmfilter connections: what the module holds, and what it has refused. */
#include "command.h"
#include "output.h"

/* Of a guard's, unless the output is JSON */
#define PREFIXES_SHOWN 16

static const struct syntax list_syntax = {
	.help = "Usage: cmfilter list [SERVICE] [OPTION]...\n"
		"Show each service with its devices, filters, processes, queues and counters,\n"
		"and how many look-ups of addresses and paths were shared.\n"
		"For one SERVICE, also show the last 16 requests that it refused, and why.\n"
		"Other users' filters and requests are hidden. See also 'cmfilter connections'.\n\n"
		"  --owner USER       only this user's services\n"
		HELP_COMMON HELP_SERVICE,
	.options = OPT_SERVICE | OPT_OWNER,
	.service_is_optional = true,
};

static void show_devices(int module, uint64_t service_id)
{
	struct cmf_cursor cursor = {};
	struct cmf_device_info device;
	int ret;

	begin_list("devices", NULL);
	while ((ret = cmf_list_devices(module, service_id, &cursor, &device, 1)) > 0) {
		begin_object("device");
		put_string("name", device.name);
		put_number("index", device.device);
		if (device.error)
			put_string("error", error_text(-(int)device.error));
		end_object();
	}
	end_object();
	check_listing(ret, service_id);
}

static const struct column member_columns[] = {
	{ "MEMBER", 7 }, { "ROLE", -8 }, { "PID", 7 }, { "COMMAND", -15 }, { "USER", -8 },
	{ "WAITING", 7 }, { "BACKLOG", 7 }, { "MATCHED", 8 }, { "TAKEN", 8 }, { "DROPPED", 7 },
	{ "FILTER", 0 }, {}
};

/* The table says what the filter is for, and JSON says that beside its bytes. */
static void put_job_filter(const struct cmf_member_info *member, uint64_t service_id)
{
	char text[CMF_ADDRESS_SIZE], words[sizeof("listening ") + CMF_ADDRESS_SIZE];
	struct cmf_address address;
	bool listens = is_job_listener(&member->filter, &address);
	bool is_known = listens || is_job_anchor(&member->filter);

	if (!is_known || is_json())
		put_filter(&member->filter, &member->place, service_id);
	if (!is_known)
		return;

	address.scope_id = member->place.interface;
	cmf_format_address(&address, text);
	if (!is_json()) {
		snprintf(words, sizeof(words), "listening %s", text);
		put_string("filter", listens ? words : "ports of the job");
		return;
	}
	put_string("job_use", listens ? "listening" : "ports");
	if (listens) {
		put_string("job_address", text);
		put_number("job_port", ntohs(address.port));
	}
}

static void show_member(const struct cmf_member_info *member, uint64_t service_id)
{
	begin_object("member");
	put_process(member, table_role(member));
	put_number("waiting", member->waiting);
	put_number("backlog", member->backlog);
	put_number("matched", member->matched);
	put_number("taken", is_json() ? member->taken : member->own_taken);
	put_number("dropped", member->dropped);
	if (member->flags & CMF_MEMBER_JOB_PORTS)
		put_job_filter(member, service_id);
	else
		put_filter(&member->filter, &member->place, service_id);
	/* The table is wide enough without these. */
	if (is_json()) {
		put_number("own_taken", member->own_taken);
		put_flag("paused", member->flags & CMF_MEMBER_PAUSED);
		put_flag("draining", member->flags & CMF_MEMBER_DRAINING);
		put_flag("guarded", member->flags & CMF_MEMBER_GUARDED);
		put_number("connections", member->connections);
		if (member->flags & CMF_MEMBER_SHARE)
			put_string("balance", describe_balance(member));
		if (member->flags & CMF_MEMBER_CLIENTS)
			put_number("clients", member->clients);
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

static void show_members(const struct services *all)
{
	static struct cmf_member_info page[PAGE_RECORDS];
	uint64_t service_id = all->current.service_id;
	struct cmf_cursor cursor = { .done = all->is_hidden };
	int ret;

	begin_list("members", member_columns);
	while ((ret = cmf_list_members(all->fd, service_id, &cursor, page, PAGE_RECORDS)) > 0)
		for (int i = 0; i < ret; i++)
			show_member(&page[i], service_id);
	end_object();
	check_listing(ret, service_id);

	if (all->is_hidden) {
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

static void show_refusals(const struct services *all)
{
	struct cmf_cursor cursor = { .done = all->is_hidden };
	uint64_t service_id = all->current.service_id;
	struct cmf_refusal refusals[CMF_MAX_REFUSALS];
	int count = cmf_list_refusals(all->fd, service_id, &cursor, refusals, CMF_MAX_REFUSALS);
	const struct column columns[] = {
		{ "REFUSED AT", -28 }, { "CAUSE", -14 },
		{ "PEER", -end_width(refusals, count, CMF_SIDE_PEER) },
		{ "LOCAL", -end_width(refusals, count, CMF_SIDE_LOCAL) },
		{ "DEVICE", -10 }, { "DATA", 0 }, {}
	};

	check_listing(count, service_id);
	begin_list("refusals", columns);
	for (int i = 0; i < count; i++) {
		const struct cmf_refusal *refusal = &refusals[i];

		begin_object("refusal");
		put_time(refusal->time_ns);
		put_string("cause", cmf_cause_name(refusal->cause));
		put_request(service_id, &refusal->peer, refusal->peer_gid, &refusal->local,
			    refusal->device, refusal->data);
		end_object();
	}
	end_object();
}

static const struct column prefix_columns[] = { { "RULE", -5 }, { "CLIENTS", 0 }, {} };

static void show_guard(const struct services *all, bool with_prefixes)
{
	uint64_t service_id = all->current.service_id;
	unsigned int most = is_json() ? CMF_MAX_PREFIXES : PREFIXES_SHOWN;
	struct cmf_cursor cursor = {};
	struct cmf_prefix prefix;
	int ret = 0;

	begin_object("guard");
	put_rules(&all->current);
	if (with_prefixes && !all->is_hidden) {
		begin_list("prefixes", prefix_columns);
		while (most--) {
			ret = cmf_list_prefixes(all->fd, service_id, &cursor, &prefix, 1);
			if (ret <= 0)
				break;
			begin_object("prefix");
			put_string("rule", prefix.deny ? "deny" : "allow");
			put_string("clients", describe_prefix(&prefix));
			end_object();
		}
		end_object();
	}
	end_object();
	check_listing(ret, service_id);
}

static void show_service(const struct services *all, bool in_full)
{
	const struct cmf_service_info *service = &all->current;

	begin_object("service");
	put_service(service->service_id);
	put_string("owner", user_name(service->owner));
	put_number("filters", service->filters);
	put_number("masks", service->masks);
	put_number("waiting", service->waiting);
	put_number("arrived", service->arrived);
	put_number("taken", service->taken);
	show_refusal_counts(service->refused);
	if (service->flags & CMF_SERVICE_GUARDED)
		show_guard(all, in_full);
	show_devices(all->fd, service->service_id);
	show_members(all);
	if (in_full)
		show_refusals(all);
	end_object();
}

static void show_cache(int module)
{
	struct cmf_cache_info cache;
	int ret = cmf_query_cache(module, &cache, sizeof(cache));

	if (ret)
		fail("cannot count look-ups: %s", error_text(ret));
	if (!is_json() && !cache.address_misses)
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
	struct services all;

	parse_options(&options, &list_syntax, argc, argv);
	all = (struct services){ must_open_module(), .options = &options };

	begin_document();
	begin_list("services", NULL);
	while (next_service(&all, "list"))
		show_service(&all, options.given & OPT_SERVICE);
	if (!all.found_any && !is_json())
		puts("No services. 'cmfilter listen --port N' opens one; see 'cmfilter --help'.");
	end_object();
	if (!(options.given & OPT_SERVICE))
		show_cache(all.fd);
	end_object();
	return EXIT_SUCCESS;
}

static const struct syntax connections_syntax = {
	.help = "Usage: cmfilter connections [SERVICE] [OPTION]...\n"
		"Show each connection with its state, its two ends, their queue pairs and its\n"
		"process. Other users' connections are hidden, except from root.\n\n"
		HELP_COMMON HELP_SERVICE,
	.options = OPT_SERVICE,
	.service_is_optional = true,
};

static const struct column connection_columns[] = {
	{ "STATE", -13 }, { "SIDE", -4 }, { "SERVICE", -14 }, { "LOCAL", -21 }, { "PEER", -21 },
	{ "DEVICE", -8 }, { "QP", 8 }, { "PEER QP", 8 }, { "PID", 7 }, { "COMMAND", -15 },
	{ "USER", 0 }, {}
};

static void show_connection(const struct cmf_connection_info *conn)
{
	const struct cmf_route *route = &conn->route;

	begin_object("connection");
	put_string("state", cmf_state_name(conn->state));
	put_string("side", conn->flags & CMF_CONNECTION_OUTGOING ? "out" : "in");
	put_service_cell(route->service_id);
	put_string("local", describe_end(&route->local, route->local_gid));
	put_string("peer", describe_end(&route->peer, route->peer_gid));
	put_string("device", route->port_num ? device_name(route->device) : "");
	put_number("qp_num", conn->qp_num);
	put_number("peer_qp_num", conn->peer_qp_num);
	put_number("pid", conn->pid);
	put_string("command", process_name(conn->pid));
	put_string("user", user_name(conn->uid));
	if (is_json()) {
		put_number("id", conn->number);
		put_number("device_port", route->port_num);
		put_string("peer_gid", describe_end(&(struct cmf_address){}, route->peer_gid));
		put_flag("closed", conn->flags & CMF_CONNECTION_CLOSED);
	}
	end_object();
}

int cmd_connections(int argc, char **argv)
{
	static struct cmf_connection_info page[PAGE_RECORDS];
	struct cmf_cursor cursor = {};
	struct options options;
	int module, ret;

	parse_options(&options, &connections_syntax, argc, argv);
	module = must_open_module();

	begin_document();
	begin_list("connections", connection_columns);
	while ((ret = cmf_list_connections(module, options.listen.service_id, &cursor, page,
					   sizeof(*page), PAGE_RECORDS)) > 0)
		for (int i = 0; i < ret; i++)
			show_connection(&page[i]);
	if (ret)
		fail("cannot list connections: %s", error_text(ret));
	end_object();
	end_object();
	return EXIT_SUCCESS;
}
