// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Finding the C library's functions behind ours. */
#include <dlfcn.h>
#include <stdatomic.h>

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

/* Another library's constructor may call us before ours has run. */
void *libc_find(enum libc_function function)
{
	void *address = atomic_load_explicit(&addresses[function], memory_order_relaxed);

	if (!address) {
		address = dlsym(RTLD_NEXT, names[function]);
		atomic_store_explicit(&addresses[function], address, memory_order_relaxed);
	}
	return address;
}

/* dlsym() is not safe in a signal handler, where write() and close() must be. */
static void __attribute__((constructor)) find_all(void)
{
	for (int function = 0; function < LIBC_FUNCTIONS; function++)
		libc_find(function);
}
