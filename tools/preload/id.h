/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The program's ids. rdma_cm binds them all and resolves their addresses (stock.c). Some then
 * connect through the module (outgoing.c), and some are requests that a filter has brought
 * (incoming.c).
 */
#ifndef PRELOAD_ID_H
#define PRELOAD_ID_H

#include <rdma/rdma_cma.h>

#include "ucma.h"

/* From a handler: release the lock, then pass the command to the device. */
#define FORWARD 1

#define EVENT(name) (1U << CMF_EVENT_##name)

/* What rdma_cm reports of either end of a connection */
#define CONNECTION_EVENTS \
	(EVENT(DISCONNECTED) | EVENT(REJECTED) | EVENT(FAILED) | EVENT(TIMEWAIT_EXIT) | \
	 EVENT(DEVICE_REMOVED))

/* How far an id has come, by its commands and the events that the program has read */
enum step {
	STEP_NONE,
	STEP_LISTENING,
	STEP_RESOLVING_ADDRESS,
	STEP_ADDRESS_RESOLVED,
	STEP_ROUTING,
	STEP_REQUESTED,
	STEP_REPLIED,
	STEP_ESTABLISHED,
};

/**
 * struct id - one rdma_cm_id of the program
 * @handle: how commands name it
 * @device_handle: how rdma_cm names it, or NO_HANDLE
 * @ops: its kind
 * @uid: how events name it
 * @port_space: its RDMA_PS_*
 * @datagram: that is the UDP one
 * @channel: where its events go
 * @sibling: in that channel's list
 * @step: how far it has come
 * @file: its listener or connection in the module; after a removal, see removal.c
 * @events: those of @file that the channel reports, or 0 if that is not attached
 * @events_reported: events from @file; librdmacm waits for as many acknowledgements
 * @reuse_address: its RDMA_OPTION_ID_REUSEADDR
 * @one_family: its RDMA_OPTION_ID_AFONLY, or -1
 * @tos: its RDMA_OPTION_ID_TOS, or -1
 * @ack_timeout: its RDMA_OPTION_ID_ACK_TIMEOUT, or -1
 * @binding: where it is bound, as of its listen or its route
 * @bound_rule: the rule for the port that it is bound to, or NULL
 * @chose_port: the program did, and did not leave that to rdma_cm
 * @in_job: it listens on the job's service
 * @target_port: the TCP or UDP port that it connects to, or 0
 * @native: it connects with AF_IB, as librdmacm does when ibacm has found the path
 */
struct id {
	uint32_t handle;
	uint32_t device_handle;
	const struct id_ops *ops;
	uint64_t uid;
	uint32_t port_space;
	bool datagram;
	struct channel *channel;

	LIST_ENTRY(id) sibling;

	enum step step;
	struct hidden file;
	uint32_t events;
	uint32_t events_reported;

	int reuse_address;
	int one_family;
	int tos;
	int ack_timeout;
	struct binding binding;

	const struct rule *bound_rule;
	bool chose_port;
	bool in_job;
	uint16_t target_port;
	bool native;
};

/**
 * struct id_ops - a kind of id
 * @size: of its structure, which starts with struct id
 * @serve: the handler of each command, but for destroying and migrating
 * @otherwise: the result of a command without one
 * @translate: for an event of its descriptor; -EAGAIN if there is nothing for the program
 * @abandon: optional: the program has destroyed it, and its descriptor is about to be closed
 */
struct id_ops {
	size_t size;

	int (*serve[VERBS])(struct id *id, struct command *command);
	int otherwise;
	int (*translate)(struct id *id, const struct cmf_event *from, struct event *to);
	void (*abandon)(struct id *id);
};

/* rdma_cm treats a loopback address as a wildcard too. */
static inline bool binds_everywhere(const struct cmf_address *address)
{
	return is_wildcard(address) || is_loopback(address);
}

/* No server takes a request for a loopback address, or from one. */
static inline bool module_can_connect(const struct binding *binding)
{
	return binding->peer.family && !binding->iwarp && !binds_everywhere(&binding->peer) &&
	       !is_loopback(&binding->address);
}

/* id.c */
struct id *id_add(struct channel *channel, const struct id_ops *ops, uint32_t device_handle);
int id_create(struct command *command, const struct id_ops *ops);
struct id *id_find(const struct channel *channel, uint32_t handle);
int id_attach(struct id *id, uint32_t events);
int id_set_file(struct id *id, int fd, uint32_t events);
void id_close_file(struct id *id);
int id_move(struct id *id, struct channel *channel);
void id_abandon(struct id *id);
void id_free(struct id *id);
struct cmf_address listen_address(const struct cmf_address *bound);
bool wants_one_family(const struct id *id);

/* connection.c */
int stock_error(int error);
int connection_read_ends(struct id *id, struct ends *ends);
int connection_get_qp_attr(struct id *id, uint32_t state, struct ib_uverbs_qp_attr *attr);
int connection_reject(struct id *id, struct command *command);
int connection_disconnect(struct id *id, struct command *command);
int connection_notify(struct id *id, struct command *command);
int connection_qp_attr(struct id *id, struct command *command);
int connection_translate(struct id *id, const struct cmf_event *from, struct event *to);

/* header.c */
int header_tag(struct cmf_message *request, const struct cmf_filter *tag, bool own_header);
bool header_take(struct id *id, struct cmf_message *request);
unsigned int header_unwrap(struct cmf_request *request, const struct id *listener);

/* incoming.c */
int incoming_take(struct id *listener, struct event *event);

/* listen.c: these fail with rdma_cm's errno. */
int listen_through_module(struct id *id, const struct command *command);
bool job_listens_on(const struct channel *channel, const struct sockaddr *address);
void job_keep_anchor(void);
void job_forget_anchor(void);

/* outgoing.c: handlers of stock ids, which leave to rdma_cm what the module has not begun */
int outgoing_resolve_route(struct id *id, struct command *command);
int outgoing_connect(struct id *id, struct command *command);
int outgoing_serve(struct id *id, struct command *command);
int outgoing_translate(struct id *id, const struct cmf_event *from, struct event *to);

/* removal.c */
int removal_report(struct id *id, struct event *to);
bool removal_hides_event(struct id *id);

/* stock.c */
extern const struct id_ops stock_ops;

void stock_note_event(struct id *id, uint32_t type);

#endif
