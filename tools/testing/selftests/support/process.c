// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <grp.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "selftest.h"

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

pid_t fork_child(void)
{
	pid_t child = fork();

	ck_assert_int_ge(child, 0);
	return child;
}

void wait_to_be_killed(void)
{
	sigset_t none;

	sigemptyset(&none);
	for (;;)
		sigsuspend(&none);
}

static int reap(pid_t child)
{
	int status;

	ck_assert_int_eq(waitpid(child, &status, 0), child);
	return status;
}

void expect_success(pid_t child)
{
	ck_assert_int_eq(reap(child), 0);
}

void kill_child(pid_t child)
{
	int status;

	ck_assert_int_eq(kill(child, SIGKILL), 0);
	status = reap(child);
	ck_assert_msg(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL,
		      "the child had already ended with status %#x", status);
}

pid_t give_to_child(int fd)
{
	pid_t child = fork_child();

	if (!child) {
		dup2(fd, STDIN_FILENO);
		closefrom(STDERR_FILENO + 1);
		wait_to_be_killed();
	}
	close(fd);
	wait_until_blocked(child, SYS_rt_sigsuspend);
	return child;
}

static long current_system_call(pid_t task)
{
	char path[64], line[32] = "";
	FILE *file;
	char *end;
	long call;

	snprintf(path, sizeof(path), "/proc/%d/syscall", task);
	file = fopen(path, "re");
	ck_assert_ptr_nonnull(file);
	ck_assert_ptr_nonnull(fgets(line, sizeof(line), file));
	fclose(file);

	/* A task that does not sleep shows "running". */
	call = strtol(line, &end, 10);
	return end == line ? -1 : call;
}

void wait_until_blocked(pid_t task, long system_call)
{
	wait_until(current_system_call(task) == system_call);
}

void become_user(uid_t user, gid_t group)
{
	ck_assert_int_eq(setgroups(0, NULL), 0);
	ck_assert_int_eq(setgid(group), 0);
	ck_assert_int_eq(setuid(user), 0);
}

void allow_descriptors(rlim_t count)
{
	struct rlimit limit = { .rlim_cur = count, .rlim_max = count };

	ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

void set_blocking(int fd)
{
	ck_assert_int_eq(fcntl(fd, F_SETFL, 0), 0);
}
