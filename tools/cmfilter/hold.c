// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* cmfilter hold: keep a filter's requests while its listeners are away. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "commands.h"
#include "describe.h"
#include "error_text.h"
#include "holders.h"
#include "join.h"
#include "message.h"
#include "names.h"
#include "options.h"
#include "output.h"
#include "process.h"
#include "run.h"
#include "supervise.h"

#define DEADLINE_PARAMETER	"/sys/module/ib_cm_filter/parameters/deadline"

static const struct syntax syntax = {
	.help = "Usage: cmfilter hold SERVICE [FILTER] [OPTION]... [-- COMMAND...]\n"
		"Keep matching requests waiting until a listener comes for them, instead of\n"
		"having them rejected. Holds until a signal, or until COMMAND ends; COMMAND gets\n"
		"the service ID in CMFILTER_SID, and its exit status is returned.\n\n"
		"  --for TIME         how long one request may wait, such as 500ms (default 60s);\n"
		"                     at most the module's deadline, and never above 16m\n"
		"  --backlog N        how many requests may wait (default 4096)\n"
		"  --group NAME       let this group's members listen on the service too\n"
		"  --on-demand        start COMMAND when a request waits, and again after it ends\n"
		"  --paused           park requests until 'cmfilter resume', even with a listener;\n"
		"                     with --on-demand, anew each time that COMMAND ends\n"
		HELP_MINE HELP_COMMON HELP_SERVICE HELP_SID_AUTO HELP_FILTER HELP_FIELD,
	.options = OPT_SERVICE | OPT_FILTER | OPT_FOR | OPT_BACKLOG | OPT_GROUP | OPT_MINE |
		   OPT_ON_DEMAND | OPT_PAUSED,
	.takes_command = true,
};

/* A module of version 1 does not say, but cuts the time all the same. */
static uint32_t longest_hold_ms(const struct cmf_listen_args *held)
{
	uint32_t longest_ms = CMF_MAX_HOLD_MS;
	char text[sizeof("86400\n")];
	FILE *parameter;

	if (held->abi_version)
		return held->max_hold_ms;
	parameter = fopen(DEADLINE_PARAMETER, "re");
	/* A container may hide it, and holding works there all the same. */
	if (!parameter)
		return CMF_MAX_HOLD_MS;
	if (fgets(text, sizeof(text), parameter))
		longest_ms = MIN(strtoul(text, NULL, 10) * 1000, longest_ms);
	fclose(parameter);
	return longest_ms;
}

/* Returns how long a request may wait. */
static uint32_t hold(struct holder *holder)
{
	struct cmf_listen_args *args = &holder->args;
	uint32_t longest_ms;
	int module;

	if (args->hold_ms > CMF_MAX_HOLD_MS)
		fail_usage("--for can be %us at most, since clients give up soon after that; %s",
			   CMF_MAX_HOLD_MS / 1000, "past it, they have to connect again");

	/* First, since such a server may also be why holding fails. */
	module = must_open_module();
	warn_about_unheld_servers(module, args);
	close(module);

	args->flags |= CMF_LISTEN_WATCH;
	holder->fd = must_hold(args);
	if (holder->pauses)
		holder_pause(holder);
	holder->may_warn = !warn_about_shadowing(holder->fd, args);

	longest_ms = longest_hold_ms(args);
	if (args->hold_ms > longest_ms)
		fail("the module ends every wait after %us; shorten --for, or raise %s",
		     longest_ms / 1000, DEADLINE_PARAMETER);
	return args->hold_ms ?: MIN(CMF_DEFAULT_HOLD_MS, longest_ms);
}

int cmd_hold(int argc, char **argv)
{
	char id[sizeof("0x0123456789abcdef")];
	struct options options;
	struct holder holder;
	struct cmf_listen_args *args = &holder.args;
	bool on_demand;
	uint32_t hold_ms;

	parse_options(&options, &syntax, argc, argv);
	on_demand = options.given & OPT_ON_DEMAND;
	if (on_demand && !options.operands[0])
		fail_usage("--on-demand needs a command after '--'; see 'cmfilter hold --help'");
	if (on_demand && is_datagram_service(options.listen.service_id))
		fail_usage("--on-demand cannot go with --udp: a datagram request is never parked");
	/* Now, not when the first client has come. */
	if (on_demand)
		find_program(options.operands[0]);
	if (!options.operands[0] || on_demand)
		exit_on_stop_signals();

	holder = (struct holder){ .args = options.listen, .pauses = options.given & OPT_PAUSED };
	hold_ms = hold(&holder);
	if (on_demand && !(args->flags & CMF_LISTEN_WATCH))
		fail("cannot start on demand: %s", error_text(-ENOTTY));

	begin_event("holding");
	put_service(args->service_id);
	put_filter(&args->filter, &args->place, args->service_id);
	put_number("hold_ms", hold_ms);
	end_object();
	notify_ready();

	if (!options.operands[0])
		holder_watch_until(&holder, -1);

	snprintf(id, sizeof(id), "0x%016" PRIx64, (uint64_t)args->service_id);
	if (setenv("CMFILTER_SID", id, 1))
		fail("out of memory");
	return (on_demand ? run_on_demand : run_once)(&holder, options.operands);
}
