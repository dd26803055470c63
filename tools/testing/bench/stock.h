/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Stock librdmacm and libibverbs, used as sparingly as they allow. */
#ifndef STOCK_H
#define STOCK_H

#include <rdma/rdma_cma.h>

#include "bench.h"

#define RESOLVE_TIMEOUT_MS 60000

extern struct rdma_event_channel *channel;

void stock_open(const struct sockaddr_in *local);
int stock_device_index(void);
struct rdma_cm_id *stock_listen(unsigned int listener, bool wildcard);
void stock_resolve(unsigned int listener, void *context);

struct ibv_qp *create_qp(void);
void post_receives(struct ibv_qp *qp);

/* Without --queue-pairs, these make up a number, and the queue pair is NULL. */
struct ibv_qp *stock_connect(struct rdma_cm_id *id, unsigned int listener);
void stock_establish(struct rdma_cm_id *id, struct ibv_qp *qp);
struct ibv_qp *stock_accept(struct rdma_cm_id *id, unsigned int listener);
void stock_destroy(struct rdma_cm_id *id, struct ibv_qp *qp);

void check_name(const void *data, unsigned int listener);
_Noreturn void unexpected(const struct rdma_cm_event *event);

#endif /* STOCK_H */
