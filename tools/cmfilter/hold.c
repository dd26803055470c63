// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* cmfilter hold: keep a filter's requests while its listeners are away. */
#include <errno.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "commands.h"
#include "describe.h"
#include "join.h"
#include "message.h"
#include "options.h"
#include "output.h"
#include "process.h"

#define EXIT_SIGNAL_BASE 128

static const struct syntax syntax = {
	.help = "Usage: cmfilter hold SERVICE [FILTER] [OPTION]... [-- COMMAND...]\n"
		"Keep matching requests waiting until a listener comes for them, instead of\n"
		"having them rejected. Holds until a signal, or until COMMAND ends; COMMAND gets\n"
		"the service ID in CMFILTER_SID, and its exit status is returned.\n\n"
		"  --for TIME         how long one request may wait, such as 500ms (default 60s)\n"
		"  --backlog N        how many requests may wait (default 4096)\n"
		"  --group NAME       let this group's members listen on the service too\n"
		HELP_COMMON HELP_SERVICE HELP_SID_AUTO HELP_FILTER HELP_FIELD,
	.options = OPT_SERVICE | OPT_FILTER | OPT_FOR | OPT_BACKLOG | OPT_GROUP,
	.takes_command = true,
};

static struct signalfd_siginfo next_signal(int signals)
{
	struct signalfd_siginfo info;

	while (read(signals, &info, sizeof(info)) < 0)
		if (errno != EINTR)
			fail("cannot wait for a signal: %s", strerror(errno));
	return info;
}

static pid_t start(char **command, uint64_t service_id, const sigset_t *mask)
{
	char id[sizeof("0x0123456789abcdef")];
	posix_spawnattr_t attributes;
	pid_t child;
	int error;

	snprintf(id, sizeof(id), "0x%016" PRIx64, service_id);
	if (setenv("CMFILTER_SID", id, 1) || posix_spawnattr_init(&attributes))
		fail("out of memory");
	posix_spawnattr_setsigmask(&attributes, mask);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	/* If it were inherited as ignored, the child's status would be lost. */
	signal(SIGCHLD, SIG_DFL);

	error = posix_spawnp(&child, command[0], NULL, &attributes, command, environ);
	if (error)
		fail_to_run(command[0], -error);
	posix_spawnattr_destroy(&attributes);
	return child;
}

/* Ctrl-C and Ctrl-\ go to the whole process group. */
static bool child_got_it_too(const struct signalfd_siginfo *info, pid_t child)
{
	return info->ssi_code == SI_KERNEL && info->ssi_signo != SIGHUP &&
	       getpgid(child) == getpgrp();
}

static int supervise(pid_t child, int signals)
{
	for (;;) {
		struct signalfd_siginfo info = next_signal(signals);
		int status;

		if (info.ssi_signo != SIGCHLD) {
			if (!child_got_it_too(&info, child))
				kill(child, (int)info.ssi_signo);
		} else if (waitpid(child, &status, WNOHANG) == child) {
			return WIFEXITED(status) ? WEXITSTATUS(status) :
						   EXIT_SIGNAL_BASE + WTERMSIG(status);
		}
	}
}

int cmd_hold(int argc, char **argv)
{
	static const int with_command[] = {
		SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGCHLD, 0
	};
	static const int alone[] = { SIGINT, SIGTERM, 0 };
	struct options options;
	struct cmf_listen_args *args = &options.listen;
	sigset_t old_mask;
	int signals;

	parse_options(&options, &syntax, argc, argv);
	signals = catch_signals(options.operands[0] ? with_command : alone, &old_mask);
	must_hold(args);

	begin_event("holding");
	put_service(args->service_id);
	put_string("filter", describe_filter(&args->filter, args->service_id));
	put_number("hold_ms", args->hold_ms ? args->hold_ms : CMF_DEFAULT_HOLD_MS);
	end_object();
	notify_ready();

	if (options.operands[0])
		return supervise(start(options.operands, args->service_id, &old_mask), signals);
	next_signal(signals);
	return EXIT_SUCCESS;
}
