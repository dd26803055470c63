// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Finding the C library's functions behind ours. */
#include <dlfcn.h>
#include <limits.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "libc.h"

static const char *const names[LIBC_FUNCTIONS] = {
	[LIBC_open] = "open",
	[LIBC_open64] = "open64",
	[LIBC_fstat] = "fstat",
	[LIBC_fstat64] = "fstat64",
	[LIBC_write] = "write",
	[LIBC_close] = "close",
	[LIBC_close_range] = "close_range",
	[LIBC_closefrom] = "closefrom",
	[LIBC_dup] = "dup",
	[LIBC_dup2] = "dup2",
	[LIBC_dup3] = "dup3",
	[LIBC_fcntl] = "fcntl",
	[LIBC_fcntl64] = "fcntl64",
	[LIBC_sigaction] = "sigaction",
	[LIBC_signal] = "signal",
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

#if !__GLIBC_PREREQ(2, 34)
/* The same on every architecture that has RDMA drivers. */
#ifndef SYS_close_range
#define SYS_close_range 436
#endif

static int own_close_range(unsigned int first, unsigned int last, int flags)
{
	return (int)syscall(SYS_close_range, first, last, flags);
}

static void own_closefrom(int first)
{
	int fd = first < 0 ? 0 : first;

	if (!own_close_range(fd, UINT_MAX, 0))
		return;
	for (int end = getdtablesize(); fd < end; fd++)
		libc(close)(fd);
}
#endif

/* A program that looks for a function finds ours, even where the C library is too old for it. */
static void *stand_in(enum libc_function function)
{
	switch (function) {
#if !__GLIBC_PREREQ(2, 33)
	case LIBC_fstat:
		next_fxstat = dlsym(RTLD_NEXT, "__fxstat");
		return own_fstat;
	case LIBC_fstat64:
		next_fxstat64 = dlsym(RTLD_NEXT, "__fxstat64");
		return own_fstat64;
#endif
#if !__GLIBC_PREREQ(2, 34)
	case LIBC_close_range:
		return own_close_range;
	case LIBC_closefrom:
		return own_closefrom;
#endif
	default:
		return NULL;
	}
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
