// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* cmfilter listen: an echo server behind a filter. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "describe.h"
#include "holders.h"
#include "join.h"
#include "message.h"
#include "names.h"
#include "output.h"
#include "process.h"
#include "server.h"

static const struct syntax syntax = {
	.help = "Usage: cmfilter listen SERVICE [FILTER] [OPTION]...\n"
		"Accept each matching request on a queue pair, echo its messages, and print a\n"
		"line for each event.\n\n"
		"  --reply TEXT       send this as the private data of the reply\n"
		"  --reject           refuse every request, with --reply as the explanation\n"
		"  --count N          take N requests, and end when their connections have\n"
		"  --share            share the filter with other listeners that say this\n"
		"  --backlog N        how many requests may wait (default 4096)\n"
		"  --quiet            print nothing for requests and connections\n"
		HELP_MINE HELP_COMMON HELP_SERVICE HELP_SID_AUTO HELP_FILTER HELP_FIELD,
	.options = OPT_SERVICE | OPT_FILTER | OPT_SHARE | OPT_BACKLOG | OPT_REPLY | OPT_REJECT |
		   OPT_COUNT | OPT_QUIET | OPT_MINE,
};

static void check_reply(const struct options *options)
{
	size_t len = strlen(options->reply), room = CMF_REPLY_SIZE;
	const char *carrier = "a reply";

	if (is_datagram_service(options->listen.service_id)) {
		room = CMF_DATAGRAM_REPLY_SIZE;
		carrier = "the answer to a datagram request";
	} else if (options->given & OPT_REJECT) {
		room = CMF_REJECT_SIZE;
		carrier = "a rejection";
	}
	if (len > room)
		fail_usage("--reply has %zu bytes, but %s carries at most %zu", len, carrier, room);
}

int cmd_listen(int argc, char **argv)
{
	struct options options;
	struct cmf_listen_args *args = &options.listen;
	int listener;

	parse_options(&options, &syntax, argc, argv);
	check_reply(&options);
	raise_descriptor_limit();
	exit_on_stop_signals();
	listener = must_listen(args, O_NONBLOCK);
	warn_about_shadowing(listener, args);

	begin_event("listening");
	put_service(args->service_id);
	put_filter(&args->filter, &args->place, args->service_id);
	end_object();
	notify_ready();

	serve(&options, listener);
	return EXIT_SUCCESS;
}
