// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* cmfilter hold: keep a filter's requests while its listeners are away, and run a command. */
#include <search.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "command.h"
#include "output.h"

#define DEADLINE_PARAMETER	"/sys/module/ib_cm_filter/parameters/deadline"
#define EXIT_SIGNAL_BASE	128
/* A server may start while requests are parked, and nothing announces that here. */
#define LOOK_AGAIN_MS		1000
/* The delays before a command starts again that ended without taking a request */
#define FIRST_DELAY_MS		100
#define LONGEST_DELAY_MS	5000
#define WRITE_LIMIT_US		250000
/*
 * The kernel's NVMe host can do nothing else while a request waits, and tries again 10 s after
 * a reject. An iSCSI login gives up after 15 s.
 */
#define PORT_HOLD_MS		10000

static const struct syntax syntax = {
	.help = "Usage: cmfilter hold SERVICE [FILTER] [OPTION]... [-- COMMAND...]\n"
		"Keep matching requests waiting until a listener comes for them, instead of\n"
		"having them rejected. Holds until a signal, or until COMMAND ends; COMMAND gets\n"
		"the service ID in CMFILTER_SID, and its exit status is returned.\n\n"
		"  --for TIME         how long a request may wait, and how long after the last\n"
		"                     listener has left any may: by default 10s on a port, otherwise\n"
		"                     and on demand 60s; at most the module's deadline of 900s\n"
		"  --backlog N        how many requests may wait (default 4096)\n"
		"  --group NAME       let this group's members listen on the service too\n"
		"  --on-demand        start COMMAND when a request waits, and again after it ends\n"
		"  --paused           park requests until 'cmfilter resume', even with a listener;\n"
		"                     after that, each new listener starts paused\n"
		HELP_GUARDED HELP_TRUST HELP_COMMON
		HELP_SERVICE HELP_SID_AUTO HELP_FILTER HELP_FIELD,
	.options = OPT_SERVICE | OPT_FILTER | OPT_FOR | OPT_BACKLOG | OPT_GROUP | OPT_TRUST |
		   OPT_ON_DEMAND | OPT_PAUSED | OPT_GUARDED,
	.takes_command = true,
};

struct holder {
	struct options options;
	int fd;
	bool has_warned;

	/* For a command: its process, and the signals that are passed on to it */
	pid_t child;
	int signals;
	sigset_t old_mask;
	/* The latest SIGINT or SIGTERM, or 0 */
	int stop_signal;
};

static struct cmf_member_info own_member(const struct holder *holder)
{
	const struct cmf_listen_args *args = &holder->options.listen;
	struct cmf_member_info own;

	/* It has joined through a group, whose right has ended since. */
	if (!get_member(holder->fd, args->service_id, args->member, &own))
		own = (struct cmf_member_info){ .member = args->member };
	return own;
}

static void pause_holder(const struct holder *holder)
{
	uint64_t service_id = holder->options.listen.service_id;
	struct cmf_member_info own = own_member(holder);
	int ret = cmf_pause(holder->fd, service_id, own.member, own.queue, 0);

	if (ret)
		fail_for_service("pause", service_id, ret);
}

/* Whether @member's filter is that of @own, narrowed by a bind to @address. */
static bool is_bound(const struct cmf_member_info *member, struct cmf_member_info own,
		     struct cmf_address *address)
{
	unsigned int bits;

	if (member->queue == own.queue ||
	    cmf_filter_get_address(&member->filter, CMF_SIDE_LOCAL, address, &bits) ||
	    (bits && bits != 8 * address_len(address->family)))
		return false;
	if (is_link_local(address))
		address->scope_id = member->place.interface;
	return !cmf_filter_add_address(&own.filter, CMF_SIDE_LOCAL, address, bits) &&
	       !cmf_place_add_address(&own.place, address) &&
	       !memcmp(&member->filter, &own.filter, sizeof(own.filter)) &&
	       member->place.interface == own.place.interface &&
	       member->place.port_num == own.place.port_num;
}

static int compare_queues(const void *one, const void *other)
{
	return memcmp(one, other, sizeof(uint64_t));
}

/*
 * Under "cmfilter run", a server's filter has the address that it binds. While it is away its
 * requests come to this queue, which loses them only if it has a listener.
 */
static void warn_about_bound_server(const struct holder *holder)
{
	struct members all = { holder->fd, .service_id = holder->options.listen.service_id };
	struct cmf_member_info own = own_member(holder);
	const struct cmf_member_info *member;
	char text[CMF_ADDRESS_SIZE];
	struct cmf_address address;
	void *held = NULL;

	if (own.flags & CMF_MEMBER_PARKED)
		return;
	while ((member = next_member(&all))) {
		uint64_t *queue;

		if (!(member->flags & CMF_MEMBER_HOLDER) || !is_bound(member, own, &address) ||
		    tfind(&member->queue, &held, compare_queues))
			continue;
		queue = must_allocate(sizeof(*queue));
		*queue = member->queue;
		if (!tsearch(queue, &held, compare_queues))
			fail("out of memory");
	}
	all.cursor = (struct cmf_cursor){};
	do {
		member = next_member(&all);
	} while (member && (!is_bound(member, own, &address) ||
			    tfind(&member->queue, &held, compare_queues)));
	tdestroy(held, free);
	if (member)
		warning("%s has a narrower filter, and needs a holder with --addr %s%s",
			describe_process(member->pid), cmf_format_address(&address, text),
			is_wildcard(&address) ? "/0" : "");
}

/*
 * Requests that match a holder better than a server stay parked until they expire. A holder of
 * other data may well be waiting for another server, so that counts only once a client waits.
 */
static void warn_about_wider_server(struct holder *holder)
{
	struct members all = { holder->fd, .service_id = holder->options.listen.service_id };
	struct cmf_member_info own = own_member(holder);
	size_t header = cmf_data_offset(all.service_id);
	struct cmf_explain_args answer;
	const struct cmf_member_info *server;

	if (!(own.flags & CMF_MEMBER_PARKED) || own.flags & CMF_MEMBER_PAUSED || own.listeners)
		return;
	while (!holder->has_warned && (server = next_member(&all))) {
		/* On demand, requests are parked until our own server has started. */
		if (server->flags & CMF_MEMBER_HOLDER ||
		    (holder->options.given & OPT_ON_DEMAND && holder->child &&
		     server->pid != holder->child) ||
		    (!own.waiting && memcmp(own.filter.mask + header, server->filter.mask + header,
					    CMF_MATCH_SIZE - header) != 0) ||
		    explain_overlap(all.fd, all.service_id, &own, server, 0, &answer) ||
		    answer.member.queue != own.queue)
			continue;
		warning("%s has a less specific filter, so it never gets the requests that %s",
			describe_process(server->pid), "are held here; give both the same one");
		holder->has_warned = true;
	}
}

static void interrupt_write(int number __attribute__((unused)))
{
}

/* Parked requests matter more than a line, so a write that blocks is made to fail. */
static void limit_writes(bool limited)
{
	struct timeval limit = { .tv_usec = limited ? WRITE_LIMIT_US : 0 };

	setitimer(ITIMER_REAL, &(struct itimerval){ limit, limit }, NULL);
}

/* From here on, nothing that becomes of the output ends or stalls the holder. */
static void survive_output(struct holder *holder)
{
	sigset_t set;

	outlive_output();
	sigemptyset(&set);
	sigaddset(&set, SIGPIPE);
	sigprocmask(SIG_BLOCK, &set, &holder->old_mask);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = interrupt_write }, NULL);
	sigemptyset(&set);
	sigaddset(&set, SIGALRM);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
}

/* Returns when a signal for the command has come, and so never without a command. */
static void watch_parked_requests(struct holder *holder)
{
	struct pollfd waits[] = { { holder->signals, POLLIN, 0 }, { holder->fd, POLLIN, 0 } };

	while (!waits[0].revents) {
		if (poll(waits, holder->has_warned ? 1 : 2, -1) <= 0 || waits[0].revents)
			continue;
		limit_writes(true);
		warn_about_wider_server(holder);
		limit_writes(false);
		poll(waits, 1, LOOK_AGAIN_MS);
	}
}

static void catch_signals(struct holder *holder)
{
	const int numbers[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGCHLD };
	sigset_t set;

	/* If it were inherited as ignored, the child's status would be lost. */
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		sigaddset(&set, numbers[i]);
	sigprocmask(SIG_BLOCK, &set, NULL);
	holder->signals = signalfd(-1, &set, SFD_CLOEXEC);
	if (holder->signals < 0)
		fail("cannot catch signals: %s", strerror(errno));
}

static struct signalfd_siginfo next_signal(struct holder *holder)
{
	struct signalfd_siginfo info;

	while (read(holder->signals, &info, sizeof(info)) < 0)
		if (errno != EINTR)
			fail("cannot wait for a signal: %s", strerror(errno));
	if (info.ssi_signo == SIGINT || info.ssi_signo == SIGTERM)
		holder->stop_signal = (int)info.ssi_signo;
	return info;
}

/* Returns false, with errno, if it cannot fork. */
static bool start_command(struct holder *holder)
{
	char **command = holder->options.operands;

	holder->child = fork();
	if (holder->child)
		return holder->child > 0;
	sigprocmask(SIG_SETMASK, &holder->old_mask, NULL);
	execvp(command[0], command);
	fail_to_run(command[0], -errno);
}

/* Passes signals on to it, and returns its status as a shell gives it. */
static int wait_for_command(struct holder *holder)
{
	for (;;) {
		struct signalfd_siginfo info;
		bool got_it_too;
		int status;

		watch_parked_requests(holder);
		info = next_signal(holder);
		/* Ctrl-C and Ctrl-\ go to the whole process group. */
		got_it_too = info.ssi_code == SI_KERNEL && info.ssi_signo != SIGHUP &&
			     getpgid(holder->child) == getpgrp();
		if (info.ssi_signo != SIGCHLD && !got_it_too)
			kill(holder->child, (int)info.ssi_signo);
		if (info.ssi_signo == SIGCHLD && waitpid(holder->child, &status, WNOHANG) > 0)
			return WIFEXITED(status) ? WEXITSTATUS(status) :
						   EXIT_SIGNAL_BASE + WTERMSIG(status);
	}
}

static int run_once(struct holder *holder)
{
	sigset_t set;
	int status;

	if (!start_command(holder))
		fail_to_run(holder->options.operands[0], -errno);
	status = wait_for_command(holder);
	if (holder->stop_signal != SIGTERM || status != EXIT_SIGNAL_BASE + SIGTERM)
		return status;

	/* A shell sees the same status either way, but systemd takes only this for a clean stop. */
	sigemptyset(&set);
	sigaddset(&set, SIGTERM);
	signal(SIGTERM, SIG_DFL);
	raise(SIGTERM);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	return status;
}

/* Returns false if it is told to stop first. Other signals have nobody to go to. */
static bool wait_for_request(struct holder *holder, int delay_ms)
{
	struct pollfd waits[] = { { holder->signals, POLLIN, 0 }, { holder->fd, POLLIN, 0 } };

	poll(waits, 1, holder->stop_signal ? 0 : delay_ms);
	while (!holder->stop_signal) {
		if (poll(waits, ARRAY_SIZE(waits), -1) <= 0)
			continue;
		if (!waits[0].revents)
			return true;
		next_signal(holder);
	}
	return false;
}

static void report_command(const char *event, pid_t child, int status)
{
	limit_writes(true);
	begin_event(event);
	put_number("pid", child);
	if (status >= 0)
		put_number("status", status);
	end_object();
	limit_writes(false);
}

/* Runs the command whenever requests are parked and it is not running, until a signal to stop. */
static int run_on_demand(struct holder *holder)
{
	int delay_ms = 0;

	while (wait_for_request(holder, delay_ms)) {
		uint64_t taken = own_member(holder).taken;
		struct cmf_member_info own;
		int status;

		delay_ms = MIN(MAX(2 * delay_ms, FIRST_DELAY_MS), LONGEST_DELAY_MS);
		if (!start_command(holder)) {
			limit_writes(true);
			warning("cannot fork, and will try again: %s", strerror(errno));
			limit_writes(false);
			continue;
		}
		report_command("started", holder->child, -1);
		status = wait_for_command(holder);
		if (holder->options.given & OPT_PAUSED)
			pause_holder(holder);
		report_command("exited", holder->child, status);
		/* A server that binds an address takes them from a queue of its own. */
		own = own_member(holder);
		if (own.taken != taken || !own.waiting)
			delay_ms = 0;
	}
	return EXIT_SUCCESS;
}

int cmd_hold(int argc, char **argv)
{
	struct holder holder = { .signals = -1 };
	struct options *options = &holder.options;
	struct cmf_listen_args *args = &options->listen;
	char id[sizeof("0x0123456789abcdef")];
	bool on_demand, datagrams;

	parse_options(options, &syntax, argc, argv);
	on_demand = options->given & OPT_ON_DEMAND;
	datagrams = is_datagram_service(args->service_id);
	if (on_demand && !options->operands[0])
		fail_usage("--on-demand needs a command after '--'; see 'cmfilter hold --help'");
	if (datagrams && options->given & (OPT_FOR | OPT_BACKLOG | OPT_PAUSED | OPT_ON_DEMAND))
		fail_usage("a datagram request is never parked, so --udp cannot go with %s",
			   "--for, --backlog, --paused or --on-demand");
	/* Now, not when the first client has come. */
	if (on_demand)
		must_find_program(options->operands[0], getenv("PATH"));
	if (!options->operands[0] || on_demand)
		exit_on_stop_signals();

	args->flags |= CMF_LISTEN_WATCH | (on_demand ? 0 : CMF_LISTEN_OUTAGE) |
		       (options->given & OPT_PAUSED ? CMF_LISTEN_GATE : 0);
	if (!args->hold_ms)
		args->hold_ms = cmf_data_offset(args->service_id) && !on_demand ?
				PORT_HOLD_MS : CMF_DEFAULT_HOLD_MS;
	holder.fd = must_join(options, true);
	if (options->given & OPT_FOR && args->hold_ms > args->max_hold_ms)
		fail("the module ends every wait after %us; shorten --for, or raise %s",
		     args->max_hold_ms / 1000, DEADLINE_PARAMETER);
	warn_about_bound_server(&holder);
	if (options->given & OPT_PAUSED)
		pause_holder(&holder);
	warn_about_wider_server(&holder);

	begin_event("holding");
	put_service(args->service_id);
	put_filter(&args->filter, &args->place, args->service_id);
	put_number("hold_ms", datagrams ? 0 : MIN(args->hold_ms, args->max_hold_ms));
	end_object();
	notify_ready();

	survive_output(&holder);
	if (!options->operands[0])
		watch_parked_requests(&holder);

	snprintf(id, sizeof(id), "0x%016" PRIx64, (uint64_t)args->service_id);
	if (setenv("CMFILTER_SID", id, 1))
		fail("out of memory");
	catch_signals(&holder);
	return on_demand ? run_on_demand(&holder) : run_once(&holder);
}
