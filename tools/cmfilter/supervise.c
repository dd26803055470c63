// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "message.h"
#include "process.h"
#include "supervise.h"

static struct signalfd_siginfo next_signal(int signals)
{
	struct signalfd_siginfo info;

	while (read(signals, &info, sizeof(info)) < 0)
		if (errno != EINTR)
			fail("cannot wait for a signal: %s", strerror(errno));
	return info;
}

/* Ctrl-C and Ctrl-\ go to the whole process group. */
static bool child_got_it_too(const struct signalfd_siginfo *info, pid_t child)
{
	return info->ssi_code == SI_KERNEL && info->ssi_signo != SIGHUP &&
	       getpgid(child) == getpgrp();
}

static pid_t start(char **arguments, const sigset_t *mask)
{
	pid_t child;

	/* If it were inherited as ignored, the child's status would be lost. */
	signal(SIGCHLD, SIG_DFL);
	child = fork();
	if (child < 0)
		fail_to_run(arguments[0], -errno);
	if (child)
		return child;

	sigprocmask(SIG_SETMASK, mask, NULL);
	execvp(arguments[0], arguments);
	fail_to_run(arguments[0], -errno);
}

int supervise(char **arguments)
{
	static const int passed_on[] = {
		SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGCHLD, 0
	};
	sigset_t old_mask;
	int signals = catch_signals(passed_on, &old_mask);
	pid_t child = start(arguments, &old_mask);

	for (;;) {
		struct signalfd_siginfo info = next_signal(signals);
		int status;

		if (info.ssi_signo != SIGCHLD) {
			if (!child_got_it_too(&info, child))
				kill(child, (int)info.ssi_signo);
		} else if (waitpid(child, &status, WNOHANG) == child) {
			return status;
		}
	}
}
