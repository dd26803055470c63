/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef CMFILTER_SUPERVISE_H
#define CMFILTER_SUPERVISE_H

#include <stdbool.h>

/*
 * Runs a command as a child, passes signals on to it, and returns its status from waitpid().
 * If @tied, the child is killed when this process is.
 */
int supervise(const char *program, char **arguments, bool tied);

#endif
