// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <poll.h>
#include <time.h>
#include <unistd.h>

#include "wait.h"

#define PAUSE_US 2000

int64_t now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000000) + now.tv_nsec / 1000;
}

int64_t now_ms(void)
{
	return now_us() / 1000;
}

bool keep_waiting(int64_t since_ms)
{
	usleep(PAUSE_US);
	return now_ms() - since_ms < WAIT_LIMIT_MS;
}

static int poll_for(int fd, int timeout_ms)
{
	struct pollfd wait = { .fd = fd, .events = POLLIN };

	ck_assert_int_ge(TEMP_FAILURE_RETRY(poll(&wait, 1, timeout_ms)), 0);
	return wait.revents;
}

int poll_now(int fd)
{
	return poll_for(fd, 0);
}

void wait_readable(int fd)
{
	int events = poll_for(fd, WAIT_LIMIT_MS);

	ck_assert_msg(events & POLLIN, "descriptor %d has nothing to read (poll: %#x)", fd, events);
}

void assert_quiet_for(int fd, int duration_ms)
{
	ck_assert_int_eq(poll_for(fd, duration_ms), 0);
}
