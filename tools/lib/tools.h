/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What the command and the preload need besides the library's interface. Its sources are compiled
 * into those two, and are no part of libcmfilter.so.
 */
#ifndef CMF_TOOLS_H
#define CMF_TOOLS_H

#include <netinet/in.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "internal.h"

#define container_of(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))

#define __noreturn __attribute__((noreturn))
#define __printf(string, first) __attribute__((format(printf, string, first)))

static inline bool is_wildcard(const struct cmf_address *address)
{
	return !memcmp(address->bytes, &in6addr_any, sizeof(address->bytes));
}

static inline bool is_loopback(const struct cmf_address *address)
{
	if (address->family == AF_INET)
		return address->bytes[0] == IN_LOOPBACKNET;
	return !memcmp(address->bytes, &in6addr_loopback, sizeof(address->bytes));
}

/* Linux lets a host have an address in 240/4, but for the broadcast one. */
static inline bool is_multicast(const struct cmf_address *address)
{
	in_addr_t ipv4;

	if (address->family != AF_INET)
		return address->bytes[0] == 0xff;
	memcpy(&ipv4, address->bytes, sizeof(ipv4));
	return IN_MULTICAST(ntohl(ipv4)) || ipv4 == htonl(INADDR_BROADCAST);
}

static inline bool is_link_local(const struct cmf_address *address)
{
	return address->family == AF_INET6 && address->bytes[0] == 0xfe &&
	       (address->bytes[1] & 0xc0) == 0x80;
}

static inline bool is_datagram_service(uint64_t service_id)
{
	return in_port_space(service_id, CMF_SERVICE_UDP);
}

static inline bool is_job_service(uint64_t service_id)
{
	return service_id == cmf_job_service((uint32_t)service_id);
}

/* A process's "task" directory has a link for each thread, and two more. */
static inline bool has_several_threads(int at, const char *task)
{
	struct stat status;

	return !fstatat(at, task, &status, 0) && status.st_nlink > 3;
}

/* Returns false if it has left, or if the caller may not see it. */
static inline bool get_member(int fd, uint64_t service_id, uint32_t member,
			      struct cmf_member_info *found)
{
	struct cmf_cursor cursor = { .position = member };

	return cmf_list_members(fd, service_id, &cursor, found, 1) == 1 && found->member == member;
}

/* message.c. A returned string lasts until its function is called again. */

/* One line on standard error. They escape what is not printable, so any text may be passed. */
void __printf(1, 2) warning(const char *format, ...);
void __printf(1, 0) vwarning(const char *format, va_list args);

const char *process_name(pid_t pid);
const char *user_name(uid_t uid);
/* "port 7471", "job 5" */
const char *describe_service(uint64_t service_id);
/* "process 412 (cmfilter)" */
const char *describe_process(pid_t pid);

/* Words for a negative errno of libcmfilter */
const char *error_text(int error);
/* For a failure of cmf_listen() or cmf_hold() */
const char *join_error_text(int error, const struct cmf_listen_args *args);

/* rule.c: what "cmfilter run" tells the preload, in a variable for each port and for the job */

#define UCMA_DEVICE_PATH	"/dev/infiniband/rdma_cm"
#define RULE_VARIABLE_PREFIX	"CMFILTER_RUN_"

/**
 * struct rule - what to do about one port
 * @port: the port, in both the TCP and the UDP space
 * @listen_flags: from enum cmf_listen_flags
 * @backlog: instead of the program's, or 0
 * @pinned: 1 if a bind to port 0 gets this port, else 0
 * @filter: for the program's listens
 * @tag: the bits to write into the program's requests
 * @place: narrows @filter
 * @device_name: that of the filter's device, for when its index has gone
 * @owner: with CMF_LISTEN_OWNER, the user
 * @has_match: 1 if --match was given, even one that matches everything, else 0
 */
struct rule {
	uint32_t port;
	uint32_t listen_flags;
	uint32_t backlog;
	uint32_t pinned;
	struct cmf_filter filter;
	struct cmf_filter tag;
	struct cmf_place place;
	char device_name[CMF_DEVICE_NAME_SIZE];
	uint32_t owner;
	uint32_t has_match;
};

#define MAX_HOST_RANGES 32

/* It ends at the first range that starts with 0, or is full. */
struct port_set {
	struct {
		uint16_t first;
		uint16_t last;
	} ranges[MAX_HOST_RANGES];
};

/**
 * struct job_rule - what to do about all other ports of the TCP space
 * @service_id: the job's
 * @report_to: names the socket that wants to hear of a connection, or is 0
 * @wait_ms: how long a request is repeated while its port has no listener
 * @listen_flags: CMF_LISTEN_MINE, CMF_LISTEN_OWNER or 0
 * @owner: with CMF_LISTEN_OWNER, the user
 * @reserved: 0
 * @host_ports: those that stay with rdma_cm
 */
struct job_rule {
	uint64_t service_id;
	uint64_t report_to;
	uint32_t wait_ms;
	uint32_t listen_flags;
	uint32_t owner;
	uint32_t reserved;
	struct port_set host_ports;
};

int rule_export(const struct rule *rule);
bool rule_is_variable(const char *assignment);
/* Fails with -EINVAL for damage, and with -EPROTONOSUPPORT for another version. */
int rule_import(struct rule *rule, const char *assignment);
bool rule_is_for_clients(const struct rule *rule);

int job_rule_export(const struct job_rule *job);
/* For an assignment that rule_is_variable() has accepted */
bool job_rule_is_variable(const char *assignment);
int job_rule_import(struct job_rule *job, const char *assignment);
struct sockaddr_un job_report_address(const struct job_rule *job);

/* job_ports.c: the filters for a job's ports */

/* Sets the addresses of @route as the receiver sees them. */
void job_header_read(const struct cmf_job_header *header, struct cmf_route *route);

/* With @one_family, a wildcard gets only requests of its own family, if that is IPv4. */
struct cmf_filter job_listener_filter(const struct cmf_address *address, bool one_family);
/* The reverse. A filter of the program's own can look like this too. */
bool is_job_listener(const struct cmf_filter *filter, struct cmf_address *address);

/* For a holder that keeps the job's service open, and matches nothing */
struct cmf_listen_args job_anchor_args(const struct job_rule *job);
bool is_job_anchor(const struct cmf_filter *filter);

#endif /* CMF_TOOLS_H */
