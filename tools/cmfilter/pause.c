// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* cmfilter pause and cmfilter resume: keep requests from servers that are running. */
#include <errno.h>
#include <stdlib.h>

#include "commands.h"
#include "describe.h"
#include "error_text.h"
#include "holders.h"
#include "join.h"
#include "message.h"
#include "names.h"
#include "options.h"
#include "output.h"

#define HELP_CHOICE \
	"  --pid N            only this process's listeners and holders\n" \
	HELP_COMMON HELP_SERVICE \
	"\nFILTER chooses those whose own filter has all of these; with none, all:\n" \
	"  --match FIELD, --addr IP[/BITS], --from IP[/BITS], --dev NAME[/PORT]\n" \
	HELP_FIELD

static const struct syntax pause_syntax = {
	.help = "Usage: cmfilter pause SERVICE [FILTER] [OPTION]...\n"
		"Give listeners no more requests until 'cmfilter resume'. Their connections go on.\n"
		"A paused holder parks requests even for listeners that come later.\n\n"
		HELP_CHOICE,
	.options = OPT_SERVICE | OPT_FILTER | OPT_PID,
	.needs_open_service = true,
};

static const struct syntax resume_syntax = {
	.help = "Usage: cmfilter resume SERVICE [FILTER] [OPTION]...\n"
		"Undo 'cmfilter pause' or 'cmfilter hold --paused'.\n\n"
		HELP_CHOICE,
	.options = OPT_SERVICE | OPT_FILTER | OPT_PID,
	.needs_open_service = true,
};

static bool is_chosen(const struct cmf_member_info *member, const struct options *options)
{
	return (!options->pid || member->pid == options->pid) &&
	       filter_includes(member, &options->listen);
}

static int change_members(const struct syntax *syntax, unsigned int flags, int argc, char **argv)
{
	const struct cmf_member_info *member;
	struct options options;
	struct members all;
	bool any = false;
	int ret = 0;

	parse_options(&options, syntax, argc, argv);
	all = (struct members){ .fd = must_open_module(), .service_id = options.listen.service_id };

	while (!ret && (member = next_member(&all))) {
		if (!is_chosen(member, &options))
			continue;
		ret = cmf_pause(all.fd, all.service_id, member->member, member->queue, flags);
		if (!ret) {
			begin_event(flags & CMF_PAUSE_RESUME ? "resumed" : "paused");
			put_service(all.service_id);
			put_member(member);
			put_filter(&member->filter, &member->place, all.service_id);
			end_object();
			any = true;
		}
		/* It has left meanwhile. */
		if (ret == -ENOENT)
			ret = 0;
	}

	if (ret || (all.count < 0 && !any))
		fail("cannot %s %s: %s", argv[0], describe_service(all.service_id),
		     error_text(ret ?: all.count));
	if (!any)
		fail("cannot %s %s: no listener or holder has that %s; see 'cmfilter list'",
		     argv[0], describe_service(all.service_id),
		     !options.pid ? "filter" : options.given & OPT_FILTER ? "filter and process" :
									    "process");
	return EXIT_SUCCESS;
}

int cmd_pause(int argc, char **argv)
{
	return change_members(&pause_syntax, 0, argc, argv);
}

int cmd_resume(int argc, char **argv)
{
	return change_members(&resume_syntax, CMF_PAUSE_RESUME, argc, argv);
}
