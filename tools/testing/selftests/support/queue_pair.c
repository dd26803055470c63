// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "selftest.h"

#define DEPTH 4

struct queue_pair *queue_pair_prepare(struct ibv_context *context, enum ibv_qp_type type,
				      struct ibv_qp_init_attr *attr)
{
	struct queue_pair *pair = calloc(1, sizeof(*pair));

	ck_assert_ptr_nonnull(pair);
	pair->pd = ibv_alloc_pd(context);
	pair->send_cq = ibv_create_cq(context, DEPTH, NULL, NULL, 0);
	pair->recv_cq = ibv_create_cq(context, DEPTH, NULL, NULL, 0);
	ck_assert(pair->pd && pair->send_cq && pair->recv_cq);
	pair->mr = ibv_reg_mr(pair->pd, &pair->buffers, sizeof(pair->buffers),
			      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ);
	ck_assert_ptr_nonnull(pair->mr);

	*attr = (struct ibv_qp_init_attr) {
		.send_cq = pair->send_cq,
		.recv_cq = pair->recv_cq,
		.cap.max_send_wr = DEPTH,
		.cap.max_recv_wr = DEPTH,
		.cap.max_send_sge = 1,
		.cap.max_recv_sge = 1,
		.qp_type = type,
		.sq_sig_all = 1,
	};
	return pair;
}

struct queue_pair *queue_pair_create(struct ibv_context *context, enum ibv_qp_type type)
{
	struct ibv_qp_init_attr attr;
	struct queue_pair *pair = queue_pair_prepare(context, type, &attr);

	pair->qp = ibv_create_qp(pair->pd, &attr);
	ck_assert_ptr_nonnull(pair->qp);
	return pair;
}

void queue_pair_destroy(struct queue_pair *pair)
{
	if (pair->qp)
		ck_assert_int_eq(ibv_destroy_qp(pair->qp), 0);
	ck_assert_int_eq(ibv_dereg_mr(pair->mr), 0);
	ck_assert_int_eq(ibv_destroy_cq(pair->recv_cq), 0);
	ck_assert_int_eq(ibv_destroy_cq(pair->send_cq), 0);
	ck_assert_int_eq(ibv_dealloc_pd(pair->pd), 0);
	free(pair);
}

static void complete(struct ibv_cq *cq)
{
	struct ibv_wc completion;

	wait_until(ibv_poll_cq(cq, 1, &completion) == 1);
	ck_assert_msg(completion.status == IBV_WC_SUCCESS, "%s",
		      ibv_wc_status_str(completion.status));
}

static struct ibv_sge segment_of(const struct queue_pair *pair, const char *buffer, size_t len)
{
	return (struct ibv_sge) {
		.addr = (uintptr_t)buffer,
		.length = len,
		.lkey = pair->mr->lkey,
	};
}

static void perform(struct queue_pair *pair, struct ibv_send_wr request, struct ibv_sge segment)
{
	struct ibv_send_wr *failed;

	request.sg_list = &segment;
	request.num_sge = 1;
	ck_assert_int_eq(ibv_post_send(pair->qp, &request, &failed), 0);
	complete(pair->send_cq);
}

void queue_pair_post_receive(struct queue_pair *pair)
{
	struct ibv_sge segment = segment_of(pair, pair->buffers.recv, QUEUE_PAIR_BUFFER);
	struct ibv_recv_wr request = { .sg_list = &segment, .num_sge = 1 };
	struct ibv_recv_wr *failed;

	memset(pair->buffers.recv, 0, QUEUE_PAIR_BUFFER);
	ck_assert_int_eq(ibv_post_recv(pair->qp, &request, &failed), 0);
}

void queue_pair_send(struct queue_pair *pair, const char *text, struct ibv_send_wr *request)
{
	request->opcode = IBV_WR_SEND;
	snprintf(pair->buffers.send, QUEUE_PAIR_BUFFER, "%s", text);
	perform(pair, *request, segment_of(pair, pair->buffers.send, strlen(pair->buffers.send)));
}

void queue_pair_expect(struct queue_pair *pair, const char *text)
{
	size_t header = pair->qp->qp_type == IBV_QPT_UD ? sizeof(struct ibv_grh) : 0;

	complete(pair->recv_cq);
	ck_assert_str_eq(pair->buffers.recv + header, text);
}

static void pass_message(struct queue_pair *from, struct queue_pair *to, const char *text)
{
	struct ibv_send_wr request = {};

	queue_pair_post_receive(to);
	queue_pair_send(from, text, &request);
	queue_pair_expect(to, text);
}

void assert_data_flows(struct queue_pair *one, struct queue_pair *other)
{
	pass_message(one, other, "there");
	pass_message(other, one, "and back");
}

void assert_rdma_read_works(struct queue_pair *reader, struct queue_pair *target)
{
	static const char text[] = "fetched";
	struct ibv_send_wr request = {
		.opcode = IBV_WR_RDMA_READ,
		.wr.rdma.remote_addr = (uintptr_t)target->buffers.send,
		.wr.rdma.rkey = target->mr->rkey,
	};

	memcpy(target->buffers.send, text, sizeof(text));
	memset(reader->buffers.recv, 0, QUEUE_PAIR_BUFFER);
	perform(reader, request, segment_of(reader, reader->buffers.recv, sizeof(text)));
	ck_assert_str_eq(reader->buffers.recv, text);
}
