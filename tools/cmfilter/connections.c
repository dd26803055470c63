// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* cmfilter connections: who is connected to whom through the module. */
#include <stdlib.h>

#include "commands.h"
#include "describe.h"
#include "devices.h"
#include "error_text.h"
#include "join.h"
#include "message.h"
#include "names.h"
#include "options.h"
#include "output.h"

#define PAGE_RECORDS 256

static const struct syntax syntax = {
	.help = "Usage: cmfilter connections [SERVICE] [OPTION]...\n"
		"Show each connection with its state, its two ends, their queue pairs and its\n"
		"process. Other users' connections are hidden, except from root.\n\n"
		HELP_COMMON HELP_SERVICE,
	.options = OPT_SERVICE,
	.service_is_optional = true,
};

static const struct column columns[] = {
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
	if (is_json())
		put_service(route->service_id);
	else
		put_string("service", describe_service(route->service_id));
	put_end("local", &route->local, route->local_gid);
	put_end("peer", &route->peer, route->peer_gid);
	put_string("device", route->port_num ? device_name(route->device) : "");
	put_number("qp_num", conn->qp_num);
	put_number("peer_qp_num", conn->peer_qp_num);
	put_number("pid", conn->pid);
	put_string("command", process_name(conn->pid));
	put_string("user", user_name(conn->uid));
	if (is_json()) {
		put_number("id", conn->number);
		put_number("device_port", route->port_num);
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

	parse_options(&options, &syntax, argc, argv);
	module = must_open_module();

	begin_document();
	begin_table("connections", columns);
	while ((ret = cmf_list_connections(module, options.listen.service_id, &cursor, page,
					   sizeof(*page), PAGE_RECORDS)) > 0)
		for (int i = 0; i < ret; i++)
			show_connection(&page[i]);
	if (ret)
		fail("cannot list connections: %s", error_text(ret));
	end_list();
	end_object();
	return EXIT_SUCCESS;
}
