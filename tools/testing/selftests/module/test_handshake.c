// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* An incoming connection from its request to its end. */
#include <signal.h>
#include <sys/wait.h>

#include "module/members.h"

TEST_LOOP(a_request_says_who_sent_what, 2)
{
	uint8_t data[CMF_REQUEST_SIZE - CMF_IP_HEADER_SIZE];
	struct stock_options options = {
		.service = unique_port_service(),
		.host = _i ? guest_address6() : guest_address(),
		.source = _i ? guest_address6() : guest_second_address(),
		.data = data,
		.len = sizeof(data),
	};
	int listener = listen_to_all(options.service);
	struct cmf_request request;
	struct stock *client;

	fill_pattern(data, sizeof(data));
	client = stock_start(&options);
	take_with(listener, &request, 0);

	ck_assert_uint_eq(request.message.data_len, sizeof(data));
	ck_assert_mem_eq(request.message.data, data, sizeof(data));
	ck_assert_uint_eq(request.message.qp_num, client->qp_num);
	ck_assert_uint_eq(request.message.qp_type, IBV_QPT_RC);

	ck_assert_uint_eq(request.route.service_id, options.service);
	ck_assert_uint_eq(request.route.device, device_index(FIRST_DEVICE));
	ck_assert_uint_eq(request.route.node_guid, ibv_get_device_guid(client->id->verbs->device));
	ck_assert_uint_eq(request.route.port_num, 1);
	ck_assert_uint_eq(request.route.pkey, 0xffff);
	assert_address(&request.route.local, options.host);
	assert_address(&request.route.peer, options.source);
	ck_assert_uint_eq(request.route.local.port, rdma_get_dst_port(client->id));
	ck_assert_uint_eq(request.route.peer.port, rdma_get_src_port(client->id));
	ck_assert_mem_eq(request.route.local_gid, &client->id->route.addr.addr.ibaddr.dgid, 16);
	ck_assert_mem_eq(request.route.peer_gid, &client->id->route.addr.addr.ibaddr.sgid, 16);
}

TEST(a_reply_carries_its_data_and_parameters)
{
	struct stock_link link = take_stock_client(unique_port_service(), 0);
	struct cmf_message reply = {
		.qp_num = fake_qp_num(),
		.responder_resources = 1,
		.rnr_retry_count = 5,
		.flow_control = 1,
		.srq = 1,
		.data_len = CMF_REPLY_SIZE,
	};
	const struct rdma_conn_param *seen = &link.client->event.param.conn;

	fill_pattern(reply.data, CMF_REPLY_SIZE);
	ck_assert_int_eq(cmf_accept(link.conn, &reply), 0);
	stock_establish(link.client);
	ck_assert_uint_eq(expect_event(link.conn, CMF_EVENT_ESTABLISHED).last, 0);

	ck_assert_mem_eq(link.client->data, reply.data, CMF_REPLY_SIZE);
	ck_assert_uint_eq(seen->qp_num, reply.qp_num);
	ck_assert_uint_eq(seen->initiator_depth, 1);
	ck_assert_uint_eq(seen->responder_resources, 0);
	ck_assert_uint_eq(seen->rnr_retry_count, 5);
	ck_assert_uint_eq(seen->flow_control, 1);
	ck_assert_uint_eq(seen->srq, 1);
}

static const unsigned int reasons[] = {
	0, CMF_REASON_CONSUMER, CMF_REASON_NO_LISTENER, CMF_REASON_VENDOR_OPTION,
};

TEST_LOOP(a_reject_carries_its_reason_and_data, ARRAY_SIZE(reasons))
{
	struct stock_link link = take_stock_client(unique_port_service(), 0);
	uint8_t data[CMF_REJECT_SIZE];

	fill_pattern(data, sizeof(data));
	ck_assert_int_eq(cmf_reject(link.conn, reasons[_i], data, sizeof(data)), 0);
	stock_expect_reject(link.client, reasons[_i] ?: CMF_REASON_CONSUMER);
	ck_assert_mem_eq(link.client->data, data, sizeof(data));
	expect_last_event(link.conn, CMF_EVENT_ANSWERED);

	close(link.conn);
	wait_for_refused(link.service, CMF_CAUSE_REJECTED, 1);
	ck_assert_int_eq(poll_now(link.listener), 0);
}

TEST(a_client_can_refuse_the_reply)
{
	struct link link = link_at(STAGE_REPLIED);
	struct cmf_event event;

	ck_assert_int_eq(cmf_reject(link.outgoing, 0, "not you", 7), 0);
	expect_last_event(link.outgoing, CMF_EVENT_ANSWERED);
	event = expect_last_event(link.incoming, CMF_EVENT_REJECTED);
	ck_assert_uint_eq(event.reason, CMF_REASON_CONSUMER);
	ck_assert_str_eq((char *)event.message.data, "not you");
}

TEST_LOOP(a_disconnect_carries_its_data, 2)
{
	struct link link = link_at(STAGE_ESTABLISHED);
	int leaving = _i ? link.incoming : link.outgoing;
	int staying = _i ? link.outgoing : link.incoming;
	uint8_t data[CMF_DISCONNECT_SIZE];
	struct cmf_event event;

	fill_pattern(data, sizeof(data));
	ck_assert_int_eq(cmf_disconnect(leaving, data, sizeof(data)), 0);

	ck_assert_uint_eq(expect_last_event(leaving, CMF_EVENT_DISCONNECTED).error, 0);
	event = expect_last_event(staying, CMF_EVENT_DISCONNECTED);
	ck_assert_uint_eq(event.error, 0);
	ck_assert_uint_eq(event.message.data_len, sizeof(data));
	ck_assert_mem_eq(event.message.data, data, sizeof(data));
}

TEST(an_early_disconnect_waits_for_the_handshake)
{
	struct link link = link_at(STAGE_REPLIED);
	struct cmf_event event;

	ck_assert_int_eq(cmf_disconnect(link.incoming, "bye", 3), 0);
	ck_assert_int_eq(cmf_disconnect(link.incoming, "again", 5), 0);
	ck_assert_int_eq(cmf_confirm(link.outgoing), 0);
	expect_event(link.outgoing, CMF_EVENT_ESTABLISHED);
	event = expect_last_event(link.outgoing, CMF_EVENT_DISCONNECTED);
	ck_assert_str_eq((char *)event.message.data, "bye");
}

TEST(notify_establishes_without_the_confirmation)
{
	struct link link = link_at(STAGE_REPLIED);

	ck_assert_int_eq(cmf_notify(link.incoming), 0);
	expect_event(link.incoming, CMF_EVENT_ESTABLISHED);
	ck_assert_int_eq(cmf_notify(link.incoming), 0);

	/* The confirmation, when it comes, makes no second event. */
	ck_assert_int_eq(cmf_confirm(link.outgoing), 0);
	close(link.outgoing);
	expect_last_event(link.incoming, CMF_EVENT_DISCONNECTED);
}

TEST(unread_events_stay_in_order)
{
	struct link link = link_at(STAGE_REPLIED);

	ck_assert_int_eq(cmf_confirm(link.outgoing), 0);
	wait_readable(link.incoming);
	close(link.outgoing);
	wait_until(poll_now(link.incoming) & POLLHUP);

	ck_assert_uint_eq(expect_event(link.incoming, CMF_EVENT_ESTABLISHED).last, 0);
	expect_last_event(link.incoming, CMF_EVENT_DISCONNECTED);
}

TEST(late_events_report_the_end_of_timewait)
{
	struct stock_link link = take_stock_client(unique_port_service(), CMF_CONN_LATE_EVENTS);

	establish_stock(link.conn, link.client);
	stock_close(link.client);
	ck_assert_uint_eq(expect_event(link.conn, CMF_EVENT_DISCONNECTED).last, 1);
	ck_assert_uint_eq(expect_event(link.conn, CMF_EVENT_TIMEWAIT_EXIT).last, 0);
	/* The device could still go. */
	ck_assert_int_eq(poll_now(link.conn), 0);
}

TEST(a_connection_outlives_its_listener)
{
	struct stock_link link = take_stock_client(unique_port_service(), 0);

	close(link.listener);
	ck_assert(!service_exists(link.service));
	establish_stock(link.conn, link.client);

	ck_assert_int_eq(cmf_disconnect(link.conn, NULL, 0), 0);
	stock_expect(link.client, RDMA_CM_EVENT_DISCONNECTED);
	ck_assert_int_eq(rdma_disconnect(link.client->id), 0);
	ck_assert_uint_eq(expect_last_event(link.conn, CMF_EVENT_DISCONNECTED).error, 0);
}

TEST(a_stopped_server_does_not_hold_up_a_disconnect)
{
	struct stock_link link = take_stock_client(unique_port_service(), 0);
	pid_t server;

	establish_stock(link.conn, link.client);
	server = fork_child();
	if (!server) {
		raise(SIGSTOP);
		expect_last_event(link.conn, CMF_EVENT_DISCONNECTED);
		_exit(0);
	}
	close(link.conn);
	ck_assert_int_eq(waitpid(server, NULL, WUNTRACED), server);

	ck_assert_int_eq(rdma_disconnect(link.client->id), 0);
	stock_expect(link.client, RDMA_CM_EVENT_DISCONNECTED);
	ck_assert_int_eq(link.client->event.status, 0);
	kill(server, SIGCONT);
	expect_success(server);
}

TEST(both_sides_disconnect_at_once)
{
	for (int round = 0; round < 10; round++) {
		struct link link = link_at(STAGE_ESTABLISHED);
		int one = link.incoming, other = link.outgoing;
		int result;

		ck_assert_int_eq(cmf_disconnect(one, NULL, 0), 0);
		result = cmf_disconnect(other, NULL, 0);
		ck_assert(!result || result == -ECONNRESET);
		ck_assert_uint_eq(expect_last_event(one, CMF_EVENT_DISCONNECTED).error, 0);
		ck_assert_uint_eq(expect_last_event(other, CMF_EVENT_DISCONNECTED).error, 0);
	}
}

TEST(of_two_crossing_requests_one_is_withdrawn)
{
	uint64_t service = unique_job_service();
	int low = listen_to_rank(service, 0), high = listen_to_rank(service, 1);
	int upward = connect_rank(service, 1), downward = connect_rank(service, 0);
	struct cmf_service_info info;

	wait_for_waiting(service, 2);
	close(downward);
	establish(take_rank(high, 1), upward);

	wait_for_refused(service, CMF_CAUSE_WITHDRAWN, 1);
	ck_assert_int_eq(poll_now(low), 0);
	info = service_info(service);
	ck_assert_uint_eq(info.waiting, 0);
	ck_assert_uint_eq(info.taken, 1);
}

/* After a power cut, a client comes back with the same GUID and queue pair number. */
TEST(a_reused_queue_pair_number_ends_the_old_connection)
{
	struct stock_link old = take_stock_client(unique_port_service(), 0);
	struct stock_options reborn = { .service = old.service, .qp_num = old.client->qp_num };
	struct stock *retry;

	establish_stock(old.conn, old.client);
	stock_expect_reject(stock_start(&reborn), CMF_REASON_STALE);

	/* A host that has lost its state answers a disconnect, too. */
	stock_expect(old.client, RDMA_CM_EVENT_DISCONNECTED);
	stock_close(old.client);
	expect_last_event(old.conn, CMF_EVENT_DISCONNECTED);

	retry = stock_start(&reborn);
	establish_stock(take(old.listener), retry);
}

static void reply_with_a_connected_queue_pair(int conn)
{
	struct cmf_message reply = fake_message(NULL, 0);
	struct link old = link_at(STAGE_TAKEN);

	ck_assert_int_eq(cmf_accept(old.incoming, &reply), 0);
	expect_event(old.outgoing, CMF_EVENT_REPLY);
	ck_assert_int_eq(cmf_confirm(old.outgoing), 0);
	expect_event(old.incoming, CMF_EVENT_ESTABLISHED);

	ck_assert_int_eq(cmf_accept(conn, &reply), 0);
	expect_rejected(conn, CMF_REASON_STALE);
	close(conn);
}

/* As after a server's reboot. The client's host refuses the reply, and sends the request again. */
TEST(a_request_comes_back_after_a_reply_with_a_reused_queue_pair_number)
{
	struct stock_link stock = take_stock_client(unique_port_service(), 0);
	struct link link = link_at(STAGE_TAKEN);

	reply_with_a_connected_queue_pair(stock.conn);
	reply_with_a_connected_queue_pair(link.incoming);
	establish_stock(take(stock.listener), stock.client);
	establish(take(link.listener), link.outgoing);
}
