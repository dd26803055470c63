// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The program's ids: finding them by handle, and creating, moving and destroying them. */
#include <search.h>
#include <stdlib.h>

#include "preload.h"

/* Far above the kernel's handles. librdmacm indexes with them as signed numbers. */
#define FIRST_REQUEST_HANDLE	(1U << 30)
#define REQUEST_HANDLES		(1U << 30)

static void *ids_by_handle;

static int compare_handles(const void *left, const void *right)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return (a > b) - (a < b);
}

static struct id *find_anywhere(uint32_t handle)
{
	struct id **node = tfind(&handle, &ids_by_handle, compare_handles);

	return node ? *node : NULL;
}

struct id *id_find(const struct channel *channel, uint32_t handle)
{
	struct id *id = find_anywhere(handle);

	return id && id->channel == channel ? id : NULL;
}

static struct id *id_add(struct channel *channel, uint32_t handle)
{
	struct id *id = malloc(sizeof(*id));

	if (!id)
		return NULL;
	*id = (struct id){
		.handle = handle,
		.channel = channel,
		.fd = -1,
		.one_family = -1,
		.ack_timeout = -1,
	};
	if (!tsearch(id, &ids_by_handle, compare_handles)) {
		free(id);
		return NULL;
	}
	LIST_INSERT_HEAD(&channel->ids, id, sibling);
	return id;
}

struct id *id_add_request(struct channel *channel)
{
	static uint32_t count;
	uint32_t handle;

	do {
		handle = FIRST_REQUEST_HANDLE + count++ % REQUEST_HANDLES;
	} while (find_anywhere(handle));
	return id_add(channel, handle);
}

void id_free(struct id *id)
{
	/* The program means to refuse; a bare close would offer the request again. */
	if (id->state == ID_REQUESTED)
		cmf_reject(id->fd, CMF_REASON_CONSUMER, NULL, 0);
	if (id->fd >= 0)
		libc(close)(id->fd);
	tdelete(id, &ids_by_handle, compare_handles);
	LIST_REMOVE(id, sibling);
	free(id);
}

static int change_watch(const struct id *id, int epoll_fd, int operation, bool muted)
{
	struct epoll_event source = { .events = muted ? 0 : EPOLLIN, .data.u64 = id->handle };

	return epoll_ctl(epoll_fd, operation, id->fd, &source) ? -errno : 0;
}

/* A device's removal still gets through, as EPOLLHUP. */
static bool is_muted(const struct id *id)
{
	return id->state == ID_ENDED || (id->state == ID_DISCONNECTED && !id->disconnecting);
}

int id_watch(struct id *id, int epoll_fd)
{
	int ret = change_watch(id, epoll_fd, EPOLL_CTL_ADD, is_muted(id));

	if (!ret)
		id->watched = true;
	return ret;
}

/*
 * Under rdma_cm, time-wait starts only when the program answers a disconnect
 * with its own. The module answers at once, so hold its event back until then.
 */
void id_update_watch(const struct id *id, int epoll_fd)
{
	if (id->watched)
		change_watch(id, epoll_fd, EPOLL_CTL_MOD, is_muted(id));
}

/* Closing is not enough while a child that is about to exec has a copy. */
void id_unwatch(struct id *id, int epoll_fd)
{
	if (id->watched)
		epoll_ctl(epoll_fd, EPOLL_CTL_DEL, id->fd, NULL);
	id->watched = false;
}

static void destroy_stock(const struct channel *channel, uint32_t handle)
{
	struct rdma_ucm_destroy_id_resp response;
	struct message message = {
		.header = { RDMA_USER_CM_CMD_DESTROY_ID, sizeof(message.destroy),
			    sizeof(response) },
		.destroy = { .response = (uintptr_t)&response, .id = handle },
	};

	device_write(channel->device, &message);
}

int id_create(struct command *command)
{
	const struct rdma_ucm_create_id *create = &command->message.create;
	const struct rdma_ucm_create_id_resp *response = user_pointer(create->response);
	struct id *id;
	int ret;

	if (create->ps != RDMA_PS_TCP && create->ps != RDMA_PS_UDP)
		return FORWARD;

	ret = device_write(command->channel->device, &command->message);
	if (ret)
		return ret;
	id = id_add(command->channel, response->id);
	if (!id) {
		destroy_stock(command->channel, response->id);
		return -ENOMEM;
	}
	id->uid = create->uid;
	id->datagram = create->ps == RDMA_PS_UDP;
	return 0;
}

/* Destroying and migrating answer alike, and a listener has events of both kinds. */
static int count_events(struct command *command, uint64_t to)
{
	struct rdma_ucm_destroy_id_resp *response = user_pointer(to);
	int ret = 0;

	if (command->message.header.out < sizeof(*response))
		return -ENOSPC;
	if (id_is_request(command->id))
		response->events_reported = 0;
	else
		ret = device_write(command->channel->device, &command->message);
	if (!ret)
		response->events_reported += command->id->events_reported;
	return ret;
}

int id_destroy(struct command *command)
{
	struct id *id = command->id;
	int ret = FORWARD;

	/* rdma_cm may take a while over a connection, so that happens without the lock. */
	if (id->state != ID_STOCK)
		ret = count_events(command, command->message.destroy.response);
	if (ret < 0)
		return ret;
	id_unwatch(id, command->fd);
	id_free(id);
	return ret;
}

/* This command arrives on the new channel, and names the old one. */
int id_migrate(struct command *command)
{
	struct rdma_ucm_migrate_id *migrate = &command->message.migrate;
	int old_fd = (int)migrate->fd;
	struct channel *old = descriptor_channel(old_fd);
	bool moves_watch;
	struct id *id;
	int ret;

	if (!old)
		return FORWARD;
	migrate->fd = old->device;
	id = id_find(old, migrate->id);
	if (!id)
		return FORWARD;

	moves_watch = id->watched && old != command->channel;
	ret = moves_watch ? id_watch(id, command->fd) : 0;
	if (ret)
		return ret;
	command->id = id;
	ret = count_events(command, migrate->response);
	if (moves_watch)
		epoll_ctl(ret ? command->fd : old_fd, EPOLL_CTL_DEL, id->fd, NULL);
	if (ret)
		return ret;

	LIST_REMOVE(id, sibling);
	LIST_INSERT_HEAD(&command->channel->ids, id, sibling);
	id->channel = command->channel;
	return 0;
}
