/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Taking ports in the job's own space. These fail with rdma_cm's errno. */
#ifndef PRELOAD_JOB_PORT_H
#define PRELOAD_JOB_PORT_H

#include <stdbool.h>

#include <cmfilter.h>

/* A port that this process has, for as long as its descriptor is open. */
struct job_port {
	int fd;
	__be16 number;
	unsigned int leases;
	/* Others who reuse the address may have bound it too. */
	bool shared;
};

/* One id's hold on a port. It must not move. All zeroes is none. */
struct lease {
	struct job_port *port;
	/* If it shares the port with connections to other destinations */
	struct cmf_address destination;
};

/* A port of 0 in @address is replaced by a free one. */
int lease_bind(struct lease *lease, struct cmf_address *address, bool one_family, bool reuse);
int lease_source_port(struct lease *lease, const struct cmf_address *destination);
void lease_end(struct lease *lease);

/* Returns the descriptor of a listener for @address, which is bound. */
int lease_listen(const struct lease *lease, const struct cmf_address *address, bool one_family,
		 uint32_t backlog);

#endif
