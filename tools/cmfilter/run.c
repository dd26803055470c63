// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* cmfilter run: start an unmodified program with the preload of tools/preload. */
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "command.h"

#define PRELOAD_SEPARATORS " :"
#define DEFAULT_WAIT_MS 60000

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

#define FOR_PORTS	(OPT_FILTER | OPT_SHARE | OPT_BALANCE | OPT_GUARDED | OPT_BACKLOG | \
			 OPT_PIN | OPT_DATA)
#define FOR_JOBS	(OPT_WAIT | OPT_HOST_PORT)

static const struct syntax syntax = {
	.help = "Usage: cmfilter run --port N [FILTER] [OPTION]... -- COMMAND...\n"
		"       cmfilter run --job N [OPTION]... -- COMMAND...\n"
		"Run a program that uses librdmacm, unchanged. Inside another 'cmfilter run', the\n"
		"options of both apply.\n"
		HELP_TRUST HELP_COMMON "\n"
		"With --job, it and its children listen and connect on one service ID.\n"
		"  --job N            the job's number, N.STEP, or auto for the launcher's\n"
		"  --wait TIME        how long a connection waits for a listener to start (default 60s)\n"
		"  --host-port N[-M]  leave these ports with rdma_cm; a list, and may be repeated\n\n"
		"With --port, its listens on port N go through FILTER, so other servers can have\n"
		"the same port. Other ports work as before.\n"
		"  --port N           the port, for connections and for datagrams\n"
		"  --share            share the filter with other listeners that say this\n"
		"  --balance HOW      share it by clients (the default), so that all of one client's\n"
		"                     connections reach one process, or by connections\n"
		HELP_GUARDED
		"  --backlog N        how many requests may wait (default: the program's choice)\n"
		"  --pin              give port N to a server that asks for any free port\n"
		"  --data FIELD       write this into the program's requests to port N; may be\n"
		"                     repeated. The last bytes, up to offset 55, are mostly free.\n"
		"                     A program that also listens there needs --match.\n"
		HELP_FILTER HELP_FIELD
		"\nExamples:\n"
		"  cmfilter run --job 4711 -- mpirun -n 64 ./app\n"
		"  cmfilter run --port 7471 --match 52:be32=1 -- rping -s -p 7471 &\n"
		"  cmfilter run --port 7471 --data 52:be32=1 -- rping -c -p 7471 -a 192.0.2.1\n",
	.options = OPT_PORT | FOR_PORTS | OPT_JOB | FOR_JOBS | OPT_TRUST,
	.takes_command = true,
};

/* It lies beside libcmfilter, in the build tree and under any prefix. */
static char *find_preload(void)
{
	char *directory = NULL, *preload;
	Dl_info library;

	if (dladdr(dlsym(RTLD_NEXT, "cmf_open"), &library))
		directory = realpath(library.dli_fname, NULL);
	if (!directory)
		fail("cannot find libcmfilter's directory, which holds " PRELOAD_FILE);
	*strrchr(directory, '/') = '\0';
	if (asprintf(&preload, "%s/" PRELOAD_FILE, directory) < 0)
		fail("out of memory");
	free(directory);

	if (access(preload, R_OK))
		fail("cannot read %s: %s; install it beside libcmfilter", preload, strerror(errno));
	if (strpbrk(preload, PRELOAD_SEPARATORS))
		fail("LD_PRELOAD cannot name %s; move it to a path without spaces or colons",
		     preload);
	return preload;
}

/* Last, since sanitizers insist on being first. The loader skips a repeated name. */
static void add_preload(const char *preload)
{
	const char *others = getenv("LD_PRELOAD");
	char *list;

	if (asprintf(&list, "%s%s%s", others ?: "", others ? ":" : "", preload) < 0 ||
	    setenv("LD_PRELOAD", list, 1))
		fail("out of memory");
	free(list);
}

/* The program would fail before its listen, where the preload can explain. */
static void warn_of_device_policy(void)
{
	if (access(UCMA_DEVICE_PATH, R_OK | W_OK) && errno == EPERM)
		warning("this cgroup may not open %s; a unit needs DeviceAllow= for it, %s",
			UCMA_DEVICE_PATH, "for char-infiniband_verbs and for " CMF_DEVICE_PATH);
}

static void __noreturn fail_nested(const char *option)
{
	fail("%s contradicts the 'cmfilter run' that this one is inside of; %s", option,
	     "make the two agree, or start this one outside it");
}

/* A setting of 0 was not given. */
static uint32_t combine(const char *option, uint32_t outer, uint32_t inner)
{
	if (outer && inner && outer != inner)
		fail_nested(option);
	return outer ?: inner;
}

static void combine_trust(uint32_t *flags, uint32_t *owner, uint32_t outer_flags,
			  uint32_t outer_owner)
{
	if (*flags & outer_flags & CMF_LISTEN_OWNER && *owner != outer_owner)
		fail_nested("--owner");
	*flags |= outer_flags;
	*owner |= outer_owner;
	if (*flags & CMF_LISTEN_OWNER && *flags & CMF_LISTEN_MINE)
		fail_nested(outer_flags & CMF_LISTEN_MINE ? "--owner" : "--mine");
}

static void check_import(int ret, const char *assignment)
{
	if (ret)
		fail("%.*s is damaged, or from another version of 'cmfilter run'; %s",
		     (int)strcspn(assignment, "="), assignment, "start this one outside it");
}

static void combine_filters(struct cmf_filter *filter, const struct cmf_filter *outer,
			    const char *option)
{
	for (size_t i = 0; i < CMF_MATCH_SIZE; i++) {
		if ((filter->value[i] ^ outer->value[i]) & filter->mask[i] & outer->mask[i])
			fail_nested(i < CMF_IP_HEADER_SIZE ? "--addr or --from" : option);
		filter->value[i] |= outer->value[i];
		filter->mask[i] |= outer->mask[i];
	}
}

/* A request must satisfy the filters of both, so nesting never widens one. */
static void combine_rules(struct rule *rule, const struct rule *outer, bool balance_was_given)
{
	struct cmf_place *place = &rule->place;

	if (rule->port != outer->port) {
		if (rule->pinned && outer->pinned)
			fail_nested("--pin");
		return;
	}
	if (*outer->device_name && *rule->device_name &&
	    strcmp(outer->device_name, rule->device_name) != 0)
		fail_nested("--dev");
	/* The device may have come or gone since, so the newer look at it counts. */
	if (*outer->device_name && !*rule->device_name) {
		memcpy(rule->device_name, outer->device_name, sizeof(rule->device_name));
		memcpy(place->device_name, outer->place.device_name, sizeof(place->device_name));
		rule->filter.flags = outer->filter.flags;
		rule->filter.device = outer->filter.device;
	}
	combine_filters(&rule->filter, &outer->filter, "--match");
	combine_filters(&rule->tag, &outer->tag, "--data");
	place->interface = combine("the scope", outer->place.interface, place->interface);
	place->port_num = combine("--dev", outer->place.port_num, place->port_num);
	rule->backlog = combine("--backlog", outer->backlog, rule->backlog);
	if (outer->listen_flags & CMF_LISTEN_SHARE) {
		if (balance_was_given &&
		    (rule->listen_flags ^ outer->listen_flags) & CMF_LISTEN_CLIENTS)
			fail_nested("--balance");
		rule->listen_flags &= ~CMF_LISTEN_CLIENTS;
	}
	combine_trust(&rule->listen_flags, &rule->owner, outer->listen_flags, outer->owner);
	rule->pinned |= outer->pinned;
	rule->has_match |= outer->has_match;
}

/*
 * Says now what the program would only see at its listen. Whether another user's service will
 * have us is for the module to say, so a holder tries it whose filter no valid request matches.
 * One that leaves some addresses free may not meet that which the program is yet to bind.
 */
static void check_owner(const struct rule *rule)
{
	struct cmf_listen_args trial = {
		.service_id = cmf_port_service(rule->port),
		.flags = rule->listen_flags & (CMF_LISTEN_MINE | CMF_LISTEN_OWNER),
		.owner = rule->owner,
	};
	struct cmf_cursor cursor = { .position = trial.service_id };
	struct cmf_service_info service;
	int module = cmf_open(0), holder = module;

	memset(trial.filter.value, UINT8_MAX, sizeof(trial.filter.value));
	memset(trial.filter.mask, UINT8_MAX, sizeof(trial.filter.mask));
	if (module >= 0 && cmf_list_services(module, &cursor, &service, 1) == 1 &&
	    service.service_id == trial.service_id && service.owner != geteuid() &&
	    service.flags & CMF_SERVICE_WHOLE) {
		holder = cmf_hold(&trial);
		close(module);
	}
	/* A program that never listens needs no module, so the rest is the preload's to say. */
	if (holder == -ENOPROTOOPT || (holder == -EACCES && module >= 0))
		fail_to_join(&trial, "listen on", holder);
	if (holder >= 0)
		close(holder);
}

static void export_port(const struct options *options)
{
	struct rule outer, rule = {
		.port = (uint16_t)options->listen.service_id,
		.listen_flags = options->listen.flags,
		.backlog = options->listen.backlog,
		.pinned = !!(options->given & OPT_PIN),
		.filter = options->listen.filter,
		.tag = options->data,
		.place = options->listen.place,
		.owner = options->listen.owner,
		.has_match = !!(options->given & OPT_MATCH),
	};

	/* The program cannot know that it shares, and may need all of a client's connections. */
	if ((options->given & (OPT_SHARE | OPT_BALANCE)) == OPT_SHARE)
		rule.listen_flags |= CMF_LISTEN_CLIENTS;
	memcpy(rule.device_name, options->device_name, sizeof(rule.device_name));
	for (char **entry = environ; *entry; entry++) {
		if (!rule_is_variable(*entry) || job_rule_is_variable(*entry))
			continue;
		check_import(rule_import(&outer, *entry), *entry);
		combine_rules(&rule, &outer, options->given & OPT_BALANCE);
	}
	if (!(options->given & OPT_DATA) || options->given & OPT_MATCH)
		check_owner(&rule);
	warn_about_filter(options);
	if (rule_export(&rule))
		fail("out of memory");
}

/* Says now what is in the way, where the program would only see a failed listen. */
static int open_anchor(const struct job_rule *job, bool wait_was_given)
{
	struct cmf_listen_args args = job_anchor_args(job);
	int fd = cmf_hold(&args);

	if (fd == -ENOTUNIQ)
		fail("cannot join %s: a program that has filters of its own uses that job; %s",
		     describe_service(job->service_id), "choose another number");
	if (fd < 0)
		fail_to_join(&args, "join", fd);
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

/* Its "exe" goes with its first thread. */
static bool runs_in_proc(int directory)
{
	char byte;

	return readlinkat(directory, "exe", &byte, sizeof(byte)) > 0 || errno == EACCES ||
	       has_several_threads(directory, "task");
}

/*
 * @program is a pidfd, or else its directory in /proc: Enterprise Linux 8 has no pidfd_open().
 * That must be looked at again and again, which stops at a report so as not to disturb the job.
 */
static bool wait_for_end(int program, int reports)
{
	struct pollfd ended = { .fd = program, .events = POLLIN };
	struct pollfd report = { .fd = reports, .events = POLLIN };

	while (runs_in_proc(program))
		if (poll(&report, 1, 100))
			return false;
	return poll(&ended, 1, -1) == 1;
}

/* It must not keep the program's pipes open, nor die of a signal that is meant for the program. */
static _Noreturn void watch(int program, int anchor, int reports, uint64_t service_id)
{
	sigset_t all;
	bool unused;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	setsid();
	for (int fd = 0; fd < FD_SETSIZE; fd++)
		if (fd != STDERR_FILENO && fd != program && fd != anchor && fd != reports)
			close(fd);

	unused = wait_for_end(program, reports) && !was_used(anchor, reports, service_id);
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
		program = open("/proc/self", O_RDONLY | O_CLOEXEC);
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

/* It has nothing to add when the program could not be started. */
static void silence_watcher(int reports)
{
	struct sockaddr_un address;
	socklen_t len = sizeof(address);

	if (!getsockname(reports, (struct sockaddr *)&address, &len))
		sendto(reports, "", 1, 0, (struct sockaddr *)&address, len);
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

static void combine_jobs(struct job_rule *job, const struct job_rule *outer, bool wait_was_given)
{
	if (job->service_id != outer->service_id)
		fail_nested("--job");
	if (wait_was_given && outer->wait_ms != DEFAULT_WAIT_MS && outer->wait_ms != job->wait_ms)
		fail_nested("--wait");
	if (!wait_was_given)
		job->wait_ms = outer->wait_ms;
	combine_trust(&job->listen_flags, &job->owner, outer->listen_flags, outer->owner);
	for (size_t i = 0; i < MAX_HOST_RANGES && outer->host_ports.ranges[i].first; i++)
		add_host_ports(&job->host_ports, outer->host_ports.ranges[i].first,
			       outer->host_ports.ranges[i].last);
	job->report_to = outer->report_to;
}

/* Returns the watcher's socket, or -1 if this process has started none. */
static int export_job(const struct options *options)
{
	struct job_rule outer, job = {
		.service_id = options->listen.service_id,
		.wait_ms = options->given & OPT_WAIT ? options->wait_ms : DEFAULT_WAIT_MS,
		.listen_flags = options->listen.flags,
		.owner = options->listen.owner,
		.host_ports = options->host_ports,
	};
	int anchor, reports = -1;

	for (char **entry = environ; *entry; entry++) {
		if (!job_rule_is_variable(*entry))
			continue;
		check_import(job_rule_import(&outer, *entry), *entry);
		combine_jobs(&job, &outer, options->given & OPT_WAIT);
	}
	anchor = open_anchor(&job, options->given & OPT_WAIT);
	if (!job.report_to && is_first_rank() && !adopts_orphans()) {
		reports = open_report_socket(&job);
		start_watcher(anchor, reports, job.service_id);
	}
	if (job_rule_export(&job))
		fail("out of memory");
	return reports;
}

/*
 * Over ssh, Open MPI gives its ranks only the variables that it is told to, and its two ways to be
 * told exclude each other. So it is told to start each rank through start_rank().
 */
static void pass_through_open_mpi(const char *agent_variable)
{
	size_t size;
	char *agent, *self = realpath("/proc/self/exe", NULL);
	FILE *words = open_memstream(&agent, &size);

	if (!words || !self)
		fail("cannot name this program to Open MPI: %s", strerror(errno));
	if (getenv(agent_variable))
		fprintf(words, "%s ", getenv(agent_variable));
	fprintf(words, "%s " START_RANK, self);
	for (char **entry = environ; *entry; entry++) {
		if (!rule_is_variable(*entry) && strstr(*entry, "LD_PRELOAD=") != *entry)
			continue;
		fputc(' ', words);
		for (const char *c = *entry; *c; c++)
			fputc(*c == ' ' ? ':' : *c, words);
	}
	fputs(" --", words);
	if (fclose(words) || setenv(agent_variable, agent, 1))
		fail("out of memory");
	free(agent);
	free(self);
}

/* @words are assignments, "--" and the rank's command, which Open MPI has not looked up. */
int start_rank(char **words)
{
	char *path;

	for (; *words && strcmp(*words, "--") != 0; words++)
		putenv(*words);
	if (!*words || !*++words)
		fail_usage(START_RANK " is for Open MPI to use; see 'cmfilter --help'");

	/* As Open MPI does: its --path, then PATH, then the working directory. */
	if (asprintf(&path, "%s%s%s:.", getenv("OMPI_exec_path") ?: "",
		     getenv("OMPI_exec_path") ? ":" : "", getenv("PATH") ?: "") < 0)
		fail("out of memory");
	execvp(must_find_program(*words, path), words);
	fail_to_run(*words, -errno);
}

int cmd_run(int argc, char **argv)
{
	const char *program, *preload;
	struct options options;
	int watcher = -1, error;

	parse_options(&options, &syntax, argc, argv);
	if (!options.operands[0])
		fail_usage("run needs a command after '--'; see 'cmfilter run --help'");
	if (options.given & OPT_JOB && options.given & FOR_PORTS)
		fail_usage("--job makes its own filters; it takes only --wait and --host-port, %s",
			   "and --mine or --owner");
	if (options.given & OPT_PORT && options.given & FOR_JOBS)
		fail_usage("--wait and --host-port go with --job, not with --port");
	if ((options.given & (OPT_DATA | OPT_MATCH)) == OPT_DATA &&
	    options.given & (FOR_PORTS | OPT_TRUST) & ~OPT_DATA)
		fail_usage("--data tags a client's requests, but the rest is for a server; %s",
			   "a server's bytes are given with --match");

	preload = find_preload();
	check_takes_preload(options.operands, preload);
	program = must_find_program(options.operands[0], getenv("PATH"));
	warn_of_device_policy();
	if (options.given & OPT_JOB)
		watcher = export_job(&options);
	else
		export_port(&options);
	add_preload(preload);
	/* Up to version 4, and since version 5 */
	pass_through_open_mpi("OMPI_MCA_orte_fork_agent");
	pass_through_open_mpi("PRTE_MCA_odls_base_exec_agent");

	execvp(program, options.operands);
	error = -errno;
	if (watcher >= 0)
		silence_watcher(watcher);
	fail_to_run(options.operands[0], error);
}
