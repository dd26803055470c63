// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Echoing on connections. Each has buffers of its own, so that one stalled
 * client holds up no other. They come from slabs, which double in size: few
 * connections lock little memory, and many share few registrations.
 */
#include <errno.h>
#include <stdlib.h>

#include "echo.h"
#include "error_text.h"
#include "message.h"

/* One receives the next message while the other's echo is on its way. */
#define BUFFERS		2
#define SLAB_MIN	4
#define SLAB_MAX	128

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

static int add_slab(struct echo_device *device)
{
	size_t count = device->capacity < SLAB_MAX ? device->capacity : SLAB_MAX;
	struct slab *slab;
	int ret;

	if (count < SLAB_MIN)
		count = SLAB_MIN;
	slab = calloc(1, sizeof(*slab) + count * sizeof(slab->echoes[0]));
	if (!slab)
		return -ENOMEM;
	slab->pool = (struct pool){ .complete = complete, .release = release };
	ret = pool_open(&slab->pool, &device->adapter, count * BUFFERS * MESSAGE_MAX,
			(int)count * BUFFERS);
	if (ret) {
		free(slab);
		return ret;
	}
	for (size_t i = 0; i < count; i++) {
		slab->echoes[i].slab = slab;
		SLIST_INSERT_HEAD(&device->free_echoes, &slab->echoes[i], link);
	}
	device->capacity += count;
	return 0;
}

int echo_open(struct echo **result, struct echo_device *device, int conn, enum ibv_qp_type type)
{
	struct ibv_qp_init_attr attr;
	struct echo *echo;
	int ret = 0;

	if (type != IBV_QPT_RC && type != IBV_QPT_UC)
		return -EPROTOTYPE;
	if (SLIST_EMPTY(&device->free_echoes))
		ret = add_slab(device);
	if (ret)
		return ret;

	echo = SLIST_FIRST(&device->free_echoes);
	attr = pool_qp_attr(&echo->slab->pool, type, BUFFERS);
	echo->qp = ibv_create_qp(device->adapter.pd, &attr);
	if (!echo->qp)
		return verbs_errno();
	SLIST_REMOVE_HEAD(&device->free_echoes, link);
	echo->conn = conn;

	ret = cmf_init_qp(conn, echo->qp);
	for (int i = 0; i < BUFFERS && !ret; i++)
		ret = receive(echo, (echo - echo->slab->echoes) * BUFFERS + i);
	if (ret)
		echo_close(echo);
	else
		*result = echo;
	return ret;
}

struct ibv_qp *echo_qp(const struct echo *echo)
{
	return echo->qp;
}

void echo_close(struct echo *echo)
{
	struct pool *pool = &echo->slab->pool;
	struct echo_device *device = container_of(pool->adapter, struct echo_device, adapter);

	ibv_destroy_qp(echo->qp);
	echo->qp = NULL;
	/* Its last completions must not be taken for its successor's. */
	pool_drain(pool);
	SLIST_INSERT_HEAD(&device->free_echoes, echo, link);
}
