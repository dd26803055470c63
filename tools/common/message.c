// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "message.h"

static void __printf(1, 0) report(const char *format, va_list args)
{
	char message[2048], line[4 * sizeof(message)];
	size_t len = 0;

	vsnprintf(message, sizeof(message), format, args);
	for (const char *c = message; *c; c++) {
		if (*c >= ' ' && *c <= '~')
			line[len++] = *c;
		else
			len += sprintf(line + len, "\\x%02x", (unsigned char)*c);
	}
	fprintf(stderr, "cmfilter: %.*s\n", (int)len, line);
}

void warning(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	report(format, args);
	va_end(args);
}

void fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	report(format, args);
	va_end(args);
	exit(EXIT_FAILURE);
}

void fail_usage(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	report(format, args);
	va_end(args);
	exit(EXIT_USAGE);
}

void fail_to_run(const char *command, int error)
{
	warning("cannot run '%s': %s", command, strerror(-error));
	exit(error == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

void *must_allocate(size_t size)
{
	void *memory = calloc(1, size);

	if (!memory)
		fail("out of memory");
	return memory;
}
