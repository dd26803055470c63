/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Errors: one line on standard error, naming the cause and the way out. */
#ifndef CMFILTER_ERRORS_H
#define CMFILTER_ERRORS_H

#include <cmfilter.h>

#include "util.h"

#define EXIT_USAGE		2
#define EXIT_CANNOT_RUN		126
#define EXIT_NOT_FOUND		127

/* All of these escape what is not printable, so any text may be passed. */
void __printf(1, 2) warning(const char *format, ...);
void __noreturn __printf(1, 2) fail(const char *format, ...);
void __noreturn __printf(1, 2) fail_usage(const char *format, ...);

/* Errors are negative errnos, as libcmfilter returns them. */
const char *error_text(int error);
const char *verbs_error_text(int error);
void __noreturn fail_to_run(const char *command, int error);

/* These return only on success. */
void *must_allocate(size_t size);
int must_open_module(void);
int must_listen(struct cmf_listen_args *args, int open_flags);
int must_hold(struct cmf_listen_args *args);

#endif
