/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Queue pairs that send every message back. */
#ifndef CMFILTER_ECHO_H
#define CMFILTER_ECHO_H

#include "adapter.h"

struct echo;

/* All the echoing on one device. Zero it, then open its adapter. */
struct echo_device {
	struct adapter adapter;

	SLIST_HEAD(echo_list, echo) free_echoes;
	unsigned int capacity;

	SLIST_HEAD(datagram_echo_list, datagram_echo) datagram_echoes;
};

/* Makes a queue pair for a request, with receives posted. */
int echo_open(struct echo **result, struct echo_device *device, int conn, enum ibv_qp_type type);
struct ibv_qp *echo_qp(const struct echo *echo);
void echo_close(struct echo *echo);

/* Finds or makes the queue pair for a datagram request. It lasts as long as the adapter. */
int datagram_echo_qp(struct ibv_qp **qp, struct echo_device *device, int conn,
		     const struct cmf_route *route);

#endif
