// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "cm_steps.h"
#include "selftest.h"

void show_event(const struct rdma_cm_event *event)
{
	struct stock *stock = event->id->context;

	stock->event = *event;
	memset(stock->data, 0, sizeof(stock->data));
	if (event->param.conn.private_data)
		memcpy(stock->data, event->param.conn.private_data,
		       event->param.conn.private_data_len);
}

static struct stock *stock_for(struct rdma_cm_id *id)
{
	struct stock *stock = calloc(1, sizeof(*stock));

	ck_assert_ptr_nonnull(stock);
	stock->id = id;
	id->context = stock;
	return stock;
}

/* A port's service ID is its port space followed by its 16 bits. */
static struct stock *stock_create(uint64_t service)
{
	return stock_for(new_id(new_channel(), service >> 16));
}

static struct rdma_conn_param conn_param(struct stock *stock, bool real_qp, const void *data,
					 size_t len)
{
	struct ibv_qp_init_attr attr;

	if (real_qp) {
		stock->pair = queue_pair_prepare(stock->id->verbs, stock->id->qp_type, &attr);
		REQUIRE(!rdma_create_qp(stock->id, stock->pair->pd, &attr));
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

struct stock *stock_resolve_address(const struct stock_options *options)
{
	struct stock *client = stock_create(options->service);

	resolve_address(client->id, options->source, options->host ?: guest_address(),
			(uint16_t)options->service);
	return client;
}

struct stock *stock_start(const struct stock_options *options)
{
	struct stock *client = stock_resolve_address(options);
	struct rdma_conn_param request;

	resolve_route(client->id);
	client->qp_num = options->qp_num;
	request = conn_param(client, options->real_qp, options->data, options->len);
	REQUIRE(!rdma_connect(client->id, &request));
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
	wait_readable(stock->id->channel->fd);
	expect(stock->id->channel, type);
}

void stock_establish(struct stock *client)
{
	if (client->pair) {
		stock_expect(client, RDMA_CM_EVENT_ESTABLISHED);
		return;
	}
	stock_expect(client, RDMA_CM_EVENT_CONNECT_RESPONSE);
	REQUIRE(!rdma_establish(client->id));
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
	int error;

	if (!rdma_bind_addr(server->id, address_of(host, (uint16_t)service)) &&
	    !rdma_listen(server->id, 0))
		return server;

	error = errno;
	stock_close(server);
	errno = error;
	return NULL;
}

struct stock *stock_take(struct stock *server)
{
	struct stock *conn;

	stock_expect(server, RDMA_CM_EVENT_CONNECT_REQUEST);
	conn = stock_for(server->event.id);
	*conn = *server;
	conn->id = server->event.id;
	REQUIRE(!rdma_migrate_id(conn->id, new_channel()));
	return conn;
}

void stock_accept(struct stock *conn, bool real_qp, const char *reply)
{
	struct rdma_conn_param param = conn_param(conn, real_qp, reply, strlen(reply));

	REQUIRE(!rdma_accept(conn->id, &param));
}

void stock_close(struct stock *stock)
{
	struct rdma_event_channel *channel = stock->id->channel;

	if (stock->pair) {
		rdma_destroy_qp(stock->id);
		stock->pair->qp = NULL;
		queue_pair_destroy(stock->pair);
	}
	REQUIRE(!rdma_destroy_id(stock->id));
	rdma_destroy_event_channel(channel);
	free(stock);
}
