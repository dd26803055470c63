// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The library negotiates ECE as librdmacm does. No software device has ECE, so the two
 * verbs are mocked here, for both libraries alike. The rest, and the wire, is real.
 */
#include "support/selftest.h"

#define VENDOR		0x0002c9
#define OTHER_VENDOR	0x001175

/* What one side's device can do, and what its queue pair uses */
struct side {
	struct ibv_ece device;
	uint32_t wanted;
	uint32_t options;
};

/* The side whose turn it is */
static struct side *side;

/* As on mlx5, options that were set count from the next move to INIT. */
int ibv_query_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	if (qp->state != IBV_QPS_RESET)
		side->options = side->wanted;
	*ece = (struct ibv_ece){ .vendor_id = side->device.vendor_id, .options = side->options };
	return ece->vendor_id ? 0 : EOPNOTSUPP;
}

int ibv_set_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	ck_assert(!side->device.vendor_id || ece->vendor_id == side->device.vendor_id);
	ck_assert(qp->state == IBV_QPS_RESET || qp->state == IBV_QPS_INIT);
	side->wanted = ece->options & side->device.options;
	return side->device.vendor_id ? 0 : EOPNOTSUPP;
}

static struct side new_side(struct ibv_ece device)
{
	return (struct side){ device, device.options, device.options };
}

struct end {
	struct side side;
	struct stock *stock;
	int fd;
	struct queue_pair *pair;
};

static void request(struct end *client, bool ours, uint64_t service)
{
	side = &client->side;
	if (!ours) {
		client->stock = stock_start(&(struct stock_options){ service, .real_qp = true });
		return;
	}
	client->fd = resolve_with(resolve_args(service, guest_address()));
	client->pair = queue_pair_for(client->fd, IBV_QPT_RC);
	ck_assert_int_eq(cmf_connect_qp(client->fd, client->pair->qp, NULL, 0), 0);
}

static void reply(struct end *server, bool init_first)
{
	int conn;

	side = &server->side;
	if (server->stock) {
		stock_accept(stock_take(server->stock), true, "");
		return;
	}
	conn = take(server->fd);
	server->pair = queue_pair_for(conn, IBV_QPT_RC);
	if (init_first)
		ck_assert_int_eq(cmf_init_qp(conn, server->pair->qp), 0);
	ck_assert_int_eq(cmf_accept_qp(conn, server->pair->qp, NULL, 0), 0);
}

static void confirm(struct end *client)
{
	side = &client->side;
	if (client->stock) {
		stock_establish(client->stock);
		return;
	}
	expect_event(client->fd, CMF_EVENT_REPLY);
	ck_assert_int_eq(cmf_confirm_qp(client->fd, client->pair->qp), 0);
}

static const struct {
	struct ibv_ece client, server;
	uint32_t client_gets, server_gets;
} rows[] = {
	{ { VENDOR, 0x0f, 0 }, { VENDOR, 0x3c, 0 }, 0x0c, 0x0c },
	{ { VENDOR, 0x0f, 0 }, { OTHER_VENDOR, 0x3c, 0 }, 0, 0 },
	{ { VENDOR, 0x0f, 0 }, {}, 0, 0 },
	{ {}, { VENDOR, 0x3c, 0 }, 0, 0x3c },
};

/* The first pairing, of librdmacm with itself, shows that a row is right. */
TEST_LOOP(each_pairing_agrees_with_librdmacm, ARRAY_SIZE(rows))
{
	for (int pairing = 0; pairing < 4; pairing++) {
		struct end client = { .side = new_side(rows[_i].client) };
		struct end server = { .side = new_side(rows[_i].server) };
		uint64_t service = unique_port_service();

		if (pairing & 2)
			server.fd = listen_to_all(service);
		else
			server.stock = stock_listen(service, guest_address());
		request(&client, pairing & 1, service);
		reply(&server, pairing & 1);
		confirm(&client);
		ck_assert_msg(client.side.wanted == rows[_i].client_gets &&
			      server.side.wanted == rows[_i].server_gets,
			      "pairing %d gave %#x and %#x", pairing, client.side.wanted,
			      server.side.wanted);
	}
}

TEST(a_reply_for_another_vendor_is_refused)
{
	struct end client = { .side = new_side(rows[0].client) };
	struct cmf_message wrong = fake_message(NULL, 0);
	uint64_t service = unique_port_service();
	int listener = listen_to_all(service);

	request(&client, true, service);
	wrong.ece_vendor = OTHER_VENDOR;
	ck_assert_int_eq(cmf_accept(take(listener), &wrong), 0);
	expect_event(client.fd, CMF_EVENT_REPLY);
	ck_assert_int_eq(cmf_confirm_qp(client.fd, client.pair->qp), -EPROTO);
}
