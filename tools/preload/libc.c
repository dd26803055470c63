// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Finding the C library's functions behind ours. */
#include <dlfcn.h>

#include "preload.h"

/* preload.map has these names, and a few more. */
static const char *const names[LIBC_FUNCTIONS] = {
	[LIBC_open] = "open",
	[LIBC_open64] = "open64",
	[LIBC_fstat] = "fstat",
	[LIBC_fstat64] = "fstat64",
	[LIBC_write] = "write",
	[LIBC_close] = "close",
	[LIBC_closefrom] = "closefrom",
	[LIBC_dup] = "dup",
	[LIBC_dup2] = "dup2",
	[LIBC_dup3] = "dup3",
	[LIBC_fcntl] = "fcntl",
	[LIBC_fcntl64] = "fcntl64",
	[LIBC_dlopen] = "dlopen",
};

static void *_Atomic addresses[LIBC_FUNCTIONS];

#if !__GLIBC_PREREQ(2, 33)
static typeof(__fxstat) *next_fxstat;
static typeof(__fxstat64) *next_fxstat64;

static int own_fstat(int fd, struct stat *status)
{
	return next_fxstat(_STAT_VER, fd, status);
}

static int own_fstat64(int fd, struct stat64 *status)
{
	return next_fxstat64(_STAT_VER, fd, status);
}
#endif

/* A program that looks for a function finds ours, even where the C library is too old for it. */
static void *stand_in(enum libc_function function __attribute__((unused)))
{
#if !__GLIBC_PREREQ(2, 33)
	next_fxstat = dlsym(RTLD_NEXT, "__fxstat");
	next_fxstat64 = dlsym(RTLD_NEXT, "__fxstat64");
	if (function == LIBC_fstat || function == LIBC_fstat64)
		return function == LIBC_fstat ? (void *)own_fstat : (void *)own_fstat64;
#endif
	return NULL;
}

/* Another library's constructor may call us before ours has run. */
void *libc_find(enum libc_function function)
{
	void *address = atomic_load_explicit(&addresses[function], memory_order_acquire);

	if (!address) {
		address = dlsym(RTLD_NEXT, names[function]) ?: stand_in(function);
		atomic_store_explicit(&addresses[function], address, memory_order_release);
	}
	return address;
}

/* dlsym() is not safe in a signal handler, where write() and close() must be. */
static void __attribute__((constructor)) find_all(void)
{
	for (int function = 0; function < LIBC_FUNCTIONS; function++)
		libc_find(function);
}
