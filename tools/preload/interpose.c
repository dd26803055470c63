// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The functions that the preload exports in place of the C library's. */

/* With these, the headers would rename or inline the functions that we define. */
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS
#undef _FORTIFY_SOURCE

#include <errno.h>
#include <limits.h>
#include <stdarg.h>

#include "channel.h"
#include "command.h"
#include "descriptor.h"
#include "libc.h"
#include "settings.h"
#include "wait.h"

static int set_errno(int ret)
{
	if (ret >= 0)
		return ret;
	errno = -ret;
	return -1;
}

static int open_with(int (*next)(const char *, int, ...), const char *path, int flags, va_list rest)
{
	bool has_mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;

	if ((flags & O_ACCMODE) != O_RDONLY && channel_is_device(path) && settings_active())
		return set_errno(channel_open(path, flags));
	return next(path, flags, has_mode ? va_arg(rest, mode_t) : 0);
}

int open(const char *path, int flags, ...)
{
	va_list rest;
	int fd;

	va_start(rest, flags);
	fd = open_with(libc(open), path, flags, rest);
	va_end(rest);
	return fd;
}

int open64(const char *path, int flags, ...)
{
	va_list rest;
	int fd;

	va_start(rest, flags);
	fd = open_with(libc(open64), path, flags, rest);
	va_end(rest);
	return fd;
}

/* librdmacm insists on the device number that netlink gave it. */
int fstat(int fd, struct stat *status)
{
	return libc(fstat)(channel_device(fd), status);
}

int fstat64(int fd, struct stat64 *status)
{
	return libc(fstat64)(channel_device(fd), status);
}

/* How a library built before glibc 2.33 calls those two. */
int old_fstat(int version, int fd, struct stat *status) __asm__("__fxstat");
int old_fstat64(int version, int fd, struct stat64 *status) __asm__("__fxstat64");

int old_fstat(int version __attribute__((unused)), int fd, struct stat *status)
{
	return fstat(fd, status);
}

int old_fstat64(int version __attribute__((unused)), int fd, struct stat64 *status)
{
	return fstat64(fd, status);
}

ssize_t write(int fd, const void *buffer, size_t length)
{
	if (descriptor_channel(fd))
		return command_write(fd, buffer, length);
	return libc(write)(fd, buffer, length);
}

int close(int fd)
{
	if (descriptor_channel(fd))
		channel_closing(fd, fd);
	return libc(close)(fd);
}

int close_range(unsigned int first, unsigned int last, int flags)
{
	if (!flags)
		channel_closing(first, last);
	return libc(close_range)(first, last, flags);
}

void closefrom(int first)
{
	channel_closing(first < 0 ? 0 : first, UINT_MAX);
	libc(closefrom)(first);
}

static int duplicated(int from, int to)
{
	if (to < 0 || to == from || (!descriptor_channel(from) && !descriptor_channel(to)))
		return to;
	return set_errno(channel_duplicated(from, to));
}

int dup(int fd)
{
	return duplicated(fd, libc(dup)(fd));
}

int dup2(int from, int to)
{
	return duplicated(from, libc(dup2)(from, to));
}

int dup3(int from, int to, int flags)
{
	return duplicated(from, libc(dup3)(from, to, flags));
}

static int fcntl_with(int (*next)(int, int, ...), int fd, int operation, va_list rest)
{
	int ret = next(fd, operation, va_arg(rest, void *));

	if (operation == F_DUPFD || operation == F_DUPFD_CLOEXEC)
		return duplicated(fd, ret);
	return ret;
}

int fcntl(int fd, int operation, ...)
{
	va_list rest;
	int ret;

	va_start(rest, operation);
	ret = fcntl_with(libc(fcntl), fd, operation, rest);
	va_end(rest);
	return ret;
}

int fcntl64(int fd, int operation, ...)
{
	va_list rest;
	int ret;

	va_start(rest, operation);
	ret = fcntl_with(libc(fcntl64), fd, operation, rest);
	va_end(rest);
	return ret;
}

/* These two only take note, for wait.c. */
int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	int ret = libc(sigaction)(number, action, old);

	if (!ret && action)
		wait_handler_changed(number);
	return ret;
}

sighandler_t signal(int number, sighandler_t handler)
{
	sighandler_t old = libc(signal)(number, handler);

	if (old != SIG_ERR)
		wait_handler_changed(number);
	return old;
}
