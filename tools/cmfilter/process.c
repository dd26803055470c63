// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* How the process ends, its memory and clock, and what it tells a service manager. */
#include <sys/un.h>
#include <time.h>

#include "command.h"

#define EXIT_USAGE	2
#define EXIT_CANNOT_RUN	126
#define EXIT_NOT_FOUND	127

void fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vwarning(format, args);
	va_end(args);
	exit(EXIT_FAILURE);
}

void fail_usage(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vwarning(format, args);
	va_end(args);
	exit(EXIT_USAGE);
}

void fail_to_run(const char *command, int error)
{
	warning("cannot run '%s': %s", command, strerror(-error));
	exit(error == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

void *must_allocate(size_t size)
{
	void *memory = calloc(1, size);

	if (!memory)
		fail("out of memory");
	return memory;
}

void *must_resize(void *array, size_t count, size_t size)
{
	array = reallocarray(array, count, size);
	if (!array)
		fail("out of memory");
	return array;
}

void *must_extend(void *array, size_t count, size_t size)
{
	return count & (count - 1) ? array : must_resize(array, count ? 2 * count : 1, size);
}

int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000) + now.tv_nsec / 1000000;
}

/* Tells a service manager, if there is one, by the sd_notify protocol. */
void notify_ready(void)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const char *path = getenv("NOTIFY_SOCKET") ?: "", ready[] = "READY=1\n";
	size_t len = strlen(path);
	int fd = -1;

	if (!len)
		return;
	errno = EINVAL;
	if ((path[0] == '/' || path[0] == '@') && len < sizeof(address.sun_path)) {
		memcpy(address.sun_path, path, len);
		if (path[0] == '@')
			address.sun_path[0] = '\0';
		fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	}
	if (fd < 0 || sendto(fd, ready, strlen(ready), 0, (struct sockaddr *)&address,
			     offsetof(struct sockaddr_un, sun_path) + len) < 0)
		warning("cannot report readiness to NOTIFY_SOCKET '%s': %s", path, strerror(errno));
	if (fd >= 0)
		close(fd);
	/* A command that we start is not the unit's main process. */
	unsetenv("NOTIFY_SOCKET");
}

/* Each line is flushed as it ends, and the module tells the peers. Nothing is left to do. */
static void exit_now(int number __attribute__((unused)))
{
	_exit(EXIT_SUCCESS);
}

/* From now on SIGINT and SIGTERM end the process with status 0, whatever it waits for. */
void exit_on_stop_signals(void)
{
	sigset_t set;

	signal(SIGINT, exit_now);
	signal(SIGTERM, exit_now);
	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
}
