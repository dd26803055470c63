// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Every write() and close() reads the table, without a lock, so its pages are never freed. */
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/select.h>

#include "descriptor.h"
#include "libc.h"

#define PAGE_SLOTS	4096U
#define PAGES		4096U

struct page {
	struct channel *_Atomic slots[PAGE_SLOTS];
};

static struct page *_Atomic pages[PAGES];

static struct page *page_of(unsigned int fd)
{
	return fd < PAGES * PAGE_SLOTS ? pages[fd / PAGE_SLOTS] : NULL;
}

struct channel *descriptor_channel(int fd)
{
	struct page *page = page_of(fd);

	return page ? page->slots[fd % PAGE_SLOTS] : NULL;
}

int descriptor_set(int fd, struct channel *channel)
{
	struct page *page = page_of(fd);

	if ((unsigned int)fd >= PAGES * PAGE_SLOTS)
		return -EMFILE;
	if (!page) {
		page = calloc(1, sizeof(*page));
		if (!page)
			return -ENOMEM;
		pages[fd / PAGE_SLOTS] = page;
	}
	page->slots[fd % PAGE_SLOTS] = channel;
	return 0;
}

/* The lowest descriptor in this range that is a channel, or -1. */
int descriptor_next(unsigned int first, unsigned int last)
{
	for (unsigned int fd = first; fd <= MIN(last, PAGES * PAGE_SLOTS - 1); fd++) {
		if (!page_of(fd))
			fd |= PAGE_SLOTS - 1;
		else if (descriptor_channel((int)fd))
			return (int)fd;
	}
	return -1;
}

/*
 * rdma_cm needs no descriptor for a connection, so the program has not allowed
 * for ours. Double the soft limit whenever one of them lands in its upper half.
 */
void descriptor_make_room(int fd)
{
	static rlim_t checked_below;
	struct rlimit limit;

	if ((rlim_t)fd < checked_below || getrlimit(RLIMIT_NOFILE, &limit))
		return;
	if ((rlim_t)fd >= limit.rlim_cur / 2) {
		limit.rlim_cur = MIN(2 * limit.rlim_cur, limit.rlim_max);
		setrlimit(RLIMIT_NOFILE, &limit);
	}
	checked_below = limit.rlim_cur < limit.rlim_max ? limit.rlim_cur / 2 : RLIM_INFINITY;
}

/* Whether it failed for want of room, and there is more now. */
bool descriptor_retry(int fd)
{
	struct rlimit limit;

	if (fd != -EMFILE || getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur == limit.rlim_max)
		return false;
	limit.rlim_cur = MIN(2 * limit.rlim_cur + 1, limit.rlim_max);
	return !setrlimit(RLIMIT_NOFILE, &limit);
}

/* Returns @fd or its replacement, so as to leave the program numbers that select() takes. */
int descriptor_move_aside(int fd)
{
	int high;

	if (fd < 0)
		return fd;
	descriptor_make_room(fd);
	if (fd < FD_SETSIZE / 2 || fd >= FD_SETSIZE)
		return fd;
	high = libc(fcntl)(fd, F_DUPFD_CLOEXEC, FD_SETSIZE);
	if (high < 0)
		return fd;
	libc(close)(fd);
	descriptor_make_room(high);
	return high;
}
