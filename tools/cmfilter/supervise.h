/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef CMFILTER_SUPERVISE_H
#define CMFILTER_SUPERVISE_H

/* Runs a command as a child, passes signals on to it, and returns its status from waitpid(). */
int supervise(char **arguments);

#endif
