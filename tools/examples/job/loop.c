// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "loop.h"

void loop_start(struct job *job)
{
	job->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (job->epoll < 0)
		check(job, errno, "make an epoll set");
}

void watch(const struct job *job, int fd, enum source_kind kind, uint32_t link)
{
	struct epoll_event event = { .events = EPOLLIN, .data.u64 = (uint64_t)link << 32 | kind };

	if (epoll_ctl(job->epoll, EPOLL_CTL_ADD, fd, &event))
		check(job, errno, "add a descriptor to the epoll set");
}

/* Closing is not enough while a child that is about to exec has a copy. */
void unwatch_and_close(const struct job *job, int fd)
{
	epoll_ctl(job->epoll, EPOLL_CTL_DEL, fd, NULL);
	close(fd);
}

int wait_for_sources(const struct job *job, struct source ready[MAX_READY])
{
	struct epoll_event events[MAX_READY];
	int count = epoll_wait(job->epoll, events, MAX_READY, -1);

	if (count < 0 && errno != EINTR)
		check(job, errno, "wait for events");
	for (int i = 0; i < count; i++)
		ready[i] = (struct source){ (uint32_t)events[i].data.u64,
					    events[i].data.u64 >> 32 };
	return count;
}
