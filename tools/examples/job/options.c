// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "options.h"

#define EXIT_USAGE	2
#define MAX_SECONDS	900 /* the module's default deadline */

static const char usage[] =
	"Usage: job [OPTION]... [-- HELPER [ARGUMENT]...]\n"
	"Run one rank of a job. Start it with mpirun, srun or a PMI launcher.\n"
	"\n"
	"  --hosts HOST[=COUNT],...  where the ranks run, in order (default: this host)\n"
	"  --job NUMBER[.STEP]|NAME  instead of the launcher's name for the job\n"
	"  --ring                    link to two neighbours, not to all ranks\n"
	"  --value NUMBER            what rank 0 broadcasts (default: 42)\n"
	"  --no-broadcast            use no multicast; each rank takes its own --value\n"
	"  --timeout SECONDS         for the whole run (default: 120)\n"
	"  --verbose                 report each link\n"
	"\n"
	"Each rank runs HELPER (default: true) between its two all-reduces.\n";

static const struct option long_options[] = {
	{ "hosts", required_argument, NULL, 'H' },
	{ "job", required_argument, NULL, 'j' },
	{ "ring", no_argument, NULL, 'r' },
	{ "value", required_argument, NULL, 'V' },
	{ "no-broadcast", no_argument, NULL, 'n' },
	{ "timeout", required_argument, NULL, 't' },
	{ "verbose", no_argument, NULL, 'v' },
	{ "help", no_argument, NULL, 'h' },
	{}
};

static uint32_t positive_number(const char *option, const char *text, uint32_t max)
{
	uint32_t number;

	if (!parse_number(text, &number) || !number || number > max)
		errx(EXIT_USAGE, "%s takes a number from 1 to %u", option, max);
	return number;
}

void parse_options(int argc, char **argv, struct options *options, struct job *job)
{
	static char *const default_helper[] = { "true", NULL };
	int option;

	*options = (struct options) { .value = 42, .broadcast = true };
	*job = (struct job) { .timeout_ms = 120 * 1000 };

	while ((option = getopt_long(argc, argv, "+", long_options, NULL)) != -1) {
		switch (option) {
		case 'H':
			options->hosts = optarg;
			break;
		case 'j':
			options->job_name = optarg;
			break;
		case 'r':
			job->ring = true;
			break;
		case 'V':
			options->value = positive_number("--value", optarg, UINT32_MAX);
			break;
		case 'n':
			options->broadcast = false;
			break;
		case 't':
			job->timeout_ms = positive_number("--timeout", optarg, MAX_SECONDS) * 1000;
			break;
		case 'v':
			job->verbose = true;
			break;
		case 'h':
			fputs(usage, stdout);
			exit(EXIT_SUCCESS);
		default:
			exit(EXIT_USAGE);
		}
	}
	options->helper = optind < argc ? argv + optind : default_helper;
}
