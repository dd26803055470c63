// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Event channels: their life, their events, and who serves a command. */
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>

#include "id.h"

#define BY_NUMBER	"/dev/char/"

static _Atomic uint64_t last_serial;

/* librdmacm tries the device's number if its name is missing. */
bool is_ucma_path(const char *path)
{
	char link[NAME_MAX], target[PATH_MAX];
	ssize_t length;

	if (!path || strncmp(path, BY_NUMBER, strlen(BY_NUMBER)) != 0)
		return path && !strcmp(path, UCMA_DEVICE_PATH);
	snprintf(link, sizeof(link), "/sys%s", path);
	length = readlink(link, target, sizeof(target) - 1);
	target[MAX(length, 0)] = '\0';
	return !strcmp(basename(target), basename(UCMA_DEVICE_PATH));
}

/* For the caller, who has seen that @fd is a channel */
static struct channel *enter(int fd)
{
	struct channel *channel = channel_at(fd);

	if (channel)
		channel->fd = fd;
	return channel;
}

void channel_closed(int fd)
{
	struct channel *channel = channel_at(fd);

	if (!channel)
		return;
	set_channel_at(fd, NULL);
	if (--channel->descriptors)
		return;

	while (!LIST_EMPTY(&channel->ids))
		id_abandon(LIST_FIRST(&channel->ids));
	free(channel);
}

/* For those that were closed where we could not see it, as by fclose() */
void forget_closed_channels(unsigned int first, unsigned int last)
{
	if (fd_tables_differ)
		return;
	for (int fd = next_known_fd(first, last); fd >= 0; fd = next_known_fd(fd + 1, last))
		if (!is_channel(fd))
			channel_closed(fd);
}

static int add_fd(int fd, struct channel *channel)
{
	int ret;

	channel_closed(fd);
	ret = set_channel_at(fd, channel);
	channel->descriptors += !ret;
	return ret;
}

/* @to is the result of a call that copies @from. Returns it, or closes it and fails. */
int channel_duplicated(int from, int to)
{
	int ret = 0;

	if (to < 0)
		return to;
	if (is_channel(from))
		ret = add_fd(to, channel_at(from));
	if (ret)
		libc(close)(to);
	return ret ?: to;
}

/*
 * rdma_cm refuses commands on an inherited channel, so the child's go straight there. Its copies
 * of our descriptors must go, or they would keep alive what the parent destroys.
 */
static void after_fork_in_child(void)
{
	for (int fd = next_known_fd(0, UINT_MAX); fd >= 0; fd = next_known_fd(fd + 1, UINT_MAX)) {
		struct channel *channel = channel_at(fd);

		while (channel && !LIST_EMPTY(&channel->ids))
			id_free(LIST_FIRST(&channel->ids));
		channel_closed(fd);
	}
	job_forget_anchor();
	fd_tables_differ = false;
	unlock_after_fork();
}

static void watch_for_forks(void)
{
	/* _Fork() and clone() call no handler, so this may be such a child. */
	note_owner();
	pthread_atfork(lock_for_fork, unlock_after_fork, after_fork_in_child);
}

/* Makes the blank endpoint @fd a channel. */
static int wrap_device(int fd, const char *path, int flags)
{
	struct cmf_channel_args args = { .size = sizeof(args), .rdma_cm = open_rdma_cm(path) };
	int ret;

	if (args.rdma_cm < 0)
		return args.rdma_cm;
	ret = cmf_ioctl(fd, CMF_IOC_CHANNEL, &args);
	libc(close)(args.rdma_cm);
	if (!ret && !(flags & O_CLOEXEC))
		libc(fcntl)(fd, F_SETFD, 0);
	return ret;
}

/* A client of a port needs no module. A listen will say why there is none. */
static int open_descriptor(struct channel *channel, const char *path, int flags)
{
	struct stat device;
	int fd, ret;

	if (stat(path, &device))
		return -errno;
	channel->device_number = device.st_rdev;

	fd = cmf_open(flags & O_NONBLOCK);
	channel->bare = fd < 0;
	if (channel->bare)
		return open_device(path, flags);
	ret = wrap_device(fd, path, flags);
	if (ret)
		libc(close)(fd);
	return ret ?: fd;
}

/*
 * Every channel is the module's from the start: programs hand the descriptor to
 * their event loop, or wait on it in a thread, before they say where they listen.
 */
int channel_open(const char *path, int flags)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	size_t path_size = strlen(path) + 1;
	struct channel *channel;
	int fd, ret;

	pthread_once(&once, watch_for_forks);
	channel = calloc(1, sizeof(*channel) + path_size);
	if (!channel)
		return -ENOMEM;
	memcpy(channel->path, path, path_size);

	preload_lock();
	channel->serial = ++last_serial;
	fd = unclaimed_fd(open_descriptor(channel, path, flags));
	ret = fd < 0 ? fd : add_fd(fd, channel);
	if (ret)
		free(channel);
	if (ret && fd >= 0)
		libc(close)(fd);
	preload_unlock();
	return ret ?: fd;
}

static int read_rdma_cm_event(struct command *command)
{
	uint32_t handle, type;
	int ret = ucma_forward_get_event(command, &handle, &type);
	struct id *id;

	/* A multicast event has its group's handle, from a table of its own. */
	if (ret || type == RDMA_CM_EVENT_MULTICAST_JOIN || type == RDMA_CM_EVENT_MULTICAST_ERROR)
		return ret;
	id = id_find(command->channel, handle);
	if (!id || id->handle != id->device_handle)
		return 0;
	if (removal_hides_event(id))
		return -EAGAIN;
	stock_note_event(id, type);
	return 0;
}

static int read_own_event(struct command *command, const struct cmf_event *next)
{
	struct id *id = id_find(command->channel, next->cookie);
	struct event event = { .handle = next->cookie };
	int ret = id ? id->ops->translate(id, next, &event) : -EAGAIN;

	if (ret)
		return ret;
	id->events_reported++;
	return ucma_answer_event(command, &event, id->uid, id->datagram);
}

/* The program has closed a descriptor behind our back, and must not wait for its events. */
static int report_loss(struct channel *channel)
{
	struct id *id;

	LIST_FOREACH(id, &channel->ids, sibling)
		if (id->events && hidden_fd(&id->file) < 0)
			return -EBADF;
	return -EAGAIN;
}

static int read_event(struct command *command)
{
	struct cmf_event next = { .size = sizeof(next) };
	int ret;

	if (command->channel->bare)
		return FORWARD;
	do {
		ret = cmf_ioctl(command->channel->fd, CMF_IOC_NEXT, &next);
		if (ret)
			return ret;
		if (next.type == CMF_EVENT_RDMA_CM)
			ret = read_rdma_cm_event(command);
		else if (next.type == CMF_EVENT_LOST)
			ret = report_loss(command->channel);
		else
			ret = read_own_event(command, &next);
	} while (ret == -EAGAIN);
	return ret;
}

/* Programs cancel their event threads, and ioctl() is no cancellation point as write() is. */
static int wait_for_event(int fd)
{
	struct cmf_step_args args = { .size = sizeof(args) };
	int type, ret;

	/* NOLINTNEXTLINE(cert-pos47-c): the call changes nothing. */
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type);
	ret = cmf_ioctl(fd, CMF_IOC_WAIT, &args);
	pthread_setcanceltype(type, NULL);
	return ret;
}

/*
 * For a channel that another thread closed during the call. rdma_cm would sleep on, and
 * programs such as rping exit with a failure if their event thread gets an error.
 */
static int wait_for_signal(void)
{
	sem_t never;

	sem_init(&never, 0, 0);
	sem_wait(&never);
	return -EINTR;
}

/* It looks before it waits, since a busy program mostly has an event. */
static int get_event(int fd, struct command *command)
{
	uint64_t newest = last_serial;
	bool has_waited = false;
	int ret;

	if (!ucma_event_fits(command))
		return -ENOSPC;
	for (;; has_waited = true) {
		preload_lock();
		/* It may have been closed during the call, and perhaps replaced. */
		command->channel = !has_waited || is_channel(fd) ? enter(fd) : NULL;
		if (command->channel && command->channel->serial > newest)
			command->channel = NULL;
		ret = command->channel ? read_event(command) : -EBADF;
		if (ret == -EAGAIN && !has_waited && (libc(fcntl)(fd, F_GETFL) & O_NONBLOCK))
			command->channel = NULL;
		preload_unlock();

		if (!command->channel)
			return has_waited ? wait_for_signal() : ret;
		if (ret != -EAGAIN)
			return ret;
		ret = wait_for_event(fd);
		if (ret == -EINTR || ret == -EAGAIN)
			return ret;
	}
}

static int migrate_in_rdma_cm(struct command *command, const struct channel *old, struct id *id)
{
	int fd = -1, ret;

	if (!old->bare && (!id || id->device_handle != NO_HANDLE)) {
		fd = open_wrapped_file(old);
		if (fd < 0)
			return fd;
		*command->old_fd = fd;
	}
	ret = id ? ucma_answer_count(command, id->device_handle, id->events_reported) :
		   ucma_forward(command);
	if (fd >= 0)
		libc(close)(fd);
	return ret;
}

/* This command arrives on the new channel, and names the old one. */
static int migrate(struct command *command)
{
	int old_fd = (int)*command->old_fd, ret;
	struct channel *old = is_channel(old_fd) ? enter(old_fd) : NULL;
	struct id *id = id_find(old, command->handle);

	if (!old)
		return FORWARD;
	ret = id ? id_move(id, command->channel) : 0;
	ret = ret ?: migrate_in_rdma_cm(command, old, id);
	if (ret && id)
		id_move(id, old);
	return ret;
}

static int destroy(struct id *id, struct command *command)
{
	int ret = FORWARD;

	/* rdma_cm may take a while over a connection, so that happens without the lock. */
	if (id->events_reported || id->handle != id->device_handle)
		ret = ucma_answer_count(command, id->device_handle, id->events_reported);
	if (ret >= 0)
		id_abandon(id);
	return ret;
}

static int serve(struct command *command)
{
	struct id *id;

	if (command->verb == VERB_CREATE)
		return id_create(command, &stock_ops);
	if (command->verb == VERB_MIGRATE)
		return migrate(command);
	id = command->verb == VERB_OTHER ? NULL : id_find(command->channel, command->handle);
	if (!id)
		return FORWARD;
	if (command->verb == VERB_DESTROY)
		return destroy(id, command);
	if (!id->ops->serve[command->verb])
		return id->ops->otherwise;
	return id->ops->serve[command->verb](id, command);
}

/* The caller has just seen that @fd is a channel. */
int channel_write(int fd, const void *buffer, size_t length)
{
	struct command command = {};
	int ret = ucma_decode(&command, buffer, length);

	if (ret)
		return ret;
	pthread_testcancel();
	if (command.verb == VERB_GET_EVENT) {
		ret = get_event(fd, &command);
	} else {
		preload_lock();
		command.channel = enter(fd);
		ret = command.channel ? serve(&command) : -EBADF;
		preload_unlock();
	}
	if (ret != FORWARD)
		return ret;

	/* Only a connect is ever changed and then left to the device. */
	if (command.verb == VERB_CONNECT)
		ret = libc(write)(fd, command.wire, MIN(length, sizeof(command.wire))) < 0;
	else
		ret = libc(write)(fd, buffer, length) < 0;
	return ret ? -errno : 0;
}
