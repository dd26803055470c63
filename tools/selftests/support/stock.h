/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Peers in the test's own process that use nothing but librdmacm. */
#ifndef SELFTESTS_STOCK_H
#define SELFTESTS_STOCK_H

#include <stdbool.h>
#include <stdint.h>

#include <rdma/rdma_cma.h>

#include "queue_pair.h"

struct stock_options {
	uint64_t service;	/* a TCP or UDP port's */
	const char *host;	/* NULL for guest_address() */
	const char *source;	/* NULL to follow the routing table */
	const void *data;
	size_t len;
	bool real_qp;
	uint32_t qp_num;	/* without a real queue pair; 0 for an unused number */
};

/* Each has an event channel of its own. */
struct stock {
	struct rdma_cm_id *id;
	struct queue_pair *pair;
	uint32_t qp_num;
	/* The latest event, and its private data with a closing zero */
	struct rdma_cm_event event;
	char data[256];
};

/* Clients. These return once the request is on its way. */
struct stock *stock_start(const struct stock_options *options);
struct stock *stock_connect(uint64_t service, const void *data, size_t len);
struct stock *stock_connect_rank(uint64_t service, uint32_t rank);

/* Waits for the reply, and confirms it. */
void stock_establish(struct stock *client);
void stock_expect(struct stock *stock, enum rdma_cm_event_type type);
void stock_expect_reject(struct stock *stock, int reason);
bool stock_has_event(const struct stock *stock);

/* Servers. stock_listen() returns NULL, with errno, if the port is taken. */
struct stock *stock_listen(uint64_t service, const char *host);
struct stock *stock_take(struct stock *server);
void stock_accept(struct stock *conn, bool real_qp, const char *reply);

void stock_close(struct stock *stock);

#endif
