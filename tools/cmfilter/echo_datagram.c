// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Echoing datagrams, with one queue pair for each port and partition of a device. */
#include <errno.h>
#include <stdlib.h>

#include <rdma/rdma_cma.h>

#include "echo.h"
#include "error_text.h"
#include "message.h"

#define BUFFERS 128

struct buffer {
	struct ibv_grh grh;
	uint8_t message[MESSAGE_MAX];
};

/* The ID of a work request is its buffer's number. */
struct datagram_echo {
	SLIST_ENTRY(datagram_echo) link;
	struct pool pool;
	struct ibv_qp *qp;
	uint8_t port_num;
	uint16_t pkey;
	/* Where each buffer is being sent, if it is */
	struct ibv_ah *destinations[BUFFERS];
};

static int receive(struct datagram_echo *echo, uint64_t number)
{
	struct buffer *buffer = (struct buffer *)echo->pool.memory + number;

	return pool_receive(&echo->pool, echo->qp, number, buffer, sizeof(*buffer));
}

static int send_back(struct datagram_echo *echo, struct ibv_wc received)
{
	struct buffer *buffer = (struct buffer *)echo->pool.memory + received.wr_id;
	struct ibv_send_wr work = {
		.wr_id = received.wr_id,
		.wr.ud.remote_qpn = received.src_qp,
		.wr.ud.remote_qkey = RDMA_UDP_QKEY,
	};

	work.wr.ud.ah = ibv_create_ah_from_wc(echo->qp->pd, &received, &buffer->grh,
					      echo->port_num);
	if (!work.wr.ud.ah)
		return verbs_errno();
	echo->destinations[received.wr_id] = work.wr.ud.ah;
	return pool_send(&echo->pool, echo->qp, work, buffer->message,
			 received.byte_len - sizeof(buffer->grh));
}

static void forget_destination(struct datagram_echo *echo, uint64_t number)
{
	if (echo->destinations[number])
		ibv_destroy_ah(echo->destinations[number]);
	echo->destinations[number] = NULL;
}

static void complete(struct pool *pool, const struct ibv_wc *completion)
{
	struct datagram_echo *echo = container_of(pool, struct datagram_echo, pool);
	int ret;

	if (completion->status == IBV_WC_WR_FLUSH_ERR)
		return;
	if (completion->status != IBV_WC_SUCCESS) {
		warning("cannot echo a datagram: %s", ibv_wc_status_str(completion->status));
	} else if (completion->opcode == IBV_WC_RECV) {
		ret = send_back(echo, *completion);
		if (!ret)
			return;
		warning("cannot echo a datagram: %s", verbs_error_text(ret));
	}
	forget_destination(echo, completion->wr_id);
	ret = receive(echo, completion->wr_id);
	if (ret)
		warning("cannot wait for a datagram: %s", verbs_error_text(ret));
}

static void release(struct pool *pool)
{
	struct datagram_echo *echo = container_of(pool, struct datagram_echo, pool);

	if (echo->qp)
		ibv_destroy_qp(echo->qp);
	for (int i = 0; i < BUFFERS; i++)
		forget_destination(echo, i);
	free(echo);
}

static int find_or_add(struct datagram_echo **result, struct echo_device *device,
		       const struct cmf_route *route)
{
	struct datagram_echo *echo = SLIST_FIRST(&device->datagram_echoes);
	int ret;

	while (echo && (echo->port_num != route->port_num || echo->pkey != route->pkey))
		echo = SLIST_NEXT(echo, link);
	*result = echo;
	if (echo)
		return 0;

	echo = calloc(1, sizeof(*echo));
	if (!echo)
		return -ENOMEM;
	echo->port_num = route->port_num;
	echo->pkey = route->pkey;
	echo->pool = (struct pool){ .complete = complete, .release = release };
	ret = pool_open(&echo->pool, &device->adapter, BUFFERS * sizeof(struct buffer), BUFFERS);
	if (ret) {
		free(echo);
		return ret;
	}
	SLIST_INSERT_HEAD(&device->datagram_echoes, echo, link);
	*result = echo;
	return 0;
}

static int start(struct datagram_echo *echo, int conn)
{
	struct ibv_qp_init_attr attr = pool_qp_attr(&echo->pool, IBV_QPT_UD, BUFFERS);
	int ret;

	echo->qp = ibv_create_qp(echo->pool.adapter->pd, &attr);
	if (!echo->qp)
		return verbs_errno();
	ret = cmf_init_qp(conn, echo->qp);
	for (int i = 0; i < BUFFERS && !ret; i++)
		ret = receive(echo, i);
	if (ret) {
		ibv_destroy_qp(echo->qp);
		echo->qp = NULL;
	}
	return ret;
}

int datagram_echo_qp(struct ibv_qp **qp, struct echo_device *device, int conn,
		     const struct cmf_route *route)
{
	struct datagram_echo *echo;
	int ret = find_or_add(&echo, device, route);

	if (!ret && !echo->qp)
		ret = start(echo, conn);
	if (!ret)
		*qp = echo->qp;
	return ret;
}
