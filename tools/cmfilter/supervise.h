/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A holder's command. Both functions pass signals on to it, and return the exit status. */
#ifndef CMFILTER_SUPERVISE_H
#define CMFILTER_SUPERVISE_H

#include "holder.h"

int run_once(struct holder *holder, char **arguments);
/* Runs it whenever requests are parked and it is not running, until a signal to stop. */
int run_on_demand(struct holder *holder, char **arguments);

#endif
