// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// vm: cpus=1
/* Data flows over queue pairs that were set up from what the module reports. */
#include <infiniband/sa.h>

#include "support/selftest.h"

static const char *host_of_round(int round)
{
	return round ? guest_address6() : guest_address();
}

static struct queue_pair *accept_on_new_pair(int conn, enum ibv_qp_type type)
{
	struct queue_pair *pair = queue_pair_for(conn, type);

	ck_assert_int_eq(cmf_accept_qp(conn, pair->qp, "welcome", 7), 0);
	return pair;
}

static struct queue_pair *connect_new_pair(int conn, enum ibv_qp_type type)
{
	struct queue_pair *pair = queue_pair_for(conn, type);

	ck_assert_int_eq(cmf_connect_qp(conn, pair->qp, "hello", 5), 0);
	return pair;
}

static void confirm_pair(int conn, struct queue_pair *pair)
{
	struct cmf_event reply = expect_event(conn, CMF_EVENT_REPLY);

	ck_assert_str_eq((char *)reply.message.data, "welcome");
	ck_assert_int_eq(cmf_confirm_qp(conn, pair->qp), 0);
	expect_event(conn, CMF_EVENT_ESTABLISHED);
}

static void assert_fully_connected(struct queue_pair *one, struct queue_pair *other)
{
	assert_data_flows(one, other);
	assert_rdma_read_works(one, other);
	assert_rdma_read_works(other, one);
}

TEST_LOOP(from_a_stock_client, 2)
{
	struct stock_options options = {
		.service = unique_port_service(),
		.host = host_of_round(_i),
		.real_qp = true,
	};
	int listener = listen_to_all(options.service);
	struct stock *client = stock_start(&options);
	int conn = take(listener);
	struct queue_pair *pair = accept_on_new_pair(conn, IBV_QPT_RC);

	stock_establish(client);
	ck_assert_str_eq(client->data, "welcome");
	expect_event(conn, CMF_EVENT_ESTABLISHED);
	assert_fully_connected(client->pair, pair);
}

TEST_LOOP(to_a_stock_server, 2)
{
	uint64_t service = unique_port_service();
	struct stock *server = stock_listen(service, host_of_round(_i));
	int conn = resolve_with(resolve_args(service, host_of_round(_i)));
	struct queue_pair *pair = connect_new_pair(conn, IBV_QPT_RC);
	struct stock *accepted = stock_take(server);

	ck_assert_str_eq(accepted->data, "hello");
	stock_accept(accepted, true, "welcome");
	confirm_pair(conn, pair);
	stock_expect(accepted, RDMA_CM_EVENT_ESTABLISHED);
	assert_fully_connected(pair, accepted->pair);

	close(conn);
	stock_expect(accepted, RDMA_CM_EVENT_DISCONNECTED);
}

TEST_LOOP(reliable_and_unreliable_within_a_job, 2)
{
	enum ibv_qp_type type = _i ? IBV_QPT_UC : IBV_QPT_RC;
	uint64_t service = unique_job_service();
	int listener = listen_to_all(service);
	int outgoing = resolve_with(resolve_args(service, guest_address()));
	struct queue_pair *client = connect_new_pair(outgoing, type);
	struct cmf_request request;
	int incoming = take_with(listener, &request, 0);
	struct queue_pair *server = accept_on_new_pair(incoming, type);

	ck_assert_uint_eq(request.message.qp_type, type);
	confirm_pair(outgoing, client);
	assert_data_flows(client, server);
}

TEST(the_stock_client_program_gets_its_echo)
{
	uint64_t service = unique_port_service();
	int listener = listen_with(bytes_args(service, 0, "\xab", "\xff", 1));
	struct ibv_send_wr send = {};
	struct queue_pair *pair;
	pid_t client = fork_child();
	int conn;

	if (!client) {
		run_shell("output=$($CMF_BUILD/selftests/helpers/stock_client %s %u %s) && %s",
			  guest_address(), (uint16_t)service, "--data ab --message ping --wait",
			  "[ \"$output\" = 'reply: welcome\necho: ping\ndisconnected' ]");
		_exit(0);
	}

	conn = take(listener);
	pair = queue_pair_for(conn, IBV_QPT_RC);
	ck_assert_int_eq(cmf_init_qp(conn, pair->qp), 0);
	queue_pair_post_receive(pair);
	ck_assert_int_eq(cmf_accept_qp(conn, pair->qp, "welcome", 7), 0);
	queue_pair_expect(pair, "ping");
	queue_pair_send(pair, "ping", &send);
	/* A client that left first might not have acknowledged that, and rxe retries for ever. */
	ck_assert_int_eq(cmf_disconnect(conn, NULL, 0), 0);
	expect_success(client);
}

static struct ibv_qp_attr attributes(int conn, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr;
	int mask;

	ck_assert_int_eq(cmf_qp_attr(conn, state, &attr, &mask), 0);
	ck_assert_int_eq(attr.qp_state, state);
	ck_assert(mask & IBV_QP_STATE);
	return attr;
}

TEST(the_attributes_of_both_sides_agree)
{
	struct link link = link_at(STAGE_RESOLVED);
	struct cmf_message request = fake_message(NULL, 0), reply = fake_message(NULL, 0);
	struct ibv_qp_attr server_rtr, server_rts, client_rtr, client_rts;

	request.retry_count = 3;
	request.rnr_retry_count = 4;
	reply.rnr_retry_count = 5;
	ck_assert_int_eq(cmf_connect(link.outgoing, &request), 0);

	/* A server needs them before it replies. */
	link.incoming = take(link.listener);
	server_rtr = attributes(link.incoming, IBV_QPS_RTR);
	server_rts = attributes(link.incoming, IBV_QPS_RTS);
	ck_assert_int_eq(cmf_accept(link.incoming, &reply), 0);
	expect_event(link.outgoing, CMF_EVENT_REPLY);
	client_rtr = attributes(link.outgoing, IBV_QPS_RTR);
	client_rts = attributes(link.outgoing, IBV_QPS_RTS);

	ck_assert_uint_eq(server_rtr.dest_qp_num, request.qp_num);
	ck_assert_uint_eq(client_rtr.dest_qp_num, reply.qp_num);
	ck_assert_uint_eq(server_rtr.rq_psn, client_rts.sq_psn);
	ck_assert_uint_eq(client_rtr.rq_psn, server_rts.sq_psn);
	ck_assert_uint_eq(server_rtr.path_mtu, client_rtr.path_mtu);
	ck_assert_uint_eq(server_rts.retry_cnt, 3);
	ck_assert_uint_eq(client_rts.retry_cnt, 3);
	ck_assert_uint_eq(server_rts.rnr_retry, 4);
	ck_assert_uint_eq(client_rts.rnr_retry, 5);
}

TEST(attributes_exist_only_while_they_mean_something)
{
	int resolved = link_at(STAGE_RESOLVED).outgoing;
	int ended = link_at(STAGE_DISCONNECTED).incoming;
	struct ibv_qp_attr attr;
	int mask;

	ck_assert_uint_eq(attributes(resolved, IBV_QPS_INIT).port_num, 1);
	ck_assert_int_eq(cmf_qp_attr(resolved, IBV_QPS_RTR, &attr, &mask), -EPROTO);
	ck_assert_int_eq(cmf_qp_attr(resolved, IBV_QPS_RTS, &attr, &mask), -EPROTO);
	ck_assert_int_eq(cmf_qp_attr(resolved, IBV_QPS_ERR, &attr, &mask), -EINVAL);
	ck_assert_int_eq(cmf_qp_attr(ended, IBV_QPS_RTR, &attr, &mask), -ECONNRESET);
}

TEST(query_repeats_the_route_even_after_the_end)
{
	struct link link = link_at(STAGE_QUEUED);
	struct ib_path_rec_data path;
	struct cmf_request request;
	struct cmf_route route;
	struct ibv_path_record record;
	int conn = take_with(link.listener, &request, 0);

	close(link.outgoing);
	expect_last_event(conn, CMF_EVENT_REJECTED);

	ck_assert_int_eq(cmf_query(conn, &route, &path), 0);
	ck_assert_mem_eq(&route, &request.route, sizeof(route));
	memcpy(&record, path.path_rec, sizeof(record));
	ck_assert_uint_eq(be64toh(record.service_id), link.service);
	ck_assert_mem_eq(&record.sgid, route.local_gid, sizeof(record.sgid));
	ck_assert_mem_eq(&record.dgid, route.peer_gid, sizeof(record.dgid));
}

TEST(a_mapped_address_resolves_as_ipv4)
{
	struct cmf_resolve_args args = resolve_args(unique_job_service(), guest_address());
	struct cmf_address mapped = { .family = AF_INET6, .bytes = { [10] = 0xff, 0xff } };
	struct cmf_route route;

	memcpy(&mapped.bytes[12], args.destination.bytes, 4);
	args.destination = mapped;
	args.source = mapped;
	route = route_of(resolve_with(args));
	assert_address(&route.peer, guest_address());
}
