// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* cmfilter monitor: a line for each arrival, take, refusal and change of members. */
#include "command.h"
#include "output.h"

static const struct syntax syntax = {
	.help = "Usage: cmfilter monitor [SERVICE] [OPTION]...\n"
		"Print a line for each request that arrives, is taken or is refused, and for each\n"
		"listener or holder that comes, pauses, drains or goes. Other users' are hidden,\n"
		"except from root.\n\n"
		HELP_COMMON HELP_SERVICE,
	.options = OPT_SERVICE,
	.service_is_optional = true,
};

static void show_notice(const struct cmf_notice *notice)
{
	static const char *const names[] = {
		[CMF_NOTICE_ARRIVED] = "arrived",	[CMF_NOTICE_REFUSED] = "refused",
		[CMF_NOTICE_JOINED] = "joined",		[CMF_NOTICE_LEFT] = "left",
		[CMF_NOTICE_PAUSED] = "paused",		[CMF_NOTICE_RESUMED] = "resumed",
		[CMF_NOTICE_LOST] = "lost",		[CMF_NOTICE_TAKEN] = "taken",
		[CMF_NOTICE_DRAINING] = "draining",	[CMF_NOTICE_UNDRAINED] = "undrained",
	};

	/* A later module may have more to tell. */
	if (notice->type >= ARRAY_SIZE(names))
		return;
	begin_event(names[notice->type]);
	put_time(notice->time_ns);
	if (notice->type == CMF_NOTICE_LOST)
		put_number("count", notice->lost);
	else
		put_service(notice->service_id);
	if (notice->cause)
		put_string("cause", cmf_cause_name(notice->cause));
	if (notice->type == CMF_NOTICE_ARRIVED || notice->type == CMF_NOTICE_REFUSED ||
	    notice->type == CMF_NOTICE_TAKEN)
		put_request(notice->service_id, &notice->peer, notice->peer_gid, &notice->local,
			    notice->device, notice->data);
	if (notice->member.queue)
		put_member(&notice->member, notice->service_id);
	end_object();
}

int cmd_monitor(int argc, char **argv)
{
	struct cmf_notice notice;
	struct options options;
	int monitor, ret;

	parse_options(&options, &syntax, argc, argv);
	exit_on_stop_signals();
	close(must_open_module());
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
