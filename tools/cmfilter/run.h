/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef CMFILTER_RUN_H
#define CMFILTER_RUN_H

/* Both end the program with a message if they fail. */
const char *find_program(const char *name);
void check_takes_preload(const char *program, const char *preload);

#endif
