/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The protocol of /dev/infiniband/rdma_cm, which librdmacm speaks to the kernel's ucma.
 * Only ucma.c knows its layouts. Numbers are those of <rdma/rdma_cma.h>.
 */
#ifndef PRELOAD_UCMA_H
#define PRELOAD_UCMA_H

#include "preload.h"

#define NO_HANDLE	UINT32_MAX
#define COMMAND_SIZE	512

enum verb {
	/* These name no id of their channel. */
	VERB_OTHER,
	VERB_CREATE,
	VERB_MIGRATE,
	VERB_GET_EVENT,

	VERB_DESTROY,
	VERB_BIND,
	VERB_LISTEN,
	VERB_RESOLVE_ADDRESS,
	VERB_RESOLVE_ROUTE,
	VERB_CONNECT,
	VERB_ACCEPT,
	VERB_REJECT,
	VERB_DISCONNECT,
	VERB_NOTIFY,
	VERB_QUERY,
	VERB_QP_ATTR,
	VERB_SET_OPTION,
	VERB_JOIN,
	VERB_WRITE_EVENT,
	VERBS,
};

/**
 * struct command - one write() to a channel
 * @channel: that channel
 * @verb: what it asks for
 * @handle: the id that it names
 * @uid: create, accept: how events shall name the id
 * @port_space: create
 * @old_fd: migrate: the channel that the id leaves, in @wire
 * @address: bind, resolve: the id's own address or its destination, in @wire
 * @backlog: listen
 * @reason: reject
 * @qp_event: notify
 * @qp_state: the state whose attributes are wanted
 * @option: what is set, and to which value
 * @timeout_ms: resolve route
 * @message: connect, accept, reject: what to tell the peer
 * @valid: @message is whole
 * @wire: the bytes that ucma_forward() sends
 */
struct command {
	struct channel *channel;
	enum verb verb;
	uint32_t handle;
	uint64_t uid;
	union {
		uint32_t port_space;
		uint32_t *old_fd;
		struct sockaddr *address;
		uint32_t backlog;
		uint32_t reason;
		uint32_t qp_event;
		uint32_t qp_state;
		uint32_t timeout_ms;
		struct {
			uint32_t level, name, length;
			const void *value;
		} option;
	};
	struct cmf_message message;
	bool valid;
	uint64_t wire[COMMAND_SIZE / sizeof(uint64_t)];
};

/* An event of one of our own descriptors. With a request, @handle is that of the new id. */
struct event {
	uint32_t type;
	int status;
	uint32_t handle;
	struct cmf_message message;
};

/* The families of its addresses are 0 for an id that has none, or none of IP. */
struct binding {
	struct cmf_address address;
	struct cmf_address peer;
	uint32_t device;
	bool iwarp;
	/* Its peer's GID is made of the IP address, as on RoCE. */
	bool has_ip_gid;
	bool has_path;
};

/* What a program can ask about a connection. A datagram request has no path. */
struct ends {
	struct cmf_route route;
	struct ib_path_rec_data path;
	bool has_path;
	bool roce;
};

int ucma_decode(struct command *command, const void *buffer, size_t length);
void ucma_replace_data(struct command *command);

/* The device answers the program's command. */
int ucma_forward(const struct command *command);
int ucma_forward_as(struct command *command, uint32_t handle);
int ucma_forward_query(const struct command *command, uint16_t claimed_port);
int ucma_forward_create(const struct command *command, uint32_t *handle);
int ucma_forward_get_event(const struct command *command, uint32_t *handle, uint32_t *type);

/* We answer it. */
int ucma_answer_count(struct command *command, uint32_t handle, uint32_t events);
bool ucma_query_needs_path(const struct command *command);
int ucma_answer_query(const struct command *command, const struct ends *ends);
int ucma_answer_qp_attr(const struct command *command, const struct ib_uverbs_qp_attr *attr);
bool ucma_event_fits(const struct command *command);
int ucma_answer_event(const struct command *command, const struct event *event, uint64_t uid,
		      bool datagram);

/* Commands of our own */
int ucma_create(struct channel *channel, uint16_t port_space, uint64_t uid, uint32_t *handle);
int ucma_bind(struct channel *channel, uint32_t handle, const struct cmf_address *address);
int ucma_set_reuse(struct channel *channel, uint32_t handle, int reuse);
int ucma_get_binding(struct channel *channel, uint32_t handle, struct binding *binding);
int ucma_migrate(int to, int from, uint32_t handle);
void ucma_destroy(struct channel *channel, uint32_t handle);

#endif
