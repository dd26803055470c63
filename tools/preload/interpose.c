// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The functions that the preload exports in place of the C library's. */

/* With these, the headers would rename or inline the functions that we define. */
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS
#undef _FORTIFY_SOURCE

#include <limits.h>
#include <stdarg.h>
#include <sys/syscall.h>

#include "preload.h"

/* The same on every architecture that has RDMA drivers. */
#ifndef SYS_close_range
#define SYS_close_range 436
#endif

static int get_errno(int ret)
{
	return ret < 0 ? -errno : ret;
}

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

	if ((flags & O_ACCMODE) != O_RDONLY && is_ucma_path(path) && settings_active())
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
static void show_device_number(int fd, dev_t *number)
{
	if (!is_channel(fd))
		return;
	preload_lock();
	if (channel_at(fd))
		*number = channel_at(fd)->device_number;
	preload_unlock();
}

int fstat(int fd, struct stat *status)
{
	int ret = libc(fstat)(fd, status);

	if (!ret)
		show_device_number(fd, &status->st_rdev);
	return ret;
}

int fstat64(int fd, struct stat64 *status)
{
	int ret = libc(fstat64)(fd, status);

	if (!ret)
		show_device_number(fd, &status->st_rdev);
	return ret;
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
	int saved_errno, ret;

	if (!channel_at(fd))
		return libc(write)(fd, buffer, length);

	saved_errno = errno;
	if (is_channel(fd)) {
		ret = channel_write(fd, buffer, length);
		errno = ret ? -ret : saved_errno;
		return ret ? -1 : (ssize_t)length;
	}
	if (owns_fd_table()) {
		preload_lock();
		forget_closed_channels(fd, fd);
		preload_unlock();
	}
	return libc(write)(fd, buffer, length);
}

/* A program that tidies up means to keep its channels whole, so to it the hidden ones are shut. */
int close(int fd)
{
	bool was_channel;
	int ret;

	if (is_programs(fd))
		return libc(close)(fd);
	preload_lock();
	was_channel = is_channel(fd);
	ret = is_hidden(fd) ? -EBADF : get_errno(libc(close)(fd));
	if (was_channel)
		channel_closed(fd);
	preload_unlock();
	return set_errno(ret);
}

/* With @others_keep, other threads keep the channels that this closes. */
static int close_all_but_hidden(unsigned int first, unsigned int last, int flags, bool others_keep)
{
	for (int fd = next_known_fd(first, last); fd >= 0; fd = next_known_fd(fd + 1, last)) {
		int end = is_hidden(fd) ? fd - 1 : fd;
		bool was_channel = is_channel(fd);

		if ((int)first <= end && syscall(SYS_close_range, first, end, flags))
			return -errno;
		if (was_channel && !others_keep && !is_channel(fd))
			channel_closed(fd);
		first = fd + 1;
	}
	return first <= last && syscall(SYS_close_range, first, last, flags) ? -errno : 0;
}

static bool has_a_channel(void)
{
	for (int fd = next_known_fd(0, UINT_MAX); fd >= 0; fd = next_known_fd(fd + 1, UINT_MAX))
		if (is_channel(fd))
			return true;
	return false;
}

int close_range(unsigned int first, unsigned int last, int flags)
{
	bool unshares;
	int ret;

	if (first > last || next_known_fd(0, UINT_MAX) < 0 || !owns_fd_table())
		return (int)syscall(SYS_close_range, first, last, flags);
	preload_lock();
	unshares = (flags & CLOSE_RANGE_UNSHARE) && has_a_channel() &&
		   has_several_threads(AT_FDCWD, "/proc/self/task");
	ret = close_all_but_hidden(first, last, flags, unshares);
	fd_tables_differ |= unshares && !ret;
	/* This thread's copies would keep alive what the others destroy. */
	if (unshares && !ret && !has_a_channel())
		syscall(SYS_close_range, first, last, flags);
	forget_closed_channels(first, last);
	preload_unlock();
	return set_errno(ret);
}

void closefrom(int first)
{
	int fd = MAX(first, 0), end = libc(closefrom) ? 0 : getdtablesize();

	/* A seccomp filter may refuse the system call. */
	if (!close_range(fd, UINT_MAX, 0))
		return;
	while (fd < end || next_known_fd(fd, UINT_MAX) >= 0)
		close(fd++);
	if (libc(closefrom))
		libc(closefrom)(fd);
}

static int dup_onto(int from, int to, int flags)
{
	bool was_channel = is_channel(to);
	int ret = is_hidden(from) ? -EBADF : is_hidden(to) ? hidden_make_way(to) : 0;

	ret = ret ?: get_errno(libc(dup3)(from, to, flags));
	if (ret >= 0 && was_channel)
		channel_closed(to);
	return channel_duplicated(from, ret);
}

int dup3(int from, int to, int flags)
{
	int ret;

	if (is_programs(from) && is_programs(to)) {
		ret = get_errno(libc(dup3)(from, to, flags));
	} else {
		preload_lock();
		ret = dup_onto(from, to, flags);
		preload_unlock();
	}
	if (ret == STDERR_FILENO)
		note_stderr();
	return set_errno(ret);
}

int dup2(int from, int to)
{
	int ret;

	if (from != to && !(is_programs(from) && is_programs(to)))
		return dup3(from, to, 0);
	ret = from == to && is_hidden(to) ? set_errno(-EBADF) : libc(dup2)(from, to);
	if (ret == STDERR_FILENO)
		note_stderr();
	return ret;
}

static int fcntl_with(int (*next)(int, int, ...), int fd, int operation, void *argument)
{
	int ret;

	/* That would change the mark. A channel sends no signal anyway. */
	if (operation == F_SETSIG && (is_channel(fd) || is_hidden(fd)))
		return 0;
	if ((operation != F_DUPFD && operation != F_DUPFD_CLOEXEC) || is_programs(fd))
		return next(fd, operation, argument);
	preload_lock();
	ret = is_hidden(fd) ? -EBADF : get_errno(next(fd, operation, argument));
	ret = channel_duplicated(fd, ret);
	preload_unlock();
	return set_errno(ret);
}

int dup(int fd)
{
	return is_programs(fd) ? libc(dup)(fd) : fcntl_with(libc(fcntl), fd, F_DUPFD, NULL);
}

int fcntl(int fd, int operation, ...)
{
	va_list rest;
	int ret;

	va_start(rest, operation);
	ret = fcntl_with(libc(fcntl), fd, operation, va_arg(rest, void *));
	va_end(rest);
	return ret;
}

int fcntl64(int fd, int operation, ...)
{
	va_list rest;
	int ret;

	va_start(rest, operation);
	ret = fcntl_with(libc(fcntl64), fd, operation, va_arg(rest, void *));
	va_end(rest);
	return ret;
}
