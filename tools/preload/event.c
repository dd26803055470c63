// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>

#include "channel.h"
#include "descriptor.h"
#include "event.h"
#include "id.h"
#include "libc.h"
#include "wait.h"

#define MAX_CANDIDATES 8

static uint64_t turns;

/*
 * rdma_cm has one queue for a channel, and epoll cannot tell us that order. Servers
 * rely on it to see one connection through before the next request, so finish
 * handshakes first, then connections. The other sources take turns.
 */
static uint64_t turn_of(const struct channel *channel, uint64_t source)
{
	const struct id *id;

	if (source == DEVICE_SOURCE)
		return URGENCY_IN_TURN + channel->device_turn;
	id = id_find(channel, source);
	if (!id)
		return UINT64_MAX;
	return id->urgency == URGENCY_IN_TURN ? URGENCY_IN_TURN + id->turn : id->urgency;
}

static uint64_t choose(const struct channel *channel, const struct epoll_event *ready, int count)
{
	uint64_t best = ready[0].data.u64, best_turn = UINT64_MAX;

	for (int i = 0; count > 1 && i < count; i++) {
		uint64_t turn = turn_of(channel, ready[i].data.u64);

		if (turn < best_turn) {
			best_turn = turn;
			best = ready[i].data.u64;
		}
	}
	return best;
}

static int read_device(struct command *command)
{
	struct event event;
	struct id *id;
	int ret;

	command->channel->device_turn = ++turns;
	ret = ucma_forward_get_event(command->channel->device, command, &event);
	if (ret)
		return ret;

	id = id_find(command->channel, event.handle);
	if (id && id->ops->device_event)
		id->ops->device_event(id, command->fd, &event);
	return 0;
}

static int read_id(struct command *command, uint32_t handle)
{
	struct id *id = id_find(command->channel, handle);
	struct event event = { .handle = handle };
	int ret;

	/* Another thread may have moved or destroyed it meanwhile. */
	if (!id || !id->watched)
		return -EAGAIN;

	id->turn = ++turns;
	ret = id->ops->next_event(id, command->fd, &event);
	if (ret)
		return ret;

	id->events_reported++;
	return ucma_answer_event(command, &event, id->uid, id->datagram);
}

/* Leaves no channel in @command if that was closed during the call, and perhaps replaced. */
static int read_one(struct command *command, uint64_t newest, const struct epoll_event *ready,
		    int count)
{
	uint64_t source;

	command->channel = descriptor_channel(command->fd);
	if (command->channel && command->channel->serial > newest)
		command->channel = NULL;
	if (!command->channel)
		return -EBADF;
	if (count < 0)
		return count;
	source = choose(command->channel, ready, count);
	return source == DEVICE_SOURCE ? read_device(command) : read_id(command, source);
}

int event_get(struct command *command)
{
	uint64_t newest = channel_last_serial();
	bool blocking = !(libc(fcntl)(command->fd, F_GETFL) & O_NONBLOCK);
	struct epoll_event ready[MAX_CANDIDATES];
	int count, ret;

	if (!ucma_event_fits(command))
		return -ENOSPC;

	do {
		count = wait_for_sources(command->fd, blocking, ready, MAX_CANDIDATES);
		if (count == -EINTR)
			return count;
		preload_lock();
		ret = read_one(command, newest, ready, count);
		preload_unlock();
	} while (ret == -EAGAIN && count > 0);
	return command->channel ? ret : wait_on_closed_channel(blocking);
}
