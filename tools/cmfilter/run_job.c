// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* cmfilter run --job: give a program and its children the ports of a job. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "error_text.h"
#include "job_space.h"
#include "join.h"
#include "message.h"
#include "names.h"
#include "rule.h"
#include "run_job.h"

#define DEFAULT_WAIT_MS		60000
#define FIRST_VERSION_WITH_JOBS	3

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

/* Says now what is in the way, where the program would only see a failed bind. */
static int open_anchor(const struct job_rule *job, bool wait_was_given)
{
	struct cmf_listen_args args = {
		.service_id = job->service_id,
		.filter = job_filter(JOB_ANCHOR, NULL, false),
		.backlog = 1,
	};
	int fd = cmf_hold(&args);

	if (fd < 0) {
		must_open_module();
		fail("cannot join %s: %s", describe_service(job->service_id), job_error_text(fd));
	}
	if (args.abi_version < FIRST_VERSION_WITH_JOBS)
		fail("cannot join %s: %s", describe_service(job->service_id), error_text(-ENOTTY));
	if (wait_was_given && job->wait_ms > args.max_hold_ms)
		fail("the module ends every wait after %us; shorten --wait",
		     args.max_hold_ms / 1000);
	return fd;
}

/* The preload sends a byte here at its first connection. */
static int open_report_socket(struct job_rule *job)
{
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address;

	if (fd < 0 || getrandom(&job->report_to, sizeof(job->report_to), 0) < 0)
		fail("cannot make a socket: %s", strerror(errno));
	address = job_report_address(job);
	if (bind(fd, (struct sockaddr *)&address, sizeof(address)))
		fail("cannot bind a socket: %s", strerror(errno));
	return fd;
}

static bool was_used(int anchor, int reports, uint64_t service_id)
{
	struct cmf_cursor cursor = { .position = service_id };
	struct cmf_service_info service;
	char byte;

	return recv(reports, &byte, sizeof(byte), 0) >= 0 ||
	       (cmf_list_services(anchor, &cursor, &service, 1) == 1 && service.taken);
}

/* It must not keep the program's pipes open, nor die of a signal that is meant for the program. */
static _Noreturn void watch(int program, int anchor, int reports, uint64_t service_id)
{
	struct pollfd ended = { .fd = program, .events = POLLIN };
	sigset_t all;
	bool unused;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	setsid();
	for (int fd = 0; fd < FD_SETSIZE; fd++)
		if (fd != STDERR_FILENO && fd != program && fd != anchor && fd != reports)
			close(fd);

	unused = poll(&ended, 1, -1) == 1 && !was_used(anchor, reports, service_id);
	/* The next job may want the ID while standard error blocks. */
	close(anchor);
	if (unused)
		warning("%s made no connection through its service on this host; %s",
			describe_service(service_id),
			"only those of rdma_cm go there, and UCX, TCP and shared memory make none");
	_exit(EXIT_SUCCESS);
}

/*
 * The watcher is neither the program's parent, which would have to pass signals on and so double
 * those sent to the group, nor its child, which wait() would find. The job works without it.
 */
static void start_watcher(int anchor, int reports, uint64_t service_id)
{
	int program = (int)syscall(SYS_pidfd_open, getpid(), 0);
	pid_t child;

	if (program < 0)
		return;
	child = fork();
	if (!child && !fork())
		watch(program, anchor, reports, service_id);
	if (!child)
		_exit(EXIT_SUCCESS);
	if (child > 0)
		waitpid(child, NULL, 0);
}

/* Such a process would become the watcher's parent after all. */
static bool adopts_orphans(void)
{
	int is_subreaper = 0;

	prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
	return is_subreaper || getpid() == 1;
}

/* Of all the ranks that a launcher starts through this, one line is enough. */
static bool is_first_rank(void)
{
	char error[CMF_ERROR_SIZE];
	struct cmf_launch launch;

	return cmf_read_launch(&launch, "0", error) || !launch.rank;
}

int run_job(const struct options *options, const char *program)
{
	struct job_rule job = {
		.service_id = options->listen.service_id,
		.wait_ms = options->given & OPT_WAIT ? options->wait_ms : DEFAULT_WAIT_MS,
		.host_ports = options->host_ports,
	};
	int anchor = open_anchor(&job, options->given & OPT_WAIT);
	int reports = is_first_rank() && !adopts_orphans() ? open_report_socket(&job) : -1;
	struct sockaddr_un watcher = job_report_address(&job);
	int error;

	if (reports >= 0)
		start_watcher(anchor, reports, job.service_id);
	if (job_rule_export(&job))
		fail("out of memory");

	execvp(program, options->operands);
	error = -errno;
	/* The watcher has nothing to add to this error. */
	if (reports >= 0)
		sendto(reports, "", 1, 0, (struct sockaddr *)&watcher, sizeof(watcher));
	fail_to_run(options->operands[0], error);
}
