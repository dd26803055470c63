// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* cmfilter pause and cmfilter resume: keep requests from servers that are running. */
#include "command.h"
#include "output.h"

#define HELP_CHOICE \
	"  --pid N            only this process's listeners and holders\n" \
	"  --exact            only those with just this filter; with none, the catch-all\n" \
	"  --owner USER       only those of this user's service\n" \
	HELP_COMMON HELP_SERVICE \
	"\nFILTER chooses those whose own filter has all of these; with none, all:\n" \
	"  --match FIELD, --addr IP[/BITS], --from IP[/BITS], --dev NAME[/PORT]\n" \
	HELP_FIELD

static const struct syntax pause_syntax = {
	.help = "Usage: cmfilter pause SERVICE [FILTER] [OPTION]...\n"
		"Give listeners no more requests until 'cmfilter resume'. Their connections go on.\n"
		"A paused holder parks requests even for listeners that come later.\n\n"
		HELP_CHOICE,
	.options = OPT_SERVICE | OPT_FILTER | OPT_PID | OPT_EXACT | OPT_OWNER,
};

static const struct syntax resume_syntax = {
	.help = "Usage: cmfilter resume SERVICE [FILTER] [OPTION]...\n"
		"Undo 'cmfilter pause' or 'cmfilter hold --paused'. A drain goes on.\n\n"
		HELP_CHOICE,
	.options = OPT_SERVICE | OPT_FILTER | OPT_PID | OPT_EXACT | OPT_OWNER,
};

/* Whether @member's filter asks for all that the filter of @args does. */
static bool filter_includes(const struct cmf_member_info *member,
			    const struct cmf_listen_args *args)
{
	const struct cmf_filter *own = &member->filter, *part = &args->filter;
	const struct cmf_place *place = &args->place;

	for (size_t i = 0; i < CMF_MATCH_SIZE; i++)
		if (part->mask[i] & ~own->mask[i] ||
		    (own->value[i] & part->mask[i]) != part->value[i])
			return false;
	if ((place->interface && place->interface != member->place.interface) ||
	    (place->port_num && place->port_num != member->place.port_num))
		return false;
	if (place->device_name[0])
		return !strcmp(place->device_name, member->place.device_name);
	return !part->flags || (own->flags && own->device == part->device);
}

static bool is_chosen(const struct cmf_member_info *member, const struct options *options)
{
	const struct cmf_listen_args *args = &options->listen;

	if ((options->pid && member->pid != options->pid) || !filter_includes(member, args))
		return false;
	return !(options->given & OPT_EXACT) ||
	       (!memcmp(member->filter.mask, args->filter.mask, CMF_MATCH_SIZE) &&
		member->filter.flags == args->filter.flags &&
		member->place.interface == args->place.interface &&
		member->place.port_num == args->place.port_num);
}

/* Returns whether it has changed any. */
static bool change_service(int module, const struct options *options, unsigned int flags,
			   const char *action)
{
	struct members all = { module, .service_id = options->listen.service_id };
	const struct cmf_member_info *member;
	bool any = false;

	while ((member = next_member(&all))) {
		int ret;

		if (!is_chosen(member, options))
			continue;
		ret = cmf_pause(all.fd, all.service_id, member->member, member->queue, flags);
		/* It has left meanwhile. */
		if (ret == -ENOENT)
			continue;
		if (ret)
			fail_for_service(action, all.service_id, ret);
		begin_event(flags & CMF_PAUSE_RESUME ? "resumed" : "paused");
		put_service(all.service_id);
		put_member(member, all.service_id);
		end_object();
		any = true;
	}
	check_listing(all.count, all.service_id);
	return any;
}

static int change_members(const struct syntax *syntax, unsigned int flags, int argc, char **argv)
{
	struct options options;
	struct services all;
	bool any = false;

	parse_options(&options, syntax, argc, argv);
	all = (struct services){ must_open_module(), .options = &options };
	while (next_visible_service(&all, argv[0]))
		any |= change_service(all.fd, &options, flags, argv[0]);
	if (!any)
		fail("cannot %s %s: no listener or holder has that %s; see 'cmfilter list'",
		     argv[0], describe_service(options.listen.service_id),
		     !options.pid ? "filter" :
		     options.given & (OPT_FILTER | OPT_EXACT) ? "filter and process" : "process");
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
