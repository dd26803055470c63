/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef CMFILTER_RUN_JOB_H
#define CMFILTER_RUN_JOB_H

#include "options.h"

/* The preload is in the environment. Returns the exit status, if it returns. */
int run_job(const struct options *options, const char *program);

#endif
