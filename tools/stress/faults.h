/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The debug kernel's fault injection. Only what the module asks for fails, itself or
 * through ib_cm, rdma_cm or a driver.
 */
#ifndef STRESS_FAULTS_H
#define STRESS_FAULTS_H

#include <stdbool.h>

/* A fixture for TEST_FIXTURE() */
void faults_set_up(void);
void faults_tear_down(void);

/* How many have happened since faults_set_up() */
unsigned int faults_injected(void);

/* Fails this thread's @nth next allocation or copy from or to userspace; 0 for none. */
void fail_nth(unsigned int nth);
/* Fails allocations at random in callbacks, workers and closes, but not in ioctls. */
void fail_outside_ioctls(unsigned int percent);
/* Fails the next allocation under a function of the module. */
void fail_once_under(const char *function);
/* No fault hits this function of the kernel itself, or what it calls. */
void spare_kernel_function(const char *function);

#endif
