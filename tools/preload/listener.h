/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Turning a rule and a program's listen into a filter, or saying why not. */
#ifndef PRELOAD_LISTENER_H
#define PRELOAD_LISTENER_H

#include "rule.h"
#include "ucma.h"

/**
 * struct listener - a program's listen
 * @binding: where its id is bound
 * @one_family: its RDMA_OPTION_ID_AFONLY, or -1
 * @datagram: the id is in the UDP port space
 * @in_job: its port is the job's
 * @backlog: the argument of rdma_listen()
 * @abi_version: out: the module's
 */
struct listener {
	struct binding binding;
	int one_family;
	bool datagram;
	bool in_job;
	uint32_t backlog;
	uint32_t abi_version;
};

/* Fails as programs expect of rdma_listen(). @fd stays as it is if no request can match. */
int listener_open(const struct rule *rule, struct listener *listener, int *fd);

bool binds_everywhere(const struct cmf_address *address);
bool wants_one_family(const struct listener *listener);
/* The nearest errno that programs expect from rdma_listen() */
int listen_error(int error);

#endif
