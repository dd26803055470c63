/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Fails each allocation and each copy of a call in turn. */
#ifndef STRESS_SWEEP_H
#define STRESS_SWEEP_H

#include "faults.h"

#define MAX_TRIALS 200

/* Which of them fails in this trial, from 1 */
extern unsigned int sweep_position;

/* A trial makes one call this way. */
#define with_fault(call)			\
	({					\
		int outcome;			\
						\
		fail_nth(sweep_position);	\
		outcome = (call);		\
		fail_nth(0);			\
		outcome;			\
	})

/* Repeats @trial, with the fault one place later each time, until none is reached. */
void sweep(void (*trial)(void));
/* Returns false for a success. Any error but ENOMEM and EFAULT fails the test. */
bool failed_cleanly(int result);

#endif
