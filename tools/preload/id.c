// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What all kinds of id have in common: a handle, a channel, a descriptor and a binding. */
#include <search.h>

#include "id.h"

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

struct id *id_add(struct channel *channel, const struct id_ops *ops, uint32_t device_handle)
{
	struct id *id = calloc(1, ops->size);
	static uint32_t own_handles;

	if (!id)
		return NULL;
	id->handle = device_handle;
	if (device_handle == NO_HANDLE) {
		do {
			id->handle = FIRST_OWN_HANDLE + own_handles++ % OWN_HANDLES;
		} while (find_anywhere(id->handle));
	} else if (find_anywhere(device_handle)) {
		/* rdma_cm gives a handle again once the device that had it has been closed. */
		id_free(last_found);
	}
	id->device_handle = device_handle;
	id->ops = ops;
	id->channel = channel;
	id->one_family = -1;
	id->tos = -1;
	id->ack_timeout = -1;
	if (!tsearch(id, &ids_by_handle, compare_handles)) {
		free(id);
		return NULL;
	}
	LIST_INSERT_HEAD(&channel->ids, id, sibling);
	return id;
}

/* Has rdma_cm serve the command that creates an id, and adds that. */
int id_create(struct command *command, const struct id_ops *ops)
{
	uint32_t handle;
	struct id *id;
	int ret = ucma_forward_create(command, &handle);

	if (ret)
		return ret;
	id = id_add(command->channel, ops, handle);
	if (!id) {
		ucma_destroy(command->channel, handle);
		return -ENOMEM;
	}
	id->uid = command->uid;
	id->port_space = command->port_space;
	id->datagram = command->port_space == RDMA_PS_UDP;
	return 0;
}

static int attach_to(struct id *id, int channel_fd, uint32_t events)
{
	struct cmf_attach_args args = {
		.size = sizeof(args),
		.channel = channel_fd,
		.events = events,
		.cookie = id->handle,
	};

	return cmf_ioctl(hidden_fd(&id->file), CMF_IOC_ATTACH, &args);
}

/* Has its channel report these events of its descriptor. A listener's need only not be 0. */
int id_attach(struct id *id, uint32_t events)
{
	int ret = attach_to(id, id->channel->fd, events);

	if (!ret)
		id->events = events;
	return ret;
}

/* Gives the id the result of a call that makes a descriptor, and attaches that. */
int id_set_file(struct id *id, int fd, uint32_t events)
{
	int ret = hidden_set(&id->file, fd) ?: id_attach(id, events);

	if (ret)
		hidden_close(&id->file);
	return ret;
}

void id_close_file(struct id *id)
{
	/* Closing is not enough while a child that is about to exec has a copy. */
	if (id->events && hidden_is_intact(&id->file))
		attach_to(id, -1, 0);
	id->events = 0;
	hidden_close(&id->file);
}

int id_move(struct id *id, struct channel *channel)
{
	LIST_REMOVE(id, sibling);
	LIST_INSERT_HEAD(&channel->ids, id, sibling);
	id->channel = channel;
	return id->events ? id_attach(id, id->events) : 0;
}

/* Changes nothing for another process that has its descriptor. */
void id_free(struct id *id)
{
	hidden_close(&id->file);
	tdelete(id, &ids_by_handle, compare_handles);
	LIST_REMOVE(id, sibling);
	last_found = NULL;
	free(id);
}

void id_abandon(struct id *id)
{
	if (id->ops->abandon && hidden_is_intact(&id->file))
		id->ops->abandon(id);
	id_close_file(id);
	id_free(id);
}

struct cmf_address listen_address(const struct cmf_address *bound)
{
	struct cmf_address wildcard = { .family = bound->family, .port = bound->port };

	return binds_everywhere(bound) ? wildcard : *bound;
}

bool wants_one_family(const struct id *id)
{
	if (id->one_family >= 0)
		return id->one_family;
	return id->binding.address.family == AF_INET ||
	       read_first_byte("/proc/sys/net/ipv6/bindv6only") == '1';
}
