// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* One write for each line, so that ranks can share a terminal. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "job.h"

static void print_line(FILE *stream, const struct job *job, const char *format, va_list args)
{
	char text[512];

	vsnprintf(text, sizeof(text), format, args);
	fprintf(stream, "rank %u: %s\n", job->rank, text);
	fflush(stream);
}

void say(const struct job *job, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_line(stdout, job, format, args);
	va_end(args);
}

void fail(const struct job *job, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_line(stderr, job, format, args);
	va_end(args);
	exit(EXIT_FAILURE);
}

/* Takes an errno of either sign: libcmfilter's are negative, libibverbs' positive. */
void check(const struct job *job, int error, const char *action)
{
	if (error)
		fail(job, "cannot %s: %s", action, strerror(abs(error)));
}

/* For calls that return NULL and set errno. */
void *need(const struct job *job, void *object, const char *action)
{
	if (!object)
		fail(job, "cannot %s: %s", action, strerror(errno));
	return object;
}
