// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <rdma/rdma_cma.h>
#include <search.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "channel.h"
#include "id.h"
#include "libc.h"

/* Far above the kernel's handles. librdmacm indexes with them as signed numbers. */
#define FIRST_OWN_HANDLE	(1U << 30)
#define OWN_HANDLES		(1U << 30)

static void *ids_by_handle;
/* Commands come in runs for one id. */
static struct id *last_found;

static int compare_handles(const void *left, const void *right)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return (a > b) - (a < b);
}

static struct id *find_anywhere(uint32_t handle)
{
	if (!last_found || last_found->handle != handle) {
		struct id **node = tfind(&handle, &ids_by_handle, compare_handles);

		last_found = node ? *node : NULL;
	}
	return last_found;
}

struct id *id_find(const struct channel *channel, uint32_t handle)
{
	struct id *id = find_anywhere(handle);

	return id && id->channel == channel ? id : NULL;
}

static uint32_t new_handle(void)
{
	static uint32_t count;
	uint32_t handle;

	do {
		handle = FIRST_OWN_HANDLE + count++ % OWN_HANDLES;
	} while (find_anywhere(handle));
	return handle;
}

struct id *id_add(struct channel *channel, const struct id_ops *ops, uint32_t device_handle)
{
	struct id *id = calloc(1, ops->size);

	if (!id)
		return NULL;
	id->handle = device_handle == NO_HANDLE ? new_handle() : device_handle;
	id->device_handle = device_handle;
	id->ops = ops;
	id->channel = channel;
	id->fd = -1;
	id->urgency = URGENCY_IN_TURN;
	if (!tsearch(id, &ids_by_handle, compare_handles)) {
		free(id);
		return NULL;
	}
	LIST_INSERT_HEAD(&channel->ids, id, sibling);
	return id;
}

int id_create(struct command *command, const struct id_ops *ops, struct id **id)
{
	int device = command->channel->device;
	uint32_t handle;
	int ret;

	ret = ucma_forward_create(device, command, &handle);
	if (ret)
		return ret;
	*id = id_add(command->channel, ops, handle);
	if (!*id) {
		ucma_destroy(device, handle);
		return -ENOMEM;
	}
	(*id)->uid = command->uid;
	(*id)->datagram = command->port_space == RDMA_PS_UDP;
	return 0;
}

static void release(struct id *id)
{
	if (id->ops->release)
		id->ops->release(id);
	LIST_REMOVE(id, sibling);
	last_found = NULL;
	free(id);
}

struct id *id_change_kind(struct id *id, const struct id_ops *ops)
{
	struct id *changed = calloc(1, ops->size);

	if (!changed)
		return NULL;
	*changed = *id;
	changed->ops = ops;
	*(struct id **)tfind(id, &ids_by_handle, compare_handles) = changed;
	release(id);
	LIST_INSERT_HEAD(&changed->channel->ids, changed, sibling);
	return changed;
}

void id_move(struct id *id, struct channel *channel)
{
	LIST_REMOVE(id, sibling);
	LIST_INSERT_HEAD(&channel->ids, id, sibling);
	id->channel = channel;
}

void id_abandon(struct id *id)
{
	if (id->ops->abandon)
		id->ops->abandon(id);
	id_free(id);
}

/* Tells no peer anything. */
void id_free(struct id *id)
{
	if (id->fd >= 0)
		libc(close)(id->fd);
	tdelete(id, &ids_by_handle, compare_handles);
	release(id);
}

static int change_watch(const struct id *id, int epoll_fd, int operation)
{
	struct epoll_event source = { .events = id->muted ? 0 : EPOLLIN, .data.u64 = id->handle };

	return epoll_ctl(epoll_fd, operation, id->fd, &source) ? -errno : 0;
}

int id_watch(struct id *id, int epoll_fd)
{
	int ret = change_watch(id, epoll_fd, EPOLL_CTL_ADD);

	if (!ret)
		id->watched = true;
	return ret;
}

void id_mute(struct id *id, int epoll_fd, bool muted)
{
	if (id->muted == muted)
		return;
	id->muted = muted;
	if (id->watched)
		change_watch(id, epoll_fd, EPOLL_CTL_MOD);
}

/* Closing is not enough while a child that is about to exec has a copy. */
void id_unwatch(struct id *id, int epoll_fd)
{
	if (id->watched)
		epoll_ctl(epoll_fd, EPOLL_CTL_DEL, id->fd, NULL);
	id->watched = false;
}

void id_close(struct id *id, int epoll_fd)
{
	id_unwatch(id, epoll_fd);
	if (id->fd >= 0)
		libc(close)(id->fd);
	id->fd = -1;
}
