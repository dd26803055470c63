// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* cmfilter monitor: a line for each arrival, refusal and change of members. */
#include <errno.h>

#include "commands.h"
#include "describe.h"
#include "devices.h"
#include "error_text.h"
#include "message.h"
#include "options.h"
#include "output.h"
#include "process.h"

static const struct syntax syntax = {
	.help = "Usage: cmfilter monitor [SERVICE] [OPTION]...\n"
		"Print a line for each request that arrives or is refused, and for each listener\n"
		"or holder that comes, pauses or goes. Other users' are hidden, except from root.\n\n"
		HELP_COMMON HELP_SERVICE,
	.options = OPT_SERVICE,
	.service_is_optional = true,
};

static void put_request(const struct cmf_notice *notice)
{
	size_t header = cmf_data_offset(notice->service_id);
	const uint8_t *data = notice->data + header;

	if (notice->cause)
		put_string("cause", cmf_cause_name(notice->cause));
	put_end("peer", &notice->peer, notice->peer_gid);
	put_end("local", &notice->local, NULL);
	put_string("device", device_name(notice->device));
	put_hex("data", data, unpadded_len(data, CMF_MATCH_SIZE - header));
}

static void show_notice(const struct cmf_notice *notice)
{
	static const char *const names[] = {
		[CMF_NOTICE_ARRIVED] = "arrived",	[CMF_NOTICE_REFUSED] = "refused",
		[CMF_NOTICE_JOINED] = "joined",		[CMF_NOTICE_LEFT] = "left",
		[CMF_NOTICE_PAUSED] = "paused",		[CMF_NOTICE_RESUMED] = "resumed",
		[CMF_NOTICE_LOST] = "lost",
	};

	/* A later module may have more to tell. */
	if (notice->type >= ARRAY_SIZE(names))
		return;
	begin_event(names[notice->type]);
	put_time(notice->time_ns);
	if (notice->type == CMF_NOTICE_LOST) {
		put_number("count", notice->lost);
	} else if (notice->type == CMF_NOTICE_ARRIVED || notice->type == CMF_NOTICE_REFUSED) {
		put_service(notice->service_id);
		put_request(notice);
	} else {
		put_service(notice->service_id);
		put_member(&notice->member);
		put_filter(&notice->member.filter, &notice->member.place, notice->service_id);
	}
	end_object();
}

int cmd_monitor(int argc, char **argv)
{
	struct cmf_notice notice;
	struct options options;
	int monitor, ret;

	parse_options(&options, &syntax, argc, argv);
	exit_on_stop_signals();
	monitor = cmf_monitor(options.listen.service_id, 0);
	if (monitor == -EUSERS)
		fail("cannot monitor: you have %d monitors already; end one", CMF_MAX_MONITORS);
	if (monitor < 0)
		fail("cannot monitor: %s", error_text(monitor));

	begin_event("monitoring");
	if (options.given & OPT_SERVICE)
		put_service(options.listen.service_id);
	end_object();
	notify_ready();

	while (!(ret = cmf_notice(monitor, &notice, sizeof(notice))))
		show_notice(&notice);
	fail("cannot monitor: %s", error_text(ret));
}
