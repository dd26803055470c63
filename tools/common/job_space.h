/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A job's private ports: the header that names them on the wire, and the filters for them. */
#ifndef COMMON_JOB_SPACE_H
#define COMMON_JOB_SPACE_H

#include <netinet/in.h>
#include <stdbool.h>

#include <cmfilter.h>

/* It starts each request. It has no room for a version: see Documentation/jobs.rst. */
struct job_header {
	__be16 destination_port;
	__be16 source_port;
	struct in6_addr source;
	struct in6_addr destination;
};

enum job_role {
	JOB_NO_ROLE,
	/* Keeps the service open, and matches nothing. */
	JOB_ANCHOR,
	/* Keeps others from binding an address and port, and matches nothing. */
	JOB_BOUND,
	JOB_LISTENING,
};

struct job_header job_header_for(const struct cmf_route *route);
/* Sets the addresses of @route as the receiver sees them. */
void job_header_read(const struct job_header *header, struct cmf_route *route);

/* With @one_family, a wildcard leaves the port free in the other family. */
struct cmf_filter job_filter(enum job_role role, const struct cmf_address *address,
			     bool one_family);
/* The reverse. A filter of the program's own can look like JOB_LISTENING, but like no other. */
enum job_role job_filter_role(const struct cmf_filter *filter, struct cmf_address *address);

#endif
