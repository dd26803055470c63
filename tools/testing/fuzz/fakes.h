/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef FUZZ_FAKES_H
#define FUZZ_FAKES_H

#include <assert.h>
#include <setjmp.h>

#include "../../cmfilter/command.h"

#define RETURNED	(-1)
#define PRELOAD_PATH	"/lib/preload"

/* Lines, which are arguments or variables, and after a zero byte the contents of any file */
extern struct input {
	const uint8_t *data;
	size_t size;
	char **lines;
	int count;
	struct span file;
} input;

/* What the last attempt wrote to standard output and standard error */
extern char printed[];
/* The value of the last setenv() */
extern char exported[2048];
extern jmp_buf ended;

/* From the sanitizer's headers, which only clang has */
int __sanitizer_get_ownership(const void *block);
void __sanitizer_malloc_hook(const void *block, size_t size);

FILE *real_fmemopen(void *buffer, size_t size, const char *mode) __asm__("fmemopen");
void begin_attempt(void);
int end_attempt(void);

/* Takes the input as a structure, padded with zeroes. */
static inline void fill(void *to, size_t size)
{
	memcpy(memset(to, 0, size), input.data, MIN(size, input.size));
}

/* headers.c */
void fuzz_headers(void);
void fuzz_arrivals(void);
void fuzz_tags(void);

/* Makes a call that may print or end the program. Gives the exit status, or RETURNED. */
#define ATTEMPT(call) ({ begin_attempt(); if (!setjmp(ended)) (call); end_attempt(); })

#endif
