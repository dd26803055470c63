// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <sys/epoll.h>

#include "channel.h"
#include "command.h"
#include "descriptor.h"
#include "event.h"
#include "id.h"
#include "job.h"
#include "libc.h"
#include "settings.h"
#include "stock.h"

static int count_events(const struct id *id, struct command *command)
{
	return ucma_answer_count(command->channel->device, command, id->device_handle,
				 id->events_reported);
}

static int destroy(struct id *id, struct command *command)
{
	int ret = FORWARD;

	/* rdma_cm may take a while over a connection, so that happens without the lock. */
	if (id->events_reported || id->handle != id->device_handle)
		ret = count_events(id, command);
	if (ret < 0)
		return ret;
	id_unwatch(id, command->fd);
	id_abandon(id);
	return ret;
}

/* This command arrives on the new channel, and names the old one. */
static int migrate(struct command *command)
{
	int old_fd = (int)*command->old_fd;
	struct channel *old = descriptor_channel(old_fd);
	bool moves_watch;
	struct id *id;
	int ret;

	if (!old)
		return FORWARD;
	*command->old_fd = old->device;
	id = id_find(old, command->handle);
	if (!id)
		return FORWARD;

	moves_watch = id->watched && old != command->channel;
	ret = moves_watch ? id_watch(id, command->fd) : 0;
	if (ret)
		return ret;
	ret = count_events(id, command);
	if (moves_watch)
		epoll_ctl(ret ? command->fd : old_fd, EPOLL_CTL_DEL, id->fd, NULL);
	if (ret)
		return ret;
	id_move(id, command->channel);
	/* rdma_cm moves the id's events without waking anyone. */
	channel_poll_device_again(command->channel, command->fd);
	return 0;
}

static int serve_id(struct id *id, struct command *command)
{
	if (!id)
		return FORWARD;
	if (command->verb == VERB_DESTROY)
		return destroy(id, command);
	if (!id->ops->serve[command->verb])
		return id->ops->otherwise;
	return id->ops->serve[command->verb](id, command);
}

static int serve(struct command *command)
{
	switch (command->verb) {
	case VERB_OTHER:
		return FORWARD;
	case VERB_CREATE:
		if (settings_job() && command->port_space == RDMA_PS_TCP)
			return job_create(command);
		return stock_create(command);
	case VERB_MIGRATE:
		return migrate(command);
	default:
		return serve_id(id_find(command->channel, command->handle), command);
	}
}

static int serve_or_forward(struct command *command)
{
	int device, ret;

	preload_lock();
	command->channel = descriptor_channel(command->fd);
	device = command->channel ? command->channel->device : -1;
	ret = command->channel ? serve(command) : -EBADF;
	preload_unlock();
	return ret == FORWARD ? ucma_forward(device, command) : ret;
}

ssize_t command_write(int fd, const void *buffer, size_t length)
{
	struct command command = { .fd = fd };
	int saved_errno = errno;
	int ret;

	ret = ucma_decode(&command, buffer, length);
	if (ret)
		return libc(write)(ret == -ENOSYS ? channel_device(fd) : fd, buffer, length);

	pthread_testcancel();
	ret = command.verb == VERB_GET_EVENT ? event_get(&command) : serve_or_forward(&command);
	errno = ret ? -ret : saved_errno;
	return ret ? -1 : (ssize_t)length;
}
