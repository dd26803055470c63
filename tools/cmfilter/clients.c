// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* cmfilter clients and cmfilter requests: who is bound to which sharer, and who waits. */
#include "command.h"
#include "output.h"

#define HELP_OPTIONS \
	"  --owner USER       only this user's services\n" HELP_COMMON HELP_SERVICE

static const struct syntax clients_syntax = {
	.help = "Usage: cmfilter clients [SERVICE] [OPTION]...\n"
		"Show the clients of each sharer that is balanced by client, and how many\n"
		"connections they have. Other users' are hidden, except from root.\n\n"
		"  --pid N            only this process's clients\n"
		HELP_OPTIONS,
	.options = OPT_SERVICE | OPT_OWNER | OPT_PID,
	.service_is_optional = true,
};

static const struct syntax requests_syntax = {
	.help = "Usage: cmfilter requests [SERVICE] [OPTION]...\n"
		"Show the requests that wait in queues, oldest first. Other users' are hidden,\n"
		"except from root.\n\n"
		HELP_OPTIONS,
	.options = OPT_SERVICE | OPT_OWNER,
	.service_is_optional = true,
};

static const struct column client_columns[] = {
	{ "SERVICE", -14 }, { "CLIENT", -24 }, { "CONNECTIONS", 11 }, { "MEMBER", 6 },
	{ "ROLE", -8 }, { "PID", 7 }, { "COMMAND", -15 }, { "USER", -8 }, { "FILTER", 0 }, {}
};

static const struct column request_columns[] = {
	{ "SERVICE", -14 }, { "ARRIVED AT", -28 }, { "STATE", -6 }, { "SHARER", 7 },
	{ "PEER", -21 }, { "LOCAL", -21 }, { "DEVICE", -10 }, { "DATA", 0 }, {}
};

/* Returns false if it has left meanwhile. */
static bool find_sharer(int module, uint64_t service_id, uint32_t member, uint64_t queue,
			struct cmf_member_info *sharer)
{
	return get_member(module, service_id, member, sharer) && sharer->queue == queue;
}

static int show_clients(int module, uint64_t service_id, const struct options *options)
{
	struct cmf_member_info sharer;
	struct cmf_client_info client;
	struct cmf_cursor cursor = {};
	int ret;

	while ((ret = cmf_list_clients(module, service_id, &cursor, &client, 1)) > 0) {
		if (!find_sharer(module, service_id, client.member, client.queue, &sharer) ||
		    (options->pid && sharer.pid != options->pid))
			continue;
		begin_object("client");
		put_service_cell(service_id);
		put_string("client", describe_end(&client.address, NULL));
		put_number("connections", client.connections);
		put_process(&sharer, table_role(&sharer));
		put_filter(&sharer.filter, &sharer.place, service_id);
		end_object();
	}
	return ret;
}

static int show_requests(int module, uint64_t service_id,
			 const struct options *options __attribute__((unused)))
{
	struct cmf_waiting_info waiting;
	const struct cmf_refusal *request = &waiting.request;
	struct cmf_member_info sharer;
	struct cmf_cursor cursor = {};
	int ret;

	while ((ret = cmf_list_waiting(module, service_id, &cursor, &waiting, 1)) > 0) {
		bool is_bound = waiting.member != CMF_NO_MEMBER &&
				find_sharer(module, service_id, waiting.member, waiting.queue,
					    &sharer);

		begin_object("request");
		put_service_cell(service_id);
		put_time(request->time_ns);
		put_string("state", waiting.flags & CMF_MEMBER_PARKED ? "parked" : "queued");
		put_number("pid", is_bound ? sharer.pid : 0);
		put_request(service_id, &request->peer, request->peer_gid, &request->local,
			    request->device, request->data);
		if (is_json())
			put_number("queue", waiting.queue);
		end_object();
	}
	return ret;
}

static int show_all(const struct syntax *syntax, const struct column *columns,
		    int (*show)(int module, uint64_t service_id, const struct options *options),
		    int argc, char **argv)
{
	struct services all;
	struct options options;

	parse_options(&options, syntax, argc, argv);
	all = (struct services){ must_open_module(), .options = &options };

	begin_document();
	begin_list(argv[0], columns);
	while (next_visible_service(&all, "list"))
		check_listing(show(all.fd, all.current.service_id, &options),
			      all.current.service_id);
	end_object();
	end_object();
	return EXIT_SUCCESS;
}

int cmd_clients(int argc, char **argv)
{
	return show_all(&clients_syntax, client_columns, show_clients, argc, argv);
}

int cmd_requests(int argc, char **argv)
{
	return show_all(&requests_syntax, request_columns, show_requests, argc, argv);
}
