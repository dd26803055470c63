// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Datagram services: a request asks for a queue pair's number, and nothing is kept. */
#include "module/members.h"

/* How the InfiniBand specification numbers the refusals */
enum refusal {
	UNSUPPORTED = 1,
	REJECTED = 2,
	NO_QUEUE_PAIR = 3,
};

static void expect_refusal(struct stock *client, enum refusal refusal)
{
	stock_expect(client, RDMA_CM_EVENT_UNREACHABLE);
	ck_assert_int_eq(client->event.status, refusal);
}

TEST_LOOP(a_client_reaches_the_queue_pair_of_its_rank, 2)
{
	struct rank_data data = rank_data(1);
	struct stock_options options = {
		.service = unique_udp_service(),
		.host = _i ? guest_address6() : guest_address(),
		.data = &data,
		.len = sizeof(data),
		.real_qp = true,
	};
	int bystander = listen_to_rank(options.service, 0);
	int listener = listen_to_rank(options.service, 1);
	struct stock *client = stock_start(&options);
	struct rdma_ud_param *answer = &client->event.param.ud;
	int conn = take_rank(listener, 1);
	struct queue_pair *pair = queue_pair_for(conn, IBV_QPT_UD);
	struct cmf_route route = route_of(conn);
	struct ibv_send_wr send = {};

	assert_address(&route.peer, options.host);
	ck_assert_int_eq(cmf_accept_qp(conn, pair->qp, "here", 4), 0);
	expect_last_event(conn, CMF_EVENT_ANSWERED);
	stock_expect(client, RDMA_CM_EVENT_ESTABLISHED);
	ck_assert_str_eq(client->data, "here");

	send.wr.ud.ah = ibv_create_ah(client->pair->pd, &answer->ah_attr);
	send.wr.ud.remote_qpn = answer->qp_num;
	send.wr.ud.remote_qkey = answer->qkey;
	ck_assert_ptr_nonnull(send.wr.ud.ah);
	queue_pair_post_receive(pair);
	queue_pair_send(client->pair, "a datagram", &send);
	queue_pair_expect(pair, "a datagram");
	ck_assert_int_eq(poll_now(bystander), 0);
}

TEST(all_of_the_data_travels_both_ways)
{
	uint8_t data[CMF_DATAGRAM_REQUEST_SIZE - CMF_IP_HEADER_SIZE];
	uint64_t service = unique_udp_service();
	int listener = listen_to_all(service);
	struct cmf_request request;
	struct cmf_message answer;
	struct stock *client;
	int conn;

	fill_pattern(data, sizeof(data));
	client = stock_connect(service, data, sizeof(data));
	conn = take_with(listener, &request, 0);
	ck_assert_uint_eq(request.message.qp_type, IBV_QPT_UD);
	ck_assert_uint_eq(request.message.data_len, sizeof(data));
	ck_assert_mem_eq(request.message.data, data, sizeof(data));

	answer = fake_message(data, CMF_DATAGRAM_REPLY_SIZE + 1);
	ck_assert_int_eq(cmf_accept(conn, &answer), -EMSGSIZE);
	answer.data_len--;
	ck_assert_int_eq(cmf_accept(conn, &answer), 0);
	stock_expect(client, RDMA_CM_EVENT_ESTABLISHED);
	ck_assert_mem_eq(client->data, data, CMF_DATAGRAM_REPLY_SIZE);
	ck_assert_uint_eq(client->event.param.ud.qp_num, answer.qp_num);
	ck_assert_uint_eq(client->event.param.ud.qkey, RDMA_UDP_QKEY);
}

TEST(no_match_is_unsupported)
{
	uint64_t service = unique_udp_service();

	listen_to_rank(service, 0);
	expect_refusal(stock_connect_rank(service, 1), UNSUPPORTED);
	wait_for_refused(service, CMF_CAUSE_NO_MATCH, 1);
}

TEST(a_full_queue_has_no_queue_pair)
{
	struct cmf_listen_args args = catch_all_args(unique_udp_service());
	int listener = listen_with(with_backlog(args, 1));

	stock_connect_rank(args.service_id, 0);
	wait_readable(listener);
	expect_refusal(stock_connect_rank(args.service_id, 1), NO_QUEUE_PAIR);
	take_rank(listener, 0);
}

TEST(a_listener_can_reject)
{
	struct stock_link link = take_stock_client(unique_udp_service(), 0);

	ck_assert_int_eq(cmf_reject(link.conn, 0, "no", 2), 0);
	expect_last_event(link.conn, CMF_EVENT_ANSWERED);
	expect_refusal(link.client, REJECTED);
	ck_assert_str_eq(link.client->data, "no");
}

TEST(an_abandoned_request_is_dispatched_again_once)
{
	struct stock_link link = take_stock_client(unique_udp_service(), 0);

	close(link.conn);
	close(take(link.listener));
	expect_refusal(link.client, REJECTED);
}

TEST(requests_are_not_parked)
{
	struct cmf_listen_args args = catch_all_args(unique_udp_service());
	int listener = listen_with(args);
	struct stock *client = stock_connect_rank(args.service_id, 0);

	hold_with(args);
	wait_readable(listener);
	close(listener);
	expect_refusal(client, UNSUPPORTED);
	expect_refusal(stock_connect_rank(args.service_id, 1), UNSUPPORTED);
}

TEST(an_unanswered_request_expires)
{
	uint64_t service = unique_udp_service();
	int listener = listen_to_all(service);

	set_module_parameter("deadline", 1);
	stock_expect(stock_connect_rank(service, 0), RDMA_CM_EVENT_UNREACHABLE);
	wait_for_refused(service, CMF_CAUSE_DEADLINE, 1);
	ck_assert_int_eq(poll_now(listener), 0);
}

TEST(the_steps_of_a_connection_do_not_apply)
{
	struct stock_link link = take_stock_client(unique_udp_service(), 0);
	struct cmf_resolve_args args = resolve_args(link.service, guest_address());

	ck_assert_int_eq(cmf_resolve(&args, 0), -EOPNOTSUPP);
	ck_assert_int_eq(cmf_notify(link.conn), -EOPNOTSUPP);
	ck_assert_int_eq(cmf_disconnect(link.conn, NULL, 0), -EOPNOTSUPP);
	accept_request(link.conn);
	stock_expect(link.client, RDMA_CM_EVENT_ESTABLISHED);
}

TEST(udp_and_tcp_ports_are_separate)
{
	uint16_t port = unique_port();
	int datagrams = listen_to_all(cmf_udp_service(port));
	int connections = listen_to_all(cmf_port_service(port));

	stock_connect_rank(cmf_udp_service(port), 1);
	stock_connect_rank(cmf_port_service(port), 2);
	take_rank(connections, 2);
	take_rank(datagrams, 1);
}

/* Only in this port space may a stock client choose the type of its queue pair. */
TEST(a_connected_service_refuses_datagram_requests)
{
	uint16_t port = unique_port();
	uint64_t service = (uint64_t)RDMA_PS_IB << 16 | port;
	struct rdma_addrinfo hints = { .ai_port_space = RDMA_PS_IB, .ai_qp_type = IBV_QPT_UD };
	struct rdma_conn_param request = { .qp_num = fake_qp_num() };
	int listener = listen_to_all(service);
	struct rdma_addrinfo *server;
	struct rdma_cm_id *id;
	char name[8];

	snprintf(name, sizeof(name), "%u", port);
	ck_assert_int_eq(rdma_getaddrinfo(guest_address(), name, &hints, &server), 0);
	ck_assert_int_eq(rdma_create_ep(&id, server, NULL, NULL), 0);
	ck_assert_int_ne(rdma_connect(id, &request), 0);

	wait_for_refused(service, CMF_CAUSE_WRONG_TYPE, 1);
	ck_assert_int_eq(poll_now(listener), 0);
}
