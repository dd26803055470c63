/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef OPTIONS_H
#define OPTIONS_H

#include "job.h"

struct options {
	const char *job_name;
	const char *hosts;
	char *const *helper;
	uint32_t value;
	bool broadcast;
};

void parse_options(int argc, char **argv, struct options *options, struct job *job);

#endif /* OPTIONS_H */
