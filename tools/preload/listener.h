/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Turning a rule and a program's listen into a filter, or saying why not. */
#ifndef PRELOAD_LISTENER_H
#define PRELOAD_LISTENER_H

#include "rule.h"
#include "ucma.h"

/**
 * struct listen_request - what the program has asked of rdma_cm
 * @binding: where its id is bound
 * @one_family: its RDMA_OPTION_ID_AFONLY, or -1
 * @datagram: the id is in the UDP port space
 * @backlog: the argument of rdma_listen()
 */
struct listen_request {
	struct binding binding;
	int one_family;
	bool datagram;
	uint32_t backlog;
};

/* Returns a descriptor, or an errno that programs expect from rdma_listen(). */
int listener_open(const struct rule *rule, const struct listen_request *request);

bool binds_everywhere(const struct cmf_address *address);

#endif
