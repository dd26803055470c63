// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <string.h>

#include "stock.h"

#define MAX_RETRIES		7
/* Queue pairs are shaped like those of "cmfilter listen". */
#define QUEUE_DEPTH		2
#define BUFFER_SIZE		4096
#define CQ_SIZE			256

struct rdma_event_channel *channel;

static struct rdma_cm_id *anchor;
static struct ibv_cq *cq;
static struct ibv_mr *buffer;

static struct rdma_cm_id *create_id(void *context)
{
	struct rdma_cm_id *id;

	must(rdma_create_id(channel, &id, context, RDMA_PS_TCP));
	return id;
}

/*
 * One id stays bound to the device, or librdmacm would allocate a protection domain
 * for each connection. All queue pairs share that domain, one CQ and one buffer.
 */
void stock_open(const struct sockaddr_in *local)
{
	struct sockaddr_in address = *local;

	channel = must_get(rdma_create_event_channel());
	anchor = create_id(NULL);
	address.sin_port = 0;
	must(rdma_bind_addr(anchor, (struct sockaddr *)&address));
	if (!anchor->verbs)
		errx(EXIT_FAILURE, "no RDMA device has the local address");

	cq = must_get(ibv_create_cq(anchor->verbs, CQ_SIZE, NULL, NULL, 0));
	buffer = must_get(ibv_reg_mr(anchor->pd, allocate(1, BUFFER_SIZE), BUFFER_SIZE,
				     IBV_ACCESS_LOCAL_WRITE));
}

int stock_device_index(void)
{
	return ibv_get_device_index(anchor->verbs->device);
}

/* The id's context is the listener's number, which its children inherit. */
struct rdma_cm_id *stock_listen(unsigned int listener, bool wildcard)
{
	struct rdma_cm_id *id = create_id((void *)(uintptr_t)listener);
	struct sockaddr_in address = address_of(listener);

	if (wildcard)
		address.sin_addr.s_addr = htonl(INADDR_ANY);
	must(rdma_bind_addr(id, (struct sockaddr *)&address));
	/* 0 asks for the longest backlog. */
	must(rdma_listen(id, 0));
	return id;
}

/* With --clients, each call is from the next of them. */
void stock_resolve(unsigned int listener, void *context)
{
	struct sockaddr_in address = address_of(listener), source = { .sin_family = AF_INET };
	static unsigned int calls;

	if (options.clients)
		source.sin_addr.s_addr = htonl(FIRST_CLIENT + calls++ % options.clients);
	must(rdma_resolve_addr(create_id(context),
			       options.clients ? (struct sockaddr *)&source : NULL,
			       (struct sockaddr *)&address, RESOLVE_TIMEOUT_MS));
}

struct ibv_qp *create_qp(void)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { .max_send_wr = QUEUE_DEPTH, .max_recv_wr = QUEUE_DEPTH,
			 .max_send_sge = 1, .max_recv_sge = 1 },
		.qp_type = IBV_QPT_RC,
	};

	return must_get(ibv_create_qp(anchor->pd, &attr));
}

void post_receives(struct ibv_qp *qp)
{
	struct ibv_sge entry = { (uintptr_t)buffer->addr, BUFFER_SIZE, buffer->lkey };
	struct ibv_recv_wr work = { .sg_list = &entry, .num_sge = 1 }, *bad;

	for (int i = 0; i < QUEUE_DEPTH; i++)
		must_ibv(ibv_post_recv(qp, &work, &bad));
}

/* Doing this here spares the calls that rdma_create_qp() and rdma_accept() would add. */
static void move_qp(struct rdma_cm_id *id, struct ibv_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };
	int mask;

	must(rdma_init_qp_attr(id, &attr, &mask));
	must_ibv(ibv_modify_qp(qp, &attr, mask));
}

static struct ibv_qp *new_qp(struct rdma_cm_id *id)
{
	struct ibv_qp *qp;

	if (!options.queue_pairs)
		return NULL;
	qp = create_qp();
	move_qp(id, qp, IBV_QPS_INIT);
	post_receives(qp);
	return qp;
}

static struct rdma_conn_param parameters(const struct ibv_qp *qp, enum side side,
					 const void *data, uint8_t len)
{
	return (struct rdma_conn_param){
		.private_data = data,
		.private_data_len = len,
		.responder_resources = 1,
		.initiator_depth = 1,
		.retry_count = MAX_RETRIES,
		.rnr_retry_count = MAX_RETRIES,
		.qp_num = qp ? qp->qp_num : made_up_qp_num(side),
	};
}

struct ibv_qp *stock_connect(struct rdma_cm_id *id, unsigned int listener)
{
	struct ibv_qp *qp = new_qp(id);
	/* Zeroes follow, which end the name for "cmfilter --match 0:str=". */
	struct name name = name_of(listener);
	struct rdma_conn_param request = parameters(qp, SIDE_CLIENT, &name, sizeof(name));

	must(rdma_connect(id, &request));
	return qp;
}

void stock_establish(struct rdma_cm_id *id, struct ibv_qp *qp)
{
	if (qp) {
		/* Only the reply settles the access flags. */
		move_qp(id, qp, IBV_QPS_INIT);
		move_qp(id, qp, IBV_QPS_RTR);
		move_qp(id, qp, IBV_QPS_RTS);
	}
	must(rdma_establish(id));
}

struct ibv_qp *stock_accept(struct rdma_cm_id *id, unsigned int listener)
{
	struct ibv_qp *qp = new_qp(id);
	struct name name = name_of(listener);
	struct rdma_conn_param reply = parameters(qp, SIDE_SERVER, &name, sizeof(name));

	if (qp) {
		move_qp(id, qp, IBV_QPS_RTR);
		move_qp(id, qp, IBV_QPS_RTS);
	}
	must(rdma_accept(id, &reply));
	return qp;
}

void stock_destroy(struct rdma_cm_id *id, struct ibv_qp *qp)
{
	if (qp)
		must_ibv(ibv_destroy_qp(qp));
	must(rdma_destroy_id(id));
}

void check_name(const void *data, unsigned int listener)
{
	struct name name = name_of(listener);

	if (!data || memcmp(data, &name, sizeof(name)))
		errx(EXIT_FAILURE, "a request for listener %u was answered by another", listener);
}

void unexpected(const struct rdma_cm_event *event)
{
	errx(EXIT_FAILURE, "%s with status %d", rdma_event_str(event->event), event->status);
}
