// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A request wakes one of a queue's sharers, and is never stranded with it. */
#include <stdatomic.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>

#include "limits/meters.h"
#include "module/members.h"

#define WORKERS		8
#define REQUESTS	(4 * WORKERS)
/* How long a woken sharer has before others are woken too */
#define PATIENCE_NS	10000000

enum style { BLOCKING, POLL, EPOLL, EDGE_TRIGGERED, STYLES };

static const long sleeps_in[STYLES] = { SYS_ioctl, SYS_ppoll, SYS_epoll_pwait, SYS_epoll_pwait };

static struct worker {
	pid_t pid;
	atomic_int taken;
	atomic_ullong taken_at_ns;
} *workers;

static uint64_t service;

static _Noreturn void work(int listener, enum style style, struct worker *self)
{
	int epoll = style >= EPOLL ? epoll_of(listener, style == EPOLL ? 0 : EPOLLET) : -1, conn;
	struct pollfd polled = { listener, POLLIN, 0 };
	struct cmf_request request;
	struct timespec now;
	struct epoll_event event;

	if (style == BLOCKING)
		set_blocking(listener);
	for (;;) {
		if (style == POLL)
			ppoll(&polled, 1, NULL, NULL);
		else if (style >= EPOLL)
			epoll_pwait(epoll, &event, 1, -1, NULL);
		while ((conn = cmf_take(listener, &request, 0)) >= 0) {
			clock_gettime(CLOCK_REALTIME, &now);
			self->taken_at_ns = now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
			self->taken++;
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
		int listener = listen_with(shared_args(service));
		pid_t pid = fork_child();

		if (!pid)
			work(listener, style, &workers[i]);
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

static long times_slept(const struct worker *worker)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/status", worker->pid);
	return read_named_number(path, "voluntary_ctxt_switches:");
}

/* Returns how many workers a request woke, or 0 if the machine was too slow to tell. */
static int count_woken(enum style style)
{
	int monitor = cmf_monitor(service, 0), woken = 0;
	struct cmf_notice arrival;
	uint64_t taken_at_ns = 0;
	long before[WORKERS];

	for (int i = 0; i < WORKERS; i++)
		before[i] = times_slept(&workers[i]);
	expect_answer(connect_rank(service, 0));
	wait_until_all_sleep(style);
	for (int i = 0; i < WORKERS; i++) {
		woken += times_slept(&workers[i]) != before[i];
		if (workers[i].taken_at_ns > taken_at_ns)
			taken_at_ns = workers[i].taken_at_ns;
	}
	ck_assert_int_eq(cmf_notice(monitor, &arrival, sizeof(arrival)), 0);
	ck_assert_uint_eq(arrival.type, CMF_NOTICE_ARRIVED);
	close(monitor);
	return taken_at_ns - arrival.time_ns < PATIENCE_NS ? woken : 0;
}

/* The first has been paused and resumed while nothing waited, and must not be passed over. */
TEST_LOOP(each_request_wakes_one_and_all_get_some, STYLES)
{
	int64_t since = now_ms();
	int counted = 0;

	start_workers(_i);
	set_paused(service, true);
	set_paused(service, false);
	wait_until_all_sleep(_i);
	for (int sent = 0; sent < REQUESTS || counted < WORKERS; sent++) {
		int woken = count_woken(_i);

		ck_assert_int_le(woken, 1);
		counted += woken;
		ck_assert_msg(keep_waiting(since), "%d of %d were taken in time", counted, sent);
	}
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
	struct cmf_listen_args args = shared_args(unique_job_service());
	int idler = listen_with(args), other = listen_with(args), epoll = epoll_of(idler, 0);
	struct epoll_event event;

	for (int i = 0; i < 2; i++) {
		int conn = connect_rank(args.service_id, 0);

		ck_assert_int_eq(epoll_wait(epoll, &event, 1, WAIT_LIMIT_MS), 1);
		if (i)
			close(idler);
		establish(take(other), conn);
		ck_assert_int_eq(epoll_wait(epoll, &event, 1, 0), 0);
	}
}
