// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Queue pairs that send every message back. Each connection has buffers of its own, so that one
 * stalled client holds up no other. They come from slabs, which double in size: few connections
 * lock little memory, and many share few registrations.
 */
#include <rdma/rdma_cma.h>

#include "command.h"
#include "echo.h"

/* One receives the next message while the other's echo is on its way. */
#define BUFFERS		2
#define SLAB_MIN	4
#define SLAB_MAX	128
#define DATAGRAM_BUFFERS 128

struct echo {
	SLIST_ENTRY(echo) link;
	struct slab *slab;
	/* NULL while it is free */
	struct ibv_qp *qp;
	int conn;
};

/* The ID of a work request is its buffer's number in the slab. */
struct slab {
	struct pool pool;
	struct echo echoes[];
};

static void *buffer_at(const struct pool *pool, uint64_t number)
{
	return (char *)pool->memory + number * MESSAGE_MAX;
}

static int receive(struct echo *echo, uint64_t number)
{
	const struct pool *pool = &echo->slab->pool;

	return pool_receive(pool, echo->qp, number, buffer_at(pool, number), MESSAGE_MAX);
}

static void give_up(struct echo *echo, const char *why)
{
	warning("ending a connection: cannot echo its message of up to %d bytes: %s",
		MESSAGE_MAX, why);
	cmf_disconnect(echo->conn, NULL, 0);
}

static void complete(struct pool *pool, const struct ibv_wc *completion)
{
	struct slab *slab = container_of(pool, struct slab, pool);
	uint64_t number = completion->wr_id;
	struct echo *echo = &slab->echoes[number / BUFFERS];
	int ret;

	if (!echo->qp || completion->status == IBV_WC_WR_FLUSH_ERR)
		return;
	if (completion->status != IBV_WC_SUCCESS) {
		give_up(echo, ibv_wc_status_str(completion->status));
		return;
	}
	if (completion->opcode == IBV_WC_RECV)
		ret = pool_send(pool, echo->qp, (struct ibv_send_wr){ .wr_id = number },
				buffer_at(pool, number), completion->byte_len);
	else
		ret = receive(echo, number);
	if (ret)
		give_up(echo, verbs_error_text(ret));
}

static void release(struct pool *pool)
{
	free(container_of(pool, struct slab, pool));
}

static int add_slab(struct adapter *adapter)
{
	size_t count = MAX(MIN(adapter->capacity, SLAB_MAX), SLAB_MIN);
	struct slab *slab;
	int ret;

	slab = calloc(1, sizeof(*slab) + count * sizeof(slab->echoes[0]));
	if (!slab)
		return -ENOMEM;
	slab->pool = (struct pool){ .complete = complete, .release = release };
	ret = pool_open(&slab->pool, adapter, count * BUFFERS * MESSAGE_MAX,
			(int)count * BUFFERS);
	if (ret) {
		free(slab);
		return ret;
	}
	for (size_t i = 0; i < count; i++) {
		slab->echoes[i].slab = slab;
		SLIST_INSERT_HEAD(&adapter->free_echoes, &slab->echoes[i], link);
	}
	adapter->capacity += count;
	return 0;
}

int echo_open(struct echo **result, struct ibv_qp **qp, struct adapter *adapter, int conn,
	      enum ibv_qp_type type)
{
	struct ibv_qp_init_attr attr;
	struct echo *echo;
	int ret = 0;

	if (type != IBV_QPT_RC && type != IBV_QPT_UC)
		return -EPROTOTYPE;
	if (SLIST_EMPTY(&adapter->free_echoes))
		ret = add_slab(adapter);
	if (ret)
		return ret;

	echo = SLIST_FIRST(&adapter->free_echoes);
	attr = pool_qp_attr(&echo->slab->pool, type, BUFFERS);
	echo->qp = ibv_create_qp(adapter->pd, &attr);
	if (!echo->qp)
		return verbs_errno();
	SLIST_REMOVE_HEAD(&adapter->free_echoes, link);
	echo->conn = conn;
	*qp = echo->qp;

	ret = cmf_init_qp(conn, echo->qp);
	for (int i = 0; i < BUFFERS && !ret; i++)
		ret = receive(echo, (echo - echo->slab->echoes) * BUFFERS + i);
	if (ret)
		echo_close(echo);
	else
		*result = echo;
	return ret;
}

void echo_close(struct echo *echo)
{
	struct pool *pool = &echo->slab->pool;

	ibv_destroy_qp(echo->qp);
	echo->qp = NULL;
	/* Its last completions must not be taken for its successor's. */
	pool_drain(pool);
	SLIST_INSERT_HEAD(&pool->adapter->free_echoes, echo, link);
}

struct datagram {
	struct ibv_grh grh;
	uint8_t message[MESSAGE_MAX];
};

/* One for each port and partition of a device. A work request's ID is its buffer's number. */
struct datagram_echo {
	struct pool pool;
	struct ibv_qp *qp;
	uint8_t port_num;
	uint16_t pkey;
	/* Where each buffer is being sent, if it is */
	struct ibv_ah *destinations[DATAGRAM_BUFFERS];
};

static int receive_datagram(struct datagram_echo *echo, uint64_t number)
{
	struct datagram *buffer = (struct datagram *)echo->pool.memory + number;

	return pool_receive(&echo->pool, echo->qp, number, buffer, sizeof(*buffer));
}

static int send_back(struct datagram_echo *echo, struct ibv_wc received)
{
	struct datagram *buffer = (struct datagram *)echo->pool.memory + received.wr_id;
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

static void complete_datagram(struct pool *pool, const struct ibv_wc *completion)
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
	ret = receive_datagram(echo, completion->wr_id);
	if (ret)
		warning("cannot wait for a datagram: %s", verbs_error_text(ret));
}

static void release_datagrams(struct pool *pool)
{
	struct datagram_echo *echo = container_of(pool, struct datagram_echo, pool);

	if (echo->qp)
		ibv_destroy_qp(echo->qp);
	for (int i = 0; i < DATAGRAM_BUFFERS; i++)
		forget_destination(echo, i);
	free(echo);
}

static struct datagram_echo *find_datagram_echo(struct adapter *adapter,
						const struct cmf_route *route)
{
	struct pool *pool;

	for (pool = SLIST_FIRST(&adapter->pools); pool; pool = SLIST_NEXT(pool, link)) {
		struct datagram_echo *echo = container_of(pool, struct datagram_echo, pool);

		if (echo->port_num == route->port_num && echo->pkey == route->pkey)
			return echo;
	}
	return NULL;
}

/* A listener is for datagrams or for connections, so all the adapter's pools are of this kind. */
int datagram_echo_qp(struct ibv_qp **qp, struct adapter *adapter, int conn,
		     const struct cmf_route *route)
{
	struct datagram_echo *echo = find_datagram_echo(adapter, route);
	struct ibv_qp_init_attr attr;
	int ret = 0;

	if (!echo) {
		echo = calloc(1, sizeof(*echo));
		if (!echo)
			return -ENOMEM;
		echo->port_num = route->port_num;
		echo->pkey = route->pkey;
		echo->pool = (struct pool){ .complete = complete_datagram,
					    .release = release_datagrams };
		ret = pool_open(&echo->pool, adapter, DATAGRAM_BUFFERS * sizeof(struct datagram),
				DATAGRAM_BUFFERS);
		if (ret) {
			free(echo);
			return ret;
		}
	}
	if (!echo->qp) {
		attr = pool_qp_attr(&echo->pool, IBV_QPT_UD, DATAGRAM_BUFFERS);
		echo->qp = ibv_create_qp(adapter->pd, &attr);
		if (!echo->qp)
			return verbs_errno();
		ret = cmf_init_qp(conn, echo->qp);
		for (int i = 0; i < DATAGRAM_BUFFERS && !ret; i++)
			ret = receive_datagram(echo, i);
	}
	if (ret) {
		ibv_destroy_qp(echo->qp);
		echo->qp = NULL;
	}
	*qp = echo->qp;
	return ret;
}
