// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "message.h"
#include "output.h"
#include "process.h"
#include "supervise.h"

#define EXIT_SIGNAL_BASE	128
/* The delays before a command starts again that ended without taking a request */
#define FIRST_DELAY_MS		100
#define LONGEST_DELAY_MS	5000

struct supervisor {
	struct holder *holder;
	int signals;
	sigset_t old_mask;
	/* The latest SIGINT or SIGTERM, or 0 */
	int stop_signal;
};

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

static struct supervisor supervisor_for(struct holder *holder)
{
	static const int passed_on[] = {
		SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGCHLD, 0
	};
	struct supervisor supervisor = { .holder = holder };

	supervisor.signals = catch_signals(passed_on, &supervisor.old_mask);
	return supervisor;
}

static struct signalfd_siginfo note_signal(struct supervisor *supervisor)
{
	struct signalfd_siginfo info = next_signal(supervisor->signals);

	if (info.ssi_signo == SIGINT || info.ssi_signo == SIGTERM)
		supervisor->stop_signal = (int)info.ssi_signo;
	return info;
}

/* Returns its status as a shell gives it. */
static int wait_for_child(struct supervisor *supervisor, pid_t child)
{
	for (;;) {
		struct signalfd_siginfo info;
		int status;

		holder_watch_until(supervisor->holder, supervisor->signals);
		info = note_signal(supervisor);
		if (info.ssi_signo != SIGCHLD) {
			if (!child_got_it_too(&info, child))
				kill(child, (int)info.ssi_signo);
		} else if (waitpid(child, &status, WNOHANG) == child) {
			return WIFEXITED(status) ? WEXITSTATUS(status) :
						   EXIT_SIGNAL_BASE + WTERMSIG(status);
		}
	}
}

/* A shell sees the same status either way, but systemd takes only this for a clean stop. */
static void die_of(int number)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	signal(number, SIG_DFL);
	raise(number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
}

int run_once(struct holder *holder, char **arguments)
{
	struct supervisor supervisor = supervisor_for(holder);
	int status = wait_for_child(&supervisor, start(arguments, &supervisor.old_mask));

	if (supervisor.stop_signal == SIGTERM && status == EXIT_SIGNAL_BASE + SIGTERM)
		die_of(SIGTERM);
	return status;
}

/* Returns false if it is told to stop first. Other signals have nobody to go to. */
static bool wait_for_request(struct supervisor *supervisor, int delay_ms)
{
	struct pollfd waits[] = {
		{ supervisor->signals, POLLIN, 0 }, { supervisor->holder->fd, POLLIN, 0 },
	};

	poll(waits, 1, supervisor->stop_signal ? 0 : delay_ms);
	while (!supervisor->stop_signal) {
		if (poll(waits, ARRAY_SIZE(waits), -1) <= 0)
			continue;
		if (!waits[0].revents)
			return true;
		note_signal(supervisor);
	}
	return false;
}

static void report_child(const char *event, pid_t child, int status)
{
	begin_event(event);
	put_number("pid", child);
	if (status >= 0)
		put_number("status", status);
	end_object();
}

int run_on_demand(struct holder *holder, char **arguments)
{
	struct supervisor supervisor = supervisor_for(holder);
	uint64_t taken = holder_describe(holder).taken;
	int delay_ms = 0;

	/* Requests are parked for every start. A server that passes them by says so itself. */
	holder->may_warn = false;
	while (wait_for_request(&supervisor, delay_ms)) {
		pid_t child = start(arguments, &supervisor.old_mask);
		uint64_t taken_before = taken;
		int status;

		report_child("started", child, -1);
		status = wait_for_child(&supervisor, child);
		if (holder->pauses)
			holder_pause(holder);
		report_child("exited", child, status);

		taken = holder_describe(holder).taken;
		delay_ms = MIN(MAX(2 * delay_ms, FIRST_DELAY_MS), LONGEST_DELAY_MS);
		if (taken != taken_before)
			delay_ms = 0;
	}
	return EXIT_SUCCESS;
}
