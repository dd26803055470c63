// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Usage: show_launch [NAME]. Prints what cmf_read_launch() finds. */
#include <stdio.h>

#include <cmfilter.h>

int main(int argc, char **argv)
{
	char error[CMF_ERROR_SIZE];
	struct cmf_launch launch;

	if (cmf_read_launch(&launch, argc > 1 ? argv[1] : NULL, error)) {
		puts(error);
		return 1;
	}
	printf("%u.%u %u/%u\n", launch.job, launch.step, launch.rank, launch.size);
	return 0;
}
