/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What the selftests miss in glibc 2.28. Like a portable program, they use close_range() and
 * closefrom() if some library has them, which under "cmfilter run" the preload does.
 */
#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

int close_range(unsigned int first, unsigned int last, int flags) __attribute__((weak));
void closefrom(int first) __attribute__((weak));

#define CLOSE_RANGE_UNSHARE (1U << 1)
#define CLOSE_RANGE_CLOEXEC (1U << 2)

#define gettid() ((pid_t)syscall(SYS_gettid))
#define close_range(...) \
	(close_range ? close_range(__VA_ARGS__) : (int)syscall(SYS_close_range, __VA_ARGS__))
#define closefrom(first) (closefrom ? closefrom(first) : (void)close_range(first, UINT_MAX, 0))
