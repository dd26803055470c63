// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "error_text.h"
#include "message.h"
#include "process.h"

void raise_descriptor_limit(void)
{
	struct rlimit limit;

	/* If this fails, running out of descriptors is reported when it happens. */
	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

static int send_datagram(const char *path, const char *message)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t len = strnlen(path, sizeof(address.sun_path));
	int fd, ret = 0;

	if ((path[0] != '/' && path[0] != '@') || len == sizeof(address.sun_path))
		return -EINVAL;
	memcpy(address.sun_path, path, len);
	if (path[0] == '@')
		address.sun_path[0] = '\0';

	fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -errno;
	if (sendto(fd, message, strlen(message), 0, (struct sockaddr *)&address,
		   offsetof(struct sockaddr_un, sun_path) + len) < 0)
		ret = -errno;
	close(fd);
	return ret;
}

void notify_ready(void)
{
	const char *path = getenv("NOTIFY_SOCKET");
	int ret;

	if (!path || !*path)
		return;
	ret = send_datagram(path, "READY=1\n");
	if (ret)
		warning("cannot report readiness to NOTIFY_SOCKET '%s': %s", path, strerror(-ret));
	/* A command that we start is not the unit's main process. */
	unsetenv("NOTIFY_SOCKET");
}

/* Each line is flushed as it ends, and the module tells the peers. Nothing is left to do. */
static void exit_now(int number __attribute__((unused)))
{
	_exit(EXIT_SUCCESS);
}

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

int catch_signals(const int *signals, sigset_t *old_mask)
{
	sigset_t set;
	int fd;

	sigemptyset(&set);
	for (; *signals; signals++)
		sigaddset(&set, *signals);
	sigprocmask(SIG_BLOCK, &set, old_mask);
	fd = signalfd(-1, &set, SFD_CLOEXEC);
	if (fd < 0)
		fail("cannot catch signals: %s", verbs_error_text(-errno));
	return fd;
}
