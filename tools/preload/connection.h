/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What is the same for all ids whose connection is the module's, whichever side began it. */
#ifndef PRELOAD_CONNECTION_H
#define PRELOAD_CONNECTION_H

#include "id.h"
#include "util.h"

enum state {
	/* This side has sent nothing yet. */
	UNANSWERED,
	HANDSHAKING,
	ESTABLISHED,
	DISCONNECTED,
	/* Rejected, failed or, for a datagram request, answered */
	ENDED,
};

/**
 * struct connection - the start of such an id
 * @id: must be first
 * @state: how far it has come
 * @disconnecting: the program has called rdma_disconnect()
 * @ack_timeout: its RDMA_OPTION_ID_ACK_TIMEOUT, or -1
 * @ends: what the program can ask about it
 * @init_attr: if its mask is set, what the queue pair needs, since the module cannot say
 */
struct connection {
	struct id id;
	enum state state;
	bool disconnecting;
	int ack_timeout;
	struct ends ends;
	struct ib_uverbs_qp_attr init_attr;
};

static inline struct connection *to_connection(struct id *id)
{
	return container_of(id, struct connection, id);
}

void connection_set_state(struct connection *conn, int epoll_fd, enum state state);
int connection_save_init_attr(struct connection *conn);
/* Both return -EAGAIN if there is nothing for the program. */
int connection_read_event(struct id *id, int epoll_fd, struct cmf_event *event);
int connection_translate(struct connection *conn, int epoll_fd, const struct cmf_event *from,
			 struct event *to);
/* rdma_cm's errno for one of the module's */
int stock_error(int error);

int connection_reject(struct id *id, struct command *command);
int connection_disconnect(struct id *id, struct command *command);
int connection_notify(struct id *id, struct command *command);
int connection_query(struct id *id, struct command *command);
int connection_qp_attr(struct id *id, struct command *command);
int connection_set_option(struct id *id, struct command *command);

#endif
