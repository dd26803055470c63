// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Processes that die, fork and exec. */
#include "limits/callers.h"
#include "module/members.h"

static void assert_port_is_free(uint64_t service)
{
	struct stock *server = stock_listen(service, "0.0.0.0");

	ck_assert_ptr_nonnull(server);
	stock_close(server);
	ck_assert_int_eq(try_listen(catch_all_args(service)), 0);
}

/* Leaves a stock client at the stage, with a server that is a process of its own. */
static pid_t start_server(uint64_t service, enum stage stage, struct stock **client)
{
	pid_t server = fork_child();

	if (!server) {
		int listener = listen_to_all(service);
		int conn = stage >= STAGE_TAKEN ? take(listener) : -1;

		if (stage >= STAGE_REPLIED)
			accept_request(conn);
		if (stage >= STAGE_ESTABLISHED)
			expect_event(conn, CMF_EVENT_ESTABLISHED);
		if (stage >= STAGE_DISCONNECTED)
			ck_assert_int_eq(cmf_disconnect(conn, NULL, 0), 0);
		wait_to_be_killed();
	}

	wait_until(service_exists(service));
	*client = stock_connect_rank(service, 0);
	if (stage == STAGE_QUEUED)
		wait_for_waiting(service, 1);
	if (stage >= STAGE_REPLIED)
		stock_expect(*client, RDMA_CM_EVENT_CONNECT_RESPONSE);
	if (stage >= STAGE_ESTABLISHED)
		ck_assert_int_eq(rdma_establish((*client)->id), 0);
	wait_until_blocked(server, SYS_rt_sigsuspend);
	return server;
}

TEST_LOOP(a_killed_server_tells_its_client_and_frees_the_port, STAGES - STAGE_QUEUED)
{
	enum stage stage = STAGE_QUEUED + _i;
	uint64_t service = unique_port_service();
	struct stock *client;

	kill_child(start_server(service, stage, &client));
	assert_port_is_free(service);

	if (stage == STAGE_REPLIED)
		ck_assert_int_eq(rdma_establish(client->id), 0);
	if (stage >= STAGE_REPLIED)
		stock_expect(client, RDMA_CM_EVENT_DISCONNECTED);
	else
		stock_expect_reject(client, CMF_REASON_NO_LISTENER);
}

TEST(a_server_killed_while_it_waits_frees_the_port)
{
	uint64_t service = unique_port_service();

	kill_child(start_taker(listen_to_all(service)));
	assert_port_is_free(service);
}

static void assert_client_is_gone(const struct link *link, enum stage stage)
{
	struct cmf_message reply = fake_message(NULL, 0);

	if (stage == STAGE_QUEUED)
		wait_for_refused(link->service, CMF_CAUSE_WITHDRAWN, 1);

	if (stage >= STAGE_TAKEN) {
		expect_last_event(link->incoming, stage == STAGE_ESTABLISHED ?
				  CMF_EVENT_DISCONNECTED : CMF_EVENT_REJECTED);
		ck_assert_int_eq(cmf_accept(link->incoming, &reply), -ECONNRESET);
		ck_assert_int_eq(cmf_reject(link->incoming, 0, NULL, 0), -ECONNRESET);
		close(link->incoming);
	}

	ck_assert_uint_eq(service_info(link->service).waiting, 0);
	ck_assert_int_eq(poll_now(link->listener), 0);
}

TEST_LOOP(a_killed_client_of_the_module_is_noticed, STAGE_ESTABLISHED + 1)
{
	struct link link = link_at(_i);

	kill_child(give_to_child(link.outgoing));
	assert_client_is_gone(&link, _i);
}

TEST_LOOP(a_killed_stock_client_is_noticed_and_frees_its_slot, STAGE_ESTABLISHED)
{
	struct cmf_listen_args args = catch_all_args(unique_port_service());
	struct link link = { .service = args.service_id };
	enum stage stage = STAGE_QUEUED + _i;
	pid_t child;

	link.listener = listen_with(with_backlog(args, 1));
	child = fork_child();
	if (!child) {
		struct stock *client = stock_connect_rank(link.service, 0);

		if (stage == STAGE_REPLIED)
			stock_expect(client, RDMA_CM_EVENT_CONNECT_RESPONSE);
		if (stage == STAGE_ESTABLISHED)
			stock_establish(client);
		wait_to_be_killed();
	}

	wait_readable(link.listener);
	if (stage >= STAGE_TAKEN)
		link.incoming = take(link.listener);
	if (stage >= STAGE_REPLIED)
		accept_request(link.incoming);
	if (stage == STAGE_ESTABLISHED)
		expect_event(link.incoming, CMF_EVENT_ESTABLISHED);
	wait_until_blocked(child, SYS_rt_sigsuspend);
	kill_child(child);

	assert_client_is_gone(&link, stage);
	assert_serves_rank(link.listener, link.service, 1);
	ck_assert_uint_eq(service_info(link.service).refused[CMF_CAUSE_QUEUE_FULL], 0);
}

TEST(a_daemon_accepts_after_its_parent_has_exited)
{
	uint64_t service = unique_port_service();

	in_child() {
		int listener = listen_to_all(service);

		if (!fork_child())
			accept_request(take(listener));
	}
	stock_establish(stock_connect_rank(service, 0));
}

TEST(exec_closes_every_kind_of_endpoint)
{
	struct link link = link_at(STAGE_ESTABLISHED);
	struct link other = link_at(STAGE_ESTABLISHED);
	int holder = hold_with(catch_all_args(link.service));
	pid_t child = fork_child();

	if (!child) {
		execlp("sleep", "sleep", "infinity", NULL);
		_exit(EXIT_FAILURE);
	}
	close(holder);
	close(link.listener);
	close(link.incoming);
	close(other.outgoing);

	wait_until(!service_exists(link.service));
	expect_last_event(link.outgoing, CMF_EVENT_DISCONNECTED);
	expect_last_event(other.incoming, CMF_EVENT_DISCONNECTED);
	kill_child(child);
}

TEST(a_child_that_does_not_exec_keeps_an_object_alive)
{
	struct link link = link_at(STAGE_ESTABLISHED);
	pid_t child = give_to_child(link.listener);

	ck_assert_int_eq(try_listen(catch_all_args(link.service)), -EEXIST);
	kill_child(child);
	assert_port_is_free(link.service);
}

static void run_brief_child(bool exec)
{
	in_child()
		ck_assert(!exec || !execlp("true", "true", NULL));
}

TEST_LOOP(children_come_and_go_during_traffic, 2)
{
	struct stock_options options = { .service = unique_port_service(), .real_qp = true };
	int listener = listen_to_all(options.service);
	struct stock *client = stock_start(&options);
	struct ibv_send_wr send = {};
	struct queue_pair *pair;
	int conn;

	wait_readable(listener);
	run_brief_child(_i);
	conn = take(listener);
	pair = queue_pair_for(conn, IBV_QPT_RC);
	run_brief_child(_i);
	ck_assert_int_eq(cmf_accept_qp(conn, pair->qp, NULL, 0), 0);
	run_brief_child(_i);
	stock_establish(client);
	expect_event(conn, CMF_EVENT_ESTABLISHED);

	queue_pair_post_receive(pair);
	run_brief_child(_i);
	queue_pair_send(client->pair, "across a fork", &send);
	queue_pair_expect(pair, "across a fork");
	assert_data_flows(pair, client->pair);

	ck_assert_int_eq(poll_now(conn), 0);
	ck_assert(!stock_has_event(client));
	assert_serves_rank(listener, options.service, 1);
}
