// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The life of a channel: open, dup, close and fork. Also the lock. */
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

#include "channel.h"
#include "descriptor.h"
#include "id.h"
#include "libc.h"
#include "rule.h"

#define BY_NUMBER	"/dev/char/"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int holder_cancel_state;
static sigset_t holder_signals;
static _Atomic uint64_t last_serial;

/* A child of vfork() shares our memory but not our descriptors. */
static _Atomic pid_t owner;

/*
 * Programs cancel their event threads, and write() and close() would let them. They
 * also clean up in signal handlers, which would come back here for the lock.
 */
void preload_lock(void)
{
	sigset_t all, signals;
	int cancel_state;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &signals);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&lock);
	holder_cancel_state = cancel_state;
	holder_signals = signals;
}

void preload_unlock(void)
{
	int cancel_state = holder_cancel_state;
	sigset_t signals = holder_signals;

	pthread_mutex_unlock(&lock);
	pthread_setcancelstate(cancel_state, NULL);
	pthread_sigmask(SIG_SETMASK, &signals, NULL);
}

/* librdmacm tries the device's number if its name is missing. */
static bool is_device_number(const char *number)
{
	char link[NAME_MAX], target[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/sys/dev/char/%s", number);
	return readlink(link, target, sizeof(target) - 1) > 0 &&
	       !strcmp(basename(target), basename(UCMA_DEVICE_PATH));
}

bool channel_is_device(const char *path)
{
	if (!path)
		return false;
	if (!strncmp(path, BY_NUMBER, strlen(BY_NUMBER)))
		return is_device_number(path + strlen(BY_NUMBER));
	return !strcmp(path, UCMA_DEVICE_PATH);
}

static void forget_descriptor(int fd)
{
	struct channel *channel = descriptor_channel(fd);

	if (!channel)
		return;
	descriptor_set(fd, NULL);
	if (--channel->descriptors)
		return;

	while (!LIST_EMPTY(&channel->ids))
		id_abandon(LIST_FIRST(&channel->ids));
	libc(close)(channel->device);
	free(channel);
}

static int add_descriptor(int fd, struct channel *channel)
{
	int ret = descriptor_set(fd, channel);

	if (!ret)
		channel->descriptors++;
	return ret;
}

/*
 * rdma_cm refuses commands on an inherited channel, so give the child just that:
 * the bare device. Its copies of our descriptors must go, or they would keep
 * alive what the parent destroys.
 */
static void after_fork_in_child(void)
{
	for (int fd = descriptor_next(0, UINT_MAX); fd >= 0; fd = descriptor_next(fd, UINT_MAX)) {
		struct channel *channel = descriptor_channel(fd);
		bool cloexec = libc(fcntl)(fd, F_GETFD) & FD_CLOEXEC;

		/* The parent may yet answer its requests. */
		while (!LIST_EMPTY(&channel->ids))
			id_free(LIST_FIRST(&channel->ids));
		libc(dup3)(channel->device, fd, cloexec ? O_CLOEXEC : 0);
		forget_descriptor(fd);
	}
	owner = getpid();
	preload_unlock();
}

static void watch_for_forks(void)
{
	owner = getpid();
	pthread_atfork(preload_lock, preload_unlock, after_fork_in_child);
}

uint64_t channel_last_serial(void)
{
	return last_serial;
}

static int watch_device(int fd, int operation, int device)
{
	struct epoll_event source = { .events = EPOLLIN, .data.u64 = DEVICE_SOURCE };

	return epoll_ctl(fd, operation, device, &source);
}

void channel_poll_device_again(const struct channel *channel, int fd)
{
	watch_device(fd, EPOLL_CTL_MOD, channel->device);
}

static int attach_device(int fd, int device, int flags)
{
	struct channel *channel;
	int ret;

	if (watch_device(fd, EPOLL_CTL_ADD, device) ||
	    ((flags & O_NONBLOCK) && libc(fcntl)(fd, F_SETFL, O_NONBLOCK)))
		return -errno;

	channel = calloc(1, sizeof(*channel));
	if (!channel)
		return -ENOMEM;
	channel->device = device;
	LIST_INIT(&channel->ids);

	preload_lock();
	channel->serial = ++last_serial;
	descriptor_make_room(device);
	ret = add_descriptor(fd, channel);
	preload_unlock();
	if (ret)
		free(channel);
	return ret;
}

/*
 * Every channel becomes an epoll set at once: programs hand the descriptor to
 * their event loop, or wait on it in a thread, before they say where they listen.
 */
int channel_open(const char *path, int flags)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int fd, device, ret;

	pthread_once(&once, watch_for_forks);
	fd = epoll_create1(flags & O_CLOEXEC ? EPOLL_CLOEXEC : 0);
	if (fd < 0)
		return -errno;

	device = libc(open)(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
	if (device < 0) {
		ret = -errno;
		goto close_epoll;
	}
	ret = attach_device(fd, device, flags);
	if (ret)
		goto close_device;
	return fd;

close_device:
	libc(close)(device);
close_epoll:
	libc(close)(fd);
	return ret;
}

/* The device behind @fd if that is a channel, otherwise @fd. */
int channel_device(int fd)
{
	struct channel *channel;

	if (!descriptor_channel(fd))
		return fd;
	preload_lock();
	channel = descriptor_channel(fd);
	if (channel)
		fd = channel->device;
	preload_unlock();
	return fd;
}

/* @to has become a copy of @from. Returns @to, or closes it and fails. */
int channel_duplicated(int from, int to)
{
	struct channel *channel;
	int ret = 0;

	if (getpid() != owner)
		return to;

	preload_lock();
	forget_descriptor(to);
	channel = descriptor_channel(from);
	if (channel)
		ret = add_descriptor(to, channel);
	preload_unlock();
	if (!ret)
		return to;
	libc(close)(to);
	return ret;
}

void channel_closing(unsigned int first, unsigned int last)
{
	if (descriptor_next(first, last) < 0 || getpid() != owner)
		return;

	preload_lock();
	for (int fd = descriptor_next(first, last); fd >= 0; fd = descriptor_next(fd, last))
		forget_descriptor(fd);
	preload_unlock();
}
