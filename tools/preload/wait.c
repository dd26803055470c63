// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Waiting as rdma_cm does: only a handler without SA_RESTART ends the wait.
 * epoll_wait() fails after any handler, and even after a stop and continue. So
 * we keep track of which signals interrupt and which restart.
 */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/signalfd.h>

#include "libc.h"
#include "wait.h"

#define MAX_SIGNAL		64
#define SIGNAL_BIT(number)	(1ULL << ((number) - 1))

/* A waiting thread causes no faults, and many libraries catch these. */
#define FAULTS (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | \
		SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGABRT))

static _Atomic uint64_t unknown = UINT64_MAX;
static _Atomic uint64_t interrupting;
static _Atomic uint64_t restarting;

void wait_handler_changed(int signal_number)
{
	if (signal_number >= 1 && signal_number <= MAX_SIGNAL)
		unknown |= SIGNAL_BIT(signal_number);
}

static void assign_bit(_Atomic uint64_t *set, uint64_t bit, bool value)
{
	if (value)
		*set |= bit;
	else
		*set &= ~bit;
}

static void learn_handlers(uint64_t signals)
{
	unknown &= ~signals;
	signals &= ~FAULTS;

	for (int number = 1; number <= MAX_SIGNAL; number++) {
		struct sigaction action;
		bool caught, restarts;

		if (!(signals & SIGNAL_BIT(number)) || libc(sigaction)(number, NULL, &action))
			continue;
		caught = action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
		restarts = action.sa_flags & SA_RESTART;
		assign_bit(&interrupting, SIGNAL_BIT(number), caught && !restarts);
		assign_bit(&restarting, SIGNAL_BIT(number), caught && restarts);
	}
}

/*
 * After EINTR. The handlers may have changed during the wait, or behind our back,
 * and one that has just run may have reset itself.
 */
static bool was_interrupted(uint64_t were_interrupting)
{
	learn_handlers(UINT64_MAX);
	return interrupting || (were_interrupting & ~restarting);
}

static void close_pending(void *poll_entry)
{
	libc(close)(((struct pollfd *)poll_entry)->fd);
}

/*
 * With handlers of both kinds, block the restarting signals while asleep and wake
 * when one is pending. Its handler runs as ppoll() returns, without an EINTR.
 */
static int sleep_among_handlers(int epoll_fd)
{
	struct pollfd wake[] = { { epoll_fd, POLLIN, 0 }, { -1, POLLIN, 0 } };
	sigset_t blocked, deferred;
	int ret;

	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	sigemptyset(&deferred);
	for (int number = 1; number <= MAX_SIGNAL; number++) {
		if ((restarting & SIGNAL_BIT(number)) && !sigismember(&blocked, number))
			sigaddset(&deferred, number);
	}
	wake[1].fd = signalfd(-1, &deferred, SFD_CLOEXEC);
	if (wake[1].fd >= 0)
		sigorset(&blocked, &blocked, &deferred);

	pthread_cleanup_push(close_pending, &wake[1]);
	ret = ppoll(wake, 2, NULL, &blocked) < 0 ? -errno : 0;
	pthread_cleanup_pop(true);
	return ret;
}

static int ready_sources(int epoll_fd, struct epoll_event *ready, int count, int timeout)
{
	int ret = epoll_wait(epoll_fd, ready, count, timeout);

	return ret < 0 ? -errno : ret;
}

/* Returns 0 if it is time to look again. */
static int wait_once(int epoll_fd, struct epoll_event *ready, int count)
{
	struct pollfd wake = { epoll_fd, POLLIN, 0 };
	int ret;

	if (!interrupting)
		return ready_sources(epoll_fd, ready, count, -1);

	/* Unlike epoll_wait(), poll() goes on after a stop and continue. */
	ret = ready_sources(epoll_fd, ready, count, 0);
	if (ret)
		return ret;
	if (restarting)
		return sleep_among_handlers(epoll_fd);
	return poll(&wake, 1, -1) < 0 ? -errno : 0;
}

/* Returns how many of the channel's sources are ready, at least one. */
int wait_for_sources(int epoll_fd, bool blocking, struct epoll_event *ready, int count)
{
	int ret;

	if (!blocking)
		return ready_sources(epoll_fd, ready, count, 0) ?: -EAGAIN;

	do {
		uint64_t were_interrupting;

		if (unknown)
			learn_handlers(unknown);
		were_interrupting = interrupting;
		ret = wait_once(epoll_fd, ready, count);
		if (ret == -EINTR && !was_interrupted(were_interrupting))
			ret = 0;
	} while (!ret);
	return ret;
}

/*
 * For a channel that another thread closed during the call. rdma_cm would sleep on, and
 * programs such as rping exit with a failure if their event thread gets an error.
 */
int wait_on_closed_channel(bool blocking)
{
	uint64_t were_interrupting;

	if (!blocking)
		return -EAGAIN;
	do {
		were_interrupting = interrupting;
		pause();
	} while (!was_interrupted(were_interrupting));
	return -EINTR;
}
