/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The queue pairs of listen and connect: their memory and completions, and the echo. */
#ifndef CMFILTER_ECHO_H
#define CMFILTER_ECHO_H

#include <sys/queue.h>

#include <cmfilter.h>

/* The longest message that is echoed */
#define MESSAGE_MAX	4096

/* Registered memory, and a completion queue for the work on it */
struct pool {
	SLIST_ENTRY(pool) link;
	struct adapter *adapter;
	void *memory;
	struct ibv_mr *mr;
	struct ibv_cq *cq;
	void (*complete)(struct pool *pool, const struct ibv_wc *completion);
	/* Optional: frees what contains the pool */
	void (*release)(struct pool *pool);
};

struct adapter {
	uint32_t index;
	struct ibv_context *context;
	struct ibv_pd *pd;
	/* Readable when adapter_complete() has work */
	struct ibv_comp_channel *channel;

	SLIST_HEAD(pool_list, pool) pools;
	/* For echo.c: the buffers of connections, unused and in all */
	SLIST_HEAD(echo_list, echo) free_echoes;
	unsigned int capacity;
};

/* Opens the device of that index, unless @context is it already. */
int adapter_open(struct adapter *adapter, uint32_t index, struct ibv_context *context);
/* Releases the pools too. Their queue pairs must be gone, or go with them. */
void adapter_close(struct adapter *adapter);
void adapter_complete(struct adapter *adapter);

/* The caller has set the callbacks. */
int pool_open(struct pool *pool, struct adapter *adapter, size_t size, int completions);
void pool_drain(struct pool *pool);
struct ibv_qp_init_attr pool_qp_attr(const struct pool *pool, enum ibv_qp_type type, int depth);
int pool_receive(const struct pool *pool, struct ibv_qp *qp, uint64_t id, void *buffer, size_t len);
/* @work has the ID and, for a datagram, the destination. */
int pool_send(const struct pool *pool, struct ibv_qp *qp, struct ibv_send_wr work, void *buffer,
	      size_t len);

/* The negative errno after a verb has returned NULL */
int verbs_errno(void);
const char *verbs_error_text(int error);

/* Makes a queue pair that sends every message back, with receives posted. */
int echo_open(struct echo **result, struct ibv_qp **qp, struct adapter *adapter, int conn,
	      enum ibv_qp_type type);
void echo_close(struct echo *echo);
/* Finds or makes the one for a datagram request. It lasts as long as the adapter. */
int datagram_echo_qp(struct ibv_qp **qp, struct adapter *adapter, int conn,
		     const struct cmf_route *route);

#endif
