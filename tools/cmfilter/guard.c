// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* cmfilter guard: decide which clients a service admits. */
#include "command.h"
#include "output.h"

#define OPT_RULES (OPT_LISTS | OPT_PER_CLIENT | OPT_RATE)

static const struct syntax syntax = {
	.help = "Usage: cmfilter guard SERVICE [OPTION]...\n"
		"Refuse clients before any filter, and keep the service open until a signal. The\n"
		"rules stay until another guard replaces or lifts them, or the service closes.\n\n"
		"  --allow NET        admit these clients, and no others; a list, and may be repeated\n"
		"  --deny NET         refuse these; where both apply, the longer prefix decides\n"
		"  --allow-file FILE  the same from a file, in which # starts a comment\n"
		"  --deny-file FILE   likewise\n"
		"  --per-client N     how many connections one client may have\n"
		"  --rate N/TIME      how many requests one client may send, such as 100/10s\n"
		"  --lift             remove the rules, and end\n"
		"  --addr IP          open the port for this address only, or find its owner by it\n"
		"  --owner USER       guard this user's service, as an administrator\n"
		HELP_COMMON HELP_SERVICE
		"\nNET is like 192.0.2.0/24, 2001:db8::1 or gid:fe80::2:c903:0:1. On InfiniBand, an\n"
		"IP address is only what the client claims.\n",
	.options = OPT_SERVICE | OPT_RULES | OPT_LIFT | OPT_ADDR | OPT_OWNER,
};

static void __noreturn fail_to_guard(const struct options *options, int error)
{
	const char *service = describe_service(options->listen.service_id), *why = NULL;

	if (error == -EACCES)
		why = "it belongs to another user; only its owner or an administrator can";
	else if (error == -EOPNOTSUPP)
		why = "a datagram request does not tell its GID; give addresses";
	else if (error == -ENOTUNIQ)
		why = "it has several owners; choose one with --owner or --addr";
	else if (error == -ENOENT && options->given & OPT_OWNER)
		why = "that user does not have it open; see 'cmfilter list'";
	fail("cannot guard %s: %s", service, why ?: join_error_text(error, &options->listen));
}

static struct cmf_guard_args guard_args(const struct options *options)
{
	struct cmf_guard_args args = {
		.flags = (options->given & OPT_OWNER ? CMF_GUARD_OWNER : 0) |
			 (options->given & OPT_LIFT ? CMF_GUARD_LIFT : 0),
		.service_id = options->listen.service_id,
		.address = options->addr,
		.prefixes = (uintptr_t)options->prefixes.items,
		.count = options->prefixes.count,
		.owner = options->listen.owner,
		.per_client = options->per_client,
		.rate = options->rate,
		.rate_ms = options->rate_ms,
	};

	if (options->given & OPT_LIFT && options->given & OPT_RULES)
		fail_usage("--lift removes all rules; leave it out to replace them instead");
	if (!(options->given & (OPT_LIFT | OPT_RULES)))
		fail_usage("guard needs --allow, --deny, --per-client, --rate or --lift");
	if (args.address.family && (is_wildcard(&args.address) ||
				    options->addr_bits != 8 * address_len(args.address.family)))
		fail_usage("--addr takes one address here; leave it out for the whole port");
	args.address.scope_id = 0;
	return args;
}

int cmd_guard(int argc, char **argv)
{
	struct cmf_service_info service = {};
	struct cmf_guard_args args;
	struct cmf_cursor cursor = {};
	struct options options;
	int guard;

	parse_options(&options, &syntax, argc, argv);
	args = guard_args(&options);
	close(must_open_module());
	exit_on_stop_signals();
	guard = cmf_guard(&args);
	if (guard < 0)
		fail_to_guard(&options, guard);
	free(options.prefixes.items);

	cursor.position = args.service_id;
	if (cmf_list_services(guard, &cursor, &service, 1) != 1)
		fail_for_service("list", args.service_id, -ENOENT);
	begin_event(options.given & OPT_LIFT ? "lifted" : "guarding");
	put_service(args.service_id);
	put_string("owner", user_name(service.owner));
	if (!(options.given & OPT_LIFT))
		put_rules(&service);
	end_object();
	if (options.given & OPT_LIFT)
		return EXIT_SUCCESS;

	notify_ready();
	for (;;)
		pause();
}
