/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The debug kernel's fault injection. Only what the module asks for fails, itself or
 * through ib_cm, rdma_cm or a driver.
 */
#ifndef STRESS_FAULTS_H
#define STRESS_FAULTS_H

#include "../selftests/support/selftest.h"

/* A fixture for TEST_FIXTURE() */
void faults_set_up(void);
void faults_tear_down(void);

/* How many have happened since faults_set_up() */
unsigned int faults_injected(void);

/* Fails this thread's @nth next allocation or copy from or to userspace; 0 for none. */
void fail_nth(unsigned int nth);
/* Fails allocations at random in callbacks, workers and closes, but not in ioctls. */
void fail_outside_ioctls(unsigned int percent);
/* Fails the next allocation for the module, wherever it is made. */
void fail_next_allocation(void);
/* No fault hits this function of the kernel itself, or what it calls. */
void spare_kernel_function(const char *function);

/* A sweep fails each allocation and each copy of a call in turn. */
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
