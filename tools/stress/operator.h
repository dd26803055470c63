/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef STRESS_OPERATOR_H
#define STRESS_OPERATOR_H

/* Watches and pauses the race's services, and ends the process after the last request. */
_Noreturn void run_operator(void);

#endif
