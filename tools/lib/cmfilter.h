/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * libcmfilter: a thin layer over /dev/infiniband/cm_filter.
 *
 * Functions return a negative errno on failure; <rdma/ib_cm_filter.h> gives
 * each one's meaning. They fill in the size fields themselves. Descriptors are
 * close-on-exec, and close() ends their object. There is no global state.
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

/*
 * The structures of these calls grow, so their sizes must be those that the program
 * was compiled with. The library's symbols of the same names keep the first sizes.
 */
#ifndef CMF_FIRST_SIZES

static inline int cmf_listen(struct cmf_listen_args *args, int open_flags)
{
	args->size = sizeof(*args);
	return cmf_open_as(CMF_IOC_LISTEN, args, open_flags);
}

static inline int cmf_hold(struct cmf_listen_args *args)
{
	args->size = sizeof(*args);
	return cmf_open_as(CMF_IOC_HOLD, args, 0);
}

static inline int cmf_resolve(const struct cmf_resolve_args *args, int open_flags)
{
	struct cmf_resolve_args sized = *args;

	sized.size = sizeof(sized);
	return cmf_open_as(CMF_IOC_RESOLVE, &sized, open_flags);
}

static inline int cmf_take(int listener, struct cmf_request *request, unsigned int conn_flags)
{
	memset(request, 0, sizeof(*request));
	request->size = sizeof(*request);
	request->flags = conn_flags;
	return cmf_ioctl(listener, CMF_IOC_TAKE, request);
}

static inline int cmf_event(int conn, struct cmf_event *event)
{
	memset(event, 0, sizeof(*event));
	event->size = sizeof(*event);
	return cmf_ioctl(conn, CMF_IOC_EVENT, event);
}

static inline int cmf_list_services(int fd, struct cmf_cursor *cursor,
				    struct cmf_service_info *records, unsigned int count)
{
	return cmf_list(fd, CMF_IOC_LIST_SERVICES, 0, cursor, records, sizeof(*records), count);
}

static inline int cmf_list_devices(int fd, uint64_t service_id, struct cmf_cursor *cursor,
				   struct cmf_device_info *records, unsigned int count)
{
	return cmf_list(fd, CMF_IOC_LIST_DEVICES, service_id, cursor, records, sizeof(*records),
			count);
}

static inline int cmf_list_members(int fd, uint64_t service_id, struct cmf_cursor *cursor,
				   struct cmf_member_info *records, unsigned int count)
{
	return cmf_list(fd, CMF_IOC_LIST_MEMBERS, service_id, cursor, records, sizeof(*records),
			count);
}

static inline int cmf_list_refusals(int fd, uint64_t service_id, struct cmf_cursor *cursor,
				    struct cmf_refusal *records, unsigned int count)
{
	return cmf_list(fd, CMF_IOC_LIST_REFUSALS, service_id, cursor, records, sizeof(*records),
			count);
}

static inline int cmf_explain(int fd, struct cmf_explain_args *args)
{
	args->size = sizeof(*args);
	return cmf_ioctl(fd, CMF_IOC_EXPLAIN, args);
}

#endif /* CMF_FIRST_SIZES */

#ifdef __cplusplus
}
#endif

#endif /* CMFILTER_H */
