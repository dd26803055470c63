// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Telling our descriptors from the program's, and the lock.
 *
 * A program can close any descriptor without our seeing it, and get the number again for a file
 * of its own. So a number proves nothing. Each of our open files carries a mark in the kernel,
 * and we check that before we use, replace or close its descriptor. The mark is the signal of
 * F_SETSIG, which costs least to read and does nothing without O_ASYNC. The C library keeps
 * these two signals for itself, so no file of the program's has one.
 */
#include <limits.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/select.h>

#include "preload.h"

#define CHANNEL_MARK	32
#define HIDDEN_MARK	33

#define PAGE_SLOTS	1024U
#define PAGES		16384U

struct slot {
	struct channel *_Atomic channel;
	struct hidden *_Atomic hidden;
};

/* Every write() and close() reads the table, without the lock, so its pages are never freed. */
static struct slot *_Atomic pages[PAGES];
static _Atomic unsigned int table_end;
static atomic_uint channel_fds;
static _Atomic pid_t owner;
static struct stat stderr_file;
bool fd_tables_differ;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Odd while the lock is held */
static _Atomic uint64_t lock_holds;
static __thread bool holding __attribute__((tls_model("initial-exec")));
static int holder_cancel_state, holder_errno;
static sigset_t holder_signals;

/*
 * Programs cancel their event threads, and write() and close() would let them. They
 * also clean up in signal handlers, which would come back here for the lock.
 */
void preload_lock(void)
{
	sigset_t all, signals;
	int cancel_state;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &signals);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&lock);
	holder_cancel_state = cancel_state;
	holder_signals = signals;
	holder_errno = errno;
	holding = true;
	lock_holds++;
}

void preload_unlock(void)
{
	int cancel_state = holder_cancel_state, saved_errno = holder_errno;
	sigset_t signals = holder_signals;

	lock_holds++;
	holding = false;
	pthread_mutex_unlock(&lock);
	pthread_setcancelstate(cancel_state, NULL);
	pthread_sigmask(SIG_SETMASK, &signals, NULL);
	errno = saved_errno;
}

static struct slot *slot_of(unsigned int fd)
{
	struct slot *page = fd < table_end ? pages[fd / PAGE_SLOTS] : NULL;

	return page ? &page[fd % PAGE_SLOTS] : NULL;
}

/* Marks the file, and makes sure that its number has a slot. */
static int set_mark(unsigned int fd, int mark)
{
	if (fd >= PAGES * PAGE_SLOTS)
		return -EMFILE;
	if (!pages[fd / PAGE_SLOTS])
		pages[fd / PAGE_SLOTS] = calloc(PAGE_SLOTS, sizeof(struct slot));
	if (!pages[fd / PAGE_SLOTS])
		return -ENOMEM;
	if (fd >= table_end)
		table_end = fd + 1;
	return libc(fcntl)((int)fd, F_SETSIG, mark) ? -errno : 0;
}

/* Returns -1 if @fd is not open. */
static int get_mark(int fd)
{
	int saved_errno = errno, mark = libc(fcntl)(fd, F_GETSIG);

	errno = saved_errno;
	return mark;
}

/*
 * We make and mark a descriptor within one hold of the lock. So one that is open and unmarked
 * between two holds is the program's, and a number that is free may be ours at any moment.
 */
bool is_programs(int fd)
{
	uint64_t before = lock_holds;
	int mark;

	if (holding || (before % 2 == 0 && !channel_fds))
		return true;
	mark = get_mark(fd);
	if (before % 2 || before != lock_holds) {
		if (!owns_fd_table())
			return true;
		/* Only to look: the caller's close() may block, and must not hold up others. */
		preload_lock();
		mark = get_mark(fd);
		preload_unlock();
	}
	return (mark >= 0 && mark != CHANNEL_MARK && mark != HIDDEN_MARK) || !owns_fd_table();
}

/*
 * A fork makes no descriptor, so it does not count as a hold. Its other handlers may wait for a
 * thread that is closing a file of its own.
 */
void lock_for_fork(void)
{
	preload_lock();
	lock_holds++;
}

void unlock_after_fork(void)
{
	lock_holds++;
	preload_unlock();
}

bool owns_fd_table(void)
{
	return getpid() == owner || !owner;
}

void note_owner(void)
{
	owner = getpid();
}

void note_stderr(void)
{
	if (owns_fd_table() && libc(fstat)(STDERR_FILENO, &stderr_file))
		stderr_file.st_ino = 0;
}

/* Before settings.c's, which may warn. */
static void __attribute__((constructor(101))) note_process(void)
{
	note_owner();
	note_stderr();
	pthread_atfork(NULL, NULL, note_owner);
}

bool has_stderr(void)
{
	struct stat now;

	return !owner || (!libc(fstat)(STDERR_FILENO, &now) && now.st_ino == stderr_file.st_ino &&
			  now.st_dev == stderr_file.st_dev);
}

struct channel *channel_at(int fd)
{
	struct slot *slot = slot_of(fd);

	return slot ? slot->channel : NULL;
}

bool is_channel(int fd)
{
	return channel_at(fd) && get_mark(fd) == CHANNEL_MARK;
}

bool is_hidden(int fd)
{
	struct slot *slot = slot_of(fd);

	return slot && slot->hidden && get_mark(fd) == HIDDEN_MARK;
}

int next_known_fd(unsigned int first, unsigned int last)
{
	for (unsigned int fd = first; fd <= last && fd < table_end; fd++) {
		struct slot *slot = slot_of(fd);

		if (!slot)
			fd |= PAGE_SLOTS - 1;
		else if (slot->channel || slot->hidden)
			return (int)fd;
	}
	return -1;
}

int set_channel_at(int fd, struct channel *channel)
{
	int ret = channel ? set_mark(fd, CHANNEL_MARK) : 0;

	if (ret)
		return ret;
	slot_of(fd)->channel = channel;
	channel_fds += channel ? 1 : -1;
	return 0;
}

/*
 * rdma_cm needs no descriptor for a connection, so the program has not allowed
 * for ours. Double the soft limit whenever one of them lands in its upper half.
 */
static void keep_limit_above(int fd)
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

bool raise_fd_limit(int fd)
{
	struct rlimit limit;
	static bool warned;

	if ((fd != -EMFILE && fd != -ENFILE) || getrlimit(RLIMIT_NOFILE, &limit))
		return false;
	if (fd == -EMFILE && limit.rlim_cur < limit.rlim_max) {
		limit.rlim_cur = MIN(2 * limit.rlim_cur + 1, limit.rlim_max);
		if (!setrlimit(RLIMIT_NOFILE, &limit))
			return true;
	}
	if (!warned)
		tell_user("no descriptor is left, so connections are refused until some close; %s",
			  fd == -EMFILE ? "raise 'ulimit -Hn'" : "raise the sysctl fs.file-max");
	warned = true;
	return false;
}

int open_device(const char *path, int flags)
{
	int fd = libc(open)(path, flags);

	return fd < 0 ? -errno : fd;
}

int open_rdma_cm(const char *path)
{
	int fd;

	do {
		fd = open_device(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
	} while (raise_fd_limit(fd));
	return fd;
}

/* rdma_cm wants a descriptor of its own file for the channel that an id leaves. */
int open_wrapped_file(const struct channel *channel)
{
	struct cmf_step_args args = { .size = sizeof(args) };
	int fd;

	do {
		fd = cmf_ioctl(channel->fd, CMF_IOC_RDMA_CM_FD, &args);
	} while (raise_fd_limit(fd));
	return fd;
}

/* Returns 0 if there is none. */
char read_first_byte(const char *path)
{
	int fd = libc(open)(path, O_RDONLY | O_CLOEXEC);
	char byte = 0;

	if (fd < 0)
		return 0;
	if (read(fd, &byte, 1) != 1)
		byte = 0;
	libc(close)(fd);
	return byte;
}

/* Returns @fd, or moves it if another thread may know that number as one of ours. */
int unclaimed_fd(int fd)
{
	int moved;

	if (fd < 0 || !fd_tables_differ || next_known_fd(fd, fd) < 0)
		return fd;
	moved = libc(fcntl)(fd, libc(fcntl)(fd, F_GETFD) ? F_DUPFD_CLOEXEC : F_DUPFD, table_end);
	libc(close)(fd);
	return moved < 0 ? -EMFILE : moved;
}

/* Leaves the program the standard streams, and numbers that select() takes. */
static int move_aside(int fd)
{
	int moved = -1;

	keep_limit_above(fd);
	if (fd <= STDERR_FILENO)
		moved = libc(fcntl)(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	else if (fd >= FD_SETSIZE / 2 && fd < FD_SETSIZE)
		moved = libc(fcntl)(fd, F_DUPFD_CLOEXEC, FD_SETSIZE);
	if (moved < 0)
		return fd;
	libc(close)(fd);
	keep_limit_above(moved);
	return moved;
}

int hidden_set(struct hidden *file, int fd)
{
	int ret;

	fd = fd < 0 ? fd : unclaimed_fd(move_aside(fd));
	if (fd < 0)
		return fd;
	ret = set_mark(fd, HIDDEN_MARK);
	if (ret) {
		libc(close)(fd);
		return ret;
	}
	/* Whoever had this number has lost it, and that may be @file. */
	slot_of(fd)->hidden = NULL;
	hidden_close(file);
	slot_of(fd)->hidden = file;
	file->open = true;
	file->number = fd;
	file->checked = lock_holds;
	return 0;
}

bool hidden_is_intact(struct hidden *file)
{
	if (!file->open || slot_of(file->number)->hidden != file ||
	    (file->checked != lock_holds && get_mark(file->number) != HIDDEN_MARK))
		return false;
	file->checked = lock_holds;
	return true;
}

int hidden_fd(struct hidden *file)
{
	static bool warned;

	if (hidden_is_intact(file))
		return file->number;
	if (file->open && !warned) {
		tell_user("the program has closed a descriptor that its RDMA channel needs, %s",
			  "by a direct system call; make it call close_range() or close() instead");
		warned = true;
	}
	return -1;
}

void hidden_close(struct hidden *file)
{
	if (!file->open)
		return;
	if (hidden_is_intact(file))
		libc(close)(file->number);
	if (slot_of(file->number)->hidden == file)
		slot_of(file->number)->hidden = NULL;
	file->open = false;
}

/* Frees a hidden number that the program wants for itself. */
int hidden_make_way(int fd)
{
	int moved;

	do {
		moved = libc(fcntl)(fd, F_DUPFD_CLOEXEC, 0);
		moved = moved < 0 ? -errno : moved;
	} while (raise_fd_limit(moved));
	return hidden_set(slot_of(fd)->hidden, moved);
}
