// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Getting a channel's next event, from the device or from one of our descriptors. */
#include "preload.h"

#define MAX_CANDIDATES 8

enum {
	TURN_ACCEPTED,
	TURN_ESTABLISHED,
	TURN_FIRST_ROTATING,
};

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
		return TURN_FIRST_ROTATING + channel->device_turn;
	id = id_find(channel, source);
	if (!id)
		return UINT64_MAX;
	if (id->state == ID_ACCEPTED)
		return TURN_ACCEPTED;
	if (id->state == ID_ESTABLISHED)
		return TURN_ESTABLISHED;
	return TURN_FIRST_ROTATING + id->turn;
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
	const struct rdma_ucm_event_resp *event = user_pointer(command->message.get_event.response);
	int ret = device_write(command->channel->device, &command->message);
	struct id *id;

	command->channel->device_turn = ++turns;
	if (ret || event->event != RDMA_CM_EVENT_DEVICE_REMOVAL)
		return ret;

	id = id_find(command->channel, event->id);
	if (id && id->state == ID_LISTENING)
		listener_stop(id, command->fd);
	return 0;
}

static int read_id(struct command *command, uint32_t handle)
{
	struct id *id = id_find(command->channel, handle);
	struct rdma_ucm_event_resp event = {};
	int ret;

	/* Another thread may have moved or destroyed it meanwhile. */
	if (!id || !id->watched)
		return -EAGAIN;

	id->turn = ++turns;
	if (id->state == ID_LISTENING)
		ret = listener_take(id, &event);
	else
		ret = connection_event(id, command->fd, &event);
	if (ret)
		return ret;

	event.uid = id->uid;
	id->events_reported++;
	return command_respond(command, command->message.get_event.response, &event,
			       sizeof(event), 0);
}

int event_get(struct command *command)
{
	uint64_t serial = command->channel->serial;
	bool blocking = !(libc(fcntl)(command->fd, F_GETFL) & O_NONBLOCK);
	struct epoll_event ready[MAX_CANDIDATES];
	int ret;

	if (command->message.header.out < offsetof(struct rdma_ucm_event_resp, reserved))
		return -ENOSPC;

	do {
		uint64_t source;

		preload_unlock();
		ret = wait_for_sources(command->fd, blocking, ready, MAX_CANDIDATES);
		preload_lock();
		if (ret == -EINTR)
			return ret;

		command->channel = descriptor_channel(command->fd);
		if (!command->channel || command->channel->serial != serial) {
			preload_unlock();
			ret = wait_on_closed_channel(blocking);
			preload_lock();
			return ret;
		}
		if (ret < 0)
			return ret;

		source = choose(command->channel, ready, ret);
		ret = source == DEVICE_SOURCE ? read_device(command) : read_id(command, source);
	} while (ret == -EAGAIN);
	return ret;
}
