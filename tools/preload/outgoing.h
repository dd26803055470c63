/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Connections that the program begins within its job. */
#ifndef PRELOAD_OUTGOING_H
#define PRELOAD_OUTGOING_H

#include "connection.h"

enum step {
	STEP_NONE,
	STEP_RESOLVING_ADDRESS,
	STEP_ADDRESS_RESOLVED,
	STEP_RESOLVING_ROUTE,
	STEP_ROUTE_RESOLVED,
	STEP_REQUESTED,
	STEP_REPLIED,
};

/**
 * struct outgoing - the start of such an id
 * @conn: must be first. The ports in its ends are the job's, and are never the module's.
 * @step: how far it has come
 * @tos: its RDMA_OPTION_ID_TOS
 * @stale: the module's route will not do, so rdma_resolve_route() must start anew
 */
struct outgoing {
	struct connection conn;
	enum step step;
	uint8_t tos;
	bool stale;
};

/* From the local address of its ends, if that names one. The id has no descriptor. */
int outgoing_resolve(struct outgoing *out, int epoll_fd, const struct cmf_address *destination,
		     uint32_t timeout_ms);
int outgoing_next_event(struct outgoing *out, int epoll_fd, struct event *event);

int outgoing_resolve_route(struct id *id, struct command *command);
int outgoing_connect(struct id *id, struct command *command);
int outgoing_confirm(struct id *id, struct command *command);
int outgoing_reject(struct id *id, struct command *command);
int outgoing_disconnect(struct id *id, struct command *command);

#endif
