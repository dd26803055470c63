// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "endpoint.h"
#include "guest.h"
#include "stock.h"
#include "wait.h"

#define assert_succeeds(call) ck_assert_msg((call) == 0, "%s: %s", #call, strerror(errno))

static struct stock *stock_alloc(struct rdma_event_channel **channel)
{
	struct stock *stock = calloc(1, sizeof(*stock));

	*channel = rdma_create_event_channel();
	ck_assert(stock && *channel);
	return stock;
}

/* A port's service ID is its port space followed by its 16 bits. */
static struct stock *stock_create(uint64_t service)
{
	struct rdma_event_channel *channel;
	struct stock *stock = stock_alloc(&channel);

	assert_succeeds(rdma_create_id(channel, &stock->id, NULL, service >> 16));
	return stock;
}

static struct sockaddr *socket_address(struct sockaddr_storage *storage, const char *host,
				       uint16_t port)
{
	struct cmf_address address = parse_address(host);

	address.port = htobe16(port);
	ck_assert_int_ge(cmf_address_to_sockaddr(&address, storage), 0);
	return (struct sockaddr *)storage;
}

static struct rdma_conn_param conn_param(struct stock *stock, bool real_qp, const void *data,
					 size_t len)
{
	struct ibv_qp_init_attr attr;

	if (real_qp) {
		stock->pair = queue_pair_prepare(stock->id->verbs, stock->id->qp_type, &attr);
		assert_succeeds(rdma_create_qp(stock->id, stock->pair->pd, &attr));
		stock->pair->qp = stock->id->qp;
		stock->qp_num = stock->id->qp->qp_num;
	} else if (!stock->qp_num) {
		stock->qp_num = fake_qp_num();
	}

	return (struct rdma_conn_param) {
		.private_data = data,
		.private_data_len = len,
		.responder_resources = 1,
		.initiator_depth = 1,
		.retry_count = 7,
		.rnr_retry_count = 7,
		.qp_num = stock->qp_num,
	};
}

struct stock *stock_start(const struct stock_options *options)
{
	struct stock *client = stock_create(options->service);
	struct sockaddr_storage from, to;
	struct sockaddr *source = NULL;
	struct sockaddr *destination;
	struct rdma_conn_param request;

	if (options->source)
		source = socket_address(&from, options->source, 0);
	destination = socket_address(&to, options->host ?: guest_address(), options->service);

	assert_succeeds(rdma_resolve_addr(client->id, source, destination, WAIT_LIMIT_MS));
	stock_expect(client, RDMA_CM_EVENT_ADDR_RESOLVED);
	assert_succeeds(rdma_resolve_route(client->id, WAIT_LIMIT_MS));
	stock_expect(client, RDMA_CM_EVENT_ROUTE_RESOLVED);

	client->qp_num = options->qp_num;
	request = conn_param(client, options->real_qp, options->data, options->len);
	assert_succeeds(rdma_connect(client->id, &request));
	return client;
}

struct stock *stock_connect(uint64_t service, const void *data, size_t len)
{
	struct stock_options options = { .service = service, .data = data, .len = len };

	return stock_start(&options);
}

struct stock *stock_connect_rank(uint64_t service, uint32_t rank)
{
	struct rank_data data = rank_data(rank);

	return stock_connect(service, &data, sizeof(data));
}

void stock_expect(struct stock *stock, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;

	wait_readable(stock->id->channel->fd);
	assert_succeeds(rdma_get_cm_event(stock->id->channel, &event));
	ck_assert_msg(event->event == type, "expected %s, got %s with status %d",
		      rdma_event_str(type), rdma_event_str(event->event), event->status);

	stock->event = *event;
	memset(stock->data, 0, sizeof(stock->data));
	if (event->param.conn.private_data)
		memcpy(stock->data, event->param.conn.private_data,
		       event->param.conn.private_data_len);
	rdma_ack_cm_event(event);
}

void stock_establish(struct stock *client)
{
	if (client->pair) {
		stock_expect(client, RDMA_CM_EVENT_ESTABLISHED);
		return;
	}
	stock_expect(client, RDMA_CM_EVENT_CONNECT_RESPONSE);
	assert_succeeds(rdma_establish(client->id));
}

void stock_expect_reject(struct stock *stock, int reason)
{
	stock_expect(stock, RDMA_CM_EVENT_REJECTED);
	ck_assert_int_eq(stock->event.status, reason);
}

bool stock_has_event(const struct stock *stock)
{
	return poll_now(stock->id->channel->fd);
}

struct stock *stock_listen(uint64_t service, const char *host)
{
	struct stock *server = stock_create(service);
	struct sockaddr_storage address;
	int error;

	if (!rdma_bind_addr(server->id, socket_address(&address, host, service)) &&
	    !rdma_listen(server->id, 0))
		return server;

	error = errno;
	stock_close(server);
	errno = error;
	return NULL;
}

struct stock *stock_take(struct stock *server)
{
	struct rdma_event_channel *channel;
	struct stock *conn = stock_alloc(&channel);

	stock_expect(server, RDMA_CM_EVENT_CONNECT_REQUEST);
	*conn = *server;
	conn->id = server->event.id;
	assert_succeeds(rdma_migrate_id(conn->id, channel));
	return conn;
}

void stock_accept(struct stock *conn, bool real_qp, const char *reply)
{
	struct rdma_conn_param param = conn_param(conn, real_qp, reply, strlen(reply));

	assert_succeeds(rdma_accept(conn->id, &param));
}

void stock_close(struct stock *stock)
{
	struct rdma_event_channel *channel = stock->id->channel;

	if (stock->pair) {
		rdma_destroy_qp(stock->id);
		stock->pair->qp = NULL;
		queue_pair_destroy(stock->pair);
	}
	assert_succeeds(rdma_destroy_id(stock->id));
	rdma_destroy_event_channel(channel);
	free(stock);
}
