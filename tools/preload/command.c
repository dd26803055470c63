// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Decoding a write() to a channel, and choosing who serves it. */
#include <pthread.h>
#include <string.h>
#include <sys/param.h>

#include "preload.h"

#define NO_ID (-1)

/**
 * struct handlers - how to serve one kind of command
 * @id_offset: where its arguments name an id of this channel, or NO_ID
 * @stock: for an id that rdma_cm knows, or with NO_ID for all; NULL forwards
 * @request: for a request from a filter; NULL refuses
 */
struct handlers {
	int id_offset;
	int (*stock)(struct command *command);
	int (*request)(struct command *command);
};

#define ID_IN(type) offsetof(struct rdma_ucm_##type, id)

static const struct handlers handlers[] = {
	[RDMA_USER_CM_CMD_CREATE_ID] = { NO_ID, id_create, NULL },
	[RDMA_USER_CM_CMD_DESTROY_ID] = { ID_IN(destroy_id), id_destroy, id_destroy },
	[RDMA_USER_CM_CMD_BIND_IP] = { ID_IN(bind_ip), bind_address, NULL },
	[RDMA_USER_CM_CMD_RESOLVE_IP] = { ID_IN(resolve_ip), client_resolve, NULL },
	[RDMA_USER_CM_CMD_RESOLVE_ROUTE] = { ID_IN(resolve_route), NULL, NULL },
	[RDMA_USER_CM_CMD_QUERY_ROUTE] = { ID_IN(query), NULL, query_route },
	[RDMA_USER_CM_CMD_CONNECT] = { ID_IN(connect), client_connect, NULL },
	[RDMA_USER_CM_CMD_LISTEN] = { ID_IN(listen), listener_start, NULL },
	[RDMA_USER_CM_CMD_ACCEPT] = { ID_IN(accept), NULL, connection_accept },
	[RDMA_USER_CM_CMD_REJECT] = { ID_IN(reject), NULL, connection_reject },
	[RDMA_USER_CM_CMD_DISCONNECT] = { ID_IN(disconnect), NULL, connection_disconnect },
	[RDMA_USER_CM_CMD_INIT_QP_ATTR] = { ID_IN(init_qp_attr), NULL, connection_qp_attr },
	[RDMA_USER_CM_CMD_GET_EVENT] = { NO_ID, event_get, NULL },
	[RDMA_USER_CM_CMD_GET_OPTION] = { NO_ID, NULL, NULL },
	[RDMA_USER_CM_CMD_SET_OPTION] = { ID_IN(set_option), bind_set_option,
					  connection_set_option },
	[RDMA_USER_CM_CMD_NOTIFY] = { ID_IN(notify), NULL, connection_notify },
	[RDMA_USER_CM_CMD_JOIN_IP_MCAST] = { ID_IN(join_ip_mcast), NULL, NULL },
	[RDMA_USER_CM_CMD_LEAVE_MCAST] = { NO_ID, NULL, NULL },
	[RDMA_USER_CM_CMD_MIGRATE_ID] = { NO_ID, id_migrate, NULL },
	[RDMA_USER_CM_CMD_QUERY] = { ID_IN(query), NULL, query },
	[RDMA_USER_CM_CMD_BIND] = { ID_IN(bind), bind_address, NULL },
	[RDMA_USER_CM_CMD_RESOLVE_ADDR] = { ID_IN(resolve_addr), client_resolve, NULL },
	[RDMA_USER_CM_CMD_JOIN_MCAST] = { ID_IN(join_mcast), NULL, NULL },
};

int device_write(int device, const struct message *message)
{
	size_t length = sizeof(message->header) + message->header.in;

	return libc(write)(device, message, length) < 0 ? -errno : 0;
}

/* Older libraries have room for only the first @min_size bytes. */
int command_respond(const struct command *command, uint64_t to, const void *response,
		    size_t size, size_t min_size)
{
	if (command->message.header.out < min_size)
		return -ENOSPC;
	memcpy(user_pointer(to), response, MIN(size, command->message.header.out));
	return 0;
}

static int dispatch(struct command *command)
{
	const struct handlers *kind = &handlers[command->message.header.cmd];
	const char *arguments = (const char *)&command->message.create;
	uint32_t handle;

	if (kind->id_offset != NO_ID) {
		memcpy(&handle, arguments + kind->id_offset, sizeof(handle));
		command->id = id_find(command->channel, handle);
		if (!command->id)
			return FORWARD;
		if (id_is_request(command->id))
			return kind->request ? kind->request(command) : -EINVAL;
	}
	return kind->stock ? kind->stock(command) : FORWARD;
}

static bool is_command(const void *buffer, size_t length)
{
	struct rdma_ucm_cmd_hdr header;

	if (length < sizeof(header))
		return false;
	memcpy(&header, buffer, sizeof(header));
	return sizeof(header) + header.in <= length;
}

static bool is_known(const struct rdma_ucm_cmd_hdr *header)
{
	return header->cmd < sizeof(handlers) / sizeof(*handlers);
}

/* Returns what write() does. */
ssize_t command_write(int fd, const void *buffer, size_t length)
{
	struct command command = { .fd = fd };
	struct message *message = &command.message;
	int saved_errno = errno;
	int device, ret;

	if (!is_command(buffer, length))
		return libc(write)(fd, buffer, length);
	memcpy(message, buffer, MIN(length, sizeof(*message)));
	if (!is_known(&message->header))
		return libc(write)(channel_device(fd), buffer, length);
	message->header.in = MIN(message->header.in, sizeof(*message) - sizeof(message->header));

	pthread_testcancel();
	preload_lock();
	command.channel = descriptor_channel(fd);
	device = command.channel ? command.channel->device : -1;
	ret = command.channel ? dispatch(&command) : -EBADF;
	preload_unlock();

	if (ret == FORWARD)
		ret = device_write(device, message);
	errno = ret ? -ret : saved_errno;
	return ret ? -1 : (ssize_t)length;
}
