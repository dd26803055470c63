/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The preload behind "cmfilter run".
 *
 * librdmacm opens /dev/infiniband/rdma_cm once for each event channel, and sends
 * every command as one write(). The program gets an epoll descriptor instead,
 * which watches that device and our listeners and connections. Commands that
 * concern those become libcmfilter calls; the rest go to the device.
 *
 * One lock covers all channels and ids. Nothing waits for an event under it, and
 * calls on other descriptors never take it. Functions here need it held unless
 * they say otherwise, and return a negative errno on failure.
 */
#ifndef PRELOAD_H
#define PRELOAD_H

#include <errno.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/queue.h>

#include <cmfilter.h>
#include <rdma/rdma_user_cm.h>

#include "error_text.h"
#include "libc.h"
#include "message.h"
#include "names.h"
#include "rule.h"

/* The ABI's event numbers. <rdma/rdma_cma.h> has them, but clashes with the kernel's header. */
enum {
	RDMA_CM_EVENT_CONNECT_REQUEST = 4,
	RDMA_CM_EVENT_UNREACHABLE = 7,
	RDMA_CM_EVENT_REJECTED = 8,
	RDMA_CM_EVENT_ESTABLISHED = 9,
	RDMA_CM_EVENT_DISCONNECTED = 10,
	RDMA_CM_EVENT_DEVICE_REMOVAL = 11,
	RDMA_CM_EVENT_TIMEWAIT_EXIT = 15,
};

/**
 * struct channel - one event channel
 * @device: the rdma_cm device, non-blocking and hidden from the program
 * @descriptors: how many of the program's descriptors name the channel
 * @serial: tells it from a later channel with the same descriptor
 * @device_turn: when an event last came from @device
 * @ids: its ids in the TCP and UDP port spaces
 */
struct channel {
	int device;
	unsigned int descriptors;
	uint64_t serial;
	uint64_t device_turn;

	LIST_HEAD(, id) ids;
};

/**
 * enum id_state - who serves an id, and how far it has come
 * @ID_STOCK: rdma_cm alone
 * @ID_LISTENING: rdma_cm keeps it bound, and a filter gets its requests
 * @ID_REQUESTED: from here on a request from a filter, unknown to rdma_cm
 * @ID_ACCEPTED: waiting for the client to confirm
 * @ID_ESTABLISHED: connected
 * @ID_DISCONNECTED: disconnected by either side
 * @ID_ENDED: rejected, failed or, for a datagram request, answered
 */
enum id_state {
	ID_STOCK,
	ID_LISTENING,
	ID_REQUESTED,
	ID_ACCEPTED,
	ID_ESTABLISHED,
	ID_DISCONNECTED,
	ID_ENDED,
};

/**
 * struct id - one rdma_cm_id of the program
 * @handle: how commands name it
 * @state: see enum id_state
 * @uid: how events name it
 * @datagram: it is in the UDP port space
 * @channel: where its events go
 * @sibling: in that channel's list
 * @fd: the listener or connection, or -1
 * @watched: @fd is in the channel's epoll set
 * @events_reported: events from @fd; librdmacm waits for as many acknowledgements
 * @turn: when the last of them came
 * @bound: the rule for the port that it is bound to, or NULL
 * @target: the rule for the port that it connects to, or NULL
 * @reuse_address: the program's RDMA_OPTION_ID_REUSEADDR
 * @one_family: its RDMA_OPTION_ID_AFONLY, or -1
 * @ack_timeout: its RDMA_OPTION_ID_ACK_TIMEOUT, or -1
 * @disconnecting: the program has called rdma_disconnect()
 * @route: the two ends of a request
 * @datagram_attr: what a datagram request's queue pair needs
 */
struct id {
	uint32_t handle;
	enum id_state state;
	uint64_t uid;
	bool datagram;
	struct channel *channel;

	LIST_ENTRY(id) sibling;

	int fd;
	bool watched;
	uint32_t events_reported;
	uint64_t turn;

	const struct rule *bound;
	const struct rule *target;
	int reuse_address;
	int one_family;

	int ack_timeout;
	bool disconnecting;
	struct cmf_route route;
	struct ib_uverbs_qp_attr datagram_attr;
};

static inline bool id_is_request(const struct id *id)
{
	return id->state >= ID_REQUESTED;
}

/* A command as written. An older library's shorter one is padded with zeroes. */
struct message {
	struct rdma_ucm_cmd_hdr header;
	union {
		struct rdma_ucm_create_id create;
		struct rdma_ucm_destroy_id destroy;
		struct rdma_ucm_migrate_id migrate;
		struct rdma_ucm_bind bind;
		struct rdma_ucm_bind_ip bind_ip;
		struct rdma_ucm_resolve_addr resolve;
		struct rdma_ucm_resolve_ip resolve_ip;
		struct rdma_ucm_listen listen;
		struct rdma_ucm_connect connect;
		struct rdma_ucm_accept accept;
		struct rdma_ucm_reject reject;
		struct rdma_ucm_notify notify;
		struct rdma_ucm_query query;
		struct rdma_ucm_init_qp_attr qp_attr;
		struct rdma_ucm_set_option option;
		struct rdma_ucm_get_event get_event;
	};
};

/**
 * struct command - a command being served
 * @fd: the descriptor that it was written to, so the channel's epoll set
 * @channel: that channel
 * @id: the id that it names, if we know that one
 * @message: a copy that handlers may edit
 */
struct command {
	int fd;
	struct channel *channel;
	struct id *id;
	struct message message;
};

/* From a handler: release the lock, then pass the command to the device. */
#define FORWARD 1

static inline void *user_pointer(uint64_t address)
{
	return (void *)(uintptr_t)address;
}

/* settings.c; no lock needed */
bool settings_active(void);
const struct rule *settings_find(uint16_t port);
const struct rule *settings_pinned(void);

/* descriptor.c; looking up needs no lock and is safe in a signal handler */
struct channel *descriptor_channel(int fd);
int descriptor_set(int fd, struct channel *channel);
int descriptor_next(unsigned int first, unsigned int last);
void descriptor_make_room(int fd);
int descriptor_move_aside(int fd);

/* channel.c; these take the lock themselves */
void preload_lock(void);
void preload_unlock(void);
bool channel_is_device(const char *path);
int channel_open(const char *path, int flags);
int channel_device(int fd);
int channel_duplicated(int from, int to);
void channel_closing(unsigned int first, unsigned int last);

/* id.c */
#define DEVICE_SOURCE UINT64_MAX

struct id *id_add_request(struct channel *channel);
struct id *id_find(const struct channel *channel, uint32_t handle);
int id_watch(struct id *id, int epoll_fd);
void id_update_watch(const struct id *id, int epoll_fd);
void id_unwatch(struct id *id, int epoll_fd);
void id_free(struct id *id);
int id_create(struct command *command);
int id_destroy(struct command *command);
int id_migrate(struct command *command);

/* command.c; command_write() takes the lock itself */
ssize_t command_write(int fd, const void *buffer, size_t length);
int device_write(int device, const struct message *message);
int command_respond(const struct command *command, uint64_t to, const void *response,
		    size_t size, size_t min_size);

/* address.c */
const struct rule *address_rule(const void *address);
void address_pin(void *address);
bool address_is_wildcard(const struct cmf_address *address);

/* bind.c */
int bind_address(struct command *command);
int bind_set_option(struct command *command);

/* listener.c */
int listener_start(struct command *command);
int listener_take(struct id *listener, struct rdma_ucm_event_resp *event);
void listener_stop(struct id *listener, int epoll_fd);

/* connection.c */
int connection_start(struct id *id, const struct cmf_request *request);
int connection_accept(struct command *command);
int connection_reject(struct command *command);
int connection_disconnect(struct command *command);
int connection_notify(struct command *command);
int connection_qp_attr(struct command *command);
int connection_set_option(struct command *command);
int connection_event(struct id *id, int epoll_fd, struct rdma_ucm_event_resp *event);

/* query.c */
int query(struct command *command);
int query_route(struct command *command);

/* client.c */
int client_resolve(struct command *command);
int client_connect(struct command *command);

/* event.c; releases the lock while it waits */
int event_get(struct command *command);

/* wait.c; no lock held */
int wait_for_sources(int epoll_fd, bool blocking, struct epoll_event *ready, int count);
int wait_on_closed_channel(bool blocking);
void wait_handler_changed(int signal_number);

#endif
