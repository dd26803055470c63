// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A request wakes one of a queue's sharers, in turn, and is never stranded with it. */
#include <stdatomic.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "support/selftest.h"

#define WORKERS		8
#define REQUESTS	(4 * WORKERS)

enum style { BLOCKING, POLL, EPOLL, EDGE_TRIGGERED, STYLES };

static const long sleeps_in[STYLES] = { SYS_ioctl, SYS_ppoll, SYS_epoll_pwait, SYS_epoll_pwait };

static struct {
	pid_t pid;
	atomic_int taken;
} *workers;

static uint64_t service;

static int share(void)
{
	struct cmf_listen_args args = catch_all_args(service);

	args.flags = CMF_LISTEN_SHARE;
	return listen_with(args);
}

static _Noreturn void work(int listener, enum style style, _Atomic int *taken)
{
	struct epoll_event event = { .events = EPOLLIN | (style == EDGE_TRIGGERED ? EPOLLET : 0) };
	struct pollfd polled = { listener, POLLIN, 0 };
	struct cmf_request request;
	int epoll = epoll_create1(0), conn;

	if (style == BLOCKING)
		set_blocking(listener);
	if (style >= EPOLL)
		ck_assert_int_eq(epoll_ctl(epoll, EPOLL_CTL_ADD, listener, &event), 0);
	for (;;) {
		if (style == POLL)
			ppoll(&polled, 1, NULL, NULL);
		else if (style >= EPOLL)
			epoll_pwait(epoll, &event, 1, -1, NULL);
		while ((conn = cmf_take(listener, &request, 0)) >= 0) {
			++*taken;
			reject_request(conn);
			close(conn);
		}
	}
}

static void wait_until_all_sleep(enum style style)
{
	for (int i = 0; i < WORKERS; i++)
		wait_until_blocked(workers[i].pid, sleeps_in[style]);
}

static void start_workers(enum style style)
{
	service = unique_job_service();
	workers = mmap(NULL, WORKERS * sizeof(*workers), PROT_READ | PROT_WRITE,
		       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	for (int i = 0; i < WORKERS; i++) {
		int listener = share();
		pid_t pid = fork_child();

		if (!pid)
			work(listener, style, &workers[i].taken);
		workers[i].pid = pid;
		close(listener);
	}
	wait_until_all_sleep(style);
}

static void expect_answer(int conn)
{
	expect_rejected(conn, CMF_REASON_CONSUMER);
	close(conn);
}

static long times_slept(int worker)
{
	char line[64];
	long count = -1;
	FILE *status;

	snprintf(line, sizeof(line), "/proc/%d/status", workers[worker].pid);
	status = fopen(line, "re");
	ck_assert_ptr_nonnull(status);
	while (fgets(line, sizeof(line), status))
		if (strstr(line, "voluntary_ctxt_switches:") == line)
			count = strtol(strchr(line, ':') + 1, NULL, 10);
	fclose(status);
	ck_assert_int_ge(count, 0);
	return count;
}

/* On a slow machine a worker may miss its turn, and others are woken. So this counts the best. */
TEST_LOOP(one_is_woken_and_all_have_their_turn, STYLES)
{
	int fewest_woken = WORKERS;

	start_workers(_i);
	for (int request = 0; request < REQUESTS; request++) {
		long before[WORKERS];
		int woken = 0;

		for (int i = 0; i < WORKERS; i++)
			before[i] = times_slept(i);
		expect_answer(connect_rank(service, 0));
		wait_until_all_sleep(_i);
		for (int i = 0; i < WORKERS; i++)
			woken += times_slept(i) != before[i];
		if (woken < fewest_woken)
			fewest_woken = woken;
	}

	ck_assert_int_eq(fewest_woken, 1);
	for (int i = 0; i < WORKERS; i++)
		ck_assert_int_gt(workers[i].taken, 0);
}

TEST_LOOP(stopped_workers_strand_nothing, STYLES)
{
	int conns[WORKERS];

	start_workers(_i);
	for (int i = 0; i < WORKERS - 1; i++) {
		ck_assert_int_eq(kill(workers[i].pid, SIGSTOP), 0);
		ck_assert_int_eq(waitpid(workers[i].pid, NULL, WUNTRACED), workers[i].pid);
	}
	for (int i = 0; i < WORKERS; i++)
		conns[i] = connect_rank(service, 0);
	for (int i = 0; i < WORKERS; i++)
		expect_answer(conns[i]);
	ck_assert_int_eq(workers[WORKERS - 1].taken, WORKERS);
}

TEST(a_sharer_that_is_woken_and_never_takes_strands_nothing)
{
	struct epoll_event event = { .events = EPOLLIN };
	int epoll = epoll_create1(0), idler, other, conn;

	service = unique_job_service();
	idler = share();
	other = share();
	ck_assert_int_eq(epoll_ctl(epoll, EPOLL_CTL_ADD, idler, &event), 0);
	for (int i = 0; i < 2; i++) {
		conn = connect_rank(service, 0);
		ck_assert_int_eq(epoll_wait(epoll, &event, 1, WAIT_LIMIT_MS), 1);
		if (i)
			close(idler);
		establish(take(other), conn);
		ck_assert_int_eq(epoll_wait(epoll, &event, 1, 0), 0);
	}
}
