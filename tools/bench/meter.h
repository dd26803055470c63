/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef METER_H
#define METER_H

#include <stdint.h>

uint64_t now_ns(void);

/*
 * Reports the cost of a span, for each of its operations. With BENCH_ICOUNT set,
 * which says that a nanosecond is an instruction, that is all the machine executed,
 * deferred work included. Otherwise it is the nanoseconds that passed.
 */
void meter_start(const char *name);
void meter_stop(unsigned int operations);

/* Calls @add for listeners 1 and up, and reports the cost and kernel memory of one. */
void meter_listeners(void (*add)(unsigned int listener));

#endif /* METER_H */
