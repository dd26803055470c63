// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* cmfilter run: start an unmodified program with the preload of tools/preload. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "message.h"
#include "options.h"
#include "rule.h"
#include "run.h"
#include "run_job.h"

#define PRELOAD_SEPARATORS " :"

#define FOR_PORTS	(OPT_FILTER | OPT_SHARE | OPT_BACKLOG | OPT_PIN | OPT_DATA | OPT_MINE)
#define FOR_JOBS	(OPT_WAIT | OPT_HOST_PORT)

static const struct syntax syntax = {
	.help = "Usage: cmfilter run --port N [FILTER] [OPTION]... -- COMMAND...\n"
		"       cmfilter run --job N [OPTION]... -- COMMAND...\n"
		"Run a program that uses librdmacm, unchanged.\n\n"
		"With --job, it and its children have ports of their own, all on one service ID.\n"
		"  --job N            the job's number, N.STEP, or auto for the launcher's\n"
		"  --wait TIME        how long a connection waits for its listener (default 60s)\n"
		"  --host-port N[-M]  leave these ports with rdma_cm; a list, and may be repeated\n\n"
		"With --port, its listens on port N go through FILTER, so other servers can have\n"
		"the same port. Other ports work as before.\n"
		"  --port N           the port, for connections and for datagrams\n"
		"  --share            take turns with other listeners of the same filter\n"
		"  --backlog N        how many requests may wait (default: the program's choice)\n"
		"  --pin              give port N to a server that asks for any free port\n"
		"  --data FIELD       write this into the program's requests to port N; may be\n"
		"                     repeated. The last bytes, up to offset 55, are mostly free.\n"
		HELP_MINE HELP_COMMON HELP_FILTER HELP_FIELD
		"\nExamples:\n"
		"  cmfilter run --job 4711 -- mpirun -n 64 ./app\n"
		"  cmfilter run --port 7471 --match 52:be32=1 -- rping -s -p 7471 &\n"
		"  cmfilter run --port 7471 --data 52:be32=1 -- rping -c -p 7471 -a 192.0.2.1\n",
	.options = OPT_PORT | FOR_PORTS | OPT_JOB | FOR_JOBS,
	.takes_command = true,
};

/* It lies beside libcmfilter, in the build tree and under any prefix. */
static char *find_preload(void)
{
	char *directory = NULL, *preload;
	Dl_info library;

	if (dladdr(dlsym(RTLD_NEXT, "cmf_listen"), &library))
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

int cmd_run(int argc, char **argv)
{
	struct options options;
	const char *program, *preload;
	struct rule rule;

	parse_options(&options, &syntax, argc, argv);
	if (!options.operands[0])
		fail_usage("run needs a command after '--'; see 'cmfilter run --help'");
	if (options.given & OPT_JOB && options.given & FOR_PORTS)
		fail_usage("--job makes its own filters; it takes only --wait and --host-port");
	if (options.given & OPT_PORT && options.given & FOR_JOBS)
		fail_usage("--wait and --host-port go with --job, not with --port");

	preload = find_preload();
	program = find_program(options.operands[0]);
	check_takes_preload(program, preload);
	warn_of_device_policy();
	add_preload(preload);
	if (options.given & OPT_JOB)
		return run_job(&options, program);

	rule = (struct rule){
		.port = (uint16_t)options.listen.service_id,
		.listen_flags = options.listen.flags,
		.backlog = options.listen.backlog,
		.pinned = !!(options.given & OPT_PIN),
		.filter = options.listen.filter,
		.tag = options.data,
		.place = options.listen.place,
	};
	memcpy(rule.device_name, options.device_name, sizeof(rule.device_name));
	if (rule_export(&rule))
		fail("out of memory");

	execvp(program, options.operands);
	fail_to_run(options.operands[0], -errno);
}
