// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Scenarios: programs that copy and close descriptors, their own and any others. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "trace.h"

#define FILES 32

static void replace_descriptor(struct rdma_event_channel *channel, int copy)
{
	struct stat status;

	REQUIRE(copy >= 0 && !close(channel->fd));
	channel->fd = copy;
	REQUIRE(!fstat(copy, &status) && S_ISCHR(status.st_mode));
}

SCENARIO(descriptors)
{
	struct rdma_event_channel *channel = new_channel();
	struct rdma_cm_id *listener = new_listener(channel);
	struct pair pair;

	replace_descriptor(channel, dup(channel->fd));
	replace_descriptor(channel, dup2(channel->fd, 100));
	replace_descriptor(channel, dup3(channel->fd, 200, O_CLOEXEC));
	replace_descriptor(channel, fcntl(channel->fd, F_DUPFD_CLOEXEC, 300));
	pair = request_pair(listener);
	REQUIRE(!close(300));
	expect(pair.client->channel, RDMA_CM_EVENT_REJECTED);
	expect(send_request(new_channel(), NULL)->channel, RDMA_CM_EVENT_REJECTED);
}

/* The C library's exported functions do the first few, and the others go round them. */
enum method {
	CLOSE, CLOSEFROM, CLOSE_RANGE, UNSHARE, DUP2, DUP3,
	RAW_CLOSE, RAW_CLOSE_RANGE, RAW_DUP3, FCLOSE, METHODS
};

static void tidy(enum method method, int first)
{
	if (method == CLOSEFROM)
		closefrom(first);
	if (method == CLOSE_RANGE || method == UNSHARE)
		REQUIRE(!close_range(first, ~0U, method == UNSHARE ? CLOSE_RANGE_UNSHARE : 0));
	if (method == RAW_CLOSE_RANGE)
		REQUIRE(!syscall(SYS_close_range, first, ~0U, 0));

	for (int fd = first; fd < first + FILES; fd++) {
		FILE *stream = method == FCLOSE ? fdopen(fd, "r") : NULL;

		if (stream)
			fclose(stream);
		if (method == DUP2 || method == DUP3)
			REQUIRE((method == DUP2 ? dup2(1, fd) : dup3(1, fd, O_CLOEXEC)) == fd);
		if (method == RAW_DUP3)
			REQUIRE(syscall(SYS_dup3, 1, fd, 0) == fd);
		if (method == RAW_CLOSE)
			syscall(SYS_close, fd);
		if (method == CLOSE || method == DUP2 || method == DUP3 || method == RAW_DUP3)
			close(fd);
	}
}

/* They get every number that has become free. */
static void open_files(int *files)
{
	const uint32_t like_a_command[16] = {};

	for (int i = 0; i < FILES; i++)
		files[i] = memfd_create("file", 0);
	for (int i = 0; i < FILES; i++)
		REQUIRE(write(files[i], like_a_command, 32 + i) == 32 + i);
}

static void *check_files(const int *files)
{
	struct stat status;

	for (int i = 0; i < FILES; i++)
		REQUIRE(!fstat(files[i], &status) && status.st_size == 32 + i &&
			lseek(files[i], 0, SEEK_CUR) == 32 + i);
	return NULL;
}

static void tidy_beside_channel(enum method method, bool keep_channel)
{
	struct rdma_event_channel *channel = new_channel();
	struct rdma_cm_id *listener = new_listener(channel), *unanswered;
	struct pair pair = { .client = send_request(channel, NULL) };
	int files[FILES], first = channel->fd;
	struct rdma_cm_event *event;

	printf("method %d, keep %d\n", method, keep_channel);
	pair.server = expect(channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	send_request(channel, NULL);
	unanswered = expect(channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	tidy(method, first + keep_channel);
	open_files(files);
	if (!fork())
		_exit(!!check_files(files));
	reap(-1);

	if (keep_channel && method < RAW_CLOSE) {
		establish(pair);
		connect_pair(listener);
	} else if (keep_channel) {
		/* These fail only under the preload, and must neither hang nor touch a file. */
		rdma_accept(pair.server, parameters(NULL));
		if (!rdma_get_cm_event(channel, &event))
			rdma_ack_cm_event(event);
	}
	if (keep_channel) {
		rdma_destroy_id(unanswered);
		rdma_destroy_event_channel(channel);
	}
	expect(send_request(new_channel(), NULL)->channel, RDMA_CM_EVENT_REJECTED);
	check_files(files);
	closefrom(first);
}

SCENARIO(tidying)
{
	/* librdmacm's own descriptors must come first. */
	REQUIRE(rdma_get_devices(NULL));
	while (dup(STDIN_FILENO) < FILES)
		;
	for (int method = 0; method < METHODS; method++) {
		tidy_beside_channel(method, false);
		tidy_beside_channel(method, true);
	}
}

static void *tidy_alone(void *files)
{
	tidy(UNSHARE, STDERR_FILENO + 1);
	open_files(files);
	return check_files(files);
}

/* Its new channels get the numbers that the other thread's have. */
static void *start_anew(void *files)
{
	tidy_alone(files);
	tidy(CLOSE, STDERR_FILENO + 1);
	for (int i = 0; i < FILES; i++)
		new_id(new_channel(), RDMA_PS_TCP);
	return NULL;
}

static void *idle(void *unused)
{
	pause();
	return unused;
}

/* None of these closes anything of the main thread's. */
SCENARIO(tidying_elsewhere)
{
	struct rdma_cm_id *listener = new_listener(new_channel());
	struct pair pair = request_pair(listener);
	int files[FILES];
	pthread_t thread;

	/* Linux 5.10 lacks this flag. */
	SHOW(close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC));
	SHOW(close_range(STDERR_FILENO + 1, ~0U, -1 & ~CLOSE_RANGE_UNSHARE));
	REQUIRE(!pthread_create(&thread, NULL, start_anew, files) && !pthread_join(thread, NULL));
	if (!vfork()) /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
		_exit(!!tidy_alone(files)); /* NOLINT(clang-analyzer-unix.Vfork) */
	reap(-1);
	establish(pair);

	/* The thread that unshares keeps what it does not close. */
	REQUIRE(!pthread_create(&thread, NULL, idle, NULL));
	tidy(UNSHARE, listener->channel->fd + 1);
	connect_pair(listener);
}

static _Atomic bool finished;
/* librdmacm looks for ibacm at each route, with descriptors that nothing keeps from the thread. */
static bool hide_ibacm;

FILE *fopen(const char *path, const char *mode)
{
	typeof(fopen) *next = dlsym(RTLD_NEXT, "fopen");

	return hide_ibacm ? NULL : next(path, mode);
}

int socket(int domain, int type, int protocol)
{
	return hide_ibacm ? -1 : (int)syscall(SYS_socket, domain, type, protocol);
}

/* As a program does that takes every number above @file for its own */
static void *reuse_numbers(void *file)
{
	int from = *(int *)file;

	while (!finished)
		for (int fd = from + 1; fd < from + 8; fd++)
			REQUIRE(dup2(from, fd) == fd && !fcntl(fd, F_GETSIG) && !close(fd));
	return NULL;
}

SCENARIO(tidying_meanwhile)
{
	struct rdma_event_channel *clients = new_channel();
	struct rdma_cm_id *listener = new_listener(new_channel());
	int file = memfd_create("file", 0);
	pthread_t thread;

	hide_ibacm = true;
	REQUIRE(!pthread_create(&thread, NULL, reuse_numbers, &file));
	for (int i = 0; i < 100; i++) {
		send_request(clients, NULL);
		REQUIRE(!rdma_destroy_id(expect(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST)));
		REQUIRE(!rdma_destroy_id(expect(clients, RDMA_CM_EVENT_REJECTED)));
	}
	finished = true;
	REQUIRE(!pthread_join(thread, NULL));
}

/* A listen on another port makes the preload warn, and descriptor 2 holds data by then. */
SCENARIO(tidying_stderr)
{
	struct rdma_event_channel *channel = new_listener(new_channel())->channel;
	struct rdma_event_channel *other;
	int files[FILES];

	while (dup(STDIN_FILENO) < FILES)
		;
	other = new_channel();
	REQUIRE(dup(other->fd + 1) < 0 && errno == EBADF);
	errno = 0;
	rdma_destroy_event_channel(other);
	REQUIRE(!errno);
	SHOW(close(STDERR_FILENO));
	open_files(files);
	listen_on(new_id(channel, RDMA_PS_TCP), host, port + 1);
	check_files(files);
}

static void *close_a_file(void *unused)
{
	REQUIRE(!close(memfd_create("file", 0)));
	return unused;
}

static void wait_for_a_close(void)
{
	pthread_t thread;

	REQUIRE(!pthread_create(&thread, NULL, close_a_file, NULL) && !pthread_join(thread, NULL));
}

/* Some library's handler waits for a thread that is busy with its own files. */
SCENARIO(tidying_during_fork)
{
	struct rdma_cm_id *listener;

	REQUIRE(!pthread_atfork(wait_for_a_close, NULL, NULL));
	listener = new_listener(new_channel());
	if (!fork())
		_exit(0);
	reap(-1);
	connect_pair(listener);
}
