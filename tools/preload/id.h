/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The program's ids: what all kinds have in common, and what each kind must provide. */
#ifndef PRELOAD_ID_H
#define PRELOAD_ID_H

#include <sys/queue.h>

#include "ucma.h"

/* From a handler: release the lock, then pass the command to the device. */
#define FORWARD 1

/* Which of a channel's waiting events comes first. */
enum urgency {
	URGENCY_HANDSHAKE,
	URGENCY_CONNECTION,
	URGENCY_IN_TURN,
};

/**
 * struct id - one rdma_cm_id of the program; each kind's own structure starts with this
 * @handle: how commands name it
 * @device_handle: how rdma_cm names it, or NO_HANDLE
 * @ops: its kind
 * @uid: how events name it
 * @datagram: it is in the UDP port space
 * @channel: where its events go
 * @sibling: in that channel's list
 * @fd: its descriptor from the module, or -1
 * @watched: @fd is in the channel's epoll set
 * @muted: only a device's removal gets through, as EPOLLHUP
 * @urgency: of its next event
 * @events_reported: events from @fd; librdmacm waits for as many acknowledgements
 * @turn: when the last of them came
 */
struct id {
	uint32_t handle;
	uint32_t device_handle;
	const struct id_ops *ops;
	uint64_t uid;
	bool datagram;
	struct channel *channel;

	LIST_ENTRY(id) sibling;

	int fd;
	bool watched;
	bool muted;
	enum urgency urgency;
	uint32_t events_reported;
	uint64_t turn;
};

/**
 * struct id_ops - a kind of id
 * @size: of its structure
 * @serve: the handler of each command, but for destroying and migrating
 * @otherwise: the result of a command without one
 * @next_event: reads the id's descriptor; -EAGAIN if it had nothing for the program
 * @device_event: optional: rdma_cm has given the program this event
 * @abandon: optional: the program destroys the id, or closes its channel
 * @release: optional: this kind's part of the id is about to be freed
 */
struct id_ops {
	size_t size;

	int (*serve[VERBS])(struct id *id, struct command *command);
	int otherwise;
	int (*next_event)(struct id *id, int epoll_fd, struct event *event);
	void (*device_event)(struct id *id, int epoll_fd, const struct event *event);
	void (*abandon)(struct id *id);
	void (*release)(struct id *id);
};

struct id *id_add(struct channel *channel, const struct id_ops *ops, uint32_t device_handle);
/* Has rdma_cm serve the command that creates an id, and adds that. */
int id_create(struct command *command, const struct id_ops *ops, struct id **id);
/* Returns the id as one of another kind, or NULL with no change. */
struct id *id_change_kind(struct id *id, const struct id_ops *ops);
struct id *id_find(const struct channel *channel, uint32_t handle);
void id_move(struct id *id, struct channel *channel);
void id_abandon(struct id *id);
void id_free(struct id *id);

int id_watch(struct id *id, int epoll_fd);
void id_mute(struct id *id, int epoll_fd, bool muted);
void id_unwatch(struct id *id, int epoll_fd);
void id_close(struct id *id, int epoll_fd);

#endif
