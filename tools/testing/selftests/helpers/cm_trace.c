// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * cm_trace SCENARIO ADDRESS PORT
 *
 * A plain librdmacm program that plays both ends of a scenario in lockstep and
 * prints all that it sees. The output must not depend on "cmfilter run".
 */
#include "../preload/cm_trace/trace.h"

struct scenario *scenarios;

int main(int argc, char **argv)
{
	if (argc != 4)
		errx(2, "usage: cm_trace SCENARIO ADDRESS PORT");
	setlinebuf(stdout);
	host = argv[2];
	port = (int)strtol(argv[3], NULL, 10);

	for (const struct scenario *scenario = scenarios; scenario; scenario = scenario->next) {
		if (!strcmp(scenario->name, argv[1])) {
			scenario->play();
			puts("done");
			return 0;
		}
	}
	errx(2, "no scenario '%s'", argv[1]);
}
