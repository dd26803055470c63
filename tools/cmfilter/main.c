// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* cmfilter: choose the subcommand. */
#include "command.h"
#include "output.h"

struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
};

static const struct command commands[] = {
	{ "listen", cmd_listen, "accept the requests that match a filter, and echo messages" },
	{ "connect", cmd_connect, "send a request, and print the reply" },
	{ "hold", cmd_hold, "keep requests waiting until their listener comes" },
	{ "run", cmd_run, "put an unmodified RDMA program behind a filter" },
	{ "pause", cmd_pause, "keep requests from servers that are running" },
	{ "resume", cmd_resume, "let those requests through again" },
	{ "drain", cmd_drain, "send a server no new client, and wait until it has none" },
	{ "guard", cmd_guard, "allow, deny and limit the clients of a service" },
	{ "list", cmd_list, "show services, filters and refused requests (the default)" },
	{ "connections", cmd_connections, "show connections, their queue pairs and processes" },
	{ "clients", cmd_clients, "show which sharer each client is bound to" },
	{ "requests", cmd_requests, "show the requests that wait" },
	{ "monitor", cmd_monitor, "follow requests and listeners as they come and go" },
	{ "metrics", cmd_metrics, "print metrics for Prometheus" },
	{ "explain", cmd_explain, "tell which listener would get a request, or why none" },
};

static int print_help(void)
{
	puts("Usage: cmfilter [COMMAND] [OPTION]...\n"
	     "Share one RDMA port or service ID between processes: each connection request\n"
	     "goes to the process whose filter matches its private data.\n");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		printf("  %-12s %s\n", commands[i].name, commands[i].summary);
	puts("\n  --help       print this text; after a command, that command's options\n"
	     "  --version    print the version\n"
	     "\nExample:\n"
	     "  cmfilter listen --port 7471 --match 0:str=db --reply 'the database' &\n"
	     "  cmfilter connect 192.0.2.1 --port 7471 --data 0:str=db --message hello\n"
	     "\nExit status: 0 done, 1 failed, 2 wrong usage.");
	flush_output();
	return EXIT_SUCCESS;
}

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(commands[i].name, name))
			return &commands[i];
	fail_usage("unknown command '%s'; see 'cmfilter --help'", name);
}

static bool is_help(const char *word)
{
	return !strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help");
}

int main(int argc, char **argv)
{
	const char *first = argc > 1 ? argv[1] : "list";

	if (!strcmp(first, "--version") || !strcmp(first, "-V")) {
		puts("cmfilter " CMF_VERSION);
		flush_output();
		return EXIT_SUCCESS;
	}
	if (!strcmp(first, START_RANK))
		return start_rank(argv + 2);
	if (is_help(first)) {
		if (argc == 2)
			return print_help();
		return find_command(argv[2])->run(2, (char *[]){ argv[2], "--help", NULL });
	}
	/* As in "ip -j link", --json may come before the command. */
	if (!strcmp(first, "--json") && argc > 2 && argv[2][0] != '-') {
		argv[1] = argv[2];
		argv[2] = "--json";
	}
	if (argc > 1 && argv[1][0] != '-')
		return find_command(argv[1])->run(argc - 1, argv + 1);

	argv[0] = "list";
	return cmd_list(argc, argv);
}
