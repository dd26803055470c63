/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * libcmfilter: a thin layer over /dev/infiniband/cm_filter.
 *
 * Functions return a negative errno on failure; <rdma/ib_cm_filter.h> gives
 * each one's meaning, and -ENOPROTOOPT says that the loaded module is older than the
 * library. They fill in the size fields themselves. Descriptors are close-on-exec, and
 * close() ends their object. There is no global state.
 */
#ifndef CMFILTER_H
#define CMFILTER_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>

#include <infiniband/verbs.h>
#include <rdma/ib_cm_filter.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Service IDs */
uint64_t cmf_port_service(uint16_t port);
uint64_t cmf_udp_service(uint16_t port);
uint64_t cmf_job_service(uint32_t job);
uint64_t cmf_step_service(uint32_t job, uint32_t step);
size_t cmf_data_offset(uint64_t service_id);

/* Descriptors. open_flags is 0 or O_NONBLOCK, and args starts with its size. */
int cmf_open(int open_flags);
int cmf_open_as(unsigned long request, void *args, int open_flags);
int cmf_ioctl(int fd, unsigned long request, void *args);
int cmf_pause(int fd, uint64_t service_id, uint32_t member, uint64_t queue, unsigned int flags);
int cmf_select(int fd, uint32_t owner);

/* Connections, one ioctl each */
int cmf_connect(int conn, const struct cmf_message *request);
int cmf_accept(int conn, const struct cmf_message *reply);
int cmf_confirm(int conn);
int cmf_notify(int conn);
int cmf_reject(int conn, unsigned int reason, const void *data, size_t len);
int cmf_disconnect(int conn, const void *data, size_t len);
int cmf_query(int conn, struct cmf_route *route, struct ib_path_rec_data *path);
int cmf_qp_attr(int conn, enum ibv_qp_state state, struct ibv_qp_attr *attr, int *mask);

/* The same steps for a caller's queue pair, moving it through its states */
int cmf_open_device(uint32_t device, struct ibv_context **context);
int cmf_init_qp(int conn, struct ibv_qp *qp);
int cmf_connect_qp(int conn, struct ibv_qp *qp, const void *data, size_t len);
int cmf_accept_qp(int conn, struct ibv_qp *qp, const void *data, size_t len);
int cmf_confirm_qp(int conn, struct ibv_qp *qp);

/* Filters and fields. Offsets count from the application's first byte. */
#define CMF_ERROR_SIZE 256
#define CMF_FIELD_SIZE 384

enum cmf_side {
	CMF_SIDE_LOCAL,
	CMF_SIDE_PEER,
};

int cmf_filter_add(struct cmf_filter *filter, uint64_t service_id, size_t offset,
		   const void *value, const void *mask, size_t len);
int cmf_filter_add_address(struct cmf_filter *filter, enum cmf_side side,
			   const struct cmf_address *address, unsigned int prefix_bits);
int cmf_place_add_address(struct cmf_place *place, const struct cmf_address *address);
int cmf_parse_field(struct cmf_filter *filter, uint64_t service_id, const char *text,
		    char error[CMF_ERROR_SIZE]);
int cmf_parse_number(uint64_t *number, const char *text, uint64_t max);
int cmf_format_field(const struct cmf_filter *filter, uint64_t service_id, size_t *offset,
		     char text[CMF_FIELD_SIZE]);
int cmf_filter_get_address(const struct cmf_filter *filter, enum cmf_side side,
			   struct cmf_address *address, unsigned int *prefix_bits);

/**
 * struct cmf_launch - a process's place in a parallel job
 * @job: the job's number
 * @step: one launch of several within the job
 * @rank: the process's number, from 0
 * @size: how many processes there are
 */
struct cmf_launch {
	uint32_t job;
	uint32_t step;
	uint32_t rank;
	uint32_t size;
};

int cmf_read_launch(struct cmf_launch *launch, const char *name, char error[CMF_ERROR_SIZE]);

/* Addresses */
#define CMF_ADDRESS_SIZE 80

int cmf_address_from_sockaddr(struct cmf_address *address, const struct sockaddr *from);
int cmf_address_to_sockaddr(const struct cmf_address *address, struct sockaddr_storage *to);
int cmf_lookup_host(struct cmf_address *address, const char *host);
int cmf_lookup_addresses(struct cmf_address *addresses, unsigned int count, const char *host);
int cmf_parse_address(struct cmf_address *address, unsigned int *prefix_bits, const char *text);
const char *cmf_format_address(const struct cmf_address *address, char text[CMF_ADDRESS_SIZE]);

/* Looking into the module, through any of its descriptors */

/**
 * struct cmf_cursor - how far a listing has come; all zeroes at first
 * @position: where the module goes on
 * @done: 1 once nothing follows
 */
struct cmf_cursor {
	uint64_t position;
	uint32_t done;
};

int cmf_query_cache(int fd, struct cmf_cache_info *info, size_t size);
int cmf_query_totals(int fd, struct cmf_totals *totals, size_t size);
int cmf_list_connections(int fd, uint64_t service_id, struct cmf_cursor *cursor,
			 struct cmf_connection_info *records, size_t record_size,
			 unsigned int count);
int cmf_monitor(uint64_t service_id, int open_flags);
int cmf_notice(int monitor, struct cmf_notice *notice, size_t size);
int cmf_list(int fd, unsigned long request, uint64_t service_id, struct cmf_cursor *cursor,
	     void *records, size_t record_size, unsigned int count);

/* Names, as constant strings */
const char *cmf_event_name(unsigned int type);
const char *cmf_reason_name(unsigned int reason);
const char *cmf_cause_name(unsigned int cause);
const char *cmf_state_name(unsigned int state);

/* The structures of these calls grow, so they pass the sizes that the program is compiled with. */

/**
 * cmf_listen() - listen for the requests that match a filter
 * @args: the service, the filter, its place and options; zero what is not needed
 * @open_flags: 0, or O_NONBLOCK so that cmf_take() never waits
 *
 * Requests can arrive as soon as this returns. After -EEXIST or -ENOTUNIQ, the
 * member and pid fields of @args name the listener or holder in the way.
 *
 * Return: the listener's descriptor, or a negative errno.
 */
static inline int cmf_listen(struct cmf_listen_args *args, int open_flags)
{
	args->size = sizeof(*args);
	return cmf_open_as(CMF_IOC_LISTEN, args, open_flags);
}

/**
 * cmf_hold() - keep a filter's requests until a listener comes for them
 * @args: the service, the filter, its place and options; zero what is not needed
 *
 * With CMF_LISTEN_WATCH, the descriptor polls as readable while requests are parked.
 *
 * Return: the holder's descriptor, or a negative errno.
 */
static inline int cmf_hold(struct cmf_listen_args *args)
{
	args->size = sizeof(*args);
	return cmf_open_as(CMF_IOC_HOLD, args, 0);
}

/**
 * cmf_guard() - replace or lift the rules by which a service admits clients
 * @args: the service, the prefixes and the limits; zero what is not needed
 *
 * The rules are in force when this returns. The descriptor keeps the service open, and
 * the rules stay when it is closed.
 *
 * Return: the guard's descriptor, or a negative errno.
 */
static inline int cmf_guard(struct cmf_guard_args *args)
{
	args->size = sizeof(*args);
	return cmf_open_as(CMF_IOC_GUARD, args, 0);
}

/**
 * cmf_resolve() - start an outgoing connection
 * @args: the service, the host and options; zero what is not needed
 * @open_flags: 0, or O_NONBLOCK so that cmf_event() never waits
 *
 * On CMF_EVENT_RESOLVED, make a queue pair on the device that cmf_query() names
 * and call cmf_connect_qp(). On CMF_EVENT_REPLY, call cmf_confirm_qp().
 *
 * Return: the connection's descriptor, or a negative errno.
 */
static inline int cmf_resolve(const struct cmf_resolve_args *args, int open_flags)
{
	struct cmf_resolve_args sized = *args;

	sized.size = sizeof(sized);
	return cmf_open_as(CMF_IOC_RESOLVE, &sized, open_flags);
}

/**
 * cmf_take() - take a listener's oldest request
 * @listener: from cmf_listen()
 * @request: out: where the request came from, and what it says
 * @conn_flags: from enum cmf_conn_flags, such as CMF_CONN_ADDRESS_EVENTS
 *
 * Answer with cmf_accept_qp(), cmf_accept() or cmf_reject(). A request that is
 * closed unanswered is dispatched again, once.
 *
 * Return: the connection's descriptor, or a negative errno. -ENODEV tells that
 * the device in the route of @request has gone; the listener goes on working.
 */
static inline int cmf_take(int listener, struct cmf_request *request, unsigned int conn_flags)
{
	memset(request, 0, sizeof(*request));
	request->size = sizeof(*request);
	request->flags = conn_flags;
	return cmf_ioctl(listener, CMF_IOC_TAKE, request);
}

/**
 * cmf_event() - get a connection's next event
 * @conn: the connection
 * @event: out: the event
 *
 * Waits unless the descriptor has O_NONBLOCK. Events need no acknowledging.
 *
 * Return: 0 or a negative errno: -EPIPE once all events have been read.
 */
static inline int cmf_event(int conn, struct cmf_event *event)
{
	memset(event, 0, sizeof(*event));
	event->size = sizeof(*event);
	return cmf_ioctl(conn, CMF_IOC_EVENT, event);
}

/**
 * cmf_list_services() - get the next services of this network namespace
 * @fd: any descriptor of the module, such as one from cmf_open()
 * @cursor: all zeroes at first; out: where to go on
 * @records: out: the services
 * @count: how many fit there
 *
 * What exists throughout a listing appears exactly once.
 *
 * Return: how many were written, 0 at the end, or a negative errno.
 */
static inline int cmf_list_services(int fd, struct cmf_cursor *cursor,
				    struct cmf_service_info *records, unsigned int count)
{
	return cmf_list(fd, CMF_IOC_LIST_SERVICES, 0, cursor, records, sizeof(*records), count);
}

/**
 * cmf_list_devices() - get the next devices of a service
 * @fd: any descriptor of the module
 * @service_id: the service
 * @cursor: all zeroes at first; out: where to go on
 * @records: out: the devices, and whether the service listens on each
 * @count: how many fit there
 *
 * Return: how many were written, 0 at the end, or a negative errno.
 */
static inline int cmf_list_devices(int fd, uint64_t service_id, struct cmf_cursor *cursor,
				   struct cmf_device_info *records, unsigned int count)
{
	return cmf_list(fd, CMF_IOC_LIST_DEVICES, service_id, cursor, records, sizeof(*records),
			count);
}

/**
 * cmf_list_members() - get the next listeners and holders of a service
 * @fd: any descriptor of the module
 * @service_id: the service
 * @cursor: all zeroes at first, or a member's number to start at; out: where to go on
 * @records: out: the members, with their filters and queues
 * @count: how many fit there
 *
 * Return: how many were written, 0 at the end, or a negative errno: -EACCES if the
 * caller may not join the service.
 */
static inline int cmf_list_members(int fd, uint64_t service_id, struct cmf_cursor *cursor,
				   struct cmf_member_info *records, unsigned int count)
{
	return cmf_list(fd, CMF_IOC_LIST_MEMBERS, service_id, cursor, records, sizeof(*records),
			count);
}

/**
 * cmf_list_refusals() - get the next of a service's last refused requests
 * @fd: any descriptor of the module
 * @service_id: the service
 * @cursor: all zeroes at first; out: where to go on
 * @records: out: the refusals, oldest first; the module keeps CMF_MAX_REFUSALS
 * @count: how many fit there
 *
 * Return: how many were written, 0 at the end, or a negative errno: -EACCES if the
 * caller may not join the service.
 */
static inline int cmf_list_refusals(int fd, uint64_t service_id, struct cmf_cursor *cursor,
				    struct cmf_refusal *records, unsigned int count)
{
	return cmf_list(fd, CMF_IOC_LIST_REFUSALS, service_id, cursor, records, sizeof(*records),
			count);
}

/**
 * cmf_list_owners() - get the next of the services that share a port
 * @fd: any descriptor of the module
 * @service_id: the service
 * @cursor: all zeroes at first; out: where to go on
 * @records: out: one for each owner, oldest first; see cmf_select()
 * @count: how many fit there
 *
 * Return: how many were written, 0 at the end, or a negative errno.
 */
static inline int cmf_list_owners(int fd, uint64_t service_id, struct cmf_cursor *cursor,
				  struct cmf_service_info *records, unsigned int count)
{
	return cmf_list(fd, CMF_IOC_LIST_OWNERS, service_id, cursor, records, sizeof(*records),
			count);
}

/**
 * cmf_list_clients() - get the next clients that are bound to the sharers of a service
 * @fd: any descriptor of the module
 * @service_id: the service
 * @cursor: all zeroes at first; out: where to go on
 * @records: out: the clients, in no order
 * @count: how many fit there
 *
 * Return: how many were written, 0 at the end, or a negative errno: -EACCES if the
 * caller may not join the service.
 */
static inline int cmf_list_clients(int fd, uint64_t service_id, struct cmf_cursor *cursor,
				   struct cmf_client_info *records, unsigned int count)
{
	return cmf_list(fd, CMF_IOC_LIST_CLIENTS, service_id, cursor, records, sizeof(*records),
			count);
}

/**
 * cmf_list_waiting() - get the next requests in the queues of a service
 * @fd: any descriptor of the module
 * @service_id: the service
 * @cursor: all zeroes at first; out: where to go on
 * @records: out: the requests, oldest first
 * @count: how many fit there
 *
 * Return: how many were written, 0 at the end, or a negative errno: -EACCES if the
 * caller may not join the service.
 */
static inline int cmf_list_waiting(int fd, uint64_t service_id, struct cmf_cursor *cursor,
				   struct cmf_waiting_info *records, unsigned int count)
{
	return cmf_list(fd, CMF_IOC_LIST_WAITING, service_id, cursor, records, sizeof(*records),
			count);
}

/**
 * cmf_list_prefixes() - get the next prefixes that a guard has set
 * @fd: any descriptor of the module
 * @service_id: the service
 * @cursor: all zeroes at first; out: where to go on
 * @records: out: the prefixes, sorted and without repeats
 * @count: how many fit there
 *
 * Return: how many were written, 0 at the end, or a negative errno: -EACCES if the
 * caller may not join the service.
 */
static inline int cmf_list_prefixes(int fd, uint64_t service_id, struct cmf_cursor *cursor,
				    struct cmf_prefix *records, unsigned int count)
{
	return cmf_list(fd, CMF_IOC_LIST_PREFIXES, service_id, cursor, records, sizeof(*records),
			count);
}

/**
 * cmf_explain() - ask which queue would get a request
 * @fd: any descriptor of the module
 * @args: the service, the device and the request's bytes; out: a member of the queue
 *
 * The place of that member says at first which interface and port the request arrives
 * on. Set or zero it before each call.
 *
 * Return: 0 or a negative errno: -ENOENT if no filter matches or there is no such
 * service.
 */
static inline int cmf_explain(int fd, struct cmf_explain_args *args)
{
	args->size = sizeof(*args);
	return cmf_ioctl(fd, CMF_IOC_EXPLAIN, args);
}

#ifdef __cplusplus
}
#endif

#endif /* CMFILTER_H */
