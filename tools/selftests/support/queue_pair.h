/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Real queue pairs, each with a buffer to send from and one to receive into. */
#ifndef SELFTESTS_QUEUE_PAIR_H
#define SELFTESTS_QUEUE_PAIR_H

#include <infiniband/verbs.h>

#define QUEUE_PAIR_BUFFER 256

struct queue_pair {
	struct ibv_pd *pd;
	struct ibv_cq *send_cq;
	struct ibv_cq *recv_cq;
	struct ibv_mr *mr;
	struct ibv_qp *qp;
	struct {
		char send[QUEUE_PAIR_BUFFER];
		char recv[QUEUE_PAIR_BUFFER];
	} buffers;
};

/* All but the queue pair itself, for those who create it through librdmacm */
struct queue_pair *queue_pair_prepare(struct ibv_context *context, enum ibv_qp_type type,
				      struct ibv_qp_init_attr *attr);
struct queue_pair *queue_pair_create(struct ibv_context *context, enum ibv_qp_type type);
void queue_pair_destroy(struct queue_pair *pair);

void queue_pair_post_receive(struct queue_pair *pair);
/* Sends the text, adding to what @request already says, and waits until it has gone. */
void queue_pair_send(struct queue_pair *pair, const char *text, struct ibv_send_wr *request);
void queue_pair_expect(struct queue_pair *pair, const char *text);

/* Checks that a message gets through in each direction. */
void assert_data_flows(struct queue_pair *one, struct queue_pair *other);
/* Checks that @reader can fetch @target's memory with an RDMA read. */
void assert_rdma_read_works(struct queue_pair *reader, struct queue_pair *target);

#endif
