/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Errors: one line on standard error, naming the cause and the way out. */
#ifndef COMMON_MESSAGE_H
#define COMMON_MESSAGE_H

#include "util.h"

#define EXIT_USAGE		2
#define EXIT_CANNOT_RUN		126
#define EXIT_NOT_FOUND		127

/* All of these escape what is not printable, so any text may be passed. */
void __printf(1, 2) warning(const char *format, ...);
void __noreturn __printf(1, 2) fail(const char *format, ...);
void __noreturn __printf(1, 2) fail_usage(const char *format, ...);
void __noreturn fail_to_run(const char *command, int error);

/* Zeroed memory, or the end of the program */
void *must_allocate(size_t size);

#endif
