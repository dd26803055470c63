/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The C library's own versions of the functions that the preload replaces. */
#ifndef PRELOAD_LIBC_H
#define PRELOAD_LIBC_H

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 34)
int close_range(unsigned int first, unsigned int last, int flags);
void closefrom(int first);
#endif

/* tools/preload/preload.map has the same names. */
enum libc_function {
	LIBC_open,
	LIBC_open64,
	LIBC_fstat,
	LIBC_fstat64,
	LIBC_write,
	LIBC_close,
	LIBC_close_range,
	LIBC_closefrom,
	LIBC_dup,
	LIBC_dup2,
	LIBC_dup3,
	LIBC_fcntl,
	LIBC_fcntl64,
	LIBC_sigaction,
	LIBC_signal,
	LIBC_FUNCTIONS,
};

void *libc_find(enum libc_function function);

#define libc(name) ((typeof(name) *)libc_find(LIBC_##name))

#endif
