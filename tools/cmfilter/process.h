/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What a long-running process owes its surroundings. */
#ifndef CMFILTER_PROCESS_H
#define CMFILTER_PROCESS_H

#include <signal.h>

void raise_descriptor_limit(void);
/* Tells a service manager, if there is one, by the sd_notify protocol. */
void notify_ready(void);
/* From now on SIGINT and SIGTERM end the process with status 0, whatever it waits for. */
void exit_on_stop_signals(void);
/* Blocks the signals of a list that ends with 0, and returns a signalfd for them. */
int catch_signals(const int *signals, sigset_t *old_mask);

#endif
