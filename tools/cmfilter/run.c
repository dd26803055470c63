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

#define PRELOAD_SEPARATORS " :"

static const struct syntax syntax = {
	.help = "Usage: cmfilter run --port N [FILTER] [OPTION]... -- COMMAND...\n"
		"Run a program that uses librdmacm, unchanged. Its listens on port N go through\n"
		"FILTER, so other servers can have the same port. Other ports work as before.\n\n"
		"  --port N           the port, for connections and for datagrams\n"
		"  --share            take turns with other listeners of the same filter\n"
		"  --backlog N        how many requests may wait (default: the program's choice)\n"
		"  --pin              give port N to a server that asks for any free port\n"
		"  --data FIELD       write this into the program's requests to port N; may be\n"
		"                     repeated. The last bytes, up to offset 55, are mostly free.\n"
		HELP_COMMON HELP_FILTER HELP_FIELD
		"\nExample:\n"
		"  cmfilter run --port 7471 --match 52:be32=1 -- rping -s -p 7471 &\n"
		"  cmfilter run --port 7471 --data 52:be32=1 -- rping -c -p 7471 -a 192.0.2.1\n",
	.options = OPT_PORT | OPT_FILTER | OPT_SHARE | OPT_BACKLOG | OPT_PIN | OPT_DATA,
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

int cmd_run(int argc, char **argv)
{
	struct options options;
	const char *program, *preload;
	struct rule rule;

	parse_options(&options, &syntax, argc, argv);
	if (!options.operands[0])
		fail_usage("run needs a command after '--'; see 'cmfilter run --help'");

	preload = find_preload();
	program = find_program(options.operands[0]);
	check_takes_preload(program, preload);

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
	add_preload(preload);

	execvp(program, options.operands);
	fail_to_run(options.operands[0], -errno);
}
