/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Ids in the TCP port space of a program under "cmfilter run --job". */
#ifndef PRELOAD_JOB_H
#define PRELOAD_JOB_H

#include "ucma.h"

int job_create(struct command *command);

#endif
